"""The library's enumerations, by its numbers."""

from __future__ import annotations

from enum import IntEnum


class DType(IntEnum):
    """ONNX's element types. A number that is not listed gives a member named after it."""

    UNDEFINED = 0
    FLOAT = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    UINT32 = 12
    UINT64 = 13
    COMPLEX64 = 14
    COMPLEX128 = 15
    BFLOAT16 = 16
    FLOAT8E4M3FN = 17
    FLOAT8E4M3FNUZ = 18
    FLOAT8E5M2 = 19
    FLOAT8E5M2FNUZ = 20
    UINT4 = 21
    INT4 = 22
    FLOAT4E2M1 = 23
    FLOAT8E8M0 = 24
    UINT2 = 25
    INT2 = 26

    @classmethod
    def _missing_(cls, value: object) -> DType | None:
        if not isinstance(value, int):
            return None
        member = int.__new__(cls, value)
        member._name_, member._value_ = f"TYPE_{value}", value
        return member


class AttributeType(IntEnum):
    UNDEFINED = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE = 13
    TYPES = 14


class OptionType(IntEnum):
    BOOL = 0
    INT = 1
    BYTES = 2
    TEXT = 3
    NAMES = 4
    SHAPE = 5
    AXES = 6
    NUMBER = 7
    NUMBERS = 8
    ARRAY = 9
    TENSORS = 10
    TYPE = 11
    TYPES = 12
    SHAPES = 13
    ATTRIBUTES = 14
    TEXT_OR_NULL = 15
    PATH = 16


class Effect(IntEnum):
    """What a pass may do: nothing to the arithmetic, round differently, or change the edges."""

    EXACT = 0
    ROUNDING = 1
    INTERFACE = 2


class Edge(IntEnum):
    """What a relation defines: an input of the old model, or an output of the new one."""

    OLD_INPUT = 0
    NEW_OUTPUT = 1


class Operation(IntEnum):
    SAME = 0
    TRANSPOSE = 1
    RESHAPE = 2
    REVERSE = 3
    MULTIPLY = 4
    SUBTRACT = 5
    DIVIDE = 6
    SOFTMAX = 7
    ARGMAX = 8
    NMS_COUNT = 9
    NMS_BOXES = 10
    NMS_SCORES = 11
    NMS_CLASSES = 12
    PAD = 13
    COUNT = 14
    MODEL = 15


class NoteKind(IntEnum):
    CHANGED = 0
    DECLINED = 1
    ASSUMED = 2


class Severity(IntEnum):
    NOTE = 0
    WARNING = 1
    ERROR = 2


class RemarkKind(IntEnum):
    ERROR = 0
    WARNING = 1
    HARMLESS = 2
    CONSEQUENCE = 3


class Verdict(IntEnum):
    SAME = 0
    PARTIAL = 1
    DIFFERENT = 2
    UNVERIFIED = 3


class Status(IntEnum):
    OK = 0
    MEMORY = -1
    IO = -2
    MODEL = -3
    REFUSED = -4
    RECIPE = -5
    ARGUMENT = -6
    CANCELLED = -7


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
    SETS_SHAPE = 19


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
