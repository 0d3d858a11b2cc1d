#include "../verify/files.h"
#include "verify.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TRIALS = 3, MOST_TRIALS = 10000 };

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

static exit_status read_size(verifier *v, cli *c, const char *text)
{
    const char *equals = strrchr(text, '='), *at = equals;
    int64_t *values = pool_array(&v->pool, strlen(text), sizeof *values);
    size_t count = 0;

    if (!values)
        return cli_fail(c, OSG_ERR_MEMORY, "out of memory");
    while (at && (at == equals || *at == ','))
        at = take_count(&values[count++], at + 1, 0, INT32_MAX);
    if (!at || *at)
        return cli_usage_error(c, "--size takes DIM=N or DIM=N,N,..., not \"%s\"", text);
    v->sizes[v->size_count++] =
        (given_size){pool_printf(&v->pool, "%.*s", (int)(equals - text), text), values, count};
    return EXIT_DONE;
}

/* Both a name and a path may hold "=", so the path is the longest end that exists. */
static exit_status read_input(verifier *v, cli *c, const char *text)
{
    const char *path = text;
    array_list file;

    while (access(path, F_OK) && strchr(path, '='))
        path = strchr(path, '=') + 1;

    const char *name =
        path == text ? NULL : pool_printf(&v->pool, "%.*s", (int)(path - text) - 1, text);
    const char *problem = arrays_load(&file, &v->pool, c->ctx, path);
    if (problem)
        return cli_fail(c, OSG_ERR_IO, "%s", problem);
    given_input *inputs = pool_array(&v->pool, v->input_count + file.count, sizeof *inputs);
    size_t count = v->input_count;
    if (!inputs)
        return cli_fail(c, OSG_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i++)
        inputs[i] = v->inputs[i];
    for (const named_array *a = file.arrays; a < file.arrays + file.count; a++) {
        /* numpy.savez calls an array that it gets without a name "arr_0". */
        if (file.count == 1 && (name || !a->name || !strcmp(a->name, "arr_0")))
            inputs[count++] = (given_input){name, a->value};
        else if (!name || !strcmp(name, a->name))
            inputs[count++] = (given_input){a->name, a->value};
    }
    if (count == v->input_count)
        return cli_usage_error(c, "%s holds several arrays, and none is named \"%s\"", path, name);
    v->inputs = inputs;
    v->input_count = count;
    return EXIT_DONE;
}

static exit_status read_options(verifier *v, cli *c)
{
    int64_t seed = 0, trials = DEFAULT_TRIALS;
    exit_status status = EXIT_DONE;

    v->sizes = pool_array(&v->pool, c->argument_count, sizeof *v->sizes);
    if (!v->sizes)
        return cli_fail(c, OSG_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < c->argument_count && status == EXIT_DONE; i++) {
        if (argument_is(&c->arguments[i], "--size"))
            status = read_size(v, c, c->arguments[i].value);
        else if (argument_is(&c->arguments[i], "--input"))
            status = read_input(v, c, c->arguments[i].value);
    }
    if (status != EXIT_DONE)
        return status;
    for (size_t i = 0; i < v->size_count; i++)
        trials = (int64_t)v->sizes[i].count > trials ? (int64_t)v->sizes[i].count : trials;
    if (read_count(&seed, c, "--seed", 0, INT64_MAX) ||
        read_count(&trials, c, "--trials", 1, MOST_TRIALS) ||
        read_share(&v->tolerance, c, "--tolerance") || read_share(&v->outliers, c, "--outliers"))
        return EXIT_USAGE;
    v->seed = (uint64_t)seed;
    v->trials = (int)trials;
    return EXIT_DONE;
}

static void show_trial(void *payload, int done, int total)
{
    if (isatty(STDERR_FILENO))
        draw_progress(payload, "verify", (uint64_t)done, (uint64_t)total);
}

exit_status open_verifier(verifier *v, cli *c)
{
    static const flag options[] = {VERIFY_FLAGS};

    *v = (verifier){c->ctx, .tolerance = -1, .on_trial = show_trial, .payload = c};
    if (c->command != &verify_command && !cli_flag(c, "--verify")) {
        for (size_t i = 0; i < sizeof options / sizeof *options; i++)
            if (cli_flag(c, options[i].name))
                return cli_usage_error(c, "%s needs --verify", options[i].name);
        return EXIT_DONE;
    }

    exit_status status = read_options(v, c);
    if (status != EXIT_DONE)
        return status;
    const char *problem = runtime_open(&v->rt, &v->pool, cli_flag(c, "--runtime"));
    return problem ? cli_fail(c, OSG_ERR_IO, "nothing was verified: %s", problem) : EXIT_DONE;
}

void close_verifier(verifier *v)
{
    runtime_close(&v->rt);
    pool_free(&v->pool);
}
