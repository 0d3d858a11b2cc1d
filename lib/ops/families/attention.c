/* Attention and RotaryEmbedding. Their operands are [batch, heads, length, size], or have the heads
 * packed into the last axis: [batch, length, heads * size]. */
#include "ops/families/common/named_dims.h"
#include "ops/families/common/walk.h"

#include <math.h>

enum { IN_Q, IN_K, IN_V, IN_MASK, IN_PAST_K, IN_PAST_V, IN_LENGTHS };
enum { OUT_Y, OUT_K, OUT_V, OUT_SCORES };

/* The values of qk_matmul_output_mode. */
enum { AFTER_PRODUCT, AFTER_MASK, AFTER_CAP, AFTER_SOFTMAX };

static void match_heads(op_call *c, size_t index, dim *batch, dim *heads, dim *length, dim *size)
{
    dim packed = osg_dim_mul(*heads, *size);

    if (input_rank(c, index) != 3) {
        MATCH(c, index, batch, heads, length, size);
        return;
    }
    MATCH(c, index, batch, length, &packed);
    *size = unify(c, *size, known_quotient(c, packed, *heads), "head sizes");
}

static dim packed_heads(op_call *c, size_t index, const char *name)
{
    if (input_rank(c, index) != 3)
        return NULL;
    if (!osg_node_attr(c->node, name))
        reject(c, "lacks the attribute \"%s\", which inputs of rank 3 need", name);
    return attr_dim(c, name);
}

static void infer_attention(op_call *c)
{
    dim batch = NULL, queries = NULL, keys = NULL, size = NULL, value_size = NULL;
    dim heads = packed_heads(c, IN_Q, "q_num_heads");
    dim groups = packed_heads(c, input_rank(c, IN_K) < 0 ? IN_V : IN_K, "kv_num_heads");
    dim past = input(c, IN_PAST_K) || input(c, IN_PAST_V) ? NULL : constant(c, 0);

    match_heads(c, IN_Q, &batch, &heads, &queries, &size);
    match_heads(c, IN_K, &batch, &groups, &keys, &size);
    match_heads(c, IN_V, &batch, &groups, &keys, &value_size);
    MATCH(c, IN_PAST_K, &batch, &groups, &past, &size);
    MATCH(c, IN_PAST_V, &batch, &groups, &past, &value_size);

    dim total = osg_dim_add(past, keys);
    if (input_rank(c, IN_Q) == 3)
        SET_DIMS(c, OUT_Y, batch, queries, osg_dim_mul(heads, value_size));
    else if (input_rank(c, IN_Q) == 4)
        SET_DIMS(c, OUT_Y, batch, heads, queries, value_size);
    SET_DIMS(c, OUT_K, batch, groups, total, size);
    SET_DIMS(c, OUT_V, batch, groups, total, value_size);
    SET_DIMS(c, OUT_SCORES, batch, heads, queries, total);
}

/* Where a head's vector for one position starts, in either layout. */
static int64_t head_offset(const fact *f, int64_t heads, int64_t sample, int64_t head,
                           int64_t position)
{
    if (f->rank == 4)
        return ((sample * heads + head) * f->shape[2] + position) * f->shape[3];
    return (sample * f->shape[1] + position) * f->shape[2] + head * (f->shape[2] / heads);
}

static void fill_cache(op_call *c, fact *cache, const fact *past, const fact *fresh)
{
    int64_t heads = cache->shape[1], size = cache->shape[3], old = past ? past->shape[2] : 0;

    for (walk w = walk_over(c, 3, cache->shape); !w.done; walk_next(&w)) {
        bool is_old = past && w.index[2] < old;
        const fact *from = is_old ? past : fresh;
        int64_t position = is_old ? w.index[2] : w.index[2] - old;
        copy_run(cache, w.position * size, from,
                 head_offset(from, heads, w.index[0], w.index[1], position), size);
    }
}

typedef struct attention {
    int64_t heads, groups, total, past, size, value_size, shown_stage;
    int64_t left, right; /* how far a query sees; negative for no bound */
    double scale, cap;
    bool causal;
    const double *q, *k, *v;
    const fact *mask;
    double *scores;
} attention;

static void check_mask(op_call *c, const fact *mask, const fact *scores)
{
    if (mask->rank < 1 || mask->rank > 4 || dtype_is_integer(mask->type))
        give_up(c);
    /* A short last axis is padded; whether a 1 is too, or broadcasts, is not defined. */
    int64_t last = mask->shape[mask->rank - 1];
    if (last > scores->shape[3] || (last == 1 && scores->shape[3] > 1))
        give_up(c);
    for (int i = 2; i <= mask->rank; i++)
        if (mask->shape[mask->rank - i] != 1 && mask->shape[mask->rank - i] != scores->shape[4 - i])
            give_up(c);
}

static attention attention_of(op_call *c)
{
    const fact *scores = &c->out[OUT_SCORES], *k = &c->out[OUT_K];
    attention a = {
        .heads = scores->shape[1],
        .groups = k->shape[1],
        .total = k->shape[2],
        .past = input(c, IN_PAST_K) ? c->in[IN_PAST_K]->shape[2] : 0,
        .size = k->shape[3],
        .value_size = c->out[OUT_V].shape[3],
        .shown_stage = attr_int(c->node, "qk_matmul_output_mode"),
        .left = attr_int(c->node, "left_window_size"),
        .right = attr_int(c->node, "right_window_size"),
        .scale = osg_node_attr(c->node, "scale") ? attr_float(c->node, "scale")
                                                 : 1 / sqrt((double)k->shape[3]),
        .cap = attr_float(c->node, "softcap"),
        .causal = attr_flag(c, "is_causal"),
        .q = known_reals(c, c->in[IN_Q]),
        .k = known_reals(c, k),
        .v = known_reals(c, &c->out[OUT_V]),
        .mask = input(c, IN_MASK),
        .scores = SCRATCH(c, double, k->shape[2]),
    };

    if (a.heads % a.groups || !(a.scale > 0) || a.shown_stage < AFTER_PRODUCT ||
        a.shown_stage > AFTER_SOFTMAX)
        give_up(c);
    /* ONNX Runtime ignores the lengths, and causality if there is a single query. */
    if (input(c, IN_LENGTHS) || (a.causal && scores->shape[2] == 1 && a.total > a.past + 1))
        give_up(c);
    if (a.mask)
        check_mask(c, a.mask, scores);
    return a;
}

/* `row` walks over samples, heads and queries, and tracks the mask. */
static double bias_at(const attention *a, const walk *row, int64_t key)
{
    int64_t ahead = key - a->past - row->index[2];

    if ((a->causal && ahead > 0) || (a->right >= 0 && ahead > a->right) ||
        (a->left >= 0 && -ahead > a->left))
        return -INFINITY;
    if (!a->mask)
        return 0;
    if (key >= a->mask->shape[a->mask->rank - 1])
        return -INFINITY;
    double given = real_at(a->mask, row->at[0] + key);
    return a->mask->type != OSG_BOOL ? given : given != 0 ? 0 : -INFINITY;
}

/* Leaves a query's weights in a->scores. */
static void weigh_keys(op_call *c, const attention *a, const walk *row, const double *keys)
{
    const double *query =
        a->q + head_offset(c->in[IN_Q], a->heads, row->index[0], row->index[1], row->index[2]);
    fact *shown = &c->out[OUT_SCORES];
    double top = -INFINITY, sum = 0;

    for (int64_t key = 0; key < a->total; key++) {
        double stages[AFTER_SOFTMAX + 1] = {0}, bias = bias_at(a, row, key);
        /* Capping after masking lets a masked key back in, so runtimes differ in their order. */
        if (a->cap > 0 && isinf(bias))
            give_up(c);
        for (int64_t i = 0; i < a->size; i++)
            stages[AFTER_PRODUCT] += query[i] * keys[key * a->size + i] * a->scale;
        double masked = stages[AFTER_MASK] = stages[AFTER_PRODUCT] + bias;
        a->scores[key] = stages[AFTER_CAP] = a->cap > 0 ? a->cap * tanh(masked / a->cap) : masked;
        top = fmax(top, a->scores[key]);
        set_real(shown, row->position * a->total + key, stages[a->shown_stage]);
    }
    /* Where every key is masked, runtimes give NaNs, zeros or the mean. A huge finite bias rounds
     * the scores away in their precision, but not in ours. */
    if (!(fabs(top) < 1e4))
        give_up(c);
    for (int64_t key = 0; key < a->total; key++)
        sum += a->scores[key] = exp(a->scores[key] - top);
    for (int64_t key = 0; key < a->total; key++) {
        a->scores[key] /= sum;
        if (a->shown_stage == AFTER_SOFTMAX)
            set_real(shown, row->position * a->total + key, a->scores[key]);
    }
}

static void eval_attention(op_call *c)
{
    const fact *scores = &c->out[OUT_SCORES];
    fact *y = &c->out[OUT_Y];

    for (size_t i = 0; i < c->out_count; i++)
        if (c->out[i].count <= 0)
            give_up(c);
    if (!input(c, IN_PAST_K) != !input(c, IN_PAST_V) || c->in[IN_K]->rank != y->rank ||
        c->in[IN_V]->rank != y->rank)
        give_up(c);
    fill_cache(c, &c->out[OUT_K], input(c, IN_PAST_K), c->in[IN_K]);
    fill_cache(c, &c->out[OUT_V], input(c, IN_PAST_V), c->in[IN_V]);

    attention a = attention_of(c);
    walk row = walk_over(c, 3, scores->shape);
    spend(c, (double)scores->count * (double)(a.size + a.value_size));
    if (a.mask)
        walk_track(&row, 0, broadcast_strides(c, a.mask, 4));
    for (; !row.done; walk_next(&row)) {
        int64_t group = row.index[0] * a.groups + row.index[1] / (a.heads / a.groups);
        int64_t to = head_offset(y, a.heads, row.index[0], row.index[1], row.index[2]);
        const double *values = a.v + group * a.total * a.value_size;
        weigh_keys(c, &a, &row, a.k + group * a.total * a.size);
        for (int64_t i = 0; i < a.value_size; i++) {
            double sum = 0;
            for (int64_t key = 0; key < a.total; key++)
                sum += a.scores[key] * values[key * a.value_size + i];
            set_real(y, to + i, sum);
        }
    }
}

/* The row of the caches for a position of a sample. */
static int64_t cache_row(op_call *c, int64_t token)
{
    const fact *ids = input(c, 3);
    int64_t row = ids ? int_at(ids, token) : token;

    if (ids && (row < 0 || row >= c->in[1]->shape[0]))
        give_up(c);
    return row;
}

static void check_caches(op_call *c, int64_t batch, int64_t length, int64_t half)
{
    const fact *cosines = c->in[1], *ids = input(c, 3), *by_token = ids ? ids : cosines;

    if (!fact_same_shape(cosines, c->in[2]) || cosines->rank != (ids ? 2 : 3) ||
        cosines->shape[cosines->rank - 1] != half || (ids && ids->rank != 2) ||
        by_token->shape[0] != batch || by_token->shape[1] != length)
        give_up(c);
}

static void eval_rotary_embedding(op_call *c)
{
    const fact *x = of_rank(c, 0, 3, 4);
    int64_t heads = x->rank == 4 ? x->shape[1] : attr_int(c->node, "num_heads");
    int64_t length = x->shape[x->rank - 2], rotated = attr_int(c->node, "rotary_embedding_dim");
    bool interleaved = attr_flag(c, "interleaved");

    if (!x->count)
        return;
    if (heads < 1 || (x->rank == 3 && x->shape[2] % heads))
        give_up(c);
    int64_t size = x->rank == 4 ? x->shape[3] : x->shape[2] / heads;
    rotated = rotated ? rotated : size;
    if (rotated < 0 || rotated > size || rotated % 2)
        give_up(c);
    int64_t half = rotated / 2, shape[] = {x->shape[0], heads, length};
    check_caches(c, x->shape[0], length, half);

    eval_same_bytes(c);
    for (walk w = walk_over(c, 3, shape); !w.done; walk_next(&w)) {
        int64_t start = head_offset(x, heads, w.index[0], w.index[1], w.index[2]);
        int64_t angles = cache_row(c, w.index[0] * length + w.index[2]) * half;
        for (int64_t i = 0; i < half; i++) {
            int64_t first = start + (interleaved ? 2 * i : i);
            int64_t second = first + (interleaved ? 1 : half);
            double cosine = real_at(c->in[1], angles + i), sine = real_at(c->in[2], angles + i);
            set_real(&c->out[0], first, cosine * real_at(x, first) - sine * real_at(x, second));
            set_real(&c->out[0], second, sine * real_at(x, first) + cosine * real_at(x, second));
        }
    }
}

const op_def attention_ops[] = {
    {
        .name = "Attention",
        .since = 23,
        .traits = WEIGHTED,
        .inputs = OPERANDS({"Q", T1}, {"K", T1}, {"V", T2}, {"attn_mask", T3, DATA, OPTIONAL},
                           {"past_key", T1, DATA, OPTIONAL}, {"past_value", T2, DATA, OPTIONAL},
                           {"nonpad_kv_seqlen", OSG_INT64, CONTROL, OPTIONAL, .since = 24}),
        .outputs = OPERANDS({"Y", T1}, {"present_key", T1, DATA, OPTIONAL},
                            {"present_value", T2, DATA, OPTIONAL},
                            {"qk_matmul_output", T1, DATA, OPTIONAL}),
        .types = TYPES({T1, FLOATS | BFLOAT}, {T2, FLOATS | BFLOAT},
                       {T3, NUMBERS | BFLOAT | ONLY(OSG_BOOL)}),
        .attrs = ATTRS({INT_ATTR("is_causal", 0)}, {"kv_num_heads", OSG_ATTR_INT},
                       {"q_num_heads", OSG_ATTR_INT}, {INT_ATTR("qk_matmul_output_mode", 0)},
                       {"scale", OSG_ATTR_FLOAT}, {FLOAT_ATTR("softcap", 0)},
                       {"softmax_precision", OSG_ATTR_INT},
                       {INT_ATTR("left_window_size", -1), .since = 25},
                       {INT_ATTR("right_window_size", -1), .since = 25}),
        .infer = infer_attention,
        .eval = eval_attention,
    },
    {
        .name = "RotaryEmbedding",
        .since = 23,
        .inputs = OPERANDS({"X", T}, {"cos_cache", T}, {"sin_cache", T},
                           {"position_ids", OSG_INT64, INDICES, OPTIONAL}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16) | BFLOAT}),
        .attrs = ATTRS({INT_ATTR("interleaved", 0)}, {"num_heads", OSG_ATTR_INT},
                       {INT_ATTR("rotary_embedding_dim", 0)}),
        .infer = infer_like_first,
        .eval = eval_rotary_embedding,
    },
    {0},
};
