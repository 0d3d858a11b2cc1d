#include "io/message.h"

#include <string.h>

/* The pointers that a message or string field holds. A singular one may be NULL. */
static void *const *field_items(size_t *count, const ProtobufCMessage *message,
                                const ProtobufCFieldDescriptor *field)
{
    const char *member = (const char *)message + field->offset;
    const char *quantifier = (const char *)message + field->quantifier_offset;

    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *count = *(const size_t *)quantifier;
        return *(void *const *const *)member;
    }
    *count =
        !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || *(const uint32_t *)quantifier == field->id;
    return (void *const *)member;
}

osg_status message_walk(ProtobufCMessage *message, int depth, const message_visitor *visitor)
{
    if (visitor->message)
        TRY(visitor->message(message, depth, visitor->payload));
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        bool nested = field->type == PROTOBUF_C_TYPE_MESSAGE;
        size_t count;

        if (!nested && !(field->type == PROTOBUF_C_TYPE_STRING && visitor->string))
            continue;
        void *const *items = field_items(&count, message, field);
        for (size_t i = 0; i < count && items[i]; i++) {
            if (nested)
                TRY(message_walk(items[i], depth + 1, visitor));
            else
                visitor->string(items[i], visitor->payload);
        }
    }
    return OSG_OK;
}

const char *plain_domain(const char *domain)
{
    return domain && strcmp(domain, "ai.onnx") ? domain : "";
}

bool is_external(const Onnx__TensorProto *proto)
{
    return proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

void set_raw_data(Onnx__TensorProto *proto, void *data, size_t size)
{
    if (is_external(proto)) {
        proto->has_data_location = false;
        proto->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
        proto->n_external_data = 0;
    }
    proto->has_raw_data = true;
    proto->raw_data = (ProtobufCBinaryData){size, data};
}
