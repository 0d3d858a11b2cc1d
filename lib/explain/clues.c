/* Reads the model's path, and tells apart the errors that share their words. */
#include "log_facts.h"

#include <string.h>

enum { NEAR = 600 };

static const char *find_path(const pasted_log *log)
{
    static const char *const leads[] = {"--onnx=",
                                        "Input filename:",
                                        "] Model:",
                                        "onnx-file=",
                                        "Load model from",
                                        "Failed to parse ONNX model:",
                                        "DNN/ONNX: the model"};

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
    int version = release_rank(s->releases[TENSORRT]);
    dims from, to;

    if (listed - s->where.end > NEAR || !read_dims(&from, log, &listed, "] to [") ||
        !read_dims(&to, log, &listed, "]"))
        return s->error;

    /* A Gather after the skipped Flatten has picked whole rows in place of elements. */
    bool may_skip = version ? version >= 80200 && version < 80402
                            : release_rank(s->releases[DEEPSTREAM]) < 60200;
    double ratio = from.volume / to.volume;
    if (may_skip && from.rank == 1 && ratio >= to.volume && ratio > 1)
        return &skipped_flatten;
    return from.volume / from.first == to.volume / to.first || from.first != to.first ? s->error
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
    s->path = find_path(log);
    if (error_is(s, "shape-tensor-rank") && is_about_pads(s, log))
        s->error = &matrix_pads;
    if (error_is(s, "baked-batch"))
        s->error = keeps_batch(log, s->where.start) ? &baked_size : judge_reshape(s, log);
    for (const known_error *e = missing_operators; e->code && s->node.op_type; e++)
        if (error_is(s, e->code) && has_word(e->operators, s->node.op_type))
            s->error = e;
}
