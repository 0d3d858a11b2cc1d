/* The elementwise forms that OpenCV gets wrong. 4.6 has no broadcasting: it picks one of three
 * layers by the operands' shapes, and by which of them are constants. */
#include "rewrite/match.h"
#include "target/checker.h"
#include "target/opencv.h"

#include <math.h>

/* How far a search goes back through the graph. */
enum { REACH = 10 };

static bool is_constant_input(const osg_node *node, size_t index)
{
    return osg_node_input(node, index) && is_literal(osg_node_input(node, index));
}

static bool is_full(const osg_node *node, size_t index)
{
    return !is_constant_input(node, index) &&
           fact_same_shape(input_fact(node, index), output_fact(node, 0));
}

bool opencv_reads_only_constants(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && !is_literal(node->inputs[i].value))
            return false;
    return node->input_count > 0 && node_is(node, node->op_type) && !node_has(node, QUANTIZES);
}

/* OpenCV 4 holds a computed vector as a column, and a constant one as a row. */
bool opencv_misreads_vector(const osg_node *node)
{
    bool has_vector = false, is_uniform = node_has(node, BROADCASTS);

    for (size_t i = 0; i < node->input_count; i++) {
        const fact *f = input_fact(node, i);
        bool is_factor = node_is(node, "MatMul") && f->rank == 1;
        has_vector |= is_factor || (f->rank == 1 && !is_constant_input(node, i));
        /* Only an input's vector is a column in its shape too, and so can meet one number. */
        is_uniform &= is_full(node, i) || (f->count == 1 && node->input_count == 2 &&
                                           !osg_node_input(node, !i)->producer);
    }
    return has_vector && !is_uniform && !opencv_reads_only_constants(node);
}

/* Whether `part` has the dims of `whole` on a run of axes from `axis` on, and 1 elsewhere. */
static bool covers_axes_from(const fact *part, const fact *whole, int axis)
{
    int offset = whole->rank - part->rank, last = part->rank - 1;

    while (last >= 0 && dim_is(part->dims[last], 1))
        last--;
    for (int i = 0; i < whole->rank && i - offset <= last; i++) {
        bool is_one = i < offset || dim_is(part->dims[i - offset], 1);
        if (i < axis ? !is_one
            : is_one ? !dim_is(whole->dims[i], 1)
                     : part->dims[i - offset] != whole->dims[i])
            return false;
    }
    return offset >= 0 && axis < whole->rank && (last >= 0 || dim_is(whole->dims[axis], 1));
}

static int first_wide_axis(const fact *part, const fact *whole)
{
    int axis = 0;

    while (axis < part->rank && dim_is(part->dims[axis], 1))
        axis++;
    return axis + whole->rank - part->rank;
}

static bool is_per_channel(const fact *part, const fact *whole)
{
    return whole->rank > 1 && dim_is(whole->dims[1], part->count) &&
           covers_axes_from(part, whole, 1);
}

/* The computed input of a node that only scales or shifts it by a constant; else NULL. */
static const osg_value *scaled_input(const osg_node *node)
{
    if (node_is(node, "Neg"))
        return osg_node_input(node, 0);
    if (!has_word(OPENCV_ARITHMETIC " Sum", node->op_type) || node->input_count != 2 ||
        is_constant_input(node, 0) == is_constant_input(node, 1))
        return NULL;
    return osg_node_input(node, is_constant_input(node, 0));
}

/* Such a layer absorbs the constant of the next one, as if that were for each channel. */
static bool comes_from_affine_layer(const osg_value *x)
{
    for (int i = 0; x && x->producer && osg_sole_user(x); i++) {
        if (i == REACH || has_word("Conv ConvTranspose BatchNormalization InstanceNormalization",
                                   x->producer->op_type))
            return true;
        x = scaled_input(x->producer);
    }
    return false;
}

/* The Eltwise layer. */
static bool has_like_inputs(const osg_node *node)
{
    int rank = output_fact(node, 0)->rank;

    for (size_t i = 0; i < node->input_count; i++)
        if (!is_full(node, i))
            return false;
    return node->input_count > 1 && rank >= 2 && rank <= 5;
}

/* The Power layer takes one number. The Scale layer repeats an operand around one run of axes, and
 * the importer guesses where that starts. */
static bool takes_constant(const osg_node *node, size_t index, bool multiplies)
{
    const osg_value *constant = osg_node_input(node, index);
    const fact *part = fact_of(constant), *y = output_fact(node, 0);

    if (part->count == 1)
        return true;
    if (node_is(node, "Div") && index == 0)
        return false;
    if (!multiplies && y->rank >= 2 && fact_same_shape(part, y))
        return y->rank <= 5;
    if (comes_from_affine_layer(osg_node_input(node, !index)) && !is_per_channel(part, y))
        return false;
    return covers_axes_from(part, y, constant->tensor && !multiplies ? y->rank - part->rank : 1);
}

static bool takes_pair(const osg_node *node)
{
    bool multiplies = node_is(node, "Mul") || node_is(node, "Div");
    size_t small = is_full(node, 0);
    const fact *part = input_fact(node, small), *y = output_fact(node, 0);

    if (!is_full(node, !small))
        return false;
    if (is_constant_input(node, small))
        return takes_constant(node, small, multiplies);
    if (is_full(node, small) || part->rank < 2 || (!small && !node_is(node, "Mul")))
        return false;
    if (!small && part->count == y->count) /* the importer tells them apart by their sizes */
        return false;
    return covers_axes_from(part, y, multiplies ? first_wide_axis(part, y) : 1);
}

bool opencv_misbroadcasts(const osg_node *node)
{
    if (opencv_reads_only_constants(node) || has_like_inputs(node))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (input_fact(node, i)->rank < 0)
            return true;
    if (node_is(node, "Sum") && node->input_count == 1)
        return false;
    return node->input_count != 2 || !has_word(OPENCV_ARITHMETIC " Sum", node->op_type) ||
           !takes_pair(node);
}

bool opencv_broadcasts_several(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (input_fact(node, i)->count != 1 &&
            !fact_same_shape(input_fact(node, i), output_fact(node, 0)))
            return node->input_count > 1 && !opencv_reads_only_constants(node);
    return false;
}

static bool has_constant_of(const osg_node *node, type_set types)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_constant_input(node, i) && input_def(node, i)->role != SIZES &&
            input_def(node, i)->role != AXES && ONLY(input_fact(node, i)->type) & types)
            return !opencv_reads_only_constants(node);
    return false;
}

/* It reads the bits of the constant as those of a FLOAT. */
bool opencv_misreads_integers(const osg_node *node)
{
    return has_constant_of(node, INTS);
}

/* It subtracts 128 from each UINT8 constant, as it would from quantised weights. */
bool opencv_misreads_bytes(const osg_node *node)
{
    return has_constant_of(node, ONLY(OSG_UINT8));
}

bool opencv_misplaces_slopes(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *slope = input_fact(node, 1);

    return !is_constant_input(node, 1) || (slope->count != 1 && !is_per_channel(slope, x));
}

static bool holds_whole_numbers(const osg_value *value, int reach)
{
    const fact *f = fact_of(value);
    const osg_node *node = value->producer;

    if (!dtype_is_float(f->type))
        return true;
    for (int64_t i = 0; f->data && i < f->count; i++)
        if (real_at(f, i) != floor(real_at(f, i)))
            return false;
    if (f->data || !node || !reach || !node_is(node, node->op_type))
        return f->data != NULL;
    if (has_word("Ceil Floor Round Sign", node->op_type))
        return true;
    if (!node_has(node, MOVES | RESHAPES) &&
        !has_word("Abs Add Cast Max Min Mul Neg Sub", node->op_type))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *x = node->inputs[i].value;
        if (x && !(i && x == node->inputs[i - 1].value) &&
            (i > 2 || !holds_whole_numbers(x, reach - 1)) && dtype_is_float(fact_of(x)->type))
            return false;
    }
    return true;
}

/* OpenCV 4 computes in FLOAT, and a Cast does nothing. */
bool opencv_skips_cast(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    osg_dtype to = output_fact(node, 0)->type;

    if (dtype_is_float(to) || opencv_reads_only_constants(node))
        return false;
    if (dtype_is_float(x->type))
        return to == OSG_BOOL || !holds_whole_numbers(osg_node_input(node, 0), REACH);
    return !(ONLY(to) & INDEX_INTS) && !interval_within(x->range, type_range(to));
}

static bool scales_by_number(const osg_node *node)
{
    return scaled_input(node) &&
           (node->input_count == 1 || input_fact(node, !is_constant_input(node, 0))->count == 1);
}

/* 4.6 has a layer absorb the activation after it, and counts BatchNormalization as one. A product
 * of two computed matrices then does not apply it, others take the wrong axis for the channels, and
 * a power applies a factor or an addend first. */
static bool would_misfuse(const osg_node *node, const osg_value *y)
{
    const osg_node *next = osg_sole_user(y);
    int rank = fact_of(y)->rank;

    if (!next || !node_is(next, next->op_type) || opencv_reads_only_constants(node))
        return false;
    bool by_channel = node_is(next, "BatchNormalization") || node_is(next, "PRelu");
    bool scales = scales_by_number(next) ||
                  (node_is(next, "Sub") && osg_node_input(next, 1) == y && !has_like_inputs(next));
    if (node_is(node, "MatMul") && !is_constant_input(node, 1))
        return by_channel || scales || has_word(OPENCV_ACTIVATIONS " Pow", next->op_type);
    if (node_is(node, "MatMul"))
        return by_channel && rank != 2;
    if (node_is(node, "Pow") || (node_is(node, "Div") && is_constant_input(node, 0)))
        return scales || node_is(next, "BatchNormalization");
    return by_channel && rank < 4 && node->input_count > 1 &&
           fact_same_shape(input_fact(node, 0), input_fact(node, 1));
}

bool opencv_misfuses(const osg_node *node)
{
    return would_misfuse(node, osg_node_output(node, 0));
}

bool opencv_needs_identity(const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0), *y = osg_node_output(node, 0);
    const osg_node *before = x ? x->producer : NULL;

    return node_is(node, "Identity") && before && osg_sole_user(x) &&
           node_is(before, before->op_type) && has_word(OPENCV_ABSORBERS, before->op_type) &&
           would_misfuse(before, y);
}

/* 5 makes a Gemm of a product and the next addend, which must then be a matrix at most. */
bool opencv_misfuses_bias(const osg_node *node)
{
    const osg_node *next = osg_sole_user(osg_node_output(node, 0));

    return is_constant_input(node, 1) && node_is(next, "Add") && scaled_input(next) &&
           input_fact(next, !is_constant_input(next, 0))->rank > 2;
}

static const osg_node *operand_from(const osg_node *node, const char *op_type)
{
    for (size_t i = 0; node && i < node->input_count; i++)
        if (osg_produced_by(node->inputs[i].value, op_type))
            return node->inputs[i].value->producer;
    return NULL;
}

static const osg_node *user_of(const osg_node *node, const char *op_type)
{
    const osg_node *next = node ? osg_sole_user(osg_node_output(node, 0)) : NULL;
    return node_is(next, op_type) ? next : NULL;
}

/* From 4.10 the importer knows Gelu's approximation by its operators alone. It then reads the last
 * factor as a constant, and dies if that is computed, as JAX writes it. */
bool opencv_mistakes_gelu(const osg_node *node)
{
    const osg_node *sum = operand_from(operand_from(node, "Mul"), "Add");
    const osg_node *last = user_of(user_of(user_of(node, "Add"), "Mul"), "Mul");

    return operand_from(operand_from(sum, "Mul"), "Mul") && last && !scaled_input(last);
}

/* 5 computes Tanh from an exponential, which overflows from about 44. */
bool opencv_overflows_tanh(const osg_node *node)
{
    const osg_node *cap = osg_produced_by(osg_node_input(node, 0), "Min");
    double limit;

    return !(cap && osg_is_uniform(&limit, osg_node_input(cap, 1)) && limit <= OPENCV_TANH_LIMIT);
}
