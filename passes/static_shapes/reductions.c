/* Operators that combine or rank the rows. The padding gets a number that changes nothing. */
#include "rules.h"

static osg_value *neutral_number(padder *p)
{
    const char *op = p->node->op_type;
    osg_dtype type = p->in[0].type;

    if (has_word("ReduceMax ReduceLogSumExp ArgMax Softmax LogSoftmax", op))
        return extreme(p, type, false);
    if (has_word("ReduceMin ArgMin", op))
        return extreme(p, type, true);
    return osg_emit_int(p->rw, type, node_is(p->node, "ReduceProd"));
}

static osg_status copy_reduction(padder *p, const bool *reduced)
{
    const padded *x = &p->in[0];

    TRY(copy_node(p));
    for (int axis = 0, kept = 0; axis < x->rank; axis++) {
        if (!reduced[axis])
            p->out[0].axes[kept] = x->axes[axis];
        kept += !reduced[axis] || attr_int(p->node, "keepdims");
    }
    return OSG_OK;
}

/* The copy would divide by the number of slots, so its result is replaced. */
static osg_status take_mean(padder *p, const bool *reduced)
{
    osg_rewriter *rw = p->rw;
    const padded *x = &p->in[0];
    osg_value *count = integer(p, 1), *sum = emit(rw, "ReduceSum", x->value);
    int64_t axes[OSG_MAX_RANK];
    size_t listed = 0;

    for (int axis = 0; axis < x->rank; axis++)
        if (reduced[axis]) {
            count = emit(rw, "Mul", count, count_of(p, x->axes[axis]));
            axes[listed++] = axis;
        }
    osg_put_ints(rw, osg_node_of(sum), "axes", axes, listed);
    osg_put_int(rw, osg_node_of(sum), "keepdims", attr_int(p->node, "keepdims"));
    /* The mean of nothing is undefined. ONNX Runtime gives 0. */
    count = osg_emit_cast(rw, greater(p, count, integer(p, 1)), x->type);
    p->out[0].value = emit(rw, "Div", sum, count);
    return rewriter_status(rw);
}

osg_status pad_reduce(padder *p)
{
    padded *x = &p->in[0];
    osg_ints axes = osg_operand_ints(p->rw, p->node, "axes");
    bool reduced[OSG_MAX_RANK] = {0}, over_padding = false;

    if (axes.given && !axes.known)
        return cannot_pad(p, "its axes are computed");
    for (int axis = 0; axis < x->rank; axis++) {
        reduced[axis] = !axes.count && !attr_int(p->node, "noop_with_empty_axes");
        for (size_t i = 0; i < axes.count; i++)
            reduced[axis] |= axes.at[i] == axis || axes.at[i] == axis - x->rank;
        if (reduced[axis] && x->axes[axis]->padded) {
            fill_axis(p, x, axis, neutral_number(p));
            over_padding = true;
        }
    }
    TRY(copy_reduction(p, reduced));
    return over_padding && node_is(p->node, "ReduceMean") ? take_mean(p, reduced) : OSG_OK;
}

/* Packed, the padding comes last. It wins only a tie of all rows, which the last real one takes. */
osg_status pad_arg_reduce(padder *p)
{
    padded *x = &p->in[0];
    int axis = given_axis(p, x->rank);
    bool reduced[OSG_MAX_RANK] = {0};

    reduced[axis] = true;
    pack(p, x, axis, ALL_ROWS);
    fill_axis(p, x, axis, neutral_number(p));
    TRY(copy_reduction(p, reduced));
    if (x->axes[axis]->padded)
        p->out[0].value = lesser(p, p->out[0].value,
                                 emit(p->rw, "Sub", count_of(p, x->axes[axis]), integer(p, 1)));
    return OSG_OK;
}

osg_status pad_softmax(padder *p)
{
    padded *x = &p->in[0];
    int first = given_axis(p, x->rank), end = p->node->opset < 13 ? x->rank : first + 1;

    for (int axis = first; axis < end; axis++)
        fill_axis(p, x, axis, neutral_number(p));
    return pad_other_axes(p, 0, 0);
}

osg_status pad_cum_sum(padder *p)
{
    fill(p, &p->in[0], 0);
    return pad_other_axes(p, 0, 0);
}

/* Whether the elements come from an operator that gives no negative number. */
static bool is_never_negative(const osg_value *value)
{
    const osg_node *node = value->producer;

    while (node && (node_has(node, RESHAPES) ||
                    (node->op && !node->op->domain &&
                     has_word("Gather GatherND GatherElements Compress Slice Split Transpose Cast "
                              "ReduceMax",
                              node->op_type)))) {
        if (!dtype_is_float(input_fact(node, 0)->type))
            return false;
        node = node->inputs[0].value->producer;
    }
    return node && node->op && !node->op->domain &&
           has_word("Sigmoid Softmax HardSigmoid Exp Relu Abs Sqrt", node->op_type);
}

/* The padding must lose every tie. It does if it is below all real rows, or else behind them. */
static void rank_padding_last(padder *p, int axis)
{
    padded *x = &p->in[0];
    bool largest = attr_int(p->node, "largest");

    if (largest && dtype_is_float(x->type) && is_never_negative(p->node->inputs[0].value)) {
        fill_axis(p, x, axis, osg_emit_real(p->rw, x->type, -1));
    } else {
        pack(p, x, axis, ALL_ROWS);
        fill_axis(p, x, axis, extreme(p, x->type, !largest));
    }
}

osg_status pad_top_k(padder *p)
{
    padded *x = &p->in[0];
    int axis = given_axis(p, x->rank);
    dim k = osg_dim_of(p->node->outputs[0], axis);
    rows *ranked = x->axes[axis];
    int64_t size = 0;
    bool is_fixed = osg_dim_as_int(&size, k);

    if (!is_fixed) {
        int64_t demand =
            MAX(demand_of(p, p->node->outputs[0]), demand_of(p, osg_node_output(p->node, 1)));
        size = MAX(MIN(MIN(osg_dim_high(k), ranked->bound), demand), 1);
    }
    if (size > ranked->bound)
        return cannot_pad(p, "it takes more rows than there can be");
    osg_value *count = lesser(p, greater(p, element_of(p, 1, 0), integer(p, 0)), integer(p, size));
    rank_padding_last(p, axis);
    p->in[1] = unpadded(p, osg_emit_i64s(p->rw, &size, 1));
    TRY(pad_other_axes(p, 0, 0));
    osg_put_int(p->rw, p->copy, "sorted", 1);

    rows *best = is_fixed ? fixed_rows(p, size) : counted_rows(p, size, count);
    padded *indices = &p->out[1];
    p->out[0].axes[axis] = best;
    if (p->node->output_count < 2 || !indices->value)
        return OSG_OK;
    indices->axes[axis] = best;
    osg_value *slots = indices->value;
    if (!x->axes[axis]->packed)
        indices->value = emit_gather(p->rw, positions_of(p, ranked), slots, 0);
    if (slots_within(indices, 0, indices->rank) != size)
        return OSG_OK;
    slots = as_vector(p, slots, size);
    if (x->axes[axis] != ranked)
        slots = emit_gather(p->rw, order_of(p, ranked, ranked->bound), slots, 0);
    indices->from = (origin){ranked, axis, ANY_COLUMN, slots};
    return OSG_OK;
}
