/*     MatMul(a, b) + c          ->  Gemm(a, b, c)
 *     Gemm(a, Transpose(b), c)  ->  Gemm(a, b, c, transB=1)
 *
 * Only for floats: runtimes have no Gemm of integers. */
#include "weights.h"

enum { BIAS_IS_OPTIONAL_SINCE = 11 };

static const char *const transposes[] = {"transA", "transB"};

static bool is_float_product(const osg_node *node)
{
    return node && has_type(input_of(node, 0), FLOATS) && input_fact(node, 1)->rank == 2 &&
           !is_quantized(input_of(node, 0)) && !is_quantized(input_of(node, 1));
}

/* x if the value is the transposed matrix x, else NULL. */
static osg_value *transposed(osg_rewriter *rw, const osg_value *value)
{
    const osg_node *node = osg_produced_by(value, "Transpose");

    if (!node || !osg_rewriter_allows(rw, node) || input_fact(node, 0)->rank != 2)
        return NULL;
    osg_ints perm = osg_operand_ints(rw, node, "perm");
    return !perm.given || (perm.count == 2 && perm.at[0] == 1) ? input_of(node, 0) : NULL;
}

static bool absorb_transposes(osg_rewriter *rw, osg_node *gemm)
{
    bool any = false;

    for (size_t i = 0; gemm && i < 2; i++) {
        osg_value *x = transposed(rw, input_of(gemm, i));
        if (!x)
            continue;
        osg_put_int(rw, gemm, transposes[i], !attr_int(gemm, transposes[i]));
        osg_put_input(rw, gemm, i, x);
        any = true;
    }
    return any;
}

static osg_status fuse_transposes(osg_rewriter *rw, osg_node *node)
{
    osg_value *a = input_of(node, 0), *b = input_of(node, 1);

    if (!transposed(rw, a) && !transposed(rw, b))
        return OSG_OK;
    if (opencv_may_run(rw, OPENCV_4_6))
        return decline_for_opencv(rw, OPENCV_4_6, "a Gemm that transposes a computed matrix");
    if (node_is(node, "Gemm"))
        return absorb_transposes(rw, node) ? osg_changed(rw, "fused Transpose into Gemm") : OSG_OK;
    if (rw->opset < BIAS_IS_OPTIONAL_SINCE || !is_float_product(node) || fact_of(a)->rank != 2 ||
        !((osg_sole_user(a) && transposed(rw, a)) || (osg_sole_user(b) && transposed(rw, b))))
        return OSG_OK;
    osg_value *y = emit(rw, "Gemm", a, b);
    absorb_transposes(rw, osg_node_of(y));
    TRY(osg_replace(rw, node, y));
    return osg_changed(rw, "fused Transpose and MatMul into Gemm");
}

/* Whether a constant shape can give a Reshape these dims: at most one may be left as -1. */
static bool constant_shape_for(int64_t *shape, const fact *f)
{
    int unknowns = 0;

    for (int i = 0; i < f->rank; i++)
        if (!osg_dim_as_int(&shape[i], f->dims[i]) || shape[i] == 0) {
            shape[i] = -1;
            unknowns++;
        }
    return unknowns <= 1;
}

static osg_status fuse_stacked(osg_rewriter *rw, osg_node *add, const osg_node *product,
                               osg_value *bias)
{
    const fact *y = output_fact(product, 0);
    int64_t rows[2] = {-1, 0}, shape[OSG_MAX_RANK];

    if (fact_of(bias)->rank > 1)
        return OSG_OK;
    if (!osg_dim_as_int(&rows[1], input_fact(product, 1)->dims[0]) || !rows[1] ||
        !constant_shape_for(shape, y))
        return osg_decline(
            rw,
            "a Gemm would need Reshapes around it, and too few dims are fixed for their shapes");
    osg_value *a = osg_emit_reshape(rw, input_of(product, 0), rows, 2);
    osg_value *flat = emit_gemm(rw, a, input_of(product, 1), bias);
    TRY(osg_replace(rw, add, osg_emit_reshape(rw, flat, shape, y->rank)));
    return osg_changed(rw, "fused MatMul and Add into a Gemm between Reshapes");
}

static osg_node *product_without_bias(const osg_rewriter *rw, const osg_value *value)
{
    osg_node *node = osg_absorbable(rw, value, "MatMul");

    node = node ? node : osg_absorbable(rw, value, "Gemm");
    return is_float_product(node) && !input_of(node, 2) ? node : NULL;
}

static osg_status fuse_bias(osg_rewriter *rw, osg_node *add)
{
    for (size_t side = 0; side < 2; side++) {
        const osg_node *product = product_without_bias(rw, input_of(add, side));
        osg_value *bias = input_of(add, 1 - side);
        if (!product || !broadcasts_into(fact_of(bias), output_fact(product, 0)))
            continue;
        int rank = input_fact(product, 0)->rank;
        if (rank > 2 && osg_setting_bool(osg_rewriter_option(rw, "reshape")))
            return fuse_stacked(rw, add, product, bias);
        if (rank != 2)
            continue;
        osg_value *x = input_of(product, 0), *weight = input_of(product, 1);
        bool is_gemm = node_is(product, "Gemm");
        if (is_gemm ? !is_constant(bias) && opencv_may_run(rw, OPENCV_4_6)
                    : !suits_gemm(rw, weight, bias))
            return decline_for_opencv(rw, OPENCV_4_6, "a Gemm with such weights or bias");
        osg_value *y = is_gemm ? emit(rw, "Gemm", x, weight, bias) : emit_gemm(rw, x, weight, bias);
        osg_put_attrs_of(rw, osg_node_of(y), product);
        if (osg_node_attr(product, "beta"))
            osg_put_float(rw, osg_node_of(y), "beta", 1);
        TRY(osg_replace(rw, add, y));
        return osg_changed(rw, "fused %s and Add into Gemm", product->op_type);
    }
    return OSG_OK;
}

static osg_status fuse_gemm(osg_rewriter *rw, osg_node *node)
{
    return node_is(node, "Add") ? fuse_bias(rw, node) : fuse_transposes(rw, node);
}

const osg_pass pass_fuse_gemm = {
    .version = OSG_PASS_VERSION,
    .name = "fuse-gemm",
    .summary = "Turn a MatMul of matrices, with its Add and Transposes, into one Gemm.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){
            {"reshape", OSG_OPTION_BOOL, "false",
             "Also fuse where the first operand has more than two axes, between two Reshapes."},
            PORTABLE_OPTION,
            {0},
        },
    .roots = "Add MatMul Gemm",
    .rewrite = fuse_gemm,
};
