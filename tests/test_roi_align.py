"""RoiAlign in simpler operators, against ONNX Runtime's own."""

import numpy as np
import pytest
from support import assert_close, build, check, normal, ops, rewrite, run, sample

DECOMPOSE = "decompose: {ops: [RoiAlign]}"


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
    result = check(model, DECOMPOSE, feeds=feeds(images), tolerance=tolerance)
    assert "RoiAlign" not in ops(result.model)


def spoilt(images, numbers):
    """Each channel of the last image has its own few pixels replaced, corners among them."""
    (feed,) = feeds(images)
    for i, at in enumerate([(0, 0, 0), (0, 5, 6), (1, 8, 12), (1, 1, 4), (2, 4, 4), (2, 4, 5)]):
        feed["x"][-1][at] = numbers[i % len(numbers)]
    return feed


@pytest.mark.parametrize("images", [1, 2])
@pytest.mark.parametrize("opset", [11, 16])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("numbers", [[np.nan], [np.inf, -np.inf], [-np.inf, np.nan, np.inf]])
def test_a_pixel_that_is_not_finite_reaches_only_the_bins_that_read_it(
    numbers, ratio, opset, images
):
    model, feed = pooling(f"sampling_ratio = {ratio}", opset, images), spoilt(images, numbers)
    (got,), (want,) = run(rewrite(model, DECOMPOSE).model, feed), run(model, feed)
    assert 0.02 < 1 - np.isfinite(want).mean() < 0.5
    if not ratio and np.isinf(numbers).any():
        # Where a sample weighs an infinity with exactly 0, the infinity stays.
        got[np.isinf(got) & np.isnan(want)] = np.nan
    assert_close(got, want)


def test_infinities_keep_their_signs_and_cancel_to_nan():
    model, feed = pooling("sampling_ratio = 0", 16, 1), spoilt(1, [np.inf, -np.inf])
    feed |= {"boxes": np.float32([[4.3, 6.3, 21.1, 15.1]]), "image": np.int64([0])}
    (want,) = run(model, feed)
    assert {"nan", "inf", "-inf"} <= set(want.astype(str).flat)
    check(model, DECOMPOSE, feeds=[feed])


def test_a_maximum_of_any_number_of_samples_is_declined():
    result = rewrite(pooling('mode = "max"', 16), DECOMPOSE)
    assert not result.changed
    assert result.said("sampling_ratio")


@pytest.mark.parametrize("images", [1, 2])
@pytest.mark.parametrize("second_ratio, gathers", [(2, 16), (1, 16 + 4 + 16)])
def test_the_levels_of_a_pyramid_pool_each_box_once(images, second_ratio, gathers):
    levels = "".join(
        f"""p{i} = RoiAlign <output_height = 2, sampling_ratio = {ratio}, spatial_scale = {scale}>
            (x{i}, boxes, image) y{i + 1} = Where(m{i}, p{i}, y{i}) """
        for i, (ratio, scale) in enumerate([(2, 0.5), (second_ratio, 0.25), (2, 0.125)])
    )
    masks = ", ".join(f"bool[90, 1, 1, 1] m{i}" for i in range(3))
    model = build(
        f"""g (float[{images}, 3, 9, 13] x0, float[{images}, 3, 5, 7] x1,
               float[{images}, 3, 3, 4] x2, float[90, 4] boxes, int64[90] image,
               float[90, 3, 2, 1] y0, {masks})
              => (float[90, 3, 2, 1] y3) {{ {levels} }}"""
    )
    (given,) = feeds(images)
    feed = sample(model) | {"boxes": given["boxes"], "image": given["image"]}
    result = check(model, DECOMPOSE, feeds=[feed], tolerance=0).model
    picks = [n for n in result.graph.node if n.op_type == "Gather" and not n.attribute[0].i]
    assert len(picks) == gathers
