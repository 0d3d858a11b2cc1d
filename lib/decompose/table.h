/* The table of decompositions. Each is written with operators that TensorRT 8.2 imports.
 *
 * `build` may ask for the facts of the node's own inputs and outputs only: during set-opset, the
 * analysis would judge emitted nodes by the old opset. */
#ifndef DECOMPOSE_TABLE_H
#define DECOMPOSE_TABLE_H

#include "opset/precheck.h"

typedef struct decomposer {
    osg_rewriter *rw;
    const osg_node *node;
    osg_value *x; /* the first input, with its type and rank */
    osg_dtype type;
    int rank;
    osg_value **with; /* the replacement of each output */
} decomposer;

typedef struct decomposition {
    const char *name;
    const char *operators;              /* operators that it applies to the first input's type */
    osg_value *(*build)(decomposer *d); /* gives the first output, and sets any others */
    void (*precheck)(precheck *pre);    /* further conditions, or NULL */
    const char *domain;                 /* as in the operator's row */
    const char *attributes;             /* if not NULL, only for nodes that set one of these */
    bool exact;                         /* its result is the operator's, bit for bit */
} decomposition;

#define MICROSOFT .domain = "com.microsoft"

/* Each ends with a zeroed entry. */
extern const decomposition activation_decompositions[], logic_decompositions[],
    norm_decompositions[], attention_decompositions[], index_decompositions[],
    einsum_decompositions[];

/* A scalar of the first input's type. */
osg_value *number(const decomposer *d, double x);

/* Of a floating type of 16 bits or more. */
double largest_finite(osg_dtype type);

/* For operators whose row lists no attributes. */
float float_or(const osg_node *node, const char *name, float fallback);

/* x + the node's input at `index`, if it has that. */
osg_value *plus_input(const decomposer *d, osg_value *x, size_t index);

osg_value *cast_between(osg_rewriter *rw, osg_value *x, osg_dtype from, osg_dtype to);
osg_value *add_axes(osg_rewriter *rw, osg_value *x, int first, int count);

/* 0, 1, ... for each position along an axis of one of the node's inputs. */
void need_positions(precheck *pre, const fact *f, int axis);
osg_value *emit_positions(osg_rewriter *rw, osg_value *x, int axis);

/* 0, 1, ... as a constant if `count` is short, else as a Range up to `limit`, an INT64 scalar. */
bool is_short(int64_t count);
osg_value *emit_count(osg_rewriter *rw, int64_t count, osg_value *limit);

#endif
