"""The real runtimes that judge the targets. `python tests/runtimes.py` installs them.

Each has a virtual environment, since they need different releases of numpy, and a process, since
they crash. ONNXSURGEON_TEST_RUNTIMES names another folder for the environments.
"""

import atexit
import functools
import os
import pickle
import platform
import select
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
FOLDER = Path(os.environ.get("ONNXSURGEON_TEST_RUNTIMES", HERE.parent / "build-test/runtimes"))
OLD_NUMPY = "numpy==1.26.4"
PATIENCE = 120


@dataclass
class Wheels:
    pins: str
    needs_old_numpy: bool = False
    processors: tuple = ("x86_64", "aarch64")


WHEELS = {
    "tensorrt-rtx-1.7": Wheels(
        "tensorrt-rtx-cu13-libs==1.7.1.116 tensorrt-rtx-cu13-bindings==1.7.1.116",
        processors=("x86_64",),
    ),
    "opencv-4.6": Wheels("opencv-python-headless==4.6.0.66", needs_old_numpy=True),
    "opencv-4.10": Wheels("opencv-python-headless==4.10.0.84"),
    "opencv-5": Wheels("opencv-python-headless==5.0.0.93"),
    "onnxruntime-1.17": Wheels("onnxruntime==1.17.3", needs_old_numpy=True),
}


def why_absent(target):
    """Why the runtime cannot be installed on this machine, or None."""
    wheels = WHEELS[target]
    if platform.machine() not in wheels.processors:
        return f"{target} has no wheel for {platform.machine()}"
    if wheels.needs_old_numpy and sys.version_info >= (3, 13):
        return f"{target} needs {OLD_NUMPY}, which has no wheel for this Python"
    return None


def packages(name):
    return Path(sysconfig.get_path("purelib", "venv", {"base": FOLDER / name}))


def install(name, pins):
    record = FOLDER / name / "requirements.txt"
    if record.exists() and record.read_text() == pins:
        return
    venv.create(FOLDER / name, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", FOLDER / name / "bin/python", "install"]
    flags = ["--quiet", "--disable-pip-version-check", "--no-compile", "--only-binary=:all:"]
    subprocess.run([*pip, *flags, "--no-deps", *pins.split()], check=True)
    record.write_text(pins)


def install_all():
    """numpy is slow to install, so the runtimes share the tests' own, or one older release."""
    for reason in filter(None, map(why_absent, WHEELS)):
        print(f"Skipping: {reason}", file=sys.stderr)
    wanted = {name: wheels for name, wheels in WHEELS.items() if not why_absent(name)}
    pins = {name: wheels.pins for name, wheels in wanted.items()}
    if any(wheels.needs_old_numpy for wheels in wanted.values()):
        pins["old-numpy"] = OLD_NUMPY
    with ThreadPoolExecutor() as pool:
        list(pool.map(install, pins, pins.values()))
    for name, wheels in wanted.items():
        shared = packages("old-numpy") if wheels.needs_old_numpy else Path(np.__file__).parents[1]
        (packages(name) / "numpy.pth").write_text(f"{shared}\n")


class Rejected(Exception):
    """The runtime's own words, or that it died."""


class Runtime:
    def __init__(self, target):
        self.target = target
        self.process = None
        atexit.register(self.stop)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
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
        self.stop()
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
    install_all()
