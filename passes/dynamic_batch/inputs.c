/* Which inputs hold samples, and on which axis. */
#include "../surgery/find.h"
#include "model_batch.h"

#include <inttypes.h>
#include <string.h>

const osg_setting *axis_setting(const model_batch *mb, const osg_value *value)
{
    return setting_get(osg_rewriter_option(mb->rw, "axes"), value->name);
}

int requested_axis(const model_batch *mb, const osg_value *value, int rank)
{
    int64_t axis = osg_setting_int(axis_setting(mb, value));
    return axis < -rank || axis >= rank ? -1 : (int)(axis < 0 ? axis + rank : axis);
}

dim batch_of(batch_input input)
{
    return fact_of(input.value)->dims[input.axis];
}

/* The first axis of `f` that is the symbolic dim `d`, or -1. */
static int axis_with(const fact *f, dim d)
{
    int64_t size;

    for (int i = 0; i < f->rank && !osg_dim_as_int(&size, d); i++)
        if (f->dims[i] == d)
            return i;
    return -1;
}

/* Where the input has the name of the first input's batch, as a cache [2, N, ...] does; or -1. */
static int named_axis(const model_batch *mb, const osg_value *value)
{
    return mb->inputs.count ? axis_with(fact_of(value), batch_of(mb->inputs.at[0])) : -1;
}

static bool holds_samples(const model_batch *mb, const osg_value *value)
{
    const osg_setting *chosen = osg_rewriter_option(mb->rw, "inputs");
    const fact *f = fact_of(value);

    if (!osg_setting_selects(chosen, value->name))
        return false;
    if (osg_setting_count(chosen))
        return true;
    if (value->tensor || f->rank == 0)
        return false;
    /* Dim 0 is no batch if the first input has it elsewhere, as positions [S] beside ids [N, S]. */
    return !mb->inputs.count || f->rank < 0 || axis_setting(mb, value) ||
           named_axis(mb, value) >= 0 || axis_with(fact_of(mb->inputs.at[0].value), f->dims[0]) < 0;
}

static osg_status add_input(model_batch *mb, osg_value *value)
{
    const fact *f = fact_of(value);
    batch_input input = {value, requested_axis(mb, value, f->rank)};
    int64_t size = -1;

    if (!axis_setting(mb, value) && named_axis(mb, value) > 0) {
        input.axis = named_axis(mb, value);
        mb->has_other_axis = true;
    }
    if (input.axis < 0 || value->tensor)
        return osg_refuse(mb->rw,
                          "the input \"%s\" is %s%s, and has no such axis for the batch: see "
                          "the options `inputs` and `axes`",
                          value->name, fact_shape_text(&mb->rw->scratch, f),
                          value->tensor ? " with a default" : "");
    mb->symbolic |= !osg_dim_as_int(&size, f->dims[input.axis]);
    if (size == 0 || (size > 0 && mb->exported > 0 && size != mb->exported))
        return osg_refuse(
            mb->rw,
            "the input \"%s\" is %s, which does not fit a batch of %" PRId64
            ": name with `inputs` those that hold samples, or with `axes` where they have them",
            value->name, fact_shape_text(&mb->rw->scratch, f), MAX(mb->exported, 1));
    mb->exported = MAX(mb->exported, size);
    mb->one_batch &= !mb->inputs.count || batch_of(input) == batch_of(mb->inputs.at[0]);
    return vec_push(&mb->rw->arena, &mb->inputs, input) ? OSG_OK : OSG_ERR_MEMORY;
}

/* No other dim may have the batch's name, since that would declare the two equal. */
static osg_status check_name(const model_batch *mb, const osg_value *value, int batch_at)
{
    for (int i = 0; i < osg_value_rank(value); i++) {
        osg_dim d = osg_value_dim(value, i);
        if (i != batch_at && d.size < 0 && d.name && !strcmp(d.name, mb->name))
            return osg_refuse(
                mb->rw, "axis %d of \"%s\" is called %s already: give the batch another `name`", i,
                value->name, mb->name);
    }
    return OSG_OK;
}

osg_status choose_inputs(model_batch *mb)
{
    const osg_setting *chosen = osg_rewriter_option(mb->rw, "inputs"),
                      *axes = osg_rewriter_option(mb->rw, "axes"),
                      *shared = osg_rewriter_option(mb->rw, "shared");
    const osg_graph *graph = mb->rw->model->graph;
    osg_value *named;

    if (is_placeholder(mb->name))
        return osg_refuse(mb->rw, "\"%s\" stands for an unknown dim: give the batch another `name`",
                          mb->name);
    for (size_t i = 0; i < osg_setting_count(chosen); i++)
        TRY(find_tensor(&named, mb->rw, osg_setting_text(osg_setting_at(chosen, i)), AN_INPUT));
    for (size_t i = 0; i < osg_setting_count(axes); i++)
        TRY(find_tensor(&named, mb->rw, osg_setting_key(axes, i), AN_INPUT_OR_OUTPUT));
    for (size_t i = 0; i < osg_setting_count(shared); i++)
        TRY(find_tensor(&named, mb->rw, osg_setting_text(osg_setting_at(shared, i)),
                        AN_INPUT_OR_OUTPUT));
    mb->one_batch = true;
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        osg_value *value = osg_graph_input(graph, i);
        bool holds = holds_samples(mb, value);
        if (holds)
            TRY(add_input(mb, value));
        TRY(check_name(mb, value, holds ? mb->inputs.at[mb->inputs.count - 1].axis : -1));
    }
    /* By listing the inputs, the user says that they have one batch size. */
    mb->one_batch |= osg_setting_count(chosen) > 0;
    return mb->inputs.count ? OSG_OK
                            : osg_refuse(mb->rw, "the model has no input that could hold a batch: "
                                                 "scalars and inputs with a default cannot");
}

void report_shared_inputs(const model_batch *mb)
{
    const osg_graph *graph = mb->rw->model->graph;

    for (size_t i = 0, next = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *value = osg_graph_input(graph, i);
        if (next < mb->inputs.count && mb->inputs.at[next].value == value)
            next++;
        else if (!value->tensor)
            osg_assume(mb->rw, "all samples share the input \"%s\"", value->name);
    }
}

/* The inputs' other dims keep their symbols, even nameless ones. */
osg_status declare_batch(const model_batch *mb, osg_dim size)
{
    osg_model *model = mb->rw->model;

    for (size_t i = 0; i < mb->inputs.count; i++) {
        batch_input input = mb->inputs.at[i];
        const fact *old = fact_of(input.value);
        osg_dim dims[OSG_MAX_RANK];
        for (int axis = 0; axis < old->rank; axis++)
            dims[axis] = osg_value_dim(input.value, axis);
        if (same_declared_dim(dims[input.axis], size))
            continue;
        if (dims[input.axis].name)
            TRY(redeclare_per_sample(mb->rw, model->graph, dims[input.axis].name, size));
        dims[input.axis] = size;
        TRY(osg_value_declare(input.value, old->type, old->rank, dims));
        fact *fresh = (fact *)fact_of(input.value);
        for (int axis = 0; axis < fresh->rank; axis++)
            if (axis != input.axis)
                ((dim *)fresh->dims)[axis] = old->dims[axis];
    }
    return model->ctx->failure;
}
