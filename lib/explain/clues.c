/* Reads the versions, the model's path, the node and the shapes that a log gives. */
#include "log_facts.h"

#include <string.h>

enum { NEAR = 600 };

/* "8.4.1.5", or trtexec's "8401" and "100300". */
static release read_release(const pasted_log *log, size_t at)
{
    release r = {{0}};
    int64_t n;

    while (r.parts < 3 && log_number(log, &at, &n)) {
        if (!r.parts && n >= 5000 && n < 10000)
            return (release){{(int)n / 1000, (int)n / 100 % 10, (int)n % 100}, 3};
        if (!r.parts && n >= 100000 && n < 1000000)
            return (release){{(int)n / 10000, (int)n / 100 % 100, (int)n % 100}, 3};
        if (n > 99)
            break;
        r.numbers[r.parts++] = (int)n;
        if (!log_skip(log, &at, "."))
            break;
    }
    /* Containers are numbered by year, as in "tensorrt:22.04". */
    return r.parts >= 2 && r.numbers[0] >= 4 && r.numbers[0] < 18 ? r : (release){{0}};
}

/* The first of the most precise mentions: 6.1.1 installs into "deepstream-6.1". */
static release find_release(const pasted_log *log, const char *product)
{
    static const char *const fillers[] = {"SDK", "-app", "Version", "version", ":", "=", "-", "v"};
    release best = {{0}};

    for (span at = log_find(log, 0, product); at.start != NOWHERE && best.parts < 3;
         at = log_find(log, at.end, product)) {
        size_t next = at.end;
        for (size_t i = 0; i < COUNT(fillers); i++)
            log_skip(log, &next, fillers[i]);

        release r = read_release(log, next);
        if (r.parts > best.parts)
            best = r;
    }
    return best;
}

static const char *find_path(const pasted_log *log)
{
    static const char *const leads[] = {"--onnx=", "Input filename:", "] Model:", "onnx-file="};

    for (size_t i = 0; i < COUNT(leads); i++) {
        size_t at = log_find(log, 0, leads[i]).end;
        if (at != NOWHERE && !log_skip(log, &at, "\""))
            log_skip(log, &at, "'");

        const char *stem = log_name(log, at, ".onnx");
        if (stem && !strstr(stem, " -") && !strchr(stem, '['))
            return arena_printf(log->arena, "%s.onnx", stem);
    }
    return NULL;
}

static const char *name_after(const pasted_log *log, size_t around, const char *lead,
                              const char *until)
{
    return log_name(log, log_find_near(log, around, lead).end, until);
}

/* `While parsing node number 14 [Pad -> "819"]`, and the dump of the node after it. */
static void read_parser_node(logged_node *node, const pasted_log *log, size_t at)
{
    if (!log_number(log, &at, &node->number) || !log_skip(log, &at, "["))
        return;

    const char *inside = log_name(log, at, "]");
    bool has_output = inside && strchr(inside, '"');

    node->op_type = has_output ? log_name(log, at, "->") : inside;
    if (has_output)
        node->output = log_name(log, log_find(log, at, "\"").end, "\"");

    size_t type = log_find(log, at, "op_type:").start, name = log_find(log, at, "name: \"").end;
    if (name < type && type < log_find(log, at, "While parsing node number").start)
        node->name = log_name(log, name, "\"");
}

/* The builder's `Internal Error (NAME: IShuffleLayer`, `(IShuffleLayer NAME: reshape` and
 * `[TRT]: NAME: reshaping failed`. */
static const char *builder_node(const pasted_log *log, size_t error)
{
    static const char *const delimiters[][2] = {
        {"IShuffleLayer", ": reshap"}, {"Error (", ": IShuffleLayer"},  {"[TRT]:", ": reshaping"},
        {"[TRT]", ": reshaping"},      {"Error (", ": IIfConditional"},
    };

    for (size_t i = 0; i < COUNT(delimiters); i++) {
        size_t end = log_find_near(log, error + NEAR / 4, delimiters[i][1]).start;
        size_t from = end > NEAR ? end - NEAR : 0, start = NOWHERE;

        for (span at = log_find(log, from, delimiters[i][0]); end != NOWHERE && at.end < end;
             at = log_find(log, at.end, delimiters[i][0]))
            start = at.end;

        const char *name = log_name(log, start, delimiters[i][1]);
        if (name && !strstr(name, ": ") && !strchr(name, ' '))
            return name;
    }
    return NULL;
}

static void find_node(log_facts *s, const pasted_log *log)
{
    logged_node *node = &s->node;
    size_t error = s->where.start == NOWHERE ? 0 : s->where.start;
    size_t parser = log_find_near(log, error, "While parsing node number").end;
    size_t python = log_find_near(log, error, "In node").end;

    node->number = -1;
    if (parser != NOWHERE) {
        read_parser_node(node, log, parser);
    } else if (python != NOWHERE && log_number(log, &python, &node->number)) {
        if (log_skip(log, &python, "with name:")) {
            node->name = log_name(log, python, "and operator:");
            node->op_type = name_after(log, python + 1, "and operator:", "(");
        } else if (log_skip(log, &python, "(import") && !log_skip(log, &python, "Fallback")) {
            node->op_type = log_name(log, python, ")");
        }
    }
    if (!node->name && !node->output && s->where.start != NOWHERE)
        node->name = builder_node(log, error);
    if (!node->op_type && s->error == &missing_operator)
        node->op_type = name_after(log, error, "find plugin:", "version");
    if (!node->op_type && s->error == &missing_operator)
        node->op_type = name_after(log, error, "registered for op:", ". Attempting");
}

typedef struct dims {
    int rank;
    double first, volume;
} dims;

/* Sizes up to `close`, with commas or spaces between them. */
static bool read_dims(dims *e, const pasted_log *log, size_t *at, const char *close)
{
    int64_t size;

    for (*e = (dims){0, 1, 1}; log_number(log, at, &size); log_skip(log, at, ",")) {
        e->first = e->rank++ ? e->first : (double)size;
        e->volume *= (double)size;
    }
    return e->rank && e->volume > 0 && log_skip(log, at, close);
}

/* TensorRT has the same words for three faults, which the shapes tell apart. */
static const known_error *judge_reshape(const log_facts *s, const pasted_log *log)
{
    size_t listed = log_find(log, s->where.start, "Reshaping [").end;
    int version = release_rank(s->tensorrt);
    dims from, to;

    if (listed - s->where.end > NEAR || !read_dims(&from, log, &listed, "] to [") ||
        !read_dims(&to, log, &listed, "]"))
        return &baked_batch;

    /* A Gather after the skipped Flatten has picked whole rows in place of elements. */
    bool may_skip =
        version ? version >= 80200 && version < 80402 : release_rank(s->deepstream) < 60200;
    double ratio = from.volume / to.volume;
    if (may_skip && from.rank == 1 && ratio >= to.volume && ratio > 1)
        return &skipped_flatten;
    return from.volume / from.first == to.volume / to.first || from.first != to.first ? &baked_batch
                                                                                      : &baked_size;
}

/* `RESHAPE{64 512 1 1} {1 512}`. Wrapping can join two of its sizes, so a break means doubt. */
static bool keeps_batch(const pasted_log *log, size_t error)
{
    size_t at = log_find(log, error, "Instruction: RESHAPE").end, start = at;
    dims from, to;

    if (at - error > NEAR)
        return false;
    log_skip(log, &at, "_ZERO_IS_PLACEHOLDER");
    return log_skip(log, &at, "{") && read_dims(&from, log, &at, "} {") &&
           read_dims(&to, log, &at, "}") && from.first == to.first &&
           !memchr(log->gaps + start, '\n', at - start);
}

static bool is_about_pads(const log_facts *s, const pasted_log *log)
{
    return (s->node.op_type && !strcmp(s->node.op_type, "Pad")) ||
           log_find(log, s->where.end, "were [-1,2]").start - s->where.end < NEAR;
}

void read_clues(log_facts *s, const pasted_log *log)
{
    s->tensorrt = find_release(log, "TensorRT");
    s->deepstream = find_release(log, "DeepStream");
    s->is_deepstream = s->deepstream.parts || log_find(log, 0, "NvDsInfer").start != NOWHERE;
    s->path = find_path(log);
    find_node(s, log);
    if (s->error == &matrix_shape && is_about_pads(s, log))
        s->error = &matrix_pads;
    if (s->error == &baked_batch)
        s->error = keeps_batch(log, s->where.start) ? &baked_size : judge_reshape(s, log);
}
