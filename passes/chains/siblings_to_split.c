/* x[:, :16], x[:, 16:]                          ->  Split(x)
 * Gather(x, 0), Gather(x, 1), Gather(x, 2)      ->  Split(Reshape(x))
 *
 * A Gather of one index drops its axis and a Split does not, so that axis is first joined with the
 * next. The Reshape that does so replaces the one that made the axis, if there is one. */
#include "layout.h"

#include <stdlib.h>

/* A node that takes [start, end) of one axis. */
typedef struct piece {
    osg_node *node;
    bool drops_axis;
    int64_t axis, start, end;
    size_t output; /* of the Split, or NO_OUTPUT */
} piece;

#define NO_OUTPUT SIZE_MAX

/* Pieces of one kind along one axis, in order. */
typedef struct tiling {
    osg_value *x;
    piece *pieces;
    size_t count, outputs;
    int64_t *sizes;
    bool has_all_readers;
} tiling;

static bool read_gather(piece *p, osg_rewriter *rw, const fact *x)
{
    osg_ints index = osg_operand_ints(rw, p->node, "indices");
    int64_t size;

    p->axis = from_front(attr_int(p->node, "axis"), x->rank);
    if (!index.known || index.count != 1 || input_fact(p->node, 1)->rank > 1 || p->axis < 0 ||
        p->axis >= x->rank || !osg_dim_as_int(&size, x->dims[p->axis]) || index.at[0] >= size)
        return false;
    p->drops_axis = input_fact(p->node, 1)->rank == 0;
    p->start = index.at[0] < 0 ? index.at[0] + size : index.at[0];
    p->end = p->start + 1;
    return true;
}

static bool read_piece(piece *p, osg_rewriter *rw, osg_node *node, const fact *x)
{
    cut_list cuts;

    *p = (piece){node, .output = NO_OUTPUT};
    if (node_is(node, "Gather"))
        return read_gather(p, rw, x);
    if (!read_cuts(&cuts, rw, node) || cuts.count != 1 || cuts.at[0].step != 1)
        return false;
    *p = (piece){node, false, cuts.at[0].axis, cuts.at[0].start, cuts.at[0].end, NO_OUTPUT};
    return p->start < p->end;
}

static int compare_pieces(const void *left, const void *right)
{
    const piece *a = left, *b = right;
    const int64_t keys[][2] = {{a->drops_axis, b->drops_axis},
                               {a->axis, b->axis},
                               {a->start, b->start},
                               {a->end, b->end},
                               {a->node->id, b->node->id}};

    for (size_t i = 0; i < COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

/* Gives an output to each piece that starts where the last one ended. */
static bool covers_axis(tiling *t)
{
    int64_t at = 0;

    for (piece *p = t->pieces; p < t->pieces + t->count; p++) {
        if (p->start != at)
            continue;
        p->output = t->outputs;
        t->sizes[t->outputs++] = p->end - p->start;
        at = p->end;
    }
    return t->outputs > 1 && dim_is(fact_of(t->x)->dims[t->pieces->axis], at);
}

static osg_status commit(osg_rewriter *rw, const tiling *t, osg_value *whole, int64_t axis)
{
    osg_node *split = emit_split(rw, whole, axis, t->sizes, t->outputs);

    TRY(rewriter_status(rw));
    for (const piece *p = t->pieces; p < t->pieces + t->count; p++)
        if (p->output != NO_OUTPUT)
            TRY(osg_replace(rw, p->node, split->outputs[p->output]));
    return osg_changed(rw, "replaced the Slices or Gathers of one tensor by a Split");
}

/* The permutation without the input's axis `gone`. */
static permutation without_axis(const permutation *p, int64_t gone)
{
    permutation rest = {0};

    for (int i = 0; i < p->rank; i++)
        if (p->at[i] != gone)
            rest.at[rest.rank++] = p->at[i] - (p->at[i] > gone);
    return rest;
}

static osg_status split_dropping_axis(osg_rewriter *rw, tiling *t)
{
    osg_value *x = t->x;
    bool goes = t->has_all_readers && t->outputs == t->count && !x->pinned;
    int saved = (int)t->outputs - 1;
    permutation p;

    if (goes && read_permutation(&p, usable_producer(rw, x))) {
        x = x->producer->inputs[0].value;
        goes = dies_with_reader(rw, x);
        saved++;
    } else {
        p.rank = fact_of(x)->rank;
        for (int i = 0; i < p.rank; i++)
            p.at[i] = i;
    }
    const fact *f = fact_of(x);
    int64_t axis = p.at[t->pieces->axis], size;
    dim joined[OSG_MAX_RANK];
    reshaping r;

    if (axis + 1 >= f->rank || !osg_dim_as_int(&size, f->dims[axis + 1]) || size < 1)
        return OSG_OK;
    for (int i = 0; i < f->rank - 1; i++)
        joined[i] = i == axis ? dim_times(f->dims[i], size) : f->dims[i + (i > axis)];
    if (goes && keeps_order(usable_producer(rw, x))) {
        x = x->producer->inputs[0].value;
        saved++;
    }
    p = without_axis(&p, axis);
    if (!plan_reshaping(&r, rw, fact_of(x), joined, p.rank, -1) ||
        saved <= (r.form != AS_IT_IS) + !permutation_is_identity(&p))
        return OSG_OK;
    for (size_t i = 0; i < t->outputs; i++)
        t->sizes[i] = size;
    return commit(rw, t, emit_permuted(rw, emit_reshaping(rw, x, &r), &p),
                  permutation_inverse(&p).at[axis]);
}

/* Whether the value's readers in this graph are yet to be looked at in this sweep. The first of
 * them does that, so the Split comes before all that it replaces. */
static bool is_first_visit(osg_rewriter *rw, const osg_value *x, const osg_node *node)
{
    map_key key = {x, &node->graph, sizeof(osg_graph *)};
    size_t *sweep = map_get(rw->state, key);

    if (!sweep) {
        sweep = NEW(&rw->arena, size_t);
        if (!sweep || !map_put(rw->state, key, sweep))
            return false;
    }
    bool first = *sweep != rw->sweep;
    *sweep = rw->sweep;
    return first;
}

static osg_status siblings_to_split(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    const fact *f = fact_of(x);
    VEC(piece) pieces = {0};
    size_t readers = 0, changes = rw->changes;
    piece p;

    /* Other passes turn shape arithmetic and constants into fewer nodes than a Split would. */
    if (osg_sole_user(x) || f->rank < 1 || f->elems || is_constant(x) ||
        !takes_type(rw, "Split", f->type) || !is_first_visit(rw, x, node))
        return OSG_OK;
    EACH_USE (use, x) {
        osg_node *reader = use->node;
        readers++;
        if (reader && use == reader->inputs && reader->graph == node->graph && !reader->problem &&
            osg_rewriter_allows(rw, reader) && read_piece(&p, rw, reader, f) &&
            !vec_push(&rw->scratch, &pieces, p))
            return OSG_ERR_MEMORY;
    }
    int64_t *sizes = NEW_ARRAY(&rw->scratch, int64_t, pieces.count);
    if (pieces.count < 2 || !sizes)
        return OSG_OK;
    qsort(pieces.at, pieces.count, sizeof p, compare_pieces);
    for (size_t i = 0; i < pieces.count && changes == rw->changes;) {
        tiling t = {x, &pieces.at[i], .sizes = sizes};
        for (; i < pieces.count && pieces.at[i].axis == t.pieces->axis &&
               pieces.at[i].drops_axis == t.pieces->drops_axis;
             i++)
            t.count++;
        t.has_all_readers = t.count == readers;
        if (!covers_axis(&t))
            continue;
        if (split_stops_opencv(rw, t.sizes, t.outputs))
            TRY(decline_for_opencv(rw, OPENCV_4_6, "a Split into uneven parts"));
        else
            TRY(t.pieces->drops_axis ? split_dropping_axis(rw, &t)
                                     : commit(rw, &t, x, t.pieces->axis));
    }
    return OSG_OK;
}

const osg_pass pass_siblings_to_split = {
    .version = OSG_PASS_VERSION,
    .name = "siblings-to-split",
    .summary = "Replace the Slices or Gathers that take one tensor apart by a Split.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Slice Gather",
    .run = start_with_map,
    .rewrite = siblings_to_split,
};
