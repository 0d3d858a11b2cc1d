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
