/* Changes in what axes and indices mean. */
#include "ops/element.h"
#include "opset/convert.h"

static void count_from_front(conversion *c, const char *name, int rank)
{
    const osg_attr *axes = need_numbers(c, name, OSG_ATTR_INTS);
    int64_t *counted = axes ? NEW_ARRAY(c->pre.arena, int64_t, axes->count + 1) : NULL;
    bool any = false;

    for (size_t i = 0; counted && i < axes->count; i++) {
        counted[i] = from_front(osg_attr_ints(axes)[i], rank);
        any |= osg_attr_ints(axes)[i] < 0;
    }
    if (any && rank < 0)
        rule_out(&c->pre, "a negative axis needs a known rank at opset %d", c->to);
    else if (any && axes->type == OSG_ATTR_INT)
        set_arg_int(c, name, *counted);
    else if (any)
        set_arg_ints(c, name, counted, axes->count);
}

static void negative_axes(conversion *c)
{
    const osg_node *node = c->pre.node;
    bool of_output = node_is(node, "Unsqueeze") || node_is(node, "OneHot");
    int rank = of_output ? output_fact(node, 0)->rank : c->pre.x->rank;
    const argument *axes = find_arg(c, "axes");

    if (c->to > c->from)
        return;
    count_from_front(c, "axis", rank);
    if (!axes || !axes->value || fact_of(axes->value)->range.low < 0)
        count_from_front(c, "axes", rank);
}

static void scan_axes(conversion *c)
{
    static const char *const names[] = {"scan_input_axes", "scan_output_axes"};

    for (size_t i = 0; i < COUNT(names) && c->to < c->from; i++) {
        const osg_attr *axes = osg_node_attr(c->pre.node, names[i]);
        for (size_t k = 0; axes && k < axes->count; k++)
            if (osg_attr_ints(axes)[k] < 0)
                rule_out(&c->pre, "opset %d has no negative %s", c->to, names[i]);
    }
}

/* A constant of the same shape, or NULL if it takes a computation. */
static osg_value *wrapped_constant(osg_rewriter *rw, const osg_value *indices, int64_t size)
{
    const fact *given = size >= 0 ? read_constant(rw, indices) : NULL;

    if (!given)
        return NULL;
    fact f = *given;
    f.data = arena_array(&rw->scratch, f.count, element_size(f.type));
    for (int64_t i = 0; f.data && i < f.count; i++)
        set_int(&f, i, int_at(given, i) + (int_at(given, i) < 0 ? size : 0));
    return emit_fact(rw, &f);
}

/* Adds the dim to each negative index. Opsets 7 and 8 compare only floats. */
static osg_status wrap_indices(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    osg_value *indices = osg_node_input(node, 1);
    int axis = (int)from_front(attr_int(node, "axis"), c->pre.x->rank);
    osg_dtype type = fact_of(indices)->type;
    osg_value *wrapped = wrapped_constant(rw, indices, fixed_dim(c->pre.x, axis));

    if (!wrapped) {
        osg_value *size = emit_dim_at(rw, osg_node_input(node, 0), axis);
        osg_value *compared = c->to < 9 ? osg_emit_cast(rw, indices, OSG_FLOAT) : indices;
        osg_value *below =
            emit(rw, "Less", compared, osg_emit_real(rw, c->to < 9 ? OSG_FLOAT : type, 0));
        size = type == OSG_INT64 ? size : osg_emit_cast(rw, size, type);
        wrapped = emit(rw, "Add", indices, emit(rw, "Mul", osg_emit_cast(rw, below, type), size));
    }
    osg_put_input(rw, node, 1, wrapped);
    return rewriter_status(rw);
}

static void negative_indices(conversion *c)
{
    const fact *indices = input_fact(c->pre.node, 1);

    if (c->to > c->from || (indices->type && indices->range.low >= 0))
        return;
    need_operators(&c->pre, "Add", indices->type);
    c->finish = wrap_indices;
}

static void one_hot(conversion *c)
{
    if (!dtype_is_integer(c->pre.x->type) || c->pre.x->range.low < 0)
        rule_out(&c->pre, "an index may be negative, and opset 11 changed what that means");
}

static osg_status along_last_axis(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    int64_t perm[OSG_MAX_RANK], axis = attr_int(node, "axis");
    int rank = c->pre.x->rank;

    for (int i = 0; i < rank; i++)
        perm[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    osg_put_int(rw, node, "axis", rank - 1);
    osg_put_input(rw, node, 0, emit_transpose(rw, osg_node_input(node, 0), perm, rank));
    emit_at(rw, node->graph, node->next);
    return osg_replace(rw, node, emit_transpose(rw, node->outputs[0], perm, rank));
}

static osg_status along_flattened(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    const fact *f = c->pre.x;
    osg_value *x = osg_node_input(node, 0), *flat = emit(rw, "Flatten", x);
    osg_value *shape = f->shape ? osg_emit_i64s(rw, f->shape, f->rank) : emit(rw, "Shape", x);

    osg_put_int(rw, osg_node_of(flat), "axis", attr_int(node, "axis"));
    osg_put_int(rw, node, "axis", 1);
    osg_put_input(rw, node, 0, flat);
    emit_at(rw, node->graph, node->next);
    osg_value *y = emit_literal_reshape(rw, node->outputs[0], shape, &c->zeros);
    if (f->count < 1 && c->to >= 14)
        osg_put_int(rw, osg_node_of(y), "allowzero", 1);
    return osg_replace(rw, node, y);
}

/* From opset 13 it works along one axis; before, along all from that one on. */
static void softmax(conversion *c)
{
    const fact *x = c->pre.x;
    int64_t axis = from_front(attr_int(c->pre.node, "axis"), x->rank);
    bool is_last = x->rank >= 0 || axis == -1;

    for (int64_t i = MAX(axis, -1); i < x->rank - 1; i++)
        is_last &= fixed_dim(x, (int)i + 1) == 1;
    if (!is_last || !find_arg(c, "axis"))
        set_arg_int(c, "axis", axis);
    if (is_last)
        return;
    if (c->to < c->from)
        need_rank(&c->pre, x);
    else if (c->to == 13 && x->count < 1)
        c->zeros = plan_zeros(&c->pre, &(fact){.rank = axis == 1 && x->rank > 0, .dims = x->dims},
                              x->dims, x->rank);
    c->finish = c->to < c->from ? along_last_axis : along_flattened;
}

/* From opset 13 or 18 the axes are an input, and no axes may mean that nothing is reduced. */
static void reduction(conversion *c)
{
    const osg_attr *axes = need_numbers(c, "axes", OSG_ATTR_INTS);
    bool idle = attr_int(c->pre.node, "noop_with_empty_axes");

    drop_args(c, "noop_with_empty_axes");
    if (axes && axes->count)
        return;
    drop_args(c, idle ? "axes keepdims" : "axes");
    if (idle && !has_word("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd", c->op_type))
        rule_out(&c->pre, "runtimes differ on what it does without axes");
    if (idle) {
        c->op_type = "Identity";
        rename_arg(c, "data", "input");
    }
}

static void squeeze(conversion *c)
{
    const osg_attr *axes = arg_numbers(c, "axes", OSG_ATTR_INTS);

    if (axes && !axes->count)
        rule_out(&c->pre, "runtimes differ on what an empty list of axes means");
}

static void fourier_axis(conversion *c)
{
    if (attr_int(c->pre.node, "inverse") && attr_int(c->pre.node, "onesided"))
        rule_out(&c->pre, "runtimes differ on a one-sided inverse before opset 20");
    if (!find_arg(c, "axis"))
        set_arg_int(c, "axis", c->from < 20 ? 1 : -2);
    if (c->to < 20 && c->pre.x->rank >= 0)
        count_from_front(c, "axis", c->pre.x->rank);
}

#define REDUCTIONS_BUT_SUM                                                                      \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd " \
    "ReduceSumSquare"

const opset_change axis_changes[] = {
    {"DFT", 20, fourier_axis},
    {REDUCTIONS_BUT_SUM, 18, reduction},
    {"ReduceSum", 13, reduction},
    {"Squeeze", 13, squeeze},
    {"Softmax LogSoftmax Hardmax", 13, softmax},
    {"ArgMax ArgMin Compress Concat Flatten Gather Hardmax LogSoftmax OneHot ScatterElements Slice "
     "Softmax Split Squeeze TopK Unsqueeze ReduceSum " REDUCTIONS_BUT_SUM,
     11, negative_axes},
    {"Scan", 11, scan_axes},
    {"Gather ScatterElements", 11, negative_indices},
    {"OneHot", 11, one_hot},
    {0},
};
