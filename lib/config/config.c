/* Checks the options, finds the runtime, and writes what its format made. */
#include "config/job.h"

#include <onnxsurgeon/file.h>
#include <onnxsurgeon/utf8.h>

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const struct format {
    const char *family;
    osg_status (*configure)(config_job *job);
    const char *options; /* those that it has a use for, beside batch-size */
} formats[] = {
    {"deepstream", configure_nvinfer,
     "dim fp16 has-plugin labels kind color scale mean std classes threshold"},
    {"tensorrt", configure_trtexec, "dim fp16 has-plugin"},
    {"jetpack", configure_trtexec, "dim fp16 has-plugin"},
    {"triton", configure_triton, "labels"},
};

void config_add_file(config_job *job, const char *folder, const char *name, const text *contents)
{
    osg_config_file file = {arena_message(&job->arena, "%s%s", folder, name),
                            text_string(contents)};
    (void)vec_push(&job->arena, &job->files, file);
}

bool is_plain_line(const char *string)
{
    uint32_t code;

    for (size_t length; *string; string += length)
        if (!(length = osg_utf8_decode(&code, string)) || osg_is_control(code))
            return false;
    return true;
}

osg_status require_accepted(config_job *job, const char *tolerated)
{
    osg_target *target = NULL;
    osg_findings *findings = NULL;
    const osg_finding *f;

    TRY(osg_target_with_plugins(&target, job->arena.ctx, job->target, job->options.plugins,
                                job->options.plugin_count));
    osg_status status = osg_check(&findings, job->model, target);
    for (size_t i = 0; status == OSG_OK && (f = osg_findings_at(findings, i)); i++)
        if (f->severity == OSG_SEVERITY_ERROR && !has_word(tolerated, f->code))
            status = config_refuse(job, "%s [%s]. Run fix --target %s first", f->reason, f->code,
                                   job->target->name);
    osg_findings_free(findings);
    osg_target_free(target);
    return status == OSG_OK ? analyse_model(job->model) : status;
}

osg_status config_labels(label_list *out, config_job *job, const char *forbidden)
{
    const osg_config_options *o = &job->options;

    for (size_t i = 0; i < o->label_count; i++)
        if (!vec_push(&job->arena, out, or_empty(o->labels[i])))
            return OSG_ERR_MEMORY;
    if (!o->label_count)
        TRY(o->labels_file ? labels_of_file(out, &job->arena, o->labels_file)
                           : labels_of_model(out, &job->arena, job->model));
    for (size_t i = 0; i < out->count; i++) {
        const char *label = out->at[i];
        const char *flaw = !label[strspn(label, " ")]  ? "is empty"
                           : !is_plain_line(label)     ? "is not UTF-8, or has a control character"
                           : strpbrk(label, forbidden) ? "has a semicolon, which ends a label"
                                                       : NULL;
        if (flaw)
            return config_refuse(job,
                                 "the label of class %zu, \"%.200s\", %s. Give --labels a UTF-8 "
                                 "file with one name on each line",
                                 i, label, flaw);
    }
    return OSG_OK;
}

static const char *axis_name(config_job *job, const osg_value *input, int axis)
{
    return arena_message(&job->arena, "%s:%d", input->name, axis);
}

static bool is_about(config_job *job, const osg_config_dim *given, const osg_value *input, int axis)
{
    osg_dim d = osg_value_dim(input, axis);

    return d.size < 0 && (!strcmp(given->name, or_empty(d.name)) ||
                          !strcmp(given->name, axis_name(job, input, axis)));
}

osg_status config_sizes(osg_config_dim *out, config_job *job, const osg_value *input, int axis)
{
    osg_dim d = osg_value_dim(input, axis), batch = osg_value_dim(job->inputs.at[0], 0);
    bool is_named = d.name && *d.name && !is_placeholder(d.name);
    int64_t samples = MAX(job->options.batch_size, 1);

    *out = (osg_config_dim){NULL, d.size, d.size, d.size};
    for (size_t i = 0; i < job->options.dim_count; i++)
        if (is_about(job, &job->options.dims[i], input, axis))
            *out = job->options.dims[i];
    if (out->most >= 0)
        return OSG_OK;
    *out = (osg_config_dim){NULL, 1, samples, samples};
    if (is_named ? !strcmp(d.name, or_empty(batch.name)) : axis == 0)
        return OSG_OK;
    return config_refuse(job,
                         "dim %d of the input \"%s\" is open. Give its size with --dim %s=SIZE",
                         axis, input->name, is_named ? d.name : axis_name(job, input, axis));
}

static osg_status check_dim(config_job *job, const osg_config_dim *given)
{
    if (!given->name || !*given->name || given->least < 0 || given->least > given->usual ||
        given->usual > given->most || given->most < 1 || given->most > INT32_MAX)
        return config_misuse(job, "--dim \"%s\" takes a size, or three that do not fall",
                             or_empty(given->name));
    for (size_t i = 0; i < job->inputs.count; i++)
        for (int axis = 0; axis < osg_value_rank(job->inputs.at[i]); axis++)
            if (is_about(job, given, job->inputs.at[i], axis))
                return OSG_OK;
    return config_misuse(job, "no input has an open dim \"%s\"; inspect shows their names",
                         given->name);
}

static osg_status check_options(config_job *job, const struct format *format)
{
    const osg_config_options *o = &job->options;
    const struct {
        const char *name;
        bool is_given;
    } options[] = {
        {"dim", o->dim_count},
        {"fp16", o->fp16},
        {"has-plugin", o->plugin_count},
        {"labels", o->label_count || o->labels_file},
        {"kind", o->kind},
        {"color", o->color},
        {"scale", o->scale != 0},
        {"mean", o->mean_count},
        {"std", o->std_count},
        {"classes", o->classes},
        {"threshold", o->threshold},
    };

    for (size_t i = 0; i < COUNT(options); i++)
        if (options[i].is_given && !has_word(format->options, options[i].name))
            return config_misuse(job, "%s has no use for --%s", job->shown.runtime,
                                 options[i].name);
    if (o->batch_size < 0 || o->batch_size > INT32_MAX || o->classes < 0)
        return config_misuse(job, "--batch-size and --classes take 1 to %d", INT32_MAX);
    if (o->label_count && o->labels_file)
        return config_misuse(job, "give the labels as a list or as a file, not both");
    for (size_t i = 0; i < o->dim_count; i++)
        TRY(check_dim(job, &o->dims[i]));
    return OSG_OK;
}

/* A family's name alone stands for its last numbered release. */
static osg_status find_target(config_job *job, const char *runtime, const char *family)
{
    size_t length = strlen(family);
    const osg_target *t;

    if (runtime[length])
        TRY(osg_target_find(&job->target, job->arena.ctx, runtime));
    for (size_t i = 0; !runtime[length] && (t = osg_target_at(i)); i++)
        if (!strncmp(t->name, family, length) && !strchr(t->name + length + 1, '-'))
            job->target = t;
    job->shown.runtime = job->target ? job->target->name : family;
    return OSG_OK;
}

static osg_status survey_model(config_job *job)
{
    const osg_graph *graph = job->model->graph;

    TRY(analyse_model(job->model));
    TRY(refuse_contradictions(job->model));
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        if (!osg_graph_input(graph, i)->tensor)
            (void)vec_push(&job->arena, &job->inputs, osg_graph_input(graph, i));
    for (size_t i = 0; i < graph->outputs.count; i++)
        (void)vec_push(&job->arena, &job->outputs, osg_graph_output(graph, i));
    EACH_NODE (node, graph) {
        job->is_quantized |= node_is(node, "DequantizeLinear");
        job->has_half_floats |= fact_of(osg_node_output(node, 0))->type == OSG_FLOAT16;
    }
    TRY(job->arena.ctx->failure);
    return job->inputs.count && job->outputs.count
               ? OSG_OK
               : config_refuse(job, "the model needs an input and an output");
}

static void split_path(config_job *job, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');

    job->path = arena_message(&job->arena, "%s", path);
    job->folder = arena_message(&job->arena, "%.*s", (int)(name - path), path);
    job->name = arena_message(&job->arena, "%s", name);
    job->stem = dot ? arena_message(&job->arena, "%.*s", (int)(dot - name), name) : job->name;
}

static osg_status configure(config_job *job, const char *path, const char *runtime)
{
    for (const struct format *f = formats; f < formats + COUNT(formats); f++) {
        if (strncmp(runtime, f->family, strlen(f->family)))
            continue;
        split_path(job, path);
        TRY(job->arena.ctx->failure);
        TRY(find_target(job, runtime, f->family));
        TRY(survey_model(job));
        TRY(check_options(job, f));
        TRY(f->configure(job));
        return job->arena.ctx->failure;
    }
    return config_misuse(job,
                         "there is no config for \"%s\"; give triton, or a target of deepstream, "
                         "tensorrt or jetpack",
                         runtime);
}

osg_status osg_config_new(osg_config **out, osg_model *model, const char *path, const char *runtime,
                          const osg_config_options *options)
{
    osg_context *ctx = model->ctx;
    arena memory = {.ctx = ctx};

    *out = NULL;
    if (!path || !runtime || (options && options->version != OSG_CONFIG_VERSION))
        return fail(ctx, OSG_ERR_ARGUMENT,
                    "a config needs a path, a runtime, and options of version %d",
                    OSG_CONFIG_VERSION);
    ctx->failure = ctx->interruption = OSG_OK;
    config_job *job = NEW(&memory, config_job);
    if (!job)
        return OSG_ERR_MEMORY;
    *job = (config_job){.arena = memory, .model = model};
    if (options)
        job->options = *options;

    osg_status status = configure(job, path, runtime);
    status = ctx->interruption != OSG_OK ? ctx->interruption : status;
    if (status != OSG_OK) {
        osg_config_free(&job->shown);
        return status;
    }
    job->shown.files = job->files.at;
    job->shown.file_count = job->files.count;
    job->shown.notes = job->notes.at;
    job->shown.note_count = job->notes.count;
    *out = &job->shown;
    return OSG_OK;
}

static bool has_other_contents(const osg_config_file *wanted)
{
    const char *at = wanted->text;
    struct stat info;

    if (stat(wanted->path, &info) || !S_ISREG(info.st_mode))
        return false;
    FILE *file = (size_t)info.st_size == strlen(at) ? fopen(wanted->path, "rbe") : NULL;
    if (!file)
        return true;
    while (*at && getc(file) == (unsigned char)*at)
        at++;
    fclose(file);
    return *at;
}

osg_status osg_config_write(const osg_config *config, bool replace)
{
    const config_job *job = (const config_job *)config;
    const osg_config_file *files = config->files;

    /* New labels must not end up beside an old config. */
    for (size_t i = 0; !replace && i < config->file_count; i++)
        if (has_other_contents(&files[i]))
            return config_refuse(job, "%s exists, and has other contents; --force replaces it",
                                 files[i].path);
    for (size_t i = 0; i < config->file_count; i++)
        TRY(osg_file_write(job->arena.ctx, files[i].path, files[i].text, strlen(files[i].text),
                           replace, job->model));
    return OSG_OK;
}

void osg_config_free(osg_config *config)
{
    if (!config)
        return;
    arena memory = ((config_job *)config)->arena;
    arena_free(&memory);
}
