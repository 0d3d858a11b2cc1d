/* The forms that adapt-to-opencv rewrites. lib/target/opencv.h tells them.
 *
 * A rewrite may emit other such forms, which get their turn. What it computes from constants is
 * left to fold-constants. */
#ifndef OPENCV_FORMS_H
#define OPENCV_FORMS_H

#include "opset/precheck.h"
#include "target/checker.h"
#include "target/opencv.h"

typedef enum form_needs {
    SIZES_KNOWN = 1, /* no operand has two open dims, so a Reshape with a -1 can give any view */
    FLOATS_ONLY = 2, /* the first input is FLOAT */
    MAY_ROUND = 4,
    /* The option must name it: it is for OpenCV 5, and OpenCV 4's forms would undo it. */
    NAMED = 1 << 7,
} form_needs;

typedef struct form {
    const char *name;
    const char *operators;
    bool (*when)(const osg_node *node); /* NULL for all nodes of those operators */
    osg_status (*rewrite)(osg_rewriter *rw, osg_node *node);
    form_needs needs;
} form;

/* Each ends with a zeroed entry. */
extern const form elementwise_forms[], number_forms[], layout_forms[], layer_forms[];

/* views.c. The facts of emitted nodes are available here, since the opset stays. */

/* `x` with these dims, of which at most one is open. */
osg_value *view_as(osg_rewriter *rw, osg_value *x, const dim *dims, int rank);

/* `x` with leading dims of 1, up to that rank. */
osg_value *view_at_rank(osg_rewriter *rw, osg_value *x, int rank);

/* `x` broadcast to the dims. Those that grow must be numbers. */
osg_value *view_expanded(osg_rewriter *rw, osg_value *x, const dim *dims, int rank);
bool can_expand(const fact *x, const dim *dims, int rank);

osg_value *view_slice(osg_rewriter *rw, osg_value *x, int axis, int64_t start, int64_t end);

/* The node's operator and attributes on other inputs. */
osg_value *emit_again(osg_rewriter *rw, const osg_node *node, osg_value *const *inputs,
                      size_t count);

/* Replaces the node's first output by `y`, viewed in that output's shape. */
osg_status replace_by_view(osg_rewriter *rw, osg_node *node, osg_value *y);

osg_status decline_open_dims(osg_rewriter *rw);

#endif
