/* The errors that other evidence than a phrase leads to, and the lines that are no error. */
#include "known.h"

#include "target/rule.h"

#include <string.h>

const known_error matrix_pads = {
    .code = "shape-tensor-rank",
    .cause = MATRIX_CAUSE
    " PyTorch exports F.pad that way: it reorders the pads through a Reshape to [-1, 2].",
    .pass = "static-pads",
    .cure = "makes the pads constant, or computes them with 1-D tensors if they vary.",
    .seen_on = "tensorrt-8.4",
    .findings = "shape-tensor-rank",
};

const known_error baked_size = {
    .code = "baked-size",
    .cause = "A Reshape's shape holds a dim, other than the batch, that does not fit the input "
             "which the engine is built for.",
    .cure = "Build the engine for the size of the export. For another size, try set-input-shapes, "
            "or export again.",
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

const known_error crash = {
    .code = "crash",
    .phrases = {"Segmentation fault", "core dumped", "Illegal instruction", "Bus error",
                "access violation"},
    .cause = "The process crashed without a message of the runtime. That is a fault in the "
             "runtime, in a plugin or in the program's buffers, which the model may set off.",
    .cure = "Run with verbose logging to see the last node, and try a newer release. check lists "
            "what is known to fail.",
    .suggests_check = true,
};

const known_error missing_operators[] = {
    {"missing-operator", .findings = MISSING,
     .operators = SEQUENCE_OPERATORS " Optional OptionalGetElement OptionalHasElement",
     .cause = "The runtime has no sequences or optionals. A Python list of tensors is exported as "
              "a sequence.",
     .cure = "replaces them by the tensors in them, where the length is known.",
     .pass = "dissolve-sequences"},
    {"missing-operator", .findings = MISSING,
     .operators = "DynamicQuantizeLinear ConvInteger MatMulInteger QLinearConv QLinearMatMul "
                  "QLinearAdd QLinearMul QLinearConcat QLinearSigmoid QLinearGlobalAveragePool "
                  "QGemm DynamicQuantizeMatMul MatMulIntegerToFloat MatMulNBits",
     .cause = "ONNX Runtime's quantiser wrote this integer operator, and the runtime has no "
              "importer for it.",
     .cure = "Start from the FLOAT model, and use quantize-int8 for QuantizeLinear and "
             "DequantizeLinear pairs. If you have only this file, try fix.",
     .suggests_fix = true},
    {"missing-operator", .findings = MISSING,
     .operators =
         "FusedConv FusedGemm FusedMatMul BiasGelu FastGelu QuickGelu SkipLayerNormalization "
         "SimplifiedLayerNormalization SkipSimplifiedLayerNormalization EmbedLayerNormalization "
         "MultiHeadAttention GroupQueryAttention",
     .cause = "ONNX Runtime's optimiser wrote this fused operator, which is not standard, and the "
              "runtime has no importer for it.",
     .cure = "Use the export from before that optimiser. fix writes the common ones with standard "
             "operators.",
     .suggests_fix = true},
    {"missing-operator", .findings = MISSING,
     .operators = "EfficientNMS_TRT EfficientNMS_ONNX_TRT BatchedNMS_TRT BatchedNMSDynamic_TRT "
                  "NMS_TRT InstanceNormalization_TRT PyramidROIAlign_TRT",
     .cause = "The operator is one of TensorRT's own plugins, and is not registered here. No other "
              "runtime has them, and TensorRT 11 keeps only EfficientNMS_TRT of those for NMS.",
     .cure = "In TensorRT call initLibNvInferPlugins(), or trt.init_libnvinfer_plugins(), before "
             "parsing or loading. Elsewhere, end the model before the node with extract; "
             "append-nms adds a standard NMS."},
    {"missing-operator", .findings = MISSING, .operators = "ATen PythonOp",
     .cause = "PyTorch could not export an operation, and left a call into itself. The runtime has "
              "no importer for that.",
     .cure = "Export again without the ATen fallback, at a newer opset."},
    {0},
};

const known_table known_tables[] = {
    {tensorrt_errors, TENSORRT},
    {nvinfer_errors, DEEPSTREAM},
    {opencv_errors, OPENCV},
    {onnxruntime_errors, ONNXRUNTIME},
    {engine_errors, TENSORRT},
    {general_errors, ANY_RUNTIME},
    {0},
};

const known_error *tensorrt_error(const char *code)
{
    const known_error *e = tensorrt_errors;

    while (e->code && strcmp(e->code, code))
        e++;
    return e;
}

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
    .cure = "Give the whole log, with stderr. A script must print why the parser failed: "
            "parser.get_error(i). " CHECK_INSTEAD,
    .suggests_check = true,
};

const known_error unknown_log = {
    .code = "unknown",
    .cause = "onnxsurgeon does not know this log: it reads those of TensorRT, DeepStream, OpenCV "
             "and ONNX Runtime.",
    .cure = "Give the whole log, with stderr. " CHECK_INSTEAD,
    .suggests_check = true,
};

const known_error no_error = {
    .code = "none",
    .cause = "The log shows no error, and trtexec passed.",
};

const known_error only_warnings = {
    .code = "none",
    .cause = "These lines are only warnings and notes. They do not say how the run ended.",
    .cure = "If it failed, give the whole log, with stderr.",
};

const known_error unfinished_log = {
    .code = "unknown",
    .cause =
        "trtexec began, and the log ends before its verdict. It was cut off, or the process died.",
    .cure = "Give the whole log, with stderr. If that is all, look in dmesg for a lack of memory, "
            "and run with --verbose to see the last node.",
    .suggests_check = true,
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
    {OSG_REMARK_WARNING,
     {"Using an engine plan file across different models of devices"},
     "The engine was built on another kind of GPU, and may fail. Rebuild it on this one."},
    {OSG_REMARK_WARNING,
     {"Running layernorm after self-attention in FP16", "Detected subnormal FP16 values",
      "values less than smallest positive FP16"},
     "FP16 may change the answers. convert-fp16 keeps such nodes FLOAT, for a strongly typed "
     "build."},
    {OSG_REMARK_WARNING,
     {"Num classes mismatch"},
     "num-detected-classes differs from the classes in the model's output."},
    {OSG_REMARK_WARNING,
     {"appears in graph inputs and will not be treated as constant"},
     "Weights that are inputs too are not optimised. remove-inputs makes constants of them."},
    {OSG_REMARK_HARMLESS,
     {"CUDA lazy loading is not enabled", "getMaxBatchSize() function should not be used"},
     "This has no effect on the result."},
    {OSG_REMARK_HARMLESS,
     {"Some nodes were not assigned to the preferred execution providers"},
     "ONNX Runtime computes shapes on the CPU on purpose."},
    {OSG_REMARK_CONSEQUENCE,
     {"Failed to parse onnx", "Failed to parse the onnx", "Parsing model failed",
      "failed to build network", "Could not parse ONNX", "Network must have at least one output",
      "Network validation failed"}},
    {OSG_REMARK_CONSEQUENCE,
     {"Failed to create engine", "Engine creation failed", "Engine set up failed",
      "Engine could not be created", "Building engine failed", "Assertion engine != nullptr failed",
      "Assertion enginePtr != nullptr failed", "Build engine failed", "failed to build trt engine",
      "build engine file failed", "Could not compute dimensions for",
      "Network And Config setup failed", "&&&& FAILED"}},
    {OSG_REMARK_CONSEQUENCE,
     {"build backend context failed", "generate backend failed",
      "Failed to create NvDsInferContext", "NVDSINFER_CONFIG_FAILED", "error: Config file path",
      "Failed to set pipeline to PAUSED", "Failed to parse bboxes", "App run failed"}},
    {OSG_REMARK_CONSEQUENCE,
     {"Invalid Engine. Please ensure", "Failed to import initializer",
      "Deserialize engine failed from file", "Failed to queue input batch",
      "Failed to enqueue trt inference batch", "NVDSINFER_CUSTOM_LIB_FAILED",
      "Failed to get cuda engine from custom library"}},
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
    "ERROR during processing node",
    "getLayerShapesRecursively",
    NULL,
};

/* Words of failure, for the logs of programs that mark no line as an error. */
const char *const known_failures[] = {
    "[E]",       "error",     "fail",        "exception",   "traceback", "fatal",       "abort",
    "terminate", "assert",    "unsupported", "not support", "invalid",   "cannot",      "can't",
    "could not", "unable to", "not found",   "timed out",   "exit code", "exit status", NULL,
};
