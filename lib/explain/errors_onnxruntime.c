/* What ONNX Runtime says, from runs of 1.17 and from users' reports. */
#include "known.h"

const known_error onnxruntime_errors[] = {
    {"ir-version",
     {"Unsupported model IR version", "Unknown model file format version"},
     "The file's IR version is newer than this ONNX Runtime reads. A recent onnx package writes "
     "its own, whatever the nodes need.",
     "Upgrade ONNX Runtime, or let fix lower the IR version and the opset to what this release "
     "takes.",
     .suggests_fix = true,
     .findings = "newer-ir-version"},
    {"newer-opset",
     {"is under development and support for this is limited", "Current official support for domain",
      "only *guarantees* support for models stamped with official"},
     "The model's opset is newer than this ONNX Runtime knows.",
     "Upgrade ONNX Runtime, or let fix convert the model to an older opset, as set-opset does.",
     .suggests_fix = true,
     .findings = "newer-opset"},
    {"no-kernel",
     {"Could not find an implementation for", "Failed to find kernel for", "Kernel not found"},
     "ONNX Runtime has no kernel for the operator at these element types or this opset. Common "
     "cases are ConvInteger with INT8 weights, and DOUBLE, FLOAT16 or INT64 on the CPU.",
     "Upgrade ONNX Runtime, or change the types: quantise ConvInteger's weights as QUInt8, and use "
     "convert-fp32 for FLOAT16. fix casts where that is exact.",
     .suggests_fix = true},
    {"missing-operator",
     {"is not a registered function/op"},
     "The operator is not one that this ONNX Runtime has, and no library of custom operators gives "
     "it.",
     "Register its library with register_custom_ops_library(), upgrade ONNX Runtime, or export "
     "with standard operators.",
     .suggests_check = true,
     .findings = MISSING},
    {"operator-not-in-opset",
     {"No Op registered for", "is deprecated in domain_version",
      "Unrecognized attribute:", "not in range [min=", "Required attribute '"},
     "The node does not fit the opset that the model declares: the operator, an attribute or an "
     "input is of another opset or domain. Editing the opset's number leaves such a model.",
     "Export again at an opset that has the operator, and change opsets only with set-opset, which "
     "converts the nodes.",
     .suggests_check = true,
     .findings = "operator-not-in-opset malformed-node"},
    {"mixed-types",
     {"bound to different types", "Type Error: Type '"},
     "A node gets an element type that ONNX does not allow there, or two that differ. A partial "
     "conversion to FLOAT16 or INT32, or a missing cast in the export, leaves such a model.",
     "Start again from the original export, and use convert-fp16 or narrow-int64, which keep a "
     "model valid. If the export has the fault, cast the operand in its source.",
     .suggests_check = true},
    {"wrong-declaration",
     {"does not match expected type", "Can't merge shape info",
      "Inferred shape and existing shape differ",
      "Mismatch between number of inferred and declared",
      "Mismatch between number of source and target"},
     "A type or shape that the model declares differs from what its nodes give. It is left over "
     "from an edit.",
     "declares the proven types and shapes in place of the stale ones.",
     .pass = "infer-shapes",
     .findings = "wrong-declaration"},
    {"missing-declaration",
     {"has no shape specified"},
     "The TensorRT provider needs a declared shape for each tensor that enters one of its parts of "
     "the graph.",
     "declares the shape of every value that it can prove.",
     .pass = "infer-shapes"},
    {"library-release",
     {"The requested API version", "is not supported, only version 1 to"},
     "The program loads an older libonnxruntime than it was built against. On Windows that is "
     "often the one in System32.",
     "Put the library of the headers' release beside the program, or first on the library path.",
     .outside_model = true},
    {"baked-size",
     {"cannot be reshaped to the requested shape"},
     "A Reshape holds the batch or a size of the export, and the input has another, though its dim "
     "is declared symbolic.",
     "Give the input the export's shape. For any batch use dynamic-batch; for another size use "
     "set-input-shapes, or export again without turning sizes into Python numbers.",
     .suggests_check = true},
    {"shapes-conflict",
     {"Attempting to broadcast an axis", "Non concat axis dimensions must match",
      "MatMul dimension mismatch", "cannot broadcast on dim",
      "Input channels C is not equal to kernel channels", "invalid expand shape",
      "Shape mismatch attempting to re-use buffer", "Incompatible dimensions",
      "Invalid input shape: {"},
     "The dims that reach this node do not fit. The input has a size or layout that the model does "
     "not take: it holds a size of its export, or needs a multiple of its stride, often 32.",
     "Give inputs of a shape that the model takes. For another batch use dynamic-batch, and for "
     "another size set-input-shapes.",
     .suggests_check = true,
     .findings = "impossible-shapes"},
    {"index-out-of-range",
     {"indices element out of data bounds", "Out of range value in index tensor",
      "invalid indice found"},
     "An index is past the end of its axis. Usually a token is of another vocabulary, or the "
     "sequence is longer than the table of positions.",
     "Use the model's own tokenizer, and cut the input to the model's length."},
    {"wrong-input",
     {"Got invalid dimensions for input", "Invalid rank for input"},
     "The program gives an input another shape than the model declares.",
     "Resize, transpose or add the batch dim to get the shape that inspect shows. Or change the "
     "model with dynamic-batch or set-input-shapes.",
     .outside_model = true},
    {"wrong-input",
     {"Unexpected input data type"},
     "The program gives an input another element type than the model declares. NumPy makes float64 "
     "by default, and on Windows int32.",
     "Cast the array to the expected type, as with astype(numpy.float32). Or put the Cast into the "
     "model with preprocess.",
     .outside_model = true},
    {"wrong-input",
     {"Invalid Feed Input Name", "Invalid input name", "Invalid Output Name",
      "are missing from input feed", "Missing Input:", "inputs. Input Feed contains"},
     "The names that the program gives are not those of the model's inputs or outputs.",
     "Feed each input under the name that inspect or get_inputs() shows. An export drops the "
     "inputs that it does not use.",
     .outside_model = true},
    {"no-provider",
     {"Failed to create CUDAExecutionProvider", "Failed to create TensorrtExecutionProvider",
      "is not in available provider names", "Failed to load library libonnxruntime_providers",
      "LoadLibrary failed with error 126", "CUDA_PATH is set but CUDA wasn",
      "required to explicitly set the providers"},
     "ONNX Runtime cannot start the GPU's execution provider: the package is the CPU one, "
     "providers= is not given, or the CUDA, cuDNN or TensorRT libraries are missing or of other "
     "versions.",
     "Install onnxruntime-gpu alone, with the CUDA and cuDNN versions that it was built for on "
     "LD_LIBRARY_PATH or PATH, and pass providers= to the session.",
     .outside_model = true,
     .in_warnings = true,
     .is_vague = true},
    {0},
};
