#include "outline.h"

#include <stdlib.h>
#include <string.h>

typedef struct builder {
    outline *o;
    uint32_t finished;
} builder;

typedef struct size {
    size_t items, values, wires;
} size;

bool holds_graphs(const osg_attr *attr)
{
    return osg_attr_graph(attr, 0) != NULL;
}

/* An upper bound on what the graph needs. */
static void measure(size *e, const osg_graph *graph)
{
    size_t leaves = osg_graph_input_count(graph);

    for (osg_value *v = NULL; (v = osg_graph_next_initializer(graph, v));)
        leaves++;
    for (size_t i = 0; osg_graph_sparse_initializer(graph, i); i++)
        leaves++;
    e->items += 1 + leaves + osg_graph_node_count(graph) + osg_graph_output_count(graph);
    e->values += leaves;
    e->wires += 2 * osg_graph_output_count(graph);
    for (osg_node *node = osg_graph_first_node(graph); node; node = osg_node_next(node)) {
        e->values += osg_node_output_count(node);
        e->wires += osg_node_input_count(node);
        for (size_t i = 0; i < osg_node_attr_count(node); i++)
            for (size_t k = 0; osg_attr_graph(osg_node_attr_at(node, i), k); k++)
                measure(e, osg_attr_graph(osg_node_attr_at(node, i), k));
    }
}

static uint32_t open_item(builder *b, item it)
{
    uint32_t id = b->o->count++;

    b->o->items[id] = it;
    for (size_t port = 0; port < item_result_count(&it); port++) {
        osg_value *value = item_result(&it, port);
        uint32_t *source = value ? lookup_add(&b->o->values, (uintptr_t)value) : NULL;
        if (source && !source[0]) {
            source[0] = id;
            source[1] = port;
        }
    }
    return id;
}

static void close_item(builder *b, uint32_t id)
{
    b->o->items[id].end = b->o->count;
    b->o->order[b->finished++] = id;
}

static void add_leaf(builder *b, item place, item_role role, osg_value *value, size_t index)
{
    place.role = role;
    place.value = value;
    place.index = index;
    close_item(b, open_item(b, place));
}

static void add_graph(builder *b, item place);

/* Backwards by name: the same in any file, and "then_branch" comes before "else_branch". */
static int compare_bodies(const void *a, const void *b)
{
    return strcmp(osg_attr_name(*(const osg_attr *const *)b),
                  osg_attr_name(*(const osg_attr *const *)a));
}

static void add_bodies(builder *b, uint32_t id)
{
    const item *it = &b->o->items[id];
    const osg_attr **bodies = NULL, *attr;
    size_t count = 0;

    for (size_t i = 0; (attr = item_attr(it, i)); i++) {
        if (!holds_graphs(attr))
            continue;
        if (!bodies)
            bodies = JOB_ARRAY(b->o->job, const osg_attr *, osg_node_attr_count(it->node));
        bodies[count++] = attr;
    }
    if (bodies)
        qsort(bodies, count, sizeof *bodies, compare_bodies);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < osg_attr_count(bodies[i]); k++) {
            item place = {.owner = id,
                          .graph = osg_attr_graph(bodies[i], k),
                          .body = osg_attr_name(bodies[i]),
                          .in_function = it->in_function};
            if (osg_attr_type_of(bodies[i]) == OSG_ATTR_GRAPHS) {
                phrase name = {b->o->job};
                say(&name, "%s[%zu]", place.body, k);
                place.body = phrase_take(&name);
            }
            add_graph(b, place);
        }
    }
}

static void add_node(builder *b, item place, osg_node *node)
{
    osg_value *result = osg_node_output_count(node) == 1 ? osg_node_output(node, 0) : NULL;
    bool constant = result && !osg_node_input_count(node) && osg_value_constant(result);

    place.role = constant ? ITEM_CONSTANT : ITEM_NODE;
    place.node = node;
    place.value = constant ? result : NULL;
    uint32_t id = open_item(b, place);
    add_bodies(b, id);
    close_item(b, id);
}

/* `place` has the fields that all items of the graph share. */
static void add_graph(builder *b, item place)
{
    const osg_graph *graph = place.graph;
    osg_value *value;

    /* Before IR version 4 every constant had to be listed as an input. */
    for (size_t i = 0; (value = osg_graph_input(graph, i)); i++)
        if (!osg_value_constant(value))
            add_leaf(b, place, ITEM_INPUT, value, i);
    for (value = NULL; (value = osg_graph_next_initializer(graph, value));)
        if (!item_of(b->o, value))
            add_leaf(b, place, ITEM_CONSTANT, value, 0);
    for (size_t i = 0; (value = osg_graph_sparse_initializer(graph, i)); i++)
        add_leaf(b, place, ITEM_CONSTANT, value, i);
    for (osg_node *node = osg_graph_first_node(graph); node; node = osg_node_next(node))
        add_node(b, place, node);
    for (size_t i = 0; (value = osg_graph_output(graph, i)); i++)
        add_leaf(b, place, ITEM_OUTPUT, value, i);
}

static void add_operand(outline *o, item *it, uint32_t source, uint32_t port)
{
    it->operands[it->operand_count++] = (wire){source, port};
    o->items[source].use_count += source != 0;
}

static void connect_operands(outline *o, wire *room)
{
    EACH_ITEM(id, o)
    {
        item *it = &o->items[id];
        it->operands = room;
        it->input_count = it->node ? osg_node_input_count(it->node) : it->role == ITEM_OUTPUT;
        for (size_t i = 0; i < it->input_count; i++) {
            osg_value *value = it->node ? osg_node_input(it->node, i) : it->value;
            const uint32_t *source = lookup_find(&o->values, (uintptr_t)value);
            add_operand(o, it, source[0], source[1]);
        }
        for (uint32_t inner = id + 1; inner < it->end; inner = o->items[inner].end)
            if (o->items[inner].role == ITEM_OUTPUT)
                add_operand(o, it, inner, 0);
        room += it->operand_count;
    }
}

static void connect_uses(outline *o, wire *room)
{
    EACH_ITEM(id, o)
    {
        o->items[id].uses = room;
        room += o->items[id].use_count;
        o->items[id].use_count = 0;
    }
    EACH_ITEM(id, o)
    {
        for (uint32_t i = 0; i < o->items[id].operand_count; i++) {
            wire operand = o->items[id].operands[i];
            item *source = &o->items[operand.item];
            if (operand.item)
                source->uses[source->use_count++] = (wire){id, operand.port, i};
        }
    }
}

outline *outline_of(job *j, osg_model *model)
{
    outline *o = JOB_ARRAY(j, outline, 1);
    builder b = {o, 0};
    size e = {0};
    osg_graph *body;

    measure(&e, osg_model_graph(model));
    for (size_t i = 0; (body = osg_model_function(model, i)); i++)
        measure(&e, body);
    *o = (outline){j, model, JOB_ARRAY(j, item, e.items), 1, JOB_ARRAY(j, uint32_t, e.items)};
    lookup_reset(j, &o->values, e.values);

    add_graph(&b, (item){.graph = osg_model_graph(model), .body = ""});
    for (size_t i = 0; (body = osg_model_function(model, i)); i++) {
        uint32_t id = open_item(&b, (item){ITEM_FUNCTION, .graph = body, .body = ""});
        add_graph(&b, (item){.owner = id, .graph = body, .body = "", .in_function = true});
        close_item(&b, id);
    }
    connect_operands(o, JOB_ARRAY(j, wire, e.wires));
    connect_uses(o, JOB_ARRAY(j, wire, e.wires));
    return o;
}

uint32_t item_of(const outline *o, const osg_value *value)
{
    return lookup_find(&o->values, (uintptr_t)value)[0];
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
