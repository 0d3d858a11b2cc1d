#include "runtime/files.h"

#include "io/input.h"
#include "runtime/npy.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <string.h>

const char *array_of_tensor(array *out, arena *memory, osg_tensor *tensor)
{
    *out = (array){osg_tensor_dtype(tensor), osg_tensor_rank(tensor)};
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = osg_tensor_dims(tensor)[i];
    if (!out->dtype || !array_element_size(out->dtype))
        return arena_message(memory, "holds %s, which cannot be fed", osg_dtype_name(out->dtype));
    if (!array_allocate(out, memory))
        return "does not fit in memory";

    size_t size = (size_t)osg_tensor_byte_size(tensor);
    osg_string *strings = out->dtype == OSG_STRING ? arena_array(memory, size, 1) : NULL;
    if (out->dtype == OSG_STRING && !strings)
        return "does not fit in memory";
    if (osg_tensor_read(strings ? strings : out->data, tensor, 0, size) != OSG_OK)
        return "cannot be read";
    for (size_t i = 0; strings && i < out->count; i++) {
        ((char **)out->data)[i] = arena_strndup(memory, strings[i].bytes, strings[i].size);
        if (!((char **)out->data)[i])
            return "does not fit in memory";
    }
    return NULL;
}

/* A protobuf field's key and length, the latter always in five bytes. */
enum { FIELD_START = 6 };

static uint8_t *start_field(uint8_t *to, int number, size_t size)
{
    *to++ = (uint8_t)(number << 3 | 2);
    for (int i = 0; i < 5; i++)
        *to++ = (uint8_t)((size >> 7 * i & 0x7f) | (i < 4 ? 0x80 : 0));
    return to;
}

/* The library reads whole models, so the TensorProto becomes the initializer of an empty one. */
static const char *parse_proto(array *out, arena *memory, const void *bytes, size_t size)
{
    static const uint8_t versions[] = {0x08, 8, 0x42, 2, 0x10, 17}; /* of the IR, and the opset */
    static const uint8_t name[] = {0x42, 1, 't'};                   /* the last name counts */
    enum { MODEL_GRAPH = 7, GRAPH_INITIALIZER = 5 };
    size_t tensor_size = size + sizeof name,
           total = sizeof versions + 2 * FIELD_START + tensor_size;
    uint8_t *wrapped = arena_array(memory, total, 1);
    osg_model *model;

    if (!wrapped)
        return "does not fit in memory";
    memcpy(wrapped, versions, sizeof versions);
    uint8_t *to = start_field(wrapped + sizeof versions, MODEL_GRAPH, FIELD_START + tensor_size);
    to = start_field(to, GRAPH_INITIALIZER, tensor_size);
    memcpy(to, bytes, size);
    memcpy(to + size, name, sizeof name);

    const char *problem = "is neither a .npy or .npz file nor a whole TensorProto";
    if (osg_model_load_memory(&model, memory->ctx, wrapped, total, NULL) != OSG_OK)
        return problem;
    osg_value *value = osg_graph_find_value(osg_model_graph(model), "t");
    if (value && osg_value_dtype(value))
        problem = array_of_tensor(out, memory, osg_value_tensor(value));
    osg_model_free(model);
    return problem;
}

static const char *parse_bytes(array_list *out, arena *memory, const void *bytes, size_t size)
{
    if (is_npz(bytes, size))
        return npz_parse(out, memory, bytes, size);

    array *value = arena_array(memory, 1, sizeof *value);
    *out = (array_list){arena_array(memory, 1, sizeof *out->arrays), 1};
    if (!value || !out->arrays)
        return "does not fit in memory";
    out->arrays->value = value;
    return is_npy(bytes, size) ? npy_parse(value, memory, bytes, size)
                               : parse_proto(value, memory, bytes, size);
}

static osg_status parse_file(array_list *out, arena *memory, const input *file)
{
    size_t size = (size_t)file->size;

    memory->ctx->failure = OSG_OK;
    void *bytes = heap_alloc(memory->ctx, size);
    osg_status status = bytes ? input_read(bytes, file, 0, size) : OSG_ERR_MEMORY;
    const char *problem = status == OSG_OK ? parse_bytes(out, memory, bytes, size) : NULL;

    heap_free(memory->ctx, bytes);
    if (problem && memory->ctx->failure != OSG_ERR_MEMORY)
        return fail(memory->ctx, OSG_ERR_IO, "%s %s", file->name, problem);
    return problem ? fail(memory->ctx, OSG_ERR_MEMORY, "%s does not fit in memory", file->name)
                   : status;
}

osg_status arrays_load(array_list *out, arena *memory, const char *path)
{
    struct stat kind;
    input file;

    if (!stat(path, &kind) && !S_ISREG(kind.st_mode))
        return fail(memory->ctx, OSG_ERR_IO, "%s is no regular file; name a .npy, .npz or .pb file",
                    path);
    osg_status status = input_open(&file, memory, path);
    if (status == OSG_OK)
        status = parse_file(out, memory, &file);
    input_close(&file);
    return status;
}
