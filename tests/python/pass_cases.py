"""Passes written in Python."""

import signal
import traceback

import numpy as np
import onnx
import onnxsurgeon as osg
import pytest
from onnxsurgeon import Role, Trait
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


def ask(model, root, question):
    """What the question gives for each node that the pass visits."""
    answers = []
    osg.run(model, osg.node_pass(root, name="ask")(lambda *at: answers.append(question(*at))))
    return answers


def test_attributes_have_their_defaults():
    model = build("""g (float[2,3] x) => (float[?,?] y) { a = LeakyRelu(x) b = Flatten(a)
        p = Constant <value_ints = [0, 0, 1, 1]> () y = Pad(b, p) }""")
    assert ask(model, "Flatten", lambda rw, n: rw.int_attribute(n, "axis")) == [1]
    assert ask(model, "Pad", lambda rw, n: rw.text_attribute(n, "mode")) == ["constant"]
    assert ask(model, "LeakyRelu", lambda rw, n: rw.float_attribute(n, "alpha")) == [
        pytest.approx(0.01)
    ]


def test_an_unknown_operator_has_only_its_own_attributes():
    text = "g (float[2] x) => (float[2] y) { a = acme.Op <n = 3> (x) y = Neg(a) }"

    def question(rw, neg):
        node = neg.input().producer
        assert (rw.int_attribute(node, "n"), rw.int_attribute(node, "m")) == (3, 0)
        assert (rw.text_attribute(node, "n"), rw.float_attribute(node, "n")) == ("", 0)
        assert rw.input(node, "X") is None and rw.ints(node, "axes", ()) == ()
        return rw.role(node, 0), any(rw.has_trait(node, trait) for trait in Trait)

    assert ask(build(text, domains=["acme"]), "Neg", question) == [(Role.UNKNOWN, False)]


def test_traits_select_roots_and_inputs_have_roles():
    model = build("""g (float[2,3] x, int64[2] s) => (float[?,?] y) {
        a = Flatten(x) b = Neg(a) y = Reshape(b, s) }""")

    def question(rw, node):
        assert rw.has_trait(node, Trait.RESHAPES) and not rw.has_trait(node, Trait.REDUCES)
        assert rw.input(node, "shape") == (node.inputs[1] if len(node.inputs) > 1 else None)
        return node.op_type, rw.role(node, 1), rw.ints(node, "shape", ())

    assert ask(model, Trait.RESHAPES, question) == [
        ("Flatten", Role.UNKNOWN, ()),
        ("Reshape", Role.SIZES, None),
    ]


@pytest.mark.parametrize("opset", [9, 11, 13, 18])
def test_operands_by_name_at_any_opset(opset):
    @osg.node_pass("Flatten")
    def squeeze(rw, node):
        y = rw.emit("Squeeze", node.input(), axes=[1])
        assert rw.ints(y.producer, "axes") == (1,)
        halves = rw.emit_node("Split", 2, y, axis=1, split=[1, 3]).outputs
        rw.replace(node, rw.emit("Concat", *halves, axis=1))

    model = build("g (float[N,1,4] x) => (float[N,4] y) { y = Flatten(x) }", opset)
    result = osg.run(model, squeeze).model
    onnx.checker.check_model(result, full_check=True)
    assert ops(result) == ["Squeeze", "Split", "Concat"]
    assert_close(run(result, sample(model)), run(model, sample(model)))


def test_questions_about_dims():
    model = build("""g (float[N,3,H] x) => (int64[2] y) { a = Flatten(x) y = Shape(a) }""")

    def question(rw, node):
        n, three, h = rw.dims(node.input().producer.input())
        rows, columns = rw.elements(node.output())
        assert rw.elements(node.input()) is None and rw.is_flat(node.output())
        assert (three.number, h.number, str(columns)) == (3, None, "3*H")
        assert (columns.equals(3 * h), rows.equals(h), h.equals(h + 1)) == (True, None, False)
        assert (h // 2).at_most(h) and h.min(4).bounds == (0, 4) and h.max(2).bounds[0] == 2
        assert (7 - three).number == 4 and (7 // three).number == 2
        assert n.depends_on_batch and n.positive_given_batch and n.is_named
        assert not (h.depends_on_batch or h.positive_given_batch or h.depends_on_data)
        with pytest.raises(ZeroDivisionError):
            h // 0
        return h

    [kept] = ask(model, "Shape", question)
    with pytest.raises(osg.StaleHandleError):
        kept + 1


def test_dims_are_computed_in_the_graph():
    @osg.node_pass("Size")
    def size_from_dims(rw, node):
        n, h = rw.dims(node.input())
        if not n.is_named:
            assert rw.emit_dims([n]) is None
        rw.replace(node, rw.emit("Squeeze", rw.emit_dims([n * h], node.input()), axes=[0]))

    model = build("""g (float[N,H] x) => (int64 y, int64 z) {
        y = Size(x) a = NonZero(x) b = Transpose(a) z = Size(b) }""")
    result = osg.run(model, size_from_dims).model
    assert "Size" not in ops(result)
    feeds = sample(model, N=3, H=5)
    assert_close(run(result, feeds), run(model, feeds))


def test_matching_respects_other_uses_and_the_selection():
    @osg.node_pass("Neg")
    def cancel(rw, node):
        if inner := rw.absorbable(node.input(), "Neg"):
            assert rw.sole_user(node.input()) == node and rw.allows(inner)
            one = rw.scalar(osg.DType.FLOAT, 1)
            assert rw.uniform(one) == 1 and rw.uniform(inner.input()) is None
            rw.replace(node, rw.emit("Mul", inner.input(), one))
        assert rw.produced_by(None, "Neg") is None

    text = "g (float[2] x) => (float[2] y%s) { a = Neg(x) y = Neg(a) }"
    assert ops(osg.run(build(text % ""), cancel).model) == ["Mul"]
    assert ops(osg.run(build(text % ", float[2] a"), cancel).model) == ["Neg", "Neg"]
    assert ops(osg.run(build(text % ""), cancel.using({"except": "a"})).model) == ["Neg", "Neg"]


def test_a_scalar_must_be_a_number():
    with pytest.raises(osg.ArgumentError, match="cannot emit a number of type STRING"):
        ask(build(NEGATIONS), "Neg", lambda rw, _: rw.scalar(osg.DType.STRING, 1.5))
