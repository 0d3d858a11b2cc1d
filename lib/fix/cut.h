/* Choosing the part of a model that a target can run. */
#ifndef FIX_CUT_H
#define FIX_CUT_H

#include "target/checker.h"

#include <onnxsurgeon/fix.h>

/* By default the part reaches as far beyond its layers with weights as the findings allow. A tight
 * side ends right at those layers, for when the nodes beyond them cannot be batched. */
typedef enum cut_reach { TIGHT_INPUTS = 1, TIGHT_OUTPUTS = 2, CUT_REACHES = 4 } cut_reach;

typedef struct cut_plan {
    const char *entry;    /* for `extract`; NULL if there is no such part */
    const char *batching; /* the next entry, if decoded outputs need an axis for the batch */
    osg_cut shown;
} cut_plan;

/* `findings` are those of `model`, which cures made of `original`. The texts go to `a`. */
osg_status plan_cut(cut_plan *out, arena *a, osg_model *model, const osg_findings *findings,
                    const osg_model *original, bool batches, cut_reach reach);

#endif
