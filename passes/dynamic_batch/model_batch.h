/* Which inputs and outputs of the model have the batch, and what size it has. */
#ifndef DYNAMIC_BATCH_MODEL_BATCH_H
#define DYNAMIC_BATCH_MODEL_BATCH_H

#include "batch.h"

typedef struct batch_input {
    osg_value *value;
    int axis;
} batch_input;

typedef struct model_batch {
    osg_rewriter *rw;
    const char *name;
    VEC(batch_input) inputs; /* those that hold samples; never empty */
    int64_t exported;        /* the batch to promote from, or -1 */
    bool symbolic;           /* some input's batch is symbolic */
    bool one_batch;          /* the inputs' batches are known to be one size */
    bool has_other_axis;     /* some input has the batch's name on an axis other than 0 */
    bool *batched_outputs;   /* by output: it has the batch even if it reads no sample's data */
} model_batch;

/* inputs.c */
osg_status choose_inputs(model_batch *mb);
const osg_setting *axis_setting(const model_batch *mb, const osg_value *value);
int requested_axis(const model_batch *mb, const osg_value *value, int rank);
dim batch_of(batch_input input);
osg_status declare_batch(const model_batch *mb, osg_dim size);
void report_shared_inputs(const model_batch *mb);

/* exported.c: what the model's operators show about its batch. These edit nothing. */

/* Analyses the model as if each input had that batch, until the next edit or supposition. */
osg_status suppose_batch(const model_batch *mb, dim batch);
osg_status suppose_nothing(const model_batch *mb);

/* The one size of the first input's batch at which the model can run, or -1. */
int64_t only_size(const model_batch *mb);

/* The first input whose batch may differ from that of `known` in a run that works, or NULL. If
 * `size` is positive, that is the batch of `known`. */
const batch_input *first_independent(const model_batch *mb, const batch_input *known, int64_t size);

/* outputs.c. Call the first at the exported batch size, before any shape is folded. */
osg_status choose_batched_outputs(model_batch *mb);
osg_status finish_output(const model_batch *mb, promoter *p, size_t index);

#endif
