/* Classification losses: scores are [batch, classes, ...], and labels lack the classes. */
#include "ops/families/common/named_dims.h"

#include <math.h>

enum { NO_REDUCTION, SUM, MEAN };

static int reduction_of(op_call *c)
{
    return attr_choice(c, "reduction", "none sum mean");
}

static void infer_loss(op_call *c)
{
    bool reduced = reduction_of(c) != NO_REDUCTION;

    if (reduced)
        set_rank(c, 0, 0);
    else
        set_shape(c, 0, c->in[1]);
    const fact *scores = of_rank(c, 0, 2, OSG_MAX_RANK);
    dim dims[OSG_MAX_RANK], *slots[OSG_MAX_RANK];
    for (int i = 0; i < scores->rank - 1; i++) {
        dims[i] = scores->dims[i + (i > 0)];
        slots[i] = &dims[i];
    }
    match_input(c, 1, scores->rank - 1, slots);
    if (!reduced)
        set_dims(c, 0, scores->rank - 1, dims);
    if (c->out_count > 1)
        set_shape(c, 1, scores);
}

static void negate_and_reduce(op_call *c, const double *log_likelihoods)
{
    const fact *scores = c->in[0], *labels = c->in[1], *weights = input(c, 2);
    int64_t classes = scores->shape[1], inner = shape_product(scores, 2, scores->rank);
    int64_t ignored = attr_int(c->node, "ignore_index");
    bool ignores = osg_node_attr(c->node, "ignore_index");
    int reduction = reduction_of(c);
    double sum = 0, total_weight = 0;

    for (int64_t i = 0; i < labels->count; i++) {
        int64_t label = int_at(labels, i);
        if (ignores && label == ignored)
            continue;
        if (label < 0 || label >= classes ||
            (weights && (weights->rank != 1 || weights->count != classes)))
            give_up(c);
        double weight = weights ? real_at(weights, label) : 1;
        double loss = -weight * log_likelihoods[(i / inner * classes + label) * inner + i % inner];
        if (reduction == NO_REDUCTION)
            set_real(&c->out[0], i, loss);
        sum += loss;
        total_weight += weight;
    }
    /* The mean of nothing is a NaN or 0, depending on the runtime. */
    if (reduction == MEAN && total_weight == 0)
        give_up(c);
    if (reduction != NO_REDUCTION)
        set_real(&c->out[0], 0, reduction == MEAN ? sum / total_weight : sum);
}

static void eval_likelihood_loss(op_call *c)
{
    negate_and_reduce(c, known_reals(c, c->in[0]));
}

static void eval_cross_entropy(op_call *c)
{
    const fact *scores = c->in[0];
    int64_t classes = scores->shape[1], inner = shape_product(scores, 2, scores->rank);
    const double *x = known_reals(c, scores);
    double *logs = SCRATCH(c, double, scores->count);

    for (int64_t i = 0; i < c->in[1]->count; i++) {
        int64_t first = i / inner * classes * inner + i % inner, end = first + classes * inner;
        double top = -INFINITY, sum = 0;
        for (int64_t k = first; k < end; k += inner)
            top = fmax(top, x[k]);
        for (int64_t k = first; k < end; k += inner)
            sum += exp(x[k] - top);
        for (int64_t k = first; k < end; k += inner) {
            logs[k] = x[k] - top - log(sum);
            set_real(&c->out[1], k, logs[k]);
        }
    }
    negate_and_reduce(c, logs);
}

/* Labels are not INDICES, since the ignored one may be out of range. */
#define LOSS_ATTRS ATTRS({"ignore_index", OSG_ATTR_INT}, {TEXT_ATTR("reduction", "mean")})

const op_def loss_ops[] = {
    {
        .name = "NegativeLogLikelihoodLoss",
        .since = 12,
        .inputs = OPERANDS({"input", T}, {"target", T1, CONTROL}, {"weight", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"loss", T}),
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 22}, {T1, INDEX_INTS}),
        .attrs = LOSS_ATTRS,
        .infer = infer_loss,
        .eval = eval_likelihood_loss,
    },
    {
        .name = "SoftmaxCrossEntropyLoss",
        .since = 12,
        .inputs = OPERANDS({"scores", T}, {"labels", T1, CONTROL}, {"weights", T, DATA, OPTIONAL}),
        .outputs = OPERANDS({"output", T}, {"log_prob", T, DATA, OPTIONAL}),
        .types = TYPES({T, FLOATS}, {T, BFLOAT, 13}, {T1, INDEX_INTS}),
        .attrs = LOSS_ATTRS,
        .infer = infer_loss,
        .eval = eval_cross_entropy,
    },
    {0},
};
