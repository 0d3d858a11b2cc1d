/* Turns INT64 tensors into INT32 where their ranges prove that they fit.
 *
 *     wide = Cast(bytes, to=INT64)            wide = Cast(bytes, to=INT32)
 *     index = Mul(wide, int64 3)        ->    index = Mul(wide, int32 3)
 *     y = Gather(table, index)                y = Gather(table, index)
 *
 * The model's inputs and outputs are retyped on request, and Slice's bounds are clamped to INT32.
 * Then each node's operands that must share a type form a type group, groups that share a tensor
 * form a region, and each region narrows unless it would only gain Casts. */
#include "narrow.h"

static osg_status start(narrower *n)
{
    osg_rewriter *rw = n->rw;

    TRY(check_option_names(rw));
    /* Apply `only` and `except` now: they know a nameless node by its output, which may be
     * renamed. */
    bool *left_out = NEW_ARRAY(&rw->arena, bool, rw->model->node_ids);
    TRY(left_out ? scan_values(n) : OSG_ERR_MEMORY);
    for (size_t i = 0; left_out && i < n->nodes.count; i++)
        left_out[n->nodes.at[i]->id] = !osg_rewriter_allows(rw, n->nodes.at[i]);
    n->left_out = left_out;
    n->old_nodes = rw->model->node_ids;
    return OSG_OK;
}

static osg_status narrow(osg_rewriter *rw)
{
    narrower *n = NEW(&rw->arena, narrower);
    size_t changes;

    if (!n)
        return OSG_ERR_MEMORY;
    n->rw = rw;
    rw->state = n;
    rw->release_state = forget_values;
    TRY(start(n));
    if (!n->values.count)
        return OSG_OK;
    TRY(read_large_constants(n));
    TRY(retype_inputs(n));
    TRY(scan_values(n));
    TRY(saturate_bounds(n));
    TRY(scan_values(n));
    TRY(retype_outputs(n));
    /* The Casts of one region can make its neighbour free to narrow. */
    do {
        changes = rw->changes;
        TRY(scan_values(n));
        TRY(find_type_groups(n));
        weigh_regions(n);
        TRY(narrow_regions(n));
    } while (rw->changes != changes);
    if (changes)
        osg_assume(rw, "dims fit INT32");
    return OSG_OK;
}

static osg_status explain_group(osg_rewriter *rw, const type_group *group)
{
    static const char *const reasons[] = {
        [NO_OBSTACLE] = "narrowing would only gain Casts",
        [UNKNOWN_OPERATOR] = "it is not known which types the operator takes",
        [STANDARD] = "ONNX requires INT64 for its ",
        [NO_KERNEL] = "ONNX Runtime has no INT32 kernel for it that does the same",
        [CONTAINER] = "sequences, optionals and the operands of Scan keep their types",
        [PINNED] = "training or quantisation annotations refer to its result",
        [WIDE_CONSTANT] = "a constant holds data beyond INT32",
        [UNPROVEN] = "its values are not proven to fit INT32",
        [WIDE_INSIDE] = "a step inside it could overflow INT32",
    };
    const char *why = reasons[group->obstacle],
               *operand = group->operand ? group->operand : "output";

    if (group->obstacle == LEFT_OUT)
        return OSG_OK;
    if (group->obstacle == NO_OBSTACLE && !group->on_data)
        why = "shape arithmetic would only gain Casts";
    if (group->obstacle == UNPROVEN && group->node->has_graphs)
        why = "a loop-carried value or a subgraph's result is not proven to fit INT32";
    return osg_decline(rw, "%s stays INT64: %s%s", group->node->op_type, why,
                       group->obstacle == STANDARD ? operand : "");
}

/* The last round changed nothing, so its type groups are exactly those that stay INT64. */
static osg_status explain(osg_rewriter *rw, osg_node *node)
{
    const narrower *n = rw->state;

    for (const type_group *group = n->groups[node->id]; group; group = group->next)
        TRY(explain_group(rw, group));
    return OSG_OK;
}

const osg_pass pass_narrow_int64 = {
    .version = OSG_PASS_VERSION,
    .name = "narrow-int64",
    .summary = "Turn INT64 tensors into INT32 where they are proven to fit.",
    .effect = OSG_EXACT,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_NAMES, "false",
             "Make INT64 inputs INT32, unless the model shows that they hold larger numbers: true, "
             "or their names."},
            {"outputs", OSG_OPTION_NAMES, "false",
             "Make INT64 outputs INT32 where they are proven to fit: true, or their names."},
            {0},
        },
    .run = narrow,
    .rewrite = explain,
};
