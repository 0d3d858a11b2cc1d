import html
import json
import shlex
import shutil
import subprocess
import textwrap

import numpy as np
import onnx
import pytest
from support import ROOT, build, command, normal

DATA = ROOT / "testdata"
PAD, BATCH, FLATTEN, NONE = (
    (DATA / "logs" / f"{name}.log").read_text() for name in ("pad", "batch", "flatten", "none")
)
VOLUME = "[E] Error[4]: Error Code 4: Miscellaneous (IShuffleLayer view: reshape changes volume. "
NO_PLUGIN = '[8] Assertion failed: creator && "Plugin not found, are the plugin name correct?"'
IMPLICIT = """While parsing node number 1 [Reshape]:
ERROR: builtin_op_importers.cpp:1616 In function importReshape:
[8] Assertion failed: get_shape_size(new_shape) == get_shape_size(tensor.getDimensions())
"""


def explain(log, model=None):
    done = command("explain", "-", "--json", *(["--model", model] if model else []), input=log)
    return json.loads(done.stdout)


def saved(folder, model):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def kinds(answer):
    return [remark["kind"] for remark in answer["remarks"]]


def missing(op, version="8401"):
    return f"""[I] [TRT] No importer registered for op: {op}. Attempting to import as plugin.
[E] [TRT] ModelImporter.cpp:773: While parsing node number 1 [{op} -> "y"]:
[E] [TRT] ModelImporter.cpp:778: ERROR: builtin_op_importers.cpp:4890 In function importFallback:
{NO_PLUGIN}
&&&& FAILED TensorRT.trtexec [TensorRT v{version}] # trtexec --onnx=m.onnx
"""


@pytest.fixture
def regroup(tmp_path):
    text = """g (float[12, 4, 5, 3] x) => (float[4, 9, 4, 5] y) {
        scaled = Relu(x)
        y = Reshape(scaled, target)
    }"""
    return saved(tmp_path, build(text, opset=9, target=[4, 9, 4, 5]))


def test_pads_through_a_matrix():
    answer = explain(PAD)
    assert (answer["status"], answer["code"], answer["line"]) == (0, "shape-tensor-rank", 7)
    assert (answer["tensorrt"], answer["pass"]) == ("8.2.5", "static-pads")
    assert answer["logged_node"] == 'Pad "/up2/Pad"'
    assert answer["command"] == (
        "onnxsurgeon fix models/unet.onnx -o models/unet-fixed.onnx --target tensorrt-8.2"
    )
    assert kinds(answer) == ["harmless", "harmless", "consequence", "consequence"]


@pytest.mark.parametrize("block", ["up1", "up2"])
def test_the_cause_is_the_one_upstream_of_the_logged_node(block):
    answer = explain(PAD.replace("up2", block), DATA / "unet.onnx")
    assert (answer["node"], answer["pass"]) == (f'Reshape "/{block}/Reshape"', "static-pads")


def test_a_missing_engine_file_is_not_the_first_error():
    answer = explain(BATCH, DATA / "unet.onnx")
    assert (answer["code"], answer["line"], answer["pass"]) == ("baked-batch", 9, "dynamic-batch")
    assert (answer["target"], answer["node"]) == (
        "deepstream-5.1",
        'Flatten "/score/score.1/Flatten"',
    )
    assert kinds(answer) == ["harmless", "consequence", "consequence"]


def test_a_skipped_flatten_is_found_behind_the_reshape_that_fails():
    answer = explain(FLATTEN, DATA / "faster-rcnn.onnx")
    assert (answer["code"], answer["pass"]) == ("flatten-skipped", "flatten-to-reshape")
    assert answer["node"] == 'Flatten "/rpn/Flatten_2"'
    assert answer["command"].endswith("--target tensorrt-8.2")
    assert kinds(answer) == ["harmless", "consequence"]


@pytest.mark.parametrize("log", [NONE, IMPLICIT])
def test_no_pass_cures_mixed_samples_under_an_implicit_batch(log, regroup):
    alone, answer = explain(log), explain(log, regroup)
    assert "No pass can cure" in alone["cure"] and "No pass can cure" in answer["cure"]
    assert (answer["code"], answer["pass"], answer["command"]) == ("implicit-batch", None, None)
    assert answer["node"] == 'Reshape -> "y"'
    assert "[12, 4, 5, 3] to [4, 9, 4, 5]" in answer["detail"]


def test_an_engine_of_none_is_not_blamed_on_the_batch_without_evidence(regroup):
    assert explain(NONE)["code"] == "hidden-error"
    assert explain(NONE, DATA / "unet.onnx")["node"] is None
    newer = explain(NONE.replace("5.1.6.1", "8.6.1"), regroup)
    assert (newer["code"], newer["node"]) == ("hidden-error", None)
    assert "get_error" in newer["cure"] and "implicit" not in newer["cause"]


def test_the_model_can_show_that_the_usual_pass_will_not_do(regroup):
    answer = explain(BATCH.replace("/score/score.1/Flatten", "y"), regroup)
    assert (answer["node"], answer["pass"]) == ('Reshape -> "y"', None)
    assert "several samples" in answer["detail"]


def wrapped(log, width):
    lines = log.splitlines()
    return "\n".join(line[i : i + width] for line in lines for i in range(0, len(line), width))


def prefixed(log, prefix):
    return "".join(prefix + line for line in log.splitlines(keepends=True))


def typeset(log):
    parts = log.replace("->", "→").replace("---", "—").replace("--", "–").split('"')
    quoted = "".join(part + "“”"[i % 2] for i, part in enumerate(parts))[:-1]
    return quoted.replace("'None", "‘None").replace("'", "’").replace(": ", ":\xa0")


PASTES = {
    "crlf": lambda log: "\ufeff" + log.replace("\n", "\r\n"),
    "terminal of 80": lambda log: wrapped(log, 80),
    "terminal of 53": lambda log: wrapped(log, 53),
    "mail": lambda log: prefixed(
        "\n".join(textwrap.fill(line, 72, break_on_hyphens=False) for line in log.splitlines()),
        "> > ",
    ),
    "one paragraph": lambda log: log.replace("\n", " "),
    "colours": lambda log: prefixed(log, "\x1b[0m\x1b[1;31m").replace("volume", "\x1b[Kvolume"),
    "colours in a pager": lambda log: log.replace("resh", "^[[01;31mresh^[[m"),
    "typographic": typeset,
    "html": html.escape,
    "markdown": lambda log: (
        "Any idea?\n```\n" + log.replace("[", "\\[").replace("_", "\\_") + "```"
    ),
    "docker": lambda log: prefixed(log, "app_1  | 2023-03-14T09:26:53.589793238Z "),
}


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize(
    "log", [PAD, BATCH, FLATTEN, NONE], ids=["pad", "batch", "flatten", "none"]
)
def test_pasting_changes_nothing(log, paste):
    keys = ["code", "tensorrt", "deepstream", "logged_node", "pass", "command"]
    clean, pasted = explain(log), explain(PASTES[paste](log))
    assert [pasted[key] for key in keys] == [clean[key] for key in keys]
    assert sorted(kinds(pasted)) == sorted(kinds(clean))


@pytest.mark.parametrize(
    "line, code, cure",
    [
        (VOLUME + "Reshaping [8,512,1,1] to [1,512].)", "baked-batch", "dynamic-batch"),
        (VOLUME + "Reshaping [1,512,2,2] to [1,512].)", "baked-size", None),
        (VOLUME + "Reshaping [343728000] to [1,4200].)", "flatten-skipped", "flatten-to-reshape"),
        ("TensorRT 8.6 " + VOLUME + "Reshaping [4096] to [1,64].)", "baked-batch", "dynamic-batch"),
        ("reshape would change volume\nInstruction: RESHAPE{1 2 1 1} {1 2 64}", "baked-size", None),
        ("reshape would change volume RESHAPE{1 512 1 1} {64 512}", "baked-batch", "dynamic-batch"),
        ("must have 0 or 1 reshape dimensions: were [1,5]", "shape-tensor-rank", "fold-constants"),
        (
            "Floor_9: IUnaryLayer cannot be used to compute a shape tensor",
            "shape-tensor-type",
            "fold-constants",
        ),
        ("[8] Assertion failed: inputs.at(1).is_weights()", "computed-operand", "fold-constants"),
        ("Attribute not found: allowzero", "implicit-attribute", "explicit-attributes"),
        ('Assertion failed: ok && "Failed to convert padding!"', "negative-pads", "static-pads"),
        ("Unsupported ONNX data type: UINT8 (2)", "unsupported-type", None),
        (
            "IIfConditionalOutputLayer inputs must have the same shape",
            "branch-shapes",
            "fold-constants",
        ),
        ("K exceeds the maximum value allowed (3840)", "too-large", None),
        ("SUM has incompatible types Int64 and Int32", "mixed-integers", None),
        ("[E] Static model does not take explicit shapes", "static-model", "dynamic-batch"),
        ("Assertion `bindingDims.numElements > 0' failed.", "output-size", "dynamic-batch"),
        ("ERROR: Explicit config dims is invalid", "input-dims", None),
        ("Could not find output coverage layer for parsing objects", "output-parser", None),
        (missing("Mish"), "missing-operator", "decompose"),
        (missing("SequenceAt"), "missing-operator", "dissolve-sequences"),
        (missing("NonZero"), "missing-operator", None),
    ],
)
def test_known_errors(line, code, cure):
    answer = explain(line)
    assert (answer["status"], answer["code"], answer["pass"]) == (0, code, cure)
    assert not cure or command("passes", cure).returncode == 0
    assert explain(line, DATA / "fcn.onnx")["code"] == code


def test_an_operator_without_an_equivalent_is_cut_off():
    assert explain(missing("NonZero"))["command"].endswith("--target tensorrt-8.4 --cut")
    assert explain(missing("Mish"))["command"].endswith("--target tensorrt-8.4")


def test_a_custom_operator_needs_its_plugin(tmp_path):
    text = "g (float[2] x) => (float[2] y) { r = Relu(x) y = acme.Warp(r) }"
    model = saved(tmp_path, build(text, domains=["acme"]))
    for answer in explain(missing("Warp")), explain(missing("Warp"), model):
        assert answer["pass"] is None and "--plugins" in answer["cure"]
        assert answer["command"].startswith("onnxsurgeon check")


@pytest.mark.parametrize(
    "mention, target",
    [
        ("[TensorRT v8401]", "tensorrt-8.4"),
        ("[TensorRT v100100]", "tensorrt-10"),
        ("[TensorRT v100300]", "tensorrt-10.3"),
        ("JetPack 6.1", "jetpack-6.1"),
        ("**TensorRT Version**: 8.5.2.2", "tensorrt-8.5"),
        ("/opt/TensorRT-8.6.1.6/bin/trtexec", "tensorrt-8.6"),
        ("TensorRT 7.1.3", None),
        ("the container tensorrt:22.04", None),
        ("/opt/nvidia/deepstream/deepstream-6.2/lib", "deepstream-6.2"),
        ("deepstream-6.1/lib and DeepStreamSDK 6.1.1", "deepstream-6.1.1"),
        ("deepstream-6.1/lib with TensorRT 8.4.1", "deepstream-6.1.1"),
    ],
)
def test_versions(mention, target):
    assert explain(f"{mention}\nAttribute not found: allowzero")["target"] == target


def test_fix_is_offered_only_for_a_target_that_has_the_rule():
    log = "[TensorRT v8502] --onnx=m.onnx\n[E] reshape would change volume"
    assert explain(log)["command"] == "onnxsurgeon run m.onnx -o m-fixed.onnx --pass dynamic-batch"


@pytest.mark.parametrize(
    "log, node",
    [
        ("In node 7 (importPad): UNSUPPORTED_NODE: Failed to convert padding", "Pad number 7"),
        (
            "In node 7 with name: /a/b and operator: Pad (importPad): Failed to convert padding",
            'Pad "/a/b"',
        ),
        ('While parsing node number 7 [Pad -> "a[0]"]: Failed to convert padding', 'Pad -> "a[0]"'),
    ],
)
def test_forms_of_the_logged_node(log, node):
    assert explain(log)["logged_node"] == node


def test_a_node_in_a_subgraph(tmp_path):
    text = """g (bool c, float[4] x) => (float[3] y) {
        early = Pad(x, crop)
        y = If(c) <then_branch = t () => (float[3] a) { a = Pad(x, crop) },
                   else_branch = e () => (float[3] b) { b = Relu(early) }>
    }"""
    model = saved(tmp_path, build(text, crop=np.array([-1, 0])))
    log = 'While parsing node number 0 [Pad -> "a"]: Failed to convert padding'
    assert explain(log, model)["node"] == 'Pad -> "a"'


def test_another_model_than_the_logs(tmp_path):
    model = saved(tmp_path, build("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(2)))
    answer = explain(PAD, model)
    assert answer["node"] is None and "another file" in answer["detail"]


@pytest.mark.parametrize("name", ["a b.onnx", "it's $(echo x) `id`;*.onnx", "-o.onnx", "~é.onnx"])
def test_the_command_is_safe_to_paste(name):
    line = explain(f"Input filename:   {name}\nFailed to convert padding")["command"]
    script = 'onnxsurgeon() { printf "%s\\n" "$@"; }; ' + line
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout.splitlines()
    path = "./" + name if name.startswith("-") else name
    assert words[:4] == ["run", path, "-o", path.replace(".onnx", "-fixed.onnx")]


@pytest.mark.parametrize(
    "log, model", [(PAD, "unet"), (BATCH, "unet"), (FLATTEN, "faster-rcnn"), (PAD[300:-99], "unet")]
)
def test_the_command_removes_the_cause(log, model, tmp_path):
    source = shutil.copy(DATA / f"{model}.onnx", tmp_path / "my model.onnx")
    words = shlex.split(explain(log, source)["command"])
    done = command(*words[1:])
    assert done.returncode == 0, done.stderr
    assert explain(log, tmp_path / "my model-fixed.onnx")["node"] is None


@pytest.mark.parametrize(
    "log, words, line",
    [
        ("", "does not know this log", 0),
        ("make: *** No rule to make target 'all'.  Stop.", "does not know this log", 0),
        ("[E] Parsing model failed\n[E] Engine set up failed", "only consequences", 0),
        ("[I] Start\n[E] Cuda failure: odd state\n[E] Engine set up failed", "this error", 2),
        ("ERROR: a.cpp:1 In function importFoo:\n[8] Assertion failed: n == 3", "this error", 2),
        ("In function parseGraph:\n[6] Invalid Node - c\nc: bad kernel", "this error", 2),
        ("[TRT] [E] 2: no tactic fits\n" + NONE, "this error", 1),
        ("KeyError: the name is absent", "this error", 1),
    ],
)
def test_what_it_does_not_know(log, words, line):
    answer = explain(log)
    assert (answer["status"], answer["code"], answer["line"]) == (1, "unknown", line)
    assert words in answer["cause"] and answer["pass"] is None


def test_warnings_and_plugins_that_load_are_no_error():
    warnings = "".join(line for line in PAD.splitlines(keepends=True) if "[W]" in line)
    plugin = "[I] [TRT] No importer registered for op: Warp. Attempting to import as plugin.\n"
    other = (
        "[W] [TRT] The fast path cannot be used to compute a shape tensor\n[W] Slow tactic chosen"
    )
    answer = explain(warnings + plugin + other)
    assert (answer["status"], answer["code"], answer["command"]) == (0, "none", None)
    assert kinds(answer) == ["harmless", "harmless", "warning"]


def test_other_errors_are_listed():
    log = "[E] Cuda failure: bad driver\n[E] Failed to convert padding\n[E] x is smaller than K"
    answer = explain(log)
    assert (answer["code"], answer["line"]) == ("negative-pads", 2)
    assert [(r["kind"], r["line"]) for r in answer["remarks"]] == [("error", 1), ("error", 3)]


def test_a_verbose_log():
    answer = explain("[V] [TRT] Registering tensor: x for ONNX tensor: x\n" * 5000 + PAD)
    assert (answer["code"], answer["line"]) == ("shape-tensor-rank", 5007)


def test_text_from_a_file(tmp_path):
    path = tmp_path / "build.log"
    path.write_bytes(PAD.replace("Error[4]", "\u202e\x07").encode() + b"\xff\0")
    out = command("explain", path, "--model", DATA / "unet.onnx").stdout
    assert 'at fault     Reshape "/up2/Reshape"' in out and "\ncure         static-pads " in out
    assert "\u202e" not in out and "\x07" not in out


def test_bad_operands(tmp_path):
    assert "cannot read" in command("explain", tmp_path / "absent.log").stderr
    assert command("explain", tmp_path).returncode == 1
    swapped = command("explain", DATA / "unet.onnx")
    assert swapped.returncode == 2 and "--model" in swapped.stderr
    assert explain(PAD, tmp_path / "absent.onnx")["error"]["kind"] == "io"
