/* What Einsum and the fused and quantised operators share with MatMul and Gemm. */
#ifndef OPS_FAMILIES_MATMUL_H
#define OPS_FAMILIES_MATMUL_H

#include "ops/rule.h"

/* Gives output 0 the shape of the product of two tensors of known rank, by numpy's rules. */
void set_product_shape(op_call *c, const fact *a, const fact *b);

void infer_matmul(op_call *c); /* of inputs 0 and 1 */
void infer_gemm(op_call *c);

/* clang-format off */
#define GEMM_ATTRS \
    {FLOAT_ATTR("alpha", 1)}, {FLOAT_ATTR("beta", 1)}, {INT_ATTR("transA", 0)}, {INT_ATTR("transB", 0)}
/* clang-format on */

/* Rounds or wraps DOUBLE or INT64 sums into the type of `y`. */
void store_sums(fact *y, const fact *sums);

/* For a kernel whose sums a runtime may regroup, which decides where an infinity becomes a NaN. */
void give_up_unless_finite(op_call *c);

#endif
