/* Operators that reshape, which carry the batch from one axis into another, and those that read a
 * shape, which must go on seeing the original's. */
#include "rules.h"

/* Whether entry `axis` of the Reshape's shape gives the batched dim without an edit. */
static bool entry_holds(promoter *p, const osg_node *node, const fact *from, const fact *to,
                        int axis, bool is_batch)
{
    dim entry = fact_element(p->rw->pool, input_was(p, node, 1), axis);

    if (entry && dim_is(entry, 0) && !attr_int(node, "allowzero"))
        return axis < from->rank && from->dims[axis] == to->dims[axis];
    /* An entry that turns out to be 0 copies a dim, which may be the batch's by now. */
    const fact *before = input_was(p, node, 0);
    bool may_copy = !attr_int(node, "allowzero") && !(entry && dim_is(entry, -1)) &&
                    (!entry || dim_bounds(entry).low < 1);
    if (may_copy && !is_batch && axis < from->rank)
        return axis < before->rank && before->dims[axis] == from->dims[axis];
    return !is_batch || (entry && (dim_is(entry, -1) || entry == to->dims[axis]));
}

static void edit_shape(promoter *p, osg_node *node, const fact *from, const fact *to,
                       int batch_index)
{
    osg_value *list = node->inputs[1].value;
    int64_t new_shape[OSG_MAX_RANK];
    bool holds = true;

    for (int i = 0; i < to->rank; i++)
        holds = holds && entry_holds(p, node, from, to, i, i == batch_index);
    if (holds && (is_constant(list) || !constant_shape(new_shape, from, to)))
        return;
    if (constant_shape(new_shape, from, to)) {
        osg_put_ints(p->rw, node, "shape", new_shape, to->rank);
        if (attr_def(node, "allowzero"))
            osg_put_int(p->rw, node, "allowzero", 0);
        return;
    }
    dim entries[OSG_MAX_RANK];
    const fact *old = was(p, list);
    for (int i = 0; i < to->rank; i++) {
        bool stays = entry_holds(p, node, from, to, i, i == batch_index);
        entries[i] = stays ? fact_element(p->rw->pool, old, i) : to->dims[i];
        if (!stays && !old->data)
            list = with_entry(p, list, i, entries[i]);
    }
    osg_put_input(p->rw, node, 1, old->data ? dim_list(p, entries, to->rank) : list);
}

/* A 0 in the shape copies a dim of the input, and an extra batch axis shifts those. So the shape
 * can be edited only if no entry may then be 0. */
static bool can_edit_shape(const osg_node *node, batch_axis at, const fact *from, const fact *to)
{
    for (int i = 0; at.extra && !attr_int(node, "allowzero") && i < to->rank; i++)
        if (!entry_is_literal(from, i, to->dims[i]))
            return false;
    return true;
}

/* Flatten has no operand to edit: it gives the promoted shape by itself, or not at all. */
static bool flatten_holds(promoter *p, const osg_node *node, batch_axis from, batch_axis to)
{
    return node_is(node, "Flatten") && !from.extra && !to.extra &&
           to.axis == (from.axis >= axis_of(node, input_was(p, node, 0)->rank));
}

/* Whether the Reshape merges the batch into an axis that a Transpose then moves off the front.
 * Separating them again would cost more than an extra axis does. */
static bool is_transposed_away(promoter *p, const osg_node *node, batch_axis from, batch_axis to)
{
    const osg_node *user = osg_sole_user(node->outputs[0]);
    osg_ints perm =
        node_is(user, "Transpose") ? osg_operand_ints(p->rw, user, "perm") : (osg_ints){0};

    return has_own_axis(from) && to.batched && !has_own_axis(to) && !to.axis &&
           dim_is(to.outer, 1) && perm.count && perm.at[0];
}

osg_status promote_reshape(promoter *p, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    const fact *before = was(p, x), *after = output_was(p, node, 0);
    batch_axis from = batch_axis_of(p, x);
    free_axis found;

    if (!from.batched || is_batched(p, node, 1) || after->rank < 0)
        return refuse_node(
            p, node, after->rank < 0 && from.batched ? "the shape of its result is unknown" : NULL);
    for (int axis = 0; !from.extra && axis < after->rank; axis++)
        if (find_free_axis(p, node, axis, &found) && found.in[0] == from.axis &&
            promote_by_rule(p, node))
            return OSG_OK;

    batch_axis to = batch_after(p, after, elements_before(p, before, from));
    if (!to.batched && p->strict)
        return refuse_node(p, node, "it regroups samples, so that its result has no batch axis");
    if (!to.batched) {
        if (!dim_is(elements_before(p, before, from), 1)) {
            from = IN_FRONT;
            x = move_batch(p, x, before, from);
        }
        to = batch_after(p, after, p->one);
        to = to.batched ? to : IN_FRONT;
    }
    if (!p->strict && is_transposed_away(p, node, from, to))
        to = IN_FRONT;
    fact source = promoted(p, before, from), new_shape = promoted(p, after, to);
    set_batch_axis(p, node->outputs[0], to);
    note_of(p, node->outputs[0])->chosen |=
        to.axis + 1 < after->rank && dim_is(after->dims[to.axis + 1], 1);
    if (p->checking)
        return OSG_OK;
    if (node_is(node, "Reshape") && !to.extra && can_edit_shape(node, from, &source, &new_shape)) {
        edit_shape(p, node, &source, &new_shape, to.axis);
        if (x != node->inputs[0].value)
            osg_put_input(p->rw, node, 0, x);
    } else if (!flatten_holds(p, node, from, to)) {
        replace_output(p, node, reshape_to(p, x, &source, &new_shape), to);
    }
    return OSG_OK;
}

/* Whether a use of the Shape may read `entry`. A Gather or a Slice does not, if the elements that
 * it gives are known and none of them is `entry`. */
static bool may_read(promoter *p, const osg_use *use, dim entry)
{
    const osg_node *user = use->node;
    const fact *picked = user ? output_was(p, user, 0) : NULL;
    int64_t n;

    if (!user || !(node_is(user, "Gather") || node_is(user, "Slice")) || !picked->elems ||
        !osg_dim_as_int(&n, entry) || use != &user->inputs[0])
        return true;
    for (int64_t i = 0; i < picked->count; i++)
        if (picked->elems[i] == entry || osg_dim_flags_of(picked->elems[i]) & OSG_DIM_DATA)
            return true;
    return false;
}

static bool is_entry_read(promoter *p, const osg_value *shape, dim entry)
{
    EACH_USE (use, shape)
        if (may_read(p, use, entry))
            return true;
    return false;
}

/* The list of `count` ones with `factor` at `index`, or for a count of -1 the scalar. */
static osg_value *factors(promoter *p, int count, int index, dim factor)
{
    dim dims[OSG_MAX_RANK];

    for (int i = 0; i < MAX(count, 1); i++)
        dims[i] = i == index ? factor : p->one;
    osg_value *list = dim_list(p, dims, MAX(count, 1));
    return count < 0 ? osg_emit_squeeze(p->rw, list, (const int64_t[]){0}, 1) : list;
}

/* Shape and Size. Those of a fixed shape were folded, so the input has another symbolic dim. */
osg_status promote_shape(promoter *p, osg_node *node)
{
    osg_rewriter *rw = p->rw;
    osg_value *x = node->inputs[0].value;
    const fact *f = was(p, x);
    bool is_size = node_is(node, "Size");
    int count = is_size ? -1 : (int)output_was(p, node, 0)->count;
    int64_t start = is_size ? 0 : attr_int(node, "start");

    if (p->checking) {
        note_of(p, node->outputs[0])->uses_size = may_hold_batch_size(p, output_was(p, node, 0));
        return OSG_OK;
    }
    batch_axis at = batch_axis_of(p, x);
    if (at.extra && !is_size) {
        at = batch_on(p, f, 0, p->one);
        move_input(p, node, 0, at);
    }
    int index =
        is_size ? 0 : at.axis - (int)MAX(0, MIN(start < 0 ? start + f->rank : start, f->rank));
    if (!is_size &&
        (index < 0 || index >= count || !is_entry_read(p, node->outputs[0], f->dims[at.axis])))
        return OSG_OK;

    osg_value *seen = emit(rw, node->op_type, node->inputs[0].value);
    osg_put_attrs_of(rw, osg_node_of(seen), node);
    seen = p->strict ? emit(rw, "Mul", seen, factors(p, count, index, p->from))
                     : emit(rw, "Div", seen, factors(p, count, index, p->to));
    replace_output(p, node, seen, NOT_BATCHED);
    return OSG_OK;
}
