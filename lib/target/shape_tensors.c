/* TensorRT's shape tensors: those whose values decide dims. The property spreads back through
 * the producers, and stops at a Shape. A reason names the node that takes such a tensor, as
 * TensorRT's log does; the finding's place is the node where the fault starts. */
#include "target/checker.h"

static bool reads_values(const osg_node *node, size_t index)
{
    return node->inputs[index].value && input_def(node, index)->role < SHAPE_ONLY;
}

static bool decides_dims(const osg_node *node, size_t index)
{
    op_role role = input_def(node, index)->role;
    return role == SIZES || role == BOUNDS;
}

/* A large tensor is data, not a shape. Walking past it would flag the whole network. */
static bool ends_walk(const osg_node *node)
{
    const fact *f = fact_of(osg_node_output(node, 0));
    return node->has_graphs || f->count < 0 || f->count > SMALL_SYMBOLIC;
}

/* For each node by id, a node whose dims it helps to decide, or NULL. */
static const osg_node **find_consumers(checker *c)
{
    const osg_node **consumers = NEW_ARRAY(&c->scratch, const osg_node *, c->model->node_ids);

    for (size_t n = c->nodes.count; consumers && n-- > 0;) {
        const osg_node *node = c->nodes.at[n];
        if (!node_is(node, node->op_type))
            continue;
        const osg_node *carried = ends_walk(node) ? NULL : consumers[node->id];
        for (size_t i = 0; i < node->input_count; i++) {
            const osg_value *value = node->inputs[i].value;
            if (!reads_values(node, i) || !value->producer || is_literal(value))
                continue;
            if (carried || decides_dims(node, i))
                consumers[value->producer->id] = carried ? carried : node;
        }
    }
    return consumers;
}

static bool starts_fault(const osg_node *node, bool (*is_faulty)(const fact *f))
{
    bool walks_on = node_is(node, node->op_type) && !ends_walk(node);
    bool faulty = is_faulty(fact_of(osg_node_output(node, 0)));

    for (size_t i = 0; walks_on && i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (!reads_values(node, i) || !is_faulty(fact_of(value)))
            continue;
        if (value->producer && !is_literal(value))
            return false;
        faulty = true;
    }
    return faulty;
}

/* A rule that names Pad is about its pads, and one without operators about all other dims. */
void scan_shape_tensors(checker *c, const rule *r)
{
    const osg_node **consumers = find_consumers(c);

    for (size_t i = 0; consumers && i < c->nodes.count; i++) {
        osg_node *node = c->nodes.at[i];
        const osg_node *consumer = consumers[node->id];
        if (consumer && node_is(consumer, "Pad") == (r->shown.operators != NULL) &&
            starts_fault(node, r->is_faulty))
            flag_node(c, r, node,
                      (mention){r->shown.operators ? "The pads of " : "The output dims of ",
                                .named = consumer});
    }
}

/* Whether TensorRT can run the node while it works out shapes. After any other, it waits for the
 * data instead. */
static bool computes_shapes(const osg_node *node)
{
    return node_is(node, node->op_type) && !node->has_graphs &&
           (node_has(node, ELEMENTWISE | MOVES | RESHAPES | REDUCES | CONVERTS | BROADCASTS) ||
            node_is(node, "MatMul"));
}

/* Flags each node whose dims follow from the elements of a graph's input that `is_source`. */
static void scan_sources(checker *c, const rule *r, bool (*is_source)(const osg_value *input))
{
    bool *follows = NEW_ARRAY(&c->scratch, bool, c->model->node_ids);

    for (size_t n = 0; follows && n < c->nodes.count; n++) {
        osg_node *node = c->nodes.at[n];
        for (size_t i = 0; node_is(node, node->op_type) && i < node->input_count; i++) {
            const osg_value *value = node->inputs[i].value;
            if (!reads_values(node, i) || !(value->producer ? follows[value->producer->id]
                                                            : !value->tensor && is_source(value)))
                continue;
            follows[node->id] = computes_shapes(node);
            if (decides_dims(node, i)) {
                flag_node(c, r, node, (mention){.operand = value});
                follows[node->id] = false;
                break;
            }
        }
    }
}

/* An input of dynamic shape is never taken for a shape tensor. */
static bool is_fixed_and_no_integer(const osg_value *input)
{
    const fact *f = fact_of(input);
    return !input->graph->owner && f->shape && !(INDEX_INTS & ONLY(f->type));
}

static bool is_loop_state(const osg_value *input)
{
    return input->graph->owner != NULL;
}

void scan_dims_from_inputs(checker *c, const rule *r)
{
    scan_sources(c, r, is_fixed_and_no_integer);
}

void scan_dims_from_loops(checker *c, const rule *r)
{
    scan_sources(c, r, is_loop_state);
}
