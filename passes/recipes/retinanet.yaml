version: 1
description: torchvision's RetinaNet, whole and padded, for TensorRT or DeepStream at any batch.
vars:
  shapes: {}    # a fixed image size, if the export has none: {images: [1, 3, 800, 1344]}
  batch: N      # the name of the symbolic dim; export at a batch of 1
  rows: 0       # a cap on the number of detections, if the model has none
  int32: false  # true: the labels become INT32
passes:
  - set-input-shapes: "${shapes}"
  - expect:
      present: [Conv, Sigmoid]
      absent: [RoiAlign]
  - static-shapes: {max-rows: "${rows}"}
  - static-pads: {require: true}
  - decompose: {ops: [Mod, Xor]}
  - dynamic-batch: {name: "${batch}"}
  - recipe: simplify
    exact: true  # other rounding could reorder detections
  - flatten-to-reshape
  - narrow-int64: {outputs: "${int32}"}
  - trim-inputs
  - expect:
      absent: [Flatten, If, NonZero, NonMaxSuppression, RoiAlign, "Sequence*"]
