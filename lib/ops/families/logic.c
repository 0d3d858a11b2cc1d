/* Comparisons, operators on truth values and bits, and Where. */
#include "ops/families/common/elementwise.h"

#include <string.h>

static term negated(op_call *c, term truth_value)
{
    return term_sub(c, term_of_number(c, 1), truth_value);
}

static term term_greater(op_call *c, term a, term b)
{
    return term_less(c, b, a);
}

static term term_at_most(op_call *c, term a, term b)
{
    return negated(c, term_less(c, b, a));
}

static term term_at_least(op_call *c, term a, term b)
{
    return negated(c, term_less(c, a, b));
}

static term term_differs(op_call *c, term a, term b)
{
    return negated(c, term_equal(c, a, b));
}

/* Defines NAME_reals and NAME_ints. */
#define RELATION(name, operator)                                                               \
    static double name##_reals(double a, double b)                                             \
    {                                                                                          \
        return a operator b;                                                                   \
    }                                                                                          \
    static int64_t name##_ints(op_call *c, int64_t a, int64_t b)                               \
    {                                                                                          \
        return c->in[0]->type == OSG_UINT64 ? (uint64_t)a operator(uint64_t) b : a operator b; \
    }

RELATION(equal, ==)
RELATION(less, <)
RELATION(greater, >)
RELATION(at_most, <=)
RELATION(at_least, >=)

static void eval_equal(op_call *c)
{
    const osg_string *a = c->in[0]->data, *b = c->in[1]->data;
    fact *y = &c->out[0];

    if (c->in[0]->type != OSG_STRING) {
        eval_binary(c);
        return;
    }
    for (walk w = walk_broadcast(c, y, c->in[0], c->in[1], NULL); !w.done; walk_next(&w)) {
        spend(c, (double)a[w.at[0]].size);
        set_int(y, w.position, same_string(a[w.at[0]], b[w.at[1]]));
    }
}

static int64_t and_bits(op_call *c, int64_t a, int64_t b)
{
    (void)c;
    return a & b;
}

static int64_t or_bits(op_call *c, int64_t a, int64_t b)
{
    (void)c;
    return a | b;
}

static int64_t xor_bits(op_call *c, int64_t a, int64_t b)
{
    (void)c;
    return a ^ b;
}

static term masked_terms(op_call *c, term a, term b)
{
    int64_t a_most = a.bounds.low >= 0 ? a.bounds.high : INT64_MAX;
    int64_t b_most = b.bounds.low >= 0 ? b.bounds.high : INT64_MAX;

    if (a.bounds.low < 0 && b.bounds.low < 0)
        return any_term(c);
    return term_within((interval){0, MIN(a_most, b_most)});
}

/* No bit is set above the operands' highest. */
static term merged_terms(op_call *c, term a, term b)
{
    int64_t ones = 0;

    if (a.bounds.low < 0 || b.bounds.low < 0)
        return any_term(c);
    while (ones < MAX(a.bounds.high, b.bounds.high))
        ones = 2 * ones + 1;
    return term_within((interval){0, ones});
}

static void infer_bit_shift(op_call *c)
{
    attr_choice(c, "direction", "LEFT RIGHT");
    infer_broadcast(c);
}

static int64_t shift_bits(op_call *c, int64_t bits, int64_t amount)
{
    /* Processors differ on a shift by the width or more. */
    if (amount < 0 || amount >= dtype_bits(c->in[0]->type))
        give_up(c);
    return (int64_t)(attr_is(c->node, "direction", "LEFT") ? (uint64_t)bits << amount
                                                           : (uint64_t)bits >> amount);
}

static term shifted_terms(op_call *c, term bits, term amount)
{
    (void)amount;
    return attr_is(c->node, "direction", "RIGHT") ? term_within((interval){0, bits.bounds.high})
                                                  : any_term(c);
}

static void eval_where(op_call *c)
{
    fact *y = &c->out[0];
    const uint8_t *condition = c->in[0]->data;
    size_t size = element_size(y->type);
    char *to = y->data;
    walk w = walk_broadcast(c, y, c->in[0], c->in[1], c->in[2]);
    int64_t steps[WALK_TRACKS], length = walk_by_rows(&w, steps);

    for (; !w.done; walk_next(&w)) {
        for (int64_t i = 0; i < length; i++, to += size) {
            int k = condition[w.at[0] + i * steps[0]] ? 1 : 2;
            const char *from = (const char *)c->in[k]->data + (w.at[k] + i * steps[k]) * size;
            /* With a constant size the compiler inlines memcpy, which matters for large masks. */
            if (size == sizeof(float))
                memcpy(to, from, sizeof(float));
            else
                memcpy(to, from, size);
        }
    }
}

static term chosen_term(op_call *c, const term *in)
{
    (void)c;
    if (in[0].bounds.low == in[0].bounds.high)
        return in[in[0].bounds.low ? 1 : 2];
    return (term){in[1].formula == in[2].formula ? in[1].formula : NULL,
                  interval_join(in[1].bounds, in[2].bounds)};
}

static const op_operand a_and_b[] = {{"A", T}, {"B", T}, {0}};
static const op_types strict_types[] = {{T, FLOATS}, {T, INTS, 9}, {T, BFLOAT, 13}, {0}};
static const op_types or_equal_types[] = {{T, NUMBERS}, {T, BFLOAT, 16}, {0}};
static const op_types truth_values[] = {{T, ONLY(OSG_BOOL)}, {0}};
static const op_types integers[] = {{T, INTS}, {0}};

#define OF_TWO(op, first_opset, more_traits, allowed, result)                             \
    .name = op, .since = first_opset, .traits = ELEMENTWISE | BROADCASTS | (more_traits), \
    .inputs = a_and_b, .outputs = OPERANDS({"C", result}), .types = allowed,              \
    .infer = infer_broadcast
#define ORDER(op, first_opset, allowed) OF_TWO(op, first_opset, COMPARISON, allowed, OSG_BOOL)
#define LOGICAL(op) OF_TWO(op, 7, COMMUTES, truth_values, OSG_BOOL)
#define BITWISE(op) OF_TWO(op, 18, COMMUTES, integers, T)

const op_def logic_ops[] = {
    {
        OF_TWO("Equal", 7, COMPARISON | COMMUTES | ROUNDS,
               TYPES({T, INDEX_INTS | ONLY(OSG_BOOL)}, {T, NUMBERS, 11}, {T, BFLOAT, 13},
                     {T, ONLY(OSG_STRING), 19}),
               OSG_BOOL),
        .eval = eval_equal,
        BY_TERMS(combine_terms),
        .detail = &(const binary_op){equal_reals, equal_ints, term_equal},
    },
    {ORDER("Less", 7, strict_types), BINARY_RULES(less_reals, less_ints, term_less)},
    {ORDER("Greater", 7, strict_types), BINARY_RULES(greater_reals, greater_ints, term_greater)},
    {ORDER("LessOrEqual", 12, or_equal_types),
     BINARY_RULES(at_most_reals, at_most_ints, term_at_most)},
    {ORDER("GreaterOrEqual", 12, or_equal_types),
     BINARY_RULES(at_least_reals, at_least_ints, term_at_least)},
    {LOGICAL("And"), BINARY_RULES(NULL, and_bits, term_min)},
    {LOGICAL("Or"), BINARY_RULES(NULL, or_bits, term_max)},
    {LOGICAL("Xor"), BINARY_RULES(NULL, xor_bits, term_differs)},
    {BITWISE("BitwiseAnd"), BINARY_RULES(NULL, and_bits, masked_terms)},
    {BITWISE("BitwiseOr"), BINARY_RULES(NULL, or_bits, merged_terms)},
    {BITWISE("BitwiseXor"), BINARY_RULES(NULL, xor_bits, merged_terms)},
    {
        .name = "BitShift",
        .since = 11,
        .traits = ELEMENTWISE | BROADCASTS,
        .inputs = OPERANDS({"X", T}, {"Y", T}),
        .outputs = OPERANDS({"Z", T}),
        .types = TYPES({T, UNSIGNED_INTS}),
        .attrs = ATTRS({"direction", OSG_ATTR_STRING, .required = true}),
        .infer = infer_bit_shift,
        BINARY_RULES(NULL, shift_bits, shifted_terms),
    },
    {
        .name = "Where",
        .since = 9,
        .traits = ELEMENTWISE | SELECTS | BROADCASTS,
        .inputs = OPERANDS({"condition", OSG_BOOL, CONTROL}, {"X", T}, {"Y", T}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, CLASSIC}, {T, BFLOAT, 16}),
        .infer = infer_broadcast,
        .eval = eval_where,
        BY_TERMS(chosen_term),
    },
    {0},
};
