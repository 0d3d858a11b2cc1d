#include "runtime/inflate.h"

#include <string.h>

enum { LONGEST_CODE = 15, LITERALS = 288, DISTANCES = 32, END_OF_BLOCK = 256 };
enum { STORED, FIXED, DYNAMIC };

typedef struct inflater {
    const uint8_t *in;
    size_t in_size, bit;
    uint8_t *out;
    size_t size, written;
    bool broken;
} inflater;

/* A canonical Huffman code: the symbols in the order of their codes, and how many of each length.
 */
typedef struct code {
    uint16_t symbols[LITERALS], counts[LONGEST_CODE + 1];
} code;

static unsigned take_bits(inflater *z, unsigned count)
{
    unsigned value = 0;

    z->broken |= (z->bit + count + 7) / 8 > z->in_size;
    for (unsigned i = 0; i < count && !z->broken; i++, z->bit++)
        value |= (z->in[z->bit / 8] >> z->bit % 8 & 1U) << i;
    return value;
}

static void build_code(code *c, const uint8_t *lengths, unsigned count)
{
    unsigned listed = 0;

    *c = (code){0};
    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        for (unsigned symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] != length)
                continue;
            c->symbols[listed++] = (uint16_t)symbol;
            c->counts[length]++;
        }
    }
}

static unsigned take_symbol(inflater *z, const code *c)
{
    unsigned rank = 0, shorter = 0;

    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        rank = 2 * rank + take_bits(z, 1);
        if (rank < c->counts[length])
            return c->symbols[shorter + rank];
        rank -= c->counts[length];
        shorter += c->counts[length];
    }
    z->broken = true;
    return 0;
}

static void put_byte(inflater *z, unsigned byte)
{
    z->broken |= z->written == z->size;
    if (!z->broken)
        z->out[z->written++] = (uint8_t)byte;
}

static void read_stored(inflater *z)
{
    z->bit = (z->bit + 7) / 8 * 8;
    unsigned count = take_bits(z, 16), complement = take_bits(z, 16);
    z->broken |= (count ^ complement) != 0xffff;
    while (count-- && !z->broken)
        put_byte(z, take_bits(z, 8));
}

static void fixed_codes(code *literals, code *distances)
{
    uint8_t lengths[LITERALS];

    for (unsigned i = 0; i < LITERALS; i++)
        lengths[i] = i < 144 || i >= 280 ? 8 : i < 256 ? 9 : 7;
    build_code(literals, lengths, LITERALS);
    build_code(distances, memset(lengths, 5, DISTANCES), DISTANCES);
}

/* The lengths of the two codes are themselves coded, with runs. */
static void read_codes(code *literals, code *distances, inflater *z)
{
    static const uint8_t order[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                    11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint8_t lengths[LITERALS + DISTANCES] = {0};
    unsigned first = 257 + take_bits(z, 5), second = 1 + take_bits(z, 5);
    code of_lengths;

    for (unsigned i = 0, count = 4 + take_bits(z, 4); i < count; i++)
        lengths[order[i]] = (uint8_t)take_bits(z, 3);
    build_code(&of_lengths, lengths, sizeof order);
    for (unsigned at = 0; at < first + second && !z->broken;) {
        unsigned symbol = take_symbol(z, &of_lengths);
        unsigned run = symbol < 16   ? 1
                       : symbol < 18 ? 3 + take_bits(z, symbol - 14)
                                     : 11 + take_bits(z, 7);
        z->broken |= at + run > first + second || (symbol == 16 && !at);
        if (!z->broken)
            memset(lengths + at,
                   symbol < 16    ? (int)symbol
                   : symbol == 16 ? lengths[at - 1]
                                  : 0,
                   run);
        at += run;
    }
    build_code(literals, lengths, first);
    build_code(distances, lengths + first, second);
}

/* Past the first ones, each `group` of symbols takes one more extra bit than the group before. */
static size_t take_amount(inflater *z, unsigned symbol, unsigned group)
{
    if (symbol < group)
        return symbol;
    unsigned extra = symbol / group - 1;
    return ((size_t)(group + symbol % group) << extra) + take_bits(z, extra);
}

static void read_coded(inflater *z, const code *literals, const code *distances)
{
    for (unsigned symbol; !z->broken && (symbol = take_symbol(z, literals)) != END_OF_BLOCK;) {
        if (symbol < END_OF_BLOCK) {
            put_byte(z, symbol);
            continue;
        }
        size_t length = symbol == 285 ? 258 : 3 + take_amount(z, symbol - 257, 4);
        size_t distance = 1 + take_amount(z, take_symbol(z, distances), 2);
        z->broken |= symbol > 285 || distance > z->written;
        while (length-- && !z->broken)
            put_byte(z, z->out[z->written - distance]);
    }
}

bool inflate_exactly(uint8_t *out, size_t size, const uint8_t *stream, size_t stream_size)
{
    inflater z = {stream, stream_size, 0, out, size};
    code literals, distances;

    for (bool last = false; !last && !z.broken;) {
        last = take_bits(&z, 1);
        unsigned kind = take_bits(&z, 2);
        if (kind == STORED) {
            read_stored(&z);
            continue;
        }
        if (kind == FIXED)
            fixed_codes(&literals, &distances);
        else if (kind == DYNAMIC)
            read_codes(&literals, &distances, &z);
        else
            return false;
        read_coded(&z, &literals, &distances);
    }
    return !z.broken && z.written == size;
}
