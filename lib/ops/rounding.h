/* The last bits of Log, of a sum or of a MatMul differ between runtimes, and ours are as good as
 * any, until a Floor or a comparison makes a whole number of them. */
#ifndef OPS_ROUNDING_H
#define OPS_ROUNDING_H

#include "ops/rule.h"

/* After the kernel has run: marks the outputs that are approximate, and gives up on a result that
 * the last bits of an approximate input decide. */
void follow_rounding(op_call *c);

#endif
