#include "cli.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_DEPTH = 3 };

static exit_status check_flags(cli *c)
{
    const char *depth = cli_flag(c, "--depth");
    int parts = !!cli_flag(c, "--graph") + !!cli_flag(c, "--around") + !!cli_flag(c, "--computes");

    if (parts > 1)
        return cli_usage_error(c, "give only one of --graph, --around and --computes");
    if (cli_flag(c, "--size") && !cli_flag(c, "--costs"))
        return cli_usage_error(c, "--size needs --costs");
    if (parts && cli_flag(c, "--costs") && !cli_flag(c, "--dot"))
        return cli_usage_error(c, "--costs shows the graph only as a picture: add --dot");
    if (depth && !cli_flag(c, "--around"))
        return cli_usage_error(c, "--depth needs --around");
    if (depth && (depth[strspn(depth, "0123456789")] || strlen(depth) > 9))
        return cli_usage_error(c, "--depth takes a number from 0 to 999999999, not \"%s\"", depth);
    return EXIT_DONE;
}

/* `show` stays 0 if the flags ask for the summary. */
static osg_view choose_view(const cli *c)
{
    const char *around = cli_flag(c, "--around"), *depth = cli_flag(c, "--depth");
    osg_view view = {.name = around ? around : cli_flag(c, "--computes")};

    view.part = around ? OSG_VIEW_AROUND : view.name ? OSG_VIEW_SOURCES : OSG_VIEW_ALL;
    view.depth = depth ? strtoul(depth, NULL, 10) : DEFAULT_DEPTH;
    if (cli_flag(c, "--dot"))
        view.show = OSG_SHOW_PICTURE;
    else if (view.name || cli_flag(c, "--graph"))
        view.show = c->wants_json ? OSG_SHOW_OPERANDS : OSG_SHOW_LINES;
    return view;
}

static void print_picture(cli *c, const char *picture)
{
    if (c->wants_json)
        json_text(&c->json, "dot", picture);
    else
        fputs(picture, stdout);
}

static exit_status show_costs(cli *c, const osg_view *view, dim_sizes sizes)
{
    osg_costs *costs;
    osg_status status = cli_load(c, cli_operand(c, 0));

    if (status != OSG_OK)
        return cli_check(c, status);
    status = osg_count_costs(&costs, c->model, sizes.at, sizes.count, view, c->target);
    if (status == OSG_ERR_RECIPE || status == OSG_ERR_ARGUMENT)
        return cli_usage_error(c, "%s", osg_context_error(c->ctx));
    if (status == OSG_OK && view)
        print_picture(c, costs->picture);
    else if (status == OSG_OK)
        print_costs(c, costs);
    osg_costs_free(costs);
    return cli_check(c, status);
}

static exit_status inspect(cli *c)
{
    if (check_flags(c) != EXIT_DONE)
        return EXIT_USAGE;

    osg_view view = choose_view(c);
    if (cli_flag(c, "--costs")) {
        dim_sizes sizes;
        exit_status outcome = read_dim_sizes(&sizes, c);
        if (outcome == EXIT_DONE)
            outcome = show_costs(c, view.show ? &view : NULL, sizes);
        free_dim_sizes(&sizes);
        return outcome;
    }
    osg_inspection *found = NULL;
    osg_status status = cli_load(c, cli_operand(c, 0));
    if (status == OSG_OK)
        status = osg_inspect(&found, c->model, c->target, view.show ? &view : NULL);
    if (status == OSG_ERR_RECIPE && c->model)
        return cli_usage_error(c, "%s", osg_context_error(c->ctx));
    if (status != OSG_OK)
        return cli_check(c, status);
    if (!view.show)
        print_model_summary(c, found);
    else if (!found->picture)
        print_listing(c, found);
    else
        print_picture(c, found->picture);
    osg_inspection_free(found);
    return EXIT_DONE;
}

const command inspect_command = {
    .name = "inspect",
    .usage = "IN [--graph | --around NAME [--depth N] | --computes NAME] [--costs] [--dot] "
             "[--target T]",
    .summary = "Summarise a model, or show its graph or a part of it as text or as a picture.",
    .flags =
        (const flag[]){
            {"--graph", NULL, "show all nodes, with their inferred shapes"},
            {"--around", "NAME", "show what lies before and after this node or tensor"},
            {"--depth", "N", "how many nodes --around goes in each direction; 3 by default"},
            {"--computes", "NAME", "show all that this tensor or node is computed from"},
            {"--costs", NULL, "count multiply-adds, weights and activations; --dot shades by them"},
            {SIZE_FLAG},
            {"--dot", NULL, "write the nodes for Graphviz, as in: | dot -Tsvg"},
            {"--target", "T", "also mark what this runtime will reject or miscompute"},
            {NULL},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = inspect,
};
