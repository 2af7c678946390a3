"""Attributes that are structure: the rule sees plain values, and the prover enumerates them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations, product
from typing import Annotated, Any, cast

import numpy as np

from ...shapes import ANY, ShapeError, require
from ...shapes.dtypes import RUNNABLE, DType, DTypes, dtype_names, is_among
from ...shapes.rules.axes import Hidden
from ...shapes.rules.statements import refuse
from .kinds import Kind, Pick, Site, as_list
from .numeric import parse_integer


def parse_plain(value: Any) -> int:
    number = parse_integer(value)
    if not isinstance(number, int):
        raise ShapeError(f"expected a plain integer, got {value!r}")
    return number


@dataclass(frozen=True)
class Choice(Kind):
    """One of a few values. A `Literal[...]` annotation means this."""

    options: tuple[Any, ...]

    def parse(self, value: Any) -> Any:
        if not np.isscalar(value) or value not in self.options:
            raise ShapeError(f"expected {self.describe()}, got {value!r}")
        equal = (option for option in self.options if option == value)
        return max(equal, key=lambda option: type(option) is type(value))  # True equals 1

    def structures(self, site: Site) -> Iterable[Any]:
        return self.options

    def mode(self, value: Any) -> str | None:
        return repr(value)

    def describe(self) -> str:
        return "bool" if self == FLAG else f"one of {', '.join(map(repr, self.options))}"


FLAG = Choice((False, True))


@dataclass(frozen=True)
class DTypeOf(Kind):
    """The name of a dtype. The rule sees a `DType`, and the reference its name."""

    dtypes: DTypes = ANY

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtypes", tuple(map(DType, self.dtypes)))

    def parse(self, value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() in ("i8", "u8", "f16"):
            problem = f"{DType(value)} in a type string, but another dtype to NumPy"
            raise ShapeError(f"{value!r} is {problem}: write the name in full")
        if not is_among(DType(value), self.dtypes):
            raise ShapeError(f"expected one of {dtype_names(self.dtypes)}, got {value}")
        return DType(value).name

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return DType(value)

    def structures(self, site: Site) -> Iterable[Any]:
        return [dtype.name for dtype in self.dtypes if dtype not in site.withheld]

    def describe(self) -> str:
        return "dtype" if self.dtypes in (ANY, RUNNABLE) else f"dtype ({dtype_names(self.dtypes)})"


@dataclass(frozen=True)
class Enumerated(Kind):
    """An integer that sets a rank, a number of outputs or a position in a shape."""

    options: Callable[[Site], Sequence[int]]
    """Those to prove. Any other is refused, unless there is a `cut`."""
    cut: str | None = None
    """How `options` is cut short, as a template for `{bound}`. It joins the scope of the proofs."""

    def parse(self, value: Any) -> Any:
        return parse_plain(value)

    def confirm(self, value: Any, name: str, site: Site) -> None:
        if self.cut is None and value not in (options := list(self.options(site))):
            message = f"{name} must be one of {{options}}, not {{value}}"
            refuse(message, options=options, value=value)

    def structures(self, site: Site) -> Iterable[Any]:
        options = list(self.options(site))
        beyond = [min(options, default=0) - 1, max(options, default=-1) + 1]
        return options + beyond if site.wide else options

    def draw(self, site: Site, pick: Pick) -> Any:
        return pick(list(self.structures(site)) or [0])

    def limit(self, bound: int) -> str | None:
        return self.cut and self.cut.format(bound=bound)

    def mode(self, value: Any) -> str | None:
        """Options that are the same for every call are modes, as those of a `Literal` are."""
        with suppress(AttributeError):
            return str(value) if not self.cut and value in self.options(cast(Site, None)) else None
        return None

    def describe(self) -> str:
        return "int"


@dataclass(frozen=True)
class AxisOf(Kind):
    """An axis of an input, by default the first. The rule sees it counted from the left."""

    tensor: str | None = None
    new: bool = False
    """Whether it is a position in an output that has one axis more."""
    comes_first = True

    def parse(self, value: Any) -> Any:
        return parse_plain(value)

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return Hidden(name=name) if site.hidden else self._resolve_axis(value, name, site)

    def structures(self, site: Site) -> Iterable[Any]:
        return [0] if site.hidden else self._spellings(site) if site.wide else self._axes(site)

    def draw(self, site: Site, pick: Pick) -> Any:
        return pick(self._spellings(site) or [0])

    def describe(self) -> str:
        return "new axis" if self.new else "axis"

    def _axes(self, site: Site) -> range:
        return range(site.rank(self.tensor) + self.new)

    def _spellings(self, site: Site) -> list[int]:
        count = len(self._axes(site))
        return [*range(count), *range(-count, 0), *([count, -count - 1] if site.wide else [])]

    def _resolve_axis(self, axis: int, name: str, site: Site) -> int:
        count = len(self._axes(site))
        message = f"{name} must be in [{{low}}, {{high}}), not {{axis}}"
        require(-count <= axis < count, message, low=-count, high=count, axis=axis)
        return axis % count


@dataclass(frozen=True)
class AxesOf(AxisOf):
    """A list of axes. The rule sees a tuple, each counted from the left."""

    repeats: bool = False
    """Whether an axis may be named twice. If so, the rule sees each once, in ascending order."""
    ordered: bool = True
    """Whether their order matters. If not, the rule sees them in ascending order."""

    def parse(self, value: Any) -> Any:
        return tuple(map(parse_plain, as_list(value)))

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        if site.hidden:
            return Hidden(name=name)
        axes = tuple(self._resolve_axis(axis, f"each entry of {name}", site) for axis in value)
        if not self.repeats:
            message = f"{name} must not name an axis twice, as {{axes}} does"
            require(len(set(axes)) == len(axes), message, axes=value)
        return axes if self.ordered and not self.repeats else tuple(sorted(set(axes)))

    def structures(self, site: Site) -> Iterable[Any]:
        if site.hidden:
            yield ()
            return
        for length in range(len(self._axes(site)) + 1 + site.wide):
            if site.wide:
                yield from product(self._spellings(site), repeat=length)
            else:
                lists = permutations(self._axes(site), length)
                yield from filter(self._is_canonical, lists)

    def draw(self, site: Site, pick: Pick) -> Any:
        left, count = list(self._axes(site)), len(self._axes(site))
        length = pick([*range(count + 1), count, count])
        axes = [left.pop(pick(range(len(left)))) - pick([0, 0, count]) for _ in range(length)]
        if (site.wide or self.repeats) and pick([False, False, True]):
            extra = pick(self._spellings(site) or [0])
            axes[pick(range(length + 1)) :] = [extra]
        return tuple(axes)

    def describe(self) -> str:
        return "list of axes"

    def _is_canonical(self, axes: tuple[int, ...]) -> bool:
        return (self.ordered and not self.repeats) or list(axes) == sorted(axes)


@dataclass(frozen=True)
class BoundOf(AxisOf):
    """One end of a range of axes, from 0 to the rank, as in a slice of a shape."""

    begin: str | None = None
    """For an end, the attribute that it must not come before. An end may be null, for the rank."""

    def parse(self, value: Any) -> Any:
        return None if value is None and self.begin else parse_plain(value)

    def describe(self) -> str:
        return "axis or the rank" + (" or null" if self.begin else "")

    def _axes(self, site: Site) -> range:
        rank = site.rank(self.tensor)
        first = site.attrs[self.begin] if self.begin else 0
        return range(first + rank if first < 0 else first, rank + 1)

    def _spellings(self, site: Site) -> list[Any]:
        rank, valid = site.rank(self.tensor), self._axes(site)
        beyond = [rank + 1, -rank - 1, valid.start - 1] if site.wide else []
        return [*[None] * bool(self.begin), *valid, *(x - rank for x in valid[:-1]), *beyond]

    def _resolve_axis(self, axis: int | None, name: str, site: Site) -> int:
        rank, valid = site.rank(self.tensor), self._axes(site)
        bound = rank if axis is None else axis + rank if axis < 0 else axis
        message = f"{name} must stand for {{low}} to {{rank}}, not {{axis}}"
        require(bound in valid, message, low=valid.start, rank=rank, axis=axis)
        return bound


Axis = Annotated[int, AxisOf()]
NewAxis = Annotated[int, AxisOf(new=True)]
Axes = Annotated[tuple[int, ...], AxesOf()]
AxisSet = Annotated[tuple[int, ...], AxesOf(repeats=True)]
