/* The parser's lines are from onnx-tensorrt 8.2 to 10.1, and nvinfer's from DeepStream's sources.
 * The builder is closed, so its lines are as users have reported them. */
#include "known.h"

#define FOLDS_SHAPE                                                                          \
    "removes the computation if it depends on fixed dims alone. Where the input's dims are " \
    "symbolic, run set-input-shapes first."
#define MATRIX_CAUSE                                                                               \
    "A shape is computed through a 2-D tensor, which TensorRT before 8.5 does not allow in shape " \
    "arithmetic."

const known_error matrix_shape = {
    .code = "shape-tensor-rank",
    .phrases = {"must have 0 or 1 reshape dimensions", "rank == 0 || rank == 1"},
    .cause = MATRIX_CAUSE,
    .pass = "fold-constants",
    .cure = FOLDS_SHAPE,
    .seen_on = "tensorrt-8.4",
    .findings = "shape-tensor-rank",
};

const known_error matrix_pads = {
    .code = "shape-tensor-rank",
    .cause = MATRIX_CAUSE
    " PyTorch exports F.pad that way: it reorders the pads through a Reshape to [-1, 2].",
    .pass = "static-pads",
    .cure = "makes the pads constant, or computes them with 1-D tensors if they vary.",
    .seen_on = "tensorrt-8.4",
    .findings = "shape-tensor-rank",
};

static const known_error shape_operator = {
    .code = "shape-tensor-type",
    .phrases = {"cannot be used to compute a shape tensor", "shape tensor must have type Int32"},
    .cause = "A shape is computed with an operator or a type that TensorRT does not allow in "
             "shapes, such as Floor on floats.",
    .pass = "fold-constants",
    .cure = FOLDS_SHAPE,
    .seen_on = "tensorrt-8.2",
    .findings = "shape-tensor-type shape-tensor-size",
};

const known_error baked_batch = {
    .code = "baked-batch",
    .phrases = {"reshape would change volume", "reshape changes volume",
                "reshape wildcard -1 has no integer solution"},
    .cause = "The engine is built for another batch than the one that the export wrote into a "
             "Reshape or a Flatten. nvinfer sets the input's batch to batch-size after parsing; "
             "trtexec without shape flags keeps the export's, and passes.",
    .pass = "dynamic-batch",
    .cure = "makes the batch symbolic from the inputs to the outputs. Exporting at the larger "
            "batch only moves the error, since nvinfer also runs smaller ones.",
    .seen_on = "deepstream-6.1.1",
    .findings = "mixed-samples baked-batch static-batch",
};

const known_error baked_size = {
    .code = "baked-size",
    .cause = "A Reshape's shape holds a dim, other than the batch, that does not fit the input "
             "which the engine is built for.",
    .cure = "No pass knows what the model should do at another size. Build the engine for the size "
            "of the export, or export again at the size that you need.",
};

const known_error skipped_flatten = {
    .code = "flatten-skipped",
    .cause = "The parser of TensorRT 8.2 to 8.4.1 skips a Flatten whose input has rank 2 or less, "
             "whatever its axis. The nodes after it get the wrong shape, and a later Reshape is "
             "the first to notice.",
    .pass = "flatten-to-reshape",
    .cure = "writes each Flatten as a Reshape with the shape that its axis needs. Reshape(0, -1) "
            "everywhere would repeat the fault.",
    .seen_on = "tensorrt-8.2",
    .findings = "flatten-skipped",
};

#define WHY_NO_PASS_HELPS                                                                          \
    "No pass can cure such a Reshape: under an implicit batch each sample is computed alone, and " \
    "no "                                                                                          \
    "operator can move data between samples. Do that step outside the model, or use TensorRT 7 "   \
    "or later, whose parser has an explicit batch."

const known_error implicit_batch = {
    .code = "implicit-batch",
    .phrases = {"get_shape_size(new_shape) == get_shape_size("},
    .cause = "Before TensorRT 7 the batch is implicit: the parser drops dim 0 from a Reshape's "
             "input and shape, and demands that the rest has the same volume. A Reshape that "
             "changes dim 0 mixes samples, and fails.",
    .cure = WHY_NO_PASS_HELPS,
};

#define PRINT_THE_ERRORS                                                             \
    "Test the result of parser.parse(), print parser.get_error(i) for each i below " \
    "parser.num_errors, and explain that log."

/* On a TensorRT that is older than 7, or whose version is not known. */
const known_error hidden_error = {
    .code = "hidden-error",
    .phrases = {"'NoneType' object has no attribute 'serialize'",
                "'NoneType' object has no attribute 'create_execution_context'",
                "'NoneType' object has no attribute 'get_binding",
                "'NoneType' object has no attribute 'num_bindings'",
                "'NoneType' object does not support the context manager protocol",
                "AttributeError: __enter__", "engine is None", "engine: None",
                "engine returns None", "engine returned None"},
    .cause = "The engine is None, and the script did not print why. Before TensorRT 7, a common "
             "reason is a Reshape that changes dim 0, the implicit batch, and so mixes samples.",
    .cure = PRINT_THE_ERRORS " " WHY_NO_PASS_HELPS,
};

const known_error unprinted_error = {
    .code = "hidden-error",
    .cause = "The engine is None, and the script did not print why.",
    .cure = PRINT_THE_ERRORS,
    .suggests_check = true,
};

const known_error missing_operator = {
    .code = "missing-operator",
    /* Followed by "Attempting to import as plugin", the last is normal for a plugin. */
    .phrases = {"Plugin not found", "could not find plugin", "Cannot find plugin",
                "[8] No importer registered for op", "UNSUPPORTED_NODE: No importer registered"},
    .cause =
        "This TensorRT has no importer for the operator, and no plugin of that name is loaded.",
    .pass = "decompose",
    .cure = "writes the operators that have an equivalent, such as Gelu or LayerNormalization, "
            "with simpler ones. For others, such as NonZero, fix --cut keeps the part that can "
            "run. A custom operator needs its library: trtexec --plugins.",
    .seen_on = "tensorrt-8.2",
    .findings = "missing-operator needs-plugin local-function",
};

static const known_error computed_operand = {
    .code = "computed-operand",
    .phrases = {"is_weights()", "must be an initializer", "required to be an initializer",
                "K as an initializer", "should be a constant tensor",
                "does not support dynamic axes"},
    .cause =
        "TensorRT's parser needs a constant for this input and folds nothing, so even an Identity "
        "or a Cast of a constant fails.",
    .pass = "fold-constants",
    .cure = "stores the value if it does not depend on input data. If it does, as the K of a "
            "detector's TopK may, fix --cut keeps the part that can run.",
    .seen_on = "tensorrt-8.2",
    .findings = "computed-operand",
};

static const known_error missing_attribute = {
    .code = "implicit-attribute",
    .phrases = {"Attribute not found: allowzero", "Cannot infer squeeze dimensions"},
    .cause = "The node leaves out something that ONNX makes optional and this parser needs: "
             "Reshape's allowzero, or Squeeze's axes.",
    .pass = "explicit-attributes",
    .cure = "writes the missing attribute into the node.",
    .seen_on = "tensorrt-8.2",
    .findings = "implicit-attribute",
};

static const known_error negative_pads = {
    .code = "negative-pads",
    .phrases = {"Failed to convert padding"},
    .cause = "A Pad has constant negative pads, which crop, and TensorRT's parser rejects those.",
    .pass = "static-pads",
    .cure = "writes the crop as a Slice.",
    .seen_on = "tensorrt-8.6",
    .findings = "negative-pads",
};

static const known_error element_type = {
    .code = "unsupported-type",
    .phrases = {"Unsupported ONNX data type", "Found invalid input type of"},
    .cause = "An input, an output or a Cast has an element type that this TensorRT lacks: INT16, "
             "UINT16, UINT32, UINT64, STRING, or before 8.5 UINT8.",
    .cure = "No pass cures that without changing the model's input or output types. Export with "
            "FLOAT, FLOAT16, INT32 or BOOL "
            "there, and convert the data outside the model.",
    .suggests_check = true,
    .seen_on = "tensorrt-8.2",
    .findings = "unsupported-type",
};

static const known_error branch_shapes = {
    .code = "branch-shapes",
    .phrases = {"IIfConditionalOutputLayer inputs must have the same shape"},
    .cause = "The branches of an If give different shapes, which TensorRT does not allow. PyTorch "
             "exports squeeze(dim) that way when it does not know the size.",
    .pass = "fold-constants",
    .cure = "replaces the If by its branch where the condition is proven. Where it depends on the "
            "input's size, run set-input-shapes first.",
    .seen_on = "tensorrt-8.6",
    .findings = "branch-shapes",
};

static const known_error large_k = {
    .code = "too-large",
    .phrases = {"K exceeds the maximum value allowed", "is smaller than K"},
    .cause = "A TopK asks for more than the 3840 elements that TensorRT allows, or for more than "
             "its axis has.",
    .cure = "A smaller K changes the answers, so no pass chooses one. Export with a smaller K, or "
            "let fix --cut keep the part that can run.",
    .suggests_check = true,
    .seen_on = "tensorrt-8.6",
    .findings = "too-large",
};

static const known_error mixed_widths = {
    .code = "mixed-integers",
    .phrases = {"incompatible types Int64 and Int32", "incompatible types Int32 and Int64"},
    .cause = "A node gets both INT32 and INT64. TensorRT 8 loads both as INT32, but 10 rejects the "
             "mix. A script that narrowed only some tensors leaves such a model.",
    .cure = "Start again from the original export. TensorRT 10 takes INT64, and narrow-int64 keeps "
            "a model valid.",
    .suggests_check = true,
};

static const known_error static_model = {
    .code = "static-model",
    .phrases = {"Static model does not take explicit shapes"},
    .cause = "trtexec was given shape flags, but all of the model's input dims are fixed.",
    .pass = "dynamic-batch",
    .cure = "makes the batch symbolic. For the export's own shapes, leave the flags out instead.",
    .seen_on = "deepstream-7.0",
    .findings = "static-batch",
};

static const known_error open_output = {
    .code = "output-size",
    .phrases = {"bindingDims.numElements > 0"},
    .cause = "nvinfer cannot size an output's buffer: it needs the batch in dim 0 and fixed sizes "
             "after it. The batch is fixed inside the model, or the shape depends on the data.",
    .pass = "dynamic-batch",
    .cure = "puts the batch in dim 0. For a size that depends on the data, as a detector's does, "
            "fix --cut keeps the part before it.",
    .seen_on = "deepstream-6.1.1",
    .findings = "data-sized-output unbatched-output baked-batch",
};

static const known_error input_dims = {
    .code = "input-dims",
    .phrases = {"Explicit config dims is invalid", "does not match model dims",
                "is not a image[CHW]"},
    .cause = "nvinfer needs a first input of rank 4 whose dims after the batch are fixed, or given "
             "by infer-dims.",
    .cure = "Set infer-dims=C;H;W to sizes that the model takes, or fix them in the model with the "
            "pass set-input-shapes.",
    .suggests_check = true,
    .seen_on = "deepstream-6.1.1",
    .findings = "open-input-size input-not-image",
};

static const known_error output_parser = {
    .code = "output-parser",
    .phrases = {"Could not find output coverage layer"},
    .cause = "The engine was built, but nvinfer's own box parser reads only coverage and bbox "
             "layers.",
    .cure = "The model needs no change. Name a parser for its outputs with parse-bbox-func-name "
            "and custom-lib-path, or set network-type if it is not a detector.",
};

const known_error *const known_errors[] = {
    &matrix_shape,
    &shape_operator,
    &baked_batch,
    &implicit_batch,
    &missing_operator,
    &computed_operand,
    &missing_attribute,
    &negative_pads,
    &element_type,
    &branch_shapes,
    &large_k,
    &mixed_widths,
    &static_model,
    &open_output,
    &input_dims,
    &output_parser,
    NULL,
};

#define CHECK_INSTEAD "check lists what is invalid in the model, and what a --target rejects."

const known_error unknown_error = {
    .code = "unknown",
    .cause = "onnxsurgeon does not know this error.",
    .cure = CHECK_INSTEAD,
    .suggests_check = true,
};

const known_error cut_off_log = {
    .code = "unknown",
    .cause = "The log shows only consequences. The error itself came earlier.",
    .cure = "Give the whole log, with stderr. " CHECK_INSTEAD,
    .suggests_check = true,
};

const known_error unknown_log = {
    .code = "unknown",
    .cause = "onnxsurgeon does not know this log: it finds no error of trtexec, TensorRT or "
             "DeepStream in it.",
    .cure = "Give the whole log, with stderr. " CHECK_INSTEAD,
    .suggests_check = true,
};

const known_error no_error = {
    .code = "none",
    .cause = "The log shows no error.",
};

const known_remark known_remarks[] = {
    {OSG_REMARK_HARMLESS,
     {"has been generated with INT64 weights"},
     "TensorRT 8 says this of nearly every model, since ONNX demands INT64 for shapes."},
    {OSG_REMARK_HARMLESS,
     {"outside the range of INT32 was clamped"},
     "Such a value is nearly always a Slice's \"to the end\". check --target tells if it is data."},
    {OSG_REMARK_HARMLESS,
     {"Deserialize engine failed because file path", "deserialize engine from file",
      "deserialize backend context from engine"},
     "nvinfer has no engine file to load, so it builds one."},
    {OSG_REMARK_WARNING,
     {"has Int64 binding"},
     "The buffer needs 64-bit integers. narrow-int64 can make inputs and outputs INT32."},
    {OSG_REMARK_WARNING,
     {"Automatically overriding shape"},
     "trtexec took 1 for each symbolic dim. Give --minShapes, --optShapes and --maxShapes."},
    {OSG_REMARK_WARNING,
     {"Backend has maxBatchSize"},
     "The engine file is for a smaller batch than batch-size, so nvinfer builds another."},
    {OSG_REMARK_CONSEQUENCE,
     {"Failed to parse onnx", "Failed to parse the onnx", "Parsing model failed",
      "failed to build network", "Could not parse ONNX", "Network must have at least one output",
      "Network validation failed"}},
    {OSG_REMARK_CONSEQUENCE,
     {"Failed to create engine", "Engine creation failed", "Engine set up failed",
      "Engine could not be created", "Building engine failed", "engine != nullptr failed",
      "Build engine failed", "failed to build trt engine", "build engine file failed",
      "Could not compute dimensions for", "Network And Config setup failed", "&&&& FAILED"}},
    {OSG_REMARK_CONSEQUENCE,
     {"build backend context failed", "generate backend failed",
      "Failed to create NvDsInferContext", "NVDSINFER_CONFIG_FAILED", "error: Config file path",
      "Failed to set pipeline to PAUSED", "Failed to parse bboxes", "App run failed",
      "Segmentation fault"}},
    {0},
};

/* What stands around an error and says only where it is. */
const char *const known_framing[] = {
    "While parsing node number",
    "--- Begin node",
    "--- End node",
    "input: \"",
    "output: \"",
    "In function",
    "Invalid Node -",
    "reshaping failed for tensor",
    "Instruction: RESHAPE",
    "violate shape constraints",
    NULL,
};
