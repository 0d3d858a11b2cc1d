/* A recipe after checking: includes are inlined, and variables and defaults filled in. */
#ifndef RECIPE_PLAN_H
#define RECIPE_PLAN_H

#include "recipe/source.h"
#include "recipe/vars.h"

typedef enum entry_kind { ENTRY_PASS, ENTRY_REPEAT, ENTRY_EXPECT } entry_kind;

typedef VEC(struct plan_entry) plan;

typedef struct plan_entry {
    entry_kind kind;
    const osg_setting *at;
    const osg_pass *pass;
    pass_options options; /* of the pass; for `expect`, `given` has the assertions */
    plan body;            /* of a `repeat` */
    int64_t rounds;
    bool must_be_exact; /* an including recipe says so */
    bool is_demanded;   /* leaving the pass out would defeat the request */
} plan_entry;

/* Each appends to `out`: a whole recipe, or a source that is one entry. */
osg_status plan_recipe(plan *out, expansion *e, const source *recipe);
osg_status plan_single_entry(plan *out, expansion *e, const source *entry);

#endif
