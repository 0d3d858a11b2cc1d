/* What the steps of narrow-int64 share. pass.c has the outline. */
#ifndef NARROW_INT64_NARROW_H
#define NARROW_INT64_NARROW_H

#include "../surgery/find.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"

typedef enum source {
    FROM_DATA,
    FROM_SHAPES,    /* a few numbers computed from dims */
    FROM_CONSTANTS, /* a constant, or a small result of constants alone */
} source;

/* Why a type group stays INT64. */
typedef enum obstacle {
    NO_OBSTACLE,
    LEFT_OUT, /* by `only` or `except` */
    UNKNOWN_OPERATOR,
    STANDARD,
    NO_KERNEL,
    CONTAINER,
    PINNED,
    WIDE_CONSTANT,
    UNPROVEN,
    WIDE_INSIDE,
} obstacle;

/* The INT64 operands of one node that must have one type. Groups without an obstacle that share a
 * computed value form a region, which narrows as a whole or not at all. */
typedef struct type_group {
    osg_node *node;
    const char *operand;     /* the name of its first input, or NULL */
    struct type_group *next; /* of the same node */
    obstacle obstacle;
    bool on_data, has_output;

    /* The rest is valid only in the region's root, the group without a parent. */
    struct type_group *parent;
    int64_t casts;  /* that narrowing adds, less those that it removes */
    int64_t gained; /* data tensors that would exist as INT32 alone */
    bool computes;  /* does more than move elements */
    bool feeds_data;
} type_group;

typedef struct value_plan {
    type_group *producer_group;
    source source;
    bool fits;
    bool from_cast;  /* comes from a Cast that could give INT32 instead, */
    bool was_narrow; /* and whose input is INT32 */
} value_plan;

/* A sign that an input holds numbers beyond INT32. */
typedef struct evidence {
    const osg_node *node; /* where it shows; NULL for none */
    const char *what;     /* what the input does there: "meets a number beyond INT32" */
    bool is_hint;         /* ignored if the user names the input, or it is used as an index */
} evidence;

typedef struct narrower {
    osg_rewriter *rw;
    bool *left_out; /* by node, for those that the model came with */
    uint32_t old_nodes;

    /* scan_values starts these afresh. */
    uint64_t scanned_at; /* the model's edits + 1, until type groups are added */
    arena memory;
    VEC(osg_node *) nodes;   /* in order, each after its subgraphs */
    VEC(osg_value *) values; /* the INT64 tensors, in order */
    value_plan *plans;       /* by value */
    type_group **groups;     /* by node */
    map readers;             /* type groups by use */
    type_group either;       /* stands for the group of a use that takes both types */
} narrower;

/* values.c: analyses the model, and fills in all but the type groups. */
osg_status scan_values(narrower *n);
void forget_values(void *state);
bool may_touch(const narrower *n, const osg_node *node);
bool is_wide(const osg_value *value);
bool fits_int32(interval range);
bool is_cast_to(const osg_node *node, osg_dtype type);

/* Gives the INT64 constants that are too large for the analysis their ranges. */
osg_status read_large_constants(narrower *n);

/* edit.c */

/* Notes are about the value from now on, and what is emitted comes right after it. */
osg_status focus_on_value(osg_rewriter *rw, osg_value *value);

/* Corrects the value's declarations, if it has any. */
osg_status declare_narrow(osg_value *value);

/* The elements of `f`, which must fit, as INT32. NULL for NULL, and after a failure. */
osg_tensor *narrow_tensor(osg_rewriter *rw, const fact *f);
osg_value *emit_narrow_copy(osg_rewriter *rw, const osg_value *constant);

/* The value, or an Identity of a new initializer that is an input too, as before IR version 4. */
osg_value *fit_for_output(osg_rewriter *rw, osg_value *value);

/* Gives the copy the name of the constant, if that has lost all its uses. */
void pass_name_on(osg_value *constant, osg_value *copy);

/* evidence.c: `*out` has an entry for each input of the model, in the pass's arena. */
osg_status find_wide_inputs(evidence **out, narrower *n);

/* interface.c */
osg_status check_option_names(osg_rewriter *rw);
osg_status retype_inputs(narrower *n);
osg_status retype_outputs(narrower *n);

/* saturate.c */
osg_status saturate_bounds(narrower *n);

/* type_groups.c */
osg_status find_type_groups(narrower *n);
type_group *reader_of(const narrower *n, const osg_use *use); /* NULL if it needs INT64 */

/* regions.c */
void weigh_regions(narrower *n);
bool narrows(type_group *group); /* takes NULL */

/* apply.c */
osg_status narrow_regions(narrower *n);

#endif
