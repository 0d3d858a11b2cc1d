/* What the files that count a model's costs share. */
#ifndef INSPECT_COSTS_H
#define INSPECT_COSTS_H

#include "amount.h"
#include "outline.h"

/* The arrays go by the items' numbers. */
typedef struct census {
    const outline *outline; /* its arena is for scratch */
    arena *results;
    bool *varies; /* with the model's inputs, so its results are activations */
    bool *dead;   /* it lies in a body that never runs */
    const osg_cost **costs;
} census;

/* costs.c: as osg_count_costs, but sizes that name no dim are ignored. */
osg_status count_costs(osg_costs *out, arena *results, osg_model *model, const osg_dim_size *sizes,
                       size_t size_count, const osg_view *wanted, const osg_target *target);

/* census.c: the total and the lists. */
void take_census(osg_costs *out, census *c);
dim_factors bytes_of(const osg_value *value);

/* peak.c, after the census. */
void find_peak(osg_costs *out, const census *c);

/* sizes.c. Each size must name a dim of one of the models; `b` may be NULL. */
osg_status check_sizes(osg_model *a, osg_model *b, const osg_dim_size *sizes, size_t count);

/* Edits the declarations, so it is for a twin. */
osg_status analyse_at_sizes(osg_model *twin, const osg_dim_size *sizes, size_t count);

#endif
