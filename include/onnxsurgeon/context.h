/* A context holds the allocator, the known passes and the last error. The library has no other
 * state, so separate contexts work on separate threads. */
#ifndef OSG_CONTEXT_H
#define OSG_CONTEXT_H

#include "common.h"

typedef struct osg_allocator {
    /* Returns memory aligned as malloc's is, or NULL. */
    void *(*allocate)(void *payload, size_t size);
    void (*release)(void *payload, void *block);
    void *payload;
} osg_allocator;

/* Makes a context that knows the built-in passes. A NULL allocator means malloc. */
OSG_API osg_status osg_context_new(osg_context **out, const osg_allocator *allocator);

/* Free the context's models, recipes and reports first. NULL is allowed. */
OSG_API void osg_context_free(osg_context *ctx);

/* `stage` is a pass's name, where the amounts count nodes and start over with each sweep; "load" or
 * "check", where they count nodes and end at the total; "save", where they count bytes; or
 * "verify", where they count trials. Returning false makes the call that is under way fail with
 * OSG_ERR_CANCELLED: a save then leaves no file. The callback must not use the context. */
typedef bool osg_progress(void *payload, const char *stage, uint64_t done, uint64_t total);

/* It is called at the start of each stage and every few milliseconds of work. NULL turns it off. */
OSG_API void osg_context_set_progress(osg_context *ctx, osg_progress *callback, void *payload);

/* Why the last failed call failed. Names from a model stand in it unescaped. */
OSG_API const char *osg_context_error(const osg_context *ctx);

#endif
