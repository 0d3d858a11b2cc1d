"""Models of many unrelated nodes, and checks of what is folded or inferred for them."""

import ast
import itertools
import math
import re
from fractions import Fraction

import numpy as np
import onnx
from onnx import helper
from support import assert_close, build, dims, ops, rewrite, run, sample

MAX, MIN = 2**63 - 1, -(2**63)


def model_of(text, inputs="", opset=18, **weights):
    """Values named y... are outputs. `literal` in backticks is an INT64, FLOAT or BOOL constant."""

    def constant(match):
        array = np.array(ast.literal_eval(match[1]))
        name = f"k{len(weights)}"
        kind = np.float32 if array.size else np.int64
        weights[name] = array.astype(kind) if array.dtype.kind == "f" else array
        return name

    body = re.sub("`(.*?)`", constant, text)
    model = build(f"g ({inputs}) => () {{ {body} }}", opset, **weights)
    for node in model.graph.node:
        names = [name for name in node.output if name.startswith("y")]
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return model


def typed_model(text, inputs="", opset=18, **weights):
    """The same, with the outputs declared as onnx infers them."""
    return onnx.shape_inference.infer_shapes(model_of(text, inputs, opset, **weights))


def numbered(expressions):
    return "\n".join(f"y{i} = {expression}" for i, expression in enumerate(expressions))


def left_after_folding(model):
    """The operators that remain. The answers must be the same."""
    folded = rewrite(onnx.shape_inference.infer_shapes(model), "fold-constants").model
    for seed in range(2):
        feeds = sample(model, seed)
        assert_close(run(folded, feeds), run(model, feeds))
    return [op for op in ops(folded) if op != "Identity"]


def value_of(formula, sizes):
    names = {name: Fraction(size) for name, size in sizes.items()}
    return eval(formula, {"floor": math.floor, "broadcast": lambda a, b: b if a == 1 else a}, names)


def inferred_shapes(model, feeds=None, **sizes):
    """By output, None for an unknown rank. Each must be right at every combination of sizes."""
    outputs = rewrite(model, "infer-shapes").model.graph.output
    shapes = {v.name: dims(v) if v.type.tensor_type.HasField("shape") else None for v in outputs}
    for seed, chosen in enumerate(itertools.product(*sizes.values())):
        at = dict(zip(sizes, chosen, strict=True))
        results = run(model, sample(model, seed, **at) | (feeds or {}))
        for (name, shape), result in zip(shapes.items(), results, strict=True):
            if shape is None:
                continue
            assert len(shape) == result.ndim, (name, shape, at)
            for length, actual in zip(shape, result.shape, strict=True):
                if length is not None and "?" not in str(length):
                    assert value_of(str(length), at) == actual, (name, shape, at)
    return shapes
