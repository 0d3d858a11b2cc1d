"""Nodes that look alike share their attributes and their analysis, and are still told apart."""

import numpy as np
from onnx import TensorProto
from support import build, check, command, ops, sample
from test_files import in_own_folder, write  # noqa: F401


def test_equal_inputs_do_not_make_sizes_from_the_data_equal():
    counts = "\n".join(
        f"r{k} = Relu(x{k})\ni{k} = NonZero(r{k})\ns{k} = Shape(i{k})\nd{k} = Sub(s{k}, s0)"
        for k in range(4)
    )
    inputs = ", ".join(f"float[6] x{k}" for k in range(4))
    model = build(f"""g ({inputs}) => (int64[8] y) {{
        {counts}
        y = Concat<axis = 0>(d0, d1, d2, d3)
    }}""")
    feeds = {f"x{k}": (np.arange(6) < k + 1).astype(np.float32) for k in range(4)}
    assert ops(check(model, "recipe: simplify", feeds=[feeds]).model).count("NonZero") == 4


def test_equal_constants_are_edited_apart():
    model = build("""g (float[2, 3] x, int64[2] n) => (float[3, 2] y, int64[2] z) {
        shape = Constant<value = int64[2] {3, 2}>()
        limit = Constant<value = int64[2] {3, 2}>()
        y = Reshape(x, shape)
        z = Min(n, limit)
    }""")
    result = check(model, "narrow-int64: {inputs: true, outputs: true}")
    assert result.model.graph.output[1].type.tensor_type.elem_type == TensorProto.INT32
    assert "Cast" not in ops(result.model)


def test_equal_subgraphs_are_rewritten_apart():
    branches = """<
        then_branch = t () => (float[] a) { a = Neg(x) },
        else_branch = e () => (float[] b) { b = Abs(x) }>"""
    model = build(f"""g (float[2] x, bool c) => (float[2] y, float[2] z) {{
        always = Constant<value = bool {{1}}>()
        y = If{branches}(always)
        z = If{branches}(c)
    }}""")
    feeds = [sample(model) | {"c": np.array(c)} for c in (False, True)]
    result = check(model, "fold-constants", feeds=feeds)
    assert [node.op_type for node in result.model.graph.node] == ["Neg", "If"]


def test_each_node_that_repeats_a_fault_is_named():
    write(
        build("""g (float[2] x, float[3] w) => (float[2] a, float[2] b) {
            a = Add(x, w)
            b = Add(x, w)
        }""")
    )
    report = command("check", "in.onnx").stdout
    assert '"a"' in report
    assert '"b"' in report


def test_two_long_chains_merge():
    depth = 3000
    links = "\n".join(f"{c}{k + 1} = Sin({c}{k})" for c in "ab" for k in range(depth))
    model = build(f"""g (float[2] x) => (float[2] y) {{
        a0 = Cos(x)
        b0 = Cos(x)
        {links}
        y = Add(a{depth}, b{depth})
    }}""")
    assert ops(check(model, "merge-duplicates").model).count("Sin") == depth
