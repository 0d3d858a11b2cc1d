/* Running a model in the context's ONNX Runtime. What the runtime rejects gives OSG_ERR_REFUSED,
 * with its own words as the message. */
#ifndef RUNTIME_SESSION_H
#define RUNTIME_SESSION_H

#include "io/detach.h"
#include "runtime/array.h"

typedef struct session {
    osg_context *ctx;
    void *handle; /* NULL unless it is open */
    void *environment, *options, *cpu, *allocator;
} session;

/* `library` is from dlopen. */
osg_status runtime_attach(osg_context *ctx, void *library);

/* library.c: loads the runtime if it was only offered so far. */
osg_status require_runtime(osg_context *ctx);

/* With `optimised`, the runtime rewrites the graph as it does by default. A session is to be closed
 * after a failure too, and closing {0} is fine. */
osg_status session_open_file(session *s, osg_context *ctx, const char *path, bool optimised);

/* For the model as it is now, with `extra` as further outputs. The model gains no output, no file
 * is written, and the session is independent of later edits. */
osg_status session_open(session *s, osg_model *model, const extra_output *extra, size_t count,
                        bool optimised);
void session_close(session *s);

/* An output may be named more than once. */
osg_status session_run(array *results, arena *memory, const session *s, const named_array *inputs,
                       size_t input_count, const char *const *outputs, size_t output_count);

#endif
