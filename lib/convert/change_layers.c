/* Changes to the operators on images: Resize, Pad, pools, sampling and normalisation. */
#include "convert/draft.h"
#include "ops/element.h"

#include <math.h>

/* For each axis, its place in d->axes or -1. */
static int place_of_axis(const draft *d, int axis)
{
    for (size_t i = 0; i < d->axes->count; i++)
        if (from_front(osg_attr_ints(d->axes)[i], d->q.x->rank) == axis)
            return (int)i;
    return -1;
}

/* Makes the input, which has `groups` runs of an entry for each of d->axes, one with an entry for
 * every axis. The others get `filler`, or the data's own dim if that is negative. */
static void spread(osg_rewriter *rw, osg_node *node, const draft *d, int position, int groups,
                   int filler)
{
    osg_value *given = osg_node_input(node, position);
    const fact *f = fact_of(given);
    int64_t rank = d->q.x->rank, count = (int64_t)d->axes->count, total = groups * rank;
    int64_t sources[2 * OSG_MAX_RANK], numbers[2 * OSG_MAX_RANK];
    fact whole = {.type = f->type, .rank = 1, .shape = &total, .count = total, .data = numbers};
    bool known = f->data && f->count == groups * count;

    for (int i = 0; i < total; i++) {
        int axis = (int)(i % rank), place = place_of_axis(d, axis);
        int64_t other = filler < 0 ? fixed_dim(d->q.x, axis) : filler;
        sources[i] =
            place < 0 ? groups * count + (filler < 0 ? axis : 0) : i / rank * count + place;
        known &= place >= 0 || other >= 0;
        if (known)
            set_real(&whole, i, place < 0 ? (double)other : real_at(f, sources[i]));
    }
    if (known) {
        osg_tensor *tensor = NULL;
        osg_tensor_new(&tensor, rw->model, f->type, 1, &total, numbers);
        put_input(rw, node, position, osg_emit_tensor(rw, tensor));
        return;
    }
    osg_value *parts[] = {
        given, filler < 0 ? emit(rw, "Shape", osg_node_input(node, 0))
                          : emit_unsqueeze(rw, emit_real(rw, f->type, filler), &(int64_t){0}, 1)};
    osg_value *pool = emit_concat(rw, parts, 2, 0);
    put_input(rw, node, position, emit_gather(rw, pool, osg_emit_i64s(rw, sources, total), 0));
}

static osg_status spread_pads(osg_rewriter *rw, osg_node *node, const draft *d)
{
    spread(rw, node, d, 1, 2, 0);
    return rewriter_status(rw);
}

static osg_status spread_resize(osg_rewriter *rw, osg_node *node, const draft *d)
{
    if (slot_of(d, "sizes"))
        spread(rw, node, d, 3, 1, -1);
    else
        spread(rw, node, d, 2, 1, 1);
    return rewriter_status(rw);
}

/* Opset 18 lets the amounts be for some axes only. */
static bool takes_axes_out(draft *d, const char *amounts)
{
    d->axes = need_numbers(d, "axes", OSG_ATTR_INTS);
    if (!d->axes || !need_rank(&d->q, d->q.x))
        return false;
    if (d->to < 11)
        object(&d->q, "it has no axes at opset %d; convert it to opset 11 first", d->to);
    if (!slot_of(d, amounts) || !fact_of(slot_of(d, amounts)->value)->type)
        object(&d->q, "the type of its %s is unknown", amounts);
    drop_slots(d, "axes");
    return true;
}

static void pad_axes(draft *d)
{
    if (takes_axes_out(d, "pads"))
        d->finish = spread_pads;
}

static void pad_mode(draft *d)
{
    if (attr_is(d->q.node, "mode", "wrap"))
        object(&d->q, "it has no mode wrap before opset 19");
}

static void pad_value(draft *d)
{
    if (d->to < d->from)
        rename_slot(d, "constant_value", "value");
    else
        rename_slot(d, "value", "constant_value");
}

static bool maps_by(const draft *d, const char *mode)
{
    return attr_is(d->q.node, "coordinate_transformation_mode", mode);
}

static void drop_if_empty(draft *d, const char *name)
{
    const slot *s = slot_of(d, name);

    if (s && s->value && fact_of(s->value)->count == 0)
        drop_slots(d, name);
}

static void resize_19(draft *d)
{
    if (maps_by(d, "half_pixel_symmetric"))
        object(&d->q, "it has no half_pixel_symmetric before opset 19");
}

static void resize_18(draft *d)
{
    drop_if_empty(d, "sizes");
    if (!slot_of(d, "sizes"))
        drop_slots(d, "keep_aspect_ratio_policy");
    if (!takes_axes_out(d, slot_of(d, "sizes") ? "sizes" : "scales"))
        return;
    if (maps_by(d, "tf_crop_and_resize"))
        object(&d->q, "it has no axes for its roi at opset %d", d->to);
    drop_slots(d, "roi");
    d->finish = spread_resize;
}

/* What opsets 11 and 12 give as an empty tensor, later ones leave out. */
static void resize_13(draft *d)
{
    static const char *const names[] = {"roi", "scales"};

    if (maps_by(d, "tf_half_pixel_for_nn"))
        object(&d->q, "it has tf_half_pixel_for_nn only at opsets 11 and 12");
    for (size_t i = 0; i < COUNT(names); i++)
        if (d->to > d->from)
            drop_if_empty(d, names[i]);
        else if (d->to >= 11 && !slot_of(d, names[i]))
            draft_floats(d, names[i], NULL, 0);
}

typedef struct scaling {
    bool grows, shrinks, whole; /* along some axis may; and all scales are integers */
} scaling;

static scaling scaling_of(const draft *d)
{
    const osg_attr *scales = slot_numbers(d, "scales", OSG_ATTR_FLOATS);
    scaling s = {!scales, !scales && !node_is(d->q.node, "Upsample"), scales != NULL};

    for (size_t i = 0; scales && i < scales->count; i++) {
        float scale = osg_attr_floats(scales)[i];
        s.grows |= scale > 1;
        s.shrinks |= scale < 1;
        s.whole &= scale == floorf(scale);
    }
    return s;
}

static void sizes_to_scales(draft *d)
{
    const fact *x = d->q.x, *y = output_fact(d->q.node, 0);
    float scales[OSG_MAX_RANK];

    if (!need_rank(&d->q, x) || !need_rank(&d->q, y))
        return;
    for (int i = 0; i < x->rank; i++) {
        int64_t from = fixed_dim(x, i), to = fixed_dim(y, i), times = 0;
        dim quotient;
        bool whole = dim_divides(&quotient, y->dims[i], x->dims[i]) && dim_as_int(&times, quotient);
        scales[i] = whole ? (float)times : (float)to / (float)MAX(from, 1);
        if (!whole && (from < 1 || (double)scales[i] * (double)from != (double)to))
            object(&d->q, "it has no sizes at opset %d, and no constant scales give them", d->to);
    }
    drop_slots(d, "sizes");
    draft_floats(d, "scales", scales, x->rank);
}

/* Before opset 11 coordinates are asymmetric, and the nearest one is found by rounding down along
 * an axis that grows and up along one that shrinks. */
static void resize_to_10(draft *d)
{
    const osg_node *node = d->q.node;

    drop_if_empty(d, "sizes");
    if (slot_of(d, "sizes"))
        sizes_to_scales(d);
    scaling s = scaling_of(d);
    bool down = attr_is(node, "nearest_mode", "floor"), up = attr_is(node, "nearest_mode", "ceil");
    bool same = attr_is(node, "mode", "linear") && maps_by(d, "asymmetric");
    if (attr_is(node, "mode", "nearest"))
        same = maps_by(d, "asymmetric") ? (down && !s.shrinks) || (up && !s.grows)
                                        : maps_by(d, "half_pixel") && s.whole && !down && !up;
    if (!same)
        object(&d->q, "opset %d cannot say its mode, coordinates or rounding", d->to);
    drop_slots(d, "roi coordinate_transformation_mode nearest_mode cubic_coeff_a "
                  "extrapolation_value");
}

static void resize_11(draft *d)
{
    if (d->to < d->from) {
        resize_to_10(d);
        return;
    }
    scaling s = scaling_of(d);
    draft_text(d, "coordinate_transformation_mode", "asymmetric");
    if (d->to < 13)
        draft_floats(d, "roi", NULL, 0);
    if (!attr_is(d->q.node, "mode", "nearest"))
        return;
    if (s.grows && s.shrinks)
        object(&d->q, "its rounding depends on its scales, which may both grow and shrink; "
                      "fold-constants may make them constant");
    draft_text(d, "nearest_mode", s.shrinks ? "ceil" : "floor");
}

static void upsample(draft *d)
{
    d->op_type = d->to < 10 ? "Upsample" : "Resize";
    if (d->to < 10 && scaling_of(d).shrinks)
        object(&d->q, "a scale may be below 1, which Upsample does not take");
}

static void roi_align(draft *d)
{
    if (d->to > d->from)
        draft_text(d, "coordinate_transformation_mode", "output_half_pixel");
    else if (maps_by(d, "output_half_pixel"))
        drop_slots(d, "coordinate_transformation_mode");
    else
        object(&d->q, "it has no half_pixel coordinates before opset 16");
}

static void grid_sample(draft *d)
{
    static const char *const modes[][2] = {{"bilinear", "linear"}, {"bicubic", "cubic"}};
    bool up = d->to > d->from;

    if (!up && need_rank(&d->q, d->q.x) && d->q.x->rank != 4)
        object(&d->q, "it samples only images of rank 4 before opset 20");
    for (size_t i = 0; i < COUNT(modes); i++)
        if (attr_is(d->q.node, "mode", modes[i][!up]))
            draft_text(d, "mode", modes[i][up]);
}

static void batch_norm(draft *d)
{
    if (d->output_count > 1)
        object(&d->q, "it is in training mode, which opset 14 redefined");
}

/* From opset 13, onnx's checker fails on a node that leaves these to the default. */
static void mean_variance(draft *d)
{
    if (d->to >= 13 && !slot_of(d, "axes"))
        draft_ints(d, "axes", (int64_t[]){0, 2, 3}, 3);
}

/* For a pool with ceil_mode: how far its last window may reach past the padding along an axis, and
 * whether that window may start after the image. */
static int64_t overhang(bool *is_outside, const draft *d, int axis)
{
    window_axis w = window_axis_of(d->q.node, axis);
    int64_t size = fixed_dim(d->q.x, axis + 2), room = size + w.before + w.after - w.span;
    int64_t over = size < 0 || room < 0 ? w.stride - 1 : (w.stride - room % w.stride) % w.stride;

    *is_outside = w.after + over >= w.span;
    return over;
}

static int spatial_rank(const draft *d)
{
    return (int)MIN(osg_node_attr(d->q.node, "kernel_shape")->count, OSG_MAX_RANK);
}

static void last_window(draft *d)
{
    for (int i = 0; i < spatial_rank(d) && attr_int(d->q.node, "ceil_mode"); i++) {
        bool is_outside;
        overhang(&is_outside, d, i);
        if (is_outside)
            object(&d->q, "its last window may start in the padding, which opset 22 redefined");
    }
}

/* Where padding counts for nothing, more of it does what ceil_mode does. */
static void ceil_mode(draft *d)
{
    const osg_node *node = d->q.node;
    int rank = spatial_rank(d);
    int64_t pads[2 * OSG_MAX_RANK];

    if (!attr_int(node, "ceil_mode") || !attr_is(node, "auto_pad", "NOTSET"))
        return;
    for (int i = 0; i < rank; i++) {
        bool is_outside;
        int64_t over = overhang(&is_outside, d, i);
        window_axis w = window_axis_of(node, i);
        if (over && (is_outside || attr_int(node, "count_include_pad") ||
                     fixed_dim(d->q.x, i + 2) < w.span))
            return;
        pads[i] = w.before;
        pads[rank + i] = w.after + over;
    }
    drop_slots(d, "ceil_mode");
    draft_ints(d, "pads", pads, 2 * (size_t)rank);
}

/* Opset 11 moved the odd one of the pads that are worked out to the other end. */
static void transposed_pads(draft *d)
{
    const osg_node *node = d->q.node;
    const fact *x = d->q.x, *y = output_fact(node, 0);

    if (!slot_of(d, "output_shape") &&
        (attr_is(node, "auto_pad", "NOTSET") || attr_is(node, "auto_pad", "VALID")))
        return;
    for (int i = 2; need_rank(&d->q, x) && need_rank(&d->q, y) && i < x->rank; i++) {
        window_axis w = window_axis_of(node, i - 2);
        dim covered = dim_plus(dim_times(dim_plus(x->dims[i], -1), w.stride), w.span + w.extra);
        int64_t total;
        if (w.span < 1 || !dim_as_int(&total, dim_sub(covered, y->dims[i])) || total % 2)
            object(&d->q, "its padding may be uneven, and opset 11 changed which end gets more; "
                          "explicit-attributes may help");
    }
}

const change layer_changes[] = {
    {"AveragePool MaxPool", 22, last_window},
    {"GridSample", 20, grid_sample},
    {"Pad", 19, pad_mode},
    {"Resize", 19, resize_19},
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
