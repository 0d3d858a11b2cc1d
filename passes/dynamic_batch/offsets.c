/* Indices with an offset for each sample. Exporters index a flattened batch with Range(N) * length
 * + position, and MaxPool's indices run on through all samples. Such indices keep samples apart if
 * they are only rearranged, and then pick within each sample. */
#include "rules.h"

/* How far to look for a folded Range behind indices. */
enum { DEEPEST_INDEX = 6, MOST_COORDINATES = 4 };

static const char misused_offset[] = "it reads indices that depend on a sample's position in the "
                                     "batch, and uses them other than to pick within each sample";

static sample_offset offset_of(promoter *p, const osg_node *node, size_t index)
{
    return note_of(p, osg_node_input(node, index))->offset;
}

bool has_offset(promoter *p, const osg_value *value)
{
    return note_of(p, value)->offset.step != NULL;
}

/* Exporters ask for the shape that indices broadcast to with a Max of them. */
static bool gives_only_a_shape(const osg_node *node)
{
    if (!node_has(node, ELEMENTWISE) || node->output_count != 1)
        return false;
    EACH_USE (use, node->outputs[0])
        if (!node_is(use->node, "Shape"))
            return false;
    return true;
}

bool reads_offsets(promoter *p, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (has_offset(p, node->inputs[i].value) && input_def(node, i)->role < SHAPE_ONLY)
            return !gives_only_a_shape(node);
    /* MaxUnpool's indices always have an offset for each sample. */
    return node_is(node, "MaxUnpool");
}

/* The one element of an integer tensor that all samples share, or NULL. */
static dim shared_integer(promoter *p, const osg_value *value)
{
    const fact *f = was(p, value);
    bool is_shared = !batch_axis_of(p, value).batched && !note_of(p, value)->uses_size;

    return is_shared && f->count == 1 ? fact_element(p->rw->pool, f, 0) : NULL;
}

static bool starts_at_zero(promoter *p, const osg_node *range)
{
    return shared_integer(p, osg_node_input(range, 0)) == dim_const(p->rw->pool, 0);
}

bool find_range_offset(promoter *p, const osg_node *node)
{
    if (!node_is(node, "Range"))
        return false;
    batch_axis at = batch_on(p, output_was(p, node, 0), 0, p->one);
    dim delta = shared_integer(p, node->inputs[2].value);
    if (!at.batched || !delta || dim_bounds(delta).low < 0 || !starts_at_zero(p, node))
        return false;
    set_batch_axis(p, node->outputs[0], at);
    note_of(p, node->outputs[0])->offset = (sample_offset){
        osg_dim_mul(delta, at.inner), osg_dim_mul(delta, dim_plus(at.inner, -1)), -1};
    return true;
}

/* What each sample has more than the one before, if that is the same everywhere; else 0. */
static int64_t step_along(const fact *f, int axis, int64_t batch)
{
    int64_t run = f->shape[axis] / batch;

    for (int i = axis + 1; i < f->rank; i++)
        run *= f->shape[i];
    int64_t step = int_at(f, run) - int_at(f, 0);
    for (int64_t i = 0; i < f->count; i++)
        if (i / run % batch && int_at(f, i) - int_at(f, i - run) != step)
            return 0;
    return step;
}

static void find_constant_offset(promoter *p, osg_node *node, size_t index)
{
    osg_value *value = node->inputs[index].value;
    const fact *f = osg_value_constant(value) ? read_constant(p->rw, value) : NULL;
    int64_t batch;

    if (!f || !f->count || data_range(f).low < 0 || !osg_dim_as_int(&batch, p->from))
        return;
    for (int axis = 0; axis < f->rank; axis++) {
        batch_axis at = batch_on(p, f, axis, p->one);
        int64_t step = at.batched ? step_along(f, axis, batch) : 0;
        if (step <= 0)
            continue;
        int64_t most = data_range(f).high - step * (batch - 1);
        value_note note = {.was = was(p, value), .at = at};
        note.offset =
            (sample_offset){dim_const(p->rw->pool, step), dim_const(p->rw->pool, most), -1};
        osg_value *first = one_sample_of(p, value, at);
        *note_of(p, first) = note;
        osg_put_input(p->rw, node, index, first);
        return;
    }
}

void find_constant_offsets(promoter *p, osg_node *node)
{
    if (!(node_is(node, "Add") || node_is(node, "Concat")) ||
        output_was(p, node, 0)->type != OSG_INT64)
        return;
    for (size_t i = 0; i < node->input_count; i++)
        if (!is_batched(p, node, i))
            find_constant_offset(p, node, i);
}

static bool is_range_of_batch(promoter *p, const osg_value *value)
{
    const fact *f = was(p, value);
    bool counts = f->data && f->type == OSG_INT64 && dim_is(p->from, f->count);

    for (int64_t i = 0; counts && i < f->count; i++)
        counts = int_at(f, i) == i;
    return counts && !batch_axis_of(p, value).batched;
}

static void mark_ranges_behind(promoter *p, const osg_value *indices, int depth)
{
    osg_node *node = indices ? indices->producer : NULL;

    if (!node || !depth || node->graph != p->rw->model->graph ||
        !(node_has(node, RESHAPES) || node_is(node, "Expand") || node_is(node, "Add") ||
          node_is(node, "Mul") || node_is(node, "Concat")))
        return;
    for (size_t i = 0; !node->problem && i < MIN(node->input_count, MOST_COORDINATES); i++) {
        if (input_def(node, i)->role != DATA)
            continue;
        if (is_range_of_batch(p, node->inputs[i].value))
            note_of(p, indices)->has_range = true;
        else
            mark_ranges_behind(p, node->inputs[i].value, depth - 1);
    }
}

void find_folded_ranges(promoter *p)
{
    EACH_NODE (node, p->rw->model->graph) {
        bool picks_rows = node_is(node, "GatherND") ||
                          (node_is(node, "Gather") && !axis_of(node, rank_of(p, node, 0)));
        const value_note *data = note_of(p, osg_node_input(node, 0));
        if (picks_rows && (data->varies || data->at.batched) &&
            batch_on(p, input_was(p, node, 0), 0, p->one).batched)
            mark_ranges_behind(p, osg_node_input(node, 1), DEEPEST_INDEX);
    }
}

void offset_folded_ranges(promoter *p, osg_node *node)
{
    for (size_t i = 0; note_of(p, osg_node_output(node, 0))->has_range && i < node->input_count;
         i++)
        if (is_range_of_batch(p, node->inputs[i].value))
            find_constant_offset(p, node, i);
}

/* How many elements of `f` one sample has, if they lie together; else NULL. */
static dim sample_size(promoter *p, const fact *f, batch_axis at)
{
    if (!at.batched || at.extra || at.axis || !dim_is(at.outer, 1))
        return NULL;
    return osg_dim_mul(at.inner, dim_product(p->rw->pool, f->dims + 1, f->rank - 1));
}

osg_status promote_max_pool(promoter *p, osg_node *node)
{
    const osg_value *indices = osg_node_output(node, 1);
    const fact *x = input_was(p, node, 0);

    if (!promote_by_rule(p, node))
        return refuse_node(p, node, NULL);
    if (!indices || !indices->uses)
        return OSG_OK;
    dim size = sample_size(p, x, batch_axis_of(p, indices));
    if (!size)
        return refuse_node(
            p, node,
            "its Indices output runs through the whole batch, whose samples are interleaved here");
    note_of(p, indices)->offset = (sample_offset){size, dim_plus(size, -1), -1};
    return OSG_OK;
}

static osg_status unpool(promoter *p, osg_node *node)
{
    sample_offset n = offset_of(p, node, 1);
    batch_axis at = input_batch(p, node, 1);

    if (!n.step || n.coordinate >= 0 || has_offset(p, node->inputs[0].value))
        return refuse_node(p, node,
                           "its indices address the whole batch, and do not come from a MaxPool");
    TRY(apply_rule(p, node));
    if (!same_batch_axis(at, batch_axis_of(p, node->outputs[0])) ||
        sample_size(p, output_was(p, node, 0), at) != n.step)
        return refuse_node(
            p, node,
            "its indices come from a MaxPool whose input has another size than this node's output");
    return OSG_OK;
}

/* Such as the Casts that narrow-int64 leaves. */
static bool is_lossless_cast(promoter *p, const osg_node *node)
{
    if (!node_is(node, "Cast"))
        return false;
    const fact *x = input_was(p, node, 0), *y = output_was(p, node, 0);
    return dtype_is_integer(x->type) && (y->type == OSG_INT32 || y->type == OSG_INT64) &&
           interval_within(x->range, type_range(y->type));
}

/* A bound on an input whose elements are not negative, or NULL. */
static dim most_of(promoter *p, const osg_node *node, size_t index)
{
    const osg_value *value = node->inputs[index].value;
    const fact *f = was(p, value);

    if (has_offset(p, value))
        return offset_of(p, node, index).most;
    if (f->range.low < 0)
        return NULL;
    while (value->producer &&
           (node_has(value->producer, RESHAPES) || node_is(value->producer, "Expand") ||
            is_lossless_cast(p, value->producer)))
        value = value->producer->inputs[0].value;
    /* These stay below a symbolic dim, which the analysis' numeric ranges cannot express. */
    const osg_node *source = value->producer;
    if (node_is(source, "Range") && starts_at_zero(p, source) && was(p, value)->rank == 1 &&
        shared_integer(p, osg_node_input(source, 2)) == p->one)
        return dim_plus(was(p, value)->dims[0], -1);
    if (node_is(source, "ArgMax") && p->checking && rank_of(p, source, 0) > 0)
        return dim_plus(input_was(p, source, 0)->dims[axis_of(source, rank_of(p, source, 0))], -1);
    return dim_const(p->rw->pool, f->range.high);
}

/* Where the data has the batch, if these indices run along that axis; else nowhere. */
static batch_axis indexed_axis(promoter *p, const osg_node *node, sample_offset n)
{
    const fact *data = input_was(p, node, 0), *indices = input_was(p, node, 1);
    int axis = (int)MAX(n.coordinate, 0), last = indices->rank - 1;

    if (node_is(node, "Gather"))
        axis = n.coordinate < 0 ? axis_of(node, data->rank) : -1;
    else if (attr_int(node, "batch_dims") || input_batch(p, node, 1).axis == last ||
             (n.coordinate < 0 && !dim_is(indices->dims[last], 1)))
        axis = -1;
    return batch_on(p, data, axis, p->one);
}

/* Gather, GatherND and ScatterND. */
static osg_status pick(promoter *p, osg_node *node)
{
    sample_offset n = offset_of(p, node, 1);
    batch_axis data = indexed_axis(p, node, n), at = input_batch(p, node, 1);
    osg_value *x = node->inputs[0].value, *updates = osg_node_input(node, 2);

    if (!p->strict || !data.batched || data.inner != n.step || has_offset(p, x) ||
        has_offset(p, updates) || reads_batch_size(p, node) || !is_at(p, x, data) ||
        (updates && !is_at(p, updates, at)))
        return refuse_node(p, node, misused_offset);
    /* If all samples pick the same positions, one past a sample's end is past the data's end for
     * the last sample, and the original fails. */
    bool picks_alike = !note_of(p, node->inputs[1].value)->varies;
    if (!n.most || !(picks_alike || dim_less(n.most, n.step) == YES))
        return refuse_node(p, node, "its indices are not proven to stay within each sample");
    move_input(p, node, 0, data);
    move_input(p, node, 2, at);
    at.axis += node_is(node, "Gather") ? data.axis : 0;
    batch_outputs(p, node, updates ? data : at);
    return OSG_OK;
}

/* Each of these computes the offset of the node's result, or gives false if that has no such
 * form. */

static bool add_offsets(promoter *p, const osg_node *node, sample_offset *sum)
{
    sample_offset a = offset_of(p, node, 0), b = offset_of(p, node, 1);
    dim zero = dim_const(p->rw->pool, 0), left = most_of(p, node, 0), right = most_of(p, node, 1);
    bool adds = node_is(node, "Add");

    sum->step = (adds ? osg_dim_add : osg_dim_sub)(a.step ? a.step : zero, b.step ? b.step : zero);
    sum->step = sum->step == zero ? NULL : sum->step;
    sum->most = adds && left && right ? osg_dim_add(left, right) : NULL;
    return (!a.step || a.coordinate < 0) && (!b.step || b.coordinate < 0);
}

static bool scale_offset(promoter *p, const osg_node *node, sample_offset *product)
{
    size_t which = !has_offset(p, node->inputs[0].value);
    sample_offset n = offset_of(p, node, which);
    dim factor = shared_integer(p, node->inputs[!which].value);

    if (!factor || dim_bounds(factor).low < 0)
        return false;
    *product = (sample_offset){osg_dim_mul(n.step, factor),
                               n.most ? osg_dim_mul(n.most, factor) : NULL, n.coordinate};
    return true;
}

/* The coordinates for GatherND, of which one is the sample's number. */
static bool concat_offsets(promoter *p, const osg_node *node, sample_offset *joined)
{
    int last = output_was(p, node, 0)->rank - 1;
    int64_t position = 0, width;

    if (last < 0 || axis_of(node, last + 1) != last)
        return false;
    for (size_t i = 0; i < node->input_count; i++, position += width) {
        sample_offset n = offset_of(p, node, i);
        if (rank_of(p, node, i) <= last ||
            !osg_dim_as_int(&width, input_was(p, node, i)->dims[last]) ||
            (n.step && (joined->step || (n.coordinate < 0 && width != 1))))
            return false;
        if (n.step)
            *joined = (sample_offset){n.step, n.most, position + MAX(n.coordinate, 0)};
    }
    return true;
}

static bool keep_offset(promoter *p, const osg_node *node, sample_offset *moved)
{
    const fact *x = input_was(p, node, 0), *y = output_was(p, node, 0);
    bool copies = node_has(node, RESHAPES) || node_is(node, "Identity") ||
                  node_is(node, "Expand") || is_lossless_cast(p, node);

    *moved = offset_of(p, node, 0);
    for (size_t i = 1; i < node->input_count; i++)
        if (has_offset(p, node->inputs[i].value))
            return false;
    if (moved->coordinate >= 0)
        return copies && y->rank > 0 && x->dims[x->rank - 1] == y->dims[y->rank - 1];
    return copies || node_is(node, "Slice") || node_is(node, "Transpose") || node_is(node, "Tile");
}

osg_status promote_offsets(promoter *p, osg_node *node)
{
    sample_offset result = {.coordinate = -1};
    bool follows;

    if (node_is(node, "MaxUnpool"))
        return unpool(p, node);
    if (node_is(node, "Gather") || node_is(node, "GatherND") || node_is(node, "ScatterND"))
        return pick(p, node);
    if (node_is(node, "Add") || node_is(node, "Sub"))
        follows = add_offsets(p, node, &result);
    else if (node_is(node, "Mul"))
        follows = scale_offset(p, node, &result);
    else if (node_is(node, "Concat"))
        follows = concat_offsets(p, node, &result);
    else
        follows = keep_offset(p, node, &result);
    if (!follows)
        return refuse_node(p, node, misused_offset);
    note_of(p, node->outputs[0])->offset = result;
    return apply_rule(p, node);
}
