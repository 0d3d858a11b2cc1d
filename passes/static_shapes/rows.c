/* Which slots of an axis are real: as a mask, a count, and the ways between slots and positions. */
#include "padding.h"

/* TensorRT's TopK takes no more, and FLOAT counts no further. */
enum { LARGEST_K = 3840, EXACT_IN_FLOAT = 1 << 24 };

osg_value *integer(padder *p, int64_t n)
{
    return osg_emit_int(p->rw, OSG_INT64, n);
}

osg_value *ramp(padder *p, int64_t count)
{
    return emit(p->rw, "Range", integer(p, 0), integer(p, count), integer(p, 1));
}

/* Min and Max take no integers before opset 12. */
osg_value *lesser(padder *p, osg_value *a, osg_value *b)
{
    return emit(p->rw, "Where", emit(p->rw, "Less", a, b), a, b);
}

osg_value *greater(padder *p, osg_value *a, osg_value *b)
{
    return emit(p->rw, "Where", emit(p->rw, "Less", a, b), b, a);
}

osg_value *as_vector(padder *p, osg_value *x, int64_t size)
{
    return fact_of(x)->rank == 1 ? x : osg_emit_reshape(p->rw, x, &size, 1);
}

osg_value *as_scalar(padder *p, osg_value *x)
{
    return fact_of(x)->rank ? osg_emit_squeeze(p->rw, as_vector(p, x, 1), &(int64_t){0}, 1) : x;
}

static rows *new_rows(padder *p, rows like)
{
    rows *r = NEW(&p->rw->arena, rows);

    if (!r)
        return &p->spare;
    *r = like;
    return r;
}

rows *fixed_rows(padder *p, int64_t size)
{
    rows *r = map_get(&p->fixed, (map_key){NULL, &size, sizeof size});

    if (!r) {
        r = new_rows(p, (rows){size, .packed = true});
        map_put(&p->fixed, (map_key){NULL, &r->bound, sizeof size}, r);
    }
    return r;
}

rows *masked_rows(padder *p, int64_t bound, osg_value *mask)
{
    return new_rows(p, (rows){bound, .padded = true, .mask = mask});
}

rows *counted_rows(padder *p, int64_t bound, osg_value *count)
{
    return new_rows(p, (rows){bound, .padded = true, .packed = true, .count = count});
}

rows *first_rows(padder *p, rows *r, int64_t most)
{
    int64_t bound = MIN(r->bound, MAX(most, 1));

    if (r->packed && bound == r->bound)
        return r;
    if (!r->padded)
        return fixed_rows(p, bound);
    if (!r->first || r->first->bound != bound) {
        osg_value *count = count_of(p, r);
        r->first =
            counted_rows(p, bound, bound < r->bound ? lesser(p, count, integer(p, bound)) : count);
    }
    return r->first;
}

static osg_value *is_set(padder *p, osg_value *flags)
{
    return emit(p->rw, "Greater", flags, osg_emit_int(p->rw, OSG_INT32, 0));
}

rows *merged_rows(padder *p, rows *base, int64_t outer, int64_t inner)
{
    osg_rewriter *rw = p->rw;
    int64_t bound = outer * base->bound * inner;

    if (outer == 1 && inner == 1)
        return base;
    if (!base->padded || !bound)
        return fixed_rows(p, bound);
    for (rows *r = base->merged; r && rewriter_status(rw) == OSG_OK; r = r->next_merged)
        if (r->outer == outer && r->inner == inner)
            return r;
    osg_value *column = osg_emit_unsqueeze(rw, flags_of(p, base), &(int64_t){1}, 1);
    osg_value *shape = osg_emit_i64s(rw, (int64_t[]){outer, base->bound, inner}, 3);
    osg_value *flags = osg_emit_reshape(rw, emit(rw, "Expand", column, shape), &bound, 1);
    base->merged = new_rows(p, (rows){bound, .padded = true, .packed = base->packed && outer == 1,
                                      .mask = is_set(p, flags), .flags = flags, .base = base,
                                      .next_merged = base->merged, .outer = outer, .inner = inner});
    return base->merged;
}

rows *joined_rows(padder *p, rows *const *parts, size_t count)
{
    map_key key = {NULL, arena_copy(&p->rw->arena, parts, count * sizeof(rows *)),
                   count * sizeof(rows *)};
    osg_value **flags = NEW_ARRAY(&p->rw->scratch, osg_value *, count);
    rows joined = {.packed = true};

    if (count == 1 || !key.bytes || !flags)
        return parts[0];
    if (map_get(&p->joins, key))
        return map_get(&p->joins, key);
    for (size_t i = 0; i < count; i++) {
        joined.bound += parts[i]->bound;
        joined.packed &= !joined.padded && parts[i]->packed;
        joined.padded |= parts[i]->padded;
    }
    if (!joined.padded)
        return fixed_rows(p, joined.bound);
    for (size_t i = 0; i < count; i++)
        flags[i] = flags_of(p, parts[i]);
    joined.flags = osg_emit_concat(p->rw, flags, count, 0);
    joined.mask = is_set(p, joined.flags);
    rows *r = new_rows(p, joined);
    map_put(&p->joins, key, r);
    return r;
}

osg_value *mask_of(padder *p, rows *r)
{
    if (!r->mask) {
        osg_value *count = r->padded ? r->count : count_of(p, r);
        r->mask = emit(p->rw, "Less", ramp(p, r->bound), count);
    }
    return r->mask;
}

osg_value *flags_of(padder *p, rows *r)
{
    if (!r->flags)
        r->flags = osg_emit_cast(p->rw, mask_of(p, r), OSG_INT32);
    return r->flags;
}

osg_value *count_of(padder *p, rows *r)
{
    if (!r->padded)
        return integer(p, r->bound);
    if (!r->count && r->mask) {
        osg_value *flags = r->flags ? r->flags : osg_emit_cast(p->rw, r->mask, OSG_INT32);
        osg_value *sum = emit(p->rw, "ReduceSum", flags);
        osg_put_ints(p->rw, osg_node_of(sum), "axes", &(int64_t){0}, 1);
        osg_put_int(p->rw, osg_node_of(sum), "keepdims", 0);
        r->count = osg_emit_cast(p->rw, sum, OSG_INT64);
    }
    return r->count;
}

osg_value *positions_of(padder *p, rows *r)
{
    osg_rewriter *rw = p->rw;

    if (!r->positions && r->packed) {
        r->positions = ramp(p, r->bound);
    } else if (!r->positions) {
        osg_value *sums = emit(rw, "CumSum", flags_of(p, r), integer(p, 0));
        r->positions = osg_emit_cast(rw, emit(rw, "Sub", sums, flags_of(p, r)), OSG_INT64);
    }
    return r->positions;
}

/* Earlier slots get larger keys, so that no two real rows tie. */
static osg_value *order_by_top_k(padder *p, rows *r, int64_t count)
{
    osg_rewriter *rw = p->rw;
    osg_value *falling = emit(rw, "Sub", integer(p, r->bound), ramp(p, r->bound));
    osg_value *keys = emit(rw, "Where", mask_of(p, r), osg_emit_cast(rw, falling, OSG_FLOAT),
                           osg_emit_real(rw, OSG_FLOAT, 0));
    osg_node *top =
        osg_emit_node(rw, "TopK", (osg_value *[]){keys, osg_emit_i64s(rw, &count, 1)}, 2, 2);

    return top ? top->outputs[1] : NULL;
}

/* Each real row writes its slot at its position, and the padding writes past the end. */
static osg_value *order_by_scatter(padder *p, rows *r)
{
    osg_rewriter *rw = p->rw;
    osg_value *places = emit(rw, "Where", mask_of(p, r), positions_of(p, r), integer(p, r->bound));

    return emit(rw, "ScatterElements", ramp(p, r->bound + 1), places, ramp(p, r->bound));
}

osg_value *order_of(padder *p, rows *r, int64_t count)
{
    if (r->packed)
        return ramp(p, count);
    if (r->ordered < count) {
        bool is_short = count <= LARGEST_K && r->bound <= EXACT_IN_FLOAT;
        r->order = is_short ? order_by_top_k(p, r, count) : order_by_scatter(p, r);
        r->ordered = is_short ? count : r->bound + 1;
    }
    if (r->ordered == count)
        return r->order;
    return osg_emit_slice(p->rw, r->order, &(int64_t){0}, &count, &(int64_t){0}, 1);
}
