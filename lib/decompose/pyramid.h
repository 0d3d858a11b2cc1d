/* A feature pyramid as static-shapes leaves it: every level pools all boxes, and a chain of Wheres
 * keeps one level's result for each box. Decomposed together, each box is pooled only once.
 *
 *     Where(mask2, RoiAlign(level2, ...), Where(mask1, RoiAlign(level1, ...), fallback))
 */
#ifndef DECOMPOSE_PYRAMID_H
#define DECOMPOSE_PYRAMID_H

#include "decompose/table.h"

enum { MOST_LEVELS = 8 };

/* The outermost level comes first. A RoiAlign on its own is one level, without a Where. */
typedef struct pyramid {
    size_t count;
    const osg_node *pools[MOST_LEVELS];
    osg_node *wheres[MOST_LEVELS];
} pyramid;

pyramid pyramid_around(const osg_rewriter *rw, const osg_node *pool);

/* For each box, the value of its level. The values broadcast against [R, 1, 1]. */
osg_value *by_level(osg_rewriter *rw, const pyramid *p, osg_value *const *values);

/* Replaces the chain of Wheres, given what each box gets from its level. */
void replace_pyramid(osg_rewriter *rw, const pyramid *p, osg_value *pooled);

#endif
