#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static size_t measure(const char *format, va_list args)
{
    va_list copy;

    va_copy(copy, args);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    return length < 0 ? 0 : (size_t)length;
}

char *arena_vprintf(arena *a, const char *format, va_list args)
{
    size_t size = measure(format, args) + 1;
    char *string = arena_alloc(a, size);

    if (string)
        vsnprintf(string, size, format, args);
    return string;
}

char *arena_printf(arena *a, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *string = arena_vprintf(a, format, args);
    va_end(args);
    return string;
}

const char *or_out_of_memory(const char *message)
{
    return message ? message : "out of memory";
}

void text_add(text *t, const char *format, ...)
{
    size_t room = t->chars.capacity - t->chars.count;
    va_list args;

    va_start(args, format);
    int written = vsnprintf(room ? t->chars.at + t->chars.count : NULL, room, format, args);
    va_end(args);
    size_t length = (size_t)MAX(written, 0);
    if (length >= room && vec_reserve(t->arena, &t->chars, length + 1)) {
        va_start(args, format);
        vsnprintf(t->chars.at + t->chars.count, length + 1, format, args);
        va_end(args);
    }
    if (t->chars.count + length < t->chars.capacity)
        t->chars.count += length;
    if (t->chars.at)
        t->chars.at[t->chars.count] = 0;
}

const char *text_string(const text *t)
{
    return t->chars.at ? t->chars.at : "";
}

/* Edit distance without regard to case, over the first characters of long names. */
static size_t distance(const char *a, const char *b)
{
    enum { LONGEST = 255 };
    size_t row[LONGEST + 1], m = strnlen(a, LONGEST), n = strnlen(b, LONGEST);

    for (size_t j = 0; j <= n; j++)
        row[j] = j;
    for (size_t i = 1; i <= m; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= n; j++) {
            size_t swapped = diagonal + (strncasecmp(a + i - 1, b + j - 1, 1) != 0);
            diagonal = row[j];
            row[j] = MIN(swapped, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[n];
}

void nearest_offer(nearest *n, const char *candidate)
{
    /* Someone who types part of a name means that name, however long the rest is. */
    size_t d = strlen(n->wanted) > 2 && strstr(candidate, n->wanted)
                   ? strcmp(candidate, n->wanted) != 0
                   : 2 * distance(n->wanted, candidate);

    if (!n->best || d < n->distance) {
        n->best = candidate;
        n->distance = d;
    }
}

size_t name_index(const char *name, const char *const *names, size_t count)
{
    size_t index = 0;

    while (index < count && strcmp(names[index], name))
        index++;
    return index;
}

bool has_word(const char *words, const char *word)
{
    for (const char *at = words; *word && (at = strchr(at, *word)); at++) {
        if (at > words && at[-1] != ' ')
            continue;
        size_t span = strcspn(at, " ");
        if (!strncmp(at, word, span) && !word[span])
            return true;
    }
    return false;
}

const char *or_empty(const char *string)
{
    return string ? string : "";
}

int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
