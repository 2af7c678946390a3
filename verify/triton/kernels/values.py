"""What a kernel's variables hold. A block is one term, over a symbol for its lane on each axis.

Lanes are numbered from the last axis, so broadcasting renames none. A constexpr that is a plain
value stays one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any as Anything
from typing import NamedTuple, Self

from ....shapes.symbolic.nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    All,
    AtMost,
    Expr,
    Less,
    Select,
    Unequal,
    is_condition,
    substitute,
    symbol,
)
from ..traces import Tensor
from . import widths

Shape = tuple[Expr, ...]
Value = Anything


class Line(NamedTuple):
    filename: str
    number: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.number}"


class UnmodelledError(Exception):
    """The front end does not know what a construct does. The message ends with its line."""


class Wrap(NamedTuple):
    """A value that has to fit a type wherever the guard holds."""

    value: Expr
    width: int
    guard: Expr
    line: Line
    through: str = ""
    """If set, it only stands for the wraps that were put aside under this name."""


def guarded(wraps: Iterable[Wrap], condition: Expr) -> tuple[Wrap, ...]:
    found = (wrap._replace(guard=All(condition, wrap.guard)) for wrap in wraps)
    return tuple(wrap for wrap in found if wrap.guard is not FALSE)


def joined(*groups: Iterable[Wrap]) -> tuple[Wrap, ...]:
    return tuple(dict.fromkeys(wrap for group in groups for wrap in group))


def rewritten(wraps: Iterable[Wrap], change: Callable[[Expr], Expr]) -> tuple[Wrap, ...]:
    return tuple(x._replace(value=change(x.value), guard=change(x.guard)) for x in wraps)


@dataclass(frozen=True)
class Block:
    shape: Shape = ()
    term: Expr = ZERO
    """Its value on exact integers."""
    wraps: tuple[Wrap, ...] = ()
    """What must not wrap for the term to be the value that the kernel has."""

    def moved(self, shape: Shape, coordinates: Sequence[Expr]) -> Self:
        """Returns the block of that shape which has this one's element at the coordinates."""
        axes = range(len(self.shape))
        lanes: Mapping[str, Expr] = {lane(self.shape, x).name: coordinates[x] for x in axes}
        wraps = rewritten(self.wraps, lambda expression: substitute(expression, lanes))
        return replace(self, shape=shape, term=substitute(self.term, lanes), wraps=wraps)


@dataclass(frozen=True)
class Integer(Block):
    """For a boolean, the term is a condition."""

    width: Expr = widths.INT32
    is_constexpr: Expr = FALSE
    """An int argument is one where its value is 1. A constexpr has no width until it is used."""
    unchecked: Line | None = None
    """Where it may have wrapped. Sums and products are right again once their result fits."""

    @property
    def is_boolean(self) -> bool:
        return is_condition(self.term)

    @property
    def number(self) -> Expr:
        return Select(self.term, ONE, ZERO) if self.is_boolean else self.term

    @property
    def condition(self) -> Expr:
        return self.term if self.is_boolean else Unequal(self.term, 0)

    def checked(self, below: int = 128) -> "Integer":
        """Returns it for a use that depends on all its bits, if it has fewer than `below`."""
        if self.unchecked is None:
            return self
        wraps = (
            Wrap(self.term, width, All(inside(self.shape), holds), self.unchecked)
            for width, holds in widths.cases(self.width)
            if width < below
        )
        return replace(self, wraps=joined(self.wraps, wraps), unchecked=None)


@dataclass(frozen=True)
class Float(Block):
    dtype: Anything = None
    """None if it is not known."""
    argument: float | None = None
    """The value that was passed, as long as nothing has been done to it."""


def float_of(*operands: Block) -> Float:
    """Returns a float that is worked out from blocks of one shape, and so rests on their wraps."""
    checked = (x.checked() if isinstance(x, Integer) else x for x in operands)
    return Float(operands[0].shape, wraps=joined(*(block.wraps for block in checked)))


class Target(NamedTuple):
    parameter: str
    tensor: Tensor
    condition: Expr = TRUE


@dataclass(frozen=True)
class Pointer(Block):
    """The term is an offset from the start of the target whose condition holds."""

    targets: tuple[Target, ...] = ()
    dtype: Anything = None

    def moved(self, shape: Shape, coordinates: Sequence[Expr]) -> Self:
        tests = (Block(self.shape, x.condition).moved(shape, coordinates) for x in self.targets)
        targets = (x._replace(condition=y.term) for x, y in zip(self.targets, tests, strict=True))
        return replace(super().moved(shape, coordinates), targets=tuple(targets))


class Window(NamedTuple):
    """A block pointer, or a tensor descriptor, which is given its offsets at each access."""

    base: Pointer
    shape: tuple[Integer, ...]
    strides: tuple[Integer, ...]
    offsets: tuple[Integer, ...]
    block_shape: Shape
    is_descriptor: bool = False


@dataclass(frozen=True)
class Unknown:
    """A value that is not modelled. It stops a proof only if an address depends on it."""

    cause: str
    may_point: bool = False
    may_wrap: bool = True
    """Whether integers went into it."""


@dataclass(frozen=True)
class SomeType:
    """A dtype that the arguments decide: an integer's of this width, or else a float's."""

    width: Expr | None = None


def lane(shape: Shape, axis: int) -> Expr:
    return symbol(f"lane {len(shape) - 1 - axis}")


def lanes(shape: Shape) -> Shape:
    """Returns the coordinates of a block's element. On an axis of size 1 it has no symbol."""
    return tuple(ZERO if size is ONE else lane(shape, axis) for axis, size in enumerate(shape))


def inside(shape: Shape) -> Expr:
    pairs = zip(lanes(shape), shape, strict=True)
    return All(*(All(AtMost(0, index), Less(index, size)) for index, size in pairs))


def flattened(value: Value) -> list[Value]:
    if isinstance(value, tuple):
        return [leaf for entry in value for leaf in flattened(entry)]
    return [value]


def mapped(function: Callable[..., Value], *values: Value) -> Value:
    """Applies a function to the leaves of tuples that are alike, or else to the values."""
    first = values[0]
    is_alike = isinstance(first, tuple) and all(
        type(value) is type(first) and len(value) == len(first) for value in values
    )
    if not is_alike:
        return function(*values)
    entries = [mapped(function, *group) for group in zip(*values, strict=True)]
    return type(first)(*entries) if hasattr(first, "_fields") else tuple(entries)


def may_point(*values: Value) -> bool:
    leaves = flattened(values)
    return any(isinstance(x, Pointer) or (isinstance(x, Unknown) and x.may_point) for x in leaves)


def may_wrap(*values: Value) -> bool:
    return any(
        x.may_wrap if isinstance(x, Unknown) else isinstance(x, Integer) or getattr(x, "wraps", ())
        for x in flattened(values)
    )


def unknown_among(*values: Value) -> Unknown | None:
    """Returns what comes of an operation on the values, if one of them is unknown."""
    causes = [leaf.cause for leaf in flattened(values) if isinstance(leaf, Unknown)]
    return Unknown(causes[0], may_point(*values), may_wrap(*values)) if causes else None


def is_plain(*values: Value) -> bool:
    return not any(isinstance(x, Block | Unknown | SomeType) for x in flattened(values))
