"""Both sides of each rule of ONNX Runtime."""

import numpy as np
from one_node import Case, Sides, fed, graph, node, values
from support import build

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
ADD = "g (float[2] x) => (float[2] y) { y = Add(x, x) }"
TWO = np.float32([0, 1])


def up_to(release):
    return tuple(f"onnxruntime-1.{minor}" for minor in range(17, release + 1))


def own_operator(name):
    return graph(RELU.replace("Relu", f"com.microsoft.{name}"), domains=["com.microsoft"])


def gru(layout):
    weights = values(1, 9, 4), values(1, 9, 3)
    return node("GRU", fed(2, 2, 4), *weights, hidden_size=3, layout=layout)


def conv_integer(zero):
    x, w = fed(1, 1, 3, 3, dtype=np.uint8), values(2, 1, 2, 2, dtype=np.uint8)
    return node("ConvInteger", x, w, np.uint8(1), np.uint8(zero))


def pool(length, opset=19):
    window = {"kernel_shape": [3], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    return node("AveragePool", fed(1, 1, length), opset=opset, **window)


def resize(scale):
    how = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    return node("Resize", fed(1, 1, 2, 4), None, [1.0, 1.0, 1.0, scale], opset=19, **how)


def dft(onesided):
    return node("DFT", fed(1, 5, 2), inverse=1, onesided=onesided)


def empty_and_not(op, dtype):
    return [node(op, fed(2, n, dtype=dtype), [1], opset=20).by_reference() for n in (0, 1)]


def one_hot(dtype):
    return node("OneHot", fed(3, dtype=dtype), 6, TWO)


SIDES = [
    Sides("newer-opset", graph(RELU, 29, ir=9).by_reference(), graph(RELU, 20)),
    Sides("newer-ir-version", graph(RELU, ir=15), graph(RELU, ir=9)),
    Sides("older-opset", Case(build(ADD, 6, ir=4), {"x": TWO}), graph(ADD, 7)),
    Sides("missing-operator", own_operator("Unheard"), own_operator("Gelu")),
    Sides(
        "missing-operator",
        node("DeformConv", fed(1, 1, 3, 3), values(1, 1, 2, 2), values(1, 8, 2, 2), opset=19),
        node("Conv", fed(1, 1, 3, 3), values(1, 1, 2, 2), opset=19),
        targets=up_to(24),
    ),
    Sides(
        "unsupported-type",
        node("Add", fed(3, dtype=np.uint8), fed(3, dtype=np.uint8)),
        node("Add", fed(3, dtype=np.float16), fed(3, dtype=np.float16)),
        targets=up_to(20),
    ),
    Sides("unsupported-type", one_hot(np.int32), one_hot(np.int64)),
    Sides("unsupported-form", gru(1).by_reference(), gru(0)),
    Sides("unsupported-form", dft(1).by_reference(), dft(0), up_to(26)),
    Sides("unsupported-form", conv_integer([1, 2]).by_reference(), conv_integer(1)),
    Sides("unsupported-form", *empty_and_not("ReduceMax", np.float32), up_to(20)),
    Sides("unsupported-form", *empty_and_not("ReduceMax", bool)),
    Sides("miscomputed", *empty_and_not("ReduceMin", np.int32), up_to(26)),
    Sides("miscomputed", pool(6).by_reference(), pool(7), up_to(20)),
    Sides("miscomputed", pool(6, opset=17).by_reference(), pool(7, opset=17), up_to(28)),
    Sides("miscomputed", resize(0.6).by_reference(), resize(0.5)),
]
