"""Nonlinear conditions as linear ones, on which Z3 is quick and steady.

Each product of variables becomes a variable of its own. What it means comes back through lemmas:
a comparison, multiplied by something that is not negative. Each lemma is true of all integers, so
if the linear script has no solution, the conditions have none. A solution of it says nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from math import inf
from typing import NamedTuple

from . import nodes
from .monomials import (
    UNIT,
    Monomial,
    Polynomial,
    TooLargeError,
    collect,
    likely_ranges,
    minus,
    range_of,
    splits,
    times,
)
from .nodes import Equal, Expr, FloorDiv, Mod, conjuncts, memoised, negate
from .polynomials import exact_quotient
from .solver import check_once

MAX_LEMMAS = 2500
_MAX_MULTIPLIER_TERMS = 6
_MAX_COMPARED_DIVISIONS = 12
_MAX_ORDERED = 150


class Effort(NamedTuple):
    """Which lemmas to add."""

    rounds: int
    """Each round multiplies comparisons up to the products that the last one brought in."""
    orders: bool = False
    """Whether to compare each two products that differ in one factor, and divisions likewise."""
    ranges: bool = False
    """Whether to bound each product by numbers."""


@memoised
def contradictory(conditions: tuple[Expr, ...], effort: Effort, budget: int) -> bool:
    """Says whether Z3 shows that no integers meet them. The first is the goal's negation."""
    try:
        text = Linearised(conditions, effort).text
    except TooLargeError:
        return False
    return check_once(text, 0, budget)[0] == "unsat"


class Linearised:
    def __init__(self, conditions: Sequence[Expr], effort: Effort) -> None:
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
        self._likely: list[Polynomial] = []
        """What is at least 0, or is so unless a divisor is 0. It only suggests lemmas."""
        self._cases: dict[int, list[Polynomial]] = {}
        for condition in conditions:
            self._assertions.append(self._formula(condition))
        for identity in _nested_divisions(list(self._polynomials)) if effort.orders else ():
            self._assertions.append(self._formula(identity))
        if effort.ranges:
            self._bound_products(conditions)
        if effort.rounds:
            self._compare_divisions()
            self._compare_factors()
            stated = list(self._monomials)
            self._multiply_out(effort.rounds)
            self._order_products(stated if effort.orders else [])
            self._sign_products()
        declared = (f"(declare-const {name} Int)" for name in self._monomials.values())
        self.text = "\n".join([*declared, "(assert (and true", *self._assertions, "))"])

    def _formula(self, condition: Expr) -> str:
        if not condition.args:
            return str(condition).lower()
        if isinstance(condition, nodes.Connective):
            return f"({condition.word} {' '.join(map(self._formula, condition.args))})"
        left, right = map(self._polynomial, condition.args)
        gap = minus(right, left)
        if isinstance(condition, nodes.Unequal):
            return f"(or {self._positive(gap)} {self._positive(minus((), gap))})"
        if isinstance(condition, nodes.Less):
            return self._positive(gap)
        return self._compare("=" if isinstance(condition, nodes.Equal) else ">=", gap)

    def _positive(self, value: Polynomial) -> str:
        return self._compare(">=", minus(value, UNIT))

    def _compare(self, sign: str, value: Polynomial) -> str:
        if (sign, value) not in self._comparisons:
            self._comparisons[sign, value] = f"({sign} {self._text(value)} 0)"
        return self._comparisons[sign, value]

    def _text(self, value: Polynomial) -> str:
        terms = ["0"]
        for monomial, coefficient in value:
            number = _numeral(coefficient)
            terms.append(f"(* {number} {self._name(monomial)})" if monomial else number)
        return f"(+ {' '.join(terms)})"

    def _name(self, monomial: Monomial) -> str:
        if monomial not in self._monomials:
            self._monomials[monomial] = f"m{len(self._monomials)}"
        return self._monomials[monomial]

    def _fresh(self) -> Polynomial:
        self._variables += 1
        return (((self._variables,), 1),)

    def _one_of(self, cases: list[Polynomial]) -> Polynomial:
        value = self._fresh()
        self._cases[self._variables] = cases
        return value

    def _polynomial(self, expression: Expr) -> Polynomial:
        if expression not in self._polynomials:
            self._polynomials[expression] = self._translate(expression)
        return self._polynomials[expression]

    def _translate(self, expression: Expr) -> Polynomial:
        if expression.is_Integer:
            return collect([((), expression.p)])
        if expression.is_Symbol:
            return self._fresh()
        if isinstance(expression, nodes.Select):
            condition, *arms = expression.args
            value = self._one_of([self._polynomial(arm) for arm in arms])
            for taken, arm in zip((condition, negate(condition)), arms, strict=True):
                gap = minus(value, self._polynomial(arm))
                self._formula(taken)
                self._assertions.append(
                    f"(or {self._formula(negate(taken))} {self._compare('=', gap)})"
                )
            return value
        operands = [self._polynomial(operand) for operand in expression.args]
        if expression.is_Add:
            return collect(term for operand in operands for term in operand)
        if expression.is_Pow and expression.exp.is_Integer and expression.exp.p > 1:
            return self._product(operands[:1] * expression.exp.p)
        if expression.is_Mul:
            return self._product(operands)
        if isinstance(expression, nodes.Division):
            return self._divide(*operands)[isinstance(expression, nodes.Mod)]
        if not isinstance(expression, nodes.Extremum):
            raise TypeError(f"`{expression}` is not an integer expression")
        value, is_least = self._one_of(operands), isinstance(expression, nodes.Min)
        gaps = [minus(x, value) if is_least else minus(value, x) for x in operands]
        self._assertions += [self._compare(">=", gap) for gap in gaps]
        self._likely += gaps
        reached = (self._compare(">=", minus((), gap)) for gap in gaps)
        self._assertions.append(f"(or {' '.join(reached)})")
        return value

    def _product(self, factors: list[Polynomial]) -> Polynomial:
        for position, factor in enumerate(factors):
            if 1 < len(factor) <= _MAX_MULTIPLIER_TERMS:
                self._factors[factor, times(*factors[:position], *factors[position + 1 :])] = None
        return times(*factors)

    def _divide(self, dividend: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Nothing is said of a division by a number that is not positive."""
        if (dividend, divisor) not in self._divisions:
            quotient, rest = self._divisions[dividend, divisor] = self._fresh(), self._fresh()
            whole = minus(minus(dividend, self._product([quotient, divisor])), rest)
            self._likely += [whole, minus((), whole), rest, minus(minus(divisor, rest), UNIT)]
            self._likely += [quotient, minus(dividend, quotient), minus(dividend, rest)]
            a, q, multiple = map(self._text, (dividend, quotient, minus(dividend, rest)))
            parts = (
                self._compare("=", whole),
                self._compare(">=", rest),
                self._positive(minus(divisor, rest)),
                f"(ite (< {a} 0) (< {q} 0) (<= 0 {q} {multiple}))",
            )
            self._assertions.append(f"(=> (> {self._text(divisor)} 0) (and {' '.join(parts)}))")
        return self._divisions[dividend, divisor]

    def _compare_divisions(self) -> None:
        """With equal divisors, the multiples are in the order of the quotients."""
        multiples = [
            (self._text(divisor), self._text(quotient), self._text(times(quotient, divisor)))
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
            for (one, coefficient), (other, opposite) in combinations(value, 2):
                shared = Counter(one) & Counter(other)
                if coefficient == -opposite and shared:
                    a, b = (tuple((Counter(x) - shared).elements()) for x in (one, other))
                    gap = collect([(a, 1), (b, -1)])
                    self._compare("=", gap), self._positive(gap), self._positive(minus((), gap))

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
                for part, rest in splits(monomial):
                    for comparison in mentions[part]:
                        self._lemma(*comparison, ((rest, 1),))

    def _order_products(self, stated: list[Monomial]) -> None:
        """Compares each product that a condition has with the others that share a factor."""
        multiples = defaultdict(list)
        for monomial in self._monomials:
            for part, rest in splits(monomial):
                multiples[rest].append((part, monomial))
        pairs = (
            (rest, min((part, monomial), other), max((part, monomial), other))
            for monomial in stated
            for part, rest in splits(monomial)
            for other in multiples[rest]
            if other[1] != monomial and min(len(part), len(other[0])) == 1
        )
        for rest, *both in list(dict.fromkeys(pairs))[:_MAX_ORDERED]:
            for (part, whole), (other, larger) in (both, both[::-1]):
                m, a, am, b, bm = map(self._name, (rest, part, whole, other, larger))
                self._assertions += [
                    f"(or (< {m} 0) (> {a} {b}) (<= {am} {bm}))",
                    f"(or (< {m} 0) (>= {a} {b}) (<= (+ {am} {m}) {bm}))",
                ]

    def _bound_products(self, conditions: Sequence[Expr]) -> None:
        """Z3 has to show the range of each factor before it may use that of the product."""
        for part in (part for condition in conditions[1:] for part in conjuncts(condition)):
            if isinstance(part, nodes.Less | nodes.AtMost | nodes.Equal):
                gap = minus(*map(self._polynomial, part.args[::-1]))
                self._likely.append(minus(gap, UNIT) if isinstance(part, nodes.Less) else gap)
                self._likely += [minus((), gap)] * isinstance(part, nodes.Equal)
        ranges = likely_ranges(self._likely, self._cases)

        def within(monomial: Monomial) -> str:
            low, high = map(_numeral, range_of(monomial, ranges))
            return f"(<= {low} {self._name(monomial)} {high})"

        for monomial in [monomial for monomial in self._monomials if len(monomial) > 1]:
            ends = [ranges[variable] for variable in monomial]
            if all(-inf < low <= high < inf for low, high in (*ends, range_of(monomial, ranges))):
                factors = " ".join(within((variable,)) for variable in monomial)
                self._assertions.append(f"(=> (and {factors}) {within(monomial)})")
            for variable, (_, high) in zip(monomial, ends, strict=True):
                if abs(high) < inf:
                    self._compare(">=", collect([((), int(high)), ((variable,), -1)]))

    def _sign_products(self) -> None:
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
        self._assertions.append(f"(=> {given} ({sign} {self._text(times(value, factor))} 0))")

    def _signs(self, monomial: Monomial) -> Iterator[Monomial]:
        """Compares a product with 0, and with itself less one factor. Yields each of those."""
        for part, rest in splits(monomial):
            if len(part) == 1:
                whole, one, other = map(self._name, (monomial, part, rest))
                self._assertions += [
                    f"(or (< {other} 0) (< {one} 0) (>= {whole} 0))",
                    f"(or (< {other} 0) (> {one} 0) (<= {whole} 0))",
                    f"(or (< {other} 0) (< {one} 1) (>= {whole} {other}))",
                ]
                yield rest


def _nested_divisions(expressions: list[Expr]) -> Iterator[Expr]:
    """Dividing by `d * k` is dividing by `d`, and then by `k`."""
    divisions = dict.fromkeys(x.args for x in expressions if isinstance(x, nodes.Division))
    for (a, whole), (other, d) in permutations(divisions, 2):
        if a == other and not d.is_Integer and (k := exact_quotient(whole, d)) is not None:
            rest, inner = Mod(a, whole), FloorDiv(a, d)
            same = [Equal(FloorDiv(a, whole), FloorDiv(inner, k))]
            if (rest, d) in divisions:
                same += [Equal(FloorDiv(rest, d), Mod(inner, k)), Equal(Mod(rest, d), Mod(a, d))]
            yield nodes.Any(nodes.AtMost(d, 0), nodes.AtMost(k, 0), nodes.All(*same))


def _numeral(value: float) -> str:
    return str(int(value)) if value >= 0 else f"(- {int(-value)})"
