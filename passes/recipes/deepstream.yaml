version: 1
description: As tensorrt, with a symbolic batch so that any batch-size works.
vars:
  batch: N       # the name of the symbolic dim
  exported: 0    # the batch size at export, if the dim is only labelled as symbolic
  samples: true  # the inputs that hold samples, if not all do
  shared: false  # the outputs that depend on no sample and keep their shape
passes:
  - fold-constants
  - static-pads
  - dynamic-batch:
      name: "${batch}"
      exported: "${exported}"
      inputs: "${samples}"
      shared: "${shared}"
  - flatten-to-reshape
  - narrow-int64
