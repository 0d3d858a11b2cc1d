/* Puts an image's preprocessing in front of an input, which keeps its name.
 *
 *   x UINT8 [N, H, W, 3] -> Cast -> Transpose -> Gather -> Mul -> Sub -> Div -> the model
 *                           type    layout   reverse-channels  scale  mean   std
 *
 * The Cast comes first, since that is all that TensorRT can do with a UINT8 input. */
#include "config/marks.h"
#include "declare.h"
#include "literal.h"
#include "ops/element.h"
#include "rewrite/emit.h"

#include <inttypes.h>
#include <string.h>

/* An axis that is no longer than this looks like an image's channels. */
enum { FEW_CHANNELS = 4 };

static const struct step {
    const char *option, *op_type;
    osg_operation meaning;
} arithmetic[] = {{"scale", "Mul", OSG_RELATE_MULTIPLY},
                  {"mean", "Sub", OSG_RELATE_SUBTRACT},
                  {"std", "Div", OSG_RELATE_DIVIDE}};

typedef struct front {
    osg_rewriter *rw;
    osg_value *input;
    osg_dtype model_type, given_type, work_type;
    int rank;
    osg_dim dims[OSG_MAX_RANK]; /* as the model takes them */
    const char *model_layout, *layout;
    int channel_axis; /* in the model's layout; -1 until it is needed */
    bool computes;
} front;

static bool reverses(const front *f)
{
    return osg_setting_bool(osg_rewriter_option(f->rw, "reverse-channels"));
}

static bool looks_like_channels(osg_dim d)
{
    return d.size >= 1 && d.size <= FEW_CHANNELS;
}

static osg_status require_layout(const front *f)
{
    const char *shape = fact_shape_text(&f->rw->scratch, fact_of(f->input));
    bool is_given = setting_get(osg_rewriter_option(f->rw, NULL), "model-layout");

    if ((int)strlen(f->model_layout) != f->rank)
        return osg_refuse(f->rw,
                          "the input \"%s\" has the shape %s, which is not %s. Name its axes with "
                          "\"model-layout\"",
                          f->input->name, shape, f->model_layout);
    if (!is_given && !looks_like_channels(f->dims[1]) && looks_like_channels(f->dims[f->rank - 1]))
        return osg_refuse(f->rw,
                          "the input \"%s\" has the shape %s, so its channels may be last. Say "
                          "\"model-layout: NHWC\" or \"model-layout: NCHW\"",
                          f->input->name, shape);
    return OSG_OK;
}

/* `count` is how many channels the option gives, or 0 if it gives no number. */
static osg_status require_channels(front *f, const char *option, int64_t count)
{
    const char *letter = strchr(f->model_layout, 'C');

    TRY(require_layout(f));
    if (!letter)
        return osg_refuse(f->rw, "\"%s\" needs channels, but the layout %s has no C", option,
                          f->model_layout);
    f->channel_axis = (int)(letter - f->model_layout);
    osg_dim *channels = &f->dims[f->channel_axis];
    if (channels->size < 0 && !count)
        return osg_refuse(
            f->rw, "\"%s\" needs a fixed number of channels. Run set-input-shapes first", option);
    if (channels->size < 0)
        *channels = (osg_dim){count, NULL};
    if (count && channels->size != count)
        return osg_refuse(f->rw,
                          "\"%s\" has %" PRId64 " numbers, but the input \"%s\" has %" PRId64
                          " channels as %s",
                          option, count, f->input->name, channels->size, f->model_layout);
    return OSG_OK;
}

static osg_status read_input(front *f)
{
    osg_rewriter *rw = f->rw;
    const osg_value *input = f->input;
    const osg_setting *type = osg_rewriter_option(rw, "type");

    f->model_type = osg_value_dtype(input);
    f->given_type = type ? (osg_dtype)osg_setting_int(type) : f->model_type;
    f->rank = osg_value_rank(input);
    if (!f->model_type)
        return osg_refuse(rw, "the input \"%s\" is not a tensor", input->name);
    if (input->tensor || input->output_count || input->pinned)
        return osg_refuse(rw, "the input \"%s\" %s, so it cannot be preprocessed", input->name,
                          input->tensor   ? "has a default"
                          : input->pinned ? "is named in the model's annotations"
                                          : "is also an output");
    if (!input->uses)
        return osg_refuse(rw, "nothing reads the input \"%s\"", input->name);
    for (int i = 0; i < f->rank; i++)
        f->dims[i] = osg_value_dim(input, i);
    return OSG_OK;
}

static osg_status read_steps(front *f)
{
    for (size_t i = 0; i < COUNT(arithmetic); i++) {
        size_t count = osg_setting_count(osg_rewriter_option(f->rw, arithmetic[i].option));
        f->computes |= count > 0;
        if (count > 1)
            TRY(require_channels(f, arithmetic[i].option, (int64_t)count));
    }
    if (f->computes && !dtype_is_float(f->model_type))
        return osg_refuse(f->rw, "the input \"%s\" is %s, so it cannot take scaled values",
                          f->input->name, osg_dtype_name(f->model_type));
    /* 16 bits would lose too much of a mean such as 123.675. */
    f->work_type = f->computes && f->model_type != OSG_DOUBLE ? OSG_FLOAT : f->model_type;
    TRY(reverses(f) ? require_channels(f, "reverse-channels", 0) : OSG_OK);
    return f->layout ? require_layout(f) : OSG_OK;
}

/* The position of the model's `axis` in the layout that the caller gives. */
static int given_axis(const front *f, int axis)
{
    return f->layout ? (int)(strchr(f->layout, f->model_layout[axis]) - f->layout) : axis;
}

static osg_value *emit_layout(const front *f, osg_value *x)
{
    int64_t perm[OSG_MAX_RANK];

    if (!f->layout || !strcmp(f->layout, f->model_layout))
        return x;
    for (int i = 0; i < f->rank; i++)
        perm[i] = given_axis(f, i);
    return emit_transpose(f->rw, x, perm, (size_t)f->rank);
}

static osg_value *emit_reversal(const front *f, osg_value *x)
{
    size_t count = (size_t)f->dims[f->channel_axis].size;
    int64_t *order = NEW_ARRAY(&f->rw->scratch, int64_t, count);

    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i] = (int64_t)(count - 1 - i);
    return emit_gather(f->rw, x, osg_emit_i64s(f->rw, order, count), f->channel_axis);
}

static osg_value *emit_step(const front *f, osg_value *x, const struct step *step)
{
    const osg_setting *numbers = osg_rewriter_option(f->rw, step->option);
    int64_t dims[OSG_MAX_RANK];
    osg_tensor *tensor = NULL;

    if (!numbers)
        return x;
    int rank = numbers->count > 1 ? f->rank : 0;
    for (int i = 0; i < rank; i++)
        dims[i] = i == f->channel_axis ? (int64_t)numbers->count : 1;
    if (literal_tensor(&tensor, f->rw, numbers, f->work_type, rank, dims, step->option) != OSG_OK)
        return NULL;
    return emit(f->rw, step->op_type, x, osg_emit_tensor(f->rw, tensor));
}

static osg_value *emit_front(const front *f)
{
    osg_value *x = f->input;

    if (f->given_type != f->work_type)
        x = osg_emit_cast(f->rw, x, f->work_type);
    x = emit_layout(f, x);
    if (reverses(f))
        x = emit_reversal(f, x);
    for (size_t i = 0; i < COUNT(arithmetic); i++)
        x = emit_step(f, x, &arithmetic[i]);
    return f->work_type == f->model_type ? x : osg_emit_cast(f->rw, x, f->model_type);
}

static osg_status relate_step(const front *f, osg_operation operation, const double *numbers,
                              size_t count)
{
    return osg_relate(f->rw, &(osg_relation){OSG_OLD_INPUT, f->input->name, operation,
                                             .axis = f->channel_axis, numbers, count});
}

/* Tells verify what the options ask for, independently of the nodes that were emitted. */
static osg_status relate_input(const front *f)
{
    osg_rewriter *rw = f->rw;
    double order[OSG_MAX_RANK];

    TRY(osg_relate(rw, &(osg_relation){OSG_OLD_INPUT, f->input->name, .source = f->input->name}));
    for (int i = 0; f->layout && i < f->rank; i++)
        order[strchr(f->model_layout, f->layout[i]) - f->model_layout] = i;
    TRY(f->layout ? relate_step(f, OSG_RELATE_TRANSPOSE, order, (size_t)f->rank) : OSG_OK);
    TRY(reverses(f) ? relate_step(f, OSG_RELATE_REVERSE, NULL, 0) : OSG_OK);
    for (size_t i = 0; i < COUNT(arithmetic); i++) {
        const osg_setting *given = osg_rewriter_option(rw, arithmetic[i].option);
        if (!given)
            continue;
        double *numbers = NEW_ARRAY(&rw->scratch, double, given->count);
        for (size_t k = 0; numbers && k < given->count; k++)
            numbers[k] = osg_setting_number(given->items[k]);
        TRY(relate_step(f, arithmetic[i].meaning, numbers, given->count));
    }
    return OSG_OK;
}

static bool every_value_fits(const front *f)
{
    if (f->given_type == f->model_type || dtype_is_float(f->model_type))
        return true;
    return dtype_is_integer(f->given_type) && dtype_is_integer(f->model_type) &&
           dtype_bits(f->given_type) < dtype_bits(f->model_type) &&
           type_range(f->given_type).low >= type_range(f->model_type).low;
}

static const char *describe(osg_rewriter *rw)
{
    const osg_setting *given = osg_rewriter_option(rw, NULL);
    text words = {.arena = &rw->scratch};

    for (size_t i = 0; i < given->count; i++) {
        const char *key = osg_setting_key(given, i);
        const osg_setting *value = given->items[i];
        if (!strcmp(key, "input"))
            continue;
        text_add(&words, "%s%s:", words.chars.count ? "; " : "", key);
        if (value->kind == SETTING_SCALAR)
            text_add(&words, " %s",
                     strcmp(key, "type") ? value->text
                                         : osg_dtype_name((osg_dtype)osg_setting_int(value)));
        for (size_t k = 0; k < value->count; k++)
            text_add(&words, " %s", value->items[k]->text);
    }
    return text_string(&words);
}

static osg_status connect(const front *f, osg_value *result)
{
    osg_dim dims[OSG_MAX_RANK];

    for (osg_use *use = f->input->uses, *next; use; use = next) {
        next = use->next;
        if (use->node->id < f->rw->first_new_node)
            use_set(use, result);
    }
    for (int i = 0; i < f->rank; i++)
        dims[given_axis(f, i)] = f->dims[i];
    value_drop_annotation(f->input);
    return osg_value_declare(f->input, f->given_type, f->rank, dims);
}

static osg_status preprocess(osg_rewriter *rw)
{
    front f = {rw, .channel_axis = -1};

    f.model_layout = osg_setting_text(osg_rewriter_option(rw, "model-layout"));
    f.layout = osg_setting_text(osg_rewriter_option(rw, "layout"));
    TRY(find_sole(&f.input, rw, "input", AN_INPUT));
    const char *key = arena_printf(&rw->scratch, PREPROCESS_KEY "%s", f.input->name);
    if (!key)
        return OSG_ERR_MEMORY;
    if (osg_model_metadata(rw->model, key))
        return osg_refuse(
            rw,
            "the input \"%s\" has preprocessing already (%s). Start from the model without it; to "
            "add more on purpose, first run set-metadata: {\"%s\": null}",
            f.input->name, osg_model_metadata(rw->model, key), key);
    TRY(read_input(&f));
    TRY(read_steps(&f));
    rw->node_name = f.input->name;
    emit_at(rw, rw->model->graph, rw->model->graph->first);
    osg_value *result = emit_front(&f);
    TRY(rewriter_status(rw));
    if (result == f.input)
        return osg_decline(rw, "the input has that type and layout already");
    TRY(connect(&f, result));
    TRY(osg_model_set_metadata(rw->model, key, describe(rw)));
    TRY(redeclare_after(rw, NULL));
    TRY(relate_input(&f));
    if (!every_value_fits(&f))
        osg_assume(rw, "the values that are given fit %s, as the original demands",
                   osg_dtype_name(f.model_type));
    return osg_changed(rw, "put preprocessing in front of an input");
}

static bool is_layout(const char *letters)
{
    for (const char *at = letters; *at; at++)
        if (*at < 'A' || *at > 'Z' || strchr(at + 1, *at))
            return false;
    return *letters;
}

static osg_status check_layouts(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *model = setting_get(options, "model-layout"),
                      *given = setting_get(options, "layout");

    if (!is_layout(model->text))
        return setting_mismatch(ctx, model, "model-layout",
                                "a capital for each axis, such as NHWC");
    if (given && (!is_layout(given->text) || strlen(given->text) != strlen(model->text) ||
                  given->text[strspn(given->text, model->text)]))
        return setting_fail(
            ctx, given,
            "\"layout\" takes the letters of \"model-layout\", %s, in any order, not \"%.200s\"",
            model->text, given->text);
    return OSG_OK;
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *std = setting_get(options, "std"), *type = setting_get(options, "type");
    bool acts = type || setting_get(options, "layout") ||
                osg_setting_bool(setting_get(options, "reverse-channels"));
    osg_dtype dtype = (osg_dtype)osg_setting_int(type);

    for (size_t i = 0; i < COUNT(arithmetic); i++)
        acts |= setting_get(options, arithmetic[i].option) != NULL;
    if (!acts)
        return setting_fail(
            ctx, options,
            "preprocess needs one of type, layout, reverse-channels, scale, mean and std");
    if (type && !dtype_is_float(dtype) && !dtype_is_integer(dtype))
        return setting_fail(ctx, type, "\"type\" takes a type of numbers, not %s",
                            osg_dtype_name(dtype));
    for (size_t i = 0; i < osg_setting_count(std); i++)
        if ((float)osg_setting_number(std->items[i]) == 0)
            return setting_fail(ctx, std->items[i], "\"std\" is divided by, so it cannot be 0");
    return check_layouts(ctx, options);
}

const osg_pass pass_preprocess = {
    .version = OSG_PASS_VERSION,
    .name = "preprocess",
    .summary = "Put a cast, a transposition and (x * scale - mean) / std in front of an input.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"input", OSG_OPTION_TEXT, NULL, "The input, if the model has several."},
            {"type", OSG_OPTION_TYPE, NULL, "The element type that the caller will give."},
            {"layout", OSG_OPTION_TEXT, NULL,
             "The order of axes that the caller will give, such as NHWC."},
            {"model-layout", OSG_OPTION_TEXT, "NCHW",
             "The order of axes that the model takes; C is the channels."},
            {"reverse-channels", OSG_OPTION_BOOL, "false", "Turn BGR into RGB, or the reverse."},
            {"color", OSG_OPTION_TEXT, NULL,
             "The order of colours that the caller will give. It is only recorded, for config.",
             .choices = "rgb bgr gray"},
            {"scale", OSG_OPTION_NUMBERS, NULL,
             "Multiply by this: one number, or one for each of the model's channels."},
            {"mean", OSG_OPTION_NUMBERS, NULL,
             "Subtract this after scaling: one number, or one for each channel."},
            {"std", OSG_OPTION_NUMBERS, NULL,
             "Divide by this after subtracting the mean: one number, or one for each channel."},
            {0},
        },
    .run = preprocess,
    .check = check,
};
