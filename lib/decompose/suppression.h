/* Non-maximum suppression with fixed shapes, in operators that TensorRT 8.2 has. */
#ifndef DECOMPOSE_SUPPRESSION_H
#define DECOMPOSE_SUPPRESSION_H

#include "rewrite/emit.h"

/* The operands are NonMaxSuppression's, and the thresholds are scalars. Only B may be symbolic. */
typedef struct suppression {
    osg_value *boxes, *scores; /* FLOAT [B, N, 4] and [B, C, N] */
    osg_value *eligible;       /* BOOL [N], or NULL for all; the other boxes may hold anything */
    osg_value *iou_threshold, *score_threshold; /* the second may be NULL */
    int64_t box_count, rounds;
    int64_t joint_classes; /* C, to select the best of all classes; 0 selects for each class */
    bool by_centre;
} suppression;

/* Each is [B, C, rounds], or [B, 1, rounds] for joint classes. The best come first, and of equal
 * scores the lower class and box. Where nothing is found any more, the indices are 0. */
typedef struct selection {
    osg_value *found;           /* BOOL */
    osg_value *boxes, *classes; /* INT32; the second only for joint classes */
} selection;

/* Needs opset 11. */
selection emit_suppression(osg_rewriter *rw, const suppression *s);

#endif
