/* Min(Relu(x), 6)  ->  Clip(x, 0, 6), and so for any two of Relu, Clip, Min and Max. */
#include "pattern.h"

#include <math.h>

enum { BOUNDS_ARE_INPUTS_SINCE = 11, RUNTIMES_CLIP_DOUBLES_SINCE = 12 };

static osg_value *emit_clamp(osg_rewriter *rw, const clamp *c)
{
    osg_dtype type = fact_of(c->x)->type;

    if (c->low == 0 && c->high == INFINITY)
        return emit(rw, "Relu", c->x);
    if (rw->opset >= BOUNDS_ARE_INPUTS_SINCE) {
        osg_value *low = osg_emit_real(rw, type, c->low), *high = osg_emit_real(rw, type, c->high);
        return emit(rw, "Clip", c->x, low, high);
    }
    osg_value *y = emit(rw, "Clip", c->x);
    osg_put_float(rw, osg_node_of(y), "min", (float)c->low);
    osg_put_float(rw, osg_node_of(y), "max", (float)c->high);
    return y;
}

static osg_status merge_clips(osg_rewriter *rw, osg_node *node)
{
    clamp outer, inner;

    if (!match_clamp(&outer, node) || !outer.x->producer ||
        !match_clamp(&inner, osg_absorbable(rw, outer.x, outer.x->producer->op_type)) ||
        (has_type(inner.x, ONLY(OSG_DOUBLE)) && rw->opset < RUNTIMES_CLIP_DOUBLES_SINCE))
        return OSG_OK;
    inner.low = fmin(fmax(inner.low, outer.low), outer.high);
    inner.high = fmin(fmax(inner.high, outer.low), outer.high);
    TRY(osg_replace(rw, node, emit_clamp(rw, &inner)));
    return osg_changed(rw, "merged %s and %s", outer.x->producer->op_type, node->op_type);
}

const osg_pass pass_merge_clips = {
    .version = OSG_PASS_VERSION,
    .name = "merge-clips",
    .summary = "Merge a chain of Relu, Clip, Min and Max with constant bounds into one Clip.",
    .effect = OSG_EXACT,
    .roots = "Relu Clip Min Max",
    .rewrite = merge_clips,
};
