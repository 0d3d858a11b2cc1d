/* Gives a TensorProto's data the layout of raw_data, wherever and however it is stored. */
#include "io/decode.h"

#include <inttypes.h>
#include <string.h>

/* The repeated field that holds a type's elements when raw_data does not. */
typedef struct typed_field {
    void *entries;
    size_t count;
    size_t entry_size;
    size_t used; /* how many of an entry's bytes are data */
} typed_field;

static osg_status read_from_file(void *buffer, const osg_tensor *tensor, uint64_t offset,
                                 size_t size)
{
    return input_read(buffer, tensor->source, offset, size);
}

const input *tensor_file(const osg_tensor *tensor)
{
    return tensor->read == read_from_file ? tensor->source : NULL;
}

static void leave_on_disk(osg_tensor *tensor, input *file, uint64_t offset)
{
    tensor->read = read_from_file;
    tensor->source = file;
    tensor->offset = offset;
}

/* A type that we do not know is as large as its data. */
static osg_status expect_size(osg_tensor *tensor, uint64_t size)
{
    if (!dtype_bits(tensor->type))
        tensor->size = size;
    if (size == tensor->size)
        return OSG_OK;
    return fail(tensor->model->ctx, OSG_ERR_MODEL,
                "its data is %s than its dims say: %" PRIu64 " bytes, where %" PRId64
                " elements of %s take %" PRIu64 "; export the model again",
                size < tensor->size ? "shorter" : "longer", size, tensor->count,
                osg_dtype_name(tensor->type), tensor->size);
}

static const char *external_entry(const Onnx__TensorProto *proto, const char *key)
{
    for (size_t i = proto->n_external_data; i-- > 0;)
        if (!strcmp(or_empty(proto->external_data[i]->key), key))
            return proto->external_data[i]->value;
    return NULL;
}

/* Leaves `out` alone if the key is absent. */
static osg_status external_number(uint64_t *out, osg_context *ctx, const Onnx__TensorProto *proto,
                                  const char *key)
{
    const char *digits = or_empty(external_entry(proto, key));
    size_t size = strspn(digits, "0123456789");

    if (digits[size] || size > 18)
        return fail(ctx, OSG_ERR_MODEL,
                    "the %s of its external data, \"%s\", is not a valid number", key, digits);
    if (size)
        *out = (uint64_t)strtoumax(digits, NULL, 10);
    return OSG_OK;
}

static osg_status decode_external(osg_tensor *tensor, const Onnx__TensorProto *proto)
{
    osg_context *ctx = tensor->model->ctx;
    uint64_t offset = 0, length = 0;
    input *file;

    TRY(external_number(&offset, ctx, proto, "offset"));
    TRY(external_number(&length, ctx, proto, "length"));
    TRY(data_file_find(&file, tensor->model, or_empty(external_entry(proto, "location"))));
    /* As in ONNX Runtime, a length of 0 counts as absent. */
    if (!length && !dtype_bits(tensor->type) && tensor->count)
        length = file->size - MIN(offset, file->size);
    if (length)
        TRY(expect_size(tensor, length));
    if (offset > file->size || tensor->size > file->size - offset)
        return fail(ctx, OSG_ERR_MODEL,
                    "the data file \"%s\" is too short, with %" PRIu64 " bytes of at least %" PRIu64
                    ": %s",
                    file->location, file->size, offset + tensor->size,
                    is_lfs_pointer(file) ? "it is a Git LFS pointer, so run `git lfs pull`"
                                         : "it is truncated or is another model's, so copy or "
                                           "download it again");
    leave_on_disk(tensor, file, offset);
    tensor->external = true;
    if (tensor->size >= LARGE_PAYLOAD)
        tensor->model->io->external_bytes += tensor->size;
    return OSG_OK;
}

static bool may_hold(uint64_t field, osg_dtype type)
{
    if (field == FLOAT_DATA_FIELD)
        return type == OSG_FLOAT || type == OSG_COMPLEX64;
    if (field == DOUBLE_DATA_FIELD)
        return type == OSG_DOUBLE || type == OSG_COMPLEX128;
    return type != OSG_STRING;
}

/* The field gets its length back, and for data on disk a NULL pointer for saving to fill in. */
static osg_status decode_deferred(osg_tensor *tensor, Onnx__TensorProto *proto, deferred payload)
{
    osg_model *model = tensor->model;
    input *file = &model->io->file;
    size_t size = (size_t)payload.size;

    if (!may_hold(payload.field, tensor->type) || is_external(proto))
        return fail(
            model->ctx, OSG_ERR_MODEL,
            "it has data in a field that does not suit its element type; export the model again");
    TRY(expect_size(tensor, size));
    if (!file->bytes)
        leave_on_disk(tensor, file, payload.offset);
    else if (!(tensor->data = arena_copy(&model->arena, file->bytes + payload.offset, size)))
        return OSG_ERR_MEMORY;

    if (payload.field == FLOAT_DATA_FIELD) {
        proto->n_float_data = size / sizeof(float);
        proto->float_data = tensor->data;
    } else if (payload.field == DOUBLE_DATA_FIELD) {
        proto->n_double_data = size / sizeof(double);
        proto->double_data = tensor->data;
    } else {
        proto->has_raw_data = true;
        proto->raw_data = (ProtobufCBinaryData){size, tensor->data};
    }
    return OSG_OK;
}

static osg_status decode_strings(osg_tensor *tensor, const Onnx__TensorProto *proto)
{
    osg_model *model = tensor->model;

    if (is_external(proto) || proto->n_string_data != (uint64_t)tensor->count)
        return fail(model->ctx, OSG_ERR_MODEL, "it has %zu strings, where its dims say %" PRId64,
                    proto->n_string_data, tensor->count);
    tensor->data = decode_bytes(&model->arena, proto->string_data, proto->n_string_data);
    return tensor->data ? OSG_OK : OSG_ERR_MEMORY;
}

osg_string *decode_bytes(arena *a, const ProtobufCBinaryData *items, size_t count)
{
    osg_string *strings = NEW_ARRAY(a, osg_string, count);

    for (size_t i = 0; strings && i < count; i++)
        strings[i] = (osg_string){or_empty((const char *)items[i].data), items[i].len};
    return strings;
}

static typed_field field_of(const Onnx__TensorProto *proto, osg_dtype type)
{
    size_t width = (size_t)(dtype_bits(type) + 7) / 8;

    if (may_hold(FLOAT_DATA_FIELD, type))
        return (typed_field){proto->float_data, proto->n_float_data, 4, 4};
    if (may_hold(DOUBLE_DATA_FIELD, type))
        return (typed_field){proto->double_data, proto->n_double_data, 8, 8};
    if (type == OSG_INT64)
        return (typed_field){proto->int64_data, proto->n_int64_data, 8, 8};
    if (type == OSG_UINT32 || type == OSG_UINT64)
        return (typed_field){proto->uint64_data, proto->n_uint64_data, 8, width};
    /* Narrow floats are there as bit patterns, and narrower types already packed into bytes. */
    return (typed_field){proto->int32_data, proto->n_int32_data, 4, width};
}

static osg_status decode_inline(osg_tensor *tensor, const Onnx__TensorProto *proto)
{
    typed_field field = proto->raw_data.len
                            ? (typed_field){proto->raw_data.data, proto->raw_data.len, 1, 1}
                            : field_of(proto, tensor->type);

    TRY(expect_size(tensor, field.count * field.used));
    if (field.count && field.used == field.entry_size) {
        tensor->data = field.entries;
        return OSG_OK;
    }
    uint8_t *data = arena_array(&tensor->model->arena, field.count, field.used);
    if (!data)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < field.count; i++)
        memcpy(data + i * field.used, (char *)field.entries + i * field.entry_size, field.used);
    tensor->data = data;
    return OSG_OK;
}

static osg_status decode_data(osg_tensor **out, osg_model *model, Onnx__TensorProto *proto)
{
    deferred payload;

    if (proto->n_dims > OSG_MAX_RANK)
        return fail(model->ctx, OSG_ERR_MODEL, "its rank of %zu is past the limit of %d",
                    proto->n_dims, OSG_MAX_RANK);
    TRY(tensor_describe(out, model, (osg_dtype)proto->data_type, (int)proto->n_dims, proto->dims));
    (*out)->origin = proto;
    if (take_note(&payload, sizeof payload, &proto->base))
        return decode_deferred(*out, proto, payload);
    if ((*out)->type == OSG_STRING)
        return decode_strings(*out, proto);
    return is_external(proto) ? decode_external(*out, proto) : decode_inline(*out, proto);
}

osg_status decode_tensor(osg_tensor **out, osg_model *model, Onnx__TensorProto *proto)
{
    osg_status status = decode_data(out, model, proto);

    if (status != OSG_OK && proto->name && proto->name[0])
        fail(model->ctx, status, "tensor \"%s\": %s", proto->name, model->ctx->message);
    return status;
}

static osg_status inline_if_external(ProtobufCMessage *message, int depth, void *payload)
{
    Onnx__TensorProto *proto = (Onnx__TensorProto *)message;
    osg_model *model = payload;
    osg_tensor *tensor = NULL;

    (void)depth;
    if (message->descriptor != &onnx__tensor_proto__descriptor || !is_external(proto))
        return OSG_OK;
    TRY(decode_tensor(&tensor, model, proto));
    if (!tensor || tensor->size > MAX_MESSAGE_SIZE)
        return fail(model->ctx, OSG_ERR_MODEL,
                    "a sparse or training tensor is past protobuf's limit of 2 GiB");
    uint8_t *data = arena_alloc(&model->arena, (size_t)tensor->size);
    if (!data)
        return OSG_ERR_MEMORY;
    set_raw_data(proto, data, (size_t)tensor->size);
    return osg_tensor_read(data, tensor, 0, (size_t)tensor->size);
}

osg_status inline_carried(osg_model *model, ProtobufCMessage *message)
{
    return message_walk(message, 0, &(message_visitor){inline_if_external, NULL, model});
}
