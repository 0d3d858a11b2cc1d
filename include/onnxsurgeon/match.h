/* Matching the nodes around the one that a pass visits. A NULL value matches nothing. */
#ifndef OSG_MATCH_H
#define OSG_MATCH_H

#include "common.h"

/* Whether the pass may touch the node: `only` and `except` select it and, in an OSG_ROUNDING pass,
 * no later comparison or rounding depends on its last bit. The visited node has passed this test;
 * ask for each other node that the rewrite changes or absorbs. */
OSG_API bool osg_rewriter_allows(const osg_rewriter *rw, const osg_node *node);

/* The value's producer if it is that standard operator, else NULL. */
OSG_API osg_node *osg_produced_by(const osg_value *value, const char *op_type);

/* The same, if a rewrite may also absorb it: the value is its first output and has one use, its
 * other outputs have none, it is in the visited node's graph, and osg_rewriter_allows it. */
OSG_API osg_node *osg_absorbable(const osg_rewriter *rw, const osg_value *value,
                                 const char *op_type);

/* The node that reads the value, if that is its only use; else NULL. */
OSG_API osg_node *osg_sole_user(const osg_value *value);

/* Whether the value is small and proven constant, and all its elements are one number. */
OSG_API bool osg_is_uniform(double *number, const osg_value *value);

typedef struct osg_ints {
    bool given; /* the node has the input or the attribute */
    bool known; /* it is proven constant, and `at` holds it until the rewrite returns */
    size_t count;
    int64_t *at;
} osg_ints;

/* The input of that name or, at an opset where it is an attribute, the attribute. */
OSG_API osg_ints osg_operand_ints(osg_rewriter *rw, const osg_node *node, const char *name);

#endif
