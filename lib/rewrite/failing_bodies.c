/* Takes out subgraphs that fail whenever they run.
 *
 * A model loads with such a branch as long as the runtime cannot tell its shapes, and ONNX Runtime
 * refuses the whole model once a rewrite has made them known. No run that succeeds enters it, so
 * the If is its other branch, and the Loop makes no trip. */
#include "rewrite/match.h"

static const osg_node *failing_node(const osg_graph *body)
{
    EACH_NODE (node, body)
        if (node->problem && !node->malformed)
            return node;
    return NULL;
}

static osg_status take_other_branch(osg_rewriter *rw, osg_node *node)
{
    const osg_graph *branches[] = {node_subgraph(node, "else_branch"),
                                   node_subgraph(node, "then_branch")};
    bool fails[] = {failing_node(branches[0]), failing_node(branches[1])};
    double condition = 0;

    if (fails[0] == fails[1])
        return OSG_OK;
    /* A pass that changes the model's inputs may have broken the branch, and a later pass may mend
     * it. After such a pass the branch is removed only if the condition never selects it. */
    if (osg_is_uniform(&condition, node->inputs[0].value) ? fails[condition != 0]
                                                          : rw->pass->effect == OSG_INTERFACE)
        return OSG_OK;
    TRY(rewriter_focus(rw, node));
    TRY(inline_branch(rw, node, branches[fails[0]]));
    return osg_changed(rw, "replaced an If by one branch, since the other fails whenever it runs");
}

static osg_status skip_loop(osg_rewriter *rw, osg_node *node)
{
    if (rw->pass->effect == OSG_INTERFACE || !failing_node(node_subgraph(node, "body")))
        return OSG_OK;
    TRY(rewriter_focus(rw, node));
    osg_value **with = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);
    for (size_t i = 0; with && i < node->output_count; i++) {
        with[i] = osg_node_input(node, i + 2);
        if (!with[i] && node->outputs[i] && node->outputs[i]->uses)
            return osg_refuse(rw,
                              "%s in its body %s, so ONNX Runtime may not load the result. "
                              "Correct the body, or remove the Loop",
                              node_label(&rw->scratch, failing_node(node_subgraph(node, "body"))),
                              failing_node(node_subgraph(node, "body"))->problem);
    }
    TRY(rewriter_status(rw));
    TRY(osg_replace_all(rw, node, with));
    return osg_changed(rw, "removed a Loop whose body fails whenever it runs");
}

static osg_status remove_in(osg_rewriter *rw, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            TRY(remove_in(rw, body));
        if (node_is(node, "If"))
            TRY(take_other_branch(rw, node));
        else if (node_is(node, "Loop"))
            TRY(skip_loop(rw, node));
    }
    return OSG_OK;
}

osg_status remove_failing_bodies(osg_rewriter *rw)
{
    if (!rw->model->analysis || !rw->model->analysis->has_failing_body)
        return OSG_OK;
    /* An inlined branch can make the body around it fail, so repeat until nothing changes. */
    for (size_t before = SIZE_MAX; before != rw->changes;) {
        before = rw->changes;
        TRY(analyse_model(rw->model));
        TRY(remove_in(rw, rw->model->graph));
        TRY(rewriter_focus(rw, NULL));
    }
    return OSG_OK;
}
