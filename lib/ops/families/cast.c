/* Conversions between element types. */
#include "ops/families/common/elementwise.h"
#include "ops/families/common/named_dims.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_INTEGER = 24, LONGEST_LITERAL = 64 };

typedef enum round_mode { UP, DOWN, NEAREST } round_mode;

typedef struct rounding {
    bool saturate;
    round_mode mode;
} rounding;

static void infer_cast(op_call *c)
{
    set_type(c, 0, attr_int(c->node, "to"));
    infer_like_first(c);
}

/* Beyond the type's range, onnx's text and its reference disagree. */
static double to_power_of_two(op_call *c, double x, rounding how)
{
    int exponent = 0;

    if (isnan(x) || (x == 0 && !signbit(x) && how.saturate))
        return x;
    if (x < 0x1p-126 || x > 0x1p127)
        give_up(c);
    double fraction = frexp(x, &exponent);
    bool up = how.mode == UP ? fraction > 0.5 : how.mode == NEAREST && fraction >= 0.75;
    return ldexp(up ? 1 : 0.5, exponent);
}

static void store_real(op_call *c, int64_t index, double x, rounding how)
{
    fact *y = &c->out[0];

    if (y->type == OSG_FLOAT8E8M0) {
        set_real(y, index, to_power_of_two(c, x, how));
    } else if (ONLY(y->type) & FLOAT8S) {
        /* What these make of an infinity changed with opset 24, and runtimes follow either. */
        bool unsigned_zero = y->type == OSG_FLOAT8E4M3FNUZ || y->type == OSG_FLOAT8E5M2FNUZ;
        if (isinf(x) && how.saturate && unsigned_zero && c->opset < 24)
            give_up(c);
        ((uint8_t *)y->data)[index] = narrow_float_bits(y->type, x, how.saturate);
    } else if (ONLY(y->type) & (INT4S | INT2S)) {
        /* ONNX Runtime rounds a fraction that onnx drops. Both keep the low bits. */
        if (x != trunc(x) || fabs(x) > INT32_MAX)
            give_up(c);
        set_int(y, index, (int64_t)x);
    } else {
        set_fitting(c, y, index, x);
    }
}

static bool is_special_literal(const char *literal)
{
    const char *word = literal + (*literal == '+' || *literal == '-');
    return !strcasecmp(word, "INF") || !strcasecmp(literal, "NaN");
}

/* Only the literals that the standard lists, which every runtime reads alike. */
static void parse_number(op_call *c, int64_t index, osg_string string, rounding how)
{
    fact *y = &c->out[0];
    char literal[LONGEST_LITERAL] = "", *end = NULL;

    if (!string.size || string.size >= sizeof literal || y->type == OSG_BOOL)
        give_up(c);
    memcpy(literal, string.bytes, string.size);
    errno = 0;
    if (dtype_is_float(y->type)) {
        if (strspn(literal, "0123456789+-.eE") != string.size && !is_special_literal(literal))
            give_up(c);
        store_real(c, index, strtod(literal, &end), how);
    } else {
        int64_t n = strtoll(literal, &end, 10);
        if (!interval_within((interval){n, n}, type_range(y->type)))
            give_up(c);
        set_int(y, index, n);
    }
    if (errno || end != literal + string.size)
        give_up(c);
}

/* Runtimes write floats and truth values each in their own way. */
static osg_string integer_text(op_call *c, const fact *x, int64_t index)
{
    if (!dtype_is_integer(x->type))
        give_up(c);
    char *digits = SCRATCH(c, char, LONGEST_INTEGER);
    int64_t n = int_at(x, index);
    int size = x->type == OSG_UINT64 ? snprintf(digits, LONGEST_INTEGER, "%" PRIu64, (uint64_t)n)
                                     : snprintf(digits, LONGEST_INTEGER, "%" PRId64, n);
    return (osg_string){digits, (size_t)size};
}

/* This is the fast path for weights. A number that is normal in both types only needs its
 * bits shifted and its exponent's bias changed; the others go the general way. */
enum {
    HALF_SIGN = 0x8000,
    HALF_LEAST_NORMAL = 0x0400,
    HALF_INFINITY = 0x7c00,
    EXTRA_MANTISSA = 13,
    EXTRA_BIAS = (127 - 15) << 23,
};

static void widen_halves(fact *y, const fact *x)
{
    for (int64_t i = 0; i < x->count; i++) {
        uint32_t bits = ((const uint16_t *)x->data)[i], size = bits & ~HALF_SIGN;
        uint32_t wide = (bits & HALF_SIGN) << 16 | ((size << EXTRA_MANTISSA) + EXTRA_BIAS);
        if (size >= HALF_LEAST_NORMAL && size < HALF_INFINITY)
            memcpy((float *)y->data + i, &wide, sizeof wide);
        else
            set_real(y, i, real_at(x, i));
    }
}

static void narrow_to_halves(fact *y, const fact *x)
{
    for (int64_t i = 0; i < x->count; i++) {
        uint32_t bits;
        memcpy(&bits, (const float *)x->data + i, sizeof bits);
        uint32_t to_nearest_even = (1U << (EXTRA_MANTISSA - 1)) - 1 + (bits >> EXTRA_MANTISSA & 1);
        uint32_t size = ((bits & INT32_MAX) - EXTRA_BIAS + to_nearest_even) >> EXTRA_MANTISSA;
        if (size >= HALF_LEAST_NORMAL && size < HALF_INFINITY)
            ((uint16_t *)y->data)[i] = (bits >> 16 & HALF_SIGN) | size;
        else
            set_real(y, i, real_at(x, i));
    }
}

static void convert_elements(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];
    rounding how = {attr_flag(c, "saturate"), UP};
    bool plain = ONLY(y->type) & (FLOATS | BFLOAT | ONLY(OSG_BOOL));
    bool real = dtype_is_float(x->type);
    /* set_int would take the upper half of UINT64 as negative. */
    bool by_value = real || (dtype_is_float(y->type) && (!plain || x->type == OSG_UINT64));

    if (y->type == OSG_FLOAT8E8M0)
        how.mode = attr_choice(c, "round_mode", "up down nearest");
    for (int64_t i = 0; i < x->count; i++) {
        if (x->type == OSG_STRING)
            parse_number(c, i, ((const osg_string *)x->data)[i], how);
        else if (y->type == OSG_STRING)
            ((osg_string *)y->data)[i] = integer_text(c, x, i);
        else if (real && plain)
            set_real(y, i, real_at(x, i));
        else if (x->type == y->type && isinf(real_at(x, i)))
            give_up(c); /* a runtime may copy it or saturate it */
        else if (by_value)
            store_real(c, i, real_at(x, i), how);
        else
            set_int(y, i, int_at(x, i));
    }
}

static void eval_cast(op_call *c)
{
    osg_dtype from = c->in[0]->type, to = c->out[0].type;

    if (from == to && !(ONLY(from) & FLOAT8S))
        eval_same_bytes(c);
    else if (from == OSG_FLOAT16 && to == OSG_FLOAT)
        widen_halves(&c->out[0], c->in[0]);
    else if (from == OSG_FLOAT && to == OSG_FLOAT16)
        narrow_to_halves(&c->out[0], c->in[0]);
    else
        convert_elements(c);
}

static term cast_term(op_call *c, const term *in)
{
    term one = term_of_number(c, 1);

    if (interval_within(in->bounds, type_range(c->out[0].type)))
        return *in;
    if (c->out[0].type != OSG_BOOL)
        return any_term(c);
    if (in->bounds.low >= 0)
        return term_min(c, *in, one);
    return term_sub(c, one, term_equal(c, *in, term_of_number(c, 0)));
}

static void infer_bit_cast(op_call *c)
{
    osg_dtype from = c->in[0]->type;

    set_type(c, 0, attr_int(c->node, "to"));
    if (dtype_bits(from) && dtype_bits(from) != dtype_bits(c->out[0].type))
        reject(c, "cannot read %s as %s, which has another number of bits", osg_dtype_name(from),
               osg_dtype_name(c->out[0].type));
    infer_like_first(c);
}

static void eval_bit_cast(op_call *c)
{
    eval_same_bytes(c);
    for (int64_t i = 0; c->out[0].type == OSG_BOOL && i < c->out[0].count; i++)
        if (((const uint8_t *)c->out[0].data)[i] > 1)
            give_up(c);
}

/* clang-format off */
#define CASTABLE(variable)                                                                  \
    {variable, NUMBERS | ONLY(OSG_BOOL)}, {variable, ONLY(OSG_STRING), 9},                  \
    {variable, BFLOAT, 13}, NARROW_TYPES(variable, 19)
#define ROUNDING_ATTRS \
    {INT_ATTR("saturate", 1), .since = 19}, {TEXT_ATTR("round_mode", "up"), .since = 24}
#define BIT_CASTABLE(variable) \
    {variable, (CLASSIC & ~ONLY(OSG_STRING)) | BFLOAT}, NARROW_TYPES(variable, 19)
/* clang-format on */

static const op_types cast_types[] = {CASTABLE(T1), CASTABLE(T2), {0}};

const op_def cast_ops[] = {
    {
        .name = "Cast",
        .since = 6,
        .traits = ELEMENTWISE | ROUNDS | CONVERTS,
        .inputs = OPERANDS({"input", T1}),
        .outputs = OPERANDS({"output", T2}),
        .types = cast_types,
        .attrs = ATTRS({"to", OSG_ATTR_INT, .required = true}, ROUNDING_ATTRS),
        .infer = infer_cast,
        .eval = eval_cast,
        BY_TERMS(cast_term),
    },
    {
        /* Not ELEMENTWISE, since its second input is not broadcast. */
        .name = "CastLike",
        .since = 15,
        .traits = ROUNDS | CONVERTS,
        .inputs = OPERANDS({"input", T1}, {"target_type", T2, TYPE_ONLY}),
        .outputs = OPERANDS({"output", T2}),
        .types = cast_types,
        .attrs = ATTRS(ROUNDING_ATTRS),
        .infer = infer_like_first,
        .eval = eval_cast,
        BY_TERMS(cast_term),
    },
    {
        .name = "BitCast",
        .since = 26,
        .traits = ELEMENTWISE,
        .inputs = OPERANDS({"input", T1}),
        .outputs = OPERANDS({"output", T2}),
        .types = TYPES(BIT_CASTABLE(T1), BIT_CASTABLE(T2)),
        .attrs = ATTRS({"to", OSG_ATTR_INT, .required = true}),
        .infer = infer_bit_cast,
        .eval = eval_bit_cast,
    },
    {0},
};
