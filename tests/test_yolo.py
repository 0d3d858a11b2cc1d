"""From a YOLO's fused head, or a padded detector, to what DeepStream's parser reads."""

import numpy as np
import onnx
import pytest
from onnx import helper
from support import ROOT, Refused, assert_close, build, command, dims, normal, rewrite, run

YOLO = ROOT / "testdata/yolo.onnx"


def with_names(model, count):
    helper.set_model_props(model, {"names": repr({i: f"c{i}" for i in range(count)})})
    return model


def head(shape, names=0):
    model = build(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Abs(x) }}")
    return with_names(model, names) if names else model


def verified(folder, model, *entries):
    onnx.save(model, folder / "in.onnx")
    flags = [word for entry in entries for word in ("--pass", entry)]
    done = command("run", folder / "in.onnx", "-o", folder / "out.onnx", "--verify", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    result = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    return result


@pytest.mark.parametrize("sigmoid", [False, True])
@pytest.mark.parametrize("layout", ["yolov8", "yolov5", "yolov8-transposed", "yolov5-transposed"])
def test_a_head_gives_what_its_parts_give(tmp_path, layout, sigmoid):
    has_objectness = layout.startswith("yolov5")
    is_last = layout in ("yolov5", "yolov8-transposed")
    rows = np.abs(normal(2, 30, 7 + has_objectness))
    values = 1 / (1 + np.exp(-rows)) if sigmoid else rows
    scores = values[..., 5:] * values[..., 4:5] if has_objectness else values[..., 4:]
    apart = build(
        "g (float[2,30,4] p, float[2,30,3] q) => (float[2,30,4] b, float[2,30,3] s)"
        "{ b = Abs(p) s = Abs(q) }"
    )
    apart = rewrite(apart, "append-nms: {boxes: b, scores: s, box-format: center, max-boxes: 20}")
    x = rows if is_last else rows.transpose(0, 2, 1).copy()
    entry = f"append-nms: {{head-layout: {layout}, sigmoid: {sigmoid}, max-boxes: 20}}"
    fused = verified(tmp_path, head(f"N,{x.shape[1]},{x.shape[2]}"), entry)
    want = run(apart.model, {"p": rows[..., :4], "q": scores})
    assert want[0].all()
    assert_close(run(fused, {"x": x}), want)


@pytest.mark.parametrize(("shape", "layout"), [("1,7,30", "yolov8"), ("1,30,8", "yolov5")])
def test_the_labels_tell_the_layout(shape, layout):
    named = rewrite(head(shape, 3), f"append-nms: {{head-layout: {layout}}}")
    assert rewrite(head(shape, 3), "append-nms").model == named.model


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ("1,84,300", 0),
        ("1,7,8", 3),  # either usual layout
        ("1,8,30", 3),  # an objectness, or an angle
        ("1,39,30", 3),  # masks
        ("1,300,6", 1),  # maybe finished boxes
    ],
)
def test_a_layout_is_not_guessed(shape, names):
    with pytest.raises(Refused, match="head-layout: yolov8"):
        rewrite(head(shape, names), "append-nms")


def test_masks_are_not_taken_for_classes():
    with pytest.raises(Refused, match="3 labels"):
        rewrite(head("1,39,30", 3), "append-nms: {head-layout: yolov8}")


def test_the_parser_gets_fractions_and_float_classes(tmp_path):
    entries = ["dynamic-batch", "append-nms: {max-boxes: 10}"]
    feeds = {"images": normal(2, 3, 64, 96)}
    count, boxes, scores, classes = run(rewrite(onnx.load(YOLO), *entries).model, feeds)
    shaped = verified(tmp_path, onnx.load(YOLO), *entries, "deepstream-outputs")
    got = run(shaped, feeds)
    assert [a.dtype for a in got] == [np.int32, np.float32, np.float32, np.float32]
    fractions = boxes / np.float32([96, 64, 96, 64])
    assert count.all() and classes.any()
    assert_close(got, [count, fractions, scores, classes.astype(np.float32)])
    assert not rewrite(shaped, "deepstream-outputs").changed


def padded(labels="int64", more=""):
    return build(
        f"""g (float[N,3,2,4] x)
        => (float[N,6,4] b, {labels}[N,6] l, float[N,6] s, int32[N,1] n {more})
        <int64[3] rows = {{0, 6, 4}}, int64[1] one = {{1}}> {{
            b = Reshape(x, rows)
            s = ReduceMax<axes = [2], keepdims = 0>(b)
            best = ArgMax<axis = 2, keepdims = 0>(b)
            l = Cast<to = {7 if labels == "int64" else 1}>(best)
            sum = ReduceSum(best, one)
            n = Cast<to = 6>(sum)
        }}"""
    )


@pytest.mark.parametrize(
    ("options", "order", "sizes"),
    [
        ("", [0, 1, 2, 3], [4, 2, 4, 2]),
        ("box-order: yxyx", [1, 0, 3, 2], [4, 2, 4, 2]),
        ("box-units: fractions", [0, 1, 2, 3], 1),
    ],
)
def test_padded_outputs_are_found_by_their_forms(tmp_path, options, order, sizes):
    shaped = verified(tmp_path, padded(), f"deepstream-outputs: {{{options}}}")
    assert [v.name for v in shaped.graph.output] == ["n", "b", "s", "l"]
    assert dims(shaped.graph.output[1]) == ["N", 6, 4]
    x = normal(2, 3, 2, 4)
    assert_close(run(shaped, {"x": x})[1], x.reshape(2, 6, 4)[..., order] / np.float32(sizes))


def test_outputs_are_neither_guessed_nor_dropped():
    with pytest.raises(Refused, match='Name one with "scores"'):
        rewrite(padded("float"), "deepstream-outputs")
    named = rewrite(padded("float"), "deepstream-outputs: {classes: l}").model
    assert [v.name for v in named.graph.output] == ["n", "b", "s", "l"]
    with pytest.raises(Refused, match="extract"):
        rewrite(padded(more=", float[N,3,2,4] x"), "deepstream-outputs")
    with pytest.raises(Refused, match="append-nms"):
        rewrite(onnx.load(YOLO), "deepstream-outputs")


@pytest.mark.parametrize("opset", [11, 17])
def test_softmax_is_over_the_classes_alone(tmp_path, opset):
    model = build("g (float[2,3,4,5] x) => (float[2,3,4,5] y) { y = Neg(x) }", opset)
    result, x = verified(tmp_path, model, "append-softmax"), normal(2, 3, 4, 5)
    assert_close(run(result, {"x": x}), [np.exp(-x) / np.exp(-x).sum(1, keepdims=True)])
    assert not rewrite(result, "append-softmax").changed


@pytest.mark.parametrize("target", ["tensorrt-8.4", "deepstream-6.1.1"])
def test_a_cut_keeps_the_decoding_of_boxes(tmp_path, target):
    model = onnx.load(YOLO)
    tail = build(
        """g () => (int64[?,3] picked) <int64[1] most = {5}> {
            rows = Transpose<perm = [0, 2, 1]>(boxes)
            picked = NonMaxSuppression<center_point_box = 1>(rows, scores, most)
        }"""
    ).graph
    del model.graph.node[-1], model.graph.output[:]
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    model.graph.output.extend(tail.output)
    onnx.save(model, tmp_path / "in.onnx")
    done = command("fix", "in.onnx", "-o", "out.onnx", "--target", target, "--cut", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert [v.name for v in onnx.load(tmp_path / "out.onnx").graph.output] == ["boxes", "scores"]


def test_a_cut_gives_the_boxes_of_one_image_a_batch(tmp_path):
    model = build(
        """g (float[1,3,9,9] x) => (int64[?,3] picked)
        <int64[2] flat = {4, 4}, int64[1] front = {0}, int64[1] most = {3}, float level = {0.5}> {
            raw = Conv(x, w)
            rows = Reshape(raw, flat)
            boxes = Exp(rows)
            best = ReduceMax<axes = [1], keepdims = 0>(rows)
            scores = Sigmoid(best)
            is_kept = Greater(scores, level)
            b = Compress<axis = 0>(boxes, is_kept)
            s = Compress<axis = 0>(scores, is_kept)
            all_b = Unsqueeze(b, front)
            row = Unsqueeze(s, front)
            all_s = Unsqueeze(row, front)
            picked = NonMaxSuppression(all_b, all_s, most)
        }""",
        w=normal(4, 3, 8, 8) / 16,
    )
    onnx.save(model, tmp_path / "in.onnx")
    flags = "--target", "deepstream-6.1.1", "--cut", "--verify"
    done = command("fix", "in.onnx", "-o", "out.onnx", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    outputs = onnx.load(tmp_path / "out.onnx").graph.output
    assert {v.name: dims(v) for v in outputs} == {"boxes": ["N", 4, 4], "scores": ["N", 4]}
