/* Converting a node to another opset. Its inputs and attributes are held by name, as arguments, so
 * the operator's row says where each goes at the new opset. Planning a conversion edits nothing. */
#ifndef OPSET_CONVERT_H
#define OPSET_CONVERT_H

#include "opset/allowzero.h"

/* An input or an attribute. A literal becomes an attribute or a new constant, as the row says. */
typedef struct argument {
    const char *name;
    osg_value *value;
    const osg_attr *literal;
} argument;

typedef struct conversion conversion;

struct conversion {
    precheck pre;
    int from, to;
    const char *op_type;
    const op_def *op;   /* of op_type, at the new opset */
    VEC(argument) args; /* without variadic inputs, which stay as they are */
    size_t output_count;
    bool changed;

    /* Runs on the converted node, to emit the nodes that it needs before or after it. */
    osg_status (*finish)(osg_rewriter *rw, osg_node *node, const conversion *c);
    const osg_attr *axes; /* these are for `finish` */
    osg_tensor *tensor;
    zero_plan zeros;
};

conversion plan_for_opset(arena *a, const osg_node *node, int opset);

/* Edits the node, and commits. rw->opset is the new opset; the model's, and the facts of the node's
 * inputs, are still the old ones. */
osg_status convert_node(osg_rewriter *rw, osg_node *node, const conversion *c);

/* The rest is for opsets that changed what an operator means, which its row does not show. */

enum { ANY_OPSET = 0 };

typedef struct opset_change {
    const char *operators;
    int opset; /* it concerns conversions across this opset, in either direction */
    void (*adapt)(conversion *c);
    const char *attr, *value; /* in place of `adapt`: a value that this opset introduced */
} opset_change;

/* Each ends with a zeroed entry. */
extern const opset_change axis_changes[], layer_changes[], operand_changes[];

/* NULL if the node has no input or attribute of that name. */
const argument *find_arg(const conversion *c, const char *name);
void add_arg(conversion *c, argument s);
void drop_args(conversion *c, const char *names);
void rename_arg(conversion *c, const char *name, const char *new_name);
void set_arg_int(conversion *c, const char *name, int64_t n);
void set_arg_float(conversion *c, const char *name, float x);
void set_arg_ints(conversion *c, const char *name, const int64_t *values, size_t count);
void set_arg_floats(conversion *c, const char *name, const float *values, size_t count);
void set_arg_text(conversion *c, const char *name, const char *value);

/* The argument as a list of OSG_ATTR_INTS or OSG_ATTR_FLOATS. NULL if it is absent, is not a small
 * constant, or would lose precision. */
const osg_attr *arg_numbers(const conversion *c, const char *name, osg_attr_type type);

/* The same, but an argument that is there and cannot be read rules the conversion out. */
const osg_attr *need_numbers(conversion *c, const char *name, osg_attr_type type);

#endif
