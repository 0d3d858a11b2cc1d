/* What an operator gave for the same attributes and the same facts a short while ago. A model's
 * layers repeat and share both, so most nodes need no rule run. */
#ifndef ANALYSIS_PRECEDENT_H
#define ANALYSIS_PRECEDENT_H

#include "ops/call.h"

typedef struct precedent {
    const op_def *op;
    int opset;
    uint16_t input_count, count;
    const void *operands[8]; /* the inputs' facts, then the attributes; none of them ever changes */
    const fact *result;      /* NULL if there is none yet */
} precedent;

typedef struct precedents {
    precedent slots[512];
} precedents;

/* The slot for the call, or NULL if more than a slot holds could decide its result. Another call
 * may take the slot, so fill it before any other is looked up. */
precedent *precedent_for(precedents *known, const osg_node *node, const fact *const *in);

#endif
