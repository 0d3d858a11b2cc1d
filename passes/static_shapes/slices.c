/* Operators that join rows, or take a run of them. */
#include "rules.h"

#include <stdlib.h>
#include <string.h>

osg_status pad_concat(padder *p)
{
    size_t count = p->node->input_count;
    padded result = p->in[0];
    int joined = given_axis(p, result.rank);
    rows **parts = NEW_ARRAY(&p->rw->scratch, rows *, count);

    TRY(rewriter_status(p->rw));
    for (int axis = 0; axis < result.rank; axis++) {
        for (size_t i = 1; axis != joined && i < count; i++)
            result.axes[axis] = common_rows(p, result.axes[axis], p->in[i].axes[axis], false);
        for (size_t i = 0; axis != joined && i < count; i++)
            arrange(p, &p->in[i], axis, result.axes[axis], false);
    }
    for (size_t i = 0; i < count; i++)
        parts[i] = p->in[i].axes[joined];
    result.axes[joined] = joined_rows(p, parts, count);
    TRY(copy_node(p));
    memcpy(p->out[0].axes, result.axes, sizeof result.axes);
    if (count == 1)
        p->out[0].from = p->in[0].from;
    return OSG_OK;
}

/* One end of a Slice, as a formula and as an INT64 scalar. */
typedef struct slice_end {
    dim formula;
    osg_value *value;
} slice_end;

typedef struct slice_axis {
    int axis;
    slice_end start, end;
    int64_t step;
} slice_axis;

/* Counted from the front, and from `low` to `high`. */
static osg_value *clamped_end(padder *p, slice_end e, rows *r, int64_t low, osg_value *high)
{
    osg_rewriter *rw = p->rw;
    osg_value *at = e.value;
    int64_t n;

    /* "To the end" is a number that TensorRT's 32 bits do not hold. */
    if (osg_dim_as_int(&n, e.formula))
        at = integer(p, MIN(MAX(n, -r->bound - 1), r->bound));
    if (osg_dim_low(e.formula) < 0)
        at = emit(rw, "Where", emit(rw, "Less", at, integer(p, 0)),
                  emit(rw, "Add", at, count_of(p, r)), at);
    return lesser(p, greater(p, at, integer(p, low)), high);
}

/* `length` is the dim of the result, and `whole` that of `x`. */
static void slice_rows(padder *p, padded *x, slice_axis s, dim length, dim whole)
{
    osg_rewriter *rw = p->rw;
    rows *r = x->axes[s.axis];
    int64_t size = MAX(MIN(osg_dim_high(length), r->bound), 1), stride = llabs(s.step);
    bool is_fixed = osg_dim_as_int(&size, length), forwards = s.step > 0;

    if (!r->bound || (s.step == 1 && osg_dim_equal(length, whole) == YES))
        return;
    osg_value *high = forwards ? count_of(p, r) : emit(rw, "Sub", count_of(p, r), integer(p, 1));
    osg_value *start = clamped_end(p, s.start, r, 0, high);
    osg_value *end = clamped_end(p, s.end, r, forwards ? 0 : -1, high);
    if (s.step == 1 && dim_is(s.start.formula, 0)) {
        end = osg_dim_high(s.end.formula) > size || osg_dim_low(s.end.formula) < 0
                  ? lesser(p, end, integer(p, size))
                  : end;
        arrange(p, x, s.axis, is_fixed ? fixed_rows(p, size) : counted_rows(p, size, end), false);
        return;
    }
    osg_value *span = forwards ? emit(rw, "Sub", end, start) : emit(rw, "Sub", start, end);
    osg_value *count =
        emit(rw, "Div", emit(rw, "Add", span, integer(p, stride - 1)), integer(p, stride));
    count = lesser(p, greater(p, count, integer(p, 0)), integer(p, size));
    osg_value *at = emit(rw, "Add", emit(rw, "Mul", ramp(p, size), integer(p, s.step)), start);
    at = lesser(p, greater(p, at, integer(p, 0)), integer(p, r->bound - 1));
    if (!r->packed)
        at = emit_gather(rw, order_of(p, r, r->bound), at, 0);
    take(p, x, s.axis, at, is_fixed ? fixed_rows(p, size) : counted_rows(p, size, count));
}

/* Constant ends on an axis without padding need no more than a Slice. */
static void slice(padder *p, padded *x, slice_axis s, const osg_value *result)
{
    dim length = osg_dim_of(result, s.axis);
    int64_t start, end, size;

    if (x->axes[s.axis]->padded || !osg_dim_as_int(&start, s.start.formula) ||
        !osg_dim_as_int(&end, s.end.formula) || !osg_dim_as_int(&size, length)) {
        slice_rows(p, x, s, length, osg_dim_of(p->node->inputs[0].value, s.axis));
        return;
    }
    padded whole = *x;
    x->value = osg_emit_slice(p->rw, x->value, &start, &end, &(int64_t){s.axis}, 1);
    if (s.step != 1)
        osg_put_ints(p->rw, osg_node_of(x->value), "steps", &s.step, 1);
    x->axes[s.axis] = fixed_rows(p, size);
    keep_origin(x, &whole, s.axis, start);
}

static slice_end end_at(padder *p, size_t input, size_t index)
{
    return (slice_end){formula_of(p, input, (int64_t)index), element_of(p, input, (int64_t)index)};
}

osg_status pad_slice(padder *p)
{
    osg_ints axes = osg_operand_ints(p->rw, p->node, "axes");
    osg_ints steps = osg_operand_ints(p->rw, p->node, "steps");
    padded x = p->in[0];

    if (axes.given != axes.known || steps.given != steps.known || has_padding(&p->in[1]) ||
        has_padding(&p->in[2]))
        return cannot_pad(p, "its axes or its steps are computed");
    for (size_t i = 0; i < (size_t)slots_within(&p->in[1], 0, p->in[1].rank); i++) {
        int64_t axis = axes.given ? axes.at[i] : (int64_t)i, step = steps.given ? steps.at[i] : 1;
        slice_axis s = {(int)(axis < 0 ? axis + x.rank : axis), end_at(p, 1, i), end_at(p, 2, i),
                        MIN(MAX(step, -OSG_DIM_MAX), OSG_DIM_MAX)};
        slice(p, &x, s, p->node->outputs[0]);
    }
    p->out[0] = x;
    return OSG_OK;
}

osg_status pad_split(padder *p)
{
    osg_node *node = p->node;
    int axis = given_axis(p, p->in[0].rank);
    osg_ints sizes = osg_operand_ints(p->rw, node, "split");

    if (node->output_count == 1) {
        p->out[0] = p->in[0];
        return OSG_OK;
    }
    if (!p->in[0].axes[axis]->padded && sizes.given == sizes.known) {
        TRY(pad_other_axes(p, 0, 0));
        for (int64_t i = 0, first = 0; i < node->output_count && p->out[i].rank > axis; i++) {
            keep_origin(&p->out[i], &p->in[0], axis, first);
            first += p->out[i].axes[axis]->bound;
        }
        return OSG_OK;
    }
    if (!osg_node_input(node, 1) || has_padding(&p->in[1]))
        return cannot_pad(p, "no input lists the sizes of its parts");
    slice_axis s = {axis, .end = {dim_const(p->rw->pool, 0), integer(p, 0)}, .step = 1};
    for (size_t i = 0; i < node->output_count; i++) {
        slice_end size = end_at(p, 1, i);
        s.start = s.end;
        s.end = (slice_end){osg_dim_add(s.start.formula, size.formula),
                            emit(p->rw, "Add", s.start.value, size.value)};
        p->out[i] = p->in[0];
        slice(p, &p->out[i], s, node->outputs[i]);
    }
    return OSG_OK;
}

/* Position j of the result has position j - before of `x`, if there is one. */
static osg_status pad_axis(padder *p, padded *x, int axis, osg_value *before, osg_value *after)
{
    osg_rewriter *rw = p->rw;
    rows *r = x->axes[axis], *to;
    osg_value *count = count_of(p, r), *zero = integer(p, 0);

    if (!r->bound)
        return cannot_pad(p, "it pads an empty tensor by an amount that depends on the data");
    TRY(rows_for(&to, p, osg_dim_of(p->node->outputs[0], axis),
                 emit(rw, "Add", emit(rw, "Add", count, before), after)));
    osg_value *at = emit(rw, "Sub", positions_of(p, to), before);
    osg_value *inside =
        emit(rw, "And", emit(rw, "Greater", at, integer(p, -1)), emit(rw, "Less", at, count));
    at = emit(rw, "Where", inside, at, zero);
    take(p, x, axis, r->packed ? at : emit_gather(rw, order_of(p, r, r->bound), at, 0), to);
    osg_value *number =
        osg_node_input(p->node, 2) ? as_scalar(p, p->in[2].value) : osg_emit_int(rw, x->type, 0);
    x->value = choose(p, x->type, along(p, inside, x, axis), x->value, number);
    return OSG_OK;
}

osg_status pad_pad(padder *p)
{
    osg_ints axes = osg_operand_ints(p->rw, p->node, "axes");
    padded *x = &p->in[0];
    int64_t count = axes.given ? (int64_t)axes.count : x->rank, pads[2 * OSG_MAX_RANK] = {0};
    bool any_left = false;

    if (axes.given != axes.known || has_padding(&p->in[1]))
        return cannot_pad(p, "its axes are computed");
    for (int64_t i = 0; i < count; i++) {
        int axis = (int)(!axes.given ? i : axes.at[i] < 0 ? axes.at[i] + x->rank : axes.at[i]);
        bool is_known = osg_dim_as_int(&pads[i], formula_of(p, 1, i)) &&
                        osg_dim_as_int(&pads[count + i], formula_of(p, 1, count + i));
        bool is_idle = is_known && !pads[i] && !pads[count + i];
        if (is_idle || (is_known && !x->axes[axis]->padded)) {
            any_left |= !is_idle;
            continue;
        }
        if (!attr_is(p->node, "mode", "constant"))
            return cannot_pad(p, "it repeats rows along a dim that depends on the data");
        pads[i] = pads[count + i] = 0;
        TRY(pad_axis(p, x, axis, element_of(p, 1, i), element_of(p, 1, count + i)));
    }
    x->from.into = NULL;
    p->out[0] = *x;
    p->in[1] = unpadded(p, osg_emit_i64s(p->rw, pads, 2 * count));
    return any_left ? pad_other_axes(p, 0, 0) : OSG_OK;
}
