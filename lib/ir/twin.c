#include "ir/twin.h"

typedef struct twinner {
    osg_model *twin;
    osg_value **values; /* by id */
} twinner;

static osg_status twin_graph(twinner *t, osg_graph *to, const osg_graph *from);

static osg_tensor *twin_tensor(twinner *t, const osg_tensor *tensor)
{
    osg_tensor *copy = arena_copy(&t->twin->arena, tensor, sizeof *tensor);

    if (copy) {
        copy->model = t->twin;
        copy->holders = 0;
        copy->on_heap = false;
    }
    return copy;
}

static osg_value *twin_value(twinner *t, osg_graph *graph, const osg_value *value)
{
    osg_value *copy = t->values[value->id];

    if (!copy && (copy = t->values[value->id] = value_named(graph, value->name))) {
        copy->id = value->id;
        copy->pinned = value->pinned;
    }
    return copy;
}

/* A value that no node, input or initializer defines is made where it is first read. */
static osg_value *twin_read(twinner *t, osg_graph *to, const osg_graph *from,
                            const osg_value *value)
{
    for (; from != value->graph && from->owner; from = from->owner->graph)
        to = to->owner->graph;
    return twin_value(t, to, value);
}

static osg_status twin_ports(twinner *t, osg_graph *to, const port_list *ports,
                             ir_port *(*append)(osg_graph *graph, osg_value *value))
{
    for (size_t i = 0; i < ports->count; i++) {
        const ir_port *port = ports->at[i];
        if (!port->use.value || port->use.value->removed)
            continue;
        osg_value *value = twin_value(t, to, port->use.value);
        ir_port *copy = value ? append(to, value) : NULL;
        if (!copy)
            return OSG_ERR_MEMORY;
        copy->type = port->type;
        copy->origin = port->origin;
    }
    return OSG_OK;
}

/* Only tensors and graphs belong to a model, so other attributes are shared. */
static osg_status twin_attr(const osg_attr **out, twinner *t, osg_node *owner, const osg_attr *attr)
{
    *out = attr;
    if (!osg_attr_tensor(attr, 0) && !osg_attr_graph(attr, 0))
        return OSG_OK;

    osg_attr *copy = arena_copy(&t->twin->arena, attr, sizeof *attr);
    void **items = NEW_ARRAY(&t->twin->arena, void *, attr->count);
    if (!copy || !items)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < attr->count; i++) {
        const osg_graph *body = osg_attr_graph(attr, i);
        items[i] = body ? (void *)graph_new(t->twin, owner, body->name)
                        : (void *)twin_tensor(t, osg_attr_tensor(attr, i));
        if (!items[i])
            return OSG_ERR_MEMORY;
        TRY(body ? twin_graph(t, items[i], body) : OSG_OK);
    }
    copy->items = (const void *)items;
    *out = copy;
    return OSG_OK;
}

static osg_status twin_node(twinner *t, osg_graph *to, const osg_node *node)
{
    osg_node *copy =
        node_new(to, NULL, node->domain, node->op_type, node->input_count, node->output_count);

    if (!copy)
        return t->twin->ctx->failure;
    copy->id = node->id;
    copy->name = node->name;
    copy->overload = node->overload;
    copy->origin = node->origin;
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        use_set(&copy->inputs[i], value ? twin_read(t, to, node->graph, value) : NULL);
        if (value && !copy->inputs[i].value)
            return OSG_ERR_MEMORY;
    }
    for (size_t i = 0; i < node->attrs.count; i++) {
        const osg_attr *attr;
        TRY(twin_attr(&attr, t, copy, node->attrs.at[i]));
        TRY(node_put_attr(copy, attr));
    }
    for (size_t i = 0; i < node->output_count; i++) {
        node_set_output(copy, i, node->outputs[i] ? twin_value(t, to, node->outputs[i]) : NULL);
        if (node->outputs[i] && !copy->outputs[i])
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static osg_status twin_graph(twinner *t, osg_graph *to, const osg_graph *from)
{
    to->origin = from->origin;
    TRY(twin_ports(t, to, graph_inputs(from), graph_append_input));
    EACH_INITIALIZER (value, from) {
        osg_value *copy = twin_value(t, to, value);
        osg_tensor *tensor = twin_tensor(t, value->tensor);
        if (!copy || !tensor)
            return OSG_ERR_MEMORY;
        value_hold(copy, tensor);
    }
    EACH_NODE (node, from)
        TRY(twin_node(t, to, node));
    TRY(twin_ports(t, to, &from->outputs, graph_append_output));
    return twin_ports(t, to, &from->annotations, graph_append_annotation);
}

static osg_status twin_function(twinner *t, const ir_function *function)
{
    arena *memory = &t->twin->arena;
    ir_function *copy = NEW(memory, ir_function);
    osg_graph *body = graph_new(t->twin, NULL, function->body->name);

    if (!copy || !body || !vec_push(memory, &t->twin->functions, copy))
        return OSG_ERR_MEMORY;
    *copy = (ir_function){function->domain, function->overload, body, function->opsets,
                          .origin = function->origin};
    body->function = copy;
    for (size_t i = 0; i < function->defaults.count; i++) {
        const osg_attr *attr;
        TRY(twin_attr(&attr, t, NULL, function->defaults.at[i]));
        if (!vec_push(memory, &copy->defaults, attr))
            return OSG_ERR_MEMORY;
    }
    return twin_graph(t, body, function->body);
}

osg_status model_twin(osg_model **out, osg_model *model)
{
    osg_model *twin = *out = model_new(model->ctx);

    if (!twin)
        return OSG_ERR_MEMORY;
    twinner t = {twin, NEW_ARRAY(&twin->arena, osg_value *, model->value_ids)};
    twin->graph = graph_new(twin, NULL, model->graph->name);
    if (!t.values || !twin->graph)
        return OSG_ERR_MEMORY;
    twin->ir_version = model->ir_version;
    twin->origin = model->origin;
    for (size_t i = 0; i < model->opsets.count; i++)
        if (!vec_push(&twin->arena, &twin->opsets, model->opsets.at[i]))
            return OSG_ERR_MEMORY;
    TRY(twin_graph(&t, twin->graph, model->graph));
    for (size_t i = 0; i < model->functions.count; i++)
        TRY(twin_function(&t, model->functions.at[i]));
    twin->value_ids = model->value_ids;
    twin->node_ids = model->node_ids;
    return model_index_functions(twin);
}
