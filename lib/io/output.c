#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for fallocate and O_TMPFILE

#include "io/output.h"

#include "io/ahead.h"

#include <onnxsurgeon/file.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

osg_status sink_flush(sink *out)
{
    size_t size = out->used;

    out->used = 0;
    out->drained += size;
    return out->drain(out->payload, out->buffer, size);
}

typedef osg_status sink_source(void *buffer, const void *source, uint64_t offset, size_t size);

/* Reads straight into the buffer. */
static osg_status sink_pull(sink *out, sink_source *read, const void *source, uint64_t done,
                            uint64_t size)
{
    while (done < size) {
        /* Writes are fastest if they end at a whole block of the file, also after a gap. */
        size_t room = out->capacity - out->drained % out->capacity - out->used;
        size_t part = (size_t)MIN(size - done, room);
        TRY(part ? read(out->buffer + out->used, source, done, part) : sink_flush(out));
        out->used += part;
        done += part;
    }
    return OSG_OK;
}

static osg_status read_memory(void *buffer, const void *bytes, uint64_t offset, size_t size)
{
    memcpy(buffer, (const uint8_t *)bytes + offset, size);
    return OSG_OK;
}

osg_status sink_put(sink *out, const void *bytes, size_t size)
{
    return sink_pull(out, read_memory, bytes, 0, size);
}

static osg_status read_tensor(void *buffer, const void *tensor, uint64_t offset, size_t size)
{
    return osg_tensor_read(buffer, (osg_tensor *)tensor, offset, size);
}

static osg_status sink_pass_over(sink *out, uint64_t size)
{
    out->used = 0;
    out->drained += size;
    return out->drain(out->payload, NULL, (size_t)size);
}

osg_status sink_put_tensor(sink *out, osg_tensor *tensor)
{
    uint64_t done = out->ahead ? ahead_has(out->ahead, tensor, out->drained + out->used) : 0;

    if (done) {
        if (!ahead_has_bytes(out->ahead, out->buffer, out->used, out->drained))
            TRY(sink_flush(out));
        TRY(sink_pass_over(out, out->used + done));
    }
    return sink_pull(out, read_tensor, tensor, done, tensor->size);
}

static const int ending_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                     SIGTERM, SIGXCPU, SIGXFSZ, SIGUSR1, SIGUSR2};

static osg_status fail_to_write(const output *out)
{
    return fail_errno(out->arena->ctx, "write", out->to->given);
}

/* Blocks fatal signals until output_discard has cleaned up, but none that the program handles. */
static void defer_signals(output *out)
{
    struct sigaction action;
    sigset_t blocked;

    if (out->defers || sigprocmask(SIG_BLOCK, NULL, &blocked))
        return;
    sigemptyset(&out->deferred);
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (!sigaction(ending_signals[i], NULL, &action) && action.sa_handler == SIG_DFL &&
            !sigismember(&blocked, ending_signals[i]))
            sigaddset(&out->deferred, ending_signals[i]);
    out->defers = !sigprocmask(SIG_BLOCK, &out->deferred, NULL);
}

static osg_status heed_signals(const output *out)
{
    sigset_t pending;

    if (!out->defers || sigpending(&pending))
        return OSG_OK;
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (sigismember(&pending, ending_signals[i]) &&
            sigismember(&out->deferred, ending_signals[i]))
            return fail(out->arena->ctx, OSG_ERR_CANCELLED, "save was interrupted");
    return OSG_OK;
}

enum { FD_PATH_SIZE = 32 };

static const char *path_of(char buffer[FD_PATH_SIZE], int fd)
{
    (void)snprintf(buffer, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
    return buffer;
}

static bool link_to(const output *out, const char *path)
{
    char own[FD_PATH_SIZE];
    return !linkat(AT_FDCWD, path_of(own, out->fd), AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

/* Names the open file, or creates one with `mode` if none is open. The name is not hidden, so that
 * a file left by a killed process gets noticed. */
static osg_status take_partial_name(output *out, mode_t mode)
{
    defer_signals(out);
    for (unsigned attempt = 1; !out->partial; attempt++) {
        const char *partial = out->name;
        snprintf(out->name, sizeof out->name, "%s/%.200s.partial%u", out->to->folder,
                 path_name(out->to->path), attempt);
        if (out->fd >= 0
                ? link_to(out, partial)
                : (out->fd = open(partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)) >= 0)
            out->partial = partial;
        else if (errno != EEXIST)
            return fail_to_write(out);
    }
    return OSG_OK;
}

/* A file without a name goes with the process, however that ends. Some file systems, such as NFS,
 * have no such files, and naming one later takes /proc. */
int open_nameless(const char *folder, mode_t mode)
{
    char own[FD_PATH_SIZE];
    int fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);

    if (fd < 0 || !access(path_of(own, fd), F_OK))
        return fd;
    close(fd);
    return -1;
}

static osg_status create(output *out, mode_t mode)
{
    out->fd = open_nameless(out->to->folder, mode);
    return out->fd >= 0 ? OSG_OK : take_partial_name(out, mode);
}

/* An empty file shows what the umask and the folder's default ACL give a new one. */
static osg_status read_usual_rights(rights *usual, output *out)
{
    TRY(create(out, 0666));
    return rights_read(usual, out->arena, out->fd, out->to->given);
}

static osg_status open_stream(output *out, const rights_list *limits)
{
    const destination *to = out->to;
    bool is_file = to->exists && S_ISREG(to->old.st_mode);
    rights old;

    /* A socket cannot be opened again, and a file would lose O_APPEND. */
    if (to->descriptor >= 0 && (is_file || !to->exists || S_ISSOCK(to->old.st_mode)))
        out->fd = fcntl(to->descriptor, F_DUPFD_CLOEXEC, 0);
    else
        out->fd = open(to->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (out->fd < 0)
        return fail_to_write(out);
    if (!is_file)
        return OSG_OK;
    if (!(fcntl(out->fd, F_GETFL) & O_APPEND) &&
        (ftruncate(out->fd, 0) || lseek(out->fd, 0, SEEK_SET)))
        return fail_to_write(out);
    TRY(rights_read(&old, out->arena, out->fd, to->given));
    return rights_apply(out->arena, out->fd, &old, limits);
}

osg_status output_open(output *out, arena *a, const destination *to, const rights_list *limits,
                       int nameless)
{
    output probe = {a, to, .fd = -1};
    rights like;

    *out = (output){a, to, nameless, .was_begun = nameless >= 0};
    if (to->is_stream)
        return open_stream(out, limits);
    /* What a link leads to is not being replaced, and may be read-only or someone else's. */
    osg_status status = to->exists && !to->is_link ? rights_read(&like, a, -1, to->path)
                                                   : read_usual_rights(&like, &probe);
    output_discard(&probe);
    TRY(status);
    TRY(nameless < 0 ? create(out, PRIVATE_MODE) : OSG_OK);
    return rights_apply(a, out->fd, &like, limits);
}

/* A failure is ignored: if the disk is full, the writes report it. */
void reserve_blocks(int fd, uint64_t size)
{
    (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
}

void output_reserve(output *out, uint64_t size)
{
    out->size = size;
    reserve_blocks(out->fd, size);
}

osg_status output_write(void *out, const uint8_t *bytes, size_t size)
{
    output *file = out;

    TRY(heed_signals(file));
    TRY(report_progress(file->arena->ctx, "save", file->written, file->size));
    file->written += size;
    if (!bytes)
        return lseek(file->fd, (off_t)size, SEEK_CUR) < 0 ? fail_to_write(file) : OSG_OK;
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(file->fd, bytes + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            return fail_to_write(file);
    }
    return OSG_OK;
}

osg_status output_finish(output *out, bool durable)
{
    /* A copy that was made ahead may have more bytes or blocks than the result. */
    if (out->was_begun && ftruncate(out->fd, (off_t)out->written))
        return fail_to_write(out);
    if (durable && fsync(out->fd))
        return fail_to_write(out);
    /* NFS reports a failed write when a descriptor is closed, and ours must stay open. */
    int copy = fcntl(out->fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) ? fail_to_write(out) : heed_signals(out);
}

static osg_status compare(bool *equal, output *out, const input *other)
{
    enum { PART = 128 << 10 };
    input own = {.ctx = out->arena->ctx, .name = out->to->given, .fd = out->fd};
    uint8_t *ours = arena_alloc(out->arena, PART), *theirs = arena_alloc(out->arena, PART);

    if (!ours || !theirs)
        return OSG_ERR_MEMORY;
    if (fstat(out->fd, &own.status))
        return fail_to_write(out);
    *equal = other->size == out->written;
    for (uint64_t at = 0; *equal && at < other->size; at += PART) {
        size_t size = (size_t)MIN(other->size - at, PART);
        TRY(heed_signals(out));
        TRY(report_progress(own.ctx, "save", out->written, out->size));
        TRY(input_read(ours, &own, at, size));
        TRY(input_read(theirs, other, at, size));
        *equal = !memcmp(ours, theirs, size);
    }
    return OSG_OK;
}

osg_status output_equals(bool *equal, output *out, const char *path)
{
    struct stat file;
    input other;

    *equal = false;
    if (stat(path, &file))
        return errno == ENOENT ? OSG_OK : fail_errno(out->arena->ctx, "read", path);
    if (!S_ISREG(file.st_mode))
        return OSG_OK;
    if (access(path, R_OK))
        return errno == EACCES ? OSG_OK : fail_errno(out->arena->ctx, "read", path);
    osg_status status = input_open(&other, out->arena, path);
    if (status == OSG_OK)
        status = compare(equal, out, &other);
    input_close(&other);
    return status;
}

static osg_status rename_to(output *out, const char *path)
{
    if (rename(out->partial, path))
        return fail_to_write(out);
    out->partial = NULL;
    return OSG_OK;
}

osg_status output_claim(bool *claimed, output *out, const char *path)
{
    struct stat file;

    if (!out->partial) {
        *claimed = link_to(out, path);
        return *claimed || errno == EEXIST ? OSG_OK : fail_to_write(out);
    }
    *claimed = lstat(path, &file) != 0;
    if (*claimed && errno != ENOENT)
        return fail_to_write(out);
    return *claimed ? rename_to(out, path) : OSG_OK;
}

osg_status output_publish(output *out)
{
    const destination *to = out->to;
    bool done = to->is_stream;

    if (!done && !to->exists)
        TRY(output_claim(&done, out, to->path));
    if (done)
        return OSG_OK;
    /* Only a rename replaces a file in one step, and it needs a name to start from. */
    TRY(take_partial_name(out, 0));
    return rename_to(out, to->path);
}

void output_discard(output *out)
{
    if (out->fd >= 0)
        close(out->fd);
    if (out->partial)
        unlink(out->partial);
    if (out->defers)
        sigprocmask(SIG_UNBLOCK, &out->deferred, NULL);
    *out = (output){out->arena, out->to, .fd = -1};
}

static osg_status write_file(output *out, const void *bytes, size_t size, bool replace)
{
    const destination *to = out->to;
    bool done = false;

    output_reserve(out, size);
    TRY(size ? output_write(out, bytes, size) : OSG_OK);
    TRY(output_finish(out, false));
    if (to->is_stream)
        return OSG_OK;
    TRY(output_claim(&done, out, to->path));
    if (!done)
        TRY(output_equals(&done, out, to->path));
    if (done || replace)
        return done ? OSG_OK : output_publish(out);
    return fail(out->arena->ctx, OSG_ERR_REFUSED, "%s exists, and has other contents", to->given);
}

osg_status osg_file_write(osg_context *ctx, const char *path, const void *bytes, size_t size,
                          bool replace, const osg_model *source)
{
    arena scratch = {.ctx = ctx};
    output out = {.fd = -1};
    destination to;

    osg_status status = destination_find(&to, &scratch, path, source);
    if (status == OSG_OK && destination_is_source(&to, source))
        status = fail(ctx, OSG_ERR_IO, "cannot write %s: it is the model %s; give another name",
                      path, source->io->file.name);
    if (status == OSG_OK)
        status = output_open(&out, &scratch, &to, &(rights_list){0}, -1);
    if (status == OSG_OK)
        status = write_file(&out, bytes, size, replace);
    output_discard(&out);
    arena_free(&scratch);
    return status;
}
