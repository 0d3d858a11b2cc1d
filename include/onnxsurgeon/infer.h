/* What the analysis proves about values, from the graph's inputs and its operators alone.
 *
 * The answers are those of the last osg_model_infer. In a rewrite they are kept current for the
 * visited node, all that precedes it and all that was emitted. */
#ifndef OSG_INFER_H
#define OSG_INFER_H

#include "value.h"

/* Sorts the nodes and analyses those that edits have affected. OSG_ERR_MODEL names the first node
 * that contradicts its operator; the answers for the other nodes hold even then. */
OSG_API osg_status osg_model_infer(osg_model *model);

/* OSG_UNDEFINED and -1 mean unknown, or not a tensor. */
OSG_API osg_dtype osg_inferred_dtype(const osg_value *value);
OSG_API int osg_inferred_rank(const osg_value *value);

/* A symbolic dim is named by its formula, such as "2*N". Equal names mean equal dims. */
OSG_API osg_dim osg_inferred_dim(const osg_value *value, int axis);

/* As osg_value_type_text, for what is proven. */
OSG_API size_t osg_inferred_type_text(char *buffer, size_t size, const osg_value *value);

/* Bounds on the elements of an integer tensor; false for any other value. */
OSG_API bool osg_inferred_range(int64_t *low, int64_t *high, const osg_value *value);

/* The elements of a small integer tensor; false unless all are proven and fit in `capacity`. */
OSG_API bool osg_inferred_ints(int64_t *values, size_t *count, size_t capacity,
                               const osg_value *value);

#endif
