/* Writes y[mask] = f(x[mask]) as a Where, so that no shape depends on the data.
 *
 *     places = Transpose(NonZero(mask))
 *     y = ScatterND(x, places, Sqrt(GatherND(x, places)))    ->    y = Where(mask, Sqrt(x), x)
 *
 * The picked elements are a list of rows. A value that is computed row by row from such lists is
 * lifted: computed for every place of the mask. */
#include "decompose/table.h"

enum { MOST_STEPS = 256 };

typedef struct lifter {
    osg_rewriter *rw;
    osg_value *mask;
    int row_rank; /* of what one place of the mask selects */
} lifter;

/* The mask whose places these are, less the nodes that exporters put around it; or NULL. */
static osg_value *mask_behind(const osg_value *places)
{
    const osg_node *transpose = osg_produced_by(places, "Transpose");
    const osg_node *found =
        transpose ? osg_produced_by(transpose->inputs[0].value, "NonZero") : NULL;
    const osg_attr *perm = found ? osg_node_attr(transpose, "perm") : NULL;

    if (!found || (perm && (perm->count != 2 || osg_attr_ints(perm)[0] != 1)))
        return NULL;
    osg_value *mask = found->inputs[0].value;
    while ((node_has(mask->producer, MOVES | RESHAPES | CONVERTS)) &&
           has_word("Cast Expand Identity Reshape", mask->producer->op_type) &&
           input_fact(mask->producer, 0)->type == OSG_BOOL &&
           fact_same_shape(input_fact(mask->producer, 0), fact_of(mask)))
        mask = mask->producer->inputs[0].value;
    return mask;
}

static bool lines_up(const lifter *l, const osg_value *value)
{
    const fact *mask = fact_of(l->mask), *f = fact_of(value);

    if (mask->rank < 1 || f->rank != mask->rank + l->row_rank)
        return false;
    for (int i = 0; i < mask->rank; i++)
        if (osg_dim_equal(f->dims[i], mask->dims[i]) != YES)
            return false;
    return true;
}

/* An integer division fails on a 0, which the mask may be there to keep out. */
static bool is_harmless(const osg_node *node)
{
    double divisor;

    if ((node_is(node, "Div") || node_is(node, "Mod")) &&
        !dtype_is_float(output_fact(node, 0)->type))
        return osg_is_uniform(&divisor, node->inputs[1].value) && divisor > 0;
    return node_has(node, ELEMENTWISE) && !node->op->domain && !node_has(node, RANDOM) &&
           node->output_count == 1;
}

static osg_value *lift(const lifter *l, osg_value *value, int steps);

static osg_value *lift_node(const lifter *l, const osg_node *node, int steps)
{
    osg_rewriter *rw = l->rw;

    if (node_is(node, "GatherND"))
        return mask_behind(node->inputs[1].value) == l->mask && !attr_int(node, "batch_dims") &&
                       lines_up(l, node->inputs[0].value)
                   ? node->inputs[0].value
                   : NULL;
    if (node_is(node, "Expand") && !l->row_rank)
        return lift(l, node->inputs[0].value, steps);
    osg_value **inputs =
        is_harmless(node) ? NEW_ARRAY(&rw->scratch, osg_value *, node->input_count) : NULL;
    for (size_t i = 0; inputs && i < node->input_count; i++)
        if (node->inputs[i].value && !(inputs[i] = lift(l, node->inputs[i].value, steps)))
            return NULL;
    osg_value *y = inputs ? osg_emit(rw, node->op_type, inputs, node->input_count) : NULL;
    osg_put_attrs_of(rw, osg_node_of(y), node);
    return y;
}

/* NULL if a row of the value depends on more than that row of what was picked. */
static osg_value *lift(const lifter *l, osg_value *value, int steps)
{
    const fact *f = fact_of(value);
    osg_value *lifted = map_get(&l->rw->memo, pointer_key(value));

    if (lifted || f->rank < 0 || f->rank > l->row_rank + 1 || steps == MOST_STEPS)
        return lifted;
    if (f->rank <= l->row_rank || dim_is(f->dims[0], 1))
        return value;
    if (!l->row_rank && osg_produced_by(value, "ConstantOfShape")) {
        osg_value *one = emit(l->rw, "ConstantOfShape", osg_emit_i64s(l->rw, &(int64_t){1}, 1));
        osg_put_attrs_of(l->rw, osg_node_of(one), value->producer);
        return one;
    }
    lifted = value->producer ? lift_node(l, value->producer, steps + 1) : NULL;
    return lifted && map_put(&l->rw->memo, pointer_key(value), lifted) ? lifted : NULL;
}

/* PyTorch flattens the rows, and takes as many from the front as there are places. ScatterND then
 * fails unless that is all of them. */
static osg_value *unwrapped(osg_rewriter *rw, osg_value *rows)
{
    const osg_node *slice = osg_produced_by(rows, "Slice");

    if (slice && fact_of(rows)->rank == 1) {
        osg_ints starts = osg_operand_ints(rw, slice, "starts"),
                 steps = osg_operand_ints(rw, slice, "steps");
        if (starts.known && starts.count == 1 && !starts.at[0] &&
            (!steps.given || (steps.known && steps.count == 1 && steps.at[0] == 1)))
            rows = slice->inputs[0].value;
    }
    while (node_has(rows->producer, RESHAPES) && fact_of(rows)->rank == 1 &&
           input_fact(rows->producer, 0)->rank == 1)
        rows = rows->producer->inputs[0].value;
    return rows;
}

/* For a mask of whole rows, PyTorch stretches the mask over each row and flattens the updates.
 * Gives the rows and the mask as they were before that, or else leaves both. */
static osg_value *unflattened(lifter *l, osg_value *updates, const osg_value *x)
{
    const osg_node *expand = osg_produced_by(l->mask, "Expand"), *flatten = updates->producer;

    if (l->row_rank || !expand || !node_has(flatten, RESHAPES) || fact_of(updates)->rank != 1)
        return updates;
    const fact *rows = input_fact(flatten, 0), *data = fact_of(x), *column = input_fact(expand, 0);
    lifter narrow = {l->rw, expand->inputs[0].value, rows->rank - 1};
    while (osg_produced_by(narrow.mask, "Unsqueeze") &&
           fact_of(narrow.mask)->rank + narrow.row_rank > data->rank)
        narrow.mask = narrow.mask->producer->inputs[0].value;
    if (narrow.row_rank < 1 || column->rank != data->rank || !lines_up(&narrow, x))
        return updates;
    for (int i = 1; i < rows->rank; i++) {
        int axis = data->rank - rows->rank + i;
        if (!dim_is(column->dims[axis], 1) || osg_dim_equal(rows->dims[i], data->dims[axis]) != YES)
            return updates;
    }
    if (!lines_up(&narrow, expand->inputs[0].value))
        return updates;
    *l = narrow;
    return flatten->inputs[0].value;
}

static osg_status assign_by_where(osg_rewriter *rw, osg_node *scatter)
{
    osg_value *x = scatter->inputs[0].value, *mask = mask_behind(scatter->inputs[1].value);
    lifter l = {rw, mask, fact_of(x)->rank - fact_of(mask)->rank};
    osg_dtype type = fact_of(x)->type;

    if (!mask)
        return OSG_OK;
    if (!attr_is(scatter, "reduction", "none") || !(ONLY(type) & (FLOATS | INDEX_INTS)) ||
        !(ONLY(fact_of(mask)->type) & (NUMBERS | ONLY(OSG_BOOL))))
        return osg_decline(rw, "it has a reduction, or a type that Where seldom has");
    if (l.row_rank < 0 || !lines_up(&l, x))
        return osg_decline(rw, "its mask is not proven to have the first dims of its data");
    osg_value *rows = lift(&l, unflattened(&l, unwrapped(rw, scatter->inputs[2].value), x), 0);
    if (!rows)
        return osg_decline(
            rw, "its updates are not computed element by element from what the mask picks");
    osg_value *condition = cast_between(rw, l.mask, fact_of(l.mask)->type, OSG_BOOL);
    condition = add_axes(rw, condition, fact_of(l.mask)->rank, l.row_rank);
    TRY(osg_replace(rw, scatter, emit(rw, "Where", condition, rows, x)));
    return osg_changed(rw, "wrote a masked assignment as a Where");
}

const osg_pass pass_remove_masked_indexing = {
    .version = OSG_PASS_VERSION,
    .name = "remove-masked-indexing",
    .summary = "Write a masked assignment as a Where, without the NonZero whose shape depends on "
               "the data.",
    .effect = OSG_EXACT,
    .roots = "ScatterND",
    .rewrite = assign_by_where,
};
