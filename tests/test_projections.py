"""flatten-matmuls, and fuse-scales after a MatMul."""

import numpy as np
import pytest
from support import assert_unchanged, build, check, normal, ops, sample

HEADS = np.array([0, 0, 2, 3])


def model_of(x, rank, body, opset=17, **weights):
    stored = {"w": normal(4, 6), "b": normal(6, seed=1)} | weights
    return build(
        f"g (float[{x}] x) => (float[{','.join('?' * rank)}] y) {{ {body} }}", opset, **stored
    )


def two_heads(x, opset=17):
    body = """p = MatMul(x, w) q = Add(b, p) t = MatMul(x, v) k = Add(t, c)
              kh = Reshape(k, heads) qh = Reshape(q, heads) y = Sub(qh, kh)"""
    return model_of(x, 4, body, opset, v=normal(4, 6, seed=2), c=normal(6, seed=3), heads=HEADS)


@pytest.mark.parametrize("opset", [7, 13, 21])
@pytest.mark.parametrize("x", ["1,5,4", "N,5,4", "2,S,4"])
def test_projections_share_one_reshape(x, opset):
    model = two_heads(x, opset)
    feeds = [sample(model, N=n, S=n) for n in (0, 1, 3)]
    result = check(model, "flatten-matmuls", feeds=feeds).model
    assert ops(result) == ["Reshape", "Gemm", "Reshape", "Gemm", "Reshape", "Sub"]


def test_two_symbolic_dims_have_no_way_back():
    assert_unchanged(two_heads("N,S,4"), "flatten-matmuls")


@pytest.mark.parametrize("last", ["y = Reshape(q, heads)", "r = Relu(q) y = Reshape(r, heads)"])
def test_a_lone_projection_would_save_nothing(last):
    model = model_of("1,5,4", 4, f"p = MatMul(x, w) q = Add(p, b) {last}", heads=HEADS)
    assert_unchanged(model, "flatten-matmuls")


def test_reshapes_from_and_to_a_matrix_go():
    body = "s = Reshape(x, up) p = MatMul(s, w) q = Add(p, b) y = Reshape(q, down)"
    model = model_of("6,4", 2, body, up=np.array([2, 3, 4]), down=np.array([6, 6]))
    assert ops(check(model, "flatten-matmuls").model) == ["Gemm"]


def test_a_bias_for_each_row_is_no_bias_of_the_gemm():
    body = "s = Reshape(x, up) p = MatMul(s, w) q = Add(p, b) y = Reshape(q, down)"
    model = model_of("6,4", 2, body, up=np.array([2, 3, 4]), down=np.array([6, 6]), b=normal(3, 6))
    assert_unchanged(model, "flatten-matmuls")


@pytest.mark.parametrize("scale", [(), (6,), (1, 1, 6)])
@pytest.mark.parametrize("last", ["Mul(s, q)", "Mul(q, s)", "Div(q, s)"])
def test_a_scale_goes_into_weight_and_bias(last, scale):
    model = model_of("N,S,4", 3, f"p = MatMul(x, w) q = Add(b, p) y = {last}", s=normal(*scale))
    assert ops(check(model, "fuse-scales").model) == ["MatMul", "Add"]


@pytest.mark.parametrize("x, rank", [("4", 1), ("N,4", 2), ("N,6,6,4", 4)])
def test_a_scale_without_a_bias(x, rank):
    model = model_of(x, rank, "p = MatMul(x, w) y = Mul(p, b)")
    assert ops(check(model, "fuse-scales").model) == ["MatMul"]


@pytest.mark.parametrize(
    "rank, rest, scale",
    [
        (3, "y = Mul(p, s)", (6, 1)),
        (4, "y = Mul(p, s)", (1, 1, 1, 6)),
        (3, "y = Div(s, p)", (6,)),
        (3, "q = Add(p, s) y = Mul(q, b)", (6, 6)),
        (3, "q = Mul(p, s) y = Add(q, p)", (6,)),
        (3, "q = Add(p, b) r = Mul(q, s) y = Add(r, q)", (6,)),
        (3, "q = Mul(p, s) r = MatMul(x, w) y = Add(q, r)", (6,)),
    ],
)
def test_scales_that_stay(rank, rest, scale):
    model = model_of("N,6,4", rank, f"p = MatMul(x, w) {rest}", s=normal(*scale))
    assert_unchanged(model, "fuse-scales")


def test_a_scale_that_overflows_stays():
    large = np.full((4, 6), 1e30, np.float32)
    model = model_of("N,6,4", 3, "p = MatMul(x, w) y = Mul(p, s)", w=large, s=large[0])
    assert assert_unchanged(model, "fuse-scales").said("out of the range of FLOAT")


SCORES = """p = MatMul(x, w) q = Add(p, b) h = Reshape(q, heads)
            t = Transpose <perm = [0, 2, 1, 3]> (h) s = MatMul(t, keys) m = Mul(s, scale)"""


def scores(last, scale=()):
    weights = {"heads": HEADS, "keys": normal(2, 3, 6), "scale": normal(*scale)}
    return model_of("N,S,4", 4, f"{SCORES} y = {last}", **weights)


def test_the_scale_of_attention_goes_into_the_weights():
    result = check(scores("Softmax(m)"), "fuse-scales").model
    assert ops(result) == ["MatMul", "Add", "Reshape", "Transpose", "MatMul", "Softmax"]
    names = {name for node in result.graph.node for name in node.output}
    assert names & set("pqhtsmy") == {"m", "y"}, "a name must keep its meaning"


def test_a_scale_goes_no_further_than_it_commutes():
    assert_unchanged(scores("Softmax(m)", scale=(6,)), "fuse-scales")
    assert_unchanged(scores("Concat <axis = 3> (m, t)"), "fuse-scales")
