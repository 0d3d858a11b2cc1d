/* Resize and Upsample. Dims and coordinates are computed in float32 as ONNX Runtime does, since
 * its rounding decides how many elements there are and which one is the nearest. */
#include "ops/families/common/image.h"
#include "ops/families/common/resampling.h"

#include <inttypes.h>
#include <math.h>

typedef enum resize_mode { NEAREST, LINEAR, CUBIC } resize_mode;
typedef enum aspect_policy { STRETCH, NOT_LARGER, NOT_SMALLER } aspect_policy;
/* What the node asks of the axes that it lists. It has either scales or sizes. */
typedef struct request {
    int count;
    int *axes;
    const fact *scales, *sizes;
    aspect_policy policy;
} request;

static resize_mode mode_of(op_call *c)
{
    /* The specification of Upsample mentions it, but ONNX Runtime does not take it. */
    if (attr_is(c->node, "mode", "bilinear"))
        give_up(c);
    return attr_choice(c, "mode", "nearest linear cubic");
}

static mapping mapping_of(op_call *c)
{
    if (c->opset < 11)
        return ASYMMETRIC;
    return attr_choice(c, "coordinate_transformation_mode", MAPPINGS);
}

/* An empty tensor stands for an omitted one. */
static const fact *nonempty(op_call *c, const char *name)
{
    const fact *f = operand(c, name);
    return f && f->count != 0 ? f : NULL;
}

static request read_request(op_call *c, int rank)
{
    const fact *axes = nonempty(c, "axes");
    request r = {.count = rank, .scales = nonempty(c, "scales"), .sizes = nonempty(c, "sizes")};

    if (axes) {
        axis_set(c, axes, rank);
        r.count = (int)axes->count;
    }
    r.axes = SCRATCH(c, int, r.count);
    for (int i = 0; i < r.count; i++)
        r.axes[i] = axes ? axis_in(c, int_at(axes, i), rank) : i;
    if (r.scales && r.sizes && r.scales->count > 0 && r.sizes->count > 0)
        reject(c, "has both scales and sizes");
    if (!r.scales && !r.sizes)
        reject(c, "has neither scales nor sizes");
    if (r.sizes && r.scales && r.scales->count > 0)
        r.sizes = NULL;

    int64_t given = r.sizes ? r.sizes->count : r.scales->count;
    if (given >= 0 && given != r.count)
        reject(c, "has %" PRId64 " %s for %d axes", given, r.sizes ? "sizes" : "scales", r.count);
    if (r.sizes)
        r.policy = attr_choice(c, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    return r;
}

static dim dim_from(op_call *c, float size)
{
    if (!(size >= 0 && size < 0x1p31f))
        give_up(c);
    return constant(c, (int64_t)size);
}

/* Real dims, before and after, are below 2^24. So float32 holds them, and multiplies them
 * exactly by a whole number or a power of two. Any other scale gets no formula. */
static dim scaled_dim(op_call *c, dim size, float scale)
{
    int64_t n;
    int exponent;

    if (!(scale > 0))
        reject(c, "has the scale %g, which must be positive", scale);
    if (scale == 1)
        return size;
    if (osg_dim_as_int(&n, size))
        return dim_from(c, scale * (float)n);
    if (scale > 0x1p24f || scale < 0x1p-24f)
        return NULL;
    if (scale == floorf(scale))
        return dim_times(size, (int64_t)scale);
    if (frexpf(scale, &exponent) == 0.5f)
        return osg_dim_floor_div(size, constant(c, (int64_t)(1 / scale)));
    return NULL;
}

static float fixed_dim(op_call *c, int axis)
{
    int64_t n;

    if (!osg_dim_as_int(&n, ranked(c, 0)->dims[axis]) || n < 1)
        give_up(c);
    return (float)n;
}

/* The scale of the i-th listed axis. */
static float scale_of(op_call *c, const request *r, int i)
{
    if (!r->sizes)
        return (float)known_reals(c, r->scales)[i];
    const int64_t *sizes = known_ints(c, r->sizes);
    float scale = (float)sizes[i] / fixed_dim(c, r->axes[i]);
    for (int k = 0; r->policy != STRETCH && k < r->count; k++) {
        float other = (float)sizes[k] / fixed_dim(c, r->axes[k]);
        scale = r->policy == NOT_LARGER ? fminf(scale, other) : fmaxf(scale, other);
    }
    return scale;
}

static int rank_of(op_call *c)
{
    const fact *sizes = nonempty(c, "sizes"), *listed = sizes ? sizes : nonempty(c, "scales");

    if (input(c, 0)->rank < 0 && !nonempty(c, "axes") && listed && listed->count > 0)
        return (int)MIN(listed->count, OSG_MAX_RANK + 1);
    return ranked(c, 0)->rank;
}

static void infer_resize(op_call *c)
{
    dim *dims = set_rank(c, 0, rank_of(c));
    request r = read_request(c, c->out[0].rank);

    for (int i = 0; i < c->out[0].rank; i++)
        dims[i] = dim_at(c->in[0], i);
    for (int i = 0; i < r.count; i++)
        dims[r.axes[i]] = NULL;
    /* ONNX Runtime does not resize an axis that is counted from the end. */
    if (nonempty(c, "axes") && operand(c, "axes")->range.low < 0)
        give_up(c);
    for (int i = 0; i < r.count; i++) {
        int axis = r.axes[i];
        if (!r.sizes)
            dims[axis] = scaled_dim(c, ranked(c, 0)->dims[axis], scale_of(c, &r, i));
        else if (r.policy == STRETCH)
            dims[axis] = elements(c, r.sizes)[i];
        else
            dims[axis] = dim_from(c, roundf(scale_of(c, &r, i) * fixed_dim(c, axis)));
    }
}

static rounding rounding_of(op_call *c, const resampling *r)
{
    if (c->opset >= 11)
        return attr_choice(c, "nearest_mode", ROUNDINGS);
    return r->scale < 1 ? UP : DOWN;
}

static bool is_identity(op_call *c, const resampling *r)
{
    bool picks = mode_of(c) == NEAREST;
    rounding rule = picks ? rounding_of(c, r) : DOWN;

    for (int64_t i = 0; r->from == r->to && i < r->to; i++)
        if (picks ? is_outside(r, i) || nearest_to(r, rule, i) != i : source_of(r, i) != (float)i)
            return false;
    return r->from == r->to;
}

static resampling resampling_of(op_call *c, const request *asked, int i)
{
    const fact *x = c->in[0], *roi = nonempty(c, "roi");
    int axis = asked->axes[i];
    resampling r = {axis, x->shape[axis], c->out[0].shape[axis], scale_of(c, asked, i), 0,
                    1,    mapping_of(c)};

    if (r.mapping == CROP) {
        if (!roi || roi->count != 2 * asked->count)
            give_up(c);
        r.start = (float)real_at(roi, i);
        r.end = (float)real_at(roi, asked->count + i);
    }
    /* ONNX Runtime leaves alone an axis of scale 1, a tensor that keeps its shape and, when
     * antialiasing, an axis that keeps its dim. */
    bool skipped = r.scale == 1 || fact_same_shape(x, &c->out[0]) ||
                   (r.from == r.to && attr_int(c->node, "antialias"));
    if (skipped && !is_identity(c, &r))
        give_up(c);
    /* onnx aligns the corners of an output of fractional length, and ONNX Runtime of a whole. */
    bool stretched = asked->sizes && asked->policy == STRETCH;
    if ((r.mapping == ALIGN_CORNERS || r.mapping == CROP) && !stretched &&
        r.scale * (float)r.from != (float)r.to)
        give_up(c);
    return r;
}

/* A zeroed tensor like `x`, but for the resized axis. */
static fact *resized_tensor(op_call *c, const fact *x, osg_dtype type, const resampling *r)
{
    int64_t shape[OSG_MAX_RANK];

    for (int i = 0; i < x->rank; i++)
        shape[i] = i == r->axis ? r->to : x->shape[i];
    fact *y = new_tensor(c, type, x->rank, shape);
    spend(c, (double)y->count);
    return y;
}

static const fact *pick_nearest(op_call *c, const fact *x, const resampling *r)
{
    fact *y = resized_tensor(c, x, x->type, r);
    int64_t inner = shape_product(x, r->axis + 1, x->rank), outer = shape_product(x, 0, r->axis);
    rounding rule = rounding_of(c, r);

    for (int64_t i = 0; i < r->to; i++) {
        int64_t source = nearest_to(r, rule, i);
        for (int64_t k = 0; k < outer; k++)
            copy_run(y, (k * r->to + i) * inner, x, (k * r->from + source) * inner, inner);
    }
    return y;
}

/* Adds a multiple of a slice of `x` along the axis to a slice of `y`, which holds doubles. */
static void add_slice(fact *y, int64_t to, const fact *x, int64_t from, int axis, double weight)
{
    int64_t inner = shape_product(x, axis + 1, x->rank), outer = shape_product(x, 0, axis);
    double *sums = y->data;

    for (int64_t k = 0; k < outer; k++)
        for (int64_t i = 0; i < inner; i++)
            sums[(k * y->shape[axis] + to) * inner + i] +=
                weight * real_at(x, (k * x->shape[axis] + from) * inner + i);
}

static const fact *filter_axis(op_call *c, const fact *x, const resampling *r)
{
    fact *y = resized_tensor(c, x, OSG_DOUBLE, r);
    double width = filter_width(c->node, r);

    spend(c, (double)y->count * width);
    int64_t taps = (int64_t)width, *places = SCRATCH(c, int64_t, taps);
    double *weights = SCRATCH(c, double, taps);
    for (int64_t i = 0; i < r->to; i++) {
        if (is_outside(r, i))
            continue;
        if (!filter_taps(places, weights, c->node, r, i))
            give_up(c);
        for (int64_t k = 0; k < taps; k++)
            add_slice(y, i, x, places[k], r->axis, weights[k]);
    }
    return y;
}

static void extrapolate(op_call *c, const resampling *r)
{
    fact *y = &c->out[0];
    int64_t inner = shape_product(y, r->axis + 1, y->rank);
    double value = attr_float(c->node, "extrapolation_value");

    for (int64_t i = 0; i < y->count; i++) {
        if (!is_outside(r, i / inner % r->to))
            continue;
        if (!dtype_is_float(y->type))
            give_up(c);
        set_real(y, i, value);
    }
}

static void eval_resize(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];
    bool picks = mode_of(c) == NEAREST;

    need_elements(c);
    /* How interpolated integers round differs among runtimes, and even among their layouts. */
    if (picks ? attr_int(c->node, "antialias") != 0 : !dtype_is_float(x->type))
        give_up(c);
    if (!picks)
        need_finite(c);
    request asked = read_request(c, x->rank);
    resampling *axes = SCRATCH(c, resampling, asked.count);
    for (int i = 0; i < asked.count; i++) {
        axes[i] = resampling_of(c, &asked, i);
        if (!is_identity(c, &axes[i]))
            x = picks ? pick_nearest(c, x, &axes[i]) : filter_axis(c, x, &axes[i]);
    }
    if (x->type == y->type)
        copy_run(y, 0, x, 0, y->count);
    for (int64_t i = 0; x->type != y->type && i < y->count; i++)
        set_real(y, i, real_at(x, i));
    for (int i = 0; i < asked.count && axes[i].mapping == CROP; i++)
        extrapolate(c, &axes[i]);
}

static void range_resize(op_call *c)
{
    if (attr_is(c->node, "mode", "nearest") &&
        !attr_is(c->node, "coordinate_transformation_mode", "tf_crop_and_resize"))
        range_of_data(c);
}

const op_def resize_ops[] = {
    {
        .name = "Resize",
        .since = 10,
        .inputs = OPERANDS({"X", T1}, {"roi", T2, CONTROL, .since = 11, .until = 13},
                           {"roi", T2, CONTROL, OPTIONAL, .since = 13},
                           {"scales", OSG_FLOAT, SIZES, .until = 13},
                           {"scales", OSG_FLOAT, SIZES, OPTIONAL, .since = 13},
                           {"sizes", OSG_INT64, SIZES, OPTIONAL, .since = 11}),
        .outputs = OPERANDS({"Y", T1}),
        .types = TYPES(CLASSIC_TYPES(T1), {T2, FLOATS}),
        .attrs =
            ATTRS({TEXT_ATTR("mode", "nearest")},
                  {TEXT_ATTR("coordinate_transformation_mode", "half_pixel"), .since = 11},
                  {TEXT_ATTR("nearest_mode", "round_prefer_floor"), .since = 11},
                  {FLOAT_ATTR("cubic_coeff_a", -0.75f), .since = 11},
                  {INT_ATTR("exclude_outside", 0), .since = 11},
                  {FLOAT_ATTR("extrapolation_value", 0), .since = 11},
                  {INT_ATTR("antialias", 0), .since = 18}, {"axes", OSG_ATTR_INTS, .since = 18},
                  {TEXT_ATTR("keep_aspect_ratio_policy", "stretch"), .since = 18}),
        .infer = infer_resize,
        .eval = eval_resize,
        .range = range_resize,
    },
    {
        .name = "Upsample",
        .since = 7,
        .until = 10,
        .inputs = OPERANDS({"X", T}, {"scales", OSG_FLOAT, SIZES, .since = 9}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, CLASSIC}),
        .attrs = ATTRS({TEXT_ATTR("mode", "nearest")},
                       {"scales", OSG_ATTR_FLOATS, .required = true, .until = 9}),
        .infer = infer_resize,
        .eval = eval_resize,
        .range = range_resize,
    },
    {0},
};
