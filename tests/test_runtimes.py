"""`simplify` costs no runtime a model, an answer or a fusion.

ONNX Runtime judges with its optimisations off and at their default. OpenCV is not installed for
the tests, so for it they ask for the forms that it is known to take.
"""

import itertools

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper
from support import assert_close, build, check, listing, normal, ops, rewrite, run, sample

SIMPLIFY = "recipe: simplify"
UNBOUND = "{recipe: simplify, vars: {portable: false}}"
CONSTANTS = {
    **{f"i{n}": [n] for n in range(5)},
    "end": [2**63 - 1],
    "rows": [-1, 4],
    "same": [0, 0, 0, 0],
    "heads": [0, 0, 2, 2],
    "joined": [0, 0, 4],
    "after": [0, 0, 0, 0, 0, 0, 1, 1],
    "around": [0, 0, 1, 1, 0, 0, 1, 1],
    "causal": [0, 0, 2, 0, 0, 0],
}
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "root": 2**0.5}
WEIGHTS = {
    "w": normal(4, 4),
    "wide": normal(4, 20),
    "b": normal(4),
    "c": normal(20),
    "ones": np.ones(4),
    "kernel": normal(4, 4, 1),
    **{f"w{n}": normal(4, 4, seed=n) for n in range(1, 5)},
}
NORM = (
    "m = ReduceMean <axes = [-1]> (x) d = Sub(x, m) p = Pow(d, two) "
    "v = ReduceMean <axes = [-1]> (p) e = Add(v, half) s = Sqrt(e) n = Div(d, s) "
)
GELU = "d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) g = Mul(m, half) "


def graph(body, shape="N,4", rank=2, opset=17, source="float", result=None, inputs=""):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, source.upper()))
    known = CONSTANTS | {k: np.asarray(v).astype(dtype) for k, v in (NUMBERS | WEIGHTS).items()}
    words = set(body.translate(str.maketrans("(),", "   ")).split())
    output = f"{result or source}[{','.join('?' * rank)}] y"
    text = f"g ({source}[{shape}] x{inputs}) => ({output}) {{ {body} }}"
    return build(text, opset, **{k: v for k, v in known.items() if k in words})


def run_optimised(model, feeds):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def check_both_ways(model, feeds, entry=SIMPLIFY, tolerance=1e-5, changes=True):
    result = check(model, entry, feeds=[feeds], tolerance=tolerance, changes=changes).model
    assert_close(run_optimised(result, feeds), run(model, feeds), tolerance)
    return result


def kernels(model, folder):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    ort.InferenceSession(model.SerializeToString(), options)
    return ops(onnx.load(options.optimized_model_filepath))


FRACTIONS = {"x": np.float32([[0.5, 1e-10, 2.9999, 0]])}


@pytest.mark.parametrize(
    "between",
    [
        "k = Reshape(i, rows)",
        "t = Transpose(i) k = Transpose(t)",
        "t = Unsqueeze(i, i0) k = Squeeze(t, i0)",
        "t, u = Split <axis = 1> (i) k = Concat <axis = 1> (t, u)",
        "t = Slice(i, i0, end, i1) k = Reshape(t, rows)",
        "s = Shape(i) k = Reshape(i, s)",
    ],
)
@pytest.mark.parametrize(
    "middle, last", [("int64", "bool"), ("uint8", "bool"), ("float16", "bool"), ("float16", "int8")]
)
def test_casts_that_the_runtime_would_merge_stay_apart(between, middle, last):
    first, second = (getattr(TensorProto, name.upper()) for name in (middle, last))
    body = f"i = Cast <to = {first}> (x) {between} y = Cast <to = {second}> (k)"
    result = check_both_ways(
        graph(body, result=last), FRACTIONS, changes="Reshape(i, rows)" not in between
    )
    assert ops(result).count("Cast") == 2


@pytest.mark.parametrize("entry", [SIMPLIFY, "merge-casts"])
def test_skipping_a_cast_does_not_bring_two_others_together(entry):
    body = "i = Cast <to = 6> (x) k = Cast <to = 7> (i) y = Cast <to = 9> (k)"
    check_both_ways(graph(body, result="bool"), FRACTIONS, entry)


def test_casts_stay_apart_when_their_other_reader_goes():
    body = "i = Cast <to = 7> (x) unread = Neg(i) y = Cast <to = 9> (i)"
    check_both_ways(graph(body, result="bool"), FRACTIONS)


def test_casts_that_merge_rightly_come_together():
    body = "i = Cast <to = 7> (x) k = Reshape(i, rows) y = Cast <to = 1> (k)"
    assert ops(check_both_ways(graph(body), FRACTIONS)) == ["Cast", "Cast"]


@pytest.mark.parametrize("opset", [11, 18, 19, 22])
@pytest.mark.parametrize("pads", ["after", "around"])
@pytest.mark.parametrize("pool", ["AveragePool", "MaxPool"])
@pytest.mark.parametrize("between", ["", "p = Reshape(q, same)"])
def test_pools_keep_their_answers(opset, pads, pool, between):
    own = ", pads = [0, 0, 0, 0]" if between else ""
    body = f"""{"q" if between else "p"} = Pad(x, {pads}) {between}
               y = {pool} <kernel_shape = [3, 3], strides = [2, 2]{own}> (p)"""
    model = graph(body, "1,2,4,4", 4, opset)
    model.producer_name = "pytorch"
    feeds = {"x": -abs(normal(1, 2, 4, 4))}
    # Optimising, the runtime gets some originals wrong whose Pad is next to the pool.
    fuses = pool == "AveragePool" and (opset < 19 or (pads == "around" and not between))
    if between:
        check_both_ways(model, feeds, changes=fuses)
    else:
        check(model, SIMPLIFY, feeds=[feeds], changes=fuses)


def test_a_pad_stays_before_a_pool_of_what_may_be_empty():
    body = "p = Pad(x, around) y = AveragePool <kernel_shape = [2, 2]> (p)"
    check(graph(body, "1,2,H,4", 4), UNBOUND, feeds=[{"x": normal(1, 2, 0, 4)}], changes=False)


def test_a_slice_with_constant_bounds_at_opset_10():
    body = """s = Shape(x) n = Gather(s, i0) u = Slice(x, i1, n, i0) e = Exp(u) t = ReduceSum(e)
              a = Add(x, t) f = Sin(a) y = Cos(f)"""
    result = check_both_ways(graph(body, opset=10), {"x": normal(3, 4)})
    assert "Shape" not in ops(result)


def test_the_log_of_a_softmax_that_underflows():
    model = graph("s = Softmax(x) y = Log(s)")
    (y,) = run(rewrite(model, UNBOUND).model, {"x": np.float32([[0, 500, 0, 0]])})
    assert y.tolist() == [[-np.inf, 0, -np.inf, -np.inf]]


@pytest.mark.parametrize(
    "body",
    [
        "s = Sigmoid(x) y = Mul(x, s)",
        "s = Softplus(x) t = Tanh(s) y = Mul(x, t)",
        "a = Add(x, three) p = Clip(a, zero, six) m = Mul(x, p) y = Div(m, six)",
        "r = Relu(x) y = Min(r, six)",
        "m = MatMul(x, wide) y = Add(m, c)",
        'y = Einsum <equation = "ij,jk->ik"> (x, w)',
        GELU + "y = Neg(g)",
        NORM + "y = Mul(n, b)",
    ],
)
def test_what_a_fusion_writes_runs_at_every_opset_and_type(body):
    judged = 0
    for opset, source in itertools.product(
        [9, 11, 14, 17, 20, 24, 25], ["float", "float16", "double", "int32"]
    ):
        model = graph(body, opset=opset, source=source)
        feeds = sample(model)
        try:
            onnx.checker.check_model(model, full_check=True)
            want = run(model, feeds)
        except Exception:
            continue
        result = rewrite(model, UNBOUND).model
        assert_close(run(result, feeds), want, 5e-3)
        # The runtime's own fusions fail on the DOUBLE originals.
        if source != "double":
            assert_close(run_optimised(result, feeds), want, 5e-3)
        judged += 1
    assert judged >= 8


def test_a_norm_of_doubles_keeps_its_epsilon():
    body = """p = Pow(x, two) v = ReduceMean <axes = [-1]> (p) e = Add(v, half) s = Sqrt(e)
              r = Reciprocal(s) n = Mul(x, r) y = Mul(n, b)"""
    model = graph(body, source="double")
    check_both_ways(model, sample(model), changes=False)


def projection(name, weight, perm):
    return f"""{name}m = MatMul(h, {weight}) {name}a = Add({name}m, b)
        {name}r = Reshape({name}a, heads) {name} = Transpose <perm = {perm}> ({name}r) """


ATTENTION = (
    NORM
    + "g = Mul(n, b) h = Add(g, b) "
    + projection("qq", "w1", [0, 2, 1, 3])
    + projection("kk", "w2", [0, 2, 3, 1])
    + projection("vv", "w3", [0, 2, 1, 3])
    + """u1 = Unsqueeze <axes = [1]> (mask) u2 = Unsqueeze <axes = [2]> (u1) f = Cast <to = 1> (u2)
    off = Sub(one, f) low = Constant <value = float {-10000}> () gaps = Mul(off, low)
    qk = MatMul(qq, kk) sc = Div(qk, root) masked = Add(sc, gaps) pr = Softmax <axis = 3> (masked)
    pv = MatMul(pr, vv) t = Transpose <perm = [0, 2, 1, 3]> (pv) r = Reshape(t, joined)
    o = MatMul(r, w4) ob = Add(o, b) y = Add(ob, h)"""
)


@pytest.mark.parametrize(
    "fused, changes, model",
    [
        ("Gelu", False, graph(GELU + "y = Conv(g, kernel)", "N,4,S", 3)),
        ("Gelu", False, graph(GELU + "y = Mul(g, three)")),
        ("QuickGelu", False, graph("s = Sigmoid(x) y = Mul(x, s)", opset=24)),
        ("LayerNormalization", False, graph(NORM + "g = Mul(n, ones) y = Add(g, b)", opset=13)),
        (
            "LayerNormalization",
            True,
            graph(NORM + "g = Mul(n, b) z = Sub(b, b) y = Add(g, z)", opset=13),
        ),
        ("Attention", True, graph(ATTENTION, "N,S,4", 3, 11, inputs=", int64[N,S] mask")),
        ("Attention", True, graph(ATTENTION, "N,5,4", 3, 11, inputs=", int64[N,5] mask")),
    ],
)
def test_the_runtime_keeps_its_fusions(fused, changes, model, tmp_path):
    before, after = (
        kernels(m, tmp_path) for m in (model, check(model, SIMPLIFY, changes=changes).model)
    )
    assert fused in before and fused in after
    assert len(after) <= len(before)


@pytest.mark.parametrize(
    "model, lacking",
    [
        (graph(GELU + "y = Neg(g)", opset=20), "Gelu"),
        (graph(NORM + "y = Neg(n)"), "LayerNormalization"),
        (graph("t = Unsqueeze(x, i2) y = Unsqueeze(t, i3)", rank=4), "Unsqueeze"),
        (graph("t = Slice(x, i0, i1, i1) u = Slice(x, i1, i4, i1) y = Mul(t, u)"), "Split"),
        (
            graph("t = Slice(x, i0, i1) u = Slice(x, i1, i3) y = Concat <axis = 0> (u, t)", "3,4"),
            "Gather",
        ),
        (graph("t = Transpose(x) y = MatMul(t, w)", "4,4"), "Gemm"),
    ],
)
def test_forms_that_opencv_lacks_are_written_only_on_request(model, lacking):
    assert lacking not in ops(check(model, SIMPLIFY, changes=lacking == "Unsqueeze").model)
    assert lacking in ops(check(model, UNBOUND).model)


def test_a_model_that_is_beyond_opencv_is_not_held_back():
    model = graph(NORM + "y = Tile(n, repeats)")
    model.graph.initializer.append(helper.make_tensor("repeats", TensorProto.INT64, [2], [1, 2]))
    assert ops(check(model, SIMPLIFY).model) == ["LayerNormalization", "Tile"]


@pytest.mark.parametrize(
    "body, shape",
    [
        ("p = Pad(x, causal) y = Conv <kernel_shape = [1]> (p, kernel)", "1,4,5"),
        ("p = Pad(x, around) y = AveragePool <kernel_shape = [3, 3]> (p)", "1,2,4,4"),
    ],
)
def test_padding_that_opencv_misreads_stays_a_pad(body, shape):
    model = graph(body, shape, shape.count(",") + 1)
    assert "Pad" in ops(check(model, SIMPLIFY, changes=False).model)
    assert "Pad" not in ops(check(model, UNBOUND).model)


@pytest.mark.parametrize(
    "body, form",
    [
        ("m = MatMul(x, wide) y = Add(m, c)", "float32[20, 4], float32[20], transB=1"),
        ("m = MatMul(x, w) y = Add(m, b)", "transB=0"),
    ],
)
def test_a_gemm_has_the_layout_that_opencv_reads(body, form):
    assert form in listing(check(graph(body), SIMPLIFY).model)


@pytest.mark.parametrize("opset", [13, 17])
def test_no_reshape_copies_the_dims_of_another(opset):
    body = """s = Shape(x) r = Reshape(x, rows) m = MatMul(r, w) t = Reshape(m, s)
              y = Reshape(t, heads)"""
    result = check(graph(body, "N,S,4", 4, opset), SIMPLIFY).model
    assert ops(result).count("Reshape") == 2
