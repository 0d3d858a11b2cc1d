/* Builds the IR's graphs and functions over their messages. Strings are shared, not copied. */
#include "io/decode.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static void pin(const char *name, void *graph)
{
    osg_value *value = osg_graph_find_value(graph, name);

    if (value)
        value->pinned = true;
}

/* We do not interpret such a message, so any string in it may be a value's name. */
static osg_status pin_mentioned(osg_graph *graph, ProtobufCMessage *message)
{
    return message_walk(message, 0, &(message_visitor){NULL, pin, graph});
}

static osg_status define(osg_value **out, osg_graph *graph, const char *name)
{
    osg_context *ctx = graph->model->ctx;

    if (!name || !name[0])
        return fail(ctx, OSG_ERR_MODEL, "an input or initializer of the graph \"%s\" has no name",
                    graph->name);
    *out = value_named(graph, name);
    if (*out && value_is_defined(*out))
        return fail(ctx, OSG_ERR_MODEL,
                    "\"%s\" is defined twice in the graph \"%s\", so its readers could mean "
                    "either: export the model again",
                    name, graph->name);
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

/* An initializer may be the default of an input. */
static osg_status define_initializer(osg_value **out, osg_graph *graph, const char *name)
{
    *out = value_find(graph, or_empty(name));
    return *out && !(*out)->tensor && !(*out)->pinned ? OSG_OK : define(out, graph, name);
}

static osg_status decode_dims(ir_type *type, osg_model *model, const Onnx__TensorShapeProto *shape)
{
    if (shape->n_dim > OSG_MAX_RANK)
        return fail(model->ctx, OSG_ERR_MODEL, "its rank of %zu is past the limit of %d",
                    shape->n_dim, OSG_MAX_RANK);
    osg_dim *dims = NEW_ARRAY(&model->arena, osg_dim, shape->n_dim);
    if (!dims)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        dims[i].size = -1;
        if (dim->value_case == DIM_VALUE && dim->dim_value >= 0)
            dims[i].size = dim->dim_value;
        else if (dim->value_case == DIM_PARAM && dim->dim_param[0])
            dims[i].name = dim->dim_param;
    }
    type->rank = (int)shape->n_dim;
    type->dims = dims;
    return OSG_OK;
}

static osg_status decode_type(const ir_type **out, osg_model *model, const Onnx__TypeProto *proto)
{
    if (!proto)
        return OSG_OK;
    ir_type *type = NEW(&model->arena, ir_type);
    if (!type)
        return OSG_ERR_MEMORY;
    *type = (ir_type){.rank = -1, .origin = proto};
    *out = type;
    switch (proto->value_case) {
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        type->kind = KIND_TENSOR;
        type->dtype = (osg_dtype)proto->tensor_type->elem_type;
        return proto->tensor_type->shape ? decode_dims(type, model, proto->tensor_type->shape)
                                         : OSG_OK;
    case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
        type->kind = KIND_SEQUENCE;
        return decode_type(&type->item, model, proto->sequence_type->elem_type);
    case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
        type->kind = KIND_OPTIONAL;
        return decode_type(&type->item, model, proto->optional_type->elem_type);
    default:
        return OSG_OK;
    }
}

/* `port` is NULL if memory ran out; `proto` is NULL for a function's input or output. */
static osg_status decode_port(ir_port *port, osg_model *model, const Onnx__ValueInfoProto *proto)
{
    if (!port)
        return OSG_ERR_MEMORY;
    port->origin = proto;
    osg_status status = proto ? decode_type(&port->type, model, proto->type) : OSG_OK;
    if (status != OSG_OK)
        fail(model->ctx, status, "value \"%s\": %s", port->use.value->name, model->ctx->message);
    return status;
}

static osg_status decode_input(osg_graph *graph, const char *name,
                               const Onnx__ValueInfoProto *proto)
{
    osg_value *value = NULL;

    TRY(define(&value, graph, name));
    return decode_port(graph_append_input(graph, value), graph->model, proto);
}

/* A name that nothing defines loads, so that osg_check can list it with the model's other faults.
 * osg_model_check refuses it. */
static osg_value *refer_to(osg_graph *graph, const char *name)
{
    osg_value *value = osg_graph_find_value(graph, name);

    if (value)
        return value;
    name = arena_strdup(&graph->model->arena, name);
    return name ? value_named(graph, name) : NULL;
}

static osg_status decode_output(osg_graph *graph, const char *name,
                                const Onnx__ValueInfoProto *proto)
{
    osg_value *value = refer_to(graph, name);

    return decode_port(value ? graph_append_output(graph, value) : NULL, graph->model, proto);
}

/* An entry for no value of this graph, or a second one for a value, is stale and gets no port. */
static osg_status decode_annotations(osg_graph *graph, Onnx__ValueInfoProto *const *protos,
                                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        osg_value *value = value_find(graph, or_empty(protos[i]->name));
        if (value && !value->annotation)
            TRY(decode_port(graph_append_annotation(graph, value), graph->model, protos[i]));
    }
    return OSG_OK;
}

static osg_status decode_initializers(osg_graph *graph, const Onnx__GraphProto *proto)
{
    osg_tensor *tensor = NULL;
    osg_value *value = NULL;

    for (size_t i = 0; i < proto->n_initializer; i++) {
        TRY(define_initializer(&value, graph, proto->initializer[i]->name));
        TRY(decode_tensor(&tensor, graph->model, proto->initializer[i]));
        value_hold(value, tensor);
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        Onnx__SparseTensorProto *sparse = proto->sparse_initializer[i];
        TRY(define_initializer(&value, graph, sparse->values ? sparse->values->name : NULL));
        value->pinned = true;
        TRY(inline_carried(graph->model, &sparse->base));
    }
    return OSG_OK;
}

static osg_status create_node(osg_graph *graph, const scanned_node *scanned)
{
    static const Onnx__NodeProto no_other_fields = ONNX__NODE_PROTO__INIT;
    const Onnx__NodeProto *rest = scanned->rest ? scanned->rest : &no_other_fields;

    if (!*or_empty(scanned->op_type))
        return fail(graph->model->ctx, OSG_ERR_MODEL,
                    "node %zu of the graph \"%s\" has no operator", graph->node_count, graph->name);
    osg_node *node = node_new(graph, NULL, plain_domain(rest->domain), scanned->op_type,
                              scanned->inputs.count, scanned->outputs.count);
    if (!node)
        return OSG_ERR_MEMORY;
    node->name = or_empty(scanned->name);
    node->overload = or_empty(rest->overload);
    node->origin = rest;
    for (size_t i = 0; i < scanned->outputs.count; i++) {
        osg_value *value = NULL;
        if (!*scanned->outputs.at[i])
            continue;
        TRY(define(&value, graph, scanned->outputs.at[i]));
        node_set_output(node, i, value);
    }
    return OSG_OK;
}

static osg_status connect_node(osg_node *node, const scanned_node *scanned)
{
    osg_model *model = node->graph->model;
    const Onnx__NodeProto *rest = node->origin;

    for (size_t i = 0; i < scanned->inputs.count; i++) {
        if (!*scanned->inputs.at[i])
            continue;
        osg_value *value = refer_to(node->graph, scanned->inputs.at[i]);
        if (!value)
            return OSG_ERR_MEMORY;
        use_set(&node->inputs[i], value);
    }
    if (!vec_reserve(&model->arena, &node->attrs, scanned->attrs.count))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < scanned->attrs.count; i++) {
        scanned_attr *attr = scanned->attrs.at[i];
        const char *name = or_empty(attr->message->name);
        if (osg_node_attr(node, name))
            return fail(model->ctx, OSG_ERR_MODEL, "%s sets the attribute \"%s\" twice",
                        node_label(&model->arena, node), name);
        if (!attr->decoded)
            TRY(decode_attr(&attr->decoded, node->graph, node, attr->message));
        TRY(node_put_attr(node, attr->decoded));
    }
    for (size_t i = 0; i < rest->n_device_configurations; i++)
        TRY(pin_mentioned(node->graph, &rest->device_configurations[i]->base));
    return OSG_OK;
}

/* Progress follows the nodes of the main graph, each of which is visited twice. */
static osg_status tick(const osg_graph *graph, size_t visits, size_t nodes)
{
    enum { VISITS_PER_TICK = 8192 };

    if (graph != graph->model->graph || (visits % VISITS_PER_TICK && visits < 2 * nodes))
        return OSG_OK;
    return report_progress(graph->model->ctx, "load", visits / 2, nodes);
}

/* All outputs are defined before any input is looked up, since the nodes may be unsorted. */
static osg_status decode_nodes(osg_graph *graph, ProtobufCMessage *message)
{
    scanned_nodes nodes = {0};
    size_t visits = 0;

    take_note(&nodes, sizeof nodes, message);
    if (!map_reserve(&graph->model->values, nodes.count))
        return OSG_ERR_MEMORY;
    for (const scanned_node *scanned = nodes.first; scanned; scanned = scanned->next) {
        TRY(tick(graph, visits++, nodes.count));
        TRY(create_node(graph, scanned));
    }
    osg_node *node = graph->first;
    for (const scanned_node *scanned = nodes.first; scanned; scanned = scanned->next) {
        TRY(tick(graph, visits++, nodes.count));
        TRY(connect_node(node, scanned));
        node = node->next;
    }
    return tick(graph, visits, nodes.count);
}

osg_status decode_graph(osg_graph *graph, Onnx__GraphProto *proto)
{
    graph->name = or_empty(proto->name);
    graph->origin = proto;
    for (size_t i = 0; i < proto->n_input; i++)
        TRY(decode_input(graph, proto->input[i]->name, proto->input[i]));
    TRY(decode_initializers(graph, proto));
    TRY(decode_nodes(graph, &proto->base));
    for (size_t i = 0; i < proto->n_output; i++)
        TRY(decode_output(graph, or_empty(proto->output[i]->name), proto->output[i]));
    for (size_t i = 0; i < proto->n_quantization_annotation; i++)
        TRY(pin_mentioned(graph, &proto->quantization_annotation[i]->base));
    return decode_annotations(graph, proto->value_info, proto->n_value_info);
}

static osg_status decode_opsets(opset_list *opsets, osg_model *model,
                                Onnx__OperatorSetIdProto *const *protos, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Onnx__OperatorSetIdProto *proto = protos[i];
        if (proto->version < 0 || proto->version > INT_MAX)
            return fail(model->ctx, OSG_ERR_MODEL, "%" PRId64 " is no version of an opset",
                        proto->version);
        ir_opset opset = {plain_domain(proto->domain), (int)proto->version, proto};
        if (!vec_push(&model->arena, opsets, opset))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static osg_status decode_function(osg_model *model, Onnx__FunctionProto *proto)
{
    ir_function *function = NEW(&model->arena, ir_function);
    osg_graph *body = graph_new(model, NULL, or_empty(proto->name));

    if (!function || !body || !vec_push(&model->arena, &model->functions, function))
        return OSG_ERR_MEMORY;
    *function = (ir_function){.domain = plain_domain(proto->domain),
                              .overload = or_empty(proto->overload),
                              .body = body,
                              .origin = proto};
    body->function = function;
    TRY(decode_opsets(&function->opsets, model, proto->opset_import, proto->n_opset_import));
    for (size_t i = 0; i < proto->n_attribute_proto; i++) {
        const osg_attr *attr = NULL;
        TRY(decode_attr(&attr, body, NULL, proto->attribute_proto[i]));
        if (!vec_push(&model->arena, &function->defaults, attr))
            return OSG_ERR_MEMORY;
    }
    for (size_t i = 0; i < proto->n_input; i++)
        TRY(decode_input(body, proto->input[i], NULL));
    TRY(decode_nodes(body, &proto->base));
    for (size_t i = 0; i < proto->n_output; i++)
        TRY(decode_output(body, proto->output[i], NULL));
    return decode_annotations(body, proto->value_info, proto->n_value_info);
}

static osg_status decode_metadata(osg_model *model, const Onnx__ModelProto *proto)
{
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = proto->metadata_props[i];
        ir_metadata decoded = {or_empty(entry->key), or_empty(entry->value), entry};
        if (!vec_push(&model->arena, &model->metadata, decoded))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

osg_status decode_model(osg_model *model, Onnx__ModelProto *proto)
{
    model->origin = proto;
    model->ir_version = proto->ir_version;
    model->graph = graph_new(model, NULL, "");
    if (!model->graph)
        return OSG_ERR_MEMORY;
    TRY(decode_opsets(&model->opsets, model, proto->opset_import, proto->n_opset_import));
    if (!proto->n_opset_import) /* before IR version 3, opset 1 was implied */
        TRY(osg_model_set_opset(model, "", 1));
    TRY(decode_metadata(model, proto));
    TRY(decode_graph(model->graph, proto->graph));
    model->has_training = proto->n_training_info > 0;
    for (size_t i = 0; i < proto->n_functions; i++)
        TRY(decode_function(model, proto->functions[i]));
    TRY(model_index_functions(model));
    for (size_t i = 0; i < proto->n_training_info; i++) {
        TRY(pin_mentioned(model->graph, &proto->training_info[i]->base));
        TRY(inline_carried(model, &proto->training_info[i]->base));
    }
    return OSG_OK;
}
