"""TensorRT's releases, nvinfer, plugins, and the entries that findings give to paste."""

import json

import numpy as np
import onnx
import pytest
from one_node import fed, node, values
from support import build, command, run, sample
from targets import errors, findings, fix

RELEASES = "8.2 8.4 8.5 8.6 10 10.3 10.9 10.13 10.16 11 rtx-1.7".split()
X, STEP, ZERO = fed(2, 4, 6, 6), np.float32(0.1), np.int8(0)
SCALES = (abs(values(4)), np.zeros(4, np.int8))
WEIGHTS = (values(1, 3, 5), values(1, 3, 3))
VOLUME = (fed(1, 2, 4, 5, 6), fed(1, 3, 3, 3, 3))
CELLS = (fed(3, 4), [[1]], fed(1, 4))

# The first and the last release that finds an error in it.
LIMITS = [
    ("10", "10.3", node("ScatterND", *CELLS, reduction="none")),
    ("8.2", "10.13", node("RMSNormalization", X, values(6), opset=23)),
    ("8.2", "10.16", node("Swish", X, opset=24)),
    ("8.2", "10.3", node("HannWindow", 8)),
    ("8.2", "10.3", node("GroupNormalization", X, values(4), values(4), num_groups=2, opset=21)),
    ("8.2", "10.3", node("Pow", X, 2)),
    ("8.2", "10.9", node("Pow", fed(3, dtype=np.int32), 2.0)),
    ("8.2", "10.9", node("Einsum", fed(3, 3), equation="ii->i")),
    ("8.2", "11", node("GridSample", *VOLUME, opset=20)),
    ("8.2", "11", node("QuantizeLinear", X, *SCALES)),
    ("8.2", "8.6", node("DequantizeLinear", fed(3, dtype=np.int8), STEP)),
    ("8.2", "8.6", node("Cast", X, to=onnx.TensorProto.BFLOAT16)),
    ("8.2", "8.6", node("LpPool", X, kernel_shape=[2, 2], ceil_mode=1, opset=18)),
    ("8.2", "rtx-1.7", node("QuantizeLinear", X, STEP, np.uint8(0))),
    ("8.2", "rtx-1.7", node("Trilu", X)),
    ("8.2", "rtx-1.7", node("RNN", fed(4, 2, 5), *WEIGHTS, hidden_size=3, layout=1)),
]


@pytest.mark.parametrize(("first", "last", "case"), LIMITS)
def test_a_limit_holds_for_its_releases(first, last, case):
    flagged = [name for name in RELEASES if errors(case.model, f"tensorrt-{name}")]
    assert flagged == RELEASES[RELEASES.index(first) : RELEASES.index(last) + 1]


def rules(target):
    return json.loads(command("targets", target, "--json").stdout)["targets"][0]["rules"]


@pytest.mark.parametrize(
    ("name", "parser"),
    [("jetpack-6.1", "10.3"), ("deepstream-7.1", "10.3"), ("deepstream-9.0", "10.13")],
)
def test_a_product_has_the_rules_of_its_parser(name, parser):
    own = rules(f"tensorrt-{parser}")
    assert rules(name)[: len(own)] == own


def test_only_rules_of_rtx_were_run_and_none_about_results():
    assert {rule["evidence"] for rule in rules("tensorrt-11")} == {"read"}
    tried = {rule["code"] for rule in rules("tensorrt-rtx-1.7") if rule["evidence"] == "run"}
    assert "missing-operator" in tried and "miscomputed" not in tried


def test_an_unknown_opset_is_an_error():
    model = build("g(float[2] x) => (float[2] y) { y = Relu(x) }")
    model.opset_import[0].version = 99
    assert errors(model, "tensorrt-11").keys() == {"newer-opset"}


def test_a_declared_plugin_is_no_error(tmp_path):
    text = "g(float[2,2] x) => (float[2,2] y, float z) { y = mine.Warp(x)  z = Det(x) }"
    model, path = build(text, domains=["mine"]), tmp_path / "m.onnx"
    onnx.save(model, path)
    assert errors(model, "tensorrt-10").keys() == {"needs-plugin", "missing-operator"}
    flags = ["--target", "tensorrt-10", "--has-plugin", "Warp"]
    assert "[needs-plugin]" not in command("check", path, *flags).stdout
    assert command("check", path, *flags).returncode == 1
    assert command("check", path, *flags, "--has-plugin", "Det").returncode == 0
    assert command("fix", path, "-o", path, *flags, "--has-plugin", "Det").returncode == 0
    assert [n.op_type for n in onnx.load(path).graph.node] == ["Warp", "Det"]
    assert command("check", path, *flags, "--has-plugin", "A,B").returncode == 2


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("g(float[2,3] x, int64[1] a) => (float[A,B] y) { y = ReduceSum(x, a) }", ["value1=1"]),
        ("g(float[H,W] x) => (float[H,W] y) { y = EyeLike(x) }", ["size1=2", "size2=3"]),
    ],
)
def test_an_entry_can_be_pasted(text, settings, tmp_path):
    model, path = build(text), tmp_path / "m.onnx"
    onnx.save(model, path)
    entry = findings(model, "tensorrt-10")[0]["entry"]
    assert entry in command("check", path, "--target", "tensorrt-10").stdout
    assert command("run", path, "-o", path, "--pass", entry).returncode == 2
    chosen = [f"--set={setting}" for setting in settings]
    assert command("run", path, "-o", path, "--pass", entry, *chosen).returncode == 0
    assert errors(onnx.load(path), "tensorrt-10") == {}


@pytest.mark.parametrize(
    ("image", "code", "axes"),
    [
        ("float16[N,3,4,5]", "image-type", (0, 1, 2, 3)),
        ("uint8[N,3,4,5]", "image-type", (0, 1, 2, 3)),
        ("float[N,4,5,3]", "image-layout", (0, 3, 1, 2)),
    ],
)
def test_nvinfer_needs_a_planar_float_image(image, code, axes):
    model = build(f"g({image} x) => (float[N,A,B,C] y) {{ y = Cast<to = 1>(x) }}")
    assert errors(model, "deepstream-7.1").keys() == {code}
    feeds = sample(model)
    frame = {"x": feeds["x"].astype(np.float32).transpose(axes)}
    cured = fix(model, "deepstream-7.1").model
    np.testing.assert_array_equal(run(cured, frame)[0], run(model, feeds)[0])


def test_the_boxes_of_append_nms_have_a_fixed_size(tmp_path):
    text = """g(float[N,3,4,200] x) => (float[N,200,4] boxes, float[N,200,3] scores)
        <int64[1] one = {1}, int64[1] two = {2}> {
        b = ReduceSum<keepdims = 0>(x, one)  boxes = Transpose<perm = [0, 2, 1]>(b)
        s = ReduceSum<keepdims = 0>(x, two)  scores = Transpose<perm = [0, 2, 1]>(s) }"""
    path = tmp_path / "m.onnx"
    onnx.save(build(text), path)
    entry = "append-nms: {boxes: boxes, scores: scores}"
    assert command("run", path, "-o", path, "--pass", entry).returncode == 0
    assert errors(onnx.load(path), "deepstream-7.1") == {}


def test_a_loop_that_may_stop_early_has_too_many_rows():
    text = """g(float x) => (float y, float[T] all) <int64 m = {5}, bool yes = {1}> {
        y, all = Loop(m, yes, x) <body = b (int64 i, bool c, float h)
            => (bool d, float n, float o) {
            n = Tanh(h)  o = Neg(h)  d = %s }> }"""
    assert errors(build(text % "Less(n, h)"), "tensorrt-10").keys() == {"loop-shapes"}
    assert errors(build(text % "Identity(c)"), "tensorrt-10") == {}


def test_a_default_that_the_checker_of_onnx_gets_wrong_is_a_warning():
    model = build("g(float[2,3,4,4] x) => (float[2,3,4,4] y) { y = MeanVarianceNormalization(x) }")
    assert [(f["code"], f["severity"]) for f in findings(model)] == [
        ("implicit-attribute", "warning")
    ]


def test_a_loop_whose_body_lacks_inputs_is_no_crash():
    text = """g(float x) => (float y) {
        y = Loop("", "", x) <body = b () => (float n) { n = Neg(x) }> }"""
    assert errors(build(text), "tensorrt-10")
