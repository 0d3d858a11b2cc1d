/* Operators on boxes. Their geometry is computed in float32 as runtimes do, since its rounding
 * decides how many samples a bin has and which boxes overlap. */
#include "ops/families/common/image.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Gives the output a bin for each box, channel, row and column. */
static void infer_bins(op_call *c, dim boxes, int64_t rows, int64_t columns, int box_size)
{
    const fact *x = if_ranked(c, 0, 4), *rois = if_ranked(c, 1, 2);
    dim *dims = set_rank(c, 0, 4);

    if (rows < 1 || columns < 1)
        reject(c, "has the invalid output size %" PRId64 " by %" PRId64, rows, columns);
    unify(c, dim_at(rois, 1), constant(c, box_size), "given and needed lengths of a box");
    dims[0] = unify(c, dim_at(rois, 0), boxes, "numbers of boxes and of batch indices");
    dims[1] = dim_at(x, 1);
    dims[2] = constant(c, rows);
    dims[3] = constant(c, columns);
}

static int64_t plane_of(op_call *c, double sample, int64_t channel)
{
    if (!(sample >= 0 && sample < (double)c->in[0]->shape[0]))
        give_up(c);
    return (int64_t)sample * c->in[0]->shape[1] + channel;
}

/* The two ends of a box (x1, y1, x2, y2) along a spatial axis, in the image's scale. */
static void box_ends(op_call *c, float ends[2], int64_t box_start, int axis)
{
    for (int i = 0; i < 2; i++) {
        ends[i] = (float)real_at(c->in[1], box_start + 2 * i + 1 - axis) *
                  attr_float(c->node, "spatial_scale");
        if (!(fabsf(ends[i]) < 0x1p24f))
            give_up(c);
    }
}

static void infer_roi_align(op_call *c)
{
    infer_bins(c, dim_at(if_ranked(c, 2, 1), 0), attr_int(c->node, "output_height"),
               attr_int(c->node, "output_width"), 4);
}

/* The samples of a bin along one axis. */
typedef struct bin_axis {
    float start, size;
    int64_t samples, length;
} bin_axis;

static bin_axis aligned_bin(op_call *c, int64_t box, int axis, int64_t bin)
{
    bool centred = c->opset >= 16 && !attr_choice(c, "coordinate_transformation_mode",
                                                  "half_pixel output_half_pixel");
    int64_t ratio = attr_int(c->node, "sampling_ratio");
    float ends[2], shift = centred ? 0.5f : 0;

    box_ends(c, ends, 4 * box, axis);
    float length = (ends[1] - shift) - (ends[0] - shift);
    float size = (centred ? length : fmaxf(length, 1)) / (float)c->out[0].shape[2 + axis];
    if (ratio < 0 || size < 0)
        give_up(c);
    return (bin_axis){ends[0] - shift + (float)bin * size, size,
                      ratio ? ratio : (int64_t)ceilf(size), c->in[0]->shape[2 + axis]};
}

/* A sample up to one element outside takes the edge's value, and one further out is 0. */
static stencil sample_in_bin(op_call *c, bin_axis bin, int64_t index)
{
    float at = bin.start + ((float)index + 0.5f) * bin.size / (float)bin.samples;

    if (at < -1 || at > (float)bin.length)
        return (stencil){.count = 2};
    return linear_stencil(c, fmin(fmax(at, 0), (double)(bin.length - 1)));
}

/* In both onnx and ONNX Runtime, "max" is over the weighted corners, not over their sums. */
static double largest_corner(const fact *x, int64_t plane, const stencil around[2])
{
    double largest = -INFINITY;

    for (int i = 0; i < 4; i++) {
        stencil corner[] = {{1, {around[0].at[i / 2]}, {around[0].weight[i / 2]}},
                            {1, {around[1].at[i % 2]}, {around[1].weight[i % 2]}}};
        largest = fmax(largest, interpolate(x, plane, corner));
    }
    return largest;
}

static void eval_roi_align(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];
    bool maximum = attr_choice(c, "mode", "avg max");

    need_finite(c);
    for (walk w = walk_over(c, 4, y->shape); !w.done; walk_next(&w)) {
        int64_t box = w.index[0], plane = plane_of(c, real_at(c->in[2], box), w.index[1]);
        bin_axis rows = aligned_bin(c, box, 0, w.index[2]);
        bin_axis columns = aligned_bin(c, box, 1, w.index[3]);
        double samples = (double)rows.samples * (double)columns.samples;
        double value = maximum && samples > 0 ? -INFINITY : 0;
        spend(c, 8 * samples + 32);
        for (int64_t i = 0; i < (int64_t)samples; i++) {
            stencil around[] = {sample_in_bin(c, rows, i / columns.samples),
                                sample_in_bin(c, columns, i % columns.samples)};
            value = maximum ? fmax(value, largest_corner(x, plane, around))
                            : value + interpolate(x, plane, around) / samples;
        }
        set_real(y, w.position, value);
    }
}

static void infer_max_roi_pool(op_call *c)
{
    const fact *bins = operand(c, "pooled_shape");

    if (bins->count != 2)
        reject(c, "needs 2 entries in pooled_shape, and has %" PRId64, bins->count);
    infer_bins(c, NULL, int_at(bins, 0), int_at(bins, 1), 5);
}

/* The elements of a bin along one axis, from `low` to before `high`. */
static interval whole_bin(op_call *c, int64_t box, int axis, int64_t bin)
{
    double length = (double)c->in[0]->shape[2 + axis];
    float ends[2];

    box_ends(c, ends, 5 * box + 1, axis);
    float start = roundf(ends[0]);
    float size = fmaxf(roundf(ends[1]) - start + 1, 1) / (float)c->out[0].shape[2 + axis];
    return (interval){(int64_t)fmin(fmax(start + floorf((float)bin * size), 0), length),
                      (int64_t)fmin(fmax(start + ceilf((float)(bin + 1) * size), 0), length)};
}

static void eval_max_roi_pool(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];

    need_finite(c);
    for (walk w = walk_over(c, 4, y->shape); !w.done; walk_next(&w)) {
        int64_t box = w.index[0], plane = plane_of(c, real_at(c->in[1], 5 * box), w.index[1]);
        interval rows = whole_bin(c, box, 0, w.index[2]);
        interval columns = whole_bin(c, box, 1, w.index[3]);
        double largest = -INFINITY;
        spend(c, (double)(rows.high - rows.low) * (double)(columns.high - columns.low + 1) + 32);
        for (int64_t row = rows.low; row < rows.high; row++)
            for (int64_t i = columns.low; i < columns.high; i++)
                largest = fmax(largest, real_at(x, (plane * x->shape[2] + row) * x->shape[3] + i));
        set_real(y, w.position, isinf(largest) ? 0 : largest);
    }
}

enum { BOXES, SCORES, MOST_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };

static void infer_suppression(op_call *c)
{
    const fact *boxes = if_ranked(c, BOXES, 3), *scores = if_ranked(c, SCORES, 3);
    const fact *limit = input(c, MOST_PER_CLASS);
    dim *dims = set_rank(c, 0, 2);
    dim batch = unify(c, dim_at(boxes, 0), dim_at(scores, 0), "batches of boxes and scores");
    dim count = unify(c, dim_at(boxes, 1), dim_at(scores, 2), "numbers of boxes and scores");

    dims[1] = constant(c, 3);
    unify(c, dim_at(boxes, 2), constant(c, 4), "given and needed lengths of a box");
    if (scores->rank < 0)
        return;
    dim per_class = osg_dim_min(count, constant(c, limit ? MAX(limit->range.high, 0) : 0));
    dims[0] = data_dim(c, osg_dim_mul(osg_dim_mul(batch, scores->dims[1]), per_class));
}

static void range_suppression(op_call *c)
{
    const fact *scores = c->in[SCORES];
    int64_t most = scores->rank < 0 ? OSG_DIM_MAX : 1;

    for (int i = 0; i < scores->rank; i++)
        most = MAX(most, dim_bounds(scores->dims[i]).high);
    c->out[0].range = (interval){0, MIN(most, OSG_DIM_MAX) - 1};
}

typedef struct candidate {
    float score, low[2], high[2];
    int64_t index;
} candidate;

static int by_score(const void *left, const void *right)
{
    const candidate *a = left, *b = right;

    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static candidate candidate_at(op_call *c, int64_t row, int64_t index, bool by_centre)
{
    const fact *scores = c->in[SCORES];
    int64_t count = scores->shape[2], sample = row / scores->shape[1];
    const float *box = (const float *)c->in[BOXES]->data + 4 * (sample * count + index);
    candidate it = {.score = (float)real_at(scores, row * count + index), .index = index};

    for (int i = 0; i < 2; i++) {
        it.low[i] = by_centre ? box[i] - box[2 + i] / 2 : fminf(box[i], box[2 + i]);
        it.high[i] = by_centre ? box[i] + box[2 + i] / 2 : fmaxf(box[i], box[2 + i]);
        if (!isfinite(box[i]) || !isfinite(box[2 + i]) || isnan(it.score))
            give_up(c);
    }
    return it;
}

static bool overlaps(const candidate *a, const candidate *b, float threshold)
{
    float shared = 1, area_a = 1, area_b = 1;

    for (int i = 0; i < 2; i++) {
        shared *= fmaxf(fminf(a->high[i], b->high[i]) - fmaxf(a->low[i], b->low[i]), 0);
        area_a *= a->high[i] - a->low[i];
        area_b *= b->high[i] - b->low[i];
    }
    return shared > 0 && shared / (area_a + area_b - shared) > threshold;
}

/* Leaves the boxes that one class of one sample keeps at the start of `list`, and counts them. */
static int64_t select_boxes(op_call *c, candidate *list, int64_t row)
{
    const fact *limit = input(c, MOST_PER_CLASS), *iou = input(c, IOU_THRESHOLD);
    const fact *lowest = input(c, SCORE_THRESHOLD);
    int64_t most = limit ? known_int(c, limit) : 0, count = 0, kept = 0;
    int64_t format = attr_int(c->node, "center_point_box");
    float threshold = iou ? (float)known_real(c, iou) : 0;
    double least = lowest ? known_real(c, lowest) : 0;

    if (!(threshold >= 0 && threshold <= 1) || format < 0 || format > 1)
        give_up(c);
    for (int64_t i = 0; i < c->in[SCORES]->shape[2]; i++) {
        list[count] = candidate_at(c, row, i, format);
        count += !lowest || list[count].score > least;
    }
    qsort(list, count, sizeof *list, by_score);
    for (int64_t i = 0; i < count && kept < most; i++) {
        int64_t other = 0;
        spend(c, (double)kept);
        while (other < kept && !overlaps(&list[other], &list[i], threshold))
            other++;
        if (other == kept)
            list[kept++] = list[i];
    }
    return kept;
}

static void eval_suppression(op_call *c)
{
    const fact *scores = c->in[SCORES];
    int64_t classes = scores->shape[1], rows = scores->count ? scores->shape[0] * classes : 0;
    int64_t *selected = SCRATCH(c, int64_t, 3 * scores->count), count = 0;
    candidate *list = SCRATCH(c, candidate, rows ? scores->shape[2] : 0);

    spend(c, 32 * (double)scores->count);
    for (int64_t row = 0; row < rows; row++) {
        int64_t kept = select_boxes(c, list, row);
        for (int64_t i = 0; i < kept; i++, count++) {
            selected[3 * count] = row / classes;
            selected[3 * count + 1] = row % classes;
            selected[3 * count + 2] = list[i].index;
        }
    }
    fact *y = allocate_output(c, 0, 2, (int64_t[]){count, 3});
    for (int64_t i = 0; i < y->count; i++)
        set_int(y, i, selected[i]);
}

const op_def detection_ops[] = {
    {
        .name = "RoiAlign",
        .since = 10,
        .inputs = OPERANDS({"X", T}, {"rois", T}, {"batch_indices", OSG_INT64, INDICES}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS({TEXT_ATTR("mode", "avg")}, {INT_ATTR("output_height", 1)},
                       {INT_ATTR("output_width", 1)}, {INT_ATTR("sampling_ratio", 0)},
                       {FLOAT_ATTR("spatial_scale", 1)},
                       {TEXT_ATTR("coordinate_transformation_mode", "half_pixel"), .since = 16}),
        .infer = infer_roi_align,
        .eval = eval_roi_align,
    },
    {
        .name = "MaxRoiPool",
        .since = 1,
        .inputs = OPERANDS({"X", T}, {"rois", T}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS({"pooled_shape", OSG_ATTR_INTS, .required = true},
                       {FLOAT_ATTR("spatial_scale", 1)}),
        .infer = infer_max_roi_pool,
        .eval = eval_max_roi_pool,
    },
    {
        .name = "NonMaxSuppression",
        .since = 10,
        .traits = DATA_DEPENDENT | LOCATES,
        .inputs = OPERANDS({"boxes", OSG_FLOAT}, {"scores", OSG_FLOAT},
                           {"max_output_boxes_per_class", OSG_INT64, CONTROL, OPTIONAL},
                           {"iou_threshold", OSG_FLOAT, CONTROL, OPTIONAL},
                           {"score_threshold", OSG_FLOAT, CONTROL, OPTIONAL}),
        .outputs = OPERANDS({"selected_indices", OSG_INT64}),
        .attrs = ATTRS({INT_ATTR("center_point_box", 0)}),
        .infer = infer_suppression,
        .eval = eval_suppression,
        .range = range_suppression,
    },
    {0},
};
