/* Replaces each call of one of the model's functions by the function's body.
 *
 *     y = local.Leak<slope = 0.5>(x)    ->    t = LeakyRelu<alpha = 0.5>(x)
 *                                             y = Add(t, x)
 *
 * Outer calls go first, so a call's attributes are always values and never references. */
#include "imports.h"

#include <string.h>

enum {
    DEEPEST_CALL = 1000,
    DEEPEST_NESTING = 31, /* a subgraph takes three of the 100 levels that protobuf reads */
};

/* The size of a graph once its calls are inlined. Calls count too, since they are copied. */
typedef struct size {
    int64_t nodes;
    int nesting;
    bool measuring;
} size;

typedef struct inliner {
    osg_rewriter *rw;
    map dims; /* by function */
    int depth;
} inliner;

static osg_status measure_graph(size *total, inliner *in, const osg_graph *graph, int nesting);

static osg_status measure_function(size *out, inliner *in, const ir_function *function)
{
    size *e = map_get(&in->dims, pointer_key(function));

    if (e && e->measuring)
        return osg_refuse(in->rw,
                          "the function \"%s\" is recursive, which ONNX does not allow: "
                          "write the recursion as a Loop",
                          function->body->name);
    if (e) {
        *out = *e;
        return OSG_OK;
    }
    e = NEW(&in->rw->arena, size);
    if (!e || !map_put(&in->dims, pointer_key(function), e))
        return OSG_ERR_MEMORY;
    e->measuring = true;
    TRY(measure_graph(e, in, function->body, 0));
    for (size_t i = 0; i < function->defaults.count; i++)
        for (size_t k = 0; osg_attr_graph(function->defaults.at[i], k); k++)
            TRY(measure_graph(e, in, osg_attr_graph(function->defaults.at[i], k), 1));
    e->measuring = false;
    *out = *e;
    return OSG_OK;
}

static osg_status measure_call(size *total, inliner *in, const ir_function *function, int nesting)
{
    size e = {0};

    if (in->depth > DEEPEST_CALL)
        return osg_refuse(in->rw, "the function \"%s\" lies deeper than the limit of %d calls",
                          function->body->name, DEEPEST_CALL);
    TRY(measure_function(&e, in, function));
    total->nodes += e.nodes;
    total->nesting = MAX(total->nesting, nesting + e.nesting);
    if (total->nodes > MAX_NODES)
        return osg_refuse(in->rw,
                          "inlining the function \"%s\" would pass the limit of 10 million nodes: "
                          "leave inline-functions out of the recipe",
                          function->body->name);
    if (nesting + e.nesting > DEEPEST_NESTING)
        return osg_refuse(in->rw,
                          "inlining the function \"%s\" would pass the limit of 100 nested "
                          "protobuf messages: leave inline-functions out of the recipe",
                          function->body->name);
    return OSG_OK;
}

static osg_status measure_graph(size *total, inliner *in, const osg_graph *graph, int nesting)
{
    in->depth++;
    total->nodes += (int64_t)graph->node_count;
    total->nesting = MAX(total->nesting, nesting);
    EACH_NODE (node, graph) {
        const ir_function *function = node_function(node);
        if (function)
            TRY(measure_call(total, in, function, nesting));
        EACH_SUBGRAPH (body, node)
            TRY(measure_graph(total, in, body, nesting + 1));
    }
    in->depth--;
    return OSG_OK;
}

static bool same_operands(const op_def *op, const op_operand *operand, int from, int to)
{
    for (; operand && operand->name; operand++) {
        if (exists_at(from, operand->since, operand->until) !=
            exists_at(to, operand->since, operand->until))
            return false;
        for (op_form form = TENSOR; form <= OPTIONAL_SEQUENCE; form++)
            if (allowed_types(op, from, operand, form) & ~allowed_types(op, to, operand, form))
                return false;
    }
    return true;
}

/* Where an operator's meaning changed, so did its signature, except that opset 11 redefined
 * negative axes and indices, and automatic padding. */
static bool means_the_same(const osg_node *node, int from, int to)
{
    const op_def *op = op_find(node->domain, node->op_type, from);
    bool crosses_11 = (from < 11) != (to < 11);

    if (!op || op->domain || op != op_find(node->domain, node->op_type, to))
        return false;
    for (const op_attr *attr = op->attrs; attr && attr->name; attr++)
        if (exists_at(from, attr->since, attr->until) != exists_at(to, attr->since, attr->until) ||
            (crosses_11 && has_word("axis axes auto_pad", attr->name)))
            return false;
    return same_operands(op, op->inputs, from, to) && same_operands(op, op->outputs, from, to);
}

/* A node of a function that would mean something else among the model's own, or NULL. */
static const osg_node *first_misfit(const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        int from = graph_opset(graph, node->domain);
        int to = osg_model_opset(graph->model, node->domain);
        if (to && from != to && !node_function(node) && !means_the_same(node, from, to))
            return node;
        EACH_SUBGRAPH (body, node) {
            const osg_node *inner = first_misfit(body);
            if (inner)
                return inner;
        }
    }
    return NULL;
}

static bool returns_omitted_input(const osg_node *call, const osg_graph *body)
{
    for (size_t i = 0; i < osg_graph_input_count(body); i++) {
        const osg_value *input = osg_graph_input(body, i);
        if (osg_node_input(call, i) || !input->output_count)
            continue;
        EACH_USE (use, input)
            if (!use->node && osg_node_output(call, osg_use_index(use)))
                return true;
    }
    return false;
}

/* Whether the call can be inlined. If not, it declines with the reason. */
static bool can_inline(osg_rewriter *rw, const osg_node *call, const osg_graph *body)
{
    const op_def *op = op_find(call->domain, call->op_type, graph_opset(call->graph, call->domain));
    const osg_node *misfit = first_misfit(body);

    if (op && !strcmp(op->domain ? op->domain : "", call->domain))
        osg_decline(rw, "%s is an operator as well as a function, and a runtime may run either",
                    call->op_type);
    else if (call->input_count > osg_graph_input_count(body) ||
             call->output_count > body->outputs.count)
        osg_decline(rw, "the call has more inputs or outputs than the function %s", body->name);
    else if (returns_omitted_input(call, body))
        osg_decline(rw, "the function %s returns an input that the call omits", body->name);
    else if (misfit)
        osg_decline(rw, "the function %s has %s of opset %d, which may differ at the model's %d",
                    body->name, misfit->op_type, graph_opset(body, misfit->domain),
                    osg_model_opset(rw->model, misfit->domain));
    else
        return true;
    return false;
}

static osg_status import_domains(osg_rewriter *rw, const ir_function *function)
{
    for (size_t i = 0; i < function->opsets.count; i++) {
        const char *domain = function->opsets.at[i].domain;
        if (!osg_model_opset(rw->model, domain))
            TRY(osg_model_set_opset(rw->model, domain, graph_opset(function->body, domain)));
    }
    rw->opset = osg_model_opset(rw->model, "");
    return OSG_OK;
}

typedef struct call_site {
    osg_node *node;
    const ir_function *function;
    map copies;
} call_site;

static const osg_attr *bind_attribute(const osg_attr *reference, void *payload)
{
    const call_site *call = payload;
    const osg_attr *given = osg_node_attr(call->node, reference->reference);

    for (size_t i = 0; !given && i < call->function->defaults.count; i++)
        if (!strcmp(call->function->defaults.at[i]->name, reference->reference))
            return call->function->defaults.at[i];
    return given;
}

static osg_status replace_call(osg_rewriter *rw, call_site *call)
{
    osg_node *node = call->node;
    const osg_graph *body = call->function->body;
    osg_value **with = NEW_ARRAY(&rw->scratch, osg_value *, body->outputs.count);

    for (size_t i = 0; i < osg_graph_input_count(body); i++) {
        osg_value *given = osg_node_input(node, i);
        map_put(&call->copies, pointer_key(osg_graph_input(body, i)),
                given ? given : (void *)&omitted_value);
    }
    TRY(rewriter_status(rw));
    TRY(import_domains(rw, call->function));
    TRY(graph_copy_into(node->graph, node, body, &call->copies, bind_attribute, call));
    for (size_t i = 0; i < body->outputs.count; i++) {
        osg_value *copy = map_get(&call->copies, pointer_key(osg_graph_output(body, i)));
        with[i] = copy == &omitted_value ? NULL : copy;
        /* Those that nothing reads go with the call. */
        if (with[i])
            value_orphan(with[i]);
    }
    /* The body's nodes keep their own names. */
    rw->first_new_node = rw->model->node_ids;
    TRY(osg_replace_all(rw, node, with));
    TRY(osg_node_remove(node));
    return osg_changed(rw, "inlined %s", body->name);
}

/* Says where the walk goes on, which is at the copied body, since that may have calls too. */
static osg_status inline_call(osg_node **next, osg_rewriter *rw, osg_node *node,
                              const ir_function *function)
{
    call_site call = {node, function, {.ctx = rw->model->ctx}};
    const osg_node *previous = node->previous;
    osg_status status = replace_call(rw, &call);

    map_free(&call.copies);
    TRY(status);
    *next = previous ? previous->next : node->graph->first;
    return rewriter_focus(rw, NULL);
}

static osg_status inline_calls(osg_rewriter *rw, osg_graph *graph)
{
    for (osg_node *node = graph->first; node;) {
        const ir_function *function = node->removed ? NULL : node_function(node);
        if (function) {
            TRY(rewriter_focus(rw, node));
            if (can_inline(rw, node, function->body)) {
                TRY(inline_call(&node, rw, node, function));
                continue;
            }
        }
        EACH_SUBGRAPH (body, node)
            TRY(inline_calls(rw, body));
        node = osg_node_next(node);
    }
    return OSG_OK;
}

static osg_status inline_functions(osg_rewriter *rw)
{
    inliner in = {rw, {.ctx = rw->model->ctx}};
    size whole = {0};

    if (!rw->model->functions.count)
        return OSG_OK;
    osg_status status = measure_graph(&whole, &in, rw->model->graph, 0);
    map_free(&in.dims);
    TRY(status);
    TRY(inline_calls(rw, rw->model->graph));
    return remove_unused_imports(rw);
}

const osg_pass pass_inline_functions = {
    .version = OSG_PASS_VERSION,
    .name = "inline-functions",
    .summary = "Replace calls of the model's own functions by their bodies.",
    .effect = OSG_EXACT,
    .run = inline_functions,
};
