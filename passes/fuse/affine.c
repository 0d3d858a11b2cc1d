/* A scale and a shift for each channel go into the layer beside them.
 *
 *     BatchNormalization(Conv(x, w, b), ...)  ->  Conv(x, w * s, (b - mean) * s + shift)
 *     Conv(x, w, b) * s + t                   ->  Conv(x, w * s, b * s + t)
 *     Conv(x * s, w, b)                       ->  Conv(x, w * s, b)
 *     (MatMul(x, w) + b) * s                  ->  MatMul(x, w * s) + b * s */
#include "weights.h"

#include <math.h>

/* Conv, ConvTranspose and Gemm have these inputs at the same positions. */
enum { WEIGHT = 1, BIAS = 2 };

typedef struct layer {
    osg_node *node;
    channel_layout layout; /* of its output channels */
    int64_t channels;
    int rank; /* of its output, which has the channels on axis 1 */
} layer;

/* Before opset 14, having more outputs than one is what says "training". */
static bool is_inference_batch_norm(const osg_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return false;
    return !attr_int(node, "training_mode") &&
           (!osg_node_attr(node, "spatial") || attr_int(node, "spatial"));
}

static bool match_layer(layer *l, const osg_rewriter *rw, const osg_value *value)
{
    const osg_node *node = osg_node_of(value);

    if (!node || !(l->node = osg_absorbable(rw, value, node->op_type)))
        return false;
    const osg_value *weight = input_of(node, WEIGHT);
    l->rank = fact_of(value)->rank;
    if (node_is(node, "Conv") ||
        (node_is(node, "BatchNormalization") && is_inference_batch_norm(node)))
        l->layout = (channel_layout){0, 1};
    else if (node_is(node, "ConvTranspose"))
        l->layout = (channel_layout){1, attr_int(node, "group")};
    else if (node_is(node, "Gemm"))
        l->layout = (channel_layout){!attr_int(node, "transB"), 1};
    else if (node_is(node, "MatMul") && l->rank == 2 && fact_of(weight)->rank == 2)
        l->layout = (channel_layout){1, 1};
    else
        return false;
    l->channels = channel_count(fact_of(weight), l->layout);
    return l->channels && l->rank >= 2 && has_type(weight, FLOATS | BFLOAT) &&
           !is_quantized(weight);
}

static double *filled(osg_rewriter *rw, int64_t count, double x)
{
    double *values = NEW_ARRAY(&rw->scratch, double, count);

    for (int64_t i = 0; values && i < count; i++)
        values[i] = x;
    return values;
}

/* The channels of a tensor of `rank` axes. */
typedef struct channel_axis {
    int rank, axis;
    int64_t channels;
} channel_axis;

/* A number for each channel, if the value is a constant that varies along no other axis when it is
 * broadcast; else NULL. */
static double *along(osg_rewriter *rw, const osg_value *value, channel_axis where)
{
    const fact *f = fact_of(value);
    int rank = where.rank, axis = where.axis - (rank - f->rank);
    int64_t channels = where.channels;

    if (!is_constant(value) || f->rank > rank ||
        (f->count != 1 && (f->count != channels || axis < 0 || f->shape[axis] != channels)))
        return NULL;
    f = read_constant(rw, value);
    double *values = f ? filled(rw, channels, 0) : NULL;
    for (int64_t i = 0; values && i < channels; i++)
        values[i] = real_at(f, f->count == 1 ? 0 : i);
    return values;
}

/* The same along axis 1. A list of one number a channel has `rank` 2. */
static double *per_channel(osg_rewriter *rw, const osg_value *value, int rank, int64_t channels)
{
    return along(rw, value, (channel_axis){rank, 1, channels});
}

static osg_status decline_range(osg_rewriter *rw, const osg_value *weight)
{
    return osg_decline(rw, "the fused weights would be out of the range of %s",
                       osg_dtype_name(fact_of(weight)->type));
}

/* The layer's output now holds what the node's did, so it goes by that name. */
static osg_status bypass(osg_rewriter *rw, osg_node *node, osg_value *with)
{
    osg_value *old = osg_node_output(node, 0);
    const char *name = old->name;

    TRY(osg_replace(rw, node, with));
    if (old->name == name)
        value_swap_names(old, with);
    return OSG_OK;
}

static osg_status commit(osg_rewriter *rw, osg_node *node, const layer *l, osg_tensor *weight,
                         osg_tensor *bias)
{
    if (node_is(l->node, "MatMul")) {
        osg_value *w = osg_emit_tensor(rw, weight), *b = osg_emit_tensor(rw, bias);
        TRY(osg_replace(rw, node, emit_gemm(rw, input_of(l->node, 0), w, b)));
    } else {
        osg_emit_before(rw, l->node);
        if (weight)
            osg_put_input(rw, l->node, WEIGHT, osg_emit_tensor(rw, weight));
        if (bias)
            osg_put_input(rw, l->node, BIAS, osg_emit_tensor(rw, bias));
        if (bias && osg_node_attr(l->node, "beta"))
            osg_put_float(rw, l->node, "beta", 1);
        TRY(bypass(rw, node, osg_node_output(l->node, 0)));
    }
    return osg_changed(rw, "fused %s into %s", node->op_type, l->node->op_type);
}

/* Replaces `node`, which computes layer * scale + shift. Either of those may be NULL. */
static osg_status fuse_after(osg_rewriter *rw, osg_node *node, const layer *l, const double *scale,
                             const double *shift)
{
    const osg_value *weight = input_of(l->node, WEIGHT), *bias = input_of(l->node, BIAS);
    double *sums = bias ? per_channel(rw, bias, 2, l->channels) : filled(rw, l->channels, 0);
    double beta = bias && node_is(l->node, "Gemm") ? attr_float(l->node, "beta") : 1;
    osg_tensor *new_weight = NULL, *new_bias = NULL;

    if (scale && !is_constant(weight))
        return osg_decline(rw, "the weights of the %s are not constant", l->node->op_type);
    if (!sums)
        return osg_decline(rw, "the bias of the %s is not one constant for each channel",
                           l->node->op_type);
    for (int64_t i = 0; i < l->channels; i++)
        sums[i] = beta * sums[i] * (scale ? scale[i] : 1) + (shift ? shift[i] : 0);
    if (bias || shift) {
        TRY(make_bias(&new_bias, rw, fact_of(weight)->type, sums, l->channels));
        if (!new_bias)
            return decline_range(rw, weight);
    }
    if (scale) {
        TRY(scale_weight(&new_weight, rw, weight, l->layout, scale));
        if (!new_weight) {
            discard_weight(new_bias);
            return decline_range(rw, weight);
        }
    }
    return commit(rw, node, l, new_weight, new_bias);
}

static osg_status fuse_batch_norm(osg_rewriter *rw, osg_node *norm)
{
    layer l;

    if (!match_layer(&l, rw, input_of(norm, 0)))
        return OSG_OK;
    if (!is_inference_batch_norm(norm))
        return osg_decline(rw, "it is in training mode, or has statistics for each position");
    double *scale = per_channel(rw, input_of(norm, 1), 2, l.channels);
    double *shift = per_channel(rw, input_of(norm, 2), 2, l.channels);
    const double *mean = per_channel(rw, input_of(norm, 3), 2, l.channels);
    const double *variance = per_channel(rw, input_of(norm, 4), 2, l.channels);
    if (!scale || !shift || !mean || !variance)
        return osg_decline(rw, "its parameters are not constant");
    double epsilon = attr_float(norm, "epsilon");
    for (int64_t i = 0; i < l.channels; i++) {
        scale[i] /= sqrt(variance[i] + epsilon);
        shift[i] -= mean[i] * scale[i];
    }
    return fuse_after(rw, norm, &l, scale, shift);
}

/* The factors by which a Mul or Div scales its input at `side`, or NULL. */
static double *factors_of(osg_rewriter *rw, const osg_node *node, int side, channel_axis where)
{
    bool divides = node_is(node, "Div");
    double *factors = divides && side == 1 ? NULL : along(rw, input_of(node, 1 - side), where);

    for (int64_t i = 0; divides && factors && i < where.channels; i++)
        factors[i] = 1 / factors[i];
    return factors;
}

/* Finds the MatMul by a weight that can take a factor of the value, up to `reach` nodes further
 * up. A shared weight, such as an embedding table that is also the head, is too large to copy. */
static bool find_linear(linear *l, const osg_rewriter *rw, const osg_value *value, int reach)
{
    if (!osg_sole_user(value))
        return false;
    if (match_linear(l, rw, osg_node_of(value)))
        return osg_sole_user(input_of(l->product, WEIGHT)) != NULL;
    const osg_node *product = osg_absorbable(rw, value, "MatMul");
    if (reach && product)
        return find_linear(l, rw, input_of(product, 0), reach - 1) ||
               find_linear(l, rw, input_of(product, 1), reach - 1);
    return reach &&
           (osg_absorbable(rw, value, "Reshape") || osg_absorbable(rw, value, "Transpose")) &&
           find_linear(l, rw, input_of(value->producer, 0), reach - 1);
}

/* A scalar factor can move across the nodes between Q and the attention scores. In FLOAT16 it
 * stays, because it keeps the values in range there. */
static int reach_of(const osg_node *node, int side)
{
    enum { REACH = 3 };
    double factor;

    return scalar_operand(&factor, node, 1 - side) && input_fact(node, side)->type != OSG_FLOAT16
               ? REACH
               : 0;
}

/* What lies between the MatMul and `last` is scaled now, so those values get new names. */
static osg_status rename_scaled(const linear *l, const osg_value *last)
{
    for (osg_value *v = l->product->outputs[0]; v != last; v = osg_sole_user(v)->outputs[0]) {
        const char *name = fresh_name(v->graph->model, v->name);
        if (!name)
            return OSG_ERR_MEMORY;
        if (!v->pinned)
            TRY(osg_value_rename(v, name));
    }
    return OSG_OK;
}

/* The channels of a MatMul are the last axis. */
static osg_status scale_linear(osg_rewriter *rw, osg_node *node, int side, const linear *l)
{
    const osg_value *weight = input_of(l->product, WEIGHT);
    channel_layout layout = {1, 1};
    int rank = output_fact(l->product, 0)->rank;
    channel_axis last = {rank, rank - 1, channel_count(fact_of(weight), layout)};
    osg_tensor *new_weight = NULL, *new_bias = NULL;

    if (!last.channels)
        return OSG_OK;
    const double *scale = factors_of(rw, node, side, last);
    double *bias = scale && l->bias ? along(rw, l->bias, last) : NULL;
    if (!scale || (l->bias && !bias))
        return OSG_OK;
    for (int64_t i = 0; bias && i < last.channels; i++)
        bias[i] *= scale[i];
    if (bias)
        TRY(make_bias(&new_bias, rw, fact_of(weight)->type, bias, last.channels));
    if (!bias || new_bias)
        TRY(scale_weight(&new_weight, rw, weight, layout, scale));
    if (!new_weight) {
        discard_weight(new_bias);
        return decline_range(rw, weight);
    }
    osg_emit_before(rw, l->product);
    osg_put_input(rw, l->product, WEIGHT, osg_emit_tensor(rw, new_weight));
    if (bias)
        osg_put_input(rw, l->sum, input_of(l->sum, 1) == l->bias, osg_emit_tensor(rw, new_bias));
    TRY(rename_scaled(l, input_of(node, side)));
    TRY(bypass(rw, node, input_of(node, side)));
    return osg_changed(rw, "fused %s into MatMul", node->op_type);
}

static osg_status fuse_arithmetic(osg_rewriter *rw, osg_node *node)
{
    int side = is_constant(input_of(node, 0));
    bool scales = node_is(node, "Mul") || node_is(node, "Div");
    const osg_value *x = input_of(node, side);
    linear dense;
    layer l;

    if (is_portable(rw) && completes_fusion(node))
        return OSG_OK;
    if (scales && find_linear(&dense, rw, x, reach_of(node, side)))
        return scale_linear(rw, node, side, &dense);
    /* A MatMul has no bias, and fuse-gemm gives it one. */
    if (!match_layer(&l, rw, x) || node_is(l.node, "MatMul"))
        return OSG_OK;
    if (scales) {
        const double *scale = factors_of(rw, node, side, (channel_axis){l.rank, 1, l.channels});
        return scale ? fuse_after(rw, node, &l, scale, NULL) : OSG_OK;
    }
    double *shift = per_channel(rw, input_of(node, 1 - side), l.rank, l.channels);
    if (!shift)
        return OSG_OK;
    if (node_is(node, "Sub") && side == 1) {
        const double *scale = filled(rw, l.channels, -1);
        return scale ? fuse_after(rw, node, &l, scale, shift) : OSG_ERR_MEMORY;
    }
    for (int64_t i = 0; node_is(node, "Sub") && i < l.channels; i++)
        shift[i] = -shift[i];
    return fuse_after(rw, node, &l, NULL, shift);
}

/* A shift cannot follow the scale in: the Conv's padding would not get it. */
static osg_status fuse_before_conv(osg_rewriter *rw, osg_node *conv)
{
    const osg_value *scaled = input_of(conv, 0), *weight = input_of(conv, WEIGHT);
    const osg_node *node = osg_absorbable(rw, scaled, "Mul");
    channel_layout layout = {1, attr_int(conv, "group")};
    int64_t channels = channel_count(fact_of(weight), layout);
    osg_tensor *new_weight = NULL;

    node = node ? node : osg_absorbable(rw, scaled, "Div");
    if (!node || !channels || !is_constant(weight) || (is_portable(rw) && completes_fusion(node)))
        return OSG_OK;
    int side = is_constant(input_of(node, 0));
    if (is_quantized(input_of(node, side)) ||
        !broadcasts_into(input_fact(node, 1 - side), input_fact(node, side)))
        return OSG_OK;
    const double *factors =
        factors_of(rw, node, side, (channel_axis){fact_of(weight)->rank, 1, channels});
    if (!factors)
        return OSG_OK;
    TRY(scale_weight(&new_weight, rw, weight, layout, factors));
    if (!new_weight)
        return decline_range(rw, weight);
    osg_put_input(rw, conv, WEIGHT, osg_emit_tensor(rw, new_weight));
    osg_put_input(rw, conv, 0, input_of(node, side));
    return osg_changed(rw, "fused %s into the Conv after it", node->op_type);
}

static osg_status fuse_scales(osg_rewriter *rw, osg_node *node)
{
    return node_is(node, "Conv") ? fuse_before_conv(rw, node) : fuse_arithmetic(rw, node);
}

const osg_pass pass_fuse_batch_norm = {
    .version = OSG_PASS_VERSION,
    .name = "fuse-batch-norm",
    .summary = "Fold BatchNormalization into the Conv, ConvTranspose or Gemm before it.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "BatchNormalization",
    .rewrite = fuse_batch_norm,
};

const osg_pass pass_fuse_scales = {
    .version = OSG_PASS_VERSION,
    .name = "fuse-scales",
    .summary = "Fold a constant scale or shift for each channel into the layer beside it.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Add Sub Mul Div Conv",
    .rewrite = fuse_scales,
};
