/* Sums and norms that are a plainer reduction between elementwise operators. */
#include "decompose/table.h"

/* With the node's own axes, in whichever form it has them. */
static osg_value *reduced(const decomposer *d, const char *op_type, osg_value *x, bool keep)
{
    osg_rewriter *rw = d->rw;
    osg_ints axes = osg_operand_ints(rw, d->node, "axes");
    osg_value *y = emit(rw, op_type, x);

    if (axes.count)
        osg_put_ints(rw, osg_node_of(y), "axes", axes.at, axes.count);
    osg_put_int(rw, osg_node_of(y), "keepdims", keep);
    return y;
}

static void precheck_reduce(precheck *pre)
{
    const osg_value *axes = osg_node_input(pre->node, 1);

    if (axes && !fact_of(axes)->data && fact_of(axes)->count)
        rule_out(pre, "its axes are computed");
    if (attr_int(pre->node, "noop_with_empty_axes") && !(axes && fact_of(axes)->count))
        rule_out(pre, "runtimes differ on what it does without axes");
    if (pre->opset < 11 && pre->node->opset >= 11)
        rule_out(pre, "its axes may be negative, which needs opset 11");
}

/* The squares of 16-bit floats overflow, so they are summed in FLOAT. */
static osg_dtype working_type(const decomposer *d)
{
    return dtype_bits(d->type) == 16 && dtype_is_float(d->type) ? OSG_FLOAT : d->type;
}

static osg_value *reduce(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *x = cast_between(rw, d->x, d->type, working_type(d));

    if (node_is(d->node, "ReduceL1"))
        x = emit(rw, "Abs", x);
    else if (!node_is(d->node, "ReduceLogSum"))
        x = emit(rw, "Mul", x, x);
    x = reduced(d, "ReduceSum", x, attr_int(d->node, "keepdims"));
    if (node_is(d->node, "ReduceL2") || node_is(d->node, "ReduceLogSum"))
        x = emit(rw, node_is(d->node, "ReduceL2") ? "Sqrt" : "Log", x);
    return cast_between(rw, x, working_type(d), d->type);
}

/* The largest is taken out first so that Exp cannot overflow, but is kept finite: inf - inf is NaN.
 */
static osg_value *log_sum_exp(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    bool keep = attr_int(d->node, "keepdims");
    osg_value *top = reduced(d, "ReduceMax", d->x, true);

    top = emit(rw, "Max", top, number(d, -largest_finite(d->type)));
    top = emit(rw, "Min", top, number(d, largest_finite(d->type)));
    osg_value *sum = reduced(d, "ReduceSum", emit(rw, "Exp", emit(rw, "Sub", d->x, top)), keep);
    osg_value *log = emit(rw, "Log", sum);
    return emit(rw, "Add", log, keep ? top : reduced(d, "ReduceMax", top, false));
}

static osg_value *sum(decomposer *d)
{
    osg_value *y = d->x;

    for (size_t i = 1; i < d->node->input_count; i++)
        y = plus_input(d, y, i);
    return node_is(d->node, "Mean") ? emit(d->rw, "Div", y, number(d, d->node->input_count)) : y;
}

osg_value *power_of_size(const decomposer *d, osg_value *x)
{
    int64_t p = attr_int(d->node, "p");

    x = cast_between(d->rw, x, d->type, working_type(d));
    if (p == 2)
        return emit(d->rw, "Mul", x, x);
    x = emit(d->rw, "Abs", x);
    return p == 1 ? x : emit(d->rw, "Pow", x, osg_emit_int(d->rw, working_type(d), p));
}

osg_value *root_of_sum(const decomposer *d, osg_value *sum)
{
    int64_t p = attr_int(d->node, "p");

    if (p == 2)
        sum = emit(d->rw, "Sqrt", sum);
    else if (p != 1)
        sum = emit(d->rw, "Pow", sum, osg_emit_real(d->rw, working_type(d), 1 / (double)p));
    return cast_between(d->rw, sum, working_type(d), d->type);
}

void need_power(precheck *pre)
{
    if (need_rank(pre, pre->x) && attr_int(pre->node, "p") < 1)
        rule_out(pre, "its p is below 1");
}

/* Where the norm is 0, so is the result. */
static osg_value *lp_normalization(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    int64_t axis = from_front(attr_int(d->node, "axis"), d->rank);
    osg_value *norm =
        root_of_sum(d, reduce_along(rw, "ReduceSum", power_of_size(d, d->x), axis, true));
    osg_value *zero = number(d, 0), *is_zero = emit(rw, "Equal", norm, zero);

    return emit(rw, "Where", is_zero, zero, emit(rw, "Div", d->x, norm));
}

static osg_value *global_lp_pool(decomposer *d)
{
    osg_value *y = power_of_size(d, d->x);

    for (int axis = 2; axis < d->rank; axis++)
        y = reduce_along(d->rw, "ReduceSum", y, axis, true);
    return root_of_sum(d, y);
}

static bool has_integers(const osg_node *node)
{
    return dtype_is_integer(input_fact(node, 0)->type);
}

static osg_value *integer_relu(decomposer *d)
{
    return emit(d->rw, "Max", d->x, number(d, 0));
}

static bool has_scalar(const osg_node *node)
{
    return input_fact(node, 0)->rank == 0;
}

static osg_value *itself(decomposer *d)
{
    return d->x;
}

#define OF_SCALAR(op) op, "", itself, .when = has_scalar, .exact = true, .on_request = true

const decomposition reduction_decompositions[] = {
    {OF_SCALAR("ReduceSum")},
    {OF_SCALAR("ReduceMean")},
    {OF_SCALAR("ReduceProd")},
    {OF_SCALAR("ReduceMax")},
    {OF_SCALAR("ReduceMin")},
    {"ReduceL1", "Abs ReduceSum", reduce, precheck_reduce, .on_request = true},
    {"ReduceL2", "Mul Sqrt ReduceSum", reduce, precheck_reduce, .on_request = true},
    {"ReduceSumSquare", "Mul ReduceSum", reduce, precheck_reduce, .on_request = true},
    {"ReduceLogSum", "Log ReduceSum", reduce, precheck_reduce, .on_request = true},
    {"ReduceLogSumExp", "Exp Log Max ReduceSum", log_sum_exp, precheck_reduce, .on_request = true},
    {"Sum", "Add", sum, .on_request = true},
    {"Mean", "Add Div", sum, .on_request = true},
    {"LpNormalization", "Equal Where", lp_normalization, need_power, .on_request = true},
    {"GlobalLpPool", "Pow", global_lp_pool, need_power, .on_request = true},
    {"Relu", "Max", integer_relu, .when = has_integers, .exact = true, .on_request = true},
    {0},
};
