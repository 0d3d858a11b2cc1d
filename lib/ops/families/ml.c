/* Shape rules for ONNX's domains of classical learning and of training. */
#include "ops/families/common/named_dims.h"

/* A vector counts as a batch of one in ONNX Runtime, and as a vector in onnx. */
static void infer_feature_extractor(op_call *c)
{
    const fact *x = of_rank(c, 0, 2, OSG_MAX_RANK);
    dim *dims = set_shape(c, 0, x);

    dims[x->rank - 1] = c->in[1]->rank < 0 ? NULL : product_of_dims(c, c->in[1], 0, c->in[1]->rank);
}

static void infer_label_encoder(op_call *c)
{
    const osg_attr *values = osg_node_attr(c->node, "values_tensor");

    if (values)
        set_type(c, 0, (*(osg_tensor *const *)values->items)->type);
    else if (osg_node_attr(c->node, "values_int64s"))
        set_type(c, 0, OSG_INT64);
    else if (osg_node_attr(c->node, "values_floats"))
        set_type(c, 0, OSG_FLOAT);
    else if (osg_node_attr(c->node, "values_strings"))
        set_type(c, 0, OSG_STRING);
    infer_like_first(c);
}

static void infer_tree_ensemble(op_call *c)
{
    dim batch = NULL;

    MATCH(c, 0, &batch, NULL);
    SET_DIMS(c, 0, batch, attr_dim(c, "n_targets"));
}

/* After the rate and the step come the weights, their gradients and each kind of state. All but
 * the gradients come out again. The row's detail counts the kinds of output. */
static void infer_optimizer(op_call *c)
{
    size_t kinds = *(const size_t *)c->node->op->detail, weights = c->out_count / kinds;

    if (!weights || c->out_count % kinds || c->in_count != 2 + c->out_count + weights)
        give_up(c);
    for (size_t i = 0; i < c->out_count; i++) {
        const fact *old = c->in[2 + i + (i < weights ? 0 : weights)];
        if (old->type)
            set_type(c, i, old->type);
        /* The operands of one weight broadcast, which leaves them as they are if they agree. */
        bool agree = true;
        for (size_t k = 0; k <= kinds; k++)
            agree = agree && fact_same_shape(old, c->in[2 + k * weights + i % weights]);
        if (agree)
            set_shape(c, i, old);
    }
}

#define ML(op, version) .name = op, .domain = "ai.onnx.ml", .since = version
#define WIDE_FLOATS (ONLY(OSG_FLOAT) | ONLY(OSG_DOUBLE))
#define LABELS (WIDE_FLOATS | INDEX_INTS | ONLY(OSG_INT16) | ONLY(OSG_STRING))

/* clang-format off */
#define OPTIMIZER(op, kinds)                                                                  \
    {                                                                                         \
        .name = op, .domain = "ai.onnx.preview.training", .since = 1,                         \
        .inputs = OPERANDS({"R", T1}, {"T", OSG_INT64, CONTROL}, {"inputs", T, DATA, MIXED}), \
        .outputs = OPERANDS({"outputs", T, DATA, MIXED}),                                     \
        .types = TYPES({T, WIDE_FLOATS}, {T1, WIDE_FLOATS}),                                  \
        .infer = infer_optimizer, .detail = &(const size_t){kinds},                           \
    }
/* clang-format on */

const op_def ml_ops[] = {
    {
        ML("ArrayFeatureExtractor", 1),
        .inputs = OPERANDS({"X", T}, {"Y", OSG_INT64, INDICES}),
        .outputs = OPERANDS({"Z", T}),
        .types = TYPES({T, WIDE_FLOATS | INDEX_INTS | ONLY(OSG_STRING)}),
        .infer = infer_feature_extractor,
    },
    {
        ML("Binarizer", 1),
        .traits = COMPARES,
        X_TO_Y,
        .types = TYPES({T, WIDE_FLOATS | INDEX_INTS}),
        .infer = infer_like_first,
    },
    {
        ML("LabelEncoder", 2),
        .traits = ROUNDS,
        .inputs = OPERANDS({"X", T1}),
        .outputs = OPERANDS({"Y", T2}),
        .types = TYPES({T1, LABELS}, {T2, LABELS}),
        .attrs = ATTRS({"values_tensor", OSG_ATTR_TENSOR}),
        .infer = infer_label_encoder,
    },
    {
        ML("TreeEnsemble", 5),
        .traits = COMPARES,
        X_TO_Y,
        .types = TYPES({T, FLOATS}),
        .attrs = ATTRS({"n_targets", OSG_ATTR_INT}),
        .infer = infer_tree_ensemble,
    },
    OPTIMIZER("Adagrad", 2),
    OPTIMIZER("Adam", 3),
    OPTIMIZER("Momentum", 2),
    {0},
};
