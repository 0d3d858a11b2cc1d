"""convert-fp32."""

import numpy as np
import onnx
import pytest
from onnx import parser
from support import assert_close, assert_unchanged, build, check, normal, ops, rewrite, run

H = np.float16


def test_the_way_back():
    text = "g (float[2,64] x) => (float[2,64] y) { a = MatMul(x, w) y = Relu(a) }"
    model = build(text, w=normal(64, 64))
    back = check(rewrite(model, "convert-fp16").model, "convert-fp32", tolerance=2e-3).model
    assert ops(back) == ["MatMul", "Relu"]
    assert back.graph.initializer[0].raw_data == normal(64, 64).astype(H).astype("f").tobytes()
    assert_unchanged(model, "convert-fp32")


def test_the_edges_change_only_on_request():
    model = build("g (float16[4] x) => (float16[4] y) { y = Mul(x, w) }", w=H([1, 2, 3, 4]))
    assert ops(check(model, "convert-fp32").model) == ["Cast", "Mul", "Cast"]
    wide = rewrite(model, "convert-fp32: {inputs: true, outputs: true}").model
    onnx.checker.check_model(wide, full_check=True)
    assert_close(run(wide, {"x": np.ones(4, "f")})[0], np.float32([1, 2, 3, 4]))


@pytest.mark.parametrize(
    "body",
    [
        "s = Shape(h) k = ConstantOfShape<value = float16[1] {16384}>(s) r = Mul(h, k)",
        "l = SequenceConstruct(h, w) r = ConcatFromSequence<axis=0>(l)",
        "r = local.F(h)",
        """r = Loop(n, , h) <body = l (int64 i, bool go, float16[4] s) => (bool on, float16[4] u) {
            on = Identity(go) u = Add(s, w)
        }>""",
    ],
)
def test_no_half_is_left(body):
    model = build(
        f"g (float[4] x) => (float[?] y) {{ h = Cast<to=10>(x) {body} y = Cast<to=1>(r) }}",
        domains=["local"],
        w=H([1, 2, 3, 4]),
        n=np.int64(2),
    )
    text = '<domain: "local", opset_import: ["": 17]> F (a) => (r) { r = Tanh(a) }'
    model.functions.append(parser.parse_function(text))
    result = check(model, "convert-fp32", tolerance=2e-3).model
    assert "float16" not in onnx.printer.to_text(result) and "Cast" not in ops(result)


def test_a_rounding_that_a_comparison_needs_stays():
    text = "g (float[2] x) => (bool[2] y) { h = Cast<to=10>(x) y = Equal(h, tenth) }"
    feeds = {"x": np.float32([0.1, 0.2])}
    result = rewrite(build(text, tenth=H(0.1)), "convert-fp32").model
    assert run(result, feeds)[0].tolist() == [True, False]


def test_an_unknown_operator_keeps_its_types():
    model = build(
        """g (float16[4] x) => (float16[4] y) <float16[4] b> {
            a = Neg(x) b = my.Plugin(a) y = Neg(b)
        }""",
        domains=["my"],
    )
    result = rewrite(model, "convert-fp32").model
    assert ops(result) == ["Cast", "Neg", "Cast", "Plugin", "Cast", "Neg", "Cast"]
    assert_unchanged(result, "convert-fp32")
