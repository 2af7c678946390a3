"""Polynomials as plain tuples, on which arithmetic is far quicker than on SymPy's terms."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import combinations
from math import inf

from .bounds import Interval, floor_divide, point

Monomial = tuple[int, ...]
"""The numbers of its variables, sorted."""
Polynomial = tuple[tuple[Monomial, int], ...]

UNIT: Polynomial = (((), 1),)
MAX_TERMS = 400
_PASSES = 5


class TooLargeError(Exception):
    """A polynomial has more than `MAX_TERMS` terms."""


def collect(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    found: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        found[monomial] = found.get(monomial, 0) + coefficient
    if len(found) > MAX_TERMS:
        raise TooLargeError
    return tuple(sorted(term for term in found.items() if term[1]))


def minus(left: Polynomial, right: Polynomial) -> Polynomial:
    return collect([*left, *((monomial, -coefficient) for monomial, coefficient in right)])


def times(*factors: Polynomial) -> Polynomial:
    found = UNIT
    for factor in factors:
        found = collect((tuple(sorted(a + b)), x * y) for a, x in found for b, y in factor)
    return found


@lru_cache(maxsize=1 << 12)
def splits(monomial: Monomial) -> tuple[tuple[Monomial, Monomial], ...]:
    """Returns each way to write a monomial as a product of two."""
    places = range(len(monomial))
    chosen = (some for count in places[1:] for some in combinations(places, count))
    return tuple(
        dict.fromkeys(
            (
                tuple(monomial[place] for place in some),
                tuple(monomial[place] for place in places if place not in some),
            )
            for some in chosen
        )
    )


def likely_ranges(
    at_least_zero: Sequence[Polynomial], cases: Mapping[int, Sequence[Polynomial]]
) -> dict[int, Interval]:
    """Returns an interval for each variable. One in `cases` equals one of its polynomials."""
    found: dict[int, Interval] = defaultdict(Interval)

    def of(value: Iterable[tuple[Monomial, int]]) -> Interval:
        terms = (range_of(monomial, found).times(point(times)) for monomial, times in value)
        return reduce(Interval.plus, terms, point(0))

    for _ in range(_PASSES):
        for value in at_least_zero:
            for monomial, coefficient in (term for term in value if len(term[0]) == 1):
                rest = of(term for term in value if term[0] != monomial)
                reach = floor_divide(rest.high, abs(coefficient))
                own = Interval(-reach, inf) if coefficient > 0 else Interval(-inf, reach)
                found[monomial[0]] = found[monomial[0]].meet(own)
        for variable, values in cases.items():
            lows, highs = zip(*map(of, values), strict=True)
            found[variable] = found[variable].meet(Interval(min(lows), max(highs)))
    return found


def range_of(monomial: Monomial, ranges: Mapping[int, Interval]) -> Interval:
    return reduce(Interval.times, (ranges[variable] for variable in monomial), point(1))
