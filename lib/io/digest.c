#include "io/digest.h"

#include <stdio.h>
#include <string.h>

enum { BLOCK = 64, ROUNDS = 10 };

/* The constants are those of RFC 7693. */
static const uint32_t initial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                    0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
static const uint8_t schedule[ROUNDS][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

#define ROTATE(x, bits) ((x) >> (bits) | (x) << (32 - (bits)))
#define STIR(a, b, c, d, word, first, second)                                                 \
    (v[a] += v[b] + message[schedule[round][word] * step], v[d] = ROTATE(v[d] ^ v[a], first), \
     v[c] += v[d], v[b] = ROTATE(v[b] ^ v[c], second))
#define MIX(a, b, c, d, word) (STIR(a, b, c, d, word, 16, 12), STIR(a, b, c, d, (word) + 1, 8, 7))

/* Takes in a stripe, `width` lanes at a time. `count` is the number of bytes that each lane has
 * had, this block included. Vectors wider than the processor's own take twice as long. */
#define DEFINE_MIX(name, width, attributes)                                                      \
    attributes static void name(digest *d, const uint8_t *stripe, uint64_t count, bool last)     \
    {                                                                                            \
        typedef uint32_t words __attribute__((vector_size(4 * (width)), aligned(1), may_alias)); \
        const size_t step = DIGEST_LANES / (width);                                              \
        for (size_t group = 0; group < step; group++) {                                          \
            const words *message = (const words *)stripe + group;                                \
            words *state = (words *)d->state + group, v[16];                                     \
            for (size_t i = 0; i < 8; i++) {                                                     \
                v[i] = state[i * step];                                                          \
                v[i + 8] = (words){0} + initial[i];                                              \
            }                                                                                    \
            v[12] ^= (uint32_t)count;                                                            \
            v[13] ^= (uint32_t)(count >> 32);                                                    \
            v[14] ^= last ? UINT32_MAX : 0;                                                      \
            _Pragma("GCC unroll 10") for (int round = 0; round < ROUNDS; round++)                \
            {                                                                                    \
                MIX(0, 4, 8, 12, 0), MIX(1, 5, 9, 13, 2), MIX(2, 6, 10, 14, 4);                  \
                MIX(3, 7, 11, 15, 6), MIX(0, 5, 10, 15, 8), MIX(1, 6, 11, 12, 10);               \
                MIX(2, 7, 8, 13, 12), MIX(3, 4, 9, 14, 14);                                      \
            }                                                                                    \
            for (size_t i = 0; i < 8; i++)                                                       \
                state[i * step] ^= v[i] ^ v[i + 8];                                              \
        }                                                                                        \
    }

DEFINE_MIX(mix_stripe, 4, )
#ifdef __x86_64__
DEFINE_MIX(mix_avx2, 8, __attribute__((target("avx2"))))
DEFINE_MIX(mix_avx512, 16, __attribute__((target("avx512f"))))
#endif

static void compress(digest *d, const uint8_t *stripe, uint64_t count, bool last)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        mix_avx512(d, stripe, count, last);
    else if (__builtin_cpu_supports("avx2"))
        mix_avx2(d, stripe, count, last);
    else
#endif
        mix_stripe(d, stripe, count, last);
}

void digest_start(digest *d)
{
    enum { PARAMETERS = 0x01010020 }; /* no key, and a result of 32 bytes */

    d->size = 0;
    for (int i = 0; i < 8; i++)
        for (int lane = 0; lane < DIGEST_LANES; lane++)
            d->state[i][lane] = initial[i] ^ (i ? 0 : PARAMETERS);
}

void digest_add(digest *d, const uint8_t *bytes, size_t size)
{
    for (size_t part; size; bytes += part, size -= part) {
        size_t used = d->size % DIGEST_STRIPE;
        part = MIN(size, DIGEST_STRIPE - used);
        if (part < DIGEST_STRIPE)
            memcpy(d->stripe + used, bytes, part);
        d->size += part;
        if (used + part == DIGEST_STRIPE)
            compress(d, used ? d->stripe : bytes, d->size / DIGEST_LANES, false);
    }
}

void digest_finish(char text[DIGEST_DIGITS + 1], digest *d)
{
    size_t used = d->size % DIGEST_STRIPE, total = sizeof d->state + sizeof d->size;
    uint8_t results[sizeof d->state + BLOCK] = {0};

    memset(d->stripe + used, 0, DIGEST_STRIPE - used);
    compress(d, d->stripe, (d->size - used) / DIGEST_LANES + BLOCK, true);
    memcpy(results, d->state, sizeof d->state);
    memcpy(results + sizeof d->state, &d->size, sizeof d->size);

    /* The root needs only the first lane. */
    digest_start(d);
    for (size_t at = 0; at < total; at += BLOCK) {
        for (size_t i = 0; i < BLOCK; i += 4)
            memcpy(d->stripe + i * DIGEST_LANES, results + at + i, 4);
        compress(d, d->stripe, MIN(at + BLOCK, total), at + BLOCK >= total);
    }
    for (size_t i = 0; i < DIGEST_DIGITS / 2; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", d->state[i / 4][0] >> 8 * (i % 4) & 0xff);
}
