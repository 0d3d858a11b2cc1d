/* A JSON Schema for recipes, with which editors complete and check them. */
#ifndef OSG_SCHEMA_H
#define OSG_SCHEMA_H

#include "common.h"

/* It has all passes that the context knows. Free the text with osg_bytes_free. */
OSG_API osg_status osg_recipe_schema(char **json, osg_context *ctx);

#endif
