/* The Reduce operators. */
#include "ops/families/common/elementwise.h"
#include "ops/families/common/named_dims.h"

#include <math.h>

/* A reduction prepares each element, combines them, and finishes the total. */
typedef struct reduction {
    enum { SUM, PRODUCT, LEAST, GREATEST } combine;
    enum { AS_IS, MAGNITUDE, SQUARE, EXPONENTIAL } prepare;
    enum { TOTAL, MEAN, ROOT, LOGARITHM } finish;
} reduction;

static reduction reduction_of(const op_call *c)
{
    return *(const reduction *)c->node->op->detail;
}

static bool keeps_dims(const op_call *c)
{
    return attr_int(c->node, "keepdims") == 1;
}

static bool lists_no_axes(op_call *c)
{
    const fact *axes = operand(c, "axes");
    return !axes || axes->count == 0;
}

/* As bits. ONNX Runtime lets an axis be listed twice. */
static uint64_t reduced_axes(op_call *c)
{
    const fact *axes = operand(c, "axes");
    int rank = ranked(c, 0)->rank;
    uint64_t set = 0;

    if (lists_no_axes(c))
        return attr_flag(c, "noop_with_empty_axes") ? 0 : UINT64_MAX;
    const int64_t *listed = known_ints(c, axes);
    for (int64_t i = 0; i < axes->count; i++)
        set |= (uint64_t)1 << axis_in(c, listed[i], rank);
    return set;
}

static void infer_for_unknown_axes(op_call *c, const fact *x, const fact *axes)
{
    if (keeps_dims(c)) {
        dim *dims = set_rank(c, 0, x->rank);
        for (int i = 0; i < x->rank; i++)
            dims[i] = dim_is(x->dims[i], 1) ? x->dims[i] : NULL;
    } else if (axes->count == 1 && x->rank > 0) {
        set_rank(c, 0, x->rank - 1);
    }
}

static void infer_reduce(op_call *c)
{
    if (lists_no_axes(c) && !keeps_dims(c) && !attr_flag(c, "noop_with_empty_axes")) {
        set_rank(c, 0, 0);
        return;
    }
    const fact *x = ranked(c, 0), *axes = operand(c, "axes");
    if (!lists_no_axes(c) && !axes->data)
        infer_for_unknown_axes(c, x, axes);
    /* ONNX Runtime does not check the axes of a scalar. */
    if (!lists_no_axes(c) && x->rank == 0)
        give_up(c);

    uint64_t reduced = reduced_axes(c);
    dim *dims = set_rank(c, 0, x->rank);
    int rank = 0;
    for (int i = 0; i < x->rank; i++)
        if (keeps_dims(c) || !(reduced >> i & 1))
            dims[rank++] = reduced >> i & 1 ? constant(c, 1) : x->dims[i];
    c->out[0].rank = rank;
}

/* Over the input, with a track on the element of the output that each goes into. */
static walk walk_reduced(op_call *c)
{
    const fact *x = c->in[0];
    uint64_t reduced = reduced_axes(c);
    int64_t *strides = SCRATCH(c, int64_t, x->rank), stride = 1;

    spend(c, (double)x->count);
    for (int i = x->rank - 1; i >= 0; i--) {
        if (reduced >> i & 1)
            continue;
        strides[i] = stride;
        stride *= x->shape[i];
    }
    walk w = walk_over(c, x->rank, x->shape);
    walk_track(&w, 0, strides);
    return w;
}

/* For each element of the output, the position of the least or greatest that goes into it. */
static const int64_t *find_extremes(op_call *c, bool greatest)
{
    int64_t *best = SCRATCH(c, int64_t, c->out[0].count), seen = 0;
    int64_t *keys = SCRATCH(c, int64_t, c->out[0].count);

    for (walk w = walk_reduced(c); !w.done; walk_next(&w)) {
        int64_t key = order_key(c, c->in[0], w.position), at = w.at[0];
        /* The walk reaches the output's elements for the first time in ascending order. */
        if (at == seen || (greatest ? key > keys[at] : key < keys[at])) {
            keys[at] = key;
            best[at] = w.position;
        }
        seen += at == seen;
    }
    return best;
}

static void reduce_to_extremes(op_call *c, bool greatest)
{
    const int64_t *best = find_extremes(c, greatest);
    fact *y = &c->out[0];

    for (int64_t i = 0; i < y->count; i++) {
        if (c->in[0]->count)
            copy_run(y, i, c->in[0], best[i], 1);
        else if (dtype_is_float(y->type))
            set_real(y, i, greatest ? -INFINITY : INFINITY);
        else
            give_up(c); /* the standard has the type's limit, and ONNX Runtime 0 */
    }
}

static double finished(op_call *c, double total)
{
    switch (reduction_of(c).finish) {
    case MEAN:
        if (!c->in[0]->count)
            give_up(c);
        return total / ((double)c->in[0]->count / (double)c->out[0].count);
    case ROOT:
        return sqrt(total);
    case LOGARITHM:
        return log(total);
    default:
        return total;
    }
}

/* What is taken off before exp so that it cannot overflow: the greatest element, or else 0. */
static const double *exponent_shifts(op_call *c)
{
    double *shifts = SCRATCH(c, double, c->out[0].count);

    if (reduction_of(c).prepare != EXPONENTIAL || !c->in[0]->count)
        return shifts;
    const int64_t *best = find_extremes(c, true);
    for (int64_t i = 0; i < c->out[0].count; i++) {
        shifts[i] = real_at(c->in[0], best[i]);
        if (isinf(shifts[i]))
            give_up(c);
    }
    return shifts;
}

static void reduce_reals(op_call *c, reduction how)
{
    fact *y = &c->out[0];
    const double *shifts = exponent_shifts(c);
    double *totals = SCRATCH(c, double, y->count);

    for (int64_t i = 0; i < y->count; i++)
        totals[i] = how.combine == PRODUCT;
    for (walk w = walk_reduced(c); !w.done; walk_next(&w)) {
        double x = real_at(c->in[0], w.position), *total = &totals[w.at[0]];
        x = how.prepare == MAGNITUDE     ? fabs(x)
            : how.prepare == SQUARE      ? x * x
            : how.prepare == EXPONENTIAL ? exp(x - shifts[w.at[0]])
                                         : x;
        *total = how.combine == PRODUCT ? *total * x : *total + x;
    }
    for (int64_t i = 0; i < y->count; i++)
        set_real(y, i, finished(c, totals[i]) + shifts[i]);
}

/* Whether the total is still exact, and within its type. */
static bool accumulate(int64_t *total, int64_t n, reduction how, osg_dtype type)
{
    int64_t factor = how.prepare == SQUARE ? n : how.prepare == MAGNITUDE && n < 0 ? -1 : 1;

    if (how.prepare == EXPONENTIAL || (type == OSG_UINT64 && n < 0) ||
        __builtin_mul_overflow(n, factor, &n))
        return false;
    if (how.combine == PRODUCT ? __builtin_mul_overflow(*total, n, total)
                               : __builtin_add_overflow(*total, n, total))
        return false;
    return interval_within((interval){*total, *total}, type_range(type));
}

static void reduce_ints(op_call *c, reduction how)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];
    int64_t *totals = SCRATCH(c, int64_t, y->count);

    for (int64_t i = 0; i < y->count; i++)
        totals[i] = how.combine == PRODUCT;
    for (walk w = walk_reduced(c); !w.done; walk_next(&w))
        if (!accumulate(&totals[w.at[0]], int_at(x, w.position), how, x->type))
            give_up(c);
    for (int64_t i = 0; i < y->count; i++) {
        if (how.finish == TOTAL)
            set_int(y, i, totals[i]);
        else if (how.finish == MEAN && x->count)
            set_int(y, i, totals[i] / (x->count / y->count));
        else
            set_fitting(c, y, i, finished(c, (double)totals[i]));
    }
}

static void eval_reduce(op_call *c)
{
    reduction how = reduction_of(c);

    if (how.combine == LEAST || how.combine == GREATEST)
        reduce_to_extremes(c, how.combine == GREATEST);
    else if (dtype_is_float(c->in[0]->type))
        reduce_reals(c, how);
    else
        reduce_ints(c, how);
}

static void carry_reduce(op_call *c)
{
    static term (*const combine[])(op_call *, term, term) = {
        [SUM] = term_add, [PRODUCT] = term_mul, [LEAST] = term_min, [GREATEST] = term_max};
    const fact *x = c->in[0];
    reduction how = reduction_of(c);
    term *totals = SCRATCH(c, term, c->out[0].count);
    int64_t seen = 0;

    /* A formula of many terms says no more than the bounds do, and is slow to build. */
    if (!x->elems || how.prepare != AS_IS || how.finish != TOTAL ||
        x->count > FEW_UNKNOWNS * c->out[0].count)
        return;
    for (walk w = walk_reduced(c); !w.done; walk_next(&w)) {
        term next = term_at(c, x, w.position), *total = &totals[w.at[0]];
        *total = w.at[0] == seen ? next : combine[how.combine](c, *total, next);
        seen += w.at[0] == seen;
    }
    dim *elems = set_elements(c, 0);
    for (int64_t i = 0; i < seen; i++)
        elems[i] = term_formula(c, totals[i]);
}

/* How many elements go into each of the output. */
static interval reduced_count(op_call *c)
{
    const fact *x = c->in[0], *axes = operand(c, "axes");
    interval count = {1, 1};

    if (x->rank < 0 || (!lists_no_axes(c) && !axes->data))
        return (interval){0, INT64_MAX};
    uint64_t reduced = reduced_axes(c);
    for (int i = 0; i < x->rank; i++)
        if (reduced >> i & 1)
            count = interval_mul(count, bounds_of_dim(x->dims[i]));
    return count;
}

static void range_of_reduce(op_call *c)
{
    reduction how = reduction_of(c);
    interval each = c->in[0]->range, count = reduced_count(c), *range = &c->out[0].range;
    interval sum = unless_overflowing(interval_mul(each, count));

    if (!type_is_symbolic(c->out[0].type) || how.prepare != AS_IS || how.finish == LOGARITHM)
        return;
    if (how.combine == PRODUCT) {
        if (interval_within(each, (interval){0, 1}))
            *range = (interval){0, 1};
    } else if (how.combine == SUM && how.finish == TOTAL) {
        *range = sum;
    } else if (how.combine == SUM) {
        if (count.low > 0 && interval_is_finite(sum) && interval_within(sum, *range))
            *range = each;
    } else if (count.low > 0) {
        *range = each;
    } else if (how.combine == GREATEST) {
        /* For an empty reduction, the result is the type's limit or 0. */
        range->high = MAX(each.high, 0);
    } else {
        range->low = MIN(each.low, 0);
    }
}

static const op_types summed_types[] = {{T, FLOATS | WIDE_INTS}, {T, BFLOAT, 13}, {0}};
static const op_types ordered_types[] = {
    {T, FLOATS | WIDE_INTS}, {T, BYTE_INTS, 12}, {T, BFLOAT, 13}, {T, ONLY(OSG_BOOL), 20}, {0}};

#define REDUCE(op, axes_input_since, more_traits, allowed, ...)                                   \
    .name = op, .since = 1, .traits = REDUCES | (more_traits),                                    \
    .inputs = OPERANDS({"data", T}, {"axes", OSG_INT64, AXES, OPTIONAL, axes_input_since}),       \
    .outputs = OPERANDS({"reduced", T}), .types = allowed,                                        \
    .attrs = ATTRS({"axes", OSG_ATTR_INTS, .until = axes_input_since}, {INT_ATTR("keepdims", 1)}, \
                   {INT_ATTR("noop_with_empty_axes", 0), .since = axes_input_since}),             \
    .infer = infer_reduce, .eval = eval_reduce, .carry = carry_reduce, .range = range_of_reduce,  \
    .detail = (&(const reduction){__VA_ARGS__})

const op_def reduce_ops[] = {
    {REDUCE("ReduceSum", 13, SUMS, summed_types, SUM)},
    {REDUCE("ReduceProd", 18, 0, summed_types, PRODUCT)},
    {REDUCE("ReduceMin", 18, 0, ordered_types, LEAST)},
    {REDUCE("ReduceMax", 18, 0, ordered_types, GREATEST)},
    {REDUCE("ReduceMean", 18, 0, summed_types, SUM, AS_IS, MEAN)},
    {REDUCE("ReduceL1", 18, SUMS, summed_types, SUM, MAGNITUDE)},
    {REDUCE("ReduceL2", 18, SUMS, summed_types, SUM, SQUARE, ROOT)},
    {REDUCE("ReduceSumSquare", 18, SUMS, summed_types, SUM, SQUARE)},
    {REDUCE("ReduceLogSum", 18, SUMS, summed_types, SUM, AS_IS, LOGARITHM)},
    {REDUCE("ReduceLogSumExp", 18, 0, summed_types, SUM, EXPONENTIAL, LOGARITHM)},
    {0},
};
