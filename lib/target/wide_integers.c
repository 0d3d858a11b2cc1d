/* TensorRT 8 loads each INT64 constant as INT32, and clamps what does not fit. */
#include "target/checker.h"

/* How far a constant is followed through operators that only move it. */
enum { FARTHEST = 6, MOST_STEPS = 1 << 20 };

/* Whether the value only ever serves as a limit, which means the same after clamping. */
static bool is_only_a_limit(const osg_value *value, int depth, int *steps)
{
    EACH_USE (use, value) {
        const osg_node *node = use->node;
        if (!node || !node->op || node->problem || ++*steps > MOST_STEPS)
            return false;
        op_role role = input_def(node, osg_use_index(use))->role;
        if (role == BOUNDS || role >= CONTROL || has_word("Min Clip Loop", node->op_type))
            continue;
        if (depth == FARTHEST || !(node_has(node, MOVES | RESHAPES) || node_is(node, "Cast")))
            return false;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] && !is_only_a_limit(node->outputs[i], depth + 1, steps))
                return false;
    }
    return true;
}

static bool is_of_kind(const osg_value *value, int64_kind wanted)
{
    const fact *f = fact_of(value);
    int steps = 0;

    if (f->type != OSG_INT64 || f->count < 1)
        return false;
    if (wanted == ANY_INT64)
        return true;
    /* A large constant is not read, and has the whole range of its type. */
    bool unread = !f->data && f->range.low == INT64_MIN && f->range.high == INT64_MAX;
    if (unread || interval_within(f->range, type_range(OSG_INT32)))
        return false;
    return is_only_a_limit(value, 0, &steps) == (wanted == CLAMPED_BOUND);
}

static void scan_graph(checker *c, const rule *r, const osg_graph *graph)
{
    EACH_INITIALIZER (value, graph)
        if (is_of_kind(value, r->int64s))
            flag_value(c, r, value, NULL);
    EACH_NODE (node, graph) {
        if (node_is(node, "Constant") && is_of_kind(node->outputs[0], r->int64s))
            flag_value(c, r, node->outputs[0], NULL);
        EACH_SUBGRAPH (body, node)
            scan_graph(c, r, body);
    }
}

void scan_int64(checker *c, const rule *r)
{
    scan_graph(c, r, c->model->graph);
}
