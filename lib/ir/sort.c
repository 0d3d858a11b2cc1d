/* A stable topological sort: a node moves only to before the first node that needs it. */
#include "ir/ir.h"

/* Marks below FIRST_STAMP are for reordering. The check for order stamps nodes anew each time. */
enum { UNSEEN, OPEN, PLACED, FIRST_STAMP };

typedef struct sorter {
    osg_graph *graph;
    arena scratch;
    VEC(osg_node *) stack, order;
    const osg_node *cycle;
} sorter;

static bool push_producer(osg_value *value, void *payload)
{
    sorter *s = payload;
    osg_node *producer = value->graph == s->graph ? value->producer : NULL;

    if (producer && producer->mark == OPEN) {
        s->cycle = producer;
        return false;
    }
    return !producer || producer->mark == PLACED || vec_push(&s->scratch, &s->stack, producer);
}

static bool visit(sorter *s, osg_node *root)
{
    bool ok = vec_push(&s->scratch, &s->stack, root);

    while (ok && s->stack.count) {
        osg_node *node = s->stack.at[s->stack.count - 1];
        if (node->mark == UNSEEN) {
            node->mark = OPEN;
            ok = node_each_read(node, push_producer, s);
            continue;
        }
        if (node->mark == OPEN)
            ok = vec_push(&s->scratch, &s->order, node);
        node->mark = PLACED;
        s->stack.count--;
    }
    return ok;
}

static osg_status reorder(sorter *s)
{
    EACH_NODE (node, s->graph) {
        if (visit(s, node))
            continue;
        if (!s->cycle)
            return OSG_ERR_MEMORY;
        return fail(s->scratch.ctx, OSG_ERR_MODEL,
                    "the graph has a cycle: %s depends on its own output; correct the model, or "
                    "export it again",
                    node_label(&s->scratch, s->cycle));
    }
    for (size_t i = 0; i < s->order.count; i++)
        node_move(s->order.at[i], NULL);
    return OSG_OK;
}

uint32_t fresh_mark(osg_model *model)
{
    return FIRST_STAMP + model->marks++;
}

typedef struct order_check {
    const osg_graph *graph;
    uint32_t stamp;
} order_check;

static bool is_stamped(osg_value *value, void *payload)
{
    const order_check *check = payload;
    return value->graph != check->graph || !value->producer ||
           value->producer->mark == check->stamp;
}

static osg_status sort_graph(osg_graph *graph)
{
    order_check check = {graph, fresh_mark(graph->model)};
    bool sorted = true;

    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            TRY(sort_graph(body));
        sorted = sorted && node_each_read(node, is_stamped, &check);
        node->mark = check.stamp;
    }
    if (sorted)
        return OSG_OK;
    EACH_NODE (node, graph)
        node->mark = UNSEEN;
    sorter s = {.graph = graph, .scratch = {.ctx = graph->model->ctx}};
    osg_status status = reorder(&s);
    arena_free(&s.scratch);
    return status;
}

osg_status osg_model_sort(osg_model *model)
{
    if (model->sorted_at == model->edits + 1)
        return OSG_OK;
    TRY(sort_graph(model->graph));
    for (size_t i = 0; i < model->functions.count; i++)
        TRY(sort_graph(model->functions.at[i]->body));
    model->sorted_at = model->edits + 1;
    return OSG_OK;
}
