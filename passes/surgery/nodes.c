/* Removes nodes, or sets their attributes, by name.
 *
 *   x -> Gemm -> logits -> Softmax -> y     with remove-nodes: {nodes: Softmax_1}
 *   x -> Gemm -> y
 */
#include "../cleanup/imports.h"
#include "declare.h"
#include "literal.h"

/* Whether shapes further on may differ when `with` stands in for `old`. */
static bool may_reshape(const osg_value *old, const osg_value *with)
{
    const fact *a = fact_of(old), *b = fact_of(with);
    return a->type != b->type || !fact_same_shape(a, b) || a->data || a->elems;
}

static osg_status bypass(osg_rewriter *rw, osg_node *node, value_list *changed)
{
    int64_t index = osg_setting_int(osg_rewriter_option(rw, "operand"));
    osg_value *old = osg_node_output(node, 0), *with = osg_node_input(node, (size_t)index);

    if (node_is_unused(node)) {
        TRY(osg_node_remove(node));
        return osg_changed(rw, "removed a node that nothing reads");
    }
    for (size_t i = 1; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]))
            return osg_refuse(rw,
                              "its output \"%s\" is read, and only the first can be bypassed. "
                              "Remove what reads it first",
                              node->outputs[i]->name);
    if (!with)
        return osg_refuse(
            rw, "it has no input %lld to replace its output with. Choose another \"operand\"",
            (long long)index);
    if (may_reshape(old, with) && !vec_push(&rw->arena, changed, with))
        return OSG_ERR_MEMORY;
    /* What an unknown operator gives is known only from its declaration. */
    const ir_type *declared = with->producer && !with->producer->op ? value_type(with) : NULL;
    TRY(osg_replace(rw, node, with));
    TRY(declared ? declare_as(with, declared) : OSG_OK);
    return osg_changed(rw, "removed %s", node->op_type);
}

static osg_status set_attributes_of(osg_rewriter *rw, osg_node *node, value_list *changed)
{
    uint64_t edits = rw->model->edits;

    TRY(put_literals(rw, node, osg_rewriter_option(rw, "attributes")));
    if (rw->model->edits == edits)
        return OSG_OK;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !vec_push(&rw->arena, changed, node->outputs[i]))
            return OSG_ERR_MEMORY;
    return osg_changed(rw, "set attributes of %s", node->op_type);
}

static osg_status remove_nodes(osg_rewriter *rw)
{
    TRY(edit_nodes(rw, bypass));
    return rw->changes ? remove_unused_imports(rw) : OSG_OK;
}

static osg_status set_attributes(osg_rewriter *rw)
{
    return edit_nodes(rw, set_attributes_of);
}

static osg_status check_operand(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *operand = setting_get(options, "operand");
    return osg_setting_int(operand) < 0 ? setting_mismatch(ctx, operand, "operand", "0 or more")
                                        : OSG_OK;
}

const osg_pass pass_remove_nodes = {
    .version = OSG_PASS_VERSION,
    .name = "remove-nodes",
    .summary = "Remove nodes, and connect the readers of each node's output to its input.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            NODES_OPTION,
            {"operand", OSG_OPTION_INT, "0",
             "The position of the input that takes the output's place."},
            {0},
        },
    .run = remove_nodes,
    .check = check_operand,
};

const osg_pass pass_set_attributes = {
    .version = OSG_PASS_VERSION,
    .name = "set-attributes",
    .summary = "Set or remove attributes of nodes.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            NODES_OPTION,
            {"attributes", OSG_OPTION_ATTRIBUTES, NULL,
             "Attribute names with values; null removes one.", .required = true},
            {0},
        },
    .run = set_attributes,
};
