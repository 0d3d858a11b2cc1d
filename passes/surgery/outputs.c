/* Adds, removes and reorders the model's outputs. The inputs stay as they are.
 *
 *   x -> Conv -> features -> Gemm -> y     with add-outputs: {outputs: features}
 *   gives y and features
 */
#include "../cleanup/imports.h"
#include "declare.h"

static osg_status add_outputs(osg_rewriter *rw)
{
    value_list added;

    TRY(find_tensors(&added, rw, "outputs", ANY_TENSOR));
    for (size_t i = 0; i < added.count; i++) {
        osg_value *value = added.at[i];
        uint64_t edits = rw->model->edits;
        const ir_type *type = NULL;

        TRY(settle_type(&type, rw, value));
        if (!value->output_count)
            TRY(osg_graph_add_output(rw->model->graph, value));
        TRY(declare_as(value, type));
        rw->node_name = value->name;
        if (rw->model->edits != edits)
            TRY(osg_changed(rw, "made a tensor an output"));
    }
    return OSG_OK;
}

static osg_status remove_outputs(osg_rewriter *rw)
{
    value_list removed, kept = {0};

    TRY(find_tensors(&removed, rw, "outputs", AN_OUTPUT));
    TRY(list_outputs(&kept, rw, &removed));
    if (!kept.count)
        return osg_refuse(rw, "no output would be left. Run add-outputs first, or use extract");
    TRY(set_outputs(rw, &kept));
    for (size_t i = 0; i < removed.count; i++) {
        rw->node_name = removed.at[i]->name;
        TRY(osg_changed(rw, "removed an output"));
    }
    return remove_unused_imports(rw);
}

static osg_status reorder_outputs(osg_rewriter *rw)
{
    uint64_t edits = rw->model->edits;
    value_list order;

    TRY(find_tensors(&order, rw, "outputs", AN_OUTPUT));
    value_list first = order;
    TRY(list_outputs(&order, rw, &first));
    TRY(set_outputs(rw, &order));
    return rw->model->edits == edits ? OSG_OK : osg_changed(rw, "reordered the outputs");
}

const osg_pass pass_add_outputs = {
    .version = OSG_PASS_VERSION,
    .name = "add-outputs",
    .summary = "Make outputs of inner tensors.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"outputs", OSG_OPTION_TENSORS, NULL, "The tensors to append to the outputs.",
             .required = true},
            DECLARATION_OPTIONS,
            {0},
        },
    .run = add_outputs,
    .check = check_tensor_options,
};

const osg_pass pass_remove_outputs = {
    .version = OSG_PASS_VERSION,
    .name = "remove-outputs",
    .summary = "Remove outputs, and the nodes that only they needed.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"outputs", OSG_OPTION_TENSORS, NULL, "The outputs to remove.", .required = true},
            {0},
        },
    .run = remove_outputs,
    .check = check_tensor_options,
};

const osg_pass pass_reorder_outputs = {
    .version = OSG_PASS_VERSION,
    .name = "reorder-outputs",
    .summary = "Put the outputs in another order.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"outputs", OSG_OPTION_TENSORS, NULL, "The outputs that come first, in order.",
             .required = true},
            {0},
        },
    .run = reorder_outputs,
    .check = check_tensor_options,
};
