/* Arithmetic on broadcast tensors. */
#include "ops/families/common/elementwise.h"

#include <math.h>

/* A higher power of a formula is of no use as a shape. */
enum { HIGHEST_POWER = 8 };

static double add_reals(double a, double b)
{
    return a + b;
}

static double subtract_reals(double a, double b)
{
    return a - b;
}

static double multiply_reals(double a, double b)
{
    return a * b;
}

static double divide_reals(double a, double b)
{
    return a / b;
}

static double lesser_real(double a, double b)
{
    return isnan(b) || b < a ? b : a;
}

static double greater_real(double a, double b)
{
    return isnan(b) || b > a ? b : a;
}

static double leak_real(double x, double slope)
{
    return x < 0 ? x * slope : x;
}

static int64_t add_ints(op_call *c, int64_t a, int64_t b)
{
    (void)c;
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t subtract_ints(op_call *c, int64_t a, int64_t b)
{
    (void)c;
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static int64_t multiply_ints(op_call *c, int64_t a, int64_t b)
{
    (void)c;
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t divide_ints(op_call *c, int64_t a, int64_t b)
{
    osg_dtype type = c->in[0]->type;

    if (b == 0 || (b == -1 && dtype_is_signed(type) && a == type_range(type).low))
        give_up(c);
    return type == OSG_UINT64 ? (int64_t)((uint64_t)a / (uint64_t)b) : a / b;
}

static int64_t modulo_ints(op_call *c, int64_t a, int64_t b)
{
    int64_t rest = subtract_ints(c, a, multiply_ints(c, divide_ints(c, a, b), b));

    if (!attr_int(c->node, "fmod"))
        return rest && is_below(c, rest, 0) != is_below(c, b, 0) ? rest + b : rest;
    /* ONNX Runtime goes through doubles here. */
    if (fmax(fabs((double)a), fabs((double)b)) >= EXACT_LIMIT ||
        (c->in[0]->type == OSG_UINT64 && (a < 0 || b < 0)))
        give_up(c);
    return rest;
}

static int64_t lesser_int(op_call *c, int64_t a, int64_t b)
{
    return is_below(c, b, a) ? b : a;
}

static int64_t greater_int(op_call *c, int64_t a, int64_t b)
{
    return is_below(c, a, b) ? b : a;
}

static int64_t leak_int(op_call *c, int64_t x, int64_t slope)
{
    return is_below(c, x, 0) ? multiply_ints(c, x, slope) : x;
}

static bool is_zero(term t)
{
    return t.bounds.low == 0 && t.bounds.high == 0;
}

/* ONNX Runtime computes fmod and powers of integers as doubles, and gets these wrong. */
static bool is_beyond_doubles(term t)
{
    return (double)t.bounds.low >= EXACT_LIMIT || (double)t.bounds.high <= -EXACT_LIMIT;
}

static term divide_terms(op_call *c, term a, term b)
{
    bool may_overflow = a.bounds.low < 0 && a.bounds.low == type_range(c->out[0].type).low &&
                        interval_within((interval){-1, -1}, b.bounds);
    term quotient = term_within(interval_trunc_div(a.bounds, b.bounds));

    if (is_zero(b) || may_overflow)
        return any_term(c);
    if (a.formula && b.formula)
        quotient.formula = a.bounds.low >= 0 && b.bounds.low >= 0
                               ? osg_dim_floor_div(a.formula, b.formula)
                               : dim_trunc_div(a.formula, b.formula);
    return quotient;
}

static term modulo_terms(op_call *c, term a, term b)
{
    bool unsigned_operands = a.bounds.low >= 0 && b.bounds.low >= 0;
    interval below_divisor = {MIN(b.bounds.low, -1) + 1, MAX(b.bounds.high, 1) - 1};
    interval up_to_dividend = interval_join(a.bounds, (interval){0, 0});
    bool truncates = attr_int(c->node, "fmod");

    if (is_zero(b) || (truncates && (is_beyond_doubles(a) || is_beyond_doubles(b))))
        return any_term(c);
    if (truncates && !unsigned_operands) {
        int64_t size = MAX(-below_divisor.low, below_divisor.high);
        return term_within(interval_meet(up_to_dividend, (interval){-size, size}));
    }
    return (term){a.formula && b.formula ? dim_mod(a.formula, b.formula) : NULL,
                  unsigned_operands ? interval_meet(below_divisor, up_to_dividend) : below_divisor};
}

static term power_of_terms(op_call *c, term base, term exponent)
{
    int64_t n = exponent.bounds.low;
    term power = term_of_number(c, 1);

    if (n != exponent.bounds.high || n < 0 || n > HIGHEST_POWER)
        return any_term(c);
    while (n--)
        power = term_mul(c, power, base);
    return is_beyond_doubles(power) ? any_term(c) : power;
}

static void infer_mod(op_call *c)
{
    int64_t mode = attr_int(c->node, "fmod");

    if (mode != 0 && mode != 1)
        reject(c, "has an fmod that is neither 0 nor 1");
    if (!mode && dtype_is_float(c->out[0].type))
        reject(c, "needs fmod=1 for %s", osg_dtype_name(c->out[0].type));
    infer_broadcast(c);
}

/* ONNX Runtime raises integers as doubles, so only a result that is exact either way is given. */
static void eval_pow(op_call *c)
{
    const fact *base = c->in[0], *exponent = c->in[1];
    fact *y = &c->out[0];

    for (walk w = walk_broadcast(c, y, base, exponent, NULL); !w.done; walk_next(&w)) {
        double power = pow(exact_real_at(c, base, w.at[0]), exact_real_at(c, exponent, w.at[1]));
        if (!dtype_is_float(y->type) && fabs(power) >= EXACT_LIMIT)
            give_up(c);
        set_fitting(c, y, w.position, power);
    }
}

static void eval_mean(op_call *c)
{
    const fact *total = combine_inputs(c);

    for (int64_t i = 0; i < total->count; i++)
        set_real(&c->out[0], i, real_at(total, i) / (double)c->in_count);
}

static const op_operand a_and_b[] = {{"A", T}, {"B", T}, {0}};
static const op_operand any_number[] = {{"data_0", T, DATA, MANY}, {0}};
static const op_types arithmetic_types[] = {
    {T, FLOATS | WIDE_INTS}, {T, BFLOAT, 13}, {T, INTS, 14}, {0}};
static const op_types ordered_types[] = {{T, FLOATS}, {T, INTS, 12}, {T, BFLOAT, 13}, {0}};
static const op_types summed_types[] = {{T, FLOATS}, {T, BFLOAT, 13}, {0}};

#define ARITHMETIC(op, more_traits)                                                          \
    .name = op, .since = 7, .traits = ELEMENTWISE | BROADCASTS | IEEE_EXACT | (more_traits), \
    .inputs = a_and_b, .outputs = OPERANDS({"C", T}), .types = arithmetic_types,             \
    .infer = infer_broadcast

#define VARIADIC(op, output, allowed, more_traits)                                         \
    .name = op, .since = 6, .traits = ELEMENTWISE | BROADCASTS | COMMUTES | (more_traits), \
    .inputs = any_number, .outputs = OPERANDS({output, T}), .types = allowed,              \
    .infer = infer_broadcast

const op_def arithmetic_ops[] = {
    {ARITHMETIC("Add", COMMUTES), BINARY_RULES(add_reals, add_ints, term_add)},
    {ARITHMETIC("Sub", 0), BINARY_RULES(subtract_reals, subtract_ints, term_sub)},
    {ARITHMETIC("Mul", COMMUTES), BINARY_RULES(multiply_reals, multiply_ints, term_mul)},
    {ARITHMETIC("Div", 0), BINARY_RULES(divide_reals, divide_ints, divide_terms)},
    {VARIADIC("Min", "min", ordered_types, SELECTS),
     BINARY_RULES(lesser_real, lesser_int, term_min)},
    {VARIADIC("Max", "max", ordered_types, SELECTS),
     BINARY_RULES(greater_real, greater_int, term_max)},
    {VARIADIC("Sum", "sum", summed_types, 0), BINARY_RULES(add_reals)},
    {VARIADIC("Mean", "mean", summed_types, 0), .eval = eval_mean,
     .detail = &(const binary_op){add_reals}},
    {
        .name = "Mod",
        .since = 10,
        .traits = ELEMENTWISE | ROUNDS | BROADCASTS,
        .inputs = a_and_b,
        .outputs = OPERANDS({"C", T}),
        .types = TYPES({T, NUMBERS}, {T, BFLOAT, 13}),
        .attrs = ATTRS({INT_ATTR("fmod", 0)}),
        .infer = infer_mod,
        BINARY_RULES(fmod, modulo_ints, modulo_terms),
    },
    {
        .name = "Pow",
        .since = 7,
        .traits = ELEMENTWISE | BROADCASTS,
        .inputs = OPERANDS({"X", T}, {"Y", T, .until = 12}, {"Y", T1, .since = 12}),
        .outputs = OPERANDS({"Z", T}),
        .types = TYPES({T, FLOATS}, {T, INDEX_INTS, 12}, {T, BFLOAT, 13}, {T1, NUMBERS, 12},
                       {T1, BFLOAT, 15}),
        .infer = infer_broadcast,
        .eval = eval_pow,
        BY_TERMS(combine_terms),
        .detail = &(const binary_op){.terms = power_of_terms},
    },
    {
        .name = "PRelu",
        .since = 7,
        .traits = ELEMENTWISE,
        .inputs = OPERANDS({"X", T}, {"slope", T}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, FLOATS}, {T, WIDE_INTS, 9}, {T, BFLOAT, 16}),
        /* ONNX Runtime also lets the slope enlarge X. */
        .infer = infer_broadcast,
        BINARY_RULES(leak_real, leak_int),
    },
    {0},
};
