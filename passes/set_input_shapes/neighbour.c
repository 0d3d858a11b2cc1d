/* Finds the tensor that a Resize's result has to fit.
 *
 *   Add(skip, Relu(Conv(Resize(x, sizes))))    the sizes are the height and width of `skip` */
#include "trace.h"

enum { MOST_STEPS = 1024, LONGEST_PATH = 16 };

static const char keeps_axes[] =
    "BatchNormalization DequantizeLinear Dropout GroupNormalization Identity InstanceNormalization "
    "LayerNormalization LogSoftmax LpNormalization LRN PRelu QuantizeLinear Softmax";

typedef struct search {
    const tracer *t;
    int64_t old; /* the size of the axis that is followed */
    int steps;
} search;

/* Axes count from the back here, as broadcasting aligns them. */
static bool lines_up(const osg_node *node, int axis, int rank)
{
    if (!node_is(node, "Concat"))
        return node_has(node, ELEMENTWISE);
    return attr_int(node, "axis") != axis && attr_int(node, "axis") != axis + rank;
}

/* The axis of the node's result that is as long as this one at every size, or 0. */
static int axis_behind(const osg_node *node, int axis, int rank)
{
    if (node_is(node, "Transpose")) {
        const osg_attr *perm = osg_node_attr(node, "perm");
        for (int i = 0; perm && i < (int)perm->count; i++)
            if (osg_attr_ints(perm)[i] == axis + rank)
                return i - rank;
        return perm ? 0 : -1 - axis - rank;
    }
    if (has_word("AveragePool Conv MaxPool", node->op_type)) {
        const osg_attr *strides = osg_node_attr(node, "strides");
        for (size_t i = 0; strides && i < strides->count; i++)
            if (osg_attr_ints(strides)[i] != 1)
                return 0;
        return axis + rank >= 2 ? axis : 0;
    }
    return lines_up(node, axis, rank) || has_word(keeps_axes, node->op_type) ? axis : 0;
}

static neighbour follow(search *s, const osg_value *value, int axis, int depth)
{
    int rank = trace_of(s->t, value)->old->rank;
    neighbour found = {0};

    if (depth > LONGEST_PATH || s->steps++ > MOST_STEPS || old_dim(s->t, value, axis) != s->old)
        return found;
    EACH_USE (use, value) {
        const osg_node *node = use->node;
        if (!node || !node->op || node->malformed)
            continue;
        bool is_joined = lines_up(node, axis, rank);
        for (size_t i = 0; is_joined && i < node->input_count; i++) {
            osg_value *other = node->inputs[i].value;
            const fact *f = fact_of(other);
            if (other != value && f->rank >= -axis && old_dim(s->t, other, axis) == s->old &&
                formula_varies(s->t, f->dims[f->rank + axis]))
                return (neighbour){other, f->dims[f->rank + axis]};
        }
        int next = axis_behind(node, axis, rank);
        if (!found.value && next && (is_joined || osg_node_input(node, 0) == value))
            found = follow(s, osg_node_output(node, 0), next, depth + 1);
    }
    return found;
}

neighbour find_neighbour(const tracer *t, const osg_value *value, int axis)
{
    search s = {t, old_dim(t, value, axis)};

    /* A dim of 1 fits any neighbour. */
    if (s.old < 2)
        return (neighbour){0};
    return follow(&s, value, axis - trace_of(t, value)->old->rank, 0);
}
