#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CHANNELS = 3 };

/* What the options point to. */
typedef struct request {
    osg_config_options options;
    double mean[MOST_CHANNELS], std[MOST_CHANNELS], threshold;
    osg_config_dim *dims;
    const char **plugins;
} request;

/* Reads numbers or fractions between commas. Gives how many, or 0 if that is not what it is. */
static size_t parse_numbers(double *out, size_t most, const char *text)
{
    for (size_t count = 0; count < most; count++) {
        char *end;
        double number = strtod(text, &end), divisor = 1;
        if (end == text)
            return 0;
        if (*end == '/')
            divisor = strtod(end + 1, &end);
        if (divisor == 0 || !isfinite(out[count] = number / divisor) || (*end && *end != ','))
            return 0;
        if (!*end)
            return count + 1;
        text = end + 1;
    }
    return 0;
}

/* Gives what follows the digits, or NULL if there are none. */
static const char *parse_size(int64_t *out, const char *text)
{
    char *end;

    errno = 0;
    *out = strtoll(text, &end, 10);
    return *text >= '0' && *text <= '9' && !errno ? end : NULL;
}

static bool parse_count(int64_t *out, const char *text)
{
    const char *end = parse_size(out, text);
    return end && !*end && *out > 0;
}

/* NAME=SIZE or NAME=MIN:OPT:MAX. The name is a copy, or NULL if memory ran out. */
static bool parse_dim(osg_config_dim *out, const char *text)
{
    const char *equals = strrchr(text, '='), *at = equals;
    int64_t *sizes[] = {&out->least, &out->usual, &out->most};
    size_t count = 0;

    while (at && count < 3 && *at == (count ? ':' : '='))
        at = parse_size(sizes[count++], at + 1);
    if (!at || *at || count == 2)
        return false;
    if (count == 1)
        out->usual = out->most = out->least;
    out->name = strndup(text, (size_t)(equals - text));
    return true;
}

static bool read_argument(request *r, const argument *a)
{
    osg_config_options *o = &r->options;

    if (argument_is(a, "--has-plugin"))
        r->plugins[o->plugin_count++] = a->value;
    if (argument_is(a, "--dim"))
        return parse_dim(&r->dims[o->dim_count++], a->value);
    if (argument_is(a, "--batch-size"))
        return parse_count(&o->batch_size, a->value);
    if (argument_is(a, "--classes"))
        return parse_count(&o->classes, a->value);
    if (argument_is(a, "--scale"))
        return parse_numbers(&o->scale, 1, a->value) && o->scale != 0;
    if (argument_is(a, "--mean"))
        return (o->mean_count = parse_numbers(r->mean, MOST_CHANNELS, a->value)) > 0;
    if (argument_is(a, "--std"))
        return (o->std_count = parse_numbers(r->std, MOST_CHANNELS, a->value)) > 0;
    if (!argument_is(a, "--threshold"))
        return true;
    o->threshold = &r->threshold;
    return parse_numbers(&r->threshold, 1, a->value);
}

static void write_config(json *j, const osg_config *config)
{
    json_text(j, "runtime", config->runtime);
    json_text(j, "kind", config->kind);
    json_text(j, "command", config->command);
    json_open(j, "files", '[');
    for (size_t i = 0; i < config->file_count; i++) {
        json_open(j, NULL, '{');
        json_text(j, "path", config->files[i].path);
        json_text(j, "text", config->files[i].text);
        json_close(j, '}');
    }
    json_close(j, ']');
    json_open(j, "notes", '[');
    for (size_t i = 0; i < config->note_count; i++)
        json_text(j, NULL, config->notes[i]);
    json_close(j, ']');
}

/* Notes go to stderr, so that a shell can be given the command. It has no control characters. */
static void print_config(const osg_config *config, bool is_dry)
{
    for (size_t i = 0; i < config->note_count; i++)
        put_texts(stderr, "onnxsurgeon: note: %s\n", config->notes[i]);
    if (config->command)
        puts(config->command);
    if (config->kind)
        printf("configured %s for %s\n", config->kind, config->runtime);
    for (size_t i = 0; i < config->file_count; i++) {
        put_texts(stdout, "%s %s\n", is_dry ? "would write" : "wrote", config->files[i].path);
        if (is_dry)
            fputs(config->files[i].text, stdout);
    }
}

static exit_status serve(cli *c, request *r)
{
    const char *path = cli_operand(c, 0), *runtime = cli_flag(c, "--for");
    bool is_dry = cli_flag(c, "--dry-run");
    osg_config *config = NULL;

    if (!runtime)
        return cli_usage_error(c, "--for names the runtime, such as deepstream-7.1 or triton");
    for (const argument *a = c->arguments; a < c->arguments + c->argument_count; a++)
        if (!read_argument(r, a))
            return cli_usage_error(c, "%s takes %s, not \"%s\"", a->flag->name, a->flag->value,
                                   a->value);
    osg_status status = osg_model_load(&c->model, c->ctx, path);
    if (status == OSG_OK)
        status = osg_config_new(&config, c->model, path, runtime, &r->options);
    if (status == OSG_OK && !is_dry)
        status = osg_config_write(config, cli_flag(c, "--force"));
    if (status == OSG_OK && c->wants_json)
        write_config(&c->json, config);
    else if (status == OSG_OK)
        print_config(config, is_dry);
    osg_config_free(config);
    return status == OSG_ERR_ARGUMENT ? cli_usage_error(c, "%s", osg_context_error(c->ctx))
                                      : cli_check(c, status);
}

static exit_status configure(cli *c)
{
    request r = {.dims = calloc(c->argument_count, sizeof *r.dims),
                 .plugins = calloc(c->argument_count, sizeof *r.plugins)};

    r.options = (osg_config_options){
        OSG_CONFIG_VERSION,
        .dims = r.dims,
        .fp16 = cli_flag(c, "--fp16"),
        .plugins = r.plugins,
        .labels_file = cli_flag(c, "--labels"),
        .kind = cli_flag(c, "--kind"),
        .color = cli_flag(c, "--color"),
        .mean = r.mean,
        .std = r.std,
    };
    exit_status status =
        r.dims && r.plugins ? serve(c, &r) : cli_fail(c, OSG_ERR_MEMORY, "out of memory");
    for (size_t i = 0; r.dims && i < r.options.dim_count; i++)
        free((char *)r.dims[i].name);
    free(r.dims);
    free((void *)r.plugins);
    return status;
}

const command config_command = {
    .name = "config",
    .usage = "IN --for RUNTIME",
    .summary = "Write a model's config for DeepStream or Triton, or print its trtexec line.",
    .flags =
        (const flag[]){
            {"--for", "RUNTIME", "triton, a target, or deepstream or tensorrt for the newest"},
            {"--batch-size", "COUNT", "the largest batch"},
            {"--dim", "NAME=SIZE", "an open dim's size, or MIN:OPT:MAX; NAME may be INPUT:AXIS",
             .repeats = true},
            {"--fp16", NULL, "let TensorRT compute in FLOAT16"},
            {"--labels", "FILE", "a label on each line, in place of the model's own"},
            {"--kind", "KIND", "classifier, detector, segmenter or tensors; else the outputs tell"},
            {"--color", "ORDER", "what the model takes: rgb, bgr or gray"},
            {"--scale", "NUMBER", "the model takes (pixel * scale - mean) / std; such as 1/255"},
            {"--mean", "NUMBERS", "one, or one for each channel between commas"},
            {"--std", "NUMBERS", "the same for all channels"},
            {"--classes", "COUNT", "how many a detector has, if there are no labels"},
            {"--threshold", "NUMBER", "the score below which nvinfer drops a result; 0 by default"},
            {HAS_PLUGIN_FLAG},
            {"--force", NULL, "replace files that have other contents"},
            {"--dry-run", NULL, "print the files, and write nothing"},
            {NULL},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = configure,
};
