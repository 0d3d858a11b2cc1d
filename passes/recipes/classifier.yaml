version: 1
description: An image classifier, such as ResNet or ViT, for TensorRT or DeepStream at any batch.
vars:
  shapes: {}     # other input shapes, such as {input: [1, 3, 224, 224]}
  batch: N       # the name of the symbolic dim
  exported: 0    # the batch size at export, if the dim is only labelled as symbolic
  samples: true  # the inputs that hold samples, if not all do
  shared: false  # the outputs that depend on no sample and keep their shape
passes:
  - set-input-shapes: "${shapes}"
  - recipe: simplify
  - static-pads: {require: true}
  - dynamic-batch:
      name: "${batch}"
      exported: "${exported}"
      inputs: "${samples}"
      shared: "${shared}"
  - flatten-to-reshape
  - recipe: simplify  # what the batch made redundant
  - narrow-int64: {outputs: true}
  - expect:
      absent: [Flatten, If, Loop, NonZero, "Sequence*"]
