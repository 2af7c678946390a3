"""What is to be proved, and what may be assumed in proving it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, compress
from typing import Any, NamedTuple

from ...shapes import DType
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import (
    All,
    AtMost,
    Expr,
    Max,
    conjuncts,
    memoised,
    names_in,
    substitute,
)
from ...shapes.symbolic.polynomials import multiply

Model = Mapping[str, int]
Known = tuple[Expr, ...]
Extent = tuple[tuple[Expr, ...], int]
"""The sizes of a tensor, and the most elements that it may have."""


@dataclass(frozen=True)
class Violation:
    """What goes wrong at the values that break a claim."""

    problem: str
    element: tuple[str, list[int], list[int]] | None = None
    """A tensor's name and shape, and the position that is out of range or unwritten."""
    points: tuple[Any, ...] = ()
    """The points of the program that are at fault, for its front end to name."""
    values: Mapping[str, Mapping[tuple[int, ...], int]] = field(default_factory=dict)
    """The entries of each table on which the fault depends."""


class Goal(NamedTuple):
    """A claim that must follow from what is given."""

    claim: Expr
    given: Known
    explain: Callable[[Model], Violation | None] | None = None
    """It returns None if the values show no fault after all. Without it, none are sought."""
    excuse: str = ""
    """If set, a claim that is neither shown nor refuted is `skipped` for this reason."""
    fallback: Callable[[], Iterable["Goal"]] | None = None
    """Goals that ask for less, or are given more. They decide if this one is not readily shown."""
    has_outputs: bool = True
    """Whether the outputs exist yet, so that the limit may be assumed of them."""
    points: tuple[Any, ...] = ()
    """The points of the program that it is about."""
    guesses: Known = ()
    """Conditions of which each implies the claim, the likeliest first. Z3 gets one at a time."""
    lemmas: Callable[[], Known] = tuple
    """Steps towards the claim. Those that Z3 shows in their turn are given too."""
    failures: Known = ()
    """Where to look for a counterexample, if the claim asks for more than the obligation does."""


@dataclass(eq=False)
class Assumptions:
    """What is known of a program's arguments."""

    facts: Known = ()
    inputs: tuple[Extent, ...] = ()
    outputs: tuple[Extent, ...] = ()
    """The tensors that exist, and so take less than 2^63 bytes each."""
    integers: tuple[Expr, ...] = ()
    """The other arguments, which fit int64."""
    formulas: Mapping[str, Expr] = field(default_factory=dict)
    """The arguments that are worked out from others, as the outputs' sizes are."""
    exclusions: Known = ()
    """Facts that seldom help a proof, but that a counterexample must respect."""
    is_one_axis: bool = False
    """Whether the tensors' one axis stands for any number of them."""

    def resolved(self, expression: Expr) -> Expr:
        return substitute(expression, self.formulas)

    @cached_property
    def symbols(self) -> list[Expr]:
        """The arguments to which a counterexample gives values."""
        sizes = (size for shape, _ in self.inputs for size in shape if size.is_Symbol)
        return [*sizes, *self.integers]

    @cached_property
    def extents(self) -> tuple[Extent, ...]:
        return (*self.inputs, *self.outputs)

    @cached_property
    def without_outputs(self) -> "Assumptions":
        return Assumptions(self.facts, self.inputs, (), self.integers, {}, self.exclusions)

    @cached_property
    def single_limits(self) -> Known:
        """What the limit says about each number alone."""
        limits = chain(map(fits_int64, self.integers), *map(_size_limits, self.extents))
        return tuple(dict.fromkeys(limits))

    def product_limits(self, names: frozenset[str]) -> Known:
        """Returns what the limit says of whole tensors, and of their axes that `names` set."""
        return tuple(limit for extent in self.extents for limit in _product_limits(extent, names))

    @cached_property
    def limits(self) -> Known:
        """The limit itself, which `ops.run` enforces, and all else that makes numbers a call."""
        return (*self.single_limits, *map(_whole_limit, self.extents), *self.exclusions)


@dataclass(eq=False)
class Strided(Assumptions):
    """The assumptions of a program that works out offsets, so that its goals have products."""

    bounds: Known = ()
    """How large the arguments can be. Few goals but those of `no-overflow` need them."""
    sizes: tuple[str, ...] = ()
    strides: tuple[str, ...] = ()
    """The symbols that make a call. A counterexample has the sizes, then the strides, small."""
    typical: Known = ()
    """What a counterexample must meet, though a proof may not assume it."""
    preferences: Known = ()
    """What a counterexample meets if it can, such as that tensors are contiguous."""
    usual: Mapping[str, Expr] = field(default_factory=dict)
    """What a stride's symbol is wherever it matters. It is a hint: Z3 checks each use."""
    tables: Mapping[str, Expr] = field(default_factory=dict)
    """What is known of each `Lookup` in a table, as a condition on the table's symbol."""

    @cached_property
    def names(self) -> frozenset[str]:
        """The symbols that have one value throughout a call."""
        stated = map(names_in, (*self.facts, *self.bounds, *self.exclusions))
        return frozenset([*self.sizes, *self.strides]).union(*stated)


def extent_of(shape: tuple[Expr, ...], dtype: DType) -> Extent:
    return shape, INT64_MAX // dtype.itemsize


def stating(problem: str) -> Callable[[Model], Violation]:
    """Returns an explanation that is the same whatever the values."""
    return lambda _: Violation(problem)


@memoised
def fits_int64(value: Expr) -> Expr:
    return All(AtMost(INT64_MIN, value), AtMost(value, INT64_MAX))


def about(names: frozenset[str], conditions: Known) -> Known:
    """Returns the conditions that mention no other symbols."""
    return tuple(compress(conditions, map(names.issuperset, _names_of_each(conditions))))


@lru_cache(maxsize=1 << 8)
def _names_of_each(conditions: Known) -> list[frozenset[str]]:
    return list(map(names_in, conditions))


@memoised
def _size_limits(extent: Extent) -> Known:
    shape, most = extent
    return conjuncts(All(*(AtMost(size, most) for size in shape)))


@memoised
def _product_limits(extent: Extent, names: frozenset[str]) -> Known:
    shape, most = extent
    runs = (about(names, shape), shape)
    return tuple(AtMost(multiply(*sizes), most) for sizes in runs if len(sizes) > 1)


@memoised
def _whole_limit(extent: Extent) -> Expr:
    shape, most = extent
    return AtMost(multiply(*(Max(size, 1) for size in shape)), most)
