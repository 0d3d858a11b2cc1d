#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_ROOM = 1 << 16, MAX_LOG = 256 << 20, LABEL_COLUMN = 13 };

static const struct {
    const char *name;
    style look;
} remark_kinds[] = {
    [OSG_REMARK_ERROR] = {"error", STYLE_RED},
    [OSG_REMARK_WARNING] = {"warning", STYLE_YELLOW},
    [OSG_REMARK_HARMLESS] = {"harmless", STYLE_GREEN},
    [OSG_REMARK_CONSEQUENCE] = {"consequence", STYLE_CYAN},
};

static void print_row(const char *label, const char *text)
{
    if (!text)
        return;
    put_column(STYLE_BOLD, label, LABEL_COLUMN);
    put_texts(stdout, "%s\n", text);
}

static void print_quote(style look, const char *label, size_t line, size_t count, const char *quote)
{
    put_column(look, label, LABEL_COLUMN);
    printf("line %zu", line);
    if (count > 1)
        printf(" and %zu more", count - 1);
    put_texts(stdout, ": %s\n", quote);
}

static void print_versions(const osg_explanation *e)
{
    if (!e->runtime)
        return;
    put_column(STYLE_BOLD, e->release ? "version" : "runtime", LABEL_COLUMN);
    printf("%s%s%s", e->runtime, e->release ? " " : "", e->release ? e->release : "");
    if (e->tensorrt && !strcmp(e->runtime, "DeepStream"))
        printf(", TensorRT %s", e->tensorrt);
    putchar('\n');
}

/* What the target says of the logged node or its operator, as text or as JSON. */
static void print_leads(cli *c, const osg_explanation *e)
{
    json *j = &c->json;

    if (!c->wants_json && e->findings && osg_findings_at(e->findings, 0))
        printf("\ncheck%s%s finds:\n", e->checked ? " --target " : "",
               e->checked ? e->checked : "");
    if (e->findings) {
        print_findings(c, stdout, "findings", e->findings, OSG_SEVERITY_NOTE);
    } else {
        json_open(j, "findings", '[');
        json_close(j, ']');
    }
    if (!c->wants_json && e->rule_count)
        put_texts(stdout, "\nThe rules of %s for %s; --model tells which apply:\n", e->checked,
                  e->op_type);
    json_open(j, "rules", '[');
    for (size_t i = 0; i < e->rule_count; i++) {
        const osg_rule *rule = e->rules[i];
        json_open(j, NULL, '{');
        json_text(j, "code", rule->code);
        json_text(j, "severity", severity_name(rule->severity));
        json_text(j, "reason", rule->reason);
        json_close(j, '}');
        if (!c->wants_json)
            put_texts(stdout, "%s [%s] %s %s\n", severity_name(rule->severity), rule->code,
                      e->op_type, rule->reason);
    }
    json_close(j, ']');
}

static void print_explanation(const osg_explanation *e)
{
    print_versions(e);
    if (e->error)
        print_quote(STYLE_RED, "first error", e->line, 1, e->error);
    print_row("log names", e->logged_node);
    print_row("cause", e->cause);
    print_row("at fault", e->node);
    print_row(e->node ? "" : "model", e->detail);
    print_row("cure", e->cure);
    print_row("command", e->command);
    for (size_t i = 0; i < e->remark_count; i++) {
        const osg_remark *r = e->remarks[i];
        if (!i)
            putchar('\n');
        print_quote(remark_kinds[r->kind].look, remark_kinds[r->kind].name, r->line, r->count,
                    r->quote);
        print_row("", r->note);
    }
}

static void write_explanation(json *j, const osg_explanation *e)
{
    json_text(j, "code", e->code);
    json_text(j, "tensorrt", e->tensorrt);
    json_text(j, "deepstream", e->deepstream);
    json_text(j, "runtime", e->runtime);
    json_text(j, "release", e->release);
    json_text(j, "target", e->target);
    json_text(j, "checked", e->checked);
    json_text(j, "operator", e->op_type);
    json_bool(j, "outside_model", e->outside_model);
    json_int(j, "line", (int64_t)e->line);
    json_text(j, "quote", e->error);
    json_text(j, "logged_node", e->logged_node);
    json_text(j, "cause", e->cause);
    json_text(j, "node", e->node);
    json_text(j, "detail", e->detail);
    json_text(j, "pass", e->pass);
    json_text(j, "cure", e->cure);
    json_text(j, "command", e->command);
    json_open(j, "remarks", '[');
    for (size_t i = 0; i < e->remark_count; i++) {
        const osg_remark *r = e->remarks[i];
        json_open(j, NULL, '{');
        json_text(j, "kind", remark_kinds[r->kind].name);
        json_int(j, "line", (int64_t)r->line);
        json_int(j, "count", (int64_t)r->count);
        json_text(j, "quote", r->quote);
        json_text(j, "note", r->note);
        json_close(j, '}');
    }
    json_close(j, ']');
}

/* Reads up to a byte past the limit, and gives an errno. The caller frees *log. */
static int read_all(char **log, size_t *size, FILE *file)
{
    for (size_t room = FIRST_ROOM; room <= MAX_LOG; room *= 2) {
        char *grown = realloc(*log, room + 1);
        if (!grown)
            return ENOMEM;
        *log = grown;
        *size += fread(grown + *size, 1, room + 1 - *size, file);
        if (*size <= room)
            break;
    }
    return ferror(file) ? errno : 0;
}

static exit_status read_log(cli *c, char **log, size_t *size, const char *path)
{
    FILE *file = strcmp(path, "-") ? fopen(path, "rb") : stdin;
    int error = file ? read_all(log, size, file) : errno;

    if (file && file != stdin)
        fclose(file);
    if (error)
        return cli_fail(c, OSG_ERR_IO, "cannot read %s: %s", path, strerror(error));
    if (*size > MAX_LOG)
        return cli_fail(
            c, OSG_ERR_IO,
            "%s is past the limit of %d MiB for a log; keep only its last part, as with tail -c",
            path, MAX_LOG >> 20);
    return EXIT_DONE;
}

static exit_status explain_log(cli *c, const char *log, size_t size)
{
    const char *path = cli_flag(c, "--model");
    osg_explanation *e = NULL;
    osg_status status = path ? cli_load(c, path) : OSG_OK;

    if (status == OSG_OK)
        status = osg_explain(&e, c->ctx, log, size, c->model, path);

    exit_status result = cli_check(c, status);
    if (e && c->wants_json)
        write_explanation(&c->json, e);
    else if (e)
        print_explanation(e);
    if (e)
        print_leads(c, e);
    if (e && !strcmp(e->code, "unknown"))
        result = EXIT_REFUSED;
    osg_explanation_free(e);
    return result;
}

static exit_status explain(cli *c)
{
    const char *path = cli_operand(c, 0), *extension = strrchr(path, '.');
    char *log = NULL;
    size_t size = 0;

    if (extension && !strcmp(extension, ".onnx"))
        return cli_usage_error(c, "%s is a model: give the log, and the model with --model", path);

    exit_status status = read_log(c, &log, &size, path);
    if (status == EXIT_DONE)
        status = explain_log(c, log, size);
    free(log);
    return status;
}

const command explain_command = {
    .name = "explain",
    .usage = "LOG|- [--model IN]",
    .summary = "Give the cause and the cure of the error in a runtime's log.",
    .flags =
        (const flag[]){
            {"--model", "IN", "the model that the log is about, to name the node at fault"},
            {NULL},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = explain,
};
