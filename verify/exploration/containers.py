"""Containers that can hold symbolic integers, where the real ones would need plain values."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .integers import SymbolicInt, current, fits, plain, untraced


def holds_symbolic(value: Any) -> bool:
    is_group = issubclass(type(value), tuple | list | set | frozenset)
    return type(value) is SymbolicInt or (is_group and any(map(holds_symbolic, value)))


class SymbolicSet:
    """It tells its members apart by `==`, which the path answers, and not by their hashes."""

    def __init__(self, members: Iterable[Any]) -> None:
        self._members: list[Any] = []
        for member in members:
            self.add(member)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return set

    def add(self, member: Any) -> None:
        if member not in self._members:
            self._members.append(member)

    def discard(self, member: Any) -> None:
        self._members = [kept for kept in self._members if kept != member]

    def pop(self) -> Any:
        if not self._members:
            raise KeyError("pop from an empty set")
        return self._in_order().pop()

    def __contains__(self, member: Any) -> bool:
        return member in self._members

    def __len__(self) -> int:
        return len(self._members)

    @untraced
    def __iter__(self) -> Iterator[Any]:
        call = current().running
        ignores_order = call.instruction.argument == 1 and call.calls(sorted, sum, min, max)
        return iter(self._members if ignores_order else self._in_order())

    def __sub__(self, other: Any) -> "SymbolicSet":
        others = _members(other)
        return SymbolicSet(member for member in self._members if member not in others)

    def __isub__(self, other: Any) -> "SymbolicSet":
        self._members = (self - other)._members
        return self

    def __le__(self, other: Any) -> bool:
        return not self - other

    def __eq__(self, other: object) -> bool:
        return len(self) == len(_members(other)) and self <= other

    def __getattr__(self, name: str) -> Any:
        getattr(set, name)  # an AttributeError is the real one
        current().abandon(f"cannot follow `.{name}` of a set of sizes")

    def __repr__(self) -> str:
        return repr(self._members)

    def _in_order(self) -> list[Any]:
        if len(self._members) > 1 and not current().refusing_depth:
            current().abandon("cannot follow the order of a set of sizes")
        return self._members


def _members(other: Any) -> list[Any]:
    if type(other) not in (SymbolicSet, set, frozenset):
        current().abandon("cannot follow a set of sizes against what is no set")
    return other._members if type(other) is SymbolicSet else list(other)


class SymbolicVector(NDArrayOperatorsMixin):
    """An int64 array that is used one element at a time. Any other use gets the real array."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._symbolic: dict[int, SymbolicInt] = {}
        self._is_shared = False
        """Whether the real array was handed out, so that it must stay up to date."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.ndarray

    @untraced
    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_shared or type(key) not in (int, np.int64):
            self._real()[key] = value
        elif type(value) is SymbolicInt:
            self[key] = 0
            if not fits(value._size):
                raise OverflowError("Python int too large to convert to C long")
            self._symbolic[key % len(self)] = SymbolicInt(value._size, is_int64=True)
        else:
            self._array[key] = value
            self._symbolic.pop(key % len(self), None)

    def __getitem__(self, key: Any) -> Any:
        if type(key) not in (int, np.int64):
            return self._real()[key]
        element = self._array[key]
        return self._symbolic.get(key % len(self), element)

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._real())

    def tolist(self) -> list[Any]:
        return [element.item() for element in self]

    def __getattr__(self, name: str) -> Any:
        is_of_the_form = name in ("shape", "ndim", "size", "dtype")
        return getattr(self._array if is_of_the_form else self._real(), name)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        def real(values: Any) -> tuple[Any, ...]:
            return tuple(x._real() if type(x) is SymbolicVector else x for x in values)

        outputs = {"out": real(options["out"])} if "out" in options else {}
        return getattr(ufunc, method)(*real(inputs), **options | outputs)

    def __repr__(self) -> str:
        return str(self.tolist()) if self._symbolic else repr(self._array)

    def __str__(self) -> str:
        return str(self.tolist() if self._symbolic else self._array)

    @untraced
    def _real(self) -> Any:
        for position, value in self._symbolic.items():
            self._array[position] = plain(value, "a NumPy call")
        self._symbolic, self._is_shared = {}, True
        return self._array

    def __copy__(self) -> "SymbolicVector":
        copy = SymbolicVector(self._array.copy())
        copy._symbolic = dict(self._symbolic)
        return copy

    copy = __copy__
