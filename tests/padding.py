"""Judges padded models, and draws models whose dims depend on the data."""

import random

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import assert_close, dims, ops, rewrite, run

FLOAT = onnx.TensorProto.FLOAT
LAST = 2**63 - 1


def assert_padded(got, want, tolerance=1e-5):
    """Each output is the original's and then zeros, and a count gives each dim that was padded."""
    counts = got[len(want) :]
    assert all(count.dtype == np.int32 and count.shape == (1,) for count in counts)
    for padded, real in zip(got, want, strict=False):
        for size, bound in zip(real.shape, padded.shape, strict=True):
            assert size == bound or size in np.concatenate(counts)
        region = tuple(slice(size) for size in real.shape)
        assert_close(np.asarray(padded[region]), real, tolerance)
        rest = padded.copy()
        rest[region] = 0
        assert not rest.any()


def check_padded(model, feeds, entry="static-shapes"):
    """The result is valid, has fixed shapes and the original's rows, and is a fixed point."""
    result = rewrite(model, entry).model
    onnx.checker.check_model(result, full_check=True)
    assert not {"NonZero", "Compress", "NonMaxSuppression", "If"} & set(ops(result))
    names = [value.name for value in model.graph.output]
    assert [value.name for value in result.graph.output][: len(names)] == names
    for feed in feeds:
        got = run(result, feed)
        assert [list(array.shape) for array in got] == [dims(v) for v in result.graph.output]
        assert_padded(got, run(model, feed))
    assert rewrite(result, entry).model == result
    return result


class Drawing:
    """A model over x[12, 4]. Each step turns a list of rows [?, 4] into another."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.opset = self.rng.choice([13, 17, 18])
        self.nodes, self.constants, self.names = [], [], 0
        self.lists = ["x"]

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [f"t{self.names + i}" for i in range(outputs)]
        self.names += outputs
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def reduce(self, kind, x, axes, keepdims=0):
        if self.opset >= 18 or kind == "ReduceSum":
            return self.op(kind, x, axes, keepdims=keepdims)
        return self.op(kind, x, axes=axes, keepdims=keepdims)

    def column(self, x):
        return self.op("Gather", x, self.rng.randrange(4), axis=1)

    def length(self, x):
        return self.op("Gather", self.op("Shape", x), [0])

    def condition(self, x):
        return self.op("Greater", self.column(x), self.rng.choice([-1.0, -0.5, 0.0, 0.5]))

    def indices(self, x):
        return self.op("Squeeze", self.op("NonZero", self.condition(x)), [0])

    def filtered(self, x):
        how = self.rng.randrange(3)
        if how == 0:
            return self.op("Compress", x, self.condition(x), axis=0)
        if how == 1:
            return self.op("Gather", x, self.indices(x))
        return self.op("GatherND", x, self.op("Transpose", self.op("NonZero", self.condition(x))))

    def sliced(self, x):
        ends = [0, 0, 1, 2, 5, -1, -3, 100, -100]
        start, end = ([self.rng.choice(ends)] for _ in range(2))
        if self.rng.random() < 0.3:
            end = self.length(self.rng.choice(self.lists))
        return self.op("Slice", x, start, end, [0], [self.rng.choice([1, 1, 1, 2, -1, -2])])

    def head(self, x):
        return self.op("Slice", x, [0], [self.rng.randint(1, 6)], [0])

    def best(self, x):
        k = self.op("Min", self.length(x), [self.rng.randint(1, 20)])
        keys = self.column(x)
        keys = self.op("Relu", keys) if self.rng.random() < 0.5 else keys
        _, order = self.op("TopK", keys, k, outputs=2, largest=self.rng.randrange(2))
        return self.op("Gather", x, order)

    def suppressed(self, x):
        boxes, scores = self.op("Unsqueeze", x, [0]), self.op("Transpose", x)
        scores = self.op("Slice", scores, [0], [self.rng.choice([1, 1, 2])], [0])
        limits = [[self.rng.choice([3, LAST])], [self.rng.choice([0.0, 0.1, 0.5])], [-0.5]]
        found = self.op(
            "NonMaxSuppression",
            boxes,
            self.op("Unsqueeze", scores, [0]),
            *limits[: self.rng.randint(2, 3)],
            center_point_box=self.rng.randrange(2),
        )
        return self.op("Gather", x, self.op("Gather", found, 2, axis=1))

    def joined(self, x):
        return self.op("Concat", x, self.rng.choice(self.lists), axis=0)

    def shifted(self, x):
        kind = self.rng.choice(["ReduceMax", "ReduceMin", "ReduceSum"])
        return self.op("Sub", x, self.reduce(kind, x, [0], keepdims=1))

    def summed(self, x):
        return self.op("CumSum", x, 0, reverse=self.rng.randrange(2), exclusive=1)

    def numbered(self, x):
        count = self.op("Squeeze", self.length(x), [0])
        numbers = self.op("Cast", self.op("Range", 0, count, 1), to=FLOAT)
        return self.op("Add", x, self.op("Unsqueeze", numbers, [1]))

    def located(self, x):
        where = self.op("Transpose", self.op("NonZero", self.op("Greater", x, 0.5)))
        found = self.op("Unsqueeze", self.op("GatherND", x, where), [1])
        return self.op("Concat", self.op("Cast", where, to=FLOAT), found, found, axis=1)

    def regrouped(self, x):
        turned = self.op("Transpose", x) if self.rng.random() < 0.5 else x
        flat = self.op("Neg", self.op("Reshape", turned, [-1]))
        if self.rng.random() < 0.5:
            return self.op("Reshape", flat, [-1, 4])
        return self.op("Transpose", self.op("Reshape", flat, [4, -1]))

    def scattered(self, x):
        chosen = self.indices(x)
        chosen = self.head(chosen) if self.rng.random() < 0.5 else chosen
        updates = self.op("Neg", self.op("Gather", x, chosen))
        column = self.op("Unsqueeze", chosen, [1])
        if self.rng.random() < 0.5:
            return self.op("ScatterND", x, column, updates)
        spread = self.op("Expand", column, self.op("Shape", updates))
        return self.op("ScatterElements", x, spread, updates)

    def mirrored(self, x):
        count = self.op("Squeeze", self.length(x), [0])
        backwards = self.op("Sub", -1, self.op("Range", 0, count, 1))
        spread = self.op("Tile", self.op("Unsqueeze", backwards, [1]), [1, 4])
        return self.op("Add", x, self.op("GatherElements", x, spread))

    def compared(self, x):
        pairs = self.op("MatMul", x, self.op("Transpose", x))
        return self.op("MatMul", self.op("Sign", pairs), x)

    def bordered(self, x):
        return self.op("Pad", x, [self.rng.randrange(3), 0, self.rng.randrange(3), 0], 0.5)

    def tiled(self, x):
        return self.op("Tile", x, [2, 1])

    def blended(self, x):
        other = self.op("Reshape", self.op("Slice", x, [0], [LAST], [0], [1]), [-1, 4])
        zeros = self.op("ConstantOfShape", self.op("Shape", other))
        return self.op("Add", self.op("Max", zeros, x), self.op("Slice", x, [0], [1], [0]))

    def guarded(self, x):
        """The second branch would fail on an empty list."""
        outer, bodies = self.nodes, []
        is_empty = self.op("Equal", self.op("Size", x), 0)
        for empty in (True, False):
            self.nodes = []
            if empty:
                y = self.op("Identity", np.ones((self.rng.randrange(2), 4)))
            else:
                top = self.op("Gather", x, self.op("ArgMax", self.column(x)))
                y = self.op("Add", self.filtered(x), top)
            result = helper.make_tensor_value_info(y, FLOAT, None)
            bodies.append(helper.make_graph(self.nodes, y, [], [result]))
        self.nodes = outer
        return self.op("If", is_empty, then_branch=bodies[0], else_branch=bodies[1])

    def model(self):
        steps = [self.filtered, self.sliced, self.head, self.best, self.suppressed, self.joined]
        steps += [self.shifted, self.summed, self.numbered, self.located, self.regrouped]
        steps += [self.scattered, self.mirrored, self.compared, self.bordered, self.tiled]
        steps += [self.blended, self.guarded, self.filtered]
        self.lists.append(self.filtered("x"))
        for _ in range(self.rng.randint(2, 5)):
            self.lists.append(self.rng.choice(steps)(self.lists[-1]))
        results = {self.lists[-1], self.rng.choice(self.lists[1:] + self.lists[-1:] * 4)}
        graph = helper.make_graph(
            self.nodes,
            "drawn",
            [helper.make_tensor_value_info("x", FLOAT, [12, 4])],
            [helper.make_tensor_value_info(y, FLOAT, [None, None]) for y in sorted(results)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def tied_rows(seed):
    """Halves, so that sums are exact and ties are common. Seed 0 passes no filter, and 1 all."""
    rows = np.random.default_rng(seed).integers(-4, 5, (12, 4)) / 2
    return {"x": (rows + {0: -4, 1: 3}.get(seed, 0)).astype(np.float32)}
