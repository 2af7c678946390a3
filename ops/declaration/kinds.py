"""What the toolkit needs to know about a kind of attribute.

An attribute has a *structure*, which selects a build and which the prover enumerates, and
*numbers*, which are arguments of the kernel and which the prover takes as symbols.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ...shapes import ShapeError
from ...shapes.rules.axes import RankNeeded

Option = TypeVar("Option")
Change = Callable[[str, Any], Any]


class Pick(Protocol):
    """Chooses one of the options. The first should be the simplest."""

    def __call__(self, options: Sequence[Option], /) -> Option: ...


@dataclass(frozen=True)
class Site:
    """The rest of a call, as far as an attribute may depend on it."""

    ranks: Mapping[str, int]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Those settled so far: axes come first, then the others in the order of the signature."""
    bound: int = 4
    """The largest rank, or length of a list, that is explored."""
    wide: bool = False
    """Whether to include invalid structures, and other spellings of valid ones."""
    hidden: bool = False
    """Whether this is a proof for any rank, in which no rank can be asked for."""

    def rank(self, name: str | None = None) -> int:
        """The rank of the named input, or of the first."""
        if self.hidden:
            raise RankNeeded
        return next(iter(self.ranks.values())) if name is None else self.ranks[name]


class Kind:
    """Subclass this for a new kind of attribute, and put an instance in `Annotated[...]`."""

    comes_first = False
    """Whether others may depend on it wherever it stands in the signature."""

    def parse(self, value: Any) -> Any:
        """The value in its plain, hashable form. Raises ShapeError if it is of the wrong type."""
        raise NotImplementedError

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        """State the requirements on a parsed value, and return it as the rule sees it."""
        return value

    def confirm(self, value: Any, name: str, site: Site) -> None:
        """Refuse a value that the rule has accepted, but that no proof would cover."""

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        """The parsed value with `change(its name, number)` in place of each of its numbers."""
        return value

    def structures(self, site: Site) -> Iterable[Any]:
        """One parsed value of each structure."""
        raise NotImplementedError

    def draw(self, site: Site, pick: Pick) -> Any:
        """A parsed value for the fuzzer."""
        return pick(list(self.structures(site)))

    def limit(self, bound: int) -> str | None:
        """How `structures` is cut short, if by more than the bound on ranks and lengths."""
        return None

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

    def kind_of(self, value: Any) -> Kind:
        *others, last = self.kinds
        for kind in others:
            try:
                kind.parse(value)
            except ShapeError:
                continue
            return kind
        return last

    def parse(self, value: Any) -> Any:
        return None if value is None and self.optional else self.kind_of(value).parse(value)

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return None if value is None else self.kind_of(value).resolve(value, name, site)

    def confirm(self, value: Any, name: str, site: Site) -> None:
        if value is not None:
            self.kind_of(value).confirm(value, name, site)

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        return None if value is None else self.kind_of(value).map_numbers(value, name, change)

    def structures(self, site: Site) -> Iterable[Any]:
        yield from [None] * self.optional
        for kind in self.kinds:
            yield from kind.structures(site)

    def draw(self, site: Site, pick: Pick) -> Any:
        kind = pick([*[None] * self.optional, *self.kinds, *self.kinds])
        return None if kind is None else kind.draw(site, pick)

    def limit(self, bound: int) -> str | None:
        return ", ".join(filter(None, (kind.limit(bound) for kind in self.kinds))) or None

    def describe(self) -> str:
        return " or ".join([*(kind.describe() for kind in self.kinds), *["null"] * self.optional])


def as_list(value: Any) -> list[Any]:
    """The entries of a list, a tuple, a range or a one-dimensional array."""
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return list(value)
    raise ShapeError(f"expected a list, got {value!r}")
