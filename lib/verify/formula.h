/* Works out one relation that a pass stated, in plain loops over doubles. */
#ifndef VERIFY_FORMULA_H
#define VERIFY_FORMULA_H

#include "runtime/array.h"

#include <onnxsurgeon/relation.h>

/* Replaces `x` by the result. Gives NULL, or a message. Not for non-maximum suppression. */
const char *apply_relation(array *x, arena *memory, const osg_relation *r);

/* nms.c. Where scores tie to within rounding either order is right, so the boxes and classes that
 * B gave, which may be NULL, break the tie. */
const char *expect_nms(array *out, arena *memory, const osg_relation *r, const array *boxes,
                       const array *scores, const array *their_boxes, const array *their_classes);

/* Whether it is one of the four that need expect_nms instead. */
bool relates_nms(const osg_relation *r);

#endif
