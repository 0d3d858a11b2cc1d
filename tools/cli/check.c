#include "cli.h"

static exit_status check(cli *c)
{
    if (cli_flag(c, "--has-plugin") && !cli_flag(c, "--target"))
        return cli_usage_error(c, "--has-plugin needs --target");

    osg_findings *findings = NULL;
    osg_status status = cli_load(c, cli_operand(c, 0));

    if (status == OSG_OK)
        status = osg_check(&findings, c->model, c->target);
    if (status != OSG_OK)
        return cli_check(c, status);
    print_findings(c, stdout, "findings", findings, OSG_SEVERITY_NOTE);
    print_verdict(c, findings, c->target);
    size_t errors = osg_findings_count(findings, OSG_SEVERITY_ERROR);
    osg_findings_free(findings);
    return errors ? EXIT_REFUSED : EXIT_DONE;
}

const command check_command = {
    .name = "check",
    .usage = "IN [--target T] [--has-plugin OP]...",
    .summary = "List all that is invalid, and all that a target will reject or miscompute.",
    .flags =
        (const flag[]){
            {"--target", "T",
             "also apply the rules of this runtime; `onnxsurgeon targets` lists them"},
            {HAS_PLUGIN_FLAG},
            {NULL},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = check,
};
