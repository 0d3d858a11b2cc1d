/* Operators on text. Case and white space depend on the runtime beyond ASCII, so kernels give up
 * there. */
#include "ops/families/common/elementwise.h"

#include <string.h>

static const osg_string *strings_of(const fact *f)
{
    return f->data;
}

static void eval_string_concat(op_call *c)
{
    osg_string *joined = c->out[0].data;

    for (walk w = walk_broadcast(c, &c->out[0], c->in[0], c->in[1], NULL); !w.done; walk_next(&w)) {
        osg_string a = strings_of(c->in[0])[w.at[0]], b = strings_of(c->in[1])[w.at[1]];
        char *bytes = SCRATCH(c, char, (int64_t)(a.size + b.size));
        if (a.size)
            memcpy(bytes, a.bytes, a.size);
        if (b.size)
            memcpy(bytes + a.size, b.bytes, b.size);
        joined[w.position] = (osg_string){bytes, a.size + b.size};
    }
}

static void need_printable_ascii(op_call *c, osg_string s)
{
    spend(c, (double)s.size);
    for (size_t i = 0; i < s.size; i++)
        if ((unsigned char)s.bytes[i] < ' ' || (unsigned char)s.bytes[i] > '~')
            give_up(c);
}

static int64_t most_splits(op_call *c)
{
    int64_t most = osg_node_attr(c->node, "maxsplit") ? attr_int(c->node, "maxsplit") : INT64_MAX;

    if (most < 0)
        give_up(c);
    return most;
}

static void infer_string_split(op_call *c)
{
    const fact *x = ranked(c, 0);
    dim *dims = set_rank(c, 0, x->rank + 1);

    set_shape(c, 1, x);
    for (int i = 0; i < x->rank; i++)
        dims[i] = x->dims[i];
    dims[x->rank] = x->count == 0 ? constant(c, 0)
                                  : data_dim(c, constant(c, MIN(most_splits(c), OSG_DIM_MAX) + 1));
}

static osg_string after(osg_string s, size_t size)
{
    return (osg_string){s.bytes + size, s.size - size};
}

static osg_string trimmed(osg_string s)
{
    while (s.size && s.bytes[s.size - 1] == ' ')
        s.size--;
    while (s.size && s.bytes[0] == ' ')
        s = after(s, 1);
    return s;
}

/* The size of `s` if it has no delimiter. */
static size_t find_delimiter(osg_string s, osg_string delimiter)
{
    for (size_t i = 0; i + delimiter.size <= s.size; i++)
        if (!memcmp(s.bytes + i, delimiter.bytes, delimiter.size))
            return i;
    return s.size;
}

/* Counts the pieces, and writes them unless `pieces` is NULL. */
static int64_t split(op_call *c, osg_string *pieces, osg_string rest)
{
    osg_string delimiter = attr_text(c->node, "delimiter");
    bool words = !delimiter.size;
    int64_t most = most_splits(c);

    spend(c, (double)rest.size * (double)delimiter.size);
    if (words) {
        need_printable_ascii(c, rest);
        delimiter = (osg_string){" ", 1};
        rest = trimmed(rest);
    }
    /* Between delimiters, an empty string is one piece to onnx and none to ONNX Runtime. */
    if (!rest.size && !words)
        give_up(c);
    if (!rest.size)
        return 0;
    for (int64_t count = 0;; count++) {
        size_t size = count < most ? find_delimiter(rest, delimiter) : rest.size;
        if (pieces)
            pieces[count] = (osg_string){rest.bytes, size};
        if (size == rest.size)
            return count + 1;
        rest = after(rest, size + delimiter.size);
        rest = words ? trimmed(rest) : rest;
    }
}

static void eval_string_split(op_call *c)
{
    const fact *x = c->in[0];
    int64_t *counts = c->out[1].data, *shape = SCRATCH(c, int64_t, x->rank + 1), widest = 0;

    for (int64_t i = 0; i < x->count; i++) {
        counts[i] = split(c, NULL, strings_of(x)[i]);
        widest = MAX(widest, counts[i]);
    }
    for (int i = 0; i <= x->rank; i++)
        shape[i] = i < x->rank ? x->shape[i] : widest;
    osg_string *pieces = allocate_output(c, 0, x->rank + 1, shape)->data;
    for (int64_t i = 0; i < x->count; i++)
        split(c, pieces + i * widest, strings_of(x)[i]);
}

static void range_of_string_split(op_call *c)
{
    c->out[1].range = (interval){0, MIN(most_splits(c), OSG_DIM_MAX - 1) + 1};
}

typedef enum letter_case { UNCHANGED, LOWER, UPPER } letter_case;

static letter_case wanted_case(op_call *c)
{
    return attr_choice(c, "case_change_action", "NONE LOWER UPPER");
}

static osg_string in_case(op_call *c, osg_string s, letter_case wanted)
{
    osg_string locale = attr_text(c->node, "locale");
    char first = wanted == LOWER ? 'A' : 'a';

    if (wanted == UNCHANGED)
        return s;
    /* Even the ASCII letters pair up differently in Turkish. */
    if (locale.size && (locale.size < 2 || memcmp(locale.bytes, "en", 2)))
        give_up(c);
    need_printable_ascii(c, s);
    char *bytes = SCRATCH(c, char, (int64_t)s.size);
    for (size_t i = 0; i < s.size; i++)
        bytes[i] = s.bytes[i] ^ (s.bytes[i] >= first && s.bytes[i] <= first + 25 ? 'a' ^ 'A' : 0);
    return (osg_string){bytes, s.size};
}

static bool is_stopword(op_call *c, osg_string word)
{
    const osg_attr *stopwords = osg_node_attr(c->node, "stopwords");
    letter_case compared = attr_int(c->node, "is_case_sensitive") ? UNCHANGED : LOWER;

    if (!stopwords)
        return false;
    word = in_case(c, word, compared);
    spend(c, (double)stopwords->count * ((double)word.size + 1));
    for (size_t i = 0; i < stopwords->count; i++)
        if (same_string(word, in_case(c, osg_attr_strings(stopwords)[i], compared)))
            return true;
    return false;
}

static void infer_string_normalizer(op_call *c)
{
    const osg_attr *stopwords = osg_node_attr(c->node, "stopwords");

    wanted_case(c);
    const fact *x = of_rank(c, 0, 1, 2);
    dim *dims = set_shape(c, 0, x), *words = &dims[x->rank - 1];
    if (x->rank == 2)
        dims[0] = unify(c, dims[0], constant(c, 1), "given and allowed numbers of rows");
    if ((stopwords && stopwords->count) || dim_bounds(*words).low < 1)
        *words = data_dim(c, osg_dim_max(*words, constant(c, 1)));
}

/* If no word is left, the output is one empty string. */
static void eval_string_normalizer(op_call *c)
{
    const fact *x = c->in[0];
    osg_string *kept = SCRATCH(c, osg_string, x->count);
    int64_t count = 0;

    if (!x->count)
        give_up(c);
    for (int64_t i = 0; i < x->count; i++)
        if (!is_stopword(c, strings_of(x)[i]))
            kept[count++] = in_case(c, strings_of(x)[i], wanted_case(c));
    int64_t shape[] = {1, MAX(count, 1)};
    memcpy(allocate_output(c, 0, x->rank, shape + 2 - x->rank)->data, kept, count * sizeof *kept);
}

const op_def string_ops[] = {
    {
        .name = "StringConcat",
        .since = 20,
        .traits = ELEMENTWISE,
        .inputs = OPERANDS({"X", OSG_STRING}, {"Y", OSG_STRING}),
        .outputs = OPERANDS({"Z", OSG_STRING}),
        .infer = infer_broadcast,
        .eval = eval_string_concat,
    },
    {
        .name = "StringSplit",
        .since = 20,
        .inputs = OPERANDS({"X", OSG_STRING}),
        .outputs = OPERANDS({"Y", OSG_STRING}, {"Z", OSG_INT64}),
        .attrs = ATTRS({"delimiter", OSG_ATTR_STRING}, {"maxsplit", OSG_ATTR_INT}),
        .infer = infer_string_split,
        .eval = eval_string_split,
        .range = range_of_string_split,
    },
    {
        .name = "StringNormalizer",
        .since = 10,
        .inputs = OPERANDS({"X", OSG_STRING}),
        .outputs = OPERANDS({"Y", OSG_STRING}),
        .attrs =
            ATTRS({TEXT_ATTR("case_change_action", "NONE")}, {INT_ATTR("is_case_sensitive", 0)},
                  {"locale", OSG_ATTR_STRING}, {"stopwords", OSG_ATTR_STRINGS}),
        .infer = infer_string_normalizer,
        .eval = eval_string_normalizer,
    },
    {
        /* It has no kernel: the patterns are RE2's, which the C library does not read. */
        .name = "RegexFullMatch",
        .since = 20,
        .traits = ELEMENTWISE,
        .inputs = OPERANDS({"X", OSG_STRING}),
        .outputs = OPERANDS({"Y", OSG_BOOL}),
        .attrs = ATTRS({"pattern", OSG_ATTR_STRING}),
        .infer = infer_like_first,
    },
    {0},
};
