#include "base/arena.h"

#include <string.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

enum { ALIGNMENT = 8, FIRST_BLOCK = 4096, LARGEST_BLOCK = 32 << 20 };

struct arena_block {
    struct arena_block *previous;
    size_t grade; /* the size of the latest block that holds many objects */
};

/* One huge page costs less than the faults of a few hundred KiB of small ones. malloc gives the
 * largest blocks back to the system when they are freed. */
static size_t next_grade(size_t grade)
{
    return grade < HUGE_PAGE / 16 ? 2 * grade : MIN(MAX(2 * grade, HUGE_PAGE), LARGEST_BLOCK);
}

static void *take_from_new_block(arena *a, size_t size)
{
    size_t grade = a->blocks ? a->blocks->grade : FIRST_BLOCK / 2;
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
    /* One block per object lets the sanitizer see overruns. */
    bool alone = true;
#else
    bool alone = size > grade / 2;
#endif
    if (!alone)
        grade = next_grade(grade);
    struct arena_block *block = heap_alloc(a->ctx, alone ? sizeof *block + size : grade);
    if (!block)
        return NULL;
    *block = (struct arena_block){a->blocks, grade};
    a->blocks = block;
    char *start = (char *)(block + 1);
    if (!alone) {
        a->at = start + size;
        a->end = (char *)block + grade;
    }
    return start;
}

static inline void *take(arena *a, size_t size)
{
    size = size > PTRDIFF_MAX ? PTRDIFF_MAX : MAX(size, 1);
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!a->at || size > (size_t)(a->end - a->at))
        return take_from_new_block(a, size);
    a->at += size;
    return a->at - size;
}

void *arena_alloc(arena *a, size_t size)
{
    void *block = take(a, size);
    return block ? memset(block, 0, size) : NULL;
}

void *arena_array(arena *a, size_t count, size_t size)
{
    size_t total;
    return arena_alloc(a, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *arena_copy(arena *a, const void *bytes, size_t size)
{
    void *copy = take(a, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(arena *a, const char *string)
{
    return arena_copy(a, string, strlen(string) + 1);
}

char *arena_strndup(arena *a, const char *bytes, size_t size)
{
    char *copy = arena_alloc(a, size + 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

static void free_last_block(arena *a)
{
    struct arena_block *block = a->blocks;

    a->blocks = block->previous;
    heap_free(a->ctx, block);
}

void arena_rewind(arena *a, arena mark)
{
    for (; a->blocks != mark.blocks; free_last_block(a)) {
        struct arena_block *block = a->blocks;
        if (!block->previous && block->grade == FIRST_BLOCK) {
            mark = (arena){a->ctx, block, (char *)(block + 1), (char *)block + FIRST_BLOCK};
            break;
        }
    }
    *a = mark;
}

void arena_clear(arena *a)
{
    arena_rewind(a, (arena){.ctx = a->ctx});
}

void arena_free(arena *a)
{
    while (a->blocks)
        free_last_block(a);
    *a = (arena){.ctx = a->ctx};
}

bool vec_grow(arena *a, void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = MAX(needed, 2 * *capacity);
    void *old, *fresh = arena_array(a, grown, item_size);

    if (!fresh)
        return false;
    memcpy(&old, items, sizeof old);
    if (*capacity)
        memcpy(fresh, old, *capacity * item_size);
    memcpy(items, &fresh, sizeof fresh);
    *capacity = grown;
    return true;
}
