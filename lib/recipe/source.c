#include "recipe/source.h"

#include "recipe/parse.h"
#include "rewrite/registry.h"

#include <onnxsurgeon/file.h>
#include <onnxsurgeon/recipe.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const builtin_recipe *find_builtin(const osg_context *ctx, nearest *meant)
{
    for (const builtin_recipe *recipe = builtin_recipes_of(ctx); recipe->name; recipe++) {
        if (!strcmp(recipe->name, meant->wanted))
            return recipe;
        nearest_offer(meant, recipe->name);
    }
    return NULL;
}

osg_status osg_builtin_recipe(const char **yaml, osg_context *ctx, const char *name)
{
    nearest meant = {name};
    const builtin_recipe *recipe = find_builtin(ctx, &meant);

    *yaml = recipe ? recipe->yaml : NULL;
    if (recipe)
        return OSG_OK;
    return fail(ctx, OSG_ERR_RECIPE, "unknown built-in recipe \"%.200s\"; did you mean \"%s\"?",
                name, meant.best);
}

static osg_status unreadable(osg_context *ctx, nearest meant, const char *path, int error,
                             const osg_setting *at)
{
    if (error == ENOENT && pass_lookup(ctx, meant.wanted))
        fail(ctx, OSG_ERR_RECIPE, "\"%s\" is a pass, not a recipe", meant.wanted);
    else if (error == ENOENT && !strpbrk(meant.wanted, "./"))
        fail(ctx, OSG_ERR_RECIPE,
             "\"%.200s\" is neither a built-in recipe nor a file; did you mean \"%s\"?",
             meant.wanted, meant.best);
    else
        fail(ctx, OSG_ERR_RECIPE, "cannot read the recipe %.1000s: %s", path, strerror(error));
    return at ? setting_fail(ctx, at, "%s", ctx->message) : OSG_ERR_RECIPE;
}

/* Reads one byte more than a recipe may have, for the parser to refuse. Gives an errno. */
static int read_file(source *s, char *buffer)
{
    FILE *file = fopen(s->name, "rbe");
    struct stat info;

    if (!file)
        return errno;
    s->size = fread(buffer, 1, MAX_RECIPE_BYTES + 1, file);

    int error = 0;
    if (ferror(file) || fstat(fileno(file), &info)) {
        error = errno;
    } else {
        s->device = info.st_dev;
        s->inode = info.st_ino;
    }
    fclose(file);
    return error;
}

osg_status source_load(source *out, arena *a, const char *name, const source *from,
                       const osg_setting *at)
{
    nearest meant = {name};

    *out = (source){.builtin = find_builtin(a->ctx, &meant)};
    if (out->builtin) {
        out->name = out->builtin->name;
        out->size = strlen(out->builtin->yaml);
        return parse_yaml(&out->root, a, out->name, out->builtin->yaml, out->size);
    }

    const char *slash = from && *name != '/' ? strrchr(from->name, '/') : NULL;
    out->name = slash ? arena_printf(a, "%.*s/%s", (int)(slash - from->name), from->name, name)
                      : arena_strdup(a, name);
    char *buffer = out->name ? heap_alloc(a->ctx, MAX_RECIPE_BYTES + 1) : NULL;
    if (!buffer)
        return OSG_ERR_MEMORY;

    int error = read_file(out, buffer);
    osg_status status = error ? unreadable(a->ctx, meant, out->name, error, at)
                              : parse_recipe(&out->root, a, out->name, buffer, out->size);
    heap_free(a->ctx, buffer);
    /* No output may overwrite a recipe. */
    return status == OSG_OK ? osg_context_protect(a->ctx, out->name) : status;
}

bool source_equal(const source *a, const source *b)
{
    if (a->builtin)
        return a->builtin == b->builtin;
    return a->inode && a->inode == b->inode && a->device == b->device;
}
