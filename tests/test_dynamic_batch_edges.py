"""dynamic-batch at the model's edges: whose dim 0 is a batch, outputs, and empty dims."""

import numpy as np
import onnx
import pytest
from batching import edges, model, promote, refusal
from support import assert_close, command, normal, rewrite, run

# Inputs whose dim 0 differs


def prompts(batch):
    return model(
        f"float[{batch},4] image, float[K,4] text",
        f"float[{batch},K] y",
        "s = Gemm <transB = 1> (image, text) y = Softmax(s)",
    )


@pytest.mark.parametrize("batch", [1, "B"])
def test_another_inputs_symbolic_dim_is_no_batch(batch):
    assert 'inputs: ["image"]' in refusal(prompts(batch))
    assert 'inputs: ["image"]' in refusal(prompts(batch), "exported: 1")
    result = promote(prompts(batch), "inputs: [image]", shared=["text"])
    assert edges(result) == [["N", 4], ["K", 4], ["N", "K"]]


def test_fix_names_the_option(tmp_path):
    onnx.save(prompts(1), tmp_path / "in.onnx")
    done = command("fix", tmp_path / "in.onnx", "--dry-run", "--target", "deepstream-6.2")
    assert done.returncode == 1
    assert "inputs:" in done.stderr


@pytest.mark.parametrize("first", [1, "B"])
def test_dims_that_must_be_equal_become_one_batch(first):
    source = model(
        f"float[{first},2] a, float[K,3] b", "float[?,5] y", "y = Concat <axis = 1> (a, b)"
    )
    assert edges(promote(source)) == [["N", 2], ["N", 3], ["N", 5]]


@pytest.mark.parametrize("second", [1, "K"])
def test_dims_that_broadcast_are_left_unless_the_inputs_are_listed(second):
    source = model(f"float[B,2] a, float[{second},2] b", "float[?,2] y", "y = Add(a, b)")
    result = rewrite(source, "dynamic-batch")
    assert result.model == source
    assert result.said("takes any batch already")
    assert "the same batch size" in refusal(source, "size: 2")
    assert edges(promote(source, "inputs: [a, b]")) == [["N", 2]] * 3


def test_deepstream_gives_all_inputs_one_batch(tmp_path):
    source = model("float[B,3,2,2] a, float[K,3,2,2] b", "float[?,3,2,2] y", "y = Add(a, b)")
    onnx.save(source, tmp_path / "in.onnx")
    assert command("check", tmp_path / "in.onnx", "--target", "deepstream-6.2").returncode == 0


def test_the_names_of_dims_say_where_the_batch_is():
    source = model(
        "float[B,S] x, float[2,B,S] cache, float[S] positions",
        "float[2,B,S] y",
        "a = Add(x, positions) y = Add(cache, a)",
    )
    result = promote(source, axes={"cache": 1, "y": 1}, shared=["positions"])
    assert edges(result) == [["N", "S"], [2, "N", "S"], ["S"], [2, "N", "S"]]


# Recurrences along dim 0

GRU = {"w": normal(1, 9, 4), "r": normal(1, 9, 3)}
SCAN = """last, y = Scan(h, x) <num_scan_inputs = 1, body = b (float[] old, float[] item)
            => (float[] next, float[] out) { next = Add(old, item) out = Tanh(next) }>"""


@pytest.mark.parametrize(
    "body",
    [
        "s = Reshape(x, steps) y = GRU <hidden_size = 3> (s, w, r)",
        "s = Reshape(x, row) c = CumSum(s, one) y = Reshape(c, back)",
        f"h = Identity(start) {SCAN}",
    ],
)
def test_a_symbolic_time_axis_is_not_cut_into_samples(body):
    weights = {"steps": [-1, 1, 4], "row": [1, -1, 4], "back": [-1, 4], "start": normal(4)}
    source = model("float[T,4] x", "float[] y", body, one=1, **weights, **GRU)
    assert "exported" in refusal(source)


def test_one_step_with_a_state_is_no_sample():
    source = model(
        "float[1,1,4] x, float[1,1,3] h",
        "float[1,1,3] y",
        'all, y = GRU <hidden_size = 3> (x, w, r, "", "", h)',
        **GRU,
    )
    assert "time axis" in refusal(source)
    promote(source, "axes: {x: 1, h: 1, y: 1}", axes={"x": 1, "h": 1, "y": 1})
    promote(source, "exported: 1")
    scan = model("float[1,4] x, float[1,4] h", "float[1,4] y", SCAN)
    assert "time axis" in refusal(scan)


@pytest.mark.parametrize("step", ["Unsqueeze(x, zero)", "Reshape(x, form)"])
def test_a_cell_that_has_its_batch_in_front_is_promoted(step):
    source = model(
        "float[1,4] x, float[1,3] h",
        "float[1,3] y",
        f"""s = {step} old = Unsqueeze(h, zero)
            all, new = GRU <hidden_size = 3> (s, w, r, "", "", old) y = Squeeze(new, zero)""",
        zero=[0],
        form=[1, 1, 4],
        **GRU,
    )
    promote(source)


# Outputs


@pytest.mark.parametrize("b", [1, 2])
@pytest.mark.parametrize("length", [4, "S"])
@pytest.mark.parametrize("folded", [False, True])
def test_an_output_like_the_input_has_a_row_for_each_sample(b, length, folded):
    source = model(
        f"float[{b},{length}] x",
        f"float[{b},{length}] y, float[{b},{length}] ones",
        "y = Relu(x) s = Shape(x) ones = ConstantOfShape <value = float[1] {1}> (s)",
    )
    source = rewrite(source, "fold-constants").model if folded else source
    assert edges(promote(source, batch=b)) == [["N", length]] * 3


def test_an_output_that_has_the_batch_in_its_shape_elsewhere_needs_its_axis():
    body = "t = Transpose(x) s = Shape(t) y = ConstantOfShape(s)"
    source = model("float[1,4] x", "float[4,1] y", body)
    assert "`axes`" in refusal(source)
    assert edges(promote(source, "axes: {y: 1}", axes={"y": 1}))[1] == [4, "N"]


def test_a_table_with_as_many_rows_as_the_batch_can_be_called_shared():
    body = "y = Neg(x) z = Neg(w)"
    source = model("float[2,3] x", "float[2,3] y, float[2,4] z", body, w=normal(2, 4))
    assert 'shared: ["z"]' in refusal(source)
    assert edges(rewrite(source, "dynamic-batch: {shared: [z]}"))[1:] == [["N", 3], [2, 4]]


def test_an_output_of_shared_inputs_stays_shared():
    source = model(
        "float[1,3] x, float[1,3] w", "float[1,3] y, float[1,3] z", "y = Neg(x) z = Neg(w)"
    )
    assert edges(promote(source, "inputs: [x]", shared=["w", "z"]))[2:] == [["N", 3], [1, 3]]


@pytest.mark.parametrize(
    "batch, declared, body",
    [
        (1, "1,1,4", "y = Unsqueeze(r, zero)"),
        (1, "1,1,4", "u = Unsqueeze(r, one) y = Transpose <perm = [1, 0, 2]> (u)"),
        ("B", "B,B,4", "y = Unsqueeze(r, one)"),
    ],
)
def test_outputs_are_declared_as_they_are(batch, declared, body):
    source = model(
        f"float[{batch},4] x", f"float[{declared}] y", f"r = Relu(x) {body}", zero=[0], one=[1]
    )
    assert edges(promote(source))[1] == ["N", 1, 4]


# Empty dims


@pytest.mark.parametrize("past", [0, 2])
def test_the_branch_for_an_empty_cache_stays(past):
    source = model(
        "float[1,past,8] cache, float[1,1,8] x",
        "float[1,1,8] y",
        "n = Shape <start = 1, end = 2> (cache) first = Equal(n, zero) y = Where(first, start, x)",
        zero=[0],
        start=normal(1, 1, 8),
    )
    promote(source, past=past)


@pytest.mark.parametrize("opset", [13, 17])
@pytest.mark.parametrize("past", [0, 3])
def test_the_batch_moves_through_an_empty_cache(opset, past):
    source = model(
        "float[1,2,past,4] cache, float[1,2,1,4] x",
        "float[1,?,2,4] y",
        """a = Squeeze(cache, zero) b = Squeeze(x, zero)
           old = Transpose <perm = [1, 0, 2]> (a) new = Transpose <perm = [1, 0, 2]> (b)
           all = Concat <axis = 0> (old, new) y = Unsqueeze(all, zero)""",
        opset,
        zero=[0],
    )
    rewritten = rewrite(source, "dynamic-batch").model
    cache, x = normal(3, 2, past, 4), normal(3, 2, 1, 4)
    wanted = np.concatenate([cache, x], 2).transpose(0, 2, 1, 3)
    assert_close(run(rewritten, {"cache": cache, "x": x}), [wanted])


LOOKUPS = {
    "flattened": """flat = Reshape(mask, all) length = Gather(mask_shape, one)
        offsets = Mul(rows, length) places = Add(offsets, columns) picked = Gather(flat, places)""",
    "coordinates": """both = Max(rows, columns) full = Shape(both)
        r = Expand(rows, full) c = Expand(columns, full)
        ru = Unsqueeze(r, all) cu = Unsqueeze(c, all)
        pairs = Concat <axis = -1> (ru, cu) picked = GatherND(mask, pairs)""",
}


@pytest.mark.parametrize("lookup", LOOKUPS)
@pytest.mark.parametrize("past", [0, 2])
@pytest.mark.parametrize("b", [1, 3, "N"])
def test_the_transformer_recipe_takes_a_mask_whose_length_has_its_own_name(lookup, past, b):
    source = model(
        f"float[{b},new,4] x, float[{b},total] mask, float[{b},past,4] cache",
        f"float[{b},1,4] y",
        f"""keys = Concat <axis = 1> (cache, x) shape = Shape(keys) mask_shape = Shape(mask)
            n = Gather(shape, zero) t = Gather(shape, one) samples = Range(zero, n, one)
            rows = Unsqueeze(samples, all) columns = Range(zero, t, one) {LOOKUPS[lookup]}
            weights = Unsqueeze(picked, second) y = MatMul(weights, keys)""",
        zero=0,
        one=1,
        all=[-1],
        second=[1],
    )
    result = rewrite(source, "{recipe: transformer}").model
    feeds = {"x": normal(3, 2, 4), "mask": normal(3, past + 2), "cache": normal(3, past, 4)}
    keys = np.concatenate([feeds["cache"], feeds["x"]], 1)
    assert_close(run(result, feeds), [feeds["mask"][:, None] @ keys], 1e-4)
