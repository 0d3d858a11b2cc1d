#include "ir/ir.h"

#include <string.h>

size_t osg_node_attr_count(const osg_node *node)
{
    return node->attrs.count;
}

const osg_attr *osg_node_attr_at(const osg_node *node, size_t index)
{
    return index < node->attrs.count ? node->attrs.at[index] : NULL;
}

static size_t position_of(const osg_node *node, const char *name)
{
    size_t i = 0;

    while (i < node->attrs.count && !same_text(node->attrs.at[i]->name, name))
        i++;
    return i;
}

const osg_attr *osg_node_attr(const osg_node *node, const char *name)
{
    return osg_node_attr_at(node, position_of(node, name));
}

const char *osg_attr_name(const osg_attr *attr)
{
    return attr->name;
}

osg_attr_type osg_attr_type_of(const osg_attr *attr)
{
    return attr->type;
}

size_t osg_attr_count(const osg_attr *attr)
{
    return attr->count;
}

const char *osg_attr_reference(const osg_attr *attr)
{
    return attr->reference;
}

/* Each list's type has the number of its item's, plus 5. */
static const void *items_of(const osg_attr *attr, osg_attr_type item)
{
    return attr->type == item || attr->type == item + (OSG_ATTR_INTS - OSG_ATTR_INT) ? attr->items
                                                                                     : NULL;
}

const int64_t *osg_attr_ints(const osg_attr *attr)
{
    return items_of(attr, OSG_ATTR_INT);
}

const float *osg_attr_floats(const osg_attr *attr)
{
    return items_of(attr, OSG_ATTR_FLOAT);
}

const osg_string *osg_attr_strings(const osg_attr *attr)
{
    return items_of(attr, OSG_ATTR_STRING);
}

osg_tensor *osg_attr_tensor(const osg_attr *attr, size_t index)
{
    osg_tensor *const *tensors = items_of(attr, OSG_ATTR_TENSOR);
    return tensors && index < attr->count ? tensors[index] : NULL;
}

osg_graph *osg_attr_graph(const osg_attr *attr, size_t index)
{
    osg_graph *const *graphs = items_of(attr, OSG_ATTR_GRAPH);
    return graphs && index < attr->count ? graphs[index] : NULL;
}

osg_graph *node_next_graph(const osg_node *node, const osg_graph *after)
{
    for (size_t i = 0; node->has_graphs && i < node->attrs.count; i++) {
        osg_graph *graph;
        for (size_t k = 0; (graph = osg_attr_graph(node->attrs.at[i], k)); k++) {
            if (!after)
                return graph;
            if (graph == after)
                after = NULL;
        }
    }
    return NULL;
}

static void release(const osg_attr *attr)
{
    for (size_t i = 0; osg_attr_tensor(attr, i); i++)
        tensor_release(osg_attr_tensor(attr, i));
    for (size_t i = 0; osg_attr_graph(attr, i); i++)
        graph_clear(osg_attr_graph(attr, i));
}

osg_status node_put_attr(osg_node *node, const osg_attr *attr)
{
    size_t at = position_of(node, attr->name);
    const osg_attr *old = osg_node_attr_at(node, at);

    if (!old && !vec_push(&node->graph->model->arena, &node->attrs, attr))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; osg_attr_tensor(attr, i); i++)
        osg_attr_tensor(attr, i)->holders++;
    if (old)
        release(old);
    node->attrs.at[at] = attr;
    node->has_graphs |= osg_attr_graph(attr, 0) != NULL;
    node_touch(node);
    return OSG_OK;
}

void osg_node_remove_attr(osg_node *node, const char *name)
{
    size_t at = position_of(node, name);

    if (at == node->attrs.count)
        return;
    release(node->attrs.at[at]);
    for (node->attrs.count--; at < node->attrs.count; at++)
        node->attrs.at[at] = node->attrs.at[at + 1];
    node_touch(node);
}

static osg_status set(osg_node *node, const char *name, osg_attr_type type, const void *items,
                      size_t count, size_t item_size)
{
    osg_model *model = node->graph->model;

    if (node->removed || !*name)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "%s",
                    node->removed ? "the node was removed" : "an attribute needs a name");
    osg_attr *attr = NEW(&model->arena, osg_attr);
    void *copy = arena_array(&model->arena, count, item_size);
    name = arena_strdup(&model->arena, name);
    if (!attr || !copy || !name)
        return OSG_ERR_MEMORY;
    if (count)
        memcpy(copy, items, count * item_size);
    for (size_t i = 0; (type == OSG_ATTR_STRING || type == OSG_ATTR_STRINGS) && i < count; i++) {
        osg_string *string = (osg_string *)copy + i;
        string->bytes = arena_strndup(&model->arena, string->bytes, string->size);
        if (!string->bytes)
            return OSG_ERR_MEMORY;
    }
    *attr = (osg_attr){.name = name, .type = type, .count = count, .items = copy};
    return node_put_attr(node, attr);
}

osg_status osg_node_set_int(osg_node *node, const char *name, int64_t value)
{
    /* Passes set one integer on many nodes, and an attribute never changes, so they share it. */
    map *known = &node->graph->model->int_attrs;
    const void *scope = (const void *)(intptr_t)value;
    const osg_attr *attr = map_get(known, name_key(scope, name));

    if (attr && *osg_attr_ints(attr) == value && !node->removed)
        return node_put_attr(node, attr);
    if (!map_reserve(known, 1))
        return OSG_ERR_MEMORY;
    TRY(set(node, name, OSG_ATTR_INT, &value, 1, sizeof value));
    attr = osg_node_attr(node, name);
    map_put(known, name_key(scope, attr->name), (void *)attr);
    return OSG_OK;
}

osg_status osg_node_set_float(osg_node *node, const char *name, float value)
{
    return set(node, name, OSG_ATTR_FLOAT, &value, 1, sizeof value);
}

osg_status osg_node_set_string(osg_node *node, const char *name, const char *value)
{
    osg_string string = {value, strlen(value)};
    return set(node, name, OSG_ATTR_STRING, &string, 1, sizeof string);
}

osg_status osg_node_set_tensor(osg_node *node, const char *name, osg_tensor *value)
{
    if (value->model != node->graph->model)
        return fail(node->graph->model->ctx, OSG_ERR_ARGUMENT,
                    "the tensor belongs to another model");
    return set(node, name, OSG_ATTR_TENSOR, &value, 1, sizeof value);
}

osg_status osg_node_set_ints(osg_node *node, const char *name, const int64_t *values, size_t count)
{
    return set(node, name, OSG_ATTR_INTS, values, count, sizeof *values);
}

osg_status osg_node_set_floats(osg_node *node, const char *name, const float *values, size_t count)
{
    return set(node, name, OSG_ATTR_FLOATS, values, count, sizeof *values);
}

osg_status osg_node_set_strings(osg_node *node, const char *name, const osg_string *values,
                                size_t count)
{
    return set(node, name, OSG_ATTR_STRINGS, values, count, sizeof *values);
}

osg_status osg_node_set_graph(osg_graph **out, osg_node *node, const char *name)
{
    osg_model *model = node->graph->model;
    const char *graph_name = arena_strdup(&model->arena, name);
    osg_graph *graph = graph_name ? graph_new(model, node, graph_name) : NULL;

    if (!graph)
        return OSG_ERR_MEMORY;
    TRY(set(node, name, OSG_ATTR_GRAPH, &graph, 1, sizeof graph));
    *out = graph;
    return OSG_OK;
}
