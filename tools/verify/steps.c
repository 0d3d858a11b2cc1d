/* Verifies what a recipe did. A step that says how it changed the edges is compared on its own, and
 * the stretches between such steps from end to end. The recipe is run again to get the model after
 * one step or another, also to find the pass that is wrong. */
#include "pair.h"
#include "scratch.h"

#include <stdlib.h>
#include <string.h>

typedef struct step {
    step_coverage shown;
    size_t changes_before;
    osg_relation *relations; /* as a job takes them */
} step;

/* State k is the model after k steps, counting only those that changed it. */
typedef struct history {
    verifier *v;
    const char *source;
    osg_recipe *recipe;
    osg_report *report; /* holds what the relations point to */
    scratch last;
    step *steps;
    size_t count, changes, seen, wanted;
    bool exhausted;
    bool is_split; /* there is more than one comparison to show */
} history;

static bool record_step(void *payload, const osg_pass *pass, size_t changes)
{
    history *h = payload;

    if (!changes)
        return true;
    step *steps = realloc(h->steps, (h->count + 1) * sizeof *steps);
    h->exhausted = !steps;
    if (steps) {
        steps[h->count++] = (step){{pass->name, pass->effect}, h->changes};
        h->steps = steps;
    }
    h->changes += changes;
    return !h->exhausted;
}

static bool count_step(void *payload, const osg_pass *pass, size_t changes)
{
    history *h = payload;

    (void)pass;
    h->seen += changes > 0;
    return h->seen < h->wanted;
}

/* Keeps the model or, without `saved`, the report. Gives NULL, or a message. */
static const char *replay(history *h, osg_after_pass *callback, scratch *saved)
{
    osg_model *model = NULL;
    osg_status status = osg_model_load(&model, h->v->ctx, h->source);
    const char *problem = NULL;

    h->seen = 0;
    osg_recipe_set_after_pass(h->recipe, callback, h);
    if (status == OSG_OK)
        status = osg_recipe_run(saved ? NULL : &h->report, h->recipe, model);
    osg_recipe_set_after_pass(h->recipe, NULL, NULL);
    if (status != OSG_OK)
        problem = pool_printf(&h->v->pool, "%s", osg_context_error(h->v->ctx));
    else if (saved)
        problem = scratch_save(saved, &h->v->pool, model);
    osg_model_free(model);
    return h->exhausted ? "out of memory" : problem;
}

static size_t copy_relations(osg_relation *to, const history *h, const step *s)
{
    const osg_relation *r;
    const char *pass;
    size_t count = 0, changes;

    for (size_t i = 0; (r = osg_report_relation(&pass, &changes, h->report, i)); i++) {
        if (changes != s->changes_before || strcmp(pass, s->shown.pass))
            continue;
        if (to)
            to[count] = *r;
        count++;
    }
    return count;
}

static const char *list_steps(history *h)
{
    const char *problem = replay(h, record_step, NULL);

    for (size_t i = 0; !problem && i < h->count; i++) {
        step *s = &h->steps[i];
        size_t count = copy_relations(NULL, h, s);
        if (!count)
            continue;
        if (!(s->relations = pool_array(&h->v->pool, count + 1, sizeof *s->relations)))
            return "out of memory";
        copy_relations(s->relations, h, s);
        h->is_split = true;
    }
    return problem;
}

static outcome compare_states(history *h, size_t from, size_t to, bool locating)
{
    outcome out = {VERDICT_ERROR};
    scratch first = {0}, second = {0};
    job j = {.lenient = h->is_split,
             .locating = locating,
             .keeps_interface = true,
             .relations = to == from + 1 ? h->steps[from].relations : NULL};

    for (size_t i = from; i < to; i++)
        j.keeps_interface &= h->steps[i].shown.effect != OSG_INTERFACE;
    if ((h->wanted = from))
        out.message = replay(h, count_step, &first);
    if ((h->wanted = to) < h->count && !out.message)
        out.message = replay(h, count_step, &second);
    j.path[A] = from ? first.path : h->source;
    j.path[B] = to < h->count ? second.path : h->last.path;
    if (!out.message)
        verify_pair(&out, h->v, &j);
    scratch_remove(&first);
    scratch_remove(&second);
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

/* A step may be out of our reach, as one that puts in a plugin is. Other answers are never so. */
static bool is_out_of_reach(const step *s, verdict alone)
{
    bool is_opaque = s->shown.effect == OSG_INTERFACE && strcmp(s->shown.pass, "dynamic-batch");

    return alone == VERDICT_INCONCLUSIVE || alone == VERDICT_A_FAILS ||
           (is_opaque && (alone == VERDICT_UNRELATED || alone == VERDICT_B_FAILS));
}

/* A model that cannot be run or judged stays so until a step changes its interface. */
static size_t skip_unjudged(history *h, size_t from, size_t end, const char *why)
{
    while (from < end) {
        h->steps[from].shown.obstacle = why;
        if (h->steps[from++].shown.effect == OSG_INTERFACE)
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
        step *s = &h->steps[to - 1];
        outcome alone = from + 1 == end ? rest : judge_step(h, from, to);
        if (alone.verdict == VERDICT_SAME) {
            *out = alone;
        } else if (!is_out_of_reach(s, alone.verdict)) {
            *out = alone;
            out->pass = s->shown.pass;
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
static void rename_given(verifier *v, const osg_relation *relations)
{
    for (given_input *given = v->inputs; given < v->inputs + v->input_count; given++) {
        const osg_relation *r = relations;
        while (r->name &&
               !(given->name && r->edge == OSG_OLD_INPUT && !strcmp(r->name, given->name)))
            r++;
        given->name = r->name ? pool_printf(&v->pool, "%s", r->source) : given->name;
    }
}

static bool cover_all(outcome *out, history *h)
{
    for (size_t from = 0, to; from < h->count; from = to) {
        for (to = from + 1; to < h->count && !h->steps[from].relations && !h->steps[to].relations;)
            to++;
        if (h->steps[from].relations)
            rename_given(h->v, h->steps[from].relations);
        if (!cover(out, h, from, to))
            return false;
    }
    return true;
}

static void show_coverage(outcome *out, const history *h)
{
    if (!(out->steps = pool_array(&h->v->pool, h->count, sizeof *out->steps))) {
        *out = (outcome){VERDICT_ERROR, "out of memory"};
        return;
    }
    for (; out->step_count < h->count; out->step_count++) {
        const step_coverage *s = &h->steps[out->step_count].shown;
        out->steps[out->step_count] = *s;
        if (s->obstacle && out->verdict == VERDICT_SAME) {
            out->verdict = VERDICT_PARTIAL;
            out->message = pool_printf(&h->v->pool, "the pass %s cannot be verified: %s", s->pass,
                                       s->obstacle);
        }
    }
}

/* Each comparison takes the arrays that suit it, so one that suits none is found only now. */
static void require_use_of_given(outcome *out, verifier *v)
{
    for (size_t i = 0; out->verdict == VERDICT_SAME && i < v->input_count; i++)
        if (!v->inputs[i].used)
            *out = (outcome){
                VERDICT_USAGE,
                pool_printf(&v->pool,
                            "the array for \"%s\" suits no input of the models that were compared; "
                            "give it the name, type and shape that the result takes",
                            v->inputs[i].name ? v->inputs[i].name : "the only input")};
}

void verify_rewrite(outcome *out, verifier *v, const char *source, osg_recipe *recipe,
                    osg_model *result)
{
    history h = {v, source, recipe};

    *out = (outcome){VERDICT_ERROR};
    if (require_file(out, v, source) && !(out->message = list_steps(&h)) &&
        !(out->message = scratch_save(&h.last, &v->pool, result))) {
        if (!h.count)
            *out = compare_states(&h, 0, 0, true);
        else if (cover_all(out, &h) && h.is_split)
            show_coverage(out, &h);
        require_use_of_given(out, v);
    }
    scratch_remove(&h.last);
    osg_report_free(h.report);
    free(h.steps);
}
