#include "fp16.h"
#include "ops/element.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 8192 /* elements */ };

/* Codes of FLOAT, without the sign. */
enum {
    INFINITE = 0x7F800000,
    LARGEST_HALF = 0x477FE000,
    SMALLEST_NORMAL_HALF = 0x38800000,
    MAGNITUDE = 0x7FFFFFFF,
};

static float float_of(uint32_t bits)
{
    float x;

    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Halfway to the next power of two, from where rounding goes up to infinity. */
bool overflows(float x)
{
    return isfinite(x) && fabsf(x) >= 65520.0F;
}

/* Below 2^-14 FLOAT16 has ever fewer digits, and from here on it lacks three of its eleven. */
bool fades(float x)
{
    return x != 0 && fabsf(x) < 0x1p-16F;
}

/* Rounds to the nearest even. narrow_float_bits does too, but is too slow for all the weights. */
static uint16_t half_of(uint32_t bits)
{
    uint32_t sign = bits >> 16 & 0x8000, size = bits & MAGNITUDE;

    if (size >= INFINITE)
        return (uint16_t)(sign | (size == INFINITE ? 0x7C00 : 0x7E00));
    if (size < SMALLEST_NORMAL_HALF)
        return (uint16_t)(sign | (uint32_t)lrintf(float_of(size) * 0x1p24F));
    size = MIN(size, LARGEST_HALF) - ((127U - 15) << 23); /* the exponents' biases */
    return (uint16_t)(sign | (size + 0xFFF + (size >> 13 & 1)) >> 13);
}

/* The code of the largest finite magnitude. */
static uint32_t highest_of(const uint32_t *codes, size_t count, uint32_t highest)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t size = codes[i] & MAGNITUDE;
        highest = size < INFINITE && size > highest ? size : highest;
    }
    return highest;
}

osg_status survey_tensor(tensor_survey *out, osg_tensor *tensor, bool by_rows)
{
    int64_t row = !by_rows ? tensor->count : tensor->rank < 2 ? 1 : tensor->dims[tensor->rank - 1];
    uint32_t block[BLOCK], highest = 0;
    bool whole = true, inexact = false;

    *out = (tensor_survey){0};
    for (int64_t at = 0; at < tensor->count;) {
        size_t count = (size_t)MIN(row - at % row, BLOCK);
        TRY(osg_tensor_read(block, tensor, (uint64_t)at * sizeof *block, count * sizeof *block));
        highest = highest_of(block, count, highest);
        for (size_t i = 0; whole && i < count; i++) {
            float x = float_of(block[i]);
            whole = x == truncf(x);
            inexact |= fabsf(x) > 2048 && round_to(OSG_FLOAT16, x) != x;
        }
        at += (int64_t)count;
        if (at % row)
            continue;
        out->peak = fmaxf(out->peak, float_of(highest));
        out->faded = fades(float_of(highest)) ? float_of(highest) : out->faded;
        highest = 0;
    }
    out->counts = whole && inexact && tensor->count > 1;
    return OSG_OK;
}

static osg_status convert_block(void *out, osg_tensor *source, uint64_t first, size_t count)
{
    union {
        uint32_t wide[BLOCK];
        uint16_t narrow[BLOCK];
    } in;
    size_t width = element_size(source->type);

    TRY(osg_tensor_read(&in, source, first * width, count * width));
    for (size_t i = 0; source->type == OSG_FLOAT && i < count; i++)
        ((uint16_t *)out)[i] = half_of(in.wide[i]);
    for (size_t i = 0; source->type != OSG_FLOAT && i < count; i++)
        ((float *)out)[i] = (float)narrow_float_value(source->type, in.narrow[i]);
    return OSG_OK;
}

/* A read may start or end within an element. */
static osg_status read_converted(void *buffer, const osg_tensor *tensor, uint64_t offset,
                                 size_t size)
{
    size_t width = element_size(tensor->type);
    union {
        float wide[BLOCK];
        uint16_t narrow[BLOCK];
    } block;

    for (char *out = buffer; size;) {
        size_t skip = offset % width, taken = MIN(size, BLOCK * width - skip);
        TRY(convert_block(&block, tensor->source, offset / width,
                          (skip + taken + width - 1) / width));
        memcpy(out, (const char *)&block + skip, taken);
        out += taken;
        offset += taken;
        size -= taken;
    }
    return OSG_OK;
}

osg_status convert_tensor(osg_tensor **out, osg_tensor *tensor)
{
    osg_dtype type = tensor->type == OSG_FLOAT ? OSG_FLOAT16 : OSG_FLOAT;

    if (!tensor->data && tensor->read && tensor_is_large(tensor)) {
        TRY(tensor_describe(out, tensor->model, type, tensor->rank, tensor->dims));
        (*out)->read = read_converted;
        (*out)->source = tensor;
    } else {
        TRY(tensor_allocate(out, tensor->model, type, tensor->rank, tensor->dims));
        TRY(read_converted((*out)->data, &(osg_tensor){.type = type, .source = tensor}, 0,
                           (*out)->size));
    }
    (*out)->external = tensor->external;
    return OSG_OK;
}
