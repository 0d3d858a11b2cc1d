/* The part of the main graph that lies between some inputs and some outputs. */
#ifndef SURGERY_CUT_H
#define SURGERY_CUT_H

#include "find.h"

typedef struct cut {
    osg_rewriter *rw;
    uint8_t *marks;    /* by the id of a value */
    size_t mark_count; /* values from here on are newer than the cut */
    value_list proven; /* needed and computed from outside the cut, but known all the same */
} cut;

/* Finds what `outputs` need, going back no further than `inputs`. Refuses if that takes in another
 * input of the model, and names the tensors that would close the cut. */
osg_status trace_cut(cut *c, osg_rewriter *rw, const value_list *inputs, const value_list *outputs);

/* The same, but sizes that can be read off the inputs' shapes may come from anywhere. */
osg_status trace_region(cut *c, osg_rewriter *rw, const value_list *inputs,
                        const value_list *outputs);

/* Finds all that `outputs` need. */
osg_status trace_upstream(cut *c, osg_rewriter *rw, const value_list *outputs);

bool cut_needs(const cut *c, const osg_value *value);
bool cut_contains(const cut *c, const osg_node *node);

#endif
