/* The shape alone does not tell a layout: 85 numbers are a box and 81 classes, or a box, an
 * objectness and 80, or end in keypoints. With the number of labels, it does. */
#include "fused_head.h"

#include "config/labels.h"
#include "rewrite/emit.h"

#include <string.h>

enum { CORNERS = 4, FINISHED_ROW = 6 /* corners, a score and a class, after suppression */ };

static const struct layout {
    const char *name;
    int axis;
    bool has_objectness, is_usual;
} layouts[] = {
    {"yolov8", 1, false, true},
    {"yolov5", 2, true, true},
    {"yolov8-transposed", 2, false},
    {"yolov5-transposed", 1, true},
};

/* 0 or less if the head cannot have that layout. */
static int64_t classes_in(const fact *head, const struct layout *l)
{
    int64_t n;
    return osg_dim_as_int(&n, head->dims[l->axis]) ? n - CORNERS - l->has_objectness : 0;
}

static const struct layout *evident_layout(const fact *head, int64_t classes)
{
    const struct layout *found = NULL;

    for (const struct layout *l = layouts; classes && l < layouts + COUNT(layouts); l++) {
        if (classes_in(head, l) != classes)
            continue;
        if (found || !l->is_usual || (l->axis == 2 && dim_is(head->dims[2], FINISHED_ROW)))
            return NULL;
        found = l;
    }
    return found;
}

osg_status find_head(fused_head *out, osg_rewriter *rw)
{
    const char *given = osg_setting_text(osg_rewriter_option(rw, "head-layout"));
    label_list labels = {0};

    TRY(find_sole(&out->value, rw, "head", ANY_TENSOR));
    const fact *head = fact_of(out->value);
    const char *name = out->value->name, *shape = fact_shape_text(&rw->scratch, head);
    if (head->rank != 3 || (head->type != OSG_FLOAT && head->type != OSG_FLOAT16))
        return osg_refuse(rw,
                          "a head is FLOAT or FLOAT16 [B, 4+C, N] or [B, N, 5+C], but \"%s\" is %s "
                          "%s. Name a \"head\", or \"boxes\" and \"scores\"",
                          name, osg_dtype_name(head->type), shape);
    TRY(labels_of_model(&labels, &rw->scratch, rw->model));

    const struct layout *layout = evident_layout(head, (int64_t)labels.count);
    for (size_t i = 0; given && i < COUNT(layouts); i++)
        layout = strcmp(given, layouts[i].name) ? layout : &layouts[i];
    if (!layout)
        return osg_refuse(
            rw,
            "the shape %s of \"%s\" and the model's %zu labels leave its layout open. "
            "Say \"head-layout: yolov8\" for [B, 4+C, N], or \"head-layout: yolov5\" "
            "for [B, N, 5+C] with an objectness; each has a -transposed form",
            shape, name, labels.count);
    int64_t classes = classes_in(head, layout);
    if (classes < 1 || (labels.count && classes != (int64_t)labels.count))
        return osg_refuse(rw,
                          "as %s, dim %d of \"%s\" must be %d and one for each class, but it is %s "
                          "and the model has %zu labels. Masks, keypoints and angles are not read",
                          layout->name, layout->axis, name, CORNERS + layout->has_objectness, shape,
                          labels.count);
    out->axis = layout->axis;
    out->has_objectness = layout->has_objectness;
    return OSG_OK;
}

static osg_value *emit_columns(osg_rewriter *rw, osg_value *rows, int64_t start, int64_t end,
                               bool has_logits)
{
    osg_value *columns = osg_emit_slice(rw, rows, &start, &end, &(int64_t){2}, 1);
    return has_logits ? emit(rw, "Sigmoid", columns) : columns;
}

osg_status split_head(osg_value **boxes, osg_value **scores, osg_rewriter *rw, const fused_head *h,
                      bool has_logits)
{
    const fact *head = fact_of(h->value);
    int64_t width = dim_bounds(head->dims[h->axis]).high;
    osg_value *rows = head->type == OSG_FLOAT ? h->value : osg_emit_cast(rw, h->value, OSG_FLOAT);

    if (h->axis == 1)
        rows = emit_transpose(rw, rows, (int64_t[]){0, 2, 1}, 3);
    *boxes = emit_columns(rw, rows, 0, CORNERS, false);
    *scores = emit_columns(rw, rows, CORNERS + h->has_objectness, width, has_logits);
    if (h->has_objectness)
        *scores =
            emit(rw, "Mul", *scores, emit_columns(rw, rows, CORNERS, CORNERS + 1, has_logits));
    return rewriter_status(rw);
}
