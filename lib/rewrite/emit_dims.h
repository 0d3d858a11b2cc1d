/* Computing symbolic integers in the graph, as INT64 tensors of rank 1 at most, which is all that
 * old TensorRT takes for a shape. What the graph holds already is reused; the rest is built from
 * Shape, Gather and integer arithmetic without Mod. */
#ifndef REWRITE_EMIT_DIMS_H
#define REWRITE_EMIT_DIMS_H

#include "rewrite/rewriter.h"

/* Whether the value and all that it is computed from, up to any Shape, have rank 1 at most.
 * The answers are kept until the pass ends. */
bool is_flat(osg_rewriter *rw, osg_value *value);

/* Where integers can be had. Lives in the rewriter's scratch memory, so for one rewrite. */
typedef struct dim_emitter dim_emitter;

/* Looks at the hints, at what lies a limited way upstream of them, and at the model's inputs.
 * The hints must be visible where the rewriter emits; NULL ones are skipped. Emits nothing, and
 * gives NULL after a failure, which the functions below take. */
dim_emitter *dims_near(osg_rewriter *rw, osg_value *const *hints, size_t count);

/* Whether all of these can be computed. Ask before emitting them: it looks further if need be. */
bool dims_reach(dim_emitter *e, const dim *dims, size_t count);

/* A vector and a scalar. Either may be a value that the graph had before. */
osg_value *emit_dims(dim_emitter *e, const dim *dims, size_t count);
osg_value *emit_dim(dim_emitter *e, dim d);

#endif
