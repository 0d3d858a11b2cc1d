/* What a log says: its errors and remarks, the versions, and the node that it names. */
#ifndef EXPLAIN_LOG_FACTS_H
#define EXPLAIN_LOG_FACTS_H

#include "known.h"
#include "log.h"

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

    release tensorrt, deepstream;
    bool is_deepstream;
    logged_node node;
    const char *path; /* of the model, or NULL */
} log_facts;

/* messages.c: sets `error`, `where` and `remarks`. */
void read_messages(log_facts *s, const pasted_log *log, arena *scratch);

/* clues.c: sets the rest, and tells apart the errors that share their words. */
void read_clues(log_facts *s, const pasted_log *log);

static inline int release_rank(release r)
{
    return r.numbers[0] * 10000 + r.numbers[1] * 100 + r.numbers[2];
}

#endif
