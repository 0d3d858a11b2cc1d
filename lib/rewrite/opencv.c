#include "rewrite/opencv.h"

#include "rewrite/match.h"

bool is_portable(const osg_rewriter *rw)
{
    return osg_setting_bool(osg_rewriter_option(rw, "portable"));
}

/* Lists only what a release certainly cannot import. Leaving an operator out is safe: a pass then
 * declines a rewrite that it could have made. */
static opencv_release oldest_for(const osg_node *node)
{
    if (!node->op || node->op->domain)
        return OPENCV_4_6;
    if (node->has_graphs ||
        has_word("And Attention GatherND IsNaN NonMaxSuppression NonZero Or "
                 "RMSNormalization RoiAlign RotaryEmbedding TopK Trilu",
                 node->op_type) ||
        (node_is(node, "Conv") && !osg_node_attr(node, "kernel_shape")))
        return OPENCV_5;
    if (has_word("Einsum GatherElements Gelu LayerNormalization Mod Range "
                 "ScatterElements ScatterND Tile Where",
                 node->op_type) ||
        (node_is(node, "Gather") && !input_fact(node, 1)->data) ||
        (node_is(node, "Clip") && node->input_count > 1))
        return OPENCV_4_10;
    return OPENCV_4_6;
}

static opencv_release find_oldest(const osg_graph *graph)
{
    opencv_release oldest = OPENCV_4_6;

    EACH_INITIALIZER (value, graph)
        if (value->tensor->external)
            return OPENCV_5;
    for (const osg_node *node = graph->first; node && oldest < OPENCV_5; node = node->next) {
        opencv_release needed = oldest_for(node);
        oldest = MAX(oldest, needed);
    }
    return oldest;
}

bool opencv_may_run(osg_rewriter *rw, opencv_release release)
{
    if (!is_portable(rw))
        return false;
    if (!rw->oldest_opencv)
        rw->oldest_opencv = (int)find_oldest(rw->model->graph);
    return rw->oldest_opencv <= (int)release;
}

osg_status decline_for_opencv(osg_rewriter *rw, opencv_release release, const char *what)
{
    return osg_decline(rw,
                       "OpenCV %s may run this model, and cannot run %s. If OpenCV does not "
                       "matter, set `portable: false`",
                       release == OPENCV_4_6 ? "4.6" : "4.10", what);
}
