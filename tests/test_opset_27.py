"""Opset 27, and the sliding window that Attention gained at opset 25.

The tests' onnx and ONNX Runtime have neither, so a window is judged by the mask that it stands for.
"""

import numpy as np
import pytest
from onnx import numpy_helper
from support import Refused, assert_close, build, dims, normal, ops, rewrite, run
from targets import errors


def shapes(text):
    model = build(text, 27, ir=13)
    assert not errors(model)
    return [dims(value) for value in rewrite(model, "infer-shapes").model.graph.output]


def test_shapes_of_a_causal_convolution():
    assert shapes("""g (float[N,6,L] x, float[6,1,4] w) => (float[?,?,?] y, float[?,?,?] s) {
        y, s = CausalConvWithState <activation = "silu"> (x, w) }""") == [
        ["N", 6, "L"],
        ["N", 6, 3],
    ]


def test_shapes_of_linear_attention():
    found = shapes("""g (float[N,L,12] q, float[N,L,6] k, float[N,L,10] v)
        => (float[?,?,?] y, float[?,?,?,?] s) {
        y, s = LinearAttention <q_num_heads = 4, kv_num_heads = 2, update_rule = "linear">
            (q, k, v) }""")
    assert found == [["N", "L", 20], ["N", 2, 3, 5]]


def steps(kind, stash):
    text = f"""g ({kind} a, {kind} b, {kind} c) => ({kind}[?] y) {{
        y = Range <stash_type = {stash}> (a, b, c) }}"""
    return build(text, 27, ir=13)


def test_range_goes_to_an_older_opset_unless_it_is_of_16_bits():
    older = rewrite(steps("float", 11), "set-opset: {version: 17}").model
    feeds = {name: np.array(n, np.float32) for name, n in zip("abc", (1, 4, 2), strict=True)}
    assert run(older, feeds)[0].tolist() == [1, 3]
    with pytest.raises(Refused, match="cannot be FLOAT16 at opset 26"):
        rewrite(steps("float16", 1), "set-opset: {version: 26}")


QKV = {"q": normal(1, 2, 4, 3), "k": normal(1, 2, 5, 3), "v": normal(1, 2, 5, 3, seed=1)}
PAST = {"pk": normal(1, 2, 2, 3), "pv": normal(1, 2, 2, 3, seed=1)}


def attention(attributes, past, opset=25, **more):
    operands = f"q, k, v, {'m' if more else chr(34) * 2}" + (", pk, pv" if past else "")
    outputs = "y, keys, values" if past else "y"
    text = f"g () => (float[1,2,4,3] y) {{ {outputs} = Attention <{attributes}> ({operands}) }}"
    return build(text, opset, **QKV, **(PAST if past else {}), **more)


def by_mask(left, right, past):
    ahead = np.arange(5 + 2 * past) - np.arange(4)[:, None] - 2 * past
    seen = ((ahead >= -left) | (left < 0)) & ((ahead <= right) | (right < 0))
    return run(attention("is_causal = 0", past, 24, m=seen), {})


WINDOWS = pytest.mark.parametrize("left, right", [(1, 0), (2, 1), (0, -1), (-1, 1), (-1, -1)])


@WINDOWS
@pytest.mark.parametrize("past", [False, True])
def test_a_window_is_folded(left, right, past):
    model = attention(f"left_window_size = {left}, right_window_size = {right}", past)
    (y,) = rewrite(model, "fold-constants").model.graph.initializer
    assert_close([numpy_helper.to_array(y)], by_mask(left, right, past))


@WINDOWS
@pytest.mark.parametrize("past", [False, True])
def test_a_window_is_written_out_for_an_older_opset(left, right, past):
    model = attention(f"left_window_size = {left}, right_window_size = {right}", past)
    older = rewrite(model, "set-opset: {version: 24}").model
    assert ("Attention" in ops(older)) == (left == right == -1)
    assert_close(run(older, {}), by_mask(left, right, past))


def test_a_query_that_sees_no_key_gives_zeros():
    model = attention("left_window_size = 0, is_causal = 1", False, m=np.arange(5) != 2)
    (y,) = run(rewrite(model, "set-opset: {version: 17}").model, {})
    assert_close(y, QKV["v"][:, :, :4] * np.float32([[1], [1], [0], [1]]))


def test_older_opsets_have_no_window():
    assert "malformed-node" in errors(attention("left_window_size = 1", False, 24))


@pytest.mark.parametrize("taps", [1, 4])
@pytest.mark.parametrize("has_past", [False, True])
def test_a_causal_convolution_is_written_out(taps, has_past):
    x, w, b, past = normal(2, 6, 2), normal(6, 1, taps), normal(6), normal(2, 6, taps - 1)
    text = f"""g (float[2,6,L] x) => (float[?,?,?] y, float[?,?,?] s) {{
        y, s = CausalConvWithState <activation = "silu"> (x, w, b{", p" * has_past}) }}"""
    older = rewrite(build(text, 27, ir=13, w=w, b=b, p=past), "set-opset: {version: 17}").model
    whole = np.concatenate([past * has_past, x], axis=2)
    y = sum(whole[..., i : i + 2] * w[:, :, i] for i in range(taps)) + b[:, None]
    assert_close(run(older, {"x": x}), [y / (1 + np.exp(-y)), whole[..., 2:]])
