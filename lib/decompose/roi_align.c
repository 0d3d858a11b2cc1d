/* RoiAlign as a weighted sum of pixels. Where the samples lie is computed in FLOAT, step for step
 * as ONNX Runtime does.
 *
 * With a fixed number of samples in each bin, their corners are gathered. With a number that
 * depends on the box, each bin gets a weight for every row and column, and two MatMuls apply them.
 */
#include "decompose/table.h"

#include <math.h>

/* Samples that adapt to the box are over half a pixel apart, so no more touch one pixel. */
enum { NEAR_SAMPLES = 6, MOST_SAMPLES = 8 };

/* The bins of all boxes along the rows or the columns. */
typedef struct bins {
    int64_t count, pixels;
    osg_value *start; /* [R, count, 1] */
    osg_value *size;  /* [R, 1, 1] */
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

/* Axis 0 is the rows. A box is x1, y1, x2, y2. */
static bins bins_along(const decomposer *d, int axis)
{
    osg_rewriter *rw = d->rw;
    const osg_node *node = d->node;
    bool centred =
        node->opset >= 16 && attr_is(node, "coordinate_transformation_mode", "half_pixel");
    osg_value *boxes = cast_between(rw, node->inputs[1].value, d->type, OSG_FLOAT), *ends[2];
    bins b = {attr_int(node, axis ? "output_width" : "output_height"),
              fixed_dim(fact_of(d->x), 2 + axis)};

    for (int i = 0; i < 2; i++) {
        osg_value *end = emit_gather(rw, boxes, osg_emit_int(rw, OSG_INT64, 2 * i + 1 - axis), 1);
        end = emit(rw, "Mul", add_axes(rw, end, 1, 2), real(rw, attr_float(node, "spatial_scale")));
        ends[i] = centred ? emit(rw, "Sub", end, real(rw, 0.5)) : end;
    }
    osg_value *length = emit(rw, "Sub", ends[1], ends[0]);
    length = centred ? length : emit(rw, "Max", length, real(rw, 1));
    b.size = emit(rw, "Div", length, real(rw, (double)b.count));
    osg_value *offsets = emit(rw, "Mul", add_axes(rw, reals_up_to(rw, b.count), 1, 1), b.size);
    b.start = emit(rw, "Add", ends[0], offsets);
    return b;
}

/* Where the samples with these numbers lie. One that is up to a pixel outside is moved to the edge.
 * For one further out, `inside` is 0. */
static osg_value *locate(osg_value **inside, osg_rewriter *rw, const bins *b, osg_value *numbers,
                         osg_value *samples)
{
    osg_value *middles = emit(rw, "Add", numbers, real(rw, 0.5));
    osg_value *at =
        emit(rw, "Add", b->start, emit(rw, "Div", emit(rw, "Mul", middles, b->size), samples));
    osg_value *above = emit(rw, "Greater", at, real(rw, nextafterf(-1, -INFINITY)));
    osg_value *below = emit(rw, "Less", at, real(rw, nextafterf((float)b->pixels, INFINITY)));
    osg_value *counts = emit(rw, "And", above, below);

    *inside = osg_emit_cast(rw, counts, OSG_FLOAT);
    at = emit(rw, "Where", counts, at, real(rw, 0));
    return clamp(rw, at, real(rw, (double)b->pixels - 1));
}

/* The pixels on both sides of each sample, and their weights: [R, bins, 2 * samples]. */
static osg_value *neighbours(osg_value **weights, osg_rewriter *rw, const bins *b, int64_t samples)
{
    osg_value *inside, *one = real(rw, 1);
    osg_value *at = locate(&inside, rw, b, reals_up_to(rw, samples), real(rw, (double)samples));
    osg_value *low = emit(rw, "Floor", at), *past = emit(rw, "Sub", at, low);
    osg_value *high = emit(rw, "Min", emit(rw, "Add", low, one), real(rw, (double)b->pixels - 1));
    osg_value *shares[] = {emit(rw, "Mul", emit(rw, "Sub", one, past), inside),
                           emit(rw, "Mul", past, inside)};

    *weights = osg_emit_concat(rw, shares, 2, 2);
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

/* Gives [R, height, width, C]. With the channels last, each corner is one run of memory. Taking one
 * corner at a time keeps the tensors small, and the order of the sums ONNX Runtime's. */
static osg_value *gather_corners(const decomposer *d, const bins b[2], int64_t samples)
{
    osg_rewriter *rw = d->rw;
    osg_value *shares[2], *rows = neighbours(&shares[0], rw, &b[0], samples);
    osg_value *columns = neighbours(&shares[1], rw, &b[1], samples), *y = NULL;
    osg_value *images = add_axes(rw, d->node->inputs[2].value, 1, 2);

    if (fixed_dim(fact_of(d->x), 0) != 1)
        rows = emit(rw, "Add", rows,
                    emit(rw, "Mul", images, osg_emit_int(rw, OSG_INT64, b[0].pixels)));
    rows = emit(rw, "Mul", rows, osg_emit_int(rw, OSG_INT64, b[1].pixels));
    osg_value *pixels = emit_transpose(rw, d->x, (int64_t[]){0, 2, 3, 1}, 4);
    pixels = osg_emit_reshape(rw, pixels, (int64_t[]){-1, fixed_dim(fact_of(d->x), 1)}, 2);
    osg_value *products =
        cast_between(rw, cross(rw, "Mul", shares[0], shares[1]), OSG_FLOAT, d->type);
    osg_node *weights = split_corners(rw, products, b, 4 * samples * samples);
    osg_node *indices =
        split_corners(rw, cross(rw, "Add", rows, columns), b, 4 * samples * samples);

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
static osg_value *pixel_shares(osg_rewriter *rw, bins b)
{
    osg_value *one = real(rw, 1), *inside;
    osg_value *pixels = add_axes(rw, reals_up_to(rw, b.pixels), 1, 1);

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
static osg_value *weigh_pixels(const decomposer *d, const bins b[2])
{
    osg_rewriter *rw = d->rw;
    int64_t images = fixed_dim(fact_of(d->x), 0), channels = fixed_dim(fact_of(d->x), 1);
    osg_value *rows = add_axes(rw, pixel_shares(rw, b[0]), 2, 1);
    osg_value *columns = emit_transpose(rw, pixel_shares(rw, b[1]), (int64_t[]){0, 2, 1}, 3);
    osg_value *is_own = emit(rw, "Equal", add_axes(rw, d->node->inputs[2].value, 1, 3),
                             add_axes(rw, emit_positions(rw, d->x, 0), 1, 1));

    rows = emit(rw, "Where", is_own, rows, real(rw, 0));
    rows = osg_emit_reshape(rw, rows, (int64_t[]){0, b[0].count, images * b[0].pixels}, 3);
    osg_value *y = emit_transpose(rw, d->x, (int64_t[]){0, 2, 1, 3}, 4);
    y = osg_emit_reshape(rw, y, (int64_t[]){images * b[0].pixels, channels * b[1].pixels}, 2);
    y = emit(rw, "MatMul", cast_between(rw, rows, OSG_FLOAT, d->type), y);
    y = osg_emit_reshape(rw, y, (int64_t[]){0, b[0].count * channels, b[1].pixels}, 3);
    y = emit(rw, "MatMul", y, cast_between(rw, columns, OSG_FLOAT, d->type));
    return osg_emit_reshape(rw, y, (int64_t[]){0, b[0].count, channels, b[1].count}, 4);
}

static osg_value *roi_align(decomposer *d)
{
    int64_t samples = attr_int(d->node, "sampling_ratio");
    bins b[2];

    for (int axis = 0; axis < 2; axis++)
        b[axis] = bins_along(d, axis);
    if (samples)
        return emit_transpose(d->rw, gather_corners(d, b, samples), (int64_t[]){0, 3, 1, 2}, 4);
    return emit_transpose(d->rw, weigh_pixels(d, b), (int64_t[]){0, 2, 1, 3}, 4);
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
        pre->assumption = "the image of a RoiAlign without a sampling_ratio is finite";
}

static bool gathers_floats(const osg_node *node)
{
    return attr_int(node, "sampling_ratio") > 0 && input_fact(node, 0)->type == OSG_FLOAT;
}

const decomposition roi_align_decompositions[] = {
    {"RoiAlign", "Gather Max", roi_align, precheck_roi_align, .exact = true,
     .when = gathers_floats},
    {"RoiAlign", "Gather MatMul Max", roi_align, precheck_roi_align},
    {0},
};
