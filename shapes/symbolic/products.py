"""Nonlinear conditions as linear ones, on which Z3 is quick and steady.

Each product of variables becomes a variable of its own. What it means comes back through lemmas:
a comparison, multiplied by something that is not negative. Each lemma is true of all integers, so
if the linear script has no solution, the conditions have none. A solution of it says nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations

from . import nodes
from .nodes import Expr, memoised, negate
from .solver import check_once

Monomial = tuple[int, ...]
Polynomial = tuple[tuple[Monomial, int], ...]

MAX_LEMMAS = 2500
MAX_TERMS = 400
_MAX_MULTIPLIER_TERMS = 6
_MAX_COMPARED_DIVISIONS = 12


class _TooLargeError(Exception):
    pass


@memoised
def contradictory(conditions: tuple[Expr, ...], rounds: int, budget: int) -> bool:
    """Says whether Z3 shows that no integers meet them. Each round multiplies the last's terms."""
    try:
        text = Linearised(conditions, rounds).text
    except _TooLargeError:
        return False
    return check_once(text, 0, budget)[0] == "unsat"


class Linearised:
    def __init__(self, conditions: Sequence[Expr], rounds: int) -> None:
        self._variables = 0
        self._assertions: list[str] = []
        self._polynomials: dict[Expr, Polynomial] = {}
        self._divisions: dict[tuple[Polynomial, Polynomial], tuple[Polynomial, Polynomial]] = {}
        self._monomials: dict[Monomial, str] = {}
        self._comparisons: dict[tuple[str, Polynomial], str] = {}
        """Each `polynomial >= 0` and `polynomial = 0` that may be true, with its text."""
        self._factors: dict[tuple[Polynomial, Polynomial], None] = {}
        """Each sum that is a factor, with what it is multiplied by."""
        self._lemmas: set[tuple[str, Polynomial, Polynomial]] = set()
        for condition in conditions:
            self._assertions.append(self._formula(condition))
        self._compare_divisions()
        self._compare_factors()
        self._multiply_out(rounds)
        declared = (f"(declare-const {name} Int)" for name in self._monomials.values())
        self.text = "\n".join([*declared, *(f"(assert {line})" for line in self._assertions)])

    def _formula(self, condition: Expr) -> str:
        if not condition.args:
            return str(condition).lower()
        if isinstance(condition, nodes.Connective):
            return f"({condition.word} {' '.join(map(self._formula, condition.args))})"
        left, right = map(self._polynomial, condition.args)
        gap = _minus(right, left)
        if isinstance(condition, nodes.Unequal):
            return f"(or {self._positive(gap)} {self._positive(_minus((), gap))})"
        if isinstance(condition, nodes.Less):
            return self._positive(gap)
        return self._compare("=" if isinstance(condition, nodes.Equal) else ">=", gap)

    def _positive(self, value: Polynomial) -> str:
        return self._compare(">=", _minus(value, _ONE))

    def _compare(self, sign: str, value: Polynomial) -> str:
        if (sign, value) not in self._comparisons:
            self._comparisons[sign, value] = f"({sign} {self._text(value)} 0)"
        return self._comparisons[sign, value]

    def _text(self, value: Polynomial) -> str:
        terms = ["0"]
        for monomial, times in value:
            number = str(times) if times >= 0 else f"(- {-times})"
            terms.append(f"(* {number} {self._name(monomial)})" if monomial else number)
        return f"(+ {' '.join(terms)})"

    def _name(self, monomial: Monomial) -> str:
        if monomial not in self._monomials:
            self._monomials[monomial] = f"m{len(self._monomials)}"
        return self._monomials[monomial]

    def _fresh(self) -> Polynomial:
        self._variables += 1
        return (((self._variables,), 1),)

    def _polynomial(self, expression: Expr) -> Polynomial:
        if expression not in self._polynomials:
            self._polynomials[expression] = self._translate(expression)
        return self._polynomials[expression]

    def _translate(self, expression: Expr) -> Polynomial:
        if expression.is_Integer:
            return _collect([((), expression.p)])
        if expression.is_Symbol:
            return self._fresh()
        if isinstance(expression, nodes.Select):
            condition, *arms = expression.args
            value = self._fresh()
            for taken, arm in zip((condition, negate(condition)), arms, strict=True):
                gap = _minus(value, self._polynomial(arm))
                self._formula(taken)
                self._assertions.append(
                    f"(or {self._formula(negate(taken))} {self._compare('=', gap)})"
                )
            return value
        operands = [self._polynomial(operand) for operand in expression.args]
        if expression.is_Add:
            return _collect(term for operand in operands for term in operand)
        if expression.is_Pow and expression.exp.is_Integer and expression.exp.p > 1:
            return self._product(operands[:1] * expression.exp.p)
        if expression.is_Mul:
            return self._product(operands)
        if isinstance(expression, nodes.Division):
            return self._divide(*operands)[isinstance(expression, nodes.Mod)]
        if not isinstance(expression, nodes.Extremum):
            raise TypeError(f"`{expression}` is not an integer expression")
        value, is_least = self._fresh(), isinstance(expression, nodes.Min)
        gaps = [_minus(x, value) if is_least else _minus(value, x) for x in operands]
        self._assertions += [self._compare(">=", gap) for gap in gaps]
        reached = (self._compare(">=", _minus((), gap)) for gap in gaps)
        self._assertions.append(f"(or {' '.join(reached)})")
        return value

    def _product(self, factors: list[Polynomial]) -> Polynomial:
        for position, factor in enumerate(factors):
            if 1 < len(factor) <= _MAX_MULTIPLIER_TERMS:
                self._factors[factor, _times(*factors[:position], *factors[position + 1 :])] = None
        return _times(*factors)

    def _divide(self, dividend: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Nothing is said of a division by a number that is not positive."""
        if (dividend, divisor) not in self._divisions:
            quotient, rest = self._divisions[dividend, divisor] = self._fresh(), self._fresh()
            whole = _minus(_minus(dividend, self._product([quotient, divisor])), rest)
            parts = (
                self._compare("=", whole),
                self._compare(">=", rest),
                self._positive(_minus(divisor, rest)),
                f"(= (>= {self._text(dividend)} 0) (>= {self._text(quotient)} 0))",
            )
            self._assertions.append(f"(=> (> {self._text(divisor)} 0) (and {' '.join(parts)}))")
        return self._divisions[dividend, divisor]

    def _compare_divisions(self) -> None:
        """With equal divisors, the multiples are in the order of the quotients."""
        multiples = [
            (self._text(divisor), self._text(quotient), self._text(_times(quotient, divisor)))
            for (_, divisor), (quotient, _) in self._divisions.items()
            if any(monomial for monomial, _ in divisor)
        ]
        for (d, q, whole), (e, r, other) in permutations(multiples[:_MAX_COMPARED_DIVISIONS], 2):
            alike = f"(= {d} {e}) (> {d} 0)"
            self._assertions += [
                f"(=> (and {alike} (<= {q} {r})) (<= {whole} {other}))",
                f"(=> (and {alike} (< {q} {r})) (<= (+ {whole} {d}) {other}))",
            ]

    def _compare_factors(self) -> None:
        """Where an equation has `a * m - b * m`, the order of `a` and `b` is worth a lemma."""
        for value in [value for sign, value in self._comparisons if sign == "="]:
            for (one, times), (other, opposite) in combinations(value, 2):
                shared = Counter(one) & Counter(other)
                if times == -opposite and shared:
                    a, b = (tuple((Counter(x) - shared).elements()) for x in (one, other))
                    gap = _collect([(a, 1), (b, -1)])
                    self._compare("=", gap), self._positive(gap), self._positive(_minus((), gap))

    def _multiply_out(self, rounds: int) -> None:
        mentions = defaultdict(list)
        for comparison in self._comparisons:
            for monomial, _ in comparison[1]:
                mentions[monomial].append(comparison)
        degree, done = max(map(len, self._monomials), default=0), set[Monomial]()
        for factor, cofactor in self._factors:
            for monomial in (monomial for monomial, _ in cofactor if monomial):
                for comparison in mentions[monomial]:
                    self._lemma(*comparison, factor)
        for _ in range(rounds):
            for monomial in [x for x in self._monomials if x not in done and len(x) <= degree]:
                done.add(monomial)
                for part, rest in _splits(monomial):
                    for comparison in mentions[part]:
                        self._lemma(*comparison, ((rest, 1),))
        waiting, signed = list(self._monomials), set[Monomial]()
        while waiting:
            if (monomial := waiting.pop()) not in signed:
                signed.add(monomial)
                waiting += self._signs(monomial)

    def _lemma(self, sign: str, value: Polynomial, factor: Polynomial) -> None:
        if (sign, value, factor) in self._lemmas or len(self._lemmas) >= MAX_LEMMAS:
            return
        self._lemmas.add((sign, value, factor))
        given = self._comparisons[sign, value]
        if sign == ">=":
            given = f"(and {given} (>= {self._text(factor)} 0))"
        self._assertions.append(f"(=> {given} ({sign} {self._text(_times(value, factor))} 0))")

    def _signs(self, monomial: Monomial) -> Iterator[Monomial]:
        """Compares a product with 0, and with itself less one factor. Yields each of those."""
        for part, rest in _splits(monomial):
            if len(part) == 1:
                whole, one, other = map(self._name, (monomial, part, rest))
                self._assertions += [
                    f"(or (< {other} 0) (< {one} 0) (>= {whole} 0))",
                    f"(or (< {other} 0) (> {one} 0) (<= {whole} 0))",
                    f"(or (< {other} 0) (< {one} 1) (>= {whole} {other}))",
                ]
                yield rest


_ONE: Polynomial = (((), 1),)


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    found: dict[Monomial, int] = {}
    for monomial, times in terms:
        found[monomial] = found.get(monomial, 0) + times
    if len(found) > MAX_TERMS:
        raise _TooLargeError
    return tuple(sorted(term for term in found.items() if term[1]))


def _minus(left: Polynomial, right: Polynomial) -> Polynomial:
    return _collect([*left, *((monomial, -times) for monomial, times in right)])


def _times(*factors: Polynomial) -> Polynomial:
    found = _ONE
    for factor in factors:
        found = _collect((tuple(sorted(a + b)), x * y) for a, x in found for b, y in factor)
    return found


@lru_cache(maxsize=1 << 12)
def _splits(monomial: Monomial) -> tuple[tuple[Monomial, Monomial], ...]:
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
