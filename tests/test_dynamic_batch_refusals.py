"""dynamic-batch on models that say N already, and what it refuses."""

import json

import onnx
import pytest
from batching import calling, edges, model, promote, refusal, stack_for
from onnx import helper
from support import (
    command,
    dims,
    listing,
    normal,
    rewrite,
    run,
)

# Models that say N already


def test_a_right_model_is_only_renamed():
    source = model("float[n,2,3] x", "float[n,6] y", "y = Reshape(x, target)", target=[-1, 6])
    result = promote(source)
    assert listing(result.model) == listing(source)
    assert edges(result) == [["N", 2, 3], ["N", 6]]


@pytest.mark.parametrize(
    "b, body, weights",
    [
        (1, "a = Reshape(x, t) y = Softmax(a)", {"t": [1, 6]}),
        (4, "a = Reshape(x, t) y = Softmax(a)", {"t": [4, 6]}),
        (1, "a = Reshape(x, t) y = MatMul(a, w)", {"t": [1, -1], "w": normal(6, 2)}),
        (1, "a = Flatten(x) y = Concat <axis = 1> (a, t)", {"t": normal(1, 2)}),
    ],
)
def test_a_model_that_runs_at_one_size_only_is_promoted_from_there(b, body, weights):
    result = promote(model("float[N,2,3] x", "float[N,?] y", body, **weights), batch=b)
    assert result.said(f"from a batch of {b}")


@pytest.mark.parametrize(
    "b, body, weights",
    [
        (1, "a = Reshape(x, t) y = Softmax(a)", {"t": [1, -1]}),
        (4, "a = Reshape(x, t) y = Softmax(a)", {"t": [4, -1]}),
        (3, "a = Flatten(x) y = Add(a, t)", {"t": normal(1, 6).repeat(3, 0)}),
        (1, "a = Slice(x, t, u) y = Flatten(a)", {"t": [0], "u": [1]}),
        (2, "a = Slice(x, t, u) y = Flatten(a)", {"t": [0], "u": [100]}),
        (1, "a = Squeeze(x) b = Flatten <axis = 0> (a) y = Softmax(b)", {}),
        (1, 'a = Resize(x, "", "", t) y = Flatten(a)', {"t": [1, 2, 5]}),
        (
            1,
            "a = Reshape(x, t) b = Softmax <axis = 1> (a) y = Reshape(b, u)",
            {"t": [1, -1, 3], "u": [-1, 6]},
        ),
    ],
)
def test_a_model_that_runs_at_other_sizes_needs_the_exports_batch(b, body, weights):
    source = model("float[N,2,3] x", "float[N,?] y", body, **weights)
    assert "exported: 1" in refusal(source)
    promote(source, f"exported: {b}", batch=b)


def test_a_slice_to_a_billion_takes_the_whole_batch():
    promote(model("float[N,2] x", "float[N,2] y", "y = Slice(x, a, b)", a=[0], b=[10**9]))


def test_a_recipe_takes_the_exports_batch():
    source = model("float[N,6] x", "float[N,6] y", "a = Reshape(x, t) y = Softmax(a)", t=[1, -1])
    result = rewrite(source, "{recipe: deepstream, vars: {exported: 1}}")
    assert edges(result) == [["N", 6]] * 2


def test_what_becomes_shared_is_no_longer_declared_with_the_batch():
    source = model(
        "float[N,S] x",
        "float[N,S] y",
        "shape = Shape(x) zeros = ConstantOfShape(shape) a = Reshape(x, t) y = Add(a, zeros)",
        t=[1, -1],
    )
    source.graph.value_info.append(
        helper.make_tensor_value_info("zeros", onnx.TensorProto.FLOAT, ["N", "S"])
    )
    (zeros,) = promote(source, "exported: 1").model.graph.value_info
    assert dims(zeros) == [1, "S"]


COUNT = "shape = Shape(x) n = Gather(shape, zero)"


@pytest.mark.parametrize(
    "body, words",
    [
        ("m = ReduceMean <axes = [0]> (x) y = Sub(x, m)", "mixes samples"),
        ("y = Softmax <axis = 0> (x)", "mixes samples"),
        ("s = Shape(x) a = Reshape(x, last) b = Softmax(a) y = Reshape(b, s)", "mixes samples"),
        ("t = Transpose(x) g = MatMul(x, t) y = MatMul(g, x)", "mixes samples"),
        ("y = Slice(x, last, before, first, last)", "mixes samples"),
        ("u = Neg(last) a = Slice(x, first, u) y = Sub(x, a)", "mixes samples"),
        ("y = CumSum(x, zero)", "mixes samples"),
        ("t = Transpose(x) s = Shape(t) a = Reshape(x, s) y = Transpose(a)", "regroups samples"),
        (f"{COUNT} f = Cast <to = 1> (n) y = Div(x, f)", "depends on the size of the batch"),
        (
            f"{COUNT} f = Cast <to = 1> (n) r = Sqrt(f) i = Cast <to = 7> (r) m = Max(i, one) "
            "g = Cast <to = 1> (m) y = Div(x, g)",
            "depends on the size of the batch",
        ),
        (f"{COUNT} r = Range(zero, n, one) i = Sub(r, one) y = Gather(x, i)", "not proven to stay"),
        (
            f"{COUNT} r = Range(zero, n, one) f = Cast <to = 1> (r) "
            "u = Unsqueeze(f, last) y = Add(x, u)",
            "position in the batch",
        ),
    ],
)
def test_mixing_samples_on_purpose_is_refused(body, words):
    weights = {"zero": 0, "one": 1, "first": [0], "last": [-1], "before": [-(2**62)]}
    source = model("float[N,4] x", "float[N,4] y", body, **weights)
    assert run(source, stack_for(source))[0].shape == (5, 4)
    assert words in refusal(source)


def test_mixing_inside_a_function_is_refused():
    assert "mixes samples" in refusal(calling("N", "q = Softmax <axis = 0> (p)"))


# Refusals


def test_a_refusal_names_the_node_marks_the_batch_and_says_where_to_cut():
    source = model(
        "float[2,3] x",
        "float[2,3] y",
        "h = Relu(x) mean = ReduceMean <axes = [0]> (h) y = Sub(h, mean)",
    )
    assert (
        refusal(source)
        .strip()
        .endswith(
            'ReduceMean -> "mean": it mixes samples, or treats them differently: '
            "[<2>, 3] -> [1, 3], "
            'where <> marks the batch. The model can be batched as far as "h": cut it there with '
            "extract and run the rest for each sample, or keep the exported batch size."
        )
    )


BRANCHES = """<then_branch = t () => (float[] a) { a = Neg(x) },
               else_branch = e () => (float[] b) { b = Abs(x) }>"""


@pytest.mark.parametrize(
    "b, body, words",
    [
        (2, "y = Add(x, w)", "treats them differently"),
        (2, "y = Reshape(x, regroup)", "regroups samples"),
        (2, "y = Transpose <perm = [1, 0, 2]> (x)", 'axes: {"y": 1}'),
        (1, "y = ReduceSum <keepdims = 0> (x)", "no axis of it is the batch alone"),
        (1, "i = NonZero(x) y = Cast <to = 1> (i)", "depends on the data"),
        (
            1,
            "i = ArgMax <axis = 1> (x) r = Squeeze(i) y = Reshape(x, r)",
            "comes from a sample's data",
        ),
        (1, "y = Conv(x, x)", "its weights come from a sample's data"),
        (1, "y, m, v = BatchNormalization <training_mode = 1> (x, c, c, c, c)", "eval mode"),
        (1, "q, y, z = DynamicQuantizeLinear(x)", "one scale from all samples"),
        (1, "y = custom.Op(x)", "the operator is unknown"),
        (1, f"s = ReduceSum(x) on = Cast <to = 9> (s) y = If(on) {BRANCHES}", "several paths"),
        (
            1,
            "p, i = MaxPool <kernel_shape = [2]> (x) y = Cast <to = 1> (i)",
            "position in the batch",
        ),
        (
            1,
            "i = Cast <to = 7> (x) y = MaxUnpool <kernel_shape = [1]> (x, i)",
            "not come from a MaxPool",
        ),
    ],
)
def test_refusals(b, body, words):
    weights = {"w": normal(2, 3, 2), "c": normal(3), "regroup": [3, 4]}
    source = model(f"float[{b},3,2] x", "float[] y", body, domains=["custom"], **weights)
    assert words in refusal(source)


def test_max_pool_indices_are_no_output():
    source = model("float[1,2,4] x", "int64[1,2,3] y", "p, y = MaxPool <kernel_shape = [2]> (x)")
    assert "position in the batch" in refusal(source)


def test_a_refusal_leaves_no_changes_in_the_report(tmp_path):
    body = "a = Reshape(x, target) i = NonZero(a) y = Cast <to = 1> (i)"
    onnx.save(model("float[1,6] x", "float[3,?] y", body, target=[1, 2, 3]), tmp_path / "in.onnx")
    done = command("run", tmp_path / "in.onnx", "--dry-run", "--json", "--pass", "dynamic-batch")
    assert done.returncode == 1
    (step,) = json.loads(done.stdout)["steps"]
    assert step["changes"] == 0
    assert "adapted" not in done.stdout


@pytest.mark.parametrize("recipe", ["classifier", "deepstream", "segmentation", "transformer"])
def test_a_recipe_takes_the_shared_outputs(recipe):
    body = "c = Conv(x, k) y = MatMul(c, m) z = Neg(w)"
    weights = {"k": normal(2, 2, 1), "m": normal(3, 3), "w": normal(1, 2)}
    source = model("float[1,2,3] x", "float[1,2,3] y, float[1,2] z", body, **weights)
    assert edges(rewrite(source, f"{{recipe: {recipe}}}"))[2] == ["N", 2]
    result = rewrite(source, f"{{recipe: {recipe}, vars: {{shared: [z]}}}}")
    assert edges(result) == [["N", 2, 3], ["N", 2, 3], [1, 2]]
