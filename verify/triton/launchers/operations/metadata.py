"""What a launcher asks about a tensor."""

import math
from typing import Any

import torch

from .....shapes import Size
from ....exploration.integers import integer
from ..layouts import is_empty, is_row_major
from ..paths import decide, require, unknown_integer
from ..views import View
from .registry import MODELS, PROPERTIES, models

DEVICE = torch.device("cuda", 0)
_ALIGNMENT = 512
"""That of CUDA's caching allocator, in bytes."""


class Shape(tuple[Any, ...]):
    """Passes for a `torch.Size`, which can hold only plain integers."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return torch.Size

    def numel(self) -> Any:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Shape(tuple.__getitem__(self, key))
        require(-len(self) <= key < len(self), "tuple index out of range", IndexError)
        return tuple.__getitem__(self, key)

    def __add__(self, other: Any) -> "Shape":
        return Shape(tuple.__add__(self, other))


PROPERTIES.update(
    shape=lambda view: Shape(map(integer, view.shape)),
    dtype=lambda view: view.dtype,
    ndim=lambda view: view.rank,
    itemsize=lambda view: view.dtype.itemsize,
    nbytes=lambda view: integer(view.count * view.dtype.itemsize),
    device=lambda _: DEVICE,
    is_cuda=lambda _: True,
    layout=lambda _: torch.strided,
    data=lambda view: view.alias(),
    requires_grad=lambda view: view.needs_gradient(),
    is_leaf=lambda view: not view.history,
    grad=lambda _: None,
    **dict.fromkeys(
        ("is_cpu", "is_meta", "is_xpu", "is_mps", "is_sparse", "is_nested", "is_quantized"),
        lambda _: False,
    ),
)
MODELS.update(
    dim=lambda view: view.rank,
    ndimension=lambda view: view.rank,
    numel=lambda view: integer(view.count),
    nelement=lambda view: integer(view.count),
    element_size=lambda view: view.dtype.itemsize,
    is_floating_point=lambda view: view.dtype.is_floating_point,
    is_complex=lambda view: view.dtype.is_complex,
    is_conj=lambda _: False,
    is_neg=lambda _: False,
    get_device=lambda _: 0,
    detach=lambda view: view.alias(),
    record_stream=lambda view, stream: None,
)


@models("size")
def _size(view: View, dim: Any = None) -> Any:
    if dim is None:
        return Shape(map(integer, view.shape))
    require(view.rank > 0, "the tensor has no dimensions", IndexError)
    return integer(view.shape[view.axis(dim)])


@models("stride")
def _stride(view: View, dim: Any = None) -> Any:
    if dim is None:
        return tuple(integer(view.stride(axis)) for axis in range(view.rank))
    require(view.rank > 0, "the tensor has no dimensions", IndexError)
    return integer(view.stride(view.axis(dim)))


def order_of(rank: int, memory_format: Any) -> list[int]:
    """Returns the axes of a format, from the outermost."""
    if memory_format in (None, torch.contiguous_format):
        return list(range(rank))
    wanted = {torch.channels_last: 4, torch.channels_last_3d: 5}[memory_format]
    require(rank == wanted, "the rank does not fit the memory format")
    return [0, *range(2, rank), 1]


@models("is_contiguous")
def _is_contiguous(view: View, memory_format: Any = None) -> bool:
    if memory_format in (None, torch.contiguous_format):
        return view.is_contiguous()
    if view.rank != (4 if memory_format is torch.channels_last else 5):
        return False
    order = order_of(view.rank, memory_format)
    if decide(is_empty(view.shape)):  # unlike for the usual format, the strides then matter
        return decide(unknown_integer("is_contiguous", 0, lambda _: True) > 0)
    shape = tuple(view.shape[axis] for axis in order)
    return decide(is_row_major(shape, view.layout.permuted(order).steps))


def _start(view: View, what: str) -> Size:
    """Returns a number that is the same for all the views of a storage."""
    known = view.storage.addresses
    if what not in known:
        known[what] = unknown_integer(f"{view.name}.{what}", 0, lambda number: number >= 0)
    return known[what]


@models("storage_offset")
def _storage_offset(view: View) -> Any:
    is_given = view.storage.memory.is_input or view.storage.original
    return integer(view.layout.offset + (_start(view, "storage_offset()") if is_given else 0))


@models("data_ptr")
def _data_ptr(view: View) -> Any:
    is_given, width = view.storage.memory.is_input or view.storage.original, view.dtype.itemsize
    start = _start(view, "data_ptr()") * (width if is_given else _ALIGNMENT)
    return integer(start + view.layout.offset * width)


@models("requires_grad_")
def _requires_grad(view: View, requires_grad: bool = True) -> View:
    view.requires_grad = requires_grad
    return view
