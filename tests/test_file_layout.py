"""Where a saved file has its fields: heavy initializers first, and the rest as it came."""

import os
import stat

import numpy as np
import onnx
import pytest
from support import assert_close, build, command, normal, run
from test_files import copy, field, in_own_folder, read, write  # noqa: F401

A, B = normal(128, 128), normal(128, 128) + 1
FEEDS = {"x": normal(2, 128)}


def layers():
    text = """g (float[2, 128] x) => (float[2, 128] y) {
        same = Identity(x)
        t = MatMul(same, a)
        u = Add(t, bias)
        y = MatMul(u, b)
    }"""
    return build(text, bias=normal(128), a=A, b=B)


def rewrite(entry="remove-no-ops", source="in.onnx", target="out.onnx"):
    done = command("run", source, "-o", target, "--pass", entry)
    assert done.returncode == 0, done.stderr
    return read(target)


def test_an_edited_model_starts_with_its_heavy_initializers():
    write(layers())
    saved = rewrite()
    assert saved.index(A.tobytes()) < saved.index(B.tobytes()) < saved.index(b"MatMul")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert_close(run(onnx.load("out.onnx"), FEEDS), run(layers(), FEEDS))
    assert rewrite(source="out.onnx", target="again.onnx") == saved
    assert command("run", "in.onnx", "-o", "in.onnx", "--pass", "remove-no-ops").returncode == 0
    assert read("in.onnx") == saved


@pytest.mark.parametrize("entry", ["merge-casts", "fold-constants", "flatten-matmuls"])
def test_a_pass_that_changes_nothing_keeps_the_bytes(entry):
    original = write(layers())
    assert rewrite(entry) == original


def test_a_weight_that_was_cut_off_leaves_no_trace():
    write(layers())
    saved = rewrite("extract: {inputs: [u], outputs: [y]}")
    assert B.tobytes() in saved and A[-1].tobytes() not in saved
    assert len(saved) == onnx.load("out.onnx").ByteSize()


def test_copied_weights_are_as_private_as_their_source():
    write(layers())
    os.chmod("in.onnx", 0o600)
    rewrite()
    assert stat.S_IMODE(os.stat("out.onnx").st_mode) == 0o600


def test_a_refusal_leaves_no_copy():
    write(layers())
    done = command("run", "in.onnx", "-o", "out.onnx", "--pass", "expect: {absent: [Add]}")
    assert done.returncode == 1 and sorted(os.listdir()) == ["empty.yaml", "in.onnx"]


def test_a_nodes_empty_fields_and_doc_string_stay():
    model = layers()
    nodes = model.graph.node
    nodes[1].name, nodes[2].domain, nodes[3].doc_string = "", "", "the last layer"
    original = write(model)
    copy()
    assert read("out.onnx") == original
    kept = onnx.load_from_string(rewrite()).graph.node
    assert [node.HasField("name") for node in kept] == [True, False, False]
    assert kept[1:] == nodes[2:]


def test_a_nodes_fields_may_come_in_any_order_and_the_last_name_wins():
    model = build("g (float[2] x) => (float[2] y) { y = Sub(x, w) }", w=np.float32([1, 2]))
    node = [(3, b"first"), (4, b"Sub"), (1, b"x"), (2, b"y"), (1, b"w"), (3, b"last")]
    graph = onnx.GraphProto.FromString(model.graph.SerializeToString())
    graph.ClearField("node")
    model.ClearField("graph")
    packed = graph.SerializeToString() + field(1, b"".join(field(*pair) for pair in node))
    original = write(model.SerializeToString() + field(7, packed))
    copy()
    assert onnx.load("out.onnx") == onnx.load_from_string(original)
