#include "loop_lists.h"

#include "decompose/table.h"

/* The place of a carried value among a Loop's outputs is 2 less than among its inputs and its
 * body's, and 1 less than among its body's outputs. */
typedef struct loop_list {
    osg_node *loop, *insert;
    osg_graph *body;
    size_t index;
} loop_list;

static loop_list list_of(const osg_node *concat)
{
    const osg_value *list = concat->inputs[0].value;
    loop_list l = {osg_produced_by(list, "Loop")};

    if (!l.loop)
        return l;
    while (l.loop->outputs[l.index] != list)
        l.index++;
    l.body = node_next_graph(l.loop, NULL);
    l.insert = osg_produced_by(osg_graph_output(l.body, l.index + 1), "SequenceInsert");
    return l;
}

static bool has_sole_use(const osg_value *value)
{
    return value_has_one_use(value) && !value->pinned;
}

bool joins_loop_list(const osg_rewriter *rw, const osg_node *concat)
{
    loop_list l = list_of(concat);

    if (!l.insert || !osg_rewriter_allows(rw, l.loop) ||
        !osg_produced_by(osg_node_input(l.loop, l.index + 2), "SequenceEmpty"))
        return false;
    const osg_value *old = osg_graph_input(l.body, l.index + 2);
    const fact *item = input_fact(l.insert, 1);
    if (l.insert->inputs[0].value != old || osg_node_input(l.insert, 2) || !has_sole_use(old) ||
        !has_sole_use(l.insert->outputs[0]) || !has_sole_use(concat->inputs[0].value) ||
        !item->type || item->rank < 0 || item->rank >= OSG_MAX_RANK)
        return false;
    /* Joined items may differ in length, which those of a scan output may not. */
    int64_t axis =
        from_front(attr_int(concat, "axis"), item->rank + !!attr_int(concat, "new_axis"));
    if (attr_int(concat, "new_axis"))
        return axis >= 0 && axis <= item->rank;
    return axis >= 0 && axis < item->rank &&
           !(osg_dim_flags_of(item->dims[axis]) & (OSG_DIM_UNNAMED | OSG_DIM_DATA));
}

/* Gives the Loop's new output, or NULL after a failure. */
static osg_value *add_scan_output(osg_rewriter *rw, const loop_list *l)
{
    const fact *f = input_fact(l->insert, 1);
    osg_dim dims[OSG_MAX_RANK];

    for (int i = 0; i < f->rank; i++)
        dims[i] = declared_form(f->dims[i]);
    emit_at(rw, l->body, NULL);
    osg_value *item = emit(rw, "Identity", osg_node_input(l->insert, 1));
    osg_emit_before(rw, rw->node);
    if (!item || osg_graph_add_output(l->body, item) != OSG_OK ||
        osg_value_declare(item, f->type, f->rank, dims) != OSG_OK)
        return NULL;
    return node_append_output(l->loop, item->name);
}

static osg_value *joined(osg_rewriter *rw, const osg_node *concat, osg_value *stack, int item_rank)
{
    int rank = item_rank + 1;
    int64_t shape[OSG_MAX_RANK] = {0};

    if (attr_int(concat, "new_axis"))
        return move_axis(rw, stack, rank, 0, (int)from_front(attr_int(concat, "axis"), rank));
    int axis = (int)from_front(attr_int(concat, "axis"), item_rank);
    stack = move_axis(rw, move_axis(rw, stack, rank, axis + 1, rank - 1), rank, 0, rank - 2);
    shape[item_rank - 1] = -1;
    return move_axis(rw, osg_emit_reshape(rw, stack, shape, item_rank), item_rank, item_rank - 1,
                     axis);
}

osg_status stack_in_loop(osg_rewriter *rw, osg_node *concat)
{
    loop_list l = list_of(concat);
    int item_rank = input_fact(l.insert, 1)->rank;
    osg_value *stack = add_scan_output(rw, &l);

    TRY(osg_replace(rw, concat, joined(rw, concat, stack, item_rank)));
    TRY(osg_node_remove(concat));
    TRY(osg_graph_remove_output(l.body, l.index + 1));
    TRY(osg_node_remove(l.insert));
    TRY(osg_graph_remove_input(l.body, l.index + 2));
    node_remove_input(l.loop, l.index + 2);
    node_remove_output(l.loop, l.index);
    rewriter_count_change(rw);
    return osg_changed(rw, "made a list that a Loop fills a scan output");
}
