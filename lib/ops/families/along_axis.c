/* Operators that work on each line of elements along one axis: ranking, running totals, Softmax. */
#include "ops/families/common/elementwise.h"
#include "ops/families/common/named_dims.h"

#include <math.h>
#include <stdlib.h>

/* There are `count` lines, each of `length` elements that lie `stride` apart. */
typedef struct lines {
    int64_t count, length, stride;
} lines;

/* Along the axes from `first` to before `end`, taken as one. An empty tensor has none. */
static lines lines_of(const fact *f, int first, int end)
{
    int64_t length = shape_product(f, first, end);
    return (lines){f->count ? f->count / length : 0, length, shape_product(f, end, f->rank)};
}

static int64_t offset_in(lines l, int64_t line, int64_t step)
{
    return (line / l.stride * l.length + step) * l.stride + line % l.stride;
}

static interval positions_on_axis(op_call *c)
{
    dim size = c->in[0]->rank < 0 ? NULL : c->in[0]->dims[data_axis(c)];
    int64_t most = bounds_of_dim(size).high;

    if (!most)
        give_up(c);
    return (interval){0, most - 1};
}

static int64_t extreme_step(op_call *c, lines l, int64_t line, bool greatest, bool last)
{
    int64_t best = 0, best_key = 0;

    for (int64_t step = 0; step < l.length; step++) {
        int64_t key = order_key(c, c->in[0], offset_in(l, line, step));
        if (!step || (key == best_key ? last : (key > best_key) == greatest)) {
            best = step;
            best_key = key;
        }
    }
    return best;
}

static void infer_arg(op_call *c)
{
    const fact *x = ranked(c, 0);
    int axis = data_axis(c), kept = attr_int(c->node, "keepdims") == 1;
    dim *dims = set_rank(c, 0, x->rank - !kept);

    for (int i = 0; i < x->rank; i++)
        if (kept || i != axis)
            *dims++ = i == axis ? constant(c, 1) : x->dims[i];
}

static void find_positions(op_call *c, bool greatest)
{
    int axis = data_axis(c);
    lines l = lines_of(c->in[0], axis, axis + 1);
    bool last = attr_flag(c, "select_last_index");

    if (l.count != c->out[0].count)
        give_up(c);
    spend(c, (double)c->in[0]->count);
    for (int64_t line = 0; line < l.count; line++)
        set_int(&c->out[0], line, extreme_step(c, l, line, greatest, last));
}

static void eval_arg_max(op_call *c)
{
    find_positions(c, true);
}

static void eval_arg_min(op_call *c)
{
    find_positions(c, false);
}

static void range_of_arg(op_call *c)
{
    c->out[0].range = positions_on_axis(c);
}

static void infer_top_k(op_call *c)
{
    const fact *x = ranked(c, 0), *given = operand(c, c->opset < 10 ? "k" : "K");
    int axis = data_axis(c);
    dim k = given->data || given->elems ? element(c, given) : data_dim(c, x->dims[axis]);

    if (dim_less(x->dims[axis], k) == YES)
        reject(c, "cannot take the top %s of %s elements", osg_dim_text(k),
               osg_dim_text(x->dims[axis]));
    set_shape(c, 0, x)[axis] = k;
    set_shape(c, 1, x)[axis] = k;
}

typedef struct candidate {
    int64_t key, step;
} candidate;

static int by_key_then_step(const void *left, const void *right)
{
    const candidate *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

static void eval_top_k(op_call *c)
{
    const fact *x = c->in[0];
    int axis = data_axis(c);
    lines from = lines_of(x, axis, axis + 1), to = lines_of(&c->out[0], axis, axis + 1);
    candidate *ranking = SCRATCH(c, candidate, from.length);
    bool largest = attr_flag(c, "largest");

    /* With sorted=0, the runtime chooses the order. */
    if (!attr_flag(c, "sorted") && to.length > 1)
        give_up(c);
    spend(c, (double)x->count * log2((double)from.length + 2));
    for (int64_t line = 0; line < to.count; line++) {
        for (int64_t step = 0; step < from.length; step++) {
            int64_t key = order_key(c, x, offset_in(from, line, step));
            ranking[step] = (candidate){largest ? ~key : key, step};
        }
        qsort(ranking, from.length, sizeof *ranking, by_key_then_step);
        for (int64_t i = 0; i < to.length; i++) {
            int64_t at = offset_in(to, line, i);
            copy_run(&c->out[0], at, x, offset_in(from, line, ranking[i].step), 1);
            set_int(&c->out[1], at, ranking[i].step);
        }
    }
}

static void range_of_top_k(op_call *c)
{
    c->out[0].range = c->in[0]->range;
    c->out[1].range = positions_on_axis(c);
}

static int running_axis(op_call *c)
{
    /* If the axis input has several elements, ONNX Runtime takes the first. */
    if (c->in[1]->count > 1)
        give_up(c);
    return axis_in(c, known_int(c, c->in[1]), ranked(c, 0)->rank);
}

static void infer_running(op_call *c)
{
    infer_like_first(c);
    running_axis(c);
}

static void run_totals(op_call *c, bool product)
{
    const fact *x = c->in[0];
    int axis = running_axis(c);
    lines l = lines_of(x, axis, axis + 1);
    bool exclusive = attr_flag(c, "exclusive"), reverse = attr_flag(c, "reverse");

    for (int64_t line = 0; line < l.count; line++) {
        double real = product;
        uint64_t whole = product;
        for (int64_t step = 0; step < l.length; step++) {
            int64_t at = offset_in(l, line, reverse ? l.length - 1 - step : step);
            if (dtype_is_float(x->type)) {
                double next = product ? real * real_at(x, at) : real + real_at(x, at);
                set_real(&c->out[0], at, exclusive ? real : next);
                real = next;
            } else {
                uint64_t n = (uint64_t)int_at(x, at), next = product ? whole * n : whole + n;
                set_int(&c->out[0], at, (int64_t)(exclusive ? whole : next));
                whole = next;
            }
        }
    }
}

static void carry_totals(op_call *c, bool product)
{
    const fact *x = c->in[0];
    int axis = running_axis(c);
    lines l = lines_of(x, axis, axis + 1);
    bool exclusive = attr_flag(c, "exclusive"), reverse = attr_flag(c, "reverse");
    dim *elems = set_elements(c, 0);

    for (int64_t line = 0; line < l.count; line++) {
        term total = term_of_number(c, product);
        for (int64_t step = 0; step < l.length; step++) {
            int64_t at = offset_in(l, line, reverse ? l.length - 1 - step : step);
            term next = (product ? term_mul : term_add)(c, total, term_at(c, x, at));
            elems[at] = term_formula(c, exclusive ? total : next);
            total = next;
        }
    }
}

static void eval_cum_sum(op_call *c)
{
    run_totals(c, false);
}

static void eval_cum_prod(op_call *c)
{
    run_totals(c, true);
}

static void carry_cum_sum(op_call *c)
{
    carry_totals(c, false);
}

static void carry_cum_prod(op_call *c)
{
    carry_totals(c, true);
}

static void range_of_cum_sum(op_call *c)
{
    const fact *x = c->in[0];
    dim size = x->rank >= 0 && c->in[1]->data ? x->dims[running_axis(c)] : NULL;
    interval terms = {!attr_flag(c, "exclusive"), MAX(bounds_of_dim(size).high, 1)};

    c->out[0].range = unless_overflowing(interval_mul(x->range, terms));
}

static void range_of_cum_prod(op_call *c)
{
    if (interval_within(c->in[0]->range, (interval){0, 1}))
        c->out[0].range = (interval){0, 1};
}

static void infer_softmax(op_call *c)
{
    infer_like_first(c);
    /* Until opset 11 the standard put no limit on the axis. */
    if (c->opset < 11 && attr_int(c->node, "axis") == c->in[0]->rank)
        give_up(c);
    data_axis(c);
}

/* Before opset 13 the input counts as a matrix, with all axes from `axis` on in its rows. */
static lines softmax_lines(op_call *c)
{
    int axis = data_axis(c);
    return lines_of(c->in[0], axis, c->opset < 13 ? c->in[0]->rank : axis + 1);
}

static void normalize_lines(op_call *c, bool logarithm)
{
    const fact *x = c->in[0];
    lines l = softmax_lines(c);

    spend(c, 3 * (double)x->count);
    for (int64_t line = 0; line < l.count; line++) {
        double top = real_at(x, offset_in(l, line, extreme_step(c, l, line, true, false))), sum = 0;
        /* Whether that gives NaNs depends on the runtime's exp. */
        if (isinf(top))
            give_up(c);
        for (int64_t step = 0; step < l.length; step++)
            sum += exp(real_at(x, offset_in(l, line, step)) - top);
        for (int64_t step = 0; step < l.length; step++) {
            int64_t at = offset_in(l, line, step);
            double shifted = real_at(x, at) - top;
            set_real(&c->out[0], at, logarithm ? shifted - log(sum) : exp(shifted) / sum);
        }
    }
}

static void eval_softmax(op_call *c)
{
    normalize_lines(c, false);
}

static void eval_log_softmax(op_call *c)
{
    normalize_lines(c, true);
}

static void eval_hardmax(op_call *c)
{
    lines l = softmax_lines(c);

    for (int64_t line = 0; line < l.count; line++)
        set_real(&c->out[0], offset_in(l, line, extreme_step(c, l, line, true, false)), 1);
}

#define ARG(op)                                                                                 \
    .name = op, .since = 1, .traits = LOCATES, .inputs = OPERANDS({"data", T}),                 \
    .outputs = OPERANDS({"reduced", OSG_INT64}), .types = TYPES({T, NUMBERS}, {T, BFLOAT, 13}), \
    .attrs = ATTRS({INT_ATTR("axis", 0)}, {INT_ATTR("keepdims", 1)},                            \
                   {INT_ATTR("select_last_index", 0), .since = 12}),                            \
    .infer = infer_arg, .range = range_of_arg

#define RUNNING(op, first_opset)                                                                  \
    .name = op, .since = first_opset, .inputs = OPERANDS({"x", T}, {"axis", T2, AXES}),           \
    .outputs = OPERANDS({"y", T}),                                                                \
    .types = TYPES({T, WIDE_INTS | ONLY(OSG_FLOAT) | ONLY(OSG_DOUBLE)}, {T, FLOATS | BFLOAT, 14}, \
                   {T2, INDEX_INTS}),                                                             \
    .attrs = ATTRS({INT_ATTR("exclusive", 0)}, {INT_ATTR("reverse", 0)}), .infer = infer_running

#define SOFTMAX(op)                                                                          \
    .name = op, .since = 1, INPUT_TO_OUTPUT, .types = FLOAT_TYPES(13),                       \
    .attrs = ATTRS({INT_ATTR("axis", 1), .until = 13}, {INT_ATTR("axis", -1), .since = 13}), \
    .infer = infer_softmax

const op_def along_axis_ops[] = {
    {ARG("ArgMax"), .eval = eval_arg_max},
    {ARG("ArgMin"), .eval = eval_arg_min},
    {
        .name = "TopK",
        .since = 1,
        .traits = LOCATES,
        .inputs = OPERANDS({"X", T}, {"K", OSG_INT64, SIZES, .since = 10}),
        .outputs = OPERANDS({"Values", T}, {"Indices", OSG_INT64}),
        .types = TYPES({T, FLOATS}, {T, INTS, 11}, {T, BFLOAT, 24}),
        .attrs = ATTRS({INT_ATTR("axis", -1)}, {"k", OSG_ATTR_INT, .required = true, .until = 10},
                       {INT_ATTR("largest", 1), .since = 11}, {INT_ATTR("sorted", 1), .since = 11}),
        .infer = infer_top_k,
        .eval = eval_top_k,
        .range = range_of_top_k,
    },
    {RUNNING("CumSum", 11), .traits = SUMS, .eval = eval_cum_sum, .carry = carry_cum_sum,
     .range = range_of_cum_sum},
    {RUNNING("CumProd", 26), .eval = eval_cum_prod, .carry = carry_cum_prod,
     .range = range_of_cum_prod},
    {SOFTMAX("Softmax"), .eval = eval_softmax},
    {SOFTMAX("LogSoftmax"), .eval = eval_log_softmax},
    {SOFTMAX("Hardmax"), .traits = COMPARES, .eval = eval_hardmax},
    {0},
};
