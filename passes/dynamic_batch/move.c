/* Emits the nodes that move the batch to another axis, or repeat a shared value for each sample. */
#include "batch.h"
#include "rewrite/emit_dims.h"

/* Lists of dims are computed once, at the start of the model, from its inputs. */
osg_value *dim_list(promoter *p, const dim *dims, int count)
{
    osg_rewriter *rw = p->rw;
    int64_t numbers[OSG_MAX_RANK + 2];
    int known = 0;

    while (known < count && osg_dim_as_int(&numbers[known], dims[known]))
        known++;
    if (known == count)
        return osg_emit_i64s(rw, numbers, count);
    map_key key = {NULL, dims, count * sizeof *dims};
    osg_value *list = map_get(&p->lists, key);
    if (list && !list->removed)
        return list;

    osg_graph *graph = rw->graph, *top = rw->model->graph;
    osg_node *before = rw->before;
    osg_value *last = p->last_list && !p->last_list->removed ? p->last_list : NULL;
    uint32_t first_id = rw->model->value_ids;
    emit_at(rw, top, last ? osg_node_next(last->producer) : top->first);
    osg_dim_emitter *sources = osg_dims_near(rw, &last, 1);
    if (sources && !osg_can_emit_dims(sources, dims, count))
        osg_refuse(rw, "batching it needs a dim that cannot be computed from the inputs' shapes. "
                       "Fix the other dims with set-input-shapes");
    list = osg_emit_dims(sources, dims, count);
    if (list && list->producer && list->id >= first_id)
        p->last_list = list;
    emit_at(rw, graph, before);
    key.bytes = arena_copy(&rw->arena, dims, key.size);
    return key.bytes && map_put(&p->lists, key, list) ? list : NULL;
}

osg_value *with_entry(promoter *p, osg_value *list, int index, dim entry)
{
    const fact *f = was(p, list);
    const int64_t axis = 0, ends[] = {index, f->count}, starts[] = {0, index + 1};
    osg_value *parts[3];
    size_t count = 0;

    if (f->data) {
        dim dims[OSG_MAX_RANK];
        for (int i = 0; i < f->count; i++)
            dims[i] = i == index ? entry : fact_element(p->rw->pool, f, i);
        return dim_list(p, dims, (int)f->count);
    }
    if (index > 0)
        parts[count++] = osg_emit_slice(p->rw, list, &starts[0], &ends[0], &axis, 1);
    parts[count++] = dim_list(p, &entry, 1);
    if (index + 1 < f->count)
        parts[count++] = osg_emit_slice(p->rw, list, &starts[1], &ends[1], &axis, 1);
    osg_value *edited = osg_emit_concat(p->rw, parts, count, 0);
    note_of(p, edited)->was = f;
    return edited;
}

bool entry_is_literal(const fact *from, int axis, dim d)
{
    dim quotient;

    return osg_dim_positive_given_batch(d) ||
           (axis < from->rank &&
            (from->dims[axis] == d || dim_divides(&quotient, from->dims[axis], d)));
}

bool constant_shape(int64_t *shape, const fact *from, const fact *to)
{
    int open = 0;
    bool all_positive = true;

    for (int i = 0; i < to->rank; i++) {
        bool fixed = osg_dim_as_int(&shape[i], to->dims[i]) && shape[i] > 0;
        if (!fixed)
            shape[i] = i < from->rank && from->dims[i] == to->dims[i] ? 0 : -1;
        open += shape[i] == -1;
        all_positive =
            all_positive && (shape[i] == -1 || osg_dim_positive_given_batch(to->dims[i]));
    }
    return to->rank >= 0 && (open == 0 || (open == 1 && all_positive));
}

/* NULL unless the shapes differ only in dims of 1. */
static osg_value *move_ones(promoter *p, osg_value *x, const fact *from, const fact *to)
{
    int64_t dropped[OSG_MAX_RANK], added[OSG_MAX_RANK];
    size_t drops = 0, adds = 0;

    for (int i = 0, k = 0; i < from->rank || k < to->rank;) {
        if (i < from->rank && k < to->rank && from->dims[i] == to->dims[k])
            i++, k++;
        else if (i < from->rank && dim_is(from->dims[i], 1))
            dropped[drops++] = i++;
        else if (k < to->rank && dim_is(to->dims[k], 1))
            added[adds++] = k++;
        else
            return NULL;
    }
    x = drops ? osg_emit_squeeze(p->rw, x, dropped, drops) : x;
    return adds ? osg_emit_unsqueeze(p->rw, x, added, adds) : x;
}

/* A computed entry that turns out to be 0 would copy a dim. allowzero prevents that from opset 14,
 * and before it one such entry can be a -1. */
static osg_value *computed_reshape(promoter *p, osg_value *x, const fact *from, const fact *to)
{
    dim dims[OSG_MAX_RANK];
    int may_copy = -1, may_be_empty = 0;

    for (int i = 0; i < to->rank; i++) {
        dims[i] = to->dims[i];
        may_copy = entry_is_literal(from, i, dims[i]) ? may_copy : i;
        may_be_empty += !osg_dim_positive_given_batch(dims[i]);
    }
    osg_value *y = may_copy >= 0 && from->rank >= 0 ? move_ones(p, x, from, to) : NULL;
    if (y)
        return y;
    if (may_copy >= 0 && p->rw->opset < 14) {
        if (may_be_empty > 1) {
            osg_refuse(p->rw,
                       "the batch needs a Reshape to %s, which fails on empty dims before opset "
                       "14: run set-opset first, or fix the dims with set-input-shapes",
                       fact_shape_text(&p->rw->scratch, to));
            return NULL;
        }
        dims[may_copy] = dim_const(p->rw->pool, -1);
    }
    y = emit(p->rw, "Reshape", x, dim_list(p, dims, to->rank));
    if (may_copy >= 0 && p->rw->opset >= 14)
        osg_put_int(p->rw, osg_node_of(y), "allowzero", 1);
    return y;
}

osg_value *reshape_to(promoter *p, osg_value *x, const fact *from, const fact *to)
{
    int64_t shape[OSG_MAX_RANK];

    if (fact_same_shape(from, to))
        return x;
    if (to->rank < 0) {
        osg_refuse(p->rw, "batching it needs a tensor of more than %d axes, which is not supported",
                   OSG_MAX_RANK);
        return NULL;
    }
    /* Two reshapes in a row are one, unless the second refers to what the first gives. */
    osg_value *source = x && node_is(x->producer, "Reshape") ? x->producer->inputs[0].value : NULL;
    if (source && note_of(p, source)->was) {
        fact earlier = promoted(p, was(p, source), batch_axis_of(p, source));
        if (fact_same_shape(&earlier, to))
            return source;
        if (constant_shape(shape, &earlier, to))
            return osg_emit_reshape(p->rw, source, shape, to->rank);
    }
    if (constant_shape(shape, from, to))
        return osg_emit_reshape(p->rw, x, shape, to->rank);
    return computed_reshape(p, x, from, to);
}

/* A tensor during a series of Reshapes and Transposes, with its current shape. */
typedef struct moving {
    osg_value *value;
    fact shape;
} moving;

static void reshape_step(promoter *p, moving *m, fact shape)
{
    m->value = reshape_to(p, m->value, &m->shape, &shape);
    m->shape = shape;
}

fact split_shape(promoter *p, const fact *f, batch_axis at, int *batch_index)
{
    fact split = fact_of_type(f->type);
    dim *dims = NEW_ARRAY(&p->rw->scratch, dim, f->rank + 2);
    int rank = 0;

    for (int i = 0; dims && i <= f->rank; i++) {
        if (i == at.axis) {
            if (!at.extra && !dim_is(at.outer, 1))
                dims[rank++] = at.outer;
            *batch_index = rank;
            dims[rank++] = p->to;
            if (!at.extra && !dim_is(at.inner, 1))
                dims[rank++] = at.inner;
        }
        if (i < f->rank && (i != at.axis || at.extra))
            dims[rank++] = f->dims[i];
    }
    split.rank = dims && rank <= OSG_MAX_RANK ? rank : -1;
    split.dims = dims;
    return split;
}

static void transpose_step(promoter *p, moving *m, int from, int to)
{
    int64_t perm[OSG_MAX_RANK];
    dim *dims = NEW_ARRAY(&p->rw->scratch, dim, MAX(m->shape.rank, 0));

    if (!dims || from == to)
        return;
    for (int i = 0, next = 0; i < m->shape.rank; i++) {
        next += i != to && next == from;
        perm[i] = i == to ? from : next++;
        dims[i] = m->shape.dims[perm[i]];
    }
    m->value = emit_transpose(p->rw, m->value, perm, MAX(m->shape.rank, 0));
    m->shape.dims = dims;
}

static fact with_dim_moved_first(promoter *p, const fact *f, int axis)
{
    fact result = padded(p, f, 0);

    for (int i = 0; f->dims && i <= axis && i < result.rank; i++)
        ((dim *)result.dims)[i] = f->dims[i ? i - 1 : axis];
    return result;
}

/* A Reshape is enough if as many elements come before the batch as did. Else it takes a
 * Transpose. */
static osg_value *relocate(promoter *p, osg_value *value, const fact *as, batch_axis to)
{
    const fact *f = was(p, value);
    batch_axis from = batch_axis_of(p, value);
    moving m = {value, promoted(p, f, from)};
    int from_axis = 0, to_axis = 0;

    if (elements_before(p, f, from) != elements_before(p, as, to)) {
        fact source = split_shape(p, f, from, &from_axis);
        fact wanted = split_shape(p, as, to, &to_axis);
        fact source_first = with_dim_moved_first(p, &source, from_axis);
        fact wanted_first = with_dim_moved_first(p, &wanted, to_axis);
        if (fact_same_shape(&source_first, &wanted_first)) {
            reshape_step(p, &m, source);
            transpose_step(p, &m, from_axis, to_axis);
        } else {
            if (!dim_is(elements_before(p, f, from), 1)) {
                reshape_step(p, &m, source);
                transpose_step(p, &m, from_axis, 0);
            }
            if (!dim_is(elements_before(p, as, to), 1)) {
                reshape_step(p, &m, wanted_first);
                transpose_step(p, &m, 0, to_axis);
            }
        }
    }
    reshape_step(p, &m, promoted(p, as, to));
    return m.value;
}

/* Repeats `m` along the axes where it has dim 1 and `full` has not. */
static void expand_step(promoter *p, moving *m, fact full)
{
    dim repeats[OSG_MAX_RANK];

    for (int i = 0; i < full.rank && m->shape.rank == full.rank; i++)
        repeats[i] = m->shape.dims[i] == full.dims[i] ? p->one : full.dims[i];
    if (m->shape.rank == full.rank && full.rank >= 0)
        m->value = emit(p->rw, p->rw->opset < 8 ? "Tile" : "Expand", m->value,
                        dim_list(p, repeats, full.rank));
    m->shape = full;
}

/* Broadcasts a shared value over the batch, or a batched one over outer and inner. */
static osg_value *spread(promoter *p, moving m, const fact *as, batch_axis to, bool shared)
{
    int batch_index = 0;
    fact full = split_shape(p, as, to, &batch_index), thin = padded(p, &full, 0);
    dim *dims = (dim *)thin.dims;

    if (thin.rank > 0 && shared)
        dims[batch_index] = p->one;
    if (thin.rank > 0 && !to.extra && dim_is(as->dims[to.axis], 1)) {
        if (!dim_is(to.outer, 1))
            dims[batch_index - 1] = p->one;
        if (!dim_is(to.inner, 1))
            dims[batch_index + 1] = p->one;
    }
    reshape_step(p, &m, thin);
    expand_step(p, &m, full);
    reshape_step(p, &m, promoted(p, as, to));
    return m.value;
}

static osg_value *emit_move(promoter *p, osg_value *value, const fact *as, batch_axis to)
{
    if (!batch_axis_of(p, value).batched) {
        if (p->strict)
            return one_sample_of(p, value, to);
        return spread(p, (moving){value, *was(p, value)}, as, to, true);
    }
    if (has_own_axis(to) || !dim_is(as->dims[to.axis], 1))
        return relocate(p, value, as, to);
    batch_axis plain = batch_on(p, as, to.axis, p->one);
    return spread(p, (moving){relocate(p, value, as, plain), promoted(p, as, plain)}, as, to,
                  false);
}

osg_value *move_batch(promoter *p, osg_value *value, const fact *as, batch_axis to)
{
    value_note note = *note_of(p, value);
    bool same_shape = as->rank == was(p, value)->rank;

    if (same_shape && same_batch_axis(note.at, to))
        return value;
    if (as->rank < 0 || was(p, value)->rank < 0) {
        osg_refuse(p->rw,
                   "the rank of \"%s\" is unknown, so it cannot get a batch axis. Declare its "
                   "shape, or run set-input-shapes",
                   value->name);
        return NULL;
    }
    if (same_shape && note.moved && !note.moved->removed && same_batch_axis(note.moved_to, to) &&
        graph_encloses(note.moved->graph, p->rw->graph))
        return note.moved;
    osg_value *moved = emit_move(p, value, as, to);
    if (same_shape) {
        note_of(p, value)->moved = moved;
        note_of(p, value)->moved_to = to;
    }
    return moved;
}

osg_value *in_front_of(promoter *p, osg_value *value, int rank)
{
    fact as = padded(p, was(p, value), rank);
    return move_batch(p, value, &as, IN_FRONT);
}

void move_input(promoter *p, osg_node *node, size_t index, batch_axis to)
{
    osg_value *value = osg_node_input(node, index);
    osg_value *moved = value ? move_batch(p, value, was(p, value), to) : NULL;

    if (moved != value)
        osg_put_input(p->rw, node, index, moved);
}

void replace_output(promoter *p, osg_node *node, osg_value *with, batch_axis at)
{
    const fact *f = output_was(p, node, 0);

    /* A value has one batch axis, so an existing value needs an Identity to get another. */
    if (with && with->id < p->rw->first_new_value) {
        with = emit(p->rw, "Identity", with);
        if (with && !vec_push(&p->memory, &p->markers, with->producer))
            return;
    }
    if (!with)
        return;
    value_note note = {.was = f,
                       .at = at,
                       .varies = true,
                       .chosen = note_of(p, node->outputs[0])->chosen,
                       .offset = note_of(p, node->outputs[0])->offset};
    *note_of(p, with) = note;
    if (osg_replace(p->rw, node, with) == OSG_OK)
        redeclare(p, with);
}

osg_status remove_markers(promoter *p)
{
    for (size_t i = 0; i < p->markers.count; i++) {
        osg_node *marker = p->markers.at[i];
        TRY(rewriter_focus(p->rw, NULL));
        if (marker->removed || marker->outputs[0]->output_count)
            continue;
        TRY(rewriter_focus(p->rw, marker));
        TRY(osg_replace(p->rw, marker, marker->inputs[0].value));
        TRY(osg_changed(p->rw, "removed a reshaping that the batch made needless"));
    }
    return rewriter_focus(p->rw, NULL);
}
