/* Fresh names. `taken` counts how often each name was given, for values and for nodes apart. It is
 * built when the first fresh name is asked for, so a run that adds nothing does not pay for it, and
 * without the values that the main graph has by then, which that graph can look up itself. */
#include "ir/ir.h"

#define VALUES NULL
#define NODES(model) (model)

static uintptr_t times_given(const osg_model *model, const void *kind, const char *name)
{
    return (uintptr_t)map_get(&model->taken, name_key(kind, name));
}

static bool give(osg_model *model, const void *kind, const char *name, uintptr_t times)
{
    void **slot = map_slot(&model->taken, name_key(kind, name));

    if (slot)
        *slot = (void *)((uintptr_t)*slot + times);
    return slot != NULL;
}

static bool give_value(osg_model *model, const osg_value *value)
{
    return !value || value->graph == model->graph || give(model, VALUES, value->name, 1);
}

static bool give_graph(osg_graph *graph)
{
    osg_model *model = graph->model;
    const port_list *inputs = graph_inputs(graph);
    bool ok = true;

    for (size_t i = 0; i < inputs->count; i++)
        ok = ok && give_value(model, inputs->at[i]->use.value);
    EACH_INITIALIZER (value, graph)
        ok = ok && give_value(model, value);
    EACH_NODE (node, graph) {
        ok = ok && (!*node->name || give(model, NODES(model), node->name, 1));
        for (size_t i = 0; i < node->output_count; i++)
            ok = ok && give_value(model, node->outputs[i]);
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value && node->inputs[i].value->pinned)
                ok = ok && give_value(model, node->inputs[i].value);
        EACH_SUBGRAPH (body, node)
            ok = ok && give_graph(body);
    }
    return ok;
}

static bool build_taken(osg_model *model)
{
    if (model->taken.capacity)
        return true;
    bool ok = map_reserve(&model->taken, 1) && give_graph(model->graph);
    for (size_t i = 0; i < model->functions.count; i++)
        ok = ok && give_graph(model->functions.at[i]->body);
    if (!ok)
        map_free(&model->taken);
    return ok;
}

bool note_name(osg_model *model, const char *name)
{
    return !model->taken.capacity || give(model, VALUES, name, 1);
}

bool note_node_name(osg_model *model, const char *name)
{
    return !model->taken.capacity || give(model, NODES(model), name, 1);
}

static bool is_taken(const osg_model *model, const void *kind, const char *name)
{
    return times_given(model, kind, name) || (kind == VALUES && value_find(model->graph, name));
}

static const char *fresh(osg_model *model, const void *kind, const char *base)
{
    const char *name = build_taken(model) ? arena_strdup(&model->arena, base) : NULL;
    const char *kept_base = name;

    /* Each try counts against the base, so the next search starts where this one ends. */
    while (name && is_taken(model, kind, name)) {
        size_t given = times_given(model, kind, base), number = MAX(given, 1);
        name = arena_printf(&model->arena, "%s_%zu", base, number);
        if (!give(model, kind, kept_base, number + 1 - given))
            return NULL;
    }
    return name && give(model, kind, name, 1) ? name : NULL;
}

const char *fresh_name(osg_model *model, const char *base)
{
    return fresh(model, VALUES, base);
}

const char *fresh_node_name(osg_model *model, const char *base)
{
    return fresh(model, NODES(model), base);
}

const char *copied_node_name(const osg_node *node)
{
    osg_model *model = node->graph->model;

    if (!*node->name)
        return "";
    if (!build_taken(model))
        return NULL;
    if (times_given(model, NODES(model), node->name) > 1)
        return fresh_node_name(model, node->name);
    return note_node_name(model, node->name) ? node->name : NULL;
}

static osg_status unshadow(osg_value *value)
{
    const osg_node *owner = value ? value->graph->owner : NULL;
    const osg_value *outer = owner ? osg_graph_find_value(owner->graph, value->name) : NULL;

    /* The owner's own outputs are not in scope yet, but ONNX's inference sees their types. */
    if (!outer || (outer->producer == owner && !value_type(outer)) || value->pinned)
        return OSG_OK;
    const char *name = fresh_name(value->graph->model, value->name);
    return name ? osg_value_rename(value, name) : OSG_ERR_MEMORY;
}

static osg_status unshadow_graph(osg_graph *graph)
{
    if (graph->owner) {
        for (size_t i = 0; i < osg_graph_input_count(graph); i++)
            TRY(unshadow(osg_graph_input(graph, i)));
        EACH_INITIALIZER (value, graph)
            TRY(unshadow(value));
    }
    EACH_NODE (node, graph) {
        for (size_t i = 0; graph->owner && i < node->output_count; i++)
            TRY(unshadow(node->outputs[i]));
        EACH_SUBGRAPH (body, node)
            TRY(unshadow_graph(body));
    }
    return OSG_OK;
}

/* Edits ignore names, so a subgraph may end up with a name that a graph around it has too. */
osg_status unshadow_names(osg_model *model)
{
    for (size_t i = 0; i < model->functions.count; i++)
        TRY(unshadow_graph(model->functions.at[i]->body));
    return unshadow_graph(model->graph);
}
