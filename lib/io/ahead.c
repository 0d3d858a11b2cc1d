#include "io/ahead.h"

#include "io/output.h"

#include <onnxsurgeon/file.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* The thread uses neither the context nor the model, and changes only `block` and `copied`. */
struct ahead {
    arena arena;
    const char *path, *folder;
    struct stat source; /* as it was loaded */
    int in, out;
    bool is_released; /* `out` is the save's to close */

    const span *heavy; /* in the source; the copy has them one after another, from `start` on */
    size_t count;
    uint64_t start;
    uint8_t *block;
    uint64_t copied; /* the place in the copy up to which that is so */

    pthread_t thread;
    bool is_running;
    atomic_bool must_stop;

    size_t next; /* of `heavy`, for ahead_has */
    uint64_t next_start;
};

osg_status osg_context_expect_save(osg_context *ctx, const char *path)
{
    arena memory = {.ctx = ctx};

    ahead_free(ctx->ahead);
    ctx->ahead = NULL;
    if (!path)
        return OSG_OK;
    ahead *copy = NEW(&memory, ahead);
    if (!copy || !(path = arena_strdup(&memory, path))) {
        arena_free(&memory);
        return OSG_ERR_MEMORY;
    }
    *copy = (ahead){memory, path, .in = -1, .out = -1};
    ctx->ahead = copy;
    return OSG_OK;
}

static bool write_block(ahead *copy, uint64_t end)
{
    size_t size = (size_t)(end - copy->copied);

    if (pwrite(copy->out, copy->block + copy->copied % OUTPUT_BLOCK, size, (off_t)copy->copied) !=
        (ssize_t)size)
        return false;
    copy->copied = end;
    return !atomic_load(&copy->must_stop);
}

/* It gives up at any failure, and leaves the rest to the save. */
static void *copy_weights(void *payload)
{
    ahead *copy = payload;
    uint64_t at = copy->start;

    for (size_t i = 0; i < copy->count; i++) {
        for (span left = copy->heavy[i]; left.size;) {
            size_t used = at % OUTPUT_BLOCK, part = (size_t)MIN(left.size, OUTPUT_BLOCK - used);
            if (pread(copy->in, copy->block + used, part, (off_t)left.offset) != (ssize_t)part)
                return NULL;
            left = (span){left.offset + part, left.size - part};
            at += part;
            if (at % OUTPUT_BLOCK == 0 && !write_block(copy, at))
                return NULL;
        }
    }
    write_block(copy, at);
    return NULL;
}

/* Signals are for the caller's threads, and a new thread takes the mask of its maker. */
static void start_thread(ahead *copy)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    copy->is_running = !pthread_create(&copy->thread, NULL, copy_weights, copy);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

osg_status ahead_start(const input *file, const heavy_list *heavy)
{
    size_t count = heavy->spans.count;
    ahead *copy = file->ctx->ahead;
    destination to;

    if (!copy || copy->folder || !count || !file->path)
        return OSG_OK;
    osg_status status = destination_find(&to, &copy->arena, copy->path, NULL);
    if (status != OSG_OK || to.is_stream)
        return status == OSG_ERR_MEMORY ? status : (file->ctx->failure = OSG_OK);
    copy->heavy = arena_copy(&copy->arena, heavy->spans.at, count * sizeof(span));
    copy->block = copy->heavy ? heap_alloc(file->ctx, OUTPUT_BLOCK) : NULL;
    if (!copy->block)
        return OSG_ERR_MEMORY;
    copy->folder = to.folder;
    copy->source = file->status;
    copy->count = count;
    copy->start = copy->copied = copy->next_start = heavy->graph_start;
    /* fix may free the model and load it again, so the thread has its own descriptor. */
    copy->in = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    copy->out = copy->in < 0 ? -1 : open_nameless(to.folder, PRIVATE_MODE);
    if (copy->out >= 0) {
        reserve_blocks(copy->out, file->size);
        start_thread(copy);
    }
    return OSG_OK;
}

static void stop(ahead *copy)
{
    atomic_store(&copy->must_stop, true);
    if (copy->is_running)
        pthread_join(copy->thread, NULL);
    copy->is_running = false;
}

ahead *ahead_take(osg_context *ctx, const destination *to)
{
    ahead *copy = ctx->ahead;

    if (!copy || strcmp(copy->path, to->given))
        return NULL;
    ctx->ahead = NULL;
    stop(copy);
    if (copy->out >= 0 && !to->is_stream && !strcmp(copy->folder, to->folder))
        return copy;
    ahead_free(copy);
    return NULL;
}

int ahead_release_file(ahead *copy)
{
    copy->is_released = true;
    return copy->out;
}

uint64_t ahead_has(ahead *copy, const osg_tensor *tensor, uint64_t position)
{
    const input *file = tensor_file(tensor);

    if (!file || !is_unchanged(&file->status, &copy->source) || position < copy->start ||
        position >= copy->copied)
        return 0;
    while (position >= copy->next_start + copy->heavy[copy->next].size)
        copy->next_start += copy->heavy[copy->next++].size;
    span found = copy->heavy[copy->next];
    uint64_t within = position - copy->next_start;
    if (tensor->offset != found.offset + within)
        return 0;
    return MIN(tensor->size, MIN(found.size - within, copy->copied - position));
}

bool ahead_has_bytes(ahead *copy, const void *bytes, size_t size, uint64_t position)
{
    return position >= copy->start && position + size <= copy->copied &&
           pread(copy->out, copy->block, size, (off_t)position) == (ssize_t)size &&
           !memcmp(copy->block, bytes, size);
}

void ahead_free(ahead *copy)
{
    if (!copy)
        return;
    stop(copy);
    if (copy->in >= 0)
        close(copy->in);
    if (copy->out >= 0 && !copy->is_released)
        close(copy->out);
    heap_free(copy->arena.ctx, copy->block);
    arena memory = copy->arena;
    arena_free(&memory);
}
