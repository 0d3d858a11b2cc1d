/* Facts that the IR has no fields for, read from the messages that it was loaded from. */
#include "io/carried.h"

#include "io/message.h"

int loaded_opset(const osg_model *model)
{
    const Onnx__ModelProto *proto = model->origin;

    for (size_t i = proto ? proto->n_opset_import : 0; i-- > 0;)
        if (!*plain_domain(proto->opset_import[i]->domain))
            return (int)proto->opset_import[i]->version;
    return proto && !proto->n_opset_import;
}

size_t loaded_output_count(const ir_function *function)
{
    const Onnx__FunctionProto *proto = function->origin;
    return proto ? proto->n_output : 0;
}

bool port_came_without_shape(const ir_port *port)
{
    const Onnx__ValueInfoProto *proto = port->origin;

    return proto &&
           (!proto->type || proto->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ||
            !proto->type->tensor_type->shape);
}

const char *osg_model_producer(const osg_model *model)
{
    const Onnx__ModelProto *proto = model->origin;
    return or_empty(proto ? proto->producer_name : NULL);
}

const char *osg_model_producer_version(const osg_model *model)
{
    const Onnx__ModelProto *proto = model->origin;
    return or_empty(proto ? proto->producer_version : NULL);
}

static osg_status serialise(osg_string *out, osg_model *model, const ProtobufCMessage *message)
{
    uint8_t *bytes = arena_alloc(&model->arena, protobuf_c_message_get_packed_size(message));

    if (!bytes)
        return OSG_ERR_MEMORY;
    *out = (osg_string){(const char *)bytes, protobuf_c_message_pack(message, bytes)};
    return OSG_OK;
}

osg_status osg_attr_encode(osg_string *out, osg_model *model, const osg_attr *attr)
{
    if (!attr->origin || (attr->type >= OSG_ATTR_FLOAT && attr->type <= OSG_ATTR_GRAPHS))
        return fail(
            model->ctx, OSG_ERR_ARGUMENT,
            "the attribute \"%s\" has a type that osg_attr_encode does not take: use its getter",
            attr->name);
    return serialise(out, model, attr->origin);
}

static const Onnx__SparseTensorProto *sparse_at(const osg_graph *graph, size_t index)
{
    const Onnx__GraphProto *proto = graph->origin;
    return proto && index < proto->n_sparse_initializer ? proto->sparse_initializer[index] : NULL;
}

osg_value *osg_graph_sparse_initializer(const osg_graph *graph, size_t index)
{
    const Onnx__SparseTensorProto *sparse = sparse_at(graph, index);
    return sparse ? value_find(graph, sparse->values->name) : NULL;
}

osg_status osg_graph_encode_sparse(osg_string *out, osg_graph *graph, size_t index)
{
    const Onnx__SparseTensorProto *sparse = sparse_at(graph, index);

    if (!sparse)
        return fail(graph->model->ctx, OSG_ERR_ARGUMENT, "there is no sparse initializer %zu",
                    index);
    Onnx__SparseTensorProto nameless = *sparse;
    Onnx__TensorProto values = *sparse->values;
    values.name = NULL;
    nameless.values = &values;
    return serialise(out, graph->model, &nameless.base);
}
