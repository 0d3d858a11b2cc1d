/* The outcome of a comparison, as text or as the JSON member "verify". */
#include "verify.h"

#include "terminal.h"

#include <string.h>

static const char *verdict_name(verdict result)
{
    return result == VERDICT_SAME        ? "same"
           : result == VERDICT_PARTIAL   ? "partial"
           : result == VERDICT_DIFFERENT ? "different"
                                         : "unverified";
}

static void write_remarks(json *j, const char *key, const remark *list)
{
    json_open(j, key, '[');
    for (; list; list = list->next)
        json_text(j, NULL, list->text);
    json_close(j, ']');
}

static void write_comparison(json *j, const verifier *v, const outcome *out)
{
    json_open(j, "verify", '{');
    json_text(j, "verdict", verdict_name(out->verdict));
    json_text(j, "runtime", v->rt.version);
    write_remarks(j, "interface", out->changes);
    write_remarks(j, "trials", out->trials);
    write_remarks(j, "warnings", out->warnings);
    json_open(j, "outputs", '[');
    for (size_t i = 0; i < out->output_count; i++) {
        const output_error *e = &out->outputs[i];
        json_open(j, NULL, '{');
        json_text(j, "name", e->name);
        json_bool(j, "same", !e->differs);
        json_number(j, "error", e->error);
        json_number(j, "tolerance", e->tolerance);
        json_int(j, "elements", (int64_t)e->compared);
        json_int(j, "differing", (int64_t)e->differing);
        json_int(j, "within_noise", (int64_t)e->noisy);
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

static void print_line(style look, const char *label, const char *text)
{
    put_styled(stdout, look, label);
    printf("%*s", (int)(strlen("not covered ") - strlen(label)), "");
    put_text(stdout, text);
    putchar('\n');
}

static void print_comparison(verifier *v, const outcome *out)
{
    for (size_t i = 0; i < out->step_count; i++) {
        const step_coverage *step = &out->steps[i];
        if (step->obstacle)
            print_line(STYLE_YELLOW, "not covered",
                       pool_printf(&v->pool, "%s: %s", step->pass, step->obstacle));
        else
            print_line(STYLE_GREEN, "covered", step->pass);
    }
    for (const remark *r = out->changes; r; r = r->next)
        print_line(STYLE_CYAN, "interface", r->text);
    for (const remark *r = out->trials; r; r = r->next)
        print_line(STYLE_CYAN, "trial", r->text);
    for (size_t i = 0; i < out->output_count; i++) {
        const output_error *e = &out->outputs[i];
        print_line(e->differs ? STYLE_RED : STYLE_GREEN, e->differs ? "differs" : "agrees",
                   pool_printf(&v->pool, "%s: error %.2g, tolerance %.2g, %zu of %zu past it",
                               e->name, e->error, e->tolerance, e->differing, e->compared));
    }
    if (out->verdict <= VERDICT_PARTIAL)
        print_line(STYLE_BOLD, "verified",
                   pool_printf(&v->pool, "%sthe same answers in ONNX Runtime %s",
                               out->verdict == VERDICT_PARTIAL ? "only the steps covered: " : "",
                               v->rt.version));
}

static void warn(const char *text)
{
    fflush(stdout);
    fputs("onnxsurgeon: ", stderr);
    put_styled(stderr, STYLE_YELLOW, "warning: ");
    put_text(stderr, text);
    fputc('\n', stderr);
}

static const char *explanation(pool *p, const outcome *out)
{
    const char *text = out->message;

    if (out->pass)
        text = pool_printf(p, "before (A) and after (B) the pass %s, %s", out->pass, text);
    if (out->verdict != VERDICT_DIFFERENT)
        return pool_printf(p, "nothing was verified: %s", text);
    if (!out->tensor)
        return text;
    return pool_printf(p, "%s. The first tensor that differs is \"%s\", from %s%s%s", text,
                       out->tensor, out->op_type, *out->node ? " " : "", out->node);
}

static exit_status conclude(cli *c, verifier *v, const outcome *out)
{
    clear_progress(c);
    if (out->verdict == VERDICT_USAGE)
        return cli_usage_error(c, "%s", out->message);
    if (c->wants_json)
        write_comparison(&c->json, v, out);
    else
        print_comparison(v, out);
    for (const remark *r = out->warnings; r; r = r->next)
        warn(r->text);
    if (out->verdict == VERDICT_PARTIAL && !cli_flag(c, "--allow-partial"))
        return cli_fail(c, OSG_ERR_REFUSED,
                        "%s. To write the result all the same, add --allow-partial", out->message);
    if (out->verdict == VERDICT_PARTIAL)
        warn("some steps could not be verified");
    if (out->verdict <= VERDICT_PARTIAL)
        return EXIT_DONE;
    return cli_fail(c, OSG_ERR_REFUSED, "%s", explanation(&v->pool, out));
}

exit_status verify_result(cli *c, verifier *v, osg_recipe *recipe, osg_model *result)
{
    outcome out;

    if (!cli_flag(c, "--verify"))
        return EXIT_DONE;
    fflush(stdout);
    verify_rewrite(&out, v, cli_operand(c, 0), recipe, result);
    return conclude(c, v, &out);
}

static exit_status verify(cli *c)
{
    verifier v;
    outcome out;
    exit_status status = open_verifier(&v, c);

    if (status == EXIT_DONE) {
        verify_files(&out, &v, cli_operand(c, 0), cli_operand(c, 1));
        status = conclude(c, &v, &out);
    }
    close_verifier(&v);
    return status;
}

const command verify_command = {
    .name = "verify",
    .usage = "A B [--input [NAME=]FILE]... [--size DIM=N[,N]...]... [--seed N] [--tolerance X]",
    .summary = "Check in ONNX Runtime that the model B gives the answers of the original, A.",
    .flags = (const flag[]){VERIFY_OPTIONS, {NULL}},
    .min_operands = 2,
    .max_operands = 2,
    .run = verify,
};
