"""Replacing by example and with a model, joining models, and batching behind a plugin."""

import os
import re
import stat

import numpy as np
import onnx
import pytest
from onnx import parser
from support import Refused, assert_close, build, command, dims, normal, ops, rewrite, run, sample


def defined(model, *functions):
    """A copy that runs, since each plugin has a body."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for text in functions:
        copy.functions.append(
            parser.parse_function(f'<domain: "acme", opset_import: ["": 17]> {text}')
        )
    return copy


def assert_same(result, model, *functions, **sizes):
    onnx.checker.check_model(result, full_check=True)
    feeds = sample(model, **sizes)
    assert_close(run(defined(result, *functions), feeds), run(model, feeds))


def saved(tmp_path, model, name="part.onnx", **options):
    onnx.save(model, tmp_path / name, **options)
    return tmp_path / name


def layers(*activations, batch="N"):
    body, weights = "", {"half": np.float32(0.5)}
    for i, activation in enumerate(activations):
        body += f"m{i} = MatMul(t{i}, w{i}) h{i} = Mul(m{i}, half) a{i} = {activation}(h{i}) "
        body += f"t{i + 1} = Add(a{i}, t{i}) "
        weights[f"w{i}"] = normal(4, 4, seed=i)
    ends = f"(float[{batch},4] t0) => (float[{batch},4] t{len(activations)})"
    return build(f"g {ends} {{ {body} }}", **weights)


EVERYWHERE = "replace-region: {inputs: t1, outputs: t2, op: Block, domain: acme, everywhere: true}"
BLOCK = """Block (x, w) => (y) { half = Constant<value_float = 0.5>()
    m = MatMul(x, w) h = Mul(m, half) a = Elu(h) y = Add(a, x) }"""


def test_every_region_is_replaced_and_takes_its_own_weights():
    model = layers("Elu", "Elu", "Elu")
    result = rewrite(model, EVERYWHERE)
    assert [list(n.input) for n in result.model.graph.node] == [
        [f"t{i}", f"w{i}"] for i in range(3)
    ]
    assert all(result.said(f'ends at \\"t{i}\\" by Block') for i in (1, 2, 3))
    assert_same(result.model, model, BLOCK)
    assert not rewrite(result.model, EVERYWHERE).changed


@pytest.mark.parametrize(
    ("odd", "words"),
    [("Tanh", "where the example has Elu"), ("Elu<alpha = 2.0>", "differs in the attribute alpha")],
)
def test_a_near_miss_stays_and_is_reported(odd, words):
    model = layers("Elu", "Elu", odd)
    result = rewrite(model, EVERYWHERE)
    assert ops(result.model).count("Block") == 2
    assert result.said(words)
    assert_same(result.model, model, BLOCK)


def test_other_wiring_is_no_match():
    model = layers("Elu", "Elu", "Elu")
    model.graph.node[-1].input[1] = "t0"
    result = rewrite(model, EVERYWHERE)
    assert result.said("wired differently")
    assert_same(result.model, model, BLOCK)


def test_regions_do_not_overlap():
    body = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(5))
    model = build(f"g (float[3] t0) => (float[3] t5) {{ {body} }}")
    result = rewrite(model, EVERYWHERE.replace("t1", "t0"))
    assert ops(result.model) == ["Block", "Block", "Sin"]
    assert_same(result.model, model, "Block (x) => (y) { t = Sin(x) y = Sin(t) }")


def test_a_listed_weight_is_each_regions_own():
    model = build(
        """g (float[4,4] x) => (float[4,4] y) {
           p = Transpose(v) t = Add(x, p) q = Transpose(w) y = Add(t, q) }""",
        v=normal(4, 4),
        w=normal(4, 4, seed=1),
    )
    result = rewrite(model, EVERYWHERE.replace("t1", "[v, x]").replace("t2", "t")).model
    assert [list(n.input) for n in result.graph.node] == [["v", "x"], ["w", "t"]]


def test_regions_with_two_outputs():
    model = build(
        """g (float[3] x) => (float[3] y) { a = Sin(x) b = Cos(x) u = Sub(a, b)
           e = Cos(a) d = Cos(u) c = Sin(u) v = Sub(c, d) y = Add(v, e) }"""
    )
    result = rewrite(model, EVERYWHERE.replace("t1", "x").replace("t2", "[a, b]"))
    assert ops(result.model).count("Block") == 2
    assert_same(result.model, model, "Block (x) => (s, c) { s = Sin(x) c = Cos(x) }")


@pytest.mark.parametrize("example", ["inputs: x, outputs: b", "inputs: b, outputs: y"])
def test_sizes_may_come_from_an_earlier_layer(example):
    model = build(
        """g (float[N,4] x) => (float[N,4] y) { s = Shape(x)
           a = Sin(x) b = Reshape(a, s) c = Sin(b) y = Reshape(c, s) }"""
    )
    result = rewrite(model, f"replace-region: {{{example}, op: Sin, everywhere: true}}")
    assert ops(result.model) == ["Sin", "Sin"]
    assert_same(result.model, model)


def test_a_model_replaces_every_region(tmp_path):
    part = build(
        """g (float[B,4] t1, float[4,4] w) => (float[B,4] m0) {
           m = MatMul(t1, w) h = Div(m, half) a = Elu(h) m0 = Sum(a, t1) }""",
        13,
        half=np.float32(2),
    )
    model = layers("Elu", "Elu", "Elu")
    entry = f"replace-region: {{inputs: t1, outputs: t2, model: {saved(tmp_path, part)}"
    result = rewrite(model, entry + ", everywhere: true}").model
    assert ops(result) == ["MatMul", "Div", "Elu", "Sum"] * 3
    assert_same(result, model)
    with pytest.raises(Refused, match="the region has 1 inputs"):
        rewrite(model, entry + "}")


def negation(shape="N,4", opset=17):
    return build(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}", opset)


@pytest.mark.parametrize(("ours", "theirs"), [(17, 11), (11, 18)])
def test_append_reconciles_opsets_and_names(tmp_path, ours, theirs):
    reduce = "ReduceMax<axes = [1]>(x)" if theirs < 18 else "ReduceMax(x, one)"
    part = build(f"g (float[B,4] x) => (float[B,1] y) {{ y = {reduce} }}", theirs, one=[1])
    result = rewrite(
        negation(opset=ours), f"append-model: {{model: {saved(tmp_path, part)}}}"
    ).model
    onnx.checker.check_model(result, full_check=True)
    assert result.opset_import[0].version == ours
    assert [(v.name, dims(v)) for v in result.graph.output] == [("y_1", ["N", 1])]
    x = normal(3, 4)
    assert_close(run(result, {"x": x}), [(-x).max(1, keepdims=True)])


def test_append_brings_functions_subgraphs_and_further_inputs(tmp_path):
    part = build(
        """g (float[B,4] a, bool c, float[N] z) => (float[B,4] r, float[N] z) {
           r = If(c) <then_branch = t () => (float[B,4] x) { x = acme.Twice(a) },
                      else_branch = e () => (float[B,4] y) { y = Abs(a) }> }""",
        domains=["acme"],
    )
    part = defined(part, "Twice (x) => (y) { k = Constant<value = float {2}>() y = Mul(x, k) }")
    entry = f"append-model: {{model: {saved(tmp_path, part)}, outputs: y, names: [p, q]}}"
    result = rewrite(negation(), entry).model
    onnx.checker.check_model(result, full_check=True)
    assert [dims(v) for v in result.graph.input] == [["N", 4], [], ["N_1"]]
    x, z = normal(3, 4), normal(5)
    assert_close(run(result, {"x": x, "c": np.array(True), "z": z}), [-2 * x, z])


def test_prepend_keeps_the_place_and_the_dims_of_the_input(tmp_path):
    model = build("g (float[N,4] x, float[N,4] b) => (float[N,4] y) { y = Sub(x, b) }")
    part = build("g (uint8[C,B] raw) => (float[B,C] x) { t = Transpose(raw) x = Cast<to = 1>(t) }")
    result = rewrite(model, f"prepend-model: {{model: {saved(tmp_path, part)}}}").model
    onnx.checker.check_model(result, full_check=True)
    assert [(v.name, dims(v)) for v in result.graph.input] == [("raw", [4, "N"]), ("b", ["N", 4])]
    raw, b = np.arange(12, dtype=np.uint8).reshape(4, 3), normal(3, 4)
    assert_close(run(result, {"raw": raw, "b": b}), [raw.T - b])


REGION = "replace-region: {inputs: x, outputs: y, "


@pytest.mark.parametrize(
    ("entry", "part", "words"),
    [
        ("append-model: {", negation("N,5"), r"is FLOAT \[N, 4\], but .* takes FLOAT \[N, 5\]"),
        ("append-model: {", negation("1,4"), "Open that file's dim"),
        ("append-model: {", negation("N"), r"takes FLOAT \[N\]"),
        ("append-model: {names: x, ", negation(), "already"),
        ("prepend-model: {", negation("N,5"), r"gives FLOAT \[N, 5\]"),
        (REGION, build("g (float[B,4] a) => (bool[B,4] b) { b = IsNaN(a) }"), "gives BOOL"),
        (REGION, build("g (float[B,4] a) => (float[1,1] b) { b = ReduceMax(a) }"), r"\[1, 1\]"),
        (REGION + "op: Abs, ", negation(), "give either"),
        (
            "append-model: {",
            build(
                "g (float[B,4] a) => (string[B,4] b) {s = Cast<to=8>(a) b = StringConcat(s, s)}",
                20,
            ),
            "set-opset: {version: 20}",
        ),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, entry, part, words):
    path, out = saved(tmp_path, negation(), "in.onnx"), tmp_path / "out.onnx"
    done = command("run", path, "-o", out, "--pass", f"{entry}model: {saved(tmp_path, part)}}}")
    assert done.returncode and not out.exists()
    assert re.search(words, done.stderr), done.stderr


def product(seed):
    text = "g (float[N,32] x) => (float[N,32] y) { y = MatMul(x, w) }"
    return build(text, w=normal(32, 32, seed=seed))


@pytest.mark.parametrize("private", ["part.onnx", "part.data"])
def test_external_weights_come_along_and_their_files_are_guarded(tmp_path, private):
    (tmp_path / "parts").mkdir()
    part = saved(tmp_path / "parts", product(1), save_as_external_data=True, location="part.data")
    source = saved(tmp_path, product(0), "in.onnx", save_as_external_data=True, location="in.data")
    os.chmod(tmp_path / "parts" / private, 0o600)
    recipe = tmp_path / "parts/recipe.yaml"
    recipe.write_text(f"version: 1\npasses:\n- {REGION}model: part.onnx}}\n")
    for file in (part, part.with_suffix(".data")):
        before = file.read_bytes()
        assert "cannot write" in command("run", source, "--recipe", recipe, "-o", file).stderr
        assert file.read_bytes() == before
    x = {"x": normal(2, 32)}
    for out in (tmp_path / "out.onnx", source):
        done = command("run", source, "--recipe", recipe, "-o", out)
        assert done.returncode == 0, done.stderr
        assert_close(run(onnx.load(out), x), run(product(1), x))
        for file in tmp_path.glob(out.name + "*"):
            assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize("entry", ["append-model", "prepend-model"])
def test_verify_runs_the_file_by_itself(tmp_path, entry):
    ends = "(float[N,4] a, float[N,4] b) => (float[N,4] c, float[N,4] d)"
    source = saved(tmp_path, build(f"g {ends} {{ c = Sub(a, b) d = Sin(a) }}"), "in.onnx")
    part = saved(tmp_path, build(f"g {ends} {{ c = Cos(b) d = Sub(b, a) }}", 11))
    joints = "outputs: [d, c]" if entry == "append-model" else "inputs: [b, a]"
    flags = ["--verify", "--pass", f"{entry}: {{model: {part}, {joints}}}"]
    done = command("run", source, "-o", tmp_path / "out.onnx", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "follows from" in done.stdout


@pytest.mark.parametrize("batch", [1, 3, "batch"])
def test_batching_goes_on_behind_a_declared_plugin(batch):
    model = layers("Elu", "Elu", "Tanh", batch=batch)
    plugged = rewrite(model, EVERYWHERE).model
    with pytest.raises(Refused, match="per-sample"):
        rewrite(plugged, "dynamic-batch")
    result = rewrite(plugged, "dynamic-batch: {per-sample: Block}")
    assert result.said("Block keeps samples apart")
    assert dims(result.model.graph.output[0]) == ["N", 4]
    assert_same(result.model, layers("Elu", "Elu", "Tanh"), BLOCK, N=5)


def test_a_declared_plugin_needs_the_batch_in_its_outputs():
    model = build("g (float[2,4] x) => (float[3] y) { y = acme.Pool(x) }", domains=["acme"])
    with pytest.raises(Refused, match="each output declared with the batch"):
        rewrite(model, "dynamic-batch: {per-sample: Pool}")
