/* Removes additions of a float 0. This is not exact, because -0 + 0 is +0.
 *
 *     y = Add(Conv(x, w, zeros), 0)    ->    y = Conv(x, w)
 *     y = GRU(x, w, r, b, _, zeros)    ->    y = GRU(x, w, r, b)
 */
#include "analysis/sensitivity.h"
#include "fill.h"
#include "fuse/pattern.h"

enum { MOST_MOVES = 4 };

/* Whether a later node tells -0 from +0. If so, it declines. */
static bool sign_matters(osg_rewriter *rw, const osg_node *node)
{
    bool matters = sign_of_zero_matters(node);

    if (matters)
        osg_decline(rw, "adding 0 turns -0 into +0, and the result is a divisor");
    return matters;
}

/* The optional input that is added, and counts as zeros when it is left out. */
static osg_status remove_bias(osg_rewriter *rw, osg_node *node)
{
    int position = input_position(node, node_is(node, "Gemm") ? "C" : "B");

    if (input_def(node, position)->arity != OPTIONAL ||
        !is_filled_with(rw, osg_node_input(node, position), 0, EITHER_ZERO) ||
        sign_matters(rw, node))
        return OSG_OK;
    osg_put_input(rw, node, position, NULL);
    return osg_changed(rw, "removed a bias of zeros from %s", node->op_type);
}

/* Exporters spread zeros over the batch, then cut them into a state for each layer. */
static bool is_zero_state(osg_rewriter *rw, const osg_value *value)
{
    for (int moves = 0; value && moves <= MOST_MOVES; moves++) {
        const osg_node *node = osg_node_of(value);
        if (is_filled_with(rw, value, 0, EITHER_ZERO))
            return true;
        bool moves_first = node_has(node, RESHAPES) || node_is(node, "Slice") ||
                           node_is(node, "Split") || node_is(node, "Expand");
        value = moves_first ? osg_node_input(node, 0) : NULL;
    }
    return false;
}

static osg_status remove_states(osg_rewriter *rw, osg_node *node)
{
    static const char *const states[] = {"initial_c", "initial_h"};

    for (size_t i = !node_is(node, "LSTM"); i < COUNT(states); i++) {
        if (!is_zero_state(rw, osg_node_named_input(node, states[i])) || sign_matters(rw, node))
            continue;
        osg_put_input(rw, node, input_position(node, states[i]), NULL);
        TRY(osg_changed(rw, "removed an initial state of zeros from %s", node->op_type));
    }
    return OSG_OK;
}

static osg_status remove_zero_addend(osg_rewriter *rw, osg_node *node)
{
    if (node_has(node, RECURRENT))
        return remove_states(rw, node);
    if (!node_has(node, ELEMENTWISE))
        return remove_bias(rw, node);
    osg_value *x = beside_neutral(rw, node, 0, EITHER_ZERO);
    if (!x || (is_portable(rw) && completes_fusion(node)) || sign_matters(rw, node))
        return OSG_OK;
    TRY(osg_replace(rw, node, x));
    return osg_changed(rw, "removed %s of zeros", node->op_type);
}

const osg_pass pass_remove_zero_addends = {
    .version = OSG_PASS_VERSION,
    .name = "remove-zero-addends",
    .summary = "Remove x + 0 and biases of zeros, which may leave -0 where there was +0.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Add Sub Conv ConvTranspose Gemm OSG_TRAIT_RECURRENT",
    .run = mind_rounding,
    .rewrite = remove_zero_addend,
};
