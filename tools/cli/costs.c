/* What inspect --costs prints, and the flag --size that it shares with diff. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 12, CELL_WIDTH = 22, LONGEST_FORMULA = 160 };

static const char *const titles[] = {"multiply-adds", "weight bytes", "activation bytes"};

exit_status read_dim_sizes(dim_sizes *out, cli *c)
{
    *out = (dim_sizes){calloc(c->argument_count, sizeof *out->at)};
    if (!out->at)
        return cli_fail(c, OSG_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < c->argument_count; i++) {
        const char *text = c->arguments[i].value, *equals = strrchr(text, '=');
        char *end = NULL;
        if (!argument_is(&c->arguments[i], "--size"))
            continue;
        errno = 0;
        int64_t size = equals ? strtoll(equals + 1, &end, 10) : 0;
        if (!equals || errno || end == equals + 1 || *end)
            return cli_usage_error(c, "--size takes DIM=N, not \"%s\"", text);
        out->at[out->count] = (osg_dim_size){strndup(text, equals - text), size};
        if (!out->at[out->count++].name)
            return cli_fail(c, OSG_ERR_MEMORY, "out of memory");
    }
    return EXIT_DONE;
}

void free_dim_sizes(dim_sizes *sizes)
{
    for (size_t i = 0; i < sizes->count; i++)
        free((char *)sizes->at[i].name);
    free(sizes->at);
}

static void write_amount(json *j, const char *key, osg_amount a)
{
    json_open(j, key, '{');
    json_text(j, "formula", a.formula);
    if (a.number < 0)
        json_text(j, "number", NULL);
    else
        json_int(j, "number", a.number);
    json_bool(j, "complete", a.complete);
    json_close(j, '}');
}

static void write_cost(json *j, const char *key, const osg_cost *cost)
{
    json_open(j, key, '{');
    json_text(j, "name", cost->name);
    if (cost->op) {
        json_text(j, "operator", cost->op);
        json_text(j, "uncounted", cost->uncounted);
    }
    write_amount(j, "multiply_adds", cost->multiply_adds);
    write_amount(j, "weight_bytes", cost->weight_bytes);
    write_amount(j, "activation_bytes", cost->activation_bytes);
    json_number(j, "share", cost->share);
    json_close(j, '}');
}

static void write_list(json *j, const char *key, osg_cost_list list)
{
    json_open(j, key, '[');
    for (size_t i = 0; i < list.count; i++)
        write_cost(j, NULL, &list.at[i]);
    json_close(j, ']');
}

static void write_costs(json *j, const osg_costs *costs)
{
    write_cost(j, "total", &costs->total);
    write_amount(j, "peak_bytes", costs->peak_bytes);
    json_text(j, "peak_node", costs->peak_node);
    write_list(j, "operators", costs->operators);
    write_list(j, "modules", costs->modules);
    write_list(j, "nodes", costs->nodes);
}

static const char *prefix_of(osg_amount a)
{
    return a.complete || !a.number ? "" : ">= ";
}

static const char *formula_of(osg_amount a)
{
    return a.complete || a.number ? a.formula : "unknown";
}

static int width_of(osg_amount a)
{
    return (int)(strlen(prefix_of(a)) + strlen(formula_of(a)));
}

static void print_amount(osg_amount a)
{
    if (width_of(a) > LONGEST_FORMULA)
        fputs("a long formula: see --json, or give --size", stdout);
    else
        put_texts(stdout, "%s%s", prefix_of(a), formula_of(a));
}

/* A formula that is too wide for its column gets a line below. */
static void print_row(const osg_cost *cost)
{
    osg_amount cells[] = {cost->multiply_adds, cost->weight_bytes, cost->activation_bytes};

    printf("%5.1f%%", 100 * cost->share);
    for (int i = 0; i < 3; i++) {
        bool fits = width_of(cells[i]) < CELL_WIDTH;
        printf("%*s", CELL_WIDTH - (fits ? width_of(cells[i]) : 0), fits ? "" : "...");
        if (fits)
            print_amount(cells[i]);
    }
    put_texts(stdout, "  %s%s%s\n", cost->op ? cost->op : "", cost->op ? " " : "", cost->name);
    for (int i = 0; i < 3; i++) {
        if (width_of(cells[i]) >= CELL_WIDTH && width_of(cells[i]) <= LONGEST_FORMULA) {
            printf("        %s: ", titles[i]);
            print_amount(cells[i]);
            putchar('\n');
        }
    }
}

static void print_list(const char *title, osg_cost_list list)
{
    if (!list.count)
        return;
    printf(" share%*s%*s%*s  %s\n", CELL_WIDTH, titles[0], CELL_WIDTH, titles[1], CELL_WIDTH,
           titles[2], title);
    for (size_t i = 0; i < list.count && i < MOST_ROWS; i++)
        print_row(&list.at[i]);
    if (list.count > MOST_ROWS)
        printf("and %zu more, which --json lists\n", list.count - MOST_ROWS);
    putchar('\n');
}

/* The nodes whose multiply-adds are missing come first, and so do the unknown operators. */
static void print_uncounted(osg_cost_list nodes)
{
    size_t count = 0;

    for (int causes = 1; causes >= 0; causes--) {
        for (const osg_cost *n = nodes.at; nodes.count && n < nodes.at + nodes.count; n++)
            if (n->uncounted && causes == !n->multiply_adds.complete && count++ < MOST_ROWS)
                put_texts(stdout, "not counted: %s \"%s\" %s\n", n->op, n->name, n->uncounted);
    }
    if (count > MOST_ROWS)
        printf("and %zu more nodes, which --json lists\n", count - MOST_ROWS);
    if (count)
        putchar('\n');
}

static void print_total(const char *title, osg_amount a, const char *node)
{
    printf("%-18s", title);
    print_amount(a);
    put_texts(stdout, "%s%s\n", node ? ", at " : "", node ? node : "");
}

void print_costs(cli *c, const osg_costs *costs)
{
    if (c->wants_json) {
        write_costs(&c->json, costs);
        return;
    }
    print_list("node", costs->nodes);
    print_list("module", costs->modules);
    print_list("operator", costs->operators);
    print_uncounted(costs->nodes);
    print_total(titles[0], costs->total.multiply_adds, NULL);
    print_total(titles[1], costs->total.weight_bytes, NULL);
    print_total(titles[2], costs->total.activation_bytes, NULL);
    print_total("peak live bytes", costs->peak_bytes, costs->peak_node);
    if (costs->total.multiply_adds.number < 0 || costs->total.activation_bytes.number < 0)
        puts("Shares and order take an open batch as 1 and other dims as 256. For numbers, give "
             "--size DIM=N.");
}
