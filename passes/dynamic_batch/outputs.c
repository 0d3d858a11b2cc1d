/* Decides which outputs get the batch, and moves it to the axis where the user expects it. */
#include "../static_shapes/padded_rows.h"
#include "model_batch.h"

/* What a value is computed from. */
enum { SAMPLE_DATA = 1, SAMPLE_SHAPE = 2, SHARED_INPUT = 4 };

typedef struct tracer {
    unsigned char *sources; /* by value id */
    unsigned found;
} tracer;

static bool add_sources(osg_value *value, void *payload)
{
    tracer *t = payload;

    t->found |= t->sources[value->id];
    return true;
}

static void trace_sources(const model_batch *mb, tracer *t)
{
    const osg_graph *graph = mb->rw->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (fact_of(osg_graph_input(graph, i))->rank)
            t->sources[osg_graph_input(graph, i)->id] = SHARED_INPUT;
    for (size_t i = 0; i < mb->inputs.count; i++)
        t->sources[mb->inputs.at[i].value->id] = SAMPLE_DATA;
    EACH_NODE (node, graph) {
        t->found = 0;
        node_each_read(node, add_sources, t);
        if (t->found & SAMPLE_DATA && (node_is(node, "Shape") || node_is(node, "Size")))
            t->found = SAMPLE_SHAPE;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                t->sources[node->outputs[i]->id] = (unsigned char)t->found;
    }
}

static bool is_said_shared(const model_batch *mb, const osg_value *value)
{
    return osg_setting_selects(osg_rewriter_option(mb->rw, "shared"), value->name);
}

/* An output whose shape depends on the batch size is batched too, whichever axis that is in. */
static osg_status batch_dependent_shapes(model_batch *mb)
{
    const osg_graph *graph = mb->rw->model->graph;
    dim batch = dim_symbol(mb->rw->pool, NULL, (interval){1, OSG_DIM_MAX}, 0);

    TRY(suppose_batch(mb, batch));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_value *value = osg_graph_output(graph, i);
        for (int axis = 0; axis < fact_of(value)->rank && !is_said_shared(mb, value); axis++)
            mb->batched_outputs[i] |= dim_mentions(fact_of(value)->dims[axis], batch);
    }
    return suppose_nothing(mb);
}

/* An exporter may have folded ones_like(x) into a constant. So an output whose batch axis has the
 * exported size is batched, unless it comes from shared inputs alone. */
osg_status choose_batched_outputs(model_batch *mb)
{
    osg_rewriter *rw = mb->rw;
    const osg_graph *graph = rw->model->graph;
    tracer t = {NEW_ARRAY(&rw->arena, unsigned char, rw->model->value_ids)};
    bool reads_shape = false;

    mb->batched_outputs = NEW_ARRAY(&rw->arena, bool, graph->outputs.count);
    if (!t.sources || !mb->batched_outputs)
        return OSG_ERR_MEMORY;
    trace_sources(mb, &t);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_value *value = osg_graph_output(graph, i);
        int axis = requested_axis(mb, value, fact_of(value)->rank);
        bool has_rows = axis >= 0 && dim_is(fact_of(value)->dims[axis], mb->exported);
        mb->batched_outputs[i] =
            !value->input && !is_said_shared(mb, value) &&
            (axis_setting(mb, value) || (has_rows && t.sources[value->id] != SHARED_INPUT));
        reads_shape |= (t.sources[value->id] & ~SHARED_INPUT) == SAMPLE_SHAPE;
    }
    return reads_shape ? batch_dependent_shapes(mb) : OSG_OK;
}

static osg_status refuse_output(promoter *p, const osg_value *value, batch_axis at)
{
    const char *name = value->name;
    text t = {.arena = &p->rw->scratch};

    if (!at.batched)
        text_add(&t,
                 " and depends on no sample's data, yet differs along its batch axis. Give the "
                 "right axis with `axes`, or keep the output as it is with `shared: [\"%s\"]`",
                 name);
    else if (at.extra || !has_own_axis(at) || !was(p, value)->rank)
        text_add(&t,
                 ", and no axis of it is the batch alone. Remove the output, or stack the samples "
                 "along one of its axes with `axes: {\"%s\": 0}`",
                 name);
    else
        text_add(&t,
                 ", where <> marks the batch. If that axis is intended, add `axes: {\"%s\": %d}`",
                 name, at.axis);
    return osg_refuse(p->rw, "the output \"%s\" is %s%s.", name, marked_shape(p, value),
                      text_string(&t));
}

/* The lists that static-shapes pads, and their counts, belong to one sample and have no axis for
 * the batch. A leading dim of 1 is such an axis, unless the lists are that short. */
static bool gets_new_axis(const model_batch *mb, promoter *p, const osg_value *value)
{
    const char *bounds = osg_model_metadata(mb->rw->model, PADDED_ROWS);
    const fact *f = was(p, value);

    if (p->strict || mb->exported != 1 || axis_setting(mb, value) || f->count < 0)
        return false;
    return osg_setting_selects(osg_rewriter_option(mb->rw, "new-axis"), value->name) ||
           (bounds && (f->rank < 2 || f->shape[0] != 1 || has_word(bounds, "1")));
}

static osg_status relate_new_axis(osg_rewriter *rw, const char *name, const fact *f)
{
    double shape[OSG_MAX_RANK + 1] = {1};

    for (int axis = 0; axis < f->rank; axis++)
        shape[axis + 1] = (double)f->shape[axis];
    return osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, name, OSG_RELATE_RESHAPE, name,
                                          .numbers = shape, .count = f->rank + 1});
}

osg_status finish_output(const model_batch *mb, promoter *p, size_t index)
{
    osg_graph *graph = mb->rw->model->graph;
    osg_value *value = osg_graph_output(graph, index);
    const fact *f = was(p, value);
    batch_axis now = batch_axis_of(p, value),
               to = batch_on(p, f, requested_axis(mb, value, f->rank), p->one);

    TRY(rewriter_focus(mb->rw, value->producer));
    if (has_offset(p, value) || note_of(p, value)->uses_size)
        return osg_refuse(
            mb->rw,
            "the output \"%s\" depends on the batch size or on a sample's position in the batch, "
            "so it would differ from what a sample gets alone. Remove it with remove-outputs",
            value->name);
    if (!now.batched && (p->checking || !mb->batched_outputs[index])) {
        if (!p->strict)
            osg_assume(mb->rw, "all samples share the output \"%s\", which reads no sample's data",
                       value->name);
        return redeclare(p, value);
    }
    if (is_said_shared(mb, value) && mb->batched_outputs)
        return osg_refuse(mb->rw,
                          "the output \"%s\" reads a sample's data, so it cannot be `shared`: take "
                          "it out of that option",
                          value->name);
    /* A model that takes a cache with the batch on another axis gives one back. */
    if (p->checking && mb->has_other_axis && has_own_axis(now) && !axis_setting(mb, value))
        to = now;
    if (gets_new_axis(mb, p, value)) {
        to = IN_FRONT;
        TRY(relate_new_axis(mb->rw, value->name, f));
    } else if (!to.batched || !(has_own_axis(to) || axis_setting(mb, value)) ||
               (p->strict && !is_at(p, value, to))) {
        return refuse_output(p, value, now);
    }
    emit_at(mb->rw, graph, NULL);
    osg_value *moved = move_batch(p, value, f, to);
    if (moved != value && moved && note_of(p, moved)->was)
        moved = emit(mb->rw, "Identity", moved);
    TRY(rewriter_status(mb->rw));
    if (moved == value)
        return redeclare(p, value);
    *note_of(p, moved) = (value_note){.was = f, .at = to};
    value_swap_names(value, moved);
    for (size_t i = index; i < graph->outputs.count; i++)
        if (osg_graph_output(graph, i) == value)
            TRY(osg_graph_set_output(graph, i, moved));
    TRY(redeclare(p, moved));
    return osg_changed(mb->rw, "moved the batch to its axis in an output");
}
