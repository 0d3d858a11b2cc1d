"""set-input-shapes on a fixed export: it refuses wherever a constant may hold the old size."""

import numpy as np
import onnx
import pytest
from support import Refused, assert_close, build, normal, rewrite, run

END = 2**63 - 1
TURNED, LARGER, OPEN = "[1, 4, 20, 12]", "[1, 4, 24, 40]", "[1, 4, H, W]"


def export(body, shape="1,4,12,20", **constants):
    arrays = {
        k: np.float32(v) if np.asarray(v).dtype.kind == "f" else v for k, v in constants.items()
    }
    return build(f"g (float[{shape}] x) => (float[] y) {{ {body} }}", domains=["my"], **arrays)


def resize(model, shape, more=""):
    return rewrite(model, f"set-input-shapes: {{x: {shape}{more}}}")


def branches(node):
    return f"""m = ReduceMax<keepdims = 0>(x) yes = Cast<to = 9>(m)
        y = If(yes) <then_branch = a () => (float[] t) {{ t = {node} }},
                     else_branch = b () => (float[] e) {{ e = Neg(x) }}>"""


POOLED = "p = GlobalAveragePool(x) "
STALE = {
    "shape across dims": ("y = Reshape(x, c)", {"c": [1, 4, 20, 12]}),
    "shape that divides the channels": ("y = Reshape(x, c)", {"c": [1, -1, 4]}),
    "shape computed in part": (
        "h = Shape<start = 2, end = 3>(x) c = Concat<axis = 0>(a, w, h) y = Reshape(x, c)",
        {"a": [-1], "w": [20]},
    ),
    "anchors": ("f = Reshape(x, s) y = Add(f, c)", {"s": [1, 4, -1], "c": normal(240)}),
    "anchors by position": (
        "f = Reshape(x, s) i = ArgMax<axis = 2>(f) y = Gather(c, i)",
        {"s": [1, 4, -1], "c": normal(240, 2)},
    ),
    "weights": ("f = Flatten(x) y = MatMul(f, c)", {"c": normal(960, 2)}),
    "concat": ("y = Concat<axis = 1>(x, c)", {"c": normal(1, 1, 12, 20)}),
    "root of the area": ("y = Mul(x, c)", {"c": 240**-0.5}),
    "sizes": ("y = Resize(x, , , c)", {"c": [1, 4, 24, 40]}),
    "sizes after a pool": (POOLED + "y = Resize(p, , , c)", {"c": [1, 4, 12, 20]}),
    "scales": ("y = Resize(x, , c)", {"c": [1, 1, 7 / 12, 7 / 20]}),
    "expand": (POOLED + "y = Expand(p, c)", {"c": [1, 4, 12, 20]}),
    "tile": (POOLED + "y = Tile(p, c)", {"c": [1, 1, 12, 20]}),
    "split": ("y, z = Split<axis = 3>(x, c)", {"c": [5, 15]}),
    "slice to the end": ("y = Slice(x, s, c, a)", {"s": [0], "c": [20], "a": [3]}),
    "slice from the middle": ("y = Slice(x, c, e, a)", {"c": [10], "e": [END], "a": [-1]}),
    "pad": ("y = Pad(x, c)", {"c": [0, 0, 0, 0, 0, 0, 4, 12]}),
    "last index": ("y = Gather<axis = 2>(x, c)", {"c": 11}),
    "mask": ("y = Compress<axis = -1>(x, c)", {"c": np.arange(20) > 9}),
    "sort": ("y, i = TopK(x, c)", {"c": [20]}),
    "grid": ("y = GridSample(x, c)", {"c": normal(1, 12, 20, 2)}),
    "window": ("y = Conv(x, c)", {"c": normal(2, 4, 12, 20)}),
    "scale": ("y = LayerNormalization(x, c)", {"c": normal(20)}),
    "slope": ("y = PRelu(x, c)", {"c": normal(20)}),
    "table": ("n = Shape<start = 2, end = 3>(x) y = Slice(c, z, n)", {"c": normal(12), "z": [0]}),
    "spread": (POOLED + "y = Add(p, c)", {"c": normal(12, 20)}),
    "even pad to a round size": ("y = Pad(x, c)", {"c": [0, 0, 2, 2, 0, 0, 2, 2]}),
    "formula": ("t = Sqrt(c) y = Mul(x, t)", {"c": 20.0}),
    "scalar": ("y = Mul(x, c)", {"c": 20.0}),
    "last position": ("y = Div(x, c)", {"c": 19.0}),
    "mean": ("s = ReduceSum(x, a) y = Mul(s, c)", {"a": [2, 3], "c": 1 / 240}),
    "branch": (branches("Reshape(x, c)"), {"c": [1, 4, 20, 12]}),
    "unknown operator": ("h = my.Op(x) y = Add(h, c)", {"c": normal(12, 20)}),
}


@pytest.mark.parametrize("shape", [TURNED, OPEN])
@pytest.mark.parametrize("case", STALE)
def test_a_stale_constant_is_named(case, shape):
    body, constants = STALE[case]
    with pytest.raises(Refused, match=r'-> "[yt]": the \w+ "c" .*Export the model again'):
        resize(export(body, **constants), shape)


def test_a_pool_over_the_whole_map():
    with pytest.raises(Refused, match="AveragePool.*kernel_shape was made to fit"):
        resize(export("y = AveragePool<kernel_shape = [12, 20]>(x)"), LARGER)


def test_a_constant_output():
    with pytest.raises(Refused, match='constant "y" is an output'):
        resize(export("y = Identity(c)", c=normal(240, 4)), LARGER)


def test_a_constant_in_a_function():
    model = build(
        """g (float[2,6] x) => (float[3,4] y) { y = my.F(x) }
        <domain: "my", opset_import: ["": 17]>
        F(p) => (q) { c = Constant<value = int64[2] {3, 4}>() q = Reshape(p, c) }""",
        domains=["my"],
    )
    with pytest.raises(Refused, match="Reshape.*old size"):
        resize(model, "[2, W]")


@pytest.mark.parametrize("shape", [[1, -1], [1, 4, -1]])
def test_a_baked_batch(shape):
    with pytest.raises(Refused, match='"c".*dynamic-batch'):
        resize(export("y = Reshape(x, c)", c=shape), "[3, 4, 12, 20]")


def test_an_input_that_was_left_behind():
    model = build("g (float[1,8] x, float[1,8] mask) => (float[1,8] y) { y = Mul(x, mask) }")
    with pytest.raises(Refused, match='input "mask".*new shape too'):
        resize(model, "[1, S]")
    resize(model, "[1, S]", ", mask: [1, S]")


def test_a_constant_can_be_vouched_for():
    model = export("h = Mul(x, gain) y = Resize(h, , , c)", gain=20.0, c=[1, 4, 8, 8])
    with pytest.raises(Refused, match='add "c" to `keep-constants`'):
        resize(model, LARGER, ", keep-constants: gain")
    result = resize(model, LARGER, ", keep-constants: [gain, c]").model
    assert run(result, {"x": normal(1, 4, 24, 40)})[0].shape == (1, 4, 8, 8)


FREE = {
    "classifier": (
        "h = Conv(x, w) p = GlobalAveragePool(h) f = Reshape(p, s) y = Gemm(f, v)",
        {"w": normal(12, 4, 3, 3), "s": [1, -1], "v": normal(12, 20)},
    ),
    "flatten": ("y = Reshape(x, s)", {"s": [0, -1]}),
    "cells": ("t = Transpose<perm = [0, 2, 3, 1]>(x) y = Reshape(t, s)", {"s": [1, -1, 2]}),
    "shuffle": (
        "a = Reshape(x, s) t = Transpose<perm = [0, 2, 1, 3]>(a) b = Shape(x) y = Reshape(t, b)",
        {"s": [1, 2, 2, -1]},
    ),
    "skip": (
        "d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) u = Resize(d, , s) y = Add(x, u)",
        {"s": [1.0, 1, 2, 2]},
    ),
    "focus": ("y = Slice(x, s, e, a, t)", {"s": [1, 0], "e": [END] * 2, "a": [2, 3], "t": [2, 2]}),
    "border": ("y = Slice(x, s, e, a)", {"s": [1], "e": [-1], "a": [2]}),
    "first": ("y = Gather<axis = 2>(x, i)", {"i": 0}),
    "channels": ("y, z = Split<axis = 1>(x, s)", {"s": [1, 3]}),
    "same padding": (
        "p = Pad(x, s) y = Conv(p, w)",
        {"s": [0, 0, 0, 0, 0, 0, 1, 1], "w": normal(2, 4, 2, 2)},
    ),
    "relu6": (
        "d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) y = Clip(d, a, b)",
        {"a": 0.0, "b": 6.0},
    ),
    "pads that torch builds": (
        """z = ConstantOfShape<value = int64[1] {0}>(n) p = Concat<axis = 0>(z, z) h = Pad(x, p)
        y = MaxPool<kernel_shape = [3, 3], strides = [3, 3]>(h)""",
        {"n": [4]},
    ),
    "bias": ("y = Add(x, b)", {"b": normal(4, 1, 1)}),
    "branch": (branches("Mul(x, b)"), {"b": 0.5}),
}


@pytest.mark.parametrize("shape", [LARGER, OPEN])
@pytest.mark.parametrize("case", FREE)
def test_a_model_without_sizes_is_resized(case, shape):
    body, constants = FREE[case]
    result = resize(export(body, **constants), shape).model
    onnx.checker.check_model(result, full_check=True)
    feeds = {"x": normal(1, 4, 24, 40)}
    assert_close(run(result, feeds), run(export(body, "1,4,24,40", **constants), feeds))


def test_symbolic_dims_are_pinned_whatever_the_constants():
    resize(export("y = Reshape(x, c)", "1,4,H,W", c=[1, -1, 20]), "[1, 4, 12, 20]")


def test_pinned_dims_must_suit_a_branch_that_may_run():
    model = export(branches("Add(x, c)"), "1,4,H,W", c=normal(20))
    resize(model, "[1, 4, 12, 20]")
    with pytest.raises(Refused, match="Add.*every run of its subgraph"):
        resize(model, LARGER)
