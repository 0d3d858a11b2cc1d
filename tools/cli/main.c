#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const command *const commands[] = {
    &run_command,     &check_command,  &fix_command,     &config_command,
    &explain_command, &verify_command, &inspect_command, &diff_command,
    &targets_command, &passes_command, &recipes_command, NULL,
};

/* These flags count wherever they stand, and however wrong the rest is. */
static bool mentions(char **words, const char *name)
{
    for (; *words && strcmp(*words, "--"); words++)
        if (!strcmp(*words, name))
            return true;
    return false;
}

static exit_status print_version(cli *c)
{
    json_text(&c->json, "version", osg_version());
    if (!c->wants_json)
        printf("onnxsurgeon %s\n", osg_version());
    return EXIT_DONE;
}

/* The first word is the command. */
static exit_status run_command_line(cli *c, int count, char **words)
{
    c->arguments = calloc((size_t)count, sizeof *c->arguments);
    if (!c->arguments || osg_context_new(&c->ctx, NULL) != OSG_OK)
        return cli_fail(c, OSG_ERR_MEMORY, "out of memory");

    exit_status status = cli_parse(c, count - 1, words + 1);
    if (status == EXIT_DONE)
        status = load_plugins(c);
    show_progress(c);
    return status == EXIT_DONE ? c->command->run(c) : status;
}

static exit_status dispatch(cli *c, int count, char **words)
{
    bool help = mentions(words, "--help") || mentions(words, "-h");

    for (; *words && (!strcmp(*words, "--json") || !strcmp(*words, "help")); count--, words++)
        help |= !strcmp(*words, "help");
    for (const command *const *cmd = commands; *words && *cmd; cmd++)
        if (!strcmp((*cmd)->name, *words))
            c->command = *cmd;

    if (c->command && count > 0 && !help)
        return run_command_line(c, count, words);
    if (c->command)
        print_help(c);
    else if (mentions(words, "--version"))
        return print_version(c);
    else if (help)
        print_overview(c, commands);
    else if (*words)
        return cli_usage_error(c, "unknown command \"%s\"", *words);
    else
        return cli_usage_error(c, "no command was given");
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_USAGE;

    cli c = {.wants_json = mentions(argv + 1, "--json")};
    c.json.is_on = c.wants_json;
    if (c.wants_json)
        json_open(&c.json, NULL, '{');

    exit_status status = dispatch(&c, argc - 1, argv + 1);
    clear_progress(&c);
    if (c.wants_json) {
        json_int(&c.json, "status", status);
        json_close(&c.json, '}');
    }
    free(c.arguments);
    osg_model_free(c.model);
    osg_target_free(c.target);
    osg_context_free(c.ctx);
    if (fflush(stdout) || ferror(stdout)) {
        fprintf(stderr, "onnxsurgeon: error: cannot write to stdout: %s\n", strerror(errno));
        return status == EXIT_DONE ? EXIT_REFUSED : status;
    }
    return status;
}
