"""Passes written in Python."""

from __future__ import annotations

import inspect
import numbers
from ctypes import addressof, byref, c_double, c_int, c_size_t, memmove, sizeof, string_at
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
from ._dims import DimExpr
from ._enums import DType, Effect, OptionType, Role, Status, Trait
from ._errors import ArgumentError
from ._graph import Graph, Node, Value
from ._results import Relation
from ._session import (
    H,
    Handle,
    Session,
    c_integer,
    c_integers,
    c_optional,
    c_text,
    decode,
    until_null,
)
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
    OptionType.PATH: _text,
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
    roots: Sequence[str | Trait] = ()  # the standard operators to visit; none means all nodes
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
    *roots: str | Trait,
    name: str | None = None,
    effect: Effect = Effect.EXACT,
    options: Sequence[Option] = (),
) -> Callable[[Callable[[Rewriter, Node], object]], Pass]:
    """Makes a pass of a function that is called for each node of these roots, or of any."""
    if not all(isinstance(root, (str, Trait)) for root in roots):
        raise TypeError('write @node_pass() or @node_pass("Add", "Mul")')
    return lambda f: replace(
        _named(f, name), rewrite=f, roots=roots, effect=effect, options=options
    )


def model_pass(
    *, name: str | None = None, effect: Effect = Effect.EXACT, options: Sequence[Option] = ()
) -> Callable[[Callable[[Rewriter], object]], Pass]:
    """Makes a pass of a function that is called once."""
    return lambda f: replace(_named(f, name), run=f, effect=effect, options=options)


def _optional(value: Value | None) -> Value | None:
    return None if value is None else Value._require(value)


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
        """Whether an option of type NAMES, with its wildcards, selects the name."""
        if self._options.get(option) != OptionType.NAMES:
            raise ArgumentError(f"the pass has no option {option!r} of type NAMES")
        setting = self._get(lib.osg_rewriter_option, c_text(option))
        return bool(lib.osg_setting_selects(setting, c_text(name)))

    # The operator table

    def int_attribute(self, node: Node, name: str) -> int:
        """The attribute, else the operator's default, else 0."""
        return int(self._ask(lib.osg_node_int, Node._require(node), c_text(name)))

    def float_attribute(self, node: Node, name: str) -> float:
        """The attribute, else the operator's default, else 0."""
        return float(self._ask(lib.osg_node_float, Node._require(node), c_text(name)))

    def text_attribute(self, node: Node, name: str) -> str:
        """The attribute, else the operator's default, else an empty text."""
        text = self._ask(lib.osg_node_string, Node._require(node), c_text(name))
        return decode(string_at(text.bytes, text.size))

    def input(self, node: Node, name: str) -> Value | None:
        """The input that ONNX calls `name`, if this opset has it and the node gives it."""
        return self._find(Value, lib.osg_node_named_input, Node._require(node), c_text(name))

    def input_index(self, node: Node, name: str) -> int | None:
        """The index of that input, if this opset has it."""
        index = self._ask(lib.osg_node_input_index, Node._require(node), c_text(name))
        return None if index < 0 else int(index)

    def has_trait(self, node: Node, trait: Trait) -> bool:
        return bool(self._ask(lib.osg_node_has_trait, Node._require(node), Trait(trait)))

    def role(self, node: Node, index: int) -> Role:
        """What that input is to the operator."""
        position = c_integer(index, c_size_t)
        return Role(self._ask(lib.osg_node_input_role, Node._require(node), position))

    # Matching

    def allows(self, node: Node) -> bool:
        """Whether `only`, `except` and the guard on rounding let the pass change another node."""
        return bool(self._get(lib.osg_rewriter_allows, Node._require(node)))

    def produced_by(self, value: Value | None, op_type: str) -> Node | None:
        """The value's producer, if it is that standard operator."""
        return self._find(Node, lib.osg_produced_by, _optional(value), c_text(op_type))

    def absorbable(self, value: Value | None, op_type: str) -> Node | None:
        """The same, if it is in this graph, has no other use, and the pass may change it."""
        return self._related(Node, lib.osg_absorbable, _optional(value), c_text(op_type))

    def sole_user(self, value: Value | None) -> Node | None:
        """The node that reads the value, if that is its only use."""
        return self._find(Node, lib.osg_sole_user, _optional(value))

    def uniform(self, value: Value | None) -> float | None:
        """The one number that all elements of a small tensor are proven to be."""
        number = c_double()
        found = self._ask(lib.osg_is_uniform, byref(number), _optional(value))
        return number.value if found else None

    def ints(
        self, node: Node, name: str, default: tuple[int, ...] | None = None
    ) -> tuple[int, ...] | None:
        """The input of that name or, at an opset where it is an attribute, the attribute.

        Gives `default` if the node has neither, and None if it is not proven constant.
        """
        found = self._get(lib.osg_operand_ints, Node._require(node), c_text(name))
        if not found.given:
            return default
        return tuple(found.at[: found.count]) if found.known else None

    # Dims

    def dims(self, value: Value) -> tuple[DimExpr, ...] | None:
        """The value's dims, or None if its rank is unknown."""
        if self._ask(lib.osg_inferred_rank, Value._require(value)) < 0:
            return None
        return self._formulas(lib.osg_dim_of, value)

    def elements(self, value: Value) -> tuple[DimExpr, ...] | None:
        """The elements of a small integer tensor, such as what Shape gives, if they are known."""
        found = self._formulas(lib.osg_dim_of_element, Value._require(value))
        return found if found or value.inferred.ints == () else None

    def is_flat(self, value: Value) -> bool:
        """Whether it is computed from scalars and vectors only, back to any Shape."""
        return bool(self._get(lib.osg_is_flat, Value._require(value)))

    def _formulas(self, item_at: Any, value: Value) -> tuple[DimExpr, ...]:
        return tuple(DimExpr(self, a) for a in until_null(partial(self._ask, item_at, value)))

    def _ask(self, function: Any, *arguments: Any) -> Any:
        """Calls a function that does not take the rewriter, but may be used only while it lives."""
        self._address_in(self._session)
        return self._session.get(function, *arguments)

    def _find(self, kind: type[H], function: Any, *arguments: Any) -> H | None:
        address = self._ask(function, *arguments)
        return kind(self._session, address) if address else None

    # Emitting and committing

    def emit_before(self, node: Node) -> None:
        """A node pass starts before its node, and a model pass at the end of the main graph."""
        self._get(lib.osg_emit_before, Node._require(node))

    def emit(self, op_type: str, *inputs: Value | None, **attributes: Any) -> Value:
        """Emits a standard operator and gives its one output.

        A keyword that names an input at this opset takes a list of integers and gives that input a
        constant, so `emit("Squeeze", x, axes=[0])` is right at every opset.
        """
        operands = self._session.addresses(Value, inputs)
        value = self._emitted(lib.osg_emit, c_text(op_type), operands, len(operands))
        assert value.producer is not None
        self._set_keywords(value.producer, attributes)
        return value

    def emit_node(self, op_type: str, outputs: int, /, *inputs: Value | None, **named: Any) -> Node:
        """The same for an operator with that many outputs."""
        operands = self._session.addresses(Value, inputs)
        count = c_integer(outputs, c_size_t)
        node = self._related(
            Node, lib.osg_emit_node, c_text(op_type), operands, len(operands), count
        )
        if node is None:
            self.refuse("")  # raises the emitter's failure, which is sticky
        self._set_keywords(node, named)
        return node

    def _set_keywords(self, node: Node, keywords: Mapping[str, Any]) -> None:
        for name, value in keywords.items():
            if self.input_index(node, name) is None:
                node.attributes.update({name: value})
            else:
                self.set_ints(node, name, value)

    def set_ints(self, node: Node, name: str, values: Sequence[int]) -> None:
        """Sets the input of that name to a constant or, at an opset without it, the attribute."""
        self._session.inferred = False
        self._get(
            lib.osg_put_ints, Node._require(node), c_text(name), c_integers(values), len(values)
        )

    def scalar(self, dtype: DType, number: float) -> Value:
        """Emits a scalar initializer, also of a type that NumPy lacks."""
        if isinstance(number, numbers.Integral):
            return self._emitted(lib.osg_emit_int, DType(dtype), c_integer(int(number)))
        return self._emitted(lib.osg_emit_real, DType(dtype), float(number))

    def emit_dims(self, dims: Iterable[DimExpr | int], *near: Value | None) -> Value | None:
        """Computes the dims as an INT64 vector, or emits nothing and gives None if it cannot.

        It reads the model's inputs, the values in `near`, and those a limited way upstream of them.
        """
        wanted = self._session.addresses(DimExpr, [DimExpr._of(self, dim) for dim in dims])
        emitter = self._get(lib.osg_dims_near, self._session.addresses(Value, near), len(near))
        if not self._ask(lib.osg_can_emit_dims, emitter, wanted, len(wanted)):
            return None
        return self._find(Value, lib.osg_emit_dims, emitter, wanted, len(wanted))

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
        """Says how an input or output that the pass changed follows from the other model's."""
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
    given = [described.roots] if isinstance(described.roots, (str, Trait)) else described.roots
    roots = [f"OSG_TRAIT_{root.name}" if isinstance(root, Trait) else root for root in given]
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
