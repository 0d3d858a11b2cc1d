/* Retypes the regions that narrow, value by value. Types disagree until the last value is done, so
 * this goes by the plan, and asks the analysis about constants only. */
#include "narrow.h"

typedef struct applier {
    narrower *n;
    VEC(osg_node *) idle_casts; /* from INT32 to INT32 */
} applier;

typedef struct demand {
    bool narrow, wide, either;
} demand;

static demand demand_for(const narrower *n, const osg_value *value)
{
    demand d = {.wide = value->pinned};

    EACH_USE (use, value) {
        type_group *reader = reader_of(n, use);
        *(reader == &n->either ? &d.either : narrows(reader) ? &d.narrow : &d.wide) = true;
    }
    return d;
}

static void note_idle(applier *a, osg_node *cast)
{
    /* A failure stays on the context. */
    (void)(cast && vec_push(&a->n->memory, &a->idle_casts, cast));
}

/* Gives each use the type that it needs. One of `narrow` and `wide` is `value` itself. */
static osg_status redirect_uses(applier *a, osg_value *value, osg_value *narrow, osg_value *wide)
{
    narrower *n = a->n;

    if (!narrow || !wide)
        return rewriter_status(n->rw);
    for (osg_use *use = value->uses, *next; use; use = next) {
        type_group *reader = reader_of(n, use);
        next = use->next;
        if (use->node && use->node->id >= n->rw->first_new_node)
            continue;
        if (reader != &n->either && !narrows(reader)) {
            use_set(use, wide);
            continue;
        }
        if (reader == &n->either && is_cast_to(use->node, OSG_INT32))
            note_idle(a, use->node);
        osg_value *given = use->node ? narrow : fit_for_output(n->rw, narrow);
        TRY(rewriter_status(n->rw));
        use_set(use, given);
        TRY(given == narrow ? OSG_OK : declare_narrow(given));
    }
    return declare_narrow(narrow);
}

static osg_status narrow_constant(applier *a, osg_value *constant, demand d)
{
    osg_rewriter *rw = a->n->rw;
    osg_value *copy = emit_narrow_copy(rw, constant);

    TRY(redirect_uses(a, constant, copy, constant));
    pass_name_on(constant, copy);
    return osg_changed(rw, d.wide ? "copied a constant as INT32, and kept it for readers of INT64"
                                  : "narrowed a constant");
}

static osg_status narrow_fill(osg_rewriter *rw, osg_node *node)
{
    osg_tensor *fill = osg_attr_tensor(osg_node_attr(node, "value"), 0);
    fact f;

    TRY(fact_read(&f, &rw->scratch, rw->pool, fill, INT64_MAX));
    fill = narrow_tensor(rw, &f);
    return fill ? osg_node_set_tensor(node, "value", fill) : rewriter_status(rw);
}

/* The value itself becomes INT32, and a Cast serves those that need INT64. */
static osg_status narrow_result(applier *a, osg_value *value, demand d)
{
    osg_rewriter *rw = a->n->rw;
    const value_plan *plan = &a->n->plans[value->id];
    osg_node *node = value->producer;
    osg_value *wide = d.wide ? osg_emit_cast(rw, value, OSG_INT64) : value;

    if (node_is(node, "ConstantOfShape"))
        TRY(narrow_fill(rw, node));
    if (node_is(node, "Cast")) {
        osg_put_int(rw, node, "to", OSG_INT32);
        note_idle(a, plan->was_narrow || plan->producer_group ? node : NULL);
    }
    TRY(redirect_uses(a, value, value, wide));
    if (!d.wide)
        return plan->from_cast && !plan->was_narrow ? osg_changed(rw, "made a Cast give INT32")
                                                    : rewriter_status(rw);
    if (wide->output_count)
        value_swap_names(value, wide);
    return osg_changed(rw, "added a Cast to INT64");
}

/* The value stays INT64, and a Cast serves those that narrow. */
static osg_status add_narrow_form(applier *a, osg_value *value)
{
    osg_rewriter *rw = a->n->rw;
    const value_plan *plan = &a->n->plans[value->id];
    osg_value *from = plan->from_cast ? value->producer->inputs[0].value : value;
    osg_value *narrow = osg_emit_cast(rw, from, OSG_INT32);

    note_idle(a, plan->was_narrow ? osg_node_of(narrow) : NULL);
    TRY(redirect_uses(a, value, narrow, value));
    return plan->was_narrow ? rewriter_status(rw) : osg_changed(rw, "added a Cast to INT32");
}

static osg_status narrow_value(applier *a, osg_value *value)
{
    const value_plan *plan = &a->n->plans[value->id];
    demand d = demand_for(a->n, value);
    bool is_fixed = plan->source == FROM_CONSTANTS;
    bool is_free = plan->fits && !d.wide && (d.narrow || d.either) && (is_fixed || plan->from_cast);
    bool made_narrow = !is_fixed && narrows(plan->producer_group);

    if (!is_free && !made_narrow && !d.narrow)
        return OSG_OK;
    TRY(focus_on_value(a->n->rw, value));
    if (is_fixed)
        return narrow_constant(a, value, d);
    return is_free || made_narrow ? narrow_result(a, value, d) : add_narrow_form(a, value);
}

static osg_status report_groups(narrower *n, osg_node *node)
{
    for (type_group *group = n->groups[node->id]; group; group = group->next) {
        if (!narrows(group) || node_is(node, "Cast"))
            continue;
        TRY(rewriter_focus(n->rw, node));
        return osg_changed(n->rw, "narrowed %s", node->op_type);
    }
    return OSG_OK;
}

static osg_status remove_idle_cast(osg_rewriter *rw, osg_node *cast)
{
    bool is_ours = cast->id >= ((const narrower *)rw->state)->old_nodes;

    TRY(rewriter_focus(rw, NULL));
    if (cast->removed)
        return OSG_OK;
    TRY(rewriter_focus(rw, cast));
    TRY(osg_replace(rw, cast, cast->inputs[0].value));
    /* Do not report the removal of a Cast that this pass added. */
    rw->unreported = !is_ours;
    return osg_changed(rw, "removed a Cast");
}

static osg_status apply(narrower *n)
{
    applier a = {n};

    for (size_t i = 0; i < n->nodes.count; i++)
        TRY(report_groups(n, n->nodes.at[i]));
    for (size_t i = 0; i < n->values.count; i++) {
        TRY(rewriter_focus(n->rw, NULL));
        TRY(n->values.at[i]->removed ? OSG_OK : narrow_value(&a, n->values.at[i]));
    }
    for (size_t i = 0; i < a.idle_casts.count; i++)
        TRY(remove_idle_cast(n->rw, a.idle_casts.at[i]));
    return OSG_OK;
}

osg_status narrow_regions(narrower *n)
{
    uint64_t edits = n->rw->model->edits;
    osg_status status = apply(n);

    /* A half-narrowed model is invalid, so after a failure no edit counts as complete. */
    if (status != OSG_OK)
        n->rw->accounted_edits = edits;
    return status;
}
