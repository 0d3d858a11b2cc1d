/* ONNX Runtime, loaded when it is needed. Each function gives NULL, or a message in the pool. */
#ifndef VERIFY_RUNTIME_H
#define VERIFY_RUNTIME_H

#include "array.h"

typedef struct runtime {
    const char *version;
    void (*const *table)(void);
    void *environment, *options, *optimising, *memory, *allocator;
} runtime;

typedef struct session {
    const runtime *rt;
    void *handle;
} session;

/* library.c: the handle from dlopen. `place` is a file, a folder or NULL. */
const char *library_open(void **out, pool *p, const char *place);

/* Closing is fine after a failure, and on {0}. */
const char *runtime_open(runtime *rt, pool *p, const char *place);
void runtime_close(runtime *rt);

/* With `optimised`, the runtime rewrites the graph as it does by default. */
const char *session_open(session *s, pool *p, const runtime *rt, const char *path, bool optimised);
void session_close(session *s);

/* An output may be named more than once. */
const char *session_run(array *results, pool *p, const session *s, const named_array *inputs,
                        size_t input_count, const char *const *outputs, size_t output_count);

#endif
