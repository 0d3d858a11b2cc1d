/* A YOLO's one output, which has each anchor's box, maybe its objectness, and its classes' scores.
 */
#ifndef SURGERY_FUSED_HEAD_H
#define SURGERY_FUSED_HEAD_H

#include "find.h"

#define HEAD_LAYOUTS "yolov8 yolov5 yolov8-transposed yolov5-transposed"

typedef struct fused_head {
    osg_value *value;
    int axis; /* along which an anchor's numbers lie */
    bool has_objectness;
} fused_head;

/* By the options "head" and "head-layout". Refuses a layout that it would have to guess. */
osg_status find_head(fused_head *out, osg_rewriter *rw);

/* Emits FLOAT boxes [B, N, 4] and scores [B, N, C], with Sigmoid applied if they are logits. */
osg_status split_head(osg_value **boxes, osg_value **scores, osg_rewriter *rw, const fused_head *h,
                      bool has_logits);

#endif
