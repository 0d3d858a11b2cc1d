/* Comparisons, remainders and CastLike. */
#include "convert/forms.h"
#include "ops/element.h"

#include <math.h>

static osg_value *exclusive_or(expansion *e)
{
    osg_rewriter *rw = e->rw;
    osg_value *y = osg_node_input(e->node, 1), *either = emit(rw, "Or", e->x, y);

    return emit(rw, "And", either, emit(rw, "Not", emit(rw, "And", e->x, y)));
}

static void vet_or_equal(inquiry *q)
{
    if (dtype_is_float(q->x->type))
        need_operators(q, "Equal", q->x->type);
}

/* A NaN is neither, so only integers may negate the opposite. */
static osg_value *or_equal(expansion *e)
{
    osg_rewriter *rw = e->rw;
    osg_value *y = osg_node_input(e->node, 1);
    bool greater = node_is(e->node, "GreaterOrEqual");

    if (!dtype_is_float(e->type))
        return emit(rw, "Not", emit(rw, greater ? "Less" : "Greater", e->x, y));
    osg_value *strictly = emit(rw, greater ? "Greater" : "Less", e->x, y);
    return emit(rw, "Or", strictly, emit(rw, "Equal", e->x, y));
}

static osg_value *is_nan(expansion *e)
{
    return emit(e->rw, "Not", emit(e->rw, "Equal", e->x, e->x));
}

static osg_value *is_inf(expansion *e)
{
    osg_rewriter *rw = e->rw;
    double most = largest_finite(e->type);
    bool positive = attr_int(e->node, "detect_positive");
    osg_value *above = emit(rw, "Greater", e->x, number(e, positive ? most : INFINITY));

    if (!attr_int(e->node, "detect_negative"))
        return above;
    osg_value *below = emit(rw, "Less", e->x, number(e, -most));
    return positive ? emit(rw, "Or", above, below) : below;
}

static bool is_power_of_two(const osg_value *value)
{
    double n;
    int exponent;

    return is_uniform(&n, value) && n >= 1 && frexp(n, &exponent) == 0.5;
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

static void vet_mod(inquiry *q)
{
    osg_dtype type = q->x->type;

    if (!dtype_is_float(type)) {
        need_operators(q, "Div Mul Sub", type ? widened(type) : type);
        if (may_differ_in_sign(q->node))
            need_operators(q, "Less Greater", widened(type));
    } else if (attr_int(q->node, "fmod") && is_power_of_two(osg_node_input(q->node, 1))) {
        need_operators(q, "Div Mul Sub Abs Floor Sign", type);
    } else {
        object(q, "a remainder of floats is exact only with fmod=1 and a constant power of two");
    }
}

static osg_value *float_mod(const expansion *e, osg_value *y)
{
    osg_rewriter *rw = e->rw;
    osg_value *size = emit(rw, "Abs", e->x);
    osg_value *times = emit(rw, "Floor", emit(rw, "Div", size, y));
    osg_value *rest = emit(rw, "Sub", size, emit(rw, "Mul", times, y));

    return emit(rw, "Mul", rest, emit(rw, "Sign", e->x));
}

static osg_value *signs_differ(const expansion *e, osg_value *rest, osg_value *y)
{
    osg_rewriter *rw = e->rw;
    osg_value *zero = emit_int(rw, widened(e->type), 0), *negative = emit(rw, "Less", rest, zero);

    if (input_fact(e->node, 1)->range.low >= 0)
        return negative;
    osg_value *positive = emit(rw, "Greater", rest, zero);
    osg_value *one_way = emit(rw, "And", negative, emit(rw, "Greater", y, zero));
    return emit(rw, "Or", one_way, emit(rw, "And", positive, emit(rw, "Less", y, zero)));
}

static osg_value *mod(expansion *e)
{
    osg_rewriter *rw = e->rw;
    osg_dtype wide = widened(e->type);

    if (dtype_is_float(e->type))
        return float_mod(e, osg_node_input(e->node, 1));
    osg_value *x = cast_between(rw, e->x, e->type, wide);
    osg_value *y = cast_between(rw, osg_node_input(e->node, 1), e->type, wide);
    osg_value *rest = emit(rw, "Sub", x, emit(rw, "Mul", emit(rw, "Div", x, y), y));
    if (may_differ_in_sign(e->node)) {
        osg_value *wrong = emit_cast(rw, signs_differ(e, rest, y), wide);
        rest = emit(rw, "Add", rest, emit(rw, "Mul", wrong, y));
    }
    return cast_between(rw, rest, wide, e->type);
}

static void vet_cast_like(inquiry *q)
{
    osg_dtype to = input_fact(q->node, 1)->type;

    if (q->x->type)
        need_operators(q, "Cast", q->x->type);
    need_operators(q, "Cast", to);
}

static osg_value *cast_like(expansion *e)
{
    osg_dtype to = input_fact(e->node, 1)->type;
    osg_value *y = cast_between(e->rw, e->x, e->type, to);

    for (size_t i = 0; y && y != e->x && i < e->node->attrs.count; i++)
        if (attr_def(y->producer, e->node->attrs.at[i]->name))
            node_put_attr(y->producer, e->node->attrs.at[i]);
    return y;
}

const form logic_forms[] = {
    {"Xor", "", exclusive_or, .exact = true},
    {"GreaterOrEqual", "Greater Less", or_equal, vet_or_equal, .exact = true},
    {"LessOrEqual", "Greater Less", or_equal, vet_or_equal, .exact = true},
    {"IsNaN", "Equal", is_nan, .exact = true},
    {"IsInf", "Greater Less", is_inf, .exact = true},
    {"Mod", "", mod, vet_mod, .exact = true},
    {"CastLike", "", cast_like, vet_cast_like, .exact = true},
    {0},
};
