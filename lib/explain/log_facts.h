/* What a log says: its errors and remarks, the runtime and its release, and the node it names. */
#ifndef EXPLAIN_LOG_FACTS_H
#define EXPLAIN_LOG_FACTS_H

#include "known.h"
#include "log.h"

#include <onnxsurgeon/check.h>

#include <string.h>

/* `parts` says how many of major, minor and patch are known. */
typedef struct release {
    int numbers[3], parts;
} release;

/* Each is NULL, or -1, if the log does not give it. */
typedef struct logged_node {
    const char *op_type, *name, *output;
    int64_t number;
} logged_node;

typedef struct log_facts {
    const known_error *error; /* never NULL */
    span where;               /* of the error, if it has a line */
    VEC(const osg_remark *) remarks;

    runtime_id runtime; /* ANY_RUNTIME if the log does not show it */
    release releases[RUNTIME_COUNT], jetpack;
    release likely; /* of the runtime's parser, by the log's wording */
    logged_node node;
    const char *path; /* of the model, or NULL */
} log_facts;

/* These fill it in, in this order. */

/* messages.c: `error`, `where`, `remarks`, and `runtime` if only one has that error. */
void read_messages(log_facts *s, const pasted_log *log, arena *scratch);

/* runtimes.c: `runtime` and the releases. */
void read_runtime(log_facts *s, const pasted_log *log);

/* logged_node.c */
void read_node(log_facts *s, const pasted_log *log);

/* clues.c: `path`; and tells apart the errors that share their words. */
void read_clues(log_facts *s, const pasted_log *log);

/* False if the log shows other runtimes and not this one, whose phrases then mean nothing. */
bool may_be_of(runtime_id runtime, const pasted_log *log);

/* As "ONNX Runtime"; NULL for ANY_RUNTIME. */
const char *runtime_name(runtime_id runtime);

/* The target for the release that the log gives; or NULL. */
const osg_target *logged_target(const log_facts *s);

/* For want of that, the one that is nearest, or that the wording suggests; or NULL. */
const osg_target *likely_target(const log_facts *s);

/* A common one of the runtime, or NULL. */
const osg_target *usual_target(runtime_id runtime);

static inline int release_rank(release r)
{
    return r.numbers[0] * 10000 + r.numbers[1] * 100 + r.numbers[2];
}

static inline bool error_is(const log_facts *s, const char *code)
{
    return !strcmp(s->error->code, code);
}

/* The log does not give the cause, so what a target says of its node is worth showing. */
static inline bool is_undecided(const log_facts *s)
{
    const known_error *e = s->error;
    return !e->outside_model &&
           (e->is_vague || e->is_last_resort || e == &crash || error_is(s, "unknown"));
}

#endif
