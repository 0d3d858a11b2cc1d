/* Elementwise operators in the few shapes that OpenCV 4 takes. */
#include "forms.h"

#include <math.h>

static osg_value *real(osg_rewriter *rw, double x)
{
    return osg_emit_real(rw, OSG_FLOAT, x);
}

/* The constant as a computed tensor in the shape of `x`. Sign makes an infinity finite. A NaN may
 * stay, so this suits only operators that a NaN in `x` decides alone. */
static osg_value *computed_like(osg_rewriter *rw, osg_value *constant, osg_value *x)
{
    return emit(rw, "Add", emit(rw, "Mul", emit(rw, "Sign", x), real(rw, 0)), constant);
}

/* Tensors of one shape go to the Eltwise layer, at ranks 2 to 5. */
static osg_status as_like_pair(osg_rewriter *rw, osg_node *node, size_t big)
{
    const fact *y = output_fact(node, 0);
    dim row[] = {dim_const(rw->pool, 1), dim_product(rw->pool, y->dims, y->rank)};
    osg_value *in[] = {osg_node_input(node, 0), osg_node_input(node, 1)};
    bool has_constant = is_literal(in[!big]);

    if (has_constant && fact_of(in[big])->type != OSG_FLOAT)
        return osg_decline(rw, "its constant is not FLOAT");
    if (!has_constant && !can_expand(fact_of(in[!big]), y->dims, y->rank))
        return decline_open_dims(rw);
    in[big] = view_expanded(rw, in[big], y->dims, y->rank);
    in[!big] = has_constant ? computed_like(rw, in[!big], in[big])
                            : view_expanded(rw, in[!big], y->dims, y->rank);
    for (int i = 0; i < 2 && (y->rank < 2 || y->rank > 5); i++)
        in[i] = view_as(rw, in[i], row, 2);
    return replace_by_view(rw, node, emit_again(rw, node, in, 2));
}

/* The Scale layer takes [outer, run, inner] with [run, 1], whatever the operator and whether or not
 * that is a constant. The run reaches from the first axis that the small operand has to its last.
 */
static osg_status as_scale(osg_rewriter *rw, osg_node *node, size_t big)
{
    const fact *y = output_fact(node, 0);
    osg_value *x = osg_node_input(node, big), *small = osg_node_input(node, !big);
    const fact *part = fact_of(small);
    int offset = y->rank - part->rank, first = 0, end = part->rank;
    dim one = dim_const(rw->pool, 1), wide[OSG_MAX_RANK];

    while (first < end && dim_is(part->dims[first], 1))
        first++;
    while (end > first && dim_is(part->dims[end - 1], 1))
        end--;
    for (int i = 0; i < part->rank; i++)
        wide[i] = i >= first && i < end ? y->dims[offset + i] : one;
    if (!can_expand(part, wide, part->rank))
        return decline_open_dims(rw);
    dim dims[] = {dim_product(rw->pool, y->dims, offset + first),
                  dim_product(rw->pool, wide, part->rank),
                  dim_product(rw->pool, y->dims + offset + end, part->rank - end)};
    if (dim_is(dims[1], 1) && !is_literal(small))
        return as_like_pair(rw, node, big);

    /* Always a Reshape, which also keeps a Conv from absorbing the constant. */
    int64_t shape[] = {-1, -1, -1};
    for (int i = 0; i < 3; i++)
        osg_dim_as_int(&shape[i], dims[i]);
    x = osg_emit_reshape(rw, view_expanded(rw, x, y->dims, y->rank), shape, 3);
    small = view_as(rw, view_expanded(rw, small, wide, part->rank), (dim[]){dims[1], one}, 2);
    if (node_is(node, "Sub") && big)
        return replace_by_view(rw, node, emit(rw, "Add", emit(rw, "Neg", x), small));
    return replace_by_view(rw, node, emit(rw, node->op_type, x, small));
}

static osg_status in_pairs(osg_rewriter *rw, osg_node *node)
{
    osg_value *y = osg_node_input(node, 0);

    for (size_t i = 1; i < node->input_count; i++)
        y = emit(rw, node_is(node, "Sum") ? "Add" : node->op_type, y, osg_node_input(node, i));
    return osg_replace(rw, node, y);
}

static osg_status rewrite_broadcast(osg_rewriter *rw, osg_node *node)
{
    const fact *y = output_fact(node, 0);

    if (node->input_count != 2 || node_is(node, "Sum"))
        return in_pairs(rw, node);
    size_t big = is_literal(osg_node_input(node, 0)) ||
                 (!is_literal(osg_node_input(node, 1)) && !fact_same_shape(input_fact(node, 0), y));
    if (y->rank == 0)
        return osg_decline(rw, "OpenCV cannot reshape to a scalar");
    if (!can_expand(input_fact(node, big), y->dims, y->rank))
        return decline_open_dims(rw);
    bool are_alike =
        !is_literal(osg_node_input(node, !big)) && fact_same_shape(input_fact(node, !big), y);
    bool scales = has_word(OPENCV_ARITHMETIC, node->op_type) &&
                  !(big && (node_is(node, "Div") || !dtype_is_float(y->type)));
    return scales && !are_alike ? as_scale(rw, node, big) : as_like_pair(rw, node, big);
}

static osg_status rewrite_variadic(osg_rewriter *rw, osg_node *node)
{
    const fact *y = output_fact(node, 0);
    osg_value *in[2];

    if (node->input_count != 2 || node_is(node, "Sum"))
        return in_pairs(rw, node);
    for (size_t i = 0; i < 2; i++) {
        if (!can_expand(input_fact(node, i), y->dims, y->rank))
            return decline_open_dims(rw);
        in[i] = view_expanded(rw, osg_node_input(node, i), y->dims, y->rank);
    }
    return osg_replace(rw, node, emit_again(rw, node, in, 2));
}

/* Vectors become rows. */
static osg_status rewrite_vectors(osg_rewriter *rw, osg_node *node)
{
    osg_value **in = NEW_ARRAY(&rw->scratch, osg_value *, node->input_count);

    if (!in)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < node->input_count; i++)
        in[i] = view_at_rank(rw, osg_node_input(node, i), 2);
    osg_value *y = emit_again(rw, node, in, node->input_count);
    if (attr_def(node, "axis"))
        osg_put_int(rw, osg_node_of(y), "axis", 1);
    return replace_by_view(rw, node, y);
}

static bool has_bounds(const osg_node *node)
{
    return osg_node_input(node, 1) || osg_node_input(node, 2);
}

static osg_status rewrite_clip(osg_rewriter *rw, osg_node *node)
{
    osg_value *y = osg_node_input(node, 0);
    osg_value *low = osg_node_input(node, 1), *high = osg_node_input(node, 2);
    double bound;

    if (osg_is_uniform(&bound, low) && bound == 0 && fact_of(y)->type == OSG_FLOAT)
        y = emit(rw, "Relu", y);
    else if (low)
        y = emit(rw, "Max", y, low);
    return osg_replace(rw, node, high ? emit(rw, "Min", y, high) : y);
}

static osg_status rewrite_slopes(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = osg_node_input(node, 0), *below = emit(rw, "Relu", emit(rw, "Neg", x));

    below = emit(rw, "Mul", below, osg_node_input(node, 1));
    return osg_replace(rw, node, emit(rw, "Sub", emit(rw, "Relu", x), below));
}

static osg_status part_from_next(osg_rewriter *rw, osg_node *node)
{
    osg_value **in = NEW_ARRAY(&rw->scratch, osg_value *, node->input_count);

    if (!in)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < node->input_count; i++)
        in[i] = osg_node_input(node, i);
    return osg_replace(rw, node, emit(rw, "Identity", emit_again(rw, node, in, node->input_count)));
}

static osg_status cap_tanh(osg_rewriter *rw, osg_node *node)
{
    osg_value *capped = emit(rw, "Min", osg_node_input(node, 0), real(rw, OPENCV_TANH_LIMIT));

    return osg_replace(rw, node, emit(rw, "Tanh", capped));
}

static bool holds_only_numbers(osg_rewriter *rw, const osg_value *value)
{
    const fact *f = read_constant(rw, value);

    for (int64_t i = 0; f && i < f->count; i++)
        if (isnan(real_at(f, i)))
            return false;
    return f && f->type == OSG_FLOAT;
}

/* Where(c, a, b) = Max(Min(a, s), Min(b, -s)), with s an infinity whose sign is c. That would let a
 * NaN through from the branch that is not taken, so it is for masks: a choice of two constants. */
static osg_status rewrite_choice(osg_rewriter *rw, osg_node *node)
{
    osg_value *yes = osg_node_input(node, 1), *no = osg_node_input(node, 2);

    if (!holds_only_numbers(rw, yes) || !holds_only_numbers(rw, no))
        return osg_decline(rw, "only a choice between two FLOAT constants has an exact form");
    osg_value *flag = osg_emit_cast(rw, osg_node_input(node, 0), OSG_FLOAT);
    osg_value *sign = emit(rw, "Sign", emit(rw, "Sub", flag, real(rw, 0.5)));
    yes = emit(rw, "Min", emit(rw, "Mul", sign, real(rw, INFINITY)), yes);
    no = emit(rw, "Min", emit(rw, "Mul", sign, real(rw, -INFINITY)), no);
    return osg_replace(rw, node, emit(rw, "Max", yes, no));
}

const form elementwise_forms[] = {
    {"vectors",
     OPENCV_ARITHMETIC " " OPENCV_PAIRWISE
                       " GreaterOrEqual LessOrEqual Mod Pow Where Concat Softmax LogSoftmax",
     opencv_misreads_vector, rewrite_vectors, SIZES_KNOWN},
    {"broadcasts", OPENCV_ARITHMETIC " " OPENCV_PAIRWISE, opencv_misbroadcasts, rewrite_broadcast,
     SIZES_KNOWN},
    {"variadics", "Sum Min Max", opencv_broadcasts_several, rewrite_variadic, SIZES_KNOWN},
    {"clips", "Clip", has_bounds, rewrite_clip, FLOATS_ONLY},
    {"slopes", "PRelu", opencv_misplaces_slopes, rewrite_slopes, FLOATS_ONLY},
    {"fusions", OPENCV_ABSORBERS, opencv_misfuses, part_from_next},
    {"gelus", "Tanh", opencv_mistakes_gelu, part_from_next},
    {"tanhs", "Tanh", opencv_overflows_tanh, cap_tanh, FLOATS_ONLY | NAMED},
    {"biases", "MatMul", opencv_misfuses_bias, part_from_next},
    {"choices", "Where", NULL, rewrite_choice},
    {0},
};
