"""Writes yolo.onnx: random weights behind the interface of a YOLOv8 export.

It has that export's fixed batch, its head [1, 4 + classes, anchors] of decoded boxes in pixels, and
its names in the metadata. The network itself is one convolution for each of two strides.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

HEIGHT, WIDTH = 64, 96
STRIDES = (8, 16)
NAMES = {0: "person", 1: "bicycle", 2: "traffic light"}

GRAPH = """<ir_version: 8, opset_import: ["": 17]>
yolo (float[1, 3, 64, 96] images) => (float[1, 7, 120] output0)
<int64[3] flat = {1, 7, -1}, int64[3] parts = {2, 2, 3}, float two = {2}> {
    fine = Conv<strides = [8, 8], kernel_shape = [8, 8]>(images, w8)
    coarse = Conv<strides = [16, 16], kernel_shape = [16, 16]>(images, w16)
    fine_rows = Reshape(fine, flat)
    coarse_rows = Reshape(coarse, flat)
    raw = Concat<axis = 2>(fine_rows, coarse_rows)
    near, far, logits = Split<axis = 1>(raw, parts)
    before = Softplus(near)
    after = Softplus(far)
    low = Sub(anchors, before)
    high = Add(anchors, after)
    both = Add(low, high)
    centres = Div(both, two)
    sizes = Sub(high, low)
    cells = Concat<axis = 1>(centres, sizes)
    boxes = Mul(cells, strides)
    scores = Sigmoid(logits)
    output0 = Concat<axis = 1>(boxes, scores)
}"""


def main() -> None:
    rng = np.random.default_rng(0)
    cells = [(x, y, s) for s in STRIDES for y in range(HEIGHT // s) for x in range(WIDTH // s)]
    table = np.array(cells).T[None]
    weights = {f"w{s}": rng.standard_normal((7, 3, s, s)) / (2 * s) for s in STRIDES}
    weights.update(anchors=table[:, :2] + 0.5, strides=table[:, 2:])
    model = parser.parse_model(GRAPH)
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    model.metadata_props.add(key="names", value=repr(NAMES))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("yolo.onnx"))


if __name__ == "__main__":
    main()
