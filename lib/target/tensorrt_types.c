/* The types that TensorRT takes, and what it needs of QuantizeLinear and DequantizeLinear. */
#include "target/tensorrt.h"

#define CONVERSION "onnx-tensorrt, convertDtype and convertOnnxWeights"
#define WIDEN "widen-types"
#define QDQ "QuantizeLinear DequantizeLinear"

/* All other types are unknown to the parser. */
#define PLAIN_TYPES (FLOATS | INDEX_INTS | BYTE_INTS | ONLY(OSG_BOOL))
#define FLOAT8 ONLY(OSG_FLOAT8E4M3FN)
#define PACKED_TYPES (ONLY(OSG_INT4) | ONLY(OSG_FLOAT4E2M1))
#define LATE_TYPES (BFLOAT | FLOAT8 | PACKED_TYPES)
#define NEVER_TYPES (~(PLAIN_TYPES | LATE_TYPES | ONLY(OSG_UNDEFINED)))
#define SHORT_INTS (BYTE_INTS | ONLY(OSG_INT16) | ONLY(OSG_UINT16))

static bool has_nonzero_third_input(const osg_node *node)
{
    const fact *f = input_fact(node, 2);

    for (int64_t i = 0; f->data && i < f->count; i++)
        if (real_at(f, i) != 0)
            return true;
    return false;
}

static bool has_type_in(const osg_value *value, type_set types)
{
    return types & ONLY(fact_of(value)->type);
}

static bool reads_short_ints(const osg_node *node)
{
    return has_type_in(osg_node_input(node, 0), SHORT_INTS);
}

static bool reads_other_types(const osg_node *node)
{
    return !reads_short_ints(node);
}

static bool gives_inner_uint8(const osg_node *node)
{
    return output_fact(node, 0)->type == OSG_UINT8 && !node->outputs[0]->output_count &&
           !is_literal(osg_node_input(node, 0));
}

static bool casts_uint8_to_no_float(const osg_node *node)
{
    return input_fact(node, 0)->type == OSG_UINT8 && !is_literal(osg_node_input(node, 0)) &&
           !dtype_is_float(output_fact(node, 0)->type);
}

static bool reads_constant_of(const osg_node *node, osg_dtype type)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value && is_literal(value) && fact_of(value)->type == type)
            return true;
    }
    return false;
}

static bool reads_int8_constant(const osg_node *node)
{
    return is_standard(node) && reads_constant_of(node, OSG_INT8) &&
           !(node_is(node, "CastLike") && !is_literal(osg_node_input(node, 0)));
}

static bool reads_uint8_constant(const osg_node *node)
{
    return reads_constant_of(node, OSG_UINT8);
}

/* The parser takes an empty input for a computed one. */
static bool has_computed_bound(const osg_node *node)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (!node->inputs[i].value || !is_literal(node->inputs[i].value))
            return true;
    return false;
}

static bool has_scale_not_positive(const osg_node *node)
{
    const fact *scale = input_fact(node, 1);

    for (int64_t i = 0; scale->data && i < scale->count; i++)
        if (!(real_at(scale, i) > 0))
            return true;
    return false;
}

static bool has_several_scales(const osg_node *node)
{
    return input_fact(node, 1)->rank > 0 && input_fact(node, 1)->count != 1;
}

static bool dequantizes_int8_constant(const osg_node *node)
{
    return is_literal(osg_node_input(node, 0)) && input_fact(node, 0)->type == OSG_INT8;
}

static bool has_no_zero_point(const osg_node *node)
{
    return !osg_node_input(node, 2);
}

static bool has_odd_last_dim(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    bool is_int4 = x->type == OSG_INT4 || output_fact(node, 0)->type == OSG_INT4;

    return is_int4 && x->shape && x->rank > 0 && x->shape[x->rank - 1] % 2;
}

static const char *type_remark(checker *c, const osg_value *value)
{
    const fact *f = fact_of(value);
    return arena_printf(&c->scratch, " (%s)",
                        f->kind == KIND_TENSOR ? osg_dtype_name(f->type) : "not a tensor");
}

/* A rule with no types is about sequences and optionals. */
static void scan_interface_types(checker *c, const rule *r)
{
    const port_list *lists[] = {graph_inputs(c->model->graph), &c->model->graph->outputs};

    for (size_t i = 0; i < COUNT(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            osg_value *value = lists[i]->at[j]->use.value;
            const ir_type *type = lists[i]->at[j]->type;
            if (value && !value->tensor &&
                (r->types ? has_type_in(value, r->types) : type && type->kind != KIND_TENSOR))
                flag_value(c, r, value, type_remark(c, value));
        }
    }
}

static const char *cure_for_constant(const osg_value *value)
{
    const char *cure = "remove-dead-code";

    EACH_USE (use, value)
        cure = node_has(use->node, QUANTIZES)   ? REPAIR_QDQ
               : has_type_in(value, SHORT_INTS) ? WIDEN
                                                : FOLD;
    return cure;
}

static void scan_graph_initializers(checker *c, const rule *r, const osg_graph *graph)
{
    EACH_INITIALIZER (value, graph)
        if (has_type_in(value, r->types))
            flag_value_as(
                c, r, value,
                (mention){.detail = type_remark(c, value), .cure = cure_for_constant(value)});
    EACH_NODE (node, graph)
        EACH_SUBGRAPH (body, node)
            scan_graph_initializers(c, r, body);
}

static void scan_initializers(checker *c, const rule *r)
{
    scan_graph_initializers(c, r, c->model->graph);
}

/* clang-format off */
#define TYPE(ops, reason, source) {"unsupported-type", ERROR, ops, reason UNSUPPORTED, source}
#define INTERFACE_TYPE {"unsupported-type", ERROR, NULL, \
    "has a type that the runtime does not allow for inputs and outputs", CONVERSION}, \
    .scan = scan_interface_types, .advice = "Export the model with another type, such as FLOAT."
#define INITIALIZER_TYPE {"unsupported-type", ERROR, NULL, \
    "has a type that the runtime cannot load", CONVERSION}, .scan = scan_initializers
#define QUANTIZED(code, ops, reason) {code, ERROR, ops, reason UNSUPPORTED, TRT_IMPORTER}, \
    .cure = REPAIR_QDQ, .advice = "Quantize symmetrically to INT8, and keep biases as floats."
/* clang-format on */

#define MAKERS "Cast CastLike ConstantOfShape EyeLike OneHot Where"
#define RANDOM_OPERATORS "RandomNormal RandomNormalLike RandomUniform RandomUniformLike"

const rule tensorrt_type_rules[] = {
    {INTERFACE_TYPE},
    {INTERFACE_TYPE, .types = NEVER_TYPES},
    {INTERFACE_TYPE, .through = TRT_8_4, .types = ONLY(OSG_UINT8)},
    {INTERFACE_TYPE, .through = TRT_8_6, .types = LATE_TYPES},
    {INITIALIZER_TYPE, .types = NEVER_TYPES},
    {INITIALIZER_TYPE, .through = TRT_8_6, .types = LATE_TYPES},
    {INITIALIZER_TYPE, .since = TRT_10, .through = TRT_10_3, .types = ONLY(OSG_FLOAT4E2M1)},
    {{"unsupported-type", ERROR, NULL, UNLISTED("a type"), TRT_IMPORTER},
     .unlisted = UNLISTED_TYPE,
     .when = reads_short_ints,
     .cure = WIDEN},
    {{"unsupported-type", ERROR, NULL, UNLISTED("a type"), TRT_IMPORTER},
     .unlisted = UNLISTED_TYPE,
     .when = reads_other_types,
     .cure = CAST_OPERANDS,
     .fallback = DECOMPOSE},
    {TYPE(MAKERS " Constant", "outputs a 16-bit or wide unsigned integer, or another rare type",
          CONVERSION),
     .output_types = NEVER_TYPES, .cure = WIDEN},
    {TYPE(MAKERS " Constant", "outputs BFLOAT16 or a narrower type", CONVERSION),
     .through = TRT_8_6, .output_types = LATE_TYPES},
    {TYPE(MAKERS, "outputs FLOAT8 or a 4-bit type without quantizing", TRT_BUILDER),
     .since = TRT_10, .output_types = FLOAT8 | PACKED_TYPES},
    {TYPE(RANDOM_OPERATORS, "outputs DOUBLE or BFLOAT16", TRT_IMPORTER), .only_read = true,
     .attr = "dtype", .output_types = ONLY(OSG_DOUBLE) | BFLOAT},
    {TYPE("Cast", "outputs UINT8", TRT_IMPORTER), .through = TRT_8_4,
     .output_types = ONLY(OSG_UINT8), .cure = WIDEN},
    {TYPE("ConstantOfShape EyeLike OneHot Where", "outputs UINT8", TRT_IMPORTER),
     .output_types = ONLY(OSG_UINT8), .cure = WIDEN},
    {{"unsupported-type", ERROR, "Cast CastLike Identity",
      "outputs UINT8, which the runtime allows only for an output of the model", TRT_OPERATORS},
     .since = TRT_8_5,
     .when = gives_inner_uint8,
     .cure = WIDEN},
    {{"unsupported-type", ERROR, "Cast CastLike",
      "reads UINT8, which the runtime casts only to a float type", TRT_OPERATORS},
     .since = TRT_8_5,
     .through = TRT_11,
     .when = casts_uint8_to_no_float,
     .cure = WIDEN},
    {{"unsupported-type", ERROR, "Equal CastLike",
      "reads a UINT8 constant, which the runtime loads as INT32", CONVERSION},
     .when = reads_uint8_constant,
     .cure = WIDEN},
    {{"unsupported-type", ERROR, NULL,
      "reads an INT8 constant, which the runtime allows only before DequantizeLinear", TRT_BUILDER},
     .other_than = QDQ " Clip Identity Shape Size",
     .when = reads_int8_constant,
     .cure = WIDEN},
    {TYPE("Clip", "has an empty or computed bound for INT8", TRT_IMPORTER), .since = RTX_1_7,
     .output_types = ONLY(OSG_INT8), .when = has_computed_bound, .cure = WIDEN},
    {TYPE("Pow", INPUT_THAT "is an integer", TRT_IMPORTER), .through = TRT_10_3, .operand = "Y",
     .types = INTS, .cure = CAST_OPERANDS},
    {TYPE("Where", INPUT_THAT "is BOOL", TRT_IMPORTER), .through = TRT_8_4, .operand = "X",
     .types = ONLY(OSG_BOOL), .cure = CAST_OPERANDS},
    {TRT_WRONG("Pad", INPUT_THAT "is not FLOAT, but the runtime reads its bytes as FLOAT"),
     .through = TRT_8_2, .operand = "constant_value", .types = INTS | ONLY(OSG_FLOAT16),
     .when = has_nonzero_third_input},
    {{"double-narrowed", WARNING, NULL, "becomes FLOAT in the runtime, and so must its buffer",
      CONVERSION},
     .only_read = true,
     .scan = scan_interface_types,
     .types = ONLY(OSG_DOUBLE)},

    /* Quantization */
    {QUANTIZED("unsupported-form", QDQ, "has a zero point other than 0"),
     .when = has_nonzero_third_input},
    {QUANTIZED("unsupported-form", QDQ, "has a scale that is not positive"),
     .when = has_scale_not_positive},
    {QUANTIZED("unsupported-form", QDQ, "has no zero point"), .through = TRT_8_6,
     .when = has_no_zero_point},
    {QUANTIZED("unsupported-form", QDQ, "has INT4 and an odd last dim"), .since = TRT_10,
     .only_read = true, .when = has_odd_last_dim},
    {QUANTIZED("unsupported-type", "DequantizeLinear",
               INPUT_THAT "is not INT8, FLOAT8 or a signed 4-bit type"),
     .operand = "x", .types = NEVER_TYPES | ONLY(OSG_UINT8) | ONLY(OSG_INT32)},
    {QUANTIZED("unsupported-type", "QuantizeLinear", INPUT_THAT "is INT32"), .operand = "x",
     .types = ONLY(OSG_INT32)},
    {QUANTIZED("unsupported-type", "QuantizeLinear",
               "outputs another type than INT8, FLOAT8 or a signed 4-bit one"),
     .output_types = NEVER_TYPES},
    {QUANTIZED("unsupported-type", QDQ, INPUT_THAT "is not FLOAT"), .through = TRT_8_6,
     .operand = "x_scale y_scale", .types = ONLY(OSG_FLOAT16)},
    {{"unsupported-form", WARNING, "DequantizeLinear",
      "reads stored INT8 weights, where the runtime is reported to need floats behind a "
      "QuantizeLinear",
      "onnxruntime, issues 11535 and 14229"},
     .through = TRT_8_6,
     .when = dequantizes_int8_constant,
     .cure = REPAIR_QDQ ": {float-weights: true}"},
    {TRT_WRONG("QuantizeLinear",
               "outputs UINT8, which the runtime computes as INT8, so it saturates at 127"),
     .output_types = ONLY(OSG_UINT8), .cure = REPAIR_QDQ},
    {TRT_WRONG(QDQ, "omits axis, which the runtime takes as 0, not 1"), .through = TRT_11,
     .lacks = "axis", .when = has_several_scales, .cure = REPAIR_QDQ},

    /* INT64 */
    {{"int64-clamped", ERROR, NULL,
      "holds INT64 data beyond INT32, which the runtime clamps, so the result is wrong",
      CONVERSION},
     .through = TRT_8_6,
     .scan = scan_int64,
     .int64s = CLAMPED_DATA,
     .cure = FOLD},
    {{"int64-clamped", NOTE, NULL,
      "is beyond INT32, so the runtime warns that it \"was clamped\". That is harmless: it is only "
      "a limit, such as a Slice's end",
      CONVERSION},
     .through = TRT_8_6,
     .scan = scan_int64,
     .int64s = CLAMPED_BOUND,
     .cure = "narrow-int64"},
    {{"int64-weights", NOTE, NULL,
      "is INT64, so the runtime warns of \"INT64 weights\". That is harmless, and never why a "
      "build fails",
      CONVERSION},
     .through = TRT_8_6,
     .scan = scan_int64},
    {{NULL}},
};
