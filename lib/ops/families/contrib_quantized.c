/* ONNX Runtime's quantised operators. A quantised operand is followed by its scale and zero point.
 */
#include "ops/families/common/window.h"
#include "ops/families/contrib.h"
#include "ops/families/matmul.h"

enum { QUANTIZED_OPERAND = 3 };

static void infer_quantize(op_call *c)
{
    if (!input(c, 2))
        set_type(c, 0, OSG_UINT8);
    infer_like_first(c);
}

static void broadcast_inputs(op_call *c, size_t first, size_t second, size_t third)
{
    const fact *operands[] = {ranked(c, first), ranked(c, second), ranked(c, third)};
    int rank = MAX(MAX(operands[0]->rank, operands[1]->rank), operands[2]->rank);
    dim *dims = set_rank(c, 0, rank);

    for (size_t i = 0; i < COUNT(operands); i++)
        broadcast_into(c, dims, rank, operands[i]->dims, operands[i]->rank);
}

static void infer_binary(op_call *c)
{
    broadcast_inputs(c, 0, 0, QUANTIZED_OPERAND);
}

static void infer_where(op_call *c)
{
    broadcast_inputs(c, 0, 1, 1 + QUANTIZED_OPERAND);
}

static void infer_pool(op_call *c)
{
    const fact *x = of_rank(c, 0, 3, OSG_MAX_RANK);
    window w = read_window(c, x->rank - 2, NULL);
    int first = attr_int(c->node, "channels_last") ? 1 : 2;
    dim *dims = set_rank(c, 0, x->rank);

    for (int i = 0; i < x->rank; i++)
        dims[i] = i < first || i >= first + w.rank
                      ? x->dims[i]
                      : pooled_dim(c, &w, i - first, x->dims[i], false);
}

static void infer_global_pool(op_call *c)
{
    const fact *x = of_rank(c, 0, 3, OSG_MAX_RANK);
    int channels = attr_int(c->node, "channels_last") ? x->rank - 1 : 1;
    dim *dims = set_rank(c, 0, x->rank);

    for (int i = 0; i < x->rank; i++)
        dims[i] = i == 0 || i == channels ? x->dims[i] : constant(c, 1);
}

static void infer_concat(op_call *c)
{
    enum { FIRST = 2 };
    const fact *first = ranked(c, FIRST);
    int axis = axis_in(c, attr_int(c->node, "axis"), first->rank);
    dim *dims = set_shape(c, 0, first);

    for (size_t i = FIRST + QUANTIZED_OPERAND; i < c->in_count; i += QUANTIZED_OPERAND)
        dims[axis] = osg_dim_add(dims[axis], input_dim(c, i, axis));
}

static void infer_qgemm(op_call *c)
{
    enum { Y_SCALE = 7, Y_ZERO_POINT };

    if (!input(c, Y_SCALE) && !input(c, Y_ZERO_POINT))
        set_type(c, 0, OSG_FLOAT);
    else if (input(c, Y_ZERO_POINT) && c->in[Y_ZERO_POINT]->type)
        set_type(c, 0, c->in[Y_ZERO_POINT]->type);
    SET_DIMS(c, 0, input_dim(c, 0, attr_int(c->node, "transA") ? 1 : 0),
             input_dim(c, QUANTIZED_OPERAND, attr_int(c->node, "transB") ? 0 : 1));
}

/* The weights are packed, so only attributes tell their shape. */
static void infer_packed_matmul(op_call *c)
{
    dim weights[] = {attr_dim(c, "K"), attr_dim(c, "N")};
    set_product_shape(c, of_rank(c, 0, 1, OSG_MAX_RANK), &(fact){.rank = 2, .dims = weights});
}

static void infer_block_gather(op_call *c)
{
    const fact *data = of_rank(c, 0, 1, OSG_MAX_RANK), *indices = ranked(c, 1);
    int axis = axis_in(c, attr_int(c->node, "gather_axis"), data->rank);
    dim *dims = set_rank(c, 0, data->rank + indices->rank - 1), *next = dims;

    for (int i = 0; i < data->rank; i++) {
        for (int k = 0; i == axis && k < indices->rank; k++)
            *next++ = indices->dims[k];
        if (i != axis)
            *next++ = data->dims[i];
    }
    /* Bytes hold several elements each, along the last axis. */
    int64_t bits = attr_int(c->node, "bits");
    if (next == dims || data->type == OSG_INT4 || data->type == OSG_UINT4)
        return;
    bool follows = data->type && axis < data->rank - 1 && (bits == 4 || bits == 8);
    next[-1] = follows ? dim_times(next[-1], 8 / bits) : NULL;
}

/* clang-format off */
#define SCALED(name) {name "_scale", OSG_FLOAT}, MAYBE(name "_zero_point", T)
#define QUANTIZED(name) {name, T}, SCALED(name)
#define QLINEAR(op, rule, ...)                                                      \
    CONTRIB(op), .inputs = OPERANDS(__VA_ARGS__), .outputs = OPERANDS({"Y", T}),    \
    .types = TYPES({T, BYTE_INTS}, {T1, BYTE_INTS | ONLY(OSG_FLOAT)}), .infer = rule
/* clang-format on */
#define STORED_INTS (BYTE_INTS | INT4S | ONLY(OSG_INT16) | ONLY(OSG_UINT16))

const op_def contrib_quantized_ops[] = {
    {
        CONTRIB("QuantizeLinear"),
        .traits = QUANTIZES | CONVERTS,
        .inputs = OPERANDS({"x", T}, {"y_scale", T}, MAYBE("y_zero_point", T1)),
        .outputs = OPERANDS({"y", T1}),
        .types = TYPES({T, ANY_FLOAT}, {T1, STORED_INTS}),
        .infer = infer_quantize,
    },
    {
        CONTRIB("DequantizeLinear"),
        .traits = QUANTIZES,
        .inputs = OPERANDS({"x", T1}, {"x_scale", T}, MAYBE("x_zero_point", T1)),
        .outputs = OPERANDS({"y", T}),
        .types = TYPES({T, ANY_FLOAT}, {T1, STORED_INTS | ONLY(OSG_INT32)}),
        .infer = infer_like_first,
    },
    {QLINEAR("QLinearAdd", infer_binary, QUANTIZED("A"), QUANTIZED("B"), SCALED("C"))},
    {QLINEAR("QLinearMul", infer_binary, QUANTIZED("A"), QUANTIZED("B"), SCALED("C"))},
    {QLINEAR("QLinearSigmoid", infer_like_first, QUANTIZED("X"), SCALED("Y"))},
    {QLINEAR("QLinearLeakyRelu", infer_like_first, QUANTIZED("X"), SCALED("Y"))},
    {QLINEAR("QLinearSoftmax", infer_like_first, QUANTIZED("X"), SCALED("Y"))},
    {QLINEAR("QLinearWhere", infer_where, {"condition", OSG_BOOL, CONTROL}, QUANTIZED("X"),
             QUANTIZED("Y"), SCALED("Z"))},
    {
        QLINEAR("QLinearAveragePool", infer_pool, QUANTIZED("X"), SCALED("Y")),
        .attrs = ATTRS(STEP_ATTRS, AUTO_PAD_ATTR, {"kernel_shape", OSG_ATTR_INTS, .required = true},
                       {INT_ATTR("ceil_mode", 0)}, {INT_ATTR("channels_last", 0)}),
    },
    {
        QLINEAR("QLinearGlobalAveragePool", infer_global_pool, QUANTIZED("X"), SCALED("Y")),
        .attrs = ATTRS({INT_ATTR("channels_last", 0)}),
    },
    {
        QLINEAR("QLinearConcat", infer_concat, SCALED("Y"), {"inputs", T1, DATA, MIXED}),
        .attrs = ATTRS(NEEDED_INT("axis")),
    },
    {
        CONTRIB("QGemm"),
        .inputs = OPERANDS({"A", T1}, {"a_scale", OSG_FLOAT}, {"a_zero_point", T1}, {"B", T2},
                           {"b_scale", OSG_FLOAT}, {"b_zero_point", T2}, MAYBE("C", OSG_INT32),
                           MAYBE("y_scale", OSG_FLOAT), MAYBE("y_zero_point", T3)),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, BYTE_INTS | ONLY(OSG_FLOAT)}, {T1, BYTE_INTS}, {T2, BYTE_INTS},
                       {T3, BYTE_INTS}),
        .attrs = ATTRS({INT_ATTR("transA", 0)}, {INT_ATTR("transB", 0)}),
        .infer = infer_qgemm,
    },
    {
        CONTRIB("DynamicQuantizeMatMul"),
        .inputs = OPERANDS({"A", T}, {"B", T1}, {"b_scale", T}, MAYBE("b_zero_point", T1),
                           MAYBE("bias", T)),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, ANY_FLOAT}, {T1, BYTE_INTS}),
        .infer = infer_matmul,
    },
    {
        CONTRIB("MatMulIntegerToFloat"),
        .inputs = OPERANDS({"A", T1}, {"B", T2}, {"a_scale", T}, {"b_scale", T},
                           MAYBE("a_zero_point", T1), MAYBE("b_zero_point", T2), MAYBE("bias", T)),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, ANY_FLOAT}, {T1, BYTE_INTS}, {T2, BYTE_INTS}),
        .infer = infer_matmul,
    },
    {
        CONTRIB("MatMulNBits"),
        .inputs = OPERANDS({"A", T}, {"B", OSG_UINT8}, {"scales", T}, MAYBE("zero_points", T1),
                           {"g_idx", OSG_INT32, INDICES, OPTIONAL}, MAYBE("bias", T)),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, ANY_FLOAT}, {T1, ANY_FLOAT | ONLY(OSG_UINT8)}),
        .attrs = ATTRS(NEEDED_INT("K"), NEEDED_INT("N")),
        .infer = infer_packed_matmul,
    },
    {
        CONTRIB("GatherBlockQuantized"),
        .inputs = OPERANDS({"data", T1}, {"indices", T2, INDICES}, {"scales", T},
                           MAYBE("zero_points", T1)),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, ANY_FLOAT}, {T1, INT4S | ONLY(OSG_UINT8)}, {T2, INDEX_INTS}),
        .attrs = ATTRS({INT_ATTR("gather_axis", 0)}, {INT_ATTR("bits", 4)}),
        .infer = infer_block_gather,
    },
    {0},
};
