/* ONNX Runtime's C API is a table of functions to which its makers only ever append. So a place in
 * the table names a function for good, and the build needs no header. */
#include "runtime.h"

#include <dlfcn.h>
#include <string.h>

enum { TABLE_VERSION = 10 }; /* of release 1.10, the first with all of these */

/* The place and the type of each function. A `failure` is NULL, or holds a message. */
typedef void *failure;
#define SLOT(name, place, result, ...) \
    enum { name##_place = place };     \
    typedef result (*name##_type)(__VA_ARGS__)
#define CALL(rt, name, ...) ((name##_type)(rt)->table[name##_place])(__VA_ARGS__)

SLOT(failure_text, 2, const char *, failure);
SLOT(new_environment, 3, failure, int log_level, const char *log_name, void **out);
SLOT(no_telemetry, 6, failure, void *environment);
SLOT(new_session, 7, failure, void *environment, const char *path, void *options, void **out);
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
SLOT(value_kind, 67, failure, void *value, int *out);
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

enum { LOG_FATAL_ONLY = 4, NO_OPTIMISATION = 0, KIND_TENSOR = 1 };

typedef struct entry_points {
    void (*const *(*table_of)(uint32_t version))(void);
    const char *(*version)(void);
} entry_points;

static const char *message_of(const runtime *rt, pool *p, failure f)
{
    if (!f)
        return NULL;
    const char *text = CALL(rt, failure_text, f);
    const char *first_line = pool_printf(p, "%.*s", (int)strcspn(text, "\n"), text);
    CALL(rt, free_failure, f);
    return first_line;
}

#define ATTEMPT(rt, name, ...) message_of(rt, p, CALL(rt, name, __VA_ARGS__))
#define MUST(rt, name, ...)                                   \
    do {                                                      \
        const char *message = ATTEMPT(rt, name, __VA_ARGS__); \
        if (message)                                          \
            return message;                                   \
    } while (0)

/* Several models are open at once: none may hoard memory or spin. */
static const char *make_options(void **out, const runtime *rt, pool *p)
{
    MUST(rt, new_options, out);
    MUST(rt, set_log_level, *out, LOG_FATAL_ONLY);
    MUST(rt, no_memory_arena, *out);
    return ATTEMPT(rt, set_option, *out, "session.intra_op.allow_spinning", "0");
}

static const char *configure(runtime *rt, pool *p)
{
    MUST(rt, new_environment, LOG_FATAL_ONLY, "onnxsurgeon", &rt->environment);
    MUST(rt, no_telemetry, rt->environment);
    MUST(rt, new_cpu_memory, 0, 0, &rt->memory);
    MUST(rt, default_allocator, &rt->allocator);
    const char *problem = make_options(&rt->options, rt, p);
    if (problem)
        return problem;
    MUST(rt, set_optimisation, rt->options, NO_OPTIMISATION);
    MUST(rt, set_option, rt->options, "session.disable_prepacking", "1"); /* it copies weights */
    return make_options(&rt->optimising, rt, p);
}

const char *runtime_open(runtime *rt, pool *p, const char *place)
{
    const entry_points *(*entry)(void);
    void *library = NULL;
    const char *problem = library_open(&library, p, place);

    *rt = (runtime){0};
    if (problem)
        return problem;
    void *address = dlsym(library, "OrtGetApiBase");
    if (!address)
        return pool_printf(p, "that library is not ONNX Runtime: %s", dlerror());
    memcpy(&entry, &address, sizeof entry);
    rt->version = entry()->version();
    rt->table = entry()->table_of(TABLE_VERSION);
    if (!rt->table)
        return pool_printf(p, "ONNX Runtime %s is too old: install 1.10 or later", rt->version);
    return configure(rt, p);
}

void runtime_close(runtime *rt)
{
    if (!rt->table)
        return;
    CALL(rt, free_options, rt->options);
    CALL(rt, free_options, rt->optimising);
    CALL(rt, free_memory, rt->memory);
    CALL(rt, free_environment, rt->environment);
    rt->table = NULL;
}

const char *session_open(session *s, pool *p, const runtime *rt, const char *path, bool optimised)
{
    *s = (session){rt};
    return ATTEMPT(rt, new_session, rt->environment, path, optimised ? rt->optimising : rt->options,
                   &s->handle);
}

void session_close(session *s)
{
    if (s->handle)
        CALL(s->rt, free_session, s->handle);
    s->handle = NULL;
}

static const char *value_of_array(void **out, pool *p, const runtime *rt, const array *a)
{
    size_t rank = (size_t)a->rank;

    if (!a->dtype || !a->data)
        return "only tensors of whole bytes can be fed";
    if (a->dtype != OSG_STRING)
        return ATTEMPT(rt, wrap_tensor, rt->memory, a->data, a->count * element_size(a->dtype),
                       a->dims, rank, a->dtype, out);
    MUST(rt, new_tensor, rt->allocator, a->dims, rank, a->dtype, out);
    return ATTEMPT(rt, set_strings, *out, a->data, a->count);
}

static const char *read_shape(array *out, pool *p, const runtime *rt, void *shape)
{
    size_t rank = 0;
    int dtype = 0;

    MUST(rt, shape_dtype, shape, &dtype);
    MUST(rt, shape_rank, shape, &rank);
    if (rank > OSG_MAX_RANK)
        return "a result has more than 64 axes";
    *out = (array){(osg_dtype)dtype, (int)rank};
    return ATTEMPT(rt, shape_dims, shape, out->dims, rank);
}

static const char *read_strings(array *out, pool *p, const runtime *rt, void *value)
{
    char **strings = out->data;

    for (size_t i = 0, size = 0; i < out->count; i++) {
        MUST(rt, string_size, value, i, &size);
        if (!(strings[i] = pool_array(p, size + 1, 1)))
            return "out of memory";
        MUST(rt, string_bytes, value, size, i, strings[i]);
    }
    return NULL;
}

static const char *read_tensor(array *out, pool *p, const runtime *rt, void *value)
{
    void *shape = NULL, *data = NULL;

    MUST(rt, tensor_shape, value, &shape);
    const char *problem = read_shape(out, p, rt, shape);
    CALL(rt, free_shape, shape);
    if (problem || !out->dtype || !element_size(out->dtype))
        return problem;
    if (!array_allocate(out, p))
        return "out of memory";
    if (out->dtype == OSG_STRING || !out->count)
        return read_strings(out, p, rt, value);
    MUST(rt, tensor_data, value, &data);
    memcpy(out->data, data, out->count * element_size(out->dtype));
    return NULL;
}

static const char *array_of_value(array *out, pool *p, const runtime *rt, void *value)
{
    int present = 0, kind = 0;
    size_t count = 0;

    if (value)
        MUST(rt, holds_value, value, &present);
    if (present)
        MUST(rt, value_kind, value, &kind);
    if (kind == KIND_TENSOR)
        return read_tensor(out, p, rt, value);
    if (present)
        MUST(rt, value_part_count, value, &count);
    *out = (array){OSG_UNDEFINED, 1, {(int64_t)count}};

    const char *problem = array_allocate(out, p) ? NULL : "out of memory";
    for (size_t i = 0; i < count && !problem; i++) {
        void *part = NULL;
        MUST(rt, value_part, value, (int)i, rt->allocator, &part);
        problem = array_of_value((array *)out->data + i, p, rt, part);
        CALL(rt, free_value, part);
    }
    return problem;
}

static size_t place_of(const char *name, const char *const *names, size_t count)
{
    size_t place = 0;

    while (place < count && strcmp(names[place], name))
        place++;
    return place;
}

const char *session_run(array *results, pool *p, const session *s, const named_array *inputs,
                        size_t input_count, const char *const *outputs, size_t output_count)
{
    const runtime *rt = s->rt;
    const char **names = pool_array(p, input_count, sizeof *names), *problem = NULL;
    void **values = pool_array(p, input_count + output_count, sizeof *values);
    const char **distinct = pool_array(p, output_count, sizeof *distinct);
    size_t count = 0;

    if (!names || !values || !distinct)
        return "out of memory";
    for (size_t i = 0; i < output_count; i++)
        if (place_of(outputs[i], distinct, count) == count)
            distinct[count++] = outputs[i];
    for (size_t i = 0; i < input_count && !problem; i++) {
        names[i] = inputs[i].name;
        problem = value_of_array(&values[i], p, rt, inputs[i].value);
    }
    if (!problem)
        problem = ATTEMPT(rt, run, s->handle, NULL, names, values, input_count, distinct, count,
                          values + input_count);
    for (size_t i = 0; i < output_count && !problem; i++)
        problem = array_of_value(&results[i], p, rt,
                                 values[input_count + place_of(outputs[i], distinct, count)]);
    for (size_t i = 0; i < input_count + count; i++)
        CALL(rt, free_value, values[i]);
    return problem;
}
