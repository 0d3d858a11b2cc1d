#include "runtime/generate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PATCH = 16, SMALL = 9 };

/* SplitMix64's finaliser. Each number is a function of its index, and of no earlier draw. */
uint64_t random_bits(uint64_t key, uint64_t index)
{
    uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15U;

    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/* Above 0 and below 1. */
static double uniform(uint64_t key, uint64_t index)
{
    return ((double)(random_bits(key, index) >> 40) + 0.5) / (1 << 24);
}

/* Patches under noise give a network more to respond to than noise alone does. */
static void fill_image(const generator *g)
{
    static const double contrasts[] = {1, 0.45, 0.75, 0.25, 0.6};
    array *a = g->out;
    int axis = g->batch_axis < 0 ? 0 : g->batch_axis;
    size_t width = (size_t)a->dims[a->rank - 1], stride = array_stride(a, axis);
    size_t samples = (size_t)a->dims[axis];
    bool centred = g->trial % 2;

    for (size_t i = 0; i < a->count; i++) {
        size_t sample = g->run * samples + i / stride % samples + (size_t)g->trial;
        double patch = uniform(random_bits(~g->key, i / width / PATCH), i % width / PATCH);
        double level = 0.5 + contrasts[sample % 5] * ((patch + uniform(g->key, i)) / 2 - 0.5);
        if (is_real(a->dtype))
            array_set(a, i, centred ? 5 * level - 2.5 : level);
        else
            array_set(a, i, floor(256 * level) - (a->dtype == OSG_INT8 ? 128 : 0));
    }
}

/* One trial in three is positive, for the models that take a root or a logarithm. */
static void fill_reals(const generator *g)
{
    int kind = g->trial % 3;

    for (size_t i = 0; i < g->out->count; i++) {
        double u = uniform(g->key, i);
        array_set(g->out, i, kind == 1 ? u : (2 * u - 1) * (kind ? 8 : 2));
    }
}

/* Ones, then zeros, along the last axis that can have both. */
static void fill_mask(const generator *g)
{
    array *a = g->out;
    int axis = a->rank - 1;

    while (axis > 0 && (a->dims[axis] == 1 || axis == g->batch_axis))
        axis--;
    size_t length = (size_t)a->dims[axis], stride = array_stride(a, axis);
    size_t step = length > 8 ? length / 4 - 1 : 1;
    for (size_t i = 0; i < a->count; i++) {
        size_t row = g->run * (a->count / length) + i / stride / length * stride + i % stride;
        size_t zeros = (1 + step * (row + (size_t)g->trial)) % length;
        array_set(a, i, i / stride % length < length - zeros);
    }
}

static void integer_range(int64_t *low, int64_t *high, const generator *g)
{
    input_use r = g->use;
    bool negative = g->trial % 3 == 2 && !g->small_integers;

    *low = r.bounded ? r.low : negative ? -SMALL : 0;
    *high = r.bounded ? r.high : g->small_integers || g->out->dtype == OSG_BOOL ? 1 : SMALL;
    if (r.below) {
        int64_t last = (g->below_size >= 0  ? g->below_size
                        : g->small_integers ? 1
                                            : SMALL) -
                       r.slack;
        *high = last < *high ? last : *high;
    }
    if (r.wide && !r.bounded && g->trial % 3 == 0 && array_element_size(g->out->dtype) == 8) {
        *low = r.wide - SMALL;
        *high = r.wide + SMALL;
    }
    if (g->out->dtype == OSG_BOOL || (r.divides && *low < 1))
        *low = r.divides;
    if (*high < *low || *high == INT32_MAX)
        *high = *low;
}

static void fill_integers(const generator *g, arena *memory)
{
    array *a = g->out;
    int64_t low, high;

    integer_range(&low, &high, g);
    for (size_t i = 0; i < a->count; i++) {
        int64_t value = low + (int64_t)(random_bits(g->key, i) % (uint64_t)(high - low + 1));
        /* Chance alone would miss the ends of a vocabulary. */
        if (a->count >= 4 && high - low > SMALL && (i == 1 || i == 2))
            value = i == 1 ? high : low;
        if (a->dtype == OSG_STRING)
            ((const char **)a->data)[i] = arena_message(memory, "%d", (int)value);
        else
            array_set(a, i, (double)value);
    }
}

bool generate_input(const generator *g, arena *memory)
{
    array *out = g->out;
    bool bytes = out->dtype == OSG_UINT8 || out->dtype == OSG_INT8;

    if (!array_allocate(out, memory))
        return false;
    if (!out->count)
        return true;
    if (g->use.mask && out->rank && out->dtype != OSG_STRING)
        fill_mask(g);
    else if (g->use.bounded || !(is_real(out->dtype) || (bytes && !g->use.divides)))
        fill_integers(g, memory);
    else if (out->rank >= 4 || (bytes && out->rank))
        fill_image(g);
    else
        fill_reals(g);
    return true;
}

bool array_jitter(array *a, arena *memory, double share, uint64_t key)
{
    const array from = *a;

    if (!is_real(a->dtype))
        return true;
    if (!array_allocate(a, memory))
        return false;
    for (size_t i = 0; i < a->count; i++)
        array_set(a, i, array_get(&from, i) * (random_bits(key, i) & 1 ? 1 + share : 1 - share));
    return true;
}

int64_t formula_size(arena *memory, const char *formula, size_finder *size_of, const void *payload)
{
    int64_t sum = 0, product = 1;

    for (const char *at = formula; strpbrk(formula, "+*"); at++) {
        at += strspn(at, " ");
        int length = (int)strcspn(at, "+* ");
        int64_t size = size_of(payload, arena_message(memory, "%.*s", length, at));
        if (size < 0 && (!length || length > 9 || strspn(at, "0123456789") < (size_t)length))
            return -1;
        if (__builtin_mul_overflow(product, size >= 0 ? size : strtol(at, NULL, 10), &product))
            return -1;
        at += length + strspn(at + length, " ");
        if (*at == '*')
            continue;
        if (__builtin_add_overflow(sum, product, &sum) || (*at && *at != '+'))
            return -1;
        if (!*at)
            return sum;
        product = 1;
    }
    return -1;
}
