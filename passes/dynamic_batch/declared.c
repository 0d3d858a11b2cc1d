/* An unknown operator that the user lists in `per-sample`. It gets the batch as a plugin of
 * TensorRT or a Conv does: along dim 0 of the inputs that hold samples, and of every output. */
#include "batch.h"

#include <string.h>

bool is_declared_per_sample(const osg_rewriter *rw, const osg_node *node)
{
    const osg_setting *listed = osg_rewriter_option(rw, "per-sample");

    return !node->op && !node->problem && !node->has_graphs &&
           (osg_setting_selects(listed, node->op_type) ||
            osg_setting_selects(listed, selection_name(node)));
}

osg_status redeclare_per_sample(osg_rewriter *rw, const osg_graph *graph, const char *old,
                                osg_dim size)
{
    osg_dim dims[OSG_MAX_RANK];

    EACH_NODE (node, graph) {
        EACH_SUBGRAPH (body, node)
            TRY(redeclare_per_sample(rw, body, old, size));
        for (size_t i = 0; is_declared_per_sample(rw, node) && i < node->output_count; i++) {
            const ir_type *type = node->outputs[i] ? value_type(node->outputs[i]) : NULL;
            if (!type || type->rank < 1 || !type->dims[0].name || strcmp(type->dims[0].name, old))
                continue;
            memcpy(dims, type->dims, type->rank * sizeof *dims);
            dims[0] = size;
            TRY(osg_value_declare(node->outputs[i], type->dtype, type->rank, dims));
            node_touch(node);
        }
    }
    return OSG_OK;
}

static batch_axis in_dim_0(promoter *p, const osg_value *value)
{
    return batch_on(p, was(p, value), 0, p->one);
}

osg_status promote_declared(promoter *p, osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_batched(p, node, i))
            continue;
        const osg_value *input = osg_node_input(node, i);
        batch_axis at = in_dim_0(p, input);
        if (has_offset(p, input))
            return refuse_node(p, node, "it reads indices that count through the whole batch");
        if (!at.batched || (p->strict && !same_batch_axis(at, batch_axis_of(p, input))))
            return refuse_node(p, node, "`per-sample` needs the batch in dim 0 of its inputs");
        move_input(p, node, i, at);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *output = node->outputs[i];
        if (output && !in_dim_0(p, output).batched)
            return refuse_node(p, node,
                               "`per-sample` needs each output declared with the batch in dim 0 "
                               "(replace-region takes `types` and `shapes`)");
        set_batch_axis(p, output, in_dim_0(p, output));
    }
    osg_assume(p->rw, "%s keeps samples apart along dim 0, as `per-sample` says", node->op_type);
    return OSG_OK;
}
