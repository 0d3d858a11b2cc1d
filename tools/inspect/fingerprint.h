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

    char *buffer;
    uint64_t unread; /* tensors whose elements cannot be read */
} side;

side side_new(const outline *o);

/* The models' inputs and outputs must have their partners. */
void take_fingerprints(side *s, bool is_first);

uint64_t attr_fingerprint(side *s, const osg_attr *attr);

/* Which outputs the item has. */
uint64_t results_fingerprint(const item *it);

static inline bool is_port(const item *it)
{
    return it->role == ITEM_INPUT || it->role == ITEM_OUTPUT;
}

#endif
