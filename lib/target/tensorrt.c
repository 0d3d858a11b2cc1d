/* What TensorRT's ONNX parser rejects or miscomputes, as read in the release branches of
 * onnx-tensorrt. The parser folds nothing, imports dead nodes too, and picks an importer by the
 * operator's name whatever its domain. The builder is closed: only its documented limits are here.
 */
#include "rewrite/match.h"
#include "target/checker.h"

#define IMPORTER "onnx-tensorrt, the operator's importer"
#define REGISTRY "onnx-tensorrt, the list of importers"
#define PARSER "onnx-tensorrt, ModelImporter.cpp"
#define CONVERSION "onnx-tensorrt, convertDtype and convertOnnxWeights"
#define SUPPORT "onnx-tensorrt, docs/operators.md"
#define HEADER "TensorRT, NvInfer.h"

/* The standard operators that 10.1 imports. The first rules say which of them came late. */
#define IMPORTED                                                                                  \
    "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization "  \
    "Cast CastLike Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh "   \
    "CumSum DeformConv DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp "       \
    "Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm "                  \
    "GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample "             \
    "GroupNormalization HardSigmoid HardSwish Hardmax Identity If ImageScaler "                   \
    "InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual "   \
    "Log LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool Mean "                         \
    "MeanVarianceNormalization Min Mish Mod Mul Neg NonMaxSuppression NonZero Not OneHot Or "     \
    "PRelu Pad ParametricSoftplus Pow QuantizeLinear RNN RandomNormal RandomNormalLike "          \
    "RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum "            \
    "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu "   \
    "Reshape Resize ReverseSequence RoiAlign Round ScaledTanh Scan Scatter ScatterElements "      \
    "ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign "     \
    "SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu " \
    "Unsqueeze Upsample Where Xor"
#define FLOAT_MATHS                                                                             \
    "MatMul Gemm Celu Elu HardSigmoid LeakyRelu PRelu Relu Selu Sigmoid Softmax Softplus Tanh " \
    "Erf Exp Log Reciprocal Sqrt"

#define NEVER_TYPES \
    (ONLY(OSG_INT16) | ONLY(OSG_UINT16) | ONLY(OSG_UINT32) | ONLY(OSG_UINT64) | ONLY(OSG_STRING))

enum { MOST_AXES = 8, LARGEST_K = 3840, MOST_SHAPE_ELEMENTS = 64 };

static bool is_matrix(const fact *f)
{
    return f->rank > 1;
}

static bool is_float(const fact *f)
{
    return dtype_is_float(f->type);
}

static bool is_large(const fact *f)
{
    return f->count > MOST_SHAPE_ELEMENTS || (f->rank >= 0 && !f->shape);
}

static bool is_skipped_flatten(const osg_node *node)
{
    int rank = input_fact(node, 0)->rank;
    int64_t axis = attr_int(node, "axis");

    return rank >= 0 && rank <= 2 && !(rank == 2 && (axis == 1 || axis == -1));
}

static bool is_other_flatten(const osg_node *node)
{
    return !is_skipped_flatten(node);
}

static bool has_unquantized_weights(const osg_node *node)
{
    return !osg_produced_by(osg_node_input(node, 1), "DequantizeLinear");
}

static bool has_float_result(const osg_node *node)
{
    return dtype_is_float(output_fact(node, 0)->type);
}

/* Empty scales stand for none. */
static bool has_scales(const osg_node *node)
{
    return fact_of(osg_node_named_input(node, "scales"))->count != 0;
}

static bool scales_leading_axes(const osg_node *node)
{
    const fact *scales = fact_of(osg_node_named_input(node, "scales"));
    int free_axes = attr_is(node, "mode", "cubic") ? 2 : 3;

    for (int64_t i = 0; scales->data && i + free_axes < scales->count; i++)
        if (real_at(scales, i) != 1)
            return true;
    return false;
}

static bool has_large_k(const osg_node *node)
{
    const fact *k = fact_of(osg_node_named_input(node, "K"));
    return attr_int(node, "k") > LARGEST_K || (k->data && k->range.high > LARGEST_K);
}

static bool has_dynamic_shape(const osg_node *node)
{
    return !input_fact(node, 0)->shape;
}

static bool has_no_axes(const osg_node *node)
{
    return !osg_node_named_input(node, "axes") ||
           !fact_of(osg_node_named_input(node, "axes"))->count;
}

static bool has_ellipsis_or_diagonal(const osg_node *node)
{
    osg_string equation = attr_text(node, "equation");
    bool seen[UINT8_MAX + 1] = {false};

    for (size_t i = 0; i < equation.size; i++) {
        uint8_t letter = (uint8_t)equation.bytes[i];
        if (letter == '.' || (letter != ' ' && seen[letter]))
            return true;
        seen[letter] = true;
        for (size_t j = 0; (letter == ',' || letter == '>') && j < COUNT(seen); j++)
            seen[j] = false;
    }
    return false;
}

static bool has_nonzero_third_input(const osg_node *node)
{
    const fact *f = input_fact(node, 2);

    for (int64_t i = 0; f->data && i < f->count; i++)
        if (real_at(f, i) != 0)
            return true;
    return false;
}

static bool splits_unevenly(const osg_node *node)
{
    return !fact_same_shape(output_fact(node, 0), output_fact(node, node->output_count - 1));
}

static bool branches_differ(const osg_node *node)
{
    const osg_graph *a = osg_attr_graph(osg_node_attr(node, "then_branch"), 0);
    const osg_graph *b = osg_attr_graph(osg_node_attr(node, "else_branch"), 0);

    for (size_t i = 0; !is_literal(osg_node_input(node, 0)) && i < a->outputs.count; i++) {
        const fact *x = fact_of(osg_graph_output(a, i)), *y = fact_of(osg_graph_output(b, i));
        if (x->rank >= 0 && y->rank >= 0 && x->rank != y->rank)
            return true;
        for (int axis = 0; axis < MIN(x->rank, y->rank); axis++)
            if (osg_dim_equal(x->dims[axis], y->dims[axis]) == NO)
                return true;
    }
    return false;
}

static bool branches_share_names(const osg_node *node)
{
    const osg_graph *a = osg_attr_graph(osg_node_attr(node, "then_branch"), 0);
    const osg_graph *b = osg_attr_graph(osg_node_attr(node, "else_branch"), 0);

    for (size_t i = 0; i < a->outputs.count; i++) {
        const osg_value *output = osg_graph_output(a, i);
        const osg_value *twin = output ? value_find(b, output->name) : NULL;
        if (twin && twin->output_count)
            return true;
    }
    return false;
}

static bool has_many_axes(const osg_node *node)
{
    return output_fact(node, 0)->rank > MOST_AXES;
}

static bool has_many_elements(const osg_node *node)
{
    return output_fact(node, 0)->count > INT32_MAX;
}

static bool gives_inner_uint8(const osg_node *node)
{
    return output_fact(node, 0)->type == OSG_UINT8 && !node->outputs[0]->output_count;
}

static bool is_not_cast_to_float(const osg_node *node)
{
    return !(node_is(node, "Cast") && has_float_result(node)) && is_standard(node) &&
           !node_has(node, QUANTIZES) && input_fact(node, 0)->type == OSG_UINT8 &&
           !is_literal(osg_node_input(node, 0));
}

static void scan_interface_types(checker *c, const rule *r)
{
    const port_list *lists[] = {graph_inputs(c->model->graph), &c->model->graph->outputs};

    for (size_t i = 0; i < COUNT(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            osg_value *value = lists[i]->at[j]->use.value;
            osg_dtype type = fact_of(value)->type;
            if (value && !value->tensor && r->types & ONLY(type))
                flag_value(c, r, value, arena_printf(&c->scratch, " (%s)", osg_dtype_name(type)));
        }
    }
}

/* Rules that differ in a few fields. */
/* clang-format off */
#define MISSING(ops) \
    {"missing-operator", ERROR, ops, NO_IMPORTER, REGISTRY}, .cure = DECOMPOSE, .advice = CUT
#define CONSTANT(ops, name, source) \
    {"computed-operand", ERROR, ops, NOT_CONSTANT, source}, \
    .operand = name, .computed = true, .advice = FIX_SIZES
#define REJECTED(ops, reason) {"unsupported-form", ERROR, ops, reason UNSUPPORTED, IMPORTER}
#define WRONG(ops, reason) {"miscomputed", ERROR, ops, reason, IMPORTER}
#define TYPE(ops, reason) {"unsupported-type", ERROR, ops, reason UNSUPPORTED, IMPORTER}
#define INTERFACE_TYPE {"unsupported-type", ERROR, NULL, \
    "has a type that the runtime does not allow for inputs and outputs", CONVERSION}, \
    .scan = scan_interface_types, .advice = "Export the model with another type, such as FLOAT."
#define SHAPE_RULE(code, ops, what, through, test, first, last, entry) \
    {{code, ERROR, ops, "has " what " that are computed through " through ", which the runtime " \
      "does not allow in shape arithmetic", HEADER ", isShapeTensor"}, first, last, \
     .scan = scan_shape_tensors, .is_faulty = test, .cure = entry, .advice = FIX_SIZES}
#define SHAPE_TENSOR(code, through, test, first, last, other_cure) \
    SHAPE_RULE(code, "Pad", "pads", through, test, first, last, "static-pads"), \
    SHAPE_RULE(code, NULL, "output dims", through, test, first, last, other_cure)
#define OPSET(first, last, most) \
    {{"newer-opset", WARNING, NULL, "is newer than opset " #most ", the last that the runtime " \
      "supports; later changes to operators may be ignored", SUPPORT}, first, last, \
     .scan = scan_opset, .from_opset = (most) + 1, .cure = "set-opset: {version: " #most "}"}
/* clang-format on */

#define CUT "Cut the model before it with fix --cut, or use a plugin or a newer TensorRT."

const rule tensorrt_rules[] = {
    /* Operators */
    {MISSING("HardSwish Shrink Xor"), .through = TRT_8_2},
    {MISSING("GridSample MeanVarianceNormalization Mod NonZero OneHot RandomNormal "
             "RandomNormalLike RoiAlign Trilu"),
     .through = TRT_8_4},
    {MISSING("GroupNormalization IsInf LayerNormalization"), .through = TRT_8_5},
    {MISSING("CastLike DeformConv Gelu Hardmax Mish"), .through = TRT_8_6},
    {MISSING(NULL), .other_than = IMPORTED " " SEQUENCE_OPERATORS, .when = is_standard},
    {{"missing-operator", ERROR, SEQUENCE_OPERATORS, NO_IMPORTER, REGISTRY},
     .cure = "dissolve-sequences",
     .advice = CUT},
    {{"needs-plugin", WARNING, NULL,
      "is a custom operator, so the runtime needs a plugin of that name", PARSER},
     .other_than = IMPORTED,
     .when = is_custom,
     .cure = DECOMPOSE},
    {{"local-function", ERROR, NULL, "calls a local function" UNSUPPORTED, PARSER},
     .through = TRT_8_6,
     .when = calls_function,
     .cure = "inline-functions"},
    {{"local-function", WARNING, NULL,
      "calls a local function, whose body is checked for the runtime only once inlined", PARSER},
     .since = TRT_10,
     .when = calls_function,
     .cure = "inline-functions"},
    OPSET(TRT_8_2, TRT_8_2, 13),
    OPSET(TRT_8_4, TRT_8_6, 17),
    OPSET(TRT_10, 0, 20),

    /* Shape tensors */
    SHAPE_TENSOR("shape-tensor-rank", "a 2-D or higher tensor", is_matrix, 0, TRT_8_4,
                 "shorten-shape-arithmetic"),
    SHAPE_TENSOR("shape-tensor-type", "floats", is_float, 0, TRT_8_2, "remove-float-detours"),
    SHAPE_TENSOR("shape-tensor-size", "a tensor of dynamic size or over 64 elements", is_large, 0,
                 0, "shorten-shape-arithmetic"),

    /* Inputs that must be constant */
    {CONSTANT("Squeeze Unsqueeze Slice ReduceSum " REDUCTIONS_18, "axes", IMPORTER)},
    {CONSTANT("CumSum Dropout", "axis training_mode", IMPORTER)},
    {CONSTANT("TopK", "K", IMPORTER), .through = TRT_8_5},
    {CONSTANT("Resize Upsample", "scales", IMPORTER), .through = TRT_8_2, .when = has_scales},
    {CONSTANT("Range", "*", IMPORTER), .through = TRT_8_2, .when = has_float_result},
    {CONSTANT("Conv ConvTranspose", "B", IMPORTER), .through = TRT_8_4},
    {CONSTANT("Conv", "W", SUPPORT), .through = TRT_8_4, .when = has_unquantized_weights},
    {CONSTANT("NonMaxSuppression", "max_output_boxes_per_class iou_threshold score_threshold",
              IMPORTER),
     .through = TRT_8_4},
    {CONSTANT("InstanceNormalization", "scale B", IMPORTER), .through = TRT_8_6},
    {CONSTANT("Pad", "axes", IMPORTER), .since = TRT_8_5, .cure = "static-pads"},

    /* Forms that are rejected */
    {{"negative-pads", ERROR, "Pad", "has negative pads" UNSUPPORTED, IMPORTER},
     NEGATIVE("pads"),
     .cure = "static-pads"},
    {{"implicit-attribute", ERROR, "Reshape", "omits allowzero, which the runtime requires",
      IMPORTER},
     .through = TRT_8_4,
     .from_opset = 14,
     .lacks = "allowzero",
     .cure = EXPLICIT},
    {{"implicit-attribute", ERROR, "Squeeze",
      "omits axes, which the runtime requires for an input of dynamic shape", IMPORTER},
     .lacks = "axes",
     .when = has_dynamic_shape,
     .cure = EXPLICIT},
    {{"empty-input", ERROR, "Resize",
      "ends in an empty input, which the runtime mistakes for sizes", IMPORTER},
     .through = TRT_8_4,
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},
    {{"empty-input", WARNING, NULL,
      "ends in an empty input, which the runtime may take for a real one", IMPORTER},
     .through = TRT_8_4,
     .other_than = "Resize",
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},
    {REJECTED("Pad", "has mode=wrap"), .through = TRT_8_6, .attr = "mode", .is = "wrap"},
    {REJECTED("Resize", "has mode=cubic"), .through = TRT_8_4, .attr = "mode", .is = "cubic"},
    {REJECTED("Resize", "uses tf_crop_and_resize or half_pixel_symmetric"),
     .attr = "coordinate_transformation_mode", .is = "tf_crop_and_resize half_pixel_symmetric"},
    {REJECTED("Resize", "interpolates along more than the last 3 axes, or 2 if cubic"),
     .attr = "mode", .is = "linear cubic", .when = scales_leading_axes},
    {REJECTED("Resize", "has antialias"), .since = TRT_10, .attr = "antialias", .is_not = "0"},
    {REJECTED("Resize", "keeps the aspect ratio"), .since = TRT_10,
     .attr = "keep_aspect_ratio_policy", .is_not = "stretch"},
    {REJECTED("ScatterND", "has a reduction"), .since = TRT_10, .attr = "reduction",
     .is_not = "none"},
    {REJECTED("MaxPool", "has an Indices output"), .when = uses_second_output,
     .cure = "remove-dead-code"},
    {REJECTED("MaxPool AveragePool LpPool", "has dilations"), NOT_ALL("dilations", 1)},
    {REJECTED("EyeLike", "has an input of dynamic shape"), .when = has_dynamic_shape,
     .advice = FIX_SIZES},
    {REJECTED("Constant", "is sparse"), .attr = "sparse_value"},
    {REJECTED("If", "has branches whose outputs share a name"), .through = TRT_8_2,
     .when = branches_share_names, .cure = FOLD},
    {{"unsupported-form", ERROR, "Einsum", "has an ellipsis or a diagonal" UNSUPPORTED, SUPPORT},
     .through = TRT_8_6,
     .when = has_ellipsis_or_diagonal,
     .cure = DECOMPOSE},
    {{"unsupported-form", ERROR, "QuantizeLinear DequantizeLinear",
      "has a zero point other than 0" UNSUPPORTED, SUPPORT},
     .when = has_nonzero_third_input,
     .advice = "Quantize the model symmetrically."},
    {{"branch-shapes", ERROR, "If", "has branches whose outputs differ in shape" UNSUPPORTED,
      HEADER},
     .when = branches_differ,
     .cure = FOLD,
     .advice = FIX_SIZES},
    {{"too-large", ERROR, "TopK", "has a K above 3840" UNSUPPORTED, HEADER},
     .when = has_large_k,
     .advice = CUT},
    {{"too-large", ERROR, NULL, "has a rank above 8" UNSUPPORTED, HEADER}, .when = has_many_axes},
    {{"too-large", ERROR, NULL, "outputs 2^31 elements or more" UNSUPPORTED, HEADER},
     .when = has_many_elements},

    /* Types */
    {INTERFACE_TYPE, .types = NEVER_TYPES},
    {INTERFACE_TYPE, .through = TRT_8_4, .types = ONLY(OSG_UINT8)},
    {TYPE("Cast Constant", "outputs INT16, UINT16, UINT32, UINT64 or STRING"),
     .output_types = NEVER_TYPES},
    {TYPE("Cast", "outputs UINT8"), .through = TRT_8_4, .output_types = ONLY(OSG_UINT8)},
    {{"unsupported-type", ERROR, "Cast",
      "outputs UINT8, which the runtime allows only for an output of the model", SUPPORT},
     .since = TRT_8_5,
     .when = gives_inner_uint8},
    {{"unsupported-type", ERROR, NULL,
      "reads UINT8, which the runtime allows only in a Cast to a float type", SUPPORT},
     .since = TRT_8_5,
     .when = is_not_cast_to_float},
    {TYPE(FLOAT_MATHS, INPUT_THAT "is an integer"), .operand = "*", .types = INTS},
    {TYPE("Pow", INPUT_THAT "is an integer"), .operand = "*", .types = INTS, .cure = CAST_OPERANDS},
    {TYPE("TopK ArgMax ArgMin", INPUT_THAT "is an integer"), .through = TRT_8_5,
     .operand = "X data", .types = INTS, .cure = CAST_OPERANDS},
    {TYPE("Gather GatherElements GatherND Where", INPUT_THAT "is BOOL"), .through = TRT_8_4,
     .operand = "data X", .types = ONLY(OSG_BOOL), .cure = CAST_OPERANDS},
    {TYPE("Resize", INPUT_THAT "is an integer"), .through = TRT_8_4, .operand = "X", .types = INTS},
    {{"double-narrowed", WARNING, NULL, "becomes FLOAT in the runtime, and so must its buffer",
      CONVERSION},
     .scan = scan_interface_types,
     .types = ONLY(OSG_DOUBLE)},

    /* Parsed without an error, and wrong */
    {{"flatten-skipped", ERROR, "Flatten",
      "has an input of rank 2 or less, so the runtime skips it whatever its axis, and later nodes "
      "get the wrong shape",
      IMPORTER},
     .through = TRT_8_4,
     .when = is_skipped_flatten,
     .cure = "flatten-to-reshape"},
    {{"flatten-by-parser", WARNING, "Flatten",
      "takes its shape from the input that the runtime sees while parsing, and is skipped if that "
      "has rank 2 or less",
      IMPORTER},
     .through = TRT_8_4,
     .when = is_other_flatten,
     .cure = "flatten-to-reshape"},
    {WRONG("TopK", "has largest=0" IGNORED), .through = TRT_8_4, .attr = "largest", .is = "0"},
    {WRONG("Shape", "has a start" IGNORED), .through = TRT_8_6, .attr = "start", .is_not = "0",
     .cure = DECOMPOSE},
    {WRONG("Shape", "has an end" IGNORED), .through = TRT_8_6, .attr = "end", .cure = DECOMPOSE},
    {WRONG("Constant", "has value_int, which the runtime reads as 0"), .through = TRT_8_6,
     .attr = "value_int", .cure = EXPLICIT},
    {WRONG("Constant", "has value_ints, which the runtime reads as empty"), .through = TRT_8_6,
     .attr = "value_ints", .cure = EXPLICIT},
    {WRONG(REDUCTIONS_18, INPUT_THAT "is ignored by the runtime, which reduces every axis"),
     .through = TRT_8_6, .operand = "axes", .cure = OPSET_17},
    {WRONG("ReduceSum " REDUCTIONS_18, "has noop_with_empty_axes=1" IGNORED), .through = TRT_8_6,
     .attr = "noop_with_empty_axes", .is_not = "0", .when = has_no_axes, .cure = "remove-no-ops"},
    {WRONG("ScatterElements ScatterND", "has a reduction" IGNORED), .through = TRT_8_6,
     .attr = "reduction", .is_not = "none"},
    {WRONG("Resize", "has antialias" IGNORED), .through = TRT_8_6, .attr = "antialias",
     .is_not = "0"},
    {WRONG("Resize", "has axes" IGNORED), .through = TRT_8_6, .attr = "axes", .cure = OPSET_17},
    {WRONG("Pad", INPUT_THAT "is ignored by the runtime, which pads the wrong axes"),
     .through = TRT_8_4, .operand = "axes", .cure = "static-pads"},
    {WRONG("Split", "has uneven parts by num_outputs" IGNORED), .through = TRT_8_6,
     .attr = "num_outputs", .when = splits_unevenly, .cure = DECOMPOSE},
    {WRONG("Pad", INPUT_THAT "is not FLOAT, but the runtime reads its bytes as FLOAT"),
     .through = TRT_8_2, .operand = "constant_value", .types = INTS | ONLY(OSG_FLOAT16),
     .when = has_nonzero_third_input},
    {WRONG("GridSample", "has mode=linear or cubic, which the runtime runs as nearest"),
     .since = TRT_8_5, .attr = "mode", .is = "linear cubic", .cure = OPSET_17},
    {WRONG("RoiAlign", "omits sampling_ratio, which the runtime takes as 1, not 0"),
     .since = TRT_8_5, .lacks = "sampling_ratio", .cure = EXPLICIT},
    {WRONG("NonMaxSuppression",
           "gets a fixed number of rows in the runtime, which repeats the last box to fill them"),
     .through = TRT_8_4, .advice = CUT},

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
