"""Sums and products taken apart: the views of an expression that the simplifier works on."""

from collections import Counter
from collections.abc import Mapping
from math import gcd, prod
from typing import NamedTuple

import sympy

from .nodes import CANONICAL, ONE, Expr, memoised, number

MAX_EXPANDED_TERMS = 64


class Sum(NamedTuple):
    """`constant + sum(coefficient * term)`."""

    terms: Mapping[Expr, int]
    constant: int

    def build(self) -> Expr:
        """Returns SymPy's form of the sum, without its costly search for simplifications."""
        parts = [_multiple(term, times) for term, times in self.terms.items() if times]
        constant = [number(self.constant)] if self.constant else []
        return sympy.Add._from_args([*constant, *sorted(parts, key=CANONICAL)], True)


def _multiple(term: Expr, coefficient: int) -> Expr:
    if coefficient == 1:
        return term
    return sympy.Mul._from_args([number(coefficient), *sympy.Mul.make_args(term)], True)


@memoised
def add(*operands: Expr) -> Expr:
    terms: dict[Expr, int] = {}
    sums = list(map(as_sum, operands))
    for part in sums:
        for term, coefficient in part.terms.items():
            terms[term] = terms.get(term, 0) + coefficient
    return Sum(terms, sum(part.constant for part in sums)).build()


@memoised
def multiply(*operands: Expr) -> Expr:
    return sympy.Mul(*operands)


@memoised
def scale(expression: Expr, coefficient: int) -> Expr:
    terms, constant = as_sum(expression)
    return Sum(
        {x: times * coefficient for x, times in terms.items()}, constant * coefficient
    ).build()


def subtract(left: Expr, right: Expr) -> Expr:
    return add(left, scale(right, -1))


@memoised
def as_sum(expression: Expr) -> Sum:
    terms, constant = {}, 0
    for part in sympy.Add.make_args(expression):
        coefficient, term = part.as_coeff_Mul()
        if term is ONE:
            constant += coefficient.p
        else:
            terms[term] = coefficient.p
    return Sum(terms, constant)


@memoised
def primitive(expression: Expr) -> tuple[int, Expr, int]:
    """Returns `(scale, core, offset)`. All multiples and shifts of an expression share one core."""
    terms, constant = as_sum(expression)
    if not terms:
        return 0, ONE, constant
    common = gcd(*terms.values())
    # The sign is fixed by a term, since the order of a sum's parts depends on their coefficients.
    if terms[sympy.Add.make_args(add(*terms))[0]] < 0:
        common = -common
    return (
        common,
        Sum({term: times // common for term, times in terms.items()}, 0).build(),
        constant,
    )


@memoised
def as_product(expression: Expr) -> tuple[int, Counter[Expr]]:
    """Returns the integer content, and each other factor's power. Common factors leave sums."""
    if expression.is_Integer:
        return expression.p, Counter()
    if expression.is_Mul:
        parts = [as_product(factor) for factor in expression.args]
        return prod(x for x, _ in parts), sum((x for _, x in parts), Counter())
    if expression.is_Pow:
        (content, factors), power = as_product(expression.base), expression.exp.p
        return content**power, Counter({factor: own * power for factor, own in factors.items()})
    if not expression.is_Add:
        return 1, Counter([expression])
    parts = [as_product(term) for term in expression.args]
    content, shared = gcd(*(x for x, _ in parts)), parts[0][1]
    for _, factors in parts:
        shared = shared & factors
    if content == 1 and not shared:
        return 1, Counter([expression])
    rest = add(*(product(own // content, factors - shared) for own, factors in parts))
    return content, shared + Counter([rest])


def product(content: int, factors: Counter[Expr]) -> Expr:
    return multiply(number(content), *factors.elements())


@memoised
def expand(expression: Expr) -> Expr:
    """Returns products of sums multiplied out, unless that would give too many terms."""
    if expression.is_Add:
        return add(*map(expand, expression.args))
    if not (expression.is_Mul or expression.is_Pow):
        return expression
    factors = expression.args if expression.is_Mul else [expression.base] * expression.exp.p
    terms = [ONE]
    for factor in factors:
        parts = sympy.Add.make_args(expand(factor))
        if len(terms) * len(parts) > MAX_EXPANDED_TERMS:
            return expression
        terms = [multiply(term, part) for term in terms for part in parts]
    return add(*terms)


def exact_quotient(dividend: Expr, divisor: Expr) -> Expr | None:
    """Returns `dividend / divisor`, where the divisor is plainly a factor of it."""
    (content, factors), (divisor_content, divisor_factors) = map(as_product, (dividend, divisor))
    if divisor_content and content % divisor_content == 0 and divisor_factors <= factors:
        return product(content // divisor_content, factors - divisor_factors)
    return None


@memoised
def cancel(left: Expr, right: Expr) -> tuple[Expr, Expr, Expr]:
    """Returns the factor that two expressions plainly share, and what is left of each."""
    (content, factors), (other_content, other_factors) = map(as_product, (left, right))
    common, shared = gcd(content, other_content), factors & other_factors
    if common <= 1 and not shared:
        return ONE, left, right
    rest = product(other_content // common, other_factors - shared)
    return product(common, shared), product(content // common, factors - shared), rest


@memoised
def weight(expression: Expr) -> int:
    """Returns the written length of an expression: its names, operations and words of digits."""
    if expression.is_Integer:
        return 1 + int(expression.p.bit_length()) // 64 * 64
    if expression.is_Pow:
        return int(weight(expression.base) * expression.exp.p)
    return 1 + sum(map(weight, expression.args))
