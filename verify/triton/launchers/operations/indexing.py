"""Parts of a tensor: slices, which are views, and elements that other tensors choose."""

from typing import Any

import torch

from .....shapes import Size, maximum
from .....shapes.rules.size import all_of, within
from .....shapes.symbolic.nodes import TRUE, names_in
from ....exploration.integers import size_of
from ..layouts import Layout, in_any_order
from ..paths import decide, implies, path, require, size, unknown_integer
from ..views import Formula, View, new, views_in
from .computation import broadcast
from .registry import MODELS, models, sizes
from .reshaping import unsqueeze


def _part(view: View, axis: int, start: Size, length: Size, step: Size) -> View:
    if implies((start == 0) & (length == view.shape[axis]) & (step == 1)):
        return view.derived(view.shape, lambda: view.layout, True)

    def arrange() -> Layout:
        def scaled(strides: tuple[Any, ...]) -> tuple[Any, ...]:
            own = strides[axis]
            return (*strides[:axis], own if own is None else own * step, *strides[axis + 1 :])

        old = view.layout
        offset = old.offset + start * old.steps[axis]
        return Layout(scaled(old.steps), scaled(old.strides), offset, False, old.may_overlap)

    return view.derived((*view.shape[:axis], length, *view.shape[axis + 1 :]), arrange, False)


def _bound(position: Any, missing: Size, extent: Size) -> Size:
    """Returns an end of a slice. It forks, so that a kernel gets no `min` or `max` in its sizes."""
    if position is None:
        return missing
    index = size(position)
    index = index if decide(index >= 0) else index + extent
    if not decide(index >= 0):
        return Size(0)
    return index if decide(index <= extent) else extent


def _sliced(view: View, axis: int, key: slice) -> View:
    extent, step = view.shape[axis], size(1 if key.step is None else key.step)
    require(step > 0, "the step must be greater than zero", ValueError)
    start, stop = _bound(key.start, Size(0), extent), _bound(key.stop, extent, extent)
    reach = stop - start if decide(stop >= start) else Size(0)
    return _part(view, axis, start, (reach + step - 1) // step, step)


@models("select")
def _select(input: View, dim: int, index: Any) -> View:
    require(input.rank > 0, "a scalar has no axis", IndexError)
    axis, position = input.axis(dim), size(index)
    extent = input.shape[axis]
    position = position if decide(position >= 0) else position + extent
    require(within(position, extent), "the index is out of range", IndexError)
    one = _part(input, axis, position, Size(1), Size(1))
    rest = [x for x in range(input.rank) if x != axis]
    found = one.derived([one.shape[x] for x in rest], lambda: one.layout.permuted(rest), True)
    if input.entries and isinstance(position.value, int):
        found.formula = Formula(input.entries[position.value].expression)
    return found


@models("narrow")
def _narrow(input: View, dim: int, start: Any, length: Any) -> View:
    axis, first, count = input.axis(dim), size(start), size(length)
    first = first if decide(first >= 0) else first + input.shape[axis]
    require((first >= 0) & (count >= 0) & (first + count <= input.shape[axis]), "out of range")
    return _part(input, axis, first, count, Size(1))


@models("unbind")
def _unbind(input: View, dim: int = 0) -> tuple[View, ...]:
    count = path().plain(input.shape[input.axis(dim)].expression, "a loop over a tensor")
    return tuple(_select(input, dim, index) for index in range(count))


@models("split", "split_with_sizes")
def _split(tensor: View, split_size: Any, dim: int = 0) -> tuple[View, ...]:
    extent = tensor.shape[tensor.axis(dim)]
    if isinstance(split_size, list | tuple):
        lengths = list(map(size, split_size))
        require(sum(lengths, Size(0)) == extent, "the sizes do not add up to the axis")
    else:
        require((most := size(split_size)) > 0, "the size of a part must be positive")
        count = maximum((extent + most - 1) // most, 1)
        full = path().plain(count.expression, "a number of parts") - 1
        lengths = [*[most] * full, extent - most * full]
    starts = (sum(lengths[:position], Size(0)) for position in range(len(lengths)))
    return tuple(_narrow(tensor, dim, *pair) for pair in zip(starts, lengths, strict=True))


@models("chunk")
def _chunk(input: View, chunks: int, dim: int = 0) -> tuple[View, ...]:
    extent = input.shape[input.axis(dim)]
    require(chunks > 0, "there must be at least one chunk")
    if decide(extent % chunks == 0):
        return _split(input, [extent // chunks] * chunks, dim)
    most = (extent + chunks - 1) // chunks
    full = next(count for count in range(chunks) if decide(extent <= most * (count + 1)))
    return _split(input, [*[most] * full, extent - most * full], dim)


def _is_basic(key: Any) -> bool:
    is_integer = size_of(key) is not None and not isinstance(key, bool)
    return is_integer or key is None or key is ... or isinstance(key, slice)


@models("__getitem__")
def _get(view: View, key: Any) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if not all(map(_is_basic, keys)):
        return _chosen(view, key) if type(key) is View and key.rank else NotImplemented
    spare = view.rank - sum(x is not None and x is not ... for x in keys)
    require(spare >= 0, "there are too many indices", IndexError)
    axis, found = 0, view.derived(view.shape, lambda: view.layout, True)
    found.entries = view.entries
    for entry in keys:
        if entry is ...:
            axis += spare
        elif entry is None:
            found, axis = unsqueeze(found, axis), axis + 1
        elif isinstance(entry, slice):
            found, axis = _sliced(found, axis, entry), axis + 1
        else:
            found = _select(found, axis, entry)
    return found


def _picked(name: str, view: View, shape: Any, index: View, is_row_major: bool = True) -> View:
    """Returns some of a tensor's elements. Which of them must be initialised is not known."""
    arrange = None if is_row_major else lambda name: in_any_order(name, tuple(shape))
    made = new(name, shape, view.dtype, [view, index], arrange, copied_from=view.storage.source)
    made.storage.values = view.storage.lasting_values
    return made


def _chosen(view: View, index: View) -> View:
    if index.dtype in (torch.bool, torch.uint8):
        require(index.rank <= view.rank, "there are too many indices", IndexError)
        pairs = zip(index.shape, view.shape, strict=False)
        for own, extent in pairs:
            require(own == extent, "the mask has another shape", IndexError)
        shape = (_some_of(index), *view.shape[index.rank :])
    else:
        shape = (*index.shape, *view.shape[1:])
    is_plain = len(shape) <= 1 or (view.is_contiguous() and index.is_contiguous())
    return _picked("index", view, shape, index, is_plain)


def _some_of(mask: View) -> Size:
    """Returns how many elements of a mask are true."""
    key = f"count at {mask.storage.version}"
    if key not in mask.attributes:
        bounds = lambda count: (count >= 0) & (count <= mask.count)  # noqa: E731
        mask.attributes[key] = unknown_integer(f"{mask.name}.sum()", mask.count, bounds)
    return mask.attributes[key]  # type: ignore[no-any-return]


@models("masked_select")
def _masked_select(input: View, mask: View) -> Any:
    if not implies(mask.count == input.count):
        return NotImplemented
    return _picked("masked_select", input, [_some_of(mask)], mask)


@models("index_select")
def _index_select(input: View, dim: int, index: View) -> Any:
    axis, shape = input.axis(dim), input.shape
    picked = (*shape[:axis], index.count, *shape[axis + 1 :])
    return _picked("index_select", input, picked, index) if shape else NotImplemented


MODELS["gather"] = lambda input, dim, index: _picked("gather", input, index.shape, index)


@models("__setitem__")
def _set(view: View, key: Any, value: Any) -> None:
    keys = key if isinstance(key, tuple) else (key,)
    if view.known_shape is not None and all(map(_is_basic, keys)):
        _get(view, key).overwrite(views_in(value))
    else:
        view.modify(views_in([key, value]))


@models("copy_")
def _copy(view: View, src: Any, non_blocking: bool = False) -> View:
    if type(src) is View and None not in (src.known_shape, view.known_shape):
        broadcast([view.shape, src.shape])
    view.overwrite(views_in(src))
    return view


@models("diagonal")
def _diagonal(input: View, offset: Any = 0, dim1: int = 0, dim2: int = 1) -> Any:
    one, other = input.axis(dim1), input.axis(dim2)
    if one == other or not implies(size(offset) == 0):
        return NotImplemented
    rest = [axis for axis in range(input.rank) if axis not in (one, other)]
    length = input.shape[one if decide(input.shape[one] <= input.shape[other]) else other]
    old, steps = input.layout.permuted(rest), input.steps
    layout = Layout((*old.steps, steps[one] + steps[other]), (*old.strides, None), old.offset)
    return input.derived([*(input.shape[axis] for axis in rest), length], lambda: layout, False)


@models("as_strided")
def _as_strided(input: View, size: Any, stride: Any, storage_offset: Any = None) -> Any:
    """A stride's usual value may stand for it only on its own axis, so none may have one."""
    shape, steps, storage = sizes([size]), sizes([stride]), input.storage
    require(len(shape) == len(steps) and all_of(x >= 0 for x in shape + steps), "bad arguments")
    has_usual = any(names_in(step.expression) & path().usual.keys() for step in steps)
    if storage_offset is not None or storage.original or (storage.memory.is_input and has_usual):
        return NotImplemented
    storage.free_strides = frozenset()
    storage.values = TRUE  # it may have elements that the tensor has not
    return input.derived(shape, lambda: Layout(steps, steps, input.layout.offset), False)


@models("embedding")
def _embedding(input: View, weight: View, padding_idx: Any = None, **options: Any) -> Any:
    if weight.rank != 2 or not weight.dtype.is_floating_point:
        return NotImplemented
    return _picked("embedding", weight, (*input.shape, weight.shape[1]), input)
