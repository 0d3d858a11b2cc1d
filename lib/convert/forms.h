/* The table of decompositions. Each is written with operators that TensorRT 8.2 imports.
 *
 * `build` asks for facts only of the node's own inputs and outputs: while set-opset is at work, the
 * analysis would read what is emitted by the rules of the old opset. */
#ifndef CONVERT_FORMS_H
#define CONVERT_FORMS_H

#include "convert/inquiry.h"

typedef struct expansion {
    osg_rewriter *rw;
    const osg_node *node;
    osg_value *x; /* the first input, */
    osg_dtype type;
    int rank;
    osg_value **with; /* and what stands for each output */
} expansion;

typedef struct form {
    const char *name;
    const char *uses;                  /* operators that it applies to the first input's type */
    osg_value *(*build)(expansion *e); /* gives the first output, and sets any others */
    void (*vet)(inquiry *q);           /* further conditions, or NULL */
    const char *domain;                /* as in the operator's row */
    const char *attributes;            /* if not NULL, only for nodes that set one of these */
    bool exact;                        /* it gives the operator's very bits */
} form;

#define MICROSOFT .domain = "com.microsoft"

/* Each ends with a zeroed entry. */
extern const form activation_forms[], logic_forms[], norm_forms[], attention_forms[], index_forms[],
    einsum_forms[];

/* A scalar of the first input's type. */
osg_value *number(const expansion *e, double x);

/* Of a floating type of 16 bits or more. */
double largest_finite(osg_dtype type);

/* For operators whose row lists no attributes. */
float float_or(const osg_node *node, const char *name, float fallback);

/* x + the node's input at `index`, if it has that. */
osg_value *plus_input(const expansion *e, osg_value *x, size_t index);

osg_value *cast_between(osg_rewriter *rw, osg_value *x, osg_dtype from, osg_dtype to);
osg_value *add_axes(osg_rewriter *rw, osg_value *x, int first, int count);

/* 0, 1, ... for each place along an axis of one of the node's inputs. */
void need_positions(inquiry *q, const fact *f, int axis);
osg_value *emit_positions(osg_rewriter *rw, osg_value *x, int axis);

/* 0, 1, ... up to `count`, or where that is not short up to `limit`, an INT64 scalar. */
bool is_short(int64_t count);
osg_value *emit_count(osg_rewriter *rw, int64_t count, osg_value *limit);

#endif
