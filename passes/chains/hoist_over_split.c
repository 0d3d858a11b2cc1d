/* q, k, v = Split(x); Reshape(q), Reshape(k), Reshape(v)  ->  Split(Reshape(x))
 *
 * Likewise for Transposes, where a part that wants another permutation keeps one of its own. */
#include "layout.h"

#include <string.h>

/* The one reader of each output, or NULL if any has others. */
static osg_node **sole_readers(osg_rewriter *rw, const osg_node *split)
{
    osg_node **readers = NEW_ARRAY(&rw->scratch, osg_node *, split->output_count);

    for (size_t i = 0; readers && i < split->output_count; i++) {
        osg_node *reader = readers[i] = osg_sole_user(split->outputs[i]);
        if (!reader || reader->problem || reader->graph != split->graph ||
            reader->inputs[0].value != split->outputs[i] || !osg_rewriter_allows(rw, reader))
            return NULL;
    }
    return readers;
}

/* Whether the reshaped parts have the same dims but for a positive number at `axis`. */
static bool line_up(int64_t *sizes, osg_node *const *readers, size_t count, int axis)
{
    const fact *first = output_fact(readers[0], 0);

    for (size_t i = 0; i < count; i++) {
        const fact *y = output_fact(readers[i], 0);
        if (!keeps_order(readers[i]) || y->rank != first->rank ||
            !differs_only_at(first, y, axis) || !osg_dim_as_int(&sizes[i], y->dims[axis]) ||
            sizes[i] < 1)
            return false;
    }
    return true;
}

static osg_status hoist_reshapes(osg_rewriter *rw, osg_node *node, osg_node *const *readers,
                                 int64_t *sizes, int64_t old_axis)
{
    const fact *x = input_fact(node, 0), *y = output_fact(readers[0], 0);
    dim rows = dim_product(rw->pool, x->dims, (int)old_axis), dims[OSG_MAX_RANK];
    int axis = 0;
    reshaping r;

    /* The parts take turns once in each row, so the new axis must have as many before it. */
    while (axis < y->rank && !(same_dim(rows, dim_product(rw->pool, y->dims, axis)) &&
                               line_up(sizes, readers, node->output_count, axis)))
        axis++;
    if (axis >= y->rank)
        return OSG_OK;
    for (int i = 0; i < y->rank; i++)
        dims[i] = y->dims[i];
    for (size_t i = 1; i < node->output_count; i++)
        dims[axis] = dim_plus(dims[axis], sizes[i]);
    if (!plan_reshaping(&r, rw, x, dims, y->rank, -1))
        return OSG_OK;
    osg_value *whole = emit_reshaping(rw, node->inputs[0].value, &r);
    osg_node *split = emit_split(rw, whole, axis, sizes, node->output_count);
    TRY(rewriter_status(rw));
    for (size_t i = 0; i < node->output_count; i++)
        TRY(osg_replace(rw, readers[i], split->outputs[i]));
    return osg_changed(rw, "reshaped a tensor once, before it is split");
}

/* The permutation that most of the readers have, if any has a majority. */
static bool find_common(permutation *common, osg_node *const *readers, size_t count, int rank)
{
    size_t lead = 0, agree = 0;
    permutation p;

    for (size_t i = 0; i < count; i++) {
        if (!read_permutation(&p, readers[i]) || p.rank != rank)
            return false;
        *common = lead ? *common : p;
        lead = memcmp(p.at, common->at, rank * sizeof *p.at) == 0 ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < count; i++)
        agree +=
            read_permutation(&p, readers[i]) && memcmp(p.at, common->at, rank * sizeof *p.at) == 0;
    return agree > 1;
}

static osg_status hoist_transposes(osg_rewriter *rw, osg_node *node, osg_node *const *readers,
                                   int64_t *sizes, int64_t axis)
{
    permutation common, own;

    if (!find_common(&common, readers, node->output_count, input_fact(node, 0)->rank))
        return OSG_OK;
    for (size_t i = 0; i < node->output_count; i++)
        if (!osg_dim_as_int(&sizes[i], output_fact(node, i)->dims[axis]))
            return OSG_OK;
    permutation back = permutation_inverse(&common);
    osg_value *whole = emit_permuted(rw, node->inputs[0].value, &common);
    osg_node *split = emit_split(rw, whole, back.at[axis], sizes, node->output_count);
    TRY(rewriter_status(rw));
    for (size_t i = 0; i < node->output_count && read_permutation(&own, readers[i]); i++) {
        permutation rest = permutation_then(&back, &own);
        osg_emit_before(rw, readers[i]);
        TRY(osg_replace(rw, readers[i], emit_permuted(rw, split->outputs[i], &rest)));
    }
    return osg_changed(rw, "transposed a tensor once, before it is split");
}

static osg_status hoist_over_split(osg_rewriter *rw, osg_node *node)
{
    int64_t axis = from_front(attr_int(node, "axis"), input_fact(node, 0)->rank);
    osg_node **readers = sole_readers(rw, node);
    int64_t *sizes = NEW_ARRAY(&rw->scratch, int64_t, node->output_count);

    if (!readers || !sizes || node->output_count < 2 || input_fact(node, 0)->rank < 1)
        return OSG_OK;
    if (node_is(readers[0], "Transpose"))
        return hoist_transposes(rw, node, readers, sizes, axis);
    return keeps_order(readers[0]) ? hoist_reshapes(rw, node, readers, sizes, axis) : OSG_OK;
}

const osg_pass pass_hoist_over_split = {
    .version = OSG_PASS_VERSION,
    .name = "hoist-over-split",
    .summary = "Reshape or transpose a tensor once before a Split, and not each part after it.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Split",
    .rewrite = hoist_over_split,
};
