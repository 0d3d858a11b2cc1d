"""extract and store-weights."""

import numpy as np
import onnx
import pytest
from support import Refused, assert_close, build, command, dims, normal, ops, rewrite, run, sample

SKIP = """g (float[N,4] x, float[N,4] z) => (float[N,4] y, float[N,4] other) {
    [first] a = MatMul(x, w)
    b = Relu(a)
    c = Tanh(b)
    y = Add(c, a)
    other = Neg(z)
}"""


def skip(**options):
    return build(SKIP, w=normal(4, 4), **options)


def inner(model, feeds, *names):
    """The original's tensors of those names."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return run(probe, feeds)


def edges(values):
    return {value.name: dims(value) for value in values}


def extract(model, options, feeds=None):
    """The part must be valid, agree with the original's tensors, and be a fixed point."""
    part = rewrite(model, f"extract: {options}").model
    onnx.checker.check_model(part, full_check=True)
    feeds = feeds or sample(model)
    inputs = list(sample(part))
    given = dict(zip(inputs, inner(model, feeds, *inputs), strict=True)) if inputs else {}
    assert_close(run(part, given), inner(model, feeds, *edges(part.graph.output)))
    assert rewrite(part, f"extract: {options}").model == part
    return part


def test_new_edges_keep_their_names_and_get_proven_types():
    part = extract(skip(), "{inputs: [a], outputs: [c, b]}")
    assert ops(part) == ["Relu", "Tanh"]
    assert edges(part.graph.input) == {"a": ["N", 4]}
    assert list(edges(part.graph.output).items()) == [("c", ["N", 4]), ("b", ["N", 4])]
    assert not part.graph.initializer


def test_edges_that_are_left_out_are_the_models():
    assert list(edges(extract(skip(), "{outputs: b}").graph.input)) == ["x"]
    part = extract(skip(), "{inputs: [z, a]}")
    assert list(edges(part.graph.input)) == ["z", "a"]
    assert list(edges(part.graph.output)) == ["y", "other"]


def test_ir_version_3():
    model = skip(opset=8, ir=3)
    model.graph.input.append(onnx.helper.make_tensor_value_info("w", 1, [4, 4]))
    assert list(edges(extract(model, "{outputs: b}").graph.input)) == ["x", "w"]
    assert list(edges(extract(model, "{inputs: b, outputs: c}").graph.input)) == ["b"]


def test_a_weight_and_one_output_of_a_split_can_be_inputs():
    model = build(
        """g (float[2,4] x) => (float[2,2] y) {
            a, b = Split<axis=1>(x) s = Add(a, b) y = Mul(s, w)
        }""",
        w=normal(2, 2),
    )
    part = extract(model, "{inputs: [x, b, w]}")
    assert ops(part) == ["Split", "Add", "Mul"]
    assert not part.graph.initializer


def test_a_proven_shape_does_not_need_its_source():
    model = build(
        """g (float[2,4] x) => (float[2,4] y) {
            s = Shape(x) a = Flatten<axis=0>(x) y = Reshape(a, s)
        }"""
    )
    assert ops(extract(model, "{inputs: a, outputs: [y, s]}")) == ["Reshape"]


def test_sizes_that_followed_from_a_cut_shape_are_opened():
    model = build("g (float[2,4] x) => (float[2,4] y) { s = Shape(x) y = Reshape(x, s) }")
    part = extract(model, "{inputs: [x, s]}")
    assert edges(part.graph.output) == {"y": [None, None]}


def test_what_a_branch_captures_is_needed():
    model = build("""g (float[2] x, bool c) => (float[2] y) {
        a = Neg(x)
        y = If(c) <then_branch = t () => (float[2] p) { p = Relu(a) },
                   else_branch = e () => (float[2] q) { q = Abs(a) }>
    }""")
    assert ops(extract(model, "{inputs: [a, c]}")) == ["If", "Relu", "Abs"]
    with pytest.raises(Refused, match='also need "a"'):
        rewrite(model, "extract: {inputs: c}")
    with pytest.raises(Refused, match='"p" lies inside If'):
        rewrite(model, "extract: {outputs: p}")


def test_the_recipe_declares_what_an_unknown_operator_hides():
    model = build("g (float[2] x) => (float[2] y) { a = my.Op(x) y = Relu(a) }", domains=["my"])
    with pytest.raises(Refused, match='element type of "a" cannot be proven'):
        rewrite(model, "extract: {inputs: a}")
    part = rewrite(model, "extract: {inputs: a, types: {a: float32}, shapes: {a: [2]}}").model
    assert [opset.domain for opset in part.opset_import] == [""]
    assert_close(run(part, {"a": np.float32([-1, 2])}), [np.float32([0, 2])])


@pytest.mark.parametrize(
    "options, message",
    [
        ("{inputs: c, outputs: y}", 'also need "a", which'),
        ("{inputs: c}", 'also need "z" and "a", which'),
        ("{outputs: othr}", 'no tensor "othr". Did you mean "other", '),
        ("{outputs: first}", 'is a node, not a tensor. Did you mean its output "a"'),
        ("{inputs: [x, z], shapes: {x: [N, 5]}}", 'after this edit MatMul "first"'),
    ],
)
def test_refusals(options, message):
    with pytest.raises(Refused, match=message):
        rewrite(skip(), f"extract: {options}")


def test_weights_move_out_and_back(tmp_path):
    model = build(
        "g (float[2,32] x) => (float[2,32] y) { a = MatMul(x, w) y = Add(a, b) }",
        w=normal(32, 32),
        b=normal(32),
    )
    source, outside, inside = (
        tmp_path / name for name in ("in.onnx", "outside.onnx", "inside.onnx")
    )
    onnx.save(model, source)

    def store(path, target, external):
        done = command(
            "run", path, "-o", target, "--pass", f"store-weights: {{external: {external}}}"
        )
        assert done.returncode == 0, done.stderr
        assert_close(run(onnx.load(target), sample(model)), run(model, sample(model)), 0)
        return [
            bool(t.external_data)
            for t in onnx.load(target, load_external_data=False).graph.initializer
        ]

    assert store(source, outside, True) == [True, False]
    before = outside.read_bytes()
    assert store(outside, outside, True) == [True, False]
    assert outside.read_bytes() == before
    assert store(outside, inside, False) == [False, False]
    assert [path.match("outside.onnx.*.data") for path in tmp_path.glob("*.data")] == [True]
