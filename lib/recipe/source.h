/* Where a recipe's text comes from: the library, a file or the caller. */
#ifndef RECIPE_SOURCE_H
#define RECIPE_SOURCE_H

#include "rewrite/registry.h"
#include "rewrite/setting.h"

#include <sys/types.h>

typedef struct source {
    const char *name; /* for messages; includes are relative to its folder */
    const osg_setting *root;
    size_t size;
    const builtin_recipe *builtin;
    dev_t device;
    ino_t inode; /* 0 unless it is a file */
} source;

/* Parses the built-in recipe of that name, or else the file. `from` is the including recipe and
 * `at` the place in it; both may be NULL. */
osg_status source_load(source *out, arena *a, const char *name, const source *from,
                       const osg_setting *at);

bool source_equal(const source *a, const source *b);

#endif
