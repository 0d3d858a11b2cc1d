"""static-shapes, judged by ONNX Runtime on the original."""

import json

import numpy as np
import onnx
import pytest
from padding import Drawing, assert_padded, check_padded, tied_rows
from support import (
    ROOT,
    Refused,
    assert_unchanged,
    build,
    command,
    dims,
    normal,
    ops,
    rewrite,
    run,
    sample,
)

CONSTANTS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "i0": [0],
    "i1": [1],
    "i3": [3],
    "all": [2**63 - 1],
    "flat": [-1],
    "nested": [1, 1, -1],
    "half": np.float32(0.5),
    "w": normal(4, 4),
    "kernel": normal(3, 1, 2, 2),
}
FEEDS = [tied_rows(seed) for seed in range(5)]
SUPPRESS = """boxes = Unsqueeze(rows, i0) scores = Reshape(keys, nested)
    found = NonMaxSuppression(boxes, scores, all, half) picks = Gather <axis = 1> (found, two)"""


def filtered(body, outputs="float[?, ?] y", size=12, opset=17, **more):
    """The body gets the `rows` of x that start above a half, and their second column, `keys`."""
    text = f"""g (float[{size}, 4] x) => ({outputs}) {{
        first = Gather <axis = 1> (x, zero) sure = Greater(first, half)
        where = NonZero(sure) kept = Squeeze(where, i0)
        rows = Gather(x, kept) keys = Gather <axis = 1> (rows, one)
        {body}
    }}"""
    return build(text, opset, **(CONSTANTS | more))


def shapes(model):
    return {value.name: dims(value) for value in model.graph.output}


@pytest.mark.parametrize("seed", range(60))
def test_drawn_models(seed):
    check_padded(Drawing(seed).model(), FEEDS)


def test_each_independent_length_gets_one_count():
    body = "y = Slice(rows, i0, i3) z = Slice(keys, i0, i3)"
    result = check_padded(filtered(body, "float[?, 4] y, float[?] z, int64[1, ?] where"), FEEDS)
    assert shapes(result) == {
        "y": [3, 4],
        "z": [3],
        "where": [1, 12],
        "y_count": [1],
        "where_count": [1],
    }


def test_a_filter_moves_nothing_until_the_output():
    result = check_padded(filtered("y = ReduceMax <axes = [0]> (rows)"), FEEDS)
    assert ops(result) == ["Gather", "Greater", "Unsqueeze", "Where", "ReduceMax"]


def test_only_the_boxes_that_are_read_are_selected():
    model = filtered(f"{SUPPRESS} best = Gather(rows, picks) y = Slice(best, i0, i3)", size=9000)
    result = check_padded(model, [{"x": normal(9000, 4)}])
    (loop,) = [node for node in result.graph.node if node.op_type == "Loop"]
    (trips,) = [t for t in result.graph.initializer if t.name == loop.input[0]]
    assert onnx.numpy_helper.to_array(trips) == 3


def test_a_count_that_is_read_needs_all_boxes():
    body = f"{SUPPRESS} y = Slice(picks, i0, i1) n = Size(picks)"
    check_padded(filtered(body, "int64[?] y, int64 n"), FEEDS)


def test_a_slice_of_fixed_size_reads_all_its_rows():
    body = """n = Shape(keys) k = Max(n, i3) v, best = TopK(first, k) y = Slice(best, i0, i3)"""
    check_padded(filtered(body, "int64[3] y"), FEEDS)


def test_a_list_that_is_cut_short_does_not_shorten_its_equals():
    body = """n = Shape(keys) high, a = TopK(keys, n) sums = Add(high, keys) y = Slice(sums, i0, i3)
        z, b = TopK <largest = 0> (keys, n)"""
    check_padded(filtered(body, "float[?] y, float[?] z"), FEEDS)


def test_a_long_list_is_packed_without_top_k():
    result = check_padded(filtered("y = Neg(rows)", size=5000), [{"x": normal(5000, 4)}])
    assert "TopK" not in ops(result)


def test_too_large_a_bound_asks_for_a_cap():
    model = filtered(f"{SUPPRESS} y = Gather(rows, picks)", size=9000)
    with pytest.raises(Refused, match=r"NonMaxSuppression.* 9000.*max-rows"):
        rewrite(model, "static-shapes")
    result = rewrite(model, "static-shapes: {max-rows: 7}")
    assert result.said("the first 7 rows are enough")
    feed = {"x": normal(9000, 4)}
    assert_padded(run(result.model, feed), [run(model, feed)[0][:7]])


def test_a_size_without_a_bound_takes_the_cap():
    model = build("g (int64 n) => (int64[?] y) { y = Range(zero, n, two) }", zero=0, two=2)
    with pytest.raises(Refused, match=r"nothing bounds.*max-rows"):
        rewrite(model, "static-shapes")
    feeds = [{"n": np.array(n)} for n in (-3, 0, 5, 8)]
    check_padded(model, feeds, "static-shapes: {max-rows: 4}")


@pytest.mark.parametrize(
    "body, output",
    [
        ("y = ReduceMax <axes = [0]> (rows)", "float[1, 4]"),
        ("y = ReduceMin <axes = [0]> (rows)", "float[1, 4]"),
        ("y = ReduceMean <axes = [0]> (rows)", "float[1, 4]"),
        ("y = ReduceProd <axes = [0]> (rows)", "float[1, 4]"),
        ("y = ReduceL2 <axes = [0]> (rows)", "float[1, 4]"),
        ("y = ReduceLogSumExp <axes = [0]> (rows)", "float[1, 4]"),
        ("y = ArgMin (rows)", "int64[1, 4]"),
        ("y = ArgMax <select_last_index = 1> (rows)", "int64[1, 4]"),
        ("y = Softmax <axis = 0> (rows)", "float[?, 4]"),
        ("y = Gemm <transA = 1> (rows, rows)", "float[4, 4]"),
        ("p = Gemm <transB = 1> (rows, rows) y = Trilu(p, one)", "float[?, ?]"),
        (
            "s = Reshape(rows, tiles) r = Tanh(s) y = GridSample(s, r)",
            "float[?, 1, 1, 2]",
        ),
        ("y = Gemm(rows, w, rows)", "float[?, 4]"),
        ("y = Gather(rows, flat)", "float[1, 4]"),
        ("v, y = TopK(keys, i1)", "int64[1]"),
        ("n = Cast <to = 7> (first) d = Gather(n, kept) y = Div(kept, d)", "int64[?]"),
        ("n = Cast <to = 7> (rows) a = Abs(n) i = Mod(a, i3) y = Gather(w, i)", "float[?, 4, 4]"),
        ("s = Reshape(rows, tiles) y = Conv(s, kernel)", "float[?, 3, 1, 1]"),
        ('s = Reshape(rows, tiles) y = Resize <mode = "linear"> (s, , up)', "float[?, 1, 4, 4]"),
        (
            "n = Shape(keys) m = Sub(n, i1) s = Concat <axis = 0> (i1, m) r, y = Split(rows, s)",
            "float[?, 4]",
        ),
    ],
)
def test_padding_never_reaches_a_real_row(body, output):
    model = filtered(body, f"{output} y", tiles=[-1, 1, 2, 2], up=np.float32([1, 1, 2, 2]))
    feeds = []
    for poison in (np.nan, np.inf, -np.inf, 1e30, 0):
        x = tied_rows(3)["x"]
        x[x[:, 0] <= 0.5] = [0, poison, poison, poison]
        feeds.append({"x": x})
    check_padded(model, feeds)


@pytest.mark.parametrize("largest", [0, 1])
def test_padding_loses_a_tie_at_infinity(largest):
    body = f"n = Shape(keys) v, y = TopK <largest = {largest}> (keys, n)"
    x = tied_rows(3)["x"]
    x[::2, 1], x[1::4, 1] = -np.inf, np.inf
    check_padded(filtered(body, "int64[?] y, float[?] v"), [{"x": x}])


def test_lists_of_two_filters_broadcast():
    body = "less = Less(first, low) other = Compress <axis = 0> (x, less) y = Add(rows, other)"
    feeds = []
    for above, below in [(3, 3), (1, 5), (4, 1), (0, 1), (1, 0)]:
        x = normal(12, 4)
        x[:, 0] = np.random.default_rng(0).permutation(
            [1] * above + [-1] * below + [0] * (12 - above - below)
        )
        feeds.append({"x": x})
    check_padded(filtered(body, low=np.float32(-0.5)), feeds)


@pytest.mark.parametrize("centre", [0, 1])
@pytest.mark.parametrize("threshold", ["", ", least"])
def test_suppression_is_exact_in_ties_and_order(centre, threshold):
    model = build(
        f"""g (float[2, 40, 4] boxes, float[2, 3, 40] scores, int64[1] most) => (int64[?, 3] y) {{
            y = NonMaxSuppression <center_point_box = {centre}>
                (boxes, scores, most, iou{threshold})
        }}""",
        11,
        iou=np.float32([0.25]),
        least=np.float32([0.0]),
    )
    feeds = []
    for most in (0, 3, 40):
        rng = np.random.default_rng(most)
        boxes = rng.integers(-1, 5, (2, 40, 4)).astype(np.float32)
        scores = rng.choice(np.float32([-np.inf, 0, 0.5, 1, np.inf]), (2, 3, 40))
        boxes[0, 7, 2] = np.inf
        feeds.append({"boxes": boxes, "scores": scores, "most": np.array([most])})
    check_padded(model, feeds)


def test_a_branch_that_is_not_taken_cannot_fail():
    body = """n = Size(keys) some = Greater(n, zero) y = If (some) <
        then_branch = a () => (float[4] p) {
            top = ReduceMax <keepdims = 0> (kept) i = Div(top, n) p = Gather(x, i)
        },
        else_branch = b () => (float[4] q) { q = Gather(w, one) }>"""
    check_padded(filtered(body, "float[4] y"), FEEDS)


@pytest.mark.parametrize(
    "body, words",
    [
        ("y = Unique <axis = 0> (rows)", 'no rule for Unique.*extract: {outputs: \\["rows"\\]}'),
        ('y = Einsum <equation = "ij->ji"> (rows)', "no rule for Einsum"),
        ("y = LpNormalization <axis = 0> (rows)", "would mix padding"),
    ],
)
def test_an_operator_without_a_rule_is_named(body, words):
    with pytest.raises(Refused, match=words):
        rewrite(filtered(body), "static-shapes")


def test_the_inputs_must_have_fixed_shapes():
    with pytest.raises(Refused, match="set-input-shapes"):
        rewrite(filtered("y = Neg(rows)", size="N"), "static-shapes")


def test_a_model_without_such_dims_stays_as_it_is():
    text = "g (float[N, 4] x) => (float[N, 4] y) { s = Shape(x) y = Reshape(x, s) }"
    assert_unchanged(build(text), "static-shapes")


@pytest.mark.parametrize("rows", [1, 3])
def test_the_result_takes_a_batch(rows):
    model = build(
        """g (float[1, 12, 4] image) => (float[?, 4] y) {
            x = Squeeze(image, i0) first = Gather <axis = 1> (x, zero) sure = Greater(first, half)
            rows = Compress <axis = 0> (x, sure) y = Slice(rows, i0, end)
        }""",
        **CONSTANTS,
        end=[rows],
    )
    result = rewrite(rewrite(model, "static-shapes").model, "dynamic-batch").model
    assert shapes(result) == {"y": ["N", rows, 4], "y_count": ["N", 1]}
    got = run(result, {"image": np.stack([feed["x"] for feed in FEEDS])})
    for k, feed in enumerate(FEEDS):
        assert_padded([output[k] for output in got], run(model, {"image": feed["x"][None]}))


def test_a_list_of_several_images_is_not_batched():
    model = build(
        """g (float[2, 12] x) => (float[?] y) {
            row = Gather(x, zero) sure = Greater(row, half) y = Compress(row, sure)
        }""",
        **CONSTANTS,
    )
    with pytest.raises(Refused, match="export it at a batch of 1"):
        rewrite(model, "static-shapes", "dynamic-batch")


@pytest.mark.parametrize("name", ["retinanet", "faster-rcnn"])
def test_fix_gives_the_whole_detector_and_verifies_it(name, tmp_path):
    source, target = ROOT / "testdata" / f"{name}.onnx", tmp_path / "out.onnx"
    done = command("fix", source, "-o", target, "--target", "deepstream-6.1.1", "--verify")
    assert done.returncode == 0, done.stderr
    assert "covered     static-shapes" in done.stdout
    model, result = onnx.load(source), onnx.load(target)
    assert dims(result.graph.output[-1]) == ["N", 1]
    feed = sample(model)
    assert_padded([output[0] for output in run(result, feed)], run(model, feed), 1e-4)


@pytest.mark.parametrize("flags", [["tensorrt-8.6"], ["deepstream-6.1.1", "--cut"]])
def test_fix_pads_only_where_it_must_and_never_for_a_cut(flags, tmp_path):
    source = ROOT / "testdata" / "retinanet.onnx"
    done = command("fix", source, "-o", tmp_path / "out.onnx", "--json", "--target", *flags)
    assert done.returncode == 0, done.stderr
    assert "static-shapes" not in [step["pass"] for step in json.loads(done.stdout)["steps"]]


def test_fix_pads_a_model_without_layers_only_when_asked(tmp_path):
    source, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    model = build("g (bool[6] keep) => (int64[1,K] y) { y = NonZero(keep) }", 13)
    onnx.save(model, source)
    done = command("fix", source, "-o", target, "--target", "tensorrt-8.4")
    assert done.returncode == 1 and "run --pass static-shapes" in done.stderr
    onnx.save(rewrite(model, "static-shapes").model, source)
    assert command("fix", source, "-o", target, "--target", "tensorrt-8.4").returncode == 0
