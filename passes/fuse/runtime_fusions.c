/* Patterns that ONNX Runtime makes one kernel of. It knows them only as exporters write them, so
 * removing one of their nodes makes it run all the others unfused. */
#include "pattern.h"

/* The operand of an Add or Mul that this operator gives, or NULL. */
static const osg_node *operand_from(const osg_node *node, const char *op_type)
{
    const osg_node *first = osg_produced_by(input_of(node, 0), op_type);
    return first ? first : osg_produced_by(input_of(node, 1), op_type);
}

/* x * (1 + erf(...)), or with tanh. */
static bool is_gelu_product(const osg_node *node)
{
    for (size_t side = 0; side < 2 && node_is(node, "Mul"); side++) {
        const osg_node *sum = osg_produced_by(input_of(node, side), "Add");
        if (operand_from(sum, "Erf") || operand_from(sum, "Tanh"))
            return true;
    }
    return false;
}

static bool halves_gelu(const osg_node *node)
{
    double factor = 0;
    const osg_value *x = node_is(node, "Mul") ? beside_scalar(&factor, node) : NULL;

    return x && factor == 0.5 &&
           (is_gelu_product(osg_node_of(x)) || is_gelu_product(osg_sole_user(node->outputs[0])));
}

/* x / sqrt(mean(...) + e), as a Div or as a Mul by 1 / sqrt. */
static bool is_norm_quotient(const osg_node *node)
{
    const osg_node *div = node_is(node, "Mul") ? operand_from(node, "Div") : node;
    const osg_node *root = node_is(div, "Div") ? osg_produced_by(input_of(div, 1), "Sqrt") : NULL;

    return operand_from(osg_produced_by(input_of(root, 0), "Add"), "ReduceMean") != NULL;
}

static bool scales_norm(const osg_node *node)
{
    size_t side = is_constant(input_of(node, 0));

    return node_is(node, "Mul") && is_constant(input_of(node, 1 - side)) &&
           input_fact(node, 1 - side)->rank == 1 &&
           is_norm_quotient(osg_node_of(input_of(node, side)));
}

/* The first input's producer, and so on up, if they are these operators in turn. */
static const osg_node *chain_up(const osg_node *node, const char *const *names)
{
    for (; *names; names++)
        node = osg_produced_by(input_of(node, 0), *names);
    return node;
}

/* The Div of BERT's softmax(q k / c + (1 - mask) * m), where each bias is its Add's second input.
 */
static bool scales_attention(const osg_node *node)
{
    enum { LAST_OPSET = 13 };
    static const char *const query[] = {"MatMul", "Transpose", "Reshape", "Add", "MatMul", NULL};

    if (!node_is(node, "Div") || node->opset > LAST_OPSET || !chain_up(node, query))
        return false;
    const osg_node *sum = osg_sole_user(node->outputs[0]);
    return node_is(sum, "Add") && node_is(osg_sole_user(sum->outputs[0]), "Softmax") &&
           operand_from(osg_produced_by(input_of(sum, 1), "Mul"), "Sub");
}

bool completes_fusion(const osg_node *node)
{
    return halves_gelu(node) || scales_norm(node) || scales_attention(node) ||
           (node_is(node, "Add") && scales_norm(operand_from(node, "Mul")));
}

bool leads_to_attention(const osg_node *node)
{
    enum { MOST_STEPS = 6 };

    for (int i = 0; i < MOST_STEPS && node && osg_node_output(node, 0); i++) {
        if (scales_attention(node) ||
            (node_is(node, "Add") && scales_attention(osg_node_of(input_of(node, 0)))))
            return true;
        /* The layers share the mask, so any reader will do. */
        node = node->outputs[0]->uses ? node->outputs[0]->uses->node : NULL;
    }
    return false;
}
