/* The names that a recipe's entries may have. */
#ifndef REWRITE_REGISTRY_H
#define REWRITE_REGISTRY_H

#include "base/text.h"

#include <onnxsurgeon/pass.h>

#define ENTRY_KEYWORDS "recipe repeat expect"

typedef struct builtin_recipe {
    const char *name, *yaml;
} builtin_recipe;

/* A context that knows these. The passes end with NULL, and the recipes with a NULL name. */
osg_status context_new(osg_context **out, const osg_allocator *allocator,
                       const osg_pass *const *passes, const builtin_recipe *recipes);
const builtin_recipe *builtin_recipes_of(const osg_context *ctx);

/* NULL if the context has no such pass. */
const osg_pass *pass_lookup(const osg_context *ctx, const char *name);
void offer_passes(nearest *n, const osg_context *ctx);

#endif
