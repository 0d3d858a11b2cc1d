#include "log.h"

#include <string.h>

enum { LONGEST_PHRASE = 127, LONGEST_NAME = 400, QUOTE_MARGIN = 200 };
enum { RUN = sizeof(uint32_t), RUN_HASH_BITS = 18 };

/* What editors, forums and Markdown make of the punctuation in a log. */
static const struct {
    const char *pasted, *logged;
} spellings[] = {
    {"\xe2\x80\x9c", "\""},
    {"\xe2\x80\x9d", "\""},
    {"\xe2\x80\x98", "'"},
    {"\xe2\x80\x99", "'"},
    {"\xe2\x86\x92", "->"},
    {"\xe2\x80\x93", "--"},
    {"\xe2\x80\x94", "---"},
    {"\xe2\x88\x92", "-"},
    {"\xe2\x80\xa6", "..."},
    {"\xc2\xa0", " "},
    {"\xe2\x80\xaf", " "},
    {"\xe2\x80\x8b", ""},
    {"\xef\xbb\xbf", ""},
    {"&quot;", "\""},
    {"&#39;", "'"},
    {"&#x27;", "'"},
    {"&gt;", ">"},
    {"&lt;", "<"},
    {"&amp;", "&"},
    {"&nbsp;", " "},
    {"\\\"", "\""},
    {"\\[", "["},
    {"\\]", "]"},
    {"\\_", "_"},
    {"**", ""},
    {"\r\n", "\n"},
    {"\r", "\n"},
};

/* The escape character itself, and how pagers, notebooks and syslog show it. */
static const char *const escapes[] = {"\033[", "^[[", "\\x1b[", "\\u001b[", "\\033[", "#033["};

static size_t prefix_length(const char *at, const char *end, const char *prefix)
{
    size_t length = *at == *prefix ? strlen(prefix) : 0;

    return length <= (size_t)(end - at) && !memcmp(at, prefix, length) ? length : 0;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char lower_case(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static size_t colour_length(const char *at, const char *end)
{
    for (size_t i = 0; i < COUNT(escapes); i++) {
        const char *last = at + prefix_length(at, end, escapes[i]);
        if (last == at)
            continue;
        while (last < end && (is_digit(*last) || *last == ';' || *last == '?'))
            last++;
        return (size_t)(last - at) + (last<end && * last> ' ');
    }
    return 0;
}

static bool is_plain(char c)
{
    return is_digit(c) || (lower_case(c) >= 'a' && lower_case(c) <= 'z');
}

static bool add_char(pasted_log *log, arena *scratch, char c)
{
    char *gap = &log->gaps[log->size];
    bool is_quoting = *gap == '\n' && c == '>' && !(log->size && log->chars[log->size - 1] == '-');

    if (c == '\n') {
        *gap = c;
        return vec_push(scratch, &log->lines, log->size);
    }
    if ((c == ' ' || c == '\t') && !*gap)
        *gap = ' ';
    if ((unsigned char)c > ' ' && !is_quoting) {
        log->chars[log->size] = c;
        log->lower[log->size++] = lower_case(c);
    }
    return true;
}

static size_t run_hash(const char *at)
{
    uint32_t run;

    memcpy(&run, at, RUN);
    return (run * 2654435761U) >> (32 - RUN_HASH_BITS);
}

bool log_read(pasted_log *log, arena *scratch, const char *bytes, size_t size)
{
    log->chars = arena_alloc(scratch, size + 1);
    log->lower = arena_alloc(scratch, size + 1);
    log->gaps = arena_alloc(scratch, size + 1);
    log->runs = NEW_ARRAY(scratch, bool, (size_t)1 << RUN_HASH_BITS);

    bool ok = log->runs && log->chars && log->lower && log->gaps && add_char(log, scratch, '\n');
    for (const char *at = bytes, *end = bytes + size; ok && at < end;) {
        bool plain = is_plain(*at);
        size_t length = plain ? 0 : colour_length(at, end);

        for (size_t i = 0; !plain && !length && i < COUNT(spellings); i++) {
            length = prefix_length(at, end, spellings[i].pasted);
            for (const char *c = spellings[i].logged; length && *c; c++)
                ok &= add_char(log, scratch, *c);
        }
        if (length)
            at += length;
        else
            ok = add_char(log, scratch, *at++);
    }
    if (ok)
        log->gaps[log->size] = '\n';
    for (size_t i = 0; ok && i + RUN <= log->size; i++)
        log->runs[run_hash(log->lower + i)] = true;
    return ok;
}

static size_t squeeze(char *wanted, const char *phrase)
{
    size_t length = 0;

    for (; *phrase && length < LONGEST_PHRASE; phrase++)
        if (*phrase != ' ')
            wanted[length++] = lower_case(*phrase);
    wanted[length] = 0;
    return length;
}

span log_find_soon(const pasted_log *log, size_t from, const char *phrase)
{
    char wanted[LONGEST_PHRASE + 1];
    size_t length = squeeze(wanted, phrase);

    for (size_t at = from; at < log->size && at - from < LONGEST_NAME; at++)
        if (!strncmp(log->lower + at, wanted, length))
            return (span){at, at + length};
    return (span){NOWHERE, NOWHERE};
}

span log_find(const pasted_log *log, size_t from, const char *phrase)
{
    char wanted[LONGEST_PHRASE + 1];
    size_t length = squeeze(wanted, phrase);
    bool may_occur = from < log->size;

    /* Most of the hundreds of phrases are absent, and this tells so without reading the log. */
    for (size_t i = 0; may_occur && i + RUN <= length; i++)
        may_occur = log->runs[run_hash(wanted + i)];

    const char *found = may_occur ? strstr(log->lower + from, wanted) : NULL;
    size_t at = found ? (size_t)(found - log->lower) : NOWHERE;

    return (span){at, found ? at + length : NOWHERE};
}

span log_find_near(const pasted_log *log, size_t around, const char *phrase)
{
    span best = log_find(log, 0, phrase);

    for (span next = best; next.start != NOWHERE && next.start <= around;
         next = log_find(log, next.end, phrase))
        best = next;
    return best;
}

bool log_skip(const pasted_log *log, size_t *at, const char *phrase)
{
    size_t next = *at;

    for (; *phrase; phrase++)
        if (*phrase != ' ' && (next >= log->size || log->chars[next++] != *phrase))
            return false;
    *at = next;
    return true;
}

bool log_number(const pasted_log *log, size_t *at, int64_t *number)
{
    size_t start = *at;

    for (*number = 0; *at < log->size && is_digit(log->chars[*at]) && *at - start < 18; ++*at) {
        if (*at > start && log->gaps[*at] == ' ')
            break;
        *number = *number * 10 + (log->chars[*at] - '0');
    }
    return *at > start;
}

size_t log_line_number(const pasted_log *log, size_t at)
{
    size_t low = 1, high = log->lines.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->lines.at[middle] <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t log_line_start(const pasted_log *log, size_t at)
{
    return log->lines.at[log_line_number(log, at) - 1];
}

size_t log_line_end(const pasted_log *log, size_t at)
{
    size_t line = log_line_number(log, at);

    return line < log->lines.count ? log->lines.at[line] : log->size;
}

/* `spaces` are the gaps that come back as a space. */
static const char *cut(const pasted_log *log, size_t start, size_t end, const char *spaces)
{
    char *piece = arena_alloc(log->arena, 2 * (end - start) + 1), *next = piece;

    for (size_t i = start; piece && i < end; i++) {
        if (i > start && log->gaps[i] && strchr(spaces, log->gaps[i]))
            *next++ = ' ';
        *next++ = log->chars[i];
    }
    return piece ? piece : "";
}

const char *log_quote(const pasted_log *log, span words)
{
    size_t start = log_line_start(log, words.start), end = log_line_end(log, words.end - 1);
    bool long_before = words.start - start > QUOTE_MARGIN;
    bool long_after = end - words.end > QUOTE_MARGIN;
    const char *piece = cut(log, long_before ? words.start - QUOTE_MARGIN : start,
                            long_after ? words.end + QUOTE_MARGIN : end, " \n");

    return arena_printf(log->arena, "%s%s%s", long_before ? "..." : "", piece,
                        long_after ? "..." : "");
}

const char *log_name(const pasted_log *log, size_t from, const char *until)
{
    size_t end = log_find_soon(log, from, until).start;

    return end == NOWHERE || end == from ? NULL : cut(log, from, end, " ");
}
