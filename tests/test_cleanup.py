"""The small passes that remove and merge nodes."""

import numpy as np
import onnx
import pytest
from support import assert_listing, assert_unchanged, build, check, normal, ops, rewrite, run


def graph(
    body, outputs="float[N,4] y", inputs="float[N,4] x", opset=17, ir=None, domains=(), **weights
):
    return build(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset, ir, domains, **weights)


def branches(yes, no, kind="float[N,4]"):
    return f"""If(c) <then_branch = t () => ({kind} o) {{ {yes} }},
                      else_branch = e () => ({kind} o) {{ {no} }}>"""


def test_dead_code_goes_and_inputs_stay():
    model = graph(
        "a = Add(x, w) b = other.Mystery(a) y, mask = Dropout(x)",
        inputs="float[N,4] x, float[4] spare, float[4] default",
        domains=["other"],
        w=normal(4),
        unread=normal(2),
        default=normal(4),
    )
    result = rewrite(model, "remove-dead-code")
    assert_listing(result.model, "y = Dropout(x)")
    assert result.model.graph.input == model.graph.input
    assert [t.name for t in result.model.graph.initializer] == ["default"]
    assert [o.domain for o in result.model.opset_import] == [""]


def test_a_node_without_outputs_stays():
    model = graph("t = Neg(x) y = Abs(x)", domains=["other"])
    model.graph.node.append(onnx.helper.make_node("Log", ["t"], [], domain="other"))
    assert_unchanged(model, "remove-dead-code")


def test_unread_outputs_of_if():
    body = """e = Exp(x) a, y = If(c) <
        then_branch = t () => (float[N,4] p, float[N,4] q) { p = Sin(e) q = Neg(x) },
        else_branch = f () => (float[N,4] p, float[N,4] q) { p = Cos(x) q = Abs(p) }>"""
    result = check(graph(body, inputs="float[N,4] x, bool c"), "remove-dead-code")
    assert ops(result.model) == ["If", "Neg", "Cos", "Abs"]


@pytest.mark.parametrize(
    "output, left",
    [("float[N,4] a", ["Add", "Sin"]), ("float[N,4] b", ["Sin"]), ("float[3,N,4] s", ["Abs"])],
)
def test_unread_values_of_loop(output, left):
    body = """a, b, c, s = Loop(n, "", x, x, x) <body =
        l (int64 i, bool go, float[N,4] p, float[N,4] q, float[N,4] r)
        => (bool on, float[N,4] p2, float[N,4] q2, float[N,4] r2, float[N,4] item) {
            on = Identity(go) p2 = Add(p, q) q2 = Sin(q) r2 = Cos(r) item = Abs(x) }>"""
    result = check(graph(body, output, n=np.int64(3)), "remove-dead-code")
    assert ops(result.model) == ["Loop", "Identity", *left]


NUMBERS = {
    "zero": np.float32(0),
    "minus_zero": np.float32(-0.0),
    "one": np.ones(4, np.float32),
    "first": np.int64([0]),
    "last": np.int64([-1]),
    "far": np.int64([2**63 - 1]),
    "near": np.int64([-(2**63)]),
    "order": np.int64([0, 1, -2, 3]),
    "shuffle": np.int64([0, 2, 1, 3]),
    "no": np.bool_(False),
    "none": np.int64([0, 0, 0, 0]),
    "shift": np.int64([0, 1, 0, -1]),
}


def chain(*steps, **options):
    """Each step reads `@`, the result of the one before."""
    names = ["x", *(f"t{i}" for i in range(len(steps) - 1)), "y"]
    body = " ".join(
        f"{out} = {step.replace('@', name)}"
        for step, name, out in zip(steps, names, names[1:], strict=False)
    )
    return graph(body, **options, **{k: v for k, v in NUMBERS.items() if k in body})


def test_no_ops():
    model = chain(
        "Sin(@)",
        "Identity(@)",
        "Dropout(@, zero, no)",
        "Reshape(@, s)",
        "Expand(@, s)",
        "Flatten(@)",
        "Slice(@, first, far)",
        "Pad(@, none)",
        "Split(@)",
        "Concat <axis = 0> (@)",
        "Max(@)",
        "Mul(one, @)",
        "Div(@, one)",
        "Pow(@, one)",
        "Sub(@, zero)",
        "Add(@, minus_zero)",
        "Neg(@)",
        "Neg(@)",
        "Gather <axis = -1> (@, order)",
        "Where(no, x, @)",
        "Relu(@)",
        "Relu(@)",
    )
    model.graph.node.insert(0, onnx.helper.make_node("Shape", ["x"], ["s"]))
    assert_listing(check(model, "remove-no-ops").model, "t0 = Sin(x)\ny = Relu(t0)")


def test_what_only_looks_like_a_no_op():
    model = chain(
        "Slice(@, last, near, last, last)",
        "Pad(@, shift)",
        "Div(one, @)",
        "Sub(zero, @)",
        "Add(@, zero)",
        "Sub(@, minus_zero)",
        "Gather <axis = 1> (@, shuffle)",
        "Pow(one, @)",
    )
    assert_unchanged(model, "remove-no-ops")
    assert_unchanged(chain("Mul(@, one)", inputs="float[N,1] x"), "remove-no-ops")
    assert_unchanged(
        chain("Dropout(@, r, c)", inputs="float[N,4] x, float r, bool c"), "remove-no-ops"
    )


def test_no_ops_of_old_opsets():
    model = chain(
        "Sin(@)",
        "Pad <pads = [0, 0, 0, 0]> (@)",
        "Slice <starts = [0], ends = [4], axes = [1]> (@)",
        "Dropout(@)",
        opset=7,
        ir=3,
    )
    assert_listing(check(model, "remove-no-ops").model, "y = Sin(x)")


def test_where_of_not():
    model = graph("n = Not(c) t = Neg(x) y = Where(n, x, t)", inputs="float[N,4] x, bool[4] c")
    assert_listing(check(model, "remove-no-ops").model, "t = Neg(x)\ny = Where(c, t, x)")


@pytest.mark.parametrize(
    "indices, updates, left",
    [
        ([[0], [1]], "2,2", []),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], "4", ["Reshape"]),
        ([[1], [0]], "2,2", ["ScatterND"]),
    ],
)
def test_scatter_over_everything(indices, updates, left):
    inputs = f"float[2,2] x, float[{updates}] u"
    model = graph("t = ScatterND(x, i, u) y = Sin(t)", "float[2,2] y", inputs, i=np.int64(indices))
    assert ops(check(model, "remove-no-ops", changes="ScatterND" not in left).model) == [
        *left,
        "Sin",
    ]


def test_zero_addends_and_biases():
    zeros = np.zeros(2000, np.float32)
    body = "g = Gemm(x, w, zeros) t = Add(zeros, g) y = Add(t, nearly)"
    weights = {"w": normal(4, 2000), "zeros": zeros, "nearly": np.append(zeros[1:], np.float32(1))}
    result = check(graph(body, "float[N,2000] y", **weights), "remove-zero-addends")
    assert_listing(result.model, "g = Gemm(x, float32[4, 2000])\ny = Add(g, float32[2000])")
    old = graph("y = Gemm(x, w, zeros)", "float[N,2000] y", opset=9, **weights)
    assert_unchanged(old, "remove-zero-addends")


def test_a_zero_addend_before_a_division_stays():
    model = chain("Add(@, zero)", "Neg(@)", "Reciprocal(@)")
    assert assert_unchanged(model, "remove-zero-addends").said("the result is a divisor")


def test_expands():
    body = """s = Shape(x) a = Expand(b, s) k = ConstantOfShape <value = float[1] {2}> (s)
        t = Mul(x, a) y = Max(k, t) both = Add(a, k)"""
    result = check(
        graph(body, "float[N,4] y, float[N,4] both", "float[N,4] x, float[4] b"), "remove-expands"
    )
    assert_listing(
        result.model,
        """s = Shape(x)
        k = ConstantOfShape(s, value=[2.0])
        t = Mul(x, b)
        y = Max(2.0, t)
        both = Add(b, k)""",
    )


@pytest.mark.parametrize("other", ["M,4", "1,4", "4"])
def test_an_expand_that_decides_the_shape_stays(other):
    inputs = f"float[N,4] x, float[4] b, float[{other}] z"
    assert_unchanged(
        graph("s = Shape(x) a = Expand(b, s) y = Add(z, a)", "float[?,4] y", inputs),
        "remove-expands",
    )


@pytest.mark.parametrize(
    "types, left",
    [
        ("FLOAT DOUBLE FLOAT", 0),
        ("BOOL INT64 FLOAT", 1),
        ("INT16 FLOAT INT32", 1),
        ("UINT8 INT16 INT8", 1),
        ("FLOAT FLOAT16 FLOAT", 2),
        ("INT32 FLOAT INT32", 2),
        ("INT8 UINT8 INT32", 2),
        ("INT16 FLOAT UINT8", 2),
        ("FLOAT BOOL FLOAT", 2),
        ("INT64 INT32 INT64", 2),
    ],
)
def test_pairs_of_casts(types, left):
    source, middle, target = types.split()
    body = f"t = Cast <to = {getattr(onnx.TensorProto, middle)}> (x)"
    body += f" y = Cast <to = {getattr(onnx.TensorProto, target)}> (t)"
    model = graph(body, f"{target.lower()}[4] y", f"{source.lower()}[4] x")
    assert ops(check(model, "merge-casts", changes=left < 2).model).count("Cast") == left


def test_cast_like_and_fills():
    body = "s = Shape(x) k = ConstantOfShape <value = int64[1] {3}> (s) y = CastLike(k, x)"
    assert_listing(
        check(graph(body), "merge-casts").model, "s = Shape(x)\ny = ConstantOfShape(s, value=[3.0])"
    )


def test_duplicates_by_default_order_constant_and_formula():
    body = """a = Softmax(x) b = Softmax <axis = -1> (x) p = Mul(a, k) q = Mul(k2, b) y = Sub(p, q)
        s = Shape(x) s2 = Shape(y) z = Concat <axis = 0> (s, s2)"""
    model = graph(body, "float[N,4] y, int64[4] z", k=np.float32(2), k2=np.float32(2))
    assert_listing(
        check(model, "merge-duplicates").model,
        "a = Softmax(x)\np = Mul(a, 2.0)\ny = Sub(p, p)\ns = Shape(x)\nz = Concat(s, s, axis=0)",
    )


def test_duplicates_across_scopes():
    body = (
        "a = Sin(x) i = "
        + branches("s = Sin(x) o = Cos(s)", "o = Cos(a)")
        + " l = Cos(a) y = Add(i, l)"
    )
    result = check(graph(body, inputs="float[N,4] x, bool c"), "merge-duplicates")
    assert ops(result.model) == ["Sin", "If", "Cos", "Cos", "Cos", "Add"]


def test_unknown_operators_and_unrelated_dims_are_not_merged():
    assert_unchanged(
        graph("a = other.F(x) b = other.F(x) y = Sub(a, b)", domains=["other"]), "merge-duplicates"
    )
    model = graph("a = Shape(x) b = Shape(z) y = Sub(a, b)", "int64[1] y", "float[?] x, float[?] z")
    assert_unchanged(model, "merge-duplicates")


def test_equal_weights():
    w = normal(20000)
    late = np.append(w[:-1], np.float32(7))
    weights = {"a": w, "b": late, "b2": late, "a2": w, "tall": w.reshape(1, -1), "default": w}
    model = graph(
        f"y = Sum({', '.join(weights)})", "float[1,20000] y", "float[20000] default", **weights
    )
    assert check(model, "merge-weights").model.graph.node[0].input == [
        "a",
        "b",
        "b",
        "a",
        "tall",
        "default",
    ]


def test_equal_weights_across_scopes():
    def add(number):
        return f"k = Constant <value = float {{{number}}}> () o = Add(x, k)"

    body = f"i = {branches(add(1), add(2))} j = {branches(add(2), add(2))} y = Sum(i, j, w)"
    result = check(graph(body, inputs="float[N,4] x, bool c", w=np.float32(1)), "merge-weights")
    assert ops(result.model).count("Constant") == 3


def test_many_weights_that_begin_alike():
    weights = {
        f"w{i}": np.append(np.zeros(20, np.float32), np.float32(i % 1000)) for i in range(3000)
    }
    model = graph(f"y = Concat <axis = 0> ({', '.join(weights)})", "float[63000] y", "", **weights)
    result = rewrite(model, "merge-weights").model
    assert len(result.graph.initializer) == 1000
    np.testing.assert_array_equal(run(result, {})[0], run(model, {})[0])


@pytest.mark.parametrize("op, gates", [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("fill", [0, 1])
def test_initial_states_of_zeros(op, gates, fill):
    body = f"""n = Shape <start = 1, end = 2> (x)  s = Concat <axis = 0> (two, n, two)
        all = ConstantOfShape <value = float[1] {{{fill}}}> (s)  h, c = Split(all)
        y = {op} <hidden_size = 2> (x, w, r, "", "", h{", c" * (op == "LSTM")})"""
    weights = {"w": normal(1, 2 * gates, 4), "r": normal(1, 2 * gates, 2), "two": np.array([2])}
    model = graph(body, "float[S,1,N,2] y", "float[S,N,4] x", **weights)
    if fill:
        assert_unchanged(model, "remove-zero-addends")
    else:
        assert ops(check(model, "remove-zero-addends").model) == [op]
