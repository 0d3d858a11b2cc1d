#include "builtin.h"

#include <onnxsurgeon/recipe.h>

/* clang-format off */
#define PASSES(X) \
    /* For a target */ \
    X(pass_fold_constants) \
    X(pass_static_pads) \
    X(pass_flatten_to_reshape) \
    X(pass_cast_operands) \
    X(pass_widen_types) \
    X(pass_repair_qdq) \
    X(pass_remove_masked_indexing) \
    X(pass_bound_loops) \
    X(pass_name_dims) \
    X(pass_cast_to_kernels) \
    X(pass_transpose_gemm_weights) \
    X(pass_adapt_to_opencv) \
    X(pass_unroll_rnns) \
    X(pass_unique_node_names) \
    \
    /* Opsets and old importers */ \
    X(pass_set_opset) \
    X(pass_decompose) \
    X(pass_explicit_attributes) \
    X(pass_trim_inputs) \
    \
    /* Shapes and types */ \
    X(pass_dynamic_batch) \
    X(pass_static_shapes) \
    X(pass_narrow_int64) \
    X(pass_set_input_shapes) \
    X(pass_infer_shapes) \
    \
    /* Surgery */ \
    X(pass_extract) \
    X(pass_add_inputs) \
    X(pass_remove_inputs) \
    X(pass_freeze_inputs) \
    X(pass_reorder_inputs) \
    X(pass_add_outputs) \
    X(pass_remove_outputs) \
    X(pass_reorder_outputs) \
    X(pass_rename_tensors) \
    X(pass_remove_nodes) \
    X(pass_replace_nodes) \
    X(pass_replace_region) \
    X(pass_set_attributes) \
    X(pass_set_metadata) \
    X(pass_preprocess) \
    X(pass_prepend_model) \
    X(pass_append_model) \
    X(pass_append_argmax) \
    X(pass_append_nms) \
    X(pass_append_softmax) \
    X(pass_deepstream_outputs) \
    X(pass_convert_fp16) \
    X(pass_convert_fp32) \
    X(pass_quantize_int8) \
    X(pass_store_weights) \
    \
    /* Cleaning up */ \
    X(pass_inline_functions) \
    X(pass_dissolve_sequences) \
    X(pass_remove_dead_code) \
    X(pass_remove_no_ops) \
    X(pass_remove_zero_addends) \
    X(pass_remove_expands) \
    X(pass_merge_casts) \
    X(pass_merge_duplicates) \
    X(pass_merge_weights) \
    \
    /* Chains of shape and layout operators */ \
    X(pass_fold_shape_operands) \
    X(pass_shorten_shape_arithmetic) \
    X(pass_remove_float_detours) \
    X(pass_merge_reshapes) \
    X(pass_merge_transposes) \
    X(pass_cancel_layouts) \
    X(pass_merge_slices) \
    X(pass_merge_concats) \
    X(pass_siblings_to_split) \
    X(pass_hoist_over_split) \
    X(pass_simplify_gathers) \
    X(pass_merge_reductions) \
    X(pass_merge_sums) \
    \
    /* Fusions */ \
    X(pass_fuse_norms) \
    X(pass_fuse_activations) \
    X(pass_merge_clips) \
    X(pass_fuse_pads) \
    X(pass_einsum_to_matmul) \
    X(pass_fuse_gemm) \
    X(pass_flatten_matmuls) \
    X(pass_merge_matmuls) \
    X(pass_fuse_batch_norm) \
    X(pass_fuse_scales) \
    X(pass_merge_factors)
/* clang-format on */

#define DECLARE(pass) extern const osg_pass pass;
PASSES(DECLARE)

#define LIST(pass) &pass,
static const osg_pass *const builtin_passes[] = {PASSES(LIST) NULL};

osg_status osg_context_new(osg_context **out, const osg_allocator *allocator)
{
    return context_new(out, allocator, builtin_passes, builtin_recipes);
}

const char *osg_builtin_recipe_name(size_t index)
{
    const builtin_recipe *recipe = builtin_recipes;

    for (; index && recipe->name; index--)
        recipe++;
    return recipe->name;
}
