#include "cli.h"

#include <string.h>

static const char *const type_names[] = {
    [OSG_OPTION_BOOL] = "bool",
    [OSG_OPTION_INT] = "integer",
    [OSG_OPTION_BYTES] = "bytes",
    [OSG_OPTION_TEXT] = "text",
    [OSG_OPTION_NAMES] = "names",
    [OSG_OPTION_SHAPE] = "shape",
    [OSG_OPTION_AXES] = "axes",
    [OSG_OPTION_NUMBER] = "number",
    [OSG_OPTION_NUMBERS] = "numbers",
    [OSG_OPTION_ARRAY] = "array",
    [OSG_OPTION_TENSORS] = "tensors",
    [OSG_OPTION_TYPE] = "type",
    [OSG_OPTION_TYPES] = "types",
    [OSG_OPTION_SHAPES] = "shapes",
    [OSG_OPTION_ATTRIBUTES] = "attributes",
    [OSG_OPTION_TEXT_OR_NULL] = "text or null",
    [OSG_OPTION_PATH] = "path",
};

static const osg_option filter_options[] = {
    {"only", OSG_OPTION_NAMES, NULL, "Rewrite only the nodes whose names match these globs."},
    {"except", OSG_OPTION_NAMES, NULL, "Leave the nodes whose names match these globs."},
    {NULL},
};

static void print_options(const osg_option *options)
{
    for (const osg_option *o = options; o && o->name; o++) {
        fputs("\n  ", stdout);
        put_styled(stdout, STYLE_BOLD, strcmp(o->name, "*") ? o->name : "NAME");
        printf(": %s", type_names[o->type]);
        if (o->choices)
            printf(" (one of %s)", o->choices);
        if (o->required)
            fputs(", required", stdout);
        if (o->fallback)
            printf(", default %s", o->fallback);
        printf("\n    %s\n", o->summary ? o->summary : "");
    }
}

static void write_options(json *j, const osg_option *options)
{
    for (const osg_option *o = options; o && o->name; o++) {
        json_open(j, NULL, '{');
        json_text(j, "name", o->name);
        json_text(j, "type", type_names[o->type]);
        json_text(j, "default", o->fallback);
        json_bool(j, "required", o->required);
        json_text(j, "choices", o->choices);
        json_text(j, "summary", o->summary);
        json_close(j, '}');
    }
}

static void write_pass(json *j, const osg_pass *pass)
{
    json_open(j, NULL, '{');
    json_text(j, "name", pass->name);
    json_text(j, "effect", effect_name(pass->effect));
    json_text(j, "summary", pass->summary);
    json_open(j, "options", '[');
    write_options(j, pass->options);
    write_options(j, pass->rewrite ? filter_options : NULL);
    json_close(j, ']');
    json_close(j, '}');
}

static void print_pass(const osg_pass *pass)
{
    put_styled(stdout, STYLE_BOLD, pass->name);
    printf(" (%s)\n%s\n", effect_name(pass->effect), pass->summary);
    print_options(pass->options);
    print_options(pass->rewrite ? filter_options : NULL);
}

static void print_list(const osg_context *ctx)
{
    size_t width = 0;

    for (size_t i = 0; i < osg_pass_count(ctx); i++)
        if (strlen(osg_pass_at(ctx, i)->name) > width)
            width = strlen(osg_pass_at(ctx, i)->name);
    for (size_t i = 0; i < osg_pass_count(ctx); i++) {
        const osg_pass *pass = osg_pass_at(ctx, i);
        printf("%-*s  %-9s  %s\n", (int)width, pass->name, effect_name(pass->effect),
               pass->summary);
    }
}

static exit_status print_schema(cli *c)
{
    char *schema;
    osg_status status = osg_recipe_schema(&schema, c->ctx);

    if (schema && c->wants_json)
        json_verbatim(&c->json, "schema", schema);
    else if (schema)
        puts(schema);
    osg_bytes_free(c->ctx, schema);
    return cli_check(c, status);
}

static exit_status passes(cli *c)
{
    const char *name = cli_operand(c, 0);
    const osg_pass *chosen = NULL;
    osg_status status = name ? osg_pass_find(&chosen, c->ctx, name) : OSG_OK;

    if (status != OSG_OK)
        return cli_check(c, status);
    if (cli_flag(c, "--schema"))
        return print_schema(c);
    if (c->wants_json) {
        json_open(&c->json, "passes", '[');
        for (size_t i = 0; i < osg_pass_count(c->ctx); i++)
            if (!chosen || chosen == osg_pass_at(c->ctx, i))
                write_pass(&c->json, osg_pass_at(c->ctx, i));
        json_close(&c->json, ']');
    } else if (chosen) {
        print_pass(chosen);
    } else {
        print_list(c->ctx);
    }
    return EXIT_DONE;
}

const command passes_command = {
    .name = "passes",
    .usage = "[NAME] [--schema] [--plugin FILE]...",
    .summary = "List the passes, or show the options of one.",
    .flags =
        (const flag[]){
            {"--schema", NULL, "print a JSON Schema for recipes instead"},
            {PLUGIN_FLAG},
            {NULL},
        },
    .max_operands = 1,
    .run = passes,
};
