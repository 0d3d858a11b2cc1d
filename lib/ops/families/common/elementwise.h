/* What the families of elementwise operators and reductions share. */
#ifndef OPS_FAMILIES_COMMON_ELEMENTWISE_H
#define OPS_FAMILIES_COMMON_ELEMENTWISE_H

#include "ops/families/common/term.h"
#include "ops/families/common/walk.h"

#define FLOAT_TYPES(bfloat_since) TYPES({T, FLOATS}, {T, BFLOAT, bfloat_since})

/* An operator that combines its inputs two at a time, from the left. */
typedef struct binary_op {
    double (*real)(double a, double b);
    int64_t (*whole)(op_call *c, int64_t a, int64_t b); /* only the low bits count */
    term (*terms)(op_call *c, term a, term b);
} binary_op;

void eval_binary(op_call *c);
term combine_terms(op_call *c, const term *in);

#define BINARY_RULES(...) \
    .eval = eval_binary, BY_TERMS(combine_terms), .detail = (&(const binary_op){__VA_ARGS__})

/* The result of the row's binary_op, with floats as DOUBLE so that they are not yet rounded. */
const fact *combine_inputs(op_call *c);

/* Compares elements of the first input's type, as int_at gives them. */
bool is_below(const op_call *c, int64_t a, int64_t b);

/* An integer that sorts as the element does. Gives up on a NaN: runtimes rank it differently. */
int64_t order_key(op_call *c, const fact *f, int64_t index);

/* Gives up unless a double holds the element exactly. */
double exact_real_at(op_call *c, const fact *f, int64_t index);

/* As set_real, but gives up if an integer type cannot hold the whole part. */
void set_fitting(op_call *c, fact *f, int64_t index, double x);

/* From here on, doubles skip integers. */
#define EXACT_LIMIT 0x1p53

bool same_string(osg_string a, osg_string b);

/* What a dim can be; any, if it is NULL. */
interval bounds_of_dim(dim size);

#endif
