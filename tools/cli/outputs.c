/* Keeping what a command writes apart from what it reads and from what it prints. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A device such as a terminal does not count, since writing to it twice loses nothing. */
static bool leads_to(const char *path, const struct stat *file)
{
    struct stat found;
    return path && !stat(path, &found) && is_same(&found, file) && !S_ISCHR(found.st_mode);
}

static bool stat_folder(struct stat *out, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    char folder[FILENAME_MAX];

    *name = slash ? slash + 1 : path;
    snprintf(folder, sizeof folder, "%.*s.", (int)(*name - path), path);
    return !stat(folder, out);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    const char *first_name, *second_name;

    if (!a || !b)
        return false;
    if (!stat(a, &first))
        return leads_to(b, &first);
    return stat_folder(&first, a, &first_name) && stat_folder(&second, b, &second_name) &&
           is_same(&first, &second) && !strcmp(first_name, second_name);
}

/* The library itself protects the model's files and the recipes. */
static exit_status protect_inputs(cli *c)
{
    osg_status status = OSG_OK;

    for (const argument *a = c->arguments; a < c->arguments + c->argument_count; a++) {
        const char *path = a->value;
        while (argument_is(a, "--input") && access(path, F_OK) && strchr(path, '='))
            path = strchr(path, '=') + 1;
        if (status == OSG_OK && (argument_is(a, "--input") || argument_is(a, "--plugin") ||
                                 argument_is(a, "--runtime")))
            status = osg_context_protect(c->ctx, path);
    }
    return cli_check(c, status);
}

/* If a file goes to stdout, all that is printed goes to stderr instead. Nothing has left stdout's
 * buffer yet. */
static exit_status reserve_stdout(cli *c, const char **path)
{
    struct stat out, errors;

    if (fstat(STDOUT_FILENO, &out) || !leads_to(*path, &out))
        return EXIT_DONE;
    bool shared = fstat(STDERR_FILENO, &errors) || is_same(&out, &errors);
    int kept = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int other = shared ? open("/dev/null", O_WRONLY | O_CLOEXEC) : STDERR_FILENO;
    if (kept < 0 || other < 0 || dup2(other, STDOUT_FILENO) < 0)
        return cli_fail(c, OSG_ERR_IO, "cannot write %s: %s", *path, strerror(errno));
    if (!leads_to(*path, &out)) {
        snprintf(c->stdout_path, sizeof c->stdout_path, "/dev/fd/%d", kept);
        *path = c->stdout_path;
    }
    return EXIT_DONE;
}

exit_status prepare_outputs(cli *c)
{
    c->model_path = cli_flag(c, "--dry-run") ? NULL : cli_flag(c, "--output");
    c->recipe_path = cli_flag(c, "--emit-recipe");
    if (is_same_file(c->recipe_path, cli_operand(c, 0)) ||
        is_same_file(c->recipe_path, cli_flag(c, "--output")))
        return cli_usage_error(c, "--emit-recipe needs a file of its own, not the model's");

    exit_status status = reserve_stdout(c, &c->model_path);
    if (status == EXIT_DONE)
        status = reserve_stdout(c, &c->recipe_path);
    if (status == EXIT_DONE)
        status = cli_check(c, osg_context_expect_save(c->ctx, c->model_path));
    return status == EXIT_DONE ? protect_inputs(c) : status;
}
