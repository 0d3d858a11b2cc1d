/* Operators that go by position: masks are made by comparing positions. */
#include "convert/forms.h"
#include "ops/element.h"

static void vet_trilu(inquiry *q)
{
    need_positions(q, q->x, q->x->rank - 2);
    need_positions(q, q->x, q->x->rank - 1);
    if (q->x->type == OSG_STRING || (COMPLEX & ONLY(q->x->type)))
        object(q, "its elements are not plain numbers");
}

static osg_value *trilu(expansion *e)
{
    osg_rewriter *rw = e->rw;
    osg_value *k = osg_node_input(e->node, 1);
    osg_value *rows = add_axes(rw, emit_positions(rw, e->x, e->rank - 2), 1, 1);
    osg_value *diagonal = emit(rw, "Sub", emit_positions(rw, e->x, e->rank - 1), rows);
    osg_value *cut = emit(rw, attr_int(e->node, "upper") ? "Less" : "Greater", diagonal,
                          k ? k : emit_int(rw, OSG_INT64, 0));

    if (e->type == OSG_BOOL)
        return emit(rw, "And", e->x, emit(rw, "Not", cut));
    return emit(rw, "Where", cut, number(e, 0), e->x);
}

/* -1 unless it is a constant. */
static int64_t depth_of(const osg_node *node)
{
    double depth;
    return is_uniform(&depth, osg_node_input(node, 1)) && depth >= 0 && depth <= DIM_MAX
               ? (int64_t)depth
               : -1;
}

static bool may_be_negative(const fact *f)
{
    return !dtype_is_integer(f->type) || f->range.low < 0;
}

static void vet_one_hot(inquiry *q)
{
    need_rank(q, q->x);
    need_operators(q, "Where", input_fact(q->node, 2)->type);
    if (!is_short(depth_of(q->node)))
        need_operators(q, "Range", OSG_INT64);
    if (q->node->opset < 11 && may_be_negative(q->x))
        object(q, "an index may be negative, on which runtimes differ before opset 11");
}

static osg_value *one_hot(expansion *e)
{
    osg_rewriter *rw = e->rw;
    int axis = (int)from_front(attr_int(e->node, "axis"), e->rank + 1);
    int64_t count = depth_of(e->node);
    osg_value *depth = osg_node_input(e->node, 1), *values = osg_node_input(e->node, 2);

    depth = count >= 0 ? emit_int(rw, OSG_INT64, count)
                       : emit_reshape(rw, emit_cast(rw, depth, OSG_INT64), &count, 0);
    osg_value *places = add_axes(rw, emit_count(rw, count, depth), 1, e->rank - axis);
    osg_value *indices = add_axes(rw, cast_between(rw, e->x, e->type, OSG_INT64), axis, 1);
    osg_value *hot = emit(rw, "Equal", indices, places);
    if (may_be_negative(fact_of(e->x)))
        hot = emit(rw, "Or", hot, emit(rw, "Equal", indices, emit(rw, "Sub", places, depth)));
    osg_value *off = emit_gather(rw, values, emit_int(rw, OSG_INT64, 0), 0);
    return emit(rw, "Where", hot, emit_gather(rw, values, emit_int(rw, OSG_INT64, 1), 0), off);
}

static int axis_of(const osg_node *node)
{
    return (int)from_front(attr_int(node, "axis"), input_fact(node, 0)->rank);
}

static void vet_hardmax(inquiry *q)
{
    need_positions(q, q->x, axis_of(q->node));
    if (q->node->opset < 13 && axis_of(q->node) != q->x->rank - 1)
        object(q, "it spans several axes");
}

static osg_value *hardmax(expansion *e)
{
    osg_rewriter *rw = e->rw;
    int axis = axis_of(e->node);
    osg_value *places = add_axes(rw, emit_positions(rw, e->x, axis), 1, e->rank - 1 - axis);
    osg_value *best = emit(rw, "ArgMax", e->x);

    put_int(rw, node_of(best), "axis", axis);
    put_int(rw, node_of(best), "keepdims", 1);
    return emit_cast(rw, emit(rw, "Equal", best, places), e->type);
}

static void vet_shape(inquiry *q)
{
    if (q->x->type)
        need_operators(q, "Shape", q->x->type);
}

static osg_value *part_of_shape(expansion *e)
{
    int64_t start = attr_int(e->node, "start");
    int64_t end = osg_node_attr(e->node, "end") ? attr_int(e->node, "end") : OSG_MAX_RANK;
    osg_value *whole = emit(e->rw, "Shape", e->x);

    if (!start && end >= (e->rank < 0 ? OSG_MAX_RANK : e->rank))
        return whole;
    return emit_slice(e->rw, whole, &start, &end, &(int64_t){0}, 1);
}

static void vet_split(inquiry *q)
{
    if (need_rank(q, q->x) && q->opset < 13)
        need_dim(q, q->x, axis_of(q->node));
}

/* All parts have the dim divided by their number, rounded up; the last has what is left. */
static void put_sizes(const expansion *e, osg_node *split)
{
    osg_rewriter *rw = e->rw;
    int64_t count = e->node->output_count, whole = fixed_dim(fact_of(e->x), axis_of(e->node));
    int64_t *sizes = NEW_ARRAY(&rw->scratch, int64_t, count);
    osg_value **parts = NEW_ARRAY(&rw->scratch, osg_value *, count);

    if (!sizes || !parts)
        return;
    if (whole >= 0) {
        for (int64_t i = 0, left = whole; i < count; left -= sizes[i++])
            sizes[i] = MIN((whole + count - 1) / count, left);
        put_ints(rw, split, "split", sizes, count);
        return;
    }
    osg_emit_before(rw, split);
    osg_value *length = add_axes(rw, emit_dim_at(rw, e->x, axis_of(e->node)), 0, 1);
    osg_value *others = emit_int(rw, OSG_INT64, count - 1), *more = emit(rw, "Add", length, others);
    osg_value *size = emit(rw, "Div", more, emit_int(rw, OSG_INT64, count));
    for (int64_t i = 0; i < count; i++)
        parts[i] = i < count - 1 ? size : emit(rw, "Sub", length, emit(rw, "Mul", size, others));
    put_input(rw, split, 1, emit_concat(rw, parts, count, 0));
}

static osg_value *split_by_sizes(expansion *e)
{
    osg_node *split = emit_node(e->rw, "Split", &e->x, 1, e->node->output_count);

    if (!split)
        return NULL;
    put_int(e->rw, split, "axis", axis_of(e->node));
    put_sizes(e, split);
    for (size_t i = 0; i < split->output_count; i++)
        e->with[i] = split->outputs[i];
    return e->with[0];
}

const form index_forms[] = {
    {"Trilu", "Where", trilu, vet_trilu, .exact = true},
    {"OneHot", "Cast", one_hot, vet_one_hot, .exact = true},
    {"Hardmax", "ArgMax", hardmax, vet_hardmax, .exact = true},
    {"Shape", "", part_of_shape, vet_shape, .attributes = "start end", .exact = true},
    {"Split", "Split", split_by_sizes, vet_split, .attributes = "num_outputs", .exact = true},
    {0},
};
