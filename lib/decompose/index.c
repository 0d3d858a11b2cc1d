/* Operators that select by index. Their masks come from comparing indices. */
#include "decompose/table.h"
#include "ops/element.h"

static void precheck_trilu(precheck *pre)
{
    need_positions(pre, pre->x, pre->x->rank - 2);
    need_positions(pre, pre->x, pre->x->rank - 1);
    if (pre->x->type == OSG_STRING || (COMPLEX & ONLY(pre->x->type)))
        rule_out(pre, "its element type has no arithmetic");
}

static osg_value *trilu(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *k = osg_node_input(d->node, 1);
    osg_value *rows = add_axes(rw, emit_positions(rw, d->x, d->rank - 2), 1, 1);
    osg_value *diagonal = emit(rw, "Sub", emit_positions(rw, d->x, d->rank - 1), rows);
    osg_value *cut = emit(rw, attr_int(d->node, "upper") ? "Less" : "Greater", diagonal,
                          k ? k : osg_emit_int(rw, OSG_INT64, 0));

    if (d->type == OSG_BOOL)
        return emit(rw, "And", d->x, emit(rw, "Not", cut));
    return emit(rw, "Where", cut, number(d, 0), d->x);
}

/* -1 unless it is a constant. */
static int64_t depth_of(const osg_node *node)
{
    double depth;
    return osg_is_uniform(&depth, osg_node_input(node, 1)) && depth >= 0 && depth <= OSG_DIM_MAX
               ? (int64_t)depth
               : -1;
}

static bool may_be_negative(const fact *f)
{
    return !dtype_is_integer(f->type) || f->range.low < 0;
}

static void precheck_one_hot(precheck *pre)
{
    need_rank(pre, pre->x);
    need_operators(pre, "Where", input_fact(pre->node, 2)->type);
    if (!is_short(depth_of(pre->node)))
        need_operators(pre, "Range", OSG_INT64);
    if (pre->node->opset < 11 && may_be_negative(pre->x))
        rule_out(pre, "an index may be negative, on which runtimes differ before opset 11");
}

static osg_value *one_hot(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    int axis = (int)from_front(attr_int(d->node, "axis"), d->rank + 1);
    int64_t count = depth_of(d->node);
    osg_value *depth = osg_node_input(d->node, 1), *values = osg_node_input(d->node, 2);

    depth = count >= 0 ? osg_emit_int(rw, OSG_INT64, count)
                       : osg_emit_reshape(rw, osg_emit_cast(rw, depth, OSG_INT64), &count, 0);
    osg_value *positions = add_axes(rw, emit_count(rw, count, depth), 1, d->rank - axis);
    osg_value *indices = add_axes(rw, cast_between(rw, d->x, d->type, OSG_INT64), axis, 1);
    osg_value *hot = emit(rw, "Equal", indices, positions);
    if (may_be_negative(fact_of(d->x)))
        hot = emit(rw, "Or", hot, emit(rw, "Equal", indices, emit(rw, "Sub", positions, depth)));
    osg_value *off = emit_gather(rw, values, osg_emit_int(rw, OSG_INT64, 0), 0);
    return emit(rw, "Where", hot, emit_gather(rw, values, osg_emit_int(rw, OSG_INT64, 1), 0), off);
}

static void precheck_hardmax(precheck *pre)
{
    need_positions(pre, pre->x, front_axis(pre->node));
    if (pre->node->opset < 13 && front_axis(pre->node) != pre->x->rank - 1)
        rule_out(pre, "before opset 13 it works across several axes");
}

static osg_value *hardmax(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    int axis = front_axis(d->node);
    osg_value *positions = add_axes(rw, emit_positions(rw, d->x, axis), 1, d->rank - 1 - axis);
    osg_value *best = emit(rw, "ArgMax", d->x);

    osg_put_int(rw, osg_node_of(best), "axis", axis);
    osg_put_int(rw, osg_node_of(best), "keepdims", 1);
    return osg_emit_cast(rw, emit(rw, "Equal", best, positions), d->type);
}

static void precheck_shape(precheck *pre)
{
    if (pre->x->type)
        need_operators(pre, "Shape", pre->x->type);
}

static osg_value *part_of_shape(decomposer *d)
{
    int64_t start = attr_int(d->node, "start");
    int64_t end = osg_node_attr(d->node, "end") ? attr_int(d->node, "end") : OSG_MAX_RANK;
    osg_value *whole = emit(d->rw, "Shape", d->x);

    if (!start && end >= (d->rank < 0 ? OSG_MAX_RANK : d->rank))
        return whole;
    return osg_emit_slice(d->rw, whole, &start, &end, &(int64_t){0}, 1);
}

static void precheck_split(precheck *pre)
{
    if (need_rank(pre, pre->x) && pre->opset < 13)
        need_dim(pre, pre->x, front_axis(pre->node));
}

/* All parts have the dim divided by their number, rounded up; the last has what is left. */
static void put_sizes(const decomposer *d, osg_node *split)
{
    osg_rewriter *rw = d->rw;
    int64_t count = d->node->output_count, whole = fixed_dim(fact_of(d->x), front_axis(d->node));
    int64_t *sizes = NEW_ARRAY(&rw->scratch, int64_t, count);
    osg_value **parts = NEW_ARRAY(&rw->scratch, osg_value *, count);

    if (!sizes || !parts)
        return;
    if (whole >= 0) {
        for (int64_t i = 0, left = whole; i < count; left -= sizes[i++])
            sizes[i] = MIN((whole + count - 1) / count, left);
        osg_put_ints(rw, split, "split", sizes, count);
        return;
    }
    osg_emit_before(rw, split);
    osg_value *length = add_axes(rw, emit_dim_at(rw, d->x, front_axis(d->node)), 0, 1);
    osg_value *others = osg_emit_int(rw, OSG_INT64, count - 1),
              *more = emit(rw, "Add", length, others);
    osg_value *size = emit(rw, "Div", more, osg_emit_int(rw, OSG_INT64, count));
    for (int64_t i = 0; i < count; i++)
        parts[i] = i < count - 1 ? size : emit(rw, "Sub", length, emit(rw, "Mul", size, others));
    osg_put_input(rw, split, 1, osg_emit_concat(rw, parts, count, 0));
}

static osg_value *split_by_sizes(decomposer *d)
{
    osg_node *split = osg_emit_node(d->rw, "Split", &d->x, 1, d->node->output_count);

    if (!split)
        return NULL;
    osg_put_int(d->rw, split, "axis", front_axis(d->node));
    put_sizes(d, split);
    for (size_t i = 0; i < split->output_count; i++)
        d->with[i] = split->outputs[i];
    return d->with[0];
}

const decomposition index_decompositions[] = {
    {"Trilu", "Where", trilu, precheck_trilu, .exact = true},
    {"OneHot", "Cast", one_hot, precheck_one_hot, .exact = true},
    {"Hardmax", "ArgMax", hardmax, precheck_hardmax, .exact = true},
    {"Shape", "", part_of_shape, precheck_shape, .attributes = "start end", .exact = true},
    {"Split", "Split", split_by_sizes, precheck_split, .attributes = "num_outputs", .exact = true},
    {0},
};
