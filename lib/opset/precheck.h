/* Finding out whether a node can be written at an opset, before anything is edited. */
#ifndef OPSET_PRECHECK_H
#define OPSET_PRECHECK_H

#include "rewrite/emit.h"
#include "rewrite/match.h"

typedef struct precheck {
    const osg_node *node;
    int opset; /* at which it is to be written */
    arena *arena;
    const fact *x;          /* of its first input */
    const char *obstacle;   /* the first that was found, or NULL */
    const char *assumption; /* for the report, or NULL */
} precheck;

precheck precheck_start(arena *a, const osg_node *node, int opset);
void rule_out(precheck *pre, const char *format, ...) OSG_PRINTF(2, 3);

/* Each rules the node out, and gives false, unless the rank or the dim is known. */
bool need_rank(precheck *pre, const fact *f);
bool need_dim(precheck *pre, const fact *f, int axis);

/* The opset must have each of these operators, and let its data have the type. */
void need_operators(precheck *pre, const char *names, osg_dtype type);

/* Opset 23 broadcasts a mask of Attention that is narrower than the keys, and 24 pads it. */
void need_whole_mask(precheck *pre);

/* The dim if it is a number, else -1. */
int64_t fixed_dim(const fact *f, int axis);

int front_axis(const osg_node *node);    /* its `axis` of the first input, from the front */
bool pads_to_same(const osg_node *node); /* by `auto_pad` */

/* What a convolution or a pool says of one spatial axis, with the defaults. `span` reaches from the
 * first tap to the last, and is below 1 if unknown; `extra` is the output_padding. */
typedef struct window_axis {
    int64_t kernel, span, stride, before, after, extra;
} window_axis;

window_axis window_axis_of(const osg_node *node, int axis);

bool output_is_used(const osg_node *node, size_t index);

/* The dim as an INT64 scalar: a constant, or read from the shape. */
osg_value *emit_dim_at(osg_rewriter *rw, osg_value *x, int axis);

#endif
