/* Operators that read the elements at given positions. */
#include "ops/families/movement.h"

#include <inttypes.h>

int64_t position_in(op_call *c, int64_t index, int64_t size)
{
    if (index < -size || index >= size)
        reject(c, "has the index %" PRId64 ", which is out of range for the dim %" PRId64, index,
               size);
    return index < 0 ? index + size : index;
}

/* Rejects known indices of which one is out of range, whatever the dim turns out to be. */
static void check_indices(op_call *c, const fact *indices, dim size)
{
    int64_t most = MAX(dim_bounds(size).high, 0);

    if (indices->data && indices->count && most < OSG_DIM_MAX) {
        position_in(c, indices->range.low, most);
        position_in(c, indices->range.high, most);
    }
}

interval positions_along(dim size)
{
    interval bounds = size ? dim_bounds(size) : (interval){0, OSG_DIM_MAX};
    return (interval){0, MAX(MAX(MIN(bounds.high, OSG_DIM_MAX), bounds.low), 1) - 1};
}

static void infer_gather(op_call *c)
{
    int axis = data_axis(c);
    const fact *x = c->in[0], *indices = ranked(c, 1);
    dim *dims = set_rank(c, 0, x->rank - 1 + indices->rank);

    check_indices(c, indices, x->dims[axis]);
    for (int i = 0; i < x->rank; i++) {
        if (i != axis)
            *dims++ = x->dims[i];
        for (int k = 0; i == axis && k < indices->rank; k++)
            *dims++ = indices->dims[k];
    }
}

void take_slices(op_call *c, const fact *x, int axis, const int64_t *indices, int64_t count)
{
    fact *y = fixed_output(c, 0);
    int64_t size = x->shape[axis], run = shape_product(x, axis + 1, x->rank);

    for (int64_t outer = 0, at = 0; at < y->count; outer++)
        for (int64_t i = 0; i < count; i++, at += run)
            copy_run(y, at, x, (outer * size + position_in(c, indices[i], size)) * run, run);
}

static void eval_gather(op_call *c)
{
    take_slices(c, c->in[0], data_axis(c), known_ints(c, c->in[1]), c->in[1]->count);
}

void check_element_indices(op_call *c)
{
    int axis = data_axis(c);
    const fact *x = c->in[0], *indices = of_rank(c, 1, x->rank, x->rank);

    for (int i = 0; i < x->rank; i++)
        if (i != axis && dim_less(x->dims[i], indices->dims[i]) == YES)
            reject(c, "has indices of shape %s, larger than its data of shape %s on axis %d",
                   shape_text(c, indices), shape_text(c, x), i);
    check_indices(c, indices, x->dims[axis]);
}

const int64_t *element_offsets(op_call *c)
{
    const fact *x = c->in[0], *indices = c->in[1];
    int axis = data_axis(c);
    int64_t *offsets = SCRATCH(c, int64_t, indices->count), *strides = strides_of(c, x);
    int64_t stride = strides[axis];
    walk w = walk_over(c, indices->rank, indices->shape);

    strides[axis] = 0;
    for (walk_track(&w, 0, strides); !w.done; walk_next(&w))
        offsets[w.position] =
            w.at[0] + position_in(c, int_at(indices, w.position), x->shape[axis]) * stride;
    return offsets;
}

static void infer_gather_elements(op_call *c)
{
    if (!set_shape(c, 0, input(c, 1)))
        set_rank(c, 0, ranked(c, 0)->rank);
    check_element_indices(c);
}

static void copy_runs(op_call *c, const int64_t *offsets, int64_t run)
{
    fact *y = fixed_output(c, 0);

    for (int64_t i = 0; i * run < y->count; i++)
        copy_run(y, i * run, c->in[0], offsets[i], run);
}

static void eval_gather_elements(op_call *c)
{
    copy_runs(c, element_offsets(c), 1);
}

int tuple_length(op_call *c, int batch_axes)
{
    const fact *x = ranked(c, 0), *indices = of_rank(c, 1, batch_axes + 1, OSG_MAX_RANK);
    int64_t length;

    if (!osg_dim_as_int(&length, indices->dims[indices->rank - 1]) || length < 0)
        give_up(c);
    if (length > x->rank - batch_axes)
        reject(c, "has indices for %" PRId64 " axes, which is too many for its data of shape %s",
               length, shape_text(c, x));
    return (int)length;
}

const int64_t *tuple_offsets(op_call *c, int batch_axes)
{
    const fact *x = c->in[0], *indices = c->in[1];
    int length = tuple_length(c, batch_axes);
    int64_t count = shape_product(indices, 0, indices->rank - 1);
    int64_t per_batch = shape_product(indices, batch_axes, indices->rank - 1);
    int64_t *offsets = SCRATCH(c, int64_t, count), *strides = strides_of(c, x);

    for (int i = 0; i < batch_axes; i++)
        if (x->shape[i] != indices->shape[i])
            give_up(c);
    for (int64_t i = 0; i < count; i++) {
        offsets[i] = batch_axes ? i / per_batch * strides[batch_axes - 1] : 0;
        for (int k = 0, axis = batch_axes; k < length; k++, axis++)
            offsets[i] +=
                position_in(c, int_at(indices, i * length + k), x->shape[axis]) * strides[axis];
    }
    return offsets;
}

static int batch_axis_count(op_call *c)
{
    int64_t count = attr_int(c->node, "batch_dims");

    if (count < 0 || count >= OSG_MAX_RANK)
        reject(c, "has batch_dims %" PRId64 ", which is out of range", count);
    return (int)count;
}

static void infer_gather_nd(op_call *c)
{
    int batch_axes = batch_axis_count(c), addressed = batch_axes + tuple_length(c, batch_axes);
    const fact *x = c->in[0], *indices = c->in[1];
    dim *dims = set_rank(c, 0, indices->rank - 1 + x->rank - addressed);

    for (int i = 0; i < indices->rank - 1; i++)
        *dims++ = indices->dims[i];
    for (int i = addressed; i < x->rank; i++)
        *dims++ = x->dims[i];
}

static void eval_gather_nd(op_call *c)
{
    int batch_axes = batch_axis_count(c), addressed = batch_axes + tuple_length(c, batch_axes);
    int64_t run = shape_product(c->in[0], addressed, c->in[0]->rank);

    if (fixed_output(c, 0)->count)
        copy_runs(c, tuple_offsets(c, batch_axes), run);
}

/* The positions at which a known condition holds, in order. */
static const int64_t *true_positions(op_call *c, int64_t *count)
{
    const fact *condition = c->in[1];
    int64_t *positions = SCRATCH(c, int64_t, condition->count);

    *count = 0;
    for (int64_t i = 0; i < condition->count; i++)
        if (int_at(condition, i))
            positions[(*count)++] = i;
    return positions;
}

static void infer_compress(op_call *c)
{
    bool flat = !osg_node_attr(c->node, "axis");
    int axis = flat ? 0 : data_axis(c);
    dim *dims = flat ? set_rank(c, 0, 1) : set_shape(c, 0, c->in[0]);
    const fact *x = ranked(c, 0), *condition = c->in[1];
    dim size = flat ? product_of_dims(c, x, 0, x->rank) : x->dims[axis];
    int64_t count;

    dims[axis] = data_dim(c, condition->rank == 1 ? osg_dim_min(size, *condition->dims) : size);
    if (!condition->data || condition->rank != 1)
        give_up(c);
    /* ONNX Runtime ignores a condition past the end of the axis, where onnx fails. */
    const int64_t *positions = true_positions(c, &count);
    if (count && dim_less(constant(c, positions[count - 1]), size) != YES)
        give_up(c);
    dims[axis] = constant(c, count);
}

static void eval_compress(op_call *c)
{
    fact x = *c->in[0];
    int64_t count;
    const int64_t *positions = true_positions(c, &count);

    if (osg_node_attr(c->node, "axis")) {
        take_slices(c, &x, data_axis(c), positions, count);
        return;
    }
    x.rank = 1;
    x.shape = &x.count;
    take_slices(c, &x, 0, positions, count);
}

#define GATHERS_ON_AXIS                                                                     \
    .traits = MOVES, .inputs = OPERANDS({"data", T}, {"indices", T1, INDICES}),             \
    .outputs = OPERANDS({"output", T}), .types = TYPES(CLASSIC_TYPES(T), {T1, INDEX_INTS}), \
    .attrs = ATTRS({INT_ATTR("axis", 0)})

const op_def gather_ops[] = {
    {
        .name = "Gather",
        .since = 1,
        GATHERS_ON_AXIS,
        .infer = infer_gather,
        .eval = eval_gather,
    },
    {
        .name = "GatherElements",
        .since = 11,
        GATHERS_ON_AXIS,
        .infer = infer_gather_elements,
        .eval = eval_gather_elements,
    },
    {
        .name = "GatherND",
        .since = 11,
        .traits = MOVES,
        .inputs = OPERANDS({"data", T}, {"indices", OSG_INT64, INDICES}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES(CLASSIC_TYPES(T)),
        .attrs = ATTRS({INT_ATTR("batch_dims", 0), .since = 12}),
        .infer = infer_gather_nd,
        .eval = eval_gather_nd,
    },
    {
        .name = "Compress",
        .since = 9,
        .traits = MOVES | DATA_DEPENDENT,
        .inputs = OPERANDS({"input", T}, {"condition", OSG_BOOL, CONTROL}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, CLASSIC}),
        .attrs = ATTRS({"axis", OSG_ATTR_INT}),
        .infer = infer_compress,
        .eval = eval_compress,
    },
    {0},
};
