/* What the operators that run a subgraph share. */
#ifndef OPS_FAMILIES_COMMON_BODY_H
#define OPS_FAMILIES_COMMON_BODY_H

#include "ops/families/common/join.h"

/* The graph in that attribute. Rejects one with other numbers of inputs or outputs. */
osg_graph *body_of(op_call *c, const char *name, size_t inputs, size_t outputs);

/* c->run_body on `count` inputs, charged to the budget in a kernel. */
const fact *const *run_once(op_call *c, osg_graph *body, const fact *const *inputs, size_t count);

/* A body that is run again and again, with some outputs fed back as its next inputs. */
typedef struct recurrence {
    osg_graph *body;
    const fact **inputs;
    size_t input_count;
    size_t first, carried; /* so many outputs, from 0, go to the inputs from `first` */
    bool continues;        /* the first of them is a condition without which no iteration runs */
} recurrence;

/* Widens the carried inputs until they cover every iteration, and gives the outputs for those. */
const fact *const *run_to_fixed_point(op_call *c, recurrence *r);

/* In a kernel: one iteration. */
const fact *const *iterate(op_call *c, recurrence *r);

/* A carried value after `trips` iterations, from its initial, widened and output facts. */
const fact *final_value(op_call *c, const fact *initial, const fact *widened, const fact *output,
                        dim trips);

/* `length` tensors like `item` along a new axis. */
fact *stack_like(op_call *c, const fact *item, int64_t axis, dim length);

/* In a kernel: known tensors along a new axis. Gives up unless there are some, all alike. */
const fact *stack_items(op_call *c, const fact *const *items, int64_t count, int64_t axis);

#endif
