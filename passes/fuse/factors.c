/*     x * a / b             ->  x * (a / b), for constants a and b
 *     a * Reciprocal(x)     ->  a / x
 *     MatMul(x * a, y * b)  ->  MatMul(x * (a * b), y), for scalars a and b */
#include "pattern.h"

#include <math.h>

/* x times a constant of at most SMALL_DATA elements, or divided by it. */
typedef struct scaling {
    osg_value *x;
    const fact *by;
    bool divides;
} scaling;

static bool match_scaling(scaling *s, const osg_node *node)
{
    s->divides = node_is(node, "Div");
    if (!s->divides && !node_is(node, "Mul"))
        return false;
    size_t side = !s->divides && !input_fact(node, 1)->data;
    s->x = input_of(node, side);
    s->by = input_fact(node, 1 - side);
    return s->by->data && s->by->count > 0;
}

static double factor_at(const scaling *s, int64_t index)
{
    double x = real_at(s->by, s->by->count == 1 ? 0 : index);
    return s->divides ? 1 / x : x;
}

static bool holds_product(osg_dtype type, double product, double first, double second)
{
    double x = fabs(round_to(type, product));
    return isfinite(x) && (x >= least_normal(type) || first == 0 || second == 0);
}

static osg_status merge_scalings(osg_rewriter *rw, osg_node *node, const scaling *a,
                                 const scaling *b)
{
    const fact *large = broadcasts_into(a->by, b->by) ? b->by : a->by;
    const fact *small = large == a->by ? b->by : a->by;
    bool divides = a->divides && b->divides;

    if (!broadcasts_into(small, large) || (small->count != 1 && small->count != large->count))
        return OSG_OK;
    fact merged = *large;
    merged.data = arena_array(&rw->scratch, merged.count, element_size(merged.type));
    for (int64_t i = 0; merged.data && i < merged.count; i++) {
        double first = factor_at(a, i), second = factor_at(b, i);
        double x = divides ? 1 / (first * second) : first * second;
        if (!holds_product(merged.type, x, first, second))
            return osg_decline(rw, "the merged factor would be out of the range of %s",
                               osg_dtype_name(merged.type));
        set_real(&merged, i, x);
    }
    TRY(osg_replace(rw, node, emit(rw, divides ? "Div" : "Mul", a->x, emit_fact(rw, &merged))));
    return osg_changed(rw, "merged two constant factors");
}

/* Attention is exported with the root of its scale on both Q and K. FLOAT16 needs that, to keep
 * the operands in range. */
static osg_status merge_across(osg_rewriter *rw, osg_node *matmul)
{
    osg_dtype type = input_fact(matmul, 0)->type;
    double a = 0, b = 0;
    osg_value *x = beside_scalar(&a, osg_absorbable(rw, input_of(matmul, 0), "Mul"));
    osg_value *y = beside_scalar(&b, osg_absorbable(rw, input_of(matmul, 1), "Mul"));

    if (!x || !y || type == OSG_FLOAT16 || !holds_product(type, a * b, a, b))
        return OSG_OK;
    osg_put_input(rw, matmul, 0, emit(rw, "Mul", x, osg_emit_real(rw, type, a * b)));
    osg_put_input(rw, matmul, 1, y);
    return osg_changed(rw, "merged the factors of a MatMul's operands");
}

static osg_status merge_factors(osg_rewriter *rw, osg_node *node)
{
    scaling outer, inner;

    if (!has_type(input_of(node, 0), FLOATS))
        return OSG_OK;
    if (node_is(node, "MatMul"))
        return merge_across(rw, node);
    for (size_t side = 0; node_is(node, "Mul") && side < 2; side++) {
        osg_value *divisor = reciprocal_of(rw, input_of(node, 1 - side));
        /* ONNX Runtime would take that for a norm, whose epsilon it cannot read as a DOUBLE. */
        if (!divisor || (has_type(divisor, ONLY(OSG_DOUBLE)) && osg_produced_by(divisor, "Sqrt")))
            continue;
        TRY(osg_replace(rw, node, emit(rw, "Div", input_of(node, side), divisor)));
        return osg_changed(rw, "replaced a Mul by a reciprocal with a Div");
    }
    if (!match_scaling(&outer, node) || !outer.x->producer ||
        !match_scaling(&inner, osg_absorbable(rw, outer.x, outer.x->producer->op_type)))
        return OSG_OK;
    if (is_portable(rw) && (completes_fusion(node) || completes_fusion(outer.x->producer)))
        return osg_decline(rw, "without that factor, ONNX Runtime would lose a fusion");
    return merge_scalings(rw, node, &inner, &outer);
}

const osg_pass pass_merge_factors = {
    .version = OSG_PASS_VERSION,
    .name = "merge-factors",
    .summary = "Merge successive constant factors, and turn a Mul by a reciprocal into a Div.",
    .effect = OSG_ROUNDING,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Mul Div MatMul",
    .rewrite = merge_factors,
};
