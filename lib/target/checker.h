/* One run of osg_check, and the findings that it collects. */
#ifndef TARGET_CHECKER_H
#define TARGET_CHECKER_H

#include "target/rule.h"

enum { MOST_CURES = 3 };

typedef struct finding {
    osg_finding shown;
    const rule *rule;
    const char *cures[MOST_CURES]; /* the first is shown; the others are for when it falls short */
    VEC(osg_place) places;
} finding;

struct osg_findings {
    arena arena;
    VEC(finding *) all;
    map index; /* findings by their rule, reason and cure */
};

/* What holds of each node, by its id. */
typedef enum node_marks {
    LIVE = 1,          /* an output of the model depends on it */
    FIXED = 2,         /* it gives the same in every run, so folding removes it */
    DATA_SIZED = 4,    /* it is, or comes after, an operator whose dims depend on the data */
    SIZES_BY_DATA = 8, /* it is such an operator */
} node_marks;

struct checker {
    osg_model *model;
    osg_findings *findings;
    arena scratch;
    VEC(osg_node *) nodes; /* of the main graph and its subgraphs, each after those that it reads */
    uint8_t *marks;
    bool has_unknown_operators;
};

/* survey.c: fills in `nodes` and what follows. The model must be analysed. */
osg_status survey_model(checker *c);
bool is_marked(const checker *c, const osg_node *node, node_marks marks);
bool is_fixed(const checker *c, const osg_value *value);

/* An initializer, even one that is an input too, or the output of a Constant. */
bool is_literal(const osg_value *value);

/* findings.c. A failed allocation is left on the context. The reason of a finding is the formatted
 * subject followed by the rule's reason. */
osg_findings *findings_new(osg_context *ctx);
void findings_order(osg_findings *findings);
void flag_model(checker *c, const rule *r, const char *subject, ...) OSG_PRINTF(3, 4);
void flag_value(checker *c, const rule *r, osg_value *value, const char *subject, ...)
    OSG_PRINTF(4, 5);

/* If the node is dead or fixed, or the rule is about an `operand` that is fixed, removing or
 * folding that comes before the rule's cure. `operand` may be NULL. */
void flag_node(checker *c, const rule *r, osg_node *node, const osg_value *operand,
               const char *subject, ...) OSG_PRINTF(5, 6);

/* validity.c: leaves the model analysed, as far as its faults allow. */
osg_status check_validity(checker *c);

#endif
