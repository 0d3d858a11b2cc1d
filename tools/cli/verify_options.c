#include "verify.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_TRIALS = 10000 };

/* Gives the text after the number, or NULL. */
static const char *take_count(int64_t *out, const char *text, int64_t least, int64_t most)
{
    char *end;

    errno = 0;
    *out = strtoll(text, &end, 10);
    return end == text || errno || *out < least || *out > most ? NULL : end;
}

static exit_status read_count(int64_t *out, cli *c, const char *name, int64_t least, int64_t most)
{
    const char *text = cli_flag(c, name), *end = text ? take_count(out, text, least, most) : "";

    return end && !*end
               ? EXIT_DONE
               : cli_usage_error(c, "%s takes a whole number from %lld to %lld, not \"%s\"", name,
                                 (long long)least, (long long)most, text);
}

static exit_status read_share(double *out, cli *c, const char *name)
{
    const char *text = cli_flag(c, name);
    char *end;

    if (!text)
        return EXIT_DONE;
    *out = strtod(text, &end);
    if (!*end && *out >= 0 && *out < 1)
        return EXIT_DONE;
    return cli_usage_error(c, "%s takes a number from 0 to below 1, such as 0.001, not \"%s\"",
                           name, text);
}

exit_status check_option(cli *c, osg_status status)
{
    return status == OSG_ERR_ARGUMENT ? cli_usage_error(c, "%s", osg_context_error(c->ctx))
                                      : cli_check(c, status);
}

/* `text` is a copy, which this cuts after the name. */
static exit_status read_size(osg_verifier *v, cli *c, char *text)
{
    char *equals = strrchr(text, '=');
    const char *at = equals;
    int64_t values[MOST_TRIALS];
    size_t count = 0;

    while (at && (at == equals || *at == ',') && count < MOST_TRIALS)
        at = take_count(&values[count++], at + 1, 0, INT32_MAX);
    if (!at || *at)
        return cli_usage_error(c, "--size takes DIM=N or DIM=N,N,..., not \"%s\"", text);
    *equals = 0;
    return check_option(c, osg_verifier_add_size(v, text, values, count));
}

/* Both a name and a path may hold "=", so the path is the longest end that exists. */
static exit_status read_input(osg_verifier *v, cli *c, char *text)
{
    char *path = text;

    while (access(path, F_OK) && strchr(path, '='))
        path = strchr(path, '=') + 1;
    if (path > text)
        path[-1] = 0;
    return check_option(c, osg_verifier_add_file(v, path > text ? text : NULL, path));
}

static exit_status read_options(osg_verifier *v, cli *c)
{
    int64_t seed = 0, trials = 0;
    double tolerance = -1, outliers = 0;

    for (const argument *a = c->arguments; a < c->arguments + c->argument_count; a++) {
        if (!argument_is(a, "--size") && !argument_is(a, "--input"))
            continue;
        char *copy = strdup(a->value);
        exit_status status = !copy ? cli_fail(c, OSG_ERR_MEMORY, "out of memory")
                             : argument_is(a, "--size") ? read_size(v, c, copy)
                                                        : read_input(v, c, copy);
        free(copy);
        if (status != EXIT_DONE)
            return status;
    }
    if (cli_flag(c, "--samples")) {
        exit_status status = check_option(c, osg_verifier_set_samples(v, cli_flag(c, "--samples")));
        if (status != EXIT_DONE)
            return status;
    }
    if (read_count(&seed, c, "--seed", 0, INT64_MAX) ||
        read_count(&trials, c, "--trials", 1, MOST_TRIALS) ||
        read_share(&tolerance, c, "--tolerance") || read_share(&outliers, c, "--outliers") ||
        check_option(c, osg_verifier_set_trials(v, (int)trials, (uint64_t)seed)))
        return EXIT_USAGE;
    return check_option(c, osg_verifier_set_tolerance(v, tolerance, outliers));
}

exit_status open_verifier(osg_verifier **out, cli *c)
{
    static const flag options[] = {VERIFY_FLAGS};

    *out = NULL;
    if (c->command != &verify_command && !cli_flag(c, "--verify")) {
        for (size_t i = 0; i < sizeof options / sizeof *options; i++)
            if (cli_flag(c, options[i].name) && strcmp(options[i].name, "--runtime"))
                return cli_usage_error(c, "%s needs --verify", options[i].name);
        return cli_check(c, osg_context_offer_runtime(c->ctx, cli_flag(c, "--runtime")));
    }

    exit_status status = cli_check(c, osg_verifier_new(out, c->ctx));
    if (status == EXIT_DONE)
        status = read_options(*out, c);
    if (status == EXIT_DONE && osg_context_load_runtime(c->ctx, cli_flag(c, "--runtime")))
        return cli_fail(c, OSG_ERR_IO, "nothing was verified: %s", osg_context_error(c->ctx));
    return status;
}
