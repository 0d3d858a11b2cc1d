"""tools/benchmark.py, with shell scripts in the place of the peers."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
from support import ENVIRONMENT, ROOT, TOOL, build, normal


def benchmark(*args):
    argv = [sys.executable, ROOT / "tools" / "benchmark.py", "--tool", TOOL, *args]
    return subprocess.run(argv, capture_output=True, text=True, env=ENVIRONMENT)


def stand_in(folder, **scripts):
    for name, script in {"python": "echo 1.2.3", **scripts}.items():
        (folder / name).write_text(f'#!/bin/sh\n[ "$1" = --help ] && exit\n{script}\n')
        (folder / name).chmod(0o755)


def test_it_tells_right_wrong_and_missing_results_apart(tmp_path):
    source, wrong = tmp_path / "a<b & c|d.onnx", tmp_path / "wrong.onnx"
    onnx.save(build("g (float[9] x) => (float[9] y) { t = Identity(x) y = Abs(t) }"), source)
    onnx.save(build("g (float[9] x) => (float[9] y) { y = Neg(x) }"), wrong)
    stand_in(tmp_path, onnxsim=f'cp "{wrong}" "$2"', onnxslim="exit 3", polygraphy="true")
    saved, plot = tmp_path / "saved.json", tmp_path / "plot.svg"

    done = benchmark(source, "--peers", tmp_path, "--repeat", "0", "--json", saved)
    assert done.returncode == 0, done.stderr
    results = json.loads(saved.read_text())["models"][0]["results"]
    assert {name: r["failure"] or (r["nodes"], r["answers"]) for name, r in results.items()} == {
        "cp": (2, "same"),
        "onnxsurgeon": (1, "same"),
        "onnx-simplifier": (1, "different"),
        "OnnxSlim": "failed with status 3",
        "Polygraphy": "wrote nothing",
    }
    timed = [name for name, result in results.items() if result["inference"] is not None]
    assert timed == ["cp", "onnxsurgeon", "onnx-simplifier"]
    assert "OnnxSlim 1.2.3" in done.stdout

    assert benchmark(saved, "--plot", plot).stdout == done.stdout
    assert source.stem in ElementTree.parse(plot).getroot().itertext()


def test_a_tool_past_the_limit_is_ended(tmp_path):
    stand_in(tmp_path, onnxsim="sleep 600", onnxslim="true", polygraphy="true")
    model = ROOT / "testdata" / "fcn.onnx"
    done = benchmark(model, "--peers", tmp_path, "--limit", "0.5", "--repeat", "0", "--trials", "0")
    assert "| onnx-simplifier | over 0.5 s |" in done.stdout


def test_fix_is_timed_beside_cp_alone(tmp_path):
    model, saved = ROOT / "testdata" / "unet.onnx", tmp_path / "saved.json"
    done = benchmark(model, "--fix", "deepstream-6.1", "--repeat", "0", "--json", saved)
    assert done.returncode == 0, done.stderr
    copied, fixed = json.loads(saved.read_text())["models"][0]["results"].values()
    assert fixed["nodes"] < copied["nodes"] and fixed["answers"] == "same"


def test_a_missing_model_is_named(tmp_path):
    done = benchmark(tmp_path / "absent.onnx")
    assert done.returncode == 1
    assert "absent.onnx does not load" in done.stderr


def test_the_precision_passes_are_timed_beside_quantize_static(tmp_path):
    model = build("g (float[8, 4] x) => (float[8, 4] y) { y = MatMul(x, w) }", w=normal(4, 4))
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "samples").mkdir()
    np.savez(tmp_path / "samples" / "0.npz", x=normal(8, 4))
    script = ROOT / "tools" / "benchmark_precision.py"
    argv = [sys.executable, script, "--tool", TOOL, "--runs", "1", tmp_path]
    done = subprocess.run(argv, capture_output=True, text=True, env=ENVIRONMENT)
    timed = [line.split("|")[2].strip() for line in done.stdout.splitlines() if "MiB" in line]
    assert timed == ["quantize_static", "quantize-int8", "convert-fp16"], done.stderr
