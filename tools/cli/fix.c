#include "cli.h"
#include "terminal.h"
#include "verify.h"

#include <inttypes.h>
#include <string.h>

static void print_tensor(const char *heading, const osg_value *value)
{
    printf("  %-7s ", heading);
    put_text(stdout, osg_value_name(value));
    printf(": %s [", osg_dtype_name(osg_value_dtype(value)));
    for (int i = 0; i < osg_value_rank(value); i++) {
        osg_dim d = osg_value_dim(value, i);
        fputs(i ? ", " : "", stdout);
        if (d.size >= 0)
            printf("%" PRId64, d.size);
        else
            put_text(stdout, d.name ? d.name : "?");
    }
    puts("]");
}

static void print_side(const char *heading, size_t nodes, const char *operators)
{
    printf("  %-7s %zu node%s cut off%s", heading, nodes, nodes == 1 ? "" : "s", nodes ? ": " : "");
    put_text(stdout, operators);
    putchar('\n');
}

static void print_cut(cli *c, const osg_cut *cut, const osg_graph *graph)
{
    puts("\nThe whole model cannot run:");
    print_findings(c, stdout, NULL, cut->blockers, OSG_SEVERITY_ERROR);
    printf("\nKept a part with %zu of %zu convolutions and matrix products. Your code must do the "
           "rest.\n",
           cut->layers_kept, cut->layers);
    print_side("before", cut->nodes_before, cut->operators_before);
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (!osg_value_tensor(osg_graph_input(graph, i)))
            print_tensor("input", osg_graph_input(graph, i));
    for (size_t i = 0; i < osg_graph_output_count(graph); i++)
        print_tensor("output", osg_graph_output(graph, i));
    print_side("after", cut->nodes_after, cut->operators_after);
    putchar('\n');
}

static void write_tensor(json *j, const osg_value *value)
{
    json_open(j, NULL, '{');
    json_text(j, "name", osg_value_name(value));
    json_text(j, "type", osg_dtype_name(osg_value_dtype(value)));
    json_open(j, "shape", '[');
    for (int i = 0; i < osg_value_rank(value); i++) {
        osg_dim d = osg_value_dim(value, i);
        if (d.size >= 0)
            json_int(j, NULL, d.size);
        else
            json_text(j, NULL, d.name);
    }
    json_close(j, ']');
    json_close(j, '}');
}

static void write_cut(cli *c, const osg_cut *cut, const osg_graph *graph)
{
    json *j = &c->json;

    json_open(j, "cut", '{');
    json_int(j, "layers_kept", (int64_t)cut->layers_kept);
    json_int(j, "layers", (int64_t)cut->layers);
    json_int(j, "nodes_before", (int64_t)cut->nodes_before);
    json_text(j, "operators_before", cut->operators_before);
    json_int(j, "nodes_after", (int64_t)cut->nodes_after);
    json_text(j, "operators_after", cut->operators_after);
    json_open(j, "inputs", '[');
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (!osg_value_tensor(osg_graph_input(graph, i)))
            write_tensor(j, osg_graph_input(graph, i));
    json_close(j, ']');
    json_open(j, "outputs", '[');
    for (size_t i = 0; i < osg_graph_output_count(graph); i++)
        write_tensor(j, osg_graph_output(graph, i));
    json_close(j, ']');
    print_findings(c, stdout, "blockers", cut->blockers, OSG_SEVERITY_ERROR);
    json_close(j, '}');
}

/* Errors that are left are the reason for the failure, so they go where its message goes. */
static void print_fix(cli *c, const osg_fix *fix, const osg_target *target)
{
    const osg_model *model = osg_fix_model(fix);
    const osg_cut *cut = model ? osg_fix_cut(fix) : NULL;

    print_report(c, osg_fix_report(fix));
    if (cut)
        (c->wants_json ? write_cut : print_cut)(c, cut, osg_model_graph(model));
    print_findings(c, model ? stdout : stderr, "findings", osg_fix_findings(fix),
                   model || c->wants_json ? OSG_SEVERITY_NOTE : OSG_SEVERITY_ERROR);
    if (model || c->wants_json)
        print_verdict(c, osg_fix_findings(fix), target);
    if (c->wants_json)
        json_text(&c->json, "recipe", model ? osg_fix_recipe(fix) : NULL);
}

static exit_status write_recipe(cli *c, const osg_fix *fix)
{
    const char *recipe = osg_fix_recipe(fix);
    osg_status status = osg_file_write(c->ctx, c->recipe_path, recipe, strlen(recipe),
                                       cli_flag(c, "--overwrite-recipe"), osg_fix_model(fix));

    if (status != OSG_ERR_REFUSED)
        return cli_check(c, status);
    return cli_fail(c, OSG_ERR_IO,
                    "%s; nothing was written. Give --emit-recipe another name, or add "
                    "--overwrite-recipe",
                    osg_context_error(c->ctx));
}

static exit_status verify_fix(cli *c, osg_verifier *v, const osg_fix *fix)
{
    const osg_verification *out;

    fflush(stdout);
    osg_status status = osg_verify_fix(&out, v, cli_operand(c, 0), fix);
    return print_verification(c, out, status);
}

/* The recipe comes first, so that no failure follows the writing of OUT, but only once OUT is known
 * not to be refused. */
static exit_status deliver(cli *c, osg_verifier *v, const osg_fix *fix)
{
    osg_model *model = osg_fix_model(fix);
    exit_status status = v ? verify_fix(c, v, fix) : EXIT_DONE;

    if (status == EXIT_DONE && c->recipe_path && c->model_path)
        status = cli_check(c, osg_model_check_save(model, c->model_path));
    if (status == EXIT_DONE && c->recipe_path)
        status = write_recipe(c, fix);
    if (status == EXIT_DONE && c->model_path)
        status = cli_check(c, osg_model_save(model, c->model_path));
    clear_progress(c);
    if (status == EXIT_DONE)
        print_outcome(c, model);
    return status;
}

static exit_status fix_file(cli *c, osg_verifier *v)
{
    const char *input = cli_operand(c, 0);
    bool may_cut = cli_flag(c, "--cut") != NULL;
    osg_fix *fix = NULL;

    if (!cli_flag(c, "--target"))
        return cli_usage_error(c, "give a --target; the command \"targets\" lists them");
    if (!cli_flag(c, "--output") && !cli_flag(c, "--dry-run"))
        return cli_usage_error(c, "give -o OUT, which may be IN, or --dry-run");
    if (cli_flag(c, "--overwrite-recipe") && !c->recipe_path)
        return cli_usage_error(c, "--overwrite-recipe needs --emit-recipe");

    osg_status status = cli_target(c);
    if (status == OSG_OK)
        status = osg_fix_file(&fix, c->ctx, input, c->target, may_cut ? OSG_FIX_CUT : 0);
    if (!fix)
        return cli_check(c, status);
    print_fix(c, fix, c->target);

    exit_status result =
        status == OSG_OK
            ? deliver(c, v, fix)
            : cli_fail(c, status, "%s; nothing was written%s", osg_context_error(c->ctx),
                       may_cut ? "" : ". --cut looks for a part that can run");
    osg_fix_free(fix);
    return result;
}

static exit_status fix_model(cli *c)
{
    osg_verifier *v = NULL;
    exit_status status = prepare_outputs(c);

    if (status == EXIT_DONE)
        status = open_verifier(&v, c);
    if (status == EXIT_DONE)
        status = fix_file(c, v);
    osg_verifier_free(v);
    return status;
}

static const flag flags[] = {
    {"--output", "OUT", "where to write the result; may be IN", "-o"},
    {"--target", "T", "the runtime to fix the model for; see the command targets"},
    {HAS_PLUGIN_FLAG},
    {"--cut", NULL, "if errors remain, keep the largest part that the target can run"},
    {"--emit-recipe", "FILE", "write the recipe that gives the same bytes"},
    {"--overwrite-recipe", NULL, "let --emit-recipe replace a file that has other contents"},
    {"--dry-run", NULL, "run and report, but write no model"},
    {"--verbose", NULL, "also list the steps that changed nothing"},
    VERIFY_FLAGS,
    {NULL},
};

const command fix_command = {
    .name = "fix",
    .usage = "IN -o OUT --target T [--cut] [--verify] [--emit-recipe FILE] [--dry-run]",
    .summary = "Run the passes that cure what check finds for a target.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .run = fix_model,
};
