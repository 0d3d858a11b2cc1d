/* Reads a Reshape as a regrouping of the factors of its input's dims.
 *
 *   [1, 16, H, W] -> [1, 2, 8, 96]      was [1, 16, 8, 12], so the last dim is H by W
 *   [1, H by W, 16] -> [1, 8, 12, 16]   takes it apart again: [1, H, W, 16]
 *
 * Factors are matched by their place in the order of the elements, never by size alone, so it does
 * not matter that a height equals a width or a number of channels. */
#include "trace.h"

enum { MOST_FACTORS = 4 * OSG_MAX_RANK };

typedef struct factor {
    dim old, now; /* each from its own analysis */
    bool varies;
    bool is_opaque; /* it may have been merged from several, in an unknown order */
} factor;

/* The factors of a dim, outermost first. Without any, the order is unknown. */
struct layout {
    int count;
    const factor *at;
};

typedef struct factors {
    int count;
    factor at[MOST_FACTORS];
} factors;

static const layout unknown_order = {0};

static bool is_number(dim d)
{
    return osg_dim_as_int(&(int64_t){0}, d);
}

static bool multiplies_dims(dim d)
{
    dim left, right;
    dim_form form = dim_split(&left, &right, d);

    if (form == DIM_CONSTANT || form == DIM_SYMBOL)
        return form == DIM_SYMBOL && osg_dim_flags_of(d) & OSG_DIM_UNNAMED;
    return (form == DIM_PRODUCT && !is_number(left) && !is_number(right)) ||
           multiplies_dims(left) || multiplies_dims(right);
}

/* What two layouts, of which one may be NULL, have in common. */
static const layout *agreed(const layout *a, const layout *b)
{
    if (!a || !b)
        return a ? a : b;
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++)
        same = a->at[i].now == b->at[i].now;
    return same ? a : &unknown_order;
}

static const layout *own_layout(const tracer *t, const osg_value *value, int axis)
{
    const value_trace *trace = trace_of(t, value);
    return axis < trace->layout_count ? trace->layouts[axis] : NULL;
}

static void set_layout(tracer *t, const osg_value *value, int axis, const layout *l)
{
    value_trace *trace = &t->values[value->id];

    if (l && !trace->layout_count) {
        trace->layouts = NEW_ARRAY(&t->rw->arena, const layout *, fact_of(value)->rank);
        trace->layout_count = trace->layouts ? fact_of(value)->rank : 0;
    }
    if (axis < trace->layout_count)
        trace->layouts[axis] = l;
}

static bool append(factors *list, factor f)
{
    factor *last = list->count ? &list->at[list->count - 1] : NULL;

    if (dim_is(f.old, 1))
        return !f.varies; /* nothing shows which 1 of the result it became */
    if (last && is_number(last->now) && is_number(f.now)) {
        last->old = osg_dim_mul(last->old, f.old);
        last->now = osg_dim_mul(last->now, f.now);
        return true;
    }
    if (list->count == MOST_FACTORS || dim_is(f.old, 0))
        return false;
    list->at[list->count++] = f;
    return true;
}

static bool list_factors(factors *list, const tracer *t, const osg_value *x)
{
    const fact *old = trace_of(t, x)->old, *now = fact_of(x);
    bool is_listed = old->rank >= 0 && old->rank == now->rank;

    for (int i = 0; is_listed && i < now->rank; i++) {
        const layout *l = own_layout(t, x, i);
        /* A dim that was cut out of a longer one, as behind a class token, goes by its formula. */
        l = l ? l : map_get(&t->merges, pointer_key(now->dims[i]));
        if (!l || !l->count)
            is_listed = append(list, (factor){old->dims[i], now->dims[i], varies(t, x, i),
                                              l || multiplies_dims(now->dims[i])});
        for (int k = 0; l && is_listed && k < l->count; k++)
            is_listed = append(list, l->at[k]);
    }
    return is_listed;
}

/* Takes the outer part of old size `size` off `f`. Of a varying factor, one part keeps its size. */
static bool cut(factor *outer, factor *f, dim size, tracer *t, const osg_node *chooser, int axis)
{
    dim rest;
    int64_t n;

    if (!dim_divides(&rest, f->old, size) || (f->varies && (f->is_opaque || !chooser)))
        return false;
    bool outer_is_fixed = f->varies ? inner_part_varies(t, chooser, axis) : is_number(size);
    if (!osg_dim_as_int(&n, outer_is_fixed ? size : rest) || n < 1)
        return false;
    factor fixed = {outer_is_fixed ? size : rest, dim_const(t->rw->pool, n)};
    factor other = {outer_is_fixed ? rest : size, osg_dim_floor_div(f->now, fixed.now), f->varies};
    *outer = outer_is_fixed ? fixed : other;
    *f = outer_is_fixed ? other : fixed;
    return true;
}

/* A map that is one window high is cut into [1, 7, ...], and then it is the 1 that may vary. */
static bool may_count_windows(const osg_node *node, const dim *dims)
{
    int rank = output_fact(node, 0)->rank;

    for (int i = 1; rank >= input_fact(node, 0)->rank + 2 && i + 1 < rank; i++)
        if (dim_is(dims[i], 1) && !is_number(dims[i + 1]))
            return true;
    return false;
}

static bool regroup(dim *dims, layout *layouts, tracer *t, const osg_node *node, bool may_choose)
{
    const fact *old = trace_of(t, node->outputs[0])->old;
    factors list = {0};
    int next = 0;

    if (old->rank != output_fact(node, 0)->rank || !list_factors(&list, t, node->inputs[0].value))
        return false;
    for (int i = 0; i < old->rank; i++) {
        factor parts[MOST_FACTORS];
        int count = 0;
        dims[i] = dim_const(t->rw->pool, 1);
        for (dim wanted = old->dims[i], rest; !dim_is(wanted, 1); count++) {
            if (next == list.count)
                return false;
            if (dim_divides(&rest, wanted, list.at[next].old))
                parts[count] = list.at[next++];
            else if (!cut(&parts[count], &list.at[next], wanted, t, may_choose ? node : NULL, i))
                return false;
            wanted = osg_dim_floor_div(wanted, parts[count].old);
            dims[i] = osg_dim_mul(dims[i], parts[count].now);
        }
        layouts[i] = (layout){0};
        if (count > 1 && !is_number(dims[i]))
            layouts[i] = (layout){count, arena_copy(&t->rw->arena, parts, count * sizeof *parts)};
    }
    return next == list.count && rewriter_status(t->rw) == OSG_OK;
}

bool regrouped_dims(dim *dims, tracer *t, const osg_node *reshape)
{
    layout layouts[OSG_MAX_RANK] = {0};

    return regroup(dims, layouts, t, reshape, true) && !may_count_windows(reshape, dims);
}

static bool note_merges(tracer *t, const osg_node *node)
{
    const osg_value *y = node->outputs[0];
    layout layouts[OSG_MAX_RANK] = {0};
    dim dims[OSG_MAX_RANK] = {0};

    if (!regroup(dims, layouts, t, node, trace_of(t, y)->new_dims != NULL))
        return false;
    for (int i = 0; i < fact_of(y)->rank; i++) {
        if (!layouts[i].count)
            continue;
        const layout *l = arena_copy(&t->rw->arena, &layouts[i], sizeof *l);
        map_key key = pointer_key(fact_of(y)->dims[i]);
        set_layout(t, y, i, l);
        map_put(&t->merges, key, (void *)agreed(map_get(&t->merges, key), l));
    }
    return true;
}

/* An axis has the layout of the inputs' axes that it is equal to. */
static const layout *inherited(const tracer *t, const osg_node *node, const osg_value *y, int axis)
{
    const layout *l = NULL;

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *x = node->inputs[i].value;
        for (int k = 0; k < MIN(trace_of(t, x)->layout_count, fact_of(x)->rank); k++) {
            bool is_aligned = node_has(node, ELEMENTWISE) &&
                              k - fact_of(x)->rank == axis - fact_of(y)->rank &&
                              old_dim(t, x, k) == old_dim(t, y, axis);
            if (is_aligned || fact_of(x)->dims[k] == fact_of(y)->dims[axis])
                l = agreed(l, own_layout(t, x, k));
        }
    }
    return l;
}

void trace_layouts(tracer *t, const osg_node *node)
{
    if (node_has(node, RESHAPES) && osg_node_output(node, 0) &&
        varying_axes(t, osg_node_input(node, 0)) && note_merges(t, node))
        return;
    for (size_t i = 0; i < node->output_count; i++)
        for (int k = 0; k < fact_of(node->outputs[i])->rank; k++)
            set_layout(t, node->outputs[i], k, inherited(t, node, node->outputs[i], k));
}
