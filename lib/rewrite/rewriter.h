/* The rewriter as the built-in passes see it. They edit through the public functions too; what is
 * here gives them the analysis in full, and shortens what many of them do. */
#ifndef REWRITE_REWRITER_H
#define REWRITE_REWRITER_H

#include "analysis/analysis.h"
#include "rewrite/report.h"
#include "rewrite/setting.h"

#include <onnxsurgeon/match.h>
#include <onnxsurgeon/operator.h>

struct osg_rewriter {
    /* For passes. */
    osg_model *model;
    dim_pool *pool;
    int opset;     /* of the default domain */
    arena scratch; /* emptied when the rewriter moves on to another node */
    map memo;      /* emptied with it */
    arena arena;   /* freed when the pass ends */
    void *state;   /* the pass's own; `run` may set it for `rewrite` */
    size_t sweep;  /* counts from 1; 0 during `run` */
    void (*release_state)(void *state);

    const osg_pass *pass;
    op_traits root_traits; /* those that its roots name */
    op_cache roots;
    const pass_options *options;
    const osg_setting *only, *except;
    osg_report *report;
    report_step *step;

    osg_node *node; /* what notes are about, or NULL */
    const char *node_name, *op_type;
    const char *output_name; /* stands in for an empty `node_name` */
    osg_graph *graph;        /* where to emit */
    osg_node *before;
    uint32_t first_new_value, first_new_node; /* ids from here on were emitted for this node */
    uint64_t accounted_edits; /* the model's count of edits, less the uncommitted ones */
    map lists;    /* the tensors of the short INT64 lists that were emitted, by their elements */
    map flatness; /* what osg_is_flat has found */
    int oldest_opencv; /* what opencv_may_run has found, or 0 */
    size_t changes;
    size_t ticks;
    bool replaced, unreported, minds_rounding;
    bool halfway; /* `run` has edited the model, which need not be right again before it returns */
};

/* In `run`: removes what is unused so far, and makes `node` the one that is being rewritten, as it
 * would be in `rewrite`. NULL stands for the end of the main graph. */
osg_status rewriter_focus(osg_rewriter *rw, osg_node *node);

/* In `run`: runs another pass as part of this one, with or without options. Its declines are not
 * reported.
 */
osg_status rewriter_run(osg_rewriter *rw, const osg_pass *pass);
osg_status rewriter_run_with(osg_rewriter *rw, const osg_pass *pass, const pass_options *options);

/* In `run`: analyses the model anew, with assumptions that last until the pass ends. Each symbolic
 * dim of the inputs is at least `least_dim`, and the one called `batch`, unless that is NULL, is a
 * batch of at least 1. Dims and facts from before must not be used again. */
osg_status rewriter_reanalyse(osg_rewriter *rw, int64_t least_dim, const char *batch);

/* Counts a node towards the progress that the caller is told of. */
static inline osg_status rewriter_tick(osg_rewriter *rw)
{
    enum { NODES_PER_TICK = 4096 };
    size_t done = rw->ticks++;

    if (done % NODES_PER_TICK)
        return OSG_OK;
    return report_progress(rw->model->ctx, rw->pass->name, done, rw->model->node_count);
}

/* Emits before `before`, or at the end of `graph` if that is NULL. */
static inline void emit_at(osg_rewriter *rw, osg_graph *graph, osg_node *before)
{
    rw->graph = graph;
    rw->before = before;
}

/* guard.c: osg_rewriter_allows for the node that the driver is about to visit, with the reason in
 * the report. */
osg_status rewriter_admit(bool *admitted, osg_rewriter *rw, osg_node *node);

/* For the `run` of an OSG_ROUNDING pass in which few rewrites round. It turns off the guard on
 * rounding, and the pass must ask analysis/sensitivity.h itself. */
osg_status mind_rounding(osg_rewriter *rw);

/* What `only` and `except` are matched against: a nameless node goes by its first output. */
const char *selection_name(const osg_node *node);

/* What notes and new names go by, or NULL. */
const char *focus_name(const osg_rewriter *rw);

/* Whether the pass's roots name this standard operator or one of its traits. */
bool is_root_op(osg_rewriter *rw, const op_def *op);

/* unreached.c: declines for globs that match nothing, and for roots in the bodies of functions. */
void note_unreached(osg_rewriter *rw);

/* The first failure of an emitter, of the analysis or of an allocation, or OSG_OK. */
static inline osg_status rewriter_status(const osg_rewriter *rw)
{
    return rw->model->ctx->failure;
}

/* Removes the values that have lost their last use, and what only they needed. */
void remove_orphans(osg_model *model);

/* Commits a replacement or an edit; osg_changed supplies the words. */
void rewriter_count_change(osg_rewriter *rw);

/* replace.c: replaces the node's only result by a constant, and commits. */
osg_status replace_by_tensor(osg_rewriter *rw, osg_node *node, osg_tensor *tensor);

/* inline.c: replaces an If by one of its branches, and commits. */
osg_status inline_branch(osg_rewriter *rw, osg_node *node, const osg_graph *branch);

/* failing_bodies.c: what the driver does after a pass that changed the model. */
osg_status remove_failing_bodies(osg_rewriter *rw);

#endif
