/* The tensors that go into a running model and come out of it. */
#ifndef RUNTIME_ARRAY_H
#define RUNTIME_ARRAY_H

#include "base/text.h"

#include <onnxsurgeon/tensor.h>

/* Row-major. Strings are `const char *`. A sequence, a map or an empty optional has the type
 * OSG_UNDEFINED, and its parts as elements. A type that we cannot read has no `data`. */
typedef struct array {
    osg_dtype dtype;
    int rank;
    int64_t dims[OSG_MAX_RANK];
    size_t count;
    void *data;
} array;

typedef struct named_array {
    const char *name;
    const array *value;
} named_array;

/* Arrays for a model's inputs. */
typedef struct array_list {
    named_array *arrays;
    size_t count;
} array_list;

/* 0 for a type that we cannot read. 8-bit floats are read as their bit patterns. */
size_t array_element_size(osg_dtype dtype);
bool is_real(osg_dtype dtype);

/* Sets `count`, and `data` to zeros, from the other fields. False if they do not fit in memory. */
bool array_allocate(array *a, arena *memory);

/* Setting rounds a real to the nearest, and saturates an integer. */
double array_get(const array *a, size_t index);
void array_set(array *a, size_t index, double value);

/* Whether two elements are the same, in arrays of any types: exact for 64-bit integers too. */
bool array_same_element(const array *a, const array *b, size_t index);

/* Shares the data if the type is right already. `out` may be `a`. */
bool array_convert(array *out, arena *memory, const array *a, osg_dtype dtype);

/* Makes `rows` slices along `axis`, from `first` on, of `parts` joined along it. They have one type
 * and shape, and repeat without end. */
bool array_rows(array *out, arena *memory, const array *parts, size_t part_count, int axis,
                int64_t first, int64_t rows);

/* How many elements lie between neighbours along the axis. */
size_t array_stride(const array *a, int axis);

/* Leaves out the axis `except`, which may be -1. */
bool array_same_shape(const array *a, const array *b, int except);
const char *array_shape_text(arena *memory, const array *a);

#endif
