"""What each lane of a value carries besides its bits, through every operation on it.

A shadow is an entry of a handle's `attr`: one number for all lanes, or an array of them.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

ORIGIN = "origin"
"""The number of the tensor that a pointer came from."""
WRAP = "wrap"
"""The number of a wrap that an integer or a pointer depends on. Both are 0 for none."""


def inherit(result: Any, *operands: Any) -> Any:
    """Gives each lane the wraps of the same lanes of the operands. A float forgets them."""
    wraps = [operand.attr[WRAP] for operand in operands if WRAP in operand.attr]
    if wraps and not result.dtype.is_floating():
        result.attr[WRAP] = reduce(np.maximum, wraps)
    return result


def derived(pointer: Any, base: Any, *operands: Any) -> Any:
    if ORIGIN in base.attr and pointer.dtype.is_ptr():
        pointer.attr[ORIGIN] = base.attr[ORIGIN]
    return inherit(pointer, base, *operands)


def blurred(result: Any, *operands: Any) -> Any:
    """Gives every lane the wraps of all lanes of the operands."""
    wraps = [np.max(operand.attr[WRAP]) for operand in operands if WRAP in operand.attr]
    if wraps and not result.dtype.is_floating():
        result.attr[WRAP] = max(wraps)
    return result


def moving(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Returns an operation that only rearranges lanes, made to rearrange their shadows alike."""

    def move(*arguments: Any) -> Any:
        result = operation(*arguments)
        operands = [x for x in arguments if type(x) is TensorHandle]
        results = result if isinstance(result, tuple) else (result,)
        for key in (ORIGIN, WRAP):
            if not any(key in operand.attr for operand in operands):
                continue
            if len(operands) == 1 and np.ndim(uniform := operands[0].attr[key]) == 0:
                shadows = [uniform] * len(results)
            else:
                moved = operation(*(_shadow_of(x, key) for x in arguments))
                shadows = [x.data for x in (moved if isinstance(moved, tuple) else (moved,))]
            for handle, shadow in zip(results, shadows, strict=True):
                handle.attr[key] = shadow
        return result

    return move


def lanes(handle: Any, key: str) -> Any:
    return np.broadcast_to(handle.attr.get(key, 0), handle.data.shape)


def _shadow_of(argument: Any, key: str) -> Any:
    if type(argument) is not TensorHandle:
        return argument
    return TensorHandle(lanes(argument, key).astype(np.int64), tl.int64)
