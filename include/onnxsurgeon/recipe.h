/* A recipe is a checked list of passes with their options. Each osg_recipe_add_* call appends to
 * it, or fails with the file, line and column and leaves it as it was. */
#ifndef OSG_RECIPE_H
#define OSG_RECIPE_H

#include "common.h"

OSG_API osg_status osg_recipe_new(osg_recipe **out, osg_context *ctx);

/* NULL is allowed. */
OSG_API void osg_recipe_free(osg_recipe *recipe);

/* Overrides a variable in all that is added afterwards. `value` is YAML. */
OSG_API osg_status osg_recipe_set(osg_recipe *recipe, const char *name, const char *value);

/* With true, running the recipe leaves out each pass whose effect is OSG_ROUNDING, and the report's
 * step "exact" lists them. osg_recipe_check fails instead for one that was added as an entry, and
 * for set-opset, decompose, convert-fp16, convert-fp32 and quantize-int8 unless they come from an
 * included recipe. */
OSG_API void osg_recipe_set_exact(osg_recipe *recipe, bool exact);

/* Called after each run of a pass, so in every round of a `repeat`. With false the recipe ends
 * there as if it had no more entries: the model is checked, and the run succeeds. */
typedef bool osg_after_pass(void *payload, const osg_pass *pass, size_t changes);

/* NULL takes the callback away. */
OSG_API void osg_recipe_set_after_pass(osg_recipe *recipe, osg_after_pass *callback, void *payload);

/* Adds a built-in recipe by its name, or a recipe file by its path. */
OSG_API osg_status osg_recipe_add(osg_recipe *recipe, const char *name_or_path);

/* Adds a whole recipe from memory. Messages call it `name`, and the files that it names are
 * relative to that name's folder. */
OSG_API osg_status osg_recipe_add_text(osg_recipe *recipe, const char *name, const void *yaml,
                                       size_t size);

/* Adds one entry, such as "fold-constants" or "dynamic-batch: {name: N}". */
OSG_API osg_status osg_recipe_add_entry(osg_recipe *recipe, const char *entry);

/* The `description` of the last whole recipe that was added, or "". */
OSG_API const char *osg_recipe_description(const osg_recipe *recipe);

/* Fails if a variable was set that nothing added has, or if an exact recipe demands a pass that
 * rounds. osg_recipe_run checks this too. */
OSG_API osg_status osg_recipe_check(const osg_recipe *recipe);

/* Runs the passes and checks the result. `report` may be NULL; otherwise it is set even on
 * failure, to the steps so far or to NULL, and the caller frees it. After a failure the model
 * holds the rewrites that were committed or, if a pass stopped halfway, refuses further use. */
OSG_API osg_status osg_recipe_run(osg_report **report, const osg_recipe *recipe, osg_model *model);

/* The built-in recipes. The names end with NULL; for an unknown one, osg_builtin_recipe gives
 * OSG_ERR_RECIPE with the nearest valid name. */
OSG_API const char *osg_builtin_recipe_name(size_t index);
OSG_API osg_status osg_builtin_recipe(const char **yaml, osg_context *ctx, const char *name);

#endif
