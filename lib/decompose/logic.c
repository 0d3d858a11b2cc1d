/* Comparisons, remainders and CastLike. */
#include "decompose/table.h"
#include "ops/element.h"

#include <math.h>

static osg_value *exclusive_or(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *y = osg_node_input(d->node, 1), *either = emit(rw, "Or", d->x, y);

    return emit(rw, "And", either, emit(rw, "Not", emit(rw, "And", d->x, y)));
}

static void precheck_or_equal(precheck *pre)
{
    if (dtype_is_float(pre->x->type))
        need_operators(pre, "Equal", pre->x->type);
}

/* Every comparison with NaN is false, so a >= b is Not(a < b) only for integers. */
static osg_value *or_equal(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *y = osg_node_input(d->node, 1);
    bool greater = node_is(d->node, "GreaterOrEqual");

    if (!dtype_is_float(d->type))
        return emit(rw, "Not", emit(rw, greater ? "Less" : "Greater", d->x, y));
    osg_value *strictly = emit(rw, greater ? "Greater" : "Less", d->x, y);
    return emit(rw, "Or", strictly, emit(rw, "Equal", d->x, y));
}

static osg_value *is_nan(decomposer *d)
{
    return emit(d->rw, "Not", emit(d->rw, "Equal", d->x, d->x));
}

static osg_value *is_inf(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    double most = largest_finite(d->type);
    bool positive = attr_int(d->node, "detect_positive");
    osg_value *above = emit(rw, "Greater", d->x, number(d, positive ? most : INFINITY));

    if (!attr_int(d->node, "detect_negative"))
        return above;
    osg_value *below = emit(rw, "Less", d->x, number(d, -most));
    return positive ? emit(rw, "Or", above, below) : below;
}

static bool is_power_of_two(const osg_value *value)
{
    double n;
    int exponent;

    return osg_is_uniform(&n, value) && n >= 1 && frexp(n, &exponent) == 0.5;
}

/* Runtimes have little arithmetic on narrow integers. */
static osg_dtype widened(osg_dtype type)
{
    return dtype_bits(type) < 32 ? OSG_INT32 : type;
}

/* Whether the remainder of a division towards zero may need the divisor added. */
static bool may_differ_in_sign(const osg_node *node)
{
    return !attr_int(node, "fmod") && dtype_is_signed(input_fact(node, 0)->type) &&
           (input_fact(node, 0)->range.low < 0 || input_fact(node, 1)->range.low < 0);
}

static void precheck_mod(precheck *pre)
{
    osg_dtype type = pre->x->type;

    if (!dtype_is_float(type)) {
        need_operators(pre, "Div Mul Sub", type ? widened(type) : type);
        if (may_differ_in_sign(pre->node))
            need_operators(pre, "Less Greater", widened(type));
    } else if (attr_int(pre->node, "fmod") && is_power_of_two(osg_node_input(pre->node, 1))) {
        need_operators(pre, "Div Mul Sub Abs Floor Sign", type);
    } else {
        rule_out(pre,
                 "a remainder of floats is exact only with fmod=1 and a constant power of two");
    }
}

static osg_value *float_mod(const decomposer *d, osg_value *y)
{
    osg_rewriter *rw = d->rw;
    osg_value *size = emit(rw, "Abs", d->x);
    osg_value *times = emit(rw, "Floor", emit(rw, "Div", size, y));
    osg_value *rest = emit(rw, "Sub", size, emit(rw, "Mul", times, y));

    return emit(rw, "Mul", rest, emit(rw, "Sign", d->x));
}

static osg_value *signs_differ(const decomposer *d, osg_value *rest, osg_value *y)
{
    osg_rewriter *rw = d->rw;
    osg_value *zero = osg_emit_int(rw, widened(d->type), 0),
              *negative = emit(rw, "Less", rest, zero);

    if (input_fact(d->node, 1)->range.low >= 0)
        return negative;
    osg_value *positive = emit(rw, "Greater", rest, zero);
    osg_value *one_way = emit(rw, "And", negative, emit(rw, "Greater", y, zero));
    return emit(rw, "Or", one_way, emit(rw, "And", positive, emit(rw, "Less", y, zero)));
}

static osg_value *mod(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_dtype wide = widened(d->type);

    if (dtype_is_float(d->type))
        return float_mod(d, osg_node_input(d->node, 1));
    osg_value *x = cast_between(rw, d->x, d->type, wide);
    osg_value *y = cast_between(rw, osg_node_input(d->node, 1), d->type, wide);
    osg_value *rest = emit(rw, "Sub", x, emit(rw, "Mul", emit(rw, "Div", x, y), y));
    if (may_differ_in_sign(d->node)) {
        osg_value *wrong = osg_emit_cast(rw, signs_differ(d, rest, y), wide);
        rest = emit(rw, "Add", rest, emit(rw, "Mul", wrong, y));
    }
    return cast_between(rw, rest, wide, d->type);
}

static void precheck_cast_like(precheck *pre)
{
    osg_dtype to = input_fact(pre->node, 1)->type;

    if (pre->x->type)
        need_operators(pre, "Cast", pre->x->type);
    need_operators(pre, "Cast", to);
}

static osg_value *cast_like(decomposer *d)
{
    osg_dtype to = input_fact(d->node, 1)->type;
    osg_value *y = cast_between(d->rw, d->x, d->type, to);

    for (size_t i = 0; y && y != d->x && i < d->node->attrs.count; i++)
        if (attr_def(y->producer, d->node->attrs.at[i]->name))
            node_put_attr(y->producer, d->node->attrs.at[i]);
    return y;
}

const decomposition logic_decompositions[] = {
    {"Xor", "", exclusive_or, .exact = true},
    {"GreaterOrEqual", "Greater Less", or_equal, precheck_or_equal, .exact = true},
    {"LessOrEqual", "Greater Less", or_equal, precheck_or_equal, .exact = true},
    {"IsNaN", "Equal", is_nan, .exact = true},
    {"IsInf", "Greater Less", is_inf, .exact = true},
    {"Mod", "", mod, precheck_mod, .exact = true},
    {"CastLike", "", cast_like, precheck_cast_like, .exact = true},
    {0},
};
