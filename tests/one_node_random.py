"""Draws valid models of one node: its opset, types, ranks, attributes and which operands are fed.

A family gives the first operands by position, and the rest by name. The schema decides whether a
name is an input or an attribute at the opset, and a name that is neither is dropped.
"""

import contextlib
import random

import numpy as np
import onnx
from one_node import Fed, node, values
from onnx import defs

OPSETS = (9, 11, 12, 13, 13, 14, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23)
TYPES = ["float32"] * 14 + ["int64", "int32"] * 2 + ["float16", "float64", "uint8", "int8", "bool"]
FAMILIES = {}


def family(operators):
    def register(function):
        FAMILIES[function] = operators.split()
        return function

    return register


class Draw(random.Random):
    def start(self, op):
        self.op, self.opset, self.dtype = op, self.choice(OPSETS), self.choice(TYPES)

    def pick(self, *choices):
        return self.choice(choices)

    def maybe(self, *choices):
        """None half of the time, which leaves an attribute or an operand out."""
        return self.choice(choices) if self.random() < 0.5 else None

    def shape(self, least=1, most=5):
        rank = self.choice([r for r in (0, 1, 2, 2, 3, 3, 4, 4, 4, 5) if least <= r <= most])
        return [self.pick(1, 2, 3, 4, 5) for _ in range(rank)]

    def image(self):
        sides = [self.randint(4, 7) for _ in range(self.pick(1, 2, 2, 2, 3))]
        return [self.pick(1, 2), self.pick(2, 4), *sides]

    def array(self, shape, dtype=None):
        return values(*shape, dtype=dtype or self.dtype, seed=self.randrange(1000))

    def data(self, shape, dtype=None):
        return Fed(self.array(shape, dtype))

    def either(self, array, fed=0.2):
        return Fed(array) if self.random() < fed else array

    def weights(self, shape, fed=0.2):
        return self.either(self.array(shape), fed)

    def axis(self, shape):
        return self.randrange(-len(shape) if self.opset >= 11 else 0, len(shape))

    def axes(self, shape):
        chosen = sorted(self.sample(range(len(shape)), self.randint(1, min(len(shape), 3))))
        return [a - len(shape) * (self.opset >= 11 and self.random() < 0.3) for a in chosen]

    def indices(self, shape, length):
        low = self.pick(0, 0, -length if self.opset >= 11 else 0)
        picked = [self.randrange(low, length) for _ in range(int(np.prod(shape)))]
        return np.reshape(picked, shape).astype(np.int64)

    def broadcast_to(self, shape):
        kept = shape[self.pick(0, self.randint(0, len(shape))) :]
        return [self.pick(dim, dim, 1) for dim in kept]

    def window(self, shape):
        def each(*choices):
            return [self.choice(choices) for _ in shape[2:]]

        padding = self.pick(
            {},
            {"pads": each(0, 1) * 2},
            {"pads": each(0, 1) + each(0, 1)},
            {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")},
        )
        dilations = None if "auto_pad" in padding else self.maybe(each(1), each(1, 2))
        steps = {"strides": self.maybe(each(1, 2)), "dilations": dilations}
        return {"kernel_shape": each(2, 3), **steps, **padding}


@family("""Abs Neg Relu Sigmoid Tanh Exp Erf Floor Ceil Round Sign Sin Cos Atan Softplus Softsign
           HardSwish Mish Identity Not IsNaN IsInf BitwiseNot Reciprocal Shape Size NonZero""")
def unary(d):
    return [d.data(d.shape(0))], {}


@family("LeakyRelu Elu Selu Celu HardSigmoid ThresholdedRelu Gelu Shrink")
def activation(d):
    return [d.data(d.shape())], {"alpha": d.maybe(0.3), "approximate": d.maybe("tanh")}


@family("Add Sub Mul Div")
def arithmetic(d):
    shape = d.shape()
    operands = [d.data(shape), d.weights(d.broadcast_to(shape), 0.5)]
    return operands[:: d.pick(1, 1, -1)], {}


@family("Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd Min Max Sum Mean Mod")
def binary(d):
    return arithmetic(d)[0], {"fmod": int("float" in d.dtype)}


@family("Pow PRelu Clip Where Cast")
def other_elementwise(d):
    shape = d.shape()
    x, other = d.data(shape), d.weights(d.broadcast_to(shape))
    if d.op == "Pow":
        return [x, d.either(np.array(d.pick(2, 3), d.pick(d.dtype, d.dtype, "int64")))], {}
    if d.op == "Clip":
        low, high = (d.maybe(np.array(bound, d.dtype)) for bound in (0, 2))
        return [x], {"min": low, "max": high}
    if d.op == "Where":
        return [d.either(d.array(d.broadcast_to(shape), "bool"), 0.7), x, other], {}
    return [x, other][: 1 + (d.op == "PRelu")], {"to": d.pick(1, 6, 7, 9, 10, 11)}


@family("""ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare
           ReduceLogSumExp ArgMax ArgMin""")
def reduction(d):
    shape = d.shape()
    named = {"axes": d.pick(None, d.axes(shape), d.axes(shape)), "axis": d.maybe(d.axis(shape))}
    return [d.data(shape)], named | {"keepdims": d.maybe(0, 1), "select_last_index": d.maybe(0, 1)}


@family("Softmax LogSoftmax Hardmax Flatten LpNormalization")
def along_axis(d):
    shape = d.shape()
    return [d.data(shape)], {"axis": d.maybe(d.axis(shape)), "p": d.maybe(1, 2)}


@family("CumSum TopK Trilu")
def ordered(d):
    shape = d.shape(2)
    axis = d.axis(shape)
    if d.op == "TopK":
        named = {"k": [d.randint(1, shape[axis])], "largest": d.maybe(0, 1), "outputs": 2}
        distinct = np.reshape(d.sample(range(np.prod(shape)), int(np.prod(shape))), shape)
        return [Fed(distinct.astype(d.dtype))], named | {"axis": axis}
    flags = {name: d.maybe(0, 1) for name in ("exclusive", "reverse", "upper")}
    return [d.data(shape)], flags | {"axis": axis, "k": d.maybe(-1, 0, 1)}


@family("Conv ConvTranspose")
def convolution(d):
    shape, group = d.image(), d.pick(1, 1, 2)
    named, channels = d.window(shape), shape[1]
    lead = [4, channels // group] if d.op == "Conv" else [channels, 4 // group]
    operands = [d.data(shape), d.weights(lead + named["kernel_shape"], 0.1)]
    if d.random() < 0.2:
        del named["kernel_shape"]
    return operands, named | {"group": group, "B": d.maybe(d.array([4]))}


@family("MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool")
def pool(d):
    shape = d.image()
    named = d.window(shape)
    flags = {"count_include_pad": d.maybe(0, 1), "p": d.maybe(1, 2, 3)}
    ceil_mode = None if "auto_pad" in named else d.maybe(0, 1)
    outputs = d.pick(1, 1, 1, 2) if d.op == "MaxPool" else 1
    return [d.data(shape)], named | flags | {"ceil_mode": ceil_mode, "outputs": outputs}


@family("Gemm MatMul Einsum")
def product(d):
    m, k, n = (d.randint(1, 4) for _ in range(3))
    if d.op == "Gemm":
        a, b = d.pick(0, 0, 1), d.pick(0, 1)
        named = {"transA": a, "transB": b, "alpha": d.maybe(1.0, 0.5), "beta": d.maybe(1.0, 2.0)}
        operands = [d.data([k, m] if a else [m, k]), d.weights([n, k] if b else [k, n])]
        return operands, named | {"C": d.maybe(d.weights(d.broadcast_to([m, n])))}
    if d.op == "Einsum":
        equation = d.pick("bij,bjk->bik", "bij,bjk->bki", "...ij,...jk->...ik", "Bij,Bjk->Bik")
        return [d.data([2, m, k]), d.weights([2, k, n], 0.5)], {"equation": equation}
    batch = d.shape(0, 2)
    right = d.pick([k], [k, n], [k, n], [*d.broadcast_to(batch), k, n])
    return [d.data([*batch, m, k]), d.weights(right, 0.5)], {}


@family("BatchNormalization InstanceNormalization LayerNormalization RMSNormalization LRN")
def normalization(d):
    shape = d.image()
    if d.op == "LRN":
        return [d.data(shape)], {"size": d.pick(3, 5), "bias": d.maybe(2.0)}
    axis = d.pick(-1, -1, d.axis(shape))
    each = shape[1:2] if d.op[0] in "BI" else shape[axis:]
    count = {"BatchNormalization": 4, "RMSNormalization": 1}.get(d.op, 2)
    trained = [d.either(abs(d.array(each)), 0.1) for _ in range(count)]
    return [d.data(shape), *trained], {"axis": axis, "epsilon": d.maybe(0.01)}


@family("Reshape Transpose Squeeze Unsqueeze Expand Tile")
def layout(d):
    shape = d.shape()
    if d.op == "Squeeze":
        axes = d.axes(shape)
        shape = [1 if i in axes or i - len(shape) in axes else n for i, n in enumerate(shape)]
        return [d.data(shape)], {"axes": d.pick(axes, axes, None)}
    if d.op == "Expand":
        return [d.data(d.broadcast_to(shape))], {"shape": shape}
    return [d.data(shape)], {
        "shape": d.pick([-1], [0, -1], [-1, shape[-1]], [1, *shape], shape[::-1]),
        "perm": d.maybe(d.sample(range(len(shape)), len(shape))),
        "axes": d.axes([*shape, 1])[:1],
        "repeats": [d.pick(1, 2) for _ in shape],
    }


@family("Concat Split Slice Pad")
def parts(d):
    shape = d.shape()
    axis = d.axis(shape)
    shape[axis] = 4
    if d.op == "Concat":
        return [d.data(shape), d.weights(shape, 0.6)], {"axis": axis}
    if d.op == "Split":
        how = d.pick({"split": [1, 3]}, {"num_outputs": 2})
        return [d.data(shape)], how | {"axis": axis, "outputs": 2}
    if d.op == "Slice":
        start, end, step = d.pick((1, 3, 1), (-3, 2**63 - 1, 1), (0, 4, 2), (3, 0, -1), (0, -1, 1))
        return [d.data(shape)], {"starts": [start], "ends": [end], "axes": [axis], "steps": [step]}
    mode = d.maybe("constant", "reflect", "edge", "wrap" if d.opset >= 19 else "edge")
    pads = [d.pick(0, 1) if dim > 1 else 0 for dim in shape * 2]
    value = d.maybe(np.array(1, d.dtype))
    return [d.data(shape)], {"pads": pads, "mode": mode, "constant_value": value}


@family("Gather GatherElements GatherND ScatterElements ScatterND")
def indexing(d):
    shape = d.shape(1, 4)
    axis = d.axis(shape)
    line = [*shape]
    line[axis] = 1
    if d.op == "Gather":
        indices, updates = d.indices(d.shape(0, 2), shape[axis]), None
    elif "Elements" in d.op:
        indices, updates = d.indices(line, shape[axis]), line
    else:
        indices, updates = d.indices([1, 1], shape[0]), [1, *shape[1:]]
    operands = [d.data(shape), d.either(indices, 0.4)]
    if "Scatter" in d.op:
        operands.append(d.weights(updates, 0.7))
    return operands, {"axis": axis, "reduction": d.maybe("none", "add", "mul")}


@family("Resize")
def resize(d):
    shape = d.image()
    scales = [1.0, 1.0, *(d.pick(2.0, 2.0, 0.5, 1.5) for _ in shape[2:])]
    sizes = [int(dim * scale) for dim, scale in zip(shape, scales, strict=True)]
    by_sizes = d.random() < 0.5
    empty = np.zeros(0, np.float32) if d.opset < 13 else None
    mode = d.maybe("nearest", "linear", "linear", "cubic")
    return [d.data(shape), empty], {
        "scales": empty if by_sizes else scales,
        "sizes": sizes if by_sizes else None,
        "mode": mode,
        "coordinate_transformation_mode": d.maybe(
            "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
        ),
        "nearest_mode": d.maybe("floor", "floor", "ceil", "round_prefer_ceil"),
        "antialias": d.maybe(0, 1) if mode in ("linear", "cubic") else None,
    }


@family("DepthToSpace SpaceToDepth GridSample")
def spatial(d):
    x = d.data([d.pick(1, 2), 8, 4, 6])
    if d.op != "GridSample":
        return [x], {"blocksize": 2, "mode": d.maybe("DCR", "CRD")}
    named = {"mode": d.maybe("nearest"), "padding_mode": d.maybe("border", "reflection")}
    return [x, d.weights([len(x.array), 3, 3, 2], 0.7)], named | {"align_corners": d.maybe(0, 1)}


@family("RNN GRU LSTM")
def recurrent(d):
    direction = d.maybe("forward", "reverse", "bidirectional")
    ways, rows = 1 + (direction == "bidirectional"), 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[d.op]
    operands = [d.data([4, 2, 5]), d.array([ways, rows, 5]), d.array([ways, rows, 3])]
    return operands, {
        "B": d.maybe(d.array([ways, 2 * rows])),
        "initial_h": d.maybe(d.array([ways, 2, 3])),
        "hidden_size": 3,
        "direction": direction,
        "linear_before_reset": d.maybe(0, 1),
        "outputs": d.pick(1, 2),
    }


@family("QuantizeLinear DequantizeLinear")
def quantization(d):
    shape, stored = d.shape(2, 4), d.pick("int8", "uint8")
    axis = d.axis(shape)
    each = d.pick([], [shape[axis]]) if d.opset >= 13 else []
    x = d.data(shape, stored if d.op == "DequantizeLinear" else "float32")
    zero = d.maybe(np.zeros(each, stored), np.full(each, 3, stored))
    return [x, np.full(each, 0.25, np.float32), zero], {"axis": axis}


def assemble(d, operands, named):
    schema = defs.get_schema(d.op, d.opset)
    named = {name.lower(): value for name, value in named.items() if value is not None}
    for formal in schema.inputs[len(operands) :]:
        value = named.get(formal.name.lower())
        is_settled = value is None or isinstance(value, Fed) or not np.size(value)
        operands.append(value if is_settled else d.either(value, 0.15))
    while operands[-1] is None:
        operands.pop()
    given = {name: named[name.lower()] for name in schema.attributes if name.lower() in named}
    attributes = {k: v.item() if isinstance(v, np.ndarray) else v for k, v in given.items()}
    return node(d.op, *operands, opset=d.opset, outputs=named.get("outputs", 1), **attributes)


def is_sound(case):
    """The answers are finite, and have the shapes that onnx infers."""
    onnx.checker.check_model(case.model, full_check=True)
    for value, answer in zip(case.model.graph.output, case.answers, strict=True):
        pairs = zip(value.type.tensor_type.shape.dim, answer.shape, strict=True)
        if any(dim.HasField("dim_value") and dim.dim_value != size for dim, size in pairs):
            return False
    return all(answer.size and np.isfinite(answer).all() for answer in case.answers)


def draw(seed, only=None):
    """The case of a seed, of one of the operators in `only` if that is given."""
    d = Draw(seed)
    choices = [(f, op) for f, ops in FAMILIES.items() for op in ops if not only or op in only]
    # A large family has simple members, so each of them is drawn less often.
    make, op = d.choices(choices, [len(FAMILIES[f]) ** -0.7 for f, _ in choices])[0]
    for _ in range(1000):
        d.start(op)
        # Many draws are not valid ONNX, such as a type that the operator does not take.
        with contextlib.suppress(Exception):
            case = assemble(d, *make(d))
            if is_sound(case):
                return case
    raise AssertionError(f"no valid {op} was drawn")
