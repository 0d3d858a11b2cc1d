/* ONNX Runtime on the CPU. A table's version is the release's minor number: 17 for 1.17. */
#ifndef TARGET_ONNXRUNTIME_H
#define TARGET_ONNXRUNTIME_H

#include "target/rule.h"

enum { FIRST_OUTPUT = 100 }; /* an operand's position: an input's, or this plus an output's */

#define SINGLES (ONLY(OSG_FLOAT16) | ONLY(OSG_FLOAT))
#define SHORT_INTS (ONLY(OSG_INT16) | ONLY(OSG_UINT16))
#define PLAIN (NUMBERS | ONLY(OSG_BOOL))
#define ANY_TYPE (~(type_set)0)

/* The types that an operand runs with. Rows add up, and an operand that is in none takes all that
 * its operator allows. A row may cover opsets and types that the operator does not have. */
typedef struct kernel_row {
    const char *operators;
    type_set types;
    int operand;
    int from_opset, to_opset, since, through; /* each is included; 0 for no bound */
    const char *domain;
} kernel_row;

extern const kernel_row onnxruntime_kernels[];
extern const rule onnxruntime_rules[];

/* What the rows give for one operator. `count` is 0 if it does not run at all. */
typedef struct kernels {
    size_t count;
    struct kernel_operand {
        int position;
        type_set types;
    } at[8];
} kernels;

kernels kernels_for(const osg_node *node, int opset, int release);

/* The first operand whose type has no kernel, with the types that have one; else a position of -1.
 */
struct kernel_operand operand_without_kernel(const osg_node *node, const kernels *k);

/* Of the operand's tensor, or of the tensors in it. */
osg_dtype type_at(const osg_node *node, int position);

/* By the rule's `unlisted`: operators or types that have no kernel. */
void scan_kernels(checker *c, const rule *r);

#define ONNXRUNTIME_CAVEAT                                                                       \
    "ONNX Runtime's rules are for the CPU. The kernels are those that each wheel lists; before " \
    "1.17 those of 1.17 stand in, and some may be missing."

/* clang-format off */
#define ONNXRUNTIME(minor) \
    {{"onnxruntime-1." #minor, "ONNX Runtime 1." #minor " on the CPU.", ONNXRUNTIME_CAVEAT}, \
     {{onnxruntime_rules, minor, "ONNX Runtime 1." #minor, .was_run = (minor) >= 17}}}
/* clang-format on */

#endif
