/* Finds the constants that can divide a tensor's channels in place of a Mul: those of a norm, of a
 * product with a vector, or of the layer before. */
#include "int8.h"

/* Longer chains than this do not occur between two layers. */
enum { MOST_STEPS = 8 };

static size_t count_readers(const osg_value *value)
{
    size_t count = 0;

    EACH_USE (use, value)
        count +=
            !use->node || osg_node_input_role(use->node, osg_use_index(use)) < OSG_ROLE_SHAPE_ONLY;
    return count;
}

/* Takes a constant whose only long axis is the channels, with `trailing` axes after that. */
static bool take_vector(quantizer *q, site *s, const osg_node *node, size_t index, int trailing)
{
    const osg_tensor *t = constant_behind(osg_node_input(node, index), NULL);

    return t && t->rank > trailing && (size_t)t->count == s->channel_count &&
           t->dims[t->rank - 1 - trailing] == t->count &&
           vec_push(q->memory, &s->folded_constants, ((operand){node, index}));
}

static bool take_bias(quantizer *q, site *s, const osg_node *node)
{
    return !osg_node_input(node, 2) || take_vector(q, s, node, 2, 0);
}

static bool take_layer(quantizer *q, site *s, const osg_node *node)
{
    for (size_t i = 0; i < q->candidates.count; i++) {
        layer *l = q->candidates.at[i];
        if (l->node != node)
            continue;
        if (l->tied || l->rank - 2 != s->trailing || output_channels(l) != s->channel_count ||
            !take_bias(q, s, node))
            return false;
        s->folded_layer = l;
        return true;
    }
    return false;
}

static bool take_norm(quantizer *q, site *s, const osg_node *node)
{
    bool broadcasts = attr_def(node, "axis") != NULL;
    int trailing = broadcasts ? 0 : osg_inferred_rank(node->outputs[0]) - 2;

    return trailing == s->trailing && take_vector(q, s, node, 1, 0) && take_bias(q, s, node);
}

/* Whether f(x / a) is f(x) / a for a positive `a` in each channel. */
static bool passes_factors(const site *s, const osg_node *node)
{
    if (osg_node_has_trait(node, OSG_TRAIT_POOLS))
        return s->trailing == osg_inferred_rank(node->outputs[0]) - 2;
    if (osg_node_has_trait(node, OSG_TRAIT_CONVERTS))
        return is_float_or_half(osg_inferred_dtype(osg_node_input(node, 0)));
    return has_word("Identity Relu LeakyRelu PRelu", node->op_type);
}

static bool take_value(quantizer *q, site *s, const osg_value *value, size_t readers, int steps);

static bool take_operand(quantizer *q, site *s, const osg_node *node, size_t index, int steps)
{
    return take_value(q, s, osg_node_input(node, index), 1, steps + 1);
}

static bool take_producer(quantizer *q, site *s, const osg_node *node, int steps)
{
    if (osg_node_has_trait(node, OSG_TRAIT_LAYER))
        return take_layer(q, s, node);
    if (osg_node_has_trait(node, OSG_TRAIT_NORMALIZES))
        return take_norm(q, s, node);
    if (node_is(node, "Mul"))
        return take_vector(q, s, node, 0, s->trailing) || take_vector(q, s, node, 1, s->trailing) ||
               take_operand(q, s, node, 0, steps) || take_operand(q, s, node, 1, steps);
    if (has_word("Add Sub", node->op_type)) {
        size_t constant = !constant_behind(osg_node_input(node, 0), NULL);
        return take_vector(q, s, node, constant, s->trailing) &&
               take_operand(q, s, node, !constant, steps);
    }
    return passes_factors(s, node) && take_operand(q, s, node, 0, steps);
}

/* Takes nothing unless it succeeds. No other node may see the divided value. */
static bool take_value(quantizer *q, site *s, const osg_value *value, size_t readers, int steps)
{
    const osg_node *node = value->producer;
    size_t taken = s->folded_constants.count;

    if (!node || *node->domain || node->outputs[0] != value || value->pinned ||
        steps > MOST_STEPS || count_readers(value) != readers)
        return false;
    if (take_producer(q, s, node, steps))
        return true;
    s->folded_constants.count = taken;
    return false;
}

osg_status plan_fold(quantizer *q, site *s)
{
    s->folds = take_value(q, s, s->value, s->layers.count, 0);
    return rewriter_status(q->rw);
}
