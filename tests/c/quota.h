/* An allocator that fails once, at a chosen allocation. */
#ifndef TESTS_QUOTA_H
#define TESTS_QUOTA_H

#include <onnxsurgeon/context.h>

#include <stdlib.h>

typedef struct quota {
    long left; /* the allocation that takes this to -1 fails, and only that one */
    long held; /* blocks that were not released yet */
} quota;

static inline void *quota_allocate(void *payload, size_t size)
{
    quota *q = payload;

    if (q->left-- == 0)
        return NULL;
    q->held++;
    return malloc(size);
}

static inline void quota_release(void *payload, void *block)
{
    ((quota *)payload)->held--;
    free(block);
}

#define ALLOCATOR_WITH(q) ((osg_allocator){quota_allocate, quota_release, (q)})

#endif
