/* Finding the files that hold a model's external data. A model may come from anyone, so it must
 * not be able to name a file outside its folder and have that copied into the output. */
#include "io/input.h"

#include <errno.h>
#include <string.h>

/* Some exporters write a file for each tensor, more than a process may hold open. */
enum { FILES_KEPT_OPEN = 64 };

static bool climbs(const char *location)
{
    for (const char *at = location; *at; at += strspn(at, "/\\")) {
        size_t size = strcspn(at, "/\\");
        if (size == 2 && !strncmp(at, "..", 2))
            return true;
        at += size;
    }
    return false;
}

/* A Hugging Face cache links both the model and its data into one other folder, so the folder of
 * the model's real file counts as its own too. */
static osg_status resolve(const char **out, osg_model *model, const char *location)
{
    const io_state *io = model->io;
    osg_context *ctx = model->ctx;
    arena *a = &model->arena;
    const char *folders[] = {io->folder, io->real_folder}, *path = NULL;
    struct stat status;

    for (size_t i = 0; i < COUNT(folders) && folders[i] && !path; i++) {
        const char *joined = arena_printf(a, "%s/%s", folders[i], location);
        if (!joined)
            return OSG_ERR_MEMORY;
        path = path_resolve(a, joined);
        if (!path && errno != ENOENT)
            return fail_errno(ctx, "open the data file", joined);
    }
    if (!path)
        return fail(ctx, OSG_ERR_IO,
                    "the data file \"%s\" is missing from %s: the model keeps its weights there, "
                    "so copy or download the two together",
                    location, io->folder);
    if (!lies_under(path, io->folder) && !lies_under(path, io->real_folder))
        return fail(ctx, OSG_ERR_MODEL,
                    "the data file \"%s\" is a link that leads outside the model's folder: put "
                    "the file itself beside the model",
                    location);
    if (stat(path, &status))
        return fail_errno(ctx, "open the data file", path);
    if (!S_ISREG(status.st_mode))
        return fail(ctx, OSG_ERR_MODEL, "the data file \"%s\" is not a regular file", location);
    *out = path;
    return OSG_OK;
}

osg_status data_file_find(input **out, osg_model *model, const char *location)
{
    io_state *io = model->io;
    const char *path = NULL;

    *out = map_get(&io->by_location, name_key(NULL, location));
    if (*out)
        return OSG_OK;
    if (!location[0])
        return fail(model->ctx, OSG_ERR_MODEL, "its data is external, but it names no data file");
    if (location[0] == '/' || climbs(location))
        return fail(model->ctx, OSG_ERR_MODEL,
                    "the data path \"%s\" is absolute or has \"..\", so it may lead outside the "
                    "model's folder: export the model again with its data beside it",
                    location);
    if (!io->folder)
        return fail(model->ctx, OSG_ERR_MODEL,
                    "its data is in the file \"%s\", and a model from memory or a pipe has no "
                    "folder to look in: load the model by its path",
                    location);
    TRY(resolve(&path, model, location));

    input *file = NEW(&model->arena, input);
    if (!file || !vec_push(&model->arena, &io->data_files, file))
        return OSG_ERR_MEMORY;
    TRY(input_open(file, &model->arena, path));
    file->location = location;
    if (io->data_files.count > FILES_KEPT_OPEN)
        input_close(file);
    *out = file;
    return map_put(&io->by_location, name_key(NULL, location), file) ? OSG_OK : OSG_ERR_MEMORY;
}
