"""The checks of a stand-alone script, which is given a copy of those that it uses."""

import re
import sys
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NoReturn

import numpy as np

from ..isolation.memory import Memory
from ..judging.types import has_negative_size, mismatch


def fail(problem: str) -> NoReturn:
    sys.exit(f"FAULT: {problem}")


def attempt(driver: Callable[..., Any], *arguments: Any, internal_error: str = "") -> Any:
    """Returns what the driver gives, or None if it refuses the call cleanly."""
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


def with_nones(call: Callable[..., Any], absent: Sequence[int]) -> Callable[..., Any]:
    """A driver has only the inputs that are given. The expression gets None for the others."""

    def completed(*given: Any, **attrs: Any) -> Any:
        arguments = list(given)
        for position in absent:
            arguments.insert(position, None)
        return call(*arguments, **attrs)

    return completed if absent else call


def allocator(memory: Memory) -> Callable[[Any, Any], Any]:
    serials = count()

    def allocate(shape: Any, dtype: Any) -> Any:
        if min(shape, default=0) < 0:  # NumPy would read -1 as "all that there is"
            raise ValueError(f"cannot allocate the shape {list(shape)}")
        return memory.allocate(f"out[{next(serials)}]", tuple(map(int, shape)), dtype)

    return allocate


def guarded(memory: Memory, inputs: Any, run: Callable[[Any], Any]) -> Any:
    """Returns what `run` gives for copies of the inputs that lie between guard pages."""
    placed = [memory.copy(f"inputs[{at}]", array) for at, array in enumerate(inputs)]
    with memory.poisoned_heap():
        outputs = run(placed)
    if place := memory.overrun():
        fail(f"the kernel writes {place[0]} of {place[1]}")
    if any(x.tobytes() != y.tobytes() for x, y in zip(placed, inputs, strict=True)):
        fail("the kernel overwrites an input")
    return outputs and list(map(np.array, outputs))


def types_of(arrays: Any) -> Any:
    return None if arrays is None else [(list(x.shape), x.dtype.name) for x in arrays]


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
        if wanted.dtype.kind not in "biu":
            is_right = np.isclose(got.astype(float), wanted.astype(float), 0, tolerance, True)
        if not np.asarray(is_right)[where].all():
            fail(f"the result is {got.tolist()}, but should be {wanted.tolist()}")


def must_repeat(first: Any, second: Any) -> None:
    for one, other in zip(first or [], second or [], strict=False):
        if not np.array_equal(one, other, equal_nan=True):
            fail(f"one run gives {one.tolist()}, and the next {other.tolist()}")
