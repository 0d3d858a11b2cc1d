/* Bounds of polynomials, and the comparisons that follow from them.
 *
 * Intervals alone forget that H and floor(H/2) move together. So the search for a lower bound
 * writes p as slope * atom + rest and puts in the atom's place what is known about it: its own
 * bounds, or its operands. It takes the newest atom first, which no other atom contains. Every
 * step gives a true bound, so the search can stop anywhere. */
#include "dim/internal.h"

enum { SEARCH_STEPS = 160 };

/* p = slope * atom + rest */
typedef struct line {
    dim atom;
    poly slope, rest;
    bool rises, falls; /* the slope is never negative; never positive */
} line;

static int64_t lower_bound(const poly *p, int *steps);

static interval exactly(int64_t n)
{
    return (interval){n, n};
}

static interval termwise_bounds(const poly *p)
{
    interval sum = exactly(0);

    for (int i = 0; i < p->count; i++) {
        interval n = exactly(p->terms[i].coefficient);
        dim monomial = p->terms[i].monomial;
        sum = interval_add(sum, monomial ? interval_mul(n, monomial->bounds) : n);
    }
    return sum;
}

/* Whether a search could do better than termwise_bounds. */
static bool terms_interact(const poly *p)
{
    int varying = 0;
    bool compound = false;
    uint64_t seen = 0, shared = 0;

    for (int i = 0; i < p->count; i++) {
        dim monomial = p->terms[i].monomial;
        if (!monomial)
            continue;
        varying++;
        compound |= monomial->form != DIM_SYMBOL;
        shared |= seen & monomial->symbols;
        seen |= monomial->symbols;
    }
    return varying > 1 && compound && shared;
}

static int64_t upper_bound(const poly *p, int *steps)
{
    poly negated;

    poly_zero(&negated, p->pool);
    poly_add(&negated, -1, p);
    return interval_sub(exactly(0), (interval){lower_bound(&negated, steps), INT64_MAX}).high;
}

/* The lower bound of scale * rest + slope * value, divided by `scale`. */
static int64_t bound_with(const line *l, int64_t scale, const poly *slope, const poly *value,
                          int *steps)
{
    poly p;

    poly_zero(&p, slope->pool);
    poly_add(&p, scale, &l->rest);
    poly_add_product(&p, slope, value);
    int64_t low = lower_bound(&p, steps);
    return low == INT64_MIN ? low : -floor_of_ratio(-low, scale);
}

static int64_t bound_at(const line *l, dim value, int *steps)
{
    poly p;

    poly_of(&p, value);
    return bound_with(l, 1, &l->slope, &p, steps);
}

static int64_t bound_by_range(const line *l, int *steps)
{
    interval range = l->atom->bounds;
    poly end;

    if (l->rises ? range.low == INT64_MIN : !l->falls || range.high == INT64_MAX)
        return INT64_MIN;
    poly_zero(&end, l->atom->pool);
    poly_add_term(&end, l->rises ? range.low : range.high, NULL);
    return bound_with(l, 1, &l->slope, &end, steps);
}

/* For a positive b, b * floor(a/b) is between a - b + 1 and a. */
static int64_t bound_by_division(const line *l, int *steps)
{
    dim a = l->atom->operands[0], b = l->atom->operands[1];
    int64_t k, scale = 1;
    poly slope = l->slope, value;

    if (b->bounds.low < 0 || (!l->rises && !l->falls))
        return INT64_MIN;
    if (osg_dim_as_int(&k, b)) {
        int64_t common = poly_content(&slope, k);
        poly_shrink(&slope, common);
        scale = floor_of_ratio(k, common);
    } else if (!poly_divides(&slope, &l->slope, b)) {
        return l->falls && a->bounds.low >= 0 ? bound_at(l, a, steps) : INT64_MIN;
    }
    poly_of(&value, a);
    if (l->rises) {
        poly_add_dim(&value, -1, b);
        poly_add_term(&value, 1, NULL);
    }
    return bound_with(l, scale, &slope, &value, steps);
}

/* The atom is one of its operands, so the worse case holds. An operand that is known to be on the
 * low side of it holds alone. */
static int64_t bound_by_cases(const line *l, int *steps)
{
    const dim *operands = l->atom->operands;
    dim_form form = l->atom->form;
    int64_t cases[] = {bound_at(l, operands[0], steps), bound_at(l, operands[1], steps)};
    int64_t low = MIN(cases[0], cases[1]);

    for (int i = 0; i < 2; i++)
        if (form == DIM_MINIMUM
                ? l->falls
                : l->rises && (form == DIM_MAXIMUM || operands[1 - i]->bounds.low >= 1))
            low = MAX(low, cases[i]);
    return low;
}

/* Whether both operands of the term's atom have to be examined, so that no guess is made. */
static bool needs_both_cases(term t)
{
    dim_form form = t.monomial->form;
    return form == DIM_BROADCAST || form == (t.coefficient > 0 ? DIM_MINIMUM : DIM_MAXIMUM);
}

/* The newest atom, unless that means picking an operand while cases are still to be split: the
 * right pick in min(a+1, b+1) - min(a, b) depends on the case. */
static dim next_atom(const poly *p)
{
    term last = p->terms[p->count - 1];
    dim_form form = last.monomial->form;

    if ((form == DIM_MINIMUM || form == DIM_MAXIMUM) && !needs_both_cases(last))
        for (int i = p->count - 2; i >= 0 && p->terms[i].monomial; i--)
            if (needs_both_cases(p->terms[i]) && !dim_mentions(last.monomial, p->terms[i].monomial))
                return p->terms[i].monomial;
    return monomial_last(last.monomial);
}

static int64_t search(const poly *p, int *steps)
{
    line l = {.atom = next_atom(p)};
    int64_t low = INT64_MIN;

    if (!poly_divide(&l.slope, &l.rest, p, l.atom))
        return low;
    l.rises = lower_bound(&l.slope, steps) >= 0;
    l.falls = !l.rises && upper_bound(&l.slope, steps) <= 0;
    if (l.atom->form == DIM_FLOOR_DIV)
        low = bound_by_division(&l, steps);
    else if (l.atom->form != DIM_SYMBOL)
        low = bound_by_cases(&l, steps);
    int64_t by_range = bound_by_range(&l, steps);
    return MAX(low, by_range);
}

static int64_t lower_bound(const poly *p, int *steps)
{
    if (p->failed)
        return INT64_MIN;
    int64_t low = termwise_bounds(p).low;
    if (*steps <= 0 || !terms_interact(p))
        return low;
    --*steps;

    /* Taking out the constant and the common factor first gives tighter bounds after rounding. */
    int64_t constant = poly_constant(p), common = poly_gcd(p, 0);
    poly reduced;
    poly_zero(&reduced, p->pool);
    for (int i = constant != 0; i < p->count; i++)
        reduced.terms[reduced.count++] = p->terms[i];
    poly_shrink(&reduced, common);
    interval found = {search(&reduced, steps), INT64_MAX};
    found = interval_add(interval_mul(found, exactly(common)), exactly(constant));
    return MAX(low, found.low);
}

interval poly_bounds(const poly *p)
{
    int down = SEARCH_STEPS, up = SEARCH_STEPS;

    if (p->failed)
        return INTERVAL_ALL;
    interval bounds = termwise_bounds(p);
    if (!terms_interact(p))
        return bounds;
    return interval_meet(bounds, (interval){lower_bound(p, &down), upper_bound(p, &up)});
}

/* The bounds of a - b, as far as they are cached. Constants are exact even at the ends of int64,
 * where their intervals are not. */
static interval cached_difference(dim a, dim b)
{
    if (a == b)
        return exactly(0);
    if (a->form == DIM_CONSTANT && b->form == DIM_CONSTANT)
        return a->bounds.low < b->bounds.low ? (interval){INT64_MIN, -1} : (interval){1, INT64_MAX};
    return interval_sub(a->bounds, b->bounds);
}

static void subtract(poly *p, dim a, dim b)
{
    poly_of(p, a);
    poly_add_dim(p, -1, b);
}

/* Whether a - b <= limit. */
static truth differs_by_at_most(dim a, dim b, int64_t limit)
{
    interval bounds = cached_difference(a, b);

    if (bounds.low <= limit && limit < bounds.high && (a->symbols & b->symbols)) {
        poly p;
        subtract(&p, a, b);
        bounds = poly_bounds(&p);
    }
    if (bounds.high <= limit)
        return YES;
    return bounds.low > limit ? NO : UNKNOWN;
}

truth dim_less(dim a, dim b)
{
    return differs_by_at_most(a, b, -1);
}

truth osg_dim_at_most(dim a, dim b)
{
    return a && b ? differs_by_at_most(a, b, 0) : UNKNOWN;
}

truth osg_dim_equal(dim a, dim b)
{
    poly p;

    if (!a || !b)
        return UNKNOWN;
    if (a == b)
        return YES;
    if (a->form == DIM_CONSTANT && b->form == DIM_CONSTANT)
        return NO;
    if (!interval_within(exactly(0), cached_difference(a, b)))
        return NO;
    if (a->form != DIM_SUM && b->form != DIM_SUM && !(a->symbols & b->symbols))
        return UNKNOWN;

    subtract(&p, a, b);
    if (p.failed)
        return UNKNOWN;
    /* 2*H is not 2*W + 1. */
    int64_t common = poly_gcd(&p, 0);
    if (common > 1 && poly_constant(&p) % common != 0)
        return NO;
    if (!(a->symbols & b->symbols))
        return UNKNOWN;
    interval bounds = poly_bounds(&p);
    if (!interval_within(exactly(0), bounds))
        return NO;
    return bounds.low == bounds.high ? YES : UNKNOWN;
}
