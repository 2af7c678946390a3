"""The values with which a walk over a model starts: as declared, as bound, or another model's."""

from typing import Any

import numpy as np
import onnx

from ...shapes import Requirement, ShapeError, Size
from ...shapes.limits import MAX_OUTPUTS
from ...shapes.symbolic.nodes import Unequal
from .graph.protos import Dimension, from_type
from .graph.state import MAX_OPAQUE, State
from .graph.symbols import ANONYMOUS
from .graph.values import BOOL, FLOATS, INTEGERS, Dim, Gap, OptionalInfo, TensorInfo, ValueInfo


def as_declared(state: State, info: onnx.ValueInfoProto) -> ValueInfo:
    def size(axis: int, dim: Dimension) -> Dim:
        found = state.symbols.of_input(info.name, axis, dim)
        if isinstance(found, int):
            return found
        state.ledger.facts.declare(found.name)
        return state.bound.get(found.name, found)

    gap = Gap("values", _label(info))
    value = state.completed(from_type(info.type, size, Gap("undeclared", gap.node)), gap)
    if (
        isinstance(value, TensorInfo)
        and value.dtype == BOOL
        and 0 < (value.size or 0) <= MAX_OPAQUE
    ):
        flags = (Unequal(state.symbols.opaque_element(gap), 0) for _ in range(value.size or 0))
        return value._replace(elements=tuple(flags))
    return value


def as_constant(info: onnx.ValueInfoProto, given: Any) -> TensorInfo:
    """Returns an input that holds a number, or nested lists of them."""
    label = _label(info)
    declared = from_type(info.type, lambda _, dim: _static(dim), Gap("undeclared", label))
    declared = declared.inner if isinstance(declared, OptionalInfo) else declared
    if not isinstance(declared, TensorInfo) or declared.dtype not in {*INTEGERS, *FLOATS, BOOL}:
        raise ShapeError(f"{label} is no tensor of numbers, so it cannot be given a value")
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or array.size > MAX_OUTPUTS:
        raise ShapeError(f"{label} takes up to {MAX_OUTPUTS} numbers in a grid, not {given!r:.80}")
    with np.errstate(all="ignore"):
        stored = array.astype(np.dtype(declared.dtype))
    if declared.dtype not in FLOATS and stored.tolist() != array.tolist():
        raise ShapeError(f"{label} is of dtype {declared.dtype}, which cannot hold {given!r:.80}")
    if declared.shape is not None and not array.ndim:
        stored = stored.reshape([1] * len(declared.shape))
    pairs = zip(declared.shape or (), stored.shape, strict=False)
    is_ranked = declared.shape is None or len(declared.shape) == stored.ndim
    if not is_ranked or any(size not in (None, actual) for size, actual in pairs):
        wanted = onnx.helper.printable_type(info.type)
        raise ShapeError(f"{label} is ({wanted}), but its value has the shape {list(array.shape)}")
    return TensorInfo(declared.dtype, stored.shape).with_constant(stored.ravel().tolist)


def require_fit(
    state: State, info: onnx.ValueInfoProto, value: ValueInfo, seen: dict[str, Dim]
) -> None:
    """Requires that an input may be given a value. `seen` has the size of each symbol so far."""
    label = _label(info)
    declared = from_type(
        info.type,
        _number_or_name,
        Gap("undeclared", label),
    )
    declared = declared.inner if isinstance(declared, OptionalInfo) else declared
    if isinstance(value, OptionalInfo):
        if not info.type.HasField("optional_type"):
            raise ShapeError(f"{label} is not optional")
        value = value.inner
    if type(declared) is not type(value):
        raise ShapeError(f"{label} is of another kind")
    if not isinstance(declared, TensorInfo) or not isinstance(value, TensorInfo):
        if declared[::2] != value[::2]:  # the dtype, and what the items share
            state.unchecked[Gap("undeclared", label)] = None
        return
    if declared.dtype != value.dtype:
        raise ShapeError(f"{label} is of dtype {declared.dtype}, not {value.dtype}")
    if declared.dtype is None or (value.shape is None and declared.shape is not None):
        state.unchecked[Gap("undeclared", label)] = None
    if declared.shape is None or value.shape is None:
        return
    if len(declared.shape) != len(value.shape):
        raise ShapeError(f"{label} has the rank {len(declared.shape)}, not {len(value.shape)}")
    for axis, (dim, size) in enumerate(zip(declared.shape, value.shape, strict=True)):
        if isinstance(dim, int) or dim.strip() not in ANONYMOUS:
            wanted = dim if isinstance(dim, int) else seen.setdefault(dim, size)
            details = {"axis": axis, "wanted": wanted, "size": size}
            message = "axis {axis} must have the size {wanted}, not {size}"
            state.require(Requirement((Size(size) == wanted).expression, message, details), label)


def _static(dim: Dimension) -> int | None:
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None


def _number_or_name(_: int, dim: Dimension) -> int | str:
    return dim.dim_param if (size := _static(dim)) is None else size


def _label(info: onnx.ValueInfoProto) -> str:
    return f"the input {info.name!r}"
