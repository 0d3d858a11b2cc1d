/* Turns INT64 tensors into INT32 where their ranges prove that they fit.
 *
 *     wide = Cast(bytes, to=INT64)            wide = Cast(bytes, to=INT32)
 *     index = Mul(wide, int64 3)        ->    index = Mul(wide, int32 3)
 *     y = Gather(table, index)                y = Gather(table, index)
 *
 * The model's edges are retyped on request and Slice's bounds saturated. Then the operands that
 * share a type are tied together, ties are joined into regions, and each region narrows unless it
 * would only gain Casts. */
#include "narrow.h"

static void release(void *state)
{
    forget_survey(state);
}

static osg_status start(narrower *n)
{
    osg_rewriter *rw = n->rw;

    TRY(check_edge_names(rw));
    /* Asked once, since a nameless node goes by its output, which may be renamed. */
    bool *left_out = NEW_ARRAY(&rw->arena, bool, rw->model->node_ids);
    TRY(left_out ? survey(n) : OSG_ERR_MEMORY);
    for (size_t i = 0; left_out && i < n->nodes.count; i++)
        left_out[n->nodes.at[i]->id] = !rewriter_allows(rw, n->nodes.at[i]);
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
    rw->release_state = release;
    TRY(start(n));
    if (!n->values.count)
        return OSG_OK;
    TRY(read_large_constants(n));
    TRY(retype_inputs(n));
    TRY(survey(n));
    TRY(saturate_bounds(n));
    TRY(survey(n));
    TRY(retype_outputs(n));
    /* The Casts of one region can make its neighbour free to narrow. */
    do {
        changes = rw->changes;
        TRY(survey(n));
        TRY(find_ties(n));
        weigh_regions(n);
        TRY(narrow_regions(n));
    } while (rw->changes != changes);
    if (changes)
        osg_assume(rw, "dims fit INT32");
    return OSG_OK;
}

static osg_status explain_tie(osg_rewriter *rw, const tie *t)
{
    const char *op = t->node->op_type;

    switch (t->obstacle) {
    case LEFT_OUT:
        return OSG_OK;
    case UNKNOWN_OPERATOR:
        return osg_decline(rw, "we do not know which types %s takes", op);
    case STANDARD:
        if (!t->operand)
            return osg_decline(rw, "the standard has %s give INT64", op);
        return osg_decline(rw, "the standard has no INT32 for %s's %s", op, t->operand);
    case NO_KERNEL:
        return osg_decline(rw, "ONNX Runtime has no INT32 kernel for %s that does the same", op);
    case CONTAINER:
        return osg_decline(rw, "sequences, optionals and the operands of Scan keep their types");
    case PINNED:
        return osg_decline(rw, "the model refers to the result by name");
    case WIDE_CONSTANT:
        return osg_decline(rw, "a constant holds data beyond INT32");
    case UNPROVEN:
        return osg_decline(rw, "%s not proven to fit INT32",
                           t->node->has_graphs ? "a loop-carried value or a subgraph's result is"
                                               : "the values are");
    case WIDE_INSIDE:
        return osg_decline(rw, "a step inside %s could overflow INT32", op);
    case NO_OBSTACLE:
        break;
    }
    return osg_decline(rw, "%s would only gain Casts",
                       t->on_data ? "narrowing" : "shape arithmetic");
}

/* The last round changed nothing, so its ties are all that stays wide. */
static osg_status explain(osg_rewriter *rw, osg_node *node)
{
    const narrower *n = rw->state;

    for (const tie *t = n->ties[node->id]; t; t = t->next)
        TRY(explain_tie(rw, t));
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
             "Make INT64 inputs INT32, unless they are evidently wide: true, or their names."},
            {"outputs", OSG_OPTION_NAMES, "false",
             "Make INT64 outputs INT32 where they are proven to fit: true, or their names."},
            {0},
        },
    .run = narrow,
    .rewrite = explain,
};
