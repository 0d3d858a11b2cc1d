/* Removes what no output depends on.
 *
 *     y, unread = MaxPool(x)    ->    y = MaxPool(x)
 *     t = Exp(y)
 *
 * The walk goes backwards, so it meets a node after all that could have read it. */
#include "imports.h"

#include "ir/prune.h"

/* A node without outputs can only be there for a side effect. */
static bool must_stay(const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->pinned)
            return true;
    return !node->output_count;
}

/* ONNX defines a graph to have no side effects, so this holds for unknown operators too. */
static osg_status remove_node(osg_rewriter *rw, osg_node *node)
{
    TRY(osg_node_remove(node));
    return osg_changed(rw, "removed a node that nothing reads");
}

static osg_status trim_optional_outputs(osg_rewriter *rw, osg_node *node)
{
    /* These, and those of other domains, may work otherwise when they have fewer outputs. */
    if (!node->op || node->problem || node->op->domain || node_is(node, "BatchNormalization") ||
        node_is(node, "Attention"))
        return OSG_OK;
    for (size_t i = node->output_count; i-- > 1;) {
        if (value_is_used(node->outputs[i]) || output_def(node, i)->arity != OPTIONAL)
            break;
        node_remove_output(node, i);
        TRY(osg_changed(rw, "removed an optional output that nothing reads"));
    }
    return OSG_OK;
}

static osg_status trim_if(osg_rewriter *rw, osg_node *node)
{
    size_t count = node->output_count;
    bool *gone = NEW_ARRAY(&rw->scratch, bool, count);

    if (!gone)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        gone[i] = !value_is_used(node->outputs[i]);
    EACH_SUBGRAPH (branch, node)
        graph_prune_outputs(branch, (pruning){gone, 0, count});
    node_prune_outputs(node, (pruning){gone, 0, count});
    for (size_t i = node->output_count; i < count; i++)
        TRY(osg_changed(rw, "removed an output of If that nothing reads"));
    return OSG_OK;
}

/* The values of a Loop's body that its condition and the outputs that are read depend on. */
typedef struct liveness {
    arena *arena;
    const osg_graph *body;
    map marks; /* by value and by node */
    VEC(osg_value *) found;
} liveness;

static bool is_live(const liveness *l, const void *thing)
{
    return map_get(&l->marks, pointer_key(thing)) != NULL;
}

static bool mark_value(osg_value *value, void *payload)
{
    liveness *l = payload;

    return value->graph != l->body || is_live(l, value) ||
           (map_put(&l->marks, pointer_key(value), l) && vec_push(l->arena, &l->found, value));
}

static void mark_node(liveness *l, const osg_node *node)
{
    if (node && !is_live(l, node) && map_put(&l->marks, pointer_key(node), l))
        node_each_read(node, mark_value, l);
}

/* Carried value k is input k + 2 of the Loop and of its body, output k + 1 of the body, and output
 * k of the Loop. */
static void mark_loop(liveness *l, const osg_node *loop, size_t carried)
{
    map next_of = {.ctx = l->marks.ctx};

    mark_value(osg_graph_output(l->body, 0), l);
    for (size_t k = 0; k < carried; k++) {
        osg_value *current = osg_graph_input(l->body, k + 2);
        map_put(&next_of, pointer_key(current), osg_graph_output(l->body, k + 1));
        /* Before opset 11 a Loop must carry something. */
        if (value_is_used(loop->outputs[k]) || current->pinned || (!k && loop->opset < 11))
            mark_value(current, l);
    }
    for (size_t k = carried; k < loop->output_count; k++)
        if (value_is_used(loop->outputs[k]))
            mark_value(osg_graph_output(l->body, k + 1), l);
    EACH_NODE (node, l->body)
        if (must_stay(node))
            mark_node(l, node);
    for (size_t i = 0; i < l->found.count; i++) {
        osg_value *next = map_get(&next_of, pointer_key(l->found.at[i]));
        if (next)
            mark_value(next, l);
        mark_node(l, l->found.at[i]->producer);
    }
    map_free(&next_of);
}

static osg_status remove_dead(osg_rewriter *rw, osg_graph *graph);

static osg_status trim_loop_by(osg_rewriter *rw, osg_node *loop, osg_graph *body, liveness *l)
{
    size_t carried = osg_graph_input_count(body) - 2, count = loop->output_count;
    bool *gone = NEW_ARRAY(&rw->scratch, bool, count);

    mark_loop(l, loop, carried);
    TRY(gone ? rewriter_status(rw) : OSG_ERR_MEMORY);
    for (size_t k = 0; k < count; k++)
        gone[k] = k < carried ? !is_live(l, osg_graph_input(body, k + 2))
                              : !value_is_used(loop->outputs[k]);
    graph_prune_outputs(body, (pruning){gone, 1, count});
    node_prune_outputs(loop, (pruning){gone, 0, count});
    node_prune_inputs(loop, (pruning){gone, 2, MIN(carried, count)});
    for (size_t k = count; k-- > 0;)
        if (gone[k])
            TRY(osg_changed(rw, "removed %s of Loop that nothing reads",
                            k < carried ? "a carried value" : "a scan output"));
    TRY(remove_dead(rw, body));

    /* Fetched once, because each call compacts the list of inputs. */
    const port_list *inputs = graph_inputs(body);
    for (size_t k = carried; k-- > 0;)
        if (!is_live(l, inputs->at[k + 2]->use.value))
            value_remove(inputs->at[k + 2]->use.value);
    return OSG_OK;
}

static osg_status trim_loop(osg_rewriter *rw, osg_node *loop)
{
    osg_graph *body = osg_attr_graph(osg_node_attr(loop, "body"), 0);
    liveness l = {&rw->scratch, body, {.ctx = rw->model->ctx}};
    osg_status status = trim_loop_by(rw, loop, body, &l);

    map_free(&l.marks);
    return status;
}

static osg_status trim(osg_rewriter *rw, osg_node *node)
{
    if (node_is(node, "Loop"))
        return trim_loop(rw, node);
    TRY(node_is(node, "If") ? trim_if(rw, node) : trim_optional_outputs(rw, node));
    EACH_SUBGRAPH (body, node)
        TRY(remove_dead(rw, body));
    return OSG_OK;
}

static osg_status remove_dead(osg_rewriter *rw, osg_graph *graph)
{
    /* Removing a node takes earlier ones with it, so the walk holds on to the last that stayed. */
    for (osg_node *kept = NULL, *node; (node = kept ? kept->previous : graph->last);) {
        bool dead = node_is_unused(node) && !must_stay(node);
        kept = dead ? kept : node;
        if (!dead && node->output_count == 1 && !node->has_graphs)
            continue;
        TRY(rewriter_focus(rw, node));
        TRY(dead ? remove_node(rw, node) : trim(rw, node));
        TRY(rewriter_focus(rw, NULL));
    }
    EACH_INITIALIZER (value, graph) {
        if (!value_is_used(value) && osg_value_constant(value)) {
            value_remove(value);
            TRY(osg_changed(rw, "removed an initializer that nothing reads"));
        }
    }
    return OSG_OK;
}

static osg_status remove_dead_code(osg_rewriter *rw)
{
    /* Trimming a body can show that the Loop around it carries a value for nothing. */
    for (size_t before = SIZE_MAX; before != rw->changes;) {
        before = rw->changes;
        TRY(remove_dead(rw, rw->model->graph));
    }
    return remove_unused_imports(rw);
}

const osg_pass pass_remove_dead_code = {
    .version = OSG_PASS_VERSION,
    .name = "remove-dead-code",
    .summary = "Remove the nodes, weights, functions and imports that no output depends on.",
    .effect = OSG_EXACT,
    .run = remove_dead_code,
};
