/* What TensorRT is known to import. An attribute is listed if the importer reads it, if it changes
 * no result, or if a rule of its own says which values fail. */
#include "target/tensorrt.h"

/* DOUBLE is computed as FLOAT. Rules keep BFLOAT16 out of a model for TensorRT 8. */
#define REAL (FLOATS | BFLOAT)
#define NUMERIC (REAL | INDEX_INTS)
#define TRUTH ONLY(OSG_BOOL)
#define MOVABLE (NUMERIC | TRUTH)
#define INT8 ONLY(OSG_INT8)

#define WINDOW "auto_pad dilations kernel_shape pads strides"
#define RECURRENCE "activation_alpha activation_beta activations clip direction hidden_size layout"
#define SHUFFLES "Expand Flatten Reshape Slice Split Squeeze Tile Transpose Unsqueeze"
#define GATHERS "Gather GatherElements GatherND"
#define SCATTERS "Scatter ScatterElements ScatterND"
#define COMPARISONS "Equal Greater GreaterOrEqual Less LessOrEqual"

const support tensorrt_support[] = {
    /* TensorRT 8.2 */
    {"Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNaN Log Mean Reciprocal Relu "
     "Round Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh MatMul PRelu GlobalAveragePool "
     "GlobalMaxPool",
     REAL},
    {"Celu Elu HardSigmoid LeakyRelu Selu ThresholdedRelu", REAL, "alpha beta gamma"},
    {"ImageScaler ParametricSoftplus ScaledTanh", REAL, "alpha beta bias scale"},
    {"Abs Neg Sign Max Min Sum", NUMERIC},
    {"Add Sub Mul Div " COMPARISONS, NUMERIC, "broadcast"},
    {"Pow", REAL, "broadcast"},
    {"Equal And Or Not", TRUTH, "broadcast"},
    {"Clip", NUMERIC, "min max"},
    {"Range", ONLY(OSG_FLOAT) | ONLY(OSG_DOUBLE) | INDEX_INTS},
    {"CumSum", NUMERIC, "exclusive reverse"},
    {"ReduceL1 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare", NUMERIC},
    {"ReduceL2 ReduceLogSum ReduceLogSumExp", REAL},
    {"ReduceSum " REDUCTIONS_18, 0, "axes keepdims noop_with_empty_axes"},
    {"ArgMax ArgMin", REAL, "axis keepdims select_last_index", RANKS_FROM(2)},
    {"TopK", REAL, "axis k largest sorted"},
    {"Softmax LogSoftmax", REAL, "axis"},
    {"Gemm", REAL, "alpha beta broadcast transA transB"},
    {"Einsum", REAL, "equation"},
    {"Conv", REAL, "group " WINDOW, RANKS(3, 5)},
    {"ConvTranspose", FLOATS, "group output_padding output_shape " WINDOW, RANKS(3, 5)},
    {"AveragePool MaxPool", REAL, "ceil_mode count_include_pad storage_order " WINDOW, RANKS(3, 5)},
    {"LpPool", FLOATS, "p " WINDOW, RANKS(3, 5)},
    {"GlobalLpPool LpNormalization", FLOATS, "axis p"},
    {"BatchNormalization", REAL, "epsilon is_test momentum training_mode"},
    {"InstanceNormalization", FLOATS, "epsilon", RANKS(3, 5)},
    {"LRN", REAL, "alpha beta bias size", RANKS_FROM(4)},
    {"Dropout", REAL, "is_test ratio seed"},
    {"RNN", REAL, RECURRENCE},
    {"GRU LSTM", FLOATS, "input_forget linear_before_reset " RECURRENCE},
    {"Resize Upsample", REAL,
     "antialias axes coordinate_transformation_mode cubic_coeff_a extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode scales"},
    {SHUFFLES " Concat", MOVABLE, "allowzero axes axis ends num_outputs perm split starts"},
    {"Pad", MOVABLE, "mode pads value"},
    {"DepthToSpace SpaceToDepth", NUMERIC, "blocksize mode"},
    {GATHERS, NUMERIC, "axis batch_dims"},
    {SCATTERS, MOVABLE, "axis reduction"},
    {"ReverseSequence", MOVABLE, "batch_axis time_axis"},
    {"EyeLike", MOVABLE, "dtype k"},
    {"Identity Shape Size Cast", MOVABLE | BYTE_INTS, "end saturate start to"},
    {"Constant ConstantOfShape Where If Loop", 0, "*"},
    {"Scan", 0,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
    {"RandomUniform RandomUniformLike", 0, "dtype high low seed shape"},
    {"QuantizeLinear DequantizeLinear", 0, "axis"},
    {"NonMaxSuppression", FLOATS, "center_point_box", .through = TRT_11},

    /* The plugins that come with TensorRT. The parser finds one by its name alone. */
    {"EfficientNMS_TRT PyramidROIAlign_TRT", 0, "*", .through = TRT_11, .domain = "*"},
    {"BatchedNMS_TRT BatchedNMSDynamic_TRT EfficientNMS_ONNX_TRT", 0, "*", .through = TRT_10_16,
     .domain = "*"},
    {"ROIAlign_TRT", 0, "*", .since = TRT_8_5, .through = TRT_11, .domain = "*"},

    {"HardSwish", FLOATS, .since = TRT_8_4},
    {"Shrink", NUMERIC, "bias lambd", .since = TRT_8_4},
    {"Xor", TRUTH, .since = TRT_8_4},

    {"GridSample", REAL, "align_corners mode padding_mode", RANK(4), TRT_8_5},
    {"MeanVarianceNormalization", REAL, "axes", .since = TRT_8_5},
    {"Mod", NUMERIC, "fmod", .since = TRT_8_5},
    {"NonZero", MOVABLE, .since = TRT_8_5, .through = TRT_11},
    {"OneHot", NUMERIC, "axis", .since = TRT_8_5},
    {"RandomNormal RandomNormalLike", 0, "dtype mean scale seed shape", .since = TRT_8_5},
    {"RoiAlign", FLOATS,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     .since = TRT_8_5},
    {"Trilu", MOVABLE, "upper", .since = TRT_8_5},
    {GATHERS, TRUTH, .since = TRT_8_5},
    {"Resize", 0, "exclude_outside", .since = TRT_8_5},
    {"Resize Upsample", INDEX_INTS, .since = TRT_8_5, .through = TRT_11},

    {"GroupNormalization", REAL, "epsilon num_groups stash_type", RANKS_FROM(3), TRT_8_6},
    {"LayerNormalization", REAL, "axis epsilon stash_type", .since = TRT_8_6},
    {"IsInf", REAL, "detect_negative detect_positive", .since = TRT_8_6},
    {"ArgMax ArgMin TopK", INDEX_INTS, .since = TRT_8_6},

    {"CastLike", MOVABLE | BYTE_INTS, "saturate", .since = TRT_10},
    {"DeformConv", FLOATS, "dilations group kernel_shape offset_group pads strides", RANKS(3, 4),
     TRT_10, TRT_11},
    {"Gelu Hardmax", REAL, "approximate axis", .since = TRT_10},
    {"Mish", FLOATS, .since = TRT_10},
    {"LpPool", 0, "ceil_mode", .since = TRT_10},
    {"QuantizeLinear DequantizeLinear", 0, "block_size output_dtype", .since = TRT_10},

    {"BlackmanWindow HammingWindow HannWindow", 0, "periodic", .since = TRT_10_9},
    {"STFT", REAL, "onesided", .since = TRT_10_9},

    {"Pow", INDEX_INTS, .since = TRT_10_13},

    {"Attention", REAL, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale", RANK(4),
     TRT_10_16},
    {"RMSNormalization", REAL, "axis epsilon stash_type", .since = TRT_10_16},
    {"RotaryEmbedding", REAL, "interleaved num_heads rotary_embedding_dim", .since = TRT_10_16},
    {"TensorScatter", REAL, NULL, RANK(4), TRT_10_16},

    {"Swish", REAL, "alpha", .since = TRT_11},

    {"Abs Neg Sign Add Sub Mul Div Max Min Clip Shrink ArgMax ArgMin TopK ReduceMax ReduceMin "
     "MaxPool Resize Upsample Concat Pad DepthToSpace SpaceToDepth ReverseSequence EyeLike "
     "Trilu " COMPARISONS " " SHUFFLES " " GATHERS " " SCATTERS,
     INT8, .since = RTX_1_7},
    {"Relu", INT8 | ONLY(OSG_INT64), .since = RTX_1_7},
    {"Equal", ONLY(OSG_UINT8), .since = RTX_1_7},
    {"InstanceNormalization", BFLOAT, .since = RTX_1_7},
    {"Attention", .ranks = RANK(3), .since = RTX_1_7},
    {"GridSample", .ranks = RANK(5), .since = RTX_1_7},
    {NULL},
};
