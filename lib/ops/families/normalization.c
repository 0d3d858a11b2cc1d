/* Operators that scale a tensor by statistics of parts of it. */
#include "ops/families/common/image.h"

#include <inttypes.h>
#include <math.h>

/* The sets of elements that differ only along some axes. */
typedef struct sets {
    int64_t count, size;
    int64_t *of; /* by element */
} sets;

typedef struct moments {
    double *mean, *variance;
} moments;

static uint64_t axes_from(int axis)
{
    return axis < 64 ? UINT64_MAX << axis : 0;
}

static sets sets_along(op_call *c, const fact *x, uint64_t axes)
{
    sets s = {.count = 1, .of = SCRATCH(c, int64_t, x->count)};
    int64_t *strides = SCRATCH(c, int64_t, x->rank);
    walk w = walk_over(c, x->rank, x->shape);

    for (int i = x->rank - 1; i >= 0; i--) {
        if (!(axes >> i & 1)) {
            strides[i] = s.count;
            s.count *= x->shape[i];
        }
    }
    s.size = x->count / s.count;
    for (walk_track(&w, 0, strides); !w.done; walk_next(&w))
        s.of[w.position] = w.at[0];
    return s;
}

/* Without `centred` the means are 0, and the variances are the mean squares. */
static moments moments_of(op_call *c, const fact *x, sets s, bool centred)
{
    moments m = {SCRATCH(c, double, s.count), SCRATCH(c, double, s.count)};

    spend(c, 3.0 * (double)x->count);
    for (int64_t i = 0; centred && i < x->count; i++)
        m.mean[s.of[i]] += real_at(x, i);
    for (int64_t i = 0; i < s.count; i++)
        m.mean[i] /= (double)s.size;
    for (int64_t i = 0; i < x->count; i++) {
        double deviation = real_at(x, i) - m.mean[s.of[i]];
        m.variance[s.of[i]] += deviation * deviation / (double)s.size;
    }
    return m;
}

/* Gives up rather than divide by 0, where the result depends on the order of operations. */
static double inverse_deviation(op_call *c, double variance, double epsilon)
{
    if (!(variance + epsilon > 0))
        give_up(c);
    return 1 / sqrt(variance + epsilon);
}

/* Writes the output: input 0, standardised, times `scale` plus `bias`, which broadcast to `x`. */
static void standardise(op_call *c, const fact *x, sets s, moments m, const fact *scale,
                        const fact *bias)
{
    double epsilon = attr_float(c->node, "epsilon");

    for (walk w = walk_broadcast(c, x, scale, bias, NULL); !w.done; walk_next(&w)) {
        int64_t set = s.of[w.position];
        double value = (real_at(x, w.position) - m.mean[set]) *
                       inverse_deviation(c, m.variance[set], epsilon) * real_at(scale, w.at[0]);
        set_real(&c->out[0], w.position, bias ? value + real_at(bias, w.at[1]) : value);
    }
}

/* The same data under another shape, for a kernel's own use. */
static const fact *viewed(op_call *c, const fact *f, int rank, const int64_t *shape)
{
    fact *view = SCRATCH(c, fact, 1);
    int64_t *copy = SCRATCH(c, int64_t, rank);

    for (int i = 0; i < rank; i++)
        copy[i] = shape[i];
    *view =
        (fact){.type = f->type, .rank = rank, .shape = copy, .count = f->count, .data = f->data};
    return view;
}

/* Inputs from the second on have an entry for each of `channels`. */
static dim match_channels(op_call *c, dim channels)
{
    for (size_t i = 1; i < c->in_count; i++)
        channels = unify(c, channels, dim_at(if_ranked(c, i, 1), 0),
                         "numbers of channels and of parameters");
    return channels;
}

static void infer_batch_norm(op_call *c)
{
    dim *dims = set_shape(c, 0, input(c, 0));

    for (size_t i = 1; i < c->node->output_count; i++)
        if (is_wanted(c, i))
            set_shape(c, i, input(c, 3));
    const fact *x = of_rank(c, 0, 1, OSG_MAX_RANK);
    if (!attr_int(c->node, "spatial"))
        return;
    dim channels = match_channels(c, x->rank > 1 ? x->dims[1] : constant(c, 1));
    if (x->rank > 1)
        dims[1] = channels;
}

static void update_running(op_call *c, size_t output, const fact *running, const double *batch)
{
    double momentum = attr_float(c->node, "momentum");

    for (int64_t i = 0; is_wanted(c, output) && i < running->count; i++)
        set_real(&c->out[output], i, real_at(running, i) * momentum + batch[i] * (1 - momentum));
}

static void eval_batch_norm(op_call *c)
{
    const fact *x = c->in[0];
    bool training = attr_int(c->node, "training_mode") != 0;

    need_finite(c);
    /* Before opset 14, only the number of outputs hints at training. */
    if (!training && c->node->output_count > 1)
        give_up(c);
    /* Without `spatial`, each element of a sample has parameters of its own. */
    int last = attr_int(c->node, "spatial") ? MIN(2, x->rank) : x->rank;
    int64_t channels = shape_product(x, 1, last);
    int64_t shape[] = {x->shape[0], channels, shape_product(x, last, x->rank)};
    for (size_t i = 1; i < c->in_count; i++)
        if (c->in[i]->count != channels)
            give_up(c);

    x = viewed(c, x, 3, shape);
    sets s = sets_along(c, x, ~((uint64_t)1 << 1));
    moments m = {(double *)known_reals(c, c->in[3]), (double *)known_reals(c, c->in[4])};
    if (training) {
        m = moments_of(c, x, s, true);
        update_running(c, 1, c->in[3], m.mean);
        update_running(c, 2, c->in[4], m.variance);
    }
    shape[2] = 1;
    standardise(c, x, s, m, viewed(c, c->in[1], 2, shape + 1), viewed(c, c->in[2], 2, shape + 1));
}

static void infer_instance_norm(op_call *c)
{
    const fact *x = of_rank(c, 0, 2, OSG_MAX_RANK);
    dim *dims = set_shape(c, 0, x);

    dims[1] = match_channels(c, x->dims[1]);
}

/* The scale and the bias go by group or by channel. */
static void normalize_groups(op_call *c, int64_t groups)
{
    need_finite(c);
    const fact *x = c->in[0];
    int64_t shape[] = {x->shape[0], groups, x->shape[1] / groups, shape_product(x, 2, x->rank)};
    int64_t parameters[] = {groups, c->in[1]->count / groups, 1};

    x = viewed(c, x, 4, shape);
    sets s = sets_along(c, x, axes_from(2));
    standardise(c, x, s, moments_of(c, x, s, true), viewed(c, c->in[1], 3, parameters),
                viewed(c, c->in[2], 3, parameters));
}

static void eval_instance_norm(op_call *c)
{
    normalize_groups(c, c->in[0]->shape[1]);
}

static void infer_group_norm(op_call *c)
{
    const fact *x = of_rank(c, 0, 2, OSG_MAX_RANK);
    int64_t groups = attr_int(c->node, "num_groups");

    set_shape(c, 0, x);
    if (groups < 1 || dim_bounds(dim_mod(x->dims[1], constant(c, groups))).low > 0)
        reject(c, "cannot split the channels of %s into %" PRId64 " groups", shape_text(c, x),
               groups);
}

static void eval_group_norm(op_call *c)
{
    int64_t groups = attr_int(c->node, "num_groups");
    int64_t parameters = c->opset < 21 ? groups : c->in[0]->shape[1];

    if (c->in[1]->count != parameters || c->in[2]->count != parameters)
        give_up(c);
    normalize_groups(c, groups);
}

static void infer_along_axis(op_call *c)
{
    infer_like_first(c);
    data_axis(c);
}

static void infer_layer_norm(op_call *c)
{
    for (size_t i = 1; i <= 2; i++)
        if (is_wanted(c, i))
            set_type(c, i, attr_int(c->node, "stash_type"));
    infer_along_axis(c);
    for (size_t i = 1; i <= 2; i++) {
        dim *dims = is_wanted(c, i) ? set_shape(c, i, c->in[0]) : NULL;
        for (int axis = data_axis(c); dims && axis < c->in[0]->rank; axis++)
            dims[axis] = constant(c, 1);
    }
}

static void need_broadcast(op_call *c, const fact *f, const fact *x)
{
    if (f->rank > x->rank)
        give_up(c);
    for (int i = 1; i <= f->rank; i++)
        if (f->shape[f->rank - i] != 1 && f->shape[f->rank - i] != x->shape[x->rank - i])
            give_up(c);
}

static moments normalize_layer(op_call *c, bool centred)
{
    const fact *x = c->in[0], *bias = input(c, 2);

    need_finite(c);
    need_broadcast(c, c->in[1], x);
    if (bias)
        need_broadcast(c, bias, x);
    sets s = sets_along(c, x, axes_from(data_axis(c)));
    moments m = moments_of(c, x, s, centred);
    standardise(c, x, s, m, c->in[1], bias);
    return m;
}

static void eval_layer_norm(op_call *c)
{
    moments m = normalize_layer(c, true);
    double epsilon = attr_float(c->node, "epsilon");

    for (int64_t i = 0; i < c->out[1].count; i++)
        set_real(&c->out[1], i, m.mean[i]);
    for (int64_t i = 0; i < c->out[2].count; i++)
        set_real(&c->out[2], i, inverse_deviation(c, m.variance[i], epsilon));
}

static void eval_rms_norm(op_call *c)
{
    normalize_layer(c, false);
}

static void eval_lp_norm(op_call *c)
{
    const fact *x = c->in[0];
    int64_t p = attr_int(c->node, "p");

    need_finite(c);
    if (p != 1 && p != 2)
        give_up(c);
    sets s = sets_along(c, x, (uint64_t)1 << data_axis(c));
    double *sums = SCRATCH(c, double, s.count);
    for (int64_t i = 0; i < x->count; i++)
        sums[s.of[i]] += pow(fabs(real_at(x, i)), (double)p);
    for (int64_t i = 0; i < x->count; i++) {
        double norm = p == 1 ? sums[s.of[i]] : sqrt(sums[s.of[i]]);
        set_real(&c->out[0], i, norm > 0 ? real_at(x, i) / norm : 0);
    }
}

static void eval_mean_variance_norm(op_call *c)
{
    const fact *x = c->in[0], *axes = operand(c, "axes");
    const uint64_t usual_axes = 1 << 0 | 1 << 2 | 1 << 3;

    need_finite(c);
    if (axes ? axes->count == 0 : x->rank < 4)
        give_up(c);
    sets s = sets_along(c, x, axes ? axis_set(c, axes, x->rank) : usual_axes);
    moments m = moments_of(c, x, s, true);
    for (int64_t i = 0; i < x->count; i++) {
        double deviation = sqrt(m.variance[s.of[i]]);
        /* onnx adds 1e-9 to the deviation and ONNX Runtime does not, which shows in a small one. */
        if (deviation < 1e-3)
            give_up(c);
        set_real(&c->out[0], i, (real_at(x, i) - m.mean[s.of[i]]) / deviation);
    }
}

static void eval_lrn(op_call *c)
{
    const fact *x = c->in[0];
    int64_t size = attr_int(c->node, "size");
    double alpha = attr_float(c->node, "alpha"), beta = attr_float(c->node, "beta");
    double bias = attr_float(c->node, "bias");

    need_finite(c);
    if (size < 1 || x->rank < 2)
        give_up(c);
    int64_t channels = x->shape[1], area = shape_product(x, 2, x->rank);
    spend(c, (double)x->count * (double)MIN(size, channels));
    for (int64_t i = 0; i < x->count; i++) {
        int64_t own = i / area % channels, last = MIN(own + size / 2, channels - 1);
        double squares = 0;
        for (int64_t k = MAX(own - (size - 1) / 2, 0); k <= last; k++)
            squares += pow(real_at(x, i + (k - own) * area), 2);
        set_real(&c->out[0], i, real_at(x, i) / pow(bias + alpha / (double)size * squares, beta));
    }
}

/* clang-format off */
#define EPSILON_ATTR {FLOAT_ATTR("epsilon", 1e-5f)}
#define LAYER_NORM_ATTRS ATTRS(EPSILON_ATTR, {INT_ATTR("axis", -1)}, {INT_ATTR("stash_type", 1)})
/* An operand that got a type variable of its own at some opset. */
#define RETYPED(name, variable, opset, arity) \
    {name, T, DATA, arity, .until = opset}, {name, variable, DATA, arity, .since = opset}
/* clang-format on */

const op_def normalization_ops[] = {
    {
        .name = "BatchNormalization",
        .since = 7,
        .traits = NORMALIZES,
        .inputs = OPERANDS({"X", T}, RETYPED("scale", T1, 15, ONE), RETYPED("B", T1, 15, ONE),
                           RETYPED("input_mean", T2, 14, ONE), RETYPED("input_var", T2, 14, ONE)),
        .outputs = OPERANDS({"Y", T}, RETYPED("running_mean", T2, 14, OPTIONAL),
                            RETYPED("running_var", T2, 14, OPTIONAL),
                            {"saved_mean", T, DATA, OPTIONAL, .until = 14},
                            {"saved_var", T, DATA, OPTIONAL, .until = 14}),
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 14}, {T1, FLOATS | BFLOAT}, {T2, FLOATS | BFLOAT}),
        .attrs = ATTRS(EPSILON_ATTR, {FLOAT_ATTR("momentum", 0.9f)},
                       {INT_ATTR("spatial", 1), .until = 9},
                       {INT_ATTR("training_mode", 0), .since = 14}),
        .infer = infer_batch_norm,
        .eval = eval_batch_norm,
    },
    {
        .name = "InstanceNormalization",
        .since = 6,
        .traits = NORMALIZES,
        .inputs = OPERANDS({"input", T}, {"scale", T}, {"B", T}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS(EPSILON_ATTR),
        .infer = infer_instance_norm,
        .eval = eval_instance_norm,
    },
    {
        .name = "GroupNormalization",
        .since = 18,
        .traits = NORMALIZES,
        .inputs = OPERANDS({"X", T}, {"scale", T}, {"bias", T}),
        .outputs = OPERANDS({"Y", T}),
        .types = TYPES({T, FLOATS | BFLOAT}),
        .attrs = ATTRS(EPSILON_ATTR, {"num_groups", OSG_ATTR_INT, .required = true},
                       {INT_ATTR("stash_type", 1), .since = 21}),
        .infer = infer_group_norm,
        .eval = eval_group_norm,
    },
    {
        .name = "LayerNormalization",
        .since = 17,
        .traits = NORMALIZES,
        .inputs = OPERANDS({"X", T}, {"Scale", T}, {"B", T, DATA, OPTIONAL}),
        .outputs =
            OPERANDS({"Y", T}, {"Mean", T1, DATA, OPTIONAL}, {"InvStdDev", T1, DATA, OPTIONAL}),
        .types = TYPES({T, FLOATS | BFLOAT}, {T1, ONLY(OSG_FLOAT) | BFLOAT}),
        .attrs = LAYER_NORM_ATTRS,
        .infer = infer_layer_norm,
        .eval = eval_layer_norm,
    },
    {
        .name = "RMSNormalization",
        .since = 23,
        .traits = NORMALIZES,
        .inputs = OPERANDS({"X", T}, {"scale", T1}),
        .outputs = OPERANDS({"Y", T1}),
        .types = TYPES({T, FLOATS | BFLOAT}, {T1, FLOATS | BFLOAT}),
        .attrs = LAYER_NORM_ATTRS,
        .infer = infer_along_axis,
        .eval = eval_rms_norm,
    },
    {
        .name = "LpNormalization",
        .since = 1,
        INPUT_TO_OUTPUT,
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS({INT_ATTR("axis", -1)}, {INT_ATTR("p", 2)}),
        .infer = infer_along_axis,
        .eval = eval_lp_norm,
    },
    {
        .name = "MeanVarianceNormalization",
        .since = 9,
        X_TO_Y,
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 13}),
        .attrs = ATTRS({"axes", OSG_ATTR_INTS}),
        .infer = infer_like_first,
        .eval = eval_mean_variance_norm,
    },
    {
        .name = "LRN",
        .since = 1,
        X_TO_Y,
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 13}),
        .attrs = ATTRS({FLOAT_ATTR("alpha", 1e-4f)}, {FLOAT_ATTR("beta", 0.75f)},
                       {FLOAT_ATTR("bias", 1)}, {"size", OSG_ATTR_INT, .required = true}),
        .infer = infer_like_first,
        .eval = eval_lrn,
    },
    {0},
};
