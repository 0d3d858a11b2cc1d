"""The five passes give the same answers in any order."""

import onnx
import pytest
from support import ROOT, assert_close, build, check, rewrite, run, sample

FIVE = ["fold-constants", "static-pads", "dynamic-batch", "flatten-to-reshape", "narrow-int64"]


@pytest.mark.parametrize("name", ["bert", "unet", "shufflenet"])
@pytest.mark.parametrize("first", range(len(FIVE)))
def test_the_five_passes_work_in_any_order(name, first):
    model = onnx.load(ROOT / "testdata" / f"{name}.onnx")
    backwards = FIVE[::-1]
    result = rewrite(model, *backwards[first:], *backwards[:first]).model
    onnx.checker.check_model(result, full_check=True)
    feed = sample(model, N=1)
    assert_close(run(result, feed), run(model, feed), 1e-4)


def test_a_narrowed_index_still_picks_within_each_sample():
    model = build("""
        g (float[N,S] x) => (float[N,S] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
         int64[1] all = {-1}> {
            shape = Shape(x)
            n = Gather(shape, zero)
            s = Gather(shape, one)
            samples = Range(zero, n, one)
            positions = Range(zero, s, one)
            small = Cast <to = 6> (positions)
            row = Unsqueeze(small, first)
            wide = Cast <to = 7> (row)
            column = Unsqueeze(samples, second)
            starts = Mul(column, s)
            indices = Add(starts, wide)
            flat = Reshape(x, all)
            y = Gather(flat, indices)
        }""")
    assert check(model, "dynamic-batch", changes=False).model == model
