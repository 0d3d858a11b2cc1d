"""What `verify` takes for rounding, and what for an error."""

import numpy as np
import onnx
import pytest
from support import build, normal
from verifying import unary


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


@pytest.mark.parametrize("step, verdict", [(0.07, "same"), (2, "different")])
def test_new_quantisation_is_judged_by_its_relative_error(verify, step, verdict):
    body = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
    b = build(unary("256", body), s=np.float32(step), z=np.int8(0))
    verify(unary("256", "y = Identity(x)"), b, expect=verdict)
