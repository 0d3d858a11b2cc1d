"""diff: what counts as a difference, and that a change stays where it is."""

import json
import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import ROOT, build, command, normal, rewrite


@pytest.fixture
def diff(tmp_path):
    def run(a, b, *flags, text=False):
        paths = tmp_path / "a.onnx", tmp_path / "b.onnx"
        for path, model in zip(paths, (a, b), strict=True):
            path.write_bytes(model.SerializeToString())
        if text:
            return command("diff", *paths, *flags).stdout
        done = command("diff", *paths, "--json", *flags)
        got = json.loads(done.stdout)
        assert done.returncode == (got["verdict"] != "same")
        assert (got["verdict"] == "different") == bool(got["changes"])
        return got

    return run


def counts(got):
    return tuple(got["nodes"][key] for key in ("changed", "removed", "added"))


def scrambled(model):
    """With other names inside the main graph and its bodies, and the nodes in another order."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    names = {"": ""} | {v.name: v.name for v in [*model.graph.input, *model.graph.output]}

    def rename(name):
        return names.setdefault(name, f"v{len(names)}")

    def scramble(graph):
        random.Random(1).shuffle(nodes := list(graph.node))
        graph.ClearField("node")
        graph.node.extend(nodes)
        for value in [*graph.input, *graph.output, *graph.initializer]:
            value.name = rename(value.name)
        for node in graph.node:
            node.name = ""
            node.input[:], node.output[:] = (
                map(rename, list(node.input)),
                map(rename, list(node.output)),
            )
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    scramble(attribute.g)

    scramble(model.graph)
    return model


def chain(operators):
    body = " ".join(f"t{i + 1} = {op}(t{i})" for i, op in enumerate(operators))
    return build(f"g (float[2] t0) => (float[2] y) {{ {body} y = Identity(t{len(operators)}) }}")


def small(body, inputs="float[2] a, float[2] b", **options):
    return build(f"g ({inputs}) => (float[2] y) {{ {body} }}", **options)


@pytest.mark.parametrize("name", ["unet", "bert", "mask-rcnn"])
def test_names_and_order_do_not_matter(diff, name):
    model = onnx.load(ROOT / "testdata" / f"{name}.onnx")
    got = diff(model, scrambled(model), "--weights")
    assert got["verdict"] == "same", got["changes"][:3]
    assert got["nodes"]["renamed"] == got["nodes"]["same"] > 30


@pytest.mark.parametrize("name", ["unet", "bert", "mask-rcnn"])
def test_scattered_changes_in_a_real_model_stay_where_they_are(diff, name):
    a, b = (onnx.load(ROOT / "testdata" / f"{name}.onnx") for _ in range(2))
    chosen = random.Random(0).sample([n for n in b.graph.node if n.op_type != "Constant"], 6)
    for node in chosen[:3]:
        node.op_type = "Other"
    for node in chosen[3:]:
        node.attribute.append(helper.make_attribute("extra", 1))
    assert counts(diff(a, scrambled(b))) == (3, 3, 3)


@pytest.mark.parametrize(
    "put, expected", [(["Neg"], (0, 2, 2)), ([], (0, 2, 0)), (["Neg", "Relu"], (0, 0, 2))]
)
def test_two_changes_in_a_chain_that_repeats(diff, put, expected):
    ops = ["Relu", "Tanh", "Abs"] * 30
    edited = ops[:30] + put + ops[31:60] + put + ops[61:]
    assert counts(diff(chain(ops), scrambled(chain(edited)))) == expected


def test_twin_branches_are_not_crossed(diff):
    twins = " ".join(f"p{i} = Abs(a) q{i} = Neg(b) r{i} = Add(p{i}, q{i})" for i in range(8))
    model = small(twins + " y = Relu(a)")
    assert diff(model, scrambled(model))["verdict"] == "same"


BRANCH = """y = If(a) <then_branch = t () => (float[2] t) {{ t = {}(b) }},
                       else_branch = e () => (float[2] e) {{ e = {}(b) }}>"""


@pytest.mark.parametrize(
    "a, b, detail",
    [
        ("y = Sub(a, b)", "y = Sub(b, a)", "input 0, input 1"),
        ("y = Elu<alpha = 1.0>(a)", "y = Elu<alpha = 2.0>(a)", "attribute alpha"),
        ("y = Elu(a)", "y = Elu<alpha = 2.0>(a)", "attribute alpha"),
        ("y, z = Split(a)", "z, y = Split(a)", "its source"),
        ("y = Dropout(a)", "y, mask = Dropout(a)", "outputs"),
        (BRANCH.format("Neg", "Abs"), BRANCH.format("Abs", "Neg"), "the graph that it is in"),
    ],
)
def test_what_differs_is_named(diff, a, b, detail):
    assert detail in [change["detail"] for change in diff(small(a), small(b))["changes"]]


def test_the_interface_and_the_header(diff):
    a = small("y = Sub(a, b)")
    b = small("y = Sub(a, c)", "float[N] a, float[2] c", opset=19)
    helper.set_model_props(b, {"labels": "cat"})
    assert diff(a, b, text=True).splitlines() == [
        "input       a  FLOAT[2] -> FLOAT[N]",
        "input       b  FLOAT[2] (renamed to c)",
        "opset       ai.onnx  17 -> 19",
        "ir_version  8 -> 9",
        "metadata    labels  none -> cat",
        "peak_bytes  24 -> 4*N + 16",
        "nodes       1 the same, 0 changed, 0 removed, 0 added",
        "The models differ.",
    ]
    (change,) = diff(a, small("y = Sub(a, b)", "float[2] b, float[2] a"))["changes"]
    assert change["detail"] == "now at position 0"


def with_weight(place, weight):
    tensor = numpy_helper.from_array(weight, "w")
    node = helper.make_node("Constant", [], ["w"], value=tensor)
    model = small("y = Add(a, w)")
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "attribute":
        model.graph.node.insert(0, helper.make_node("Table", [], ["w"], domain="my", rows=[tensor]))
    elif place == "function":
        model.functions.append(helper.make_function("my", "F", [], ["w"], [node], []))
        model.graph.node.insert(0, helper.make_node("F", [], ["w"], domain="my"))
    else:
        body = helper.make_graph(
            [], "body", [], [helper.make_empty_tensor_value_info("w")], [tensor]
        )
        model.graph.node.insert(0, helper.make_node("Run", [], ["v"], domain="my", body=body))
        model.graph.node[1].input[1] = "v"
    model.opset_import.append(helper.make_opsetid("my", 1))
    return model


@pytest.mark.parametrize("place", ["initializer", "attribute", "function", "body"])
@pytest.mark.parametrize("index", [10_000, 70_003, -1])
def test_one_edited_element_is_found(diff, place, index):
    weight = normal(100_003)
    edited = weight.copy()
    edited[index] *= -1
    a = with_weight(place, weight)
    assert diff(a, with_weight(place, edited))["verdict"] == "different"
    assert diff(a, a)["verdict"] == diff(a, a, "--weights")["verdict"] == "same"


def test_an_edited_data_file_is_found(tmp_path):
    paths = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
    for path in paths:
        model = with_weight("initializer", normal(100_000))
        onnx.save(model, path, save_as_external_data=True, location=path.stem)
    assert command("diff", *paths).returncode == 0
    with (tmp_path / "b").open("r+b") as data:
        data.seek(50_000)
        data.write(b"edit")
    assert command("diff", *paths).returncode == 1


def test_weights_of_an_unknown_type(diff):
    def holding(**data):
        model = small("y = Add(a, w)")
        model.graph.initializer.append(onnx.TensorProto(name="w", data_type=99, dims=[1], **data))
        return model

    assert diff(holding(raw_data=b"a"), holding(raw_data=b"a"))["verdict"] == "same"
    assert diff(holding(raw_data=b"a"), holding(raw_data=b"b"))["verdict"] == "different"
    got = diff(holding(int32_data=[1]), holding(int32_data=[2]))
    assert (got["verdict"], got["sampled_weights"]) == ("unproven", 1)


def sparse(x):
    values = numpy_helper.from_array(np.float32([x]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0])), [2])


def with_sparse_initializer(x):
    model = small("y = Add(a, w)")
    model.graph.sparse_initializer.append(sparse(x))
    return model


def with_sparse_attribute(x):
    model = small("y = Constant()")
    model.graph.node[0].attribute.append(helper.make_attribute("sparse_value", sparse(x)))
    return model


def with_function(x):
    return build(
        f"""g (float[2] a) => (float[2] y) {{ y = my.F(a) }}
        <domain: "my", opset_import: ["": 17]> F(p) => (q) {{ q = Elu<alpha = {x}.0>(p) }}""",
        domains=["my"],
    )


@pytest.mark.parametrize(
    "make",
    [
        with_sparse_initializer,
        with_sparse_attribute,
        with_function,
        lambda x: small("y = Neg(a)", unused=np.float32(x)),
        lambda x: small("y = Neg(a)", a=np.float32([x, x])),
        lambda x: small("y = Identity(s)", s=np.array([str(x)])),
        lambda x: small(f"t = Add(a, y) y = Elu<alpha = {x}.0>(t)"),
    ],
)
def test_no_corner_hides_a_difference(diff, make):
    assert diff(make(1), make(1))["verdict"] == "same"
    assert diff(make(1), make(2))["verdict"] == "different"


def test_a_rewrite_reads_as_what_it_did(diff):
    model = build("g (float[N,3,4] x) => (float[N,12] y) { f = Flatten(x) y = Relu(f) }")
    lines = diff(model, rewrite(model, "flatten-to-reshape").model, text=True).splitlines()
    assert lines[0] == "- %f = Flatten(%x)" and lines[1].startswith("+ %f = Reshape(%x, [")
    assert "nodes       1 the same, 0 changed, 1 removed, 1 added" in lines
