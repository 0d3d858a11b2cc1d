"""No rewrite changes rounding where the last bit decides something."""

import numpy as np
import pytest
from support import assert_unchanged, build, check, normal, ops, rewrite

F = np.float32
MASK = [{"x": np.ones((1, 1, 8, 8), F)}]
BOX = {"w": np.ones((1, 1, 7, 7), F), "n": F(49), "one": F(1)}


def eroded(kind, ending, **weights):
    """The mean of a window of ones is 1, but not once 1/49 is in the weights."""
    text = f"g(float[1,1,8,8] x) => ({kind}[1,1,A,B] y) {{c = Conv(x, w) d = Div(c, n) {ending}}}"
    return build(text, **BOX, **weights)


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        ("bool", "y = Equal(d, one)"),
        ("bool", "y = GreaterOrEqual(d, one)"),
        ("bool", "y = Less(d, one)"),
        ("float", "y = Floor(d)"),
        ("int32", "y = Cast<to=6>(d)"),
        ("float", "s = Sub(d, one) y = Sign(s)"),
        ("float", "y = Mod<fmod=1>(d, one)"),
        ("float", "y = Shrink<lambd=0.99999994>(d)"),
        ("float", "p = MaxPool<kernel_shape=[2,2]>(d) y = Floor(p)"),
        ("float", "p = Conv(d, pick) y = Floor(p)"),
        ("float", "h = Cast<to=11>(d) f = Floor(h) y = Cast<to=1>(f)"),
    ],
)
def test_a_scale_stays_out_of_a_filter_before_a_jump(kind, ending):
    model = eroded(kind, ending, pick=np.ones((1, 1, 1, 1), F))
    result = check(model, "recipe: simplify", feeds=MASK, tolerance=0)
    assert "Div" in ops(result.model)
    assert result.said("its last bit can decide the result of")


def test_without_a_jump_the_scale_is_fused():
    result = check(eroded("float", "y = Relu(d)"), "recipe: simplify", feeds=MASK)
    assert ops(result.model) == ["Conv", "Relu"]


def test_a_jump_far_behind_counts():
    chain = " ".join(f"t{i + 1} = Softsign(t{i})" for i in range(200))
    assert_unchanged(eroded("float", f"t0 = Neg(d) {chain} y = Floor(t200)"), "fuse-scales")


@pytest.mark.parametrize(
    "ending",
    [
        """y = If(yes) <then_branch = t() => (float[1,1,2,2] a) {a = Floor(d)},
                        else_branch = e() => (float[1,1,2,2] b) {b = Neg(d)}>""",
        """r = If(yes) <then_branch = t() => (float[1,1,2,2] a) {a = Abs(d)},
                        else_branch = e() => (float[1,1,2,2] b) {b = Neg(d)}> y = Floor(r)""",
        """y, z = Loop(two, yes, d, d) <body = l(int64 i, bool go, float[1,1,2,2] a,
               float[1,1,2,2] b) => (bool on, float[1,1,2,2] p, float[1,1,2,2] q) {
               on = Identity(go) p = Floor(b) q = Abs(a)}>""",
    ],
)
def test_a_jump_counts_across_subgraphs(ending):
    assert_unchanged(eroded("float", ending, yes=True, two=np.int64(2)), "fuse-scales")


def layers(ending, kind):
    return build(
        f"""g(float[2,8] x) => ({kind} y) {{
            a = MatMul(x, w) b = Mul(a, k) r = Relu(b) c = MatMul(r, v) d = Mul(c, k) {ending}}}""",
        w=normal(8, 8),
        v=normal(8, 8, seed=1),
        k=F(0.3),
    )


def test_trained_layers_are_fused_before_a_choice_of_class():
    result = check(layers("y = ArgMax<axis=1>(d)", "int64[2,1]"), "fuse-scales")
    assert ops(result.model) == ["MatMul", "Relu", "MatMul", "ArgMax"]


@pytest.mark.parametrize(
    ("ending", "kind"), [("y = Floor(d)", "float[2,8]"), ("y = QuantizeLinear(d, k)", "uint8[2,8]")]
)
def test_the_last_trained_layer_before_rounding_stays(ending, kind):
    result = check(layers(ending, kind), "fuse-scales")
    assert ops(result.model)[:4] == ["MatMul", "Relu", "MatMul", "Mul"]


def test_a_clipped_value_is_exact_again():
    model = build(
        """g(float[2,8] x) => (bool[2,8] y) {
            a = MatMul(x, w) c = Min(a, tiny) d = Div(c, n) e = Mul(d, k) y = Less(e, tiny)}""",
        w=normal(8, 8),
        tiny=F(-1),
        n=F(49),
        k=F(49),
    )
    assert_unchanged(model, "merge-factors")


def test_a_decomposition_that_rounds_is_declined_before_a_jump():
    model = build("g(float[8] x) => (float[8] y) {m = Mish(x) y = Floor(m)}", 18)
    assert assert_unchanged(model, "decompose").said("can decide the result of Floor")


def test_an_exact_decomposition_is_made_before_a_jump():
    model = build("g(float[8] x) => (float[8] y) {m = ThresholdedRelu(x) y = Floor(m)}")
    assert "ThresholdedRelu" not in ops(check(model, "decompose").model)


def test_a_runtime_gets_its_decomposition_in_a_quantised_model():
    model = build(
        "g(float[8] x) => (uint8[8] y) {m = HardSwish(x) y = QuantizeLinear(m, k)}", k=F(1)
    )
    assert "HardSwish" not in ops(rewrite(model, "decompose").model)


def test_the_sign_of_a_zero_is_followed_to_a_far_divisor():
    chain = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(100))
    text = f"g(float[4] x) => (float[4] y) {{t0 = Add(x, zero) {chain} y = Reciprocal(t100)}}"
    assert_unchanged(build(text, zero=F(0)), "remove-zero-addends")


def folded(body, changes=True, **weights):
    model = build(f"g() => (float[A] y) {{{body} y = Floor(d)}}", **weights)
    return ops(check(model, "fold-constants", tolerance=0, changes=changes).model)


@pytest.mark.parametrize("count", [500, 5000])
def test_a_constant_that_lands_on_a_jump_is_left_to_the_runtime(count):
    whole = np.arange(1, count, dtype=F)
    assert folded("l = Log(x) d = Exp(l)", False, x=whole) == ["Log", "Exp", "Floor"]
    tenths = np.full(count, 0.1, F)
    assert folded("d = CumSum(x, z)", False, x=tenths, z=np.int64(0)) == ["CumSum", "Floor"]


@pytest.mark.parametrize("body", ["d = Log(x)", "d = Pow(x, x)", "r = Sqrt(x) d = Mul(r, r)"])
def test_a_constant_that_is_exact_or_far_from_a_jump_is_folded(body):
    assert folded(body, x=F([2, 3, 4])) == []
