/* Sums of products of dims. A model's total has more terms than one formula may have. */
#ifndef INSPECT_AMOUNT_H
#define INSPECT_AMOUNT_H

#include "analysis/work.h"

#include <onnxsurgeon/costs.h>

/* Starts zeroed. The terms differ in their factors, which are in the order of their texts. */
typedef struct amount {
    int64_t number;
    VEC(dim_factors) terms;
    bool incomplete;
} amount;

/* Whether the inputs' dims decide it. */
bool is_countable(const dim_factors *p);

/* What is not countable makes the sum incomplete. A negative `p.number` takes a term back. */
void amount_add(arena *a, amount *sum, dim_factors p);
void amount_copy(arena *a, amount *to, const amount *from);

/* Whether `a` is at least `b` wherever no input is empty, as far as their terms show. */
bool amount_covers(const amount *a, const amount *b);

/* For ranking: its value with the batch as 1 and other dims as 256. */
double amount_typical(const amount *sum);

osg_amount amount_publish(arena *a, const amount *sum);

#endif
