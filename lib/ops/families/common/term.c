#include "ops/families/common/term.h"

#include "ops/families/common/walk.h"

term term_within(interval bounds)
{
    return (term){NULL, bounds};
}

static term term_of(dim formula, interval bounds)
{
    return (term){formula, formula ? interval_meet(dim_bounds(formula), bounds) : bounds};
}

term term_at(op_call *c, const fact *f, int64_t index)
{
    return term_of(fact_element(c->pool, f, index), f->range);
}

term term_of_number(op_call *c, int64_t n)
{
    return (term){constant(c, n), {n, n}};
}

term any_term(const op_call *c)
{
    return term_within(type_range(c->out[0].type));
}

dim term_formula(op_call *c, term t)
{
    if (t.bounds.low == t.bounds.high)
        return constant(c, t.bounds.low);
    return t.formula ? t.formula : dim_symbol(c->pool, NULL, t.bounds, OSG_DIM_DATA);
}

static dim combined(dim (*combine)(dim, dim), term a, term b)
{
    return a.formula && b.formula ? combine(a.formula, b.formula) : NULL;
}

/* Whether it has neither data nor a huge number, such as the one that means "to the end". Such a
 * formula is taken to fit 64 bits, as any count of elements does. */
static bool is_made_of_dims(dim d)
{
    dim left, right;
    dim_form form = dim_split(&left, &right, d);

    if (form == DIM_CONSTANT)
        return interval_within(dim_bounds(d), (interval){-OSG_DIM_MAX, OSG_DIM_MAX});
    if (form == DIM_SYMBOL)
        return !(osg_dim_flags_of(d) & OSG_DIM_DATA) && interval_is_finite(dim_bounds(d));
    return is_made_of_dims(left) && is_made_of_dims(right);
}

static term unless_wrapping(op_call *c, term result)
{
    osg_dtype type = c->out[0].type;
    dim d = result.formula;

    if (interval_is_finite(result.bounds) && interval_within(result.bounds, type_range(type)))
        return result;
    return d && type == OSG_INT64 && is_made_of_dims(d) ? result : any_term(c);
}

term term_add(op_call *c, term a, term b)
{
    return unless_wrapping(c,
                           term_of(combined(osg_dim_add, a, b), interval_add(a.bounds, b.bounds)));
}

term term_sub(op_call *c, term a, term b)
{
    return unless_wrapping(c,
                           term_of(combined(osg_dim_sub, a, b), interval_sub(a.bounds, b.bounds)));
}

term term_mul(op_call *c, term a, term b)
{
    return unless_wrapping(c,
                           term_of(combined(osg_dim_mul, a, b), interval_mul(a.bounds, b.bounds)));
}

term term_min(op_call *c, term a, term b)
{
    (void)c;
    if (a.bounds.high <= b.bounds.low || b.bounds.high <= a.bounds.low)
        return a.bounds.high <= b.bounds.low ? a : b;
    return term_of(combined(osg_dim_min, a, b), interval_min(a.bounds, b.bounds));
}

term term_max(op_call *c, term a, term b)
{
    (void)c;
    if (a.bounds.high <= b.bounds.low || b.bounds.high <= a.bounds.low)
        return a.bounds.high <= b.bounds.low ? b : a;
    return term_of(combined(osg_dim_max, a, b), interval_max(a.bounds, b.bounds));
}

static term answer(op_call *c, truth (*ask)(dim, dim), term a, term b)
{
    truth holds = a.formula && b.formula ? ask(a.formula, b.formula) : UNKNOWN;
    return holds == UNKNOWN ? term_within((interval){0, 1}) : term_of_number(c, holds == YES);
}

term term_equal(op_call *c, term a, term b)
{
    if (a.bounds.high < b.bounds.low || b.bounds.high < a.bounds.low)
        return term_of_number(c, 0);
    if (a.bounds.low == a.bounds.high && b.bounds.low == b.bounds.high)
        return term_of_number(c, 1);
    return answer(c, osg_dim_equal, a, b);
}

term term_less(op_call *c, term a, term b)
{
    if (a.bounds.high < b.bounds.low || a.bounds.low >= b.bounds.high)
        return term_of_number(c, a.bounds.high < b.bounds.low);
    return answer(c, dim_less, a, b);
}

/* A term for each input, from its range. Ranges are signed, so they cannot bound a large UINT64. */
static term *input_terms(op_call *c)
{
    term *in = SCRATCH(c, term, c->in_count);

    for (size_t i = 0; i < c->in_count; i++) {
        const fact *f = c->in[i];
        bool read = f && input_def(c->node, i)->role != TYPE_ONLY;
        if (read && !type_is_symbolic(f->type))
            give_up(c);
        in[i] = term_within(read ? f->range : INTERVAL_ALL);
    }
    return in;
}

static int64_t broadcast_offset(const fact *f, const walk *w)
{
    int64_t offset = 0;

    for (int axis = MAX(f->rank - w->rank, 0); axis < f->rank; axis++)
        if (f->shape[axis] != 1)
            offset = offset * f->shape[axis] + w->index[axis + w->rank - f->rank];
    return offset;
}

void carry_terms(op_call *c)
{
    term *in = input_terms(c);
    dim *elems = set_elements(c, 0);

    for (walk w = walk_over(c, c->out[0].rank, c->out[0].shape); !w.done; walk_next(&w)) {
        for (size_t i = 0; i < c->in_count; i++) {
            const fact *f = c->in[i];
            if (f && f->count > 0 && input_def(c->node, i)->role != TYPE_ONLY)
                in[i] = term_at(c, f, broadcast_offset(f, &w));
        }
        elems[w.position] = term_formula(c, c->node->op->terms(c, in));
    }
}

void range_of_terms(op_call *c)
{
    if (type_is_symbolic(c->out[0].type))
        c->out[0].range = c->node->op->terms(c, input_terms(c)).bounds;
}
