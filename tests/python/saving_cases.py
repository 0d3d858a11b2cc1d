"""Saving refuses what an edit made invalid, and nothing else."""

import numpy as np
import onnx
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


def branch(model):
    return model.graph.nodes[-1].attributes["then_branch"]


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
