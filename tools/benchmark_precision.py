#!/usr/bin/env python3
"""Compares convert-fp16 and quantize-int8 with ONNX Runtime's quantize_static on the same samples.

Each FOLDER holds a model.onnx, and .npz files in samples/. Prints a Markdown table.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark import Failed, Result, describe_machine, duration, memory, run_once

PEER = "quantize_static"
PEER_PROGRAM = """
import pathlib, sys, numpy
from onnxruntime.quantization import CalibrationDataReader, quantize_static

class Reader(CalibrationDataReader):
    paths = iter(sorted(pathlib.Path(sys.argv[3]).glob("[!.]*.npz")))

    def get_next(self):
        path = next(self.paths, None)
        return path and dict(numpy.load(path))

quantize_static(sys.argv[1], sys.argv[2], Reader())
"""


def commands(options: argparse.Namespace, folder: Path, target: Path) -> dict[str, list[str]]:
    source, samples = str(folder / "model.onnx"), str(folder / "samples")
    found = {PEER: [options.python, "-c", PEER_PROGRAM, source, str(target), samples]}
    for name in ("quantize-int8", "convert-fp16"):
        entry = f"{name}: {json.dumps({'samples': samples}, ensure_ascii=False)}"
        found[name] = [options.tool, "run", source, "-o", str(target), "--pass", entry]
    return found


def measure(options: argparse.Namespace, argv: list[str], target: Path) -> Result:
    runs = []
    try:
        for _ in range(options.runs):
            target.unlink(missing_ok=True)
            runs.append(run_once(argv, options.limit, target.parent))
    except Failed as failure:
        return Result(failure=str(failure))
    times, peaks = zip(*runs, strict=True)
    return Result(runs=len(runs), seconds=statistics.median(times), mebibytes=max(peaks))


def row(model: str, name: str, result: Result, peer: Result) -> str:
    cells = [result.failure, "", ""]
    if not result.failure:
        ratio = "" if peer.failure else f"{result.seconds / peer.seconds:.2f}"
        cells = [duration(result.seconds), ratio, memory(result.mebibytes)]
    return f"| {' | '.join([model, name, *cells])} |"


def parse_options() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[1] / "build" / "onnxsurgeon"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER")
    add("--tool", default=str(built), help="a release build of the command (build/onnxsurgeon)")
    add("--python", default=sys.executable, help="a Python with onnxruntime and onnx (this one)")
    add("--limit", type=float, default=600, metavar="SECONDS", help="for each run (600)")
    add("--runs", type=int, choices=range(1, 16), default=3, metavar="N", help="of each tool (3)")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    for folder in options.folders:
        if not (folder / "model.onnx").is_file() or not (folder / "samples").is_dir():
            sys.exit(f"{folder} needs a model.onnx and a folder named samples")
    print(f"| Model | Tool | Time | Over {PEER}'s | Peak memory |\n|---|---|--:|--:|--:|")
    for folder in map(Path.absolute, options.folders):
        # The first tool must not pay for bringing the file into the page cache.
        subprocess.run(["cat", folder / "model.onnx"], stdout=subprocess.DEVNULL, check=True)
        results = {}
        with tempfile.TemporaryDirectory() as scratch:
            target = Path(scratch, "out.onnx")
            for name, argv in commands(options, folder, target).items():
                results[name] = measure(options, argv, target)
                title = folder.name.replace("|", "\\|") if name == PEER else ""
                print(row(title, name, results[name], results[PEER]), flush=True)
    print(f"\nOn {describe_machine()}.")


if __name__ == "__main__":
    main()
