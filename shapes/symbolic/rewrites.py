"""The simplifier's rewrites, one function a kind of node. Each comment states an identity."""

from collections import Counter
from math import gcd
from typing import TYPE_CHECKING

from .nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    AtMost,
    Comparison,
    Connective,
    Equal,
    Expr,
    Extremum,
    FloorDiv,
    Less,
    Min,
    Mod,
    Select,
    Unequal,
    divisions,
    negate,
    number,
    truth,
)
from .polynomials import (
    Sum,
    add,
    as_product,
    as_sum,
    exact_quotient,
    expand,
    multiply,
    primitive,
    product,
    scale,
    subtract,
)

if TYPE_CHECKING:
    from .facts import Facts


def rewrite(expression: Expr, facts: "Facts") -> Expr:
    """Simplify the operands, then the node itself."""
    if not expression.args:
        return expression
    if isinstance(expression, Select):
        return _select(facts, *expression.args)
    if isinstance(expression, Connective):
        return _connective(facts, expression)
    operands = [facts.simplify(operand) for operand in expression.args]
    if isinstance(expression, FloorDiv):
        return _quotient(facts, *operands)
    if isinstance(expression, Mod):
        return _remainder(facts, *operands)
    if isinstance(expression, Extremum):
        return _extremum(facts, type(expression)(*operands))
    if isinstance(expression, Equal):
        return _equal(facts, *operands)
    if isinstance(expression, Unequal):
        return negate(_equal(facts, *operands))
    if isinstance(expression, Comparison):
        left, right = operands
        return _at_most(facts, add(left, ONE) if isinstance(expression, Less) else left, right)
    if expression.is_Add:
        return _sum(add(*operands))
    return _product(facts, multiply(*operands) if expression.is_Mul else operands[0] ** operands[1])


def _sum(expression: Expr) -> Expr:
    terms = as_sum(expression).terms
    for term, coefficient in terms.items():
        if isinstance(term, Mod) and term.args[1].is_Integer:
            # d * (x // d) + x % d == x
            dividend, divisor = term.args
            if terms.get(FloorDiv(dividend, divisor)) == coefficient * divisor.p:
                whole = add(scale(FloorDiv(dividend, divisor), divisor.p), term)
                return add(expression, scale(subtract(dividend, whole), coefficient))
    expanded = expand(expression)
    return expanded if len(as_sum(expanded).terms) < len(terms) else expression


def _product(facts: "Facts", expression: Expr) -> Expr:
    content, factors = as_product(expression)
    for factor in factors:
        if isinstance(factor, FloorDiv) and facts.divides(factor.args[1], factor.args[0]):
            # (x // d) * d == x, where d divides x
            rest = exact_quotient(product(content, factors - Counter([factor])), factor.args[1])
            if rest is not None:
                return _product(facts, multiply(rest, factor.args[0]))
    return product(content, factors)


def _split(dividend: Expr, divisor: int) -> tuple[Expr, Expr]:
    """`dividend` as `whole * divisor + rest`, with the constant of `rest` in [0, divisor)."""
    terms, constant = as_sum(dividend)
    whole = {term: each // divisor for term, each in terms.items() if each % divisor == 0}
    rest = {term: each for term, each in terms.items() if each % divisor}
    return Sum(whole, constant // divisor).build(), Sum(rest, constant % divisor).build()


def _quotient(facts: "Facts", dividend: Expr, divisor: Expr) -> Expr:
    if divisor is ZERO:
        return FloorDiv(dividend, divisor)
    if not divisor.is_Integer:
        return _symbolic_quotient(facts, dividend, divisor)
    if divisor.p < 0:
        # x // -d == -x // d
        return _quotient(facts, scale(dividend, -1), number(-divisor.p))
    # (w * d + r) // d == w + r // d
    whole, rest = _split(dividend, divisor.p)
    return add(whole, _reduced_quotient(facts, rest, divisor.p))


def _reduced_quotient(facts: "Facts", dividend: Expr, divisor: int) -> Expr:
    terms, constant = as_sum(dividend)
    if not terms:
        return ZERO
    if (common := gcd(divisor, *terms.values())) > 1:
        # (g * x + c) // (g * d) == (x + c // g) // d
        smaller = Sum({term: each // common for term, each in terms.items()}, constant // common)
        return _quotient(facts, smaller.build(), number(divisor // common))
    for term, coefficient in terms.items():
        inner = term.args[1] if isinstance(term, FloorDiv) else ZERO
        if coefficient == 1 and inner.is_Integer and inner.p > 0:
            # (x // a + y) // d == (x + a * y) // (a * d), for positive a and d
            merged = add(term.args[0], scale(subtract(dividend, term), inner.p))
            return _quotient(facts, merged, number(inner.p * divisor))
    varying = subtract(dividend, number(constant))
    if constant and (residue := facts.residue(varying, divisor)) is not None:
        # (x + c) // d == x // d + (x % d + c) // d
        return add(FloorDiv(varying, divisor), number((residue + constant) // divisor))
    return FloorDiv(dividend, divisor)


def _symbolic_quotient(facts: "Facts", dividend: Expr, divisor: Expr) -> Expr:
    if dividend is ZERO:
        return ZERO
    # (g * x) // (g * d) == x // d: g is not 0, since the divisor is not.
    (content, factors), (divisor_content, divisor_factors) = map(as_product, (dividend, divisor))
    common, shared = gcd(content, divisor_content), factors & divisor_factors
    if common > 1 or shared:
        smaller = product(divisor_content // common, divisor_factors - shared)
        return _quotient(facts, product(content // common, factors - shared), smaller)
    if facts.lowest(dividend) >= 0 and facts.lowest(subtract(divisor, dividend)) >= 1:
        return ZERO
    return FloorDiv(dividend, divisor)


def _remainder(facts: "Facts", dividend: Expr, divisor: Expr) -> Expr:
    if divisor is ZERO:
        return Mod(dividend, divisor)
    if dividend is ZERO or exact_quotient(dividend, divisor) is not None:
        return ZERO
    if facts.lowest(dividend) >= 0 and facts.lowest(subtract(divisor, dividend)) >= 1:
        return dividend
    if not divisor.is_Integer or divisor.p < 0:
        return Mod(dividend, divisor)
    # (w * d + r) % d == r % d
    rest = _split(dividend, divisor.p)[1]
    if (residue := facts.residue(rest, divisor.p)) is not None:
        return number(residue)
    if isinstance(rest, Mod) and rest.args[1].is_Integer and rest.args[1].p % divisor.p == 0:
        # x % (k * d) % d == x % d
        return _remainder(facts, rest.args[0], divisor)
    return Mod(rest, divisor)


def _extremum(facts: "Facts", expression: Expr) -> Expr:
    if not isinstance(expression, Extremum):
        return expression
    # min(a, b) == a where a <= b
    sign = 1 if isinstance(expression, Min) else -1
    kept = list(expression.args)
    for operand in expression.args:
        margins = (scale(subtract(operand, other), sign) for other in kept if other is not operand)
        if any(facts.lowest(margin) >= 0 for margin in margins):
            kept.remove(operand)
    return type(expression)(*kept)


def _select(facts: "Facts", condition: Expr, chosen: Expr, otherwise: Expr) -> Expr:
    condition = facts.simplify(condition)
    if condition is TRUE or condition is FALSE:
        return facts.simplify(chosen if condition is TRUE else otherwise)
    inside, outside = facts.given(condition), facts.given(negate(condition))
    # A branch that equals the other one where it is not taken serves for both.
    for branch, other, elsewhere in ((otherwise, chosen, inside), (chosen, otherwise, outside)):
        if not divisions(branch) and elsewhere.simplify(branch) == elsewhere.simplify(other):
            return facts.simplify(branch)
    return Select(condition, inside.simplify(chosen), outside.simplify(otherwise))


def _connective(facts: "Facts", expression: Connective) -> Expr:
    operands = []
    for operand in expression.args:
        operands.append(facts.simplify(operand))
        if operands[-1] is truth(not expression.neutral):
            break
    kept = type(expression)(*operands)
    # c or not c
    if isinstance(kept, Connective) and any(negate(each) in kept.args for each in kept.args):
        return truth(not kept.neutral)
    return kept


def _sides(difference: Expr) -> tuple[Expr, Expr]:
    """`(left, right)` with `right - left == difference`, and no minus sign on a term."""
    terms, constant = as_sum(difference)
    left = Sum({term: -each for term, each in terms.items() if each < 0}, 0).build()
    right = Sum({term: each for term, each in terms.items() if each > 0}, 0).build()
    if left is ZERO or (right is not ZERO and constant < 0):
        return add(left, number(-constant)), right
    return left, add(right, number(constant))


def _at_most(facts: "Facts", left: Expr, right: Expr) -> Expr:
    difference = _sum(subtract(right, left))
    if facts.lowest(difference) >= 0:
        return TRUE
    if facts.highest(difference) < 0:
        return FALSE
    # g * x + c >= 0 is x + c // g >= 0
    factor, core, offset = primitive(difference)
    sign, offset = (1 if factor > 0 else -1), offset // abs(factor)
    if isinstance(core, FloorDiv) and core.args[1].is_Integer and core.args[1].p > 0:
        # x // d >= k is x >= k * d, and x // d <= k is x < (k + 1) * d
        dividend, divisor = core.args[0], core.args[1].p
        if sign > 0:
            return _at_most(facts, number(-offset * divisor), dividend)
        return _at_most(facts, dividend, number((offset + 1) * divisor - 1))
    return AtMost(*_sides(add(scale(core, sign), number(offset))))


def _equal(facts: "Facts", left: Expr, right: Expr) -> Expr:
    difference = _sum(subtract(left, right))
    low, high = facts.lowest(difference), facts.highest(difference)
    if low > 0 or high < 0 or low == high:
        return truth(low == high == 0)
    content, factors = as_product(difference)
    # f * x == 0 is x == 0, where f is not 0
    vanishing = Counter(factor for factor in factors if facts.lowest(factor) <= 0)
    if not vanishing:
        return FALSE
    factor, core, offset = primitive(product(1 if content else 0, vanishing))
    if offset % factor:
        return FALSE
    for term, coefficient in as_sum(core).terms.items():
        if offset == 0 and isinstance(term, FloorDiv) and term.args[1] == abs(coefficient):
            # d * (x // d) == x is x % d == 0
            whole = subtract(scale(term, abs(coefficient)), term.args[0])
            if core in (whole, scale(whole, -1)):
                return _equal(facts, _remainder(facts, *term.args), ZERO)
    right, left = _sides(add(core, number(offset // factor)))
    return Equal(right, left) if left.is_Integer else Equal(left, right)
