"""Random graphs through all passes in random orders, judged by ONNX Runtime.

For a longer run: python tests/test_differential.py FIRST_SEED COUNT
"""

import functools
import json
import random
import re
import sys

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from graphs import generate
from support import Refused, assert_close, command, dims, listing, rewrite

OPTIONS = {
    "cast-to-kernels": "{target: onnxruntime-1.17}",
    "set-metadata": "{tested: often}",
    "store-weights": "{external: false}",
}


@functools.cache
def passes():
    """Those that keep the model's inputs, outputs and precision."""
    listed = json.loads(command("passes", "--json").stdout)["passes"]
    lossy = ("convert-fp16", "quantize-int8")
    return [p["name"] for p in listed if p["effect"] != "interface" and p["name"] not in lossy]


def runner(model, careful=False):
    """A function from a feed to the outputs. `careful` steps around two faults of ONNX Runtime,
    which a random graph may meet, but no pass may bring out."""
    names = [value.name for value in model.graph.output]
    model = onnx.ModelProto.FromString(model.SerializeToString())
    # It skips a Cast that only Casts read, also one that truncates, unless that is an output.
    for node in model.graph.node:
        if careful and node.op_type == "Cast" and node.output[0] not in names:
            model.graph.output.add(name=node.output[0])
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    # At opset 10, onnx infers that a Slice keeps a symbolic dim, so the wrong buffer is reused.
    options.enable_mem_reuse = not careful or model.opset_import[0].version != 10
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return functools.partial(session.run, names)


def answers(model, feeds):
    """The feeds that the model runs rightly on, with its outputs: some empty tensors fail."""
    try:
        onnx.checker.check_model(model, full_check=True)
        original, careful = runner(model), runner(model, careful=True)
    except Exception:
        return []
    found = []
    for feed in feeds:
        try:
            outputs = original(feed)
            np.testing.assert_equal(outputs, careful(feed))
            found.append((feed, outputs))
        except Exception:
            continue
    return found


def assert_declared_shapes(model, feed, outputs):
    """A size is the real one, and a name stands for one size throughout."""
    sizes = {}
    arrays = [feed[value.name] for value in model.graph.input] + outputs
    for value, array in zip([*model.graph.input, *model.graph.output], arrays, strict=True):
        assert len(dims(value)) == array.ndim, f"{value.name} is declared {dims(value)}"
        for declared, real in zip(dims(value), array.shape, strict=True):
            size = sizes.setdefault(declared, real) if isinstance(declared, str) else declared
            assert size in (real, None), f"{value.name}{array.shape} is declared {dims(value)}"


def assert_answers(result, expected):
    onnx.checker.check_model(result, full_check=True)
    rewritten = runner(result)
    for feed, want in expected:
        outputs = rewritten(feed)
        assert_declared_shapes(result, feed, outputs)
        for got, wanted in zip(outputs, want, strict=True):
            # A result near 0 may be what is left of larger terms that rounded differently.
            if (
                got.dtype.kind != "f"
                or got.shape != wanted.shape
                or (abs(got - wanted) > 1e-4).any()
            ):
                assert_close(got, wanted, 1e-4)


def judge(model, expected, entries):
    """Whether the recipe was run. set-opset and dynamic-batch may refuse."""
    try:
        result = rewrite(model, *entries).model
    except Refused as refusal:
        refuser = re.search("error: (set-opset|dynamic-batch)", str(refusal))
        if not refuser:
            raise
        rest = [entry for entry in entries if refuser[1] not in entry]
        return bool(rest) and judge(model, expected, rest)
    assert [v.name for v in result.graph.output] == [v.name for v in model.graph.output]
    assert_answers(result, expected)
    assert rewrite(result, entries[-1]).model == result, "a second run changes the model"
    return True


def recipes(seed):
    rng = random.Random(seed)
    options = {"set-opset": f"{{version: {rng.randint(7, 24)}}}", **OPTIONS}
    entries = [f"{name}: {options.get(name, '')}" for name in passes()]
    # With a symbolic batch, a model still takes what it took, and gives what it gave for that.
    return [["recipe: simplify"], rng.sample(entries, len(entries)), ["dynamic-batch"]]


def try_seed(seed):
    """Whether the graph could be judged."""
    model, feeds = generate(seed)
    expected = answers(model, feeds)
    for entries in recipes(seed) if expected else []:
        judge(model, expected, entries)
    return bool(expected)


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_random_graphs_keep_their_answers(first):
    assert sum(try_seed(seed) for seed in range(first, first + 20)) >= 15


def stacked(samples):
    """One feed and its answers from several of batch 1."""
    feeds, outputs = zip(*samples, strict=True)
    feed = {name: np.concatenate([feed[name] for feed in feeds]) for name in feeds[0]}
    return feed, list(zip(*outputs, strict=True))


def try_batch(seed):
    """Whether a graph of batch 1 was promoted. Each sample must get what it got alone."""
    model, feeds = generate(seed, leading=[1])
    try:
        result = rewrite(model, "dynamic-batch").model
    except Refused:
        return False
    for first in feeds:
        samples = answers(model, [first, {name: 0.5 - array for name, array in first.items()}])
        if len(samples) == 2:
            feed, parts = stacked(samples)
            want = [
                np.concatenate(pair) if dims(value)[:1] == ["N"] else pair[0]
                for value, pair in zip(result.graph.output, parts, strict=True)
            ]
            assert_answers(result, [(feed, want)])
    return True


def test_random_graphs_of_batch_1_are_promoted_rightly():
    assert sum(try_batch(seed) for seed in range(60)) >= 5


def test_a_planted_fault_is_found():
    """The model that is judged has the fault of a pass that takes Sub to commute."""
    found = 0
    for seed in range(30):
        model, feeds = generate(seed)
        expected = answers(model, feeds)
        for node in model.graph.node:
            if node.op_type == "Sub":
                node.input.reverse()
        try:
            judge(model, expected, ["fold-constants"])
        except Exception:
            found += 1
    assert found


def fails(model, feeds, entries):
    expected = answers(model, feeds)
    try:
        if expected:
            judge(model, expected, entries)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def shrink(model, feeds, entries):
    """Drops the passes and the outputs that the failure does not need."""
    for entry in list(entries):
        fewer = [e for e in entries if e != entry]
        if fewer and fails(model, feeds, fewer):
            entries = fewer
    for output in list(model.graph.output):
        smaller = onnx.ModelProto.FromString(model.SerializeToString())
        smaller.graph.output.remove(output)
        if smaller.graph.output and fails(smaller, feeds, entries):
            model = smaller
    pruned = rewrite(model, "remove-dead-code").model
    return pruned if fails(pruned, feeds, entries) else model, entries


def main(first, count):
    judged = failed = 0
    for seed in range(first, first + count):
        try:
            try_batch(seed)
        except Exception as error:
            failed += 1
            print(f"seed {seed} at batch 1: {' '.join(str(error).split())[:300]}\n", flush=True)
        try:
            judged += try_seed(seed)
        except Exception:
            failed += 1
            model, feeds = generate(seed)
            entries = next(e for e in recipes(seed) if fails(model, feeds, e))
            model, entries = shrink(model, feeds, entries)
            inputs = ", ".join(f"{value.name}{dims(value)}" for value in model.graph.input)
            print(f"seed {seed}, opset {model.opset_import[0].version}, {inputs}, {entries}")
            print(f"{fails(model, feeds, entries)}\n{listing(model)}\n", flush=True)
    print(f"{judged + failed} graphs judged, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
