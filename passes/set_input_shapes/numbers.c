/* Old sizes that became plain numbers: x / 224, or a mean written as a sum over 49. */
#include "trace.h"

#include "ops/element.h"

#include <inttypes.h>
#include <math.h>

enum {
    FEW_NUMBERS = 8,
    COMMON_FACTOR = 8, /* up to here, numbers abound in activations and as strides */
    LARGE_SIZE = 16,
};

/* Their constants are trained or measured. */
static const char layers[] = "BatchNormalization Conv ConvTranspose DequantizeLinear Dropout "
                             "GroupNormalization InstanceNormalization LayerNormalization PRelu "
                             "QLinearConv QLinearMatMul QuantizeLinear";

static bool is_or_inverts(double x, osg_dtype type, double n)
{
    if (!dtype_is_float(type))
        return x == n;
    return x == round_to(type, n) || x == round_to(type, 1 / n) || fabs(x * n - 1) < 1e-4;
}

/* A norm or an attention scales by the root of a count. A whole root is too common to tell. */
static bool is_root_of(double x, osg_dtype type, double size)
{
    return sqrt(size) != floor(sqrt(size)) && is_or_inverts(x, type, sqrt(size));
}

/* Coordinates are also measured against the last position and the centre. */
static bool follows_from(double x, osg_dtype type, double size)
{
    const double forms[] = {size - 1, size / 2, (size - 1) / 2};
    bool scales_pixels = is_or_inverts(x, type, 255) || is_or_inverts(x, type, 127.5);

    for (size_t i = 0; size >= LARGE_SIZE && !scales_pixels && i < COUNT(forms); i++)
        if (forms[i] > COMMON_FACTOR && is_or_inverts(x, type, forms[i]))
            return true;
    return size > 2 && (is_or_inverts(x, type, size) || is_root_of(x, type, size));
}

/* The old size that one of the numbers stands for, or 0. Of the sizes inside the model, those up to
 * `least` are taken for chance. */
static int64_t size_among(const tracer *t, const fact *f, int64_t least)
{
    for (int64_t i = 0; i < MIN(f->count, FEW_NUMBERS); i++) {
        double x = fabs(real_at(f, i));
        for (size_t k = 0; k < t->changed.count; k++)
            if (follows_from(x, f->type, (double)t->changed.at[k].old))
                return t->changed.at[k].old;
        for (size_t k = 0; k < t->sizes.count; k++)
            if (t->sizes.at[k] > least &&
                (is_or_inverts(x, f->type, (double)t->sizes.at[k]) ||
                 (t->sizes.at[k] > 2 && is_root_of(x, f->type, (double)t->sizes.at[k]))))
                return t->sizes.at[k];
    }
    return 0;
}

static suspect check_value(const tracer *t, const osg_node *node, const osg_value *value,
                           int64_t least)
{
    const fact *f = fact_of(value);
    double number;

    if (!f->data || !(dtype_is_float(f->type) || dtype_is_integer(f->type)) ||
        (f->count > FEW_NUMBERS && !is_uniform(&number, value)))
        return (suspect){0};
    int64_t size = size_among(t, f, least);
    if (!size)
        return (suspect){0};
    return accuse(t, node, value, "holds a number that may stand for the old size %" PRId64, size);
}

/* Joining a shape or dividing it by a stride is judged where the shape is used. */
static bool computes_shape(const osg_node *node)
{
    const fact *f = output_fact(node, 0);

    return f->elems && f->type != OSG_BOOL &&
           (node_has(node, MOVES) || has_word("Div Mod", node->op_type)) &&
           !(dim_flags_of(f->elems[0]) & DIM_DATA);
}

/* Arithmetic that the exporter left unfolded shows what a constant was derived from. */
static suspect check_formula(const tracer *t, const osg_node *node)
{
    suspect found = {0};

    if (!dtype_is_float(output_fact(node, 0)->type) ||
        !has_word("Add Div Log Mul Pow Reciprocal Sqrt Sub", node->op_type))
        return found;
    for (size_t i = 0; i < node->input_count && !found.why; i++)
        if (trail_of(t, node->inputs[i].value)->from == CONSTANTS)
            found = check_value(t, node, node->inputs[i].value, INT64_MAX);
    return found;
}

/* Even a small number is no chance if a tensor is divided by its own dim, except in HardSwish. */
static bool divides_by_own_dim(const tracer *t, const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0);
    double n;

    if (!has_word("Div Mul", node->op_type) || !is_uniform(&n, osg_node_input(node, 1)))
        return false;
    for (int i = 0; i < fact_of(x)->rank; i++) {
        int64_t size = varies(t, x, i) ? old_dim(t, x, i) : 0;
        if (size > 3 && size != 6 && is_or_inverts(n, fact_of(x)->type, (double)size))
            return true;
    }
    return false;
}

suspect check_numbers(const tracer *t, const osg_node *node)
{
    int64_t least = dtype_is_integer(output_fact(node, 0)->type) ? 2 : COMMON_FACTOR;
    bool counts = divides_by_own_dim(t, node), is_live = node->has_graphs;
    suspect found = {0};

    for (size_t i = 0; i < node->input_count; i++) {
        counts |= trail_of(t, node->inputs[i].value)->counts;
        is_live |= node->inputs[i].value && !is_baked(t, node->inputs[i].value);
    }
    if (!is_live)
        return check_formula(t, node);
    if (has_word(layers, node->op_type) || computes_shape(node))
        return found;
    for (size_t i = 0; i < node->input_count && !found.why; i++) {
        op_role role = node->op ? input_def(node, i)->role : DATA;
        if (role == DATA || (role == CONTROL && !node_is(node, "Slice")))
            found = check_value(t, node, node->inputs[i].value, counts ? 1 : least);
    }
    for (size_t i = 0; i < node->attrs.count && !found.why; i++) {
        const osg_attr *attr = node->attrs.at[i];
        fact f = {.type = OSG_FLOAT, .count = (int64_t)attr->count};
        f.data = (void *)osg_attr_floats(attr);
        bool is_operand = !node->op || has_word("Clip Gemm", node->op_type);
        int64_t size = f.data && is_operand ? size_among(t, &f, COMMON_FACTOR) : 0;
        if (size)
            found =
                accuse(t, node, NULL, "%s may stand for the old size %" PRId64, attr->name, size);
    }
    return found;
}

suspect check_output(const tracer *t, const osg_value *output)
{
    const fact *f = fact_of(output);
    bool has_old_dim = false;

    if (trail_of(t, output)->from != CONSTANTS)
        return (suspect){0};
    for (int i = 0; f->shape && i < f->rank; i++)
        has_old_dim |= is_old_size(t, f->shape[i]);
    if (has_old_dim || f->count > FEW_NUMBERS)
        return accuse(t, NULL, output,
                      "is an output that may have been computed from the old size");
    return check_value(t, NULL, output, 2);
}
