/* A file is a magic string, a version, the header's length, the header and the elements. The header
 * is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "runtime/npy.h"

#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, LENGTH_AT = MAGIC_SIZE + 2 };

static const char malformed[] = "has a malformed header; write it with numpy.save";
static const char truncated[] = "is truncated; save or copy it again";
static const char wrong_type[] = "holds no booleans, integers or floats of up to 64 bits; convert "
                                 "the array with astype";

typedef struct cursor {
    const char *at, *end;
} cursor;

typedef struct layout {
    bool big_endian, column_major;
} layout;

static void skip_space(cursor *c)
{
    while (c->at < c->end && *c->at && strchr(" \t\r\n", *c->at))
        c->at++;
}

static bool take(cursor *c, const char *word)
{
    size_t size = strlen(word);

    skip_space(c);
    if ((size_t)(c->end - c->at) < size || memcmp(c->at, word, size))
        return false;
    c->at += size;
    return true;
}

static bool take_string(cursor *inside, cursor *c)
{
    if (!take(c, "'") && !take(c, "\""))
        return false;
    *inside = (cursor){c->at, memchr(c->at, c->at[-1], (size_t)(c->end - c->at))};
    if (inside->end)
        c->at = inside->end + 1;
    return inside->end != NULL;
}

static bool spells(cursor c, const char *word)
{
    return take(&c, word) && c.at == c.end;
}

static const char *parse_type(array *out, layout *l, cursor *c)
{
    static const struct {
        const char *code;
        osg_dtype dtype;
    } types[] = {{"b1", OSG_BOOL},   {"i1", OSG_INT8},    {"i2", OSG_INT16},  {"i4", OSG_INT32},
                 {"i8", OSG_INT64},  {"u1", OSG_UINT8},   {"u2", OSG_UINT16}, {"u4", OSG_UINT32},
                 {"u8", OSG_UINT64}, {"f2", OSG_FLOAT16}, {"f4", OSG_FLOAT},  {"f8", OSG_DOUBLE}};
    cursor code;

    if (take(c, "["))
        return wrong_type;
    if (!take_string(&code, c))
        return malformed;
    l->big_endian = take(&code, ">");
    if (!l->big_endian && !take(&code, "<") && !take(&code, "|"))
        take(&code, "=");
    for (size_t i = 0; i < COUNT(types); i++)
        if (spells(code, types[i].code))
            out->dtype = types[i].dtype;
    return out->dtype ? NULL : wrong_type;
}

static bool take_dim(int64_t *size, cursor *c)
{
    skip_space(c);
    const char *start = c->at;
    for (*size = 0; c->at < c->end && *c->at >= '0' && *c->at <= '9'; c->at++)
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *c->at - '0', size))
            return false;
    if (c->at == start)
        return false;
    take(c, "L"); /* as Python 2 wrote it */
    return true;
}

static const char *parse_shape(array *out, cursor *c)
{
    if (!take(c, "("))
        return malformed;
    for (bool more = true; !take(c, ")"); more = take(c, ",")) {
        if (out->rank == OSG_MAX_RANK)
            return "has more than 64 axes";
        if (!more || !take_dim(&out->dims[out->rank++], c))
            return malformed;
    }
    return NULL;
}

static const char *parse_order(layout *l, cursor *c)
{
    l->column_major = take(c, "True");
    return l->column_major || take(c, "False") ? NULL : malformed;
}

static const char *parse_header(array *out, layout *l, cursor c)
{
    enum { TYPE = 1, SHAPE = 2, ORDER = 4 };
    unsigned seen = 0;

    if (!take(&c, "{"))
        return malformed;
    for (bool more = true; !take(&c, "}"); more = take(&c, ",")) {
        cursor key;
        if (!more || !take_string(&key, &c) || !take(&c, ":"))
            return malformed;
        unsigned field = spells(key, "descr") ? TYPE : spells(key, "shape") ? SHAPE : ORDER;
        if (seen & field || (field == ORDER && !spells(key, "fortran_order")))
            return malformed;
        seen |= field;
        const char *problem = field == TYPE    ? parse_type(out, l, &c)
                              : field == SHAPE ? parse_shape(out, &c)
                                               : parse_order(l, &c);
        if (problem)
            return problem;
    }
    skip_space(&c);
    return seen == (TYPE | SHAPE | ORDER) && c.at == c.end ? NULL : malformed;
}

/* Where the element that is `index` in row-major order stands in column-major order. */
static size_t transposed(const array *a, size_t index)
{
    size_t offset = 0;

    for (int i = a->rank; i-- > 0; index /= (size_t)a->dims[i])
        offset = offset * (size_t)a->dims[i] + index % (size_t)a->dims[i];
    return offset;
}

static const char *read_elements(array *out, arena *memory, layout l, const uint8_t *data,
                                 size_t size)
{
    size_t width = array_element_size(out->dtype), needed = width;
    bool empty = false;

    for (int i = 0; i < out->rank; i++) {
        empty |= !out->dims[i];
        if (out->dims[i] && __builtin_mul_overflow(needed, out->dims[i], &needed))
            return "has a shape that is too large";
    }
    needed = empty ? 0 : needed;
    if (size != needed)
        return size < needed ? truncated : "has more data than its shape says; save one array";
    if (!array_allocate(out, memory))
        return "does not fit in memory";

    uint8_t *to = out->data;
    for (size_t i = 0; i < out->count; i++) {
        const uint8_t *from = data + width * (l.column_major ? transposed(out, i) : i);
        for (size_t k = 0; k < width; k++)
            *to++ = out->dtype == OSG_BOOL ? *from != 0 : from[l.big_endian ? width - 1 - k : k];
    }
    return NULL;
}

bool is_npy(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && !memcmp(bytes, magic, MAGIC_SIZE);
}

const char *npy_parse(array *out, arena *memory, const void *bytes, size_t size)
{
    const uint8_t *file = bytes;
    size_t length = 0;
    layout l = {0};

    *out = (array){0};
    if (!is_npy(bytes, size))
        return "is no .npy file; write it with numpy.save";
    if (size < LENGTH_AT)
        return truncated;
    if (file[MAGIC_SIZE] < 1 || file[MAGIC_SIZE] > 3 || file[MAGIC_SIZE + 1])
        return "has a version of the .npy format other than 1.0, 2.0 and 3.0";

    size_t start = LENGTH_AT + (file[MAGIC_SIZE] == 1 ? 2 : 4);
    if (size < start)
        return truncated;
    for (size_t i = start; i-- > LENGTH_AT;)
        length = length << 8 | file[i];
    if (length > size - start)
        return truncated;

    const char *header = (const char *)file + start;
    const char *problem = parse_header(out, &l, (cursor){header, header + length});
    return problem ? problem
                   : read_elements(out, memory, l, file + start + length, size - start - length);
}
