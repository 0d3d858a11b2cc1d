/* Which outputs get the batch, and bringing it to their batch axis. */
#include "job.h"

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

static void trace_sources(const job *j, tracer *t)
{
    const osg_graph *graph = j->rw->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (fact_of(osg_graph_input(graph, i))->rank)
            t->sources[osg_graph_input(graph, i)->id] = SHARED_INPUT;
    for (size_t i = 0; i < j->inputs.count; i++)
        t->sources[j->inputs.at[i].value->id] = SAMPLE_DATA;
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

static bool is_said_shared(const job *j, const osg_value *value)
{
    return osg_setting_selects(osg_rewriter_option(j->rw, "shared"), value->name);
}

/* Also those whose shape would follow the batch's, on whichever axis. */
static osg_status stack_followers(job *j)
{
    const osg_graph *graph = j->rw->model->graph;
    dim batch = dim_symbol(j->rw->pool, NULL, (interval){1, DIM_MAX}, 0);

    TRY(suppose_batch(j, batch));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_value *value = osg_graph_output(graph, i);
        for (int axis = 0; axis < fact_of(value)->rank && !is_said_shared(j, value); axis++)
            j->stacked[i] |= dim_mentions(fact_of(value)->dims[axis], batch);
    }
    return suppose_nothing(j);
}

/* An exporter may have folded ones_like(x) into a constant, so any output with a row for each
 * sample keeps one for each, unless it comes from shared inputs alone. */
osg_status choose_stacked_outputs(job *j)
{
    osg_rewriter *rw = j->rw;
    const osg_graph *graph = rw->model->graph;
    tracer t = {NEW_ARRAY(&rw->arena, unsigned char, rw->model->value_ids)};
    bool reads_shape = false;

    j->stacked = NEW_ARRAY(&rw->arena, bool, graph->outputs.count);
    if (!t.sources || !j->stacked)
        return OSG_ERR_MEMORY;
    trace_sources(j, &t);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const osg_value *value = osg_graph_output(graph, i);
        int axis = batch_axis(j, value, fact_of(value)->rank);
        bool has_rows = axis >= 0 && dim_is(fact_of(value)->dims[axis], j->exported);
        j->stacked[i] =
            !value->input && !is_said_shared(j, value) &&
            (axis_setting(j, value) || (has_rows && t.sources[value->id] != SHARED_INPUT));
        reads_shape |= (t.sources[value->id] & ~SHARED_INPUT) == SAMPLE_SHAPE;
    }
    return reads_shape ? stack_followers(j) : OSG_OK;
}

static osg_status refuse_output(promoter *p, const osg_value *value, place at)
{
    const char *shape = marked_shape(p, value);

    if (!at.batched)
        return osg_refuse(p->rw,
                          "the output \"%s\" is %s and reads no sample's data. Its shape seems to "
                          "have the batch, but it is not the same for each sample along its batch "
                          "axis: give that axis with `axes`, or keep the output as it is with "
                          "`shared: [\"%s\"]`.",
                          value->name, shape, value->name);
    if (at.extra || !is_plain(at) || !was(p, value)->rank)
        return osg_refuse(
            p->rw,
            "the output \"%s\" is %s, with no axis that counts the samples. Remove the "
            "output or cut the model before it; `axes: {\"%s\": 0}` stacks the samples "
            "along an axis that it has.",
            value->name, shape, value->name);
    return osg_refuse(
        p->rw,
        "the output \"%s\" is %s, with the batch in <>. If that is meant, say so with "
        "`axes: {\"%s\": %d}`.",
        value->name, shape, value->name, at.axis);
}

osg_status place_output(const job *j, promoter *p, size_t index)
{
    osg_graph *graph = j->rw->model->graph;
    osg_value *value = osg_graph_output(graph, index);
    const fact *f = was(p, value);
    place now = place_of(p, value), to = place_on(p, f, batch_axis(j, value, f->rank), p->one);

    TRY(rewriter_focus(j->rw, value->producer));
    if (is_numbered(p, value) || note_of(p, value)->counted) {
        return osg_refuse(j->rw,
                          "the output \"%s\" counts through the batch, so it would differ from "
                          "what a sample gets alone: remove the output",
                          value->name);
    }
    if (!now.batched && (p->checking || !j->stacked[index])) {
        if (!p->strict)
            osg_assume(j->rw, "all samples share the output \"%s\", which reads no sample's data",
                       value->name);
        return redeclare(p, value);
    }
    if (is_said_shared(j, value) && j->stacked)
        return osg_refuse(j->rw,
                          "the output \"%s\" reads a sample's data, so it cannot be `shared`",
                          value->name);
    /* A model that takes a cache with the batch on another axis gives one back. */
    if (p->checking && j->strays && is_plain(now) && !axis_setting(j, value))
        to = now;
    if (!to.batched || !(is_plain(to) || axis_setting(j, value)) ||
        (p->strict && !is_at(p, value, to)))
        return refuse_output(p, value, now);
    emit_at(j->rw, graph, NULL);
    osg_value *brought = bring(p, value, f, to);
    if (brought != value && brought && note_of(p, brought)->was)
        brought = emit(j->rw, "Identity", brought);
    TRY(rewriter_status(j->rw));
    if (brought == value)
        return redeclare(p, value);
    *note_of(p, brought) = (value_note){.was = f, .place = to};
    value_swap_names(value, brought);
    for (size_t i = index; i < graph->outputs.count; i++)
        if (osg_graph_output(graph, i) == value)
            TRY(osg_graph_set_output(graph, i, brought));
    TRY(redeclare(p, brought));
    return osg_changed(j->rw, "moved the batch to its axis in an output");
}
