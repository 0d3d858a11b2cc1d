/* What the operators that move elements share. */
#ifndef OPS_FAMILIES_MOVEMENT_H
#define OPS_FAMILIES_MOVEMENT_H

#include "ops/families/common/walk.h"

/* A position from -dim to dim - 1, counted from the front; rejects any other. */
int64_t position_in(op_call *c, int64_t index, int64_t size);

/* The bounds of the positions along a dim. */
interval positions_along(dim size);

/* range_of_data for an operator that also writes zeros. */
void range_of_data_or_zero(op_call *c);

/* Output 0 is the parts end to end on an axis, which with `stacked` is a new one. */
void infer_joined(op_call *c, const fact *const *parts, size_t count, bool stacked);
void eval_joined(op_call *c, const fact *const *parts, size_t count, bool stacked);

/* The `count` lengths in `split`; rejects those that do not add up to the dim. */
const dim *listed_lengths(op_call *c, const fact *split, dim size, int64_t count);

/* Between `whole` and the part of it that has `length` positions from `start` on an axis. */
void read_part(fact *part, const fact *whole, int axis, int64_t start, int64_t length);
void write_part(fact *whole, const fact *part, int axis, int64_t start, int64_t length);

/* Fills output 0 with the slices at `count` positions of an axis of `x`. */
void take_slices(op_call *c, const fact *x, int axis, const int64_t *indices, int64_t count);

/* The shapes that Gather and Scatter operators have in common, and the offset in the data of each
 * element or run that their indices address. */
void check_element_indices(op_call *c);
const int64_t *element_offsets(op_call *c);
int tuple_length(op_call *c, int batch_axes);
const int64_t *tuple_offsets(op_call *c, int batch_axes);

#endif
