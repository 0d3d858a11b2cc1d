/* Writes what the analysis proves into the model. */
#include "rewrite/rewriter.h"

static osg_status infer_shapes(osg_rewriter *rw)
{
    size_t changed = 0;

    /* This comes first, so that the values of an inlined branch are declared too. */
    TRY(remove_failing_bodies(rw));
    TRY(annotate_model(&changed, rw->model, ANNOTATE_ALL));
    while (changed--)
        TRY(osg_changed(rw, "declared a value's type and shape"));
    return OSG_OK;
}

const osg_pass pass_infer_shapes = {
    .version = OSG_PASS_VERSION,
    .name = "infer-shapes",
    .summary = "Declare the proven type and shape of every value, in place of stale annotations.",
    .effect = OSG_EXACT,
    .run = infer_shapes,
};
