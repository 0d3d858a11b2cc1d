/* Flags are matched whole, where getopt_long would take any prefix: a script that relied on one
 * would break when a flag is added. */
#include "cli.h"

#include <string.h>

const flag common_flags[] = {
    {"--json", NULL, "print one JSON object, also for an error", .repeats = true},
    {"--help", NULL, "print this help", "-h", .repeats = true},
    {NULL},
};

static bool is_spelled(const char *name, const char *word, size_t length)
{
    return name && strlen(name) == length && !strncmp(name, word, length);
}

static const flag *find_flag(const flag *flags, const char *word)
{
    size_t length = strcspn(word, "=");

    for (; flags && flags->name; flags++)
        if (is_spelled(flags->name, word, length) || is_spelled(flags->alias, word, length))
            return flags;
    return NULL;
}

/* Takes the flag at words[*at] and its value. */
static exit_status parse_flag(cli *c, int count, char **words, int *at)
{
    const char *word = words[*at], *equals = strchr(word, '='), *value = "";
    const flag *f = find_flag(c->command->flags, word);

    if (!f)
        f = find_flag(common_flags, word);
    if (!f)
        return cli_usage_error(c, "unknown option %s", word);
    if (!f->value && equals)
        return cli_usage_error(c, "%s takes no value", f->name);
    if (!f->repeats && cli_flag(c, f->name))
        return cli_usage_error(c, "%s is given twice", f->name);
    if (equals)
        value = equals + 1;
    else if (f->value && *at + 1 < count && strncmp(words[*at + 1], "--", 2))
        value = words[++*at];
    if (f->value && !*value)
        return cli_usage_error(c, "%s needs a value, %s", f->name, f->value);
    c->arguments[c->argument_count++] = (argument){f, value};
    return EXIT_DONE;
}

exit_status cli_parse(cli *c, int count, char **words)
{
    const command *cmd = c->command;
    bool flags_ended = false;

    for (int at = 0; at < count; at++) {
        if (flags_ended || words[at][0] != '-' || !words[at][1])
            c->arguments[c->argument_count++] = (argument){NULL, words[at]};
        else if (!strcmp(words[at], "--"))
            flags_ended = true;
        else if (parse_flag(c, count, words, &at) != EXIT_DONE)
            return EXIT_USAGE;
    }
    if (cli_operand(c, cmd->max_operands))
        return cli_usage_error(c, "unexpected argument \"%s\"; a value with spaces needs quotes",
                               cli_operand(c, cmd->max_operands));
    if (cmd->min_operands && !cli_operand(c, cmd->min_operands - 1))
        return cli_usage_error(c, "%s needs %zu file%s", cmd->name, cmd->min_operands,
                               cmd->min_operands > 1 ? "s" : "");
    return EXIT_DONE;
}

bool argument_is(const argument *a, const char *name)
{
    return a->flag && !strcmp(a->flag->name, name);
}

const char *cli_flag(const cli *c, const char *name)
{
    for (size_t i = 0; i < c->argument_count; i++)
        if (argument_is(&c->arguments[i], name))
            return c->arguments[i].value;
    return NULL;
}

const char *cli_operand(const cli *c, size_t index)
{
    for (size_t i = 0; i < c->argument_count; i++)
        if (!c->arguments[i].flag && !index--)
            return c->arguments[i].value;
    return NULL;
}

osg_status cli_target(cli *c)
{
    const char *name = cli_flag(c, "--target");
    const osg_target *found;

    if (!name || c->target)
        return OSG_OK;
    osg_status status = osg_target_find(&found, c->ctx, name);
    if (status == OSG_OK)
        status = osg_target_with_plugins(&c->target, c->ctx, found, NULL, 0);
    for (size_t i = 0; status == OSG_OK && i < c->argument_count; i++) {
        if (!argument_is(&c->arguments[i], "--has-plugin"))
            continue;
        osg_target *before = c->target;
        status = osg_target_with_plugins(&c->target, c->ctx, before, &c->arguments[i].value, 1);
        osg_target_free(before);
    }
    return status;
}

osg_status cli_load(cli *c, const char *path)
{
    osg_status status = cli_target(c);

    return status == OSG_OK ? osg_model_load(&c->model, c->ctx, path) : status;
}
