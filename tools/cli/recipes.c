#include "cli.h"

#include <string.h>

static osg_status describe(cli *c, const char *name)
{
    const char *yaml = NULL;
    osg_recipe *recipe;
    osg_status status = osg_recipe_new(&recipe, c->ctx);

    if (status == OSG_OK)
        status = osg_builtin_recipe(&yaml, c->ctx, name);
    if (status == OSG_OK)
        status = osg_recipe_add(recipe, name);
    if (status == OSG_OK && c->wants_json) {
        json_open(&c->json, NULL, '{');
        json_text(&c->json, "name", name);
        json_text(&c->json, "description", osg_recipe_description(recipe));
        json_text(&c->json, "yaml", yaml);
        json_close(&c->json, '}');
    } else if (status == OSG_OK) {
        printf("%-12s %s\n", name, osg_recipe_description(recipe));
    }
    osg_recipe_free(recipe);
    return status;
}

static exit_status recipes(cli *c)
{
    const char *chosen = cli_operand(c, 0), *name, *yaml = NULL;
    osg_status status = chosen ? osg_builtin_recipe(&yaml, c->ctx, chosen) : OSG_OK;

    if (status != OSG_OK)
        return cli_check(c, status);
    if (chosen && !c->wants_json) {
        fputs(yaml, stdout);
        return EXIT_DONE;
    }
    json_open(&c->json, "recipes", '[');
    for (size_t i = 0; status == OSG_OK && (name = osg_builtin_recipe_name(i)); i++)
        if (!chosen || !strcmp(chosen, name))
            status = describe(c, name);
    json_close(&c->json, ']');
    return cli_check(c, status);
}

const command recipes_command = {
    .name = "recipes",
    .usage = "[NAME]",
    .summary = "List the built-in recipes, or print one to start your own from.",
    .max_operands = 1,
    .run = recipes,
};
