/* Finds the constants that may hold a size which the inputs no longer have.
 *
 * The model is analysed twice: as it was, and with a symbol for each fixed dim that changes. A dim
 * *varies* if it is symbolic only the second time, even if the new sizes give the old product. */
#ifndef SET_INPUT_SHAPES_TRACE_H
#define SET_INPUT_SHAPES_TRACE_H

#include "../surgery/find.h"
#include "rewrite/match.h"

/* What a value is computed from. A value with several sources counts as the last of them here. */
typedef enum value_source {
    CONSTANTS,
    OTHER_INPUTS,
    RESIZED,
    UNTRACED, /* and its shape was lost on the way, as behind an unknown operator */
} value_source;

typedef struct value_trace {
    const fact *old;
    value_source from;
    bool grows_with_size; /* holds sums over a varying axis, or positions along one */
} value_trace;

typedef struct changed_dim {
    const char *name; /* of the symbol that stands for it */
    int64_t old;
    dim symbol;
} changed_dim;

typedef struct tracer {
    osg_rewriter *rw;
    VEC(changed_dim) changed;
    bool may_grow;           /* one of them may become larger */
    value_trace *values;     /* by value */
    VEC(int64_t) sizes;      /* old values of varying dims, and their product in each tensor */
    const osg_setting *kept; /* the constants that the user knows to hold no old size */
} tracer;

/* A constant that may hold an old size. It is an operand of `node`, or else among its attributes;
 * without a node, it is an output of the model. */
typedef struct stale {
    const osg_node *node;
    const osg_value *value;
    const char *why; /* continues a sentence after its name; NULL if nothing was found */
} stale;

/* trace.c */

/* Call it before the inputs change. */
osg_status remember_old_facts(tracer *t);

/* The first stale constant in node order. Call it once the model is analysed with the symbols. */
osg_status find_stale_constant(stale *out, tracer *t);

const value_trace *trace_of(const tracer *t, const osg_value *value); /* takes NULL */
bool is_invariant(const tracer *t, const osg_value *value); /* it is the same in every run */

/* An axis may count from the back. One that the value lacks does not vary. */
bool varies(const tracer *t, const osg_value *value, int64_t axis);
int varying_axes(const tracer *t, const osg_value *value);
int64_t old_dim(const tracer *t, const osg_value *value, int64_t axis); /* -1 if it was no number */
bool is_old_size(const tracer *t, int64_t n);

/* Describes the operand, or else the node, as stale, unless `keep-constants` lists it. */
stale stale_operand(const tracer *t, const osg_node *node, const osg_value *value,
                    const char *format, ...) OSG_PRINTF(4, 5);

/* The rules, each for a node that agrees with its operator. */
stale check_reshape(const tracer *t, const osg_node *node);  /* reshape.c */
stale check_operator(const tracer *t, const osg_node *node); /* operators.c */
stale check_fit(const tracer *t, const osg_node *node);      /* operand_shapes.c */
stale check_untraced(const tracer *t, const osg_node *node);
stale check_numbers(const tracer *t, const osg_node *node); /* numbers.c */
stale check_output(const tracer *t, const osg_value *output);

#endif
