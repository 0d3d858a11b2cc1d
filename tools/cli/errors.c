#include "cli.h"

#include <stdarg.h>

enum { MESSAGE_SIZE = 4096 };

static const char *const kinds[] = {
    [-OSG_ERR_MEMORY] = "memory",   [-OSG_ERR_IO] = "io",         [-OSG_ERR_MODEL] = "model",
    [-OSG_ERR_REFUSED] = "refused", [-OSG_ERR_RECIPE] = "recipe",
};

static OSG_PRINTF(3, 0) void print_error(cli *c, const char *kind, const char *format, va_list args)
{
    char message[MESSAGE_SIZE];

    vsnprintf(message, sizeof message, format, args);
    clear_progress(c);
    /* In a log that holds both streams, the error follows the report that led to it. */
    fflush(stdout);
    fputs("onnxsurgeon: ", stderr);
    put_styled(stderr, STYLE_RED, "error: ");
    put_texts(stderr, "%s\n", message);
    json_open(&c->json, "error", '{');
    json_text(&c->json, "kind", kind);
    json_text(&c->json, "message", message);
    json_close(&c->json, '}');
}

exit_status cli_fail(cli *c, osg_status status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_error(c, status < OSG_OK && status >= OSG_ERR_RECIPE ? kinds[-status] : "internal",
                format, args);
    va_end(args);
    return status == OSG_ERR_RECIPE ? EXIT_USAGE : EXIT_REFUSED;
}

exit_status cli_usage_error(cli *c, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_error(c, "usage", format, args);
    va_end(args);
    if (c->command)
        fprintf(stderr, "usage: onnxsurgeon %s %s\n", c->command->name, c->command->usage);
    else
        fputs("onnxsurgeon --help lists the commands\n", stderr);
    return EXIT_USAGE;
}

exit_status cli_check(cli *c, osg_status status)
{
    return status == OSG_OK ? EXIT_DONE : cli_fail(c, status, "%s", osg_context_error(c->ctx));
}
