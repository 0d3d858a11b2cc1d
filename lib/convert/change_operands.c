/* Changes of names, of what may be left out, and of the values that an operand may have. */
#include "convert/draft.h"
#include "ops/element.h"

#include <float.h>
#include <math.h>

static osg_status finish_constant(osg_rewriter *rw, osg_node *node, const draft *d)
{
    return osg_replace(rw, node, osg_emit_tensor(rw, d->tensor));
}

/* An initializer has one spelling, and any type at any opset. */
static void constant_node(draft *d)
{
    const op_def *op = d->q.node->op;

    d->tensor = node_constant(d->q.node);
    if (!d->tensor || d->to > d->from)
        return;
    if (slot_of(d, "value") &&
        allowed_types(op, d->to, op->outputs, TENSOR) & ONLY(d->tensor->type))
        return;
    drop_slots(d, "value_int value_ints value_float value_floats value_string value_strings");
    d->finish = finish_constant;
}

static osg_status without_allowzero(osg_rewriter *rw, osg_node *node, const draft *d)
{
    return osg_replace(
        rw, node,
        emit_literal_reshape(rw, node->inputs[0].value, node->inputs[1].value, &d->zeros));
}

/* Without allowzero, a 0 in the shape copies the input's dim. */
static void reshape(draft *d)
{
    const fact *shape = input_fact(d->q.node, 1);
    dim dims[OSG_MAX_RANK];

    if (d->to > d->from) {
        draft_int(d, "allowzero", 0);
        return;
    }
    drop_slots(d, "allowzero");
    if (!attr_int(d->q.node, "allowzero") || shape->range.low > 0 || !shape->count)
        return;
    if (shape->count < 0 || shape->count > OSG_MAX_RANK || (!shape->data && !shape->elems)) {
        object(&d->q, "it has allowzero, and its shape may hold a 0");
        return;
    }
    for (int64_t i = 0; i < shape->count; i++) {
        dims[i] = fact_element(d->q.node->graph->model->analysis->pool, shape, i);
        /* Beside a -1, allowzero forbids a 0. */
        if (dim_is(dims[i], -1))
            return;
    }
    d->zeros = plan_zeros(&d->q, d->q.x, dims, (int)shape->count);
    d->finish = d->zeros.handling == ZEROS_COPY ? NULL : without_allowzero;
}

/* Without sizes the parts are equal, unless num_outputs lets the last be smaller. */
static void split(draft *d)
{
    const fact *x = d->q.x;
    int64_t axis = from_front(attr_int(d->q.node, "axis"), x->rank);
    dim part;

    if (d->to > d->from && !slot_of(d, "split"))
        draft_int(d, "num_outputs", (int64_t)d->output_count);
    else if (axis >= 0 && axis < x->rank &&
             dim_divides(&part, x->dims[axis],
                         dim_const(dim_pool_of(x->dims[axis]), (int64_t)d->output_count)))
        drop_slots(d, "num_outputs");
}

static void slice(draft *d)
{
    const osg_attr *steps = need_numbers(d, "steps", OSG_ATTR_INTS);

    for (size_t i = 0; steps && i < steps->count; i++)
        if (osg_attr_ints(steps)[i] != 1)
            object(&d->q, "it has no steps but 1 at opset %d", d->to);
    drop_slots(d, "steps");
}

static void top_k(draft *d)
{
    if (d->to < d->from) {
        rename_slot(d, "K", "k");
        return;
    }
    drop_slots(d, "k");
    draft_ints(d, "K", &(int64_t){attr_int(d->q.node, "k")}, 1);
}

static void scatter(draft *d)
{
    d->op_type = d->to < 11 ? "Scatter" : "ScatterElements";
}

static void scatter_reduction(draft *d)
{
    if (attr_is(d->q.node, "reduction", "max") || attr_is(d->q.node, "reduction", "min"))
        object(&d->q, "it has no reduction by max or min before opset 18");
}

static void gemm(draft *d)
{
    if (slot_of(d, "C"))
        return;
    drop_slots(d, "beta");
    draft_float(d, "C", 0);
}

/* Before opset 12 the exponent has the type of the base. */
static void exponent(draft *d)
{
    const fact *y = input_fact(d->q.node, 1);
    osg_dtype type = d->q.x->type;
    double n;

    if (y->type != type && !y->rank && dtype_is_float(type) &&
        is_uniform(&n, osg_node_input(d->q.node, 1)) && fabs(n) < 0x1p24 &&
        round_to(OSG_FLOAT, n) == n && round_to(type, n) == n)
        draft_float(d, "Y", (float)n);
}

/* A bound that is left out is the largest FLOAT before opset 11, and the type's own from then. */
static void clip(draft *d)
{
    static const char *const names[] = {"min", "max"};
    double low, high;

    if (is_uniform(&low, osg_node_input(d->q.node, 1)) &&
        is_uniform(&high, osg_node_input(d->q.node, 2)) && low > high)
        object(&d->q, "its min is above its max, which opset %d does not define", d->to);
    for (int i = 0; i < 2 && d->q.x->type == OSG_DOUBLE; i++)
        if (!slot_of(d, names[i]) && d->to > d->from)
            draft_float(d, names[i], i ? FLT_MAX : -FLT_MAX);
        else if (!slot_of(d, names[i]))
            object(&d->q, "its default %s does not fit an attribute", names[i]);
}

/* Before opset 12 it never drops anything, and does not say what the mask then holds. */
static void dropout(draft *d)
{
    const osg_attr *training = need_numbers(d, "training_mode", OSG_ATTR_INTS);

    if (training && training->count && *osg_attr_ints(training))
        object(&d->q, "it has no training_mode at opset %d", d->to);
    if (output_is_used(d->q.node, 1))
        object(&d->q, "its mask is used, which differs between these opsets");
    drop_slots(d, "training_mode seed");
    if (!slot_numbers(d, "ratio", OSG_ATTR_FLOATS))
        drop_slots(d, "ratio");
    d->output_count = 1;
}

static bool is_narrow_float(osg_dtype type)
{
    return dtype_is_float(type) && dtype_bits(type) <= 8;
}

static void saturation(draft *d)
{
    if (!is_narrow_float(output_fact(d->q.node, 0)->type))
        drop_slots(d, "saturate");
}

static void cast_rounding(draft *d)
{
    osg_dtype type = output_fact(d->q.node, 0)->type;

    if ((type == OSG_FLOAT8E4M3FNUZ || type == OSG_FLOAT8E5M2FNUZ) &&
        attr_int(d->q.node, "saturate"))
        object(&d->q, "opset 24 changed what an infinity saturates to in %s", osg_dtype_name(type));
    drop_slots(d, "round_mode");
}

static void quantization_axis(draft *d)
{
    if (d->to < d->from && input_fact(d->q.node, 1)->count != 1)
        object(&d->q, "it has one scale for the whole tensor before opset 13");
    drop_slots(d, "axis");
}

/* output_dtype can go where an input implies it. */
static void quantized_type(draft *d)
{
    const osg_node *node = d->q.node;
    size_t like = node_is(node, "QuantizeLinear") ? 2 : 1;
    osg_dtype implied = osg_node_input(node, like) ? input_fact(node, like)->type : OSG_UINT8;

    if (attr_int(node, "output_dtype") == implied)
        drop_slots(d, "output_dtype");
}

static void broadcasting(draft *d)
{
    if (d->to < d->from && d->q.x->type == OSG_DOUBLE && has_word("Max Mean Min", d->op_type))
        object(&d->q, "ONNX Runtime cannot run it on DOUBLE at opset %d", d->to);
    for (size_t i = 1; i < d->q.node->input_count && d->to < d->from; i++)
        if (!fact_same_shape(d->q.x, input_fact(d->q.node, i)))
            object(&d->q, "it does not broadcast at opset %d", d->to);
}

static void branches(draft *d)
{
    const osg_graph *one = osg_attr_graph(osg_node_attr(d->q.node, "then_branch"), 0);
    const osg_graph *other = osg_attr_graph(osg_node_attr(d->q.node, "else_branch"), 0);

    for (size_t i = 0; i < d->output_count && d->to < d->from; i++)
        if (!fact_same_shape(fact_of(osg_graph_output(one, i)),
                             fact_of(osg_graph_output(other, i))))
            object(&d->q, "its branches must give equal shapes before opset 11; fold-constants "
                          "removes an If whose condition is known");
}

static void scan(draft *d)
{
    object(&d->q, "it has a batch axis at opset 8 and none from 9");
}

static void attention(draft *d)
{
    need_whole_mask(&d->q);
}

const change operand_changes[] = {
    {"Constant", ANY_OPSET, constant_node},
    {"Attention", 24, attention},
    {"Cast CastLike", 24, cast_rounding},
    {"DequantizeLinear", 23, quantized_type},
    {"QuantizeLinear", 21, quantized_type},
    {"Cast CastLike QuantizeLinear", 19, saturation},
    {"ScatterElements ScatterND", 18, scatter_reduction},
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
