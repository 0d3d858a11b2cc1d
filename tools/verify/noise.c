/* Runs A again, to learn how much of a difference its own sensitivity explains. */
#include "pair.h"

#include <math.h>

static void widen(array *range, const array *first, const array *again, bool marks_zeros)
{
    if (!range->data || !again->data || again->dtype != first->dtype ||
        !same_shape(first, again, -1))
        return;
    for (size_t i = 0; i < first->count; i++) {
        double value = array_get(again, i), gap = fabs(value - array_get(first, i));
        double old = array_get(range, i), wider = fmax(fabs(old), isfinite(gap) ? gap : 0);
        array_set(range, i, signbit(old) || (marks_zeros && value == 0) ? -wider : wider);
    }
}

static bool start_wobbles(const pair *p, trial *t)
{
    if (!(t->wobbles = pool_array(&t->pool, t->runs, p->fetched_count * sizeof *t->wobbles)))
        return false;
    for (size_t i = 0; i < t->runs * p->fetched_count; i++) {
        const array *a = &t->expected[i];
        wobble *w = &t->wobbles[i];
        if (i % p->fetched_count >= p->out->output_count || !a->data || !a->dtype ||
            a->dtype == OSG_STRING)
            continue;
        w->noise = *a;
        w->noise.dtype = OSG_DOUBLE;
        w->spread = w->noise;
        if (!array_allocate(&w->noise, &t->pool) || !array_allocate(&w->spread, &t->pool))
            return false;
    }
    return true;
}

/* A run that fails adds nothing, which only leaves the comparison stricter. */
static void run_again(const pair *p, trial *t, bool nudged)
{
    trial again = *t;
    array *results;

    again.pool = (pool){0};
    again.nudged = nudged;
    if ((nudged || make_inputs(p, &again)) &&
        !run_expected(&results, &again.pool, p, &again, &p->session[A], NULL)) {
        for (size_t i = 0; i < t->runs * p->fetched_count; i++) {
            t->wobbles[i].reshaped |= nudged && !same_shape(&t->expected[i], &results[i], -1);
            widen(nudged ? &t->wobbles[i].noise : &t->wobbles[i].spread, &t->expected[i],
                  &results[i], !nudged);
        }
    }
    pool_free(&again.pool);
}

bool measure_wobble(const pair *p, trial *t)
{
    if (!t->round++ && !start_wobbles(p, t)) {
        t->wobbles = NULL;
        return false;
    }
    if (!t->wobbles)
        return false;
    run_again(p, t, true);
    run_again(p, t, false);
    return true;
}
