/* The options of a pass, as a tree that knows where in a recipe it was written. */
#ifndef REWRITE_SETTING_H
#define REWRITE_SETTING_H

#include "base/text.h"

#include <onnxsurgeon/pass.h>
#include <onnxsurgeon/rewriter.h>

typedef enum setting_kind { SETTING_SCALAR, SETTING_LIST, SETTING_MAP } setting_kind;

struct osg_setting {
    setting_kind kind;
    const char *text; /* of a scalar */
    bool quoted;
    bool may_be_cut; /* a # follows that could be meant as part of the text */
    size_t count;
    const osg_setting **items;
    const osg_setting **keys;  /* of a mapping: scalars, one for each item */
    const osg_setting *within; /* of names: a second selection that must also select the name */
    const char *file;
    bool in_recipe;   /* `file` is a recipe's path, and no label for an entry or a variable */
    int line, column; /* from 1 */
};

/* The item of a mapping, or NULL. */
const osg_setting *setting_get(const osg_setting *mapping, const char *key);

/* Returns OSG_ERR_RECIPE, with "file:line:column: " before the message. */
osg_status setting_fail(osg_context *ctx, const osg_setting *at, const char *format, ...)
    OSG_PRINTF(3, 4);

/* Whether nothing, `~` or `null` was written. */
bool setting_is_null(const osg_setting *setting);

bool setting_is_number(const osg_setting *setting);

/* Whether a bare `true` or `false` was written, in any case; and which. */
bool setting_as_flag(bool *flag, const osg_setting *setting);

/* Fails with "`what` takes `wanted`, not ...". */
osg_status setting_mismatch(osg_context *ctx, const osg_setting *at, const char *what,
                            const char *wanted);

/* Fails for a name that is no known `noun`, with the nearest that is. */
osg_status setting_unknown(osg_context *ctx, const osg_setting *name, const char *noun,
                           const nearest *meant);

/* Fails unless each key of the mapping is among the space-separated `known`. */
osg_status setting_check_keys(arena *a, const osg_setting *mapping, const char *known);

/* Checks the value of the option `what`, and gives it in its plain form: true or false, a count
 * of bytes without a unit, a list for a single name. */
osg_status setting_convert(const osg_setting **out, arena *a, const osg_setting *value,
                           osg_option_type type, const char *what);

/* `*` stands for any text and `?` for one byte. Brackets are plain, since names contain them. */
bool glob_matches(const char *glob, const char *name);

/* Reads the default of an option. YAML is known only to a higher layer. */
typedef osg_status setting_parser(const osg_setting **out, arena *a, const char *file,
                                  const void *yaml, size_t size);

/* Checks what the `entry` of a recipe gave (a mapping, or NULL for nothing) against the pass's
 * options, and gives the mapping with the defaults added. `only` and `except` are options of every
 * pass that has a `rewrite`. */
typedef struct pass_options {
    const osg_setting *given, *complete;
} pass_options;

osg_status options_check(pass_options *out, arena *a, const osg_pass *pass,
                         const osg_setting *entry, const osg_setting *given, setting_parser *parse);

#endif
