"""Runs the command on models written as text, and judges the result with onnx and ONNX Runtime."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper, parser

ROOT = Path(__file__).parents[1]
TOOL = os.environ.get("ONNXSURGEON", str(ROOT / "build" / "onnxsurgeon"))
# The sanitizers must not be mistaken for a refusal, which has status 1.
ENVIRONMENT = {"ASAN_OPTIONS": "exitcode=70", "UBSAN_OPTIONS": "exitcode=70", **os.environ}
ENVIRONMENT["ONNXSURGEON_RUNTIME"] = str(Path(ort.__file__).parent)

ort.set_default_logger_severity(4)


def command(*args, **options):
    """The finished process, with its output as text."""
    options.setdefault("env", ENVIRONMENT)
    argv = [TOOL, *map(str, args)]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode in (0, 1, 2), done.stderr
    return done


def build(text, opset=17, ir=None, domains=(), **weights):
    """A model from a graph in ONNX's text syntax, with keyword arguments as initializers."""
    ir = ir or max(8, helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))
    imports = ", ".join([f'"": {opset}', *(f'"{domain}": 1' for domain in domains)])
    model = parser.parse_model(f"<ir_version: {ir}, opset_import: [{imports}]> {text}")
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


class Refused(Exception):
    """Status 1, a message and no output."""


@dataclass
class Result:
    model: onnx.ModelProto
    report: dict

    @property
    def changed(self):
        """Whether a pass did anything. Corrected declarations do not count."""
        return any(s["changes"] for s in self.report["steps"] if s["pass"] != "annotations")

    def said(self, words):
        """Whether the report has these words anywhere."""
        return words in json.dumps(self.report, ensure_ascii=False)


def rewrite(model, *entries):
    """Runs recipe entries, such as "fold-constants" or "recipe: simplify"."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.onnx"), Path(folder, "out.onnx")
        source.write_bytes(model.SerializeToString())
        flags = [word for entry in entries for word in ("--pass", entry)]
        done = command("run", source, "-o", target, "--json", *flags)
        if done.returncode == 1:
            assert not target.exists()
            raise Refused(done.stderr)
        assert done.returncode == 0, done.stderr
        return Result(onnx.load(target), json.loads(done.stdout))


def write_case(stem, model, entries):
    """STEM.onnx and the recipe STEM.yaml, as tests/faults/allocations.c reads them."""
    stem.with_suffix(".onnx").write_bytes(model.SerializeToString())
    listed = "".join("- " + entry.replace("\n", "\n  ") + "\n" for entry in entries)
    stem.with_suffix(".yaml").write_text(f"version: 1\npasses:\n{listed}")


def run(model, feeds):
    """The outputs by ONNX Runtime, with its own rewrites off."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    narrow = {i.name for i in session.get_inputs() if i.type == "tensor(int32)"}
    return session.run(
        None, {k: v.astype(np.int32) if k in narrow else v for k, v in feeds.items()}
    )


def sample(model, seed=0, **sizes):
    """Seeded inputs. A symbolic dim that `sizes` leaves out is 2 + seed."""
    rng = np.random.default_rng(seed)
    defaults = {tensor.name for tensor in model.graph.initializer}
    feeds = {}
    for value in model.graph.input:
        if value.name in defaults:
            continue
        kind = np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))
        shape = [d if isinstance(d, int) else sizes.get(d, 2 + seed) for d in dims(value)]
        data = rng.standard_normal(shape) if kind.kind == "f" else rng.integers(0, 2, shape)
        feeds[value.name] = np.asarray(data).astype(kind)
    return feeds


def assert_close(got, want, tolerance=1e-5):
    """Floats may differ by `tolerance` of the largest magnitude; all else is exact."""
    if isinstance(want, list):
        assert len(got) == len(want)
        for a, b in zip(got, want, strict=True):
            assert_close(a, b, tolerance)
        return
    assert got.shape == want.shape
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
        return
    assert got.dtype == want.dtype
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    slack = max(tolerance, 2 * float(np.finfo(want.dtype).eps)) * scale
    np.testing.assert_allclose(got, want, rtol=0, atol=slack)


def check(model, *entries, feeds=None, tolerance=1e-5, changes=True):
    """Rewrites the model, which must change unless the caller says otherwise. The result must be
    valid, give the same answers, and be a fixed point."""
    result = rewrite(model, *entries)
    assert result.changed == changes, f"changed is {result.changed}:\n{listing(model)}"
    onnx.checker.check_model(result.model, full_check=True)
    assert [v.name for v in result.model.graph.output] == [v.name for v in model.graph.output]
    for feed in feeds or [sample(model, seed) for seed in range(2)]:
        assert_close(run(result.model, feed), run(model, feed), tolerance)
    assert rewrite(result.model, *entries).model == result.model, "a second run changes the model"
    return result


def assert_unchanged(model, *entries):
    result = rewrite(model, *entries)
    assert result.model == model, listing(result.model)
    return result


def dims(value):
    """Sizes and names, with None for a dim that has neither."""
    shape = value.type.tensor_type.shape.dim
    return [d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in shape]


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from nodes(attribute.g)


def ops(model):
    """The operators in order, those of subgraphs too."""
    return [node.op_type for node in nodes(model.graph)]


def listing(model):
    """The main graph as a line per node, with small constants written in their place."""
    return "\n".join(_lines(model.graph, {}))


def assert_listing(model, expected):
    actual = [line.strip() for line in listing(model).splitlines()]
    assert actual == [line.strip() for line in expected.strip().splitlines()], listing(model)


def _constant(tensor):
    array = numpy_helper.to_array(tensor)
    if array.size > 12:
        return f"{array.dtype}{list(array.shape)}"
    text = str(
        np.round(array.astype(float), 4).tolist() if array.dtype.kind == "f" else array.tolist()
    )
    return f"{array.dtype}:{text}" if array.dtype.kind in "iu" and array.dtype != np.int64 else text


def _attribute(attribute):
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _constant(value)
    if isinstance(value, bytes):
        return value.decode()
    return f"{value:g}" if isinstance(value, float) else value


def _lines(graph, outer):
    inputs = {value.name for value in graph.input}
    known = outer | {t.name: _constant(t) for t in graph.initializer if t.name not in inputs}
    for node in graph.node:
        bodies = [a for a in node.attribute if a.type == onnx.AttributeProto.GRAPH]
        given = [f"{a.name}={_attribute(a)}" for a in node.attribute if a not in bodies]
        operands = [known.get(name, name or "_") for name in node.input]
        yield f"{', '.join(node.output)} = {node.op_type}({', '.join(operands + given)})"
        for body in bodies:
            yield f"  {body.name}:"
            yield from ("    " + line for line in _lines(body.g, known))
    for value in graph.output:
        if value.name in known:
            yield f"{value.name} = {known[value.name]}"
