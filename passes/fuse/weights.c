#include "weights.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Compilers vectorise a loop of fixed length at -O2, where they leave others alone. */
enum { BLOCK = 16 };

int64_t channel_count(const fact *weight, channel_layout layout)
{
    if (weight->count <= 0 || weight->rank <= layout.axis || layout.groups < 1 ||
        weight->shape[0] % layout.groups)
        return 0;
    return layout.axis ? weight->shape[1] * layout.groups : weight->shape[0];
}

static void scale_floats(float *x, int64_t count, double factor)
{
    int64_t i = 0;

    for (; i + BLOCK <= count; i += BLOCK)
        for (int j = 0; j < BLOCK; j++)
            x[i + j] = (float)(x[i + j] * factor);
    for (; i < count; i++)
        x[i] = (float)(x[i] * factor);
}

static void scale_floats_each(float *x, int64_t count, const double *factors)
{
    int64_t i = 0;

    for (; i + BLOCK <= count; i += BLOCK)
        for (int j = 0; j < BLOCK; j++)
            x[i + j] = (float)(x[i + j] * factors[i + j]);
    for (; i < count; i++)
        x[i] = (float)(x[i] * factors[i]);
}

static bool floats_are_finite(const float *x, int64_t count)
{
    int bad = 0;
    int64_t i = 0;

    for (; i + BLOCK <= count; i += BLOCK)
        for (int j = 0; j < BLOCK; j++)
            bad |= !(fabsf(x[i + j]) <= FLT_MAX);
    for (; i < count; i++)
        bad |= !isfinite(x[i]);
    return !bad;
}

/* Scales `runs` runs of `length` elements from `start` on, each by its own factor. Gives the
 * largest magnitude before rounding, for the types that are not FLOAT. */
static double scale_runs(fact *w, int64_t start, int64_t runs, int64_t length,
                         const double *factors)
{
    double peak = 0;

    if (w->type == OSG_FLOAT && length == 1) {
        scale_floats_each((float *)w->data + start, runs, factors);
    } else if (w->type == OSG_FLOAT) {
        for (int64_t run = 0; run < runs; run++)
            scale_floats((float *)w->data + start + run * length, length, factors[run]);
    } else {
        for (int64_t run = 0, at = start; run < runs; run++)
            for (int64_t i = 0; i < length; i++, at++) {
                double x = real_at(w, at) * factors[run];
                peak = isnan(x) ? INFINITY : MAX(peak, fabs(x));
                set_real(w, at, x);
            }
    }
    return peak;
}

/* Returns whether the type holds the results. */
static bool scale_in_place(fact *w, channel_layout layout, const double *factors)
{
    int64_t rows = w->shape[0], row_size = w->count / rows;
    double peak = 0;

    if (layout.axis == 0)
        peak = scale_runs(w, 0, rows, row_size, factors);
    for (int64_t row = 0; layout.axis == 1 && row < rows; row++) {
        int64_t runs = w->shape[1], group = row / (rows / layout.groups);
        peak = fmax(peak,
                    scale_runs(w, row * row_size, runs, row_size / runs, factors + group * runs));
    }
    if (w->type == OSG_FLOAT)
        return floats_are_finite(w->data, w->count);
    /* While the largest weight is a normal number, the others lose no more than it does. */
    return isfinite(round_to(w->type, peak)) && (peak == 0 || peak >= least_normal(w->type));
}

osg_status scale_weight(osg_tensor **out, osg_rewriter *rw, const osg_value *weight,
                        channel_layout layout, const double *factors)
{
    osg_tensor *old = osg_value_constant(weight), *tensor = NULL;
    fact w = *fact_of(weight);

    *out = NULL;
    TRY(tensor_allocate(&tensor, rw->model, w.type, w.rank, w.shape));
    if (old)
        TRY(osg_tensor_read(tensor->data, old, 0, tensor->size));
    else
        memcpy(tensor->data, w.data, tensor->size);
    tensor->external = old && old->external;
    w.data = tensor->data;
    if (scale_in_place(&w, layout, factors))
        *out = tensor;
    else
        discard_weight(tensor);
    return OSG_OK;
}

osg_status make_bias(osg_tensor **out, osg_rewriter *rw, osg_dtype type, const double *values,
                     int64_t count)
{
    *out = NULL;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(round_to(type, values[i])))
            return OSG_OK;
    TRY(tensor_allocate(out, rw->model, type, 1, &count));
    fact bias = {.type = type, .count = count, .data = (*out)->data};
    for (int64_t i = 0; i < count; i++)
        set_real(&bias, i, values[i]);
    return OSG_OK;
}

void discard_weight(osg_tensor *tensor)
{
    if (!tensor)
        return;
    tensor->holders++;
    tensor_release(tensor);
}

bool suits_gemm(osg_rewriter *rw, const osg_value *weight, const osg_value *bias)
{
    const fact *w = fact_of(weight), *b = fact_of(bias);

    if (!has_type(weight, ONLY(OSG_FLOAT)) || !opencv_may_run(rw, OPENCV_4_6))
        return true;
    /* A shared weight would have to be stored twice. */
    return osg_value_constant(weight) && (w->shape[0] == w->shape[1] || osg_sole_user(weight)) &&
           (!bias || (is_constant(bias) && b->rank > 0 && b->count == w->shape[1] &&
                      b->shape[b->rank - 1] == b->count));
}

static osg_value *emit_transposed(osg_rewriter *rw, osg_tensor *old)
{
    int64_t rows = old->dims[0], columns = old->dims[1];
    float *band = NEW_ARRAY(&rw->scratch, float, (size_t)(MIN(BLOCK, rows) * columns));
    osg_tensor *tensor = NULL;

    if (!band ||
        tensor_allocate(&tensor, rw->model, OSG_FLOAT, 2, (int64_t[]){columns, rows}) != OSG_OK)
        return NULL;
    for (int64_t top = 0; top < rows && columns; top += BLOCK) {
        int64_t height = MIN(BLOCK, rows - top);
        if (osg_tensor_read(band, old, (uint64_t)(top * columns) * sizeof *band,
                            (size_t)(height * columns) * sizeof *band) != OSG_OK)
            break;
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = 0; i < height; i++)
                ((float *)tensor->data)[j * rows + top + i] = band[i * columns + j];
    }
    return osg_emit_tensor(rw, tensor);
}

osg_value *emit_gemm(osg_rewriter *rw, osg_value *x, osg_value *weight, osg_value *bias)
{
    osg_tensor *stored = weight ? osg_value_constant(weight) : NULL;

    if (!stored || stored->type != OSG_FLOAT || !opencv_may_run(rw, OPENCV_4_6))
        return emit(rw, "Gemm", x, weight, bias);
    /* With transB=0 OpenCV 4.6 counts the columns wrongly, and without the attribute it takes 1. */
    bool transposes = stored->dims[0] != stored->dims[1];
    osg_value *y = emit(rw, "Gemm", x, transposes ? emit_transposed(rw, stored) : weight, bias);
    osg_put_int(rw, osg_node_of(y), "transB", transposes);
    return y;
}
