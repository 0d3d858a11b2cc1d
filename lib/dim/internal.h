/* How dims are stored. For lib/dim alone. */
#ifndef DIM_INTERNAL_H
#define DIM_INTERNAL_H

#include "base/map.h"
#include "dim/dim.h"

enum {
    MOST_TERMS = 24,
    MOST_FACTORS = 12,
    /* Of a formula written out as a tree, so it bounds the depth and the cost of every walk. */
    MOST_SIZE = 200,
    SMALL_CONSTANTS = 4096,
};

/* A monomial is an atom, a DIM_PRODUCT, or NULL for 1. */
typedef struct term {
    int64_t coefficient;
    dim monomial;
} term;

struct osg_dim_expr {
    dim_pool *pool;
    dim_form form;
    osg_dim_flags flags;
    interval bounds;  /* of a constant: its value, twice */
    uint64_t symbols; /* a bit for each symbol that it depends on; symbols can share a bit */
    /* In order of creation, so greater than that of any part; but a constant comes after all. */
    uint32_t number;
    uint16_t size;
    uint8_t count; /* the terms of a DIM_SUM, or the factors of a monomial */
    bool opaque;   /* a symbol that stands for a formula past the limits */
    const char *text;
    union {
        dim operands[2];   /* of a DIM_PRODUCT: a monomial, and an atom no older than any in it */
        const term *terms; /* DIM_SUM, which is any polynomial but a constant or a monomial */
        struct {
            uint32_t label; /* follows the "?" of a nameless symbol */
            dim positive;   /* stands in for an OSG_DIM_BATCH symbol where that is at least 1 */
        };
    };
};

struct dim_pool {
    arena arena;
    map nodes, results, texts;
    uint32_t numbers, labels, symbols, failures;
    char scopes[DIM_BROADCAST + 1]; /* their addresses keep the keys of each form apart */
    struct osg_dim_expr lost;       /* the result when memory runs out */
    dim small[SMALL_CONSTANTS];     /* from -1 up */
};

/* A polynomial being worked on. Start one with poly_of or poly_zero. */
typedef struct poly {
    dim_pool *pool;
    int count;
    bool failed;            /* it passed a limit and means nothing; this spreads to what uses it */
    term terms[MOST_TERMS]; /* in lexicographic order, so the constant is first */
} poly;

/* pool.c */

/* The interned atom or DIM_PRODUCT, as it is. */
dim dim_intern_pair(dim_form form, dim a, dim b);

/* NULL if `p` failed or is too large. */
dim dim_intern_poly(const poly *p);

/* A new symbol within `bounds` that depends on the symbols of `a` and `b`. */
dim dim_opaque(interval bounds, dim a, dim b);

/* `a form b`, remembered. `normalize` gives NULL where the result passes a limit. */
dim dim_apply(dim_form form, dim (*normalize)(dim_form, dim, dim), dim a, dim b);

/* poly.c */

void poly_zero(poly *p, dim_pool *pool);
void poly_of(poly *p, dim d);
void poly_add_term(poly *p, int64_t coefficient, dim monomial);

/* p += n * d, p += n * a and p += a * b. */
void poly_add_dim(poly *p, int64_t n, dim d);
void poly_add(poly *p, int64_t n, const poly *a);
void poly_add_product(poly *p, const poly *a, const poly *b);

int64_t poly_constant(const poly *p);

/* The greatest common divisor of `n`, which is not negative, and of the coefficients other than
 * the constant. poly_content takes in the constant too. */
int64_t poly_gcd(const poly *p, int64_t n);
int64_t poly_content(const poly *p, int64_t n);

/* Divides each coefficient by a positive `n`, rounding down. */
void poly_shrink(poly *p, int64_t n);

/* a = b * quotient + rest. False if that fails; poly_divides also if there is a rest. */
bool poly_divide(poly *quotient, poly *rest, const poly *a, dim b);
bool poly_divides(poly *quotient, const poly *a, dim b);

/* A monomial's newest atom, and the product of the others. */
dim monomial_last(dim monomial);
dim monomial_rest(dim monomial);

/* For a positive `k`. */
int64_t floor_of_ratio(int64_t n, int64_t k);

/* compare.c */

interval poly_bounds(const poly *p);

/* text.c */

/* Gives `node` this text, or one like it if another dim has it. */
void dim_claim_text(struct osg_dim_expr *node, const char *wanted);

#endif
