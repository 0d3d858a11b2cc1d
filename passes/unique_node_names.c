/* Numbers each node that has the name of an earlier one in its graph. ONNX Runtime refuses those.
 *
 *     Relu "act", Relu "act"    ->    Relu "act", Relu "act_1"
 */
#include "rewrite/rewriter.h"

static osg_status rename_in(osg_rewriter *rw, map *seen, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (*node->name && map_get(seen, name_key(graph, node->name))) {
            const char *name = fresh_node_name(rw->model, node->name);
            TRY(name ? osg_node_set_name(node, name) : OSG_ERR_MEMORY);
            TRY(osg_changed(rw, "renamed a node with a duplicate name"));
        }
        if (!map_put(seen, name_key(graph, node->name), node))
            return OSG_ERR_MEMORY;
        EACH_SUBGRAPH (body, node)
            TRY(rename_in(rw, seen, body));
    }
    return OSG_OK;
}

static osg_status unique_node_names(osg_rewriter *rw)
{
    map seen = {.ctx = rw->model->ctx};
    osg_status status = rename_in(rw, &seen, rw->model->graph);

    for (size_t i = 0; status == OSG_OK && i < rw->model->functions.count; i++)
        status = rename_in(rw, &seen, rw->model->functions.at[i]->body);
    map_free(&seen);
    return status;
}

const osg_pass pass_unique_node_names = {
    .version = OSG_PASS_VERSION,
    .name = "unique-node-names",
    .summary = "Give a numeric suffix to each node whose name an earlier node has.",
    .effect = OSG_EXACT,
    .run = unique_node_names,
};
