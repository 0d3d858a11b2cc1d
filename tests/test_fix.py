"""fix, its cuts, and the small passes that exist for its sake."""

import numpy as np
import onnx
import pytest
from support import (
    ROOT,
    Refused,
    assert_close,
    assert_listing,
    assert_unchanged,
    build,
    check,
    command,
    dims,
    normal,
    ops,
    run,
    sample,
)
from targets import fix, fix_whole, passes

UNET = ROOT / "testdata" / "unet.onnx"


def ints(*values):
    return np.array(values, np.int64)


def detector(before="image = Identity(x)", batch=1):
    """Two levels with two heads each, whose results are joined, split again and filtered."""
    return build(
        f"""g(float[{batch},3,8,8] x) => (float[?,4] found) {{
            {before}
            p1 = Conv(image, w1)
            p2 = Conv<strides = [2, 2]>(p1, w2)
            s1 = Conv(p1, ws)  s2 = Conv(p2, ws)
            b1 = Conv(p1, wb)  b2 = Conv(p2, wb)
            fs1 = Reshape(s1, one)  fs2 = Reshape(s2, one)
            fb1 = Reshape(b1, four)  fb2 = Reshape(b2, four)
            scores = Concat<axis = 2>(fs1, fs2)
            boxes = Concat<axis = 2>(fb1, fb2)
            left, right = Split<axis = 1>(boxes)
            grown = Exp(right)
            decoded = Concat<axis = 1>(left, grown)
            rows = Transpose<perm = [0, 2, 1]>(decoded)
            flat = Squeeze(scores, axis)
            hit = Greater(flat, zero)
            where = NonZero(hit)
            picks = Transpose(where)
            found = GatherND(rows, picks)
        }}""",
        13,
        w1=normal(8, 3, 1, 1),
        w2=normal(8, 8, 1, 1),
        ws=normal(1, 8, 1, 1),
        wb=normal(4, 8, 1, 1),
        one=ints(batch, 1, -1),
        four=ints(batch, 4, -1),
        axis=ints(1),
        zero=np.float32(0),
        twice=np.float32([1, 1, 2, 2]),
    )


def names(values):
    return [value.name for value in values]


def inner_values(model, wanted):
    feeds = sample(model)
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    extra = [name for name in wanted if name not in feeds]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in extra)
    return feeds | dict(zip(names(probe.graph.output), run(probe, feeds), strict=True))


def cut(model, target):
    """The part must give what those tensors hold in the original."""
    result = fix(model, target, "--cut")
    inputs, outputs = names(result.model.graph.input), names(result.model.graph.output)
    values = inner_values(model, inputs + outputs)
    assert_close(
        run(result.model, {name: values[name] for name in inputs}),
        [values[name] for name in outputs],
    )
    return result, inputs, outputs


def test_only_what_the_findings_call_for_is_run():
    model = onnx.load(UNET)
    assert passes(fix_whole(model, "tensorrt-8.5")) == []
    assert passes(fix_whole(model, "tensorrt-8.4")) == [
        "fold-constants",
        "flatten-to-reshape",
        "trim-inputs",
    ]
    result = fix_whole(model, "deepstream-6.1")
    assert dims(result.model.graph.input[0])[0] == dims(result.model.graph.output[0])[0] == "N"


def test_a_cure_may_call_for_another():
    model = build(
        """g(float[2,4] x) => (float[2,4] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 20]> F(p) => (q) { q = Gelu(p) }""",
        20,
        domains=["local"],
    )
    assert passes(fix_whole(model, "tensorrt-8.4")) == [
        "inline-functions",
        "decompose",
        "set-opset",
    ]


def test_an_invalid_model_is_repaired_where_that_is_safe():
    model = build("g(float[2] x) => (float[3] y) { y = Relu(a)  a = Neg(x) }")
    for node in model.graph.node:
        node.name = "twin"
    result = fix(model, "tensorrt-10")
    assert ops(result.model) == ["Neg", "Relu"] and len(set(names(result.model.graph.node))) == 2
    assert dims(result.model.graph.output[0]) == [2]


def test_a_broken_model_gets_all_its_errors():
    model = build("g(float[2] x) => (float[2] y) { a = Relu(nowhere)  y = Add(x) }")
    with pytest.raises(Refused, match="undefined-value.*malformed-node"):
        fix(model, "tensorrt-10", "--cut")


def test_blockers_are_all_listed_and_nothing_is_written(tmp_path):
    onnx.save(detector('image = Resize<mode = "cubic">(x, "", twice)'), tmp_path / "in.onnx")
    (tmp_path / "out.onnx").write_text("old")
    done = command(
        "fix", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target", "tensorrt-8.4"
    )
    assert done.returncode == 1 and (tmp_path / "out.onnx").read_text() == "old"
    assert "has mode=cubic" in done.stderr and "--cut" in done.stderr


def test_a_cure_that_refuses_says_why():
    model = build("g(float[6,4] x) => (float[2,12] y) { y = Reshape(x, s) }", 13, s=ints(2, 12))
    with pytest.raises(Refused, match="regroups samples"):
        fix(model, "deepstream-6.2")


def test_a_warning_whose_cure_refuses_is_no_obstacle():
    model = build("g(bfloat16[2] x) => (bfloat16[2] y) { y = Sin(x) }", 22)
    (warning,) = fix(model, "tensorrt-10").report["findings"]
    assert warning["code"] == "newer-opset" and "Sin" in warning["attempt"]


def test_a_cut_ends_at_the_joined_heads():
    result, inputs, outputs = cut(detector(), "tensorrt-8.4")
    assert (inputs, outputs) == (["x"], ["scores", "boxes"])
    said = result.report["cut"]
    assert (said["layers_kept"], said["layers"], said["nodes_before"]) == (6, 6, 0)
    assert (
        "NonZero" in said["operators_after"] and said["blockers"][0]["code"] == "missing-operator"
    )
    assert said["outputs"][1] == {"name": "boxes", "type": "FLOAT", "shape": [1, 4, 80]}


def test_a_cut_starts_after_what_the_target_cannot_run():
    model = detector('big = Resize<mode = "cubic">(x, "", twice)  image = Neg(big)')
    result, inputs, _ = cut(model, "tensorrt-8.4")
    assert inputs == ["big"] and result.report["cut"]["operators_before"] == "Resize"


@pytest.mark.parametrize("target", ["deepstream-6.1.1", "deepstream-7.1"])
def test_a_cut_for_deepstream_leaves_out_what_cannot_be_batched(target):
    model = detector("a, b = Split(x)  c = Neg(b)  image = Concat<axis = 0>(a, c)", batch=2)
    result, inputs, outputs = cut(model, target)
    assert (inputs, outputs) == (["image"], ["scores", "boxes"])
    values, rows = inner_values(model, inputs + outputs), [1, 0, 1]
    assert_close(
        run(result.model, {"image": values["image"][rows]}),
        [values[name][rows] for name in outputs],
    )


def test_a_cut_keeps_the_larger_side_and_the_outputs_that_can_run():
    model = build(
        """g(float[2,2] x) => (float[2,64] y, float[?] u) {
            small = MatMul(x, a)
            d = Det(small)
            scaled = Mul(x, d)
            large = MatMul(scaled, b)
            y = Softmax(large)
            u = Unique(large)
        }""",
        a=normal(2, 2),
        b=normal(2, 64),
    )
    _, inputs, outputs = cut(model, "tensorrt-10")
    assert (inputs, outputs) == (["scaled"], ["y", "large"])


def test_a_model_that_runs_is_not_cut():
    assert "cut" not in fix(onnx.load(UNET), "tensorrt-8.4", "--cut").report


@pytest.mark.parametrize(
    "name", ["${x}", "$${x}", 'a"b\\: [c], #d', "true", "*", "\n\x7f\x85\u2028\u201c\U0001f600"]
)
def test_names_stay_text_in_the_recipe(name):
    model = detector()
    for node in model.graph.node:
        node.input[:] = [name if old == "scores" else old for old in node.input]
        node.output[:] = [name if old == "scores" else old for old in node.output]
    assert cut(model, "tensorrt-8.4")[2] == [name, "boxes"]


def test_a_dry_run_prints_the_cut_and_writes_only_the_recipe(tmp_path):
    onnx.save(detector(), tmp_path / "in.onnx")
    flags = [
        "--target",
        "deepstream-6.1",
        "--cut",
        "--dry-run",
        "--emit-recipe",
        tmp_path / "r.yaml",
    ]
    done = command("fix", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags)
    assert "boxes: FLOAT [N, 4, 80]" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.onnx", "r.yaml"]


def test_external_weights_move_inline_for_opencv(tmp_path):
    model = build("g(float[2,32] x) => (float[2,32] y) { y = MatMul(x, w) }", w=normal(32, 32))
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True)
    assert (
        command(
            "fix", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target=opencv-4.6"
        ).returncode
        == 0
    )
    assert onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.initializer[0].raw_data


def test_bad_usage(tmp_path):
    out = tmp_path / "out.onnx"
    assert command("fix", UNET, "-o", out).returncode == 2
    assert command("fix", UNET, "--target", "tensorrt-10").returncode == 2
    assert (
        command("fix", UNET, "-o", out, "--target", "tensorrt-10", "--emit-recipe", out).returncode
        == 2
    )
    flags = ["-o", out, "--target", "tensorrt-10"]
    assert command("fix", UNET, *flags, "--emit-recipe", tmp_path / "no" / "r").returncode == 1
    assert "needs a regular file" in command("fix", "/dev/stdin", *flags, input="").stderr
    assert not out.exists()


def test_cast_operands_moves_bool_as_int32():
    model = build("g(bool[3] a) => (bool[3] y) { y = Gather(a, i) }", i=ints(2, 0, 1))
    assert ops(check(model, "cast-operands").model) == ["Cast", "Gather", "Cast"]
    assert_unchanged(model, "cast-operands: {ops: [Pow]}")


def test_cast_operands_ranks_integers_only_where_floats_hold_them():
    feeds = [{"b": np.uint8([3, 255, 0, 7, 7])}]
    model = build(
        "g(uint8[5] b) => (int64[2] y, int64[2] i) { x = Cast<to = 7>(b)  y, i = TopK(x, k) }",
        k=ints(2),
    )
    assert check(model, "cast-operands", feeds=feeds).said("ran TopK in FLOAT")
    wide = build("g(int64[5] x) => (int64[2] y, int64[2] i) { y, i = TopK(x, k) }", k=ints(2))
    assert assert_unchanged(wide, "cast-operands").said("2^24")


def test_cast_operands_gives_an_exponent_the_type_of_its_base():
    model = build("g(float[3] x) => (float[3] y) { y = Pow(x, n) }", n=np.int64(3))
    assert_listing(check(model, "cast-operands").model, "y = Pow(x, 3.0)")


def test_transpose_gemm_weights_leaves_computed_ones():
    model = build("g(float[2,3] x) => (float[2,5] y) { y = Gemm(x, w) }", w=normal(3, 5))
    result = check(model, "transpose-gemm-weights", "fold-constants")
    assert_listing(result.model, "y = Gemm(x, float32[5, 3], transB=1)")
    assert_unchanged(
        build("g(float[2,2] x) => (float[2,2] y) { y = Gemm(x, x) }"), "transpose-gemm-weights"
    )
