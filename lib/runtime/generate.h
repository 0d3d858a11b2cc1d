/* Seeded inputs in which no two samples are alike, so that mixing samples up shows. */
#ifndef RUNTIME_GENERATE_H
#define RUNTIME_GENERATE_H

#include "runtime/array.h"

/* What the graph does with an input, and so which values it may hold. */
typedef struct input_use {
    bool mask, bounded, divides;
    int64_t low, high;
    const char *below; /* a symbolic dim that it indexes, or NULL */
    int64_t slack;     /* how far from that dim's size it must stay */
    int64_t wide;      /* a constant beyond INT32 that it meets, or 0 */
} input_use;

/* input_use.c. The model must be analysed. */
input_use input_use_of(osg_value *input);

typedef struct generator {
    array *out; /* has its type and shape */
    input_use use;
    uint64_t key;
    int trial;           /* picks the range of the values */
    size_t run;          /* counts the batches of one trial */
    int batch_axis;      /* or -1 */
    bool small_integers; /* those of unknown range are 0 or 1 */
    int64_t below_size;  /* of the dim `use.below`, or -1 */
} generator;

bool generate_input(const generator *g, arena *memory);
uint64_t random_bits(uint64_t key, uint64_t index);

/* The size of a dim that is named like "past + length" or "2*n", or -1. So is an unknown name's. */
typedef int64_t size_finder(const void *payload, const char *name);
int64_t formula_size(arena *memory, const char *formula, size_finder *size_of, const void *payload);

/* Replaces reals by a copy in which each is larger or smaller by `share` of itself. */
bool array_jitter(array *a, arena *memory, double share, uint64_t key);

#endif
