/* For operators whose definition gives each operand a shape in named dims:
 *
 *     dim batch = NULL, classes = NULL;
 *     MATCH(c, 0, &batch, &classes);
 *     MATCH(c, 1, &classes);
 *     SET_DIMS(c, 0, batch);
 */
#ifndef OPS_FAMILIES_COMMON_NAMED_DIMS_H
#define OPS_FAMILIES_COMMON_NAMED_DIMS_H

#include "ops/rule.h"

/* Unifies each dim of an input with a variable, which may still be NULL; a NULL pointer skips
 * the axis. Rejects another rank. Nothing happens if the input is omitted or its rank unknown. */
void match_input(op_call *c, size_t index, int rank, dim *const *dims);
#define MATCH(c, index, ...) \
    match_input(c, index, COUNT(((dim *[]){__VA_ARGS__})), (dim *[]){__VA_ARGS__})

void set_dims(op_call *c, size_t output, int rank, const dim *dims);
#define SET_DIMS(c, output, ...) \
    set_dims(c, output, COUNT(((dim[]){__VA_ARGS__})), (dim[]){__VA_ARGS__})

/* -1 if the input is omitted or its rank unknown. */
int input_rank(const op_call *c, size_t index);

/* A dim of an input, counted from the back if negative; NULL if it is not known to have it. */
dim input_dim(const op_call *c, size_t index, int axis);

/* An integer attribute that must be positive, or NULL if the node does not set it. */
dim attr_dim(op_call *c, const char *name);

/* NULL if either operand is. Rejects a division that leaves a remainder. */
dim known_quotient(op_call *c, dim whole, dim parts);

#endif
