#include "cli.h"

enum { FLAG_COLUMN = 26 };

static void describe_command(json *j, const command *cmd)
{
    json_text(j, "name", cmd->name);
    json_text(j, "usage", cmd->usage);
    json_text(j, "summary", cmd->summary);
}

void print_overview(cli *c, const command *const *commands)
{
    json_open(&c->json, "commands", '[');
    for (size_t i = 0; commands[i]; i++) {
        json_open(&c->json, NULL, '{');
        describe_command(&c->json, commands[i]);
        json_close(&c->json, '}');
    }
    json_close(&c->json, ']');
    if (c->wants_json)
        return;
    puts("usage: onnxsurgeon COMMAND [ARGUMENTS]\n\n"
         "Rewrites ONNX models so that they compute the same and runtimes accept them.\n");
    for (; *commands; commands++)
        printf("  %-9s %s\n", (*commands)->name, (*commands)->summary);
    puts("\nEvery command takes --help and --json. onnxsurgeon --version prints the version.\n"
         "Exit status: 0 done, 1 the input was refused, 2 bad usage or a bad recipe.");
}

static void print_flags(cli *c, const flag *flags)
{
    for (const flag *f = flags; f && f->name; f++) {
        json_open(&c->json, NULL, '{');
        json_text(&c->json, "name", f->name);
        json_text(&c->json, "value", f->value);
        json_text(&c->json, "summary", f->help);
        json_close(&c->json, '}');
        if (c->wants_json)
            continue;
        int width = printf("  %s%s%s %s", f->alias ? f->alias : "", f->alias ? ", " : "", f->name,
                           f->value ? f->value : "");
        printf("%*s %s\n", width < FLAG_COLUMN ? FLAG_COLUMN - width : 0, "", f->help);
    }
}

void print_help(cli *c)
{
    const command *cmd = c->command;

    describe_command(&c->json, cmd);
    json_open(&c->json, "options", '[');
    if (!c->wants_json)
        printf("usage: onnxsurgeon %s %s\n\n%s\n\n", cmd->name, cmd->usage, cmd->summary);
    print_flags(c, cmd->flags);
    print_flags(c, common_flags);
    json_close(&c->json, ']');
}
