/* Scatters that combine, and a TopK that keeps more than TensorRT does.
 *
 * A scatter with a reduction compares every cell with every index, and reduces the updates that
 * match. So its cost is the product of the two counts. */
#include "decompose/table.h"
#include "ops/element.h"

#include <math.h>

enum { INDICES_INPUT = 1, UPDATES };

/* TensorRT holds fewer than 2^31 elements in a tensor. */
#define MOST_MATCHES 0x1p30

typedef struct reduction {
    const char *name, *combine, *reduce;
    double neutral;
} reduction;

static const reduction reductions[] = {{"add", "Add", "ReduceSum", 0},
                                       {"mul", "Mul", "ReduceProd", 1},
                                       {"max", "Max", "ReduceMax", -INFINITY},
                                       {"min", "Min", "ReduceMin", INFINITY}};

static const reduction *reduction_of(const osg_node *node)
{
    for (size_t i = 0; i < COUNT(reductions); i++)
        if (attr_is(node, "reduction", reductions[i].name))
            return &reductions[i];
    return NULL;
}

static bool combines(const osg_node *node)
{
    return reduction_of(node) != NULL;
}

/* A dim that is not fixed counts as 1. */
static double least_count(const fact *f, int from, int to)
{
    double count = 1;

    for (int i = from; i < to; i++)
        count *= (double)MAX(fixed_dim(f, i), 1);
    return count;
}

static bool need_reduction(precheck *pre)
{
    need_operators(pre, reduction_of(pre->node)->reduce, pre->x->type);
    need_operators(pre, reduction_of(pre->node)->combine, pre->x->type);
    need_operators(pre, "Range", OSG_INT64);
    if (pre->x->rank >= OSG_MAX_RANK)
        rule_out(pre, "it has too many axes");
    return need_rank(pre, pre->x) && need_rank(pre, input_fact(pre->node, INDICES_INPUT));
}

static osg_value *matching_updates(const decomposer *d, osg_value *matches, osg_value *updates,
                                   int axis)
{
    const reduction *r = reduction_of(d->node);
    osg_value *chosen = emit(d->rw, "Where", matches, updates, number(d, r->neutral));

    return reduce_along(d->rw, r->reduce, chosen, axis, false);
}

/* A negative index counts from the end. */
static osg_value *from_start(osg_rewriter *rw, osg_value *indices, osg_value *size)
{
    osg_value *is_negative = emit(rw, "Less", indices, osg_emit_int(rw, OSG_INT64, 0));
    return emit(rw, "Where", is_negative, emit(rw, "Add", indices, size), indices);
}

static void precheck_elements(precheck *pre)
{
    const fact *indices = input_fact(pre->node, INDICES_INPUT);
    int axis = front_axis(pre->node);

    if (!need_reduction(pre))
        return;
    need_room(pre, least_count(pre->x, axis, axis + 1) * least_count(indices, 0, indices->rank),
              MOST_MATCHES);
}

/* The indices may cover only a corner of the other axes: the rest gets what changes nothing. */
static osg_value *padded_to_data(const decomposer *d, osg_value *y)
{
    osg_rewriter *rw = d->rw;
    const fact *x = fact_of(d->x), *indices = input_fact(d->node, INDICES_INPUT);
    int64_t none[OSG_MAX_RANK] = {0};
    bool covers = true;

    for (int i = 0; i < d->rank; i++)
        covers &= i == front_axis(d->node) || osg_dim_equal(x->dims[i], indices->dims[i]) == YES;
    if (covers)
        return y;
    osg_value *pads[] = {osg_emit_i64s(rw, none, d->rank), NULL}, *whole = emit(rw, "Shape", d->x);
    pads[1] = emit(rw, "Sub", whole, emit(rw, "Shape", y));
    osg_value *both = osg_emit_concat(rw, pads, 2, 0);
    return emit(rw, "Pad", y, both, number(d, reduction_of(d->node)->neutral));
}

static osg_value *scatter_elements(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    int axis = front_axis(d->node);
    osg_value *indices = osg_node_input(d->node, INDICES_INPUT);
    osg_value *cells = add_axes(rw, emit_positions(rw, d->x, axis), 1, d->rank - axis);

    indices = cast_between(rw, indices, fact_of(indices)->type, OSG_INT64);
    indices = add_axes(rw, from_start(rw, indices, emit_dim_at(rw, d->x, axis)), axis, 1);
    osg_value *updates = add_axes(rw, osg_node_input(d->node, UPDATES), axis, 1);
    osg_value *y = matching_updates(d, emit(rw, "Equal", cells, indices), updates, axis + 1);
    return emit(rw, reduction_of(d->node)->combine, d->x, padded_to_data(d, y));
}

/* How many axes of the data an index names. */
static int depth_of(const osg_node *node)
{
    const fact *indices = input_fact(node, INDICES_INPUT);
    return (int)fixed_dim(indices, indices->rank - 1);
}

/* Sums of whole rows are a matrix product, which needs no temporary for each element of a row. */
static bool adds_rows(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return attr_is(node, "reduction", "add") && dtype_is_float(x->type) && depth_of(node) < x->rank;
}

static void precheck_nd(precheck *pre)
{
    const fact *indices = input_fact(pre->node, INDICES_INPUT);

    if (!need_reduction(pre) || !need_dim(pre, indices, indices->rank - 1))
        return;
    if (depth_of(pre->node) < 1)
        rule_out(pre, "its indices are empty");
    need_room(pre,
              least_count(pre->x, 0, adds_rows(pre->node) ? depth_of(pre->node) : pre->x->rank) *
                  least_count(indices, 0, indices->rank - 1),
              MOST_MATCHES);
}

/* In the product, an update that is not finite would spoil every cell, since 0 * inf is NaN. So
 * infinities are counted apart, and a NaN counts as one of each sign. */
static osg_value *summed_rows(const decomposer *d, osg_value *matches, osg_value *rows)
{
    osg_rewriter *rw = d->rw;
    osg_value *ones = osg_emit_cast(rw, matches, d->type), *zero = number(d, 0);
    osg_value *limits[2], *inside[2];

    for (int i = 0; i < 2; i++) {
        limits[i] = number(d, i ? -INFINITY : INFINITY);
        inside[i] = emit(rw, i ? "Greater" : "Less", rows, limits[i]);
    }
    osg_value *is_finite = emit(rw, "And", inside[0], inside[1]);
    osg_value *sum = emit(rw, "MatMul", ones, emit(rw, "Where", is_finite, rows, zero));
    for (int i = 0; i < 2; i++) {
        osg_value *outside = osg_emit_cast(rw, emit(rw, "Not", inside[i]), d->type);
        osg_value *any = emit(rw, "Greater", emit(rw, "MatMul", ones, outside), zero);
        sum = emit(rw, "Add", sum, emit(rw, "Where", any, limits[i], zero));
    }
    return sum;
}

static osg_value *flattened(osg_rewriter *rw, osg_value *x, int axis)
{
    osg_value *y = emit(rw, "Flatten", x);

    osg_put_int(rw, osg_node_of(y), "axis", axis);
    return y;
}

static osg_value *scatter_nd(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *indices = osg_node_input(d->node, INDICES_INPUT), *places = NULL, *count = NULL;
    int last = fact_of(indices)->rank - 1;

    indices = flattened(rw, indices, last);
    for (int i = 0; i < depth_of(d->node); i++) {
        osg_value *size = emit_dim_at(rw, d->x, i);
        osg_value *index =
            from_start(rw, emit_gather(rw, indices, osg_emit_int(rw, OSG_INT64, i), 1), size);
        places = i ? emit(rw, "Add", emit(rw, "Mul", places, size), index) : index;
        count = i ? emit(rw, "Mul", count, size) : size;
    }
    osg_value *matches = emit(rw, "Equal", add_axes(rw, emit_count(rw, -1, count), 1, 1), places);
    osg_value *rows = flattened(rw, osg_node_input(d->node, UPDATES), last);
    osg_value *y = adds_rows(d->node) ? summed_rows(d, matches, rows)
                                      : matching_updates(d, add_axes(rw, matches, 2, 1), rows, 1);
    y = emit(rw, "Reshape", y, emit(rw, "Shape", d->x));
    return emit(rw, reduction_of(d->node)->combine, d->x, y);
}

enum { LARGEST_K = 3840, MOST_ROUNDS = 32 };

/* -1 unless it is a constant input. */
static int64_t k_of(const osg_node *node)
{
    const fact *k = input_fact(node, 1);
    return k->data && k->count == 1 ? int_at(k, 0) : -1;
}

static bool is_large_or_unsorted(const osg_node *node)
{
    return k_of(node) > LARGEST_K || (k_of(node) >= 0 && !attr_int(node, "sorted"));
}

static void precheck_top(precheck *pre)
{
    need_rank(pre, pre->x);
    need_operators(pre, "CumSum Range", OSG_INT64);
    if (k_of(pre->node) > (int64_t)LARGEST_K * MOST_ROUNDS)
        rule_out(pre, "its K would take more than %d rounds", MOST_ROUNDS);
}

static osg_value *along(const decomposer *d, osg_value *y)
{
    osg_put_int(d->rw, osg_node_of(y), "axis", front_axis(d->node));
    return y;
}

static osg_value *filled_like(osg_rewriter *rw, osg_value *x, osg_value *filling)
{
    return emit(rw, "Expand", filling, emit(rw, "Shape", x));
}

/* The positions, in order, that are not among the winners. Overwriting the winners with -inf would
 * pick them again from data that has -inf itself. */
static osg_value *losers(const decomposer *d, osg_value *x, osg_value *winners, int64_t gone)
{
    osg_rewriter *rw = d->rw;
    int axis = front_axis(d->node);
    osg_value *zero = osg_emit_int(rw, OSG_INT64, 0), *zeros = filled_like(rw, x, zero);
    osg_value *one = osg_emit_int(rw, OSG_INT64, 1), *whole = emit_dim_at(rw, d->x, axis);
    osg_value *length = emit(rw, "Sub", whole, osg_emit_int(rw, OSG_INT64, gone));
    osg_value *positions = add_axes(rw, emit_count(rw, -1, length), 1, d->rank - 1 - axis);
    osg_value *won =
        along(d, emit(rw, "ScatterElements", zeros, winners, filled_like(rw, winners, one)));
    osg_value *won_so_far = emit(rw, "CumSum", won, osg_emit_int(rw, OSG_INT64, axis));

    /* The losers close up, and the winners go behind them. */
    osg_value *front = emit(rw, "Sub", positions, won_so_far);
    osg_value *back = emit(rw, "Sub", length, won_so_far);
    osg_value *places = emit(rw, "Where", emit(rw, "Equal", won, zero), front, back);
    osg_value *order =
        along(d, emit(rw, "ScatterElements", zeros, places, filled_like(rw, x, positions)));
    return slice_along(rw, order, axis, 0, -LARGEST_K);
}

static osg_value *top_in_rounds(decomposer *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *x = d->x, *origins = NULL, *found[2][MOST_ROUNDS];
    size_t rounds = 0;

    for (int64_t gone = 0, k = k_of(d->node);; gone += LARGEST_K) {
        osg_value *inputs[] = {x, osg_emit_i64s(rw, &(int64_t){MIN(k - gone, LARGEST_K)}, 1)};
        osg_node *top = osg_emit_node(rw, "TopK", inputs, 2, 2);
        if (!top)
            return NULL;
        copy_attrs(d, top->outputs[0], "axis largest");
        found[0][rounds] = top->outputs[0];
        found[1][rounds++] = origins
                                 ? along(d, emit(rw, "GatherElements", origins, top->outputs[1]))
                                 : top->outputs[1];
        if (k - gone <= LARGEST_K)
            break;
        osg_value *rest = losers(d, x, top->outputs[1], gone);
        origins = origins ? along(d, emit(rw, "GatherElements", origins, rest)) : rest;
        x = along(d, emit(rw, "GatherElements", x, rest));
    }
    for (size_t i = 0; i < COUNT(found); i++)
        d->with[i] =
            rounds > 1 ? osg_emit_concat(rw, found[i], rounds, front_axis(d->node)) : found[i][0];
    return d->with[0];
}

const decomposition scatter_decompositions[] = {
    {"ScatterElements", "Where", scatter_elements, precheck_elements, .when = combines,
     .on_request = true},
    {"ScatterND", "Where", scatter_nd, precheck_nd, .when = combines, .on_request = true},
    {"TopK", "TopK", top_in_rounds, precheck_top, .when = is_large_or_unsorted, .exact = true,
     .on_request = true},
    {0},
};
