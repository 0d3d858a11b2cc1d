/* Emitting nodes in the form that the model's opset and old parsers want. As with osg_emit, failure
 * is sticky: after one, each of these takes the NULLs that it left, does nothing and gives NULL. */
#ifndef OSG_EMIT_H
#define OSG_EMIT_H

#include "dim.h"
#include "rewriter.h"

/* OSG_EMIT(rw, "Add", a, b). For C only. */
#define OSG_EMIT(rw, op_type, ...)                      \
    osg_emit(rw, op_type, (osg_value *[]){__VA_ARGS__}, \
             sizeof((osg_value *[]){__VA_ARGS__}) / sizeof(osg_value *))

/* As osg_emit, for any number of outputs. */
OSG_API osg_node *osg_emit_node(osg_rewriter *rw, const char *op_type, osg_value *const *inputs,
                                size_t input_count, size_t output_count);

/* The node of an emitted value; NULL for NULL. */
OSG_API osg_node *osg_node_of(const osg_value *value);

/* Each emits a scalar initializer of an integer, float or BOOL type. */
OSG_API osg_value *osg_emit_int(osg_rewriter *rw, osg_dtype type, int64_t n);
OSG_API osg_value *osg_emit_real(osg_rewriter *rw, osg_dtype type, double x);

/* These edit any node, emitted or not. */
OSG_API void osg_put_input(osg_rewriter *rw, osg_node *node, size_t index, osg_value *value);
OSG_API void osg_put_int(osg_rewriter *rw, osg_node *node, const char *name, int64_t n);
OSG_API void osg_put_float(osg_rewriter *rw, osg_node *node, const char *name, float x);
OSG_API void osg_put_string(osg_rewriter *rw, osg_node *node, const char *name, const char *value);

/* Sets the input of that name to a new constant or, at an opset without it, the attribute. */
OSG_API void osg_put_ints(osg_rewriter *rw, osg_node *node, const char *name, const int64_t *values,
                          size_t count);

/* Gives `to` the attributes of `from`, which must have no subgraph. */
OSG_API void osg_put_attrs_of(osg_rewriter *rw, osg_node *to, const osg_node *from);

OSG_API osg_value *osg_emit_cast(osg_rewriter *rw, osg_value *x, osg_dtype type);
OSG_API osg_value *osg_emit_concat(osg_rewriter *rw, osg_value *const *parts, size_t count,
                                   int64_t axis);
OSG_API osg_value *osg_emit_reshape(osg_rewriter *rw, osg_value *x, const int64_t *shape,
                                    size_t rank);
OSG_API osg_value *osg_emit_squeeze(osg_rewriter *rw, osg_value *x, const int64_t *axes,
                                    size_t count);
OSG_API osg_value *osg_emit_unsqueeze(osg_rewriter *rw, osg_value *x, const int64_t *axes,
                                      size_t count);
OSG_API osg_value *osg_emit_slice(osg_rewriter *rw, osg_value *x, const int64_t *starts,
                                  const int64_t *ends, const int64_t *axes, size_t count);

/* Computing dims in the graph. Old TensorRT takes only scalars and vectors in shape arithmetic, so
 * only those are used. What the graph computes already is reused. The rest is built from Shape,
 * Gather and integer arithmetic. */

/* Whether the value and all that it is computed from, back to any Shape, have rank 1 at most. */
OSG_API bool osg_is_flat(osg_rewriter *rw, osg_value *value);

/* The values that dims can be computed from. It is valid until the rewrite returns. */
typedef struct osg_dim_emitter osg_dim_emitter;

/* Searches the hints, a limited number of values upstream of them, and the model's inputs. The
 * hints must be in scope where the rewriter emits; NULL ones are skipped. Emits nothing. */
OSG_API osg_dim_emitter *osg_dims_near(osg_rewriter *rw, osg_value *const *hints, size_t count);

/* Whether all the dims can be computed. Ask before emitting them, since it searches further. */
OSG_API bool osg_can_emit_dims(osg_dim_emitter *e, const osg_dim_expr *const *dims, size_t count);

/* An INT64 vector of the dims. It may be a value that the graph had before. */
OSG_API osg_value *osg_emit_dims(osg_dim_emitter *e, const osg_dim_expr *const *dims, size_t count);

#endif
