/* What the rules do to a padded tensor: fill its padding, and move its rows. */
#include "padding.h"

#include <math.h>

padded unpadded(padder *p, osg_value *value)
{
    const fact *f = fact_of(value);
    bool is_fixed = f->kind == KIND_TENSOR && f->rank >= 0 && f->count >= 0;
    padded x = {value, f->type, is_fixed ? f->rank : -1};

    for (int axis = 0; axis < x.rank; axis++)
        x.axes[axis] = fixed_rows(p, f->shape[axis]);
    return x;
}

bool pads_within(const padded *x, int first, int end)
{
    for (int axis = first; axis < MIN(end, x->rank); axis++)
        if (x->axes[axis]->padded)
            return true;
    return false;
}

bool has_padding(const padded *x)
{
    return x->value && pads_within(x, 0, x->rank);
}

int64_t slots_within(const padded *x, int first, int end)
{
    interval product = {1, 1};

    for (int axis = first; axis < end; axis++)
        product = interval_mul(product, (interval){x->axes[axis]->bound, x->axes[axis]->bound});
    return product.high;
}

osg_value *shape_of(padder *p, const padded *x)
{
    int64_t shape[OSG_MAX_RANK] = {0};

    for (int axis = 0; axis < x->rank; axis++)
        shape[axis] = x->axes[axis]->bound;
    return osg_emit_i64s(p->rw, shape, MAX(x->rank, 0));
}

osg_value *reshaped_like(padder *p, osg_value *value, const padded *like)
{
    /* A 0 in Reshape's shape would copy a dim. */
    if (!slots_within(like, 0, like->rank))
        return osg_emit_cast(p->rw, emit(p->rw, "ConstantOfShape", shape_of(p, like)), like->type);
    if (like->rank <= 1)
        return like->rank == 1 ? as_vector(p, value, like->axes[0]->bound) : as_scalar(p, value);
    return emit(p->rw, "Reshape", value, shape_of(p, like));
}

osg_value *expanded_like(padder *p, osg_value *value, const padded *like)
{
    return emit(p->rw, "Expand", value, shape_of(p, like));
}

osg_value *along(padder *p, osg_value *vector, const padded *x, int axis)
{
    int64_t added[OSG_MAX_RANK];
    int count = x->rank - 1 - axis;

    for (int i = 0; i < count; i++)
        added[i] = i + 1;
    return count > 0 ? osg_emit_unsqueeze(p->rw, vector, added, count) : vector;
}

/* Runtimes have Where for few types, so the narrow ones go through one that holds them. */
osg_value *choose(padder *p, osg_dtype type, osg_value *mask, osg_value *a, osg_value *b)
{
    osg_rewriter *rw = p->rw;
    osg_dtype wide = dtype_is_float(type)    ? OSG_FLOAT
                     : dtype_bits(type) < 32 ? OSG_INT32
                                             : OSG_INT64;

    if (ONLY(type) & (FLOATS | INDEX_INTS | ONLY(OSG_STRING)))
        return emit(rw, "Where", mask, a, b);
    a = osg_emit_cast(rw, a, wide);
    b = osg_emit_cast(rw, b, wide);
    return osg_emit_cast(rw, emit(rw, "Where", mask, a, b), type);
}

osg_value *extreme(padder *p, osg_dtype type, bool highest)
{
    if (dtype_is_float(type))
        return osg_emit_real(p->rw, type, highest ? INFINITY : -INFINITY);
    interval range = type_range(type);
    return osg_emit_int(p->rw, type, !highest ? range.low : type == OSG_UINT64 ? -1 : range.high);
}

void fill_axis(padder *p, padded *x, int axis, osg_value *number)
{
    if (!x->axes[axis]->padded)
        return;
    osg_value *mask = along(p, mask_of(p, x->axes[axis]), x, axis);
    x->value = choose(p, x->type, mask, x->value, number);
}

void fill(padder *p, padded *x, int64_t number)
{
    for (int axis = 0; axis < x->rank; axis++)
        if (x->axes[axis]->padded)
            fill_axis(p, x, axis, osg_emit_int(p->rw, x->type, number));
}

void take(padder *p, padded *x, int axis, osg_value *slots, rows *to)
{
    origin *from = &x->from;

    x->value = emit_gather(p->rw, x->value, slots, axis);
    x->axes[axis] = to;
    if (!from->into || from->axis != axis) {
        from->into = NULL;
        return;
    }
    from->slots = from->slots ? emit_gather(p->rw, from->slots, slots, 0) : slots;
    /* Among packed rows a slot is a position, so the whole list need not be computed. */
    if (from->into->packed && x->rank == 1 && x->type == OSG_INT64)
        x->value = from->slots;
}

void resize(padder *p, padded *x, int axis, rows *to)
{
    int64_t bound = x->axes[axis]->bound;

    if (to->bound > bound)
        take(p, x, axis, lesser(p, ramp(p, to->bound), integer(p, bound - 1)), to);
    else if (to->bound < bound)
        take(p, x, axis, ramp(p, to->bound), to);
    x->axes[axis] = to;
}

void arrange(padder *p, padded *x, int axis, rows *to, bool broadcasts)
{
    rows *r = x->axes[axis];

    if (r == to)
        return;
    if (to->packed && !broadcasts) {
        int64_t count = MIN(r->bound, to->bound);
        if (!r->packed)
            take(p, x, axis, order_of(p, r, count), fixed_rows(p, count));
        resize(p, x, axis, to);
        return;
    }
    osg_value *last = greater(p, emit(p->rw, "Sub", count_of(p, r), integer(p, 1)), integer(p, 0));
    osg_value *slots = lesser(p, positions_of(p, to), last);
    if (!r->packed)
        slots = emit_gather(p->rw, order_of(p, r, MIN(r->bound, to->bound)), slots, 0);
    take(p, x, axis, slots, to);
}

void pack(padder *p, padded *x, int axis, int64_t most)
{
    arrange(p, x, axis, first_rows(p, x->axes[axis], most), false);
}

void flatten(padder *p, padded *x)
{
    int64_t total = slots_within(x, 0, x->rank);
    rows *all = fixed_rows(p, total);

    for (int axis = 0; axis < x->rank; axis++) {
        if (!x->axes[axis]->padded)
            continue;
        rows *r = merged_rows(p, x->axes[axis], slots_within(x, 0, axis),
                              slots_within(x, axis + 1, x->rank));
        all = all->padded
                  ? masked_rows(p, total, emit(p->rw, "And", mask_of(p, all), mask_of(p, r)))
                  : r;
    }
    *x = (padded){as_vector(p, x->value, total), x->type, 1, {all}};
}

static bool is_one(const rows *r)
{
    return !r->padded && r->bound == 1;
}

rows *common_rows(padder *p, rows *a, rows *b, bool broadcasts)
{
    if (a == b || (broadcasts && is_one(b)))
        return a;
    if (broadcasts && is_one(a))
        return b;
    if (!a->padded || !b->padded)
        return a->padded ? b : a;
    if (!broadcasts)
        return b->bound < a->bound ? b : a;
    osg_value *is_single = emit(p->rw, "Equal", count_of(p, a), integer(p, 1));
    osg_value *count = emit(p->rw, "Where", is_single, count_of(p, b), count_of(p, a));
    return counted_rows(p, MAX(a->bound, b->bound), count);
}

void align(padder *p, padded *a, int a_axis, padded *b, int b_axis)
{
    rows *to = common_rows(p, a->axes[a_axis], b->axes[b_axis], false);

    arrange(p, a, a_axis, to, false);
    arrange(p, b, b_axis, to, false);
}

void broadcast(padder *p, padded *result, padded *operands, size_t count)
{
    result->rank = 0;
    for (size_t i = 0; i < count; i++)
        result->rank = MAX(result->rank, operands[i].rank);
    for (int back = 1; back <= result->rank; back++) {
        rows *to = fixed_rows(p, 1);
        for (size_t i = 0; i < count; i++)
            if (operands[i].rank >= back)
                to = common_rows(p, to, operands[i].axes[operands[i].rank - back], true);
        for (size_t i = 0; i < count; i++) {
            int axis = operands[i].rank - back;
            if (axis >= 0 && operands[i].axes[axis]->padded)
                arrange(p, &operands[i], axis, to, true);
        }
        result->axes[result->rank - back] = to;
    }
}
