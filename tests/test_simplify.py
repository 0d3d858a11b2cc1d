"""The recipe as a whole, on models where a plausible rewrite would be wrong."""

import numpy as np
import pytest
from support import build, check, normal, ops, rewrite, run, sample

SIMPLIFY = "recipe: simplify"
EXACT = "{recipe: simplify, exact: true}"


def test_every_output_keeps_its_name():
    model = build(
        """g (float[N] x) =>
        (float[N] x, float[N] same, float[N] p, float[N] q, float[N] r, float[1] k) {
        same = Dropout(x) p = Cos(same) q = Cos(x) r = Identity(q) k = Identity(w) }""",
        w=normal(1),
    )
    assert ops(check(model, SIMPLIFY).model).count("Cos") == 1


@pytest.mark.parametrize(
    "pad, reader",
    [
        ("Pad(low, even)", "MaxPool <kernel_shape = [2]> (p)"),
        ("Pad(low, even)", "AveragePool <kernel_shape = [3], pads = [1, 1]> (p)"),
        ('Pad <mode = "edge"> (low, even)', "Conv(p, w)"),
        ("Pad(low, even, two)", "Conv(p, w)"),
        ("Pad(low, crop)", "Conv(p, w)"),
    ],
)
def test_padding_keeps_its_values(pad, reader):
    text = f"""g (float[N,2,7] x) => (float[N,2,?] y) {{
        e = Exp(x) low = Neg(e) p = {pad} y = {reader} }}"""
    pads = {"even": np.int64([0, 0, 1, 0, 0, 1]), "crop": np.int64([0, 0, 2, 0, 0, -2])}
    check(build(text, two=np.float32(2), w=normal(2, 2, 3), **pads), SIMPLIFY)


def shared_weights():
    text = """g (float[N,2,5] x) => (float[N,2,5] y) {
        c = Conv(x, w) n = BatchNormalization(c, a, b, a, v)
        d = Conv(n, w) m = BatchNormalization(d, b, a, b, v) i = Identity(m) y = Add(i, zero) }"""
    return build(
        text,
        w=normal(2, 2, 1),
        a=normal(2),
        b=normal(2, seed=1),
        v=np.float32([2, 3]),
        zero=np.float32(0),
    )


def test_a_shared_weight_serves_each_of_its_readers():
    check(shared_weights(), SIMPLIFY)


def test_exact_gives_the_same_bits():
    model = shared_weights()
    result = check(model, EXACT).model
    assert ops(result) == ["Conv", "BatchNormalization", "Conv", "BatchNormalization", "Add"]
    assert run(result, sample(model))[0].tobytes() == run(model, sample(model))[0].tobytes()


def test_an_addend_that_enlarges_a_product():
    text = "g (float[N,2] x) => (float[3,6] y) { p = MatMul(x, w) y = Add(b, p) }"
    model = build(text, w=normal(2, 6), b=normal(3, 6))
    check(model, SIMPLIFY, feeds=[sample(model, N=1), sample(model, N=3)], changes=False)


def test_functions_and_branches_with_the_same_local_names():
    model = build(
        """g (float[3] x) => (float[3] y) { t = local.Step <up = 1> (x) y = local.Step(t) }
        <domain: "local", opset_import: ["": 17]>
        Step <up: int = 0> (v) => (r) {
            n = Constant <value_int: int = @up> () c = Cast <to = 9> (n)
            r = If(c) <
                then_branch = a () => (float[3] o) <float k = {3}> { t = Mul(v, k) o = Sin(t) },
                else_branch = b () => (float[3] o) <float k = {5}> { t = Sub(k, v) o = Cos(t) }>
        }""",
        ir=9,
        domains=["local"],
    )
    assert ops(check(model, SIMPLIFY).model) == ["Mul", "Sin", "Sub", "Cos"]


def test_near_twins_stay_apart():
    model = build("""g (float[6,6] x, float[6,6] z) => (float[?,6] y) {
        a = Elu(x) b = Elu <alpha = 2.0> (x) c = Sub(x, z) d = Sub(z, x)
        e, f = Split(z) h, i, j = Split(z) y = Concat <axis = 0> (a, b, c, d, e, h) }""")
    check(model, SIMPLIFY, changes=False)


def test_random_numbers_are_drawn_twice():
    text = """g () => (float[9] y) {
        a = RandomNormal <shape = [9]> () b = RandomNormal <shape = [9]> () y = Sub(a, b) }"""
    assert run(rewrite(build(text), SIMPLIFY).model, {})[0].any()


def test_steps_that_do_not_cancel():
    model = build(
        """g (float[N,4] x) => (float[?,2,1] y, float[3,N,4] z) {
            h = Cast <to = 10> (x) f = Cast <to = 1> (h) r = Slice(f, back, start, back, back)
            p = Reshape(r, pairs) y = Reshape(p, copied) z = Mul(x, ones) }""",
        back=np.int64([-1]),
        start=np.int64([-9]),
        pairs=np.int64([-1, 2]),
        copied=np.int64([0, 0, 1]),
        ones=np.ones((3, 1, 1), np.float32),
    )
    assert ops(check(model, SIMPLIFY).model).count("Cast") == 2


def test_a_default_can_still_be_overridden():
    model = build(
        "g (float[2] x, float[2] gain) => (float[2] y) { y = Mul(x, gain) }",
        gain=np.ones(2, np.float32),
    )
    check(model, SIMPLIFY, feeds=[{"x": normal(2), "gain": normal(2, seed=1)}], changes=False)


def test_an_unknown_operator_stops_only_what_depends_on_it():
    text = (
        "g (float[2] x) => (float[2] y) { a = Identity(x) b = other.Identity(a) y = Identity(b) }"
    )
    (node,) = rewrite(build(text, domains=["other"]), SIMPLIFY).model.graph.node
    assert (node.domain, node.input, node.output) == ("other", ["x"], ["y"])


def test_bodies_that_hand_values_through():
    model = build(
        """g (float[N] x, int64 n) => (float[N] y, float[?,N] z) {
        s = Sin(x)
        a, y, z = Loop(n, "", x, s) <body = l (int64 i, bool go, float[N] p, float[N] q)
            => (bool on, float[N] p2, float[N] q2, float[N] item) {
            on = Identity(go) p2 = Identity(q) t = Dropout(p) q2 = Identity(t) item = Sin(x) }> }"""
    )
    feeds = [{"x": normal(3), "n": np.array(n)} for n in (1, 2, 3)]
    assert ops(check(model, SIMPLIFY, feeds=feeds).model).count("Sin") == 1


def test_ir_version_3_lists_its_constants_as_inputs():
    text = """g (float[2] x, float[2] a, float[2] b, float[2] unread) => (float[2] y) {
        t = Mul(x, a) s = Sin(t) y = Div(s, b) }"""
    model = build(text, opset=8, ir=3, a=normal(2), b=normal(2), unread=normal(2, seed=1))
    assert [v.name for v in check(model, SIMPLIFY).model.graph.input] == ["x", "a"]


@pytest.mark.parametrize(
    "call", ["DequantizeLinear(q, x)", "QuantizeLinear(x, x)", "Cast<to=1>(x)"]
)
def test_a_type_that_onnx_does_not_define_is_left_alone(call):
    model = build(f"g (int8[2] q, float x) => (y) {{ y = {call} }}", 21)
    model.graph.input[1].type.tensor_type.elem_type = 65
    assert rewrite(model, SIMPLIFY).model.graph.node == model.graph.node
