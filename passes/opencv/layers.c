/* Products, windows and norms in the forms that OpenCV's layers have. */
#include "decompose/decompose.h"
#include "forms.h"

static osg_value *transposed(osg_rewriter *rw, osg_value *x)
{
    int rank = fact_of(x)->rank;
    int64_t perm[OSG_MAX_RANK];

    for (int i = 0; i < rank; i++)
        perm[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    return emit_transpose(rw, x, perm, MAX(rank, 0));
}

static osg_value *scaled(osg_rewriter *rw, osg_value *x, float factor)
{
    return factor == 1 ? x : emit(rw, "Mul", x, osg_emit_real(rw, OSG_FLOAT, factor));
}

static osg_status rewrite_gemm(osg_rewriter *rw, osg_node *node)
{
    osg_value *a = osg_node_input(node, 0), *b = osg_node_input(node, 1);
    osg_value *c = osg_node_input(node, 2);

    a = attr_int(node, "transA") ? transposed(rw, a) : a;
    b = attr_int(node, "transB") ? transposed(rw, b) : b;
    osg_value *y = scaled(rw, emit(rw, "MatMul", a, b), attr_float(node, "alpha"));
    if (c && attr_float(node, "beta") != 0)
        y = emit(rw, "Add", y, scaled(rw, c, attr_float(node, "beta")));
    return osg_replace(rw, node, y);
}

static osg_status rewrite_matmul(osg_rewriter *rw, osg_node *node)
{
    osg_value *in[] = {osg_node_input(node, 0), osg_node_input(node, 1)};
    const fact *y = output_fact(node, 0);

    for (int i = 0; i < 2; i++) {
        const fact *f = fact_of(in[i]);
        if (!is_literal(in[i]))
            continue;
        if (f->count != f->shape[f->rank - 2] * f->shape[f->rank - 1])
            return osg_decline(rw, "its constant is a batch of matrices");
        osg_value *matrix = view_as(rw, in[i], f->dims + f->rank - 2, 2);
        if (i == 1)
            return replace_by_view(rw, node, emit(rw, "MatMul", in[0], matrix));
        osg_value *product = emit(rw, "MatMul", transposed(rw, in[1]), transposed(rw, matrix));
        return replace_by_view(rw, node, transposed(rw, product));
    }
    for (int i = 0; i < 2; i++) {
        const fact *f = fact_of(in[i]);
        dim dims[OSG_MAX_RANK];
        for (int k = 0; k < y->rank; k++)
            dims[k] = k < y->rank - 2 ? y->dims[k] : f->dims[k - y->rank + f->rank];
        if (!can_expand(f, dims, y->rank))
            return decline_open_dims(rw);
        in[i] = view_expanded(rw, in[i], dims, y->rank);
    }
    return osg_replace(rw, node, emit_again(rw, node, in, 2));
}

static osg_status rewrite_vector_product(osg_rewriter *rw, osg_node *node)
{
    osg_value *a = view_at_rank(rw, osg_node_input(node, 0), 2), *b = osg_node_input(node, 1);

    if (fact_of(b)->rank == 1)
        b = view_as(rw, b, (dim[]){fact_of(b)->dims[0], dim_const(rw->pool, 1)}, 2);
    return replace_by_view(rw, node, emit(rw, "MatMul", a, b));
}

/* The samples become further channels of one sample. */
static osg_status rewrite_samples(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0);
    dim one = dim_const(rw->pool, 1), channels = osg_dim_mul(x->dims[0], x->dims[1]);
    dim dims[] = {one, channels, one, dim_product(rw->pool, x->dims + 2, x->rank - 2)};
    osg_value *in[3] = {view_as(rw, osg_node_input(node, 0), dims, 4)};

    for (int i = 1; i < 3; i++)
        in[i] = emit(rw, "Tile", osg_node_input(node, i),
                     osg_emit_i64s(rw, &(int64_t){fixed_dim(x, 0)}, 1));
    return replace_by_view(rw, node, emit_again(rw, node, in, 3));
}

static osg_status rewrite_softmax(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0);
    int axis = front_axis(node);
    dim dims[] = {dim_product(rw->pool, x->dims, axis),
                  dim_product(rw->pool, x->dims + axis, x->rank - axis)};
    osg_value *y = emit(rw, node->op_type, view_as(rw, osg_node_input(node, 0), dims, 2));

    osg_put_int(rw, osg_node_of(y), "axis", 1);
    return replace_by_view(rw, node, y);
}

/* The reduced axes become the second of two. */
static osg_status rewrite_reduction(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    osg_ints axes = osg_operand_ints(rw, node, "axes");
    bool reduced[OSG_MAX_RANK] = {0}, is_sorted = true;
    dim dims[] = {dim_const(rw->pool, 1), dim_const(rw->pool, 1)};
    int64_t perm[OSG_MAX_RANK];
    int count = 0;

    if (axes.given != axes.known || (!axes.count && attr_int(node, "noop_with_empty_axes")))
        return osg_decline(rw, "its axes are computed, or none");
    for (size_t i = 0; i < axes.count; i++)
        reduced[from_front(axes.at[i], x->rank)] = true;
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < x->rank; i++)
            if ((reduced[i] || !axes.count) == side) {
                is_sorted &= count == i;
                perm[count++] = i;
                dims[side] = osg_dim_mul(dims[side], x->dims[i]);
            }
    osg_value *in = osg_node_input(node, 0);
    in = view_as(rw, is_sorted ? in : emit_transpose(rw, in, perm, count), dims, 2);
    osg_value *out = emit(rw, node->op_type, in);
    if (y->rank)
        osg_put_ints(rw, osg_node_of(out), "axes", &(int64_t){1}, 1);
    osg_put_int(rw, osg_node_of(out), "keepdims", y->rank > 0);
    return replace_by_view(rw, node, out);
}

static osg_value *padded(osg_rewriter *rw, const osg_node *node, osg_value *x)
{
    int rank = input_fact(node, 0)->rank;
    int64_t pads[2 * OSG_MAX_RANK] = {0};

    for (int i = 2; i < rank; i++) {
        pads[i] = window_axis_of(node, i - 2).before;
        pads[rank + i] = window_axis_of(node, i - 2).after;
    }
    osg_value *y = emit(rw, "Pad", x);
    osg_put_ints(rw, osg_node_of(y), "pads", pads, 2 * (size_t)rank);
    return y;
}

static osg_value *without_pads(osg_rewriter *rw, const osg_node *node, osg_value *x)
{
    osg_value *in[] = {x, osg_node_input(node, 1), osg_node_input(node, 2)};
    osg_value *y = emit_again(rw, node, in, node->input_count);

    if (y) {
        osg_node_remove_attr(y->producer, "pads");
        osg_node_remove_attr(y->producer, "count_include_pad");
    }
    return y;
}

static osg_status rewrite_pads(osg_rewriter *rw, osg_node *node)
{
    return osg_replace(rw, node, without_pads(rw, node, padded(rw, node, osg_node_input(node, 0))));
}

/* A Pad before the pool makes the pads count. To leave them out, the result is divided by the share
 * of each window that is input. */
static osg_status rewrite_average(osg_rewriter *rw, osg_node *node)
{
    const fact *x = input_fact(node, 0);
    int64_t plane[OSG_MAX_RANK] = {1, 1};

    if (!attr_is(node, "auto_pad", "NOTSET") || opencv_adds_window(node))
        return osg_decline(rw, "it has auto_pad, or a window past the input");
    osg_value *y = without_pads(rw, node, padded(rw, node, osg_node_input(node, 0)));
    if (attr_int(node, "count_include_pad"))
        return osg_replace(rw, node, y);
    for (int i = 2; i < x->rank; i++)
        if ((plane[i] = fixed_dim(x, i)) < 0)
            return decline_open_dims(rw);
    osg_value *ones =
        emit(rw, "Expand", osg_emit_real(rw, OSG_FLOAT, 1), osg_emit_i64s(rw, plane, x->rank));
    return osg_replace(rw, node,
                       emit(rw, "Div", y, without_pads(rw, node, padded(rw, node, ones))));
}

static osg_status round_down(osg_rewriter *rw, osg_node *node)
{
    if (opencv_overhangs(node, false) || node->output_count > 1)
        return osg_decline(rw, "it needs ceil_mode for some axis or size");
    osg_value *y = emit_again(rw, node, (osg_value *[]){osg_node_input(node, 0)}, 1);
    osg_put_int(rw, osg_node_of(y), "ceil_mode", 0);
    return osg_replace(rw, node, y);
}

/* The pads of a ConvTranspose crop its result. */
static osg_status rewrite_crops(osg_rewriter *rw, osg_node *node)
{
    if (osg_node_attr(node, "output_shape"))
        return osg_decline(rw, "it has output_shape");
    osg_value *y = without_pads(rw, node, osg_node_input(node, 0));
    for (int i = 2; i < input_fact(node, 0)->rank; i++) {
        window_axis w = window_axis_of(node, i - 2);
        if (w.before || w.after)
            y = view_slice(rw, y, i, w.before, w.after ? -w.after : INT32_MAX);
    }
    return osg_replace(rw, node, y);
}

const form layer_forms[] = {
    {"products", "Gemm", opencv_lacks_gemm, rewrite_gemm, SIZES_KNOWN | FLOATS_ONLY | MAY_ROUND},
    {"products", "MatMul", opencv_lacks_matmul, rewrite_matmul, SIZES_KNOWN},
    {"vectors", "MatMul", opencv_misreads_vector, rewrite_vector_product, SIZES_KNOWN},
    {"sums", OPENCV_REDUCTIONS, opencv_reduces_vector, rewrite_reduction, SIZES_KNOWN},
    {"reductions", OPENCV_REDUCTIONS, opencv_misreduces, rewrite_reduction, SIZES_KNOWN},
    {"samples", "InstanceNormalization", opencv_has_samples, rewrite_samples, SIZES_KNOWN},
    {"softmaxes", "Softmax LogSoftmax Hardmax", opencv_splits_softmax, rewrite_softmax,
     SIZES_KNOWN},
    {"pads", "Conv", opencv_lacks_lopsided_pads, rewrite_pads},
    {"crops", "ConvTranspose", opencv_has_lopsided_pads, rewrite_crops},
    {"windows", "AveragePool MaxPool", opencv_adds_window, round_down},
    {"averages", "AveragePool", opencv_miscounts_pads, rewrite_average, FLOATS_ONLY | MAY_ROUND},
    {"overhangs", "AveragePool", opencv_miscounts_overhang, rewrite_average, FLOATS_ONLY},
    {"resizes-4.6", "Resize", opencv_4_6_misresizes, decompose_resize},
    {"resizes-4.10", "Resize", opencv_4_10_misresizes, decompose_resize},
    {"resizes-5", "Resize", opencv_5_misresizes, decompose_resize},
    {0},
};
