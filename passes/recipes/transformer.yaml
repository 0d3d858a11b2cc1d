version: 1
description: A text transformer, such as BERT or Llama, for TensorRT at any batch.
vars:
  shapes: {}     # other input shapes, such as {input_ids: [N, 128]}
  batch: N       # the name of the symbolic dim
  int32: true    # ids and masks become INT32, so that one buffer suits TensorRT 8 and 10
  exported: 0    # the export's batch, if the model is only labelled as symbolic
  samples: true  # the inputs that hold samples, if not all do
passes:
  - set-input-shapes: "${shapes}"
  - {recipe: simplify, vars: {portable: false}}  # FLOAT16 in TensorRT needs fused norms
  - dynamic-batch: {name: "${batch}", exported: "${exported}", inputs: "${samples}"}
  - flatten-to-reshape
  - recipe: simplify  # what the batch made redundant
  - narrow-int64: {inputs: "${int32}", outputs: "${int32}"}
  - expect:
      present: [MatMul]
      absent: [Flatten, If, Loop, NonZero, "Sequence*"]
