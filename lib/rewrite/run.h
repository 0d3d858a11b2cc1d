/* Running passes: what lib/recipe needs of the rewriter. */
#ifndef REWRITE_RUN_H
#define REWRITE_RUN_H

#include "rewrite/setting.h"

#include <onnxsurgeon/report.h>

/* NULL if memory ran out. */
osg_report *report_new(osg_context *ctx);

/* Runs the pass until it changes nothing, and records that in the report. Runs with the same
 * `options` pointer add up in one step, so a repeated entry is reported once. */
osg_status pass_execute(size_t *changes, osg_report *report, osg_model *model, const osg_pass *pass,
                        const pass_options *options);

/* Ends a recipe: fails unless the model is valid, and corrects annotations that are provably
 * wrong, in a step of its own if there are any. */
osg_status passes_finish(osg_report *report, osg_model *model);

#endif
