#include "runtime/measure.h"

#include <onnxsurgeon/infer.h>

#include <float.h>
#include <math.h>
#include <string.h>

enum { BIN_SHIFT = FLT_MANT_DIG - 1 - HISTOGRAM_FRACTION_BITS };

osg_status visit_samples(const session *s, sample_set *set, const char *const *names, size_t count,
                         const char *stage, sample_visitor *visit, void *payload)
{
    for (size_t i = 0; i < set->count; i++) {
        arena memory = {.ctx = s->ctx};

        TRY(report_progress(s->ctx, stage, i, set->count));
        array *tensors = NEW_ARRAY(&memory, array, count);
        osg_status status =
            tensors ? sample_run(tensors, &memory, set, i, s, names, count) : OSG_ERR_MEMORY;
        if (status == OSG_OK)
            status = visit(payload, i, tensors);
        arena_free(&memory);
        TRY(status);
    }
    return report_progress(s->ctx, stage, set->count, set->count);
}

static osg_status open_for_values(session *s, const char **names, arena *memory, osg_model *model,
                                  osg_value *const *values, size_t count)
{
    extra_output *extra = NEW_ARRAY(memory, extra_output, count);
    size_t added = 0;

    if (!extra || !names)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        names[i] = values[i]->name;
        if (!values[i]->output_count && name_index(names[i], names, i) == i)
            extra[added++] = (extra_output){names[i], osg_inferred_dtype(values[i])};
    }

    osg_status status = session_open(s, model, extra, added, false);
    if (status == OSG_ERR_REFUSED)
        fail(model->ctx, status, "ONNX Runtime cannot load the model: %s", model->ctx->message);
    return status;
}

osg_status visit_values(osg_model *model, sample_set *set, osg_value *const *values, size_t count,
                        const char *stage, sample_visitor *visit, void *payload)
{
    arena memory = {.ctx = model->ctx};
    const char **names = NEW_ARRAY(&memory, const char *, count);
    session s = {0};
    osg_status status = open_for_values(&s, names, &memory, model, values, count);

    if (status == OSG_OK)
        status = visit_samples(&s, set, names, count, stage, visit, payload);
    session_close(&s);
    arena_free(&memory);
    return status;
}

static bool holds_numbers(const array *a)
{
    return a->data && a->dtype != OSG_UNDEFINED && a->dtype != OSG_STRING;
}

void range_add(tensor_range *range, const array *a)
{
    const float *floats = a->dtype == OSG_FLOAT ? a->data : NULL;
    tensor_range r = *range;

    for (size_t i = 0, count = holds_numbers(a) ? a->count : 0; i < count; i++) {
        float x = floats ? floats[i] : (float)array_get(a, i), magnitude = fabsf(x);
        uint32_t bits;

        if (!(magnitude <= FLT_MAX)) {
            r.not_finite++;
            continue;
        }
        r.count++;
        r.low = MIN(r.low, x);
        r.high = MAX(r.high, x);
        memcpy(&bits, &magnitude, sizeof bits);
        if (r.histogram)
            r.histogram[bits >> BIN_SHIFT]++;
    }
    *range = r;
}

float range_magnitude(const tensor_range *range)
{
    return MAX(-range->low, range->high);
}

float histogram_magnitude(size_t bin)
{
    uint32_t bits = (uint32_t)(2 * bin + 1) << (BIN_SHIFT - 1);
    float magnitude;

    memcpy(&magnitude, &bits, sizeof magnitude);
    return magnitude;
}

typedef struct range_list {
    tensor_range *ranges;
    size_t count;
} range_list;

static osg_status add_to_ranges(void *payload, size_t sample, const array *tensors)
{
    const range_list *list = payload;

    (void)sample;
    for (size_t i = 0; i < list->count; i++)
        range_add(&list->ranges[i], &tensors[i]);
    return OSG_OK;
}

osg_status measure_ranges(tensor_range *ranges, osg_model *model, sample_set *set,
                          osg_value *const *values, size_t count, const char *stage)
{
    return visit_values(model, set, values, count, stage, add_to_ranges,
                        &(range_list){ranges, count});
}

void deviation_add(deviation *d, const array *expected, const array *got)
{
    if (!array_same_shape(expected, got, -1)) {
        d->difference = INFINITY;
        return;
    }
    for (size_t i = 0; expected->data && got->data && i < expected->count; i++) {
        if (expected->dtype == OSG_UNDEFINED) {
            deviation_add(d, (const array *)expected->data + i, (const array *)got->data + i);
        } else if (expected->dtype == OSG_STRING) {
            d->difference += !array_same_element(expected, got, i);
            d->size++;
        } else {
            double x = array_get(expected, i), y = array_get(got, i);
            if (isfinite(x) && isfinite(y)) {
                d->difference += (x - y) * (x - y);
                d->size += x * x;
            } else if (!array_same_element(expected, got, i)) {
                d->difference = INFINITY;
            }
        }
    }
}

double deviation_error(const deviation *d)
{
    if (d->difference == 0)
        return 0;
    return d->size > 0 ? sqrt(d->difference / d->size) : INFINITY;
}
