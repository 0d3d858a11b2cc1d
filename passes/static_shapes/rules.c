/* The rule of each standard operator. Traits imply the most common three. */
#include "rules.h"

static const struct {
    const char *ops;
    padding_rule *rule;
} rules[] = {
    {"NonZero", pad_non_zero},
    {"Compress", pad_compress},
    {"NonMaxSuppression", pad_suppression},
    {"If", pad_if},
    {"Shape", pad_shape},
    {"Size", pad_size},
    {"Transpose", pad_transpose},
    {"Expand", pad_expand},
    {"ConstantOfShape", pad_constant_of_shape},
    {"Tile", pad_tile},
    {"Range", pad_range},
    {"Concat", pad_concat},
    {"Slice", pad_slice},
    {"Split", pad_split},
    {"Pad", pad_pad},
    {"Gather", pad_gather},
    {"GatherND", pad_gather_nd},
    {"GatherElements", pad_gather_elements},
    {"ScatterElements", pad_scatter_elements},
    {"ScatterND", pad_scatter_nd},
    {"TopK", pad_top_k},
    {"ArgMax ArgMin", pad_arg_reduce},
    {"Softmax LogSoftmax", pad_softmax},
    {"CumSum", pad_cum_sum},
    {"MatMul", pad_matmul},
    {"Gemm", pad_gemm},
    {"RoiAlign", pad_roi_align},
    {"Resize", pad_resize},
    {"GridSample", pad_grid_sample},
    {"Trilu", pad_trilu},
    {"CastLike Dropout", pad_first_input},
    {"QuantizeLinear DequantizeLinear", pad_quantize},
    {"LayerNormalization RMSNormalization LpNormalization Hardmax", pad_normalization},
    {"Conv ConvTranspose ConvInteger QLinearConv MaxPool AveragePool LpPool GlobalAveragePool "
     "GlobalMaxPool GlobalLpPool BatchNormalization InstanceNormalization GroupNormalization LRN "
     "DepthToSpace SpaceToDepth",
     pad_layer},
};

padding_rule *padding_rule_of(const op_def *op)
{
    if (!op || op->domain)
        return NULL;
    for (size_t i = 0; i < COUNT(rules); i++)
        if (has_word(rules[i].ops, op->name))
            return rules[i].rule;
    return op->traits & RESHAPES      ? pad_reshape
           : op->traits & REDUCES     ? pad_reduce
           : op->traits & ELEMENTWISE ? pad_elementwise
                                      : NULL;
}

osg_status pad_other_axes(padder *p, int first, int end)
{
    const padded *x = &p->in[0];

    for (size_t i = 1; i < p->node->input_count; i++)
        if (has_padding(&p->in[i]) && input_def(p->node, i)->role != TYPE_ONLY)
            return cannot_pad(p, "only its first input may have a dim that depends on the data");
    if (pads_within(x, first, end))
        return cannot_pad(p, "it works along a dim that depends on the data, and would mix "
                             "padding into the real rows");
    TRY(copy_node(p));
    for (size_t i = 0; i < p->node->output_count; i++)
        for (int axis = 0; axis < MIN(x->rank, p->out[i].rank); axis++)
            if (x->axes[axis]->padded)
                p->out[i].axes[axis] = x->axes[axis];
    return OSG_OK;
}
