"""The operators that move, index and generate elements, judged by ONNX Runtime."""

import itertools

import numpy as np
import pytest
from op_cases import MAX, MIN, inferred_shapes, left_after_folding, model_of, numbered
from support import Refused, normal, ops, rewrite

POSITIONS = [MIN, -6, -5, -2, -1, 0, 1, 4, 5, 6, MAX]
DIMS = """s = Shape<start=0, end=1>(a)  t = Shape<start=0, end=1>(b)
             S = Squeeze(s)  T = Squeeze(t)  minus = Neg(s)  less = Sub(s, `[1]`)
             both = Add(s, t)  gap = Sub(s, t)
"""


def assert_folds(expressions, opset=18, **weights):
    assert left_after_folding(model_of(numbered(expressions), "", opset, **weights)) == []


def symbolic(text, inputs="", **sizes):
    """The shapes of the outputs, where a is [S] and b is [T]."""
    model = model_of(DIMS + text, "float[S] a, float[T] b" + inputs, table=normal(5))
    return inferred_shapes(model, **{"S": [0, 1, 2, 7], "T": [0, 1, 4], **sizes})


def slices(x):
    for start, end, step in itertools.product(POSITIONS, POSITIONS, [1, 2, MAX, -1, -3, MIN]):
        if step > 0 or end != MAX:
            yield f"Slice({x}, `[{start}]`, `[{end}]`, `[0]`, `[{step}]`)"


def test_slices_of_constants():
    assert_folds(slices("x"), x=normal(5, 2))


def test_every_constant_slice_of_a_symbolic_axis_has_a_formula():
    shapes = inferred_shapes(model_of(numbered(slices("a")), "float[S] a"), S=[0, 1, 2, 5, 6, 9])
    assert [None] not in shapes.values()


def test_slices_with_symbolic_bounds():
    bounds = ["s", "minus", "less", "both", "gap", "`[0]`", "`[-1]`", f"`[{MIN}]`"]
    cases = itertools.product(["a", "b", "table"], bounds, bounds, [2, -1])
    symbolic(numbered(f"Slice({x}, {i}, {k}, `[0]`, `[{step}]`)" for x, i, k, step in cases))


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("y = Slice(table, `[0]`, s)", "min(S, 5)"),
        ("y = Slice(a, `[0]`, s)", "S"),
        (f"y = Slice(a, minus, `[{MAX}]`)", "S"),
        (f"y = Slice(a, `[-3]`, `[{MAX}]`)", "min(S, 3)"),
        (f"y = Slice(a, `[-1]`, `[{MIN}]`, `[0]`, `[-1]`)", "S"),
        (f"y = Slice(a, `[-1]`, `[{-MAX}]`, `[0]`, `[-1]`)", "S"),
        (f"y = Slice(a, `[0]`, `[{MAX}]`, `[0]`, `[2]`)", "floor((S + 1)/2)"),
        ("y = Slice(a, `[0]`, `[-1]`)", "max(S - 1, 0)"),
        ("c = Concat<axis=0>(b, a)  y = Slice(c, t, both)", "S"),
        ("c = Concat<axis=0>(b, a)  y = Slice(c, `[0]`, t)", "T"),
        ("c = Concat<axis=0>(s, t)  y = Pad(table, c)", "S + T + 5"),
        ("c = Concat<axis=0>(minus, t)  y = Pad(a, c)", "T"),
        ("y = Tile(a, t)", "S*T"),
        ("y = Range(`0`, S, `1`)", "S"),
        ("y = Range(S, `0`, `-1`)", "S"),
        ("e = Add(S, T)  y = Range(T, e, `1`)", "S"),
        ("y = Range(`0`, S, `2`)", "floor((S + 1)/2)"),
        ("y = Expand(`[1.0]`, s)", "S"),
        ("y = CenterCropPad(table, both)", "S + T"),
        ("c = Concat<axis=0>(a, a)  y, z = Split<num_outputs=2>(c)", "S"),
        ("c = Concat<axis=0>(a, b)  n = Concat<axis=0>(t, s)  y, z = Split(c, n)", "T"),
    ],
)
def test_simplest_forms(text, length):
    sizes = {"S": [1, 2, 7]} if "Split" in text or "Pad" in text else {}
    assert symbolic(text, **sizes) == {"y": [length]}


def test_formulas_travel_through_moves():
    text = """v = Concat<axis=0>(s, t, both, `[3]`)  m = Reshape(v, `[2, 2]`)
              tr = Transpose(m)  r0 = Gather(tr, `0`)
              r1 = Slice(v, `[-1]`, `[0]`, `[0]`, `[-2]`)
              r2 = GatherND(m, `[[1, 0], [0, 1]]`)
              r3 = ScatterND(v, `[[0]]`, t)
              r4 = Pad(s, `[1, 0]`, `2`)
              e = Add(S, `2`)  r5 = Range(S, e, `1`)
              low = Trilu<upper=0>(m)  r6 = Reshape(low, `[4]`)
              r7 = Compress(v, `[False, True, True]`)
           """
    shapes = symbolic(text + numbered(f"ConstantOfShape(r{i})" for i in range(8)))
    assert list(shapes.values()) == [
        ["S", "S + T"],
        [3, "T"],
        ["S + T", "T"],
        ["T", "T", "S + T", 3],
        [2, "S"],
        ["S", "S + 1"],
        ["S", 0, "S + T", 3],
        ["T", "S + T"],
    ]


def test_partly_known_shapes():
    cases = {
        "Gather<axis=1>(x, i)": ["N", "K", 2, 4],
        "GatherND(x, i)": ["K", 4],
        "Transpose<perm=[2, 0, 1]>(x)": [4, "N", 3],
        "Slice(x, p, p, `[1]`)": ["N", None, 4],
        "Tile(x, q)": [None, None, None],
        "OneHot<axis=0>(i, `5`, `[0.0, 1.0]`)": [5, "K", 2],
        "NonZero(x)": [3, None],
        "Unique<axis=1>(x)": ["N", None, 4],
        "Compress<axis=2>(x, `[True, False, True]`)": ["N", 3, 2],
        "RandomNormalLike(x)": ["N", 3, 4],
        "RandomUniform<shape=[2, 5]>()": [2, 5],
        "Multinomial<sample_size=6>(m)": ["N", 6],
        "DepthToSpace<blocksize=2>(v)": [1, 2, "2*N", "2*K"],
    }
    inputs = "float[N,3,4] x, int64[K,2] i, int64[1] p, int64[3] q, float[N,3] m, float[1,8,N,K] v"
    shapes = inferred_shapes(model_of(numbered(cases), inputs), N=[2, 3], K=[1, 5])
    assert list(shapes.values()) == list(cases.values())


@pytest.mark.parametrize(
    ("expression", "bound", "decided"),
    [
        ("Range(`3`, n, `1`)", 2, True),
        ("Range(`3`, n, `1`)", 3, False),
        ("Range(`3`, m, `-1`)", 2, False),
        ("Gather(`[4, 9]`, i)", 3, True),
        ("Pad(`[4, 9]`, i, `5`)", 3, True),
        ("Pad(`[4, 9]`, i)", 3, False),
        ("Trilu(`[[4, 9], [5, 6]]`, n)", 3, False),
        ("ScatterElements(`[4, 9]`, i, `[5, 5]`)", 3, True),
        ('ScatterElements<reduction="mul">(`[4, 9]`, i, `[-1, 5]`)', -2, False),
        ("NonZero(i)", -1, True),
    ],
)
def test_ranges(expression, bound, decided):
    text = f"""e = {expression}  f = Reshape(e, `[-1]`)  g = Concat<axis=0>(f, `[7]`)
               h = Gather(g, `0`)  y = Greater(h, `{bound}`)"""
    model = model_of(text, "int64 n, int64 m, int64[2] i")
    assert (left_after_folding(model) == []) == decided


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int64", "bool", "str"])
def test_moves_of_each_size_of_element(dtype):
    x = np.arange(24).reshape(2, 3, 4) % 5
    expressions = [
        "Transpose(x)",
        "Concat<axis=-2>(x, none, x)",
        "Expand(x, `[2, 1, 1, 1]`)",
        "Expand(x, `[0, 1, 1, 1]`)",
        "Gather<axis=2>(x, `[[-1, 0], [2, 2]]`)",
        "Gather(x, `[]`)",
        "GatherElements<axis=1>(x, `[[[2, -1], [0, 1]]]`)",
        "GatherND<batch_dims=1>(x, `[[[1], [-1]], [[0], [2]]]`)",
        "ScatterND(x, `[[-1], [0]]`, x)",
        "Compress<axis=1>(x, `[False, True]`)",
        "Compress(x, `[True, False, True]`)",
        "ReverseSequence<batch_axis=0, time_axis=1>(x, `[2, 3]`)",
        "ReverseSequence(x, `[2, 1, 2]`)",
        f"Slice(x, `[-1, 1]`, `[{MIN}, 3]`, `[2, -2]`, `[-2, 1]`)",
    ]
    x = x.astype(dtype).astype(object if dtype == "str" else dtype)
    assert_folds(expressions, x=x, none=x[:, :0])


def test_pads():
    amounts = [[0, 1, 2, 0], [2, 3, 1, 1], [-1, 0, 0, 2], [0, -1, -1, -2]]
    modes = ["constant", "reflect", "edge", "wrap"]
    expressions = [f'Pad<mode="{mode}">(x, `{pads}`)' for mode in modes for pads in amounts]
    expressions += ["Pad(x, `[-1, 2]`, `1.5`, `[-1]`)", 'Pad<mode="edge">(x, `[5, -1]`, , `[0]`)']
    expressions += ["Pad(none, `[1, 0, 1, 0]`, `2.0`)", "CenterCropPad(x, `[6, 1]`)"]
    assert_folds(expressions, 19, x=normal(3, 4), none=normal(0, 2))


def test_older_definitions():
    text = """y0 = Slice<starts=[1, -3], ends=[9, -1]>(x)
              y1 = Slice<starts=[1], ends=[2], axes=[1]>(x)
              y2 = Pad<pads=[1, 0, 0, 2], value=2.5>(x)
              y3, y4 = Split<axis=1, split=[1, 3]>(x)
              y5, y6 = Split<axis=1>(x)
              y7 = Scatter<axis=1>(x, `[[3], [0]]`, `[[7.0], [8.0]]`)
              y8 = OneHot(`[0, 2, 7]`, `3`, `[1.0, 2.0]`)
              y9 = Tile(x, `[2, 0]`)"""
    assert left_after_folding(model_of(text, opset=9, x=normal(3, 4))) == []


def test_generators_and_searches():
    expressions = [f"Trilu<upper={u}>(x, `{k}`)" for u in (0, 1) for k in (-9, -1, 0, 2, 9)]
    expressions += [f"EyeLike<k={k}, dtype=7>(x)" for k in (-9, -1, 0, 2, 9)]
    expressions += [
        "Range(`0.0`, `100.0`, `0.1`)",
        "Range(`5`, `1`, `1`)",
        "Range(`5`, `-4`, `-3`)",
    ]
    expressions += [f"Range(`{2**60}`, `{2**60 + 3}`, `1`)", "NonZero(`[[0.0, -0.0], [1.0, 0.0]]`)"]
    expressions += ["OneHot<axis=0>(`[[-1, 1], [5, -4]]`, `3`, `[4, 9]`)"]
    expressions += [
        f'ScatterElements<reduction="{how}">(`[4, 9]`, `[0, -2, 1]`, `[3, {MAX}, -1]`)'
        for how in ("add", "mul", "max", "min")
    ]
    assert_folds(expressions, x=normal(3, 4))


@pytest.mark.parametrize("attributes", ["sorted=0", "sorted=1", "axis=1, sorted=0", "axis=0"])
def test_unique(attributes):
    text = f"""y0, y1, y2, y3 = Unique<{attributes}>(`[[3, 1, 3, 0], [2, 2, 2, 5], [3, 1, 3, 0]]`)
               y4 = Unique(words)"""
    words = np.array(["b", "", "ab", "a", "b", "é"], object)
    assert left_after_folding(model_of(text, words=words)) == []


@pytest.mark.parametrize(
    "expression",
    [
        f"Slice(`[1, 2, 3]`, `[2]`, `[{MAX}]`, `[0]`, `[-1]`)",
        "ScatterElements(`[1, 2]`, `[0, 0]`, `[5, 6]`)",
        'Pad<mode="wrap">(`[1, 2, 3]`, `[-1, 2]`)',
        "NonZero(`3`)",
        "ReverseSequence(`[[1, 2], [3, 4]]`, `[2, 0]`)",
    ],
)
def test_disputed_results_are_left(expression):
    model = model_of(f"y = {expression}", opset=19)
    assert ops(rewrite(model, "fold-constants").model) == ops(model)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y = Transpose<perm=[0, 0]>(x)", "lists axis 0 twice"),
        ("y = Transpose<perm=[0]>(x)", "1 axes in its perm"),
        ("y = Concat<axis=0>(x, `[1.0]`)", "ranks differ"),
        ("y = Concat<axis=0>(x, `[[1.0]]`)", "differ: 3 and 1"),
        ("y, z = Split<axis=1>(x, `[1, 1]`)", "add up to 2, but the dim is 3"),
        ("y = Slice(x, `[0]`, `[1]`, `[0]`, `[0]`)", "a step of 0"),
        ("y = Slice(x, `[0]`, `[1, 1]`)", "2 ends for 1 axes"),
        ("y = Pad(x, `[1, 1]`)", "2 pads for 2 axes"),
        ("y = Pad(x, `[0, -2, 0, -2]`)", "negative dim"),
        ('y = Pad<mode="mirror">(x, `[0, 0, 0, 0]`)', "one of: constant"),
        ("y = Expand(x, `[2]`)", "cannot broadcast"),
        ("y = Gather<axis=1>(x, `3`)", "index 3, which is out of range"),
        ("y = GatherND(x, `[[0, 0, 0]]`)", "too many"),
        ("y = ScatterND(x, `[[0]]`, `[[1.0]]`)", "differ: 1 and 3"),
        ("y = Range(`0`, `1`, `0`)", "a delta of 0"),
        ("y = SpaceToDepth<blocksize=0>(x)", "must be positive"),
    ],
)
def test_contradictions_are_named(text, words):
    with pytest.raises(Refused, match=words):
        rewrite(model_of(text, "float[N, 3] x"), "infer-shapes")


@pytest.mark.parametrize("target", ["`[-1]`, s, `[2]`", "t, s, `[-1]`", "s, `[-1]`, `[2]`"])
def test_a_reshape_entry_that_may_be_0_has_a_formula(target):
    """At S = 0 the entry copies another dim of x."""
    text = f"target = Concat<axis=0>({target})  y = Reshape(x, target)"
    assert None not in symbolic(text, ", float[T,3,S,2] x", T=[1, 4])["y"]
