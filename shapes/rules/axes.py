"""Lifting a rule for one axis to any rank.

An operator that touches its shapes only through these functions cannot tell one axis from another,
nor how many there are. The prover checks that by handing it `Hidden` shapes, of no axis or one,
which refuse everything else. If it still runs, and runs alike on real shapes, the proof of that one
axis holds at any rank. This module is trusted code.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from gc import get_referents
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from ..symbolic.nodes import symbol
from .recording import Recording, current, escape
from .size import Condition, Size, SizeLike, Sizes, select
from .statements import every, require

Entry = TypeVar("Entry")
_MOST_HELD = 20_000
_STATELESS = (
    *(f"shapeproof.{part}." for part in ("shapes", "codegen", "ops.declaration")),
    *("sympy.", "typing", "abc"),
)
"""These keep caches, but nothing that a rule could see."""


class RankNeeded(BaseException):
    """The operator looked at the rank. It is no `Exception`, so that no rule can swallow it."""


class Hidden:
    """Stands for a shape of any rank, or for an axis of one. Only an argument has a name."""

    def __init__(self, entries: Sequence[Any] = (), name: str | None = None) -> None:
        self._entries, self._name = tuple(entries), name

    def _look(self, *_: object) -> NoReturn:
        escape(RankNeeded())

    __len__ = __iter__ = __getitem__ = __bool__ = __index__ = __eq__ = __ne__ = __getattr__ = _look
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __neg__ = _look
    __lt__ = __le__ = __gt__ = __ge__ = __mod__ = _look
    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return "[...]"


def is_hidden(value: object) -> bool:
    return type(value) is Hidden


def reveal(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """Returns the entries of a shape, hidden or not. For the toolkit's trusted code only."""
    return cast(Hidden, entries)._entries if is_hidden(entries) else tuple(entries)


def hide_like(entries: Sequence[Entry], *sources: Sequence[Any]) -> tuple[Entry, ...]:
    """Entries that were worked out axis by axis from `sources`: hidden if those are."""
    plain = [source for source in sources if not is_hidden(source)]
    if len(plain) == len(sources):
        return tuple(entries)
    if any(len(source) for source in plain):
        escape(RankNeeded())
    return cast(tuple[Entry, ...], Hidden(entries))


def as_sizes(shape: Sequence[SizeLike]) -> Sizes:
    return cast(Sizes, shape) if is_hidden(shape) else tuple(map(Size, shape))


def per_axis(
    rule: Callable[..., Entry], *shapes: Sequence[Any], fill: int | None = 1
) -> tuple[Entry, ...]:
    """Apply `rule` on each axis of shapes lined up at the right, the shorter ones padded."""
    return _lift(rule, shapes, max(len(reveal(shape)) for shape in shapes), fill)


def along(
    shape: Sequence[Any], rule: Callable[..., Entry], *others: Sequence[Any]
) -> tuple[Entry, ...]:
    """`per_axis`, on the axes of `shape` only. Its size is the first argument of `rule`."""
    return _lift(rule, (shape, *others), len(reveal(shape)), 1)


def _lift(
    rule: Callable[..., Entry], shapes: Sequence[Sequence[Any]], rank: int, fill: int | None
) -> tuple[Entry, ...]:
    padding = (None if fill is None else Size(fill),) * rank
    rows = [(padding + reveal(shape))[len(reveal(shape)) :] for shape in shapes]
    before = _memory(rule) if any(map(is_hidden, shapes)) else None
    decisions = (current() or Recording()).decisions if before else []
    decided = len(decisions)
    found = [rule(*entries) for entries in zip(*rows, strict=True)]
    if before and (len(decisions) > decided or _contents(before) != _contents(_memory(rule))):
        escape(RankNeeded())  # it carries something from one axis to the next, or forks at each
    return hide_like(found, *shapes)


def _memory(rule: object) -> list[object]:
    """Returns the objects that a function holds on to or names, and those that they hold."""
    found, seen, names = [rule], set[int](), set[str]()
    for holder in found:
        if isinstance(holder, Iterator) or len(found) > _MOST_HELD:
            return [object()]  # its state cannot be seen, so it counts as changed
        if id(holder) not in seen:
            seen.add(id(holder))
            found += _held(holder, names)
    return found


def _held(holder: Any, names: set[str]) -> Iterable[object]:
    """Returns what an object holds. Of a module, only the `names` that code has used count."""
    owner = holder if isinstance(holder, FunctionType | type) else type(holder)
    if str(getattr(owner, "__module__", "")).startswith(_STATELESS):
        return ()
    if isinstance(holder, FunctionType):
        codes = [holder.__code__]
        for code in codes:
            codes += (inner for inner in code.co_consts if isinstance(inner, CodeType))
        names.update(own := [name for code in codes for name in code.co_names])
        named = map(holder.__globals__.get, own)
        defaults = holder.__defaults__, holder.__kwdefaults__
        return [*named, *(holder.__closure__ or ()), *defaults, *vars(holder).values()]
    if isinstance(holder, ModuleType):
        return [value for name, value in vars(holder).items() if name in names]
    if isinstance(holder, type):
        return () if holder.__module__ == "builtins" else [*vars(holder).values()]
    if isinstance(holder, np.ndarray | array | bytearray):
        return [bytes(holder.tobytes() if isinstance(holder, np.ndarray) else holder)]
    return get_referents(holder)


def _contents(memory: list[object]) -> list[object]:
    return [held if type(held) is bytes else id(held) for held in memory]


def marks(shape: Sizes, axes: int | Sequence[int]) -> tuple[Condition, ...]:
    """For each axis of a shape, whether it is among `axes`.

    At any rank, the prover knows two marks to agree only if they are of the same input's shape.
    """
    if is_hidden(axes):
        names = [cast(Hidden, x)._name if is_hidden(x) else None for x in (axes, shape)]
        mark = Size(symbol("{} marks {}".format(*names))) if all(names) else every("marked")
        return hide_like([mark == 1 for _ in reveal(shape)], shape, axes)  # type: ignore[arg-type]
    listed = [axes] if isinstance(axes, int) else axes
    return tuple(Condition(axis in listed) for axis in range(len(shape)))


def broadcast(*shapes: Sizes) -> Sizes:
    """Returns the shape to which all of `shapes` broadcast. Requires that they do."""

    def joined(first: Size, *others: Size) -> Size:
        for size in others:
            fits = (first == size) | (first == 1) | (size == 1)
            require(fits, "the shapes {shapes} must broadcast together", shapes=shapes)
            first = stretched(first, size)
        return first

    return per_axis(joined, *shapes)


def stretched(one: Size, other: Size) -> Size:
    """Returns what two sizes broadcast to: the one that is not 1, so 0 against 1 is 0."""
    return select(one == 1, other, one)


def require_broadcasts_to(shape: Sizes, target: Sizes) -> None:
    def check(size: Size | None, wanted: Size | None) -> None:
        fits = size is None or (wanted is not None and (size == wanted) | (size == 1))
        require(fits, "the shape {shape} must broadcast to {target}", shape=shape, target=target)

    per_axis(check, shape, target, fill=None)


def require_same_shape(left: Sizes, right: Sizes) -> None:
    def check(one: Size | None, other: Size | None) -> None:
        fits = one is not None and other is not None and one == other
        require(fits, "the shapes {left} and {right} must be equal", left=left, right=right)

    per_axis(check, left, right, fill=None)
