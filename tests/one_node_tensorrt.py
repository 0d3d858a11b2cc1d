"""Both sides of each rule that was run on TensorRT for RTX: what fails, and what builds."""

import numpy as np
from one_node import Fed, Sides, fed, graph, node, values

X, MATRIX = fed(2, 4, 6, 6), fed(3, 4)
STEP, ZERO, HALF = np.float32(0.1), np.int8(0), np.float16
SIDES = []


def sides(code, make, flagged, clean):
    """The cases that `make` gives for two arguments."""
    SIDES.append(Sides(code, make(flagged), make(clean)))


def attribute(code, op, *operands, opset=19, **named):
    """Each tuple among the attributes has the flagged value, then the clean one."""

    def make(side):
        chosen = {k: v[side] if isinstance(v, tuple) else v for k, v in named.items()}
        return node(op, *operands, opset=opset, **chosen)

    sides(code, make, 0, 1)


def form(op, *operands, **named):
    attribute("unsupported-form", op, *operands, **named)


def computed(op, *operands, at, **named):
    def make(wrap):
        return node(op, *operands[:at], wrap(operands[at]), *operands[at + 1 :], **named)

    sides("computed-operand", make, Fed, lambda operand: operand)


def shaped(code, op, flagged, clean, *rest, **named):
    sides(code, lambda shape: node(op, fed(*shape), *rest, **named), flagged, clean)


def typed(op, flagged, clean, make=lambda dtype: (), **named):
    def case(dtype):
        return node(op, fed(3, 4, dtype=dtype), *make(dtype), **named)

    sides("unsupported-type", case, flagged, clean)


def written(code, text, flagged, clean, opset=19, **more):
    """A graph whose text has $ where the two sides differ."""
    sides(code, lambda part: graph(text.replace("$", part), opset, **more), flagged, clean)


def attention(q=(2, 4, 8, 16), v=None, *rest, dtype=HALF, **named):
    operands = (fed(*shape, dtype=dtype) for shape in (q, q, v or q))
    return node("Attention", *operands, *rest, opset=23, **named)


def recurrent(op, *rest, dtype=np.float32, ways=1, **named):
    rows = 3 * {"RNN": 1, "LSTM": 4}[op]
    weights = (values(ways, rows, n, dtype=dtype) for n in (5, 3))
    return node(op, fed(4, 2, 5, dtype=dtype), *weights, *rest, **named)


def with_dims_named(names):
    case = node("Relu", MATRIX)
    for dim, name in zip(case.model.graph.input[0].type.tensor_type.shape.dim, names, strict=True):
        dim.dim_param = name
    return case


def loop(code, flagged, clean):
    """Each side has the Loop's first two inputs, and the nodes that give the next state."""
    text = """g (float[3] x) => (float[S] y, float[T,U] all)
        <int64 m = {3}, bool yes = {1}, int64[1] one = {1}, int64[1] end = {3}> {
        y, all = Loop(%s, x) <body = b (int64 i, bool c, float[A] h)
            => (bool d, float[B] n, float[3] o) {
            d = Identity(c)  o = Neg(x)  %s }> }"""
    sides(code, lambda parts: graph(text % parts, 19), flagged, clean)


# Operators
sides("missing-operator", lambda op: node(op, fed(3, 3)), "Det", "Relu")
sides("missing-operator", lambda op: node(op, MATRIX), "NonZero", "Sign")
written(
    "missing-operator",
    "g (float[3] x) => (float[3] y) { $ }",
    "s = SequenceConstruct(x)  y = ConcatFromSequence<axis = 0>(s)",
    "y = Concat<axis = 0>(x)",
)
written(
    "needs-plugin",
    "g (float[3] x) => (float[3] y) { y = $(x) }",
    "com.microsoft.QuickGelu",
    "Relu",
    domains=["com.microsoft"],
)
sides("unread-attribute", lambda softcap: attention(softcap=softcap), 2.0, 0.0)
shaped("unsupported-rank", "ArgMax", [4], [4, 1])
shaped("unsupported-rank", "LRN", [2, 4, 6], [2, 4, 6, 1], size=3)

# Shapes and control flow
written(
    "shape-tensor-type",
    "g ($[1] x) => (float[N] y) { n = Cast<to = 7>(x)  y = ConstantOfShape(n) }",
    "float",
    "int32",
    feeds={"x": np.array([2])},
)
sides("equated-dims", with_dims_named, ["?", "?"], ["?", "W"])
shaped("too-large", "Relu", [1] * 9, [1] * 8)
sides("too-large", lambda k: node("TopK", fed(4000), [k], outputs=2), 3841, 3840)
written(
    "branch-shapes",
    """g (float[3] x, bool c) => (float[S] y) <int64[1] flat = {-1}> {
        z = If(c) <then_branch = t () => (float[] p) { p = Relu(x) },
                   else_branch = e () => (float[] q) { q = $ }>
        y = Reshape(z, flat) }""",
    "Concat<axis = 0>(x, x)",
    "Neg(x)",
)
PLAIN_LOOP = ("m, yes", "n = Tanh(h)")
loop("loop-shapes", ('"", yes', "n = Tanh(h)"), PLAIN_LOOP)
loop("loop-shapes", ("m, yes", "n = Concat<axis = 0>(h, h)"), PLAIN_LOOP)
loop(
    "loop-shapes",
    ("m, yes", "a = Reshape(i, one)  s = Slice(x, a, end)  t = ReduceSum(s)  n = Add(h, t)"),
    ("m, yes", "t = Gather(x, i)  n = Add(h, t)"),
)
loop("unsupported-form", ('m, ""', "n = Tanh(h)"), PLAIN_LOOP)

# Inputs that must be constant
computed("ReduceSum", MATRIX, [1], at=1)
computed("Unsqueeze", MATRIX, [1], at=1)
computed("Dropout", MATRIX, 0.5, np.False_, at=2)
computed("QuantizeLinear", MATRIX, STEP, ZERO, at=2)
computed("STFT", fed(1, 64, 1), 8, values(16), at=2, onesided=1)
written(
    "computed-operand",
    """g (float[1,3,4,4] x) => (float[1,3,8,8] y) <float[2] two = {2, 2}> {
        s = Abs(two)  y = Resize<axes = [2, 3]>(x, "", $) }""",
    "s",
    "two",
)

# Forms
sides("implicit-attribute", lambda named: recurrent("RNN", **named), {}, {"hidden_size": 3})
form("LayerNormalization", X, values(6), outputs=(2, 1))
written(
    "unsupported-form",
    "g (float[1,1,4] x) => (float[1,1,3] y) { $ = MaxPool<kernel_shape = [2]>(x) }",
    "y, unread",
    "y",
)
form("BatchNormalization", X, *[abs(values(4))] * 4, training_mode=(1, 0), outputs=(3, 1))
sides("unsupported-form", lambda on: node("Dropout", MATRIX, 0.5, on), np.True_, np.False_)
HALVED = (X, None, None, [2, 4, 3, 3])
form("Resize", *HALVED, coordinate_transformation_mode=("half_pixel_symmetric", "half_pixel"))
form("Resize", *HALVED, mode="linear", antialias=(1, 0))
form("Resize", *HALVED, keep_aspect_ratio_policy=("not_larger", "stretch"))
form("Resize", X, None, [2.0], mode="linear", axes=([0], [1]))
form(
    "Resize",
    X,
    np.zeros(0, np.float32),
    [1.0, 1.0, 2.0, 2.0],
    opset=11,
    coordinate_transformation_mode="tf_half_pixel_for_nn",
    nearest_mode=("floor", "round_prefer_floor"),
)
written(
    "unsupported-form",
    """g (float[$,3,4,4] x) => (float[$,3,8,8] y) <int64[2] s = {8, 8}> {
        y = Resize<axes = [2, 3]>(x, "", "", s) }""",
    "N",
    "2",
)
form("ScatterND", MATRIX, [[1]], fed(1, 4), reduction=("add", "none"))
form("ScatterElements", MATRIX, [[1, 0, 2, 1]], fed(1, 4), reduction=("add", "none"))
sides(
    "unsupported-form",
    lambda rows: node("ScatterElements", MATRIX, np.zeros((rows, 4), np.int64), fed(rows, 4)),
    4,
    3,
)
written(
    "unsupported-form",
    "g (float[3,4] x, int64[2,$] i) => (float[2] y) { y = GatherND(x, i) }",
    "K",
    "2",
    feeds={"i": np.zeros((2, 2), np.int64)},
)
form("MaxPool", X, kernel_shape=[2, 2], dilations=([2, 2], [1, 1]))
form("AveragePool", X, kernel_shape=[2, 2], pads=([2] * 4, [1] * 4))
form("LpPool", X, kernel_shape=[2, 2], p=(3, 2))
form("LRN", X, size=(17, 15))
form("ConvTranspose", X, values(4, 2, 3, 3), dilations=[2, 2], strides=([2, 2], [1, 1]))
shaped("unsupported-form", "MatMul", [4], [1, 4], values(2, 4, 3))
shaped("unsupported-form", "Softmax", [4], [1, 4])
shaped("unsupported-form", "ReduceSum", [], [1])
written("unsupported-form", "g (float[$,4] x) => (float[$,4] y) { y = EyeLike(x) }", "N", "3")
written(
    "unsupported-form",
    "g (float[1,$,4,4] x) => (float[1,2,4,4] y) { y = ConvTranspose(x, w) }",
    "C",
    "4",
    feeds={"x": values(1, 4, 4, 4)},
    w=values(4, 2, 1, 1),
)
written(
    "unsupported-form",
    "g (float[1,2,4,4] x, float[$,2,1,1] w) => (float[1,$,4,4] y) { y = Conv(x, w) }",
    "C",
    "4",
)
written(
    "unsupported-form",
    "g (float[3,$] x) => (int8[3,$] y) { y = QuantizeLinear(x, scales, zeros) }",
    "C",
    "4",
    feeds={"x": values(3, 4)},
    scales=abs(values(4)),
    zeros=np.zeros(4, np.int8),
)
attribute("too-large", "MaxPool", fed(1, 1, 400, 250), kernel_shape=([400, 250], [399, 250]))
form("Einsum", MATRIX, equation=("Ij->jI", "ij->ji"))
sides("unsupported-form", lambda on: recurrent("LSTM", hidden_size=3, input_forget=on), 1, 0)
sides(
    "unsupported-form",
    lambda dtype: recurrent("LSTM", None, Fed(np.int32([4, 2])), dtype=dtype, hidden_size=3),
    HALF,
    np.float32,
)
sides(
    "unsupported-form",
    lambda second: recurrent(
        "RNN", ways=2, hidden_size=3, direction="bidirectional", activations=["Tanh", second]
    ),
    "Relu",
    "Tanh",
)
shaped("unsupported-form", "STFT", [1, 64, 2], [1, 64, 1], 8, values(16), onesided=0)
written(
    "unsupported-form",
    """g (float[1,2,8,4] x, float[1,2,1,4] u) => (float[1,2,8,4] y) {
        r = Relu(x)  y = TensorScatter($, u) }""",
    "r",
    "x",
    opset=24,
)
MASK, PAST = fed(8, 8, dtype=bool), fed(2, 4, 2, 16, dtype=HALF)
sides("unsupported-form", lambda on: attention((2, 4, 8, 16), None, MASK, is_causal=on), 1, 0)
SIDES += [
    Sides("unsupported-form", flagged, attention())
    for flagged in (
        attention((2, 4, 8, 16), None, None, PAST, PAST, outputs=3),
        attention(v=(2, 4, 8, 32)),
        attention((2, 4, 8, 8)),
        attention((2, 4, 8, 264)),
        attention(dtype=np.float32),
    )
]

# Types
typed("Identity", np.uint16, np.uint8)
typed("Transpose", np.uint8, np.int8)
typed("Relu", np.int32, np.int64)
typed("Equal", np.uint8, np.int32, lambda dtype: [values(4, dtype=dtype)])
typed("Add", np.int8, np.int32, lambda dtype: [values(4, dtype=dtype)])
typed("Clip", np.int8, np.int32, lambda dtype: [None, dtype(3)])
typed("DequantizeLinear", np.int32, np.int8, lambda dtype: [STEP])
typed("QuantizeLinear", np.int32, np.float32, lambda dtype: [STEP, ZERO])
sides("unsupported-type", lambda e: node("Pow", MATRIX, e), np.uint32(2), np.int32(2))
THERE_AND_BACK = "g (float[3] x) => (float[3] y) { u = Cast<to = $>(x)  y = Cast<to = 1>(u) }"
for to in ("2", "5", "17"):
    written("unsupported-type", THERE_AND_BACK, to, "6")
sides(
    "unsupported-type",
    lambda dtype: node("Where", fed(3, dtype=bool), *[fed(3, dtype=dtype)] * 2),
    np.uint8,
    np.int8,
)


def quantized(scale=STEP, zero=ZERO):
    return node("QuantizeLinear", MATRIX, scale, zero, opset=21)


SIDES += [
    Sides("unsupported-type", quantized(zero=np.int16(0)), quantized()),
    Sides("unsupported-form", quantized(zero=np.int8(3)), quantized()),
    Sides("unsupported-form", quantized(scale=-STEP), quantized()),
]
