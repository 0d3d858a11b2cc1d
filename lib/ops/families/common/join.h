/* Facts that hold of several values at once: of either branch, each iteration or every item.
 *
 * In a sequence's `item`, a dim with a nameless symbol may be another for each item. So an item
 * is taken out with fact_detach, which keeps only the bounds of such a dim. */
#ifndef OPS_FAMILIES_COMMON_JOIN_H
#define OPS_FAMILIES_COMMON_JOIN_H

#include "ops/rule.h"

/* A copy to change, with dims of its own; and its last step, once they are set. */
fact *fact_copy(op_call *c, const fact *f);
const fact *settled(op_call *c, fact *f);

/* What holds of a value that is one of the two. */
const fact *fact_join(op_call *c, const fact *a, const fact *b);

/* The same fact without formulas, and with a new symbol for each dim that has a nameless one. */
const fact *fact_detach(op_call *c, const fact *f);

/* Any one item of a sequence; unknown_fact if nothing is known of them. */
const fact *any_item(op_call *c, const fact *sequence);

/* A sequence or an optional. `item` may be NULL. */
fact *container(op_call *c, value_kind kind, dim length, const fact *item);

/* A sequence of exactly these items, which must outlive it. */
const fact *sequence_of(op_call *c, const fact *const *items, int64_t count);

/* The positions from `start` on an axis, with their elements if both are numbers; `start` may be
 * NULL. A NULL `length` takes one position and drops the axis. */
const fact *fact_part(op_call *c, const fact *x, int axis, dim start, dim length);

#endif
