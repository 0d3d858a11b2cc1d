/* Operators that rearrange, repeat or mask the elements of one tensor. */
#include "ops/families/movement.h"

#include <inttypes.h>

void range_of_data_or_zero(op_call *c)
{
    range_of_data(c);
    c->out[0].range = interval_join(c->out[0].range, (interval){0, 0});
}

/* Fills the output from the input, seen as a tensor of `shape` whose axes are then permuted. */
static void permute(op_call *c, int rank, const int64_t *shape, const int64_t *order)
{
    const int64_t *dense = strides_of(c, &(fact){.rank = rank, .shape = shape});
    int64_t dims[OSG_MAX_RANK], strides[OSG_MAX_RANK];

    for (int i = 0; i < rank; i++) {
        dims[i] = shape[order[i]];
        strides[i] = dense[order[i]];
    }
    copy_strided(c, fixed_output(c, 0), c->in[0], 0, rank, dims, strides);
}

static const int64_t *permutation(op_call *c)
{
    const fact *perm = operand(c, "perm"), *x = ranked(c, 0);

    if (!perm) {
        int64_t *reversed = SCRATCH(c, int64_t, x->rank);
        for (int i = 0; i < x->rank; i++)
            reversed[i] = x->rank - 1 - i;
        return reversed;
    }
    if (perm->count != x->rank)
        reject(c, "has %" PRId64 " axes in its perm for an input of shape %s", perm->count,
               shape_text(c, x));
    if (perm->count && perm->range.low < 0)
        reject(c, "has the negative axis %" PRId64 " in its perm", perm->range.low);
    axis_set(c, perm, x->rank);
    return known_ints(c, perm);
}

static void infer_transpose(op_call *c)
{
    const fact *perm = operand(c, "perm");
    dim *dims = set_rank(c, 0, perm ? perm->count : ranked(c, 0)->rank);
    const int64_t *order = permutation(c);

    for (int i = 0; i < c->out[0].rank; i++)
        dims[i] = c->in[0]->dims[order[i]];
}

static void eval_transpose(op_call *c)
{
    permute(c, c->in[0]->rank, c->in[0]->shape, permutation(c));
}

static void infer_expand(op_call *c)
{
    const fact *x = ranked(c, 0), *shape = input(c, 1);

    if (shape->count < 0)
        give_up(c);
    dim *dims = set_rank(c, 0, MAX(x->rank, shape->count));
    const dim *entries = elements(c, shape);
    broadcast_into(c, dims, c->out[0].rank, x->dims, x->rank);
    broadcast_into(c, dims, c->out[0].rank, entries, (int)shape->count);
}

static void eval_expand(op_call *c)
{
    fact *y = fixed_output(c, 0);
    copy_strided(c, y, c->in[0], 0, y->rank, y->shape, broadcast_strides(c, c->in[0], y->rank));
}

static void infer_tile(op_call *c)
{
    const fact *x = input(c, 0), *repeats = input(c, 1);
    dim *dims = set_rank(c, 0, repeats->count >= 0 ? repeats->count : ranked(c, 0)->rank);

    if (ranked(c, 0)->rank != c->out[0].rank)
        reject(c, "has %" PRId64 " repeats for an input of shape %s", repeats->count,
               shape_text(c, x));
    const dim *times = elements(c, repeats);
    for (int i = 0; i < x->rank; i++)
        dims[i] = osg_dim_mul(x->dims[i], times[i]);
}

static void eval_tile(op_call *c)
{
    fact *y = fixed_output(c, 0);
    const fact *x = c->in[0];
    const int64_t *dense = strides_of(c, x);
    int64_t shape[2 * OSG_MAX_RANK], strides[2 * OSG_MAX_RANK] = {0};

    if (!y->count)
        return;
    for (int i = 0; i < x->rank; i++) {
        shape[2 * i] = y->shape[i] / x->shape[i];
        shape[2 * i + 1] = x->shape[i];
        strides[2 * i + 1] = dense[i];
    }
    copy_strided(c, y, x, 0, 2 * x->rank, shape, strides);
}

static void infer_matrices(op_call *c)
{
    set_shape(c, 0, of_rank(c, 0, 2, OSG_MAX_RANK));
}

static void eval_trilu(op_call *c)
{
    fact *y = fixed_output(c, 0);
    int64_t rows = y->shape[y->rank - 2], columns = y->shape[y->rank - 1];
    int64_t k = input(c, 1) ? known_int(c, c->in[1]) : 0;
    bool upper = attr_int(c->node, "upper");

    k = MAX(-rows - 1, MIN(k, columns));
    for (int64_t at = 0, row = 0; at < y->count; at += columns, row = (row + 1) % rows) {
        int64_t first = upper ? MAX(row + k, 0) : 0;
        int64_t end = upper ? columns : MIN(row + k + 1, columns);
        copy_run(y, at + first, c->in[0], at + first, end - first);
    }
}

static dim block_size(op_call *c)
{
    int64_t size = attr_int(c->node, "blocksize");

    if (size < 1)
        reject(c, "has the blocksize %" PRId64 ", which must be positive", size);
    if (size > OSG_DIM_MAX)
        give_up(c);
    return constant(c, size);
}

static dim whole_blocks(op_call *c, int axis, dim block)
{
    dim size = c->in[0]->dims[axis];

    if (dim_bounds(dim_mod(size, block)).low > 0)
        reject(c, "cannot divide axis %d of %s by %s", axis, shape_text(c, c->in[0]),
               osg_dim_text(block));
    return osg_dim_floor_div(size, block);
}

static void infer_depth_to_space(op_call *c)
{
    dim *dims = set_rank(c, 0, 4), block = block_size(c);
    const fact *x = of_rank(c, 0, 4, 4);

    attr_choice(c, "mode", "DCR CRD");
    dims[0] = x->dims[0];
    dims[1] = whole_blocks(c, 1, osg_dim_mul(block, block));
    dims[2] = osg_dim_mul(x->dims[2], block);
    dims[3] = osg_dim_mul(x->dims[3], block);
}

static void eval_depth_to_space(op_call *c)
{
    const fact *y = fixed_output(c, 0);
    const int64_t *x = c->in[0]->shape, b = attr_int(c->node, "blocksize");

    if (!y->count)
        return;
    if (attr_is(c->node, "mode", "CRD"))
        permute(c, 6, (int64_t[]){x[0], y->shape[1], b, b, x[2], x[3]},
                (int64_t[]){0, 1, 4, 2, 5, 3});
    else
        permute(c, 6, (int64_t[]){x[0], b, b, y->shape[1], x[2], x[3]},
                (int64_t[]){0, 3, 4, 1, 5, 2});
}

static void infer_space_to_depth(op_call *c)
{
    dim *dims = set_rank(c, 0, 4), block = block_size(c);
    const fact *x = of_rank(c, 0, 4, 4);

    dims[0] = x->dims[0];
    dims[1] = osg_dim_mul(x->dims[1], osg_dim_mul(block, block));
    dims[2] = whole_blocks(c, 2, block);
    dims[3] = whole_blocks(c, 3, block);
}

static void eval_space_to_depth(op_call *c)
{
    const fact *y = fixed_output(c, 0);
    const int64_t *x = c->in[0]->shape, b = attr_int(c->node, "blocksize");

    if (y->count)
        permute(c, 6, (int64_t[]){x[0], x[1], y->shape[2], b, y->shape[3], b},
                (int64_t[]){0, 3, 5, 1, 2, 4});
}

static void infer_reverse_sequence(op_call *c)
{
    int64_t batch = attr_int(c->node, "batch_axis"), time = attr_int(c->node, "time_axis");

    if (!(batch == 0 && time == 1) && !(batch == 1 && time == 0))
        reject(c, "needs 0 and 1, in either order, as its batch_axis and time_axis");
    infer_matrices(c);
    unify(c, c->in[0]->dims[batch], of_rank(c, 1, 1, 1)->dims[0], "batch sizes");
}

static void eval_reverse_sequence(op_call *c)
{
    fact *y = fixed_output(c, 0);
    const int64_t *lengths = known_ints(c, c->in[1]), *strides = strides_of(c, y);
    int time = (int)attr_int(c->node, "time_axis");

    for (int64_t at = 0; at < y->count; at += strides[1]) {
        int64_t index[] = {at / strides[0], at % strides[0] / strides[1]};
        int64_t length = lengths[index[!time]], step = index[time];
        if (length < 0 || length > y->shape[time])
            reject(c, "has the sequence length %" PRId64 " for %" PRId64 " steps", length,
                   y->shape[time]);
        /* For a length of 0, onnx copies the sample and ONNX Runtime writes nothing. */
        if (!length)
            give_up(c);
        int64_t shift = step < length ? length - 1 - 2 * step : 0;
        copy_run(y, at, c->in[0], at + shift * strides[time], strides[1]);
    }
}

#define MOVES_TO_OUTPUT \
    .traits = MOVES, .outputs = OPERANDS({"output", T}), .types = TYPES(CLASSIC_TYPES(T))

const op_def movement_ops[] = {
    {
        .name = "Transpose",
        .since = 1,
        .traits = MOVES,
        .inputs = OPERANDS({"data", T}),
        .outputs = OPERANDS({"transposed", T}),
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 21)),
        .attrs = ATTRS({"perm", OSG_ATTR_INTS}),
        .infer = infer_transpose,
        .eval = eval_transpose,
    },
    {
        .name = "Expand",
        .since = 8,
        .inputs = OPERANDS({"input", T}, {"shape", OSG_INT64, SIZES}),
        MOVES_TO_OUTPUT,
        .infer = infer_expand,
        .eval = eval_expand,
    },
    {
        .name = "Tile",
        .since = 6,
        .inputs = OPERANDS({"input", T}, {"repeats", OSG_INT64, SIZES}),
        MOVES_TO_OUTPUT,
        .infer = infer_tile,
        .eval = eval_tile,
    },
    {
        .name = "Trilu",
        .since = 14,
        .inputs = OPERANDS({"input", T}, {"k", OSG_INT64, CONTROL, OPTIONAL}),
        MOVES_TO_OUTPUT,
        .attrs = ATTRS({INT_ATTR("upper", 1)}),
        .infer = infer_matrices,
        .eval = eval_trilu,
        .range = range_of_data_or_zero,
    },
    {
        .name = "DepthToSpace",
        .since = 1,
        .inputs = OPERANDS({"input", T}),
        MOVES_TO_OUTPUT,
        .attrs = ATTRS({"blocksize", OSG_ATTR_INT, .required = true},
                       {TEXT_ATTR("mode", "DCR"), .since = 11}),
        .infer = infer_depth_to_space,
        .eval = eval_depth_to_space,
    },
    {
        .name = "SpaceToDepth",
        .since = 1,
        .inputs = OPERANDS({"input", T}),
        MOVES_TO_OUTPUT,
        .attrs = ATTRS({"blocksize", OSG_ATTR_INT, .required = true}),
        .infer = infer_space_to_depth,
        .eval = eval_space_to_depth,
    },
    {
        .name = "ReverseSequence",
        .since = 10,
        .traits = MOVES,
        .inputs = OPERANDS({"input", T}, {"sequence_lens", OSG_INT64, CONTROL}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, CLASSIC}),
        .attrs = ATTRS({INT_ATTR("batch_axis", 1)}, {INT_ATTR("time_axis", 0)}),
        .infer = infer_reverse_sequence,
        .eval = eval_reverse_sequence,
    },
    {0},
};
