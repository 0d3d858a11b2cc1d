#include "io/type_text.h"

#include "io/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct speller {
    char *buffer;
    size_t size, length;
} speller;

static OSG_PRINTF(2, 3) void spell(speller *s, const char *format, ...)
{
    size_t room = s->length < s->size ? s->size - s->length : 0;
    va_list args;

    va_start(args, format);
    int length = vsnprintf(room ? s->buffer + s->length : NULL, room, format, args);
    va_end(args);
    s->length += MAX(length, 0);
}

static void spell_dtype(speller *s, int dtype)
{
    if (dtype_bits(dtype))
        spell(s, "%s", osg_dtype_name(dtype));
    else if (dtype)
        spell(s, "TYPE%d", dtype);
    else
        spell(s, "?");
}

static void spell_dim(speller *s, osg_dim dim, bool first)
{
    const char *comma = first ? "" : ",";

    if (dim.size >= 0)
        spell(s, "%s%" PRId64, comma, dim.size);
    else if (dim.name && !dim.name[strspn(dim.name, "0123456789")])
        spell(s, "%s\"%s\"", comma, dim.name); /* a name, although it looks like a size */
    else
        spell(s, "%s%s", comma, dim.name ? dim.name : "?");
}

static void spell_shaped(speller *s, int dtype, const Onnx__TensorShapeProto *shape)
{
    spell_dtype(s, dtype);
    spell(s, shape ? "[" : "[...");
    for (size_t i = 0; shape && i < shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        osg_dim size = {dim->value_case == DIM_VALUE ? dim->dim_value : -1,
                        dim->value_case == DIM_PARAM ? dim->dim_param : NULL};
        spell_dim(s, size, !i);
    }
    spell(s, "]");
}

static void spell_message(speller *s, const Onnx__TypeProto *proto)
{
    switch (proto ? proto->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        spell_shaped(s, proto->tensor_type->elem_type, proto->tensor_type->shape);
        return;
    case ONNX__TYPE_PROTO__VALUE_SPARSE_TENSOR_TYPE:
        spell(s, "sparse(");
        spell_shaped(s, proto->sparse_tensor_type->elem_type, proto->sparse_tensor_type->shape);
        break;
    case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
        spell(s, "sequence(");
        spell_message(s, proto->sequence_type->elem_type);
        break;
    case ONNX__TYPE_PROTO__VALUE_MAP_TYPE:
        spell(s, "map(");
        spell_dtype(s, proto->map_type->key_type);
        spell(s, ", ");
        spell_message(s, proto->map_type->value_type);
        break;
    default:
        spell(s, "?");
        return;
    }
    spell(s, ")");
}

static void spell_type(speller *s, const ir_type *type)
{
    if (!type || type->kind == KIND_UNKNOWN) {
        spell_message(s, type ? type->origin : NULL);
    } else if (type->kind == KIND_TENSOR) {
        spell_dtype(s, type->dtype);
        spell(s, type->rank < 0 ? "[..." : "[");
        for (int i = 0; i < type->rank; i++)
            spell_dim(s, type->dims[i], !i);
        spell(s, "]");
    } else {
        spell(s, type->kind == KIND_SEQUENCE ? "sequence(" : "optional(");
        spell_type(s, type->item);
        spell(s, ")");
    }
}

size_t type_text(char *buffer, size_t size, const ir_type *type)
{
    speller s = {buffer, size, 0};

    spell_type(&s, type);
    return s.length;
}

size_t osg_value_type_text(char *buffer, size_t size, const osg_value *value)
{
    osg_dim dims[OSG_MAX_RANK];

    if (value_type(value) || !value->tensor)
        return type_text(buffer, size, value_type(value));
    ir_type held = {KIND_TENSOR, value->tensor->type, value->tensor->rank, dims};
    for (int i = 0; i < held.rank; i++)
        dims[i] = osg_value_dim(value, i);
    return type_text(buffer, size, &held);
}
