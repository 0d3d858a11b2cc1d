/* What the DNN module of OpenCV rejects or miscomputes on the CPU, beyond opencv_supported.c.
 *
 * OpenCV 4 ignores the opset, works out all shapes while it imports, and computes in FLOAT alone.
 * Its own folding goes wrong in many places, so here only initializers and Constants count as
 * constant. OpenCV 5 has a new engine with types and dynamic shapes; its rules are that engine's.
 */
#include "decompose/decompose.h"
#include "target/opencv_conditions.h"

#define IMPORTER "OpenCV, modules/dnn/src/onnx"
#define TENSORS "OpenCV, modules/dnn/src/onnx/onnx_graph_simplifier.cpp"
#define LAYER "OpenCV, modules/dnn/src/layers"

#define FOLD_SHAPES "fold-shape-operands"
#define UNROLL "unroll-rnns: {ops: [$OP]}"
#define ADAPT(form) "adapt-to-opencv: {forms: [" form "]}"
#define NEWER_BROADCASTERS "GreaterOrEqual LessOrEqual Mod Pow Where"
#define LOGIC "And Or Xor"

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
     TENSORS}, .scan = opencv_scan_constants, .is_faulty_constant = test, .cure = FOLD
#define UNFIT_INPUT(test) \
    {"input-type", ERROR, NULL, "has a type that the runtime cannot be given", IMPORTER}, \
    .scan = opencv_scan_inputs, .is_faulty = test, .advice = "Export it as FLOAT, followed by a Cast."
#define UNREAD_INPUT(severity, effect) \
    {"unread-input", severity, NULL, "is read by no node, so the runtime fails " effect, IMPORTER}, \
    V4, .scan = opencv_scan_unread_inputs, .cure = "remove-inputs: {inputs: [$VALUE]}"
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
     .scan = opencv_scan_constants,
     .is_faulty_constant = opencv_is_external,
     .cure = "store-weights: {external: false}",
     .only_read = true},
    {UNREAD_CONSTANT(opencv_is_unread_by_4_6), V4_6},
    {UNREAD_CONSTANT(opencv_is_unread_by_4_10), V4_10},
    {UNREAD_CONSTANT(opencv_is_unread_by_5), V5},
    {UNFIT_INPUT(opencv_is_half), V4_6},
    {UNFIT_INPUT(opencv_is_unfit_for_4), V4},
    {UNFIT_INPUT(opencv_is_unfit_for_5), V5, .only_read = true},
    {UNREAD_INPUT(ERROR, "on the inputs after it")},
    {UNREAD_INPUT(WARNING, "if it is fed")},
    {{"constant-output", ERROR, NULL, "is a constant, which the runtime cannot give", IMPORTER},
     V4,
     .scan = opencv_scan_constant_outputs,
     .advice = "Drop it with remove-outputs."},
    {{"open-input-size", WARNING, NULL,
      "has dynamic dims, which the runtime takes for 0 while it imports", IMPORTER},
     V4,
     .scan = opencv_scan_inputs,
     .is_faulty = opencv_is_open_beyond_batch,
     .asks = INPUT_SIZES,
     .advice = "Fix them with set-input-shapes."},
    {{"open-input-size", ERROR, NULL,
      "is set up on import, where the runtime does not know the inputs' dynamic dims", IMPORTER},
     V4,
     .scan = opencv_scan_baked_sizes,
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
    {REJECTED(NULL, "has a tensor without elements"), V4, .when = opencv_has_empty_tensor,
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
    {CONSTANT("Conv", "W B"), V4_10, .when = opencv_has_computed_weights},
    {CONSTANT("Clip QuantizeLinear DequantizeLinear",
              "min max y_scale y_zero_point x_scale x_zero_point"),
     V4_10},
    {WRONG("Dropout", "has a training_mode" IGNORED), .when = opencv_may_train},
    {AS_INPUT(REDUCTIONS_18, "axes", 17), V4_6, .when = opencv_has_axes},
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
    {IMPLICIT("Softmax LogSoftmax", "axis"), V4_6, .from_opset = 13,
     .when = opencv_is_not_a_matrix},
    {IMPLICIT("AveragePool", "count_include_pad"), V5, .when = opencv_counts_pads_by_default},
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
    {REJECTED("Reshape Squeeze", "gives a scalar"), V4, .when = opencv_gives_scalar},
    {REJECTED("Reshape Unsqueeze Flatten", "takes a scalar"), V4, .when = opencv_takes_scalar},
    {REJECTED("Reshape Shape", "gives a tensor without elements"), V5,
     .when = opencv_has_empty_range},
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
     .when = opencv_gathers_by_computed_vector},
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
     .when = opencv_computes_signed_indices,
     .cure = ADAPT("indices")},
    {WRONG(NULL, "has integers beyond 2^24, which the runtime rounds"), V4,
     .when = opencv_rounds_integers,
     .advice = "It computes in FLOAT: use smaller numbers, or OpenCV 5."},
    {{"miscomputed", WARNING, NULL, "has integers that may pass 2^24, which the runtime rounds",
      LAYER},
     V4,
     .when = opencv_may_round_integers,
     .advice = "It computes in FLOAT: make sure that they stay smaller."},
    {WRONG("Trilu", "may have more rows than columns, and the runtime leaves the last as they are"),
     V5, .when = opencv_may_be_tall, .cure = DECOMPOSE},

    /* Elementwise operators */
    {WRONG("Sum Min Max", "broadcasts in a way that the runtime gets wrong"), V4_10,
     .when = opencv_broadcasts_several, .cure = ADAPT("variadics")},
    {REJECTED("Pow", "raises integers to one exponent"), V5, .output_types = INTS,
     .when = opencv_has_one_exponent},
    {REJECTED("Equal", INPUT_THAT "is BOOL"), V5, .operand = "A", .types = ONLY(OSG_BOOL)},
    {REJECTED("Where", "chooses between BOOLs"), V5, .output_types = ONLY(OSG_BOOL)},
    {REJECTED("IsNaN IsInf", "takes a scalar"), V5, .when = opencv_takes_scalar},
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
     V4, .when = opencv_counts_vector_from_back},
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
    {REJECTED("Pow", "has more than one exponent"), V4_6, .when = opencv_has_several_exponents},
    {REJECTED("Clip", "has min above max"), .when = opencv_has_crossed_bounds,
     .cure = ADAPT("clips")},
    {WRONG("Dropout", "has a mask that is used, which the runtime does not fill"),
     .when = opencv_uses_further_outputs},

    /* Matrices and norms */
    {REJECTED("MatMul", "has neither a constant 2-D B nor computed inputs with equal batch dims"),
     V4_6, .when = opencv_lacks_matmul, .cure = ADAPT("products")},
    {WRONG("MatMul", "repeats a constant batch of matrices, which the runtime gets wrong"),
     .since = OPENCV_4_10, .when = opencv_repeats_constant_batch},
    {REJECTED("MatMul", "multiplies a vector"), V5, .when = opencv_multiplies_vector,
     .cure = ADAPT("vectors")},
    {REJECTED("Gemm", "is more than constant weights and a bias for each column"), V4_6,
     .when = opencv_lacks_gemm, .cure = ADAPT("products")},
    {REJECTED("Gemm", "has transB=0"), V4_6, .when = opencv_is_untransposed,
     .cure = "transpose-gemm-weights"},
    {CONSTANT("Gemm", "C"), V4_10, .cure = ADAPT("products")},
    {REJECTED(OPENCV_REDUCTIONS, "takes a vector"), V4_6, .when = opencv_reduces_vector,
     .cure = ADAPT("sums")},
    {WRONG(OPENCV_REDUCTIONS, "lists three axes or all, which the runtime gets wrong"),
     .since = OPENCV_4_10, .when = opencv_misreduces, .cure = ADAPT("reductions")},
    {WRONG("ReduceL1 ReduceL2 ReduceLogSum ReduceSumSquare",
           "reduces only dims of 1, so the runtime skips it"),
     V4_10, .when = opencv_reduces_single_elements, .cure = DECOMPOSE},
    {REJECTED("Einsum", "has capitals in its equation"), .since = OPENCV_4_10,
     .when = einsum_has_capitals, .cure = DECOMPOSE},
    {REJECTED("Einsum", "has a vector or a scalar"), V4_10, .when = opencv_has_small_operand,
     .cure = DECOMPOSE},
    {WRONG("InstanceNormalization", "has a batch above 1, which the runtime gets wrong"), V4_6,
     .when = opencv_has_samples, .cure = ADAPT("samples")},
    {REJECTED("LayerNormalization", "has further outputs that are used"), V4_10,
     .when = opencv_uses_further_outputs, .cure = DECOMPOSE},
    {REJECTED("BatchNormalization Attention", "has further outputs"),
     .when = opencv_has_further_outputs, .cure = DECOMPOSE},
    {REJECTED("Attention", INPUT_THAT "belongs to a cache"), V5,
     .operand = "past_key past_value nonpad_kv_seqlen", .cure = DECOMPOSE},
    {WRONG("Softmax LogSoftmax Hardmax",
           "covers all axes from its axis on, but the runtime uses only that one"),
     .when = opencv_splits_softmax, .cure = ADAPT("softmaxes")},
    {WRONG("CumSum", "sums along an axis before the last, which the runtime gets wrong"), V4_6,
     .when = opencv_sums_inner_axis},
    {WRONG("QuantizeLinear DequantizeLinear",
           "is not one of an 8-bit pair with zero points, which alone the runtime gets right"),
     V4_10, .when = opencv_exposes_quantized, .cure = DECOMPOSE},

    {WRONG("QuantizeLinear",
           "has only dims of 1 from its axis on, so the runtime inverts its scale"),
     V5, .output_types = ONLY(OSG_UINT8), .when = opencv_ends_in_ones, .cure = DECOMPOSE},
    {REJECTED("QuantizeLinear", "gives other than 8-bit integers"), V5, .output_types = ~BYTE_INTS,
     .cure = DECOMPOSE},

    /* Windows and samples */
    {WRONG("Conv ConvTranspose " WINDOW_POOLS,
           "has an auto_pad for which the runtime pads otherwise"),
     .when = opencv_misplaces_pads, .cure = EXPLICIT},
    {REJECTED("Conv " WINDOW_POOLS, "is 1-D and has auto_pad"), V4, .attr = "auto_pad",
     .is_not = "NOTSET", .when = opencv_is_of_a_line, .cure = EXPLICIT},
    {REJECTED(WINDOW_POOLS, "is 1-D, and has pads that differ between its ends"), V4,
     .when = opencv_is_lopsided_line},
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
     .when = opencv_exposes_indices},
    {WRONG("MaxPool", "gives indices, which the runtime has right for one image only"), V5,
     .when = opencv_indexes_several_images},
    {WRONG("MaxUnpool", "has indices that the runtime counts within each plane"), V4,
     .when = opencv_unpools_foreign_indices},
    {WRONG("MaxUnpool", "has indices that the runtime counts within each plane"), V5,
     .when = opencv_has_several_planes},
    {REJECTED("MaxUnpool", INPUT_THAT "sets its shape"), .operand = "output_shape"},
    {MISRESIZES(opencv_4_6_misresizes, "resizes-4.6"), V4_6},
    {MISRESIZES(opencv_4_10_misresizes, "resizes-4.10"), V4_10},
    {MISRESIZES(opencv_5_misresizes, "resizes-5"), V5},
    {WRONG("GridSample", "is cubic, which the runtime gets wrong"), V5, .attr = "mode",
     .is = "cubic bicubic"},
    {REJECTED("DFT", "has an axis as its input, or is a one-sided inverse"), V5,
     .when = opencv_has_other_transform, .cure = DECOMPOSE},

    /* Recurrence */
    {WRONG("GRU", "is not the one form that the runtime has: forward, with linear_before_reset, "
                  "constant weights, bias and state, and Y alone"),
     V4, .when = opencv_has_other_gru, .cure = UNROLL, .asks = INPUT_SIZES},
    {WRONG("GRU", "has direction=reverse" IGNORED), V5, .attr = "direction", .is = "reverse",
     .cure = UNROLL, .asks = INPUT_SIZES},
    {WRONG("LSTM", "has direction=reverse, for which the runtime gives the wrong step as the last"),
     .attr = "direction", .is = "reverse", .when = opencv_uses_further_outputs, .cure = UNROLL,
     .asks = INPUT_SIZES},
    {WRONG("GRU", "has one output, which the runtime takes for Y_h"), V5,
     .when = opencv_has_one_output, .cure = UNROLL, .asks = INPUT_SIZES},
    {REJECTED("LSTM", "has sequence_lens or initial_h, and no initial_c"), V5,
     .when = opencv_lacks_last_state, .cure = UNROLL, .asks = INPUT_SIZES},
    {REJECTED("LSTM", "has just one of its states computed"), V4_10,
     .when = opencv_computes_one_state, .cure = UNROLL},
    {WRONG("GRU LSTM", "has sequence_lens" IGNORED), .when = opencv_has_short_sequences},

    {{NULL}},
};
