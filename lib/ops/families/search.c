/* Operators that search a tensor, so that its data decides how much they find. */
#include "ops/families/movement.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_number(osg_dtype type)
{
    return type == OSG_BOOL || dtype_is_integer(type) || dtype_is_float(type);
}

/* NULL if the rank is unknown. */
static dim element_count(op_call *c, const fact *x)
{
    return x->rank >= 0 ? product_of_dims(c, x, 0, x->rank) : NULL;
}

static void infer_non_zero(op_call *c)
{
    dim *dims = set_rank(c, 0, 2);
    const fact *x = ranked(c, 0);

    dims[1] = data_dim(c, element_count(c, x));
    /* For a scalar, onnx gives no row and ONNX Runtime one. */
    if (!x->rank)
        give_up(c);
    dims[0] = constant(c, x->rank);
}

static void eval_non_zero(op_call *c)
{
    const fact *x = c->in[0];
    int64_t count = 0, found = 0;

    if (!is_number(x->type))
        give_up(c);
    spend(c, (double)x->count * x->rank);
    for (int64_t i = 0; i < x->count; i++)
        count += real_at(x, i) != 0;
    fact *y = allocate_output(c, 0, 2, (int64_t[]){x->rank, count});
    for (walk w = walk_over(c, x->rank, x->shape); !w.done; walk_next(&w)) {
        if (real_at(x, w.position) == 0)
            continue;
        for (int axis = 0; axis < x->rank; axis++)
            set_int(y, axis * count + found, w.index[axis]);
        found++;
    }
}

static void range_of_non_zero(op_call *c)
{
    const fact *x = c->in[0];
    interval range = x->rank < 0 ? positions_along(NULL) : (interval){0, 0};

    for (int i = 0; i < x->rank; i++)
        range = interval_join(range, positions_along(x->dims[i]));
    c->out[0].range = range;
}

/* -1 if Unique works on the flattened input. */
static int unique_axis(op_call *c)
{
    if (!osg_node_attr(c->node, "axis"))
        return -1;
    return data_axis(c);
}

static dim searched_dim(op_call *c)
{
    int axis = unique_axis(c);
    return axis < 0 ? element_count(c, c->in[0]) : c->in[0]->dims[axis];
}

static void infer_unique(op_call *c)
{
    dim *indices = set_rank(c, 1, 1), *inverse = set_rank(c, 2, 1), *counts = set_rank(c, 3, 1);
    int axis = unique_axis(c);

    *inverse = searched_dim(c);
    *indices = *counts = data_dim(c, *inverse);
    *(axis < 0 ? set_rank(c, 0, 1) : set_shape(c, 0, c->in[0]) + axis) = *indices;
}

/* One of the slices along the middle axis of `x`, which has three. */
typedef struct slice {
    const fact *x;
    int64_t position;
} slice;

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_elements(const fact *x, int64_t i, int64_t k)
{
    if (x->type == OSG_STRING) {
        const osg_string *a = (osg_string *)x->data + i, *b = (osg_string *)x->data + k;
        int order = a->size && b->size ? memcmp(a->bytes, b->bytes, MIN(a->size, b->size)) : 0;
        return order ? order : ORDER(a->size, b->size);
    }
    if (dtype_is_float(x->type))
        return ORDER(real_at(x, i), real_at(x, k));
    if (x->type == OSG_UINT64)
        return ORDER((uint64_t)int_at(x, i), (uint64_t)int_at(x, k));
    return ORDER(int_at(x, i), int_at(x, k));
}

static int compare_contents(const slice *a, const slice *b)
{
    const int64_t *shape = a->x->shape;
    int order = 0;

    for (int64_t i = 0; i < shape[0] * shape[2] && !order; i++) {
        int64_t base = i / shape[2] * shape[1] * shape[2] + i % shape[2];
        order =
            compare_elements(a->x, base + a->position * shape[2], base + b->position * shape[2]);
    }
    return order;
}

static int compare_slices(const void *left, const void *right)
{
    const slice *a = left, *b = right;
    int order = compare_contents(a, b);

    return order ? order : ORDER(a->position, b->position);
}

static const slice *sorted_slices(op_call *c, const fact *x)
{
    int64_t count = x->shape[1];
    slice *slices = SCRATCH(c, slice, count);

    if (!is_number(x->type) && x->type != OSG_STRING)
        give_up(c);
    spend(c, (double)x->count * log2((double)count + 2));
    /* A NaN cannot be sorted. */
    for (int64_t i = 0; dtype_is_float(x->type) && i < x->count; i++)
        if (isnan(real_at(x, i)))
            give_up(c);
    for (int64_t i = 0; i < count; i++)
        slices[i] = (slice){x, i};
    qsort(slices, count, sizeof *slices, compare_slices);
    return slices;
}

/* Numbers the distinct slices, and gives each slice its number in `inverse`. */
static int64_t number_slices(op_call *c, const fact *x, int64_t *inverse)
{
    const slice *sorted = sorted_slices(c, x);
    int64_t count = x->shape[1], distinct = 0;

    for (int64_t i = 0; i < count; i++) {
        distinct += !i || compare_contents(&sorted[i - 1], &sorted[i]);
        inverse[sorted[i].position] = distinct - 1;
    }
    if (attr_flag(c, "sorted"))
        return distinct;
    int64_t *arrival = SCRATCH(c, int64_t, distinct), seen = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!arrival[inverse[i]])
            arrival[inverse[i]] = ++seen;
        inverse[i] = arrival[inverse[i]] - 1;
    }
    return distinct;
}

static void eval_unique(op_call *c)
{
    fact x = *c->in[0];
    int axis = unique_axis(c), rank = axis < 0 ? 1 : x.rank;
    int64_t count = fixed_output(c, 2)->count, *inverse = c->out[2].data;
    int64_t shape[OSG_MAX_RANK], view[] = {1, count, 1};

    if (axis >= 0) {
        memcpy(shape, x.shape, rank * sizeof *shape);
        view[0] = shape_product(&x, 0, axis);
        view[2] = shape_product(&x, axis + 1, rank);
    }
    if (count && !x.count)
        give_up(c);
    x.rank = 3;
    x.shape = view;
    int64_t distinct = shape[MAX(axis, 0)] = number_slices(c, &x, inverse);
    int64_t *first = allocate_output(c, 1, 1, &distinct)->data;
    int64_t *counts = allocate_output(c, 3, 1, &distinct)->data;
    for (int64_t i = 0; i < count; i++)
        if (!counts[inverse[i]]++)
            first[inverse[i]] = i;
    allocate_output(c, 0, rank, shape);
    take_slices(c, &x, 1, first, distinct);
}

static void range_of_unique(op_call *c)
{
    c->out[0].range = c->in[0]->range;
    c->out[1].range = c->out[2].range = positions_along(searched_dim(c));
    c->out[3].range = interval_add(c->out[1].range, (interval){1, 1});
}

const op_def search_ops[] = {
    {
        .name = "NonZero",
        .since = 9,
        .traits = DATA_DEPENDENT | LOCATES,
        .inputs = OPERANDS({"X", T}),
        .outputs = OPERANDS({"Y", OSG_INT64}),
        .types = TYPES(CLASSIC_TYPES(T)),
        .infer = infer_non_zero,
        .eval = eval_non_zero,
        .range = range_of_non_zero,
    },
    {
        .name = "Unique",
        .since = 11,
        .traits = ROUNDS | DATA_DEPENDENT,
        .inputs = OPERANDS({"X", T}),
        .outputs = OPERANDS({"Y", T}, {"indices", OSG_INT64, DATA, OPTIONAL},
                            {"inverse_indices", OSG_INT64, DATA, OPTIONAL},
                            {"counts", OSG_INT64, DATA, OPTIONAL}),
        .types = TYPES({T, CLASSIC}),
        .attrs = ATTRS({"axis", OSG_ATTR_INT}, {INT_ATTR("sorted", 1)}),
        .infer = infer_unique,
        .eval = eval_unique,
        .range = range_of_unique,
    },
    {0},
};
