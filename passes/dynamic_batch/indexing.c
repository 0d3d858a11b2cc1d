/* An extra batch axis for Gather, GatherND and ScatterND, whose data or indices may be batched. */
#include "rules.h"

/* From so many elements on, copying a row beats indexing each of them. */
enum { WIDE_ROW = 16 };

/* Indexing as a choice of rows: the data is [stacks, rows, width], and `picks` rows are chosen in
 * each stack. GatherElements and ScatterElements do that for each sample, from opset 11. */
typedef struct rows {
    dim stacks, rows, width, picks;
} rows;

static rows rows_of(promoter *p, const osg_node *node, int first, int count, dim picks)
{
    const fact *data = input_was(p, node, 0);
    dim_pool *pool = p->rw->pool;

    return (rows){dim_product(pool, data->dims, first),
                  dim_product(pool, data->dims + first, count),
                  dim_product(pool, data->dims + first + count, data->rank - first - count), picks};
}

/* The shape [batch, stacks, count, width]. */
static fact rows_shape(promoter *p, dim stacks, dim count, dim width)
{
    return promoted(p, &(fact){.rank = 3, .dims = (dim[]){stacks, count, width}}, IN_FRONT);
}

/* The node's input, reshaped to that. */
static osg_value *as_rows(promoter *p, const osg_node *node, size_t index, dim stacks, dim count,
                          dim width)
{
    fact from = promoted(p, input_was(p, node, index), IN_FRONT);
    fact to = rows_shape(p, stacks, count, width);

    return reshape_to(p, in_front_of(p, node->inputs[index].value, 0), &from, &to);
}

/* Gives each element of a chosen row that row's number. */
static osg_value *for_each_element(promoter *p, osg_value *numbers, rows r)
{
    const dim repeats[] = {p->one, r.stacks, p->one, r.width};

    if (r.stacks == p->one && r.width == p->one)
        return numbers;
    return emit(p->rw, "Expand", numbers, dim_list(p, repeats, COUNT(repeats)));
}

/* Replaces the node by GatherElements, or with `updates` by ScatterElements. */
static void index_rows(promoter *p, osg_node *node, rows r, osg_value *numbers, osg_value *updates)
{
    osg_value *operands[] = {as_rows(p, node, 0, r.stacks, r.rows, r.width),
                             for_each_element(p, numbers, r), updates};
    osg_value *y =
        osg_emit(p->rw, updates ? "ScatterElements" : "GatherElements", operands, updates ? 3 : 2);
    fact from = rows_shape(p, r.stacks, updates ? r.rows : r.picks, r.width);
    fact to = promoted(p, output_was(p, node, 0), IN_FRONT);

    osg_put_attrs_of(p->rw, osg_node_of(y), node);
    osg_put_int(p->rw, osg_node_of(y), "axis", 2);
    replace_output(p, node, reshape_to(p, y, &from, &to), IN_FRONT);
}

/* GatherND and ScatterND, whose coordinates become numbers of rows. */
static bool index_by_coordinates(promoter *p, osg_node *node)
{
    osg_rewriter *rw = p->rw;
    const fact *data = input_was(p, node, 0), *indices = input_was(p, node, 1);
    dim strides[OSG_MAX_RANK];
    int64_t depth;

    if (indices->rank < 1 || !osg_dim_as_int(&depth, indices->dims[indices->rank - 1]) ||
        depth < 1 || depth > data->rank)
        return false;
    rows r =
        rows_of(p, node, 0, (int)depth, dim_product(rw->pool, indices->dims, indices->rank - 1));
    osg_value *numbers = as_rows(p, node, 1, p->one, r.picks, dim_const(rw->pool, depth));
    for (int i = 0; i < depth; i++)
        strides[i] = dim_product(rw->pool, data->dims + i + 1, (int)depth - i - 1);
    if (depth > 1) {
        /* A negative coordinate counts from the end. */
        if (indices->range.low < 0)
            numbers = emit(rw, "Mod", numbers, dim_list(p, data->dims, (int)depth));
        numbers = emit(rw, "Mul", numbers, dim_list(p, strides, (int)depth));
        numbers = emit(rw, "ReduceSum", numbers);
        osg_put_ints(rw, osg_node_of(numbers), "axes", (const int64_t[]){3}, 1);
    }
    index_rows(p, node, r, numbers,
               node_is(node, "ScatterND") ? as_rows(p, node, 2, r.stacks, r.picks, r.width) : NULL);
    return true;
}

/* Each sample's number, in the shape of its indices with a last axis of 1. */
static osg_value *sample_numbers(promoter *p, const fact *indices)
{
    osg_rewriter *rw = p->rw;
    dim *dims = NEW_ARRAY(&rw->arena, dim, indices->rank + 2);
    map_key key = {rw->graph, dims, (indices->rank + 2) * sizeof(dim)};
    int64_t axes[OSG_MAX_RANK + 1];

    if (!dims)
        return NULL;
    dims[0] = p->to;
    for (int i = 0; i <= indices->rank; i++) {
        dims[i + 1] = i < indices->rank ? indices->dims[i] : p->one;
        axes[i] = i + 1;
    }
    osg_value *numbers = map_get(&p->lists, key);
    if (numbers && !numbers->removed)
        return numbers;
    osg_value *batch = osg_emit_squeeze(rw, dim_list(p, dims, 1), &(int64_t){0}, 1);
    osg_value *zero = osg_emit_int(rw, OSG_INT64, 0), *one = osg_emit_int(rw, OSG_INT64, 1);
    numbers = osg_emit_unsqueeze(rw, emit(rw, "Range", zero, batch, one), axes, indices->rank + 1);
    numbers = emit(rw, "Expand", numbers, dim_list(p, dims, indices->rank + 2));
    return map_put(&p->lists, key, numbers) ? numbers : NULL;
}

/* GatherND copies whole rows, which is many times faster than an index for each element. */
static void gather_by_sample(promoter *p, osg_node *node)
{
    osg_rewriter *rw = p->rw;
    const fact *was_indices = input_was(p, node, 1);
    osg_value *data = in_front_of(p, node->inputs[0].value, 0);
    osg_value *indices = in_front_of(p, node->inputs[1].value, 0);
    int64_t last = was_indices->rank + 1;

    if (was_indices->type != OSG_INT64)
        indices = osg_emit_cast(rw, indices, OSG_INT64);
    indices = osg_emit_unsqueeze(rw, indices, &last, 1);
    indices =
        osg_emit_concat(rw, (osg_value *[]){sample_numbers(p, was_indices), indices}, 2, last);
    replace_output(p, node, emit(rw, "GatherND", data, indices), IN_FRONT);
}

static bool gather_rows(promoter *p, osg_node *node, int axis)
{
    const fact *indices = input_was(p, node, 1);
    rows r = rows_of(p, node, axis, 1, dim_product(p->rw->pool, indices->dims, indices->rank));

    if (p->rw->opset < 11)
        return false;
    if (!axis && osg_dim_low(r.width) >= WIDE_ROW)
        gather_by_sample(p, node);
    else
        index_rows(p, node, r, as_rows(p, node, 1, p->one, r.picks, p->one), NULL);
    return true;
}

/* Each sample picks from its own data, which is what GatherND's batch_dims does. */
static bool gather_within_samples(promoter *p, osg_node *node, int axis)
{
    osg_rewriter *rw = p->rw;
    int rank = rank_of(p, node, 0), picks = rank_of(p, node, 1);

    if (rw->opset < 12)
        return gather_rows(p, node, axis);
    osg_value *data =
        move_axes(p, in_front_of(p, node->inputs[0].value, 0), rank + 1, axis + 1, 1, 1);
    osg_value *indices = in_front_of(p, node->inputs[1].value, 0);
    if (input_was(p, node, 1)->type != OSG_INT64)
        indices = osg_emit_cast(rw, indices, OSG_INT64);
    osg_value *y = emit(rw, "GatherND", data,
                        osg_emit_unsqueeze(rw, indices, (const int64_t[]){picks + 1}, 1));
    osg_put_int(rw, osg_node_of(y), "batch_dims", 1);
    replace_output(p, node, move_axes(p, y, rank + picks, 1 + picks, axis, 1), IN_FRONT);
    return true;
}

bool add_axis_gather(promoter *p, osg_node *node)
{
    int axis = axis_of(node, rank_of(p, node, 0));

    if (is_batched(p, node, 0) && is_batched(p, node, 1))
        return gather_within_samples(p, node, axis);
    if (is_batched(p, node, 0)) {
        osg_put_int(p->rw, node, "axis", axis + 1);
        return prepend_axis(p, node);
    }
    move_input(p, node, 1, IN_FRONT);
    batch_outputs(p, node, EXTRA_AXIS_AT(axis));
    return true;
}

/* Constant coordinates are numbers of rows, which all samples can share. Exporters write a mask's
 * lookup this way. */
static bool gather_fixed_rows(promoter *p, osg_node *node)
{
    const fact *data = input_was(p, node, 0), *f = read_constant(p->rw, node->inputs[1].value);
    int depth = f && f->rank > 0 ? (int)MIN(f->shape[f->rank - 1], OSG_MAX_RANK + 1) : 0;

    if (depth < 1 || depth > data->rank || !data->shape)
        return false;
    fact numbers = {.type = OSG_INT64,
                    .rank = f->rank - 1,
                    .dims = f->dims,
                    .shape = f->shape,
                    .count = f->count / depth};
    numbers.data = NEW_ARRAY(&p->rw->scratch, int64_t, numbers.count);
    for (int64_t i = 0; numbers.data && i < f->count; i++) {
        int64_t size = data->shape[i % depth], index = int_at(f, i);
        if (index < -size || index >= size)
            return false;
        set_int(&numbers, i / depth,
                int_at(&numbers, i / depth) * size + index + (index < 0 ? size : 0));
    }
    fact from = promoted(p, data, IN_FRONT);
    dim dims[OSG_MAX_RANK + 1] = {p->to, dim_product(p->rw->pool, data->dims, depth)};
    for (int i = depth; i < data->rank; i++)
        dims[2 + i - depth] = data->dims[i];
    osg_value *x = reshape_to(p, in_front_of(p, node->inputs[0].value, 0), &from,
                              &(fact){.rank = 2 + data->rank - depth, .dims = dims});
    replace_output(p, node, emit_gather(p->rw, x, emit_fact(p->rw, &numbers), 1), IN_FRONT);
    return true;
}

bool add_axis_gather_nd(promoter *p, osg_node *node)
{
    int64_t batch_dims = attr_int(node, "batch_dims");

    if (!batch_dims && !is_batched(p, node, 1) && gather_fixed_rows(p, node))
        return true;
    if (!is_batched(p, node, 0) && !batch_dims) {
        move_input(p, node, 1, IN_FRONT);
    } else if (node->opset >= 12) {
        move_input(p, node, 0, IN_FRONT);
        move_input(p, node, 1, IN_FRONT);
        osg_put_int(p->rw, node, "batch_dims", batch_dims + 1);
    } else {
        if (is_batched(p, node, 1))
            return index_by_coordinates(p, node);
        move_input(p, node, 0, EXTRA_AXIS_AT(rank_of(p, node, 0)));
        batch_outputs(p, node, EXTRA_AXIS_AT(output_was(p, node, 0)->rank));
        return true;
    }
    batch_outputs(p, node, IN_FRONT);
    return true;
}

/* Indices address the leading axes, so the batch goes behind them all. */
bool add_axis_scatter_nd(promoter *p, osg_node *node)
{
    if (is_batched(p, node, 1))
        return index_by_coordinates(p, node);
    batch_axis at = EXTRA_AXIS_AT(rank_of(p, node, 0));
    move_input(p, node, 0, at);
    move_input(p, node, 2, EXTRA_AXIS_AT(rank_of(p, node, 2)));
    batch_outputs(p, node, at);
    return true;
}
