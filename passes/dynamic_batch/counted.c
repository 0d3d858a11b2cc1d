/* Checking a batch that is symbolic already: its size may shape tensors, but must not reach the
 * data of any, or a sample's result would depend on how many others there are. */
#include "batch.h"

static bool is_counted(promoter *p, const osg_value *value)
{
    return note_of(p, value)->counted;
}

bool reads_count(promoter *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_counted(p, node->inputs[i].value))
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

    if (!(dim_flags_of(d) & DIM_FRESH))
        return false;
    if (dim_split(&left, &right, d) == DIM_SYMBOL)
        return !is_input_dim(p, d);
    return has_unknown(p, left) || has_unknown(p, right);
}

/* Any unknown may hide the batch size. */
bool may_count(const promoter *p, dim d)
{
    return p->checking &&
           (dim_mentions(d, p->from) || dim_flags_of(d) & DIM_DATA || has_unknown(p, d));
}

bool may_hold_count(const promoter *p, const fact *f)
{
    for (int64_t i = 0; f->elems && i < f->count; i++)
        if (may_count(p, f->elems[i]))
            return true;
    return !f->data && !f->elems;
}

/* The one axis whose dim has the batch size in it, -1 for none and -2 for more. */
static int counted_axis(const promoter *p, const fact *f)
{
    int found = f->rank < 0 ? -2 : -1;

    for (int i = 0; i < f->rank; i++)
        if (may_count(p, f->dims[i]))
            found = found == -1 ? i : -2;
    return found;
}

/* The place of a tensor that is the same for every sample, since it only repeats something. */
static place repeated_place(promoter *p, const osg_node *node)
{
    const fact *y = output_was(p, node, 0);
    int axis = counted_axis(p, y);

    if (node_is(node, "ConstantOfShape"))
        return place_on(p, y, axis, p->one);
    if (!(node_is(node, "Expand") || node_is(node, "Tile")) || is_counted(p, node->inputs[0].value))
        return (place){0};
    fact x = padded(p, input_was(p, node, 0), y->rank);
    place at = place_on(p, y, axis, p->one);
    dim quotient;
    return at.batched && x.rank >= 0 && dim_divides(&quotient, at.inner, x.dims[axis]) ? at
                                                                                       : (place){0};
}

osg_status follow_count(promoter *p, osg_node *node)
{
    place at = repeated_place(p, node);

    if (number_range(p, node))
        return OSG_OK;
    if (at.batched) {
        place_outputs(p, node, at);
        return OSG_OK;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        const fact *y = output_was(p, node, i);
        bool counted = may_hold_count(p, y);
        if (!node->outputs[i])
            continue;
        /* Shaping by a list that has the batch size in it takes no more than the shape shows. */
        if (counted && !y->elems && counted_axis(p, y) == -1 && node->op && !node->problem)
            counted = !takes_count_safely(p, node);
        note_of(p, node->outputs[i])->counted = counted;
    }
    return OSG_OK;
}

bool takes_count_safely(promoter *p, const osg_node *node)
{
    bool is_shaping = node_is(node, "Reshape") || node_is(node, "Expand") ||
                      node_is(node, "Resize") || node_is(node, "Slice") ||
                      node_is(node, "ConstantOfShape") || node_is(node, "AffineGrid") ||
                      node_is(node, "MaxUnpool") || node_is(node, "CenterCropPad");

    if (!reads_count(p, node))
        return true;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (is_counted(p, value) &&
            !(is_shaping && dtype_is_integer(was(p, value)->type) &&
              (input_def(node, i)->role == SIZES || input_position(node, "ends") == (int)i)))
            return false;
    }
    return counted_axis(p, output_was(p, node, 0)) != -2;
}
