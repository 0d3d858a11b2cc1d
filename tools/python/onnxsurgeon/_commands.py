"""The commands as functions, which leave their input as it is."""

from __future__ import annotations

import os
from ctypes import POINTER, byref, c_void_p
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Iterable, Mapping, TypeVar, cast

from ._capi import FIX_CUT, lib, osg_explanation
from ._enums import Severity
from ._errors import ArgumentError, Error
from ._model import Model, Source, is_path, load, load_into, reading, target_with
from ._passes import Pass
from ._recipes import Entry, Recipe, executed, offer_runtime, planned
from ._results import (
    Cut,
    Explanation,
    Finding,
    Report,
    read_cut,
    read_explanation,
    read_findings,
    read_report,
)
from ._session import FilePath, Progress, Session, c_path, decode, encode
from ._verify import Verification, VerifyOptions, verifying

S = TypeVar("S", bound=Source)


@dataclass(frozen=True)
class Result(Generic[S]):
    """`model` is of the kind that was given. For a path, it is the output's."""

    model: S = field(repr=False)
    report: Report
    verification: Verification | None  # with `verify`


@dataclass(frozen=True)
class Fixed(Result[S]):
    recipe: Recipe  # `run` makes the same model of it
    findings: tuple[Finding, ...]  # the warnings and notes that are left
    cut: Cut | None


def _need_output(source: Source, output: FilePath | None) -> None:
    if is_path(source) and output is None:
        raise ArgumentError("for a model that is given by its path, give output=, which may be it")


def _expect_save(session: Session, source: Source, output: FilePath | None) -> None:
    if output is not None and is_path(source):
        session.call(lib.osg_context_expect_save, session.context, c_path(output))


def _deliver(model: Model, source: S, output: FilePath | None, progress: Progress | None) -> S:
    kind: Any = type(source)
    if output is not None and is_path(source):
        model.save(output, progress=progress)
        return cast(S, os.fspath(output) if isinstance(source, str) else Path(output))
    data = model.to_bytes(progress=progress)
    if output is not None:
        model.save(output, progress=progress)
    return cast(S, kind.FromString(data) if hasattr(kind, "FromString") else kind(data))


def run(
    source: S,
    *steps: Entry,
    output: FilePath | None = None,
    variables: Mapping[str, Any] | None = None,
    exact: bool = False,
    verify: bool | VerifyOptions = False,
    passes: Iterable[Pass] = (),
    runtime: FilePath | None = None,
    folder: FilePath | None = None,
    progress: Progress | None = None,
) -> Result[S]:
    """Runs recipes and passes in the order given. All are checked before the model is opened.

    A step is a built-in recipe's name, a recipe file, a Recipe, a Pass, or one recipe entry as
    YAML or as a mapping. `passes` are made known to recipes without being run. With `verify`, a
    result that does not give the same answers in ONNX Runtime raises RefusedError. `runtime` says
    where ONNX Runtime is, as the flag does.
    """
    _need_output(source, output)
    with Session() as session, planned(
        session, steps, variables, exact, passes, runtime
    ) as recipe, verifying(session, verify, runtime) as verifier:
        _expect_save(session, source, output)
        model = load_into(session, source, folder)
        with executed(session, recipe, progress) as report:
            verified = None
            if verifier:
                verified = verifier.require(
                    progress,
                    lib.osg_verify_recipe,
                    verifier.path_of(source, folder),
                    recipe,
                    report,
                    model,
                )
            return Result(_deliver(model, source, output, progress), read_report(report), verified)


def check(
    source: Source,
    target: str | None = None,
    *,
    plugins: Iterable[str] = (),
    folder: FilePath | None = None,
) -> tuple[Finding, ...]:
    """What is invalid, and what the target will reject or miscompute. Errors come first.

    `plugins` names the operators that you have plugins for.
    """
    with load(source, folder=folder) as model:
        return model.check(target, plugins=plugins)


def fix(
    source: S,
    target: str,
    *,
    output: FilePath | None = None,
    cut: bool = False,
    plugins: Iterable[str] = (),
    verify: bool | VerifyOptions = False,
    folder: FilePath | None = None,
    progress: Progress | None = None,
) -> Fixed[S]:
    """Cures the target's findings. If errors remain, the RefusedError has them as `findings`.

    With `cut`, it then keeps the largest part that the target can run instead.
    """
    _need_output(source, output)
    function, arguments = reading(source, folder, lib.osg_fix_file, lib.osg_fix_memory)
    with Session() as session, target_with(session, target, plugins) as runtime, session.owning(
        c_void_p(), lib.osg_fix_free
    ) as found, verifying(session, verify, None) as verifier:
        offer_runtime(session, None)
        _expect_save(session, source, output)
        arguments = (*arguments, runtime, FIX_CUT if cut else 0)
        try:
            session.work(progress, function, byref(found), session.context, *arguments)
        except Error as error:
            if found:
                error.findings = read_findings(lib.osg_fix_findings(found))
                error.args = ("\n  ".join([str(error), *_errors_of(error.findings)]),)
            raise
        left_out = lib.osg_fix_cut(found)
        verified = None
        if verifier:
            verified = verifier.require(
                progress, lib.osg_verify_fix, verifier.path_of(source, folder), found
            )
        return Fixed(
            verification=verified,
            report=read_report(lib.osg_fix_report(found)),
            recipe=Recipe(decode(lib.osg_fix_recipe(found)), "fix"),
            findings=read_findings(lib.osg_fix_findings(found)),
            cut=read_cut(left_out[0]) if left_out else None,
            model=_deliver(Model(session, lib.osg_fix_model(found)), source, output, progress),
        )


def _errors_of(findings: Iterable[Finding]) -> list[str]:
    return [str(finding) for finding in findings if finding.severity == Severity.ERROR]


def explain(
    log: str | bytes | os.PathLike[str],
    model: Source | None = None,
    *,
    folder: FilePath | None = None,
) -> Explanation:
    """From a runtime's log to cause and cure. A str is the log's text."""
    text = Path(log).read_bytes() if isinstance(log, os.PathLike) else encode(log)
    path = c_path(model) if isinstance(model, (str, os.PathLike)) else None
    with Session() as session, session.owning(
        POINTER(osg_explanation)(), lib.osg_explanation_free
    ) as found:
        opened = None if model is None else load_into(session, model, folder)
        session.work(
            None, lib.osg_explain, byref(found), session.context, text, len(text), opened, path
        )
        return read_explanation(found[0])
