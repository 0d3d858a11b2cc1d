/* Linear quantisation: per tensor, per axis or in blocks. */
#include "ops/families/common/elementwise.h"
#include "ops/families/common/named_dims.h"

#include <math.h>

/* Runtimes take a single scale for the whole tensor, whatever its rank and the axis. */
static bool is_per_tensor(const fact *scale)
{
    return scale->count == 1;
}

static void check_scale(op_call *c, const fact *x, const fact *scale)
{
    int64_t block = attr_int(c->node, "block_size");

    if (block < 0)
        reject(c, "has a negative block_size");
    if (scale->count < 0)
        give_up(c);
    int axis = axis_in(c, attr_int(c->node, "axis"), x->rank);
    if (scale->rank != (block ? x->rank : 1))
        reject(c, "cannot apply a scale of shape %s to an input of shape %s", shape_text(c, scale),
               shape_text(c, x));
    for (int i = 0; i < scale->rank; i++) {
        dim size = x->dims[block ? i : axis];
        if (block && i == axis)
            size = dim_ceil_div(size, constant(c, MIN(block, OSG_DIM_MAX)));
        unify(c, size, scale->dims[i], "needed and given numbers of scales");
    }
}

static void infer_shape_and_scale(op_call *c)
{
    const fact *scale = c->in[1], *zero = input(c, 2);

    infer_like_first(c);
    if (zero && zero->count >= 0 && scale->count >= 0 && zero->count != scale->count)
        reject(c, "has a scale of shape %s but a zero point of shape %s", shape_text(c, scale),
               shape_text(c, zero));
    if (!is_per_tensor(scale))
        check_scale(c, c->in[0], scale);
}

/* Where the scale and the zero point are for each element of x. */
typedef struct granularity {
    int64_t inner, length; /* the stride and the dim of the axis */
    int64_t block, blocks; /* 0 unless it is blocked */
} granularity;

static granularity granularity_of(op_call *c)
{
    const fact *x = c->in[0], *scale = c->in[1];

    if (is_per_tensor(scale))
        return (granularity){1, 1};
    int axis = axis_in(c, attr_int(c->node, "axis"), x->rank);
    int64_t block = MIN(attr_int(c->node, "block_size"), OSG_DIM_MAX);
    return (granularity){shape_product(x, axis + 1, x->rank), x->shape[axis], block,
                         block ? scale->shape[axis] : 0};
}

static int64_t scale_position(granularity g, int64_t index)
{
    int64_t along = index / g.inner % g.length, outer = index / g.inner / g.length;
    return g.block ? (outer * g.blocks + along / g.block) * g.inner + index % g.inner : along;
}

/* Runtimes differ on whether the zero point of a FLOAT8 counts. */
static double zero_point(op_call *c, int64_t position)
{
    const fact *zero = input(c, 2);
    double value = zero ? real_at(zero, position) : 0;

    if (zero && value != 0 && ONLY(zero->type) & FLOAT8S)
        give_up(c);
    return value;
}

static void infer_quantize(op_call *c)
{
    int64_t asked = attr_int(c->node, "output_dtype");
    const fact *zero = input(c, 2);

    if (asked && zero && zero->type && zero->type != asked)
        reject(c, "has an output_dtype other than %s, the type of its zero point",
               osg_dtype_name(zero->type));
    if (asked || !zero)
        set_type(c, 0, asked ? asked : OSG_UINT8);
    infer_shape_and_scale(c);
}

/* The value that the output gets, when the division is done in `precision`. */
static double quantized(op_call *c, int64_t index, int64_t position, osg_dtype precision)
{
    osg_dtype type = c->out[0].type;
    double x = round_to(precision, real_at(c->in[0], index));
    double steps = round_to(precision, x / round_to(precision, real_at(c->in[1], position)));
    double zero = zero_point(c, position);

    if (isnan(steps))
        give_up(c);
    if (dtype_is_float(type))
        return narrow_float_value(type, narrow_float_bits(type, zero != 0 ? steps + zero : steps,
                                                          attr_flag(c, "saturate")));
    interval range = type_range(type);
    return fmin(fmax(nearbyint(steps) + zero, (double)range.low), (double)range.high);
}

static void eval_quantize(op_call *c)
{
    int64_t asked = attr_int(c->node, "precision");
    granularity g = granularity_of(c);

    if (asked < 0 || asked >= DTYPE_COUNT)
        give_up(c);
    osg_dtype precision = asked ? (osg_dtype)asked : c->in[1]->type;
    if (!(ONLY(precision) & (FLOATS | BFLOAT)))
        give_up(c);
    for (int64_t i = 0; i < c->in[0]->count; i++) {
        int64_t position = scale_position(g, i);
        double value = quantized(c, i, position, precision);
        /* ONNX Runtime divides as FLOAT whatever the precision. */
        if (precision != OSG_FLOAT && value != quantized(c, i, position, OSG_FLOAT))
            give_up(c);
        set_real(&c->out[0], i, value);
    }
}

static void infer_dequantize(op_call *c)
{
    int64_t asked = attr_int(c->node, "output_dtype");

    if (asked || ONLY(c->in[1]->type) & (FLOATS | BFLOAT))
        set_type(c, 0, asked ? asked : c->in[1]->type);
    infer_shape_and_scale(c);
}

static void eval_dequantize(op_call *c)
{
    granularity g = granularity_of(c);

    for (int64_t i = 0; i < c->in[0]->count; i++) {
        int64_t position = scale_position(g, i);
        double steps = round_to(OSG_FLOAT, real_at(c->in[0], i) - zero_point(c, position));
        set_real(&c->out[0], i, steps * real_at(c->in[1], position));
    }
}

static void infer_dynamic_quantize(op_call *c)
{
    set_shape(c, 0, c->in[0]);
    set_rank(c, 1, 0);
    set_rank(c, 2, 0);
}

/* In FLOAT at each step, since a rounding can move an element to the next level. */
static void eval_dynamic_quantize(op_call *c)
{
    const float *x = c->in[0]->data;
    float low = 0, high = 0;

    for (int64_t i = 0; i < c->in[0]->count; i++) {
        if (isnan(x[i]))
            give_up(c);
        low = fminf(low, x[i]);
        high = fmaxf(high, x[i]);
    }
    float scale = (high - low) / UINT8_MAX;
    /* For all zeros, each runtime picks a scale of its own. */
    if (!isnormal(scale))
        give_up(c);
    float zero = nearbyintf(fminf(-low / scale, UINT8_MAX));
    for (int64_t i = 0; i < c->in[0]->count; i++)
        set_real(&c->out[0], i, nearbyintf(x[i] / scale) + zero);
    set_real(&c->out[1], 0, scale);
    set_real(&c->out[2], 0, zero);
}

/* clang-format off */
#define QUANTIZED_TYPES(variable)                                                         \
    {variable, BYTE_INTS}, {variable, FLOAT8S, 19},                          \
    {variable, ONLY(OSG_INT16) | ONLY(OSG_UINT16) | INT4S, 21},                      \
    {variable, ONLY(OSG_FLOAT4E2M1), 23}, {variable, INT2S, 25}
#define GRANULARITY_ATTRS \
    {INT_ATTR("axis", 1), .since = 13}, {INT_ATTR("block_size", 0), .since = 21}
/* clang-format on */
#define SCALES (ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16) | BFLOAT)

const op_def quantize_ops[] = {
    {
        .name = "QuantizeLinear",
        .since = 10,
        .traits = QUANTIZES | CONVERTS,
        .inputs = OPERANDS({"x", T1}, {"y_scale", OSG_FLOAT, .until = 19},
                           {"y_scale", T1, .since = 19, .until = 23}, {"y_scale", T2, .since = 23},
                           {"y_zero_point", T3, DATA, OPTIONAL}),
        .outputs = OPERANDS({"y", T3}),
        .types = TYPES({T1, ONLY(OSG_FLOAT) | ONLY(OSG_INT32)}, {T1, SCALES, 19},
                       {T2, SCALES | ONLY(OSG_INT32), 23}, {T2, ONLY(OSG_FLOAT8E8M0), 24},
                       QUANTIZED_TYPES(T3)),
        .attrs = ATTRS(GRANULARITY_ATTRS, {INT_ATTR("saturate", 1), .since = 19},
                       {INT_ATTR("output_dtype", 0), .since = 21},
                       {INT_ATTR("precision", 0), .since = 23}),
        .infer = infer_quantize,
        .eval = eval_quantize,
    },
    {
        .name = "DequantizeLinear",
        .since = 10,
        .traits = QUANTIZES,
        .inputs = OPERANDS({"x", T1}, {"x_scale", T2}, {"x_zero_point", T1, DATA, OPTIONAL}),
        .outputs = OPERANDS({"y", T2, .until = 23}, {"y", T3, .since = 23}),
        .types = TYPES({T1, ONLY(OSG_INT32)}, QUANTIZED_TYPES(T1), {T2, ONLY(OSG_FLOAT)},
                       {T2, SCALES, 19}, {T2, ONLY(OSG_FLOAT8E8M0), 24}, {T3, SCALES, 23}),
        .attrs = ATTRS(GRANULARITY_ATTRS, {INT_ATTR("output_dtype", 0), .since = 23}),
        .infer = infer_dequantize,
        .eval = eval_dequantize,
    },
    {
        .name = "DynamicQuantizeLinear",
        .since = 11,
        .traits = CONVERTS,
        .inputs = OPERANDS({"x", OSG_FLOAT}),
        .outputs = OPERANDS({"y", OSG_UINT8}, {"y_scale", OSG_FLOAT}, {"y_zero_point", OSG_UINT8}),
        .infer = infer_dynamic_quantize,
        .eval = eval_dynamic_quantize,
    },
    {0},
};
