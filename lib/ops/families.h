/* The families of the operator table. Each is an array that ends with a zeroed row. */
#ifndef OPS_FAMILIES_H
#define OPS_FAMILIES_H

#include "ops/table.h"

/* clang-format off */
#define FAMILIES(X) \
    /* Shapes */ \
    X(reshape_ops) \
    X(shape_ops) \
    /* Elementwise */ \
    X(arithmetic_ops) \
    X(logic_ops) \
    X(unary_ops) \
    X(activation_ops) \
    X(cast_ops) \
    X(quantize_ops) \
    X(string_ops) \
    X(tf_idf_ops) \
    \
    /* Movement and indexing */ \
    X(movement_ops) \
    X(concat_ops) \
    X(slice_ops) \
    X(gather_ops) \
    X(scatter_ops) \
    X(unique_ops) \
    X(generate_ops) \
    \
    /* Reductions and linear algebra */ \
    X(reduce_ops) \
    X(along_axis_ops) \
    X(matmul_ops) \
    X(einsum_ops) \
    X(recurrent_ops) \
    X(attention_ops) \
    X(loss_ops) \
    X(spectrum_ops) \
    \
    /* Network layers */ \
    X(convolution_ops) \
    X(pooling_ops) \
    X(normalization_ops) \
    X(resize_ops) \
    X(detection_ops) \
    X(sampling_ops) \
    \
    /* Control flow, sequences and the rest */ \
    X(control_ops) \
    X(scan_ops) \
    X(sequence_ops) \
    \
    /* Other domains */ \
    X(contrib_ops) \
    X(contrib_attention_ops) \
    X(contrib_quantized_ops) \
    X(plugin_ops) \
    X(ml_ops)
/* clang-format on */

#define DECLARE_FAMILY(family) extern const op_def family[];
FAMILIES(DECLARE_FAMILY)

#endif
