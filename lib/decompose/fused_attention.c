/* ONNX Runtime's Attention, QAttention and MultiHeadAttention, as its CPU provider computes them.
 * Inside, queries, keys and values are [batch, heads, length, size]. */
#include "decompose/levels.h"
#include "decompose/table.h"

#include <math.h>
#include <string.h>

enum { QUERY, KEY, VALUE, PARTS };

static const int64_t swap_heads_and_positions[] = {0, 2, 1, 3};

static bool projects(const osg_node *node)
{
    return strcmp(node->op_type, "MultiHeadAttention") != 0;
}

static osg_value *mask_of(const osg_node *node)
{
    return osg_node_named_input(node, projects(node) ? "mask_index" : "key_padding_mask");
}

/* Of all heads together; below 1 unless it is fixed. */
static int64_t width_of(const osg_node *node, size_t part)
{
    const osg_attr *widths = osg_node_attr(node, "qkv_hidden_sizes");

    if (!projects(node))
        return input_fact(node, part)->rank == 3 ? fixed_dim(input_fact(node, part), 2) : -1;
    if (widths)
        return widths->count == PARTS ? osg_attr_ints(widths)[part] : -1;
    return fixed_dim(input_fact(node, 1), 1) / PARTS;
}

static void precheck_attention(precheck *pre)
{
    const osg_node *node = pre->node;
    const fact *mask = fact_of(mask_of(node));
    int64_t heads = attr_int(node, "num_heads");

    need_operators(pre, "MatMul Softmax Where", output_fact(node, 0)->type);
    need_operators(pre, "Range", OSG_INT64);
    for (size_t i = 0; i < PARTS; i++)
        if (heads < 1 || width_of(node, i) < 1 || !is_short(width_of(node, i)) ||
            width_of(node, i) % heads)
            rule_out(pre, "its queries, keys and values are not 3-D with heads of a fixed size");
    if (attr_int(node, "do_rotary") || attr_int(node, "past_present_share_buffer") ||
        osg_node_named_input(node, "past_sequence_length") || output_is_used(node, 3))
        rule_out(pre, "it rotates, shares the buffer of its past, or gives its scores");
    if (mask_of(node) &&
        (mask->rank < 1 || mask->rank > 3 ||
         (mask->rank == 1 &&
          osg_dim_equal(mask->dims[0], osg_dim_of(node->inputs[0].value, 0)) == NO)))
        rule_out(pre, "its mask is neither a length for each sample, nor 2-D or 3-D");
    if (!projects(node) && attr_int(node, "unidirectional") && !pre->obstacle &&
        osg_dim_equal(pre->x->dims[1], input_fact(node, KEY)->dims[1]) != YES)
        rule_out(pre, "it is unidirectional, and its keys and queries may differ in length");
}

static osg_value *length_of(osg_rewriter *rw, osg_value *x)
{
    osg_value *shape = emit(rw, "Shape", x);
    return emit_gather(rw, shape, osg_emit_int(rw, OSG_INT64, 2), 0);
}

/* Whether each key is padding. A mask of another length than the batch fails in the Reshape. */
static osg_value *is_padding(const decomposer *d, osg_value *columns)
{
    osg_rewriter *rw = d->rw;
    osg_value *mask = mask_of(d->node);
    int rank = fact_of(mask)->rank;

    if (rank > 1)
        return add_axes(rw, emit(rw, "Less", mask, osg_emit_int(rw, OSG_INT32, 1)), 1, 4 - rank);
    osg_value *batch = slice_along(rw, emit(rw, "Shape", d->x), 0, 0, 1);
    osg_value *lengths = osg_emit_cast(rw, emit(rw, "Reshape", mask, batch), OSG_INT64);
    return emit(rw, "Not", emit(rw, "Less", columns, add_axes(rw, lengths, 1, 3)));
}

static osg_value *masked(const decomposer *d, osg_value *scores, osg_value *const *parts)
{
    osg_rewriter *rw = d->rw;
    osg_value *bias = osg_node_named_input(d->node, "attention_bias");
    osg_value *keys = length_of(rw, parts[KEY]), *columns = emit_count(rw, -1, keys);

    scores = bias ? emit(rw, "Add", scores, bias) : scores;
    if (mask_of(d->node)) {
        osg_value *penalty = number(d, float_or(d->node, "mask_filter_value", -10000));
        osg_value *hidden = is_padding(d, columns);
        scores = emit(rw, "Add", scores, emit(rw, "Where", hidden, penalty, number(d, 0)));
    }
    if (!attr_int(d->node, "unidirectional"))
        return scores;
    osg_value *queries = length_of(rw, parts[QUERY]), *past = emit(rw, "Sub", keys, queries);
    osg_value *rows = add_axes(rw, emit(rw, "Add", emit_count(rw, -1, queries), past), 1, 1);
    osg_value *is_ahead = emit(rw, "Greater", columns, rows);
    return emit(rw, "Where", is_ahead, number(d, -largest_finite(d->type)), scores);
}

static osg_value *attend(const decomposer *d, osg_value *const *parts)
{
    osg_rewriter *rw = d->rw;
    double scale = float_or(d->node, "scale", 0);
    double size = (double)width_of(d->node, QUERY) / (double)attr_int(d->node, "num_heads");
    osg_value *query = emit(rw, "Mul", parts[QUERY], number(d, scale ? scale : 1 / sqrt(size)));
    osg_value *scores = emit(rw, "MatMul", query, move_axis(rw, parts[KEY], 4, 3, 2));
    osg_value *weights = emit(rw, "Softmax", masked(d, scores, parts));

    osg_put_int(rw, osg_node_of(weights), "axis", 3);
    osg_value *y = emit(rw, "MatMul", weights, parts[VALUE]);
    y = emit_transpose(rw, y, swap_heads_and_positions, 4);
    return osg_emit_reshape(rw, y, (int64_t[]){0, 0, width_of(d->node, VALUE)}, 3);
}

/* The share of the queries, keys or values in a tensor that has all three along `axis`. */
static osg_value *share_of(const decomposer *d, osg_value *all, int axis, size_t part)
{
    int64_t start = 0;

    for (size_t i = 0; i < part; i++)
        start += width_of(d->node, i);
    return slice_along(d->rw, all, axis, start, start + width_of(d->node, part));
}

static osg_value *by_head(const decomposer *d, osg_value *x, size_t part, osg_value *past)
{
    int64_t heads = attr_int(d->node, "num_heads");

    x = osg_emit_reshape(d->rw, x, (int64_t[]){0, 0, heads, width_of(d->node, part) / heads}, 4);
    x = emit_transpose(d->rw, x, swap_heads_and_positions, 4);
    return past ? osg_emit_concat(d->rw, (osg_value *[]){past, x}, 2, 2) : x;
}

/* Its past and its present are the keys stacked on the values. */
static osg_value *attend_projected(decomposer *d, osg_value *product)
{
    osg_rewriter *rw = d->rw;
    osg_value *all = plus_input(d, product, 2), *past = osg_node_named_input(d->node, "past");
    osg_value *parts[PARTS], *present[2];

    for (size_t i = 0; i < PARTS; i++) {
        osg_value *earlier =
            past && i ? emit_gather(rw, past, osg_emit_int(rw, OSG_INT64, (int64_t)i - KEY), 0)
                      : NULL;
        parts[i] = by_head(d, share_of(d, all, 2, i), i, earlier);
    }
    if (output_is_used(d->node, 1)) {
        for (size_t i = 0; i < COUNT(present); i++)
            present[i] = add_axes(rw, parts[KEY + i], 0, 1);
        d->with[1] = osg_emit_concat(rw, present, COUNT(present), 0);
    }
    return attend(d, parts);
}

static osg_value *attention(decomposer *d)
{
    return attend_projected(d, emit(d->rw, "MatMul", d->x, osg_node_input(d->node, 1)));
}

static osg_value *quantized_attention(decomposer *d)
{
    enum { WEIGHTS = 1, X_SCALE = 3, W_SCALE, X_ZERO = 6, W_ZERO };
    osg_rewriter *rw = d->rw;
    osg_value *x = centred(rw, d->x, osg_node_input(d->node, X_ZERO), 0);
    osg_value *w =
        centred(rw, osg_node_input(d->node, WEIGHTS), osg_node_input(d->node, W_ZERO), 0);
    osg_value *step =
        emit(rw, "Mul", osg_node_input(d->node, X_SCALE), osg_node_input(d->node, W_SCALE));

    d->type = output_fact(d->node, 0)->type;
    osg_value *sums = emit(rw, "MatMul", x, w);
    osg_value *product = emit(rw, "Mul", sums, cast_between(rw, step, d->type, OSG_FLOAT));
    return attend_projected(d, cast_between(rw, product, OSG_FLOAT, d->type));
}

static osg_value *multi_head(decomposer *d)
{
    static const char *const pasts[] = {"", "past_key", "past_value"};
    osg_value *bias = osg_node_named_input(d->node, "bias"), *parts[PARTS];

    for (size_t i = 0; i < PARTS; i++) {
        osg_value *x = osg_node_input(d->node, i);
        x = bias ? emit(d->rw, "Add", x, share_of(d, bias, 0, i)) : x;
        parts[i] = by_head(d, x, i, osg_node_named_input(d->node, pasts[i]));
        if (i && output_is_used(d->node, i))
            d->with[i] = parts[i];
    }
    return attend(d, parts);
}

const decomposition fused_attention_decompositions[] = {
    {"Attention", "", attention, precheck_attention, MICROSOFT},
    {"MultiHeadAttention", "", multi_head, precheck_attention, MICROSOFT},
    {"QAttention", "", quantized_attention, precheck_attention, MICROSOFT, .on_request = true},
    {0},
};
