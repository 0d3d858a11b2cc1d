"""Allocations fail one at a time while each pass works; faults/allocations.c has the rules.

For check and fix, only the first allocation at each place in the code fails, unless ALL_FAULTS=1.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser
from support import (
    ENVIRONMENT,
    TOOL,
    assert_close,
    build,
    command,
    normal,
    rewrite,
    run,
    sample,
    write_case,
)

SWEEP = Path(TOOL).parent / "tests" / "allocations"

pytestmark = pytest.mark.skipif(not SWEEP.exists(), reason="needs a build with -DOSG_TESTS=ON")

SAMPLES = tempfile.TemporaryDirectory()
SAMPLE = f"{SAMPLES.name}/0.npy"
np.save(SAMPLE, normal(8, 4, 4))
PARTS = tempfile.TemporaryDirectory()
PART = f"{PARTS.name}/part.onnx"
onnx.save(
    build("g (float[A, B, C] x) => (float[A, B, C] y) { y = Mul(x, w) }", 13, w=normal(1)), PART
)

CONSTANTS = {
    **{f"i{n}": [n] for n in range(5)},
    **{f"s{n}": n for n in range(2)},
    "zero": np.float32(0),
    "half": np.float32(0.5),
    "two": np.float32(2),
    "w": normal(4, 4),
    "v": normal(4, 4, seed=1),
    "b": abs(normal(4)),
    "k": normal(4, 4, 1),
    "cell": normal(1, 4, 4),
    "tall": normal(20, 4),
    "copy": normal(4, 4),
    "margins": [0, 0, 1, 0, 0, 1],
    "flat": [-1],
    "pairs": [-1, 2],
    "heads": [0, 0, 2, 2],
}


def graph(body, rank=3, opset=17, shape="N, 4, 4", domains=()):
    text = f"g (float[{shape}] x) => (float[{', '.join('?' * rank)}] y) {{ {body} }}"
    words = set(body.translate(str.maketrans("(),", "   ")).split())
    used = {name: value for name, value in CONSTANTS.items() if name in words}
    return build(text, opset, domains=domains, **used)


def calling():
    model = graph("y = local.F(x)", domains=["local"])
    text = '<domain: "local", opset_import: ["": 17]> F (a) => (r) { t = Neg(a) r = Relu(t) }'
    model.functions.append(parser.parse_function(text))
    return model


def named_alike():
    model = graph("t = Neg(x) y = Relu(t)")
    for node in model.graph.node:
        node.name = "same"
    return model


SWAP = "Transpose <perm = [0, 2, 1]>"
LAYER = "t = MatMul(x, w) y = Add(t, b)"
NORM = """m = ReduceMean <axes = [-1]> (x) d = Sub(x, m) q = Mul(d, d)
    u = ReduceMean <axes = [-1]> (q) e = Add(u, half) r = Sqrt(e) n = Div(d, r) y = Mul(n, b)"""
BRANCHES = """s = Shape(x) n = Gather(s, s1) c = Greater(n, s0) y = If(c) <
    then_branch = a () => (float[?, 4, 4] p) { t = Transpose(w) p = MatMul(x, t) },
    else_branch = e () => (float[?, 4, 4] q) { q = Neg(x) }>"""
REGROUP = "s = Shape(x) n = Slice(s, i0, i1) c = Concat <axis = 0> (n, flat) y = Reshape(x, c)"

# Passes that keep the model's interface, each with a model that it changes.
REWRITES = {
    "fold-constants": graph(BRANCHES),
    "static-pads": graph(
        "s = Shape(x) p = Concat <axis = 0> (s, s) y = Pad(x, p)", shape="2, 4, 4"
    ),
    "static-pads: {require: false}": graph(
        """s = Shape(x) h = Div(s, i2) d = Sub(s, h) p = Concat <axis = 0> (h, d)
        m = Reshape(p, pairs) t = Transpose(m) q = Reshape(t, flat) y = Pad(x, q)""",
        shape="N, H, W",
    ),
    "flatten-to-reshape": graph("y = Flatten <axis = 2> (x)", 2, shape="N, M, K"),
    "adapt-to-opencv": graph(
        "m = ReduceMean <axes = [0]> (x) d = Sub(m, x) c = Less(d, zero) y = Where(c, half, zero)"
    ),
    "unroll-rnns": graph("y = RNN <hidden_size = 4> (x, cell, cell)", 4, shape="3, 1, 4"),
    "cast-to-kernels: {target: onnxruntime-1.17}": graph(
        "c = Less(x, zero) u = Cast <to = 3> (c) t = Max(u, u) y = Cast <to = 1> (t)"
    ),
    "cast-operands": graph("c = Less(x, zero) t = Gather(c, i0) y = Cast <to = 1> (t)"),
    "widen-types": graph(
        "c = Less(x, zero) u = Cast <to = 2> (c) t = Add(u, u) y = Cast <to = 1> (t)"
    ),
    "decompose: {ops: [DynamicQuantizeLinear, LpPool, ScatterElements]}": graph(
        """q, s, z = DynamicQuantizeLinear(x) n = Cast <to = 7> (q) i = Mod(n, s1)
        t = ScatterElements <reduction = "add"> (x, i, x)
        y = LpPool <kernel_shape = [2], pads = [1, 0]> (t)"""
    ),
    "dissolve-sequences: {}": graph(
        """e = SequenceEmpty() l = Loop(s1, "", e) <body = b (int64 i, bool go, seq(float) old) =>
        (bool more, seq(float) new) { more = Identity(go) new = SequenceInsert(old, x) }>
        y = ConcatFromSequence <axis = 1> (l)"""
    ),
    "repair-qdq": graph("q = QuantizeLinear(x, half) y = DequantizeLinear(q, half)"),
    "remove-masked-indexing": graph(
        """m = Less(x, zero) f = NonZero(m) p = Transpose(f) g = GatherND(x, p) n = Neg(g)
        y = ScatterND(x, p, n)"""
    ),
    "bound-loops": graph(
        """c = Less(s0, s1) y = Loop("", c) <body = b (int64 i, bool go) =>
        (bool more, float[4, 4] o) { n = Add(i, s1) more = Less(n, s1) o = Gather(x, i) }>"""
    ),
    "name-dims": graph("y = Neg(x)", shape="unk, 4, 4"),
    "transpose-gemm-weights": graph("y = Gemm(x, w)", 2, shape="N, 4"),
    "set-opset: {version: 11}": graph("t = LayerNormalization(x, b) y = ReduceSum(t, i1)"),
    "decompose": graph("y = LayerNormalization(x, b)"),
    "explicit-attributes": graph("y = Conv(x, k)"),
    "trim-inputs": graph('y = Clip(x, zero, "")'),
    "narrow-int64": graph(
        "a = ArgMax <axis = 1> (x) m = Sub(a, i1) t = Min(m, a) y = Gather(b, t)"
    ),
    "infer-shapes": graph(LAYER),
    "set-metadata: {a: b}": graph(LAYER),
    "inline-functions": calling(),
    "dissolve-sequences": graph("s = SequenceConstruct(x, x) t = SequenceAt(s, s1) y = Neg(t)"),
    "remove-dead-code": graph("t = MatMul(x, w) y = Neg(x)"),
    "remove-no-ops": graph("t = Identity(x) u = Concat <axis = 0> (t) y = Neg(u)"),
    "remove-zero-addends": graph("t = Add(x, zero) y = Neg(t)"),
    "remove-expands": graph("s = Shape(x) e = Expand(b, s) y = Add(x, e)"),
    "merge-casts": graph("t = Cast <to = 11> (x) u = Cast <to = 1> (t) y = Neg(u)"),
    "merge-duplicates": graph("t = Neg(x) u = Neg(x) y = Add(t, u)"),
    "merge-weights": graph("t = MatMul(x, w) y = MatMul(t, copy)"),
    "fold-shape-operands": graph(REGROUP, 2),
    "shorten-shape-arithmetic": graph(
        "s = Shape(x) n = Gather(s, s0) u = Unsqueeze(n, i0) m = Mul(u, i1) y = Expand(two, m)", 1
    ),
    "remove-float-detours": graph(
        """a = ArgMax <axis = 1> (x) f = Cast <to = 1> (a) m = Mul(f, two) i = Cast <to = 7> (m)
        y = Cast <to = 1> (i)"""
    ),
    "merge-reshapes": graph("t = Flatten(x) y = Reshape(t, flat)", 1),
    "merge-reshapes: {portable: true}": graph(
        "s = Shape(x) r = Reshape(x, pairs) n = Neg(r) t = Reshape(n, s) y = Reshape(t, heads)",
        4,
        shape="N, S, 4",
    ),
    "merge-transposes: {portable: true}": graph(
        f"""i = Cast <to = 7> (x) t = {SWAP} (i) u = {SWAP} (t) c = Cast <to = 9> (u)
        f = Cast <to = 1> (c) y = Slice(f, i1, i4, i0)""",
        opset=10,
    ),
    "fuse-gemm: {portable: true}": graph("t = MatMul(x, tall) y = Add(t, b)", 2, shape="N, 20"),
    "merge-transposes": graph(f"t = {SWAP} (x) y = Transpose(t)"),
    "cancel-layouts": graph(f"t = {SWAP} (x) u = Add(t, b) y = {SWAP} (u)"),
    "merge-slices": graph("t = Slice(x, i1, i4, i1) y = Slice(t, i0, i2, i2)"),
    "merge-concats": graph("t = Concat <axis = 1> (x, x) y = Concat <axis = 1> (t, x)"),
    "siblings-to-split": graph("t = Slice(x, i0, i2, i1) u = Slice(x, i2, i4, i1) y = Sub(t, u)"),
    "hoist-over-split": graph(
        f"p, q = Split <axis = 1> (x) t = {SWAP} (p) u = {SWAP} (q) y = Sub(t, u)"
    ),
    "simplify-gathers": graph("t = Gather <axis = 1> (x, i1) y = Squeeze(t, i1)", 2),
    "merge-reductions": graph("t = ReduceSum(x, i1) y = Squeeze(t, i1)", 2),
    "merge-sums": graph("t = ReduceSum(x, i1) y = ReduceSum(t, i2)"),
    "fuse-norms": graph(NORM),
    "fuse-activations": graph("h = HardSigmoid <alpha = 0.16666667, beta = 0.5> (x) y = Mul(x, h)"),
    "merge-clips": graph("t = Relu(x) y = Min(t, two)"),
    "fuse-pads": graph(
        "t = Pad(x, margins) y = AveragePool <kernel_shape = [3], dilations = [1]> (t)", opset=19
    ),
    "einsum-to-matmul": graph('y = Einsum <equation = "bij,bjk->bik"> (x, x)'),
    "fuse-gemm": graph(
        "u = Transpose <perm = [1, 0]> (x) t = MatMul(u, w) y = Add(t, b)", 2, shape="4, N"
    ),
    "merge-matmuls": graph(
        "t = MatMul(x, w) u = MatMul(x, v) r = MatMul(x, copy) y = Sum(t, u, r)"
    ),
    "flatten-matmuls": graph(
        "p = MatMul(x, w) q = Add(p, b) r = Reshape(q, heads) "
        "s = MatMul(x, v) t = Add(s, b) u = Reshape(t, heads) y = Sub(r, u)",
        4,
    ),
    "fuse-batch-norm": graph("t = Conv(x, k) y = BatchNormalization(t, b, b, b, b)"),
    "fuse-scales": graph("t = Conv(x, k) y = Mul(t, two)"),
    "fuse-scales: {}": graph("p = MatMul(x, w) q = Add(p, b) t = MatMul(q, x) y = Mul(t, two)"),
    "merge-factors": graph("t = Mul(x, two) y = Mul(t, b)"),
}

# The others, whose results ONNX Runtime cannot compare with the original.
EDITS = {
    "unique-node-names": named_alike(),
    "dynamic-batch": graph(
        f"t = {SWAP} (x) u = Reshape(t, flat) r = Unsqueeze(u, i0) y = Neg(r)", 2, shape="1, 4, 4"
    ),
    "static-shapes": build(
        """g (float[4, 4] x) => (float[?, 4] y) {
            scores = ReduceMax <axes = [1], keepdims = 0> (x) sure = Greater(scores, half)
            found = NonZero(sure) rows = Squeeze(found, first) boxes = Gather(x, rows)
            kept = Compress(scores, sure) count = Size(kept) none = Equal(count, zero)
            picks = If (none) <
                then_branch = a () => (int64[?] p) { p = Identity(rows) },
                else_branch = b () => (int64[?] q) {
                    all = Unsqueeze(boxes, first) each = Reshape(kept, nested)
                    best = NonMaxSuppression(all, each, two) q = Gather <axis = 1> (best, two)
                }>
            y = Gather(boxes, picks)
        }""",
        half=np.float32(0.5),
        first=[0],
        zero=0,
        two=2,
        nested=[1, 1, -1],
    ),
    "dynamic-batch: {name: B}": graph(f"t = {SWAP} (x) y = Neg(t)"),
    "set-input-shapes: {x: [2, 4, 4]}": graph(LAYER),
    "set-input-shapes: {x: [K, 4, 4]}": graph(LAYER, shape="2, 4, 4"),
    "set-input-shapes: {x: [1, 1, H, W]}": build(
        """g (float[1, 1, 4, 4] x) => (float[] y) {
            d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x) u = Resize(d, , , sizes)
            s = Add(x, u) p = Reshape(s, patches) t = Transpose <perm = [0, 2, 1, 3]> (p)
            f = Reshape(t, rows) y = MatMul(f, w) }""",
        sizes=[1, 1, 4, 4],
        patches=[2, 2, 2, 2],
        rows=[4, 4],
        w=normal(4, 2),
    ),
    "extract: {inputs: [t]}": graph(LAYER),
    "add-inputs: {inputs: [w]}": graph(LAYER),
    "remove-inputs: {inputs: [x]}": graph("y = Neg(k)"),
    "freeze-inputs: {x: [1, 2]}": graph("y = Neg(x)", 1, shape="2"),
    "reorder-inputs: {inputs: [b, a]}": build(
        "g (float a, float b) => (float y) { y = Sub(a, b) }"
    ),
    "add-outputs: {outputs: [t]}": graph(LAYER),
    "remove-outputs: {outputs: [z]}": build(
        "g (float a) => (float y, float z) { y = Neg(a) z = Abs(a) }"
    ),
    "reorder-outputs: {outputs: [z, y]}": build(
        "g (float a) => (float y, float z) { y = Neg(a) z = Abs(a) }"
    ),
    "rename-tensors: {x: image, t: u}": graph(LAYER),
    "remove-nodes: {nodes: [t]}": graph(LAYER),
    "replace-nodes: {nodes: [t], op: Mine, domain: acme, attributes: {a: 1}}": graph(LAYER),
    "replace-region: {inputs: [x], outputs: [y], op: Mine, domain: acme}": graph(LAYER),
    "set-attributes: {nodes: [y], attributes: {alpha: 0.5}}": graph("y = Elu(x)"),
    "preprocess: {type: UINT8, layout: NHWC, scale: 0.5, mean: [1, 2, 3]}": graph(
        "y = Neg(x)", 4, shape="N, 3, 4, 4"
    ),
    "replace-region: {inputs: x, outputs: t, op: Sum, everywhere: true}": graph(
        "t = Add(x, w) y = Add(t, v)"
    ),
    f"replace-region: {{inputs: x, outputs: y, model: {PART}}}": graph("y = Neg(x)"),
    f"prepend-model: {{model: {PART}}}": graph("y = Neg(x)"),
    f"append-model: {{model: {PART}}}": graph("y = Neg(x)"),
    "append-argmax": graph(LAYER),
    "append-nms: {boxes: x, scores: y}": graph(LAYER),
    "append-nms: {boxes: x, scores: y, loop: true}": graph(LAYER),
    "append-nms: {head-layout: yolov5, sigmoid: true}": graph("y = Neg(x)", 3, shape="1, 4, 7"),
    "append-softmax": graph(LAYER),
    "deepstream-outputs: {box-order: yxyx}": build(
        """g (float[1, 3, 2, 2] x, float[1, 5, 4] p, float[1, 5] q)
        => (float[1, 5, 4] b, float[1, 5] s, int64[1, 5] l, int64[1, 1] n) {
            b = Neg(p) s = Neg(q) l = Cast<to = 7>(q) n = ArgMax<axis = 1>(q)
        }"""
    ),
    f"quantize-int8: {{samples: {SAMPLES.name}}}": graph(
        "n = Mul(x, b) t = Conv(n, k) y = Add(t, x)"
    ),
    "convert-fp16: {measure: false}": graph(LAYER),
    "convert-fp16": graph(LAYER),
    "convert-fp32": graph("h = Cast <to = 10> (x) r = Relu(h) y = Cast <to = 1> (r)"),
    "store-weights: {external: true}": build(
        "g (float x) => (float[32, 32] y) { y = Add(x, w) }", w=normal(32, 32)
    ),
}
CASES = REWRITES | EDITS


def sweep(frames, jobs, *models):
    argv = [SWEEP, str(frames), jobs, *models]
    environment = ENVIRONMENT | {"SAMPLE": SAMPLE, "PART": PART}
    done = subprocess.run(argv, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:10000]
    assert int(done.stdout.split()[0]) > 0
    print(done.stdout)


def test_each_pass_has_a_case():
    listed = json.loads(command("passes", "--json").stdout)["passes"]
    assert {entry.split(":")[0] for entry in CASES} == {p["name"] for p in listed}


@pytest.mark.parametrize("entry", CASES, ids=lambda entry: re.sub(r"/\S+", "PATH", entry))
def test_the_case_makes_its_pass_fire(entry):
    assert rewrite(CASES[entry], entry).report["steps"][0]["changes"]


def test_a_failed_pass_leaves_a_model_that_is_right_or_refuses_use(tmp_path):
    for number, (entry, model) in enumerate(CASES.items()):
        write_case(tmp_path / str(number), model, [entry])
    sweep(0, "plan,rewrite", *sorted(tmp_path.glob("*.onnx")))
    judged = 0
    for number, model in enumerate(REWRITES.values()):
        feeds = sample(model)
        for path in tmp_path.glob(f"{number}.onnx.*.left"):
            left = onnx.load(path, format="protobuf")
            if left != model:
                onnx.checker.check_model(left)
                assert_close(run(left, feeds), run(model, feeds))
                judged += 1
    assert judged


def test_check_and_fix(tmp_path):
    text = "t = Flatten(x) s = Shape(t) p = Concat <axis = 0> (s, s) u = Pad(t, p) y = Neg(u)"
    models = [
        graph(text, 2, shape="1, 4, 4"),
        graph("t = Conv(x, k) u = Det(t) y = Neg(u)", 1, shape="1, 4, 4"),
        graph("t = Add(x, margins) y = Neg(t)"),
        calling(),
    ]
    for number, model in enumerate(models):
        write_case(tmp_path / str(number), model, [])
    sweep(
        0 if os.environ.get("ALL_FAULTS") else 3,
        "rewrite,check,fix",
        *sorted(tmp_path.glob("*.onnx")),
    )


def test_config(tmp_path):
    model = graph("p = GlobalAveragePool(x) y = Neg(p)", 4, shape="N, 3, 2, 2")
    model.metadata_props.add(key="names", value="{0: 'a', 1: 'b', 2: 'c'}")
    write_case(tmp_path / "0", model, [])
    sweep(0, "config", tmp_path / "0.onnx")


def test_inspect_diff_and_the_schema(tmp_path):
    entries = ["flatten-to-reshape", "inline-functions"]
    branches = """g (bool c, float[2, 3] x) => (float[2, 3] y) {
        y = If(c) <then_branch = a () => (float[2, 3] t) { t = Flatten(x) },
                   else_branch = b () => (float[2, 3] e) { e = Neg(x) }>
    }"""
    text = "a = Flatten(x) b = Flatten(x) t = Add(a, b) y = Elu <alpha = 0.5> (t)"
    for number, model in enumerate([graph(text, 2), build(branches), calling()]):
        write_case(tmp_path / str(number), model, entries)
    sweep(0, "inspect,diff", *sorted(tmp_path.glob("*.onnx")))
    sweep(3, "schema", tmp_path / "0.onnx")
