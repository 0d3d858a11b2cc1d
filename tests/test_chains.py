"""The passes on chains of shape and layout operators."""

import re

import numpy as np
import pytest
from support import assert_listing, assert_unchanged, build, check, normal, ops, sample

END = 2**63 - 1
ALL = [
    "fold-shape-operands",
    "shorten-shape-arithmetic",
    "merge-transposes",
    "merge-reshapes",
    "cancel-layouts",
    "siblings-to-split",
    "hoist-over-split",
    "merge-slices",
    "merge-concats",
    "simplify-gathers",
    "merge-reductions",
]


def graph(inputs, outputs, body, opset=17, **weights):
    """Outputs are "name:rank" or declared in full. {1, 2} is an INT64 vector and #1 a scalar."""

    def constant(match):
        name = f"k{len(weights)}"
        weights[name] = np.array(
            int(match[2]) if match[2] else [int(n) for n in match[1].split(",")]
        )
        return name

    body = re.sub(r"\{([-\d, ]+)\}|#(-?\d+)", constant, body).replace(";", "\n")
    outputs = re.sub(r"(\w+):(\d)", lambda m: f"float[{','.join('?' * int(m[2]))}] {m[1]}", outputs)
    return build(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset, **weights)


def sized(model, *sizes):
    return [sample(model, **size) for size in sizes]


SIZES = {"N": 1, "S": 1}, {"N": 3, "S": 5}
DIMS = "s = Shape(x); n = Gather(s, {0}); m = Gather(s, {1});"


@pytest.mark.parametrize("opset", [7, 13, 21])
@pytest.mark.parametrize(
    ("parts", "target"),
    [("n, m, {-1, 3}", [0, 0, 2, 3]), ("{2}, m, n, {3}", None), ("n, {2, 3}, m", [0, 2, 3, -1])],
)
def test_reshape_target(opset, parts, target):
    body = DIMS + f"t = Concat<axis=0>({parts}); y = Reshape(x, t)"
    model = graph("float[N,S,6] x", "y:4", body, opset)
    if not target:
        assert assert_unchanged(model, "fold-shape-operands").said("no constant shape")
        return
    result = check(model, "fold-shape-operands", feeds=sized(model, *SIZES))
    assert_listing(result.model, f"y = Reshape(x, {target}{', allowzero=0' * (opset >= 14)})")
    assert result.said("the batch is at least 1") == (-1 in target)


def test_expand_and_slice_operands():
    body = """t = Concat<axis=0>(n, m, {4}); y = Expand(x, t); e = Sub(m, {1})
        z = Slice(x, {1}, m, {1}); w = Slice(x, {0}, e, {1})"""
    model = graph("float[N,S,1] x", "y:3, z:3, w:3", DIMS + body)
    result = check(model, "fold-shape-operands", feeds=sized(model, *SIZES, {"S": 0}))
    expected = (
        f"y = Expand(x, [1, 1, 4])\nz = Slice(x, [1], [{END}], [1])\nw = Slice(x, [0], [-1], [1])"
    )
    assert_listing(result.model, expected)


def test_bound_that_may_turn_negative_stays():
    body = DIMS + "e = Sub(m, {3}); y = Slice(x, {0}, e, {1})"
    assert_unchanged(graph("float[N,S] x", "y:2", body), "fold-shape-operands")


def test_dims_are_computed_once():
    layer = """s{0} = Shape({1}); a{0} = Gather(s{0}, #1); b{0} = Gather(s{0}, #0)
        c{0} = Unsqueeze(a{0}, {{0}}); d{0} = Unsqueeze(b{0}, {{0}})
        t{0} = Concat<axis=0>(c{0}, d{0}); {2} = Reshape({1}, t{0});"""
    model = graph(
        "float[N,S] x",
        "y:2, z:2",
        layer.format(0, "x", "y") + "h = Relu(x);" + layer.format(1, "h", "z"),
    )
    result = check(model, "shorten-shape-arithmetic")
    assert ops(result.model) == ["Shape", "Gather", "Reshape", "Relu", "Reshape"]


def test_shapes_are_subtracted_at_once():
    body = """t = Shape(z); a = Gather(t, {0}); b = Gather(t, {1})
        c = Sub(n, a); d = Sub(m, b); y = Concat<axis=0>(d, c)"""
    model = graph("float[N,S] x, float[H,W] z", "int64[2] w", DIMS + body + "; w = Neg(y)")
    result = check(
        model, "shorten-shape-arithmetic", feeds=sized(model, {"N": 1, "S": 7, "H": 3, "W": 0})
    )
    assert ops(result.model)[:4] == ["Shape", "Shape", "Sub", "Gather"]


def test_dims_of_one_branch_are_not_seen_in_the_other():
    branch = "{0}_branch = {0} () => (int64[2] {0}_s) {{ {0}_s = Shape(x) }}"
    body = f"y = If(c) <{branch.format('then')}, {branch.format('else')}>"
    assert_unchanged(graph("float[N,S] x, bool c", "int64[2] y", body), "shorten-shape-arithmetic")


# The pass, the input's dims, the output's rank, the nodes, and the operators that are left.
# None is for a model that must stay as it is.
CASES = {
    "merge-reshapes": [
        ("N,6", 3, "a = Reshape(x, {-1, 3}); y = Reshape(a, {0, 0, 1})", "Reshape"),
        ("N,S", 4, "a = Unsqueeze(x, {0}); y = Unsqueeze(a, {-1})", "Unsqueeze"),
        ("N,S", 2, "a = Unsqueeze(x, {1}); b = Squeeze(a, {1}); y = Neg(b)", "Neg"),
        ("N,1,S", 2, "a = Transpose<perm=[1,0,2]>(x); y = Squeeze(a, {0})", "Squeeze"),
        ("N,S,S", 2, "a = Unsqueeze(x, {0}); y = Flatten<axis=3>(a)", "Flatten"),
        ("N,S,S", 3, "a = Flatten<axis=2>(x); y = Unsqueeze(a, {0})", None),
    ],
    "merge-transposes": [
        ("N,S,4", 3, "a = Transpose(x); y = Transpose<perm=[1,0,2]>(a)", "Transpose"),
        ("N,S,4", 3, "a = Transpose(x); b = Transpose(a); y = Neg(b)", "Neg"),
        ("5,N,6", 4, """a = Reshape(x, {5,-1,2}); b = Transpose<perm=[1,0,2]>(a)
            y = Reshape(b, {-1,3,5,2})""", "Reshape Transpose"),
        ("N,2,3,4", 3, """a = Transpose<perm=[0,2,3,1]>(x); b = Reshape(a, {0,12,2})
            y = Transpose<perm=[0,2,1]>(b)""", "Reshape"),
        ("N,6,4", 3, """a = Reshape(x, {0,2,3,4}); b = Transpose<perm=[0,2,1,3]>(a)
            y = Reshape(b, {0,6,4})""", None),
    ],
    "cancel-layouts": [
        ("N,3,4", 3, """a = Transpose(x); b = Sigmoid(a)
            c = Mul(a, b); y = Transpose(c)""", "Sigmoid Mul"),
        ("4,3,N", 3, "a = Transpose(x); b = Add(a, row); y = Transpose(b)", "Add"),
        ("4,3,N", 3, "a = Transpose(x); b = Sub(table, a); y = Transpose(b)", "Sub"),
        ("N,3,4", 3, "a = Reshape(x, {-1,4}); b = Add(a, row); y = Reshape(b, {-1,3,4})", "Add"),
        ("N,2,6", 3, "a = Reshape(x, {-1,4}); b = Add(a, row); y = Reshape(b, {-1,2,6})", None),
        ("N,3,4", 3, "a = Relu(x); y = Transpose(a)", None),
    ],
    "merge-slices": [
        ("N,S", 2, "a = Slice(x, {1}, {9}, {0}); y = Slice(a, {-1}, {-9}, {-1}, {-1})", "Slice"),
        ("N,S", 2, f"""a = Slice(x, {{1}}, {{{END}}}, {{1}}, {{2}})
            y = Slice(a, {{1}}, {{{END}}}, {{-1}})""", "Slice"),
        ("N,9", 2, "a = Slice(x, {1}, {-1}, {1}); y = Slice(a, {-5}, {-1}, {1}, {3})", "Slice"),
        ("N,S", 2, "a = Slice(x, {1}, {4}, {1}); y = Slice(a, {-2}, {9}, {1})", None),
    ],
    "merge-concats": [
        ("N,4", 2, "a = Concat<axis=1>(x, x); y = Concat<axis=-1>(a, x)", "Concat"),
        ("N,4", 2, "a = Concat<axis=0>(x, x); y = Concat<axis=1>(a, a)", None),
        ("N,4", 2, "a = Slice(x, {0}, {0}, {1}); b = Concat<axis=1>(a, x); y = Neg(b)", "Neg"),
        ("N,4", 2, "a, b = Split<axis=1>(x); y = Concat<axis=1>(x, a, b)", "Concat"),
        ("N,4", 2, "a, b = Split<axis=1>(x); y = Concat<axis=1>(b, a)", None),
        ("N,4", 2, "a, b = Split<axis=1>(x); y = Concat<axis=0>(a, b)", None),
        ("S,4", 2, f"""a = Slice(x, {{0}}, {{-2}}); b = Slice(x, {{-2}}, {{{END}}})
            c = Concat<axis=0>(a, b); y = Neg(c)""", "Neg"),
        ("S,4", 2, """a = Slice(x, {0}, {2}); b = Slice(x, {2}, {4})
            y = Concat<axis=0>(a, b)""", None),
        ("5,N", 2, """a = Slice(x, {-2}, {9}); b = Slice(x, {0}, {-2})
            y = Concat<axis=0>(a, b)""", "Gather"),
    ],
    "siblings-to-split": [
        ("N,4", 2, """b = Slice(x, {2}, {9}, {1}); a = Slice(x, {0}, {-2}, {-1})
            y = Sub(a, b)""", "Split Sub"),
        ("N,5", 2, "b = Slice(x, {3}, {9}, {1}); a = Slice(x, {0}, {2}, {1}); y = Sub(a, b)", None),
        ("N,S", 2, f"""a = Slice(x, {{0}}, {{1}}, {{1}}); b = Slice(x, {{1}}, {{{END}}}, {{1}})
            y = Sub(a, b)""", None),
        ("N,2", 2, """a = Slice(x, {0}, {9}, {1}, {2}); b = Slice(x, {1}, {9}, {1}, {2})
            y = Sub(a, b)""", "Split Sub"),
        ("N,2", 2, """a = Gather<axis=1>(x, {-1}); b = Gather<axis=1>(x, {0})
            y = Sub(a, b)""", "Split Sub"),
        ("N,2", 1, "a = Gather<axis=1>(x, #1); b = Gather<axis=1>(x, #0); y = Sub(a, b)", None),
        ("N,5,12", 4, """r = Reshape(x, {0,5,2,3,2}); t = Transpose<perm=[2,0,3,1,4]>(r)
            a = Gather(t, #1); b = Gather(t, #0); y = Sub(a, b)""", "Reshape Transpose Split Sub"),
    ],
    "hoist-over-split": [
        ("N,S,6", 4, """a, b = Split<axis=-1>(x, {4, 2}); c = Reshape(a, {0,0,2,2})
            d = Reshape(b, {0,0,1,2}); y = Sub(c, d)""", "Reshape Split Sub"),
        ("N,3,4", 2, """a, b = Split<axis=2>(x); c = Reshape(a, {0,6})
            d = Reshape(b, {0,6}); y = Sub(c, d)""", None),
        ("N,3,9", 3, """a, b, c = Split<axis=2>(x); d = Transpose<perm=[0,2,1]>(a)
            e = Transpose<perm=[1,2,0]>(b); f = Transpose<perm=[1,2,0]>(c); g = Sub(e, f)
            h = ReduceMax<axes=[0]>(d); y = MatMul(h, g)""",
            "Transpose Split Transpose Sub ReduceMax MatMul"),
    ],
    "simplify-gathers": [
        ("N,4", 1, "a = Gather<axis=1>(x, {2}); y = Squeeze(a, {1})", "Gather"),
        ("N,4", 2, "a = Gather<axis=1>(x, #2); y = Unsqueeze(a, {1})", "Gather"),
        ("N,4", 2, "a = Gather<axis=1>(x, #2); y = Unsqueeze(a, {0})", None),
        ("N,4", 1, "a = Slice(x, {-1}, {9}, {1}); y = Squeeze(a, {1})", "Gather"),
        ("3,N", 2, "i = Unsqueeze({2, -3}, {1}); y = GatherND(x, i)", "Gather"),
        ("3,4", 2, "i = Expand({2, 0}, {3, 2}); y = GatherElements<axis=1>(x, i)", "Gather"),
        ("3,4", 2, "i = Expand({2, 0}, {2, 2}); y = GatherElements<axis=1>(x, i)", None),
        ("3,2", 2, "i = Expand({2, 0}, {2, 2}); y = GatherElements<axis=0>(x, i)", None),
        ("N,2,4", 3, """a = Unsqueeze(x, {2}); b = Expand(a, {1,1,3,1})
            y = Reshape(b, {0,6,4})""", "Gather"),
        ("N,2,4", 3, """a = Unsqueeze(x, {1}); b = Expand(a, {1,3,1,1})
            y = Reshape(b, {0,6,4})""", None),
    ],
    "merge-reductions": [
        ("N,S,4", 3, "a = ReduceSum<keepdims=0>(x, {1}); y = Unsqueeze(a, {1})", "ReduceSum"),
        ("N,S,4", 3, "a = ReduceSum<keepdims=0>(x, {1}); y = Unsqueeze(a, {0})", None),
        ("N,S,4", 2, "a = ReduceMean<axes=[-1]>(x); y = Squeeze(a, {2})", "ReduceMean"),
        ("N,S,4", 1, """a = ReduceMax<axes=[0], keepdims=0>(x)
            y = ReduceMax<axes=[1], keepdims=0>(a)""", "ReduceMax"),
        ("N,S,4", 3, "a = ReduceSum(x, {0}); y = ReduceSum(a, {1})", None),
    ],
    "merge-sums": [
        ("N,S,4", 3, "a = ReduceSum(x, {0}); y = ReduceSum(a, {1})", "ReduceSum"),
        ("N,S,4", 2, "a = ReduceSum(x, {0}); y = ReduceSum<keepdims=0>(a, {1})", None),
    ],
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "case"), [(name, c) for name, cases in CASES.items() for c in cases]
)
def test_rewrite(name, case):
    shape, rank, body, left = case
    weights = {k: v for k, v in {"row": normal(4), "table": normal(3, 4)}.items() if k in body}
    model = graph(f"float[{shape}] x", f"y:{rank}", body, **weights)
    if left is None:
        assert_unchanged(model, name)
    else:
        assert ops(check(model, name, feeds=sized(model, *SIZES)).model) == left.split()


@pytest.mark.parametrize("opset", [7, 11, 18])
def test_split_at_each_opset(opset):
    cut = (
        "Slice<starts=[{}], ends=[{}], axes=[1]>(x)"
        if opset < 10
        else "Slice(x, {{{}}}, {{{}}}, {{1}})"
    )
    model = graph(
        "float[N,5] x", "a:2, b:2", f"a = {cut.format(0, 2)}; b = {cut.format(2, 5)}", opset
    )
    result = check(model, "siblings-to-split", feeds=sized(model, {"N": 0}, {"N": 2}))
    assert ops(result.model) == ["Split"]


def test_transposes_leave_a_residual_block():
    body = """a = Transpose(x); b = Transpose(z); c = Add(a, b); y = Relu(c); w = Transpose(y)"""
    result = check(graph("float[N,3] x, float[N,3] z", "y:2, w:2", body), "cancel-layouts")
    assert ops(result.model) == ["Add", "Relu", "Transpose"]


@pytest.mark.parametrize(
    ("to", "rounding", "left"),
    [(11, "Floor", ["Shape", "Div"]), (11, "Ceil", None), (1, "Floor", None)],
)
def test_float_detour(to, rounding, left):
    """A FLOAT does not hold every dim, and Div of integers does not round up."""
    body = (
        f"s = Shape(x); a = Cast<to={to}>(s); b = Div(a, two); c = {rounding}(b); y = Cast<to=7>(c)"
    )
    model = graph(
        "float[N,S] x", "int64[2] y", body, two=np.array(2, float if to == 11 else np.float32)
    )
    if left is None:
        assert_unchanged(model, "remove-float-detours")
    else:
        assert ops(check(model, "remove-float-detours").model) == left


def test_inside_a_branch_at_ir_3():
    body = """k = Constant<value=int64[1] {1}>(); s = Shape(x); m = Gather(s, k)
        t = Concat<axis=0>(m, k, k); a = Transpose(x); y = If(c) <
        then_branch = yes () => (float[?,?] p) { p = Transpose(a) },
        else_branch = no () => (float[?,?] q) { u = Reshape(x, t); q = Squeeze<axes=[2]>(u) }>"""
    text = f"g (float[1,S] x, bool c) => (float[?,?] y) {{ {body.replace(';', ' ')} }}"
    model = build(text, opset=8, ir=3)
    feeds = [{"x": normal(1, 3), "c": np.array(c)} for c in (False, True)]
    result = check(model, f"repeat: [{', '.join(ALL)}]", feeds=feeds)
    assert not {"Transpose", "Shape", "Squeeze"} & set(ops(result.model))


def braces(numbers):
    return "{" + ", ".join(map(str, numbers)) + "}"


def random_step(rng, x, name, y):
    """Nodes that compute `y` from `name`, and what they make of the array `x`."""
    axis = int(rng.integers(x.ndim))
    length = x.shape[axis]
    kind = rng.choice(
        ["reshape"] * 4 + ["transpose"] * 4 + ["add", "slice", "roll", "unbind", "repeat"]
    )
    if kind == "reshape":
        shape, rest = [], x.size
        for _ in range(rng.integers(4)):
            shape.append(int(rng.choice([d for d in range(1, 7) if rest % d == 0])))
            rest //= shape[-1]
        return f"{y} = Reshape({name}, {braces([*shape, -1])})", x.reshape(*shape, -1)
    if kind == "transpose":
        perm = rng.permutation(x.ndim).tolist()
        return f"{y} = Transpose<perm={perm}>({name})", x.transpose(perm)
    if kind == "add":
        ramp = f"{y}k = Cast<to=1>({braces(range(x.shape[-1]))})"
        return f"{ramp}; {y} = Add({name}, {y}k)", x
    if kind == "slice":
        start, step = int(rng.integers(-length, length)), int(rng.integers(1, 3))
        operands = ", ".join(braces([n]) for n in (start, END, axis, step))
        return f"{y} = Slice({name}, {operands})", x.take(range(length)[start::step], axis)
    if kind == "roll":
        at, order = int(rng.integers(length)), rng.choice([f"{y}a, {y}b", f"{y}b, {y}a"])
        cuts = f"{y}a = Slice({name}, {{0}}, {{{at}}}, {{{axis}}});"
        cuts += f"{y}b = Slice({name}, {{{at}}}, {{{END}}}, {{{axis}}})"
        return f"{cuts}; {y} = Concat<axis={axis}>({order})", x
    if kind == "unbind" and x.ndim > 1 and length <= 4:
        parts = [f"{y}p{i} = Gather<axis={axis}>({name}, #{i}); " for i in range(length)]
        order = ", ".join(f"{y}p{i}" for i in rng.permutation(length))
        return "".join(parts) + f"{y} = Concat<axis=0>({order})", np.concatenate(
            np.moveaxis(x, axis, 0)
        )
    wide, repeated = np.expand_dims(x, axis + 1).repeat(2, axis + 1), x.repeat(2, axis)
    widen = f"{y}a = Unsqueeze({name}, {{{axis + 1}}}); {y}b = Expand({y}a, {braces(wide.shape)})"
    return f"{widen}; {y} = Reshape({y}b, {braces(repeated.shape)})", repeated


@pytest.mark.parametrize("seed", range(10))
def test_random_chains(seed):
    rng, lines, outputs = np.random.default_rng(seed), [], []
    for chain in range(30):
        x, name = np.zeros((2, 6, 1, 4)), "x"
        for step in range(6):
            line, x = random_step(rng, x, name, f"c{chain}s{step}")
            name = f"c{chain}s{step}"
            lines.append(line)
        outputs.append(f"{name}:{x.ndim}")
    model = graph("float[2,6,1,4] x", ", ".join(outputs), ";".join(lines))
    result = check(model, f"repeat: [{', '.join(ALL)}]", tolerance=0)
    assert len(ops(result.model)) < len(ops(model))


def indexed_mask(start="zero", row="n_s", columns="[0, 1]"):
    """x.flatten()[arange(N)[:, None, None] * S + arange(S)], or something like it."""
    return build(
        f"""g (float[N,S] x) => (float[?,?,?,1] y) {{
            zero = Constant <value_int = 0> ()  one = Constant <value_int = 1> ()
            row_axes = Constant <value_ints = [1, 2]> ()
            column_axes = Constant <value_ints = {columns}> ()
            shape = Shape(x)  n_n = Gather(shape, zero)  n_s = Gather(shape, one)
            rows = Range(zero, n_n, one)  columns = Range({start}, n_s, one)
            r = Unsqueeze(rows, row_axes)  c = Unsqueeze(columns, column_axes)
            starts = Mul(r, {row})  at = Add(c, starts)
            flat = Flatten <axis = 2> (x)  y = Gather(flat, at)
        }}"""
    )


def test_a_gather_of_ranges_in_order_is_a_reshape():
    model = indexed_mask()
    feeds = [sample(model, N=n, S=s) for n, s in [(1, 1), (3, 4), (0, 2), (2, 0)]]
    assert ops(check(model, "simplify-gathers", feeds=feeds).model) == ["Unsqueeze"]


@pytest.mark.parametrize("fault", [{"start": "one"}, {"row": "n_n"}, {"columns": "[1, 2]"}])
def test_a_gather_of_other_ranges_stays(fault):
    assert_unchanged(indexed_mask(**fault), "simplify-gathers")


def test_a_gather_of_constant_positions_is_a_reshape_only_in_order():
    text = "g (float[N,4] x) => (float[N,2,2] y) { y = Gather <axis = 1> (x, at) }"
    in_order = np.arange(4).reshape(2, 2)
    assert ops(check(build(text, at=in_order), "simplify-gathers").model) == ["Reshape"]
    assert_unchanged(build(text, at=in_order.T), "simplify-gathers")
    assert_unchanged(build(text.replace("N,4", "N,5"), at=in_order), "simplify-gathers")
