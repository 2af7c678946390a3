"""Operators that make a tensor out of scalars."""

import math
from typing import Annotated, Any

import numpy as np

from ...codegen import Array, Computed, Value, arithmetic, as_index, as_value, compute, guard, where
from ...shapes import Condition, DType, ShapeError, Size, Sizes, require, same_sizes, unknown
from ...shapes.limits import INT64_MAX
from .. import Data, DTypeOf, Indices, Input, Integer, NewAxis, Tensor, infer, operator, run
from .broadcasting import Shape, shape_is_as_asked
from .converting import converted
from .dtypes import ANY, FLOAT, NUMERIC, AnyDType, AnyTensor
from .laws import shape_is_kept
from .refusing import expect

Scalar = Annotated[Tensor, Input(ANY, rank=0)]


@operator
def full(fill_value: Scalar, *, shape: Shape = (), dtype: AnyDType | None = None) -> Tensor:
    """A tensor filled with one value, converted to `dtype` unless that is null."""
    return fill_value.like(shape) if dtype is None else Tensor(shape, dtype)


@operator
def full_like(data: AnyTensor, fill_value: Scalar) -> Tensor:
    """`full`, with the shape and dtype of `data`."""
    return data.like(data.shape)


@full.compute
@full_like.compute
def _(out: Array, *inputs: Array) -> Computed:
    return compute(out.shape, lambda _: inputs[-1][()].cast(out.dtype))


full.law("shape as asked")(shape_is_as_asked)
full_like.law("shape kept")(shape_is_kept)


@full.reference
def _filled(fill_value: Data, *, shape: list[int], dtype: str | None) -> Data:
    expect(fill_value.ndim == 0, "not a scalar")
    return np.full(shape, converted(fill_value, dtype or fill_value.dtype))


full_like.reference(lambda data, value: _filled(value, shape=data.shape, dtype=data.dtype.name))

Bound = Annotated[Tensor, Input(NUMERIC, like="start", rank=0)]
_FINITE = "start {start}, stop {stop} and step {step} must be finite, and step not 0"


@operator
def arange(
    start: Annotated[Tensor, Input(NUMERIC, rank=0)],
    stop: Bound,
    step: Bound,
    *,
    dtype: Annotated[DType | str, DTypeOf(NUMERIC)] = "float32",
) -> Tensor:
    """`start + i * step` for as long as that is short of `stop`. The inputs must have `dtype`.

    The length is `max(0, ceil((stop - start) / step))`: exact for integers, and in float64 for
    floats. It is a fresh symbol unless all three values are known.

    Differs from TVM: the result may be empty.
    """
    message = "start, stop and step must be {dtype}, as dtype says, not {given}"
    require(start.dtype == dtype, message, dtype=dtype, given=start.dtype)
    known = [bound.values.item() for bound in (start, stop, step) if bound.values is not None]
    return start.like([_known_length(*known) if len(known) == 3 else unknown("length")])


def _known_length(start: Any, stop: Any, step: Any) -> int:
    is_defined = all(map(math.isfinite, (start, stop, step))) and step != 0
    require(is_defined, _FINITE, start=start, stop=stop, step=step)
    steps = -((start - stop) // step) if isinstance(step, int) else (stop - start) / step
    if steps > INT64_MAX:  # a limit, as in the kernel, and no requirement
        raise ShapeError(f"the length {steps} is too large: the limit is 2^63 - 1")
    return math.ceil(max(steps, 0))


@arange.sizing
def _(*bounds: Array) -> Size:
    start, stop, step = (bound[()] for bound in bounds)
    is_finite = (start - start == 0) & (stop - stop == 0) & (step - step == 0)
    guard(is_finite & (step != 0), _FINITE, start=start, stop=stop, step=step)
    if start.dtype.kind == "f":
        steps = (stop.cast("float64") - start.cast("float64")) / step.cast("float64")
        return as_index(arithmetic.ceil(steps).cast("uint64"))
    # The distance between two integers of any one dtype fits uint64.
    rises, stride = step > 0, step.cast("uint64")
    low, high = where(rises, start, stop), where(rises, stop, start)
    count = (high.cast("uint64") - low.cast("uint64") - 1) / where(rises, stride, -stride) + 1
    return as_index(where(low < high, count, 0))


@arange.compute
def _(out: Array, start: Array, stop: Array, step: Array) -> Computed:
    wide = "float64" if out.dtype.kind == "f" else out.dtype
    first, stride = start[()].cast(wide), step[()].cast(wide)

    def element(at: Sizes) -> Value:
        steps = as_value(at[0]).cast(wide)  # it may wrap, and the sum is still right
        return (first + stride * steps).cast(out.dtype)

    return compute(out.shape, element)


@arange.law("a vector")
def _(out: Tensor, *_: Tensor) -> Condition:
    return Condition(out.rank == 1)


@arange.value_law("known values give the kernel's length")
def _(*bounds: Data, dtype: str) -> tuple[Data, Data]:
    inferred = [int(size) for size in infer(arange, *bounds, dtype=dtype).outputs[0].shape]
    return np.array(inferred), np.array(run(arange, *bounds, dtype=dtype).shape)


@arange.values
def _(generator: np.random.Generator, start: Data, stop: Data, step: Data) -> list[Data]:
    """Random bounds give nothing half the time, and seldom end just at or past a step."""
    if generator.integers(3) == 0:
        count = int(generator.integers(2, 11))
        if step.dtype in FLOAT:
            return [np.zeros_like(start), np.asarray(0.1 * count), np.asarray(0.1)]
        largest = np.iinfo(step.dtype).max
        return [np.zeros_like(start), np.asarray(largest), np.asarray(largest // count)]
    is_reversed = bool(stop < start) != bool(step < 0) and generator.integers(4) > 0
    return [stop, start, step] if is_reversed else [start, stop, step]


@arange.reference
def _(*bounds: Data, dtype: str) -> Data:
    expect(all(bound.shape == () and bound.dtype == dtype for bound in bounds), "not such scalars")
    start, stop, step = (bound.item() for bound in bounds)
    if isinstance(step, int):
        return np.array(range(start, stop, step), dtype)
    expect(np.isfinite(bounds).all(), "not finite")
    count = np.ceil(max((stop - start) / step, 0))
    return np.asarray(start + np.arange(int(count)) * step, dtype)


@operator
def one_hot(
    indices: Indices,
    on_value: Scalar,
    off_value: Scalar,
    *,
    depth: Annotated[Size | int, Integer(low=1)] = 1,
    axis: NewAxis = -1,
    dtype: AnyDType,
) -> Tensor:
    """Adds an axis of size `depth`, with `on_value` at each index and `off_value` elsewhere.

    Both are converted to `dtype`. An index that is negative or too large gives only `off_value`.

    Differs from TVM: any negative `axis` counts from the end, not only -1.
    """
    return Tensor([*indices.shape[:axis], depth, *indices.shape[axis:]], dtype)


@one_hot.compute
def _(out: Array, indices: Array, on: Array, off: Array, *, axis: int, dtype: DType) -> Computed:
    def element(at: Sizes) -> Value:
        is_on = as_index(indices[at[:axis] + at[axis + 1 :]]) == at[axis]
        return where(is_on, on[()].cast(dtype), off[()].cast(dtype))

    return compute(out.shape, element)


@one_hot.law("one row an index")
def _(out: Tensor, indices: Tensor, *_: Tensor, depth: Size, axis: int) -> Condition:
    others = list(out.shape)
    return (others.pop(axis) == depth) & same_sizes(others, indices.shape)


@one_hot.reference
def _(indices: Data, on: Data, off: Data, *, depth: int, axis: int, dtype: str) -> Data:
    expect(depth >= 1 and on.ndim == off.ndim == 0, "no depth, or not scalars")
    out = np.full((*indices.shape, depth), converted(off, dtype))
    for at in np.ndindex(indices.shape) if indices.size else ():
        if 0 <= int(indices[at]) < depth:
            out[*at, int(indices[at])] = converted(on, dtype)
    return np.moveaxis(out, -1, axis)
