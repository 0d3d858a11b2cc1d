/* What op_apply checks before and after it runs a row's functions. */
#ifndef OPS_CHECKS_H
#define OPS_CHECKS_H

#include "ops/rule.h"

/* Rejects wrong numbers of inputs and outputs, wrong attributes and wrong types, and gives the
 * outputs the types that follow. */
void check_signature(op_call *c);

/* The last bits of a Log or a MatMul differ between runtimes, which matters once a Floor or a
 * comparison depends on them. This marks a kernel's outputs that are approximate, and gives up on a
 * result that the last bits of an approximate input decide. */
void follow_rounding(op_call *c);

#endif
