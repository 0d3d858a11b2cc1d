/* Drops the empty names at the end of a node's inputs and outputs, which old importers count.
 *
 *     y = Resize(x, "", scales, "")    ->    y = Resize(x, "", scales)
 */
#include "rewrite/rewriter.h"

static bool is_optional(const op_operand *operand)
{
    return operand && operand->arity == OPTIONAL;
}

static osg_status trim_inputs(osg_rewriter *rw, osg_node *node)
{
    size_t before = node->input_count + node->output_count;

    if (!node->op)
        return OSG_OK;
    /* Optional inputs that stand before variadic ones, as Loop's do, must keep their positions. */
    while (node->input_count && !input_def(node, INT32_MAX) &&
           !osg_node_input(node, node->input_count - 1))
        node_remove_input(node, node->input_count - 1);
    /* The number of BatchNormalization's outputs says whether it trains. */
    while (node->output_count > 1 && !node->outputs[node->output_count - 1] &&
           is_optional(output_def(node, node->output_count - 1)) &&
           !node_is(node, "BatchNormalization"))
        node_remove_output(node, node->output_count - 1);
    if (before == node->input_count + node->output_count)
        return OSG_OK;
    return osg_changed(rw, "dropped empty inputs or outputs at the end of %s", node->op_type);
}

const osg_pass pass_trim_inputs = {
    .version = OSG_PASS_VERSION,
    .name = "trim-inputs",
    .summary = "Drop a node's trailing empty inputs and outputs, which old importers count.",
    .effect = OSG_EXACT,
    .rewrite = trim_inputs,
};
