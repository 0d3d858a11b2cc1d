/* Reading a layer's weights, and rounding them to INT8. */
#include "int8.h"

#include <float.h>
#include <math.h>

size_t weight_count(const layer *l)
{
    return (size_t)l->stored->count;
}

size_t output_channels(const layer *l)
{
    return l->layout.outputs_first ? l->layout.rows : l->layout.columns;
}

size_t input_channels(const layer *l)
{
    return l->layout.outputs_first ? l->layout.columns * l->layout.groups : l->layout.rows;
}

size_t input_channel_at(const weight_layout *w, size_t row, size_t column)
{
    return w->outputs_first ? row / (w->rows / w->groups) * w->columns + column : row;
}

float as_scale(double x)
{
    return (float)fmin(fmax(x, FLT_MIN), FLT_MAX);
}

static osg_status read_in_order(float *out, osg_tensor *tensor, bool transposed)
{
    if (tensor->type == OSG_FLOAT && !transposed)
        return osg_tensor_read(out, tensor, 0, tensor->size);

    array a = {tensor->type, .data = heap_alloc(tensor->model->ctx, tensor->size)};
    osg_status status = a.data ? osg_tensor_read(a.data, tensor, 0, tensor->size) : OSG_ERR_MEMORY;
    size_t rows = transposed ? (size_t)tensor->dims[0] : 1, columns = (size_t)tensor->count / rows;

    for (size_t row = 0; row < rows && status == OSG_OK; row++)
        for (size_t column = 0; column < columns; column++)
            out[column * rows + row] = (float)array_get(&a, row * columns + column);
    heap_free(tensor->model->ctx, a.data);
    return status;
}

osg_status read_floats(float *out, osg_tensor *tensor)
{
    return read_in_order(out, tensor, false);
}

osg_status read_weights(float *out, const layer *l)
{
    return read_in_order(out, l->stored, l->transposed);
}

void scale_weights(float *weights, const layer *l, const float *of_inputs, const float *of_outputs)
{
    const weight_layout w = l->layout;

    for (size_t row = 0; row < w.rows; row++) {
        size_t first = input_channel_at(&w, row, 0);
        for (size_t column = 0; column < w.columns; column++) {
            float factor = of_inputs ? of_inputs[w.outputs_first ? first + column : row] : 1;
            if (of_outputs)
                factor /= of_outputs[w.outputs_first ? row : column];
            for (size_t tap = 0; tap < w.taps; tap++)
                *weights++ *= factor;
        }
    }
}

void dequantize_weights(float *out, const layer *l, const float *scales)
{
    const weight_layout w = l->layout;
    const int8_t *code = l->codes;
    size_t length = w.columns * w.taps;

    for (size_t row = 0; row < w.rows; row++, out += length, code += length) {
        if (w.outputs_first)
            for (size_t i = 0; i < length; i++)
                out[i] = (float)code[i] * scales[row];
        else if (w.taps == 1)
            for (size_t i = 0; i < length; i++)
                out[i] = (float)code[i] * scales[i];
        else
            for (size_t i = 0; i < length; i++)
                out[i] = (float)code[i] * scales[i / w.taps];
    }
}

/* An input channel, as the rounding of its weights sees it. */
typedef struct pull {
    float factor, mean;
    float share; /* of an output's offset that each of its weights makes up for */
} pull;

/* A channel's mean turns the rounding errors of its weights into an offset of the output, which no
 * later averaging removes. So each weight leans against the offset that those before it have left.
 * The shares give the least squared error for channels that vary independently. */
static void find_pulls(pull *pulls, const layer *l)
{
    const site *s = l->input;
    size_t count = input_channels(l), in_group = count / l->layout.groups;
    double to_come = 0;

    for (size_t c = count; c-- > 0;) {
        double factor = s->factors ? s->factors[c] : 1;
        double mean = s->channels[c].sum / (double)s->rows / factor;
        double square = s->channels[c].squares / (double)s->rows / factor / factor;
        /* A channel that hardly varied in the samples may yet do so. */
        double variance = square - 0.9 * mean * mean + 4.0 * s->scale * s->scale;

        to_come = (c + 1) % in_group ? to_come : 0;
        to_come += (double)l->layout.taps * mean * mean / variance;
        pulls[c] = (pull){(float)factor, (float)mean,
                          l->tied ? 0 : (float)(mean / variance / (1 + to_come))};
    }
}

/* With 8 bits and a scale for each channel, clipping a weight costs more than it saves. */
static void find_scales(layer *l, const float *weights, const pull *pulls)
{
    const weight_layout w = l->layout;

    for (size_t row = 0; row < w.rows; row++) {
        size_t first = input_channel_at(&w, row, 0);
        for (size_t column = 0; column < w.columns; column++) {
            float *peak = &l->scales[w.outputs_first ? row : column], largest = 0;
            for (size_t tap = 0; tap < w.taps; tap++, weights++)
                largest = MAX(largest, fabsf(*weights));
            largest *= pulls[w.outputs_first ? first + column : row].factor;
            *peak = MAX(*peak, largest);
        }
    }
    for (size_t i = 0; i < output_channels(l); i++)
        l->scales[i] = as_scale((l->scales[i] > 0 ? l->scales[i] : 1e-3) / STEPS);
}

static void find_codes(layer *l, const float *weights, const pull *pulls, float *offsets)
{
    const weight_layout w = l->layout;
    int8_t *code = l->codes;

    for (size_t row = 0; row < w.rows; row++) {
        size_t first = input_channel_at(&w, row, 0);
        for (size_t column = 0; column < w.columns; column++) {
            size_t output = w.outputs_first ? row : column;
            const pull p = pulls[w.outputs_first ? first + column : row];
            float to_steps = p.factor / l->scales[output], offset = offsets[output];

            for (size_t tap = 0; tap < w.taps; tap++) {
                float exact = *weights++ * to_steps, leaning = exact - offset * p.share;
                float within = MIN(MAX(leaning, -STEPS), STEPS);
                int nearest_code = (int)(within + STEPS + 0.5F) - STEPS;

                offset += ((float)nearest_code - exact) * p.mean;
                *code++ = (int8_t)nearest_code;
            }
            offsets[output] = offset;
        }
    }
}

osg_status quantize_weights(layer *l, arena *memory, const float *weights)
{
    l->codes = NEW_ARRAY(memory, int8_t, weight_count(l));
    l->scales = NEW_ARRAY(memory, float, output_channels(l));

    arena mark = *memory;
    pull *pulls = NEW_ARRAY(memory, pull, input_channels(l));
    float *offsets = NEW_ARRAY(memory, float, output_channels(l));
    if (!l->codes || !l->scales || !pulls || !offsets)
        return OSG_ERR_MEMORY;
    find_pulls(pulls, l);
    find_scales(l, weights, pulls);
    find_codes(l, weights, pulls, offsets);
    arena_rewind(memory, mark);
    return OSG_OK;
}
