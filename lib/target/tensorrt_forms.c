/* The forms of its operators that TensorRT rejects or miscomputes. */
#include "decompose/decompose.h"
#include "target/tensorrt.h"

#include <string.h>

enum {
    LARGEST_K = 3840,
    POOL_AREA_LIMIT = 100000,
    LARGEST_LRN = 15,
    LEAST_HEAD = 9,
    LARGEST_HEAD = 256
};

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

static bool splits_unevenly(const osg_node *node)
{
    return !fact_same_shape(output_fact(node, 0), output_fact(node, node->output_count - 1));
}

static bool is_dynamic_at(const fact *f, int64_t axis)
{
    int64_t n;

    axis += axis < 0 ? f->rank : 0;
    return axis >= 0 && axis < f->rank && !osg_dim_as_int(&n, f->dims[axis]);
}

static bool is_scalar(const osg_node *node)
{
    return input_fact(node, 0)->rank == 0;
}

static bool is_vector(const osg_node *node)
{
    return input_fact(node, 0)->rank == 1;
}

static bool has_further_outputs(const osg_node *node)
{
    return node->output_count > 1;
}

static bool is_used(const osg_value *value)
{
    if (!value)
        return false;
    EACH_USE (use, value)
        return true;
    return false;
}

static bool needs_further_outputs(const osg_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (is_used(node->outputs[i]))
            return true;
    return false;
}

static bool has_idle_outputs(const osg_node *node)
{
    return has_further_outputs(node) && !needs_further_outputs(node);
}

static bool may_train(const osg_node *node)
{
    const fact *mode = fact_of(osg_node_named_input(node, "training_mode"));
    return mode->data && mode->range.high > 0;
}

/* The position of the axis in a Resize's scales or sizes, or -1. */
static int64_t place_of_axis(const osg_node *node, int axis)
{
    size_t count;
    const int64_t *axes = listed_ints(&count, node, "axes");

    for (size_t i = 0; i < count; i++)
        if (axes[i] == axis || axes[i] + input_fact(node, 0)->rank == axis)
            return (int64_t)i;
    return count ? -1 : axis;
}

static bool resizes_leading_axes(const osg_node *node)
{
    const fact *scales = fact_of(osg_node_named_input(node, "scales"));
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    int free_axes = attr_is(node, "mode", "cubic") ? 2 : 3;

    for (int axis = 0; axis + free_axes < x->rank; axis++) {
        int64_t at = place_of_axis(node, axis);
        if (scales->data && at >= 0 && at < scales->count && real_at(scales, at) != 1)
            return true;
        if (y->rank == x->rank && osg_dim_equal(x->dims[axis], y->dims[axis]) == NO)
            return true;
    }
    return false;
}

/* The parser completes constant sizes from the input's dims, where a dynamic one is -1. */
static bool keeps_dynamic_axis(const osg_node *node)
{
    const osg_value *sizes = osg_node_named_input(node, "sizes");
    const fact *x = input_fact(node, 0);

    for (int axis = 0; sizes && is_literal(sizes) && axis < x->rank; axis++)
        if (place_of_axis(node, axis) < 0 && is_dynamic_at(x, axis))
            return true;
    return false;
}

static bool rounds_otherwise(const osg_node *node)
{
    return !attr_is(node, "nearest_mode", "round_prefer_floor");
}

static bool has_ellipsis(const osg_node *node)
{
    osg_string equation = attr_text(node, "equation");
    return equation.size && memchr(equation.bytes, '.', equation.size);
}

static bool has_diagonal(const osg_node *node)
{
    osg_string equation = attr_text(node, "equation");
    uint32_t seen = 0;

    for (size_t i = 0; i < equation.size; i++) {
        char letter = equation.bytes[i];
        uint32_t bit = letter >= 'a' && letter <= 'z' ? 1U << (letter - 'a') : 0;
        if (seen & bit)
            return true;
        seen = letter == ',' || letter == '>' ? 0 : seen | bit;
    }
    return false;
}

/* The parser drops axis 0 of the product, rather than the axis that it added to the vector. */
static bool multiplies_vector_by_batch(const osg_node *node)
{
    const fact *b = input_fact(node, 1);

    for (int axis = 0; is_vector(node) && axis + 2 < b->rank; axis++)
        if (!dim_is(b->dims[axis], 1))
            return true;
    return false;
}

static bool has_steps_above_one(const osg_node *node, const char *name)
{
    size_t count;
    const int64_t *steps = listed_ints(&count, node, name);

    for (size_t i = 0; i < count; i++)
        if (steps[i] > 1)
            return true;
    return false;
}

static bool is_strided_and_dilated(const osg_node *node)
{
    return has_steps_above_one(node, "strides") && has_steps_above_one(node, "dilations");
}

static bool has_window_of_pads(const osg_node *node)
{
    size_t count, axes;
    const int64_t *pads = listed_ints(&count, node, "pads");
    const int64_t *kernel = listed_ints(&axes, node, "kernel_shape");

    for (size_t i = 0; axes && i < count; i++)
        if (pads[i] >= kernel[i % axes])
            return !attr_int(node, "count_include_pad");
    return false;
}

static bool has_large_window(const osg_node *node)
{
    size_t axes;
    const int64_t *kernel = listed_ints(&axes, node, "kernel_shape");

    return (axes == 1 || axes == 2) &&
           (double)kernel[0] * (double)(axes == 2 ? kernel[1] : 1) >= POOL_AREA_LIMIT;
}

static bool has_other_window(const osg_node *node)
{
    return attr_int(node, "size") % 2 == 0 || attr_int(node, "size") > LARGEST_LRN;
}

static bool has_more_indices_than_data(const osg_node *node)
{
    const fact *data = input_fact(node, 0), *indices = input_fact(node, 1);
    int64_t room, wanted;

    for (int axis = 0; axis < MIN(data->rank, indices->rank); axis++)
        if (osg_dim_as_int(&room, data->dims[axis]) &&
            osg_dim_as_int(&wanted, indices->dims[axis]) && wanted > room)
            return true;
    return false;
}

static bool has_dynamic_index_length(const osg_node *node)
{
    return is_dynamic_at(input_fact(node, 1), -1);
}

static bool has_dynamic_channels(const osg_node *node)
{
    return is_dynamic_at(input_fact(node, 0), 1);
}

static bool has_dynamic_filter_count(const osg_node *node)
{
    return is_dynamic_at(input_fact(node, 1), 0);
}

static bool scales_dynamic_axis(const osg_node *node)
{
    return input_fact(node, 1)->rank == 1 && input_fact(node, 1)->count != 1 &&
           is_dynamic_at(input_fact(node, 0), attr_int(node, "axis"));
}

static bool has_unlike_halves(const osg_attr *attr)
{
    size_t half = attr ? attr->count / 2 : 0;

    for (size_t i = 0; i < half; i++) {
        const osg_string *names = osg_attr_strings(attr);
        if (names ? names[i].size != names[half + i].size ||
                        memcmp(names[i].bytes, names[half + i].bytes, names[i].size)
                  : osg_attr_floats(attr)[i] != osg_attr_floats(attr)[half + i])
            return true;
    }
    return false;
}

static bool has_unlike_directions(const osg_node *node)
{
    return has_unlike_halves(osg_node_attr(node, "activations")) ||
           has_unlike_halves(osg_node_attr(node, "activation_alpha")) ||
           has_unlike_halves(osg_node_attr(node, "activation_beta"));
}

static bool is_half(const osg_node *node)
{
    return (ONLY(OSG_FLOAT16) | BFLOAT) & ONLY(input_fact(node, 0)->type);
}

static bool masks_halves(const osg_node *node)
{
    return is_half(node) && osg_node_named_input(node, "sequence_lens");
}

static bool is_complex_signal(const osg_node *node)
{
    return input_fact(node, 0)->rank == 3 && !dim_is(input_fact(node, 0)->dims[2], 1);
}

static bool updates_inner_cache(const osg_node *node)
{
    const osg_value *cache = osg_node_input(node, 0);
    return node->graph->owner || !cache->input || cache->tensor || !node->outputs[0]->output_count;
}

/* The size of a head of Attention's input, or 0 if it is not a number. */
static int64_t head_size(const osg_node *node, size_t input)
{
    const fact *f = input_fact(node, input);
    int64_t size, heads = f->rank == 3 ? attr_int(node, input ? "kv_num_heads" : "q_num_heads") : 1;

    return f->rank > 0 && heads > 0 && osg_dim_as_int(&size, f->dims[f->rank - 1]) ? size / heads
                                                                                   : 0;
}

static bool has_unlike_heads(const osg_node *node)
{
    return head_size(node, 1) != head_size(node, 2);
}

/* The builder writes out only plain attention of 3-D inputs. All else needs a fused kernel. */
static bool lacks_kernel(const osg_node *node)
{
    bool is_plain = input_fact(node, 0)->rank == 3 && node->input_count == 3 &&
                    !attr_int(node, "is_causal") &&
                    attr_int(node, "q_num_heads") == attr_int(node, "kv_num_heads");
    int64_t size = head_size(node, 0);

    return !is_plain && !(is_half(node) && size >= LEAST_HEAD && size <= LARGEST_HEAD);
}

/* clang-format off */
#define FORM(ops, reason, source) {"unsupported-form", ERROR, ops, reason UNSUPPORTED, source}
#define REJECTED(ops, reason) FORM(ops, reason, TRT_IMPORTER), .cure = DECOMPOSE
#define UNBUILT(ops, reason) FORM(ops, reason, TRT_BUILDER), .cure = DECOMPOSE
#define DYNAMIC(ops, reason, test) \
    FORM(ops, reason, TRT_BUILDER), .when = test, .advice = FIX_SIZES, .asks = INPUT_SIZES
#define IMPLICIT(ops, name, when) \
    {"implicit-attribute", ERROR, ops, "omits " name ", which the runtime requires" when, \
     TRT_IMPORTER}, .lacks = name, .cure = EXPLICIT
/* clang-format on */

#define RECURRENT_OPERATORS "RNN GRU LSTM"
#define ONE_OUTPUT "MaxPool LayerNormalization BatchNormalization Attention"

const rule tensorrt_form_rules[] = {
    /* Rejected */
    {{"negative-pads", ERROR, "Pad", "has negative pads" UNSUPPORTED, TRT_IMPORTER},
     .through = TRT_11,
     NEGATIVE("pads"),
     .cure = "static-pads"},
    {IMPLICIT("Reshape", "allowzero", ""), .through = TRT_8_4, .from_opset = 14},
    {IMPLICIT("Squeeze", "axes", " for an input of dynamic shape"), .through = TRT_11,
     .when = has_dynamic_shape},
    {IMPLICIT(RECURRENT_OPERATORS, "hidden_size", "")},
    {{"empty-input", ERROR, "Resize",
      "ends in an empty input, which the runtime mistakes for sizes", TRT_IMPORTER},
     .through = TRT_8_4,
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},
    {{"empty-input", WARNING, NULL,
      "ends in an empty input, which the runtime may take for a real one", TRT_IMPORTER},
     .through = TRT_8_4,
     .other_than = "Resize",
     .when = ends_in_empty_input,
     .cure = "trim-inputs"},
    {FORM(ONE_OUTPUT, "lists further outputs that nothing reads", TRT_IMPORTER),
     .when = has_idle_outputs, .cure = "remove-dead-code"},
    {REJECTED(ONE_OUTPUT, "has further outputs"), .when = needs_further_outputs},
    {REJECTED("BatchNormalization", "is in training mode"), .attr = "training_mode", .is_not = "0"},
    {REJECTED("Dropout", "is in training mode"), .when = may_train},
    {REJECTED("Pad", "has mode=wrap"), .through = TRT_8_6, .attr = "mode", .is = "wrap"},
    {REJECTED("Resize", "has mode=cubic"), .through = TRT_8_4, .attr = "mode", .is = "cubic"},
    {REJECTED("Resize", "uses tf_crop_and_resize or half_pixel_symmetric"),
     .attr = "coordinate_transformation_mode", .is = "tf_crop_and_resize half_pixel_symmetric"},
    {REJECTED("Resize", "uses tf_half_pixel_for_nn with another rounding than the default"),
     .attr = "coordinate_transformation_mode", .is = "tf_half_pixel_for_nn",
     .when = rounds_otherwise},
    {REJECTED("Resize Upsample", "interpolates along more than the last 3 axes, or 2 if cubic"),
     .attr = "mode", .is = "linear cubic", .when = resizes_leading_axes},
    {REJECTED("Resize", "has constant sizes, and axes that leave out a dynamic dim"),
     .since = TRT_10, .attr = "axes", .when = keeps_dynamic_axis},
    {REJECTED("Resize", "has antialias"), .since = TRT_10, .attr = "antialias", .is_not = "0"},
    {REJECTED("Resize", "keeps the aspect ratio"), .since = TRT_10,
     .attr = "keep_aspect_ratio_policy", .is_not = "stretch"},
    {REJECTED("ScatterND", "spells out reduction=none"), .since = TRT_10, .through = TRT_10_3,
     .attr = "reduction", .is = "none"},
    {REJECTED("ScatterND", "has a reduction"), .since = TRT_10, .attr = "reduction",
     .is_not = "none"},
    {REJECTED("ScatterElements", "has a reduction"), .since = RTX_1_7, .attr = "reduction",
     .is_not = "none"},
    {REJECTED("Scatter ScatterElements", "has indices with a larger dim than its data"),
     .when = has_more_indices_than_data},
    {DYNAMIC("GatherND", "has indices whose last dim is dynamic", has_dynamic_index_length)},
    {DYNAMIC("ConvTranspose", "has a dynamic number of channels", has_dynamic_channels)},
    {DYNAMIC("Conv", "has a dynamic number of filters", has_dynamic_filter_count)},
    {DYNAMIC("QuantizeLinear DequantizeLinear", "has scales along a dynamic dim",
             scales_dynamic_axis)},
    {{"too-large", ERROR, "MaxPool AveragePool LpPool",
      "has a kernel of 100,000 elements or more" UNSUPPORTED, TRT_BUILDER},
     .when = has_large_window,
     .cure = DECOMPOSE},
    {REJECTED("MaxPool AveragePool LpPool", "has dilations"), NOT_ALL("dilations", 1)},
    {UNBUILT("AveragePool", "has pads as large as its kernel, and does not count them"),
     .when = has_window_of_pads},
    {REJECTED("LpPool LpNormalization", "has a p other than 1 or 2"), .attr = "p", .is_not = "1 2"},
    {UNBUILT("LRN", "has a size that is even or above 15"), .when = has_other_window},
    {UNBUILT("ConvTranspose", "has both strides and dilations"), .since = RTX_1_7,
     .when = is_strided_and_dilated},
    {REJECTED("MatMul", "multiplies a vector by a batch of matrices"),
     .when = multiplies_vector_by_batch},
    {UNBUILT("Softmax LogSoftmax Hardmax", "has a 1-D input"), .from_opset = 13, .when = is_vector},
    {UNBUILT("ReduceSum " REDUCTIONS_18, "reduces a scalar"), .when = is_scalar},
    {REJECTED("EyeLike", "has an input of dynamic shape"), .when = has_dynamic_shape,
     .advice = FIX_SIZES, .asks = INPUT_SIZES},
    {REJECTED("Constant", "is sparse"), .only_read = true, .attr = "sparse_value"},
    {REJECTED("Einsum", "has capital letters"), .when = einsum_has_capitals},
    {FORM("Einsum", "has an ellipsis", TRT_OPERATORS), .through = TRT_8_6, .when = has_ellipsis,
     .cure = DECOMPOSE},
    {FORM("Einsum", "takes a diagonal", TRT_OPERATORS), .through = TRT_10_9, .when = has_diagonal,
     .cure = DECOMPOSE},
    {REJECTED("LSTM", "has input_forget=1"), .attr = "input_forget", .is_not = "0"},
    {UNBUILT("LSTM", "has sequence_lens and 16-bit floats"), .since = RTX_1_7,
     .when = masks_halves},
    {REJECTED(RECURRENT_OPERATORS, "has other activations in each direction"), .attr = "direction",
     .is = "bidirectional", .when = has_unlike_directions},
    {REJECTED("STFT", "has a complex signal"), .since = TRT_10_9, .when = is_complex_signal},
    {UNBUILT("TensorScatter", "does not lead from an input of the model to an output"),
     .since = TRT_10_16, .when = updates_inner_cache},
    {REJECTED("Attention", INPUT_THAT "holds a past"), .since = TRT_10_16,
     .operand = "past_key past_value"},
    {REJECTED("Attention", INPUT_THAT "gives lengths"), .since = TRT_10_16, .through = TRT_11,
     .operand = "nonpad_kv_seqlen"},
    {REJECTED("Attention", INPUT_THAT "is not 4-D"), .since = TRT_10_16, .through = TRT_11,
     .operand = "attn_mask", .ranks = RANKS(0, 3)},
    {UNBUILT("Attention", INPUT_THAT "comes on top of is_causal"), .since = TRT_10_16,
     .attr = "is_causal", .is_not = "0", .operand = "attn_mask"},
    {UNBUILT("Attention", "has heads of another size in V than in K"), .since = TRT_10_16,
     .when = has_unlike_heads},
    {{"unsupported-form", ERROR, "Attention",
      "needs a fused kernel, which the runtime has only for 16-bit floats and heads of size 9 to "
      "256",
      TRT_BUILDER},
     .since = TRT_10_16,
     .when = lacks_kernel,
     .cure = DECOMPOSE},
    {{"too-large", ERROR, "TopK", "has a K above 3840" UNSUPPORTED, TRT_HEADER},
     .when = has_large_k,
     .cure = DECOMPOSE,
     .advice = TRT_CUT},

    /* Parsed without an error, and wrong */
    {{"flatten-skipped", ERROR, "Flatten",
      "has an input of rank 2 or less, so the runtime skips it whatever its axis, and later nodes "
      "get the wrong shape",
      TRT_IMPORTER},
     .through = TRT_8_4,
     .when = is_skipped_flatten,
     .cure = "flatten-to-reshape"},
    {{"flatten-by-parser", WARNING, "Flatten",
      "takes its shape from the input that the runtime sees while parsing, and is skipped if that "
      "has rank 2 or less",
      TRT_IMPORTER},
     .through = TRT_8_4,
     .when = is_other_flatten,
     .cure = "flatten-to-reshape"},
    {TRT_WRONG("TopK", "has largest=0" IGNORED), .through = TRT_8_4, .attr = "largest", .is = "0",
     .cure = DECOMPOSE},
    {TRT_WRONG("Shape", "has a start" IGNORED), .through = TRT_8_6, .attr = "start", .is_not = "0",
     .cure = DECOMPOSE},
    {TRT_WRONG("Shape", "has an end" IGNORED), .through = TRT_8_6, .attr = "end",
     .cure = DECOMPOSE},
    {TRT_WRONG("Constant", "has value_int, which the runtime reads as 0"), .through = TRT_8_6,
     .attr = "value_int", .cure = EXPLICIT},
    {TRT_WRONG("Constant", "has value_ints, which the runtime reads as empty"), .through = TRT_8_6,
     .attr = "value_ints", .cure = EXPLICIT},
    {TRT_WRONG(REDUCTIONS_18, INPUT_THAT "is ignored by the runtime, which reduces every axis"),
     .through = TRT_8_6, .operand = "axes", .cure = OPSET_17},
    {TRT_WRONG("ReduceSum " REDUCTIONS_18, "has noop_with_empty_axes=1" IGNORED),
     .through = TRT_8_6, .attr = "noop_with_empty_axes", .is_not = "0", .when = has_no_axes,
     .cure = "remove-no-ops"},
    {TRT_WRONG("ScatterElements ScatterND", "has a reduction" IGNORED), .through = TRT_8_6,
     .attr = "reduction", .is_not = "none", .cure = DECOMPOSE},
    {TRT_WRONG("Resize", "has antialias" IGNORED), .through = TRT_8_6, .attr = "antialias",
     .is_not = "0", .cure = DECOMPOSE},
    {TRT_WRONG("Resize", "keeps the aspect ratio" IGNORED), .through = TRT_8_6,
     .attr = "keep_aspect_ratio_policy", .is_not = "stretch", .cure = DECOMPOSE},
    {TRT_WRONG("Resize", "has axes" IGNORED), .through = TRT_8_6, .attr = "axes", .cure = OPSET_17},
    {TRT_WRONG("Pad", INPUT_THAT "is ignored by the runtime, which pads the wrong axes"),
     .through = TRT_8_4, .operand = "axes", .cure = "static-pads"},
    {TRT_WRONG("Split", "has uneven parts by num_outputs" IGNORED), .through = TRT_8_6,
     .attr = "num_outputs", .when = splits_unevenly, .cure = DECOMPOSE},
    {TRT_WRONG("GridSample", "has mode=linear or cubic, which the runtime runs as nearest"),
     .since = TRT_8_5, .through = TRT_11, .attr = "mode", .is = "linear cubic", .cure = OPSET_17},
    {TRT_WRONG("RoiAlign", "omits sampling_ratio, which the runtime takes as 1, not 0"),
     .since = TRT_8_5, .lacks = "sampling_ratio", .cure = EXPLICIT},
    {TRT_WRONG(
         "NonMaxSuppression",
         "gets a fixed number of rows in the runtime, which repeats the last box to fill them"),
     .through = TRT_8_4, .cure = STATIC_SHAPES, .advice = TRT_CUT},
    {TRT_WRONG("Trilu",
               "omits upper, which the runtime takes as 0, so it keeps the lower triangle"),
     .since = TRT_8_5, .lacks = "upper", .cure = EXPLICIT},
    {TRT_WRONG(RECURRENT_OPERATORS,
               "has layout=1, which the runtime ignores, so batch and time swap"),
     .attr = "layout", .is_not = "0", .cure = DECOMPOSE},
    {TRT_WRONG("GroupNormalization",
               "has a scale for each channel, but the runtime reads one per group"),
     .since = TRT_8_6, .through = TRT_10_3, .from_opset = 21, .cure = DECOMPOSE},
    {{NULL}},
};
