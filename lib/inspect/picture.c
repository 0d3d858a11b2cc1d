/* The nodes that inspect shows, in Graphviz's language. Nodes go by their numbers, and text from
 * the model stands only in labels, escaped. */
#include "describe.h"
#include "view.h"

#include <onnxsurgeon/utf8.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* In characters. Beyond MOST_LINES a box only says how many more there are. */
enum { LINE_WIDTH = 44, MOST_LINES = 10 };

#define GREY "#667085"
#define LINE "#98a2b3"

static const struct {
    const char *name, *ink, *fill;
} severities[] = {
    {"note", GREY}, {"warning", "#b54708", "#fef0c7"}, {"error", "#b42318", "#fee4e2"}};

typedef struct painter {
    const view *view;
    text dot, words;
} painter;

/* Graphviz reads a label as XML, and then expands sequences such as \N. */
static void write_escaped(text *dot, const char *string, const char *end)
{
    while (string < end) {
        uint32_t code;
        size_t length = osg_utf8_decode(&code, string);

        if (!length || (length == 1 && osg_is_control(code)))
            text_add(dot, "\\\\x%02x", (unsigned char)*string);
        else if (osg_is_control(code) || code == 0xfffe || code == 0xffff)
            text_add(dot, "\\\\u%04x", (unsigned)code);
        else if (code == '\\')
            text_add(dot, "\\\\");
        else if (strchr("<>&\"]", *string))
            text_add(dot, "&#%d;", *string);
        else
            text_add(dot, "%.*s", (int)length, string);
        string += length ? length : 1;
    }
}

/* The start of the character that `at` lies in. */
static const char *character_at(const char *string, size_t at)
{
    while (at && (string[at] & 0xc0) == 0x80)
        at--;
    return string + at;
}

/* Both ends of a long name tell more than its middle. */
static void write_shortened(text *dot, const char *string)
{
    size_t length = strlen(string), head = LINE_WIDTH / 3;

    if (length > LINE_WIDTH) {
        write_escaped(dot, string, character_at(string, head));
        text_add(dot, "&#8230;");
        write_escaped(dot, character_at(string + length - 2 * head - 3, 3), string + length);
    } else {
        write_escaped(dot, string, string + length);
    }
}

/* Adds what `words` holds as a line of the label. Graphviz rejects an empty one. */
static void add_line(painter *p, const char *ink)
{
    if (!p->words.chars.count)
        return;
    text_add(&p->dot, "<tr><td><font point-size=\"9\" color=\"%s\">", ink);
    write_shortened(&p->dot, text_take(&p->words));
    text_add(&p->dot, "</font></td></tr>");
}

static void add_paragraph(painter *p, const char *ink, const char *string)
{
    for (int lines = 0; *string && lines < MOST_LINES; lines++) {
        size_t length = strcspn(string, " ");
        while (string[length] && length + 1 + strcspn(string + length + 1, " ") <= LINE_WIDTH)
            length += 1 + strcspn(string + length + 1, " ");
        text_add(&p->words, "%.*s", (int)length, string);
        add_line(p, ink);
        string += length + strspn(string + length, " ");
    }
}

/* Only errors are spelled out: a warning may lie on most nodes of a model. */
static void add_marks(painter *p, const osg_mark *m)
{
    for (; m; m = m->next) {
        const char *ink = severities[m->finding->severity].ink;
        text_add(&p->words, "%s [%s]", severities[m->finding->severity].name, m->finding->code);
        add_line(p, ink);
        if (m->finding->severity == OSG_SEVERITY_ERROR)
            add_paragraph(p, ink, m->finding->reason);
    }
}

static void add_setting(painter *p, size_t *lines)
{
    if (++*lines <= MOST_LINES)
        add_line(p, "#1d2939");
    p->words.chars.count = 0;
}

/* Constant operands, by position, and attributes. */
static void add_settings(painter *p, const item *it)
{
    const osg_attr *attr;
    size_t lines = 0;

    for (size_t i = 0; i < it->input_count; i++) {
        const item *source = &p->view->outline->items[it->operands[i].item];
        if (source->role != ITEM_CONSTANT)
            continue;
        text_add(&p->words, "#%zu = ", i);
        size_t start = p->words.chars.count;
        if (!write_elements(&p->words, osg_value_constant(source->value)) ||
            p->words.chars.count > LINE_WIDTH) {
            p->words.chars.count = start;
            write_type(&p->words, source, source->value);
        }
        add_setting(p, &lines);
    }
    for (size_t i = 0; (attr = item_attr(it, i)); i++) {
        if (holds_graphs(attr))
            continue;
        text_add(&p->words, "%s = ", osg_attr_name(attr));
        write_attr(&p->words, attr);
        add_setting(p, &lines);
    }
    if (lines > MOST_LINES)
        text_add(&p->words, "and %zu more", lines - MOST_LINES);
    add_line(p, GREY);
}

static void add_amount(painter *p, osg_amount a, const char *unit)
{
    if (a.number)
        text_add(&p->words, "%s%s %s", a.complete ? "" : "at least ", a.formula, unit);
    else if (!a.complete)
        text_add(&p->words, "unknown %s", unit);
    add_line(p, "#102a56");
}

static void add_cost(painter *p, const osg_cost *cost)
{
    if (cost->share > 0)
        text_add(&p->words, "%.1f%%: ", 100 * cost->share);
    add_amount(p, cost->multiply_adds, "multiply-adds");
    add_amount(p, cost->weight_bytes, "weight bytes");
    add_amount(p, cost->activation_bytes, "activation bytes");
}

/* From white to a blue that text can be read on. The root keeps small shares visible. */
static void shade(painter *p, const osg_cost *cost)
{
    double depth = cost->share > 0 ? sqrt(cost->share / p->view->largest_share) : 0;

    if (cost->multiply_adds.complete)
        text_add(&p->dot, "fillcolor=\"#%02x%02xff\", ", 255 - (int)(135 * depth),
                 255 - (int)(75 * depth));
    else
        text_add(&p->dot, "style=\"rounded,filled,dashed\", fillcolor=\"#eaecf0\", ");
}

static void open_label(painter *p)
{
    text_add(&p->dot, "label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"1\"><tr><td><b>");
    write_shortened(&p->dot, p->words.chars.count ? text_take(&p->words) : " ");
    text_add(&p->dot, "</b></td></tr>");
}

static void draw_box(painter *p, uint32_t id)
{
    const item *it = &p->view->outline->items[id];
    const osg_mark *m = p->view->marks[id];
    const osg_cost *cost = p->view->costs ? p->view->costs[id] : NULL;
    bool grave = m && m->finding->severity > OSG_SEVERITY_NOTE;

    text_add(&p->dot, "  n%" PRIu32 " [", id);
    if (grave)
        text_add(&p->dot, "color=\"%s\", fillcolor=\"%s\", ", severities[m->finding->severity].ink,
                 severities[m->finding->severity].fill);
    else if (it->role != ITEM_NODE)
        text_add(&p->dot, "color=\"#3e9b6b\", fillcolor=\"#ecfdf3\", ");
    if (cost)
        shade(p, cost);
    if (p->view->named[id])
        text_add(&p->dot, "penwidth=2.5, %s", grave ? "" : "color=\"#1d2939\", ");
    if (it->value)
        text_add(&p->words, "%s",
                 it->role == ITEM_INPUT    ? "input"
                 : it->role == ITEM_OUTPUT ? "output"
                                           : "constant");
    else
        write_operator(&p->words, it);
    open_label(p);
    text_add(&p->words, "%s", it->role == ITEM_FUNCTION ? "function" : item_name(it));
    add_line(p, GREY);
    add_settings(p, it);
    if (cost)
        add_cost(p, cost);
    add_marks(p, m);
    text_add(&p->dot, "</table>>];\n");
}

/* A stub for each value that comes from outside the part. */
static void draw_borrowed(painter *p, uint32_t id)
{
    const item *it = &p->view->outline->items[id];

    for (uint32_t port = 0; port < item_result_count(it); port++) {
        if (!view_borrows(p->view, id, port))
            continue;
        text_add(&p->dot,
                 "  n%" PRIu32 "_%" PRIu32 " [style=\"rounded,dashed\", fontsize=9, "
                 "fontcolor=\"" GREY "\", label=<",
                 id, port);
        write_shortened(&p->dot, osg_value_name(item_result(it, port)));
        text_add(&p->dot, ">];\n");
    }
}

static void draw_items(painter *p, uint32_t first, uint32_t end)
{
    const item *items = p->view->outline->items;
    const osg_graph *open = NULL;

    for (uint32_t id = first; id < end; id = items[id].end) {
        const item *it = &items[id];
        if (it->owner && it->graph != open) {
            text_add(&p->dot,
                     "%s  subgraph cluster_%" PRIu32 " {\n  style=\"rounded,filled\"; "
                     "color=\"#d0d5dd\"; fillcolor=\"#1d29390a\"; labeljust=l; label=<",
                     open ? "  }\n" : "", id);
            write_shortened(&p->dot, *it->body ? it->body : "body");
            text_add(&p->dot, ">;\n");
            open = it->graph;
        }
        draw_borrowed(p, id);
        if (view_lists(p->view, id)) {
            draw_box(p, id);
            draw_items(p, id + 1, it->end);
        }
    }
    if (open)
        text_add(&p->dot, "  }\n");
}

/* A label has the position of the operand where that is in doubt, and the value's type. */
static void label_wire(painter *p, const item *source, uint32_t port, int64_t position)
{
    const osg_value *value = item_result(source, port);

    text_add(&p->dot, " [label=< ");
    if (position >= 0)
        text_add(&p->dot, "#%" PRId64 " ", position);
    write_type(&p->words, source, value);
    write_shortened(&p->dot, text_take(&p->words));
    write_known_elements(&p->words, source, value);
    if (p->words.chars.count) {
        text_add(&p->dot, "<br align=\"left\"/>");
        write_shortened(&p->dot, text_take(&p->words));
    }
    text_add(&p->dot, " <br align=\"left\"/>>];\n");
}

static void draw_operands(painter *p, uint32_t id)
{
    const item *items = p->view->outline->items, *it = &items[id];
    size_t computed = 0;

    for (size_t i = 0; i < it->input_count; i++)
        computed += it->operands[i].item && !is_used_constant(&items[it->operands[i].item]);
    for (uint32_t i = 0; i < it->operand_count; i++) {
        wire from = it->operands[i];
        bool listed = view_lists(p->view, from.item);
        if (!listed && (!from.item || i >= it->input_count || is_used_constant(&items[from.item])))
            continue;
        text_add(&p->dot, "  n%" PRIu32, from.item);
        if (!listed)
            text_add(&p->dot, "_%" PRIu32, from.port);
        text_add(&p->dot, " -> n%" PRIu32, id);
        if (i < it->input_count)
            label_wire(p, &items[from.item], from.port, computed > 1 ? (int64_t)i : -1);
        else
            text_add(&p->dot, " [style=dashed];\n");
    }
}

/* One stub for each output that goes on beyond the part, so that its type is seen. */
static void draw_loose_ends(painter *p, uint32_t id)
{
    const item *it = &p->view->outline->items[id];

    for (uint32_t port = 0; !is_used_constant(it) && port < item_result_count(it); port++) {
        size_t hidden = 0;
        for (size_t i = 0; i < it->use_count; i++)
            hidden += it->uses[i].port == port && !p->view->shown[it->uses[i].item];
        if (!hidden)
            continue;
        text_add(&p->dot,
                 "  n%" PRIu32 "_%" PRIu32 " [style=\"rounded,dashed\", fontsize=9, "
                 "fontcolor=\"" GREY "\", label=\"%zu more use%s\"];\n",
                 id, port, hidden, hidden == 1 ? "" : "s");
        text_add(&p->dot, "  n%" PRIu32 " -> n%" PRIu32 "_%" PRIu32, id, id, port);
        label_wire(p, it, port, -1);
    }
}

const char *view_draw(const view *v)
{
    const outline *o = v->outline;
    painter p = {v, {o->arena}, {o->arena}};

    text_add(&p.dot,
             "digraph model {\n"
             "  graph [fontname=Helvetica, fontsize=10, fontcolor=\"" GREY "\", ranksep=0.25, "
             "nodesep=0.3, pad=0.15];\n"
             "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", "
             "color=\"" LINE "\", fillcolor=white, margin=\"0.1,0.04\", height=0.25];\n"
             "  edge [fontname=Helvetica, fontsize=9, fontcolor=\"#344054\", color=\"" LINE
             "\", arrowsize=0.6];\n");
    if (v->marks[0]) {
        text_add(&p.dot, "  n0 [shape=note, style=solid, ");
        text_add(&p.words, "the model");
        open_label(&p);
        add_marks(&p, v->marks[0]);
        text_add(&p.dot, "</table>>];\n");
    }
    draw_items(&p, 1, o->count);
    EACH_ITEM (id, o) {
        if (view_lists(v, id)) {
            draw_operands(&p, id);
            draw_loose_ends(&p, id);
        }
    }
    text_add(&p.dot, "}\n");
    return text_string(&p.dot);
}
