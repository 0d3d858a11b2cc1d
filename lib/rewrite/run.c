/* The driver of a pass: it visits the nodes in order, keeps the analysis current on the way, and
 * removes what a rewrite left unused. */
#include "rewrite/run.h"

#include "rewrite/pairs.h"
#include "rewrite/rewriter.h"

#include <time.h>

/* One sweep follows a change to the end of the graph, so a pass that needs this many is undoing its
 * own work. */
enum { MOST_SWEEPS = 1000 };

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static const void *find_root(const op_def *op, const void *rewriter)
{
    const osg_rewriter *rw = rewriter;
    bool is_named = op->traits & rw->root_traits || has_word(rw->pass->roots, op->name);

    return is_named && !op->domain ? op : NULL;
}

bool is_root_op(osg_rewriter *rw, const op_def *op)
{
    return op && op_answer(&rw->roots, op, find_root, rw);
}

static bool is_root(osg_rewriter *rw, const osg_node *node)
{
    return !node->problem && (!rw->pass->roots || is_root_op(rw, node->op));
}

/* In order, so that the nodes after them find their facts current however many were emitted. */
static void analyse_emitted(osg_node *node, uint32_t first_id)
{
    osg_node *first = node;

    while (first->previous && first->previous->id >= first_id)
        first = first->previous;
    for (; first != node; first = first->next)
        analyse_node(first);
}

static osg_status visit(osg_rewriter *rw, osg_node *node)
{
    uint32_t first_id = rw->model->node_ids;
    size_t changes = rw->changes;
    bool admitted;

    TRY(rewriter_admit(&admitted, rw, node));
    if (!admitted)
        return OSG_OK;
    TRY(rewriter_focus(rw, node));
    uint64_t edits = rw->model->edits;
    TRY(rw->pass->rewrite(rw, node));
    if (rw->model->edits == edits && !rw->unreported)
        return OSG_OK;
    if (rw->changes > changes && !node->removed)
        analyse_emitted(node, first_id);
    return rewriter_focus(rw, NULL);
}

static osg_status sweep(osg_rewriter *rw, osg_graph *graph)
{
    EACH_NODE (node, graph) {
        TRY(rewriter_tick(rw));
        if (node->stale) {
            analyse_node(node);
            TRY(rewriter_status(rw));
        }
        if (is_root(rw, node))
            TRY(visit(rw, node));
        else if (!node->has_graphs)
            continue;
        analyse_node(node);
        for (osg_graph *body = node->problem ? NULL : node_next_graph(node, NULL);
             body && !node->removed; body = node_next_graph(node, body))
            TRY(sweep(rw, body));
        analyse_node(node);
        TRY(rewriter_status(rw));
    }
    return OSG_OK;
}

static osg_status run_to_end(osg_rewriter *rw)
{
    if (rw->pass->run) {
        TRY(rewriter_tick(rw));
        TRY(rewriter_focus(rw, NULL));
        TRY(rw->pass->run(rw));
        TRY(rewriter_focus(rw, NULL));
        rw->halfway = false;
        TRY(analyse_model(rw->model));
    }
    size_t notes_of_run = rw->step->notes.count;
    for (size_t before = SIZE_MAX; rw->pass->rewrite && before != rw->changes;) {
        if (++rw->sweep > MOST_SWEEPS)
            return osg_refuse(
                rw,
                "it still changes the model after %d sweeps over the nodes. Its rewrites "
                "probably undo each other: correct the pass, or leave it out",
                MOST_SWEEPS);
        before = rw->changes;
        rw->ticks = 0;
        report_drop_declines(rw->step, notes_of_run);
        /* A rewrite may have put a node before one that it reads. */
        TRY(model_sort_and_check(rw->model));
        TRY(sweep(rw, rw->model->graph));
        TRY(rewriter_focus(rw, NULL));
    }
    return rewriter_status(rw);
}

static osg_status run_and_separate_pairs(osg_rewriter *rw)
{
    const map *pairs = note_pairs(rw->model);
    osg_status status = run_to_end(rw);

    if (status == OSG_OK)
        status = separate_pairs(rw, pairs);
    /* Without memory to part the new pairs, ONNX Runtime might miscompute the model. */
    rw->halfway |= status == OSG_ERR_MEMORY && rw->changes;
    return status;
}

static void release(osg_rewriter *rw)
{
    if (rw->release_state)
        rw->release_state(rw->state);
    map_free(&rw->memo);
    map_free(&rw->lists);
    map_free(&rw->flatness);
    arena_free(&rw->scratch);
    arena_free(&rw->arena);
}

static osg_rewriter new_rewriter(osg_report *report, report_step *step, osg_model *model,
                                 const osg_pass *pass, const pass_options *options)
{
    osg_rewriter rw = {.model = model,
                       .pool = model->analysis->pool,
                       .opset = osg_model_opset(model, ""),
                       .scratch = {.ctx = model->ctx},
                       .arena = {.ctx = model->ctx},
                       .memo = {.ctx = model->ctx},
                       .lists = {.ctx = model->ctx},
                       .flatness = {.ctx = model->ctx},
                       .pass = pass,
                       .root_traits = pass->roots ? traits_named(pass->roots) : 0,
                       .options = options,
                       .report = report,
                       .step = step,
                       .accounted_edits = model->edits};

    rw.only = osg_rewriter_option(&rw, "only");
    rw.except = osg_rewriter_option(&rw, "except");
    return rw;
}

osg_status rewriter_run(osg_rewriter *rw, const osg_pass *pass)
{
    static const pass_options none = {0};

    return rewriter_run_with(rw, pass, &none);
}

osg_status rewriter_run_with(osg_rewriter *rw, const osg_pass *pass, const pass_options *options)
{
    size_t notes = rw->step->notes.count;

    TRY(rewriter_focus(rw, NULL));
    TRY(analyse_model(rw->model));
    osg_rewriter inner = new_rewriter(rw->report, rw->step, rw->model, pass, options);
    osg_status status = run_to_end(&inner);
    release(&inner);
    report_drop_declines(rw->step, notes);
    rw->opset = osg_model_opset(rw->model, "");
    rw->pool = inner.pool;
    rw->changes += inner.changes;
    rw->accounted_edits = inner.accounted_edits;
    rw->halfway |= inner.halfway;
    return status;
}

osg_status rewriter_reanalyse(osg_rewriter *rw, int64_t least_dim, const char *batch)
{
    TRY(reanalyse_model(rw->model, least_dim, batch));
    rw->pool = rw->model->analysis->pool;
    return OSG_OK;
}

/* A half edited model is never saved, so the report must not list its changes. */
static void drop_reported_changes(osg_rewriter *rw)
{
    rw->changes = 0;
    for (size_t i = 0; i < rw->step->notes.count; i++)
        ((osg_note *)rw->step->notes.at[i])->kind = OSG_NOTE_DECLINED;
    report_drop_declines(rw->step, 0);
}

osg_status pass_execute(size_t *changes, osg_report *report, osg_model *model, const osg_pass *pass,
                        const pass_options *options)
{
    double start = now();
    osg_context *ctx = model->ctx;
    report_step *step =
        report_step_for(report, options, pass->name, pass->effect, model->node_count);

    *changes = 0;
    if (!step)
        return OSG_ERR_MEMORY;
    if (model->spoiled)
        return model_prepare(model);
    TRY(analyse_model(model));

    osg_rewriter rw = new_rewriter(report, step, model, pass, options);
    size_t nodes = model->node_count;
    uint64_t edits = model->edits;
    report_drop_declines(step, 0);
    note_unreached(&rw);
    model->tracks_orphans = true;
    osg_status status = run_and_separate_pairs(&rw);
    if (status == OSG_OK && rw.changes)
        status = remove_failing_bodies(&rw);
    if (status != OSG_OK && !ctx->failure)
        fail(ctx, status, "%s failed without a message", pass->name);
    model->spoiled = status != OSG_OK && (rw.halfway || rw.accounted_edits != model->edits);
    if (model->spoiled)
        drop_reported_changes(&rw);
    /* Facts that a failure cut short, or that rest on the pass's assumption, go with it. */
    if (status != OSG_OK || (model->analysis && model->analysis->supposes))
        discard_analysis(model);
    remove_orphans(model);
    model->tracks_orphans = false;
    model->idle_edits += rw.changes ? 0 : model->edits - edits;
    model->has_run_a_pass |= status == OSG_OK;
    release(&rw);

    *changes = rw.changes;
    step->shown.changes += rw.changes;
    step->shown.nodes_after += model->spoiled ? 0 : model->node_count - nodes;
    step->shown.seconds += now() - start;
    return status;
}

static bool any_changes(const osg_report *report)
{
    for (size_t i = 0; i < osg_report_step_count(report); i++)
        if (osg_report_step(report, i)->changes)
            return true;
    return false;
}

osg_status passes_finish(osg_report *report, osg_model *model)
{
    size_t corrected = 0;

    TRY(analyse_model(model));
    TRY(refuse_contradictions(model));
    /* A model that no pass changed keeps its bytes, as far as they are valid. */
    TRY(annotate_model(&corrected, model, any_changes(report) ? CORRECT_STALE : CORRECT_INVALID));
    if (!corrected)
        return OSG_OK;
    report_step *step = report_step_for(report, model, "annotations", OSG_EXACT, model->node_count);
    for (size_t i = 0; step && i < corrected; i++)
        report_add(report, step, OSG_NOTE_CHANGED,
                   "corrected a declared type or shape that was wrong or missing", NULL);
    if (step)
        step->shown.changes += corrected;
    return model->ctx->failure;
}
