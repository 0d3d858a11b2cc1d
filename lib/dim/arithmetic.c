/* Sums and products. */
#include "dim/internal.h"

static bool both_constant(dim a, dim b)
{
    return a->form == DIM_CONSTANT && b->form == DIM_CONSTANT;
}

static dim expand(dim_form form, dim a, dim b)
{
    poly result, left, right;

    if (form == DIM_SUM) {
        poly_of(&result, a);
        poly_add_dim(&result, 1, b);
    } else {
        poly_of(&left, a);
        poly_of(&right, b);
        poly_zero(&result, a->pool);
        poly_add_product(&result, &left, &right);
    }
    return dim_intern_poly(&result);
}

/* In one order, so that a result past the limits is the same symbol either way round. */
static dim commute(dim_form form, dim a, dim b)
{
    return a->number < b->number ? dim_apply(form, expand, a, b) : dim_apply(form, expand, b, a);
}

dim osg_dim_add(dim a, dim b)
{
    int64_t n;

    if (!a || !b)
        return NULL;
    if (both_constant(a, b) && !__builtin_add_overflow(a->bounds.low, b->bounds.low, &n))
        return dim_const(a->pool, n);
    if (dim_is(a, 0) || dim_is(b, 0))
        return dim_is(a, 0) ? b : a;
    return commute(DIM_SUM, a, b);
}

dim osg_dim_sub(dim a, dim b)
{
    int64_t n;
    poly p;

    if (!a || !b)
        return NULL;
    if (both_constant(a, b) && !__builtin_sub_overflow(a->bounds.low, b->bounds.low, &n))
        return dim_const(a->pool, n);
    poly_of(&p, a);
    poly_add_dim(&p, -1, b);
    dim result = dim_intern_poly(&p);
    return result ? result : osg_dim_add(a, dim_times(b, -1));
}

dim osg_dim_mul(dim a, dim b)
{
    int64_t n;

    if (!a || !b)
        return NULL;
    if (both_constant(a, b) && !__builtin_mul_overflow(a->bounds.low, b->bounds.low, &n))
        return dim_const(a->pool, n);
    if (dim_is(a, 1) || dim_is(b, 1))
        return dim_is(a, 1) ? b : a;
    return commute(DIM_PRODUCT, a, b);
}

dim dim_plus(dim a, int64_t n)
{
    return osg_dim_add(a, dim_const(a->pool, n));
}

dim dim_times(dim a, int64_t n)
{
    return osg_dim_mul(a, dim_const(a->pool, n));
}

dim dim_product(dim_pool *pool, const dim *factors, int count)
{
    dim product = dim_const(pool, 1);

    for (int i = 0; i < count; i++)
        product = osg_dim_mul(product, factors[i]);
    return product;
}
