/* Operators in which each element of the result combines a few of the input's, one axis after the
 * other: Resize, pools and Col2Im. Along an axis of fixed size those taps are a constant table, so
 * the axis becomes a Gather, a Mul and a reduction. */
#include "decompose/table.h"
#include "ops/element.h"
#include "ops/families/common/resampling.h"

#include <math.h>
#include <string.h>

/* Both tables are [length, width]. A tap of weight 0 is not read. */
typedef struct taps {
    int64_t length, width;
    int64_t *places;
    double *weights;
} taps;

/* Has no length after a failure. */
static taps new_taps(osg_rewriter *rw, int64_t length, int64_t width)
{
    taps t = {length, width, NEW_ARRAY(&rw->scratch, int64_t, length * width),
              NEW_ARRAY(&rw->scratch, double, length *width)};
    return t.places && t.weights ? t : (taps){0};
}

static osg_value *gather_taps(osg_rewriter *rw, osg_value *x, int axis, const taps *t)
{
    fact places = new_table(rw, OSG_INT64, 2, (int64_t[]){t->length, t->width});

    for (int64_t i = 0; t->places && places.data && i < places.count; i++)
        set_int(&places, i, t->places[i]);
    return emit_gather(rw, x, emit_fact(rw, &places), axis);
}

/* The weights, or as BOOL whether each is read. */
static osg_value *weight_table(osg_rewriter *rw, const taps *t, osg_dtype type, int axes_after)
{
    int64_t shape[OSG_MAX_RANK + 1] = {t->length, t->width};

    for (int i = 0; i < axes_after; i++)
        shape[2 + i] = 1;
    fact weights = new_table(rw, type, 2 + axes_after, shape);
    for (int64_t i = 0; t->weights && weights.data && i < weights.count; i++)
        set_real(&weights, i, t->weights[i]);
    return emit_fact(rw, &weights);
}

/* An unread tap shares the place and the weight of one that is read, if its row has one. Then no
 * Where is needed to keep 0 * inf out of the sum. */
static void share_weights(const taps *t)
{
    for (int64_t row = 0; row < t->length * t->width; row += t->width) {
        int64_t heaviest = row, sharers = 1;
        for (int64_t i = row; i < row + t->width; i++) {
            heaviest = fabs(t->weights[i]) > fabs(t->weights[heaviest]) ? i : heaviest;
            sharers += t->weights[i] == 0;
        }
        t->weights[heaviest] /= (double)sharers;
        for (int64_t i = row; i < row + t->width; i++) {
            if (t->weights[i] == 0) {
                t->places[i] = t->places[heaviest];
                t->weights[i] = t->weights[heaviest];
            }
        }
    }
}

static osg_value *sum_taps(osg_rewriter *rw, osg_value *x, osg_dtype type, int rank, int axis,
                           const taps *t)
{
    bool skips = false, scales = false;

    if (dtype_is_float(type))
        share_weights(t);
    for (int64_t i = 0; i < t->length * t->width; i++) {
        skips |= t->weights[i] == 0;
        scales |= t->weights[i] != 0 && t->weights[i] != 1;
    }
    x = gather_taps(rw, x, axis, t);
    if (skips) {
        osg_value *is_read = weight_table(rw, t, OSG_BOOL, rank - 1 - axis);
        x = emit(rw, "Where", is_read, x, osg_emit_real(rw, type, 0));
    }
    if (scales)
        x = emit(rw, "Mul", x, weight_table(rw, t, type, rank - 1 - axis));
    return reduce_along(rw, "ReduceSum", x, axis + 1, false);
}

static bool need_axes(precheck *pre)
{
    if (need_rank(pre, pre->x) && pre->x->rank >= OSG_MAX_RANK)
        rule_out(pre, "it has too many axes");
    if (output_fact(pre->node, 0)->rank < 0)
        rule_out(pre, "the shape of its result is unknown");
    return !pre->obstacle;
}

/* The position of the attribute's value among the words, or -1. */
static int choice_of(const osg_node *node, const char *name, const char *words)
{
    osg_string value = attr_text(node, name);

    for (int i = 0; *words; i++) {
        size_t size = strcspn(words, " ");
        if (size == value.size && !memcmp(words, value.bytes, size))
            return i;
        words += size + (words[size] == ' ');
    }
    return -1;
}

static int mapping_of(const osg_node *node)
{
    return choice_of(node, "coordinate_transformation_mode", MAPPINGS);
}

static bool keeps_aspect(const osg_node *node)
{
    return input_fact(node, 3)->count > 0 && !attr_is(node, "keep_aspect_ratio_policy", "stretch");
}

/* What is left when the forms that every runtime has are taken away. */
static bool is_rare_resize(const osg_node *node)
{
    return node->opset >= 11 &&
           (attr_int(node, "antialias") || attr_int(node, "exclude_outside") ||
            attr_is(node, "mode", "cubic") || keeps_aspect(node) || mapping_of(node) == CROP ||
            mapping_of(node) == HALF_PIXEL_SYMMETRIC);
}

static int listed_count(const osg_node *node)
{
    const osg_attr *axes = osg_node_attr(node, "axes");
    return axes && axes->count ? (int)axes->count : input_fact(node, 0)->rank;
}

static int listed_axis(const osg_node *node, int i)
{
    const osg_attr *axes = osg_node_attr(node, "axes");
    return axes && axes->count ? (int)osg_attr_ints(axes)[i] : i;
}

/* In float32, as ONNX Runtime has it. Not positive if it is unknown. */
static float scale_of(const osg_node *node, int listed)
{
    const fact *x = input_fact(node, 0), *scales = input_fact(node, 2),
               *sizes = input_fact(node, 3);
    const fact *y = output_fact(node, 0);
    int axis = listed_axis(node, listed);

    if (scales->count > 0)
        return scales->data ? (float)real_at(scales, listed) : 0;
    if (!keeps_aspect(node))
        return osg_dim_equal(x->dims[axis], y->dims[axis]) == YES
                   ? 1
                   : (float)MAX(fixed_dim(y, axis), 0) / (float)fixed_dim(x, axis);
    float scale = 0;
    for (int i = 0; sizes->data && i < sizes->count; i++) {
        float own = (float)int_at(sizes, i) / (float)fixed_dim(x, listed_axis(node, i));
        if (!i || (own < scale) == attr_is(node, "keep_aspect_ratio_policy", "not_larger"))
            scale = own;
    }
    return scale;
}

static resampling resampling_of(const osg_node *node, int listed)
{
    const fact *roi = input_fact(node, 1);
    int axis = listed_axis(node, listed);
    resampling r = {axis,
                    fixed_dim(input_fact(node, 0), axis),
                    fixed_dim(output_fact(node, 0), axis),
                    scale_of(node, listed),
                    0,
                    1,
                    (mapping)mapping_of(node)};

    if (r.mapping == CROP) {
        r.start = (float)real_at(roi, listed);
        r.end = (float)real_at(roi, listed_count(node) + listed);
    }
    return r;
}

static bool is_left_alone(const resampling *r)
{
    return r->scale == 1 && r->start == 0 && r->end == 1 && r->mapping != TF_HALF_PIXEL;
}

static void precheck_resampling(precheck *pre, const resampling *r)
{
    const osg_node *node = pre->node;
    bool is_stretched = input_fact(node, 2)->count <= 0 && !keeps_aspect(node);

    if (r->from < 1 || r->to < 1 || !(r->scale > 0))
        rule_out(pre, "dim %d is not fixed before and after; set-input-shapes may help", r->axis);
    else if (r->from == r->to || !isfinite(r->end - r->start) ||
             ((r->mapping == ALIGN_CORNERS || r->mapping == CROP) && !is_stretched &&
              r->scale * (float)r->from != (float)r->to))
        rule_out(pre, "runtimes differ on where it samples along axis %d", r->axis);
    else
        need_room(pre, (double)r->to * filter_width(node, r), MOST_TABLE_ELEMENTS);
}

static void precheck_resize(precheck *pre)
{
    const osg_node *node = pre->node;
    const fact *roi = input_fact(node, 1);
    bool picks = attr_is(node, "mode", "nearest");

    if (node->opset < 11)
        rule_out(pre, "it needs opset 11 or later; run set-opset first");
    if (!need_axes(pre))
        return;
    if (mapping_of(node) < 0 || choice_of(node, "nearest_mode", ROUNDINGS) < 0 ||
        choice_of(node, "mode", "nearest linear cubic") < 0)
        rule_out(pre, "one of its modes is unknown");
    if (picks ? attr_int(node, "antialias") != 0 : !dtype_is_float(pre->x->type))
        rule_out(pre, "runtimes differ on antialiased picking, and on interpolated integers");
    if (mapping_of(node) == CROP && (!roi->data || roi->count != 2 * (int64_t)listed_count(node)))
        rule_out(pre, "its roi is not constant");
    if (osg_node_input(node, 2) && input_fact(node, 2)->count < 0)
        rule_out(pre, "its scales are not constant");
    for (int i = 0; !pre->obstacle && i < listed_count(node); i++) {
        if (listed_axis(node, i) < 0) {
            rule_out(pre, "runtimes differ on an axis that is counted from the end");
            return;
        }
        resampling r = resampling_of(node, i);
        if (!is_left_alone(&r))
            precheck_resampling(pre, &r);
    }
}

static osg_value *resample(const decomposer *d, osg_value *x, const resampling *r)
{
    osg_rewriter *rw = d->rw;
    bool picks = attr_is(d->node, "mode", "nearest");
    taps t = new_taps(rw, r->to, picks ? 1 : (int64_t)filter_width(d->node, r));
    rounding rule = (rounding)choice_of(d->node, "nearest_mode", ROUNDINGS);

    for (int64_t i = 0; i < t.length; i++)
        if (picks)
            t.places[i] = nearest_to(r, rule, i);
        else if (!is_outside(r, i))
            filter_taps(t.places + i * t.width, t.weights + i * t.width, d->node, r, i);
    return picks ? emit_gather(rw, x, osg_emit_i64s(rw, t.places, t.length), r->axis)
                 : sum_taps(rw, x, d->type, d->rank, r->axis, &t);
}

static osg_value *extrapolate(const decomposer *d, osg_value *y, const resampling *r)
{
    fact outside = new_table(d->rw, OSG_BOOL, 1, &r->to);
    bool any = false;

    for (int64_t i = 0; outside.data && i < r->to; i++) {
        set_int(&outside, i, is_outside(r, i));
        any |= is_outside(r, i);
    }
    if (!any)
        return y;
    osg_value *mask = add_axes(d->rw, emit_fact(d->rw, &outside), 1, d->rank - 1 - r->axis);
    return emit(d->rw, "Where", mask, number(d, attr_float(d->node, "extrapolation_value")), y);
}

static osg_value *resize(decomposer *d)
{
    osg_value *y = d->x;

    for (int step = 0; step < 2; step++) {
        for (int i = 0; i < listed_count(d->node); i++) {
            resampling r = resampling_of(d->node, i);
            if (!is_left_alone(&r))
                y = step ? extrapolate(d, y, &r) : resample(d, y, &r);
        }
    }
    return y;
}

static bool is_dilated(const osg_node *node)
{
    for (int i = 0; i + 2 < input_fact(node, 0)->rank; i++)
        if (window_axis_of(node, i).span != window_axis_of(node, i).kernel)
            return true;
    return false;
}

static void precheck_pool(precheck *pre)
{
    const fact *y = output_fact(pre->node, 0);

    if (node_is(pre->node, "LpPool"))
        need_power(pre);
    if (output_is_used(pre->node, 1))
        rule_out(pre, "its Indices are used");
    if (pads_to_same(pre->node) && is_dilated(pre->node))
        rule_out(pre, "runtimes differ on auto_pad with dilations");
    for (int i = 2; need_axes(pre) && i < pre->x->rank; i++) {
        window_axis w = window_axis_of(pre->node, i - 2);
        if (need_dim(pre, pre->x, i) && (fixed_dim(y, i) < 1 || w.span < 1))
            rule_out(pre, "runtimes differ on the shape of its result");
        if (attr_int(pre->node, "count_include_pad") &&
            (w.before != w.after || w.before != window_axis_of(pre->node, 0).before))
            rule_out(pre, "runtimes differ on counting unequal pads");
        need_room(pre, (double)fixed_dim(y, i) * (double)w.kernel, MOST_TABLE_ELEMENTS);
        if (node_is(pre->node, "MaxPool") &&
            (w.span - 1) / MAX(w.kernel - 1, 1) > fixed_dim(pre->x, i))
            rule_out(pre, "a window may hold nothing but padding");
    }
}

/* A tap in the padding has the weight 0, and the place of a tap that is not. */
static taps pool_taps(const decomposer *d, int axis)
{
    window_axis w = window_axis_of(d->node, axis - 2);
    int64_t size = fixed_dim(fact_of(d->x), axis), step = (w.span - 1) / MAX(w.kernel - 1, 1);
    taps t = new_taps(d->rw, fixed_dim(output_fact(d->node, 0), axis), w.kernel);

    if (pads_to_same(d->node)) {
        int64_t padding = MAX((t.length - 1) * w.stride + w.span - size, 0);
        w.before = (padding + attr_is(d->node, "auto_pad", "SAME_LOWER")) / 2;
        w.after = padding - w.before;
    }
    for (int64_t i = 0; i < t.length; i++) {
        int64_t first = i * w.stride - w.before, counted = 0, spare = 0;
        for (int64_t k = 0, at = first; k < t.width; k++, at += step) {
            bool inside = at >= 0 && at < size;
            counted += inside || (attr_int(d->node, "count_include_pad") && at < size + w.after);
            spare = inside ? at : spare;
        }
        double weight = node_is(d->node, "AveragePool") ? 1 / (double)MAX(counted, 1) : 1;
        for (int64_t k = 0, at = first; k < t.width; k++, at += step) {
            t.places[i * t.width + k] = at >= 0 && at < size ? at : spare;
            t.weights[i * t.width + k] = at >= 0 && at < size ? weight : 0;
        }
    }
    return t;
}

static osg_value *pool(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    bool is_norm = node_is(d->node, "LpPool");
    osg_dtype type = is_norm && d->type != OSG_DOUBLE ? OSG_FLOAT : d->type;
    osg_value *y = is_norm ? power_of_size(d, d->x) : d->x;

    for (int axis = 2; axis < d->rank; axis++) {
        taps t = pool_taps(d, axis);
        y = node_is(d->node, "MaxPool")
                ? reduce_along(rw, "ReduceMax", gather_taps(rw, y, axis, &t), axis + 1, false)
                : sum_taps(rw, y, type, d->rank, axis, &t);
    }
    return is_norm ? root_of_sum(d, y) : y;
}

/* One axis of Col2Im's image, with how many blocks lie along it. */
typedef struct folding {
    window_axis window;
    int64_t size, step, blocks;
} folding;

static folding folding_of(const osg_node *node, int axis)
{
    const osg_attr *dilations = osg_node_attr(node, "dilations");
    folding f = {window_axis_of(node, axis), int_at(input_fact(node, 1), axis),
                 dilations ? osg_attr_ints(dilations)[axis] : 1};

    f.window.kernel = int_at(input_fact(node, 2), axis);
    f.blocks = (f.size + f.window.before + f.window.after - (f.window.kernel - 1) * f.step - 1) /
                   f.window.stride +
               1;
    return f;
}

static void precheck_columns(precheck *pre)
{
    const fact *image = input_fact(pre->node, 1), *block = input_fact(pre->node, 2);
    const fact *y = output_fact(pre->node, 0);

    if (!image->data || !block->data || fixed_dim(y, 1) < 1 || 2 * y->rank - 2 > OSG_MAX_RANK) {
        rule_out(pre, "its channels, image_shape and block_shape are not all fixed");
        return;
    }
    for (int i = 0; !pre->obstacle && i < image->count; i++)
        need_room(pre, real_at(image, i) * real_at(block, i), MOST_TABLE_ELEMENTS);
}

/* The columns become [N, C, kernel * blocks, ...], with an axis for each of the image's. */
static osg_value *columns_to_image(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    int count = (int)input_fact(d->node, 1)->count;
    int64_t apart[OSG_MAX_RANK] = {0, fixed_dim(output_fact(d->node, 0), 1)};
    int64_t perm[OSG_MAX_RANK] = {0, 1}, paired[OSG_MAX_RANK] = {0};

    for (int i = 0; i < count; i++) {
        folding f = folding_of(d->node, i);
        apart[perm[2 + 2 * i] = 2 + i] = f.window.kernel;
        apart[perm[3 + 2 * i] = 2 + count + i] = f.blocks;
        paired[2 + i] = f.window.kernel * f.blocks;
    }
    osg_value *y =
        emit_transpose(rw, osg_emit_reshape(rw, d->x, apart, 2 + 2 * count), perm, 2 + 2 * count);
    y = osg_emit_reshape(rw, y, paired, 2 + count);
    for (int axis = 0; axis < count; axis++) {
        folding f = folding_of(d->node, axis);
        taps t = new_taps(rw, f.size, f.window.kernel);
        for (int64_t i = 0; i < t.length * t.width; i++) {
            int64_t k = i % t.width, start = i / t.width + f.window.before - k * f.step;
            bool hits =
                start >= 0 && start % f.window.stride == 0 && start / f.window.stride < f.blocks;
            t.places[i] = hits ? k * f.blocks + start / f.window.stride : 0;
            t.weights[i] = hits;
        }
        y = sum_taps(rw, y, d->type, 2 + count, 2 + axis, &t);
    }
    return y;
}

const decomposition any_resize = {"Resize", "Where", resize, precheck_resize};

const decomposition window_decompositions[] = {
    {"Resize", "Where", resize, precheck_resize, .when = is_rare_resize, .on_request = true},
    {"MaxPool", "ReduceMax", pool, precheck_pool, .when = is_dilated, .exact = true,
     .on_request = true},
    {"AveragePool", "Where Mul ReduceSum", pool, precheck_pool, .when = is_dilated,
     .on_request = true},
    {"LpPool", "Where Pow ReduceSum", pool, precheck_pool, .on_request = true},
    {"Col2Im", "Where ReduceSum", columns_to_image, precheck_columns},
    {0},
};
