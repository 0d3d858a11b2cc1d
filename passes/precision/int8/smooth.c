/* Moving outliers from a tensor into the weights that read it: x @ W is (x / f) @ (f * W), with a
 * factor f for each channel. The tensor has one scale, so a few large channels leave the others few
 * steps; but what the tensor gains, the weights lose. Several sets of factors are tried on an
 * estimate of the squared error of the layers' results.
 *
 * Factors that fit the samples too closely make the next input clip. So each channel's peak is also
 * put where the factor from the other samples alone would put it. */
#include "int8.h"

#include <math.h>
#include <stdlib.h>

/* The estimate looks at the weights of this many output channels. */
enum { SKETCHED_OUTPUTS = 64 };

/* How much smaller the squared error must become. A Mul costs time in each run. */
static const double GAIN_FOR_FOLD = 1.1, GAIN_FOR_MUL = 1.5;

/* The squared rounding error of a value that is uniform within a step, for a range of 1. */
static const double ROUNDING = 1.0 / (12 * STEPS * STEPS);

/* The largest weight between each input channel and each of some output channels. */
typedef struct sketch {
    size_t outputs, width, groups;
    float *peaks;
    double weight; /* turns their squared error into a share of the layer's squared result */
} sketch;

typedef struct smoother {
    site *s;
    sketch *sketches;   /* for each layer */
    double *importance; /* what a unit of squared error in each channel costs */
    float *squares;     /* the mean square of each channel */
    float *sorted_peaks, *factors;
} smoother;

/* A factor is max(peak, floor)^strength / (size of the channel's weights)^(1 - strength). */
typedef struct formula {
    float strength, floor;
} formula;

static void add_energies(double *energies, sketch *k, const layer *l, const float *weights)
{
    const weight_layout w = l->layout;
    size_t every = output_channels(l) / k->outputs;

    for (size_t row = 0; row < w.rows; row++) {
        size_t first = input_channel_at(&w, row, 0);
        const float *at = weights + row * w.columns * w.taps;

        for (size_t column = 0; column < w.columns; column++) {
            float energy = 0;
            for (size_t tap = 0; tap < w.taps; tap++, at++)
                energy += *at * *at;
            energies[w.outputs_first ? first + column : row] += energy;
        }
    }
    for (size_t o = 0; o < k->outputs; o++) {
        for (size_t c = 0; c < k->width; c++) {
            size_t cell = w.outputs_first ? o * every * w.columns + c : c * w.columns + o * every;
            float *peak = &k->peaks[o * k->width + c];
            for (size_t tap = 0; tap < w.taps; tap++)
                *peak = MAX(*peak, fabsf(weights[cell * w.taps + tap]));
        }
    }
}

/* Layers that share a tensor count alike, whatever the size of their weights. */
static bool add_layer(smoother *m, arena *scratch, size_t index, const float *weights)
{
    const layer *l = m->s->layers.at[index];
    size_t channels = m->s->channel_count, groups = l->layout.groups, outputs = output_channels(l);
    double *energies = NEW_ARRAY(scratch, double, channels), result = 0;
    sketch *k = &m->sketches[index];

    *k = (sketch){groups > 1 ? outputs : MIN(outputs, SKETCHED_OUTPUTS), channels / groups, groups};
    k->peaks = NEW_ARRAY(scratch, float, k->outputs * k->width);
    if (!energies || !k->peaks)
        return false;
    add_energies(energies, k, l, weights);
    for (size_t c = 0; c < channels; c++)
        result += energies[c] * m->squares[c];
    for (size_t c = 0; result > 0 && c < channels; c++)
        m->importance[c] += energies[c] / result;
    if (result > 0)
        k->weight = (double)l->layout.taps * (double)outputs / (double)k->outputs / result;
    return true;
}

static double error_of_weights(const smoother *m, const sketch *k)
{
    size_t in_group = k->outputs / k->groups;
    double error = 0;

    for (size_t group = 0; group < k->groups; group++) {
        const float *factors = m->factors + group * k->width;
        double inputs = 0;

        for (size_t c = 0; c < k->width; c++)
            inputs += m->squares[group * k->width + c] / factors[c] / factors[c];
        for (size_t o = group * in_group; o < (group + 1) * in_group; o++) {
            float peak = 0;
            for (size_t c = 0; c < k->width; c++)
                peak = MAX(peak, k->peaks[o * k->width + c] * factors[c]);
            error += inputs * peak * peak * ROUNDING;
        }
    }
    return error * k->weight;
}

/* Sets the factors, and the site's costs. A strength of 0 stands for no factors. Gives the largest
 * magnitude of the divided tensor. */
static double apply_formula(smoother *m, formula f)
{
    site *s = m->s;
    double typical = 0, top = 0;

    for (size_t c = 0; c < s->channel_count; c++)
        typical += m->importance[c] / (double)s->channel_count;
    s->cost = 0;
    for (size_t c = 0; c < s->channel_count; c++) {
        const channel *in = &s->channels[c];
        float factor = 1, unseen = 1;

        if (f.strength > 0) {
            float size = (float)sqrt(m->importance[c] / typical + 1e-4);
            float base = powf(size, f.strength - 1);
            factor = base * powf(MAX(in->peak / f.floor, 1), f.strength);
            unseen = base * powf(MAX(in->runner_up / f.floor, 1), f.strength);
        }
        m->factors[c] = factor;
        s->held_out[c] = in->peak / unseen;
        s->held_out_cost[c] = (float)(m->importance[c] * unseen * unseen / (double)s->rows);
        s->cost += m->importance[c] * factor * factor;
        top = MAX(top, in->peak / factor);
    }
    return top;
}

double held_out_error(const site *s, double range)
{
    double error = 0;

    for (size_t c = 0; c < s->channel_count; c++) {
        double cut = MAX(s->held_out[c] - range, 0);
        error += s->held_out_cost[c] * cut * cut;
    }
    return error;
}

static double estimate_error(smoother *m, formula f)
{
    double range = apply_formula(m, f), error = INFINITY;

    for (;;) {
        double wider = m->s->cost * range * range * ROUNDING + held_out_error(m->s, range);
        if (!(wider < error))
            break;
        error = wider;
        range *= 1.1;
    }
    for (size_t i = 0; i < m->s->layers.count; i++)
        error += error_of_weights(m, &m->sketches[i]);
    return error;
}

static int by_size(const void *a, const void *b)
{
    float x = *(const float *)a, y = *(const float *)b;

    return (x > y) - (x < y);
}

static formula best_formula(smoother *m, double gain)
{
    static const float strengths[] = {0.35F, 0.5F, 0.65F, 0.8F}, quantiles[] = {0.1F, 0.5F, 0.9F};
    size_t channels = m->s->channel_count;
    formula best = {0};
    double least = estimate_error(m, best) / gain;

    qsort(m->sorted_peaks, channels, sizeof *m->sorted_peaks, by_size);
    for (size_t i = 0; i < COUNT(quantiles); i++) {
        float floor = m->sorted_peaks[(size_t)(quantiles[i] * (float)channels)];
        floor = MAX(floor, 1e-4F * m->sorted_peaks[channels - 1]);
        for (size_t j = 0; j < COUNT(strengths) && floor > 0 && least > 0; j++) {
            double error = estimate_error(m, (formula){strengths[j], floor});
            if (error < least) {
                least = error;
                best = (formula){strengths[j], floor};
            }
        }
    }
    return best;
}

/* A Mul before a convolution would keep TensorRT from fusing the Q into the layer before. */
static bool may_smooth(const site *s)
{
    for (size_t i = 0; i < s->layers.count; i++)
        if (s->layers.at[i]->tied || (!s->folds && is_convolution(s->layers.at[i]->node)))
            return false;
    return !s->is_skip;
}

static osg_status smooth(smoother *m, quantizer *q, arena *scratch, const float *const *weights)
{
    site *s = m->s;

    for (size_t c = 0; c < s->channel_count; c++) {
        m->squares[c] = (float)(s->channels[c].squares / (double)s->rows);
        m->sorted_peaks[c] = s->channels[c].peak;
    }
    for (size_t i = 0; i < s->layers.count; i++)
        if (!add_layer(m, scratch, i, weights[i]))
            return OSG_ERR_MEMORY;

    formula f =
        may_smooth(s) ? best_formula(m, s->folds ? GAIN_FOR_FOLD : GAIN_FOR_MUL) : (formula){0};
    apply_formula(m, f);
    if (f.strength == 0)
        return OSG_OK;
    if (!(s->factors = arena_copy(q->memory, m->factors, s->channel_count * sizeof *m->factors)))
        return OSG_ERR_MEMORY;
    if (s->folded_layer)
        s->folded_layer->folded = s;
    return OSG_OK;
}

osg_status choose_factors(quantizer *q, site *s, const float *const *weights)
{
    size_t channels = s->channel_count;
    arena scratch = {.ctx = q->ctx};
    smoother m = {s,
                  NEW_ARRAY(&scratch, sketch, s->layers.count),
                  NEW_ARRAY(&scratch, double, channels),
                  NEW_ARRAY(&scratch, float, channels),
                  NEW_ARRAY(&scratch, float, channels),
                  NEW_ARRAY(&scratch, float, channels)};

    s->held_out = NEW_ARRAY(q->memory, float, channels);
    s->held_out_cost = NEW_ARRAY(q->memory, float, channels);

    osg_status status = rewriter_status(q->rw);
    if (status == OSG_OK)
        status = smooth(&m, q, &scratch, weights);
    arena_free(&scratch);
    return status;
}
