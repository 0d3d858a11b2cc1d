"""If, Loop, Scan, sequences and optionals, judged by ONNX Runtime."""

import numpy as np
import pytest
from op_cases import inferred_shapes, left_after_folding, model_of
from support import Refused, normal, ops, rewrite

INPUTS = "float[N, 3] x, float[S] a, bool flag"
SIZES = {"N": [1, 2], "S": [0, 1, 3]}


def shapes_of(text, **sizes):
    model = model_of("s = Size(a)\n" + text, INPUTS)
    for flag in (False, True):
        shapes = inferred_shapes(model, {"flag": np.array(flag)}, **(SIZES | sizes))
    return list(shapes.values())


def branches(then, otherwise):
    return f"""<then_branch = t () => (p) {{ {then} }},
                else_branch = e () => (q) {{ {otherwise} }}>"""


def body(nodes, carried="v", outputs="w", condition="Identity(c)"):
    return (
        f"<body = b (int64 i, bool c, {carried}) => (d, {outputs}) {{ {nodes} d = {condition} }}>"
    )


def test_if_joins_its_branches():
    grown = branches("p = Identity(x)", "q = Concat<axis=1>(x, x)")
    ranks = branches("p = Identity(x)", "q = Identity(a)")
    lists = branches("p = Shape(x)", "r = Shape<end=1>(x)  q = Concat<axis=0>(r, `[5]`)")
    text = f"""y0 = If(flag) {grown}  y1 = If(`False`) {grown}  y2 = If(flag) {ranks}
               n = If(flag) {lists}  y3 = ConstantOfShape(n)"""
    assert shapes_of(text) == [["N", None], ["N", 6], None, ["N", None]]


def test_loop_keeps_the_dims_that_no_iteration_changes():
    text = f"""y0 = Loop(s, `True`, x) {body("w = Add(v, x)")}
               y1 = Loop(s, `True`, x) {body("w = Concat<axis=1>(v, x)")}
               y2 = Loop(s, `True`, x) {body("w = Transpose(v)")}
               y3 = Loop(`0`, `True`, x) {body("w = Transpose(v)")}
               y4 = Loop(s, flag, x) {body("w = Unsqueeze(v, `[0]`)")}
               y5 = Loop(`2`, `True`, x) {body("w = Identity(a)")}"""
    assert shapes_of(text) == [["N", 3], ["N", None], [None, None], ["N", 3], None, ["S"]]


@pytest.mark.parametrize("count", [3, 8])
def test_a_change_reaches_each_carried_value_in_turn(count):
    inputs, outputs = (", ".join(f"{name}{i}" for i in range(count)) for name in "vw")
    shift = "w0 = Concat<axis=0>(v0, x) " + " ".join(
        f"w{i + 1} = Identity(v{i})" for i in range(count - 1)
    )
    results = outputs.replace("w", "y")
    text = f"{results} = Loop(s, `True`{', x' * count}) {body(shift, inputs, outputs)}"
    assert shapes_of(text, S=[0, 2, 9])[-1] in ([None, 3], None)


def test_scan_outputs_of_a_loop():
    def loop(name, limit, start, **condition):
        nodes = body("w = Identity(v)  z = Neg(x)", outputs="w, z", **condition)
        return f"last{name}, {name} = Loop({limit}, {start}, x) {nodes}\n"

    text = "more = Add(s, `1`)" + loop("y0", "more", "`True`") + loop("y1", "s", "`True`")
    text += loop("y2", "`4`", "flag") + loop("y3", "`4`", "`True`", condition="Less(i, s)")
    text += loop("y4", "`4`", "")
    expected = [["S + 1", "N", 3], ["S", None, 3], [None, None, 3], [None, "N", 3], [4, "N", 3]]
    assert shapes_of(text) == expected


def test_a_body_is_not_folded_for_its_first_iteration():
    nodes = body("n = Size(v)  t = Add(n, i)  u = Reshape(t, `[1]`)  w = Concat<axis=0>(v, u)")
    model = model_of(f"s = Size(a)  y = Loop(s, `True`, `[1]`) {nodes}", "float[S] a")
    assert "Size" in left_after_folding(model)[1:]


def test_the_iteration_number_has_a_range():
    nodes = body("small = Less(i, `3`)  w = Where(small, v, x)")
    for trips, decided in ((3, True), (4, False)):
        model = model_of(f"y = Loop(`{trips}`, `True`, x) {nodes}", "float[2] x")
        assert ("Less" not in left_after_folding(model)) == decided


def test_constant_loops_fold():
    counting = body("w = Add(v, i)  z = Mul(w, w)", outputs="w, z", condition="Less(w, `20`)")
    text = f"""y0, y1 = Loop(`4`, `True`, `1`) {counting}
               y2, y3 = Loop("", `True`, `1`) {counting}
               y4 = Loop(`-1`, `True`, `[1.0]`) {body("w = Neg(v)")}
               y5 = Loop(`3`, `True`, `[1.0]`) {body("w = Concat<axis=0>(v, v)")}"""
    assert left_after_folding(model_of(text)) == []


@pytest.mark.parametrize(("declared", "left"), [("float[2] z", []), ("z", ["Loop"])])
def test_scan_outputs_of_no_iteration(declared, left):
    nodes = body("w = Transpose(v)  z = Neg(v)", outputs=f"w, {declared}")
    model = model_of(f"last, y = Loop(`0`, `True`, `[1.0, 2.0]`) {nodes}")
    assert left_after_folding(model)[:1] == left


def test_an_endless_loop_is_left():
    model = model_of(f"""y = Loop("", `True`, `1`) {body("w = Add(v, i)")}""")
    assert rewrite(model, "fold-constants").model.graph.node[0].op_type == "Loop"


def test_deeply_nested_loops_are_analysed():
    nodes = "w0 = Concat<axis=0>(v0, v0)"
    for level in range(20):
        inner = f"(int64 i{level}, bool c{level}, v{level}) => (d{level}, w{level})"
        nodes = f"""w{level + 1} = Loop(`1`, `True`, v{level + 1})
                    <body = b {inner} {{ {nodes} d{level} = Identity(c{level}) }}>"""
    model = model_of(nodes + " y = Identity(w20)", "float[2] v20")
    assert rewrite(model, "infer-shapes").model.graph.output[0].type.tensor_type.elem_type == 1


SCAN = """Scan(state, x, x) <num_scan_inputs = 2, scan_input_axes = [1, -1],
    scan_input_directions = [0, 1], scan_output_axes = [-1, 0], scan_output_directions = [1, 0],
    body = b (v, p, q) => (w, r, t) { w = Add(v, p)  r = Mul(w, q)  t = Neg(q) }>"""


def test_scan():
    text = f"state = ReduceSum<keepdims=0>(x, `[1]`)  y0, y1, y2 = {SCAN}"
    assert shapes_of(text) == [["N"], ["N", 3], [3, "N"]]
    assert left_after_folding(model_of(text, x=normal(2, 3))) == []


def test_scan_with_a_batch_axis():
    text = """y0, y1 = Scan("", state, x) <num_scan_inputs = 1, directions = [1],
              body = b (float[2] v, float[2] p) => (w, r) { w = Add(v, p)  r = Neg(w) }>"""
    model = model_of(text, "float[N, 2] state, float[N, S, 2] x", 8)
    assert inferred_shapes(model, N=[1, 3], S=[1, 4]) == {"y0": ["N", 2], "y1": ["N", "S", 2]}
    assert left_after_folding(model_of(text, "", 8, state=normal(3, 2), x=normal(3, 4, 2))) == []


def test_shapes_in_sequences():
    text = """two = SequenceConstruct(x, x)  wide = Concat<axis=1>(x, x)
              three = SequenceInsert(two, wide, `-1`)  rest = SequenceErase(three, `0`)
              y0 = SequenceAt(rest, `0`)
              y1 = ConcatFromSequence<axis=1>(three)
              at = Cast<to=7>(flag)  y2 = SequenceAt(three, at)
              rows = SplitToSequence<keepdims=0>(x)
              y3 = ConcatFromSequence<axis=-1, new_axis=1>(rows)
              pairs = SplitToSequence<axis=1>(x, `2`)  y4 = SequenceAt(pairs, `-1`)
              mapped = SequenceMap(rows, a) <body = b (float[3] p, float[S] q) => (float[?] r) {
                  r = Concat<axis=0>(p, q)
              }>
              y5 = ConcatFromSequence<axis=0, new_axis=1>(mapped)
              some = Optional(x)  y6 = OptionalGetElement(some)"""
    expected = [["N", 6], ["N", 12], ["N", None], [3, "N"], ["N", 1], ["N", "S + 3"], ["N", 3]]
    assert shapes_of(text) == expected


def test_items_of_a_sequence_are_not_taken_to_be_alike():
    text = """both = SequenceConstruct(a, b)  i = Cast<to=7>(flag)  k = Sub(`1`, i)
              p = SequenceAt(both, i)  q = SequenceAt(both, k)
              m = Size(p)  n = Size(q)  y = Equal(m, n)"""
    model = model_of(text, "float[2] a, float[3] b, bool flag")
    assert "Equal" in ops(rewrite(model, "fold-constants").model)


def test_a_loop_that_collects_items():
    longer = body("e = Reshape(i, `[1]`)  z = ConstantOfShape(e)  w = SequenceInsert(v, z)")
    text = f"""none = SequenceEmpty()  n = Add(s, `1`)
               same = Loop(n, `True`, none) {body("w = SequenceInsert(v, x)")}
               y0 = ConcatFromSequence<axis=0, new_axis=1>(same)
               growing = Loop(n, `True`, none) {longer}
               y1 = ConcatFromSequence<axis=0>(growing)"""
    assert shapes_of(text) == [[None, "N", 3], [None]]


def test_constant_sequences_fold():
    text = """parts = SplitToSequence<axis=1>(x, `[700, 0, 300]`)
              swapped = SequenceErase(parts, `0`)  first = SequenceAt(parts, `0`)
              all = SequenceInsert(swapped, first)
              twice = SequenceMap(all)
                  <body = b (float[2, ?] p) => (float[2, ?] r) { r = Add(p, p) }>
              y0 = ConcatFromSequence<axis=1>(twice)
              y1 = SequenceLength(swapped)
              some = Optional(x)  y2 = OptionalHasElement(some)"""
    assert left_after_folding(model_of(text, x=normal(2, 1000))) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"y, z = If(flag) {branches('p = Neg(x)', 'q = Neg(x)')}", "1 outputs, where it needs 2"),
        (f"y = Loop(`1`, flag, x, x) {body('w = Neg(v)')}", "3 inputs, where it needs 4"),
        (f"y = Loop(`1`, flag, x) {body('w = Shape(v)')}", "its body gives INT64"),
        ("y = Scan(x) <num_scan_inputs = 2, body = b (p) => (q) { q = Neg(p) }>", "cannot scan 2"),
        ("one = SequenceConstruct(x)  y = SequenceAt(one, `1`)", "outside a sequence of length 1"),
        ("one = SequenceConstruct(x)  y = SequenceInsert(one, `1`)", "cannot insert INT64"),
    ],
)
def test_contradictions_are_named(text, words):
    with pytest.raises(Refused, match=words):
        rewrite(model_of(text, INPUTS), "infer-shapes")
