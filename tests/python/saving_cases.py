"""Saving refuses what an edit made invalid, and nothing else."""

import numpy as np
import onnx
import onnxruntime as ort
import onnxsurgeon as osg
import pytest
from support import build, normal

MODEL = """g (float[N, 4] x, float[4] d, bool c) => (float[N, 4] y) <float[N, 4] a> {
    a = Add(x, w)
    b = LeakyRelu(a)
    f = local.F(b)
    y = If(c) <then_branch = t () => (float[N, 4] p) { p = Mul(f, k) },
               else_branch = e () => (float[N, 4] q) { q = Sub(f, d) }>
}
<domain: "local", opset_import: ["": 17]>
F (u) => (v) { h = Constant<value = float {2}>() s = Mul(u, h) v = Elu(s) }"""


def sound():
    return build(MODEL, domains=["local"], w=normal(4), k=normal(4), d=normal(4))


def return_from(graph, op, **attributes):
    graph.set_output(0, graph.add_node(op, graph.outputs[:1], attributes).output())


def branch(model, name="then"):
    return model.graph.nodes[-1].attributes[f"{name}_branch"]


def odd(model):
    return model.graph.add_input("odd", np.float32, [3])


def add_to_ml(model, op):
    model.set_opset("ai.onnx.ml", 3)
    model.graph.add_node(op, model.graph.inputs[:1], domain="ai.onnx.ml")


def set_attribute(node, name, value):
    node.attributes[name] = value


EDITS = {
    "must be a float": lambda m: set_attribute(m.graph.nodes[1], "alpha", 1),
    "does not take": lambda m: set_attribute(m.graph.nodes[1], "beta", 1.0),
    "mixes FLOAT and DOUBLE": lambda m: m.graph.value("w").set_tensor(np.ones(4)),
    "lacks its input": lambda m: m.graph.nodes[0].set_input(1, None),
    "fail in every run": lambda m: m.graph.value("w").set_tensor(normal(3)),
    "but is INT64": lambda m: return_from(m.graph, "ArgMax"),
    "but is FLOAT": lambda m: m.graph.outputs[0].declare(np.float32, ["N", 5]),
    "than its initializer": lambda m: m.graph.value("d").set_tensor(normal(1, 4)),
    "has no shape": lambda m: m.graph.add_input("z", np.float32, None),
    "set-opset": lambda m: return_from(m.graph, "Gelu"),
    "its own domain": lambda m: return_from(m.graph, "Mish_TRT"),
    "still of opset 17": lambda m: m.set_opset("", 13),
    "different types": lambda m: return_from(branch(m), "Cast", to=7),
    "Mul.*correct the node": lambda m: m.graph.value("k").set_tensor(normal(3)),
    "Elu.*must be a float": lambda m: set_attribute(m.functions[0].nodes[2], "alpha", 1),
    "Mul.*mixes": lambda m: set_attribute(m.functions[0].nodes[0], "value", np.ones(1)),
    "Cast.*correct": lambda m: return_from(m.functions[0], "Cast", to=99),
    "outputs of its function": lambda m: m.functions[0].add_output(m.functions[0].value("s")),
    "Sub.*within If.*infer-shapes": lambda m: branch(m, "else").nodes[0].set_input(1, odd(m)),
    "not an operator of ai.onnx.ml": lambda m: add_to_ml(m, "Relu"),
    "neither an input nor": lambda m: branch(m).add_node("Optional", []),
    "scalar as its ratio": lambda m: m.graph.add_node("Dropout", m.graph.inputs[:2]),
    "rank 1 for its input shape": lambda m: m.graph.add_node(
        "Expand", [m.graph.inputs[0], m.graph.add_initializer(np.int64(4))]
    ),
}


@pytest.mark.parametrize("words", EDITS)
def test_an_edit_that_makes_the_model_invalid_is_refused(words, tmp_path):
    model = osg.load(sound())
    EDITS[words](model)
    with pytest.raises(osg.ModelError, match=words):
        model.to_bytes()
    with pytest.raises(osg.ModelError, match=words):
        model.save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


LOCAL = '<domain: "local", opset_import: ["": 17]>'
TWO_CALLS = f"""g (float[2] x, float[4] z) => (float[2] y, float[4] u) {{
    s = SequenceConstruct(x) y = local.F<k = 0.5>(x, x) u = local.F<k = 0.5>(z, z) }}
    {LOCAL} F <k> (a, b) => (c) {{ m = Mul(a, b) c = Elu<alpha: float = @k>(m) }}"""
CHOICE = """y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) },
    else_branch = e () => (float[2] q) { q = Abs(x) }>"""
BRANCHES = f"g (bool c, float[2] x) => (float[2] y) {{ {CHOICE} }}"
CALLED_BRANCHES = f"""g (bool c, float[2] x) => (float[2] y) {{ y = local.F(c, x) }}
    {LOCAL} F (c, x) => (y) {{ {CHOICE} }}"""
LOOP = """g (int64 n, float[2] x) => (float[2] y) { y = Loop(n, , x)
    <body = t (int64 i, bool c, float[2] s) => (bool d, float[2] p) { d = Identity(c) p = Neg(s) }>
    }"""
SCAN = """g (float[2] x, float[3, 2] z) => (int64 y) { r = Scan(x, z)
    <num_scan_inputs = 1, body = t (float[2] s, float[2] e) => (float[2] p) { p = Add(s, e) }>
    y = Size(r) }"""
MAP = """g (seq(float[2]) x) => (int64 y) {
    m = SequenceMap(x) <body = t (float[2] e) => (float[2] p) { p = Neg(e) }> y = SequenceLength(m)
    }"""
AXES = """g (float[2, 4] x) => (float[2, 2] y, float[2, 2] b) {
    a, b = Split<axis = 1>(x) y = Flatten<axis = -1>(a) }"""


def inner(graph):
    return next(node.graph for node in graph.walk() if node.graph != graph)


def rewire_second_call(model, name):
    model.graph.nodes[2].set_input(1, model.graph.value(name) if name else None)


def lengthen_a_branch(model):
    model.set_opset("", 9)
    return_from(inner(model.graph), "Flatten")


def fail_on_a_declared_shape(model):
    body = inner(model.graph)
    body.set_output(0, body.add_node("Flatten", [body.inputs[1]]).output())


def edit_a_function_after_inference(model):
    assert model.graph.outputs[0].inferred.shape == (2,)
    return_from(model.functions[0], "Shape")


INNER_EDITS = {
    "cannot take a sequence": (TWO_CALLS, lambda m: rewire_second_call(m, "s")),
    "Mul.*within F.*broadcast": (TWO_CALLS, lambda m: rewire_second_call(m, "x")),
    "lacks its input B": (TWO_CALLS, lambda m: rewire_second_call(m, None)),
    "Elu.*must be a float": (TWO_CALLS, lambda m: set_attribute(m.graph.nodes[2], "k", 1)),
    "but is INT64": (TWO_CALLS, edit_a_function_after_inference),
    "with 1 inputs": (
        CALLED_BRANCHES,
        lambda m: inner(m.functions[0]).add_input("i", np.float32, []),
    ),
    "different types": (
        CALLED_BRANCHES,
        lambda m: return_from(inner(m.functions[0]), "Cast", to=7),
    ),
    "different shapes": (BRANCHES, lengthen_a_branch),
    "Flatten.*within Loop": (LOOP, fail_on_a_declared_shape),
    "as its condition": (
        LOOP,
        lambda m: m.graph.nodes[0].set_input(1, m.graph.add_input("go", np.bool_, [3])),
    ),
    "shape of a state": (SCAN, lambda m: return_from(inner(m.graph), "Flatten")),
    "is no tensor": (MAP, lambda m: return_from(inner(m.graph), "SequenceConstruct")),
    "neither split nor num_outputs": (AXES, lambda m: m.set_opset("", 18)),
    "negative axis": (AXES, lambda m: m.set_opset("", 9)),
}


@pytest.mark.parametrize("words", INNER_EDITS)
def test_what_onnx_infers_in_calls_and_subgraphs_is_refused(words):
    text, edit = INNER_EDITS[words]
    model = osg.load(build(text, domains=["local"]))
    model.metadata["k"] = "v"
    onnx.checker.check_model(model.to_bytes(), full_check=True)
    edit(model)
    with pytest.raises(osg.ModelError, match=words):
        model.to_bytes()


def test_a_pass_sees_an_edit_in_a_function():
    text = f"""g (float[2] x) => (int64 y) {{ t = local.F(x) y = Size(t) }}
        {LOCAL} F (a) => (b) {{ twice = Concat<axis = 0>(a, a) b = Neg(a) }}"""
    model = osg.load(build(text, domains=["local"]))
    model.run("merge-casts")
    model.functions[0].set_output(0, model.functions[0].value("twice"))
    model.run("fold-constants")
    assert ort.InferenceSession(model.to_bytes()).run(None, {"x": normal(2)})[0] == 4


def test_a_value_of_a_branch_does_not_keep_the_name_of_a_declared_result():
    model = osg.load(build(BRANCHES))
    body = inner(model.graph)
    body.add_node("Shape", [model.graph.value("x")]).output().name = "y"
    onnx.checker.check_model(model.to_bytes(), full_check=True)


@pytest.mark.parametrize(("dtype", "shape"), [(np.int64, [2]), (np.float32, [3])])
def test_a_stale_declaration_in_a_function_is_dropped(dtype, shape):
    model = osg.load(build(CALLED_BRANCHES, domains=["local"]))
    inner(model.functions[0]).outputs[0].declare(dtype, shape)
    onnx.checker.check_model(model.to_bytes(), full_check=True)
    ort.InferenceSession(model.to_bytes())


@pytest.mark.parametrize(
    "failing",
    [
        "s = Shape(z) r = Reshape(z, s) p = Squeeze(r, one)",
        "s = Shape(z) n = Gather(s, five) p = Reshape(z, n)",
        "p = Reshape(z, five)",
    ],
)
def test_a_failing_branch_that_onnx_runtime_loads_stays(failing):
    text = f"""g (bool c, float[N, 4] x) => (float[N] y) {{ z = Neg(x)
        y = If(c) <then_branch = t () => (float[?] p) {{ {failing} }},
            else_branch = e () => (float[?] q) {{ q = ReduceSum<keepdims = 0>(z, one) }}> }}"""
    model = osg.load(build(text, one=[1], five=[5]))
    model.graph.nodes[0].set_input(0, model.graph.add_node("Abs", model.graph.inputs[1:]).output())
    feed = {"c": np.array(False), "x": np.ones((2, 4), np.float32)}
    assert ort.InferenceSession(model.to_bytes()).run(None, feed)[0].tolist() == [-4, -4]


def test_stale_and_missing_shapes_are_put_right():
    model = osg.load(sound())
    model.graph.value("a").declare(np.int64, [7])
    model.graph.value("b").declare(np.float32, None)
    model.graph.add_output(model.graph.value("b"))
    onnx.checker.check_model(model.to_bytes(), full_check=True)


def test_an_unedited_model_is_saved_as_it_came():
    data = build("g (float[2] x) => (int64[3] y) { y = Elu<alpha = 1>(x) }").SerializeToString()
    assert osg.load(data).to_bytes() == data


def test_what_runtimes_take_and_the_model_came_with_is_no_fault_of_an_edit():
    text = "g (float[] x) => (float[] y) { a = LayerNormalization(x, x) y = Mish_TRT(a) }"
    model = osg.load(build(text, opset=13))
    model.metadata["k"] = "v"
    assert model.to_proto().metadata_props[0].value == "v"
