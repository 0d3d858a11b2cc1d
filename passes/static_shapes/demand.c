/* Bounds from what is read later: of `suppress(boxes)[:20]`, only 20 rows need to be found.
 *
 * The walk goes backwards. A node asks for all rows of its inputs, unless it is a Slice with
 * constant ends, or computes each row of its result from the same row of the input. */
#include "rules.h"

/* The one axis whose dim is not a number, or -1. */
static int varying_axis(const osg_value *value)
{
    const fact *f = fact_of(value);
    int found = -1;

    for (int axis = 0; axis < f->rank; axis++) {
        if (osg_dim_as_int(&(int64_t){0}, f->dims[axis]))
            continue;
        if (found >= 0)
            return -1;
        found = axis;
    }
    return found;
}

int64_t demand_of(const padder *p, const osg_value *value)
{
    const int64_t *demand = map_get(&p->demands, pointer_key(value));

    return fact_of(value)->count >= 0 ? ALL_ROWS : demand ? *demand : 0;
}

static void ask(padder *p, const osg_value *value, int64_t count)
{
    if (!value || fact_of(value)->count >= 0)
        return;
    count = varying_axis(value) < 0 ? ALL_ROWS : count;
    if (count > demand_of(p, value))
        map_put(&p->demands, pointer_key(value), arena_copy(&p->rw->arena, &count, sizeof count));
}

static bool is_axis(int64_t given, int axis, int rank)
{
    return given == axis || given == axis - rank;
}

/* The entry of a Slice's operands that is about `axis`; -1 for none, and -2 if that is unknown. */
static int sliced_entry(padder *p, const osg_node *slice, int axis)
{
    osg_ints axes = osg_operand_ints(p->rw, slice, "axes");
    int64_t count = input_fact(slice, 1)->count;

    if (axes.given != axes.known || count < 0)
        return -2;
    for (int i = 0; i < count; i++)
        if (is_axis(axes.given ? axes.at[i] : i, axis, input_fact(slice, 0)->rank))
            return i;
    return -1;
}

static int64_t read_by_slice(padder *p, const osg_node *slice, int entry)
{
    osg_ints starts = osg_operand_ints(p->rw, slice, "starts");
    osg_ints ends = osg_operand_ints(p->rw, slice, "ends");
    osg_ints steps = osg_operand_ints(p->rw, slice, "steps");

    if (entry < 0 || !starts.known || !ends.known || steps.given != steps.known)
        return ALL_ROWS;
    int64_t step = steps.given ? steps.at[entry] : 1;
    if (starts.at[entry] < 0 || ends.at[entry] < 0 || step < 1)
        return ALL_ROWS;
    int64_t read = starts.at[entry] || step > 1 ? ALL_ROWS : demand_of(p, slice->outputs[0]);
    return MAX(MIN(ends.at[entry], read), 1);
}

static dim elements_before(padder *p, const osg_value *value, int axis)
{
    return dim_product(p->rw->pool, fact_of(value)->dims, axis);
}

/* Whether row i of `result` needs only row i of that input. Their dims that vary are equal. */
static bool works_by_row(padder *p, const osg_node *node, size_t index, const osg_value *result)
{
    const osg_value *x = node->inputs[index].value;
    int axis = varying_axis(x), rank = fact_of(x)->rank;
    padding_rule *rule = padding_rule_of(node->op);

    if (rule == pad_reshape)
        return !index &&
               elements_before(p, x, axis) == elements_before(p, result, varying_axis(result));
    if (rule == pad_gather)
        return index || !is_axis(attr_int(node, "axis"), axis, rank);
    if (rule == pad_gather_nd)
        return index && !attr_int(node, "batch_dims");
    if (rule == pad_concat || rule == pad_split)
        return node->input_count + node->output_count == 2 ||
               !is_axis(attr_int(node, "axis"), axis, rank);
    if (rule == pad_slice)
        return !index && sliced_entry(p, node, axis) == -1;
    return rule == pad_elementwise || rule == pad_transpose;
}

static int64_t read_by(padder *p, const osg_node *node, size_t index)
{
    const osg_value *x = node->inputs[index].value;
    int axis = x ? varying_axis(x) : -1;
    int64_t most = 1;

    if (axis < 0 || node->problem)
        return ALL_ROWS;
    if (node_is(node, "Slice") && !index && sliced_entry(p, node, axis) != -1)
        return read_by_slice(p, node, sliced_entry(p, node, axis));
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *y = node->outputs[i];
        if (!y || varying_axis(y) < 0 || osg_dim_of(y, varying_axis(y)) != osg_dim_of(x, axis) ||
            !works_by_row(p, node, index, y))
            return ALL_ROWS;
        most = MAX(most, demand_of(p, y));
    }
    return most;
}

static void walk_back(padder *p, const osg_graph *graph)
{
    for (const osg_node *node = graph->last; node; node = node->previous) {
        EACH_SUBGRAPH (body, node) {
            for (size_t i = 0; i < body->outputs.count; i++)
                ask(p, osg_graph_output(body, i),
                    node_is(node, "If") ? MAX(demand_of(p, osg_node_output(node, i)), 1)
                                        : ALL_ROWS);
            walk_back(p, body);
        }
        for (size_t i = 0; i < node->input_count; i++)
            ask(p, node->inputs[i].value, read_by(p, node, i));
    }
}

osg_status find_demands(padder *p)
{
    const osg_graph *graph = p->rw->model->graph;

    for (size_t i = 0; i < graph->outputs.count; i++)
        ask(p, osg_graph_output(graph, i), p->cap);
    walk_back(p, graph);
    return rewriter_status(p->rw);
}
