/* Leaves broadcasting to an operator that does it anyway.
 *
 *     y = Add(x, Expand(bias, Shape(x)))    ->    y = Add(x, bias)
 *     y = Max(x, ConstantOfShape(Shape(x)))  ->   y = Max(x, 0)
 */
#include "fill.h"
#include "rewrite/emit.h"

/* Counted from the last axis, as broadcasting does. */
static dim dim_from_end(osg_rewriter *rw, const fact *f, int axis)
{
    return axis < f->rank ? f->dims[f->rank - 1 - axis] : dim_const(rw->pool, 1);
}

/* Whether the result keeps its shape with `narrow` as the input at `index`. */
static bool others_make_up(osg_rewriter *rw, const osg_node *node, size_t index, const fact *narrow)
{
    const fact *wide = input_fact(node, index), *y = output_fact(node, 0);
    int rank = narrow->rank;

    if (rank < 0 || wide->rank < 0 || y->rank < 0)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        rank = i == index ? rank : MAX(rank, input_fact(node, i)->rank);
    for (int axis = 0; rank == y->rank && axis < wide->rank; axis++) {
        dim needed = dim_from_end(rw, wide, axis), result = dim_from_end(rw, y, axis);
        bool supplied = osg_dim_equal(dim_from_end(rw, narrow, axis), needed) == YES;
        for (size_t i = 0; !supplied && i < node->input_count; i++)
            supplied = i != index &&
                       osg_dim_equal(dim_from_end(rw, input_fact(node, i), axis), result) == YES;
        if (!supplied)
            return false;
    }
    return rank == y->rank;
}

static osg_status remove_expands(osg_rewriter *rw, osg_node *node)
{
    enum { MOST_OPERANDS = 64 };

    /* Those that take any number of operands broadcast from opset 8 on. */
    if (node->input_count > MOST_OPERANDS || (input_def(node, 0)->arity == MANY && rw->opset < 8))
        return OSG_OK;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_node *source = osg_node_of(node->inputs[i].value);
        const fact *fill = fill_of(rw, source);
        if (!(fill || node_is(source, "Expand")) || !osg_rewriter_allows(rw, source) ||
            !others_make_up(rw, node, i, fill ? fill : input_fact(source, 0)))
            continue;
        osg_put_input(rw, node, i, fill ? emit_fact(rw, fill) : source->inputs[0].value);
        TRY(osg_changed(rw, "removed %s before %s, which broadcasts anyway", source->op_type,
                        node->op_type));
    }
    return OSG_OK;
}

const osg_pass pass_remove_expands = {
    .version = OSG_PASS_VERSION,
    .name = "remove-expands",
    .summary = "Remove an Expand before an operator that broadcasts to the same shape.",
    .effect = OSG_EXACT,
    .roots = "OSG_TRAIT_BROADCASTS",
    .rewrite = remove_expands,
};
