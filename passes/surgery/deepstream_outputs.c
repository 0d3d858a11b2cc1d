/* Shapes a detector's outputs for a parser that DeepStream ships. It reads exactly four, by
 * position:
 *
 *   INT32 count [B, 1], FLOAT corners [B, M, 4] from 0 to 1, FLOAT scores and classes [B, M] */
#include "config/image.h"
#include "config/marks.h"
#include "declare.h"
#include "rewrite/emit.h"

#include <string.h>

enum { COUNTS, BOXES, SCORES, CLASSES, RESULTS };
enum { CORNERS = 4 };

static const struct part {
    const char *option, *form;
} parts[RESULTS] = {{"count", "an integer [B, 1]"},
                    {"boxes", "a float [B, M, 4]"},
                    {"scores", "a float [B, M]"},
                    {"classes", "an integer [B, M]"}};

typedef struct shaper {
    osg_rewriter *rw;
    value_list outputs;
    osg_value *old[RESULTS];
    const fact *boxes;
    double sizes[CORNERS]; /* what the corners are divided by */
    bool is_in_pixels, has_y_first;
} shaper;

static bool has_form(const shaper *s, int part, const fact *f)
{
    if (part == BOXES)
        return f->rank == 3 && dim_is(f->dims[2], CORNERS) && dtype_is_float(f->type);
    if (f->rank != 2 || osg_dim_equal(f->dims[0], s->boxes->dims[0]) == NO)
        return false;
    if (part == COUNTS)
        return dim_is(f->dims[1], 1) && dtype_is_integer(f->type);
    return osg_dim_equal(f->dims[1], s->boxes->dims[1]) == YES &&
           (dtype_is_float(f->type) || (part == CLASSES && dtype_is_integer(f->type)));
}

/* Whether an option or an earlier part has the output. */
static bool is_taken(const shaper *s, const osg_value *output)
{
    for (int part = 0; part < RESULTS; part++)
        if (s->old[part] == output)
            return true;
    return false;
}

static osg_status find_part(shaper *s, int part)
{
    osg_value *found = s->old[part];
    size_t count = found && has_form(s, part, fact_of(found));

    for (size_t i = 0; !s->old[part] && i < s->outputs.count; i++) {
        if (is_taken(s, s->outputs.at[i]) || !has_form(s, part, fact_of(s->outputs.at[i])))
            continue;
        found = s->outputs.at[i];
        count++;
    }
    if (count > 1)
        return osg_refuse(s->rw, "several of %s could be the %s. Name one with \"%s\"",
                          quoted_names(s->rw, &s->outputs), parts[part].option, parts[part].option);
    if (!count)
        return osg_refuse(s->rw,
                          "it needs %s for the %s, and finds none in %s. Run append-nms first, or "
                          "static-shapes and dynamic-batch, as fix does",
                          parts[part].form, parts[part].option,
                          quoted_names(s->rw, found ? &(value_list){&found, 1} : &s->outputs));
    s->old[part] = found;
    return OSG_OK;
}

static osg_status find_parts(shaper *s)
{
    osg_rewriter *rw = s->rw;
    osg_value *named = NULL;
    int64_t rows;

    TRY(list_outputs(&s->outputs, rw, NULL));
    for (int part = 0; part < RESULTS; part++) {
        if (!osg_rewriter_option(rw, parts[part].option))
            continue;
        TRY(find_sole(&named, rw, parts[part].option, AN_OUTPUT));
        if (is_taken(s, named))
            return osg_refuse(rw, "the output \"%s\" is named twice", named->name);
        s->old[part] = named;
    }
    TRY(find_part(s, BOXES));
    s->boxes = fact_of(s->old[BOXES]);
    if (!osg_dim_as_int(&rows, s->boxes->dims[1]))
        return osg_refuse(rw,
                          "\"%s\" is %s, with no fixed number of boxes. Run static-shapes first",
                          s->old[BOXES]->name, fact_shape_text(&rw->scratch, s->boxes));
    TRY(find_part(s, COUNTS));
    TRY(find_part(s, SCORES));
    TRY(find_part(s, CLASSES));
    if (s->outputs.count > RESULTS)
        return osg_refuse(rw, "the parser takes no further outputs. Keep only %s with extract",
                          quoted_names(rw, &(value_list){s->old, RESULTS}));
    for (int part = 0; part < RESULTS; part++)
        if (s->old[part]->input || s->old[part]->pinned)
            return osg_refuse(rw, "\"%s\" is also an input or annotated, so it cannot be replaced",
                              s->old[part]->name);
    return OSG_OK;
}

static osg_status find_sizes(shaper *s)
{
    int64_t height, width;
    image in;

    if (!find_image(&in, s->rw->model) ||
        !osg_dim_as_int(&height, fact_of(in.input)->dims[in.height]) ||
        !osg_dim_as_int(&width, fact_of(in.input)->dims[in.width]) || !height || !width)
        return osg_refuse(s->rw, "boxes in pixels need the first input to be a batch of images of "
                                 "fixed size. Run set-input-shapes first");
    for (int i = 0; i < CORNERS; i++)
        s->sizes[i] = (double)(i % 2 ? height : width);
    return OSG_OK;
}

static osg_status relate_step(const shaper *s, osg_operation operation, int axis,
                              const double *numbers, size_t count)
{
    return osg_relate(s->rw, &(osg_relation){OSG_NEW_OUTPUT, s->old[BOXES]->name, operation,
                                             .axis = axis, numbers, count});
}

static osg_status relate_part(const shaper *s, int part)
{
    const char *name = s->old[part]->name;

    TRY(osg_relate(s->rw, &(osg_relation){OSG_NEW_OUTPUT, name, .source = name}));
    if (part == BOXES && s->has_y_first) {
        TRY(relate_step(s, OSG_RELATE_RESHAPE, 0, (double[]){0, 0, 2, 2}, 4));
        TRY(relate_step(s, OSG_RELATE_REVERSE, 3, NULL, 0));
        TRY(relate_step(s, OSG_RELATE_RESHAPE, 0, (double[]){0, 0, CORNERS}, 3));
    }
    return part == BOXES && s->is_in_pixels
               ? relate_step(s, OSG_RELATE_DIVIDE, 2, s->sizes, CORNERS)
               : OSG_OK;
}

static osg_value *emit_fractions(const shaper *s, osg_value *boxes)
{
    float sizes[CORNERS];
    fact divisor = {.type = OSG_FLOAT,
                    .rank = 3,
                    .shape = (int64_t[]){1, 1, CORNERS},
                    .count = CORNERS,
                    .data = sizes};

    for (int i = 0; i < CORNERS; i++)
        sizes[i] = (float)s->sizes[i];
    if (s->has_y_first)
        boxes =
            emit_gather(s->rw, boxes, osg_emit_i64s(s->rw, (int64_t[]){1, 0, 3, 2}, CORNERS), 2);
    return s->is_in_pixels ? emit(s->rw, "Div", boxes, emit_fact(s->rw, &divisor)) : boxes;
}

/* Each part gets a last node of its own, so that the nodes have the order of the outputs too. */
static osg_status replace_part(osg_value **out, const shaper *s, int part)
{
    osg_rewriter *rw = s->rw;
    osg_value *old = s->old[part], *x = old;
    osg_dtype type = part == COUNTS ? OSG_INT32 : OSG_FLOAT;
    osg_dim dims[] = {declared_form(s->boxes->dims[0]),
                      part == COUNTS ? (osg_dim){1, NULL} : declared_form(s->boxes->dims[1]),
                      {CORNERS, NULL}};

    TRY(relate_part(s, part));
    if (fact_of(old)->type != type)
        x = osg_emit_cast(rw, x, type);
    if (part == BOXES)
        x = emit_fractions(s, x);
    if (x == old)
        x = emit(rw, "Identity", x);
    TRY(rewriter_status(rw));
    value_swap_names(old, x);
    *out = x;
    return osg_value_declare(x, type, part == BOXES ? 3 : 2, dims);
}

static osg_status deepstream_outputs(osg_rewriter *rw)
{
    shaper s = {
        .rw = rw,
        .is_in_pixels = !strcmp(osg_setting_text(osg_rewriter_option(rw, "box-units")), "pixels"),
        .has_y_first = !strcmp(osg_setting_text(osg_rewriter_option(rw, "box-order")), "yxyx"),
    };
    osg_value *results[RESULTS];

    if (osg_model_metadata(rw->model, PARSER_KEY))
        return osg_decline(rw, "the outputs were shaped for the parser already");
    TRY(find_parts(&s));
    TRY(s.is_in_pixels ? find_sizes(&s) : OSG_OK);
    rw->node_name = "deepstream";
    for (int part = 0; part < RESULTS; part++)
        TRY(replace_part(&results[part], &s, part));
    rw->node_name = NULL;
    TRY(set_outputs(rw, &(value_list){results, RESULTS}));
    TRY(osg_model_set_metadata(rw->model, PARSER_KEY, BOX_PARSER));
    TRY(redeclare_after(rw, NULL));
    osg_assume(rw, "the model's boxes are %s, %s (options box-order and box-units)",
               s.has_y_first ? "y1, x1, y2, x2" : "x1, y1, x2, y2",
               s.is_in_pixels ? "in the input's pixels" : "from 0 to 1");
    return osg_changed(rw, "shaped the outputs for " BOX_PARSER);
}

const osg_pass pass_deepstream_outputs = {
    .version = OSG_PASS_VERSION,
    .name = "deepstream-outputs",
    .summary = "Give a detector's count, boxes, scores and classes as a parser that DeepStream "
               "ships reads them.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"count", OSG_OPTION_TEXT, NULL, "The output of counts, [B, 1], if several could be."},
            {"boxes", OSG_OPTION_TEXT, NULL, "Likewise the output of corners, [B, M, 4]."},
            {"scores", OSG_OPTION_TEXT, NULL, "Likewise the output of scores, [B, M]."},
            {"classes", OSG_OPTION_TEXT, NULL, "Likewise the output of classes, [B, M]."},
            {"box-units", OSG_OPTION_TEXT, "pixels",
             "What the model's corners are: pixels of its input, or fractions of it.",
             .choices = "pixels fractions"},
            {"box-order", OSG_OPTION_TEXT, "xyxy", "The order of the model's corners.",
             .choices = "xyxy yxyx"},
            {0},
        },
    .run = deepstream_outputs,
};
