"""fuse-norms, fuse-activations, merge-clips, merge-factors and merge-matmuls."""

import ast

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support import assert_listing, assert_unchanged, check, normal, ops, sample

OPERATORS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Pow"}


def formula(text, opset=20, dtype=np.float32, shape=("N", 4, 4), rank=3, **weights):
    """A model of x from Python statements, of which the last gives y. mean(v, axes) keeps dims."""
    nodes, constants = [], {name: np.asarray(array, dtype) for name, array in weights.items()}

    def constant(array):
        name = f"k{len(constants)}"
        constants[name] = array
        return name

    def node(op, inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def value(tree):
        if isinstance(tree, ast.Name):
            return names.get(tree.id, tree.id)
        if isinstance(tree, ast.BinOp):
            return node(OPERATORS[type(tree.op)], [value(tree.left), value(tree.right)])
        if not isinstance(tree, ast.Call):
            return constant(np.array(ast.literal_eval(tree), dtype))
        attributes = {k.arg: ast.literal_eval(k.value) for k in tree.keywords}
        if tree.func.id != "mean":
            return node(tree.func.id, [value(a) for a in tree.args], **attributes)
        x, axes = value(tree.args[0]), [ast.literal_eval(a) for a in tree.args[1:]] or [-1]
        if opset < 18:
            return node("ReduceMean", [x], axes=axes, **attributes)
        return node("ReduceMean", [x, constant(np.array(axes))], **attributes)

    names = {}
    for statement in ast.parse(text).body:
        result = value(statement.value)
        if isinstance(statement, ast.Assign):
            names[statement.targets[0].id] = result
    nodes[-1].output[0] = "y"
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (
        helper.make_tensor_value_info(n, kind, s) for n, s in [("x", shape), ("y", [None] * rank)]
    )
    used = {name for n in nodes for name in n.input}
    tensors = [numpy_helper.from_array(a, name) for name, a in constants.items() if name in used]
    graph = helper.make_graph(nodes, "g", [x], [y], tensors)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def wide(model):
    """Inputs that reach past the bends of every activation, and an empty batch."""
    return [{"x": 4 * sample(model)["x"]}, sample(model, N=0)]


CENTRED = "m = mean(x); d = x - m; "
PARAMETERS = {"g": normal(4), "b": normal(4, seed=1)}


@pytest.mark.parametrize("opset, dtype", [(17, np.float32), (23, np.float16)])
@pytest.mark.parametrize(
    "text",
    [
        "d / Sqrt(mean(d ** 2) + 1e-3) * g + b",
        "b + g * (Reciprocal(Sqrt(1e-3 + mean(d * d))) * d)",
        "(x - m) * (mean(d ** 2) + 1e-3) ** -0.5",
        "d * (1 / Sqrt(mean(d ** 2) + 1e-3)) + b",
        "k = Reciprocal(Sqrt(mean(d * d) + 1e-3)) * g; x * k + (b - m * k)",
        "k = g / Sqrt(mean(d * d) + 1e-3); (b - k * m) + k * x",
        "e = x - mean(x, 2, 1); e / Sqrt(mean(e * e, -2, -1) + 1e-3)",
    ],
)
def test_layer_norm(text, opset, dtype):
    model = formula(text if text.startswith("e =") else CENTRED + text, opset, dtype, **PARAMETERS)
    result = check(model, "fuse-norms", feeds=wide(model), tolerance=1e-5 if opset == 17 else 4e-3)
    assert ops(result.model) == ["LayerNormalization"]


@pytest.mark.parametrize("root", ["x * Reciprocal(Sqrt(v))", "x * (1 / Sqrt(v))", "x / Sqrt(v)"])
def test_rms_norm(root):
    text = f"v = mean(x ** 2) + 0.01; g * ({root})"
    model = formula(text, 23, shape=("N", 1, 2000), g=normal(2000))
    result = check(model, "fuse-norms", feeds=wide(model))
    assert_listing(result.model, "y = RMSNormalization(x, float32[2000], axis=-1, epsilon=0.01)")
    assert_unchanged(formula(text, 22, **PARAMETERS), "fuse-norms")


@pytest.mark.parametrize(
    "text, options",
    [
        (CENTRED + "d / Sqrt(mean(d * d) + 0.1)", {"opset": 16}),
        (CENTRED + "d / Sqrt(mean(d * d) + 0.1)", {"dtype": np.float64}),
        (CENTRED + "d / Sqrt(mean(d * d) + 0.1)", {"shape": (2, 4, "C")}),
        (CENTRED + "d / Sqrt(mean(d * d) + [[[[0.1]]]])", {"rank": 4}),
        (CENTRED + "d / (Sqrt(mean(d * d)) + 0.1)", {}),
        (CENTRED + "x / Sqrt(mean(d * d) + 0.1)", {}),
        (CENTRED + "d / Sqrt(mean(d ** 4) + 0.1)", {}),
        (CENTRED + "d / Sqrt(mean(d * d, 1, 2) + 0.1)", {}),
        (CENTRED + "d / Sqrt(mean(d * d, keepdims=0) + 0.1)", {"shape": (4, 4, 4)}),
        ("d = x - mean(x, 1); d / Sqrt(mean(d * d, 1) + 0.1)", {}),
        ("LayerNormalization(x, g) * b", {}),
        ("LayerNormalization(x, [1, 1, 1, 1], b) * g", {}),
        ("LayerNormalization(x, g) + [[1], [2], [3], [4]]", {}),
    ],
)
def test_near_misses_of_a_norm(text, options):
    assert_unchanged(formula(text, **options, **PARAMETERS), "fuse-norms")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    "text, opset, fused",
    [
        ("x * (Erf(x / 1.4142135) + 1) * 0.5", 20, "Gelu"),
        ("x * (0.5 * (Erf(x * 0.70710678) + 1))", 20, "Gelu"),
        ("0.5 * x * (1 - Erf(Neg(x) * 0.70710678))", 20, "Gelu"),
        ("(0.5 + Erf(x / 1.4142135) / 2) * x", 20, "Gelu"),
        ("0.5 * x * (1 + Tanh(0.7978846 * (x + 0.044715 * x ** 3)))", 20, "Gelu"),
        ("x * (0.5 * (1 + Tanh(0.7978846 * (x + 0.044715 * (x * (x * x))))))", 20, "Gelu"),
        ("0.5 * x * (1 + Tanh(x * 0.7978846 * (1 + 0.044715 * x * x)))", 20, "Gelu"),
        ("x * Tanh(Softplus(x))", 18, "Mish"),
        ("Sigmoid(x) * x", 24, "Swish"),
        ("x * Sigmoid(1.702 * x)", 24, "Swish"),
        ("x * Clip(x + 3, 0, 6) / 6", 14, "HardSwish"),
        ("x * (Clip(x + 3, 0, 6) * 0.16666667)", 14, "HardSwish"),
        ("x * Clip(x + 3, min=0.0, max=6.0) / 6", 7, "HardSigmoid Mul"),
        ("Clip(x * 0.2 + 0.5, 0, 1)", 11, "HardSigmoid"),
    ],
)
def test_activations(text, opset, fused, dtype):
    model = formula(text, opset, dtype)
    result = check(model, "fuse-activations", feeds=wide(model))
    assert ops(result.model) == fused.split()


@pytest.mark.parametrize(
    "text, options",
    [
        ("x * (Erf(x / 1.4142135) + 1) * 0.5", {"opset": 19}),
        ("x * (Erf(x / 1.4142135) + 1) * [[[[0.5]]]]", {"rank": 4}),
        ("x * (Erf(x / 1.414) + 1) * 0.5", {}),
        ("x * (1 - Erf(x / 1.4142135)) * 0.5", {}),
        ("Abs(x) * (Erf(x / 1.4142135) + 1) * 0.5", {}),
        ("0.5 / x * (Erf(x / 1.4142135) + 1)", {}),
        ("0.5 * x * (1 + Tanh(0.7978846 * (x + 0.044715 * x ** 2)))", {}),
        ("x * Sigmoid(x + 1)", {"opset": 24}),
        ("x * HardSigmoid(x)", {}),
        ("Clip(x + 3, 0, 6) / 5", {}),
        ("Clip(x + 3, 0, 6) / 6", {"dtype": np.float64}),
        ("Clip(1 / x, 0, 1)", {}),
    ],
)
def test_near_misses_of_an_activation(text, options):
    assert_unchanged(formula(text, **options), "fuse-activations")


@pytest.mark.parametrize(
    "text, opset, expected",
    [
        ("Min(Relu(x), 6)", 13, "Clip(x, 0.0, 6.0)"),
        ("Max(-1, Min(x, 2))", 8, "Clip(x, min=-1, max=2)"),
        ("Clip(Clip(x, -2, 1), 3, 4)", 11, "Clip(x, 3.0, 3.0)"),
        ("Max(Relu(x), 1)", 13, "Clip(x, 1.0, inf)"),
        ("Relu(Max(x, -1))", 13, "Relu(x)"),
    ],
)
def test_clips(text, opset, expected):
    model = formula(text, opset, shape=(8,), rank=1)
    x = np.array([-np.inf, -3, -0.5, 0, 1.5, 7, np.inf, np.nan], np.float32)
    assert_listing(
        check(model, "merge-clips", feeds=[{"x": x}], tolerance=0).model, f"y = {expected}"
    )


@pytest.mark.parametrize(
    "text", ["Relu(Clip(x, 2, 1))", "Min(Relu(x), [1, 2, 3, 4])", "Min(Relu(x), 1, x)"]
)
def test_clips_that_stay(text):
    assert_unchanged(formula(text), "merge-clips")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("3 * (x * 2) / 4", "Mul(x, 1.5)"),
        ("x / 2 / [1, 2, 3, 4]", "Div(x, [2.0, 4.0, 6.0, 8.0])"),
        ("Reciprocal(x) * 3", "Div(3.0, x)"),
        ("3 * (1 / x)", "Div(3.0, x)"),
    ],
)
def test_factors(text, expected):
    assert_listing(check(formula(text), "merge-factors").model, f"y = {expected}")


def test_factors_of_both_operands_of_a_matmul():
    text = "MatMul(x * 0.5, 3 * Neg(x))"
    assert ops(check(formula(text), "merge-factors").model) == ["Neg", "Mul", "MatMul"]
    assert_unchanged(formula(text, dtype=np.float16), "merge-factors")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("MatMul(x, q) + MatMul(x, k) * MatMul(x, v)", "MatMul Split Mul Add"),
        ("(MatMul(x, q) + a) * (b + MatMul(x, k))", "MatMul Add Split Mul"),
        ("(MatMul(x, q) + b) * (MatMul(x, k) + b) * MatMul(x, v)", "MatMul Split Add Add Mul Mul"),
        ("MatMul(x, q) * MatMul(x, k)", "MatMul MatMul Mul"),
        ("MatMul(x, q) * MatMul(x, k) * MatMul(x, k)", "MatMul MatMul Mul MatMul Mul"),
    ],
)
@pytest.mark.parametrize("opset", [9, 18])
def test_projections_of_one_input(text, expected, opset):
    weights = {"q": normal(4, 300), "k": normal(4, 1), "v": normal(4, 300, seed=1)}
    model = formula(text, opset, a=normal(300), b=normal(1), **weights)
    assert (
        ops(check(model, "merge-matmuls", feeds=wide(model), changes="Split" in expected).model)
        == expected.split()
    )


@pytest.mark.parametrize(
    "text", ["x * (Erf(x / 1.4142135) + 1) * 0.5", "Min(Max(x + 3, 0), 6) * x / 6"]
)
def test_simplify_recognises_a_formula_before_it_merges_its_factor(text):
    entry = "{recipe: simplify, vars: {portable: false}}"
    fused, scale = ops(check(formula(f"{text} * 3"), entry).model)
    assert fused in ("Gelu", "HardSwish") and scale == "Mul"


@pytest.mark.parametrize(
    "text, dtype, reason",
    [
        ("x * 300 * 300", np.float16, "out of the range"),
        ("x * 1e-30 * 1e-30", np.float32, "out of the range"),
        ("Floor(Reciprocal(x) * 800 * x)", np.float32, "last bit"),
        ("x / 2 * 2", np.int32, ""),
        ("2 / (x * 2)", np.float32, ""),
        ("x * [1, 2, 3, 4] * [[1], [2], [3], [4]]", np.float32, ""),
    ],
)
def test_factors_that_stay(text, dtype, reason):
    assert assert_unchanged(formula(text, dtype=dtype), "merge-factors").said(reason)
