/* The items that a view shows, as the public osg_item. */
#include "describe.h"
#include "view.h"

typedef struct lister {
    const view *view;
    unsigned show;
    text words;
} lister;

static osg_operand describe_operand(lister *l, const item *source, size_t port)
{
    const osg_value *value = item_result(source, port);

    if (!value)
        return (osg_operand){0};
    write_type(&l->words, source, value);
    osg_operand operand = {value->name, text_keep(&l->words)};
    if (write_elements(&l->words, osg_value_constant(value)))
        operand.constant = text_keep(&l->words);
    return operand;
}

static void add_operands(lister *l, osg_item *listed, const item *it)
{
    size_t results = item_result_count(it), attrs = 0;
    const osg_attr *attr;

    while (item_attr(it, attrs))
        attrs++;
    osg_operand *at = NEW_ARRAY(l->words.arena, osg_operand, it->input_count + results + attrs);
    if (!at)
        return;
    listed->inputs = (osg_operands){at, it->input_count};
    for (const wire *in = it->operands; in < it->operands + it->input_count; in++)
        *at++ = describe_operand(l, &l->view->outline->items[in->item], in->port);
    listed->outputs = (osg_operands){at, results};
    for (size_t i = 0; i < results; i++)
        *at++ = describe_operand(l, it, i);
    listed->attributes.at = at;
    for (size_t i = 0; (attr = item_attr(it, i)); i++) {
        if (holds_graphs(attr))
            continue;
        write_attr(&l->words, attr);
        at[listed->attributes.count++] =
            (osg_operand){attr->name, .constant = text_keep(&l->words)};
    }
}

static osg_item describe_item(lister *l, uint32_t id)
{
    static const char *const kinds[] = {
        [ITEM_INPUT] = "input", [ITEM_OUTPUT] = "output",     [ITEM_CONSTANT] = "constant",
        [ITEM_NODE] = "node",   [ITEM_FUNCTION] = "function",
    };
    const item *it = &l->view->outline->items[id];
    osg_item listed = {.kind = kinds[it->role], .marks = l->view->marks[id]};

    listed.name = it->role == ITEM_NODE ? it->node->name : item_name(it);
    listed.is_named = l->view->named[id];
    if (it->role == ITEM_NODE || it->role == ITEM_FUNCTION) {
        write_operator(&l->words, it);
        listed.op = text_keep(&l->words);
    }
    if (l->show & OSG_SHOW_OPERANDS)
        add_operands(l, &listed, it);
    if (l->show & OSG_SHOW_LINES)
        write_item(&l->words, l->view->outline, it, true);
    return listed;
}

/* What `words` holds becomes its line. */
static osg_item *append(lister *l, osg_item *last, const item *it, osg_item listed)
{
    listed.subgraph = it->body;
    listed.line = text_keep(&l->words);
    osg_item *added = arena_copy(l->words.arena, &listed, sizeof listed);
    last->next = added;
    return added ? added : last;
}

static const osg_item *list_items(lister *l, uint32_t first, uint32_t end)
{
    const item *items = l->view->outline->items;
    const osg_graph *graph = NULL;
    osg_item head = {0}, *last = &head;

    for (uint32_t id = first; id < end; id = items[id].end) {
        const item *it = &items[id];
        if (it->owner && it->graph != graph)
            last = append(l, last, it, (osg_item){.kind = "subgraph", .name = it->body});
        graph = it->graph;
        for (uint32_t port = 0; port < item_result_count(it); port++) {
            const osg_value *value = item_result(it, port);
            if (!view_borrows(l->view, id, port))
                continue;
            text_add(&l->words, "... ");
            write_value(&l->words, value);
            text_add(&l->words, " ");
            write_type(&l->words, it, value);
            last = append(l, last, it, (osg_item){.kind = "outside", .name = value->name});
        }
        if (view_lists(l->view, id)) {
            last = append(l, last, it, describe_item(l, id));
            last->body = list_items(l, id + 1, it->end);
        }
    }
    return head.next;
}

const osg_item *view_list(const view *v, unsigned show)
{
    return list_items(&(lister){v, show, {v->outline->arena}}, 1, v->outline->count);
}
