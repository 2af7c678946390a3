"""What the toolkit needs to know about a kind of attribute.

An attribute has a *structure*, which selects a build and which the prover enumerates, and
*numbers*, which are arguments of the kernel and which the prover takes as symbols.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from ...shapes import ShapeError
from ...shapes.dtypes import DTypes
from ...shapes.rules.axes import RankNeeded

Option = TypeVar("Option")
Change = Callable[[str, Any], Any]
_MOST_STEPS = 100


class Pick(Protocol):
    """Chooses one of the options. The first should be the simplest."""

    def __call__(self, options: Sequence[Option], /) -> Option: ...


@dataclass(frozen=True)
class Site:
    """The rest of a call, as far as an attribute may depend on it."""

    ranks: Mapping[str, int]
    """Those of the inputs. In a proof for any rank, using one raises `RankNeeded`."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Those settled so far: axes come first, then the others in the order of the signature."""
    bound: int = 4
    """The largest rank, or length of a list, that is explored. It is hidden as the ranks are."""
    wide: bool = False
    """Whether to include invalid structures, and other spellings of valid ones."""
    hidden: bool = False
    """Whether axes and lists are stand-ins, as in a proof for any rank."""
    withheld: DTypes = ()
    """The dtypes that no attribute is to name, since the code under test never promised them."""

    def rank(self, name: str | None = None) -> int:
        """Returns the rank of the named input, or of the first."""
        if self.hidden:
            raise RankNeeded
        return next(iter(self.ranks.values())) if name is None else self.ranks[name]


class Kind:
    """Subclass this for a new kind of attribute, and put an instance in `Annotated[...]`."""

    comes_first = False
    """Whether others may depend on it wherever it stands in the signature."""

    def parse(self, value: Any) -> Any:
        """Returns the value in its plain, hashable form, or raises ShapeError."""
        raise NotImplementedError

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        """State the requirements on a parsed value, and return it as the rule sees it."""
        return value

    def confirm(self, value: Any, name: str, site: Site) -> None:
        """Refuse a value that the rule has accepted, but that no proof would cover."""

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        """Returns the parsed value with `change(name, number)` for each of its numbers."""
        return value

    def structures(self, site: Site) -> Iterable[Any]:
        """Yields one parsed value of each structure."""
        raise NotImplementedError

    def draw(self, site: Site, pick: Pick) -> Any:
        """Returns a parsed value for the fuzzer."""
        return pick(list(self.structures(site)))

    def limit(self, bound: int) -> str | None:
        """Says how `structures` is cut short, if by more than the bound on ranks and lengths."""
        return None

    def mode(self, value: Any) -> str | None:
        """Names the mode that a parsed value selects. A proof needs a valid call in each."""
        return None

    @property
    def members(self) -> tuple["Kind", ...]:
        return (self,)

    def member(self, value: Any) -> "Kind":
        """Returns the kind that handles a value, which is another only in a union."""
        return self

    def describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Either(Kind):
    """An attribute of several kinds, such as `Size | Sizes` or `Axis | None`."""

    kinds: tuple[Kind, ...]
    optional: bool = False

    @property
    def comes_first(self) -> bool:  # type: ignore[override]
        return any(kind.comes_first for kind in self.kinds)

    @property
    def members(self) -> tuple[Kind, ...]:
        return self.kinds

    def member(self, value: Any) -> Kind:
        """Prefers one that takes the value as it is: 1 is no bool, and "same" no symbol."""
        value = value.item() if isinstance(value, np.generic) else value
        converting = []
        for kind in self.kinds:
            with suppress(ShapeError):
                if type(kind.parse(value)) is type(value):
                    return kind
                converting.append(kind)
        return converting[0] if converting else self.kinds[-1]

    def parse(self, value: Any) -> Any:
        return None if value is None and self.optional else self.member(value).parse(value)

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return None if value is None else self.member(value).resolve(value, name, site)

    def confirm(self, value: Any, name: str, site: Site) -> None:
        if value is not None:
            self.member(value).confirm(value, name, site)

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        return None if value is None else self.member(value).map_numbers(value, name, change)

    def structures(self, site: Site) -> Iterable[Any]:
        yield from [None] * self.optional
        for kind in self.kinds:
            yield from (self._reaching(kind, value) for value in kind.structures(site))

    def mode(self, value: Any) -> str | None:
        if value is None or value == ():
            return "None" if value is None else None
        return self.member(value).mode(value) or f"<{self.member(value).describe()}>"

    def _reaching(self, kind: Kind, value: Any) -> Any:
        """Returns the sample with numbers that no other member takes, since they stand for all."""
        for step in range(_MOST_STEPS):
            moved = kind.map_numbers(value, "", lambda _, number: number + step)  # noqa: B023
            if self.member(moved) is kind or (step and moved == value):
                return moved
        raise TypeError(f"in `{self.describe()}`, no value can reach `{kind.describe()}`")

    def draw(self, site: Site, pick: Pick) -> Any:
        kind = pick([*[None] * self.optional, *self.kinds, *self.kinds])
        return None if kind is None else kind.draw(site, pick)

    def limit(self, bound: int) -> str | None:
        return ", ".join(filter(None, (kind.limit(bound) for kind in self.kinds))) or None

    def describe(self) -> str:
        return " or ".join([*(kind.describe() for kind in self.kinds), *["null"] * self.optional])


def as_list(value: Any) -> list[Any]:
    """Returns the entries of a list, a tuple, a range or a one-dimensional array."""
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return list(value)
    raise ShapeError(f"expected a list, got {value!r}")
