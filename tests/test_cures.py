"""Decompositions and passes that bring a model into a form that a runtime takes."""

import numpy as np
import onnx
import pytest
from op_cases import model_of
from support import (
    assert_close,
    assert_unchanged,
    build,
    check,
    command,
    normal,
    ops,
    rewrite,
    run,
    sample,
)


def whole(low, high, shape, kind, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(kind)


def declared(text, inputs, opset=18, feeds=None, **weights):
    """A model whose outputs, named y..., have the types and ranks that ONNX Runtime gives."""
    model = model_of(text.replace("ms.", "com.microsoft."), inputs, opset, **weights)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    results = run(model, feeds[0] if feeds else sample(model))
    for output, array in zip(model.graph.output, results, strict=True):
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, [None] * array.ndim))
    return model


def decomposed(names, text, inputs, opset=18, feeds=None, tolerance=1e-5, **weights):
    model = declared(text, inputs, opset, feeds, **weights)
    entry = f"decompose: {{ops: [{', '.join(names.split())}]}}"
    result = check(model, entry, feeds=feeds, tolerance=tolerance).model
    assert not set(names.split()) & set(ops(result))
    return result


def attributes(model):
    return {attribute.name for node in model.graph.node for attribute in node.attribute}


def test_fused_layers():
    text = """y1 = ms.FusedConv<activation="Relu", pads=[1,1,1,1]>(x, w, b, x)
        y2 = ms.FusedConv<activation="Clip", activation_params=[0.0, 0.6], group=1>(x, w)
        y3 = ms.FusedConv<activation="HardSigmoid", activation_params=[0.1, 0.4]>(x, w)
        y4 = ms.FusedGemm<activation="LeakyRelu", activation_alpha=0.2, transB=1>(m, m, b)
        y5 = ms.FusedMatMul<alpha=0.5, transB=1>(x, x)
        y6 = ms.FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, x)"""
    weights = {"w": normal(3, 3, 3, 3), "b": normal(3)}
    inputs = "float[N, 3, 4, 5] x, float[3, 4] m"
    decomposed("FusedConv FusedGemm FusedMatMul", text, inputs, **weights)


@pytest.mark.parametrize("mask", ["lengths", "flags", '""'])
@pytest.mark.parametrize("causal", [0, 1])
def test_fused_attention(mask, causal):
    text = f"""y1 = ms.Attention<num_heads=2, unidirectional={causal}>(x, w, b, {mask})
        y2 = ms.MultiHeadAttention<num_heads=2, scale=0.3, unidirectional={causal}>
            (x, x, x, b, {mask})"""
    feeds = {
        "x": normal(2, 3, 8),
        "lengths": np.int32([3, 2]),
        "flags": np.int32([[1, 1, 1], [1, 0, 0]]),
    }
    inputs = "float[N, S, 8] x, int32[N] lengths, int32[N, S] flags"
    weights = {"w": normal(8, 24), "b": normal(24)}
    decomposed("Attention MultiHeadAttention", text, inputs, feeds=[feeds], **weights)


def test_fused_attention_with_a_past():
    text = """y1, y2 = ms.Attention<num_heads=2, unidirectional=1>(x, w, b, "", past)
        q, s, z = DynamicQuantizeLinear(x)
        y3 = ms.QAttention<num_heads=2>(q, bytes, b, s, `0.01`, "", z)"""
    weights = {"w": normal(8, 24), "b": normal(24), "bytes": whole(-60, 60, (8, 24), np.int8)}
    inputs = "float[N, S, 8] x, float[2, N, 2, 5, 4] past"
    decomposed("Attention QAttention", text, inputs, **weights)


def test_embeddings():
    text = "y1, y2 = ms.EmbedLayerNormalization<epsilon=0.001>(i, s, w, p, w, g, g, mask)"
    weights = {"w": normal(2, 8), "p": normal(9, 8), "g": normal(8)}
    inputs = "int32[N, S] i, int32[N, S] s, int32[N, S] mask"
    decomposed("EmbedLayerNormalization", text, inputs, **weights)


@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_packed_weights(zeros):
    text = f"y = ms.MatMulNBits<K=40, N=3, bits=4, block_size=16>(x, w, s{zeros})"
    weights = {
        "w": whole(0, 256, (3, 3, 8), np.uint8),
        "s": normal(9),
        "zeros": whole(0, 256, 6, np.uint8),
    }
    decomposed("MatMulNBits", text, "float[N, 40] x", **weights)


QUANTIZED = {
    "s": np.float32(0.0213),
    "t": np.float32(0.0371),
    "z": np.uint8(114),
    "middle": np.uint8(128),
    "w": whole(-63, 64, (3, 3, 3, 3), np.int8),
    "m": whole(-63, 64, (4, 3), np.int8),
    "ws": np.float32([0.011, 0.007, 0.003]),
    "wz": np.zeros(3, np.int8),
    "bias": whole(-3000, 3000, 3, np.int32),
}


@pytest.mark.parametrize(
    "node",
    [
        "QLinearConv<pads=[1,1,1,1]>(q, s, z, w, ws, wz, t, z, bias)",
        "QLinearMatMul(q, s, z, m, ws, wz, t, z)",
        "ms.QLinearAdd(q, s, z, q, t, middle, t, z)",
        "ms.QLinearMul(q, s, z, q, t, middle, t, z)",
        "ms.QLinearSigmoid(q, s, z, t, z)",
        "ms.QLinearLeakyRelu<alpha=0.2>(q, s, z, t, z)",
        "ms.QLinearGlobalAveragePool<channels_last=1>(q, s, z, t, z)",
        "ms.QLinearAveragePool<kernel_shape=[3, 3]>(q, s, z, t, z)",
        "ms.QLinearSoftmax<opset=13, axis=1>(q, s, z, `0.00390625`, z)",
        "ms.QLinearConcat<axis=1>(t, z, q, s, z, q, t, z)",
        "ms.QGemm<alpha=0.5>(rows, s, z, m, ws, wz, bias, t, z)",
    ],
)
def test_quantized_operators_end_as_floats(node):
    text = f"""q = QuantizeLinear(x, s, z) rows = Flatten<axis=3>(q) r = {node}
        y = DequantizeLinear(r, t, z)"""
    name = node.removeprefix("ms.").split("<")[0].split("(")[0]
    model = decomposed(name, text, "float[N, 3, 4, 4] x", **QUANTIZED)
    result = check(model, "repair-qdq", "widen-types", tolerance=0).model
    assert not {"QuantizeLinear", "Cast"} & set(ops(result))


@pytest.mark.parametrize("zero", ["z", "middle"])
def test_asymmetric_layers_are_exact_and_symmetric_ones_stay_quantized(zero):
    text = f"y = QLinearConv(x, s, {zero}, w, ws, wz, t, z, bias)"
    side = 200 if zero == "z" else 4
    feeds = [{"x": whole(0, 256, (2, 3, side, side), np.uint8)}]
    result = decomposed("QLinearConv", text, "uint8[N, 3, H, W] x", feeds=feeds, **QUANTIZED)
    assert ("DequantizeLinear" in ops(result)) == (zero == "middle")


def test_vectors_and_scalars():
    text = """y1 = Softmax(v) y2 = ArgMax<keepdims=0>(v) y3 = ArgMin<axis=-1>(v) y4 = MatMul(v, x)
        y5 = ReduceMax(s)"""
    model = declared(text, "float[4] v, float[N, 4, 3] x, float s")
    result = check(model, "decompose: {ops: [Softmax, ArgMax, ArgMin, MatMul, ReduceMax]}").model
    assert ops(result).count("Unsqueeze") == 4 and "ReduceMax" not in ops(result)


def test_dynamic_quantization():
    text = """q, y1, zero = DynamicQuantizeLinear(x) y2 = MatMulInteger(q, m, zero)
        y3 = ConvInteger<pads=[1,1,1,1]>(q, w, zero) y4 = ms.DynamicQuantizeMatMul(x, m, ws, wz, ws)
        y5 = ms.MatMulIntegerToFloat(q, m, y1, ws, zero, wz)"""
    names = (
        "DynamicQuantizeLinear MatMulInteger ConvInteger DynamicQuantizeMatMul MatMulIntegerToFloat"
    )
    x = normal(2, 3, 4, 4)
    feeds = [{"x": x}, {"x": abs(x)}, {"x": 0 * x}]
    decomposed(names, text, "float[N, 3, 4, 4] x", feeds=feeds, **QUANTIZED)


def test_fix_takes_fusions_apart_before_it_writes_out_rounding(tmp_path):
    text = """g = ms.QuickGelu(x) q, y1, z = DynamicQuantizeLinear(g) h = DequantizeLinear(q, y1, z)
        k = ms.QuickGelu(h) y2 = ms.DynamicQuantizeMatMul(k, m, ws)"""
    model = declared(text, "float[2, 4] x", m=QUANTIZED["m"], ws=QUANTIZED["ws"])
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model, source)
    done = command("fix", source, "-o", result, "--target", "tensorrt-rtx-1.7")
    assert done.returncode == 0, done.stderr
    assert_close(run(onnx.load(result), sample(model)), run(model, sample(model)))


def test_a_cut_keeps_nothing_that_its_inputs_come_from(tmp_path):
    text = """h = MatMul(x, w) gate = Det(h) scaled = Mul(h, gate) wide = MatMul(scaled, big)
        y = Relu(wide)"""
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(declared(text, "float[4, 4] x", w=normal(4, 4), big=normal(4, 64)), source)
    command("fix", source, "-o", result, "--target", "tensorrt-10", "--cut")
    part = onnx.load(result)
    assert [value.name for value in part.graph.input] == ["scaled"]
    assert ops(part) == ["MatMul", "Relu"]


def test_integer_sums_that_floats_would_round_stay():
    model = declared("y = MatMulInteger(a, b)", "uint8[2, 300] a, uint8[300, 2] b")
    assert_unchanged(model, "decompose: {ops: [MatMulInteger]}")


def test_plain_decompose_keeps_quantized_operators():
    assert_unchanged(declared("y = QuantizeLinear(x, `0.5`)", "float[4] x"), "decompose")


@pytest.mark.parametrize("entry", ["repair-qdq", "repair-qdq: {float-weights: true}"])
def test_symmetric_models_stay_quantized(entry):
    text = """q = QuantizeLinear(x, s, middle) d = DequantizeLinear(q, s, middle)
        k = DequantizeLinear(shifted, ws, offsets) b = DequantizeLinear<axis=0>(bias, ws)
        y = Conv(d, k, b)"""
    offsets = np.uint8([70, 128, 190])
    shifted = (QUANTIZED["w"] + offsets.reshape(3, 1, 1).astype(int)).astype(np.uint8)
    model = declared(text, "float[N, 3, 4, 4] x", shifted=shifted, offsets=offsets, **QUANTIZED)
    result = check(model, entry, feeds=[{"x": 2 * normal(2, 3, 4, 4)}], tolerance=0).model
    assert ops(result).count("DequantizeLinear") == 2
    assert ops(result).count("QuantizeLinear") == 1 + ("float" in entry)
    tensors = {tensor.name: tensor for tensor in result.graph.initializer}
    for node in result.graph.node[:-1]:
        zero = onnx.numpy_helper.to_array(tensors[node.input[2]])
        assert zero.dtype == np.int8 and not zero.any()
        assert bool(node.attribute) == bool(zero.ndim)


def test_blocks_become_arithmetic():
    text = """q = QuantizeLinear<axis=1, block_size=2>(x, s, z)
        y = DequantizeLinear<axis=1, block_size=2>(q, s, z)"""
    weights = {"s": abs(normal(2, 3)) / 50, "z": whole(0, 256, (2, 3), np.uint8)}
    result = check(declared(text, "float[2, 5] x", 21, **weights), "repair-qdq", tolerance=0)
    assert "QuantizeLinear" not in ops(result.model)


@pytest.mark.parametrize("kind", ["uint8", "int8", "int16", "uint16"])
def test_narrow_integers_wrap_as_before(kind):
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    text = f"""t = Transpose(a) s = Add(t, b) y1 = Mul(s, b) y2 = Sub(b, s) y3 = Less(s, b)
        y4 = Div(s, three) c = Cast<to={to}>(i) y5 = Cast<to=7>(c) y6 = Cast<to={to}>(i)
        y7, y8 = Split<num_outputs=2>(s)"""
    low, high = np.iinfo(kind).min, np.iinfo(kind).max + 1
    feeds = [
        {
            "a": whole(low, high, (6, 6), kind),
            "b": whole(low, high, 6, kind, 1),
            "i": whole(-(2**40), 2**40, 9, np.int64),
        }
    ]
    inputs = f"{kind}[6, 6] a, {kind}[6] b, int64[9] i"
    model = declared(text, inputs, feeds=feeds, three=np.array(3, kind))
    graph = onnx.shape_inference.infer_shapes(check(model, "widen-types", feeds=feeds).model).graph
    assert all(value.type.tensor_type.elem_type != to for value in graph.value_info)


def test_truths_are_moved_and_reduced_as_numbers():
    text = "y1 = ReduceMax(x, `[1]`) y2 = Concat<axis=0>(x, x) y3, y4 = Split<num_outputs=2>(x)"
    model = declared(text, "bool[4, 2] x", 20)
    result = check(model, "cast-operands: {ops: [ReduceMax, Concat, Split]}").model
    assert ops(result).count("Cast") == 8


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_that_combine(reduction):
    how = f'reduction="{reduction}"'
    text = f"""y1 = ScatterND<{how}>(x, i, u) y2 = ScatterElements<{how}, axis=1>(x, j, v)
        y3 = ScatterND<{how}>(x, k, r)"""
    u = normal(7, 3)
    u[0, 0], u[1, 1], u[2, 2] = np.inf, -np.inf, np.nan if reduction in ("add", "mul") else 0
    feeds = {"x": normal(2, 4, 3), "i": whole(-2, 2, (7, 2), np.int64), "u": u}
    feeds |= {"j": whole(-4, 4, (2, 6, 2), np.int32), "v": normal(2, 6, 2)}
    feeds |= {"k": whole(-2, 2, (3, 3, 3), np.int64), "r": normal(3, 3)}
    inputs = """float[N, M, 3] x, int64[U, 2] i, float[U, 3] u, int32[N, 6, 2] j,
        float[N, 6, 2] v, int64[3, 3, 3] k, float[3, 3] r"""
    decomposed("ScatterND ScatterElements", text, inputs, feeds=[feeds])


def test_a_reduction_of_none_is_left_out():
    model = declared('y = ScatterND<reduction="none">(x, `[[1]]`, `[2.0]`)', "float[3] x")
    assert not attributes(check(model, "decompose: {ops: [ScatterND]}").model)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_in_rounds_keeps_ties_and_infinities(largest):
    x = whole(0, 50, (9000, 2), np.float32)
    x[::2] = -np.inf if largest else np.inf
    model = declared(
        f"y1, y2 = TopK<axis=0, largest={largest}>(x, `[8000]`)", "float[N, 2] x", feeds=[{"x": x}]
    )
    result = check(model, "decompose: {ops: [TopK]}", feeds=[{"x": x}], tolerance=0).model
    assert ops(result).count("TopK") == 3


@pytest.mark.parametrize(
    "node",
    [
        '<mode="linear", antialias=1, axes=[2, 3]>(x, "", "", `[4, 3]`)',
        '<mode="cubic", antialias=1, exclude_outside=1>(x, "", `[1.0, 1.0, 0.6, 1.7]`)',
        '<mode="cubic">(x, "", `[1.0, 1.0, 2.0, 0.8]`)',
        '<axes=[2, 3], keep_aspect_ratio_policy="not_larger">(x, "", "", `[5, 5]`)',
        """<mode="linear", coordinate_transformation_mode="half_pixel_symmetric">
            (x, "", `[1.0, 1.0, 0.6, 2.3]`)""",
        """<mode="linear", coordinate_transformation_mode="tf_crop_and_resize", axes=[2, 3],
            extrapolation_value=9.0>(x, `[0.1, 0.4, 0.8, 1.3]`, "", `[4, 5]`)""",
    ],
)
def test_resize_by_taps(node):
    decomposed("Resize", f"y = Resize{node}", "float[N, 2, 9, 11] x", 19)


def test_resize_lists_every_axis():
    text = """y1 = Resize<axes=[3, 2]>(x, "", `[2.0, 3.0]`)
        y2 = Resize<axes=[2], mode="linear">(x, "", "", `[7]`)"""
    model = declared(text, "float[N, 2, H, W] x")
    assert "axes" not in attributes(check(model, "decompose: {ops: [Resize]}").model)


@pytest.mark.parametrize("more", ["", ", pads=[1, 0, 2, 1], strides=[2, 3], ceil_mode=1"])
def test_pools(more):
    window = f"kernel_shape=[3, 2], dilations=[2, 3]{more}"
    text = f"""y1 = MaxPool<{window}>(x) y2 = AveragePool<{window}>(x)
        y3 = LpPool<p=3, {window}>(x)
        y4 = AveragePool<count_include_pad=1, {window.replace("1, 0, 2, 1", "1, 1, 1, 1")}>(x)
        y5 = LpPool<kernel_shape=[2, 2], auto_pad="SAME_LOWER">(x)"""
    decomposed("MaxPool AveragePool LpPool", text, "float[N, 2, 9, 10] x", 19)


def test_images():
    text = """y1 = Col2Im<strides=[2, 1], pads=[1, 0, 1, 0], dilations=[1, 2]>
            (c, `[5, 4]`, `[3, 2]`)
        y2 = AffineGrid(t, `[2, 1, 3, 4]`) y3 = AffineGrid<align_corners=1>(v, `[2, 1, 2, 3, 4]`)
        y4 = CenterCropPad<axes=[1, 2]>(c, `[7, 9]`)"""
    inputs = "float[N, 12, 6] c, float[2, 2, 3] t, float[2, 3, 4] v"
    decomposed("Col2Im AffineGrid CenterCropPad", text, inputs, 20)


def test_spectra():
    text = """y1 = DFT<onesided=1>(r) y2 = DFT<inverse=1>(c) y3 = DFT(c, `6`) y4 = DFT(r, `16`)
        y5 = STFT(r, `3`, window)"""
    inputs = "float[N, 12, 1] r, float[N, 8, 2] c"
    decomposed("DFT STFT", text, inputs, 17, tolerance=1e-4, window=normal(4))


def test_reductions():
    text = """y1 = ReduceL1(x, `[1]`) y2 = ReduceL2<keepdims=0>(x) y3 = ReduceSumSquare(x, `[-1]`)
        y4 = ReduceLogSum(y1) y5 = ReduceLogSumExp<keepdims=0>(x, `[0]`) y6 = Mean(x, y1, y3)
        y7 = Sum(x, x, y1) y8 = LpNormalization<p=1>(x) y9 = GlobalLpPool<p=3>(x)"""
    names = "ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp Mean Sum"
    x = 100 * normal(2, 3, 4)
    x[0, 0] = 0
    decomposed(f"{names} LpNormalization GlobalLpPool", text, "float[N, 3, 4] x", feeds=[{"x": x}])


def test_capitals_in_einsum():
    model = declared('y = Einsum<equation="aB,Bb,bC->Ca">(x, x, x)', "float[3, 3] x")
    assert check(model, "decompose").model.graph.node[0].attribute[0].s.islower()


def test_batch_first_recurrence():
    """ONNX Runtime lacks layout=1, so it gets the same arrays with time first."""
    text = """g (float[A, B, 3] x, float[C, D, 5] h)
        => (float[?, ?, ?, 5] y, float[?, ?, 5] last) {{
        y, last = GRU<hidden_size=5, layout={}>(x, w, r, "", "", h) }}"""
    weights = {"w": normal(1, 15, 3), "r": normal(1, 15, 5)}
    feeds = {"x": normal(4, 2, 3), "h": normal(1, 2, 5)}
    y, last = run(build(text.format(0), **weights), feeds)
    result = rewrite(build(text.format(1), **weights), "decompose: {ops: [GRU]}").model
    got = run(result, {name: array.swapaxes(0, 1) for name, array in feeds.items()})
    assert_close(got, [y.transpose(2, 0, 1, 3), last.swapaxes(0, 1)])


def filling(concat, item="item = Tanh(sum)"):
    text = f"""empty = SequenceEmpty<dtype=1>()
        list, y1 = Loop(`3`, `True`, empty, x) <body = body
            (int64 i, bool go, seq(float[N, 3]) old, float[N, 3] h)
            => (bool more, seq(float[?, 3]) new, float[N, 3] sum) {{
            more = Identity(go) sum = Add(h, x) {item} new = SequenceInsert(old, item) }}>
        y2 = ConcatFromSequence<{concat}>(list)"""
    return declared(text, "float[N, 3] x")


@pytest.mark.parametrize(
    "concat", ["axis=0", "axis=-1", "axis=1, new_axis=1", "axis=-1, new_axis=1"]
)
def test_a_list_filled_in_a_loop(concat):
    result = check(filling(concat), "dissolve-sequences").model
    assert not any("Sequence" in op for op in ops(result))


def test_a_list_of_growing_items_stays():
    assert_unchanged(
        filling("axis=0", "end = Unsqueeze(i, `[0]`) item = Slice(sum, `[0]`, end)"),
        "dissolve-sequences",
    )


def test_a_while_loop_gets_its_count():
    text = """go = Less(start, limit) y1, y2 = Loop("", go, start) <body = body
        (int64 i, bool c, int64 k) => (bool more, int64 next, int64 item) {
        next = Add(k, `1`) more = Less(next, limit) item = Mul(k, k) }>"""
    feeds = [{"start": np.array(a), "limit": np.array(b)} for a, b in [(2, 7), (-1, 0), (3, 3)]]
    model = declared(text, "int64 start, int64 limit", feeds=feeds)
    assert check(model, "bound-loops", feeds=feeds).model.graph.node[-1].input[0]


MASK = "mask = Greater(x, `0.5`) found = NonZero(mask) places = Transpose(found)"


def test_masked_assignment_as_pytorch_writes_it():
    text = f"""{MASK} picked = GatherND(x, places) root = Sqrt(picked) new = Mul(root, `2.0`)
        shape = Shape(x) wide = Expand(mask, shape) again = NonZero(wide)
        others = Transpose<perm=[1, 0]>(again) count = Shape<end=1>(others)
        flat = Reshape(new, `[-1]`) source = Slice(flat, `[0]`, count)
        y = ScatterND(x, others, source)"""
    result = check(declared(text, "float[N, 9] x"), "remove-masked-indexing", tolerance=0).model
    assert ops(result) == ["Greater", "Sqrt", "Mul", "Where"]


FLATTENED = """column = Unsqueeze(mask, `[2]`) shape = Shape(r) wide = Expand(column, shape)
    again = NonZero(wide) others = Transpose(again) flat = Reshape(new, `[-1]`)
    y = ScatterND(r, others, flat)"""


@pytest.mark.parametrize("scatter", ["y = ScatterND(r, places, new)", FLATTENED])
def test_masked_rows(scatter):
    text = f"{MASK} picked = GatherND(r, places) new = Add(picked, b) {scatter}"
    model = declared(text, "float[N, 9] x, float[N, 9, 4] r", b=normal(4))
    assert "NonZero" not in ops(check(model, "remove-masked-indexing", tolerance=0).model)


@pytest.mark.parametrize("update", ["Softmax(picked)", "CumSum(picked, `0`)"])
def test_updates_that_mix_the_picked_elements_stay(update):
    text = f"{MASK} picked = GatherND(x, places) new = {update} y = ScatterND(x, places, new)"
    assert_unchanged(declared(text, "float[N, 9] x"), "remove-masked-indexing")


def test_placeholder_dims_get_their_own_names():
    model = declared("y = Neg(x)", "float[A, B, x_dim0] x")
    for dim in model.graph.input[0].type.tensor_type.shape.dim[:2]:
        dim.dim_param = "?"
    shape = check(model, "name-dims").model.graph.input[0].type.tensor_type.shape
    assert [dim.dim_param for dim in shape.dim] == ["x_dim0_", "x_dim1", "x_dim0"]
