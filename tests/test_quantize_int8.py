"""quantize-int8, judged by ONNX Runtime on inputs that are not among the samples."""

import json
import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, numpy_helper
from support import Refused, build, command, normal, ops, rewrite, run, sample

# A few channels are far larger than the rest, as in trained transformers.
OUTLIERS = np.where(np.arange(32) % 11 == 0, 100, 1).astype(np.float32)


@pytest.fixture
def quantize(tmp_path):
    def go(model, *, before=(), after=(), **options):
        folder = tmp_path / "samples"
        folder.mkdir(exist_ok=True)
        for seed in range(8):
            np.savez(folder / f"{seed}.npz", **sample(model, seed, N=16))
        given = {"samples": str(folder)} | {k.replace("_", "-"): v for k, v in options.items()}
        result = rewrite(model, *before, f"quantize-int8: {json.dumps(given)}", *after)
        onnx.checker.check_model(result.model, full_check=True)
        return result

    return go


def error(model, original, seeds=(100,)):
    feeds = [sample(original, seed, N=16) for seed in seeds]
    got, want = (np.array([run(m, f)[0] for f in feeds]) for m in (model, original))
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def producers(model):
    return {name: node for node in model.graph.node for name in node.output}


def in_int8(model, output):
    """Whether each of the first two operands of that node comes from a DequantizeLinear."""
    made = producers(model)
    return [x in made and made[x].op_type == "DequantizeLinear" for x in made[output].input[:2]]


def dense(body, opset=17, **weights):
    return build(f"g (float[N, 32] x) => (float[N, ?] y) {{ {body} }}", opset, **weights)


def two_layers(opset=17):
    body = "a = MatMul(x, w) b = Relu(a) y = MatMul(b, v)"
    return dense(body, opset, w=normal(32, 32), v=normal(32, 8))


def residual():
    text = """g (float[N, 4, 6, 6] x) => (float[N, 8, 6, 6] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, k1, bias) b = Relu(a)
        c = Conv <pads = [1, 1, 1, 1]> (b, k2) d = BatchNormalization(c, one, bias, bias, one)
        s = Conv(x, k3) e = Add(s, d) y = Relu(e) }"""
    kernels = {"k1": normal(8, 4, 3, 3), "k2": normal(8, 8, 3, 3), "k3": normal(8, 4, 1, 1)}
    return build(text, bias=normal(8), one=np.ones(8, np.float32), **kernels)


def test_pairs_are_where_tensorrt_fuses_them(quantize):
    model = residual()
    result = quantize(model).model
    assert all(in_int8(result, name) == [True, True] for name in "acs")
    assert in_int8(result, "e") == [True, False]
    stored = {t.name: numpy_helper.to_array(t) for t in result.graph.initializer}
    quantised = [n.input[0] for n in result.graph.node if n.op_type == "QuantizeLinear"]
    assert sorted(name for name in quantised if name not in stored) == ["b", "s", "x"]
    for node in result.graph.node:
        if node.op_type.endswith("Linear"):
            scale, zero = stored[node.input[1]], stored[node.input[2]]
            assert zero.dtype == np.int8 and zero.shape == scale.shape
            assert (scale > 0).all() and not zero.any()
    assert stored[producers(result)["a"].input[2]].dtype == np.float32
    assert error(result, model) < 0.03


@pytest.mark.parametrize(
    ("node", "x", "w", "axis"),
    [
        ("y = Conv <group = 2> (x, w)", "N, 4, 5", (6, 2, 3), 0),
        ("y = ConvTranspose(x, w)", "N, 4, 5", (4, 6, 3), 1),
        ("y = MatMul(x, w)", "N, 3, 4", (4, 6), 1),
        ("t = Transpose(w) y = MatMul(x, t)", "N, 4", (6, 4), 1),
        ("y = Gemm <transB = 1, alpha = 2.0> (x, w)", "N, 4", (6, 4), 0),
        ("y = Gemm <transA = 1> (x, w)", "4, N", (4, 6), 1),
    ],
)
def test_weights_have_a_scale_for_each_output_channel(quantize, node, x, w, axis):
    y = re.sub(r"\w+", "?", x)
    model = build(f"g (float[{x}] x) => (float[{y}] y) {{ {node} }}", w=normal(*w))
    result = quantize(model).model
    made = producers(result)
    weights = made[made["y"].input[1]]
    assert [(a.name, a.i) for a in weights.attribute] == [("axis", axis)]
    assert next(t.dims for t in result.graph.initializer if t.name == weights.input[1]) == [6]
    assert error(result, model) < 0.03


def test_both_ways_to_store_weights_compute_the_same(quantize):
    model = residual()
    floats, small = quantize(model).model, quantize(model, weights="int8").model
    assert {t.data_type for t in floats.graph.initializer if len(t.dims) == 4} == {
        TensorProto.FLOAT
    }
    assert {t.data_type for t in small.graph.initializer if len(t.dims) == 4} == {TensorProto.INT8}
    assert error(small, floats) == 0


@pytest.mark.parametrize(
    ("body", "added_muls"),
    [
        ("h = LayerNormalization(x, big, bias)", 0),
        ("h = Mul(big, x)", 0),
        ("a = MatMul(x, wide) b = Add(a, bias) h = Relu(b)", 0),
        ("a = Gemm(x, wide, bias) g = Sigmoid(x) h = Mul(g, a)", 0),
        ("a = Mul(x, big) h = Abs(a)", 1),
    ],
)
def test_outliers_move_into_the_weights(quantize, body, added_muls):
    weights = {"big": OUTLIERS, "bias": normal(32), "wide": normal(32, 32) * OUTLIERS}
    used = {name: value for name, value in weights.items() if name in body}
    model = dense(f"{body} y = MatMul(h, w)", w=normal(32, 8) / OUTLIERS[:, None], **used)
    result = quantize(model).model
    assert in_int8(result, "y") == [True, True]
    count = [sum(node.op_type == "Mul" for node in m.graph.node) for m in (result, model)]
    assert count[0] - count[1] == added_muls
    assert error(result, model) < 0.03


def test_a_tensor_that_others_read_keeps_its_values(quantize):
    text = (
        "g (float[N, 32] x) => (float[N, 32] h, float[N, 8] y) { h = Mul(x, big) y = MatMul(h, w) }"
    )
    model = build(text, big=OUTLIERS, w=normal(32, 8) / OUTLIERS[:, None])
    result = quantize(model).model
    assert in_int8(result, "y") == [True, True]
    assert error(result, model) == 0


def sensitive():
    """The second layer takes small differences of large numbers."""
    body = "a = MatMul(x, w) t = Tanh(a) b = Add(t, far) c = MatMul(b, v) y = MatMul(c, u)"
    v = normal(32, 32, seed=1)
    return dense(body, w=normal(32, 32) / 8, far=np.float32(500), v=v - v.mean(0), u=normal(32, 8))


def test_the_most_sensitive_layer_stays_in_float_and_the_report_is_true(quantize):
    model = sensitive()
    result = quantize(model)
    assert [all(in_int8(result.model, name)) for name in "acy"] == [True, False, True]
    assert result.said("in float for max-error")
    assert result.said("2 of 3 layers and 55.6% of their arithmetic")
    said = float(re.search(r"on 8 samples is ([\d.]+)%", json.dumps(result.report))[1])
    assert said == pytest.approx(100 * error(result.model, model, range(8)), abs=0.01)
    assert said <= 5


def test_a_float_layer_between_moved_outliers_stays_right(quantize):
    body = "h = Mul(x, big) a = MatMul(h, w) b = MatMul(h, v) s = Sin(b) y = Add(a, s)"
    w = normal(32, 8) / OUTLIERS[:, None]
    model = dense(body, big=OUTLIERS, w=w, v=normal(32, 8, seed=1) / OUTLIERS[:, None] * 50)
    result = quantize(model).model
    assert [all(in_int8(result, name)) for name in "ab"] == [True, False]
    assert error(result, model) < 0.03


def test_refuses_if_no_layer_fits(quantize):
    with pytest.raises(Refused, match=r"no layer can be INT8 within a max-error of 1e-05"):
        quantize(two_layers(), max_error=1e-5)


def test_keep(quantize):
    result = quantize(two_layers(), keep="a").model
    assert [all(in_int8(result, name)) for name in "ay"] == [False, True]


def test_layers_without_a_range_are_left_and_named(quantize):
    body = """l = Log(x) a = MatMul(l, w) n = IsNaN(a) t = Transpose(x) p = MatMul(t, x)
        b = MatMul(x, p) c = Where(n, b, b) y = MatMul(c, v)"""
    result = quantize(dense(body, w=normal(32, 32), v=normal(32, 8)))
    assert [all(in_int8(result.model, name)) for name in "apy"] == [False, False, True]
    assert result.said("infinity or NaN") and result.said("no stored weight")


def test_shared_weights_are_stored_once(quantize):
    model = dense("a = MatMul(x, w) b = Relu(a) y = MatMul(b, w)", w=normal(32, 32))
    result = quantize(model).model
    assert sum(len(t.dims) == 2 for t in result.graph.initializer) == 1
    assert all(in_int8(result, "a") + in_int8(result, "y"))
    assert error(result, model) < 0.03


def test_an_old_opset_is_raised(quantize):
    model = two_layers(opset=9)
    result = quantize(model).model
    assert result.opset_import[0].version == 13
    assert error(result, model) < 0.03


@pytest.mark.parametrize("order", ["before", "after"])
@pytest.mark.parametrize("weights", ["float", "int8"])
def test_combines_with_convert_fp16(quantize, order, weights):
    model = residual()
    result = quantize(model, weights=weights, **{order: ["convert-fp16"]}).model
    assert (
        sum(all(in_int8(result, n.output[0])) for n in result.graph.node if n.op_type == "Conv")
        == 3
    )
    assert error(result, model) < 0.03
    ort.InferenceSession(result.SerializeToString())


def test_the_same_samples_give_the_same_bytes_and_a_second_run_changes_nothing(quantize):
    once = quantize(two_layers()).model
    assert once == quantize(two_layers()).model
    assert ops(quantize(once).model) == ops(once)


def test_verify_judges_by_max_error(quantize, tmp_path):
    quantize(sensitive())
    onnx.save(sensitive(), tmp_path / "in.onnx")
    entry = "quantize-int8: {samples: samples}"
    done = command("run", "in.onnx", "-o", "out.onnx", "--pass", entry, "--verify", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("limit", [0, -1, 5])
def test_max_error_is_a_share(limit):
    entry = f"quantize-int8: {{samples: s, max-error: {limit}}}"
    done = command("run", "in.onnx", "-o", "out.onnx", "--pass", entry)
    assert done.returncode == 2 and "0.05 for 5%" in done.stderr
