"""inspect --costs, against counts derived on paper."""

import json
import math
import re

import numpy as np
import pytest
from support import build, command, normal

KINDS = ("multiply_adds", "weight_bytes", "activation_bytes")


@pytest.fixture
def save(tmp_path):
    def write(model, name="model.onnx"):
        (tmp_path / name).write_bytes(model.SerializeToString())
        return tmp_path / name

    return write


@pytest.fixture
def costs(save):
    def run(model, *flags):
        done = command("inspect", save(model), "--costs", "--json", *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def numbers(cost):
    return tuple(cost[kind]["number"] if cost[kind]["complete"] else None for kind in KINDS)


def network(shape="N,3,H,W"):
    model = build(
        f"""g (float[{shape}] x) => (float[?,?,?,?] y) {{
            a = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)
            b = Relu(a)
            c = Conv(b, v)
            y = Add(c, b)
        }}""",
        w=normal(8, 3, 3, 3),
        v=normal(8, 8, 1, 1),
    )
    names = "/net/stem/Conv", "/net/stem/Relu", "/net/block/Conv", "/net/Add"
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    return model


@pytest.mark.parametrize(
    ("node", "shapes", "expected"),
    [
        ("Conv <group = 2> (a, b)", ["2,4,5,5", "6,2,3,3"], 2 * 6 * 3 * 3 * 2 * 9),
        ("ConvTranspose <strides = [2, 2]> (a, b)", ["1,4,5,5", "4,3,2,2"], 100 * 12),
        ("MatMul(a, b)", ["7,1,2,3", "5,3,4"], 7 * 5 * 2 * 3 * 4),
        ("MatMul(a, b)", ["3", "3"], 3),
        ("Gemm <transA = 1, transB = 1> (a, b)", ["3,2", "5,3"], 30),
        ('Einsum <equation = "bij,bjk->bik"> (a, b)', ["2,3,4", "2,4,5"], 120),
        ('Einsum <equation = "ij->ji"> (a)', ["2,3"], 0),
        ('Einsum <equation = "ij,jk,kl->il"> (a, b, c)', ["2,3", "3,4", "4,5"], None),
        ("LSTM <hidden_size = 4> (a, b, c)", ["5,2,3", "1,16,3", "1,16,4"], 10 * 16 * 7),
        ("Attention(a, b, c)", ["2,4,5,8", "2,2,7,8", "2,2,7,3"], 2 * 4 * 5 * 7 * 11),
        (
            "Attention <q_num_heads = 4, kv_num_heads = 2> (a, b, c)",
            ["2,5,32", "2,7,16", "2,7,6"],
            2 * 4 * 5 * 7 * 11,
        ),
        ("Mul(a, b)", ["3", "3"], 0),
    ],
)
def test_multiply_adds_of_each_layer(costs, node, shapes, expected):
    inputs = ", ".join(f"float[{s}] {name}" for s, name in zip(shapes, "abc", strict=False))
    model = build(f"g ({inputs}) => (float[] y) {{ y = {node} }}", opset=23)
    assert numbers(costs(model)["total"])[0] == expected


def test_by_node_operator_and_module(costs):
    got = costs(network(), "--size", "N=2", "--size", "H=8", "--size", "W=8")
    image, result = 2 * 3 * 64 * 4, 2 * 8 * 16 * 4
    stem, block = 256 * 27, 256 * 8
    assert numbers(got["total"]) == (stem + block, 864 + 256, 4 * result)
    assert numbers(got["nodes"][0]) == (stem, 864, result)
    assert numbers(got["operators"][0]) == (stem + block, 864 + 256, 2 * result)
    assert [(m["name"], *numbers(m)) for m in got["modules"]] == [
        ("/net", *numbers(got["total"])),
        ("/net/stem", stem, 864, 2 * result),
        ("/net/block", block, 256, result),
    ]
    assert got["peak_bytes"]["number"] == 3 * result > image + result
    assert got["peak_node"] == "/net/Add"


@pytest.mark.parametrize("sizes", [{"N": 3, "H": 9, "W": 14}, {"N": 1, "H": 64, "W": 64}])
def test_formulas_give_the_numbers_of_each_size(costs, sizes):
    def amounts(got):
        return [*(got["total"][kind] for kind in KINDS), got["peak_bytes"]]

    fixed = costs(network(), *(f"--size={name}={n}" for name, n in sizes.items()))
    for symbolic, number in zip(amounts(costs(network())), amounts(fixed), strict=True):
        assert eval(symbolic["formula"], {"floor": math.floor, **sizes}) == number["number"]


def test_a_dim_without_a_name_goes_by_its_input(costs):
    model = build("g (float[?,3] x) => (float[?,4] y) { y = MatMul(x, w) }", w=normal(3, 4))
    assert costs(model)["total"]["multiply_adds"]["formula"] == "12*x[0]"
    assert numbers(costs(model, "--size", "x[0]=5")["total"]) == (60, 48, 80)


def test_shared_weights_count_once_and_are_no_activations(costs):
    model = build(
        "g (float[1,4] x) => (float[1,4] y) { t = Transpose(w) a = MatMul(x, t) y = MatMul(a, w) }",
        w=normal(4, 4),
    )
    assert numbers(costs(model)["total"]) == (32, 64, 32)


def test_a_module_from_the_weights_or_the_metadata(costs):
    model = build("g (float[1,4] x) => (float[1,4] y) { y = MatMul(x, w) }", w=normal(4, 4))
    model.graph.initializer[0].name = model.graph.node[0].input[1] = "head.fc.weight"
    assert [m["name"] for m in costs(model)["modules"]] == ["head", "head.fc"]
    scopes = "['', 'net', 'net.proj', 'linear']"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    assert [m["name"] for m in costs(model)["modules"]] == ["net", "net.proj"]


def loop(inputs, **weights):
    return build(
        f"""g (float[1,4] x{inputs}) => (float[1,4] y) {{
            y = Loop (n, "", x) <body = b (int64 i, bool c, float[1,4] h)
                => (bool d, float[1,4] k) {{ d = Identity(c) k = MatMul(h, w) }}>
        }}""",
        w=normal(4, 4),
        **weights,
    )


def test_a_loop_counts_as_often_as_it_runs(costs):
    assert numbers(costs(loop("", n=np.int64(5)))["total"])[0] == 80
    got = costs(loop(", int64 n"))
    assert numbers(got["total"]) == (None, 64, None)
    assert any("unknown number of times" in (n["uncounted"] or "") for n in got["nodes"])


def test_a_scan_counts_for_each_step(costs):
    model = build(
        """g (float[T,4] x) => (float[T,4] y) {
            y = Scan (x) <num_scan_inputs = 1,
                body = b (float[4] h) => (float[4] k) { k = MatMul(h, w) }>
        }""",
        w=normal(4, 4),
    )
    assert costs(model)["total"]["multiply_adds"]["formula"] == "16*T"


@pytest.mark.parametrize(("taken", "expected"), [(True, 16), (False, 0), (None, None)])
def test_only_the_branch_that_runs_counts(costs, taken, expected):
    model = build(
        f"""g (float[1,4] x{", bool c" if taken is None else ""}) => (float[1,4] y) {{
            y = If (c) <then_branch = t () => (float[1,4] a) {{ a = MatMul(x, w) }},
                        else_branch = e () => (float[1,4] b) {{ b = Relu(x) }}>
        }}""",
        w=normal(4, 4),
        **({} if taken is None else {"c": np.bool_(taken)}),
    )
    assert numbers(costs(model)["total"])[0] == expected


def test_each_call_of_a_function_counts_with_its_own_shapes(costs):
    model = build(
        """g (float[2,2] x, float[3,3] z) => (float[2,2] a, float[3,3] b) {
            a = my.Square(x) b = my.Square(z)
        }
        <domain: "my", opset_import: ["": 17]> Square (p) => (q) { q = MatMul(p, p) }""",
        domains=["my"],
    )
    assert numbers(costs(model)["total"])[0] == 8 + 27


def test_an_unknown_operator_is_not_taken_for_free(save):
    model = build(
        "g (float[1,4] x) => (float[1,4] y) { a = MatMul(x, w) y = my.Plugin(a) }",
        domains=["my"],
        w=normal(4, 4),
    )
    text = command("inspect", save(model), "--costs").stdout
    assert 'not counted: my.Plugin "y" is an unknown operator' in text
    assert re.search(r"^multiply-adds +>= 16$", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--costs", "--size", "n=1"], 'no input has a dim "n"'),
        (["--costs", "--size", "N"], "takes DIM=N"),
        (["--costs", "--size", "N=-1"], "must be from 0"),
        (["--costs", "--size", "N=1", "--size", "N=2"], "two sizes"),
        (["--size", "N=1"], "needs --costs"),
        (["--costs", "--graph"], "add --dot"),
    ],
)
def test_bad_flags(save, flags, message):
    done = command("inspect", save(network()), *flags)
    assert done.returncode == 2
    assert message in done.stderr


def test_diff_shows_the_change(save):
    paths = save(network("1,3,8,8"), "a.onnx"), save(network("N,3,8,8"), "b.onnx")
    got = json.loads(command("diff", *paths, "--size", "N=2", "--json").stdout)["costs"]
    assert [(c["kind"], c["name"], c["before"], c["after"], c["detail"]) for c in got] == [
        ("multiply_adds", "Conv", "4480", "8960", None),
        ("multiply_adds", "", "4480", "8960", "+100.0%"),
        ("activation_bytes", "", "2048", "4096", "+100.0%"),
        ("peak_bytes", "", "1536", "3072", "+100.0%"),
    ]
    assert "multiply_adds 4480 -> 4480*N" in command("diff", *paths).stdout


def test_the_picture_is_darker_where_the_work_is(save):
    dot = command("inspect", save(network()), "--costs", "--dot").stdout
    stem, relu, block, add = (int(red, 16) for red in re.findall(r'fillcolor="#(..)..ff"', dot))
    assert stem < block < relu == add == 255


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Relu(y) y = MatMul(a, a)",
        "y = MatMul(x, missing)",
        "y = MatMul(x)",
        "a = Transpose(x) b = Concat <axis = 0> (x, x) y = MatMul(a, b)",
    ],
)
def test_a_faulty_model_is_counted_as_far_as_it_goes(costs, nodes):
    got = costs(build(f"g (float[2,3] x) => (float[] y) {{ {nodes} }}"))
    assert not got["total"]["multiply_adds"]["complete"]
    assert any(node["uncounted"] for node in got["nodes"])
