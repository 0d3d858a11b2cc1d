"""Each family's built-in recipe, on a small export of the family's own architecture."""

import json
import re

import numpy as np
import onnx
import pytest
from padding import assert_padded
from support import ROOT, Refused, assert_close, command, dims, rewrite, run, sample

DETECTORS = ["retinanet", "faster-rcnn", "mask-rcnn"]


def load(name):
    return onnx.load(ROOT / "testdata" / f"{name}.onnx")


def apply(recipe, model, variables="{}"):
    result = rewrite(model, f"{{recipe: {recipe}, vars: {variables}}}").model
    onnx.checker.check_model(result, full_check=True)
    return result


def errors(model, target, folder):
    onnx.save(model, folder / "result.onnx")
    done = command("check", folder / "result.onnx", "--target", target, "--json")
    return {f["code"] for f in json.loads(done.stdout)["findings"] if f["severity"] == "error"}


def assert_batched(result, model, **sizes):
    """Three different samples at once get what each got alone."""
    samples = [sample(model, seed, **sizes) for seed in range(3)]
    batch = {name: np.concatenate([s[name] for s in samples]) for name in samples[0]}
    alone = [np.concatenate(parts) for parts in zip(*(run(model, s) for s in samples), strict=True)]
    assert all(
        np.abs(output[0] - output[1]).max() > 1e-3 * np.abs(output).max() for output in alone
    )
    assert_close(run(result, batch), alone, 1e-4)


def test_classifier(tmp_path):
    model = load("shufflenet")
    result = apply("classifier", model, "{batch: images}")
    assert dims(result.graph.output[0]) == ["images", 5]
    assert_batched(result, model)
    assert not errors(result, "deepstream-6.1", tmp_path)


@pytest.mark.parametrize("name, size", [("unet", {}), ("fcn", {"H": 21, "W": 34})])
def test_segmentation(name, size, tmp_path):
    model = load(name)
    result = apply("segmentation", model)
    assert_batched(result, model, **size)
    assert not errors(result, "deepstream-6.1", tmp_path)


def test_segmentation_at_a_chosen_size():
    model = load("fcn")
    result = apply("segmentation", model, "{shapes: {frame: [1, 3, 21, 34]}, fixed: true}")
    assert dims(result.graph.output[0]) == ["N", 3, 21, 34]
    assert_batched(result, model, H=21, W=34)


def test_transformer(tmp_path):
    model = load("bert")
    result = apply("transformer", model)
    assert {v.type.tensor_type.elem_type for v in result.graph.input} == {onnx.TensorProto.INT32}
    assert_batched(result, model)
    assert not errors(result, "tensorrt-8.6", tmp_path)


def without_pasting(model):
    """Mask R-CNN, ended where the refusal says."""
    with pytest.raises(Refused, match="no rule for Loop") as refusal:
        apply("mask-rcnn", model)
    return rewrite(model, re.search("`(extract: .*)`", str(refusal.value))[1]).model


@pytest.mark.parametrize("family", DETECTORS)
def test_detector(family, tmp_path):
    model = load(family)
    if family == "mask-rcnn":
        model = without_pasting(model)
        assert dims(model.graph.output[3])[1:] == [1, 8, 8]
    result = apply(family, model)
    images = [sample(model, seed)["images"] for seed in range(3)]
    got = run(result, {"images": np.concatenate(images)})
    for k, image in enumerate(images):
        expected = run(model, {"images": image})
        assert len(expected[0]), "nothing is detected"
        assert_padded([output[k] for output in got], expected, 1e-4)
    assert errors(model, "deepstream-6.1.1", tmp_path)
    assert not errors(result, "deepstream-6.1.1", tmp_path)


@pytest.mark.parametrize(
    "family, other",
    [
        ("classifier", "retinanet"),
        ("segmentation", "bert"),
        ("retinanet", "faster-rcnn"),
        ("faster-rcnn", "retinanet"),
        ("mask-rcnn", "faster-rcnn"),
        ("transformer", "fcn"),
    ],
)
def test_a_model_of_another_family_is_refused(family, other):
    with pytest.raises(Refused):
        apply(family, load(other))
