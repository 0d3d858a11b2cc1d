/* One run of osg_check, and the findings that it collects. */
#ifndef TARGET_CHECKER_H
#define TARGET_CHECKER_H

#include "target/rule.h"

enum { MOST_CURES = 4 };

/* How a reason names a node: `lead`, its label, `detail`, then the rule's reason. Any may be NULL.
 */
typedef struct mention {
    const char *lead, *detail;
    const osg_node *named;    /* in place of the flagged node */
    const osg_value *operand; /* the input at fault, if folding it would cure the node */
    const char *cure;         /* in place of the rule's own */
} mention;

typedef struct finding {
    osg_finding shown;
    const rule *rule;
    const char *cures[MOST_CURES]; /* in the order to try them; the first is shown */
    VEC(osg_place) places;
    VEC(const char *) subjects;   /* for each place, the label that the reason names */
    const char *lead, *predicate; /* the reason's words before and after that label */
} finding;

struct osg_findings {
    arena arena;
    VEC(finding *) all;
    map index; /* findings by their rule, reason and cure */
};

/* What holds of each node, by its id. */
typedef enum node_marks {
    LIVE = 1,          /* an output of the model depends on it */
    FOLDABLE = 2,      /* its result is constant, so folding removes it */
    DATA_SIZED = 4,    /* it is, or comes after, an operator whose dims depend on the data */
    SIZES_BY_DATA = 8, /* it is such an operator */
} node_marks;

struct checker {
    osg_model *model;
    const osg_target *target;
    osg_findings *findings;
    arena scratch;
    VEC(osg_node *) nodes; /* of the main graph and its subgraphs, each after those that it reads */
    uint8_t *marks;
    bool has_unknown_operators;
    map listings; /* by table and operator */
};

/* marks.c: fills in `nodes` and what follows. The model must be analysed. */
osg_status mark_nodes(checker *c);
bool is_marked(const checker *c, const osg_node *node, node_marks marks);
bool is_foldable(const checker *c, const osg_value *value);
bool is_data_sized(const checker *c, const osg_value *value);

/* An initializer, even one that is an input too, or the output of a Constant. */
bool is_literal(const osg_value *value);

/* support.c. `listing_of` adds up the table's rows for the node's operator. */
typedef struct listing {
    bool exists;
    type_set types;
    rank_set ranks;
    const char *attrs;
} listing;

const listing *listing_of(checker *c, const rule_table *table, const osg_node *node);
bool has_rank_in(const fact *f, rank_set ranks);
bool has_plugin(const checker *c, const osg_node *node);
void flag_unlisted(checker *c, const rule *r, osg_node *node);

/* choices.c: the recipe entry that asks the user, in the findings' arena, or NULL. */
const char *entry_for(checker *c, user_choice asks, const osg_value *operand);

/* findings.c. A failed allocation is left on the context. */
osg_findings *findings_new(osg_context *ctx);
void findings_finish(osg_findings *findings);

/* The finding's reason, as said of its place at `index`. */
const char *finding_reason(arena *a, const finding *f, size_t index);

/* `detail` follows the name of the model or the value, as in a mention, and may be NULL. */
void flag_model(checker *c, const rule *r, const char *detail);
void flag_value(checker *c, const rule *r, osg_value *value, const char *detail);
void flag_model_as(checker *c, const rule *r, mention m);
void flag_value_as(checker *c, const rule *r, osg_value *value, mention m);
void flag_node(checker *c, const rule *r, osg_node *node, mention m);

/* validity.c: leaves the model analysed, as far as its faults allow. */
osg_status check_validity(checker *c);

#endif
