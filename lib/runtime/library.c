/* Where ONNX Runtime's shared library is looked for. */
#include "runtime/session.h"

#include <onnxsurgeon/runtime.h>

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define LIBRARY "libonnxruntime.so"
#define HOW_TO_GET_IT                                                                          \
    "Run `pip install 'onnxruntime>=1.19'` in a virtual environment, since older wheels have " \
    "no library, or install conda-forge's "                                                    \
    "onnxruntime-cpp, then activate that environment, or name its folder or the library with " \
    "--runtime or ONNXSURGEON_RUNTIME"

/* The wheel has the library under its versioned name alone. */
static const char *find_under(arena *memory, const char *folder)
{
    static const char *const places[] = {"", "lib/", "capi/", "onnxruntime/capi/",
                                         "lib/python3*/site-packages/onnxruntime/capi/"};
    char *literal = folder && *folder ? arena_array(memory, strlen(folder) + 1, 2) : NULL;
    const char *path = NULL;

    for (char *to = literal; to && *folder; *to++ = *folder++)
        if (strchr("*?[\\", *folder))
            *to++ = '\\';
    for (size_t i = 0; literal && !path && i < COUNT(places); i++) {
        glob_t found;
        if (!glob(arena_message(memory, "%s/%s" LIBRARY "*", literal, places[i]), 0, NULL, &found))
            path = arena_message(memory, "%s", found.gl_pathv[0]);
        globfree(&found);
    }
    return path;
}

/* tools/setup puts one in runtime/, beside the command that it builds. */
static const char *find_near_command(arena *memory)
{
    char command[PATH_MAX];

    if (!realpath("/proc/self/exe", command))
        return NULL;
    int length = (int)(strrchr(command, '/') - command);
    const char *path = find_under(memory, arena_message(memory, "%.*s/runtime", length, command));
    return path ? path : find_under(memory, arena_message(memory, "%.*s/..", length, command));
}

/* It is never closed: its threads and destructors may outlive its last session. */
static osg_status load(osg_context *ctx, const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    return library
               ? runtime_attach(ctx, library)
               : fail(ctx, OSG_ERR_IO, "cannot load ONNX Runtime: %s. " HOW_TO_GET_IT, dlerror());
}

static osg_status load_given(arena *memory, const char *place)
{
    struct stat status;

    if (stat(place, &status))
        return load(memory->ctx, place);

    const char *path = S_ISDIR(status.st_mode)
                           ? find_under(memory, place)
                           : arena_printf(memory, "%s%s", strchr(place, '/') ? "" : "./", place);
    TRY(memory->ctx->interruption);
    return path ? load(memory->ctx, path)
                : fail(memory->ctx, OSG_ERR_IO, "there is no " LIBRARY " in %s. " HOW_TO_GET_IT,
                       place);
}

static osg_status search(arena *memory)
{
    const char *path = find_near_command(memory);

    path = path ? path : find_under(memory, getenv("VIRTUAL_ENV"));
    path = path ? path : find_under(memory, getenv("CONDA_PREFIX"));
    TRY(memory->ctx->interruption);
    if (!path && !dlopen(LIBRARY ".1", RTLD_NOW | RTLD_LOCAL) &&
        dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL))
        path = LIBRARY;
    return load(memory->ctx, path ? path : LIBRARY ".1");
}

osg_status osg_context_load_runtime(osg_context *ctx, const char *place)
{
    arena memory = {.ctx = ctx};

    ctx->interruption = OSG_OK;
    place = place ? place : getenv("ONNXSURGEON_RUNTIME");
    osg_status status = place && *place ? load_given(&memory, place) : search(&memory);
    arena_free(&memory);
    return status;
}

osg_status osg_context_offer_runtime(osg_context *ctx, const char *place)
{
    char *copy = place ? heap_alloc(ctx, strlen(place) + 1) : NULL;

    if (place && !copy)
        return OSG_ERR_MEMORY;
    heap_free(ctx, ctx->runtime.place);
    ctx->runtime.place = place ? memcpy(copy, place, strlen(place) + 1) : NULL;
    ctx->runtime.offered = true;
    return OSG_OK;
}

osg_status require_runtime(osg_context *ctx)
{
    if (ctx->runtime.entry)
        return OSG_OK;
    if (ctx->runtime.offered)
        return osg_context_load_runtime(ctx, ctx->runtime.place);
    return fail(ctx, OSG_ERR_ARGUMENT,
                "running a model needs ONNX Runtime: call osg_context_load_runtime first");
}
