/* TfIdfVectorizer: counts the n-grams of a pool in each row of tokens. */
#include "ops/families/common/elementwise.h"

typedef enum weighting { TF, IDF, TFIDF } weighting;

typedef struct ngram {
    int64_t start, size; /* in the pool */
} ngram;

static void infer_tf_idf(op_call *c)
{
    const fact *x = c->in[0], *columns = operand(c, "ngram_indexes");

    attr_choice(c, "mode", "TF IDF TFIDF");
    if (!columns->count || columns->range.low < 0 || columns->range.high >= OSG_DIM_MAX)
        reject(c, "needs ngram_indexes from 0 to %d", OSG_DIM_MAX - 1);
    /* ONNX Runtime takes a scalar as one token. */
    int rank = MAX(of_rank(c, 0, 0, 2)->rank, 1);
    dim *dims = set_rank(c, 0, rank);
    dims[0] = rank == 2 ? x->dims[0] : NULL;
    dims[rank - 1] = constant(c, columns->range.high + 1);
}

static const osg_attr *pool_of(op_call *c)
{
    bool strings = c->in[0]->type == OSG_STRING;
    const osg_attr *pool = osg_node_attr(c->node, strings ? "pool_strings" : "pool_int64s");

    if (!pool)
        give_up(c);
    return pool;
}

/* Gives up unless the pool holds exactly `count` of them. */
static const ngram *list_ngrams(op_call *c, int64_t count)
{
    const fact *sections = operand(c, "ngram_counts");
    const int64_t *starts = known_ints(c, sections);
    int64_t pool_size = (int64_t)pool_of(c)->count, listed = 0;
    ngram *ngrams = SCRATCH(c, ngram, count);

    for (int64_t size = 1; size <= sections->count; size++) {
        int64_t start = starts[size - 1], end = size < sections->count ? starts[size] : pool_size;
        if (start < 0 || end < start || end > pool_size || (end - start) % size ||
            (end - start) / size > count - listed)
            give_up(c);
        for (; start < end; start += size)
            ngrams[listed++] = (ngram){start, size};
    }
    if (listed != count)
        give_up(c);
    return ngrams;
}

static bool occurs_at(const fact *x, int64_t at, int64_t step, const osg_attr *pool, ngram g)
{
    for (int64_t i = 0; i < g.size; i++, at += step)
        if (x->type == OSG_STRING ? !same_string(((const osg_string *)x->data)[at],
                                                 osg_attr_strings(pool)[g.start + i])
                                  : int_at(x, at) != osg_attr_ints(pool)[g.start + i])
            return false;
    return true;
}

static double occurrences(op_call *c, int64_t row, int64_t length, ngram g)
{
    const osg_attr *pool = pool_of(c);
    int64_t skips = g.size == 1 ? 0 : MIN(attr_int(c->node, "max_skip_count"), length), found = 0;

    if (g.size < attr_int(c->node, "min_gram_length") ||
        g.size > attr_int(c->node, "max_gram_length"))
        return 0;
    if (skips < 0)
        give_up(c);
    spend(c, (double)(skips + 1) * (double)(length + 1) * (double)g.size);
    for (int64_t step = 1; step <= skips + 1; step++)
        for (int64_t at = 0; at + (g.size - 1) * step < length; at++)
            found += occurs_at(c->in[0], row * length + at, step, pool, g);
    return (double)found;
}

/* The standard lists weights by n-gram and ONNX Runtime by their index in the output. */
static double weight_of(op_call *c, int64_t index, int64_t column)
{
    const osg_attr *weights = osg_node_attr(c->node, "weights");

    if (!weights || !weights->count)
        return 1;
    if ((size_t)MAX(index, column) >= weights->count ||
        osg_attr_floats(weights)[index] != osg_attr_floats(weights)[column])
        give_up(c);
    return osg_attr_floats(weights)[index];
}

static void eval_tf_idf(op_call *c)
{
    const fact *x = c->in[0], *indexes = operand(c, "ngram_indexes");
    const int64_t *columns = known_ints(c, indexes);
    const ngram *ngrams = list_ngrams(c, indexes->count);
    weighting mode = attr_choice(c, "mode", "TF IDF TFIDF");
    fact *y = &c->out[0];
    int64_t rows = y->rank == 2 ? y->shape[0] : 1, width = y->shape[y->rank - 1];

    spend(c, (double)rows * (double)indexes->count);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < indexes->count; i++) {
            double found = occurrences(c, row, x->count / rows, ngrams[i]);
            double weight = mode == TF ? 1 : weight_of(c, i, columns[i]);
            int64_t at = row * width + columns[i];
            if (found > 0)
                set_real(y, at, mode == IDF ? weight : real_at(y, at) + found * weight);
        }
    }
}

const op_def tf_idf_ops[] = {
    {
        .name = "TfIdfVectorizer",
        .since = 9,
        .inputs = OPERANDS({"X", T}),
        .outputs = OPERANDS({"Y", OSG_FLOAT}),
        .types = TYPES({T, INDEX_INTS | ONLY(OSG_STRING)}),
        .attrs = ATTRS({"max_gram_length", OSG_ATTR_INT, .required = true},
                       {"max_skip_count", OSG_ATTR_INT, .required = true},
                       {"min_gram_length", OSG_ATTR_INT, .required = true},
                       {"mode", OSG_ATTR_STRING, .required = true},
                       {"ngram_counts", OSG_ATTR_INTS, .required = true},
                       {"ngram_indexes", OSG_ATTR_INTS, .required = true},
                       {"pool_int64s", OSG_ATTR_INTS}, {"pool_strings", OSG_ATTR_STRINGS},
                       {"weights", OSG_ATTR_FLOATS}),
        .infer = infer_tf_idf,
        .eval = eval_tf_idf,
    },
    {0},
};
