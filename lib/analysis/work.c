#include "analysis/work.h"

#include "ops/equation.h"

#include <string.h>

/* Stands in for a dim that is not fixed, other than a count of rows. */
enum { TYPICAL_DIM = 32 };

/* `x` is the data, `w` what it is multiplied with, and `y` the result. */
typedef struct operands {
    const osg_node *node;
    const fact *x, *w, *y;
} operands;

/* Products are taken apart, so that equal terms have equal factors. */
static void add_factor(dim_factors *p, dim d)
{
    dim left, right;
    int64_t n;

    if (osg_dim_as_int(&n, d)) {
        interval result = interval_mul((interval){p->number, p->number}, (interval){n, n});
        p->unknown |= !interval_is_finite(result);
        p->number = result.high;
    } else if (!d || p->count == MOST_PRODUCT_FACTORS) {
        p->unknown = true;
    } else if (dim_split(&left, &right, d) == DIM_PRODUCT && osg_dim_low(left) >= 0 &&
               osg_dim_low(right) >= 0) {
        add_factor(p, left);
        add_factor(p, right);
    } else {
        p->factors[p->count++] = d;
    }
}

static void multiply_guessing(dim_factors *p, dim d, double guess)
{
    int64_t n;

    p->rough *= osg_dim_as_int(&n, d) ? (double)n : guess;
    add_factor(p, d);
}

void multiply_by(dim_factors *p, dim d)
{
    multiply_guessing(p, d, TYPICAL_DIM);
}

static dim dim_at(const fact *f, int axis)
{
    axis += axis < 0 ? f->rank : 0;
    return axis >= 0 && axis < f->rank ? f->dims[axis] : NULL;
}

static dim_factors times_dims(dim_factors p, const fact *f, int from, int to)
{
    p.unknown |= f->rank < 0;
    for (int i = from; i < MIN(to, f->rank); i++)
        multiply_guessing(&p, f->dims[i], i ? TYPICAL_DIM : 1);
    return p;
}

static dim_factors times(dim_factors p, dim d)
{
    multiply_by(&p, d);
    return p;
}

dim_factors element_count(const fact *f)
{
    return times_dims(JUST(1), f, 0, f->rank);
}

static const fact *named_input(const osg_node *node, const char *name)
{
    int position = input_position(node, name);
    const osg_value *value = position < 0 ? NULL : osg_node_input(node, position);

    return value ? fact_of(value) : NULL;
}

static dim attr_as_dim(const osg_node *node, const char *name)
{
    return dim_const(node->graph->model->analysis->pool, attr_int(node, name));
}

static dim_factors of_conv(operands o)
{
    return times_dims(element_count(o.y), o.w, 1, o.w->rank);
}

static dim_factors of_conv_transpose(operands o)
{
    return times_dims(element_count(o.x), o.w, 1, o.w->rank);
}

static dim_factors of_matmul(operands o)
{
    bool moved = attr_int(o.node, "transBatchA"); /* [rows, batches..., columns] */
    dim inner = dim_at(o.x, !attr_int(o.node, "transA") ? -1 : moved ? 0 : -2);
    int64_t n;

    /* Weights often know what the data does not. */
    if (!osg_dim_as_int(&n, inner) && o.w->rank == 2 && o.w->shape)
        inner = dim_at(o.w, attr_int(o.node, "transB") != 0);
    return times(element_count(o.y), inner);
}

static dim_factors of_packed_matmul(operands o)
{
    return times(element_count(o.y), attr_as_dim(o.node, "K"));
}

/* One for each combination of the labels. With more operands it depends on the runtime's order. */
static dim_factors of_einsum(operands o)
{
    equation_term terms[3] = {{o.x->rank}, {o.w->rank}};
    dim_factors p = element_count(o.y);

    if (o.node->input_count == 1)
        return JUST(0);
    if (o.node->input_count > 2 ||
        equation_parse(terms, 2, attr_text(o.node, "equation")) != EQUATION_OK)
        return times(p, NULL);
    for (int label = 0; label < EQUATION_LABELS; label++) {
        int a = equation_axis(&terms[0], label), b = equation_axis(&terms[1], label);
        /* What only one operand has is summed up before the product. */
        if (a >= 0 && b >= 0 && !equation_has(&terms[2], label))
            multiply_by(&p, dim_broadcast(o.x->dims[a], o.w->dims[b]));
    }
    return p;
}

/* At each step of each sample, every gate reads the input and the hidden state. */
static dim_factors of_recurrence(operands o)
{
    dim_factors gates = times_dims(times_dims(JUST(1), o.x, 0, 2), o.w, 0, 2);

    return times(gates, osg_dim_add(dim_at(o.w, 2), dim_at(fact_of(osg_node_input(o.node, 2)), 2)));
}

/* Each query meets each key, and then each value. */
static dim_factors of_attention(operands o)
{
    const fact *past = named_input(o.node, "past_key");
    dim keys = past ? osg_dim_add(dim_at(o.w, -2), dim_at(past, -2)) : dim_at(o.w, -2);
    dim_factors pairs = times(times_dims(JUST(1), o.x, 0, o.x->rank - 1), keys);

    return times(pairs, osg_dim_add(dim_at(o.x, -1), dim_at(o.y, -1)));
}

static dim_factors not_known(operands o)
{
    return times(element_count(o.y), NULL);
}

/* Any other operator of the table has no products of matrices. */
static const struct {
    const char *names;
    dim_factors (*count)(operands o);
    int weights; /* the position of `w` */
} rules[] = {
    {"Conv ConvInteger DeformConv FusedConv CausalConvWithState", of_conv, 1},
    {"QLinearConv", of_conv, 3},
    {"ConvTranspose", of_conv_transpose, 1},
    {"MatMul Gemm MatMulInteger FusedMatMul FusedGemm GemmFastGelu DynamicQuantizeMatMul "
     "MatMulIntegerToFloat",
     of_matmul, 1},
    {"QLinearMatMul QGemm", of_matmul, 3},
    {"MatMulNBits", of_packed_matmul, 1},
    {"Einsum", of_einsum, 1},
    {"RNN GRU LSTM", of_recurrence, 1},
    {"Attention", of_attention, 1},
    {"QAttention MultiHeadAttention GroupQueryAttention LinearAttention DFT STFT Det Inverse",
     not_known, 1},
};

dim_factors multiply_adds(const osg_node *node, const fact *shapes)
{
    operands o = {node, fact_of(osg_node_input(node, 0)), NULL, fact_of(osg_node_output(node, 0))};

    /* com.microsoft's Attention is another operator than ONNX's. */
    if (!node->op || node->problem || (node->op->domain && !strcmp(node->op_type, "Attention")))
        return not_known(o);
    for (size_t i = 0; i < COUNT(rules); i++) {
        if (!has_word(rules[i].names, node->op_type))
            continue;
        o.w = fact_of(osg_node_input(node, rules[i].weights));
        return rules[i].count(shapes ? (operands){node, &shapes[0], &shapes[1], &shapes[2]} : o);
    }
    return JUST(0);
}
