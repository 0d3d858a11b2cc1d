/* Retypes the model's inputs and outputs. Each gets a Cast, so that the inside is as it was; most
 * of these vanish when the regions next to them narrow. */
#include "narrow.h"

#include "ops/element.h"

#include <string.h>

typedef struct side {
    const char *option, *noun;
    tensor_scope scope;
    size_t (*count)(const osg_graph *graph);
    osg_value *(*at)(const osg_graph *graph, size_t index);
} side;

static const side inputs = {"inputs", "input", AN_INPUT, osg_graph_input_count, osg_graph_input};
static const side outputs = {"outputs", "output", AN_OUTPUT, osg_graph_output_count,
                             osg_graph_output};

static osg_status check_name(osg_rewriter *rw, const side *s, const char *name)
{
    const osg_graph *graph = rw->model->graph;
    bool found = false;

    for (size_t i = 0; i < s->count(graph); i++) {
        const osg_value *value = s->at(graph, i);
        if (s == &inputs && osg_value_constant(value))
            continue;
        /* On a second run it is INT32 already. */
        if (!strcmp(name, value->name) && !is_wide(value) && fact_of(value)->type != OSG_INT32)
            return osg_refuse(rw, "the %s \"%s\" is not an INT64 tensor: take it out of `%s`",
                              s->noun, name, s->option);
        found |= glob_matches(name, value->name);
    }
    return found ? OSG_OK : find_tensor(&(osg_value *){NULL}, rw, name, s->scope);
}

osg_status check_option_names(osg_rewriter *rw)
{
    const side *sides[] = {&inputs, &outputs};

    for (size_t k = 0; k < COUNT(sides); k++) {
        const osg_setting *names = osg_rewriter_option(rw, sides[k]->option);
        for (size_t i = 0; i < osg_setting_count(names); i++)
            TRY(check_name(rw, sides[k], osg_setting_text(osg_setting_at(names, i))));
    }
    return OSG_OK;
}

static bool is_chosen(const osg_rewriter *rw, const side *s, const osg_value *value)
{
    return osg_setting_selects(osg_rewriter_option(rw, s->option), value->name);
}

static osg_status focus_on_interface(osg_rewriter *rw, osg_value *value)
{
    TRY(focus_on_value(rw, value));
    rw->node = NULL;
    rw->node_name = value->name;
    return OSG_OK;
}

/* Refuses if the user named the input or output, and else only declines. */
static osg_status keep_wide(osg_rewriter *rw, const side *s, const osg_value *value,
                            const char *why)
{
    if (!is_chosen(rw, s, value))
        return osg_decline(rw, "an %s of the model keeps its type (see the option %s)", s->noun,
                           s->option);
    if (!osg_setting_count(osg_rewriter_option(rw, s->option)))
        return osg_decline(rw, "an %s of the model stays INT64: %s", s->noun, why);
    return osg_refuse(rw, "the %s \"%s\" cannot become INT32: %s. Take it out of `%s`", s->noun,
                      value->name, why, s->option);
}

static osg_status report_retyped(osg_rewriter *rw, const side *s)
{
    rw->step->shown.effect = OSG_INTERFACE;
    return osg_changed(rw, "made an %s of the model INT32", s->noun);
}

static osg_status retype_input(osg_rewriter *rw, osg_value *input, evidence e)
{
    fact fallback = {0};

    if (!is_chosen(rw, &inputs, input) || input->pinned)
        return keep_wide(rw, &inputs, input,
                         "the model's training or quantisation annotations refer to it");
    if (input->output_count && !is_chosen(rw, &outputs, input))
        return keep_wide(rw, &inputs, input, "it is an output too, which `outputs` leaves out");
    if (e.node && !(e.is_hint && osg_setting_count(osg_rewriter_option(rw, inputs.option)))) {
        text why = {.arena = &rw->scratch};
        text_add(&why, "it %s at %s", e.what, node_label(&rw->scratch, e.node));
        return keep_wide(rw, &inputs, input, text_string(&why));
    }
    if (input->tensor) {
        TRY(fact_read(&fallback, &rw->scratch, rw->pool, input->tensor, INT64_MAX));
        if (!fallback.data || (fallback.count && !fits_int32(data_range(&fallback))))
            return keep_wide(rw, &inputs, input, "its default does not fit INT32");
    }
    osg_tensor *tensor = input->tensor ? narrow_tensor(rw, &fallback) : NULL;
    osg_value *wide = osg_emit_cast(rw, input, OSG_INT64);
    TRY(rewriter_status(rw));
    TRY(osg_value_replace_uses(input, wide));
    TRY(tensor ? osg_value_set_tensor(input, tensor) : OSG_OK);
    TRY(declare_narrow(input));
    osg_assume(rw, "the values of retyped inputs fit INT32");
    return report_retyped(rw, &inputs);
}

osg_status retype_inputs(narrower *n)
{
    osg_graph *graph = n->rw->model->graph;
    evidence *found;

    TRY(find_wide_inputs(&found, n));
    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        osg_value *input = osg_graph_input(graph, i);
        if (!is_wide(input) || osg_value_constant(input))
            continue;
        TRY(focus_on_interface(n->rw, input));
        TRY(retype_input(n->rw, input, found[i]));
    }
    return OSG_OK;
}

static osg_status retype_output(narrower *n, osg_value *output)
{
    osg_rewriter *rw = n->rw;
    const value_plan *plan = &n->plans[output->id];

    if (!is_chosen(rw, &outputs, output) || output->pinned)
        return keep_wide(rw, &outputs, output,
                         "the model's training or quantisation annotations refer to it");
    if (output->input)
        return keep_wide(rw, &outputs, output, "it is an input too, which stays INT64");
    if (!plan->fits)
        return keep_wide(rw, &outputs, output, "its values are not proven to fit, and could wrap");
    osg_value *narrow = plan->source == FROM_CONSTANTS ? emit_narrow_copy(rw, output)
                                                       : osg_emit_cast(rw, output, OSG_INT32);
    narrow = fit_for_output(rw, narrow);
    if (!narrow)
        return rewriter_status(rw);
    for (osg_use *use = output->uses, *next; use; use = next) {
        next = use->next;
        if (!use->node)
            use_set(use, narrow);
    }
    value_swap_names(output, narrow);
    TRY(declare_narrow(narrow));
    return report_retyped(rw, &outputs);
}

osg_status retype_outputs(narrower *n)
{
    osg_graph *graph = n->rw->model->graph;

    for (size_t i = 0; i < osg_graph_output_count(graph); i++) {
        osg_value *output = osg_graph_output(graph, i);
        if (!is_wide(output))
            continue;
        TRY(focus_on_interface(n->rw, output));
        TRY(retype_output(n, output));
    }
    return OSG_OK;
}
