"""The functions that make blocks, rearrange them and reduce them."""

from collections.abc import Callable
from dataclasses import replace

from ....shapes.symbolic.nodes import ONE, ZERO, All, AtMost, Equal, Expr, FloorDiv, Mod
from ....shapes.symbolic.polynomials import add, multiply, scale, subtract
from . import widths
from .choices import where
from .conversions import as_tensor, broadcast, cast, shape_from, size, stretched
from .recorder import Recorder
from .values import Block, Float, Integer, Shape, Value, guarded, inside, lanes


def arange(recorder: Recorder, start: Value, end: Value) -> Integer:
    first, stop = size(recorder, start), size(recorder, end)
    shape = recorder.require_block((subtract(stop, first),))
    is_narrow = first is ZERO or recorder.is_int32(subtract(stop, ONE))
    return Integer(shape, add(first, *lanes(shape)), unchecked=None if is_narrow else recorder.line)


def full(recorder: Recorder, shape: Value, value: Value, dtype: Value) -> Value:
    filler = cast(recorder, value, dtype)
    sizes = shape_from(recorder, shape)
    return filler.moved(sizes, [ZERO] * len(filler.shape)) if isinstance(filler, Block) else filler


def subscript(block: Block, indices: tuple[Value, ...]) -> Block:
    for axis, index in enumerate(indices):
        if index is None:
            block = _inserted(block, axis)
        elif index != slice(None):
            raise ValueError("Triton indexes a block only with `None` and `:`")
    return block


def _inserted(block: Block, axis: int) -> Block:
    shape = (*block.shape[:axis], ONE, *block.shape[axis:])
    return block.moved(shape, _without(lanes(shape), axis))


def _without(entries: Shape, axis: int) -> Shape:
    return (*entries[:axis], *entries[axis + 1 :])


def expand_dims(recorder: Recorder, input: Value, axis: Value) -> Value:
    block, axes = as_tensor(recorder, input), axis if isinstance(axis, tuple) else (axis,)
    rank = len(block.shape) + len(axes)
    for own in sorted(entry % rank for entry in axes):
        block = _inserted(block, own)
    return block


def permute(recorder: Recorder, input: Block, *dims: Value) -> Block:
    rank = len(input.shape)
    order = dims[0] if len(dims) == 1 and isinstance(dims[0], tuple) else dims
    order = order or (*range(rank - 2), rank - 1, rank - 2)
    shape = tuple(input.shape[axis] for axis in order)
    return input.moved(shape, [lanes(shape)[order.index(axis)] for axis in range(rank)])


def broadcast_to(recorder: Recorder, input: Value, *shape: Value, **named: Value) -> Value:
    sizes = shape_from(recorder, *shape, *named.values())
    return stretched(recorder, as_tensor(recorder, input), sizes)


def reshape(
    recorder: Recorder, input: Block, *shape: Value, can_reorder: bool = False, **named: Value
) -> Value:
    sizes = shape_from(recorder, *shape, *named.values())
    recorder.require(Equal(multiply(*sizes), multiply(*input.shape)), "a reshape to another size")
    if can_reorder and not isinstance(input, Float):
        return recorder.unknown("a reshape that may reorder", not isinstance(input, Integer))
    return _reshaped(input, sizes)


def _reshaped(block: Block, shape: Shape) -> Block:
    kept = [index for index in lanes(shape) if index is not ZERO]
    if [x for x in shape if x is not ONE] == [x for x in block.shape if x is not ONE]:
        return block.moved(shape, [ZERO if x is ONE else kept.pop(0) for x in block.shape])
    position, at = ZERO, list[Expr]()
    for index, extent in zip(lanes(shape), shape, strict=True):
        position = add(multiply(position, extent), index)
    for extent in reversed(block.shape[1:]):
        at.insert(0, Mod(position, extent))
        position = FloorDiv(position, extent)
    moved = block.moved(shape, [position, *at])
    return replace(moved, wraps=guarded(moved.wraps, inside(shape)))


def flip(recorder: Recorder, x: Block, dim: int = -1) -> Block:
    at = list(lanes(x.shape))
    at[dim] = subtract(subtract(x.shape[dim], ONE), at[dim])
    return x.moved(x.shape, at)


def split(recorder: Recorder, a: Block) -> tuple[Block, ...]:
    return tuple(a.moved(a.shape[:-1], [*lanes(a.shape[:-1]), half]) for half in (ZERO, ONE))


def join(recorder: Recorder, a: Value, b: Value) -> Value:
    halves = broadcast(recorder, as_tensor(recorder, a), as_tensor(recorder, b))
    shape = (*halves[0].shape, scale(ONE, 2))
    is_first = Integer(shape, Equal(lanes(shape)[-1], 0), width=widths.BOOLEAN)
    return where(recorder, is_first, *(_inserted(half, len(half.shape)) for half in halves))


def gather(recorder: Recorder, src: Block, index: Integer, axis: int) -> Value:
    return _from_some_lane(recorder, src, axis % len(src.shape), index.shape, "`tl.gather`")


def sort(recorder: Recorder, x: Block, dim: int | None = None, *_: Value, **__: Value) -> Value:
    axis = (-1 if dim is None else dim) % len(x.shape)
    return _from_some_lane(recorder, x, axis, x.shape, "`tl.sort`")


def _from_some_lane(recorder: Recorder, block: Block, axis: int, shape: Shape, name: str) -> Block:
    """Returns a block of which each element is one of those along an axis of another."""
    block = block.checked() if isinstance(block, Integer) else block
    chosen = recorder.arbitrary(shape, recorder.describe(name), ZERO, block.shape[axis])
    return block.moved(shape, [chosen if x == axis else y for x, y in enumerate(lanes(shape))])


Reduce = Callable[[Block, int, Shape], Block]


def _reduced(block: Block, axis: int | None, keep_dims: bool, reduce: Reduce) -> Block:
    """`reduce` is given the block, an axis, and the shape with size 1 on that axis."""
    rank = len(block.shape)
    for own in reversed(range(rank)) if axis is None else [axis % rank]:
        block = reduce(block, own, (*block.shape[:own], ONE, *block.shape[own + 1 :]))
        block = block if keep_dims else _reshaped(block, _without(block.shape, own))
    return block


def extremum(
    recorder: Recorder,
    input: Block,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Value:
    def reduce(block: Block, own: int, shape: Shape) -> Block:
        if isinstance(block, Float):
            return _of_all_lanes(recorder, block, shape)
        return _from_some_lane(recorder, block, own, shape, "which element is the extreme")

    if isinstance(input, Integer) and max(widths.possible(input.width)) < 32 and not return_indices:
        input = _as_int32(recorder, input)
    values = _reduced(input, axis, keep_dims, reduce)
    return (values, position(recorder, input, axis, True, keep_dims)) if return_indices else values


def position(
    recorder: Recorder,
    input: Block,
    axis: int | None,
    tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Integer:
    """Returns where an extreme is."""
    shape = _reduced(Float(input.shape), axis, keep_dims, lambda _, __, kept: Float(kept)).shape
    count = multiply(*input.shape) if axis is None else input.shape[axis]
    return Integer(shape, recorder.arbitrary(shape, recorder.describe("`tl.argmax`"), ZERO, count))


def total(
    recorder: Recorder,
    input: Block,
    axis: int | None = None,
    keep_dims: bool = False,
    dtype: Value = None,
) -> Value:
    block = _summand(recorder, input, dtype)
    shape = _reduced(Float(block.shape), axis, keep_dims, lambda _, __, kept: Float(kept)).shape
    return _sums(
        recorder, block, shape, multiply(*block.shape) if axis is None else block.shape[axis]
    )


def cumsum(
    recorder: Recorder, input: Block, axis: int = 0, reverse: bool = False, dtype: Value = None
) -> Value:
    return _sums(recorder, _summand(recorder, input, dtype), input.shape, input.shape[axis])


def _summand(recorder: Recorder, block: Block, dtype: Value) -> Value:
    if dtype is not None:
        return cast(recorder, block, dtype)
    if isinstance(block, Integer) and max(widths.possible(block.width)) < 32:
        return _as_int32(recorder, block, is_unsigned=max(widths.possible(block.width)) % 2 == 1)
    return block


def _as_int32(recorder: Recorder, block: Integer, is_unsigned: bool = False) -> Integer:
    checked = block.checked()
    return replace(checked, term=block.number, width=widths.UINT32 if is_unsigned else widths.INT32)


def _sums(recorder: Recorder, block: Block, shape: Shape, count: Expr) -> Value:
    """Only a sum of zeros and ones is known not to wrap."""
    if not isinstance(block, Integer):
        return _of_all_lanes(recorder, block, shape)
    if block.is_boolean:
        return recorder.unknown("a sum in one bit")
    cause = recorder.describe("a sum of integers")
    anywhere = block.moved(shape, [recorder.fresh("lane") for _ in block.shape])
    is_count = recorder.shows(All(AtMost(0, block.term), AtMost(block.term, 1)), block.shape)
    term = recorder.arbitrary(shape, cause, ZERO if is_count else None, add(count, ONE))
    return replace(anywhere, term=term, unchecked=recorder.line)


def _of_all_lanes(recorder: Recorder, block: Block, shape: Shape) -> Float:
    anywhere = [recorder.fresh("lane") for _ in block.shape]
    return Float(shape, wraps=block.moved(shape, anywhere).wraps)


def dot(recorder: Recorder, input: Block, other: Block, *_: Value, **__: Value) -> Value:
    if isinstance(input, Float):
        return Float((*input.shape[:-1], other.shape[-1]))
    return recorder.unknown("`tl.dot` of integers")
