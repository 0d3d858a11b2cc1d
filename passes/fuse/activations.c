/*     x * (1 + erf(x / sqrt 2)) / 2                         ->  Gelu(x)
 *     x * (1 + tanh(sqrt(2/pi) (x + 0.044715 x^3))) / 2     ->  Gelu(x, approximate="tanh")
 *     x * tanh(softplus(x))                                 ->  Mish(x)
 *     x * sigmoid(a x)                                      ->  Swish(x, alpha=a)
 *     x * clip(x + 3, 0, 6) / 6                             ->  HardSwish(x)
 *     clip(a x + b, 0, h) / h                               ->  HardSigmoid(x, a / h, b / h)
 *
 * log(softmax(x)) stays, because LogSoftmax is finite where the softmax underflows to 0. */
#include "polynomial.h"

#include <math.h>

#define SQRT_HALF 0.7071067811865476
#define SQRT_2_BY_PI 0.7978845608028654
#define GELU_CUBIC 0.044715

/* x * (offset + gain * f(...)), where `node` is f. */
typedef struct gate {
    osg_value *x;
    const osg_node *node;
    double offset, gain;
} gate;

static bool has_op(const osg_rewriter *rw, const char *op_type)
{
    return standard_row(rw->model, op_type, rw->opset) != NULL;
}

/* Whether the number is `wanted`, but for a few roundings to the type of x. */
static bool is_about(double number, double wanted, const osg_value *x)
{
    double tolerance = fact_of(x)->type == OSG_FLOAT16 ? 1.5e-3 : 1e-6;
    return fabs(number - wanted) <= tolerance * fabs(wanted);
}

static bool has_argument(const osg_rewriter *rw, const gate *g, polynomial wanted)
{
    polynomial p;

    if (!read_polynomial(&p, rw, input_of(g->node, 0), g->x))
        return false;
    for (int i = 0; i < POLYNOMIAL_TERMS; i++)
        if (!is_about(p.at[i], wanted.at[i], g->x))
            return false;
    return true;
}

static bool is_plain(const gate *g, const char *op_type)
{
    return node_is(g->node, op_type) && g->offset == 0 && is_about(g->gain, 1, g->x);
}

/* Each of these emits the activation, or gives NULL if the gate is another. */

static osg_value *emit_gelu(osg_rewriter *rw, const gate *g)
{
    /* Erf and Tanh are odd, and TensorFlow writes 1 - erf(-x). */
    double sign = g->gain < 0 ? -1 : 1, slope = sign * SQRT_2_BY_PI;

    if (!has_op(rw, "Gelu") || !is_about(g->offset, 0.5, g->x) ||
        !is_about(sign * g->gain, 0.5, g->x) || opencv_may_run(rw, OPENCV_4_6))
        return NULL;
    if (node_is(g->node, "Erf") && has_argument(rw, g, (polynomial){{0, sign * SQRT_HALF}}))
        return emit(rw, "Gelu", g->x);
    if (!node_is(g->node, "Tanh") ||
        !has_argument(rw, g, (polynomial){{0, slope, 0, slope * GELU_CUBIC}}))
        return NULL;
    osg_value *y = emit(rw, "Gelu", g->x);
    osg_put_string(rw, osg_node_of(y), "approximate", "tanh");
    return y;
}

static osg_value *emit_mish(osg_rewriter *rw, const gate *g)
{
    return is_plain(g, "Tanh") && has_op(rw, "Mish") &&
                   input_of(osg_absorbable(rw, input_of(g->node, 0), "Softplus"), 0) == g->x
               ? emit(rw, "Mish", g->x)
               : NULL;
}

static osg_value *emit_swish(osg_rewriter *rw, const gate *g)
{
    /* ONNX Runtime has no kernel: it expands a Swish at this opset, and refuses it at later ones.
     * OpenCV ignores its alpha. */
    enum { SWISH_OPSET = 24 };
    polynomial p;

    if (!is_plain(g, "Sigmoid") || rw->opset != SWISH_OPSET || is_portable(rw) ||
        !read_polynomial(&p, rw, input_of(g->node, 0), g->x) || !isnormal((float)p.at[1]) ||
        !has_argument(rw, g, (polynomial){{0, p.at[1]}}))
        return NULL;
    osg_value *y = emit(rw, "Swish", g->x);
    osg_put_float(rw, osg_node_of(y), "alpha", (float)p.at[1]);
    return y;
}

/* The h of a Clip to [0, h] which `gain` scales to [0, 1], else 0. */
static double unit_clip_height(const osg_node *node, double gain)
{
    clamp c;

    return node_is(node, "Clip") && match_clamp(&c, node) && c.low == 0 &&
                   is_about(gain * c.high, 1, c.x)
               ? c.high
               : 0;
}

static osg_value *emit_hard_sigmoid(osg_rewriter *rw, osg_value *x, double alpha, double beta)
{
    osg_value *y = emit(rw, "HardSigmoid", x);

    osg_put_float(rw, osg_node_of(y), "alpha", (float)alpha);
    osg_put_float(rw, osg_node_of(y), "beta", (float)beta);
    return y;
}

static osg_value *emit_hard_swish(osg_rewriter *rw, const gate *g)
{
    double height = g->offset == 0 ? unit_clip_height(g->node, g->gain) : 0;

    if (height > 0 && has_argument(rw, g, (polynomial){{height / 2, height / 6}}))
        return has_op(rw, "HardSwish")
                   ? emit(rw, "HardSwish", g->x)
                   : emit(rw, "Mul", g->x, emit_hard_sigmoid(rw, g->x, 1.0 / 6, 0.5));
    return is_plain(g, "HardSigmoid") && has_op(rw, "HardSwish") && input_of(g->node, 0) == g->x &&
                   is_about(attr_float(g->node, "alpha"), 1.0 / 6, g->x) &&
                   is_about(attr_float(g->node, "beta"), 0.5, g->x)
               ? emit(rw, "HardSwish", g->x)
               : NULL;
}

static osg_value *emit_gated(osg_rewriter *rw, const product *p, size_t side)
{
    static osg_value *(*const kinds[])(osg_rewriter *, const gate *) = {
        emit_gelu, emit_mish, emit_swish, emit_hard_swish};
    polynomial line;
    const osg_value *core = read_line(&line, rw, p->factors[1 - side]);
    gate g = {.x = p->factors[side],
              .node = core->producer ? osg_absorbable(rw, core, core->producer->op_type) : NULL,
              .offset = p->coefficient * line.at[0],
              .gain = p->coefficient * line.at[1]};
    osg_value *y = NULL;

    for (size_t i = 0; g.node && !y && i < sizeof kinds / sizeof *kinds; i++)
        y = kinds[i](rw, &g);
    return y;
}

/* gain * clip as a HardSigmoid, if that takes in at least one node before the Clip. */
static osg_value *emit_clipped_line(osg_rewriter *rw, const osg_node *clip, double gain)
{
    double height = unit_clip_height(clip, gain);
    polynomial line;

    if (height == 0)
        return NULL;
    osg_value *x = read_line(&line, rw, input_of(clip, 0));
    double alpha = line.at[1] / height, beta = line.at[0] / height;
    /* With a large offset, scaling before adding it is less precise than the original order. */
    if (x == input_of(clip, 0) || !isnormal((float)alpha) || !(fabs(beta) <= 4))
        return NULL;
    return emit_hard_sigmoid(rw, x, alpha, beta);
}

static osg_value *emit_activation(osg_rewriter *rw, const osg_node *node)
{
    product p;

    /* Runtimes have these for no other types. */
    if (!has_type(input_of(node, 0), ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16)))
        return NULL;
    if (node_is(node, "Clip"))
        return emit_clipped_line(rw, node, 1);
    if (!read_product(&p, rw, node) || p.count == 0)
        return NULL;
    if (p.count == 1)
        return emit_clipped_line(rw, osg_absorbable(rw, p.factors[0], "Clip"), p.coefficient);
    osg_value *y = emit_gated(rw, &p, 0);
    return y ? y : emit_gated(rw, &p, 1);
}

static osg_status fuse_activations(osg_rewriter *rw, osg_node *node)
{
    osg_value *y = emit_activation(rw, node);

    if (!y)
        return rewriter_status(rw);
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "fused %s",
                       osg_produced_by(y, "Mul") ? "HardSigmoid" : osg_node_of(y)->op_type);
}

const osg_pass pass_fuse_activations = {
    .version = OSG_PASS_VERSION,
    .name = "fuse-activations",
    .summary = "Fuse arithmetic into Gelu, HardSwish and other activations that the opset has.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Mul Div Clip",
    .rewrite = fuse_activations,
};
