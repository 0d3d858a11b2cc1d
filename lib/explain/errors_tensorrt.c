/* What TensorRT and nvinfer say of a model. The parser's lines are from onnx-tensorrt 8.2 to 10.1
 * and from runs of TensorRT for RTX 1.7, and nvinfer's from DeepStream's sources. The builder is
 * closed, so most of its lines are as users have reported them. */
#include "known.h"

#define FOLDS_SHAPE                                                                          \
    "removes the computation if it depends on fixed dims alone. Where the input's dims are " \
    "symbolic, run set-input-shapes first."
#define SHAPES_CONFLICT                                                                          \
    "dimensions not compatible for", "dimensions must be conformable",                           \
        "must have same dimensions or follow broadcast", "must have the same dimensions except", \
        "has out of bounds access", "last dimension of input0"
#define NO_TACTIC "Could not find any implementation for node"
#define GIVE_SHAPES                                                                                \
    "Give a profile: trtexec --minShapes, --optShapes and --maxShapes, each as NAME:1x3x640x640, " \
    "or add_optimization_profile() in a script. Or fix the sizes in the model with "               \
    "set-input-shapes."

const known_error tensorrt_errors[] = {
    /* The parser. */
    {"missing-operator",
     /* Followed by "Attempting to import as plugin", the last is normal for a plugin. */
     {"Plugin not found", "could not find plugin", "Cannot find plugin",
      "not found in plugin registry", "UNSUPPORTED_NODE: false", "[8] false",
      "[8] No importer registered for op", "UNSUPPORTED_NODE: No importer registered"},
     "This TensorRT has no importer for the operator, and no plugin of that name is loaded.",
     .pass = "decompose",
     .cure =
         "writes the operators that have an equivalent, such as Gelu or LayerNormalization, "
         "with simpler ones. fix pads a model with NonZero, and with --cut keeps the part that can "
         "run. A custom operator needs its library: trtexec --plugins.",
     .seen_on = "tensorrt-8.2",
     .findings = MISSING},
    {"computed-operand",
     {"is_weights()", "must be an initializer", "required to be an initializer",
      "K as an initializer", "input as an initializer", "must be a build time constant",
      "must be a build-time constant", "does not support dynamic ranges",
      "should be a constant tensor", "does not support dynamic axes"},
     "TensorRT's parser needs a constant for this input and folds nothing, so even an Identity "
     "or a Cast of a constant fails.",
     .pass = "fold-constants",
     .cure = "stores the value if it does not depend on input data. If it does, as the K of a "
             "detector's TopK may, fix pads the model, and with --cut keeps the part that can run.",
     .seen_on = "tensorrt-8.2",
     .findings = "computed-operand"},
    {"implicit-attribute",
     {"Attribute not found: allowzero", "Cannot infer squeeze dimensions"},
     "The node leaves out something that ONNX makes optional and this parser needs: "
     "Reshape's allowzero, or Squeeze's axes.",
     .pass = "explicit-attributes",
     .cure = "writes the missing attribute into the node.",
     .seen_on = "tensorrt-8.2",
     .findings = "implicit-attribute"},
    {"negative-pads",
     {"Failed to convert padding"},
     "A Pad has constant negative pads, which crop, and TensorRT's parser rejects those.",
     .pass = "static-pads",
     .cure = "writes the crop as a Slice.",
     .seen_on = "tensorrt-8.6",
     .findings = "negative-pads"},
    {"unsupported-type",
     {"Unsupported ONNX data type", "Found invalid input type of", "Found unsupported datatype",
      "Unsupported data type for the Cast", "Failed to convert ONNX date type"},
     "An input, an output or a Cast has an element type that this TensorRT lacks: INT16, "
     "UINT16, UINT32, UINT64, STRING, or before 8.5 UINT8.",
     .cure = "No pass cures that without changing the model's input or output types. Export with "
             "FLOAT, FLOAT16, INT32 or BOOL "
             "there, and convert the data outside the model.",
     .suggests_check = true,
     .seen_on = "tensorrt-8.2",
     .findings = "unsupported-type"},
    {"implicit-batch",
     {"get_shape_size(new_shape) == get_shape_size("},
     "Before TensorRT 7 the batch is implicit: the parser drops dim 0 from a Reshape's "
     "input and shape, and demands that the rest has the same volume. A Reshape that "
     "changes dim 0 mixes samples, and fails.",
     .cure = WHY_NO_PASS_HELPS},

    {"standard-plugins",
     {"plugin was not found in the plugin registry"},
     "The parser makes this operator of one of TensorRT's own plugins, and the program has not "
     "registered them.",
     "Call initLibNvInferPlugins(), or trt.init_libnvinfer_plugins(), before parsing.",
     .outside_model = true},
    {"scatter-reduction",
     {"!attrs.count(\"reduction\")", "Attribute reduction is not supported",
      "reduction is not supported"},
     "A scatter has a reduction, and the parser can only overwrite. Up to TensorRT 10.8 it even "
     "rejects reduction=\"none\", which PyTorch writes for an assignment to a slice.",
     "fix drops the attribute where it is none, and rewrites a scatter that adds where it can.",
     .suggests_fix = true},
    {"asymmetric-quantization",
     {"shiftIsAllZeros", "Non-zero zero point", "only supports symmetric quantization",
      "supports only zero shifts", "operator must be all zeros"},
     "The model is quantised with zero points other than 0, which is ONNX Runtime's default. "
     "TensorRT takes only symmetric quantisation.",
     "Quantise the FLOAT model again, with quantize-int8 or with ONNX Runtime's "
     "ActivationSymmetric and QInt8. If you have only this file, try fix.",
     .suggests_fix = true},
    {"quantized-bias",
     {"only activation types allowed as input", "only activation datatypes allowed as input",
      "input has type Int32 but must have type FP8",
      "input has type Int32 but must have type Int8"},
     "A DequantizeLinear reads INT32, which is how ONNX Runtime stores a bias. TensorRT wants a "
     "bias in floats.",
     "fix stores such a bias as floats, which is exact. Or quantise again with QuantizeBias off.",
     .suggests_fix = true},
    {"inner-uint8",
     {"legalUINT8", "UINT8 types for intermediate tensors"},
     "A tensor inside the graph is UINT8. TensorRT has that type only at an input or output, next "
     "to a Cast.",
     "fix computes in a wider type where that gives the same values. Or export with FLOAT or INT32 "
     "there.",
     .suggests_fix = true},
    {"unsupported-type",
     {"Found unsupported input type of", "does not support the given operator",
      "inputs must not be Int32", "does not support operator POW"},
     "TensorRT has the operator, but not for this element type.",
     "fix casts the operands where that is exact. Otherwise cast them to FLOAT before the export.",
     .suggests_fix = true,
     .is_vague = true},
    {"antialias",
     {"Antialiasing is not supported"},
     "A Resize has antialias=1, as torchvision's resize exports it. TensorRT does not filter.",
     "fix writes the filter with other operators if the sizes are fixed. Or resize outside the "
     "model.",
     .suggests_fix = true},
    {"wrong-channels",
     {"Kernel weight dimension failed to broadcast", "misalign with the channel size",
      "kernel weights has count", "number of kernel weights does not match"},
     "A Conv's input has other channels than its weights. Usually the input is given as NHWC for "
     "NCHW, or its channel dim is symbolic.",
     "Give the input's real shape, in the model's layout, with set-input-shapes. inspect shows "
     "that layout.",
     .suggests_check = true},
    {"symbolic-channels",
     {"channel dimension cannot be dynamic", "number of channels must be a build-time constant",
      "nbChannels != -1"},
     "TensorRT needs a fixed number of channels here, but the dim is symbolic or comes from a "
     "computed Reshape.",
     "writes the dims that are proven into the Reshapes. If the input's own channels are symbolic, "
     "run set-input-shapes first.",
     .pass = "fold-shape-operands"},
    {"newer-opset",
     {"Attribute not found: axes", "Attribute not found: pads", "Attribute not found: split"},
     "The model gives as an input what this older parser looks for as an attribute, since its "
     "opset is newer than the parser.",
     "converts the model to opset 12, where axes and split are attributes. For Pad's pads, use "
     "version 10.",
     .pass = "set-opset: {version: 12}"},
    {"unreadable-weights",
     {"convertOnnxWeights(", "convert_onnx_weights("},
     "The parser cannot read an initializer. It is in an external data file that was not found, or "
     "has a type that this TensorRT lacks.",
     "Keep the data file beside the model and load by path, as with parse_from_file(), or use "
     "store-weights. check names a wrong type.",
     .suggests_check = true,
     .is_vague = true},
    {"unsupported-form",
     {"UNSUPPORTED_NODE_ATTR", "This version of TensorRT does", "This version of TensorRT only",
      "TensorRT only support", "TensorRT does not support", "TensorRT doesn't support",
      "The parser does not currently support", "input tensor cannot be an initializer",
      "NCHW format", "in Einsum equation", "does not support dynamic inputs", "addGridSample"},
     "The parser has the operator, but not with this attribute, rank or operand.",
     "fix rewrites the forms that have an equivalent, and with --cut keeps the part before the "
     "others. A newer TensorRT may take the node.",
     .suggests_fix = true,
     .is_vague = true},

    /* The builder. */
    {"shape-tensor-rank",
     {"must have 0 or 1 reshape dimensions", "rank == 0 || rank == 1"},
     MATRIX_CAUSE,
     .pass = "fold-constants",
     .cure = FOLDS_SHAPE,
     .seen_on = "tensorrt-8.4",
     .findings = "shape-tensor-rank"},
    {"shape-tensor-type",
     {"cannot be used to compute a shape tensor", "shape tensor must have type Int32",
      "shape tensor must have build-time extent", "Shape tensor cast elision"},
     "A shape is computed with an operator or a type that TensorRT does not allow in "
     "shapes, such as Floor on floats.",
     .pass = "fold-constants",
     .cure = FOLDS_SHAPE,
     .seen_on = "tensorrt-8.2",
     .findings = "shape-tensor-type shape-tensor-size"},
    {"baked-batch",
     {"reshape would change volume", "reshape changes volume",
      "reshape wildcard -1 has infinite number of solutions",
      "reshape of non-empty tensor to empty", "reshape wildcard -1 has no integer solution"},
     "The engine is built for another batch than the one that the export wrote into a "
     "Reshape or a Flatten. nvinfer sets the input's batch to batch-size after parsing; "
     "trtexec without shape flags keeps the export's, and passes.",
     .pass = "dynamic-batch",
     .cure = "makes the batch symbolic from the inputs to the outputs. Exporting at the larger "
             "batch only moves the error, since nvinfer also runs smaller ones.",
     .seen_on = "deepstream-6.1.1",
     .findings = "mixed-samples baked-batch static-batch"},
    {"branch-shapes",
     {"IIfConditionalOutputLayer inputs must have the same shape",
      "subgraphs should have the same number of outputs",
      "IIfConditionalOutputLayer inputs must have the same number"},
     "The branches of an If give different shapes, which TensorRT does not allow. PyTorch "
     "exports squeeze(dim) that way when it does not know the size.",
     .pass = "fold-constants",
     .cure = "replaces the If by its branch where the condition is proven. Where it depends on the "
             "input's size, run set-input-shapes first.",
     .seen_on = "tensorrt-8.6",
     .findings = "branch-shapes"},
    {"too-large",
     {"K exceeds the maximum value allowed", "is smaller than K", "k <= MAX_TOPK_K",
      "condition: k > 0 && k <= kMAX_TOPK_K"},
     "A TopK asks for more than the 3840 elements that TensorRT allows, or for more than "
     "its axis has.",
     .cure = "A smaller K changes the answers, so no pass chooses one. Export with a smaller K, or "
             "let fix --cut keep the part that can run.",
     .suggests_check = true,
     .seen_on = "tensorrt-8.6",
     .findings = "too-large"},
    {"mixed-integers",
     {"incompatible types Int64 and Int32", "incompatible types Int32 and Int64"},
     "A node gets both INT32 and INT64. TensorRT 8 loads both as INT32, but 10 rejects the "
     "mix. A script that narrowed only some tensors leaves such a model.",
     .cure =
         "Start again from the original export. TensorRT 10 takes INT64, and narrow-int64 keeps "
         "a model valid.",
     .suggests_check = true},

    {"mixed-types",
     {"must have same input types", "must be of same type", "must have the same type",
      "has incompatible input types", "has incompatible types", "must have identical types"},
     "A node gets two element types. A strongly typed network, as all are from TensorRT 11, casts "
     "nothing. A conversion to FLOAT16 that missed some tensors leaves such a model.",
     "Start again from the FLOAT export and use convert-fp16, which writes each Cast. check names "
     "the nodes with mixed types.",
     .suggests_check = true,
     .is_vague = true},
    {"carried-shape",
     {"IRecurrenceLayer", "recurrence inputs must have the same"},
     "A Loop carries a value whose shape changes from one iteration to the next, which TensorRT "
     "does not allow.",
     "Export with a tensor of fixed size that the loop fills, or run the loop outside the model.",
     .suggests_check = true,
     .is_vague = true},
    {"shared-dim-name",
     {"Dimensions with name", "named dimensions must be equal"},
     "Two symbolic dims have one name, so TensorRT demands equal sizes, and the profile or the "
     "input gives different ones.",
     "Give them the same size or, if they are unrelated, different names with set-input-shapes.",
     .suggests_check = true},
    {"too-large",
     {"volume exceeds", "volume of a tensor cannot exceed", "Tensor volume is too large"},
     "At the profile's largest shapes a tensor has more than 2^31 elements, which is this "
     "TensorRT's limit.",
     "Lower the batch or the sizes in --maxShapes, or run large images in tiles. TensorRT 10.11 "
     "drops the general limit."},
    {"open-dims",
     {SHAPES_CONFLICT, "violate shape constraints", "reshape would change volume",
      "reshape changes volume", "reshape wildcard -1", "is smaller than K"},
     "The input has symbolic dims and trtexec got no shapes, so it took 1 for each. The model's "
     "nodes do not fit at that size.",
     GIVE_SHAPES,
     .with = {"Automatically overriding shape"}},
    {"shapes-conflict",
     {SHAPES_CONFLICT, "violate shape constraints"},
     "At the input shapes that were given, the dims that reach this node do not fit. The model "
     "holds a size or a batch of its export, or needs a multiple of its stride, often 32.",
     "Make all three shapes of the profile ones that the model takes. For another batch use "
     "dynamic-batch, and for another size set-input-shapes.",
     .suggests_check = true,
     .is_vague = true},
    {"no-profile",
     {"no optimization profile has been defined", "is missing dimensions in profile",
      "is missing values in profile", "but no shapes were specified"},
     "An input has symbolic dims, and the builder was not told their range.",
     GIVE_SHAPES,
     .outside_model = true},
    {"wrong-profile",
     {"does not match network definition", "does not match profile",
      "Cannot find input tensor with name", "profile->isValid()", "Optimization profile is invalid",
      "dimensions in profile are not monotonic", "dimensions but profile",
      "do not satisfy MIN <= OPT <= MAX"},
     "The profile does not fit the model's inputs: a name, a rank or a fixed dim differs, or min "
     "<= opt <= max does not hold.",
     "Take the names and fixed dims from inspect. To vary a dim that the export fixed, use "
     "dynamic-batch or set-input-shapes first.",
     .suggests_check = true},
    {"static-model",
     {"Static model does not take explicit shapes"},
     "trtexec was given shape flags, but all of the model's input dims are fixed.",
     .pass = "dynamic-batch",
     .cure = "makes the batch symbolic. For the export's own shapes, leave the flags out instead.",
     .seen_on = "deepstream-7.0",
     .findings = "static-batch"},

    {"workspace",
     {NO_TACTIC, "Try increasing the workspace size", "Insufficient workspace"},
     "Each way to compute a layer needs more scratch memory than the builder's workspace allows, "
     "or than the GPU has free.",
     "Raise the limit: trtexec --memPoolSize=workspace:4096 (--workspace=4096 before 8.4), "
     "set_memory_pool_limit(), or nvinfer's workspace-size. If the GPU has no more memory, use a "
     "smaller batch or input.",
     .with = {"memory on requested size", "sufficient workspace", "increasing the workspace size",
              "Requested amount of GPU memory", "sufficient scratch"},
     .outside_model = true},
    {"no-implementation",
     {NO_TACTIC, "has no runners that implement it", "No supported formats for"},
     "The builder has no kernel for this layer or fused group. Either the workspace or the GPU's "
     "memory is too small, or this release lacks the layer at these types.",
     "Raise --memPoolSize=workspace, try a smaller batch, and build without --fp16 and --int8. If "
     "that fails, try the recipe simplify or a newer TensorRT; --verbose tells why each tactic was "
     "skipped.",
     .suggests_check = true,
     .is_vague = true},
    {"builder-fault",
     {"Error Code 1: Myelin", "Myelin error", "MyelinCheckException",
      "Error Code 2: Internal Error (Assertion", "Error Code 1: Internal Error"},
     "The builder failed a check of its own. That is a fault in TensorRT, which this graph sets "
     "off.",
     "Try a newer TensorRT, --builderOptimizationLevel=0, or a build without --fp16 and --int8. "
     "Fixed sizes from set-input-shapes and the recipe simplify give it another graph.",
     .suggests_check = true,
     .is_last_resort = true},
    {0},
};

const known_error nvinfer_errors[] = {
    {"output-size",
     {"bindingDims.numElements > 0"},
     "nvinfer cannot size an output's buffer: it needs the batch in dim 0 and fixed sizes "
     "after it. The batch is fixed inside the model, or the shape depends on the data.",
     .pass = "dynamic-batch",
     .cure = "puts the batch in dim 0. For a size that depends on the data, as a detector's does, "
             "fix --cut keeps the part before it.",
     .seen_on = "deepstream-6.1.1",
     .findings = "data-sized-output unbatched-output baked-batch"},
    {"input-dims",
     {"Explicit config dims is invalid", "does not match model dims", "is not a image[CHW]"},
     "nvinfer needs a first input of rank 4 whose dims after the batch are fixed, or given "
     "by infer-dims.",
     .cure =
         "Set infer-dims=C;H;W to sizes that the model takes, or fix them in the model with the "
         "pass set-input-shapes.",
     .suggests_check = true,
     .seen_on = "deepstream-6.1.1",
     .findings = "open-input-size input-not-image"},
    {"output-parser",
     {"Could not find output coverage layer", "Could not find output bbox layer"},
     "The engine was built, but nvinfer's own box parser reads only coverage and bbox "
     "layers.",
     .cure = "The model needs no change. Name a parser for its outputs with parse-bbox-func-name "
             "and custom-lib-path, or set network-type if it is not a detector."},

    {"input-channels",
     {"input format specified but network input channels"},
     "nvinfer reads the input's dims as C, H, W, and C is not what model-color-format needs. "
     "Usually the model is channels-last (NHWC), or takes grey images.",
     "For NHWC set network-input-order=1 and infer-dims=C;H;W. For one channel set "
     "model-color-format=2.",
     .suggests_check = true},
    {"further-input",
     {"NvDsInferInitializeInputLayers", "Failed to initialize non-image input layers"},
     "The model has further inputs, and nvinfer fills only the image.",
     "Make constants of the others with freeze-inputs, or export NvDsInferInitializeInputLayers "
     "from the custom-lib-path library.",
     .suggests_check = true},
    {"output-type",
     {"segment parsing function supports datatype"},
     "nvinfer's segmentation parser reads FLOAT scores for each class, and an output has another "
     "type, as after an ArgMax.",
     "End the model at the scores with extract, or name a parser with "
     "parse-segmentation-func-name."},
    {"engine-config",
     {"failed to match config params", "can not support dims"},
     "The engine was built for a smaller batch, or other dims, than the config asks for, so "
     "nvinfer rebuilds it. If the new one fails too, the model's batch is fixed.",
     "makes the batch symbolic; then delete the engine file. If it already is, point "
     "model-engine-file at an engine built for batch-size.",
     .pass = "dynamic-batch",
     .in_warnings = true,
     .is_of_engine = true},
    {"custom-library",
     {"Could not open custom lib", "Could not open lib:", "dlsym failed to get func",
      "Failed to find custom parse function", "Could not find Custom Engine Creation Function",
      "Custom parse function not found", "Could not parse custom library path"},
     "nvinfer cannot load the library of custom-lib-path, or finds no function of the configured "
     "name in it.",
     "Build the library on this machine for this DeepStream and CUDA, check it with ldd, and match "
     "parse-bbox-func-name to what it exports.",
     .outside_model = true},
    {"output-parser",
     {"Failed to parse bboxes using custom parse function",
      "Could not find output layer in bbox parsing", "Mismatch in the number of output buffers"},
     "The custom box parser does not find the outputs that it was written for.",
     "Use the parser that belongs to this export. inspect shows the outputs' names, order and "
     "shapes, and rename-tensors and reorder-outputs change them.",
     .is_vague = true},
    {"frame-conversion",
     {"NvBufSurfTransform failed with error", "Buffer conversion failed"},
     "nvinfer cannot scale the frame or object to the model's input. On a Jetson the default "
     "scaler has limits on the ratio and the size.",
     "Set scaling-compute-hw=1, and for a secondary model input-object-min-width and "
     "input-object-min-height.",
     .outside_model = true},
    {"engine-not-saved",
     {"Serialize engine failed because of file path", "failed to serialize cuda engine to file"},
     "nvinfer cannot write the engine beside the ONNX file, so it builds one at each start.",
     "Make the model's folder writable.",
     .outside_model = true,
     .in_warnings = true,
     .is_last_resort = true},
    {"nvinfer-config",
     {"Failed to parse config file", "Configuration file parsing failed",
      "Failed to load config file", "Failed to parse group", "Could not open labels file",
      "Could not parse labels file path", "Unique ID not set",
      "not equal to number of input channels", "Configuration file not provided"},
     "nvinfer's config has a wrong value, or names a file that is not there.",
     "Correct the key that the log names. Paths are relative to the config file, and offsets needs "
     "one number for each channel.",
     .outside_model = true,
     .is_vague = true},
    {"no-model-file",
     {"there is no model file matched", "No model files specified"},
     "nvinfer could not load the engine, and its config names no model to build one from.",
     "Set onnx-file, or correct model-engine-file. Paths are relative to the config file.",
     .outside_model = true,
     .is_vague = true},
    {0},
};
