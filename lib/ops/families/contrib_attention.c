/* ONNX Runtime's attention operators. Their caches are [batch, heads, length, size]. */
#include "ops/families/contrib.h"

static dim value_width(op_call *c)
{
    const osg_attr *widths = osg_node_attr(c->node, "qkv_hidden_sizes");

    if (!widths)
        return known_quotient(c, input_dim(c, 1, 1), constant(c, 3));
    if (widths->count != 3)
        give_up(c);
    return constant(c, osg_attr_ints(widths)[2]);
}

/* It projects its input itself, and stacks keys and values in one cache. */
static void infer_projecting(op_call *c)
{
    size_t cache = input_position(c->node, "past");
    dim batch = NULL, length = NULL, width = value_width(c), two = constant(c, 2);
    dim heads = attr_dim(c, "num_heads"), size = known_quotient(c, width, heads);
    dim past = input(c, cache) ? NULL : constant(c, 0);

    MATCH(c, 0, &batch, &length, NULL);
    MATCH(c, cache, &two, &batch, &heads, &past, NULL);
    SET_DIMS(c, 0, batch, length, width);
    if (!osg_node_attr(c->node, "qkv_hidden_sizes"))
        SET_DIMS(c, 1, two, batch, heads,
                 attr_int(c->node, "past_present_share_buffer") ? past : osg_dim_add(past, length),
                 size);
}

static void infer_multi_head(op_call *c)
{
    enum { QUERY, KEY, VALUE, PAST_KEY = 6, PAST_VALUE, PAST_LENGTH };
    dim heads = attr_dim(c, "num_heads");
    dim batch = input_dim(c, QUERY, 0), length = input_dim(c, QUERY, 1), width = NULL;

    if (input_rank(c, VALUE) == 3)
        width = input_dim(c, VALUE, 2);
    else if (input_rank(c, VALUE) == 4)
        width = osg_dim_mul(heads, input_dim(c, VALUE, 3));
    else if (input_rank(c, QUERY) == 5)
        width = osg_dim_mul(heads, input_dim(c, QUERY, 4));
    else if (input_rank(c, KEY) == 5)
        width = input_dim(c, QUERY, 2);
    SET_DIMS(c, 0, batch, length, width);

    /* With a past length, the past is a buffer that the present shares. */
    if (input_rank(c, KEY) != 3 || input(c, PAST_LENGTH))
        return;
    dim past = input(c, PAST_KEY) ? input_dim(c, PAST_KEY, 2) : constant(c, 0);
    dim total = osg_dim_add(past, input_dim(c, KEY, 1));
    SET_DIMS(c, 1, batch, heads, total, known_quotient(c, input_dim(c, KEY, 2), heads));
    SET_DIMS(c, 2, batch, heads, total, known_quotient(c, width, heads));
    SET_DIMS(c, 3, batch, heads, length, total);
}

static void infer_group_query(op_call *c)
{
    enum { QUERY, KEY, PAST_KEY = 3, TOTAL_LENGTH = 6 };
    dim heads = attr_dim(c, "num_heads"), groups = attr_dim(c, "kv_num_heads");
    dim batch = NULL, length = NULL, width = NULL;

    MATCH(c, QUERY, &batch, &length, &width);
    /* Without a key, the query holds the keys and the values too. */
    dim size =
        known_quotient(c, width, input(c, KEY) ? heads : osg_dim_add(heads, dim_times(groups, 2)));
    SET_DIMS(c, 0, batch, length, input(c, KEY) ? width : osg_dim_mul(heads, size));

    /* A past that is long enough is a buffer, which the present shares. */
    dim past = input(c, PAST_KEY) ? input_dim(c, PAST_KEY, 2) : constant(c, 0);
    dim total =
        c->in[TOTAL_LENGTH]->count == 1 ? fact_element(c->pool, c->in[TOTAL_LENGTH], 0) : NULL;
    for (size_t i = 1; i <= 2; i++)
        SET_DIMS(c, i, batch, groups, past && total ? osg_dim_max(past, total) : NULL, size);
}

/* clang-format off */
#define STEERING(name) {name, OSG_INT32, CONTROL, OPTIONAL}
#define PROJECTING_ATTRS                                                \
    ATTRS(NEEDED_INT("num_heads"), {"qkv_hidden_sizes", OSG_ATTR_INTS}, \
          {INT_ATTR("past_present_share_buffer", 0)})
/* clang-format on */

const op_def contrib_attention_ops[] = {
    {
        CONTRIB("Attention"),
        .inputs = OPERANDS({"input", T}, {"weights", T}, MAYBE("bias", T), STEERING("mask_index"),
                           MAYBE("past", T), MAYBE("attention_bias", T),
                           STEERING("past_sequence_length")),
        .outputs = OPERANDS({"output", T}, MAYBE("present", T)),
        .types = FLOAT_TYPES,
        .attrs = PROJECTING_ATTRS,
        .infer = infer_projecting,
    },
    {
        CONTRIB("QAttention"),
        .inputs =
            OPERANDS({"input", T1}, {"weight", T2}, {"bias", T}, {"input_scale", T},
                     {"weight_scale", T}, STEERING("mask_index"), MAYBE("input_zero_point", T1),
                     MAYBE("weight_zero_point", T2), MAYBE("past", T)),
        .outputs = OPERANDS({"output", T}, MAYBE("present", T)),
        .types = TYPES({T, ANY_FLOAT}, {T1, BYTE_INTS}, {T2, BYTE_INTS}),
        .attrs = PROJECTING_ATTRS,
        .infer = infer_projecting,
    },
    {
        CONTRIB("MultiHeadAttention"),
        .inputs = OPERANDS({"query", T}, MAYBE("key", T), MAYBE("value", T), MAYBE("bias", T),
                           STEERING("key_padding_mask"), MAYBE("attention_bias", T),
                           MAYBE("past_key", T), MAYBE("past_value", T),
                           STEERING("past_sequence_length"), STEERING("cache_indirection")),
        .outputs = OPERANDS({"output", T}, MAYBE("present_key", T), MAYBE("present_value", T),
                            MAYBE("qk", T1)),
        .types = TYPES({T, ANY_FLOAT}, {T1, ANY_FLOAT}),
        .attrs = ATTRS(NEEDED_INT("num_heads")),
        .infer = infer_multi_head,
    },
    {
        CONTRIB("GroupQueryAttention"),
        .inputs = OPERANDS({"query", T}, MAYBE("key", T), MAYBE("value", T), MAYBE("past_key", T),
                           MAYBE("past_value", T), {"seqlens_k", OSG_INT32, CONTROL},
                           {"total_sequence_length", OSG_INT32, SIZES}, MAYBE("cos_cache", T),
                           MAYBE("sin_cache", T), {"position_ids", OSG_INT64, INDICES, OPTIONAL},
                           MAYBE("attention_bias", T), MAYBE("head_sink", T)),
        .outputs = OPERANDS({"output", T}, {"present_key", T}, {"present_value", T},
                            MAYBE("output_qk", T)),
        .types = FLOAT_TYPES,
        .attrs = ATTRS(NEEDED_INT("num_heads"), NEEDED_INT("kv_num_heads")),
        .infer = infer_group_query,
    },
    {0},
};
