/* Finds the constants that may hold a size which the inputs no longer have, and rewrites those that
 * the graph determines.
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

typedef struct layout layout;

typedef struct value_trace {
    const fact *old;
    value_source from;
    bool grows_with_size; /* holds sums over a varying axis, or positions along one */
    bool changes_shape;   /* a Loop's state, from one iteration to the next */
    size_t place;         /* in the order of computation, from 1 */
    int layout_count;
    const layout **layouts; /* by axis: how a merged dim is made up, or NULL */
    const dim *new_dims;    /* that its Reshape or Resize is rewritten to give, or NULL */
    osg_value *neighbour;   /* that its Resize takes them from */
} value_trace;

typedef struct changed_dim {
    const char *name; /* of the symbol that stands for it */
    int64_t old, now; /* `now` is -1 for a symbolic dim */
    dim symbol;
} changed_dim;

/* A Reshape cuts a varying dim behind `axis`, and either part may be the one that varies. */
typedef struct choice {
    const osg_node *node;
    int axis;
    bool is_second; /* the inner part varies */
} choice;

typedef struct repair {
    osg_node *node;
    osg_value *replaced; /* the operand that it had, once it is edited */
} repair;

typedef struct tracer {
    osg_rewriter *rw;
    VEC(changed_dim) changed;
    bool may_grow;           /* one of them may become larger */
    value_trace *values;     /* by value */
    VEC(int64_t) sizes;      /* old values of varying dims, and their product in each tensor */
    const osg_setting *kept; /* the constants that the user knows to hold no old size */
    map merges;              /* by formula: the layout of the merged dims that have it */
    VEC(choice) choices;     /* the reading that is being tried */
    VEC(repair) repairs;
    size_t places, revisions;
    const osg_node *revised; /* the last node whose new dims changed */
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

/* Decides on the repairs, and gives the first constant in node order that stays stale. Call it once
 * the model is analysed with the symbols. */
osg_status find_stale_constant(stale *out, tracer *t);

/* Traces all values under the current choices, until no proposed dim changes. */
osg_status follow_dims(stale *out, tracer *t);

/* The first node that cannot take another size, which rules out the current choices. */
stale find_misfit(const tracer *t);

bool formula_varies(const tracer *t, dim d);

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

/* repair.c */

/* Supposes new dims for the result of a Reshape or a Resize, if the graph determines them. */
void propose_dims(tracer *t, osg_node *node);
void propose_state_dims(tracer *t, osg_node *loop, const osg_graph *body, bool is_settled);
bool inner_part_varies(tracer *t, const osg_node *reshape, int axis);

/* Leaves the trace at the only choices that fit the rest of the graph, or says why it cannot. */
osg_status find_reading(stale *out, tracer *t);
osg_status write_repairs(stale *out, tracer *t);
void undo_repairs(tracer *t);
osg_status report_repairs(tracer *t); /* after which they cannot be undone */

/* regroup.c */

bool regrouped_dims(dim *dims, tracer *t, const osg_node *reshape);
void trace_layouts(tracer *t, const osg_node *node);

/* neighbour.c */

typedef struct neighbour {
    osg_value *value; /* NULL if there is none */
    dim size;
} neighbour;

/* A tensor with a varying dim that this axis of `value` has to equal. */
neighbour find_neighbour(const tracer *t, const osg_value *value, int axis);

/* The rules, each for a node that agrees with its operator. */
stale check_reshape(const tracer *t, const osg_node *node);  /* reshape.c */
stale check_operator(const tracer *t, const osg_node *node); /* operators.c */
stale check_fit(const tracer *t, const osg_node *node);      /* operand_shapes.c */
stale check_untraced(const tracer *t, const osg_node *node);
stale check_numbers(const tracer *t, const osg_node *node); /* numbers.c */
stale check_output(const tracer *t, const osg_value *output);

#endif
