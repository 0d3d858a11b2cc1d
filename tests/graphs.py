"""Seeded random graphs that are valid at each of a few input sizes.

A tensor's shape is tracked for every entry of SIZES, and so are the numbers in shape arithmetic. An
operator that would not fit at all of them is not added.
"""

import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# N is the batch where every input has it. K and P lead other inputs, as prompts and a cache do.
SIZES = [
    {"N": 2, "S": 5, "K": 3, "P": 4},
    {"N": 1, "S": 1, "K": 1, "P": 0},
    {"N": 3, "S": 4, "K": 2, "P": 1},
    {"N": 2, "S": 0, "K": 4, "P": 0},
]
FLOAT, INT32, INT64, BOOL = (
    TensorProto.FLOAT,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.BOOL,
)
END = 2**63 - 1


class Unfit(Exception):
    """The operands that were drawn do not suit the operator."""


def need(holds):
    if not holds:
        raise Unfit


@dataclass(eq=False)
class Tensor:
    name: str
    kind: int
    shapes: list
    numbers: list | None = None  # an array for each size, in shape arithmetic

    @property
    def rank(self):
        return len(self.shapes[0])

    def fixed(self, axis):
        lengths = {shape[axis] for shape in self.shapes}
        return lengths.pop() if len(lengths) == 1 else None


class Builder:
    """One graph. A subgraph's builder shares the names and sees the tensors of its parent."""

    def __init__(self, rng, opset, parent=None):
        self.rng, self.opset, self.parent = rng, opset, parent
        self.root = parent.root if parent else self
        self.nodes, self.initializers, self.made = [], [], []
        self.pool = list(parent.pool) if parent else []
        self.constants = dict(parent.constants) if parent else {}
        self.count = 0

    def name(self):
        self.root.count += 1
        return f"t{self.root.count}"

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, test):
        """Mostly a recent tensor, so that chains form."""
        fitting = [tensor for tensor in self.pool if test(tensor)]
        need(fitting)
        return fitting[-1] if self.chance(0.65) else self.rng.choice(fitting)

    def data(self, lowest=0, highest=5, kinds=(FLOAT,)):
        return self.pick(
            lambda t: t.kind in kinds and t.numbers is None and lowest <= t.rank <= highest
        )

    def axis(self, rank):
        need(rank)
        return self.rng.randrange(rank)

    def spelled(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    def constant(self, array):
        """An initializer or a Constant node, often one that is there already."""
        array = np.asarray(array)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self.constants or self.chance(0.3):
            proto = numpy_helper.from_array(array, self.name())
            if self.chance(0.3) and (self.opset >= 9 or array.dtype == np.float32):
                self.nodes.append(helper.make_node("Constant", [], [proto.name], value=proto))
            else:
                self.initializers.append(proto)
            numbers = [array] * len(SIZES) if array.dtype == np.int64 else None
            self.constants[key] = Tensor(
                proto.name, proto.data_type, [array.shape] * len(SIZES), numbers
            )
        return self.constants[key]

    def ints(self, values):
        return self.constant(np.array(values, np.int64))

    def weights(self, *shape, choices=(-2, -1, -0.5, 0, 0.5, 1, 1, 2)):
        count = int(np.prod(shape))
        drawn = self.rng.choices(choices, k=1 if self.chance(0.3) else count)
        return self.constant(np.resize(np.array(drawn, np.float32), count).reshape(shape))

    def add(self, op, inputs, shapes, kind=None, numbers=None, **attributes):
        """`shapes` is a function of the inputs' shapes; a list of them gives several outputs."""
        outputs = []
        for rule in shapes if isinstance(shapes, list) else [shapes]:
            try:
                found = [
                    tuple(rule(*(t.shapes[k] for t in inputs if t))) for k in range(len(SIZES))
                ]
            except ValueError:
                raise Unfit from None
            need(all(min(s, default=0) >= 0 and np.prod(s) <= 3000 and len(s) <= 5 for s in found))
            outputs.append(Tensor(self.name(), kind or inputs[0].kind, found, numbers))
        names = [tensor.name if tensor else "" for tensor in inputs]
        self.nodes.append(
            helper.make_node(op, names, [t.name for t in outputs], self.name(), **attributes)
        )
        self.pool += outputs
        self.made += outputs
        return outputs[0]

    def listing(self, op, x, shapes, key, values, since, **more):
        """For an operator whose attribute became an input."""
        if self.opset >= since:
            return self.add(op, [x, self.ints(values)], shapes, **more)
        return self.add(op, [x], shapes, **{key: list(values)}, **more)

    def compute(self, op, inputs, function, **attributes):
        """Shape arithmetic."""
        numbers = [np.asarray(function(*(t.numbers[k] for t in inputs))) for k in range(len(SIZES))]
        need(len({n.shape for n in numbers}) == 1)
        return self.add(op, inputs, lambda *_: numbers[0].shape, INT64, numbers, **attributes)

    def shape_of(self, x):
        return self.add(
            "Shape", [x], lambda s: [len(s)], INT64, [np.array(s, np.int64) for s in x.shapes]
        )

    def dim_of(self, x, axis):
        """One dim as a vector, in one of the ways that exporters write it."""
        shape = self.shape_of(x)
        if self.chance(0.5):
            return self.compute("Gather", [shape, self.ints([axis])], np.take)
        scalar = self.compute("Gather", [shape, self.ints(axis)], np.take)
        numbers = [n.reshape(1) for n in scalar.numbers]
        return self.listing("Unsqueeze", scalar, lambda *_: [1], "axes", [0], 13, numbers=numbers)

    def vector(self, entries):
        if all(isinstance(entry, int) for entry in entries):
            return self.ints(entries)
        parts = [self.ints([e]) if isinstance(e, int) else e for e in entries]
        return self.compute("Concat", parts, lambda *n: np.concatenate(n), axis=0)

    def amount(self):
        """A small number that follows from some dim."""
        x = self.data(1)
        value = self.dim_of(x, self.axis(x.rank))
        steps = [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply)]
        steps += [("Div", lambda a, b: np.trunc(a / b).astype(np.int64))]
        steps += [("Mod", np.mod)] * (self.opset >= 10)
        steps += [("Min", np.minimum), ("Max", np.maximum)] * (self.opset >= 12)
        for op, function in self.rng.choices(steps, k=self.rng.randint(0, 3)):
            operands = [value, self.ints([self.rng.choice([1, 2, 3, -2])])]
            value = self.compute(
                op, operands[:: -1 if op == "Sub" and self.chance(0.5) else 1], function
            )
        return value

    def grow(self, steps):
        for _ in range(4 * steps):
            if len(self.made) >= steps:
                break
            try:
                self.rng.choice(STEPS)(self)
            except Unfit:
                pass

    def graph(self, inputs, outputs):
        def declare(tensor):
            shape = [tensor.fixed(axis) for axis in range(tensor.rank)]
            return helper.make_tensor_value_info(tensor.name, tensor.kind, shape)

        inputs = [i if isinstance(i, onnx.ValueInfoProto) else declare(i) for i in inputs]
        return helper.make_graph(
            self.nodes, self.name(), inputs, map(declare, outputs), self.initializers
        )


STEPS = []


def step(weight):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


def same(shape, *_):
    return shape


def edited(shape, axis, *lengths):
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


@step(4)
def unary(b):
    op = b.rng.choice(["Relu", "Neg", "Abs", "Identity", "Dropout", "Sigmoid", "Tanh"])
    b.add(op, [b.data()], same)


@step(5)
def binary(b):
    x = b.data()
    if b.chance(0.5):
        y = b.data()
    else:
        fitting = [x.fixed(axis) or 1 if b.chance(0.5) else 1 for axis in range(x.rank)]
        y = b.weights(*[2] * b.chance(0.1), *fitting[b.rng.randint(0, x.rank) :])
    op = b.rng.choice(["Add", "Sub", "Mul", "Add", "Mul", *["Min", "Max"] * (b.opset >= 8)])
    b.add(op, b.rng.sample([x, y], 2), np.broadcast_shapes)


@step(1)
def clip(b):
    low, high = b.rng.choices([-1.0, 0.0, 0.5, 6.0], k=2)
    if b.opset < 11:
        b.add("Clip", [b.data()], same, min=min(low, high), max=max(low, high))
    else:
        bounds = [b.constant(np.float32(v)) if b.chance(0.8) else None for v in (low, high)]
        b.add("Clip", [b.data(), *bounds], same)


@step(2)
def cast(b):
    x = b.data(kinds=(FLOAT, INT32, INT64, BOOL))
    to = b.rng.choice([FLOAT, FLOAT, INT32, INT64, BOOL])
    b.add("Cast", [x], same, to, to=to)


@step(3)
def threshold(b):
    """Arithmetic that a fusion would round otherwise, which lands right on a jump."""
    x, count = b.data(), b.constant(np.float32(b.rng.choice([3, 7, 49, 255])))
    if x.rank >= 2 and x.fixed(-1) and b.chance(0.5):
        sums = b.constant(np.full((x.fixed(-1), 2), b.rng.choice([3, 7, 49]), np.float32))
        x = b.add("MatMul", [x, sums], lambda s, _: (*s[:-1], 2))
    else:
        x = b.add("Mul", [x, b.constant(np.float32(b.rng.choice([7, 49, 0.1])))], same)
    x = b.add("Div", [x, count], same)
    x = b.add("Mul", [x, b.constant(np.float32(b.rng.choice([4, 12, 28])))], same)
    op = b.rng.choice(["Floor", "Ceil", "Cast", "Greater", *["Equal"] * (b.opset >= 11)])
    if op == "Cast":
        b.add(op, [x], same, INT32, to=INT32)
    elif op in ("Floor", "Ceil"):
        b.add(op, [x], same)
    else:
        b.add(op, [x, b.constant(np.float32(b.rng.choice([1, 3, 7])))], same, BOOL)


@step(2)
def integers(b):
    """Arithmetic on bounded integers, which may end as indices."""
    need(b.opset >= 10)
    x = b.data(1, kinds=(FLOAT, INT64))
    if x.kind == FLOAT:
        axis = b.axis(x.rank)
        need(x.fixed(axis))
        x = b.add("ArgMax", [x], lambda s: edited(s, axis, 1), INT64, axis=axis)
    x = b.add("Mul", [x, b.ints(b.rng.choice([3, 1 << 20, 1 << 31]))], same)
    x = b.add("Mod", [b.add("Add", [x, b.ints(1)], same), b.ints(7)], same)
    if b.chance(0.6):
        b.add("Gather", [b.weights(7), x], lambda _, indices: indices)


@step(1)
def select(b):
    need(b.opset >= 9)
    x, y = b.data(), b.data()
    condition = b.add("Greater", [x, b.weights()], same, BOOL)
    if b.chance(0.5):
        condition = b.add("Not", [condition], same)
    b.add("Where", [condition, x, y], np.broadcast_shapes, FLOAT)


@step(4)
def transpose(b):
    x = b.data(2, kinds=(FLOAT, INT64))
    perm = b.rng.sample(range(x.rank), x.rank)
    b.add("Transpose", [x], lambda s: [s[axis] for axis in perm], perm=perm)


@step(5)
def reshape(b):
    x = b.data(1, kinds=(FLOAT, INT64))
    entries = [x.fixed(a) or (0 if b.chance(0.3) else b.dim_of(x, a)) for a in range(x.rank)]
    axis = b.axis(x.rank)
    how = b.rng.randrange(5)
    if how == 0:
        entries[axis : axis + 2] = [-1]
    elif how == 1:
        entries[axis : axis + 1] = [b.rng.choice([2, 3]), -1]
    elif how == 2:
        entries.insert(axis, 1)
    elif how == 3:
        b.rng.shuffle(entries)
    target = b.vector(entries)
    numbers = iter(target.numbers)

    def rule(shape, _):
        given = next(numbers)
        need(all(n or axis < len(shape) for axis, n in enumerate(given)))
        return np.empty(shape).reshape([n or shape[axis] for axis, n in enumerate(given)]).shape

    b.add("Reshape", [x, target], rule)


@step(2)
def flatten(b):
    x = b.data(1)
    axis = b.rng.randint(0, x.rank)
    b.add("Flatten", [x], lambda s: [int(np.prod(s[:axis])), int(np.prod(s[axis:]))], axis=axis)


@step(3)
def squeeze(b):
    x = b.data()
    axis = b.rng.randint(0, x.rank)
    if axis < x.rank and x.fixed(axis) == 1:
        b.listing(
            "Squeeze", x, lambda s, *_: edited(s, axis), "axes", [b.spelled(axis, x.rank)], 13
        )
    else:
        listed = [b.spelled(axis, x.rank + 1)]
        b.listing("Unsqueeze", x, lambda s, *_: (*s[:axis], 1, *s[axis:]), "axes", listed, 13)


@step(4)
def slice_(b):
    x = b.data(1)
    axis = b.axis(x.rank)
    stride = b.rng.choice([1, 1, 1, 2, -1]) if b.opset >= 10 else 1
    start = b.rng.choice([0, 0, 1, 2, -1, -2])
    end = b.rng.choice([END, END, 1, 2, 3, -1] if stride > 0 else [-END, 0, -3])
    if b.opset < 10:
        rule = lambda s: edited(s, axis, len(range(s[axis])[start:end]))  # noqa: E731
        b.add("Slice", [x], rule, starts=[start], ends=[end], axes=[axis])
        return
    ends = b.amount() if stride > 0 and b.chance(0.25) else b.ints([end])
    # Backwards from before the front, ONNX clamps to the first element where Python takes none.
    need(stride > 0 or all(-start <= shape[axis] for shape in x.shapes))
    numbers = iter(ends.numbers)
    inputs = [x, b.ints([start]), ends, b.ints([b.spelled(axis, x.rank)]), b.ints([stride])]
    b.add(
        "Slice",
        inputs,
        lambda s, *_: edited(s, axis, len(range(s[axis])[start : int(next(numbers)[0]) : stride])),
    )


@step(3)
def concat(b):
    x = b.data(1)
    axis = b.axis(x.rank)
    rest = [edited(shape, axis) for shape in x.shapes]
    fitting = [
        t
        for t in b.pool
        if t.kind == FLOAT and t.rank == x.rank and [edited(s, axis) for s in t.shapes] == rest
    ]
    parts = [x, *b.rng.choices(fitting[-3:], k=b.rng.randint(0, 2))]
    b.rng.shuffle(parts)
    b.add(
        "Concat",
        parts,
        lambda *s: edited(s[0], axis, sum(p[axis] for p in s)),
        axis=b.spelled(axis, x.rank),
    )


@step(1)
def split(b):
    x = b.data(1)
    axis = b.axis(x.rank)
    need((x.fixed(axis) or 0) > 1)
    sizes = [1, x.fixed(axis) - 1]
    rules = [lambda s, *_, size=size: edited(s, axis, size) for size in sizes]
    b.listing("Split", x, rules, "split", sizes, 13, axis=axis)


@step(2)
def gather(b):
    x = b.data(1)
    axis = b.axis(x.rank)
    least = min(shape[axis] for shape in x.shapes)
    need(least)
    picks = b.rng.choices(range(-least if b.opset >= 11 else 0, least), k=b.rng.randint(1, 3))
    indices = b.ints(b.rng.choice([picks, picks[0], list(range(least))]))
    b.add("Gather", [x, indices], lambda s, i: edited(s, axis, *i), axis=b.spelled(axis, x.rank))


@step(2)
def pad(b):
    x = b.data(1)
    entries = b.rng.choices([0, 0, 0, 1, 2, -1], k=2 * x.rank)
    if x.rank == 4 and b.chance(0.7):
        entries[0] = entries[1] = entries[4] = entries[5] = 0
    if b.opset >= 11 and b.chance(0.3):
        entries[b.axis(2 * x.rank)] = b.amount()
    pads = b.vector(entries)
    if b.opset >= 11 and b.chance(0.3):
        pairs = b.compute("Reshape", [pads, b.ints([2, -1])], np.reshape)
        pads = b.compute("Reshape", [pairs, b.ints([-1])], np.reshape)
    numbers = iter(pads.numbers)

    def rule(shape, *_):
        before, after = next(numbers).reshape(2, -1)
        need((shape + np.minimum(before, 0) + np.minimum(after, 0) >= 0).all())
        return (shape + before + after).tolist()

    if b.opset >= 11:
        b.add("Pad", [x, pads, *[b.weights()] * b.chance(0.3)], rule)
    else:
        b.add("Pad", [x], rule, pads=entries)


@step(2)
def expand(b):
    need(b.opset >= 9)
    like = b.data(1)
    shape = b.shape_of(like)
    if b.chance(0.3):
        fill = numpy_helper.from_array(np.float32([b.rng.choice([0, 1, 2])]))
        shapes = iter(like.shapes)
        b.add("ConstantOfShape", [shape], lambda _: next(shapes), FLOAT, value=fill)
    else:
        shapes = iter(like.shapes)
        x = b.weights() if b.chance(0.3) else b.data()
        b.add("Expand", [x, shape], lambda s, _: np.broadcast_shapes(s, next(shapes)))


@step(2)
def reduce(b):
    x = b.data(1)
    axis, keep = b.axis(x.rank), b.rng.randint(0, 1)
    op = b.rng.choice(["ReduceSum", "ReduceMax", "ReduceMean"])
    # ONNX Runtime's reductions of empty tensors do not follow the specification.
    need(all(np.prod(shape) for shape in x.shapes))
    since = 13 if op == "ReduceSum" else 18
    listed = [b.spelled(axis, x.rank)]
    b.listing(
        op,
        x,
        lambda s, *_: edited(s, axis, *[1] * keep),
        "axes",
        listed,
        since,
        keepdims=keep,
    )


@step(1)
def softmax(b):
    x = b.data(1)
    b.add("Softmax", [x], same, axis=b.axis(x.rank))


@step(2)
def matmul(b):
    x = b.data(2)
    need(x.fixed(-1))
    y = b.add("MatMul", [x, b.weights(x.fixed(-1), 3)], lambda s, _: (*s[:-1], 3))
    if b.chance(0.5):
        b.add("Add", [y, b.weights(3)], same)


@step(3)
def layer(b):
    x = b.data(4, 4)
    channels = x.fixed(1)
    need(channels and all(np.prod(shape) and min(shape[2:]) >= 2 for shape in x.shapes))
    smaller = lambda s, c: (s[0], c, s[2] - 1, s[3] - 1)  # noqa: E731
    op = b.rng.choice(["Conv", "Conv", "BatchNormalization", "MaxPool", "AveragePool"])
    if op == "Conv":
        operands = [x, b.weights(2, channels, 2, 2), *[b.weights(2)] * b.chance(0.5)]
        b.add(op, operands, lambda s, *_: smaller(s, 2))
    elif op == "BatchNormalization":
        statistics = [*(b.weights(channels) for _ in range(3)), b.weights(channels, choices=(1, 4))]
        b.add(op, [x, *statistics], same)
    else:
        b.add(op, [x], lambda s: smaller(s, channels), kernel_shape=[2, 2])


def body_ending_like(b, like, *more):
    """A subgraph, and a tensor of its own with the shape of `like`."""
    body = Builder(b.rng, b.opset, b)
    body.pool += [*more, like]
    body.grow(b.rng.randint(0, 5))
    fitting = [t for t in body.made if t.kind == FLOAT and t.shapes == like.shapes]
    return body, fitting[-1] if fitting else body.add("Identity", [like], same)


@step(1)
def branch(b):
    need(b.opset >= 11 and not (b.parent and b.parent.parent))
    x = b.data()
    if b.chance(0.3):
        condition = b.constant(b.chance(0.5))
    else:
        condition = b.add("Greater", [b.amount(), b.ints([2])], same, BOOL)
    bodies = [body_ending_like(b, x), body_ending_like(b, x)]
    then, other = (body.graph([], [result]) for body, result in bodies)
    shapes = iter(x.shapes)
    b.add(
        "If",
        [condition],
        lambda _: next(shapes),
        FLOAT,
        then_branch=then,
        else_branch=other,
    )


@step(1)
def loop(b):
    need(b.opset >= 11 and not b.parent)
    x = b.data()
    scalar = [()] * len(SIZES)
    count, go = Tensor(b.name(), INT64, scalar), Tensor(b.name(), BOOL, scalar)
    carried = Tensor(b.name(), FLOAT, x.shapes)
    body, result = body_ending_like(b, carried, count)
    graph = body.graph([count, go, carried], [body.add("Identity", [go], same), result])
    inputs = [b.ints(b.rng.randint(0, 2)), b.constant(True), x]
    b.add("Loop", inputs, lambda *s: s[2], FLOAT, body=graph)


@step(1)
def sequence(b):
    need(b.opset >= 11)
    items = [b.data(), b.data()]
    name, index = b.name(), b.rng.randrange(-2, 2)
    b.nodes.append(helper.make_node("SequenceConstruct", [t.name for t in items], [name]))
    holder = Tensor(name, FLOAT, items[index].shapes)
    b.add("SequenceAt", [holder, b.ints(index)], same)


def generate(seed, leading=("N", "N", "N", 1, 2, "K", "P")):
    """A model, and feeds for each of SIZES. Each input's dim 0 is one of `leading`."""
    rng = random.Random(seed)
    b = Builder(rng, rng.randint(7, 24))
    inputs, feeds = [], [{} for _ in SIZES]
    for name in ["x", "z", "w"][: rng.randint(1, 3)]:
        dims = [
            rng.choice(leading),
            *rng.choices(["S", "S", "P", 1, 1, 2, 2, 3, 3, 4, 4, 6], k=rng.randint(1, 3)),
        ]
        shapes = [tuple(sizes.get(d, d) for d in dims) for sizes in SIZES]
        inputs.append(helper.make_tensor_value_info(name, FLOAT, dims))
        b.pool.append(Tensor(name, FLOAT, shapes))
        for feed, shape in zip(feeds, shapes, strict=True):
            # Multiples of a quarter keep sums and products exact.
            feed[name] = np.float32(
                np.random.default_rng([seed, len(feed)]).integers(-8, 9, shape) / 4
            )
    b.grow(rng.randint(4, 30))
    b.add("Identity", [b.pool[-1]], same)
    read = {name for node in b.nodes for name in node.input}
    outputs = [t for t in b.made if b.chance(0.05 if t.name in read or t.numbers else 0.9)]
    graph = b.graph(inputs, outputs if b.made[-1] in outputs else [*outputs, b.made[-1]])
    opsets = [helper.make_opsetid("", b.opset)]
    version = max(4, helper.find_min_ir_version_for(opsets))
    return helper.make_model(graph, opset_imports=opsets, ir_version=version), feeds
