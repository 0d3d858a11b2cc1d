/* An operator that we do not know, or an input or output without a shape, passes if the model came
 * with it: runtimes take such models, and an edit elsewhere makes them no worse. */
#include "analysis/valid.h"

#include "analysis/analysis.h"
#include "analysis/evident.h"
#include "io/carried.h"
#include "io/type_text.h"

#include <onnxsurgeon/infer.h>

#include <string.h>

enum { OLDEST_OPSET = 7, TYPE_TEXT_SIZE = 400 };

typedef struct validator {
    osg_model *model;
    arena scratch;
    bool new_opset;      /* of the default domain */
    bool may_hide_fault; /* see evident.h */
} validator;

/* The table has rows for only a few of them. */
static const char ml_operators[] =
    "ArrayFeatureExtractor Binarizer CastMap CategoryMapper DictVectorizer FeatureVectorizer "
    "Imputer LabelEncoder LinearClassifier LinearRegressor Normalizer OneHotEncoder Scaler "
    "SVMClassifier SVMRegressor TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor ZipMap";

static osg_status refuse_node(validator *v, const osg_node *node, const char *problem)
{
    const char *label = node_label(&v->scratch, node);

    if (!problem)
        return OSG_ERR_MEMORY;
    return fail(v->model->ctx, OSG_ERR_MODEL, "%s %s", label, problem);
}

/* The table starts at opset 7, so for an older model it can only reject operators that came
 * after 7. */
static osg_status check_exists(validator *v, const osg_node *node)
{
    if (!node->origin && !strcmp(node->domain, "ai.onnx.ml") &&
        !has_word(ml_operators, node->op_type))
        return refuse_node(
            v, node,
            "is not an operator of ai.onnx.ml: correct it, or give a plugin its own domain");
    if (node->op || *node->domain || node->opset > NEWEST_OPSET ||
        op_find("", node->op_type, MAX(node->opset, OLDEST_OPSET)))
        return OSG_OK;
    bool is_standard = op_find("", node->op_type, NEWEST_OPSET) || op_find("", node->op_type, 9);
    bool is_new = !node->origin && (is_standard || node->opset >= OLDEST_OPSET);
    if (!is_new && !(is_standard && v->new_opset))
        return OSG_OK;
    return refuse_node(v, node,
                       arena_printf(&v->scratch, "is not an operator of opset %d: %s", node->opset,
                                    is_standard ? "convert the model with the pass set-opset"
                                                : "correct it, or give a plugin its own domain"));
}

static const fact *const *skip_body(op_call *c, osg_graph *body, const fact *const *inputs)
{
    (void)body, (void)inputs;
    give_up(c);
}

/* For a node of a function, which may have no call. */
static osg_status check_signature_alone(validator *v, const osg_node *node)
{
    const fact **in = NEW_ARRAY(&v->scratch, const fact *, node->input_count);
    op_budget budget = {.work = 1 << 16, .memory = 1 << 16};

    if (!in)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < node->attrs.count; i++)
        if (node->attrs.at[i]->reference)
            return OSG_OK;
    for (size_t i = 0; i < node->input_count; i++)
        in[i] = node->inputs[i].value ? &unknown_fact : NULL;

    op_call c = {.node = node,
                 .arena = &v->scratch,
                 .pool = v->model->analysis->pool,
                 .in = in,
                 .in_count = node->input_count,
                 .run_body = skip_body,
                 .budget = &budget,
                 .largest = SMALL_DATA};
    TRY(op_apply(&c));
    if (c.malformed || (c.problem && is_edited_by_hand(node)))
        return refuse_node(v, node, arena_printf(&v->scratch, "%s: correct the node", c.problem));
    return OSG_OK;
}

static osg_status check_call(validator *v, const osg_node *node, const ir_function *function)
{
    size_t outputs = function->body->outputs.count;

    if (node->input_count > osg_graph_input_count(function->body) || node->output_count > outputs ||
        (node->output_count < outputs && outputs > loaded_output_count(function)))
        return refuse_node(v, node, "does not have the inputs and outputs of its function");
    v->may_hide_fault = true;
    return OSG_OK;
}

bool differ_in_type(const fact *a, const fact *b)
{
    return a->kind != KIND_UNKNOWN && b->kind != KIND_UNKNOWN &&
           (a->kind != b->kind || (a->type && b->type && a->type != b->type));
}

static osg_status check_branches(validator *v, const osg_node *node)
{
    const osg_graph *one = node_next_graph(node, NULL), *other = node_next_graph(node, one);

    for (size_t i = 0; other && i < MIN(one->outputs.count, other->outputs.count); i++) {
        const fact *a = fact_of(osg_graph_output(one, i)), *b = fact_of(osg_graph_output(other, i));
        if (differ_in_type(a, b))
            return refuse_node(v, node, "has branches that return different types: add a Cast");
    }
    return OSG_OK;
}

static osg_status check_analysed(validator *v, const osg_node *node)
{
    v->may_hide_fault |= node->problem || may_hide_fault(node);
    if (node->problem && is_edited_by_hand(node))
        return refuse_node(v, node,
                           arena_printf(&v->scratch, "%s: correct the node", node->problem));
    return node->has_graphs && node->op ? check_branches(v, node) : OSG_OK;
}

static osg_status check_graph(validator *v, const osg_graph *graph, bool in_function)
{
    EACH_NODE (node, graph) {
        if (in_function)
            bind_operator(node);
        const ir_function *function = node->op ? NULL : node_function(node);
        TRY(function ? check_call(v, node, function) : check_exists(v, node));
        if (!in_function)
            TRY(check_analysed(v, node));
        else if (node->op && !node->op->domain)
            TRY(check_signature_alone(v, node));
        EACH_SUBGRAPH (body, node)
            TRY(check_graph(v, body, in_function));
    }
    return OSG_OK;
}

static osg_status check_function(validator *v, const ir_function *function)
{
    const osg_graph *body = function->body;
    int opset = graph_opset(body, "");

    if (v->new_opset && opset && opset != osg_model_opset(v->model, ""))
        return fail(v->model->ctx, OSG_ERR_MODEL,
                    "the function \"%s\" is still of opset %d: convert the model with the pass "
                    "set-opset",
                    body->name, opset);
    for (size_t i = 0; i < body->outputs.count; i++)
        if (osg_graph_output(body, i)->output_count > 1)
            return fail(v->model->ctx, OSG_ERR_MODEL,
                        "the function \"%s\" returns \"%s\" twice: put an Identity in between",
                        body->name, osg_graph_output(body, i)->name);
    return check_graph(v, body, true);
}

static osg_status check_operators(bool *may_hide_faults, osg_model *model)
{
    validator v = {
        model, {.ctx = model->ctx}, .new_opset = osg_model_opset(model, "") != loaded_opset(model)};

    osg_status status = check_graph(&v, model->graph, false);
    for (size_t i = 0; status == OSG_OK && i < model->functions.count; i++)
        status = check_function(&v, model->functions.at[i]);
    *may_hide_faults = v.may_hide_fault;
    arena_free(&v.scratch);
    return status;
}

const char *declaration_contradicts(const ir_type *type, const fact *f)
{
    if (!type || type->kind == KIND_UNKNOWN || f->kind == KIND_UNKNOWN)
        return NULL;
    if (type->kind != f->kind || (type->dtype && f->type && type->dtype != f->type))
        return "type";
    if (f->kind != KIND_TENSOR)
        return f->item ? declaration_contradicts(type->item, f->item) : NULL;
    if (type->rank < 0 || f->rank < 0)
        return NULL;
    if (type->rank != f->rank)
        return "rank";
    for (int i = 0; i < f->rank; i++) {
        int64_t size = type->dims[i].size;
        if (size >= 0 && osg_dim_equal(f->dims[i], dim_const(dim_pool_of(f->dims[i]), size)) == NO)
            return "shape";
    }
    return NULL;
}

static osg_status check_output(osg_context *ctx, const ir_port *port)
{
    const osg_value *value = port->use.value;
    char declared[TYPE_TEXT_SIZE], proven[TYPE_TEXT_SIZE];

    /* Without a type, the fact is no more than a guess from around an unknown operator. */
    if ((fact_of(value)->kind == KIND_TENSOR && !fact_of(value)->type) ||
        !declaration_contradicts(port->type, fact_of(value)))
        return OSG_OK;
    type_text(declared, sizeof declared, port->type);
    osg_inferred_type_text(proven, sizeof proven, value);
    return fail(ctx, OSG_ERR_MODEL,
                "the output \"%s\" is declared as %s, but is %s: declare it anew, or run the pass "
                "infer-shapes",
                value->name, declared, proven);
}

static osg_status check_default(osg_context *ctx, const ir_port *port)
{
    const osg_tensor *tensor = port->use.value->tensor;
    const ir_type *type = port->type;

    if (!tensor || (tensor->origin && type->origin))
        return OSG_OK;
    bool fits = type->kind == KIND_TENSOR && type->dtype == tensor->type &&
                (type->rank < 0 || type->rank == tensor->rank);
    for (int i = 0; fits && i < type->rank; i++)
        fits = type->dims[i].size < 0 || type->dims[i].size == tensor->dims[i];
    if (fits)
        return OSG_OK;
    return fail(ctx, OSG_ERR_MODEL,
                "the input \"%s\" is declared with another type or shape than its initializer has: "
                "declare it anew",
                port->use.value->name);
}

static osg_status check_shaped(osg_context *ctx, const port_list *ports, const char *what)
{
    for (size_t i = 0; i < ports->count; i++) {
        const ir_port *port = ports->at[i];
        if (port->type->kind == KIND_TENSOR && port->type->rank < 0 && !port->type->origin &&
            !port_came_without_shape(port))
            return fail(ctx, OSG_ERR_MODEL,
                        "the %s \"%s\" has no shape, and ONNX requires at least its rank: "
                        "declare it",
                        what, port->use.value->name);
    }
    return OSG_OK;
}

osg_status require_valid(osg_model *model)
{
    const port_list *inputs = graph_inputs(model->graph), *outputs = &model->graph->outputs;
    osg_context *ctx = model->ctx;
    size_t corrected;
    bool may_hide_faults;

    TRY(osg_model_infer(model));
    TRY(check_operators(&may_hide_faults, model));
    for (size_t i = 0; i < inputs->count; i++)
        TRY(check_default(ctx, inputs->at[i]));
    for (size_t i = 0; i < outputs->count; i++)
        TRY(check_output(ctx, outputs->at[i]));
    TRY(annotate_model(&corrected, model, CORRECT_INVALID));
    if (may_hide_faults)
        TRY(refuse_evident_faults(model));
    TRY(check_shaped(ctx, inputs, "input"));
    return check_shaped(ctx, outputs, "output");
}
