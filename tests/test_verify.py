"""`verify` accepts what is the same, rejects what is subtly not, and admits what it cannot tell."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper
from support import ENVIRONMENT, ROOT, TOOL, build, command, normal


class Report(dict):
    def __init__(self, done):
        whole = json.loads(done.stdout)
        super().__init__(whole.get("verify", {}), status=done.returncode, said=done.stderr)


@pytest.fixture
def save(tmp_path):
    def save(name, model):
        onnx.save(build(model) if isinstance(model, str) else model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def verify(save):
    def verify(a, b, *flags, expect=None):
        report = Report(command("verify", save("a.onnx", a), save("b.onnx", b), "--json", *flags))
        if expect:
            assert report.get("verdict") == expect, report
            assert report["status"] == (expect != "same")
        return report

    return verify


def unary(shape, body="y = Relu(x)", out=None):
    return f"g (float[{shape}] x) => (float[{out or shape}] y) {{ {body} }}"


def layers(scale=1.0, batch="1"):
    text = unary(f"{batch}, 8", "h = MatMul(x, u) r = Tanh(h) s = MatMul(r, v) y = Tanh(s)")
    return build(text, u=normal(8, 8) / 3, v=normal(8, 8, seed=1) * np.float32(scale / 3))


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


def lookup(table):
    text = """g (int64[N, S] ids) => (float[N, S] y) {
        shifted = Add(ids, two) narrow = Cast<to=6>(shifted) y = Gather(table, narrow) }"""
    return build(text, table=table, two=np.int64(2))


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


def test_large_integers_are_compared_exactly(verify):
    text = "g (int64[4] x) => (int64[4] y) { y = Add(x, k) }"
    verify(build(text, k=np.int64(2**62)), build(text, k=np.int64(2**62 + 1)), expect="different")


def test_half_precision_has_its_own_tolerance(verify):
    a = unary("64", "y = Sin(x)")
    inside = unary("64", "h = Cast<to=10>(x) s = Sin(h) y = Cast<to=1>(s)")
    for b in (inside, a.replace("float", "float16")):
        assert verify(a, b, expect="same")["outputs"][0]["tolerance"] == 0.01
    verify(a, inside.replace("Sin", "Tanh"), expect="different")


def test_outliers_allow_a_share_of_the_elements(verify):
    a, b = (build(unary("100", "y = Add(x, k)"), k=k * np.eye(100, dtype="f")[0]) for k in (0, 1))
    verify(a, b, expect="different")
    verify(a, b, "--outliers", "0.02", expect="same")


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


def head(shape, gains, half):
    """Sigmoids times the gains, which broadcast to `shape`."""
    count = int(np.prod(shape))
    steps = "m = MatMul(h, w) s = Sigmoid(m) r = Reshape(s, to) z = Mul(r, k)"
    text = f"h = Cast<to={10 if half else 1}>(x) {steps} y = Cast<to=1>(z)"
    kind = np.float16 if half else np.float32
    weights = {"w": (normal(8, count) / 3).astype(kind), "k": gains.astype(kind), "to": shape}
    return build(unary("1, 8", text, ", ".join(map(str, shape))), **weights)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize(
    ("shape", "is_score"),
    [
        ([1, 24, 50], np.arange(24)[:, None] >= 4),
        ([1, 50, 25], np.arange(25) >= 4),
        ([1, 50, 5], np.arange(5) == 4),
        ([1, 40, 6, 6], np.arange(40)[:, None, None] == 17),
        ([84], np.arange(84) >= 4),
        ([1, 100], np.arange(100) % 5 == 4),
    ],
)
def test_scores_beside_boxes_have_their_own_scale(verify, shape, is_score, half):
    a = head(shape, np.where(is_score, 1, 640), False)
    verify(a, head(shape, np.where(is_score, 1, 640), half), expect="same")
    wrong = np.where(is_score, 0.5 if half else 0.98, 640)
    verify(a, head(shape, wrong, half), expect="different")


def test_a_small_channel_behind_a_relu(verify):
    def channels(gain):
        gains = np.where(np.arange(32)[:, None] == 5, gain, 1e3).astype("f")
        return build(unary("1, 32, 64", "r = Relu(x) y = Mul(r, k)"), k=gains)

    verify(channels(1e-3), channels(1.1e-3), expect="different")


@pytest.mark.parametrize("last", ["Identity", "Relu", "Softmax"])
@pytest.mark.parametrize("gain", [1, 1e-3])
def test_elements_that_are_small_by_chance_are_not_blamed(verify, last, gain):
    def logits(to, kind):
        body = f"h = Cast<to={to}>(x) g = Gemm(h, w, b) l = {last}(g) y = Cast<to=1>(l)"
        w, b = normal(64, 1000) * gain / 8, normal(1000)
        return build(unary("1, 64", body, "1, 1000"), w=w.astype(kind), b=b.astype(kind))

    verify(logits(1, "f4"), logits(10, "f2"), expect="same")


def wave(factor, folded, gain=1.0):
    """Two roundings or one, ahead of a Sin that magnifies them."""
    body = "m = Mul(x, both)" if folded else "t = Mul(x, p) m = Mul(t, q)"
    p, q = np.float32(0.7), np.float32(factor)
    text = unary("64, 8", f"{body} s = Sin(m) y = Mul(s, gain)")
    return build(text, p=p, q=q, both=p * q, gain=np.float32(gain))


def test_noise_excuses_only_what_it_explains(verify):
    report = verify(wave(3001, False), wave(3001, True), expect="same")
    assert report["outputs"][0]["within_noise"] > 0
    verify(wave(3001, False), wave(3001, True, 1.05), expect="different")


def test_a_model_that_is_all_noise_verifies_nothing(verify):
    assert verify(wave(3e7 + 2, False), wave(3e7 + 2, True, -1))["status"] == 1


def test_a_shape_that_is_left_to_chance_blames_nobody(verify):
    body = "r = RandomNormalLike<seed=%d.0>(x) on = Greater(r, x) y = Compress(x, on)"
    verify(unary("9999", body % 1, "?"), unary("9999", body % 2, "?"), expect="unverified")


def test_the_far_tail_of_a_sigmoid(verify):
    def tail(low, gain=1):
        body = "a = Add(x, low) s = Sigmoid(a) y = Mul(s, gain)"
        return build(unary("N, 4000", body), low=np.float32(low), gain=np.float32(gain))

    verify(tail(-15), tail(-15.00001), expect="same")
    verify(tail(-15), tail(-15, 1.5), expect="different")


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


VALUES = np.arange(24).reshape(2, 3, 4)


def write_npy(array, version=None):
    def write(file):
        np.lib.format.write_array(file, array, version)

    return write


@pytest.mark.parametrize(
    "write",
    [
        write_npy(VALUES.astype("<f4")),
        write_npy(VALUES.astype(">f8"), (2, 0)),
        write_npy(np.asfortranarray(VALUES.astype(">i2")), (3, 0)),
        write_npy(VALUES.astype("f2")),
        lambda f: f.write(numpy_helper.from_array(VALUES.astype("f"), "n").SerializeToString()),
    ],
)
def test_given_inputs_arrive_as_they_are(verify, tmp_path, write):
    with open(tmp_path / "a=b", "wb") as file:
        write(file)
    constant = build(unary("N, 3, 4", "y = Identity(k)", "?, 3, 4"), k=VALUES.astype("f"))
    flags = "--input", f"x={tmp_path / 'a=b'}", "--tolerance", "0"
    report = verify(unary("N, 3, 4", "y = Identity(x)"), constant, *flags, expect="same")
    assert report["trials"] == ["1: N=2"]


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("k", [normal(3), normal(40000), np.arange(40000, dtype="f") % 300])
def test_an_archive_feeds_inputs_by_name(verify, tmp_path, write, k):
    write(tmp_path / "in.npz", z=2 * k, x=k)
    text = "g (float[N] x, float[N] z) => (float[?] y) { y = Concat<axis=0>(%s) }"
    flags = "--input", tmp_path / "in.npz", "--tolerance", "0"
    verify(text % "x, z", build(text % "k, l", k=k, l=2 * k), *flags, expect="same")
    write(tmp_path / "in.npz", k)
    verify(
        unary("N", "y = Identity(x)"),
        build(unary("N", "y = Identity(k)", "?"), k=k),
        *flags,
        expect="same",
    )


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_a_damaged_archive(save, tmp_path, write):
    path, model = tmp_path / "x.npz", save("a.onnx", layers())
    write(path, x=normal(1, 8))
    data = path.read_bytes()
    for spoilt in (data[:-5], data[:90] + bytes([data[90] ^ 4]) + data[91:]):
        path.write_bytes(spoilt)
        done = command("verify", model, model, "--input", path)
        assert done.returncode == 1 and "damaged .npz" in done.stderr


def test_a_given_batch_is_split_into_samples(verify, tmp_path):
    np.save(tmp_path / "x.npy", normal(5, 8))
    report = verify(layers(), layers(batch="N"), "--input", tmp_path / "x.npy", expect="same")
    assert report["trials"] == ["1: N=5"]
    np.save(tmp_path / "x.npy", normal(1, 8))
    report = verify(layers(), layers(batch="N"), "--input", tmp_path / "x.npy", expect="same")
    assert "hides a mix-up" in report["said"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:7], "truncated"),
        (lambda data: data + b"x", "more data"),
        (lambda data: data.replace(b"\x01\x00", b"\x09\x00", 1), "version"),
        (lambda data: data.replace(b"'<f4'", b"'|O' "), "no booleans"),
        (lambda data: data.replace(b"(1, 8)", b"(1,-8)"), "malformed"),
        (lambda data: data.replace(b"shape", b"descr"), "header|no booleans"),
        (lambda data: data.replace(b"8), }" + b" " * 18, b"9" * 18 + b",9), }"[:5]), "malformed"),
        (lambda data: data.replace(b"1, 8), }" + b" " * 17, b"9, " + b"9" * 18 + b"), }"), "large"),
        (lambda data: b"PK\3\4" + data, "npz"),
        (lambda data: b"1, 2, 3", "neither"),
        (lambda data: b"", "neither"),
    ],
)
def test_bad_array_files(save, tmp_path, spoil, words):
    path, model = tmp_path / "x.npy", save("a.onnx", layers())
    np.save(path, normal(1, 8))
    path.write_bytes(spoil(path.read_bytes()))
    done = command("verify", model, model, "--input", path)
    assert done.returncode == 1
    assert any(word in done.stderr.split("x.npy")[1] for word in words.split("|")), done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--size", "T=3"], "symbolic dims are: N, S"),
        (["--size", "S=3x4"], "--size takes"),
        (["--trials", "0"], "--trials takes"),
        (["--tolerance", "nan"], "--tolerance takes"),
        (["--input", "idz=half.npy"], 'an input of A: "ids"'),
        (["--input", "half.npy"], "holds 0.5, which is no INT64"),
        (["--input", "flat.npy"], "takes 2 axes"),
    ],
)
def test_bad_usage(save, tmp_path, flags, words):
    np.save(tmp_path / "half.npy", [[0.5]])
    np.save(tmp_path / "flat.npy", [1])
    model = save("a.onnx", lookup(normal(9)))
    done = command("verify", model, model, *flags, cwd=tmp_path)
    assert done.returncode == 2
    assert words in done.stderr


def test_without_the_runtime_nothing_is_verified_or_written(save, tmp_path):
    source, out = save("a.onnx", layers()), tmp_path / "out.onnx"
    flags = "--pass", "dynamic-batch", "--verify", "--runtime", tmp_path
    done = command("run", source, "-o", out, *flags)
    assert done.returncode == 1
    assert "nothing was verified" in done.stderr and "onnxruntime>=1.19" in done.stderr
    assert not out.exists()


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", None])
def test_the_runtime_is_found_in_an_environment_or_beside_the_command(save, tmp_path, variable):
    root = tmp_path / ("[env]" if variable else "runtime")
    (root / "lib/python3.99/site-packages").mkdir(parents=True)
    (root / "lib/python3.99/site-packages/onnxruntime").symlink_to(Path(ort.__file__).parent)
    unset = ("ONNXSURGEON_RUNTIME", "VIRTUAL_ENV", "CONDA_PREFIX")
    env = {k: v for k, v in ENVIRONMENT.items() if k not in unset}
    env |= {"LD_LIBRARY_PATH": str(Path(TOOL).parent), variable or "UNUSED": str(root)}
    model = save("a.onnx", layers())
    argv = [shutil.copy(TOOL, tmp_path), "verify", model, model]
    assert subprocess.run(argv, env=env, capture_output=True).returncode == 0


SABOTAGE = r"""
#include <onnxsurgeon/onnxsurgeon.h>

static osg_status bend(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = osg_node_input(node, 0);
    return osg_replace(rw, node, osg_emit(rw, "Sin", &x, 1));
}

/* Says that the output is negated, which is true only with a payload. */
static osg_status negate(osg_rewriter *rw)
{
    osg_graph *graph = osg_model_graph(osg_rewriter_model(rw));
    osg_value *y = osg_graph_output(graph, 0);
    osg_value *z = osg_emit(rw, osg_rewriter_payload(rw) ? "Neg" : "Abs", &y, 1);

    osg_value_rename(z, "z");
    osg_value_declare(z, OSG_FLOAT, 2, (osg_dim[]){{1}, {32}});
    osg_graph_set_output(graph, 0, z);
    osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, "z", OSG_RELATE_RESHAPE, "y",
                                   .numbers = (double[]){0, -1}, 2});
    osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, "z", OSG_RELATE_MULTIPLY,
                                   .numbers = (double[]){-1}, 1});
    return osg_changed(rw, "negated the output");
}

static const osg_pass passes[] = {
    {OSG_PASS_VERSION, "wrong", "Claims to be exact.", OSG_EXACT, NULL, "Tanh", bend},
    {OSG_PASS_VERSION, "meant", "Changes the meaning.", OSG_INTERFACE, NULL, "Tanh", bend},
    {OSG_PASS_VERSION, "honest", "Negates.", OSG_INTERFACE, .run = negate, "yes"},
    {OSG_PASS_VERSION, "lying", "Does not.", OSG_INTERFACE, .run = negate},
};

OSG_PLUGIN(ctx)
{
    osg_status status = OSG_OK;
    for (int i = 0; i < 4 && status == OSG_OK; i++)
        status = osg_pass_register(ctx, &passes[i]);
    return status;
}
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "sabotage.so"
    argv = ["cc", "-shared", "-fPIC", "-I", ROOT / "include", "-x", "c", "-", "-o", path]
    subprocess.run(argv, input=SABOTAGE, text=True, check=True)
    return path


@pytest.fixture
def in_place(tmp_path, plugin):
    """Runs passes with --verify on a model with external data, and writes over it."""
    source, scratch = tmp_path / "in.onnx", tmp_path / "scratch"
    text = unary("1, 32", "h = MatMul(x, w) i = Identity(h) t = Tanh(i) y = Flatten(t)")
    onnx.save(build(text, w=normal(32, 32) / 6), source, save_as_external_data=True, location="w")
    scratch.mkdir()

    def in_place(*passes, flags=()):
        before = source.read_bytes()
        flags = [*flags, *(word for name in passes for word in ("--pass", name))]
        flags += ["--plugin", plugin, "--verify", "--json"]
        env = {**ENVIRONMENT, "TMPDIR": str(scratch)}
        report = Report(command("run", source, "-o", source, *flags, env=env))
        assert (source.read_bytes() == before) == (report["status"] != 0)
        assert not list(scratch.iterdir())
        return report

    return in_place


def test_run_writes_what_it_verified(in_place):
    assert in_place("remove-no-ops", "dynamic-batch")["verdict"] == "same"


def test_run_names_the_pass_and_writes_nothing(in_place):
    report = in_place("flatten-to-reshape", "dynamic-batch", "repeat: [wrong, remove-no-ops]")
    assert (report["status"], report["verdict"]) == (1, "different")
    assert (report["pass"], report["tensor"]) == ("wrong", "t")


PLUGIN_NODE = "replace-nodes: {nodes: t, op: Thing, domain: custom}"


def test_a_partial_result_is_written_only_when_asked_for(in_place):
    report = in_place("flatten-to-reshape", PLUGIN_NODE)
    assert (report["status"], report["verdict"]) == (1, "partial")
    assert "--allow-partial" in report["said"]
    report = in_place("flatten-to-reshape", PLUGIN_NODE, flags=["--allow-partial"])
    assert (report["status"], report["verdict"]) == (0, "partial")
    covered = {step["pass"]: step["covered"] for step in report["steps"]}
    assert covered == {"flatten-to-reshape": True, "replace-nodes": False}


def test_run_fails_if_it_covered_no_step(in_place):
    report = in_place(PLUGIN_NODE, flags=["--allow-partial"])
    assert (report["status"], report["verdict"]) == (1, "unverified")


@pytest.mark.parametrize(
    "entry",
    ["meant", "lying", "replace-nodes: {nodes: t, op: Sigmoid}", "remove-nodes: {nodes: t}"],
)
def test_other_answers_have_no_excuse(in_place, entry):
    report = in_place(
        "flatten-to-reshape", entry, "rename-tensors: {x: in}", flags=["--allow-partial"]
    )
    assert (report["status"], report["verdict"]) == (1, "different")
    assert report["pass"] == entry.split(":")[0]


@pytest.mark.parametrize(
    "entries",
    [
        ["honest"],
        ["rename-tensors: {x: a, y: x, a: y}"],
        ["rename-tensors: {h: inner}", "extract: {inputs: inner, outputs: t}"],
        ["add-inputs: {inputs: [w, new], types: {new: FLOAT}, shapes: {new: [2]}}"],
        ["add-outputs: {outputs: h}", "remove-outputs: {outputs: y}"],
        ["add-inputs: {inputs: w}", "freeze-inputs: {x: 0.5}", "fold-constants"],
        ["append-argmax: {keepdims: true, type: UINT8, keep-outputs: true}"],
        ["preprocess: {type: UINT8, model-layout: NC, layout: CN, scale: 1/255, mean: 0.5}"],
    ],
)
def test_surgery_is_covered(in_place, entries):
    assert in_place("flatten-to-reshape", *entries, "remove-no-ops")["verdict"] == "same"


def test_a_recipe_from_pixels_to_labels_is_covered():
    passes = [
        "preprocess: {type: UINT8, layout: NHWC, reverse-channels: true,"
        " mean: [9, 90, 150], std: 60}",
        "fold-constants",
        "dynamic-batch",
        "convert-fp16",
        "append-argmax: {scores: mask}",
    ]
    flags = [word for entry in passes for word in ("--pass", entry)]
    done = command("run", ROOT / "testdata/unet.onnx", *flags, "--dry-run", "--verify", "--json")
    assert [step["covered"] for step in Report(done)["steps"]] == [True] * 5, done.stderr


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("max-boxes: 9", "same"),
        ("sigmoid: true, box-format: center, iou-threshold: 0.1", "same"),
        ("score-threshold: 99", "unverified"),
    ],
)
def test_suppression_is_covered(save, options, verdict):
    text = """g (float[N, K, 4] x, float[N, K, 3] z) => (float[N, K, 4] b, float[N, K, 3] s) {
        b = Abs(x) s = Identity(z) }"""
    entry = f"append-nms: {{boxes: b, scores: s, {options}}}"
    done = command("run", save("a.onnx", text), "--pass", entry, "--dry-run", "--verify", "--json")
    assert Report(done)["verdict"] == verdict, done.stderr


def test_suppression_takes_no_candidates(save, tmp_path):
    text = """g (float[N, K, 4] b, float[N, K, 3] s) => (float[N, K, 4] c) { c = Abs(b) }"""
    out, entry = tmp_path / "out.onnx", "append-nms: {boxes: c, scores: s, max-boxes: 5}"
    assert "assumed" not in command("run", save("a.onnx", text), "--pass", entry, "-o", out).stdout
    got = ort.InferenceSession(out).run(None, {"b": normal(2, 0, 4), "s": normal(2, 0, 3)})
    assert [x.shape for x in got] == [(2, 1), (2, 5, 4), (2, 5), (2, 5)]
    assert not any(x.any() for x in got)


def test_a_given_array_follows_a_renamed_input(in_place, tmp_path):
    np.savez(tmp_path / "x.npz", x=np.full((1, 32), np.nan, "f"))
    passes = "rename-tensors: {x: image}", "remove-no-ops"
    assert "never finite" in in_place(*passes, flags=["--input", tmp_path / "x.npz"])["said"]
    np.savez(tmp_path / "x.npz", other=normal(1, 32))
    assert in_place(*passes, flags=["--input", tmp_path / "x.npz"])["status"] == 2


def test_no_copy_of_the_model_is_written(save, tmp_path):
    flags = "--pass", "dynamic-batch", "--dry-run", "--verify"
    env = {**ENVIRONMENT, "TMPDIR": str(tmp_path / "missing")}
    assert command("run", save("a.onnx", layers()), *flags, env=env).returncode == 0


@pytest.mark.parametrize(
    ("entry", "verdict"), [("dynamic-batch", 0), ("rename-tensors: {x: z}", 0), (PLUGIN_NODE, 3)]
)
def test_a_failed_allocation_gives_no_verdict(save, entry, verdict):
    source = save("a.onnx", unary("1, 2", "t = Tanh(x) y = Relu(t)"))
    argv = [Path(TOOL).parent / "tests/verifying", source, entry]
    done = subprocess.run(argv, capture_output=True, text=True, env=ENVIRONMENT)
    assert (done.returncode, done.stdout) == (0, f"{verdict}\n"), done.stderr


def test_verifying_does_not_change_the_result(tmp_path):
    flags = ROOT / "testdata/unet.onnx", "--recipe", ROOT / "testdata/unet.yaml", "-o"
    assert command("run", *flags, tmp_path / "plain").returncode == 0
    assert command("run", *flags, tmp_path / "verified", "--verify").returncode == 0
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "verified").read_bytes()
    assert "needs --verify" in command("run", *flags, tmp_path / "x", "--seed", "1").stderr


@pytest.mark.parametrize(("name", "flags"), [("unet", []), ("retinanet", ["--cut"])])
def test_fix_verifies_its_result(tmp_path, name, flags):
    source, out = ROOT / "testdata" / f"{name}.onnx", tmp_path / "out.onnx"
    flags = [*flags, "--target", "deepstream-6.1.1", "--verify", "--json"]
    report = Report(command("fix", source, "-o", out, *flags))
    assert report.get("verdict") == "same", report
    assert out.exists()


@pytest.mark.parametrize("to", [10, 16])
@pytest.mark.parametrize(
    "place",
    [
        "{}",
        "r = local.F(h, k)",
        """r = If(yes) <then_branch = t () => (half[64] p) {{ u = Add(h, k) p = Sub(u, k) }},
                        else_branch = e () => (half[64] q) {{ q = Neg(h) }}>""",
    ],
)
def test_each_half_tensor_is_rounded(verify, to, place):
    cancelling = "t = Add(h, k) r = Sub(t, k)"
    body = place.format(cancelling).replace("half", "float16" if to == 10 else "bfloat16")
    text = unary("64", f"h = Cast<to={to}>(x) k = Cast<to={to}>(big) {body} y = Cast<to=1>(r)")
    for big, verdict in ((1, "same"), (30000, "different")):
        b = build(text, domains=["local"], big=np.float32(big), yes=np.array(True))
        head = '<domain: "local", opset_import: ["": 17]>'
        b.functions.append(onnx.parser.parse_function(f"{head} F (h, k) => (r) {{ {cancelling} }}"))
        verify(unary("64", "y = Identity(x)"), b, expect=verdict)


def test_each_sample_of_a_folder_is_compared(verify, tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    bounds = {"low": np.float32(0), "high": np.float32(100)}
    a, b = unary("N, 2"), build(unary("N, 2", "y = Clip(x, low, high)"), **bounds)
    np.savez(folder / "0.npz", x=normal(3, 2))
    np.savez(folder / "1.npz", x=normal(5, 2))
    report = verify(a, b, "--samples", folder, expect="same")
    assert len(report["trials"]) == 2 and report["outputs"][0]["elements"] == 16
    np.savez(folder / "2.npz", x=np.float32([[1, 500]]))
    assert "2.npz" in verify(a, b, "--samples", folder, expect="different")["said"]
    for wrong in ({"z": normal(1, 2)}, {"x": normal(1, 3)}):
        np.savez(folder / "2.npz", **wrong)
        report = verify(a, b, "--samples", folder)
        assert report["status"] == 2 and "2.npz" in report["said"]


@pytest.mark.parametrize("step, verdict", [(0.07, "same"), (2, "different")])
def test_new_quantisation_is_judged_by_its_relative_error(verify, step, verdict):
    body = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
    b = build(unary("256", body), s=np.float32(step), z=np.int8(0))
    verify(unary("256", "y = Identity(x)"), b, expect=verdict)
