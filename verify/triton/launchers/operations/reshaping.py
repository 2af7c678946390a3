"""Views with the same elements, in another shape or order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import torch

from .....shapes import Condition, Size, product, select
from .....shapes.rules.size import Sizes, all_of, same_sizes
from .....shapes.symbolic.nodes import TRUE
from .....shapes.symbolic.polynomials import exact_quotient
from ....exploration.divisions import in_lowest_terms
from ..layouts import Layout, are_same, dense, is_empty, row_major
from ..paths import abandon, decide, implies, require, size
from ..views import View
from .allocation import copy_of
from .computation import broadcast
from .registry import MODELS, PROPERTIES, listed, models, sizes


def _inferred(view: View, shape: Sizes) -> Sizes:
    """Returns a shape with its -1 worked out."""
    open_axes = [axis for axis, x in enumerate(shape) if not implies(x >= 0) and decide(x == -1)]
    known = [x for axis, x in enumerate(shape) if axis not in open_axes]
    require(all_of(x >= 0 for x in known) & (len(open_axes) <= 1), "the shape is invalid")
    count, part = view.count, product(known)
    if not open_axes:
        require(count == part, "the shape does not fit the number of elements")
        return shape
    require(all_of(x != 0 for x in known), "the size for -1 could be anything")
    if (rest := exact_quotient(count.expression, part.expression)) is None:
        require(count % part == 0, "the shape does not fit the number of elements")
        rest = in_lowest_terms((count // part).expression)
    return tuple(Size(rest) if axis in open_axes else x for axis, x in enumerate(shape))


def _runs(old: Sizes, new: Sizes) -> Iterator[tuple[range, range]]:
    """Yields the shortest runs of old and new axes that have as many elements."""
    start, first = 0, 0
    while start < len(old) or first < len(new):
        ends = ((x, y) for x in range(start, len(old) + 1) for y in range(first, len(new) + 1))
        for end, last in sorted(ends, key=sum)[1:]:
            one, other = product(old[start:end]), product(new[first:last])
            is_rest = (end, last) == (len(old), len(new))
            if is_rest or are_same(one, other) or implies(one == other):
                yield range(start, end), range(first, last)
                start, first = end, last
                break


def _can_merge(shape: Sizes, steps: Sizes, axes: range) -> Condition:
    return all_of(
        (shape[outer] == 1)
        | (shape[inner] == 1)
        | (steps[outer] == steps[inner] * product(shape[outer + 1 : inner + 1]))
        for outer, inner in combinations(axes, 2)
    )


def _viewed(view: View, shape: Sizes) -> Layout | None:
    """Returns the layout that shows the same memory in another shape, if there is one."""
    if implies(view.contiguity) or decide(is_empty(view.shape)):
        view.take_as_contiguous()
        return _of_contiguous(view, shape)
    old, steps = view.shape, list[Size]()
    for merged, split in _runs(old, shape):
        if not decide(_can_merge(old, view.steps, merged)):
            if sum(shape[axis].value != 1 for axis in split) > 1:
                abandon("cannot follow a view that regroups axes of a strided tensor")
            return None
        moving = (axis for axis in merged[:0:-1] if decide(old[axis] != 1))
        unit = view.layout.steps[next(moving, merged[0])] if merged else Size(1)
        steps += (unit * step for step in row_major(tuple(shape[axis] for axis in split)))
    return replace(view.layout, steps=tuple(steps), strides=(None,) * len(shape))


def _of_contiguous(view: View, shape: Sizes) -> Layout:
    """Trailing axes of size 1 get the last stride. An empty tensor may keep all of its own."""
    old, fresh = view.layout.strides or (Size(1),), dense(shape)
    is_kept = same_sizes(view.shape, shape) & is_empty(shape)
    strides: list[Size | None] = []
    for axis, usual in enumerate(fresh.strides):
        last, own = old[-1], old[axis] if len(old) == len(shape) else usual
        if usual is None or last is None or own is None:
            strides.append(None)
        else:
            is_trailing = all_of(x == 1 for x in shape[axis:]) & ~is_empty(shape)
            strides.append(select(is_kept, own, select(is_trailing, last, usual)))
    return replace(fresh, strides=tuple(strides), offset=view.layout.offset)


@models("view")
def _view(view: View, *shape: Any, size: Any = None, dtype: Any = None) -> Any:
    if dtype is not None or any(isinstance(x, torch.dtype) for x in shape):
        return _reinterpreted(view, dtype or shape[0])
    wanted = _inferred(view, sizes(shape, size))
    layout = _viewed(view, wanted)
    require(layout is not None, "the strides do not allow that view")
    return view.derived(wanted, lambda: layout or dense(wanted), True)


def _reinterpreted(view: View, dtype: Any) -> Any:
    """What is known of the values would not hold of another dtype."""
    if dtype.itemsize != view.dtype.itemsize or view.storage.values is not TRUE:
        return view.alias() if dtype is view.dtype else NotImplemented
    return View(view.storage, dtype, view.shape, lambda: view.layout, is_whole=False)


@models("reshape")
def _reshape(input: View, *given: Any, shape: Any = None) -> View:
    wanted = _inferred(input, sizes(given, shape))
    if (layout := _viewed(input, wanted)) is None:
        return _reshape(copy_of(input, input.dtype), wanted)
    return input.derived(wanted, lambda: layout, True)


MODELS["view_as"] = lambda view, other: _view(view, other.shape)
MODELS["reshape_as"] = lambda view, other: _reshape(view, other.shape)
MODELS["ravel"] = lambda input: _view(MODELS["contiguous"](input), [input.count])


@models("flatten")
def _flatten(input: View, start_dim: int = 0, end_dim: int = -1) -> View:
    first, last, shape = input.axis(start_dim), input.axis(end_dim) + 1, input.shape
    require(first < last, "start_dim cannot come after end_dim")
    if shape and first + 1 == last:
        return input
    return _reshape(input, (*shape[:first], product(shape[first:last]), *shape[last:]))


@models("unflatten")
def _unflatten(input: View, dim: int, sizes: Any) -> Any:
    axis, shape = input.axis(dim), input.shape
    part = input.derived(shape[axis : axis + 1], lambda: input.layout, False)
    return _view(
        input, (*shape[:axis], *_inferred(part, tuple(map(size, sizes))), *shape[axis + 1 :])
    )


def _arranged(view: View, order: Sequence[int]) -> View:
    """Returns the axes in that order. One that is left out has size 1."""
    return view.derived([view.shape[x] for x in order], lambda: view.layout.permuted(order), True)


@models("permute")
def _permute(input: View, *given: Any, dims: Any = None) -> View:
    order = [input.axis(dim) for dim in listed(given, dims)]
    require(sorted(order) == list(range(input.rank)), "that is no permutation of the axes")
    return _arranged(input, order)


@models("transpose", "swapaxes", "swapdims")
def _transpose(input: View, dim0: int, dim1: int) -> View:
    one, other = input.axis(dim0), input.axis(dim1)
    return _arranged(input, [{one: other, other: one}.get(x, x) for x in range(input.rank)])


@models("t")
def _t(input: View) -> View:
    require(input.rank <= 2, "t() expects at most two axes")
    return _transpose(input, 0, -1)


PROPERTIES["T"] = lambda view: _arranged(view, range(view.rank)[::-1])
PROPERTIES["mT"] = lambda view: _transpose(view, -2, -1)


@models("movedim", "moveaxis")
def _movedim(input: View, source: Any, destination: Any) -> Any:
    if not isinstance(source, int) or not input.rank:
        return NotImplemented
    order = [axis for axis in range(input.rank) if axis != input.axis(source)]
    order.insert(input.axis(destination), input.axis(source))
    return _arranged(input, order)


@models("squeeze")
def _squeeze(input: View, *given: Any, dim: Any = None) -> View:
    axes = range(input.rank)
    named = [input.axis(x) for x in listed(given, dim)] if given or dim is not None else axes
    return _arranged(input, [x for x in axes if x not in named or not decide(input.shape[x] == 1)])


@models("unsqueeze")
def unsqueeze(input: View, dim: int) -> View:
    axis, shape = input.axis(dim, 1), input.shape

    def arrange() -> Layout:
        def with_one(strides: tuple[Any, ...]) -> tuple[Any, ...]:
            after = strides[axis] if axis < len(shape) else Size(1)
            span = after if after is None or axis == len(shape) else after * shape[axis]
            return (*strides[:axis], span, *strides[axis:])

        old = input.layout
        return replace(old, steps=with_one(old.steps), strides=with_one(old.strides))

    return input.derived((*shape[:axis], Size(1), *shape[axis:]), arrange, True)


@models("expand", "broadcast_to")
def expand(input: View, *given: Any, size: Any = None) -> View:
    wanted = sizes(given, size)
    added = len(wanted) - input.rank
    require(added >= 0 and all_of(x >= 0 for x in wanted[:added]), "the shape is too short")
    shape, is_repeated = list(wanted[:added]), [True] * added
    for old, new in zip(input.shape, wanted[added:], strict=True):
        is_repeated.append(not decide((new == -1) | (new == old)))
        require(not is_repeated[-1] or (old == 1) & (new >= 0), "the sizes do not match")
        shape.append(new if is_repeated[-1] else old)

    def arrange() -> Layout:
        old, zero = input.layout, Size(0)
        steps = zip(is_repeated, (*[zero] * added, *old.steps), strict=True)
        strides = [None] * added + [
            zero if repeats else x
            for repeats, x in zip(is_repeated[added:], old.strides, strict=True)
        ]
        return Layout(
            tuple(zero if repeats else x for repeats, x in steps), tuple(strides), old.offset
        )

    return input.derived(shape, arrange, False) if any(is_repeated) else input.alias()


MODELS["expand_as"] = lambda view, other: expand(view, other.shape)


@models("broadcast_tensors")
def _broadcast_tensors(*tensors: View) -> tuple[View, ...]:
    shape = broadcast([view.shape for view in tensors])
    return tuple(expand(view, shape) for view in tensors)


@models("atleast_1d")
def _at_least_one_axis(view: View) -> View:
    return view if view.rank else unsqueeze(view, 0)


@models("atleast_2d")
def _at_least_two_axes(view: View) -> View:
    return view if view.rank > 1 else unsqueeze(_at_least_one_axis(view), 0)
