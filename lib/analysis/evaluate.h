/* Runs the operators' rules and kernels over a graph without touching the facts on its values: to
 * compute constants of any size, and to follow a call into a function, whose body has other facts
 * for each call. */
#ifndef ANALYSIS_EVALUATE_H
#define ANALYSIS_EVALUATE_H

#include "analysis/analysis.h"

typedef struct evaluator evaluator;

typedef struct observer {
    /* The fact to go on with, for a node's output or an input of a subgraph or a function. */
    const fact *(*see)(evaluator *e, osg_value *value, const fact *f);
    /* After a row was applied to `node`. c->node has the attributes of the call. */
    void (*judge)(evaluator *e, const osg_node *node, const op_call *c);
} observer;

struct evaluator {
    analysis *an;
    arena *arena;
    map facts; /* by value */
    op_budget budget;
    bool evaluating; /* false when it only infers shapes */
    bool through_quantized;
    bool exhausted;
    int64_t held; /* bytes that kernels have taken from the arena */
    int depth;
    const struct frame *frame; /* the call being followed */
    const observer *observer;  /* or NULL */
};

evaluator evaluator_start(osg_model *model, arena *a);
void evaluator_free(evaluator *e);

/* Computes what the value depends on, and keeps that for later calls. The fact lives in the
 * evaluator's arena, and has no data if the value could not be computed. */
osg_status evaluate(const fact **out, evaluator *e, osg_value *value);

/* Infers the shapes of one node, with the budget of a call. */
void infer_node(evaluator *e, osg_node *node);

/* What the evaluator found, or else the analysis. NULL for an omitted input. */
const fact *evaluator_fact(const evaluator *e, const osg_value *value);

/* The facts of the outputs of a node that calls a function, in the analysis's scratch arena. */
const fact *infer_call(analysis *an, const osg_node *node, const fact *const *inputs);

#endif
