"""Convolutions, pools, normalisations, resizing, boxes and grids."""

import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from support import Refused, assert_close, build, dims, normal, ops, rewrite, run, sample


def floats(*values):
    return np.array(values, np.float32)


def whole(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype)


TENSORS = {
    "line": normal(2, 4, 7),
    "image": normal(2, 4, 5, 6),
    "volume": normal(1, 4, 3, 4, 5),
    "halves": normal(2, 4, 5, 6).astype(np.float16),
    "bytes": whole(np.uint8, 2, 4, 5, 6),
    "longs": whole(np.int64, 2, 4, 5, 6),
    "black": np.zeros((1, 1, 4, 4), np.uint8),
    "holed": np.where(normal(2, 4, 5, 6) > 1, np.nan, 1).astype(np.float32),
    "w1": normal(4, 2, 3),
    "w2": normal(4, 2, 3, 2),
    "w3": normal(4, 4, 2, 2, 2),
    "wbytes": whole(np.uint8, 4, 2, 3, 2),
    "zero": np.uint8(120),
    "bias": normal(4),
    "gain": abs(normal(4, seed=1)),
    "each": abs(normal(4, 7)),
    "row": normal(6),
    "ibias": np.int32([5, -700, 0, 90]),
    "step": np.float32(0.02),
    "coarse": np.float32(9),
    "none": floats(),
    "up": floats(1, 1, 2, 1.5),
    "down": floats(1, 1, 0.6, 0.34),
    "barely": floats(1, 1, 1.1, 1.1),
    "sizes": np.int64([2, 4, 9, 4]),
    "pair": np.int64([3, 8]),
    "roi": floats(0, 0, -0.2, 0.3, 1, 1, 0.8, 1.2),
    "rois": floats([0, 1, 4, 3], [-3, -2, 9, 8], [2, 2, 2, 2]),
    "tagged": floats([1, 0, 1, 4, 3], [0, -3, -2, 9, 8], [1, 20, 20, 22, 22]),
    "samples": np.int64([1, 0, 1]),
    "strays": np.int64([1, 2, 1]),
    "boxes": np.round(2 * normal(2, 20, 4)),
    "scores": np.round(normal(2, 3, 20)),
    "most": np.int64([6]),
    "grid2": np.round(6 * normal(2, 4, 3, 2)) / 4,
    "grid3": 2 * normal(1, 2, 3, 2, 3),
    "theta": normal(2, 2, 3),
    "columns": normal(2, 8, 12),
    "block": np.int64([2, 2]),
    "shifts": 2 * normal(2, 24, 3, 5),
    "mask": normal(2, 12, 3, 5),
}


def layers(nodes, opset, inputs=""):
    """A model whose outputs are those of the nodes. `a, b = ` before a node gives it two."""
    lines, outputs = [], []
    for node in nodes:
        results, _, call = node.rpartition(" = ")
        names = [f"y{len(outputs) + i}" for i in range(results.count(",") + 1)]
        lines.append(f"{', '.join(names)} = {call}")
        outputs += names
    text = "\n".join(lines)
    used = {name: array for name, array in TENSORS.items() if re.search(rf"[( ]{name}[,)]", text)}
    model = build(f"g ({inputs}) => () {{ {text} }}", opset, **used)
    typed = {
        v.name: v.type.tensor_type.elem_type
        for v in onnx.shape_inference.infer_shapes(model).graph.value_info
    }
    model.graph.output.extend(
        helper.make_tensor_value_info(name, typed.get(name) or 1, None) for name in outputs
    )
    return model


def resizes(operands, mappings, *modes):
    return [
        f'Resize<coordinate_transformation_mode="{mapping}", {mode}>(image, {operands})'
        for mapping, mode in itertools.product(mappings.split(), modes)
    ]


ROUNDINGS = [
    f'nearest_mode="{rule}"'
    for rule in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
]
FILTERS = ['mode="linear"', 'mode="cubic"', 'mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5']

FOLDED = {
    7: [
        "Conv<group=2, strides=[2], dilations=[2], pads=[3, 0]>(line, w1, bias)",
        'Conv<group=2, strides=[2, 2], auto_pad="SAME_LOWER">(image, w2)',
        "Conv<pads=[0, 1, 2, 1, 0, 0]>(volume, w3)",
        "BatchNormalization<spatial=0>(line, each, each, each, each)",
        "BatchNormalization<epsilon=0.1>(volume, gain, bias, bias, gain)",
        "AveragePool<kernel_shape=[3, 2], pads=[2, 0, 1, 1], count_include_pad=1>(image)",
        "Upsample<scales=[1.0, 1.0, 2.5, 3.0]>(image)",
        "GlobalLpPool<p=3>(volume)",
        "InstanceNormalization(line, gain, bias)",
        "LRN<size=5, alpha=0.5>(image)",
        "LpNormalization<p=1, axis=1>(image)",
        "MaxRoiPool<pooled_shape=[2, 3], spatial_scale=0.7>(image, tagged)",
    ],
    9: ['Upsample<mode="linear">(image, up)', "MeanVarianceNormalization<axes=[1, 3]>(image)"],
    10: [
        "Resize(image, down)",
        "Resize(bytes, up)",
        'Resize<mode="linear">(image, down)',
        "RoiAlign<output_height=2, output_width=3>(image, rois, samples)",
        "ConvInteger<group=2, pads=[1, 1, 0, 2]>(bytes, wbytes, zero, zero)",
        "QLinearConv<group=2>(bytes, step, zero, wbytes, gain, zero, coarse, zero, ibias)",
    ],
    11: [
        *resizes("roi, none, sizes", "align_corners tf_crop_and_resize", *ROUNDINGS, *FILTERS),
        *resizes("none, up", "tf_half_pixel_for_nn", ROUNDINGS[0]),
        *resizes("none, down", "half_pixel pytorch_half_pixel asymmetric", *ROUNDINGS, *FILTERS),
        "ConvTranspose<group=2, strides=[3], output_padding=[2], pads=[1, 2]>(line, w1, bias)",
        'ConvTranspose<strides=[2, 3], auto_pad="SAME_UPPER">(image, w2)',
        "ConvTranspose<strides=[2, 2], dilations=[2, 1], output_shape=[10, 11]>(image, w2)",
        "NonMaxSuppression(boxes, scores, most, step, step)",
        "NonMaxSuppression<center_point_box=1>(boxes, scores, most)",
        "NonMaxSuppression(boxes, scores)",
    ],
    17: [
        "y, at = MaxPool<kernel_shape=[2, 2, 3], storage_order=1, pads=[1, 0, 1, 0, 1, 1]>(volume)",
        "y, at = MaxPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, pads=[0, 1, 0, 0]>"
        "(bytes)",
        "MaxPool<kernel_shape=[6, 7], strides=[2, 2]>(image)",
        "MaxPool<kernel_shape=[2, 2]>(halves)",
        "y, mean, variance = BatchNormalization<training_mode=1, momentum=0.7>"
        "(image, gain, bias, bias, gain)",
        "y, mean, inverse = LayerNormalization<axis=-1>(image, row, row)",
        "LayerNormalization<axis=1>(line, each)",
        'RoiAlign<mode="max", sampling_ratio=2, output_width=2, spatial_scale=0.5>'
        "(image, rois, samples)",
        *(
            f'GridSample<mode="{mode}", padding_mode="{padding}", align_corners={corners}>'
            "(image, grid2)"
            for mode, padding, corners in itertools.product(
                ("nearest", "bilinear", "bicubic"), ("zeros", "reflection"), (0, 1)
            )
        ),
    ],
    19: [
        *resizes(
            ", down",
            "half_pixel half_pixel_symmetric",
            *(f"antialias=1, {mode}" for mode in FILTERS),
        ),
        'Resize<axes=[3, 2], keep_aspect_ratio_policy="not_larger">(image, , , pair)',
        'Resize<axes=[2, 3], keep_aspect_ratio_policy="not_smaller", mode="linear">'
        "(image, , , pair)",
        "AveragePool<kernel_shape=[3], strides=[3], ceil_mode=1, pads=[1, 0], count_include_pad=1>"
        "(line)",
        "LpPool<kernel_shape=[2, 2], dilations=[2, 1], p=1>(image)",
        "Col2Im<strides=[1, 2], pads=[1, 0, 0, 1]>(columns, pair, block)",
    ],
    23: [
        "GroupNormalization<num_groups=2>(volume, gain, bias)",
        "RMSNormalization<axis=-2>(line, each)",
        'GridSample<padding_mode="border">(volume, grid3)',
        "AffineGrid(theta, sizes)",
    ],
}


@pytest.mark.parametrize("opset", FOLDED)
def test_kernels_agree_with_the_runtime(opset):
    model = layers(FOLDED[opset], opset)
    folded = rewrite(model, "fold-constants").model
    assert set(ops(folded)) <= {"Constant", "Identity"}
    assert_close(run(folded, {}), run(model, {}))


def test_deformable_convolution_agrees_with_the_reference():
    model = layers(["DeformConv<group=2, offset_group=2>(image, w2, shifts, bias, mask)"], 19)
    folded = rewrite(model, "fold-constants").model
    assert "DeformConv" not in ops(folded)
    assert_close(run(folded, {}), ReferenceEvaluator(model).run(None, {}))


def test_nearest_keeps_integers_exact():
    folded = rewrite(layers(["Resize(longs, , , sizes)"], 19), "fold-constants").model
    assert set(run(folded, {})[0].flat) <= set(TENSORS["longs"].flat)


DISPUTED = {
    9: ["y, a, b, c, d = BatchNormalization(image, gain, bias, bias, gain)"],
    17: [
        "AveragePool<kernel_shape=[3], strides=[3], ceil_mode=1, count_include_pad=1>(line)",
        'MaxPool<kernel_shape=[3], dilations=[2], auto_pad="SAME_UPPER">(line)',
        'MaxPool<kernel_shape=[1], strides=[4], auto_pad="SAME_UPPER">(line)',
        "MaxPool<kernel_shape=[2, 2]>(holed)",
        "y, at = MaxPool<kernel_shape=[2, 2]>(black)",
        "RoiAlign(image, rois, strays)",
        'GridSample<mode="bicubic", padding_mode="border">(image, grid2)',
    ],
    19: [
        "AveragePool<kernel_shape=[3, 2], pads=[2, 0, 1, 1], count_include_pad=1>(image)",
        'Resize<mode="linear">(bytes, , up)',
        'Resize<mode="linear">(image, , barely)',
        'Resize<mode="linear", coordinate_transformation_mode="align_corners">(image, , down)',
        "Resize<axes=[-2, -1]>(image, , , pair)",
    ],
}


@pytest.mark.parametrize("opset", DISPUTED)
def test_what_implementations_dispute_is_not_folded(opset):
    model = layers(DISPUTED[opset], opset)
    assert ops(rewrite(model, "fold-constants").model) == ops(model)


def evaluate(formula, **sizes):
    """The value of a dim as infer-shapes writes it."""
    return eval(str(formula), {"floor": np.floor, "ceil": np.ceil, "min": min, "max": max, **sizes})


SLIDING = [
    "Conv<group=2, strides=[2], dilations=[2], pads=[3, 0]>(x, w1)",
    'Conv<group=2, strides=[3], auto_pad="SAME_UPPER">(x, w1)',
    "ConvTranspose<strides=[3], dilations=[2], output_padding=[1], pads=[1, 2]>(x, w1)",
    'ConvTranspose<strides=[2], output_padding=[1], auto_pad="SAME_LOWER">(x, w1)',
    'ConvTranspose<strides=[5], auto_pad="SAME_UPPER">(x, w1)',
    "MaxPool<kernel_shape=[2], strides=[2]>(x)",
    "MaxPool<kernel_shape=[6], strides=[3]>(x)",
    "MaxPool<kernel_shape=[3], strides=[2], pads=[1, 1]>(x)",
    "y, at = MaxPool<kernel_shape=[3], strides=[2], ceil_mode=1>(x)",
    "AveragePool<kernel_shape=[2], strides=[3], pads=[1, 1], ceil_mode=1>(x)",
    'LpPool<kernel_shape=[2], strides=[4], auto_pad="SAME_LOWER", ceil_mode=1>(x)',
    "GlobalAveragePool(x)",
]


@pytest.mark.parametrize("opset", [19, 22])
def test_formulas_hold_at_every_length(opset):
    model = layers(SLIDING, opset, "float[N, 4, L] x")
    formulas = [dims(value) for value in rewrite(model, "infer-shapes").model.graph.output]
    for length in range(2, 14):
        actual = [list(y.shape) for y in run(model, sample(model, N=2, L=length))]
        assert [[evaluate(d, N=2, L=length) for d in shape] for shape in formulas] == actual


def test_pool_of_an_image_smaller_than_its_window_has_one_element():
    model = layers(["MaxPool<kernel_shape=[2], strides=[2]>(x)"], 17, "float[N, 4, L] x")
    formula = dims(rewrite(model, "infer-shapes").model.graph.output[0])[2]
    assert evaluate(formula, L=1) == run(model, sample(model, L=1))[0].shape[2] == 1


@pytest.mark.parametrize("opset", [19, 22])
def test_dims_that_onnx_infers_otherwise_stay_valid(opset):
    nodes = [
        "MaxPool<kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1>(x)",
        'MaxPool<kernel_shape=[1], strides=[3], auto_pad="SAME_UPPER", ceil_mode=1>(x)',
        'ConvTranspose<strides=[2], output_padding=[1], auto_pad="SAME_LOWER">(x, w1)',
    ]
    model = layers(nodes, opset, "float[1, 4, 5] x")
    inferred = rewrite(model, "infer-shapes").model
    onnx.checker.check_model(inferred, full_check=True)
    for value, y in zip(inferred.graph.output, run(model, sample(model)), strict=True):
        assert dims(value)[2] == y.shape[2] or not isinstance(dims(value)[2], int)


def test_only_exact_scales_get_a_formula():
    text = "g (float[A, B, C, 10] x) => (float[?, ?, ?, ?] y) { y = Resize(x, , scales) }"
    model = build(text, scales=floats(3, 0.25, 0.7, 0.7))
    a, b, c, fixed = dims(rewrite(model, "infer-shapes").model.graph.output[0])
    shape = run(model, sample(model, A=5, B=11))[0].shape
    assert (evaluate(a, A=5), evaluate(b, B=11), fixed) == (shape[0], shape[1], shape[3])
    assert "C" not in str(c)


def test_symbols_pass_through_sizes_boxes_and_grids():
    model = layers(
        [
            "Shape(like)",
            "Resize(x, , , y0)",
            "AffineGrid(affine, y0)",
            "GridSample(x, y2)",
            "RoiAlign<output_height=7, output_width=5>(x, regions, owners)",
        ],
        20,
        "float[N, 3, H, W] x, float[N, 3, P, Q] like, "
        "float[N, 2, 3] affine, float[R, 4] regions, int64[R] owners",
    )
    found = [dims(value) for value in rewrite(model, "infer-shapes").model.graph.output[1:]]
    assert found == [["N", 3, "P", "Q"], ["N", "P", "Q", 2], ["N", 3, "P", "Q"], ["R", 3, 7, 5]]


def test_empty_batch_keeps_its_other_dims():
    model = layers(["Conv<group=2>(x, w1)", "MaxPool<kernel_shape=[2]>(x)"], 17, "float[0, 4, 7] x")
    found = [tuple(dims(value)) for value in rewrite(model, "infer-shapes").model.graph.output]
    assert found == [y.shape for y in run(model, sample(model))]


def test_indices_have_bounds():
    text = """g (float[1, 2, 4] x, float[2, 9, 4] boxes, float[2, 3, 9] scores)
              => (bool[1, 2, 3] pooled, bool[1, 2, 3] unsure, bool[?] picked) {
        y, at = MaxPool<kernel_shape=[2]>(x)
        pooled = Less(at, eight)
        unsure = Less(at, seven)
        chosen = NonMaxSuppression(boxes, scores, nine)
        flat = Reshape(chosen, open)
        first = Gather(flat, start)
        picked = Less(first, nine)
    }"""
    model = build(text, seven=7, eight=8, nine=[9], open=[-1], start=[0])
    folded = rewrite(model, "fold-constants").model
    assert ops(folded) == ["MaxPool", "Less"]
    assert_close(run(folded, sample(model)), run(model, sample(model)))


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("Conv(image, w2)", "channels in its input and for its weights that differ: 4 and 2"),
        ("Conv<group=2>(image, w1)", "needs rank 4 for its input W"),
        ("Conv<group=2>(image, w2, row)", "of biases that differ"),
        ("Conv<group=2, kernel_shape=[3, 3]>(image, w2)", "kernel dims that differ"),
        ("Conv<group=2, strides=[1, 0]>(image, w2)", "has 0 in strides"),
        ("ConvTranspose<group=3>(image, w2)", "cannot split 4 channels into 3 groups"),
        ("MaxPool<kernel_shape=[2, 2], pads=[1, 1]>(image)", "has 2 entries in pads"),
        ("MaxPool<kernel_shape=[20]>(line)", "negative dim"),
        ('AveragePool<kernel_shape=[2], auto_pad="SAME">(line)', "one of: NOTSET"),
        (
            "BatchNormalization(image, row, bias, bias, gain)",
            "channels and of parameters that differ",
        ),
        ("LayerNormalization<axis=4>(image, row)", "axis 4"),
        ("Resize(image, , up, sizes)", "both scales and sizes"),
        ("Resize(image, , , pair)", "has 2 sizes for 4 axes"),
        ("RoiAlign(image, tagged, samples)", "lengths of a box that differ"),
        ("GridSample(image, grid3)", "needs rank 4 for its input grid"),
    ],
)
def test_contradictions_are_named(node, reason):
    with pytest.raises(Refused, match=reason):
        rewrite(build(f"g () => (float[?] y) {{ y = {node} }}", 19, **TENSORS), "infer-shapes")
