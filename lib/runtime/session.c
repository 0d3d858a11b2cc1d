/* ONNX Runtime's C API is a table of functions to which its makers only ever append. So an index in
 * the table names a function for good, and the build needs no header. */
#include "runtime/session.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <dlfcn.h>
#include <string.h>

/* Release 1.10 has all of these functions but add_weights, which came with 1.12. */
enum { TABLE_VERSION = 10, ADD_WEIGHTS_VERSION = 12 };

/* The index and the type of each function. A `failure` is NULL, or holds a message. */
typedef void *failure;
#define SLOT(name, index, result, ...) \
    enum { name##_index = index };     \
    typedef result (*name##_type)(__VA_ARGS__)
#define CALL(ctx, name, ...) ((name##_type)(ctx)->runtime.functions[name##_index])(__VA_ARGS__)

SLOT(failure_text, 2, const char *, failure);
SLOT(new_environment, 3, failure, int log_level, const char *log_name, void **out);
SLOT(no_telemetry, 6, failure, void *environment);
SLOT(new_session, 7, failure, void *environment, const char *path, void *options, void **out);
SLOT(session_of_bytes, 8, failure, void *environment, const void *bytes, size_t size, void *options,
     void **out);
SLOT(run, 9, failure, void *handle, void *run_options, const char *const *input_names,
     void *const *inputs, size_t input_count, const char *const *output_names, size_t output_count,
     void **outputs);
SLOT(new_options, 10, failure, void **out);
SLOT(no_memory_arena, 19, failure, void *options);
SLOT(set_log_level, 22, failure, void *options, int level);
SLOT(set_optimisation, 23, failure, void *options, int level);
SLOT(new_tensor, 48, failure, void *allocator, const int64_t *dims, size_t rank, int dtype,
     void **out);
SLOT(wrap_tensor, 49, failure, void *memory, void *data, size_t size, const int64_t *dims,
     size_t rank, int dtype, void **out);
SLOT(tensor_data, 51, failure, void *value, void **out);
SLOT(set_strings, 52, failure, void *value, const char *const *strings, size_t count);
SLOT(shape_dtype, 60, failure, void *shape, int *out);
SLOT(shape_rank, 61, failure, void *shape, size_t *out);
SLOT(shape_dims, 62, failure, void *shape, int64_t *out, size_t rank);
SLOT(tensor_shape, 65, failure, void *value, void **out);
SLOT(kind_of_value, 67, failure, void *value, int *out);
SLOT(new_cpu_memory, 69, failure, int allocator_kind, int memory_kind, void **out);
SLOT(default_allocator, 78, failure, void **out);
SLOT(value_part, 80, failure, void *value, int index, void *allocator, void **out);
SLOT(value_part_count, 81, failure, void *value, size_t *out);
SLOT(free_environment, 92, void, void *);
SLOT(free_failure, 93, void, failure);
SLOT(free_memory, 94, void, void *);
SLOT(free_session, 95, void, void *);
SLOT(free_value, 96, void, void *);
SLOT(free_shape, 99, void, void *);
SLOT(free_options, 100, void, void *);
SLOT(string_size, 127, failure, void *value, size_t index, size_t *out);
SLOT(string_bytes, 128, failure, void *value, size_t size, size_t index, void *out);
SLOT(set_option, 130, failure, void *options, const char *key, const char *value);
SLOT(holds_value, 192, failure, void *value, int *out);
SLOT(add_weights, 210, failure, void *options, const char *const *names, void *const *values,
     size_t count);

enum { LOG_FATAL_ONLY = 4, NO_OPTIMISATION = 0, TENSOR_VALUE = 1 };

typedef struct runtime_entry {
    void (*const *(*table_of)(uint32_t version))(void);
    const char *(*version)(void);
} runtime_entry;

static osg_status status_of(osg_context *ctx, failure f)
{
    if (!f)
        return OSG_OK;
    const char *message = CALL(ctx, failure_text, f);
    fail(ctx, OSG_ERR_REFUSED, "%.*s", (int)strcspn(message, "\n"), message);
    CALL(ctx, free_failure, f);
    return OSG_ERR_REFUSED;
}

#define ASK(ctx, name, ...) status_of(ctx, CALL(ctx, name, __VA_ARGS__))

osg_status runtime_attach(osg_context *ctx, void *library)
{
    const runtime_entry *(*entry)(void);
    void *address = dlsym(library, "OrtGetApiBase");

    if (!address)
        return fail(ctx, OSG_ERR_IO, "that library is not ONNX Runtime: %s", dlerror());
    memcpy(&entry, &address, sizeof entry);
    if (!entry()->table_of(TABLE_VERSION))
        return fail(ctx, OSG_ERR_IO, "ONNX Runtime %s is too old: install 1.10 or later",
                    entry()->version());
    ctx->runtime.entry = entry();
    ctx->runtime.functions = entry()->table_of(TABLE_VERSION);
    ctx->runtime.version = entry()->version();
    return OSG_OK;
}

/* The runtime has one environment, and counts its users. Several models are open at once, so none
 * may hoard memory or spin. */
static osg_status configure(session *s, osg_context *ctx, bool optimised)
{
    *s = (session){ctx};
    TRY(require_runtime(ctx));
    TRY(ASK(ctx, new_environment, LOG_FATAL_ONLY, "onnxsurgeon", &s->environment));
    TRY(ASK(ctx, no_telemetry, s->environment));
    TRY(ASK(ctx, new_cpu_memory, 0, 0, &s->cpu));
    TRY(ASK(ctx, default_allocator, &s->allocator));
    TRY(ASK(ctx, new_options, &s->options));
    TRY(ASK(ctx, set_log_level, s->options, LOG_FATAL_ONLY));
    TRY(ASK(ctx, no_memory_arena, s->options));
    TRY(ASK(ctx, set_option, s->options, "session.intra_op.allow_spinning", "0"));
    if (optimised)
        return OSG_OK;
    TRY(ASK(ctx, set_optimisation, s->options, NO_OPTIMISATION));
    return ASK(ctx, set_option, s->options, "session.disable_prepacking", "1"); /* saves a copy */
}

osg_status session_open_file(session *s, osg_context *ctx, const char *path, bool optimised)
{
    TRY(configure(s, ctx, optimised));
    return ASK(ctx, new_session, s->environment, path, s->options, &s->handle);
}

/* From FLOAT8E8M0's number on, the runtime has these three in another order than ONNX. */
static const osg_dtype reordered[] = {OSG_UINT2, OSG_INT2, OSG_FLOAT8E8M0};

static osg_dtype dtype_of_number(int number)
{
    size_t index = (size_t)number - OSG_FLOAT8E8M0;
    return index < COUNT(reordered) ? reordered[index] : (osg_dtype)number;
}

static int number_of_dtype(osg_dtype type)
{
    for (size_t i = 0; i < COUNT(reordered); i++)
        if (reordered[i] == type)
            return OSG_FLOAT8E8M0 + (int)i;
    return (int)type;
}

/* The runtime copies the data while it opens the session. */
static osg_status add_initializer(session *s, arena *scratch, const osg_model *model,
                                  const char *name)
{
    osg_context *ctx = model->ctx;
    osg_tensor *t = osg_value_tensor(osg_graph_find_value(model->graph, name));
    void *value = NULL;

    if (!ctx->runtime.entry->table_of(ADD_WEIGHTS_VERSION))
        return fail(ctx, OSG_ERR_REFUSED, "a model past 2 GiB needs ONNX Runtime 1.12 or later");
    void *data = arena_alloc(scratch, (size_t)t->size);
    TRY(data ? osg_tensor_read(data, t, 0, (size_t)t->size) : OSG_ERR_MEMORY);
    TRY(ASK(ctx, wrap_tensor, s->cpu, data, (size_t)t->size, t->dims, (size_t)t->rank,
            number_of_dtype(t->type), &value));
    osg_status status = ASK(ctx, add_weights, s->options, &name, &value, 1);
    CALL(ctx, free_value, value);
    return status;
}

osg_status session_open(session *s, osg_model *model, const extra_output *extra, size_t count,
                        bool optimised)
{
    arena scratch = {.ctx = model->ctx};
    detached_model m;

    TRY(configure(s, model->ctx, optimised));
    osg_status status = model_detach(&m, &scratch, model, extra, count);
    for (size_t i = 0; status == OSG_OK && i < m.left_out.count; i++)
        status = add_initializer(s, &scratch, model, m.left_out.at[i]);
    if (status == OSG_OK)
        status = ASK(model->ctx, session_of_bytes, s->environment, m.bytes, m.size, s->options,
                     &s->handle);
    arena_free(&scratch);
    return status;
}

void session_close(session *s)
{
    if (s->environment) {
        CALL(s->ctx, free_session, s->handle);
        CALL(s->ctx, free_options, s->options);
        CALL(s->ctx, free_memory, s->cpu);
        CALL(s->ctx, free_environment, s->environment);
    }
    *s = (session){0};
}

static osg_status value_of_array(void **out, osg_context *ctx, const session *s, const array *a)
{
    size_t rank = (size_t)a->rank;

    if (!a->dtype || !a->data)
        return fail(ctx, OSG_ERR_REFUSED, "only tensors whose elements are whole bytes can be fed");
    if (a->dtype != OSG_STRING)
        return ASK(ctx, wrap_tensor, s->cpu, a->data, a->count * array_element_size(a->dtype),
                   a->dims, rank, number_of_dtype(a->dtype), out);
    TRY(ASK(ctx, new_tensor, s->allocator, a->dims, rank, a->dtype, out));
    return ASK(ctx, set_strings, *out, a->data, a->count);
}

static osg_status read_shape(array *out, osg_context *ctx, void *shape)
{
    size_t rank = 0;
    int dtype = 0;

    TRY(ASK(ctx, shape_dtype, shape, &dtype));
    TRY(ASK(ctx, shape_rank, shape, &rank));
    if (rank > OSG_MAX_RANK)
        return fail(ctx, OSG_ERR_REFUSED, "a result has more than 64 axes");
    *out = (array){dtype_of_number(dtype), (int)rank};
    return ASK(ctx, shape_dims, shape, out->dims, rank);
}

static osg_status read_strings(array *out, arena *memory, void *value)
{
    char **strings = out->data;

    for (size_t i = 0, size = 0; i < out->count; i++) {
        TRY(ASK(memory->ctx, string_size, value, i, &size));
        if (!(strings[i] = arena_alloc(memory, size + 1)))
            return OSG_ERR_MEMORY;
        TRY(ASK(memory->ctx, string_bytes, value, size, i, strings[i]));
    }
    return OSG_OK;
}

static osg_status read_tensor(array *out, arena *memory, void *value)
{
    void *shape = NULL, *data = NULL;

    TRY(ASK(memory->ctx, tensor_shape, value, &shape));
    osg_status status = read_shape(out, memory->ctx, shape);
    CALL(memory->ctx, free_shape, shape);
    if (status != OSG_OK || !out->dtype || !array_element_size(out->dtype))
        return status;
    if (!array_allocate(out, memory))
        return OSG_ERR_MEMORY;
    if (out->dtype == OSG_STRING || !out->count)
        return read_strings(out, memory, value);
    TRY(ASK(memory->ctx, tensor_data, value, &data));
    memcpy(out->data, data, out->count * array_element_size(out->dtype));
    return OSG_OK;
}

static osg_status array_of_value(array *out, arena *memory, const session *s, void *value)
{
    osg_context *ctx = memory->ctx;
    int present = 0, kind = 0;
    size_t count = 0;

    if (value)
        TRY(ASK(ctx, holds_value, value, &present));
    if (present)
        TRY(ASK(ctx, kind_of_value, value, &kind));
    if (kind == TENSOR_VALUE)
        return read_tensor(out, memory, value);
    if (present)
        TRY(ASK(ctx, value_part_count, value, &count));
    *out = (array){OSG_UNDEFINED, 1, {(int64_t)count}};

    osg_status status = array_allocate(out, memory) ? OSG_OK : OSG_ERR_MEMORY;
    for (size_t i = 0; i < count && status == OSG_OK; i++) {
        void *part = NULL;
        TRY(ASK(ctx, value_part, value, (int)i, s->allocator, &part));
        status = array_of_value((array *)out->data + i, memory, s, part);
        CALL(ctx, free_value, part);
    }
    return status;
}

osg_status session_run(array *results, arena *memory, const session *s, const named_array *inputs,
                       size_t input_count, const char *const *outputs, size_t output_count)
{
    const char **names = NEW_ARRAY(memory, const char *, input_count);
    const char **distinct = NEW_ARRAY(memory, const char *, output_count);
    void **values = NEW_ARRAY(memory, void *, input_count + output_count);
    map places = {.ctx = memory->ctx}; /* among the values, by name */
    osg_status status = OSG_OK;
    size_t count = 0;

    if (!names || !values || !distinct || !map_reserve(&places, output_count))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < output_count; i++) {
        if (map_get(&places, name_key(NULL, outputs[i])))
            continue;
        map_put(&places, name_key(NULL, outputs[i]), (void *)&values[input_count + count]);
        distinct[count++] = outputs[i];
    }
    for (size_t i = 0; i < input_count && status == OSG_OK; i++) {
        names[i] = inputs[i].name;
        status = value_of_array(&values[i], memory->ctx, s, inputs[i].value);
    }
    if (status == OSG_OK)
        status = ASK(memory->ctx, run, s->handle, NULL, names, values, input_count, distinct, count,
                     values + input_count);
    for (size_t i = 0; i < output_count && status == OSG_OK; i++)
        status = array_of_value(&results[i], memory, s,
                                *(void **)map_get(&places, name_key(NULL, outputs[i])));
    map_free(&places);
    for (size_t i = 0; i < input_count + count; i++)
        CALL(memory->ctx, free_value, values[i]);
    return status;
}
