/* Unsqueeze(Reshape(Flatten(x), a), b)  ->  Reshape(x, c), or x itself
 *
 * The new node is worked out from the shapes, since a 0 in the last Reshape's shape would copy a
 * dim of another tensor. A Transpose that only moves dims of 1 counts as a link of the chain. */
#include "fuse/pattern.h"
#include "layout.h"
#include "rewrite/emit_dims.h"

/* Earlier links have been merged already wherever they could be. */
enum { LONGEST_CHAIN = 8 };

/* Whether the Reshape's shape means the same for `x` as for its own input. */
static bool shape_suits(const osg_rewriter *rw, const osg_node *node, const fact *x)
{
    const fact *own = input_fact(node, 0), *shape = input_fact(node, 1);

    if (attr_int(node, "allowzero"))
        return true;
    for (int i = 0; i < shape->count; i++) {
        dim entry = fact_element(rw->pool, shape, i);
        bool may_copy = !entry || osg_dim_equal(entry, dim_const(rw->pool, 0)) != NO;
        if (may_copy && !(i < x->rank && i < own->rank && same_dim(x->dims[i], own->dims[i])))
            return false;
    }
    return shape->count >= 0;
}

/* Reshape(Reshape(x, s), [0, 0, 12, 64])  ->  Reshape(x, Concat(s[:2], [12, 64]))
 *
 * OpenCV 5 drops the first of two Reshapes, and then copies the dims of the wrong tensor. */
static osg_status merge_copied_dims(osg_rewriter *rw, osg_node *node)
{
    const osg_node *first = osg_absorbable(rw, node->inputs[0].value, "Reshape");
    osg_ints shape = osg_operand_ints(rw, node, "shape");
    bool deduces = deduced_entry(rw, node) >= 0, copies = false;
    dim entries[OSG_MAX_RANK];

    if (!first || first->problem || !shape.known || shape.count > OSG_MAX_RANK ||
        attr_int(node, "allowzero"))
        return OSG_OK;
    const fact *earlier = input_fact(first, 1);
    for (size_t i = 0; i < shape.count; i++) {
        copies |= !shape.at[i];
        entries[i] = shape.at[i]                   ? dim_const(rw->pool, shape.at[i])
                     : (int64_t)i < earlier->count ? fact_element(rw->pool, earlier, (int64_t)i)
                                                   : NULL;
        if (!entries[i] || (!shape.at[i] && deduces && dim_bounds(entries[i]).low < 0))
            return OSG_OK;
    }
    osg_dim_emitter *near = copies ? osg_dims_near(rw, &first->inputs[1].value, 1) : NULL;
    if (!osg_can_emit_dims(near, entries, shape.count))
        return rewriter_status(rw);
    osg_value *y =
        emit(rw, "Reshape", first->inputs[0].value, osg_emit_dims(near, entries, shape.count));
    osg_put_attrs_of(rw, osg_node_of(y), first);
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "merged two Reshapes into one with a computed shape");
}

static osg_status merge_reshapes(osg_rewriter *rw, osg_node *node)
{
    const fact *y = output_fact(node, 0);
    osg_value *sources[LONGEST_CHAIN];
    int count = 0;
    reshaping r;

    if (!keeps_order(node) ||
        (node_is(node, "Unsqueeze") && is_portable(rw) && leads_to_attention(node)))
        return OSG_OK;
    for (osg_node *link = usable_producer(rw, node->inputs[0].value);
         count < LONGEST_CHAIN && keeps_order(link);
         link = usable_producer(rw, link->inputs[0].value))
        sources[count++] = link->inputs[0].value;
    while (count--) {
        osg_value *x = sources[count];
        if (plan_reshaping(&r, rw, fact_of(x), y->dims, y->rank, deduced_entry(rw, node)))
            TRY(osg_replace(rw, node, emit_reshaping(rw, x, &r)));
        else if (node_is(node, "Reshape") && shape_suits(rw, node, fact_of(x)))
            osg_put_input(rw, node, 0, x);
        else
            continue;
        return osg_changed(rw, "merged a chain of reshapes");
    }
    return node_is(node, "Reshape") && is_portable(rw) ? merge_copied_dims(rw, node) : OSG_OK;
}

const osg_pass pass_merge_reshapes = {
    .version = OSG_PASS_VERSION,
    .name = "merge-reshapes",
    .summary = "Merge a chain of Reshape, Flatten, Squeeze and Unsqueeze into one node.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "OSG_TRAIT_SETS_SHAPE Transpose",
    .rewrite = merge_reshapes,
};
