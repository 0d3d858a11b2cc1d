/* Attention and RotaryEmbedding. The number and the size of the heads must be fixed; the batch and
 * the lengths may vary. */
#include "decompose/table.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };
enum { SCORES_RAW = 0, SCORES_AFTER_SOFTMAX = 3 };

static const int64_t swap_heads_and_positions[] = {0, 2, 1, 3};

/* Either is below 1 if it is not fixed. */
typedef struct heads {
    int64_t count, size;
} heads;

static heads heads_of(const osg_node *node, size_t input)
{
    const fact *f = input_fact(node, input);
    const char *attribute = node_is(node, "RotaryEmbedding") ? "num_heads"
                            : input == QUERY                 ? "q_num_heads"
                                                             : "kv_num_heads";
    int64_t count = attr_int(node, attribute), width = fixed_dim(f, 2);

    if (f->rank == 4)
        return (heads){fixed_dim(f, 1), fixed_dim(f, 3)};
    return (heads){count, f->rank == 3 && count > 0 && width > 0 ? width / count : -1};
}

static bool need_heads(precheck *pre, size_t input)
{
    heads h = heads_of(pre->node, input);

    if (h.count < 1 || h.size < 1 || !is_short(h.count) || !is_short(h.size))
        rule_out(pre,
                 "the number or the size of its heads is not fixed; set-input-shapes may help");
    return !pre->obstacle;
}

/* Whether each query sees only the keys near it. */
static bool has_window(const osg_node *node)
{
    return attr_int(node, "left_window_size") >= 0 || attr_int(node, "right_window_size") >= 0;
}

static void precheck_masks(precheck *pre)
{
    const osg_node *node = pre->node;
    bool by_position = attr_int(node, "is_causal") || has_window(node);
    bool counted = osg_node_input(node, KEY_COUNTS);

    need_whole_mask(pre);
    if (osg_node_input(node, MASK))
        need_operators(pre, "Cast", input_fact(node, MASK)->type);
    if (by_position || counted || input_fact(node, MASK)->type == OSG_BOOL)
        need_operators(pre, "Where", pre->x->type);
    if (by_position)
        need_positions(pre, pre->x, pre->x->rank - 2);
    if (by_position || counted)
        need_positions(pre, input_fact(node, KEY), pre->x->rank - 2);
    if (by_position && osg_node_input(node, PAST_KEY))
        need_positions(pre, input_fact(node, PAST_KEY), 2);
    if (counted && (by_position || osg_node_input(node, PAST_KEY)))
        rule_out(pre, "runtimes differ on nonpad_kv_seqlen with is_causal, a window or a past");
    if (attr_float(node, "softcap") > 0 && (by_position || counted || osg_node_input(node, MASK)))
        rule_out(pre, "runtimes differ on whether softcap comes before the mask");
}

static void precheck_attention(precheck *pre)
{
    const osg_node *node = pre->node;
    int64_t mode = attr_int(node, "qk_matmul_output_mode");
    osg_dtype precision = (osg_dtype)attr_int(node, "softmax_precision");

    if (!need_heads(pre, QUERY) || !need_heads(pre, KEY) || !need_heads(pre, VALUE))
        return;
    precheck_masks(pre);
    if (input_fact(node, VALUE)->type != pre->x->type)
        rule_out(pre, "its values and its queries differ in type");
    if (precision)
        need_operators(pre, "Softmax", precision);
    if (output_is_used(node, SCORES) && mode != SCORES_AFTER_SOFTMAX &&
        (mode != SCORES_RAW || attr_float(node, "softcap") > 0))
        rule_out(pre, "runtimes differ on what its qk_matmul_output holds in this mode");
}

/* [batch, length, heads * size] becomes [batch, length, heads, size]. */
static osg_value *split_heads(const decomposer *d, size_t input)
{
    heads h = heads_of(d->node, input);
    int64_t shape[] = {0, 0, h.count, h.size};

    return osg_emit_reshape(d->rw, osg_node_input(d->node, input), shape, 4);
}

static osg_value *join_heads(const decomposer *d, osg_value *y, int64_t width)
{
    return osg_emit_reshape(d->rw, y, (int64_t[]){0, 0, width}, 3);
}

static osg_value *by_head(const decomposer *d, size_t input)
{
    if (d->rank == 4)
        return osg_node_input(d->node, input);
    return emit_transpose(d->rw, split_heads(d, input), swap_heads_and_positions, 4);
}

/* The keys or the values after their past, with a head for each of the query's. */
static osg_value *with_past(decomposer *d, size_t input, size_t past, size_t present)
{
    osg_rewriter *rw = d->rw;
    osg_value *both[] = {osg_node_input(d->node, past), by_head(d, input)};
    osg_value *all = both[0] ? osg_emit_concat(rw, both, 2, 2) : both[1];
    int64_t wanted = heads_of(d->node, QUERY).count, given = heads_of(d->node, input).count;

    if (output_is_used(d->node, present))
        d->with[present] = all;
    if (wanted == given)
        return all;
    int64_t *sources = NEW_ARRAY(&rw->scratch, int64_t, wanted);
    for (int64_t i = 0; sources && i < wanted; i++)
        sources[i] = i * given / wanted;
    return sources ? emit_gather(rw, all, osg_emit_i64s(rw, sources, wanted), 1) : NULL;
}

/* Clamped, so that adding a position cannot overflow. No sequence is as long. */
static osg_value *reach(osg_rewriter *rw, int64_t size)
{
    return osg_emit_int(rw, OSG_INT64, MIN(size, INT32_MAX / 2));
}

/* Hides the keys that are further from a query than it sees. The past comes before all queries. */
static osg_value *hide_distant(const decomposer *d, osg_value *scores, osg_value *hidden)
{
    int64_t back = attr_int(d->node, "left_window_size");
    int64_t ahead = attr_int(d->node, "is_causal") ? 0 : attr_int(d->node, "right_window_size");

    if (back < 0 && ahead < 0)
        return scores;

    osg_rewriter *rw = d->rw;
    osg_value *past = osg_node_input(d->node, PAST_KEY);
    osg_value *rows = add_axes(rw, emit_positions(rw, d->x, d->rank - 2), 1, 1);
    osg_value *columns = emit_positions(rw, osg_node_input(d->node, KEY), d->rank - 2);

    if (past) {
        osg_value *earlier = emit_positions(rw, past, 2);
        earlier = emit(rw, "Sub", earlier, emit_dim_at(rw, past, 2));
        columns = osg_emit_concat(rw, (osg_value *[]){earlier, columns}, 2, 0);
    }
    if (ahead >= 0) {
        osg_value *last = ahead ? emit(rw, "Add", rows, reach(rw, ahead)) : rows;
        scores = emit(rw, "Where", emit(rw, "Greater", columns, last), hidden, scores);
    }
    if (back >= 0) {
        osg_value *first = emit(rw, "Sub", rows, reach(rw, back));
        scores = emit(rw, "Where", emit(rw, "Less", columns, first), hidden, scores);
    }
    return scores;
}

/* As in ONNX Runtime, a masked score stays finite, so a fully masked row gives no NaN. With a
 * window, the standard asks for zeros in such a row, and `weigh` puts them in place of the NaNs. */
static osg_value *masked(const decomposer *d, osg_value *scores)
{
    osg_rewriter *rw = d->rw;
    osg_value *mask = osg_node_input(d->node, MASK), *counts = osg_node_input(d->node, KEY_COUNTS);
    osg_value *hidden = number(d, has_window(d->node) ? -INFINITY : -largest_finite(d->type));
    osg_dtype mask_type = fact_of(mask)->type;

    if (mask_type == OSG_BOOL)
        scores = emit(rw, "Where", mask, scores, hidden);
    else if (mask)
        scores = emit(rw, "Add", scores, cast_between(rw, mask, mask_type, d->type));
    scores = hide_distant(d, scores, hidden);
    if (counts) {
        osg_value *columns = emit_positions(rw, osg_node_input(d->node, KEY), d->rank - 2);
        osg_value *is_real = emit(rw, "Less", columns, add_axes(rw, counts, 1, 3));
        scores = emit(rw, "Where", is_real, scores, hidden);
    }
    return scores;
}

static osg_value *weigh(const decomposer *d, osg_value *scores)
{
    osg_rewriter *rw = d->rw;
    osg_dtype asked = (osg_dtype)attr_int(d->node, "softmax_precision");
    osg_dtype precision = asked ? asked : d->type;

    if (attr_float(d->node, "softcap") > 0) {
        osg_value *cap = number(d, attr_float(d->node, "softcap"));
        scores = emit(rw, "Mul", emit(rw, "Tanh", emit(rw, "Div", scores, cap)), cap);
    }
    scores = masked(d, scores);
    osg_value *weights = emit(rw, "Softmax", cast_between(rw, scores, d->type, precision));
    osg_put_int(rw, osg_node_of(weights), "axis", 3);
    weights = cast_between(rw, weights, precision, d->type);
    if (!has_window(d->node))
        return weights;
    osg_value *is_hidden = emit(rw, "Less", scores, number(d, -largest_finite(d->type)));
    return emit(rw, "Where", is_hidden, number(d, 0), weights);
}

static osg_value *attention(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    const osg_node *node = d->node;
    heads h = heads_of(node, QUERY);
    double scale =
        osg_node_attr(node, "scale") ? attr_float(node, "scale") : 1 / sqrt((double)h.size);
    osg_value *query = by_head(d, QUERY);
    osg_value *keys = with_past(d, KEY, PAST_KEY, PRESENT_KEY);
    osg_value *values = with_past(d, VALUE, PAST_VALUE, PRESENT_VALUE);

    query = emit(rw, "Mul", query, number(d, scale));
    keys = emit_transpose(rw, keys, (int64_t[]){0, 1, 3, 2}, 4);
    osg_value *scores = emit(rw, "MatMul", query, keys), *weights = weigh(d, scores);
    if (output_is_used(node, SCORES))
        d->with[SCORES] = attr_int(node, "qk_matmul_output_mode") == SCORES_RAW ? scores : weights;
    osg_value *y = emit(rw, "MatMul", weights, values);
    if (d->rank == 4)
        return y;
    y = emit_transpose(rw, y, swap_heads_and_positions, 4);
    return join_heads(d, y, h.count * heads_of(node, VALUE).size);
}

static int64_t rotated_size(const osg_node *node)
{
    int64_t size = attr_int(node, "rotary_embedding_dim");
    return size ? size : heads_of(node, 0).size;
}

static void precheck_rotary(precheck *pre)
{
    int64_t size = rotated_size(pre->node);

    if (need_heads(pre, 0) && (size < 2 || size % 2 || size > heads_of(pre->node, 0).size))
        rule_out(pre, "its rotary_embedding_dim is odd or does not fit the head size");
}

/* The cosines or sines of each position, with an axis for the heads. */
static osg_value *angles(const decomposer *d, size_t input)
{
    osg_value *cache = osg_node_input(d->node, input), *positions = osg_node_input(d->node, 3);

    cache = positions ? emit_gather(d->rw, cache, positions, 0) : cache;
    return add_axes(d->rw, cache, d->rank == 4 ? 1 : 2, 1);
}

/* Moves the members of interleaved pairs into two halves, or back. */
static osg_value *reorder(const decomposer *d, osg_value *x, bool back)
{
    int64_t size = heads_of(d->node, 0).size, half = rotated_size(d->node) / 2;

    if (!attr_int(d->node, "interleaved"))
        return x;
    int64_t *order = NEW_ARRAY(&d->rw->scratch, int64_t, size);
    for (int64_t i = 0; order && i < size; i++) {
        int64_t apart = i < 2 * half ? i / 2 + i % 2 * half : i;
        order[back ? i : apart] = back ? apart : i;
    }
    return order ? emit_gather(d->rw, x, osg_emit_i64s(d->rw, order, size), 3) : NULL;
}

static osg_value *rotary(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    heads h = heads_of(d->node, 0);
    int64_t size = rotated_size(d->node);
    osg_value *x = reorder(d, d->rank == 4 ? d->x : split_heads(d, 0), false);
    osg_value *cosine = angles(d, 1), *sine = angles(d, 2), *parts[3];
    osg_value *a = slice_along(rw, x, 3, 0, size / 2), *b = slice_along(rw, x, 3, size / 2, size);
    osg_value *a_cosine = emit(rw, "Mul", a, cosine), *a_sine = emit(rw, "Mul", a, sine);

    parts[0] = emit(rw, "Sub", a_cosine, emit(rw, "Mul", b, sine));
    parts[1] = emit(rw, "Add", a_sine, emit(rw, "Mul", b, cosine));
    parts[2] = size < h.size ? slice_along(rw, x, 3, size, h.size) : NULL;
    osg_value *y = reorder(d, osg_emit_concat(rw, parts, size < h.size ? 3 : 2, 3), true);
    return d->rank == 4 ? y : join_heads(d, y, h.count * h.size);
}

const decomposition attention_decompositions[] = {
    {"Attention", "Add Mul MatMul Softmax", attention, precheck_attention},
    {"RotaryEmbedding", "Add Sub Mul", rotary, precheck_rotary},
    {0},
};
