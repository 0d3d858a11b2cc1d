import itertools

import numpy as np
import onnx
import pytest
from support import (
    Refused,
    assert_listing,
    assert_unchanged,
    build,
    check,
    normal,
    ops,
    rewrite,
    run,
    sample,
)

PASS = "static-pads"


def ints(*values):
    return np.array(values, np.int64)


def shaped(*shapes):
    return [{"x": normal(*shape)} for shape in shapes]


def through_a_matrix(lines, shape="H,W", opset=17, inputs="", **weights):
    """Pads a matrix by the scalar `a` at the top and `b` on the right. They take PyTorch's way,
    from pairs that start at the last axis. `h` and `w` are the dims."""
    unsqueeze = "Unsqueeze({}, first)" if opset >= 13 else "Unsqueeze <axes = [0]> ({})"
    return build(
        f"""g (float[{shape}] x {inputs}) => (float[?,?] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 three = {{3}},
         int64[1] first = {{0}}, int64[1] back = {{-1}}, int64[1] far = {{-9}},
         int64[2] square = {{-1, 2}}> {{
            shape = Shape(x)
            h = Gather(shape, zero)
            w = Gather(shape, one)
            {lines}
            top = {unsqueeze.format("a")}
            right = {unsqueeze.format("b")}
            given = Concat <axis = 0> (first, right, top, first)
            pairs = Reshape(given, square)
            flipped = Slice(pairs, back, far, first, back)
            sides = Transpose(flipped)
            pads = Reshape(sides, back)
            y = Pad(x, pads)
        }}""",
        opset,
        **weights,
    )


def inside_a_matrix(formula, opset, shape="H,W"):
    """Computes the amounts `m` from `s`, the shape as a [1, 2] matrix, so no vector has them."""
    return build(
        f"""g (float[{shape}] x) => (float[?,?] y)
        <int64[2] row = {{1, 2}}, int64[1] flat = {{2}}, int64[2] swap = {{1, 0}},
         int64 one = {{1}}, int64 three = {{3}}, int64 four = {{4}}, int64[1,2] front = {{0, 1}},
         int64[1] all = {{4}}> {{
            shape = Shape(x)
            s = Reshape(shape, row)
            t = Gather <axis = 1> (s, swap)
            {formula}
            both = Concat <axis = 0> (front, m)
            pads = Reshape(both, all)
            y = Pad(x, pads)
        }}""",
        opset,
    )


def highest_rank_before_pad(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    ranks = {v.name: len(v.type.tensor_type.shape.dim) for v in [*graph.value_info, *graph.input]}
    producers = {name: node for node in graph.node for name in node.output}

    def highest(name):
        node = producers.get(name)
        sources = node.input if node and node.op_type != "Shape" else []
        return max([ranks.get(name, 0), *map(highest, sources)])

    return max(highest(node.input[1]) for node in graph.node if node.op_type == "Pad")


SIZES = shaped(*itertools.product([1, 2, 3, 4, 7, 12], repeat=2))


@pytest.mark.parametrize("opset", [11, 13, 18, 23])
def test_amounts_from_fixed_dims_become_a_constant(opset):
    model = through_a_matrix(
        "a = Div(w, two) none = Sub(h, h) c = Sub(w, three) b = Add(c, none)", "N,5", opset
    )
    assert_listing(check(model, PASS).model, "y = Pad(x, [2, 0, 0, 2])")


def test_a_pad_of_nothing_goes_and_an_output_keeps_its_name():
    model = build(
        "g (float[N,3] x) => (float[N,3] y) { h = Pad(x, p) r = Relu(h) y = Pad(r, p) }",
        p=ints(0, 0, 0, 0),
    )
    assert_listing(check(model, PASS).model, "y = Relu(x)")
    alone = through_a_matrix("a = Sub(h, h) b = Mul(w, zero)")
    assert_listing(check(alone, PASS).model, "y = Identity(x)")


def test_empty_inputs_at_the_end_go():
    model = build("g (float[2] x) => (float[4] y) { y = Pad(x, p) }", 18, p=ints(1, 1))
    assert_unchanged(model, PASS)
    model.graph.node[0].input.extend(["", ""])
    assert_listing(check(model, PASS).model, "y = Pad(x, [1, 1])")


def test_a_constant_node_stays_only_if_old_parsers_can_read_it():
    text = "g (float[2] x) => (float[5] y) { p = Constant <%s> () y = Pad(x, p) }"
    assert_unchanged(build(text % "value = int64[2] {1, 2}"), PASS)
    assert_listing(check(build(text % "value_ints = [1, 2]"), PASS).model, "y = Pad(x, [1, 2])")


def test_a_default_is_no_constant():
    model = build("g (float[2] x, int64[2] p = {0, 0}) => (float[?] y) { y = Pad(x, p) }")
    assert assert_unchanged(model, PASS).said("its pads vary")


def test_a_crop_is_a_slice():
    text = "g (float[N,5,6] x, float v) => (float[N,?,?] y) { y = Pad(x, p, v) }"
    assert_listing(
        check(build(text, p=ints(0, -1, 2, 0, 1, -3)), PASS).model,
        """y_Slice = Slice(x, [1, 0], [2147483647, -3], [1, 2])
        y = Pad(y_Slice, [0, 0, 2, 0, 1, 0], v)""",
    )
    assert ops(check(build(text, p=ints(0, -1, 0, 0, -1, -3)), PASS).model) == ["Slice"]


@pytest.mark.parametrize(("opset", "ir"), [(7, 3), (9, 4), (10, 5)])
def test_pads_as_an_attribute(opset, ir):
    text = "g (float[N,5] x) => (float[N,?] y) { y = Pad <pads = %s, value = 1.5> (x) }"
    assert ops(check(build(text % [0, -2, 0, 1], opset, ir), PASS).model) == ["Slice", "Pad"]
    assert ops(check(build(text % [0, 0, 0, 0], opset, ir), PASS).model) == ["Identity"]
    assert_unchanged(build(text % [0, 2, 0, 1], opset, ir), PASS)


def shifted(mode, length, before, after):
    text = f'g (float[2,{length}] x) => (float[2,?] y) {{ y = Pad <mode = "{mode}"> (x, p) }}'
    return build(text, 19, p=ints(0, before, 0, after))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("amounts", [(-2, 2), (1, -3), (-1, -2)])
@pytest.mark.parametrize("length", [5, "W"])
def test_a_crop_in_each_mode(mode, amounts, length):
    model = shifted(mode, length, *amounts)
    result = check(model, PASS, feeds=[sample(model, W=5), sample(model, W=8)])
    assert "Slice" in ops(result.model)
    copies = mode in ("reflect", "wrap") and max(amounts) > 0
    assert result.said("the crop leaves as many") == (copies and length == "W")
    assert result.said("as in ONNX Runtime") == (copies and mode == "wrap")


@pytest.mark.parametrize("length", [2, "W"])
@pytest.mark.parametrize("amounts", [(-3, 4), (4, -3)])
def test_a_crop_that_reaches_into_the_padding_comes_after_it(length, amounts):
    model = shifted("constant", length, *amounts)
    result = check(model, PASS, feeds=[sample(model, W=w) for w in (1, 3, 6)])
    assert ops(result.model) == ["Pad", "Slice"]


@pytest.mark.parametrize(("mode", "after"), [("reflect", 2), ("wrap", 3)])
def test_a_border_wider_than_the_crop_leaves_stays(mode, after):
    assert assert_unchanged(shifted(mode, 5, -3, after), PASS).said("leaves fewer elements")


def test_axes_become_pads_for_every_axis():
    text = "g (float[N,3,4] x) => (float[?,?,?] y) { y = Pad(x, p, , axes) }"
    model = build(text, 18, p=ints(1, 2, 3, 4), axes=ints(-1, 0))
    assert_listing(check(model, PASS).model, "y = Pad(x, [2, 0, 1, 4, 0, 3])")
    model = build(text, 18, p=ints(-1, 2, 3, 0), axes=ints(-1, 0))
    assert_listing(
        check(model, PASS).model,
        """y_Slice = Slice(x, [1], [2147483647], [2])
        y = Pad(y_Slice, [2, 0, 0, 0, 0, 3])""",
    )


def test_varying_amounts_are_spread_over_every_axis_too():
    model = build(
        "g (float[2,3,4] x, int64[4] p) => (float[?,?,?] y) { y = Pad(x, p, , axes) }",
        18,
        axes=ints(2, 0),
    )
    result = check(model, PASS, feeds=[{"x": normal(2, 3, 4), "p": ints(1, 2, -1, 4)}])
    assert_listing(
        result.model,
        """y_Concat = Concat(p, [0], axis=0)
        y_Gather = Gather(y_Concat, [1, 4, 0, 3, 4, 2])
        y = Pad(x, y_Gather)""",
    )


def test_axes_stay_where_the_rank_is_unknown_or_they_vary():
    model = build(
        """g (float[12] x, int64[R] shape) => (float[?,?] y)
        { h = Reshape(x, shape) y = Pad(h, p, , axes) }""",
        18,
        p=ints(-1, 2),
        axes=ints(-1),
    )
    result = check(model, PASS, feeds=[{"x": normal(12), "shape": ints(3, 4)}])
    assert ops(result.model) == ["Reshape", "Pad", "Slice"]
    text = "g (float[3,4] x, int64[1] axes) => (float[?,?] y) { y = Pad(x, p, , axes) }"
    assert assert_unchanged(build(text, 18, p=ints(-1, 2)), PASS).said("its axes vary")


def test_varying_amounts_reuse_the_vectors_that_hold_them():
    result = check(through_a_matrix("a = Div(h, two) b = Sub(w, h)"), PASS, feeds=SIZES[:6])
    assert_listing(
        result.model,
        """shape = Shape(x)
        h = Gather(shape, 0)
        w = Gather(shape, 1)
        a = Div(h, 2)
        b = Sub(w, h)
        top = Unsqueeze(a, [0])
        right = Unsqueeze(b, [0])
        y_Concat = Concat(top, [0, 0], right, axis=0)
        y = Pad(x, y_Concat)""",
    )
    assert result.said("computed varying pads without a 2-D tensor")


def test_amounts_from_data():
    model = through_a_matrix("a = Cast <to = 7> (n) b = Mul(a, a)", inputs=", float n")
    feeds = [{"x": normal(2, 3), "n": np.array(n, np.float32)} for n in (-1, 2.5)]
    assert highest_rank_before_pad(check(model, PASS, feeds=feeds).model) == 1


FORMULAS = {
    "dims": "m = Identity(t)",
    "product": "m = Mul(s, t)",
    "to a multiple": "n = Neg(s) m = Mod(n, four)",
    "remainder of a difference": "d = Sub(s, t) m = Mod(d, three)",
    "remainder of a small negative": "r = Mod(s, three) d = Sub(r, t) m = Mod(d, four)",
    "remainder by a dim": "d = Sub(three, s) m = Mod(d, t)",
    "half a difference": "d = Sub(t, s) m = Div(d, three)",
    "distance": "d = Sub(s, t) m = Abs(d)",
}


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("formula", FORMULAS)
def test_amounts_that_no_vector_holds_are_built(formula, opset):
    model = inside_a_matrix(FORMULAS[formula], opset)
    result = check(model, PASS, feeds=SIZES)
    assert highest_rank_before_pad(result.model) == 1
    assert "Mod" not in ops(result.model)


def test_the_floor_of_a_slightly_negative_number():
    model = inside_a_matrix(
        "a = Min(s, three) b = Min(t, four) d = Sub(a, b) m = Mod(d, three)", opset=13
    )
    assert highest_rank_before_pad(check(model, PASS, feeds=SIZES).model) == 1


def test_an_amount_that_equals_a_dim_is_read_from_that_shape():
    model = build(
        """g (float[H] x, float[W] z) => (float[?] y)
        <int64[2] row = {1, 1}, int64[1] flat = {2}> {
            sum = Add(x, z)
            shape = Shape(sum)
            s = Reshape(shape, row)
            both = Concat <axis = 0> (s, s)
            pads = Reshape(both, flat)
            y = Pad(x, pads)
        }"""
    )
    feeds = [sample(model, H=h, W=w) for h, w in [(1, 3), (3, 1), (1, 0), (2, 2)]]
    result = check(model, PASS, feeds=feeds)
    assert ops(result.model) == ["Add", "Shape", "Concat", "Pad"]


def test_an_amount_from_far_upstream():
    steps = " ".join(f"m{i + 1} = Transpose(m{i})" for i in range(200))
    model = build(
        f"""g (float[W] x) => (float[?] y) <int64[2] row = {{1, 2}}, int64[1] flat = {{2}}> {{
            found = NonZero(x) size = Shape(found) m0 = Reshape(size, row)
            {steps}
            pads = Reshape(m200, flat) y = Pad(x, pads)
        }}"""
    )
    assert ops(check(model, PASS).model) == ["NonZero", "Shape", "Concat", "Gather", "Pad"]


def test_a_chain_of_vectors_is_left_alone():
    model = build(
        """g (float[W] x) => (float[?] y) <int64[1] four = {4}> {
            w = Shape(x) extra = Mod(w, four) pads = Concat <axis = 0> (extra, w) y = Pad(x, pads)
        }"""
    )
    assert assert_unchanged(model, PASS).said("1-D tensors only")


def test_amounts_that_arrive_as_a_matrix_stay():
    model = build(
        """g (float[2,3] x, int64[2,2] pairs) => (float[?,?] y) <int64[1] flat = {4}> {
            sides = Transpose(pairs) pads = Reshape(sides, flat) y = Pad(x, pads)
        }"""
    )
    assert assert_unchanged(model, PASS).said("cannot be computed without a 2-D tensor")


def test_require():
    lines = "a = Div(h, two) none = Mul(w, zero) b = Add(one, none)"
    with pytest.raises(Refused, match=r"Pad.*one is floor\(H/2\).*set-input-shapes"):
        rewrite(through_a_matrix(lines), "static-pads: {require: true}")
    result = check(through_a_matrix(lines, "4,W"), "static-pads: {require: true}")
    assert_listing(result.model, "y = Pad(x, [2, 0, 0, 1])")


def test_in_a_loop_with_amounts_from_outside_and_from_the_iteration():
    model = build(
        """g (float[W] x) => (float[?] y)
        <int64 trips = {3}, bool yes = {1}, int64[2] cell = {1, 1}, int64[1] flat = {2}> {
            w = Shape(x)
            outer = Reshape(w, cell)
            y = Loop(trips, yes, x) <body = body (int64 i, bool go, float[?] h)
                                             => (bool more, float[?] next) {
                more = Identity(go)
                inner = Reshape(i, cell)
                both = Concat <axis = 1> (inner, outer)
                pads = Reshape(both, flat)
                next = Pad(h, pads)
            }>
        }"""
    )
    result = check(model, PASS)
    assert "Reshape" not in ops(result.model)
    assert run(result.model, {"x": normal(2)})[0].shape == (11,)
