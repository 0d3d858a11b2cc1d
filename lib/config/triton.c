/* config.pbtxt for Triton's ONNX Runtime backend. It has no name, so it takes its folder's. */
#include "config/job.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define LABELS_NAME "model_labels.txt"

static const char *const type_names[] = {
    [OSG_BOOL] = "BOOL",     [OSG_UINT8] = "UINT8",   [OSG_UINT16] = "UINT16",
    [OSG_UINT32] = "UINT32", [OSG_UINT64] = "UINT64", [OSG_INT8] = "INT8",
    [OSG_INT16] = "INT16",   [OSG_INT32] = "INT32",   [OSG_INT64] = "INT64",
    [OSG_FLOAT16] = "FP16",  [OSG_FLOAT] = "FP32",    [OSG_DOUBLE] = "FP64",
    [OSG_STRING] = "STRING", [OSG_BFLOAT16] = "BF16",
};

static osg_status add_string(text *t, config_job *job, const char *key, const char *string)
{
    if (!is_quotable(string))
        return config_refuse(job, "config.pbtxt cannot hold \"%s\", which is not UTF-8. Rename it",
                             string);
    text_add(t, "%s: \"", key);
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || *at > '~')
            text_add(t, "\\%03o", *at);
        else
            text_add(t, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    }
    text_add(t, "\"\n");
    return OSG_OK;
}

/* Triton compares dims with what the file declares, so an open one stays open though it is known.
 */
static int64_t size_of(const osg_value *edge, int axis)
{
    return MAX(osg_value_dim(edge, axis).size, -1);
}

static osg_status check_edge(config_job *job, const osg_value *edge)
{
    const fact *f = fact_of(edge);
    osg_dtype type = osg_value_dtype(edge);

    if (f->kind != KIND_TENSOR || (size_t)type >= COUNT(type_names) || !type_names[type])
        return config_refuse(job, "Triton has no type for \"%s\". Change or remove it", edge->name);
    if (osg_value_rank(edge) < 0)
        return config_refuse(job, "\"%s\" has no declared shape. Run infer-shapes", edge->name);
    if (!job->options.batch_size)
        return OSG_OK;
    /* Triton gives all inputs one batch, whatever they call it. */
    for (size_t i = 0; f->rank > 0 && size_of(edge, 0) < 0 && i < job->inputs.count; i++)
        if (osg_dim_equal(f->dims[0], fact_of(job->inputs.at[i])->dims[0]) == YES)
            return OSG_OK;
    return config_refuse(job,
                         "with --batch-size, each input and output needs an open batch as dim 0, "
                         "but \"%s\" is %s. Run dynamic-batch",
                         edge->name, fact_shape_text(&job->arena, f));
}

static osg_status add_edge(text *t, config_job *job, const char *key, const osg_value *edge,
                           bool has_labels)
{
    int first = job->options.batch_size > 0, rank = osg_value_rank(edge);

    TRY(check_edge(job, edge));
    text_add(t, "%s {\n", key);
    TRY(add_string(t, job, "  name", edge->name));
    text_add(t, "  data_type: TYPE_%s\n  dims: [", type_names[osg_value_dtype(edge)]);
    for (int axis = first; axis < rank; axis++)
        text_add(t, "%s%" PRId64, axis > first ? ", " : "", size_of(edge, axis));
    text_add(t, "%s", rank > first ? "]\n" : "1]\n  reshape { shape: [] }\n");
    text_add(t, "%s}\n", has_labels ? "  label_filename: \"" LABELS_NAME "\"\n" : "");
    return OSG_OK;
}

static bool scores_classes(const osg_value *output, size_t classes)
{
    return classes && osg_value_rank(output) == 2 && size_of(output, 1) == (int64_t)classes;
}

/* Cuts the last name off an absolute path, and gives it. */
static const char *cut_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (!slash)
        return "";
    *slash = '\0';
    return slash + 1;
}

/* A model lies at NAME/VERSION/FILE, or with its data files at NAME/VERSION/model.onnx/FILE. */
static const char *config_folder(config_job *job, const char **model_name)
{
    char path[PATH_MAX];
    const char *name = realpath(*job->folder ? job->folder : ".", path) ? cut_name(path) : "";
    bool is_nested = !strcmp(name, "model.onnx") && !strcmp(job->name, name);

    *model_name = job->name;
    name = is_nested ? cut_name(path) : name;
    if (*name && !name[strspn(name, "0123456789")])
        return arena_message(&job->arena, "%s/", path);
    config_note(job, "Triton looks for the model at %s1/%s; move it there, with any data files",
                job->folder, job->name);
    return job->folder;
}

osg_status configure_triton(config_job *job)
{
    text t = {.arena = &job->arena}, lines = {.arena = &job->arena};
    const char *model_name, *folder = config_folder(job, &model_name);
    label_list labels = {0};
    bool uses_labels = false;

    TRY(config_labels(&labels, job, ""));
    text_add(&t, "platform: \"onnxruntime_onnx\"\n");
    TRY(add_string(&t, job, "default_model_filename", model_name));
    text_add(&t, "max_batch_size: %" PRId64 "\n", job->options.batch_size);
    for (size_t i = 0; i < job->inputs.count; i++)
        TRY(add_edge(&t, job, "input", job->inputs.at[i], false));
    for (size_t i = 0; i < job->outputs.count; i++) {
        osg_value *output = job->outputs.at[i];
        bool has_labels = scores_classes(output, labels.count);
        uses_labels |= has_labels;
        TRY(add_edge(&t, job, "output", output, has_labels));
    }
    if (job->options.batch_size > 1)
        text_add(&t, "dynamic_batching {}\n");
    if (!uses_labels && (job->options.label_count || job->options.labels_file))
        return config_refuse(job, "there are %zu labels, but no output is [N, %zu]", labels.count,
                             labels.count);
    for (size_t i = 0; i < labels.count; i++)
        text_add(&lines, "%s\n", labels.at[i]);
    if (uses_labels)
        config_add_file(job, folder, LABELS_NAME, &lines);
    config_add_file(job, folder, "config.pbtxt", &t);
    return OSG_OK;
}
