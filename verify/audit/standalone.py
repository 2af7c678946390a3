"""The checks of a stand-alone script, which is given a copy of those that it uses."""

import ctypes
import mmap
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np


def fail(problem: str) -> NoReturn:
    sys.exit(f"FAULT: {problem}")


def attempt(driver: Callable[..., Any], *arguments: Any, internal_error: str = "") -> Any:
    """What the driver returns, or None if it refuses the call cleanly."""
    try:
        return driver(*arguments)
    except NotImplementedError as error:
        print(f"not supported: {error}")
        sys.exit(0)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        if internal_error and re.search(internal_error, " ".join(message.split())):
            fail(message)
        print(f"refused: {message}")
        return None


def poison_heap(poison: int) -> None:
    """Have glibc fill what it allocates, so that memory which is never written shows."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(-6, poison ^ 0xFF)  # M_PERTURB


class Buffers:
    """Poisoned arrays, each with its start or its end against a page that cannot be touched."""

    def __init__(self, side: str, alignment: int) -> None:
        self.side, self.alignment = side, alignment
        self.poison = 0xA5 if side == "end" else 0x5B
        self.margins: list[Any] = []
        self.copies: list[tuple[Any, Any]] = []
        poison_heap(self.poison)

    def allocate(self, shape: Any, dtype: Any) -> Any:
        size, guard = np.empty(shape, dtype).nbytes, 1 << 20
        room = (size // guard + 1) * guard
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * guard), np.uint8)
        for page in (whole.ctypes.data, whole.ctypes.data + guard + room):
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), ctypes.c_size_t(guard), 0)
        body = whole[guard:-guard]
        body[:] = self.poison
        start = (room - size) // self.alignment * self.alignment if self.side == "end" else 0
        self.margins += [body[:start], body[start + size :]]
        return np.ndarray(shape, dtype, body, start)

    def copy(self, array: Any) -> Any:
        placed = self.allocate(array.shape, array.dtype)
        placed[...] = array
        self.copies.append((placed, array))
        return placed

    def check(self) -> None:
        if any((margin != self.poison).any() for margin in self.margins):
            fail("the kernel writes outside its buffers")
        if any(placed.tobytes() != array.tobytes() for placed, array in self.copies):
            fail("the kernel overwrites an input")


def types_of(arrays: Any) -> Any:
    return None if arrays is None else [(list(each.shape), each.dtype.name) for each in arrays]


def mismatch(stated: Any, actual: Any) -> str | None:
    """What differs between two lists of (shape, dtype). None in them matches anything."""
    if len(stated) != len(actual):
        return "count"
    for (shape, dtype), (actual_shape, actual_dtype) in zip(stated, actual, strict=True):
        if shape is not None and actual_shape is not None:
            if len(shape) != len(actual_shape):
                return "rank"
            if any(None not in x and x[0] != x[1] for x in zip(shape, actual_shape, strict=True)):
                return "size"
        if dtype and actual_dtype and dtype != actual_dtype:
            return "dtype"
    return None


def has_negative_size(types: Any) -> bool:
    return any(size is not None and size < 0 for shape, _ in types for size in shape or [])


def must_refuse(result: Any) -> None:
    if result is not None:
        fail(f"the call is invalid, but gives {result}")


def must_be_possible(inferred: Any) -> None:
    if inferred is not None and has_negative_size(inferred):
        fail(f"a size is negative in {inferred}")


def must_agree(inferred: Any, actual: Any) -> None:
    if actual is not None and (inferred is None or mismatch(inferred, actual)):
        fail(f"inference gives {inferred or 'an error'}, but the result is {actual}")


def must_have_types(outputs: Any, types: Any) -> None:
    if outputs is not None and mismatch(types_of(outputs), types):
        fail(f"the result is {types_of(outputs)}, but should be {types}")


def must_equal(outputs: Any, index: int, wanted: Any, tolerance: Any = 0, where: Any = ...) -> None:
    if outputs is not None:
        got = outputs[index]
        must_have_types([got], types_of([wanted]))
        is_right = got == wanted
        if wanted.dtype.kind == "f":
            is_right = np.isclose(got.astype(float), wanted.astype(float), 0, tolerance, True)
        if not np.asarray(is_right)[where].all():
            fail(f"the result is {got.tolist()}, but should be {wanted.tolist()}")


def must_repeat(first: Any, second: Any) -> None:
    for one, other in zip(first or [], second or [], strict=False):
        if not np.array_equal(one, other, equal_nan=True):
            fail(f"one run gives {one.tolist()}, and the next {other.tolist()}")
