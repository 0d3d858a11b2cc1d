"""Running, checking, fixing and explaining."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import onnx
import onnxsurgeon as osg
import pytest
from support import ROOT, assert_close, build, command, dims, normal, ops, run, sample

UNET = ROOT / "testdata" / "unet.onnx"
TARGET = "deepstream-6.1.1"
FLAT = "g (float[1, 2, 3] x) => (float[1, 6] y) { y = Flatten(x) }"


def test_each_kind_comes_back_as_it_went_with_the_commands_bytes(tmp_path):
    done = command("run", UNET, "-o", tmp_path / "want", "--recipe", "deepstream")
    assert done.returncode == 0
    want, proto = (tmp_path / "want").read_bytes(), onnx.load(UNET)
    assert osg.run(UNET.read_bytes(), "deepstream").model == want
    assert osg.run(proto, "deepstream").model == onnx.load_from_string(want)
    assert proto == onnx.load(UNET)
    for kind in (Path, str):
        path = tmp_path / kind.__name__
        assert osg.run(kind(UNET), "deepstream", output=path).model == kind(path)
        assert path.read_bytes() == want
    with pytest.raises(osg.ArgumentError, match="output="):
        osg.run(UNET, "deepstream")
    with pytest.raises(TypeError, match="not GraphProto"):
        osg.run(proto.graph, "deepstream")


def test_each_kind_of_step(tmp_path, monkeypatch):
    text = "version: 1\nvars: {n: M}\npasses:\n  - dynamic-batch:\n      name: ${n}\n"
    monkeypatch.chdir(tmp_path)
    Path("simplify").write_text(text)
    Path("mine.yaml").write_text(text)
    model, odd = build(FLAT), "b\u2028\x85: é😀"
    for step in (osg.Recipe(text), Path("simplify"), "mine.yaml", "recipe: mine.yaml"):
        assert dims(osg.run(model, step, variables={"n": "B"}).model.graph.input[0])[0] == "B"
    result = osg.run(model, {"dynamic-batch": {"name": odd}}, "flatten-to-reshape").model
    assert dims(result.graph.input[0]) == [odd, 2, 3]
    assert_close(run(result, sample(model)), run(model, sample(model)))


def test_the_report():
    report = osg.run(build(FLAT), "flatten-to-reshape").report
    step = report.steps[0]
    assert (step.name, step.effect, step.changes) == ("flatten-to-reshape", osg.Effect.EXACT, 1)
    assert [n.nodes for n in step.notes if n.kind == osg.NoteKind.CHANGED] == [("y",)]
    assert pickle.loads(pickle.dumps(report)) == report


def test_lists():
    assert "deepstream" in osg.recipes()
    assert not set(osg.recipes()) & set(osg.passes())
    assert "Flatten" in osg.passes()["flatten-to-reshape"]
    assert osg.__version__ in command("--version").stdout


def test_errors_by_status(tmp_path):
    with pytest.raises(osg.RecipeError, match='did you mean "fold-constants"'):
        osg.run(tmp_path / "missing", "fold-constant", output=tmp_path / "out")
    with pytest.raises(osg.FileError, match="missing"):
        osg.run(tmp_path / "missing", "simplify", output=tmp_path / "out")
    with pytest.raises(osg.ModelError):
        osg.run(b"no model", "simplify")
    with pytest.raises(osg.RefusedError, match="Reshape") as caught:
        osg.run(
            build(FLAT),
            "flatten-to-reshape",
            {"expect": {"absent": ["Reshape"]}},
            output=tmp_path / "out",
        )
    assert caught.value.report.changes == 1
    assert not (tmp_path / "out").exists()


def test_external_data_is_found_in_a_folder(tmp_path):
    model = build("g (float[64, 64] x) => (float[64, 64] y) { y = Add(x, w) }", w=normal(64, 64))
    want = run(model, sample(model))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    with pytest.raises(osg.Error, match="m.data"):
        osg.run(model)
    assert_close(run(osg.run(model, folder=tmp_path).model, sample(model)), want)


def test_progress_and_cancelling(tmp_path):
    stages = []
    osg.run(UNET, "static-pads", output=tmp_path / "a", progress=lambda s, *_: stages.append(s))
    assert (stages[0], stages[-1]) == ("static-pads", "save")
    with pytest.raises(osg.CancelledError):
        osg.run(UNET, "static-pads", output=tmp_path / "b", progress=lambda s, *_: s != "save")
    with pytest.raises(ZeroDivisionError):
        osg.run(UNET, "static-pads", output=tmp_path / "b", progress=lambda *_: 1 / 0)
    assert os.listdir(tmp_path) == ["a"]
    with osg.load(UNET) as model:
        for misuse in (lambda *_: model.graph, lambda *_: model.close()):
            with pytest.raises(osg.ArgumentError, match="progress callback"):
                model.run("static-pads", progress=misuse)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_a_signal_that_arrives_within_the_library_stops_it(number):
    """The other thread mostly runs while this one is in C, for it then needs no turn at the GIL."""
    started, stages = threading.Event(), []
    sender = threading.Thread(target=lambda: started.wait() and os.kill(os.getpid(), number))
    passes = ["remove-dead-code"] * 20000

    def progress(stage, done, total):
        stages.append(stage)
        started.set()

    earlier = signal.signal(number, signal.default_int_handler)
    sender.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            osg.run(
                UNET.read_bytes(), osg.Recipe(f"version: 1\npasses: {passes}"), progress=progress
            )
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        started.set()
        sender.join()
        signal.signal(number, earlier)
    assert "save" not in stages


def test_check_and_fix_take_plugins():
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17, "mine": 1]>
        g (float[2] x) => (float[2] y) { y = mine.Warp(x) }"""
    )
    assert osg.check(model, "tensorrt-10")[0].code == "needs-plugin"
    for findings in (
        osg.check(model, "tensorrt-10", plugins=["Warp"]),
        osg.fix(model, "tensorrt-10", plugins=["Warp"]).findings,
    ):
        assert [f.code for f in findings] == ["unknown-operator"]


def test_check_says_what_the_command_says():
    assert TARGET in [t.name for t in osg.targets()]
    want = json.loads(command("check", UNET, "--target", TARGET, "--json").stdout)["findings"]
    for source in (UNET, UNET.read_bytes(), onnx.load(UNET)):
        findings = osg.check(source, TARGET)
        assert [(f.code, f.severity.name.lower()) for f in findings] == [
            (f["code"], f["severity"]) for f in want
        ]
    assert findings[0].severity == osg.Severity.ERROR
    graph = osg.load(UNET).graph
    assert {p.node for f in findings for p in f.places} - {None} <= {n.name for n in graph.nodes}
    assert osg.check(UNET) == ()
    with pytest.raises(osg.RecipeError, match="did you mean"):
        osg.check(UNET, TARGET + "x")


def test_fix_gives_the_commands_bytes_and_a_recipe_that_does_too(tmp_path):
    assert command("fix", UNET, "-o", tmp_path / "want", "--target", TARGET).returncode == 0
    want = (tmp_path / "want").read_bytes()
    assert osg.fix(UNET, TARGET, output=tmp_path / "got").model.read_bytes() == want
    assert osg.fix(onnx.load(UNET), TARGET).model == onnx.load_from_string(want)
    fixed = osg.fix(UNET.read_bytes(), TARGET)
    assert fixed.model == osg.run(UNET.read_bytes(), fixed.recipe).model == want
    assert fixed.report.changes and fixed.cut is None
    assert fixed.findings == osg.check(want, TARGET)
    with pytest.raises(osg.CancelledError):
        osg.fix(UNET.read_bytes(), TARGET, progress=lambda *_: False)
    with pytest.raises(osg.CancelledError, match="check was cancelled"):
        osg.fix(UNET.read_bytes(), TARGET, progress=lambda stage, *_: stage != "check")


def test_fix_loads_a_model_once_if_no_cure_is_taken_back():
    ends = []

    def progress(stage, done, total):
        ends.append((stage, done == total))

    fixed = osg.fix(UNET.read_bytes(), TARGET, progress=progress)
    assert len(fixed.report.steps) > 1 and ends.count(("load", True)) == 1


def test_a_fix_that_leaves_errors_refuses_or_cuts():
    model = build(
        "g (float[N, 4] x) => (int64[2, M] y) { a = MatMul(x, w) y = NonZero(a) }", w=normal(4, 4)
    )
    with pytest.raises(osg.RefusedError, match="NonZero") as caught:
        osg.fix(model, TARGET)
    assert caught.value.findings[0].severity == osg.Severity.ERROR
    fixed = osg.fix(model, TARGET, cut=True)
    assert (ops(fixed.model), fixed.cut.operators_after) == (["MatMul"], ("NonZero",))
    assert any("NonZero" in str(finding) for finding in fixed.cut.blockers)


def test_explain_says_what_the_command_says():
    log = ROOT / "testdata/logs/pad.log"
    want = json.loads(command("explain", log, "--model", UNET, "--json").stdout)
    got = osg.explain(log, UNET)
    assert (got.code, got.cause, got.command) == (want["code"], want["cause"], want["command"])
    assert got.pass_name in osg.passes() and got.error in log.read_text().splitlines()[got.line - 1]
    assert got.node and osg.explain(log.read_text(), onnx.load(UNET)).node == got.node
    assert osg.explain(log.read_bytes()).remarks == got.remarks != ()
    assert osg.explain("all is well").line is None
    strange = 'TensorRT 8.4.1\nWhile parsing node number 3 [Pad -> "p"]:\nAssertion failed: odd'
    want, got = (
        json.loads(command("explain", "-", "--json", input=strange).stdout),
        osg.explain(strange),
    )
    assert (got.runtime, got.release, got.op_type) == ("TensorRT", "8.4.1", "Pad")
    assert [rule.reason for rule in got.rules] == [rule["reason"] for rule in want["rules"]] != []
    findings = osg.explain(strange, UNET).findings
    assert findings and all(finding.places[0].label.startswith("Pad ") for finding in findings)
    assert osg.explain("[E] Cuda Runtime (out of memory)").outside_model


def test_onnx_and_ml_dtypes_are_optional():
    script = f"""if True:
        import sys
        sys.modules.update(onnx=None, ml_dtypes=None, onnxruntime=None)
        import onnxsurgeon as osg
        model = osg.load(osg.run(open({str(UNET)!r}, "rb").read(), "simplify").model)
        assert model.graph.initializers[0].tensor.numpy().size
        model.raw_tensor(b"ab", osg.DType.BFLOAT16, [1]).numpy()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith("needs a recent ml_dtypes: install it, or use tobytes()\n")


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("unet.onnx").write_bytes(UNET.read_bytes())
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert dims(onnx.load("fixed.onnx").graph.input[0])[0] == "N"
    assert ops(onnx.load("edited.onnx"))[-1] == "Sigmoid"


def test_config_writes_what_the_command_does(tmp_path):
    path = tmp_path / "m.onnx"
    osg.run(ROOT / "testdata" / "shufflenet.onnx", "recipe: deepstream", output=path)
    made = osg.config(
        path, TARGET, labels=list("abcde"), scale=0.5, mean=[1, 2, 3], std=2, color="bgr"
    )
    assert made.kind == "classifier" and made.files[tmp_path / "m_labels.txt"] == "a;b;c;d;e\n"
    assert all(file.read_text() == text for file, text in made.files.items())
    (tmp_path / "names").write_text("\n".join("abcde"))
    flags = "--scale", "0.5", "--mean", "1,2,3", "--std", "2", "--color", "bgr"
    done = command("config", path, "--for", TARGET, "--labels", tmp_path / "names", *flags)
    assert done.returncode == 0, done.stderr
    with pytest.raises(osg.RefusedError, match="other contents"):
        osg.config(path, TARGET, scale=1, color="rgb", threshold=0.5)
    assert (
        "--maxShapes=pixels:4x3x48x70"
        in osg.config(path, "tensorrt", dims={"N": (1, 2, 4)}).command
    )
