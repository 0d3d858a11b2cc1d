/* Changes to the operators on images: Resize, Pad, pools, sampling and normalisation. */
#include "ops/element.h"
#include "opset/convert.h"

#include <math.h>

/* The index of the axis in c->axes, or -1. */
static int index_in_axes(const conversion *c, int axis)
{
    for (size_t i = 0; i < c->axes->count; i++)
        if (from_front(osg_attr_ints(c->axes)[i], c->pre.x->rank) == axis)
            return (int)i;
    return -1;
}

/* The input has `groups` runs of one entry for each of c->axes. This widens each run to all axes:
 * a new entry is `filler`, or the data's own dim if that is negative. */
static void spread(osg_rewriter *rw, osg_node *node, const conversion *c, int position, int groups,
                   int filler)
{
    osg_value *given = osg_node_input(node, position);
    const fact *f = fact_of(given);
    int64_t rank = c->pre.x->rank, count = (int64_t)c->axes->count, total = groups * rank;
    int64_t sources[2 * OSG_MAX_RANK], numbers[2 * OSG_MAX_RANK];
    fact whole = {.type = f->type, .rank = 1, .shape = &total, .count = total, .data = numbers};
    bool known = f->data && f->count == groups * count;

    for (int i = 0; i < total; i++) {
        int axis = (int)(i % rank), index = index_in_axes(c, axis);
        int64_t other = filler < 0 ? fixed_dim(c->pre.x, axis) : filler;
        sources[i] =
            index < 0 ? groups * count + (filler < 0 ? axis : 0) : i / rank * count + index;
        known &= index >= 0 || other >= 0;
        if (known)
            set_real(&whole, i, index < 0 ? (double)other : real_at(f, sources[i]));
    }
    if (known) {
        osg_tensor *tensor = NULL;
        osg_tensor_new(&tensor, rw->model, f->type, 1, &total, numbers);
        osg_put_input(rw, node, position, osg_emit_tensor(rw, tensor));
        return;
    }
    osg_value *parts[] = {
        given, filler < 0
                   ? emit(rw, "Shape", osg_node_input(node, 0))
                   : osg_emit_unsqueeze(rw, osg_emit_real(rw, f->type, filler), &(int64_t){0}, 1)};
    osg_value *pool = osg_emit_concat(rw, parts, 2, 0);
    osg_put_input(rw, node, position, emit_gather(rw, pool, osg_emit_i64s(rw, sources, total), 0));
}

static osg_status spread_to_all_axes(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    if (find_arg(c, "pads"))
        spread(rw, node, c, 1, 2, 0);
    else if (find_arg(c, "sizes"))
        spread(rw, node, c, 3, 1, -1);
    else
        spread(rw, node, c, 2, 1, 1);
    return rewriter_status(rw);
}

/* From opset 18, pads, scales and sizes may cover only the listed axes. */
static bool takes_axes_out(conversion *c, const char *amounts)
{
    c->axes = need_numbers(c, "axes", OSG_ATTR_INTS);
    if (!c->axes || !need_rank(&c->pre, c->pre.x))
        return false;
    if (c->to < 11)
        rule_out(&c->pre, "opset %d lacks its axes; convert to opset 11 first", c->to);
    if (!find_arg(c, amounts) || !fact_of(find_arg(c, amounts)->value)->type)
        rule_out(&c->pre, "the type of its %s is unknown", amounts);
    drop_args(c, "axes");
    return true;
}

static void pad_axes(conversion *c)
{
    if (takes_axes_out(c, "pads"))
        c->finish = spread_to_all_axes;
}

static void pad_value(conversion *c)
{
    if (c->to < c->from)
        rename_arg(c, "constant_value", "value");
    else
        rename_arg(c, "value", "constant_value");
}

static bool maps_by(const conversion *c, const char *mode)
{
    return attr_is(c->pre.node, "coordinate_transformation_mode", mode);
}

static void drop_if_empty(conversion *c, const char *name)
{
    const argument *s = find_arg(c, name);

    if (s && s->value && fact_of(s->value)->count == 0)
        drop_args(c, name);
}

static void resize_18(conversion *c)
{
    drop_if_empty(c, "sizes");
    if (!find_arg(c, "sizes"))
        drop_args(c, "keep_aspect_ratio_policy");
    if (!takes_axes_out(c, find_arg(c, "sizes") ? "sizes" : "scales"))
        return;
    if (maps_by(c, "tf_crop_and_resize"))
        rule_out(&c->pre, "opset %d cannot limit its roi to some axes", c->to);
    drop_args(c, "roi");
    c->finish = spread_to_all_axes;
}

/* What opsets 11 and 12 give as an empty tensor, later ones leave out. */
static void resize_13(conversion *c)
{
    static const char *const names[] = {"roi", "scales"};

    if (maps_by(c, "tf_half_pixel_for_nn"))
        rule_out(&c->pre, "tf_half_pixel_for_nn exists only at opsets 11 and 12");
    for (size_t i = 0; i < COUNT(names); i++)
        if (c->to > c->from)
            drop_if_empty(c, names[i]);
        else if (c->to >= 11 && !find_arg(c, names[i]))
            set_arg_floats(c, names[i], NULL, 0);
}

typedef struct scaling {
    bool grows, shrinks, whole; /* may grow, may shrink, has only integer scales */
} scaling;

static scaling scaling_of(const conversion *c)
{
    const osg_attr *scales = arg_numbers(c, "scales", OSG_ATTR_FLOATS);
    scaling s = {!scales, !scales && !node_is(c->pre.node, "Upsample"), scales != NULL};

    for (size_t i = 0; scales && i < scales->count; i++) {
        float scale = osg_attr_floats(scales)[i];
        s.grows |= scale > 1;
        s.shrinks |= scale < 1;
        s.whole &= scale == floorf(scale);
    }
    return s;
}

static void sizes_to_scales(conversion *c)
{
    const fact *x = c->pre.x, *y = output_fact(c->pre.node, 0);
    float scales[OSG_MAX_RANK];

    if (!need_rank(&c->pre, x) || !need_rank(&c->pre, y))
        return;
    for (int i = 0; i < x->rank; i++) {
        int64_t from = fixed_dim(x, i), to = fixed_dim(y, i), times = 0;
        dim quotient;
        bool whole =
            dim_divides(&quotient, y->dims[i], x->dims[i]) && osg_dim_as_int(&times, quotient);
        scales[i] = whole ? (float)times : (float)to / (float)MAX(from, 1);
        if (!whole && (from < 1 || (double)scales[i] * (double)from != (double)to))
            rule_out(&c->pre, "opset %d takes only scales, and no constant ones give its sizes",
                     c->to);
    }
    drop_args(c, "sizes");
    set_arg_floats(c, "scales", scales, x->rank);
}

/* Before opset 11 coordinates are asymmetric, and the nearest one is found by rounding down along
 * an axis that grows and up along one that shrinks. */
static void resize_to_10(conversion *c)
{
    const osg_node *node = c->pre.node;

    drop_if_empty(c, "sizes");
    if (find_arg(c, "sizes"))
        sizes_to_scales(c);
    scaling s = scaling_of(c);
    bool down = attr_is(node, "nearest_mode", "floor"), up = attr_is(node, "nearest_mode", "ceil");
    bool same = attr_is(node, "mode", "linear") && maps_by(c, "asymmetric");
    if (attr_is(node, "mode", "nearest"))
        same = maps_by(c, "asymmetric") ? (down && !s.shrinks) || (up && !s.grows)
                                        : maps_by(c, "half_pixel") && s.whole && !down && !up;
    if (!same)
        rule_out(&c->pre, "opset %d cannot express its mode, coordinates or nearest_mode", c->to);
    drop_args(c, "roi coordinate_transformation_mode nearest_mode cubic_coeff_a "
                 "extrapolation_value");
}

static void resize_11(conversion *c)
{
    if (c->to < c->from) {
        resize_to_10(c);
        return;
    }
    scaling s = scaling_of(c);
    set_arg_text(c, "coordinate_transformation_mode", "asymmetric");
    if (c->to < 13)
        set_arg_floats(c, "roi", NULL, 0);
    if (!attr_is(c->pre.node, "mode", "nearest"))
        return;
    if (s.grows && s.shrinks)
        rule_out(&c->pre, "its rounding depends on its scales, which may both grow and shrink; "
                          "fold-constants may make them constant");
    set_arg_text(c, "nearest_mode", s.shrinks ? "ceil" : "floor");
}

static void upsample(conversion *c)
{
    c->op_type = c->to < 10 ? "Upsample" : "Resize";
    if (c->to < 10 && scaling_of(c).shrinks)
        rule_out(&c->pre, "a scale may be below 1, which Upsample does not take");
}

static void roi_align(conversion *c)
{
    if (c->to > c->from)
        set_arg_text(c, "coordinate_transformation_mode", "output_half_pixel");
    else if (maps_by(c, "output_half_pixel"))
        drop_args(c, "coordinate_transformation_mode");
    else
        rule_out(&c->pre, "half_pixel coordinates need opset 16");
}

static void grid_sample(conversion *c)
{
    static const char *const modes[][2] = {{"bilinear", "linear"}, {"bicubic", "cubic"}};
    bool up = c->to > c->from;

    if (!up && need_rank(&c->pre, c->pre.x) && c->pre.x->rank != 4)
        rule_out(&c->pre, "an input that is not 4-D needs opset 20");
    for (size_t i = 0; i < COUNT(modes); i++)
        if (attr_is(c->pre.node, "mode", modes[i][!up]))
            set_arg_text(c, "mode", modes[i][up]);
}

static void batch_norm(conversion *c)
{
    if (c->output_count > 1)
        rule_out(&c->pre, "it is in training mode, which opset 14 redefined");
}

/* From opset 13, onnx's checker fails on a node that leaves these to the default. */
static void mean_variance(conversion *c)
{
    if (c->to >= 13 && !find_arg(c, "axes"))
        set_arg_ints(c, "axes", (int64_t[]){0, 2, 3}, 3);
}

/* For a pool with ceil_mode: how far its last window may reach past the padding along an axis, and
 * whether that window may start after the image. */
static int64_t overhang(bool *is_outside, const conversion *c, int axis)
{
    window_axis w = window_axis_of(c->pre.node, axis);
    int64_t size = fixed_dim(c->pre.x, axis + 2), room = size + w.before + w.after - w.span;
    int64_t over = size < 0 || room < 0 ? w.stride - 1 : (w.stride - room % w.stride) % w.stride;

    *is_outside = w.after + over >= w.span;
    return over;
}

static int spatial_rank(const conversion *c)
{
    return (int)MIN(osg_node_attr(c->pre.node, "kernel_shape")->count, OSG_MAX_RANK);
}

static void last_window(conversion *c)
{
    for (int i = 0; i < spatial_rank(c) && attr_int(c->pre.node, "ceil_mode"); i++) {
        bool is_outside;
        overhang(&is_outside, c, i);
        if (is_outside)
            rule_out(&c->pre, "its last window may start in the padding, which opset 22 redefined");
    }
}

/* If padding does not affect the result, more padding at the end can replace ceil_mode. */
static void ceil_mode(conversion *c)
{
    const osg_node *node = c->pre.node;
    int rank = spatial_rank(c);
    int64_t pads[2 * OSG_MAX_RANK];

    if (!attr_int(node, "ceil_mode") || !attr_is(node, "auto_pad", "NOTSET"))
        return;
    for (int i = 0; i < rank; i++) {
        bool is_outside;
        int64_t over = overhang(&is_outside, c, i);
        window_axis w = window_axis_of(node, i);
        if (over && (is_outside || attr_int(node, "count_include_pad") ||
                     fixed_dim(c->pre.x, i + 2) < w.span))
            return;
        pads[i] = w.before;
        pads[rank + i] = w.after + over;
    }
    drop_args(c, "ceil_mode");
    set_arg_ints(c, "pads", pads, 2 * (size_t)rank);
}

/* When the implied padding is odd, opset 11 changed which end gets the extra element. */
static void transposed_pads(conversion *c)
{
    const osg_node *node = c->pre.node;
    const fact *x = c->pre.x, *y = output_fact(node, 0);

    if (!find_arg(c, "output_shape") &&
        (attr_is(node, "auto_pad", "NOTSET") || attr_is(node, "auto_pad", "VALID")))
        return;
    for (int i = 2; need_rank(&c->pre, x) && need_rank(&c->pre, y) && i < x->rank; i++) {
        window_axis w = window_axis_of(node, i - 2);
        dim covered = dim_plus(dim_times(dim_plus(x->dims[i], -1), w.stride), w.span + w.extra);
        int64_t total;
        if (w.span < 1 || !osg_dim_as_int(&total, osg_dim_sub(covered, y->dims[i])) || total % 2)
            rule_out(&c->pre,
                     "its padding may be uneven, and opset 11 changed which end gets more; "
                     "explicit-attributes may help");
    }
}

const opset_change layer_changes[] = {
    {"AveragePool MaxPool", 22, last_window},
    {"GridSample", 20, grid_sample},
    {"Pad", 19, NULL, "mode", "wrap"},
    {"Resize", 19, NULL, "coordinate_transformation_mode", "half_pixel_symmetric"},
    {"MeanVarianceNormalization", ANY_OPSET, mean_variance},
    {"Pad", 18, pad_axes},
    {"Resize", 18, resize_18},
    {"RoiAlign", 16, roi_align},
    {"BatchNormalization", 14, batch_norm},
    {"Resize", 13, resize_13},
    {"ConvTranspose", 11, transposed_pads},
    {"Pad", 11, pad_value},
    {"Resize Upsample", 11, resize_11},
    {"AveragePool MaxPool", 10, ceil_mode},
    {"Resize Upsample", 10, upsample},
    {0},
};
