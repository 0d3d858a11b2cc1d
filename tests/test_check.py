"""check: what is invalid, and the rules of the targets."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper
from support import ROOT, build, command, normal
from targets import errors, findings, fix_whole


def ints(*values):
    return np.array(values, np.int64)


def graph(body, opset=17, x="float[2,3,4,6]", **weights):
    """From x to y, whose declaration is inferred."""
    model = build(f"g({x} x) => (float[] y) {{ {body} }}", opset, **weights)
    model.graph.output[0].ClearField("type")
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def test_a_valid_model_has_no_findings():
    assert findings(graph("y = Relu(x)")) == []


def test_all_faults_are_listed_at_once():
    model = build(
        """g(float[2,3] x, float[4] k) => (float[2,3] y, int64[2,3] z, float[2,3] never) {
            y = Relu(late)
            late = Neg(x)
            z = Abs(x)
            a = Add(x, k)
            b = Softmax<axes = 1>(x)
            c = Relu(nowhere)
            d = my.Thing(x)
            e = Gelu(x)
            f = Plugin(x)
        }"""
    )
    model.graph.node[1].name = model.graph.node[2].name = "twin"
    model.graph.input[1].type.tensor_type.ClearField("elem_type")
    assert errors(model) == {
        "unsorted-nodes": ['Relu -> "y"'],
        "duplicate-node-name": ['Abs "twin"'],
        "undefined-value": ['Relu -> "c"', 'output "never"'],
        "missing-import": ['Thing -> "d"'],
        "missing-declaration": ['input "k"'],
        "wrong-declaration": ['output "z"'],
        "impossible-shapes": ['Add -> "a"'],
        "malformed-node": ['Softmax -> "b"'],
        "operator-not-in-opset": ['Gelu -> "e"'],
    }
    note = findings(model)[-1]
    assert (note["code"], note["severity"], note["places"]) == (
        "unknown-operator",
        "note",
        ['Plugin -> "f"'],
    )
    assert errors(model).keys() <= errors(model, "deepstream-6.1").keys()
    assert errors(model).keys() <= errors(model, "opencv-4.6").keys()


def test_a_cycle_does_not_hide_other_faults():
    model = build("g(float[2] x) => (float[2] y) { a = Add(x, y)  y = Relu(a)  b = Relu(x, x) }")
    assert errors(model, "tensorrt-8.4").keys() == {"unsorted-nodes", "cycle", "malformed-node"}


def test_bodies_of_functions_and_branches_are_checked():
    model = build(
        """g(float[2] x, bool c) => (float[2] y) {
            y = If(c) <then_branch = t() => (float[2] a) { a = Relu(x, x) },
                       else_branch = e() => (float[2] b) { b = local.F<slope = 0.5>(x) }>
        }
        <domain: "local", opset_import: ["": 17]>
        F<slope>(p) => (q) { r = LeakyRelu<alpha: float = @slope>(p)  q = Add(r) }""",
        domains=["local"],
    )
    assert sorted(errors(model)["malformed-node"]) == ['Add -> "q"', 'Relu -> "a"']


def test_weights_are_not_read(tmp_path):
    """The data file is a hole of 40 GB."""
    model = build("g(float[1,100000] x) => (float[1,100000] y) { y = MatMul(x, w) }")
    w = model.graph.initializer.add(name="w", data_type=1, dims=[10**5, 10**5], data_location=1)
    w.external_data.add(key="location", value="w.bin")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with open(tmp_path / "w.bin", "wb") as data:
        data.truncate(4 * 10**10)
    done = command("check", tmp_path / "m.onnx", "--target", "opencv-4.6")
    assert done.returncode == 1 and "[external-weights]" in done.stdout


def test_the_cause_of_a_matrix_of_pads_is_named_not_the_pad():
    model = onnx.load(ROOT / "testdata" / "unet.onnx")
    places = errors(model, "tensorrt-8.2")["shape-tensor-rank"]
    assert places and all(place.startswith("Reshape ") for place in places)
    assert errors(model, "tensorrt-8.5") == {}
    harmless = [f["code"] for f in findings(model, "tensorrt-8.2") if "harmless" in f["reason"]]
    assert harmless == ["int64-clamped", "int64-weights"]


def test_a_reason_names_the_node_and_the_release():
    unet = onnx.load(ROOT / "testdata" / "unet.onnx")
    assert findings(unet, "deepstream-6.1")[0]["reason"] == (
        'The pads of Pad "/up1/Pad" are computed through a 2-D or higher tensor, which '
        "TensorRT 8.2 does not allow in shape arithmetic (and 1 more like it)"
    )
    model = graph("n = Neg(axes)  y = Unsqueeze(x, n)", axes=ints(-1))
    reasons = {f["code"]: f["reason"] for f in findings(model, "deepstream-6.2")}
    assert reasons["computed-operand"].startswith(
        'The input "axes" of Unsqueeze -> "y" is computed, but TensorRT 8.5 needs'
    )
    assert reasons["static-batch"].startswith('The input "x" (dim 0 is 2)')
    assert "DeepStream 6.2" in reasons["static-batch"]


def test_every_rule_can_name_its_runtime():
    for target in ("deepstream-6.1", "deepstream-6.4", "deepstream-7.1", "opencv-4.6"):
        reasons = re.findall(r'"reason": ?"(.*)', command("targets", target, "--json").stdout)
        assert reasons and [r for r in reasons if "the runtime" not in r] == []


def test_a_reshape_that_packs_samples_is_named():
    model = graph("a = Relu(x)  y = Reshape(a, s)", x="float[6,4,3]", s=ints(2, 9, 4))
    (finding,) = [f for f in findings(model, "deepstream-5.1") if f["code"] == "mixed-samples"]
    assert "[6, 4, 3] to [2, 9, 4]" in finding["reason"] and finding["cure"] is None


ZERO, HALF, SIX = np.float32(0), np.float32(0.5), np.float32(6)
KERNEL = normal(2, 3, 1, 1)

# The last target that has the error, the first that has not, the code and the model.
CURABLE = [
    ("tensorrt-8.2", "tensorrt-8.4", "missing-operator", graph("y = HardSwish(x)")),
    ("tensorrt-8.4", "tensorrt-8.5", "missing-operator", graph("y = Trilu<upper = 1>(x)")),
    (
        "tensorrt-8.5",
        "tensorrt-8.6",
        "missing-operator",
        graph("y = LayerNormalization(x, w)", w=normal(6)),
    ),
    ("tensorrt-8.6", "tensorrt-10", "missing-operator", graph("y = Gelu(x)", 20)),
    (
        "tensorrt-10",
        None,
        "missing-operator",
        graph("s = SequenceConstruct(x) y = SequenceAt(s, i)", i=0),
    ),
    ("tensorrt-10", None, "missing-operator", graph("u = Unique(x)  y = Relu(x)")),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "flatten-skipped",
        graph("y = Flatten<axis = 2>(x)", x="float[1,5]"),
    ),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "implicit-attribute",
        graph("y = Reshape(x, s)", s=ints(0, -1)),
    ),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "computed-operand",
        graph("b = Identity(c)  y = Conv(x, w, b)", w=KERNEL, c=normal(2)),
    ),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "empty-input",
        graph('y = Resize(x, "", s, "")', s=np.float32([1, 1, 2, 2])),
    ),
    ("tensorrt-10", None, "negative-pads", graph("y = Pad(x, p)", p=ints(0, 0, -1, 1, 0, 0, 0, 0))),
    ("tensorrt-10", None, "unsupported-form", graph("y, i = MaxPool<kernel_shape = [2, 2]>(x)")),
    ("tensorrt-8.6", "tensorrt-10", "miscomputed", graph("y = ReduceMean(x, a)", 18, a=ints(1))),
    (
        "tensorrt-8.6",
        "tensorrt-10",
        "miscomputed",
        graph("y = Shape<start = 1>(x)", x="float[N,M]"),
    ),
    (
        "tensorrt-8.6",
        "tensorrt-10",
        "miscomputed",
        graph("y, z = Split<axis = 1, num_outputs = 2>(x)", 18),
    ),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "unsupported-type",
        graph("b = Less(x, h)  y = Gather(b, i)", h=HALF, i=ints(1)),
    ),
    ("tensorrt-10", None, "unsupported-type", graph("y = Pow(x, n)", n=np.int64(3))),
    ("opencv-4.6", None, "implicit-attribute", graph("y = Conv(x, w)", w=KERNEL)),
    (
        "opencv-4.6",
        None,
        "implicit-attribute",
        graph('y = Resize(x, "", "", s)', s=ints(2, 3, 8, 12)),
    ),
    ("opencv-4.6", None, "attribute-as-input", graph("y, z = Split<axis = 1>(x, s)", s=ints(1, 2))),
    ("opencv-4.6", None, "attribute-as-input", graph("y = Clip(x, a, b)", a=ZERO, b=SIX)),
    ("opencv-4.6", None, "unsupported-form", graph("y = Unsqueeze(x, a)", a=ints(-1))),
    (
        "opencv-4.6",
        None,
        "unsupported-form",
        graph("y = Gemm(x, w)", x="float[2,3]", w=normal(3, 5)),
    ),
]

INCURABLE = [
    ("tensorrt-8.4", "tensorrt-8.5", "missing-operator", graph("y = NonZero(x)")),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "miscomputed",
        graph("y, i = TopK<largest = 0>(x, k)", k=ints(2)),
    ),
    ("tensorrt-10", None, "too-large", graph("y, i = TopK(x, k)", x="float[4000]", k=ints(3841))),
    (
        "tensorrt-8.4",
        "tensorrt-8.5",
        "unsupported-type",
        graph("y = Cast<to = 1>(x)", x="uint8[2]"),
    ),
    (
        "tensorrt-8.6",
        "tensorrt-10",
        "int64-clamped",
        graph("y = Add(x, k)", x="int64[1]", k=ints(2**40)),
    ),
    ("deepstream-7.1", "tensorrt-10", "data-sized-output", graph("y = NonZero(x)", x="float[N,3]")),
    (
        "deepstream-5.1",
        "tensorrt-10",
        "unbatched-output",
        graph("y = Transpose(x)", x="float[N,3]"),
    ),
    ("deepstream-5.1", "tensorrt-10", "baked-batch", graph("y = Flatten(x)", x="float[1,3,4,4]")),
    (
        "deepstream-5.1",
        None,
        "baked-batch",
        graph("y = Reshape(x, s)", x="float[N,3,2]", s=ints(1, 6)),
    ),
    ("opencv-4.6", None, "miscomputed", graph("y = Mul(x, w)", w=normal(6))),
    ("opencv-4.6", None, "miscomputed", graph("y = Softmax(x)", 11)),
    ("opencv-4.6", None, "unsupported-form", graph("y = Gather(x, i)", i=ints(0, 1))),
]


@pytest.mark.parametrize(("last", "first_without", "code", "model"), CURABLE + INCURABLE)
def test_a_rule_holds_for_its_versions(last, first_without, code, model):
    assert code in errors(model, last)
    assert not first_without or errors(model, first_without) == {}


@pytest.mark.parametrize(("target", "model"), [(case[0], case[3]) for case in CURABLE])
def test_the_cure_cures(target, model):
    assert all(f["cure"] for f in findings(model, target) if f["severity"] == "error")
    fix_whole(model, target)


@pytest.mark.parametrize("shape", [(), (3, 1, 1), (1, 3, 1, 1), (3, 4, 6)])
def test_opencv_scales_by_channel(shape):
    assert errors(graph("y = Mul(x, w)", w=np.ones(shape, np.float32)), "opencv-4.6") == {}


def test_equal_findings_are_grouped_and_keep_all_places():
    model = graph(" ".join(f"a{i} = NonZero(x)" for i in range(20)) + " y = Relu(x)")
    (finding,) = findings(model, "tensorrt-8.4")
    assert finding["places"] == [f'NonZero -> "a{i}"' for i in range(20)]
    assert finding["cure"] == "remove-dead-code"


def test_text_escapes_names_and_says_what_is_not_promised(tmp_path):
    model = graph("y = NonZero(x)", x="float[N,3]")
    model.graph.node[0].name = "\x1b[2J"
    onnx.save(model, tmp_path / "m.onnx")
    done = command("check", tmp_path / "m.onnx", "--target", "tensorrt-8.4")
    assert 'NonZero "\\x1b[2J"' in done.stdout and "does not promise an engine" in done.stdout
    assert (
        "only nvinfer's rules"
        in command("check", tmp_path / "m.onnx", "--target=deepstream-5.1").stdout
    )


def test_an_operator_of_another_domain_needs_a_plugin():
    model = build("g(float[2] x) => (float[2] y) { y = Relu(x) }", domains=["mine"])
    model.graph.node[0].CopyFrom(helper.make_node("Thing", ["x"], ["y"], domain="mine"))
    assert [f["code"] for f in findings(model, "tensorrt-10")] == [
        "needs-plugin",
        "unknown-operator",
    ]


def test_an_unknown_target_gets_the_nearest():
    done = command("check", "absent.onnx", "--target", "tensorrt8.4")
    assert done.returncode == 2 and 'did you mean "tensorrt-8.4"' in done.stderr


def test_each_target_and_code_is_documented():
    page = (ROOT / "docs" / "targets.md").read_text()
    codes = set(
        re.findall(r'STANDARD\("([a-z-]+)"', (ROOT / "lib" / "target" / "validity.c").read_text())
    )
    for target in json.loads(command("targets", "--json").stdout)["targets"]:
        assert f"`{target['name']}`" in (ROOT / "docs" / "rules.md").read_text()
        assert all(rule["source"] for rule in target["rules"])
        codes |= {rule["code"] for rule in target["rules"]}
    assert [code for code in codes if f"`{code}`" not in page] == []
