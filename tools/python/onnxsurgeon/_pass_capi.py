"""The part of the C API that only passes use. A test compares it with the headers."""

from __future__ import annotations

from ctypes import POINTER, Structure, c_bool, c_double, c_float, c_int, c_int64, c_size_t
from enum import IntEnum
from types import SimpleNamespace
from typing import Any

from ._capi import HANDLE, HANDLES, TEXT, lib, osg_string

INTS = POINTER(c_int64)


class Trait(IntEnum):
    """A kind of operator. <onnxsurgeon/operator.h> defines each."""

    ELEMENTWISE = 0
    MOVES = 1
    RESHAPES = 2
    REDUCES = 3
    COMMUTES = 4
    RANDOM = 5
    QUANTIZES = 6
    HAS_BODY = 7
    LAYER = 8
    CONVERTS = 9
    BROADCASTS = 10
    COMPARISON = 11
    LOCATES = 12
    SUMS = 13
    WEIGHTED = 14
    RECURRENT = 15
    POOLS = 16
    NORMALIZES = 17
    DATA_DEPENDENT = 18


class Role(IntEnum):
    """What an input is to its operator. <onnxsurgeon/operator.h> defines each."""

    UNKNOWN = 0
    DATA = 1
    SIZES = 2
    AXES = 3
    INDICES = 4
    BOUNDS = 5
    CONTROL = 6
    SHAPE_ONLY = 7
    TYPE_ONLY = 8


# Of osg_dim_flags, and by the numbers of osg_truth.
DIM_BATCH, DIM_DATA, DIM_UNNAMED = 1, 2, 4
TRUTH = (False, True, None)


class osg_ints(Structure):
    _fields_ = [("given", c_bool), ("known", c_bool), ("count", c_size_t), ("at", INTS)]


FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "osg_node_int": (c_int64, HANDLE, TEXT),
    "osg_node_float": (c_float, HANDLE, TEXT),
    "osg_node_string": (osg_string, HANDLE, TEXT),
    "osg_node_input_index": (c_int, HANDLE, TEXT),
    "osg_node_named_input": (HANDLE, HANDLE, TEXT),
    "osg_node_has_trait": (c_bool, HANDLE, c_int),
    "osg_node_input_role": (c_int, HANDLE, c_size_t),
    "osg_dim_of": (HANDLE, HANDLE, c_int),
    "osg_dim_of_element": (HANDLE, HANDLE, c_size_t),
    "osg_dim_from_int": (HANDLE, HANDLE, c_int64),
    "osg_dim_add": (HANDLE, HANDLE, HANDLE),
    "osg_dim_sub": (HANDLE, HANDLE, HANDLE),
    "osg_dim_mul": (HANDLE, HANDLE, HANDLE),
    "osg_dim_floor_div": (HANDLE, HANDLE, HANDLE),
    "osg_dim_min": (HANDLE, HANDLE, HANDLE),
    "osg_dim_max": (HANDLE, HANDLE, HANDLE),
    "osg_dim_equal": (c_int, HANDLE, HANDLE),
    "osg_dim_at_most": (c_int, HANDLE, HANDLE),
    "osg_dim_as_int": (c_bool, INTS, HANDLE),
    "osg_dim_low": (c_int64, HANDLE),
    "osg_dim_high": (c_int64, HANDLE),
    "osg_dim_flags_of": (c_int, HANDLE),
    "osg_dim_positive_given_batch": (c_bool, HANDLE),
    "osg_dim_text": (TEXT, HANDLE),
    "osg_rewriter_allows": (c_bool, HANDLE, HANDLE),
    "osg_produced_by": (HANDLE, HANDLE, TEXT),
    "osg_absorbable": (HANDLE, HANDLE, HANDLE, TEXT),
    "osg_sole_user": (HANDLE, HANDLE),
    "osg_is_uniform": (c_bool, POINTER(c_double), HANDLE),
    "osg_operand_ints": (osg_ints, HANDLE, HANDLE, TEXT),
    "osg_emit_node": (HANDLE, HANDLE, TEXT, HANDLES, c_size_t, c_size_t),
    "osg_emit_int": (HANDLE, HANDLE, c_int, c_int64),
    "osg_emit_real": (HANDLE, HANDLE, c_int, c_double),
    "osg_put_ints": (None, HANDLE, HANDLE, TEXT, INTS, c_size_t),
    "osg_is_flat": (c_bool, HANDLE, HANDLE),
    "osg_dims_near": (HANDLE, HANDLE, HANDLES, c_size_t),
    "osg_can_emit_dims": (c_bool, HANDLE, HANDLES, c_size_t),
    "osg_emit_dims": (HANDLE, HANDLE, HANDLES, c_size_t),
}


def _declared(name: str) -> Any:
    function = lib[name]
    function.restype, *parameters = FUNCTIONS[name]
    function.argtypes = parameters
    return function


api = SimpleNamespace(**{name: _declared(name) for name in FUNCTIONS})
