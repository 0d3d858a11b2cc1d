"""Loading and saving: what survives, where the weights go, and what bad input is told."""

import ctypes
import gzip
import io
import json
import os
import pickle
import shutil
import struct
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import ENVIRONMENT, TOOL, assert_close, build, command, normal, run

W = normal(32, 32)
FEEDS = {"x": normal(2, 32)}
NOTHING = ("--recipe", "empty.yaml")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recipe()


def write_recipe():
    write(b"version: 1\npasses: []\n", "empty.yaml")


def layer():
    text = """g (float[2, 32] x) => (float[64] y) {
        t = MatMul(x, w)
        y = Reshape(t, shape)
    }"""
    return build(text, w=W, shape=[64])


def unsorted(model):
    """Saving sorts the nodes, which is the one edit that needs no pass."""
    model.graph.node.reverse()
    return model


def write(model, path="in.onnx"):
    data = model if isinstance(model, bytes) else model.SerializeToString()
    with open(path, "wb") as file:
        file.write(data)
    return data


def write_external(model, path="in.onnx", **options):
    options = {"location": "in.data", "size_threshold": 0, **options}
    onnx.save(model, path, save_as_external_data=True, **options)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def snapshot(folder="."):
    return {
        e.name: read(e.path) for e in os.scandir(folder) if e.is_file() and e.name != "empty.yaml"
    }


def copy(source="in.onnx", target="out.onnx"):
    done = command("run", source, "-o", target, *NOTHING)
    assert done.returncode == 0, done.stderr


def refusal(source="in.onnx", target="out.onnx"):
    before = snapshot()
    done = command("run", source, "-o", target, *NOTHING)
    assert done.returncode == 1
    assert snapshot() == before
    return done.stderr


def assert_is_layer(path):
    onnx.checker.check_model(path)
    assert_close(run(onnx.load(path), FEEDS), run(layer(), FEEDS))


def entries(path, name="w"):
    model = onnx.load(path, load_external_data=False)
    (tensor,) = (t for t in model.graph.initializer if t.name == name)
    return {entry.key: entry.value for entry in tensor.external_data}


def set_entry(key, value):
    model = onnx.load("in.onnx", load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        if entry.key == key:
            entry.value = value
    write(model)


def field(number, payload):
    """A length-delimited protobuf field."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return varint(number << 3 | 2) + varint(len(payload)) + payload


def sparse(name):
    values = numpy_helper.from_array(normal(300), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.arange(300)), [1000])


def everything():
    """A model with all that the library only carries, and data in every kind of field."""
    model = build(
        """g (float[N, 2] x, bool c, seq(float[?]) s, optional(float[1]) o, map(int64, float) m)
            => (float[N, 2] y) <float[N, 2] t> {
            t = local.Scale(x)
            y = If(c) <then_branch = a () => (float[N, 2] p) { p = Relu(t) },
                       else_branch = b () => (float[N, 2] q) { q = Neg(x) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Scale <k: float = 2.0> (a) => (b) <float f> {
            f = Constant<value_float: float = @k>()
            b = Mul(a, f)
        }""",
        opset=21,
        domains=["local", "acme"],
    )
    graph, function = model.graph, model.functions[0]
    function.overload = graph.node[0].overload = "second"
    function.attribute_proto.append(helper.make_attribute("table", numpy_helper.from_array(W)))
    for name in "FLOAT DOUBLE FLOAT16 INT64 UINT32 INT4 BOOL".split():
        graph.initializer.append(
            helper.make_tensor(name, getattr(TensorProto, name), [600], [1] * 600)
        )
    graph.initializer.append(helper.make_tensor("words", TensorProto.STRING, [2], [b"a", b""]))
    graph.initializer.append(numpy_helper.from_array(np.zeros((0, 3), np.float32), "empty"))
    graph.initializer.add(name="future", data_type=99, dims=[7], raw_data=bytes(2000))
    graph.sparse_initializer.append(sparse("sparse"))
    graph.quantization_annotation.add(tensor_name="t")
    kinds = {
        "sparse": sparse("s"),
        "type": graph.input[0].type,
        "all": [numpy_helper.from_array(W)],
    }
    graph.node.append(
        helper.make_node("Odd", ["", "sparse", "y", ""], ["", "u"], domain="acme", **kinds)
    )
    graph.node[2].device_configurations.add(configuration_id="two").sharding_spec.add(
        tensor_name="y"
    )
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.training_info.add().algorithm.initializer.append(numpy_helper.from_array(W, "rate"))
    model.configuration.add(name="two", num_devices=2)
    for message in (model, graph, function, graph.node[1], graph.input[0], graph.initializer[0]):
        message.doc_string = "naïve"
        message.metadata_props.add(key="k", value="v")
        message.MergeFromString(field(500, b"from a later version"))
    return model


def test_an_unedited_model_keeps_its_bytes():
    model = everything()
    model.graph.value_info.add(name="gone")
    model.graph.node[1].domain = model.opset_import[0].domain = "ai.onnx"
    data = write(model)
    copy()
    copy(target="in.onnx")
    assert snapshot() == {"in.onnx": data, "out.onnx": data}


def test_an_edited_model_keeps_all_but_stale_annotations():
    model = unsorted(everything())
    model.graph.value_info.add(name="gone")
    write(model)
    copy()
    assert read("out.onnx") == everything().SerializeToString()


def test_an_edited_model_spells_the_default_domain_one_way():
    model = layer()
    model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    write(unsorted(model))
    copy()
    assert_is_layer("out.onnx")


def test_data_in_several_pieces_is_joined():
    model = layer()
    whole = model.graph.initializer.pop(0)
    whole.ClearField("raw_data")
    pieces = whole.SerializeToString() + field(4, W[:16].tobytes()) + field(4, W[16:].tobytes())
    graph = model.graph.SerializeToString() + field(5, pieces)
    model.ClearField("graph")
    write(model.SerializeToString() + field(7, graph))
    copy()
    assert_is_layer("out.onnx")


def test_a_model_goes_through_pipes():
    data = layer().SerializeToString()
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    argv = [TOOL, "run", "/dev/stdin", "-o", "pipe", *NOTHING]
    subprocess.run(argv, input=data, env=ENVIRONMENT, check=True, capture_output=True)
    assert os.read(reader, 2 * len(data)) == data
    os.close(reader)


@pytest.mark.parametrize("one_file", [True, False])
def test_unedited_external_data_stays_as_it_is_in_place(one_file):
    write_external(layer(), all_tensors_to_one_file=one_file)
    before = snapshot()
    copy(target="in.onnx")
    assert snapshot() == before


def test_unedited_external_data_goes_along_under_another_name():
    write_external(layer())
    os.mkdir("über all")
    copy(target="über all/out.onnx")
    location = entries("über all/out.onnx")["location"]
    assert entries("über all/out.onnx", "shape")["location"] == location
    assert sorted(os.listdir("über all")) == ["out.onnx", location]
    assert onnx.load("über all/out.onnx") == onnx.load("in.onnx")


@pytest.mark.parametrize("target", ["in.onnx", "out.onnx"])
def test_small_external_tensors_come_inline_after_an_edit(target):
    write_external(unsorted(layer()))
    data = read("in.data")
    copy(target=target)
    assert entries(target) and not entries(target, "shape")
    assert read("in.data") == data
    onnx.checker.check_model(target, full_check=True)
    assert_is_layer(target)


def test_more_data_files_than_can_be_open_become_one():
    weights = {f"w{i}": normal(300, seed=i) for i in range(200)}
    model = build(f"g () => (float[300] y) {{ y = Sum({', '.join(weights)}) }}", **weights)
    write_external(model, all_tensors_to_one_file=False)
    script = 'ulimit -n 100 && exec "$@"'
    argv = ["sh", "-c", script, "sh", TOOL, "run", "in.onnx", "-o", "out.onnx", *NOTHING]
    subprocess.run(argv, env=ENVIRONMENT, check=True, capture_output=True)
    for tensor in onnx.load("out.onnx").graph.initializer:
        np.testing.assert_array_equal(numpy_helper.to_array(tensor), weights[tensor.name])


def test_external_data_of_a_sparse_tensor_comes_inline():
    model = layer()
    model.graph.sparse_initializer.append(sparse("s"))
    expected = model.SerializeToString()
    values = model.graph.sparse_initializer[0].values
    write(values.raw_data, "s.data")
    onnx.external_data_helper.set_external_data(values, "s.data")
    values.ClearField("raw_data")
    write(model)
    copy()
    assert read("out.onnx") == expected


def test_running_again_gives_the_same_files():
    write_external(unsorted(layer()))
    copy()
    first = snapshot()
    copy()
    os.remove("out.onnx")
    copy()
    assert snapshot() == first


def test_the_sources_data_file_is_no_output():
    write_external(layer())
    assert "holds the weights" in refusal(target="in.data")


def make_cache():
    """As Hugging Face's has them, the model and its data are links to files with other names."""
    for folder in ("blobs", "snapshot"):
        os.mkdir(folder)
    write_external(layer(), "blobs/a")
    os.rename("blobs/in.data", "blobs/b")
    os.symlink("../blobs/a", "snapshot/model.onnx")
    os.symlink("../blobs/b", "snapshot/in.data")


def test_a_cache_of_links_loads():
    make_cache()
    copy("snapshot/model.onnx")
    assert_is_layer("out.onnx")


def test_a_result_can_be_saved_in_a_cache_of_links():
    make_cache()
    blobs = snapshot("blobs")
    copy("snapshot/model.onnx", "snapshot/out.onnx")
    assert_is_layer("snapshot/out.onnx")
    assert snapshot("blobs") == blobs


def without_privileges():
    """Root then obeys the modes of files, as others do."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


def test_a_read_only_folder_can_be_read_and_is_no_place_for_the_output():
    os.mkdir("locked")
    write_external(layer(), "locked/in.onnx")
    before = snapshot("locked")
    os.chmod("locked", 0o555)
    flags = ("run", "locked/in.onnx", *NOTHING, "-o")
    assert command(*flags, "out.onnx", preexec_fn=without_privileges).returncode == 0
    assert_is_layer("out.onnx")
    for target in ("locked/out.onnx", "locked/in.onnx"):
        done = command(*flags, target, preexec_fn=without_privileges)
        assert done.returncode == 1 and target in done.stderr and "denied" in done.stderr
    assert snapshot("locked") == before
    os.chmod("locked", 0o755)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_paths_with_spaces_and_other_alphabets(locale):
    os.mkdir("mes modèles")
    source, target, recipe = (f"mes modèles/{n}" for n in ("模型 1.onnx", "вывод 2.onnx", "é.yaml"))
    write_external(layer(), source, location="重み 1.data")
    shutil.copy("empty.yaml", recipe)
    environment = ENVIRONMENT | {"LC_ALL": locale}
    done = command("run", source, "-o", target, "--recipe", recipe, env=environment)
    assert done.returncode == 0 and target in done.stdout
    assert_is_layer(target)


def test_a_long_name_is_shortened_between_characters_for_its_data_file():
    write_external(layer())
    target = "模" * 80 + ".onnx"
    copy(target=target)
    assert_is_layer(target)


def test_standard_input_may_be_a_redirected_file():
    write_external(layer())
    with open("in.onnx", "rb") as file:
        done = command("run", "/dev/stdin", "-o", "out.onnx", *NOTHING, stdin=file)
    assert done.returncode == 0, done.stderr
    assert_is_layer("out.onnx")


def test_external_data_cannot_come_through_a_pipe():
    write_external(layer())
    done = subprocess.run(
        [TOOL, "check", "/dev/stdin"], input=read("in.onnx"), env=ENVIRONMENT, capture_output=True
    )
    assert done.returncode == 1 and b"load the model by its path" in done.stderr


@pytest.mark.parametrize(
    "location, words",
    [
        ("../outside.data", "outside the model's folder"),
        ("sub/../../outside.data", "outside the model's folder"),
        ("ABSOLUTE", "outside the model's folder"),
        ("link", "is a link that leads outside"),
        ("up/outside.data", "is a link that leads outside"),
        ("sub", "not a regular file"),
        ("gone.data", '"gone.data" is missing'),
        ("", "names no data file"),
    ],
)
def test_a_data_path_must_name_a_file_in_the_models_folder(location, words):
    write(W.tobytes(), "outside.data")
    location = location.replace("ABSOLUTE", os.path.abspath("outside.data"))
    os.makedirs("model/sub")
    os.chdir("model")
    write_recipe()
    os.symlink("../outside.data", "link")
    os.symlink("..", "up")
    write_external(layer())
    set_entry("location", location)
    assert words in refusal()


@pytest.mark.parametrize(
    "key, value, words",
    [
        ("offset", "100", "too short"),
        ("offset", "-1", "not a valid number"),
        ("offset", "18446744073709551615", "not a valid number"),
        ("length", "4000", "shorter than its dims"),
    ],
)
def test_a_wrong_range_of_data_is_refused(key, value, words):
    write_external(layer())
    set_entry(key, value)
    assert words in refusal()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4104\n"


def test_a_data_file_that_is_a_pointer_is_named():
    write_external(layer())
    write(LFS_POINTER, "in.data")
    assert "git lfs pull" in refusal()


def archive(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr(member, "content")
    return file.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode()
    return struct.pack("<Q", len(header)) + header + b"\1"


WHOLE = layer().SerializeToString()
NO_MODELS = {
    "is empty": b"",
    f"is truncated: it has 2000 bytes of at least {len(WHOLE) - 6}": WHOLE[:2000],
    "has no graph": WHOLE[:2],
    "has no opset_import": WHOLE[:-6],
    "Git LFS pointer": LFS_POINTER,
    "is a PyTorch checkpoint": archive("model/data.pkl"),
    "is a zip archive": archive("model.onnx"),
    "Python pickle": pickle.dumps({"weight": [1.0]}),
    "HTML page": b"\n<!DOCTYPE html>\n<title>Sign in</title>",
    "safetensors": safetensors(),
    "TensorRT engine": b"ftrt" + bytes(100),
    "ORT format": b"\x14\0\0\0ORTM" + bytes(100),
    "gzip": gzip.compress(WHOLE),
    "in text form": str(layer()).encode(),
    "is a text file": b"Entry not found",
    "starts with zeros": bytes(100),
    "ModelProto.graph occurs twice": WHOLE + WHOLE,
    "ModelProto.doc_string has a NUL": WHOLE + field(6, b"a\0b"),
    "ModelProto.ir_version has the wrong encoding": WHOLE + field(1, b"8"),
    "impossible number": WHOLE + field(19000, bytes(24)),
}


@pytest.mark.parametrize("words", NO_MODELS)
def test_a_file_that_is_no_model_is_named_for_what_it_is(words):
    write(NO_MODELS[words])
    write(b"an earlier result", "out.onnx")
    message = refusal()
    assert "in.onnx" in message and words in message


def test_an_input_must_be_a_file():
    os.mkdir("folder")
    assert "No such file" in refusal("gone.onnx")
    assert "is a folder" in refusal("folder")


@pytest.mark.parametrize(
    "dims, words",
    [
        ([1] * 65, "past the limit of 64"),
        ([2**40, 2**40], "overflow"),
        ([-32, -32], "negative"),
        ([32, 33], "shorter than its dims"),
        ([32, 31], "longer than its dims"),
    ],
)
def test_dims_must_describe_the_data(dims, words):
    model = layer()
    model.graph.initializer[0].dims[:] = dims
    write(model)
    message = refusal()
    assert 'tensor "w"' in message and words in message


@pytest.mark.parametrize(
    "body, words",
    [
        ("y = Relu(z)", '"z", which no node, input or initializer defines'),
        ("z = Relu(x)", 'nothing computes the output "y"'),
        ("y = Relu(x) y = Neg(x)", '"y" is defined twice'),
        ("x = Relu(y) y = Neg(x)", '"x" is defined twice'),
        ("z = Relu(y) y = Neg(z)", "cycle"),
        ("y = Elu<alpha = 1.0, alpha = 2.0>(x)", 'the attribute "alpha" twice'),
        ("y = If(x) <then_branch = a () => (float x) {}>", "needs an Identity"),
    ],
)
def test_each_name_is_defined_once(body, words):
    write(build(f"g (float x) => (float y) {{ {body} }}"))
    assert words in refusal()


def test_an_output_that_cannot_be_written_is_refused():
    write_external(layer())
    os.mkdir("folder")
    assert "it is a folder" in refusal(target="folder")
    assert "folder does not exist" in refusal(target="gone/out.onnx")
