#include "runtime/array.h"

#include "ops/element.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

size_t array_element_size(osg_dtype dtype)
{
    bool is_classic = dtype < OSG_COMPLEX64,
         is_narrow = dtype >= OSG_BFLOAT16 && dtype <= OSG_FLOAT8E5M2FNUZ;

    if (dtype == OSG_UNDEFINED || dtype == OSG_STRING)
        return dtype == OSG_STRING ? sizeof(const char *) : sizeof(array);
    return is_classic || is_narrow ? (size_t)dtype_bits(dtype) / 8 : 0;
}

bool is_real(osg_dtype dtype)
{
    return dtype == OSG_FLOAT || dtype == OSG_DOUBLE || dtype == OSG_FLOAT16 ||
           dtype == OSG_BFLOAT16;
}

bool array_allocate(array *a, arena *memory)
{
    a->count = 1;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] < 0 || __builtin_mul_overflow(a->count, a->dims[i], &a->count))
            return false;
    a->data = arena_array(memory, a->count, array_element_size(a->dtype));
    return a->data != NULL;
}

/* The elements as the kernels take them, but with 8-bit floats as their bit patterns. */
static fact as_fact(const array *a)
{
    bool is_bits = dtype_is_float(a->dtype) && !is_real(a->dtype);

    return (fact){.type = is_bits ? OSG_UINT8 : a->dtype, .data = a->data};
}

double array_get(const array *a, size_t index)
{
    if (a->dtype == OSG_FLOAT) /* for speed */
        return ((const float *)a->data)[index];

    fact f = as_fact(a);
    return real_at(&f, (int64_t)index);
}

void array_set(array *a, size_t index, double value)
{
    fact f = as_fact(a);

    set_real(&f, (int64_t)index, value);
}

static int64_t integer_at(const array *a, size_t index)
{
    fact f = as_fact(a);

    return int_at(&f, (int64_t)index);
}

bool array_same_element(const array *a, const array *b, size_t index)
{
    if (a->dtype == OSG_STRING)
        return !strcmp(((const char **)a->data)[index], ((const char **)b->data)[index]);

    double x = array_get(a, index), y = array_get(b, index);
    if (is_real(a->dtype) || is_real(b->dtype))
        return x == y || (isnan(x) && isnan(y));
    return x == y && integer_at(a, index) == integer_at(b, index);
}

bool array_convert(array *out, arena *memory, const array *a, osg_dtype dtype)
{
    array result = *a;
    bool integers = !is_real(a->dtype) && !is_real(dtype) && dtype != OSG_BOOL;

    result.dtype = dtype;
    if (dtype != a->dtype && !array_allocate(&result, memory))
        return false;
    fact elements = as_fact(&result);
    for (size_t i = 0; dtype != a->dtype && i < a->count; i++) {
        if (integers)
            set_int(&elements, (int64_t)i, integer_at(a, i));
        else
            array_set(&result, i, array_get(a, i));
    }
    *out = result;
    return true;
}

bool array_rows(array *out, arena *memory, const array *parts, size_t part_count, int axis,
                int64_t first, int64_t rows)
{
    size_t outer = 1, row_size = array_element_size(parts->dtype), held = (size_t)parts->dims[axis];

    *out = *parts;
    out->dims[axis] = held ? rows : 0;
    if (!array_allocate(out, memory))
        return false;
    if (!held || !out->count)
        return true;
    for (int i = 0; i < axis; i++)
        outer *= (size_t)parts->dims[i];
    row_size *= array_stride(parts, axis);

    char *to = out->data;
    for (size_t i = 0; i < outer; i++) {
        for (size_t row = (size_t)first; row < (size_t)(first + rows); row++, to += row_size) {
            const char *from = parts[row / held % part_count].data;
            memcpy(to, from + (i * held + row % held) * row_size, row_size);
        }
    }
    return true;
}

size_t array_stride(const array *a, int axis)
{
    size_t stride = 1;

    for (int i = axis + 1; i < a->rank; i++)
        stride *= (size_t)a->dims[i];
    return stride;
}

bool array_same_shape(const array *a, const array *b, int except)
{
    for (int i = 0; i < a->rank && a->rank == b->rank; i++)
        if (i != except && a->dims[i] != b->dims[i])
            return false;
    return a->rank == b->rank;
}

const char *array_shape_text(arena *memory, const array *a)
{
    text dims = {.arena = memory};

    for (int i = 0; i < a->rank; i++)
        text_add(&dims, "%s%" PRId64, i ? ", " : "", a->dims[i]);
    return arena_message(memory, "[%s]", text_string(&dims));
}
