/* The operators that OpenCV imports, with the attributes that it reads. */
#include "target/opencv.h"

#define V4_10 .since = OPENCV_4_10
#define V5 .since = OPENCV_5

#define WINDOW "auto_pad dilations kernel_shape pads strides"
#define SINGLE (ONLY(OSG_FLOAT) | ONLY(OSG_FLOAT16))
#define COMMON (SINGLE | INDEX_INTS | BYTE_INTS | ONLY(OSG_BOOL))

/* OpenCV 4 turns every input into FLOAT, so only 5 has types. Its layers for floats get FLOAT16 as
 * FLOAT. */
const support opencv_supported[] = {
    {OPENCV_ACTIVATIONS, .attrs = "alpha beta bias gamma lambd min max"},
    {OPENCV_ARITHMETIC " " OPENCV_PAIRWISE " Pow PRelu Identity Not Shape"},
    {"ArgMax ArgMin " OPENCV_REDUCTIONS, .attrs = "axes axis keepdims select_last_index"},
    {"AveragePool MaxPool", .attrs = WINDOW " ceil_mode count_include_pad", RANKS(3, 5)},
    {"BatchNormalization InstanceNormalization", .attrs = "epsilon momentum", RANKS(2, 5)},
    {"Cast", .attrs = "to saturate"},
    {"Concat Flatten Gather LogSoftmax Softmax", .attrs = "axis"},
    {"Constant ConstantOfShape", .attrs = "*"},
    {"Conv", .attrs = WINDOW " group", RANKS(3, 5)},
    {"ConvTranspose", .attrs = WINDOW " group output_padding", RANK(4)},
    {"CumSum", .attrs = "exclusive reverse"},
    {"DepthToSpace SpaceToDepth", .attrs = "blocksize mode"},
    {"Dropout", .attrs = "ratio seed"},
    {"Expand MatMul"},
    {"Gemm", .attrs = "alpha beta transA transB"},
    {"GlobalAveragePool GlobalMaxPool", .ranks = RANKS(3, 4)},
    {"GRU", .attrs = "direction hidden_size layout linear_before_reset"},
    {"LRN", .attrs = "alpha beta bias size", RANK(4)},
    {"LSTM", .attrs = "direction hidden_size"},
    {"MaxUnpool", .attrs = "kernel_shape strides", RANK(4)},
    {"Pad", .attrs = "mode pads value"},
    {"Reshape", .attrs = "allowzero"},
    {"Resize Upsample", .attrs = "*"}, /* opencv_windows.c compares where they sample */
    {"Slice Squeeze Unsqueeze", .attrs = "axes starts ends"},
    {"Split", .attrs = "axis num_outputs split"},
    {"Transpose", .attrs = "perm"},
    {"ImageScaler", .attrs = "bias scale"},

    {"GreaterOrEqual LessOrEqual Tile Where", V4_10},
    {"Einsum", .attrs = "equation", V4_10},
    {"GatherElements Scatter ScatterElements ScatterND", .attrs = "axis reduction", V4_10},
    {"Gelu", .attrs = "approximate", V4_10},
    {"GroupNormalization", .attrs = "epsilon num_groups", V4_10},
    {"LayerNormalization", .attrs = "axis epsilon", V4_10},
    {"LSTM", .attrs = "layout", V4_10},
    {"Mod", .attrs = "fmod", V4_10},
    {"QuantizeLinear DequantizeLinear", .attrs = "axis", V4_10},
    {OPENCV_REDUCTIONS, .attrs = "noop_with_empty_axes", V4_10},

    {"Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid "
     "HardSwish LeakyRelu Log Mish Neg PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin "
     "Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu",
     FLOATS, V5},
    {"Attention AveragePool BatchNormalization Conv ConvTranspose DepthToSpace Gemm "
     "GlobalAveragePool GlobalMaxPool GridSample GroupNormalization GRU Hardmax "
     "InstanceNormalization LayerNormalization LogSoftmax LpNormalization LRN LSTM MatMul MaxPool "
     "MaxUnpool Resize RMSNormalization RoiAlign RotaryEmbedding Softmax SpaceToDepth Upsample",
     SINGLE, V5},
    {"Clip GatherND", FLOATS | BYTE_INTS | ONLY(OSG_INT32), V5},
    {"GatherND", ONLY(OSG_INT64), V5},
    {"GatherElements Scatter ScatterElements ScatterND", COMMON, V5},
    {"ArgMax ArgMin", SINGLE | INDEX_INTS | BYTE_INTS, V5},
    {OPENCV_REDUCTIONS, COMMON | FLOATS, V5},
    {"CumSum", FLOATS | INDEX_INTS, V5},
    {"Einsum Det DFT", FLOATS, V5},
    {"Trilu", .attrs = "upper", V5},
    {"DequantizeLinear", BYTE_INTS | ONLY(OSG_INT32), "block_size", V5},
    {"QuantizeLinear", SINGLE, "block_size output_dtype", V5},
    {"QLinearConv", BYTE_INTS, WINDOW " group", V5},
    {"QLinearMatMul", ONLY(OSG_UINT8), V5},
    {"And Or Xor BitwiseAnd BitwiseOr BitwiseXor BitwiseNot IsNaN Mean NonZero Range Size", V5},
    {"AffineGrid", .attrs = "align_corners", V5},
    {"Attention", .attrs = "is_causal kv_num_heads q_num_heads scale softcap", V5},
    {"BitShift", .attrs = "direction", V5},
    {"BlackmanWindow HammingWindow HannWindow", .attrs = "periodic", V5},
    {"CenterCropPad", .attrs = "axes", V5},
    {"ConvTranspose", .attrs = "output_shape", RANKS(3, 5), V5},
    {"DFT", .attrs = "axis inverse onesided", V5},
    {"EyeLike", .attrs = "dtype k", V5},
    {"GatherND", .attrs = "batch_dims", V5},
    {"GridSample", .attrs = "align_corners mode padding_mode", RANKS(4, 5), V5},
    {"Hardmax OneHot", .attrs = "axis", V5},
    {"If", .attrs = "*", V5}, /* it imports Loop too, but most end the process */
    {"IsInf", .attrs = "detect_negative detect_positive", V5},
    {"LpNormalization", .attrs = "axis p", V5},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", .attrs = "ignore_index reduction", V5},
    {"NonMaxSuppression", .attrs = "center_point_box", V5},
    {"RMSNormalization", .attrs = "axis epsilon", V5},
    {"RoiAlign",
     .attrs = "coordinate_transformation_mode output_height output_width sampling_ratio "
              "spatial_scale",
     V5},
    {"RotaryEmbedding", .attrs = "interleaved num_heads rotary_embedding_dim", V5},
    {"Shape", .attrs = "start end", V5},
    {"TopK", .attrs = "axis k largest sorted", V5},
    {"Unique", .attrs = "axis sorted", V5},
    {NULL},
};
