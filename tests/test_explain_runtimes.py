"""explain on each runtime's errors, on unknown ones, and on failures with no error."""

import json
import shlex

import numpy as np
import onnx
import onnxruntime
import pytest
from support import ROOT, build, command
from test_explain import PASTES, explain, saved

TRT = "[TRT] [E] Error Code 4: "
OPENCV = "cv2.error: OpenCV(4.6.0) layer.cpp:1: error: (-215:Assertion failed) "
ORT = "[ONNXRuntimeError] : 1 : FAIL : "
NO_TACTIC = TRT + "Internal Error (Could not find any implementation for node conv.)\n"
OLD_ENGINE = "ERROR: [TRT]: 1: Error Code 1: Serialization (Version tag does not match.)\n"
REBUILD = (
    "WARN nvinfer NvDsInferContext: deserialize backend context from engine failed, try rebuild\n"
)


def rejected(op, words):
    return f"In node 1 with name: n and operator: {op} (check{op}): UNSUPPORTED_NODE: {words}\n"


def opencv_node(op, name, words):
    return f"""[ERROR:0@0.1] global onnx_importer.cpp (1018) handleNode DNN/ONNX: ERROR during \
processing node with 2 inputs and 1 outputs: [{op}]:(onnx_node!{name}) from domain='ai.onnx'
cv2.error: OpenCV(4.6.0) onnx_importer.cpp:1040: error: (-2:Unspecified error) \
in function 'handleNode'
> Node [{op}@ai.onnx]:(onnx_node!{name}) parse error: OpenCV(4.6.0) a.cpp:1: \
error: (-2:Error) {words}
"""


MODEL_ERRORS = [
    (rejected("ScatterND", "Attribute reduction is not supported."), "scatter-reduction"),
    (rejected("QuantizeLinear", "shiftIsAllZeros(zeroPoint)"), "asymmetric-quantization"),
    (rejected("Cast", "Assertion failed: legalUINT8"), "inner-uint8"),
    (rejected("Det", "false"), "missing-operator"),
    (rejected("MaxPool", "This version of TensorRT doesn't support that"), "unsupported-form"),
    (TRT + "dq: input has type Int32 but must have type FP8, Int4 or Int8", "quantized-bias"),
    (TRT + "cat: dimensions not compatible for concatenation", "shapes-conflict"),
    (TRT + "values violate shape constraints: t: tensor volume exceeds (2^31)-1", "too-large"),
    (
        "[W] Automatically overriding shape to: 1x3x1x1\n" + TRT + "reshape changes volume",
        "open-dims",
    ),
    (NO_TACTIC, "no-implementation"),
    (TRT.replace("4", "2") + "Internal Error (Assertion n > 0 failed.)", "builder-fault"),
    (
        "ERROR nvinfer: RGB/BGR input format specified but network input channels is not 3",
        "input-channels",
    ),
    (OLD_ENGINE + REBUILD + TRT + "a: dimensions must be conformable", "shapes-conflict"),
    (
        opencv_node("Det", "d", 'Can\'t create layer "onnx_node!d" of type "Det"'),
        "missing-operator",
    ),
    (
        opencv_node("Conv", "c", "kernel_size (or kernel_h and kernel_w) not specified"),
        "implicit-attribute",
    ),
    (OPENCV + "!isDynamicShape in function 'parseShape'", "open-dims"),
    (OPENCV + "start <= (int)shape.size() && start <= end in function 'total'", "broadcast"),
    ("[8] Assertion failed: convertOnnxWeights(initializer, &weights)", "unreadable-weights"),
    (ORT + "TensorRT input: x has no shape specified.", "missing-declaration"),
    (ORT + "Unsupported model IR version: 10, max supported IR version: 9", "ir-version"),
    ("Loading the engine\nSegmentation fault (core dumped)", "crash"),
]
OTHER_ERRORS = [
    (OLD_ENGINE, "engine-release"),
    (
        OLD_ENGINE
        + REBUILD
        + "ERROR: failed to build network since there is no model file matched",
        "engine-release",
    ),
    (TRT + "The engine plan file is generated on an incompatible device", "engine-gpu"),
    (
        TRT + "getPluginCreator could not find plugin A version 1\n[E] Cannot deserialize plugin",
        "engine-plugin",
    ),
    (NO_TACTIC + TRT + "Cuda Runtime (out of memory)", "out-of-memory"),
    (
        "[W] Skipping tactic 3 due to insufficient memory on requested size of 9\n" + NO_TACTIC,
        "workspace",
    ),
    ("[W] Your ONNX model has been generated with INT64 weights\nKilled", "out-of-memory"),
    (TRT + "Target GPU SM 61 is not supported by this TensorRT release", "unsupported-gpu"),
    (
        TRT + "Network has dynamic inputs, but no optimization profile has been defined",
        "no-profile",
    ),
    (TRT + "Runtime dimension does not satisfy any optimization profile", "outside-profile"),
    ("AttributeError: type object 'trt.BuilderFlag' has no attribute 'INT8'", "strong-typing"),
    ("AttributeError: 'trt.ICudaEngine' object has no attribute 'num_bindings'", "removed-api"),
    ("ImportError: libnvinfer.so.10: cannot open shared object file", "missing-library"),
    ("ERROR: Could not open lib: p.so: cannot open shared object file", "custom-library"),
    (OPENCV + "Can't read ONNX file: m.onnx", "file-not-found"),
    ("[W:onnxruntime:Default] Failed to create CUDAExecutionProvider.", "no-provider"),
]


@pytest.mark.parametrize("log, code", MODEL_ERRORS + OTHER_ERRORS)
def test_causes(log, code):
    answer, outside = explain(log), (log, code) in OTHER_ERRORS
    assert (answer["status"], answer["code"], answer["outside_model"]) == (0, code, outside)
    assert ("The model is not at fault" in answer["cause"]) == outside


@pytest.mark.parametrize("paste", PASTES)
def test_pasting_keeps_the_node(paste):
    log = opencv_node("Det", "/head/Det_1", "Can't create layer")
    answer = explain(PASTES[paste](log))
    assert (answer["code"], answer["release"]) == ("missing-operator", "4.6.0")
    assert (answer["logged_node"], answer["target"]) == ('Det "/head/Det_1"', "opencv-4.6")


def test_a_model_is_not_blamed_for_the_machine():
    answer = explain("TensorRT 8.2.1\n" + TRT + "out of memory", ROOT / "testdata/unet.onnx")
    assert (answer["node"], answer["findings"], answer["command"]) == (None, [], None)


@pytest.mark.parametrize(
    "op, words",
    [
        ("SequenceEmpty", "sequence"),
        ("ConvInteger", "quantiser"),
        ("BiasGelu", "fused"),
        ("EfficientNMS_TRT", "plugins"),
    ],
)
def test_where_a_missing_operator_comes_from(op, words):
    assert words in explain(rejected(op, "false"))["cause"]


@pytest.mark.parametrize(
    "body, shape, code, node",
    [
        ("y = Reshape(x, flat)", (2, 4), "baked-size", 'Reshape "at/0"'),
        ("y = Add(x, three)", (1, 4), "shapes-conflict", 'Add "at/0"'),
        ("y = Add(x, flat)", (1, 4), "mixed-types", 'Add "at/0"'),
        ("y = Gather(x, flat)", (1, 4), "index-out-of-range", 'Gather "at/0"'),
        ("y = Mish(x)", (1, 4), "operator-not-in-opset", 'Mish "at/0"'),
        ("y = acme.Warp(x)", (1, 4), "missing-operator", "Warp"),
        ("y = Relu(lost)", (1, 4), "invalid-graph", None),
        ("y = Relu(x)", (1, 5), "wrong-input", None),
    ],
)
def test_what_onnx_runtime_really_says(body, shape, code, node):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 13, "acme": 1]>
        g (float[N, 4] x) => (float[] y) <int64[2] flat = {{1, 4}}, float[3] three = {{1, 2, 3}}>
        {{ {body} }}""")
    model.graph.node[0].name = "at/0"
    with pytest.raises(Exception, match="ONNXRuntimeError") as failure:
        session = onnxruntime.InferenceSession(model.SerializeToString())
        session.run(None, {"x": np.ones(shape, np.float32)})
    answer = explain(str(failure.value))
    assert (answer["runtime"], answer["code"], answer["logged_node"]) == (
        "ONNX Runtime",
        code,
        node,
    )


@pytest.mark.parametrize(
    "log, runtime, release, target",
    [
        ("[TensorRT v110000]\n" + TRT + "odd thing", "TensorRT", "11.0.0", "tensorrt-11"),
        ("[TensorRT v101401]\n" + TRT + "odd thing", "TensorRT", "10.14.1", "tensorrt-10.13"),
        (
            "TensorRT-RTX version: 1.7.1\n" + TRT + "odd thing",
            "TensorRT-RTX",
            "1.7.1",
            "tensorrt-rtx-1.7",
        ),
        ("deepstream-9.1/lib\n" + TRT + "odd thing", "DeepStream", "9.1", "deepstream-9.1"),
        (OPENCV.replace("4.6", "4.12") + "odd", "OpenCV", "4.12.0", "opencv-4.10"),
        (OPENCV.replace("4.6", "5.0") + "odd", "OpenCV", "5.0.0", "opencv-5"),
        (OPENCV.replace("4.6", "4.2") + "odd", "OpenCV", "4.2.0", None),
        (
            "TensorRT 8.6.1, onnxruntime-gpu==1.17.3\n" + ORT + "odd thing",
            "ONNX Runtime",
            "1.17.3",
            "onnxruntime-1.17",
        ),
        ("[E:onnxruntime:Default] [ERROR] ModelImporter.cpp:1: odd thing", "TensorRT", None, None),
    ],
)
def test_the_release_chooses_the_target(log, runtime, release, target):
    answer = explain(log)
    assert (answer["runtime"], answer["release"], answer["target"]) == (runtime, release, target)
    assert answer["code"] == "unknown"
    assert answer["command"].endswith(f"--target {target or answer['checked']}")
    assert ("is a guess" in answer["cure"]) == (target is None)


def test_an_ir_limit_tells_the_release():
    answer = explain(ORT + "Unsupported model IR version: 10, max supported IR version: 9")
    assert answer["command"].endswith("--target onnxruntime-1.16")


def test_an_unknown_message_gets_the_findings_at_its_node(tmp_path):
    text = """g (float[1, 2, 4, 4] x) => (float[1, 1, 4, 4] y, int64[4, N] z) {
        y = Conv(x, w)
        z = NonZero(x)
    }"""
    model = build(text, w=np.ones((1, 2, 1, 1), np.float32))
    model.graph.node[0].name = "conv"
    log, path = opencv_node("Conv", "conv", "some new words"), saved(tmp_path, model)
    answer = explain(log, path)
    assert (answer["status"], answer["code"], answer["node"]) == (1, "unknown", 'Conv "conv"')
    assert [finding["places"] for finding in answer["findings"]] == [['Conv "conv"']]
    assert (answer["pass"], answer["rules"]) == ("explicit-attributes", [])
    assert shlex.split(answer["command"])[1::4] == ["fix", "--target"]
    assert "kernel_shape" in command("explain", "-", "--model", path, input=log).stdout


def test_an_unknown_message_gets_the_rules_for_its_operator():
    log = opencv_node("Conv", "conv", "some new words")
    answer = explain(log)
    rules = json.loads(command("targets", "opencv-4.6", "--json").stdout)["targets"][0]["rules"]
    about = [
        r for r in rules if "Conv" in (r["operators"] or "").split() and r["severity"] != "note"
    ]
    assert [rule["reason"] for rule in answer["rules"]] == [rule["reason"] for rule in about] != []
    assert about[0]["reason"] in command("explain", "-", input=log).stdout


WARNING = "[W] [TRT] Your ONNX model has been generated with INT64 weights\n"
RUNNING = "&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=failsafe.onnx\n"
PASSED = RUNNING.replace("RUNNING", "PASSED")


@pytest.mark.parametrize(
    "log",
    [
        WARNING + "[E] Error[1]: Unexpected",
        WARNING + "terminate called after throwing an instance of 'x'",
        WARNING + "Traceback (most recent call last):\nAssertionError",
        WARNING + "export failure",
        WARNING
        + "[E] Error[2]: Error Code 2: Internal Error (Assertion engine != nullptr failed.)",
        ORT + "Unsupported data type: 9",
        RUNNING + WARNING,
        RUNNING + PASSED + RUNNING + WARNING,
        RUNNING + PASSED + "cannot load the engine",
        OLD_ENGINE + REBUILD + "ERROR: [TRT]: some new words",
    ],
)
def test_a_failed_log_is_never_called_clean(log):
    answer = explain(log)
    assert (answer["status"], answer["code"]) == (1, "unknown")
    assert "no error" not in answer["cause"]


def test_only_a_verdict_shows_success():
    passed, silent = explain(RUNNING + WARNING + PASSED), explain(WARNING + "Speicherfehler")
    assert passed["code"] == "none" and "no error" in passed["cause"]
    assert "no error" not in silent["cause"] and "whole log" in silent["cure"]
