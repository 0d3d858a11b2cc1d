"""fuse-batch-norm, fuse-scales, fuse-pads, fuse-gemm and einsum-to-matmul."""

import numpy as np
import onnx
import pytest
from support import (
    assert_close,
    assert_listing,
    assert_unchanged,
    build,
    check,
    command,
    normal,
    ops,
    run,
    sample,
)

NORM = "y = BatchNormalization <epsilon = 0.01> (t, scale, shift, mean, variance)"


def graph(x, rank, body, opset=17, kind="float", **weights):
    """x has the given dims, and y so many axes."""
    text = f"g ({kind}[{x}] x) => ({kind}[{','.join('?' * rank)}] y) {{ {body} }}"
    dtype = {"float": np.float32, "float16": np.float16, "double": np.float64}[kind]
    arrays = {name: np.asarray(array) for name, array in weights.items()}
    arrays = {name: a.astype(dtype) if a.dtype.kind == "f" else a for name, a in arrays.items()}
    return build(text, opset, **arrays)


def statistics(channels):
    scale, shift, mean, spread = normal(4, channels)
    return {"scale": scale, "shift": shift, "mean": mean, "variance": spread**2 + 0.1}


LAYERS = {
    "conv": ("N,4,5,5", "Conv(x, w, b)", (6, 4, 3, 3), (6,)),
    "large": ("N,40,5,5", "Conv(x, w)", (6, 40, 3, 3), None),
    "grouped": ("N,4,5", "Conv <group = 2> (x, w)", (6, 2, 3), None),
    "transposed": ("N,4,3,3", "ConvTranspose(x, w, b)", (4, 6, 2, 2), (6,)),
    "grouped-transposed": ("N,4,3,3", "ConvTranspose <group = 2> (x, w)", (4, 3, 2, 2), None),
    "gemm": ("N,6", "Gemm <alpha = 0.5, beta = 2.0> (x, w, b)", (6, 6), (1, 6)),
    "linear": ("N,6", "Gemm <transB = 1> (x, w, b)", (6, 6), ()),
}


def layered(name, tail, opset=17, kind="float", **weights):
    x, layer, w, b = LAYERS[name]
    weights["w"] = normal(*w)
    if b is not None:
        weights["b"] = normal(*b)
    return graph(x, len(w), f"t = {layer} {tail}", opset, kind, **weights)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("opset, kind", [(7, "float"), (15, "float16")])
def test_batch_norm_goes_into_each_kind_of_layer(name, opset, kind):
    model = layered(name, NORM, opset, kind, **statistics(6))
    result = check(model, "fuse-batch-norm", tolerance=1e-5 if kind == "float" else 4e-3)
    assert ops(result.model) == ops(model)[:1]
    assert len(result.model.graph.initializer) == 2


@pytest.mark.parametrize("kind", ["float", "double"])
def test_matmul_and_batch_norm_become_gemm(kind):
    model = graph("N,3", 2, f"t = MatMul(x, w) {NORM}", 15, kind, w=normal(3, 20), **statistics(20))
    assert ops(check(model, "fuse-batch-norm").model) == ["Gemm"]


def test_a_shared_weight_is_copied_and_names_keep_their_meaning():
    body = "t = Conv(x, w) n = BatchNormalization(t, scale, shift, mean, variance)"
    model = graph(
        "1,2,3", 3, f"{body} u = Conv(x, w) y = Add(n, u)", w=normal(7, 2, 1), **statistics(7)
    )
    first, second, _ = check(model, "fuse-batch-norm").model.graph.node
    assert (first.output, second.input) == (["n"], ["x", "w"])


def test_ir_version_3_lists_the_new_weights_as_inputs():
    model = layered("grouped", NORM, 8, **statistics(6))
    model.ir_version = 3
    for tensor in model.graph.initializer:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    graph = check(model, "fuse-batch-norm").model.graph
    assert [value.name for value in graph.input] == graph.node[0].input


def test_a_layer_in_a_branch_reads_outer_weights():
    body = """c = Constant <value = bool {1}> ()
        y = If(c) <then_branch = a () => (float[1,7,3] n) {
                t = Conv(x, w) n = BatchNormalization(t, scale, shift, mean, variance) },
            else_branch = b () => (float[1,7,3] u) { u = Conv(x, w) }>"""
    model = graph("1,2,3", 3, body, w=normal(7, 2, 1), **statistics(7))
    assert ops(check(model, "fuse-batch-norm").model) == ["Constant", "If", "Conv", "Conv"]


def test_an_external_weight_stays_external(tmp_path):
    model = layered("large", NORM, **statistics(6))
    feeds = sample(model)
    want = run(model, feeds)
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="in.data")
    done = command(
        "run", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--pass", "fuse-batch-norm"
    )
    assert done.returncode == 0, done.stderr
    stored = onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.initializer
    assert [t.data_location for t in stored if len(t.dims) == 4] == [onnx.TensorProto.EXTERNAL]
    assert_close(run(onnx.load(tmp_path / "out.onnx"), feeds), want)


@pytest.mark.parametrize("kind, scale", [("float16", 6e4), ("float16", 1e-6), ("float", 3e38)])
def test_weights_out_of_range_are_declined(kind, scale):
    model = layered("grouped", "y = Mul(t, k)", kind=kind, k=scale)
    assert assert_unchanged(model, "fuse-scales").said("out of the range of FLOAT")


def test_batch_norms_that_stay():
    training = "y, m, v = BatchNormalization <training_mode = 1> (t, scale, shift, mean, variance)"
    assert assert_unchanged(layered("conv", training, **statistics(6)), "fuse-batch-norm").said(
        "training"
    )

    for name, shape in [("w", [6, 4, 3, 3]), ("b", [6]), ("mean", [6])]:
        model = layered("conv", NORM, **statistics(6))
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, 1, shape))
        assert assert_unchanged(model, "fuse-batch-norm").said("constant")

    model = layered("conv", NORM, **statistics(6))
    assert_unchanged(model, "fuse-batch-norm: {except: t}")
    model.graph.output.append(onnx.helper.make_tensor_value_info("t", 1, ["N", 6, 3, 3]))
    assert_unchanged(model, "fuse-batch-norm")

    body = f"w = DequantizeLinear(q, step) t = Conv(x, w) {NORM}"
    model = graph("1,2,3", 3, body, q=np.ones((7, 2, 1), np.int8), step=0.1, **statistics(7))
    assert_unchanged(model, "fuse-batch-norm")


@pytest.mark.parametrize("name", LAYERS)
def test_arithmetic_after_a_layer(name):
    shape = (6,) + (1,) * (len(LAYERS[name][2]) - 2)
    tail = "p = Mul(k, t) q = Add(p, k) r = Div(q, two) s = Sub(r, two) y = Sub(k, s)"
    model = layered(name, tail, k=normal(*shape), two=2.0)
    assert ops(check(model, "fuse-scales").model) == ops(model)[:1]


def test_arithmetic_after_a_batch_norm():
    body = "t = BatchNormalization(x, scale, shift, mean, variance) u = Mul(t, k) y = Add(u, k)"
    model = graph("N,3,3", 3, body, k=normal(1, 3, 1), **statistics(3))
    assert ops(check(model, "fuse-scales").model) == ["BatchNormalization"]


@pytest.mark.parametrize(
    "tail, shape",
    [
        ("Mul(t, k)", (3,)),
        ("Add(t, k)", (3, 1, 1, 1)),
        ("Div(k, t)", ()),
        ("Add(t, k)", (1, 1, 1, 1, 1)),
    ],
)
def test_arithmetic_that_is_not_for_each_channel_stays(tail, shape):
    body = f"t = Conv(x, w) y = {tail}"
    model = graph("3,2,3,3", max(4, len(shape)), body, w=normal(3, 2, 1, 1), k=normal(*shape))
    assert_unchanged(model, "fuse-scales")


@pytest.mark.parametrize("op", ["Mul", "Div"])
def test_a_scale_before_a_grouped_conv(op):
    body = f"t = {op}(x, k) y = Conv <group = 2, pads = [1, 1]> (t, w)"
    weights = {"w": normal(6, 2, 3), "k": normal(4, 1)}
    assert ops(check(graph("N,4,5", 3, body, **weights), "fuse-scales").model) == ["Conv"]
    assert_unchanged(graph("N,1,5", 3, body, **weights), "fuse-scales")


def padded(user, pads=(0, 0, 1, 0, 0, 2), fill=0.0, before="Neg", mode="constant"):
    body = f'r = {before}(x) t = Pad <mode = "{mode}"> (r, pads, fill) y = {user}'
    weights = {"w": normal(2, 2, 4)} if "w)" in user else {}
    return graph("N,2,6", 3, body, 19, pads=pads, fill=fill, **weights)


@pytest.mark.parametrize(
    "model",
    [
        padded("Conv <pads = [1, 3], strides = [2]> (t, w)"),
        padded('Conv <auto_pad = "VALID"> (t, w)'),
        padded("AveragePool <kernel_shape = [3]> (t)"),
        padded("AveragePool <kernel_shape = [4], pads = [1, 1], count_include_pad = 1> (t)"),
        padded("MaxPool <kernel_shape = [3], strides = [2]> (t)", fill=-np.inf),
        padded("MaxPool <kernel_shape = [3]> (t)", before="Relu"),
    ],
)
def test_pads_that_fuse(model):
    assert "Pad" not in ops(check(model, "fuse-pads").model)


@pytest.mark.parametrize(
    "model, reason",
    [
        (padded("Conv(t, w)", fill=1.0), "not 0"),
        (padded("Conv(t, w)", mode="edge"), ""),
        (padded("Conv(t, w)", pads=(0, 0, -1, 0, 0, 1)), ""),
        (padded("Conv(t, w)", pads=(1, 0, 1, 0, 0, 1)), ""),
        (padded('Conv <auto_pad = "SAME_UPPER"> (t, w)'), "auto_pad"),
        (padded("MaxPool <kernel_shape = [3]> (t)"), "could be the maximum"),
        (padded("AveragePool <kernel_shape = [4], pads = [1, 0]> (t)"), "count_include_pad=0"),
        (padded("AveragePool <kernel_shape = [2]> (t)"), "nothing but padding"),
        (padded("AveragePool <kernel_shape = [3], ceil_mode = 1> (t)"), "ceil_mode"),
    ],
)
def test_pads_that_stay(model, reason):
    assert assert_unchanged(model, "fuse-pads").said(reason)


@pytest.mark.parametrize(
    "opset, pad, weights",
    [
        (7, "Pad <pads = [0, 0, 1, 2, 0, 0, 3, 4]> (x)", {}),
        (18, 'Pad(x, pads, "", axes)', {"pads": [2, 1, 4, 3], "axes": [-1, 2]}),
    ],
)
def test_pads_in_other_forms(opset, pad, weights):
    model = graph("1,2,H,4", 4, f"t = {pad} y = Conv(t, w)", opset, w=normal(2, 2, 2, 2), **weights)
    result = check(model, "fuse-pads", feeds=[{"x": normal(1, 2, h, 4)} for h in (0, 3)])
    assert_listing(result.model, "y = Conv(x, float32[2, 2, 2, 2], pads=[1, 2, 3, 4])")


@pytest.mark.parametrize("bias", [(), (5,), (1, 5), (3, 1), (3, 5)])
@pytest.mark.parametrize("opset", [7, 13])
def test_matmul_add_and_transposes_become_gemm(opset, bias):
    body = "a = Transpose(x) v = Transpose <perm = [1, 0]> (w) t = MatMul(a, v) y = Add(b, t)"
    model = graph("4,3", 2, body, opset, w=normal(5, 4), b=normal(*bias))
    assert ops(check(model, "fuse-gemm").model) == ["Gemm"]


def test_gemm_with_no_rows_or_nothing_to_sum():
    body = "{ t = MatMul(x, w) y = Add(t, b) }"
    model = build(f"g (float[N,K] x, float[K,2] w) => (float[N,2] y) {body}", b=normal(2))
    feeds = [sample(model, N=0), sample(model, K=0)]
    assert ops(check(model, "fuse-gemm", feeds=feeds).model) == ["Gemm"]


@pytest.mark.parametrize(
    "x, rank, bias", [("1,4", 2, (3, 5)), ("N,4", 2, (3, 5)), ("2,3,4", 3, (5,))]
)
def test_sums_that_are_no_gemm(x, rank, bias):
    model = graph(x, rank, "t = MatMul(x, w) y = Add(t, b)", w=normal(4, 5), b=normal(*bias))
    assert_unchanged(model, "fuse-gemm")


def test_higher_ranks_on_request():
    body, weights = "t = MatMul(x, w) y = Add(t, b)", {"w": normal(4, 5), "b": normal(5)}
    entry = "fuse-gemm: {reshape: true}"
    assert ops(check(graph("N,3,4", 3, body, **weights), entry).model) == [
        "Reshape",
        "Gemm",
        "Reshape",
    ]
    assert assert_unchanged(graph("N,S,4", 3, body, **weights), entry).said(
        "too few dims are fixed"
    )


def einsum(equation):
    left, _, result = equation.partition("->")
    a, b = (
        ",".join(str(2 + ord(c) % 4) for c in term.replace("...", "xy")) for term in left.split(",")
    )
    out = ",".join("?" * len(result.replace("...", "xy")))
    body = f'{{ y = Einsum <equation = "{equation}"> (a, b) }}'
    return build(f"g (float[{a}] a, float[{b}] b) => (float[{out}] y) {body}")


@pytest.mark.parametrize(
    "equation", ["ik,kj->ij", "bkj,bik->bij", "...ik,...kj->...ij", "bsk,kj->bsj"]
)
def test_einsum_is_a_matmul(equation):
    assert ops(check(einsum(equation), "einsum-to-matmul").model) == ["MatMul"]


@pytest.mark.parametrize("equation", ["bhid,bhjd->bhij", "bhqk,bkhd->bqhd", "ik,kj->ji"])
def test_einsum_with_transposes_on_request(equation):
    assert assert_unchanged(einsum(equation), "einsum-to-matmul").said("transposes: true")
    assert "Einsum" not in ops(
        check(einsum(equation), "einsum-to-matmul: {transposes: true}").model
    )


@pytest.mark.parametrize("equation", ["iik,kj->ij", "bik,kj->ij", "ikl,klj->ij", "ij,ij->ij"])
def test_einsum_that_is_no_matmul(equation):
    assert_unchanged(einsum(equation), "einsum-to-matmul: {transposes: true}")
