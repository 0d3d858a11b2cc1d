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
    {"error:", ERROR},
    {"Exception:", ERROR},
    {"ERROR nvinfer", ERROR},
    {"ERROR from", ERROR},
    {"[E:onnxruntime", ERROR},
    {"[ONNXRuntimeError]", ERROR},
    {"Assertion failed", ERROR},
    {"[W]", WARNING},
    {"WARNING:", WARNING},
    {"WARNING]", WARNING},
    {"WARN nvinfer", WARNING},
    {"WARN:", WARNING},
    {"Warning:", WARNING},
    {"[W:onnxruntime", WARNING},
    {"[I:onnxruntime", INFO},
    {"[V:onnxruntime", INFO},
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

/* What begins at a position of the log. */
enum { OUR_PHRASE = 1, CONSEQUENCE_PHRASE };

/* Of the errors in a log, the first of the lowest kind explains it. */
enum { SPECIFIC, VAGUE, LAST_RESORT, RECOVERED };

typedef struct candidate {
    const known_error *error;
    runtime_id runtime;
    span where;
    int precision; /* plus RECOVERED for an error after which nvinfer went on */
} candidate;

typedef struct reader {
    log_facts *s;
    const pasted_log *log;
    arena *scratch;
    char *known; /* by position */
    VEC(candidate) candidates;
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

static sighting look_for(const reader *r, const char *const *phrases, size_t limit, bool errors,
                         char what)
{
    sighting seen = {{NOWHERE, NOWHERE}};

    for (size_t i = 0; i < limit && phrases[i]; i++) {
        for (span at = log_find(r->log, 0, phrases[i]); at.start != NOWHERE;
             at = log_find(r->log, at.end, phrases[i])) {
            if (errors && memchr(r->known + at.start, CONSEQUENCE_PHRASE, at.end - at.start))
                continue;
            if (!r->known[at.start])
                r->known[at.start] = what;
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

static bool has_phrase(const reader *r, size_t from, size_t to)
{
    return memchr(r->known + from, OUR_PHRASE, to - from) ||
           memchr(r->known + from, CONSEQUENCE_PHRASE, to - from);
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
            bool known = has_phrase(r, mark.start, at + 1);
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

static bool has_any(const pasted_log *log, const char *const *phrases, size_t limit)
{
    for (size_t i = 0; i < limit && phrases[i]; i++)
        if (log_find(log, 0, phrases[i]).start != NOWHERE)
            return true;
    return false;
}

/* The best first. Of two for the same words, that is the one which needs a hint too. */
static int by_merit(const void *a, const void *b)
{
    const candidate *x = a, *y = b;

    if (x->precision != y->precision)
        return x->precision < y->precision ? -1 : 1;
    if (x->where.start != y->where.start)
        return x->where.start < y->where.start ? -1 : 1;
    if (!*x->error->with != !*y->error->with)
        return *x->error->with ? -1 : 1;
    return strcmp(x->error->cause, y->error->cause);
}

static void find_errors(reader *r)
{
    bool rebuilds = log_find(r->log, 0, "try rebuild").start != NOWHERE &&
                    log_find(r->log, 0, "no model file matched").start == NOWHERE;

    for (const known_table *table = known_tables; table->rows; table++) {
        if (!may_be_of(table->runtime, r->log))
            continue;
        for (const known_error *e = table->rows; e->code; e++) {
            if (*e->with && !has_any(r->log, e->with, MAX_HINTS))
                continue;

            sighting seen = look_for(r, e->phrases, MAX_PHRASES, !e->in_warnings, OUR_PHRASE);

            candidate found = {e, table->runtime, seen.first,
                               e->is_last_resort ? LAST_RESORT
                               : e->is_vague     ? VAGUE
                                                 : SPECIFIC};
            if (e->is_of_engine && rebuilds)
                found.precision += RECOVERED;
            if (seen.count && !vec_push(r->scratch, &r->candidates, found))
                return;
        }
    }
    if (r->candidates.count)
        qsort(r->candidates.at, r->candidates.count, sizeof(candidate), by_merit);
}

/* Takes the best known error, and makes remarks of the specific ones on other lines. */
static void choose_error(const reader *r, sighting unknown)
{
    const candidate *best = r->candidates.at;
    size_t line = log_line_number(r->log, best->where.start);
    size_t unknown_line = unknown.count ? log_line_number(r->log, unknown.first.start) : line;

    if ((unknown_line < line && best->precision == LAST_RESORT) ||
        (unknown_line > line && best->precision >= RECOVERED))
        return;
    r->s->error = best->error;
    r->s->where = best->where;
    r->s->runtime = best->runtime;
    if (unknown_line < line || (unknown_line > line && best->error->in_warnings))
        add_remark(r, OSG_REMARK_ERROR, (sighting){unknown.first, 1},
                   "onnxsurgeon does not know this other error, which may matter too.");
    for (const candidate *c = best + 1; c < best + r->candidates.count; c++) {
        size_t before = line;
        line = log_line_number(r->log, c->where.start);
        if (line != before && !c->error->is_vague && !c->error->is_last_resort)
            add_remark(r, OSG_REMARK_ERROR, (sighting){c->where, 1},
                       c->where.start > best->where.start
                           ? "This comes after the first error."
                           : "nvinfer builds another engine instead.");
    }
}

/* The first word of failure from `from` on, in a line that is no warning and has none of our
 * phrases. */
static span find_failure(const reader *r, size_t from)
{
    const pasted_log *log = r->log;
    span first = {NOWHERE, NOWHERE};

    for (const char *const *word = known_failures; *word; word++) {
        for (span at = log_find(log, from, *word); at.start < first.start;
             at = log_find(log, log_line_end(log, at.start), *word)) {
            size_t start = log_line_start(log, at.start), end = log_line_end(log, at.start);
            if (may_be_error(log, at.start) && !has_phrase(r, start, end) &&
                !log_skip(log, &start, "&&&&"))
                first = at;
        }
    }
    return first;
}

static bool has_kind(const log_facts *s, osg_remark_kind kind)
{
    for (size_t i = 0; i < s->remarks.count; i++)
        if (s->remarks.at[i]->kind == kind)
            return true;
    return false;
}

/* For a log in which no line is marked as an error. Only trtexec says that it has succeeded. */
static void judge_quiet_log(const reader *r, bool names_node, sighting crashed)
{
    log_facts *s = r->s;
    size_t began = log_find_near(r->log, r->log->size, "&&&& RUNNING").start;
    size_t passed = log_find(r->log, began == NOWHERE ? 0 : began, "&&&& PASSED").start;

    s->where = find_failure(r, passed == NOWHERE ? 0 : passed);
    if (s->where.start != NOWHERE) {
        s->error = &unknown_error;
    } else if (names_node || has_kind(s, OSG_REMARK_CONSEQUENCE)) {
        s->error = &cut_off_log;
    } else if (crashed.count) {
        s->error = &crash;
        s->where = crashed.first;
    } else if (passed != NOWHERE) {
        s->error = &no_error;
    } else if (began != NOWHERE) {
        s->error = &unfinished_log;
    } else {
        s->error = s->remarks.count ? &only_warnings : &unknown_log;
    }
}

void read_messages(log_facts *s, const pasted_log *log, arena *scratch)
{
    reader r = {s, log, scratch, arena_alloc(scratch, log->size + 1)};
    sighting unknown[ERROR + 1] = {{{0}}};

    s->where = (span){NOWHERE, NOWHERE};
    if (!r.known) {
        s->error = &unknown_log;
        return;
    }
    for (const known_remark *k = known_remarks; *k->phrases; k++) {
        char what = k->kind == OSG_REMARK_CONSEQUENCE ? CONSEQUENCE_PHRASE : OUR_PHRASE;
        add_remark(&r, k->kind, look_for(&r, k->phrases, MAX_PHRASES, false, what), k->note);
    }
    find_errors(&r);

    sighting frame = look_for(&r, known_framing, SIZE_MAX, true, OUR_PHRASE);
    sighting no_engine = look_for(&r, hidden_error.phrases, MAX_PHRASES, false, OUR_PHRASE);
    sighting crashed = look_for(&r, crash.phrases, MAX_PHRASES, false, OUR_PHRASE);

    find_unknown(&r, unknown);
    if (r.candidates.count)
        choose_error(&r, unknown[ERROR]);

    /* The reason for these may follow on a line that has no mark. */
    static const char *const rejections[] = {"Invalid Node -", ") parse error", NULL};
    sighting rejection = look_for(&r, rejections, SIZE_MAX, false, OUR_PHRASE);
    if (rejection.count)
        sight(&unknown[ERROR], rejection.first);
    if (!s->error && unknown[ERROR].count) {
        s->error = &unknown_error;
        s->where = unknown[ERROR].first;
    } else if (!s->error && no_engine.count) {
        s->error = &hidden_error;
        s->where = no_engine.first;
    } else if (!s->error) {
        judge_quiet_log(&r, frame.count, crashed);
    }
    if (s->error != &hidden_error)
        add_remark(&r, OSG_REMARK_CONSEQUENCE, no_engine, NULL);
    if (s->error != &crash)
        add_remark(&r, OSG_REMARK_CONSEQUENCE, crashed, NULL);
    add_remark(&r, OSG_REMARK_WARNING, unknown[WARNING], NULL);
    if (s->remarks.count)
        qsort(s->remarks.at, s->remarks.count, sizeof *s->remarks.at, by_line);
}
