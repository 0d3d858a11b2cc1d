#include "../inspect/compare.h"
#include "inspect.h"
#include "terminal.h"

#include <inttypes.h>
#include <string.h>

static void print_node_line(phrase *p, char sign, const char *line)
{
    if (!line)
        return;
    say(p, "%c %s", sign, line);
    put_styled(stdout, sign == '-' ? STYLE_RED : STYLE_GREEN, phrase_take(p));
    putchar('\n');
}

static void print_change(phrase *p, const change *ch)
{
    if (!strcmp(ch->kind, "node")) {
        print_node_line(p, '-', ch->before);
        print_node_line(p, '+', ch->after);
        if (!ch->detail)
            return;
        say(p, "    differs in %s", ch->detail);
    } else {
        say(p, "%-11s %s%s%s", ch->kind, ch->name, *ch->name ? "  " : "",
            ch->before ? ch->before : "none");
        if (!ch->before || !ch->after || strcmp(ch->before, ch->after))
            say(p, " -> %s", ch->after ? ch->after : "none");
        if (ch->detail)
            say(p, " (%s)", ch->detail);
    }
    put_text(stdout, phrase_take(p));
    putchar('\n');
}

/* The nodes come first, since there may be thousands, and a terminal keeps the end. */
static void print_comparison(job *j, const comparison *result)
{
    phrase line = {j};

    for (const change *ch = result->changes; ch; ch = ch->next)
        print_change(&line, ch);
    printf("%-11s %zu the same", "nodes", result->same);
    if (result->renamed)
        printf(" (%zu under other names)", result->renamed);
    printf(", %zu changed, %zu removed, %zu added\n", result->changed, result->removed,
           result->added);
    if (result->unread)
        printf("%-11s %" PRIu64 " not compared, since their element type is unknown\n", "weights",
               result->unread);
    puts(result->changes ? "The models differ."
         : result->unread
             ? "No difference found, but the weights that were not compared may differ."
             : "The models are the same.");
}

static void write_comparison(json *j, const comparison *result)
{
    json_text(j, "verdict", result->changes ? "different" : result->unread ? "unproven" : "same");
    json_int(j, "sampled_weights", (int64_t)result->unread);
    json_open(j, "nodes", '{');
    json_int(j, "same", (int64_t)result->same);
    json_int(j, "renamed", (int64_t)result->renamed);
    json_int(j, "changed", (int64_t)result->changed);
    json_int(j, "removed", (int64_t)result->removed);
    json_int(j, "added", (int64_t)result->added);
    json_close(j, '}');
    json_open(j, "changes", '[');
    for (const change *ch = result->changes; ch; ch = ch->next) {
        json_open(j, NULL, '{');
        json_text(j, "kind", ch->kind);
        json_text(j, "name", ch->name);
        json_text(j, "before", ch->before);
        json_text(j, "after", ch->after);
        json_text(j, "detail", ch->detail);
        json_close(j, '}');
    }
    json_close(j, ']');
}

static const outline *load_outline(cli *c, job *j, size_t index)
{
    job_require(j, osg_model_load(&j->models[index], c->ctx, cli_operand(c, index)));
    /* A graph with a cycle is compared in the order that it has. */
    osg_status sorted = osg_model_sort(j->models[index]);
    job_require(j, sorted == OSG_ERR_MODEL ? OSG_OK : sorted);
    return outline_of(j, j->models[index]);
}

static exit_status diff_models(cli *c, job *j)
{
    const outline *a = load_outline(c, j, 0), *b = load_outline(c, j, 1);
    comparison result = compare_models(a, b);

    if (c->wants_json)
        write_comparison(&c->json, &result);
    else
        print_comparison(j, &result);
    return result.changes || result.unread ? EXIT_REFUSED : EXIT_DONE;
}

static exit_status diff(cli *c)
{
    return run_job(c, diff_models);
}

const command diff_command = {
    .name = "diff",
    .usage = "A B",
    .summary = "Show what changed from one model to another, whatever was renamed or reordered.",
    .flags =
        (const flag[]){
            {"--weights", NULL, "changes nothing: every weight is compared"},
            {NULL},
        },
    .min_operands = 2,
    .max_operands = 2,
    .run = diff,
};
