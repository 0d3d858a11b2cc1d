/* What the built-in passes have beyond <onnxsurgeon/emit.h>, with the same rules. */
#ifndef REWRITE_EMIT_H
#define REWRITE_EMIT_H

#include "rewrite/rewriter.h"

#include <onnxsurgeon/emit.h>

#define emit(...) OSG_EMIT(__VA_ARGS__)

/* An initializer with the fact's data. */
osg_value *emit_fact(osg_rewriter *rw, const fact *f);

/* That data, or NULL after a failure. */
osg_tensor *tensor_of_fact(osg_rewriter *rw, const fact *f);

osg_value *emit_transpose(osg_rewriter *rw, osg_value *x, const int64_t *perm, size_t rank);
osg_value *emit_gather(osg_rewriter *rw, osg_value *x, osg_value *indices, int64_t axis);

#endif
