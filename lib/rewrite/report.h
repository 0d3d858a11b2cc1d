/* Filling in a report. */
#ifndef REWRITE_REPORT_H
#define REWRITE_REPORT_H

#include "base/arena.h"
#include "base/map.h"

#include <onnxsurgeon/relation.h>
#include <onnxsurgeon/report.h>

enum { NAMED_NODES = 5 };

typedef struct report_note {
    osg_note shown;
    const char *nodes[NAMED_NODES];
} report_note;

typedef struct report_step {
    osg_step shown;
    VEC(const osg_note *) notes;
    const char *samples; /* the folder that the pass measured on, or NULL */
    double max_error;    /* the relative L2 error that it allowed itself, or 0 */
} report_step;

/* The step for `key`, added if it is new; NULL if memory ran out. */
report_step *report_step_for(osg_report *report, const void *key, const char *pass,
                             osg_effect effect, size_t nodes);

/* Counts equal texts together. `node` may be NULL. */
bool report_add(osg_report *report, report_step *step, osg_note_kind kind, const char *words,
                const char *node);

/* Tells the verifier how to judge a pass that trades precision. `samples` may be NULL. */
bool report_measured(osg_report *report, report_step *step, const char *samples, double max_error);

/* Copies the relation. */
bool report_relate(osg_report *report, const report_step *step, const osg_relation *relation);

/* Adds the steps of a later run on the same model. `later` is freed with `report`, whatever
 * happens. */
bool report_append(osg_report *report, osg_report *later);

/* The last one, if the run of the step that is under way gave it; else NULL. */
const osg_relation *report_last_relation(const osg_report *report, const report_step *step);

/* Only what is declined in the end is worth reporting, so each sweep starts over. This drops the
 * declines among the notes from number `from` on. */
void report_drop_declines(report_step *step, size_t from);

#endif
