/* Operators that read a shape, or are given one. A dim that is read is the count of real rows. */
#include "rules.h"

#include <string.h>

/* Of a tensor that no other tensor's size limits. */
enum { MOST_NEW_ROWS = 1 << 24 };

osg_value *element_of(padder *p, size_t input, int64_t index)
{
    const padded *x = &p->in[input];
    int64_t n;

    if (osg_dim_as_int(&n, formula_of(p, input, index)))
        return integer(p, n);
    osg_value *element = x->rank ? emit_gather(p->rw, x->value, integer(p, index), 0) : x->value;
    return x->type == OSG_INT64 ? element : osg_emit_cast(p->rw, element, OSG_INT64);
}

dim formula_of(padder *p, size_t input, int64_t index)
{
    const fact *f = input_fact(p->node, input);
    dim d = fact_element(p->rw->pool, f, index);

    return d ? d : dim_symbol(p->rw->pool, NULL, f->range, OSG_DIM_DATA);
}

osg_status rows_for(rows **out, padder *p, dim d, osg_value *count)
{
    int64_t bound = MAX(osg_dim_high(d), 1);

    *out = osg_dim_as_int(&bound, d) ? fixed_rows(p, bound) : map_get(&p->measured, pointer_key(d));
    if (*out)
        return OSG_OK;
    TRY(limit_bound(p, &bound, MOST_NEW_ROWS));
    *out = counted_rows(p, bound, lesser(p, greater(p, count, integer(p, 0)), integer(p, bound)));
    return OSG_OK;
}

static osg_value *measure(padder *p, int axis)
{
    rows *r = p->in[0].axes[axis];
    dim d = osg_dim_of(p->node->inputs[0].value, axis);

    if (r->padded && d && !p->run)
        map_put(&p->measured, pointer_key(d), r);
    return count_of(p, r);
}

static int64_t clamped_axis(int64_t axis, int rank)
{
    return MIN(MAX(axis < 0 ? axis + rank : axis, 0), rank);
}

osg_status pad_shape(padder *p)
{
    int rank = p->in[0].rank;
    int64_t end =
        osg_node_attr(p->node, "end") ? clamped_axis(attr_int(p->node, "end"), rank) : rank;
    osg_value *dims[OSG_MAX_RANK];
    size_t count = 0;

    for (int64_t axis = clamped_axis(attr_int(p->node, "start"), rank); axis < end; axis++)
        dims[count++] = osg_emit_unsqueeze(p->rw, measure(p, (int)axis), &(int64_t){0}, 1);
    p->out[0] = unpadded(p, count > 1 ? osg_emit_concat(p->rw, dims, count, 0)
                            : count   ? dims[0]
                                      : osg_emit_i64s(p->rw, &end, 0));
    return OSG_OK;
}

osg_status pad_size(padder *p)
{
    osg_value *size = integer(p, 1);

    for (int axis = 0; axis < p->in[0].rank; axis++)
        size = emit(p->rw, "Mul", size, measure(p, axis));
    p->out[0] = unpadded(p, size);
    return OSG_OK;
}

/* Reshape. In `y`, an axis whose dim varies has no rows yet. */

/* Moves `axis` on to the next that varies, and gives the product of the dims that it passes. */
static int64_t skip_fixed(const padded *x, int *axis)
{
    int first = *axis;

    while (*axis < x->rank && x->axes[*axis] && !x->axes[*axis]->padded)
        ++*axis;
    return slots_within(x, first, *axis);
}

/* Whether the dims that vary stay as they are, with as many elements between them. */
static bool keeps_rows(const padder *p, const padded *x, padded *y)
{
    const fact *before = input_fact(p->node, 0), *after = output_fact(p->node, 0);
    padded result = *y;
    int varying = 0;
    bool equal = true;

    for (int i = 0, k = 0;; i++, k++) {
        if (skip_fixed(x, &i) != skip_fixed(y, &k) || (i == x->rank) != (k == y->rank))
            return false;
        if (i == x->rank)
            break;
        result.axes[k] = x->axes[i];
        if (x->from.into && x->from.axis == i) {
            result.from = x->from;
            result.from.axis = k;
        }
        equal &= osg_dim_equal(before->dims[i], after->dims[k]) == YES;
        varying++;
    }
    if (varying > 1 && !equal)
        return false;
    *y = result;
    return true;
}

/* The rows of `x`, flattened, as `outer` runs of rows with `inner` elements each. */
static rows *regroup(padder *p, padded *x, int64_t outer, int64_t inner)
{
    osg_rewriter *rw = p->rw;
    int axis = 0, end;
    int64_t before = skip_fixed(x, &axis);

    end = axis + 1;
    if (axis < x->rank && !pads_within(x, end, x->rank)) {
        rows *r = x->axes[axis];
        int64_t after = skip_fixed(x, &end);
        for (; r->base && (before % outer || after % inner); r = r->base) {
            before *= r->outer;
            after *= r->inner;
        }
        if (before % outer == 0 && after % inner == 0)
            return merged_rows(p, r, before / outer, after / inner);
    }
    flatten(p, x);
    pack(p, x, 0, ALL_ROWS);
    int64_t total = x->axes[0]->bound, bound = MAX(total / (outer * inner), 1);
    osg_value *count = emit(rw, "Div", count_of(p, x->axes[0]), integer(p, outer * inner));
    osg_value *starts = emit(rw, "Mul", ramp(p, outer), emit(rw, "Mul", count, integer(p, inner)));
    osg_value *slots =
        emit(rw, "Add", osg_emit_unsqueeze(rw, starts, &(int64_t){1}, 1), ramp(p, bound * inner));
    x->value = emit_gather(rw, x->value, lesser(p, slots, integer(p, total - 1)), 0);
    return counted_rows(p, bound, count);
}

osg_status pad_reshape(padder *p)
{
    const fact *f = output_fact(p->node, 0);
    padded *x = &p->in[0], y = {NULL, x->type, f->rank};
    int varying = 0, axis = 0;

    for (int i = 0; i < y.rank; i++) {
        int64_t size;
        y.axes[i] = osg_dim_as_int(&size, f->dims[i]) ? fixed_rows(p, size) : NULL;
        varying += !y.axes[i];
        axis = y.axes[i] ? axis : i;
    }
    if (y.rank >= 0 && !keeps_rows(p, x, &y) && varying <= 1) {
        int64_t outer = slots_within(&y, 0, axis), inner = slots_within(&y, axis + 1, y.rank);
        if (!varying) {
            flatten(p, x);
            arrange(p, x, 0, fixed_rows(p, slots_within(&y, 0, y.rank)), false);
        } else if (outer && inner) {
            y.axes[axis] = regroup(p, x, outer, inner);
        }
    }
    for (int i = 0; i < MAX(y.rank, 1); i++)
        if (y.rank < 0 || (i < y.rank && !y.axes[i]))
            return cannot_pad(p, "nothing shows where the rows are in its result");
    y.value = reshaped_like(p, x->value, &y);
    p->out[0] = y;
    return OSG_OK;
}

osg_status pad_transpose(padder *p)
{
    const padded *x = &p->in[0];
    padded *y = &p->out[0];
    osg_ints perm = osg_operand_ints(p->rw, p->node, "perm");

    TRY(copy_node(p));
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t source = perm.known ? perm.at[axis] : x->rank - 1 - axis;
        y->axes[axis] = x->axes[source];
        if (source == x->from.axis && (x->rank <= 2 || x->from.column == ANY_COLUMN)) {
            y->from = x->from;
            y->from.axis = axis;
        }
    }
    return OSG_OK;
}

/* The axes of the shape that an input lists. */
static osg_status listed_axes(padded *out, padder *p, size_t input)
{
    const padded *list = &p->in[input];

    if (list->rank != 1 || has_padding(list) || list->axes[0]->bound > OSG_MAX_RANK)
        return cannot_pad(p, "the rank of its result depends on the data");
    out->rank = (int)list->axes[0]->bound;
    for (int axis = 0; axis < out->rank; axis++)
        TRY(rows_for(&out->axes[axis], p, formula_of(p, input, axis), element_of(p, input, axis)));
    return OSG_OK;
}

static osg_status copy_with_shape(padder *p, size_t input, const padded *result)
{
    p->in[input] = unpadded(p, shape_of(p, result));
    TRY(copy_node(p));
    memcpy(p->out[0].axes, result->axes, sizeof result->axes);
    return OSG_OK;
}

osg_status pad_expand(padder *p)
{
    padded operands[2] = {p->in[0], p->in[0]}, result = {0};

    operands[1].from.into = NULL;
    TRY(listed_axes(&operands[1], p, 1));
    /* Only the axes of the second operand matter: what is emitted for its value goes unused. */
    operands[1].value = emit(p->rw, "ConstantOfShape", shape_of(p, &operands[1]));
    broadcast(p, &result, operands, 2);
    p->in[0] = operands[0];
    TRY(copy_with_shape(p, 1, &result));
    origin from = p->in[0].from;
    if (from.into && from.column == ANY_COLUMN && p->in[0].axes[from.axis]->padded) {
        from.axis += result.rank - p->in[0].rank;
        p->out[0].from = from;
    }
    return OSG_OK;
}

osg_status pad_constant_of_shape(padder *p)
{
    padded result = {0};

    TRY(listed_axes(&result, p, 0));
    return copy_with_shape(p, 0, &result);
}

osg_status pad_tile(padder *p)
{
    padded repeats = {0}, result = p->in[0];

    TRY(listed_axes(&repeats, p, 1));
    for (int axis = 0; axis < repeats.rank; axis++) {
        rows *times = repeats.axes[axis], *r = result.axes[axis];
        if (times->padded && r->padded)
            return cannot_pad(p, "both a dim and how often it is repeated depend on the data");
        result.axes[axis] =
            times->padded ? merged_rows(p, times, 1, r->bound) : merged_rows(p, r, times->bound, 1);
    }
    TRY(copy_with_shape(p, 1, &repeats));
    memcpy(p->out[0].axes, result.axes, sizeof result.axes);
    return OSG_OK;
}

osg_status pad_range(padder *p)
{
    osg_rewriter *rw = p->rw;
    int64_t step;
    rows *r;

    if (!dtype_is_integer(p->in[0].type) || !osg_dim_as_int(&step, formula_of(p, 2, 0)) || !step ||
        step < -OSG_DIM_MAX || step > OSG_DIM_MAX)
        return cannot_pad(p, "it does not count in integers by a constant step");
    osg_value *start = element_of(p, 0, 0), *span = emit(rw, "Sub", element_of(p, 1, 0), start);
    osg_value *rounded = emit(rw, "Add", span, integer(p, step > 0 ? step - 1 : step + 1));
    TRY(rows_for(&r, p, osg_dim_of(p->node->outputs[0], 0),
                 emit(rw, "Div", rounded, integer(p, step))));
    padded y = {positions_of(p, r), p->in[0].type, 1, {r}};
    if (step == 1 && dim_is(formula_of(p, 0, 0), 0))
        y.from = (origin){r, 0, ANY_COLUMN};
    else
        y.value = emit(rw, "Add", emit(rw, "Mul", y.value, integer(p, step)), start);
    if (y.type != OSG_INT64)
        y.value = osg_emit_cast(rw, y.value, y.type);
    p->out[0] = y;
    return OSG_OK;
}
