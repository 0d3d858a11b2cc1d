"""What config writes, as GLib, protobuf and a shell read it. DeepStream itself is not run."""

import ctypes
import ctypes.util
import json
import subprocess

import onnx
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from onnx import helper
from support import ROOT, build, command, normal, rewrite

PIXELS = ("--scale", "1/255", "--color", "rgb")
NVINFER = ("--for", "deepstream-7.1", *PIXELS)

# The part of Triton's model_config.proto that is written.
TRITON = """name: "triton.proto" syntax: "proto3"
enum_type { name: "Type" value { name: "TYPE_INVALID" number: 0 }
  value { name: "TYPE_INT64" number: 9 } value { name: "TYPE_FP32" number: 11 } }
message_type { name: "Reshape" field { name: "shape" number: 1 type: TYPE_INT64 label: 3 } }
message_type { name: "Edge" field { name: "name" number: 1 type: TYPE_STRING }
  field { name: "data_type" number: 2 type_name: "Type" }
  field { name: "dims" number: 3 type: TYPE_INT64 label: 3 }
  field { name: "label_filename" number: 4 type: TYPE_STRING }
  field { name: "reshape" number: 5 type_name: "Reshape" } }
message_type { name: "Batching" }
message_type { name: "Config" field { name: "platform" number: 2 type: TYPE_STRING }
  field { name: "max_batch_size" number: 4 type: TYPE_INT32 }
  field { name: "input" number: 5 type_name: "Edge" label: 3 }
  field { name: "output" number: 6 type_name: "Edge" label: 3 }
  field { name: "default_model_filename" number: 8 type: TYPE_STRING }
  field { name: "dynamic_batching" number: 11 type_name: "Batching" } }"""


def read_pbtxt(path):
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(TRITON, descriptor_pb2.FileDescriptorProto()))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Config"))
    return text_format.Parse(path.read_text(), message())


def read_keys(path, group="property"):
    glib = ctypes.CDLL(ctypes.util.find_library("glib-2.0") or pytest.skip("no GLib"))
    glib.g_key_file_new.restype = ctypes.c_void_p
    glib.g_key_file_get_keys.restype = ctypes.POINTER(ctypes.c_char_p)
    glib.g_key_file_get_string.restype = ctypes.c_char_p
    file, count, group = ctypes.c_void_p(glib.g_key_file_new()), ctypes.c_size_t(), group.encode()
    assert glib.g_key_file_load_from_file(file, bytes(path), 0, None)
    keys = glib.g_key_file_get_keys(file, group, ctypes.byref(count), None)[: count.value]
    return {k.decode(): glib.g_key_file_get_string(file, group, k, None).decode() for k in keys}


def classifier(shape="N,3,8,6", **metadata):
    model = build(
        f"g (float[{shape}] x) => (float[{shape.split(',')[0]},3] y)"
        "{ p = GlobalAveragePool(x) f = Squeeze(p, axes) y = Softmax(f) }",
        axes=[2, 3],
    )
    helper.set_model_props(model, metadata)
    return model


def renamed(model, name):
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    return model


@pytest.fixture
def config(tmp_path):
    def call(model, *flags, name="m.onnx", status=0):
        (tmp_path / name).write_bytes(model.SerializeToString())
        before = set(tmp_path.iterdir())
        done = command("config", name, "--json", *flags, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        assert not status or set(tmp_path.iterdir()) == before
        return done.stderr if status else json.loads(done.stdout)

    return call


def test_a_detector(config, tmp_path):
    entries = "dynamic-batch", "append-nms: {plugin: true}", "deepstream-outputs"
    model = rewrite(onnx.load(ROOT / "testdata/yolo.onnx"), *entries).model
    said = config(model, *NVINFER, "--batch-size", "4", "--fp16", "--threshold", "0.4")
    assert said["kind"] == "detector" and not said["notes"]
    assert read_keys(tmp_path / "m_nvinfer.txt") == {
        "gie-unique-id": "1",
        "onnx-file": "m.onnx",
        "labelfile-path": "m_labels.txt",
        "batch-size": "4",
        "network-mode": "2",
        "model-engine-file": "m.onnx_b4_gpu0_fp16.engine",
        "infer-dims": "3;64;96",
        "net-scale-factor": "0.00392156863",
        "model-color-format": "0",
        "maintain-aspect-ratio": "0",
        "network-type": "0",
        "num-detected-classes": "3",
        "cluster-mode": "4",
        "parse-bbox-func-name": "NvDsInferParseCustomBatchedNMSTLT",
        "custom-lib-path": "/opt/nvidia/deepstream/deepstream/lib/libnvds_infercustomparser.so",
    }
    limits = read_keys(tmp_path / "m_nvinfer.txt", "class-attrs-all")
    assert limits == {"pre-cluster-threshold": "0.4"}
    assert (tmp_path / "m_labels.txt").read_text() == "person\nbicycle\ntraffic light\n"
    (tmp_path / "few.txt").write_text("person\nbicycle\n")
    assert "names 3 classes" in config(model, *NVINFER, "--labels", "few.txt", status=1)


def test_outputs_that_a_parser_would_misread_are_refused(config):
    model = rewrite(onnx.load(ROOT / "testdata/yolo.onnx"), "append-nms: {plugin: true}").model
    assert "deepstream-outputs" in config(model, *NVINFER, status=1)
    assert config(model, *NVINFER, "--kind", "tensors")["kind"] == "tensors"
    assert "Run fix" in config(model, *NVINFER, "--batch-size", "2", status=1)


def test_a_segmenter_with_channels_last_and_open_sizes(config, tmp_path):
    model = build("g (float[N,H,W,3] x) => (float[N,H,W,5] y) { y = MatMul(x, w) }", w=normal(3, 5))
    assert "--dim H=SIZE" in config(model, *NVINFER, status=1)
    said = config(model, *NVINFER, "--dim", "H=20", "--dim", "x:2=30")
    assert "append-softmax" in said["notes"][0]
    keys = read_keys(tmp_path / "m_nvinfer.txt")
    assert (keys["network-type"], keys["num-detected-classes"]) == ("2", "5")
    assert keys["network-input-order"] == keys["segmentation-output-order"] == "1"
    assert keys["infer-dims"] == "3;20;30"


def test_a_segmenter_must_have_the_size_of_its_input(config):
    model = build(
        "g (float[N,3,8,8] x) => (float[N,3,7,7] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }"
    )
    assert "input's size" in config(model, *NVINFER, "--kind", "segmenter", status=1)


def test_nvinfer_computes_the_given_scaling(config, tmp_path):
    config(classifier(), *NVINFER, "--mean", "0.4,0.5,0.6", "--std", "0.25")
    keys = read_keys(tmp_path / "m_nvinfer.txt")
    got = [float(keys["net-scale-factor"]) * (200 - float(n)) for n in keys["offsets"].split(";")]
    assert got == pytest.approx([(200 / 255 - mean) / 0.25 for mean in (0.4, 0.5, 0.6)])


def test_scaling_and_colours_are_never_guessed(config, tmp_path):
    bare = "--for", "deepstream"
    assert "--scale" in config(classifier(), *bare, "--color", "bgr", status=1)
    assert "--color" in config(classifier(), *bare, "--scale", "1", status=1)
    assert "preprocess" in config(classifier(), *NVINFER, "--std", "1,2,3", status=1)
    model = rewrite(classifier(), "preprocess: {scale: 1/255, std: [1, 2, 3], color: bgr}").model
    assert "twice" in config(model, *bare, "--scale", "1/255", status=1)
    assert "take bgr" in config(model, *bare, "--color", "rgb", status=1)
    config(model, *bare)
    keys = read_keys(tmp_path / "m_nvinfer.txt")
    assert (keys["net-scale-factor"], keys["model-color-format"]) == ("1", "1")


NAMES = ['it\'s "a\\b"', "no, [1]: #", "caf\u00e9 \u732b"]


@pytest.mark.parametrize(
    "value",
    [
        repr(dict(enumerate(NAMES))),
        ascii(NAMES),
        json.dumps(dict(reversed(list(enumerate(NAMES))))),
        "\r\n".join(NAMES) + "\r\n\r\n",
    ],
)
def test_labels_stay_text(config, tmp_path, value):
    config(classifier(names=value), *NVINFER)
    assert (tmp_path / "m_labels.txt").read_text("utf-8") == ";".join(NAMES) + "\n"


def test_a_file_of_labels_wins(config, tmp_path):
    (tmp_path / "mine.txt").write_bytes(" \r\n".join(NAMES).encode("utf-8-sig"))
    config(classifier(names="{broken"), *NVINFER, "--labels", "mine.txt")
    assert (tmp_path / "m_labels.txt").read_text("utf-8") == ";".join(NAMES) + "\n"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("['a;b', 'c', 'd']", "semicolon"),
        (r"['a\nb', 'c', 'd']", "control"),
        ("a\n\nc", "empty"),
        ("{1: a, 2: b, 3: c}", "from 0 to 2"),
        ("[a, b]", "2 labels for 3"),
    ],
)
def test_labels_that_would_shift_are_refused(config, value, reason):
    assert reason in config(classifier(labels=value), *NVINFER, status=1)


def test_the_name_of_the_model_stays_text(config, tmp_path):
    stem = " a\\n;#[b]=\u732b"
    config(classifier(), *NVINFER, name=f"{stem}.onnx")
    assert read_keys(tmp_path / f"{stem}_nvinfer.txt")["onnx-file"] == f"{stem}.onnx"
    assert "Rename" in config(classifier(), *NVINFER, name="a\nb=1.onnx", status=1)


def test_files_are_replaced_only_on_request(config, tmp_path):
    model, written = classifier(labels="a\nb\nc"), tmp_path / "m_nvinfer.txt"
    written.write_text("mine")
    assert "--force" in config(model, *NVINFER, status=1)
    text = config(model, *NVINFER, "--dry-run")["files"][1]["text"]
    assert written.read_text() == "mine"
    config(model, *NVINFER, "--force")
    config(model, *NVINFER)
    assert written.read_text() == text
    written.unlink()
    written.symlink_to("m.onnx")
    assert "is the model" in config(model, *NVINFER, "--force", status=1)


@pytest.mark.parametrize(
    "flags",
    [
        ("--for", "opencv-5"),
        ("--for", "triton", "--fp16"),
        ("--for", "tensorrt", "--dim", "Q=1"),
        ("--for", "tensorrt", "--dim", "N=3:2:1"),
        ("--for", "tensorrt", "--batch-size", "0"),
        (*NVINFER, "--std", "0"),
        (*NVINFER, "--mean", "1,2"),
        (*NVINFER, "--threshold", "nan"),
        (*NVINFER, "--kind", "other"),
    ],
)
def test_wrong_flags(config, flags):
    assert config(classifier(), *flags, status=2)


def test_a_shell_gives_trtexec_the_names(config):
    model, name = renamed(classifier("N,3,H,6"), "a $b:0"), "it's `x`.onnx"
    flags = "--for", "jetpack-6.2", "--batch-size", "4", "--dim", "H=2:8:16", "--fp16"
    script = "trtexec() { printf '%s\\n' \"$@\"; }; " + config(model, *flags, name=name)["command"]
    assert subprocess.check_output(["sh", "-c", script], text=True).splitlines() == [
        f"--onnx={name}",
        "--saveEngine=it's `x`.engine",
        "--minShapes='a $b:0':1x3x2x6",
        "--optShapes='a $b:0':4x3x8x6",
        "--maxShapes='a $b:0':4x3x16x6",
        "--fp16",
    ]


def test_what_trtexec_cannot_take(config):
    assert "rename-tensors" in config(renamed(classifier(), "a,b"), "--for", "tensorrt", status=1)
    assert "convert-fp16" in config(classifier(), "--for", "tensorrt-11", "--fp16", status=1)
    fixed = classifier("1,3,8,6")
    assert "dynamic-batch" in config(fixed, "--for", "tensorrt", "--batch-size", "2", status=1)
    assert "Shapes" not in config(fixed, "--for", "tensorrt")["command"]


def test_triton(config, tmp_path):
    name = 'a"\\\n\u732b'
    model = renamed(classifier("N,3,H,6", labels="a;b\nc\nd"), name)
    model = rewrite(model, "append-argmax: {keep-outputs: true}").model
    (tmp_path / "1").mkdir()
    assert not config(model, "--for", "triton", "--batch-size", "8", name="1/m.onnx")["notes"]
    got = read_pbtxt(tmp_path / "config.pbtxt")
    assert (got.max_batch_size, got.default_model_filename) == (8, "m.onnx")
    assert (got.input[0].name, got.input[0].dims) == (name, [3, -1, 6])
    scores, best = got.output
    assert (tmp_path / scores.label_filename).read_text() == "a;b\nc\nd\n"
    assert best.dims == [1] and best.HasField("reshape") and not best.reshape.shape


def test_triton_without_a_batch(config, tmp_path):
    model = classifier("1,3,8,6")
    assert "dynamic-batch" in config(model, "--for", "triton", "--batch-size", "2", status=1)
    assert "1/m.onnx" in config(model, "--for", "triton")["notes"][0]
    got = read_pbtxt(tmp_path / "config.pbtxt")
    assert (got.max_batch_size, got.input[0].dims) == (0, [1, 3, 8, 6])
