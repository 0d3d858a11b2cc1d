/* The faults that ONNX's own inference finds, in subgraphs and in each call of a function.
 *
 * A node that would fail may stay where it need not run, and exporters write such branches. But the
 * checker and ONNX Runtime reject the whole model if they can see the failure. They know less than
 * the analysis: declarations, constants and fixed dims, but no computed numbers. So the rows are
 * applied once more, to just that knowledge. */
#ifndef ANALYSIS_EVIDENT_H
#define ANALYSIS_EVIDENT_H

#include "analysis/analysis.h"

/* Whether the node may have such a fault, or hold one, although the analysis found no problem. */
bool may_hide_fault(const osg_node *node);

/* Also drops the inner declarations that some call or subgraph contradicts. The model must be
 * analysed and annotated. */
osg_status refuse_evident_faults(osg_model *model);

/* A recipe lets a function or a subgraph keep a node whose failure is not evident. A direct edit
 * must not add such a node. An edit is known to be direct only until a pass has run. */
bool is_edited_by_hand(const osg_node *node);

#endif
