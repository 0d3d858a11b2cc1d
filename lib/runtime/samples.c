#include "runtime/samples.h"

#include "io/input.h"
#include "runtime/files.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Enough for each range of values that the generator has, for images and for other reals. */
enum { GENERATED_SAMPLES = 6 };

/* What a symbolic dim becomes in generated inputs. A model may take only some sizes. */
static const struct {
    int64_t spatial, other;
    bool last_only; /* the other axes are batches, as in the state of a recurrent layer */
} size_choices[] = {{224, 16}, {256, 64},        {64, 3},          {640, 512},
                    {32, 1},   {256, 256, true}, {512, 512, true}, {512, 16000}};

/* Hidden files include the ._x.npz that macOS leaves beside x.npz, which is no archive. */
static bool is_sample_name(const char *name)
{
    const char *ending = strrchr(name, '.');

    return *name != '.' && ending && (!strcasecmp(ending, ".npz") || !strcasecmp(ending, ".npy"));
}

static osg_status read_folder(file_list *out, arena *memory, DIR *listing, const char *folder)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            return errno ? fail_errno(memory->ctx, "read the folder of samples", folder) : OSG_OK;
        if (!is_sample_name(entry->d_name))
            continue;
        const char *path = arena_printf(memory, "%s%s%s", folder, slash, entry->d_name);
        if (!path || !vec_push(memory, out, path))
            return OSG_ERR_MEMORY;
        TRY(osg_context_protect(memory->ctx, path));
    }
}

osg_status samples_list(file_list *out, arena *memory, const char *folder)
{
    DIR *listing = opendir(folder);

    *out = (file_list){0};
    if (!listing)
        return fail_errno(memory->ctx, "read the folder of samples", folder);
    osg_status status = read_folder(out, memory, listing, folder);
    closedir(listing);
    TRY(status);
    if (!out->count)
        return fail(memory->ctx, OSG_ERR_REFUSED,
                    "%s has no samples. Save each as a .npz file with the inputs' names as keys, "
                    "or as a .npy file if the model has one input",
                    folder);
    qsort((void *)out->at, out->count, sizeof *out->at, compare_texts);
    return OSG_OK;
}

osg_status samples_open(sample_set *out, arena *memory, osg_model *model, const char *folder)
{
    const port_list *ports = graph_inputs(model->graph);

    *out = (sample_set){GENERATED_SAMPLES};
    for (size_t i = 0; i < ports->count; i++) {
        osg_value *value = ports->at[i]->use.value;
        sample_input in = {value->name, value_type(value), value->tensor != NULL};

        if (!in.type || in.type->kind != KIND_TENSOR) {
            if (in.has_default)
                continue;
            return fail(model->ctx, OSG_ERR_REFUSED,
                        "the input \"%s\" is no tensor, so no sample can feed it", in.name);
        }
        if (!folder)
            in.use = input_use_of(value);
        if (!vec_push(memory, &out->inputs, in))
            return OSG_ERR_MEMORY;
    }
    if (folder) {
        TRY(samples_list(&out->files, memory, folder));
        out->count = out->files.count;
    }
    return OSG_OK;
}

/* Dims of one name get the size that suits the first of them. */
static int64_t generated_size(const sample_set *set, const ir_type *type, int axis)
{
    const char *name = type->dims[axis].name;

    if (type->dims[axis].size >= 0)
        return type->dims[axis].size;
    for (size_t i = set->inputs.count; name && i--;) {
        const ir_type *other = set->inputs.at[i].type;
        for (int a = other->rank; a-- > 0;) {
            if (other->dims[a].name && !strcmp(other->dims[a].name, name)) {
                type = other;
                axis = a;
            }
        }
    }
    if (axis < type->rank - 1 && (axis == 0 || size_choices[set->size_choice].last_only))
        return 1;
    if (type->rank != 4)
        return set->length ? set->length : size_choices[set->size_choice].other;
    if (axis == 1 && type->dims[3].size != 1 && type->dims[3].size != 3)
        return 3;
    return size_choices[set->size_choice].spatial;
}

static int64_t size_of_symbol(const void *samples, const char *name)
{
    const sample_set *set = samples;

    for (size_t i = 0; name && i < set->inputs.count; i++) {
        const ir_type *type = set->inputs.at[i].type;
        for (int axis = 0; axis < type->rank; axis++)
            if (type->dims[axis].name && !strcmp(type->dims[axis].name, name))
                return generated_size(set, type, axis);
    }
    return -1;
}

static osg_status generate_sample(array_list *out, arena *memory, const sample_set *set,
                                  size_t index)
{
    *out = (array_list){NEW_ARRAY(memory, named_array, set->inputs.count)};
    for (size_t i = 0; out->arrays && i < set->inputs.count; i++) {
        const sample_input *in = &set->inputs.at[i];
        array *a = NEW(memory, array);

        if (!a)
            return OSG_ERR_MEMORY;
        if (in->has_default)
            continue;
        if (in->type->rank < 0 || !array_element_size(in->type->dtype))
            return fail(memory->ctx, OSG_ERR_REFUSED,
                        "no values can be generated for the input \"%s\": give samples", in->name);
        *a = (array){in->type->dtype, in->type->rank};
        for (int axis = 0; axis < a->rank; axis++) {
            int64_t size =
                formula_size(memory, or_empty(in->type->dims[axis].name), size_of_symbol, set);
            a->dims[axis] = size < 0 ? generated_size(set, in->type, axis) : size;
        }
        if (!generate_input(&(generator){a, in->use, random_bits(index, i), (int)index,
                                         .batch_axis = -1,
                                         .below_size = size_of_symbol(set, in->use.below)},
                            memory))
            return OSG_ERR_MEMORY;
        out->arrays[out->count++] = (named_array){in->name, a};
    }
    return out->arrays ? OSG_OK : OSG_ERR_MEMORY;
}

static const char *input_names(arena *memory, const sample_set *set)
{
    text names = {.arena = memory};

    for (size_t i = 0; i < set->inputs.count; i++)
        if (!set->inputs.at[i].has_default)
            text_add(&names, "%s\"%s\"", names.chars.count ? ", " : "", set->inputs.at[i].name);
    return names.chars.count ? text_string(&names) : "no input";
}

/* The input that an array is for, or NULL. An array without a name is for the only one. */
static const sample_input *input_for(const sample_set *set, const char *key)
{
    const sample_input *found = NULL;

    for (const sample_input *in = set->inputs.at; in < set->inputs.at + set->inputs.count; in++) {
        if (key ? strcmp(key, in->name) != 0 : in->has_default)
            continue;
        if (found)
            return NULL;
        found = in;
    }
    return found;
}

static bool has_shape(const array *a, const ir_type *type)
{
    for (int i = 0; i < a->rank && a->rank == type->rank; i++)
        if (type->dims[i].size >= 0 && type->dims[i].size != a->dims[i])
            return false;
    return type->rank < 0 || a->rank == type->rank;
}

static const char *declared_shape_text(arena *memory, const ir_type *type)
{
    text dims = {.arena = memory};

    for (int i = 0; i < type->rank; i++) {
        text_add(&dims, "%s", i ? ", " : "");
        if (type->dims[i].size >= 0)
            text_add(&dims, "%lld", (long long)type->dims[i].size);
        else
            text_add(&dims, "%s", type->dims[i].name ? type->dims[i].name : "?");
    }
    return text_string(&dims);
}

static bool narrows_to(const array *a, osg_dtype dtype)
{
    if (a->dtype != OSG_INT64 || dtype != OSG_INT32)
        return a->dtype == OSG_FLOAT && dtype == OSG_FLOAT16;
    for (size_t i = 0; i < a->count; i++)
        if (array_get(a, i) < INT32_MIN || array_get(a, i) > INT32_MAX)
            return false;
    return true;
}

static bool has_nan(const array *a)
{
    for (size_t i = 0, count = is_real(a->dtype) ? a->count : 0; i < count; i++)
        if (isnan(array_get(a, i)))
            return true;
    return false;
}

static osg_status fit_array(named_array *given, arena *memory, const sample_set *set,
                            const char *file)
{
    const sample_input *in = input_for(set, given->name);
    const array *a = given->value;
    osg_context *ctx = memory->ctx;

    if (!in && given->name)
        return fail(ctx, OSG_ERR_REFUSED, "%s has the key \"%.200s\", but the model takes %s", file,
                    given->name, input_names(memory, set));
    if (!in)
        return fail(ctx, OSG_ERR_REFUSED,
                    "%s holds one array, but the model takes %s: save each sample as a .npz file "
                    "with those keys",
                    file, input_names(memory, set));
    if (a->dtype != in->type->dtype && !narrows_to(a, in->type->dtype))
        return fail(ctx, OSG_ERR_REFUSED, "%s has the type %s for \"%s\", but the model takes %s",
                    file, osg_dtype_name(a->dtype), in->name, osg_dtype_name(in->type->dtype));
    if (!has_shape(a, in->type))
        return fail(ctx, OSG_ERR_REFUSED,
                    "%s has the shape %s for \"%s\", but the model takes [%s]", file,
                    array_shape_text(memory, a), in->name, declared_shape_text(memory, in->type));
    if (has_nan(a))
        return fail(ctx, OSG_ERR_REFUSED, "%s has NaN in \"%s\": remove that sample", file,
                    in->name);

    array *fitted = NEW(memory, array);
    *given = (named_array){in->name, fitted};
    return fitted && array_convert(fitted, memory, a, in->type->dtype) ? OSG_OK : OSG_ERR_MEMORY;
}

osg_status sample_load(array_list *out, arena *memory, const sample_set *set, size_t index)
{
    if (set->given) {
        *out = set->given[index];
        return OSG_OK;
    }
    if (!set->files.count)
        return generate_sample(out, memory, set, index);

    const char *file = set->files.at[index];
    TRY(arrays_load(out, memory, file));
    for (size_t i = 0; i < out->count; i++)
        TRY(fit_array(&out->arrays[i], memory, set, file));
    for (const sample_input *in = set->inputs.at; in < set->inputs.at + set->inputs.count; in++) {
        size_t i = 0;
        while (i < out->count && out->arrays[i].name != in->name)
            i++;
        if (i == out->count && !in->has_default)
            return fail(memory->ctx, OSG_ERR_REFUSED, "%s lacks the key \"%s\"; the model takes %s",
                        file, in->name, input_names(memory, set));
    }
    return OSG_OK;
}

osg_status sample_run(array *results, arena *memory, sample_set *set, size_t index,
                      const session *s, const char *const *outputs, size_t output_count)
{
    osg_context *ctx = memory->ctx;
    array_list feeds;

    TRY(sample_load(&feeds, memory, set, index));
    size_t count = feeds.count + set->alongside.count;
    named_array *all = NEW_ARRAY(memory, named_array, count);
    if (!all)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        all[i] = i < feeds.count ? feeds.arrays[i] : set->alongside.arrays[i - feeds.count];

    osg_status status = session_run(results, memory, s, all, count, outputs, output_count);
    set->sizes_work |= status == OSG_OK;
    if (status != OSG_ERR_REFUSED)
        return status;
    if (set->files.count)
        return fail(ctx, status, "ONNX Runtime cannot run the model on %s: %s",
                    set->files.at[index], ctx->message);
    if (set->given || set->sizes_work || set->size_choice + 1 == COUNT(size_choices))
        return fail(ctx, status, "ONNX Runtime cannot run the model on generated inputs: %s",
                    ctx->message);
    set->size_choice++;
    return sample_run(results, memory, set, index, s, outputs, output_count);
}

const char *samples_text(arena *memory, const sample_set *set)
{
    return arena_message(memory, "%zu %s%s", set->count,
                         set->files.count ? "sample" : "generated input",
                         set->count == 1 ? "" : "s");
}
