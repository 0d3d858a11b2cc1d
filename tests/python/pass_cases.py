"""Passes written in Python."""

import signal
import traceback

import numpy as np
import onnx
import onnxsurgeon as osg
import pytest
from support import assert_close, build, ops, run, sample

NEGATIONS = """g (bool c, float[N] x) => (float[N] y) { a = Neg(x)
    y = If(c) <then_branch = t () => (float[N] p) { p = Neg(a) },
               else_branch = e () => (float[N] q) { q = Abs(a) }> }"""


@osg.node_pass("Neg")
def neg_by_mul(rw, node):
    if node.input().inferred.dtype != osg.DType.FLOAT:
        return rw.decline("not FLOAT")
    rw.assume("100%s sure")
    rw.replace(node, rw.emit("Mul", node.input(), rw.constant(np.float32(-1))))
    rw.changed("multiplied")


def test_a_pass_rewrites_subgraphs_too():
    model = build(NEGATIONS)
    result = osg.run(model, neg_by_mul)
    onnx.checker.check_model(result.model, full_check=True)
    assert ops(result.model) == ["Mul", "If", "Mul", "Abs"]
    feeds = {**sample(model), "c": np.array(True)}
    assert_close(run(result.model, feeds), run(model, feeds))
    step = result.report.steps[0]
    assert (step.name, {n.text: n.count for n in step.notes}) == (
        "neg-by-mul",
        {"100%s sure": 2, "multiplied": 2},
    )


def test_declining_selecting_and_use_in_a_recipe():
    report = osg.run(build("g (int32[2] x) => (int32[2] y) { y = Neg(x) }"), neg_by_mul).report
    assert [(n.kind, n.text) for n in report.steps[0].notes] == [
        (osg.NoteKind.DECLINED, "not FLOAT")
    ]
    model = build(NEGATIONS)
    assert ops(osg.run(model, neg_by_mul.using({"only": "p"})).model)[:3] == ["Neg", "If", "Mul"]
    recipe = osg.Recipe("version: 1\npasses: [neg-by-mul: {except: p}]")
    assert ops(osg.run(model, recipe, passes=[neg_by_mul]).model)[:3] == ["Mul", "If", "Neg"]


def test_several_outputs_and_attributes():
    @osg.node_pass("Split")
    def split_by_gather(rw, node):
        rw.replace(
            node, *(rw.emit("Gather", node.input(), rw.constant([i]), axis=1) for i in (0, 1))
        )

    model = build(
        "g (float[3, 2] x) => (float[3, 1] a, float[3, 1] b) { a, b = Split<axis = 1>(x) }"
    )
    result = osg.run(model, split_by_gather).model
    assert ops(result) == ["Gather", "Gather"] and result.graph.output == model.graph.output
    assert_close(run(result, sample(model)), run(model, sample(model)))


@pytest.mark.parametrize(("kind", "given", "want"), [
    ("BOOL", "yes", True), ("INT", -3, -3), ("BYTES", "2 KiB", 2048), ("TEXT", "null", "null"),
    ("NAMES", False, False), ("NAMES", "a*", ("a*",)), ("SHAPE", ["N", 3], ("N", 3)),
    ("AXES", {"x": np.int64(1)}, {"x": 1}), ("NUMBER", 1e-5, 1e-5), ("NUMBERS", 2, (2.0,)),
    ("TENSORS", [], ()), ("TYPE", osg.DType.INT8, osg.DType.INT8),
    ("TYPES", {"x": "float32"}, {"x": osg.DType.FLOAT}), ("SHAPES", {"x": []}, {"x": ()}),
])  # fmt: skip
def test_options(kind, given, want):
    seen, kind = [], osg.OptionType[kind]
    options = [
        osg.Option("given", kind),
        osg.Option("default", kind, given),
        osg.Option("no", kind),
    ]
    look = osg.Pass(
        "look", run=lambda rw: seen.extend(rw.option(o.name) for o in options), options=options
    )
    osg.run(build(NEGATIONS), look.using({"given": given}))
    assert seen == [want, want, None]
    with pytest.raises(osg.RecipeError):
        osg.run(build(NEGATIONS), look.using({"given": {"a": {"b": 1}}}))


def test_a_model_pass():
    @osg.model_pass(
        effect=osg.Effect.INTERFACE, options=[osg.Option("inputs", osg.OptionType.NAMES)]
    )
    def shout(rw):
        for value in rw.graph.inputs:
            if rw.selects("inputs", value.name):
                value.name = value.name.upper() + str(rw.opset())
                rw.changed("renamed an input")

    result = osg.run(build(NEGATIONS), shout.using({"inputs": "x*"})).model
    assert [value.name for value in result.graph.input] == ["c", "X17"]


@pytest.mark.parametrize("error", [LookupError("mine"), SystemExit(3), KeyboardInterrupt()])
def test_an_exception_comes_through_whole(error):
    calls = []

    @osg.node_pass()
    def broken(rw, node):
        calls.append(rw.emit("Neg", node.input()))
        raise error from OSError("cause")

    model = osg.load(build(NEGATIONS))
    with pytest.raises(type(error)) as caught:
        model.run(broken)
    assert caught.value is error and str(error.__cause__) == "cause" and len(calls) == 1
    assert traceback.extract_tb(error.__traceback__)[-1].name == "broken"
    assert model.to_proto() == build(NEGATIONS)
    assert model.run(neg_by_mul).changes == 2


def test_ctrl_c_breaks_into_a_pass():
    reached = []
    stuck = osg.Pass("stuck", run=lambda rw: reached.append(signal.raise_signal(signal.SIGINT)))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        osg.run(build(NEGATIONS), stuck)
    signal.signal(signal.SIGINT, earlier)
    assert not reached


@pytest.mark.parametrize(("rewrite", "error", "words"), [
    (lambda rw, n: rw.refuse("no %n"), osg.RefusedError, 'bad: Neg -> "a": no %n'),
    (lambda rw, n: rw.emit("Nge", n.input()), osg.ArgumentError, 'no operator "Nge"'),
    (lambda rw, n: rw.replace(n, n.input(), n.input()), osg.ArgumentError, "2 values"),
    (lambda rw, n: rw.replace(n, rw.emit("Add", n.input())), osg.ModelError, "Add"),
    (lambda rw, n: rw.changed("nothing"), osg.RefusedError, "still changes"),
])  # fmt: skip
def test_a_faulty_pass_writes_nothing(tmp_path, rewrite, error, words):
    with pytest.raises(error, match=words):
        osg.run(build(NEGATIONS), osg.Pass("bad", rewrite, roots=["Neg"]), output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_rewriter_ends_with_its_call():
    kept, model = [], osg.load(build(NEGATIONS))
    model.run(osg.Pass("keep", run=kept.append))
    with pytest.raises(osg.StaleHandleError, match="after its call"):
        kept[0].changed("late")
    with pytest.raises(osg.StaleHandleError):
        model.run(osg.Pass("later", run=lambda rw: kept[0].emit("Neg")))


def test_a_pass_cannot_pull_the_model_from_under_itself():
    model = osg.load(build(NEGATIONS))
    for misuse in (model.close, model.to_bytes, model.infer, model.check, model.run):
        with pytest.raises(osg.ArgumentError, match="its own model"):
            model.run(osg.Pass("misuse", run=lambda rw, misuse=misuse: misuse()))
    seen = []
    model.run(osg.Pass("misuse", run=lambda rw: seen.append(osg.run(build(NEGATIONS), neg_by_mul))))
    assert seen[0].report.changes == 2


def test_names_of_passes_cannot_clash():
    for passes in (
        [osg.Pass("static-pads", run=id)],
        [osg.Pass("a", run=id), osg.Pass("a", run=repr)],
    ):
        with pytest.raises(osg.ArgumentError):
            osg.run(build(NEGATIONS), *passes)


def test_a_pass_says_how_its_edges_relate():
    stated = osg.Relation(osg.Edge.NEW_OUTPUT, "y", osg.Operation.MULTIPLY, "y", numbers=(2.0,))

    def relating(relation):
        return osg.model_pass(name="relating")(lambda rw: rw.relate(relation))

    assert osg.run(build(NEGATIONS), relating(stated)).report.relations == (stated,)
    with pytest.raises(osg.ArgumentError, match="needs a source"):
        osg.run(build(NEGATIONS), relating(osg.Relation(osg.Edge.OLD_INPUT, "x")))
