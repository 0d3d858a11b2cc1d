"""Judges dynamic-batch: each sample of a stack must get what the original gave it."""

import numpy as np
import onnx
import pytest
from onnx import helper
from support import Refused, assert_close, build, dims, rewrite, run

STACK = 5


def model(inputs, outputs, body, opset=17, domains=(), functions="", **weights):
    """Lists and Python integers among the weights are INT64."""
    return build(
        f"g ({inputs}) => ({outputs}) {{ {body} }} {functions}", opset, None, domains, **weights
    )


def edges(result):
    return [dims(value) for value in (*result.model.graph.input, *result.model.graph.output)]


def size_of(batch):
    """Where a model says N, it is run on single samples."""
    return 1 if batch == "N" else batch


def calling(b, body):
    """A model that calls a function with that body twice."""
    return model(
        f"float[{b},2,2] x",
        f"float[{b},2,2] y",
        "a = local.f(x) y = local.f(a)",
        domains=["local"],
        functions=f'<domain: "local", opset_import: ["": 17]> f (p) => (q) {{ {body} }}',
    )


def stack_for(model, axes=None, shared=(), count=STACK, **sizes):
    """Seeded inputs for `count` samples. A symbolic dim that `sizes` leaves out is 3."""
    rng = np.random.default_rng(0)
    feeds = {}
    for value in model.graph.input:
        shape = [d if isinstance(d, int) else sizes.get(d, 3) for d in dims(value)]
        if shape and value.name not in shared:
            shape[(axes or {}).get(value.name, 0)] = count
        kind = np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))
        data = rng.standard_normal(shape) if kind.kind == "f" else rng.integers(0, 2, shape)
        feeds[value.name] = np.asarray(data).astype(kind)
    return feeds


def assert_declared(network, feeds, output, array):
    """Sizes, and names that the inputs have, must be the array's."""
    named = {
        d: size
        for value in network.graph.input
        for d, size in zip(dims(value), feeds[value.name].shape, strict=True)
        if isinstance(d, str) and d not in ("", "?")
    }
    for d, size in zip(dims(output), array.shape, strict=True):
        assert size == (d if isinstance(d, int) and d else named.get(d, size)), dims(output)


def promote(model, options="", *, batch=1, axes=None, shared=(), given=None, **sizes):
    """Promotes a model that runs at `batch`. The result must be valid, right and a fixed point."""
    axes = axes or {}
    entry = f"dynamic-batch: {{{options}}}"
    result = rewrite(model, entry)
    onnx.checker.check_model(result.model, full_check=True)
    feeds = stack_for(model, axes, shared, **sizes) | (given or {})

    def part(name, array, samples):
        return array if name in shared or not array.ndim else array.take(samples, axes.get(name, 0))

    def on(network, samples):
        return run(network, {k: part(k, v, samples) for k, v in feeds.items()})

    names = [value.name for value in model.graph.output]
    assert [value.name for value in result.model.graph.output] == names
    together = run(result.model, feeds)
    for value, y in zip(result.model.graph.output, together, strict=True):
        assert_declared(result.model, feeds, value, y)
    for samples in range(batch), range(STACK - batch, STACK):
        got = [part(name, y, samples) for name, y in zip(names, together, strict=True)]
        for name, a, b in zip(names, got, on(model, samples), strict=True):
            try:
                assert_close(a, b, 1e-4)
            except AssertionError as error:
                raise AssertionError(f"output {name} is wrong") from error
    assert_close(
        on(result.model, [2]), [part(n, y, [2]) for n, y in zip(names, together, strict=True)], 1e-4
    )
    again = rewrite(result.model, entry)
    assert again.model == result.model, again.report
    return result


def refusal(model, options=""):
    with pytest.raises(Refused) as caught:
        rewrite(model, f"dynamic-batch: {{{options}}}")
    return str(caught.value)
