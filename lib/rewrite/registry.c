/* A context with the passes that it knows. */
#include "rewrite/registry.h"
#include "base/text.h"
#include "io/ahead.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct registry {
    arena arena;
    VEC(const osg_pass *) passes;
    const builtin_recipe *recipes;
};

/* A large graph spends a third of its time on page faults and missed page tables, unless its memory
 * comes in huge pages. */
static void *system_allocate(void *payload, size_t size)
{
    void *block = NULL;

    (void)payload;
    if (size < HUGE_PAGE)
        return malloc(size);
    if (posix_memalign(&block, HUGE_PAGE, size))
        return NULL;
    (void)madvise(block, size, MADV_HUGEPAGE);
    return block;
}

static void system_release(void *payload, void *block)
{
    (void)payload;
    free(block);
}

static osg_status register_builtins(osg_context *ctx, const osg_pass *const *passes,
                                    const builtin_recipe *recipes)
{
    ctx->registry = heap_alloc(ctx, sizeof *ctx->registry);
    if (!ctx->registry)
        return OSG_ERR_MEMORY;
    *ctx->registry = (struct registry){.arena = {.ctx = ctx}, .recipes = recipes};
    for (const osg_pass *const *pass = passes; *pass; pass++)
        TRY(osg_pass_register(ctx, *pass));
    return OSG_OK;
}

osg_status context_new(osg_context **out, const osg_allocator *allocator,
                       const osg_pass *const *passes, const builtin_recipe *recipes)
{
    static const osg_allocator standard = {system_allocate, system_release, NULL};

    *out = NULL;
    if (!allocator)
        allocator = &standard;
    if (!allocator->allocate || !allocator->release)
        return OSG_ERR_ARGUMENT;

    osg_context *ctx = allocator->allocate(allocator->payload, sizeof *ctx);
    if (!ctx)
        return OSG_ERR_MEMORY;
    *ctx = (osg_context){.allocator = *allocator};

    osg_status status = register_builtins(ctx, passes, recipes);
    if (status == OSG_OK)
        *out = ctx;
    else
        osg_context_free(ctx);
    return status;
}

void osg_context_free(osg_context *ctx)
{
    if (!ctx)
        return;
    if (ctx->registry)
        arena_free(&ctx->registry->arena);
    ahead_free(ctx->ahead);
    forget_protected_files(ctx);
    heap_free(ctx, ctx->runtime.place);
    heap_free(ctx, ctx->registry);
    heap_free(ctx, ctx);
}

const builtin_recipe *builtin_recipes_of(const osg_context *ctx)
{
    return ctx->registry->recipes;
}

const osg_pass *pass_lookup(const osg_context *ctx, const char *name)
{
    for (size_t i = 0; i < osg_pass_count(ctx); i++)
        if (!strcmp(osg_pass_at(ctx, i)->name, name))
            return osg_pass_at(ctx, i);
    return NULL;
}

void offer_passes(nearest *n, const osg_context *ctx)
{
    for (size_t i = 0; i < osg_pass_count(ctx); i++)
        nearest_offer(n, osg_pass_at(ctx, i)->name);
}

/* Why a recipe could not use the pass, or NULL. */
static const char *pass_fault(const osg_context *ctx, const osg_pass *pass)
{
    if (has_word(ENTRY_KEYWORDS, pass->name))
        return "recipes use that name as a keyword";
    if (pass_lookup(ctx, pass->name))
        return "there is a pass of that name already";
    if (!pass->rewrite && !pass->run)
        return "it has neither a rewrite nor a run function";
    if ((unsigned)pass->effect > OSG_INTERFACE)
        return "its effect is not an osg_effect";
    for (const osg_option *option = pass->options; option && option->name; option++) {
        if ((unsigned)option->type > OSG_OPTION_PATH)
            return "an option's type is not an osg_option_type";
        if (pass->rewrite && has_word("only except", option->name))
            return "every pass that has a rewrite has the options only and except already";
    }
    return NULL;
}

osg_status osg_pass_register(osg_context *ctx, const osg_pass *pass)
{
    if (pass->version != OSG_PASS_VERSION)
        return fail(ctx, OSG_ERR_ARGUMENT, "a pass has version %d, but this library takes %d",
                    pass->version, OSG_PASS_VERSION);
    if (!pass->name || !*pass->name)
        return fail(ctx, OSG_ERR_ARGUMENT, "a pass needs a name");

    const char *fault = pass_fault(ctx, pass);
    if (fault)
        return fail(ctx, OSG_ERR_ARGUMENT, "cannot register the pass \"%s\": %s", pass->name,
                    fault);
    return vec_push(&ctx->registry->arena, &ctx->registry->passes, pass) ? OSG_OK : OSG_ERR_MEMORY;
}

size_t osg_pass_count(const osg_context *ctx)
{
    return ctx->registry->passes.count;
}

const osg_pass *osg_pass_at(const osg_context *ctx, size_t index)
{
    return index < osg_pass_count(ctx) ? ctx->registry->passes.at[index] : NULL;
}

osg_status osg_pass_find(const osg_pass **out, osg_context *ctx, const char *name)
{
    nearest meant = {.wanted = name};

    *out = pass_lookup(ctx, name);
    if (*out)
        return OSG_OK;
    offer_passes(&meant, ctx);
    if (!meant.best)
        return fail(ctx, OSG_ERR_RECIPE, "unknown pass \"%s\"", name);
    return fail(ctx, OSG_ERR_RECIPE, "unknown pass \"%s\"; did you mean \"%s\"?", name, meant.best);
}
