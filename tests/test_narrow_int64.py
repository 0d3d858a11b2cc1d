import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support import (
    Refused,
    assert_listing,
    assert_unchanged,
    build,
    check,
    listing,
    normal,
    ops,
    rewrite,
)

NARROW = "narrow-int64"
EDGES = "narrow-int64: {inputs: true, outputs: true}"
MAX, MIN = 2**63 - 1, -(2**63)
BYTES = [{"x": np.array([0, 5, 200, 255], np.uint8)}]


def types(values):
    return {v.name: TensorProto.DataType.Name(v.type.tensor_type.elem_type) for v in values}


def lookup(opset=17):
    text = """g (uint8[N] x) => (float[N] y) <int64 three = {3}, int64 size = {7}> {
        wide = Cast <to = 7> (x)
        scaled = Mul(wide, three)
        index = Mod(scaled, size)
        y = Gather(table, index)
    }"""
    return build(text, opset, table=normal(20))


@pytest.mark.parametrize("opset", [10, 13, 21, 25])
def test_a_region_narrows_whole_and_its_cast_is_retargeted(opset):
    result = check(onnx.shape_inference.infer_shapes(lookup(opset)), NARROW, feeds=BYTES)
    assert_listing(
        result.model,
        """
        wide = Cast(x, to=6)
        scaled = Mul(wide, int32:3)
        index = Mod(scaled, int32:7)
        y = Gather(float32[20], index)
        """,
    )
    assert types(result.model.graph.value_info) == dict.fromkeys(
        ["wide", "scaled", "index"], "INT32"
    )
    assert {t.name for t in result.model.graph.initializer} == {"three", "size", "table"}
    assert result.said("dims fit INT32")


def test_casts_at_both_ends_vanish():
    model = build("""g (int32[N] x) => (int32[N] y) <int64 k = {7}> {
        wide = Cast <to = 7> (x)
        same = Cast <to = 7> (wide)
        rest = Mod(same, k)
        y = Cast <to = 6> (rest)
    }""")
    assert_listing(check(model, NARROW).model, "y = Mod(x, int32:7)")


def test_a_region_ends_where_the_proof_does():
    model = build("""g (uint8[N] x) => (int64[N] y) <int64 a = {3}, int64 b = {400000009}> {
        wide = Cast <to = 7> (x)
        small = Add(wide, a)
        large = Mul(small, b)
        y = Mod(large, b)
    }""")
    result = check(model, NARROW, feeds=BYTES)
    assert_listing(
        result.model,
        """
        wide = Cast(x, to=6)
        small = Add(wide, int32:3)
        small_Cast = Cast(small, to=7)
        large = Mul(small_Cast, 400000009)
        y = Mod(large, 400000009)
        """,
    )
    assert result.said("not proven to fit INT32")


@pytest.mark.parametrize(
    "body, why",
    [
        ("y = Add(wide, huge)", "a constant holds data beyond INT32"),
        ("y = Mod(wide, minus)", "Mod stays INT64: a step inside it could overflow"),
        ("y = ReduceMean(wide)", "ReduceMean stays INT64: a step inside it"),
        ("y = Unique(wide)", "Unique stays INT64: ONNX Runtime has no INT32 kernel"),
        (
            "m = Unsqueeze(wide, zero) t = Trilu(m) y = Squeeze(t, zero)",
            "Trilu stays INT64: ONNX Runtime has no INT32 kernel",
        ),
        ("s = SequenceConstruct(wide) y = ConcatFromSequence <axis = 0> (s)", "sequences"),
        ("y = my.Thing(wide, minus)", "Thing stays INT64: it is not known which types"),
        ("u = my.Thing(x) e = Equal(u, minus) y = Cast <to = 7> (u)", "not proven"),
    ],
)
def test_what_stays_wide_has_a_reason(body, why):
    text = f"""g (int32[N] x) => (int64[M] y, int64[N] wide)
    <int64 huge = {{1700000000000}}, int64 minus = {{-1}}, int64[1] zero = {{0}}> {{
        wide = Cast <to = 7> (x)
        {body}
    }}"""
    result = rewrite(build(text, domains=["my"]), NARROW)
    assert "int32" not in listing(result.model)
    assert result.said(why)


def test_shape_arithmetic_gains_no_casts():
    model = build(
        """g (float[N,6] x) => (float[?,?] y) <int64[1] i = {0}, int64[1] two = {2}> {
        shape = Shape(x)
        rows = Gather(shape, i)
        half = Div(rows, two)
        target = Concat <axis = 0> (half, two)
        y = Expand(one, target)
    }""",
        one=np.float32(1),
    )
    result = check(model, NARROW)
    assert ops(result.model) == ops(model)
    assert "rows = Gather(shape, int32:[0])" in listing(result.model)
    assert result.said("shape arithmetic would only gain Casts")
    assert result.said("Expand stays INT64: ONNX requires INT64 for its shape")


def test_casts_that_do_nothing_are_not_traded_for_real_ones():
    model = build("""g (float[N,M] x) => (float[N,M] y) {
        shape = Shape(x)
        once = Cast <to = 7> (shape)
        twice = Cast <to = 7> (once)
        y = Reshape(x, twice)
    }""")
    assert_unchanged(model, NARROW)


def test_a_dim_that_feeds_data_is_cast_once():
    model = build("""g (float[N] x) => (float[N] y, float[N,1] z)
    <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] front = {0},
     int64[1] last = {1}> {
        n = Size(x)
        all = Range(zero, n, one)
        halves = Div(all, two)
        y = Gather(x, halves)
        rows = Unsqueeze(n, front)
        target = Concat <axis = 0> (rows, last)
        z = Reshape(x, target)
    }""")
    assert_listing(
        check(model, NARROW).model,
        """
        n = Size(x)
        n_Cast = Cast(n, to=6)
        all = Range(int32:0, n_Cast, int32:1)
        halves = Div(all, int32:2)
        y = Gather(x, halves)
        rows = Unsqueeze(n, [0])
        target = Concat(rows, [1], axis=0)
        z = Reshape(x, target)
        """,
    )


@pytest.mark.parametrize("opset, ir", [(9, 3), (17, 8)])
def test_a_shared_constant_is_copied(opset, ir):
    text = """g (float[6] x) => (float[2] y, float[3,2] z) {
        pair = Constant <value = int64[2] {3, 2}> ()
        y = Gather(x, pair)
        z = Reshape(x, pair)
    }"""
    model = check(build(text, opset, ir), NARROW).model
    assert ops(model) == ["Constant", "Gather", "Reshape"]
    assert [t.data_type for t in model.graph.initializer] == [TensorProto.INT32]


@pytest.mark.parametrize("last, narrowed", [(5, True), (2**40, False)])
def test_a_large_constant_is_read(last, narrowed):
    table = np.append(np.arange(70_000) % 9, last)
    text = """g (uint8[N] x) => (float[N] y) {
        wide = Cast <to = 7> (x)
        found = Gather(table, wide)
        twice = Add(found, found)
        y = Cast <to = 1> (twice)
    }"""
    model = check(build(text, table=table), NARROW, feeds=BYTES).model
    assert ("int32[70001]" in listing(model)) == narrowed
    assert ops(model).count("Cast") == 2


def test_a_filled_tensor_narrows():
    model = build("""g (float[N] x) => (float[N] y) {
        shape = Shape(x)
        ones = ConstantOfShape <value = int64[1] {1}> (shape)
        y = Gather(x, ones)
    }""")
    assert "value=int32:[1]" in listing(check(model, NARROW).model)


@pytest.mark.parametrize(
    "start, end, step, written",
    [
        (1, MAX, 1, 2**31 - 1),
        (MIN, 2**40, 2, 2**31 - 1),
        (-1, MIN, -1, -(2**31)),
        (MAX, MAX, -1, 2**31 - 1),
        (MAX, MAX - 1, -1, 2**31 - 2),
        (0, 3, 2**40, 3),
    ],
)
def test_slice_narrows_with_its_bounds_saturated(start, end, step, written):
    text = "g (float[N] x) => (float[?] y) { y = Slice(x, start, end, axis, step) }"
    model = build(text, start=[start], end=[end], axis=[0], step=[step])
    line = listing(check(model, NARROW, feeds=[{"x": normal(5)}]).model)
    assert line.count("int32") == 4
    assert line.split(", ")[2] == f"int32:[{written}]"


def test_bounds_that_stay_wide_are_saturated_through_shape_arithmetic():
    text = """g (float[N,M] x) => (float[?,?] y, int64[1] z) {
        rows = Shape <end = 1> (x)
        last = Unsqueeze(far, zero)
        ends = Concat <axis = 0> (rows, last)
        y = Slice(x, starts, ends)
        z = Sub(last, rows)
    }"""
    assert_listing(
        check(build(text, far=MAX, zero=[0], starts=[0, 1]), NARROW).model,
        f"""
        rows = Shape(x, end=1)
        last = Unsqueeze({MAX}, [0])
        ends = Concat(rows, [2147483647], axis=0)
        y = Slice(x, [0, 1], ends)
        z = Sub(last, rows)
        """,
    )


def test_bounds_that_are_data_too_are_not_saturated():
    text = """g (float[N,M] x) => (float[?,?] y, int64[2] ends) {
        rows = Shape <end = 1> (x)
        ends = Concat <axis = 0> (rows, far)
        y = Slice(x, starts, ends)
    }"""
    assert_unchanged(build(text, far=[MAX], starts=[0, 1]), NARROW)


BRANCHES = """g (uint8[N] x, bool c) => (float[N] y) <int64 k = {{{}}}> {{
    wide = Cast <to = 7> (x)
    picked = If(c) <
        then_branch = a () => (int64[N] sum) {{ sum = Add(wide, k) }},
        else_branch = b () => (int64[N] same) {{ same = Neg(wide) }}>
    y = Cast <to = 1> (picked)
}}"""
BOTH_WAYS = [BYTES[0] | {"c": np.array(c)} for c in (True, False)]


def test_the_branches_of_an_if_narrow_together():
    model = check(build(BRANCHES.format(3)), NARROW, feeds=BOTH_WAYS).model
    assert ops(model) == ["Cast", "If", "Add", "Neg", "Cast"]
    for branch in model.graph.node[1].attribute:
        assert list(types(branch.g.output).values()) == ["INT32"]


def test_one_wide_branch_keeps_the_result_of_an_if_wide():
    result = check(build(BRANCHES.format(2**40)), NARROW, feeds=BOTH_WAYS, changes=False)
    for branch in next(n for n in result.model.graph.node if n.op_type == "If").attribute:
        assert list(types(branch.g.output).values()) == ["INT64"]


@pytest.mark.parametrize("opset, ir", [(9, 3), (17, 8)])
def test_branches_that_give_constants(opset, ir):
    text = """g (float[4] x, bool c) => (float y) {
        i = If(c) <
            then_branch = a () => (int64 p) { p = Constant <value = int64 {1}> () },
            else_branch = b () => (int64 q) { q = Constant <value = int64 {2}> () }>
        y = Gather(x, i)
    }"""
    feeds = [{"x": normal(4), "c": np.array(c)} for c in (True, False)]
    model = check(build(text, opset, ir), NARROW, feeds=feeds).model
    assert "Cast" not in ops(model)
    assert list(types(model.graph.node[0].attribute[0].g.output).values()) == ["INT32"]


def test_a_loop_carried_value_stays_wide_while_a_scan_output_narrows():
    model = build("""g (uint8[4] x) => (float[4] y, float[?,4] z) <int64 n = {6}, int64 k = {100}> {
        wide = Cast <to = 7> (x)
        last, all = Loop(n, , wide) <body = b (int64 i, bool c, int64[4] v)
            => (bool d, int64[4] w, int64[4] rest) {
            d = Identity(c)
            w = Mul(v, k)
            rest = Mod(wide, k)
        }>
        y = Cast <to = 1> (last)
        z = Cast <to = 1> (all)
    }""")
    result = check(model, NARROW, feeds=BYTES)
    body = next(n for n in result.model.graph.node if n.op_type == "Loop").attribute[0].g
    assert types(body.input)["v"] == "INT64"
    assert types(body.output) == {"d": "BOOL", "w": "INT64", "rest": "INT32"}
    assert result.said("a loop-carried value")


def classifier():
    text = """g (int64[N] ids, int64[N] stamp) => (int64[N] label, int64[N] later) {
        rows = Gather(table, ids)
        label = ArgMax <axis = 1, keepdims = 0> (rows)
        later = Add(stamp, label)
    }"""
    return build(text, table=normal(4, 5))


def test_edges_keep_their_types_unless_asked():
    assert assert_unchanged(classifier(), NARROW).said("see the option inputs")


def test_edges_are_retyped_under_their_names():
    result = check(classifier(), EDGES)
    assert types(result.model.graph.input) == {"ids": "INT32", "stamp": "INT32"}
    assert types(result.model.graph.output) == {"label": "INT32", "later": "INT64"}
    assert "rows = Gather(float32[4, 5], ids)" in listing(result.model)
    assert result.said("retyped inputs fit INT32")
    assert result.said("not proven to fit, and could wrap")


def test_edges_by_name():
    model = check(classifier(), "narrow-int64: {inputs: ids, outputs: [lab*]}").model
    assert types(model.graph.input) == {"ids": "INT32", "stamp": "INT64"}
    assert types(model.graph.output) == {"label": "INT32", "later": "INT64"}


@pytest.mark.parametrize(
    "options, message",
    [
        ("inputs: [idz]", 'no input "idz". Did you mean "ids"'),
        ("outputs: labels", 'no output "labels". Did you mean "label"'),
        ("outputs: [later]", 'output "later" cannot become INT32'),
    ],
)
def test_refusals(options, message):
    with pytest.raises(Refused, match=message):
        rewrite(classifier(), f"narrow-int64: {{{options}}}")


BIG = 17 * 10**11
FLOAT = " y = Cast<to = 1>(r)"
WIDE_USES = {
    "difference": "r = Sub(t, big)" + FLOAT,
    "comparison": "r = Greater(t, big)" + FLOAT,
    "further on": "a = Mul(t, seven) b = Neg(a) r = Mod(b, big)" + FLOAT,
    "computed constant": "c = Mul(million, million) r = Div(t, c)" + FLOAT,
    "through another input": "a = Sub(u, big) r = Less(t, u)" + FLOAT,
    "as a double": "d = Cast<to = 11>(t) e = Neg(d) r = Add(e, epoch)" + FLOAT,
    "table": "r = ai.onnx.ml.LabelEncoder<keys_int64s = [5000000000], values_int64s = [1]>(t)"
    + FLOAT,
    "branch": """y = If(yes) <then_branch = a () => (float[1] p) {
            r = Sub(t, big) p = Cast<to = 1>(r) },
        else_branch = b () => (float[1] q) { q = Cast<to = 1>(t) }>""",
    "loop": """r = Loop(seven, yes, t)
        <body = b (int64 i, bool c, int64[1] v) => (bool c, int64[1] w) {
        w = Sub(v, big) }>"""
    + FLOAT,
    "function": "r = my.Since(t)" + FLOAT,
}


def using(body):
    text = f"""g (int64[1] t, int64[1] u, int64[1] ids) => (float[1] y, float[1] row) {{
        {body} row = Gather(table, ids)
    }}
    <domain: "my", opset_import: ["": 17]>
    Since(p) => (q) {{ c = Constant<value = int64 {{{BIG}}}>() q = Sub(p, c) }}"""
    numbers = {"big": BIG, "seven": 7, "million": 10**6, "epoch": float(BIG), "yes": True}
    return build(text, domains=["ai.onnx.ml", "my"], table=normal(9), **numbers)


@pytest.mark.parametrize("use", WIDE_USES)
def test_an_evidently_wide_input_stays_wide(use):
    model = using(WIDE_USES[use])
    model.opset_import[1].version = 2
    feeds = {"t": np.int64([BIG + 5]), "u": np.int64([9]), "ids": np.int64([3])}
    result = check(model, EDGES, feeds=[feeds])
    found = types(result.model.graph.input)
    assert (found["t"], found["ids"]) == ("INT64", "INT32")
    assert result.said("beyond INT32 at")
    with pytest.raises(Refused, match='input "t" cannot become INT32: it meets'):
        rewrite(model, "narrow-int64: {inputs: [t]}")


@pytest.mark.parametrize("op", ["Mod", "Div"])
def test_a_hash_or_a_time_narrows_only_by_name(op):
    model = using(f"r = {op}(t, million) s = {op}(ids, million)" + FLOAT)
    found = types(rewrite(model, EDGES).model.graph.input)
    assert (found["t"], found["ids"]) == ("INT64", "INT32")
    assert types(rewrite(model, "narrow-int64: {inputs: t}").model.graph.input)["t"] == "INT32"


@pytest.mark.parametrize("step", ["Mul(t, million)", "Add(t, u)", "Neg(u)", "Abs(u)", "Sub(t, u)"])
def test_arithmetic_on_retyped_inputs_does_not_overflow(step):
    feeds = [
        {"t": np.int64([2**31 - 1]), "u": np.int64([u]), "ids": np.int64([0])}
        for u in (-(2**31), 9)
    ]
    result = check(using(f"r = {step}" + FLOAT), EDGES, feeds=feeds)
    assert set(types(result.model.graph.input).values()) == {"INT32"}


def test_a_mask_and_an_open_limit_are_no_evidence():
    model = build(
        """g (int64[2] mask, int64[2] n) => (float[2] y, int64[2] z) {
            f = Cast<to = 1>(mask) m = Mul(f, low) y = Add(m, low) z = Min(n, most)
        }""",
        low=np.float32(-1e10),
        most=2**63 - 1,
    )
    assert set(types(check(model, EDGES).model.graph.input).values()) == {"INT32"}


def test_an_input_that_is_an_output_needs_both_options():
    model = build("g (int64[N] x) => (int64[N] x, int64[2] k) <int64[2] k = {1, 2}> {}")
    assert assert_unchanged(model, "narrow-int64: {inputs: true}").said("it is an output too")
    after = check(model, EDGES).model
    assert types(after.graph.output) == {"x": "INT32", "k": "INT32"}
    assert not ops(after)


@pytest.mark.parametrize("default, becomes", [(1, "INT32"), (2**40, "INT64")])
def test_the_default_of_an_input_is_retyped_with_it(default, becomes):
    model = build("g (int64[1] k) => (float[1] y) { y = Cast <to = 1> (k) }", k=[default])
    assert_unchanged(model, NARROW)
    assert types(check(model, EDGES, changes=becomes == "INT32").model.graph.input) == {
        "k": becomes
    }


@pytest.mark.parametrize("options", ["except: index", "only: [wide, scaled]"])
def test_only_and_except(options):
    text = listing(check(lookup(), f"narrow-int64: {{{options}}}", feeds=BYTES).model)
    assert "Mul(wide, int32:3)" in text
    assert "Mod(scaled_Cast, 7)" in text


@pytest.mark.parametrize("opset", [12, 18])
@pytest.mark.parametrize(
    "step",
    [
        *(f"{op}(a, b)" for op in "Add Sub Mul Div Mod Min Max Pow MatMul Equal Less".split()),
        *(f"{op}(a)" for op in "Abs Neg Sign ArgMax NonZero ReduceMax ReduceSum Flatten".split()),
        "Clip(a, one, one)",
        "CumSum(a, one)",
        "GatherElements(a, bits)",
        "ScatterElements(a, bits, b)",
        "OneHot(bits, two, pair)",
    ],
)
def test_the_runtime_runs_what_narrows(step, opset):
    text = f"""g (uint8[2,2] x) => (float[?] y) {{
        a = Cast <to = 7> (x)
        r = {step}
        f = Cast <to = 1> (r)
        y = Reshape(f, flat)
    }}"""
    constants = {
        "b": [[1, 2], [3, 2]],
        "bits": [[1, 0], [0, 1]],
        "one": 1,
        "two": 2,
        "pair": [0, 1],
    }
    model = build(text, opset, flat=[-1], **constants)
    check(model, NARROW, feeds=[{"x": BYTES[0]["x"].reshape(2, 2)}], changes="OneHot" not in step)
