/* Activations, from their formulas. Here and in the other forms a call has at most one argument
 * that emits, since C leaves the order of arguments open and the output must not depend on it. */
#include "convert/forms.h"

static osg_value *scaled(const expansion *e, osg_value *x, double factor)
{
    return factor == 1 ? x : emit(e->rw, "Mul", x, number(e, factor));
}

/* x * (1 + curve) / 2 */
static osg_value *gate(const expansion *e, osg_value *x, osg_value *curve)
{
    osg_value *shifted = emit(e->rw, "Add", curve, number(e, 1));
    return emit(e->rw, "Mul", x, scaled(e, shifted, 0.5));
}

static osg_value *erf_gelu(expansion *e)
{
    osg_value *x = plus_input(e, e->x, 1);
    return gate(e, x, emit(e->rw, "Erf", scaled(e, x, 0.70710678118654752)));
}

static osg_value *tanh_gelu(expansion *e)
{
    const double root_of_two_over_pi = 0.79788456080286536;
    osg_rewriter *rw = e->rw;
    osg_value *x = plus_input(e, e->x, 1);
    osg_value *bend = scaled(e, emit(rw, "Mul", x, x), 0.044715 * root_of_two_over_pi);
    osg_value *slope = emit(rw, "Add", bend, number(e, root_of_two_over_pi));

    return gate(e, x, emit(rw, "Tanh", emit(rw, "Mul", x, slope)));
}

static void vet_gelu(inquiry *q)
{
    if (attr_is(q->node, "approximate", "none"))
        need_operators(q, "Erf", q->x->type);
    else if (!attr_is(q->node, "approximate", "tanh"))
        object(q, "its approximate is neither none nor tanh");
}

static osg_value *gelu(expansion *e)
{
    return attr_is(e->node, "approximate", "tanh") ? tanh_gelu(e) : erf_gelu(e);
}

static osg_value *swish(expansion *e)
{
    float alpha = float_or(e->node, "alpha", e->node->op->domain ? 1.702F : 1);
    return emit(e->rw, "Mul", e->x, emit(e->rw, "Sigmoid", scaled(e, e->x, alpha)));
}

static osg_value *mish(expansion *e)
{
    return emit(e->rw, "Mul", e->x, emit(e->rw, "Tanh", emit(e->rw, "Softplus", e->x)));
}

static osg_value *hard_swish(expansion *e)
{
    osg_value *ramp = emit(e->rw, "HardSigmoid", e->x);

    put_float(e->rw, node_of(ramp), "alpha", 1.0F / 6);
    put_float(e->rw, node_of(ramp), "beta", 0.5F);
    return emit(e->rw, "Mul", e->x, ramp);
}

static void vet_celu(inquiry *q)
{
    if (!(attr_float(q->node, "alpha") > 0))
        object(q, "its alpha is not positive");
}

static osg_value *celu(expansion *e)
{
    double alpha = attr_float(e->node, "alpha");
    osg_value *y = emit(e->rw, "Elu", scaled(e, e->x, 1 / alpha));

    put_float(e->rw, node_of(y), "alpha", 1);
    return scaled(e, y, alpha);
}

static osg_value *thresholded_relu(expansion *e)
{
    osg_value *above = emit(e->rw, "Greater", e->x, number(e, attr_float(e->node, "alpha")));
    return emit(e->rw, "Where", above, e->x, number(e, 0));
}

static void vet_shrink(inquiry *q)
{
    if (!dtype_is_float(q->x->type))
        object(q, "it shrinks integers, whose rounding is not specified");
}

static osg_value *shrink(expansion *e)
{
    osg_rewriter *rw = e->rw;
    float limit = attr_float(e->node, "lambd");
    osg_value *bias = number(e, attr_float(e->node, "bias"));
    osg_value *below = emit(rw, "Less", e->x, number(e, -limit));
    osg_value *above = emit(rw, "Greater", e->x, number(e, limit));
    osg_value *raised = emit(rw, "Add", e->x, bias), *lowered = emit(rw, "Sub", e->x, bias);

    return emit(rw, "Where", below, raised, emit(rw, "Where", above, lowered, number(e, 0)));
}

const form activation_forms[] = {
    {"Gelu", "Add Mul Tanh", gelu, vet_gelu},
    {"Gelu", "Add Mul Erf", erf_gelu, MICROSOFT},
    {"BiasGelu", "Add Mul Erf", erf_gelu, MICROSOFT},
    {"FastGelu", "Add Mul Tanh", tanh_gelu, MICROSOFT},
    {"QuickGelu", "Mul Sigmoid", swish, MICROSOFT},
    {"Swish", "Mul Sigmoid", swish},
    {"Mish", "Mul Tanh Softplus", mish},
    {"HardSwish", "Mul HardSigmoid", hard_swish},
    {"Celu", "Mul Elu", celu, vet_celu},
    {"ThresholdedRelu", "Greater Where", thresholded_relu, .exact = true},
    {"Shrink", "Add Sub Less Greater Where", shrink, vet_shrink, .exact = true},
    {0},
};
