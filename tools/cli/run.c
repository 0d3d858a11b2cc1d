#include "verify.h"

#include <stdlib.h>
#include <string.h>

static exit_status set_variable(cli *c, osg_recipe *recipe, const char *assignment)
{
    const char *equals = strchr(assignment, '=');

    if (!equals || equals == assignment)
        return cli_usage_error(c, "--set takes KEY=VALUE, not \"%s\"", assignment);

    char *name = strndup(assignment, (size_t)(equals - assignment));
    if (!name)
        return cli_fail(c, OSG_ERR_MEMORY, "out of memory");

    osg_status status = osg_recipe_set(recipe, name, equals + 1);
    free(name);
    return cli_check(c, status);
}

/* A --set holds for every recipe, wherever it stands among them. */
static exit_status build_recipe(cli *c, osg_recipe *recipe)
{
    const argument *end = c->arguments + c->argument_count;
    exit_status status = EXIT_DONE;

    osg_recipe_set_exact(recipe, cli_flag(c, "--exact") != NULL);
    for (const argument *a = c->arguments; a < end && status == EXIT_DONE; a++)
        if (argument_is(a, "--set"))
            status = set_variable(c, recipe, a->value);
    for (const argument *a = c->arguments; a < end && status == EXIT_DONE; a++) {
        if (argument_is(a, "--recipe"))
            status = cli_check(c, osg_recipe_add(recipe, a->value));
        else if (argument_is(a, "--pass"))
            status = cli_check(c, osg_recipe_add_entry(recipe, a->value));
    }
    return status == EXIT_DONE ? cli_check(c, osg_recipe_check(recipe)) : status;
}

static exit_status rewrite_file(cli *c, osg_recipe *recipe, osg_verifier *v)
{
    osg_model *model = NULL;
    osg_report *report = NULL;
    osg_status status = osg_model_load(&model, c->ctx, cli_operand(c, 0));

    if (status == OSG_OK)
        status = osg_recipe_run(&report, recipe, model);
    print_report(c, report);

    exit_status result = cli_check(c, status);
    if (result == EXIT_DONE && v) {
        const osg_verification *out;
        fflush(stdout);
        status = osg_verify_recipe(&out, v, cli_operand(c, 0), recipe, report, model);
        result = print_verification(c, out, status);
    }
    if (result == EXIT_DONE && c->model_path)
        result = cli_check(c, osg_model_save(model, c->model_path));
    clear_progress(c);
    if (result == EXIT_DONE)
        print_outcome(c, model);
    osg_report_free(report);
    osg_model_free(model);
    return result;
}

static exit_status run(cli *c)
{
    osg_recipe *recipe = NULL;
    osg_verifier *v = NULL;

    if (!cli_flag(c, "--output") && !cli_flag(c, "--dry-run"))
        return cli_usage_error(c, "give -o OUT, which may be IN, or --dry-run");
    if (!cli_flag(c, "--recipe") && !cli_flag(c, "--pass"))
        return cli_usage_error(c, "give a --recipe or a --pass; the commands \"recipes\" and "
                                  "\"passes\" list them");

    exit_status status = prepare_outputs(c);
    if (status == EXIT_DONE)
        status = cli_check(c, osg_recipe_new(&recipe, c->ctx));
    if (status == EXIT_DONE)
        status = build_recipe(c, recipe);
    if (status == EXIT_DONE)
        status = open_verifier(&v, c);
    if (status == EXIT_DONE)
        status = rewrite_file(c, recipe, v);
    osg_verifier_free(v);
    osg_recipe_free(recipe);
    return status;
}

static const flag flags[] = {
    {"--output", "OUT", "where to write the result; may be IN", "-o"},
    {"--recipe", "FILE|NAME", "run a recipe file or a built-in recipe", .repeats = true},
    {"--pass", "ENTRY", "run one recipe entry, such as 'dynamic-batch: {name: N}'",
     .repeats = true},
    {"--set", "KEY=VALUE", "override a variable of the recipes", .repeats = true},
    {"--exact", NULL, "leave out the passes that may change rounding"},
    {PLUGIN_FLAG},
    {"--dry-run", NULL, "run and report, but write nothing"},
    {"--verbose", NULL, "also list the steps that changed nothing"},
    VERIFY_FLAGS,
    {NULL},
};

const command run_command = {
    .name = "run",
    .usage = "IN -o OUT (--recipe FILE|NAME | --pass ENTRY)... [--set KEY=VALUE]... [--exact] "
             "[--verify] [--dry-run]",
    .summary = "Rewrite a model with recipes and passes, in the order given.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
