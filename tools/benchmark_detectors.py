#!/usr/bin/env python3
"""Times `fix` on whole detectors, and the padded result against the original in ONNX Runtime.

Each FOLDER holds a model.onnx of batch 1, and inputs in .npz files. Prints a Markdown table.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from benchmark import Failed, describe_machine, duration, run_once
from inference import least_times, open_session

RUNS = 3


def row(options: argparse.Namespace, folder: Path, scratch: Path) -> str:
    source, fixed = folder / "model.onnx", scratch / "fixed.onnx"
    inputs = sorted(folder.glob("*.npz"))
    if not source.is_file() or not inputs:
        sys.exit(f"{folder} needs a model.onnx and .npz files")
    argv = [options.tool, "fix", str(source), "-o", str(fixed), "--target", options.target]
    try:
        fixing = min(run_once(argv, 60, scratch)[0] for _ in range(RUNS))
    except Failed as failure:
        sys.exit(f"fix on {source}: {failure}")
    sessions = [open_session(source), open_session(fixed)]
    before, after = np.mean([least_times(sessions, dict(np.load(p)), RUNS) for p in inputs], 0)
    cells = [*map(duration, (fixing, before, after)), f"{after / before:.2f}"]
    return "| " + " | ".join([folder.name.replace("|", "\\|"), *cells]) + " |"


def main() -> None:
    built = Path(__file__).resolve().parents[1] / "build" / "onnxsurgeon"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--tool", default=str(built), help="a release build of the command")
    parser.add_argument("--target", default="deepstream-6.1.1")
    options = parser.parse_args()
    print("| Model | `fix` | Original | Padded | Ratio |\n|---|--:|--:|--:|--:|")
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            print(row(options, folder.absolute(), Path(scratch)), flush=True)
    print(f"\nOn {describe_machine()}.")


if __name__ == "__main__":
    main()
