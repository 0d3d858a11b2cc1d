/* Arrays from users' files. Each function gives NULL, or a message. */
#ifndef VERIFY_FILES_H
#define VERIFY_FILES_H

#include "array.h"

/* A .npz file, or a .npy file or a TensorProto, whose one array has no name. */
const char *arrays_load(array_list *out, pool *p, osg_context *ctx, const char *path);
const char *array_of_tensor(array *out, pool *p, osg_tensor *tensor);

#endif
