/* GatherND(x, Unsqueeze(i, -1))          ->  Gather(x, i)
 * GatherElements(x, Expand(i))           ->  Gather(x, i)
 * Squeeze(Gather(x, [2])), or of x[2:3]  ->  Gather(x, 2)
 * Reshape(Expand(Unsqueeze(x)))          ->  Gather(x, [0, 0, 1, 1])
 * Gather(x, [[0, 1], [2, 3]])            ->  Reshape(x) */
#include "ramps.h"

/* Emits the indices in another shape, if that takes no more nodes than `spare`; else NULL. */
static osg_value *emit_indices(osg_rewriter *rw, osg_value *indices, const dim *dims, int rank,
                               int spare)
{
    int64_t shape[OSG_MAX_RANK];
    reshaping r;

    if (is_constant(indices)) {
        for (int i = 0; i < rank; i++)
            if (!osg_dim_as_int(&shape[i], dims[i]))
                return NULL;
        return emit_view(rw, indices, shape, rank);
    }
    if (keeps_order(usable_producer(rw, indices)) && dies_with_reader(rw, indices)) {
        indices = indices->producer->inputs[0].value;
        spare++;
    }
    if (!plan_reshaping(&r, rw, fact_of(indices), dims, rank, -1) || (r.form != AS_IT_IS) > spare)
        return NULL;
    return emit_reshaping(rw, indices, &r);
}

static osg_status commit(osg_rewriter *rw, osg_node *node, osg_value *x, osg_value *indices,
                         int64_t axis, const char *what)
{
    if (!indices)
        return rewriter_status(rw);
    if (fact_of(indices)->rank != 0 && opencv_may_run(rw, OPENCV_4_6))
        return decline_for_opencv(rw, OPENCV_4_6, "a Gather of several indices");
    TRY(osg_replace(rw, node, emit_gather(rw, x, indices, axis)));
    return osg_changed(rw, "replaced %s by a Gather", what);
}

static osg_status from_gather_nd(osg_rewriter *rw, osg_node *node)
{
    const fact *f = input_fact(node, 1);

    if (attr_int(node, "batch_dims") || f->rank < 1 || !dim_is(f->dims[f->rank - 1], 1))
        return OSG_OK;
    return commit(rw, node, node->inputs[0].value,
                  emit_indices(rw, node->inputs[1].value, f->dims, f->rank - 1, 0), 0,
                  "a GatherND");
}

static osg_status from_gather_elements(osg_rewriter *rw, osg_node *node)
{
    osg_value *indices = node->inputs[1].value;
    const fact *x = input_fact(node, 0), *all = fact_of(indices);
    int64_t axis = from_front(attr_int(node, "axis"), x->rank);
    const osg_node *expand = osg_absorbable(rw, indices, "Expand");

    if (all->rank != x->rank || !differs_only_at(x, all, axis))
        return OSG_OK;
    indices = expand ? expand->inputs[0].value : indices;
    const fact *few = fact_of(indices);
    int64_t along = axis - (all->rank - few->rank);
    if (few->rank < 0 || along < 0 || !same_dim(few->dims[along], all->dims[axis]))
        return OSG_OK;
    for (int i = 0; i < few->rank; i++)
        if (i != along && !dim_is(few->dims[i], 1))
            return OSG_OK;
    return commit(rw, node, node->inputs[0].value,
                  emit_indices(rw, indices, &few->dims[along], 1, expand != NULL), axis,
                  "a GatherElements");
}

/* A reshape of what a Gather took: its indices can have that shape from the start. */
static osg_status from_reshaped_gather(osg_rewriter *rw, osg_node *node, const osg_node *gather)
{
    const fact *x = input_fact(gather, 0), *y = output_fact(node, 0);
    int64_t axis = from_front(attr_int(gather, "axis"), x->rank), count = 1;
    osg_value *indices = gather->inputs[1].value;
    int rank = y->rank - x->rank + 1;

    if (!is_constant(indices) || !differs_only_at(x, y, axis) ||
        (rank && !osg_dim_as_int(&count, dim_product(rw->pool, y->dims + axis, rank))) ||
        count != fact_of(indices)->count)
        return OSG_OK;
    return commit(rw, node, gather->inputs[0].value,
                  emit_indices(rw, indices, rank ? y->dims + axis : NULL, rank, 0), axis,
                  "a Gather and a reshape");
}

static osg_status from_squeezed_slice(osg_rewriter *rw, osg_node *node, const osg_node *slice)
{
    const fact *x = input_fact(slice, 0), *part = output_fact(slice, 0), *y = output_fact(node, 0);
    cut_list cuts;
    const cut *c = cuts.at;

    if (!read_cuts(&cuts, rw, slice) || cuts.count != 1 || c->step < 1 || c->start < 0 ||
        y->rank != x->rank - 1 || part->rank != x->rank || !differs_only_at(x, y, c->axis) ||
        !dim_is(part->dims[c->axis], 1))
        return OSG_OK;
    return commit(rw, node, slice->inputs[0].value, osg_emit_int(rw, OSG_INT64, c->start), c->axis,
                  "a Slice and a Squeeze");
}

/* The one axis that an Expand widens from 1 to a number, or -1. */
static int widened_axis(int64_t *times, const fact *narrow, const fact *wide)
{
    for (int i = 0; narrow->rank == wide->rank && i < wide->rank; i++)
        if (dim_is(narrow->dims[i], 1) && osg_dim_as_int(times, wide->dims[i]) && *times > 1)
            return differs_only_at(narrow, wide, i) ? i : -1;
    return -1;
}

/* Repeating each position of an axis, as grouped-query attention does with its heads. */
static osg_status from_repeat(osg_rewriter *rw, osg_node *node, const osg_node *expand)
{
    const osg_node *opener = usable_producer(rw, expand->inputs[0].value);
    const fact *narrow = input_fact(expand, 0), *y = output_fact(node, 0);
    int64_t times = 0, size, indices[MOST_INDICES];
    int axis = widened_axis(&times, narrow, output_fact(expand, 0)) - 1;

    if (axis < 0 || !keeps_order(opener))
        return OSG_OK;
    const fact *x = input_fact(opener, 0);
    /* Along the last axis a Gather would copy single elements. */
    if (x->rank != narrow->rank - 1 || y->rank != x->rank || axis == x->rank - 1 ||
        !differs_only_at(x, narrow, axis) || !differs_only_at(x, y, axis) ||
        !osg_dim_as_int(&size, x->dims[axis]) || !dim_is(narrow->dims[axis], size) ||
        size > MOST_INDICES / times || !dim_is(y->dims[axis], size * times))
        return OSG_OK;
    for (int64_t i = 0; i < size * times; i++)
        indices[i] = i / times;
    return commit(rw, node, opener->inputs[0].value, osg_emit_i64s(rw, indices, size * times), axis,
                  "the nodes that repeat along an axis");
}

/* Taking every position in order, as exporters do for mask[arange(n)[:, None], arange(s)]. */
static osg_status to_reshape(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    const osg_node *before = usable_producer(rw, x);
    const fact *y = output_fact(node, 0);
    int64_t axis = from_front(attr_int(node, "axis"), fact_of(x)->rank);
    reshaping r;

    if (y->rank < 0 || axis < 0 || axis >= fact_of(x)->rank ||
        !counts_up_to(rw, node->inputs[1].value, fact_of(x)->dims[axis]))
        return rewriter_status(rw);
    if (keeps_order(before) && plan_reshaping(&r, rw, input_fact(before, 0), y->dims, y->rank, -1))
        x = before->inputs[0].value;
    else if (!plan_reshaping(&r, rw, fact_of(x), y->dims, y->rank, -1))
        return OSG_OK;
    TRY(osg_replace(rw, node, emit_reshaping(rw, x, &r)));
    return osg_changed(rw, "replaced a Gather of all indices in order by a reshape");
}

static osg_status simplify_gathers(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;

    if (!takes_type(rw, "Gather", fact_of(x)->type))
        return OSG_OK;
    if (node_is(node, "Gather"))
        return to_reshape(rw, node);
    if (node_is(node, "GatherND"))
        return from_gather_nd(rw, node);
    if (node_is(node, "GatherElements"))
        return from_gather_elements(rw, node);
    if (output_fact(node, 0)->rank < 0 || !dies_with_reader(rw, x))
        return OSG_OK;
    if (node_is(x->producer, "Gather"))
        return from_reshaped_gather(rw, node, x->producer);
    if (node_is(x->producer, "Slice"))
        return from_squeezed_slice(rw, node, x->producer);
    return node_is(x->producer, "Expand") ? from_repeat(rw, node, x->producer) : OSG_OK;
}

const osg_pass pass_simplify_gathers = {
    .version = OSG_PASS_VERSION,
    .name = "simplify-gathers",
    .summary = "Write indexing and repeating along one axis as a single Gather.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Gather GatherND GatherElements OSG_TRAIT_SETS_SHAPE",
    .rewrite = simplify_gathers,
};
