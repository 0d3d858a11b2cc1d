"""The command's arguments, statuses and output."""

import json
import os
import pty
import re
import subprocess

import onnx
import pytest
from support import ENVIRONMENT, ROOT, TOOL, build, command, ops

FLATTEN = "g (float[N,3,4] x) => (float[N,12] y) { y = Flatten(x) }"
RUN = ["run", "in.onnx", "-o", "out.onnx"]
PASS = ["--pass", "flatten-to-reshape"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = build(FLATTEN)
    model.graph.node[0].name = "/head/Flatten"
    onnx.save(model, "in.onnx")
    return tmp_path


def as_json(*args, status=0):
    done = command(*args, "--json")
    printed = json.loads(done.stdout)
    assert done.returncode == printed["status"] == status, done.stderr
    return printed


def test_the_report_as_text():
    assert command(*RUN, "--pass", "static-pads").stdout == "wrote out.onnx\n"
    assert len(as_json(*RUN, "--pass", "static-pads")["steps"]) == 1
    done = command(*RUN, "--pass", "static-pads", *PASS, "--verbose")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(
        r"static-pads +no change, [\d.]+ ms\n"
        r"flatten-to-reshape +1 change, exact, 1 -> 1 nodes, [\d.]+ ms\n"
        r"  changed  .*/head/Flatten.*\n"
        r"  assumed  .*\n"
        r"wrote out.onnx\n",
        done.stdout,
    ), done.stdout
    assert ops(onnx.load("out.onnx")) == ["Reshape"]


def test_the_report_as_json():
    report = as_json(*RUN, *PASS)
    (step,) = report["steps"]
    assert report["output"] == "out.onnx"
    assert step.pop("seconds") >= 0
    assert {note["kind"] for note in step.pop("notes")} == {"changed", "assumed"}
    assert step == {
        "pass": "flatten-to-reshape",
        "effect": "exact",
        "changes": 1,
        "nodes_before": 1,
        "nodes_after": 1,
    }


def test_recipes_and_passes_run_in_the_order_given(folder):
    (folder / "r.yaml").write_text("version: 1\npasses: [fold-constants]\n")
    flags = [*PASS, "--recipe=r.yaml", "--pass", "${last}", "--set", "last=static-pads"]
    steps = as_json(*RUN, *flags)["steps"]
    assert [s["pass"] for s in steps] == ["flatten-to-reshape", "fold-constants", "static-pads"]


@pytest.mark.parametrize("output", [[], ["-o", "out.onnx"]])
def test_a_dry_run_writes_nothing(folder, output):
    report = as_json("run", "in.onnx", *output, *PASS, "--dry-run")
    assert (report["output"], report["steps"][0]["changes"]) == (None, 1)
    assert os.listdir(folder) == ["in.onnx"]


def test_in_place_and_after_a_double_dash():
    os.rename("in.onnx", "--json")
    assert command("run", "--output=--json", *PASS, "--", "--json").stdout.endswith(
        "wrote --json\n"
    )
    assert ops(onnx.load("--json", format="protobuf")) == ["Reshape"]


def test_a_refusal_keeps_the_output_and_reports_the_steps_so_far(folder):
    (folder / "out.onnx").write_text("precious")
    report = as_json(*RUN, *PASS, "--pass", "expect: {absent: Reshape}", status=1)
    assert report["error"]["kind"] == "refused"
    assert [step["pass"] for step in report["steps"]] == ["flatten-to-reshape"]
    assert (folder / "out.onnx").read_text() == "precious"


@pytest.mark.parametrize(
    ("args", "status", "kind", "words"),
    [
        ([], 2, "usage", "no command"),
        (["rnu"], 2, "usage", 'unknown command "rnu"'),
        (["run"], 2, "usage", "needs 1 file"),
        (["run", "in.onnx", *PASS], 2, "usage", "-o OUT"),
        (RUN, 2, "usage", "--recipe or a --pass"),
        ([*RUN, "--pass"], 2, "usage", "--pass needs a value"),
        ([*RUN, "--pass", "dynamic-batch:", "{name:", "N}"], 2, "usage", "needs quotes"),
        ([*RUN, *PASS, "--dry"], 2, "usage", "unknown option --dry"),
        ([*RUN, *PASS, "--dry-run=no"], 2, "usage", "takes no value"),
        ([*RUN, *PASS, "-o", "other.onnx"], 2, "usage", "given twice"),
        ([*RUN, *PASS, "--set", "height"], 2, "usage", "KEY=VALUE"),
        ([*RUN, *PASS, "--set", "height=1"], 2, "recipe", "no recipe takes it"),
        ([*RUN, "--pass", "flatten"], 2, "recipe", 'did you mean "flatten-to-reshape"?'),
        ([*RUN, "--recipe", "static-pads"], 2, "recipe", "is a pass"),
        ([*RUN, "--recipe", "in.onnx"], 2, "recipe", "a recipe is YAML"),
        (["passes", "static-pad"], 2, "recipe", 'did you mean "static-pads"?'),
        (["recipes", "deepsteam"], 2, "recipe", 'did you mean "deepstream"?'),
        (["run", "gone.onnx", "-o", "out.onnx", *PASS], 1, "io", "gone.onnx"),
        (["run", "in.onnx", "-o", "gone/out.onnx", *PASS], 1, "io", "gone"),
    ],
)
def test_errors(folder, args, status, kind, words):
    done = command(*args)
    assert done.returncode == status
    assert done.stderr.startswith("onnxsurgeon: error: ") and words in done.stderr
    assert "error" not in done.stdout and "wrote" not in done.stdout
    error = as_json(*args, status=status)["error"]
    assert error["kind"] == kind and words in error["message"]
    assert os.listdir(folder) == ["in.onnx"]


def test_names_stay_text(folder):
    nasty = b'\x1b[2J\n"\\\xff\xc2\x9b\xe2\x80\xae\xc3\xa9'
    path = folder / "in.onnx"
    model = build(FLATTEN)
    model.graph.node[0].name = "?" * len(nasty)
    path.write_bytes(model.SerializeToString().replace(b"?" * len(nasty), nasty))
    shown = '\\x1b[2J\\x0a"\\\\xff\\u009b\\u202e\u00e9'
    assert shown in command(*RUN, *PASS, encoding="utf-8").stdout
    assert shown in command(*RUN, "--pass", "expect: {absent: Flatten}", encoding="utf-8").stderr
    notes = as_json(*RUN, *PASS)["steps"][0]["notes"]
    assert any(nasty.decode(errors="replace") in node for n in notes for node in n["nodes"])


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    screen, terminal = pty.openpty()
    environment = ENVIRONMENT | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([TOOL, *RUN, *PASS], stdout=terminal, env=environment, check=True)
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    assert "\x1b" not in command(*RUN, *PASS, env=environment).stdout
    os.close(terminal)
    os.close(screen)


def test_a_failed_write_to_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([TOOL, "passes"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write to stdout" in done.stderr


def test_version():
    assert command("--version").stdout == f"onnxsurgeon {as_json('--version')['version']}\n"


def test_every_command_and_option_has_help_and_is_in_the_manual():
    manual = (ROOT / "docs" / "command-line.md").read_text()
    names = [entry["name"] for entry in as_json("--help")["commands"]]
    assert {"run", "passes", "recipes"} <= set(names)
    for name in names:
        text = command(name, "--help").stdout
        assert text.startswith(f"usage: onnxsurgeon {name}")
        assert f"onnxsurgeon {name}" in manual
        for option in as_json(name, "--help")["options"]:
            assert option["name"] in text and option["name"] in manual


def test_passes_are_listed_with_options_whose_defaults_are_valid():
    passes = as_json("passes")["passes"]
    assert [line.split()[0] for line in command("passes").stdout.splitlines()] == [
        entry["name"] for entry in passes
    ]
    for name in (entry["name"] for entry in passes):
        said = command("run", "gone.onnx", "--dry-run", "--pass", name).stderr
        assert "gone.onnx" in said or f"{name} needs " in said
    assert "max-growth: bytes, default 1 MiB" in command("passes", "fold-constants").stdout


def test_the_built_in_recipes_are_the_files():
    files = {path.stem: path.read_text() for path in (ROOT / "passes" / "recipes").glob("*.yaml")}
    recipes = as_json("recipes")["recipes"]
    assert {recipe["name"]: recipe["yaml"] for recipe in recipes} == files
    listing = command("recipes").stdout
    assert all(recipe["description"] and recipe["description"] in listing for recipe in recipes)
    assert command("recipes", "tensorrt").stdout == files["tensorrt"]
