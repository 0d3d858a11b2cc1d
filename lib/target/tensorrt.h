/* What TensorRT's tables share. They were read in the branches of onnx-tensorrt up to 10.1, and in
 * changelogs and headers after that; TensorRT for RTX, which has the same parser, was run. A limit
 * holds for each later release until one is known to lift it.
 *
 * The parser folds nothing, and imports dead nodes too. The builder is closed. */
#ifndef TARGET_TENSORRT_H
#define TARGET_TENSORRT_H

#include "rewrite/match.h"
#include "target/checker.h"

enum {
    TRT_8_2 = 802,
    TRT_8_4 = 804,
    TRT_8_5 = 805,
    TRT_8_6 = 806,
    TRT_10 = 1001,
    TRT_10_3 = 1003,
    TRT_10_9 = 1009,
    TRT_10_13 = 1013,
    TRT_10_16 = 1016,
    TRT_11 = 1100,
    RTX_1_7 = 9107, /* another product, whose parser is that of a late TensorRT 11 */
};
enum { DS_5 = 500, DS_6 = 600, DS_7_1 = 701 };

extern const support tensorrt_support[];
extern const rule tensorrt_rules[], tensorrt_form_rules[], tensorrt_type_rules[], nvinfer_rules[];

#define TRT_IMPORTER "onnx-tensorrt, the operator's importer"
#define TRT_PARSER "onnx-tensorrt, ModelImporter.cpp"
#define TRT_OPERATORS "onnx-tensorrt, docs/operators.md"
#define TRT_HEADER "TensorRT, NvInfer.h"
#define TRT_BUILDER "the builder's messages in TensorRT for RTX 1.7"

#define TRT_CUT "Cut the model before it with fix --cut, or use a newer TensorRT."
#define REPAIR_QDQ "repair-qdq"

/* An engine cannot be run without a GPU, so no wrong result was seen. */
#define TRT_WRONG(ops, reason) {"miscomputed", ERROR, ops, reason, TRT_IMPORTER}, .only_read = true

#endif
