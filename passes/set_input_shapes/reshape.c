/* Whether a Reshape's shape suits every size.
 *
 *   [1, C, H, W] -> [1, 2, C/2, -1]   does: it regroups fixed dims, and joins the varying ones
 *   [1, C, H, W] -> [1, -1, 28]       does not, even if 28 divides C: it cuts through W */
#include "trace.h"

static dim product(const tracer *t, const fact *f, int from, int to)
{
    return dim_product(t->rw->pool, f->dims + from, to - from);
}

/* Whether an axis boundary after `before` elements suits every size: it lies between the dims of x,
 * or within a run of fixed dims, or splits off a whole factor of a varying one. */
static bool is_clean_cut(const tracer *t, const osg_value *x, dim before)
{
    const fact *f = fact_of(x);
    dim quotient;

    for (int start = 0, end = 1; start < f->rank; start = end++) {
        while (end < f->rank && !varies(t, x, start) && !varies(t, x, end))
            end++;
        if (dim_divides(&quotient, before, product(t, f, 0, start)) &&
            dim_divides(&quotient, product(t, f, 0, end), before))
            return true;
    }
    return false;
}

static bool regroups_cleanly(const tracer *t, const osg_value *x, const fact *y)
{
    for (int i = 1; i < y->rank; i++)
        if (!is_clean_cut(t, x, product(t, y, 0, i)))
            return false;
    return osg_dim_equal(product(t, fact_of(x), 0, fact_of(x)->rank), product(t, y, 0, y->rank)) ==
           YES;
}

/* Whether a 1 at `axis` of the result stands where x has a varying dim that was 1. */
static bool replaces_dim(const tracer *t, const osg_value *x, const osg_value *result, int axis)
{
    const fact *f = fact_of(x), *y = fact_of(result);

    for (int i = 0; i < f->rank; i++) {
        if (!varies(t, x, i) || old_dim(t, x, i) != 1)
            continue;
        bool is_kept = false;
        for (int k = 0; k < y->rank; k++)
            is_kept |= varies(t, result, k) && old_dim(t, result, k) == 1;
        if (product(t, y, 0, axis) == product(t, f, 0, i) ||
            (!is_kept && product(t, y, axis + 1, y->rank) == product(t, f, i + 1, f->rank)))
            return true;
    }
    return false;
}

static bool has_old_factor(const tracer *t, const osg_value *x, int64_t n)
{
    for (int i = 0; n > 1 && i < fact_of(x)->rank; i++)
        if (varies(t, x, i) && old_dim(t, x, i) > 1 && n % old_dim(t, x, i) == 0)
            return true;
    return is_old_size(t, n);
}

stale check_reshape(const tracer *t, const osg_node *node)
{
    const osg_value *x = node->inputs[0].value, *shape = node->inputs[1].value;
    const fact *y = output_fact(node, 0);

    if (!varying_axes(t, x) || y->rank < 0 || trace_of(t, node->outputs[0])->new_dims)
        return (stale){0};
    bool is_clean = regroups_cleanly(t, x, y);
    /* A computed shape may cut windows out of a dim, so there only its numbers can be wrong. */
    bool is_stale = !is_clean && is_invariant(t, shape);
    int64_t n;
    for (int i = 0; i < y->rank && !is_stale; i++) {
        dim entry = fact_element(t->rw->pool, fact_of(shape), i);
        if (entry && osg_dim_as_int(&n, entry))
            is_stale = n == 1 ? replaces_dim(t, x, node->outputs[0], i)
                              : !is_clean && has_old_factor(t, x, n);
    }
    if (!is_stale)
        return (stale){0};
    return stale_operand(t, node, shape, "is a shape made for the old size of \"%s\", %s", x->name,
                         fact_shape_text(&t->rw->scratch, trace_of(t, x)->old));
}
