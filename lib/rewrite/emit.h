/* What the built-in passes have beyond <onnxsurgeon/emit.h>, with the same rules. */
#ifndef REWRITE_EMIT_H
#define REWRITE_EMIT_H

#include "rewrite/rewriter.h"

#include <onnxsurgeon/emit.h>

#define emit_node osg_emit_node
#define node_of osg_node_of
#define emit_int osg_emit_int
#define emit_real osg_emit_real
#define put_input osg_put_input
#define put_int osg_put_int
#define put_float osg_put_float
#define put_ints osg_put_ints
#define put_attrs_of osg_put_attrs_of
#define emit_cast osg_emit_cast
#define emit_concat osg_emit_concat
#define emit_reshape osg_emit_reshape
#define emit_squeeze osg_emit_squeeze
#define emit_unsqueeze osg_emit_unsqueeze
#define emit_slice osg_emit_slice
#define put_text osg_put_string
#define is_flat osg_is_flat
#define dim_emitter osg_dim_emitter
#define dims_near osg_dims_near
#define emit_dims osg_emit_dims
#define dims_reach osg_can_emit_dims

#define emit(...) OSG_EMIT(__VA_ARGS__)

/* An initializer with the fact's data. */
osg_value *emit_fact(osg_rewriter *rw, const fact *f);

osg_value *emit_transpose(osg_rewriter *rw, osg_value *x, const int64_t *perm, size_t rank);
osg_value *emit_gather(osg_rewriter *rw, osg_value *x, osg_value *indices, int64_t axis);

#endif
