/* Normalisations: (x - mean) / sqrt(variance + epsilon). The statistics of 16-bit floats are taken
 * in FLOAT, since their squares overflow. */
#include "decompose/table.h"

typedef struct moments {
    int64_t axes[OSG_MAX_RANK];
    size_t count;
    bool centred;
    float epsilon;
    osg_dtype type;              /* in which they are computed */
    osg_value *mean, *deviation; /* set by `standardise` */
} moments;

static osg_value *mean_of(osg_rewriter *rw, osg_value *x, const moments *m)
{
    osg_value *mean = emit(rw, "ReduceMean", x);

    osg_put_ints(rw, osg_node_of(mean), "axes", m->axes, m->count);
    osg_put_int(rw, osg_node_of(mean), "keepdims", 1);
    return mean;
}

/* Gives the result in m->type. */
static osg_value *standardise(const decomposer *d, osg_value *x, moments *m)
{
    osg_rewriter *rw = d->rw;
    bool precise = d->type == OSG_DOUBLE || attr_int(d->node, "stash_type") == OSG_DOUBLE;

    m->type = precise ? OSG_DOUBLE : OSG_FLOAT;
    x = cast_between(rw, x, d->type, m->type);
    if (m->centred) {
        m->mean = mean_of(rw, x, m);
        x = emit(rw, "Sub", x, m->mean);
    }
    osg_value *variance = mean_of(rw, emit(rw, "Mul", x, x), m);
    if (node_is(d->node, "MeanVarianceNormalization")) {
        osg_value *root = emit(rw, "Sqrt", variance);
        m->deviation = emit(rw, "Add", root, osg_emit_real(rw, m->type, m->epsilon));
    } else {
        variance = emit(rw, "Add", variance, osg_emit_real(rw, m->type, m->epsilon));
        m->deviation = emit(rw, "Sqrt", variance);
    }
    return emit(rw, "Div", x, m->deviation);
}

static int64_t first_axis(const osg_node *node, int rank)
{
    return from_front(osg_node_attr(node, "axis") ? attr_int(node, "axis") : -1, rank);
}

static void precheck_trailing(precheck *pre)
{
    int64_t axis = first_axis(pre->node, pre->x->rank);

    if (pre->x->rank < 0 && (axis >= 0 || axis < -OSG_MAX_RANK || pre->opset < 11))
        need_rank(pre, pre->x);
    else if (pre->x->rank >= 0 && (axis < 0 || axis >= pre->x->rank))
        rule_out(pre, "its axis is out of range");
    for (size_t i = 1; pre->node->op->domain && i <= 2; i++)
        if (output_is_used(pre->node, i))
            rule_out(pre, "its mean or inverse deviation is used, and has no specified shape");
}

static moments trailing(const decomposer *d, bool centred, float epsilon)
{
    moments m = {.centred = centred, .epsilon = float_or(d->node, "epsilon", epsilon)};

    for (int64_t axis = first_axis(d->node, d->rank); axis < MAX(d->rank, 0); axis++)
        m.axes[m.count++] = axis;
    return m;
}

/* The result times the input at `index`, in that input's type. */
static osg_value *rescale(const decomposer *d, osg_value *y, const moments *m, size_t index)
{
    osg_dtype type = input_fact(d->node, index)->type;

    y = cast_between(d->rw, y, m->type, type ? type : d->type);
    return emit(d->rw, "Mul", y, osg_node_input(d->node, index));
}

static void precheck_layer_norm(precheck *pre)
{
    precheck_trailing(pre);
    if (attr_int(pre->node, "stash_type") != OSG_FLOAT &&
        (output_is_used(pre->node, 1) || output_is_used(pre->node, 2)))
        rule_out(pre, "its Mean or InvStdDev output is used, and is not FLOAT");
}

static osg_value *layer_norm(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    moments m = trailing(d, true, 1e-5F);
    osg_value *y = standardise(d, d->x, &m);

    if (output_is_used(d->node, 1))
        d->with[1] = cast_between(rw, m.mean, m.type, OSG_FLOAT);
    if (output_is_used(d->node, 2))
        d->with[2] = cast_between(rw, emit(rw, "Reciprocal", m.deviation), m.type, OSG_FLOAT);
    return plus_input(d, rescale(d, y, &m, 1), 2);
}

static void precheck_rms_norm(precheck *pre)
{
    precheck_trailing(pre);
    need_operators(pre, "Mul", input_fact(pre->node, 1)->type);
}

static osg_value *rms_norm(decomposer *d)
{
    moments m = trailing(d, false, 1e-5F);
    return rescale(d, standardise(d, d->x, &m), &m, 1);
}

static osg_value *skip_norm(decomposer *d)
{
    bool centred = input_position(d->node, "beta") >= 0;
    moments m = trailing(d, centred, 1e-12F);
    osg_value *sum = plus_input(d, plus_input(d, d->x, 1), input_position(d->node, "bias"));
    osg_value *y = rescale(d, standardise(d, sum, &m), &m, 2);

    if (output_is_used(d->node, 3))
        d->with[3] = sum;
    return centred ? plus_input(d, y, 3) : y;
}

enum { SEGMENT_IDS = 1, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };

static void precheck_embedding(precheck *pre)
{
    need_operators(pre, "Add Mul", input_fact(pre->node, WORDS)->type);
    if (!osg_node_input(pre->node, POSITION_IDS))
        need_positions(pre, pre->x, 1);
    if (!osg_node_input(pre->node, SEGMENT_IDS) != !osg_node_input(pre->node, SEGMENTS))
        rule_out(pre, "it has only one of segment_ids and segment_embedding");
}

/* Its second output counts the ones in each row of the mask, and is 0 without a mask. */
static osg_value *embedding_norm(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    const osg_node *node = d->node;
    osg_value *places = osg_node_input(node, POSITION_IDS), *mask = osg_node_input(node, MASK);
    osg_value *sum = emit_gather(rw, osg_node_input(node, WORDS), d->x, 0);
    moments m = {{2}, 1, true, float_or(node, "epsilon", 1e-12F)};

    places = places ? places : emit_positions(rw, d->x, 1);
    sum = emit(rw, "Add", sum, emit_gather(rw, osg_node_input(node, POSITIONS), places, 0));
    if (osg_node_input(node, SEGMENTS))
        sum = emit(
            rw, "Add", sum,
            emit_gather(rw, osg_node_input(node, SEGMENTS), osg_node_input(node, SEGMENT_IDS), 0));
    if (output_is_used(node, 1)) {
        osg_value *ones = mask ? emit(rw, "Equal", mask, osg_emit_int(rw, OSG_INT32, 1))
                               : emit(rw, "Less", d->x, d->x);
        d->with[1] = reduce_along(rw, "ReduceSum", osg_emit_cast(rw, ones, OSG_INT32), 1, false);
    }
    if (output_is_used(node, 2))
        d->with[2] = sum;
    d->type = input_fact(node, WORDS)->type;
    return plus_input(d, rescale(d, standardise(d, sum, &m), &m, GAMMA), BETA);
}

/* The number of elements in a sample, or -1 unless it is fixed and positive. */
static int64_t sample_size(const fact *x)
{
    int64_t size = 1;

    for (int i = 1; i < x->rank; i++)
        if (fixed_dim(x, i) < 1 || __builtin_mul_overflow(size, fixed_dim(x, i), &size))
            return -1;
    return size;
}

static void precheck_group_norm(precheck *pre)
{
    if (need_rank(pre, pre->x) && (pre->x->rank < 2 || attr_int(pre->node, "num_groups") < 1))
        rule_out(pre, "it has no channels to group");
    if (sample_size(pre->x) < 0)
        pre->assumption = "the input of GroupNormalization is not empty";
}

static osg_value *scale_and_shift(const decomposer *d, osg_value *y, int axes_after)
{
    osg_rewriter *rw = d->rw;

    y = emit(rw, "Mul", y, add_axes(rw, osg_node_input(d->node, 1), 1, axes_after));
    return emit(rw, "Add", y, add_axes(rw, osg_node_input(d->node, 2), 1, axes_after));
}

/* Scale and bias are for each group before opset 21, and for each channel from then on. */
static osg_value *group_norm(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    const fact *x = fact_of(d->x);
    int64_t groups = attr_int(d->node, "num_groups"), size = sample_size(x);
    int64_t grouped[] = {0, groups, size < 0 ? -1 : size / groups}, shape[OSG_MAX_RANK] = {0};
    moments m = {{2}, 1, true, attr_float(d->node, "epsilon")};
    osg_value *y = standardise(d, osg_emit_reshape(rw, d->x, grouped, 3), &m);

    y = cast_between(rw, y, m.type, d->type);
    if (d->node->opset < 21)
        y = scale_and_shift(d, y, 1);
    for (int i = 1; i < d->rank; i++)
        shape[i] = fixed_dim(x, i);
    y = size < 0 ? emit(rw, "Reshape", y, emit(rw, "Shape", d->x))
                 : osg_emit_reshape(rw, y, shape, d->rank);
    return d->node->opset < 21 ? y : scale_and_shift(d, y, d->rank - 2);
}

static void precheck_mean_variance(precheck *pre)
{
    const osg_attr *axes = osg_node_attr(pre->node, "axes");

    if (need_rank(pre, pre->x) &&
        (axes ? !axes->count || axes->count > OSG_MAX_RANK : pre->x->rank < 4))
        rule_out(pre, "its axes do not fit its input");
}

static osg_value *mean_variance(decomposer *d)
{
    const osg_attr *axes = osg_node_attr(d->node, "axes");
    moments m = {{0, 2, 3}, axes ? axes->count : 3, true, 1e-9F};

    for (size_t i = 0; axes && i < m.count; i++)
        m.axes[i] = from_front(osg_attr_ints(axes)[i], d->rank);
    osg_value *y = standardise(d, d->x, &m);
    return cast_between(d->rw, y, m.type, d->type);
}

const decomposition norm_decompositions[] = {
    {"LayerNormalization", "Add Mul", layer_norm, precheck_layer_norm},
    {"RMSNormalization", "Cast", rms_norm, precheck_rms_norm},
    {"GroupNormalization", "Add Mul", group_norm, precheck_group_norm},
    {"MeanVarianceNormalization", "Cast", mean_variance, precheck_mean_variance},
    {"SimplifiedLayerNormalization", "Cast", rms_norm, precheck_rms_norm, "*"},
    {"SkipLayerNormalization", "Add Mul", skip_norm, precheck_trailing, MICROSOFT},
    {"SkipSimplifiedLayerNormalization", "Add Mul", skip_norm, precheck_trailing, MICROSOFT},
    {"EmbedLayerNormalization", "Less", embedding_norm, precheck_embedding, MICROSOFT},
    {0},
};
