/* B -> 1 for values that all samples share. A constant that the exporter repeated for each sample
 * is replaced by one copy. One that differs between samples is refused. */
#include "rules.h"

#include <string.h>

enum { DEEPEST = 200 };

/* A tensor as [rows, batch, run]. */
typedef struct layout {
    int64_t rows, batch, run;
} layout;

static bool layout_of(layout *l, promoter *p, const fact *f, batch_axis at)
{
    if (!f->shape || !osg_dim_as_int(&l->rows, elements_before(p, f, at)) ||
        !osg_dim_as_int(&l->batch, p->from))
        return false;
    l->run = l->rows ? f->count / l->rows / l->batch : 0;
    return true;
}

static bool data_is_uniform(promoter *p, const fact *f, batch_axis at)
{
    layout l;

    if (!f || f->type == OSG_STRING || !layout_of(&l, p, f, at))
        return false;
    size_t size = l.run * element_size(f->type);
    for (int64_t row = 0; row < l.rows; row++) {
        const char *first = (const char *)f->data + row * l.batch * size;
        if (memcmp(first, first + size, (l.batch - 1) * size))
            return false;
    }
    return true;
}

static bool uniform_within(promoter *p, const osg_value *value, batch_axis at, int depth);

static bool inputs_are_uniform(promoter *p, const osg_value *value, batch_axis at, int depth)
{
    const osg_node *node = value->producer;
    size_t output = 0;

    while (node->outputs[output] != value)
        output++;
    for (int axis = 0; axis < was(p, value)->rank; axis++) {
        free_axis found;
        bool uniform = find_free_axis(p, node, axis, &found) && found.out[output] == at.axis;
        for (size_t i = 0; uniform && i < node->input_count; i++) {
            const fact *f = input_was(p, node, i);
            batch_axis there = at;
            there.axis = found.in[i];
            if (there.axis >= 0 && !(found.broadcasts & INPUT(i) && dim_is(f->dims[there.axis], 1)))
                uniform = f->dims[there.axis] == was(p, value)->dims[at.axis] &&
                          uniform_within(p, node->inputs[i].value, there, depth + 1);
        }
        if (uniform)
            return true;
    }
    return false;
}

static bool producer_is_uniform(promoter *p, const osg_value *value, batch_axis at, int depth)
{
    const osg_node *node = value->producer;
    const fact *x = input_was(p, node, 0);
    dim quotient;

    if (node_is(node, "ConstantOfShape"))
        return true;
    if (node_is(node, "Tile") && x->rank > at.axis &&
        dim_divides(&quotient, at.inner, x->dims[at.axis]))
        return true;
    if (!node_has(node, RESHAPES))
        return node->op && !node->problem && !node_has(node, RANDOM) &&
               inputs_are_uniform(p, value, at, depth);
    batch_axis there = batch_after(p, x, elements_before(p, was(p, value), at));
    return there.batched && uniform_within(p, node->inputs[0].value, there, depth + 1);
}

static bool uniform_within(promoter *p, const osg_value *value, batch_axis at, int depth)
{
    if (same_batch_axis(note_of(p, value)->uniform_at, at))
        return true;
    bool uniform = osg_value_constant(value) ? data_is_uniform(p, read_constant(p->rw, value), at)
                                             : value->producer && depth < DEEPEST &&
                                                   producer_is_uniform(p, value, at, depth);
    if (uniform)
        note_of(p, value)->uniform_at = at;
    return uniform;
}

bool is_at(promoter *p, const osg_value *value, batch_axis at)
{
    if (batch_axis_of(p, value).batched)
        return same_batch_axis(batch_axis_of(p, value), at);
    return at.batched && !p->checking && uniform_within(p, value, at, 0);
}

/* Sample 0 of a constant, or NULL. */
static fact *first_sample(promoter *p, const fact *f, batch_axis at)
{
    fact *one = NEW(&p->rw->scratch, fact);
    layout l;

    if (!one || !layout_of(&l, p, f, at))
        return NULL;
    *one = promoted(p, f, at);
    size_t size = l.run * element_size(f->type);
    one->data = arena_array(&p->rw->scratch, l.rows, size);
    if (!one->data || !fact_settle(one, &p->rw->scratch, p->rw->pool))
        return NULL;
    for (int64_t row = 0; row < l.rows; row++)
        memcpy((char *)one->data + row * size, (const char *)f->data + row * l.batch * size, size);
    return one;
}

osg_value *one_sample_of(promoter *p, osg_value *value, batch_axis at)
{
    const fact *f = osg_value_constant(value) ? read_constant(p->rw, value) : NULL;
    const fact *one = f ? first_sample(p, f, at) : NULL;
    const fact *all = was(p, value);
    fact sample = promoted(p, all, at);
    int64_t axis = at.axis, start = 0, end = 1;

    if (one)
        return emit_fact(p->rw, one);
    if (dim_is(at.outer, 1) && osg_dim_as_int(&end, at.inner))
        return osg_emit_slice(p->rw, value, &start, &end, &axis, 1);
    int batch_index = 0;
    fact sliced = split_shape(p, all, at, &batch_index), split = padded(p, &sliced, 0);
    if (split.rank > 0)
        ((dim *)split.dims)[batch_index] = p->from;
    axis = batch_index;
    value = osg_emit_slice(p->rw, reshape_to(p, value, all, &split), &start, &end, &axis, 1);
    return reshape_to(p, value, &sliced, &sample);
}

/* Constant indices of `depth` coordinates each, of which number `coordinate` runs along the batch
 * axis of the data. If each sample picks the same positions within itself, gives the indices for
 * one sample, and in `at` their batch axis. */
static osg_value *decode_indices(promoter *p, batch_axis *at, const osg_value *indices,
                                 batch_axis data_at, int64_t depth, int64_t coordinate)
{
    const fact *f = read_constant(p->rw, indices);
    int64_t outer, inner, batch, run = 0;

    if (!f || !f->count || !osg_dim_as_int(&outer, data_at.outer) ||
        !osg_dim_as_int(&inner, data_at.inner) || !osg_dim_as_int(&batch, p->from) || !inner ||
        !depth)
        return NULL;
    fact within = *f;
    within.data = arena_copy(&p->rw->scratch, f->data, f->count * element_size(f->type));
    for (int64_t i = 0; within.data && i < f->count / depth; i++) {
        int64_t index = int_at(f, i * depth + coordinate);
        index += index < 0 ? outer * batch * inner : 0;
        int64_t sample = index / inner % batch;
        run = run || !sample ? run : i;
        if (index < 0 || sample != (run ? i / run % batch : 0))
            return NULL;
        set_int(&within, i * depth + coordinate, index / inner / batch * inner + index % inner);
    }
    if (!within.data || !run || f->count / depth % (run * batch))
        return NULL;
    *at = batch_after(p, f, dim_const(p->rw->pool, f->count / depth / run / batch));
    if (!at->batched || !data_is_uniform(p, &within, *at))
        return NULL;
    const fact *one = first_sample(p, &within, *at);
    return one ? emit_fact(p->rw, one) : NULL;
}

bool decode_gather(promoter *p, osg_node *node)
{
    batch_axis data = input_batch(p, node, 0), at;

    if (!data.batched || data.axis != axis_of(node, input_was(p, node, 0)->rank))
        return false;
    osg_value *indices = decode_indices(p, &at, node->inputs[1].value, data, 1, 0);
    if (!indices)
        return false;
    osg_put_input(p->rw, node, 1, indices);
    at.axis += data.axis;
    batch_outputs(p, node, at);
    return true;
}

static int64_t index_depth(promoter *p, const osg_node *node)
{
    const fact *indices = input_was(p, node, 1);
    return indices->shape && indices->rank > 0 ? indices->shape[indices->rank - 1] : 0;
}

static osg_value *decode_coordinates(promoter *p, batch_axis *at, const osg_node *node,
                                     batch_axis data)
{
    int64_t depth = index_depth(p, node);
    osg_value *indices = data.batched && data.axis < depth
                             ? decode_indices(p, at, node->inputs[1].value, data, depth, data.axis)
                             : NULL;

    return indices && at->axis < input_was(p, node, 1)->rank - 1 ? indices : NULL;
}

bool decode_gather_nd(promoter *p, osg_node *node)
{
    batch_axis at;
    osg_value *indices = attr_int(node, "batch_dims")
                             ? NULL
                             : decode_coordinates(p, &at, node, input_batch(p, node, 0));

    if (!indices)
        return false;
    osg_put_input(p->rw, node, 1, indices);
    batch_outputs(p, node, at);
    return true;
}

/* Either the data or the updates may be a constant that is the same for all samples. */
bool decode_scatter_nd(promoter *p, osg_node *node)
{
    for (int axis = 0; axis < index_depth(p, node); axis++) {
        batch_axis data = input_batch(p, node, 0), at;
        if (!data.batched)
            data = batch_on(p, input_was(p, node, 0), axis, p->one);
        osg_value *indices = data.axis == axis ? decode_coordinates(p, &at, node, data) : NULL;
        if (!indices || !is_at(p, node->inputs[0].value, data) ||
            !is_at(p, node->inputs[2].value, at))
            continue;
        move_input(p, node, 0, data);
        move_input(p, node, 2, at);
        osg_put_input(p->rw, node, 1, indices);
        batch_outputs(p, node, data);
        return true;
    }
    return false;
}
