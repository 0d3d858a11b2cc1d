/* Operators that give the same elements another shape. */
#include "ops/rule.h"

static bool is_zero_only_with(dim d, dim other)
{
    dim quotient;
    return dim_divides(&quotient, other, d) ||
           (dim_divides(&quotient, d, other) && dim_bounds(quotient).low > 0);
}

static bool is_a_dim(dim d, const fact *x)
{
    for (int i = 0; i < x->rank; i++)
        if (x->dims[i] == d)
            return true;
    return dim_bounds(d).low >= 0;
}

/* Whether a computed entry of the shape is the output's dim. An entry of 0 copies the input's dim
 * instead. That changes nothing if the input's dim is 0 too, and it fails the run if the input is
 * empty and the output cannot be. That last proof takes the batch to be at least 1. */
static bool gives_itself(op_call *c, const fact *x, const dim *entries, int rank, int axis)
{
    dim entry = entries[axis], quotient;
    bool others_positive = true;

    if (!is_a_dim(entry, x))
        return false;
    if (dim_bounds(entry).low > 0 || attr_int(c->node, "allowzero"))
        return true;
    /* Past the input's axes there is nothing to copy, so a 0 is an error. */
    if (x->rank < 0 || axis >= x->rank)
        return x->rank >= 0;
    if (is_zero_only_with(entry, x->dims[axis]))
        return true;
    for (int i = 0; i < rank; i++) {
        dim other = dim_is(entries[i], 0) && i < x->rank ? x->dims[i] : entries[i];
        if (!is_a_dim(other, x))
            return false;
        others_positive = others_positive && (i == axis || osg_dim_positive_given_batch(other));
    }
    return (others_positive || osg_dim_positive_given_batch(entry)) &&
           dim_divides(&quotient, product_of_dims(c, x, 0, x->rank), entry);
}

/* The dim that a computed entry gives, or NULL. Where it may be a 0 that copies another dim,
 * one formula covers both cases, so that Reshapes that are alike still have equal shapes. */
static dim given_dim(op_call *c, const fact *x, const dim *entries, int rank, int axis)
{
    dim entry = entries[axis];

    if (gives_itself(c, x, entries, rank, axis))
        return entry;
    if (x->rank < 0 || !is_a_dim(entry, x))
        return NULL;
    dim copied = x->dims[axis], least = constant(c, dim_bounds(copied).low > 0);
    return osg_dim_max(osg_dim_max(entry, least),
                       osg_dim_mul(copied, osg_dim_sub(constant(c, 1), entry)));
}

static const char *entries_text(op_call *c, const dim *entries, int rank)
{
    return shape_text(c, &(fact){.rank = rank, .dims = entries});
}

/* What a -1 gives where the computed entries beside it divide the number of elements: the quotient,
 * or 0 if one of them is 0, whatever that copies. */
static dim quotient_or_zero(op_call *c, dim count, const dim *dims, const dim *entries, int rank)
{
    dim asked = constant(c, 1), nonzero = asked, quotient;

    for (int i = 0; i < rank; i++) {
        bool may_copy = dims[i] && dims[i] != entries[i] && !dim_is(entries[i], 0);
        if (may_copy)
            nonzero = osg_dim_mul(nonzero, osg_dim_min(entries[i], constant(c, 1)));
        if (dims[i])
            asked = osg_dim_mul(asked, may_copy ? entries[i] : dims[i]);
    }
    return dim_divides(&quotient, count, asked) ? osg_dim_mul(quotient, nonzero) : NULL;
}

/* The one dim that is missing follows from the number of elements. */
static void deduce_missing(op_call *c, const fact *x, dim *dims, const dim *entries, int rank)
{
    dim count = product_of_dims(c, x, 0, x->rank), known = constant(c, 1);
    int missing = -1;

    for (int i = 0; i < rank; i++) {
        if (!dims[i] && missing >= 0)
            return;
        if (dims[i])
            known = osg_dim_mul(known, dims[i]);
        else
            missing = i;
    }
    if (missing < 0 ? osg_dim_equal(count, known) == NO
                    : dim_bounds(known).low > 0 && dim_bounds(dim_mod(count, known)).low > 0)
        reject(c, "cannot reshape %s to %s: the numbers of elements differ", shape_text(c, x),
               entries_text(c, entries, rank));
    /* Beside a 0, an entry that is not a -1 can be anything. */
    bool follows = missing >= 0 && !dim_is(known, 0) &&
                   (dim_is(entries[missing], -1) || dim_bounds(known).low > 0);
    if (!follows || dim_divides(&dims[missing], count, known))
        return;
    dim simpler = quotient_or_zero(c, count, dims, entries, rank);
    dims[missing] = simpler ? simpler : osg_dim_floor_div(count, known);
}

static void infer_reshape(op_call *c)
{
    const fact *x = input(c, 0), *shape = of_rank(c, 1, 1, 1);

    dim *dims = set_rank(c, 0, shape->count);
    const dim *entries = elements(c, shape);
    int rank = (int)shape->count, open = 0;

    for (int i = 0; i < rank; i++) {
        int64_t n = 0;
        if (!osg_dim_as_int(&n, entries[i]))
            dims[i] = given_dim(c, x, entries, rank, i);
        else if (n < -1 || (n == -1 && open++))
            reject(c, "has the shape %s, but only one entry may be negative, and it must be -1",
                   entries_text(c, entries, rank));
        else if (n > 0 || (n == 0 && attr_int(c->node, "allowzero")))
            dims[i] = entries[i];
        else if (n == 0 && x->rank >= 0 && i >= x->rank)
            reject(c, "has a 0 at entry %d of its shape, but its input %s has no such dim to copy",
                   i, shape_text(c, x));
        else if (n == 0 && x->rank >= 0)
            dims[i] = x->dims[i];
    }
    if (x->rank >= 0)
        deduce_missing(c, x, dims, entries, rank);
}

static void infer_flatten(op_call *c)
{
    dim *dims = set_rank(c, 0, 2);
    const fact *x = ranked(c, 0);
    int64_t given = attr_int(c->node, "axis");
    int axis = given == x->rank ? x->rank : axis_in(c, given, x->rank);

    dims[0] = product_of_dims(c, x, 0, axis);
    dims[1] = product_of_dims(c, x, axis, x->rank);
}

static uint64_t axes_of_size_one(op_call *c, const fact *x)
{
    uint64_t set = 0;

    for (int i = 0; i < x->rank; i++) {
        truth is_one = osg_dim_equal(x->dims[i], constant(c, 1));
        if (is_one == UNKNOWN)
            give_up(c);
        set |= (uint64_t)(is_one == YES) << i;
    }
    return set;
}

static void infer_squeeze(op_call *c)
{
    const fact *x = ranked(c, 0), *axes = operand(c, "axes");
    uint64_t dropped = 0;

    /* With empty axes, onnx squeezes nothing and ONNX Runtime squeezes every dim of 1. */
    if (axes && axes->count == 0 && axes_of_size_one(c, x))
        give_up(c);
    const int64_t *listed = axes ? known_ints(c, axes) : NULL;
    for (int64_t i = 0; axes && i < axes->count; i++)
        dropped |= (uint64_t)1 << axis_in(c, listed[i], x->rank);
    if (!axes)
        dropped = axes_of_size_one(c, x);

    dim *dims = set_rank(c, 0, x->rank - __builtin_popcountll(dropped));
    for (int i = 0; i < x->rank; i++) {
        if (!(dropped >> i & 1))
            *dims++ = x->dims[i];
        else if (osg_dim_equal(x->dims[i], constant(c, 1)) == NO)
            reject(c, "cannot squeeze axis %d of %s, whose dim is not 1", i, shape_text(c, x));
    }
}

static void infer_unsqueeze(op_call *c)
{
    const fact *x = ranked(c, 0), *axes = operand(c, "axes");

    if (axes->count < 0)
        give_up(c);
    dim *dims = set_rank(c, 0, x->rank + axes->count);
    uint64_t added = axis_set(c, axes, c->out[0].rank);
    for (int i = 0, from = 0; i < c->out[0].rank; i++)
        dims[i] = added >> i & 1 ? constant(c, 1) : x->dims[from++];
}

static void infer_identity(op_call *c)
{
    c->out[0] = *input(c, 0);
}

#define SAME_ELEMENTS .traits = MOVES | RESHAPES | SETS_SHAPE, .eval = eval_same_bytes

const op_def reshape_ops[] = {
    {
        .name = "Reshape",
        .since = 5,
        .inputs = OPERANDS({"data", T}, {"shape", OSG_INT64, SIZES}),
        .outputs = OPERANDS({"reshaped", T}),
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 19)),
        .attrs = ATTRS({INT_ATTR("allowzero", 0), .since = 14}),
        .infer = infer_reshape,
        SAME_ELEMENTS,
    },
    {
        .name = "Flatten",
        .since = 1,
        INPUT_TO_OUTPUT,
        .types = TYPES({T, FLOATS}, {T, CLASSIC, 9}, {T, BFLOAT, 13}, NARROW_TYPES(T, 21)),
        .attrs = ATTRS({INT_ATTR("axis", 1)}),
        .infer = infer_flatten,
        SAME_ELEMENTS,
    },
    {
        .name = "Squeeze",
        .since = 1,
        .inputs = OPERANDS({"data", T}, {"axes", OSG_INT64, AXES, OPTIONAL, .since = 13}),
        .outputs = OPERANDS({"squeezed", T}),
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 21)),
        .attrs = ATTRS({"axes", OSG_ATTR_INTS, .until = 13}),
        .infer = infer_squeeze,
        SAME_ELEMENTS,
    },
    {
        .name = "Unsqueeze",
        .since = 1,
        .inputs = OPERANDS({"data", T}, {"axes", OSG_INT64, AXES, .since = 13}),
        .outputs = OPERANDS({"expanded", T}),
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 21)),
        .attrs = ATTRS({"axes", OSG_ATTR_INTS, .required = true, .until = 13}),
        .infer = infer_unsqueeze,
        SAME_ELEMENTS,
    },
    {
        .name = "Identity",
        .since = 1,
        .traits = ELEMENTWISE | MOVES | RESHAPES,
        INPUT_TO_OUTPUT,
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 19), {T, CLASSIC, 14, .form = SEQUENCE},
                       {T, CLASSIC, 16, .form = OPTIONAL_TENSOR},
                       {T, CLASSIC, 16, .form = OPTIONAL_SEQUENCE}),
        .infer = infer_identity,
        .eval = eval_same_bytes,
    },
    {0},
};
