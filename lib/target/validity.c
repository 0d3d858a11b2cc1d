/* All that makes a model invalid, whatever it is to run on. */
#include "analysis/valid.h"
#include "target/checker.h"

#include <string.h>

#define STANDARD(code, severity, reason)                     \
    {                                                        \
        code, severity, NULL, reason, "ONNX's specification" \
    }
#define EXPORT_AGAIN "Correct the model, or export it again."

static const rule unsorted = {
    STANDARD("unsorted-nodes", ERROR, "comes before a node whose output it reads"),
    .across_operators = true, .advice = "Run fix or any recipe: each sorts the nodes."};
static const rule cycle = {STANDARD("cycle", ERROR, ""), .advice = EXPORT_AGAIN};
static const rule undefined = {
    STANDARD("undefined-value", ERROR, "is not defined by any node, input or initializer"),
    .across_operators = true, .advice = EXPORT_AGAIN};
static const rule returned = {
    STANDARD("outer-value-returned", ERROR, "returns a value of an outer graph"),
    .across_operators = true, .advice = "Pass the value through an Identity inside the subgraph."};
static const rule unimported = {STANDARD("missing-import", ERROR, "has no entry in opset_import"),
                                .across_operators = true,
                                .advice = "Add the domain and its version to opset_import."};
static const rule same_name = {
    STANDARD("duplicate-node-name", ERROR, "has the same name as an earlier node"),
    .across_operators = true, .cure = "unique-node-names"};
static const rule unlisted = {STANDARD("initializer-not-input", ERROR,
                                       "is not a graph input too, as IR versions below 4 require"),
                              .advice = "List it as an input, or raise ir_version to 4."};
static const rule malformed = {STANDARD("malformed-node", ERROR, ""), .advice = EXPORT_AGAIN};
static const rule wrong_opset = {
    STANDARD("operator-not-in-opset", ERROR, "does not exist in that opset"),
    .advice = "Export the model at an opset that has the operator."};
static const rule always_fails = {
    STANDARD("impossible-shapes", ERROR, ""),
    .advice = "Compare the shapes of the model's inputs with those that it was exported with."};
static const rule branch_fails = {STANDARD("impossible-shapes", WARNING, ""),
                                  .advice = "It fails whenever its subgraph runs."};
static const rule unknown = {
    STANDARD("unknown-operator", NOTE, "is an unknown operator, and was not checked")};
static const rule misinferred = {
    STANDARD("implicit-attribute", WARNING, "and onnx's full checker gets that default wrong"),
    .cure = EXPLICIT};
static const rule misdeclared = {STANDARD("wrong-declaration", ERROR, ""), .cure = "infer-shapes"};
static const rule undeclared_output = {STANDARD("missing-declaration", ERROR, ""),
                                       .cure = "infer-shapes"};
static const rule undeclared_input = {STANDARD("missing-declaration", ERROR, ""),
                                      .advice = "Declare it; set-input-shapes gives it a shape."};

enum { AHEAD, PASSED };

typedef struct wiring {
    checker *c;
    map names; /* of nodes, by graph */
    bool is_unsorted;
} wiring;

static void check_reads(wiring *w, osg_node *node)
{
    bool early = false;

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value && !value_is_defined(value))
            flag_node(w->c, &undefined, node,
                      (mention){arena_printf(&w->c->scratch, "The input \"%s\" of ", value->name)});
        early |= value && value->producer && value->producer->mark != PASSED;
    }
    if (early)
        flag_node(w->c, &unsorted, node, (mention){0});
    w->is_unsorted |= early;
}

static void check_outputs(checker *c, const osg_graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++) {
        osg_value *value = osg_graph_output(graph, i);
        if (!value)
            flag_model(c, &undefined, " has a nameless output that");
        else if (!value_is_defined(value))
            flag_value(c, &undefined, value, NULL);
        else if (value->graph != graph)
            flag_node(c, &returned, graph->owner, (mention){"A subgraph of "});
    }
    EACH_INITIALIZER (value, graph)
        if (c->model->ir_version < 4 && !value->input && !graph->owner)
            flag_value(c, &unlisted, value, NULL);
}

static void check_wiring(wiring *w, osg_graph *graph)
{
    EACH_NODE (node, graph)
        node->mark = AHEAD;
    EACH_NODE (node, graph) {
        const char *domain = *node->domain ? node->domain : "ai.onnx";
        if (!graph_opset(graph, node->domain))
            flag_node(w->c, &unimported, node,
                      (mention){arena_printf(&w->c->scratch, "The domain \"%s\" of ", domain)});
        if (*node->name && map_get(&w->names, name_key(graph, node->name)))
            flag_node(w->c, &same_name, node, (mention){0});
        else if (*node->name)
            map_put(&w->names, name_key(graph, node->name), node);
        check_reads(w, node);
        EACH_SUBGRAPH (body, node)
            check_wiring(w, body);
        node->mark = PASSED;
    }
    check_outputs(w->c, graph);
}

static void check_declaration(checker *c, osg_value *value)
{
    const char *what = value ? declaration_contradicts(value_type(value), fact_of(value)) : NULL;

    if (value && !what && value->annotation)
        what = declaration_contradicts(value->annotation->type, fact_of(value));
    if (what)
        flag_value(c, &misdeclared, value,
                   arena_printf(&c->scratch, " is declared with the wrong %s", what));
}

static void check_ports(checker *c, const port_list *ports, const rule *r)
{
    for (size_t i = 0; i < ports->count; i++) {
        const ir_type *type = ports->at[i]->type;
        osg_value *value = ports->at[i]->use.value;
        if (value && (!type || (type->kind == KIND_TENSOR && !type->dtype)))
            flag_value(c, r, value, " has no declared type");
        else if (value && type->kind == KIND_TENSOR && type->rank < 0)
            flag_value(c, r, value, " has no declared shape");
    }
}

static bool has_references(const osg_node *node)
{
    for (size_t i = 0; i < node->attrs.count; i++)
        if (node->attrs.at[i]->reference)
            return true;
    return false;
}

/* The table has no definitions that opset 7 had replaced already, so it cannot tell below that. */
static bool is_of_another_opset(const osg_node *node)
{
    if (*node->domain || node->opset < 7 || node->opset > NEWEST_OPSET)
        return false;
    return op_find("", node->op_type, NEWEST_OPSET) || op_find("", node->op_type, 9);
}

static void check_operator(checker *c, osg_node *node, bool in_function)
{
    if (!node->opset || node_function(node) || (in_function && has_references(node)))
        return;
    arena *a = &c->scratch;
    const rule *fails = node->graph->owner ? &branch_fails : &always_fails;
    if (node->problem)
        flag_node(c, node->malformed ? &malformed : fails, node,
                  (mention){.detail = arena_printf(a, " %s", node->problem)});
    else if (!node->op)
        flag_node(c, is_of_another_opset(node) ? &wrong_opset : &unknown, node,
                  (mention){.detail = arena_printf(a, " (%s, opset %d)",
                                                   *node->domain ? node->domain : "ai.onnx",
                                                   node->opset)});
}

/* Such a node is valid, but tools that run that checker refuse the model. */
static void check_defaults(checker *c, osg_node *node)
{
    const char *name = node_is(node, "STFT")                        ? "onesided"
                       : node_is(node, "MeanVarianceNormalization") ? "axes"
                                                                    : NULL;

    if (name && !osg_node_attr(node, name))
        flag_node(c, &misinferred, node,
                  (mention){.detail = arena_printf(&c->scratch, " omits %s,", name)});
}

static void check_nodes(checker *c, osg_graph *graph, bool in_function)
{
    EACH_INITIALIZER (value, graph)
        check_declaration(c, value);
    EACH_NODE (node, graph) {
        analyse_node(node);
        check_operator(c, node, in_function);
        check_defaults(c, node);
        EACH_SUBGRAPH (body, node)
            check_nodes(c, body, in_function);
        for (size_t i = 0; i < node->output_count && !node->problem && !in_function; i++)
            check_declaration(c, node->outputs[i]);
        /* In a call, the node has other inputs and attributes than it had here. */
        if (in_function)
            node->problem = NULL;
    }
}

/* A body is analysed with nothing known of its inputs. Those facts must not outlast the check. */
static osg_status check_functions(checker *c)
{
    osg_model *model = c->model;

    if (!model->functions.count)
        return OSG_OK;
    for (size_t i = 0; i < model->functions.count; i++)
        check_nodes(c, model->functions.at[i]->body, true);
    TRY(model->ctx->failure);
    discard_analysis(model);
    return analyse_as_it_is(model);
}

static osg_status sort_or_find_cycle(checker *c)
{
    osg_context *ctx = c->model->ctx;
    osg_status status = osg_model_sort(c->model);

    if (status != OSG_ERR_MODEL)
        return status;
    ctx->failure = OSG_OK;
    flag_model(c, &cycle, arena_printf(&c->scratch, " cannot run, since %s", ctx->message));
    return ctx->failure;
}

osg_status check_validity(checker *c)
{
    osg_model *model = c->model;
    wiring w = {c, {.ctx = model->ctx}};

    check_wiring(&w, model->graph);
    for (size_t i = 0; i < model->functions.count; i++)
        check_wiring(&w, model->functions.at[i]->body);
    map_free(&w.names);
    check_ports(c, graph_inputs(model->graph), &undeclared_input);
    check_ports(c, &model->graph->outputs, &undeclared_output);
    TRY(model->ctx->failure);
    if (w.is_unsorted)
        TRY(sort_or_find_cycle(c));
    TRY(analyse_as_it_is(model));
    check_nodes(c, model->graph, false);
    TRY(model->ctx->failure);
    return check_functions(c);
}
