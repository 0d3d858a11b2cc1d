/* FLOAT16 and BFLOAT16 arithmetic as a GPU does it: each node computes in FLOAT, and its results
 * are rounded. ONNX Runtime's CPU provider leaves out that rounding between most nodes, which hides
 * overflow, and has few kernels for BFLOAT16. */
#ifndef RUNTIME_ROUNDED_H
#define RUNTIME_ROUNDED_H

#include "ops/table.h"
#include "runtime/session.h"

#define HALVES (ONLY(OSG_FLOAT16) | BFLOAT)

/* Which of those two types the nodes of the analysed graph read or give, subgraphs included. */
type_set halves_in(const osg_graph *graph);

/* Edits a twin so that the runtime rounds. Its tensors keep their names and types. */
osg_status round_halves(osg_model *twin);

/* As session_open without optimisations, in that arithmetic. */
osg_status session_open_rounded(session *s, osg_model *model, const extra_output *extra,
                                size_t count);

/* halves_in for the analysed model and the functions that it calls. */
osg_status find_halves(type_set *out, osg_model *model);

#endif
