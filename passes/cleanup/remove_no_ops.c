/* Removes nodes whose output equals their input.
 *
 *     t = Reshape(x, Shape(x))    ->    y = Relu(x)
 *     y = Relu(Mul(t, 1))
 *
 * Each rule gives the value that the node's output equals, or NULL. */
#include "fill.h"
#include "fuse/pattern.h"
#include "rewrite/pairs.h"
#include "target/opencv.h"

static osg_value *first_if(const osg_node *node, bool condition)
{
    return condition ? node->inputs[0].value : NULL;
}

static bool keeps_shape(const osg_node *node)
{
    return fact_same_shape(input_fact(node, 0), output_fact(node, 0));
}

static bool all_within(osg_ints list, int64_t low, int64_t high)
{
    for (size_t i = 0; list.known && i < list.count; i++)
        if (list.at[i] < low || list.at[i] > high)
            return false;
    return list.known;
}

static osg_value *same_shape(osg_rewriter *rw, const osg_node *node)
{
    (void)rw;
    return first_if(node, keeps_shape(node));
}

static osg_value *lone_operand(osg_rewriter *rw, const osg_node *node)
{
    (void)rw;
    return first_if(node, node->input_count == 1);
}

static osg_value *lone_part(osg_rewriter *rw, const osg_node *node)
{
    (void)rw;
    return first_if(node, node->output_count == 1);
}

static osg_value *whole_slice(osg_rewriter *rw, const osg_node *node)
{
    osg_ints steps = osg_operand_ints(rw, node, "steps");
    return first_if(node, keeps_shape(node) && (!steps.given || all_within(steps, 1, INT64_MAX)));
}

static osg_value *empty_pad(osg_rewriter *rw, const osg_node *node)
{
    return first_if(node, all_within(osg_operand_ints(rw, node, "pads"), 0, 0));
}

static osg_value *idle_dropout(osg_rewriter *rw, const osg_node *node)
{
    const osg_value *mask = osg_node_output(node, 1), *training = osg_node_input(node, 2);

    return first_if(node, !value_is_used(mask) &&
                              (!training || is_filled_with(rw, training, 0, EITHER_ZERO) ||
                               is_filled_with(rw, osg_node_input(node, 1), 0, EITHER_ZERO)));
}

static osg_value *with_one(osg_rewriter *rw, const osg_node *node)
{
    return beside_neutral(rw, node, 1, EITHER_ZERO);
}

/* -0 + 0 is +0, so only adding -0 or subtracting +0 gives every float back. */
static osg_value *with_zero(osg_rewriter *rw, const osg_node *node)
{
    return beside_neutral(rw, node, 0, node_is(node, "Sub") ? PLUS_ZERO : MINUS_ZERO);
}

static osg_value *idempotent(osg_rewriter *rw, const osg_node *node)
{
    (void)rw;
    return first_if(node, osg_produced_by(node->inputs[0].value, node->op_type));
}

static osg_value *own_inverse(osg_rewriter *rw, const osg_node *node)
{
    const osg_node *inner = osg_produced_by(node->inputs[0].value, node->op_type);
    return inner && osg_rewriter_allows(rw, inner) ? inner->inputs[0].value : NULL;
}

static osg_value *foregone_choice(osg_rewriter *rw, const osg_node *node)
{
    for (size_t i = 1; i <= 2; i++)
        if (fact_same_shape(input_fact(node, i), output_fact(node, 0)) &&
            (node->inputs[1].value == node->inputs[2].value ||
             is_filled_with(rw, node->inputs[0].value, i == 1, EITHER_ZERO)))
            return node->inputs[i].value;
    return NULL;
}

/* Whether the tuples of `depth` indices go through the dims `dims` in order. */
static bool counts_through(osg_rewriter *rw, const osg_value *indices, const dim *dims, int depth)
{
    int64_t sizes[OSG_MAX_RANK];

    for (int k = 0; k < depth; k++)
        if (!osg_dim_as_int(&sizes[k], dims[k]) || sizes[k] < 1)
            return false;
    const fact *f = read_constant(rw, indices);
    for (int64_t i = 0; f && i < f->count / depth; i++) {
        int64_t rest = i;
        for (int k = depth; k-- > 0; rest /= sizes[k]) {
            int64_t index = int_at(f, i * depth + k);
            if ((index < 0 ? index + sizes[k] : index) != rest % sizes[k])
                return false;
        }
    }
    return f != NULL;
}

static osg_value *whole_gather(osg_rewriter *rw, const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    int64_t axis = attr_int(node, "axis");

    return first_if(node, keeps_shape(node) &&
                              counts_through(rw, node->inputs[1].value,
                                             x->dims + (axis < 0 ? axis + x->rank : axis), 1));
}

static osg_value *whole_scatter(osg_rewriter *rw, const osg_node *node)
{
    const fact *x = input_fact(node, 0), *indices = input_fact(node, 1);
    const fact *updates = input_fact(node, 2);
    bool same = fact_same_shape(x, updates);

    if (!attr_is(node, "reduction", "none") || !indices->shape || indices->rank < 1 ||
        !(same || (x->count > 0 && x->count == updates->count)))
        return NULL;
    int64_t depth = indices->shape[indices->rank - 1];
    if (depth < 1 || depth > x->rank ||
        !counts_through(rw, node->inputs[1].value, x->dims, (int)depth))
        return NULL;
    return same ? node->inputs[2].value
                : osg_emit_reshape(rw, node->inputs[2].value, x->shape, (size_t)x->rank);
}

typedef struct no_op_rule {
    const char *op_types;
    osg_value *(*equal_of)(osg_rewriter *rw, const osg_node *node);
} no_op_rule;

static const no_op_rule rules[] = {
    {"Reshape Flatten Squeeze Expand Tile", same_shape},
    {"Identity Concat Sum Mean Min Max", lone_operand},
    {"Split", lone_part},
    {"Slice", whole_slice},
    {"Pad", empty_pad},
    {"Dropout", idle_dropout},
    {"Mul Div Pow And", with_one},
    {"Add Sub Or Xor BitwiseOr BitwiseXor BitShift", with_zero},
    {"Relu Abs Ceil Floor Round Sign", idempotent},
    {"Not Neg BitwiseNot", own_inverse},
    {"Where", foregone_choice},
    {"Gather", whole_gather},
    {"ScatterND", whole_scatter},
};

static osg_status swap_choices(osg_rewriter *rw, osg_node *where)
{
    const osg_node *negation = osg_produced_by(where->inputs[0].value, "Not");
    osg_value *yes = where->inputs[1].value, *no = where->inputs[2].value;

    if (!negation || !osg_rewriter_allows(rw, negation))
        return OSG_OK;
    osg_put_input(rw, where, 0, negation->inputs[0].value);
    osg_put_input(rw, where, 1, no);
    osg_put_input(rw, where, 2, yes);
    return osg_changed(rw, "removed a Not by swapping the branches of a Where");
}

static const void *rule_for(const op_def *op, const void *unused)
{
    (void)unused;
    for (size_t i = 0; !op->domain && i < COUNT(rules); i++)
        if (has_word(rules[i].op_types, op->name))
            return &rules[i];
    return NULL;
}

static osg_status start(osg_rewriter *rw)
{
    rw->state = NEW(&rw->arena, op_cache);
    return rewriter_status(rw);
}

static osg_status remove_no_op(osg_rewriter *rw, osg_node *node)
{
    const no_op_rule *known = node->op ? op_answer(rw->state, node->op, rule_for, NULL) : NULL;
    osg_value *equal = known ? known->equal_of(rw, node) : NULL;

    if (!equal)
        return node_is(node, "Where") ? swap_choices(rw, node) : OSG_OK;
    if (keeps_pair_apart(node, equal))
        return osg_decline(rw, "without it, ONNX Runtime would merge its neighbours wrongly");
    if (opencv_needs_identity(node) && opencv_may_run(rw, OPENCV_4_6))
        return osg_decline(rw, "without it, OpenCV 4.6 would merge its neighbours wrongly");
    if (is_portable(rw) && completes_fusion(node))
        return osg_decline(rw, "without it, ONNX Runtime would not fuse the norm");
    TRY(osg_replace(rw, node, equal));
    return osg_changed(rw, "removed %s", node->op_type);
}

const osg_pass pass_remove_no_ops = {
    .version = OSG_PASS_VERSION,
    .name = "remove-no-ops",
    .summary = "Remove nodes whose output equals their input, such as Identity or a Mul by 1.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .run = start,
    .rewrite = remove_no_op,
};
