/* Old sizes that became plain numbers: x / 224, or a mean written as a sum over 49. */
#include "trace.h"

#include "ops/element.h"

#include <inttypes.h>
#include <math.h>

enum {
    FEW_NUMBERS = 8,
    COMMON_FACTOR = 8, /* smaller numbers are common in activations and as strides */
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

/* Norms and attention scale by the square root of a size. Whole roots are too common to report. */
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

/* The old size that one of the numbers stands for, or 0. A match with an inner tensor's size counts
 * only above `least`, since small numbers match by chance. */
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

static stale check_value(const tracer *t, const osg_node *node, const osg_value *value,
                         int64_t least)
{
    const fact *f = fact_of(value);
    double number;

    if (!f->data || !(dtype_is_float(f->type) || dtype_is_integer(f->type)) ||
        (f->count > FEW_NUMBERS && !osg_is_uniform(&number, value)))
        return (stale){0};
    int64_t size = size_among(t, f, least);
    if (!size)
        return (stale){0};
    return stale_operand(t, node, value, "holds a number that may stand for the old size %" PRId64,
                         size);
}

/* Shape arithmetic is checked at the node that uses the shape. */
static bool computes_shape(const osg_node *node)
{
    const fact *f = output_fact(node, 0);

    return f->elems && f->type != OSG_BOOL &&
           (node_has(node, MOVES) || has_word("Div Mod", node->op_type)) &&
           !(osg_dim_flags_of(f->elems[0]) & OSG_DIM_DATA);
}

/* Arithmetic that the exporter left unfolded shows what a constant was derived from. */
static stale check_formula(const tracer *t, const osg_node *node)
{
    stale found = {0};

    if (!dtype_is_float(output_fact(node, 0)->type) ||
        !has_word("Add Div Log Mul Pow Reciprocal Sqrt Sub", node->op_type))
        return found;
    for (size_t i = 0; i < node->input_count && !found.why; i++)
        if (trace_of(t, node->inputs[i].value)->from == CONSTANTS)
            found = check_value(t, node, node->inputs[i].value, INT64_MAX);
    return found;
}

/* Dividing a tensor by its own dim is a mean, however small the dim. But 3 and 6 are
 * HardSwish's. */
static bool divides_by_own_dim(const tracer *t, const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0);
    double n;

    if (!has_word("Div Mul", node->op_type) || !osg_is_uniform(&n, osg_node_input(node, 1)))
        return false;
    for (int i = 0; i < fact_of(x)->rank; i++) {
        int64_t size = varies(t, x, i) ? old_dim(t, x, i) : 0;
        if (size > 3 && size != 6 && is_or_inverts(n, fact_of(x)->type, (double)size))
            return true;
    }
    return false;
}

stale check_numbers(const tracer *t, const osg_node *node)
{
    int64_t least = dtype_is_integer(output_fact(node, 0)->type) ? 2 : COMMON_FACTOR;
    bool grows_with_size = divides_by_own_dim(t, node), has_variable_input = node->has_graphs;
    stale found = {0};

    for (size_t i = 0; i < node->input_count; i++) {
        grows_with_size |= trace_of(t, node->inputs[i].value)->grows_with_size;
        has_variable_input |= node->inputs[i].value && !is_invariant(t, node->inputs[i].value);
    }
    if (!has_variable_input)
        return check_formula(t, node);
    if (has_word(layers, node->op_type) || computes_shape(node))
        return found;
    for (size_t i = 0; i < node->input_count && !found.why; i++) {
        op_role role = node->op ? input_def(node, i)->role : DATA;
        if (role == DATA || (role == CONTROL && !node_is(node, "Slice")))
            found = check_value(t, node, node->inputs[i].value, grows_with_size ? 1 : least);
    }
    for (size_t i = 0; i < node->attrs.count && !found.why; i++) {
        const osg_attr *attr = node->attrs.at[i];
        fact f = {.type = OSG_FLOAT, .count = (int64_t)attr->count};
        f.data = (void *)osg_attr_floats(attr);
        bool is_operand = !node->op || has_word("Clip Gemm", node->op_type);
        int64_t size = f.data && is_operand ? size_among(t, &f, COMMON_FACTOR) : 0;
        if (size)
            found = stale_operand(t, node, NULL, "%s may stand for the old size %" PRId64,
                                  attr->name, size);
    }
    return found;
}

stale check_output(const tracer *t, const osg_value *output)
{
    const fact *f = fact_of(output);
    bool has_old_dim = false;

    if (trace_of(t, output)->from != CONSTANTS)
        return (stale){0};
    for (int i = 0; f->shape && i < f->rank; i++)
        has_old_dim |= is_old_size(t, f->shape[i]);
    if (has_old_dim || f->count > FEW_NUMBERS)
        return stale_operand(t, NULL, output,
                             "is an output that may have been computed from the old size");
    return check_value(t, NULL, output, 2);
}
