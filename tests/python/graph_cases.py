"""Reading and editing graphs."""

import copy
import gc

import numpy as np
import onnx
import onnxsurgeon as osg
import pytest
from onnx import helper, numpy_helper
from support import assert_close, build, normal, run

CHAIN = "g (float[N, 4] x) => (float[N, 4] y) { a = Add(x, w) y = Relu(a) }"
BRANCH = """g (bool c, float[2] x) => (float[2] y) {
    y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) },
               else_branch = e () => (float[2] q) { q = Abs(x) }> }"""
NUMERIC = [t for t in osg.DType if t not in (osg.DType.UNDEFINED, osg.DType.STRING)]


@pytest.fixture
def model():
    return osg.load(build(CHAIN, w=normal(4)))


def test_reading(model):
    graph = model.graph
    add, relu = graph.nodes
    (x,), (w,) = graph.inputs, graph.initializers
    assert (add.op_type, add.domain, add.inputs, add.graph) == ("Add", "", (x, w), graph)
    assert graph.outputs == relu.outputs and relu.input().producer == add
    assert (x.dtype, x.shape, x.is_input, x.constant) == (osg.DType.FLOAT, ("N", 4), True, None)
    assert w.uses == ((add, 1),) and relu.output().uses == ((None, 0),)
    np.testing.assert_array_equal(w.constant.numpy(), normal(4))
    assert (model.opset(), model.ir_version, graph.find("none")) == (17, 8, None)
    assert {add: 1}[graph.value("a").producer] == 1
    with pytest.raises(IndexError):
        relu.input(1)


def test_building_from_nothing():
    with osg.new(17) as model:
        graph = model.graph
        x, c = graph.add_input("x", np.float32, ["N", 2]), graph.add_input("c", bool, [])
        branch = graph.add_node("If", [c], name="choice")
        for name, factor in (("then_branch", 2), ("else_branch", 3)):
            body = branch.add_graph(name)
            body.add_output(
                body.add_node("Mul", [x, body.add_initializer(np.float32(factor))]).output()
            )
        branch.output().declare(osg.DType.FLOAT, ["N", 2])
        graph.add_output(branch.output())
        model.metadata.update(kept="é", gone="")
        del model.metadata["gone"]
        assert [node.op_type for node in graph.walk()] == ["If", "Mul", "Mul"]
        proto = model.to_proto()
    onnx.checker.check_model(proto, full_check=True)
    assert [(p.key, p.value) for p in proto.metadata_props] == [("kept", "é")]
    assert_close(run(proto, {"x": normal(3, 2), "c": np.array(False)}), [3 * normal(3, 2)])


def test_inferred_shapes_follow_edits(model):
    graph = model.graph
    a = graph.value("a")
    assert (a.shape, a.inferred.shape) == (None, ("N", 4))
    twice = graph.add_node("Concat", [a, a], {"axis": 0})
    shape = graph.add_node("Shape", twice.outputs).output()
    assert twice.output().inferred.shape == ("2*N", 4) and shape.inferred.ints is None
    graph.inputs[0].declare(np.float32, [3, 4])
    assert shape.inferred == (osg.DType.INT64, (2,), (4, 6), (6, 4))
    twice.attributes["axis"] = 7
    with pytest.raises(osg.ModelError, match="Concat"):
        model.infer()
    assert a.inferred.shape == (3, 4)


@pytest.mark.parametrize("dtype", NUMERIC, ids=lambda t: t.name)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 3)])
def test_tensors_agree_with_onnx(model, dtype, shape):
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 4 + (
        -2 if dtype.name.startswith("INT") else dtype == osg.DType.FLOAT8E8M0
    )
    array = np.asarray(numbers, np.float32).astype(helper.tensor_dtype_to_np_dtype(dtype)).T
    want = numpy_helper.from_array(array, "t")
    tensor = model.graph.add_initializer(array, "t").tensor
    assert (tensor.dtype, tensor.shape, tensor.tobytes()) == (dtype, array.shape, want.raw_data)
    back = model.raw_tensor(want.raw_data, dtype, array.shape).numpy()
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_strings_and_byte_orders(model):
    texts = np.array([["é", "a\0b"], ["", b"\xff"]], dtype=object)
    value = model.graph.add_initializer(texts, "t")
    assert value.tensor.numpy().tolist() == [["é", "a\0b"], ["", "\udcff"]]
    assert model.to_proto().graph.initializer[-1].string_data == [
        "é".encode(),
        b"a\0b",
        b"",
        b"\xff",
    ]
    for array in (np.array(["ab", "c"]), np.array([1, 2], ">i4")):
        value.set_tensor(array)
        assert value.tensor.numpy().tolist() == array.tolist()
    for bad in (np.array([None]), np.array([1], "datetime64[s]")):
        with pytest.raises(TypeError):
            value.set_tensor(bad)
    with pytest.raises(osg.ArgumentError, match="takes 8 bytes"):
        model.raw_tensor(b"1234", np.float32, [2])


def test_attributes(model):
    given = {
        "i": -(2**63),
        "f": 0.5,
        "s": "é",
        "is": (1, 2),
        "fs": (1, 0.5),
        "ss": ("a", ""),
        "no": (),
    }
    node = model.graph.nodes[0]
    node.attributes.update(given, t=np.eye(2))
    assert node.attributes.pop("t").numpy().tolist() == [[1, 0], [0, 1]]
    with pytest.raises(osg.ModelError):
        model.to_bytes()
    assert node.attributes == given
    assert node.attributes.type_of("fs") == osg.AttributeType.FLOATS
    with pytest.raises(TypeError):
        model.graph.add_node("Relu", [], {"mixed": [1, "a"]})
    assert len(model.graph.nodes) == 2


def test_the_files_around_a_model(model, tmp_path):
    path, notes = tmp_path / "m.onnx", tmp_path / "notes"
    model.graph.add_output(model.graph.add_initializer(np.ones(999, "f"), "big"))
    model.run("store-weights: {external: true}")
    model.check_save(path)
    assert not path.exists()
    model.save(path)
    assert (model.data_files, model.left_files) == (tuple(map(str, tmp_path.glob("*.data"))), ())
    model.write_file(notes, b"first")
    with pytest.raises(osg.Error):
        model.write_file(notes, b"second")
    model.write_file(notes, b"second", replace=True)
    model.protect(notes)
    with pytest.raises(osg.Error):
        model.save(notes)
    assert notes.read_bytes() == b"second"


def test_a_functions_body():
    proto = build(
        """g (float[2] x) => (float[2] y) { y = local.f<slope = 0.5>(x) }
        <domain: "local", opset_import: ["": 17]>
        f <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""",
        domains=["local"],
    )
    model = osg.load(proto)
    (body,) = model.functions
    assert body.nodes[0].attributes == {"alpha": osg.Reference("slope")}
    model.run("inline-functions")
    with pytest.raises(osg.StaleHandleError):
        body.add_node("Relu")


def test_names_that_are_not_utf8_survive(tmp_path):
    data = build(
        CHAIN.replace("a", "QQ").replace("floQQt", "float"), w=normal(4)
    ).SerializeToString()
    data = data.replace(b"QQ", b"\xff\xfe")
    path = tmp_path / "\udcff.onnx"
    path.write_bytes(data)
    model = osg.load(path)
    value = model.graph.nodes[0].output()
    assert model.graph.find(value.name) == value and model.to_bytes() == data
    value.name += "z"
    assert b"\xff\xfez" in model.to_bytes()
    with pytest.raises(osg.ArgumentError, match="\udcff\udcfez"):
        model.graph.add_initializer([1], value.name)


def test_what_was_removed_is_stale(model):
    add, relu = model.graph.nodes
    x, w, a, attributes = *add.inputs, add.output(), add.attributes
    with pytest.raises(osg.ArgumentError, match="still used"):
        add.remove()
    a.replace_uses(x)
    add.remove()
    model.graph.remove_initializer(w)
    assert add.is_removed and "removed" in repr(add)
    for use in (
        add.remove,
        lambda: a.name,
        lambda: w.tensor,
        lambda: relu.set_input(0, a),
        lambda: attributes["x"],
        lambda: model.graph.add_node("Relu", [x], before=add),
    ):
        with pytest.raises(osg.StaleHandleError):
            use()


def test_a_subgraph_goes_with_its_attribute():
    node = osg.load(build(BRANCH)).graph.nodes[0]
    body = node.attributes["then_branch"]
    assert body.owner == node and len(body.value("x").uses) == 2
    node.add_graph("then_branch")
    with pytest.raises(osg.StaleHandleError):
        body.add_node("Relu")


def test_a_tensor_whose_data_was_dropped_cannot_come_back(model):
    value = model.graph.add_initializer(normal(100, 100))
    old = value.tensor
    value.set_tensor([1])
    for use in (old.numpy, lambda: value.set_tensor(old)):
        with pytest.raises(osg.ArgumentError, match="data was freed"):
            use()


def test_handles_keep_their_model_until_it_is_closed():
    tensor = osg.load(build(CHAIN, w=normal(4))).graph.initializers[0].tensor
    gc.collect()
    assert tensor.shape == (4,)
    with osg.load(build(CHAIN, w=normal(4))) as model:
        graph, node, value = model.graph, model.graph.nodes[0], model.graph.initializers[0]
        tensor = value.tensor
    model.close()
    for use in (
        lambda: graph.nodes,
        lambda: node.is_removed,
        lambda: value.inferred,
        tensor.numpy,
        model.to_bytes,
        model.check,
        model.infer,
        lambda: model.run("simplify"),
        lambda: model.raw_tensor(b"a", np.uint8, []),
    ):
        with pytest.raises(osg.StaleHandleError, match="closed"):
            use()


def test_wrong_arguments(model):
    graph, node, x = model.graph, model.graph.nodes[0], model.graph.inputs[0]
    foreign = osg.load(model.to_bytes()).graph.initializers[0]
    before = model.to_bytes()
    for use, words in [
        (lambda: node.set_input(0, foreign), "another model"),
        (lambda: graph.add_node("Relu", [foreign]), "another model"),
        (lambda: graph.add_initializer(foreign.tensor), "another model"),
        (lambda: node.set_input(-1, x), "out of range"),
        (lambda: node.attributes.update(big=2**63), "out of range"),
        (lambda: graph.find("x\0y"), "NUL"),
        (lambda: graph.add_input("z", np.float32, [1] * 65), "64"),
    ]:
        with pytest.raises(osg.Error, match=words):
            use()
    for use in (
        lambda: node.set_input(0, node),
        lambda: graph.add_output(None),
        lambda: graph.add_node("Relu", [5]),
        lambda: graph.find(5),
        lambda: copy.deepcopy(model),
    ):
        with pytest.raises(TypeError):
            use()
    assert model.to_bytes() == before
