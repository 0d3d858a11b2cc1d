/* nvinfer gives the model net-scale-factor * (pixel - offsets[c]). A wrong factor or colour order
 * fails nowhere and only costs accuracy, so neither has a default. */
#include "config/image.h"
#include "config/job.h"
#include "config/marks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const colors[] = {"rgb", "bgr", "gray"}; /* by model-color-format */
enum { GRAY = 2 };

void add_number(text *t, double number)
{
    char digits[48];

    snprintf(digits, sizeof digits, "%.9g", number);
    size_t whole = strspn(digits, "0123456789+-e");
    const char *rest = digits + whole + strcspn(digits + whole, "0123456789");
    text_add(t, "%.*s%s%s", (int)whole, digits, *rest ? "." : "", rest);
}

/* What preprocess recorded for one of its options, or NULL. */
static const char *recorded(config_job *job, const image *in, const char *option)
{
    arena *a = &job->arena;
    const char *key = arena_message(a, PREPROCESS_KEY "%s", in->input->name);
    const char *all = arena_message(a, "; %s", or_empty(osg_model_metadata(job->model, key)));
    const char *lead = arena_message(a, "; %s: ", option), *at = strstr(all, lead);

    at = at ? at + strlen(lead) : NULL;
    return at ? arena_message(a, "%.*s", (int)strcspn(at, ";"), at) : NULL;
}

static osg_status add_color(text *keys, config_job *job, const image *in, size_t channels)
{
    const char *known = recorded(job, in, "color"), *color = job->options.color;

    if (known && color && strcmp(known, color))
        return config_refuse(job, "preprocess made the input take %s, so leave out --color %s",
                             known, color);
    color = color ? color : known ? known : channels == 1 ? colors[GRAY] : NULL;
    if (!color)
        return config_refuse(job,
                             "the model does not say in which order \"%s\" takes its colours. Give "
                             "--color rgb or --color bgr",
                             in->input->name);
    size_t format = name_index(color, colors, COUNT(colors));
    if (format == COUNT(colors))
        return config_misuse(job, "--color takes rgb, bgr or gray, not \"%s\"", color);
    if ((format == GRAY) != (channels == 1))
        return config_refuse(job, "the input \"%s\" has %zu channels, so it is not %s",
                             in->input->name, channels, color);
    text_add(keys, "model-color-format=%zu\n", format);
    return OSG_OK;
}

static osg_status check_scaling(config_job *job, const image *in, size_t channels)
{
    const osg_config_options *o = &job->options;
    bool changes = (o->scale != 0 && o->scale != 1) || o->mean_count || o->std_count;

    if (recorded(job, in, "scale") && changes)
        return config_refuse(job, "preprocess put the scaling into the model, so it would happen "
                                  "twice. Leave out --scale, --mean and --std");
    if (!recorded(job, in, "scale") && o->scale == 0)
        return config_refuse(job,
                             "the model does not say how \"%s\" is scaled. Give --scale 1/255 if "
                             "it takes 0 to 1 or --scale 1 for 0 to 255, and any --mean and --std",
                             in->input->name);
    if ((o->mean_count > 1 && o->mean_count != channels) ||
        (o->std_count > 1 && o->std_count != channels))
        return config_misuse(
            job, "--mean and --std take one number, or one for each of %zu channels", channels);
    for (size_t i = 1; i < o->std_count; i++)
        if (o->std[i] != o->std[0])
            return config_refuse(job, "nvinfer has one factor for all channels, but --std differs "
                                      "by channel. Put scale, mean and std into the model with the "
                                      "pass preprocess");
    return OSG_OK;
}

static osg_status add_scaling(text *keys, config_job *job, size_t channels)
{
    const osg_config_options *o = &job->options;
    double scale = o->scale != 0 ? o->scale : 1, std = o->std_count ? o->std[0] : 1;
    bool fits = std != 0 && isnormal((float)(scale / std));

    text_add(keys, "net-scale-factor=");
    add_number(keys, fits ? scale / std : 0);
    for (size_t c = 0; o->mean_count && c < channels; c++) {
        double offset = o->mean[c % o->mean_count] / scale;
        fits &= isfinite((float)offset) != 0;
        text_add(keys, "%s", c ? ";" : "\noffsets=");
        add_number(keys, offset);
    }
    text_add(keys, "\n");
    return fits
               ? OSG_OK
               : config_misuse(job, "--scale, --mean and --std must fit FLOAT, and --std be not 0");
}

osg_status add_frame_keys(text *keys, config_job *job)
{
    osg_config_dim height, width;
    image in;

    if (!find_image(&in, job->model))
        return config_refuse(job,
                             "nvinfer needs a batch of images with 1 or 3 channels, but the input "
                             "\"%s\" is %s",
                             job->inputs.at[0]->name,
                             fact_shape_text(&job->arena, fact_of(job->inputs.at[0])));
    size_t channels = dim_is(fact_of(in.input)->dims[in.channels], 1) ? 1 : 3;
    TRY(config_sizes(&height, job, in.input, in.height));
    TRY(config_sizes(&width, job, in.input, in.width));
    for (size_t i = 0; i < job->options.dim_count; i++) {
        const osg_config_dim *d = &job->options.dims[i];
        if (d->least != d->most || (d->name != height.name && d->name != width.name))
            return config_misuse(job, "for nvinfer, --dim takes one height and one width; the "
                                      "batch has --batch-size");
    }
    text_add(keys, "infer-dims=%zu;%" PRId64 ";%" PRId64 "\n", channels, height.most, width.most);
    if (in.channels != 1)
        text_add(keys, "network-input-order=1\n");
    TRY(check_scaling(job, &in, channels));
    TRY(add_scaling(keys, job, channels));
    return add_color(keys, job, &in, channels);
}
