/*     d / sqrt(mean(d * d) + e), d = x - mean(x)  ->  LayerNormalization(x, ones)
 *     x / sqrt(mean(x * x) + e)                   ->  RMSNormalization(x, ones)
 *     LayerNormalization(x, ones) * s + b         ->  LayerNormalization(x, s, b)
 *
 * Both operators compute in FLOAT, so DOUBLE stays as it is. */
#include "pattern.h"

#include <math.h>

enum { LAYER_NORM_SINCE = 17, RMS_NORM_SINCE = 23, SCALE = 1, BIAS = 2 };

/* numerator / sqrt(mean(base * base) + epsilon), with the mean over the last `axes` axes. */
typedef struct quotient {
    osg_value *numerator, *base;
    int axes;
    double epsilon;
} quotient;

/* For the parts of the pattern that it reads twice. */
static osg_node *shared_part(const osg_rewriter *rw, const osg_value *value, const char *op_type)
{
    osg_node *node = osg_produced_by(value, op_type);
    return node && osg_rewriter_allows(rw, node) ? node : NULL;
}

/* How many axes the mean takes, if they are the last and it keeps them; else 0. */
static int trailing_axes(osg_rewriter *rw, const osg_node *mean)
{
    if (!mean || !attr_int(mean, "keepdims"))
        return 0;
    osg_ints axes = osg_operand_ints(rw, mean, "axes");
    int rank = input_fact(mean, 0)->rank, count = (int)MIN(axes.count, OSG_MAX_RANK);
    uint64_t seen = 0;
    if (!axes.known || rank < 1 || axes.count > (size_t)rank)
        return 0;
    for (int i = 0; i < count; i++) {
        int64_t from_end = axes.at[i] < 0 ? -(axes.at[i] + 1) : rank - 1 - axes.at[i];
        if (from_end < 0 || from_end >= count || (seen >> from_end & 1))
            return 0;
        seen |= (uint64_t)1 << from_end;
    }
    return count;
}

static osg_value *power_base(const osg_rewriter *rw, const osg_value *value, double exponent)
{
    const osg_node *power = osg_absorbable(rw, value, "Pow");
    double n;

    return scalar_operand(&n, power, 1) && n == exponent ? input_of(power, 0) : NULL;
}

static osg_value *under_square(const osg_rewriter *rw, const osg_value *value)
{
    const osg_node *mul = osg_absorbable(rw, value, "Mul");
    return mul && input_of(mul, 0) == input_of(mul, 1) ? input_of(mul, 0)
                                                       : power_base(rw, value, 2);
}

static osg_value *under_root(const osg_rewriter *rw, const osg_value *value)
{
    const osg_node *root = osg_absorbable(rw, value, "Sqrt");
    return root ? input_of(root, 0) : power_base(rw, value, 0.5);
}

static osg_value *under_inverse_root(const osg_rewriter *rw, const osg_value *value)
{
    const osg_value *root = reciprocal_of(rw, value);
    return root ? under_root(rw, root) : power_base(rw, value, -0.5);
}

static bool match_variance(quotient *q, osg_rewriter *rw, const osg_value *sum)
{
    const osg_value *variance = beside_scalar(&q->epsilon, osg_absorbable(rw, sum, "Add"));
    const osg_node *mean = osg_absorbable(rw, variance, "ReduceMean");

    q->axes = trailing_axes(rw, mean);
    q->base = under_square(rw, input_of(mean, 0));
    return q->axes && q->base && q->epsilon >= 0 && isfinite(q->epsilon);
}

static bool match_quotient(quotient *q, osg_rewriter *rw, const osg_node *node)
{
    q->numerator = input_of(node, 0);
    if (node_is(node, "Div"))
        return match_variance(q, rw, under_root(rw, input_of(node, 1)));
    for (size_t side = 0; node_is(node, "Mul") && side < 2; side++) {
        q->numerator = input_of(node, side);
        if (match_variance(q, rw, under_inverse_root(rw, input_of(node, 1 - side))))
            return true;
    }
    return false;
}

static bool is_mean_of(osg_rewriter *rw, const osg_value *mean, const osg_value *x, int axes)
{
    const osg_node *node = shared_part(rw, mean, "ReduceMean");
    return node && input_of(node, 0) == x && trailing_axes(rw, node) == axes;
}

/* x if the value is x - mean(x), else NULL. */
static osg_value *before_centring(osg_rewriter *rw, const osg_value *value, int axes)
{
    const osg_node *sub = shared_part(rw, value, "Sub");
    return sub && is_mean_of(rw, input_of(sub, 1), input_of(sub, 0), axes) ? input_of(sub, 0)
                                                                           : NULL;
}

/* Whether the value is stored, and has one number for each normalised element. Runtimes differ
 * in what else they broadcast. */
static bool is_parameter(const osg_value *value, const osg_value *x, int axes)
{
    const fact *f = fact_of(value), *data = fact_of(x);

    if (!value || !(is_constant(value) || value->tensor) || !f->shape || f->rank < axes ||
        f->rank > data->rank)
        return false;
    for (int i = 1; i <= f->rank; i++) {
        int64_t size = f->shape[f->rank - i];
        if (i <= axes ? !dim_is(data->dims[data->rank - i], size) : size != 1)
            return false;
    }
    return true;
}

/* NULL if the normalised dims are no positive numbers, or too many to store a 1 for each. */
static osg_value *emit_ones(osg_rewriter *rw, const fact *x, int axes)
{
    enum { MOST_ONES = 1 << 18 };
    int64_t shape[OSG_MAX_RANK];
    fact ones = {.type = x->type, .rank = axes, .shape = shape, .count = 1};

    for (int i = 0; i < axes; i++) {
        if (!osg_dim_as_int(&shape[i], x->dims[x->rank - axes + i]) || shape[i] < 1 ||
            shape[i] > MOST_ONES / ones.count)
            return NULL;
        ones.count *= shape[i];
    }
    ones.data = arena_array(&rw->scratch, ones.count, element_size(ones.type));
    for (int64_t i = 0; ones.data && i < ones.count; i++)
        set_real(&ones, i, 1);
    return emit_fact(rw, &ones);
}

static osg_status commit(osg_rewriter *rw, osg_node *node, osg_value *y, const quotient *q)
{
    osg_put_int(rw, osg_node_of(y), "axis", -q->axes);
    osg_put_float(rw, osg_node_of(y), "epsilon", (float)q->epsilon);
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "fused %s", osg_node_of(y)->op_type);
}

static osg_status fuse_quotient(osg_rewriter *rw, osg_node *node, const quotient *q)
{
    osg_value *x = before_centring(rw, q->base, q->axes);
    bool centred = x && x == before_centring(rw, q->numerator, q->axes);

    if (!centred && (q->numerator != q->base || rw->opset < RMS_NORM_SINCE))
        return OSG_OK;
    opencv_release lacking = centred ? OPENCV_4_6 : OPENCV_4_10;
    if (opencv_may_run(rw, lacking))
        return decline_for_opencv(rw, lacking, "the fused norm");
    x = centred ? x : q->base;
    osg_value *ones = emit_ones(rw, fact_of(x), q->axes);
    if (!ones)
        return osg_decline(rw, "the normalised dims are not fixed, or are too large");
    const char *op_type = centred ? "LayerNormalization" : "RMSNormalization";
    return commit(rw, node, emit(rw, op_type, x, ones), q);
}

/* TensorFlow's form: x * k + (bias - mean(x) * k), where k = scale / sqrt(variance + e). */
static osg_status fuse_distributed(osg_rewriter *rw, osg_node *add, const osg_node *scaled,
                                   const osg_node *offset)
{
    const osg_node *scaled_mean = osg_absorbable(rw, input_of(offset, 1), "Mul");
    osg_value *bias = input_of(offset, 0);
    quotient q;

    for (size_t order = 0; scaled_mean && order < 4; order++) {
        size_t i = order / 2, j = order % 2;
        osg_value *k = input_of(scaled, i), *x = input_of(scaled, 1 - i);
        if (k == input_of(scaled_mean, j) && k->producer && osg_rewriter_allows(rw, k->producer) &&
            match_quotient(&q, rw, k->producer) && before_centring(rw, q.base, q.axes) == x &&
            is_mean_of(rw, input_of(scaled_mean, 1 - j), x, q.axes) &&
            is_parameter(q.numerator, x, q.axes) && is_parameter(bias, x, q.axes))
            return commit(rw, add, emit(rw, "LayerNormalization", x, q.numerator, bias), &q);
    }
    return OSG_OK;
}

static bool holds_only(osg_rewriter *rw, const osg_value *value, double number)
{
    const fact *f = read_constant(rw, value);

    for (int64_t i = 0; f && i < f->count; i++)
        if (real_at(f, i) != number)
            return false;
    return f != NULL;
}

/* The normalisation at `side` of a Mul or Add, if the other input can be its scale or bias. */
static osg_node *norm_awaiting(osg_rewriter *rw, const osg_node *node, size_t side)
{
    const osg_value *y = input_of(node, side), *parameter = input_of(node, 1 - side);
    osg_node *norm = osg_absorbable(rw, y, "LayerNormalization");
    bool scales = node_is(node, "Mul");

    norm = norm || !scales ? norm : osg_absorbable(rw, y, "RMSNormalization");
    if (!norm || fact_of(y)->rank < 1)
        return NULL;
    int axis = (int)attr_int(norm, "axis");
    if (!is_parameter(parameter, y, axis < 0 ? -axis : fact_of(y)->rank - axis) ||
        (input_of(norm, BIAS) && !holds_only(rw, input_of(norm, BIAS), 0)))
        return NULL;
    return !scales || holds_only(rw, input_of(norm, SCALE), 1) ? norm : NULL;
}

static osg_status fuse_parameter(osg_rewriter *rw, osg_node *node, const osg_node *norm,
                                 osg_value *parameter)
{
    osg_value *x = input_of(norm, 0);
    osg_value *y = node_is(node, "Mul")
                       ? emit(rw, norm->op_type, x, parameter)
                       : emit(rw, norm->op_type, x, input_of(norm, SCALE), parameter);

    osg_put_attrs_of(rw, osg_node_of(y), norm);
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "fused %s into %s", node->op_type, norm->op_type);
}

static osg_status fuse_norms(osg_rewriter *rw, osg_node *node)
{
    quotient q;

    if (rw->opset < LAYER_NORM_SINCE ||
        !has_type(input_of(node, 0), ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16) | BFLOAT))
        return OSG_OK;
    if (match_quotient(&q, rw, node))
        return fuse_quotient(rw, node, &q);
    for (size_t side = 0; side < 2 && !node_is(node, "Div"); side++) {
        const osg_node *norm = norm_awaiting(rw, node, side);
        if (norm)
            return fuse_parameter(rw, node, norm, input_of(node, 1 - side));
        const osg_node *scaled = osg_absorbable(rw, input_of(node, side), "Mul");
        const osg_node *offset = osg_absorbable(rw, input_of(node, 1 - side), "Sub");
        if (node_is(node, "Add") && scaled && offset && !opencv_may_run(rw, OPENCV_4_6))
            return fuse_distributed(rw, node, scaled, offset);
    }
    return OSG_OK;
}

const osg_pass pass_fuse_norms = {
    .version = OSG_PASS_VERSION,
    .name = "fuse-norms",
    .summary = "Fuse arithmetic into LayerNormalization or RMSNormalization, if the opset has it.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Div Mul Add",
    .rewrite = fuse_norms,
};
