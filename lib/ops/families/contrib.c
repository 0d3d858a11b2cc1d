/* ONNX Runtime's fused floating-point operators, other than attention. */
#include "ops/families/contrib.h"

#include "ops/families/common/window.h"
#include "ops/families/matmul.h"

static void infer_split_gelu(op_call *c)
{
    const fact *x = of_rank(c, 0, 3, 3);
    SET_DIMS(c, 0, x->dims[0], x->dims[1], known_quotient(c, x->dims[2], constant(c, 2)));
}

/* The last output is the sum that was normalised. The CPU leaves the statistics unwritten. */
static void infer_skip_norm(op_call *c)
{
    infer_like_first(c);
    set_shape(c, c->out_count - 1, c->in[0]);
}

static void infer_embed_layer_norm(op_call *c)
{
    dim batch = NULL, length = NULL, hidden = NULL;

    MATCH(c, 0, &batch, &length);
    MATCH(c, 2, NULL, &hidden);
    MATCH(c, 5, &hidden);
    SET_DIMS(c, 0, batch, length, hidden);
    SET_DIMS(c, 1, batch);
    SET_DIMS(c, 2, batch, length, hidden);
}

/* The batch flag moves the first axis behind the other batch axes. A vector is not transposed. */
static fact fused_factor(op_call *c, size_t index, const char *flag, const char *batch_flag)
{
    bool moves = attr_int(c->node, batch_flag);
    const fact *f = of_rank(c, index, moves ? 3 : 1, OSG_MAX_RANK);
    dim *dims = SCRATCH(c, dim, f->rank);
    int last = f->rank - 1;

    for (int i = 0; i <= last; i++)
        dims[i] = f->dims[moves && i < last ? (i + 1) % last : i];
    if (attr_int(c->node, flag) && last) {
        dims[last] = dims[last - 1];
        dims[last - 1] = f->dims[last];
    }
    return (fact){.rank = f->rank, .dims = dims};
}

static void infer_fused_matmul(op_call *c)
{
    fact a = fused_factor(c, 0, "transA", "transBatchA");
    fact b = fused_factor(c, 1, "transB", "transBatchB");

    set_product_shape(c, &a, &b);
}

static void infer_fused_conv(op_call *c)
{
    const fact *x = of_rank(c, 0, 3, OSG_MAX_RANK), *weights = of_rank(c, 1, x->rank, x->rank);
    dim *dims = set_rank(c, 0, x->rank);

    dims[0] = x->dims[0];
    dims[1] = weights->dims[0];
    window w = read_window(c, x->rank - 2, weights->dims + 2);
    for (int i = 0; i < w.rank; i++)
        dims[2 + i] = convolved_dim(c, &w, i, x->dims[2 + i]);
}

/* clang-format off */
#define SAME_SHAPE(op, ...)                                                         \
    CONTRIB(op), .inputs = OPERANDS(__VA_ARGS__), .outputs = OPERANDS({"Y", T}),    \
    .types = TYPES({T, ANY_FLOAT}, {T1, ANY_FLOAT}), .infer = infer_like_first
#define SKIP_NORM(op, ...)                                                                  \
    CONTRIB(op), .inputs = OPERANDS({"input", T}, {"skip", T}, {"gamma", T}, __VA_ARGS__),  \
    .outputs = OPERANDS({"output", T}, MAYBE("mean", OSG_FLOAT),                            \
                        MAYBE("inv_std_var", OSG_FLOAT), MAYBE("input_skip_bias_sum", T)),  \
    .types = FLOAT_TYPES, .infer = infer_skip_norm
/* clang-format on */

const op_def contrib_ops[] = {
    {SAME_SHAPE("Gelu", {"X", T}), .traits = ELEMENTWISE},
    {SAME_SHAPE("QuickGelu", {"X", T}), .traits = ELEMENTWISE},
    {SAME_SHAPE("FastGelu", {"X", T}, MAYBE("bias", T))},
    {SAME_SHAPE("BiasGelu", {"A", T}, {"B", T})},
    {SAME_SHAPE("BiasAdd", {"X", T}, {"bias", T}, {"skip", T})},
    {SAME_SHAPE("BiasSoftmax", {"data", T}, {"bias", T})},
    {SAME_SHAPE("GroupNorm", {"X", T}, {"gamma", T1}, {"beta", T1})},
    {SAME_SHAPE("Inverse", {"X", T})},
    {SAME_SHAPE("RotaryEmbedding", {"input", T}, {"position_ids", OSG_INT64, INDICES},
                {"cos_cache", T}, {"sin_cache", T})},
    {SKIP_NORM("SkipLayerNormalization", MAYBE("beta", T), MAYBE("bias", T))},
    {SKIP_NORM("SkipSimplifiedLayerNormalization", MAYBE("bias", T))},
    {
        CONTRIB("SkipGroupNorm"),
        .inputs = OPERANDS({"X", T}, {"gamma", T1}, {"beta", T1}, {"skip", T}, MAYBE("bias", T)),
        .outputs = OPERANDS({"Y", T}, MAYBE("S", T)),
        .types = TYPES({T, ANY_FLOAT}, {T1, ANY_FLOAT}),
        .infer = infer_skip_norm,
    },
    {
        /* ONNX Runtime writes this one into the default domain. */
        .name = "SimplifiedLayerNormalization",
        .domain = "*",
        .inputs = OPERANDS({"X", T}, {"scale", T1}),
        .outputs = OPERANDS({"Y", T1}, MAYBE("inv_std_var", T2)),
        .types = TYPES({T, ANY_FLOAT}, {T1, ANY_FLOAT}, {T2, ANY_FLOAT}),
        .infer = infer_like_first,
    },
    {
        CONTRIB("EmbedLayerNormalization"),
        .inputs = OPERANDS({"input_ids", OSG_INT32, INDICES},
                           {"segment_ids", OSG_INT32, INDICES, OPTIONAL}, {"word_embedding", T},
                           {"position_embedding", T}, MAYBE("segment_embedding", T), {"gamma", T},
                           {"beta", T}, {"mask", OSG_INT32, CONTROL, OPTIONAL},
                           {"position_ids", OSG_INT32, INDICES, OPTIONAL}),
        .outputs =
            OPERANDS({"output", T}, MAYBE("mask_index", OSG_INT32), MAYBE("embedding_sum", T)),
        .types = FLOAT_TYPES,
        .infer = infer_embed_layer_norm,
    },
    {
        CONTRIB("BiasSplitGelu"),
        .inputs = OPERANDS({"X", T}, {"bias", T}),
        .outputs = OPERANDS({"Y", T}),
        .types = FLOAT_TYPES,
        .infer = infer_split_gelu,
    },
    {
        CONTRIB("FusedConv"),
        .inputs = OPERANDS({"X", T}, {"W", T}, MAYBE("B", T), MAYBE("Z", T)),
        .outputs = OPERANDS({"Y", T}),
        .types = FLOAT_TYPES,
        .attrs = ATTRS(STEP_ATTRS, AUTO_PAD_ATTR, {"dilations", OSG_ATTR_INTS},
                       {"kernel_shape", OSG_ATTR_INTS}),
        .infer = infer_fused_conv,
    },
    {
        CONTRIB("FusedMatMul"),
        .inputs = OPERANDS({"A", T}, {"B", T}),
        .outputs = OPERANDS({"Y", T}),
        .types = FLOAT_TYPES,
        .attrs = ATTRS({INT_ATTR("transA", 0)}, {INT_ATTR("transB", 0)},
                       {INT_ATTR("transBatchA", 0)}, {INT_ATTR("transBatchB", 0)}),
        .infer = infer_fused_matmul,
    },
    {
        CONTRIB("FusedGemm"),
        .inputs = OPERANDS({"A", T}, {"B", T}, MAYBE("C", T)),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, ANY_FLOAT | WIDE_INTS}),
        .attrs = ATTRS(GEMM_ATTRS),
        .infer = infer_gemm,
    },
    {
        CONTRIB("GemmFastGelu"),
        .inputs = OPERANDS({"X", T}, {"W", T}, MAYBE("bias", T)),
        .outputs = OPERANDS({"Y", T}),
        .types = FLOAT_TYPES,
        .infer = infer_matmul,
    },
    {0},
};
