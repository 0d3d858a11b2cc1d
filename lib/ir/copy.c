/* Copying a graph's contents into another, to inline a branch or a function, or to join models. */
#include "ir/ir.h"

const osg_value omitted_value = {.name = ""};

typedef struct copier {
    osg_model *model;
    map *copies;
    attr_binder *bind;
    void *payload;
} copier;

static osg_status copy_contents(copier *c, osg_graph *to, osg_node *before, const osg_graph *from);

/* A value that has no copy comes from around the copied graph, and is used as it is. */
static osg_value *stand_in(const copier *c, osg_value *value)
{
    osg_value *copy = value ? map_get(c->copies, pointer_key(value)) : NULL;
    return copy == &omitted_value ? NULL : copy ? copy : value;
}

/* A tensor of another model gets a twin, which shares its data or its place on disk. */
static osg_tensor *own_tensor(const copier *c, osg_tensor *tensor)
{
    if (tensor->model == c->model)
        return tensor;
    osg_tensor *twin = map_get(c->copies, pointer_key(tensor));
    if (twin || !(twin = arena_copy(&c->model->arena, tensor, sizeof *tensor)))
        return twin;
    twin->model = c->model;
    twin->holders = 0;
    twin->on_heap = false;
    return map_put(c->copies, pointer_key(tensor), twin) ? twin : NULL;
}

static osg_status own_tensors(const copier *c, osg_attr *attr)
{
    osg_tensor **tensors = NEW_ARRAY(&c->model->arena, osg_tensor *, attr->count);

    for (size_t i = 0; tensors && i < attr->count; i++)
        if (!(tensors[i] = own_tensor(c, osg_attr_tensor(attr, i))))
            return OSG_ERR_MEMORY;
    attr->items = tensors;
    return tensors ? OSG_OK : OSG_ERR_MEMORY;
}

/* What the IR does not model cannot follow a graph into another model. */
static osg_status require_copy(const copier *c, osg_value *value)
{
    const osg_value *copy = stand_in(c, value);

    if (!copy || copy->graph->model == c->model)
        return OSG_OK;
    return fail(c->model->ctx, OSG_ERR_REFUSED,
                "\"%s\" is a sparse initializer, which cannot be copied into another model: store "
                "it as a dense one",
                value->name);
}

static const char *free_name(osg_graph *to, const char *name)
{
    return osg_graph_find_value(to, name) ? fresh_name(to->model, name) : name;
}

static osg_value *copy_value(copier *c, osg_graph *to, const osg_value *value)
{
    const char *name = free_name(to, value->name);
    osg_value *copy = name ? value_named(to, name) : NULL;

    return copy && map_put(c->copies, pointer_key(value), copy) ? copy : NULL;
}

static osg_status copy_port(ir_port *copy, const ir_port *port)
{
    if (!copy)
        return OSG_ERR_MEMORY;
    copy->type = port->type;
    copy->origin = port->origin;
    return OSG_OK;
}

/* A function's input that stood for an outer value needs an Identity to leave a subgraph. */
static osg_status copy_output(copier *c, osg_graph *to, const ir_port *port)
{
    osg_value *value = stand_in(c, port->use.value);
    osg_node *identity = NULL;

    if (!value)
        return fail(c->model->ctx, OSG_ERR_MODEL, "a subgraph returns the omitted input \"%s\"",
                    port->use.value->name);
    if (value->graph != to) {
        TRY(osg_node_new(&identity, to, NULL, "", "Identity", &value, 1, 1));
        value = identity->outputs[0];
    }
    return copy_port(graph_append_output(to, value), port);
}

static osg_status copy_subgraph(copier *c, osg_graph *to, const osg_graph *from)
{
    const port_list *inputs = graph_inputs(from);

    to->origin = from->origin;
    for (size_t i = 0; i < inputs->count; i++) {
        osg_value *input = copy_value(c, to, inputs->at[i]->use.value);
        TRY(copy_port(input ? graph_append_input(to, input) : NULL, inputs->at[i]));
    }
    TRY(copy_contents(c, to, NULL, from));
    for (size_t i = 0; i < from->outputs.count; i++)
        TRY(copy_output(c, to, from->outputs.at[i]));
    return OSG_OK;
}

static osg_status copy_attr(copier *c, osg_node *node, const osg_attr *attr)
{
    const osg_attr *source = attr->reference && c->bind ? c->bind(attr, c->payload) : attr;

    if (!source)
        return OSG_OK;
    bool is_foreign = osg_attr_tensor(source, 0) && osg_attr_tensor(source, 0)->model != c->model;
    if (source == attr && !osg_attr_graph(attr, 0) && !is_foreign)
        return node_put_attr(node, attr);

    osg_attr *copy = arena_copy(&c->model->arena, source, sizeof *source);
    if (!copy)
        return OSG_ERR_MEMORY;
    copy->name = attr->name;
    TRY(is_foreign ? own_tensors(c, copy) : OSG_OK);
    if (!osg_attr_graph(source, 0))
        return node_put_attr(node, copy);

    osg_graph **graphs = NEW_ARRAY(&c->model->arena, osg_graph *, source->count);
    for (size_t i = 0; graphs && i < source->count; i++) {
        graphs[i] = graph_new(c->model, node, osg_attr_graph(source, i)->name);
        if (!graphs[i])
            return OSG_ERR_MEMORY;
    }
    copy->items = graphs;
    TRY(graphs ? node_put_attr(node, copy) : OSG_ERR_MEMORY);
    for (size_t i = 0; i < source->count; i++)
        TRY(copy_subgraph(c, graphs[i], osg_attr_graph(source, i)));
    return OSG_OK;
}

static osg_status copy_node(copier *c, osg_graph *to, osg_node *before, const osg_node *node)
{
    size_t input_count = node->input_count;

    /* A Loop must spell out its omitted condition. */
    while (!node->has_graphs && input_count && !stand_in(c, node->inputs[input_count - 1].value))
        input_count--;
    for (size_t i = 0; i < input_count; i++)
        TRY(require_copy(c, node->inputs[i].value));
    const char *name = node->graph->model != c->model && *node->name
                           ? fresh_node_name(c->model, node->name)
                           : copied_node_name(node);
    osg_node *copy =
        name ? node_new(to, before, node->domain, node->op_type, input_count, node->output_count)
             : NULL;
    if (!copy)
        return c->model->ctx->failure;
    copy->name = name;
    copy->overload = node->overload;
    copy->origin = node->origin;
    for (size_t i = 0; i < input_count; i++)
        use_set(&copy->inputs[i], stand_in(c, node->inputs[i].value));
    for (size_t i = 0; i < node->attrs.count; i++)
        TRY(copy_attr(c, copy, node->attrs.at[i]));
    for (size_t i = 0; i < node->output_count; i++) {
        const osg_value *output = node->outputs[i];
        osg_value *value = output ? map_get(c->copies, pointer_key(output)) : NULL;
        if (value && !value->removed && !value_is_defined(value)) {
            node_set_output(copy, i, value);
            continue;
        }
        value = output ? copy_value(c, to, output) : NULL;
        if (output && !value)
            return OSG_ERR_MEMORY;
        node_set_output(copy, i, value);
        if (output && output->annotation)
            TRY(copy_port(graph_append_annotation(to, value), output->annotation));
    }
    return OSG_OK;
}

static osg_status copy_contents(copier *c, osg_graph *to, osg_node *before, const osg_graph *from)
{
    EACH_INITIALIZER (value, from) {
        if (value->input && map_get(c->copies, pointer_key(value)))
            continue;
        const char *name = free_name(to, value->name);
        osg_value *copy = NULL;
        osg_tensor *tensor = own_tensor(c, value->tensor);
        TRY(name && tensor ? osg_graph_add_initializer(&copy, to, name, tensor) : OSG_ERR_MEMORY);
        if (!map_put(c->copies, pointer_key(value), copy))
            return OSG_ERR_MEMORY;
    }
    EACH_NODE (node, from)
        TRY(copy_node(c, to, before, node));
    for (size_t i = 0; i < from->outputs.count; i++)
        TRY(require_copy(c, osg_graph_output(from, i)));
    return OSG_OK;
}

osg_status graph_copy_into(osg_graph *to, osg_node *before, const osg_graph *from, map *copies,
                           attr_binder *bind, void *payload)
{
    copier c = {to->model, copies, bind, payload};
    return copy_contents(&c, to, before, from);
}
