/* What a running pass is told, and what it tells the report. */
#include "rewrite/rewriter.h"

#include <stdio.h>
#include <string.h>

osg_model *osg_rewriter_model(const osg_rewriter *rw)
{
    return rw->model;
}

void *osg_rewriter_payload(const osg_rewriter *rw)
{
    return rw->pass->payload;
}

const osg_setting *osg_rewriter_option(const osg_rewriter *rw, const char *name)
{
    if (!name)
        return rw->options->given;
    return rw->options->complete ? setting_get(rw->options->complete, name) : NULL;
}

dim osg_dim_from_int(osg_rewriter *rw, int64_t n)
{
    return dim_const(rw->pool, n);
}

const char *focus_name(const osg_rewriter *rw)
{
    return rw->node_name && !*rw->node_name && rw->output_name ? rw->output_name : rw->node_name;
}

static void add_note(osg_rewriter *rw, osg_note_kind kind, const char *format, va_list args)
{
    char words[MESSAGE_SIZE];

    vsnprintf(words, sizeof words, format, args);
    report_add(rw->report, rw->step, kind, words, focus_name(rw));
}

void rewriter_count_change(osg_rewriter *rw)
{
    rw->changes++;
    rw->halfway |= !rw->sweep;
    rw->unreported = true;
    rw->accounted_edits = rw->model->edits;
}

osg_status osg_changed(osg_rewriter *rw, const char *format, ...)
{
    va_list args;

    TRY(rewriter_status(rw));
    if (!rw->replaced)
        rewriter_count_change(rw);
    rw->accounted_edits = rw->model->edits;
    va_start(args, format);
    if (rw->unreported)
        add_note(rw, OSG_NOTE_CHANGED, format, args);
    va_end(args);
    rw->replaced = rw->unreported = false;
    return rewriter_status(rw);
}

osg_status osg_decline(osg_rewriter *rw, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_note(rw, OSG_NOTE_DECLINED, format, args);
    va_end(args);
    return OSG_OK;
}

void osg_assume(osg_rewriter *rw, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_note(rw, OSG_NOTE_ASSUMED, format, args);
    va_end(args);
}

osg_status osg_refuse(osg_rewriter *rw, const char *format, ...)
{
    char words[MESSAGE_SIZE];
    const char *label = rw->node ? node_label(&rw->scratch, rw->node) : "";
    va_list args;

    TRY(rewriter_status(rw));
    va_start(args, format);
    vsnprintf(words, sizeof words, format, args);
    va_end(args);
    return fail(rw->model->ctx, OSG_ERR_REFUSED, "%s: %s%s%s", rw->pass->name, label,
                rw->node ? ": " : "", words);
}

void remove_orphans(osg_model *model)
{
    while (model->orphans) {
        osg_value *value = model->orphans;
        model->orphans = value->next_orphan;
        value->orphaned = false;
        if (value->removed || value_is_used(value))
            continue;
        if (value->producer && node_is_unused(value->producer))
            osg_node_remove(value->producer);
        else if (!value->producer && osg_value_constant(value))
            value_remove(value);
    }
}

osg_status rewriter_focus(osg_rewriter *rw, osg_node *node)
{
    osg_model *model = rw->model;

    if (rw->unreported)
        TRY(osg_changed(rw, "replaced %s", rw->op_type ? rw->op_type : "a node"));
    TRY(rewriter_status(rw));
    if (!rw->sweep) {
        rw->halfway |= rw->accounted_edits != model->edits;
        TRY(node ? rewriter_tick(rw) : OSG_OK);
    }
    if (model->orphans)
        remove_orphans(model);
    if (rw->memo.capacity)
        map_free(&rw->memo);
    arena_clear(&rw->scratch);
    rw->node = node;
    /* Most nodes are left alone, and reading each name would cost a cache miss. */
    rw->node_name = node ? node->name : NULL;
    rw->output_name =
        node && node->output_count && node->outputs[0] ? node->outputs[0]->name : NULL;
    rw->op_type = node ? node->op_type : NULL;
    rw->first_new_value = model->value_ids;
    rw->first_new_node = model->node_ids;
    rw->accounted_edits = model->edits;
    rw->replaced = false;
    emit_at(rw, node ? node->graph : model->graph, node);
    return OSG_OK;
}
