/* Mathematical functions of one tensor. */
#include "ops/families/common/elementwise.h"

#include <math.h>

typedef struct unary_op {
    double (*real)(double x);
    int64_t (*whole)(op_call *c, int64_t n); /* if NULL, integers go through `real` */
} unary_op;

static void eval_unary(op_call *c)
{
    const unary_op *op = c->node->op->detail;
    const fact *x = c->in[0];
    bool whole = op->whole && !dtype_is_float(x->type);

    for (int64_t i = 0; i < x->count; i++) {
        if (whole)
            set_int(&c->out[0], i, op->whole(c, int_at(x, i)));
        else
            set_real(&c->out[0], i, op->real(real_at(x, i)));
    }
}

static double negate_real(double x)
{
    return -x;
}

static double reciprocal(double x)
{
    return 1 / x;
}

static double sign_of(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static double rectify_real(double x)
{
    return x < 0 ? 0 : x;
}

static double is_nan(double x)
{
    return isnan(x) != 0;
}

static double is_false(double x)
{
    return x == 0;
}

static int64_t negate_int(op_call *c, int64_t n)
{
    (void)c;
    return (int64_t)(0 - (uint64_t)n);
}

static int64_t magnitude_of_int(op_call *c, int64_t n)
{
    return is_below(c, n, 0) ? negate_int(c, n) : n;
}

static int64_t rectify_int(op_call *c, int64_t n)
{
    return is_below(c, n, 0) ? 0 : n;
}

static int64_t invert_bits(op_call *c, int64_t n)
{
    (void)c;
    return ~n;
}

static term negate_term(op_call *c, const term *in)
{
    return term_sub(c, term_of_number(c, 0), *in);
}

static term magnitude_of_term(op_call *c, const term *in)
{
    if (in->bounds.low >= 0)
        return *in;
    /* Abs of the lowest integer overflows to that same integer. */
    if (in->bounds.low == type_range(c->out[0].type).low)
        return any_term(c);
    term size = term_max(c, *in, negate_term(c, in));
    size.bounds.low = MAX(size.bounds.low, 0);
    return size;
}

static term sign_of_term(op_call *c, const term *in)
{
    return term_min(c, term_max(c, *in, term_of_number(c, -1)), term_of_number(c, 1));
}

static term rectify_term(op_call *c, const term *in)
{
    return term_max(c, *in, term_of_number(c, 0));
}

/* All ones, less the number. That also negates a BOOL. */
static term invert_term(op_call *c, const term *in)
{
    interval all = type_range(c->out[0].type);
    return term_sub(c, term_of_number(c, all.low + all.high), *in);
}

static void eval_is_inf(op_call *c)
{
    bool negative = attr_int(c->node, "detect_negative");
    bool positive = attr_int(c->node, "detect_positive");

    for (int64_t i = 0; i < c->in[0]->count; i++) {
        double x = real_at(c->in[0], i);
        set_int(&c->out[0], i, isinf(x) && (x < 0 ? negative : positive));
    }
}

static const op_types numbers[] = {{T, NUMBERS}, {T, BFLOAT, 13}, {0}};

#define X_TO_TRUTH .inputs = OPERANDS({"X", T}), .outputs = OPERANDS({"Y", OSG_BOOL})
#define UNARY(more_traits, op, first_opset, operands, allowed, ...)                    \
    .name = op, .since = first_opset, .traits = ELEMENTWISE | (more_traits), operands, \
    .types = allowed, .infer = infer_like_first, .eval = eval_unary,                   \
    .detail = (&(const unary_op){__VA_ARGS__})

const op_def unary_ops[] = {
    {UNARY(IEEE_EXACT, "Abs", 6, X_TO_Y, numbers, fabs, magnitude_of_int),
     BY_TERMS(magnitude_of_term)},
    {UNARY(IEEE_EXACT, "Neg", 6, X_TO_Y, TYPES({T, FLOATS | SIGNED_INTS}, {T, BFLOAT, 13}),
           negate_real, negate_int),
     BY_TERMS(negate_term)},
    {UNARY(ROUNDS, "Sign", 9, INPUT_TO_OUTPUT, numbers, sign_of), BY_TERMS(sign_of_term)},
    {UNARY(IEEE_EXACT, "Relu", 6, X_TO_Y, TYPES({T, FLOATS}, {T, BFLOAT, 13}, {T, SIGNED_INTS, 14}),
           rectify_real, rectify_int),
     BY_TERMS(rectify_term)},
    {UNARY(IEEE_EXACT, "Not", 1, X_TO_Y, TYPES({T, ONLY(OSG_BOOL)}), is_false),
     BY_TERMS(invert_term)},
    {UNARY(IEEE_EXACT, "BitwiseNot", 18, X_TO_Y, TYPES({T, INTS}), NULL, invert_bits),
     BY_TERMS(invert_term)},
    {UNARY(ROUNDS, "Ceil", 6, X_TO_Y, FLOAT_TYPES(13), ceil)},
    {UNARY(ROUNDS, "Floor", 6, X_TO_Y, FLOAT_TYPES(13), floor)},
    {UNARY(ROUNDS, "Round", 11, X_TO_Y, FLOAT_TYPES(22), nearbyint)},
    {UNARY(IEEE_EXACT, "Sqrt", 6, X_TO_Y, FLOAT_TYPES(13), sqrt)},
    {UNARY(IEEE_EXACT, "Reciprocal", 6, X_TO_Y, FLOAT_TYPES(13), reciprocal)},
    {UNARY(0, "Exp", 6, INPUT_TO_OUTPUT, FLOAT_TYPES(13), exp)},
    {UNARY(0, "Log", 6, INPUT_TO_OUTPUT, FLOAT_TYPES(13), log)},
    {UNARY(0, "Sin", 7, INPUT_TO_OUTPUT, FLOAT_TYPES(22), sin)},
    {UNARY(0, "Cos", 7, INPUT_TO_OUTPUT, FLOAT_TYPES(22), cos)},
    {UNARY(0, "Tan", 7, INPUT_TO_OUTPUT, FLOAT_TYPES(22), tan)},
    {UNARY(0, "Asin", 7, INPUT_TO_OUTPUT, FLOAT_TYPES(22), asin)},
    {UNARY(0, "Acos", 7, INPUT_TO_OUTPUT, FLOAT_TYPES(22), acos)},
    {UNARY(0, "Atan", 7, INPUT_TO_OUTPUT, FLOAT_TYPES(22), atan)},
    {UNARY(0, "Sinh", 9, INPUT_TO_OUTPUT, FLOAT_TYPES(22), sinh)},
    {UNARY(0, "Cosh", 9, INPUT_TO_OUTPUT, FLOAT_TYPES(22), cosh)},
    {UNARY(0, "Tanh", 6, INPUT_TO_OUTPUT, FLOAT_TYPES(13), tanh)},
    {UNARY(0, "Asinh", 9, INPUT_TO_OUTPUT, FLOAT_TYPES(22), asinh)},
    {UNARY(0, "Acosh", 9, INPUT_TO_OUTPUT, FLOAT_TYPES(22), acosh)},
    {UNARY(0, "Atanh", 9, INPUT_TO_OUTPUT, FLOAT_TYPES(22), atanh)},
    {UNARY(0, "Erf", 9, INPUT_TO_OUTPUT,
           TYPES({T, FLOATS}, {T, INTS, .until = 13}, {T, BFLOAT, 13}), erf)},
    {UNARY(IEEE_EXACT, "IsNaN", 9, X_TO_TRUTH,
           TYPES({T, FLOATS}, {T, BFLOAT, 13}, {T, FLOAT8S, 20}), is_nan)},
    {
        .name = "IsInf",
        .since = 10,
        .traits = ELEMENTWISE,
        X_TO_TRUTH,
        .types = TYPES({T, ONLY(OSG_FLOAT) | ONLY(OSG_DOUBLE)}, {T, FLOATS | BFLOAT | FLOAT8S, 20}),
        .attrs = ATTRS({INT_ATTR("detect_negative", 1)}, {INT_ATTR("detect_positive", 1)}),
        .infer = infer_like_first,
        .eval = eval_is_inf,
    },
    {0},
};
