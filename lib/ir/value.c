#include "ir/ir.h"

#include <string.h>

osg_value *value_named(osg_graph *graph, const char *name)
{
    osg_model *model = graph->model;
    void **slot = map_slot(&model->values, name_key(graph, name));
    osg_value *value = slot ? *slot : NULL;

    if (!slot || (value && !value->removed))
        return value;
    value = NEW(&model->arena, osg_value);
    if (!value || !note_name(model, name))
        return NULL;
    value->name = name;
    value->graph = graph;
    value->id = model->value_ids++;
    return *slot = value;
}

osg_value *value_find(const osg_graph *graph, const char *name)
{
    osg_value *value = map_get(&graph->model->values, name_key(graph, name));

    /* Removed values stay in the map, which saves a look-up for each. */
    return value && !value->removed ? value : NULL;
}

/* The name is in the map already, so this cannot fail. */
static void refile(const osg_value *value, osg_value *under_its_name)
{
    map_put(&value->graph->model->values, name_key(value->graph, value->name), under_its_name);
}

void value_remove(osg_value *value)
{
    if (value->input)
        graph_drop_input(value);
    if (value->tensor)
        tensor_release(value->tensor);
    value_drop_annotation(value);
    value->tensor = NULL;
    value->removed = true;
    value->graph->model->edits++;
}

void value_swap_names(osg_value *a, osg_value *b)
{
    const char *name = a->name;

    a->name = b->name;
    b->name = name;
    refile(a, a);
    refile(b, b);
    a->graph->model->edits++;
}

osg_status osg_value_rename(osg_value *value, const char *name)
{
    osg_model *model = value->graph->model;

    if (!strcmp(name, value->name))
        return OSG_OK;
    if (value->pinned || value->removed)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "\"%s\" cannot be renamed: %s", value->name,
                    value->removed ? "it was removed" : "the model refers to it by name");
    if (!*name || value_find(value->graph, name))
        return fail(model->ctx, OSG_ERR_ARGUMENT, "the name \"%s\" is empty or taken", name);
    name = arena_strdup(&model->arena, name);
    if (!name || !note_name(model, name) ||
        !map_put(&model->values, name_key(value->graph, name), value))
        return OSG_ERR_MEMORY;
    refile(value, NULL);
    value->name = name;
    model->edits++;
    return OSG_OK;
}

const char *osg_value_name(const osg_value *value)
{
    return value->name;
}

osg_graph *osg_value_graph(const osg_value *value)
{
    return value->graph;
}

bool osg_value_is_removed(const osg_value *value)
{
    return value->removed;
}

osg_node *osg_value_producer(const osg_value *value)
{
    return value->producer;
}

bool osg_value_is_input(const osg_value *value)
{
    return value->input != NULL;
}

bool osg_value_is_output(const osg_value *value)
{
    return value->output_count > 0;
}

static void touch_user(const osg_use *use)
{
    if (use->node)
        node_touch(use->node);
    else
        graph_touch(use->value->graph);
}

void value_touch(osg_value *value)
{
    value->fact = NULL;
    value->graph->model->edits++;
    if (value->input && value->graph->owner)
        node_touch(value->graph->owner);
    EACH_USE (use, value)
        touch_user(use);
}

osg_tensor *osg_value_tensor(const osg_value *value)
{
    return value->tensor;
}

void value_hold_untouched(osg_value *value, osg_tensor *tensor)
{
    osg_graph *graph = value->graph;

    tensor->holders++;
    if (value->tensor)
        tensor_release(value->tensor);
    value->tensor = tensor;
    if (!value->listed) {
        *(graph->last_initializer ? &graph->last_initializer->next_initializer
                                  : &graph->first_initializer) = value;
        graph->last_initializer = value;
        value->listed = true;
    }
}

void value_hold(osg_value *value, osg_tensor *tensor)
{
    value_hold_untouched(value, tensor);
    value_touch(value);
}

osg_status osg_value_set_tensor(osg_value *value, osg_tensor *tensor)
{
    osg_model *model = value->graph->model;

    if (tensor->model != model)
        return fail(model->ctx, OSG_ERR_ARGUMENT, "the tensor belongs to another model");
    if (!value->tensor && !(value->input && value->graph == model->graph))
        return fail(model->ctx, OSG_ERR_ARGUMENT,
                    "\"%s\" is neither an initializer nor an input of the model", value->name);
    if (value->tensor && value->tensor->external)
        tensor->external = true;
    value_drop_annotation(value);
    value_hold(value, tensor);
    return OSG_OK;
}

/* The tensor that a Constant node spells as value_int, value_floats and so on. */
static osg_tensor *spelled_tensor(osg_model *model, const osg_attr *attr)
{
    static const osg_dtype types[] = {
        [OSG_ATTR_FLOAT] = OSG_FLOAT,  [OSG_ATTR_INT] = OSG_INT64,  [OSG_ATTR_STRING] = OSG_STRING,
        [OSG_ATTR_FLOATS] = OSG_FLOAT, [OSG_ATTR_INTS] = OSG_INT64, [OSG_ATTR_STRINGS] = OSG_STRING,
    };
    map_key key = pointer_key(attr->items);
    osg_tensor *tensor = attr->count ? map_get(&model->constants, key) : NULL;
    int64_t count = (int64_t)attr->count;

    if (tensor || (size_t)attr->type >= COUNT(types) || !types[attr->type])
        return tensor;
    if (osg_tensor_new(&tensor, model, types[attr->type], attr->type >= OSG_ATTR_FLOATS, &count,
                       attr->items) != OSG_OK)
        return NULL;
    tensor->holders++;
    return !attr->count || map_put(&model->constants, key, tensor) ? tensor : NULL;
}

osg_tensor *node_constant(const osg_node *node)
{
    if (*node->domain || !same_text(node->op_type, "Constant") || node->attrs.count != 1)
        return NULL;
    const osg_attr *attr = node->attrs.at[0];
    if (attr->reference || strncmp(attr->name, "value", strlen("value")))
        return NULL;
    return attr->type == OSG_ATTR_TENSOR ? osg_attr_tensor(attr, 0)
                                         : spelled_tensor(node->graph->model, attr);
}

osg_tensor *osg_value_constant(const osg_value *value)
{
    const osg_graph *graph = value->graph;
    bool overridable = value->input && (graph->model->ir_version >= 4 || graph->owner);

    if (value->producer)
        return node_constant(value->producer);
    return overridable || value->pinned ? NULL : value->tensor;
}

void value_orphan(osg_value *value)
{
    osg_model *model = value->graph->model;

    if (model->tracks_orphans && !value->orphaned) {
        value->orphaned = true;
        value->next_orphan = model->orphans;
        model->orphans = value;
    }
}

void use_set(osg_use *use, osg_value *value)
{
    osg_value *old = use->value;

    if (old == value)
        return;
    if (old) {
        touch_user(use);
        *(use->previous ? &use->previous->next : &old->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
        old->output_count -= !use->node;
        if (!old->uses)
            value_orphan(old);
    }
    *use = (osg_use){.value = value, .node = use->node, .next = value ? value->uses : NULL};
    if (value) {
        if (use->next)
            use->next->previous = use;
        value->uses = use;
        value->output_count += !use->node;
        touch_user(use);
    }
}

bool value_is_used(const osg_value *value)
{
    return value && (value->uses || value->pinned);
}

bool value_has_one_use(const osg_value *value)
{
    return value->uses && !value->uses->next && !value->pinned;
}

osg_use *osg_value_first_use(const osg_value *value)
{
    return value->uses;
}

osg_use *osg_use_next(const osg_use *use)
{
    return use->next;
}

osg_node *osg_use_node(const osg_use *use)
{
    return use->node;
}

size_t osg_use_index(const osg_use *use)
{
    return use->node ? (size_t)(use - use->node->inputs) : ((const ir_port *)use)->index;
}

osg_status osg_value_replace_uses(osg_value *value, osg_value *with)
{
    osg_context *ctx = value->graph->model->ctx;

    if (with->removed)
        return fail(ctx, OSG_ERR_ARGUMENT, "\"%s\" was removed", with->name);
    if (!graph_encloses(with->graph, value->graph))
        EACH_USE (use, value)
            if (use->node && !graph_encloses(with->graph, use->node->graph))
                return fail(ctx, OSG_ERR_ARGUMENT, "\"%s\" is out of scope where \"%s\" is used",
                            with->name, value->name);
    for (osg_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (use->node && use->node != with->producer)
            use_set(use, with);
    }
    return OSG_OK;
}
