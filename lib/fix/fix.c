/* Cures are tried one at a time, with a check after each, and those that help make up a recipe. The
 * result is what that recipe makes of the file: if the search left a trace in the model that might
 * change its bytes, the recipe is run anew. */
#include "fix/cut.h"
#include "rewrite/report.h"

#include <onnxsurgeon/recipe.h>
#include <onnxsurgeon/report.h>

#include <string.h>
#include <sys/stat.h>

/* Each cure removes a kind of fault, so a longer recipe would be going in circles. */
enum { MOST_CURES_RUN = 100 };

#define DYNAMIC_BATCH "dynamic-batch"

/* The order of cures, matched by the last prefix that fits: first those that remove nodes, then
 * those that replace them, then those that only respell them. Quantising is written out late, since
 * nothing before a Round may round differently. */
static const char *const cure_order[] = {
    "inline-functions",
    "remove-dead-code",
    FOLD,
    "dissolve-sequences",
    "remove-no-ops",
    UNMASK,
    "static-pads",
    STATIC_SHAPES,
    "decompose",
    "decompose: {ops: [DynamicQuantize",
    "decompose: {ops: [QuantizeLinear",
    "repair-qdq",
    "widen-types",
    "set-opset",
    DYNAMIC_BATCH,
    "flatten-to-reshape",
};

static const char batch_options_hint[] =
    " To give dynamic-batch options, run it with `run --pass`, then fix the result.";

static const char padding_hint[] =
    "static-shapes changes the outputs' sizes, which fix does unasked only to a model with layers. "
    "If padded outputs suit you, run it with `run --pass static-shapes`, then fix the result.";

typedef VEC(const char *) entry_list;

/* A file, or with no path the arguments of osg_model_load_memory. */
typedef struct fix_input {
    const char *path;
    const void *bytes;
    size_t size;
    const char *folder;
} fix_input;

/* All that a check, or a cure that changed nothing, could leave behind for a later pass to find. */
typedef struct model_state {
    uint64_t edits, names, dims;
    const analysis *analysis;
} model_state;

struct osg_fix {
    arena arena;
    fix_input input; /* the caller's, and only read during the search */
    const osg_target *target;

    entry_list entries;
    const char *recipe;
    osg_model *model; /* what the entries make of the file */
    osg_report *report;
    model_state state;      /* as the last entry left it */
    bool has_strayed;       /* from what the recipe alone would have made */
    osg_findings *findings; /* of that model */
    map attempts;           /* why each cure did nothing for that model */
    bool withholds_batch, withholds_padding;

    osg_cut cut;
    osg_findings *blockers;
};

static osg_status load_input(osg_model **out, const osg_fix *fix)
{
    const fix_input *in = &fix->input;

    return in->path ? osg_model_load(out, fix->arena.ctx, in->path)
                    : osg_model_load_memory(out, fix->arena.ctx, in->bytes, in->size, in->folder);
}

static bool has_errors(const osg_fix *fix)
{
    return osg_findings_count(fix->findings, ERROR) > 0;
}

/* The failures that lie in the model, not in the machine. */
static bool is_refusal(osg_status status)
{
    return status != OSG_ERR_MEMORY && status != OSG_ERR_IO && status != OSG_ERR_CANCELLED;
}

static model_state state_of(const osg_model *model)
{
    const analysis *an = model->analysis;
    return (model_state){model->edits, model->taken.count, an ? dim_pool_age(an->pool) : 0, an};
}

/* A recipe corrects the declarations only at its end, as a step of its own. */
static bool is_as_recipe_left_it(const osg_fix *fix)
{
    model_state now = state_of(fix->model), then = fix->state;

    return osg_report_step_count(fix->report) == fix->entries.count && now.edits == then.edits &&
           now.names == then.names && now.dims == then.dims && now.analysis == then.analysis;
}

static osg_status check_again(osg_fix *fix)
{
    osg_findings_free(fix->findings);
    return osg_check(&fix->findings, fix->model, fix->target);
}

static osg_status write_recipe(osg_fix *fix)
{
    text t = {.arena = &fix->arena};

    fix->arena.ctx->failure = OSG_OK;
    text_add(&t, "version: 1\ndescription: Cures the findings for %s.\npasses:%s\n",
             fix->target->name, fix->entries.count ? "" : " []");
    for (size_t i = 0; i < fix->entries.count; i++)
        text_add(&t, "  - %s\n", fix->entries.at[i]);
    fix->recipe = text_string(&t);
    return fix->arena.ctx->failure;
}

/* Loads the file, runs the entries and checks. After a refusal, the findings are those of the model
 * as far as it got. */
static osg_status replay(osg_fix *fix)
{
    osg_context *ctx = fix->arena.ctx;
    osg_recipe *recipe;

    osg_model_free(fix->model);
    osg_report_free(fix->report);
    fix->model = NULL;
    fix->report = NULL;
    TRY(write_recipe(fix));
    TRY(load_input(&fix->model, fix));
    TRY(osg_recipe_new(&recipe, ctx));
    osg_status status = osg_recipe_add_text(recipe, "fix", fix->recipe, strlen(fix->recipe));
    if (status == OSG_OK)
        status = osg_recipe_run(&fix->report, recipe, fix->model);
    osg_recipe_free(recipe);
    fix->state = state_of(fix->model);
    fix->has_strayed = false;
    return status == OSG_OK ? check_again(fix) : status;
}

static size_t rank_of(const char *cure)
{
    size_t rank = COUNT(cure_order);

    if (!strcmp(cure, FOLD_LARGE))
        return COUNT(cure_order) + 1;
    for (size_t i = 0; i < COUNT(cure_order); i++)
        if (!strncmp(cure, cure_order[i], strlen(cure_order[i])))
            rank = i;
    return rank;
}

/* Ties go by text, so the lowest set-opset runs first and makes the others needless. */
static bool runs_before(const char *a, const char *b)
{
    return rank_of(a) != rank_of(b) ? rank_of(a) < rank_of(b) : strcmp(a, b) < 0;
}

static const char *attempt_of(const osg_fix *fix, const char *cure)
{
    return cure ? map_get(&fix->attempts, name_key(NULL, cure)) : NULL;
}

static bool is_withheld(const osg_fix *fix, const char *cure)
{
    return (fix->withholds_batch && !strcmp(cure, DYNAMIC_BATCH)) ||
           (fix->withholds_padding && !strcmp(cure, STATIC_SHAPES));
}

static const char *next_cure(const osg_fix *fix)
{
    const char *best = NULL;

    for (size_t i = 0; i < fix->findings->all.count; i++) {
        const finding *f = fix->findings->all.at[i];
        for (size_t j = 0; f->shown.severity != NOTE && j < MOST_CURES && f->cures[j]; j++) {
            const char *cure = f->cures[j];
            if (attempt_of(fix, cure) || is_withheld(fix, cure))
                continue;
            if (!best || runs_before(cure, best))
                best = cure;
        }
    }
    return best;
}

static const char *why_nothing_changed(arena *a, const osg_report *report)
{
    const osg_step *step = osg_report_step(report, 0);

    for (size_t i = 0; i < step->note_count; i++)
        if (step->notes[i]->kind == OSG_NOTE_DECLINED)
            return arena_printf(a, "%s declined: %s", step->pass, step->notes[i]->text);
    return arena_printf(a, "%s changed nothing", step->pass);
}

static void forget_attempts(osg_fix *fix)
{
    map_free(&fix->attempts);
    fix->attempts = (map){.ctx = fix->arena.ctx};
}

/* A network's caller reads whatever outputs it has. A model without layers is a step in someone's
 * own code, which relies on the exact sizes. */
static bool is_network(const osg_graph *graph)
{
    EACH_NODE (node, graph)
        if (node_has(node, WEIGHTED))
            return true;
    return false;
}

static osg_status keep_entry(osg_fix *fix, const char *entry, osg_report *report)
{
    if (!report_append(fix->report, report) || !(entry = arena_strdup(&fix->arena, entry)) ||
        !vec_push(&fix->arena, &fix->entries, entry))
        return OSG_ERR_MEMORY;
    fix->state = state_of(fix->model);
    forget_attempts(fix);
    return check_again(fix);
}

static osg_status note_attempt(osg_fix *fix, const char *entry, const char *why)
{
    entry = arena_strdup(&fix->arena, entry);
    return entry && why && map_put(&fix->attempts, name_key(NULL, entry), (void *)why)
               ? OSG_OK
               : OSG_ERR_MEMORY;
}

/* Adds the entry to the recipe if it changes the model, and else notes why not. */
static osg_status attempt(osg_fix *fix, const char *entry)
{
    arena *a = &fix->arena;
    uint64_t edits = fix->model->edits;
    bool strays = !is_as_recipe_left_it(fix);
    osg_report *report = NULL;

    if (!strcmp(entry, STATIC_SHAPES) && !is_network(fix->model->graph))
        return note_attempt(fix, entry, padding_hint);
    osg_status status = osg_pass_run(&report, fix->model, entry);
    if (status == OSG_OK && osg_report_step(report, 0)->changes) {
        fix->has_strayed |= strays;
        return keep_entry(fix, entry, report);
    }
    const char *why = status == OSG_OK ? why_nothing_changed(a, report) : NULL;
    osg_report_free(report);
    if (status != OSG_OK && !is_refusal(status))
        return status;
    if (status != OSG_OK)
        why = arena_printf(a, "%s%s", a->ctx->message,
                           strcmp(entry, DYNAMIC_BATCH) ? "" : batch_options_hint);
    TRY(note_attempt(fix, entry, why));
    return fix->model->edits == edits && !fix->model->spoiled ? OSG_OK : replay(fix);
}

static osg_status run_cures(osg_fix *fix)
{
    for (const char *cure; fix->entries.count < MOST_CURES_RUN && (cure = next_cure(fix));)
        TRY(attempt(fix, cure));
    return OSG_OK;
}

/* Goes back to the first `count` entries. */
static osg_status rewind_to(osg_fix *fix, size_t count)
{
    if (count == fix->entries.count)
        return OSG_OK;
    fix->entries.count = count;
    forget_attempts(fix);
    return replay(fix);
}

/* dynamic-batch may change a tensor's layout and keep its name, so the cut must come first. */
static osg_status cure_all_but_batch(osg_fix *fix)
{
    size_t count = 0;

    while (count < fix->entries.count && strcmp(fix->entries.at[count], DYNAMIC_BATCH))
        count++;
    TRY(rewind_to(fix, count));
    fix->withholds_batch = true;
    osg_status status = run_cures(fix);
    fix->withholds_batch = false;
    return status;
}

/* Reports why the rule's own cure failed, since that is more specific than why removing or folding
 * the node did. It is the last of a finding's cures, apart from FOLD_LARGE. */
static void explain_attempts(osg_findings *findings, const osg_fix *fix)
{
    for (size_t i = 0; i < findings->all.count; i++) {
        finding *f = findings->all.at[i];
        const char *why = NULL;
        for (size_t j = 0; j < MOST_CURES && f->cures[j] && strcmp(f->cures[j], FOLD_LARGE); j++)
            why = attempt_of(fix, f->cures[j]);
        f->shown.attempt = why;
    }
}

static osg_status keep_blockers(osg_fix *fix)
{
    TRY(osg_check(&fix->blockers, fix->model, fix->target));
    explain_attempts(fix->blockers, fix);
    for (size_t i = 0; i < fix->blockers->all.count; i++) {
        const finding *f = fix->blockers->all.at[i];
        for (size_t j = 0; j < f->places.count; j++)
            f->places.at[j] = (osg_place){f->places.at[j].label};
    }
    return OSG_OK;
}

static osg_status plan_cuts(cut_plan *plans, osg_fix *fix)
{
    bool batches = ((const target_def *)fix->target)->batches;
    osg_model *original;
    osg_status status = load_input(&original, fix);

    for (int reach = 0; status == OSG_OK && reach < CUT_REACHES; reach++) {
        status = plan_cut(&plans[reach], &fix->arena, fix->model, fix->findings, original, batches,
                          (cut_reach)reach);
        for (int earlier = 0; plans[reach].entry && earlier < reach; earlier++)
            if (plans[earlier].entry && !strcmp(plans[earlier].entry, plans[reach].entry))
                plans[reach].entry = NULL;
    }
    osg_model_free(original);
    return status;
}

/* Takes the widest cut that leaves no error. If there is none, the model is whole again. */
static osg_status try_cuts(osg_fix *fix)
{
    cut_plan plans[CUT_REACHES];

    TRY(keep_blockers(fix));
    TRY(cure_all_but_batch(fix));
    TRY(plan_cuts(plans, fix));
    size_t count = fix->entries.count;
    for (const cut_plan *plan = plans; plan < plans + CUT_REACHES; plan++) {
        if (plan->entry)
            TRY(attempt(fix, plan->entry));
        if (fix->entries.count == count)
            continue;
        if (plan->batching)
            TRY(attempt(fix, plan->batching));
        TRY(run_cures(fix));
        if (!has_errors(fix)) {
            fix->cut = plan->shown;
            fix->cut.blockers = fix->blockers;
            return OSG_OK;
        }
        TRY(rewind_to(fix, count));
    }
    return run_cures(fix);
}

static osg_status search(osg_fix *fix, unsigned flags)
{
    /* Even an empty recipe sorts the nodes and corrects the declarations. */
    osg_status status = replay(fix);

    if (status == OSG_ERR_MODEL && fix->model) {
        const char *message = arena_strdup(&fix->arena, fix->arena.ctx->message);
        TRY(message ? check_again(fix) : OSG_ERR_MEMORY);
        return has_errors(fix) ? OSG_OK : fail(fix->arena.ctx, status, "%s", message);
    }
    TRY(status);
    /* Who asks for a cut decodes by themselves, and wants the tensors from before any filter. */
    fix->withholds_padding = flags & OSG_FIX_CUT;
    TRY(run_cures(fix));
    if (has_errors(fix) && flags & OSG_FIX_CUT)
        TRY(try_cuts(fix));
    if (!has_errors(fix) && fix->has_strayed)
        TRY(replay(fix));
    explain_attempts(fix->findings, fix);
    return write_recipe(fix);
}

static osg_status make_fix(osg_fix **out, osg_context *ctx, fix_input input,
                           const osg_target *target, unsigned flags)
{
    osg_fix *fix = heap_alloc(ctx, sizeof *fix);
    if (!fix)
        return OSG_ERR_MEMORY;
    *fix = (osg_fix){{.ctx = ctx}, input, target, .attempts = {.ctx = ctx}};
    osg_status status = search(fix, flags);
    if (status != OSG_OK) {
        osg_fix_free(fix);
        return status;
    }
    *out = fix;
    size_t errors = osg_findings_count(fix->findings, ERROR);
    if (!errors)
        return OSG_OK;
    return fail(ctx, OSG_ERR_REFUSED, "%zu error%s left for %s that no pass could cure%s", errors,
                errors == 1 ? " is" : "s are", target->name,
                flags & OSG_FIX_CUT ? ", and --cut found no part of the model without errors" : "");
}

osg_status osg_fix_file(osg_fix **out, osg_context *ctx, const char *path, const osg_target *target,
                        unsigned flags)
{
    struct stat file;

    *out = NULL;
    if (!stat(path, &file) && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode))
        return fail(
            ctx, OSG_ERR_IO,
            "fix reads the model more than once, so it needs a regular file; copy %s to one", path);
    return make_fix(out, ctx, (fix_input){path}, target, flags);
}

osg_status osg_fix_memory(osg_fix **out, osg_context *ctx, const void *bytes, size_t size,
                          const char *folder, const osg_target *target, unsigned flags)
{
    *out = NULL;
    return make_fix(out, ctx, (fix_input){NULL, bytes, size, folder}, target, flags);
}

osg_model *osg_fix_model(const osg_fix *fix)
{
    return has_errors(fix) ? NULL : fix->model;
}

const char *osg_fix_recipe(const osg_fix *fix)
{
    return fix->recipe;
}

const osg_report *osg_fix_report(const osg_fix *fix)
{
    return has_errors(fix) ? NULL : fix->report;
}

const osg_findings *osg_fix_findings(const osg_fix *fix)
{
    return fix->findings;
}

const osg_cut *osg_fix_cut(const osg_fix *fix)
{
    return fix->cut.blockers ? &fix->cut : NULL;
}

void osg_fix_free(osg_fix *fix)
{
    if (!fix)
        return;
    osg_findings_free(fix->blockers);
    osg_findings_free(fix->findings);
    osg_report_free(fix->report);
    osg_model_free(fix->model);
    map_free(&fix->attempts);
    arena_free(&fix->arena);
    heap_free(fix->arena.ctx, fix);
}
