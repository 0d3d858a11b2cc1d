/* Writes out what a node leaves to a default or to inference, where old importers fail or guess.
 *
 *     Conv<auto_pad = SAME_UPPER>(x, w)    ->    Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>
 */
#include "opset/precheck.h"
#include "target/opencv.h"

/* The attributes whose defaults old importers get wrong. */
static const char misread[] = "allowzero axis coordinate_transformation_mode epsilon mode "
                              "onesided sampling_ratio upper";

static osg_status write_defaults(osg_rewriter *rw, osg_node *node)
{
    for (const op_attr *def = node->op->attrs; def->name; def++) {
        if (def != attr_def(node, def->name) || osg_node_attr(node, def->name) ||
            !has_word(misread, def->name))
            continue;
        if (def->type == OSG_ATTR_INT)
            osg_put_int(rw, node, def->name, def->default_int);
        else if (def->type == OSG_ATTR_FLOAT)
            osg_put_float(rw, node, def->name, def->default_float);
        else
            osg_put_string(rw, node, def->name, def->default_text);
        TRY(osg_changed(rw, "wrote the default of %s", def->name));
    }
    return OSG_OK;
}

static osg_status write_tensor(osg_rewriter *rw, osg_node *node)
{
    osg_tensor *tensor = node_constant(node);

    if (!tensor || osg_node_attr(node, "value"))
        return OSG_OK;
    const char *spelling = node->attrs.at[0]->name;
    TRY(osg_node_set_tensor(node, "value", tensor));
    osg_node_remove_attr(node, spelling);
    return osg_changed(rw, "wrote the value of a Constant as a tensor");
}

static osg_status write_perm(osg_rewriter *rw, osg_node *node)
{
    int rank = input_fact(node, 0)->rank;
    int64_t perm[OSG_MAX_RANK];

    if (osg_node_attr(node, "perm") || rank < 1)
        return OSG_OK;
    for (int i = 0; i < rank; i++)
        perm[i] = rank - 1 - i;
    osg_put_ints(rw, node, "perm", perm, rank);
    return osg_changed(rw, "wrote the default of perm");
}

static osg_status write_squeezed_axes(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0);
    int64_t axes[OSG_MAX_RANK];
    size_t count = 0;
    bool known = x->rank >= 0;

    for (int i = 0; i < x->rank; i++) {
        truth is_one = osg_dim_equal(x->dims[i], dim_const(rw->pool, 1));
        known &= is_one != UNKNOWN;
        if (is_one == YES)
            axes[count++] = i;
    }
    if (!known)
        return osg_decline(rw, "which axes Squeeze removes depends on the input; "
                               "set-input-shapes may help");
    if (count)
        osg_put_ints(rw, node, "axes", axes, count);
    else
        TRY(osg_replace(rw, node, osg_node_input(node, 0)));
    return osg_changed(rw, count ? "wrote the axes of a Squeeze" : "removed a no-op Squeeze");
}

static osg_status count_axes_from_front(osg_rewriter *rw, osg_node *node)
{
    int rank = MAX(input_fact(node, 0)->rank, output_fact(node, 0)->rank);
    osg_ints axes = osg_operand_ints(rw, node, "axes");
    int64_t from_start[OSG_MAX_RANK];
    bool any = false;

    if (!axes.known || input_fact(node, 0)->rank < 0 || axes.count > OSG_MAX_RANK)
        return OSG_OK;
    for (size_t i = 0; i < axes.count; i++) {
        any |= axes.at[i] < 0;
        from_start[i] = from_front(axes.at[i], rank);
    }
    if (!any)
        return OSG_OK;
    osg_put_ints(rw, node, "axes", from_start, axes.count);
    return osg_changed(rw, "counted axes from the front");
}

static osg_status count_axis_from_front(osg_rewriter *rw, osg_node *node)
{
    int rank = input_fact(node, 0)->rank;

    if (attr_int(node, "axis") >= 0 || rank < 0)
        return OSG_OK;
    osg_put_int(rw, node, "axis", attr_int(node, "axis") + rank);
    return osg_changed(rw, "counted axis from the front");
}

static osg_status write_kernel_shape(osg_rewriter *rw, osg_node *node, int rank)
{
    int64_t kernel[OSG_MAX_RANK];

    if (osg_node_attr(node, "kernel_shape"))
        return OSG_OK;
    for (int i = 0; i < rank; i++) {
        kernel[i] = window_axis_of(node, i).kernel;
        if (kernel[i] < 1)
            return osg_decline(rw, "the kernel's shape is not fixed");
    }
    osg_put_ints(rw, node, "kernel_shape", kernel, rank);
    return osg_changed(rw, "wrote kernel_shape");
}

/* Finds the total SAME padding of an axis. Returns why it is not a constant, or NULL. */
static const char *same_padding(int64_t *total, const osg_node *node, int axis)
{
    window_axis w = window_axis_of(node, axis);
    const fact *x = input_fact(node, 0);
    bool transposed = node_is(node, "ConvTranspose");
    int64_t rest = 0;

    if (w.kernel < 1)
        return "the kernel's shape is not fixed";
    if (!transposed &&
        !osg_dim_as_int(
            &rest, dim_mod(x->dims[axis + 2], dim_const(dim_pool_of(x->dims[axis + 2]), w.stride))))
        return "the pads depend on the input's dims; set-input-shapes may help";
    *total = w.span - (rest ? rest : w.stride);
    /* ONNX Runtime does not pad for a dilation, and skips elements for a total below -1. */
    if (w.span != w.kernel || w.extra || *total < (transposed ? 0 : -1))
        return "runtimes compute different pads for this node";
    *total = MAX(*total, 0);
    return NULL;
}

static osg_status write_pads(osg_rewriter *rw, osg_node *node, int rank)
{
    bool upper = attr_is(node, "auto_pad", "SAME_UPPER");
    bool same = upper || attr_is(node, "auto_pad", "SAME_LOWER");
    int64_t pads[2 * OSG_MAX_RANK];

    if (!same && !attr_is(node, "auto_pad", "VALID"))
        return OSG_OK;
    if (osg_node_attr(node, "output_shape") || attr_int(node, "ceil_mode"))
        return osg_decline(rw, "auto_pad cannot become pads with output_shape or ceil_mode");
    for (int i = 0; i < rank; i++) {
        int64_t total = 0;
        const char *obstacle = same ? same_padding(&total, node, i) : NULL;
        if (obstacle)
            return osg_decline(rw, "auto_pad cannot become pads: %s", obstacle);
        pads[i] = upper ? total / 2 : total - total / 2;
        pads[rank + i] = total - pads[i];
    }
    osg_put_ints(rw, node, "pads", pads, 2 * (size_t)rank);
    osg_node_remove_attr(node, "auto_pad");
    return osg_changed(rw, "wrote pads for auto_pad");
}

static osg_status write_window(osg_rewriter *rw, osg_node *node)
{
    int rank = input_fact(node, 0)->rank - 2;

    if (rank < 1)
        return OSG_OK;
    TRY(write_kernel_shape(rw, node, rank));
    if (node_is(node, "AveragePool") && !osg_node_attr(node, "count_include_pad") &&
        opencv_is_from_pytorch(node)) {
        osg_put_int(rw, node, "count_include_pad", 0);
        TRY(osg_changed(rw, "wrote the default of count_include_pad"));
    }
    return write_pads(rw, node, rank);
}

static osg_status write_hidden_size(osg_rewriter *rw, osg_node *node)
{
    int64_t size = fixed_dim(input_fact(node, 2), 2);

    if (osg_node_attr(node, "hidden_size") || size < 0)
        return OSG_OK;
    osg_put_int(rw, node, "hidden_size", size);
    return osg_changed(rw, "wrote hidden_size");
}

static osg_status write_normalized_axes(osg_rewriter *rw, osg_node *node)
{
    if (osg_node_attr(node, "axes"))
        return OSG_OK;
    osg_put_ints(rw, node, "axes", (int64_t[]){0, 2, 3}, 3);
    return osg_changed(rw, "wrote the default of axes");
}

static osg_status explicit_attributes(osg_rewriter *rw, osg_node *node)
{
    if (attr_def(node, "auto_pad"))
        return write_window(rw, node);
    if (node_has(node, RECURRENT))
        return write_hidden_size(rw, node);
    if (node_is(node, "MeanVarianceNormalization"))
        return write_normalized_axes(rw, node);
    if (node_is(node, "Constant"))
        return write_tensor(rw, node);
    if (node_is(node, "Squeeze") && !osg_operand_ints(rw, node, "axes").given)
        return write_squeezed_axes(rw, node);
    if (node_is(node, "Squeeze") || node_is(node, "Unsqueeze"))
        return count_axes_from_front(rw, node);
    if (node_is(node, "Scatter") || node_is(node, "ScatterElements"))
        return count_axis_from_front(rw, node);
    return node_is(node, "Transpose") ? write_perm(rw, node) : write_defaults(rw, node);
}

const osg_pass pass_explicit_attributes = {
    .version = OSG_PASS_VERSION,
    .name = "explicit-attributes",
    .summary = "Write out default attributes that old importers require or get wrong.",
    .effect = OSG_EXACT,
    .roots = "AveragePool Constant Conv ConvInteger ConvTranspose InstanceNormalization LogSoftmax "
             "LpPool MaxPool QLinearConv Reshape Resize RoiAlign Scatter ScatterElements "
             "Softmax Squeeze Transpose Trilu Unsqueeze Upsample GRU LSTM RNN "
             "MeanVarianceNormalization STFT",
    .rewrite = explicit_attributes,
};
