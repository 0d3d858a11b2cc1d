"""Dims that need not be numbers, for use in a pass."""

from __future__ import annotations

from ctypes import byref, c_int64
from typing import Any

from ._capi import DIM_BATCH, DIM_DATA, DIM_UNNAMED, lib
from ._session import Handle, c_integer

TRUTH = (False, True, None)  # by the numbers of osg_truth


class DimExpr(Handle):
    """An integer as a formula in the model's symbolic dims, such as 2*N + 1.

    It takes +, -, * and // with another one or an int, and is valid during one call of the pass.
    `==` says only whether two are the same formula: ask `equals` about their values.
    """

    __slots__ = ("_rewriter",)

    def __init__(self, rewriter: Handle, address: int) -> None:
        super().__init__(rewriter._session, address)
        self._rewriter = rewriter

    @classmethod
    def _of(cls, rewriter: Handle, dim: DimExpr | int) -> DimExpr:
        if isinstance(dim, DimExpr):
            return dim
        return cls(rewriter, rewriter._get(lib.osg_dim_from_int, c_integer(dim)))

    def _staleness(self) -> str | None:
        return "the dim is used after its call" if self._rewriter._staleness() else None

    def _describe(self) -> str:
        return self._text(lib.osg_dim_text)

    def __str__(self) -> str:
        return self._describe()

    def _ask(self, function: Any, other: DimExpr | int) -> Any:
        return self._get(function, self._of(self._rewriter, other))

    def _combine(self, function: Any, other: DimExpr | int) -> DimExpr:
        return DimExpr(self._rewriter, self._ask(function, other))

    def __add__(self, other: DimExpr | int) -> DimExpr:
        return self._combine(lib.osg_dim_add, other)

    def __sub__(self, other: DimExpr | int) -> DimExpr:
        return self._combine(lib.osg_dim_sub, other)

    def __mul__(self, other: DimExpr | int) -> DimExpr:
        return self._combine(lib.osg_dim_mul, other)

    def __floordiv__(self, other: DimExpr | int) -> DimExpr:
        divisor = self._of(self._rewriter, other)
        if divisor.number == 0:
            raise ZeroDivisionError(f"{self} // 0")
        return self._combine(lib.osg_dim_floor_div, divisor)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: int) -> DimExpr:
        return self._of(self._rewriter, other) - self

    def __rfloordiv__(self, other: int) -> DimExpr:
        return self._of(self._rewriter, other) // self

    def min(self, other: DimExpr | int) -> DimExpr:
        return self._combine(lib.osg_dim_min, other)

    def max(self, other: DimExpr | int) -> DimExpr:
        return self._combine(lib.osg_dim_max, other)

    def equals(self, other: DimExpr | int) -> bool | None:
        """True or False if that holds for every input of the model, else None."""
        return TRUTH[int(self._ask(lib.osg_dim_equal, other))]

    def at_most(self, other: DimExpr | int) -> bool | None:
        """True or False if that holds for every input of the model, else None."""
        return TRUTH[int(self._ask(lib.osg_dim_at_most, other))]

    @property
    def number(self) -> int | None:
        """Its value, if it is always the same."""
        number = c_int64()
        return number.value if self._session.get(lib.osg_dim_as_int, byref(number), self) else None

    @property
    def bounds(self) -> tuple[int, int]:
        """The ends of int64 mean that there is no bound."""
        return self._get(lib.osg_dim_low), self._get(lib.osg_dim_high)

    @property
    def depends_on_batch(self) -> bool:
        return bool(self._get(lib.osg_dim_flags_of) & DIM_BATCH)

    @property
    def depends_on_data(self) -> bool:
        """Whether it has a symbol that is an element of a tensor, not a dim."""
        return bool(self._get(lib.osg_dim_flags_of) & DIM_DATA)

    @property
    def is_named(self) -> bool:
        """Whether the model has a name for each of its symbols."""
        return not self._get(lib.osg_dim_flags_of) & DIM_UNNAMED

    @property
    def positive_given_batch(self) -> bool:
        """Whether it is at least 1 whenever the batch is."""
        return bool(self._get(lib.osg_dim_positive_given_batch))
