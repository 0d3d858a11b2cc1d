/* Operators that cut a box out of a tensor, or put a border around it. */
#include "ops/families/movement.h"

#include <inttypes.h>

/* The `count` distinct axes that the operand "axes" lists, which by default are the first. */
static const int *listed_axes(op_call *c, int64_t count, const char *what)
{
    const fact *x = c->in[0], *axes = operand(c, "axes");

    if (count < 0)
        give_up(c);
    if (axes ? axes->count >= 0 && axes->count != count : count > x->rank)
        reject(c, "has %s for %" PRId64 " axes, but works on %" PRId64, what, count,
               axes ? axes->count : x->rank);
    if (axes)
        axis_set(c, axes, x->rank);
    const int64_t *given = axes ? known_ints(c, axes) : NULL;
    int *list = SCRATCH(c, int, count);
    for (int i = 0; i < count; i++)
        list[i] = given ? axis_in(c, given[i], x->rank) : i;
    return list;
}

/* Gives the output the input's shape, with the listed axes unknown. */
static const int *open_axes(op_call *c, dim **dims, int64_t count, const char *what)
{
    set_rank(c, 0, ranked(c, 0)->rank);
    const int *axes = listed_axes(c, count, what);

    *dims = set_shape(c, 0, c->in[0]);
    for (int i = 0; i < count; i++)
        (*dims)[axes[i]] = NULL;
    return axes;
}

static int64_t largest_value(dim size)
{
    int64_t n = OSG_DIM_MAX;
    return osg_dim_as_int(&n, size) ? n : OSG_DIM_MAX;
}

/* A start or an end counted from the front, and not clamped yet. */
static dim from_front(op_call *c, dim position, dim size)
{
    int64_t n, most = largest_value(size);
    dim zero = constant(c, 0), quotient;

    if (osg_dim_as_int(&n, position) && (n >= most || n < -most))
        return n < 0 ? constant(c, -1) : size;
    /* On an empty axis every position is as good as another. */
    if (osg_dim_at_most(zero, position) == YES ||
        osg_dim_at_most(dim_plus(size, -1), position) == YES)
        return position;
    if (dim_less(position, zero) == YES ||
        (osg_dim_at_most(position, zero) == YES && dim_divides(&quotient, size, position)))
        return osg_dim_add(position, size);
    if (osg_dim_flags_of(position) & OSG_DIM_DATA)
        return NULL;
    dim is_negative = osg_dim_min(osg_dim_max(dim_times(position, -1), zero), constant(c, 1));
    return osg_dim_add(position, osg_dim_mul(size, is_negative));
}

/* How many positions of the axis lie from `low` to before `high`. It is written as a minimum of
 * differences, so that terms common to both bounds cancel. */
static dim overlap(op_call *c, dim low, dim high, dim size)
{
    dim zero = constant(c, 0);

    if (osg_dim_at_most(low, zero) == YES)
        low = zero;
    if (osg_dim_at_most(size, high) == YES)
        high = size;
    dim span = osg_dim_min(osg_dim_sub(high, low), osg_dim_sub(size, low));
    if (osg_dim_at_most(zero, low) != YES)
        span = osg_dim_min(span, osg_dim_min(high, size));
    return osg_dim_max(span, zero);
}

/* Going backwards, ONNX Runtime reads the largest integer as "to the front", and onnx does not. */
static bool is_disputed_end(dim end)
{
    return dim_is(end, INT32_MAX) || dim_is(end, INT64_MAX) ||
           (osg_dim_flags_of(end) & OSG_DIM_DATA && dim_bounds(end).high >= INT32_MAX);
}

/* NULL if there is no formula. */
static dim slice_length(op_call *c, dim size, dim start, dim end, dim step)
{
    dim first = from_front(c, start, size), stop = from_front(c, end, size);
    int64_t n, most = MAX(largest_value(size), 1);

    if (dim_is(step, 0))
        reject(c, "has a step of 0");
    if (osg_dim_as_int(&n, step))
        step = constant(c, MAX(-most, MIN(n, most)));
    if (!first || !stop)
        return NULL;
    if (dim_bounds(step).low >= 0)
        return dim_ceil_div(overlap(c, first, stop, size), step);
    if (dim_bounds(step).high > 0 || is_disputed_end(end))
        return NULL;
    dim high = dim_plus(first, 1);
    /* A start before the axis is clamped to its first element, which is then taken. */
    if (osg_dim_at_most(size, high) != YES)
        high = osg_dim_max(high, constant(c, 1));
    return dim_ceil_div(overlap(c, dim_plus(stop, 1), high, size), dim_times(step, -1));
}

static int64_t sliced_axis_count(op_call *c)
{
    static const char *const lists[] = {"starts", "ends", "axes", "steps"};
    int64_t count = -1;

    for (size_t i = 0; i < COUNT(lists); i++) {
        const fact *list = operand(c, lists[i]);
        if (!list || list->count < 0)
            continue;
        /* ONNX Runtime takes an empty list for an omitted one. */
        if (count > 0 && !list->count && i >= 2)
            return -1;
        if (count >= 0 && list->count != count)
            reject(c, "has %" PRId64 " %s for %" PRId64 " axes", list->count, lists[i], count);
        count = list->count;
    }
    return count;
}

static void infer_slice(op_call *c)
{
    int64_t count = sliced_axis_count(c);
    dim *dims;
    const int *axes = open_axes(c, &dims, count, "bounds");
    const dim *starts = elements(c, operand(c, "starts")), *ends = elements(c, operand(c, "ends"));
    const dim *steps = operand(c, "steps") ? elements(c, operand(c, "steps")) : NULL;

    for (int i = 0; i < count; i++) {
        dim size = c->in[0]->dims[axes[i]];
        dim length = slice_length(c, size, starts[i], ends[i], steps ? steps[i] : constant(c, 1));
        dims[axes[i]] = length ? length : data_dim(c, size);
    }
}

static void eval_slice(op_call *c)
{
    fact *y = fixed_output(c, 0);
    const fact *x = c->in[0];
    int64_t count = sliced_axis_count(c), offset = 0, *strides = strides_of(c, x);
    const int *axes = listed_axes(c, count, "bounds");
    const int64_t *starts = known_ints(c, operand(c, "starts"));
    const int64_t *steps = operand(c, "steps") ? known_ints(c, operand(c, "steps")) : NULL;

    if (!y->count)
        return;
    for (int i = 0; i < count; i++) {
        int axis = axes[i];
        int64_t start = starts[i] < 0 ? starts[i] + x->shape[axis] : starts[i];
        offset += MAX(0, MIN(start, x->shape[axis] - 1)) * strides[axis];
        if (steps && y->shape[axis] > 1)
            strides[axis] *= steps[i];
    }
    copy_strided(c, y, x, offset, y->rank, y->shape, strides);
}

typedef enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } pad_mode;

static pad_mode mode_of_pad(op_call *c)
{
    return (pad_mode)attr_choice(c, "mode", "constant reflect edge wrap");
}

/* Where a position up to one dim outside the axis takes its element from; -1 for the fill. */
static int64_t pad_source(pad_mode mode, int64_t at, int64_t size)
{
    if (at >= 0 && at < size)
        return at;
    if (mode == PAD_REFLECT)
        return at < 0 ? -at : 2 * (size - 1) - at;
    if (mode == PAD_EDGE)
        return at < 0 ? 0 : size - 1;
    return mode == PAD_WRAP ? at + (at < 0 ? size : -size) : -1;
}

/* Fills the output with the input, moved by `before` on each axis. A NULL `fill` leaves zeros. */
static void copy_shifted(op_call *c, pad_mode mode, const int64_t *before, const fact *fill)
{
    fact *y = fixed_output(c, 0);
    const fact *x = c->in[0];

    for (walk w = walk_over(c, y->rank, y->shape); !w.done; walk_next(&w)) {
        int64_t offset = 0;
        for (int axis = 0; axis < y->rank && offset >= 0; axis++) {
            int64_t at = pad_source(mode, w.index[axis] - before[axis], x->shape[axis]);
            offset = at < 0 ? -1 : offset * x->shape[axis] + at;
        }
        if (offset >= 0)
            copy_run(y, w.position, x, offset, 1);
        else if (fill)
            copy_run(y, w.position, fill, 0, 1);
    }
}

static int64_t padded_axis_count(op_call *c)
{
    const fact *pads = operand(c, "pads"), *axes = operand(c, "axes");
    int64_t count = axes ? axes->count : ranked(c, 0)->rank;

    if (count >= 0 && pads->count >= 0 && pads->count != 2 * count)
        reject(c, "has %" PRId64 " pads for %" PRId64 " axes, each of which needs two", pads->count,
               count);
    return count;
}

static void infer_pad(op_call *c)
{
    const fact *given = operand(c, "pads");
    dim *dims;

    mode_of_pad(c);
    if (!operand(c, "axes") && given->count >= 0)
        set_rank(c, 0, given->count / 2);
    int64_t count = padded_axis_count(c);
    const int *axes = open_axes(c, &dims, count, "pads");
    const dim *pads = elements(c, given);
    for (int i = 0; i < count; i++)
        dims[axes[i]] = osg_dim_add(c->in[0]->dims[axes[i]], osg_dim_add(pads[i], pads[count + i]));
}

/* Runtimes differ on cropping more than there is, on borders wider than the data, and on whether
 * what one side crops can show in the other's border. */
static bool is_plain_padding(pad_mode mode, int64_t before, int64_t after, int64_t size)
{
    int64_t least = MIN(before, after), most = MAX(before, after);

    if (least < -size || size + least + MIN(most, 0) < 0)
        return false;
    if (mode == PAD_CONSTANT || most <= 0)
        return true;
    if (mode == PAD_EDGE)
        return size + MIN(least, 0) > 0;
    return least >= 0 && most <= size - (mode == PAD_REFLECT);
}

static const fact *pad_fill(op_call *c)
{
    if (!attr_def(c->node, "value"))
        return input(c, 2);
    fact *fill = new_tensor(c, c->in[0]->type, 0, NULL);
    set_real(fill, 0, attr_float(c->node, "value"));
    return fill;
}

static void eval_pad(op_call *c)
{
    int64_t count = padded_axis_count(c), before[OSG_MAX_RANK] = {0};
    const int *axes = listed_axes(c, count, "pads");
    const int64_t *pads = known_ints(c, operand(c, "pads"));
    const fact *fill = pad_fill(c);
    pad_mode mode = mode_of_pad(c);

    if (fill && fill->count != 1)
        give_up(c);
    for (int i = 0; i < count; i++) {
        if (!is_plain_padding(mode, pads[i], pads[count + i], c->in[0]->shape[axes[i]]))
            give_up(c);
        before[axes[i]] = pads[i];
    }
    copy_shifted(c, mode, before, fill);
}

static void range_of_pad(op_call *c)
{
    const fact *fill = input(c, 2);

    if (mode_of_pad(c) == PAD_CONSTANT && (!fill || fill->count != 1))
        range_of_data_or_zero(c);
    else
        range_of_data(c);
}

static void infer_center_crop_pad(op_call *c)
{
    const fact *shape = input(c, 1), *listed = operand(c, "axes");
    int64_t count = listed ? listed->count : ranked(c, 0)->rank;
    dim *dims;

    if (shape->count >= 0 && shape->count != count)
        reject(c, "has %" PRId64 " dims for %" PRId64 " axes", shape->count, count);
    const int *axes = open_axes(c, &dims, count, "dims");
    const dim *sizes = elements(c, shape);
    for (int i = 0; i < count; i++)
        dims[axes[i]] = sizes[i];
}

static void eval_center_crop_pad(op_call *c)
{
    const fact *y = fixed_output(c, 0);
    int64_t before[OSG_MAX_RANK] = {0};

    for (int i = 0; i < y->rank; i++)
        before[i] = (y->shape[i] - c->in[0]->shape[i]) / 2;
    copy_shifted(c, PAD_CONSTANT, before, NULL);
}

const op_def slice_ops[] = {
    {
        .name = "Slice",
        .since = 1,
        .traits = MOVES,
        .inputs =
            OPERANDS({"data", T}, {"starts", T1, BOUNDS, .since = 10},
                     {"ends", T1, BOUNDS, .since = 10}, {"axes", T1, AXES, OPTIONAL, .since = 10},
                     {"steps", T1, CONTROL, OPTIONAL, .since = 10}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES(CLASSIC_TYPES(T), {T1, INDEX_INTS}),
        .attrs = ATTRS({"starts", OSG_ATTR_INTS, .required = true, .until = 10},
                       {"ends", OSG_ATTR_INTS, .required = true, .until = 10},
                       {"axes", OSG_ATTR_INTS, .until = 10}),
        .infer = infer_slice,
        .eval = eval_slice,
    },
    {
        /* Not MOVES, since the fill is an attribute. */
        .name = "Pad",
        .since = 2,
        .until = 11,
        .inputs = OPERANDS({"data", T}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, FLOATS}),
        .attrs = ATTRS({TEXT_ATTR("mode", "constant")}, {"pads", OSG_ATTR_INTS, .required = true},
                       {FLOAT_ATTR("value", 0)}),
        .infer = infer_pad,
        .eval = eval_pad,
    },
    {
        .name = "Pad",
        .since = 11,
        .traits = MOVES,
        .inputs =
            OPERANDS({"data", T}, {"pads", OSG_INT64, SIZES}, {"constant_value", T, DATA, OPTIONAL},
                     {"axes", T1, AXES, OPTIONAL, .since = 18}),
        .outputs = OPERANDS({"output", T}),
        .types =
            TYPES({T, NUMBERS}, {T, CLASSIC | BFLOAT, 13}, NARROW_TYPES(T, 21), {T1, INDEX_INTS}),
        .attrs = ATTRS({TEXT_ATTR("mode", "constant")}),
        .infer = infer_pad,
        .eval = eval_pad,
        .range = range_of_pad,
    },
    {
        .name = "CenterCropPad",
        .since = 18,
        .traits = MOVES,
        .inputs = OPERANDS({"input_data", T}, {"shape", T1, SIZES}),
        .outputs = OPERANDS({"output_data", T}),
        .types = TYPES(CLASSIC_TYPES(T), {T1, INDEX_INTS}),
        .attrs = ATTRS({"axes", OSG_ATTR_INTS}),
        .infer = infer_center_crop_pad,
        .eval = eval_center_crop_pad,
        .range = range_of_data_or_zero,
    },
    {0},
};
