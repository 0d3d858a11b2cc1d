/* A region of the main graph, and the others of the same structure. */
#ifndef SURGERY_REGION_H
#define SURGERY_REGION_H

#include "declare.h"

typedef struct region {
    value_list inputs, outputs;
    const ir_type **types; /* of the outputs */
    node_list nodes;
    value_list weights; /* the constants that are not the same in all regions */
} region;

typedef VEC(region) region_list;

/* `regions` holds the example. Adds each region that is like it and overlaps no earlier one, fills
 * in the weights of all, and declines the near misses with their first difference. */
osg_status find_regions_like(region_list *regions, osg_rewriter *rw);

#endif
