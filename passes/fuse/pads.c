/* Conv(Pad(x, pads), w)  ->  Conv(x, w, pads=...), and the same for AveragePool and MaxPool. */
#include "pattern.h"
#include "rewrite/pairs.h"

#include <string.h>

/* As the `pads` attribute has them: the beginnings of the spatial axes, then their ends. */
typedef struct margins {
    int axes;
    int64_t at[2 * OSG_MAX_RANK];
} margins;

/* Whether the Pad adds known amounts to the spatial axes, and does nothing else. */
static bool read_margins(margins *m, osg_rewriter *rw, const osg_node *pad)
{
    int rank = input_fact(pad, 0)->rank;
    osg_ints pads = osg_operand_ints(rw, pad, "pads"), axes = osg_operand_ints(rw, pad, "axes");
    size_t count = axes.given ? axes.count : (size_t)rank;

    if (rank < 3 || !pads.known || (axes.given && !axes.known) || pads.count != 2 * count)
        return false;
    *m = (margins){.axes = rank - 2};
    for (size_t i = 0; i < pads.count; i++) {
        size_t entry = i < count ? i : i - count;
        int64_t axis = axes.given ? axes.at[entry] : (int64_t)entry;
        axis += axis < 0 ? rank : 0;
        if (!pads.at[i])
            continue;
        if (axis < 2 || axis >= rank || pads.at[i] < 0 || pads.at[i] > OSG_DIM_MAX)
            return false;
        m->at[(i < count ? 0 : m->axes) + axis - 2] = pads.at[i];
    }
    return true;
}

static bool read_fill(double *fill, const osg_node *pad)
{
    const osg_value *given = osg_node_named_input(pad, "constant_value");

    *fill = osg_node_attr(pad, "value") ? attr_float(pad, "value") : 0;
    return attr_is(pad, "mode", "constant") && (!given || osg_is_uniform(fill, given));
}

static bool all_are(osg_ints list, int64_t n)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.at[i] != n)
            return false;
    return true;
}

/* From opset 19, ONNX Runtime's AveragePool counts as if the pads were listed axis by axis. */
static bool is_miscounted(const osg_node *pool, const margins *total)
{
    for (int i = 0; pool->opset >= 19 && node_is(pool, "AveragePool") && i < total->axes; i++)
        if (total->at[total->axes + i] != total->at[2 * i + 1])
            return true;
    return false;
}

/* Whether the value surely has no spatial dim of 0. The output of a Conv or a pool has none. */
static bool has_area(const osg_value *value)
{
    enum { MOST_STEPS = 8 };
    const fact *x = fact_of(value);
    bool proven = true;

    for (int i = 2; i < x->rank; i++)
        proven = proven && dim_bounds(x->dims[i]).low > 0;
    for (int i = 0; !proven && i < MOST_STEPS && fact_same_shape(fact_of(value), x); i++) {
        const osg_node *node = osg_node_of(value);
        proven = node_is(node, "Conv") || node_is(node, "MaxPool") || node_is(node, "AveragePool");
        value = input_of(node, 0);
    }
    return proven;
}

/* OpenCV 4 pads both ends of a single axis alike, and counts the padding of an AveragePool by the
 * name of the model's producer. */
static bool misleads_opencv(osg_rewriter *rw, const osg_node *node, const margins *total)
{
    return ((total->axes == 1 && total->at[0] != total->at[1]) ||
            (node_is(node, "AveragePool") &&
             strcmp(osg_model_producer(rw->model), "pytorch") != 0)) &&
           opencv_may_run(rw, OPENCV_4_10);
}

/* Why the pool cannot pad by `total` itself, or NULL. */
static const char *pool_objection(osg_rewriter *rw, const osg_node *pool, const margins *total)
{
    osg_ints kernel = osg_operand_ints(rw, pool, "kernel_shape");

    if (attr_int(pool, "ceil_mode"))
        return "with ceil_mode, moving the Pad into its pads would change the last window";
    if (osg_node_output(pool, 1))
        return "its Indices output would change without the Pad";
    if (node_is(pool, "AveragePool") && !attr_int(pool, "count_include_pad") &&
        !all_are(osg_operand_ints(rw, pool, "pads"), 0))
        return "it has count_include_pad=0, so its own pads and the Pad count differently";
    if (kernel.count != (size_t)total->axes || !all_are(osg_operand_ints(rw, pool, "dilations"), 1))
        return "a dilated window could hold nothing but padding";
    for (int i = 0; i < 2 * total->axes; i++)
        if (total->at[i] >= kernel.at[i % total->axes])
            return "a window could hold nothing but padding";
    return is_miscounted(pool, total) ? "ONNX Runtime miscounts such padding from opset 19" : NULL;
}

static const char *objection(osg_rewriter *rw, const osg_node *node, const osg_node *pad,
                             double fill, const margins *total)
{
    if (!attr_is(node, "auto_pad", "NOTSET") && !attr_is(node, "auto_pad", "VALID"))
        return "auto_pad decides its padding";
    if (node_is(node, "MaxPool") && fill > least_element(input_of(pad, 0)))
        return "the Pad's value could be the maximum of a window";
    if (!node_is(node, "MaxPool") && fill != 0)
        return "the Pad's value is not 0";
    if (node_is(node, "Conv"))
        return NULL;
    return has_area(input_of(pad, 0)) ? pool_objection(rw, node, total)
                                      : "the Pad's input may be empty, which a pool refuses";
}

static osg_status fuse_pads(osg_rewriter *rw, osg_node *node)
{
    const osg_node *pad = osg_produced_by(input_of(node, 0), "Pad");
    margins total;
    double fill;

    if (!pad || !osg_rewriter_allows(rw, pad) || !read_fill(&fill, pad) ||
        !read_margins(&total, rw, pad))
        return OSG_OK;
    osg_ints own = osg_operand_ints(rw, node, "pads");
    size_t count = 2 * (size_t)total.axes;
    if (own.given && (own.count != count || !attr_is(node, "auto_pad", "NOTSET")))
        return OSG_OK;
    for (size_t i = 0; i < own.count; i++) {
        if (own.at[i] < 0 || own.at[i] > OSG_DIM_MAX)
            return OSG_OK;
        total.at[i] += own.at[i];
    }
    const char *reason = objection(rw, node, pad, fill, &total);
    if (reason)
        return osg_decline(rw, "%s", reason);
    if (misleads_opencv(rw, node, &total))
        return decline_for_opencv(rw, OPENCV_4_10, "the layer with this padding");

    if (attr_is(node, "auto_pad", "VALID"))
        osg_put_string(rw, node, "auto_pad", "NOTSET");
    if (node_is(node, "AveragePool"))
        osg_put_int(rw, node, "count_include_pad", 1);
    osg_put_ints(rw, node, "pads", total.at, count);
    osg_put_input(rw, node, 0, input_of(pad, 0));
    return osg_changed(rw, "fused Pad into %s", node->op_type);
}

const osg_pass pass_fuse_pads = {
    .version = OSG_PASS_VERSION,
    .name = "fuse-pads",
    .summary = "Move a Pad into the padding of the Conv or pool after it.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Conv AveragePool MaxPool",
    .rewrite = fuse_pads,
};
