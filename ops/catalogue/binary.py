"""The binary operators, which broadcast their two inputs, and `where`."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from ... import codegen
from ...codegen import Array, Computed, Value, arithmetic, elementwise
from ...shapes import BOOL, INTEGER, broadcast
from ...shapes.dtypes import DTypes
from .. import Data, Input, Operator, Tensor, operator
from ..declaration.operator import Floats
from .dtypes import ANY, FLOAT, NUMERIC, AnyTensor
from .laws import stretches_only_ones

Reference = Callable[[Data, Data], Data]


def binary(
    name: str,
    dtypes: DTypes,
    reference: Reference,
    value: str,
    differs: str = "",
    *,
    element: Callable[[Value, Value], Value] | None = None,
    compares: bool = False,
    floats: Floats = "exact",
) -> Operator:
    """Declares one. Its `element` is by default the function of its name in `arithmetic`."""

    def rule(a: Annotated[Tensor, Input(dtypes)], b: Annotated[Tensor, Input(like="a")]) -> Tensor:
        shape = broadcast(a.shape, b.shape)
        return Tensor(shape, "bool") if compares else a.like(shape)

    rule.__doc__ = f"{value} The inputs are broadcast together, and either may be a Python scalar."
    rule.__doc__ += differs and f"\n\nDiffers from TVM: {differs}"
    combine = element or getattr(arithmetic, name)
    declared = operator(name, floats=floats)(rule)
    declared.compute(lambda _, a, b: elementwise(combine, a, b))
    declared.reference(np.errstate(all="ignore")(lambda a, b: np.asarray(reference(a, b))))
    declared.law("only ones stretch")(stretches_only_ones)
    return declared


def _by_kind(on_integers: Reference, on_floats: Reference) -> Reference:
    return lambda a, b: on_floats(a, b) if a.dtype in FLOAT else on_integers(a, b)


def _toward_zero(a: Data, b: Data) -> Data:
    return np.asarray((a - np.fmod(a, b)) // b)


def _log_add_exp(a: Value, b: Value) -> Value:
    gap = codegen.where(a == b, 0, abs(a - b))  # two equal infinities have no difference
    return arithmetic.maximum(a, b) + arithmetic.log1p(arithmetic.exp(-gap))


_ZERO = "an integer divisor of 0 gives 0, and the most negative integer over -1 does not trap."
_NAN = "the result is NaN if either input is."
_COUNT = "a count that is negative, or the width or more, shifts every bit out."

add = binary("add", NUMERIC, np.add, "`a + b`.")
subtract = binary("subtract", NUMERIC, np.subtract, "`a - b`.")
multiply = binary("multiply", NUMERIC, np.multiply, "`a * b`.")
divide = binary(
    "divide",
    NUMERIC,
    _by_kind(_toward_zero, np.divide),
    "`a / b`, which for integers is rounded toward zero.",
    _ZERO,
)
trunc_divide = binary(
    "trunc_divide",
    NUMERIC,
    _by_kind(_toward_zero, lambda a, b: np.trunc(a / b)),
    "`a / b`, rounded toward zero.",
    _ZERO,
)
floor_divide = binary(
    "floor_divide",
    NUMERIC,
    _by_kind(np.floor_divide, lambda a, b: np.floor(a / b)),
    "`a / b`, rounded down. For floats it is literally `floor(a / b)`, unlike NumPy's.",
    _ZERO,
)
mod = binary("mod", NUMERIC, np.fmod, "The exact remainder, with the sign of `a`.", _ZERO)
trunc_mod = binary(
    "trunc_mod",
    NUMERIC,
    _by_kind(np.fmod, lambda a, b: a - np.trunc(a / b) * b),
    "The remainder with the sign of `a`. For floats it is literally `a - trunc(a / b) * b`.",
    _ZERO,
)
floor_mod = binary(
    "floor_mod",
    NUMERIC,
    _by_kind(np.mod, lambda a, b: a - np.floor(a / b) * b),
    "The remainder with the sign of `b`. For floats it is literally `a - floor(a / b) * b`.",
    _ZERO,
)
maximum = binary("maximum", NUMERIC, np.maximum, "The larger of `a` and `b`.", _NAN)
minimum = binary("minimum", NUMERIC, np.minimum, "The smaller of `a` and `b`.", _NAN)

# `np.power` takes a square root for the exponent 0.5, which differs from C at minus infinity.
power = binary(
    "power",
    FLOAT,
    lambda a, b: np.float_power(a, b).astype(a.dtype),
    "C's `pow(a, b)`.",
    floats="rounded",
)
atan2 = binary("atan2", FLOAT, np.arctan2, "C's `atan2(a, b)`: `a` is y.", floats="rounded")
log_add_exp = binary(
    "log_add_exp",
    FLOAT,
    np.logaddexp,
    "`log(exp(a) + exp(b))`.",
    "nothing overflows or underflows on the way.",
    element=_log_add_exp,
    floats="rounded",
)

left_shift = binary("left_shift", INTEGER, np.left_shift, "`a << b`.", _COUNT)
right_shift = binary("right_shift", INTEGER, np.right_shift, "`a >> b`, sign kept.", _COUNT)

for _name in ("and", "or", "xor"):
    _bitwise, _logical = f"bitwise_{_name}", f"logical_{_name}"
    _element = getattr(arithmetic, _bitwise)
    binary(_bitwise, BOOL + INTEGER, getattr(np, _bitwise), f"`a` {_name} `b`, bit by bit.")
    binary(_logical, BOOL, getattr(np, _logical), f"`a` {_name} `b`.", element=_element)


def _comparison(name: str, sign: str, differs: str = "") -> Operator:
    value = f"Whether `a {sign} b`, as IEEE 754 has it for floats; false is less than true."
    return binary(name, ANY, getattr(np, name), value, differs, compares=True)


equal = _comparison("equal", "==")
not_equal = _comparison("not_equal", "!=", "it is true if either input is NaN.")
less = _comparison("less", "<")
less_equal = _comparison("less_equal", "<=")
greater = _comparison("greater", ">")
greater_equal = _comparison("greater_equal", ">=")


@operator
def where(condition: AnyTensor, x: AnyTensor, y: Annotated[Tensor, Input(like="x")]) -> Tensor:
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
