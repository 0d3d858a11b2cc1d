/* Element types: their sizes and classes. */
#ifndef IR_DTYPE_H
#define IR_DTYPE_H

#include <onnxsurgeon/tensor.h>

enum { DTYPE_COUNT = OSG_INT2 + 1 };

typedef struct dtype_row {
    const char *name;
    int bits;
    enum { DTYPE_OTHER, DTYPE_FLOATING, DTYPE_SIGNED, DTYPE_UNSIGNED } class;
} dtype_row;

extern const dtype_row dtype_rows[DTYPE_COUNT];

static inline const dtype_row *dtype_row_of(osg_dtype type)
{
    return &dtype_rows[(unsigned)type < DTYPE_COUNT ? type : OSG_UNDEFINED];
}

/* The width in a file; 0 for a type that we do not know. A string counts as an osg_string. */
static inline int dtype_bits(osg_dtype type)
{
    return dtype_row_of(type)->bits;
}

static inline bool dtype_is_float(osg_dtype type)
{
    return dtype_row_of(type)->class == DTYPE_FLOATING;
}

/* BOOL is no integer. */
static inline bool dtype_is_integer(osg_dtype type)
{
    return dtype_row_of(type)->class >= DTYPE_SIGNED;
}

static inline bool dtype_is_signed(osg_dtype type)
{
    return dtype_row_of(type)->class == DTYPE_SIGNED || dtype_is_float(type);
}

#endif
