/* NumPy's .npy format, versions 1 to 3, and its .npz archives of them. */
#ifndef RUNTIME_NPY_H
#define RUNTIME_NPY_H

#include "runtime/array.h"

bool is_npy(const void *bytes, size_t size);

/* Gives NULL, or what is wrong as the rest of a sentence that starts with the file's name. The
 * array is a copy, and never larger than `size`. */
const char *npy_parse(array *out, arena *memory, const void *bytes, size_t size);

/* npz.c. The same for an archive, whose arrays have the names that numpy.savez was given. */
bool is_npz(const void *bytes, size_t size);
const char *npz_parse(array_list *out, arena *memory, const void *bytes, size_t size);

#endif
