"""`--verify` on a recipe: the runtime that it needs, the step that it blames, what is written."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from support import ENVIRONMENT, ROOT, TOOL, build, command, normal
from verifying import Report, layers, unary


def test_without_the_runtime_nothing_is_verified_or_written(save, tmp_path):
    source, out = save("a.onnx", layers()), tmp_path / "out.onnx"
    flags = "--pass", "dynamic-batch", "--verify", "--runtime", tmp_path
    done = command("run", source, "-o", out, *flags)
    assert done.returncode == 1
    assert "nothing was verified" in done.stderr and "onnxruntime>=1.19" in done.stderr
    assert not out.exists()


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", None])
def test_the_runtime_is_found_in_an_environment_or_beside_the_command(save, tmp_path, variable):
    root = tmp_path / ("[env]" if variable else "runtime")
    (root / "lib/python3.99/site-packages").mkdir(parents=True)
    (root / "lib/python3.99/site-packages/onnxruntime").symlink_to(Path(ort.__file__).parent)
    unset = ("ONNXSURGEON_RUNTIME", "VIRTUAL_ENV", "CONDA_PREFIX")
    env = {k: v for k, v in ENVIRONMENT.items() if k not in unset}
    env |= {"LD_LIBRARY_PATH": str(Path(TOOL).parent), variable or "UNUSED": str(root)}
    model = save("a.onnx", layers())
    argv = [shutil.copy(TOOL, tmp_path), "verify", model, model]
    assert subprocess.run(argv, env=env, capture_output=True).returncode == 0


SABOTAGE = r"""
#include <onnxsurgeon/onnxsurgeon.h>

static osg_status bend(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = osg_node_input(node, 0);
    return osg_replace(rw, node, osg_emit(rw, "Sin", &x, 1));
}

/* Says that the output is negated, which is true only with a payload. */
static osg_status negate(osg_rewriter *rw)
{
    osg_graph *graph = osg_model_graph(osg_rewriter_model(rw));
    osg_value *y = osg_graph_output(graph, 0);
    osg_value *z = osg_emit(rw, osg_rewriter_payload(rw) ? "Neg" : "Abs", &y, 1);

    osg_value_rename(z, "z");
    osg_value_declare(z, OSG_FLOAT, 2, (osg_dim[]){{1}, {32}});
    osg_graph_set_output(graph, 0, z);
    osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, "z", OSG_RELATE_RESHAPE, "y",
                                   .numbers = (double[]){0, -1}, 2});
    osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, "z", OSG_RELATE_MULTIPLY,
                                   .numbers = (double[]){-1}, 1});
    return osg_changed(rw, "negated the output");
}

static const osg_pass passes[] = {
    {OSG_PASS_VERSION, "wrong", "Claims to be exact.", OSG_EXACT, NULL, "Tanh", bend},
    {OSG_PASS_VERSION, "meant", "Changes the meaning.", OSG_INTERFACE, NULL, "Tanh", bend},
    {OSG_PASS_VERSION, "honest", "Negates.", OSG_INTERFACE, .run = negate, "yes"},
    {OSG_PASS_VERSION, "lying", "Does not.", OSG_INTERFACE, .run = negate},
};

OSG_PLUGIN(ctx)
{
    osg_status status = OSG_OK;
    for (int i = 0; i < 4 && status == OSG_OK; i++)
        status = osg_pass_register(ctx, &passes[i]);
    return status;
}
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "sabotage.so"
    argv = ["cc", "-shared", "-fPIC", "-I", ROOT / "include", "-x", "c", "-", "-o", path]
    subprocess.run(argv, input=SABOTAGE, text=True, check=True)
    return path


@pytest.fixture
def in_place(tmp_path, plugin):
    """Runs passes with --verify on a model with external data, and writes over it."""
    source, scratch = tmp_path / "in.onnx", tmp_path / "scratch"
    text = unary("1, 32", "h = MatMul(x, w) i = Identity(h) t = Tanh(i) y = Flatten(t)")
    onnx.save(build(text, w=normal(32, 32) / 6), source, save_as_external_data=True, location="w")
    scratch.mkdir()

    def in_place(*passes, flags=()):
        before = source.read_bytes()
        flags = [*flags, *(word for name in passes for word in ("--pass", name))]
        flags += ["--plugin", plugin, "--verify", "--json"]
        env = {**ENVIRONMENT, "TMPDIR": str(scratch)}
        report = Report(command("run", source, "-o", source, *flags, env=env))
        assert (source.read_bytes() == before) == (report["status"] != 0)
        assert not list(scratch.iterdir())
        return report

    return in_place


def test_run_writes_what_it_verified(in_place):
    assert in_place("remove-no-ops", "dynamic-batch")["verdict"] == "same"


def test_run_names_the_pass_and_writes_nothing(in_place):
    report = in_place("flatten-to-reshape", "dynamic-batch", "repeat: [wrong, remove-no-ops]")
    assert (report["status"], report["verdict"]) == (1, "different")
    assert (report["pass"], report["tensor"]) == ("wrong", "t")


PLUGIN_NODE = "replace-nodes: {nodes: t, op: Thing, domain: custom}"


def test_a_partial_result_is_written_only_when_asked_for(in_place):
    report = in_place("flatten-to-reshape", PLUGIN_NODE)
    assert (report["status"], report["verdict"]) == (1, "partial")
    assert "--allow-partial" in report["said"]
    report = in_place("flatten-to-reshape", PLUGIN_NODE, flags=["--allow-partial"])
    assert (report["status"], report["verdict"]) == (0, "partial")
    covered = {step["pass"]: step["covered"] for step in report["steps"]}
    assert covered == {"flatten-to-reshape": True, "replace-nodes": False}


def test_run_fails_if_it_covered_no_step(in_place):
    report = in_place(PLUGIN_NODE, flags=["--allow-partial"])
    assert (report["status"], report["verdict"]) == (1, "unverified")


@pytest.mark.parametrize(
    "entry",
    ["meant", "lying", "replace-nodes: {nodes: t, op: Sigmoid}", "remove-nodes: {nodes: t}"],
)
def test_other_answers_have_no_excuse(in_place, entry):
    report = in_place(
        "flatten-to-reshape", entry, "rename-tensors: {x: in}", flags=["--allow-partial"]
    )
    assert (report["status"], report["verdict"]) == (1, "different")
    assert report["pass"] == entry.split(":")[0]


@pytest.mark.parametrize(
    "entries",
    [
        ["honest"],
        ["rename-tensors: {x: a, y: x, a: y}"],
        ["rename-tensors: {h: inner}", "extract: {inputs: inner, outputs: t}"],
        ["add-inputs: {inputs: [w, new], types: {new: FLOAT}, shapes: {new: [2]}}"],
        ["add-outputs: {outputs: h}", "remove-outputs: {outputs: y}"],
        ["add-inputs: {inputs: w}", "freeze-inputs: {x: 0.5}", "fold-constants"],
        ["append-argmax: {keepdims: true, type: UINT8, keep-outputs: true}"],
        ["preprocess: {type: UINT8, model-layout: NC, layout: CN, scale: 1/255, mean: 0.5}"],
    ],
)
def test_surgery_is_covered(in_place, entries):
    assert in_place("flatten-to-reshape", *entries, "remove-no-ops")["verdict"] == "same"


def test_a_recipe_from_pixels_to_labels_is_covered():
    passes = [
        "preprocess: {type: UINT8, layout: NHWC, reverse-channels: true,"
        " mean: [9, 90, 150], std: 60}",
        "fold-constants",
        "dynamic-batch",
        "convert-fp16",
        "append-argmax: {scores: mask}",
    ]
    flags = [word for entry in passes for word in ("--pass", entry)]
    done = command("run", ROOT / "testdata/unet.onnx", *flags, "--dry-run", "--verify", "--json")
    assert [step["covered"] for step in Report(done)["steps"]] == [True] * 5, done.stderr


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("max-boxes: 9", "same"),
        ("sigmoid: true, box-format: center, iou-threshold: 0.1", "same"),
        ("score-threshold: 99", "unverified"),
    ],
)
def test_suppression_is_covered(save, options, verdict):
    text = """g (float[N, K, 4] x, float[N, K, 3] z) => (float[N, K, 4] b, float[N, K, 3] s) {
        b = Abs(x) s = Identity(z) }"""
    entry = f"append-nms: {{boxes: b, scores: s, {options}}}"
    done = command("run", save("a.onnx", text), "--pass", entry, "--dry-run", "--verify", "--json")
    assert Report(done)["verdict"] == verdict, done.stderr


def test_suppression_takes_no_candidates(save, tmp_path):
    text = """g (float[N, K, 4] b, float[N, K, 3] s) => (float[N, K, 4] c) { c = Abs(b) }"""
    out, entry = tmp_path / "out.onnx", "append-nms: {boxes: c, scores: s, max-boxes: 5}"
    assert "assumed" not in command("run", save("a.onnx", text), "--pass", entry, "-o", out).stdout
    got = ort.InferenceSession(out).run(None, {"b": normal(2, 0, 4), "s": normal(2, 0, 3)})
    assert [x.shape for x in got] == [(2, 1), (2, 5, 4), (2, 5), (2, 5)]
    assert not any(x.any() for x in got)


def test_a_given_array_follows_a_renamed_input(in_place, tmp_path):
    np.savez(tmp_path / "x.npz", x=np.full((1, 32), np.nan, "f"))
    passes = "rename-tensors: {x: image}", "remove-no-ops"
    assert "never finite" in in_place(*passes, flags=["--input", tmp_path / "x.npz"])["said"]
    np.savez(tmp_path / "x.npz", other=normal(1, 32))
    assert in_place(*passes, flags=["--input", tmp_path / "x.npz"])["status"] == 2


def test_no_copy_of_the_model_is_written(save, tmp_path):
    flags = "--pass", "dynamic-batch", "--dry-run", "--verify"
    env = {**ENVIRONMENT, "TMPDIR": str(tmp_path / "missing")}
    assert command("run", save("a.onnx", layers()), *flags, env=env).returncode == 0


@pytest.mark.parametrize(
    ("entry", "verdict"), [("dynamic-batch", 0), ("rename-tensors: {x: z}", 0), (PLUGIN_NODE, 3)]
)
def test_a_failed_allocation_gives_no_verdict(save, entry, verdict):
    source = save("a.onnx", unary("1, 2", "t = Tanh(x) y = Relu(t)"))
    argv = [Path(TOOL).parent / "tests/verifying", source, entry]
    done = subprocess.run(argv, capture_output=True, text=True, env=ENVIRONMENT)
    assert (done.returncode, done.stdout) == (0, f"{verdict}\n"), done.stderr


def test_verifying_does_not_change_the_result(tmp_path):
    flags = ROOT / "testdata/unet.onnx", "--recipe", ROOT / "testdata/unet.yaml", "-o"
    assert command("run", *flags, tmp_path / "plain").returncode == 0
    assert command("run", *flags, tmp_path / "verified", "--verify").returncode == 0
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "verified").read_bytes()
    assert "needs --verify" in command("run", *flags, tmp_path / "x", "--seed", "1").stderr


@pytest.mark.parametrize(("name", "flags"), [("unet", []), ("retinanet", ["--cut"])])
def test_fix_verifies_its_result(tmp_path, name, flags):
    source, out = ROOT / "testdata" / f"{name}.onnx", tmp_path / "out.onnx"
    flags = [*flags, "--target", "deepstream-6.1.1", "--verify", "--json"]
    report = Report(command("fix", source, "-o", out, *flags))
    assert report.get("verdict") == "same", report
    assert out.exists()
