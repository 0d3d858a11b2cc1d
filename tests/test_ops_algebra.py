"""Products, recurrent layers, attention, losses and spectra, and the rows of other domains.

A case is an operator, its operands and its attributes. An operand is an array (a constant), None
(omitted), or a list of dims (a graph input, FLOAT unless it starts with another type).
"""

import itertools

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support import Refused, assert_close, dims, normal, ops, rewrite, run, sample

MICROSOFT = "com.microsoft"
F, I8, U8, I32, I64 = np.float32, np.int8, np.uint8, np.int32, np.int64


def case(op, *operands, outputs=1, **attributes):
    return op, operands, outputs, attributes


def contrib(op, *operands, **attributes):
    return case(op, *operands, domain=MICROSOFT, **attributes)


def whole(*shape, dtype=I64, low=-9, high=10):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def model_of(cases, opset=23):
    graph = helper.make_graph([], "cases", [], [])
    for number, (op, operands, outputs, attributes) in enumerate(cases):
        names = [f"in{number}_{i}" * (x is not None) for i, x in enumerate(operands)]
        for name, x in zip(names, operands, strict=True):
            if isinstance(x, list):
                kind, *shape = x if x and isinstance(x[0], type) else [F, *x]
                code = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
                graph.input.append(helper.make_tensor_value_info(name, code, shape))
            elif name:
                graph.initializer.append(numpy_helper.from_array(np.asarray(x), name))
        results = [f"{op}{number}_{i}" for i in range(outputs)]
        graph.node.append(helper.make_node(op, names, results, f"n{number}", **attributes))
        graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    domains = sorted({node.domain for node in graph.node} - {""})
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in domains)]
    return helper.make_model(graph, ir_version=10, opset_imports=imports)


def folded_outputs(model):
    folded = rewrite(model, "fold-constants").model
    assert ops(folded) == []
    values = {t.name: numpy_helper.to_array(t) for t in folded.graph.initializer}
    return [values[v.name] for v in folded.graph.output]


def inferred_shapes(cases):
    return [dims(v) for v in rewrite(model_of(cases), "infer-shapes").model.graph.output]


def recurrent(op, direction="forward", lengths=None, **attributes):
    gates, ways = {"RNN": 1, "GRU": 3, "LSTM": 4}[op], 1 + (direction == "bidirectional")
    operands = [normal(4, 3, 2), normal(ways, 5 * gates, 2), normal(ways, 5 * gates, 5) / 2]
    operands += [normal(ways, 10 * gates), lengths, normal(ways, 3, 5)]
    operands += [normal(ways, 3, 5, seed=1), normal(ways, 15)] * (op == "LSTM")
    outputs = 2 + (op == "LSTM")
    return case(op, *operands, outputs=outputs, hidden_size=5, direction=direction, **attributes)


PRODUCTS = [
    ((3,), (3,)),
    ((3,), (2, 3, 4)),
    ((2, 4, 3), (3,)),
    ((2, 1, 4, 3), (5, 3, 2)),
    ((0, 3), (3, 2)),
    ((2, 0), (0, 3)),
]
EQUATIONS = {
    "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
    "kj,ji": [(2, 3), (3, 4)],
    "...ii->i...": [(2, 3, 4, 4)],
    "a...b, ...b -> ...a": [(2, 1, 3, 4), (5, 3, 4)],
    "ij,ij->ij": [(1, 3), (2, 1)],
    "iJ,Jk->ik": [(2, 3), (3, 4)],
    ",i->": [(), (3,)],
}
Q, KV, PAST = normal(2, 4, 3, 6), normal(2, 2, 5, 6), normal(2, 2, 2, 6)
BYTES = whole(2, 3, 4, dtype=U8, low=0, high=256)
LABELS = whole(3, 2, low=0, high=4)
FOLDED = {
    "MatMul": [
        *(case("MatMul", normal(*a), normal(*b)) for a, b in PRODUCTS),
        case("MatMul", whole(2, 3) + 2**30, whole(3, 2) + 2**30),
        case("MatMul", whole(2, 3, dtype=I32) + 2**20, whole(3, 2, dtype=I32) + 2**20),
    ],
    "Gemm": [
        case("Gemm", normal(3, 2), normal(4, 3), normal(2, 1), transA=1, transB=1, alpha=-0.5),
        case("Gemm", normal(2, 3), normal(3, 4), F(np.nan), beta=0.0),
        case("Gemm", normal(2, 0), normal(0, 4), normal(4)),
    ],
    "Einsum": [
        case("Einsum", *(make(*shape) for shape in shapes), equation=equation)
        for equation, shapes in EQUATIONS.items()
        for make in (normal, whole)
    ],
    "quantised": [
        case("MatMulInteger", BYTES, whole(4, 5, dtype=I8), U8(7), whole(5, dtype=I8)),
        case(
            "QLinearMatMul",
            *(BYTES, F(0.1), U8(120)),
            *(whole(4, 5, dtype=I8), 1 + abs(normal(5)), np.zeros(5, I8)),
            *(F(9), U8(128)),
        ),
    ],
    "Det": [case("Det", normal(3, 5, 5)), case("Det", np.eye(3, dtype=F)[[1, 0, 2]])],
    "recurrent": [
        *(
            recurrent(op, direction, lengths)
            for op in ("RNN", "GRU", "LSTM")
            for direction in ("forward", "reverse", "bidirectional")
            for lengths in (None, I32([4, 1, 2]))
        ),
        *(recurrent(op, clip=0.5) for op in ("RNN", "GRU", "LSTM")),
        recurrent("GRU", linear_before_reset=1),
        recurrent("LSTM", input_forget=1),
        recurrent("GRU", "bidirectional", activations=["Sigmoid", "Relu", "Sigmoid", "Softsign"]),
    ],
    "Attention": [
        case("Attention", Q, KV, -KV, whole(3, 5) > -7, scale=0.3),
        case("Attention", Q, KV, -KV, normal(2, 1, 3, 7), PAST, -PAST, outputs=3, is_causal=1),
        case("Attention", Q, KV, -KV, softcap=0.7),
        case("RotaryEmbedding", Q, normal(4, 2), -normal(4, 2), LABELS.T, rotary_embedding_dim=4),
    ],
    "losses": [
        case(op, normal(3, 4, 2), LABELS, abs(normal(4)), reduction=reduction, ignore_index=1)
        for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
        for reduction in ("none", "sum", "mean")
    ],
    "spectra": [
        *(
            case("DFT", normal(2, 6, 3, parts), I64(length), I64(1), inverse=inverse)
            for parts, length, inverse in itertools.product((1, 2), (4, 6, 9), (0, 1))
        ),
        case("DFT", normal(2, 7, 1), onesided=1),
        case("STFT", normal(2, 20, 1), I64(3), normal(6)),
        case("STFT", normal(2, 20), I64(5), None, I64(7), onesided=0),
        *(
            case(f"{name}Window", I32(7), periodic=periodic, output_datatype=11)
            for name in ("Hann", "Hamming", "Blackman")
            for periodic in (0, 1)
        ),
        case("MelWeightMatrix", I64(40), I64(400), I64(16000), F(20), F(7600)),
    ],
}


@pytest.mark.parametrize("family", FOLDED)
def test_kernels_agree_with_onnx_runtime(family):
    model = model_of(FOLDED[family])
    assert_close(folded_outputs(model), run(model, {}), 1e-4)


def test_kernels_at_old_opsets():
    cases = [recurrent("LSTM"), case("Gemm", normal(2, 3), normal(3, 4), normal(4))]
    for model in model_of(cases, 7), model_of([case("DFT", normal(2, 5, 3, 2))], 17):
        assert_close(folded_outputs(model), run(model, {}), 1e-4)


def test_batch_first_layout_is_the_other_transposed():
    op, operands, outputs, attributes = recurrent("LSTM", "bidirectional", I32([4, 1, 2]))
    y, h, c = run(model_of([(op, operands, outputs, attributes)]), {})
    turned = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(operands)]
    got = folded_outputs(model_of([(op, turned, outputs, attributes | {"layout": 1})]))
    assert_close(got, [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])


def test_results_that_runtimes_disagree_on_are_not_folded():
    cases = [
        case("Gemm", whole(2, 3), whole(3, 2), alpha=0.5),
        case("Einsum", normal(2, 3), equation="aB"),
        case("QLinearMatMul", BYTES, F(9), U8(0), BYTES[0].T, F(9), U8(0), F(1), U8(0)),
        recurrent("GRU", lengths=I32([4, 0, 2])),
        recurrent("RNN", activations=["LeakyRelu"]),
        case("Attention", Q, KV, KV, np.zeros((3, 5), bool)),
        case("NegativeLogLikelihoodLoss", normal(2, 3), I64([1, 1]), ignore_index=1),
        case("NegativeLogLikelihoodLoss", normal(2, 3), I64([1, 3])),
        case("HannWindow", I64(1), periodic=0),
        case("Attention", Q, KV, KV, is_causal=2),
        case("Einsum", F(np.inf), normal(3), equation=",i->"),
    ]
    assert ops(rewrite(model_of(cases), "fold-constants").model) == [op for op, *_ in cases]


X = ["N", "L", 8]
CACHE = ["N", 2, "P", 4]
SCALE = (F(0.5), U8(3))
IMAGE = [U8, "N", 3, 6, 7]
SYMBOLIC = {
    "standard": [
        case("MatMul", ["N", 1, "L", 3], [2, 3, "P"]),
        case("MatMul", [8], ["N", 8, "L"]),
        case("Gemm", [8, "N"], ["L", 8], [1], transA=1, transB=1),
        case("Einsum", X, ["N", "P", 8], equation="...ik,...jk"),
        case("Det", ["N", "L", "L"]),
        case("LSTM", X, normal(1, 12, 8), normal(1, 12, 3), outputs=3, hidden_size=3),
        case("Attention", X, X, X, None, CACHE, CACHE, outputs=4, q_num_heads=2, kv_num_heads=2),
        case("SoftmaxCrossEntropyLoss", ["N", 3, "L"], [I64, "N", "L"], outputs=2),
        case("DFT", ["N", "L", 1], onesided=1),
        case("STFT", ["N", "L", 1], I64(2), normal(2)),
    ],
    "fused": [
        contrib("Gelu", X),
        contrib("QuickGelu", X),
        contrib("FastGelu", X, [8]),
        contrib("BiasGelu", X, [8]),
        contrib("Inverse", ["N", 2, 2]),
        contrib("SkipLayerNormalization", X, X, [8], [8]),
        contrib("SkipSimplifiedLayerNormalization", X, X, [8]),
        case("SimplifiedLayerNormalization", X, [8]),
        contrib(
            "EmbedLayerNormalization",
            *([I32, "N", "L"], None, [2, 8], [9, 8], None, [8], [8]),
            outputs=3,
        ),
        contrib("FusedConv", ["N", 3, "L", 7], [4, 3, 1, 3], strides=[2, 2], activation="Relu"),
        contrib("FusedGemm", ["N", 8], ["L", 8], transB=1, activation="Relu"),
        contrib("FusedMatMul", ["N", 8, "L"], ["P", 8], transA=1, transB=1),
        contrib("FusedMatMul", [8], [8, "P"], transA=1),
        contrib(
            "FusedMatMul",
            ["L", "N", 6, 8],
            ["P", "N", 6, 8],
            transB=1,
            transBatchA=1,
            transBatchB=1,
        ),
    ],
    "attention": [
        contrib("Attention", X, [8, 24], [24], None, [2, *CACHE], outputs=2, num_heads=2),
        contrib("Attention", X, [8, 20], [20], num_heads=2, qkv_hidden_sizes=[4, 4, 12]),
        contrib("MultiHeadAttention", X, ["N", "P", 8], ["N", "P", 6], num_heads=2),
        contrib("MultiHeadAttention", X, CACHE, CACHE, num_heads=2),
        contrib("MultiHeadAttention", X, X, X, *[None] * 3, CACHE, CACHE, outputs=3, num_heads=2),
        contrib("RotaryEmbedding", X, [I64, "N", "L"], [9, 2], [9, 2], num_heads=2),
        *(
            contrib(
                "GroupQueryAttention",
                *(*operands, [1, 1, "P", 8], [1, 1, "P", 8], I32([2]), I32(3)),
                outputs=3,
                num_heads=2,
                kv_num_heads=1,
            )
            for operands in [([1, 1, 16], [1, 1, 8], [1, 1, 8]), ([1, 1, 32], None, None)]
        ),
    ],
    "quantised": [
        contrib("QuantizeLinear", X, F(1)),
        contrib("QuantizeLinear", X, F(1), np.int16(0)),
        contrib("DequantizeLinear", IMAGE, *SCALE),
        contrib("QLinearAdd", [U8, "N", 1], *SCALE, [U8, "L"], *SCALE, *SCALE),
        contrib("QLinearMul", [U8, 1], *SCALE, IMAGE, *SCALE, *SCALE),
        contrib("QLinearSigmoid", IMAGE, *SCALE, *SCALE),
        contrib("QLinearLeakyRelu", IMAGE, *SCALE, *SCALE),
        contrib("QLinearSoftmax", IMAGE, *SCALE, *SCALE, opset=13),
        contrib("QLinearWhere", [bool, "L", 1, 1, 1, 1], *(IMAGE, *SCALE) * 2, *SCALE),
        contrib("QLinearConcat", *SCALE, *(IMAGE, *SCALE) * 3, axis=0),
        *(
            contrib(op, IMAGE, *SCALE, *SCALE, channels_last=last, **attributes)
            for last in (0, 1)
            for op, attributes in [
                ("QLinearGlobalAveragePool", {}),
                ("QLinearAveragePool", {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
            ]
        ),
        contrib("QGemm", [U8, "N", 3], *SCALE, [U8, 5, 3], *SCALE, transB=1),
        contrib("QGemm", [U8, "N", 3], *SCALE, [U8, 3, 5], *SCALE, None, *SCALE),
        contrib("QAttention", [U8, *X], [U8, 8, 24], [24], F(1), F(1), num_heads=2),
        contrib("DynamicQuantizeMatMul", X, [U8, 8, 5], F(1)),
        contrib("MatMulIntegerToFloat", [U8, *X], [U8, 8, 5], F(1), F(1)),
        contrib("MatMulNBits", ["N", 16], np.ones((5, 1, 8), U8), [5], K=16, N=5, block_size=16),
        contrib("GatherBlockQuantized", [U8, 3, 8], [I64, "N", "L"], [3, 1], block_size=16),
    ],
    "learning": [
        case("ArrayFeatureExtractor", X, [I64, "P"], domain="ai.onnx.ml"),
        case("Binarizer", X, domain="ai.onnx.ml"),
    ],
}


@pytest.mark.parametrize("family", SYMBOLIC)
def test_symbolic_shapes_hold_in_runs(family):
    model = model_of(SYMBOLIC[family])
    declared = rewrite(model, "infer-shapes").model.graph.output
    for sizes in {"N": 1, "L": 2, "P": 2}, {"N": 3, "L": 5, "P": 4}:
        names = sizes | {"floor": np.floor, "max": max, "min": min}
        for value, got in zip(declared, run(model, sample(model, **sizes)), strict=True):
            assert [eval(str(d), names) for d in dims(value)] == list(got.shape), value.name
            assert value.type.tensor_type.elem_type == helper.np_dtype_to_tensor_dtype(got.dtype)


@pytest.mark.parametrize("domain", ["", "TRT"])
def test_nms_plugins_have_padded_outputs(domain):
    operands = ["N", 100, 1, 4], ["N", 100, 3]
    cases = [
        case("EfficientNMS_TRT", *operands, outputs=4, domain=domain, max_output_boxes=7),
        case("BatchedNMSDynamic_TRT", *operands, outputs=4, domain=domain, keepTopK=7, topK=50),
        case("BatchedNMS_TRT", *operands, outputs=4, domain=domain, keepTopK=7),
        case("EfficientNMS_ONNX_TRT", *operands, domain=domain, max_output_boxes_per_class=7),
    ]
    found = [["N", 7, 4], ["N", 7], ["N", 7]]
    expected = [["N", 1], *found, ["N", 1], *found, ["N"], *found, ["7*N", 3]]
    assert inferred_shapes(cases) == expected


def test_operators_that_only_a_gpu_runs():
    cases = [
        contrib("BiasSplitGelu", X, [8]),
        contrib("GroupNorm", ["N", 4, 4, 8], [8], [8], groups=2, activation=0),
        contrib("GemmFastGelu", X, [8, 3]),
    ]
    assert inferred_shapes(cases) == [["N", "L", 4], ["N", 4, 4, 8], ["N", "L", 3]]


def test_a_contradiction_in_another_domain_is_kept():
    model = model_of([contrib("FusedMatMul", [2, 3], [4, 5])])
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("FusedMatMul0_0", 1, [2, 5]))
    assert rewrite(model, "infer-shapes").model == model


@pytest.mark.parametrize(
    "contradiction, words",
    [
        (case("MatMul", ["N", 3], [4, 5]), "inner dims differ"),
        (case("MatMul", [], [4]), "rank at least 1"),
        (case("Gemm", [2, 3], [3, 4], [5]), "product and of C"),
        (case("Einsum", [2, 3], equation="ijk->i"), "does not fit the ranks"),
        (case("Einsum", [2, 3], equation="ij,jk"), "one term for each input"),
        (case("Einsum", [2, 3], equation="ij->ik"), "is in no input"),
        (case("Einsum", [2, 3], equation="i.j"), "not well formed"),
        (case("Einsum", [2, 3], equation="ii"), "diagonal"),
        (case("GRU", X, [1, 8, 8], [1, 9, 3]), "dim 9 on axis 1 of its input W"),
        (case("RNN", X, [1, 3, 8], [1, 3, 3], direction="up"), "one of"),
        (case("Attention", X, X, X), "q_num_heads"),
        (case("STFT", [1, 8, 1], I64(0), [4]), "frame_step"),
    ],
)
def test_contradictions_are_named(contradiction, words):
    with pytest.raises(Refused, match=f"n0.*{words}"):
        rewrite(model_of([contradiction]), "infer-shapes")
