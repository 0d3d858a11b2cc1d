/* From YAML to a tree of settings. An alias shares its anchor's subtree, so a tree can be far
 * larger and deeper than its text: vars_expand bounds it before anything else walks it. */
#ifndef RECIPE_PARSE_H
#define RECIPE_PARSE_H

#include "rewrite/setting.h"

enum { MAX_RECIPE_BYTES = 1 << 20, MAX_RECIPE_DEPTH = 32 };

/* A text without a document gives a null setting. `file` must live as long as the tree. */
osg_status parse_yaml(const osg_setting **out, arena *a, const char *file, const void *yaml,
                      size_t size);

/* The same for a whole recipe, in which paths start from the folder of `file`. */
osg_status parse_recipe(const osg_setting **out, arena *a, const char *file, const void *yaml,
                        size_t size);

/* Fails unless the mapping's keys are scalars that differ. */
osg_status check_unique_keys(osg_context *ctx, const osg_setting *mapping);

osg_status fail_too_deep(osg_context *ctx, const osg_setting *at);

#endif
