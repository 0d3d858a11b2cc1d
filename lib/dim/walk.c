/* Taking dims apart, and building them again with other parts. */
#include "dim/internal.h"

static dim terms_as_dim(dim_pool *pool, const term *terms, int count)
{
    poly p;

    poly_zero(&p, pool);
    for (int i = 0; i < count; i++)
        poly_add_term(&p, terms[i].coefficient, terms[i].monomial);
    /* Part of a dim is within the limits. */
    dim d = dim_intern_poly(&p);
    return d ? d : &pool->lost;
}

dim_form dim_split(dim *left, dim *right, dim d)
{
    if (d->form == DIM_CONSTANT || d->form == DIM_SYMBOL)
        return d->form;
    if (d->form != DIM_SUM) {
        *left = d->operands[0];
        *right = d->operands[1];
        return d->form;
    }
    if (d->count == 1) {
        *left = d->terms[0].monomial;
        *right = dim_const(d->pool, d->terms[0].coefficient);
        return DIM_PRODUCT;
    }
    bool constant = !d->terms[0].monomial;
    *left = terms_as_dim(d->pool, d->terms + constant, d->count - 1);
    *right = terms_as_dim(d->pool, d->terms + (constant ? 0 : d->count - 1), 1);
    return DIM_SUM;
}

bool dim_mentions(dim d, dim symbol)
{
    if (d == symbol)
        return true;
    if (!symbol->symbols || (d->symbols & symbol->symbols) != symbol->symbols)
        return false;
    if (d->form == DIM_SYMBOL)
        return d->opaque && d->number > symbol->number;
    if (d->form != DIM_SUM)
        return dim_mentions(d->operands[0], symbol) || dim_mentions(d->operands[1], symbol);
    for (int i = 0; i < d->count; i++)
        if (d->terms[i].monomial && dim_mentions(d->terms[i].monomial, symbol))
            return true;
    return false;
}

/* `visit` gives what a part becomes, or NULL to have it rebuilt from its own parts. */
typedef struct rebuilder {
    dim (*visit)(const struct rebuilder *r, dim d);
    dim part, with;
} rebuilder;

static dim rebuild(const rebuilder *r, dim d)
{
    static dim (*const combine[])(dim, dim) = {
        [DIM_PRODUCT] = osg_dim_mul,     [DIM_FLOOR_DIV] = osg_dim_floor_div,
        [DIM_MINIMUM] = osg_dim_min,     [DIM_MAXIMUM] = osg_dim_max,
        [DIM_BROADCAST] = dim_broadcast,
    };
    dim result = r->visit(r, d);

    if (result)
        return result;
    if (d->form == DIM_CONSTANT || d->form == DIM_SYMBOL)
        return d;
    if (d->form != DIM_SUM) {
        /* One after the other: the order of creation shows in the text. */
        dim left = rebuild(r, d->operands[0]), right = rebuild(r, d->operands[1]);
        return combine[d->form](left, right);
    }
    result = dim_const(d->pool, 0);
    for (int i = 0; i < d->count; i++) {
        term t = d->terms[i];
        dim value = t.monomial ? rebuild(r, t.monomial) : dim_const(d->pool, 1);
        result = osg_dim_add(result, dim_times(value, t.coefficient));
    }
    return result;
}

static dim replace_part(const rebuilder *r, dim d)
{
    if (d == r->part)
        return r->with;
    if (!dim_mentions(d, r->part))
        return d;
    return d->opaque ? dim_opaque(d->bounds, d, r->with) : NULL;
}

dim dim_substitute(dim d, dim symbol, dim with)
{
    /* A symbol whose bounds left one value is a constant, and has no occurrences. */
    if (symbol == with || symbol->form == DIM_CONSTANT)
        return d;
    return rebuild(&(rebuilder){replace_part, symbol, with}, d);
}

static dim make_batch_positive(const rebuilder *r, dim d)
{
    (void)r;
    if (!(d->flags & OSG_DIM_BATCH))
        return d;
    if (d->form != DIM_SYMBOL || d->bounds.low >= 1)
        return NULL;
    if (!d->positive || d->positive == &d->pool->lost) {
        interval bounds = interval_meet(d->bounds, (interval){1, INT64_MAX});
        ((struct osg_dim_expr *)d)->positive = dim_symbol(d->pool, NULL, bounds, 0);
    }
    return d->positive;
}

bool osg_dim_positive_given_batch(dim d)
{
    return d &&
           (d->bounds.low >= 1 || rebuild(&(rebuilder){make_batch_positive}, d)->bounds.low >= 1);
}
