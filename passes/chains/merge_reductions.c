/* Unsqueeze(ReduceSum(x, keepdims=0))  ->  ReduceSum(x, keepdims=1), and back for a Squeeze
 * ReduceMax(ReduceMax(x, [2]), [1])    ->  ReduceMax(x, [1, 2])
 *
 * Merged sums, means and products of floats round differently, so they have a pass of their own. */
#include "layout.h"

/* The axes that the node reduces, a bit each; 0 if they are unknown or there are none. */
static uint64_t reduced_axes(osg_rewriter *rw, const osg_node *node)
{
    int rank = input_fact(node, 0)->rank;
    osg_ints axes = osg_operand_ints(rw, node, "axes");
    uint64_t set = 0;

    if (rank < 1 || axes.given != axes.known)
        return 0;
    if (!axes.count)
        return attr_int(node, "noop_with_empty_axes") ? 0 : UINT64_MAX >> (64 - rank);
    for (size_t i = 0; i < axes.count; i++)
        set |= (uint64_t)1 << from_front(axes.at[i], rank);
    return set;
}

static osg_value *emit_reduction(osg_rewriter *rw, const osg_node *like, uint64_t set, bool keeps)
{
    osg_value *y = emit(rw, like->op_type, like->inputs[0].value);
    int64_t axes[OSG_MAX_RANK];
    size_t count = 0;

    for (int i = 0; i < OSG_MAX_RANK; i++)
        if (set >> i & 1)
            axes[count++] = i;
    osg_put_ints(rw, osg_node_of(y), "axes", axes, count);
    osg_put_int(rw, osg_node_of(y), "keepdims", keeps);
    return y;
}

static bool gives_shape(const fact *x, uint64_t set, bool keeps, const fact *y)
{
    if (y->rank != x->rank - (keeps ? 0 : __builtin_popcountll(set)))
        return false;
    for (int i = 0, at = 0; i < x->rank; i++)
        if (set >> i & 1 ? keeps && !dim_is(y->dims[at++], 1)
                         : !same_dim(x->dims[i], y->dims[at++]))
            return false;
    return true;
}

static osg_status absorb_reshape(osg_rewriter *rw, osg_node *node, const osg_node *inner)
{
    uint64_t set = reduced_axes(rw, inner);
    bool keeps = !attr_int(inner, "keepdims");

    if (!set || !gives_shape(input_fact(inner, 0), set, keeps, output_fact(node, 0)))
        return OSG_OK;
    TRY(osg_replace(rw, node, emit_reduction(rw, inner, set, keeps)));
    return osg_changed(rw, "replaced a %s by the keepdims of a reduction", node->op_type);
}

static osg_status merge_pair(osg_rewriter *rw, osg_node *node)
{
    const osg_node *inner = osg_absorbable(rw, node->inputs[0].value, node->op_type);
    bool keeps = attr_int(node, "keepdims") != 0;

    if (!inner || inner->problem || keeps != (attr_int(inner, "keepdims") != 0))
        return OSG_OK;
    uint64_t first = reduced_axes(rw, inner), second = reduced_axes(rw, node), both = first;
    if (!first || !second)
        return OSG_OK;
    for (int i = 0, at = 0; i < input_fact(inner, 0)->rank; i++)
        if (keeps || !(first >> i & 1))
            both |= (second >> at++ & 1) << i;
    int count = __builtin_popcountll(both);
    if ((count > 2 || count == input_fact(inner, 0)->rank) && opencv_may_run(rw, OPENCV_5))
        return osg_decline(rw, "OpenCV would miscompute a reduction of so many axes");
    TRY(osg_replace(rw, node, emit_reduction(rw, inner, both, keeps)));
    return osg_changed(rw, "merged two %s nodes", node->op_type);
}

static osg_status merge_reductions(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;

    if (node_has(node, REDUCES))
        return merge_pair(rw, node);
    if (!dies_with_reader(rw, x) || !node_has(x->producer, REDUCES))
        return OSG_OK;
    return absorb_reshape(rw, node, x->producer);
}

/* A mean of integers truncates each time, and a runtime may saturate their sums. */
static osg_status merge_sums(osg_rewriter *rw, osg_node *node)
{
    return dtype_is_float(input_fact(node, 0)->type) ? merge_pair(rw, node) : OSG_OK;
}

const osg_pass pass_merge_reductions = {
    .version = OSG_PASS_VERSION,
    .name = "merge-reductions",
    .summary = "Turn a Squeeze or Unsqueeze after a reduction into keepdims, and merge two "
               "ReduceMax or ReduceMin in a row.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "OSG_TRAIT_SETS_SHAPE ReduceMax ReduceMin",
    .rewrite = merge_reductions,
};

const osg_pass pass_merge_sums = {
    .version = OSG_PASS_VERSION,
    .name = "merge-sums",
    .summary = "Merge two ReduceSum, ReduceMean or ReduceProd of floats in a row.",
    .effect = OSG_ROUNDING,
    .roots = "ReduceSum ReduceMean ReduceProd",
    .rewrite = merge_sums,
};
