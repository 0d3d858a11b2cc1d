#include "verify/joined.h"

#include <string.h>

static const array *source_of(const pair *p, const osg_relation *r, const array *values)
{
    bool is_input = r->edge == OSG_OLD_INPUT;

    for (size_t i = 0; i < (is_input ? p->feed_count : p->fetched_count); i++)
        if (!strcmp(is_input ? p->feeds[i].name : p->fetched[i], r->source))
            return &values[i];
    return NULL;
}

static const char *list_inputs(array_list *out, arena *memory, const pair *p,
                               const osg_graph *graph, const osg_relation *first,
                               const array *values)
{
    size_t count = osg_graph_input_count(graph);
    array *converted = NEW_ARRAY(memory, array, count);

    *out = (array_list){NEW_ARRAY(memory, named_array, count)};
    if (!converted || !out->arrays)
        return "out of memory";
    for (size_t i = 0; i < count; i++) {
        const osg_value *input = osg_graph_input(graph, i);
        const osg_relation *r = first + out->count;
        if (input->tensor)
            continue;
        bool is_stated = r->name && r->operation == OSG_RELATE_MODEL && r->edge == first->edge &&
                         !strcmp(r->name, first->name);
        const array *source = is_stated ? source_of(p, r, values) : NULL;
        if (!source || !source->dtype || !source->data || !osg_value_dtype(input))
            return arena_message(memory, "the input \"%s\" of %s cannot be fed", input->name,
                                 first->second);
        if (!array_convert(&converted[i], memory, source, osg_value_dtype(input)))
            return "out of memory";
        out->arrays[out->count++] = (named_array){input->name, &converted[i]};
    }
    return NULL;
}

static const char *run_file(array *out, arena *memory, const pair *p, const osg_graph *graph,
                            const osg_relation *r, const array *values)
{
    const osg_value *output = osg_graph_output(graph, (size_t)r->axis);
    array_list inputs;
    session s = {0};

    if (!output)
        return arena_message(memory, "%s has no output %d", r->second, r->axis);
    const char *problem = list_inputs(&inputs, memory, p, graph, r, values);
    if (problem)
        return problem;
    osg_status status = session_open_file(&s, memory->ctx, r->second, false);
    if (status == OSG_OK)
        status = session_run(out, memory, &s, inputs.arrays, inputs.count, &output->name, 1);
    session_close(&s);
    return problem_of(memory, status);
}

const char *run_joined(array *out, arena *memory, const pair *p, const osg_relation *r,
                       const array *values)
{
    osg_model *model = NULL;
    const char *problem = problem_of(memory, osg_model_load(&model, memory->ctx, r->second));

    if (!problem)
        problem = run_file(out, memory, p, model->graph, r, values);
    osg_model_free(model);
    return problem;
}
