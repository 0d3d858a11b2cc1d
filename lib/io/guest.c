#include "io/guest.h"

#include "io/input.h"

#include <onnxsurgeon/file.h>

static void free_guest(void *guest)
{
    osg_model_free(guest);
}

static osg_status add_source(osg_model *host, const input *file)
{
    if (!file->path)
        return OSG_OK;
    input *source = arena_copy(&host->arena, file, sizeof *file);
    if (!source)
        return OSG_ERR_MEMORY;
    source->fd = -1; /* the guest closes its own */
    /* No file is found under this, so a saved host never refers to the guest's data files. */
    source->location = arena_printf(&host->arena, "%s/", file->path);
    if (!source->location || !vec_push(&host->arena, &host->io->data_files, source))
        return OSG_ERR_MEMORY;
    return osg_context_protect(host->ctx, file->path);
}

osg_status load_guest(osg_model **out, osg_model *host, const char *path)
{
    if (!host->io)
        TRY(io_attach(host));
    TRY(osg_model_load(out, host->ctx, path));
    if (!model_on_free(host, free_guest, *out)) {
        osg_model_free(*out);
        return OSG_ERR_MEMORY;
    }
    const io_state *io = (*out)->io;
    for (size_t i = 0; i < io->data_files.count; i++)
        TRY(add_source(host, io->data_files.at[i]));
    return add_source(host, &io->file);
}
