"""Times models in ONNX Runtime, for the benchmarks."""

import time
from pathlib import Path

import numpy as np
import onnxruntime

Feeds = dict[str, np.ndarray]
TYPES = {"float": "float32", "double": "float64"}


def open_session(model: Path) -> onnxruntime.InferenceSession:
    """On one thread, with the default optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def generate(session: onnxruntime.InferenceSession, sizes: dict[str, int]) -> Feeds:
    """Floats from 0 to 1, and ones, which suit ids and masks. A dim not in `sizes` is 1."""
    feeds = {}
    for port in session.get_inputs():
        name = port.type.removeprefix("tensor(").removesuffix(")")
        dtype = np.dtype(TYPES.get(name, name))
        shape = [dim if isinstance(dim, int) else sizes.get(dim, 1) for dim in port.shape]
        numbers = np.random.default_rng(0).random(shape) if dtype.kind == "f" else np.ones(shape)
        feeds[port.name] = np.asarray(numbers, dtype)
    return feeds


def least_times(
    sessions: list[onnxruntime.InferenceSession], feeds: Feeds, runs: int
) -> list[float]:
    """Processor seconds of each. They take turns, so that a busy spell slows all of them."""

    def once(session: onnxruntime.InferenceSession) -> float:
        start = time.process_time()
        session.run(None, feeds)
        return time.process_time() - start

    rounds = [[once(session) for session in sessions] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]
