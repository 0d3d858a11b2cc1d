"""Verifying two models, and what a recipe or a fix did."""

import numpy as np
import onnx
import onnxsurgeon as osg
import pytest
from support import ROOT, build

UNET = ROOT / "testdata" / "unet.onnx"


def unary(op):
    return build(f"g (float[n, 4] x) => (float[n, 4] y) {{ h = {op}(x) y = Flatten(h) }}")


@pytest.mark.parametrize("kind", ["path", "proto", "model"])
def test_each_kind_of_source(kind, tmp_path):
    def source(op):
        onnx.save(unary(op), tmp_path / op)
        return {"path": tmp_path / op, "proto": unary(op), "model": osg.load(unary(op))}[kind]

    assert osg.verify(source("Relu"), source("Relu")).outputs[0].error == 0
    found = osg.verify(source("Relu"), source("Abs"))
    assert not found
    assert (found.verdict, found.tensor, found.op_type) == (osg.Verdict.DIFFERENT, "h", "Abs")


def test_options(tmp_path):
    a, b, positive = unary("Relu"), unary("Abs"), np.arange(8, dtype="f").reshape(2, 4)
    np.save(tmp_path / "x.npy", positive)
    for inputs in ({"x": positive}, {"x": tmp_path / "x.npy"}, tmp_path / "x.npy"):
        assert osg.verify(a, b, osg.VerifyOptions(inputs))
    found = osg.verify(a, a, osg.VerifyOptions(sizes={"n": [5, 6]}, trials=2, tolerance=0.5))
    assert (found.trials, found.outputs[0].tolerance) == (("1: n=5", "2: n=6"), 0.5)
    for wrong in ({"sizes": {"m": 1}}, {"sizes": {"n": -1}}, {"outliers": 1}, {"trials": -1}):
        with pytest.raises(osg.ArgumentError):
            osg.verify(a, a, osg.VerifyOptions(**wrong))
    with pytest.raises(osg.FileError, match="no libonnxruntime"):
        osg.verify(a, a, osg.VerifyOptions(runtime=tmp_path))
    with pytest.raises(osg.CancelledError):
        osg.verify(a, a, progress=lambda stage, done, _: (stage, done) != ("verify", 1))


def test_a_recipe_whose_ends_agree_runs_once():
    starts = {False: [], True: []}
    for verify, stages in starts.items():
        result = osg.run(
            unary("Relu"),
            "flatten-to-reshape",
            verify=verify,
            progress=lambda stage, *_, seen=stages: seen.append(stage),
        )
    assert result.verification
    assert starts[True].count("flatten-to-reshape") == starts[False].count("flatten-to-reshape") > 0


def test_a_result_that_is_not_verified_is_not_written(tmp_path):
    steps = "flatten-to-reshape", "replace-nodes: {nodes: h, op: Thing, domain: custom}"
    with pytest.raises(osg.RefusedError) as refusal:
        osg.run(unary("Relu"), *steps, verify=True, output=tmp_path / "out")
    assert [step.obstacle is None for step in refusal.value.verification.steps] == [True, False]
    assert not (tmp_path / "out").exists()
    result = osg.run(unary("Relu"), *steps, verify=osg.VerifyOptions(allow_partial=True))
    assert result.verification.verdict == osg.Verdict.PARTIAL


def test_a_fix(tmp_path):
    assert osg.fix(UNET, "deepstream-6.1.1", output=tmp_path / "out", verify=True).verification
