"""Inputs as users pass them: arrays, nested lists and Python scalars."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..codegen.expressions.values import representable
from ..shapes import DType, ShapeError, TensorType
from ..shapes.dtypes import as_dtype
from .declaration.signature import Signature, Slot, with_absent

_SCALARS = (bool, int, float)


def as_arrays(signature: Signature, inputs: Sequence[Any]) -> list[Any]:
    """Each input as an array, unless it is a `TensorType`. Optional ones may be None.

    A Python scalar has no dtype of its own: it takes that of the inputs which it must match.
    """
    inputs, absent = signature.present(inputs)
    slots = signature.slots(len(inputs), absent)
    found = [_as_array(slot.name, each) for slot, each in zip(slots, inputs, strict=True)]
    for position, slot in enumerate(slots):
        if type(inputs[position]) in _SCALARS:
            group = [each for each, other in enumerate(slots) if other.leader == slot.leader]
            typed = [found[each].dtype for each in group if type(inputs[each]) not in _SCALARS]
            dtype = typed[0] if typed else _default(slot, [inputs[each] for each in group])
            found[position] = np.asarray(representable(inputs[position], as_dtype(dtype)))
    return with_absent(found, absent)


def _as_array(name: str, value: Any) -> Any:
    if isinstance(value, TensorType) or type(value) in _SCALARS:
        return value
    try:
        array = np.asarray(value)
        as_dtype(array.dtype)
        if array.dtype == object:
            raise ShapeError("its elements are Python objects, not numbers of one dtype")
    except ValueError as error:
        raise ShapeError(f"{name}: {error}") from None
    return array


def _default(slot: Slot, scalars: list[Any]) -> DType:
    natural = DType(np.result_type(*map(type, scalars)))
    return natural if natural in slot.spec.dtypes else slot.spec.dtypes[-1]
