#include "ir/ir.h"

#include <inttypes.h>
#include <string.h>

/* Smaller data lives in the model's arena, so pointers to it stay valid. */
enum { LARGE_DATA = 16 << 10 };

osg_status tensor_describe(osg_tensor **out, osg_model *model, osg_dtype type, int rank,
                           const int64_t *dims)
{
    int64_t count = 1, bits = 0;
    bool empty = false, overflow = false;

    *out = NULL;
    if (rank < 0 || rank > OSG_MAX_RANK)
        return fail(model->ctx, OSG_ERR_MODEL, "a tensor has rank %d, and the limit is %d", rank,
                    OSG_MAX_RANK);
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0)
            return fail(model->ctx, OSG_ERR_MODEL, "a tensor has the negative dim %" PRId64,
                        dims[i]);
        empty |= dims[i] == 0;
        overflow |= __builtin_mul_overflow(count, MAX(dims[i], 1), &count);
    }
    if (overflow || __builtin_mul_overflow(count, dtype_bits(type), &bits))
        return fail(model->ctx, OSG_ERR_MODEL, "a tensor's dims overflow 64 bits when multiplied");

    osg_tensor tensor = {model, type, rank, arena_copy(&model->arena, dims, rank * sizeof *dims)};
    tensor.count = empty ? 0 : count;
    tensor.size = empty ? 0 : ((uint64_t)bits + 7) / 8;
    *out = tensor.dims ? arena_copy(&model->arena, &tensor, sizeof tensor) : NULL;
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status tensor_allocate(osg_tensor **out, osg_model *model, osg_dtype type, int rank,
                           const int64_t *dims)
{
    osg_tensor *tensor = *out = NULL;

    if (!dtype_bits(type))
        return fail(model->ctx, OSG_ERR_ARGUMENT, "%d is no element type that we know", (int)type);
    osg_status status = tensor_describe(&tensor, model, type, rank, dims);
    if (!tensor)
        return status;
    tensor->on_heap = tensor->size > LARGE_DATA;
    if (!tensor->on_heap)
        tensor->data = arena_alloc(&model->arena, tensor->size);
    else if (vec_push(&model->arena, &model->heap_tensors, tensor))
        tensor->data = heap_alloc(model->ctx, MIN(tensor->size, SIZE_MAX));
    *out = tensor->data ? tensor : NULL;
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status osg_tensor_new(osg_tensor **out, osg_model *model, osg_dtype dtype, int rank,
                          const int64_t *dims, const void *data)
{
    osg_tensor *tensor;
    osg_status status = tensor_allocate(&tensor, model, dtype, rank, dims);

    if (!tensor)
        return status;
    if (tensor->size)
        memcpy(tensor->data, data, tensor->size);
    for (int64_t i = 0; dtype == OSG_STRING && i < tensor->count; i++) {
        osg_string *string = (osg_string *)tensor->data + i;
        string->bytes = arena_strndup(&model->arena, string->bytes, string->size);
        if (!string->bytes)
            return OSG_ERR_MEMORY;
    }
    *out = tensor;
    return OSG_OK;
}

osg_status tensor_reshape(osg_tensor **out, osg_tensor *tensor, int rank, const int64_t *dims)
{
    osg_model *model = tensor->model;
    osg_tensor *view;
    osg_status status = (tensor->on_heap ? tensor_allocate
                                         : tensor_describe)(&view, model, tensor->type, rank, dims);

    if (!view)
        return status;
    if (view->count != tensor->count || !dtype_bits(tensor->type))
        return fail(model->ctx, OSG_ERR_ARGUMENT, "the tensor cannot take those dims");
    if (tensor->on_heap) {
        TRY(osg_tensor_read(view->data, tensor, 0, view->size));
    } else {
        view->data = tensor->data;
        view->read = tensor->read;
        view->source = tensor->source;
        view->offset = tensor->offset;
    }
    view->external = tensor->external;
    *out = view;
    return OSG_OK;
}

void tensor_release(osg_tensor *tensor)
{
    if (--tensor->holders == 0 && tensor->on_heap) {
        heap_free(tensor->model->ctx, tensor->data);
        tensor->data = NULL;
    }
}

bool tensor_is_large(const osg_tensor *tensor)
{
    return tensor->size >= LARGE_TENSOR && tensor->type != OSG_STRING;
}

osg_dtype osg_tensor_dtype(const osg_tensor *tensor)
{
    return tensor->type;
}

int osg_tensor_rank(const osg_tensor *tensor)
{
    return tensor->rank;
}

const int64_t *osg_tensor_dims(const osg_tensor *tensor)
{
    return tensor->dims;
}

uint64_t osg_tensor_byte_size(const osg_tensor *tensor)
{
    return tensor->size;
}

osg_status osg_tensor_read(void *buffer, osg_tensor *tensor, uint64_t offset, size_t size)
{
    osg_context *ctx = tensor->model->ctx;

    if (offset > tensor->size || size > tensor->size - offset)
        return fail(ctx, OSG_ERR_ARGUMENT, "the tensor has only %" PRIu64 " bytes", tensor->size);
    if (!size)
        return OSG_OK;
    if (!tensor->data && tensor->read)
        return tensor->read(buffer, tensor, tensor->offset + offset, size);
    if (!tensor->data)
        return fail(ctx, OSG_ERR_ARGUMENT,
                    "the tensor's data was freed, since no initializer or attribute holds it");
    memcpy(buffer, (const char *)tensor->data + offset, size);
    return OSG_OK;
}
