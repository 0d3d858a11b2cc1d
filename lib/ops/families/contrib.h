/* What the rows of ONNX Runtime's own domain share. They have shape rules only, list only the
 * attributes that those read, and allow every floating type, since each provider has its own. */
#ifndef OPS_FAMILIES_CONTRIB_H
#define OPS_FAMILIES_CONTRIB_H

#include "ops/families/common/named_dims.h"

#define CONTRIB(op) .name = op, .domain = "com.microsoft", .since = 1
#define ANY_FLOAT (FLOATS | BFLOAT)
#define FLOAT_TYPES TYPES({T, ANY_FLOAT})

/* clang-format off */
#define MAYBE(name, type) {name, type, DATA, OPTIONAL}
#define NEEDED_INT(name) {name, OSG_ATTR_INT, .required = true}
/* clang-format on */

#endif
