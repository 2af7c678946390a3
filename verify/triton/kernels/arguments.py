"""The values that a kernel's parameters start with, typed as Triton's launcher types them."""

from typing import Any

import triton.language as tl
from triton._utils import canonicalize_dtype

from ....shapes.symbolic.nodes import (
    FALSE,
    Equal,
    Unequal,
    is_condition,
    is_expression,
    number,
    truth,
)
from ..traces import Descriptor, Real, Tensor
from . import memory, widths
from .conversions import constexpr, width_in
from .language import unwrapped
from .recorder import Recorder
from .values import Float, Integer, Pointer, Target, Unknown, Value, mapped


def argument(recorder: Recorder, parameter: Any, passed: Any) -> Value:
    """`parameter` is the kernel's `KernelParam`."""

    def leaf(value: Any) -> Value:
        if isinstance(value, Tensor):
            return _pointer(parameter, value)
        if isinstance(value, Descriptor):
            sizes = (value.shape, value.strides, value.block_shape)
            base = _pointer(parameter, value.base)
            return memory.descriptor(recorder, base, *(tuple(map(constexpr, x)) for x in sizes))
        if isinstance(value, Real):
            return Float()
        if parameter.is_constexpr or isinstance(value, tl.constexpr):
            return constexpr(value) if is_expression(value) else unwrapped(value)
        if isinstance(value, float):
            return Float(argument=value)
        if isinstance(value, int):
            value = truth(value) if isinstance(value, bool) else number(value)
        return _integer(recorder, parameter, value) if is_expression(value) else value

    return mapped(leaf, tuple(passed) if isinstance(passed, list) else passed)


def _pointer(parameter: Any, tensor: Tensor) -> Value:
    dtype = tl.str_to_ty(canonicalize_dtype(tensor.dtype.name), None)
    if parameter.annotation_type.lstrip("*k") not in ("", canonicalize_dtype(tensor.dtype.name)):
        return Unknown(f"the pointer type that `{parameter.name}` declares is not modelled", True)
    return Pointer(targets=(Target(parameter.name, tensor),), dtype=dtype)


def _integer(recorder: Recorder, parameter: Any, value: Any) -> Value:
    if is_condition(value):
        return Integer(term=value, width=widths.BOOLEAN)
    if parameter.annotation_type:
        if (width := width_in(tl.str_to_ty(parameter.annotation_type, None))) is None:
            return Float()
        term = Unequal(value, 0) if width is widths.BOOLEAN else value
        return Integer((), term, (), width, unchecked=None if is_condition(term) else recorder.line)
    width = widths.INT32 if recorder.is_int32(value) else widths.of_argument(value)
    is_constexpr = FALSE if parameter.do_not_specialize else Equal(value, 1)
    return Integer(term=value, width=width, is_constexpr=is_constexpr)
