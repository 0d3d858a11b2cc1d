/* Removing many inputs or outputs in one walk. One at a time, each would move all those after it.
 */
#ifndef IR_PRUNE_H
#define IR_PRUNE_H

#include "ir/ir.h"

/* The one at `first + i` goes if `gone[i]`, for i below `count`. The rest keep their order. */
typedef struct pruning {
    const bool *gone;
    size_t first, count;
} pruning;

void node_prune_inputs(osg_node *node, pruning which);
void node_prune_outputs(osg_node *node, pruning which); /* those that go must be unused */
void graph_prune_outputs(osg_graph *graph, pruning which);

#endif
