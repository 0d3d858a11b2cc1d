/* Which layers become INT8. Most often all can. Otherwise each is tried alone on a few samples.
 * Squared errors roughly add up, so layers are then taken in order of harm for their gain until a
 * budget is spent. A part of the samples finds the budget at which max-error holds, and all of them
 * check it. */
#include "int8.h"

#include "ir/twin.h"
#include "runtime/rounded.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEW_SAMPLES = 4,
    RANKING_ROUNDS = 4, /* trying each choice alone may take as long as so many rounds */
    BUDGETS = 4,        /* to try, once one is known to be small enough */
};

/* The search stays this far below max-error, since it sees only a part of the samples. It aims
 * twice as far below, and is content with three times. */
static const double MARGIN = 0.03;

/* A choice in the order of the search. A skip's pair needs its layer. */
typedef struct ranked {
    choice *choice;
    const choice *needs;
    double price;
    size_t index;
} ranked;

typedef struct searcher {
    quantizer *q;
    trial *trial;
    VEC(ranked) order;
    deviation *deviations;
} searcher;

static osg_status compare_outputs(void *payload, size_t sample, const array *outputs)
{
    searcher *s = payload;
    arena scratch = {.ctx = s->q->ctx};
    osg_status status = OSG_OK;

    (void)sample;
    for (size_t i = 0; i < s->q->output_count && status == OSG_OK; i++) {
        array expected;
        if ((status = spool_read(&expected, &scratch, &s->q->expected)) == OSG_OK)
            deviation_add(&s->deviations[i], &expected, &outputs[i]);
    }
    arena_free(&scratch);
    return status;
}

static osg_status measure_error(output_error *out, searcher *s, const session *running,
                                sample_set samples)
{
    quantizer *q = s->q;

    for (size_t i = 0; i < q->output_count; i++)
        s->deviations[i] = (deviation){0};
    TRY(spool_rewind(&q->expected));
    TRY(visit_samples(running, &samples, q->outputs, q->output_count, q->rw->pass->name,
                      compare_outputs, s));
    *out = (output_error){0};
    for (size_t i = 0; i < q->output_count; i++)
        if (deviation_error(&s->deviations[i]) > out->error)
            *out = (output_error){deviation_error(&s->deviations[i]), i};
    return OSG_OK;
}

static osg_status error_in_trial(output_error *out, searcher *s, size_t most_samples)
{
    sample_set first = s->trial->samples;

    first.count = MIN(first.count, most_samples);
    TRY(trial_update(s->trial));
    return measure_error(out, s, &s->trial->session, first);
}

/* The last word has the very model that would be written. */
static osg_status error_as_written(output_error *out, searcher *s)
{
    session written = {0};
    osg_model *twin;

    trial_close(s->trial);
    osg_status status = model_twin(&twin, s->q->rw->model);
    if (status == OSG_OK) {
        twin->tracks_orphans = true;
        status = write_choices(s->q, twin, true);
    }
    if (status == OSG_OK) {
        remove_orphans(twin);
        status = session_open_rounded(&written, twin, NULL, 0);
    }
    osg_model_free(twin);
    if (status == OSG_OK)
        status = measure_error(out, s, &written, s->q->samples);
    session_close(&written);
    return status;
}

/* INT8 saves arithmetic and the reading of weights. A skip's pair saves a part of the former. */
static osg_status list_choices(searcher *s)
{
    quantizer *q = s->q;
    double work = 1, weights = 1;

    for (size_t i = 0; i < q->candidates.count; i++) {
        work += q->candidates.at[i]->work;
        weights += (double)weight_count(q->candidates.at[i]);
    }
    if (!vec_reserve(q->memory, &s->order, 2 * q->candidates.count))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < q->candidates.count; i++) {
        layer *l = q->candidates.at[i];

        l->int8.gain = l->work / work + (double)weight_count(l) / weights;
        l->skip_pair.gain = (l->work + 1) / work / 2;
        s->order.at[s->order.count++] = (ranked){&l->int8, .index = 2 * i};
        if (l->skip)
            s->order.at[s->order.count++] = (ranked){&l->skip_pair, &l->int8, .index = 2 * i + 1};
    }
    return OSG_OK;
}

static void set_all(searcher *s, bool on)
{
    for (size_t i = 0; i < s->order.count; i++)
        s->order.at[i].choice->on = on;
}

static int by_price(const void *a, const void *b)
{
    const ranked *x = a, *y = b;

    if (x->price != y->price)
        return x->price < y->price ? -1 : 1;
    return x->index < y->index ? -1 : 1;
}

static osg_status rank_choices(searcher *s)
{
    size_t samples = RANKING_ROUNDS * s->q->samples.count / s->order.count;

    set_all(s, false);
    for (ranked *r = s->order.at; r < s->order.at + s->order.count; r++) {
        output_error alone;

        r->choice->on = true;
        TRY(error_in_trial(&alone, s, MIN(MAX(samples, 1), FEW_SAMPLES)));
        r->choice->on = false;
        r->choice->harm = alone.error * alone.error;
        r->price = r->choice->harm / r->choice->gain;
        if (r->needs)
            r->price = MAX(r->price, r[-1].price);
    }
    qsort(s->order.at, s->order.count, sizeof *s->order.at, by_price);
    return OSG_OK;
}

/* Gives how much of the budget the choices take. One that seemed harmless costs a little too, so
 * that a small enough budget leaves none. */
static double choose_within(searcher *s, double budget)
{
    double spent = 0, least = 1e-6 * s->q->max_error * s->q->max_error;

    for (ranked *r = s->order.at; r < s->order.at + s->order.count; r++) {
        double harm = MAX(r->choice->harm, least);
        r->choice->on = (!r->needs || r->needs->on) && spent + harm <= budget;
        spent += r->choice->on ? harm : 0;
    }
    return spent;
}

/* What to multiply a budget by that gave this error. */
static double correction(const searcher *s, double error)
{
    double ratio = (1 - 2 * MARGIN) * s->q->max_error / error;

    return MIN(MAX(ratio * ratio, 0.25), 4);
}

static osg_status find_budget(double *out, searcher *s)
{
    double limit = (1 - MARGIN) * s->q->max_error, budget = limit * limit, too_much = INFINITY;

    *out = 0;
    for (int tries = 1;; tries++) {
        double spent = choose_within(s, budget);
        output_error found;

        /* The budget may lie between two sets of choices that were both tried. */
        if (spent <= *out && (tries >= BUDGETS || too_much < INFINITY))
            return OSG_OK;
        TRY(error_in_trial(&found, s, MAX(s->q->samples.count / 4, FEW_SAMPLES)));
        if (found.error <= limit)
            *out = spent;
        else
            too_much = spent;
        if (found.error <= limit && found.error >= (1 - 3 * MARGIN) * s->q->max_error)
            return OSG_OK;
        if (*out > 0 && tries >= BUDGETS)
            return OSG_OK;
        budget = (found.error <= limit ? budget : spent) * correction(s, found.error);
        if (budget <= *out || budget >= too_much)
            budget = (*out + too_much) / 2;
    }
}

osg_status search(output_error *out, quantizer *q, trial *t)
{
    searcher s = {q, t, .deviations = NEW_ARRAY(q->memory, deviation, q->output_count)};
    double budget;

    TRY(s.deviations ? list_choices(&s) : OSG_ERR_MEMORY);
    set_all(&s, true);
    TRY(error_in_trial(out, &s, FEW_SAMPLES));
    if (out->error <= q->max_error) {
        TRY(error_as_written(out, &s));
        if (out->error <= q->max_error)
            return OSG_OK;
        TRY(trial_open(t, q));
    }
    q->with_all = *out;
    TRY(rank_choices(&s));
    TRY(find_budget(&budget, &s));
    while ((budget = choose_within(&s, budget)) > 0) {
        TRY(error_as_written(out, &s));
        if (out->error <= q->max_error)
            break;
        budget *= correction(&s, out->error);
    }
    return OSG_OK;
}
