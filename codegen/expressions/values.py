"""Scalars inside a kernel. Nothing is promoted: a Python number takes its partner's dtype."""

from typing import Any

import numpy as np

from ...shapes import Condition, ShapeError, Size
from ...shapes.dtypes import DType
from ...shapes.rules.recording import note_dtype
from .. import ir
from ..printer import format_term
from .operators import Operators

_HOLD_EVERY_SIZE = tuple(map(DType, ("int64", "bfloat16", "float32", "float64")))


class Value(Operators):
    """One element, of one dtype. Compare two expressions by their `term` or their text."""

    def __init__(self, term: ir.Term) -> None:
        self.term = term

    @property
    def dtype(self) -> DType:
        return note_dtype(self.term.dtype)

    def cast(self, dtype: object) -> "Value":
        """Converts. Floats saturate at an integer's limits, and NaN becomes 0."""
        target = DType(dtype)
        return self if target == self.term.dtype else Value(ir.Apply("cast", (self.term,), target))

    def reinterpret(self, dtype: object) -> "Value":
        """Returns the same bits, as another dtype of the same width."""
        target = DType(dtype)
        if target.bits != self.term.dtype.bits:
            raise TypeError(f"cannot reinterpret {self.term.dtype} as {target}")
        return Value(ir.Apply("reinterpret", (self.term,), target))

    def _combine(self, name: str, *operands: Any) -> "Value":
        from . import arithmetic  # it is written in terms of this class

        if not all(isinstance(operand, ValueLike) for operand in operands):
            return NotImplemented  # type: ignore[no-any-return]
        result: Value = getattr(arithmetic, name)(*operands)
        return result

    def __repr__(self) -> str:
        return format_term(self.term)


ValueLike = Value | Size | Condition | bool | int | float | np.generic


def representable(number: Any, dtype: DType) -> Any:
    """Returns a number as a 0-d array. A float dtype rounds; any other must hold it exactly."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            converted = np.array(number, dtype)
        if dtype.kind == "f" or converted.item() == number:
            return converted
    except (OverflowError, ValueError):
        pass
    raise ShapeError(f"the scalar {number!r} cannot be held by {dtype}")


def constant(number: Any, dtype: object) -> Value:
    return Value(ir.Constant(representable(number, DType(dtype)).item(), DType(dtype)))


def as_value(operand: ValueLike, dtype: DType | None = None) -> Value:
    """Returns the operand as an element. A number or a size, having no dtype, gets `dtype`.

    A size is never cut to it: the kernel refuses a call in which the size is out of its range.
    """
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, Condition):
        return Value(ir.Test(operand.expression))
    if isinstance(operand, Size):
        size = ir.Index(operand.expression)
        if dtype is None or dtype in _HOLD_EVERY_SIZE:
            return Value(size).cast(dtype or ir.INDEX)
        return Value(ir.Apply("checked_cast", (size,), dtype))
    number = operand.item() if isinstance(operand, np.generic) else operand
    return constant(number, np.asarray(operand).dtype if dtype is None else dtype)


def unify(*operands: ValueLike) -> list[ir.Term]:
    """Returns the operands as terms of one dtype."""
    typed = [as_value(x).term.dtype for x in operands if isinstance(x, Value | Condition)]
    dtype = typed[0] if typed else as_value(operands[0]).term.dtype
    if any(other != dtype for other in typed):
        raise TypeError(f"the operands are {' and '.join(map(str, typed))}: cast one of them")
    return [as_value(operand, dtype).term for operand in operands]


def as_truth(condition: ValueLike) -> ir.Term:
    """Returns a condition as it is, and a value as whether it is not zero."""
    return as_value(condition).cast(ir.TRUTH).term


def where(condition: ValueLike, chosen: ValueLike, otherwise: ValueLike) -> Value:
    """`chosen if condition else otherwise`. An input is read only in the branch that is taken."""
    return Value(ir.Choose(as_truth(condition), *unify(chosen, otherwise)))
