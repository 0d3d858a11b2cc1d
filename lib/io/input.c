#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

osg_status fail_errno(osg_context *ctx, const char *verb, const char *path)
{
    char reason[128] = "";
    int error = errno;

    (void)strerror_r(error, reason, sizeof reason);
    return fail(ctx, error == ENOMEM ? OSG_ERR_MEMORY : OSG_ERR_IO, "cannot %s %s: %s", verb, path,
                reason);
}

const char *path_resolve(arena *a, const char *path)
{
    char resolved[PATH_MAX];

    if (!path || !realpath(path, resolved))
        return NULL;
    const char *copy = arena_strdup(a, resolved);
    if (!copy)
        errno = ENOMEM;
    return copy;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(arena *a, const char *path)
{
    size_t size = (size_t)(path_name(path) - path);
    const char *folder = size ? arena_strndup(a, path, MAX(size - 1, 1)) : ".";

    if (!folder)
        errno = ENOMEM;
    return folder;
}

bool lies_under(const char *path, const char *folder)
{
    size_t size = folder ? strlen(folder) : 0;
    return folder && !strncmp(path, folder, size) && (size == 1 || path[size] == '/');
}

bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool is_unchanged(const struct stat *now, const struct stat *then)
{
    return same_file(now, then) && now->st_size == then->st_size &&
           now->st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

void input_close(input *in)
{
    if (in->fd >= 0)
        close(in->fd);
    in->fd = -1;
}

static void io_release(void *payload)
{
    io_state *io = payload;

    input_close(&io->file);
    for (size_t i = 0; i < io->data_files.count; i++)
        input_close(io->data_files.at[i]);
    map_free(&io->by_location);
}

osg_status io_attach(osg_model *model)
{
    io_state *io = NEW(&model->arena, io_state);

    if (!io)
        return OSG_ERR_MEMORY;
    io->file = (input){.ctx = model->ctx, .fd = -1};
    io->by_location.ctx = model->ctx;
    model->io = io;
    return model_on_free(model, io_release, io) ? OSG_OK : OSG_ERR_MEMORY;
}

/* Stops one block past protobuf's limit, which the scan then reports. */
static osg_status drain(FILE *copy, const input *in)
{
    char block[16384];

    for (uint64_t total = 0; total <= INT32_MAX;) {
        ssize_t got = read(in->fd, block, sizeof block);
        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_errno(in->ctx, "read", in->name);
        if (fwrite(block, 1, (size_t)got, copy) != (size_t)got)
            return fail_errno(in->ctx, "keep a temporary copy of", in->name);
        total += (uint64_t)got;
    }
    return OSG_OK;
}

/* A pipe can be read only once, so its weights wait in a nameless file. */
static osg_status spool(input *in)
{
    FILE *copy = tmpfile();

    if (!copy)
        return fail_errno(in->ctx, "keep a temporary copy of", in->name);
    osg_status status = drain(copy, in);
    input_close(in);
    in->is_spooled = true;
    if (status == OSG_OK) {
        in->fd = fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0);
        if (in->fd < 0 || fflush(copy) || fstat(in->fd, &in->status))
            status = fail_errno(in->ctx, "keep a temporary copy of", in->name);
    }
    (void)fclose(copy);
    return status;
}

osg_status input_open(input *in, arena *a, const char *path)
{
    *in = (input){.ctx = a->ctx, .name = arena_strdup(a, path), .fd = -1};
    if (!in->name)
        return OSG_ERR_MEMORY;
    in->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (in->fd < 0 || fstat(in->fd, &in->status))
        return fail_errno(in->ctx, "open", path);
    if (S_ISDIR(in->status.st_mode))
        return fail(in->ctx, OSG_ERR_IO, "%s is a folder: name the .onnx file in it", path);
    if (!S_ISREG(in->status.st_mode))
        TRY(spool(in));
    else if (in->status.st_nlink && !(in->path = path_resolve(a, path)))
        return fail_errno(in->ctx, "open", path);
    in->size = (uint64_t)in->status.st_size;
    return OSG_OK;
}

static osg_status changed(const input *in)
{
    return fail(in->ctx, OSG_ERR_IO,
                "%s changed while it was open: let whatever writes it finish, then try again",
                in->name);
}

osg_status input_verify(const input *in)
{
    struct stat now;

    if (in->fd < 0 && !in->path)
        return OSG_OK;
    if (in->fd >= 0 ? fstat(in->fd, &now) : stat(in->path, &now))
        return fail_errno(in->ctx, "read", in->name);
    return is_unchanged(&now, &in->status) ? OSG_OK : changed(in);
}

static osg_status read_open_file(uint8_t *buffer, const input *in, uint64_t offset, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(in->fd, buffer + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return changed(in);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return fail_errno(in->ctx, "read", in->name);
    }
    return input_verify(in);
}

osg_status input_read(void *buffer, const input *in, uint64_t offset, size_t size)
{
    if (size == 0)
        return OSG_OK;
    if (in->bytes) {
        memcpy(buffer, in->bytes + offset, size);
        return OSG_OK;
    }
    if (in->fd >= 0)
        return read_open_file(buffer, in, offset, size);

    input opened = *in;
    opened.fd = open(in->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (opened.fd < 0)
        return fail_errno(in->ctx, "open", in->name);
    osg_status status = read_open_file(buffer, &opened, offset, size);
    input_close(&opened);
    return status;
}
