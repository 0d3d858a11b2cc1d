"""An exception for each of the library's statuses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._enums import Status

if TYPE_CHECKING:
    from ._results import Finding, Report
    from ._verify import Verification


class Error(Exception):
    """From a recipe, `report` has the steps so far. From a fix, `findings` has what remains."""

    report: Report | None = None
    findings: tuple[Finding, ...] = ()
    verification: Verification | None = None  # if that is why a result was refused


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class ModelError(Error):
    """The model is not valid ONNX, or is past a limit."""


class RefusedError(Error):
    """A pass could not prove its rewrite, an expectation failed, or a fix left errors."""


class RecipeError(Error, ValueError):
    """A recipe, an option or a target's name is wrong."""


class ArgumentError(Error, ValueError):
    """The call breaks the function's contract."""


class StaleHandleError(ArgumentError):
    """The object was removed, its model was closed, or the call that it was lent for is over."""


class CancelledError(Error):
    """The progress callback returned False."""


BY_STATUS: dict[int, type[Error]] = {
    Status.MEMORY: OutOfMemoryError,
    Status.IO: FileError,
    Status.MODEL: ModelError,
    Status.REFUSED: RefusedError,
    Status.RECIPE: RecipeError,
    Status.ARGUMENT: ArgumentError,
    Status.CANCELLED: CancelledError,
}
