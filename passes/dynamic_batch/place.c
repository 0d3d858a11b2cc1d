/* Where the batch is in each value, and the arithmetic of such places. */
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
    return input_place(p, node, index).batched;
}

place place_of(promoter *p, const osg_value *value)
{
    return note_of(p, value)->place;
}

place input_place(promoter *p, const osg_node *node, size_t index)
{
    return place_of(p, osg_node_input(node, index));
}

void set_place(promoter *p, const osg_value *value, place at)
{
    note_of(p, value)->place = at;
}

void place_outputs(promoter *p, const osg_node *node, place at)
{
    for (size_t i = 0; i < node->output_count; i++)
        set_place(p, node->outputs[i], at);
}

bool same_place(place a, place b)
{
    return a.batched == b.batched && a.extra == b.extra && a.axis == b.axis &&
           (a.extra || (a.outer == b.outer && a.inner == b.inner));
}

bool is_plain(place at)
{
    return at.batched && (at.extra || (dim_is(at.outer, 1) && dim_is(at.inner, 1)));
}

place place_on(promoter *p, const fact *f, int axis, dim outer)
{
    place at = {.axis = axis, .outer = outer};

    at.batched = axis >= 0 && axis < f->rank &&
                 dim_divides(&at.inner, f->dims[axis], dim_mul(outer, p->from)) &&
                 !(p->checking && dim_mentions(at.inner, p->from));
    return at.batched ? at : (place){0};
}

dim elements_before(promoter *p, const fact *f, place at)
{
    dim before = dim_product(p->rw->pool, f->dims, at.axis);
    return at.extra ? before : dim_mul(before, at.outer);
}

/* A batch of 1 between two axes could join either. Lowest is best: an axis that a batch may have
 * left, then the outside of the next axis, but not of the last, which operators tend to work on. */
static int rank_of_place(const fact *f, place at)
{
    if (is_plain(at))
        return 0;
    if (dim_is(at.inner, 1))
        return 2;
    return at.axis == f->rank - 1 ? 3 : 1;
}

place locate(promoter *p, const fact *f, dim before)
{
    place best = {0};
    dim outer = before;

    for (int axis = 0; axis < f->rank; axis++) {
        place at = place_on(p, f, axis, outer);
        if (at.batched && (!best.batched || rank_of_place(f, at) < rank_of_place(f, best)))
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

fact promoted(promoter *p, const fact *f, place at)
{
    fact result = fact_of_type(f->type);
    dim *dims = f->rank < 0 ? NULL : new_dims(p, &result, f->rank + at.extra);

    for (int i = 0, from = 0; dims && i < result.rank; i++) {
        if (!at.batched || i != at.axis)
            dims[i] = f->dims[from];
        else
            dims[i] = at.extra ? p->to : dim_mul(dim_mul(at.outer, p->to), at.inner);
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
    bool is_lost = dim_flags_of(d) & DIM_FRESH;
    int64_t size;

    if (old.size >= 0)
        return is_lost || dim_is(d, old.size);
    return !named || named == d || (named != p->to && !dim_as_int(&size, d));
}

osg_status redeclare(promoter *p, osg_value *value)
{
    const ir_type *old = value && !p->dry ? value_type(value) : NULL;
    place at = place_of(p, value);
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
        /* One formula has several spellings. */
        if (at.batched && i == at.axis)
            keeps = keeps && p->checking && !is_plain(at) && old->dims[i].size < 0;
        dims[i] = keeps ? old->dims[i] : declared_form(f.dims[i]);
        same = same && same_declared_dim(old->dims[i], dims[i]);
    }
    return same ? OSG_OK : osg_value_declare(value, f.type, f.rank, dims);
}
