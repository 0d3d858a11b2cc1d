#include "outline.h"

#include <stdlib.h>
#include <string.h>

typedef struct room {
    size_t items, wires;
} room;

/* An upper bound on what the graph needs. */
static void measure(room *needed, const osg_graph *graph)
{
    needed->items += 1 + osg_graph_input_count(graph) + graph->node_count + graph->outputs.count;
    needed->wires += 2 * graph->outputs.count;
    EACH_INITIALIZER (value, graph)
        needed->items++;
    for (size_t i = 0; osg_graph_sparse_initializer(graph, i); i++)
        needed->items++;
    EACH_NODE (node, graph) {
        needed->wires += node->input_count;
        EACH_SUBGRAPH (body, node)
            measure(needed, body);
    }
}

static uint32_t open_item(outline *o, item it)
{
    uint32_t id = o->count++;

    o->items[id] = it;
    for (size_t port = 0; port < item_result_count(&it); port++) {
        osg_value *value = item_result(&it, port);
        if (value && !source_of(o, value).item)
            o->sources[value->id] = (wire){id, port};
    }
    return id;
}

static void close_item(outline *o, uint32_t id)
{
    o->items[id].end = o->count;
    o->order[o->ordered++] = id;
}

static void add_leaf(outline *o, item common, item_role role, osg_value *value, size_t index)
{
    common.role = role;
    common.value = value;
    common.index = index;
    close_item(o, open_item(o, common));
}

static void add_graph(outline *o, item common);

/* Backwards by name: the same in any file, and "then_branch" comes before "else_branch". */
static int compare_bodies(const void *a, const void *b)
{
    return strcmp(osg_attr_name(*(const osg_attr *const *)b),
                  osg_attr_name(*(const osg_attr *const *)a));
}

static void add_bodies(outline *o, uint32_t id)
{
    const item *it = &o->items[id];
    const osg_attr **bodies = NULL, *attr;
    size_t count = 0;

    for (size_t i = 0; (attr = item_attr(it, i)); i++) {
        if (!holds_graphs(attr))
            continue;
        if (!bodies && !(bodies = NEW_ARRAY(o->arena, const osg_attr *, it->node->attrs.count)))
            return;
        bodies[count++] = attr;
    }
    if (bodies)
        qsort(bodies, count, sizeof *bodies, compare_bodies);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < osg_attr_count(bodies[i]); k++) {
            item common = {.owner = id,
                           .graph = osg_attr_graph(bodies[i], k),
                           .body = osg_attr_name(bodies[i]),
                           .in_function = it->in_function};
            if (bodies[i]->type == OSG_ATTR_GRAPHS)
                common.body = arena_printf(o->arena, "%s[%zu]", common.body, k);
            add_graph(o, common);
        }
    }
}

static void add_node(outline *o, item common, osg_node *node)
{
    osg_value *result = osg_node_output_count(node) == 1 ? osg_node_output(node, 0) : NULL;
    bool constant = result && !osg_node_input_count(node) && osg_value_constant(result);

    common.role = constant ? ITEM_CONSTANT : ITEM_NODE;
    common.node = node;
    common.value = constant ? result : NULL;
    uint32_t id = open_item(o, common);
    add_bodies(o, id);
    close_item(o, id);
}

/* `common` has the fields that all items of the graph share. */
static void add_graph(outline *o, item common)
{
    const osg_graph *graph = common.graph;
    osg_value *value;

    /* Before IR version 4 every constant had to be listed as an input. */
    for (size_t i = 0; (value = osg_graph_input(graph, i)); i++)
        if (!osg_value_constant(value))
            add_leaf(o, common, ITEM_INPUT, value, i);
    for (value = NULL; (value = osg_graph_next_initializer(graph, value));)
        if (!source_of(o, value).item)
            add_leaf(o, common, ITEM_CONSTANT, value, 0);
    for (size_t i = 0; (value = osg_graph_sparse_initializer(graph, i)); i++)
        add_leaf(o, common, ITEM_CONSTANT, value, i);
    for (osg_node *node = osg_graph_first_node(graph); node; node = osg_node_next(node))
        add_node(o, common, node);
    for (size_t i = 0; (value = osg_graph_output(graph, i)); i++)
        add_leaf(o, common, ITEM_OUTPUT, value, i);
}

static void add_operand(outline *o, item *it, wire source)
{
    it->operands[it->operand_count++] = source;
    o->items[source.item].use_count += source.item != 0;
}

static void connect_operands(outline *o, wire *spare)
{
    EACH_ITEM (id, o) {
        item *it = &o->items[id];
        it->operands = spare;
        it->input_count = it->node ? osg_node_input_count(it->node) : it->role == ITEM_OUTPUT;
        for (size_t i = 0; i < it->input_count; i++) {
            osg_value *value = it->node ? osg_node_input(it->node, i) : it->value;
            add_operand(o, it, source_of(o, value));
        }
        for (uint32_t inner = id + 1; inner < it->end; inner = o->items[inner].end)
            if (o->items[inner].role == ITEM_OUTPUT)
                add_operand(o, it, (wire){inner});
        spare += it->operand_count;
    }
}

static void connect_uses(outline *o, wire *spare)
{
    EACH_ITEM (id, o) {
        o->items[id].uses = spare;
        spare += o->items[id].use_count;
        o->items[id].use_count = 0;
    }
    EACH_ITEM (id, o) {
        for (uint32_t i = 0; i < o->items[id].operand_count; i++) {
            wire operand = o->items[id].operands[i];
            item *source = &o->items[operand.item];
            if (operand.item)
                source->uses[source->use_count++] = (wire){id, operand.port, i};
        }
    }
}

bool outline_build(outline *o, arena *a, osg_model *model)
{
    room needed = {0};
    osg_graph *body;

    measure(&needed, model->graph);
    for (size_t i = 0; (body = osg_model_function(model, i)); i++)
        measure(&needed, body);
    *o = (outline){a,
                   model,
                   NEW_ARRAY(a, item, needed.items),
                   1,
                   NEW_ARRAY(a, uint32_t, needed.items),
                   0,
                   NEW_ARRAY(a, wire, model->value_ids)};
    wire *wires = NEW_ARRAY(a, wire, 2 * needed.wires);
    if (!o->items || !o->order || !o->sources || !wires)
        return false;

    add_graph(o, (item){.graph = model->graph, .body = ""});
    for (size_t i = 0; (body = osg_model_function(model, i)); i++) {
        uint32_t id = open_item(o, (item){ITEM_FUNCTION, .graph = body, .body = ""});
        add_graph(o, (item){.owner = id, .graph = body, .body = "", .in_function = true});
        close_item(o, id);
    }
    connect_operands(o, wires);
    connect_uses(o, wires + needed.wires);
    return a->ctx->failure == OSG_OK;
}

size_t item_result_count(const item *it)
{
    return it->node ? osg_node_output_count(it->node) : it->value && it->role != ITEM_OUTPUT;
}

osg_value *item_result(const item *it, size_t port)
{
    return it->node ? osg_node_output(it->node, port) : it->value;
}

const char *item_name(const item *it)
{
    if (it->role == ITEM_FUNCTION)
        return osg_graph_name(it->graph);
    if (it->node && *osg_node_name(it->node))
        return osg_node_name(it->node);
    return item_result(it, 0) ? osg_value_name(item_result(it, 0)) : "";
}

const osg_attr *item_attr(const item *it, size_t index)
{
    if (it->role == ITEM_FUNCTION)
        return osg_function_default(it->graph, index);
    return it->role == ITEM_NODE ? osg_node_attr_at(it->node, index) : NULL;
}

osg_tensor *item_tensor(const item *it)
{
    if (it->role != ITEM_CONSTANT && it->role != ITEM_INPUT)
        return NULL;
    return it->node ? osg_value_constant(it->value) : it->value->tensor;
}
