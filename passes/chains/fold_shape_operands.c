/* Reshape(x[N, S, 768], Concat(N, S, 12, 64))  ->  Reshape(x, [0, 0, 12, 64])
 * Expand(x[N, 1, S], Concat(N, 4, S))          ->  Expand(x, [1, 4, 1])
 * Slice(x[S], [1], S)                          ->  Slice(x, [1], [the largest integer])
 *
 * Each of these operators has a constant way to refer to a dim of its input. */
#include "layout.h"

static osg_status fold_reshape(osg_rewriter *rw, osg_node *node)
{
    const fact *y = output_fact(node, 0);
    reshaping r;

    if (!plan_constant_shape(&r, rw, input_fact(node, 0), y->dims, y->rank,
                             deduced_entry(rw, node)))
        return osg_decline(rw, "its shape stays computed, since no constant shape is right for all "
                               "sizes of its input");
    osg_put_ints(rw, node, "shape", r.list, r.count);
    if (attr_def(node, "allowzero"))
        osg_put_int(rw, node, "allowzero", r.allows_zero);
    if (r.needs_batch)
        osg_assume(rw, "the batch is at least 1");
    return osg_changed(rw, "gave a Reshape a constant shape");
}

static osg_status fold_expand(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    int64_t shape[OSG_MAX_RANK];

    if (x->rank < 0 || y->rank < 0)
        return OSG_OK;
    for (int i = 0; i < y->rank; i++) {
        int from = i - (y->rank - x->rank);
        if (from >= 0 && same_dim(x->dims[from], y->dims[i]))
            shape[i] = 1;
        else if (!osg_dim_as_int(&shape[i], y->dims[i]))
            return OSG_OK;
    }
    osg_put_ints(rw, node, "shape", shape, y->rank);
    return osg_changed(rw, "gave an Expand a constant shape");
}

/* A constant that means the same as `position`, for a positive step. */
static bool find_bound(int64_t *bound, dim position, dim size)
{
    if (!position)
        return false;
    if (osg_dim_as_int(bound, position))
        return true;
    *bound = INT64_MAX;
    if (osg_dim_at_most(size, position) == YES)
        return true;
    /* A position below 0 would count from the end once more, unless the axis is empty. */
    return osg_dim_as_int(bound, osg_dim_sub(position, size)) &&
           (*bound == -1 || dim_bounds(position).low >= 0);
}

static osg_status fold_slice(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0), *starts = input_fact(node, 1), *ends = input_fact(node, 2);
    osg_ints axes = osg_operand_ints(rw, node, "axes"), steps = osg_operand_ints(rw, node, "steps");
    int64_t count = starts->count;
    cut_list cuts = {(int)count};

    if (count < 1 || count > x->rank || ends->count != count ||
        (axes.given && (int64_t)axes.count != count) ||
        (steps.given && (int64_t)steps.count != count))
        return OSG_OK;
    TRY(rewriter_status(rw));
    for (int i = 0; i < count; i++) {
        cut *c = &cuts.at[i];
        c->axis = from_front(axes.given ? axes.at[i] : i, x->rank);
        c->step = steps.given ? steps.at[i] : 1;
        if (c->step < 0 ||
            !find_bound(&c->start, fact_element(rw->pool, starts, i), x->dims[c->axis]) ||
            !find_bound(&c->end, fact_element(rw->pool, ends, i), x->dims[c->axis]))
            return OSG_OK;
    }
    TRY(osg_replace(rw, node, emit_cuts(rw, node->inputs[0].value, &cuts)));
    return osg_changed(rw, "gave a Slice constant bounds");
}

static bool is_computed(const osg_node *node, size_t index)
{
    const osg_value *value = osg_node_input(node, index);

    return value && value->producer && !osg_value_constant(value);
}

static osg_status fold_shape_operands(osg_rewriter *rw, osg_node *node)
{
    if (node_is(node, "Slice"))
        return is_computed(node, 1) || is_computed(node, 2) ? fold_slice(rw, node) : OSG_OK;
    if (!is_computed(node, 1))
        return OSG_OK;
    return node_is(node, "Reshape") ? fold_reshape(rw, node) : fold_expand(rw, node);
}

const osg_pass pass_fold_shape_operands = {
    .version = OSG_PASS_VERSION,
    .name = "fold-shape-operands",
    .summary = "Replace computed shapes of Reshape and Expand, and bounds of Slice, by constants.",
    .effect = OSG_EXACT,
    .roots = "Reshape Expand Slice",
    .rewrite = fold_shape_operands,
};
