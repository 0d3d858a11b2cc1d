/* Arrays from users' files. */
#ifndef RUNTIME_FILES_H
#define RUNTIME_FILES_H

#include "runtime/array.h"

/* A .npz file, or a .npy file or a TensorProto, whose one array has no name. */
osg_status arrays_load(array_list *out, arena *memory, const char *path);

/* Gives NULL, or what is wrong as the rest of a sentence that starts with the tensor. */
const char *array_of_tensor(array *out, arena *memory, osg_tensor *tensor);

#endif
