/* Leaves only the QuantizeLinear and DequantizeLinear nodes that TensorRT takes, and changes no
 * result. It takes INT8 around a zero point of 0, with constant, positive scales.
 *
 *     DQ(Q(x, s, uint8 128))    ->    DQ(Q(x, s, int8 0))
 *     DQ(Q(x, s, uint8 114))    ->    (Clip(Round(x / s) + 114, 0, 255) - 114) * s
 *     DQ(int32 bias, s)         ->    a FLOAT constant
 */
#include "analysis/evaluate.h"
#include "decompose/decompose.h"
#include "decompose/table.h"
#include "ops/element.h"

#include <math.h>

enum { SCALE = 1, ZERO };

/* Types that TensorRT quantises to in its own way, and that are left as they are. */
#define OTHER_TYPES (FLOAT8S | ONLY(OSG_FLOAT4E2M1) | ONLY(OSG_INT4))

static osg_dtype stored_type(const osg_node *node)
{
    return (node_is(node, "QuantizeLinear") ? output_fact(node, 0) : input_fact(node, 0))->type;
}

/* Whether the input is a constant with every element in the range. */
static bool is_within(osg_rewriter *rw, const osg_node *node, size_t index, double low, double high)
{
    const fact *f = read_constant(rw, osg_node_input(node, index));

    for (int64_t i = 0; f && i < f->count; i++)
        if (!(real_at(f, i) >= low && real_at(f, i) <= high))
            return false;
    return f != NULL;
}

static bool has_plain_scales(osg_rewriter *rw, const osg_node *node)
{
    return is_within(rw, node, SCALE, 0x1p-149, INFINITY) && !attr_int(node, "block_size") &&
           dtype_is_float(input_fact(node, node_is(node, "QuantizeLinear") ? 0 : SCALE)->type) &&
           input_fact(node, 0)->rank != 0;
}

/* Whether it is of that type, with the zero point in the middle. */
static bool is_symmetric(osg_rewriter *rw, const osg_node *node, osg_dtype type)
{
    double middle = type == OSG_UINT8 ? 128 : 0;

    return (type == OSG_INT8 || type == OSG_UINT8) && stored_type(node) == type &&
           has_plain_scales(rw, node) &&
           (osg_node_input(node, ZERO) ? is_within(rw, node, ZERO, middle, middle) : !middle);
}

/* Whether a QuantizeLinear is symmetric, and nothing but a symmetric DequantizeLinear reads it. */
static bool starts_pairs(osg_rewriter *rw, const osg_node *node)
{
    osg_dtype type = stored_type(node);

    EACH_USE (use, node->outputs[0])
        if (use->node ? !node_is(use->node, "DequantizeLinear") || osg_use_index(use) ||
                            !is_symmetric(rw, use->node, type)
                      : type != OSG_INT8)
            return false;
    return is_symmetric(rw, node, type);
}

static osg_value *zeros_for(osg_rewriter *rw, const osg_node *node)
{
    const fact *scales = input_fact(node, SCALE);
    fact zeros = new_table(rw, OSG_INT8, scales->rank, scales->shape);

    return emit_fact(rw, &zeros);
}

/* `op_type` of `x`, in INT8 with the node's scales. */
static osg_value *in_int8(osg_rewriter *rw, const char *op_type, osg_value *x, const osg_node *node)
{
    osg_value *y = emit(rw, op_type, x, node->inputs[SCALE].value, zeros_for(rw, node));

    if (input_fact(node, SCALE)->rank && rw->opset >= 13)
        osg_put_int(rw, osg_node_of(y), "axis", attr_int(node, "axis"));
    if (node_is(node, op_type) && attr_int(node, "precision"))
        osg_put_int(rw, osg_node_of(y), "precision", attr_int(node, "precision"));
    if (node_is(node, op_type) && node_is(node, "DequantizeLinear") &&
        attr_int(node, "output_dtype"))
        osg_put_int(rw, osg_node_of(y), "output_dtype", attr_int(node, "output_dtype"));
    return y;
}

/* TensorRT's defaults for these are not ONNX's. */
static osg_status spell_out(osg_rewriter *rw, osg_node *node)
{
    if (stored_type(node) == OSG_INT8 && !osg_node_input(node, ZERO)) {
        osg_put_input(rw, node, ZERO, zeros_for(rw, node));
        TRY(osg_changed(rw, "wrote out a zero point"));
    }
    if (input_fact(node, SCALE)->rank < 1 || rw->opset < 13 || osg_node_attr(node, "axis"))
        return OSG_OK;
    if (input_fact(node, 0)->rank == 1 && input_fact(node, SCALE)->count == 1)
        return OSG_OK;
    osg_put_int(rw, node, "axis", 1);
    return osg_changed(rw, "wrote out an axis");
}

/* NULL if the weights, less their zero points, do not all fit INT8. */
static osg_value *centred_weights(osg_rewriter *rw, const osg_node *node)
{
    const fact *x = read_constant(rw, node->inputs[0].value);
    const fact *zero = read_constant(rw, osg_node_input(node, ZERO));

    if (!x || !zero || !zero->count || !(ONLY(x->type) & BYTE_INTS) || !has_plain_scales(rw, node))
        return NULL;
    fact y = new_table(rw, OSG_INT8, x->rank, x->shape);
    int64_t run = 1;
    for (int64_t i = from_front(attr_int(node, "axis"), x->rank) + 1;
         zero->count > 1 && i < x->rank; i++)
        run *= x->shape[i];
    for (int64_t i = 0; y.data && i < y.count; i++) {
        int64_t level = int_at(x, i) - int_at(zero, i / run % zero->count);
        if (level < INT8_MIN || level > INT8_MAX)
            return NULL;
        set_int(&y, i, level);
    }
    return emit_fact(rw, &y);
}

/* NULL if they cannot be computed now. */
static osg_value *real_weights(osg_rewriter *rw, const osg_node *node)
{
    evaluator e = evaluator_start(rw->model, &rw->scratch);
    const fact *y = NULL;

    e.through_quantized = true;
    osg_value *weights =
        evaluate(&y, &e, node->outputs[0]) == OSG_OK && y->data ? emit_fact(rw, y) : NULL;
    evaluator_free(&e);
    return weights;
}

static osg_status repair_weights(osg_rewriter *rw, osg_node *node)
{
    bool wants_pair = osg_setting_bool(osg_rewriter_option(rw, "float-weights"));
    bool is_taken = is_symmetric(rw, node, OSG_INT8);
    osg_value *weights;

    /* Only in FLOAT is level * scale / scale sure to round back to the level. */
    if (is_taken && !(wants_pair && output_fact(node, 0)->type == OSG_FLOAT &&
                      is_within(rw, node, SCALE, 0x1p-126, 0x1p120)))
        return spell_out(rw, node);
    if (!is_taken && (weights = centred_weights(rw, node))) {
        TRY(osg_replace(rw, node, in_int8(rw, "DequantizeLinear", weights, node)));
        return osg_changed(rw, "moved weights to INT8 around 0");
    }
    if (!(weights = real_weights(rw, node)))
        return decompose_node(rw, node);
    if (is_taken)
        weights =
            in_int8(rw, "DequantizeLinear", in_int8(rw, "QuantizeLinear", weights, node), node);
    TRY(osg_replace(rw, node, weights));
    return osg_changed(rw, "stored %s weights as floats%s", osg_dtype_name(stored_type(node)),
                       is_taken ? " before a QuantizeLinear" : "");
}

static osg_status repair(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    const osg_node *quantize = osg_produced_by(x, "QuantizeLinear");
    osg_dtype type = stored_type(node);

    if (ONLY(type) & OTHER_TYPES &&
        (type != OSG_INT4 || !osg_node_input(node, ZERO) || is_within(rw, node, ZERO, 0, 0)))
        return spell_out(rw, node);
    if (node_is(node, "QuantizeLinear"))
        return !starts_pairs(rw, node) ? decompose_node(rw, node)
               : type == OSG_INT8      ? spell_out(rw, node)
                                       : OSG_OK;
    if (!quantize && is_constant(x))
        return repair_weights(rw, node);
    if (!is_symmetric(rw, node, type) || (!quantize && (x->producer || type != OSG_INT8)))
        return decompose_node(rw, node);
    if (type == OSG_INT8)
        return spell_out(rw, node);
    if (!is_symmetric(rw, quantize, type))
        return decompose_node(rw, node);
    x = in_int8(rw, "QuantizeLinear", quantize->inputs[0].value, quantize);
    TRY(osg_replace(rw, node, in_int8(rw, "DequantizeLinear", x, node)));
    return osg_changed(rw, "moved a pair from UINT8 to INT8");
}

const osg_pass pass_repair_qdq = {
    .version = OSG_PASS_VERSION,
    .name = "repair-qdq",
    .summary = "Give QuantizeLinear and DequantizeLinear TensorRT's symmetric INT8 form, or else "
               "write them as float arithmetic.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"float-weights", OSG_OPTION_BOOL, "false",
             "Store INT8 weights as floats before a QuantizeLinear, as TensorRT 8 wants them."},
            {0},
        },
    .roots = "QuantizeLinear DequantizeLinear",
    .rewrite = repair,
};
