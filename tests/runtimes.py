"""The real runtimes that judge the targets. `python tests/runtimes.py` installs them.

Each has a virtual environment, since they need different releases of numpy, and a process, since
they crash. ONNXSURGEON_TEST_RUNTIMES names another folder for the environments.
"""

import functools
import os
import pickle
import platform
import select
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
FOLDER = Path(os.environ.get("ONNXSURGEON_TEST_RUNTIMES", HERE.parent / "build-test/runtimes"))
OLD_NUMPY, NUMPY = "numpy==1.26.4", "numpy==2.4.6"
PATIENCE = 120


@dataclass
class Wheels:
    pins: tuple
    processors: tuple = ("x86_64", "aarch64")


WHEELS = {
    "tensorrt-rtx-1.7": Wheels(
        (NUMPY, "tensorrt-rtx-cu13-libs==1.7.1.116", "tensorrt-rtx-cu13-bindings==1.7.1.116"),
        processors=("x86_64",),
    ),
    "opencv-4.6": Wheels((OLD_NUMPY, "opencv-python-headless==4.6.0.66")),
    "opencv-4.10": Wheels((NUMPY, "opencv-python-headless==4.10.0.84")),
    "opencv-5": Wheels((NUMPY, "opencv-python-headless==5.0.0.93")),
    "onnxruntime-1.17": Wheels((OLD_NUMPY, "onnxruntime==1.17.3")),
}


def why_absent(target):
    """Why the runtime cannot be installed on this machine, or None."""
    wheels = WHEELS[target]
    if platform.machine() not in wheels.processors:
        return f"{target} has no wheel for {platform.machine()}"
    if OLD_NUMPY in wheels.pins and sys.version_info >= (3, 13):
        return f"{target} needs {OLD_NUMPY}, which has no wheel for this Python"
    return None


def install(target):
    if reason := why_absent(target):
        print(f"Skipping: {reason}", file=sys.stderr)
        return
    folder, pins = FOLDER / target, WHEELS[target].pins
    record = folder / "requirements.txt"
    if record.exists() and tuple(record.read_text().split()) == pins:
        return
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
    flags = ["--disable-pip-version-check", "--no-compile", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, *flags, *pins], check=True)
    record.write_text("\n".join(pins) + "\n")


class Rejected(Exception):
    """The runtime's own words, or that it died."""


class Runtime:
    def __init__(self, target):
        self.target = target
        self.process = None

    def start(self):
        python = FOLDER / self.target / "bin/python"
        assert python.exists(), f"{self.target} is not in {FOLDER}: run tests/runtimes.py"
        argv = [python, "-B", HERE / "runtimes_worker.py", self.target.split("-")[0]]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(argv, env=os.environ | {"OMP_NUM_THREADS": "1"}, **pipes)
        # A runtime that does not even start must not pass for one that rejects a model.
        assert self.answer() == "ready", f"{self.target} does not start: {argv}"

    def answer(self):
        if select.select([self.process.stdout], [], [], PATIENCE)[0] and self.process.stdout.peek():
            return pickle.load(self.process.stdout)
        self.process.kill()
        self.process.communicate()
        self.process = None
        return "the runtime crashed or hung"

    def run(self, model, feeds):
        """The outputs, or None from a runtime that only builds. Raises Rejected."""
        if not self.process:
            self.start()
        arrays = {k: (v.tobytes(), v.dtype.str, v.shape) for k, v in feeds.items()}
        outputs = [value.name for value in model.graph.output]
        pickle.dump((model.SerializeToString(), arrays, outputs), self.process.stdin)
        self.process.stdin.flush()
        answer = self.answer()
        if isinstance(answer, str):
            raise Rejected(answer)
        return answer and [np.frombuffer(data, kind).reshape(dims) for data, kind, dims in answer]


runtime = functools.cache(Runtime)

if __name__ == "__main__":
    # Most of the time goes to downloading, so they are installed side by side.
    with ThreadPoolExecutor() as pool:
        list(pool.map(install, WHEELS))
