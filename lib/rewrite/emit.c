#include "rewrite/emit.h"

#include <stdio.h>
#include <string.h>

/* Long enough to recognise, and bounded however often a value is rewritten. */
enum { STEM_SIZE = 120, NAME_SIZE = 2 * STEM_SIZE };

void osg_emit_before(osg_rewriter *rw, osg_node *node)
{
    emit_at(rw, node ? node->graph : rw->graph, node);
}

/* New things are named after the node that they are made for. */
static const char *new_name(const osg_rewriter *rw, const char *what)
{
    const char *stem = or_empty(focus_name(rw));
    char base[NAME_SIZE];

    stem = strlen(stem) < STEM_SIZE ? stem : "";
    snprintf(base, sizeof base, "%s%s%s", stem, *stem ? "_" : "", what);
    return fresh_name(rw->model, base);
}

/* Emitting cannot leave the model half edited, since whatever stays unused is removed. */
static void account(osg_rewriter *rw, uint64_t edits_before)
{
    rw->accounted_edits += rw->model->edits - edits_before;
}

static osg_status add_node(osg_node **out, osg_rewriter *rw, const char *op_type,
                           osg_value *const *inputs, size_t input_count, size_t output_count)
{
    osg_node *before = rw->before && rw->before->removed ? osg_node_next(rw->before) : rw->before;
    const op_def *op = standard_row(rw->model, op_type, rw->opset);

    while (input_count && !inputs[input_count - 1])
        input_count--;
    if (!op || op->domain)
        return fail(rw->model->ctx, OSG_ERR_ARGUMENT, "%s: opset %d has no operator \"%s\"",
                    rw->pass->name, rw->opset, op_type);
    osg_node *node = node_new(rw->graph, before, "", op->name, input_count, output_count);
    if (!node)
        return rewriter_status(rw);
    node->op = op;
    node->opset = rw->opset;
    *out = node;
    for (size_t i = 0; i < output_count; i++) {
        const char *name = new_name(rw, op_type);
        osg_value *value = name ? value_named(rw->graph, name) : NULL;
        if (!value)
            return OSG_ERR_MEMORY;
        node_set_output(node, i, value);
        value_orphan(value);
    }
    if (output_count && rw->node && *rw->node->name) {
        const char *name = fresh_node_name(rw->model, node->outputs[0]->name);
        node->name = name ? name : "";
    }
    for (size_t i = input_count; i-- > 0;)
        TRY(osg_node_set_input(node, i, inputs[i]));
    /* TensorRT 8.4's parser fails on a Reshape that leaves it out. */
    if (attr_def(node, "allowzero"))
        TRY(osg_node_set_int(node, "allowzero", 0));
    return rewriter_status(rw);
}

osg_node *osg_emit_node(osg_rewriter *rw, const char *op_type, osg_value *const *inputs,
                        size_t input_count, size_t output_count)
{
    uint64_t edits = rw->model->edits;
    osg_node *node = NULL;

    if (rewriter_status(rw) != OSG_OK)
        return NULL;
    if (add_node(&node, rw, op_type, inputs, input_count, output_count) != OSG_OK && node) {
        osg_node_remove(node);
        node = NULL;
    }
    account(rw, edits);
    return node;
}

osg_value *osg_emit(osg_rewriter *rw, const char *op_type, osg_value *const *inputs, size_t count)
{
    osg_node *node = osg_emit_node(rw, op_type, inputs, count, 1);
    return node ? node->outputs[0] : NULL;
}

osg_node *osg_node_of(const osg_value *value)
{
    return value ? value->producer : NULL;
}

static osg_value *emit_initializer(osg_rewriter *rw, osg_graph *graph, osg_tensor *tensor,
                                   const char *what)
{
    uint64_t edits = rw->model->edits;
    const char *name = rewriter_status(rw) == OSG_OK ? new_name(rw, what) : NULL;
    osg_value *value = NULL;

    if (name && osg_graph_add_initializer(&value, graph, name, tensor) == OSG_OK)
        value_orphan(value);
    account(rw, edits);
    return value;
}

osg_value *osg_emit_tensor(osg_rewriter *rw, osg_tensor *tensor)
{
    return emit_initializer(rw, rw->graph, tensor, "constant");
}

/* A pass emits the same few shapes and axes many times, and their initializers share a tensor. */
static osg_tensor *list_tensor(osg_rewriter *rw, const int64_t *values, size_t count)
{
    map_key key = {NULL, values, count * sizeof *values};
    bool is_short = count <= OSG_MAX_RANK;
    osg_tensor *tensor = is_short ? map_get(&rw->lists, key) : NULL;

    if (tensor)
        return tensor;
    osg_tensor_new(&tensor, rw->model, OSG_INT64, 1, &(int64_t){(int64_t)count}, values);
    if (tensor && is_short)
        map_put(&rw->lists, (map_key){NULL, tensor->data, key.size}, tensor);
    return tensor;
}

osg_value *osg_emit_i64s(osg_rewriter *rw, const int64_t *values, size_t count)
{
    return osg_emit_tensor(rw, list_tensor(rw, values, count));
}

osg_tensor *tensor_of_fact(osg_rewriter *rw, const fact *f)
{
    osg_tensor *tensor = NULL;

    if (rewriter_status(rw) != OSG_OK)
        return NULL;
    if (f->type == OSG_INT64 && f->rank == 1)
        return list_tensor(rw, f->data, (size_t)f->count);
    fact_to_tensor(&tensor, rw->model, f);
    return tensor;
}

osg_value *emit_fact(osg_rewriter *rw, const fact *f)
{
    return osg_emit_tensor(rw, tensor_of_fact(rw, f));
}

/* Without data after a failure. */
static fact new_scalar(osg_rewriter *rw, osg_dtype type)
{
    fact f = {.type = type, .count = 1};

    if (type == OSG_BOOL || dtype_is_integer(type) || dtype_is_float(type))
        f.data = arena_alloc(&rw->scratch, element_size(type));
    else if (rewriter_status(rw) == OSG_OK)
        fail(rw->model->ctx, OSG_ERR_ARGUMENT, "%s: cannot emit a number of type %s",
             rw->pass->name, osg_dtype_name(type));
    return f;
}

osg_value *osg_emit_int(osg_rewriter *rw, osg_dtype type, int64_t n)
{
    fact f = new_scalar(rw, type);

    if (f.data)
        set_int(&f, 0, n);
    return emit_fact(rw, &f);
}

osg_value *osg_emit_real(osg_rewriter *rw, osg_dtype type, double x)
{
    fact f = new_scalar(rw, type);

    if (f.data)
        set_real(&f, 0, x);
    return emit_fact(rw, &f);
}

/* Each setter leaves its failure on the context, which is where the rewriter looks. */
static bool can_edit(const osg_rewriter *rw, const osg_node *node)
{
    return node && rewriter_status(rw) == OSG_OK;
}

void osg_put_input(osg_rewriter *rw, osg_node *node, size_t index, osg_value *value)
{
    if (can_edit(rw, node))
        osg_node_set_input(node, index, value);
}

void osg_put_int(osg_rewriter *rw, osg_node *node, const char *name, int64_t n)
{
    if (can_edit(rw, node))
        osg_node_set_int(node, name, n);
}

void osg_put_float(osg_rewriter *rw, osg_node *node, const char *name, float x)
{
    if (can_edit(rw, node))
        osg_node_set_float(node, name, x);
}

void osg_put_string(osg_rewriter *rw, osg_node *node, const char *name, const char *value)
{
    if (can_edit(rw, node))
        osg_node_set_string(node, name, value);
}

void osg_put_ints(osg_rewriter *rw, osg_node *node, const char *name, const int64_t *values,
                  size_t count)
{
    if (!can_edit(rw, node))
        return;
    int position = osg_node_input_index(node, name);
    if (position < 0)
        osg_node_set_ints(node, name, values, count);
    else
        osg_put_input(rw, node, position,
                      emit_initializer(rw, node->graph, list_tensor(rw, values, count), name));
}

void osg_put_attrs_of(osg_rewriter *rw, osg_node *to, const osg_node *from)
{
    if (can_edit(rw, to) && node_next_graph(from, NULL))
        fail(rw->model->ctx, OSG_ERR_ARGUMENT, "%s: cannot copy the subgraphs of %s",
             rw->pass->name, node_label(&rw->scratch, from));
    for (size_t i = 0; i < from->attrs.count && can_edit(rw, to); i++)
        node_put_attr(to, from->attrs.at[i]);
}

static osg_value *with_int(osg_rewriter *rw, osg_value *y, const char *name, int64_t n)
{
    osg_put_int(rw, osg_node_of(y), name, n);
    return y;
}

osg_value *osg_emit_cast(osg_rewriter *rw, osg_value *x, osg_dtype type)
{
    return with_int(rw, emit(rw, "Cast", x), "to", type);
}

static osg_value *emit_with(osg_rewriter *rw, const char *op_type, osg_value *x, const char *name,
                            const int64_t *values, size_t count)
{
    osg_value *y = emit(rw, op_type, x);

    osg_put_ints(rw, osg_node_of(y), name, values, count);
    return y;
}

osg_value *osg_emit_reshape(osg_rewriter *rw, osg_value *x, const int64_t *shape, size_t rank)
{
    return emit_with(rw, "Reshape", x, "shape", shape, rank);
}

osg_value *emit_transpose(osg_rewriter *rw, osg_value *x, const int64_t *perm, size_t rank)
{
    return emit_with(rw, "Transpose", x, "perm", perm, rank);
}

osg_value *osg_emit_squeeze(osg_rewriter *rw, osg_value *x, const int64_t *axes, size_t count)
{
    return emit_with(rw, "Squeeze", x, "axes", axes, count);
}

osg_value *osg_emit_unsqueeze(osg_rewriter *rw, osg_value *x, const int64_t *axes, size_t count)
{
    return emit_with(rw, "Unsqueeze", x, "axes", axes, count);
}

osg_value *osg_emit_concat(osg_rewriter *rw, osg_value *const *parts, size_t count, int64_t axis)
{
    return with_int(rw, osg_emit(rw, "Concat", parts, count), "axis", axis);
}

osg_value *emit_gather(osg_rewriter *rw, osg_value *x, osg_value *indices, int64_t axis)
{
    return with_int(rw, emit(rw, "Gather", x, indices), "axis", axis);
}

osg_value *osg_emit_slice(osg_rewriter *rw, osg_value *x, const int64_t *starts,
                          const int64_t *ends, const int64_t *axes, size_t count)
{
    osg_value *y = emit_with(rw, "Slice", x, "starts", starts, count);

    osg_put_ints(rw, osg_node_of(y), "ends", ends, count);
    osg_put_ints(rw, osg_node_of(y), "axes", axes, count);
    return y;
}
