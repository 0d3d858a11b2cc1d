/* From the values written in a recipe to tensors and attributes. */
#ifndef SURGERY_LITERAL_H
#define SURGERY_LITERAL_H

#include "rewrite/rewriter.h"

/* The shape of an OSG_OPTION_ARRAY. `dims` has room for OSG_MAX_RANK. Returns the rank. */
int literal_shape(int64_t *dims, const osg_setting *array);

/* A tensor of the array's elements, which are as many as `dims` take, or one that fills them.
 * Refuses an element that the type cannot hold; `what` names the array then. */
osg_status literal_tensor(osg_tensor **out, osg_rewriter *rw, const osg_setting *array,
                          osg_dtype type, int rank, const int64_t *dims, const char *what);

/* Sets the attributes of an OSG_OPTION_ATTRIBUTES, which may be NULL, and removes those that are
 * null there. One that has the value already is not edited. */
osg_status put_literals(osg_rewriter *rw, osg_node *node, const osg_setting *attributes);

/* Bit for bit. A failure to read stays on the context. Subgraphs equal only themselves. */
bool same_tensor(osg_tensor *a, osg_tensor *b);
bool same_attr(const osg_attr *old, const osg_attr *now);

#endif
