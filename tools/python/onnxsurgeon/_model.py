"""An open model."""

from __future__ import annotations

import os
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p, string_at
from importlib import import_module
from typing import (
    TYPE_CHECKING,
    Any,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    Protocol,
    Sequence,
    Union,
    cast,
)

from ._capi import lib, osg_target
from ._errors import ArgumentError
from ._graph import Graph
from ._passes import Pass
from ._recipes import Entry, executed, planned
from ._results import Finding, Report, read_findings, read_report
from ._session import (
    FilePath,
    Handle,
    Progress,
    Session,
    c_integer,
    c_path,
    c_text,
    decode,
    until_null,
)
from ._tensor import Tensor, from_bytes, to_dtype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class Proto(Protocol):
    """An onnx.ModelProto, described so that onnx need not be installed."""

    ir_version: int

    def SerializeToString(self) -> bytes: ...


Source = Union[FilePath, bytes, Proto]


def is_path(source: object) -> bool:
    return isinstance(source, (str, os.PathLike))


def _serialized(source: object) -> bytes:
    if isinstance(source, (bytes, bytearray, memoryview)):
        return bytes(source)
    if not hasattr(source, "ir_version") or not hasattr(source, "SerializeToString"):
        raise TypeError(
            f"expected a path, bytes or an onnx.ModelProto, not {type(source).__name__}"
        )
    return cast(Proto, source).SerializeToString()


def reading(
    source: Source, folder: FilePath | None, from_file: Any, from_memory: Any
) -> tuple[Any, tuple[object, ...]]:
    """Which of two functions of the library takes the source, and as what arguments."""
    if isinstance(source, (str, os.PathLike)):
        return from_file, (c_path(source),)
    data = _serialized(source)
    return from_memory, (data, len(data), None if folder is None else c_path(folder))


def load_into(session: Session, source: Source, folder: FilePath | None) -> Model:
    function, arguments = reading(source, folder, lib.osg_model_load, lib.osg_model_load_memory)
    session.call(function, byref(session.model), session.context, *arguments)
    return Model(session, session.model.value or 0)


def load(source: Source, *, folder: FilePath | None = None) -> Model:
    """Opens a path, bytes or an onnx.ModelProto. The last two find external data in `folder`."""
    return load_into(Session(), source, folder)


def new(opset: int) -> Model:
    """A model with an empty graph."""
    session = Session()
    session.call(lib.osg_model_new, byref(session.model), session.context, c_integer(opset, c_int))
    return Model(session, session.model.value or 0)


def find_target(session: Session, name: str) -> Any:
    target = POINTER(osg_target)()
    session.call(lib.osg_target_find, byref(target), session.context, c_text(name))
    return target


@contextmanager
def target_with(session: Session, name: str | None, plugins: Iterable[str]) -> Iterator[Any]:
    """The target of that name, or NULL for None, for a user who has these plugins."""
    names = [c_text(plugin) for plugin in ([plugins] if isinstance(plugins, str) else plugins)]
    with session.owning(POINTER(osg_target)(), lib.osg_target_free) as target:
        if name is not None:
            arguments = (find_target(session, name), (c_char_p * len(names))(*names), len(names))
            session.call(lib.osg_target_with_plugins, byref(target), session.context, *arguments)
        elif names:
            raise ArgumentError("plugins need a target")
        yield target


class Metadata(MutableMapping[str, str]):
    """A model's metadata_props."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __len__(self) -> int:
        return int(self._model._get(lib.osg_model_metadata_count))

    def __iter__(self) -> Iterator[str]:
        return iter(
            [decode(self._model._get(lib.osg_model_metadata_key, i)) for i in range(len(self))]
        )

    def __repr__(self) -> str:
        return repr(dict(self))

    def __getitem__(self, key: str) -> str:
        value = self._model._get(lib.osg_model_metadata, c_text(key))
        if value is None:
            raise KeyError(key)
        return decode(value)

    def __setitem__(self, key: str, value: str) -> None:
        self._model._edit(lib.osg_model_set_metadata, c_text(key), c_text(value))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._model._edit(lib.osg_model_set_metadata, c_text(key), None)


class Model(Handle):
    """Comes from `load` or `new`. It keeps its files open until it is closed or collected."""

    __slots__ = ()

    def _describe(self) -> str:
        return repr(self.graph.name)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def graph(self) -> Graph:
        return Graph(self._session, self._get(lib.osg_model_graph))

    @property
    def functions(self) -> tuple[Graph, ...]:
        """Their bodies, each under its function's name."""
        count = self._get(lib.osg_model_function_count)
        return tuple(
            Graph(self._session, self._get(lib.osg_model_function, i)) for i in range(count)
        )

    @property
    def ir_version(self) -> int:
        return int(self._get(lib.osg_model_ir_version))

    @property
    def metadata(self) -> Metadata:
        return Metadata(self)

    def opset(self, domain: str = "") -> int:
        """The imported version of the domain, or 0."""
        return int(self._get(lib.osg_model_opset, c_text(domain)))

    def set_opset(self, domain: str, version: int) -> None:
        """Imports a domain or changes its version. Nodes are not converted."""
        self._edit(lib.osg_model_set_opset, c_text(domain), c_integer(version, c_int))

    def raw_tensor(self, data: bytes, dtype: int | DTypeLike, shape: Sequence[int]) -> Tensor:
        """The reverse of Tensor.tobytes. Wherever a tensor is wanted, an array will also do."""
        return from_bytes(self._session, data, to_dtype(dtype), shape)

    def infer(self) -> None:
        """Sorts and analyses. After its ModelError, `Value.inferred` answers for the rest."""
        with self._session.lock:
            self._session.need_idle()
            self._session.inferred = True
            self._session.call(lib.osg_model_infer, self)

    def run(
        self,
        *steps: Entry,
        variables: Mapping[str, Any] | None = None,
        exact: bool = False,
        passes: Iterable[Pass] = (),
        runtime: FilePath | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Runs the steps on this model, as the module's `run` does on a copy."""
        with planned(self._session, steps, variables, exact, passes, runtime) as recipe, executed(
            self._session, recipe, progress
        ) as report:
            return read_report(report)

    def check(
        self, target: str | None = None, *, plugins: Iterable[str] = ()
    ) -> tuple[Finding, ...]:
        """What is invalid, and what the target will reject or miscompute. Errors come first."""
        session = self._session
        with session.owning(c_void_p(), lib.osg_findings_free) as findings, target_with(
            session, target, plugins
        ) as runtime:
            session.work(None, lib.osg_check, byref(findings), self, runtime)
            return read_findings(findings)

    def save(self, path: FilePath, *, progress: Progress | None = None) -> None:
        """On failure an existing file stays whole. It may be the one that was loaded."""
        self._session.work(progress, lib.osg_model_save, self, c_path(path))

    def check_save(self, path: FilePath) -> None:
        """Raises what `save` would before it starts to write, and writes nothing."""
        self._session.work(None, lib.osg_model_check_save, self, c_path(path))

    @property
    def data_files(self) -> tuple[str, ...]:
        """The data files that must go with the file that was last saved."""
        return self._paths(lib.osg_model_data_file)

    @property
    def left_files(self) -> tuple[str, ...]:
        """Those of earlier models at that path, which saving does not delete."""
        return self._paths(lib.osg_model_left_file)

    def _paths(self, function: Any) -> tuple[str, ...]:
        return tuple(map(os.fsdecode, until_null(lambda i: self._get(function, i))))

    def protect(self, path: FilePath) -> None:
        """Makes `save` and `write_file` refuse to write over that file."""
        self._session.call(lib.osg_context_protect, self._session.context, c_path(path))

    def write_file(self, path: FilePath, data: bytes, *, replace: bool = False) -> None:
        """Writes a file such as a recipe, whole or not at all, and never over the model's own."""
        arguments = self._session.context, c_path(path), data, len(data), replace, self
        self._session.work(None, lib.osg_file_write, *arguments)

    def to_bytes(self, *, progress: Progress | None = None) -> bytes:
        """With all weights inline."""
        session, size = self._session, c_size_t()
        with session.owning(
            c_void_p(), lambda data: data and lib.osg_bytes_free(session.context, data)
        ) as data:
            session.work(progress, lib.osg_model_save_memory, byref(data), byref(size), self)
            return string_at(data, size.value)

    def to_proto(self) -> Any:
        """An onnx.ModelProto."""
        return import_module("onnx").ModelProto.FromString(self.to_bytes())
