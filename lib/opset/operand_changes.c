/* Changes of names, of what may be left out, and of the values that an operand may have. */
#include "ops/element.h"
#include "opset/convert.h"

#include <float.h>
#include <math.h>

static osg_status finish_constant(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    return osg_replace(rw, node, osg_emit_tensor(rw, c->tensor));
}

/* A Constant that the older opset cannot hold becomes an initializer, which may have any type. */
static void constant_node(conversion *c)
{
    const op_def *op = c->pre.node->op;

    c->tensor = node_constant(c->pre.node);
    if (!c->tensor || c->to > c->from)
        return;
    if (find_arg(c, "value") &&
        allowed_types(op, c->to, op->outputs, TENSOR) & ONLY(c->tensor->type))
        return;
    drop_args(c, "value_int value_ints value_float value_floats value_string value_strings");
    c->finish = finish_constant;
}

static osg_status without_allowzero(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    return osg_replace(
        rw, node,
        emit_literal_reshape(rw, node->inputs[0].value, node->inputs[1].value, &c->zeros));
}

/* Without allowzero, a 0 in the shape copies the input's dim. */
static void reshape(conversion *c)
{
    const fact *shape = input_fact(c->pre.node, 1);
    dim dims[OSG_MAX_RANK];

    if (c->to > c->from) {
        set_arg_int(c, "allowzero", 0);
        return;
    }
    drop_args(c, "allowzero");
    if (!attr_int(c->pre.node, "allowzero") || shape->range.low > 0 || !shape->count)
        return;
    if (shape->count < 0 || shape->count > OSG_MAX_RANK || (!shape->data && !shape->elems)) {
        rule_out(&c->pre, "it has allowzero=1, and its shape may hold a 0");
        return;
    }
    for (int64_t i = 0; i < shape->count; i++) {
        dims[i] = fact_element(c->pre.node->graph->model->analysis->pool, shape, i);
        /* Beside a -1, allowzero forbids a 0. */
        if (dim_is(dims[i], -1))
            return;
    }
    c->zeros = plan_zeros(&c->pre, c->pre.x, dims, (int)shape->count);
    c->finish = c->zeros.handling == ZEROS_COPY ? NULL : without_allowzero;
}

/* Without sizes the parts are equal, unless num_outputs lets the last be smaller. */
static void split(conversion *c)
{
    const fact *x = c->pre.x;
    int64_t axis = from_front(attr_int(c->pre.node, "axis"), x->rank);
    dim part;

    if (c->to > c->from && !find_arg(c, "split"))
        set_arg_int(c, "num_outputs", (int64_t)c->output_count);
    else if (axis >= 0 && axis < x->rank &&
             dim_divides(&part, x->dims[axis],
                         dim_const(dim_pool_of(x->dims[axis]), (int64_t)c->output_count)))
        drop_args(c, "num_outputs");
}

static void slice(conversion *c)
{
    const osg_attr *steps = need_numbers(c, "steps", OSG_ATTR_INTS);

    for (size_t i = 0; steps && i < steps->count; i++)
        if (osg_attr_ints(steps)[i] != 1)
            rule_out(&c->pre, "opset %d allows only steps of 1", c->to);
    drop_args(c, "steps");
}

static void top_k(conversion *c)
{
    if (c->to < c->from) {
        rename_arg(c, "K", "k");
        return;
    }
    drop_args(c, "k");
    set_arg_ints(c, "K", &(int64_t){attr_int(c->pre.node, "k")}, 1);
}

static void scatter(conversion *c)
{
    c->op_type = c->to < 11 ? "Scatter" : "ScatterElements";
}

static void gemm(conversion *c)
{
    if (find_arg(c, "C"))
        return;
    drop_args(c, "beta");
    set_arg_float(c, "C", 0);
}

/* Before opset 12 the exponent has the type of the base. */
static void exponent(conversion *c)
{
    const fact *y = input_fact(c->pre.node, 1);
    osg_dtype type = c->pre.x->type;
    double n;

    if (y->type != type && !y->rank && dtype_is_float(type) &&
        osg_is_uniform(&n, osg_node_input(c->pre.node, 1)) && fabs(n) < 0x1p24 &&
        round_to(OSG_FLOAT, n) == n && round_to(type, n) == n)
        set_arg_float(c, "Y", (float)n);
}

/* A bound that is left out is the largest FLOAT before opset 11, and the type's own from then. */
static void clip(conversion *c)
{
    static const char *const names[] = {"min", "max"};
    double low, high;

    if (osg_is_uniform(&low, osg_node_input(c->pre.node, 1)) &&
        osg_is_uniform(&high, osg_node_input(c->pre.node, 2)) && low > high)
        rule_out(&c->pre, "its min is above its max, which opset %d does not define", c->to);
    for (int i = 0; i < 2 && c->pre.x->type == OSG_DOUBLE; i++)
        if (!find_arg(c, names[i]) && c->to > c->from)
            set_arg_float(c, names[i], i ? FLT_MAX : -FLT_MAX);
        else if (!find_arg(c, names[i]))
            rule_out(&c->pre, "its default %s does not fit an attribute", names[i]);
}

/* Before opset 12 it never drops anything, and does not say what the mask then holds. */
static void dropout(conversion *c)
{
    const osg_attr *training = need_numbers(c, "training_mode", OSG_ATTR_INTS);

    if (training && training->count && *osg_attr_ints(training))
        rule_out(&c->pre, "it is in training_mode, which opset %d lacks", c->to);
    if (output_is_used(c->pre.node, 1))
        rule_out(&c->pre, "its mask output is used, and these opsets fill it differently");
    drop_args(c, "training_mode seed");
    if (!arg_numbers(c, "ratio", OSG_ATTR_FLOATS))
        drop_args(c, "ratio");
    c->output_count = 1;
}

static bool is_narrow_float(osg_dtype type)
{
    return dtype_is_float(type) && dtype_bits(type) <= 8;
}

static void saturation(conversion *c)
{
    if (!is_narrow_float(output_fact(c->pre.node, 0)->type))
        drop_args(c, "saturate");
}

static void cast_rounding(conversion *c)
{
    osg_dtype type = output_fact(c->pre.node, 0)->type;

    if ((type == OSG_FLOAT8E4M3FNUZ || type == OSG_FLOAT8E5M2FNUZ) &&
        attr_int(c->pre.node, "saturate"))
        rule_out(&c->pre, "opset 24 changed what an infinity saturates to in %s",
                 osg_dtype_name(type));
    drop_args(c, "round_mode");
}

static void quantization_axis(conversion *c)
{
    if (c->to < c->from && input_fact(c->pre.node, 1)->count != 1)
        rule_out(&c->pre, "a scale for each channel needs opset 13");
    drop_args(c, "axis");
}

/* output_dtype can go where an input implies it. */
static void quantized_type(conversion *c)
{
    const osg_node *node = c->pre.node;
    size_t like = node_is(node, "QuantizeLinear") ? 2 : 1;
    osg_dtype implied = osg_node_input(node, like) ? input_fact(node, like)->type : OSG_UINT8;

    if (attr_int(node, "output_dtype") == implied)
        drop_args(c, "output_dtype");
}

static void broadcasting(conversion *c)
{
    if (c->to < c->from && c->pre.x->type == OSG_DOUBLE && has_word("Max Mean Min", c->op_type))
        rule_out(&c->pre, "ONNX Runtime cannot run it on DOUBLE at opset %d", c->to);
    for (size_t i = 1; i < c->pre.node->input_count && c->to < c->from; i++)
        if (!fact_same_shape(c->pre.x, input_fact(c->pre.node, i)))
            rule_out(&c->pre, "its inputs may differ in shape, and opset %d does not broadcast",
                     c->to);
}

static void branches(conversion *c)
{
    const osg_graph *one = osg_attr_graph(osg_node_attr(c->pre.node, "then_branch"), 0);
    const osg_graph *other = osg_attr_graph(osg_node_attr(c->pre.node, "else_branch"), 0);

    for (size_t i = 0; i < c->output_count && c->to < c->from; i++)
        if (!fact_same_shape(fact_of(osg_graph_output(one, i)),
                             fact_of(osg_graph_output(other, i))))
            rule_out(&c->pre, "its branches must give equal shapes before opset 11; fold-constants "
                              "removes an If whose condition is known");
}

static void scan(conversion *c)
{
    rule_out(&c->pre, "it has a batch axis at opset 8 and none from 9");
}

static void attention(conversion *c)
{
    need_whole_mask(&c->pre);
}

/* It only concerns the 16-bit types, which the older opsets refuse anyway. */
static void range_precision(conversion *c)
{
    drop_args(c, "stash_type");
}

const opset_change operand_changes[] = {
    {"Constant", ANY_OPSET, constant_node},
    {"Range", 27, range_precision},
    {"Attention", 24, attention},
    {"Cast CastLike", 24, cast_rounding},
    {"DequantizeLinear", 23, quantized_type},
    {"QuantizeLinear", 21, quantized_type},
    {"Cast CastLike QuantizeLinear", 19, saturation},
    {"ScatterElements ScatterND", 18, NULL, "reduction", "max"},
    {"ScatterElements ScatterND", 18, NULL, "reduction", "min"},
    {"Split", 18, split},
    {"Reshape", 14, reshape},
    {"QuantizeLinear DequantizeLinear", 13, quantization_axis},
    {"Dropout", 12, dropout},
    {"Pow", 12, exponent},
    {"Clip", 11, clip},
    {"Gemm", 11, gemm},
    {"If", 11, branches},
    {"Scatter ScatterElements", 11, scatter},
    {"Dropout", 10, dropout},
    {"Slice", 10, slice},
    {"TopK", 10, top_k},
    {"Scan", 9, scan},
    {"Max Mean Min Sum", 8, broadcasting},
    {0},
};
