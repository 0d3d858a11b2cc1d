/* Pools over a sliding window or a whole plane, and MaxUnpool. */
#include "ops/families/common/window.h"

#include <float.h>
#include <math.h>

typedef enum pool_kind { MAXIMUM, AVERAGE, NORM } pool_kind;

/* Combines the elements of one window. */
typedef struct pooler {
    pool_kind kind;
    double power, value;
    int64_t count, winner;
} pooler;

static pooler new_pooler(op_call *c)
{
    pooler p = {.kind = *(const pool_kind *)c->node->op->detail};

    p.power = (double)attr_int(c->node, "p");
    if (p.kind == NORM && p.power < 1)
        give_up(c);
    return p;
}

static void take(pooler *p, const fact *x, int64_t index)
{
    double value = real_at(x, index);

    if (p->kind != MAXIMUM) {
        p->value += p->kind == NORM ? pow(fabs(value), p->power) : value;
    } else if (!p->count || value > p->value) {
        p->value = value;
        p->winner = index;
    }
    p->count++;
}

static double pooled(op_call *c, const pooler *p)
{
    if (!p->count)
        give_up(c);
    if (p->kind == NORM)
        return pow(p->value, 1 / p->power);
    return p->kind == AVERAGE ? p->value / (double)p->count : p->value;
}

/* Gives the output the image's rank, batch and channels. */
static dim *start_output(op_call *c)
{
    const fact *kernel = operand(c, "kernel_shape");

    if (kernel->count == 0)
        reject(c, "has an empty kernel_shape");
    dim *dims = set_rank(c, 0, kernel->count + 2);
    const fact *x = if_ranked(c, 0, c->out[0].rank);
    dims[0] = dim_at(x, 0);
    dims[1] = dim_at(x, 1);
    return dims;
}

static void infer_pool(op_call *c)
{
    dim *dims = start_output(c);

    if (is_wanted(c, 1)) {
        c->out[1].rank = c->out[0].rank;
        c->out[1].dims = dims;
    }
    window w = read_window(c, c->out[0].rank - 2, NULL);
    /* Only an empty batch may have empty planes. */
    bool nonempty = osg_dim_positive_given_batch(ranked(c, 0)->dims[0]);
    for (int i = 0; i < w.rank; i++)
        dims[2 + i] = pooled_dim(c, &w, i, c->in[0]->dims[2 + i], nonempty);
}

/* The index of the same element if the spatial axes are stored first to last. */
static int64_t column_major(const fact *x, int64_t index)
{
    int64_t offset = 0;

    for (int axis = x->rank - 1; axis >= 2; axis--) {
        offset = offset * x->shape[axis] + index % x->shape[axis];
        index /= x->shape[axis];
    }
    return index * shape_product(x, 2, x->rank) + offset;
}

static void set_winner(op_call *c, int64_t at, const pooler *p)
{
    const fact *x = c->in[0];
    int64_t order = attr_int(c->node, "storage_order");

    /* ONNX Runtime finds no maximum among elements that all have the type's lowest value. */
    if (p->value <= (dtype_is_float(x->type) ? -FLT_MAX : (double)type_range(x->type).low) ||
        order < 0 || order > 1)
        give_up(c);
    set_int(&c->out[1], at, order ? column_major(x, p->winner) : p->winner);
}

static bool counts_pads(op_call *c, const window *w)
{
    if (!attr_int(c->node, "count_include_pad"))
        return false;
    /* From opset 19 ONNX Runtime counts as if the pads were listed in pairs, axis by axis. */
    for (int i = 0; c->opset >= 19 && i < w->rank; i++) {
        int listed = 2 * i + 1;
        if (w->after[i] != (listed < w->rank ? w->before[listed] : w->after[listed - w->rank]))
            give_up(c);
    }
    return true;
}

static void eval_pool(op_call *c)
{
    const fact *x = c->in[0];
    fact *y = &c->out[0];
    window w = read_window(c, x->rank - 2, NULL);

    need_finite(c);
    resolve_pads(c, &w, x->shape + 2, y->shape + 2);
    tap_table table = tabulate_taps(c, &w, x->shape + 2, y->shape + 2);
    int64_t area = shape_product(x, 2, x->rank);
    bool pads_count = counts_pads(c, &w);
    pooler empty = new_pooler(c);

    spend(c, (double)y->count * (double)table.taps);
    for (int64_t i = 0; i < y->count; i++) {
        const int64_t *offsets = table.offsets + i % table.windows * table.taps;
        pooler p = empty;
        for (int64_t tap = 0; tap < table.taps; tap++) {
            if (offsets[tap] >= 0)
                take(&p, x, i / table.windows * area + offsets[tap]);
            else if (pads_count && offsets[tap] == IN_PADDING)
                p.count++;
            else if (pads_count && c->opset < 19)
                give_up(c); /* ONNX Runtime counts these taps, and onnx does not */
        }
        set_real(y, i, pooled(c, &p));
        if (is_wanted(c, 1))
            set_winner(c, i, &p);
    }
}

/* Where ONNX Runtime finds no maximum, it gives the index of -1 on each spatial axis. */
static void range_max_pool(op_call *c)
{
    const fact *x = of_rank(c, 0, 3, OSG_MAX_RANK);
    dim area = product_of_dims(c, x, 2, x->rank);

    c->out[1].range = (interval){dim_bounds(dim_times(area, 2 - x->rank)).low,
                                 dim_bounds(dim_plus(product_of_dims(c, x, 0, x->rank), -1)).high};
}

static void infer_global_pool(op_call *c)
{
    const fact *x = of_rank(c, 0, 2, OSG_MAX_RANK);
    dim *dims = set_shape(c, 0, x);

    for (int i = 2; i < x->rank; i++)
        dims[i] = constant(c, 1);
}

static void eval_global_pool(op_call *c)
{
    const fact *x = c->in[0];
    int64_t area = shape_product(x, 2, x->rank);

    need_finite(c);
    for (int64_t plane = 0; plane < c->out[0].count; plane++) {
        pooler p = new_pooler(c);
        for (int64_t i = 0; i < area; i++)
            take(&p, x, plane * area + i);
        set_real(&c->out[0], plane, pooled(c, &p));
    }
}

static void infer_max_unpool(op_call *c)
{
    dim *dims = start_output(c);
    const fact *shape = input(c, 2);
    window w = read_window(c, c->out[0].rank - 2, NULL);

    if (!shape) {
        for (int i = 0; i < w.rank; i++)
            dims[2 + i] = covered_dim(&w, i, ranked(c, 0)->dims[2 + i]);
        return;
    }
    /* Nothing makes output_shape keep the batch and the channels. */
    dims[0] = dims[1] = NULL;
    if (shape->count >= 0 && shape->count != w.rank + 2)
        reject(c, "needs %d entries in output_shape, which is %s", w.rank + 2,
               shape_text(c, shape));
    for (int i = 0; i < w.rank + 2; i++)
        dims[i] = elements(c, shape)[i];
}

static void eval_max_unpool(op_call *c)
{
    const fact *x = c->in[0], *indices = c->in[1];
    fact *y = &c->out[0];
    window w = read_window(c, x->rank - 2, NULL);

    /* In a larger output, onnx's indices count in the natural shape and ONNX Runtime's do not. */
    for (int i = 0; i < x->rank; i++)
        if (y->dims[i] != (i < 2 ? x->dims[i] : covered_dim(&w, i - 2, x->dims[i])))
            give_up(c);
    if (!fact_same_shape(x, indices))
        give_up(c);
    spend(c, (double)x->count);
    for (int64_t i = 0; i < x->count; i++) {
        int64_t to = int_at(indices, i);
        if (to < 0 || to >= y->count)
            give_up(c);
        copy_run(y, to, x, i, 1);
    }
}

/* clang-format off */
#define KERNEL_ATTRS STEP_ATTRS, {"kernel_shape", OSG_ATTR_INTS, .required = true}
#define POOL_ATTRS(ceil_since, dilations_since)                                     \
    KERNEL_ATTRS, AUTO_PAD_ATTR, {INT_ATTR("ceil_mode", 0), .since = ceil_since},   \
    {"dilations", OSG_ATTR_INTS, .since = dilations_since}
#define FLOAT_IMAGE X_TO_Y, .types = TYPES(LAYER_FLOATS(T))
#define SLIDING(kind) \
    .traits = POOLS, .infer = infer_pool, .eval = eval_pool, .detail = &(const pool_kind){kind}
#define GLOBAL(kind) \
    .infer = infer_global_pool, .eval = eval_global_pool, .detail = &(const pool_kind){kind}
/* clang-format on */

const op_def pooling_ops[] = {
    {
        .name = "MaxPool",
        .since = 1,
        .inputs = OPERANDS({"X", T}),
        .outputs = OPERANDS({"Y", T}, {"Indices", OSG_INT64, DATA, OPTIONAL, .since = 8}),
        .types = TYPES(LAYER_FLOATS(T), {T, BYTE_INTS, 12}),
        .attrs = ATTRS(POOL_ATTRS(10, 10), {INT_ATTR("storage_order", 0), .since = 8}),
        .range = range_max_pool,
        SLIDING(MAXIMUM),
    },
    {
        .name = "AveragePool",
        .since = 7,
        .attrs = ATTRS(POOL_ATTRS(10, 19), {INT_ATTR("count_include_pad", 0)}),
        FLOAT_IMAGE,
        SLIDING(AVERAGE),
    },
    {
        .name = "LpPool",
        .since = 2,
        .attrs = ATTRS(POOL_ATTRS(18, 18), {INT_ATTR("p", 2)}),
        FLOAT_IMAGE,
        SLIDING(NORM),
    },
    {.name = "GlobalMaxPool", .since = 1, FLOAT_IMAGE, GLOBAL(MAXIMUM)},
    {.name = "GlobalAveragePool", .since = 1, FLOAT_IMAGE, GLOBAL(AVERAGE)},
    {
        .name = "GlobalLpPool",
        .since = 2,
        .attrs = ATTRS({INT_ATTR("p", 2)}),
        FLOAT_IMAGE,
        GLOBAL(NORM),
    },
    {
        .name = "MaxUnpool",
        .since = 9,
        .inputs = OPERANDS({"X", T}, {"I", OSG_INT64, INDICES},
                           {"output_shape", OSG_INT64, SIZES, OPTIONAL}),
        .outputs = OPERANDS({"output", T}),
        .types = TYPES(LAYER_FLOATS(T)),
        .attrs = ATTRS(KERNEL_ATTRS),
        .infer = infer_max_unpool,
        .eval = eval_max_unpool,
    },
    {0},
};
