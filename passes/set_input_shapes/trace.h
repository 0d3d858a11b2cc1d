/* Finds the constants that may hold a size which the inputs no longer have.
 *
 * The model is analysed twice: as it was, and with a symbol for each fixed dim that changes. A dim
 * that then is no number *varies*, also where the new sizes happen to give the old product. */
#ifndef SET_INPUT_SHAPES_TRACE_H
#define SET_INPUT_SHAPES_TRACE_H

#include "rewrite/match.h"

/* What a value is computed from. Each takes in those before it. */
typedef enum lineage {
    CONSTANTS,
    OTHER_INPUTS,
    RESIZED,
    UNTRACED, /* and its shape was lost on the way, as behind an unknown operator */
} lineage;

typedef struct trail {
    const fact *old;
    lineage from;
    bool counts; /* holds sums over a varying axis, or positions along one */
} trail;

typedef struct changed_dim {
    const char *name; /* of the symbol that stands for it */
    int64_t old;
    dim symbol;
} changed_dim;

typedef struct tracer {
    osg_rewriter *rw;
    VEC(changed_dim) changed;
    bool may_grow;      /* one of them */
    trail *trails;      /* by value */
    VEC(int64_t) sizes; /* above 1, that varying dims had, or those of one tensor together */
    const osg_setting *vouched; /* the names of constants that the user knows to hold no size */
} tracer;

/* A constant that may hold an old size. It is an operand of `node`, or else among its attributes;
 * without a node, it is an output of the model. */
typedef struct suspect {
    const osg_node *node;
    const osg_value *value;
    const char *why; /* follows its name; NULL if there is no suspect */
} suspect;

/* trace.c */

/* Call it before the inputs change. */
osg_status remember_old_facts(tracer *t);

/* The first suspect in the order of the nodes, once the model is analysed with the symbols. */
osg_status find_suspect(suspect *out, tracer *t);

const trail *trail_of(const tracer *t, const osg_value *value); /* takes NULL */
bool is_baked(const tracer *t, const osg_value *value);         /* it is the same in every run */
bool formula_varies(const tracer *t, dim d);

/* An axis may count from the back. One that the value lacks does not vary. */
bool varies(const tracer *t, const osg_value *value, int64_t axis);
int varying_axes(const tracer *t, const osg_value *value);
int64_t old_dim(const tracer *t, const osg_value *value, int64_t axis); /* -1 if it was no number */
bool is_old_size(const tracer *t, int64_t n);

/* Why the operand or the node is a suspect; no suspect if the user vouches for it. */
suspect accuse(const tracer *t, const osg_node *node, const osg_value *value, const char *format,
               ...) OSG_PRINTF(4, 5);

/* The rules, each for a node that agrees with its operator. */
suspect check_reshape(const tracer *t, const osg_node *node);  /* reshape.c */
suspect check_operator(const tracer *t, const osg_node *node); /* operators.c */
suspect check_fit(const tracer *t, const osg_node *node);      /* fit.c */
suspect check_untraced(const tracer *t, const osg_node *node);
suspect check_numbers(const tracer *t, const osg_node *node); /* numbers.c */
suspect check_output(const tracer *t, const osg_value *output);

#endif
