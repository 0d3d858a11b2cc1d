#include "ops/fact.h"

#include "ops/element.h"

#include <string.h>

const fact unknown_fact = {
    .rank = -1, .count = -1, .range = {INT64_MIN, INT64_MAX}, .self = &unknown_fact};

fact fact_of_type(osg_dtype type)
{
    return (fact){
        .kind = KIND_TENSOR, .type = type, .rank = -1, .count = -1, .range = type_range(type)};
}

bool fact_settle(fact *f, arena *a, dim_pool *pool)
{
    int64_t shape[OSG_MAX_RANK], count = 1;
    bool fixed = f->rank >= 0, empty = false;

    for (int i = 0; i < f->rank; i++) {
        if (!f->dims[i])
            ((dim *)f->dims)[i] = dim_unknown(pool);
        /* The margin lets a count be multiplied by an element's size in bits. */
        fixed = fixed && osg_dim_as_int(&shape[i], f->dims[i]) && shape[i] >= 0 &&
                !__builtin_mul_overflow(count, MAX(shape[i], 1), &count) && count < INT64_MAX / 256;
        empty = empty || (fixed && !shape[i]);
    }
    f->count = !fixed ? -1 : empty ? 0 : count;
    f->shape = fixed ? arena_copy(a, shape, f->rank * sizeof *shape) : NULL;
    return !fixed || f->shape;
}

bool fact_name_unknowns(fact *f, arena *a, dim_pool *pool)
{
    if (!type_is_symbolic(f->type) || f->count <= 0 || f->count > FEW_UNKNOWNS)
        return true;
    dim *elems = NEW_ARRAY(a, dim, f->count);
    for (int64_t i = 0; elems && i < f->count; i++)
        elems[i] = dim_symbol(pool, NULL, f->range, OSG_DIM_DATA);
    f->elems = elems;
    return elems != NULL;
}

static int64_t item_count(const fact *f)
{
    int64_t length = 0;
    return f->items && osg_dim_as_int(&length, f->length) ? length : 0;
}

bool fact_is_known(const fact *f)
{
    if (f->kind == KIND_TENSOR || f->kind == KIND_UNKNOWN)
        return f->data != NULL;
    if (!f->length)
        return false;
    if (dim_is(f->length, 0))
        return true;
    if (f->kind == KIND_OPTIONAL)
        return dim_is(f->length, 1) && f->item && fact_is_known(f->item);
    for (int64_t i = 0; i < item_count(f); i++)
        if (!fact_is_known(f->items[i]))
            return false;
    return f->items != NULL;
}

bool fact_same_shape(const fact *a, const fact *b)
{
    if (a->rank < 0 || a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i] && osg_dim_equal(a->dims[i], b->dims[i]) != YES)
            return false;
    return true;
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return a == b || (a && b && !memcmp(a, b, size));
}

bool fact_equal(const fact *a, const fact *b)
{
    if (a == b || !a || !b)
        return a == b;
    if (a->kind != b->kind || a->type != b->type || a->rank != b->rank || a->length != b->length ||
        a->range.low != b->range.low || a->range.high != b->range.high || !a->items != !b->items ||
        a->approximate != b->approximate)
        return false;
    if (a->rank > 0 && !same_bytes(a->dims, b->dims, a->rank * sizeof(dim)))
        return false;
    if (!same_bytes(a->data, b->data, a->count * element_size(a->type)) ||
        !same_bytes(a->elems, b->elems, a->count * sizeof(dim)))
        return false;
    for (int64_t i = 0; i < item_count(a); i++)
        if (!fact_equal(a->items[i], b->items[i]))
            return false;
    return fact_equal(a->item, b->item);
}

/* Replaces the pointer at `field`, unless it is NULL, by one to a copy. */
static bool keep_array(arena *a, void *field, size_t size)
{
    void *array;

    memcpy(&array, field, sizeof array);
    if (!array)
        return true;
    array = arena_copy(a, array, size);
    memcpy(field, &array, sizeof array);
    return array != NULL;
}

static bool keep_item(arena *a, const fact **item)
{
    if (!*item)
        return true;
    *item = fact_keep(a, *item);
    return *item != NULL;
}

const fact *fact_keep(arena *a, const fact *f)
{
    if (f->self == f)
        return f;
    fact *copy = arena_copy(a, f, sizeof *f);
    if (!copy)
        return NULL;
    copy->self = copy;
    if (f->count > SMALL_DATA)
        copy->data = NULL;
    if (item_count(f) > SMALL_SEQUENCE)
        copy->items = NULL;
    bool ok = keep_array(a, &copy->dims, MAX(f->rank, 0) * sizeof(dim)) &&
              keep_array(a, &copy->shape, MAX(f->rank, 0) * sizeof(int64_t)) &&
              keep_array(a, &copy->data, f->count * element_size(f->type)) &&
              keep_array(a, &copy->elems, f->count * sizeof(dim)) &&
              keep_array(a, &copy->items, item_count(f) * sizeof(fact *)) &&
              keep_item(a, &copy->item);
    for (int64_t i = 0; ok && i < item_count(copy); i++)
        ok = keep_item(a, (const fact **)&copy->items[i]);
    for (int64_t i = 0; ok && copy->data && f->type == OSG_STRING && i < f->count; i++) {
        osg_string *string = (osg_string *)copy->data + i;
        ok = keep_array(a, &string->bytes, string->size);
    }
    return ok ? copy : NULL;
}

bool type_is_symbolic(osg_dtype type)
{
    return type == OSG_BOOL || (dtype_is_integer(type) && type != OSG_UINT64);
}

dim fact_element(dim_pool *pool, const fact *f, int64_t index)
{
    if (f->data && type_is_symbolic(f->type))
        return dim_const(pool, int_at(f, index));
    return f->elems ? f->elems[index] : NULL;
}

const char *fact_shape_text(arena *a, const fact *f)
{
    text t = {.arena = a};

    if (f->rank < 0)
        return "an unknown shape";
    text_add(&t, "[");
    for (int i = 0; i < f->rank; i++)
        text_add(&t, "%s%s", i ? ", " : "",
                 !f->dims[i] || osg_dim_flags_of(f->dims[i]) & OSG_DIM_UNNAMED
                     ? "?"
                     : osg_dim_text(f->dims[i]));
    text_add(&t, "]");
    return text_string(&t);
}

osg_status fact_read(fact *out, arena *a, dim_pool *pool, osg_tensor *tensor, int64_t limit)
{
    dim *dims = NEW_ARRAY(a, dim, tensor->rank);
    int bits = dtype_bits(tensor->type);

    if (!dims)
        return OSG_ERR_MEMORY;
    for (int i = 0; i < tensor->rank; i++)
        dims[i] = dim_const(pool, tensor->dims[i]);
    *out = fact_of_type(tensor->type);
    out->rank = tensor->rank;
    out->dims = dims;
    if (!fact_settle(out, a, pool))
        return OSG_ERR_MEMORY;
    if (!bits || !out->shape || out->count > limit)
        return OSG_OK;

    unsigned char *data = arena_array(a, out->count, element_size(tensor->type));
    TRY(data ? osg_tensor_read(data, tensor, 0, tensor->size) : OSG_ERR_MEMORY);
    /* Backwards, so that no byte is overwritten before it is unpacked. */
    for (int64_t i = bits < 8 ? out->count : 0; i-- > 0;)
        data[i] = data[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    out->data = data;
    out->range = data_range(out);
    return OSG_OK;
}

osg_status fact_to_tensor(osg_tensor **out, osg_model *model, const fact *f)
{
    int bits = dtype_bits(f->type);

    if (bits >= 8)
        return osg_tensor_new(out, model, f->type, f->rank, f->shape, f->data);
    TRY(tensor_allocate(out, model, f->type, f->rank, f->shape));
    unsigned char *packed = memset((*out)->data, 0, (*out)->size);
    for (int64_t i = 0; i < f->count; i++)
        packed[i * bits / 8] |= ((const unsigned char *)f->data)[i] << (i * bits % 8);
    return OSG_OK;
}
