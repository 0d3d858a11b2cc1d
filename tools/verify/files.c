#include "files.h"

#include "npy.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *array_of_tensor(array *out, pool *p, osg_tensor *tensor)
{
    *out = (array){osg_tensor_dtype(tensor), osg_tensor_rank(tensor)};
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = osg_tensor_dims(tensor)[i];
    if (!out->dtype || !element_size(out->dtype))
        return pool_printf(p, "holds %s, which cannot be fed", osg_dtype_name(out->dtype));
    if (!array_allocate(out, p))
        return "does not fit in memory";

    size_t size = (size_t)osg_tensor_byte_size(tensor);
    osg_string *strings = out->dtype == OSG_STRING ? pool_array(p, size, 1) : NULL;
    if (out->dtype == OSG_STRING && !strings)
        return "does not fit in memory";
    if (osg_tensor_read(strings ? strings : out->data, tensor, 0, size) != OSG_OK)
        return "cannot be read";
    for (size_t i = 0; strings && i < out->count; i++) {
        char *copy = pool_array(p, strings[i].size + 1, 1);
        if (!copy)
            return "does not fit in memory";
        ((char **)out->data)[i] = memcpy(copy, strings[i].bytes, strings[i].size);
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
static const char *parse_proto(array *out, pool *p, osg_context *ctx, const void *bytes,
                               size_t size)
{
    static const uint8_t versions[] = {0x08, 8, 0x42, 2, 0x10, 17}; /* of the IR, and the opset */
    static const uint8_t name[] = {0x42, 1, 't'};                   /* the last name counts */
    enum { MODEL_GRAPH = 7, GRAPH_INITIALIZER = 5 };
    size_t tensor_size = size + sizeof name,
           total = sizeof versions + 2 * FIELD_START + tensor_size;
    uint8_t *wrapped = pool_array(p, total, 1);
    osg_model *model;

    if (!wrapped)
        return "does not fit in memory";
    memcpy(wrapped, versions, sizeof versions);
    uint8_t *to = start_field(wrapped + sizeof versions, MODEL_GRAPH, FIELD_START + tensor_size);
    to = start_field(to, GRAPH_INITIALIZER, tensor_size);
    memcpy(to, bytes, size);
    memcpy(to + size, name, sizeof name);

    const char *problem = "is neither a .npy or .npz file nor a whole TensorProto";
    if (osg_model_load_memory(&model, ctx, wrapped, total, NULL) != OSG_OK)
        return problem;
    osg_value *value = osg_graph_find_value(osg_model_graph(model), "t");
    if (value && osg_value_dtype(value))
        problem = array_of_tensor(out, p, osg_value_tensor(value));
    osg_model_free(model);
    return problem;
}

static const char *parse_bytes(array_list *out, pool *p, osg_context *ctx, const void *bytes,
                               size_t size)
{
    if (is_npz(bytes, size))
        return npz_parse(out, p, bytes, size);

    array *value = pool_array(p, 1, sizeof *value);
    *out = (array_list){pool_array(p, 1, sizeof *out->arrays), 1};
    if (!value || !out->arrays)
        return "does not fit in memory";
    out->arrays->value = value;
    return is_npy(bytes, size) ? npy_parse(value, p, bytes, size)
                               : parse_proto(value, p, ctx, bytes, size);
}

static const char *parse_file(array_list *out, pool *p, osg_context *ctx, FILE *file)
{
    struct stat status;

    if (fstat(fileno(file), &status) || !S_ISREG(status.st_mode))
        return "is no regular file";

    size_t size = (size_t)status.st_size;
    char *bytes = malloc(size + 1);
    const char *problem;
    if (!bytes)
        problem = "does not fit in memory";
    else if (fread(bytes, 1, size, file) != size)
        problem = "cannot be read";
    else
        problem = parse_bytes(out, p, ctx, bytes, size);
    free(bytes);
    return problem;
}

const char *arrays_load(array_list *out, pool *p, osg_context *ctx, const char *path)
{
    FILE *file = fopen(path, "rb");

    if (!file)
        return pool_printf(p, "cannot open %s: %s", path, strerror(errno));
    const char *problem = parse_file(out, p, ctx, file);
    fclose(file);
    return problem ? pool_printf(p, "%s %s", path, problem) : NULL;
}
