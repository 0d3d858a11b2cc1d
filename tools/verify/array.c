#include "array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

size_t element_size(osg_dtype dtype)
{
    switch (dtype) {
    case OSG_UNDEFINED:
        return sizeof(array);
    case OSG_STRING:
        return sizeof(const char *);
    case OSG_INT64:
    case OSG_UINT64:
    case OSG_DOUBLE:
        return 8;
    case OSG_INT32:
    case OSG_UINT32:
    case OSG_FLOAT:
        return 4;
    case OSG_INT16:
    case OSG_UINT16:
    case OSG_FLOAT16:
    case OSG_BFLOAT16:
        return 2;
    default:
        return dtype == OSG_BOOL || dtype == OSG_INT8 || dtype == OSG_UINT8 ||
               (dtype >= OSG_FLOAT8E4M3FN && dtype <= OSG_FLOAT8E5M2FNUZ);
    }
}

bool is_real(osg_dtype dtype)
{
    return dtype == OSG_FLOAT || dtype == OSG_DOUBLE || dtype == OSG_FLOAT16 ||
           dtype == OSG_BFLOAT16;
}

static bool is_signed(osg_dtype dtype)
{
    return dtype == OSG_INT8 || dtype == OSG_INT16 || dtype == OSG_INT32 || dtype == OSG_INT64;
}

bool array_allocate(array *a, pool *p)
{
    a->count = 1;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] < 0 || __builtin_mul_overflow(a->count, a->dims[i], &a->count))
            return false;
    a->data = pool_array(p, a->count, element_size(a->dtype));
    return a->data != NULL;
}

/* The two 16-bit floats differ only in how many bits the fraction takes from the exponent. */
static double from_short(uint16_t bits, int fraction_bits)
{
    int one = 1 << fraction_bits, top = 0x7fff >> fraction_bits;
    int exponent = (bits & 0x7fff) >> fraction_bits, fraction = bits & (one - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                  : exponent      ? ldexp(one + fraction, exponent - top / 2 - fraction_bits)
                                  : ldexp(fraction, 1 - top / 2 - fraction_bits);

    return bits & 0x8000 ? -size : size;
}

static uint16_t to_short(double value, int fraction_bits)
{
    int top = 0x7fff >> fraction_bits, bits = top << fraction_bits;

    if (isnan(value))
        return 0x7fff;
    if (isfinite(value)) {
        int exponent = value != 0 && ilogb(value) + top / 2 > 1 ? ilogb(value) + top / 2 : 1;
        int units = (int)rint(ldexp(fabs(value), fraction_bits + top / 2 - exponent));
        if (exponent < top)
            bits = ((exponent - 1) << fraction_bits) + units;
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

/* An integer, with its sign extended. */
static uint64_t get_bits(const array *a, size_t index)
{
    size_t size = element_size(a->dtype);
    uint64_t bits = 0, sign = (uint64_t)1 << ((8 * size - 1) & 63);

    memcpy(&bits, (const char *)a->data + index * size, size < 8 ? size : 8);
    return is_signed(a->dtype) ? (bits ^ sign) - sign : bits;
}

static void set_bits(array *a, size_t index, uint64_t bits)
{
    size_t size = element_size(a->dtype);

    memcpy((char *)a->data + index * size, &bits, size < 8 ? size : 8);
}

double array_get(const array *a, size_t index)
{
    if (a->dtype == OSG_FLOAT)
        return ((const float *)a->data)[index];
    if (a->dtype == OSG_DOUBLE)
        return ((const double *)a->data)[index];

    uint64_t bits = get_bits(a, index);
    if (is_real(a->dtype))
        return from_short((uint16_t)bits, a->dtype == OSG_FLOAT16 ? 10 : 7);
    return is_signed(a->dtype) ? (double)(int64_t)bits : (double)bits;
}

void array_set(array *a, size_t index, double value)
{
    if (a->dtype == OSG_FLOAT) {
        ((float *)a->data)[index] = (float)value;
    } else if (a->dtype == OSG_DOUBLE) {
        ((double *)a->data)[index] = value;
    } else if (is_real(a->dtype)) {
        set_bits(a, index, to_short(value, a->dtype == OSG_FLOAT16 ? 10 : 7));
    } else if (a->dtype == OSG_BOOL) {
        set_bits(a, index, value != 0);
    } else {
        double end = ldexp(1, 8 * (int)element_size(a->dtype) - is_signed(a->dtype));
        double held = fmin(fmax(value, is_signed(a->dtype) ? -end : 0), nextafter(end, 0));
        set_bits(a, index, held < 0 ? (uint64_t)(int64_t)held : (uint64_t)held);
    }
}

bool same_element(const array *a, const array *b, size_t index)
{
    if (a->dtype == OSG_STRING)
        return !strcmp(((const char **)a->data)[index], ((const char **)b->data)[index]);

    double x = array_get(a, index), y = array_get(b, index);
    if (is_real(a->dtype) || is_real(b->dtype))
        return x == y || (isnan(x) && isnan(y));
    return x == y && get_bits(a, index) == get_bits(b, index);
}

bool array_convert(array *out, pool *p, const array *a, osg_dtype dtype)
{
    array result = *a;
    bool integers = !is_real(a->dtype) && !is_real(dtype) && dtype != OSG_BOOL;

    result.dtype = dtype;
    if (dtype != a->dtype && !array_allocate(&result, p))
        return false;
    for (size_t i = 0; dtype != a->dtype && i < a->count; i++) {
        if (integers)
            set_bits(&result, i, get_bits(a, i));
        else
            array_set(&result, i, array_get(a, i));
    }
    *out = result;
    return true;
}

bool array_rows(array *out, pool *p, const array *parts, size_t part_count, int axis, int64_t first,
                int64_t rows)
{
    size_t outer = 1, row_size = element_size(parts->dtype), held = (size_t)parts->dims[axis];

    *out = *parts;
    out->dims[axis] = held ? rows : 0;
    if (!array_allocate(out, p))
        return false;
    if (!held || !out->count)
        return true;
    for (int i = 0; i < axis; i++)
        outer *= (size_t)parts->dims[i];
    for (int i = axis + 1; i < parts->rank; i++)
        row_size *= (size_t)parts->dims[i];

    char *to = out->data;
    for (size_t i = 0; i < outer; i++) {
        for (size_t row = (size_t)first; row < (size_t)(first + rows); row++, to += row_size) {
            const char *from = parts[row / held % part_count].data;
            memcpy(to, from + (i * held + row % held) * row_size, row_size);
        }
    }
    return true;
}

size_t stride_of(const array *a, int axis)
{
    size_t stride = 1;

    for (int i = axis + 1; i < a->rank; i++)
        stride *= (size_t)a->dims[i];
    return stride;
}

bool same_shape(const array *a, const array *b, int except)
{
    for (int i = 0; i < a->rank && a->rank == b->rank; i++)
        if (i != except && a->dims[i] != b->dims[i])
            return false;
    return a->rank == b->rank;
}

const char *shape_text(pool *p, const array *a)
{
    const char *text = "";

    for (int i = 0; i < a->rank; i++)
        text = pool_printf(p, "%s%s%" PRId64, text, i ? ", " : "", a->dims[i]);
    return pool_printf(p, "[%s]", text);
}
