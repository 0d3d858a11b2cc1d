"""Hands the process over to the C program. It is outside the package, which is slow to import."""

from __future__ import annotations

import os
import signal
import sys
from importlib.util import find_spec


def runtime_place() -> str | None:
    """Where ONNX Runtime is, if the environment says so or this Python has its package."""
    package = find_spec("onnxruntime")
    folder = os.path.dirname(package.origin) if package and package.origin else None
    return os.environ.get("ONNXSURGEON_RUNTIME", folder)


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "onnxsurgeon", "bin", "onnxsurgeon")
    if place := runtime_place():
        os.environ["ONNXSURGEON_RUNTIME"] = place
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, ["onnxsurgeon", *sys.argv[1:]])
