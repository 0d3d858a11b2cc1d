#include "cli.h"

#include <inttypes.h>
#include <string.h>

static void print_node_line(style look, const char *sign, const char *line)
{
    if (!line)
        return;
    put_styled(stdout, look, sign);
    put_styled(stdout, look, line);
    putchar('\n');
}

static void print_change(const osg_change *ch)
{
    if (!strcmp(ch->kind, "node")) {
        print_node_line(STYLE_RED, "- ", ch->before);
        print_node_line(STYLE_GREEN, "+ ", ch->after);
        if (ch->detail)
            put_texts(stdout, "    differs in %s\n", ch->detail);
        return;
    }
    printf("%-11s ", ch->kind);
    put_texts(stdout, "%s%s%s", ch->name, *ch->name ? "  " : "", ch->before ? ch->before : "none");
    if (!ch->before || !ch->after || strcmp(ch->before, ch->after))
        put_texts(stdout, " -> %s", ch->after ? ch->after : "none");
    if (ch->detail)
        put_texts(stdout, " (%s)", ch->detail);
    putchar('\n');
}

/* The nodes come first, since there may be thousands, and a terminal keeps the end. */
static void print_comparison(const osg_diff *result)
{
    for (const osg_change *ch = result->changes; ch; ch = ch->next)
        print_change(ch);
    for (const osg_change *ch = result->costs; ch; ch = ch->next)
        print_change(ch);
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

static void write_changes(json *j, const char *key, const osg_change *ch)
{
    json_open(j, key, '[');
    for (; ch; ch = ch->next) {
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

static void write_comparison(json *j, const osg_diff *result)
{
    json_text(j, "verdict", result->verdict);
    json_int(j, "sampled_weights", (int64_t)result->unread);
    json_open(j, "nodes", '{');
    json_int(j, "same", (int64_t)result->same);
    json_int(j, "renamed", (int64_t)result->renamed);
    json_int(j, "changed", (int64_t)result->changed);
    json_int(j, "removed", (int64_t)result->removed);
    json_int(j, "added", (int64_t)result->added);
    json_close(j, '}');
    write_changes(j, "changes", result->changes);
    write_changes(j, "costs", result->costs);
}

static exit_status compare(cli *c, dim_sizes sizes)
{
    osg_model *second = NULL;
    osg_diff *result = NULL;
    osg_status status = cli_load(c, cli_operand(c, 0));

    if (status == OSG_OK)
        status = osg_model_load(&second, c->ctx, cli_operand(c, 1));
    if (status == OSG_OK)
        status = osg_diff_at_sizes(&result, c->model, second, sizes.at, sizes.count);
    if (result && c->wants_json)
        write_comparison(&c->json, result);
    else if (result)
        print_comparison(result);
    bool differs = result && (result->changes || result->unread);
    osg_diff_free(result);
    bool bad_size = second && status == OSG_ERR_ARGUMENT;
    osg_model_free(second);
    if (bad_size)
        return cli_usage_error(c, "%s", osg_context_error(c->ctx));
    return differs ? EXIT_REFUSED : cli_check(c, status);
}

static exit_status diff(cli *c)
{
    dim_sizes sizes;
    exit_status outcome = read_dim_sizes(&sizes, c);

    if (outcome == EXIT_DONE)
        outcome = compare(c, sizes);
    free_dim_sizes(&sizes);
    return outcome;
}

const command diff_command = {
    .name = "diff",
    .usage = "A B [--size DIM=N]...",
    .summary = "Show what changed from one model to another, whatever was renamed or reordered.",
    .flags =
        (const flag[]){
            {SIZE_FLAG},
            {"--weights", NULL, "changes nothing: every weight is compared"},
            {NULL},
        },
    .min_operands = 2,
    .max_operands = 2,
    .run = diff,
};
