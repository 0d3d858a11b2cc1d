/* Adding nodes to the model or to a twin of it, which has no rewriter. */
#include "int8.h"

#include <string.h>

osg_status builder_start(builder *out, arena *memory, osg_model *model)
{
    *out = (builder){model, model->graph, NULL, NEW_ARRAY(memory, osg_node *, model->node_ids),
                     model->value_ids};
    if (!out->nodes)
        return OSG_ERR_MEMORY;
    EACH_NODE (node, model->graph)
        out->nodes[node->id] = node;
    return OSG_OK;
}

osg_value *value_in(const builder *b, const osg_value *original)
{
    return value_find(b->model->graph, original->name);
}

osg_node *node_in(const builder *b, const osg_node *original)
{
    return b->nodes[original->id];
}

static const char *name_after(const builder *b, const char *stem, const char *what)
{
    const char *base = arena_printf(&b->model->arena, "%s_%s", stem, what);

    return base ? fresh_name(b->model, base) : NULL;
}

osg_value *add_node(const builder *b, const char *op_type, const char *stem,
                    osg_value *const *inputs, size_t count)
{
    const char *name = b->model->ctx->failure ? NULL : name_after(b, stem, op_type);
    const char *node_name = name ? fresh_node_name(b->model, name) : NULL;
    osg_node *node;

    if (!node_name || osg_node_new(&node, b->graph, b->before, "", op_type, inputs, count, 1) ||
        osg_value_rename(node->outputs[0], name) || osg_node_set_name(node, node_name))
        return NULL;
    return node->outputs[0];
}

osg_value *add_constant(const builder *b, const char *stem, const char *what, osg_dtype type,
                        int rank, const int64_t *dims, const void *data)
{
    const char *name = b->model->ctx->failure ? NULL : name_after(b, stem, what);
    osg_value *value = NULL;
    osg_tensor *t;

    if (!name || tensor_allocate(&t, b->model, type, rank, dims))
        return NULL;
    if (!data)
        memset(t->data, 0, t->size);
    else if (type != OSG_FLOAT16)
        memcpy(t->data, data, t->size);
    for (int64_t i = 0; data && type == OSG_FLOAT16 && i < t->count; i++)
        array_set(&(array){type, .data = t->data}, (size_t)i, ((const float *)data)[i]);
    osg_graph_add_initializer(&value, b->model->graph, name, t);
    return value;
}

osg_value *add_cast(const builder *b, osg_value *x, osg_dtype from, osg_dtype to)
{
    if (!x || from == to)
        return x;

    osg_value *y = ADD_NODE(b, "Cast", x->name, x);
    return y && !osg_node_set_int(y->producer, "to", to) ? y : NULL;
}

void set_operand(osg_node *node, size_t index, osg_value *value)
{
    if (value)
        osg_node_set_input(node, index, value);
}

int channel_dims(int64_t *dims, const site *s)
{
    for (int i = 0; i <= s->trailing; i++)
        dims[i] = i ? 1 : (int64_t)MAX(s->channel_count, 1);
    return s->trailing + 1;
}
