"""Input that asks for too much gets a quick answer, under a cap on memory and processor time."""

import os
import resource

import onnx
import pytest
from onnx import TensorProto, parser
from support import ENVIRONMENT, TOOL, build, command, ops
from test_files import field
from test_recipes import HEAD, PAST_A_LIMIT

MEBIBYTES, SECONDS = 400, 10
SMALL = build("g (float[2] x) => (float[2] y) { y = Relu(x) }")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(*args):
    """AddressSanitizer reserves terabytes of addresses, so it has to apply the cap itself."""
    options = f":hard_rss_limit_mb={MEBIBYTES}:max_allocation_size_mb={MEBIBYTES}"
    options += ":quarantine_size_mb=8:malloc_context_size=0"
    environment = ENVIRONMENT | {"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + options}
    with open(TOOL, "rb") as file:
        sanitized = b"__asan_init" in file.read()

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
        if not sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (MEBIBYTES << 20, MEBIBYTES << 20))

    return command(*args, env=environment, preexec_fn=cap)


def simplify(model, recipe="simplify"):
    with open("in.onnx", "wb") as file:
        file.write(model if isinstance(model, bytes) else model.SerializeToString())
    return capped("run", "in.onnx", "-o", "out.onnx", "--recipe", recipe)


def nested(levels):
    graph = b""
    for _ in range(levels):
        graph = field(1, field(5, field(6, graph)))
    return b"\x08\x08" + field(7, graph)


def with_weight(dims):
    model = build("g (float x) => (float y) { y = Add(x, w) }")
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=dims, raw_data=bytes(4))
    return model


def calling(*bodies):
    """The graph calls F0, which has the first body."""
    model = build("g (float[2] x) => (float[2] y) { y = local.F0(x) }", domains=["local"])
    head = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    for i, body in enumerate(bodies):
        model.functions.append(parser.parse_function(f"{head} F{i} (v) => (r) {{ {body} }}"))
    return model


def doubling():
    """Each of 200 calls stands for 2^30 nodes."""
    bodies = [f"t = local.F{i + 1}(v) r = local.F{i + 1}(t)" for i in range(30)]
    model = calling(*bodies, "r = Neg(v)")
    for i in range(200):
        model.graph.node.add(op_type="F0", domain="local", input=["x"], output=[f"y{i}"])
    return model


REFUSED = {
    "nesting": (lambda: nested(34), "100 nested"),
    "deep nesting": (lambda: nested(3000), "100 nested"),
    "nodes": (lambda: b"\x08\x08" + field(7, field(1, b"") * 10_000_001), "10 million nodes"),
    "rank": (lambda: with_weight([1] * 65), "limit of 64"),
    "dims that overflow": (lambda: with_weight([2**40, 2**40]), "overflow"),
    "dims without data": (lambda: with_weight([2**40]), "shorter than its dims"),
    "a length without data": (lambda: b"\x08\x08\x3a\xff\xff\xff\xff\x03", "truncated"),
    "recursion": (lambda: calling("r = local.F0(v)"), "recursive"),
    "inlining": (doubling, "10 million nodes"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_model_past_a_limit(case):
    make, words = REFUSED[case]
    done = simplify(make())
    assert done.returncode == 1 and words in done.stderr
    assert os.listdir() == ["in.onnx"]


def test_a_file_past_the_limit():
    with open("in.onnx", "wb") as file:
        file.write(SMALL.SerializeToString())
        file.truncate(2**31)
    assert "limit of 2 GiB" in capped("check", "in.onnx").stderr


def test_a_long_chain_of_calls():
    done = simplify(calling(*(f"r = local.F{i + 1}(v)" for i in range(2000)), "r = Neg(v)"))
    assert done.returncode == 1 and "deeper than the limit" in done.stderr


HUGE = {
    "ConstantOfShape": "t = ConstantOfShape(huge)",
    "Expand": "t = Expand(one, huge)",
    "Tile": "v = Unsqueeze(one, zero) t = Tile(v, huge)",
    "Range": "n = Cast <to = 1> (trips) t = Range(one, n, one)",
    "Pad": "v = Unsqueeze(one, zero) p = Concat <axis = 0> (huge, huge) t = Pad(v, p)",
    "Resize": 'v = Unsqueeze(one, zero) t = Resize(v, "", "", huge)',
    "OneHot": "s = Concat <axis = 0> (zero, zero) h = OneHot(zero, trips, s) t = Cast <to = 1> (h)",
    "Loop": """t = Loop(trips, "", one) <body = b (int64 i, bool go, float a) =>
        (bool on, float c) { on = Identity(go) c = Add(a, one) }>""",
    "endless Loop": """t = Loop("", yes, one) <body = b (int64 i, bool go, float a) =>
        (bool on, float c) { on = Identity(go) c = Add(a, one) }>""",
}


@pytest.mark.parametrize("case", HUGE)
def test_a_huge_constant_is_left_to_the_runtime(case):
    text = f"""g (float x) => (float y) <float one = {{1}}> {{
        {HUGE[case]} sum = ReduceSum <keepdims = 0> (t) y = Add(x, sum) }}"""
    done = simplify(build(text, huge=[2**34], trips=2**34, zero=[0], yes=True))
    assert done.returncode == 0, done.stderr
    assert case.split()[-1] in ops(onnx.load("out.onnx"))


def test_a_computed_rank_past_the_limit():
    text = "g (float x) => (float y) { t = Unsqueeze(x, axes) y = ReduceSum <keepdims = 0> (t) }"
    done = simplify(build(text, axes=range(65)))
    assert done.returncode == 1 and "the limit of 64" in done.stderr


RECIPES = PAST_A_LIMIT | {"alias cycle": (HEAD + "  - &a [*a]\n", "cycle")}


@pytest.mark.parametrize("case", RECIPES)
def test_a_recipe_past_a_limit(case):
    text, words = RECIPES[case]
    with open("r.yaml", "w") as file:
        file.write(text)
    done = simplify(SMALL, "r.yaml")
    assert done.returncode == 2 and words in done.stderr
