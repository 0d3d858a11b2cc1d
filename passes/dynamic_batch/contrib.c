/* The rules of ONNX Runtime's own operators, and of TensorRT's NMS plugins. Their rows in the
 * operator table list few attributes, so defaults are supplied here. */
#include "rules.h"

static int axis_or(promoter *p, const osg_node *node, int otherwise)
{
    int rank = rank_of(p, node, 0);

    if (osg_node_attr(node, "axis"))
        return axis_of(node, rank);
    return otherwise < 0 ? otherwise + rank : otherwise;
}

static bool before_axis(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)found;
    return axis < axis_or(p, node, -1);
}

static bool free_in_channel_quantize(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)found;
    return input_was(p, node, 1)->count == 1 || axis != axis_or(p, node, 1);
}

/* The rows of the first input, where all other inputs are matrices or vectors along the columns. */
static bool free_in_row(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)found;
    return axis < rank_of(p, node, 0) - 1 &&
           (rank_of(p, node, 1) <= 2 || osg_node_named_input(node, "scales"));
}

static bool free_in_integer_matmul(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    return input_was(p, node, 2)->count == 1 && rank_of(p, node, 3) <= 1 &&
           (!osg_node_input(node, 4) || input_was(p, node, 4)->count == 1) &&
           free_in_row(p, node, axis, found);
}

static bool free_in_fused_matmul(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    int rank = output_was(p, node, 0)->rank;

    if (attr_int(node, "transBatchA") || attr_int(node, "transBatchB") || rank_of(p, node, 0) < 2 ||
        rank_of(p, node, 1) < 2 || axis == rank - 1)
        return false;
    found->in[0] = aligned(p, node, 0, axis);
    if (axis == rank - 2) {
        found->in[0] += attr_int(node, "transA") != 0;
        return true;
    }
    found->in[1] = aligned(p, node, 1, axis);
    found->broadcasts = ALL_INPUTS;
    return true;
}

static bool free_in_qgemm(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    enum { BIAS = 6 };

    found->in[0] = attr_int(node, "transA") != 0;
    found->in[BIAS] = aligned(p, node, BIAS, axis);
    found->broadcasts = INPUT(BIAS);
    return axis == 0;
}

/* The listed inputs broadcast together. */
static bool free_in_operands(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    for (size_t i = 0; i < node->input_count; i++)
        found->in[i] = found->in[i] < 0 ? -1 : aligned(p, node, i, axis);
    found->broadcasts = ALL_INPUTS;
    return true;
}

static bool free_in_skip_norm(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    found->in[1] = aligned(p, node, 1, axis);
    found->broadcasts = rank_of(p, node, 0) == 3 ? INPUT(1) : 0;
    return axis == 0;
}

static bool free_in_quantized_concat(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    for (size_t i = 2; i < node->input_count; i += 3)
        found->in[i] = axis;
    return axis != axis_of(node, output_was(p, node, 0)->rank);
}

static bool free_in_block_gather(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)found;
    return !attr_int(node, "gather_axis") && axis < rank_of(p, node, 1);
}

static void allow_broadcast(const osg_node *node, const char *name, free_axis *found)
{
    int position = input_position(node, name);

    found->broadcasts |= position < 0 ? 0 : INPUT(position);
}

/* The batch is axis 0 of the listed inputs. A bias or anchors may be shared by all samples. */
static bool samples_first(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    (void)p;
    allow_broadcast(node, "attention_bias", found);
    allow_broadcast(node, "anchors", found);
    return axis == 0;
}

static bool free_in_embedding(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    allow_broadcast(node, "position_ids", found);
    return first_axis(p, node, axis, found);
}

/* A single position id is a start position that all samples share. */
static bool free_in_rotary(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    found->in[1] = rank_of(p, node, 1) == 2 ? 0 : -1;
    return axis == 0;
}

/* Its cache stacks keys and values in front of the batch. */
static bool free_in_projecting(promoter *p, const osg_node *node, int axis, free_axis *found)
{
    found->in[input_position(node, "mask_index")] = 0;
    found->in[input_position(node, "past")] = found->out[1] = 1;
    if (input_position(node, "attention_bias") >= 0)
        found->in[input_position(node, "attention_bias")] = 0;
    return samples_first(p, node, axis, found);
}

/* clang-format off */
const batch_rule contrib_batch_rules[] = {
    {"QLinearAveragePool QLinearGlobalAveragePool GroupNorm BiasSplitGelu", first_axis,
     .inputs = INPUT(0), .why = shared_weights},
    {"FusedConv SkipGroupNorm", first_axis, .inputs = INPUT(0) | INPUT(3), .why = shared_weights},
    {"BiasAdd", first_axis, .inputs = INPUT(0) | INPUT(2), .why = shared_weights},
    {"FastGelu BiasGelu GemmFastGelu MatMulNBits", free_in_row, .add_axis = prepend_axis,
     .inputs = INPUT(0), .why = shared_weights},
    {"MatMulIntegerToFloat", free_in_integer_matmul, .inputs = INPUT(0), .why = shared_weights},
    {"FusedMatMul", free_in_fused_matmul, .why = "it transposes the batch's axis"},
    {"FusedGemm", free_in_gemm, .why = shared_weights},
    {"QGemm", free_in_qgemm, .why = shared_weights},
    {"Inverse", before_matrices, .add_axis = prepend_axis, .inputs = INPUT(0)},
    {"SimplifiedLayerNormalization QLinearSoftmax", before_axis, .inputs = INPUT(0),
     .why = "it normalises over all its axes, so none is free for the batch"},
    {"SkipLayerNormalization SkipSimplifiedLayerNormalization", free_in_skip_norm,
     .inputs = INPUT(0), .why = shared_weights},
    {"QuantizeLinear DequantizeLinear", free_in_channel_quantize, .inputs = INPUT(0),
     .why = shared_weights},
    {"QLinearSigmoid QLinearLeakyRelu", any_axis, .add_axis = prepend_axis, .inputs = INPUT(0)},
    {"QLinearAdd QLinearMul", free_in_operands, .inputs = INPUT(0) | INPUT(3)},
    {"QLinearWhere", free_in_operands, .inputs = INPUT(0) | INPUT(1) | INPUT(4)},
    {"QLinearConcat", .free_axis = free_in_quantized_concat},
    {"GatherBlockQuantized", free_in_block_gather, .inputs = INPUT(1), .why = shared_weights},
    {"EmbedLayerNormalization", free_in_embedding,
     .inputs = INPUT(0) | INPUT(1) | INPUT(7) | INPUT(8), .why = shared_weights},
    {"RotaryEmbedding", free_in_rotary, .inputs = INPUT(0),
     .why = "its offset or its tables come from a sample's data"},
    {"Attention QAttention", free_in_projecting, .inputs = INPUT(0), .why = shared_weights},
    {"MultiHeadAttention", samples_first, .inputs = ~(INPUT(3) | INPUT(8)), .why = shared_weights},
    {"GroupQueryAttention", samples_first, .inputs = ~(INPUT(6) | INPUT(7) | INPUT(8) | INPUT(11)),
     .why = shared_weights},
    {"EfficientNMS_TRT BatchedNMS_TRT BatchedNMSDynamic_TRT", samples_first, .inputs = ALL_INPUTS},
    {"EfficientNMS_ONNX_TRT", .why = "it gives one list of boxes for all samples"},
    {"DynamicQuantizeMatMul", .why = "it takes one scale from all samples together"},
    {"BiasSoftmax", .why = "it repeats its bias by position in the flattened batch"},
    {0},
};
/* clang-format on */
