/* CausalConvWithState: a depthwise Conv over the state and the input, whose end is the next state.
 */
#include "decompose/table.h"

enum { INPUT, WEIGHT, BIAS, PAST_STATE };
enum { PRESENT_STATE = 1 };

static void precheck_causal_conv(precheck *pre)
{
    const fact *weight = input_fact(pre->node, WEIGHT);

    if (!need_dim(pre, weight, 0) || !need_dim(pre, weight, 2))
        return;
    if (pre->opset < 11)
        rule_out(pre, "it needs opset 11 or later");
    if (!attr_is(pre->node, "activation", "none") && !attr_is(pre->node, "activation", "silu") &&
        !attr_is(pre->node, "activation", "swish"))
        rule_out(pre, "its activation is none of those that the standard names");
}

static osg_value *causal_conv(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *weight = osg_node_input(d->node, WEIGHT), *bias = osg_node_input(d->node, BIAS);
    osg_value *both[] = {osg_node_input(d->node, PAST_STATE), d->x};
    int64_t taps = fixed_dim(fact_of(weight), 2), pads[] = {0, 0, taps - 1, 0, 0, 0};
    osg_value *whole = both[0] ? osg_emit_concat(rw, both, 2, 2)
                               : emit(rw, "Pad", d->x, osg_emit_i64s(rw, pads, COUNT(pads)));
    osg_value *y = bias ? emit(rw, "Conv", whole, weight, bias) : emit(rw, "Conv", whole, weight);

    osg_put_int(rw, osg_node_of(y), "group", fixed_dim(fact_of(weight), 0));
    osg_put_ints(rw, osg_node_of(y), "kernel_shape", &taps, 1);
    if (output_is_used(d->node, PRESENT_STATE))
        d->with[PRESENT_STATE] = slice_along(rw, whole, 2, 1 - taps, taps > 1 ? INT64_MAX : 0);
    return attr_is(d->node, "activation", "none") ? y : emit(rw, "Mul", y, emit(rw, "Sigmoid", y));
}

const decomposition causal_conv_decompositions[] = {
    {"CausalConvWithState", "Concat Conv Mul Pad Sigmoid Slice", causal_conv, precheck_causal_conv},
    {0},
};
