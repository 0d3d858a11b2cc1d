/* Which nodes a pass may touch. */
#include "analysis/sensitivity.h"
#include "rewrite/rewriter.h"

const char *selection_name(const osg_node *node)
{
    const osg_value *output = osg_node_output(node, 0);
    return *node->name || !output ? node->name : output->name;
}

static bool is_selected(const osg_rewriter *rw, const osg_node *node)
{
    return (!rw->only || osg_setting_selects(rw->only, selection_name(node))) &&
           !(rw->except && osg_setting_selects(rw->except, selection_name(node)));
}

static const osg_node *sensitive_user(const osg_rewriter *rw, const osg_node *node)
{
    return rw->pass->effect == OSG_ROUNDING && !rw->minds_rounding
               ? rounding_matters_to(node, FOR_SPEED)
               : NULL;
}

bool osg_rewriter_allows(const osg_rewriter *rw, const osg_node *node)
{
    return is_selected(rw, node) && !sensitive_user(rw, node);
}

osg_status rewriter_admit(bool *admitted, osg_rewriter *rw, osg_node *node)
{
    *admitted = osg_rewriter_allows(rw, node);
    if (*admitted || !is_selected(rw, node))
        return rewriter_status(rw);
    TRY(rewriter_focus(rw, node));
    TRY(osg_decline(rw,
                    "a rewrite would round differently, and its last bit can decide the result of "
                    "a later %s",
                    sensitive_user(rw, node)->op_type));
    return rewriter_focus(rw, NULL);
}

osg_status mind_rounding(osg_rewriter *rw)
{
    rw->minds_rounding = true;
    return OSG_OK;
}
