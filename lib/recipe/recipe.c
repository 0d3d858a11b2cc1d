/* Building a recipe and running it. */
#include "ir/ir.h"
#include "recipe/expect.h"
#include "recipe/parse.h"
#include "recipe/plan.h"
#include "rewrite/report.h"
#include "rewrite/run.h"

#include <onnxsurgeon/model.h>
#include <onnxsurgeon/recipe.h>

#include <inttypes.h>
#include <string.h>

struct osg_recipe {
    arena arena;
    plan entries;
    override_list overrides;
    VEC(const char *) variables; /* of the recipes that were added, to suggest */
    const char *description;
    bool exact;
    osg_after_pass *after_pass;
    void *payload;
};

typedef osg_status planner(plan *out, expansion *e, const source *from);

osg_status osg_recipe_new(osg_recipe **out, osg_context *ctx)
{
    *out = heap_alloc(ctx, sizeof **out);
    if (!*out)
        return OSG_ERR_MEMORY;
    **out = (osg_recipe){.arena = {.ctx = ctx}, .description = ""};
    return OSG_OK;
}

void osg_recipe_free(osg_recipe *recipe)
{
    if (!recipe)
        return;
    arena_free(&recipe->arena);
    heap_free(recipe->arena.ctx, recipe);
}

void osg_recipe_set_exact(osg_recipe *recipe, bool exact)
{
    recipe->exact = exact;
}

void osg_recipe_set_after_pass(osg_recipe *recipe, osg_after_pass *callback, void *payload)
{
    recipe->after_pass = callback;
    recipe->payload = payload;
}

const char *osg_recipe_description(const osg_recipe *recipe)
{
    return recipe->description;
}

/* `name` is in the arena, or NULL if memory ran out. */
static osg_status parse_source(source *out, arena *a, const char *name, const void *yaml,
                               size_t size)
{
    *out = (source){.name = name, .size = size};
    return name ? parse_yaml(&out->root, a, name, yaml, size) : OSG_ERR_MEMORY;
}

osg_status osg_recipe_set(osg_recipe *recipe, const char *name, const char *value)
{
    arena *a = &recipe->arena;
    source parsed;

    TRY(parse_source(&parsed, a, arena_printf(a, "'%.60s=%.60s'", name, value), value,
                     strlen(value)));
    for (size_t i = 0; i < recipe->overrides.count; i++) {
        override *old = &recipe->overrides.at[i];
        if (!strcmp(old->name, name)) {
            *old = (override){old->name, parsed.root};
            return OSG_OK;
        }
    }

    override fresh = {arena_strdup(a, name), parsed.root};
    return fresh.name && vec_push(a, &recipe->overrides, fresh) ? OSG_OK : OSG_ERR_MEMORY;
}

/* All that can fail comes before the recipe changes. */
static osg_status commit(osg_recipe *recipe, const plan *added, const osg_setting *vars)
{
    if (!vec_reserve(&recipe->arena, &recipe->entries, added->count) ||
        !vec_reserve(&recipe->arena, &recipe->variables, osg_setting_count(vars)))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < added->count; i++)
        recipe->entries.at[recipe->entries.count++] = added->at[i];
    for (size_t i = 0; osg_setting_key(vars, i); i++)
        recipe->variables.at[recipe->variables.count++] = osg_setting_key(vars, i);
    return OSG_OK;
}

static osg_status add(osg_recipe *recipe, const source *from, planner *make_plan)
{
    expansion e = {&recipe->arena, &recipe->overrides, {.ctx = recipe->arena.ctx}};
    const osg_setting *top = make_plan == plan_recipe ? from->root : NULL;
    plan added = {0};
    osg_status status = make_plan(&added, &e, from);

    map_free(&e.values);
    if (status == OSG_OK)
        status = commit(recipe, &added, setting_get(top, "vars"));
    for (size_t i = 0; i < recipe->overrides.count; i++) {
        override *o = &recipe->overrides.at[i];
        o->used |= o->wanted && status == OSG_OK;
        o->wanted = false;
    }
    if (status == OSG_OK && top) {
        const char *description = osg_setting_text(setting_get(top, "description"));
        recipe->description = description ? description : "";
    }
    return status;
}

osg_status osg_recipe_add(osg_recipe *recipe, const char *name_or_path)
{
    source from;

    TRY(source_load(&from, &recipe->arena, name_or_path, NULL, NULL));
    return add(recipe, &from, plan_recipe);
}

osg_status osg_recipe_add_text(osg_recipe *recipe, const char *name, const void *yaml, size_t size)
{
    source from = {.name = arena_strdup(&recipe->arena, name), .size = size};

    TRY(from.name ? parse_recipe(&from.root, &recipe->arena, from.name, yaml, size)
                  : OSG_ERR_MEMORY);
    return add(recipe, &from, plan_recipe);
}

osg_status osg_recipe_add_entry(osg_recipe *recipe, const char *entry)
{
    const char *name =
        arena_printf(&recipe->arena, "'%.60s%s'", entry, strlen(entry) > 60 ? "..." : "");
    source from;

    TRY(parse_source(&from, &recipe->arena, name, entry, strlen(entry)));
    return add(recipe, &from, plan_single_entry);
}

static bool is_left_out(const osg_recipe *recipe, const plan_entry *entry)
{
    return entry->kind == ENTRY_PASS && entry->pass->effect == OSG_ROUNDING &&
           (recipe->exact || entry->must_be_exact);
}

static osg_status check_demands(const osg_recipe *recipe, const plan *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        const plan_entry *entry = &entries->at[i];
        if (entry->is_demanded && is_left_out(recipe, entry))
            return setting_fail(recipe->arena.ctx, entry->at,
                                "%s may change rounding, which --exact forbids. Drop one of the "
                                "two; \"exact: true\" beside \"recipe:\" limits that recipe alone",
                                entry->pass->name);
        TRY(check_demands(recipe, &entry->body));
    }
    return OSG_OK;
}

osg_status osg_recipe_check(const osg_recipe *recipe)
{
    for (size_t i = 0; i < recipe->overrides.count; i++) {
        const override *o = &recipe->overrides.at[i];
        nearest meant = {.wanted = o->name};
        osg_context *ctx = recipe->arena.ctx;

        if (o->used)
            continue;
        for (size_t j = 0; j < recipe->variables.count; j++)
            nearest_offer(&meant, recipe->variables.at[j]);
        fail(ctx, OSG_ERR_RECIPE, "the variable \"%.200s\" is set, but no recipe takes it",
             o->name);
        if (meant.best && strcmp(meant.best, o->name))
            fail(ctx, OSG_ERR_RECIPE, "%s; did you mean \"%s\"?", ctx->message, meant.best);
        return OSG_ERR_RECIPE;
    }
    return check_demands(recipe, &recipe->entries);
}

typedef struct runner {
    osg_report *report;
    osg_model *model;
    const osg_recipe *recipe;
    bool ended; /* by the callback */
    size_t changes;
    size_t unsettled; /* repeats that ran out of rounds */
} runner;

static osg_status run_entry(runner *r, const plan_entry *entry);

static osg_status note_unsettled(osg_rewriter *rw)
{
    const plan_entry *entry = osg_rewriter_payload(rw);

    return osg_decline(rw, "%s:%d: stopped after %" PRId64 " rounds, with the model still changing",
                       entry->at->file, entry->at->line, entry->rounds);
}

/* The model is right after any round, so running out of them is reported and no failure. */
static osg_status report_unsettled(runner *r, const plan_entry *entry)
{
    const osg_pass note = {OSG_PASS_VERSION, "repeat", .run = note_unsettled,
                           .payload = (void *)entry};
    size_t changes = 0;

    r->unsettled++;
    return pass_execute(&changes, r->report, r->model, &note, &entry->options);
}

/* Ends once each entry has seen the final model, which may be in the middle of a round. A repeat
 * inside that ran out ends this one too, or the rounds of nested repeats would multiply. */
static osg_status run_repeat(runner *r, const plan_entry *entry)
{
    size_t quiet = 0, unsettled = r->unsettled;

    for (int64_t round = 0; round < entry->rounds; round++) {
        for (size_t i = 0; i < entry->body.count && quiet < entry->body.count; i++) {
            size_t before = r->changes;
            TRY(run_entry(r, &entry->body.at[i]));
            quiet = r->changes == before ? quiet + 1 : 0;
        }
        if (quiet == entry->body.count || r->ended || r->unsettled != unsettled)
            return OSG_OK;
    }
    return report_unsettled(r, entry);
}

static osg_status run_entry(runner *r, const plan_entry *entry)
{
    size_t changes = 0;

    if (r->ended)
        return OSG_OK;
    if (entry->kind == ENTRY_REPEAT)
        return run_repeat(r, entry);
    if (entry->kind == ENTRY_EXPECT)
        return expect_run(r->model, entry->options.given);
    if (is_left_out(r->recipe, entry))
        return OSG_OK;
    TRY(pass_execute(&changes, r->report, r->model, entry->pass, &entry->options));
    r->changes += changes;
    if (r->recipe->after_pass)
        r->ended = !r->recipe->after_pass(r->recipe->payload, entry->pass, changes);
    return OSG_OK;
}

static osg_status report_left_out(const runner *r, const plan *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        const plan_entry *entry = &entries->at[i];
        TRY(report_left_out(r, &entry->body));
        if (!is_left_out(r->recipe, entry))
            continue;
        const char *words = arena_printf(&r->model->arena, "left out %s, which may change rounding",
                                         entry->pass->name);
        report_step *step =
            report_step_for(r->report, r->recipe, "exact", OSG_EXACT, r->model->node_count);
        if (!words || !step || !report_add(r->report, step, OSG_NOTE_DECLINED, words, NULL))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

osg_status osg_recipe_run(osg_report **report, const osg_recipe *recipe, osg_model *model)
{
    osg_context *ctx = osg_model_context(model);

    if (report)
        *report = NULL;
    if (ctx != recipe->arena.ctx)
        return fail(ctx, OSG_ERR_ARGUMENT, "the recipe and the model belong to different contexts");
    TRY(osg_recipe_check(recipe));

    runner r = {report_new(ctx), model, recipe};
    osg_status status = r.report ? report_left_out(&r, &recipe->entries) : OSG_ERR_MEMORY;
    for (size_t i = 0; status == OSG_OK && i < recipe->entries.count; i++)
        status = run_entry(&r, &recipe->entries.at[i]);
    if (status == OSG_OK)
        status = passes_finish(r.report, model);
    if (report)
        *report = r.report;
    else
        osg_report_free(r.report);
    return status;
}

osg_status osg_pass_run(osg_report **report, osg_model *model, const char *entry)
{
    osg_recipe *recipe;

    if (report)
        *report = NULL;
    TRY(osg_recipe_new(&recipe, osg_model_context(model)));

    osg_status status = osg_recipe_add_entry(recipe, entry);
    if (status == OSG_OK)
        status = osg_recipe_run(report, recipe, model);
    osg_recipe_free(recipe);
    return status;
}
