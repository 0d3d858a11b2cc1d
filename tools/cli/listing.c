/* The nodes that inspect shows, as text or as JSON. */
#include "cli.h"

#include <string.h>

static void print_marks(const osg_mark *m, int indent)
{
    for (; m; m = m->next) {
        printf("%*s! ", indent, "");
        print_headline(stdout, m->finding);
        putchar('\n');
    }
}

static void print_items(const osg_item *it, int indent)
{
    for (; it; it = it->next) {
        if (*it->line) {
            printf("%*s", indent, "");
            if (it->is_named)
                put_styled(stdout, STYLE_BOLD, it->line);
            else
                put_text(stdout, it->line);
            putchar('\n');
        } else if (*it->subgraph) {
            printf("%*s", indent - 2, "");
            put_texts(stdout, "%s:\n", it->subgraph);
        }
        print_marks(it->marks, indent + 2);
        print_items(it->body, indent + (strcmp(it->kind, "function") ? 4 : 2));
    }
}

static void write_values(json *j, const char *key, osg_operands values)
{
    json_open(j, key, '[');
    for (size_t i = 0; i < values.count; i++) {
        if (!values.at[i].name) {
            json_text(j, NULL, NULL);
            continue;
        }
        json_open(j, NULL, '{');
        json_text(j, "name", values.at[i].name);
        json_text(j, "type", values.at[i].type);
        if (values.at[i].constant)
            json_text(j, "constant", values.at[i].constant);
        json_close(j, '}');
    }
    json_close(j, ']');
}

static void write_items(json *j, const char *key, const osg_item *it)
{
    json_open(j, key, '[');
    for (; it; it = it->next) {
        if (!strcmp(it->kind, "subgraph") || !strcmp(it->kind, "outside"))
            continue;
        json_open(j, NULL, '{');
        json_text(j, "kind", it->kind);
        json_text(j, "name", it->name);
        if (*it->subgraph)
            json_text(j, "in", it->subgraph);
        if (it->op)
            json_text(j, "operator", it->op);
        write_values(j, "inputs", it->inputs);
        write_values(j, "outputs", it->outputs);
        json_open(j, "attributes", '{');
        for (size_t i = 0; i < it->attributes.count; i++)
            json_text(j, it->attributes.at[i].name, it->attributes.at[i].constant);
        json_close(j, '}');
        json_open(j, "marks", '[');
        for (const osg_mark *m = it->marks; m; m = m->next)
            json_text(j, NULL, m->finding->code);
        json_close(j, ']');
        if (it->body)
            write_items(j, "body", it->body);
        json_close(j, '}');
    }
    json_close(j, ']');
}

void print_listing(cli *c, const osg_inspection *found)
{
    if (c->wants_json) {
        write_items(&c->json, "graph", found->items);
        print_findings(c, stdout, "findings", found->findings, OSG_SEVERITY_NOTE);
    } else {
        print_marks(found->marks, 0);
        print_items(found->items, 0);
    }
}
