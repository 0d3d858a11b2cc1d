#include "ops/families/common/window.h"

#include "ops/families/common/named_dims.h"

#include <inttypes.h>

static bool has_list(const op_call *c, const char *name)
{
    const osg_attr *attr = osg_node_attr(c->node, name);
    return attr && attr->count && attr_def(c->node, name);
}

int64_t *window_list(op_call *c, const char *name, int count, int64_t fallback, int64_t least)
{
    const fact *given = has_list(c, name) ? operand(c, name) : NULL;
    int64_t *list = SCRATCH(c, int64_t, count);

    if (given && given->count != count)
        reject(c, "has %" PRId64 " entries in %s, where its spatial axes need %d", given->count,
               name, count);
    for (int i = 0; i < count; i++) {
        list[i] = given ? int_at(given, i) : fallback;
        if (given && list[i] < least)
            reject(c, "has %" PRId64 " in %s, whose entries must be at least %" PRId64, list[i],
                   name, least);
        if (list[i] > OSG_DIM_MAX || list[i] < -OSG_DIM_MAX)
            give_up(c);
    }
    return list;
}

window read_window(op_call *c, int rank, const dim *kernel)
{
    window w = {.rank = rank, .kernel = SCRATCH(c, dim, rank)};
    const int64_t *listed = window_list(c, "kernel_shape", rank, 0, 1);

    for (int i = 0; i < rank; i++) {
        dim stated = listed[i] ? constant(c, listed[i]) : NULL;
        dim known = unify(c, kernel ? kernel[i] : NULL, stated, "kernel dims");
        w.kernel[i] = known ? known : dim_unknown(c->pool);
    }
    w.strides = window_list(c, "strides", rank, 1, 1);
    w.dilations = window_list(c, "dilations", rank, 1, 1);
    /* ONNX Runtime takes negative pads, and an empty auto_pad. */
    w.before = window_list(c, "pads", 2 * rank, 0, INT64_MIN);
    w.after = w.before + rank;
    if (attr_text(c->node, "auto_pad").size)
        w.policy = attr_choice(c, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID");
    w.ceil_mode = attr_flag(c, "ceil_mode");

    /* Given both, onnx goes by the pads and ONNX Runtime by auto_pad. */
    for (int i = 0; i < 2 * rank; i++)
        if (w.before[i] && w.policy != EXPLICIT_PADS)
            give_up(c);
    return w;
}

static bool keeps_size(const window *w)
{
    return w->policy == SAME_UPPER || w->policy == SAME_LOWER;
}

/* From the first tap to the last. */
static dim span(const window *w, int axis)
{
    return dim_plus(dim_times(dim_plus(w->kernel[axis], -1), w->dilations[axis]), 1);
}

/* How far the window can move. */
static dim room(const window *w, int axis, dim size)
{
    return osg_dim_sub(dim_plus(size, w->before[axis] + w->after[axis]), span(w, axis));
}

dim convolved_dim(op_call *c, const window *w, int axis, dim size)
{
    dim stride = constant(c, w->strides[axis]);

    if (!size)
        return NULL;
    if (keeps_size(w))
        return dim_ceil_div(size, stride);
    dim windows = dim_plus(osg_dim_floor_div(room(w, axis, size), stride), 1);
    /* Runtimes disagree on a kernel that is slightly larger than the padded image. */
    return dim_is(windows, 0) ? NULL : windows;
}

dim undisputed(op_call *c, dim real, dim by_onnx)
{
    int64_t a, b;

    if (!osg_dim_as_int(&a, real) || !osg_dim_as_int(&b, by_onnx) || a == b)
        return real;
    return dim_symbol(c->pool, NULL, (interval){MAX(MIN(a, b), 0), MAX(MAX(a, b), 0)}, 0);
}

/* A last window that would start after the image is dropped. That is so in ONNX Runtime at every
 * opset, although onnx's inference counts it before opset 22. */
static dim rounded_up_dim(op_call *c, const window *w, int axis, dim size)
{
    dim stride = constant(c, w->strides[axis]);
    dim reach = osg_dim_add(room(w, axis, size), stride);
    dim windows = dim_ceil_div(osg_dim_min(reach, dim_plus(size, w->before[axis])), stride);

    if (osg_dim_at_most(constant(c, w->after[axis]), span(w, axis)) != YES)
        return NULL;
    if (c->opset < 22)
        return undisputed(c, windows, dim_ceil_div(reach, stride));
    /* From then on, onnx may count one window where none fits. */
    return dim_is(windows, 0) ? undisputed(c, windows, constant(c, 1)) : windows;
}

static dim kept_dim(op_call *c, const window *w, int axis, dim size)
{
    dim stride = constant(c, w->strides[axis]), windows = dim_ceil_div(size, stride);

    /* ONNX Runtime pads as if there were no dilation, against the specification. */
    if (span(w, axis) != w->kernel[axis])
        return NULL;
    if (!w->ceil_mode || c->opset >= 22)
        return windows;
    return undisputed(c, windows,
                      osg_dim_max(windows, dim_plus(dim_ceil_div(room(w, axis, size), stride), 1)));
}

dim pooled_dim(op_call *c, const window *w, int axis, dim size, bool nonempty)
{
    dim stride = constant(c, w->strides[axis]), zero = constant(c, 0);

    if (!size)
        return NULL;
    if (keeps_size(w))
        return nonempty || dim_bounds(size).low > 0 ? kept_dim(c, w, axis, size) : NULL;
    if (w->ceil_mode)
        return rounded_up_dim(c, w, axis, size);

    /* A pool runs on an image smaller than its window, and then rounds towards zero. */
    dim moves = room(w, axis, size), steps = osg_dim_floor_div(moves, stride);
    dim least_dim = constant(c, MAX(dim_bounds(size).low, nonempty));
    int64_t least = dim_bounds(room(w, axis, least_dim)).low;
    if (least < 0 && w->strides[axis] > 1)
        steps = osg_dim_max(steps, least > -w->strides[axis]
                                       ? zero
                                       : osg_dim_min(dim_ceil_div(moves, stride), zero));
    return dim_plus(steps, 1);
}

dim covered_dim(const window *w, int axis, dim windows)
{
    dim moves = dim_times(dim_plus(windows, -1), w->strides[axis]);
    return dim_plus(osg_dim_add(moves, span(w, axis)), -w->before[axis] - w->after[axis]);
}

void split_padding(window *w, int axis, int64_t total)
{
    w->before[axis] = w->policy == SAME_UPPER ? total / 2 : total - total / 2;
    w->after[axis] = total - w->before[axis];
}

void resolve_pads(op_call *c, window *w, const int64_t *image, const int64_t *windows)
{
    for (int i = 0; keeps_size(w) && i < w->rank; i++) {
        int64_t covered;
        /* If the windows leave elements over, ONNX Runtime skips some at the start. */
        if (!osg_dim_as_int(&covered, covered_dim(w, i, constant(c, windows[i]))) ||
            covered < image[i] - 1)
            give_up(c);
        split_padding(w, i, MAX(covered - image[i], 0));
    }
}

static const int64_t *kernel_dims(op_call *c, const window *w)
{
    int64_t *dims = SCRATCH(c, int64_t, w->rank);

    for (int i = 0; i < w->rank; i++)
        if (!osg_dim_as_int(&dims[i], w->kernel[i]) || dims[i] > OSG_DIM_MAX)
            give_up(c);
    return dims;
}

static int64_t tap_offset(const window *w, const int64_t *image, const int64_t *index,
                          const int64_t *tap)
{
    int64_t offset = 0;

    for (int i = 0; i < w->rank; i++) {
        int64_t at = index[i] * w->strides[i] + tap[i] * w->dilations[i] - w->before[i];
        if (at >= image[i] + w->after[i])
            return PAST_PADDING;
        offset = offset < 0 || at < 0 || at >= image[i] ? IN_PADDING : offset * image[i] + at;
    }
    return offset;
}

tap_table tabulate_taps(op_call *c, const window *w, const int64_t *image, const int64_t *windows)
{
    const int64_t *kernel = kernel_dims(c, w);
    int64_t *shape = SCRATCH(c, int64_t, 2 * w->rank);
    tap_table table = {.windows = 1, .taps = 1};
    double size = 1;

    for (int i = 0; i < w->rank; i++) {
        size *= (double)windows[i] * (double)kernel[i];
        if (size < 1 || size > OSG_DIM_MAX)
            give_up(c);
        table.windows *= shape[i] = windows[i];
        table.taps *= shape[w->rank + i] = kernel[i];
    }
    spend(c, size * w->rank);
    int64_t *offsets = SCRATCH(c, int64_t, table.windows * table.taps);
    for (walk at = walk_over(c, 2 * w->rank, shape); !at.done; walk_next(&at))
        offsets[at.position] = tap_offset(w, image, at.index, at.index + w->rank);
    table.offsets = offsets;
    return table;
}
