/* A log as people paste it, reduced to what pasting cannot change.
 *
 * Terminals wrap lines within words, mail wraps them between words, and forums join them. So the
 * white space is taken out of the log and of each phrase that is looked for, and is only kept
 * aside for quoting. A position is an offset into what is left. */
#ifndef EXPLAIN_LOG_H
#define EXPLAIN_LOG_H

#include "base/text.h"

#define NOWHERE SIZE_MAX

typedef struct pasted_log {
    arena *arena;      /* for the texts that are cut from it */
    char *chars;       /* without white space, colours and quoting; in ASCII punctuation */
    char *lower;       /* the same in lower case */
    char *gaps;        /* what stood before each: 0, ' ' or '\n' */
    size_t size;       /* of all three, which have a terminator after it */
    bool *runs;        /* by hash, the runs of a few characters that `lower` has */
    VEC(size_t) lines; /* where each begins */
} pasted_log;

/* Where a phrase stands. `start` is NOWHERE if it does not. */
typedef struct span {
    size_t start, end;
} span;

/* The log's own memory comes from `scratch`. */
bool log_read(pasted_log *log, arena *scratch, const char *bytes, size_t size);

/* These ignore case: the first at or after `from`; the last before `around`, or else the next. */
span log_find(const pasted_log *log, size_t from, const char *phrase);
span log_find_near(const pasted_log *log, size_t around, const char *phrase);

/* The same as log_find, within the length of a name. */
span log_find_soon(const pasted_log *log, size_t from, const char *phrase);

/* If the phrase stands at *at in this very case, moves past it. */
bool log_skip(const pasted_log *log, size_t *at, const char *phrase);

/* Reads up to 18 digits, which only a line break may part, and moves past them. */
bool log_number(const pasted_log *log, size_t *at, int64_t *number);

size_t log_line_number(const pasted_log *log, size_t at);
size_t log_line_start(const pasted_log *log, size_t at);
size_t log_line_end(const pasted_log *log, size_t at);

/* The lines that hold the span, shortened around it if they are long. */
const char *log_quote(const pasted_log *log, span words);

/* The name from `from` up to the phrase `until`, with its wrapping undone; or NULL. */
const char *log_name(const pasted_log *log, size_t from, const char *until);

#endif
