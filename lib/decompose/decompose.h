/* Writing a node in simpler operators. The analysis must be current; texts live in the arena. */
#ifndef DECOMPOSE_DECOMPOSE_H
#define DECOMPOSE_DECOMPOSE_H

#include "rewrite/rewriter.h"

/* The operators that have a decomposition, some more than once; NULL past the last. */
const char *decomposable_at(size_t index);

/* Whether there is a decomposition for nodes like this one. A plain Shape or Split has none. */
bool has_decomposition(const osg_node *node);

/* Whether it also needs no asking by name. A ReduceL2 or a QuantizeLinear does. */
bool decomposes_by_default(const osg_node *node);

/* One of the forms that have a decomposition, and that targets look for. */
bool einsum_has_capitals(const osg_node *node);

/* Why a node that has a decomposition cannot have it at `opset`, or NULL if it can. */
const char *decomposition_obstacle(arena *a, const osg_node *node, int opset);

/* Replaces a node that has a decomposition and commits, or declines with its obstacle at rw->opset.
 */
osg_status decompose_node(osg_rewriter *rw, osg_node *node);

/* The same for a Resize of any form, which becomes Gathers. */
osg_status decompose_resize(osg_rewriter *rw, osg_node *node);

#endif
