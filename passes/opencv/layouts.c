/* Moving elements with Reshape, a plain Slice and Concat, which every release of OpenCV has. */
#include "forms.h"

/* Each piece is a layer. */
enum { MOST_PIECES = 512 };

static osg_status as_reshape(osg_rewriter *rw, osg_node *node)
{
    if (output_fact(node, 0)->rank == 0)
        return osg_decline(rw, "OpenCV cannot reshape to a scalar");
    return replace_by_view(rw, node, osg_node_input(node, 0));
}

static bool has_axes_input(const osg_node *node)
{
    return osg_node_input(node, 1) != NULL;
}

static osg_value *joined(osg_rewriter *rw, osg_value *const *parts, size_t count, int axis)
{
    return count == 1 ? parts[0] : osg_emit_concat(rw, parts, count, axis);
}

/* By doubling, so that the nodes grow with the logarithm of `times`. */
static osg_value *repeated(osg_rewriter *rw, osg_value *x, int axis, int64_t times)
{
    osg_value *parts[64];
    size_t count = 0;

    for (; times; times /= 2) {
        if (times % 2)
            parts[count++] = x;
        if (times > 1)
            x = osg_emit_concat(rw, (osg_value *[]){x, x}, 2, axis);
    }
    return joined(rw, parts, count, axis);
}

static osg_status rewrite_repeats(osg_rewriter *rw, osg_node *node)
{
    const fact *y = output_fact(node, 0);
    int rank = MAX(y->rank, 2), offset = rank - y->rank;
    osg_value *x = view_at_rank(rw, osg_node_input(node, 0), rank);
    const fact *f = fact_of(x);

    TRY(rewriter_status(rw));
    if (f->rank != rank)
        return decline_open_dims(rw);
    for (int i = rank - 1; i >= offset; i--) {
        dim factor;
        int64_t times;
        if (!dim_divides(&factor, y->dims[i - offset], f->dims[i]) ||
            !osg_dim_as_int(&times, factor) || times < 1)
            return decline_open_dims(rw);
        x = repeated(rw, x, i, times);
    }
    return replace_by_view(rw, node, x);
}

static bool lacks_repeats(const osg_node *node)
{
    return node_is(node, "Tile") || opencv_lacks_expand(node) || input_fact(node, 0)->rank == 1;
}

/* The positions along an axis, as a Slice for each run of neighbours. NULL if there are too many.
 */
static osg_value *picked(osg_rewriter *rw, osg_value *x, int axis, const int64_t *at, int64_t count)
{
    osg_value *parts[MOST_PIECES];
    size_t pieces = 0;

    for (int64_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && at[end] == at[end - 1] + 1;)
            end++;
        if (pieces == MOST_PIECES)
            return NULL;
        parts[pieces++] = view_slice(rw, x, axis, at[first], at[end - 1] + 1);
    }
    return joined(rw, parts, pieces, axis);
}

static osg_status replace_by_pieces(osg_rewriter *rw, osg_node *node, osg_value *y)
{
    TRY(rewriter_status(rw));
    return y ? replace_by_view(rw, node, y)
             : osg_decline(rw, "it would take more than %d Slices", MOST_PIECES);
}

static osg_status rewrite_gather(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0), *indices = read_constant(rw, osg_node_input(node, 1));
    int axis = front_axis(node);
    int64_t size = fixed_dim(x, axis);
    int64_t *at = indices ? NEW_ARRAY(&rw->scratch, int64_t, indices->count) : NULL;

    if (!at)
        return rewriter_status(rw);
    if (size < 0)
        return decline_open_dims(rw);
    for (int64_t i = 0; i < indices->count; i++) {
        at[i] = int_at(indices, i) + (int_at(indices, i) < 0 ? size : 0);
        if (at[i] < 0 || at[i] >= size)
            return osg_decline(rw, "an index is out of range");
    }
    return replace_by_pieces(rw, node,
                             picked(rw, osg_node_input(node, 0), axis, at, indices->count));
}

/* One Slice for each axis; a backward one is picked element by element. */
static osg_status rewrite_slice(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0);
    osg_ints starts = osg_operand_ints(rw, node, "starts"),
             ends = osg_operand_ints(rw, node, "ends");
    osg_ints axes = osg_operand_ints(rw, node, "axes"), steps = osg_operand_ints(rw, node, "steps");
    osg_value *y = osg_node_input(node, 0);

    if (!starts.known || !ends.known || axes.given != axes.known || steps.given != steps.known)
        return decline_open_dims(rw);
    for (size_t i = 0; y && i < starts.count; i++) {
        int axis = axes.given ? (int)from_front(axes.at[i], x->rank) : (int)i;
        int64_t step = steps.given ? steps.at[i] : 1, size = fixed_dim(x, axis);
        int64_t count = fixed_dim(output_fact(node, 0), axis), at[MOST_PIECES];
        if (step > 0) {
            y = view_slice(rw, y, axis, starts.at[i], ends.at[i]);
            if (step > 1)
                osg_put_ints(rw, osg_node_of(y), "steps", &step, 1);
            continue;
        }
        if (size < 0 || count < 0)
            return decline_open_dims(rw);
        int64_t start =
            starts.at[i] < 0 ? MAX(starts.at[i] + size, 0) : MIN(starts.at[i], size - 1);
        for (int64_t k = 0; k < MIN(count, MOST_PIECES); k++)
            at[k] = start + k * step;
        y = count <= MOST_PIECES ? picked(rw, y, axis, at, count) : NULL;
    }
    return replace_by_pieces(rw, node, y);
}

static osg_status rewrite_split(osg_rewriter *rw, osg_node *node)
{
    osg_value **parts = NEW_ARRAY(&rw->scratch, osg_value *, node->output_count);
    osg_ints sizes = osg_operand_ints(rw, node, "split");
    int rank = input_fact(node, 0)->rank;
    int64_t start = 0;

    if (!parts)
        return OSG_ERR_MEMORY;
    if (!sizes.known || sizes.count != node->output_count || rank < 0)
        return decline_open_dims(rw);
    for (size_t i = 0; i < sizes.count; start += sizes.at[i++])
        parts[i] =
            view_slice(rw, osg_node_input(node, 0), (int)from_front(attr_int(node, "axis"), rank),
                       start, start + sizes.at[i]);
    return osg_replace_all(rw, node, parts);
}

static osg_status copy_inputs(osg_rewriter *rw, osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        osg_value *x = osg_node_input(node, i);
        if (!x->producer && !x->tensor)
            osg_put_input(rw, node, i, emit(rw, "Identity", x));
    }
    return osg_changed(rw, "put an Identity between an input and a Concat");
}

static int64_t border_source(const osg_node *node, int64_t i, int64_t size)
{
    int64_t period = attr_is(node, "mode", "wrap") ? size : MAX(2 * size - 2, 1);
    int64_t at = (i % period + period) % period;

    if (attr_is(node, "mode", "edge"))
        return MIN(MAX(i, 0), size - 1);
    return at < size ? at : period - at;
}

static osg_status rewrite_border(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0);
    osg_ints pads = osg_operand_ints(rw, node, "pads");
    osg_value *y = osg_node_input(node, 0);

    if (!pads.known || osg_node_named_input(node, "axes") || pads.count != 2 * (size_t)x->rank)
        return osg_decline(rw, "its pads are not a constant for all axes; run static-pads first");
    for (int axis = 0; y && axis < x->rank; axis++) {
        int64_t before = pads.at[axis], after = pads.at[axis + x->rank], size = fixed_dim(x, axis);
        if (!before && !after)
            continue;
        if (size < 0)
            return decline_open_dims(rw);
        if (MIN(before, after) < 0 || MAX(before, after) > MOST_PIECES || size > 1 << 20)
            return osg_decline(rw, "its pads are negative, or too large for Slices");
        int64_t count = before + size + after, *at = NEW_ARRAY(&rw->scratch, int64_t, count);
        for (int64_t i = 0; at && i < count; i++)
            at[i] = border_source(node, i - before, size);
        y = at ? picked(rw, y, axis, at, count) : NULL;
    }
    return replace_by_pieces(rw, node, y);
}

static osg_status count_from_front(osg_rewriter *rw, osg_node *node)
{
    osg_value *indices = osg_node_input(node, 1);
    const fact *x = input_fact(node, 0), *f = fact_of(indices);
    int64_t first = attr_int(node, "batch_dims"), depth = 0, sizes[OSG_MAX_RANK];
    bool is_fixed = f->rank > 0 && osg_dim_as_int(&depth, f->dims[f->rank - 1]) && first >= 0 &&
                    first + depth <= x->rank;

    for (int64_t i = 0; is_fixed && i < depth; i++)
        is_fixed = osg_dim_as_int(&sizes[i], x->dims[first + i]);
    if (!is_fixed || rw->opset < 12)
        return osg_decline(rw, "it needs opset 12, and fixed sizes for the dims that it indexes");
    osg_value *zero = osg_emit_i64s(rw, &(int64_t){0}, 1);
    osg_value *wrapped = emit(rw, "Add", indices, osg_emit_i64s(rw, sizes, (size_t)depth));
    osg_value *chosen = emit(rw, "Where", emit(rw, "Less", indices, zero), wrapped, indices);
    /* Max changes no valid index, and proves that none is negative. */
    osg_value *in[] = {osg_node_input(node, 0), emit(rw, "Max", chosen, zero)};
    return osg_replace(rw, node, emit_again(rw, node, in, COUNT(in)));
}

const form layout_forms[] = {
    {"squeezes", "Squeeze", has_axes_input, as_reshape, SIZES_KNOWN},
    {"squeezes", "Unsqueeze", opencv_lacks_unsqueeze, as_reshape, SIZES_KNOWN},
    {"squeezes", "Flatten", opencv_lacks_flatten, as_reshape, SIZES_KNOWN},
    {"repeats", "Expand Tile", lacks_repeats, rewrite_repeats, SIZES_KNOWN},
    {"vectors", "Expand Tile", opencv_misreads_vector, rewrite_repeats, SIZES_KNOWN},
    {"copies", "Expand", opencv_expands_column, rewrite_repeats, SIZES_KNOWN},
    {"copies", "Tile", opencv_mistiles, rewrite_repeats, SIZES_KNOWN},
    {"joins", "Concat", opencv_joins_input_in_place, copy_inputs},
    {"gathers", "Gather", opencv_lacks_gather, rewrite_gather, SIZES_KNOWN},
    {"indices", "GatherND", opencv_misreads_indices, count_from_front, NAMED},
    {"slices", "Slice", opencv_lacks_slice, rewrite_slice, SIZES_KNOWN},
    {"reversals", "Slice", opencv_lacks_steps, rewrite_slice, SIZES_KNOWN},
    {"splits", "Split", opencv_lacks_split, rewrite_split},
    {"borders", "Pad", opencv_lacks_padding, rewrite_border, SIZES_KNOWN},
    {0},
};
