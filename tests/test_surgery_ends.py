"""preprocess, append-argmax and append-nms, against NumPy."""

import numpy as np
import onnx
import pytest
from support import Refused, assert_close, build, dims, normal, ops, rewrite, run

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
IMAGENET = "scale: 1/255, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]"
PIXELS = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), dtype=np.uint8)


def negation(shape="N,3,H,W", kind="float", **options):
    return build(f"g ({kind}[{shape}] x) => ({kind}[{shape}] y) {{ y = Neg(x) }}", **options)


def once(model, entry):
    """The valid result, on which the entry must refuse to run again."""
    result = rewrite(model, entry).model
    onnx.checker.check_model(result, full_check=True)
    with pytest.raises(Refused, match="already"):
        rewrite(result, entry)
    return result


@pytest.mark.parametrize("options", [{}, {"opset": 7, "ir": 3}, {"kind": "float16"}])
def test_camera_frames_become_the_models_input(options):
    entry = f"preprocess: {{type: uint8, layout: NHWC, reverse-channels: true, {IMAGENET}}}"
    model = once(negation(**options), entry)
    assert ops(model)[:6] == ["Cast", "Transpose", "Gather", "Mul", "Sub", "Div"]
    assert dims(model.graph.input[0]) == ["N", "H", "W", 3]
    want = -((PIXELS[..., ::-1] / 255 - MEAN) / STD).transpose(0, 3, 1, 2)
    assert_close(
        run(model, {"x": PIXELS}), [want.astype(np.float16 if "kind" in options else np.float32)]
    )


def test_a_model_with_channels_last():
    model = once(
        negation("N,H,W,C"), "preprocess: {model-layout: NHWC, layout: NCHW, mean: [1, 2, 3]}"
    )
    assert dims(model.graph.input[0]) == ["N", 3, "H", "W"]
    x = normal(2, 3, 4, 5)
    assert_close(run(model, {"x": x}), [np.float32([1, 2, 3]) - x.transpose(0, 2, 3, 1)])


def test_the_record_of_preprocessing_outlives_fusing_and_renaming():
    model = build(
        "g (float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }", w=normal(2, 3, 1, 1)
    )
    model = rewrite(
        model, "preprocess: {scale: 0.5}", "recipe: simplify", "rename-tensors: {x: image}"
    ).model
    with pytest.raises(Refused, match=r"has preprocessing already \(scale: 0.5\)"):
        rewrite(model, "preprocess: {scale: 0.5}")
    twice = rewrite(
        model, "set-metadata: {onnxsurgeon.preprocess.image: null}", "preprocess: {scale: 4}"
    )
    x = normal(1, 3, 4, 4)
    assert_close(run(twice.model, {"image": x}), run(model, {"image": 4 * x}))


@pytest.mark.parametrize("opset", [7, 17])
def test_argmax(opset):
    x = normal(2, 3, 4, 5)
    model = once(negation(opset=opset), "append-argmax")
    assert [(v.name, dims(v)) for v in model.graph.output] == [("labels", ["N", "H", "W"])]
    assert_close(run(model, {"x": x}), [x.argmin(1)])
    entry = (
        "append-argmax: {axis: -3, keepdims: true, type: uint8, output: mask, keep-outputs: true}"
    )
    y, mask = run(once(negation(opset=opset), entry), {"x": x})
    assert mask.dtype == np.uint8
    assert_close([y, mask], [-x, x.argmin(1)[:, None]])


def detector(kind="float", scores="B,N,3", **options):
    return build(
        f"""g ({kind}[B,N,4] b, {kind}[{scores}] s)
              => ({kind}[B,N,4] boxes, {kind}[{scores}] scores) {{
            boxes = Identity(b)
            scores = Identity(s)
        }}""",
        **options,
    )


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppress(boxes, scores, most, iou, threshold):
    """One image's count, boxes, scores and classes."""
    kept = []
    for box, label in sorted(
        np.argwhere(scores > threshold).tolist(), key=lambda at: -scores[tuple(at)]
    ):
        if all(other != label or overlap(boxes[box], boxes[k]) <= iou for k, other in kept):
            kept.append((box, label))
    out = [
        np.int32([min(len(kept), most)]),
        np.zeros((most, 4), "f"),
        np.zeros(most, "f"),
        np.zeros(most, "i"),
    ]
    for row, (box, label) in enumerate(kept[:most]):
        out[1][row], out[2][row], out[3][row] = boxes[box], scores[box, label], label
    return out


@pytest.mark.parametrize("loop", ["false", "true"])
@pytest.mark.parametrize("opset, most, raw", [(11, 5, False), (18, 70, False), (17, 8, True)])
def test_standard_nms(opset, most, raw, loop):
    rng = np.random.default_rng(1)
    centres, sizes = rng.uniform(0, 4, (3, 20, 2)), rng.uniform(2, 4, (3, 20, 2))
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1).astype("f")
    logits = normal(3, 20, 3)
    logits[1] -= 10  # an image without a detection
    scores = 1 / (1 + np.exp(-logits))
    options = "box-format: center, sigmoid: true, " if raw else ""
    model = once(
        detector(scores="B,20,3" if loop == "true" else "B,N,3", opset=opset),
        f"append-nms: {{{options}boxes: boxes, scores: scores, max-boxes: {most}, "
        f"iou-threshold: 0.3, score-threshold: 0.4, loop: {loop}}}",
    )
    feeds = (
        {"b": np.concatenate([centres, sizes], -1).astype("f"), "s": logits}
        if raw
        else {"b": corners, "s": scores}
    )
    want = [
        np.stack(parts)
        for parts in zip(
            *(suppress(b, s, most, 0.3, 0.4) for b, s in zip(corners, scores, strict=True)),
            strict=True,
        )
    ]
    assert_close(run(model, feeds), want)
    assert_close(run(model, {k: v[1:2] for k, v in feeds.items()}), [part[1:2] for part in want])


@pytest.mark.parametrize("kind", ["float", "float16"])
def test_the_plugin_has_the_outputs_of_the_standard_form(kind):
    entry = (
        "append-nms: {boxes: boxes, scores: scores, max-boxes: 7, box-format: center, plugin: %s}"
    )
    plugin, standard = (once(detector(kind), entry % flag) for flag in ("true", "false"))
    assert plugin.graph.output == standard.graph.output
    assert [dims(v) for v in plugin.graph.output] == [["B", 1], ["B", 7, 4], ["B", 7], ["B", 7]]
    node = plugin.graph.node[-1]
    assert (node.domain, node.op_type, node.input) == (
        "trt.plugins",
        "EfficientNMS_TRT",
        ["boxes", "scores"],
    )
    assert {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute} == {
        "plugin_version": b"1",
        "background_class": -1,
        "box_coding": 1,
        "iou_threshold": 0.5,
        "max_output_boxes": 7,
        "score_activation": 0,
        "score_threshold": 0.25,
    }


@pytest.mark.parametrize(
    "model, entry, message",
    [
        (negation("1,8,8,3"), "preprocess: {reverse-channels: true}", "channels may be last"),
        (negation("1,1,8,8"), f"preprocess: {{{IMAGENET}}}", "has 3 numbers, but .* 1 channels"),
        (negation("1,3,8"), "preprocess: {layout: NHWC}", "which is not NCHW"),
        (negation(kind="int32"), "preprocess: {scale: 2}", "is INT32"),
        (detector(), "preprocess: {scale: 2}", 'the inputs "b" and "s". Choose one'),
        (detector(), "append-argmax", 'the outputs "boxes" and "scores". Choose one'),
        (negation("N,1,H,W"), "append-argmax", "would always be 0"),
        (negation("N,300"), "append-argmax: {type: uint8}", "may not fit UINT8"),
        (negation("N,3"), "append-argmax: {axis: 2}", "has no axis 2"),
        (detector(scores="B,3"), "append-nms: {boxes: boxes, scores: scores}", r"is \[B, 3\]"),
        (detector(opset=10), "append-nms: {boxes: boxes, scores: scores}", "needs opset 11"),
    ],
)
def test_refusals(model, entry, message):
    with pytest.raises(Refused, match=message):
        rewrite(model, entry)
