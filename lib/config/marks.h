/* What passes record in a model's metadata for its config. Nodes would not do as a record, since
 * fusions absorb them. */
#ifndef CONFIG_MARKS_H
#define CONFIG_MARKS_H

/* With an input's name: the options that preprocess got, as "scale: 0.5; color: rgb". */
#define PREPROCESS_KEY "onnxsurgeon.preprocess."

/* The parser of DeepStream that the outputs were shaped for. */
#define PARSER_KEY "onnxsurgeon.deepstream-parser"
#define BOX_PARSER "NvDsInferParseCustomBatchedNMSTLT"

#endif
