"""Laws that several families obey. Rules, computes and references use nothing from here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...shapes import (
    Condition,
    ShapeError,
    Size,
    Sizes,
    all_of,
    any_of,
    marks,
    per_axis,
    same_sizes,
)
from .. import Data, Operator, Tensor, infer, run

Conditions = tuple[Condition, ...]


def has_shape(tensor: Tensor, shape: Sizes) -> Conditions:
    """Asks for the same rank and sizes, in a form that can be proved at any rank."""

    def on_axis(size: Size | None, wanted: Size | None) -> Condition:
        return Condition(size is not None and wanted is not None and size == wanted)

    return per_axis(on_axis, tensor.shape, shape, fill=None)


def shape_is_kept(out: Tensor, data: Tensor, *_: Tensor) -> Conditions:
    return has_shape(out, data.shape)


def stretches_only_ones(out: Tensor, *inputs: Tensor) -> Conditions:
    """Each size is the output's or 1, and the output's is one of them."""

    def on_axis(result: Size | None, *aligned: Size | None) -> Condition:
        sizes = [size for size in aligned if size is not None]
        if result is None:
            return Condition(False)
        fits = all_of((size == result) | (size == 1) for size in sizes)
        return fits & any_of(size == result for size in sizes)

    return per_axis(on_axis, out.shape, *(tensor.shape for tensor in inputs), fill=None)


def holds_off_axis(
    relation: Callable[[Size, Size], Condition], tensor: Tensor, data: Tensor, axis: int
) -> Conditions:
    """`relation(a size of tensor, that of data)` on every axis but one."""

    def on_axis(size: Size, own: Size, is_axis: Condition) -> Condition:
        return is_axis | relation(size, own)

    return per_axis(on_axis, tensor.shape, data.shape, marks(data.shape, axis))


def holds_slabs(tensor: Tensor, points: Sizes, data: Tensor, indexed: Size) -> Condition:
    """For each of `points`, the tensor has what is left of `data` after `indexed` indices."""
    slab = tensor.shape[len(points) :]
    is_whole = same_sizes(slab[::-1], data.shape[::-1][: len(slab)])
    is_rest = is_whole & (indexed + len(slab) == data.rank)
    return same_sizes(tensor.shape[: len(points)], points) & is_rest


def refusals(declared: Operator, calls: Sequence[Sequence[Data]], **attrs: Any) -> list[Data]:
    """Tells a law on values which of the calls `infer` refuses, and which `run` does."""

    def is_refused(apply: Callable[..., object], inputs: Sequence[Data]) -> bool:
        with suppress(ShapeError):
            apply(declared, *inputs, **attrs)
            return False
        return True

    return [np.array([is_refused(apply, call) for call in calls]) for apply in (infer, run)]


def is_one_number(out: Tensor, *_: Tensor) -> Condition:
    return same_sizes(out.shape, [1])


def shapes_agree(out: Tensor | list[Tensor], *inputs: Tensor) -> Conditions:
    """All the inputs and outputs have one shape."""

    def on_axis(first: Size | None, *others: Size | None) -> Condition:
        return all_of(first is not None and size is not None and size == first for size in others)

    tensors = [*(out if isinstance(out, list) else [out]), *inputs]
    return per_axis(on_axis, *(tensor.shape for tensor in tensors), fill=None)
