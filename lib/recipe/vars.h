/* A recipe's variables, and the bound on what a recipe may grow to. */
#ifndef RECIPE_VARS_H
#define RECIPE_VARS_H

#include "base/map.h"
#include "rewrite/setting.h"

/* What osg_recipe_set was given. */
typedef struct override {
    const char *name;
    const osg_setting *value;
    bool used;   /* by something that was added */
    bool wanted; /* by what is being added */
} override;

typedef VEC(override) override_list;

/* The state of one osg_recipe_add_* call. */
typedef struct expansion {
    arena *arena;
    override_list *overrides;
    map values; /* by scope and name */
    size_t bytes, entries;
} expansion;

/* One file's variables. */
typedef struct var_scope {
    expansion *expansion;
    const osg_setting *declared; /* its `vars`, or NULL */
} var_scope;

/* Counts towards the limits, and fails past them. */
osg_status expansion_charge(expansion *e, const osg_setting *at, size_t bytes, size_t entries);

/* Gives each variable its value: the one in `passed` (an including recipe's `vars`, or NULL), else
 * its override, else its default. */
osg_status vars_declare(var_scope **out, expansion *e, const osg_setting *declared,
                        const osg_setting *passed);

/* Gives the tree with each ${name} replaced. It is then safe to walk. */
osg_status vars_expand(const osg_setting **out, const var_scope *scope, const osg_setting *tree);

#endif
