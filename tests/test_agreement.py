"""`check` and `fix` against the real runtimes, on drawn models and on both sides of each rule.

A longer run: python tests/test_agreement.py TARGET FIRST_SEED COUNT [OPERATOR...]
"""

import collections
import functools
import importlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from one_node import Case
from one_node_random import draw
from onnx import helper
from runtimes import WHEELS, Rejected, runtime, why_absent
from support import command, ops
from targets import errors

SEEDS = range(120)
TARGETS = [
    pytest.param(name, marks=pytest.mark.skipif(bool(reason), reason=reason or ""))
    for name, reason in zip(WHEELS, map(why_absent, WHEELS), strict=True)
]
drawn = functools.cache(draw)


def difference(got, want):
    """Runtimes pad or drop dims of 1 and change widths, so only the numbers are compared."""
    for ours, theirs in zip(got, want, strict=True):
        if ours.size != theirs.size:
            return f"the shape is {ours.shape}, not {theirs.shape}"
        ours, exact = ours.ravel().astype(float), theirs.ravel().astype(float)
        share = 0 if theirs.dtype.kind != "f" else 1e-2 if theirs.dtype == np.float16 else 2e-3
        slack = share * np.abs(exact[np.isfinite(exact)]).max(initial=0)
        if not np.allclose(ours, exact, rtol=0, atol=slack, equal_nan=True):
            return f"the answer is wrong: {ours[:6]}, not {exact[:6]}"
    return None


def feeds_for(model, case):
    """A cure may retype an input, or drop one that nothing reads."""
    kinds = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    return {
        name: array.astype(helper.tensor_dtype_to_np_dtype(kinds[name]))
        for name, array in case.feeds.items()
        if name in kinds
    }


def objection(target, case, cured=None):
    """Why the runtime fails on the case, or on its cured model; None if it does not."""
    model = cured or case.model
    feeds = feeds_for(model, case)
    try:
        got = runtime(target).run(model, feeds)
    except Rejected as error:
        return str(error)
    if got is None and cured:
        got = Case(cured, feeds).answers
    return got and difference(got, case.answers)


def fixed(target, model):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model, path)
        if command("fix", path, "-o", path, "--target", target).returncode:
            return None
        onnx.checker.check_model(path, full_check=True)
        return onnx.load(path)


def verdicts(target, case):
    """Pairs of a verdict and its details. One in capitals is a fault."""
    found, failure = errors(case.model, target), objection(target, case)
    if not found:
        yield ("UNSEEN", failure) if failure else ("taken", "")
        return
    yield ("flagged", "") if failure else ("false alarm", " ".join(found))
    cured = fixed(target, case.model)
    if not cured:
        yield "refused", " ".join(found)
    elif failure := objection(target, case, cured):
        yield "MISCURED", f"{' '.join(ops(cured))}: {failure}"
    else:
        yield "cured", ""


def survey(target, seeds, only=()):
    """The count of each verdict, and a line for each that has details."""
    counts, lines = collections.Counter(), []
    for seed in seeds:
        case = drawn(seed, only)
        for verdict, details in verdicts(target, case):
            counts[verdict] += 1
            if details:
                lines.append(f"{verdict} {seed}: {case}\n    {' '.join(details.split())[:400]}")
    return counts, lines


@pytest.mark.parametrize("target", TARGETS)
def test_drawn_models(target):
    counts, lines = survey(target, SEEDS)
    report = "\n".join(line for line in lines if not line.startswith("refused"))
    assert not counts["UNSEEN"] and not counts["MISCURED"], report
    assert counts["false alarm"] <= len(SEEDS) // 10, report


@functools.cache
def rules(target):
    (listed,) = json.loads(command("targets", target, "--json").stdout)["targets"]
    return [rule for rule in listed["rules"] if rule["severity"] == "error"]


def is_about(rule, sides):
    named = set((rule["operators"] or "").split())
    return rule["code"] == sides.code and (not named or named & set(ops(sides.flagged.model)))


def listed_sides(target):
    listed = importlib.import_module(f"one_node_{target.split('-')[0]}").SIDES
    for sides in listed:
        if (
            target in sides.targets
            if sides.targets
            else any(is_about(r, sides) for r in rules(target))
        ):
            yield sides


def faults_of_sides(target, sides):
    if sides.code not in errors(sides.flagged.model, target):
        yield f"not flagged: {sides.flagged}"
    if not objection(target, sides.flagged):
        yield f"the runtime takes it: {sides.flagged}"
    if found := errors(sides.clean.model, target):
        yield f"flagged as {' '.join(found)}: {sides.clean}"
    if failure := objection(target, sides.clean):
        yield f"the runtime fails: {sides.clean}\n    {failure[:400]}"


@pytest.mark.parametrize("target", TARGETS)
def test_both_sides_of_the_rules(target):
    faults = [f"[{s.code}] {f}" for s in listed_sides(target) for f in faults_of_sides(target, s)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("target", WHEELS)
def test_each_rule_that_was_run_has_both_sides(target):
    listed, tried = (
        list(listed_sides(target)),
        [rule for rule in rules(target) if rule["evidence"] == "run"],
    )
    bare = [rule for rule in tried if not any(is_about(rule, sides) for sides in listed)]
    assert tried and not bare, "\n".join(f"[{r['code']}] {r['operators']}" for r in bare)


if __name__ == "__main__":
    name, first, count, *operators = sys.argv[1:]
    totals, details = survey(name, range(int(first), int(first) + int(count)), tuple(operators))
    print(*sorted(details), dict(totals), sep="\n")
    sys.exit(any(verdict.isupper() for verdict in totals))
