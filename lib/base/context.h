/* The context's memory and errors. */
#ifndef BASE_CONTEXT_H
#define BASE_CONTEXT_H

#include <onnxsurgeon/context.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Returns the status of `call` unless it is OSG_OK. */
#define TRY(call)                  \
    do {                           \
        osg_status tried = (call); \
        if (tried != OSG_OK)       \
            return tried;          \
    } while (0)

enum { MESSAGE_SIZE = 2048, HUGE_PAGE = 2 << 20 };

struct osg_context {
    osg_allocator allocator;
    char message[MESSAGE_SIZE];
    /* The latest failure. Code that cannot return a status at each step (symbolic integers,
     * emitters) relies on its caller to clear this before and to look at it after. */
    osg_status failure;
    struct registry *registry;
    struct protected_file *protected_files;
    struct ahead *ahead; /* the save that is expected, or NULL */
    osg_progress *progress;
    void *progress_payload;
    /* OSG_ERR_MEMORY or OSG_ERR_CANCELLED, once either happened. Only a job that survives other
     * failures, and so could miss these two, clears and reads it. */
    osg_status interruption;
    struct {
        const struct runtime_entry *entry; /* NULL until the caller loads ONNX Runtime */
        void (*const *functions)(void);
        const char *version;
        bool offered; /* to be loaded when it is needed */
        char *place;  /* from there, unless this is NULL */
    } runtime;
};

/* Records the message and returns `status`. The arguments may include the previous message. */
osg_status fail(osg_context *ctx, osg_status status, const char *format, ...) OSG_PRINTF(3, 4);

/* Tells the progress callback, which may cancel. */
osg_status report_progress(osg_context *ctx, const char *stage, uint64_t done, uint64_t total);

/* Uninitialised memory, or NULL with the failure recorded. */
void *heap_alloc(osg_context *ctx, size_t size);
void heap_free(osg_context *ctx, void *block);

#endif
