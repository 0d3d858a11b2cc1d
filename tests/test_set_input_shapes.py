import onnx
import pytest
from support import (
    Refused,
    assert_close,
    assert_unchanged,
    build,
    check,
    dims,
    normal,
    ops,
    rewrite,
    run,
    sample,
)


def declared(graph):
    return {v.name: dims(v) for v in [*graph.input, *graph.value_info, *graph.output]}


def set_shapes(model, shapes):
    """The new declarations, once the result has run at them as the model does."""
    entry = f"set-input-shapes: {shapes}"
    result = rewrite(model, entry).model
    onnx.checker.check_model(result, full_check=True)
    assert ops(result) == ops(model)
    assert_unchanged(result, entry)
    feeds = sample(result)
    for value, array in zip(result.graph.output, run(result, feeds), strict=True):
        pairs = zip(dims(value), array.shape, strict=True)
        assert all(d == n for d, n in pairs if isinstance(d, int))
    return declared(result.graph)


HALVE = """g (float[%s] x) => (float[%s] y) <float[%s] h, float[3] scales = {1, 1, 0.5}> {
    h = Relu(x)
    y = Resize(h, , scales)
}"""
DYNAMIC = build(HALVE % ("N,3,W", "N,3,half", "N,3,W"))
FIXED = build(HALVE % ("1,3,8", "1,3,4", "1,3,8"))
PAIR = build("g (float[N,T] a, float[N,T] b, float[T] c) => (float[N,T] y) { y = Sum(a, b, c) }")


@pytest.mark.parametrize("model", [DYNAMIC, FIXED])
def test_sizes_reach_every_declaration(model):
    assert set_shapes(model, "{x: [2, 3, 11]}") == {
        "x": [2, 3, 11],
        "h": [2, 3, 11],
        "y": [2, 3, 5],
    }


def test_the_answers_stay():
    result = check(DYNAMIC, "set-input-shapes: {x: [2, 3, 6]}", feeds=[{"x": normal(2, 3, 6)}])
    assert not result.said("assumed")


def test_sizes_become_names():
    shapes = set_shapes(FIXED, "{x: [B, 3, W]}")
    assert shapes == {"x": ["B", 3, "W"], "h": ["B", 3, "W"], "y": ["B", 3, "floor(W/2)"]}
    result = rewrite(FIXED, "set-input-shapes: {x: [B, 3, W]}", "set-input-shapes: {x: [B, 3, L]}")
    assert dims(result.model.graph.output[0]) == ["B", 3, "floor(L/2)"]


def test_minus_one_leaves_a_dim_open():
    assert set_shapes(DYNAMIC, "{x: [-1, 3, 8]}")["y"] == ["N", 3, 4]
    assert set_shapes(FIXED, "{x: [-1, 3, 8]}")["y"] == [None, 3, 4]


def test_other_inputs_follow_a_name():
    assert set_shapes(PAIR, "{a: [2, L]}") == {
        "a": [2, "L"],
        "b": [2, "L"],
        "c": ["L"],
        "y": [2, "L"],
    }
    assert set_shapes(PAIR, "{a: [T, N]}")["b"] == ["T", "N"]


def test_placeholders_do_not_follow():
    model = build("g (float[A] a, float[A] b) => (float[?] y) { y = Concat <axis = 0> (a, b) }")
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "?"
    assert set_shapes(model, "{a: [3]}")["b"] == ["?"]


def test_an_input_of_unknown_rank_takes_any():
    model = build("g (float[] x) => (float[] y) { y = Relu(x) }")
    assert set_shapes(model, "{x: [2, 3]}") == {"x": [2, 3], "y": [2, 3]}


def test_declarations_in_subgraphs():
    model = build(
        """g (float[4,3] x, float[3] start) => (float[3] last, float[4,3] y) {
            last, y = Scan(start, x) <num_scan_inputs = 1, body = body (float[3] s, float[3] row)
                                                            => (float[3] next, float[3] out) {
                next = Add(s, row)
                out = Neg(next)
            }>
        }"""
    )
    assert set_shapes(model, "{x: [2, 5], start: [5]}")["y"] == [2, 5]
    result = rewrite(model, "set-input-shapes: {x: [2, 5], start: [5]}").model
    assert list(declared(result.graph.node[0].attribute[1].g).values()) == [[5]] * 4


def behind_unknown(shape):
    return build(
        f"""g (float[{shape}] x, float[7] other) => (float[{shape}] y, int64[2] size, float[7] z)
        <float[{shape}] h> {{
            h = vendor.Mystery(x)
            y = Relu(h)
            size = Shape(y)
            z = vendor.Mystery(other)
        }}""",
        domains=["vendor"],
    )


def test_sizes_behind_an_unknown_operator_are_struck_out():
    result = rewrite(behind_unknown("1,8"), "set-input-shapes: {x: [1, 6]}", "fold-constants").model
    assert "Shape" in ops(result)
    shapes = declared(result.graph)
    assert (shapes["h"], shapes["y"], shapes["z"]) == ([None, None], [None, None], [7])


def test_names_behind_an_unknown_operator_follow():
    result = rewrite(behind_unknown("N,8"), "set-input-shapes: {x: [4, 8]}").model
    assert declared(result.graph)["h"] == declared(result.graph)["y"] == [4, 8]


def test_a_new_name_does_not_capture_one_behind_an_unknown_operator():
    model = build("g (float[N] x) => (float[K] y) { y = vendor.Mystery(x) }", domains=["vendor"])
    assert dims(rewrite(model, "set-input-shapes: {x: [K]}").model.graph.output[0]) == [None]


def test_later_passes_see_the_new_sizes():
    model = build("g (float[N,2] x) => (int64[2] y) { y = Shape(x) }")
    result = rewrite(model, "infer-shapes", "set-input-shapes: {x: [5, 2]}", "fold-constants").model
    assert ops(result) == []
    assert_close(run(result, {"x": normal(5, 2)}), run(model, {"x": normal(5, 2)}))


BAKED = build(
    """g (float[1,2,3] image, float[6] bias = {1, 2, 3, 4, 5, 6}) => (float[1,6] y)
    <int64[2] target = {1, 6}> { [flat] h = Reshape(image, target) y = Add(h, bias) }"""
)


@pytest.mark.parametrize(
    ("model", "shapes", "words"),
    [
        (BAKED, "{imgae: [1, 2, 3]}", 'no input "imgae". Did you mean "image"'),
        (BAKED, "{h: [1, 6]}", 'no input "h"'),
        (BAKED, "{image: [2, 3]}", r"has 3 dims, \[1, 2, 3\], but 2 were given"),
        (BAKED, "{image: [4, 2, 3]}", 'Reshape "flat".*"target".*dynamic-batch'),
        (PAIR, "{a: [2, 3], b: [2, 3], c: [4]}", "Sum.*every run"),
        (BAKED, "{image: [1, 2, 3000000000]}", "past the limit"),
        (BAKED, "{bias: [1]}", "has a default"),
        (PAIR, "{a: [2, 3], b: [2, 1]}", '"T" was given two.*input "c"'),
        (
            build("g (seq(float[2]) s) => (int64 n) { n = SequenceLength(s) }"),
            "{s: [2]}",
            "not a tensor",
        ),
    ],
)
def test_refusals(model, shapes, words):
    with pytest.raises(Refused, match=words):
        rewrite(model, f"set-input-shapes: {shapes}")
