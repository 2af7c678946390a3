"""Running sums and products."""

from typing import Annotated

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import Array, Local, Value, arithmetic, constant, when
from ...shapes import Condition, DType, Sizes, product, require, same_sizes
from .. import Axis, Data, DTypeOf, Operator, Tensor, operator
from .converting import converted
from .dtypes import NUMERIC, AnyTensor
from .refusing import expect

Accumulator = Annotated[DType, DTypeOf(NUMERIC)]


def _scan(name: str, result: str, combine: arithmetic.Binary, ufunc: np.ufunc) -> Operator:
    def rule(
        data: AnyTensor,
        *,
        axis: Axis | None = None,
        dtype: Accumulator | None = None,
        exclusive: bool = False,
    ) -> Tensor:
        require(dtype is not None or data.dtype.kind != "b", "a bool input needs a numeric dtype")
        shape = [product(data.shape)] if axis is None else data.shape
        return data.like(shape) if dtype is None else Tensor(shape, dtype)

    rule.__doc__ = f"""The {result} of the elements so far along `axis`; a null `axis` flattens.

    The elements are first converted to `dtype`, and accumulated in it, in order. With `exclusive`
    an element does not count for its own position, so the first is {ufunc.identity}.

    Differs from TVM: the output cannot be bool.
    """
    declared = operator(name, floats="summed")(rule)

    @declared.compute
    def _(out: Array, data: Array, *, axis: int | None, exclusive: bool) -> None:
        source, scanned = (data.flat, 0) if axis is None else (data, axis)

        def element(at: Sizes) -> Value:
            before = (*at[:scanned], at[scanned] - 1, *at[scanned + 1 :])
            total = Local(
                constant(ufunc.identity, out.dtype) if exclusive else source[at].cast(out.dtype)
            )
            with when(at[scanned] > 0):
                total.value = combine(
                    out[before], source[before if exclusive else at].cast(out.dtype)
                )
            return total.value

        out.fill(element)

    @declared.law("a result for each element")
    def _(out: Tensor, data: Tensor, *, axis: int | None) -> Condition:
        if axis is None:
            return (out.rank == 1) & (product(out.shape) == product(data.shape))
        return same_sizes(out.shape, data.shape)

    @declared.reference
    def _(data: Data, *, axis: int | None, dtype: str | None, exclusive: bool) -> Data:
        terms = converted(data.ravel() if axis is None else data, dtype or data.dtype)
        axis = normalize_axis_index(axis or 0, terms.ndim)
        expect(terms.dtype != bool, "bools cannot be accumulated")
        if terms.size and exclusive:
            terms = np.insert(np.delete(terms, -1, axis), 0, ufunc.identity, axis)
        return ufunc.accumulate(terms, axis, terms.dtype) if terms.size else terms

    return declared


cumsum = _scan("cumsum", "sum", arithmetic.add, np.add)
cumprod = _scan("cumprod", "product", arithmetic.multiply, np.multiply)
