#include "ir/prune.h"

osg_graph *graph_new(osg_model *model, osg_node *owner, const char *name)
{
    osg_graph *graph = NEW(&model->arena, osg_graph);

    if (graph)
        *graph = (osg_graph){.model = model, .owner = owner, .name = name};
    return graph;
}

bool graph_encloses(const osg_graph *outer, const osg_graph *inner)
{
    while (inner != outer && inner->owner)
        inner = inner->owner->graph;
    return inner == outer;
}

const char *osg_graph_name(const osg_graph *graph)
{
    return graph->name ? graph->name : "";
}

osg_model *osg_graph_model(const osg_graph *graph)
{
    return graph->model;
}

osg_node *osg_graph_owner(const osg_graph *graph)
{
    return graph->owner;
}

bool osg_graph_is_removed(const osg_graph *graph)
{
    return graph->removed;
}

osg_node *osg_graph_first_node(const osg_graph *graph)
{
    return graph->first;
}

size_t osg_graph_node_count(const osg_graph *graph)
{
    return graph->node_count;
}

osg_value *osg_graph_find_value(const osg_graph *graph, const char *name)
{
    osg_value *value = value_find(graph, name);
    return value || !graph->owner ? value : osg_graph_find_value(graph->owner->graph, name);
}

void graph_touch(const osg_graph *graph)
{
    osg_model *model = graph->model;

    model->edits++;
    for (; graph->owner; graph = graph->owner->graph)
        graph->owner->stale = true;
    /* A function does not know its calls. */
    model->reanalyse |= graph->function && !graph->removed && model->analysis;
}

static ir_port *append_port(osg_graph *graph, port_list *ports)
{
    ir_port *port = NEW(&graph->model->arena, ir_port);

    if (!port || !vec_push(&graph->model->arena, ports, port))
        return NULL;
    port->index = ports->count - 1;
    return port;
}

ir_port *graph_append_input(osg_graph *graph, osg_value *value)
{
    ir_port *port = append_port(graph, &graph->inputs);

    if (port) {
        port->use.value = value;
        value->input = port;
        graph_touch(graph);
    }
    return port;
}

ir_port *graph_append_output(osg_graph *graph, osg_value *value)
{
    ir_port *port = append_port(graph, &graph->outputs);

    if (port)
        use_set(&port->use, value);
    return port;
}

ir_port *graph_append_annotation(osg_graph *graph, osg_value *value)
{
    ir_port *port = append_port(graph, &graph->annotations);

    if (port) {
        port->use.value = value;
        if (value)
            value->annotation = port;
    }
    return port;
}

port_list *graph_inputs(const osg_graph *graph)
{
    osg_graph *tidied = (osg_graph *)graph;
    port_list *inputs = &tidied->inputs;
    size_t kept = 0;

    if (!graph->removed_inputs)
        return inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->at[i]->use.value)
            inputs->at[kept++] = inputs->at[i];
    inputs->count = kept;
    tidied->removed_inputs = 0;
    return inputs;
}

void graph_drop_input(osg_value *value)
{
    value->input->use.value = NULL;
    value->input = NULL;
    value->graph->removed_inputs++;
    value_touch(value);
    graph_touch(value->graph);
}

size_t osg_graph_input_count(const osg_graph *graph)
{
    return graph->inputs.count - graph->removed_inputs;
}

osg_value *osg_graph_input(const osg_graph *graph, size_t index)
{
    const port_list *inputs = graph_inputs(graph);
    return index < inputs->count ? inputs->at[index]->use.value : NULL;
}

/* The caller must define the value at once. A NULL name asks for a fresh one. */
static osg_status add_value(osg_value **out, osg_graph *graph, const char *name)
{
    osg_model *model = graph->model;

    if (name && !*name)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "a value's name cannot be empty");
    if (name && value_find(graph, name))
        return fail(model->ctx, OSG_ERR_ARGUMENT, "the graph has a value \"%s\" already", name);
    name = name ? arena_strdup(&model->arena, name) : fresh_name(model, "constant");
    *out = name ? value_named(graph, name) : NULL;
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status osg_graph_add_input(osg_value **out, osg_graph *graph, const char *name)
{
    osg_value *value = NULL;
    osg_status status = add_value(&value, graph, name ? name : "");

    if (!value)
        return status;
    if (!graph_append_input(graph, value)) {
        value_remove(value);
        return OSG_ERR_MEMORY;
    }
    *out = value;
    return OSG_OK;
}

osg_status osg_graph_remove_input(osg_graph *graph, size_t index)
{
    osg_context *ctx = graph->model->ctx;
    osg_value *value = osg_graph_input(graph, index);

    if (!value)
        return fail(ctx, OSG_ERR_ARGUMENT, "the graph has no input %zu", index);
    if (value->tensor && graph->model->ir_version >= 4) {
        graph_drop_input(value);
        return OSG_OK;
    }
    if (value_is_used(value))
        return fail(ctx, OSG_ERR_ARGUMENT, "the input \"%s\" is still used", value->name);
    value_remove(value);
    return OSG_OK;
}

size_t osg_graph_output_count(const osg_graph *graph)
{
    return graph->outputs.count;
}

osg_value *osg_graph_output(const osg_graph *graph, size_t index)
{
    return index < graph->outputs.count ? graph->outputs.at[index]->use.value : NULL;
}

static osg_status need_own_value(const osg_graph *graph, const osg_value *value)
{
    if (value->graph == graph && !value->removed)
        return OSG_OK;
    return fail(graph->model->ctx, OSG_ERR_ARGUMENT, "\"%s\" is not a value of this graph",
                value->name);
}

static osg_status need_output(const osg_graph *graph, size_t index)
{
    if (index < graph->outputs.count)
        return OSG_OK;
    return fail(graph->model->ctx, OSG_ERR_ARGUMENT, "the graph has no output %zu", index);
}

osg_status osg_graph_add_output(osg_graph *graph, osg_value *value)
{
    TRY(need_own_value(graph, value));
    const ir_type *type = value_type(value);
    ir_port *port = graph_append_output(graph, value);
    if (!port)
        return OSG_ERR_MEMORY;
    port->type = type;
    value_drop_annotation(value);
    return OSG_OK;
}

osg_status osg_graph_set_output(osg_graph *graph, size_t index, osg_value *value)
{
    TRY(need_output(graph, index));
    TRY(need_own_value(graph, value));
    use_set(&graph->outputs.at[index]->use, value);
    value_drop_annotation(value);
    return OSG_OK;
}

osg_status osg_graph_remove_output(osg_graph *graph, size_t index)
{
    TRY(need_output(graph, index));
    graph_prune_outputs(graph, (pruning){&(bool){true}, index, 1});
    return OSG_OK;
}

osg_value *osg_graph_next_initializer(const osg_graph *graph, const osg_value *after)
{
    osg_value **link = (osg_value **)(after ? &after->next_initializer : &graph->first_initializer);

    /* Removed values are unlinked here, so that later walks need not skip them again. The
     * last value stays, since the list grows from there. */
    while (*link && (*link)->removed && (*link)->next_initializer)
        *link = (*link)->next_initializer;

    osg_value *value = *link;
    while (value && !value->tensor)
        value = value->next_initializer;
    return value;
}

/* Before IR version 4, each initializer is an input as well. */
static osg_status list_as_input(osg_value *value)
{
    const osg_tensor *tensor = value->tensor;
    osg_dim dims[OSG_MAX_RANK];

    if (!graph_append_input(value->graph, value))
        return OSG_ERR_MEMORY;
    for (int i = 0; i < tensor->rank; i++)
        dims[i] = (osg_dim){tensor->dims[i], NULL};
    return osg_value_declare(value, tensor->type, tensor->rank, dims);
}

osg_status osg_graph_add_initializer(osg_value **out, osg_graph *graph, const char *name,
                                     osg_tensor *tensor)
{
    osg_model *model = graph->model;
    bool listed = model->ir_version < 4;

    if (tensor->model != model)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "the tensor belongs to another model");
    if (graph->function)
        return fail(model->ctx, OSG_ERR_ARGUMENT,
                    "a function cannot have initializers: use a Constant node");
    /* A subgraph cannot take more inputs, so one that must be an input goes in the main graph. */
    osg_value *value = NULL;
    osg_status status = add_value(&value, listed ? model->graph : graph, name);
    if (!value)
        return status;
    value_hold(value, tensor);
    status = listed ? list_as_input(value) : OSG_OK;
    if (status == OSG_OK) {
        *out = value;
    } else {
        tensor->holders++; /* the caller may try again */
        value_remove(value);
        tensor->holders--;
    }
    return status;
}

osg_status osg_graph_remove_initializer(osg_graph *graph, osg_value *value)
{
    osg_context *ctx = graph->model->ctx;

    TRY(need_own_value(graph, value));
    if (!value->tensor)
        return fail(ctx, OSG_ERR_ARGUMENT, "\"%s\" is not an initializer", value->name);
    if (value_is_used(value))
        return fail(ctx, OSG_ERR_ARGUMENT, "the initializer \"%s\" is still used", value->name);
    value_remove(value);
    return OSG_OK;
}
