/* Divisions. In the normal form of floor(x/k), the coefficients of x lie between -k and k and
 * share no factor with it, the last is positive, the constant is in [0, k), and x has no term
 * that is a division which could be merged with this one. */
#include "dim/internal.h"

static dim floor_by_constant(const poly *numerator, int64_t k);

/* whole + sign * part, where `part` may be NULL for a failure. */
static dim plus_part(poly *whole, int sign, dim part)
{
    if (!part)
        return NULL;
    poly_add_dim(whole, sign, part);
    return dim_intern_poly(whole);
}

/* floor((floor(y/j) + r) / k) is floor((y + j*r) / (j*k)), and -floor(y/j) is floor((j-1-y) / j).
 * NULL if no term allows that. */
static dim merge_floors(const poly *x, int64_t k)
{
    for (int i = x->count - 1; i >= 0 && x->terms[i].monomial; i--) {
        int64_t sign = x->terms[i].coefficient, j, jk;
        dim inner = x->terms[i].monomial;
        if ((sign != 1 && sign != -1) || inner->form != DIM_FLOOR_DIV ||
            !osg_dim_as_int(&j, inner->operands[1]) || __builtin_mul_overflow(j, k, &jk))
            continue;

        poly merged;
        poly_zero(&merged, x->pool);
        poly_add(&merged, j, x);
        poly_add_term(&merged, -sign * j, inner);
        poly_add_dim(&merged, sign, inner->operands[0]);
        poly_add_term(&merged, sign < 0 ? j - 1 : 0, NULL);
        return floor_by_constant(&merged, jk);
    }
    return NULL;
}

/* numerator = k * whole + x */
static void pull_out_multiples(poly *whole, poly *x, const poly *numerator, int64_t k)
{
    poly_zero(whole, numerator->pool);
    poly_zero(x, numerator->pool);
    for (int i = 0; i < numerator->count; i++) {
        term t = numerator->terms[i];
        bool borrow = !t.monomial && t.coefficient % k < 0;
        poly_add_term(whole, t.coefficient / k - borrow, t.monomial);
        poly_add_term(x, t.coefficient % k + (borrow ? k : 0), t.monomial);
    }
}

static dim floor_by_constant(const poly *numerator, int64_t k)
{
    poly whole, x;
    int sign = 1;

    if (numerator->failed || k <= 0)
        return NULL;
    pull_out_multiples(&whole, &x, numerator, k);
    int64_t common = poly_gcd(&x, k);
    if (common == k)
        return dim_intern_poly(&whole);
    poly_shrink(&x, common);
    k = floor_of_ratio(k, common);

    dim merged = merge_floors(&x, k);
    if (merged)
        return plus_part(&whole, 1, merged);
    if (x.terms[x.count - 1].coefficient < 0) {
        /* floor(x/k) = -floor((k-1-x) / k) */
        poly negative = x;
        sign = -1;
        poly_zero(&x, negative.pool);
        poly_add_term(&x, k - 1, NULL);
        poly_add(&x, -1, &negative);
    }
    dim top = dim_intern_poly(&x);
    return plus_part(&whole, sign,
                     top ? dim_intern_pair(DIM_FLOOR_DIV, top, dim_const(x.pool, k)) : NULL);
}

bool dim_divides(dim *quotient, dim a, dim b)
{
    poly p, q;

    poly_of(&p, a);
    dim result = poly_divides(&q, &p, b) ? dim_intern_poly(&q) : NULL;
    if (result)
        *quotient = result;
    return result != NULL;
}

/* floor(a/b) with `factor` cancelled, or NULL if it does not divide both. */
static dim cancel(dim a, dim b, dim factor)
{
    dim top, bottom;

    if (!factor || dim_is(factor, 1) || !dim_divides(&top, a, factor) ||
        !dim_divides(&bottom, b, factor))
        return NULL;
    return osg_dim_floor_div(top, bottom);
}

/* Tries the divisor without its constant factor, then a common constant, then each atom. */
static dim cancel_common_factor(dim a, dim b)
{
    poly top, bottom;

    poly_of(&top, a);
    poly_of(&bottom, b);
    if (bottom.count == 0)
        return NULL;
    int64_t k = poly_content(&bottom, 0);
    poly_shrink(&bottom, k);
    dim result = cancel(a, b, dim_intern_poly(&bottom));
    if (!result)
        result = cancel(a, b, dim_const(a->pool, poly_content(&top, k)));
    for (dim m = bottom.terms[0].monomial; m && !result; m = monomial_rest(m))
        result = cancel(a, b, monomial_last(m));
    return result;
}

static dim floor_by_formula(dim a, dim b)
{
    poly p, whole, rest;
    dim result = cancel_common_factor(a, b);

    if (result)
        return result;
    if (a->bounds.low >= 0 && dim_less(a, b) == YES)
        return dim_const(a->pool, 0);
    /* A divisor of several terms would leave a remainder that is more complex than `a`. */
    poly_of(&p, a);
    if ((b->form != DIM_SUM || b->count == 1) && poly_divide(&whole, &rest, &p, b) &&
        whole.count > 0) {
        dim top = dim_intern_poly(&rest);
        return top ? plus_part(&whole, 1, osg_dim_floor_div(top, b)) : NULL;
    }
    return dim_intern_pair(DIM_FLOOR_DIV, a, b);
}

static dim normal_floor(dim_form form, dim a, dim b)
{
    interval bounds = interval_floor_div(a->bounds, b->bounds);
    int64_t k;
    poly p;

    (void)form;
    if (bounds.low == bounds.high && interval_is_finite(bounds))
        return dim_const(a->pool, bounds.low);
    if (b->bounds.high <= 0 && b->bounds.low < 0) {
        dim negated = dim_times(b, -1);
        if (negated->bounds.high > 0)
            return osg_dim_floor_div(dim_times(a, -1), negated);
    }
    if (!osg_dim_as_int(&k, b))
        return floor_by_formula(a, b);
    poly_of(&p, a);
    return floor_by_constant(&p, k);
}

typedef struct division {
    int64_t quotient, rest; /* as C gives them */
    int excess;             /* the sign of what the quotient leaves out */
} division;

static bool divide_constants(division *d, dim a, dim b)
{
    int64_t n, k;

    if (!osg_dim_as_int(&n, a) || !osg_dim_as_int(&k, b) || k == 0 || (n == INT64_MIN && k == -1))
        return false;
    *d = (division){n / k, n % k, 0};
    if (d->rest != 0)
        d->excess = (n < 0) == (k < 0) ? 1 : -1;
    return true;
}

dim osg_dim_floor_div(dim a, dim b)
{
    division d;

    if (!a || !b)
        return NULL;
    if (divide_constants(&d, a, b))
        return dim_const(a->pool, d.quotient - (d.excess < 0));
    return dim_is(b, 1) ? a : dim_apply(DIM_FLOOR_DIV, normal_floor, a, b);
}

dim dim_ceil_div(dim a, dim b)
{
    division d;
    dim exact;

    if (divide_constants(&d, a, b))
        return dim_const(a->pool, d.quotient + (d.excess > 0));
    if (dim_divides(&exact, a, b))
        return exact;
    /* For a step such as INT64_MAX, the usual form would overflow when a graph computes it. */
    if (b->bounds.low > OSG_DIM_MAX && a->bounds.low >= 0 && osg_dim_at_most(a, b) == YES)
        return osg_dim_min(a, dim_const(a->pool, 1));
    if (b->bounds.low >= 0)
        return dim_plus(osg_dim_floor_div(dim_plus(a, -1), b), 1);
    return dim_times(osg_dim_floor_div(dim_times(a, -1), b), -1);
}

dim dim_mod(dim a, dim b)
{
    division d;

    if (divide_constants(&d, a, b))
        return dim_const(a->pool, d.rest + (d.excess < 0 ? b->bounds.low : 0));
    dim result = osg_dim_sub(a, osg_dim_mul(b, osg_dim_floor_div(a, b)));

    /* Past the limits the formula is lost, but the range of a remainder is still known. */
    interval range = interval_join(b->bounds, (interval){0, 0});
    range.low += range.low < 0 && range.low != INT64_MIN;
    range.high -= range.high > 0 && range.high != INT64_MAX;
    if ((result->flags & OSG_DIM_UNNAMED) && (range.low == 0 || range.high == 0) &&
        !interval_within(result->bounds, range))
        return dim_opaque(range, a, b);
    return result;
}

/* For a divisor that is not negative: the positive part of `a` and the negative part, each
 * rounded down. Where the sign of `a` is known, one of them is 0. */
static dim trunc_by_positive(dim a, dim b)
{
    dim zero = dim_const(a->pool, 0);

    if (a->bounds.low >= 0)
        return osg_dim_floor_div(a, b);
    /* No value of `a` is negative enough to give less than 0. */
    if (a->bounds.low > -MAX(b->bounds.low, 1))
        return osg_dim_floor_div(osg_dim_max(a, zero), b);
    return osg_dim_sub(osg_dim_floor_div(osg_dim_max(a, zero), b),
                       osg_dim_floor_div(osg_dim_max(dim_times(a, -1), zero), b));
}

dim dim_trunc_div(dim a, dim b)
{
    division d;
    dim exact;

    if (divide_constants(&d, a, b))
        return dim_const(a->pool, d.quotient);
    if (dim_divides(&exact, a, b))
        return exact;
    if (b->bounds.low >= 0)
        return trunc_by_positive(a, b);
    dim negated = dim_times(b, -1);
    if (b->bounds.high <= 0)
        return dim_times(trunc_by_positive(a, negated), -1);
    dim sign = osg_dim_min(osg_dim_max(b, dim_const(b->pool, -1)), dim_const(b->pool, 1));
    return osg_dim_mul(
        sign, trunc_by_positive(a, osg_dim_max(osg_dim_max(b, negated), dim_const(b->pool, 1))));
}
