#include "opset/precheck.h"

#include <stdio.h>
#include <string.h>

precheck precheck_start(arena *a, const osg_node *node, int opset)
{
    return (precheck){node, opset, a, input_fact(node, 0)};
}

void rule_out(precheck *pre, const char *format, ...)
{
    va_list args;

    if (pre->obstacle)
        return;
    va_start(args, format);
    const char *words = arena_vprintf(pre->arena, format, args);
    va_end(args);
    pre->obstacle = words ? words : "out of memory";
}

bool need_rank(precheck *pre, const fact *f)
{
    if (f->rank < 0)
        rule_out(pre, "the rank of an input is unknown; set-input-shapes may help");
    return f->rank >= 0;
}

bool need_dim(precheck *pre, const fact *f, int axis)
{
    if (fixed_dim(f, axis) < 0)
        rule_out(pre, "dim %d of an input is not fixed; set-input-shapes may help", axis);
    return fixed_dim(f, axis) >= 0;
}

static bool takes_type(const op_def *op, int opset, osg_dtype type)
{
    const op_operand *last = op->inputs;

    for (const op_operand *operand = last; operand->name; operand++)
        if (operand->arity != OPTIONAL && operand->role == DATA &&
            exists_at(opset, operand->since, operand->until))
            last = operand;
    return allowed_types(op, opset, last, TENSOR) & ONLY(type);
}

void need_operators(precheck *pre, const char *names, osg_dtype type)
{
    while (*names) {
        char name[32];
        size_t size = strcspn(names, " ");
        snprintf(name, sizeof name, "%.*s", (int)size, names);
        names += size + (names[size] == ' ');

        const op_def *op = op_find("", name, pre->opset);
        if (!op)
            rule_out(pre, "it needs %s, which opset %d lacks", name, pre->opset);
        else if (!type)
            rule_out(pre, "the type of an input is unknown");
        else if (!takes_type(op, pre->opset, type))
            rule_out(pre, "it needs %s on %s, which opset %d lacks", name, osg_dtype_name(type),
                     pre->opset);
    }
}

void need_whole_mask(precheck *pre)
{
    const fact *mask = input_fact(pre->node, 3), *key = input_fact(pre->node, 1);
    const fact *past = input_fact(pre->node, 4);
    bool has_past = osg_node_input(pre->node, 4);
    truth whole = UNKNOWN;

    if (!osg_node_input(pre->node, 3))
        return;
    if (mask->rank > 0 && key->rank >= 3 && (!has_past || past->rank == 4)) {
        dim keys = key->dims[key->rank - 2], width = mask->dims[mask->rank - 1];
        keys = has_past ? osg_dim_add(keys, past->dims[2]) : keys;
        whole = osg_dim_equal(width, keys);
        whole = whole == UNKNOWN && dim_is(width, 1) ? NO : whole;
    }
    if (whole == NO)
        rule_out(pre, "its mask is narrower than the keys, which opsets read differently");
    else if (whole == UNKNOWN)
        pre->assumption = "the mask of Attention has a column for each key";
}

int64_t fixed_dim(const fact *f, int axis)
{
    int64_t n;
    return axis >= 0 && axis < f->rank && osg_dim_as_int(&n, f->dims[axis]) ? n : -1;
}

/* Clamped, so that sums and products of two cannot overflow. */
static int64_t entry(const osg_node *node, const char *name, size_t index, int64_t fallback)
{
    const osg_attr *list = osg_node_attr(node, name);
    int64_t n = list && index < list->count ? osg_attr_ints(list)[index] : fallback;

    return MAX(MIN(n, OSG_DIM_MAX), -OSG_DIM_MAX);
}

window_axis window_axis_of(const osg_node *node, int axis)
{
    const osg_attr *pads = osg_node_attr(node, "pads");
    const osg_value *weights = osg_node_named_input(node, "W");
    const fact *w = fact_of(weights ? weights : osg_node_named_input(node, "w"));
    int64_t kernel = entry(node, "kernel_shape", axis, fixed_dim(w, axis + 2));

    return (window_axis){kernel,
                         (kernel - 1) * entry(node, "dilations", axis, 1) + 1,
                         MAX(entry(node, "strides", axis, 1), 1),
                         entry(node, "pads", axis, 0),
                         entry(node, "pads", axis + (pads ? pads->count / 2 : 0), 0),
                         entry(node, "output_padding", axis, 0)};
}

int front_axis(const osg_node *node)
{
    return (int)from_front(attr_int(node, "axis"), input_fact(node, 0)->rank);
}

bool pads_to_same(const osg_node *node)
{
    return attr_is(node, "auto_pad", "SAME_UPPER") || attr_is(node, "auto_pad", "SAME_LOWER");
}

bool output_is_used(const osg_node *node, size_t index)
{
    return value_is_used(osg_node_output(node, index));
}

osg_value *emit_dim_at(osg_rewriter *rw, osg_value *x, int axis)
{
    int64_t n = fixed_dim(fact_of(x), axis);

    if (n >= 0)
        return osg_emit_int(rw, OSG_INT64, n);
    osg_value *shape = emit(rw, "Shape", x);
    return emit_gather(rw, shape, osg_emit_int(rw, OSG_INT64, axis), 0);
}
