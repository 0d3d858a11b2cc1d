#include "io/destination.h"

#include "io/data_name.h"

#include <onnxsurgeon/file.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct protected_file {
    struct protected_file *next;
    struct stat status;
    char path[];
};

osg_status osg_context_protect(osg_context *ctx, const char *path)
{
    struct protected_file *file = ctx->protected_files;
    char real[PATH_MAX];
    struct stat status;

    if (!realpath(path, real) || stat(real, &status) || !S_ISREG(status.st_mode))
        return OSG_OK;
    while (file && strcmp(file->path, real))
        file = file->next;
    if (!file) {
        if (!(file = heap_alloc(ctx, sizeof *file + strlen(real) + 1)))
            return OSG_ERR_MEMORY;
        memcpy(file->path, real, strlen(real) + 1);
        file->next = ctx->protected_files;
        ctx->protected_files = file;
    }
    file->status = status;
    return OSG_OK;
}

void forget_protected_files(osg_context *ctx)
{
    for (struct protected_file *file; (file = ctx->protected_files);) {
        ctx->protected_files = file->next;
        heap_free(ctx, file);
    }
}

static osg_status refuse_inputs(osg_context *ctx, const destination *d, const osg_model *source)
{
    const io_state *io = source ? source->io : NULL;
    struct stat now;

    for (size_t i = 0; io && i < io->data_files.count; i++)
        if (same_file(&io->data_files.at[i]->status, &d->old))
            return fail(ctx, OSG_ERR_IO, "cannot write %s: it holds the weights of %s", d->given,
                        io->file.name);
    /* Once a file is deleted, another may get its inode number. */
    for (const struct protected_file *file = ctx->protected_files; file; file = file->next)
        if (same_file(&file->status, &d->old) && !stat(file->path, &now) &&
            same_file(&now, &d->old))
            return fail(ctx, OSG_ERR_IO, "cannot write %s: it is the input %s; give another name",
                        d->given, file->path);
    return OSG_OK;
}

/* /dev/stdout and /dev/fd/3 are links too, but stand for what the caller has opened. */
static osg_status find_descriptor(destination *d, arena *a)
{
    enum { MOST_LINKS = 40 };
    static const char own[] = "/proc/self/fd";
    char descriptors[PATH_MAX], real[PATH_MAX], link[PATH_MAX];
    const char *path = d->path;

    for (int i = 0; i < MOST_LINKS; i++) {
        const char *folder = path ? path_folder(a, path) : NULL;
        if (!folder)
            return OSG_ERR_MEMORY;
        if (!strcmp(folder, own) ||
            (realpath(own, descriptors) && realpath(folder, real) && !strcmp(real, descriptors))) {
            char *end;
            long number = strtol(path_name(path), &end, 10);
            d->descriptor = !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
            break;
        }
        ssize_t size = readlink(path, link, sizeof link - 1);
        if (size <= 0)
            break;
        link[size] = 0;
        path = *link == '/' ? arena_strdup(a, link) : arena_printf(a, "%s/%s", folder, link);
    }
    return OSG_OK;
}

static osg_status look_at(destination *d, arena *a)
{
    d->exists = !stat(d->path, &d->old);
    if (!d->exists && errno != ENOENT)
        return fail_errno(a->ctx, "write", d->given);
    d->is_link = readlink(d->path, &(char){0}, 1) > 0;
    TRY(find_descriptor(d, a));
    d->is_stream = d->descriptor >= 0 || (d->exists && !S_ISREG(d->old.st_mode));
    return OSG_OK;
}

osg_status destination_find(destination *out, arena *a, const char *path, const osg_model *source)
{
    osg_context *ctx = a->ctx;
    const char *name = path_name(path);

    *out = (destination){path, path_resolve(a, path_folder(a, path)), .descriptor = -1};
    if (!out->folder && errno == ENOENT)
        return fail(ctx, OSG_ERR_IO, "cannot write %s: its folder does not exist", path);
    if (!out->folder)
        return fail_errno(ctx, "write", path);
    if (!*path)
        return fail(ctx, OSG_ERR_IO, "cannot write \"\": give a file's name");
    if (!(out->path = arena_printf(a, "%s/%s", out->folder, name)))
        return OSG_ERR_MEMORY;
    TRY(look_at(out, a));
    if (out->exists && S_ISDIR(out->old.st_mode))
        return fail(ctx, OSG_ERR_IO, "cannot write %s: it is a folder, so add a file's name", path);
    if (out->exists)
        TRY(refuse_inputs(ctx, out, source));
    if (out->is_stream && out->exists && S_ISREG(out->old.st_mode) &&
        destination_is_source(out, source))
        return fail(ctx, OSG_ERR_IO, "cannot write %s: it leads into the input; give a file's name",
                    path);
    if (out->is_stream)
        return OSG_OK;
    if (has_digest(name))
        return fail(ctx, OSG_ERR_IO,
                    "cannot write %s: names of this form are kept for the data files of models; "
                    "give another",
                    path);
    if ((out->exists && !out->is_link && access(out->path, W_OK)) || access(out->folder, W_OK))
        return fail_errno(ctx, "write", path);
    return OSG_OK;
}

bool destination_is_source(const destination *d, const osg_model *model)
{
    const io_state *io = model ? model->io : NULL;
    return d->exists && io && io->file.fd >= 0 && same_file(&io->file.status, &d->old);
}
