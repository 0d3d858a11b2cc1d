/* What changed from one model to another. */
#ifndef INSPECT_COMPARE_H
#define INSPECT_COMPARE_H

#include "outline.h"

/* `before` is NULL for what was added, and `after` for what was removed. */
typedef struct change {
    const char *kind; /* node, operator, parameters, input, output, opset, ir_version or metadata */
    const char *name, *before, *after;
    const char *detail; /* which parts differ, or NULL */
    struct change *next;
} change;

typedef struct comparison {
    change *changes;                               /* by kind, in the order above */
    size_t same, renamed, changed, removed, added; /* nodes; the renamed are among the same */
    uint64_t unread; /* tensors whose elements cannot be read, in the model that has more */
} comparison;

comparison compare_models(const outline *a, const outline *b);

#endif
