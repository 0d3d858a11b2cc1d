"""Any dim but a true batch may be 0, as the cache of a language model is at its first step."""

import itertools

import numpy as np
import pytest
from support import Refused, build, check, listing, ops, rewrite, sample


def ints(*values):
    return np.array(values, np.int64)


def each_empty(model, *names):
    """Feeds in which each subset of these dims is 0."""
    choices = itertools.product(*([0, 2 + i] for i in range(len(names))))
    return [sample(model, **dict(zip(names, sizes, strict=True))) for sizes in choices]


@pytest.mark.parametrize(
    ("length", "other"),
    [
        ("past", ", float[1,B,1,6] x"),
        ("N", ", float[1,B,1,6] x"),
        ("s0", ", float[1] x"),
        ("T", ""),
    ],
)
@pytest.mark.parametrize("entry", ["recipe: simplify", "recipe: tensorrt"])
def test_a_leading_dim_that_is_no_batch_may_be_0(length, other, entry):
    model = build(
        f"""g(float[{length},1,B,6] kv{other}) => (float[{length},B,1,6] y, float[{length},F] f) {{
            q = Squeeze(kv, one) y = Unsqueeze(q, two) f = Flatten(kv)}}""",
        one=ints(1),
        two=ints(2),
    )
    check(model, entry, feeds=each_empty(model, length), changes="tensorrt" in entry)


@pytest.mark.parametrize("inputs", ["[N,2,3] x", "[?,2,3] x", "[batch_size,2,3] x, float[K] k"])
def test_a_true_batch_is_at_least_1(inputs):
    model = build(f"g(float{inputs}) => (float[R,6] y) {{y = Flatten(x)}}")
    result = check(model, "flatten-to-reshape")
    assert "[0, -1]" in listing(result.model)
    assert result.said("the batch is at least 1")


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("shape", ["K,2,S,P", "3,2,S,4", "K,2,3,4"])
def test_a_softmax_over_several_axes_takes_empty_ones_at_opset_13(operator, axis, shape):
    model = build(
        f"g(float[{shape}] x) => (float[{shape}] y) {{y = {operator}<axis={axis}>(x)}}", 11
    )
    check(model, "set-opset: {version: 13}", feeds=each_empty(model, "K", "S", "P"))


def turned(shape, order):
    return build(
        f"""g(float[{shape}] x) => (float[A,B,C] y) {{
            s = Shape(x) t = Gather(s, order) y = Reshape<allowzero=1>(x, t)}}""",
        order=ints(*order),
    )


@pytest.mark.parametrize("shape", ["2,S,3", "N,S,3", "K,S,3", "K,S,P"])
@pytest.mark.parametrize("order", [(1, 0, 2), (0, 2, 1), (2, 0, 1)])
def test_a_reshape_that_loses_allowzero_takes_empty_dims(shape, order):
    model = turned(shape, order)
    check(model, "set-opset: {version: 13}", feeds=each_empty(model, "K", "S", "P"))


def test_one_dim_that_may_be_0_is_deduced_by_shape_arithmetic_alone():
    result = rewrite(turned("N,S,3", (0, 2, 1)), "set-opset: {version: 9}")
    assert ops(result.model) == ["Shape", "Gather", "Mul", "Add", "Reshape"]


def test_several_dims_that_may_be_0_take_opset_11():
    with pytest.raises(Refused, match="several dims of its result may be 0"):
        rewrite(turned("K,S,3", (1, 0, 2)), "set-opset: {version: 10}")
