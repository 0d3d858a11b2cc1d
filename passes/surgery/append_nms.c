/* Appends non-maximum suppression to a detector's decoded boxes and scores.
 *
 *   boxes [B, N, 4], scores [B, N, C]  ->  count [B, 1], boxes [B, M, 4], scores [B, M], classes
 * [B, M]
 *
 * These are the outputs of TensorRT's EfficientNMS_TRT: each image's best M, padded with zeros. The
 * standard form gives the same four, so one parser reads both. */
#include "append.h"
#include "decompose/suppression.h"
#include "fused_head.h"

#include <float.h>
#include <math.h>

enum { COUNTS, BOXES, SCORES, CLASSES, RESULTS };

/* NonMaxSuppression selects rows of three: image, class and box. */
enum { IMAGE_COLUMN, CLASS_COLUMN, BOX_COLUMN, COLUMNS };

enum { CORNERS = 4, FIRST_OPSET = 11 /* of GatherND and Range */, MOST_BOXES = 100000 };

static const char plugin_domain[] = "trt.plugins";

typedef struct detector {
    osg_rewriter *rw;
    fused_head head; /* its value is NULL if the model has boxes and scores apart */
    osg_value *boxes, *scores, *results[RESULTS];
    osg_dtype type;
    osg_dim batch;
    int64_t most, box_count, classes;
    float iou, threshold;
    bool is_plugin, is_loop, is_centred, has_logits, may_be_empty;
} detector;

static osg_status check_sources(detector *d)
{
    osg_rewriter *rw = d->rw;
    const fact *boxes = fact_of(d->boxes), *scores = fact_of(d->scores);
    bool per_class = d->is_plugin && boxes->rank == 4;

    if (scores->rank != 3 || (boxes->rank != 3 && !per_class) ||
        osg_dim_equal(boxes->dims[0], scores->dims[0]) == NO ||
        osg_dim_equal(boxes->dims[1], scores->dims[1]) == NO ||
        osg_dim_equal(boxes->dims[boxes->rank - 1], dim_const(rw->pool, CORNERS)) == NO ||
        (per_class && !dim_is(boxes->dims[2], 1) &&
         osg_dim_equal(boxes->dims[2], scores->dims[2]) == NO))
        return osg_refuse(
            rw,
            "it takes boxes [B, N, 4]%s and scores [B, N, C], but \"%s\" is %s and \"%s\" is %s",
            d->is_plugin ? " or [B, N, C, 4]," : "", d->boxes->name,
            fact_shape_text(&rw->scratch, boxes), d->scores->name,
            fact_shape_text(&rw->scratch, scores));
    d->type = boxes->type;
    if (scores->type != d->type || (d->type != OSG_FLOAT && d->type != OSG_FLOAT16))
        return osg_refuse(rw, "boxes and scores must both be FLOAT or both FLOAT16, not %s and %s",
                          osg_dtype_name(d->type), osg_dtype_name(scores->type));
    if (!d->is_plugin && rw->opset < FIRST_OPSET)
        return osg_refuse(
            rw,
            "NMS in standard operators needs opset %d, and the model has %d. Run set-opset first",
            FIRST_OPSET, rw->opset);
    if (d->is_loop && (!osg_dim_as_int(&d->box_count, scores->dims[1]) ||
                       !osg_dim_as_int(&d->classes, scores->dims[2]) || !d->box_count ||
                       !d->classes || d->box_count * d->classes > INT32_MAX))
        return osg_refuse(rw,
                          "`loop` needs fixed numbers of boxes and classes, but \"%s\" is %s. Run "
                          "set-input-shapes first",
                          d->scores->name, fact_shape_text(&rw->scratch, scores));
    d->may_be_empty = dim_bounds(boxes->dims[1]).low < 1;
    d->batch = declared_form(boxes->dims[0]);
    return OSG_OK;
}

static osg_status emit_plugin(detector *d)
{
    osg_rewriter *rw = d->rw;
    osg_node *node = NULL;
    const char *name = fresh_node_name(rw->model, "EfficientNMS_TRT");

    TRY(rewriter_status(rw));
    if (!osg_model_opset(rw->model, plugin_domain))
        TRY(osg_model_set_opset(rw->model, plugin_domain, 1));
    TRY(osg_node_new(&node, rw->model->graph, NULL, plugin_domain, "EfficientNMS_TRT",
                     (osg_value *[]){d->boxes, d->scores}, 2, RESULTS));
    node->name = name;
    osg_put_string(rw, node, "plugin_version", "1");
    osg_put_int(rw, node, "background_class", -1);
    osg_put_int(rw, node, "box_coding", d->is_centred);
    osg_put_float(rw, node, "iou_threshold", d->iou);
    osg_put_int(rw, node, "max_output_boxes", d->most);
    osg_put_int(rw, node, "score_activation", d->has_logits);
    osg_put_float(rw, node, "score_threshold", d->threshold);
    for (size_t i = 0; i < RESULTS; i++)
        d->results[i] = node->outputs[i];
    return rewriter_status(rw);
}

/* The standard form */

static osg_value *emit_corners(osg_rewriter *rw, osg_value *boxes)
{
    osg_value *centres = emit_gather(rw, boxes, osg_emit_i64s(rw, (int64_t[]){0, 1}, 2), 2);
    osg_value *sizes = emit_gather(rw, boxes, osg_emit_i64s(rw, (int64_t[]){2, 3}, 2), 2);
    osg_value *halves = emit(rw, "Mul", sizes, osg_emit_real(rw, OSG_FLOAT, 0.5));
    osg_value *low = emit(rw, "Sub", centres, halves), *high = emit(rw, "Add", centres, halves);

    return osg_emit_concat(rw, (osg_value *[]){low, high}, 2, 2);
}

/* The selected rows, then M rows of no image, so that there are always M to take. */
static osg_value *emit_selection(const detector *d, osg_value *boxes, osg_value *by_class)
{
    osg_rewriter *rw = d->rw;
    int64_t shape[] = {d->most, COLUMNS};
    int64_t *rows = NEW_ARRAY(&rw->scratch, int64_t, d->most * COLUMNS);

    for (int64_t i = 0; rows && i < d->most; i++)
        rows[i * COLUMNS + IMAGE_COLUMN] = -1;
    osg_value *most = osg_emit_i64s(rw, &d->most, 1), *iou = osg_emit_real(rw, OSG_FLOAT, d->iou);
    osg_value *selected = emit(rw, "NonMaxSuppression", boxes, by_class, most, iou,
                               osg_emit_real(rw, OSG_FLOAT, d->threshold));
    fact spare = {
        .type = OSG_INT64, .rank = 2, .shape = shape, .count = d->most * COLUMNS, .data = rows};
    return osg_emit_concat(rw, (osg_value *[]){selected, emit_fact(rw, &spare)}, 2, 0);
}

/* The spare rows point at box 0, so there must be one. */
static osg_value *emit_spare_box(const detector *d, osg_value *x, int axis)
{
    int64_t pads[6] = {0};

    pads[3 + axis] = 1;
    return d->may_be_empty ? emit(d->rw, "Pad", x, osg_emit_i64s(d->rw, pads, COUNT(pads))) : x;
}

/* [B, rows]: whether the row is that image's. */
static osg_value *emit_ownership(osg_rewriter *rw, osg_value *boxes, osg_value *rows)
{
    osg_value *zero = osg_emit_int(rw, OSG_INT64, 0);
    osg_value *batch = emit_gather(rw, emit(rw, "Shape", boxes), zero, 0);
    osg_value *images = emit(rw, "Range", zero, batch, osg_emit_int(rw, OSG_INT64, 1));
    osg_value *column = osg_emit_unsqueeze(rw, images, &(int64_t){1}, 1);

    return emit(rw, "Equal", column,
                emit_gather(rw, rows, osg_emit_int(rw, OSG_INT64, IMAGE_COLUMN), 1));
}

/* Each image's best M boxes. All but `boxes`, [B, M, 4], are [B, M], and hold anything where
 * `is_box` is false. */
typedef struct best_boxes {
    osg_value *is_box, *boxes, *scores, *classes;
} best_boxes;

static best_boxes select_by_operator(const detector *d, osg_value *boxes, osg_value *by_class)
{
    osg_rewriter *rw = d->rw;
    osg_value *rows = emit_selection(d, boxes, by_class);
    osg_value *owns = emit_ownership(rw, boxes, rows),
              *none = osg_emit_real(rw, OSG_FLOAT, -FLT_MAX);
    osg_value *found = emit(rw, "GatherND", emit_spare_box(d, by_class, 2), rows);
    osg_value *ranked = emit(rw, "Where", owns, found, none);
    osg_node *top =
        osg_emit_node(rw, "TopK", (osg_value *[]){ranked, osg_emit_i64s(rw, &d->most, 1)}, 2, 2);

    if (!top)
        return (best_boxes){0};
    osg_value *chosen = emit_gather(rw, rows, top->outputs[1], 0);
    osg_value *positions =
        emit_gather(rw, chosen, osg_emit_i64s(rw, (int64_t[]){IMAGE_COLUMN, BOX_COLUMN}, 2), 2);
    best_boxes best = {emit(rw, "Greater", top->outputs[0], none), .scores = top->outputs[0]};
    best.boxes = emit(rw, "GatherND", emit_spare_box(d, boxes, 1), positions);
    best.classes = osg_emit_cast(
        rw, emit_gather(rw, chosen, osg_emit_int(rw, OSG_INT64, CLASS_COLUMN), 2), OSG_INT32);
    return best;
}

static osg_value *emit_elements(osg_rewriter *rw, osg_value *x, osg_value *indices)
{
    osg_value *y = emit(rw, "GatherElements", x, indices);

    osg_put_int(rw, osg_node_of(y), "axis", 1);
    return y;
}

static best_boxes select_by_loop(const detector *d, osg_value *boxes, osg_value *by_class)
{
    osg_rewriter *rw = d->rw;
    suppression s = {boxes, by_class, .box_count = d->box_count, .rounds = d->most,
                     .joint_classes = d->classes};

    s.iou_threshold = osg_emit_real(rw, OSG_FLOAT, d->iou);
    s.score_threshold = osg_emit_real(rw, OSG_FLOAT, d->threshold);
    selection picked = emit_suppression(rw, &s);
    osg_value *box = osg_emit_squeeze(rw, picked.boxes, &(int64_t){1}, 1);
    best_boxes best = {osg_emit_squeeze(rw, picked.found, &(int64_t){1}, 1)};
    best.classes = osg_emit_squeeze(rw, picked.classes, &(int64_t){1}, 1);
    osg_value *first = emit(rw, "Mul", best.classes, osg_emit_int(rw, OSG_INT32, d->box_count));
    osg_value *flat = osg_emit_reshape(rw, by_class, (int64_t[]){0, d->classes * d->box_count}, 2);
    best.scores = emit_elements(rw, flat, emit(rw, "Add", first, box));
    osg_value *column = osg_emit_unsqueeze(rw, box, &(int64_t){2}, 1);
    osg_value *corners = emit(rw, "Tile", column, osg_emit_i64s(rw, (int64_t[]){1, 1, CORNERS}, 3));
    best.boxes = emit_elements(rw, boxes, corners);
    return best;
}

static void emit_results(detector *d, best_boxes best)
{
    osg_rewriter *rw = d->rw;
    osg_value *zero = osg_emit_real(rw, OSG_FLOAT, 0);
    osg_value *ones = osg_emit_cast(rw, best.is_box, OSG_INT32);

    d->results[COUNTS] = emit(rw, "ReduceSum", ones);
    osg_put_ints(rw, osg_node_of(d->results[COUNTS]), "axes", &(int64_t){1}, 1);
    d->results[BOXES] =
        emit(rw, "Where", osg_emit_unsqueeze(rw, best.is_box, &(int64_t){2}, 1), best.boxes, zero);
    d->results[SCORES] = emit(rw, "Where", best.is_box, best.scores, zero);
    d->results[CLASSES] = emit(rw, "Mul", best.classes, ones);
    for (size_t i = BOXES; d->type != OSG_FLOAT && i <= SCORES; i++)
        d->results[i] = osg_emit_cast(rw, d->results[i], d->type);
}

static osg_status emit_standard(detector *d)
{
    osg_rewriter *rw = d->rw;
    osg_value *boxes = d->type == OSG_FLOAT ? d->boxes : osg_emit_cast(rw, d->boxes, OSG_FLOAT);
    osg_value *scores = d->type == OSG_FLOAT ? d->scores : osg_emit_cast(rw, d->scores, OSG_FLOAT);

    if (d->is_centred)
        boxes = emit_corners(rw, boxes);
    if (d->has_logits)
        scores = emit(rw, "Sigmoid", scores);
    osg_value *by_class = emit_transpose(rw, scores, (int64_t[]){0, 2, 1}, 3);
    emit_results(d, (d->is_loop ? select_by_loop : select_by_operator)(d, boxes, by_class));
    return rewriter_status(rw);
}

static osg_status declare_results(const detector *d, const osg_setting *names)
{
    osg_dim dims[] = {d->batch, {d->most, NULL}, {CORNERS, NULL}};

    for (size_t i = 0; i < RESULTS; i++) {
        osg_dtype type = i == BOXES || i == SCORES ? d->type : OSG_INT32;
        dims[1].size = i == COUNTS ? 1 : d->most;
        TRY(osg_value_rename(d->results[i], names->items[i]->text));
        TRY(osg_value_declare(d->results[i], type, i == BOXES ? 3 : 2, dims));
    }
    return OSG_OK;
}

static osg_status relate_results(const detector *d, const osg_setting *names)
{
    const osg_value *head = d->head.value;
    double numbers[] = {(double)d->most, d->iou,        d->threshold,
                        d->is_centred,   d->has_logits, d->head.has_objectness};

    for (int i = 0; i < RESULTS; i++)
        TRY(osg_relate(
            d->rw, &(osg_relation){OSG_NEW_OUTPUT, names->items[i]->text, OSG_RELATE_NMS_COUNT + i,
                                   (head ? head : d->boxes)->name, (head ? head : d->scores)->name,
                                   d->head.axis, numbers, COUNT(numbers) - !head}));
    return OSG_OK;
}

static osg_status find_sources(detector *d, const osg_setting *names)
{
    osg_rewriter *rw = d->rw;

    if (osg_rewriter_option(rw, "boxes")) {
        TRY(find_sole(&d->boxes, rw, "boxes", ANY_TENSOR));
        TRY(find_sole(&d->scores, rw, "scores", ANY_TENSOR));
        return relate_results(d, names);
    }
    TRY(find_head(&d->head, rw));
    d->is_centred |= !setting_get(osg_rewriter_option(rw, NULL), "box-format");
    TRY(relate_results(d, names));
    rw->node_name = "nms";
    TRY(split_head(&d->boxes, &d->scores, rw, &d->head, d->has_logits));
    d->has_logits = false;
    return OSG_OK;
}

static osg_status append_nms(osg_rewriter *rw)
{
    const osg_setting *names = osg_rewriter_option(rw, "outputs");
    detector d = {
        .rw = rw,
        .most = osg_setting_int(osg_rewriter_option(rw, "max-boxes")),
        .iou = (float)osg_setting_number(osg_rewriter_option(rw, "iou-threshold")),
        .threshold = (float)osg_setting_number(osg_rewriter_option(rw, "score-threshold")),
        .is_plugin = osg_setting_bool(osg_rewriter_option(rw, "plugin")),
        .is_loop = osg_setting_bool(osg_rewriter_option(rw, "loop")),
        .is_centred = has_word("center", osg_setting_text(osg_rewriter_option(rw, "box-format"))),
        .has_logits = osg_setting_bool(osg_rewriter_option(rw, "sigmoid")),
    };

    for (size_t i = 0; i < RESULTS; i++)
        TRY(require_free_name(rw, names->items[i]->text, NAME_TAKEN));
    TRY(find_sources(&d, names));
    TRY(check_sources(&d));
    rw->node_name = "nms";
    TRY(d.is_plugin ? emit_plugin(&d) : emit_standard(&d));
    rw->node_name = NULL;
    if (d.head.value)
        d.boxes = d.scores = d.head.value;
    TRY(declare_results(&d, names));
    TRY(append_outputs(rw, &(value_list){(osg_value *[]){d.boxes, d.scores}, 2},
                       &(value_list){d.results, RESULTS}));
    return osg_changed(rw, "appended %s",
                       d.is_plugin ? "EfficientNMS_TRT"
                       : d.is_loop ? "suppression as a Loop"
                                   : "NonMaxSuppression");
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *names = setting_get(options, "outputs"),
                      *most = setting_get(options, "max-boxes");
    const osg_setting *iou = setting_get(options, "iou-threshold"),
                      *score = setting_get(options, "score-threshold");

    if (names->count != RESULTS)
        return setting_fail(ctx, names,
                            "\"outputs\" takes four names: count, boxes, scores and classes");
    if (osg_setting_bool(setting_get(options, "loop")) &&
        osg_setting_bool(setting_get(options, "plugin")))
        return setting_fail(ctx, setting_get(options, "loop"),
                            "give \"loop\" or \"plugin\", not both");
    if (osg_setting_int(most) < 1 || osg_setting_int(most) > MOST_BOXES)
        return setting_fail(ctx, most, "\"max-boxes\" takes 1 to %d", MOST_BOXES);
    if (osg_setting_number(iou) < 0 || osg_setting_number(iou) > 1)
        return setting_mismatch(ctx, iou, "iou-threshold", "a number from 0 to 1");
    if (fabs(osg_setting_number(score)) >= FLT_MAX)
        return setting_mismatch(ctx, score, "score-threshold", "a number that fits FLOAT");
    if (!setting_get(options, "boxes") != !setting_get(options, "scores") ||
        (setting_get(options, "boxes") &&
         (setting_get(options, "head") || setting_get(options, "head-layout"))))
        return setting_fail(ctx, options,
                            "append-nms takes \"boxes\" and \"scores\", or a \"head\"");
    return check_distinct(ctx, options, "outputs");
}

const osg_pass pass_append_nms = {
    .version = OSG_PASS_VERSION,
    .name = "append-nms",
    .summary = "Give each image's best boxes after non-maximum suppression.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"boxes", OSG_OPTION_TEXT, NULL, "The tensor of decoded boxes, [B, N, 4]."},
            {"scores", OSG_OPTION_TEXT, NULL, "The tensor of scores, [B, N, C]."},
            {"head", OSG_OPTION_TEXT, NULL,
             "In place of those, a YOLO's tensor of both; by default the model's only output."},
            {"head-layout", OSG_OPTION_TEXT, NULL,
             "yolov8 is [B, 4+C, N], and yolov5 [B, N, 5+C] with an objectness. Needed unless the "
             "model's labels tell.",
             .choices = HEAD_LAYOUTS},
            {"outputs", OSG_OPTION_TENSORS,
             "[num_detections, detection_boxes, detection_scores, detection_classes]",
             "The four new outputs' names."},
            {"plugin", OSG_OPTION_BOOL, "false",
             "Use TensorRT's EfficientNMS_TRT, which also takes boxes [B, N, C, 4]."},
            {"loop", OSG_OPTION_BOOL, "false",
             "Suppress in a Loop with fixed shapes, for a TensorRT without NonMaxSuppression."},
            {"max-boxes", OSG_OPTION_INT, "100", "How many boxes each image gets at most."},
            {"iou-threshold", OSG_OPTION_NUMBER, "0.5",
             "Drop a box whose IoU with a better box of its class is above this."},
            {"score-threshold", OSG_OPTION_NUMBER, "0.25", "Drop a box whose score is below this."},
            {"box-format", OSG_OPTION_TEXT, "corners",
             "How a box is written: as two corners, or as centre and size, which is the default "
             "for a head.",
             .choices = "corners center"},
            {"sigmoid", OSG_OPTION_BOOL, "false", "The scores are logits: apply Sigmoid first."},
            KEEP_OUTPUTS_OPTION,
            {0},
        },
    .run = append_nms,
    .check = check,
};
