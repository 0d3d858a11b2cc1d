/* The layers that ONNX Runtime fuses when it saves an optimised model, taken apart again. */
#include "decompose/table.h"
#include "ops/element.h"

#include <string.h>

/* With the attributes that take the fused operator's parameters, in their order. */
typedef struct activation {
    const char *name, *parameters[2];
} activation;

static const activation activations[] = {
    {"Relu"},
    {"Tanh"},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"LeakyRelu", {"alpha"}},
    {"Elu", {"alpha"}},
    {"ThresholdedRelu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"Selu", {"alpha", "gamma"}},
    {"Clip", {"min", "max"}},
};

static const activation *activation_of(const osg_node *node)
{
    for (size_t i = 0; i < COUNT(activations); i++)
        if (attr_is(node, "activation", activations[i].name))
            return &activations[i];
    return NULL;
}

/* FusedConv has a list, and FusedGemm an attribute for each. NULL if it is not given. */
static const float *parameter_of(const osg_node *node, size_t index)
{
    const osg_attr *list = osg_node_attr(node, "activation_params");
    const char *name = activation_of(node)->parameters[index];

    if (list)
        return index < list->count && osg_attr_floats(list) ? osg_attr_floats(list) + index : NULL;
    for (size_t i = 0; i < node->attrs.count; i++) {
        const char *given = node->attrs.at[i]->name, *prefix = "activation_";
        if (!strncmp(given, prefix, strlen(prefix)) && !strcmp(given + strlen(prefix), name))
            return osg_attr_floats(node->attrs.at[i]);
    }
    return NULL;
}

static void precheck_activation(precheck *pre)
{
    const activation *a = activation_of(pre->node);

    if (!a && attr_text(pre->node, "activation").size)
        rule_out(pre, "its activation is unknown");
    if (a)
        need_operators(pre, a->name, pre->x->type);
    for (size_t i = 0; a && i < COUNT(a->parameters) && a->parameters[i]; i++)
        if (!parameter_of(pre->node, i))
            rule_out(pre, "it does not give the %s of its activation", a->parameters[i]);
}

static osg_value *activated(const decomposer *d, osg_value *x)
{
    const activation *a = activation_of(d->node);
    osg_value *operands[3] = {x};
    size_t count = 0;

    if (!a)
        return x;
    while (count < COUNT(a->parameters) && a->parameters[count])
        count++;
    bool takes_inputs = !strcmp(a->name, "Clip") && d->rw->opset >= 11;
    for (size_t i = 0; takes_inputs && i < count; i++)
        operands[i + 1] = number(d, *parameter_of(d->node, i));
    osg_value *y = osg_emit(d->rw, a->name, operands, takes_inputs ? count + 1 : 1);
    for (size_t i = 0; !takes_inputs && i < count; i++)
        osg_put_float(d->rw, osg_node_of(y), a->parameters[i], *parameter_of(d->node, i));
    return y;
}

static osg_value *layer(const decomposer *d, const char *op_type, const char *attributes)
{
    osg_value *operands[] = {d->x, osg_node_input(d->node, 1), osg_node_input(d->node, 2)};
    osg_value *y = osg_emit(d->rw, op_type, operands, operands[2] ? 3 : 2);

    copy_attrs(d, y, attributes);
    return y;
}

static osg_value *conv(decomposer *d)
{
    osg_value *y = layer(d, "Conv", "auto_pad dilations group kernel_shape pads strides");
    return activated(d, plus_input(d, y, 3));
}

static void precheck_gemm(precheck *pre)
{
    precheck_activation(pre);
    if (pre->opset < 11 && !osg_node_input(pre->node, 2))
        rule_out(pre, "Gemm needs a C before opset 11");
}

static osg_value *gemm(decomposer *d)
{
    return activated(d, layer(d, "Gemm", "alpha beta transA transB"));
}

static void precheck_matmul(precheck *pre)
{
    if (attr_int(pre->node, "transA") || attr_int(pre->node, "transBatchA"))
        need_rank(pre, pre->x);
    if (attr_int(pre->node, "transB") || attr_int(pre->node, "transBatchB"))
        need_rank(pre, input_fact(pre->node, 1));
}

/* The batch flag moves the first axis behind the other batch axes. */
static osg_value *factor(const decomposer *d, size_t index, const char *flag,
                         const char *batch_flag)
{
    osg_value *x = osg_node_input(d->node, index);
    int rank = fact_of(x)->rank;

    if (attr_int(d->node, batch_flag))
        x = move_axis(d->rw, x, rank, 0, rank - 2);
    return attr_int(d->node, flag) && rank > 1 ? move_axis(d->rw, x, rank, rank - 1, rank - 2) : x;
}

static osg_value *matmul(decomposer *d)
{
    osg_value *a = factor(d, 0, "transA", "transBatchA");
    osg_value *y = emit(d->rw, "MatMul", a, factor(d, 1, "transB", "transBatchB"));
    float alpha = float_or(d->node, "alpha", 1);

    return alpha == 1 ? y : emit(d->rw, "Mul", y, number(d, alpha));
}

static osg_value *bias_add(decomposer *d)
{
    return plus_input(d, plus_input(d, d->x, 1), 2);
}

enum { PACKED = 1, SCALES, ZEROS, GROUPS, BIAS };

/* The weights are N rows, each of blocks of packed numbers with a scale and a zero point. */
typedef struct packing {
    int64_t rows, columns, bits, block, blocks;
} packing;

static packing packing_of(const osg_node *node)
{
    packing p = {attr_int(node, "N"), attr_int(node, "K"),
                 osg_node_attr(node, "bits") ? attr_int(node, "bits") : 4,
                 attr_int(node, "block_size")};

    p.blocks = p.block > 0 && p.columns > 0 ? (p.columns - 1) / p.block + 1 : 0;
    return p;
}

static int64_t zero_bytes(const packing *p)
{
    return (p->blocks * p->bits + 7) / 8;
}

static void precheck_packed(precheck *pre)
{
    const osg_node *node = pre->node;
    const fact *zeros = input_fact(node, ZEROS);
    packing p = packing_of(node);

    for (size_t i = PACKED; i <= ZEROS; i++)
        if (osg_node_input(node, i) && !is_constant(osg_node_input(node, i)))
            rule_out(pre, "its weights are not constant");
    if (osg_node_input(node, GROUPS) || (p.bits != 2 && p.bits != 4 && p.bits != 8))
        rule_out(pre, "it has g_idx, or other bits than 2, 4 and 8");
    need_room(pre, (double)p.rows * (double)p.columns, 0x1p28);
    if (pre->obstacle)
        return;
    if (p.rows < 1 || !p.blocks || p.block % 8 || !is_short(p.block) ||
        input_fact(node, PACKED)->count != p.rows * p.blocks * p.block * p.bits / 8 ||
        input_fact(node, SCALES)->count != p.rows * p.blocks ||
        (osg_node_input(node, ZEROS) &&
         zeros->count != p.rows * (zeros->type == OSG_UINT8 ? zero_bytes(&p) : p.blocks)))
        rule_out(pre, "its weights do not have the size that its attributes give");
}

static double unpack(const fact *bytes, int64_t bit, int64_t bits)
{
    return (double)(int_at(bytes, bit / 8) >> bit % 8 & ((1 << bits) - 1));
}

static osg_value *packed_matmul(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    packing p = packing_of(d->node);
    const fact *packed = read_constant(rw, osg_node_input(d->node, PACKED));
    const fact *scales = read_constant(rw, osg_node_input(d->node, SCALES));
    const fact *zeros = read_constant(rw, osg_node_input(d->node, ZEROS));
    fact w = new_table(rw, d->type, 2, (int64_t[]){p.columns, p.rows});

    for (int64_t i = 0; packed && scales && w.data && i < w.count; i++) {
        int64_t row = i % p.rows, column = i / p.rows, block = column / p.block;
        double zero = !zeros ? 1 << (p.bits - 1)
                      : zeros->type == OSG_UINT8
                          ? unpack(zeros, row * zero_bytes(&p) * 8 + block * p.bits, p.bits)
                          : real_at(zeros, row * p.blocks + block);
        double level = unpack(packed, (row * p.blocks * p.block + column) * p.bits, p.bits);
        set_real(&w, i, (level - zero) * real_at(scales, row * p.blocks + block));
    }
    return plus_input(d, emit(rw, "MatMul", d->x, emit_fact(rw, &w)), BIAS);
}

const decomposition fused_decompositions[] = {
    {"FusedConv", "Conv", conv, precheck_activation, MICROSOFT, .exact = true},
    {"FusedGemm", "Gemm", gemm, precheck_gemm, MICROSOFT, .exact = true},
    {"FusedMatMul", "MatMul", matmul, precheck_matmul, MICROSOFT},
    {"BiasAdd", "Add", bias_add, MICROSOFT},
    {"MatMulNBits", "MatMul", packed_matmul, precheck_packed, MICROSOFT, .on_request = true},
    {0},
};
