/* Concat(a, Concat(b, c), empty)   ->  Concat(a, b, c)
 * Concat(all outputs of Split(x))  ->  x, and likewise for Slices
 * Concat(x[3:], x[:3])             ->  Gather(x, [3, 4, 5, 0, 1, 2]) */
#include "layout.h"

typedef VEC(osg_value *) value_list;

static int64_t axis_of(const osg_node *node)
{
    return from_front(attr_int(node, "axis"), output_fact(node, 0)->rank);
}

static bool is_nested(const osg_rewriter *rw, const osg_value *value, int64_t axis)
{
    const osg_node *inner = osg_absorbable(rw, value, "Concat");

    return inner && !inner->problem && axis_of(inner) == axis;
}

static bool push_inputs(osg_rewriter *rw, value_list *stack, const osg_node *node)
{
    for (size_t i = node->input_count; i-- > 0;)
        if (!vec_push(&rw->scratch, stack, node->inputs[i].value))
            return false;
    return true;
}

/* The Split whose outputs are the last parts, all of them and in order; or NULL. */
static const osg_node *ending_split(const osg_rewriter *rw, const value_list *parts, int64_t axis)
{
    const osg_node *split = usable_producer(rw, parts->at[parts->count - 1]);

    if (!split || !node_is(split, "Split") || split->output_count > parts->count ||
        axis_of(split) != axis)
        return NULL;
    for (size_t i = 1; i <= split->output_count; i++)
        if (split->outputs[split->output_count - i] != parts->at[parts->count - i])
            return NULL;
    return split;
}

static bool is_empty_along(const osg_value *value, int64_t axis)
{
    const fact *f = fact_of(value);

    return axis >= 0 && axis < f->rank && dim_is(f->dims[axis], 0);
}

/* Lists what is really joined. Returns whether that differs from the node's inputs. */
static bool list_parts(value_list *parts, osg_rewriter *rw, const osg_node *node, int64_t axis)
{
    value_list stack = {0};
    bool changed = false, ok = push_inputs(rw, &stack, node);

    while (ok && stack.count) {
        osg_value *value = stack.at[--stack.count];
        if (is_nested(rw, value, axis)) {
            changed = ok = push_inputs(rw, &stack, value->producer);
        } else if (is_empty_along(value, axis) && (parts->count || stack.count)) {
            changed = true;
        } else {
            ok = vec_push(&rw->scratch, parts, value);
            const osg_node *split = ok ? ending_split(rw, parts, axis) : NULL;
            if (split) {
                parts->count -= split->output_count;
                changed = ok = vec_push(&rw->scratch, &stack, split->inputs[0].value);
            }
        }
    }
    return changed;
}

/* What a Slice along `axis` alone is taken from; NULL for any other value. */
static osg_value *sliced_from(cut *c, osg_rewriter *rw, const osg_value *value, int64_t axis)
{
    const osg_node *node = usable_producer(rw, value);
    cut_list cuts;

    if (!read_cuts(&cuts, rw, node) || cuts.count != 1 || cuts.at[0].axis != axis ||
        cuts.at[0].step < 1)
        return NULL;
    *c = cuts.at[0];
    return node->inputs[0].value;
}

/* Whether each cut starts where the one before it ends, from one end of the axis to the other. */
static bool covers_in_order(const cut *cuts, size_t count, dim size)
{
    int64_t at = 0;

    for (size_t i = 0; i < count; i++) {
        /* Bounds of opposite signs may cross on a small dim, unless one is an end of the axis. */
        bool ordered = at == 0 || cuts[i].end >= OSG_DIM_MAX ||
                       (at <= cuts[i].end && (at < 0) == (cuts[i].end < 0));
        if (cuts[i].start != at || cuts[i].step != 1 || !ordered)
            return false;
        at = cuts[i].end;
    }
    return at >= dim_bounds(size).high;
}

static osg_status gather_cuts(osg_rewriter *rw, osg_node *node, osg_value *x, const cut *cuts)
{
    const fact *f = fact_of(x);
    int64_t axis = cuts[0].axis, indices[MOST_INDICES], size;
    size_t count = 0;

    /* Along the last axis a Gather copies single elements, where Slices copy runs. */
    if (axis == f->rank - 1 || !osg_dim_as_int(&size, f->dims[axis]) ||
        !takes_type(rw, "Gather", f->type))
        return OSG_OK;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!dies_with_reader(rw, node->inputs[i].value))
            return OSG_OK;
        for (int64_t at = cuts[i].start; at < cuts[i].end; at += MIN(cuts[i].step, size)) {
            if (count == MOST_INDICES)
                return OSG_OK;
            indices[count++] = at;
        }
    }
    if (opencv_may_run(rw, OPENCV_4_6))
        return decline_for_opencv(rw, OPENCV_4_6, "a Gather of several indices");
    TRY(osg_replace(rw, node, emit_gather(rw, x, osg_emit_i64s(rw, indices, count), axis)));
    return osg_changed(rw, "replaced a Concat of Slices of one tensor by a Gather");
}

static osg_status rejoin_slices(osg_rewriter *rw, osg_node *node, int64_t axis)
{
    cut *cuts = NEW_ARRAY(&rw->scratch, cut, node->input_count);
    osg_value *x = cuts ? sliced_from(&cuts[0], rw, node->inputs[0].value, axis) : NULL;

    if (!x || fact_of(x)->rank < 0)
        return OSG_OK;
    for (size_t i = 1; i < node->input_count; i++)
        if (sliced_from(&cuts[i], rw, node->inputs[i].value, axis) != x)
            return OSG_OK;
    if (!covers_in_order(cuts, node->input_count, fact_of(x)->dims[axis]))
        return gather_cuts(rw, node, x, cuts);
    TRY(osg_replace(rw, node, x));
    return osg_changed(rw, "removed a Concat of all the Slices of a tensor");
}

static osg_status merge_concats(osg_rewriter *rw, osg_node *node)
{
    const osg_node *reader = osg_sole_user(node->outputs[0]);
    int64_t axis = axis_of(node);
    value_list parts = {0};

    /* The outermost of a nest takes in all the others at once, which keeps the work linear. */
    bool is_inner = reader && node_is(reader, "Concat") && reader->graph == node->graph &&
                    osg_rewriter_allows(rw, reader) && axis_of(reader) == axis;
    if (is_inner || (!list_parts(&parts, rw, node, axis) && parts.count > 1))
        return rejoin_slices(rw, node, axis);
    TRY(rewriter_status(rw));
    TRY(osg_replace(rw, node,
                    parts.count == 1 ? parts.at[0]
                                     : osg_emit_concat(rw, parts.at, parts.count, axis)));
    return osg_changed(rw, "merged the operands of a Concat");
}

const osg_pass pass_merge_concats = {
    .version = OSG_PASS_VERSION,
    .name = "merge-concats",
    .summary = "Merge nested Concats, drop empty operands, and rejoin the parts of one tensor.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Concat",
    .rewrite = merge_concats,
};
