/* Reports the nodes that a pass will not visit, since "no change" would look like success. */
#include "rewrite/rewriter.h"

static bool any_node_matches(const osg_graph *graph, const char *glob)
{
    EACH_NODE (node, graph) {
        if (glob_matches(glob, selection_name(node)))
            return true;
        EACH_SUBGRAPH (body, node)
            if (any_node_matches(body, glob))
                return true;
    }
    return false;
}

static void note_unmatched_globs(osg_rewriter *rw, const char *option, const osg_setting *globs)
{
    for (size_t i = 0; i < osg_setting_count(globs); i++) {
        const char *glob = osg_setting_text(osg_setting_at(globs, i));
        if (glob && !any_node_matches(rw->model->graph, glob))
            osg_decline(rw, "`%s` has \"%s\", which matches no node", option, glob);
    }
}

static bool has_root(osg_rewriter *rw, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (is_root_op(rw, op_find(node->domain, node->op_type, graph_opset(graph, node->domain))))
            return true;
        EACH_SUBGRAPH (body, node)
            if (has_root(rw, body))
                return true;
    }
    return false;
}

void note_unreached(osg_rewriter *rw)
{
    const osg_model *model = rw->model;

    /* Once the step has rewritten nodes, their names may be gone, so a repeat does not ask again.
     */
    if (!rw->step->shown.changes) {
        note_unmatched_globs(rw, "only", rw->only);
        note_unmatched_globs(rw, "except", rw->except);
    }
    for (size_t i = 0; rw->pass->roots && i < model->functions.count; i++) {
        if (has_root(rw, model->functions.at[i]->body)) {
            osg_decline(rw, "the model's functions were not visited: run inline-functions first");
            break;
        }
    }
}
