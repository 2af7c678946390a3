"""Ordinary computation, of which only the shape, the dtype and the layout matter.

Dtypes, and the axes that a reduction keeps, are read off a run of the real function on a sample.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import torch

from .....shapes import Size
from .....shapes.rules.size import Sizes, all_of, same_sizes, within
from ....exploration.approximations import SymbolicFloat
from ....exploration.integers import SymbolicInt
from ...traces import ELEMENT
from ..layouts import Layout, are_same, dense, in_any_order, is_in_order, like
from ..paths import decide, implies, require, size
from ..views import View, new, origins_of, views_in
from .registry import MODELS, listed, models, sizes
from .values import follow_pointwise, follow_reduction

_POINTWISE = (
    *("floor_divide", "divide", "multiply", "subtract", "absolute", "negative"),
    *("hardswish", "logsigmoid", "log_sigmoid", "dropout", "isclose"),
)
_OF_ONE_SHAPE = (
    *("softmax", "log_softmax", "cumsum", "cumprod", "sort", "argsort", "flip", "roll"),
    *("tril", "triu", "normalize"),
)
_LIKE_THE_FIRST = (
    *("scatter", "scatter_add", "index_add", "index_put", "index_fill", "index_copy"),
    *("layer_norm", "rms_norm", "group_norm"),
)
_NEED_ELEMENTS = ("max", "min", "amax", "amin", "argmax", "argmin", "aminmax")
_SAMPLES = {SymbolicInt: 1, SymbolicFloat: 0.5}
_EMPTY = torch.empty


@cache
def _overloads(name: str) -> list[Any]:
    packet: Any = None if name.startswith("__") else getattr(torch.ops.aten, name, None)
    return [getattr(packet, overload) for overload in getattr(packet, "overloads", list)()]


def tags_of(name: str) -> set[Any]:
    return {tag for overload in _overloads(name) for tag in overload.tags}


def written_keywords(name: str) -> set[str]:
    """Returns the names under which an operation takes the tensors for its results."""
    return {x.name for overload in _overloads(name) for x in overload._schema.arguments if x.is_out}


def may_give_tensors(name: str) -> bool:
    """It is false for a function that PyTorch knows to give a number, a dtype or the like."""
    results = [x.type for overload in _overloads(name) for x in overload._schema.returns]
    return not results or any("Tensor" in str(result) for result in results)


def model_of(name: str, real: Callable[..., Any]) -> Callable[..., Any] | None:
    """Returns the model of an operation, if it is of a kind whose members all act alike."""
    if name in MODELS:
        return MODELS[name]
    if name == "result_type":
        return lambda *args: _tried(real, args, {}) or NotImplemented
    if torch.Tag.reduction in tags_of(name) or name in (*_OF_ONE_SHAPE, "linalg_norm"):
        return partial(_along_axes, name, real)
    if torch.Tag.pointwise in tags_of(name) or name in _POINTWISE:
        return partial(pointwise, name, real)
    return partial(_like_the_first, name) if name in _LIKE_THE_FIRST else None


def broadcast(shapes: Sequence[Sizes]) -> Sizes:
    result: list[Size] = []
    for axis in range(-max(map(len, shapes)), 0):
        given = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis].value != 1]
        extent = given[0] if given else Size(1)
        for other in (x for x in given[1:] if not are_same(x, extent)):
            require((extent == other) | (extent == 1) | (other == 1), "the sizes do not match")
            extent = extent if decide((extent == other) | (other == 1)) else other
        result.append(extent)
    return tuple(result)


def _tried(real: Callable[..., Any], args: Any, options: Any, is_distinct: bool = False) -> Any:
    """Returns what a function gives for samples. With `is_distinct`, axis `i` has size `i + 2`."""

    def sample(value: Any) -> Any:
        if type(value) is View:
            shape = [2 + axis if is_distinct else 1 for axis in range(value.rank)]
            return _EMPTY(shape, dtype=value.dtype).fill_(1)
        return _SAMPLES.get(type(value), value)

    args, options = list(map(sample, args)), {key: sample(x) for key, x in options.items()}
    try:
        result = real(*args, **options)
    except (RuntimeError, TypeError, IndexError, ValueError):
        return None  # the CPU may lack what a GPU has, so this is no refusal
    given = [x.data_ptr() for x in (*args, *options.values()) if isinstance(x, torch.Tensor)]
    is_view = isinstance(result, torch.Tensor) and result.data_ptr() in given
    return None if is_view else result


def following(shape: Sizes, operands: Sequence[View], name: str) -> Layout:
    """Returns the layout of a result that takes the order of its operands' axes."""
    ordered = [view for view in operands if view.rank > 1]
    if all(implies(view.contiguity) for view in ordered):
        return _loosely(dense(shape), shape)
    if len(ordered) == 1 and implies(same_sizes(ordered[0].shape, shape)):
        return _loosely(like(name, shape, ordered[0].layout), shape)
    if decide(all_of(is_in_order(view.name, view.shape, view.layout) for view in ordered)):
        return _loosely(dense(shape), shape)
    return in_any_order(name, shape)


def _loosely(layout: Layout, shape: Sizes) -> Layout:
    return Layout(layout.steps, (None,) * len(shape), is_dense=True, may_overlap=False)


def pointwise(name: str, real: Callable[..., Any], *args: Any, **options: Any) -> Any:
    operands = list(views_in([args, options]))
    if name == "dropout" and SymbolicFloat in map(type, (*args, *options.values())):
        return NotImplemented  # with a probability of 0, it gives its input
    if options.get("inplace"):
        operands[0].modify(operands[1:])
        return operands[0]
    if not isinstance(sample := _tried(real, args, options), torch.Tensor):
        return NotImplemented
    shape = broadcast([view.shape for view in operands])
    result = new(name, shape, sample.dtype, operands, partial(following, shape, operands))
    follow_pointwise(name, result, args, options)
    return result


def _like_the_first(name: str, input: View, *args: Any, **options: Any) -> View:
    sources = views_in([input, args, options])
    return new(name, input.shape, input.dtype, sources, partial(_kept, [input], input.shape))


def _kept(views: Sequence[View], shape: Sizes, name: str) -> Layout:
    """Returns a layout that is contiguous if the operands are, and else in any order."""
    is_plain = len(shape) < 2 or all(view.is_contiguous() for view in views)
    return _loosely(dense(shape), shape) if is_plain else in_any_order(name, shape)


def _along_axes(
    name: str, real: Callable[..., Any], input: View, *args: Any, **options: Any
) -> Any:
    if any(views_in([args, options])):
        is_binary = name in ("max", "min")
        return pointwise(name, real, input, *args, **options) if is_binary else NotImplemented
    if SymbolicInt in map(type, (*args, *options.values())) and name not in (
        "tril",
        "triu",
        "roll",
    ):
        return NotImplemented
    if (samples := _tried(real, (input, *args), options, is_distinct=True)) is None:
        return NotImplemented

    def result_of(sample: Any) -> View:
        shape = [Size(1) if x == 1 else input.shape[x - 2] for x in sample.shape]
        reduced = [x for axis, x in enumerate(input.shape) if axis + 2 not in sample.shape]
        if name in _NEED_ELEMENTS:
            require(all_of(x > 0 for x in reduced), "there is nothing to reduce")
        arrange = partial(_kept, [input], input.shape) if name in _OF_ONE_SHAPE else None
        result = new(name, shape, sample.dtype, [input], arrange)
        if not shape and not options.get("dtype") and isinstance(samples, torch.Tensor):
            follow_reduction(name, result, input)
        is_index = name.startswith("arg") or sample is getattr(samples, "indices", None)
        if is_index and (reduced or len(shape) == 1):
            extent = input.count if len(reduced) != 1 else reduced[0]
            result.storage.values = within(Size(ELEMENT), extent).expression
        return result

    if isinstance(samples, torch.Tensor):
        return result_of(samples)
    return type(samples)([result_of(sample) for sample in samples])


@models("matmul", "mm", "bmm", "mv", "dot")
def _matmul(input: View, other: View, out_dtype: Any = None) -> View:
    left, right = input.shape, other.shape
    require(bool(left and right), "a product needs at least vectors")
    require(left[-1] == right[-min(2, len(right))], "the sizes cannot be multiplied")
    shape = (*broadcast([left[:-2], right[:-2]]), *left[-2:-1], *right[-1:][: len(right) - 1])
    return new("matmul", shape, out_dtype or input.dtype, [input, other])


@models("addmm", "baddbmm", "addmv")
def _add_product(
    input: View, left: View, right: View, out_dtype: Any = None, **scales: Any
) -> View:
    result = _matmul(left, right, out_dtype)
    if not (type(beta := scales.get("beta")) in (int, float) and beta == 0):
        result.storage.reads += input.reads()
        result.storage.origins |= origins_of([input])
    return result


@models("linear")
def _linear(input: View, weight: View, bias: View | None = None) -> Any:
    if weight.rank != 2 or not input.rank:
        return NotImplemented
    require(input.shape[-1] == weight.shape[1], "the sizes cannot be multiplied")
    shape = (*input.shape[:-1], weight.shape[0])
    return new("linear", shape, input.dtype, views_in([input, weight, bias]))


@models("cat", "concat", "concatenate")
def _cat(tensors: Sequence[View], dim: int = 0) -> Any:
    if len({view.rank for view in tensors}) != 1 or not tensors[0].rank:
        return NotImplemented
    axis, first = tensors[0].axis(dim), tensors[0].shape
    for view in tensors:
        rest = [same_sizes(view.shape[x], first[x]) for x in (slice(axis), slice(axis + 1, None))]
        require(all_of(rest), "the sizes do not match")
    extent = sum((view.shape[axis] for view in tensors), Size(0))
    shape = (*first[:axis], extent, *first[axis + 1 :])
    dtype = reduce(torch.promote_types, (view.dtype for view in tensors))
    has_other_formats = len(shape) in (4, 5)
    arrange = partial(_kept, tensors, shape) if has_other_formats else None
    return new("cat", shape, dtype, tensors, arrange)


@models("stack")
def _stack(tensors: Sequence[View], dim: int = 0) -> Any:
    return _cat([MODELS["unsqueeze"](view, dim) for view in tensors], dim)


@models("pad")
def _pad(input: View, pad: Sequence[Any], mode: str = "constant", value: Any = None) -> Any:
    if len(pad) % 2 or len(pad) > 2 * input.rank:
        return NotImplemented
    shape = list(input.shape)
    for position, amount in enumerate(pad):
        shape[-1 - position // 2] += size(amount)
    require(all_of(x >= 0 for x in shape), "the padding leaves a negative size")
    return new("pad", shape, input.dtype, [input], partial(_kept, [input], tuple(shape)))


@models("repeat")
def _repeat(view: View, *repeats: Any) -> View:
    times = sizes(repeats)
    require(len(times) >= view.rank and all_of(x >= 0 for x in times), "the repeats are wrong")
    shape = (*[Size(1)] * (len(times) - view.rank), *view.shape)
    return new("repeat", [x * y for x, y in zip(shape, times, strict=True)], view.dtype, [view])


@models("repeat_interleave")
def _repeat_interleave(input: View, repeats: Any, dim: int | None = None) -> Any:
    if type(repeats) is View or dim is None or not input.rank:
        return NotImplemented
    require(size(repeats) >= 0, "the repeats are negative")
    shape = list(input.shape)
    shape[input.axis(dim)] *= size(repeats)
    return new("repeat_interleave", shape, input.dtype, [input])


@models("topk")
def _topk(input: View, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if not input.rank:
        return NotImplemented
    axis, shape = input.axis(dim), list(input.shape)
    require(within(size(k), shape[axis] + 1), "k is out of range")
    extent, shape[axis] = shape[axis], size(k)
    values, indices = (new("topk", shape, dtype, [input]) for dtype in (input.dtype, torch.int64))
    indices.storage.values = within(Size(ELEMENT), extent).expression
    return torch.return_types.topk([values, indices])


@models("tile")
def _tile(input: View, *dims: Any) -> View:
    times = sizes(dims)
    return _repeat(input, (*[Size(1)] * (input.rank - len(times)), *times))


@models("outer")
def _outer(input: View, vec2: View) -> View:
    require(input.rank == vec2.rank == 1, "the operands must be vectors")
    dtype = torch.promote_types(input.dtype, vec2.dtype)
    return new("outer", input.shape + vec2.shape, dtype, [input, vec2])


@models("einsum")
def _einsum(equation: str, *operands: Any) -> Any:
    terms, _, output = equation.replace(" ", "").partition("->")
    views = listed(operands)
    if "." in equation or "->" not in equation:
        return NotImplemented
    extents: dict[str, Sizes] = {}
    for term, view in zip(terms.split(","), views, strict=True):
        for letter, extent in zip(term, view.shape, strict=True):
            extents[letter] = broadcast([extents.get(letter, ()), (extent,)])
    shape = tuple(extents[letter][0] for letter in output)
    dtype = reduce(torch.promote_types, (view.dtype for view in views))
    if len(views) == 1 or not dtype.is_floating_point:  # it may be a view
        return NotImplemented
    return new("einsum", shape, dtype, views, lambda name: in_any_order(name, shape))
