/* Joining tensors along an axis, and cutting one apart. */
#include "ops/families/movement.h"

#include <inttypes.h>

void read_part(fact *part, const fact *whole, int axis, int64_t start, int64_t length)
{
    int64_t inner = shape_product(whole, axis + 1, whole->rank), run = length * inner;

    for (int64_t i = 0; i * run < part->count; i++)
        copy_run(part, i * run, whole, (i * whole->shape[axis] + start) * inner, run);
}

void write_part(fact *whole, const fact *part, int axis, int64_t start, int64_t length)
{
    int64_t inner = shape_product(whole, axis + 1, whole->rank), run = length * inner;

    for (int64_t i = 0; i * run < part->count; i++)
        copy_run(whole, (i * whole->shape[axis] + start) * inner, part, i * run, run);
}

/* ONNX Runtime ignores the shapes of empty parts, so they do not have to agree. */
static const fact *typical_part(op_call *c, const fact *const *parts, size_t count)
{
    const fact *typical = NULL;

    for (size_t i = 0; i < count; i++)
        if (parts[i]->rank >= 0 && (!typical || (!typical->count && parts[i]->count)))
            typical = parts[i];
    if (!typical)
        give_up(c);
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->rank < 0 || parts[i]->rank == typical->rank)
            continue;
        if (!parts[i]->count)
            give_up(c);
        reject(c, "cannot join %s and %s, whose ranks differ", shape_text(c, typical),
               shape_text(c, parts[i]));
    }
    return typical;
}

void infer_joined(op_call *c, const fact *const *parts, size_t count, bool stacked)
{
    const fact *typical = typical_part(c, parts, count);
    int rank = typical->rank + stacked, axis = axis_in(c, attr_int(c->node, "axis"), rank);
    dim *dims = set_rank(c, 0, rank), total = constant(c, 0);

    for (size_t i = 0; i < count; i++) {
        const fact *part = parts[i];
        dim length = stacked ? constant(c, 1) : part->rank < 0 ? NULL : part->dims[axis];
        total = osg_dim_add(total, length ? length : data_dim(c, NULL));
        if (part != typical && length && dim_is(length, 0))
            continue;
        for (int from = 0; from < part->rank; from++) {
            int to = from + (stacked && from >= axis);
            if (to != axis)
                dims[to] =
                    unify(c, dims[to], part->dims[from], "input dims outside the joined axis");
        }
    }
    dims[axis] = total;
}

void eval_joined(op_call *c, const fact *const *parts, size_t count, bool stacked)
{
    fact *y = fixed_output(c, 0);
    int axis = axis_in(c, attr_int(c->node, "axis"), y->rank);
    int64_t start = 0;

    for (size_t i = 0; i < count; i++) {
        int64_t length = stacked ? 1 : parts[i]->shape[axis];
        write_part(y, parts[i], axis, start, length);
        start += length;
    }
}

static void infer_concat(op_call *c)
{
    infer_joined(c, c->in, c->in_count, false);
}

static void eval_concat(op_call *c)
{
    eval_joined(c, c->in, c->in_count, false);
}

/* From opset 18 the last part may be shorter. */
static const dim *even_lengths(op_call *c, dim size, int64_t count)
{
    dim *lengths = SCRATCH(c, dim, count), parts = constant(c, count);
    bool uneven = osg_node_attr(c->node, "num_outputs");

    /* ONNX Runtime makes the parts that have no output too, and drops them. */
    if (uneven && attr_int(c->node, "num_outputs") > count)
        give_up(c);
    if (uneven && attr_int(c->node, "num_outputs") < count)
        reject(c, "has %" PRId64 " outputs, but its num_outputs is %" PRId64, count,
               attr_int(c->node, "num_outputs"));
    if (!uneven && dim_bounds(dim_mod(size, parts)).low > 0)
        reject(c, "cannot split the dim %s into %" PRId64 " equal parts", osg_dim_text(size),
               count);
    dim length = uneven ? dim_ceil_div(size, parts) : osg_dim_floor_div(size, parts);
    for (int64_t i = 0; i < count; i++)
        lengths[i] = length;
    if (uneven)
        lengths[count - 1] = osg_dim_sub(size, dim_times(length, count - 1));
    return lengths;
}

const dim *listed_lengths(op_call *c, const fact *split, dim size, int64_t count)
{
    if (split->count >= 0 && split->count != count)
        reject(c, "has %" PRId64 " outputs, but %" PRId64 " entries in split", count, split->count);
    const dim *lengths = elements(c, split);
    dim total = constant(c, 0);
    for (int64_t i = 0; i < count; i++) {
        if (dim_bounds(lengths[i]).high < 0)
            reject(c, "has the negative length %s in split", osg_dim_text(lengths[i]));
        total = osg_dim_add(total, lengths[i]);
    }
    if (osg_dim_equal(total, size) == NO)
        reject(c, "has split lengths that add up to %s, but the dim is %s", osg_dim_text(total),
               osg_dim_text(size));
    return lengths;
}

static void infer_split(op_call *c)
{
    const fact *x = ranked(c, 0), *split = operand(c, "split");
    int axis = axis_in(c, attr_int(c->node, "axis"), x->rank);
    int64_t count = c->node->output_count;

    for (int64_t i = 0; i < count; i++)
        set_shape(c, i, x)[axis] = NULL;
    const dim *lengths = split && split->count ? listed_lengths(c, split, x->dims[axis], count)
                                               : even_lengths(c, x->dims[axis], count);
    for (int64_t i = 0; i < count; i++)
        set_shape(c, i, x)[axis] = lengths[i];
}

static void eval_split(op_call *c)
{
    const fact *x = c->in[0];
    int axis = axis_in(c, attr_int(c->node, "axis"), x->rank);
    int64_t start = 0;

    for (size_t i = 0; i < c->node->output_count; i++) {
        int64_t length = fixed_output(c, i)->shape[axis];
        if (length > x->shape[axis] - start)
            give_up(c);
        read_part(&c->out[i], x, axis, start, length);
        start += length;
    }
}

const op_def concat_ops[] = {
    {
        .name = "Concat",
        .since = 4,
        .traits = MOVES,
        .inputs = OPERANDS({"inputs", T, DATA, MANY}),
        .outputs = OPERANDS({"concat_result", T}),
        .types = TYPES(CLASSIC_TYPES(T)),
        .attrs = ATTRS({"axis", OSG_ATTR_INT, .required = true}),
        .infer = infer_concat,
        .eval = eval_concat,
    },
    {
        .name = "Split",
        .since = 2,
        .traits = MOVES,
        .inputs = OPERANDS({"input", T}, {"split", OSG_INT64, SIZES, OPTIONAL, .since = 13}),
        .outputs = OPERANDS({"outputs", T, DATA, MANY}),
        .types = TYPES(CLASSIC_TYPES(T)),
        .attrs = ATTRS({INT_ATTR("axis", 0)}, {"split", OSG_ATTR_INTS, .until = 13},
                       {"num_outputs", OSG_ATTR_INT, .since = 18}),
        .infer = infer_split,
        .eval = eval_split,
    },
    {0},
};
