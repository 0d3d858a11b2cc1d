"""convert-fp16."""

import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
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
    model = build("""g (uint8[N,4] x) => (float[N,4] y) {
        a = Cast<to=1>(x) s = Shape(a) zeros = ConstantOfShape(s)
        twos = ConstantOfShape<value = float[1] {2}>(s) k = Constant<value_float=0.5>()
        b = Sum(a, zeros, twos) y = Mul(b, k)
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
    assert halved(convert(model, feeds=feeds).model) == ["Relu", "MatMul", "Add", "Tanh"]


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
    assert halved(result.model) == ["Abs", "Neg"] and result.said("too small for FLOAT16")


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


def in_half(model, feeds):
    """The outputs as a GPU gives them: onnx's reference rounds after each operator."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def assert_holds(model, feeds, options="{}"):
    result = rewrite(model, f"convert-fp16: {options}")
    onnx.checker.check_model(result.model, full_check=True)
    ort.InferenceSession(result.model.SerializeToString())
    assert_close(in_half(result.model, feeds), run(model, feeds), 2e-2)
    return result


def samples(folder, *arrays):
    for number, x in enumerate(arrays):
        np.savez(folder / f"{number}.npz", x=x)
    return f"samples: {folder}"


def network(body, **constants):
    text = f"g (float[4,64] x) => (float[4,64] y) {{ {body} }}"
    return build(text, w=normal(64, 64) / 8, **constants)


@pytest.mark.parametrize(
    "norm",
    [
        "p = Pow(h, two) m = ReduceMean<axes=[1]>(p) e = Add(m, eps) s = Sqrt(e) n = Div(h, s)",
        """p = Mul(h, h) m = ReduceMean<axes=[1]>(p) e = Add(m, eps) s = Sqrt(e) r = Reciprocal(s)
           n = Mul(h, r)""",
        """u = ReduceMean<axes=[1]>(h) d = Sub(h, u) p = Pow(d, two) m = ReduceMean<axes=[1]>(p)
           e = Add(m, eps) s = Sqrt(e) q = Div(d, s) k = Mul(q, two) n = Add(k, eps)""",
        "m = ReduceSumSquare<axes=[1]>(h) e = Max(m, eps) r = Pow(e, root) n = Mul(r, h)",
    ],
)
def test_the_graph_alone_shows_a_norm(norm):
    body = f"h = MatMul(x, w) {norm} y = MatMul(n, w)"
    model = network(body, two=F(2), eps=F(1e-3), root=F(-0.5))
    result = assert_holds(model, {"x": normal(4, 64) * 500}, "{measure: false}").model
    assert halved(result) == ["MatMul", "MatMul"] and ops(result).count("Cast") == 4


@pytest.mark.parametrize(
    "body, feed",
    [
        ("f = Cast<to=1>(x) a = Mul(f, k) y = Cos(a)", [5001, 8191]),
        ("f = Cast<to=1>(x) r = Relu(k) y = Concat<axis=0>(f, r)", [2049, 70001]),
        ("t = Gather(labels, x) y = Neg(t)", [0, 1]),
        ("t = Gather(tiny, x) y = Log(t)", [1, 2]),
    ],
)
def test_positions_labels_and_tables_stay_exact(body, feed):
    model = build(
        f"g (int64[2] x) => (float[?] y) {{ {body} }}",
        k=F([1, 0.5]),
        labels=F([4097, 30001]),
        tiny=F([1, 1e-9, 3e-8]),
    )
    feeds = {"x": np.int64(feed)}
    result = rewrite(model, "convert-fp16: {measure: false}").model
    assert_close(in_half(result, feeds), run(model, feeds), 1e-3 if "Log" in body else 1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "h = Cast<to=10>(x) f = Cast<to=1>(h) e = Exp(f) y = Softmax(e)",
        "a = Mul(x, third) f = Floor(a) y = Cast<to=1>(f)",
        'y = ScatterND<reduction="add">(x, first, row)',
    ],
)
def test_islands_thresholds_and_missing_kernels(body):
    model = network(body, third=F(1 / 3), first=np.int64([[0]]), row=normal(1, 64))
    assert halved(rewrite(model, "convert-fp16").model) == []


def test_what_nears_overflow_computes_in_float_on_half_weights(tmp_path):
    model = network("a = MatMul(x, w) b = MatMul(a, big) y = Mul(b, k)", big=normal(64, 64), k=F(1))
    given = samples(tmp_path, normal(4, 64), normal(4, 64) * 800)
    result = assert_holds(model, {"x": normal(4, 64, seed=1) * 3000}, f"{{{given}}}")
    assert halved(result.model) == ["MatMul"] and stored(result.model)["big"] == "float16"
    assert result.said("measured on 2 samples") and result.said("factor of 4 of overflow")
    assert rewrite(result.model, f"convert-fp16: {{{given}}}").model == result.model


def test_generated_inputs_have_outliers():
    x = normal(4, 64)
    x[:, 3] = 900
    result = assert_holds(network("p = Mul(x, x) y = MatMul(p, w)"), {"x": x})
    assert result.said("generated inputs")


def cancelling():
    body = "a = MatMul(x, w) [up] b = Add(a, k) [down] c = Sub(b, k) y = MatMul(c, w)"
    return network(body, k=F(1000))


def test_the_search_finds_the_worst_nodes():
    result = assert_holds(cancelling(), {"x": normal(4, 64)})
    assert halved(result.model) == ["MatMul", "MatMul"] and result.said("so that max-error holds")
    assert len(halved(rewrite(cancelling(), "convert-fp16: {max-error: 0.9}").model)) == 4


def test_subgraphs_are_measured_and_a_branch_that_never_ran_stays(tmp_path):
    model = network(
        """s = ReduceMax<keepdims=0>(x) c = Less(s, limit)
        y = If(c) <
            then_branch = t () => (float[4,64] p) {
                p = Loop(n, , x) <body = l (int64 i, bool go, float[4,64] v)
                                           => (bool on, float[4,64] u) {
                    on = Identity(go) m = MatMul(v, w) up = Mul(m, k) u = Div(up, k)
                }>
            },
            else_branch = e () => (float[4,64] q) { q = Gemm(x, w) }>""",
        limit=F(100),
        n=np.int64(2),
        k=F(8192),
    )
    result = rewrite(model, f"convert-fp16: {{{samples(tmp_path, normal(4, 64))}}}")
    assert halved(result.model) == ["MatMul"] and result.said("it gave no number")


def test_quantised_layers_get_no_casts():
    model = network(
        """q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)
        v = DequantizeLinear(bytes, s, z)
        a = MatMul(d, v) r = Relu(a) y = MatMul(r, w)""",
        s=F(0.05),
        z=np.int8(0),
        bytes=np.int8(normal(64, 64) * 9),
    )
    result = rewrite(model, "convert-fp16").model
    assert ops(result)[3:] == ["MatMul", "Relu", "Cast", "MatMul", "Cast"]


@pytest.mark.parametrize(
    "body, options, message",
    [
        ("y = MatMul(x, w)", "{max-error: 1e-7}", 'the output "y" is off by .* Give real inputs'),
        ("a = MatMul(x, w) y = Sub(a, a)", "{}", "cannot vouch"),
        ("a = MatMul(x, w) r = RandomNormalLike(x) y = Add(a, r)", "{}", "draws other numbers"),
    ],
)
def test_what_cannot_be_vouched_for_is_refused(body, options, message):
    with pytest.raises(Refused, match=message):
        rewrite(network(body), f"convert-fp16: {options}")


def test_without_a_runtime_both_ways_on_are_named(tmp_path):
    onnx.save(layers(), tmp_path / "m.onnx")
    flags = "run", tmp_path / "m.onnx", "--dry-run", "--runtime", tmp_path, "--pass"
    done = command(*flags, "convert-fp16")
    assert done.returncode == 1 and re.search("pip install .*measure: false", done.stderr)
    assert command(*flags, "convert-fp16: {measure: false}").returncode == 0


def test_verify_sees_what_an_unmeasured_conversion_breaks(tmp_path):
    onnx.save(network("a = Mul(x, k) b = Mul(a, k) y = Atan(b) ", k=F(1)), tmp_path / "ok.onnx")
    onnx.save(cancelling(), tmp_path / "bad.onnx")
    flags = "--dry-run", "--verify", "--pass", "convert-fp16: {measure: false}"
    assert command("run", tmp_path / "ok.onnx", *flags).returncode == 0
    assert "the models differ" in command("run", tmp_path / "bad.onnx", *flags).stderr
