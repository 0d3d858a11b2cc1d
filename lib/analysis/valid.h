/* What must hold of an edited model before it is saved. */
#ifndef ANALYSIS_VALID_H
#define ANALYSIS_VALID_H

#include "ops/fact.h"

/* In what a declaration contradicts the proven fact: "type", "rank" or "shape"; or NULL. */
const char *declaration_contradicts(const ir_type *type, const fact *f);

/* Provably, in kind or in element type. */
bool differ_in_type(const fact *a, const fact *b);

/* Refuses what makes the model invalid ONNX, and corrects the declarations that are not the
 * user's interface. After a recipe the facts are current, and this mostly only walks the graph. */
osg_status require_valid(osg_model *model);

#endif
