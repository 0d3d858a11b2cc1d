/* Pairs of nodes that ONNX Runtime merges into one, which changes the result: a Cast that loses
 * something before a Cast to a narrower type, even with its optimisations off, and a Pad of zeros
 * before some pools. Nearly any rewrite can bring such nodes together, so the driver separates them
 * again. Those that a model came with stay as they are. */
#ifndef REWRITE_PAIRS_H
#define REWRITE_PAIRS_H

#include "rewrite/rewriter.h"

/* Whether the node is all that stands between such a pair, were `with` to replace its output. */
bool keeps_pair_apart(const osg_node *node, const osg_value *with);

/* The pairs that the analysed model has before a pass. A failure stays on the context. */
const map *note_pairs(osg_model *model);

/* After it: puts a Reshape that changes nothing into each new pair. It also declares the shapes
 * of Slices at opset 10, which ONNX Runtime would infer wrongly. */
osg_status separate_pairs(osg_rewriter *rw, const map *pairs);

/* Whether each element of `x` keeps its value in that type. */
bool type_holds(osg_dtype type, const fact *x);

/* A number that no element of the value is below. */
double least_element(const osg_value *value);

#endif
