"""convert-fp16."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import Refused, assert_close, build, check, command, nodes, normal, ops, rewrite, run

F = np.float32


def convert(model, options="{}", **more):
    return check(model, f"convert-fp16: {options}", tolerance=5e-3, **more)


def halved(model):
    """The operators, other than Cast, whose first output is FLOAT16 by onnx's own inference."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    graphs = [graph, *(a.g for node in nodes(graph) for a in node.attribute if a.HasField("g"))]
    types = {
        v.name: v.type.tensor_type.elem_type for g in graphs for v in (*g.value_info, *g.output)
    }
    return [
        n.op_type
        for n in nodes(graph)
        if n.op_type != "Cast" and types.get(n.output[0]) == TensorProto.FLOAT16
    ]


def stored(model):
    return {t.name: numpy_helper.to_array(t).dtype.name for t in model.graph.initializer}


def layers(**options):
    model = build(
        """g (float[N,4] x) => (float[N,4] y) {
            [first] a = MatMul(x, w) [act] b = Tanh(a) [second] c = MatMul(b, w) y = Add(c, bias)
        }""",
        w=normal(4, 4),
        bias=normal(4),
        **options,
    )
    if options.get("ir") == 3:
        model.graph.input.extend(
            helper.make_tensor_value_info(t.name, 1, t.dims) for t in model.graph.initializer
        )
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize("options", [{}, {"opset": 7, "ir": 3}])
def test_the_edges_keep_their_types_and_the_weights_their_names(options):
    model = convert(layers(**options)).model
    assert ops(model) == ["Cast", "MatMul", "Tanh", "MatMul", "Add", "Cast"]
    assert stored(model) == {"w": "float16", "bias": "float16"}


def test_the_edges_on_request():
    entry = "convert-fp16: {inputs: x, outputs: true}"
    model = rewrite(layers(), entry).model
    onnx.checker.check_model(model, full_check=True)
    assert "Cast" not in ops(model) and rewrite(model, entry).model == model
    x = normal(2, 4)
    assert_close(run(model, {"x": x.astype("e")})[0], run(layers(), {"x": x})[0].astype("e"), 5e-3)


def test_kept_nodes_keep_their_weights_exact():
    model = convert(layers(), "{keep: [second, y], keep-ops: Tanh}").model
    assert halved(model) == ["MatMul"]
    assert sorted(stored(model).values()) == ["float16", "float32", "float32"]


def test_operands_that_must_be_float_and_what_computes_them_stay():
    model = build(
        """g (float[1,1,4,4] x) => (float[1,1,?,?] y) {
            scales = Div(top, bottom) a = Relu(x) y = Resize(a, , scales)
        }""",
        top=F([1, 1, 2001, 2001]),
        bottom=F([1, 1, 2, 2000]),
    )
    assert halved(convert(model).model) == ["Relu", "Resize"]


def test_arithmetic_on_sizes_stays_exact():
    model = build(
        """g (float[N] x) => (float[M] y) {
            s = Shape(x) f = Cast<to=1>(s) h = Mul(f, half) c = Ceil(h) k = Cast<to=7>(c)
            a = Neg(x) y = Slice(a, zero, k)
        }""",
        half=F(0.5),
        zero=np.int64([0]),
    )
    assert halved(convert(model, feeds=[{"x": normal(4099)}]).model) == ["Neg", "Slice"]


def test_casts_fillers_and_constant_nodes():
    model = build("""g (uint8[N,4] x) => (float[N,4] y, int64[N,1] best) {
        a = Cast<to=1>(x) s = Shape(a) zeros = ConstantOfShape(s)
        twos = ConstantOfShape<value = float[1] {2}>(s) k = Constant<value_float=0.5>()
        b = Sum(a, zeros, twos) y = Mul(b, k) best = ArgMax<axis=1>(y)
    }""")
    result = convert(model).model
    assert halved(result) == ["ConstantOfShape", "ConstantOfShape", "Sum", "Mul"]
    assert ops(result).count("Cast") == 2


def test_casts_that_become_idle_go():
    model = build("""g (float[4] x) => (float[4] y, float16[4] z) {
        a = Tanh(x) b = Cast<to=1>(a) c = CastLike(b, a) y = Mul(c, a) z = Cast<to=10>(y)
    }""")
    assert ops(convert(model).model) == ["Cast", "Tanh", "Mul", "Cast"]


def test_subgraphs():
    model = build(
        """g (float[2,4] x, bool c) => (float[2,4] y, float[3,2,4] all) {
            a = Relu(x)
            b = If(c) <then_branch = t () => (float[2,4] p) { p = MatMul(a, w) },
                       else_branch = e () => (float[2,4] q) { q = Neg(x) }>
            y, all = Loop(n, , b) <body = l (int64 i, bool go, float[2,4] s)
                                       => (bool on, float[2,4] u, float[2,4] v) {
                on = Identity(go) u = Add(s, a) v = Tanh(u)
            }>
        }""",
        w=normal(4, 4),
        n=np.int64(3),
    )
    feeds = [{"x": normal(2, 4), "c": np.array(c)} for c in (True, False)]
    assert halved(convert(model, feeds=feeds).model) == ["Relu", "MatMul", "Neg", "Add", "Tanh"]


def test_operators_without_a_float16_form_stay():
    model = build(
        """g (float[4] x) => (float[4] y) {
            a = Relu(x) q = QuantizeLinear(a, step) d = DequantizeLinear(q, step)
            g = com.microsoft.Gelu(d) l = SequenceConstruct(g, a) e = SequenceAt(l, zero) y = Neg(e)
        }""",
        domains=["com.microsoft"],
        step=F(0.125),
        zero=np.int64(0),
    )
    result = convert(model)
    assert result.said("Gelu stays FLOAT") and stored(result.model)["step"] == "float32"


def masked():
    return build(
        """g (float[2,4] x, float[2,4] mask) => (float[2,4] y) {
            a = Tanh(x) [masking] m = Mul(mask, lowest) b = Add(a, m) p = Softmax(b) y = Neg(p)
        }""",
        lowest=np.finfo(F).min,
    )


MASKED = {"x": normal(2, 4), "mask": F([[0, 0, 1, 1], [1, 1, 1, 1]])}


@pytest.mark.parametrize("options", ["{}", "{keep: masking}", "{keep: masking, overflow: clamp}"])
def test_what_an_overflow_reaches_stays_float(options):
    result = convert(masked(), options, feeds=[MASKED])
    assert halved(result.model) == ["Tanh", "Neg"]
    assert result.said('lowest\\" reaches 3.40282e+38, which overflows FLOAT16')


def test_an_overflow_is_refused_or_clamped_on_request():
    with pytest.raises(Refused, match='Mul "masking" would overflow FLOAT16, since "lowest"'):
        rewrite(masked(), "convert-fp16: {overflow: refuse}")
    result = convert(
        masked(), "{overflow: clamp}", feeds=[MASKED | {"mask": F([[0, 1, 0, 1]] * 2)}]
    )
    assert result.said("clamped a constant") and len(halved(result.model)) == 5
    assert numpy_helper.to_array(result.model.graph.initializer[0]) == -65504


@pytest.mark.parametrize(
    "body",
    [
        "big = Mul(k, k) y = Mul(x, big)",
        "s = Shape(x) big = ConstantOfShape<value = float[1] {1e6}>(s) y = Mul(x, big)",
        "y = LeakyRelu<alpha=1e6>(x)",
        """b = If(c) <then_branch = t () => (float[4] p) { m = Mul(k, k) p = Mul(x, m) },
                      else_branch = e () => (float[4] q) { m = Mul(k, k) q = Sub(x, m) }>
           y = Neg(b)""",
    ],
)
def test_an_overflow_that_no_weight_shows(body):
    model = build(f"g (float[4] x, bool c) => (float[4] y) {{ {body} }}", k=F(1000))
    assert convert(model, changes=False).said("overflows FLOAT16")
    with pytest.raises(Refused, match='the output "y" would overflow'):
        rewrite(model, "convert-fp16: {outputs: true}")


def test_an_epsilon_survives_until_the_division():
    model = build(
        """g (float[4] x) => (float[4] y) {
            a = Abs(x) b = Add(a, eps) r = Sqrt(b) d = Div(x, r) y = Neg(d)
        }""",
        eps=F(1e-12),
    )
    result = convert(model, feeds=[{"x": F([0, 1, -2, 0])}])
    assert halved(result.model) == ["Abs", "Neg"] and result.said("which is 0 in FLOAT16")


@pytest.mark.parametrize("external", [False, True])
def test_weights_are_rounded_as_numpy_does(tmp_path, external):
    exact = np.arange(0x7C00, dtype=np.uint16).view("e").astype(F)
    ties = (exact[:-1] + exact[1:]) / 2
    w = np.concatenate(
        [
            exact,
            -ties,
            np.nextafter(ties, 0),
            np.nextafter(ties, F(1e9)),
            F([np.inf, np.nan, 65519]),
        ]
    )
    model = build(f"g (float[1] x) => (float[{w.size}] y) {{ y = Mul(x, w) }}", w=w)
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=external, location="m.data")
    assert command("run", path, "-o", path, "--pass", "convert-fp16").returncode == 0
    assert (
        bool(onnx.load(path, load_external_data=False).graph.initializer[0].external_data)
        == external
    )
    assert onnx.load(path).graph.initializer[0].raw_data == w.astype("e").tobytes()


@pytest.mark.parametrize(
    "options, message",
    [
        ("{keep: secnd}", 'Did you mean "second"'),
        ("{outputs: c}", 'no output "c". Did you mean "y"'),
    ],
)
def test_unknown_names(options, message):
    with pytest.raises(Refused, match=message):
        rewrite(layers(), f"convert-fp16: {options}")
