/* Layers that take a state and give the next one, so that a sequence can come in parts. */
#include "ops/families/common/named_dims.h"

#define SINGLE_OR_HALF (ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16) | BFLOAT)

static void infer_causal_conv(op_call *c)
{
    dim batch = NULL, channels = NULL, length = NULL, taps = NULL, one = constant(c, 1);

    MATCH(c, 0, &batch, &channels, &length);
    MATCH(c, 1, &channels, &one, &taps);
    MATCH(c, 2, &channels);

    dim kept = osg_dim_sub(taps, one);
    MATCH(c, 3, &batch, &channels, &kept);
    SET_DIMS(c, 0, batch, channels, length);
    SET_DIMS(c, 1, batch, channels, kept);
}

static void infer_linear_attention(op_call *c)
{
    dim batch = NULL, length = NULL, query_width = NULL, value_width = NULL;
    dim heads = attr_dim(c, "q_num_heads"), groups = attr_dim(c, "kv_num_heads");

    c->out[1].type = c->in[input(c, 3) ? 3 : 0]->type;
    MATCH(c, 0, &batch, &length, &query_width);
    MATCH(c, 1, &batch, &length, NULL);
    MATCH(c, 2, &batch, &length, &value_width);

    dim size = known_quotient(c, query_width, heads);
    dim value_size = known_quotient(c, value_width, groups);
    MATCH(c, 3, &batch, &groups, &size, &value_size);
    SET_DIMS(c, 0, batch, length, osg_dim_mul(heads, value_size));
    SET_DIMS(c, 1, batch, groups, size, value_size);
}

const op_def stateful_ops[] = {
    {
        .name = "CausalConvWithState",
        .since = 27,
        .inputs = OPERANDS({"input", T}, {"weight", T}, {"bias", T, DATA, OPTIONAL},
                           {"past_state", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"output", T}, {"present_state", T}),
        .types = TYPES({T, SINGLE_OR_HALF}),
        .attrs = ATTRS({TEXT_ATTR("activation", "none")}),
        .infer = infer_causal_conv,
    },
    {
        .name = "LinearAttention",
        .since = 27,
        .inputs =
            OPERANDS({"query", T}, {"key", T}, {"value", T}, {"past_state", T1, DATA, OPTIONAL},
                     {"decay", T, DATA, OPTIONAL}, {"beta", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"output", T}, {"present_state", T1}),
        .types = TYPES({T, SINGLE_OR_HALF}, {T1, SINGLE_OR_HALF}),
        .attrs = ATTRS({INT_ATTR("chunk_size", 64)}, {"kv_num_heads", OSG_ATTR_INT, true},
                       {"q_num_heads", OSG_ATTR_INT, true}, {FLOAT_ATTR("scale", 0)},
                       {TEXT_ATTR("update_rule", "gated_delta")}),
        .infer = infer_linear_attention,
    },
    {0},
};
