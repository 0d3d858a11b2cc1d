"""set-opset: the same answers at the new opset, or a refusal that lists the nodes."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from op_cases import typed_model
from support import Refused, assert_listing, assert_unchanged, build, check, normal, ops, rewrite

IMAGE = "float[N, 4, 6, 6] x"
CASES = Path(onnx.__file__).parent / "backend/test/data/node"


def to(version):
    return f"set-opset: {{version: {version}}}"


def typed(text, opset, inputs=IMAGE, **weights):
    return typed_model(text, inputs, opset, **weights)


def converted(model, version, **options):
    result = check(model, to(version), **options).model
    assert result.opset_import[0].version == version
    return result


def test_inputs_become_attributes_and_back():
    old = converted(typed("m = ReduceMean(x, `[-1]`) y = Squeeze(m, `[3]`)", 18), 10)
    assert_listing(old, "m = ReduceMean(x, axes=[3])\n y = Squeeze(m, axes=[3])")
    assert_listing(converted(old, 18), "m = ReduceMean(x, [3])\n y = Squeeze(m, [3])")


DOWN = [
    (18, 7, "y1 = ReduceMax<keepdims=0>(x, `[-2]`) y2 = ReduceSum<noop_with_empty_axes=1>(x)"),
    (13, 7, "y1 = Softmax<axis=1>(x) y2 = LogSoftmax(x) y3 = Hardmax<axis=-2>(x)"),
    (13, 7, "y1 = Gather<axis=-1>(x, `[-1, 2]`) y2 = Gather(x, `-1`) y3 = Unsqueeze(x, `[-1]`)"),
    (13, 7, "y = Slice(x, `[1]`, `[-1]`, `[-2]`, `[1]`) y1, y2 = TopK<axis=-1>(x, `[2]`)"),
    (13, 7, 'y1 = Clip(x, "", `0.5`) y2 = Pad(x, `[0, 0, 1, 0, 0, 0, 0, 2]`, `1.5`)'),
    (13, 7, "f = Flatten<axis=-3>(x) y = Gemm<transB=1, beta=2.0>(f, f)"),
    (13, 7, "y1 = MaxPool<kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, dilations=[1, 1]>(x)"),
    (
        13,
        7,
        "y, mask = Dropout(x, `0.2`, `False`)"
        " k = Constant<value_ints=[0, -1]>() y1 = Reshape(x, k)",
    ),
    (15, 11, "y = Pow(x, `3`)"),
    (14, 13, "y = Reshape<allowzero=1>(x, `[-1, 6]`)"),
    (15, 9, "y1 = Shape<start=1, end=-1>(x) y2 = CastLike(x, `1`)"),
    (18, 11, 'y = Pad(x, `[1, 2]`, "", `[-1]`) y1, y2, y3 = Split<axis=2, num_outputs=3>(x)'),
    (
        18,
        11,
        'y1 = Resize<axes=[3, 2]>(x, "", `[2.0, 1.5]`) y2 = Resize<axes=[2]>(x, "", "", `[9]`)',
    ),
    (
        18,
        7,
        "t = Concat<axis=2>(x, x) s = Slice(t, `[1]`, `[12]`, `[2]`)"
        " y1, y2 = Split<axis=2, num_outputs=2>(s)",
    ),
    (19, 7, 'y = Resize(x, "", `[1.0, 1.0, 2.0, 3.0]`)'),
    (
        19,
        10,
        'y = Resize<mode="linear", coordinate_transformation_mode="asymmetric">'
        '(x, "", `[1., 1., .5, 1.5]`)',
    ),
    (
        20,
        16,
        "g = Slice(x, `[0]`, `[2]`, `[3]`) y1 = GridSample(x, g)"
        ' y2 = GridSample<mode="cubic">(x, g)',
    ),
    (20, 17, "s = Slice(x, `[0]`, `[1]`, `[3]`) y = DFT(s)"),
    (21, 18, "y = GroupNormalization<num_groups=2>(x, `[1., 2., 3., 4.]`, `[0., 1., 0., 1.]`)"),
    (21, 10, "q = QuantizeLinear<axis=0, saturate=0>(x, `0.1`) y = DequantizeLinear(q, `0.1`)"),
    (23, 11, "g = Gelu(x) y = Attention<is_causal=1>(g, x, x)"),
]
UP = [
    (18, 17, 'y = Resize<antialias=1, mode="linear">(x, "", `[1., 1., .5, .5]`)'),
    (13, 12, "y = QuantizeLinear(x, `[1., 2., 3., 4.]`)"),
    (7, 13, "y1 = Softmax(x) y2 = LogSoftmax<axis=3>(x)"),
    (
        7,
        24,
        "y1 = Softmax<axis=2>(x) y2 = Clip<min=-0.5>(x) y3, y4 = TopK<k=2>(x)"
        " y5 = Dropout<ratio=0.1>(x)",
    ),
    (7, 18, "y1, y2 = Split<axis=1>(x) y3 = Pad<pads=[0, 0, 1, 0, 0, 0, 0, 1], value=2.0>(x)"),
    (
        7,
        11,
        "y1 = Upsample<scales=[1., 1., 1.5, 2.]>(x)"
        ' y2 = Upsample<scales=[1., 1., 2., 2.], mode="linear">(x)',
    ),
    (9, 19, "y = Upsample(x, `[1., 1., 2.5, 2.]`) y1 = Slice<starts=[1], ends=[3], axes=[2]>(x)"),
    (9, 13, "i = ArgMax(x) u = ReduceMin<axes=[0]>(x) y = Scatter(x, i, u)"),
    (9, 13, "y = MeanVarianceNormalization(x)"),
    (10, 13, "y = Resize(x, `[1., 1., 0.6, 0.7]`)"),
    (10, 16, "y = RoiAlign<output_height=2, output_width=2>(x, `[[1., 1., 4., 3.]]`, `[0]`)"),
    (17, 20, "s = Slice(x, `[0]`, `[1]`, `[3]`) y = DFT(s)"),
]


@pytest.mark.parametrize(("old", "new", "text"), DOWN + UP)
def test_same_answers(old, new, text):
    converted(typed(text, old), new)


def test_computed_indices_and_amounts():
    text = 'y1 = Gather<axis=2>(x, i) y2 = Pad(x, p, "", `[2]`)'
    model = typed(text, 18, "float[N, 4, H] x, int32[3] i, int64[2] p")
    feeds = [{"x": normal(2, 4, 5), "i": np.array([-5, -1, 4], np.int32), "p": np.array([1, 2])}]
    model.graph.output[1].type.tensor_type.shape.ClearField("dim")
    model.graph.output[1].type.tensor_type.shape.dim.extend([onnx.TensorShapeProto.Dimension()] * 3)
    converted(model, 11, feeds=feeds)
    del model.graph.node[1], model.graph.output[1]
    converted(model, 7, feeds=feeds)


def test_bodies_and_captured_values():
    model = build(
        """g (float[2, 3] x, bool c) => (float[2, 3] y) {
            s = Softmax<axis=0>(x)
            y = If(c) <then_branch = a () => (float[2, 3] p) {
                           m = ReduceMax(s, axes) p = Sub(x, m) },
                       else_branch = b () => (float[2, 3] q) { q = Gelu(s) }> }""",
        20,
        axes=[1],
    )
    feeds = [{"x": normal(2, 3), "c": np.array(c)} for c in (True, False)]
    assert "Gelu" not in ops(converted(model, 11, feeds=feeds))


def test_functions_are_inlined():
    model = build(
        """g (float[2, 3] x) => (float[2, 3] y) { y = local.f(x) }
        <domain: "local", opset_import: ["": 13]> f (a) => (b) { b = Softmax<axis=0>(a) }""",
        13,
        domains=["local"],
    )
    result = converted(model, 11)
    assert not result.functions
    assert result.ir_version == 6


def test_constants_of_ir_3_stay_constant():
    model = build(
        "g (float[2, 3] x, float[3] w) => (float[2] y) { a = Add(x, w)"
        " y = ReduceSum<axes=[1], keepdims=0>(a) }",
        7,
        3,
        w=normal(3),
    )
    result = converted(model, 13)
    assert (result.ir_version, [v.name for v in result.graph.input]) == (7, ["x"])


def test_the_ir_version_stays_as_high_as_the_types_need():
    model = build("g (float[2] x) => (float[2] y) { y = Relu(x) }", 17, 10)
    assert converted(model, 17).ir_version == 8
    model.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [2], [1, 2]))
    assert_unchanged(model, to(17))


@pytest.mark.parametrize(
    ("old", "new", "text", "reason"),
    [
        (18, 17, "y = ReduceMax(x, k)", "fold-constants"),
        (14, 13, "y = Reshape<allowzero=1>(x, k)", "may hold a 0"),
        (19, 18, 'y = Pad<mode="wrap">(x, `[0, 0, 1, 1, 0, 0, 1, 1]`)', "wrap"),
        (13, 10, 'y = Resize<mode="linear">(x, "", `[1., 1., 2., 2.]`)', "coordinates"),
        (10, 11, "y = Resize(x, `[1., 1., 2., .5]`)", "both grow and shrink"),
        (16, 15, "y = RoiAlign(x, `[[1., 1., 4., 3.]]`, `[0]`)", "half_pixel"),
        (13, 11, "y = Dropout(x, `0.5`, `True`)", "training_mode"),
        (13, 9, "y = Slice(x, `[0]`, `[6]`, `[2]`, `[2]`)", "steps"),
        (22, 21, "y = MaxPool<kernel_shape=[1, 1], strides=[3, 3], ceil_mode=1>(x)", "last window"),
        (13, 10, "y = Clip(x, `2.0`, `1.0`)", "above its max"),
        (13, 7, "y = Max(x, `1.0`)", "broadcast"),
        (20, 8, "y = Gelu(x)", "cannot be decomposed: it needs Erf"),
    ],
)
def test_refusals(old, new, text, reason):
    with pytest.raises(Refused, match=reason):
        rewrite(typed(text, old, f"{IMAGE}, int64[2] k"), to(new))


def test_a_refusal_lists_each_kind_of_node():
    text = "y1 = Round(x) y2 = Round(y1) y3 = CumSum(x, `1`)"
    with pytest.raises(Refused, match=r"3 nodes.*y1.*y2.*no Round.*y3.*no CumSum"):
        rewrite(typed(text, 11), to(10))


@pytest.mark.parametrize("entry", [to(6), to(28)])
def test_the_version_must_be_one_that_is_known(entry):
    with pytest.raises(AssertionError, match="from 7 to 27"):
        rewrite(typed("y = Relu(x)", 13), entry)


@pytest.mark.parametrize(
    "name",
    [
        "attention_3d_gqa_with_past_and_present",
        "batchnorm_epsilon",
        "layer_normalization_4d_axis_negative_2",
        "lstm_with_initial_bias",
        "reduce_l2_negative_axes_keep_dims_random",
        "resize_upsample_sizes_nearest_axes_3_2",
        "split_2d_uneven_split_opset18",
        "triu_neg",
    ],
)
def test_published_cases(name):
    model, feeds = onnx.load(CASES / f"test_{name}/model.onnx"), {}
    for i, value in enumerate(list(model.graph.input)):
        tensor = onnx.load_tensor(CASES / f"test_{name}/test_data_set_0/input_{i}.pb")
        tensor.name = value.name
        if tensor.data_type == tensor.INT64:
            model.graph.initializer.append(tensor)
            model.graph.input.remove(value)
        else:
            feeds[value.name] = numpy_helper.to_array(tensor)
    converted(converted(model, 11, feeds=[feeds]), 24, feeds=[feeds])
