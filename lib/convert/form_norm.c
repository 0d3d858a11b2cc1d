/* Normalisations: (x - mean) / sqrt(variance + epsilon). The statistics of 16-bit floats are taken
 * in FLOAT, since their squares overflow. */
#include "convert/forms.h"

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

    put_ints(rw, node_of(mean), "axes", m->axes, m->count);
    put_int(rw, node_of(mean), "keepdims", 1);
    return mean;
}

/* Gives the result in m->type. */
static osg_value *standardise(const expansion *e, osg_value *x, moments *m)
{
    osg_rewriter *rw = e->rw;
    bool precise = e->type == OSG_DOUBLE || attr_int(e->node, "stash_type") == OSG_DOUBLE;

    m->type = precise ? OSG_DOUBLE : OSG_FLOAT;
    x = cast_between(rw, x, e->type, m->type);
    if (m->centred) {
        m->mean = mean_of(rw, x, m);
        x = emit(rw, "Sub", x, m->mean);
    }
    osg_value *variance = mean_of(rw, emit(rw, "Mul", x, x), m);
    if (node_is(e->node, "MeanVarianceNormalization")) {
        osg_value *root = emit(rw, "Sqrt", variance);
        m->deviation = emit(rw, "Add", root, emit_real(rw, m->type, m->epsilon));
    } else {
        variance = emit(rw, "Add", variance, emit_real(rw, m->type, m->epsilon));
        m->deviation = emit(rw, "Sqrt", variance);
    }
    return emit(rw, "Div", x, m->deviation);
}

static int64_t first_axis(const osg_node *node, int rank)
{
    return from_front(osg_node_attr(node, "axis") ? attr_int(node, "axis") : -1, rank);
}

static void vet_trailing(inquiry *q)
{
    int64_t axis = first_axis(q->node, q->x->rank);

    if (q->x->rank < 0 && (axis >= 0 || axis < -OSG_MAX_RANK || q->opset < 11))
        need_rank(q, q->x);
    else if (q->x->rank >= 0 && (axis < 0 || axis >= q->x->rank))
        object(q, "its axis is out of range");
    for (size_t i = 1; q->node->op->domain && i <= 2; i++)
        if (output_is_used(q->node, i))
            object(q, "its statistics are used, and their form is not specified");
}

static moments trailing(const expansion *e, bool centred, float epsilon)
{
    moments m = {.centred = centred, .epsilon = float_or(e->node, "epsilon", epsilon)};

    for (int64_t axis = first_axis(e->node, e->rank); axis < MAX(e->rank, 0); axis++)
        m.axes[m.count++] = axis;
    return m;
}

/* The result times the input at `index`, in that input's type. */
static osg_value *rescale(const expansion *e, osg_value *y, const moments *m, size_t index)
{
    osg_dtype type = input_fact(e->node, index)->type;

    y = cast_between(e->rw, y, m->type, type ? type : e->type);
    return emit(e->rw, "Mul", y, osg_node_input(e->node, index));
}

static void vet_layer_norm(inquiry *q)
{
    vet_trailing(q);
    if (attr_int(q->node, "stash_type") != OSG_FLOAT &&
        (output_is_used(q->node, 1) || output_is_used(q->node, 2)))
        object(q, "its statistics are used, and are not FLOAT");
}

static osg_value *layer_norm(expansion *e)
{
    osg_rewriter *rw = e->rw;
    moments m = trailing(e, true, 1e-5F);
    osg_value *y = standardise(e, e->x, &m);

    if (output_is_used(e->node, 1))
        e->with[1] = cast_between(rw, m.mean, m.type, OSG_FLOAT);
    if (output_is_used(e->node, 2))
        e->with[2] = cast_between(rw, emit(rw, "Reciprocal", m.deviation), m.type, OSG_FLOAT);
    return plus_input(e, rescale(e, y, &m, 1), 2);
}

static void vet_rms_norm(inquiry *q)
{
    vet_trailing(q);
    need_operators(q, "Mul", input_fact(q->node, 1)->type);
}

static osg_value *rms_norm(expansion *e)
{
    moments m = trailing(e, false, 1e-5F);
    return rescale(e, standardise(e, e->x, &m), &m, 1);
}

static osg_value *skip_norm(expansion *e)
{
    bool centred = input_position(e->node, "beta") >= 0;
    moments m = trailing(e, centred, 1e-12F);
    osg_value *sum = plus_input(e, plus_input(e, e->x, 1), input_position(e->node, "bias"));
    osg_value *y = rescale(e, standardise(e, sum, &m), &m, 2);

    if (output_is_used(e->node, 3))
        e->with[3] = sum;
    return centred ? plus_input(e, y, 3) : y;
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

static void vet_group_norm(inquiry *q)
{
    if (need_rank(q, q->x) && (q->x->rank < 2 || attr_int(q->node, "num_groups") < 1))
        object(q, "it has no channels to group");
    if (sample_size(q->x) < 0)
        q->assumption = "the input of GroupNormalization is not empty";
}

static osg_value *scale_and_shift(const expansion *e, osg_value *y, int axes_after)
{
    osg_rewriter *rw = e->rw;

    y = emit(rw, "Mul", y, add_axes(rw, osg_node_input(e->node, 1), 1, axes_after));
    return emit(rw, "Add", y, add_axes(rw, osg_node_input(e->node, 2), 1, axes_after));
}

/* Scale and bias are for each group before opset 21, and for each channel from then on. */
static osg_value *group_norm(expansion *e)
{
    osg_rewriter *rw = e->rw;
    const fact *x = fact_of(e->x);
    int64_t groups = attr_int(e->node, "num_groups"), size = sample_size(x);
    int64_t grouped[] = {0, groups, size < 0 ? -1 : size / groups}, shape[OSG_MAX_RANK] = {0};
    moments m = {{2}, 1, true, attr_float(e->node, "epsilon")};
    osg_value *y = standardise(e, emit_reshape(rw, e->x, grouped, 3), &m);

    y = cast_between(rw, y, m.type, e->type);
    if (e->node->opset < 21)
        y = scale_and_shift(e, y, 1);
    for (int i = 1; i < e->rank; i++)
        shape[i] = fixed_dim(x, i);
    y = size < 0 ? emit(rw, "Reshape", y, emit(rw, "Shape", e->x))
                 : emit_reshape(rw, y, shape, e->rank);
    return e->node->opset < 21 ? y : scale_and_shift(e, y, e->rank - 2);
}

static void vet_mean_variance(inquiry *q)
{
    const osg_attr *axes = osg_node_attr(q->node, "axes");

    if (need_rank(q, q->x) && (axes ? !axes->count || axes->count > OSG_MAX_RANK : q->x->rank < 4))
        object(q, "its axes do not fit its input");
}

static osg_value *mean_variance(expansion *e)
{
    const osg_attr *axes = osg_node_attr(e->node, "axes");
    moments m = {{0, 2, 3}, axes ? axes->count : 3, true, 1e-9F};

    for (size_t i = 0; axes && i < m.count; i++)
        m.axes[i] = from_front(osg_attr_ints(axes)[i], e->rank);
    osg_value *y = standardise(e, e->x, &m);
    return cast_between(e->rw, y, m.type, e->type);
}

const form norm_forms[] = {
    {"LayerNormalization", "Add Mul", layer_norm, vet_layer_norm},
    {"RMSNormalization", "Cast", rms_norm, vet_rms_norm},
    {"GroupNormalization", "Add Mul", group_norm, vet_group_norm},
    {"MeanVarianceNormalization", "Cast", mean_variance, vet_mean_variance},
    {"SimplifiedLayerNormalization", "Cast", rms_norm, vet_rms_norm, "*"},
    {"SkipLayerNormalization", "Add Mul", skip_norm, vet_trailing, MICROSOFT},
    {"SkipSimplifiedLayerNormalization", "Add Mul", skip_norm, vet_trailing, MICROSOFT},
    {0},
};
