/* Operators that compute each row from that row alone, and products of matrices. */
#include "rules.h"

#include <string.h>

static bool divides_integers(const padder *p)
{
    return (node_is(p->node, "Div") || node_is(p->node, "Mod")) && dtype_is_integer(p->in[0].type);
}

/* Padding, and a branch that is not taken, must not divide by 0 or overflow by -1. */
static void guard_divisor(padder *p, const padded *result)
{
    padded *divisor = &p->in[1];

    if (input_fact(p->node, 1)->data && input_fact(p->node, 1)->range.low > 0)
        return;
    padded spread = *result;
    spread.value = divisor->value;
    spread.type = divisor->type;
    fill(p, &spread, 1);
    divisor->value = spread.value;
    if (p->run)
        divisor->value =
            choose(p, spread.type, p->run, spread.value, osg_emit_int(p->rw, spread.type, 1));
}

osg_status pad_elementwise(padder *p)
{
    padded result = {0};

    if (node_is(p->node, "Cast") && attr_int(p->node, "to") == p->in[0].type) {
        p->out[0] = p->in[0];
        return OSG_OK;
    }
    broadcast(p, &result, p->in, p->node->input_count);
    if (divides_integers(p))
        guard_divisor(p, &result);
    TRY(copy_node(p));
    memcpy(p->out[0].axes, result.axes, sizeof result.axes);
    if (node_has(p->node, CONVERTS) && (ONLY(p->out[0].type) & INDEX_INTS))
        keep_origin(&p->out[0], &p->in[0], -1, 0);
    return OSG_OK;
}

osg_status pad_first_input(padder *p)
{
    return pad_other_axes(p, 0, 0);
}

osg_status pad_layer(padder *p)
{
    for (size_t i = 1; i < p->node->output_count; i++)
        if (p->node->outputs[i])
            return cannot_pad(p, "its further outputs depend on all rows together");
    return pad_other_axes(p, 1, OSG_MAX_RANK);
}

osg_status pad_normalization(padder *p)
{
    return pad_other_axes(p, given_axis(p, p->in[0].rank), OSG_MAX_RANK);
}

osg_status pad_quantize(padder *p)
{
    const padded *scale = &p->in[1];
    int axis = given_axis(p, p->in[0].rank);

    if (slots_within(scale, 0, scale->rank) == 1)
        return pad_other_axes(p, 0, 0);
    return scale->rank == 1 ? pad_other_axes(p, axis, axis + 1)
                            : pad_other_axes(p, 0, OSG_MAX_RANK);
}

osg_status pad_resize(padder *p)
{
    const fact *x = input_fact(p->node, 0), *y = output_fact(p->node, 0);
    const fact *scales = fact_of(osg_node_named_input(p->node, "scales"));
    int sizes = input_position(p->node, "sizes");
    bool by_sizes = osg_node_input(p->node, sizes) && input_fact(p->node, sizes)->count;
    padded result = p->in[0];

    bool keeps_rows = y->rank == x->rank && x->rank > 0 && !osg_node_attr(p->node, "axes") &&
                      !attr_is(p->node, "coordinate_transformation_mode", "tf_crop_and_resize") &&
                      attr_is(p->node, "keep_aspect_ratio_policy", "stretch") &&
                      (by_sizes ? osg_dim_equal(x->dims[0], y->dims[0]) == YES
                                : scales->data && scales->count && real_at(scales, 0) == 1);
    for (int axis = 1; keeps_rows && axis < y->rank; axis++) {
        int64_t size = 0;
        keeps_rows = osg_dim_as_int(&size, y->dims[axis]);
        result.axes[axis] = fixed_rows(p, size);
    }
    if (!keeps_rows)
        return cannot_pad(p, "it does not resize each row to one fixed size");
    if (by_sizes)
        p->in[sizes] = unpadded(p, shape_of(p, &result));
    /* A weight of 0 for the next row would not keep out its NaN. */
    fill(p, &p->in[0], 0);
    return pad_other_axes(p, 1, OSG_MAX_RANK);
}

/* Both are filled, since 0 times NaN is NaN. */
static void contract(padder *p, int a_axis, int b_axis)
{
    align(p, &p->in[0], a_axis, &p->in[1], b_axis);
    fill_axis(p, &p->in[0], a_axis, osg_emit_int(p->rw, p->in[0].type, 0));
    fill_axis(p, &p->in[1], b_axis, osg_emit_int(p->rw, p->in[1].type, 0));
}

osg_status pad_matmul(padder *p)
{
    padded *a = &p->in[0], *b = &p->in[1], result = {0};
    int ranks[] = {a->rank, b->rank};

    contract(p, a->rank - 1, MAX(b->rank - 2, 0));
    for (int i = 0; i < 2; i++)
        p->in[i].rank = MAX(ranks[i] - 2, 0);
    broadcast(p, &result, p->in, 2);
    if (ranks[0] > 1)
        result.axes[result.rank++] = a->axes[ranks[0] - 2];
    if (ranks[1] > 1)
        result.axes[result.rank++] = b->axes[ranks[1] - 1];
    TRY(copy_node(p));
    memcpy(p->out[0].axes, result.axes, sizeof result.axes);
    return OSG_OK;
}

osg_status pad_gemm(padder *p)
{
    int a_rows = attr_int(p->node, "transA") != 0, b_columns = !attr_int(p->node, "transB");

    contract(p, !a_rows, !b_columns);
    rows *axes[] = {p->in[0].axes[a_rows], p->in[1].axes[b_columns]};
    for (int back = 1; p->node->input_count > 2 && back <= MIN(p->in[2].rank, 2); back++) {
        int axis = p->in[2].rank - back;
        if (p->in[2].axes[axis] != fixed_rows(p, 1))
            arrange(p, &p->in[2], axis, axes[2 - back], true);
    }
    TRY(copy_node(p));
    memcpy(p->out[0].axes, axes, sizeof axes);
    return OSG_OK;
}

osg_status pad_roi_align(padder *p)
{
    if (has_padding(&p->in[0]) || pads_within(&p->in[1], 1, 2))
        return cannot_pad(p, "only the number of its boxes may depend on the data");
    align(p, &p->in[1], 0, &p->in[2], 0);
    for (int i = 1; i <= 2; i++) {
        padded *x = &p->in[i];
        fill(p, x, 0);
        if (p->run)
            x->value = choose(p, x->type, p->run, x->value, osg_emit_int(p->rw, x->type, 0));
    }
    TRY(copy_node(p));
    p->out[0].axes[0] = p->in[1].axes[0];
    return OSG_OK;
}

osg_status pad_grid_sample(padder *p)
{
    if (pads_within(&p->in[0], 1, OSG_MAX_RANK) || pads_within(&p->in[1], 1, OSG_MAX_RANK))
        return cannot_pad(p, "only the number of its images may depend on the data");
    align(p, &p->in[0], 0, &p->in[1], 0);
    fill(p, &p->in[1], 0);
    TRY(copy_node(p));
    p->out[0].axes[0] = p->in[0].axes[0];
    return OSG_OK;
}

/* Packed, the real rows and columns have the diagonal where the original has it. */
osg_status pad_trilu(padder *p)
{
    padded *x = &p->in[0];

    pack(p, x, x->rank - 2, ALL_ROWS);
    pack(p, x, x->rank - 1, ALL_ROWS);
    return pad_first_input(p);
}
