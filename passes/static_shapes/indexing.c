/* Gathers and scatters. Their indices are positions among the real rows, and become slots. */
#include "rules.h"

#include <string.h>

void keep_origin(padded *y, const padded *x, int axis, int64_t first)
{
    origin from = x->from;

    y->from.into = NULL;
    if (!from.into || axis == from.axis || y->rank < 0)
        return;
    if (axis >= 0 && from.column != ANY_COLUMN) {
        bool is_alone = slots_within(y, 0, y->rank) == x->axes[from.axis]->bound;
        if (x->rank != 2 || !is_alone ||
            (first < 0 ? first + x->axes[axis]->bound : first) != from.column)
            return;
        from.column = ANY_COLUMN;
    }
    from.axis += axis >= 0 && axis < from.axis ? y->rank - x->rank : 0;
    y->from = from;
}

static bool comes_from(const padded *indices, const rows *into)
{
    return indices->from.into == into && indices->from.column == ANY_COLUMN;
}

/* Whether each row of the indices stands for the slot that it is in. */
static bool is_own_slot(const padded *indices, const rows *into)
{
    return comes_from(indices, into) && !indices->from.slots &&
           indices->axes[indices->from.axis]->bound == into->bound;
}

/* The indices as slots of `into`. None is negative, and none out of range. */
static osg_value *slots_of(padder *p, const padded *indices, rows *into)
{
    osg_rewriter *rw = p->rw;
    const origin *from = &indices->from;
    padded at = *indices;

    if (comes_from(indices, into)) {
        int64_t count = indices->axes[from->axis]->bound;
        osg_value *slots = from->slots ? from->slots : ramp(p, count);
        if (slots_within(indices, 0, indices->rank) == count)
            return reshaped_like(p, slots, indices);
        return expanded_like(p, along(p, slots, indices, from->axis), indices);
    }
    at.value = at.type == OSG_INT64 ? at.value : osg_emit_cast(rw, at.value, OSG_INT64);
    at.type = OSG_INT64;
    if (input_fact(p->node, 1)->range.low < 0)
        at.value = emit(rw, "Where", emit(rw, "Less", at.value, integer(p, 0)),
                        emit(rw, "Add", at.value, count_of(p, into)), at.value);
    fill(p, &at, 0);
    if (p->run || p->capped)
        at.value = lesser(p, greater(p, at.value, integer(p, 0)), integer(p, into->bound - 1));
    return into->packed ? at.value : emit_gather(rw, order_of(p, into, into->bound), at.value, 0);
}

static osg_status gather(padder *p, padded *indices, int axis)
{
    padded *x = &p->in[0], y = *x;
    rows *r = x->axes[axis];
    const fact *known = input_fact(p->node, 1);

    if (x->rank - 1 + indices->rank > OSG_MAX_RANK || !r->bound)
        return cannot_pad(p, "it gathers from an empty tensor, or into too many axes");
    if (indices->rank == 1 && is_own_slot(indices, r)) {
        y.axes[axis] = indices->axes[0];
        y.from.into = y.from.axis == axis ? y.from.into : NULL;
        p->out[0] = y;
        return OSG_OK;
    }
    bool is_safe = known->data && !r->padded;
    osg_value *slots = is_safe ? indices->value : slots_of(p, indices, r);
    if (indices->rank == 1 && !is_safe) {
        take(p, &y, axis, slots, indices->axes[0]);
    } else {
        y = (padded){emit_gather(p->rw, x->value, slots, axis), x->type,
                     x->rank - 1 + indices->rank};
        for (int i = 0; i < y.rank; i++)
            y.axes[i] = i < axis                   ? x->axes[i]
                        : i < axis + indices->rank ? indices->axes[i - axis]
                                                   : x->axes[i - indices->rank + 1];
        if (is_safe && known->count == 1)
            keep_origin(&y, x, axis, int_at(known, 0));
    }
    p->out[0] = y;
    return OSG_OK;
}

osg_status pad_gather(padder *p)
{
    return gather(p, &p->in[1], given_axis(p, p->in[0].rank));
}

/* One entry of the last axis of GatherND's or ScatterND's indices. */
static padded coordinate(padder *p, int64_t index)
{
    const padded *indices = &p->in[1];
    padded c = *indices;

    c.value = emit_gather(p->rw, indices->value, integer(p, index), --c.rank);
    keep_origin(&c, indices, c.rank, index);
    return c;
}

/* Those indices as slots. Rows of padding get `spare` as their first, unless that is NULL. */
static osg_value *slot_tuples(padder *p, osg_value *spare)
{
    const padded *indices = &p->in[1];
    int64_t last = indices->rank - 1, depth = indices->axes[last]->bound;
    osg_value *columns[OSG_MAX_RANK];

    for (int64_t i = 0; i < depth; i++) {
        padded c = coordinate(p, i);
        c.value = slots_of(p, &c, p->in[0].axes[i]);
        for (int axis = 0; spare && !i && axis < c.rank; axis++)
            fill_axis(p, &c, axis, spare);
        columns[i] = osg_emit_unsqueeze(p->rw, c.value, &last, 1);
    }
    return depth == 1 ? columns[0] : osg_emit_concat(p->rw, columns, depth, last);
}

static osg_status check_tuples(padder *p)
{
    const padded *indices = &p->in[1];
    const rows *last = indices->axes[indices->rank - 1];

    if (last->padded || !last->bound)
        return cannot_pad(p, "the length of each index depends on the data, or is 0");
    return OSG_OK;
}

osg_status pad_gather_nd(padder *p)
{
    const padded *x = &p->in[0], indices = p->in[1];
    int listed = indices.rank - 1, depth = (int)indices.axes[listed]->bound;

    TRY(check_tuples(p));
    if (attr_int(p->node, "batch_dims"))
        return cannot_pad(p, "there is no rule for its batch_dims");
    if (depth == 1) {
        padded only = coordinate(p, 0);
        return gather(p, &only, 0);
    }
    p->in[1].value = slot_tuples(p, NULL);
    TRY(copy_node(p));
    for (int i = 0; i < p->out[0].rank; i++)
        p->out[0].axes[i] = i < listed ? indices.axes[i] : x->axes[i - listed + depth];
    return OSG_OK;
}

osg_status pad_gather_elements(padder *p)
{
    padded *x = &p->in[0], *indices = &p->in[1];
    int along_axis = given_axis(p, x->rank);

    for (int axis = 0; axis < x->rank; axis++)
        if (axis != along_axis && (x->axes[axis]->padded || indices->axes[axis]->padded))
            arrange(p, x, axis, indices->axes[axis], false);
    indices->value = slots_of(p, indices, x->axes[along_axis]);
    TRY(copy_node(p));
    memcpy(p->out[0].axes, indices->axes, sizeof indices->axes);
    return OSG_OK;
}

/* Scatters into the data with one more slot on `axis`, which takes what the padding writes. */
static osg_status scatter_with_spare(padder *p, int axis)
{
    padded data = p->in[0];
    int64_t bound = data.axes[axis]->bound;
    osg_value *spare = emit_gather(p->rw, data.value, ramp(p, 1), axis);

    p->in[0].value = osg_emit_concat(p->rw, (osg_value *[]){data.value, spare}, 2, axis);
    TRY(copy_node(p));
    data.value = osg_emit_slice(p->rw, p->out[0].value, &(int64_t){0}, &bound, &(int64_t){axis}, 1);
    data.from.into = NULL;
    p->out[0] = data;
    return OSG_OK;
}

/* Rows that were filtered out of the data's, and go back where they were, need only a Where. */
static bool puts_back(padder *p, const padded *indices, int axis)
{
    const padded *data = &p->in[0], *updates = &p->in[2];

    if (!is_own_slot(indices, data->axes[axis]) || indices->from.axis != axis ||
        !attr_is(p->node, "reduction", "none") || updates->rank != data->rank)
        return false;
    for (int i = 0; i < data->rank; i++)
        if (i != axis && updates->axes[i] != data->axes[i])
            return false;
    osg_value *mask = along(p, mask_of(p, indices->axes[axis]), data, axis);
    p->out[0] = *data;
    p->out[0].value = choose(p, data->type, mask, updates->value, data->value);
    p->out[0].from.into = NULL;
    return true;
}

osg_status pad_scatter_elements(padder *p)
{
    padded *data = &p->in[0], *indices = &p->in[1], *updates = &p->in[2];
    int along_axis = given_axis(p, data->rank);

    for (int axis = 0; axis < data->rank; axis++) {
        rows *r = data->axes[axis];
        if (axis != along_axis && (r->padded || indices->axes[axis]->padded)) {
            if (osg_dim_equal(osg_dim_of(p->node->inputs[0].value, axis),
                              osg_dim_of(p->node->inputs[1].value, axis)) != YES)
                return cannot_pad(p, "its indices may cover only some rows of its data");
            arrange(p, indices, axis, r, false);
        }
        arrange(p, updates, axis, indices->axes[axis], false);
    }
    if (puts_back(p, indices, along_axis))
        return OSG_OK;
    indices->value = slots_of(p, indices, data->axes[along_axis]);
    indices->type = OSG_INT64;
    fill_axis(p, indices, along_axis, integer(p, data->axes[along_axis]->bound));
    return scatter_with_spare(p, along_axis);
}

osg_status pad_scatter_nd(padder *p)
{
    padded *data = &p->in[0], *indices = &p->in[1], *updates = &p->in[2];
    int listed = indices->rank - 1, depth = (int)indices->axes[listed]->bound;

    TRY(check_tuples(p));
    for (int axis = 0; axis < updates->rank; axis++)
        arrange(p, updates, axis,
                axis < listed ? indices->axes[axis] : data->axes[axis - listed + depth], false);
    padded first = coordinate(p, 0);
    if (listed == 1 && depth == 1 && puts_back(p, &first, 0))
        return OSG_OK;
    indices->value = slot_tuples(p, integer(p, data->axes[0]->bound));
    return scatter_with_spare(p, 0);
}
