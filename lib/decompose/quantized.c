/* Quantised operators. A QLinear operator becomes its float operator between DequantizeLinear and
 * QuantizeLinear, which a runtime may fuse again. The others become arithmetic in FLOAT. */
#include "decompose/levels.h"
#include "decompose/table.h"
#include "ops/element.h"

#include <math.h>
#include <string.h>

#define WINDOW_ATTRS "auto_pad dilations group kernel_shape pads strides"

/* A quantised operand is followed by its scale and its zero point. */
enum { SCALE = 1, ZERO, OPERAND, Y_SCALE = 2 * OPERAND };

static osg_value *input_of(const decomposer *d, size_t index)
{
    return osg_node_input(d->node, index);
}

static void need_levels(precheck *pre)
{
    need_operators(pre, "Round Where", OSG_FLOAT);
}

static bool is_one_number(const fact *f)
{
    return f->rank == 0 || f->count == 1;
}

static int axis_of(const osg_node *node)
{
    int64_t axis = osg_node_attr(node, "axis") ? attr_int(node, "axis") : 1;
    return (int)from_front(MAX(MIN(axis, OSG_MAX_RANK), -OSG_MAX_RANK), input_fact(node, 0)->rank);
}

static bool quantizes(const osg_node *node)
{
    return !strcmp(node->op_type, "QuantizeLinear");
}

static void precheck_linear(precheck *pre)
{
    const osg_node *node = pre->node;
    osg_dtype stored = (quantizes(node) ? output_fact(node, 0) : pre->x)->type;
    int64_t precision = attr_int(node, "precision");

    need_levels(pre);
    if (!dtype_is_integer(stored))
        rule_out(pre, "its quantised type is no integer");
    if (!is_constant(node->inputs[0].value) || quantizes(node))
        need_operators(pre, "Cast", stored);
    if (!output_fact(node, 0)->type || (precision && precision != OSG_FLOAT))
        rule_out(pre, "it does not compute in FLOAT");
    if (is_one_number(input_fact(node, SCALE)) || !need_rank(pre, input_fact(node, SCALE)))
        return;
    if (need_rank(pre, pre->x) && (axis_of(node) < 0 || axis_of(node) >= pre->x->rank))
        rule_out(pre, "its axis is out of range");
    if (attr_int(node, "block_size"))
        need_positions(pre, pre->x, axis_of(node));
}

/* The scale or the zero point, so that it broadcasts against the data. */
static osg_value *parameter(const decomposer *d, size_t index)
{
    osg_rewriter *rw = d->rw;
    int64_t block = attr_int(d->node, "block_size");
    int axis = axis_of(d->node);
    double n;

    if (!input_of(d, index) || (index == ZERO && osg_is_uniform(&n, input_of(d, index)) && n == 0))
        return NULL;
    if (!block || is_one_number(input_fact(d->node, index)))
        return spread(rw, input_of(d, index), d->rank - 1 - axis);
    osg_value *positions = emit_positions(rw, d->x, axis);
    osg_value *blocks = emit(rw, "Div", positions, osg_emit_int(rw, OSG_INT64, block));
    return emit_gather(rw, as_floats(rw, input_of(d, index)), blocks, axis);
}

static osg_value *linear(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_dtype type = output_fact(d->node, 0)->type;
    osg_value *x = as_floats(rw, d->x), *scale = parameter(d, SCALE), *zero = parameter(d, ZERO);

    if (quantizes(d->node))
        return osg_emit_cast(rw, emit_levels(rw, x, scale, zero, type), type);
    x = zero ? emit(rw, "Sub", x, zero) : x;
    return cast_between(rw, emit(rw, "Mul", x, scale), OSG_FLOAT, type);
}

static osg_value *dynamic_quantize(decomposer *d)
{
    dynamic_levels y = emit_dynamic_levels(d->rw, d->x);

    d->with[SCALE] = y.scale;
    d->with[ZERO] = osg_emit_cast(d->rw, y.zero, OSG_UINT8);
    return osg_emit_cast(d->rw, y.levels, OSG_UINT8);
}

/* The operand at `index`, whose scales, if it has several, run along `axis`. */
static osg_value *dequantized_along(const decomposer *d, size_t index, int axis)
{
    osg_rewriter *rw = d->rw;
    osg_value *x = input_of(d, index), *scale = input_of(d, index + SCALE);
    osg_value *zero = input_of(d, index + ZERO);
    const fact *scales = fact_of(scale);
    bool is_single = is_one_number(scales);

    if ((zero && !fact_same_shape(scales, fact_of(zero))) || !dtype_is_integer(fact_of(x)->type) ||
        (!is_single && (scales->rank != 1 || rw->opset < 13))) {
        int axes_after = fact_of(x)->rank - 1 - axis;
        osg_value *levels = centred(rw, x, zero, axes_after);
        return emit(rw, "Mul", levels, spread(rw, scale, axes_after));
    }
    osg_value *y = osg_emit(rw, "DequantizeLinear", (osg_value *[]){x, as_floats(rw, scale), zero},
                            zero ? 3 : 2);
    if (!is_single)
        osg_put_int(rw, osg_node_of(y), "axis", axis);
    return y;
}

static osg_value *dequantized(const decomposer *d, size_t index)
{
    return dequantized_along(d, index, 0);
}

/* With the scale at `index`, and the zero point after it. */
static osg_value *quantized(const decomposer *d, osg_value *y, size_t index)
{
    osg_value *scale = as_floats(d->rw, input_of(d, index)), *zero = input_of(d, index + 1);

    return emit(d->rw, "QuantizeLinear", y, scale,
                zero ? zero : osg_emit_int(d->rw, output_fact(d->node, 0)->type, 0));
}

static void precheck_qlinear(precheck *pre)
{
    need_operators(pre, "QuantizeLinear", OSG_FLOAT);
    for (size_t i = 0; i < pre->node->input_count; i++)
        if (osg_node_input(pre->node, i))
            need_rank(pre, input_fact(pre->node, i));
    if (!(ONLY(output_fact(pre->node, 0)->type) & (BYTE_INTS | ONLY(OSG_FLOAT))))
        rule_out(pre, "its result is neither INT8 nor UINT8");
}

/* A layer's operands in FLOAT, and what its result must be multiplied by, or NULL. */
typedef struct layer {
    osg_value *operands[3], *step;
} layer;

static bool is_symmetric(const osg_node *node)
{
    double zero;
    return osg_is_uniform(&zero, osg_node_input(node, ZERO)) &&
           zero == (input_fact(node, 0)->type == OSG_UINT8 ? 128 : 0);
}

/* Behind DequantizeLinear, TensorRT can run a symmetric layer in INT8. Any other runs in floats, so
 * it works on the levels, whose sums are exact. Those are divided by a power of two, which rounds
 * nothing and keeps them within FLOAT16. An INT32 bias counts in the product of the two scales. */
static layer layer_of(const decomposer *d, int weight_axis, osg_value *bias)
{
    const double headroom = 256;
    osg_rewriter *rw = d->rw;
    osg_value *first = spread(rw, input_of(d, SCALE), 0), *unit;
    osg_value *step = emit(rw, "Mul", first, spread(rw, input_of(d, OPERAND + SCALE), 0));
    layer l = {0};

    if (is_symmetric(d->node)) {
        unit = step;
        l.operands[0] = dequantized(d, 0);
        l.operands[1] = dequantized_along(d, OPERAND, weight_axis);
    } else {
        int axes_after = input_fact(d->node, OPERAND)->rank - 1 - weight_axis;
        unit = osg_emit_real(rw, OSG_FLOAT, 1 / headroom);
        l.operands[0] = centred(rw, d->x, input_of(d, ZERO), 0);
        l.operands[1] =
            emit(rw, "Mul",
                 centred(rw, input_of(d, OPERAND), input_of(d, OPERAND + ZERO), axes_after), unit);
        l.step = emit(rw, "Div", step, unit);
    }
    l.operands[2] = bias ? emit(rw, "Mul", as_floats(rw, bias), unit) : NULL;
    return l;
}

/* `axes_after` axes of the result follow its channels. */
static osg_value *requantized(const decomposer *d, const layer *l, osg_value *y, size_t index,
                              int axes_after)
{
    osg_rewriter *rw = d->rw;
    osg_dtype type = output_fact(d->node, 0)->type;

    if (!l->step)
        return quantized(d, y, index);
    osg_value *factor = emit(rw, "Div", l->step, spread(rw, input_of(d, index), 0));
    y = emit(rw, "Mul", y,
             add_axes(rw, factor, 1,
                      is_one_number(input_fact(d->node, OPERAND + SCALE)) ? 0 : axes_after));
    osg_value *zero = input_of(d, index + 1) ? spread(rw, input_of(d, index + 1), 0) : NULL;
    return osg_emit_cast(rw, emit_levels(rw, y, NULL, zero, type), type);
}

static void precheck_layer(precheck *pre)
{
    precheck_qlinear(pre);
    if (!is_symmetric(pre->node))
        need_levels(pre);
    if (!is_one_number(input_fact(pre->node, SCALE)))
        rule_out(pre, "only its second operand may have several scales");
    if (input_fact(pre->node, SCALE)->type != OSG_FLOAT)
        rule_out(pre, "its scales are not FLOAT, and ONNX does not say how their product rounds");
}

static osg_value *qlinear_conv(decomposer *d)
{
    enum { BIAS = 2 * OPERAND + 2 };
    layer l = layer_of(d, 0, input_of(d, BIAS));
    osg_value *y = osg_emit(d->rw, "Conv", l.operands, input_of(d, BIAS) ? 3 : 2);

    copy_attrs(d, y, WINDOW_ATTRS);
    return requantized(d, &l, y, Y_SCALE, d->rank - 2);
}

static void precheck_qlinear_matmul(precheck *pre)
{
    precheck_layer(pre);
    if (!is_one_number(input_fact(pre->node, Y_SCALE)))
        rule_out(pre, "its result has several scales");
}

static osg_value *qlinear_matmul(decomposer *d)
{
    layer l = layer_of(d, input_fact(d->node, OPERAND)->rank - 1, NULL);
    return requantized(d, &l, osg_emit(d->rw, "MatMul", l.operands, 2), Y_SCALE, 0);
}

static osg_value *gemm(decomposer *d)
{
    enum { BIAS = 2 * OPERAND, RESULT_SCALE };
    osg_rewriter *rw = d->rw;
    layer l = layer_of(d, !attr_int(d->node, "transB"), input_of(d, BIAS));

    if (!l.operands[2])
        l.operands[2] = osg_emit_real(rw, OSG_FLOAT, 0);
    osg_value *y = osg_emit(rw, "Gemm", l.operands, 3);
    copy_attrs(d, y, "alpha transA transB");
    osg_put_float(rw, osg_node_of(y), "beta", float_or(d->node, "alpha", 1));
    if (input_of(d, RESULT_SCALE))
        return requantized(d, &l, y, RESULT_SCALE, 0);
    return l.step ? emit(rw, "Mul", y, l.step) : y;
}

/* QLinearAdd is Add, and so on. */
static osg_value *binary(decomposer *d)
{
    osg_value *a = dequantized(d, 0), *b = dequantized(d, OPERAND);
    return quantized(d, emit(d->rw, d->node->op_type + strlen("QLinear"), a, b), Y_SCALE);
}

static osg_value *unary(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    bool is_last = attr_int(d->node, "channels_last");
    osg_value *x = move_axis(rw, dequantized(d, 0), d->rank, is_last ? d->rank - 1 : 1, 1);
    osg_value *y = emit(rw, d->node->op_type + strlen("QLinear"), x);

    copy_attrs(d, y, WINDOW_ATTRS " alpha ceil_mode count_include_pad");
    return quantized(d, move_axis(rw, y, d->rank, 1, is_last ? d->rank - 1 : 1), OPERAND);
}

static int64_t softmax_axis(const osg_node *node)
{
    return from_front(osg_node_attr(node, "axis") ? attr_int(node, "axis") : -1,
                      input_fact(node, 0)->rank);
}

static void precheck_softmax(precheck *pre)
{
    precheck_qlinear(pre);
    if (softmax_axis(pre->node) != pre->x->rank - 1 &&
        (attr_int(pre->node, "opset") < 13) != (pre->opset < 13))
        rule_out(pre, "its axis means something else at this opset");
}

static osg_value *softmax(decomposer *d)
{
    osg_value *y = emit(d->rw, "Softmax", dequantized(d, 0));

    osg_put_int(d->rw, osg_node_of(y), "axis", softmax_axis(d->node));
    return quantized(d, y, OPERAND);
}

static osg_value *where(decomposer *d)
{
    osg_value *x = dequantized(d, 1), *y = dequantized(d, 1 + OPERAND);
    return quantized(d, emit(d->rw, "Where", d->x, x, y), 1 + 2 * OPERAND);
}

static void precheck_concat(precheck *pre)
{
    precheck_qlinear(pre);
    if (pre->node->input_count % OPERAND != 2)
        rule_out(pre, "an operand lacks its scale or its zero point");
}

static osg_value *concat(decomposer *d)
{
    size_t count = d->node->input_count / OPERAND;
    osg_value **parts = NEW_ARRAY(&d->rw->scratch, osg_value *, count);

    for (size_t i = 0; parts && i < count; i++)
        parts[i] = dequantized(d, 2 + i * OPERAND);
    return quantized(d, osg_emit_concat(d->rw, parts, count, attr_int(d->node, "axis")), 0);
}

/* The farthest that a byte at `index` can be from its zero point, which is two inputs later. */
static double reach_of(const osg_node *node, size_t index)
{
    interval values = type_range(input_fact(node, index)->type), zero = {0, 0};

    if (osg_node_input(node, index + 2))
        zero = input_fact(node, index + 2)->range;
    return fmin(
        fmax((double)values.high - (double)zero.low, (double)zero.high - (double)values.low),
        UINT8_MAX);
}

/* FLOAT holds sums up to 2^24. Past that it rounds them, as a Cast to FLOAT would. */
static void precheck_integer(precheck *pre)
{
    const fact *w = input_fact(pre->node, 1);
    bool is_conv = node_is(pre->node, "ConvInteger"), only_floats = true;
    double largest = reach_of(pre->node, 0) * reach_of(pre->node, 1);

    if (!need_rank(pre, w) || !need_rank(pre, pre->x))
        return;
    for (int i = 0; i < w->rank; i++)
        if (is_conv ? i > 0 : i == MAX(w->rank - 2, 0))
            largest *= fixed_dim(w, i) < 0 ? INFINITY : (double)fixed_dim(w, i);
    EACH_USE (use, pre->node->outputs[0])
        only_floats &= node_is(use->node, "Cast") && output_fact(use->node, 0)->type == OSG_FLOAT;
    if (largest > 0x1p24 && !only_floats)
        rule_out(pre, "its sums may pass 2^24, beyond which FLOAT would round them");
}

static osg_value *integer_product(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    bool is_conv = node_is(d->node, "ConvInteger");
    osg_value *x = centred(rw, d->x, input_of(d, 2), 1);
    osg_value *w = centred(rw, input_of(d, 1), input_of(d, 3), is_conv ? d->rank - 1 : 0);
    osg_value *y = emit(rw, is_conv ? "Conv" : "MatMul", x, w);

    copy_attrs(d, y, WINDOW_ATTRS);
    return osg_emit_cast(rw, y, OSG_INT32);
}

static void precheck_float_product(precheck *pre)
{
    need_levels(pre);
    if (output_fact(pre->node, 0)->type != OSG_FLOAT)
        rule_out(pre, "its result is not FLOAT");
}

/* The operands are A and B, and "b_scale", "b_zero_point" and "bias" go by their names. */
static osg_value *float_product(const decomposer *d, osg_value *a, osg_value *a_scale)
{
    osg_rewriter *rw = d->rw;
    osg_value *b = centred(rw, input_of(d, 1), osg_node_named_input(d->node, "b_zero_point"), 0);
    osg_value *step = emit(rw, "Mul", a_scale, osg_node_named_input(d->node, "b_scale"));

    return plus_input(d, emit(rw, "Mul", emit(rw, "MatMul", a, b), step),
                      input_position(d->node, "bias"));
}

static osg_value *dynamic_matmul(decomposer *d)
{
    dynamic_levels a = emit_dynamic_levels(d->rw, d->x);
    return float_product(d, emit(d->rw, "Sub", a.levels, a.zero), a.scale);
}

static osg_value *matmul_to_float(decomposer *d)
{
    osg_value *a = centred(d->rw, d->x, osg_node_named_input(d->node, "a_zero_point"), 1);
    return float_product(d, a, osg_node_named_input(d->node, "a_scale"));
}

#define QLINEAR(op, build, precheck) op, "", build, precheck, .on_request = true

const decomposition quantized_decompositions[] = {
    {QLINEAR("QuantizeLinear", linear, precheck_linear), .exact = true},
    {QLINEAR("DequantizeLinear", linear, precheck_linear), .exact = true},
    {QLINEAR("QuantizeLinear", linear, precheck_linear), MICROSOFT, .exact = true},
    {QLINEAR("DequantizeLinear", linear, precheck_linear), MICROSOFT, .exact = true},
    {QLINEAR("DynamicQuantizeLinear", dynamic_quantize, need_levels), .exact = true},
    {QLINEAR("MatMulInteger", integer_product, precheck_integer)},
    {QLINEAR("ConvInteger", integer_product, precheck_integer)},
    {QLINEAR("QLinearConv", qlinear_conv, precheck_layer)},
    {QLINEAR("QLinearMatMul", qlinear_matmul, precheck_qlinear_matmul)},
    {QLINEAR("QLinearAdd", binary, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearMul", binary, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearSigmoid", unary, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearLeakyRelu", unary, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearAveragePool", unary, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearGlobalAveragePool", unary, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearSoftmax", softmax, precheck_softmax), MICROSOFT},
    {QLINEAR("QLinearWhere", where, precheck_qlinear), MICROSOFT},
    {QLINEAR("QLinearConcat", concat, precheck_concat), MICROSOFT},
    {QLINEAR("QGemm", gemm, precheck_layer), MICROSOFT},
    {QLINEAR("DynamicQuantizeMatMul", dynamic_matmul, precheck_float_product), MICROSOFT,
     .exact = true},
    {QLINEAR("MatMulIntegerToFloat", matmul_to_float, precheck_float_product), MICROSOFT,
     .exact = true},
    {0},
};
