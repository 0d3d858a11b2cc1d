/* Which inputs hold samples, and on which axis. */
#include "job.h"

#include <inttypes.h>
#include <string.h>

const osg_setting *axis_setting(const job *j, const osg_value *value)
{
    const osg_setting *axes = osg_rewriter_option(j->rw, "axes");
    return axes ? setting_get(axes, value->name) : NULL;
}

int batch_axis(const job *j, const osg_value *value, int rank)
{
    int64_t axis = osg_setting_int(axis_setting(j, value));
    return axis < -rank || axis >= rank ? -1 : (int)(axis < 0 ? axis + rank : axis);
}

static osg_status need_edge(const job *j, const char *name, bool or_output)
{
    const osg_graph *graph = j->rw->model->graph;
    const osg_value *value = value_find(graph, name);
    nearest meant = {.wanted = name};

    if (value && (value->input || (or_output && value->output_count)))
        return OSG_OK;
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        nearest_offer(&meant, osg_graph_input(graph, i)->name);
    for (size_t i = 0; or_output && i < graph->outputs.count; i++)
        nearest_offer(&meant, osg_graph_output(graph, i)->name);
    return osg_refuse(j->rw, "the model has no input%s \"%s\"; the nearest is \"%s\"",
                      or_output ? " or output" : "", name, meant.best ? meant.best : "");
}

dim batch_of(batch_input input)
{
    return fact_of(input.value)->dims[input.axis];
}

/* The first axis of `f` that is the symbolic dim `d`, or -1. */
static int axis_with(const fact *f, dim d)
{
    int64_t size;

    for (int i = 0; i < f->rank && !dim_as_int(&size, d); i++)
        if (f->dims[i] == d)
            return i;
    return -1;
}

/* Where the input has the name of the first input's batch, as a cache [2, N, ...] does; or -1. */
static int named_axis(const job *j, const osg_value *value)
{
    return j->inputs.count ? axis_with(fact_of(value), batch_of(j->inputs.at[0])) : -1;
}

static bool holds_samples(const job *j, const osg_value *value)
{
    const osg_setting *chosen = osg_rewriter_option(j->rw, "inputs");
    const fact *f = fact_of(value);

    if (!osg_setting_selects(chosen, value->name))
        return false;
    if (osg_setting_count(chosen))
        return true;
    if (value->tensor || f->rank == 0)
        return false;
    /* Positions [S] beside ids [N, S] say that their dim 0 is no batch. */
    return !j->inputs.count || f->rank < 0 || axis_setting(j, value) || named_axis(j, value) >= 0 ||
           axis_with(fact_of(j->inputs.at[0].value), f->dims[0]) < 0;
}

static osg_status add_input(job *j, osg_value *value)
{
    const fact *f = fact_of(value);
    batch_input input = {value, batch_axis(j, value, f->rank)};
    int64_t size = -1;

    if (!axis_setting(j, value) && named_axis(j, value) > 0) {
        input.axis = named_axis(j, value);
        j->strays = true;
    }
    if (input.axis < 0 || value->tensor)
        return osg_refuse(j->rw,
                          "the input \"%s\" is %s%s, and has no such axis for the batch: see "
                          "the options `inputs` and `axes`",
                          value->name, fact_shape_text(&j->rw->scratch, f),
                          value->tensor ? " with a default" : "");
    j->symbolic |= !dim_as_int(&size, f->dims[input.axis]);
    if (size == 0 || (size > 0 && j->exported > 0 && size != j->exported))
        return osg_refuse(
            j->rw,
            "the input \"%s\" is %s, which does not fit a batch of %" PRId64
            ": name with `inputs` those that hold samples, or with `axes` where they have them",
            value->name, fact_shape_text(&j->rw->scratch, f), MAX(j->exported, 1));
    j->exported = MAX(j->exported, size);
    j->tied &= !j->inputs.count || batch_of(input) == batch_of(j->inputs.at[0]);
    return vec_push(&j->rw->arena, &j->inputs, input) ? OSG_OK : OSG_ERR_MEMORY;
}

/* The name must be free to mean the batch alone. */
static osg_status check_name(const job *j, const osg_value *value, int batch_at)
{
    for (int i = 0; i < osg_value_rank(value); i++) {
        osg_dim d = osg_value_dim(value, i);
        if (i != batch_at && d.size < 0 && d.name && !strcmp(d.name, j->name))
            return osg_refuse(
                j->rw, "axis %d of \"%s\" is called %s already: give the batch another `name`", i,
                value->name, j->name);
    }
    return OSG_OK;
}

osg_status choose_inputs(job *j)
{
    const osg_setting *chosen = osg_rewriter_option(j->rw, "inputs"),
                      *axes = osg_rewriter_option(j->rw, "axes"),
                      *shared = osg_rewriter_option(j->rw, "shared");
    const osg_graph *graph = j->rw->model->graph;

    if (is_placeholder(j->name))
        return osg_refuse(j->rw, "\"%s\" stands for no dim in particular: give another `name`",
                          j->name);
    for (size_t i = 0; i < osg_setting_count(chosen); i++)
        TRY(need_edge(j, osg_setting_text(osg_setting_at(chosen, i)), false));
    for (size_t i = 0; i < osg_setting_count(axes); i++)
        TRY(need_edge(j, osg_setting_key(axes, i), true));
    for (size_t i = 0; i < osg_setting_count(shared); i++)
        TRY(need_edge(j, osg_setting_text(osg_setting_at(shared, i)), true));
    j->tied = true;
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        osg_value *value = osg_graph_input(graph, i);
        bool holds = holds_samples(j, value);
        if (holds)
            TRY(add_input(j, value));
        TRY(check_name(j, value, holds ? j->inputs.at[j->inputs.count - 1].axis : -1));
    }
    /* To list the inputs is to say that they have one batch. */
    j->tied |= osg_setting_count(chosen) > 0;
    return j->inputs.count ? OSG_OK
                           : osg_refuse(j->rw, "the model has no input that could hold a batch");
}

void report_shared_inputs(const job *j)
{
    const osg_graph *graph = j->rw->model->graph;

    for (size_t i = 0, next = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *value = osg_graph_input(graph, i);
        if (next < j->inputs.count && j->inputs.at[next].value == value)
            next++;
        else if (!value->tensor)
            osg_assume(j->rw, "all samples share the input \"%s\"", value->name);
    }
}

/* The inputs' other dims keep their symbols, even nameless ones. */
osg_status declare_batch(const job *j, osg_dim size)
{
    osg_model *model = j->rw->model;

    for (size_t i = 0; i < j->inputs.count; i++) {
        batch_input input = j->inputs.at[i];
        const fact *old = fact_of(input.value);
        osg_dim dims[OSG_MAX_RANK];
        for (int axis = 0; axis < old->rank; axis++)
            dims[axis] = osg_value_dim(input.value, axis);
        if (same_declared_dim(dims[input.axis], size))
            continue;
        dims[input.axis] = size;
        TRY(osg_value_declare(input.value, old->type, old->rank, dims));
        fact *fresh = (fact *)fact_of(input.value);
        for (int axis = 0; axis < fresh->rank; axis++)
            if (axis != input.axis)
                ((dim *)fresh->dims)[axis] = old->dims[axis];
    }
    return model->ctx->failure;
}
