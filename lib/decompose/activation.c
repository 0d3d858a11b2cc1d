/* Activations, from their formulas. Here and in the other files a call has at most one argument
 * that emits, since C leaves the order of arguments open and the output must not depend on it. */
#include "decompose/table.h"

static osg_value *scaled(const decomposer *d, osg_value *x, double factor)
{
    return factor == 1 ? x : emit(d->rw, "Mul", x, number(d, factor));
}

/* x * (1 + curve) / 2 */
static osg_value *gate(const decomposer *d, osg_value *x, osg_value *curve)
{
    osg_value *shifted = emit(d->rw, "Add", curve, number(d, 1));
    return emit(d->rw, "Mul", x, scaled(d, shifted, 0.5));
}

static osg_value *erf_gelu(decomposer *d)
{
    osg_value *x = plus_input(d, d->x, 1);
    return gate(d, x, emit(d->rw, "Erf", scaled(d, x, 0.70710678118654752)));
}

static osg_value *tanh_gelu(decomposer *d)
{
    const double root_of_two_over_pi = 0.79788456080286536;
    osg_rewriter *rw = d->rw;
    osg_value *x = plus_input(d, d->x, 1);
    osg_value *bend = scaled(d, emit(rw, "Mul", x, x), 0.044715 * root_of_two_over_pi);
    osg_value *slope = emit(rw, "Add", bend, number(d, root_of_two_over_pi));

    return gate(d, x, emit(rw, "Tanh", emit(rw, "Mul", x, slope)));
}

static void precheck_gelu(precheck *pre)
{
    if (attr_is(pre->node, "approximate", "none"))
        need_operators(pre, "Erf", pre->x->type);
    else if (!attr_is(pre->node, "approximate", "tanh"))
        rule_out(pre, "its attribute approximate is neither none nor tanh");
}

static osg_value *gelu(decomposer *d)
{
    return attr_is(d->node, "approximate", "tanh") ? tanh_gelu(d) : erf_gelu(d);
}

static osg_value *swish(decomposer *d)
{
    float alpha = float_or(d->node, "alpha", d->node->op->domain ? 1.702F : 1);
    return emit(d->rw, "Mul", d->x, emit(d->rw, "Sigmoid", scaled(d, d->x, alpha)));
}

static osg_value *mish(decomposer *d)
{
    return emit(d->rw, "Mul", d->x, emit(d->rw, "Tanh", emit(d->rw, "Softplus", d->x)));
}

static osg_value *hard_swish(decomposer *d)
{
    osg_value *ramp = emit(d->rw, "HardSigmoid", d->x);

    osg_put_float(d->rw, osg_node_of(ramp), "alpha", 1.0F / 6);
    osg_put_float(d->rw, osg_node_of(ramp), "beta", 0.5F);
    return emit(d->rw, "Mul", d->x, ramp);
}

static void precheck_celu(precheck *pre)
{
    if (!(attr_float(pre->node, "alpha") > 0))
        rule_out(pre, "its alpha is not positive");
}

static osg_value *celu(decomposer *d)
{
    double alpha = attr_float(d->node, "alpha");
    osg_value *y = emit(d->rw, "Elu", scaled(d, d->x, 1 / alpha));

    osg_put_float(d->rw, osg_node_of(y), "alpha", 1);
    return scaled(d, y, alpha);
}

static osg_value *thresholded_relu(decomposer *d)
{
    osg_value *above = emit(d->rw, "Greater", d->x, number(d, attr_float(d->node, "alpha")));
    return emit(d->rw, "Where", above, d->x, number(d, 0));
}

static void precheck_shrink(precheck *pre)
{
    if (!dtype_is_float(pre->x->type))
        rule_out(pre, "ONNX does not say how it rounds integers");
}

static osg_value *shrink(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    float limit = attr_float(d->node, "lambd");
    osg_value *bias = number(d, attr_float(d->node, "bias"));
    osg_value *below = emit(rw, "Less", d->x, number(d, -limit));
    osg_value *above = emit(rw, "Greater", d->x, number(d, limit));
    osg_value *raised = emit(rw, "Add", d->x, bias), *lowered = emit(rw, "Sub", d->x, bias);

    return emit(rw, "Where", below, raised, emit(rw, "Where", above, lowered, number(d, 0)));
}

const decomposition activation_decompositions[] = {
    {"Gelu", "Add Mul Tanh", gelu, precheck_gelu},
    {"Gelu", "Add Mul Erf", erf_gelu, MICROSOFT},
    {"BiasGelu", "Add Mul Erf", erf_gelu, MICROSOFT},
    {"FastGelu", "Add Mul Tanh", tanh_gelu, MICROSOFT},
    {"QuickGelu", "Mul Sigmoid", swish, MICROSOFT},
    {"Swish", "Mul Sigmoid", swish},
    {"Mish", "Mul Tanh Softplus", mish},
    {"HardSwish", "Mul HardSigmoid", hard_swish},
    {"Celu", "Mul Elu", celu, precheck_celu},
    {"ThresholdedRelu", "Greater Where", thresholded_relu, .exact = true},
    {"Shrink", "Add Sub Less Greater Where", shrink, precheck_shrink, .exact = true},
    {0},
};
