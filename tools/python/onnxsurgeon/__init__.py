"""Rewrites ONNX models so that they compute the same and runtimes accept them."""

from ._capi import lib as _lib
from ._commands import Fixed, Result, check, explain, fix, run
from ._enums import (
    AttributeType,
    DType,
    Edge,
    Effect,
    NoteKind,
    Operation,
    OptionType,
    RemarkKind,
    Severity,
)
from ._errors import (
    ArgumentError,
    CancelledError,
    Error,
    FileError,
    ModelError,
    OutOfMemoryError,
    RecipeError,
    RefusedError,
    StaleHandleError,
)
from ._graph import Attributes, Graph, Inferred, Node, Reference, Use, Value
from ._model import Metadata, Model, load, new
from ._passes import Option, Pass, Rewriter, model_pass, node_pass
from ._recipes import Recipe, passes, recipes
from ._results import (
    Cut,
    Explanation,
    Finding,
    Note,
    Place,
    Relation,
    Remark,
    Report,
    Step,
    Target,
    targets,
)
from ._tensor import Tensor

__version__: str = _lib.osg_version().decode()

__all__ = [
    "ArgumentError",
    "AttributeType",
    "Attributes",
    "CancelledError",
    "Cut",
    "DType",
    "Edge",
    "Effect",
    "Error",
    "Explanation",
    "FileError",
    "Finding",
    "Fixed",
    "Graph",
    "Inferred",
    "Metadata",
    "Model",
    "ModelError",
    "Node",
    "Note",
    "NoteKind",
    "Operation",
    "Option",
    "OptionType",
    "OutOfMemoryError",
    "Pass",
    "Place",
    "Recipe",
    "RecipeError",
    "Reference",
    "RefusedError",
    "Relation",
    "Remark",
    "RemarkKind",
    "Report",
    "Result",
    "Rewriter",
    "Severity",
    "StaleHandleError",
    "Step",
    "Target",
    "Tensor",
    "Use",
    "Value",
    "check",
    "explain",
    "fix",
    "load",
    "model_pass",
    "new",
    "node_pass",
    "passes",
    "recipes",
    "run",
    "targets",
]
