"""Passes written in Python."""

from __future__ import annotations

import inspect
from ctypes import addressof, byref, c_double, c_int, memmove, sizeof
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, NoReturn, Sequence

from ._capi import (
    PASS_VERSION,
    lib,
    osg_option,
    osg_pass,
    osg_relation,
    rewrite_callback,
    run_callback,
)
from ._enums import DType, Effect, OptionType, Status
from ._errors import ArgumentError
from ._graph import Graph, Node, Value
from ._results import Relation
from ._session import Handle, Session, c_integer, c_optional, c_text, decode, until_null
from ._tensor import Tensor, to_tensor
from ._yaml import to_yaml

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Reader = Callable[[int], Any]


def _text(setting: int) -> str:
    return decode(lib.osg_setting_text(setting))


def _dim(setting: int) -> int | str:
    return int(lib.osg_setting_int(setting)) if lib.osg_setting_is_int(setting) else _text(setting)


def _dtype(setting: int) -> DType:
    return DType(lib.osg_setting_int(setting))


def _list_of(read: Reader) -> Reader:
    return lambda s: tuple(map(read, until_null(lambda i: lib.osg_setting_at(s, i))))


def _mapping_of(read: Reader) -> Reader:
    return lambda s: {decode(lib.osg_setting_key(s, i)): v for i, v in enumerate(_list_of(read)(s))}


def _names(setting: int) -> Any:
    return (lib.osg_setting_bool if lib.osg_setting_text(setting) else _list_of(_text))(setting)


READERS: dict[OptionType, Reader] = {
    OptionType.BOOL: lib.osg_setting_bool,
    OptionType.INT: lib.osg_setting_int,
    OptionType.BYTES: lib.osg_setting_int,
    OptionType.TEXT: _text,
    OptionType.NAMES: _names,
    OptionType.SHAPE: _list_of(_dim),
    OptionType.AXES: _mapping_of(lib.osg_setting_int),
    OptionType.NUMBER: lib.osg_setting_number,
    OptionType.NUMBERS: _list_of(lib.osg_setting_number),
    OptionType.TENSORS: _list_of(_text),
    OptionType.TYPE: _dtype,
    OptionType.TYPES: _mapping_of(_dtype),
    OptionType.SHAPES: _mapping_of(_list_of(_dim)),
}


@dataclass(frozen=True)
class Option:
    """The library checks what a recipe gives against the type, before the pass runs."""

    name: str
    type: OptionType
    default: Any = None
    summary: str = ""
    required: bool = False
    choices: Sequence[str] = ()  # the words that a text may be

    def __post_init__(self) -> None:
        if self.type not in READERS:
            raise ArgumentError(f"a pass in Python cannot have an option of type {self.type!r}")


@dataclass(frozen=True)
class Pass:
    """`run` is called once, first. Then `rewrite` visits the nodes until nothing changes."""

    name: str
    rewrite: Callable[[Rewriter, Node], object] | None = None
    run: Callable[[Rewriter], object] | None = None
    roots: Sequence[str] = ()  # the standard operators to visit; none means all nodes
    summary: str = ""
    effect: Effect = Effect.EXACT
    options: Sequence[Option] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    def using(self, settings: Mapping[str, Any]) -> Pass:
        """The pass with values for its options, `only` and `except` among them."""
        return replace(self, settings={**self.settings, **settings})


def _named(function: Callable[..., object], name: str | None) -> Pass:
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    return Pass(name or function.__name__.replace("_", "-"), summary=summary)


def node_pass(
    *roots: str,
    name: str | None = None,
    effect: Effect = Effect.EXACT,
    options: Sequence[Option] = (),
) -> Callable[[Callable[[Rewriter, Node], object]], Pass]:
    """Makes a pass of a function that is called for each node of these operators, or of any."""
    if not all(isinstance(root, str) for root in roots):
        raise TypeError('write @node_pass() or @node_pass("Add", "Mul")')
    return lambda f: replace(
        _named(f, name), rewrite=f, roots=roots, effect=effect, options=options
    )


def model_pass(
    *, name: str | None = None, effect: Effect = Effect.EXACT, options: Sequence[Option] = ()
) -> Callable[[Callable[[Rewriter], object]], Pass]:
    """Makes a pass of a function that is called once."""
    return lambda f: replace(_named(f, name), run=f, effect=effect, options=options)


class Rewriter(Handle):
    """Lent to a pass for one call. Match, then emit, then commit with `replace` or `changed`."""

    __slots__ = ("_options", "_lent")

    def __init__(self, session: Session, address: int, options: Sequence[Option]) -> None:
        super().__init__(session, address)
        self._options = {option.name: option.type for option in options}
        self._lent = True

    def _staleness(self) -> str | None:
        return None if self._lent else "the rewriter is used after its call"

    @property
    def graph(self) -> Graph:
        """The main graph."""
        return Graph(
            self._session, self._session.get(lib.osg_model_graph, self._get(lib.osg_rewriter_model))
        )

    def opset(self, domain: str = "") -> int:
        """The imported version of the domain, or 0."""
        return int(
            self._session.get(
                lib.osg_model_opset, self._get(lib.osg_rewriter_model), c_text(domain)
            )
        )

    def import_opset(self, domain: str, version: int) -> None:
        """For a pass that adds nodes of another domain."""
        self._session.edit(
            lib.osg_model_set_opset,
            self._get(lib.osg_rewriter_model),
            c_text(domain),
            c_integer(version, c_int),
        )

    def option(self, name: str) -> Any:
        """As the recipe gave it, else its default, else None."""
        kind = self._options.get(name, self._options.get("*"))
        if kind is None:
            raise KeyError(name)
        setting = self._get(lib.osg_rewriter_option, c_text(name))
        return READERS[kind](setting) if setting else None

    def selects(self, option: str, name: str) -> bool:
        """Whether an option of type NAMES, with its wildcards, takes in the name."""
        if self._options.get(option) != OptionType.NAMES:
            raise ArgumentError(f"the pass has no option {option!r} of type NAMES")
        setting = self._get(lib.osg_rewriter_option, c_text(option))
        return bool(lib.osg_setting_selects(setting, c_text(name)))

    def emit_before(self, node: Node) -> None:
        """A node pass starts before its node, and a model pass at the end of the main graph."""
        self._get(lib.osg_emit_before, Node._require(node))

    def emit(self, op_type: str, *inputs: Value | None, **attributes: Any) -> Value:
        """Emits a standard operator and gives its one output."""
        operands = self._session.addresses(Value, inputs)
        value = self._emitted(lib.osg_emit, c_text(op_type), operands, len(operands))
        assert value.producer is not None
        value.producer.attributes.update(attributes)
        return value

    def constant(self, data: Tensor | ArrayLike) -> Value:
        """Emits an initializer."""
        return self._emitted(lib.osg_emit_tensor, to_tensor(self._session, data))

    def _emitted(self, function: Any, *arguments: Any) -> Value:
        value = self._related(Value, function, *arguments)
        if value is None:
            self.refuse("")  # raises the emitter's failure, which is sticky
        return value

    def replace(self, node: Node, *values: Value | None) -> None:
        """Puts the values in the place of the node's outputs, and commits. None leaves one."""
        count = len(Node._require(node).outputs)
        if not 0 < len(values) <= count:
            raise ArgumentError(f"{len(values)} values cannot replace the {count} of {node!r}")
        padded = [*values, *[None] * (count - len(values))]
        self._edit(lib.osg_replace_all, node, self._session.addresses(Value, padded))

    def changed(self, text: str) -> None:
        """Commits edits made in place, and says what changed. Leave names out of the text."""
        self._edit(lib.osg_changed, b"%s", c_text(text))

    def decline(self, text: str) -> None:
        """Says in the report why the node stays as it is."""
        self._edit(lib.osg_decline, b"%s", c_text(text))

    def assume(self, text: str) -> None:
        """Says in the report what the rewrite takes for granted."""
        self._get(lib.osg_assume, b"%s", c_text(text))

    def relate(self, relation: Relation) -> None:
        """Says how an edge that the pass changed follows from the other model's tensors."""
        stated = osg_relation(
            relation.edge,
            c_text(relation.name),
            relation.operation,
            c_optional(relation.source),
            c_optional(relation.second),
            c_integer(relation.axis, c_int),
            (c_double * len(relation.numbers))(*relation.numbers),
            len(relation.numbers),
        )
        self._edit(lib.osg_relate, byref(stated))

    def refuse(self, text: str) -> NoReturn:
        """Ends the recipe with a RefusedError that names the pass and the node."""
        raise self._session.error(self._get(lib.osg_refuse, b"%s", c_text(text)))


def _c_option(option: Option) -> osg_option:
    default = None if option.default is None else to_yaml(option.default)
    choices = " ".join(option.choices) or None
    return osg_option(
        c_text(option.name),
        option.type,
        c_optional(default),
        c_text(option.summary),
        option.required,
        c_optional(choices),
    )


def _c_pass(session: Session, described: Pass) -> osg_pass:
    def invoke(function: Callable[..., object], address: int, *nodes: int) -> Status:
        rewriter = Rewriter(session, address, described.options)
        done = session.guard(lambda: function(rewriter, *(Node(session, n) for n in nodes)))
        rewriter._lent = False
        return Status.OK if done else Status.CANCELLED

    options = [*map(_c_option, described.options), osg_option()]
    roots = [described.roots] if isinstance(described.roots, str) else described.roots
    return osg_pass(
        PASS_VERSION,
        c_text(described.name),
        c_text(described.summary),
        described.effect,
        (osg_option * len(options))(*options),
        c_optional(" ".join(roots) or None),
        rewrite_callback(partial(invoke, described.rewrite))
        if described.rewrite
        else rewrite_callback(),
        run_callback(partial(invoke, described.run)) if described.run else run_callback(),
    )


def register(session: Session, passes: Iterable[Pass]) -> None:
    """A pass takes the place of an earlier run's namesake, as when a notebook's cell is edited."""
    unique: dict[str, Pass] = {}
    for described in passes:
        bare = replace(described, settings={})
        if unique.setdefault(bare.name, bare) != bare:
            raise ArgumentError(f"two passes are named {bare.name!r}")
    for name, described in unique.items():
        new = _c_pass(session, described)
        if name in session.passes:
            with Session() as trial:
                trial.call(lib.osg_pass_register, trial.context, byref(new))
            registered = session.passes[name][0]
            memmove(addressof(registered), addressof(new), sizeof(new))
            session.passes[name] = registered, new
        else:
            session.call(lib.osg_pass_register, session.context, byref(new))
            session.passes[name] = new, new
