/* RoiAlign as a weighted sum of pixels. Where the samples lie is computed in FLOAT, step for step
 * as ONNX Runtime does.
 *
 * With a fixed number of samples in each bin, their corners are gathered. With a number that
 * depends on the box, each bin gets a weight for every row and column, and two MatMuls apply them.
 * A weight of 0 would not hide a NaN or an infinity from those, so such pixels are taken out first,
 * and put back into the bins that read them.
 *
 * For a sample outside the image, onnx and ONNX Runtime read the first pixel, with a weight of 0.
 */
#include "decompose/pyramid.h"

#include <math.h>

/* Samples that adapt to the box are over half a pixel apart, so no more touch one pixel. */
enum { NEAR_SAMPLES = 6, MOST_SAMPLES = 8 };

/* The bins of all boxes along the rows or the columns. */
typedef struct bins {
    int64_t count;
    osg_value *pixels; /* of each box's image, as FLOAT */
    osg_value *start;  /* [R, count, 1] */
    osg_value *size;   /* [R, 1, 1] */
} bins;

static osg_value *real(osg_rewriter *rw, double x)
{
    return osg_emit_real(rw, OSG_FLOAT, x);
}

static osg_value *reals_up_to(osg_rewriter *rw, int64_t count)
{
    return osg_emit_cast(rw, emit_count(rw, count, osg_emit_int(rw, OSG_INT64, count)), OSG_FLOAT);
}

static osg_value *clamp(osg_rewriter *rw, osg_value *x, osg_value *high)
{
    return emit(rw, "Min", emit(rw, "Relu", x), high);
}

/* [R, 1, 4]: x1, y1, x2 and y2 in pixels. */
static osg_value *scaled_boxes(const decomposer *d, const pyramid *p)
{
    osg_rewriter *rw = d->rw;
    osg_value *boxes[MOST_LEVELS];

    for (size_t i = 0; i < p->count; i++) {
        osg_value *given = cast_between(rw, p->pools[i]->inputs[1].value, d->type, OSG_FLOAT);
        given = add_axes(rw, given, 1, 1);
        boxes[i] = emit(rw, "Mul", given, real(rw, attr_float(p->pools[i], "spatial_scale")));
    }
    return by_level(rw, p, boxes);
}

/* Axis 0 is the rows. */
static bins bins_along(const decomposer *d, const pyramid *p, osg_value *boxes, int axis)
{
    osg_rewriter *rw = d->rw;
    const osg_node *node = d->node;
    bool centred =
        node->opset >= 16 && attr_is(node, "coordinate_transformation_mode", "half_pixel");
    osg_value *pixels[MOST_LEVELS], *ends[2];

    for (size_t i = 0; i < p->count; i++)
        pixels[i] = real(rw, (double)fixed_dim(input_fact(p->pools[i], 0), 2 + axis));
    bins b = {attr_int(node, axis ? "output_width" : "output_height"), by_level(rw, p, pixels)};
    for (int i = 0; i < 2; i++) {
        osg_value *end =
            emit_gather(rw, boxes, osg_emit_i64s(rw, &(int64_t){2 * i + 1 - axis}, 1), 2);
        ends[i] = centred ? emit(rw, "Sub", end, real(rw, 0.5)) : end;
    }
    osg_value *length = emit(rw, "Sub", ends[1], ends[0]);
    length = centred ? length : emit(rw, "Max", length, real(rw, 1));
    b.size = emit(rw, "Div", length, real(rw, (double)b.count));
    osg_value *offsets = emit(rw, "Mul", add_axes(rw, reals_up_to(rw, b.count), 1, 1), b.size);
    b.start = emit(rw, "Add", ends[0], offsets);
    return b;
}

/* Where the samples with these numbers lie. */
static osg_value *place(osg_rewriter *rw, const bins *b, osg_value *numbers, osg_value *samples)
{
    osg_value *middles = emit(rw, "Add", numbers, real(rw, 0.5));

    return emit(rw, "Add", b->start, emit(rw, "Div", emit(rw, "Mul", middles, b->size), samples));
}

/* Whether `last` is not before the image, nor `first` past it, by over a pixel. */
static osg_value *reaches(osg_rewriter *rw, const bins *b, osg_value *last, osg_value *first)
{
    osg_value *above = emit(rw, "Greater", last, real(rw, nextafterf(-1, -INFINITY)));

    return emit(rw, "And", above, emit(rw, "Not", emit(rw, "Greater", first, b->pixels)));
}

/* Places samples, and moves one that is up to a pixel outside to the edge. For one further out,
 * `inside` is 0. */
static osg_value *locate(osg_value **inside, osg_rewriter *rw, const bins *b, osg_value *numbers,
                         osg_value *samples)
{
    osg_value *at = place(rw, b, numbers, samples), *counts = reaches(rw, b, at, at);

    *inside = osg_emit_cast(rw, counts, OSG_FLOAT);
    at = emit(rw, "Where", counts, at, real(rw, 0));
    return clamp(rw, at, emit(rw, "Sub", b->pixels, real(rw, 1)));
}

/* The pixels on both sides of each sample, their weights, and 1 unless the sample is outside:
 * each [R, bins, 2 * samples]. */
static osg_value *neighbours(osg_value **weights, osg_value **counts, osg_rewriter *rw,
                             const bins *b, int64_t samples)
{
    osg_value *inside, *one = real(rw, 1);
    osg_value *at = locate(&inside, rw, b, reals_up_to(rw, samples), real(rw, (double)samples));
    osg_value *low = emit(rw, "Floor", at), *past = emit(rw, "Sub", at, low);
    osg_value *high =
        emit(rw, "Min", emit(rw, "Add", low, one), emit(rw, "Sub", b->pixels, real(rw, 1)));
    osg_value *shares[] = {emit(rw, "Mul", emit(rw, "Sub", one, past), inside),
                           emit(rw, "Mul", past, inside)};

    *weights = osg_emit_concat(rw, shares, 2, 2);
    *counts =
        osg_emit_cast(rw, osg_emit_concat(rw, (osg_value *[]){inside, inside}, 2, 2), OSG_INT64);
    return osg_emit_cast(rw, osg_emit_concat(rw, (osg_value *[]){low, high}, 2, 2), OSG_INT64);
}

/* Each row's with each column's: [R, height, width, 2 * samples, 2 * samples]. */
static osg_value *cross(osg_rewriter *rw, const char *op, osg_value *rows, osg_value *columns)
{
    rows = osg_emit_unsqueeze(rw, rows, (int64_t[]){2, 4}, 2);
    return emit(rw, op, rows, osg_emit_unsqueeze(rw, columns, (int64_t[]){1, 3}, 2));
}

/* The corners of all samples, each [R, height, width, 1], or NULL after a failure. */
static osg_node *split_corners(osg_rewriter *rw, osg_value *crossed, const bins b[2],
                               int64_t corners)
{
    osg_value *listed =
        osg_emit_reshape(rw, crossed, (int64_t[]){0, b[0].count, b[1].count, corners}, 4);
    osg_node *split = osg_emit_node(rw, "Split", &listed, 1, corners);
    int64_t ones[4 * MOST_SAMPLES * MOST_SAMPLES];

    for (int64_t i = 0; i < corners; i++)
        ones[i] = 1;
    osg_put_int(rw, split, "axis", 3);
    osg_put_ints(rw, split, "split", ones, corners);
    return split;
}

static osg_value *combine(const decomposer *d, osg_value *so_far, osg_value *next)
{
    /* In both onnx and ONNX Runtime, "max" is over the weighted corners, not over their sums. */
    return so_far ? emit(d->rw, attr_is(d->node, "mode", "max") ? "Max" : "Add", so_far, next)
                  : next;
}

/* The pixels of all levels and images as one list, [pixels, C], so that each is one run of memory.
 * `first` is where each box's image starts. */
static osg_value *list_pixels(osg_value **first, osg_rewriter *rw, const pyramid *p)
{
    osg_value *lists[MOST_LEVELS] = {0}, *starts[MOST_LEVELS];
    int64_t listed = 0;

    for (size_t i = 0; i < p->count; i++) {
        const osg_node *pool = p->pools[i];
        const fact *x = input_fact(pool, 0);
        int64_t area = fixed_dim(x, 2) * fixed_dim(x, 3);
        lists[i] = emit_transpose(rw, pool->inputs[0].value, (int64_t[]){0, 2, 3, 1}, 4);
        lists[i] = osg_emit_reshape(rw, lists[i], (int64_t[]){-1, fixed_dim(x, 1)}, 2);
        starts[i] = osg_emit_int(rw, OSG_INT64, listed);
        if (fixed_dim(x, 0) != 1) {
            osg_value *images = add_axes(rw, pool->inputs[2].value, 1, 2);
            starts[i] = emit(rw, "Add", starts[i],
                             emit(rw, "Mul", images, osg_emit_int(rw, OSG_INT64, area)));
        }
        listed += fixed_dim(x, 0) * area;
    }
    *first = by_level(rw, p, starts);
    return p->count > 1 ? osg_emit_concat(rw, lists, p->count, 0) : lists[0];
}

/* Gives [R, height, width, C]. Taking one corner at a time keeps the tensors small, and the order
 * of the sums ONNX Runtime's. */
static osg_value *gather_corners(const decomposer *d, const pyramid *p, const bins b[2],
                                 int64_t samples)
{
    osg_rewriter *rw = d->rw;
    osg_value *shares[2], *counts[2];
    osg_value *rows = neighbours(&shares[0], &counts[0], rw, &b[0], samples);
    osg_value *columns = neighbours(&shares[1], &counts[1], rw, &b[1], samples), *y = NULL;
    osg_value *first, *pixels = list_pixels(&first, rw, p);

    rows = emit(rw, "Mul", rows, osg_emit_cast(rw, b[1].pixels, OSG_INT64));
    osg_value *places =
        emit(rw, "Mul", cross(rw, "Add", rows, columns), cross(rw, "Mul", counts[0], counts[1]));
    osg_value *products =
        cast_between(rw, cross(rw, "Mul", shares[0], shares[1]), OSG_FLOAT, d->type);
    osg_node *weights = split_corners(rw, products, b, 4 * samples * samples);
    /* At the rank of `first`. */
    places = osg_emit_reshape(rw, places,
                              (int64_t[]){0, b[0].count, b[1].count * 4 * samples * samples}, 3);
    osg_node *indices = split_corners(rw, emit(rw, "Add", places, first), b, 4 * samples * samples);

    for (int64_t i = 0; indices && i < samples * samples; i++) {
        osg_value *sample = NULL;
        for (int corner = 0; corner < 4; corner++) {
            int64_t row = corner / 2 * samples + i / samples,
                    column = corner % 2 * samples + i % samples;
            int64_t at = row * 2 * samples + column;
            osg_value *index = osg_emit_squeeze(rw, indices->outputs[at], &(int64_t){3}, 1);
            osg_value *found = emit_gather(rw, pixels, index, 0);
            sample = combine(d, sample, emit(rw, "Mul", found, weights->outputs[at]));
        }
        y = combine(d, y, sample);
    }
    return attr_is(d->node, "mode", "max")
               ? y
               : emit(rw, "Div", y, number(d, (double)(samples * samples)));
}

/* [R, bins, pixels]: the share that each pixel has in the mean of a bin. */
static osg_value *pixel_shares(osg_rewriter *rw, bins b, int64_t length)
{
    osg_value *one = real(rw, 1), *inside;
    osg_value *pixels = add_axes(rw, reals_up_to(rw, length), 1, 1);

    b.start = add_axes(rw, b.start, 3, 1);
    b.size = add_axes(rw, b.size, 3, 1);
    osg_value *count = emit(rw, "Ceil", b.size), *samples = emit(rw, "Max", count, one);
    osg_value *gap = emit(rw, "Max", emit(rw, "Div", b.size, samples), real(rw, 0.5));
    osg_value *ahead = emit(rw, "Sub", emit(rw, "Sub", pixels, one), b.start);
    osg_value *first = emit(rw, "Sub", emit(rw, "Floor", emit(rw, "Div", ahead, gap)), one);
    osg_value *numbers = emit(rw, "Add", clamp(rw, first, emit(rw, "Sub", samples, one)),
                              reals_up_to(rw, NEAR_SAMPLES));
    osg_value *at = locate(&inside, rw, &b, numbers, samples);
    osg_value *share =
        emit(rw, "Relu", emit(rw, "Sub", one, emit(rw, "Abs", emit(rw, "Sub", at, pixels))));
    share = emit(rw, "Div", emit(rw, "Mul", share, inside), samples);
    share = emit(rw, "Where", emit(rw, "Less", numbers, count), share, real(rw, 0));
    osg_value *sum = emit(rw, "ReduceSum", share);
    osg_put_ints(rw, osg_node_of(sum), "axes", &(int64_t){3}, 1);
    osg_put_int(rw, osg_node_of(sum), "keepdims", 0);
    return sum;
}

/* Gives [R, height, C, width]. The images are stacked, and a box weighs only the rows of its own.
 */
static osg_value *weigh_pixels(const decomposer *d, osg_value *x, const bins b[2])
{
    osg_rewriter *rw = d->rw;
    int64_t images = fixed_dim(fact_of(d->x), 0), channels = fixed_dim(fact_of(d->x), 1);
    int64_t height = fixed_dim(fact_of(d->x), 2), width = fixed_dim(fact_of(d->x), 3);
    osg_value *rows = add_axes(rw, pixel_shares(rw, b[0], height), 2, 1);
    osg_value *columns = emit_transpose(rw, pixel_shares(rw, b[1], width), (int64_t[]){0, 2, 1}, 3);
    osg_value *is_own = emit(rw, "Equal", add_axes(rw, d->node->inputs[2].value, 1, 3),
                             add_axes(rw, emit_positions(rw, d->x, 0), 1, 1));

    rows = emit(rw, "Where", is_own, rows, real(rw, 0));
    rows = osg_emit_reshape(rw, rows, (int64_t[]){0, b[0].count, images * height}, 3);
    osg_value *y = emit_transpose(rw, x, (int64_t[]){0, 2, 1, 3}, 4);
    y = osg_emit_reshape(rw, y, (int64_t[]){images * height, channels * width}, 2);
    y = emit(rw, "MatMul", cast_between(rw, rows, OSG_FLOAT, d->type), y);
    y = osg_emit_reshape(rw, y, (int64_t[]){0, b[0].count * channels, width}, 3);
    y = emit(rw, "MatMul", y, cast_between(rw, columns, OSG_FLOAT, d->type));
    return osg_emit_reshape(rw, y, (int64_t[]){0, b[0].count, channels, b[1].count}, 4);
}

/* What the bins read along one axis. Each is [R, bins, 1], or broadcasts to that. */
typedef struct span {
    osg_value *ends[2]; /* INT64: the first pixel and the one after the last, or both 0 */
    osg_value *has_samples, *has_strays; /* a stray is a sample outside the image */
} span;

/* Samples are at most a pixel apart, so they read each pixel between the first and the last. */
static span span_of(osg_rewriter *rw, const bins *b)
{
    osg_value *zero = real(rw, 0), *one = real(rw, 1);
    osg_value *samples = emit(rw, "Max", emit(rw, "Ceil", b->size), one);
    osg_value *at[] = {place(rw, b, zero, samples),
                       place(rw, b, emit(rw, "Sub", samples, one), samples)};
    span s = {.has_samples = emit(rw, "Greater", b->size, zero),
              .has_strays = emit(rw, "Not", reaches(rw, b, at[0], at[1]))};
    osg_value *reads = emit(rw, "And", s.has_samples, reaches(rw, b, at[1], at[0]));

    for (int i = 0; i < 2; i++) {
        osg_value *end = emit(rw, "Floor", clamp(rw, at[i], emit(rw, "Sub", b->pixels, one)));
        end = i ? emit(rw, "Min", emit(rw, "Add", end, real(rw, 2)), b->pixels) : end;
        s.ends[i] = osg_emit_cast(rw, emit(rw, "Where", reads, end, zero), OSG_INT64);
    }
    return s;
}

/* [R, height, 1] with [R, width, 1] gives [R, height, width]. */
static osg_value *cross_bins(osg_rewriter *rw, const char *op, osg_value *rows, osg_value *columns)
{
    return emit(rw, op, rows, emit_transpose(rw, columns, (int64_t[]){0, 2, 1}, 3));
}

/* [R, height, width, C]: `infinity` for each bin that reads a pixel where `passes` is false, else
 * 0. A table has the number of such pixels above and to the left of each corner, so four of its
 * entries give the number in a rectangle. */
static osg_value *mark_bins(const decomposer *d, osg_value *passes, osg_value *corners[4],
                            double infinity)
{
    osg_rewriter *rw = d->rw;
    osg_value *table = osg_emit_cast(rw, emit(rw, "Not", passes), OSG_INT32), *found[4];

    for (int axis = 1; axis <= 2; axis++)
        table = emit(rw, "CumSum", table, osg_emit_int(rw, OSG_INT64, axis));
    table = osg_emit_reshape(rw, table, (int64_t[]){-1, fixed_dim(fact_of(d->x), 1)}, 2);
    for (int i = 0; i < 4; i++)
        found[i] = emit_gather(rw, table, corners[i], 0);
    osg_value *reads = emit(rw, "Greater", emit(rw, "Sub", found[3], found[2]),
                            emit(rw, "Sub", found[1], found[0]));
    return emit(rw, "Where", reads, number(d, infinity), number(d, 0));
}

/* [R, height, width, C]: what the pixels that are not finite add to each bin. A NaN counts as both
 * infinities, whose sum is NaN again. */
static osg_value *sum_not_finite(const decomposer *d, const bins b[2])
{
    osg_rewriter *rw = d->rw;
    const fact *x = fact_of(d->x);
    int64_t stride = fixed_dim(x, 3) + 1, area = (fixed_dim(x, 2) + 1) * stride;
    span rows = span_of(rw, &b[0]), columns = span_of(rw, &b[1]);
    osg_value *images = add_axes(rw, d->node->inputs[2].value, 1, 2), *corners[4];
    osg_value *first = emit(rw, "Mul", images, osg_emit_int(rw, OSG_INT64, area));

    for (int i = 0; i < 4; i += 2) {
        osg_value *row = emit(rw, "Mul", rows.ends[i / 2], osg_emit_int(rw, OSG_INT64, stride));
        row = emit(rw, "Add", row, first);
        corners[i] = cross_bins(rw, "Add", row, columns.ends[0]);
        corners[i + 1] = cross_bins(rw, "Add", row, columns.ends[1]);
    }
    osg_value *pixels =
        emit(rw, "Pad", d->x, osg_emit_i64s(rw, (int64_t[]){0, 0, 1, 1, 0, 0, 0, 0}, 8));
    pixels = emit_transpose(rw, pixels, (int64_t[]){0, 2, 3, 1}, 4);
    osg_value *high =
        mark_bins(d, emit(rw, "Less", pixels, number(d, INFINITY)), corners, INFINITY);
    osg_value *low =
        mark_bins(d, emit(rw, "Greater", pixels, number(d, -INFINITY)), corners, -INFINITY);

    osg_value *strays = emit(rw, "And", cross_bins(rw, "Or", rows.has_strays, columns.has_strays),
                             emit(rw, "And", rows.has_samples, columns.has_samples));
    osg_value *origin = emit(rw, "Add", first, osg_emit_int(rw, OSG_INT64, stride + 1));
    pixels = osg_emit_reshape(rw, pixels, (int64_t[]){-1, fixed_dim(x, 1)}, 2);
    osg_value *read = emit(rw, "Mul", emit_gather(rw, pixels, origin, 0), number(d, 0));
    read = emit(rw, "Where", add_axes(rw, strays, 3, 1), read, number(d, 0));
    return emit(rw, "Add", emit(rw, "Add", high, low), read);
}

static osg_value *average_adaptively(const decomposer *d, const bins b[2])
{
    osg_rewriter *rw = d->rw;
    osg_value *is_finite = emit(rw, "Less", emit(rw, "Abs", d->x), number(d, INFINITY));
    osg_value *y = weigh_pixels(d, emit(rw, "Where", is_finite, d->x, number(d, 0)), b);

    y = emit_transpose(rw, y, (int64_t[]){0, 2, 1, 3}, 4);
    return emit(rw, "Add", y, emit_transpose(rw, sum_not_finite(d, b), (int64_t[]){0, 3, 1, 2}, 4));
}

static osg_value *roi_align(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    int64_t samples = attr_int(d->node, "sampling_ratio");
    pyramid p = pyramid_around(rw, d->node);
    bins b[2];

    if (p.count > 1)
        osg_emit_before(rw, p.wheres[0]);
    osg_value *boxes = scaled_boxes(d, &p);
    for (int axis = 0; axis < 2; axis++)
        b[axis] = bins_along(d, &p, boxes, axis);
    if (!samples)
        return average_adaptively(d, b);
    osg_value *y =
        emit_transpose(rw, gather_corners(d, &p, b, samples), (int64_t[]){0, 3, 1, 2}, 4);
    if (p.count == 1)
        return y;
    /* The node has lost its use, and goes with the other levels. */
    replace_pyramid(rw, &p, y);
    return NULL;
}

static void precheck_roi_align(precheck *pre)
{
    int64_t samples = attr_int(pre->node, "sampling_ratio");

    for (int axis = samples ? 1 : 0; axis < 4; axis++)
        if (need_rank(pre, pre->x) && need_dim(pre, pre->x, axis) && !fixed_dim(pre->x, axis))
            rule_out(pre, "its image is empty");
    need_operators(pre, "Equal Range", OSG_INT64);
    if (pre->x->type == OSG_DOUBLE)
        rule_out(pre, "its samples would be placed in FLOAT, not DOUBLE");
    if (samples < 0 || samples > MOST_SAMPLES)
        rule_out(pre, "its sampling_ratio is not from 0 to %d", MOST_SAMPLES);
    if (!samples && attr_is(pre->node, "mode", "max"))
        rule_out(pre, "nothing bounds how many samples it takes the maximum of; export it with a "
                      "sampling_ratio");
    if (!samples)
        pre->assumption = "a RoiAlign without a sampling_ratio weighs no infinity with exactly 0";
}

static bool gathers_floats(const osg_node *node)
{
    return attr_int(node, "sampling_ratio") > 0 && input_fact(node, 0)->type == OSG_FLOAT;
}

const decomposition roi_align_decompositions[] = {
    {"RoiAlign", "Gather Max", roi_align, precheck_roi_align, .exact = true, .on_request = true,
     .when = gathers_floats},
    {"RoiAlign", "Gather Less MatMul Max Pad", roi_align, precheck_roi_align, .on_request = true},
    {0},
};
