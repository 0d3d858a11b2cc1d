/* Computing dims in the graph. <onnxsurgeon/emit.h> has the rest. */
#ifndef REWRITE_EMIT_DIMS_H
#define REWRITE_EMIT_DIMS_H

#include "rewrite/emit.h"

/* As osg_emit_dims, for one dim as a scalar. */
osg_value *emit_dim(osg_dim_emitter *e, dim d);

#endif
