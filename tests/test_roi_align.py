"""RoiAlign in simpler operators, against ONNX Runtime's own."""

import numpy as np
import pytest
from support import build, check, normal, ops, rewrite


def pooling(attributes, opset, images=2):
    return build(
        f"""g (float[{images}, 3, 9, 13] x, float[R, 4] boxes, int64[R] image)
              => (float[R, 3, 2, 3] y) {{
            y = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5, {attributes}>
                (x, boxes, image)
        }}""",
        opset,
    )


def feeds(images):
    """Boxes of all sizes, on whole pixels and between them, in the image and far outside."""
    rng = np.random.default_rng(0)
    starts = rng.uniform(-12, 28, (90, 2))
    boxes = np.hstack(
        [starts, starts + rng.choice([0, 0.3, 4, 20, 90], (90, 2)) * rng.random((90, 2))]
    )
    boxes[::2] = boxes[::2].round()
    image = rng.integers(0, images, 90)
    return [{"x": normal(images, 3, 9, 13), "boxes": boxes.astype(np.float32), "image": image}]


@pytest.mark.parametrize("images", [1, 2])
@pytest.mark.parametrize("opset", [11, 16])
@pytest.mark.parametrize(
    "attributes",
    ["sampling_ratio = 2", "sampling_ratio = 0", 'sampling_ratio = 3, mode = "max"'],
)
def test_it_gives_the_same(attributes, opset, images):
    tolerance = 1e-5 if attributes == "sampling_ratio = 0" else 0
    model = pooling(attributes, opset, images)
    result = check(model, "decompose", feeds=feeds(images), tolerance=tolerance)
    assert "RoiAlign" not in ops(result.model)


def test_a_maximum_of_any_number_of_samples_is_declined():
    result = rewrite(pooling('mode = "max"', 16), "decompose")
    assert not result.changed
    assert result.said("sampling_ratio")
