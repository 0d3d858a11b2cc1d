/* Memory that is freed all at once, and growable arrays in it. Start an arena as {.ctx = ctx}.
 * Whatever fails gives NULL or false, with the failure recorded on the context. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/context.h"

typedef struct arena {
    osg_context *ctx;
    struct arena_block *blocks;
    char *at, *end;
} arena;

/* Zeroed, and aligned to 8 bytes. */
void *arena_alloc(arena *a, size_t size);
void *arena_array(arena *a, size_t count, size_t size);
#define NEW(a, type) ((type *)arena_alloc(a, sizeof(type)))
#define NEW_ARRAY(a, type, count) ((type *)arena_array(a, count, sizeof(type)))

void *arena_copy(arena *a, const void *bytes, size_t size);
char *arena_strdup(arena *a, const char *string);
char *arena_strndup(arena *a, const char *bytes, size_t size);

/* Frees all that was allocated since `mark`, a copy of the arena taken earlier, or all objects. A
 * small first block stays for the next ones, until arena_free. */
void arena_rewind(arena *a, arena mark);
void arena_clear(arena *a);
void arena_free(arena *a);

/* Starts zeroed. */
#define VEC(type)               \
    struct {                    \
        type *at;               \
        size_t count, capacity; \
    }

#define vec_reserve(a, vec, extra)                \
    ((vec)->count + (extra) <= (vec)->capacity || \
     vec_grow(a, &(vec)->at, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->at))
#define vec_push(a, vec, item) \
    (vec_reserve(a, vec, 1) && ((vec)->at[(vec)->count++] = (item), true))

bool vec_grow(arena *a, void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
