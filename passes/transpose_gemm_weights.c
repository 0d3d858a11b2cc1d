/* Gives Gemm its constant weights in the one layout that OpenCV 4.6 reads correctly.
 *
 *     y = Gemm(x, w)    ->    y = Gemm<transB = 1>(x, Transpose(w))
 *
 * fold-constants then removes the Transpose. */
#include "rewrite/emit.h"
#include "rewrite/match.h"

static osg_status transpose_gemm_weights(osg_rewriter *rw, osg_node *node)
{
    static const int64_t swap[] = {1, 0};
    osg_value *weights = osg_node_input(node, 1);

    if (attr_int(node, "transB") || !is_constant(weights))
        return OSG_OK;
    osg_put_input(rw, node, 1, emit_transpose(rw, weights, swap, COUNT(swap)));
    osg_put_int(rw, node, "transB", 1);
    return osg_changed(rw, "transposed the weights of a Gemm");
}

const osg_pass pass_transpose_gemm_weights = {
    .version = OSG_PASS_VERSION,
    .name = "transpose-gemm-weights",
    .summary = "Write each Gemm that has constant weights with transB=1.",
    .effect = OSG_EXACT,
    .roots = "Gemm",
    .rewrite = transpose_gemm_weights,
};
