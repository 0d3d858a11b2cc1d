/* Reading and writing the elements of a fact's data. They lie as in ONNX's raw_data, except that
 * a type narrower than a byte takes the low bits of a byte of its own, and that a string is an
 * osg_string. */
#ifndef OPS_ELEMENT_H
#define OPS_ELEMENT_H

#include "ops/fact.h"

/* The type under which a kernel that only moves elements is given formulas: each is a dim. */
#define SYMBOLIC ((osg_dtype)DTYPE_COUNT)

/* 0 for a type that we do not know. */
static inline size_t element_size(osg_dtype type)
{
    return type == SYMBOLIC ? sizeof(dim) : (size_t)(dtype_bits(type) + 7) / 8;
}

/* Kernels call the next four for each element, so the common types are inline, and these are for
 * the others. */
double other_real_at(const fact *f, int64_t index);
int64_t other_int_at(const fact *f, int64_t index);
void set_other_real(fact *f, int64_t index, double x);
void set_other_int(fact *f, int64_t index, int64_t n);

/* Of any numeric type or BOOL. */
static inline double real_at(const fact *f, int64_t index)
{
    return f->type == OSG_FLOAT ? ((const float *)f->data)[index] : other_real_at(f, index);
}

/* Of an integer type or BOOL. A UINT64 gives its bits. */
static inline int64_t int_at(const fact *f, int64_t index)
{
    if (f->type == OSG_BOOL)
        return ((const uint8_t *)f->data)[index] != 0;
    return f->type == OSG_INT64 ? ((const int64_t *)f->data)[index] : other_int_at(f, index);
}

/* Rounds to the nearest even. An integer type gets the whole part, clamped; BOOL gets x != 0. */
static inline void set_real(fact *f, int64_t index, double x)
{
    if (f->type == OSG_FLOAT)
        ((float *)f->data)[index] = (float)x;
    else if (f->type == OSG_BOOL)
        ((uint8_t *)f->data)[index] = x != 0;
    else
        set_other_real(f, index, x);
}

/* An integer type gets the low bits. */
static inline void set_int(fact *f, int64_t index, int64_t n)
{
    if (f->type == OSG_INT64)
        ((int64_t *)f->data)[index] = n;
    else
        set_other_int(f, index, n);
}

/* The value that a floating type holds for `x`. */
double round_to(osg_dtype type, double x);

/* Floating types of at most 16 bits. With `saturate`, what is too large gives the largest finite
 * value rather than an infinity or a NaN. FLOAT8E8M0 rounds to the nearest, ties upwards. */
uint16_t narrow_float_bits(osg_dtype type, double x, bool saturate);
double narrow_float_value(osg_dtype type, uint16_t bits);

/* What an integer type or BOOL can hold, and what the data holds. Other types give INTERVAL_ALL. */
interval type_range(osg_dtype type);
interval data_range(const fact *f);

#endif
