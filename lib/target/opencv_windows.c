/* Where OpenCV's windows and samples lie elsewhere than ONNX's. */
#include "opset/precheck.h"
#include "target/opencv.h"

#include <math.h>
#include <string.h>

#define COORDINATES "coordinate_transformation_mode"

/* The importer changes some defaults for such a model. */
bool opencv_is_from_pytorch(const osg_node *node)
{
    return !strcmp(osg_model_producer(node->graph->model), "pytorch");
}

static int spatial_rank(const osg_node *node)
{
    return output_fact(node, 0)->rank < 0 ? 0 : input_fact(node, 0)->rank - 2;
}

bool opencv_has_pads(const osg_node *node)
{
    for (int i = 0; i < spatial_rank(node); i++)
        if (window_axis_of(node, i).before || window_axis_of(node, i).after)
            return true;
    return pads_to_same(node);
}

bool opencv_has_lopsided_pads(const osg_node *node)
{
    for (int i = 0; i < spatial_rank(node); i++)
        if (window_axis_of(node, i).before != window_axis_of(node, i).after)
            return true;
    return false;
}

bool opencv_lacks_lopsided_pads(const osg_node *node)
{
    return input_fact(node, 0)->rank != 4 && opencv_has_lopsided_pads(node);
}

/* It runs SAME_LOWER as SAME_UPPER, and pads for neither a dilation nor a ConvTranspose as ONNX
 * does. */
bool opencv_misplaces_pads(const osg_node *node)
{
    for (int i = 0; pads_to_same(node) && i < spatial_rank(node); i++) {
        window_axis w = window_axis_of(node, i);
        int64_t size = w.stride == 1 ? 1 : fixed_dim(input_fact(node, 0), i + 2);
        int64_t total = w.span - (size % w.stride ? size % w.stride : w.stride);
        if (node_is(node, "ConvTranspose") || w.span != w.kernel ||
            (attr_is(node, "auto_pad", "SAME_LOWER") && (size < 0 || (total > 0 && total % 2))))
            return true;
    }
    return false;
}

bool opencv_miscounts_pads(const osg_node *node)
{
    return opencv_has_pads(node) &&
           (attr_int(node, "count_include_pad") != 0) != opencv_is_from_pytorch(node);
}

/* Whether rounding up gives a window that reaches past the pads. ONNX drops such a window if it
 * starts past the input, and keeps it otherwise; this asks for one kind. */
bool opencv_overhangs(const osg_node *node, bool with_window_dropped)
{
    for (int i = 0; attr_int(node, "ceil_mode") && i < spatial_rank(node); i++) {
        window_axis w = window_axis_of(node, i);
        int64_t size = fixed_dim(input_fact(node, 0), i + 2);
        int64_t room = size + w.before + w.after - w.span;
        bool is_dropped = (room + w.stride - 1) / w.stride * w.stride >= size + w.before;
        if (size < 0 ? w.stride > 1 && (!with_window_dropped || w.stride + w.after > w.span)
                     : room % w.stride && is_dropped == with_window_dropped)
            return true;
    }
    return false;
}

bool opencv_adds_window(const osg_node *node)
{
    return opencv_overhangs(node, true);
}

bool opencv_miscounts_overhang(const osg_node *node)
{
    return attr_int(node, "count_include_pad") && opencv_overhangs(node, false);
}

typedef enum placement { ASYMMETRIC, HALF_PIXEL, PYTORCH, CORNERS, TF_HALF_PIXEL, OTHER } placement;
typedef enum rounding { NONE, DOWN, UP, HALF_DOWN, HALF_UP } rounding;

typedef struct sampling {
    placement placement;
    rounding rounding;
} sampling;

static placement placement_of(const osg_node *node)
{
    static const char *const names[] = {"asymmetric", "half_pixel", "pytorch_half_pixel",
                                        "align_corners", "tf_half_pixel_for_nn"};
    int i = 0;

    while (node->opset >= 11 && i < OTHER && !attr_is(node, COORDINATES, names[i]))
        i++;
    return (placement)i;
}

static rounding rounding_of(const osg_node *node)
{
    if (!attr_is(node, "mode", "nearest"))
        return NONE;
    if (node->opset < 11 || attr_is(node, "nearest_mode", "floor"))
        return DOWN;
    if (attr_is(node, "nearest_mode", "ceil"))
        return UP;
    return attr_is(node, "nearest_mode", "round_prefer_ceil") ? HALF_UP : HALF_DOWN;
}

static sampling opencv_sampling(const osg_node *node, opencv_release release)
{
    placement given = osg_node_attr(node, COORDINATES) ? placement_of(node) : OTHER;
    bool is_centred = given == HALF_PIXEL || given == PYTORCH || given == TF_HALF_PIXEL;

    if (release == OPENCV_5 && node->opset >= 11)
        return (sampling){placement_of(node), rounding_of(node)};
    if (release == OPENCV_5 && node_is(node, "Resize"))
        return (sampling){HALF_PIXEL, rounding_of(node) == NONE ? NONE : HALF_DOWN};
    if (rounding_of(node) == NONE && given == OTHER)
        return (sampling){opencv_is_from_pytorch(node) ? HALF_PIXEL : OTHER};
    if (rounding_of(node) == NONE)
        return (sampling){is_centred ? HALF_PIXEL : given};
    if (given == CORNERS)
        return (sampling){CORNERS, HALF_UP};
    return (sampling){is_centred && release > OPENCV_4_6 ? TF_HALF_PIXEL : ASYMMETRIC, DOWN};
}

/* Where output `i` is read from, along an axis of `size` that becomes `length` before rounding. */
static double source_of(sampling s, int64_t i, int64_t size, double length)
{
    double at = (double)i, last = (double)size - 1, x = at * (double)size / length;

    if (s.placement == CORNERS)
        x = length > 1 ? at * last / (length - 1) : 0;
    else if (s.placement != ASYMMETRIC)
        x = (at + 0.5) * (double)size / length - (s.placement == TF_HALF_PIXEL ? 0 : 0.5);
    if (s.placement == PYTORCH && length <= 1)
        x = 0;
    x = fmin(fmax(x, 0), last);
    const double rounded[] = {x, floor(x), ceil(x), ceil(x - 0.5), floor(x + 0.5)};
    return rounded[s.rounding];
}

/* OpenCV goes by the ratio of the sizes, even where the node has scales. */
static bool samples_alike(sampling onnx, sampling opencv, int64_t size, double length)
{
    enum { MOST_COMPARED = 1 << 16 };

    for (int64_t i = 0; i < MOST_COMPARED && (double)i + 1 <= length; i++)
        if (fabs(source_of(onnx, i, size, length) - source_of(opencv, i, size, floor(length))) >
            1e-4)
            return false;
    return true;
}

static bool axis_is_resized_alike(const osg_node *node, opencv_release release, int axis)
{
    /* For an open dim: sizes without a common factor, at which unlike formulas part. */
    static const int64_t trials[] = {2, 7, 45};
    sampling onnx = {placement_of(node), rounding_of(node)};
    sampling opencv = opencv_sampling(node, release);
    const fact *scales = fact_of(osg_node_named_input(node, "scales"));
    const osg_attr *old = osg_node_attr(node, "scales");
    double scale = scales->data && scales->count == 4 ? real_at(scales, axis)
                   : old && old->count == 4           ? osg_attr_floats(old)[axis]
                                                      : 0;
    int64_t size = fixed_dim(input_fact(node, 0), axis);
    int64_t length = fixed_dim(output_fact(node, 0), axis);

    /* Computed scales may be uneven, and 5 goes by them only from the centres of pixels. */
    if (scales->count > 0 && !scales->data)
        return release < OPENCV_5 || onnx.placement == HALF_PIXEL || onnx.placement == PYTORCH;
    if (onnx.placement == OTHER || opencv.placement == OTHER || (old && scale != floor(scale)))
        return false;
    for (size_t i = 0; i < (size < 0 || length < 0 ? COUNT(trials) : 1); i++) {
        int64_t from = size < 0 ? trials[i] : size;
        int64_t to = length < 0 ? trials[(i + 1) % COUNT(trials)] : length;
        if (!samples_alike(onnx, opencv, from, scale > 0 ? (float)from * (float)scale : (double)to))
            return false;
    }
    return true;
}

static bool misresizes(const osg_node *node, opencv_release release)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    bool keeps_ratio = node->opset >= 18 && !attr_is(node, "keep_aspect_ratio_policy", "stretch");

    if (x->rank != 4 || y->rank != 4 || osg_dim_equal(x->dims[0], y->dims[0]) == NO ||
        osg_dim_equal(x->dims[1], y->dims[1]) == NO || osg_node_attr(node, "axes") || keeps_ratio ||
        attr_int(node, "antialias") || (dtype_is_integer(x->type) && rounding_of(node) == NONE) ||
        (attr_is(node, "mode", "cubic") && release < OPENCV_5))
        return true;
    return !axis_is_resized_alike(node, release, 2) || !axis_is_resized_alike(node, release, 3);
}

bool opencv_4_6_misresizes(const osg_node *node)
{
    return misresizes(node, OPENCV_4_6);
}

bool opencv_4_10_misresizes(const osg_node *node)
{
    return misresizes(node, OPENCV_4_10);
}

bool opencv_5_misresizes(const osg_node *node)
{
    return misresizes(node, OPENCV_5);
}
