#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

union block {
    union block *next;
    max_align_t alignment;
};

void job_require(job *j, osg_status status)
{
    j->failure = status;
    if (status != OSG_OK)
        longjmp(j->escape, 1);
}

void *job_alloc(job *j, size_t count, size_t size)
{
    union block *block =
        count < SIZE_MAX / 2 / size ? calloc(1, sizeof *block + count * size) : NULL;

    job_require(j, block ? OSG_OK : OSG_ERR_MEMORY);
    block->next = j->blocks;
    j->blocks = block;
    return block + 1;
}

void job_free(job *j)
{
    for (union block *next; j->blocks; j->blocks = next) {
        next = j->blocks->next;
        free(j->blocks);
    }
    osg_findings_free(j->findings);
    osg_model_free(j->models[0]);
    osg_model_free(j->models[1]);
}

void phrase_reserve(phrase *p, size_t more)
{
    if (p->length + more < p->capacity)
        return;
    p->capacity = 2 * (p->length + more) + 256;
    char *chars = JOB_ARRAY(p->job, char, p->capacity);
    if (p->length)
        memcpy(chars, p->chars, p->length);
    p->chars = chars;
}

void say(phrase *p, const char *format, ...)
{
    for (size_t length = 0;;) {
        va_list args;

        phrase_reserve(p, length);
        va_start(args, format);
        int written = vsnprintf(p->chars + p->length, p->capacity - p->length, format, args);
        va_end(args);
        length = written < 0 ? 0 : (size_t)written;
        if (p->length + length < p->capacity) {
            p->length += length;
            return;
        }
    }
}

const char *phrase_take(phrase *p)
{
    const char *text = p->length ? p->chars : "";

    p->length = 0;
    return text;
}

const char *phrase_keep(phrase *p)
{
    size_t length = p->length;
    return memcpy(JOB_ARRAY(p->job, char, length + 1), phrase_take(p), length);
}

void lookup_reset(job *j, lookup *l, size_t count)
{
    size_t size = 4;

    while (size < 2 * count)
        size *= 2;
    l->mask = size - 1;
    if (size <= l->capacity) {
        memset(l->entries, 0, size * sizeof *l->entries);
    } else {
        l->entries = JOB_ARRAY(j, struct lookup_entry, size);
        l->capacity = size;
    }
}

/* A key of 0 marks a free entry. */
static struct lookup_entry *entry_for(const lookup *l, uint64_t key)
{
    size_t at = mix(0, key) & l->mask;

    while (l->entries[at].key && l->entries[at].key != key)
        at = (at + 1) & l->mask;
    return &l->entries[at];
}

uint32_t *lookup_add(lookup *l, uint64_t key)
{
    struct lookup_entry *entry = entry_for(l, key ? key : 1);

    entry->key = key ? key : 1;
    return entry->at;
}

uint32_t *lookup_find(const lookup *l, uint64_t key)
{
    return entry_for(l, key ? key : 1)->at;
}

uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size)
{
    enum { LANES = 8 };
    uint64_t word, tail = 0;
    size_t at = 0;

    /* Weights are hashed in independent lanes, whose multiplications the processor overlaps. */
    if (size >= LANES * sizeof word) {
        uint64_t lanes[LANES] = {0};
        for (; at + sizeof lanes <= size; at += sizeof lanes)
            for (size_t i = 0; i < LANES; i++) {
                memcpy(&word, (const char *)bytes + at + i * sizeof word, sizeof word);
                lanes[i] = mix(lanes[i], word);
            }
        for (size_t i = 0; i < LANES; i++)
            hash = mix(hash, lanes[i]);
    }
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = mix(hash, word);
    }
    if (at < size)
        memcpy(&tail, (const char *)bytes + at, size - at);
    return mix(mix(hash, tail), size);
}

uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix_bytes(hash, text, strlen(text));
}
