"""set-input-shapes on a fixed export gives what the network gives when built at the new size."""

import onnx
import pytest
from support import Refused, assert_close, build, normal, rewrite, run

END = 2**63 - 1
CHANNELS = 4
WEIGHTS = {
    "w3": normal(4, 4, 3, 3),
    "dense": normal(16, 3),
    "deep": normal(3, 16, 1, 1),
    "token": normal(1, 4, 1),
}
HALVE = "MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>"
TURN = "Transpose<perm = [0, 1, 3, 2]>"


def branch(node):
    return f"""m = ReduceMax<keepdims = 0>(x) yes = Cast<to = 9>(m)
        r = If(yes) <then_branch = p () => (float[] t) {{ t = {node} }},
                     else_branch = q () => (float[] e) {{ n = {node} e = Neg(n) }}>"""


def loop(start, steps):
    return f"""y = Loop(trips, , {start}) <body = turn (int64 i, bool go, float[] s) =>
        (bool on, float[] next) {{ on = Identity(go) {steps} }}>"""


# Each has its nodes, and its constants as a function of the height and the width.
NETWORKS = {
    "merge": ("y = Reshape(x, a)", lambda h, w: {"a": [1, 4, h * w]}),
    "merge beside -1": ("y = Reshape(x, a)", lambda h, w: {"a": [1, -1, w]}),
    "no zeros": ("y = Reshape<allowzero = 1>(x, a)", lambda h, w: {"a": [2, 2, h, w]}),
    "shuffle": (
        "g = Reshape(x, a) t = Transpose<perm = [0, 2, 1, 3, 4]>(g) y = Reshape(t, b)",
        lambda h, w: {"a": [1, 2, 2, h, w], "b": [1, 4, h, w]},
    ),
    "cells": (
        "t = Transpose<perm = [0, 2, 3, 1]>(x) y = Reshape(t, a)",
        lambda h, w: {"a": [1, h * w * 2, 2]},
    ),
    "attention": (
        f"""v = Reshape(x, a) q = {TURN}(v) s = MatMul(q, v) p = Softmax(s) m = MatMul(v, p)
        y = Reshape(m, b)""",
        lambda h, w: {"a": [1, 2, 2, h * w], "b": [1, 4, h, w]},
    ),
    "by rows and by columns": (
        f"""t = {TURN}(x) r = Reshape(x, a) c = Reshape(t, a) rs = CumSum(r, k) cs = CumSum(c, k)
        rm = Reshape(rs, b) cm = Reshape(cs, d) u = {TURN}(cm) y = Add(rm, u)""",
        lambda h, w: {"a": [1, 4, h * w], "b": [1, 4, h, w], "d": [1, 4, w, h], "k": 2},
    ),
    "after Flatten": (
        "f = Flatten<axis = 2>(x) s = Softmax(f) y = Reshape(s, a)",
        lambda h, w: {"a": [1, 4, h, w]},
    ),
    "class token": (
        """f = Reshape(x, a) c = Concat<axis = 2>(token, f) s = Softmax(c) t = Slice(s, i, e, k)
        y = Reshape(t, b)""",
        lambda h, w: {"a": [1, 4, -1], "b": [1, 4, h, w], "i": [1], "e": [END], "k": [2]},
    ),
    "computed in part": (
        "h = Shape<start = 2, end = 3>(x) c = Concat<axis = 0>(a, h, b) y = Reshape(x, c)",
        lambda h, w: {"a": [-1], "b": [w]},
    ),
    "pixel shuffle": (
        "g = Reshape(x, a) t = Transpose<perm = [0, 3, 1, 4, 2]>(g) y = Reshape(t, b)",
        lambda h, w: {"a": [1, 2, 2, h, w], "b": [1, 1, 2 * h, 2 * w]},
    ),
    "patches": (
        """g = Reshape(x, a) t = Transpose<perm = [0, 2, 4, 1, 3, 5]>(g) p = Reshape(t, b)
        y = MatMul(p, dense)""",
        lambda h, w: {"a": [1, 4, h // 2, 2, w // 2, 2], "b": [1, h * w // 4, 16]},
    ),
    "adaptive grid": (
        """g = Reshape(x, a) m = ReduceMean<axes = [3, 5]>(g) p = Reshape(m, b)
        y = Conv(p, deep)""",
        lambda h, w: {"a": [1, 4, 2, h // 2, 2, w // 2], "b": [1, 16, 1, 1]},
    ),
    "skip": (
        f"d = {HALVE}(x) u = Resize(d, , , a) y = Add(x, u)",
        lambda h, w: {"a": [1, 4, h, w]},
    ),
    "skip behind layers": (
        f"""d = {HALVE}(x) u = Resize<mode = "linear">(d, , , a)
        c = Conv<pads = [1, 1, 1, 1]>(u, w3) r = Relu(c) y = Concat<axis = 1>(r, x)""",
        lambda h, w: {"a": [1, 4, h, w]},
    ),
    "pooled context": (
        "p = GlobalAveragePool(x) u = Resize(p, , , a) y = Concat<axis = 1>(u, x)",
        lambda h, w: {"a": [1, 4, h, w]},
    ),
    "later neighbour": (
        f"""d = {HALVE}(x) u = Resize(d, , , a) g = Reshape(u, b) f = Reshape(g, a)
        k = Reshape(x, b) n = Reshape(k, a) s = Add(u, n) y = Mul(s, f)""",
        lambda h, w: {"a": [1, 4, h, w], "b": [1, 4, h * w]},
    ),
    "branch": (
        branch("Reshape(x, a)") + " y = Reshape(r, b)",
        lambda h, w: {"a": [1, 4, h * w], "b": [1, 2, 2, h, w]},
    ),
    "loop": (
        loop("x", "f = Reshape(s, a) c = Softmax(f) next = Reshape(c, b)"),
        lambda h, w: {"a": [1, 4, h * w], "b": [1, 4, h, w], "trips": 2},
    ),
}


def export(body, constants, h, w, batch=1):
    used = {k: v for k, v in WEIGHTS.items() if f"{k})" in body or f"({k}," in body}
    text = f"g (float[{batch},{CHANNELS},{h},{w}] x) => (float[] y) {{ {body} }}"
    return build(text, **used, **constants(h, w))


def resize(model, shape):
    return rewrite(model, f"set-input-shapes: {{x: {shape}}}")


def assert_like_export(result, case, h, w):
    feeds = {"x": normal(1, CHANNELS, h, w)}
    assert_close(run(result, feeds), run(export(*NETWORKS[case], h, w), feeds))


@pytest.mark.parametrize(
    ("old", "new"), [((12, 20), (20, 12)), ((4, 4), (6, 10)), ((8, 8), (10, 10)), ((8, 8), (8, 6))]
)
@pytest.mark.parametrize("case", NETWORKS)
def test_another_fixed_size(case, old, new):
    model = export(*NETWORKS[case], *old)
    result = resize(model, [1, CHANNELS, *new]).model
    onnx.checker.check_model(result, full_check=True)
    assert len(result.graph.node) <= len(model.graph.node)
    assert_like_export(result, case, *new)


@pytest.mark.parametrize("dims", ["H, W", "-1, -1"])
@pytest.mark.parametrize("case", NETWORKS)
def test_any_size(case, dims):
    result = resize(export(*NETWORKS[case], 4, 4), f"[1, 4, {dims}]").model
    onnx.checker.check_model(result, full_check=True)
    for size in [(4, 4), (6, 10), (14, 8)]:
        assert_like_export(result, case, *size)


def test_a_symbolic_batch_stays():
    def network(h, w):
        return {"a": [-1, 2, 2, h * w], "b": [0, 4, h, w]}

    body = "g = Reshape(x, a) s = Softmax(g) y = Reshape(s, b)"
    result = resize(export(body, network, 4, 4, "N"), "[N, 4, 6, 10]").model
    feeds = {"x": normal(3, 4, 6, 10)}
    assert_close(run(result, feeds), run(export(body, network, 6, 10, "N"), feeds))


def test_a_shared_constant_is_rewritten_for_one_reader():
    model = build(
        """g (float[1,4,6,6] x, float[144] z) => (float[] y, float[] k) {
        y = Reshape(x, a) k = Reshape(z, a) }""",
        a=[1, 4, 36],
    )
    result = resize(model, [1, 4, 8, 10])
    assert result.said("rewrote the shape of a Reshape")
    x, z = normal(1, 4, 8, 10), normal(144)
    assert_close(run(result.model, {"x": x, "z": z}), [x.reshape(1, 4, 80), z.reshape(1, 4, 36)])


UNDECIDED = {
    "windows or a grid": ("y = Reshape(x, a)", {"a": [1, 4, 2, 4, 2, 4]}, "which part changes"),
    "one window": ("y = Reshape(x, a)", {"a": [1, 4, 1, 8, 1, 8]}, "old size"),
    "one row of windows": ("y = Reshape(x, a)", {"a": [1, 4, 1, 8, 2, 4]}, "which part"),
    "rows or columns": (
        f"t = {TURN}(x) r = Reshape(x, b) c = Reshape(t, b) s = Add(r, c) y = Reshape(s, a)",
        {"a": [1, 4, 8, 8], "b": [1, 4, 64]},
        "old size",
    ),
    "no neighbour": (f"d = {HALVE}(x) y = Resize(d, , , a)", {"a": [1, 4, 8, 8]}, "fixed size"),
    "position codes": (
        "f = Reshape(x, b) y = Add(f, a)",
        {"a": normal(4, 64), "b": [1, 4, 64]},
        "fits only the old size",
    ),
}


@pytest.mark.parametrize("shape", ["[1, 4, 4, 16]", "[1, 4, H, W]"])
@pytest.mark.parametrize("case", UNDECIDED)
def test_what_the_graph_leaves_open_is_refused(case, shape):
    body, constants, why = UNDECIDED[case]
    with pytest.raises(Refused, match=f'constant "a" .*{why}.*Export the model again'):
        resize(export(body, lambda h, w: constants, 8, 8), shape)


@pytest.mark.parametrize("shape", ["[1, 4, 9, 8]", "[1, 4, 9, W]", "[1, 4, 1, 8]"])
def test_patches_must_fit_the_new_size(shape):
    with pytest.raises(Refused, match="Reshape.*Give sizes that the model can take"):
        resize(export(*NETWORKS["patches"], 8, 8), shape)
