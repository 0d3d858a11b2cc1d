/* TensorRT's NMS plugins. Its parser finds a plugin by name, whatever the node's domain. Their
 * outputs are padded to a fixed number of detections for each image. */
#include "ops/families/common/named_dims.h"

/* The row's detail names the attribute that has that number. */
static dim kept_boxes(op_call *c)
{
    return attr_dim(c, c->node->op->detail);
}

static dim batch_of(op_call *c)
{
    return unify(c, input_dim(c, 0, 0), input_dim(c, 1, 0), "batches of boxes and scores");
}

static void infer_detections(op_call *c)
{
    dim batch = batch_of(c), kept = kept_boxes(c);

    SET_DIMS(c, 0, batch, constant(c, 1));
    SET_DIMS(c, 1, batch, kept, constant(c, 4));
    SET_DIMS(c, 2, batch, kept);
    SET_DIMS(c, 3, batch, kept);
}

/* The plugin for fixed shapes gives each image's count as a scalar. */
static void infer_static_detections(op_call *c)
{
    infer_detections(c);
    SET_DIMS(c, 0, batch_of(c));
}

static void infer_selected_indices(op_call *c)
{
    SET_DIMS(c, 0, osg_dim_mul(batch_of(c), kept_boxes(c)), constant(c, 3));
}

/* clang-format off */
#define NMS(op, limit)                                                                  \
    .name = op, .domain = "*", .types = TYPES({T, ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16)}), \
    .attrs = ATTRS({limit, OSG_ATTR_INT}), .detail = limit
#define BOXES_AND_SCORES {"boxes", T}, {"scores", T}
#define DETECTIONS(class_type)                                              \
    OPERANDS({"num_detections", OSG_INT32}, {"detection_boxes", T},         \
             {"detection_scores", T}, {"detection_classes", class_type})
/* clang-format on */

const op_def plugin_ops[] = {
    {
        NMS("EfficientNMS_TRT", "max_output_boxes"),
        .inputs = OPERANDS(BOXES_AND_SCORES, {"anchors", T, DATA, OPTIONAL}),
        .outputs = DETECTIONS(OSG_INT32),
        .infer = infer_detections,
    },
    {
        NMS("EfficientNMS_ONNX_TRT", "max_output_boxes_per_class"),
        .inputs = OPERANDS(BOXES_AND_SCORES),
        .outputs = OPERANDS({"selected_indices", OSG_INT32}),
        .infer = infer_selected_indices,
    },
    {
        NMS("BatchedNMS_TRT", "keepTopK"),
        .inputs = OPERANDS(BOXES_AND_SCORES),
        .outputs = DETECTIONS(T),
        .infer = infer_static_detections,
    },
    {
        NMS("BatchedNMSDynamic_TRT", "keepTopK"),
        .inputs = OPERANDS(BOXES_AND_SCORES),
        .outputs = DETECTIONS(T),
        .infer = infer_detections,
    },
    {0},
};
