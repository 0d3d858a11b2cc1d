"""From a caller's steps to one of the library's recipes."""

from __future__ import annotations

import os
from contextlib import contextmanager
from ctypes import byref, c_void_p
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Mapping, Sequence, Union

from _onnxsurgeon_command import runtime_place

from ._capi import lib
from ._errors import Error
from ._passes import Pass, register
from ._results import read_report
from ._session import FilePath, Progress, Session, c_path, c_text, decode, encode, until_null
from ._yaml import to_yaml


@dataclass(frozen=True)
class Recipe:
    """The text of a whole recipe. Messages call it `name`, and includes are relative to that."""

    text: str
    name: str = "recipe"


Entry = Union[str, "os.PathLike[str]", Mapping[str, Any], Recipe, Pass]


def recipes() -> tuple[str, ...]:
    """The names of the built-in recipes."""
    return tuple(map(decode, until_null(lib.osg_builtin_recipe_name)))


def passes() -> dict[str, str]:
    """The built-in passes, each with its summary."""
    with Session() as session:
        found = until_null(lambda index: lib.osg_pass_at(session.context, index))
        return {decode(p[0].name): decode(p[0].summary) for p in found}


def _names_recipe(step: str) -> bool:
    return step in recipes() or (step.lower().endswith((".yaml", ".yml")) and ": " not in step)


def _add(session: Session, recipe: c_void_p, step: Entry) -> None:
    if isinstance(step, Pass):
        step = {step.name: step.settings}
    if isinstance(step, Recipe):
        text = encode(step.text)
        session.call(lib.osg_recipe_add_text, recipe, c_text(step.name), text, len(text))
    elif isinstance(step, os.PathLike):
        # With a folder before it, a file cannot be taken for a built-in recipe.
        session.call(lib.osg_recipe_add, recipe, c_path(os.path.join(os.curdir, step)))
    elif isinstance(step, Mapping):
        session.call(lib.osg_recipe_add_entry, recipe, c_text(to_yaml(step)))
    elif not isinstance(step, str):
        raise TypeError(f"a step cannot be a {type(step).__name__}")
    elif _names_recipe(step):
        session.call(lib.osg_recipe_add, recipe, c_path(step))
    else:
        session.call(lib.osg_recipe_add_entry, recipe, c_text(step))


def offer_runtime(session: Session, runtime: FilePath | None) -> None:
    """For the passes that measure the model. Nothing is loaded until one does."""
    place = runtime or runtime_place()
    session.call(lib.osg_context_offer_runtime, session.context, place and c_path(place))


@contextmanager
def planned(
    session: Session,
    steps: Sequence[Entry],
    variables: Mapping[str, Any] | None,
    exact: bool,
    known: Iterable[Pass],
    runtime: FilePath | None,
) -> Iterator[c_void_p]:
    """The checked recipe. The session need not have its model yet."""
    with session.owning(c_void_p(), lib.osg_recipe_free) as recipe:
        session.need_idle()
        offer_runtime(session, runtime)
        register(session, [*known, *(step for step in steps if isinstance(step, Pass))])
        session.call(lib.osg_recipe_new, byref(recipe), session.context)
        lib.osg_recipe_set_exact(recipe, exact)
        for name, value in (variables or {}).items():
            session.call(lib.osg_recipe_set, recipe, c_text(name), c_text(to_yaml(value)))
        for step in steps:
            _add(session, recipe, step)
        session.call(lib.osg_recipe_check, recipe)
        yield recipe


@contextmanager
def executed(session: Session, recipe: c_void_p, progress: Progress | None) -> Iterator[c_void_p]:
    """Runs the recipe on the session's model, and gives the library's report."""
    with session.owning(c_void_p(), lib.osg_report_free) as report:
        try:
            session.work(progress, lib.osg_recipe_run, byref(report), recipe, session.model)
        except Error as error:
            error.report = error.report or read_report(report)
            raise
        yield report
