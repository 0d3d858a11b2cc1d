version: 1
description: As tensorrt, with a symbolic batch so that any batch-size works.
vars:
  batch: N       # the name of the symbolic dim
  exported: 0    # the export's batch, if the model is only labelled as symbolic
  samples: true  # the inputs that hold samples, if not all do
passes:
  - fold-constants
  - static-pads
  - dynamic-batch: {name: "${batch}", exported: "${exported}", inputs: "${samples}"}
  - flatten-to-reshape
  - narrow-int64
