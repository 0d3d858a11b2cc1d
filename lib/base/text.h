/* Building strings in an arena, and suggesting the name that a user meant. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/arena.h"

#include <stdarg.h>
#include <string.h>

/* NULL if memory ran out. */
char *arena_printf(arena *a, const char *format, ...) OSG_PRINTF(2, 3);
char *arena_vprintf(arena *a, const char *format, va_list args) OSG_PRINTF(2, 0);

/* For a message, which is never NULL: if memory ran out, it says that instead. */
#define arena_message(...) or_out_of_memory(arena_printf(__VA_ARGS__))
const char *or_out_of_memory(const char *message);

/* Start as {.arena = a}. If memory runs out the text stops growing and the context says so. */
typedef struct text {
    arena *arena;
    VEC(char) chars;
} text;

void text_add(text *t, const char *format, ...) OSG_PRINTF(2, 3);

/* Never NULL. */
const char *text_string(const text *t);

/* Start as {.wanted = name}, offer each valid name, and read `best`, NULL if none was offered. */
typedef struct nearest {
    const char *wanted, *best;
    size_t distance;
} nearest;

void nearest_offer(nearest *n, const char *candidate);

/* `count` if it is not among them. */
size_t name_index(const char *name, const char *const *names, size_t count);

/* Whether `word` is among the space-separated `words`. */
bool has_word(const char *words, const char *word);

/* A name as a recipe reads it back. YAML cannot hold bytes that are not UTF-8. */
void add_quoted(text *t, const char *name);
bool is_quotable(const char *name);

/* One word for a POSIX shell, in quotes if it needs them. */
void add_shell_word(text *t, const char *word);

/* An absent string reads as "". */
const char *or_empty(const char *string);

/* For names that are compared at every node: their first letters or their addresses settle most. */
static inline bool same_text(const char *a, const char *b)
{
    return a == b || (*a == *b && (!*a || !strcmp(a, b)));
}

/* For qsort on an array of strings. */
int compare_texts(const void *a, const void *b);

#endif
