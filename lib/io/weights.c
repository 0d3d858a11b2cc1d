/* Where each tensor's data goes on saving, and streaming it there. */
#include "io/encode.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Large tensors can then be mapped on any system; padding small ones so would waste space. */
    MAPPABLE_SIZE = 1 << 20,
    MAPPING_ALIGNMENT = 64 << 10,
    SMALL_ALIGNMENT = 64,
};

_Static_assert((int)LARGE_TENSOR == (int)LARGE_PAYLOAD, "what is left on disk must be streamed");

/* The source's data file that holds the tensor, or NULL. */
static const input *data_file_of(const osg_tensor *tensor)
{
    const input *file = tensor_file(tensor);
    return file && file->location ? file : NULL;
}

/* What a message's field should point to. For data on disk that is the tensor itself: protobuf-c
 * passes the pointer to write_field without reading from it. */
static osg_status payload_of(void **out, encoder *e, osg_tensor *tensor)
{
    *out = tensor->data;
    if (*out)
        return OSG_OK;
    if (tensor_is_large(tensor)) {
        *out = tensor;
        return map_put(&e->streamed, pointer_key(tensor), tensor) ? OSG_OK : OSG_ERR_MEMORY;
    }
    *out = arena_alloc(e->arena, (size_t)tensor->size);
    return *out ? osg_tensor_read(*out, tensor, 0, (size_t)tensor->size) : OSG_ERR_MEMORY;
}

/* ONNX's shape inference cannot read external data, and shapes are small. */
bool may_be_external(const osg_tensor *tensor, const osg_model *model)
{
    return tensor_is_large(tensor) || (tensor->external && !model->edits);
}

osg_status embed(encoder *e, Onnx__TensorProto *proto, osg_tensor *tensor)
{
    void *payload = NULL;

    if (tensor->origin && !tensor->read)
        return OSG_OK;
    TRY(payload_of(&payload, e, tensor));
    if (tensor->type == OSG_STRING) {
        proto->n_string_data = (size_t)tensor->count;
        proto->string_data = encode_bytes(e->arena, payload, proto->n_string_data);
        return proto->string_data ? OSG_OK : OSG_ERR_MEMORY;
    }
    if (proto->n_float_data && !proto->float_data)
        proto->float_data = payload;
    else if (proto->n_double_data && !proto->double_data)
        proto->double_data = payload;
    else
        set_raw_data(proto, payload, (size_t)tensor->size);
    return OSG_OK;
}

static osg_status refer(encoder *e, const weight *w, const char *location, uint64_t offset)
{
    const char *keys[] = {"location", "offset", "length"};
    const char *values[] = {location, arena_printf(e->arena, "%" PRIu64, offset),
                            arena_printf(e->arena, "%" PRIu64, w->tensor->size)};
    Onnx__StringStringEntryProto *entries =
        NEW_ARRAY(e->arena, Onnx__StringStringEntryProto, COUNT(keys));
    Onnx__TensorProto *p = w->proto;

    p->external_data = NEW_ARRAY(e->arena, Onnx__StringStringEntryProto *, COUNT(keys));
    if (!values[1] || !values[2] || !entries || !p->external_data)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < COUNT(keys); i++) {
        onnx__string_string_entry_proto__init(&entries[i]);
        entries[i].key = (char *)keys[i];
        entries[i].value = (char *)values[i];
        p->external_data[i] = &entries[i];
    }
    p->n_external_data = COUNT(keys);
    p->has_data_location = true;
    p->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    p->has_raw_data = false;
    p->n_float_data = p->n_double_data = p->n_int32_data = p->n_int64_data = p->n_uint64_data = 0;
    return OSG_OK;
}

/* Whether the source's data files hold just what is to be external, small tensors aside. */
static bool data_is_as_loaded(const encoder *e)
{
    uint64_t total = 0;

    for (size_t i = 0; i < e->weights.count; i++) {
        const weight *w = &e->weights.at[i];
        if (w->external && !data_file_of(w->tensor))
            return false;
        total += w->external && tensor_is_large(w->tensor) ? w->tensor->size : 0;
    }
    return e->model->io && total == e->model->io->external_bytes;
}

static osg_status append_to_data_file(encoder *e, weight *w, const char *location)
{
    uint64_t alignment = w->tensor->size >= MAPPABLE_SIZE ? MAPPING_ALIGNMENT : SMALL_ALIGNMENT;

    w->offset = (e->data_size + alignment - 1) / alignment * alignment;
    e->data_size = w->offset + w->tensor->size;
    e->writes_data = true;
    return refer(e, w, location, w->offset);
}

static osg_status settle(encoder *e, char *location, bool reuse)
{
    bool kept = reuse && data_is_as_loaded(e);

    for (size_t i = 0; i < e->weights.count; i++) {
        weight *w = &e->weights.at[i];
        if (!w->external)
            TRY(embed(e, w->proto, w->tensor));
        else if (!kept)
            TRY(append_to_data_file(e, w, location));
        else if (!w->tensor->origin)
            TRY(refer(e, w, data_file_of(w->tensor)->location, w->tensor->offset));
        e->reuses_data |= w->external && kept;
    }
    return OSG_OK;
}

osg_status place_weights(encoder *e, char *location, bool reuse)
{
    weight_storage storage = e->model->storage;

    for (size_t i = 0; i < e->weights.count; i++) {
        weight *w = &e->weights.at[i];
        bool wanted = storage == STORE_AS_LOADED ? w->tensor->external : storage == STORE_EXTERNAL;
        w->external = location && !w->stays_inline && wanted;
    }
    TRY(settle(e, location, reuse));
    e->size = packed_size(e);
    if (!location || storage == STORE_INLINE || e->size <= MAX_MESSAGE_SIZE)
        return OSG_OK;

    e->reuses_data = false;
    e->data_size = 0;
    for (size_t i = 0; i < e->weights.count; i++) {
        weight *w = &e->weights.at[i];
        w->external |= !w->stays_inline && tensor_is_large(w->tensor);
        if (w->external)
            TRY(append_to_data_file(e, w, location));
    }
    e->size = packed_size(e);
    return OSG_OK;
}

osg_status write_data(sink *out, const encoder *e)
{
    static const uint8_t zeros[1024];
    uint64_t at = 0;

    for (size_t i = 0; i < e->weights.count; i++) {
        const weight *w = &e->weights.at[i];
        if (!w->external)
            continue;
        for (; at < w->offset; at += sizeof zeros)
            TRY(sink_put(out, zeros, (size_t)MIN(w->offset - at, sizeof zeros)));
        TRY(sink_put_tensor(out, w->tensor));
        at = w->offset + w->tensor->size;
    }
    return OSG_OK;
}
