/* Creating and interning dims. */
#include "dim/internal.h"

#include <string.h>

dim_pool *dim_pool_new(osg_context *ctx)
{
    dim_pool *pool = heap_alloc(ctx, sizeof *pool);

    if (!pool)
        return NULL;
    memset(pool, 0, sizeof *pool);
    pool->arena.ctx = pool->nodes.ctx = pool->results.ctx = pool->texts.ctx = ctx;
    pool->lost = (struct osg_dim_expr){
        .pool = pool,
        .form = DIM_SYMBOL,
        .flags = OSG_DIM_UNNAMED,
        .bounds = INTERVAL_ALL,
        .size = 1,
        .count = 1,
        .text = "?",
    };
    return pool;
}

void dim_pool_free(dim_pool *pool)
{
    if (!pool)
        return;
    map_free(&pool->nodes);
    map_free(&pool->results);
    map_free(&pool->texts);
    arena_free(&pool->arena);
    heap_free(pool->arena.ctx, pool);
}

dim_pool *dim_pool_of(dim d)
{
    return d->pool;
}

uint64_t dim_pool_age(const dim_pool *pool)
{
    return (uint64_t)pool->numbers + pool->labels;
}

static dim lose(dim_pool *pool)
{
    pool->failures++;
    return &pool->lost;
}

static struct osg_dim_expr *new_node(dim_pool *pool, dim_form form, interval bounds)
{
    struct osg_dim_expr *node = NEW(&pool->arena, struct osg_dim_expr);

    if (node)
        *node = (struct osg_dim_expr){.pool = pool,
                                      .form = form,
                                      .bounds = bounds,
                                      .number = form == DIM_CONSTANT ? UINT32_MAX : ++pool->numbers,
                                      .size = 1,
                                      .count = 1};
    return node;
}

static void depend_on(struct osg_dim_expr *node, dim part)
{
    node->flags |= part->flags;
    node->symbols |= part->symbols;
    node->size += part->size;
}

static map_key key_of(dim_pool *pool, dim_form form, const void *bytes, size_t size)
{
    return (map_key){&pool->scopes[form], bytes, size};
}

static dim enter(dim_pool *pool, map_key key, dim d)
{
    return d != &pool->lost && map_put(&pool->nodes, key, (void *)d) ? d : lose(pool);
}

static bool is_point(interval bounds)
{
    return bounds.low == bounds.high && interval_is_finite(bounds);
}

static dim new_constant(dim_pool *pool, int64_t n)
{
    dim d = new_node(pool, DIM_CONSTANT, (interval){n, n});
    return d ? d : lose(pool);
}

dim dim_const(dim_pool *pool, int64_t n)
{
    if (n >= -1 && n < SMALL_CONSTANTS - 1) {
        dim *slot = &pool->small[n + 1];
        if (!*slot || *slot == &pool->lost)
            *slot = new_constant(pool, n);
        return *slot;
    }
    dim d = map_get(&pool->nodes, key_of(pool, DIM_CONSTANT, &n, sizeof n));
    if (d)
        return d;
    d = new_constant(pool, n);
    return enter(pool, key_of(pool, DIM_CONSTANT, &d->bounds.low, sizeof n), d);
}

static struct osg_dim_expr *new_symbol(dim_pool *pool, const char *name, interval bounds,
                                       osg_dim_flags flags)
{
    struct osg_dim_expr *node = new_node(pool, DIM_SYMBOL, bounds);

    if (!node)
        return NULL;
    node->flags = flags;
    node->symbols = (uint64_t)1 << (pool->symbols++ % 64);
    if (name && *name) {
        dim_claim_text(node, name);
        return node->text ? node : NULL;
    }
    node->flags |= OSG_DIM_UNNAMED;
    node->label = ++pool->labels;
    return node;
}

dim dim_symbol(dim_pool *pool, const char *name, interval bounds, osg_dim_flags flags)
{
    if (is_point(bounds))
        return dim_const(pool, bounds.low);
    dim d = new_symbol(pool, name, bounds, flags);
    return d ? d : lose(pool);
}

dim dim_unknown(dim_pool *pool)
{
    return dim_symbol(pool, NULL, (interval){0, OSG_DIM_MAX}, 0);
}

static interval bounds_of_pair(dim_form form, interval a, interval b)
{
    switch (form) {
    case DIM_SUM:
        return interval_add(a, b);
    case DIM_PRODUCT:
        return interval_mul(a, b);
    case DIM_FLOOR_DIV:
        return interval_floor_div(a, b);
    case DIM_MINIMUM:
        return interval_min(a, b);
    case DIM_MAXIMUM:
        return interval_max(a, b);
    default:
        return interval_join(a, b);
    }
}

dim dim_opaque(interval bounds, dim a, dim b)
{
    if (is_point(bounds))
        return dim_const(a->pool, bounds.low);
    struct osg_dim_expr *node =
        new_symbol(a->pool, NULL, bounds, (a->flags | b->flags) & OSG_DIM_DATA);
    if (!node)
        return lose(a->pool);
    node->opaque = true;
    node->symbols |= a->symbols | b->symbols;
    return node;
}

dim dim_intern_pair(dim_form form, dim a, dim b)
{
    dim_pool *pool = a->pool;
    dim operands[] = {a, b};
    dim known = map_get(&pool->nodes, key_of(pool, form, operands, sizeof operands));

    if (known)
        return known;
    if (a == &pool->lost || b == &pool->lost)
        return lose(pool);
    interval bounds = bounds_of_pair(form, a->bounds, b->bounds);
    if (form != DIM_PRODUCT && is_point(bounds))
        return dim_const(pool, bounds.low);
    struct osg_dim_expr *node = new_node(pool, form, bounds);
    if (!node)
        return lose(pool);
    memcpy(node->operands, operands, sizeof operands);
    depend_on(node, a);
    depend_on(node, b);
    if (form == DIM_PRODUCT)
        node->count = a->count + 1;
    return enter(pool, key_of(pool, form, node->operands, sizeof operands), node);
}

static dim new_sum(const poly *p, const term *terms)
{
    interval bounds = poly_bounds(p);

    if (is_point(bounds))
        return dim_const(p->pool, bounds.low);
    struct osg_dim_expr *node = new_node(p->pool, DIM_SUM, bounds);
    if (!node)
        return lose(p->pool);
    node->terms = terms;
    node->count = p->count;
    for (int i = 0; i < p->count; i++)
        if (terms[i].monomial)
            depend_on(node, terms[i].monomial);
    return node;
}

dim dim_intern_poly(const poly *p)
{
    dim_pool *pool = p->pool;
    size_t bytes = p->count * sizeof(term);
    int size = 1;

    if (p->failed)
        return NULL;
    if (p->count == 0 || !p->terms[p->count - 1].monomial)
        return dim_const(pool, poly_constant(p));
    for (int i = 0; i < p->count; i++)
        size += p->terms[i].monomial ? p->terms[i].monomial->size : 0;
    if (p->count == 1 && p->terms[0].coefficient == 1)
        return size - 1 <= MOST_SIZE ? p->terms[0].monomial : NULL;
    if (size > MOST_SIZE)
        return NULL;

    dim known = map_get(&pool->nodes, key_of(pool, DIM_SUM, p->terms, bytes));
    if (known)
        return known;
    const term *terms = arena_copy(&pool->arena, p->terms, bytes);
    return terms ? enter(pool, key_of(pool, DIM_SUM, terms, bytes), new_sum(p, terms)) : lose(pool);
}

dim dim_apply(dim_form form, dim (*normalize)(dim_form, dim, dim), dim a, dim b)
{
    dim_pool *pool = a->pool;
    dim operands[] = {a, b};
    map_key key = key_of(pool, form, operands, sizeof operands);
    dim result = map_get(&pool->results, key);

    if (result)
        return result;
    uint32_t failures = pool->failures;
    result = normalize(form, a, b);
    if (!result || result->size > MOST_SIZE)
        result = dim_opaque(bounds_of_pair(form, a->bounds, b->bounds), a, b);
    /* A result that was computed while an allocation failed is meaningless, so it is not cached. */
    if (failures != pool->failures)
        return &pool->lost;
    key.bytes = arena_copy(&pool->arena, operands, sizeof operands);
    return key.bytes && map_put(&pool->results, key, (void *)result) ? result : lose(pool);
}

bool osg_dim_as_int(int64_t *n, dim d)
{
    if (!d || d->form != DIM_CONSTANT)
        return false;
    *n = d->bounds.low;
    return true;
}

bool dim_is(dim d, int64_t n)
{
    return d->form == DIM_CONSTANT && d->bounds.low == n;
}

interval dim_bounds(dim d)
{
    return d->bounds;
}

int64_t osg_dim_low(dim d)
{
    return d ? d->bounds.low : INT64_MIN;
}

int64_t osg_dim_high(dim d)
{
    return d ? d->bounds.high : INT64_MAX;
}

osg_dim_flags osg_dim_flags_of(dim d)
{
    return d ? d->flags : OSG_DIM_UNNAMED;
}
