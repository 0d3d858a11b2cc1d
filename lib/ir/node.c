#include "ir/prune.h"

#include <string.h>

static void link_node(osg_node *node, osg_node *before)
{
    osg_graph *graph = node->graph;

    node->next = before;
    node->previous = before ? before->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
}

/* The node keeps its `next`, so that a loop can remove the node that it is at. */
static void unlink_node(osg_node *node)
{
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
}

void node_move(osg_node *node, osg_node *before)
{
    if (node == before)
        return;
    unlink_node(node);
    link_node(node, before);
    node->graph->model->edits++;
}

void node_touch(osg_node *node)
{
    node->stale = true;
    graph_touch(node->graph);
}

osg_node *node_new(osg_graph *graph, osg_node *before, const char *domain, const char *op_type,
                   size_t input_count, size_t output_count)
{
    osg_model *model = graph->model;

    if (model->node_count >= MAX_NODES) {
        fail(model->ctx, OSG_ERR_MODEL, "the model has more than the limit of 10 million nodes");
        return NULL;
    }
    osg_node *node = NEW(&model->arena, osg_node);
    osg_use *inputs = NEW_ARRAY(&model->arena, osg_use, input_count);
    osg_value **outputs = NEW_ARRAY(&model->arena, osg_value *, output_count);
    if (!node || !inputs || !outputs)
        return NULL;
    *node = (osg_node){.op_type = op_type,
                       .domain = *domain && strcmp(domain, "ai.onnx") ? domain : "",
                       .name = "",
                       .overload = "",
                       .graph = graph,
                       .inputs = inputs,
                       .outputs = outputs,
                       .input_count = input_count,
                       .input_capacity = input_count,
                       .output_count = output_count,
                       .id = model->node_ids++};
    for (size_t i = 0; i < input_count; i++)
        inputs[i].node = node;
    link_node(node, before);
    graph->node_count++;
    model->node_count++;
    node_touch(node);
    return node;
}

void node_set_output(osg_node *node, size_t index, osg_value *value)
{
    if (node->outputs[index])
        value_remove(node->outputs[index]);
    node->outputs[index] = value;
    if (value)
        value->producer = node;
    node_touch(node);
}

osg_value *node_append_output(osg_node *node, const char *base)
{
    osg_model *model = node->graph->model;
    osg_value **outputs = NEW_ARRAY(&model->arena, osg_value *, node->output_count + 1);
    const char *name = outputs ? fresh_name(model, base) : NULL;
    osg_value *value = name ? value_named(node->graph, name) : NULL;

    if (!value)
        return NULL;
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = node->outputs[i];
    node->outputs = outputs;
    node_set_output(node, node->output_count++, value);
    return value;
}

void node_remove_input(osg_node *node, size_t index)
{
    for (; index < node->input_count; index++)
        use_set(&node->inputs[index], osg_node_input(node, index + 1));
    node->input_count--;
    node_touch(node);
}

void node_remove_output(osg_node *node, size_t index)
{
    node_prune_outputs(node, (pruning){&(bool){true}, index, 1});
}

static void discard(osg_node *node)
{
    node_touch(node);
    while (node->attrs.count)
        osg_node_remove_attr(node, node->attrs.at[node->attrs.count - 1]->name);
    for (size_t i = 0; i < node->input_count; i++)
        use_set(&node->inputs[i], NULL);
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            value_remove(node->outputs[i]);
    unlink_node(node);
    node->removed = true;
    node->graph->node_count--;
    node->graph->model->node_count--;
}

void node_become_initializer(osg_node *node, osg_tensor *tensor)
{
    osg_value *value = node->outputs[0];

    value->producer = NULL;
    node->outputs[0] = NULL;
    value_drop_annotation(value);
    value_hold_untouched(value, tensor);
    discard(node);
}

void graph_clear(osg_graph *graph)
{
    graph->removed = true;
    while (graph->outputs.count)
        use_set(&graph->outputs.at[--graph->outputs.count]->use, NULL);
    while (graph->last)
        discard(graph->last);
    EACH_INITIALIZER (value, graph)
        value_remove(value);
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.at[i]->use.value)
            value_remove(graph->inputs.at[i]->use.value);
}

static osg_status need_in_scope(const osg_graph *graph, const osg_value *value)
{
    if (!value || (!value->removed && graph_encloses(value->graph, graph)))
        return OSG_OK;
    return fail(graph->model->ctx, OSG_ERR_ARGUMENT, "\"%s\" %s", value->name,
                value->removed ? "was removed" : "is not in scope there");
}

osg_status osg_node_new(osg_node **out, osg_graph *graph, osg_node *before, const char *domain,
                        const char *op_type, osg_value *const *inputs, size_t input_count,
                        size_t output_count)
{
    osg_model *model = graph->model;

    if (before && (before->graph != graph || before->removed))
        return fail(model->ctx, OSG_ERR_ARGUMENT, "the node to insert before is not in the graph");
    if (!*op_type)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "a node needs an operator");
    while (input_count && !inputs[input_count - 1])
        input_count--;
    for (size_t i = 0; i < input_count; i++)
        TRY(need_in_scope(graph, inputs[i]));
    domain = *domain ? arena_strdup(&model->arena, domain) : "";
    op_type = arena_strdup(&model->arena, op_type);
    osg_node *node = domain && op_type
                         ? node_new(graph, before, domain, op_type, input_count, output_count)
                         : NULL;
    if (!node)
        return model->ctx->failure;
    for (size_t i = 0; i < output_count; i++) {
        const char *name = fresh_name(model, op_type);
        osg_value *value = name ? value_named(graph, name) : NULL;
        if (!value) {
            discard(node);
            return OSG_ERR_MEMORY;
        }
        node_set_output(node, i, value);
    }
    for (size_t i = 0; i < input_count; i++)
        use_set(&node->inputs[i], inputs[i]);
    *out = node;
    return OSG_OK;
}

bool node_is_unused(const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]))
            return false;
    return true;
}

osg_status osg_node_remove(osg_node *node)
{
    osg_model *model = node->graph->model;

    if (node->removed)
        return OSG_OK;
    if (!node_is_unused(node))
        return fail(model->ctx, OSG_ERR_ARGUMENT, "an output of %s is still used",
                    node_label(&model->arena, node));
    discard(node);
    return OSG_OK;
}

bool osg_node_is_removed(const osg_node *node)
{
    return node->removed;
}

osg_node *osg_node_next(const osg_node *node)
{
    return node_after(node);
}

osg_graph *osg_node_graph(const osg_node *node)
{
    return node->graph;
}

const char *osg_node_op_type(const osg_node *node)
{
    return node->op_type;
}

const char *osg_node_domain(const osg_node *node)
{
    return node->domain;
}

const char *osg_node_overload(const osg_node *node)
{
    return node->overload;
}

const char *osg_node_name(const osg_node *node)
{
    return node->name;
}

osg_status osg_node_set_name(osg_node *node, const char *name)
{
    osg_model *model = node->graph->model;

    name = arena_strdup(&model->arena, name);
    if (!name || !note_node_name(model, name))
        return OSG_ERR_MEMORY;
    node->name = name;
    model->edits++;
    return OSG_OK;
}

size_t osg_node_input_count(const osg_node *node)
{
    return node->input_count;
}

osg_value *osg_node_input(const osg_node *node, size_t index)
{
    return index < node->input_count ? node->inputs[index].value : NULL;
}

static bool grow_inputs(osg_node *node, size_t count)
{
    size_t capacity = MAX(count, 2 * (size_t)node->input_capacity);
    osg_use *inputs = NEW_ARRAY(&node->graph->model->arena, osg_use, capacity);

    if (!inputs)
        return false;
    for (size_t i = 0; i < capacity; i++) {
        inputs[i].node = node;
        if (i < node->input_count) {
            use_set(&inputs[i], node->inputs[i].value);
            use_set(&node->inputs[i], NULL);
        }
    }
    node->inputs = inputs;
    node->input_capacity = capacity;
    return true;
}

osg_status osg_node_set_input(osg_node *node, size_t index, osg_value *value)
{
    if (node->removed || index >= INT32_MAX)
        return fail(node->graph->model->ctx, OSG_ERR_ARGUMENT, "%s",
                    node->removed ? "the node was removed" : "the input's index is too large");
    TRY(need_in_scope(node->graph, value));
    if (value && index >= node->input_count) {
        if (index >= node->input_capacity && !grow_inputs(node, index + 1))
            return OSG_ERR_MEMORY;
        node->input_count = index + 1;
    }
    if (index < node->input_count)
        use_set(&node->inputs[index], value);
    while (node->input_count && !node->inputs[node->input_count - 1].value) {
        node->input_count--;
        node_touch(node);
    }
    return OSG_OK;
}

size_t osg_node_output_count(const osg_node *node)
{
    return node->output_count;
}

osg_value *osg_node_output(const osg_node *node, size_t index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

osg_node *node_within(osg_node *node, const osg_graph *graph)
{
    while (node && node->graph != graph)
        node = node->graph->owner;
    return node;
}

static bool each_read_from(const osg_graph *outside, const osg_node *node,
                           bool (*visit)(osg_value *value, void *payload), void *payload)
{
    for (size_t i = 0; i < node->input_count; i++) {
        osg_value *value = node->inputs[i].value;
        if (value && (node->graph == outside || graph_encloses(value->graph, outside)) &&
            !visit(value, payload))
            return false;
    }
    EACH_SUBGRAPH (body, node)
        EACH_NODE (inner, body)
            if (!each_read_from(outside, inner, visit, payload))
                return false;
    return true;
}

bool node_each_read(const osg_node *node, bool (*visit)(osg_value *value, void *payload),
                    void *payload)
{
    return each_read_from(node->graph, node, visit, payload);
}

const char *node_label(arena *a, const osg_node *node)
{
    const osg_value *output = osg_node_output(node, 0);
    const char *label = NULL;

    if (*node->name)
        label = arena_printf(a, "%s \"%s\"", node->op_type, node->name);
    else if (output)
        label = arena_printf(a, "%s -> \"%s\"", node->op_type, output->name);
    return label ? label : node->op_type;
}

osg_graph *node_subgraph(const osg_node *node, const char *attribute)
{
    return osg_attr_graph(osg_node_attr(node, attribute), 0);
}
