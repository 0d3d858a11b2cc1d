"""Graphs, nodes, values and attributes."""

from __future__ import annotations

import numbers
from ctypes import byref, c_float, c_int64, c_size_t
from typing import (
    TYPE_CHECKING,
    Any,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
    Union,
)

import numpy as np

from ._capi import lib, osg_dim
from ._enums import AttributeType, DType
from ._errors import ArgumentError
from ._session import (
    Handle,
    c_integer,
    c_integers,
    c_optional,
    c_text,
    decode,
    decode_optional,
    until_null,
)
from ._tensor import Tensor, c_strings, read_strings, to_dtype, to_tensor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

Dim = Union[int, str, None]
Shape = Optional[Tuple[Dim, ...]]

MOST_INFERRED_INTS = 1024


def _index(index: int) -> int:
    return c_integer(index, c_size_t)


def _c_dim(dim: Dim) -> osg_dim:
    if dim is None or isinstance(dim, str):
        return osg_dim(-1, c_optional(dim))
    return osg_dim(c_integer(dim), None)


class Use(NamedTuple):
    """An input of a node or, with no node, an output of the graph."""

    node: Node | None
    position: int


class Inferred(NamedTuple):
    """What the analysis proves. Equal names of dims mean equal dims."""

    dtype: DType
    shape: Shape
    bounds: tuple[int, int] | None  # of an integer tensor's elements
    ints: tuple[int, ...] | None  # the elements of a small integer tensor


class Value(Handle):
    """A graph's input, an initializer or a node's output."""

    __slots__ = ()

    def _staleness(self) -> str | None:
        return "the value was removed" if lib.osg_value_is_removed(self._address) else None

    def _describe(self) -> str:
        return repr(self.name)

    @property
    def name(self) -> str:
        return self._text(lib.osg_value_name)

    @name.setter
    def name(self, name: str) -> None:
        self._edit(lib.osg_value_rename, c_text(name))

    @property
    def graph(self) -> Graph:
        return Graph(self._session, self._get(lib.osg_value_graph))

    @property
    def producer(self) -> Node | None:
        return self._related(Node, lib.osg_value_producer)

    @property
    def is_input(self) -> bool:
        return bool(self._get(lib.osg_value_is_input))

    @property
    def is_output(self) -> bool:
        return bool(self._get(lib.osg_value_is_output))

    @property
    def uses(self) -> tuple[Use, ...]:
        """Those in subgraphs too."""
        found = []
        with self._session.lock:
            use = self._get(lib.osg_value_first_use)
            while use:
                node = lib.osg_use_node(use)
                found.append(Use(node and Node(self._session, node), lib.osg_use_index(use)))
                use = lib.osg_use_next(use)
        return tuple(found)

    def replace_uses(self, other: Value) -> None:
        """Makes each node read `other` instead, except its producer. Graph outputs stay."""
        self._edit(lib.osg_value_replace_uses, Value._require(other))

    @property
    def tensor(self) -> Tensor | None:
        """An initializer's tensor, or an input's default."""
        return self._related(Tensor, lib.osg_value_tensor)

    def set_tensor(self, data: Tensor | ArrayLike) -> None:
        self._edit(lib.osg_value_set_tensor, to_tensor(self._session, data))

    @property
    def constant(self) -> Tensor | None:
        """The tensor of an initializer that no caller can override, or of a Constant node."""
        return self._related(Tensor, lib.osg_value_constant)

    @property
    def dtype(self) -> DType:
        """As the file declares it, which may be stale or UNDEFINED. See `inferred`."""
        return DType(self._get(lib.osg_value_dtype))

    @property
    def shape(self) -> Shape:
        """As the file declares it. See `inferred`."""
        return self._shape(lib.osg_value_rank, lib.osg_value_dim)

    def declare(self, dtype: int | DTypeLike, shape: Sequence[Dim] | None) -> None:
        dims = (osg_dim * len(shape or ()))(*map(_c_dim, shape or ()))
        self._edit(lib.osg_value_declare, to_dtype(dtype), -1 if shape is None else len(dims), dims)

    @property
    def inferred(self) -> Inferred:
        """Outside a pass, this first analyses what has changed, as Model.infer does."""
        session = self._session
        low, high, count = c_int64(), c_int64(), c_size_t()
        ints = (c_int64 * MOST_INFERRED_INTS)()
        with session.lock:
            if not session.inferred and not session.busy:
                session.call(lib.osg_model_infer, session.model)
                session.inferred = True
            bounded = session.get(lib.osg_inferred_range, byref(low), byref(high), self)
            known = session.get(lib.osg_inferred_ints, ints, byref(count), len(ints), self)
            return Inferred(
                DType(self._get(lib.osg_inferred_dtype)),
                self._shape(lib.osg_inferred_rank, lib.osg_inferred_dim),
                (low.value, high.value) if bounded else None,
                tuple(ints[: count.value]) if known else None,
            )

    def _shape(self, rank_of: Any, dim_of: Any) -> Shape:
        with self._session.lock:
            rank = self._get(rank_of)
            dims = [self._get(dim_of, axis) for axis in range(rank)]
            shape = tuple(d.size if d.size >= 0 else decode_optional(d.name) for d in dims)
        return shape if rank >= 0 else None


class Node(Handle):
    """An omitted optional input or output is None."""

    __slots__ = ()

    def _staleness(self) -> str | None:
        return "the node was removed" if lib.osg_node_is_removed(self._address) else None

    def _describe(self) -> str:
        return f"{self.op_type} {self.name!r}"

    @property
    def is_removed(self) -> bool:
        return bool(self._session.get(lib.osg_node_is_removed, self._address))

    @property
    def op_type(self) -> str:
        return self._text(lib.osg_node_op_type)

    @property
    def domain(self) -> str:
        return self._text(lib.osg_node_domain)

    @property
    def name(self) -> str:
        return self._text(lib.osg_node_name)

    @name.setter
    def name(self, name: str) -> None:
        self._edit(lib.osg_node_set_name, c_text(name))

    @property
    def graph(self) -> Graph:
        return Graph(self._session, self._get(lib.osg_node_graph))

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        count = self._get(lib.osg_node_input_count)
        return tuple(self._related(Value, lib.osg_node_input, i) for i in range(count))

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        count = self._get(lib.osg_node_output_count)
        return tuple(self._related(Value, lib.osg_node_output, i) for i in range(count))

    def input(self, index: int = 0) -> Value:
        """An input that must be there."""
        return self._present("input", lib.osg_node_input, index)

    def output(self, index: int = 0) -> Value:
        return self._present("output", lib.osg_node_output, index)

    def _present(self, what: str, function: Any, index: int) -> Value:
        value = self._related(Value, function, _index(index))
        if value is None:
            raise IndexError(f"{self._describe()} has no {what} {index}")
        return value

    def set_input(self, index: int, value: Value | None) -> None:
        """An index past the last adds inputs."""
        self._edit(
            lib.osg_node_set_input, _index(index), None if value is None else Value._require(value)
        )

    @property
    def attributes(self) -> Attributes:
        return Attributes(self)

    def add_graph(self, name: str) -> Graph:
        """Sets the attribute to a new, empty graph."""
        return self._session.make(Graph, lib.osg_node_set_graph, self, c_text(name))

    def remove(self) -> None:
        """Its outputs must be unused."""
        self._edit(lib.osg_node_remove)


class Reference(NamedTuple):
    """In a function's body, an attribute whose value the caller's attribute `name` gives."""

    name: str


class Attributes(MutableMapping[str, Any]):
    """Those that a node sets: int, float, str, Tensor, Graph, tuples of them, or Reference.

    A sparse tensor or a type reads as None. The Python type of what is assigned gives the
    attribute's; an array becomes a tensor, and an empty list one of integers.
    """

    def __init__(self, node: Node) -> None:
        self._node = node

    def __len__(self) -> int:
        return int(self._node._get(lib.osg_node_attr_count))

    def __iter__(self) -> Iterator[str]:
        with self._node._session.lock:
            found = until_null(lambda index: self._node._get(lib.osg_node_attr_at, index))
            return iter([decode(lib.osg_attr_name(attribute)) for attribute in found])

    def __repr__(self) -> str:
        return repr(dict(self))

    def _find(self, name: str) -> int:
        attribute: int | None = self._node._get(lib.osg_node_attr, c_text(name))
        if not attribute:
            raise KeyError(name)
        return attribute

    def type_of(self, name: str) -> AttributeType:
        return AttributeType(self._node._session.get(lib.osg_attr_type_of, self._find(name)))

    def __getitem__(self, name: str) -> Any:
        with self._node._session.lock:
            attribute, kind = self._find(name), self.type_of(name)
            reference = lib.osg_attr_reference(attribute)
            if reference:
                return Reference(decode(reference))
            items = self._items(attribute, kind)
        return items[0] if items and kind < AttributeType.FLOATS else items

    def _items(self, attribute: int, kind: AttributeType) -> tuple[Any, ...] | None:
        session, count = self._node._session, lib.osg_attr_count(attribute)
        if kind in (AttributeType.INT, AttributeType.INTS):
            return tuple(lib.osg_attr_ints(attribute)[:count])
        if kind in (AttributeType.FLOAT, AttributeType.FLOATS):
            return tuple(lib.osg_attr_floats(attribute)[:count])
        if kind in (AttributeType.STRING, AttributeType.STRINGS):
            return read_strings(lib.osg_attr_strings(attribute)[:count])
        if kind in (AttributeType.TENSOR, AttributeType.TENSORS):
            return tuple(Tensor(session, lib.osg_attr_tensor(attribute, i)) for i in range(count))
        if kind in (AttributeType.GRAPH, AttributeType.GRAPHS):
            return tuple(Graph(session, lib.osg_attr_graph(attribute, i)) for i in range(count))
        return None

    def __setitem__(self, name: str, value: Any) -> None:
        function, *arguments = self._setter(value)
        self._node._edit(function, c_text(name), *arguments)

    def _setter(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, (Tensor, np.ndarray)):
            return lib.osg_node_set_tensor, to_tensor(self._node._session, value)
        if isinstance(value, numbers.Integral):
            return lib.osg_node_set_int, c_integer(int(value))
        if isinstance(value, numbers.Real):
            return lib.osg_node_set_float, float(value)
        if isinstance(value, (str, bytes)):
            return lib.osg_node_set_string, c_text(value)
        if isinstance(value, Sequence) and not isinstance(value, Reference):
            count = len(value)
            if all(isinstance(item, numbers.Integral) for item in value):
                return lib.osg_node_set_ints, c_integers(value), count
            if all(isinstance(item, numbers.Real) for item in value):
                return lib.osg_node_set_floats, (c_float * count)(*value), count
            if all(isinstance(item, (str, bytes)) for item in value):
                return lib.osg_node_set_strings, c_strings(value), count
        raise TypeError(f"an attribute cannot be set to {value!r}")

    def __delitem__(self, name: str) -> None:
        self._find(name)
        self._node._session.inferred = False
        self._node._get(lib.osg_node_remove_attr, c_text(name))


class Graph(Handle):
    """The main graph, the body of an If, Loop or Scan, or a function's body."""

    __slots__ = ()

    def _staleness(self) -> str | None:
        return "the graph was removed" if lib.osg_graph_is_removed(self._address) else None

    def _describe(self) -> str:
        return repr(self.name)

    @property
    def name(self) -> str:
        return self._text(lib.osg_graph_name)

    @property
    def owner(self) -> Node | None:
        """The node that has this graph as an attribute."""
        return self._related(Node, lib.osg_graph_owner)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """As they are now, without those of subgraphs."""
        found = []
        with self._session.lock:
            address = self._get(lib.osg_graph_first_node)
            while address:
                found.append(Node(self._session, address))
                address = lib.osg_node_next(address)
        return tuple(found)

    def walk(self) -> Iterator[Node]:
        """Each node, then those of its subgraphs. It skips what the loop has removed or added."""
        for node in self.nodes:
            if not node.is_removed:
                yield node
            for name in () if node.is_removed else node.attributes:
                value = None if node.is_removed else node.attributes.get(name)
                for item in value if isinstance(value, tuple) else (value,):
                    if isinstance(item, Graph):
                        yield from item.walk()

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self._list(Value, lib.osg_graph_input)

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._list(Value, lib.osg_graph_output)

    @property
    def initializers(self) -> tuple[Value, ...]:
        found, address = [], None
        while address := self._get(lib.osg_graph_next_initializer, address):
            found.append(Value(self._session, address))
        return tuple(found)

    def find(self, name: str) -> Value | None:
        """The value of that name in this graph or one around it."""
        return self._related(Value, lib.osg_graph_find_value, c_text(name))

    def value(self, name: str) -> Value:
        """The same for one that must be there."""
        value = self.find(name)
        if value is None:
            raise KeyError(name)
        return value

    def add_node(
        self,
        op_type: str,
        inputs: Iterable[Value | None] = (),
        attributes: Mapping[str, Any] | None = None,
        *,
        outputs: int = 1,
        name: str = "",
        domain: str = "",
        before: Node | None = None,
    ) -> Node:
        """Adds a node before `before`, or last. Its outputs get fresh names."""
        operands = self._session.addresses(Value, inputs)
        place = None if before is None else Node._require(before)
        node = self._session.make(
            Node,
            lib.osg_node_new,
            self,
            place,
            c_text(domain),
            c_text(op_type),
            operands,
            len(operands),
            _index(outputs),
        )
        try:
            node.name = name
            node.attributes.update(attributes or {})
        except BaseException:
            node.remove()
            raise
        return node

    def add_input(self, name: str, dtype: int | DTypeLike, shape: Sequence[Dim] | None) -> Value:
        value = self._session.make(Value, lib.osg_graph_add_input, self, c_text(name))
        try:
            value.declare(dtype, shape)
        except BaseException:
            self.remove_input(value)
            raise
        return value

    def remove_input(self, value: Value) -> None:
        """It must be unused, or have a default, which then becomes a constant."""
        inputs = self.inputs
        if value not in inputs:
            raise ArgumentError(f"{value!r} is not an input of this graph")
        self._edit(lib.osg_graph_remove_input, inputs.index(value))

    def add_output(self, value: Value) -> None:
        self._edit(lib.osg_graph_add_output, Value._require(value))

    def set_output(self, index: int, value: Value) -> None:
        """The output takes the value's name and keeps its declared type."""
        self._edit(lib.osg_graph_set_output, _index(index), Value._require(value))

    def remove_output(self, index: int) -> None:
        self._edit(lib.osg_graph_remove_output, _index(index))

    def add_initializer(self, data: Tensor | ArrayLike, name: str | None = None) -> Value:
        tensor = to_tensor(self._session, data)
        return self._session.make(
            Value, lib.osg_graph_add_initializer, self, c_optional(name), tensor
        )

    def remove_initializer(self, value: Value) -> None:
        """It must be unused."""
        self._edit(lib.osg_graph_remove_initializer, Value._require(value))
