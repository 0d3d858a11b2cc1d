#include "analysis/evident.h"

#include "analysis/evaluate.h"
#include "analysis/valid.h"

#include <string.h>

typedef struct survey {
    evaluator e; /* first, so that the observer finds the rest */
    arena scratch;
    arena kept;          /* the facts of the main graph, which outlive a node */
    const osg_node *top; /* the node of the main graph that is being run */
    osg_status status;
} survey;

static bool is_op(const osg_node *node, const char *names)
{
    return node && node->op && !node->op->domain && has_word(names, node->op_type);
}

bool is_edited_by_hand(const osg_node *node)
{
    bool edited = !node->origin;

    for (size_t i = 0; i < node->attrs.count; i++)
        edited |= !node->attrs.at[i]->origin;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        edited |= value && value->tensor && !value->tensor->origin;
    }
    return edited && !node->graph->model->has_run_a_pass;
}

/* What is known. */

static size_t state_count(const osg_node *node)
{
    if (!is_op(node, "Scan") || node->opset < 9)
        return 0;
    return node->input_count - attr_int(node, "num_scan_inputs");
}

/* ONNX infers no shape from axes that are computed, nor before opset 11 from negative ones. */
static bool hides_shape(const evaluator *e, const osg_node *node)
{
    for (size_t i = 0; node->op && i < node->input_count; i++) {
        const op_operand *def = input_def(node, i);
        const fact *f = evaluator_fact(e, node->inputs[i].value);
        if (def && f && def->role == AXES && !f->data)
            return true;
    }
    for (size_t i = 0; node->opset < 11 && i < node->attrs.count; i++) {
        const osg_attr *attr = node->attrs.at[i];
        const int64_t *axes = has_word("axis axes", attr->name) ? osg_attr_ints(attr) : NULL;
        for (size_t k = 0; axes && k < attr->count; k++)
            if (axes[k] < 0)
                return true;
    }
    return is_op(node, "Loop");
}

/* The type, and of the dims those that are numbers or plain names, inferred or else declared. */
static const fact *plain_tensor(survey *s, const fact *f, bool has_shape, const ir_type *declared)
{
    dim_pool *pool = s->e.an->pool;
    int rank = has_shape && f->rank >= 0 ? f->rank : declared ? declared->rank : -1;
    fact *plain = NEW(&s->scratch, fact);
    dim *dims = NEW_ARRAY(&s->scratch, dim, MAX(rank, 0)), left, right;

    if (!plain || !dims)
        return &unknown_fact;
    for (int i = 0; i < rank; i++) {
        dim d = has_shape && f->rank >= 0 ? f->dims[i] : NULL;
        if (declared && declared->rank == rank && declared->dims[i].size >= 0)
            d = dim_const(pool, declared->dims[i].size);
        dim_form form = d ? dim_split(&left, &right, d) : DIM_SYMBOL;
        dims[i] = form == DIM_CONSTANT || form == DIM_SYMBOL ? d : NULL;
    }
    *plain = fact_of_type(f->type);
    plain->rank = rank;
    plain->dims = dims;
    return fact_settle(plain, &s->scratch, pool) ? plain : &unknown_fact;
}

/* The next call may bring yet another shape, so none is declared. The model's own outputs are the
 * user's to declare. */
static void drop_if_contradicted(osg_value *value, const fact *f)
{
    osg_model *model = value->graph->model;
    const ir_type *old = value_type(value);
    const char *fault = declaration_contradicts(old, f);

    if (!fault || (value->output_count && value->graph == model->graph))
        return;
    ir_type bare = {.kind = KIND_TENSOR, .dtype = old->dtype, .rank = -1};
    bool keeps_type = old->kind == KIND_TENSOR && strcmp(fault, "type");
    value_drop_annotation(value);
    if (value->input || value->output_count)
        value_set_type(value, keeps_type ? arena_copy(&model->arena, &bare, sizeof bare) : NULL);
}

static const fact *see(evaluator *e, osg_value *value, const fact *f)
{
    survey *s = (survey *)e;
    const osg_node *owner = value->input ? value->graph->owner : NULL;
    bool is_inner = value->graph != e->an->model->graph;

    /* A Scan's state keeps the shape that it starts with. */
    for (size_t i = 0; i < state_count(owner); i++)
        if (value == osg_graph_input(value->graph, i))
            f = evaluator_fact(e, owner->inputs[i].value);
    drop_if_contradicted(value, f);
    bool is_argument = value->input && !owner;
    if (f->kind == KIND_TENSOR && !is_argument && !is_op(value->producer, "Constant")) {
        bool has_shape = owner ? !is_op(owner, "Loop") : !hides_shape(e, value->producer);
        f = plain_tensor(s, f, has_shape, value_type(value));
    }
    f = is_inner ? f : fact_keep(&s->kept, f);
    return f ? f : &unknown_fact;
}

/* What is wrong. */

/* The rows let these pass, since a runtime may run them while it does not know the shapes. */
static const char *forbidden_form(const osg_node *node, int first_rank, int second_rank)
{
    if (first_rank >= 0 && node->opset >= 18 && is_op(node, "Split") && !osg_node_input(node, 1) &&
        !osg_node_attr(node, "num_outputs"))
        return "has neither split nor num_outputs, and needs one from opset 18";
    if (first_rank >= 0 && node->opset < 11 && is_op(node, "Flatten") && attr_int(node, "axis") < 0)
        return "has a negative axis, which needs opset 11";
    if (second_rank >= 0 && second_rank != 1 && is_op(node, "Expand"))
        return "needs rank 1 for its input shape";
    if (second_rank > 0 && is_op(node, "Dropout"))
        return "needs a scalar as its ratio";
    return NULL;
}

static bool differ_in_shape(const fact *a, const fact *b)
{
    for (int i = 0; a->rank == b->rank && i < a->rank; i++)
        if (osg_dim_equal(a->dims[i], b->dims[i]) == NO)
            return true;
    return a->rank >= 0 && b->rank >= 0 && a->rank != b->rank;
}

static const fact *result_of(const evaluator *e, const osg_node *node, const char *body, size_t i)
{
    return evaluator_fact(e, osg_graph_output(node_subgraph(node, body), i));
}

static const char *forbidden_results(const evaluator *e, const op_call *c)
{
    const osg_node *node = c->node;

    for (size_t i = 0; i < state_count(node); i++)
        if (differ_in_shape(c->in[i], result_of(e, node, "body", i)))
            return "has a body that changes the shape of a state";
    for (size_t i = 0; is_op(node, "If") && i < node->output_count; i++) {
        const fact *a = result_of(e, node, "then_branch", i);
        const fact *b = result_of(e, node, "else_branch", i);
        if (differ_in_type(a, b))
            return "has branches that return different types";
        if (node->opset < 11 && differ_in_shape(a, b))
            return "has branches that return different shapes, which needs opset 11";
    }
    return NULL;
}

/* ONNX believes the declaration, which may make a node fail. */
static bool is_declared_beyond_proof(const osg_value *value)
{
    const ir_type *type = value_type(value);
    const fact *f = fact_of(value);
    int64_t size;

    for (int i = 0; type && i < MIN(type->rank, f->rank); i++)
        if (type->dims[i].size >= 0 && !osg_dim_as_int(&size, f->dims[i]))
            return true;
    return type && type->rank >= 0 && f->rank < 0;
}

bool may_hide_fault(const osg_node *node)
{
    EACH_SUBGRAPH (body, node)
        for (size_t i = 0; i < osg_graph_input_count(body); i++)
            if (is_declared_beyond_proof(osg_graph_input(body, i)))
                return true;
    if (node->has_graphs)
        return is_op(node, node->opset < 11 ? "If Scan" : "Scan");
    return node->op && forbidden_form(node, fact_of(osg_node_input(node, 0))->rank,
                                      fact_of(osg_node_input(node, 1))->rank);
}

static int rank_at(const op_call *c, size_t index)
{
    return index < c->in_count && c->in[index] ? c->in[index]->rank : -1;
}

/* Elsewhere the rows reject more than ONNX's inference does, such as a Reshape that changes the
 * number of elements. */
static bool is_checked_by_onnx(const op_call *c)
{
    const osg_node *node = c->node;

    if (is_op(node, "Gather"))
        return rank_at(c, 0) == 0;
    if (is_op(node, "Gemm"))
        return MIN(rank_at(c, 0), rank_at(c, 1)) >= 0 && (rank_at(c, 0) != 2 || rank_at(c, 1) != 2);
    if (node->op->traits & REDUCES || is_op(node, "LogSoftmax Softmax"))
        return node->opset >= 11;
    return node->op->traits & (BROADCASTS | HAS_BODY) ||
           is_op(node, "Cast Concat Constant Flatten MatMul Optional Split Squeeze Transpose "
                       "Unsqueeze");
}

static const char *evident_problem(const survey *s, const osg_node *node, const op_call *c)
{
    if (!c->problem) {
        const char *problem = forbidden_form(c->node, rank_at(c, 0), rank_at(c, 1));
        return problem || c->exhausted || s->e.exhausted ? problem : forbidden_results(&s->e, c);
    }
    bool always_runs = node->graph->function && !s->top->has_graphs;
    bool counts = c->malformed || is_checked_by_onnx(c) ||
                  (s->e.frame && is_edited_by_hand(node)) ||
                  (always_runs && !node->graph->model->has_run_a_pass);
    return counts ? c->problem : NULL;
}

static void judge(evaluator *e, const osg_node *node, const op_call *c)
{
    survey *s = (survey *)e;
    const char *problem = s->status || node->op->domain ? NULL : evident_problem(s, node, c);

    EACH_SUBGRAPH (body, node)
        EACH_INITIALIZER (value, body)
            drop_if_contradicted(value, fact_of(value));
    if (!problem)
        return;
    bool is_failing_branch = node->problem && !node->malformed;
    s->status = fail(e->an->model->ctx, OSG_ERR_MODEL, "%s%s%s %s: correct the node%s",
                     node_label(&s->scratch, node), node == s->top ? "" : " within ",
                     node == s->top ? "" : node_label(&s->scratch, s->top), problem,
                     is_failing_branch ? ", or if its subgraph never runs, take that out with the "
                                         "pass infer-shapes"
                                       : "");
}

osg_status refuse_evident_faults(osg_model *model)
{
    static const observer as_onnx = {see, judge};
    osg_context *ctx = model->ctx;
    survey s = {.scratch = {.ctx = ctx}, .kept = {.ctx = ctx}};

    s.e = evaluator_start(model, &s.scratch);
    s.e.observer = &as_onnx;
    for (osg_node *node = model->graph->first; node && !s.status && !ctx->failure;
         node = node->next) {
        s.top = node;
        infer_node(&s.e, node);
        arena_clear(&s.scratch);
    }
    evaluator_free(&s.e);
    arena_free(&s.scratch);
    arena_free(&s.kept);
    return ctx->failure ? ctx->failure : s.status;
}
