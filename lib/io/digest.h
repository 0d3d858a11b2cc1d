/* The hash that names a data file. It has to keep up with copying, so it is a tree: lane i of 16
 * is the BLAKE2s of every 16th 32-bit word from word i on, after 1 to 1024 zeros have filled the
 * last stripe. The root is the BLAKE2s of the lanes' results, interleaved in the same way, and of
 * the size as 8 bytes. */
#ifndef IO_DIGEST_H
#define IO_DIGEST_H

#include "base/context.h"

enum { DIGEST_LANES = 16, DIGEST_STRIPE = 64 * DIGEST_LANES, DIGEST_DIGITS = 32 };

typedef struct digest {
    uint32_t state[8][DIGEST_LANES];
    uint8_t stripe[DIGEST_STRIPE]; /* the one that is not yet full */
    uint64_t size;
} digest;

void digest_start(digest *d);
void digest_add(digest *d, const uint8_t *bytes, size_t size);

/* The first 128 bits of the root, in hexadecimal. */
void digest_finish(char text[DIGEST_DIGITS + 1], digest *d);

#endif
