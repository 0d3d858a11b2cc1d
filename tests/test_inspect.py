"""inspect: the summary, the graph as text, its parts, and pictures."""

import json
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import ROOT, build, command, normal

UNET = ROOT / "testdata" / "unet.onnx"
BRANCHES = """g (float[N,4] x, bool c) => (float[N,4] y, float[N,4] other) {
    a = MatMul(x, w)
    k = Constant<value = float {0.1}>()
    other = Elu<alpha = 2.0>(x)
    y = If(c) <
        else_branch = no () => (float[N,4] e) { e = Neg(x) },
        then_branch = yes () => (float[N,4] t) { t = Mul(a, k) }>
}"""


@pytest.fixture
def inspect(tmp_path):
    def run(model, *flags, status=0):
        (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
        done = command("inspect", tmp_path / "in.onnx", *flags)
        assert done.returncode == status, done.stderr
        return (
            json.loads(done.stdout) if "--json" in flags else done.stderr if status else done.stdout
        )

    return run


def branches():
    return build(BRANCHES, w=normal(4, 4))


def drawn(dot):
    """The texts in the picture, as Graphviz renders it."""
    done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not re.search(b"Error|Warning", done.stderr)
    return [t.text for t in ElementTree.fromstring(done.stdout).findall(".//{*}text")]


def test_the_summary(inspect):
    model = branches()
    model.producer_name = "exporter"
    got = inspect(model, "--json")
    assert (got["producer"], got["opsets"], got["node_count"]) == ("exporter", {"ai.onnx": 17}, 6)
    assert got["inputs"][0] == {"name": "x", "type": "FLOAT[N,4]", "has_default": False}
    assert got["operators"] == dict.fromkeys(["Constant", "Elu", "If", "MatMul", "Mul", "Neg"], 1)
    assert got["parameters"]["total"] == {"tensors": 2, "elements": 17, "bytes": 68}
    assert got["shapes"] == {"fixed": 0, "symbolic": 5, "unknown": 0}
    assert "inputs      x  FLOAT[N,4]\n            c  BOOL[]\n" in inspect(model)


def test_the_graph_as_text(inspect):
    assert inspect(branches(), "--graph").splitlines() == [
        "input %x FLOAT[N,4]",
        "input %c BOOL[]",
        "%a FLOAT[N,4] = MatMul(%x, %w FLOAT[4,4])",
        "%other FLOAT[N,4] = Elu(%x, alpha=2.0)",
        "%y FLOAT[N,4] = If(%c)",
        "  then_branch:",
        "    %t FLOAT[N,4] = Mul(%a, 0.1)",
        "    output %t",
        "  else_branch:",
        "    %e FLOAT[N,4] = Neg(%x)",
        "    output %e",
        "output %y",
        "output %other",
    ]


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--computes", "y"], "MatMul If Mul Neg"),
        (["--computes", "%other"], "Elu"),
        (["--computes", "t"], "MatMul If Mul"),
        (["--around", "a", "--depth", "0"], "MatMul"),
        (["--around", "a", "--depth", "1"], "MatMul If Mul"),
        (["--around", "w", "--depth", "1"], "MatMul"),
    ],
)
def test_a_part(inspect, flags, expected):
    assert re.findall(r"= (\w+)\(", inspect(branches(), *flags)) == expected.split()
    assert set(expected.split()) <= set(drawn(inspect(branches(), *flags, "--dot")))


def test_the_graph_as_json(inspect):
    (branch,) = [n for n in inspect(branches(), "--graph", "--json")["graph"] if "body" in n]
    assert (branch["body"][0]["in"], branch["body"][0]["operator"]) == ("then_branch", "Mul")
    assert branch["body"][0]["inputs"][1] == {"name": "k", "type": "FLOAT[]", "constant": "0.1"}


@pytest.mark.parametrize(
    "array, text",
    [
        (np.float16([-1.5, np.inf, 0]), "FLOAT16 [-1.5,inf,0.0]"),
        (np.float32(1.0000001), "1.0000001"),
        (np.uint8([[255], [1]]), "UINT8 [[255],[1]]"),
        (np.int64([]), "INT64 []"),
        (np.array(['a"b']), '["a\\"b"]'),
    ],
)
def test_small_constants_stand_in_place(inspect, array, text):
    model = build("g () => (float y) { y = my.Op(k) }", domains=["my"], k=array)
    assert f"= my.Op({text})\n" in inspect(model, "--graph")


def test_functions_and_types_that_are_no_tensors(inspect):
    model = build(
        """g (seq(float[2]) s, map(int64, float) m, float[2] x) => (float[2] y) { y = my.F(x) }
        <domain: "my", opset_import: ["": 17]>
        F<slope>(a) => (b) { b = Elu<alpha: float = @slope>(a) }""",
        domains=["my"],
    )
    got = inspect(model, "--json")
    assert [i["type"] for i in got["inputs"][:2]] == ["sequence(FLOAT[2])", "map(INT64, FLOAT[])"]
    assert got["functions"] == [{"name": "my.F", "nodes": 1}]
    assert "function my.F()\n  input %a\n  %b = Elu(%a, alpha=@slope)\n" in inspect(
        model, "--graph"
    )
    assert "Elu" in drawn(inspect(model, "--dot"))


def test_a_contradiction_is_marked_and_the_rest_has_its_shapes(inspect):
    model = build(
        "g (float[2] a, float[3] b) => (float[2] y, float[3] z) { y = Add(a, b) z = Neg(b) }"
    )
    assert re.search(r"Add\(%a, %b\)\n  ! error .*\n%z FLOAT\[3\] = Neg", inspect(model, "--graph"))


def test_a_cycle_is_shown(inspect):
    model = build("g (float[2] x) => (float[2] y) { t = Add(x, y) y = Neg(t) }")
    assert "cycle" in inspect(model)
    assert {"Add", "Neg"} <= set(drawn(inspect(model, "--computes", "y", "--dot")))


def test_a_targets_findings_are_marked():
    flags = ["--target", "tensorrt-8.2"]
    findings = json.loads(command("check", UNET, *flags, "--json").stdout)["findings"]
    finding = next(f for f in findings if 'Pad "/up1/Pad"' in f["places"])
    part = ["inspect", UNET, "--around", "/up1/Pad", "--depth", "0", "--dot"]
    assert "{severity} [{code}]".format(**finding) in drawn(command(*part, *flags).stdout)
    assert finding["code"] not in command(*part).stdout


@pytest.mark.parametrize("typed", ["/up1/pad", "up1/Pad", "/up1/Pda"])
def test_an_unknown_name_gets_the_nearest(typed):
    done = command("inspect", UNET, "--around", typed)
    assert done.returncode == 2 and 'the nearest is "/up1/Pad"' in done.stderr


@pytest.mark.parametrize(
    "flags", [["--depth", "1"], ["--around", "a", "--depth", "-1"], ["--graph", "--around", "a"]]
)
def test_bad_usage(inspect, flags):
    assert "usage:" in inspect(branches(), *flags, status=2)


@pytest.mark.parametrize(
    "name", ['"];x[y="', "</b><i>&", "a\\N\\G\\", "\x1b[2J\nx", "é" * 30 + "x"]
)
def test_names_stay_text(inspect, name):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [name]) for n in (name, "y"))
    node = helper.make_node("Relu", [name], ["y"], name)
    model = onnx.helper.make_model(helper.make_graph([node], "g", [x], [y]))
    assert inspect(model, "--json")["inputs"][0]["name"] == name
    assert "\x1b" not in inspect(model) + inspect(model, "--graph")
    assert len(inspect(model, "--graph").splitlines()) == 3
    texts = drawn(inspect(model, "--dot", "--json")["dot"])
    if name.isascii():
        assert texts.count(name.replace("\x1b", "\\x1b").replace("\n", "\\x0a")) == 2
