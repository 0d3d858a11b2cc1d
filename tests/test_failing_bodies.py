"""ONNX Runtime refuses a model in which it sees that a subgraph cannot run, even an unused one."""

import numpy as np
import pytest
from support import Refused, build, check, normal, ops, rewrite

ONE = np.array([1], np.int64)
HIDDEN = "s = Shape(x) r = Reshape(x, s)"
FAILS = "() => (float[A,B] a) {q = Squeeze(r, one) a = Unsqueeze(q, one)}"
WORKS = "() => (float[A,B] b) {b = Neg(r)}"


def branching(body):
    return build(f"g(float[N,4] x, bool c) => (float[A,B] y) {{{HIDDEN} {body}}}", one=ONE)


@pytest.mark.parametrize("entry", ["recipe: simplify", "infer-shapes", "fold-shape-operands"])
@pytest.mark.parametrize("taken", [False, True])
def test_an_if_becomes_the_branch_that_can_run(entry, taken):
    then, other = (WORKS, FAILS) if taken else (FAILS, WORKS)
    model = branching(f"y = If(c) <then_branch = t{then}, else_branch = e{other}>")
    result = check(model, entry, feeds=[{"x": normal(2, 4), "c": np.array(taken)}])
    assert "If" not in ops(result.model)
    assert result.said("the other fails whenever it runs")


def test_an_inner_if_goes_too():
    inner = f"() => (float[A,B] i) {{i = If(c) <then_branch = u{FAILS}, else_branch = v{WORKS}>}}"
    model = branching(f"y = If(c) <then_branch = t{inner}, else_branch = e{WORKS}>")
    result = check(model, "recipe: simplify", feeds=[{"x": normal(2, 4), "c": np.array(False)}])
    assert ops(result.model) == ["If", "Neg", "Neg"]


def looping(outputs, results):
    return branching(
        f"""{outputs} = Loop("", c, x) <body = l(int64 i, bool go, float[A,B] v) => ({results}) {{
            on = Not(go) q = Squeeze(r, one) a = Unsqueeze(q, one) k = Neg(q)}}>"""
    )


def test_a_loop_that_cannot_make_a_trip_goes():
    model = looping("y", "bool on, float[A,B] a")
    result = check(model, "recipe: simplify", feeds=[{"x": normal(2, 4), "c": np.array(False)}])
    assert ops(result.model) == ["Identity"]


def test_such_a_loop_with_a_scan_output_is_refused():
    with pytest.raises(Refused, match="Squeeze.*ONNX Runtime may not load the result"):
        rewrite(looping("z, y", "bool on, float[A,B] a, float[A] k"), "infer-shapes")


def test_a_pinned_size_takes_out_the_branch_that_it_rules_out():
    model = build(
        """g(float[2,S] x) => (float[2] y) {
            n = Shape<start=1>(x) c = Equal(n, one)
            y = If(c) <then_branch = t() => (float[2] a) {a = Squeeze(x, one)},
                       else_branch = e() => (float[2] b) {b = ReduceSum<keepdims=0>(x, one)}>}""",
        one=ONE,
    )
    result = check(model, "set-input-shapes: {x: [2, 5]}", feeds=[{"x": normal(2, 5)}])
    assert ops(result.model) == ["ReduceSum"]
