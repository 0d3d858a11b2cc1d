/* What the DNN module of OpenCV rejects or miscomputes on the CPU, beyond opencv_supported.c.
 *
 * OpenCV 4 ignores the opset, works out all shapes while it imports, and computes in FLOAT alone.
 * Its own folding goes wrong in many places, so here only initializers and Constants count as
 * constant. OpenCV 5 has a new engine with types and dynamic shapes; its rules are that engine's.
 */
#include "target/opencv.h"

#include "decompose/decompose.h"
#include "opset/precheck.h"
#include "target/checker.h"

#define IMPORTER "OpenCV, modules/dnn/src/onnx"
#define TENSORS "OpenCV, modules/dnn/src/onnx/onnx_graph_simplifier.cpp"
#define LAYER "OpenCV, modules/dnn/src/layers"

#define FOLD_SHAPES "fold-shape-operands"
#define UNROLL "unroll-rnns: {ops: [$OP]}"
#define ADAPT(form) "adapt-to-opencv: {forms: [" form "]}"
#define BROADCASTERS OPENCV_ARITHMETIC " " OPENCV_PAIRWISE
#define NEWER_BROADCASTERS "GreaterOrEqual LessOrEqual Mod Pow Where"
#define LOGIC "And Or Xor"
#define WINDOW_POOLS "MaxPool AveragePool"

static bool has_empty_tensor(const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (output_fact(node, i)->count == 0)
            return !node_is(node, "Constant");
    return input_fact(node, 0)->count == 0;
}

static bool gives_scalar(const osg_node *node)
{
    return output_fact(node, 0)->rank == 0;
}

static bool uses_further_outputs(const osg_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (output_is_used(node, i))
            return true;
    return false;
}

static bool has_further_outputs(const osg_node *node)
{
    return node->output_count > 1;
}

static bool may_train(const osg_node *node)
{
    const fact *mode = input_fact(node, 2);
    return osg_node_input(node, 2) && !(mode->data && mode->range.high == 0);
}

static bool has_axes(const osg_node *node)
{
    return input_fact(node, 1)->count != 0;
}

static bool has_several_exponents(const osg_node *node)
{
    return input_fact(node, 1)->count != 1 || input_fact(node, 1)->rank > input_fact(node, 0)->rank;
}

static bool has_crossed_bounds(const osg_node *node)
{
    const fact *low = input_fact(node, 1), *high = input_fact(node, 2);

    if (node->opset < 11)
        return attr_float(node, "min") > attr_float(node, "max");
    return low->data && high->data && low->count && high->count &&
           real_at(low, 0) > real_at(high, 0);
}

static bool sums_inner_axis(const osg_node *node)
{
    const fact *axis = input_fact(node, 1);
    int rank = input_fact(node, 0)->rank;

    return axis->data && axis->count && from_front(int_at(axis, 0), rank) != rank - 1;
}

static bool counts_vector_from_back(const osg_node *node)
{
    size_t count;
    const int64_t *axes = listed_ints(&count, node, attr_def(node, "axis") ? "axis" : "axes");
    const fact *axis = fact_of(osg_node_named_input(node, "axis"));

    return input_fact(node, 0)->rank == 1 &&
           ((count && axes[0] < 0) || (axis->data && axis->range.low < 0));
}

static bool is_untransposed(const osg_node *node)
{
    return !attr_int(node, "transB") && !opencv_lacks_gemm(node);
}

static bool is_not_a_matrix(const osg_node *node)
{
    return input_fact(node, 0)->rank != 2;
}

static bool multiplies_vector(const osg_node *node)
{
    return input_fact(node, 0)->rank == 1 || input_fact(node, 1)->rank == 1;
}

static bool has_small_operand(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (input_fact(node, i)->rank < 2)
            return true;
    return false;
}

static bool gathers_by_computed_vector(const osg_node *node)
{
    return !is_literal(osg_node_input(node, 1)) && input_fact(node, 1)->rank < 2;
}

static bool counts_pads_by_default(const osg_node *node)
{
    return opencv_is_from_pytorch(node) && opencv_has_pads(node);
}

/* It numbers the elements of each plane from 0, which only its own MaxUnpool expects. */
static bool has_several_planes(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return x->rank != 4 || fixed_dim(x, 0) != 1 || fixed_dim(x, 1) != 1;
}

static bool exposes_indices(const osg_node *node)
{
    return output_is_used(node, 1) && has_several_planes(node) &&
           !node_is(osg_sole_user(osg_node_output(node, 1)), "MaxUnpool");
}

static bool unpools_foreign_indices(const osg_node *node)
{
    return has_several_planes(node) && !osg_produced_by(osg_node_input(node, 1), "MaxPool");
}

static bool indexes_several_images(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return node->output_count > 1 && (x->rank != 4 || fixed_dim(x, 0) != 1);
}

static bool repeats_constant_batch(const osg_node *node)
{
    const fact *b = input_fact(node, 1), *y = output_fact(node, 0);

    if (!is_literal(osg_node_input(node, 1)) || b->rank < 3 ||
        b->count == b->shape[b->rank - 2] * b->shape[b->rank - 1])
        return false;
    for (int i = 0; b->rank == y->rank && i + 2 < b->rank; i++)
        if (b->dims[i] != y->dims[i])
            return true;
    return b->rank != y->rank;
}

static bool computes_one_state(const osg_node *node)
{
    const osg_value *h = osg_node_input(node, 5), *c = osg_node_input(node, 6);
    return (h && !is_literal(h)) != (c && !is_literal(c));
}

static bool has_other_gru(const osg_node *node)
{
    for (size_t i = 1; i < 6; i++)
        if (i != 4 && !(osg_node_input(node, i) && is_literal(osg_node_input(node, i))))
            return true;
    return !attr_int(node, "linear_before_reset") || attr_int(node, "layout") ||
           !attr_is(node, "direction", "forward") || output_is_used(node, 1);
}

static bool has_short_sequences(const osg_node *node)
{
    const fact *lengths = input_fact(node, 4), *x = input_fact(node, 0);
    int64_t steps = x->rank == 3 ? fixed_dim(x, attr_int(node, "layout") != 0) : -1;

    return osg_node_input(node, 4) && !(lengths->data && lengths->range.low == steps);
}

static bool is_dequantized_constant(const osg_value *value)
{
    const osg_node *dq = osg_produced_by(value, "DequantizeLinear");
    return dq && is_literal(osg_node_input(dq, 0));
}

static bool has_computed_weights(const osg_node *node)
{
    for (size_t i = 1; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value && !is_literal(value) && !is_dequantized_constant(value))
            return true;
    }
    return false;
}

/* It holds UINT8 as INT8, 128 lower, so the integers are right only between a pair. */
static bool exposes_quantized(const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0), *y = osg_node_output(node, 0);

    if (!(ONLY(input_fact(node, 2)->type) & BYTE_INTS) || input_fact(node, 1)->rank > 1)
        return true;
    if (node_is(node, "DequantizeLinear"))
        return !is_literal(x) && !osg_produced_by(x, "QuantizeLinear");
    return !node_is(osg_sole_user(y), "DequantizeLinear");
}

static bool ends_in_ones(const osg_node *node)
{
    const fact *x = input_fact(node, 0);

    for (int64_t i = MAX(from_front(attr_int(node, "axis"), x->rank), 0); i < x->rank; i++)
        if (fixed_dim(x, (int)i) != 1)
            return false;
    return x->rank != 1 || x->count == 1;
}

static bool has_other_transform(const osg_node *node)
{
    const fact *axis = input_fact(node, 2);
    bool is_default = node->opset < 20 || (axis->data && axis->count && int_at(axis, 0) == 1) ||
                      (!osg_node_input(node, 2) && input_fact(node, 0)->rank == 3);

    return !is_default || (attr_int(node, "inverse") && attr_int(node, "onesided"));
}

static bool takes_scalar(const osg_node *node)
{
    return input_fact(node, 0)->rank == 0 && !is_literal(osg_node_input(node, 0));
}

static bool is_of_a_line(const osg_node *node)
{
    return input_fact(node, 0)->rank == 3;
}

static bool is_lopsided_line(const osg_node *node)
{
    return is_of_a_line(node) && opencv_has_lopsided_pads(node);
}

static bool reduces_single_elements(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    size_t count;

    listed_ints(&count, node, "axes");
    return count && x->count > 0 && x->count == y->count;
}

static bool may_be_tall(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return x->rank < 2 || osg_dim_at_most(x->dims[x->rank - 2], x->dims[x->rank - 1]) != YES;
}

static bool has_one_exponent(const osg_node *node)
{
    return input_fact(node, 1)->count == 1;
}

static bool has_one_output(const osg_node *node)
{
    return node->output_count == 1;
}

static bool lacks_last_state(const osg_node *node)
{
    return node->input_count == 5 || node->input_count == 6;
}

static bool has_empty_range(const osg_node *node)
{
    return output_fact(node, 0)->count == 0;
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

static bool is_unread_by_4_6(const osg_tensor *tensor)
{
    return tensor->count && !(ONLY(tensor->type) & (ONLY(OSG_FLOAT) | INDEX_INTS | BYTE_INTS));
}

static bool is_unread_by_4_10(const osg_tensor *tensor)
{
    return is_unread_by_4_6(tensor) && !(ONLY(tensor->type) & FLOATS);
}

static bool is_unread_by_5(const osg_tensor *tensor)
{
    return !(ONLY(tensor->type) & (NUMBERS | BFLOAT | ONLY(OSG_BOOL)));
}

static void scan_inputs(checker *c, const rule *r)
{
    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++) {
        osg_value *input = osg_graph_input(c->model->graph, i);
        if (!input->tensor && r->is_faulty(fact_of(input)))
            flag_value(c, r, input, NULL);
    }
}

static bool is_half(const fact *f)
{
    return f->type == OSG_FLOAT16;
}

static bool is_unfit_for_4(const fact *f)
{
    return !(ONLY(f->type) & NUMBERS) || f->type == OSG_UINT32;
}

static bool is_unfit_for_5(const fact *f)
{
    return !(ONLY(f->type) & (NUMBERS | BFLOAT | ONLY(OSG_BOOL))) || f->rank < 0;
}

static void scan_constant_outputs(checker *c, const rule *r)
{
    for (size_t i = 0; i < osg_graph_output_count(c->model->graph); i++) {
        osg_value *output = osg_graph_output(c->model->graph, i);
        if (is_literal(output))
            flag_value(c, r, output, NULL);
    }
}

/* The importer takes the batch of an input of rank 3 or more for 1, and any other open dim for 0.
 */
static bool is_open_beyond_batch(const fact *f)
{
    for (int i = f->rank >= 3; i < f->rank; i++)
        if (fixed_dim(f, i) < 0)
            return true;
    return f->rank < 0;
}

static bool ignores_sizes(const osg_node *node)
{
    if (has_word(BROADCASTERS, node->op_type))
        return node->input_count != 2 || is_literal(node->inputs[0].value) ||
               is_literal(node->inputs[1].value) ||
               fact_same_shape(input_fact(node, 0), input_fact(node, 1));
    return has_word(OPENCV_ACTIVATIONS
                    " " WINDOW_POOLS " BatchNormalization Cast Concat Constant Conv ConvTranspose "
                    "Dropout Gemm GlobalAveragePool GlobalMaxPool Identity LogSoftmax MatMul Pad "
                    "Pow PRelu Resize Softmax Transpose Upsample",
                    node->op_type);
}

static bool bakes_batch(const osg_node *node, int release)
{
    if (node_is(node, "Flatten"))
        return from_front(attr_int(node, "axis"), input_fact(node, 0)->rank) != 1;
    return has_word("DepthToSpace Einsum Expand GRU LSTM SpaceToDepth Squeeze Unsqueeze",
                    node->op_type) ||
           (release == OPENCV_4_6 &&
            has_word("Gather InstanceNormalization " OPENCV_REDUCTIONS, node->op_type));
}

static void scan_baked_sizes(checker *c, const rule *r)
{
    int release = table_of(c->target, r)->version;
    bool is_dynamic = false;

    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++)
        is_dynamic |= is_open_beyond_batch(fact_of(osg_graph_input(c->model->graph, i)));
    EACH_NODE (node, c->model->graph) {
        if (!node_is(node, node->op_type) || opencv_reads_only_constants(node))
            continue;
        bool is_flat = node_is(node, "Flatten") && !bakes_batch(node, release);
        if (is_dynamic ? !ignores_sizes(node) && !is_flat
                       : bakes_batch(node, release) && !input_fact(node, 0)->shape)
            flag_node(c, r, node, (mention){0});
    }
}

static bool computes_signed_indices(const osg_node *node)
{
    return opencv_misreads_indices(node) && !input_fact(node, 1)->data;
}

static bool returns_large_integers(const osg_node *node)
{
    const osg_value *y = osg_node_output(node, 0);

    return y && y->output_count && dtype_is_integer(fact_of(y)->type) &&
           !interval_within(fact_of(y)->range, OPENCV_EXACT_INTEGERS);
}

/* Rules that differ in a few fields. */
/* clang-format off */
#define V4_6 .through = OPENCV_4_6
#define V4_10 .since = OPENCV_4_10, .through = OPENCV_4_10
#define V4 .through = OPENCV_4_10
#define V5 .since = OPENCV_5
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
#define WRONG(ops, reason) {"miscomputed", ERROR, ops, reason, LAYER}
#define UNREAD_CONSTANT(test) \
    {"unsupported-type", ERROR, NULL, "is a constant of a type that the runtime cannot read", \
     TENSORS}, .scan = scan_constants, .is_faulty_constant = test, .cure = FOLD
#define UNFIT_INPUT(test) \
    {"input-type", ERROR, NULL, "has a type that the runtime cannot be given", IMPORTER}, \
    .scan = scan_inputs, .is_faulty = test, .advice = "Export it as FLOAT, followed by a Cast."
#define MISRESIZES(test, form) \
    WRONG("Resize Upsample", "samples in a way that the runtime lacks, or at other places"), \
    .when = test, .cure = ADAPT(form), .asks = INPUT_SIZES
/* clang-format on */

const rule opencv_rules[] = {
    /* Failing closed */
    {MISSING(SEQUENCE_OPERATORS), .cure = "dissolve-sequences"},
    {MISSING("RNN"), .cure = UNROLL, .asks = INPUT_SIZES},
    {MISSING(LOGIC), V4, .cure = ADAPT("logic")},
    {MISSING("Tile"), V4_6, .cure = ADAPT("repeats")},
    {MISSING("Where"), V4_6, .cure = ADAPT("choices")},
    {MISSING(NULL), .unlisted = UNLISTED_OPERATOR,
     .other_than = SEQUENCE_OPERATORS " RNN Tile Where " LOGIC, .cure = DECOMPOSE,
     .advice = "Cut the model before it with fix --cut, or declare a custom layer with "
               "--has-plugin."},
    {{"unread-attribute", ERROR, NULL, UNREAD_ATTRIBUTE, IMPORTER},
     .unlisted = UNLISTED_ATTRIBUTE,
     .cure = DECOMPOSE},
    {{"unsupported-type", ERROR, NULL, UNLISTED("a type"), LAYER},
     V5,
     .unlisted = UNLISTED_TYPE,
     .cure = ADAPT("types"),
     .fallback = DECOMPOSE},
    {{"unsupported-rank", ERROR, NULL, UNLISTED("a rank"), LAYER}, .unlisted = UNLISTED_RANK},
    {{"newer-opset", ERROR, NULL, "is newer than any that was tried in the runtime", IMPORTER},
     .scan = scan_opset,
     .from_opset = 27,
     .cure = "set-opset: {version: 26}",
     .only_read = true},
    {{"local-function", ERROR, NULL, "calls a local function" UNSUPPORTED, IMPORTER},
     .when = calls_function,
     .cure = "inline-functions"},

    /* The model's edges and constants */
    {{"external-weights", ERROR, NULL, "is stored as external data" UNSUPPORTED, TENSORS},
     V4,
     .scan = scan_constants,
     .is_faulty_constant = is_external,
     .cure = "store-weights: {external: false}",
     .only_read = true},
    {UNREAD_CONSTANT(is_unread_by_4_6), V4_6},
    {UNREAD_CONSTANT(is_unread_by_4_10), V4_10},
    {UNREAD_CONSTANT(is_unread_by_5), V5},
    {UNFIT_INPUT(is_half), V4_6},
    {UNFIT_INPUT(is_unfit_for_4), V4},
    {UNFIT_INPUT(is_unfit_for_5), V5, .only_read = true},
    {{"constant-output", ERROR, NULL, "is a constant, which the runtime cannot give", IMPORTER},
     V4,
     .scan = scan_constant_outputs,
     .advice = "Drop it with remove-outputs."},
    {{"open-input-size", WARNING, NULL,
      "has dynamic dims, which the runtime takes for 0 while it imports", IMPORTER},
     V4,
     .scan = scan_inputs,
     .is_faulty = is_open_beyond_batch,
     .asks = INPUT_SIZES,
     .advice = "Fix them with set-input-shapes."},
    {{"open-input-size", ERROR, NULL,
      "is set up on import, where the runtime does not know the inputs' dynamic dims", IMPORTER},
     V4,
     .scan = scan_baked_sizes,
     .across_operators = true,
     .asks = INPUT_SIZES,
     .advice = "Fix them with set-input-shapes."},
    {{"unfolded-constant", ERROR, NULL,
      "has only constant inputs, which the runtime often fails to fold", IMPORTER},
     V4,
     .when = opencv_reads_only_constants,
     .across_operators = true},
    {{"unfolded-constant", ERROR, "Shape",
      "becomes a constant, for a batch of 1, when the runtime imports it", IMPORTER},
     V4,
     .asks = INPUT_SIZES,
     .advice = FIX_SIZES},
    {{"empty-input", ERROR, NULL,
      "ends in an empty input, which the runtime mistakes for a constant", IMPORTER},
     V4,
     .other_than = "Resize Conv Clip",
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},
    {{"empty-input", ERROR, "Clip",
      "ends in an empty input, which the runtime mistakes for a bound", IMPORTER},
     V4_6,
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},
    {REJECTED(NULL, "has a tensor without elements"), V4, .when = has_empty_tensor,
     .cure = "remove-no-ops"},

    /* Inputs that must be constant, or attributes */
    {CONSTANT("Reshape Expand", "shape"), V4, .cure = FOLD_SHAPES},
    {CONSTANT("ConstantOfShape", "input"), V4},
    {CONSTANT("Tile", "repeats"), V4},
    {CONSTANT("Slice", "starts ends axes steps"), V4, .cure = FOLD_SHAPES},
    {CONSTANT("Resize Upsample", "roi scales sizes"), V4, .cure = FOLD_SHAPES},
    {CONSTANT("Pad", "pads constant_value"), V4},
    {CONSTANT("Squeeze Unsqueeze Split CumSum " OPENCV_REDUCTIONS, "axes axis split"), V4},
    {CONSTANT("BatchNormalization", "scale B mean var input_mean input_var"), V4},
    {CONSTANT("ConvTranspose LSTM", "W R B P"), V4},
    {CONSTANT("Conv InstanceNormalization", "W B scale"), V4_6},
    {CONSTANT("Gather Pow", "indices Y"), V4_6},
    {CONSTANT("LSTM", "initial_h initial_c"), V4_6, .cure = UNROLL},
    {CONSTANT("Conv", "W B"), V4_10, .when = has_computed_weights},
    {CONSTANT("Clip QuantizeLinear DequantizeLinear",
              "min max y_scale y_zero_point x_scale x_zero_point"),
     V4_10},
    {WRONG("Dropout", "has a training_mode" IGNORED), .when = may_train},
    {AS_INPUT(REDUCTIONS_18, "axes", 17), V4_6, .when = has_axes},
    {AS_INPUT("ReduceSum", "axes", 12), V4_6},
    {AS_INPUT("Squeeze", "axes", 12), V4_6, .fallback = ADAPT("squeezes")},
    {AS_INPUT("Split", "split", 12), V4_6, .when = opencv_lacks_split, .fallback = ADAPT("splits")},
    {AS_INPUT("Clip", "min max", 10), V4_6, .fallback = ADAPT("clips")},
    {IMPLICIT("Conv ConvTranspose", "kernel_shape"), V4},
    {IMPLICIT("Resize", "coordinate_transformation_mode"), V4, .from_opset = 11, .attr = "mode",
     .is = "linear"},
    {IMPLICIT("Resize Upsample", "mode")},
    {IMPLICIT("InstanceNormalization", "epsilon"), V4_6},
    {IMPLICIT("Squeeze", "axes"), V4},
    {IMPLICIT("Softmax LogSoftmax", "axis"), V4_6, .from_opset = 13, .when = is_not_a_matrix},
    {IMPLICIT("AveragePool", "count_include_pad"), V5, .when = counts_pads_by_default},
    {{"implicit-attribute", ERROR, "Constant",
      "has no attribute \"value\", the only one that the runtime reads rightly", IMPORTER},
     .lacks = "value",
     .cure = EXPLICIT},
    {{"negative-pads", ERROR, "Pad", "has negative pads" UNSUPPORTED, LAYER},
     V4,
     NEGATIVE("pads"),
     .cure = "static-pads"},

    /* Moving elements */
    {REJECTED("Pad", "wraps, or reflects or repeats other than the edges of an image"), V4,
     .when = opencv_lacks_padding, .cure = ADAPT("borders")},
    {REJECTED("Pad", INPUT_THAT "limits the pads to some axes"), V4, .operand = "axes",
     .cure = "static-pads"},

    {REJECTED("Squeeze Unsqueeze", "has negative axes"), V4_6, NEGATIVE("axes"), .cure = EXPLICIT},
    {REJECTED("Unsqueeze", "adds more than one axis"), V4, .when = opencv_lacks_unsqueeze,
     .cure = ADAPT("squeezes")},
    {REJECTED("Flatten", "has its axis past the last"), V4, .when = opencv_lacks_flatten,
     .cure = ADAPT("squeezes")},
    {REJECTED("Reshape Squeeze", "gives a scalar"), V4, .when = gives_scalar},
    {REJECTED("Reshape Unsqueeze Flatten", "takes a scalar"), V4, .when = takes_scalar},
    {REJECTED("Reshape Shape", "gives a tensor without elements"), V5, .when = has_empty_range},
    {REJECTED("Slice", "has axes that are negative or not consecutive"), V4_6,
     .when = opencv_lacks_slice, .cure = ADAPT("slices")},
    {REJECTED("Slice", "has negative steps"), V4, .when = opencv_lacks_steps,
     .cure = ADAPT("reversals")},
    {REJECTED("Split", "has one part, or sizes along a negative axis"), V4_6, .attr = "split",
     .when = opencv_lacks_split, .cure = ADAPT("splits")},
    {REJECTED("Split", "has uneven parts without sizes"), V4, .when = opencv_lacks_uneven_split,
     .cure = DECOMPOSE},
    {REJECTED("Gather", "has a negative axis, or negative or non-scalar indices"), V4_6,
     .when = opencv_lacks_gather, .cure = ADAPT("gathers")},
    {REJECTED("Gather", "has computed indices of rank 0 or 1"), V4_10,
     .when = gathers_by_computed_vector},
    {REJECTED("Expand", "repeats other than along just axis 0 or axis 1"), V4_6,
     .when = opencv_lacks_expand, .cure = ADAPT("repeats")},

    {REJECTED("Expand", "gives a last dim of 1"), V4_10, .when = opencv_expands_column,
     .cure = ADAPT("copies")},
    {WRONG("Tile", "repeats an axis after one that it does not, which the runtime gets wrong"),
     V4_10, .when = opencv_mistiles, .cure = ADAPT("copies")},
    {WRONG("Concat", "reads the model's input, whose memory the runtime then loses"), V4,
     .when = opencv_joins_input_in_place, .cure = ADAPT("joins")},
    {REJECTED("Scatter ScatterElements", "has a negative axis"), .since = OPENCV_4_10,
     NEGATIVE("axis"), .cure = EXPLICIT},
    {WRONG("GatherND", "has negative indices, which the runtime does not count from the back"), V5,
     NEGATIVE("indices"), .cure = ADAPT("indices")},
    {{"miscomputed", WARNING, "GatherND",
      "may have negative indices, which the runtime does not count from the back", LAYER},
     V5,
     .when = computes_signed_indices,
     .cure = ADAPT("indices")},
    {{"miscomputed", WARNING, NULL, "gives integers that may pass 2^24, which the runtime rounds",
      LAYER},
     V4,
     .when = returns_large_integers,
     .advice = "It computes in FLOAT: make sure that they stay smaller."},
    {WRONG("Trilu", "may have more rows than columns, and the runtime leaves the last as they are"),
     V5, .when = may_be_tall, .cure = DECOMPOSE},

    /* Elementwise operators */
    {WRONG("Sum Min Max", "broadcasts in a way that the runtime gets wrong"), V4_10,
     .when = opencv_broadcasts_several, .cure = ADAPT("variadics")},
    {REJECTED("Pow", "raises integers to one exponent"), V5, .output_types = INTS,
     .when = has_one_exponent},
    {REJECTED("Equal", INPUT_THAT "is BOOL"), V5, .operand = "A", .types = ONLY(OSG_BOOL)},
    {REJECTED("Where", "chooses between BOOLs"), V5, .output_types = ONLY(OSG_BOOL)},
    {REJECTED("IsNaN IsInf", "takes a scalar"), V5, .when = takes_scalar},
    {WRONG(BROADCASTERS, "broadcasts, or has a constant, in a way that the runtime gets wrong"),
     V4_6, .when = opencv_misbroadcasts, .cure = ADAPT("broadcasts"), .asks = INPUT_SIZES},
    {WRONG(BROADCASTERS " " NEWER_BROADCASTERS, "has a vector that the runtime takes for a column"),
     V4_10, .when = opencv_misreads_vector, .cure = ADAPT("vectors")},
    {WRONG("Concat Softmax LogSoftmax MatMul Expand Tile Pad LayerNormalization GatherElements "
           "Scatter ScatterElements ScatterND",
           "has a vector that the runtime takes for a column"),
     V4, .when = opencv_misreads_vector, .cure = ADAPT("vectors")},
    {WRONG("ArgMax ArgMin CumSum Gather Split " OPENCV_REDUCTIONS,
           "has a negative axis of a vector, which the runtime takes for a column"),
     V4, .when = counts_vector_from_back},
    {WRONG(BROADCASTERS, "has an integer constant, which the runtime reads as FLOAT"), V4_6,
     .when = opencv_misreads_integers, .cure = ADAPT("integers")},
    {WRONG("Clip Pad Gemm MatMul", "has an integer constant, which the runtime reads as FLOAT"), V4,
     .when = opencv_misreads_integers, .cure = ADAPT("integers")},
    {WRONG(BROADCASTERS " " NEWER_BROADCASTERS " Concat Gather",
           "has a UINT8 constant, which the runtime lowers by 128"),
     V4, .when = opencv_misreads_bytes, .cure = ADAPT("integers")},
    {WRONG("Div Erf Gemm Shrink", "gives integers, which the runtime does not truncate"), V4,
     .output_types = INTS},
    {WRONG("ReduceMean ReduceL2 ReduceLogSum ReduceLogSumExp",
           "gives integers, which the runtime does not truncate"),
     .output_types = INTS},
    {WRONG("Cast", "changes numbers, but the runtime skips each Cast"), V4,
     .when = opencv_skips_cast, .cure = ADAPT("casts")},
    {WRONG("PRelu", "has slopes that are not a constant for each channel, as the runtime needs"),
     .when = opencv_misplaces_slopes, .cure = ADAPT("slopes")},
    {REJECTED("MatMul", "is followed by an Add of a constant of rank 3 or more"), V5,
     .when = opencv_misfuses_bias, .cure = ADAPT("biases")},
    {WRONG(OPENCV_ABSORBERS, "is merged with the next node by the runtime, to a wrong result"),
     V4_6, .when = opencv_misfuses, .cure = ADAPT("fusions")},
    {REJECTED("Tanh", "is part of a Gelu whose last factor is computed"), .since = OPENCV_4_10,
     .when = opencv_mistakes_gelu, .cure = ADAPT("gelus")},
    {{"miscomputed", WARNING, "Tanh", "gives NaN in the runtime for inputs above about 44", LAYER},
     V5,
     .when = opencv_overflows_tanh,
     .cure = ADAPT("tanhs")},
    {REJECTED("Pow", "has more than one exponent"), V4_6, .when = has_several_exponents},
    {REJECTED("Clip", "has min above max"), .when = has_crossed_bounds, .cure = ADAPT("clips")},
    {WRONG("Dropout", "has a mask that is used, which the runtime does not fill"),
     .when = uses_further_outputs},

    /* Matrices and norms */
    {REJECTED("MatMul", "has neither a constant 2-D B nor computed inputs with equal batch dims"),
     V4_6, .when = opencv_lacks_matmul, .cure = ADAPT("products")},
    {WRONG("MatMul", "repeats a constant batch of matrices, which the runtime gets wrong"),
     .since = OPENCV_4_10, .when = repeats_constant_batch},
    {REJECTED("MatMul", "multiplies a vector"), V5, .when = multiplies_vector,
     .cure = ADAPT("vectors")},
    {REJECTED("Gemm", "is more than constant weights and a bias for each column"), V4_6,
     .when = opencv_lacks_gemm, .cure = ADAPT("products")},
    {REJECTED("Gemm", "has transB=0"), V4_6, .when = is_untransposed,
     .cure = "transpose-gemm-weights"},
    {CONSTANT("Gemm", "C"), V4_10, .cure = ADAPT("products")},
    {REJECTED(OPENCV_REDUCTIONS, "takes a vector"), V4_6, .when = opencv_reduces_vector,
     .cure = ADAPT("sums")},
    {WRONG(OPENCV_REDUCTIONS, "lists three axes or all, which the runtime gets wrong"),
     .since = OPENCV_4_10, .when = opencv_misreduces, .cure = ADAPT("reductions")},
    {WRONG("ReduceL1 ReduceL2 ReduceLogSum ReduceSumSquare",
           "reduces only dims of 1, so the runtime skips it"),
     V4_10, .when = reduces_single_elements, .cure = DECOMPOSE},
    {REJECTED("Einsum", "has capitals in its equation"), .since = OPENCV_4_10,
     .when = einsum_has_capitals, .cure = DECOMPOSE},
    {REJECTED("Einsum", "has a vector or a scalar"), V4_10, .when = has_small_operand,
     .cure = DECOMPOSE},
    {WRONG("InstanceNormalization", "has a batch above 1, which the runtime gets wrong"), V4_6,
     .when = opencv_has_samples, .cure = ADAPT("samples")},
    {REJECTED("LayerNormalization", "has further outputs that are used"), V4_10,
     .when = uses_further_outputs, .cure = DECOMPOSE},
    {REJECTED("BatchNormalization Attention", "has further outputs"), .when = has_further_outputs,
     .cure = DECOMPOSE},
    {REJECTED("Attention", INPUT_THAT "belongs to a cache"), V5,
     .operand = "past_key past_value nonpad_kv_seqlen", .cure = DECOMPOSE},
    {WRONG("Softmax LogSoftmax Hardmax",
           "covers all axes from its axis on, but the runtime uses only that one"),
     .when = opencv_splits_softmax, .cure = ADAPT("softmaxes")},
    {WRONG("CumSum", "sums along an axis before the last, which the runtime gets wrong"), V4_6,
     .when = sums_inner_axis},
    {WRONG("QuantizeLinear DequantizeLinear",
           "is not one of an 8-bit pair with zero points, which alone the runtime gets right"),
     V4_10, .when = exposes_quantized, .cure = DECOMPOSE},

    {WRONG("QuantizeLinear",
           "has only dims of 1 from its axis on, so the runtime inverts its scale"),
     V5, .output_types = ONLY(OSG_UINT8), .when = ends_in_ones, .cure = DECOMPOSE},
    {REJECTED("QuantizeLinear", "gives other than 8-bit integers"), V5, .output_types = ~BYTE_INTS,
     .cure = DECOMPOSE},

    /* Windows and samples */
    {WRONG("Conv ConvTranspose " WINDOW_POOLS,
           "has an auto_pad for which the runtime pads otherwise"),
     .when = opencv_misplaces_pads, .cure = EXPLICIT},
    {REJECTED("Conv " WINDOW_POOLS, "is 1-D and has auto_pad"), V4, .attr = "auto_pad",
     .is_not = "NOTSET", .when = is_of_a_line, .cure = EXPLICIT},
    {REJECTED(WINDOW_POOLS, "is 1-D, and has pads that differ between its ends"), V4,
     .when = is_lopsided_line},
    {REJECTED("ConvTranspose", "has dilations"), V4, NOT_ALL("dilations", 1)},
    {REJECTED("ConvTranspose", "has pads that differ between the ends of an axis"), V4,
     .when = opencv_has_lopsided_pads, .cure = ADAPT("crops")},
    {REJECTED("Conv", "is not 2-D, and has pads that differ between the ends of an axis"), V4_6,
     .when = opencv_lacks_lopsided_pads, .cure = ADAPT("pads")},
    {WRONG(WINDOW_POOLS, "has dilations" IGNORED), V4, NOT_ALL("dilations", 1), .cure = DECOMPOSE},
    {WRONG(WINDOW_POOLS, "has ceil_mode, for which the runtime adds a window past the input"),
     .when = opencv_adds_window, .cure = ADAPT("windows")},
    {WRONG("AveragePool", "has pads, which the runtime counts if and only if the model's producer "
                          "is pytorch, whatever count_include_pad says"),
     V4, .when = opencv_miscounts_pads, .cure = ADAPT("averages")},
    {WRONG("AveragePool", "has a window past its pads, all of which the runtime counts"), V5,
     .when = opencv_miscounts_overhang, .cure = ADAPT("overhangs")},
    {WRONG("MaxPool", "gives indices, which the runtime counts within each plane"), V4,
     .when = exposes_indices},
    {WRONG("MaxPool", "gives indices, which the runtime has right for one image only"), V5,
     .when = indexes_several_images},
    {WRONG("MaxUnpool", "has indices that the runtime counts within each plane"), V4,
     .when = unpools_foreign_indices},
    {WRONG("MaxUnpool", "has indices that the runtime counts within each plane"), V5,
     .when = has_several_planes},
    {REJECTED("MaxUnpool", INPUT_THAT "sets its shape"), .operand = "output_shape"},
    {MISRESIZES(opencv_4_6_misresizes, "resizes-4.6"), V4_6},
    {MISRESIZES(opencv_4_10_misresizes, "resizes-4.10"), V4_10},
    {MISRESIZES(opencv_5_misresizes, "resizes-5"), V5},
    {WRONG("GridSample", "is cubic, which the runtime gets wrong"), V5, .attr = "mode",
     .is = "cubic bicubic"},
    {REJECTED("DFT", "has an axis as its input, or is a one-sided inverse"), V5,
     .when = has_other_transform, .cure = DECOMPOSE},

    /* Recurrence */
    {WRONG("GRU", "is not the one form that the runtime has: forward, with linear_before_reset, "
                  "constant weights, bias and state, and Y alone"),
     V4, .when = has_other_gru, .cure = UNROLL, .asks = INPUT_SIZES},
    {WRONG("GRU", "has direction=reverse" IGNORED), V5, .attr = "direction", .is = "reverse",
     .cure = UNROLL, .asks = INPUT_SIZES},
    {WRONG("LSTM", "has direction=reverse, for which the runtime gives the wrong step as the last"),
     .attr = "direction", .is = "reverse", .when = uses_further_outputs, .cure = UNROLL,
     .asks = INPUT_SIZES},
    {WRONG("GRU", "has one output, which the runtime takes for Y_h"), V5, .when = has_one_output,
     .cure = UNROLL, .asks = INPUT_SIZES},
    {REJECTED("LSTM", "has sequence_lens or initial_h, and no initial_c"), V5,
     .when = lacks_last_state, .cure = UNROLL, .asks = INPUT_SIZES},
    {REJECTED("LSTM", "has just one of its states computed"), V4_10, .when = computes_one_state,
     .cure = UNROLL},
    {WRONG("GRU LSTM", "has sequence_lens" IGNORED), .when = has_short_sequences},

    {{NULL}},
};
