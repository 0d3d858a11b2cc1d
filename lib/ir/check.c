/* The integrity check: what must hold of any graph, whatever its operators mean. */
#include "ir/ir.h"

typedef struct wiring_check {
    uint32_t passed; /* the mark of the nodes so far */
    bool may_sort;   /* so that a fault needs no message yet */
} wiring_check;

static osg_status check_input(const osg_node *node, const osg_value *value, wiring_check w)
{
    osg_model *model = node->graph->model;
    const char *fault = NULL;

    if (!value_is_defined(value))
        fault = "no node, input or initializer defines: correct the model, or export it again";
    else if (!graph_encloses(value->graph, node->graph))
        fault = "belongs to a graph that does not enclose the node: export the model again";
    else if (value->producer && value->producer->mark != w.passed)
        fault = "a later node computes: sort the nodes, as osg_model_sort does";
    if (!fault || w.may_sort)
        return fault ? OSG_ERR_MODEL : OSG_OK;
    return fail(model->ctx, OSG_ERR_MODEL, "%s reads \"%s\", which %s",
                node_label(&model->arena, node), value->name, fault);
}

static osg_status check_output(const osg_graph *graph, const osg_value *value)
{
    osg_context *ctx = graph->model->ctx;

    if (!value || !value_is_defined(value))
        return fail(ctx, OSG_ERR_MODEL,
                    "nothing computes the output \"%s\" of the graph \"%s\": correct the model, or "
                    "export it again",
                    value ? value->name : "", osg_graph_name(graph));
    if (value->graph != graph)
        return fail(ctx, OSG_ERR_MODEL,
                    "the subgraph \"%s\" returns \"%s\" from outside it: ONNX needs an Identity "
                    "in between",
                    osg_graph_name(graph), value->name);
    return OSG_OK;
}

static osg_status check_graph(osg_graph *graph, wiring_check w)
{
    osg_model *model = graph->model;
    int default_opset = graph_opset(graph, "");

    EACH_NODE (node, graph) {
        if (!(*node->domain ? graph_opset(graph, node->domain) : default_opset))
            return fail(model->ctx, OSG_ERR_MODEL,
                        "%s is of the domain \"%s\", for which the model imports no opset: add the "
                        "domain to its opset_import",
                        node_label(&model->arena, node), *node->domain ? node->domain : "ai.onnx");
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value)
                TRY(check_input(node, node->inputs[i].value, w));
        EACH_SUBGRAPH (body, node)
            TRY(check_graph(body, w));
        node->mark = w.passed;
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(check_output(graph, osg_graph_output(graph, i)));
    return OSG_OK;
}

static osg_status check_wiring(osg_model *model, bool may_sort)
{
    wiring_check w = {fresh_mark(model), may_sort};

    for (size_t i = 0; i < model->functions.count; i++)
        TRY(check_graph(model->functions.at[i]->body, w));
    TRY(check_graph(model->graph, w));
    model->checked_at = model->sorted_at = model->edits + 1;
    return OSG_OK;
}

osg_status model_sort_and_check(osg_model *model)
{
    /* Most models are in order, which the check shows on its way. */
    if (model->checked_at == model->edits + 1 || check_wiring(model, true) == OSG_OK)
        return OSG_OK;
    TRY(osg_model_sort(model));
    return check_wiring(model, false);
}

static osg_status check_typed(osg_context *ctx, const port_list *ports, const char *what)
{
    for (size_t i = 0; i < ports->count; i++)
        if (!ports->at[i]->type)
            return fail(ctx, OSG_ERR_MODEL,
                        "the model's %s \"%s\" has no type: declare one, or export the model again",
                        what, ports->at[i]->use.value->name);
    return OSG_OK;
}

osg_status osg_model_check(osg_model *model)
{
    TRY(check_wiring(model, false));
    TRY(check_typed(model->ctx, graph_inputs(model->graph), "input"));
    return check_typed(model->ctx, &model->graph->outputs, "output");
}
