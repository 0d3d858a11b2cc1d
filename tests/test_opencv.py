"""The cures for OpenCV, judged by ONNX Runtime and then by the real releases."""

import numpy as np
import onnx
import pytest
from one_node import Case, Fed, fed, graph, node, values
from one_node_opencv import ALL, FOUR, LATER, OLD, SIDES, STATE, chain, recurrent, resize
from runtimes import why_absent
from support import assert_close, build, check, command, ops, rewrite, run
from targets import findings
from test_agreement import fixed, objection

ADAPT = ("adapt-to-opencv", "fold-constants")
EXTREMES = Fed(np.float32([[np.inf, -np.inf, 3e38, -3e38], [0, 1e-30, 7, -7]]))

HEAD = graph(
    """g (float[1,7,4,5] x) => (float[1,7,20] y)
    <int64[3] flat = {1, 7, 20}, int64[2] parts = {4, 3}> {
        rows = Reshape(x, flat)
        cells, logits = Split <axis = 1> (rows, parts)
        moved = Sub(anchors, cells)
        boxes = Mul(moved, strides)
        scores = Sigmoid(logits)
        y = Concat <axis = 1> (boxes, scores)
    }""",
    anchors=values(1, 4, 20),
    strides=values(1, 20),
)
NORM = chain(
    """m = ReduceMean <axes = [-1]> (x) d = Sub(x, m) s = Pow(d, two)
    v = ReduceMean <axes = [-1]> (s) e = Add(v, two) r = Sqrt(e) u = Div(d, r)
    g = Mul(u, w) y = Add(g, w)""",
    two=np.float32(2),
    w=values(4),
)
ATTENTION = chain(
    """k = Transpose <perm = [0, 2, 1]> (x) s = MatMul(x, k) t = Div(s, two)
    g = Greater(t, two) m = Where(g, low, two) a = Add(t, m) p = Softmax(a) y = MatMul(p, x)""",
    two=np.float32(2),
    low=np.float32(-1e30),
)
RELU6_AND_RESIZE = chain(
    'c = Clip(x, low, high) y = Resize <mode = "linear"> (c, "", scales)',
    "1,2,3,4",
    "1,2,6,8",
    low=np.float32(0),
    high=np.float32(0.6),
    scales=np.float32([1, 1, 2, 2]),
)
CURED = {
    "detector head": (FOUR, HEAD),
    "written-out norm": (FOUR, NORM),
    "attention": (FOUR, ATTENTION),
    "clip that cannot go to opset 10": (OLD, RELU6_AND_RESIZE),
    "infinities against a constant": (OLD, node("Min", EXTREMES, [1.0, 2.0, 3.0, 4.0])),
    "large Tanh": (ALL, node("Tanh", Fed(values(4, 8) * 1000))),
    "uneven scale": (ALL, resize(2.5, x=fed(1, 2, 3, 5))),
    "GRU that resets first": (ALL, recurrent("GRU", None, STATE)),
    "RNN": (ALL, recurrent("RNN", outputs=2)),
    "three axes": (LATER, node("ReduceSum", fed(3, 3, 4, 5), [0, 2, 3])),
}


def real(target):
    if reason := why_absent(target):
        pytest.skip(reason)
    return target


@pytest.mark.parametrize(
    ("target", "name"), [(target, name) for name, row in CURED.items() for target in row[0]]
)
def test_fix_gives_a_model_that_opencv_runs(target, name):
    case = CURED[name][1]
    cured = fixed(real(target), case.model)
    assert cured
    assert_close(run(cured, case.feeds), case.answers)
    assert not objection(target, case, cured)


@pytest.mark.parametrize("target", ALL)
def test_what_fix_makes_of_each_flagged_form_runs(target):
    cases = [sides.flagged for sides in SIDES if real(target) in sides.targets]
    cured = [(case, model) for case in cases if (model := fixed(target, case.model))]
    faults = [f"{c}: {why}" for c, model in cured if (why := objection(target, c, model))]
    assert not faults, "\n".join(faults)
    assert len(cured) > len(cases) / 3


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_unrolling_keeps_every_output(op, direction):
    gates, count = {"RNN": 5, "GRU": 15, "LSTM": 20}[op], 1 + (direction == "bidirectional")
    weights = values(count, gates, 3), values(count, gates, 5), values(count, 2 * gates)
    more = {"linear_before_reset": count - 1} if op == "GRU" else {}
    operands = fed(4, 2, 3), *weights, None, fed(count, 2, 5)
    outputs = 2 + (op == "LSTM")
    case = node(op, *operands, hidden_size=5, direction=direction, outputs=outputs, **more)
    assert op not in ops(check(case.model, "unroll-rnns", "fold-constants").model)


def test_unrolling_needs_a_number_of_steps():
    text = "g (float[T,1,3] x) => (float[T,1,1,5] y) { y = RNN <hidden_size = 5> (x, w, r) }"
    result = rewrite(build(text, w=values(1, 5, 3), r=values(1, 5, 5)), "unroll-rnns")
    assert not result.changed and result.said("set-input-shapes")


def test_a_batch_stays_open():
    model = chain("y = Mul(x, w)", "N,3,4", w=values(4)).model
    cured = check(model, *ADAPT).model
    case = chain("y = Mul(x, w)", "5,3,4", w=values(4))
    assert not objection(real("opencv-4.6"), case, cured)


def test_a_choice_that_may_hide_a_nan_stays():
    model = chain("c = Greater(x, z) r = Sqrt(x) y = Where(c, r, z)", z=np.float32(0)).model
    result = rewrite(model, "adapt-to-opencv: {forms: [choices]}")
    assert not result.changed and result.said("two FLOAT constants")


def test_integers_that_float_may_not_hold_stay():
    model = node("Add", fed(3, 4, dtype=np.int32), np.int32(2)).model
    result = rewrite(model, "adapt-to-opencv: {forms: [integers]}")
    assert not result.changed and result.said("same numbers")


def test_open_sizes_get_an_entry_to_paste(tmp_path):
    model = chain("m = ReduceMean <axes = [2]> (x) y = Sub(x, m)", "1,H,W").model
    onnx.save(model, tmp_path / "m.onnx")
    done = command("check", tmp_path / "m.onnx", "--target", "opencv-4.6")
    assert done.returncode == 1 and 'set-input-shapes: {"x": [1, ' in done.stdout


def test_an_unknown_form_is_a_recipe_error(tmp_path):
    entry = "adapt-to-opencv: {forms: [broadcast]}"
    done = command("run", tmp_path / "m.onnx", "-o", tmp_path / "o.onnx", "--pass", entry)
    assert done.returncode == 2 and '"broadcasts"' in done.stderr


@pytest.mark.skipif(bool(why_absent("opencv-5")), reason="OpenCV 5 is not installed")
@pytest.mark.parametrize("wrap", [np.int64, lambda rows: Fed(np.int64(rows))])
def test_negative_indices_of_a_gather_nd_are_cured(wrap):
    case = node("GatherND", fed(2, 3, 4), wrap([[-1, 0], [0, -2], [1, 2]]))
    assert objection("opencv-5", case)
    cured = fixed("opencv-5", case.model)
    assert not objection("opencv-5", case, cured) and not findings(cured, "opencv-5")


@pytest.mark.skipif(bool(why_absent("opencv-4.10")), reason="OpenCV 4.10 is not installed")
def test_integers_that_opencv_4_may_round_are_a_warning():
    case = node("Add", Fed(np.int32([[2**24 + 1, 1]])), Fed(np.int32([[2, 1]])))
    assert objection("opencv-4.10", case)
    (found,) = findings(case.model, "opencv-4.10")
    assert (found["code"], found["severity"]) == ("miscomputed", "warning")
    assert not findings(node("ArgMax", fed(2, 3), axis=1).model, "opencv-4.10")


def inner_integers(body, x="uint8[2,3]", **constants):
    """The integer `n` stays inside the model."""
    text = f"g ({x} x) => (float[?,?] y) {{ i = Cast<to=7>(x) {body} y = Cast<to=1>(n) }}"
    return build(text, **{name: np.int64(value) for name, value in constants.items()})


def roundings(model, target="opencv-4.10"):
    return [found["severity"] for found in findings(model, target) if "2^24" in found["reason"]]


@pytest.mark.parametrize(
    ("body", "x", "k", "severity"),
    [
        ("m = Add(i, k) n = Sub(m, k)", "uint8[2,3]", 2**25, "error"),
        ("n = Sub(i, k)", "int32[2,3]", 1_700_000_001, "error"),
        ("n = Gather(k, i)", "uint8[2,3]", [2**24 + 1] * 256, "error"),
        ("n = Mul(i, k)", "uint8[2,3]", 100_003, "warning"),
        ("n = Mul(i, k)", "int32[2,3]", 100_003, "warning"),
        ("s = Mul(i, i) n = Mul(s, s)", "uint8[2,3]", 0, "warning"),
        ("n = ReduceSum(i, k)", "uint8[2,70000]", [1], "warning"),
        ("n = Equal(i, k)", "int32[2,3]", 2**24 + 1, "warning"),
        ("n = Mul(i, k)", "uint8[2,3]", 1000, None),
        ("n = Sub(k, i)", "int32[2,3]", 1, None),
        ("c = Constant<value = int64 {99999999}>() n = Less(i, c)", "uint8[2,3]", 0, None),
        ("n = Mod(i, k)", "uint8[2,3]", 10**9 + 7, None),
        ("n = Min(i, k)", "int32[2,3]", 2**31 - 1, None),
        ("n = ReduceSum(i, k)", "uint8[N,S]", [1], None),
        ("s = Shape(x) a = Mul(s, s) b = Mul(a, k) n = Add(b, i)", "uint8[N,S]", 8192, None),
        ("m = Mul(i, k) n = Gather<axis=1>(x, m)", "int32[2,3]", 8192, None),
    ],
)
def test_inner_integers_are_flagged_where_they_first_grow_large(body, x, k, severity):
    model = inner_integers(body, x, k=k)
    assert roundings(model) == ([severity] if severity else [])
    assert not roundings(model, "opencv-5")


def test_opencv_4_does_round_an_inner_integer():
    model = inner_integers("m = Add(i, k) n = Sub(m, k)", "uint8[1,3]", k=[[2**25] * 3])
    assert "is wrong" in objection(real("opencv-4.10"), Case(model, {"x": np.uint8([[1, 2, 3]])}))


@pytest.mark.parametrize("target", FOUR)
@pytest.mark.parametrize("inputs", ["float[2,3] u, float[2,3] x", "float[2,3] x, float[2,3] u"])
def test_fix_drops_an_input_that_nothing_reads(target, inputs):
    case = graph(f"g ({inputs}) => (float[2,3] y) {{ y = Relu(x) }}")
    cured = fixed(target, case.model)
    assert [value.name for value in cured.graph.input] == ["x"]
    if not why_absent(target):
        assert objection(target, case)
        assert not objection(target, case, cured)
