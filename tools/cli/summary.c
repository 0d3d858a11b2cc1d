/* What inspect says of a model as a whole, as text or as JSON. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

enum { HEADING_WIDTH = 12, LINE_WIDTH = 100, LONGEST_VALUE = 200 };

typedef struct summary {
    json *json;
    const char *heading; /* of the next line; the rest of its section have none */
    size_t column;       /* in a list that wraps; else 0 */
} summary;

static void start_line(summary *s)
{
    put_column(STYLE_BOLD, s->heading, HEADING_WIDTH);
    s->heading = "";
}

static void open_section(summary *s, const char *key, char bracket)
{
    *s = (summary){s->json, key};
    json_open(s->json, key, bracket);
}

static void close_section(summary *s, char bracket)
{
    json_close(s->json, bracket);
    if (s->column)
        putchar('\n');
}

/* Adds "name number" to a list that wraps, or to the JSON object. */
static void list_number(summary *s, const char *name, int64_t number)
{
    if (s->json->is_on) {
        json_int(s->json, name, number);
        return;
    }
    if (s->column && s->column + strlen(name) + 9 <= LINE_WIDTH) {
        s->column += printf(", ");
    } else {
        fputs(s->column ? ",\n" : "", stdout);
        start_line(s);
        s->column = HEADING_WIDTH;
    }
    put_text(stdout, name);
    s->column += strlen(name) + printf(" %" PRId64, number);
}

static void print_origin(summary *s, const osg_model *model)
{
    const char *producer = osg_model_producer(model), *release = osg_model_producer_version(model);
    const char *domain, *key;
    int version;

    if (s->json->is_on) {
        json_int(s->json, "ir_version", osg_model_ir_version(model));
        json_text(s->json, "producer", producer);
        json_text(s->json, "producer_version", release);
    } else {
        start_line(s);
        printf("IR version %" PRId64, osg_model_ir_version(model));
        if (*producer)
            put_texts(stdout, ", from %s%s%s", producer, *release ? " " : "", release);
        putchar('\n');
    }
    open_section(s, "opsets", '{');
    for (size_t i = 0; (domain = osg_graph_import(&version, osg_model_graph(model), i)); i++)
        if (version == osg_model_opset(model, domain))
            list_number(s, *domain ? domain : "ai.onnx", version);
    close_section(s, '}');

    open_section(s, "metadata", '{');
    for (size_t i = 0; (key = osg_model_metadata_key(model, i)); i++) {
        const char *value = osg_model_metadata(model, key);
        if (s->json->is_on) {
            json_text(s->json, key, value);
        } else {
            char start[LONGEST_VALUE + 1];
            bool is_cut = snprintf(start, sizeof start, "%s", value) > LONGEST_VALUE;
            start_line(s);
            put_texts(stdout, "%s: %s%s\n", key, start, is_cut ? "..." : "");
        }
    }
    close_section(s, '}');
}

static void print_interface(summary *s, osg_operands values, bool are_inputs)
{
    open_section(s, are_inputs ? "inputs" : "outputs", '[');
    for (const osg_operand *v = values.at; v < values.at + values.count; v++) {
        if (s->json->is_on) {
            json_open(s->json, NULL, '{');
            json_text(s->json, "name", v->name);
            json_text(s->json, "type", v->declared);
            if (are_inputs)
                json_bool(s->json, "has_default", v->has_default);
            else
                json_text(s->json, "inferred", v->type);
            json_close(s->json, '}');
            continue;
        }
        start_line(s);
        put_texts(stdout, "%s  %s%s", v->name, v->declared,
                  v->has_default ? ", with a default" : "");
        if (!are_inputs && strcmp(v->declared, v->type))
            put_texts(stdout, ", inferred as %s", v->type);
        putchar('\n');
    }
    close_section(s, ']');
}

static void print_functions(summary *s, osg_tallies functions)
{
    open_section(s, "functions", '[');
    for (const osg_tally *f = functions.at; f < functions.at + functions.count; f++) {
        if (s->json->is_on) {
            json_open(s->json, NULL, '{');
            json_text(s->json, "name", f->name);
            json_int(s->json, "nodes", (int64_t)f->count);
            json_close(s->json, '}');
        } else {
            start_line(s);
            put_text(stdout, f->name);
            printf("  %" PRIu64 " node%s\n", f->count, f->count == 1 ? "" : "s");
        }
    }
    close_section(s, ']');
}

static void print_operators(summary *s, osg_tallies operators)
{
    if (s->json->is_on) {
        json_int(s->json, "node_count", (int64_t)operators.total.count);
    } else {
        s->heading = "nodes";
        start_line(s);
        printf("%" PRIu64 "\n", operators.total.count);
    }
    open_section(s, "operators", '{');
    for (size_t i = 0; i < operators.count; i++)
        list_number(s, operators.at[i].name, (int64_t)operators.at[i].count);
    close_section(s, '}');
}

static void print_parameters(summary *s, osg_tally t)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)t.bytes;
    size_t unit = 0;

    if (s->json->is_on) {
        json_open(s->json, t.name, '{');
        json_int(s->json, "tensors", (int64_t)t.count);
        json_int(s->json, "elements", (int64_t)t.elements);
        json_int(s->json, "bytes", (int64_t)t.bytes);
        json_close(s->json, '}');
        return;
    }
    for (; amount >= 1024 && unit < 4; unit++)
        amount /= 1024;
    start_line(s);
    printf("%-8s %" PRIu64 " in %" PRIu64 " tensor%s, %.*f %s\n", t.name, t.elements, t.count,
           t.count == 1 ? "" : "s", unit > 0, amount, units[unit]);
}

void print_model_summary(cli *c, const osg_inspection *found)
{
    summary s = {&c->json, "model"};

    print_origin(&s, c->model);
    print_interface(&s, found->inputs, true);
    print_interface(&s, found->outputs, false);
    print_functions(&s, found->functions);
    print_operators(&s, found->operators);
    open_section(&s, "parameters", '{');
    for (size_t i = 0; i < found->parameters.count; i++)
        print_parameters(&s, found->parameters.at[i]);
    if (c->wants_json || found->parameters.count > 1)
        print_parameters(&s, found->parameters.total);
    close_section(&s, '}');
    open_section(&s, "shapes", '{');
    list_number(&s, "fixed", (int64_t)found->fixed_shapes);
    list_number(&s, "symbolic", (int64_t)found->symbolic_shapes);
    list_number(&s, "unknown", (int64_t)found->unknown_shapes);
    close_section(&s, '}');
    print_findings(c, stdout, "findings", found->findings, OSG_SEVERITY_NOTE);
}
