version: 1
description: A text transformer, such as BERT or Llama, for TensorRT at any batch.
vars:
  shapes: {}     # other input shapes, such as {input_ids: [N, 128]}
  batch: N       # the name of the symbolic dim
  int32: true    # ids and masks become INT32, so that one buffer suits TensorRT 8 and 10
  exported: 0    # the batch size at export, if the dim is only labelled as symbolic
  samples: true  # the inputs that hold samples, if not all do
  shared: false  # the outputs that depend on no sample and keep their shape
passes:
  - set-input-shapes: "${shapes}"
  - {recipe: simplify, vars: {portable: false}}  # FLOAT16 in TensorRT needs fused norms
  - dynamic-batch:
      name: "${batch}"
      exported: "${exported}"
      inputs: "${samples}"
      shared: "${shared}"
  - flatten-to-reshape
  - recipe: simplify  # what the batch made redundant
  - narrow-int64: {inputs: "${int32}", outputs: "${int32}"}
  - expect:
      present: [MatMul]
      absent: [Flatten, If, Loop, NonZero, "Sequence*"]
