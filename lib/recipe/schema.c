/* The schema accepts all that the format may hold; the parser's own check is the stricter one. */
#include "base/text.h"

#include <onnxsurgeon/pass.h>
#include <onnxsurgeon/recipe.h>
#include <onnxsurgeon/schema.h>
#include <onnxsurgeon/utf8.h>

#include <string.h>

#define ENTRIES "\"$ref\": \"#/definitions/entries\""

/* Each may be a string as well, since a variable can stand for any value. */
static const char *const json_types[] = {
    [OSG_OPTION_BOOL] = "\"boolean\"",  [OSG_OPTION_INT] = "\"integer\"",
    [OSG_OPTION_BYTES] = "\"integer\"", [OSG_OPTION_NAMES] = "\"boolean\", \"number\", \"array\"",
    [OSG_OPTION_SHAPE] = "\"array\"",   [OSG_OPTION_AXES] = "\"object\"",
};

static const osg_option top_keys[] = {
    {"version", OSG_OPTION_INT, NULL, "The format: 1."},
    {"description", OSG_OPTION_TEXT, NULL, "What it is for."},
    {"vars", OSG_OPTION_AXES, NULL, "Variables and their defaults."},
    {NULL},
};

static const osg_option entry_keys[] = {
    {"vars", OSG_OPTION_AXES, NULL, "Values for the included recipe's variables."},
    {"exact", OSG_OPTION_BOOL, "false", "Leave out the included passes that change rounding."},
    {"rounds", OSG_OPTION_INT, "50", "The most rounds of a repeat."},
    {NULL},
};

static const osg_option filters[] = {
    {"only", OSG_OPTION_NAMES, NULL, "Rewrite only the nodes whose names match these globs."},
    {"except", OSG_OPTION_NAMES, NULL, "Leave the nodes whose names match these globs."},
    {NULL},
};

static const osg_option assertions[] = {
    {"absent", OSG_OPTION_NAMES, NULL, "No node has one of these operators."},
    {"present", OSG_OPTION_NAMES, NULL, "Each of these operators has a node."},
    {"allowed", OSG_OPTION_NAMES, NULL, "Every node has one of these operators."},
    {"count", OSG_OPTION_AXES, NULL, "Nodes by operator: a number, or min and max."},
    {"nodes", OSG_OPTION_TEXT, NULL, "All nodes: a number, or min and max."},
    {"opset", OSG_OPTION_TEXT, NULL, "The default opset: a number, or min and max."},
    {"inputs", OSG_OPTION_AXES, NULL, "Shapes by name."},
    {"outputs", OSG_OPTION_AXES, NULL, "Shapes by name."},
    {"types", OSG_OPTION_AXES, NULL, "Element types by the name of an input or output."},
    {NULL},
};

/* A plugin's names and summaries may hold any bytes. */
static void add_string(text *t, const char *before, const char *string)
{
    text_add(t, "%s\"", before);
    while (string && *string) {
        uint32_t code;
        size_t length = osg_utf8_decode(&code, string);

        if (!length || osg_is_control(code) || code == '"' || code == '\\')
            text_add(t, "\\u%04x", length ? (unsigned)code : 0xfffd);
        else
            text_add(t, "%.*s", (int)length, string);
        string += MAX(length, 1);
    }
    text_add(t, "\"");
}

static void add_option(text *t, const char *before, const char *key, const osg_option *o)
{
    add_string(t, before, key);
    add_string(t, ": {\"description\": ",
               arena_printf(t->arena, "%s%s%s", o->summary ? o->summary : "",
                            o->fallback ? " Default: " : "", o->fallback ? o->fallback : ""));
    if (o->type < COUNT(json_types) && json_types[o->type])
        text_add(t, ", \"type\": [%s, \"string\"]", json_types[o->type]);
    text_add(t, "}");
}

/* Adds the options of both lists to "properties", closes it, and says what other keys may be. */
static void end_properties(text *t, const char *before, const osg_option *options,
                           const osg_option *more)
{
    const osg_option *lists[] = {options, more}, *others = NULL;

    for (size_t i = 0; i < COUNT(lists); i++) {
        for (const osg_option *o = lists[i]; o && o->name; o++) {
            if (!strcmp(o->name, "*")) {
                others = o;
                continue;
            }
            add_option(t, before, o->name, o);
            before = ",\n    ";
        }
    }
    if (others)
        add_option(t, "}, ", "additionalProperties", others);
    else
        text_add(t, "}, \"additionalProperties\": false");
}

static void add_entry_with_keys(text *t, const osg_context *ctx)
{
    text_add(t, "{\"type\": \"object\", \"properties\": {");
    for (size_t i = 0; i < osg_pass_count(ctx); i++) {
        const osg_pass *pass = osg_pass_at(ctx, i);
        add_string(t, "\n  ", pass->name);
        add_string(t, ": {\"description\": ", pass->summary);
        text_add(t, ", \"type\": [\"object\", \"null\", \"string\"], \"properties\": {");
        end_properties(t, "\n    ", pass->options, pass->rewrite ? filters : NULL);
        text_add(t, "},");
    }
    text_add(t, "\n  \"recipe\": {\"description\": \"Run a built-in recipe, or a file relative to "
                "this one.\", \"examples\": [");
    for (size_t i = 0; osg_builtin_recipe_name(i); i++)
        add_string(t, i ? ", " : "", osg_builtin_recipe_name(i));
    text_add(t,
             "]},\n  \"repeat\": {\"description\": \"Run these until nothing changes.\", " ENTRIES
             "},\n  \"expect\": {\"description\": \"Fail unless the model is like this at this "
             "point.\", \"properties\": {");
    end_properties(t, "\n    ", assertions, NULL);
    end_properties(t, "},\n    ", entry_keys, filters);
    text_add(t, "}");
}

osg_status osg_recipe_schema(char **json, osg_context *ctx)
{
    arena a = {ctx};
    text t = {&a};

    ctx->failure = OSG_OK;
    text_add(&t, "{\"$schema\": \"http://json-schema.org/draft-07/schema#\",\n"
                 "\"title\": \"onnxsurgeon recipe\", \"type\": \"object\",\n"
                 "\"required\": [\"version\", \"passes\"], \"properties\": {\n"
                 "    \"passes\": {\"description\": \"What to run, in order.\", " ENTRIES "}");
    end_properties(&t, ",\n    ", top_keys, NULL);
    text_add(&t, ",\n\"definitions\": {\"entries\": {\"type\": [\"array\", \"string\"], "
                 "\"items\": {\"anyOf\": [\n{\"enum\": [");
    for (size_t i = 0; i < osg_pass_count(ctx); i++)
        add_string(&t, i ? ", " : "", osg_pass_at(ctx, i)->name);
    text_add(&t, "]},\n");
    add_entry_with_keys(&t, ctx);
    text_add(&t, ",\n{\"type\": \"string\", \"pattern\": \"\\\\$\\\\{\"},\n"
                 "{\"type\": \"array\", \"allOf\": [{" ENTRIES "}]}]}}}}");
    *json = ctx->failure == OSG_OK ? heap_alloc(ctx, t.chars.count + 1) : NULL;
    if (*json)
        memcpy(*json, text_string(&t), t.chars.count + 1);
    arena_free(&a);
    return ctx->failure;
}
