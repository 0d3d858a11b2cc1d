/* What every context knows. */
#ifndef PASSES_BUILTIN_H
#define PASSES_BUILTIN_H

#include "rewrite/registry.h"

/* The build makes this from the files in recipes/. */
extern const builtin_recipe builtin_recipes[];

#endif
