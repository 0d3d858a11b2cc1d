#include "ops/families/common/join.h"

#include "ops/families/movement.h"

#include <string.h>

fact *fact_copy(op_call *c, const fact *f)
{
    fact *copy = SCRATCH(c, fact, 1);
    dim *dims = SCRATCH(c, dim, MAX(f->rank, 0));

    for (int i = 0; i < f->rank; i++)
        dims[i] = f->dims[i];
    *copy = *f;
    copy->dims = dims;
    return copy;
}

const fact *settled(op_call *c, fact *f)
{
    if (!fact_settle(f, c->arena, c->pool))
        give_up(c);
    return f;
}

static interval bounds_of_dim(dim d)
{
    interval bounds = dim_bounds(d);
    int64_t low = MAX(bounds.low, 0);

    return (interval){low, MAX(MIN(bounds.high, OSG_DIM_MAX), low)};
}

static dim either_dim(op_call *c, dim a, dim b)
{
    if (!a || !b)
        return NULL;
    if (osg_dim_equal(a, b) == YES)
        return a;
    return dim_symbol(c->pool, NULL, interval_join(bounds_of_dim(a), bounds_of_dim(b)), 0);
}

static void join_elements(op_call *c, fact *joined, const fact *a, const fact *b)
{
    if (a->data && b->data && !memcmp(a->data, b->data, a->count * element_size(a->type))) {
        joined->data = a->data;
        return;
    }
    if (!a->count || a->count > SMALL_SYMBOLIC || !fact_element(c->pool, a, 0) ||
        !fact_element(c->pool, b, 0))
        return;
    dim *elems = SCRATCH(c, dim, a->count);
    for (int64_t i = 0; i < a->count; i++) {
        dim x = fact_element(c->pool, a, i), y = fact_element(c->pool, b, i);
        interval bounds = interval_join(dim_bounds(x), dim_bounds(y));
        elems[i] = x == y ? x : dim_symbol(c->pool, NULL, bounds, OSG_DIM_DATA);
    }
    joined->elems = elems;
}

/* Every operator that chooses between tensors needs them to have one type. */
static const fact *join_tensors(op_call *c, const fact *a, const fact *b)
{
    fact *joined = SCRATCH(c, fact, 1);
    dim *dims = SCRATCH(c, dim, MAX(a->rank, 0));

    if (a->type && b->type && a->type != b->type)
        return &unknown_fact;
    *joined = fact_of_type(a->type ? a->type : b->type);
    joined->range = interval_meet(joined->range, interval_join(a->range, b->range));
    if (a->rank < 0 || a->rank != b->rank)
        return joined;
    for (int i = 0; i < a->rank; i++)
        dims[i] = either_dim(c, a->dims[i], b->dims[i]);
    joined->rank = a->rank;
    joined->dims = dims;
    if (settled(c, joined)->shape && a->shape && b->shape && a->type == b->type)
        join_elements(c, joined, a, b);
    return joined;
}

static bool is_empty(const fact *f)
{
    return f->length && dim_is(f->length, 0);
}

static const fact *join_containers(op_call *c, const fact *a, const fact *b)
{
    fact *joined = container(c, a->kind, either_dim(c, a->length, b->length), NULL);
    int64_t count;

    if (is_empty(a) || is_empty(b))
        joined->item = is_empty(a) ? b->item : a->item;
    else if (a->item && b->item)
        joined->item = fact_join(c, a->item, b->item);
    if (a->items && b->items && a->length == b->length && osg_dim_as_int(&count, a->length)) {
        const fact **items = SCRATCH(c, const fact *, count);
        for (int64_t i = 0; i < count; i++)
            items[i] = fact_join(c, a->items[i], b->items[i]);
        joined->items = items;
    }
    return joined;
}

const fact *fact_join(op_call *c, const fact *a, const fact *b)
{
    if (a == b)
        return a;
    if (a->kind != b->kind || a->kind == KIND_UNKNOWN)
        return &unknown_fact;
    return a->kind == KIND_TENSOR ? join_tensors(c, a, b) : join_containers(c, a, b);
}

static dim detach_dim(op_call *c, dim d)
{
    return d && osg_dim_flags_of(d) & OSG_DIM_UNNAMED
               ? dim_symbol(c->pool, NULL, bounds_of_dim(d), 0)
               : d;
}

const fact *fact_detach(op_call *c, const fact *f)
{
    fact *copy = fact_copy(c, f);
    int64_t count;

    for (int i = 0; i < f->rank; i++)
        ((dim *)copy->dims)[i] = detach_dim(c, f->dims[i]);
    copy->elems = NULL;
    copy->length = detach_dim(c, f->length);
    if (f->item)
        copy->item = fact_detach(c, f->item);
    if (f->items && osg_dim_as_int(&count, f->length)) {
        const fact **items = SCRATCH(c, const fact *, count);
        for (int64_t i = 0; i < count; i++)
            items[i] = fact_detach(c, f->items[i]);
        copy->items = items;
    }
    return settled(c, copy);
}

const fact *any_item(op_call *c, const fact *sequence)
{
    return sequence->item ? fact_detach(c, sequence->item) : &unknown_fact;
}

fact *container(op_call *c, value_kind kind, dim length, const fact *item)
{
    fact *f = fact_copy(c, &unknown_fact);

    f->kind = kind;
    f->length = length;
    f->item = item;
    return f;
}

const fact *sequence_of(op_call *c, const fact *const *items, int64_t count)
{
    fact *sequence = container(c, KIND_SEQUENCE, constant(c, count), NULL);

    sequence->items = items;
    for (int64_t i = 0; i < count; i++) {
        fact *outline = fact_copy(c, items[i]);
        outline->data = NULL;
        outline->elems = NULL;
        sequence->item = i ? fact_join(c, sequence->item, outline) : outline;
    }
    return sequence;
}

static void read_elements(op_call *c, fact *part, const fact *x, int axis, int64_t start,
                          int64_t length)
{
    fact whole = *x;

    if (!x->data) {
        whole.type = SYMBOLIC;
        whole.data = (void *)x->elems;
    }
    part->data = scratch(c, part->count, element_size(whole.type));
    read_part(part, &whole, axis, start, length);
    if (x->data) {
        part->range = data_range(part);
    } else {
        part->elems = part->data;
        part->data = NULL;
    }
}

const fact *fact_part(op_call *c, const fact *x, int axis, dim start, dim length)
{
    fact *part = fact_copy(c, x);
    dim *dims = (dim *)part->dims;
    int64_t first, count = 1;

    part->data = NULL;
    part->elems = NULL;
    if (x->rank <= axis)
        return x->rank < 0 ? part : &unknown_fact;
    if (length)
        dims[axis] = length;
    else
        memmove(dims + axis, dims + axis + 1, (--part->rank - axis) * sizeof *dims);
    if (settled(c, part)->shape && (x->data || x->elems) && start &&
        osg_dim_as_int(&first, start) && (!length || osg_dim_as_int(&count, length)) &&
        first >= 0 && count <= x->shape[axis] - first)
        read_elements(c, part, x, axis, first, count);
    return part;
}
