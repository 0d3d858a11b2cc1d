/* OpenCV's tables, and the forms of operators that it gets wrong. The rules flag those forms, and
 * adapt-to-opencv rewrites them, by the same conditions. The rules say which releases they hold
 * for.
 */
#ifndef TARGET_OPENCV_H
#define TARGET_OPENCV_H

#include "rewrite/opencv.h"
#include "target/rule.h"

extern const support opencv_supported[];

/* clang-format off */
#define OPENCV(name, release, version) \
    {{"opencv-" name, "The DNN module of OpenCV " release ", on the CPU.", \
      "OpenCV's rules were tried on small models, and it merges layers in more ways than they " \
      "cover: compare the answers."}, \
     {{opencv_rules, version, "OpenCV " name, opencv_supported, .was_run = true}}}
/* clang-format on */

#define OPENCV_REDUCTIONS "ReduceSum " REDUCTIONS_18
#define OPENCV_ARITHMETIC "Add Sub Mul Div"
#define OPENCV_PAIRWISE "Sum Min Max Equal Greater Less"
#define OPENCV_ABSORBERS "MatMul Pow Min Max Sum " OPENCV_ARITHMETIC
#define OPENCV_ACTIVATIONS                                                                    \
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Clip Cos Cosh Elu Erf Exp Floor "         \
    "HardSigmoid HardSwish LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid " \
    "Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"

/* OpenCV 4 holds integers in FLOAT. */
#define OPENCV_EXACT_INTEGERS ((interval){-(1 << 24) + 1, (1 << 24) - 1})

enum { OPENCV_TANH_LIMIT = 20 }; /* Tanh is 1 in FLOAT well before it */

/* opencv_elementwise.c */
bool opencv_reads_only_constants(const osg_node *node);
bool opencv_misreads_vector(const osg_node *node);
bool opencv_misbroadcasts(const osg_node *node);
bool opencv_broadcasts_several(const osg_node *node);
bool opencv_misreads_integers(const osg_node *node);
bool opencv_misreads_bytes(const osg_node *node);
bool opencv_misplaces_slopes(const osg_node *node);
bool opencv_skips_cast(const osg_node *node);
bool opencv_misfuses(const osg_node *node);
bool opencv_needs_identity(const osg_node *node); /* it is one that prevents that */
bool opencv_mistakes_gelu(const osg_node *node);
bool opencv_overflows_tanh(const osg_node *node);
bool opencv_misfuses_bias(const osg_node *node);

/* opencv_layouts.c */
bool opencv_lacks_slice(const osg_node *node);
bool opencv_lacks_steps(const osg_node *node);
bool opencv_lacks_split(const osg_node *node);
bool opencv_lacks_uneven_split(const osg_node *node);
bool opencv_lacks_gather(const osg_node *node);
bool opencv_misreads_indices(const osg_node *node);
bool opencv_lacks_unsqueeze(const osg_node *node);
bool opencv_lacks_flatten(const osg_node *node);
bool opencv_lacks_expand(const osg_node *node);
bool opencv_expands_column(const osg_node *node);
bool opencv_mistiles(const osg_node *node);
bool opencv_joins_input_in_place(const osg_node *node);
bool opencv_reduces_vector(const osg_node *node);
bool opencv_misreduces(const osg_node *node);
bool opencv_lacks_padding(const osg_node *node);
bool opencv_lacks_gemm(const osg_node *node);
bool opencv_lacks_matmul(const osg_node *node);
bool opencv_splits_softmax(const osg_node *node);
bool opencv_has_samples(const osg_node *node);

/* opencv_windows.c */
bool opencv_is_from_pytorch(const osg_node *node);
bool opencv_has_pads(const osg_node *node);
bool opencv_has_lopsided_pads(const osg_node *node);
bool opencv_lacks_lopsided_pads(const osg_node *node);
bool opencv_misplaces_pads(const osg_node *node);
bool opencv_miscounts_pads(const osg_node *node);
bool opencv_miscounts_overhang(const osg_node *node);
bool opencv_adds_window(const osg_node *node);
bool opencv_overhangs(const osg_node *node, bool with_window_dropped);
bool opencv_4_6_misresizes(const osg_node *node);
bool opencv_4_10_misresizes(const osg_node *node);
bool opencv_5_misresizes(const osg_node *node);

#endif
