/* The forms of slicing, repeating and multiplying matrices that OpenCV 4 lacks. */
#include "opset/precheck.h"
#include "target/checker.h"
#include "target/opencv.h"

bool opencv_lacks_slice(const osg_node *node)
{
    const osg_attr *attr = osg_node_attr(node, "axes");
    const fact *input = input_fact(node, 3);
    int64_t count = attr ? (int64_t)attr->count : input->data ? input->count : 0, last = 0;

    for (int64_t i = 0; i < count; i++) {
        int64_t axis = attr ? osg_attr_ints(attr)[i] : int_at(input, i);
        if (axis < 0 || (i && axis - 1 != last))
            return true;
        last = axis;
    }
    return node->input_count > 4 && !osg_node_input(node, 3);
}

bool opencv_lacks_steps(const osg_node *node)
{
    const fact *steps = fact_of(osg_node_named_input(node, "steps"));

    return steps->data && steps->range.low < 0;
}

static bool has_uneven_parts(const osg_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (!fact_same_shape(output_fact(node, 0), output_fact(node, i)))
            return true;
    return false;
}

/* 4.6 ignores sizes that are an input, and misplaces them along a negative axis. */
bool opencv_lacks_split(const osg_node *node)
{
    if (osg_node_attr(node, "split"))
        return node->output_count == 1 || attr_int(node, "axis") < 0;
    return osg_node_input(node, 1) && has_uneven_parts(node);
}

bool opencv_lacks_uneven_split(const osg_node *node)
{
    return osg_node_attr(node, "num_outputs") && has_uneven_parts(node);
}

bool opencv_lacks_gather(const osg_node *node)
{
    const fact *indices = input_fact(node, 1);

    return is_literal(osg_node_input(node, 1)) &&
           (indices->rank > 0 || indices->range.low < 0 || attr_int(node, "axis") < 0);
}

bool opencv_misreads_indices(const osg_node *node)
{
    return input_fact(node, 1)->range.low < 0;
}

bool opencv_lacks_unsqueeze(const osg_node *node)
{
    size_t count;

    listed_ints(&count, node, "axes");
    return count > 1;
}

bool opencv_lacks_flatten(const osg_node *node)
{
    return attr_int(node, "axis") == input_fact(node, 0)->rank;
}

/* 4.6 joins copies along one of the first two axes. */
bool opencv_lacks_expand(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    int offset = y->rank - x->rank;
    uint64_t axes = 0;

    if (x->rank < 2 || y->rank < 0 || input_fact(node, 1)->count != y->rank)
        return true;
    for (int i = 0; i < y->rank; i++)
        if (i < offset ? !dim_is(y->dims[i], 1) : x->dims[i - offset] != y->dims[i])
            axes |= (uint64_t)1 << i;
    return offset > 1 || axes > 2;
}

bool opencv_expands_column(const osg_node *node)
{
    const fact *y = output_fact(node, 0);
    return y->rank > 0 && fixed_dim(y, y->rank - 1) == 1;
}

bool opencv_mistiles(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    size_t count;
    const int64_t *repeats = listed_ints(&count, node, "repeats");
    bool has_skipped = false;

    for (int i = 0; (int)count == x->rank && i < x->rank; i++) {
        if (has_skipped && repeats[i] != 1)
            return true;
        has_skipped |= repeats[i] == 1 && fixed_dim(x, i) != 1;
    }
    return false;
}

/* If the parts lie one after the other, OpenCV 4 has their layers write into the result. It does so
 * for the layer that holds the inputs too, unless that has another reader. */
bool opencv_joins_input_in_place(const osg_node *node)
{
    const fact *y = output_fact(node, 0);
    size_t inputs = 0;

    for (int i = 0; i < y->rank && i < from_front(attr_int(node, "axis"), y->rank); i++)
        if (fixed_dim(y, i) > 1)
            return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *x = node->inputs[i].value;
        if (x && !x->producer && !x->tensor)
            inputs += osg_sole_user(x) ? 1 : 2;
    }
    return inputs == 1;
}

bool opencv_reduces_vector(const osg_node *node)
{
    return input_fact(node, 0)->rank == 1;
}

bool opencv_misreduces(const osg_node *node)
{
    size_t count;

    listed_ints(&count, node, "axes");
    return count > 2 || (count == 2 && input_fact(node, 0)->rank == 2);
}

/* OpenCV 4 reflects and repeats the edges of images only, by at most their size. */
bool opencv_lacks_padding(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    size_t count;
    const int64_t *pads = listed_ints(&count, node, "pads");

    if (attr_is(node, "mode", "constant"))
        return false;
    if (attr_is(node, "mode", "wrap") || x->rank != 4)
        return true;
    for (size_t i = 0; count == 8 && i < count; i++)
        if (pads[i] > (i % 4 < 2 ? 0 : dim_bounds(x->dims[i % 4]).high))
            return true;
    return false;
}

/* 4.6 has a fully connected layer: constant weights, and a bias for each column. */
bool opencv_lacks_gemm(const osg_node *node)
{
    const osg_value *bias = osg_node_input(node, 2);
    const fact *c = fact_of(bias), *y = output_fact(node, 0);

    if (attr_int(node, "transA") || attr_float(node, "alpha") != 1 ||
        is_literal(osg_node_input(node, 0)) || !is_literal(osg_node_input(node, 1)))
        return true;
    return bias &&
           (!is_literal(bias) || attr_float(node, "beta") != 1 || y->rank != 2 || c->rank < 1 ||
            !dim_is(y->dims[1], c->count) || fixed_dim(c, c->rank - 1) != c->count);
}

bool opencv_lacks_matmul(const osg_node *node)
{
    const fact *a = input_fact(node, 0), *b = input_fact(node, 1);

    if (a->rank == 1 || b->rank == 1)
        return false; /* see opencv_misreads_vector */
    if (is_literal(osg_node_input(node, 0)))
        return true;
    if (is_literal(osg_node_input(node, 1)))
        return b->rank != 2;
    for (int i = 0; a->rank == b->rank && i + 2 < a->rank; i++)
        if (a->dims[i] != b->dims[i])
            return true;
    return a->rank != b->rank;
}

bool opencv_has_samples(const osg_node *node)
{
    return input_fact(node, 0)->rank > 0 && fixed_dim(input_fact(node, 0), 0) > 1;
}

/* It normalises along one axis, where before opset 13 the standard joins all from `axis` on. */
bool opencv_splits_softmax(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    int64_t axis = from_front(attr_int(node, "axis"), x->rank);

    for (int64_t i = axis + 1; x->rank > 0 && i < x->rank; i++)
        if (node->opset < 13 && !dim_is(x->dims[i], 1))
            return true;
    return false;
}
