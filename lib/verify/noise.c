/* Runs A again, to learn how much of a difference its own sensitivity explains. */
#include "verify/pair.h"

#include <math.h>

static void widen(array *range, const array *first, const array *again, bool marks_zeros)
{
    if (!range->data || !again->data || again->dtype != first->dtype ||
        !array_same_shape(first, again, -1))
        return;
    for (size_t i = 0; i < first->count; i++) {
        double value = array_get(again, i), gap = fabs(value - array_get(first, i));
        double old = array_get(range, i), wider = fmax(fabs(old), isfinite(gap) ? gap : 0);
        array_set(range, i, signbit(old) || (marks_zeros && value == 0) ? -wider : wider);
    }
}

static bool start_variations(const pair *p, trial *t)
{
    if (!(t->variations =
              arena_array(&t->arena, t->runs, p->fetched_count * sizeof *t->variations)))
        return false;
    for (size_t i = 0; i < t->runs * p->fetched_count; i++) {
        const array *a = &t->expected[i];
        variation *w = &t->variations[i];
        if (i % p->fetched_count >= p->out->output_count || !a->data || !a->dtype ||
            a->dtype == OSG_STRING)
            continue;
        w->noise = *a;
        w->noise.dtype = OSG_DOUBLE;
        w->spread = w->noise;
        if (!array_allocate(&w->noise, &t->arena) || !array_allocate(&w->spread, &t->arena))
            return false;
    }
    return true;
}

/* A run that fails adds nothing, which only leaves the comparison stricter. */
static void run_again(const pair *p, trial *t, bool nudged)
{
    trial again = *t;
    array *results;

    again.arena = (arena){.ctx = p->v->ctx};
    again.nudged = nudged;
    if ((nudged || make_inputs(p, &again)) &&
        !run_expected(&results, &again.arena, p, &again, &p->session[A], NULL)) {
        for (size_t i = 0; i < t->runs * p->fetched_count; i++) {
            t->variations[i].reshaped |=
                nudged && !array_same_shape(&t->expected[i], &results[i], -1);
            widen(nudged ? &t->variations[i].noise : &t->variations[i].spread, &t->expected[i],
                  &results[i], !nudged);
        }
    }
    arena_free(&again.arena);
}

bool measure_variation(const pair *p, trial *t)
{
    if (!t->round++ && !start_variations(p, t)) {
        t->variations = NULL;
        return false;
    }
    if (!t->variations)
        return false;
    run_again(p, t, true);
    run_again(p, t, false);
    return true;
}
