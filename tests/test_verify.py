"""`verify` accepts what is the same, rejects what is subtly not, and admits what it cannot tell."""

import numpy as np
import onnxruntime as ort
import pytest
from onnx import numpy_helper
from support import build, command, normal
from verifying import layers, lookup, unary


def test_equal_models_agree(save):
    path = save("a.onnx", layers())
    done = command("verify", path, path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "y: error 0, tolerance 0.0001, 0 of 24 past it" in done.stdout
    assert ort.__version__ in done.stdout


def test_a_scaled_weight_is_traced_to_its_node(verify):
    report = verify(layers(), layers(1.05), expect="different")
    assert report["tensor"] == "s"
    assert 'first tensor that differs is "s", from MatMul' in report["said"]
    assert verify(layers(), layers(1.05), "--tolerance", "0.1", expect="same")["outputs"][0][
        "error"
    ]


def test_a_difference_that_is_made_up_for_is_not_blamed(verify):
    a = unary("4", "p = Identity(x) q = Identity(p) r = Sin(q) y = Neg(r)")
    b = unary("4", "p = Neg(x) q = Neg(p) r = Cos(q) y = Neg(r)")
    assert verify(a, b, expect="different")["tensor"] == "r"


def test_the_seed_decides_the_inputs(verify):
    errors = [verify(layers(), layers(1.05), "--seed", s)["outputs"][0]["error"] for s in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_indices_reach_the_end_of_their_table(verify):
    table = normal(5000)
    verify(lookup(table), lookup(table), expect="same")
    verify(lookup(table), lookup(np.append(table[:-1], np.float32(9))), expect="different")


def test_a_divisor_is_never_zero(verify):
    model = "g (int32[64] a, int32[64] b) => (int32[64] y) { y = Div(a, b) }"
    verify(model, model, expect="same")


def masked(batch, mask="m = Identity(keep)", shared=None):
    return build(
        f"""g (float[{batch}, 16] x, int64[{shared or batch}, 16] keep) => (float[{batch}, 16] y) {{
        {mask} on = Cast<to=9>(m) logits = Where(on, x, low) y = Softmax(logits) }}""",
        low=np.float32(-1e9),
        zero=[0],
        one=[1],
    )


@pytest.mark.parametrize("batch", ["1", "N"])
def test_a_mask_that_is_wrongly_shared(verify, batch):
    verify(masked(batch), masked("N"), expect="same")
    wrong = masked("N", "m = Slice(keep, zero, one, zero)")
    assert verify(masked(batch), wrong, expect="different")["tensor"] in ("m", "on", "logits")


def test_an_input_that_all_samples_share(verify):
    report = verify(masked(1), masked("N", shared=1), expect="same")
    assert 'all samples share the input "keep"' in report["interface"]


def test_masked_logits_do_not_hide_an_error(verify):
    text = "g (float[64] x, bool[64] on) => (float[64] y) { s = %s(x) y = Where(on, s, low) }"
    a, b = (build(text % op, low=np.float32(-1e9)) for op in ("Sin", "Tanh"))
    verify(a, b, expect="different")


@pytest.mark.parametrize(
    ("old", "new", "axis"),
    [("1, 5", "N, 5", 0), ("4, 5", "N, 5", 0), ("1, 5", "3, 5", 0), ("4, 5", "2, 5", 0)]
    + [("5, 1", "5, N", 1), ("S, 1", "S, ?", 1)],
)
def test_a_batch_is_compared_sample_by_sample(verify, old, new, axis):
    right, mixing = (f"y = Softmax<axis={along}>(x)" for along in (1 - axis, axis))
    verify(unary(old, right), unary(new, right), expect="same")
    verify(unary(old, right), unary(new, mixing), expect="different")


def test_a_batch_that_is_right_only_for_one_sample(verify):
    body = "m = ReduceMax<axes=[%s]>(x) y = Sub(x, m)"
    a, b = unary("1, 3, 8, 8", body % "0,1,2,3"), unary("N, 3, 8, 8", body % "0,1,2,3")
    assert "at sample" in verify(a, b, expect="different")["said"]
    verify(a, unary("N, 3, 8, 8", body % "1,2,3"), expect="same")


def test_results_whose_length_depends_on_the_data(verify):
    text = """g (float[%s, 9] x) => (float[K] y) {
        f = Reshape(x, flat) s = Sin(f) on = Greater(s, limit) y = Compress(f, on) }"""
    a, b, c = (
        build(text % batch, flat=[-1], limit=np.float32(limit))
        for batch, limit in [(1, 0.5), ("N", 0.5), ("N", 0)]
    )
    verify(a, b, expect="same")
    report = verify(a, c, expect="different")
    assert report["tensor"] == "on"
    assert "near tie in Greater" in report["said"]


def test_a_batch_that_is_only_labelled_as_symbolic(verify):
    def flatten(target, axis=1):
        body = f"f = Reshape(x, target) y = Softmax<axis={axis}>(f)"
        return build(unary("N, 2, 3", body, "N, 6"), target=target)

    assert "both models run only" in verify(flatten([1, 6]), flatten([1, 6]), expect="same")["said"]
    assert verify(flatten([1, 6]), flatten([-1, 6]), expect="same")["said"] == ""
    verify(flatten([1, 6]), flatten([-1, 6], 0), expect="different")


def test_symbolic_dims_get_several_sizes_that_differ_from_each_other(verify):
    a = unary("N, 1, H, W", "y = Identity(x)")
    assert len({trial[3:] for trial in verify(a, a, expect="same")["trials"]}) == 3
    baked = build(unary("N, 1, H, W", "y = Reshape(x, s)"), s=[-1, 1, 37, 43])
    assert "A runs and B fails" in verify(a, baked, expect="different")["said"]
    verify(a, baked, "--size", "H=37", "--size", "W=43", expect="same")


def test_sizes_at_which_the_original_fails_are_replaced(verify):
    model = unary("1, 1, H, W", "y = SpaceToDepth<blocksize=32>(x)", "1, 1024, ?, ?")
    assert len(verify(model, model, expect="same")["trials"]) == 3
    report = verify(model, model, "--size", "H=33", expect="unverified")
    assert "A fails on all the inputs" in report["said"]


def test_dims_that_are_formulas_or_nameless(verify):
    text = """g (float[1, past] a, float[1, new] b, float[1, sum] c, float[?, ?] d,
        float[?, ?] e) => (float[1, ?] y, float[?, ?] z) {
        j = Concat<axis=1>(a, b) y = Add(j, c) z = Add(d, e) }"""
    model = build(text)
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "past + new"
    assert "past=7, new=9, past + new=16" in verify(model, model, expect="same")["trials"][0]


def test_pinned_shapes(verify):
    report = verify(unary("N, S"), unary("2, 11"), expect="same")
    assert report["trials"][0] == "1: N=2, S=11"
    verify(unary("N, H, W"), unary("N, S, S"), expect="same")
    verify(unary("S, S"), unary("2, 11"), expect="unverified")


def test_retyped_edges(verify):
    text = "g (T[N, 6] x) => (T[N, 6] y) { y = %s }"
    a = text.replace("T", "int64") % "Mul(x, x)"
    verify(a, a.replace("int64", "int32"), expect="same")
    verify(a, text.replace("T", "int32") % "Add(x, x)", expect="different")


@pytest.mark.parametrize("batch", ["1", "N"])
def test_a_cut_is_compared_with_the_inner_tensors(verify, batch):
    def middle(op):
        text = (
            f"g (float[{batch}, 8] h) => (float[{batch}, 8] s) {{ r = {op}(h) s = MatMul(r, v) }}"
        )
        return build(text, v=numpy_helper.to_array(layers().graph.initializer[1]))

    report = verify(layers(), middle("Tanh"), expect="same")
    assert 'B starts at A\'s inner tensor "h"' in report["interface"]
    assert verify(layers(), middle("Sin"), expect="different")["tensor"] == "r"


def test_an_input_that_became_a_constant(verify):
    a = "g (float[4] x, float[4] k) => (float[4] y) { y = Mul(x, k) }"
    verify(a, build(unary("4", "y = Mul(x, k)"), k=normal(4)), expect="same")
    assert 'lacks the input "k"' in verify(a, unary("4", "y = Neg(x)"), expect="unverified")["said"]


@pytest.mark.parametrize(
    "b",
    [
        "g (float[1, 3, 4, 5] image) => (float[1, 3, 4, 5] y) { y = Relu(image) }",
        "g (float[1, 3, 4, 5] x) => (float[1, 3, 4, 5] z) { z = Relu(x) }",
        unary("1, 4, 5, 3", "t = Transpose<perm=[0, 3, 1, 2]>(x) y = Relu(t)", "1, 3, 4, 5"),
        "g (uint8[1, 3, 4, 5] x) => (float[1, 3, 4, 5] y) { f = Cast<to=1>(x) y = Sqrt(f) }",
        "g (float[1, 3, 4, 5] x) => (int64[1, 1, 4, 5] y) { y = ArgMax<axis=1>(x) }",
    ],
)
def test_interfaces_that_cannot_be_related(verify, b):
    said = verify(unary("1, 3, 4, 5"), b, expect="unverified")["said"]
    assert "nothing was verified: the interfaces cannot be related" in said


@pytest.mark.parametrize(
    ("body", "state"),
    [
        ("z = Sub(x, x) y = Div(z, z)", "never finite"),
        ("no = Less(x, x) y = Compress(x, no)", "empty"),
    ],
)
def test_one_output_with_nothing_to_compare(verify, body, state):
    model = f"g (float[4] x) => (float[4] r, float[?] y) {{ r = Relu(x) {body} }}"
    said = verify(model, model, expect="unverified")["said"]
    assert f'"y" is {state}' in said and "--input" in said


def test_a_constant_output_gets_a_warning(verify):
    model = unary("4", "y = Sub(x, x)")
    assert '"y" is constant' in verify(model, model, expect="same")["warnings"][0]


@pytest.mark.parametrize(("old", "to"), [("1, 8", [1, -1]), ("2, 8", [2, -1])])
def test_samples_merged_along_another_axis(verify, old, to):
    merged = build(unary("N, 8", "r = Relu(x) y = Reshape(r, to)", "?, ?"), to=to)
    verify(unary(old), merged, expect="different")


def test_a_dim_that_is_wrongly_taken_for_the_batch(verify):
    a = """g (float[1, 4] x, float[K, 4] t) => (float[1, K] y) { y = Gemm<transB=1>(x, t) }"""
    b = """g (float[N, 4] x, float[N, 4] t) => (float[N, 1] y) {
        m = Mul(x, t) y = ReduceSum(m, one) }"""
    assert "K=3" in verify(a, build(b, one=[1]), expect="different")["said"]


@pytest.mark.parametrize(("shape", "axis"), [("1, past, 8", 1), ("past, 1, 8", 0)])
def test_an_empty_cache_is_tried(verify, shape, axis):
    text = f"g (float[{shape}] cache, float[1, 8] x) => (float[1, 8] y) {{ %s }}"
    body = f"n = Shape<start={axis}, end={axis + 1}>(cache) e = Equal(n, zero) y = Where(e, k, x)"
    a = build(text % body, zero=[0], k=normal(1, 8))
    verify(a, a, expect="same")
    assert "past=0" in verify(a, text % "y = Identity(x)", expect="different")["said"]


@pytest.mark.parametrize(("start", "end"), [(0, 100), (-100, 2**62)])
def test_sizes_beyond_a_slice_are_tried(verify, start, end):
    a = build(unary("N, 4", "y = Slice(x, s, e)", "M, 4"), s=[start], e=[end])
    verify(a, a, expect="same")
    assert "N=103" in verify(a, unary("N, 4", "y = Identity(x)"), expect="different")["said"]


def test_an_input_that_meets_a_wide_constant_gets_wide_values(verify):
    text = "g (%s[4] t) => (float[4] y) { w = Cast<to=7>(t) d = Sub(w, epoch) y = Cast<to=1>(d) }"
    a, b = (build(text % kind, epoch=[17 * 10**11]) for kind in ("int64", "int32"))
    verify(a, a, expect="same")
    verify(a, b, expect="different")


def test_a_result_that_only_the_optimiser_gets_wrong(verify):
    """ONNX Runtime moves the Pad into the MaxPool, which does not pad with zeros."""
    pool = "y = MaxPool<kernel_shape=[2, 2]>(%s)"
    bodies = "p = Pad(x, pads) q = Mul(p, one) " + pool % "q", "p = Pad(x, pads) " + pool % "p"
    weights = {"pads": [0, 0, 1, 1] * 2, "one": np.ones((6, 6), "f")}
    a, b = (build(unary("1, 1, 4, 4", body, "1, 1, 5, 5"), **weights) for body in bodies)
    got = ort.InferenceSession(b.SerializeToString()).run(None, {"x": -np.ones((1, 1, 4, 4), "f")})
    if got[0].max() == 0:
        pytest.skip("this ONNX Runtime does not have the fault")
    assert "only with ONNX Runtime's default opt" in verify(a, b, expect="different")["said"]
    verify(b, b, expect="same")


def test_strings_sequences_and_optionals(verify):
    text = """g (string[3] s, float[3] x) => (string[3] t, seq(float[3]) q, optional(float[3]) o) {
        t = Identity(s) n = %s(x) q = SequenceConstruct(x, n) o = Optional<type=float[3]>() }"""
    verify(text % "Neg", text % "Neg", expect="same")
    report = verify(text % "Neg", text % "Sin", expect="different")
    assert [output["same"] for output in report["outputs"]] == [True, False, True]


def test_a_model_that_the_runtime_cannot_load(verify):
    unknown = build(unary("4", "y = custom.Thing(x)"), domains=["custom"])
    assert "cannot load B" in verify(unary("4"), unknown, expect="unverified")["said"]
    assert "cannot load A" in verify(unknown, unary("4"), expect="unverified")["said"]
