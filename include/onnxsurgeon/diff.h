/* What changed from one model to another, whatever was renamed or reordered. */
#ifndef OSG_DIFF_H
#define OSG_DIFF_H

#include "costs.h"

/* The library owns changes and diffs, and may add fields at their ends. */
typedef struct osg_change osg_change;
struct osg_change {
    const osg_change *next;
    const char *kind; /* node, operator, parameters, input, output, opset, ir_version or metadata */
    const char *name;
    const char *before, *after; /* NULL for what was added, and for what was removed */
    const char *detail;         /* which parts differ, or NULL */
};

typedef struct osg_diff {
    const char *verdict;       /* "same", "different", or "unproven" because of `unread` */
    const osg_change *changes; /* by kind, in the order above */
    size_t same, renamed, changed, removed, added; /* nodes; the renamed are among the same */
    uint64_t unread; /* tensors not compared, since their element type is unknown */

    /* What the changes do to the costs: multiply_adds by operator, then with the name "" the totals
     * multiply_adds, weight_bytes, activation_bytes and peak_bytes. `detail` is a percentage. */
    const osg_change *costs;
} osg_diff;

/* Sorts the nodes of both models, which must have one context, and reads all their weights.
 * The result's texts last until it or either model is freed. */
OSG_API osg_status osg_diff_models(osg_diff **out, osg_model *a, osg_model *b);

/* The same, with the costs counted at these sizes. Each must name a dim of either model. */
OSG_API osg_status osg_diff_at_sizes(osg_diff **out, osg_model *a, osg_model *b,
                                     const osg_dim_size *sizes, size_t size_count);

/* NULL is allowed. */
OSG_API void osg_diff_free(osg_diff *diff);

#endif
