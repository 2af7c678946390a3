"""Polynomials as plain tuples, on which arithmetic is far quicker than on SymPy's terms."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product
from math import inf

Monomial = tuple[int, ...]
"""The numbers of its variables, sorted."""
Polynomial = tuple[tuple[Monomial, int], ...]
Range = tuple[float, float]
"""Its ends are integers, or infinite."""

UNIT: Polynomial = (((), 1),)
MAX_TERMS = 400
_PASSES = 5
_HUGE = 2**128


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
) -> dict[int, Range]:
    """Returns a range for each variable. One in `cases` equals one of its polynomials."""
    found: dict[int, Range] = defaultdict(lambda: (-inf, inf))

    def greatest(value: Polynomial, sign: int = 1) -> list[float]:
        return [sign * y * range_of(x, found)[sign * y > 0] for x, y in value]

    def narrow(variable: int, low: float, high: float) -> None:
        old = found[variable]
        found[variable] = max(low, old[0]), min(high, old[1])

    for _ in range(_PASSES):
        before = dict(found)
        for value in dict.fromkeys(at_least_zero):
            highs = greatest(value)
            for place, (monomial, coefficient) in enumerate(value if highs.count(inf) < 2 else ()):
                rest = sum(highs[:place]) + sum(highs[place + 1 :])
                if len(monomial) == 1 and abs(rest) < _HUGE:
                    reach = rest // abs(coefficient)
                    narrow(monomial[0], *((-reach, inf) if coefficient > 0 else (-inf, reach)))
        for variable, values in cases.items():
            low, high = (max(sum(greatest(value, sign)) for value in values) for sign in (-1, 1))
            narrow(variable, -low, high)
        if found == before:
            break
    return found


def range_of(monomial: Monomial, ranges: Mapping[int, Range]) -> Range:
    """An end that is too far out to be of use is infinite."""
    if len(monomial) < 2:
        return ranges[monomial[0]] if monomial else (1, 1)
    ends = product(ranges[monomial[0]], range_of(monomial[1:], ranges))
    corners = [a * b if a and b else 0 for a, b in ends]
    low, high = min(corners), max(corners)
    return low if abs(low) < _HUGE else -inf, high if abs(high) < _HUGE else inf
