/* Checking a batch that is symbolic already: its size may shape tensors, but must not reach the
 * data of any, or a sample's result would depend on how many others there are. */
#include "batch.h"

static bool has_batch_size(promoter *p, const osg_value *value)
{
    return note_of(p, value)->uses_size;
}

bool reads_batch_size(promoter *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (has_batch_size(p, node->inputs[i].value))
            return true;
    return false;
}

static bool is_input_dim(const promoter *p, dim d)
{
    const osg_graph *graph = p->rw->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const fact *f = fact_of(osg_graph_input(graph, i));
        for (int axis = 0; axis < f->rank; axis++)
            if (f->dims[axis] == d)
                return true;
    }
    return false;
}

/* Whether it has a nameless symbol that is no dim of an input. */
static bool has_unknown(const promoter *p, dim d)
{
    dim left, right;

    if (!(osg_dim_flags_of(d) & OSG_DIM_UNNAMED))
        return false;
    if (dim_split(&left, &right, d) == DIM_SYMBOL)
        return !is_input_dim(p, d);
    return has_unknown(p, left) || has_unknown(p, right);
}

/* An unknown dim may depend on the batch size too. */
bool may_use_batch_size(const promoter *p, dim d)
{
    return p->checking &&
           (dim_mentions(d, p->from) || osg_dim_flags_of(d) & OSG_DIM_DATA || has_unknown(p, d));
}

bool may_hold_batch_size(const promoter *p, const fact *f)
{
    for (int64_t i = 0; f->elems && i < f->count; i++)
        if (may_use_batch_size(p, f->elems[i]))
            return true;
    return !f->data && !f->elems;
}

/* The one axis whose dim has the batch size in it, -1 for none and -2 for more. */
static int axis_with_batch_size(const promoter *p, const fact *f)
{
    int found = f->rank < 0 ? -2 : -1;

    for (int i = 0; i < f->rank; i++)
        if (may_use_batch_size(p, f->dims[i]))
            found = found == -1 ? i : -2;
    return found;
}

/* The batch axis of a tensor that only repeats something for each sample, if the node gives one. */
static batch_axis repeated_axis(promoter *p, const osg_node *node)
{
    const fact *y = output_was(p, node, 0);
    int axis = axis_with_batch_size(p, y);

    if (node_is(node, "ConstantOfShape"))
        return batch_on(p, y, axis, p->one);
    if (!(node_is(node, "Expand") || node_is(node, "Tile")) ||
        has_batch_size(p, node->inputs[0].value))
        return NOT_BATCHED;
    fact x = padded(p, input_was(p, node, 0), y->rank);
    batch_axis at = batch_on(p, y, axis, p->one);
    dim quotient;
    bool repeats = at.batched && x.rank >= 0 && dim_divides(&quotient, at.inner, x.dims[axis]);
    return repeats ? at : NOT_BATCHED;
}

osg_status follow_batch_size(promoter *p, osg_node *node)
{
    batch_axis at = repeated_axis(p, node);

    if (find_range_offset(p, node))
        return OSG_OK;
    if (at.batched) {
        batch_outputs(p, node, at);
        return OSG_OK;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        const fact *y = output_was(p, node, i);
        bool uses_size = may_hold_batch_size(p, y);
        if (!node->outputs[i])
            continue;
        /* If the batch size only went into a shape, and the result's shape is free of it, so is the
         * result. */
        if (uses_size && !y->elems && axis_with_batch_size(p, y) == -1 && node->op &&
            !node->problem)
            uses_size = !uses_size_for_shape(p, node);
        note_of(p, node->outputs[i])->uses_size = uses_size;
    }
    return OSG_OK;
}

bool uses_size_for_shape(promoter *p, const osg_node *node)
{
    bool is_shaping = node_is(node, "Reshape") || node_is(node, "Expand") ||
                      node_is(node, "Resize") || node_is(node, "Slice") ||
                      node_is(node, "ConstantOfShape") || node_is(node, "AffineGrid") ||
                      node_is(node, "MaxUnpool") || node_is(node, "CenterCropPad");

    if (!reads_batch_size(p, node))
        return true;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (has_batch_size(p, value) &&
            !(is_shaping && dtype_is_integer(was(p, value)->type) &&
              (input_def(node, i)->role == SIZES || input_position(node, "ends") == (int)i)))
            return false;
    }
    return axis_with_batch_size(p, output_was(p, node, 0)) != -2;
}
