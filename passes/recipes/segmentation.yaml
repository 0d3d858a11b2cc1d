version: 1
description: U-Net and other segmentation, for TensorRT or DeepStream at any batch.
vars:
  shapes: {}     # other input shapes, such as {input: [1, 3, 720, 1280]}
  batch: N       # the name of the symbolic dim
  fixed: false   # true: fail unless the image's size is fixed enough for constant pads
  exported: 0    # the batch size at export, if the dim is only labelled as symbolic
  samples: true  # the inputs that hold samples, if not all do
  shared: false  # the outputs that depend on no sample and keep their shape
passes:
  - set-input-shapes: "${shapes}"
  - recipe: simplify
  - dynamic-batch:
      name: "${batch}"
      exported: "${exported}"
      inputs: "${samples}"
      shared: "${shared}"
  - static-pads: {require: "${fixed}"}
  - flatten-to-reshape
  - narrow-int64: {outputs: true}  # a mask from ArgMax
  - expect:
      present: [Conv]
      absent: [Flatten, If, Loop, NonZero, "Sequence*"]
