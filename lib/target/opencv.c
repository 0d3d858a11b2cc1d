/* What the DNN module of OpenCV 4.6 rejects or miscomputes. It ignores the opset, works out all
 * shapes while it imports, computes in FLOAT alone, and broadcasts only in a few ways. Its own
 * folding goes wrong in many places, so here only initializers and Constants count as constant. */
#include "rewrite/match.h"
#include "target/checker.h"

#define IMPORTER "OpenCV 4.6.0, modules/dnn/src/onnx/onnx_importer.cpp"
#define TENSORS "OpenCV 4.6.0, modules/dnn/src/onnx/onnx_graph_simplifier.cpp"
#define LAYER "OpenCV 4.6.0, modules/dnn/src/layers"

#define FOLD_SHAPES "fold-shape-operands"
#define REDUCTIONS "ReduceSum " REDUCTIONS_18
#define IMPORTED                                                                                  \
    "Abs Acos Acosh Add ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast " \
    "Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum "          \
    "DepthToSpace DequantizeLinear Div Dropout Elu Equal Erf Exp Expand Flatten Floor GRU "       \
    "Gather Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid HardSwish Identity "         \
    "ImageScaler InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax MatMul Max "        \
    "MaxPool MaxUnpool Min Mish Mul Neg PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear "  \
    "Reciprocal Relu Reshape Resize Round Selu Shape Shrink Sigmoid Sign Sin Sinh Slice Softmax " \
    "Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu "         \
    "Transpose Unsqueeze Upsample " REDUCTIONS

static bool reads_only_constants(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && !is_literal(node->inputs[i].value))
            return false;
    return node->input_count > 0 && node_is(node, node->op_type) && !node_has(node, QUANTIZES);
}

static bool has_scattered_axes(const osg_node *node)
{
    size_t count;
    const int64_t *axes = listed_ints(&count, node, "axes");

    for (size_t i = 1; i < count; i++)
        if (axes[i] != axes[i - 1] + 1)
            return true;
    return false;
}

static bool adds_several_axes(const osg_node *node)
{
    return input_fact(node, 0)->rank >= 0 &&
           output_fact(node, 0)->rank > input_fact(node, 0)->rank + 1;
}

static bool has_uneven_parts(const osg_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (!fact_same_shape(output_fact(node, 0), output_fact(node, i)))
            return !osg_node_attr(node, "split");
    return false;
}

static bool gathers_other_than_one(const osg_node *node)
{
    const fact *indices = input_fact(node, 1);
    return indices->data ? indices->rank > 0 || indices->range.low < 0 || attr_int(node, "axis") < 0
                         : is_literal(osg_node_input(node, 1));
}

static bool has_several_exponents(const osg_node *node)
{
    return input_fact(node, 1)->count > 1;
}

static bool truncates(const osg_node *node)
{
    osg_dtype to = output_fact(node, 0)->type;
    return dtype_is_float(input_fact(node, 0)->type) && !dtype_is_float(to);
}

static bool scales_gemm(const osg_node *node)
{
    return attr_int(node, "transA") || attr_float(node, "alpha") != 1 ||
           (osg_node_input(node, 2) && attr_float(node, "beta") != 1);
}

static bool has_other_bias(const osg_node *node)
{
    const fact *c = input_fact(node, 2), *y = output_fact(node, 0);
    return c->shape && y->rank == 2 &&
           !(c->rank && dim_is(y->dims[1], c->count) && c->shape[c->rank - 1] == c->count);
}

static bool has_other_factors(const osg_node *node)
{
    int a = input_fact(node, 0)->rank, b = input_fact(node, 1)->rank;

    if (is_literal(osg_node_input(node, 0)) || a == 1)
        return true;
    if (is_literal(osg_node_input(node, 1)))
        return b != 2;
    for (int i = 0; a == b && i + 2 < a; i++)
        if (input_fact(node, 0)->dims[i] != input_fact(node, 1)->dims[i])
            return true;
    return a != b;
}

/* Whether `part` has the dims of `whole` on a run of axes from `axis` on, and 1 elsewhere. */
static bool covers_axes_from(const fact *part, const fact *whole, int axis)
{
    int offset = whole->rank - part->rank, last = part->rank - 1;

    while (last >= 0 && dim_is(part->dims[last], 1))
        last--;
    for (int i = 0; i < whole->rank && i - offset <= last; i++) {
        bool is_one = i < offset || dim_is(part->dims[i - offset], 1);
        if (i < axis ? !is_one
            : is_one ? !dim_is(whole->dims[i], 1)
                     : part->dims[i - offset] != whole->dims[i])
            return false;
    }
    return offset >= 0 && axis < whole->rank;
}

static int first_wide_axis(const fact *part, const fact *whole)
{
    int axis = 0;

    while (axis < part->rank && dim_is(part->dims[axis], 1))
        axis++;
    return axis + whole->rank - part->rank;
}

/* Unequal shapes go to the Scale layer, which repeats its second input around one run of axes. The
 * importer finds that run for a computed factor, and else takes it to start at a fixed axis. */
static bool broadcasts_otherwise(const osg_node *node)
{
    bool multiplies = node_is(node, "Mul") || node_is(node, "Div");
    const fact *y = output_fact(node, 0);
    size_t small = !fact_same_shape(input_fact(node, 0), y) ? 0 : 1;
    const osg_value *value = osg_node_input(node, small);
    const fact *part = fact_of(value);

    if (y->rank < 0 || part->rank < 0 || reads_only_constants(node))
        return false;
    if (node_is(node, "Div") && is_literal(osg_node_input(node, 0)))
        return input_fact(node, 0)->count != 1;
    if (!fact_same_shape(input_fact(node, !small), y) || is_literal(osg_node_input(node, !small)))
        return !fact_same_shape(part, y) || (multiplies && !covers_axes_from(part, y, 1));
    if (is_literal(value) && part->count == 1)
        return false;
    if (fact_same_shape(part, y) && !(multiplies && is_literal(value)))
        return false;
    if (!small && (node_is(node, "Div") || (!multiplies && !is_literal(value))))
        return true;
    if (multiplies && !is_literal(value))
        return !covers_axes_from(part, y, first_wide_axis(part, y));
    return !covers_axes_from(part, y, value->tensor && !multiplies ? y->rank - part->rank : 1);
}

static bool has_unlike_inputs(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_literal(node->inputs[i].value) ||
            !fact_same_shape(input_fact(node, i), output_fact(node, 0)))
            return true;
    return false;
}

static bool sums_unlike_inputs(const osg_node *node)
{
    return node->input_count == 2 ? broadcasts_otherwise(node) : has_unlike_inputs(node);
}

static bool has_other_slopes(const osg_node *node)
{
    const fact *slope = input_fact(node, 1), *x = input_fact(node, 0);

    return slope->count > 1 && x->rank > 1 &&
           !(covers_axes_from(slope, x, 1) && dim_is(x->dims[1], slope->count));
}

static bool has_several_samples(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return x->rank > 0 && dim_bounds(x->dims[0]).low > 1;
}

static bool sums_inner_axis(const osg_node *node)
{
    const fact *axis = input_fact(node, 1);
    return axis->data && int_at(axis, 0) != -1 && int_at(axis, 0) != input_fact(node, 0)->rank - 1;
}

static bool is_untransposed(const osg_node *node)
{
    return !attr_int(node, "transB");
}

static bool has_lopsided_pads(const osg_node *node)
{
    size_t count;
    const int64_t *pads = listed_ints(&count, node, "pads");

    for (size_t i = 0; i < count / 2; i++)
        if (pads[i] != pads[i + count / 2])
            return true;
    return false;
}

/* It normalises along one axis, where before opset 13 the standard joins all from `axis` on. */
static bool joins_axes(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    int64_t axis = attr_int(node, "axis");

    for (int64_t i = (axis < 0 ? axis + x->rank : axis) + 1; x->rank > 0 && i < x->rank; i++)
        if (node->opset < 13 && !dim_is(x->dims[i], 1))
            return true;
    return false;
}

static bool is_not_of_images(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);

    if (x->rank < 0 || y->rank < 0)
        return false;
    return x->rank != 4 || osg_dim_equal(x->dims[0], y->dims[0]) == NO ||
           osg_dim_equal(x->dims[1], y->dims[1]) == NO;
}

static bool enlarges_evenly(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    dim factor;

    for (int i = 0; i < x->rank; i++)
        if (y->rank != x->rank || !dim_divides(&factor, y->dims[i], x->dims[i]))
            return false;
    return true;
}

static bool samples_otherwise(const osg_node *node)
{
    const char *key = "coordinate_transformation_mode";
    bool centres = attr_is(node, key, "half_pixel") || attr_is(node, key, "pytorch_half_pixel");

    if (node->opset < 11)
        return attr_is(node, "mode", "linear");
    if (attr_is(node, "mode", "linear"))
        return !centres && !attr_is(node, key, "align_corners") &&
               !attr_is(node, key, "asymmetric");
    if (attr_is(node, "nearest_mode", "floor"))
        return !attr_is(node, key, "asymmetric");
    return !centres || !enlarges_evenly(node) || attr_is(node, "nearest_mode", "ceil");
}

static bool expands_otherwise(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    int offset = y->rank - x->rank;
    uint64_t axes = 0;

    if (x->rank < 0 || y->rank < 0)
        return false;
    for (int i = 0; i < y->rank; i++)
        if (i < offset ? !dim_is(y->dims[i], 1) : x->dims[i - offset] != y->dims[i])
            axes |= (uint64_t)1 << i;
    return offset > 1 || axes > 2;
}

static void scan_constants(checker *c, const rule *r)
{
    EACH_INITIALIZER (value, c->model->graph)
        if (r->is_faulty_constant(value->tensor))
            flag_value(c, r, value, NULL);
    EACH_NODE (node, c->model->graph)
        if (node_constant(node) && osg_node_output(node, 0) &&
            r->is_faulty_constant(node_constant(node)))
            flag_value(c, r, node->outputs[0], NULL);
}

static bool is_external(const osg_tensor *tensor)
{
    weight_storage storage = tensor->model->storage;
    return storage == STORE_AS_LOADED ? tensor->external : storage == STORE_EXTERNAL;
}

static bool has_unread_type(const osg_tensor *tensor)
{
    return tensor->count && !(ONLY(tensor->type) & (ONLY(OSG_FLOAT) | INDEX_INTS | BYTE_INTS));
}

static void scan_open_inputs(checker *c, const rule *r)
{
    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++) {
        osg_value *input = osg_graph_input(c->model->graph, i);
        if (!input->tensor && !fact_of(input)->shape)
            flag_value(c, r, input, NULL);
    }
}

/* Rules that differ in a few fields. */
/* clang-format off */
#define MISSING(ops) {"missing-operator", ERROR, ops, NO_IMPORTER, IMPORTER}
#define CONSTANT(ops, name) \
    {"computed-operand", ERROR, ops, NOT_CONSTANT, IMPORTER}, \
    .operand = name, .computed = true, .advice = FIX_SIZES
#define IMPLICIT(ops, name) \
    {"implicit-attribute", ERROR, ops, "omits " name ", which the runtime needs", IMPORTER}, \
    .lacks = name, .cure = EXPLICIT
#define AS_INPUT(ops, name, version) \
    {"attribute-as-input", ERROR, ops, \
     INPUT_THAT "must be an attribute for the runtime, as in opset " #version, IMPORTER}, \
    .operand = name, .cure = "set-opset: {version: " #version "}"
#define REJECTED(ops, reason) {"unsupported-form", ERROR, ops, reason UNSUPPORTED, IMPORTER}
#define WRONG(ops, reason, source) {"miscomputed", ERROR, ops, reason, source}
/* clang-format on */

const rule opencv_rules[] = {
    {MISSING(SEQUENCE_OPERATORS), .cure = "dissolve-sequences"},
    {MISSING(NULL), .other_than = IMPORTED " " SEQUENCE_OPERATORS, .when = is_standard,
     .cure = DECOMPOSE, .advice = "Cut the model before it with fix --cut, or use a newer OpenCV."},
    {{"needs-plugin", WARNING, NULL, "is a custom operator, so the runtime may need a custom layer",
      IMPORTER},
     .other_than = IMPORTED,
     .when = is_custom,
     .cure = DECOMPOSE},
    {{"local-function", ERROR, NULL, "calls a local function" UNSUPPORTED, IMPORTER},
     .when = calls_function,
     .cure = "inline-functions"},
    {{"external-weights", ERROR, NULL, "is stored as external data" UNSUPPORTED, TENSORS},
     .scan = scan_constants,
     .is_faulty_constant = is_external,
     .cure = "store-weights: {external: false}"},
    {{"unsupported-type", ERROR, NULL,
      "is not FLOAT, INT64, INT32, INT8 or UINT8, the only constants that the runtime reads",
      TENSORS},
     .scan = scan_constants,
     .is_faulty_constant = has_unread_type,
     .cure = FOLD},
    {{"open-input-size", WARNING, NULL,
      "has dynamic dims, but the runtime fixes some layers' shapes on import", IMPORTER},
     .scan = scan_open_inputs,
     .advice = "Fix them with set-input-shapes."},
    {{"unfolded-constant", WARNING, NULL,
      "has only constant inputs, which the runtime often fails to fold", IMPORTER},
     .when = reads_only_constants},
    {{"unfolded-constant", WARNING, "Shape",
      "becomes a constant, for a batch of 1, when the runtime imports it", IMPORTER},
     .advice = FIX_SIZES},
    {{"empty-input", ERROR, NULL,
      "ends in an empty input, which the runtime mistakes for a constant", IMPORTER},
     .other_than = "Resize Conv",
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},

    /* Inputs that must be constant, or attributes */
    {CONSTANT("Reshape Expand", "shape"), .cure = FOLD_SHAPES},
    {CONSTANT("ConstantOfShape", "input")},
    {CONSTANT("Slice", "starts ends axes steps"), .cure = FOLD_SHAPES},
    {CONSTANT("Resize Upsample", "roi scales sizes"), .cure = FOLD_SHAPES},
    {CONSTANT("Pad", "pads constant_value")},
    {CONSTANT("Gather", "indices")},
    {CONSTANT("Unsqueeze CumSum", "axes axis")},
    {CONSTANT("Pow PRelu", "Y slope")},
    {CONSTANT("Gemm", "B C")},
    {CONSTANT("Conv ConvTranspose LSTM GRU", "W R B")},
    {CONSTANT("BatchNormalization InstanceNormalization", "scale B mean var input_mean input_var")},
    {AS_INPUT(REDUCTIONS_18, "axes", 17)},
    {AS_INPUT("ReduceSum Squeeze", "axes", 12)},
    {AS_INPUT("Split", "split", 12), .when = has_uneven_parts},
    {AS_INPUT("Clip", "min max", 10)},
    {IMPLICIT("Conv ConvTranspose", "kernel_shape")},
    {IMPLICIT("Resize", "coordinate_transformation_mode"), .from_opset = 11, .attr = "mode",
     .is = "linear"},
    {IMPLICIT("Resize Upsample", "mode")},
    {IMPLICIT("InstanceNormalization", "epsilon")},
    {IMPLICIT("Squeeze", "axes")},
    {IMPLICIT("Softmax LogSoftmax", "axis"), .from_opset = 13},
    {{"implicit-attribute", ERROR, "Constant",
      "has no attribute \"value\", the only one that the runtime reads", IMPORTER},
     .lacks = "value",
     .cure = EXPLICIT},
    {{"negative-pads", ERROR, "Pad", "has negative pads" UNSUPPORTED, LAYER},
     NEGATIVE("pads"),
     .cure = "static-pads"},

    /* Forms that are rejected */
    {REJECTED("Pad", "has mode=wrap"), .attr = "mode", .is = "wrap"},
    {REJECTED("Pad", INPUT_THAT "limits the pads to some axes"), .operand = "axes",
     .cure = "static-pads"},
    {REJECTED("Squeeze Unsqueeze", "has negative axes"), NEGATIVE("axes"), .cure = EXPLICIT},
    {REJECTED("Slice", "has axes that are not consecutive"), .when = has_scattered_axes},
    {REJECTED("Slice", "has negative steps"), NEGATIVE("steps")},
    {REJECTED("Split", "has uneven parts"), .attr = "num_outputs", .when = has_uneven_parts,
     .cure = "set-opset: {version: 12}"},
    {REJECTED("Unsqueeze", "adds more than one axis"), .when = adds_several_axes},
    {REJECTED("Gather", "has a negative axis, or negative or non-scalar indices"),
     .when = gathers_other_than_one},
    {REJECTED("Expand", "repeats other than along just axis 0 or axis 1"),
     .when = expands_otherwise, .cure = "remove-expands"},
    {REJECTED("Pow", "has more than one exponent"), .when = has_several_exponents},
    {REJECTED("MatMul", "has neither a constant 2-D B nor computed inputs with equal batch dims"),
     .when = has_other_factors},
    {REJECTED("Gemm", "has a C that is not one bias for each column"), .when = has_other_bias},
    {REJECTED("Gemm", "has transB=0"), .when = is_untransposed, .cure = "transpose-gemm-weights"},
    {REJECTED("Min Max Equal Greater Less", "has a constant or a broadcast input"),
     .when = has_unlike_inputs},
    {REJECTED("Sum", "has this combination of input shapes and constants"),
     .when = sums_unlike_inputs},
    {REJECTED("ConvTranspose", "has pads that differ between the ends of an axis"),
     .when = has_lopsided_pads},
    {REJECTED("Resize", "has mode=cubic"), .attr = "mode", .is = "cubic"},
    {REJECTED("Resize Upsample", "resizes other axes than H and W of a 4-D input"),
     .when = is_not_of_images},
    {REJECTED("Resize", "has axes"), .attr = "axes", .cure = OPSET_17},

    /* Imported without an error, and wrong */
    {WRONG("Add Sub Mul Div", "broadcasts in a way that the runtime gets wrong", LAYER),
     .when = broadcasts_otherwise},
    {WRONG("PRelu", "has slopes that are not along axis 1, where the runtime applies them", LAYER),
     .when = has_other_slopes},
    {WRONG("InstanceNormalization", "has a batch above 1, which the runtime gets wrong", IMPORTER),
     .when = has_several_samples,
     .advice = "Give the model a batch of 1, with dynamic-batch: {size: 1}."},
    {WRONG("CumSum", "sums along an axis before the last, which the runtime gets wrong", LAYER),
     .when = sums_inner_axis},
    {WRONG("Gemm", "has transA, alpha or beta" IGNORED, IMPORTER), .when = scales_gemm},
    {WRONG("Cast", "turns floats into integers or BOOL, which the runtime skips", IMPORTER),
     .when = truncates},
    {WRONG("Softmax LogSoftmax",
           "covers all axes from its axis on, but the runtime uses only that one", LAYER),
     .when = joins_axes},
    {WRONG("Resize Upsample", "has a coordinate or nearest mode that the runtime gets wrong",
           LAYER),
     .when = samples_otherwise},
    {WRONG("Resize", "has antialias" IGNORED, IMPORTER), .attr = "antialias", .is_not = "0"},
    {WRONG("Conv ConvTranspose MaxPool AveragePool",
           "has auto_pad=SAME_LOWER, which the runtime runs as SAME_UPPER", IMPORTER),
     .attr = "auto_pad", .is = "SAME_LOWER", .cure = EXPLICIT},
    {WRONG("MaxPool AveragePool", "has dilations" IGNORED, LAYER), NOT_ALL("dilations", 1)},
    {{"miscomputed", WARNING, "AveragePool",
      "has pads, which the runtime counts if the model's producer is pytorch, whatever "
      "count_include_pad says",
      IMPORTER},
     NOT_ALL("pads", 0)},
    {{NULL}},
};
