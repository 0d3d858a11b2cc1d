"""The targets of ONNX Runtime and their cures. test_agreement.py tries them on release 1.17."""

import numpy as np
import onnx
import pytest
from one_node import Fed, fed, graph, node
from support import Refused, assert_close, assert_unchanged, build, check, command, ops, run
from targets import errors, findings, fix, fix_whole, passes

OLD = "onnxruntime-1.17"
CAST = f"cast-to-kernels: {{target: {OLD}}}"
RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"


@pytest.mark.parametrize(
    "release, ir, opset",
    [(10, 8, 15), (13, 8, 17), (14, 8, 18), (16, 9, 19), (17, 9, 20), (20, 10, 21), (22, 10, 22)]
    + [(23, 11, 23), (24, 13, 25), (31, 13, 26), (32, 14, 27)],
)
def test_the_newest_versions_that_load(release, ir, opset):
    target = f"onnxruntime-1.{release}"
    assert not errors(build(RELU, opset, ir), target)
    assert set(errors(build(RELU, opset + 1, ir), target)) == {"newer-opset"}
    assert set(errors(build(RELU, opset, ir + 1), target)) == {"newer-ir-version"}


def test_a_newer_ir_version_is_lowered_without_touching_the_opset():
    fixed = fix_whole(build(RELU, 18, ir=10), OLD).model
    assert (fixed.ir_version, fixed.opset_import[0].version) == (8, 18)


def test_functions_are_inlined_to_lower_the_ir_version():
    text = """g (float[2] x) => (float[2] y) { y = local.f(x) }
              <domain: "local", opset_import: ["": 18]> f (a) => (b) { b = Relu(a) }"""
    assert not errors(build(text, 18, ir=9, domains=["local"]), OLD)
    assert fix_whole(build(text, 18, ir=10, domains=["local"]), OLD).model.ir_version == 8


def test_an_opset_that_loads_before_its_kernel_came_is_lowered():
    model = node("LpNormalization", fed(2, 3), opset=22).model
    assert set(errors(model, "onnxruntime-1.24")) == {"missing-operator"}
    assert not errors(model, "onnxruntime-1.25")
    fixed = fix(model, "onnxruntime-1.24").model
    assert fixed.opset_import[0].version == 21
    assert_close(run(fixed, {"x0": np.float32([[3, 4, 0]] * 2)}), [np.float32([[0.6, 0.8, 0]] * 2)])


def test_a_release_has_the_kernels_that_it_gained():
    model = node("Add", fed(2, dtype=np.int8), fed(2, dtype=np.int8)).model
    (found,) = findings(model, "onnxruntime-1.20")
    assert "with INT8, has no kernel in ONNX Runtime 1.20" in found["reason"]
    assert not errors(model, "onnxruntime-1.21")


def test_other_domains_fail_closed(tmp_path):
    def model(op):
        text = f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}"
        return build(text, domains=[op.rpartition(".")[0]])

    assert not errors(model("com.microsoft.Gelu"), OLD)
    assert "missing-operator" in errors(model("com.microsoft.Unheard"), OLD)
    assert "missing-operator" in errors(model("mine.Gelu"), OLD)
    onnx.save(model("mine.Gelu"), tmp_path / "m.onnx")
    declared = command("check", tmp_path / "m.onnx", "--target", OLD, "--has-plugin", "Gelu")
    assert declared.returncode == 0


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Equal", "Div", "Less"])
def test_casts_keep_the_results_at_the_ends_of_a_type(op, dtype):
    limits = np.iinfo(dtype)
    ends = np.array([limits.min + 1, limits.max, limits.max // 2 + 1, 1], dtype)
    case = node(op, Fed(ends[:, None]), Fed(ends), opset=19)
    if dtype == "uint64" and op in ("Div", "Less"):
        assert assert_unchanged(case.model, CAST).said("no type that has a kernel")
    else:
        assert not errors(check(case.model, CAST, feeds=[case.feeds]).model, OLD)


@pytest.mark.parametrize(
    "case",
    [
        node("Where", fed(4, dtype=bool), fed(4, dtype=bool, seed=1), fed(4, dtype=bool, seed=2)),
        node("Trilu", fed(3, 3, dtype=bool)),
        node("OneHot", fed(3, dtype=np.int32), 6, np.int32([0, 1])),
        node("Pow", fed(3), np.uint64(2)),
        node("TopK", fed(6, dtype=np.uint8), [2], outputs=2),
        node("BitShift", fed(3, dtype=np.uint16), np.uint16(14), direction="LEFT"),
    ],
    ids=lambda case: case.model.graph.node[0].op_type,
)
def test_fix_casts_around_a_missing_kernel(case):
    result = fix(case.model, OLD)
    assert passes(result)[0] == "cast-to-kernels"
    assert_close(run(result.model, case.feeds), case.by_reference().answers)


def test_bfloat16_runs_in_float():
    case = graph("""g (float[4] x) => (float[4] y) {
        h = Cast <to = 16> (x) r = Relu(h) y = Cast <to = 1> (r) }""")
    (y,) = run(fix(case.model, OLD).model, {"x": np.float32([-1, 0.5, 2, 257])})
    assert y.tolist() == [0, 0.5, 2, 256]


def test_doubles_are_not_narrowed():
    with pytest.raises(Refused, match="unsupported-type"):
        fix(node("Erf", fed(3, dtype=np.float64)).model, OLD)


def test_a_node_that_has_a_kernel_stays():
    assert ops(assert_unchanged(node("Neg", fed(3, dtype=np.int8)).model, CAST).model) == ["Neg"]


def test_the_pass_needs_a_release_of_onnx_runtime():
    done = command("run", "-", "-o", "-", "--pass", "cast-to-kernels: {target: tensorrt-10}")
    assert done.returncode == 2 and "such as onnxruntime-1.17" in done.stderr


@pytest.mark.parametrize("kind", ["UINT2", "INT2"])
def test_verify_does_not_take_two_bits_for_a_byte(kind, tmp_path):
    number = getattr(onnx.TensorProto, kind)
    model = build(f"g (float[64] x) => (float[64] y) {{ y = Cast <to = {number}> (x) }}", 25)
    model.graph.output[0].type.tensor_type.elem_type = number
    onnx.save(model, tmp_path / "m.onnx")
    done = command("verify", tmp_path / "m.onnx", tmp_path / "m.onnx")
    said = done.stdout + done.stderr
    assert kind in said and "FLOAT8E8M0" not in said, said
