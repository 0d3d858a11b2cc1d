/* A node as it is to be at another opset. Its inputs and attributes are held by name, so the rows
 * of the two opsets say where each goes. Making a draft edits nothing. */
#ifndef CONVERT_DRAFT_H
#define CONVERT_DRAFT_H

#include "convert/zeros.h"

/* A value of the graph, or a literal, which becomes an attribute or a new constant. */
typedef struct slot {
    const char *name;
    osg_value *value;
    const osg_attr *literal;
} slot;

typedef struct draft draft;

struct draft {
    inquiry q;
    int from, to;
    const char *op_type;
    const op_def *op; /* of op_type, at the new opset */
    VEC(slot) slots;  /* variadic inputs have none, and stay as they are */
    size_t output_count;
    bool changed, decomposes;

    /* Runs on the node once it has its new form, to emit what must surround it. */
    osg_status (*finish)(osg_rewriter *rw, osg_node *node, const draft *d);
    const osg_attr *axes; /* these are for `finish` */
    osg_tensor *tensor;
    zero_plan zeros;
};

draft draft_node(arena *a, const osg_node *node, int opset);

/* Edits the node, and commits. rw->opset is the new opset; the model's, and the facts of the node's
 * inputs, are still the old ones. */
osg_status apply_draft(osg_rewriter *rw, osg_node *node, const draft *d);

/* What follows is for the changes of meaning, which the rows do not show. */

enum { ANY_OPSET = 0 };

typedef struct change {
    const char *operators;
    int opset; /* it concerns conversions across this opset, in either direction */
    void (*adapt)(draft *d);
} change;

/* Each ends with a zeroed entry. */
extern const change axis_changes[], layer_changes[], operand_changes[];

/* NULL if the node has no input or attribute of that name. */
const slot *slot_of(const draft *d, const char *name);
void add_slot(draft *d, slot s);
void drop_slots(draft *d, const char *names);
void rename_slot(draft *d, const char *name, const char *new_name);
void draft_int(draft *d, const char *name, int64_t n);
void draft_float(draft *d, const char *name, float x);
void draft_ints(draft *d, const char *name, const int64_t *values, size_t count);
void draft_floats(draft *d, const char *name, const float *values, size_t count);
void draft_text(draft *d, const char *name, const char *value);

/* The slot as a list of OSG_ATTR_INTS or OSG_ATTR_FLOATS. NULL if it is absent, is not a small
 * constant, or would lose precision. */
const osg_attr *slot_numbers(const draft *d, const char *name, osg_attr_type type);

/* The same, but it objects if the slot is there and cannot be read. */
const osg_attr *need_numbers(draft *d, const char *name, osg_attr_type type);

#endif
