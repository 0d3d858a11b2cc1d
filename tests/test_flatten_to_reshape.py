import numpy as np
import pytest
from support import assert_listing, assert_unchanged, build, check, normal, ops, sample

PASS = "flatten-to-reshape"


def flatten(shape, axis, opset=13, ir=None):
    text = f"g (float[{shape}] x) => (float[?,?] y) {{ y = Flatten <axis = {axis}> (x) }}"
    return build(text, opset, ir)


def filtered(rest, axis, opset):
    """Flattens the rows that a filter leaves, which may be none."""
    return build(
        f"""g (float[N,{rest}] x, bool[N] keep) => (float[?,?] y) {{
            kept = Compress <axis = 0> (x, keep)
            y = Flatten <axis = {axis}> (kept)
        }}""",
        opset,
    )


def with_and_without_rows(model):
    return [sample(model, N=3) | {"keep": np.full(3, keep)} for keep in (True, False)]


@pytest.mark.parametrize(
    ("shape", "axis", "new_shape", "assumes"),
    [
        ("N,3,4", 1, [0, -1], True),
        ("N,C,4", -2, [0, -1], True),
        ("2,3,4", 1, [0, -1], False),
        ("N", 1, [0, -1], True),
        ("N,C,4", 0, [1, -1], False),
        ("N,C", 2, [-1, 1], False),
        ("N,C,4,5", 2, [-1, 20], False),
        ("N,C,4", -1, [-1, 4], False),
        ("2,3,W", 2, [6, -1], False),
        ("N,1,W", 2, [0, -1], True),
        ("0,3,4", 1, [-1, 12], False),
        ("2,3,0", 2, [6, -1], False),
        ("0,W", 1, [0, 0], False),
    ],
)
def test_constant_shapes(shape, axis, new_shape, assumes):
    model = flatten(shape, axis)
    result = check(model, PASS, feeds=[sample(model), sample(model, N=1, C=0, W=0)])
    assert_listing(result.model, f"y = Reshape(x, {new_shape})")
    assert result.said("the batch is at least 1") == assumes


def test_a_scalar():
    model = build("g (float x) => (float[1,1] y) { y = Flatten <axis = 0> (x) }", 13)
    assert_listing(check(model, PASS).model, "y = Reshape(x, [1, -1])")


@pytest.mark.parametrize(("opset", "ir"), [(7, 3), (9, 4), (14, 7), (24, None)])
def test_each_opset(opset, ir):
    extra = ", allowzero=0" if opset >= 14 else ""
    shape = "y_shape" if ir == 3 else "[0, -1]"
    result = check(flatten("N,3,4", 1, opset, ir), PASS)
    assert_listing(result.model, f"y = Reshape(x, {shape}{extra})")


@pytest.mark.parametrize(("rest", "new_shape"), [("2,3", [-1, 6]), ("C", [0, 0])])
def test_rows_that_can_be_empty(rest, new_shape):
    model = filtered(rest, 1, 13)
    result = check(model, PASS, feeds=with_and_without_rows(model))
    assert_listing(
        result.model, f"kept = Compress(x, keep, axis=0)\ny = Reshape(kept, {new_shape})"
    )


def test_a_computed_shape_says_that_0_means_0():
    model = flatten("B,T,D", 2, 14)
    feeds = [sample(model), sample(model, T=0), sample(model, D=0), sample(model, B=0, D=0)]
    assert_listing(
        check(model, PASS, feeds=feeds).model,
        """y_Shape = Shape(x)
        y_Slice = Slice(y_Shape, [0], [2], [0])
        y_ReduceProd = ReduceProd(y_Slice)
        y_Slice_2 = Slice(y_Shape, [2], [3], [0])
        y_Concat = Concat(y_ReduceProd, y_Slice_2, axis=0)
        y = Reshape(x, y_Concat, allowzero=1)""",
    )


def test_before_opset_14_one_dim_must_be_positive():
    assert assert_unchanged(flatten("B,T,D", 2), PASS).said("both dims of its output can be 0")
    assert assert_unchanged(filtered("C,D", 1, 13), PASS).said("both dims of its output can be 0")
    model = flatten("N,3,D", 2, 9)
    result = check(model, PASS, feeds=[sample(model), sample(model, D=0)])
    assert ops(result.model) == ["Shape", "Slice", "ReduceProd", "Concat", "Reshape"]


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2])
def test_an_unknown_rank(axis):
    model = build(
        f"""g (float[24] x, int64[R] shape) => (float[?,?] y)
        {{ h = Reshape(x, shape) y = Flatten <axis = {axis}> (h) }}"""
    )
    feeds = [{"x": normal(24), "shape": np.array(s)} for s in ([4, 6], [2, 3, 4], [2, 2, 2, 3])]
    assert "Flatten" not in ops(check(model, PASS, feeds=feeds).model)


def test_in_branches_and_with_except():
    model = build(
        """g (float[N,2,3] x, bool c) => (float[?,?] y, float[N,6] z) {
            y = If(c) <then_branch = a () => (float[?,?] p) { p = Flatten(x) },
                       else_branch = b () => (float[?,?] q) { q = Flatten <axis = 2> (x) }>
            z = Flatten(x)
        }"""
    )
    feeds = [sample(model) | {"c": np.array(c)} for c in (True, False)]
    result = check(model, "flatten-to-reshape: {except: z}", feeds=feeds)
    assert ops(result.model) == ["If", "Reshape", "Reshape", "Flatten"]


def test_a_flatten_in_a_function_is_reported():
    model = build(
        """g (float[N,2,3] x) => (float[N,6] y) { y = local.Rows(x) }
        <domain: "local", opset_import: ["": 17]> Rows (v) => (r) { r = Flatten(v) }""",
        domains=["local"],
    )
    assert assert_unchanged(model, "flatten-to-reshape").said("run inline-functions first")
    assert ops(check(model, "inline-functions", "flatten-to-reshape").model) == ["Reshape"]


def test_a_glob_that_matches_nothing_is_reported():
    model = build("g (float[N,2,3] x) => (float[N,6] y) { y = Flatten(x) }")
    assert assert_unchanged(model, "flatten-to-reshape: {only: z}").said("matches no node")
    assert not assert_unchanged(model, "flatten-to-reshape: {except: y}").said("matches no node")
