"""Small models with their inputs, to try in a real runtime. one_node_random.py draws them."""

import functools
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support import build, listing, run, sample


@dataclass
class Fed:
    """An operand that is an input of the model. Any other is an initializer."""

    array: np.ndarray


def values(*shape, dtype=np.float32, seed=0):
    """Floats around 0, or small positive integers, which are safe to divide by."""
    rng = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    data = rng.integers(1, 6, shape) if np.dtype(dtype).kind in "iu" else rng.normal(size=shape)
    return np.asarray(data).astype(dtype)


def fed(*shape, dtype=np.float32, seed=0):
    return Fed(values(*shape, dtype=dtype, seed=seed))


def as_array(operand):
    """Python's floats become FLOAT, and its integers INT64."""
    array = np.asarray(operand)
    is_python = not isinstance(operand, np.ndarray | np.generic)
    return array.astype(np.float32) if is_python and array.dtype.kind == "f" else array


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict

    def by_reference(self):
        """For a case that the tests' own ONNX Runtime gets wrong as well."""
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(self.model).run(None, self.feeds)
        self.answers = [np.asarray(result) for result in results]
        return self

    @functools.cached_property
    def answers(self):
        """By the tests' own ONNX Runtime, or by onnx's reference where that has no kernel."""
        try:
            return run(self.model, self.feeds)
        except Exception as error:
            if not any(words in str(error) for words in ("NOT_IMPLEMENTED", "is not supported")):
                raise
        return self.by_reference().answers

    def __str__(self):
        inputs = ", ".join(f"{k}: {v.dtype}{list(v.shape)}" for k, v in self.feeds.items())
        return f"opset {self.model.opset_import[0].version}, {inputs}; {listing(self.model)}"


def graph(text, opset=17, feeds=None, **more):
    """A case from a graph in ONNX's text syntax. `more` is as for `build`."""
    model = build(text, opset, **more)
    return Case(model, sample(model) | (feeds or {}))


def node(op, *operands, opset=17, outputs=1, **attributes):
    """As in node("Pad", fed(2, 3), [0, 1, 0, 1], mode="edge"). None leaves an operand out."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    results = [f"y{i}" for i in range(outputs)]
    model, feeds = build("g () => () {}", opset), {}
    model.graph.node.append(helper.make_node(op, names, results, **attributes))
    for name, operand in zip(names, operands, strict=True):
        if isinstance(operand, Fed):
            feeds[name] = array = as_array(operand.array)
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, kind, array.shape))
        elif name:
            model.graph.initializer.append(numpy_helper.from_array(as_array(operand), name))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    case = Case(onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True), feeds)
    for index, value in enumerate(case.model.graph.output):
        if not value.type.tensor_type.HasField("shape"):
            answer = case.answers[index]
            kind = helper.np_dtype_to_tensor_dtype(answer.dtype)
            value.type.CopyFrom(helper.make_tensor_type_proto(kind, [None] * answer.ndim))
    return case


@dataclass
class Sides:
    """A rule's two sides, as alike as can be: the runtime fails on one and is right on the other.

    It is tried on each target of its file that has a rule of this code for the operator, or on
    those that are named."""

    code: str
    flagged: Case
    clean: Case
    targets: tuple = ()
