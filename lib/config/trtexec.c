/* The line that builds an engine beside the model, with a profile for the inputs' open dims. */
#include "config/job.h"
#include "target/tensorrt.h"

#include <inttypes.h>
#include <string.h>

static const char *const profile_flags[] = {"minShapes", "optShapes", "maxShapes"};
enum { PROFILES = COUNT(profile_flags) };

static void add_flag(text *line, const char *flag, const char *value)
{
    text_add(line, " --%s=", flag);
    add_shell_word(line, value);
}

static bool has_open_dims(const osg_value *input)
{
    for (int axis = 0; axis < osg_value_rank(input); axis++)
        if (osg_value_dim(input, axis).size < 0)
            return true;
    return false;
}

/* trtexec splits at commas first, reads * as a wildcard, and needs quotes around a colon. */
static osg_status add_input(text *profiles, config_job *job, const osg_value *input)
{
    const char *quote = strchr(input->name, ':') ? "'" : "";
    osg_config_dim d;

    if (!is_plain_line(input->name) || strpbrk(input->name, ",'\"*"))
        return config_refuse(job,
                             "trtexec's profiles cannot hold the name of the input \"%s\". Change "
                             "it with rename-tensors",
                             input->name);
    for (size_t i = 0; i < PROFILES; i++)
        text_add(&profiles[i], "%s%s%s%s", profiles[i].chars.count ? "," : "", quote, input->name,
                 quote);
    for (int axis = 0; axis < osg_value_rank(input); axis++) {
        TRY(config_sizes(&d, job, input, axis));
        int64_t sizes[PROFILES] = {d.least, d.usual, d.most};
        for (size_t i = 0; i < PROFILES; i++)
            text_add(&profiles[i], "%c%" PRId64, axis ? 'x' : ':', sizes[i]);
    }
    return OSG_OK;
}

static osg_status add_profiles(text *line, config_job *job)
{
    text profiles[PROFILES] = {{&job->arena}, {&job->arena}, {&job->arena}};
    osg_dim batch = osg_value_dim(job->inputs.at[0], 0);

    if (job->options.batch_size && batch.size >= 0 && batch.size != job->options.batch_size)
        return config_refuse(job, "the model's batch is fixed at %" PRId64 ". Run dynamic-batch",
                             batch.size);
    for (size_t i = 0; i < job->inputs.count; i++)
        if (has_open_dims(job->inputs.at[i]))
            TRY(add_input(profiles, job, job->inputs.at[i]));
    for (size_t i = 0; i < PROFILES && profiles[i].chars.count; i++)
        add_flag(line, profile_flags[i], text_string(&profiles[i]));
    return OSG_OK;
}

osg_status configure_trtexec(config_job *job)
{
    int version = ((const target_def *)job->target)->tables[0].version;
    bool is_typed = version >= TRT_11; /* RTX too */
    text line = {.arena = &job->arena};

    if (!is_plain_line(job->path))
        return config_refuse(job, "a command line cannot show the path %s. Rename it", job->path);
    if (is_typed && job->options.fp16 && !job->has_half_floats)
        return config_refuse(job, "%s takes its precision from the model alone. Run convert-fp16",
                             job->target->name);
    TRY(require_accepted(job, ""));
    text_add(&line, "%s", version == RTX_1_7 ? "tensorrt_rtx" : "trtexec");
    add_flag(&line, "onnx", job->path);
    const char *engine = arena_message(&job->arena, "%s%s.engine", job->folder, job->stem);
    add_flag(&line, "saveEngine",
             strcmp(engine, job->path) ? engine : arena_message(&job->arena, "%s.engine", engine));
    TRY(add_profiles(&line, job));
    if (!is_typed)
        text_add(&line, "%s%s", job->options.fp16 || job->has_half_floats ? " --fp16" : "",
                 job->is_quantized ? " --int8" : "");
    if (job->options.plugin_count)
        config_note(job, "add the flag that loads the library of your plugins");
    job->shown.command = text_string(&line);
    return OSG_OK;
}
