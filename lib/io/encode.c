/* Makes each object's message: a copy of its origin, with the IR's fields put over it.
 * Functions that return a pointer give NULL, with the failure recorded, if they fail. */
#include "io/encode.h"

#include <string.h>

#define MESSAGE(e, origin, name) new_message(e, origin, &onnx__##name##__descriptor)

static Onnx__GraphProto *encode_graph(encoder *e, const osg_graph *graph);

static void *new_message(encoder *e, const void *origin, const ProtobufCMessageDescriptor *type)
{
    if (origin)
        return arena_copy(e->arena, origin, type->sizeof_message);
    void *message = arena_alloc(e->arena, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

/* An absent string stays absent while it is empty. */
static void put_string(char **field, const char *string)
{
    if (*field || or_empty(string)[0])
        *field = (char *)or_empty(string);
}

/* ONNX's checker does not take "ai.onnx" for "", so an edited model spells it one way. */
static void put_domain(const encoder *e, char **field, const char *domain)
{
    if (e->model->edits)
        put_string(field, domain);
}

ProtobufCBinaryData *encode_bytes(arena *a, const osg_string *strings, size_t count)
{
    ProtobufCBinaryData *items = NEW_ARRAY(a, ProtobufCBinaryData, count);

    for (size_t i = 0; items && i < count; i++)
        items[i] = (ProtobufCBinaryData){strings[i].size, (uint8_t *)strings[i].bytes};
    return items;
}

static Onnx__TensorProto *encode_tensor(encoder *e, osg_tensor *tensor)
{
    Onnx__TensorProto *proto = MESSAGE(e, tensor->origin, tensor_proto);

    if (!proto)
        return NULL;
    if (!tensor->origin) {
        proto->n_dims = (size_t)tensor->rank;
        proto->dims = (int64_t *)tensor->dims;
        proto->has_data_type = true;
        proto->data_type = (int32_t)tensor->type;
    }
    if (may_be_external(tensor, e->model))
        return vec_push(e->arena, &e->weights, ((weight){tensor, proto})) ? proto : NULL;
    return embed(e, proto, tensor) == OSG_OK ? proto : NULL;
}

static Onnx__TensorShapeProto *encode_shape(encoder *e, const ir_type *type)
{
    Onnx__TensorShapeProto *shape = MESSAGE(e, NULL, tensor_shape_proto);
    Onnx__TensorShapeProto__Dimension **dims =
        NEW_ARRAY(e->arena, Onnx__TensorShapeProto__Dimension *, type->rank);

    if (!shape || !dims)
        return NULL;
    for (int i = 0; i < type->rank; i++) {
        dims[i] = MESSAGE(e, NULL, tensor_shape_proto__dimension);
        if (!dims[i])
            return NULL;
        if (type->dims[i].size >= 0) {
            dims[i]->value_case = DIM_VALUE;
            dims[i]->dim_value = type->dims[i].size;
        } else if (type->dims[i].name) {
            dims[i]->value_case = DIM_PARAM;
            dims[i]->dim_param = (char *)type->dims[i].name;
        }
    }
    shape->n_dim = (size_t)type->rank;
    shape->dim = dims;
    return shape;
}

static bool put_type(encoder *e, Onnx__TypeProto **field, const ir_type *type)
{
    *field = type ? (Onnx__TypeProto *)type->origin : NULL;
    if (!type || *field)
        return true;
    Onnx__TypeProto *proto = *field = MESSAGE(e, NULL, type_proto);
    if (!proto)
        return false;
    switch (type->kind) {
    case KIND_TENSOR:
        proto->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
        proto->tensor_type = MESSAGE(e, NULL, type_proto__tensor);
        if (!proto->tensor_type)
            return false;
        proto->tensor_type->has_elem_type = true;
        proto->tensor_type->elem_type = (int32_t)type->dtype;
        return type->rank < 0 || (proto->tensor_type->shape = encode_shape(e, type));
    case KIND_SEQUENCE:
        proto->value_case = ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE;
        proto->sequence_type = MESSAGE(e, NULL, type_proto__sequence);
        return proto->sequence_type && put_type(e, &proto->sequence_type->elem_type, type->item);
    case KIND_OPTIONAL:
        proto->value_case = ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE;
        proto->optional_type = MESSAGE(e, NULL, type_proto__optional);
        return proto->optional_type && put_type(e, &proto->optional_type->elem_type, type->item);
    default:
        return true;
    }
}

static bool put_ports(encoder *e, Onnx__ValueInfoProto ***field, size_t *count,
                      const port_list *ports)
{
    *field = NEW_ARRAY(e->arena, Onnx__ValueInfoProto *, ports->count);
    *count = 0;
    for (size_t i = 0; *field && i < ports->count; i++) {
        const ir_port *port = ports->at[i];
        if (!port->use.value || port->use.value->removed)
            continue;
        Onnx__ValueInfoProto *proto = MESSAGE(e, port->origin, value_info_proto);
        if (!proto || !put_type(e, &proto->type, port->type))
            return false;
        proto->name = (char *)port->use.value->name;
        (*field)[(*count)++] = proto;
    }
    return *field != NULL;
}

/* The IR has no ports for stale entries, which only an unedited model keeps. */
static bool put_annotations(encoder *e, Onnx__ValueInfoProto ***field, size_t *count,
                            const osg_graph *graph)
{
    return !e->model->edits || put_ports(e, field, count, &graph->annotations);
}

static bool put_port_names(encoder *e, char ***field, size_t *count, const port_list *ports)
{
    *field = NEW_ARRAY(e->arena, char *, ports->count);
    *count = ports->count;
    for (size_t i = 0; *field && i < ports->count; i++)
        (*field)[i] = (char *)ports->at[i]->use.value->name;
    return *field != NULL;
}

static bool put_tensors(encoder *e, Onnx__TensorProto **protos, const osg_attr *attr)
{
    for (size_t i = 0; protos && i < attr->count; i++)
        if (!(protos[i] = encode_tensor(e, osg_attr_tensor(attr, i))))
            return false;
    return protos != NULL;
}

static bool put_graphs(encoder *e, Onnx__GraphProto **protos, const osg_attr *attr)
{
    e->depth++;
    e->deepest = MAX(e->deepest, e->depth);
    for (size_t i = 0; protos && i < attr->count; i++)
        if (!(protos[i] = encode_graph(e, osg_attr_graph(attr, i))))
            return false;
    e->depth--;
    return protos != NULL;
}

static bool put_items(encoder *e, Onnx__AttributeProto *p, const osg_attr *attr)
{
    switch (attr->type) {
    case OSG_ATTR_FLOAT:
        p->has_f = true;
        p->f = *osg_attr_floats(attr);
        return true;
    case OSG_ATTR_FLOATS:
        p->n_floats = attr->count;
        p->floats = (float *)attr->items;
        return true;
    case OSG_ATTR_INT:
        p->has_i = true;
        p->i = *osg_attr_ints(attr);
        return true;
    case OSG_ATTR_INTS:
        p->n_ints = attr->count;
        p->ints = (int64_t *)attr->items;
        return true;
    case OSG_ATTR_STRING:
        p->has_s = true;
        p->s.len = osg_attr_strings(attr)->size;
        p->s.data = (uint8_t *)osg_attr_strings(attr)->bytes;
        return true;
    case OSG_ATTR_STRINGS:
        p->n_strings = attr->count;
        p->strings = encode_bytes(e->arena, attr->items, attr->count);
        return p->strings != NULL;
    case OSG_ATTR_TENSOR:
        return put_tensors(e, &p->t, attr);
    case OSG_ATTR_TENSORS:
        p->n_tensors = attr->count;
        p->tensors = NEW_ARRAY(e->arena, Onnx__TensorProto *, attr->count);
        return put_tensors(e, p->tensors, attr);
    case OSG_ATTR_GRAPH:
        return put_graphs(e, &p->g, attr);
    case OSG_ATTR_GRAPHS:
        p->n_graphs = attr->count;
        p->graphs = NEW_ARRAY(e->arena, Onnx__GraphProto *, attr->count);
        return put_graphs(e, p->graphs, attr);
    default:
        return true;
    }
}

/* Whether the origin holds the items: tensors and graphs have to be encoded anew. */
static bool origin_has_items(const osg_attr *attr)
{
    return attr->origin && !osg_attr_tensor(attr, 0) && !osg_attr_graph(attr, 0);
}

static bool attr_is_as_loaded(const osg_attr *attr)
{
    const Onnx__AttributeProto *origin = attr->origin;
    return origin_has_items(attr) && origin->name == attr->name;
}

static Onnx__AttributeProto *encode_attr(encoder *e, const osg_attr *attr)
{
    if (attr_is_as_loaded(attr))
        return (Onnx__AttributeProto *)attr->origin;
    Onnx__AttributeProto *proto = MESSAGE(e, attr->origin, attribute_proto);
    if (!proto)
        return NULL;
    put_string(&proto->name, attr->name);
    put_string(&proto->ref_attr_name, attr->reference);
    if (!attr->origin) {
        proto->has_type = true;
        proto->type = (Onnx__AttributeProto__AttributeType)attr->type;
    }
    return origin_has_items(attr) || attr->reference || put_items(e, proto, attr) ? proto : NULL;
}

static bool put_attrs(encoder *e, Onnx__AttributeProto ***field, const osg_attr *const *attrs,
                      size_t count)
{
    *field = NEW_ARRAY(e->arena, Onnx__AttributeProto *, count);
    for (size_t i = 0; *field && i < count; i++)
        if (!((*field)[i] = encode_attr(e, attrs[i])))
            return false;
    return *field != NULL;
}

static char *name_of(const osg_value *value)
{
    return (char *)(value ? value->name : "");
}

static Onnx__NodeProto *encode_node(encoder *e, const osg_node *node)
{
    Onnx__NodeProto *proto = MESSAGE(e, node->origin, node_proto);
    char **names = NEW_ARRAY(e->arena, char *, (size_t)node->input_count + node->output_count);
    if (!proto || !names)
        return NULL;
    if (proto->n_device_configurations && strcmp(proto->op_type, node->op_type))
        proto->n_device_configurations = 0; /* they shard another operator's operands */
    put_string(&proto->op_type, node->op_type);
    put_domain(e, &proto->domain, node->domain);
    put_string(&proto->name, node->name);
    put_string(&proto->overload, node->overload);
    proto->n_input = node->input_count;
    proto->input = names;
    proto->n_output = node->output_count;
    proto->output = names + node->input_count;
    for (size_t i = 0; i < node->input_count; i++)
        proto->input[i] = name_of(node->inputs[i].value);
    for (size_t i = 0; i < node->output_count; i++)
        proto->output[i] = name_of(node->outputs[i]);
    proto->n_attribute = node->attrs.count;
    return put_attrs(e, &proto->attribute, node->attrs.at, node->attrs.count) ? proto : NULL;
}

static bool put_nodes(encoder *e, Onnx__NodeProto ***field, size_t *count, const osg_graph *graph)
{
    *field = NEW_ARRAY(e->arena, Onnx__NodeProto *, graph->node_count);
    *count = 0;
    if (!*field)
        return false;
    EACH_NODE (node, graph)
        if (!((*field)[(*count)++] = encode_node(e, node)))
            return false;
    return true;
}

static Onnx__TensorProto *encode_initializer(encoder *e, const osg_value *value)
{
    Onnx__TensorProto *proto = encode_tensor(e, value->tensor);

    if (proto)
        proto->name = name_of(value);
    return proto;
}

static bool put_initializers(encoder *e, Onnx__GraphProto *proto, const osg_graph *graph)
{
    VEC(Onnx__TensorProto *) tensors = {0};

    EACH_INITIALIZER (value, graph) {
        Onnx__TensorProto *tensor = encode_initializer(e, value);
        if (!tensor || !vec_push(e->arena, &tensors, tensor))
            return false;
    }
    proto->n_initializer = tensors.count;
    proto->initializer = tensors.at;
    return true;
}

static bool may_hold_weights(const osg_node *node)
{
    for (size_t i = 0; i < node->attrs.count; i++)
        for (size_t k = 0; osg_attr_tensor(node->attrs.at[i], k); k++)
            if (may_be_external(osg_attr_tensor(node->attrs.at[i], k), node->graph->model))
                return true;
    return node->has_graphs;
}

/* A message that was made in the fleeting arena is packed at once, and its memory used again. */
static bool list_message(encoder *e, packed_list *list, arena *lasting, const void *message)
{
    bool ok = message && pack_item(list, lasting, message, e->arena != lasting);

    e->arena = lasting;
    arena_clear(&e->fleeting);
    return ok;
}

/* The lists stand in for the graph's fields. Only a weight's message waits for its place. */
static bool list_main_graph(encoder *e)
{
    arena *lasting = e->arena;

    EACH_NODE (node, e->model->graph) {
        e->arena = may_hold_weights(node) ? lasting : &e->fleeting;
        if (!list_message(e, &e->nodes, lasting, encode_node(e, node)))
            return false;
    }
    EACH_INITIALIZER (value, e->model->graph) {
        bool is_weight = may_be_external(value->tensor, e->model);
        e->arena = is_weight ? lasting : &e->fleeting;
        if (!list_message(e, &e->initializers, lasting, encode_initializer(e, value)))
            return false;
        if (is_weight)
            e->weights.at[e->weights.count - 1].in_main_graph = true;
    }
    return true;
}

static Onnx__GraphProto *encode_graph(encoder *e, const osg_graph *graph)
{
    Onnx__GraphProto *proto = MESSAGE(e, graph->origin, graph_proto);

    if (!proto)
        return NULL;
    put_string(&proto->name, graph->name);
    bool done = graph == e->model->graph ? list_main_graph(e)
                                         : put_nodes(e, &proto->node, &proto->n_node, graph) &&
                                               put_initializers(e, proto, graph);
    done = done && put_ports(e, &proto->input, &proto->n_input, graph_inputs(graph)) &&
           put_ports(e, &proto->output, &proto->n_output, &graph->outputs) &&
           put_annotations(e, &proto->value_info, &proto->n_value_info, graph);
    return done ? proto : NULL;
}

static bool put_opsets(encoder *e, Onnx__OperatorSetIdProto ***field, size_t *count,
                       const opset_list *opsets)
{
    if (!e->model->edits)
        return true;
    *field = NEW_ARRAY(e->arena, Onnx__OperatorSetIdProto *, opsets->count);
    *count = opsets->count;
    for (size_t i = 0; *field && i < opsets->count; i++) {
        Onnx__OperatorSetIdProto *proto = MESSAGE(e, opsets->at[i].origin, operator_set_id_proto);
        if (!proto)
            return false;
        put_string(&proto->domain, opsets->at[i].domain);
        proto->has_version = true;
        proto->version = opsets->at[i].version;
        (*field)[i] = proto;
    }
    return *field != NULL;
}

static bool put_metadata(encoder *e, Onnx__ModelProto *proto)
{
    proto->n_metadata_props = e->model->metadata.count;
    proto->metadata_props =
        NEW_ARRAY(e->arena, Onnx__StringStringEntryProto *, proto->n_metadata_props);
    for (size_t i = 0; proto->metadata_props && i < proto->n_metadata_props; i++) {
        const ir_metadata *entry = &e->model->metadata.at[i];
        Onnx__StringStringEntryProto *message =
            MESSAGE(e, entry->origin, string_string_entry_proto);
        if (!message)
            return false;
        put_string(&message->key, entry->key);
        put_string(&message->value, entry->value);
        proto->metadata_props[i] = message;
    }
    return proto->metadata_props != NULL;
}

static Onnx__FunctionProto *encode_function(encoder *e, const ir_function *function)
{
    Onnx__FunctionProto *proto = MESSAGE(e, function->origin, function_proto);
    const osg_graph *body = function->body;
    size_t first_default = e->weights.count;

    if (!proto ||
        !put_attrs(e, &proto->attribute_proto, function->defaults.at, function->defaults.count))
        return NULL;
    proto->n_attribute_proto = function->defaults.count;
    for (size_t i = first_default; i < e->weights.count; i++)
        e->weights.at[i].stays_inline = true;
    put_string(&proto->name, body->name);
    put_domain(e, &proto->domain, function->domain);
    put_string(&proto->overload, function->overload);
    bool done = put_nodes(e, &proto->node, &proto->n_node, body) &&
                put_port_names(e, &proto->input, &proto->n_input, graph_inputs(body)) &&
                put_port_names(e, &proto->output, &proto->n_output, &body->outputs) &&
                put_annotations(e, &proto->value_info, &proto->n_value_info, body) &&
                put_opsets(e, &proto->opset_import, &proto->n_opset_import, &function->opsets);
    return done ? proto : NULL;
}

static osg_status check_depth(ProtobufCMessage *message, int depth, void *ctx)
{
    (void)message;
    if (depth <= MAX_NESTING)
        return OSG_OK;
    return fail(ctx, OSG_ERR_MODEL,
                "the result is past the limit of %d nested protobuf messages: its subgraphs lie "
                "too deep",
                MAX_NESTING);
}

static osg_status check_nesting(const encoder *e)
{
    /* A subgraph lies three messages below its graph, so shallow models are spared the walk. */
    enum { SURELY_SHALLOW = 16, NODE_DEPTH = 2 };
    const message_visitor checker = {check_depth, NULL, e->model->ctx};

    if (e->deepest <= SURELY_SHALLOW)
        return OSG_OK;
    for (size_t i = 0; i < e->nodes.pieces.count; i++) {
        const ProtobufCMessage *node = e->nodes.pieces.at[i].message;
        TRY(node ? message_walk((ProtobufCMessage *)node, NODE_DEPTH, &checker) : OSG_OK);
    }
    return message_walk(&e->proto->base, 0, &checker);
}

osg_status encode_model(encoder *e)
{
    osg_model *model = e->model;
    Onnx__ModelProto *proto = e->proto = MESSAGE(e, model->origin, model_proto);

    e->fleeting.ctx = e->streamed.ctx = model->ctx;
    e->nodes.field = NODE_FIELD;
    e->initializers.field = INITIALIZER_FIELD;
    if (!proto)
        return OSG_ERR_MEMORY;
    if (!model->origin) {
        proto->producer_name = "onnxsurgeon";
        proto->producer_version = (char *)osg_version();
    }
    proto->has_ir_version |= model->ir_version != 0;
    proto->ir_version = model->ir_version;
    proto->graph = encode_graph(e, model->graph);
    proto->n_functions = model->functions.count;
    proto->functions = NEW_ARRAY(e->arena, Onnx__FunctionProto *, model->functions.count);
    bool done = proto->graph && proto->functions && put_metadata(e, proto) &&
                put_opsets(e, &proto->opset_import, &proto->n_opset_import, &model->opsets);
    for (size_t i = 0; done && i < model->functions.count; i++)
        done = (proto->functions[i] = encode_function(e, model->functions.at[i]));
    return done ? check_nesting(e) : model->ctx->failure;
}

void encoder_free(encoder *e)
{
    arena_free(&e->fleeting);
    map_free(&e->streamed);
}
