"""Operators that change the dtype, and keep the shape."""

from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from ...codegen import Array, Computed, compute
from ...shapes import DType, require
from .. import Data, DTypeOf, Input, Tensor, operator
from .dtypes import FLOAT, NUMERIC, AnyDType, AnyTensor
from .laws import shape_is_kept
from .refusing import expect


@operator
def cast(data: AnyTensor, *, dtype: AnyDType) -> Tensor:
    """Converts each element.

    To bool it gives `x != 0`; between integers it keeps the low bits; to a float it rounds to
    nearest even; from a float to an integer it drops the fraction.

    Differs from TVM: a float saturates at the limits of an integer, and NaN becomes 0.
    """
    return Tensor(data.shape, dtype)


@operator
def cast_like(data: AnyTensor, dtype_like: AnyTensor) -> Tensor:
    """`cast` to the dtype of the second input, whose shape and values are ignored."""
    return dtype_like.like(data.shape)


@cast.compute
@cast_like.compute
def _(out: Array, data: Array, *_: Array) -> Computed:
    return compute(out.shape, lambda at: data[at].cast(out.dtype))


@np.errstate(all="ignore")
def converted(data: Data, dtype: DTypeLike) -> Data:
    """Converts an array, in the way that every reference means."""
    if data.dtype not in FLOAT or DType(dtype).kind not in "iu":
        return data.astype(dtype)
    limits, numbers = DType(dtype).limits, np.nan_to_num(data.astype(np.float64))
    out = np.array(np.maximum(numbers, limits.min)).astype(dtype)
    out[numbers >= float(limits.max + 1)] = limits.max
    return out


cast.reference(lambda data, *, dtype: converted(data, dtype))
cast_like.reference(lambda data, other: converted(data, other.dtype))


@operator
def reinterpret(
    data: Annotated[Tensor, Input(NUMERIC)], *, dtype: Annotated[DType, DTypeOf(NUMERIC)]
) -> Tensor:
    """The same bits, read as another dtype of the same width.

    Differs from TVM: bool is invalid on either side.
    """
    message = "{source} and {target} must have the same width"
    require(data.dtype.itemsize == dtype.itemsize, message, source=data.dtype, target=dtype)
    return Tensor(data.shape, dtype)


@reinterpret.compute
def _(out: Array, data: Array, *, dtype: DType) -> Computed:
    return compute(out.shape, lambda at: data[at].reinterpret(dtype))


@reinterpret.reference
def _(data: Data, *, dtype: str) -> Data:
    expect(np.dtype(dtype).itemsize == data.itemsize, "another width")
    return data.view(dtype)


for _operator in (cast, cast_like, reinterpret):
    _operator.law("shape kept")(shape_is_kept)
