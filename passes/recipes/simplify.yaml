version: 1
description: Make the graph smaller, with the same inputs, outputs, opset and answers.
vars:
  # False saves a few more nodes, in forms that OpenCV may not take or ONNX Runtime not fuse.
  portable: true
passes:
  - inline-functions
  - remove-dead-code
  # Each pass comes after those that uncover work for it, so most models settle in one round.
  - repeat:
      # What hides the structure
      - fold-constants
      - dissolve-sequences
      - remove-no-ops: {portable: "${portable}"}
      - merge-casts
      - remove-expands
      # Shape arithmetic
      - remove-float-detours
      - fold-shape-operands
      - shorten-shape-arithmetic
      - merge-duplicates
      # Layout
      - merge-concats: {portable: "${portable}"}
      - simplify-gathers: {portable: "${portable}"}
      - merge-transposes: {portable: "${portable}"}
      - merge-reshapes: {portable: "${portable}"}
      - cancel-layouts: {portable: "${portable}"}
      - siblings-to-split: {portable: "${portable}"}
      - hoist-over-split: {portable: "${portable}"}
      - merge-slices: {portable: "${portable}"}
      # Merged layouts bring out more of these.
      - simplify-gathers: {portable: "${portable}"}
      - merge-duplicates
      # Arithmetic
      - merge-reductions: {portable: "${portable}"}
      - merge-sums
      - merge-clips
      - fuse-norms: {portable: "${portable}"}
      - fuse-activations: {portable: "${portable}"}
      - merge-factors: {portable: "${portable}"}
      - fuse-pads: {portable: "${portable}"}
      - einsum-to-matmul
      - fuse-gemm: {portable: "${portable}"}
      - fuse-batch-norm: {portable: "${portable}"}
      - fuse-scales: {portable: "${portable}"}
      - remove-zero-addends: {portable: "${portable}"}
      - flatten-matmuls: {portable: "${portable}"}
      - remove-dead-code
  # Last, since a fusion has to copy a weight that is shared.
  - merge-weights
