/* Applying an operator's row to a node. The analysis needs this and nothing of rule.h. */
#ifndef OPS_CALL_H
#define OPS_CALL_H

#include "ops/element.h"
#include "ops/table.h"

#include <setjmp.h>

/* What kernels may still use. `work` counts steps of inner loops, `memory` bytes. */
typedef struct op_budget {
    int64_t work, memory;
} op_budget;

struct op_call {
    const osg_node *node;
    int opset;
    arena *arena; /* the outputs and all scratch memory */
    dim_pool *pool;
    const fact *const *in; /* NULL for an omitted input */
    size_t in_count;
    fact *out; /* also has entries for optional outputs that the node leaves out */
    size_t out_count;

    /* What follows from giving a subgraph these inputs: a fact for each of its outputs, in `arena`
     * or longer-lived. In a kernel they are all known, or the kernel has given up. In an infer
     * rule each body must be run, and last on inputs that cover every run of it, since passes go by
     * the facts that this leaves on the body's values. */
    const fact *const *(*run_body)(op_call *c, osg_graph *body, const fact *const *inputs);
    void *runner;
    int depth; /* of the loops and functions around the node */

    op_budget *budget;
    int64_t largest;        /* no kernel runs for an output with more elements */
    bool evaluating;        /* only data is wanted: a HAS_BODY operator runs its kernel alone */
    bool through_quantized; /* QUANTIZES operators run their kernels */

    const char *problem; /* why the node was rejected */
    bool malformed;      /* by its signature */
    bool exhausted;      /* the budget, or `largest`, stopped the kernel */
    jmp_buf *escape;
};

/* Runs the row on c->in, and sets c->out. Only a failed allocation or read is an error. */
osg_status op_apply(op_call *c);

/* The node fails in every run. The text follows the node's name: "has axis 3, but ...". */
_Noreturn void reject(op_call *c, const char *format, ...) OSG_PRINTF(2, 3);

/* Nothing more can be said: too little is known, or the standard leaves the result undefined. */
_Noreturn void give_up(op_call *c);

/* Gives up once the budget is used up. Each output element and each byte is charged already: a
 * kernel spends what it does beyond that, before it does so. */
void spend(op_call *c, double work);

/* Zeroed. */
void *scratch(op_call *c, int64_t count, size_t size);
#define SCRATCH(c, type, count) ((type *)scratch(c, count, sizeof(type)))

#endif
