/* Keeps the part of the model between the given tensors.
 *
 *   x -> Conv -> a -> Relu -> b -> Pool -> y     with {inputs: [a], outputs: [b]}
 *                a -> Relu -> b
 */
#include "../cleanup/imports.h"
#include "cut.h"
#include "declare.h"
#include "rewrite/emit.h"

typedef struct extraction {
    osg_rewriter *rw;
    value_list inputs, outputs;
    bool keeps_inputs; /* those of the model's that are needed */
    cut cut;
    value_list loosened; /* inputs of which less is known than before */
} extraction;

static osg_status read_interface(extraction *e)
{
    osg_rewriter *rw = e->rw;
    const osg_graph *graph = rw->model->graph;

    e->keeps_inputs = !osg_rewriter_option(rw, "inputs");
    TRY(find_tensors(&e->inputs, rw, "inputs", ANY_TENSOR));
    for (size_t i = 0; e->keeps_inputs && i < osg_graph_input_count(graph); i++) {
        osg_value *input = osg_graph_input(graph, i);
        if (!input->tensor && !vec_push(&rw->arena, &e->inputs, input))
            return OSG_ERR_MEMORY;
    }
    return osg_rewriter_option(rw, "outputs") ? find_tensors(&e->outputs, rw, "outputs", ANY_TENSOR)
                                              : list_outputs(&e->outputs, rw, NULL);
}

static osg_status refuse_pinned(const extraction *e)
{
    EACH_NODE (node, e->rw->model->graph) {
        for (size_t i = 0; i < node->output_count && !cut_contains(&e->cut, node); i++) {
            const osg_value *value = node->outputs[i];
            if (value && value->pinned && !list_has(&e->inputs, value))
                return osg_refuse(
                    e->rw,
                    "\"%s\" would be removed, but the model's training or quantisation annotations "
                    "refer to it. Export the model without them",
                    value->name);
        }
    }
    return OSG_OK;
}

static osg_status settle_types(const ir_type ***out, osg_rewriter *rw, const value_list *values)
{
    *out = NEW_ARRAY(&rw->arena, const ir_type *, values->count);
    for (size_t i = 0; *out && i < values->count; i++)
        TRY(settle_type(&(*out)[i], rw, values->at[i]));
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status store_proven(extraction *e)
{
    const value_list *proven = &e->cut.proven;
    osg_value **constants = NEW_ARRAY(&e->rw->arena, osg_value *, proven->count);

    for (size_t i = 0; constants && i < proven->count; i++)
        constants[i] = emit_fact(e->rw, fact_of(proven->at[i]));
    TRY(constants ? rewriter_status(e->rw) : OSG_ERR_MEMORY);
    for (size_t i = 0; i < proven->count; i++) {
        TRY(osg_value_replace_uses(proven->at[i], constants[i]));
        for (size_t k = 0; k < e->outputs.count; k++) {
            if (e->outputs.at[k] != proven->at[i])
                continue;
            value_swap_names(proven->at[i], constants[i]);
            e->outputs.at[k] = constants[i];
        }
    }
    return OSG_OK;
}

static osg_status set_interface(extraction *e)
{
    osg_rewriter *rw = e->rw;
    const ir_type **input_types = NULL, **output_types = NULL;

    TRY(settle_types(&input_types, rw, &e->inputs));
    TRY(settle_types(&output_types, rw, &e->outputs));
    for (size_t i = 0; i < e->inputs.count; i++) {
        osg_value *value = e->inputs.at[i];
        if (is_loosened_as_input(rw, value) && !vec_push(&rw->arena, &e->loosened, value))
            return OSG_ERR_MEMORY;
    }
    TRY(store_proven(e));
    for (size_t i = 0; i < e->inputs.count; i++)
        TRY(make_input(rw, e->inputs.at[i], input_types[i]));
    order_inputs(rw->model->graph, e->keeps_inputs ? &(value_list){0} : &e->inputs);
    TRY(set_outputs(rw, &e->outputs));
    for (size_t i = 0; i < e->outputs.count; i++)
        TRY(declare_as(e->outputs.at[i], output_types[i]));
    return OSG_OK;
}

static osg_status remove_rest(extraction *e)
{
    osg_graph *graph = e->rw->model->graph;
    const port_list *inputs = graph_inputs(graph);

    for (osg_node *node = graph->last, *previous; node; node = previous) {
        previous = node->previous;
        if (node_is_unused(node))
            TRY(osg_node_remove(node));
    }
    for (size_t i = 0; i < inputs->count; i++) {
        osg_value *value = inputs->at[i]->use.value;
        if (value_is_used(value))
            continue;
        if (!e->keeps_inputs && i < e->inputs.count)
            osg_decline(e->rw, "no output depends on the input \"%s\"", value->name);
        else
            value_remove(value);
    }
    EACH_INITIALIZER (value, graph)
        if (!value_is_used(value) && !value->input)
            value_remove(value);
    return OSG_OK;
}

static osg_status extract(osg_rewriter *rw)
{
    extraction e = {rw};
    uint64_t edits = rw->model->edits;

    TRY(read_interface(&e));
    TRY(trace_cut(&e.cut, rw, &e.inputs, &e.outputs));
    TRY(refuse_pinned(&e));
    TRY(set_interface(&e));
    TRY(remove_rest(&e));
    if (rw->model->edits == edits)
        return OSG_OK;
    TRY(redeclare_after(rw, &e.loosened));
    TRY(osg_changed(rw, "kept the part between the given tensors"));
    return remove_unused_imports(rw);
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    if (!setting_get(options, "inputs") && !setting_get(options, "outputs"))
        return setting_fail(ctx, options, "extract needs \"inputs\", \"outputs\" or both");
    TRY(check_distinct(ctx, options, "inputs"));
    TRY(check_some(ctx, options, "outputs"));
    return check_declarations(ctx, options, "inputs", "outputs");
}

const osg_pass pass_extract = {
    .version = OSG_PASS_VERSION,
    .name = "extract",
    .summary = "Keep only the part of the model between the given tensors.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_TENSORS, NULL,
             "The new inputs; by default those of the model's that are needed."},
            {"outputs", OSG_OPTION_TENSORS, NULL, "The new outputs; by default the model's."},
            DECLARATION_OPTIONS,
            {0},
        },
    .run = extract,
    .check = check,
};
