/* The batch axis of each value, and the shapes that follow from it. */
#include "batch.h"

enum { NOTES_PER_PAGE = 256 };

value_note *note_of(promoter *p, const osg_value *value)
{
    while (value && p->notes.count <= value->id / NOTES_PER_PAGE) {
        value_note *page = NEW_ARRAY(&p->memory, value_note, NOTES_PER_PAGE);
        if (!page || !vec_push(&p->memory, &p->notes, page))
            value = NULL;
    }
    if (value)
        return &p->notes.at[value->id / NOTES_PER_PAGE][value->id % NOTES_PER_PAGE];
    /* This stands in for NULL, and for any value once memory has run out. */
    p->spare = (value_note){0};
    return &p->spare;
}

const fact *was(promoter *p, const osg_value *value)
{
    const fact *f = note_of(p, value)->was;
    return f ? f : value && !value->producer && value->tensor ? fact_of(value) : &unknown_fact;
}

const fact *input_was(promoter *p, const osg_node *node, size_t index)
{
    return was(p, osg_node_input(node, index));
}

const fact *output_was(promoter *p, const osg_node *node, size_t index)
{
    return was(p, osg_node_output(node, index));
}

int rank_of(promoter *p, const osg_node *node, size_t index)
{
    return input_was(p, node, index)->rank;
}

bool is_batched(promoter *p, const osg_node *node, size_t index)
{
    return input_batch(p, node, index).batched;
}

batch_axis batch_axis_of(promoter *p, const osg_value *value)
{
    return note_of(p, value)->at;
}

batch_axis input_batch(promoter *p, const osg_node *node, size_t index)
{
    return batch_axis_of(p, osg_node_input(node, index));
}

void set_batch_axis(promoter *p, const osg_value *value, batch_axis at)
{
    note_of(p, value)->at = at;
}

void batch_outputs(promoter *p, const osg_node *node, batch_axis at)
{
    for (size_t i = 0; i < node->output_count; i++)
        set_batch_axis(p, node->outputs[i], at);
}

bool same_batch_axis(batch_axis a, batch_axis b)
{
    return a.batched == b.batched && a.extra == b.extra && a.axis == b.axis &&
           (a.extra || (a.outer == b.outer && a.inner == b.inner));
}

bool has_own_axis(batch_axis at)
{
    return at.batched && (at.extra || (dim_is(at.outer, 1) && dim_is(at.inner, 1)));
}

batch_axis batch_on(promoter *p, const fact *f, int axis, dim outer)
{
    batch_axis at = {.axis = axis, .outer = outer};

    at.batched = axis >= 0 && axis < f->rank &&
                 dim_divides(&at.inner, f->dims[axis], osg_dim_mul(outer, p->from)) &&
                 !(p->checking && dim_mentions(at.inner, p->from));
    return at.batched ? at : NOT_BATCHED;
}

dim elements_before(promoter *p, const fact *f, batch_axis at)
{
    dim before = dim_product(p->rw->pool, f->dims, at.axis);
    return at.extra ? before : osg_dim_mul(before, at.outer);
}

/* A batch of 1 between two axes could merge with either. Lowest is best: a dim of 1 of its own,
 * then the outer part of a dim, but not of the last dim, which operators tend to work along. */
static int awkwardness(const fact *f, batch_axis at)
{
    if (has_own_axis(at))
        return 0;
    if (dim_is(at.inner, 1))
        return 2;
    return at.axis == f->rank - 1 ? 3 : 1;
}

batch_axis batch_after(promoter *p, const fact *f, dim before)
{
    batch_axis best = {0};
    dim outer = before;

    for (int axis = 0; axis < f->rank; axis++) {
        batch_axis at = batch_on(p, f, axis, outer);
        if (at.batched && (!best.batched || awkwardness(f, at) < awkwardness(f, best)))
            best = at;
        if (!dim_divides(&outer, outer, f->dims[axis]))
            break;
    }
    return best;
}

static dim *new_dims(promoter *p, fact *f, int rank)
{
    dim *dims = NEW_ARRAY(&p->rw->scratch, dim, rank);

    f->rank = dims && rank <= OSG_MAX_RANK ? rank : -1;
    f->dims = dims;
    return f->rank < 0 ? NULL : dims;
}

fact promoted(promoter *p, const fact *f, batch_axis at)
{
    fact result = fact_of_type(f->type);
    dim *dims = f->rank < 0 ? NULL : new_dims(p, &result, f->rank + at.extra);

    for (int i = 0, from = 0; dims && i < result.rank; i++) {
        if (!at.batched || i != at.axis)
            dims[i] = f->dims[from];
        else
            dims[i] = at.extra ? p->to : osg_dim_mul(osg_dim_mul(at.outer, p->to), at.inner);
        from += !(at.extra && i == at.axis);
    }
    return result;
}

fact padded(promoter *p, const fact *f, int rank)
{
    fact result = fact_of_type(f->type);
    dim *dims = f->rank < 0 ? NULL : new_dims(p, &result, MAX(rank, f->rank));

    for (int i = 0, ones = result.rank - f->rank; dims && i < result.rank; i++)
        dims[i] = i < ones ? p->one : f->dims[i - ones];
    return result;
}

/* Whether a dim that is `d` can stay declared as `old`. Names that no input has are the user's. */
static bool still_holds(promoter *p, osg_dim old, dim d)
{
    dim named = old.size < 0 && old.name
                    ? map_get(&p->rw->model->analysis->symbols, name_key(NULL, old.name))
                    : NULL;
    bool is_lost = osg_dim_flags_of(d) & OSG_DIM_UNNAMED;
    int64_t size;

    if (old.size >= 0)
        return is_lost || dim_is(d, old.size);
    return !named || named == d || (named != p->to && !osg_dim_as_int(&size, d));
}

osg_status redeclare(promoter *p, osg_value *value)
{
    const ir_type *old = value && !p->dry ? value_type(value) : NULL;
    batch_axis at = batch_axis_of(p, value);
    osg_dim dims[OSG_MAX_RANK];

    if (!old || !(at.batched || (value->output_count && value->graph == p->rw->model->graph &&
                                 !value->input && was(p, value)->rank >= 0)))
        return OSG_OK;
    fact f = promoted(p, was(p, value), at);
    TRY(rewriter_status(p->rw));
    bool lines_up = f.rank >= 0 && old->rank == f.rank && !at.extra, same = lines_up;
    if (!f.type)
        f.type = old->dtype;
    for (int i = 0; i < f.rank; i++) {
        bool keeps = lines_up && still_holds(p, old->dims[i], f.dims[i]);
        /* A formula keeps the user's spelling, so that a check changes nothing. */
        if (at.batched && i == at.axis)
            keeps = keeps && p->checking && !has_own_axis(at) && old->dims[i].size < 0;
        dims[i] = keeps ? old->dims[i] : declared_form(f.dims[i]);
        same = same && same_declared_dim(old->dims[i], dims[i]);
    }
    return same ? OSG_OK : osg_value_declare(value, f.type, f.rank, dims);
}
