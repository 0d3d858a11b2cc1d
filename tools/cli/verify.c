/* The outcome of a comparison, as text or as the JSON member "verify". */
#include "verify.h"

#include "terminal.h"

#include <string.h>

static void write_lines(json *j, const char *key, osg_lines lines)
{
    json_open(j, key, '[');
    for (size_t i = 0; i < lines.count; i++)
        json_text(j, NULL, lines.at[i]);
    json_close(j, ']');
}

static void write_comparison(json *j, const osg_verification *out)
{
    static const char *const verdicts[] = {"same", "partial", "different", "unverified"};

    json_open(j, "verify", '{');
    json_text(j, "verdict", verdicts[out->verdict]);
    json_text(j, "runtime", out->runtime);
    write_lines(j, "interface", out->changes);
    write_lines(j, "trials", out->trials);
    write_lines(j, "warnings", out->warnings);
    json_open(j, "outputs", '[');
    for (size_t i = 0; i < out->output_count; i++) {
        const osg_output_error *e = &out->outputs[i];
        json_open(j, NULL, '{');
        json_text(j, "name", e->name);
        json_bool(j, "same", e->same);
        json_number(j, "error", e->error);
        json_number(j, "tolerance", e->tolerance);
        json_int(j, "elements", (int64_t)e->elements);
        json_int(j, "differing", (int64_t)e->differing);
        json_int(j, "within_noise", (int64_t)e->within_noise);
        json_close(j, '}');
    }
    json_close(j, ']');
    json_text(j, "tensor", out->tensor);
    json_text(j, "node", out->node);
    json_text(j, "pass", out->pass);
    json_open(j, "steps", '[');
    for (size_t i = 0; i < out->step_count; i++) {
        json_open(j, NULL, '{');
        json_text(j, "pass", out->steps[i].pass);
        json_bool(j, "covered", !out->steps[i].obstacle);
        json_text(j, "reason", out->steps[i].obstacle);
        json_close(j, '}');
    }
    json_close(j, ']');
    json_close(j, '}');
}

static void start_line(style look, const char *label, const char *text)
{
    put_styled(stdout, look, label);
    printf("%*s", (int)(strlen("not covered ") - strlen(label)), "");
    put_text(stdout, text);
}

static void print_lines(const char *label, osg_lines lines)
{
    for (size_t i = 0; i < lines.count; i++) {
        start_line(STYLE_CYAN, label, lines.at[i]);
        putchar('\n');
    }
}

static void print_comparison(const osg_verification *out)
{
    for (size_t i = 0; i < out->step_count; i++) {
        const char *obstacle = out->steps[i].obstacle;
        start_line(obstacle ? STYLE_YELLOW : STYLE_GREEN, obstacle ? "not covered" : "covered",
                   out->steps[i].pass);
        if (obstacle) {
            fputs(": ", stdout);
            put_text(stdout, obstacle);
        }
        putchar('\n');
    }
    print_lines("interface", out->changes);
    print_lines("trial", out->trials);
    for (size_t i = 0; i < out->output_count; i++) {
        const osg_output_error *e = &out->outputs[i];
        start_line(e->same ? STYLE_GREEN : STYLE_RED, e->same ? "agrees" : "differs", e->name);
        printf(": error %.2g, tolerance %.2g, %zu of %zu past it\n", e->error, e->tolerance,
               e->differing, e->elements);
    }
    if (out->verdict <= OSG_VERDICT_PARTIAL) {
        start_line(STYLE_BOLD, "verified",
                   out->verdict == OSG_VERDICT_PARTIAL ? "only the steps covered: " : "");
        printf("the same answers in ONNX Runtime %s\n", out->runtime);
    }
}

static void warn(const char *text)
{
    fflush(stdout);
    fputs("onnxsurgeon: ", stderr);
    put_styled(stderr, STYLE_YELLOW, "warning: ");
    put_text(stderr, text);
    fputc('\n', stderr);
}

exit_status print_verification(cli *c, const osg_verification *v, osg_status status)
{
    clear_progress(c);
    if (!v)
        return check_option(c, status);
    if (c->wants_json)
        write_comparison(&c->json, v);
    else
        print_comparison(v);
    for (size_t i = 0; i < v->warnings.count; i++)
        warn(v->warnings.at[i]);
    if (v->verdict != OSG_VERDICT_PARTIAL)
        return cli_check(c, status);
    if (!cli_flag(c, "--allow-partial"))
        return cli_fail(c, status, "%s. To write the result all the same, add --allow-partial",
                        v->message);
    warn("some steps could not be verified");
    return EXIT_DONE;
}

static exit_status verify(cli *c)
{
    const osg_verification *out;
    osg_verifier *v;
    exit_status result = open_verifier(&v, c);

    if (result == EXIT_DONE) {
        osg_status status = osg_verify_files(&out, v, cli_operand(c, 0), cli_operand(c, 1));
        result = print_verification(c, out, status);
    }
    osg_verifier_free(v);
    return result;
}

const command verify_command = {
    .name = "verify",
    .usage = "A B [--input [NAME=]FILE]... [--samples DIR] [--size DIM=N[,N]...]... [--seed N] "
             "[--tolerance X]",
    .summary = "Check in ONNX Runtime that the model B gives the answers of the original, A.",
    .flags = (const flag[]){VERIFY_OPTIONS, {NULL}},
    .min_operands = 2,
    .max_operands = 2,
    .run = verify,
};
