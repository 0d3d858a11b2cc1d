/* Operators that make a tensor from a few numbers: progressions, patterns and random draws. */
#include "ops/families/movement.h"

#include <math.h>

/* ONNX Runtime subtracts in the tensors' type and onnx in double, and either may decide. */
static dim real_range_length(op_call *c)
{
    double start = known_real(c, c->in[0]), span = known_real(c, c->in[1]) - start;
    double delta = known_real(c, c->in[2]);

    if (delta == 0)
        reject(c, "has a delta of 0");
    double length = ceil(span / delta);
    if (!(length <= OSG_DIM_MAX) || length != ceil(round_to(c->in[0]->type, span) / delta))
        give_up(c);
    return constant(c, (int64_t)fmax(length, 0));
}

static void infer_range(op_call *c)
{
    dim *dims = set_rank(c, 0, 1);

    if (dtype_is_float(c->out[0].type)) {
        *dims = real_range_length(c);
        return;
    }
    dim span = osg_dim_sub(element(c, c->in[1]), element(c, c->in[0])),
        delta = element(c, c->in[2]);
    if (dim_is(delta, 0))
        reject(c, "has a delta of 0");
    *dims = osg_dim_max(dim_ceil_div(span, delta), constant(c, 0));
}

/* Reals are added up step by step, as the operator's function body and ONNX Runtime do. */
static void eval_range(op_call *c)
{
    fact *y = fixed_output(c, 0);

    if (ONLY(y->type) & (ONLY(OSG_FLOAT16) | BFLOAT)) /* its steps are taken in stash_type */
        give_up(c);
    copy_run(y, 0, c->in[0], 0, MIN(y->count, 1));
    for (int64_t i = 1; i < y->count; i++) {
        if (dtype_is_float(y->type))
            set_real(y, i, real_at(y, i - 1) + real_at(c->in[2], 0));
        else
            set_int(y, i, int_at(y, i - 1) + int_at(c->in[2], 0));
    }
}

static void carry_range(op_call *c)
{
    dim *elems = set_elements(c, 0), start = element(c, c->in[0]), delta = element(c, c->in[2]);

    for (int64_t i = 0; i < c->out[0].count; i++)
        elems[i] = osg_dim_add(start, dim_times(delta, i));
}

static void range_of_range(op_call *c)
{
    interval start = c->in[0]->range, limit = c->in[1]->range, delta = c->in[2]->range;
    interval steps = positions_along(c->out[0].rank == 1 ? c->out[0].dims[0] : NULL);
    interval between = start;

    if (delta.high > 0 && limit.high > start.high)
        between.high = limit.high - 1;
    if (delta.low < 0 && limit.low < start.low)
        between.low = limit.low + 1;
    if (delta.low >= 0 && limit.high > start.low)
        between.high = limit.high - 1;
    c->out[0].range = interval_meet(between, interval_add(start, interval_mul(steps, delta)));
}

static void infer_one_hot(op_call *c)
{
    const fact *indices = ranked(c, 0), *depth = c->in[1], *values = c->in[2];
    dim *dims = set_rank(c, 0, indices->rank + 1);
    int axis = axis_in(c, attr_int(c->node, "axis"), indices->rank + 1);

    if (values->count >= 0 && values->count != 2)
        reject(c, "needs two values, off and on, not a tensor of shape %s", shape_text(c, values));
    for (int i = 0; i < indices->rank; i++)
        dims[i + (i >= axis)] = indices->dims[i];
    dims[axis] = depth->data ? constant(c, known_int(c, depth)) : element(c, depth);
}

static void eval_one_hot(op_call *c)
{
    fact *y = fixed_output(c, 0);
    const fact *indices = c->in[0];
    int axis = axis_in(c, attr_int(c->node, "axis"), y->rank);
    int64_t depth = y->shape[axis], inner = shape_product(y, axis + 1, y->rank);

    copy_strided(c, y, c->in[2], 0, 1, &y->count, (const int64_t[]){0});
    for (int64_t i = 0; i < indices->count; i++) {
        double index = real_at(indices, i);
        /* Runtimes differ on fractions, and on negative indices before those were defined. */
        if (index != floor(index) || (index < 0 && c->opset < 11))
            give_up(c);
        index += index < 0 ? (double)depth : 0;
        if (index >= 0 && index < (double)depth)
            copy_run(y, (i / inner * depth + (int64_t)index) * inner + i % inner, c->in[2], 1, 1);
    }
}

/* The type that `dtype` names, else the input's. */
static void set_dtype(op_call *c)
{
    if (osg_node_attr(c->node, "dtype") || attr_int(c->node, "dtype"))
        set_type(c, 0, attr_int(c->node, "dtype"));
    else if (c->in[0]->type)
        set_type(c, 0, c->in[0]->type);
}

static void infer_retyped_like(op_call *c)
{
    set_dtype(c);
    infer_like_first(c);
}

static void infer_eye_like(op_call *c)
{
    set_dtype(c);
    set_rank(c, 0, 2);
    set_shape(c, 0, of_rank(c, 0, 2, 2));
}

static void eval_eye_like(op_call *c)
{
    fact *y = fixed_output(c, 0);
    int64_t k = attr_int(c->node, "k"), columns = y->shape[1];

    for (int64_t row = 0; y->count && row < y->shape[0]; row++)
        if (k >= -row && k < columns - row)
            set_real(y, row * columns + row + k, 1);
}

static void range_of_bits(op_call *c)
{
    c->out[0].range = (interval){0, 1};
}

static void infer_random(op_call *c)
{
    const fact *shape = operand(c, "shape");

    set_dtype(c);
    dim *dims = set_rank(c, 0, shape->count);
    for (int64_t i = 0; i < shape->count; i++)
        dims[i] = constant(c, int_at(shape, i));
}

static void infer_multinomial(op_call *c)
{
    set_dtype(c);
    dim *dims = set_rank(c, 0, 2);
    dims[1] = constant(c, attr_int(c->node, "sample_size"));
    dims[0] = of_rank(c, 0, 2, 2)->dims[0];
}

static void range_of_classes(op_call *c)
{
    c->out[0].range = positions_along(c->in[0]->rank == 2 ? c->in[0]->dims[1] : NULL);
}

/* clang-format off */
#define SEED {"seed", OSG_ATTR_FLOAT}
#define ANY_DTYPE {"dtype", OSG_ATTR_INT}
#define NORMAL_ATTRS SEED, {FLOAT_ATTR("mean", 0)}, {FLOAT_ATTR("scale", 1)}
#define UNIFORM_ATTRS SEED, {FLOAT_ATTR("low", 0)}, {FLOAT_ATTR("high", 1)}
#define REAL_TYPES(variable) {variable, FLOATS}, {variable, BFLOAT, 22}

#define DRAWS(op, ...)                                                                          \
    {.name = op, .since = 1, .traits = RANDOM, .outputs = OPERANDS({"output", T}),              \
     .types = TYPES(REAL_TYPES(T)), .infer = infer_random,                                      \
     .attrs = ATTRS({"shape", OSG_ATTR_INTS, .required = true}, {INT_ATTR("dtype", OSG_FLOAT)}, \
                    __VA_ARGS__)}

#define DRAWS_LIKE(op, ...)                                                                     \
    {.name = op, .since = 1, .traits = RANDOM, .inputs = OPERANDS({"input", T1, SHAPE_ONLY}),   \
     .outputs = OPERANDS({"output", T2}), .infer = infer_retyped_like,                          \
     .types = TYPES({T1, CLASSIC}, {T1, BFLOAT, 22}, REAL_TYPES(T2)),                           \
     .attrs = ATTRS(ANY_DTYPE, __VA_ARGS__)}
/* clang-format on */

const op_def generate_ops[] = {
    {
        .name = "Range",
        .since = 11,
        .traits = IEEE_EXACT,
        .inputs = OPERANDS({"start", T, SIZES}, {"limit", T, SIZES}, {"delta", T, SIZES}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, ONLY(OSG_FLOAT) | ONLY(OSG_DOUBLE) | ONLY(OSG_INT16) | INDEX_INTS},
                       {T, ONLY(OSG_FLOAT16) | BFLOAT, 27}),
        .attrs = ATTRS({INT_ATTR("stash_type", 1), .since = 27}),
        .infer = infer_range,
        .eval = eval_range,
        .carry = carry_range,
        .range = range_of_range,
    },
    {
        /* An index out of range is no error here, so its role is not INDICES. */
        .name = "OneHot",
        .since = 9,
        .traits = MOVES,
        .inputs = OPERANDS({"indices", T1, CONTROL}, {"depth", T2, SIZES}, {"values", T3}),
        .outputs = OPERANDS({"output", T3}),
        .types = TYPES({T1, NUMBERS}, {T2, NUMBERS}, {T3, CLASSIC}),
        .attrs = ATTRS({INT_ATTR("axis", -1)}),
        .infer = infer_one_hot,
        .eval = eval_one_hot,
    },
    {
        .name = "EyeLike",
        .since = 9,
        .inputs = OPERANDS({"input", T1, SHAPE_ONLY}),
        .outputs = OPERANDS({"output", T2}),
        .types = TYPES(REAL_TYPES(T1), {T1, INTS | ONLY(OSG_BOOL)}, REAL_TYPES(T2),
                       {T2, INTS | ONLY(OSG_BOOL)}),
        .attrs = ATTRS(ANY_DTYPE, {INT_ATTR("k", 0)}),
        .infer = infer_eye_like,
        .eval = eval_eye_like,
        .range = range_of_bits,
    },
    DRAWS("RandomNormal", NORMAL_ATTRS),
    DRAWS("RandomUniform", UNIFORM_ATTRS),
    DRAWS_LIKE("RandomNormalLike", NORMAL_ATTRS),
    DRAWS_LIKE("RandomUniformLike", UNIFORM_ATTRS),
    {
        .name = "Bernoulli",
        .since = 15,
        .traits = RANDOM,
        .inputs = OPERANDS({"input", T1}),
        .outputs = OPERANDS({"output", T2}),
        .types = TYPES(REAL_TYPES(T1), {T2, NUMBERS | BFLOAT | ONLY(OSG_BOOL)}),
        .attrs = ATTRS(ANY_DTYPE, SEED),
        .infer = infer_retyped_like,
        .range = range_of_bits,
    },
    {
        .name = "Multinomial",
        .since = 7,
        .traits = RANDOM,
        .inputs = OPERANDS({"input", T1}),
        .outputs = OPERANDS({"output", T2}),
        .types = TYPES(REAL_TYPES(T1), {T2, INDEX_INTS}),
        .attrs = ATTRS({INT_ATTR("dtype", OSG_INT32)}, {INT_ATTR("sample_size", 1)}, SEED),
        .infer = infer_multinomial,
        .range = range_of_classes,
    },
    {0},
};
