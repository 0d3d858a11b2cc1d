/* What the commands share. To add one, give it a file, declare it here and list it in main.c. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "json.h"
#include "terminal.h"

#include <onnxsurgeon/onnxsurgeon.h>

typedef enum exit_status { EXIT_DONE, EXIT_REFUSED, EXIT_USAGE } exit_status;

typedef struct flag {
    const char *name;  /* "--output" */
    const char *value; /* what the help calls its value, or NULL if it takes none */
    const char *help;
    const char *alias; /* "-o", or NULL */
    bool repeats;
} flag;

/* An operand has no `flag`, and a flag that takes no value has "". */
typedef struct argument {
    const flag *flag;
    const char *value;
} argument;

typedef struct cli {
    osg_context *ctx;
    const struct command *command;
    argument *arguments; /* in the order given */
    size_t argument_count;

    /* With --json, a command adds members to the one object that main.c opens and closes. */
    bool wants_json;
    json json;

    /* From prepare_outputs: where to write, or NULL. */
    const char *model_path, *recipe_path;
    char stdout_path[24];

    /* From cli_load; main.c frees them. */
    osg_model *model;
    osg_target *target;

    double started, drawn; /* for progress.c, in seconds */
} cli;

typedef struct command {
    const char *name, *usage, *summary;
    const flag *flags; /* NULL, or ends with a NULL name; all commands have common_flags too */
    size_t min_operands, max_operands;
    exit_status (*run)(cli *c);
} command;

extern const command run_command, passes_command, recipes_command;
extern const command check_command, fix_command, targets_command, config_command;
extern const command explain_command, verify_command, inspect_command, diff_command;

/* arguments.c. The getters give NULL for what was not given. */
extern const flag common_flags[];
exit_status cli_parse(cli *c, int count, char **words);
const char *cli_flag(const cli *c, const char *name);
const char *cli_operand(const cli *c, size_t index);
bool argument_is(const argument *a, const char *name);

/* Sets c->target to the runtime that --target names, if any, with each --has-plugin. */
osg_status cli_target(cli *c);
#define HAS_PLUGIN_FLAG \
    "--has-plugin", "OP", "the runtime has a plugin for this operator", .repeats = true

/* Does that, then loads the model at `path`. */
osg_status cli_load(cli *c, const char *path);

/* errors.c. Each prints to stderr, adds "error" to the JSON object and gives the exit status. */
exit_status cli_fail(cli *c, osg_status status, const char *format, ...) OSG_PRINTF(3, 4);
exit_status cli_usage_error(cli *c, const char *format, ...) OSG_PRINTF(2, 3);

/* For a library call: EXIT_DONE, or the failure with the context's message. */
exit_status cli_check(cli *c, osg_status status);

/* help.c. `commands` ends with NULL. */
void print_overview(cli *c, const command *const *commands);
void print_help(cli *c);

/* plugins.c: the flag, for the commands that take it, and the loading of what it names. */
#define PLUGIN_FLAG "--plugin", "FILE", "load the passes of a shared object", .repeats = true
exit_status load_plugins(cli *c);

/* outputs.c: for a command that writes, before it prints anything. */
exit_status prepare_outputs(cli *c);

/* progress.c: a line on stderr while the library works, if that is a terminal. */
void show_progress(cli *c);
osg_progress draw_progress;  /* its payload is the cli */
void clear_progress(cli *c); /* before anything else is printed */

/* summary.c and listing.c: what inspect prints. */
void print_model_summary(cli *c, const osg_inspection *found);
void print_listing(cli *c, const osg_inspection *found);

/* costs.c. Free the sizes after a failure too. */
#define SIZE_FLAG "--size", "DIM=N", "count costs at this size of a symbolic dim", .repeats = true
typedef struct dim_sizes {
    osg_dim_size *at;
    size_t count;
} dim_sizes;
exit_status read_dim_sizes(dim_sizes *out, cli *c);
void free_dim_sizes(dim_sizes *sizes);
void print_costs(cli *c, const osg_costs *costs);

/* report.c. `report` may be NULL. */
void print_report(cli *c, const osg_report *report);
void print_outcome(cli *c, const osg_model *model); /* once it is saved, or after a dry run */
const char *effect_name(osg_effect effect);

/* findings.c. Prints those of at least that severity, or adds them to the JSON object as `key`. */
void print_findings(cli *c, FILE *stream, const char *key, const osg_findings *findings,
                    osg_severity least);
void print_verdict(cli *c, const osg_findings *findings, const osg_target *target);
void print_headline(FILE *stream, const osg_finding *f); /* severity, code and reason */
const char *severity_name(osg_severity severity);

#endif
