/* Operators that write elements at given positions of a copy of their input. */
#include "ops/families/movement.h"

#include <math.h>
#include <string.h>

typedef enum reduction { REPLACE, ADD, MULTIPLY, LARGER, SMALLER } reduction;

static reduction reduction_of(op_call *c)
{
    if (!attr_def(c->node, "reduction"))
        return REPLACE;
    return (reduction)attr_choice(c, "reduction", "none add mul max min");
}

static double combine_reals(op_call *c, reduction how, double a, double b)
{
    if (how == ADD || how == MULTIPLY)
        return how == ADD ? a + b : a * b;
    /* Runtimes differ on whether a NaN wins. */
    if (isnan(a) || isnan(b))
        give_up(c);
    return (a < b) == (how == LARGER) ? b : a;
}

static int64_t combine_ints(reduction how, osg_dtype type, int64_t a, int64_t b)
{
    if (how == ADD)
        return type == OSG_BOOL ? a | b : (int64_t)((uint64_t)a + (uint64_t)b);
    if (how == MULTIPLY)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    bool less = type == OSG_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
    return less == (how == LARGER) ? b : a;
}

static void combine(op_call *c, reduction how, int64_t to, int64_t from)
{
    fact *y = &c->out[0];
    const fact *updates = c->in[2];

    if (dtype_is_float(y->type))
        set_real(y, to, combine_reals(c, how, real_at(y, to), real_at(updates, from)));
    else if (dtype_is_integer(y->type) || y->type == OSG_BOOL)
        set_int(y, to, combine_ints(how, y->type, int_at(y, to), int_at(updates, from)));
    else
        give_up(c);
}

/* The order of updates is undefined, so those to one element must agree. */
static void replace(op_call *c, bool *written, int64_t to, int64_t from)
{
    size_t size = element_size(c->out[0].type);
    char *written_to = (char *)c->out[0].data + to * size;
    const char *update = (const char *)c->in[2]->data + from * size;

    if (written[to] && memcmp(written_to, update, size))
        give_up(c);
    memcpy(written_to, update, size);
    written[to] = true;
}

static void scatter(op_call *c, const int64_t *offsets, int64_t run)
{
    fact *y = fixed_output(c, 0);
    reduction how = reduction_of(c);
    bool *written = SCRATCH(c, bool, y->count);

    spend(c, (double)c->in[2]->count);
    copy_run(y, 0, c->in[0], 0, y->count);
    for (int64_t i = 0; i < c->in[2]->count; i++) {
        if (how == REPLACE)
            replace(c, written, offsets[i / run] + i % run, i);
        else
            combine(c, how, offsets[i / run] + i % run, i);
    }
}

static void infer_scatter_elements(op_call *c)
{
    reduction_of(c);
    if (!set_shape(c, 0, c->in[0]))
        set_rank(c, 0, ranked(c, 1)->rank);
    check_element_indices(c);
    const fact *indices = c->in[1], *updates = of_rank(c, 2, indices->rank, indices->rank);
    for (int i = 0; i < indices->rank; i++)
        unify(c, indices->dims[i], updates->dims[i], "dims of indices and updates");
}

static void eval_scatter_elements(op_call *c)
{
    scatter(c, element_offsets(c), 1);
}

static void infer_scatter_nd(op_call *c)
{
    reduction_of(c);
    infer_like_first(c);
    int length = tuple_length(c, 0), outer = c->in[1]->rank - 1;
    int rank = outer + c->in[0]->rank - length;
    const fact *updates = of_rank(c, 2, rank, rank);
    for (int i = 0; i < rank; i++)
        unify(c, updates->dims[i],
              i < outer ? c->in[1]->dims[i] : c->in[0]->dims[i - outer + length],
              "dims of its updates and of the data that they replace");
}

static void eval_scatter_nd(op_call *c)
{
    scatter(c, tuple_offsets(c, 0), shape_product(c->in[0], tuple_length(c, 0), c->in[0]->rank));
}

static void carry_scatter(op_call *c)
{
    if (reduction_of(c) == REPLACE)
        carry_by_moving(c);
}

static void range_of_scatter(op_call *c)
{
    if (reduction_of(c) != ADD && reduction_of(c) != MULTIPLY)
        range_of_data(c);
}

static void infer_tensor_scatter(op_call *c)
{
    attr_choice(c, "mode", "linear circular");
    infer_like_first(c);
    const fact *cache = c->in[0], *update = of_rank(c, 1, cache->rank, cache->rank);
    int axis = axis_in(c, attr_int(c->node, "axis"), cache->rank);

    if (!axis)
        reject(c, "cannot write along axis 0, which is the batch");
    for (int i = 0; i < cache->rank; i++)
        if (i != axis)
            unify(c, cache->dims[i], update->dims[i], "dims of cache and update");
    if (dim_less(cache->dims[axis], update->dims[axis]) == YES)
        reject(c, "cannot fit an update of shape %s into a cache of shape %s",
               shape_text(c, update), shape_text(c, cache));
    if (input(c, 2))
        unify(c, cache->dims[0], of_rank(c, 2, 1, 1)->dims[0], "batch sizes");
}

static void eval_tensor_scatter(op_call *c)
{
    fact *y = fixed_output(c, 0);
    const fact *update = c->in[1];
    int axis = axis_in(c, attr_int(c->node, "axis"), y->rank);
    int64_t size = y->shape[axis], length = update->shape[axis];
    int64_t run = shape_product(y, axis + 1, y->rank), per_sample = shape_product(y, 1, axis);
    bool circular = attr_is(c->node, "mode", "circular");

    copy_run(y, 0, c->in[0], 0, y->count);
    for (int64_t i = 0; i * run < update->count; i++) {
        int64_t outer = i / length, start = input(c, 2) ? int_at(c->in[2], outer / per_sample) : 0;
        if (start < 0 || (!circular && start > size - length))
            give_up(c);
        int64_t position = (start % size + i % length) % size;
        copy_run(y, (outer * size + position) * run, update, i * run, run);
    }
}

#define SCATTERS(index_type)                                                           \
    .inputs = OPERANDS({"data", T}, {"indices", index_type, INDICES}, {"updates", T}), \
    .outputs = OPERANDS({"output", T}), .carry = carry_scatter, .range = range_of_scatter

const op_def scatter_ops[] = {
    {
        .name = "Scatter",
        .since = 9,
        .traits = MOVES,
        SCATTERS(T1),
        .types = TYPES({T, CLASSIC}, {T1, INDEX_INTS}),
        .attrs = ATTRS({INT_ATTR("axis", 0)}),
        .infer = infer_scatter_elements,
        .eval = eval_scatter_elements,
    },
    {
        .name = "ScatterElements",
        .since = 11,
        SCATTERS(T1),
        .types = TYPES(CLASSIC_TYPES(T), {T1, INDEX_INTS}),
        .attrs = ATTRS({INT_ATTR("axis", 0)}, {TEXT_ATTR("reduction", "none"), .since = 16}),
        .infer = infer_scatter_elements,
        .eval = eval_scatter_elements,
    },
    {
        .name = "ScatterND",
        .since = 11,
        SCATTERS(OSG_INT64),
        .types = TYPES(CLASSIC_TYPES(T)),
        .attrs = ATTRS({TEXT_ATTR("reduction", "none"), .since = 16}),
        .infer = infer_scatter_nd,
        .eval = eval_scatter_nd,
    },
    {
        .name = "TensorScatter",
        .since = 24,
        .traits = MOVES,
        .inputs = OPERANDS({"past_cache", T}, {"update", T},
                           {"write_indices", OSG_INT64, CONTROL, OPTIONAL}),
        .outputs = OPERANDS({"present_cache", T}),
        .types = TYPES(CLASSIC_TYPES(T),
                       {T, FLOAT8S | INT4S | ONLY(OSG_FLOAT4E2M1) | ONLY(OSG_FLOAT8E8M0)}),
        .attrs = ATTRS({INT_ATTR("axis", -2)}, {TEXT_ATTR("mode", "linear")}),
        .infer = infer_tensor_scatter,
        .eval = eval_tensor_scatter,
    },
    {0},
};
