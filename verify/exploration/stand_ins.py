"""Stand-ins for built-in functions that would need a plain value, or would fork without need.

On plain values each acts as the real one. Every path is replayed with the real ones.
"""

import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ...shapes import Size, maximum, minimum, product, python_slice, select
from .containers import SymbolicSet, SymbolicVector, holds_symbolic
from .integers import SymbolicInt, current, decide, in_int64, integer, size_of, untraced


def _is_followed(*values: Any) -> bool:
    """Returns whether these are all Python integers, and some of them symbolic."""
    are_integers = all(value.__class__ is int for value in values)
    return are_integers and any(type(value) is SymbolicInt for value in values)


def _size(value: Any) -> Size:
    size = size_of(value)
    return Size(operator.index(value)) if size is None else size


class _Range:
    def __init__(self, start: Size, step: Size, length: Size, ends: Any = None) -> None:
        self._start, self._step, self._length, self._ends = start, step, length, ends

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return range

    @untraced
    def length(self) -> Any:
        if not current().implies((self._length <= sys.maxsize).expression) and decide(
            self._length > sys.maxsize
        ):
            raise OverflowError("Python int too large to convert to C ssize_t")
        return integer(self._length)

    @untraced
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            start, _, step, length = _cut(key, self._length)
            return _Range(self._start + start * self._step, self._step * step, length)
        index = _size(key)
        if not decide((index >= -self._length) & (index < self._length)):
            raise IndexError("range object index out of range")
        return integer(self._start + select(index < 0, index + self._length, index) * self._step)

    @untraced
    def __contains__(self, value: Any) -> bool:
        if (size := size_of(value)) is None:
            return value in list(self)
        steps, rest = (size - self._start) // self._step, (size - self._start) % self._step
        return decide((rest == 0) & (steps >= 0) & (steps < self._length))

    @untraced
    def __bool__(self) -> bool:
        return decide(self._length > 0)

    @untraced
    def __len__(self) -> int:
        return current().plain(self._length.expression, "a loop over a size")

    @untraced
    def __iter__(self) -> Iterator[Any]:
        return iter(
            [integer(self._start + iteration * self._step) for iteration in range(len(self))]
        )

    def __getattr__(self, name: str) -> Any:
        if self._ends is None or name not in ("start", "stop", "step"):
            current().abandon(f"cannot follow `.{name}` of a range of a size")
        return getattr(self._ends, name)

    def __eq__(self, _: object) -> bool:
        current().abandon("cannot follow a comparison of ranges")

    def __repr__(self) -> str:
        return f"range({self.length()})"


def _cut(key: Any, size: Size) -> tuple[Size, Size, Size, Size]:
    """Returns the start, stop, step and length of a slice of `range(size)`."""
    step = Size(1) if key.step is None else _size(key.step)
    if decide(step == 0):
        raise ValueError("slice step cannot be zero")
    begin, end = (None if bound is None else _size(bound) for bound in (key.start, key.stop))
    start, _, length = python_slice(size, begin, end, step)
    stop = select(step > 0, size, -1) if end is None else python_slice(size, end, None, step).start
    return start, stop, step, length


@untraced
def _range(*arguments: Any) -> Any:
    if SymbolicInt not in map(type, arguments):
        return range(*arguments)
    ends = slice(*arguments)
    start = Size(0) if len(arguments) == 1 else _size(ends.start)
    stop, step = _size(ends.stop), _size(ends.step) if len(arguments) == 3 else Size(1)
    if decide(step == 0):
        raise ValueError("range() arg 3 must not be zero")
    forward = (maximum(stop - start, 0) - 1) // step + 1
    backward = (minimum(stop - start, 0) + 1) // step + 1
    named = slice(integer(start), integer(stop), integer(step))
    return _Range(start, step, select(step > 0, forward, backward), named)


class _Slice:
    """Only for code that calls `indices`, since a list cannot be indexed by it."""

    def __init__(self, *arguments: Any) -> None:
        real = slice(*arguments)
        self.start, self.stop, self.step = real.start, real.stop, real.step

    @untraced
    def indices(self, length: Any) -> tuple[Any, ...]:
        if decide(_size(length) < 0):
            raise ValueError("length should not be negative")
        return tuple(map(integer, _cut(self, _size(length))[:3]))


def _slice(*arguments: Any) -> Any:
    calls_indices = "indices" in sys._getframe(1).f_code.co_names
    return _Slice(*arguments) if calls_indices else slice(*arguments)


def _extremum(native: Any, model: Callable[..., Size], *arguments: Any, **options: Any) -> Any:
    if len(arguments) != 1:
        values = arguments
    elif "key" in options:
        return native(*arguments, **options)
    else:
        values = tuple(arguments[0])
        arguments = (values,)
    if options.keys() <= {"default"} and _is_followed(*values):
        return untraced(lambda: integer(model(*map(_size, values))))()
    return native(*arguments, **options)


def _exact(native: Any, *arguments: Any, **options: Any) -> Any:
    if len(arguments) == 1 and type(arguments[0]) is SymbolicInt and not options:
        return SymbolicInt(_size(arguments[0]))
    return native(*arguments, **options)


def _numpy_product(values: Any, *rest: Any, **options: Any) -> Any:
    is_int64 = not rest and options.keys() <= {"dtype"} and all(map(_is_int64, options.values()))
    entries = values.tolist() if type(values) is SymbolicVector else values
    if not (is_int64 and type(entries) in (list, tuple) and _is_followed(*entries)):
        return np.prod(values, *rest, **options)
    return untraced(lambda: integer(product(map(_as_int64, entries)), True))()


def _as_int64(value: Any) -> Size:
    """NumPy would choose another dtype for a list with a larger number in it."""
    if not current().implies(in_int64(_size(value))):
        current().abandon("cannot follow a number that may leave int64 into NumPy")
    return _size(value)


def _numpy_array(native: Any, values: Any, *rest: Any, **options: Any) -> Any:
    dtypes = [*rest, *options.values()]
    is_int64 = options.keys() <= {"dtype"} and len(dtypes) <= 1 and all(map(_is_int64, dtypes))
    if not (is_int64 and type(values) in (list, tuple) and _is_followed(*values)):
        return native(values, *rest, **options)
    vector = SymbolicVector(np.zeros(len(values), np.int64))
    for position, value in enumerate(values):
        vector[position] = value if dtypes else integer(untraced(_as_int64)(value))
    return vector


def _is_int64(dtype: Any) -> bool:
    return dtype in (int, np.int64, "int64")


def _numpy_filled(native: Any, *arguments: Any, **options: Any) -> Any:
    array = native(*arguments, **options)
    return SymbolicVector(array) if array.ndim == 1 and array.dtype == np.int64 else array


def _set(*arguments: Any) -> Any:
    members = list(map(list, arguments))
    return SymbolicSet(*members) if holds_symbolic(members) else set(*members)


def _len(value: Any) -> Any:
    if type(value) is set and holds_symbolic(value):
        return len(SymbolicSet(value))  # see `Branching.hash`
    return value.length() if type(value) is _Range else len(value)


def _type(value: Any, *rest: Any) -> Any:
    return (
        value.__class__
        if type(value) in (SymbolicInt, _Range, SymbolicSet, SymbolicVector)
        else type(value, *rest)
    )


def _by_identity(native: Any, *values: Any) -> Any:
    if SymbolicInt in map(type, values):
        current().abandon(f"cannot follow `{native.__name__}` of a size")
    return native(*values)


BY_IDENTITY = (id, operator.is_, operator.is_not, type)
"""These would see a symbolic integer for what it is."""
_STAND_INS: dict[int, Callable[..., Any]] = {
    id(int): partial(_exact, int),
    id(operator.index): partial(_exact, operator.index),
    id(min): partial(_extremum, min, minimum),
    id(max): partial(_extremum, max, maximum),
    id(len): _len,
    id(set): _set,
    id(map): lambda function, *rest: map(stand_in(function) or function, *rest),
    id(range): _range,
    id(slice): _slice,
    **{id(f): partial(_by_identity, f) for f in BY_IDENTITY},
    id(type): _type,
    id(np.prod): _numpy_product,
    **{id(f): partial(_numpy_array, f) for f in (np.array, np.asarray)},
    **{id(f): partial(_numpy_filled, f) for f in (np.zeros, np.ones, np.empty)},
}


def stand_in(function: object) -> Callable[..., Any] | None:
    return _STAND_INS.get(id(function))
