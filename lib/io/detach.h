/* A model as bytes that refer to no file, for a runtime in this process. */
#ifndef IO_DETACH_H
#define IO_DETACH_H

#include "ir/ir.h"

/* A tensor of the main graph. Its shape is left open, since a declared one may be stale. */
typedef struct extra_output {
    const char *name;
    osg_dtype dtype;
} extra_output;

typedef struct detached_model {
    void *bytes;
    size_t size;
    VEC(const char *) left_out; /* past 2 GiB, the initializers whose data the bytes lack */
} detached_model;

osg_status model_detach(detached_model *out, arena *a, osg_model *model, const extra_output *extra,
                        size_t count);

#endif
