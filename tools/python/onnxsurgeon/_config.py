"""What a runtime needs beside a model."""

from __future__ import annotations

import os
from ctypes import POINTER, Array, byref, c_char_p, c_double, pointer
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from ._capi import CONFIG_VERSION, lib, osg_config, osg_config_dim, osg_config_options
from ._errors import ArgumentError
from ._model import load_into
from ._session import (
    FilePath,
    Session,
    c_integer,
    c_optional,
    c_path,
    c_text,
    decode,
    decode_optional,
)


@dataclass(frozen=True)
class Config:
    runtime: str  # "triton", or the target that the model was checked for
    kind: str | None  # for DeepStream
    command: str | None  # for TensorRT, a line for a POSIX shell
    files: Mapping[Path, str]  # the text of each
    notes: tuple[str, ...]


def _dim(name: str, sizes: Any) -> osg_config_dim:
    three = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * 3
    if len(three) != 3:
        raise ArgumentError(f"the dim {name!r} takes a size, or the least, usual and most")
    return osg_config_dim(c_text(name), *map(c_integer, three))


def _numbers(given: Any) -> Array[c_double]:
    numbers: list[Any] = [given] if isinstance(given, Real) else list(given)
    return (c_double * len(numbers))(*numbers)


def _texts(given: Iterable[str]) -> Array[c_char_p]:
    texts = [c_text(text) for text in ([given] if isinstance(given, str) else given)]
    return (c_char_p * len(texts))(*texts)


def config(
    path: FilePath,
    runtime: str,
    *,
    batch_size: int = 0,
    dims: Mapping[str, int | tuple[int, int, int]] | None = None,
    fp16: bool = False,
    plugins: Iterable[str] = (),
    labels: FilePath | Sequence[str] = (),
    kind: str | None = None,
    color: str | None = None,
    scale: float = 0,
    mean: float | Sequence[float] = (),
    std: float | Sequence[float] = (),
    classes: int = 0,
    threshold: float | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Config:
    """Writes the config beside the saved model, as the command does with flags of these names.

    `labels` is a list of them, or the path of a file with one on each line.
    """
    sizes = [_dim(name, size) for name, size in (dims or {}).items()]
    means, stds, operators = _numbers(mean), _numbers(std), _texts(plugins)
    if isinstance(labels, (str, bytes, os.PathLike)):
        names, file = _texts(()), c_path(labels)
    else:
        names, file = _texts(labels), None
    options = osg_config_options(
        version=CONFIG_VERSION,
        batch_size=c_integer(batch_size),
        dims=(osg_config_dim * len(sizes))(*sizes),
        dim_count=len(sizes),
        fp16=fp16,
        plugins=operators,
        plugin_count=len(operators),
        labels=names,
        label_count=len(names),
        labels_file=file,
        kind=c_optional(kind),
        color=c_optional(color),
        scale=scale,
        mean=means,
        std=stds,
        mean_count=len(means),
        std_count=len(stds),
        classes=c_integer(classes),
        threshold=None if threshold is None else pointer(c_double(threshold)),
    )
    where = c_path(path), c_text(runtime)
    with Session() as session, session.owning(POINTER(osg_config)(), lib.osg_config_free) as made:
        model = load_into(session, path, None)
        session.work(None, lib.osg_config_new, byref(made), model, *where, byref(options))
        if not dry_run:
            session.call(lib.osg_config_write, made, force)
        c = made[0]
        return Config(
            decode(c.runtime),
            decode_optional(c.kind),
            decode_optional(c.command),
            {Path(os.fsdecode(f.path)): decode(f.text) for f in c.files[: c.file_count]},
            tuple(map(decode, c.notes[: c.note_count])),
        )
