/* Integers and truth values as the FLOATs that OpenCV 4 holds them in. */
#include "forms.h"

static osg_value *as_float(osg_rewriter *rw, osg_value *x)
{
    return fact_of(x)->type == OSG_FLOAT ? x : osg_emit_cast(rw, x, OSG_FLOAT);
}

static osg_value *above(osg_rewriter *rw, osg_value *x, double limit)
{
    return emit(rw, "Greater", x, osg_emit_real(rw, OSG_FLOAT, limit));
}

static osg_status rewrite_logic(osg_rewriter *rw, osg_node *node)
{
    osg_value *a = as_float(rw, osg_node_input(node, 0));
    osg_value *b = as_float(rw, osg_node_input(node, 1));

    if (node_is(node, "Xor"))
        return osg_replace(rw, node, above(rw, emit(rw, "Abs", emit(rw, "Sub", a, b)), 0.5));
    return osg_replace(rw, node,
                       above(rw, emit(rw, "Add", a, b), node_is(node, "And") ? 1.5 : 0.5));
}

static osg_status rewrite_cast(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = osg_node_input(node, 0);
    osg_dtype from = fact_of(x)->type, to = output_fact(node, 0)->type;

    if (to == OSG_BOOL && dtype_is_integer(from))
        return osg_replace(rw, node, above(rw, emit(rw, "Abs", as_float(rw, x)), 0.5));
    if (from != OSG_FLOAT || (to == OSG_BOOL ? rw->opset < 11 : !dtype_is_integer(to)))
        return osg_decline(rw, "arithmetic in FLOAT has no exact form of this Cast");
    if (to == OSG_BOOL)
        return osg_replace(rw, node,
                           emit(rw, "Not", emit(rw, "Equal", x, osg_emit_real(rw, from, 0))));
    x = emit(rw, "Mul", emit(rw, "Floor", emit(rw, "Abs", x)), emit(rw, "Sign", x));
    return osg_replace(rw, node, osg_emit_cast(rw, x, to));
}

static bool is_data(const osg_node *node, size_t index)
{
    return osg_node_input(node, index) &&
           input_fact(node, index)->type == input_fact(node, 0)->type &&
           input_def(node, index)->type == input_def(node, 0)->type;
}

/* Rounding keeps order, so a comparison needs only one side to be exact. A result whose bounds are
 * those of its type may have wrapped around. */
static bool is_exact_in_float(const osg_node *node)
{
    const fact *y = output_fact(node, 0);
    bool all = true, any = false;

    for (size_t i = 0; i < node->input_count; i++) {
        bool fits =
            !is_data(node, i) || interval_within(input_fact(node, i)->range, OPENCV_EXACT_INTEGERS);
        all &= fits;
        any |= fits;
    }
    if (node_has(node, COMPARISON))
        return any && node->opset >= (node_is(node, "Equal") ? 11 : 0);
    if (node_has(node, MOVES | SELECTS | POOLS) || has_word("Clip Pad Min Max", node->op_type))
        return all;
    return all && has_word("Abs Add Mul Neg Relu Sign Sub", node->op_type) &&
           interval_within(y->range, OPENCV_EXACT_INTEGERS) &&
           !interval_within(type_range(y->type), y->range);
}

static osg_status rewrite_in_float(osg_rewriter *rw, osg_node *node)
{
    osg_value **in = NEW_ARRAY(&rw->scratch, osg_value *, node->input_count);
    osg_dtype type = output_fact(node, 0)->type;

    if (!in)
        return OSG_ERR_MEMORY;
    if (!dtype_is_integer(input_fact(node, 0)->type) || node->output_count > 1 ||
        !is_exact_in_float(node))
        return osg_decline(rw, "FLOAT may not give the same numbers");
    for (size_t i = 0; i < node->input_count; i++)
        in[i] = is_data(node, i) ? as_float(rw, osg_node_input(node, i)) : osg_node_input(node, i);
    osg_value *y = emit_again(rw, node, in, node->input_count);
    if (!node_has(node, COMPARISON))
        y = osg_emit_cast(rw, emit(rw, "Floor", y), type); /* Floor shows that the Cast is idle */
    return osg_replace(rw, node, y);
}

static bool takes_integers(const osg_node *node)
{
    return dtype_is_integer(input_fact(node, 0)->type);
}

const form number_forms[] = {
    {"logic", "And Or Xor", NULL, rewrite_logic},
    {"casts", "Cast", opencv_skips_cast, rewrite_cast},
    {"integers",
     OPENCV_ARITHMETIC " " OPENCV_PAIRWISE " Clip Concat GreaterOrEqual LessOrEqual Pad",
     opencv_misreads_integers, rewrite_in_float},
    {"types", "Abs DepthToSpace MaxPool Neg Relu Sign SpaceToDepth", takes_integers,
     rewrite_in_float},
    {0},
};
