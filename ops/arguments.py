"""Inputs as users pass them: arrays, nested lists and Python scalars."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..codegen.expressions.values import representable
from ..codegen.kernel import as_array
from ..shapes import DType, ShapeError, TensorType, parse_type
from .declaration.signature import Absent, Signature, Slot, with_absent
from .declaration.tensor import Tensor

_SCALARS = (bool, int, float)


def as_arrays(signature: Signature, inputs: Sequence[Any]) -> tuple[list[Any], Absent]:
    """Returns each input as an array or a `TensorType`, and the positions of those that are None.

    A Python scalar has no dtype of its own: it takes that of the inputs which it must match.
    """
    found, absent = signature.present(inputs)
    slots, scalars = signature.slots(len(found), absent), {}
    for position, (slot, given) in enumerate(zip(slots, found, strict=True)):
        if type(given) in _SCALARS:
            scalars[position] = given
        elif not isinstance(given, TensorType):
            if isinstance(given, list | tuple) and slot.name.endswith("]"):
                _require_one_tensor(slot, given, is_alone=len(found) == 1)
            found[position] = as_array(slot.name, given)
    for position, scalar in scalars.items():
        group = [at for at, slot in enumerate(slots) if slot.leader == slots[position].leader]
        typed = [DType(found[at].dtype) for at in group if at not in scalars]
        dtype = typed[0] if typed else _default(slots[group[0]], [scalars[at] for at in group])
        found[position] = representable(scalar, dtype)
    for slot, given, array in zip(slots, signature.present(inputs)[0], found, strict=True):
        if slot.spec.mutated and (isinstance(given, list | tuple) or np.isscalar(given)):
            array.flags.writeable = False  # the caller would never see a change to this copy
    return found, absent


def as_tensors(
    signature: Signature, inputs: Sequence[Any], anonymous: Iterator[str]
) -> list[Tensor | None]:
    """Returns the arguments of a rule. `anonymous` names the unknown sizes in type strings."""
    found, absent = as_arrays(signature, [_parsed(given, anonymous) for given in inputs])
    return with_absent(map(_as_tensor, found), absent)


def _as_tensor(given: Any) -> Tensor:
    if isinstance(given, TensorType):
        return Tensor.of(given)
    return Tensor(given.shape, given.dtype, values=given)


def _parsed(given: Any, anonymous: Iterator[str]) -> Any:
    if isinstance(given, tuple) and all(np.isscalar(size) or size is None for size in given):
        wanted = "a TensorType for a shape, or an array for values"
        raise ShapeError(f"the tuple {tuple(given)} is ambiguous: give {wanted}")
    return parse_type(given, anonymous) if isinstance(given, str) else given


def _require_one_tensor(slot: Slot, given: Sequence[Any], is_alone: bool) -> None:
    """Where several tensors are taken, NumPy would read a sequence as those, and not as one."""
    has_tensors = any(getattr(entry, "shape", ()) != () for entry in given)
    if (is_alone and slot.spec.takes_any_rank) or has_tensors or isinstance(given, tuple):
        name, kind = slot.name.partition("[")[0], type(given).__name__
        raise ShapeError(f"each tensor must be an argument of its own: write *{name}, not a {kind}")


def _default(slot: Slot, scalars: list[Any]) -> DType:
    natural, allowed = DType(np.result_type(*map(type, scalars))), slot.spec.dtypes
    return natural if natural in allowed else max(allowed[::-1], key=lambda dtype: dtype.bits)
