/* What rules and cures need to know of a node beyond its facts. */
#include "target/checker.h"

bool is_marked(const checker *c, const osg_node *node, node_marks marks)
{
    return node && c->marks[node->id] & marks;
}

bool is_literal(const osg_value *value)
{
    return value->tensor || node_is(value->producer, "Constant");
}

bool is_foldable(const checker *c, const osg_value *value)
{
    return osg_value_constant(value) || fact_is_known(fact_of(value)) ||
           is_marked(c, value->producer, FOLDABLE);
}

static bool list_nodes(checker *c, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        if (!vec_push(&c->scratch, &c->nodes, node))
            return false;
        EACH_SUBGRAPH (body, node)
            if (!list_nodes(c, body))
                return false;
    }
    return true;
}

static bool mark_live(osg_value *value, void *payload)
{
    checker *c = payload;

    if (value && value->producer)
        c->marks[value->producer->id] |= LIVE;
    return true;
}

static void find_live(checker *c, const osg_graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++)
        mark_live(osg_graph_output(graph, i), c);
    for (osg_node *node = graph->last; node; node = node->previous) {
        if (!is_marked(c, node, LIVE))
            continue;
        for (size_t i = 0; i < node->input_count; i++)
            mark_live(node->inputs[i].value, c);
        EACH_SUBGRAPH (body, node)
            find_live(c, body);
    }
}

static bool reads_fixed(osg_value *value, void *payload)
{
    return is_foldable(payload, value);
}

static bool folds(checker *c, const osg_node *node)
{
    const osg_node *owner = node->graph->owner;
    bool known = true;

    if (is_marked(c, owner, FOLDABLE))
        return true;
    if (!node->op || node->problem || node_has(node, RANDOM | QUANTIZES))
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        known = known && (!node->outputs[i] || fact_is_known(fact_of(node->outputs[i])));
    return known || node_each_read(node, reads_fixed, c);
}

/* In the branch that an If never takes. */
static bool is_never_run(const checker *c, const osg_node *node)
{
    const osg_node *owner = node->graph->owner;
    const fact *condition = node_is(owner, "If") ? fact_of(osg_node_input(owner, 0)) : NULL;

    if (!condition || !condition->data || condition->count != 1)
        return false;
    const char *skipped = int_at(condition, 0) ? "else_branch" : "then_branch";
    return osg_attr_graph(osg_node_attr(owner, skipped), 0) == node->graph &&
           is_marked(c, owner, LIVE);
}

/* Whether `d` is a number once the dims of the model's inputs are. */
static bool follows_from_inputs(const checker *c, dim d)
{
    const osg_graph *graph = c->model->graph;
    dim some_size = dim_const(c->model->analysis->pool, 1024);
    int64_t n;

    for (size_t i = 0; i < osg_graph_input_count(graph) && !osg_dim_as_int(&n, d); i++) {
        const fact *f = fact_of(osg_graph_input(graph, i));
        for (int axis = 0; axis < f->rank; axis++)
            if (!osg_dim_as_int(&n, f->dims[axis]))
                d = dim_substitute(d, f->dims[axis], some_size);
    }
    return osg_dim_as_int(&n, d);
}

bool is_data_sized(const checker *c, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!is_marked(c, value->producer, DATA_SIZED))
        return false;
    for (int axis = 0; axis < f->rank; axis++)
        if (!follows_from_inputs(c, f->dims[axis]))
            return true;
    return f->rank < 0;
}

static bool is_sized_by_shapes(osg_value *value, void *payload)
{
    return !is_data_sized(payload, value);
}

osg_status mark_nodes(checker *c)
{
    c->marks = NEW_ARRAY(&c->scratch, uint8_t, c->model->node_ids);
    if (!c->marks || !list_nodes(c, c->model->graph))
        return OSG_ERR_MEMORY;
    find_live(c, c->model->graph);
    for (size_t i = 0; i < c->nodes.count; i++) {
        const osg_node *node = c->nodes.at[i];
        /* TensorRT picks an importer by name, whatever the node's domain and opset. */
        const op_def *op = node->op ? node->op : op_find("", node->op_type, NEWEST_OPSET);
        if (folds(c, node) || is_never_run(c, node))
            c->marks[node->id] |= FOLDABLE;
        else if (op && op->traits & DATA_DEPENDENT)
            c->marks[node->id] |= DATA_SIZED | SIZES_BY_DATA;
        else if (!node_each_read(node, is_sized_by_shapes, c))
            c->marks[node->id] |= DATA_SIZED;
        c->has_unknown_operators |= !node->op && !node_function(node);
    }
    return c->model->ctx->failure;
}
