/* Finds the first real error of a log, and sorts what else it says. */
#include "log_facts.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEAD = 400 };

typedef enum severity { UNMARKED, INFO, WARNING, ERROR } severity;

/* What begins a message, wherever it stands. These are the only phrases whose case counts. */
static const struct {
    const char *mark;
    severity level;
} marks[] = {
    {"[E]", ERROR},
    {"[F]", ERROR},
    {"ERROR:", ERROR},
    {"ERROR]", ERROR},
    {"Error:", ERROR},
    {"ERROR nvinfer", ERROR},
    {"Assertion failed", ERROR},
    {"[W]", WARNING},
    {"WARNING:", WARNING},
    {"WARNING]", WARNING},
    {"WARN nvinfer", WARNING},
    {"[I]", INFO},
    {"[V]", INFO},
    {"INFO:", INFO},
    {"INFO]", INFO},
    {"INFO nvinfer", INFO},
    {"&&&&", INFO},
};

typedef struct sighting {
    span first;
    size_t count;
} sighting;

typedef struct reader {
    log_facts *s;
    const pasted_log *log;
    char *known; /* 1 where a phrase of the tables begins */
} reader;

/* Moves past the mark, if there is one. */
static severity read_mark(const pasted_log *log, size_t *at)
{
    for (size_t i = 0; i < COUNT(marks); i++)
        if (log->chars[*at] == *marks[i].mark && log_skip(log, at, marks[i].mark))
            return marks[i].level;
    return UNMARKED;
}

/* By the last mark before it on its line. */
static bool may_be_error(const pasted_log *log, size_t at)
{
    size_t start = log_line_start(log, at);

    for (size_t i = at; i > start && at - i < LONGEST_HEAD;) {
        size_t probe = --i;
        severity level = read_mark(log, &probe);
        if (level != UNMARKED)
            return level == ERROR || log->chars[i] == '&';
    }
    return true;
}

static void sight(sighting *seen, span words)
{
    if (!seen->count++ || words.start < seen->first.start)
        seen->first = words;
}

static sighting look_for(const reader *r, const char *const *phrases, size_t limit, bool errors)
{
    sighting seen = {{NOWHERE, NOWHERE}};

    for (size_t i = 0; i < limit && phrases[i]; i++) {
        for (span at = log_find(r->log, 0, phrases[i]); at.start != NOWHERE;
             at = log_find(r->log, at.end, phrases[i])) {
            r->known[at.start] = 1;
            if (!errors || may_be_error(r->log, at.start))
                sight(&seen, at);
        }
    }
    return seen;
}

static void add_remark(const reader *r, osg_remark_kind kind, sighting seen, const char *note)
{
    osg_remark *remark = seen.count ? NEW(r->log->arena, osg_remark) : NULL;

    if (remark && vec_push(r->log->arena, &r->s->remarks, remark))
        *remark = (osg_remark){kind, log_line_number(r->log, seen.first.start), seen.count,
                               log_quote(r->log, seen.first), note};
}

/* Whether it is more than a head such as "[TRT] ModelImporter.cpp:778:" and the next timestamp. */
static bool says_something(const pasted_log *log, size_t from, size_t to)
{
    size_t words = 0, letters = 0;

    for (size_t i = from; i < to && words < 2; i++) {
        bool begins = i == from || log->gaps[i] == ' ';
        bool is_letter = log->lower[i] >= 'a' && log->lower[i] <= 'z';

        letters = !is_letter ? 0 : begins ? 1 : letters ? letters + 1 : 0;
        words += letters > 1 && (log->gaps[i + 1] || strchr(":,(", log->chars[i + 1]));
    }
    return words >= 2;
}

/* The messages with none of our phrases, by severity. */
static void find_unknown(const reader *r, sighting unknown[])
{
    const pasted_log *log = r->log;
    severity level = UNMARKED;
    span mark = {0, 0};

    for (size_t at = 0; at <= log->size;) {
        size_t after = at;
        severity next = at < log->size ? read_mark(log, &after) : INFO;

        if (next != UNMARKED) {
            /* A phrase may begin with the next mark. */
            bool known = memchr(r->known + mark.start, 1, at - mark.start + 1);
            size_t end = MIN(at, log_line_end(log, mark.start));
            bool is_assertion = log->chars[mark.start] == 'A';

            if (level > INFO && !known && (is_assertion || says_something(log, mark.end, end)))
                sight(&unknown[level], mark);
            level = next;
            mark = (span){at, after};
        }
        at = MAX(after, at + 1);
    }
}

static int by_line(const void *a, const void *b)
{
    const osg_remark *x = *(const osg_remark *const *)a, *y = *(const osg_remark *const *)b;

    return x->line != y->line ? (x->line < y->line ? -1 : 1) : strcmp(x->quote, y->quote);
}

/* Takes the first known error, and makes remarks of those on other lines. */
static void find_errors(const reader *r)
{
    log_facts *s = r->s;

    for (const known_error *const *e = known_errors; *e; e++) {
        sighting seen = look_for(r, (*e)->phrases, MAX_PHRASES, true), other = seen;

        if (seen.first.start < s->where.start) {
            other = (sighting){s->where, s->error != NULL};
            s->error = *e;
            s->where = seen.first;
        }
        other.count = MIN(other.count, 1);
        add_remark(r, OSG_REMARK_ERROR, other, "This comes after the first error.");
    }
}

static bool has_kind(const log_facts *s, osg_remark_kind kind)
{
    for (size_t i = 0; i < s->remarks.count; i++)
        if (s->remarks.at[i]->kind == kind)
            return true;
    return false;
}

/* For a log without a known error or a failed assertion. */
static const known_error *judge_quiet_log(const reader *r, bool names_node)
{
    if (names_node || has_kind(r->s, OSG_REMARK_CONSEQUENCE))
        return &cut_off_log;
    if (r->s->remarks.count || log_find(r->log, 0, "&&&& PASSED").start != NOWHERE)
        return &no_error;
    return &unknown_log;
}

void read_messages(log_facts *s, const pasted_log *log, arena *scratch)
{
    reader r = {s, log, arena_alloc(scratch, log->size + 1)};
    sighting unknown[ERROR + 1] = {{{0}}};

    s->where = (span){NOWHERE, NOWHERE};
    if (!r.known) {
        s->error = &unknown_log;
        return;
    }
    find_errors(&r);
    for (const known_remark *k = known_remarks; *k->phrases; k++)
        add_remark(&r, k->kind, look_for(&r, k->phrases, MAX_PHRASES, false), k->note);

    sighting frame = look_for(&r, known_framing, SIZE_MAX, true);
    sighting no_engine = look_for(&r, hidden_error.phrases, MAX_PHRASES, false);

    find_unknown(&r, unknown);
    /* The reason for this may follow on a line that has no mark. */
    span rejection = log_find(log, 0, "Invalid Node -");
    if (!s->error && rejection.start != NOWHERE)
        sight(&unknown[ERROR], rejection);
    if (s->error && unknown[ERROR].count && unknown[ERROR].first.start < s->where.start) {
        unknown[ERROR].count = 1;
        add_remark(&r, OSG_REMARK_ERROR, unknown[ERROR],
                   "onnxsurgeon does not know this earlier error, which may matter too.");
    } else if (!s->error && unknown[ERROR].count) {
        s->error = &unknown_error;
        s->where = unknown[ERROR].first;
    } else if (!s->error && no_engine.count) {
        s->error = &hidden_error;
        s->where = no_engine.first;
    } else if (!s->error) {
        s->error = judge_quiet_log(&r, frame.count);
    }
    if (s->error != &hidden_error)
        add_remark(&r, OSG_REMARK_CONSEQUENCE, no_engine, NULL);
    add_remark(&r, OSG_REMARK_WARNING, unknown[WARNING], NULL);
    if (s->remarks.count)
        qsort(s->remarks.at, s->remarks.count, sizeof *s->remarks.at, by_line);
}
