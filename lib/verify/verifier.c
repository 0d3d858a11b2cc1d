/* The public API: the options, and an outcome as a status with its verification. */
#include "runtime/files.h"
#include "verify/pair.h"

#include <string.h>

enum { MOST_TRIALS = 10000 };

osg_status osg_verifier_new(osg_verifier **out, osg_context *ctx)
{
    if (!(*out = heap_alloc(ctx, sizeof **out)))
        return OSG_ERR_MEMORY;
    **out = (osg_verifier){ctx, {.ctx = ctx}, .tolerance = -1};
    return OSG_OK;
}

void osg_verifier_free(osg_verifier *v)
{
    if (!v)
        return;
    arena_free(&v->arena);
    heap_free(v->ctx, v);
}

osg_status osg_verifier_set_trials(osg_verifier *v, int trials, uint64_t seed)
{
    if (trials < 0 || trials > MOST_TRIALS)
        return fail(v->ctx, OSG_ERR_ARGUMENT, "there can be 1 to %d trials, not %d", MOST_TRIALS,
                    trials);
    v->trials = trials;
    v->seed = seed;
    return OSG_OK;
}

osg_status osg_verifier_set_tolerance(osg_verifier *v, double tolerance, double outliers)
{
    if (!((tolerance >= 0 || tolerance == -1) && tolerance < 1 && outliers >= 0 && outliers < 1))
        return fail(v->ctx, OSG_ERR_ARGUMENT,
                    "tolerance and outliers take a number from 0 to below 1");
    v->tolerance = tolerance;
    v->outliers = outliers;
    return OSG_OK;
}

osg_status osg_verifier_add_size(osg_verifier *v, const char *name, const int64_t *sizes,
                                 size_t count)
{
    size_t valid = 0;

    while (valid < count && sizes[valid] >= 0 && sizes[valid] <= INT32_MAX)
        valid++;
    if (!count || valid < count)
        return fail(v->ctx, OSG_ERR_ARGUMENT, "the dim \"%s\" needs sizes from 0 to %d", name,
                    INT32_MAX);
    given_size given = {arena_strdup(&v->arena, name),
                        arena_copy(&v->arena, sizes, count * sizeof *sizes), count};
    return given.name && given.values && vec_push(&v->arena, &v->sizes, given) ? OSG_OK
                                                                               : OSG_ERR_MEMORY;
}

static osg_status add_input(osg_verifier *v, const char *name, const array *value)
{
    given_input given = {name ? arena_strdup(&v->arena, name) : NULL, value};

    return (given.given_name || !name) && vec_push(&v->arena, &v->inputs, given) ? OSG_OK
                                                                                 : OSG_ERR_MEMORY;
}

osg_status osg_verifier_add_file(osg_verifier *v, const char *name, const char *path)
{
    size_t before = v->inputs.count;
    array_list file;

    v->ctx->interruption = OSG_OK;
    osg_status status = arrays_load(&file, &v->arena, path);
    TRY(v->ctx->interruption ? v->ctx->interruption : status);
    for (const named_array *a = file.arrays; a < file.arrays + file.count; a++) {
        /* numpy.savez calls an array that it gets without a name "arr_0". */
        if (file.count == 1 && (name || !a->name || !strcmp(a->name, "arr_0")))
            TRY(add_input(v, name, a->value));
        else if (!name || !strcmp(name, a->name))
            TRY(add_input(v, a->name, a->value));
    }
    if (v->inputs.count > before)
        return OSG_OK;
    return fail(v->ctx, OSG_ERR_ARGUMENT, "%s holds several arrays, and none is named \"%s\"", path,
                name);
}

osg_status osg_verifier_add_tensor(osg_verifier *v, const char *name, osg_tensor *tensor)
{
    v->ctx->interruption = OSG_OK;
    array *value = NEW(&v->arena, array);
    const char *problem = value ? array_of_tensor(value, &v->arena, tensor) : NULL;

    TRY(v->ctx->interruption);
    return problem ? fail(v->ctx, OSG_ERR_ARGUMENT, "the tensor %s", problem)
                   : add_input(v, name, value);
}

/* Either model may be NULL. */
static osg_status begin(const osg_verification **out, osg_verifier *v, const osg_model *a,
                        const osg_model *b)
{
    *out = NULL;
    if ((a && a->ctx != v->ctx) || (b && b->ctx != v->ctx))
        return fail(v->ctx, OSG_ERR_ARGUMENT,
                    "the verifier and the model belong to different contexts");
    v->ctx->interruption = OSG_OK;
    for (size_t i = 0; i < v->inputs.count; i++) {
        given_input *given = &v->inputs.at[i];
        *given = (given_input){given->given_name, given->value, given->given_name};
    }
    return require_runtime(v->ctx);
}

static const char *full_message(arena *memory, const outcome *o)
{
    const osg_verification *s = &o->shown;
    text t = {.arena = memory};

    if (o->verdict > VERDICT_DIFFERENT)
        text_add(&t, "nothing was verified: ");
    if (s->pass)
        text_add(&t, "before (A) and after (B) the pass %s, ", s->pass);
    text_add(&t, "%s", o->message);
    if (o->verdict == VERDICT_DIFFERENT && s->tensor)
        text_add(&t, ". The first tensor that differs is \"%s\", from %s%s%s", s->tensor,
                 s->op_type, *s->node ? " " : "", s->node);
    return text_string(&t);
}

/* A failed allocation may have looked like a model that cannot run, so it overrides the verdict. */
static osg_status finish(const osg_verification **out, osg_verifier *v, outcome *o)
{
    osg_context *ctx = v->ctx;
    osg_verification *s = &o->shown;

    s->verdict = (osg_verdict)MIN((int)o->verdict, (int)OSG_VERDICT_UNVERIFIED);
    s->message = o->verdict == VERDICT_SAME || !o->message ? NULL : full_message(&v->arena, o);
    s->runtime = ctx->runtime.version;
    s->outputs = NEW_ARRAY(&v->arena, osg_output_error, o->output_count);
    for (const output_tally *e = o->outputs; s->outputs && s->output_count < o->output_count; e++)
        s->outputs[s->output_count++] = (osg_output_error){
            e->name, !e->differs, e->error, e->tolerance, e->compared, e->differing, e->noisy};
    s = arena_copy(&v->arena, s, sizeof *s);
    if (ctx->interruption)
        return fail(ctx, ctx->interruption, "nothing was verified: %s",
                    ctx->interruption == OSG_ERR_MEMORY ? "out of memory" : "it was cancelled");
    if (o->verdict == VERDICT_USAGE)
        return fail(ctx, OSG_ERR_ARGUMENT, "%s", o->message);
    *out = s;
    return o->verdict == VERDICT_SAME ? OSG_OK : fail(ctx, OSG_ERR_REFUSED, "%s", s->message);
}

static osg_status verify_job(const osg_verification **out, osg_verifier *v, job j)
{
    outcome o;

    TRY(begin(out, v, j.model[A], j.model[B]));
    verify_pair(&o, v, &j);
    return finish(out, v, &o);
}

osg_status osg_verify_files(const osg_verification **out, osg_verifier *v, const char *a,
                            const char *b)
{
    return verify_job(out, v, (job){.path = {a, b}, .locating = true});
}

osg_status osg_verify_models(const osg_verification **out, osg_verifier *v, osg_model *a,
                             osg_model *b)
{
    return verify_job(out, v, (job){.model = {a, b}, .locating = true});
}

osg_status osg_verify_recipe(const osg_verification **out, osg_verifier *v, const char *source,
                             osg_recipe *recipe, const osg_report *report, osg_model *result)
{
    outcome o;

    TRY(begin(out, v, NULL, result));
    verify_steps(&o, v, source, recipe, report, result);
    return finish(out, v, &o);
}

osg_status osg_verify_fix(const osg_verification **out, osg_verifier *v, const char *source,
                          const osg_fix *fix)
{
    const char *yaml = osg_fix_recipe(fix);
    osg_recipe *recipe;

    *out = NULL;
    if (!osg_fix_model(fix))
        return fail(v->ctx, OSG_ERR_ARGUMENT, "the fix left errors, so it has no model to verify");
    TRY(osg_recipe_new(&recipe, v->ctx));
    osg_status status = osg_recipe_add_text(recipe, "fix", yaml, strlen(yaml));
    if (status == OSG_OK)
        status = osg_verify_recipe(out, v, source, recipe, osg_fix_report(fix), osg_fix_model(fix));
    osg_recipe_free(recipe);
    return status;
}
