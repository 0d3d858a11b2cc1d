/* Operators that read a shape, or make a tensor from nothing but a shape or an attribute. */
#include "ops/families/common/walk.h"

static int clamp_axis(int64_t axis, int rank)
{
    return (int)MAX(0, MIN(axis < 0 ? axis + rank : axis, rank));
}

static int first_axis(const op_call *c)
{
    return clamp_axis(attr_int(c->node, "start"), c->in[0]->rank);
}

static void infer_shape(op_call *c)
{
    dim *dims = set_rank(c, 0, 1);
    int rank = ranked(c, 0)->rank;
    int end = osg_node_attr(c->node, "end") ? clamp_axis(attr_int(c->node, "end"), rank) : rank;

    dims[0] = constant(c, MAX(end - first_axis(c), 0));
}

static void carry_shape(op_call *c)
{
    dim *elems = set_elements(c, 0);

    for (int64_t i = 0; i < c->out[0].count; i++)
        elems[i] = c->in[0]->dims[first_axis(c) + i];
}

static void eval_shape(op_call *c)
{
    for (int64_t i = 0; i < c->out[0].count; i++)
        set_int(&c->out[0], i, c->in[0]->shape[first_axis(c) + i]);
}

static void range_of_shape(op_call *c)
{
    const fact *x = c->in[0];

    c->out[0].range = (interval){0, OSG_DIM_MAX};
    for (int i = 0; i < x->rank; i++)
        c->out[0].range.high = MAX(c->out[0].range.high, dim_bounds(x->dims[i]).low);
}

static void infer_size(op_call *c)
{
    set_rank(c, 0, 0);
}

static void carry_size(op_call *c)
{
    const fact *x = ranked(c, 0);
    *set_elements(c, 0) = product_of_dims(c, x, 0, x->rank);
}

static void eval_size(op_call *c)
{
    set_int(&c->out[0], 0, c->in[0]->count);
}

static void range_of_size(op_call *c)
{
    c->out[0].range = (interval){0, INT64_MAX};
}

static fact read_tensor(op_call *c, osg_tensor *tensor, int64_t limit)
{
    fact f;

    if (fact_read(&f, c->arena, c->pool, tensor, limit) != OSG_OK)
        give_up(c);
    return f;
}

static osg_tensor *tensor_of_constant(op_call *c)
{
    if (c->node->attrs.count != 1)
        reject(c, "must have exactly one of its value attributes");
    osg_tensor *tensor = node_constant(c->node);
    if (!tensor)
        give_up(c);
    return tensor;
}

/* Exporters write integer constants below opset 9 too, and runtimes take them. */
static void infer_constant(op_call *c)
{
    c->out[0] = read_tensor(c, tensor_of_constant(c), SMALL_DATA);
}

static void eval_constant(op_call *c)
{
    c->out[0] = read_tensor(c, tensor_of_constant(c), c->largest);
}

static const fact *fill_value(op_call *c)
{
    const osg_attr *value = osg_node_attr(c->node, "value");
    fact *fill = new_tensor(c, OSG_FLOAT, 0, NULL);

    if (value)
        *fill = read_tensor(c, osg_attr_tensor(value, 0), 1);
    if (fill->count != 1)
        reject(c, "needs one element as its value, not %s", shape_text(c, fill));
    return fill;
}

static void infer_constant_of_shape(op_call *c)
{
    set_type(c, 0, fill_value(c)->type);
    const fact *shape = of_rank(c, 0, 1, 1);
    dim *dims = set_rank(c, 0, shape->count);
    const dim *sizes = elements(c, shape);
    for (int64_t i = 0; i < shape->count; i++)
        dims[i] = sizes[i];
}

static void eval_constant_of_shape(op_call *c)
{
    fact *y = fixed_output(c, 0);

    copy_strided(c, y, fill_value(c), 0, 1, &y->count, (const int64_t[]){0});
}

static void range_of_fill(op_call *c)
{
    c->out[0].range = fill_value(c)->range;
}

const op_def shape_ops[] = {
    {
        .name = "Shape",
        .since = 1,
        .inputs = OPERANDS({"data", T, SHAPE_ONLY}),
        .outputs = OPERANDS({"shape", OSG_INT64}),
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 19)),
        .attrs = ATTRS({INT_ATTR("start", 0), .since = 15}, {"end", OSG_ATTR_INT, .since = 15}),
        .infer = infer_shape,
        .eval = eval_shape,
        .carry = carry_shape,
        .range = range_of_shape,
    },
    {
        .name = "Size",
        .since = 1,
        .inputs = OPERANDS({"data", T, SHAPE_ONLY}),
        .outputs = OPERANDS({"size", OSG_INT64}),
        .types = TYPES(CLASSIC_TYPES(T), NARROW_TYPES(T, 19)),
        .infer = infer_size,
        .eval = eval_size,
        .carry = carry_size,
        .range = range_of_size,
    },
    {
        .name = "Constant",
        .since = 1,
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, FLOATS}, {T, CLASSIC, 9}, {T, BFLOAT, 13}, NARROW_TYPES(T, 19)),
        .attrs = ATTRS({"value", OSG_ATTR_TENSOR, .required = true, .until = 11},
                       {"value", OSG_ATTR_TENSOR, .since = 11},
                       {"sparse_value", OSG_ATTR_SPARSE_TENSOR, .since = 11},
                       {"value_int", OSG_ATTR_INT, .since = 12},
                       {"value_ints", OSG_ATTR_INTS, .since = 12},
                       {"value_float", OSG_ATTR_FLOAT, .since = 12},
                       {"value_floats", OSG_ATTR_FLOATS, .since = 12},
                       {"value_string", OSG_ATTR_STRING, .since = 12},
                       {"value_strings", OSG_ATTR_STRINGS, .since = 12}),
        .infer = infer_constant,
        .eval = eval_constant,
    },
    {
        .name = "ConstantOfShape",
        .since = 9,
        .inputs = OPERANDS({"input", OSG_INT64, SIZES}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES({T, NUMBERS | ONLY(OSG_BOOL)}, {T, BFLOAT, 20}, NARROW_TYPES(T, 20)),
        .attrs = ATTRS({"value", OSG_ATTR_TENSOR}),
        .infer = infer_constant_of_shape,
        .eval = eval_constant_of_shape,
        .range = range_of_fill,
    },
    {0},
};
