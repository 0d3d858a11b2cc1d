/* What OpenCV's DNN module says, from runs of 4.6, 4.10 and 5.0 and from users' reports. */
#include "known.h"

#define FIX_OR_UPGRADE                                                                         \
    "fix rewrites such nodes for this release; fix symbolic input dims with set-input-shapes " \
    "first. A newer OpenCV may take the model as it is."

const known_error opencv_errors[] = {
    {"missing-operator",
     {"Can't create layer", "Unknown layer type"},
     "This OpenCV has no layer for the operator.",
     "writes the operators that have an equivalent with simpler ones. For others, fix --cut keeps "
     "the part that can run. OpenCV 5 has many more.",
     .pass = "decompose",
     .findings = MISSING},
    {"open-dims",
     {"dynamic 'zero' shapes are not supported", "!isDynamicShape", "dstTotal != 0",
      "inpShape[i] > 0", "!hasDynamicShapes"},
     "The input has symbolic dims. OpenCV 4 computes shapes while it loads, and takes each such "
     "dim for 0.",
     "Fix the input's size with set-input-shapes, then run fix, which folds the shape arithmetic.",
     .suggests_check = true},
    {"computed-operand",
     {"not found in const blobs", "constBlobs.find(", "non-constant shapes are not supported"},
     "OpenCV needs a constant for this input, and the model computes it.",
     "stores the value if it does not depend on input data. Where it depends on symbolic dims, run "
     "set-input-shapes first.",
     .pass = "fold-constants",
     .findings = "computed-operand"},
    {"unfolded-constant",
     {"inputs.size() in function", "(inputs.size()) in", "inputs.size() > 0 in function"},
     "The node has only constants for inputs, as an Identity of a weight has, and OpenCV makes a "
     "layer without inputs of it.",
     "stores the result in place of the node.",
     .pass = "fold-constants",
     .findings = "unfolded-constant"},
    {"implicit-attribute",
     {"kernel_size (or kernel_h and kernel_w) not specified", "Required argument \""},
     "The node leaves out an attribute that ONNX makes optional and OpenCV needs, such as Conv's "
     "kernel_shape.",
     "writes the missing attribute into the node.",
     .pass = "explicit-attributes",
     .findings = "implicit-attribute"},
    {"attribute-as-input",
     {"node_proto.input_size() == ", "inputs.size() == 1 in function", "(inputs.size() == 1) in"},
     "The node has more or fewer inputs than this OpenCV reads. Newer opsets give as inputs what "
     "were attributes, such as Clip's bounds or Split's sizes.",
     FIX_OR_UPGRADE,
     .suggests_fix = true},
    {"broadcast",
     {"start <= (int)shape.size()", "shape[i] == 1 || outShape[i] == 1",
      "in function 'findCommonShape", "Broadcast is not supported", "inputs[0][j] == inputs[i][j]"},
     "An elementwise operator broadcasts in a way that this OpenCV lacks, as in YOLO's head before "
     "OpenCV 4.7; or the blob is not of the model's size.",
     FIX_OR_UPGRADE,
     .suggests_fix = true},
    {"baked-size",
     {"== maskTotal", "Can't infer a dim denoted by -1", "computeShapeByReshapeMask"},
     "A Reshape holds the size and batch of the export, and the blob has others; or this OpenCV "
     "computed a wrong shape before it, as 4.6 does in YOLO's head.",
     "Give blobFromImage the input size that inspect shows, or change that with set-input-shapes "
     "or dynamic-batch. If the size is right, run fix.",
     .suggests_fix = true},
    {"wrong-channels",
     {"Number of input channels should be multiple of", "inpCn % ngroups == 0"},
     "A Conv gets other channels than its weights have. Usually the blob is NCHW and the model "
     "NHWC, or one is grey and the other in colour.",
     "Give the input in the shape that inspect shows. preprocess can put the transposition into "
     "the model.",
     .suggests_check = true},
    {"shapes-conflict",
     {"Inconsistent shape for ConcatLayer", "curShape.size() == outputs[0].size()",
      "srcMat.cols == weights.cols"},
     "The shapes that reach this node do not fit. The input has symbolic dims, which OpenCV 4 "
     "takes for 0, or the blob has a size that the model does not take.",
     "Fix the input's size with set-input-shapes, run fix, and give a blob of that size.",
     .suggests_check = true},
    {"unsupported-type",
     {"Unsupported data type: ", "Unsupported type in function 'getLayerParams", "getTypes"},
     "OpenCV lacks this element type here. OpenCV 4 computes in FLOAT, and reads few other types "
     "of weights.",
     "Start from a FLOAT export, or make one of a FLOAT16 model with convert-fp32, and run fix.",
     .suggests_fix = true},
    {"unsupported-form",
     {"indexMat.total() == 1", "only supports steps = 1", "interpolation == \"nearest\"",
      "The function/feature is not implemented) Unsupported", "Input node with name"},
     "OpenCV has the operator, but not in this form, such as a Gather of several indices or a "
     "Slice with steps.",
     FIX_OR_UPGRADE,
     .suggests_fix = true,
     .is_vague = true},
    {"unreadable-model",
     {"Unsupported format or combination of formats"},
     "The file is not a whole ONNX model. Usually the download is incomplete or a Git LFS pointer, "
     "or the file is of another format.",
     "Compare its size with the source's, and download or export it again.",
     .with = {"Failed to parse ONNX model"},
     .suggests_check = true},
    {"wrong-input",
     {"Requested blob \"", "empty name can only be used to set input", "!ssize.empty()",
      "!image.empty()"},
     "The program gives an empty image, or names an input or output that the model lacks.",
     "Check that imread found the image, and give setInput and forward the names that inspect "
     "shows.",
     .outside_model = true},
    {"no-gpu-backend",
     {"was not built with CUDA backend", "preferableBackend != DNN_BACKEND_CUDA",
      "No CUDA support"},
     "This OpenCV was built without CUDA, as pip's and Debian's are, or the backend and the target "
     "do not fit each other.",
     "Build OpenCV with WITH_CUDA and OPENCV_DNN_CUDA and set both backend and target to CUDA, or "
     "stay on the CPU.",
     .outside_model = true,
     .in_warnings = true,
     .is_last_resort = true},
    {0},
};
