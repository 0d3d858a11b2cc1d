"""Comparing two models in ONNX Runtime. A is the original, and B the rewritten one."""

from __future__ import annotations

import os
import tempfile
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, byref, c_int, c_void_p
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from _onnxsurgeon_command import runtime_place

from ._capi import lib, osg_verification
from ._enums import Verdict
from ._errors import ArgumentError, RefusedError
from ._model import Model, Source, load, new, reading
from ._session import (
    FilePath,
    Progress,
    Session,
    c_integer,
    c_integers,
    c_optional,
    c_path,
    c_text,
    decode,
    decode_optional,
)
from ._tensor import to_tensor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True)
class VerifyOptions:
    """The flags of the command `verify`. A str among the inputs is a file's path."""

    inputs: Mapping[str, ArrayLike | FilePath] | FilePath = field(default_factory=dict)
    sizes: Mapping[str, int | Sequence[int]] = field(default_factory=dict)
    seed: int = 0
    trials: int | None = None
    tolerance: float | None = None
    outliers: float = 0
    runtime: FilePath | None = None
    allow_partial: bool = False  # for `run` and `fix`
    samples: FilePath | None = None


@dataclass(frozen=True)
class OutputError:
    name: str
    same: bool
    error: float
    tolerance: float
    elements: int
    differing: int
    within_noise: int


@dataclass(frozen=True)
class StepCoverage:
    name: str
    obstacle: str | None  # None if the step was verified


@dataclass(frozen=True)
class Verification:
    """True only if the verdict is SAME. `tensor` is the first of B that differs."""

    verdict: Verdict
    message: str | None
    runtime: str
    changes: tuple[str, ...]  # of the inputs and outputs
    trials: tuple[str, ...]
    warnings: tuple[str, ...]
    outputs: tuple[OutputError, ...]
    tensor: str | None
    node: str | None
    op_type: str | None
    faulty_pass: str | None
    steps: tuple[StepCoverage, ...]  # if a recipe was verified in parts

    def __bool__(self) -> bool:
        return self.verdict == Verdict.SAME


def _lines(lines: Any) -> tuple[str, ...]:
    return tuple(map(decode, lines.at[: lines.count]))


def _read(found: Any) -> Verification:
    return Verification(
        verdict=Verdict(found.verdict),
        message=decode_optional(found.message),
        runtime=decode(found.runtime),
        changes=_lines(found.changes),
        trials=_lines(found.trials),
        warnings=_lines(found.warnings),
        outputs=tuple(
            OutputError(
                decode(e.name),
                e.same,
                e.error,
                e.tolerance,
                e.elements,
                e.differing,
                e.within_noise,
            )
            for e in found.outputs[: found.output_count]
        ),
        tensor=decode_optional(found.tensor),
        node=decode_optional(found.node),
        op_type=decode_optional(found.op_type),
        faulty_pass=decode_optional(getattr(found, "pass")),
        steps=tuple(
            StepCoverage(decode(getattr(s, "pass")), decode_optional(s.obstacle))
            for s in found.steps[: found.step_count]
        ),
    )


class Verifier:
    """Lives as long as `stack`. The options are checked, and the runtime loaded, at once."""

    def __init__(self, stack: ExitStack, session: Session, options: VerifyOptions) -> None:
        self._stack, self._session, self._options = stack, session, options
        self._handle = stack.enter_context(session.owning(c_void_p(), lib.osg_verifier_free))
        session.call(lib.osg_verifier_new, byref(self._handle), session.context)
        if options.seed < 0:
            raise ArgumentError("the seed cannot be negative")
        trials = c_integer(options.trials or 0, c_int)
        self._call(lib.osg_verifier_set_trials, trials, c_integer(options.seed))
        tolerance = -1 if options.tolerance is None else options.tolerance
        self._call(lib.osg_verifier_set_tolerance, tolerance, options.outliers)
        for name, given in options.sizes.items():
            sizes = c_integers(given if isinstance(given, Sequence) else [given])
            self._call(lib.osg_verifier_add_size, c_text(name), sizes, len(sizes))
        if isinstance(options.inputs, Mapping):
            for name, value in options.inputs.items():
                self._add_input(name, value)
        else:
            self._add_input(None, options.inputs)
        if options.samples is not None:
            self._call(lib.osg_verifier_set_samples, c_path(options.samples))
        place = options.runtime or runtime_place()
        session.call(lib.osg_context_load_runtime, session.context, place and c_path(place))

    def _call(self, function: Any, *arguments: Any) -> None:
        self._session.call(function, self._handle, *arguments)

    def _add_input(self, name: str | None, value: ArrayLike | FilePath) -> None:
        if isinstance(value, (str, os.PathLike)):
            self._call(lib.osg_verifier_add_file, c_optional(name), c_path(value))
            return
        with new(1) as holder:
            tensor = to_tensor(holder._session, value)
            self._call(lib.osg_verifier_add_tensor, c_optional(name), tensor._address)

    def compare(self, progress: Progress | None, function: Any, *arguments: Any) -> Verification:
        found = POINTER(osg_verification)()
        try:
            self._session.work(progress, function, byref(found), self._handle, *arguments)
        except RefusedError:
            if not found:
                raise
        return _read(found[0])

    def require(self, progress: Progress | None, function: Any, *arguments: Any) -> Verification:
        found = self.compare(progress, function, *arguments)
        if found or (found.verdict == Verdict.PARTIAL and self._options.allow_partial):
            return found
        error = RefusedError(found.message)
        error.verification = found
        raise error

    def path_of(self, source: Source, folder: FilePath | None) -> bytes:
        """The library loads a recipe's source again, so one from memory gets a nameless file."""
        if isinstance(source, (str, os.PathLike)):
            return c_path(source)
        file = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with load(source, folder=folder) as model:
            file.write(model.to_bytes())
        file.flush()
        return c_path(f"/proc/self/fd/{file.fileno()}")

    def load(self, source: Source | Model, folder: FilePath | None) -> c_void_p:
        data = source.to_bytes() if isinstance(source, Model) else source
        function, arguments = reading(data, folder, lib.osg_model_load, lib.osg_model_load_memory)
        model = c_void_p()
        self._stack.callback(lib.osg_model_free, model)
        self._session.call(function, byref(model), self._session.context, *arguments)
        return model


@contextmanager
def verifying(
    session: Session, options: bool | VerifyOptions, runtime: FilePath | None
) -> Iterator[Verifier | None]:
    with ExitStack() as stack:
        given = options if isinstance(options, VerifyOptions) else VerifyOptions()
        given = replace(given, runtime=given.runtime or runtime)
        yield Verifier(stack, session, given) if options else None


def verify(
    a: Source | Model,
    b: Source | Model,
    options: VerifyOptions | None = None,
    *,
    folder: FilePath | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Whether B gives the answers of A. That they differ, or cannot be compared, raises nothing."""
    with Session() as session, ExitStack() as stack:
        verifier = Verifier(stack, session, options or VerifyOptions())
        if isinstance(a, (str, os.PathLike)) and isinstance(b, (str, os.PathLike)):
            return verifier.compare(progress, lib.osg_verify_files, c_path(a), c_path(b))
        models = verifier.load(a, folder), verifier.load(b, folder)
        return verifier.compare(progress, lib.osg_verify_models, *models)
