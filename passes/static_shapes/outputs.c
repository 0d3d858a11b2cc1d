/* Puts the new nodes in the place of the old. Outputs are packed, padded with zeros and counted. */
#include "padded_rows.h"
#include "padding.h"

#include <inttypes.h>

typedef struct length {
    dim d;
    rows *r;
    const char *output; /* the first that has it, on `axis` */
    int axis;
} length;

typedef VEC(length) length_list;

static osg_status declare(osg_value *value, const padded *x)
{
    osg_dim dims[OSG_MAX_RANK];

    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = (osg_dim){x->axes[axis]->bound, NULL};
    return osg_value_declare(value, x->type, x->rank, dims);
}

/* Whether it was emitted, and has not yet taken the name of a value that it replaces. */
static bool is_nameless(const padder *p, const osg_value *value)
{
    return value && value->producer && value->producer->id >= p->first_new_node && !value->inherits;
}

static void inherit_name(osg_value *old, osg_value *with)
{
    value_swap_names(old, with);
    with->inherits = true;
}

static void note_length(padder *p, length_list *lengths, length l)
{
    for (size_t i = 0; i < lengths->count; i++)
        if (lengths->at[i].r == l.r ||
            (lengths->at[i].r->bound == l.r->bound && osg_dim_equal(lengths->at[i].d, l.d) == YES))
            return;
    (void)vec_push(&p->rw->arena, lengths, l);
}

static osg_status relate_padding(padder *p, const char *name, const padded *x)
{
    double shape[OSG_MAX_RANK];

    for (int axis = 0; axis < x->rank; axis++)
        shape[axis] = (double)x->axes[axis]->bound;
    return osg_relate(p->rw, &(osg_relation){OSG_NEW_OUTPUT, name, OSG_RELATE_PAD, name,
                                             .numbers = shape, .count = x->rank});
}

static osg_status pad_output(padder *p, length_list *lengths, osg_value *old)
{
    osg_rewriter *rw = p->rw;
    const osg_graph *graph = old->graph;
    padded x = stand_in(p, old);

    rw->node_name = old->name;
    if (has_padding(&x) && x.type == OSG_STRING)
        return osg_refuse(rw,
                          "the output \"%s\" holds strings, which have no zero to pad with. "
                          "Remove it with extract",
                          old->name);
    for (int axis = 0; axis < x.rank; axis++) {
        dim d = osg_dim_of(old, axis);
        if (!x.axes[axis]->padded)
            continue;
        pack(p, &x, axis, p->cap);
        if (x.axes[axis]->bound == p->cap && osg_dim_high(d) > p->cap)
            osg_assume(rw, "the first %" PRId64 " rows are enough, as max-rows says", p->cap);
        note_length(p, lengths, (length){d, x.axes[axis], old->name, axis});
    }
    if (has_padding(&x)) {
        fill(p, &x, 0);
        TRY(relate_padding(p, old->name, &x));
    } else if (!is_nameless(p, x.value)) {
        x.value = emit(rw, "Identity", x.value);
    }
    TRY(rewriter_status(rw));
    inherit_name(old, x.value);
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (osg_graph_output(graph, i) == old)
            TRY(osg_graph_set_output(old->graph, i, x.value));
    return declare(x.value, &x);
}

static osg_status add_count(padder *p, const length *l)
{
    osg_rewriter *rw = p->rw;
    const char *name = fresh_name(rw->model, arena_message(&rw->scratch, "%s_count", l->output));
    osg_value *list = osg_emit_unsqueeze(rw, count_of(p, l->r), &(int64_t){0}, 1);
    padded count = {osg_emit_cast(rw, list, OSG_INT32), OSG_INT32, 1, {fixed_rows(p, 1)}};

    TRY(rewriter_status(rw));
    TRY(osg_value_rename(count.value, name));
    TRY(osg_graph_add_output(rw->model->graph, count.value));
    TRY(declare(count.value, &count));
    TRY(osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, name, OSG_RELATE_COUNT, l->output, NULL,
                                       l->axis, &(double){(double)l->r->bound}, 1}));
    return osg_changed(rw, "padded outputs to %" PRId64 " rows, and added the count of real ones",
                       l->r->bound);
}

/* A result without padding goes on to the nodes that were left as they are. */
static osg_status retire(padder *p, osg_value *old)
{
    const padded *x = old ? map_get(&p->stand_ins, pointer_key(old)) : NULL;

    if (!x)
        return OSG_OK;
    if (old->pinned)
        return osg_refuse(p->rw,
                          "\"%s\" must be replaced, but a part of the file that cannot be "
                          "edited names it. Export the model for inference only",
                          old->name);
    if (!has_padding(x)) {
        TRY(osg_value_replace_uses(old, x->value));
        if (is_nameless(p, x->value))
            inherit_name(old, x->value);
    }
    value_orphan(old);
    return OSG_OK;
}

osg_status pad_outputs(padder *p)
{
    osg_rewriter *rw = p->rw;
    osg_graph *graph = rw->model->graph;
    length_list lengths = {0};
    text bounds = {.arena = &rw->scratch};

    rw->node = NULL;
    emit_at(rw, graph, NULL);
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (map_get(&p->stand_ins, pointer_key(osg_graph_output(graph, i))))
            TRY(pad_output(p, &lengths, osg_graph_output(graph, i)));
    for (size_t i = 0; i < lengths.count; i++) {
        rw->node_name = lengths.at[i].output;
        TRY(add_count(p, &lengths.at[i]));
        text_add(&bounds, "%s%" PRId64, i ? " " : "", lengths.at[i].r->bound);
    }
    if (lengths.count)
        TRY(osg_model_set_metadata(rw->model, PADDED_ROWS, text_string(&bounds)));
    EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            TRY(retire(p, node->outputs[i]));
        if (node->id < p->first_new_node && depends_on_data(node)) {
            rw->node_name = selection_name(node);
            TRY(osg_changed(rw, "gave %s a fixed shape", node->op_type));
        }
    }
    return OSG_OK;
}
