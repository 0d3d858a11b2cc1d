#include "verify/formula.h"

#include <math.h>

static const char misfit[] = "its axis or its numbers do not suit the shape of the tensor";
static const char no_memory[] = "out of memory";

static bool is_count(double number, double end)
{
    return number >= 0 && number < end && number == floor(number);
}

static const char *transpose(array *y, arena *memory, const array *x, const osg_relation *r)
{
    size_t strides[OSG_MAX_RANK];
    uint64_t seen = 0;

    if (r->count != (size_t)x->rank)
        return misfit;
    for (int i = 0; i < x->rank; i++) {
        if (!is_count(r->numbers[i], x->rank) || seen >> (int)r->numbers[i] & 1)
            return misfit;
        seen |= (uint64_t)1 << (int)r->numbers[i];
        y->dims[i] = x->dims[(int)r->numbers[i]];
        strides[i] = array_stride(x, (int)r->numbers[i]);
    }
    if (!array_allocate(y, memory))
        return no_memory;
    for (size_t i = 0; i < y->count; i++) {
        size_t from = 0, rest = i;
        for (int axis = x->rank; axis-- > 0; rest /= (size_t)y->dims[axis])
            from += rest % (size_t)y->dims[axis] * strides[axis];
        array_set(y, i, array_get(x, from));
    }
    return NULL;
}

static const char *reshape(array *y, const array *x, const osg_relation *r)
{
    double known = 1;
    int open = -1;

    if (r->count > OSG_MAX_RANK)
        return misfit;
    y->rank = (int)r->count;
    for (int i = 0; i < y->rank; i++) {
        double size = r->numbers[i] == 0 && i < x->rank ? (double)x->dims[i] : r->numbers[i];
        if (size == -1 && open < 0) {
            open = i;
            continue;
        }
        if (!is_count(size, INT32_MAX))
            return misfit;
        y->dims[i] = (int64_t)size;
        known *= size;
    }
    if (open < 0)
        return known == (double)x->count ? NULL : misfit;
    if (known == 0 || !is_count((double)x->count / known, INT32_MAX))
        return misfit;
    y->dims[open] = (int64_t)((double)x->count / known);
    return NULL;
}

/* The elements along one axis, at one index of each other axis. */
typedef struct line {
    const double *at;
    size_t length, stride;
} line;

static size_t best_of(line l)
{
    size_t best = 0;

    for (size_t k = 1; k < l.length; k++)
        best = l.at[k * l.stride] > l.at[best * l.stride] ? k : best;
    return best;
}

static void map_line(double *out, line l, const osg_relation *r)
{
    double top = r->operation == OSG_RELATE_SOFTMAX ? l.at[best_of(l) * l.stride] : 0, sum = 0;

    for (size_t k = 0; r->operation == OSG_RELATE_SOFTMAX && k < l.length; k++)
        sum += exp(l.at[k * l.stride] - top);
    for (size_t k = 0; k < l.length; k++) {
        double x = l.at[k * l.stride], number = r->count ? r->numbers[k % r->count] : 0;
        out[k * l.stride] = r->operation == OSG_RELATE_REVERSE ? l.at[(l.length - 1 - k) * l.stride]
                            : r->operation == OSG_RELATE_MULTIPLY ? x * number
                            : r->operation == OSG_RELATE_SUBTRACT ? x - number
                            : r->operation == OSG_RELATE_DIVIDE   ? x / number
                                                                  : exp(x - top) / sum;
    }
}

static const char *along_axis(array *y, arena *memory, const array *x, const osg_relation *r)
{
    bool picks = r->operation == OSG_RELATE_ARGMAX;
    bool has_axis =
        r->count > 1 || r->operation < OSG_RELATE_MULTIPLY || r->operation > OSG_RELATE_DIVIDE;
    int axis = r->axis < 0 ? r->axis + x->rank : r->axis;

    if (has_axis &&
        (axis < 0 || axis >= x->rank || (r->count > 1 && r->count != (size_t)x->dims[axis])))
        return misfit;
    line l = {NULL, has_axis ? (size_t)x->dims[axis] : x->count,
              has_axis ? array_stride(x, axis) : 1};
    if (picks)
        y->dims[axis] = 1;
    if (picks && !(r->count && r->numbers[0] != 0)) {
        y->rank--;
        for (int i = axis; i < y->rank; i++)
            y->dims[i] = x->dims[i + 1];
    }
    if (!array_allocate(y, memory))
        return no_memory;
    for (size_t i = 0; x->count && i < x->count / l.length; i++) {
        size_t start = i / l.stride * l.stride * l.length + i % l.stride;
        l.at = (const double *)x->data + start;
        if (picks)
            array_set(y, i, (double)best_of(l));
        else
            map_line((double *)y->data + start, l, r);
    }
    return NULL;
}

static const char *pad(array *y, arena *memory, const array *x, const osg_relation *r)
{
    if (r->count != (size_t)x->rank)
        return misfit;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!is_count(r->numbers[axis], INT32_MAX))
            return misfit;
        y->dims[axis] = (int64_t)r->numbers[axis];
    }
    if (!array_allocate(y, memory))
        return no_memory;
    for (size_t i = 0; i < y->count; i++) {
        size_t from = 0, rest = i;
        bool is_real_row = true;
        for (int axis = x->rank; axis-- > 0; rest /= (size_t)y->dims[axis]) {
            is_real_row &= rest % (size_t)y->dims[axis] < (size_t)x->dims[axis];
            from += rest % (size_t)y->dims[axis] * array_stride(x, axis);
        }
        array_set(y, i, is_real_row ? array_get(x, from) : 0);
    }
    return NULL;
}

static const char *count_rows(array *y, arena *memory, const array *x, const osg_relation *r)
{
    int axis = r->axis < 0 ? r->axis + x->rank : r->axis;

    if (axis < 0 || axis >= x->rank)
        return misfit;
    y->rank = 1;
    y->dims[0] = 1;
    if (!array_allocate(y, memory))
        return no_memory;
    array_set(y, 0, fmin((double)x->dims[axis], r->numbers[0]));
    return NULL;
}

bool relates_nms(const osg_relation *r)
{
    return r->operation >= OSG_RELATE_NMS_COUNT && r->operation <= OSG_RELATE_NMS_CLASSES;
}

const char *apply_relation(array *x, arena *memory, const osg_relation *r)
{
    array from;

    if (r->operation == OSG_RELATE_SAME)
        return NULL;
    if (!x->dtype || !x->data || x->dtype == OSG_STRING)
        return "the tensor holds no numbers";
    if (!array_convert(&from, memory, x, OSG_DOUBLE))
        return no_memory;
    *x = from;
    return r->operation == OSG_RELATE_TRANSPOSE ? transpose(x, memory, &from, r)
           : r->operation == OSG_RELATE_RESHAPE ? reshape(x, &from, r)
           : r->operation == OSG_RELATE_PAD     ? pad(x, memory, &from, r)
           : r->operation == OSG_RELATE_COUNT   ? count_rows(x, memory, &from, r)
                                                : along_axis(x, memory, &from, r);
}
