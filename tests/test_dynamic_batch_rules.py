"""Each batching rule, with the batch in every position of its operands.

A model gets its operands by moving the batch into an axis, between an outer and an inner factor.
From a batch of 1 every position must be promoted. From a larger one, ONNX Runtime says whether the
operator keeps samples apart there: if so it must be promoted, and if not it must be refused.
"""

import math
import random
import zlib
from dataclasses import dataclass, field

import numpy as np
import onnx
import pytest
from batching import promote, refusal
from onnx import TensorProto, helper, numpy_helper
from support import normal, run

BATCH = 2  # as are many other dims here
FLOAT, INT64, INT32 = TensorProto.FLOAT, TensorProto.INT64, TensorProto.INT32
UINT8, BOOL = TensorProto.UINT8, TensorProto.BOOL
MS = "com.microsoft"


@dataclass
class X:
    """An operand that holds samples. Integers lie from `low` up to, but not at, `high`."""

    shape: tuple
    type: int = FLOAT
    high: int = 2
    low: int = 0


def x(*shape, **details):
    return X(shape, **details)


def ids(*shape, high, low=0, type=INT64):
    return X(shape, type, high, low)


def i64(*numbers):
    return np.array(numbers, np.int64)


def f32(number):
    return np.array(number, np.float32)


@dataclass
class Case:
    op: str
    operands: list
    attrs: dict = field(default_factory=dict)
    opset: int = 17
    outputs: int = 1
    domain: str = ""
    # From a batch above 1, the axes of the first operand where a refusal is accepted although
    # samples stay apart.
    unproven: tuple = ()


def case(op, *operands, opset=17, outputs=1, domain="", unproven=(), **attrs):
    return Case(op, list(operands), attrs, opset, outputs, domain, unproven)


BYTE, SCALE = np.array(3, np.uint8), f32(0.25)
BYTES = (np.abs(normal(4, 3)) * 9).astype(np.uint8)
# fmt: off
CASES = [
    case("Relu", x(2, 4)),
    case("Add", x(4, 2), x(4, 2), opset=7),
    case("Sub", x(4, 1, 2), x(3, 1)),
    case("Mul", x(), x(2, 3)),
    case("Div", x(4, 2), normal(2)),
    case("Sum", x(1, 2), normal(1, 2), opset=7),
    case("Max", x(4, 2), x(2), f32(0)),
    case("Where", x(4, 1, type=BOOL), x(4, 2), f32(1)),
    case("PRelu", normal(1, 3), x(1, 3)),
    case("Clip", x(4, 2), f32(-0.5), f32(0.5)),
    case("Clip", x(4, 2), x(), x()),
    case("Clip", normal(3), None, x(), opset=11),
    case("CastLike", x(2, 4), x(3)),
    case("Dropout", x(2, 4), f32(0.5)),
    case("Reshape", x(4, 6), i64(2, 3, 4)),
    case("Reshape", x(2, 1, 6), i64(0, -1, 2), opset=9),
    case("Reshape", x(2, 3), i64(3, 2)),
    case("Flatten", x(2, 4, 3), axis=2),
    case("Flatten", x(2, 3), axis=0, opset=9),
    case("Squeeze", x(1, 4, 1, 2)),
    case("Squeeze", x(1, 4, 1), axes=[0], opset=11),
    case("Unsqueeze", x(4, 2), i64(0, -1)),
    case("Transpose", x(2, 4, 3), perm=[2, 0, 1]),
    case("Transpose", x(2, 4)),
    case("Concat", x(4, 2), x(4, 2), axis=0),
    case("Concat", x(2, 4), np.ones((2, 1), np.float32), axis=-1),
    case("Concat", normal(1), x(1), axis=0, opset=7),
    case("Split", x(8, 2), i64(4, 4), outputs=2),
    case("Split", x(2, 12), axis=1, split=[4, 8], outputs=2, opset=11),
    case("Split", x(4, 2), num_outputs=2, outputs=2, opset=18),
    case("Slice", x(4, 4), i64(0, 1), i64(4, 3)),
    case("Slice", x(8, 2), starts=[-4], ends=[99], axes=[0], opset=9),
    case("Slice", x(4, 2), i64(-1), i64(-9), i64(0), i64(-1), unproven=(0,)),
    case("Slice", x(4, 2), *(np.array([n], np.int32) for n in (0, 4))),
    case("Pad", x(2, 4), i64(0, 1, 0, 0), mode="edge"),
    case("Pad", x(2, 4), pads=[1, 1, 0, 0], opset=9),
    case("Pad", x(2, 4), i64(1, 0), None, i64(-1), opset=18),
    case("CenterCropPad", x(2, 5), i64(2, 3), opset=18),
    case("Tile", x(4, 2), i64(2, 1)),
    case("Tile", x(3), i64(2), opset=7),
    case("Expand", x(4, 1), i64(3, 4, 2)),
    case("Expand", x(1), i64(3), opset=8),
    case("Resize", x(4, 2, 3, 3), None, None, i64(4, 2, 5, 4), mode="linear"),
    case("Resize", x(2, 2, 3, 3), None, f32([1, 1, 2, 0.7])),
    case("Resize", x(2, 2, 3, 3), None, None, i64(5, 5), axes=[2, 3], opset=18),
    case("Upsample", x(2, 2, 3, 3), scales=[1.0, 1.0, 2.0, 2.0], opset=7, unproven=(2, 3)),
    case("ReduceSum", x(2, 4, 2), i64(1), keepdims=0),
    case("ReduceMean", x(4, 2), axes=[0, -1]),
    case("ReduceMax", x(2, 2), keepdims=0, opset=18),
    case("ReduceSum", x(2, 2), noop_with_empty_axes=1),
    case("ReduceL2", x()),
    case("ArgMax", x(4, 2), keepdims=0),
    case("ArgMin", x(4), axis=-1),
    case("MeanVarianceNormalization", x(2, 2, 3, 3), axes=[0, 2, 3], opset=13),
    case("Softmax", x(2, 4, 2), axis=1),
    case("Softmax", x(2, 4, 2), opset=11),
    case("LogSoftmax", x(2, 4), axis=0, opset=9),
    case("TopK", x(4, 6), i64(2), outputs=2),
    case("TopK", x(6), k=2, axis=0, outputs=2, opset=9),
    case("CumSum", x(4, 2), np.array(0, np.int32)),
    case("LpNormalization", x(4, 2), axis=0),
    case("LayerNormalization", x(4, 2, 4), normal(4), normal(4), outputs=3),
    case("LayerNormalization", x(2, 3), normal(2, 3), axis=0),
    case("RMSNormalization", x(2, 4), normal(4), opset=23),
    case("QuantizeLinear", x(4, 2), SCALE, BYTE, opset=10),
    case("DequantizeLinear", ids(2, high=9, type=UINT8), f32([1, 2]), axis=0),
    case("Gather", x(4, 4, 2), i64(3, 0, 0), axis=1),
    case("Gather", x(1, 4), np.array(0)),
    case("Gather", x(8, 2), i64(4, 5, 6, 7), unproven=(0,)),
    case("Gather", normal(3, 5), ids(2, 4, high=5), axis=1),
    case("Gather", x(3, 5, 3), ids(2, 3, low=-5, high=5), axis=1),
    case("Gather", x(3, 5, 3), ids(3, low=-5, high=5, type=INT32), axis=1, opset=11),
    case("Gather", x(5), ids(high=5), opset=11),
    case("Gather", x(5, 16), ids(2, 3, low=-5, high=5, type=INT32), opset=11),
    case("GatherElements", x(4, 3), ids(4, 5, high=3), axis=1),
    case("GatherElements", x(4, 3), np.array([[2, 0]]), axis=1),
    case("GatherND", x(3, 3, 4), np.array([[2, -1], [0, 1], [1, 1]])),
    case("GatherND", x(3, 3), np.array([2, 1]), opset=11),
    case("GatherND", x(4, 3), ids(4, 1, high=3), batch_dims=1),
    case("GatherND", x(3, 5, 3), ids(3, 2, low=-3, high=3), opset=11),
    case("GatherND", normal(3, 3), ids(4, 1, high=3)),
    case("ScatterElements", x(4, 3), ids(4, 1, high=3), x(4, 1), axis=1),
    case("ScatterND", x(3, 4), np.array([[2]]), x(1, 4)),
    case("ScatterND", x(3, 5, 3), ids(3, 2, low=-3, high=3), x(3, 3), reduction="add"),
    case("ScatterND", normal(5), ids(1, 1, high=5), f32([7]), opset=11),
    case("OneHot", ids(4, 2, high=3), np.array(3), f32([0, 1]), axis=1),
    case("OneHot", ids(3, high=3), np.array(3), f32([0, 1])),
    case("Trilu", x(4, 3, 3)),
    case("Trilu", x(3, 3), np.array(1)),
    case("Det", x(4, 3, 3)),
    case("ReverseSequence", x(3, 4, 2), i64(2, 2, 2, 2)),
    case("MatMul", x(4, 2, 2), normal(2, 3)),
    case("MatMul", x(4, 2, 2), x(4, 2, 2)),
    case("MatMul", normal(2, 3, 4), x(4, 2)),
    case("MatMul", x(3), x(3)),
    case("MatMul", x(3), x(2, 3, 5)),
    case("MatMul", normal(2, 3), x(3)),
    case("MatMulInteger", ids(2, 4, high=9, type=UINT8), BYTES, BYTE, BYTE),
    case("QLinearMatMul", ids(4, high=9, type=UINT8), SCALE, BYTE, BYTES, SCALE, BYTE, SCALE, BYTE),
    case("Gemm", x(4, 2), normal(3, 2), normal(3), transB=1, opset=7),
    case("Gemm", x(3, 4), x(3, 5), x(5), transA=1, alpha=0.5, beta=2.0),
    case("Gemm", normal(1, 3), normal(3, 5), x(1, 5)),
    case("Einsum", x(4, 2, 3), x(4, 3, 5), equation="bij,bjk->kbi"),
    case("Einsum", x(3, 3), x(3), equation="ij,j"),
    case("Einsum", x(2, 3), x(2, 3), equation="...i,...i->..."),
    case("DFT", x(2, 4, 1), axis=0),
    case("DFT", x(2, 4, 1), opset=20),
    case("Conv", x(4, 2, 3, 3), normal(3, 2, 2, 2), opset=7),
    case("ConvTranspose", x(2, 2, 3), normal(2, 3, 2)),
    case("MaxPool", x(4, 2, 3, 3), kernel_shape=[2, 2], unproven=(1,)),
    case("GlobalAveragePool", x(2, 3, 4)),
    case("BatchNormalization", x(4, 3, 3), normal(3), normal(3), normal(3), f32([1, 2, 3])),
    case("InstanceNormalization", x(4, 3, 5), normal(3), normal(3)),
    case("DepthToSpace", x(2, 4, 3, 3), blocksize=2, unproven=(1,)),
    case("GridSample", x(2, 3, 3, 3), x(2, 3, 3, 2)),
    case("AffineGrid", x(4, 2, 3), i64(4, 1, 3, 3), opset=20, unproven=(1,)),
    case("LSTM", x(3, 4, 2), normal(1, 12, 2), normal(1, 12, 3), None, None, x(1, 4, 3),
         np.ones((1, 4, 3), np.float32), hidden_size=3, outputs=3),
    case("GRU", x(3, 1, 2), normal(1, 9, 2), normal(1, 9, 3), None, np.array([2], np.int32),
         hidden_size=3, outputs=2, opset=7),
    case("Attention", x(2, 3, 3, 4), x(2, 3, 5, 4), x(2, 3, 5, 4), normal(1, 1, 3, 5), opset=23),
    case("RotaryEmbedding", x(2, 3, 3, 4), normal(5, 2), normal(5, 2, seed=1), ids(2, 3, high=5),
         opset=23),
    case("NegativeLogLikelihoodLoss", x(4, 3), ids(4, high=3), reduction="none"),
    case("TfIdfVectorizer", ids(5, high=2), max_gram_length=1, min_gram_length=1, max_skip_count=0,
         mode="TF", ngram_counts=[0], ngram_indexes=[0, 1], pool_int64s=[0, 1]),
    case("BiasGelu", x(2, 4), normal(4), domain=MS),
    case("FusedMatMul", x(4, 3, 2), x(4, 3, 5), transA=1, domain=MS),
    case("FusedConv", x(2, 3, 3, 3), normal(3, 3, 1, 1), normal(3), x(2, 3, 3, 3),
         activation="Relu", domain=MS, unproven=(2, 3)),
    case("Inverse", x(3, 3), domain=MS),
    case("SkipLayerNormalization", x(2, 3, 4), x(2, 3, 4), normal(4), domain=MS),
    case("DequantizeLinear", ids(2, 3, high=9, type=UINT8), f32([1, 2, 3]), BYTES[0], domain=MS),
    case("QLinearAdd", ids(2, 4, high=9, type=UINT8), SCALE, BYTE, ids(4, high=9, type=UINT8),
         SCALE, BYTE, SCALE, BYTE, domain=MS),
    case("QLinearConcat", SCALE, BYTE, ids(2, 3, high=9, type=UINT8), SCALE, BYTE,
         ids(2, 3, high=9, type=UINT8), SCALE, BYTE, axis=1, domain=MS),
    case("QGemm", ids(2, 4, high=9, type=UINT8), SCALE, BYTE, BYTES, SCALE, BYTE, domain=MS),
    case("MatMulIntegerToFloat", ids(2, 4, high=9, type=UINT8), BYTES, SCALE, SCALE, domain=MS),
    case("Attention", x(2, 3, 4), normal(4, 12), normal(12), ids(2, low=1, high=4, type=INT32),
         x(2, 2, 2, 3, 2), num_heads=2, outputs=2, domain=MS),
    case("MultiHeadAttention", x(2, 3, 4), x(2, 5, 4), x(2, 5, 4), normal(12), None,
         normal(1, 2, 3, 5), num_heads=2, domain=MS),
    case("RotaryEmbedding", x(2, 3, 4), ids(2, 3, high=5), normal(5, 2), normal(5, 2, seed=1),
         domain=MS),
    case("EmbedLayerNormalization", ids(2, 3, high=5, type=INT32), None, normal(5, 4), normal(3, 4),
         None, normal(4), normal(4, seed=1), outputs=2, domain=MS),
]
# fmt: on


def positions(shape, batch):
    """How many elements can come before the batch, such that it lies within one axis."""
    found = {}
    for axis, length in enumerate(shape):
        for outer in range(1, length + 1):
            if length % (outer * batch) == 0:
                found.setdefault(math.prod(shape[:axis]) * outer, axis)
    return found or ({1: 0} if batch == 1 else {})


class Builder:
    """A model with copies of one operator, each with the batch in other positions."""

    def __init__(self, case, batch):
        self.case, self.batch = case, batch
        self.nodes, self.constants, self.outputs = [], [], []
        self.held = {i: o for i, o in enumerate(case.operands) if isinstance(o, X)}

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, *inputs, count=1, **attrs):
        names = [f"{op}{len(self.nodes)}_{i}" for i in range(count)]
        self.nodes.append(helper.make_node(op, inputs, names, **attrs))
        return names

    def swap(self, value, first, second, shape):
        """Changes the places of the first two factors of the value's elements."""
        (value,) = self.node("Reshape", value, self.constant(i64(first, second, -1)))
        (value,) = self.node("Transpose", value, perm=[1, 0, 2])
        return self.node("Reshape", value, self.constant(i64(*shape)))[0]

    def apply(self, befores):
        inputs = []
        for i, operand in enumerate(self.case.operands):
            if i in self.held:
                inputs.append(self.swap(f"x{i}", self.batch, befores[i], operand.shape))
            else:
                inputs.append("" if operand is None else self.constant(operand))
        c = self.case
        return self.node(c.op, *inputs, count=c.outputs, domain=c.domain, **c.attrs)

    def add(self, befores, afters=None):
        for y, after in zip(self.apply(befores), afters or [1] * self.case.outputs, strict=True):
            (y,) = self.node("Cast", y, to=FLOAT)
            self.outputs.append(self.swap(y, after, self.batch, (self.batch, -1)))
        return self

    def width(self, i):
        return math.prod(self.held[i].shape) // self.batch

    def model(self):
        declare = helper.make_tensor_value_info
        inputs = [
            declare(f"x{i}", o.type, [self.batch, self.width(i)]) for i, o in self.held.items()
        ]
        outputs = [declare(name, FLOAT, [self.batch, None]) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.constants)
        imports = [helper.make_opsetid("", self.case.opset), helper.make_opsetid(MS, 1)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def feeds(self, count, seed=0):
        rng = np.random.default_rng(seed)
        feeds = {}
        for i, o in self.held.items():
            shape = count, self.width(i)
            data = rng.normal(size=shape) if o.type == FLOAT else rng.integers(o.low, o.high, shape)
            feeds[f"x{i}"] = data.astype(helper.tensor_dtype_to_np_dtype(o.type))
        return feeds


def placements(case, batch):
    """Each position in the first operand. The others take the same if they can, else any."""
    rng = random.Random(zlib.crc32(case.op.encode()))
    held = {i: positions(o.shape, batch) for i, o in enumerate(case.operands) if isinstance(o, X)}
    if not all(held.values()):
        return
    for before, axis in next(iter(held.values())).items():
        befores = {i: before if before in p else rng.choice(list(p)) for i, p in held.items()}
        yield axis, befores
        if len(held) > 1:
            yield axis, befores | {i: rng.choice(list(held[i])) for i in list(held)[1:]}


def places_of_results(case, befores):
    """For each output, how many elements come before the batch; None if samples do not stay apart.

    Two samples do if swapping them swaps their results, and changing one leaves the other's alone.
    """
    builder = Builder(case, BATCH)
    names = builder.apply(befores)
    model = builder.model()
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    stacks = [builder.feeds(3, seed) for seed in range(3)]
    trials = [
        [run(model, {k: v[pair] for k, v in stack.items()}) for pair in ([0, 1], [1, 0], [0, 2])]
        for stack in stacks
    ]

    def is_apart(output, after):
        for trial in trials:
            y, swapped, changed = (ys[output].reshape(after, BATCH, -1) for ys in trial)
            if not np.allclose([swapped[:, 1], changed[:, 0]], y[:, 0], rtol=1e-4, atol=1e-5):
                return False
        return True

    afters = [
        next((after for after in positions(y.shape, BATCH) if is_apart(output, after)), None)
        for output, y in enumerate(trials[0][0])
    ]
    return None if None in afters else afters


def name_of(case):
    return f"{case.domain and 'ms.'}{case.op}-{case.opset}"


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_from_a_batch_of_one_every_position_is_promoted(case):
    builder = Builder(case, 1)
    for _, befores in placements(case, 1):
        builder.add(befores)
    promote(builder.model(), given=builder.feeds(5))


@pytest.mark.parametrize("case", [c for c in CASES if any(placements(c, BATCH))], ids=name_of)
def test_from_a_larger_batch_only_what_keeps_samples_apart_is_promoted(case):
    apart, refused = Builder(case, BATCH), set()
    for axis, befores in placements(case, BATCH):
        afters = places_of_results(case, befores)
        if afters is None and axis not in refused:
            refused.add(axis)
            mixing = Builder(case, BATCH)
            names = mixing.apply(befores)
            model = mixing.model()
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
            assert f"{case.op} -> " in refusal(model), befores
        elif afters and axis not in case.unproven:
            apart.add(befores, afters)
    if apart.outputs:
        promote(apart.model(), batch=BATCH, given=apart.feeds(5))
