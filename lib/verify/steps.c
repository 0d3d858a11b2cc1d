/* Verifies what a recipe did. A step that says how it changed the edges is compared on its own, and
 * the stretches between such steps from end to end. For that, and to find the pass at fault,
 * the recipe is run again up to one step or another. */
#include "rewrite/report.h"
#include "verify/pair.h"

#include <string.h>

typedef struct step {
    osg_step_coverage shown;
    osg_effect effect;
    size_t changes_before;
    VEC(osg_relation) relations; /* as a job takes them */
} step;

/* State k is the model after k steps, counting only those that changed it. */
typedef struct history {
    osg_verifier *v;
    const char *source;
    osg_recipe *recipe;
    osg_model *result;
    VEC(step) steps;
    size_t changes, steps_left;
    const outcome *ends; /* of the source and the result, if they were compared already */
    bool is_split;       /* there is more than one comparison to show */
} history;

static bool record_step(void *payload, const osg_pass *pass, size_t changes)
{
    history *h = payload;
    step s = {{pass->name}, pass->effect, h->changes};

    h->changes += changes;
    return !changes || vec_push(&h->v->arena, &h->steps, s);
}

static bool count_step(void *payload, const osg_pass *pass, size_t changes)
{
    history *h = payload;

    (void)pass;
    h->steps_left -= changes > 0;
    return h->steps_left > 0;
}

/* Gives NULL, or a message. The caller frees the model in either case. */
static const char *replay(osg_model **model, history *h, osg_after_pass *callback)
{
    osg_status status = osg_model_load(model, h->v->ctx, h->source);

    osg_recipe_set_after_pass(h->recipe, callback, h);
    if (status == OSG_OK)
        status = osg_recipe_run(NULL, h->recipe, *model);
    osg_recipe_set_after_pass(h->recipe, NULL, NULL);
    return problem_of(&h->v->arena, status);
}

static const char *list_steps(history *h, const osg_report *report)
{
    osg_model *model = NULL;
    const char *problem = replay(&model, h, record_step), *pass;
    const osg_relation *r;
    size_t changes;

    osg_model_free(model);
    for (size_t i = 0; !problem && (r = osg_report_relation(&pass, &changes, report, i)); i++) {
        for (size_t k = 0; k < h->steps.count; k++) {
            step *s = &h->steps.at[k];
            if (changes != s->changes_before || strcmp(pass, s->shown.pass))
                continue;
            /* The spare entry is zeroed, and ends the list. */
            if (!vec_reserve(&h->v->arena, &s->relations, 2))
                return "out of memory";
            s->relations.at[s->relations.count++] = *r;
            h->is_split = true;
        }
    }
    return problem;
}

static outcome compare_states(history *h, size_t from, size_t to, bool locating)
{
    outcome out = {VERDICT_ERROR};
    osg_model *first = NULL, *second = NULL;
    job j = {.lenient = h->is_split,
             .locating = locating,
             .keeps_interface = true,
             .relations = to == from + 1 ? h->steps.at[from].relations.at : NULL};

    if (h->ends && !h->is_split && !(locating && h->ends->verdict == VERDICT_DIFFERENT))
        return *h->ends;
    for (size_t i = from; i < to; i++)
        j.keeps_interface &= h->steps.at[i].effect != OSG_INTERFACE;
    if ((h->steps_left = from))
        out.message = replay(&first, h, count_step);
    if ((h->steps_left = to) < h->steps.count && !out.message)
        out.message = replay(&second, h, count_step);
    j.path[A] = from ? NULL : h->source;
    j.model[A] = first;
    j.model[B] = second ? second : h->result;
    if (!out.message)
        verify_pair(&out, h->v, &j);
    osg_model_free(first);
    osg_model_free(second);
    return out;
}

/* A state that does not agree with state `from` while the one before it does. `bad` does not. */
static size_t find_break(history *h, size_t from, size_t bad, outcome *agreed)
{
    size_t good = from;

    while (bad - good > 1) {
        size_t middle = good + (bad - good) / 2;
        outcome out = compare_states(h, from, middle, false);
        if (out.verdict == VERDICT_SAME) {
            good = middle;
            *agreed = out;
        } else {
            bad = middle;
        }
    }
    return bad;
}

/* Some steps cannot be verified, such as one that puts in a plugin. A step that gives other
 * answers is never excused that way. */
static bool is_unverifiable(const step *s, verdict alone)
{
    bool is_opaque = s->effect == OSG_INTERFACE && strcmp(s->shown.pass, "dynamic-batch");

    return alone == VERDICT_INCONCLUSIVE || alone == VERDICT_A_FAILS ||
           (is_opaque && (alone == VERDICT_UNRELATED || alone == VERDICT_B_FAILS));
}

/* A model that cannot be run or judged stays so until a step changes its interface. */
static size_t skip_unjudged(history *h, size_t from, size_t end, const char *why)
{
    while (from < end) {
        h->steps.at[from].shown.obstacle = why;
        if (h->steps.at[from++].effect == OSG_INTERFACE)
            break;
    }
    return from;
}

/* The step before state `to`, alone. */
static outcome judge_step(history *h, size_t from, size_t to)
{
    outcome alone = compare_states(h, to - 1, to, true);

    if (alone.verdict != VERDICT_SAME || to - 1 == from)
        return alone;
    /* Errors that are each within the tolerance may add up to one that is not. */
    outcome together = compare_states(h, from, to, true);
    return together.verdict == VERDICT_DIFFERENT ? together : alone;
}

/* Covers the steps in stretches, each as long as its ends agree. `out` becomes the comparison of a
 * stretch that agrees or, with false, the fault. */
static bool cover(outcome *out, history *h, size_t from, size_t end)
{
    while (from < end) {
        outcome rest = compare_states(h, from, end, from + 1 == end);
        if (rest.verdict == VERDICT_SAME || rest.verdict >= VERDICT_USAGE) {
            *out = rest;
            return rest.verdict == VERDICT_SAME;
        }
        h->is_split = true;
        if (rest.verdict == VERDICT_A_FAILS || rest.verdict == VERDICT_INCONCLUSIVE) {
            *out = out->verdict == VERDICT_SAME ? *out : rest;
            from = skip_unjudged(h, from, end, rest.message);
            continue;
        }
        size_t to = find_break(h, from, end, out);
        step *s = &h->steps.at[to - 1];
        outcome alone = from + 1 == end ? rest : judge_step(h, from, to);
        if (alone.verdict == VERDICT_SAME) {
            *out = alone;
        } else if (!is_unverifiable(s, alone.verdict)) {
            *out = alone;
            out->shown.pass = s->shown.pass;
            return false;
        } else if (rest.verdict == VERDICT_DIFFERENT) {
            *out = rest;
            return false;
        } else {
            s->shown.obstacle = alone.message;
            *out = out->verdict == VERDICT_SAME ? *out : alone;
        }
        from = to;
    }
    return true;
}

/* The user's arrays stay with their inputs. */
static void rename_given(osg_verifier *v, const osg_relation *relations)
{
    for (given_input *given = v->inputs.at; given < v->inputs.at + v->inputs.count; given++) {
        const osg_relation *r = relations;
        while (r->name &&
               !(given->name && r->edge == OSG_OLD_INPUT && !strcmp(r->name, given->name)))
            r++;
        given->name = r->name ? arena_message(&v->arena, "%s", r->source) : given->name;
    }
}

static bool cover_all(outcome *out, history *h)
{
    for (size_t from = 0, to; from < h->steps.count; from = to) {
        for (to = from + 1; to < h->steps.count && !h->steps.at[from].relations.count &&
                            !h->steps.at[to].relations.count;)
            to++;
        if (h->steps.at[from].relations.count)
            rename_given(h->v, h->steps.at[from].relations.at);
        if (!cover(out, h, from, to))
            return false;
    }
    return true;
}

static void show_coverage(outcome *out, const history *h)
{
    if (!(out->shown.steps = arena_array(&h->v->arena, h->steps.count, sizeof *out->shown.steps))) {
        *out = (outcome){VERDICT_ERROR, "out of memory"};
        return;
    }
    for (; out->shown.step_count < h->steps.count; out->shown.step_count++) {
        const osg_step_coverage *s = &h->steps.at[out->shown.step_count].shown;
        out->shown.steps[out->shown.step_count] = *s;
        if (s->obstacle && out->verdict == VERDICT_SAME) {
            out->verdict = VERDICT_PARTIAL;
            out->message = arena_message(&h->v->arena, "the pass %s cannot be verified: %s",
                                         s->pass, s->obstacle);
        }
    }
}

/* Each comparison takes the arrays that suit it, so one that suits none is found only now. */
static void require_use_of_given(outcome *out, osg_verifier *v)
{
    for (size_t i = 0; out->verdict == VERDICT_SAME && i < v->inputs.count; i++)
        if (!v->inputs.at[i].used)
            *out = (outcome){
                VERDICT_USAGE,
                arena_message(
                    &v->arena,
                    "the array for \"%s\" suits no input of the models that were compared; "
                    "give it the name, type and shape that the result takes",
                    v->inputs.at[i].name ? v->inputs.at[i].name : "the only input")};
}

/* If no pass stated a relation, the ends can be compared without knowing the steps. */
static bool compare_ends(outcome *out, const history *h, const osg_report *report)
{
    job j = {{h->source}, {NULL, h->result}, .keeps_interface = true};
    const osg_step *s;
    const char *pass;
    size_t changes;

    if (osg_report_relation(&pass, &changes, report, 0))
        return false;
    for (size_t i = 0; (s = osg_report_step(report, i)); i++)
        j.keeps_interface &= !s->changes || s->effect != OSG_INTERFACE;
    verify_pair(out, h->v, &j);
    return true;
}

static void verify_history(outcome *out, osg_verifier *v, const char *source, osg_recipe *recipe,
                           const osg_report *report, osg_model *result)
{
    history h = {v, source, recipe, result};
    outcome ends;

    *out = (outcome){VERDICT_ERROR};
    if (!require_file(out, v, source))
        return;
    h.ends = compare_ends(&ends, &h, report) ? &ends : NULL;
    if (h.ends && (ends.verdict == VERDICT_SAME || v->ctx->interruption))
        *out = ends;
    else if ((out->message = list_steps(&h, report)))
        return;
    else if (!h.steps.count)
        *out = compare_states(&h, 0, 0, true);
    else if (cover_all(out, &h) && h.is_split)
        show_coverage(out, &h);
    require_use_of_given(out, v);
}

/* A pass that measured is judged on its own samples, if they suit both ends of the recipe and the
 * user gives no data. */
static osg_status adopt_measurements(osg_verifier *v, const osg_report *report)
{
    bool suits = !v->inputs.count && !v->sizes.count;
    const char *samples = NULL;
    const report_step *s;

    for (size_t i = 0; (s = (const report_step *)osg_report_step(report, i)); i++) {
        if (!s->shown.changes)
            continue;
        suits &= s->shown.effect != OSG_INTERFACE || s->samples;
        samples = s->samples ? s->samples : samples;
        v->stated_error += s->max_error;
    }
    return samples && suits ? osg_verifier_set_samples(v, samples) : OSG_OK;
}

void verify_steps(outcome *out, osg_verifier *v, const char *source, osg_recipe *recipe,
                  const osg_report *report, osg_model *result)
{
    const osg_verifier before = *v;
    const char *problem = problem_of(&v->arena, adopt_measurements(v, report));

    *out = (outcome){VERDICT_ERROR, problem};
    if (!problem)
        verify_history(out, v, source, recipe, report, result);
    v->inputs.count = before.inputs.count;
    v->samples = before.samples;
    v->stated_error = 0;
}
