"""What is in a model, and what changed from one model to another."""

from __future__ import annotations

import json
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_void_p
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, Iterator, Mapping

from ._capi import lib, osg_costs, osg_diff, osg_dim_size, osg_inspection, osg_view
from ._errors import ArgumentError
from ._model import Model, Source, find_target, load_into, reading
from ._results import Finding, read_findings
from ._session import FilePath, Session, c_integer, c_optional, c_text, decode, decode_optional

VIEW_ALL, VIEW_AROUND, VIEW_SOURCES = range(3)
SHOW_LINES, SHOW_OPERANDS, SHOW_PICTURE = 1, 2, 4


@dataclass(frozen=True)
class Operand:
    name: str
    type: str  # what is proven, or failing that what is declared: "FLOAT[N,3,224,224]"
    constant: str | None  # the elements of a small constant
    declared: str | None  # the type in the file, in a Summary
    has_default: bool  # of an input, in a Summary


@dataclass(frozen=True)
class Parameters:
    tensors: int
    elements: int
    bytes: int


@dataclass(frozen=True)
class Summary:
    ir_version: int
    producer: str
    producer_version: str
    opsets: Mapping[str, int]  # the default domain is "ai.onnx"
    metadata: Mapping[str, str]
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    functions: Mapping[str, int]  # the nodes in each
    node_count: int  # with those in subgraphs and functions
    operators: Mapping[str, int]  # the most frequent first
    parameters: Mapping[str, Parameters]  # by element type, and "total"
    shapes: Mapping[str, int]  # how many outputs of nodes are "fixed", "symbolic" and "unknown"
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Item:
    """A line of a listing.

    `kind` is input, output, constant, node or function; or "outside" for a value that the part
    reads from the rest of the model; or "subgraph", which starts each graph in a `body`.
    """

    kind: str
    name: str
    subgraph: str  # the attribute that holds its graph, or ""
    operator: str | None
    line: str
    inputs: tuple[Operand | None, ...]  # None for an omitted one
    outputs: tuple[Operand | None, ...]
    attributes: Mapping[str, str]
    marks: tuple[str, ...]  # the codes of the findings that are about it
    body: tuple[Item, ...]


@dataclass(frozen=True)
class Listing:
    items: tuple[Item, ...]
    findings: tuple[Finding, ...]

    def __str__(self) -> str:
        return "\n".join(_lines(self.items, 0))


@dataclass(frozen=True)
class Change:
    kind: str  # node, operator, parameters, input, output, opset, ir_version or metadata
    name: str
    before: str | None  # None for what was added
    after: str | None  # None for what was removed
    detail: str | None  # which parts differ


@dataclass(frozen=True)
class Diff:
    verdict: str  # "same", "different", or "unproven" because of `unread`
    changes: tuple[Change, ...]
    same: int  # nodes, as are the next four
    renamed: int  # among the same
    changed: int
    removed: int
    added: int
    unread: int  # tensors not compared, since their element type is unknown
    costs: tuple[Change, ...] = ()  # multiply_adds by operator, then the totals, with the name ""


@dataclass(frozen=True)
class Amount:
    formula: str  # in the inputs' dims, or just the number
    number: int | None  # None unless the formula is one
    complete: bool  # if not, something was not counted, and the true amount is larger


@dataclass(frozen=True)
class Cost:
    name: str
    operator: str | None  # of a node
    uncounted: str | None  # of a node: why an amount is not complete
    multiply_adds: Amount
    weight_bytes: Amount
    activation_bytes: Amount
    share: float  # of the counted multiply-adds, with an open batch as 1 and other dims as 256


@dataclass(frozen=True)
class Costs:
    """In each list the most multiply-adds come first."""

    total: Cost
    nodes: tuple[Cost, ...]
    operators: tuple[Cost, ...]
    modules: tuple[Cost, ...]  # each includes those below it
    peak_bytes: Amount  # of the inputs and activations that are alive at once
    peak_node: str | None


def _lines(items: tuple[Item, ...], indent: int) -> Iterator[str]:
    for item in items:
        if item.line:
            yield " " * indent + item.line
        elif item.subgraph:
            yield " " * (indent - 2) + item.subgraph + ":"
        yield from (" " * indent + f"  ! {code}" for code in item.marks)
        yield from _lines(item.body, indent + (2 if item.kind == "function" else 4))


def _linked(pointer: Any) -> Iterator[Any]:
    while pointer:
        yield pointer[0]
        pointer = pointer[0].next


def _all(array: Any) -> Any:
    return array.at[: array.count]


def _operand(o: Any) -> Operand:
    optional = decode_optional(o.constant), decode_optional(o.declared)
    return Operand(decode(o.name), decode(o.type), *optional, o.has_default)


def _operands(array: Any) -> tuple[Operand | None, ...]:
    return tuple(None if o.name is None else _operand(o) for o in _all(array))


def _item(item: Any) -> Item:
    return Item(
        decode(item.kind),
        decode(item.name),
        decode(item.subgraph),
        decode_optional(item.op),
        decode(item.line),
        _operands(item.inputs),
        _operands(item.outputs),
        {decode(a.name): decode(a.constant) for a in _all(item.attributes)},
        tuple(decode(mark.finding[0].code) for mark in _linked(item.marks)),
        tuple(map(_item, _linked(item.body))),
    )


def _change(c: Any) -> Change:
    optional = map(decode_optional, (c.before, c.after, c.detail))
    return Change(decode(c.kind), decode(c.name), *optional)


def _amount(a: Any) -> Amount:
    return Amount(decode(a.formula), None if a.number < 0 else a.number, a.complete)


def _cost(c: Any) -> Cost:
    return Cost(
        decode(c.name),
        decode_optional(c.op),
        decode_optional(c.uncounted),
        _amount(c.multiply_adds),
        _amount(c.weight_bytes),
        _amount(c.activation_bytes),
        c.share,
    )


def _sizes(sizes: Mapping[str, int] | None) -> tuple[Any, int]:
    given = [osg_dim_size(c_text(name), c_integer(n)) for name, n in (sizes or {}).items()]
    return (osg_dim_size * len(given))(*given), len(given)


@contextmanager
def _counting(
    source: Source,
    folder: FilePath | None,
    sizes: Mapping[str, int] | None,
    view: osg_view | None = None,
    target: str | None = None,
) -> Iterator[Any]:
    with Session() as session, session.owning(POINTER(osg_costs)(), lib.osg_costs_free) as found:
        runtime = None if target is None else find_target(session, target)
        model = load_into(session, source, folder)
        session.work(None, lib.osg_count_costs, byref(found), model, *_sizes(sizes), view, runtime)
        yield found[0]


@contextmanager
def _inspecting(
    source: Source, folder: FilePath | None, target: str | None, view: osg_view | None
) -> Iterator[tuple[Model, Any]]:
    with Session() as session, session.owning(
        POINTER(osg_inspection)(), lib.osg_inspection_free
    ) as found:
        runtime = None if target is None else find_target(session, target)
        model = load_into(session, source, folder)
        session.work(None, lib.osg_inspect, byref(found), model, runtime, view)
        yield model, found[0]


def _view(show: int, around: str | None, depth: int, computes: str | None) -> osg_view:
    if around is not None and computes is not None:
        raise ArgumentError("give only one of around= and computes=")
    if depth < 0:
        raise ArgumentError(f"depth must be 0 or more, not {depth}")
    if around is not None:
        return osg_view(show, VIEW_AROUND, c_optional(around), c_integer(depth, c_int))
    return osg_view(show, VIEW_ALL if computes is None else VIEW_SOURCES, c_optional(computes))


def inspect(
    source: Source, target: str | None = None, *, folder: FilePath | None = None
) -> Summary:
    """The model's inputs, outputs, operators and parameters, with the findings of `check`."""
    with _inspecting(source, folder, target, None) as (model, found):
        graph, version = model.graph, byref(c_int())
        imports = (model._session.get(lib.osg_graph_import, version, graph, i) for i in count())
        domains = takewhile(lambda domain: domain is not None, imports)
        return Summary(
            model.ir_version,
            model._text(lib.osg_model_producer),
            model._text(lib.osg_model_producer_version),
            {domain or "ai.onnx": model.opset(domain) for domain in map(decode, domains)},
            dict(model.metadata),
            tuple(map(_operand, _all(found.inputs))),
            tuple(map(_operand, _all(found.outputs))),
            {decode(t.name): t.count for t in _all(found.functions)},
            found.operators.total.count,
            {decode(t.name): t.count for t in _all(found.operators)},
            {
                decode(t.name): Parameters(t.count, t.elements, t.bytes)
                for t in (*_all(found.parameters), found.parameters.total)
            },
            {kind: getattr(found, f"{kind}_shapes") for kind in ("fixed", "symbolic", "unknown")},
            read_findings(found.findings),
        )


def listing(
    source: Source,
    target: str | None = None,
    *,
    around: str | None = None,
    depth: int = 3,
    computes: str | None = None,
    folder: FilePath | None = None,
) -> Listing:
    """The nodes with their inferred shapes.

    `around` keeps those at most `depth` nodes from a node or tensor, and `computes` those that it
    is computed from.
    """
    view = _view(SHOW_LINES | SHOW_OPERANDS, around, depth, computes)
    with _inspecting(source, folder, target, view) as (_, found):
        return Listing(tuple(map(_item, _linked(found.items))), read_findings(found.findings))


def picture(
    source: Source,
    target: str | None = None,
    *,
    around: str | None = None,
    depth: int = 3,
    computes: str | None = None,
    costs: bool = False,
    sizes: Mapping[str, int] | None = None,
    folder: FilePath | None = None,
) -> str:
    """The nodes that `listing` gives, in Graphviz's DOT language.

    `costs` shades them by their multiply-adds, which are counted at `sizes`.
    """
    view = _view(SHOW_PICTURE, around, depth, computes)
    if costs:
        with _counting(source, folder, sizes, view, target) as counted:
            return decode(counted.picture)
    if sizes:
        raise ArgumentError("sizes= needs costs=True")
    with _inspecting(source, folder, target, view) as (_, found):
        return decode(found.picture)


def costs(
    source: Source, sizes: Mapping[str, int] | None = None, *, folder: FilePath | None = None
) -> Costs:
    """Multiply-adds, weight bytes and activation bytes. `sizes` fixes symbolic dims."""
    with _counting(source, folder, sizes) as found:
        return Costs(
            _cost(found.total),
            tuple(map(_cost, _all(found.nodes))),
            tuple(map(_cost, _all(found.operators))),
            tuple(map(_cost, _all(found.modules))),
            _amount(found.peak_bytes),
            decode_optional(found.peak_node),
        )


def diff(
    a: Source, b: Source, *, sizes: Mapping[str, int] | None = None, folder: FilePath | None = None
) -> Diff:
    """What changed from `a` to `b`, whatever was renamed or reordered. `sizes` is for the costs."""
    function, arguments = reading(b, folder, lib.osg_model_load, lib.osg_model_load_memory)
    with Session() as session, session.owning(c_void_p(), lib.osg_model_free) as second:
        first = load_into(session, a, folder)
        session.call(function, byref(second), session.context, *arguments)
        with session.owning(POINTER(osg_diff)(), lib.osg_diff_free) as found:
            session.work(None, lib.osg_diff_at_sizes, byref(found), first, second, *_sizes(sizes))
            d = found[0]
            counts = d.same, d.renamed, d.changed, d.removed, d.added, d.unread
            changes, effects = (tuple(map(_change, _linked(c))) for c in (d.changes, d.costs))
            return Diff(decode(d.verdict), changes, *counts, effects)


def recipe_schema() -> dict[str, Any]:
    """A JSON Schema for recipes, with which editors complete and check them."""
    with Session() as session, session.owning(
        c_char_p(), lambda text: lib.osg_bytes_free(session.context, text)
    ) as found:
        session.call(lib.osg_recipe_schema, byref(found), session.context)
        return dict(json.loads(found.value))
