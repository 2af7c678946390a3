"""A call that was written down, in a replay file or a baseline. Nothing in it is guessed at."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isfinite, prod
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.declaration.signature import check_dtypes, with_absent
from ...reports.layouts import LAYOUTS, layout_of
from ...reports.records import Counterexample
from ...shapes import ShapeError
from ...shapes.dtypes import DType
from ..fuzzing.aliased import needs_aliasing
from ..fuzzing.calls import extent
from ..fuzzing.data import LONGEST_LISTED, Example

_MOST_ELEMENTS = 1 << 26


def call_of(
    operator: Operator,
    shapes: Iterable[Any],
    dtypes: Iterable[Any],
    attrs: Any,
    absent: Sequence[int] = (),
) -> Call:
    """`absent` has the positions of the arguments that are None, which have no shape or dtype."""
    sizes = tuple(tuple(map(int, shape)) for shape in shapes)
    if list(absent) != sorted(set(absent) & set(range(len(sizes) + len(absent)))):
        raise ShapeError(f"absent must list positions of arguments in order, not {[*absent]}")
    nones = operator.signature.present(with_absent(sizes, tuple(absent)))[1]
    parsed = tuple(operator.signature.parse(attrs).items())
    call = Call(sizes, tuple(map(DType, dtypes)), parsed, nones)
    if len(call.shapes) != len(call.dtypes) or any(x < 0 for shape in call.shapes for x in shape):
        raise ShapeError("each input needs a dtype, and sizes that are >= 0")
    if not all(isinstance(x, int | float) for x in operator.signature.numbers(call.attrs).values()):
        raise ShapeError("the attributes of a call to replay must be numbers, not symbols")
    slots = call.slots(operator.signature)
    # A call that breaks a `like=` is one that a kernel may be asked to refuse.
    check_dtypes([replace(x, leader=at) for at, x in enumerate(slots)], call.dtypes)
    return call


def example_of(operator: Operator, stored: Counterexample) -> Example:
    """Returns the example of a counterexample that has values."""
    call = call_of(operator, stored.shapes, stored.dtypes, stored.attrs, stored.absent)
    values = stored.values or []
    if unknown := set(stored.layouts).difference(LAYOUTS):
        raise ShapeError(f"unknown layout {min(unknown)!r}; there are {', '.join(LAYOUTS)}")
    if all(len(given) == 1 for given in values) and needs_aliasing(operator, call):
        scalars = replace(call, shapes=((),) * len(call.shapes))
        return Example(call, arrays_of(scalars, values), is_aliased=True)
    return Example(call, arrays_of(call, values), layouts=tuple(stored.layouts))


def example_with(operator: Operator, call: Call, arrays: Sequence[Data]) -> Example:
    """Returns the example of arrays as a reproducer makes them: laid out, or all one value."""
    are_constant = (not any(x.strides) or (x == x.flat[0]).all() for x in arrays)
    if needs_aliasing(operator, call) and all(x.size for x in arrays) and all(are_constant):
        return Example(call, tuple(np.array(array.flat[0]) for array in arrays), is_aliased=True)
    dense = tuple(array.copy() for array in arrays)
    return Example(call, dense, layouts=tuple(map(layout_of, arrays)))


def arrays_of(call: Call, values: Sequence[Sequence[Any]]) -> tuple[Data, ...]:
    """Returns the inputs, from their elements in row-major order. Only a large one may repeat."""
    if len(values) != len(call.shapes):
        raise ShapeError(f"values needs a list for each input: {len(call.shapes)} in all")
    arrays = []
    for at, (shape, dtype, given) in enumerate(zip(call.shapes, call.dtypes, values, strict=True)):
        if extent(shape) > _MOST_ELEMENTS:
            raise ShapeError(f"an input with values may have at most {_MOST_ELEMENTS} elements")
        if not (1 if (size := prod(shape)) > LONGEST_LISTED else size) <= len(given) <= size:
            raise ShapeError(f"values[{at}] has length {len(given)}, but its shape is {[*shape]}")
        for position, value in enumerate(given):
            if not _holds(dtype, value):
                shown = json.dumps(value, default=str)[:40]
                raise ShapeError(f"values[{at}][{position}] is {shown}, which is no {dtype}")
        arrays.append(np.resize(np.array(given, dtype), shape))
    return tuple(arrays)


def _holds(dtype: DType, value: Any) -> bool:
    """NumPy would take None for NaN, 1.5 for 1, and any text for true."""
    if dtype.kind == "b":
        return value in (False, True)
    if dtype.kind in "cO":
        return type(value) is (complex if dtype.kind == "c" else str)
    if type(value) not in (int, float):
        return False
    if dtype.kind == "f":
        is_special = isinstance(value, float) and not isfinite(value)
        return is_special or bool(abs(value) <= float(dtype.limits.max))
    return bool(int(dtype.limits.min) <= value <= int(dtype.limits.max) and value % 1 == 0)
