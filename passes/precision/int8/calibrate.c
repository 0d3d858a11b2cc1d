/* Two rounds over the samples with everything in float. The first measures each channel, which
 * settles the factors. The second takes histograms of the divided tensors, which settle the scales.
 */
#include "int8.h"

#include "analysis/work.h"

#include <math.h>

/* The tensors of a round are those of the sites and, in the first, the outputs and the shapes. */
typedef struct calibration {
    quantizer *q;
    arena scratch;
} calibration;

static const float *floats_of(arena *scratch, const array *a)
{
    array wide;

    return array_convert(&wide, scratch, a, OSG_FLOAT) ? wide.data : NULL;
}

static osg_status add_channels(site *s, arena *scratch, const array *a)
{
    size_t run = array_stride(a, a->rank - 1 - s->trailing);
    float *peaks = NEW_ARRAY(scratch, float, s->channel_count);
    const float *x = floats_of(scratch, a);

    if (!peaks || !x)
        return OSG_ERR_MEMORY;
    for (const float *end = x + a->count; x < end; s->rows += run) {
        for (size_t c = 0; c < s->channel_count; c++) {
            double sum = 0, squares = 0;
            float peak = peaks[c];
            for (size_t i = 0; i < run; i++, x++) {
                sum += *x;
                squares += (double)*x * *x;
                peak = MAX(peak, fabsf(*x));
            }
            peaks[c] = peak;
            s->channels[c].sum += sum;
            s->channels[c].squares += squares;
        }
    }
    for (size_t c = 0; c < s->channel_count; c++) {
        channel *in = &s->channels[c];
        in->runner_up = MAX(in->runner_up, MIN(in->peak, peaks[c]));
        in->peak = MAX(in->peak, peaks[c]);
    }
    return OSG_OK;
}

static double multiplications(const osg_node *node, const array *shapes)
{
    dim dims[LAYER_SHAPES][OSG_MAX_RANK];
    fact facts[LAYER_SHAPES];

    for (int i = 0; i < LAYER_SHAPES; i++) {
        facts[i] = (fact){.rank = (int)MIN(shapes[i].count, OSG_MAX_RANK), .dims = dims[i]};
        for (int k = 0; k < facts[i].rank; k++)
            dims[i][k] =
                dim_const(node->graph->model->analysis->pool, (int64_t)array_get(&shapes[i], k));
    }
    return multiply_adds(node, facts).rough;
}

static osg_status measure_channels(void *payload, size_t sample, const array *tensors)
{
    calibration *c = payload;
    quantizer *q = c->q;

    (void)sample;
    for (size_t i = 0; i < q->sites.count; i++, tensors++) {
        if (q->sites.at[i]->channel_count)
            TRY(add_channels(q->sites.at[i], &c->scratch, tensors));
        arena_free(&c->scratch);
    }
    for (size_t i = 0; i < q->output_count; i++)
        TRY(spool_write(&q->expected, tensors++));
    for (size_t i = 0; i < q->layers.count; i++, tensors += LAYER_SHAPES)
        q->layers.at[i]->work += multiplications(q->layers.at[i]->node, tensors);
    return OSG_OK;
}

static osg_status divide_channels(array *a, arena *scratch, const site *s)
{
    size_t run = array_stride(a, a->rank - 1 - s->trailing);
    const float *x = floats_of(scratch, a);

    a->dtype = OSG_FLOAT;
    if (!x || !array_allocate(a, scratch))
        return OSG_ERR_MEMORY;
    for (float *y = a->data, *end = y + a->count; y < end;)
        for (size_t c = 0; c < s->channel_count; c++)
            for (size_t i = 0; i < run; i++)
                *y++ = *x++ / s->factors[c];
    return OSG_OK;
}

static osg_status measure_histograms(void *payload, size_t sample, const array *tensors)
{
    calibration *c = payload;

    (void)sample;
    for (size_t i = 0; i < c->q->sites.count; i++) {
        site *s = c->q->sites.at[i];
        array divided = tensors[i];

        TRY(s->factors ? divide_channels(&divided, &c->scratch, s) : OSG_OK);
        range_add(&s->range, &divided);
        arena_free(&c->scratch);
    }
    return OSG_OK;
}

static bool has_finite_channels(const site *s)
{
    for (size_t c = 0; c < s->channel_count; c++)
        if (!isfinite(s->channels[c].squares))
            return false;
    return true;
}

static bool all_finite(const float *numbers, size_t count)
{
    bool finite = true;

    for (size_t i = 0; i < count; i++)
        finite &= isfinite(numbers[i]) != 0;
    return finite;
}

static osg_status drop_unmeasured(quantizer *q, const trial *t)
{
    for (size_t i = 0; i < q->candidates.count; i++) {
        layer *l = q->candidates.at[i];

        if (!l->input->rows)
            l->obstacle = "its input is empty in every sample";
        else if (!has_finite_channels(l->input))
            l->obstacle = "its input holds an infinity or NaN";
        else if (!all_finite(trial_weights(t, l), weight_count(l)))
            l->obstacle = "its weights hold an infinity or NaN";
    }
    return list_candidates(q);
}

static osg_status smooth_site(quantizer *q, const trial *t, site *s)
{
    const float **weights = NEW_ARRAY(q->memory, const float *, s->layers.count);

    if (!weights)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < s->layers.count; i++) {
        if (s->layers.at[i]->obstacle)
            return OSG_OK;
        weights[i] = trial_weights(t, s->layers.at[i]);
    }
    TRY(plan_fold(q, s));
    return choose_factors(q, s, weights);
}

static osg_status run_rounds(calibration *c, trial *t)
{
    quantizer *q = c->q;
    const char *stage = q->rw->pass->name;
    size_t count = 0, shapes = q->layers.count * LAYER_SHAPES;
    const char **names =
        NEW_ARRAY(q->memory, const char *, q->sites.count + q->output_count + shapes);

    for (size_t i = 0; names && i < q->sites.count; i++) {
        site *s = q->sites.at[i];
        names[count++] = s->value->name;
        s->channels = NEW_ARRAY(q->memory, channel, s->channel_count);
        s->range.histogram = NEW_ARRAY(q->memory, uint64_t, HISTOGRAM_BINS);
    }
    TRY(names ? q->ctx->failure : OSG_ERR_MEMORY);
    for (size_t i = 0; i < q->output_count + shapes; i++)
        names[count++] = i < q->output_count ? q->outputs[i] : t->shapes[i - q->output_count];
    TRY(visit_samples(&t->session, &t->samples, names, count, stage, measure_channels, c));
    TRY(drop_unmeasured(q, t));
    for (size_t i = 0; i < q->sites.count; i++) {
        TRY(report_progress(q->ctx, stage, i, q->sites.count));
        TRY(q->sites.at[i]->layers.count ? smooth_site(q, t, q->sites.at[i]) : OSG_OK);
    }
    return visit_samples(&t->session, &t->samples, names, q->sites.count, stage, measure_histograms,
                         c);
}

osg_status calibrate(quantizer *q, trial *t)
{
    calibration c = {q, {.ctx = q->ctx}};
    osg_status status = run_rounds(&c, t);

    arena_free(&c.scratch);
    TRY(status);
    for (size_t i = 0; i < q->sites.count; i++)
        choose_scale(q->sites.at[i]);
    for (size_t i = 0; i < q->candidates.count; i++) {
        layer *l = q->candidates.at[i];

        TRY(report_progress(q->ctx, q->rw->pass->name, i, q->candidates.count));
        TRY(quantize_weights(l, q->memory, trial_weights(t, l)));
        if (l->skip && (l->skip->range.not_finite || !l->skip->range.count))
            l->skip = NULL;
    }
    return OSG_OK;
}
