/* Hashes that tell the items of a model apart, without regard to names or to the nodes' order. */
#ifndef INSPECT_FINGERPRINT_H
#define INSPECT_FINGERPRINT_H

#include "outline.h"

/* What two items have in common, from the most to the least. */
typedef enum likeness {
    SAME_CONTEXT,  /* all that comes before them and after them */
    SAME_SOURCES,  /* all that they are computed from */
    SAME_USERS,    /* all that is computed from them */
    SAME_NODE,     /* the operator, the attributes and the constant operands */
    SAME_OPERATOR, /* the operator alone */
    LIKENESSES,
} likeness;

typedef struct fingerprint {
    uint64_t of[LIKENESSES];
    uint64_t settings; /* its attributes, or the tensor that it holds */
} fingerprint;

/* One of the two models of a diff. The arrays go by the items' numbers. */
typedef struct side {
    const outline *outline;
    fingerprint *prints;
    uint32_t *partners; /* in the other model, or 0 */

    void *buffer;
    uint64_t unread; /* tensors whose elements cannot be read */
} side;

/* MurmurHash3's finaliser over the two. For one `hash`, no two words give the same result. */
static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    uint64_t x = (hash * 0x9e3779b97f4a7c15U + 0xd1b54a32d192ed03U) ^ word;

    x = (x ^ x >> 33) * 0xff51afd7ed558ccdU;
    x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53U;
    return x ^ x >> 33;
}

uint64_t mix_text(uint64_t hash, const char *string);

bool side_start(side *s, const outline *o);

/* The models' inputs and outputs must have their partners. */
void take_fingerprints(side *s, bool is_first);

uint64_t attr_fingerprint(side *s, const osg_attr *attr);

/* Which outputs the item has. */
uint64_t results_fingerprint(const item *it);

static inline bool is_interface(const item *it)
{
    return it->role == ITEM_INPUT || it->role == ITEM_OUTPUT;
}

/* pairing.c: finds which item of one model became which of the other, and fills the fingerprints
 * and the partners of both sides. Constants that are used get no partner. */
bool pair_items(side sides[2]);

#endif
