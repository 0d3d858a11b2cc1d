/* Attention and RotaryEmbedding. The number and the size of the heads must be fixed; the batch and
 * the lengths may vary. */
#include "convert/forms.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };
enum { SCORES_RAW = 0, SCORES_AFTER_SOFTMAX = 3 };

static const int64_t swap_heads_and_places[] = {0, 2, 1, 3};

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

static bool need_heads(inquiry *q, size_t input)
{
    heads h = heads_of(q->node, input);

    if (h.count < 1 || h.size < 1 || !is_short(h.count) || !is_short(h.size))
        object(q, "the number or the size of its heads is not fixed; set-input-shapes may help");
    return !q->obstacle;
}

static void vet_masks(inquiry *q)
{
    const osg_node *node = q->node;
    bool causal = attr_int(node, "is_causal"), counted = osg_node_input(node, KEY_COUNTS);

    need_whole_mask(q);
    if (osg_node_input(node, MASK))
        need_operators(q, "Cast", input_fact(node, MASK)->type);
    if (causal || counted || input_fact(node, MASK)->type == OSG_BOOL)
        need_operators(q, "Where", q->x->type);
    if (causal)
        need_positions(q, q->x, q->x->rank - 2);
    if (causal || counted)
        need_positions(q, input_fact(node, KEY), q->x->rank - 2);
    if (causal && osg_node_input(node, PAST_KEY))
        need_positions(q, input_fact(node, PAST_KEY), 2);
    if (counted && (causal || osg_node_input(node, PAST_KEY)))
        object(q, "runtimes differ on nonpad_kv_seqlen with is_causal or a past");
    if (attr_float(node, "softcap") > 0 && (causal || counted || osg_node_input(node, MASK)))
        object(q, "runtimes differ on whether softcap comes before the mask");
}

static void vet_attention(inquiry *q)
{
    const osg_node *node = q->node;
    int64_t mode = attr_int(node, "qk_matmul_output_mode");
    osg_dtype precision = (osg_dtype)attr_int(node, "softmax_precision");

    if (!need_heads(q, QUERY) || !need_heads(q, KEY) || !need_heads(q, VALUE))
        return;
    vet_masks(q);
    if (input_fact(node, VALUE)->type != q->x->type)
        object(q, "its values and its queries differ in type");
    if (precision)
        need_operators(q, "Softmax", precision);
    if (output_is_used(node, SCORES) && mode != SCORES_AFTER_SOFTMAX &&
        (mode != SCORES_RAW || attr_float(node, "softcap") > 0))
        object(q, "runtimes differ on what its qk_matmul_output holds in this mode");
}

/* [batch, places, heads * size] becomes [batch, places, heads, size]. */
static osg_value *split_heads(const expansion *e, size_t input)
{
    heads h = heads_of(e->node, input);
    int64_t target[] = {0, 0, h.count, h.size};

    return emit_reshape(e->rw, osg_node_input(e->node, input), target, 4);
}

static osg_value *join_heads(const expansion *e, osg_value *y, int64_t width)
{
    return emit_reshape(e->rw, y, (int64_t[]){0, 0, width}, 3);
}

static osg_value *by_head(const expansion *e, size_t input)
{
    if (e->rank == 4)
        return osg_node_input(e->node, input);
    return emit_transpose(e->rw, split_heads(e, input), swap_heads_and_places, 4);
}

/* The keys or the values after their past, with a head for each of the query's. */
static osg_value *remembered(expansion *e, size_t input, size_t past, size_t present)
{
    osg_rewriter *rw = e->rw;
    osg_value *both[] = {osg_node_input(e->node, past), by_head(e, input)};
    osg_value *all = both[0] ? emit_concat(rw, both, 2, 2) : both[1];
    int64_t wanted = heads_of(e->node, QUERY).count, given = heads_of(e->node, input).count;

    if (output_is_used(e->node, present))
        e->with[present] = all;
    if (wanted == given)
        return all;
    int64_t *sources = NEW_ARRAY(&rw->scratch, int64_t, wanted);
    for (int64_t i = 0; sources && i < wanted; i++)
        sources[i] = i * given / wanted;
    return sources ? emit_gather(rw, all, osg_emit_i64s(rw, sources, wanted), 1) : NULL;
}

/* Whether each key comes after each query. The past comes before all of them. */
static osg_value *is_ahead(const expansion *e)
{
    osg_rewriter *rw = e->rw;
    osg_value *past = osg_node_input(e->node, PAST_KEY);
    osg_value *rows = add_axes(rw, emit_positions(rw, e->x, e->rank - 2), 1, 1);
    osg_value *columns = emit_positions(rw, osg_node_input(e->node, KEY), e->rank - 2);

    if (past) {
        osg_value *earlier = emit_positions(rw, past, 2);
        earlier = emit(rw, "Sub", earlier, emit_dim_at(rw, past, 2));
        columns = emit_concat(rw, (osg_value *[]){earlier, columns}, 2, 0);
    }
    return emit(rw, "Greater", columns, rows);
}

/* As in ONNX Runtime, what is hidden gets a finite score, so a row that sees nothing is no NaN. */
static osg_value *masked(const expansion *e, osg_value *scores)
{
    osg_rewriter *rw = e->rw;
    osg_value *mask = osg_node_input(e->node, MASK), *counts = osg_node_input(e->node, KEY_COUNTS);
    osg_value *hidden = number(e, -largest_finite(e->type));
    osg_dtype mask_type = fact_of(mask)->type;

    if (mask_type == OSG_BOOL)
        scores = emit(rw, "Where", mask, scores, hidden);
    else if (mask)
        scores = emit(rw, "Add", scores, cast_between(rw, mask, mask_type, e->type));
    if (attr_int(e->node, "is_causal"))
        scores = emit(rw, "Where", is_ahead(e), hidden, scores);
    if (counts) {
        osg_value *columns = emit_positions(rw, osg_node_input(e->node, KEY), e->rank - 2);
        osg_value *is_real = emit(rw, "Less", columns, add_axes(rw, counts, 1, 3));
        scores = emit(rw, "Where", is_real, scores, hidden);
    }
    return scores;
}

static osg_value *weigh(const expansion *e, osg_value *scores)
{
    osg_rewriter *rw = e->rw;
    osg_dtype asked = (osg_dtype)attr_int(e->node, "softmax_precision");
    osg_dtype precision = asked ? asked : e->type;

    if (attr_float(e->node, "softcap") > 0) {
        osg_value *cap = number(e, attr_float(e->node, "softcap"));
        scores = emit(rw, "Mul", emit(rw, "Tanh", emit(rw, "Div", scores, cap)), cap);
    }
    osg_value *weights =
        emit(rw, "Softmax", cast_between(rw, masked(e, scores), e->type, precision));
    put_int(rw, node_of(weights), "axis", 3);
    return cast_between(rw, weights, precision, e->type);
}

static osg_value *attention(expansion *e)
{
    osg_rewriter *rw = e->rw;
    const osg_node *node = e->node;
    heads h = heads_of(node, QUERY);
    double scale =
        osg_node_attr(node, "scale") ? attr_float(node, "scale") : 1 / sqrt((double)h.size);
    osg_value *query = by_head(e, QUERY);
    osg_value *keys = remembered(e, KEY, PAST_KEY, PRESENT_KEY);
    osg_value *values = remembered(e, VALUE, PAST_VALUE, PRESENT_VALUE);

    query = emit(rw, "Mul", query, number(e, scale));
    keys = emit_transpose(rw, keys, (int64_t[]){0, 1, 3, 2}, 4);
    osg_value *scores = emit(rw, "MatMul", query, keys), *weights = weigh(e, scores);
    if (output_is_used(node, SCORES))
        e->with[SCORES] = attr_int(node, "qk_matmul_output_mode") == SCORES_RAW ? scores : weights;
    osg_value *y = emit(rw, "MatMul", weights, values);
    if (e->rank == 4)
        return y;
    y = emit_transpose(rw, y, swap_heads_and_places, 4);
    return join_heads(e, y, h.count * heads_of(node, VALUE).size);
}

static int64_t rotated_size(const osg_node *node)
{
    int64_t size = attr_int(node, "rotary_embedding_dim");
    return size ? size : heads_of(node, 0).size;
}

static void vet_rotary(inquiry *q)
{
    int64_t size = rotated_size(q->node);

    if (need_heads(q, 0) && (size < 2 || size % 2 || size > heads_of(q->node, 0).size))
        object(q, "it does not rotate whole pairs of a head");
}

/* The cosines or sines of each place, with an axis for the heads. */
static osg_value *angles(const expansion *e, size_t input)
{
    osg_value *cache = osg_node_input(e->node, input), *places = osg_node_input(e->node, 3);

    cache = places ? emit_gather(e->rw, cache, places, 0) : cache;
    return add_axes(e->rw, cache, e->rank == 4 ? 1 : 2, 1);
}

static osg_value *part_of_head(osg_rewriter *rw, osg_value *x, int64_t start, int64_t end)
{
    return emit_slice(rw, x, &start, &end, &(int64_t){3}, 1);
}

/* Moves the members of interleaved pairs into two halves, or back. */
static osg_value *reorder(const expansion *e, osg_value *x, bool back)
{
    int64_t size = heads_of(e->node, 0).size, half = rotated_size(e->node) / 2;

    if (!attr_int(e->node, "interleaved"))
        return x;
    int64_t *order = NEW_ARRAY(&e->rw->scratch, int64_t, size);
    for (int64_t i = 0; order && i < size; i++) {
        int64_t apart = i < 2 * half ? i / 2 + i % 2 * half : i;
        order[back ? i : apart] = back ? apart : i;
    }
    return order ? emit_gather(e->rw, x, osg_emit_i64s(e->rw, order, size), 3) : NULL;
}

static osg_value *rotary(expansion *e)
{
    osg_rewriter *rw = e->rw;
    heads h = heads_of(e->node, 0);
    int64_t size = rotated_size(e->node);
    osg_value *x = reorder(e, e->rank == 4 ? e->x : split_heads(e, 0), false);
    osg_value *cosine = angles(e, 1), *sine = angles(e, 2), *parts[3];
    osg_value *a = part_of_head(rw, x, 0, size / 2), *b = part_of_head(rw, x, size / 2, size);
    osg_value *a_cosine = emit(rw, "Mul", a, cosine), *a_sine = emit(rw, "Mul", a, sine);

    parts[0] = emit(rw, "Sub", a_cosine, emit(rw, "Mul", b, sine));
    parts[1] = emit(rw, "Add", a_sine, emit(rw, "Mul", b, cosine));
    parts[2] = size < h.size ? part_of_head(rw, x, size, h.size) : NULL;
    osg_value *y = reorder(e, emit_concat(rw, parts, size < h.size ? 3 : 2, 3), true);
    return e->rank == 4 ? y : join_heads(e, y, h.count * h.size);
}

const form attention_forms[] = {
    {"Attention", "Add Mul MatMul Softmax", attention, vet_attention},
    {"RotaryEmbedding", "Add Sub Mul", rotary, vet_rotary},
    {0},
};
