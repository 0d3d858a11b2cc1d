/* Symbolic integers: the dims of tensors, and the elements of small integer tensors. This adds to
 * <onnxsurgeon/dim.h>, and unlike that takes no NULL.
 *
 * A dim is an interned polynomial over atoms, and an atom is a symbol, a floor division, a
 * minimum, a maximum or a broadcast. Equal pointers are equal integers; different pointers may
 * still be. Dims are mathematical integers: a result whose coefficients would overflow, or that
 * grows too large to be useful, is a fresh symbol with the bounds that are known. No function
 * returns NULL: if memory runs out the result is meaningless and the context says so. */
#ifndef DIM_DIM_H
#define DIM_DIM_H

#include "base/text.h"
#include "dim/interval.h"

#include <onnxsurgeon/dim.h>

/* Short names for what the library writes most. */
typedef const osg_dim_expr *dim;
typedef osg_truth truth;
#define NO OSG_NO
#define YES OSG_YES
#define UNKNOWN OSG_UNKNOWN

typedef struct dim_pool dim_pool;

dim_pool *dim_pool_new(osg_context *ctx);
void dim_pool_free(dim_pool *pool);

/* Grows with each new symbol or formula, since the order of those decides how later ones are
 * spelled. */
uint64_t dim_pool_age(const dim_pool *pool);
dim_pool *dim_pool_of(dim d);

dim dim_const(dim_pool *pool, int64_t n);

/* A new symbol, unrelated to any other. `name` is borrowed; without one the symbol is
 * OSG_DIM_UNNAMED. Bounds that leave one value give that constant. */
dim dim_symbol(dim_pool *pool, const char *name, interval bounds, osg_dim_flags flags);

/* A new symbol for a dim of which nothing is known. */
dim dim_unknown(dim_pool *pool);

dim dim_plus(dim a, int64_t n);
dim dim_times(dim a, int64_t n);
dim dim_product(dim_pool *pool, const dim *factors, int count);

/* Divisions hold wherever the divisor is not 0. dim_mod has the divisor's sign. */
dim dim_ceil_div(dim a, dim b);
dim dim_mod(dim a, dim b);

/* Rounds towards zero, as ONNX's Div does. */
dim dim_trunc_div(dim a, dim b);

/* Whether a = b * quotient as polynomials. Nothing is divided by 0. */
bool dim_divides(dim *quotient, dim a, dim b);

/* The dim that `a` and `b` broadcast to, wherever they do broadcast. */
dim dim_broadcast(dim a, dim b);

/* `d` with `symbol` replaced, and whether it has that symbol. The first holds where `with` is
 * within the symbol's bounds. A fresh symbol that stands for too large a formula counts as having
 * that formula's symbols, and perhaps others. */
dim dim_substitute(dim d, dim symbol, dim with);
bool dim_mentions(dim d, dim symbol);

bool dim_is(dim d, int64_t n);
interval dim_bounds(dim d);
truth dim_less(dim a, dim b);

/* Taking a dim apart, to compute it in a graph. A sum or a product has two operands, which need
 * not be atoms. An operand can be larger than the whole: its bounds say whether it fits. */
typedef enum dim_form {
    DIM_CONSTANT,
    DIM_SYMBOL,
    DIM_SUM,
    DIM_PRODUCT,
    DIM_FLOOR_DIV,
    DIM_MINIMUM,
    DIM_MAXIMUM,
    DIM_BROADCAST,
} dim_form;

dim_form dim_split(dim *left, dim *right, dim d);

#endif
