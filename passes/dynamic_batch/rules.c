/* The rule of each standard operator, or why it has none. Traits imply the most common two. */
#include "rules.h"

static const char shapes_by_data[] =
    "the shape of its result depends on the data, so samples would differ in shape";
const char shared_weights[] =
    "its weights come from a sample's data, and it takes one set for the whole batch";

/* clang-format off */
static const batch_rule rules[] = {
    {"Reshape Flatten", .promote = promote_reshape},
    {"Squeeze", free_in_squeeze, .promote = promote_reshape},
    {"Unsqueeze", free_in_unsqueeze, .promote = promote_reshape},
    {"Shape Size", .promote = promote_shape},
    {"Transpose", free_in_transpose, .add_axis = add_axis_transpose},
    {"Conv ConvTranspose ConvInteger QLinearConv", first_axis, .inputs = INPUT(0),
     .why = shared_weights},
    {"MatMul MatMulInteger QLinearMatMul", free_in_matmul, .add_axis = add_axis_matmul},
    {"Gemm", free_in_gemm, .add_axis = add_axis_gemm},
    {"Einsum", free_in_einsum, .add_axis = add_axis_einsum},
    {"Concat", other_axis, .add_axis = shift_axis, .along = concat_blocks, .inputs = ALL_INPUTS},
    {"Split", other_axis, .add_axis = add_axis_split, .along = split_blocks, .inputs = INPUT(0)},
    {"GatherElements ScatterElements Scatter", other_axis, .add_axis = shift_axis,
     .inputs = ALL_INPUTS},
    {"TopK CumSum CumProd LpNormalization", other_axis, .add_axis = shift_axis, .inputs = INPUT(0)},
    {"Compress", other_axis, .add_axis = shift_axis, .inputs = INPUT(0), .why = shapes_by_data},
    {"Softmax LogSoftmax Hardmax", free_in_softmax, .add_axis = shift_axis, .inputs = INPUT(0)},
    {"LayerNormalization RMSNormalization", earlier_axis, .add_axis = shift_axis,
     .inputs = INPUT(0)},
    {"QuantizeLinear DequantizeLinear", free_in_quantize, .add_axis = shift_axis,
     .inputs = INPUT(0),
     .why = "its scale comes from a sample's data, and it takes one for the whole batch"},
    {"ArgMax ArgMin", free_in_reduce, .add_axis = shift_axis, .inputs = INPUT(0)},
    {"MeanVarianceNormalization", free_in_reduce, .add_axis = add_axis_reduce},
    {"Slice", free_in_slice, repair_slice, add_axis_slice, slice_blocks, .inputs = INPUT(0)},
    {"Pad", free_in_pad, .add_axis = add_axis_pad, .inputs = INPUT(0)},
    {"Tile", any_axis, .add_axis = add_axis_tile, .along = tile_blocks, .inputs = INPUT(0)},
    {"Expand", free_in_expand, repair_expand, add_axis_expand},
    {"Resize Upsample", free_in_resize, repair_resize, .inputs = INPUT(0),
     .why = "it may resize every axis, so none is free for the batch"},
    {"CenterCropPad", any_axis, repair_size, .inputs = INPUT(0),
     .why = "it crops or pads every axis, so none is free for the batch"},
    {"CausalConvWithState", first_axis, .inputs = INPUT(0) | INPUT(3), .why = shared_weights},
    {"LinearAttention", first_axis, .inputs = ALL_INPUTS},
    {"AffineGrid", first_axis, repair_size, .inputs = INPUT(0)},
    {"Gather", free_in_gather, .add_axis = add_axis_gather, .along = decode_gather,
     .why = "its data and indices both differ by sample, which needs opset 11 or later"},
    {"GatherND", free_in_gather_nd, .add_axis = add_axis_gather_nd, .along = decode_gather_nd,
     .why = "its indices differ by sample, and their last dim is not fixed"},
    {"ScatterND", free_in_scatter_nd, .add_axis = add_axis_scatter_nd, .along = decode_scatter_nd,
     .why = "its indices differ by sample, and their last dim is not fixed"},
    {"OneHot", free_in_one_hot, .add_axis = shift_axis, .inputs = INPUT(0)},
    {"Trilu Det", before_matrices, .add_axis = prepend_axis, .inputs = INPUT(0)},
    {"ReverseSequence", free_in_reverse, .inputs = INPUT(0)},
    {"DFT", free_in_dft, .inputs = INPUT(0), .why = "it transforms its only free axis"},
    {"TfIdfVectorizer", free_in_ngram, .add_axis = prepend_axis, .inputs = INPUT(0)},
    {"RNN GRU LSTM", free_in_recurrent, .why = shared_weights},
    {"BatchNormalization", free_in_batch_norm, .inputs = INPUT(0),
     .why = "in training mode it takes statistics over the batch: export the model in eval mode"},
    {"MaxPool", first_axis, .promote = promote_max_pool, .inputs = INPUT(0)},
    {"MaxUnpool", first_axis, repair_size, .inputs = INPUT(0) | INPUT(1)},
    {"AveragePool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool InstanceNormalization "
     "GroupNormalization LRN DepthToSpace SpaceToDepth Col2Im STFT Multinomial",
     first_axis, .inputs = INPUT(0), .why = shared_weights},
    {"GridSample", first_axis, .inputs = INPUT(0) | INPUT(1)},
    {"DeformConv", first_axis, .inputs = INPUT(0) | INPUT(2) | INPUT(4), .why = shared_weights},
    {"TensorScatter", first_axis, .inputs = ALL_INPUTS},
    {"Attention RotaryEmbedding", free_in_attention, .inputs = ALL_INPUTS},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", free_in_loss,
     .inputs = INPUT(0) | INPUT(1), .why = "it reduces the loss over the batch"},
    {"CastLike Dropout Bernoulli RandomNormalLike RandomUniformLike", free_in_broadcast,
     .add_axis = add_axis_broadcast, .why = "its ratio or mode comes from a sample's data"},
    {"Clip", free_in_broadcast, .add_axis = add_axis_clip},
    {"RandomNormal RandomUniform", .add_axis = add_axis_random},
    {"If", .promote = promote_if},
    {"Loop", .promote = promote_loop},
    {"Scan", .promote = promote_scan},
    {"NonZero Unique NonMaxSuppression Range ConstantOfShape StringSplit StringNormalizer "
     "ImageDecoder HannWindow HammingWindow BlackmanWindow MelWeightMatrix", .why = shapes_by_data},
    {"RoiAlign MaxRoiPool", .why = "its rois are one list for all samples"},
    {"EyeLike", .why = "it takes its shape from a matrix of symbolic size, which has no room for "
                       "a batch"},
    {"Constant SequenceEmpty", .why = "it has no input that could hold samples"},
    {"DynamicQuantizeLinear", .why = "it takes one scale from all samples together"},
    {"SequenceConstruct SequenceAt SequenceInsert SequenceErase SequenceLength SequenceMap "
     "SplitToSequence ConcatFromSequence Optional OptionalHasElement OptionalGetElement",
     .why = "samples are in a sequence or an optional whose items are not known"},
    {0},
};
/* clang-format on */

const batch_rule *batch_rule_of(const op_def *op)
{
    static const batch_rule elementwise = {"", free_in_broadcast, .add_axis = add_axis_broadcast};
    static const batch_rule reducing = {"", free_in_reduce, .add_axis = add_axis_reduce};

    for (const batch_rule *rule = op->domain ? contrib_batch_rules : rules; rule->ops; rule++)
        if (has_word(rule->ops, op->name))
            return rule;
    return op->traits & REDUCES ? &reducing : op->traits & ELEMENTWISE ? &elementwise : NULL;
}

static const void *find_rule(const op_def *op, const void *unused)
{
    static const batch_rule none = {"", .why = "dynamic-batch has no rule for this operator"};
    const batch_rule *rule = batch_rule_of(op);

    (void)unused;
    return rule ? rule : &none;
}

const batch_rule *batch_rule_for(promoter *p, const osg_node *node)
{
    return op_answer(&p->rules, node->op, find_rule, NULL);
}
