/* A Reshape whose shape may hold a 0 that means 0, at an opset without allowzero. There a 0 copies
 * the input's dim, and only a -1 can give an empty one. */
#ifndef OPSET_ALLOWZERO_H
#define OPSET_ALLOWZERO_H

#include "opset/precheck.h"

typedef enum zero_handling {
    ZEROS_COPY,     /* each entry that may be 0 would copy a dim that is 0 too */
    ZEROS_DEDUCED,  /* one entry becomes -1 */
    ZEROS_EXPANDED, /* at run time the least becomes -1, and an Expand gives the other zeros */
} zero_handling;

typedef struct zero_plan {
    zero_handling handling;
    int rank, deduced;
} zero_plan;

/* Plans a Reshape of `x` to these dims. `rank` is -1 if they are unknown, but none is negative. */
zero_plan plan_zeros(precheck *pre, const fact *x, const dim *dims, int rank);

osg_value *emit_literal_reshape(osg_rewriter *rw, osg_value *x, osg_value *shape,
                                const zero_plan *plan);

#endif
