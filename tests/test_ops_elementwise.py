"""Elementwise operators, casts, reductions, quantisation and text, judged by ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import Refused, assert_close, build, dims, normal, ops, rewrite, run, sample

INT64_MAX = 2**63 - 1
FOLD = "fold-constants: {quantized: true}"


def graph(lines, inputs="", opset=18, **weights):
    """A line is a node, or an expression whose value is an output of the model."""
    lines = [line.strip() for line in lines.strip().splitlines()]
    body = [line if " = " in line else f"y{i} = {line}" for i, line in enumerate(lines)]
    model = build(f"g ({inputs}) => () {{ {' '.join(body)} }}", opset, **weights)
    names = [name for node in model.graph.node for name in node.output if name.startswith("y")]
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    return model


def typed(model):
    return onnx.shape_inference.infer_shapes(model)


def assert_folds(lines, opset=18, **weights):
    model = typed(graph(lines, opset=opset, **weights))
    folded = rewrite(model, FOLD).model
    assert set(ops(folded)) <= {"Identity"}
    assert_close(run(folded, {}), run(model, {}))


def computed(model):
    """The outputs that are not constants."""
    made = {name for node in model.graph.node if node.op_type != "Identity" for name in node.output}
    return [value.name for value in model.graph.output if value.name in made]


def f32(*values):
    return np.array(values, np.float32)


def i64(*values):
    return np.array(values, np.int64)


def text(*values):
    return np.array(values, object)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_integers_wrap_and_stay_exact(dtype):
    limits = np.iinfo(dtype)
    a = np.array([[limits.max], [limits.max - 1], [limits.min + 1], [0], [7]], dtype)
    b = np.array([limits.max, limits.min + 3, 2, 5], dtype)
    binary = "Add Sub Mul Div Mod Min Max Less Greater LessOrEqual GreaterOrEqual Equal BitwiseXor"
    lines = [f"{op}(a, b)" for op in binary.split()]
    lines += ["Abs(a)", "Sign(a)", "BitwiseNot(a)", "Clip(a, low)", "Max(a, b, low)"]
    lines += [f"Cast<to={to}>(a)" for to in (1, 2, 5, 6, 7, 8, 9, 11, 13)]
    assert_folds("\n".join(lines), a=a, b=b, low=np.array(3, dtype))


def test_signs_of_quotients_and_remainders():
    lines = "Div(a, b)\nMod(a, b)\nMod<fmod=1>(a, b)\nPow(a, b)\nNeg(a)"
    assert_folds(lines, a=i64(-7, 7, -6, 1)[:, None], b=i64(-2, 2, 3, -1))


def test_infinities_nans_and_zeros():
    unary = "Relu Sign HardSigmoid ThresholdedRelu Shrink Elu Selu Celu Softplus Sigmoid Clip IsNaN"
    lines = [f"{op}(a)" for op in [*unary.split(), "Round", "IsInf<detect_negative=0>"]]
    lines += [f"{op}(a, b)" for op in ("Min", "Max", "Div", "Equal", "LessOrEqual", "Mod<fmod=1>")]
    a = f32(np.nan, np.inf, -np.inf, -0.0, 2.5, -1.5)
    assert_folds("\n".join([*lines, "Cast<to=9>(a)"]), a=a, b=a[:, None])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_broadcasting(dtype):
    shapes = [(), (1,), (4,), (3, 1), (2, 1, 1), (2, 1, 4), (2, 3, 4), (0, 1, 1, 1)]
    weights = {f"w{i}": np.asarray(normal(*s), dtype) for i, s in enumerate(shapes)}
    lines = [f"Sub({a}, {b})" for a in weights for b in weights]
    assert_folds("\n".join([*lines, "Sum(w2, w3, w4)", "Min(w6)", "Max(w0, w2, w3)"]), **weights)


@pytest.mark.parametrize("opset", [7, 9, 11, 13])
def test_older_definitions(opset):
    lines = ["Softmax(x)", "LogSoftmax<axis=0>(x)", "Hardmax<axis=1>(x)", "ArgMin<axis=2>(x)"]
    lines += ["ReduceL2<axes=[0, 2], keepdims=0>(x)", "ReduceMean<axes=[1]>(x)", "Dropout(x)"]
    lines += ["ya, yb = TopK<k=2, axis=1>(x)" if opset < 10 else "ya, yb = TopK<axis=1>(x, k)"]
    lines += ["Clip<min=-0.5>(x)" if opset < 11 else "Clip(x, , top)"]
    assert_folds("\n".join(lines), opset, x=normal(2, 3, 4), k=i64(2), top=np.float32(0.5))


def test_reductions():
    kinds = ["Sum", "Prod", "Min", "Max", "Mean", "L1", "L2", "SumSquare"]
    forms = ["(x)", "<keepdims=0>(x, twice)", "<noop_with_empty_axes=1>(x)", "(n, last)"]
    lines = [f"Reduce{kind}{form}" for kind in kinds for form in forms]
    lines += ["ReduceLogSumExp(large)", "ReduceSum(huge)", "ReduceMax(none)", "ReduceProd(none)"]
    lines += ["CumSum<exclusive=1, reverse=1>(n, zero)", "ya, yb = TopK<largest=0>(n, two)"]
    assert_folds(
        "\n".join(lines),
        x=normal(2, 3, 2),
        n=i64([-3, -8, 16], [5, 5, -1]),
        twice=i64(1, -2),
        last=i64(-1),
        zero=np.int64(0),
        two=i64(2),
        large=f32(1000, 999),
        huge=i64(2**60 + 1, 2),
        none=f32(),
    )


def test_every_half_and_the_ties_between_them():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    ladder = halves[:0x7C00].astype(np.float32)
    ties = np.append((ladder[1:] + ladder[:-1]) / 2, f32(65520, 1e9, 1e-30))
    floats = np.concatenate([-ladder, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    model = typed(graph("Cast<to=1>(halves)\nCast<to=10>(floats)", halves=halves, floats=floats))
    folded = rewrite(model, FOLD).model
    assert ops(folded) == []
    for got, want in zip(run(folded, {}), run(model, {}), strict=True):
        np.testing.assert_array_equal(got, want)


def test_quantisation():
    assert_folds(
        """
        ya = QuantizeLinear<axis=0>(x, rows, row_zeros)
        DequantizeLinear<axis=0>(ya, rows, row_zeros)
        yb = QuantizeLinear<axis=1, block_size=2, output_dtype=5>(x, blocks)
        DequantizeLinear<axis=1, block_size=2>(yb, blocks)
        QuantizeLinear(halves, one)
        yc, yd, ye = DynamicQuantizeLinear(x)
        """,
        21,
        x=normal(2, 5, 3),
        rows=f32(0.01, 0.3),
        row_zeros=np.int8([-3, 100]),
        blocks=abs(normal(2, 3, 3)) / 50,
        halves=f32(0.5, 1.5, 2.5, -4, 300),
        one=np.float32(1),
    )


def test_text():
    assert_folds(
        """
        Cast<to=1>(reals)
        Cast<to=7>(ints)
        Equal(ints, column)
        StringConcat(ints, column)
        ya, yb = StringSplit<maxsplit=1>(words)
        yc, yd = StringSplit<delimiter="ab">(words)
        StringNormalizer<stopwords=["ab"], is_case_sensitive=1, locale="C">(words)
        """,
        20,
        reals=text("1e-5", "-INF", "nan", "+3.25"),
        ints=text("-12", "9007199254740993"),
        column=text(["-12"], ["é"]),
        words=text("  one  two three ", "ab", "xababy", " "),
    )


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_ngrams(mode):
    attributes = (
        f'mode="{mode}", min_gram_length=1, max_gram_length=2, max_skip_count=1, '
        'pool_strings=["a", "b", "a", "b"], ngram_counts=[0, 2], ngram_indexes=[0, 1, 2], '
        "weights=[0.5, 2.0, 3.0]"
    )
    rows = text(["a", "b", "b", "c"], ["c", "c", "b", "a"])
    assert_folds(f"TfIdfVectorizer<{attributes}>(rows)", rows=rows)


@pytest.mark.parametrize(
    ("line", "a", "b"),
    [
        ("Div(a, b)", i64(1), i64(0)),
        ("Div(a, b)", i64(-INT64_MAX - 1), i64(-1)),
        ("Mod<fmod=1>(a, b)", i64(2**60 + 1), i64(2)),
        ("Pow(a, b)", i64(3), i64(39)),
        ('BitShift<direction="LEFT">(a, b)', np.uint32([1]), np.uint32([32])),
        ("CastLike(a, b)", f32(3e9), np.int32(0)),
        ("CastLike(a, b)", f32(np.nan), i64(0)),
        ("CastLike(a, b)", f32(0.1), text("")),
        ("CastLike(a, b)", text("2.718"), i64(0)),
        (f"Cast<to={TensorProto.INT4}>(a)", f32(1.5), 0),
        ("ReduceMax(a)", f32(1, np.nan), 0),
        ("ReduceMax(a)", i64(), 0),
        ("ArgMax(a)", f32(), 0),
        ("ya, yb = TopK<sorted=0>(a, b)", f32(1, 3, 2), i64(2)),
        ("Dropout(a, , b)", f32(1, 2), True),
        ("ya, yb, yc = DynamicQuantizeLinear(a)", f32(0, 0), 0),
        ('StringNormalizer<case_change_action="UPPER">(a)', text("ß"), 0),
    ],
)
def test_undefined_results_are_left_to_the_runtime(line, a, b):
    model = typed(graph(line, opset=21, a=a, b=b))
    assert ops(rewrite(model, FOLD).model) == ops(model)


SIZES = [{"N": 0, "M": 1}, {"N": 1, "M": 0}, {"N": 1, "M": 1}, {"N": 5, "M": 3}, {"N": 2, "M": 7}]
NUMBERS = {"zero": i64(0), "one": i64(1), "two": i64(2), "minus": i64(-1), "end": i64(INT64_MAX)}
DIMS = """
    n = Shape<end=1>(x)
    m = Shape<start=1>(x)
    s = Shape(x)
"""


def fold_with_dims(lines):
    model = typed(graph(DIMS + lines.strip(), "float[N, M] x", **NUMBERS))
    folded = rewrite(model, FOLD).model
    for sizes in SIZES:
        feeds = sample(model, **sizes)
        assert_close(run(folded, feeds), run(model, feeds))
    return folded


def test_what_holds_for_all_dims_is_decided():
    folded = fold_with_dims("""
        Equal(s, minus)
        more = Add(n, one)
        Less(n, more)
        GreaterOrEqual(n, more)
        twice = Mul(n, two)
        Mod(twice, two)
        half = Div(twice, two)
        Sub(half, n)
        negative = Neg(n)
        size = Abs(negative)
        Equal(size, n)
        Relu(negative)
        Sign(more)
        Cast<to=9>(more)
        least = Min(n, end)
        Equal(least, n)
        Clip(more, minus, one)
        area = ReduceProd(s)
        product = Mul(m, n)
        Sub(area, product)
        total = ReduceSum(s)
        both = Add(n, m)
        Equal(total, both)
        narrow = Cast<to=6>(n)
        wide = Cast<to=7>(narrow)
        Equal(wide, n)
        never = Less(n, zero)
        perhaps = Less(n, m)
        And(never, perhaps)
        Where(never, n, two)
        Not(never)
    """)
    assert computed(folded) == []


def test_what_depends_on_the_dims_is_kept():
    folded = fold_with_dims("""
        Equal(n, m)
        Greater(n, zero)
        Cast<to=9>(n)
        wrapped = Add(n, end)
        Less(wrapped, zero)
        huge = Mul(n, end)
        GreaterOrEqual(huge, zero)
        quarter = Div(end, two)
        offset = Add(n, quarter)
        square = Mul(offset, offset)
        Less(square, zero)
        fewer = Sub(n, two)
        rest = Mod<fmod=1>(fewer, two)
        Less(rest, zero)
        half = Div(fewer, two)
        Less(half, zero)
        byte = Cast<to=2>(fewer)
        back = Cast<to=7>(byte)
        Equal(back, fewer)
    """)
    assert len(computed(folded)) == len(folded.graph.output)


def test_ranges_decide_comparisons_of_data():
    lines = """
        mask = IsNaN(x)
        ones = Cast<to=7>(mask)
        counts = CumSum(ones, axis)
        LessOrEqual(counts, width)
        total = ReduceSum(ones, axes)
        Greater(total, width)
        best = ArgMax<axis=1>(x)
        Less(best, width)
        rest = Mod(ids, width)
        Less(rest, width)
        yopen = Less(counts, width)
        size = Abs(ids)
        ywraps = Less(size, axis)
    """
    weights = {"axis": np.int64(1), "axes": i64(1), "width": np.int64(40)}
    model = typed(graph(lines, "float[2, 40] x, int64[2, 40] ids", **weights))
    folded = rewrite(model, FOLD).model
    assert computed(folded) == ["yopen", "ywraps"]
    feeds = {"x": np.full((2, 40), np.nan, np.float32), "ids": np.full((2, 40), -INT64_MAX - 1)}
    assert_close(run(folded, feeds), run(model, feeds))


def test_symbolic_shapes():
    lines = """
        s = Shape(x)
        rank = Shape(s)
        ones = ConstantOfShape<value=int64[1] {1}>(rank)
        keep = Mul(ones, minus)
        kept = Equal(s, keep)
        target = Where(kept, ones, s)
        Expand(scalar, target)
        ReduceMax<keepdims=0>(x, one)
        ReduceSum(x, axes)
        ArgMax<axis=-1>(x)
        n = Shape<end=1>(x)
        ya, yb = TopK<axis=1>(x, n)
        Add(x, column)
    """
    inputs = "float[N, M, 1] x, float[M, 4] column, int64[1] axes"
    model = typed(graph(lines, inputs, scalar=np.float32(1), **NUMBERS))
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    shapes = [dims(value) for value in rewrite(model, "infer-shapes").model.graph.output]
    assert shapes.pop(2)[2] == 1
    top = ["N", "N", 1]
    assert shapes == [["N", "M", 1], ["N", 1], ["N", "M", 1], top, top, ["N", "M", 4]]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Add(x, pair)", "cannot broadcast the dims 3 and 2"),
        ("Mod(x, x)", "needs fmod=1"),
        ("Clip(x, pair)", "needs a single number as its min"),
        ("Cast<to=99>(x)", "element type 99"),
        ("ReduceSum(x, four)", "axis 4, which is out of range"),
        ("Softmax<axis=2>(x)", "axis 2, which is out of range"),
        ("ya, yb = TopK(x, four)", "cannot take the top 4 of 3"),
        ('Gelu<approximate="fast">(x)', "one of: none tanh"),
        ("QuantizeLinear(x, pair)", "numbers of scales"),
    ],
)
def test_contradictions_are_named(line, reason):
    model = graph(line, "float[N, 3] x", 21, pair=f32(1, 2), four=i64(4))
    with pytest.raises(Refused, match=reason):
        rewrite(model, "infer-shapes")
