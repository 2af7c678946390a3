"""Crossing between NumPy's arrays and PyTorch's tensors, and describing what a call returned."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ops import Data
from ...shapes import DType, ShapeError
from ...shapes.limits import INT64_MAX, INT64_MIN
from ..judging.faults import Fault, FaultKind, Unsupported
from ..judging.types import Extent, OutputType
from ..judging.views import View

_NUMBERS = {"bool": "bool", "int": "int64", "float": "float64", "complex": "complex128"}


def as_tensor(array: Data, storage: Data | None = None) -> Any:
    """Returns a tensor on the same memory. With a `storage`, it is a view of all of that."""
    import torch

    dtype = getattr(torch, array.dtype.name)
    if not array.size:  # NumPy gives it strides that no tensor made by PyTorch has
        return torch.empty(array.shape, dtype=dtype)
    if storage is not None:
        strides = [stride // array.itemsize for stride in array.strides]
        offset = (array.ctypes.data - storage.ctypes.data) // array.itemsize
        return as_tensor(storage).as_strided(array.shape, strides, offset)
    if array.dtype.isbuiltin == 2:  # PyTorch does not know those of ml_dtypes, so bits cross
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)
    return torch.from_numpy(array)


def as_array(output: Any) -> Any:
    import torch

    if not isinstance(output, torch.Tensor):
        return np.array(output)
    try:
        dtype = DType(output.dtype).dtype
    except ShapeError:
        raise Unsupported(f"NumPy cannot hold {output.dtype}") from None
    if dtype.isbuiltin == 2:
        bits = output.detach().resolve_neg().view(getattr(torch, f"int{8 * dtype.itemsize}"))
        return bits.numpy().view(dtype)
    return output.numpy(force=True)


def outputs_in(result: Any, has_numbers: bool = True) -> list[Any]:
    """Returns the tensors and plain numbers of a result, however they are nested."""
    import torch
    from torch.utils._pytree import tree_leaves

    leaves = [leaf for leaf in tree_leaves(result) if leaf is not None]
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    if any(tensor.layout != torch.strided or tensor.is_nested for tensor in tensors):
        raise Unsupported("only strided tensors are judged")
    if tensors and not has_numbers:
        return tensors
    for other in (x for x in leaves if not isinstance(x, torch.Tensor) and not _number_dtype(x)):
        raise Fault(FaultKind.WRONG_DTYPE, f"the result is no tensor, but {type(other).__name__}")
    return leaves


def type_of(output: Any) -> OutputType:
    if dtype := _number_dtype(output):
        return [], dtype
    return [_extent(size, 0) for size in output.shape], str(output.dtype).removeprefix("torch.")


def views_of(inputs: Sequence[Any], outputs: Sequence[Any]) -> list[View]:
    storages = [None if _number_dtype(x) else storage_of(x) for x in (*inputs, *outputs)]
    views = []
    for position, output in enumerate(outputs, len(inputs)):
        if dtype := _number_dtype(output):
            views.append(View(number=_extent(output, INT64_MIN) if dtype == "int64" else None))
            continue
        first = storages.index(storages[position])
        formulas = tuple(str(x) * (_known(x) is None) for x in output.shape)
        strides, offset = tuple(map(_known, output.stride())), _known(output.storage_offset())
        owner = None if first == position else first
        views.append(View(strides, offset, owner, output.device.type, formulas))
    return views


def storage_of(tensor: Any) -> int:
    """Returns a key that tensors share if they share memory, even fake ones."""
    return int(tensor.untyped_storage()._cdata)


def _number_dtype(value: Any) -> str:
    return _NUMBERS.get(type(value).__name__.removeprefix("Sym").lower(), "")


def _known(number: Any) -> int | None:
    """Returns the value that a symbolic number has in this call, unless data decides that."""
    hint = number if isinstance(number, int) else number.node.hint
    return None if hint is None else int(hint)


def _extent(number: Any, least: int) -> Extent:
    if (known := _known(number)) is not None:
        return known
    bounds = number.node.shape_env.bound_sympy(number.node.expr)
    return range(int(max(bounds.lower, least)), int(min(bounds.upper, INT64_MAX)) + 1)
