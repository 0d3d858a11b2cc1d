"""Both sides of OpenCV's rules. test_agreement.py tries them in the real releases."""

import numpy as np
import onnx
from one_node import Fed, Sides, fed, graph, node, values

OLD, MIDDLE, NEW = ("opencv-4.6",), ("opencv-4.10",), ("opencv-5",)
FOUR, LATER, ALL = OLD + MIDDLE, MIDDLE + NEW, OLD + MIDDLE + NEW
IMAGE, CUBE, MATRIX, VECTOR = fed(1, 2, 4, 6), fed(2, 3, 4), fed(3, 4), fed(4)
WHOLE = fed(3, 4, dtype=np.int32)
RELU = node("Relu", MATRIX)
KERNEL = values(2, 2, 3, 3)
COORDINATES = "coordinate_transformation_mode"


def pairs(code, *rows):
    return [Sides(code, flagged, clean, targets) for targets, flagged, clean in rows]


def given(*numbers, dtype=np.int64):
    return Fed(np.array(numbers, dtype))


def chain(body, shape="2,3,4", result=None, opset=13, **weights):
    return graph(
        f"g (float[{shape}] x) => (float[{result or shape}] y) {{ {body} }}", opset, **weights
    )


def conv(x=IMAGE, w=KERNEL, op="Conv", **more):
    spatial = list(np.shape(getattr(w, "array", w))[2:])
    return node(op, x, w, kernel_shape=spatial, **more)


def pool(op="MaxPool", x=IMAGE, kernel=(2, 2), **more):
    return node(op, x, kernel_shape=kernel, opset=19, **more)


def resize(scale, mode="linear", x=IMAGE, coordinates="half_pixel", **more):
    scales = scale if isinstance(scale, Fed) else [1.0, 1.0, scale, scale]
    return node("Resize", x, None, scales, mode=mode, **{COORDINATES: coordinates}, **more)


def recurrent(op, *rest, **more):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * 5
    weights = values(1, gates, 3), values(1, gates, 5), values(1, 2 * gates)
    return node(op, fed(4, 2, 3), *weights, *rest, hidden_size=5, **more)


LOOP = graph(
    """g (float[3] x) => (float[3] y) <int64 n = {3}, bool yes = {1}> {
        y = Loop(n, yes, x) <body = b (int64 i, bool c, float[3] h) => (bool d, float[3] k) {
            d = Identity(c)
            k = Tanh(h)
        }>
    }"""
)
BRANCH = graph(
    """g (float[3] x, bool c) => (float[3] y) {
        t = Relu(x)
        r = If(c) <then_branch = a () => (float[3] p) { p = Tanh(t) },
                   else_branch = b () => (float[3] q) { q = Add(t, x) }>
        y = Mul(r, t)
    }"""
)


def normed(body):
    return chain(f"{body} y = BatchNormalization(t, c, c, c, c)", c=values(3) ** 2)


def lookup(shape):
    body = f"g = Gather(w, x) y = Softmax <axis = {shape.count(',') + 1}> (g)"
    return graph(f"g (int64[{shape}] x) => (float[{shape},4] y) {{ {body} }}", w=values(5, 4))


def from_pytorch(case):
    case.model.producer_name = "pytorch"
    return case


def function_call():
    case = chain("y = local.twice(x)", domains=["local"])
    case.model.functions.append(
        onnx.parser.parse_function(
            '<domain: "local", opset_import: ["": 13]> twice (a) => (b) { b = Add(a, a) }'
        )
    )
    return case


STATE = values(1, 2, 5)
GRU = recurrent("GRU", None, STATE, linear_before_reset=1)
BOTH = recurrent("GRU", None, STATE, outputs=2)
LSTM = recurrent("LSTM", None, STATE, STATE)
LIST = "s = SequenceConstruct(x, x) y = ConcatFromSequence<axis = 0>(s)"
WIDEN = "u = Unsqueeze<axes = [3]>(x) n = Neg(u) y = Concat<axis = 3>(u, n)"
UNPOOL = (
    "p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) "
    "y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i)"
)
GELU = """a = Mul(c, x) b = Mul(x, a) k = Mul(x, b) s = Add(x, k)
    d = Mul(c, s) t = Tanh(d) e = Add(c, t) """
MASK = "m = Greater(x, half) "
PAIR = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
STEP, HALF = np.float32(0.25), np.float32(0.5)
FRACTIONS = Fed(np.float32([[1.5, -2.5], [0.25, 3.75]]))
HEADS = fed(1, 2, 3, 4)

SIDES = [
    *pairs(
        "missing-operator",
        (ALL, chain(LIST, result="4,3,4"), RELU),
        (ALL, recurrent("RNN"), LSTM),
        (FOUR, chain("m = Less(x, x) n = Or(m, m) y = Cast<to = 1>(n)"), RELU),
        (OLD, node("Tile", MATRIX, [2, 1]), RELU),
        (OLD, chain(MASK + "y = Where(m, half, x)", half=HALF), RELU),
        (ALL, pool("LpPool"), pool()),
        (NEW, LOOP, BRANCH),
    ),
    *pairs("unread-attribute", (ALL, pool(strides=[2, 2], storage_order=1, outputs=2), pool())),
    *pairs(
        "unsupported-rank",
        (ALL, node("GlobalMaxPool", fed(1, 2, 3, 3, 3)), node("GlobalMaxPool", IMAGE)),
    ),
    *pairs("local-function", (ALL, function_call(), chain("y = Add(x, x)"))),
    *pairs(
        "unsupported-type",
        (FOUR, node("Max", fed(3, 4, dtype=np.int16), np.int16(2)), node("Max", WHOLE, WHOLE)),
        (NEW, pool(x=fed(1, 2, 4, 6, dtype=np.uint8)), pool()),
    ),
    *pairs(
        "input-type",
        (OLD, node("Relu", fed(3, 4, dtype=np.float16)), RELU),
        (FOUR, node("Identity", fed(3, 4, dtype=bool)), node("Identity", WHOLE)),
    ),
    *pairs(
        "unread-input",
        (FOUR, graph("g (float[2,3] u, float[2,3] x) => (float[2,3] y) { y = Relu(x) }"), RELU),
    ),
    *pairs(
        "constant-output", (FOUR, chain("y = Constant<value = float[1] {2}>()", result="1"), RELU)
    ),
    *pairs(
        "open-input-size",
        (
            FOUR,
            chain(WIDEN, "N,3,4", "N,3,4,2", 11),
            chain(WIDEN, "2,3,4", "2,3,4,2", 11),
        ),
    ),
    *pairs(
        "unfolded-constant",
        (FOUR, chain("n = Neg(c) y = Add(x, n)", c=values(4)), chain("y = Add(x, c)", c=values(4))),
        (FOUR, node("Shape", CUBE), RELU),
    ),
    *pairs(
        "empty-input",
        (
            FOUR,
            node("Gemm", MATRIX, values(2, 4), None, transB=1),
            node("Gemm", MATRIX, values(2, 4), transB=1),
        ),
        (OLD, node("Clip", MATRIX, None, None), node("Clip", MATRIX)),
    ),
    *pairs(
        "computed-operand",
        (FOUR, node("Reshape", MATRIX, given(2, 6)), node("Reshape", MATRIX, [2, 6])),
        (FOUR, node("ConstantOfShape", given(2, 6)), RELU),
        (FOUR, node("Tile", MATRIX, given(2, 1)), RELU),
        (FOUR, node("Slice", MATRIX, given(1), [2]), node("Slice", MATRIX, [1], [2])),
        (
            FOUR,
            node("Upsample", IMAGE, given(1, 1, 2, 2, dtype=np.float32), mode="nearest", opset=9),
            node("Upsample", IMAGE, [1.0, 1.0, 2.0, 2.0], mode="nearest", opset=9),
        ),
        (FOUR, resize(given(1, 1, 2, 2, dtype=np.float32)), resize(2.0)),
        (FOUR, node("Pad", MATRIX, given(0, 1, 0, 1)), node("Pad", MATRIX, [0, 1, 0, 1])),
        (FOUR, node("Unsqueeze", MATRIX, given(0)), node("Unsqueeze", MATRIX, [0])),
        (
            FOUR,
            node("BatchNormalization", CUBE, fed(3), *[values(3) ** 2] * 3),
            node("BatchNormalization", CUBE, values(3), *[values(3) ** 2] * 3),
        ),
        (FOUR, conv(w=Fed(KERNEL), op="ConvTranspose"), conv(op="ConvTranspose")),
        (FOUR, node("Conv", IMAGE, KERNEL, fed(2), kernel_shape=[3, 3]), conv()),
        (OLD, node("Pow", MATRIX, Fed(np.float32(2))), node("Pow", MATRIX, 2.0)),
        (OLD, recurrent("LSTM", None, Fed(STATE), Fed(STATE)), LSTM),
        (MIDDLE, node("Clip", MATRIX, Fed(HALF)), node("Clip", MATRIX, HALF)),
        (MIDDLE, node("Gemm", MATRIX, fed(4, 2), fed()), node("Gemm", MATRIX, fed(4, 2))),
    ),
    *pairs(
        "attribute-as-input",
        (OLD, node("Squeeze", IMAGE, [0]), node("Squeeze", IMAGE, axes=[0], opset=12)),
        (
            OLD,
            node("Split", CUBE, [1, 3], axis=2, outputs=2),
            node("Split", CUBE, [2, 2], axis=2, outputs=2),
        ),
        (OLD, node("ReduceMax", CUBE, [1], opset=18), node("ReduceMax", CUBE, axes=[1])),
        (OLD, node("ReduceSum", CUBE, [1]), node("ReduceSum", CUBE, axes=[1], opset=12)),
        (OLD, node("Clip", MATRIX, 0.0, 0.5), node("Clip", MATRIX, min=0.0, max=0.5, opset=10)),
    ),
    *pairs(
        "implicit-attribute",
        (FOUR, node("Conv", IMAGE, KERNEL), conv()),
        (FOUR, node("Resize", IMAGE, None, [1.0, 1.0, 2.0, 2.0], mode="linear"), resize(2.0)),
        (ALL, node("Resize", IMAGE, None, [1.0, 1.0, 2.0, 2.0]), resize(2.0, "nearest")),
        (
            OLD,
            node("InstanceNormalization", IMAGE, values(2), values(2)),
            node("InstanceNormalization", IMAGE, values(2), values(2), epsilon=1e-5),
        ),
        (OLD, node("Squeeze", IMAGE), node("Squeeze", IMAGE, axes=[0], opset=12)),
        (
            MIDDLE,
            chain("s = Squeeze(x) y = Softmax<axis = 0>(s)", "1,3,4", "3,4"),
            node("Squeeze", IMAGE, [0]),
        ),
        (OLD, node("Softmax", CUBE), node("Softmax", CUBE, axis=-1)),
        (NEW, from_pytorch(pool("AveragePool", pads=[1] * 4)), pool("AveragePool", pads=[1] * 4)),
        (
            FOUR,
            chain("c = Constant<value_float = 2.0>() y = Mul(x, c)"),
            chain("c = Constant<value = float {2}>() y = Mul(x, c)"),
        ),
        (
            NEW,
            chain(
                "c = Constant<value_int = 1>() g = Gather(x, c) y = Softmax<axis = 0>(g)",
                result="3,4",
            ),
            chain(
                "c = Constant<value = int64 {1}>() g = Gather(x, c) y = Softmax<axis = 0>(g)",
                result="3,4",
            ),
        ),
    ),
    *pairs(
        "negative-pads",
        (FOUR, node("Pad", MATRIX, [0, -1, 0, 1]), node("Pad", MATRIX, [0, 0, 0, 1])),
    ),
    *pairs(
        "unsupported-form",
        (FOUR, node("ReduceMax", fed(2, 0), axes=[1]), node("ReduceMax", CUBE, axes=[1])),
        (
            FOUR,
            node("Pad", MATRIX, [0, 1, 0, 1], mode="edge"),
            node("Pad", IMAGE, [0, 0, 1, 1] * 2, mode="edge"),
        ),
        (FOUR, node("Pad", MATRIX, [1, 1], 0.0, [1], opset=18), node("Pad", MATRIX, [0, 1, 0, 1])),
        (OLD, node("Unsqueeze", MATRIX, [-1]), node("Unsqueeze", MATRIX, [2])),
        (FOUR, node("Unsqueeze", MATRIX, [0, 3]), node("Unsqueeze", MATRIX, [0])),
        (FOUR, node("Reshape", fed(1, 1), np.int64([])), node("Reshape", fed(1, 1), [1])),
        (OLD, node("Reshape", fed(), [1, 1]), node("Reshape", fed(1), [1, 1])),
        (NEW, node("Shape", CUBE, start=2, end=1), node("Shape", CUBE, start=1, end=2)),
        (
            OLD,
            node("Slice", CUBE, [1, 1], [2, 3], [0, 2]),
            node("Slice", CUBE, [1, 1], [2, 3], [1, 2]),
        ),
        (FOUR, node("Slice", CUBE, [-1], [-9], [1], [-1]), node("Slice", CUBE, [0], [9], [1], [2])),
        (
            FOUR,
            node("Split", MATRIX, num_outputs=2, outputs=2, opset=18),
            node("Split", CUBE, num_outputs=2, outputs=2, opset=18),
        ),
        (
            OLD,
            node("Split", CUBE, split=[4], axis=2, opset=11),
            node("Split", CUBE, split=[1, 3], axis=2, outputs=2, opset=11),
        ),
        (FOUR, node("Flatten", MATRIX, axis=2), node("Flatten", MATRIX, axis=1)),
        (
            LATER,
            chain(GELU + "h = Mul(c, e) y = Mul(x, h)", c=HALF),
            chain(GELU + "y = Mul(x, e)", c=HALF),
        ),
        (OLD, node("Gather", CUBE, [0, 1]), node("Gather", CUBE, 1)),
        (OLD, node("Expand", fed(2, 3, 1), [2, 3, 4]), node("Expand", fed(2, 1, 4), [2, 3, 4])),
        (MIDDLE, node("Expand", fed(2, 1), [3, 2, 1]), node("Expand", fed(2, 1), [3, 2, 2])),
        (
            LATER,
            node("ScatterElements", MATRIX, [[1], [2], [0]], fed(3, 1), axis=-1),
            node("ScatterElements", MATRIX, [[1], [2], [0]], fed(3, 1), axis=1),
        ),
        (OLD, node("Pow", MATRIX, [1.0, 2.0, 3.0, 2.0]), node("Pow", MATRIX, 2.0)),
        (NEW, node("Pow", fed(3, 4, dtype=np.int64), 3), node("Pow", MATRIX, 3.0)),
        (
            NEW,
            node("Where", [True], *[fed(2, dtype=bool)] * 2),
            node("Where", [True], VECTOR, VECTOR),
        ),
        (NEW, node("Equal", *[fed(2, dtype=bool)] * 2), node("Equal", WHOLE, WHOLE)),
        (
            MIDDLE,
            recurrent("LSTM", None, Fed(STATE), STATE),
            recurrent("LSTM", None, Fed(STATE), Fed(STATE)),
        ),
        (NEW, node("IsNaN", fed()), node("IsNaN", VECTOR)),
        (
            OLD,
            node("Clip", MATRIX, min=1.0, max=0.0, opset=10),
            node("Clip", MATRIX, min=0.0, max=1.0, opset=10),
        ),
        (MIDDLE, lookup("3"), lookup("1,3")),
        (LATER, node("Clip", MATRIX, 1.0, 0.0), node("Clip", MATRIX, 0.0, 1.0)),
        (OLD, node("MatMul", CUBE, fed(4, 2)), node("MatMul", CUBE, values(4, 2))),
        (NEW, node("MatMul", CUBE, values(4)), node("MatMul", CUBE, values(4, 1))),
        (
            NEW,
            chain("t = MatMul(x, w) y = Add(t, c)", "1,2,3,4", w=values(4, 4), c=values(1, 1, 4)),
            chain("t = MatMul(x, w) y = Add(t, c)", "1,2,3,4", w=values(4, 4), c=values(4)),
        ),
        (
            OLD,
            node("Gemm", MATRIX, values(2, 4), transB=1, alpha=2.0),
            node("Gemm", MATRIX, values(2, 4), transB=1),
        ),
        (OLD, node("Gemm", MATRIX, values(4, 2)), node("Gemm", MATRIX, values(2, 4), transB=1)),
        (OLD, node("ReduceMax", VECTOR), node("ReduceMax", MATRIX)),
        (
            MIDDLE,
            node("Einsum", VECTOR, values(4), equation="i,i"),
            node("Einsum", MATRIX, equation="ij->ji"),
        ),
        (
            LATER,
            node("Einsum", CUBE, fed(2, 4, 3), equation="Bij,Bjk->Bik"),
            node("Einsum", CUBE, fed(2, 4, 3), equation="bij,bjk->bik"),
        ),
        (
            MIDDLE,
            node("LayerNormalization", CUBE, values(4), outputs=2),
            node("LayerNormalization", CUBE, values(4)),
        ),
        (
            ALL,
            node("BatchNormalization", CUBE, *[values(3) ** 2] * 4, training_mode=1, outputs=3),
            node("BatchNormalization", CUBE, *[values(3) ** 2] * 4),
        ),
        (
            NEW,
            node("Attention", *[HEADS] * 3, None, HEADS, HEADS, outputs=3, opset=23),
            node("Attention", *[HEADS] * 3, opset=23),
        ),
        (
            NEW,
            node("QuantizeLinear", MATRIX, STEP, np.int16(0), opset=21),
            node("QuantizeLinear", MATRIX, STEP, np.int8(0)),
        ),
        (
            FOUR,
            pool(x=CUBE, kernel=[2], auto_pad="SAME_UPPER"),
            pool(x=CUBE, kernel=[3], pads=[1, 1]),
        ),
        (
            FOUR,
            pool(x=CUBE, kernel=[2], pads=[0, 1]),
            pool("AveragePool", x=CUBE, kernel=[3], pads=[1, 1]),
        ),
        (
            FOUR,
            conv(op="ConvTranspose", dilations=[2, 2]),
            conv(op="ConvTranspose", dilations=[1, 1]),
        ),
        (FOUR, conv(op="ConvTranspose", pads=[0, 0, 1, 1]), conv(op="ConvTranspose", pads=[1] * 4)),
        (OLD, conv(CUBE, values(2, 3, 2), pads=[1, 0]), conv(CUBE, values(2, 3, 2), pads=[1, 1])),
        (
            ALL,
            node(
                "MaxUnpool",
                fed(1, 1, 1, 1),
                Fed([[[[3]]]]),
                [1, 1, 3, 3],
                kernel_shape=[2, 2],
                strides=[2, 2],
            ),
            node("MaxUnpool", fed(1, 1, 1, 1), Fed([[[[3]]]]), kernel_shape=[2, 2], strides=[2, 2]),
        ),
        (
            NEW,
            node("DFT", fed(1, 4, 6, 1), None, 2, opset=20),
            node("DFT", fed(1, 4, 6, 1), axis=2),
        ),
        (NEW, recurrent("LSTM", None, STATE), LSTM),
    ),
    *pairs(
        "miscomputed",
        (OLD, node("Mul", CUBE, values(4)), node("Mul", CUBE, values(3, 1))),
        (OLD, node("Sub", CUBE, fed(2, 3, 1)), node("Sub", fed(1, 3, 4), fed(1, 3, 1))),
        (OLD, node("Max", CUBE, 0.5), node("Max", CUBE, fed(2, 3, 4, seed=1))),
        (MIDDLE, node("Mul", VECTOR, values(4)), node("Mul", fed(1, 4), values(4))),
        (MIDDLE, node("Min", fed(2, 4, 5), values(2, 1, 5)), node("Min", fed(2, 4, 5), 0.5)),
        (
            FOUR,
            node("Concat", VECTOR, values(2), axis=0),
            node("Concat", MATRIX, values(3, 2), axis=1),
        ),
        (
            FOUR,
            node("Concat", MATRIX, values(2, 4), axis=0),
            node("Concat", MATRIX, fed(2, 4), axis=0),
        ),
        (MIDDLE, node("Tile", MATRIX, [1, 2]), node("Tile", MATRIX, [2, 2])),
        (FOUR, node("ArgMax", VECTOR, axis=-1), node("ArgMax", VECTOR, axis=0)),
        (OLD, node("Add", WHOLE, np.int32(2)), node("Add", WHOLE, WHOLE)),
        (FOUR, node("Pad", WHOLE, [0, 1, 0, 1], np.int32(2)), node("Pad", WHOLE, [0, 1, 0, 1])),
        (
            MIDDLE,
            node("Add", fed(3, 4, dtype=np.uint8), np.uint8(2)),
            node("Add", WHOLE, np.int32(2)),
        ),
        (
            FOUR,
            node("Div", WHOLE, fed(3, 4, dtype=np.int32, seed=1)),
            node("Div", MATRIX, fed(3, 4, seed=1)),
        ),
        (
            ALL,
            node("ReduceMean", fed(8, 4, dtype=np.int32), axes=[1]),
            node("ReduceMax", WHOLE, axes=[1]),
        ),
        (FOUR, node("Cast", FRACTIONS, to=6), node("Cast", WHOLE, to=1)),
        (ALL, node("PRelu", CUBE, values(4)), node("PRelu", CUBE, values(3, 1))),
        (
            OLD,
            chain("t = MatMul(x, x) y = Relu(t)", "3,3"),
            chain("t = MatMul(x, x) y = Add(t, x)", "3,3"),
        ),
        (
            OLD,
            chain("t = Pow(x, c) y = Mul(t, c)", c=np.float32(2)),
            chain("t = Mul(x, c) y = Pow(t, c)", c=np.float32(2)),
        ),
        (OLD, normed("t = Add(x, x)"), normed("t = Tanh(x)")),
        (ALL, node("Dropout", MATRIX, 0.5, Fed(np.True_)), node("Dropout", MATRIX, 0.5)),
        (NEW, node("Dropout", MATRIX, 0.5, outputs=2), node("Dropout", MATRIX, 0.5)),
        (NEW, node("GatherND", CUBE, [[-1]]), node("GatherND", CUBE, [[1]])),
        (NEW, pool(x=fed(2, 2, 4, 6), outputs=2), pool(outputs=2)),
        (
            LATER,
            node("MatMul", fed(2, 5, 1, 3), values(1, 5, 3, 2)),
            node("MatMul", fed(2, 5, 1, 3), values(2, 5, 3, 2)),
        ),
        (NEW, node("Trilu", fed(5, 3)), node("Trilu", MATRIX)),
        (
            LATER,
            node("ReduceSum", fed(3, 3, 4, 5), [0, 2, 3]),
            node("ReduceSum", fed(2, 3, 4, 5), [2, 3]),
        ),
        (
            LATER,
            node("ReduceLogSumExp", MATRIX, axes=[0, 1]),
            node("ReduceLogSumExp", VECTOR, axes=[0]),
        ),
        (MIDDLE, node("ReduceL1", fed(4, 1), axes=[1]), node("ReduceL1", MATRIX, axes=[1])),
        (
            OLD,
            node("InstanceNormalization", fed(2, 2, 3, 3), values(2), values(2), epsilon=1e-5),
            node("InstanceNormalization", IMAGE, values(2), values(2), epsilon=1e-5),
        ),
        (ALL, node("Softmax", CUBE, axis=1, opset=11), node("Softmax", CUBE, axis=2, opset=11)),
        (OLD, node("CumSum", MATRIX, 0), node("CumSum", MATRIX, 1)),
        (
            MIDDLE,
            node("QuantizeLinear", MATRIX, STEP, np.uint8(9)),
            chain(PAIR, s=STEP, z=np.uint8(9)),
        ),
        (
            NEW,
            node("QuantizeLinear", fed(3, 4, 1, 1), STEP, axis=2, opset=19),
            node("QuantizeLinear", fed(3, 4, 1, 1), STEP, axis=1, opset=19),
        ),
        (ALL, pool(auto_pad="SAME_LOWER"), pool(auto_pad="SAME_UPPER")),
        (FOUR, pool(dilations=[2, 2]), pool(dilations=[1, 1])),
        (
            ALL,
            pool(kernel=[1, 1], strides=[2, 2], ceil_mode=1),
            pool(kernel=[3, 3], strides=[2, 2], ceil_mode=1),
        ),
        (
            FOUR,
            pool("AveragePool", pads=[1] * 4, count_include_pad=1),
            pool("AveragePool", pads=[1] * 4),
        ),
        (
            FOUR,
            from_pytorch(pool("AveragePool", pads=[1] * 4)),
            from_pytorch(pool("AveragePool", pads=[1] * 4, count_include_pad=1)),
        ),
        (
            NEW,
            pool("AveragePool", kernel=[3, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1),
            pool("AveragePool", kernel=[3, 3], strides=[2, 2], ceil_mode=1),
        ),
        (FOUR, pool(outputs=2), pool(x=fed(1, 1, 4, 6), outputs=2)),
        (NEW, chain(UNPOOL, "1,2,4,6"), chain(UNPOOL, "1,1,4,6")),
        (
            FOUR,
            node(
                "MaxUnpool",
                fed(1, 2, 1, 1),
                Fed([[[[3]], [[5]]]]),
                kernel_shape=[2, 2],
                strides=[2, 2],
            ),
            chain(UNPOOL, "1,2,4,6"),
        ),
        (ALL, resize(2.5, x=fed(1, 2, 3, 5)), resize(2.5)),
        (OLD, resize(1.5, "nearest", nearest_mode="round_prefer_ceil"), resize(2.0, "nearest")),
        (ALL, resize(0.5, antialias=1, opset=18), resize(0.5)),
        (
            NEW,
            node("GridSample", IMAGE, fed(1, 3, 3, 2), mode="cubic", opset=20),
            node("GridSample", IMAGE, fed(1, 3, 3, 2)),
        ),
        (FOUR, recurrent("GRU", None, STATE), GRU),
        (NEW, GRU, BOTH),
        (
            ALL,
            recurrent("LSTM", None, STATE, STATE, direction="reverse", outputs=2),
            recurrent("LSTM", None, STATE, STATE, outputs=3),
        ),
        (
            ALL,
            recurrent("LSTM", np.int32([2, 4]), STATE, STATE),
            recurrent("LSTM", np.int32([4, 4]), STATE, STATE),
        ),
    ),
]
