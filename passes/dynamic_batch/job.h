/* One run of dynamic-batch: where the model's edges have the batch, and what size it has. */
#ifndef DYNAMIC_BATCH_JOB_H
#define DYNAMIC_BATCH_JOB_H

#include "batch.h"

typedef struct batch_input {
    osg_value *value;
    int axis;
} batch_input;

typedef struct job {
    osg_rewriter *rw;
    const char *name;
    VEC(batch_input) inputs; /* those that hold samples; never empty */
    int64_t exported;        /* the batch to promote from, or -1 */
    bool symbolic;           /* some input's batch is */
    bool tied;               /* the inputs' batches are known to be one size */
    bool strays;             /* some input has the batch's name on an axis other than 0 */
    bool *stacked;           /* by output: it has the batch even if it reads no sample's data */
} job;

/* inputs.c */
osg_status choose_inputs(job *j);
const osg_setting *axis_setting(const job *j, const osg_value *value);
int batch_axis(const job *j, const osg_value *value, int rank);
dim batch_of(batch_input input);
osg_status declare_batch(const job *j, osg_dim size);
void report_shared_inputs(const job *j);

/* exported.c: what the model's operators show about its batch. These edit nothing. */

/* Analyses the model as if each input had that batch, until the next edit or supposition. */
osg_status suppose_batch(const job *j, dim batch);
osg_status suppose_nothing(const job *j);

/* The one size of the first input's batch at which the model can run, or -1. */
int64_t only_size(const job *j);

/* The first input with which the model may run although its batch is not that of `known`; else
 * NULL. If `size` is positive, that is the batch of `known`. */
const batch_input *first_untied(const job *j, const batch_input *known, int64_t size);

/* outputs.c. Choose at the export's batch, before any shape is folded. */
osg_status choose_stacked_outputs(job *j);
osg_status place_output(const job *j, promoter *p, size_t index);

#endif
