/* Putting one value in the place of another, so that the names that matter stay. */
#include "rewrite/emit.h"

static bool is_new(const osg_rewriter *rw, const osg_node *node)
{
    return node && node->id >= rw->first_new_node;
}

/* What was emitted may be computed from the old value, so it keeps reading that. */
static bool redirect_nodes(const osg_rewriter *rw, osg_value *old, osg_value *with)
{
    bool any = false;

    for (osg_use *use = old->uses, *next; use; use = next) {
        next = use->next;
        if (use->node && !is_new(rw, use->node) && use->node != with->producer) {
            use_set(use, with);
            any = true;
        }
    }
    return any;
}

static void redirect_outputs(osg_value *old, osg_value *with)
{
    for (osg_use *use = old->uses, *next; use && old->output_count; use = next) {
        next = use->next;
        if (!use->node)
            use_set(use, with);
    }
    if (with->output_count)
        value_drop_annotation(with);
}

static void take_over(osg_value *old, osg_value *with)
{
    value_swap_names(old, with);
    with->pinned = old->pinned;
    old->pinned = false;
    redirect_outputs(old, with);
    if (old->annotation && with->producer && !with->annotation && !with->output_count) {
        with->annotation = old->annotation;
        with->annotation->use.value = with;
        old->annotation = NULL;
    }
}

static bool has_name_to_keep(const osg_value *value)
{
    return value->output_count || value->pinned;
}

/* Returns whether anything changed. `is_fresh` says that `with` was emitted for this alone. */
static bool replace_value(osg_rewriter *rw, osg_value *old, osg_value *with, bool is_fresh)
{
    osg_node *node = old->producer;
    bool renamable = with->graph == old->graph && !has_name_to_keep(with) &&
                     (with->producer || (is_fresh && !(with->input && has_name_to_keep(old))));
    bool needs_identity = has_name_to_keep(old) && !renamable;
    osg_value *identity = NULL;

    if (needs_identity && !(node_is(node, "Identity") && node->inputs[0].value == with)) {
        emit_at(rw, node->graph, node);
        identity = emit(rw, "Identity", with);
        if (!identity)
            return false;
    }
    bool changed = redirect_nodes(rw, old, with);
    if (identity)
        take_over(old, identity);
    else if (renamable && !is_fresh && old->graph->owner && !old->pinned)
        redirect_outputs(old, with); /* a subgraph's outputs go by position */
    else if (renamable && (is_fresh || has_name_to_keep(old)))
        take_over(old, with);
    value_orphan(old);
    return changed || identity || !needs_identity;
}

static void pass_on_name(const osg_rewriter *rw, osg_node *node, osg_node *successor)
{
    if (!is_new(rw, successor) || successor->origin || !node_is_unused(node))
        return;
    const char *name = successor->name;
    successor->name = node->name;
    successor->origin = node->origin;
    node->name = name;
}

static osg_status replace(osg_rewriter *rw, osg_node *node, osg_value *const *with, size_t count)
{
    osg_context *ctx = rw->model->ctx;
    osg_node *successor = NULL;
    bool changed = false;

    TRY(rewriter_status(rw));
    for (size_t i = 0; i < count; i++)
        if (with[i] && (with[i]->removed || !graph_encloses(with[i]->graph, node->graph)))
            return fail(ctx, OSG_ERR_ARGUMENT, "\"%s\" is not in scope where it would replace %s",
                        with[i]->name, node_label(&rw->scratch, node));
    for (size_t i = 0; i < count; i++) {
        osg_value *old = osg_node_output(node, i);
        if (!old || !with[i] || with[i] == old)
            continue;
        bool is_fresh = with[i]->id >= rw->first_new_value && !with[i]->inherits;
        changed |= replace_value(rw, old, with[i], is_fresh);
        with[i]->inherits |= is_fresh;
        successor = successor || !is_fresh ? successor : with[i]->producer;
    }
    TRY(rewriter_status(rw));
    pass_on_name(rw, node, successor);
    rw->replaced = true;
    if (changed)
        rewriter_count_change(rw);
    return OSG_OK;
}

osg_status osg_replace(osg_rewriter *rw, osg_node *node, osg_value *with)
{
    return replace(rw, node, &with, 1);
}

osg_status osg_replace_all(osg_rewriter *rw, osg_node *node, osg_value *const *with)
{
    return replace(rw, node, with, node->output_count);
}

osg_status replace_by_tensor(osg_rewriter *rw, osg_node *node, osg_tensor *tensor)
{
    osg_value *value = node->outputs[0];
    const fact *f = fact_of(value);

    /* Most of an export's nodes go this way, so where it can the value stays, with its name and its
     * fact, and its users need no new analysis. */
    if (node->output_count != 1 || !value->uses || has_name_to_keep(value) || !f->data ||
        f->approximate || rw->model->ir_version < 4 || rewriter_status(rw) != OSG_OK)
        return osg_replace(rw, node, osg_emit_tensor(rw, tensor));
    node_become_initializer(node, tensor);
    rw->replaced = true;
    rewriter_count_change(rw);
    return OSG_OK;
}
