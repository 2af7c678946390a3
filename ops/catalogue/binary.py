"""The binary operators, which broadcast their two inputs, and `where`."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from ... import codegen
from ...codegen import Array, Computed, Value, arithmetic, elementwise
from ...shapes import NUMERIC, Condition, Size, all_of, any_of, broadcast, per_axis
from ...shapes.dtypes import DTypes
from .. import Data, Input, Operator, Tensor, operator


def stretches_only_ones(out: Tensor, *inputs: Tensor) -> tuple[Condition, ...]:
    """Each size is the output's or 1, and the output's is one of them."""

    def on_axis(result: Size, *sizes: Size) -> Condition:
        fits = all_of((size == result) | (size == 1) for size in sizes)
        return fits & any_of(size == result for size in sizes)

    return per_axis(on_axis, out.shape, *(each.shape for each in inputs))


def binary(
    name: str,
    dtypes: DTypes,
    element: Callable[[Value, Value], Value],
    reference: Callable[[Data, Data], Data],
    summary: str,
) -> Operator:
    def rule(a: Annotated[Tensor, Input(dtypes)], b: Annotated[Tensor, Input(like="a")]) -> Tensor:
        return a.like(broadcast(a.shape, b.shape))

    rule.__doc__ = summary
    declared = operator(name)(rule)
    declared.compute(lambda _, a, b: elementwise(element, a, b))
    declared.reference(lambda a, b: reference(a, b))
    declared.law("only ones stretch")(stretches_only_ones)
    return declared


add = binary("add", NUMERIC, arithmetic.add, np.add, "`a + b`.")


@operator
def where(condition: Tensor, x: Tensor, y: Annotated[Tensor, Input(like="x")]) -> Tensor:
    """`x` where `condition` is not zero, else `y`. All three are broadcast together.

    Differs from TVM: a NaN condition picks `x`.
    """
    return x.like(broadcast(condition.shape, x.shape, y.shape))


@where.compute
def _(out: Array, condition: Array, x: Array, y: Array) -> Computed:
    return elementwise(codegen.where, condition, x, y)


where.law("only ones stretch")(stretches_only_ones)


@where.reference
def _(condition: Data, x: Data, y: Data) -> Data:
    return np.where(condition != 0, x, y)
