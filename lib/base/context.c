#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *osg_version(void)
{
    return OSG_VERSION;
}

const char *osg_context_error(const osg_context *ctx)
{
    return ctx->message;
}

osg_status fail(osg_context *ctx, osg_status status, const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(ctx->message, message, strlen(message) + 1);
    ctx->failure = status;
    if (status == OSG_ERR_MEMORY || status == OSG_ERR_CANCELLED)
        ctx->interruption = status;
    return status;
}

void osg_context_set_progress(osg_context *ctx, osg_progress *callback, void *payload)
{
    ctx->progress = callback;
    ctx->progress_payload = payload;
}

osg_status report_progress(osg_context *ctx, const char *stage, uint64_t done, uint64_t total)
{
    if (!ctx->progress || ctx->progress(ctx->progress_payload, stage, MIN(done, total), total))
        return OSG_OK;
    return fail(ctx, OSG_ERR_CANCELLED, "%s was cancelled", stage);
}

void *heap_alloc(osg_context *ctx, size_t size)
{
    void *block = NULL;

    if (size <= PTRDIFF_MAX)
        block = ctx->allocator.allocate(ctx->allocator.payload, MAX(size, 1));
    if (!block)
        fail(ctx, OSG_ERR_MEMORY, "out of memory (asked for %zu bytes)", size);
    return block;
}

void heap_free(osg_context *ctx, void *block)
{
    if (block)
        ctx->allocator.release(ctx->allocator.payload, block);
}
