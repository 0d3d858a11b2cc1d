/* Activation functions, Clip and Dropout. */
#include "ops/families/common/elementwise.h"

#include <float.h>
#include <math.h>

/* `p` has the node's FLOAT attributes, in the order of its row. */
typedef struct activation {
    double (*apply)(double x, const double *p);
} activation;

enum { MOST_PARAMETERS = 2 };

static void activate(op_call *c, double (*apply)(double, const double *))
{
    const op_attr *attrs = c->node->op->attrs;
    double p[MOST_PARAMETERS] = {0};

    for (int i = 0; attrs && i < MOST_PARAMETERS && attrs[i].name; i++)
        p[i] = attr_float(c->node, attrs[i].name);
    for (int64_t i = 0; i < c->in[0]->count; i++)
        set_fitting(c, &c->out[0], i, apply(exact_real_at(c, c->in[0], i), p));
}

static void eval_activation(op_call *c)
{
    activate(c, ((const activation *)c->node->op->detail)->apply);
}

/* Keeps a NaN. */
static double clamp(double x, double low, double high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

static double leaky_relu(double x, const double *p)
{
    return x < 0 ? p[0] * x : x;
}

static double thresholded_relu(double x, const double *p)
{
    return x > p[0] ? x : 0;
}

static double elu(double x, const double *p)
{
    return x < 0 ? p[0] * expm1(x) : x;
}

static double selu(double x, const double *p)
{
    return p[1] * elu(x, p);
}

static double celu(double x, const double *p)
{
    return clamp(x, 0, INFINITY) + clamp(p[0] * expm1(x / p[0]), -INFINITY, 0);
}

static double sigmoid(double x, const double *p)
{
    (void)p;
    return 1 / (1 + exp(-x));
}

static double swish(double x, const double *p)
{
    return x * sigmoid(p[0] * x, p);
}

static double hard_sigmoid(double x, const double *p)
{
    return clamp(p[0] * x + p[1], 0, 1);
}

static double hard_swish(double x, const double *p)
{
    (void)p;
    return x * clamp(x / 6 + 0.5, 0, 1);
}

static double softplus(double x, const double *p)
{
    (void)p;
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double softsign(double x, const double *p)
{
    (void)p;
    return x / (1 + fabs(x));
}

static double mish(double x, const double *p)
{
    return x * tanh(softplus(x, p));
}

static double shrink(double x, const double *p)
{
    double bias = p[0], limit = p[1];
    return x < -limit ? x + bias : x > limit ? x - bias : 0;
}

static double exact_gelu(double x, const double *p)
{
    (void)p;
    return x / 2 * erfc(-x * M_SQRT1_2);
}

static double tanh_gelu(double x, const double *p)
{
    (void)p;
    return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

static void infer_gelu(op_call *c)
{
    attr_choice(c, "approximate", "none tanh");
    infer_like_first(c);
}

static void eval_gelu(op_call *c)
{
    activate(c, attr_is(c->node, "approximate", "tanh") ? tanh_gelu : exact_gelu);
}

static void infer_clip(op_call *c)
{
    set_shape(c, 0, c->in[0]);
    for (size_t i = 1; i < c->in_count; i++)
        if (c->in[i] && c->in[i]->count >= 0 && c->in[i]->count != 1)
            reject(c, "needs a single number as its %s, not %s", input_def(c->node, i)->name,
                   shape_text(c, c->in[i]));
}

/* A bound that is left out is the largest finite number, so it does clip an infinity. */
static void clip_reals(op_call *c, const fact *min, const fact *max)
{
    const fact *x = c->in[0];
    double largest = x->type == OSG_DOUBLE ? DBL_MAX : FLT_MAX;
    double low = min ? known_real(c, min) : -largest, high = max ? known_real(c, max) : largest;

    if (isnan(low) || isnan(high))
        give_up(c);
    for (int64_t i = 0; i < x->count; i++) {
        double value = real_at(x, i);
        /* For a 16-bit type, that number depends on whether the runtime computes in FLOAT. */
        if (isinf(value) && dtype_bits(x->type) == 16 && !(value < 0 ? min : max))
            give_up(c);
        set_real(&c->out[0], i, clamp(value, low, high));
    }
}

static void eval_clip(op_call *c)
{
    const fact *x = c->in[0], *min = operand(c, "min"), *max = operand(c, "max");

    if (dtype_is_float(x->type)) {
        clip_reals(c, min, max);
        return;
    }
    for (int64_t i = 0; i < x->count; i++) {
        int64_t n = int_at(x, i);
        if (min && is_below(c, n, int_at(min, 0)))
            n = int_at(min, 0);
        if (max && is_below(c, int_at(max, 0), n))
            n = int_at(max, 0);
        set_int(&c->out[0], i, n);
    }
}

static term clipped_term(op_call *c, const term *in)
{
    term raised = input(c, 1) ? term_max(c, in[0], in[1]) : in[0];
    return input(c, 2) ? term_min(c, raised, in[2]) : raised;
}

static void infer_dropout(op_call *c)
{
    set_shape(c, 0, c->in[0]);
    set_shape(c, 1, c->in[0]);
}

/* Gives up unless nothing is dropped and the mask, if wanted, is all true. Below opset 12 ONNX
 * Runtime's is all false. */
static void need_no_drops(op_call *c)
{
    const fact *training = input(c, 2), *ratio = input(c, 1);

    if (training && known_int(c, training) && (!ratio || known_real(c, ratio) != 0))
        give_up(c);
    if (c->opset < 12 && is_wanted(c, 1))
        give_up(c);
}

static void eval_dropout(op_call *c)
{
    need_no_drops(c);
    eval_same_bytes(c);
    for (int64_t i = 0; is_wanted(c, 1) && i < c->out[1].count; i++)
        set_int(&c->out[1], i, 1);
}

static void range_of_dropout(op_call *c)
{
    need_no_drops(c);
    c->out[1].range = (interval){1, 1};
}

#define ACTIVATION(more_traits, op, first_opset, operands, allowed, function)          \
    .name = op, .since = first_opset, .traits = ELEMENTWISE | (more_traits), operands, \
    .types = allowed, .infer = infer_like_first, .eval = eval_activation,              \
    .detail = (&(const activation){function})
#define ALPHA(fallback) .attrs = ATTRS({FLOAT_ATTR("alpha", fallback)})

const op_def activation_ops[] = {
    {ACTIVATION(0, "LeakyRelu", 6, X_TO_Y, FLOAT_TYPES(16), leaky_relu), ALPHA(0.01F)},
    {ACTIVATION(COMPARES, "ThresholdedRelu", 10, X_TO_Y, FLOAT_TYPES(22), thresholded_relu),
     ALPHA(1)},
    {ACTIVATION(0, "Elu", 6, X_TO_Y, FLOAT_TYPES(22), elu), ALPHA(1)},
    {ACTIVATION(0, "Selu", 6, X_TO_Y, FLOAT_TYPES(22), selu),
     .attrs = ATTRS({FLOAT_ATTR("alpha", 1.67326319F)}, {FLOAT_ATTR("gamma", 1.05070102F)})},
    {ACTIVATION(0, "Celu", 12, X_TO_Y, TYPES({T, ONLY(OSG_FLOAT)}), celu), ALPHA(1)},
    {ACTIVATION(0, "Sigmoid", 6, X_TO_Y, FLOAT_TYPES(13), sigmoid)},
    {ACTIVATION(0, "Swish", 24, X_TO_Y, FLOAT_TYPES(24), swish), ALPHA(1)},
    {ACTIVATION(0, "HardSigmoid", 6, X_TO_Y, FLOAT_TYPES(22), hard_sigmoid),
     .attrs = ATTRS({FLOAT_ATTR("alpha", 0.2F)}, {FLOAT_ATTR("beta", 0.5F)})},
    {ACTIVATION(0, "HardSwish", 14, X_TO_Y, FLOAT_TYPES(22), hard_swish)},
    {ACTIVATION(0, "Softplus", 1, X_TO_Y, FLOAT_TYPES(22), softplus)},
    {ACTIVATION(0, "Softsign", 1, INPUT_TO_OUTPUT, FLOAT_TYPES(22), softsign)},
    {ACTIVATION(0, "Mish", 18, X_TO_Y, FLOAT_TYPES(22), mish)},
    {ACTIVATION(COMPARES, "Shrink", 9, INPUT_TO_OUTPUT, TYPES({T, NUMBERS}), shrink),
     .attrs = ATTRS({FLOAT_ATTR("bias", 0)}, {FLOAT_ATTR("lambd", 0.5F)})},
    {
        .name = "Gelu",
        .since = 20,
        .traits = ELEMENTWISE,
        X_TO_Y,
        .types = FLOAT_TYPES(20),
        .attrs = ATTRS({TEXT_ATTR("approximate", "none")}),
        .infer = infer_gelu,
        .eval = eval_gelu,
    },
    {
        .name = "Clip",
        .since = 6,
        .traits = ELEMENTWISE | SELECTS,
        .inputs = OPERANDS({"input", T}, {"min", T, CONTROL, OPTIONAL, 11},
                           {"max", T, CONTROL, OPTIONAL, 11}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, FLOATS}, {T, INTS, 12}, {T, BFLOAT, 13}),
        .attrs = ATTRS({FLOAT_ATTR("min", -FLT_MAX), .until = 11},
                       {FLOAT_ATTR("max", FLT_MAX), .until = 11}),
        .infer = infer_clip,
        .eval = eval_clip,
        BY_TERMS(clipped_term),
    },
    {
        .name = "Dropout",
        .since = 7,
        .traits = RANDOM,
        .inputs = OPERANDS({"data", T}, {"ratio", T1, CONTROL, OPTIONAL, 12},
                           {"training_mode", OSG_BOOL, CONTROL, OPTIONAL, 12}),
        .outputs = OPERANDS({"output", T}, {"mask", T, DATA, OPTIONAL, .until = 10},
                            {"mask", OSG_BOOL, DATA, OPTIONAL, 10}),
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 13}, {T, FLOAT8S, 22}, {T1, FLOATS, 12},
                       {T1, BFLOAT | FLOAT8S, 22}),
        .attrs =
            ATTRS({FLOAT_ATTR("ratio", 0.5F), .until = 12}, {"seed", OSG_ATTR_INT, .since = 12}),
        .infer = infer_dropout,
        .eval = eval_dropout,
        .range = range_of_dropout,
    },
    {0},
};
