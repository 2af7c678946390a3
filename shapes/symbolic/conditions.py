"""The rewrites of conditions. Each comment states an identity."""

from collections import Counter
from typing import TYPE_CHECKING

from .nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    All,
    Any,
    AtMost,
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
    names_in,
    negate,
    number,
    symbol,
    truth,
)
from .periods import as_residues, division_count
from .polynomials import Sum, add, as_product, as_sum, primitive, product, scale, subtract
from .rewrites import collect
from .selections import has_many_cases

if TYPE_CHECKING:
    from .facts import Facts

MAX_COMPARED_CASES = 6
MAX_BLOCK = 1 << 14


def rewrite(condition: Expr, facts: "Facts") -> Expr:
    """Simplifies the operands, then the condition itself."""
    if not condition.args:
        return condition
    if isinstance(condition, Connective):
        return _connective(facts, condition)
    left, right = map(facts.simplify, condition.args)
    if isinstance(condition, Equal):
        return _equal(facts, left, right)
    if isinstance(condition, Unequal):
        return negate(facts.simplify(Equal(left, right)))
    return _at_most(facts, add(left, ONE) if isinstance(condition, Less) else left, right)


def _connective(facts: "Facts", expression: Connective) -> Expr:
    operands = []
    for operand in expression.args:
        operands.append(facts.simplify(operand))
        if operands[-1] is truth(not expression.neutral):
            break
    kept = type(expression)(*operands)
    if not isinstance(kept, Connective):
        return kept
    # `a and b` is `not (not a or not b)`, so one treatment serves both.
    flip = negate if kept.neutral else lambda case: case
    return flip(_either(facts, [flip(case) for case in kept.args]))


def _either(facts: "Facts", cases: list[Expr]) -> Expr:
    # c or not c
    if any(negate(case) in cases for case in cases) or facts.has_one_of(cases):
        return TRUE
    is_long = len(cases) > MAX_COMPARED_CASES or any(map(has_many_cases, cases))
    # A case that guards a division has to stay.
    if is_long or not all(map(facts.is_defined, cases)):
        return Any(*cases)
    for case in reversed(cases.copy()):
        related = [
            other for other in cases if other is not case and names_in(other) & names_in(case)
        ]
        # a or b is b, where a implies b
        if any(facts.supposing(case).simplify(other) is TRUE for other in related):
            cases.remove(case)
    return Any(*cases)


def _sides(difference: Expr) -> tuple[Expr, Expr]:
    """Returns `(left, right)` with `right - left == difference`, and no minus sign on a term."""
    terms, constant = as_sum(difference)
    left = Sum({term: -times for term, times in terms.items() if times < 0}, 0).build()
    right = Sum({term: times for term, times in terms.items() if times > 0}, 0).build()
    if left is ZERO or (right is not ZERO and constant < 0):
        return add(left, number(-constant)), right
    return left, add(right, number(constant))


def _only_choice(facts: "Facts", difference: Expr) -> tuple[Expr, bool, list[Expr]] | None:
    """Returns the one min, max or selection in a sum, whether it gives the least, and its cases."""
    terms = as_sum(difference).terms
    choices = [term for term in terms if isinstance(term, Extremum | Select)]
    if len(choices) != 1 or has_many_cases(difference) or not facts.is_defined(difference):
        return None
    choice, coefficient = choices[0], terms[choices[0]]
    options = choice.args[isinstance(choice, Select) :]
    cases = [add(difference, scale(subtract(option, choice), coefficient)) for option in options]
    return choice, isinstance(choice, Min) == (coefficient > 0), cases


def _by_branch(facts: "Facts", condition: Expr, chosen: Expr, otherwise: Expr) -> Expr | None:
    """Returns `chosen if condition else otherwise`, where one of the two is decided."""
    chosen = facts.supposing(condition).simplify(chosen)
    otherwise = facts.supposing(negate(condition)).simplify(otherwise)
    for taken, decided, other in (
        (condition, chosen, otherwise),
        (negate(condition), otherwise, chosen),
    ):
        if not decided.args:
            return facts.simplify(
                Any(taken, other) if decided is TRUE else All(negate(taken), other)
            )
    return None


def _at_most(facts: "Facts", left: Expr, right: Expr) -> Expr:
    difference = collect(facts, subtract(right, left))
    if facts.lowest(difference) >= 0:
        return TRUE
    if facts.highest(difference) < 0:
        return FALSE
    if (residues := _by_residues(facts, AtMost(ZERO, difference))) is not None:
        return residues
    # g * x + c >= 0 is x + c // g >= 0
    factor, core, offset = primitive(difference)
    sign, offset = (1 if factor > 0 else -1), offset // abs(factor)
    if isinstance(core, FloorDiv) and core.args[1].is_Integer and core.args[1].p > 0:
        # x // d >= k is x >= k * d, and x // d <= k is x < (k + 1) * d
        dividend, divisor = core.args[0], core.args[1].p
        if sign > 0:
            return _at_most(facts, number(-offset * divisor), dividend)
        return _at_most(facts, dividend, number((offset + 1) * divisor - 1))
    if (sign, offset) in ((1, -1), (-1, 0)) and (factors := _size_factors(facts, core)):
        # a * b >= 1 is a >= 1 and b >= 1, for sizes
        is_positive = All(*(AtMost(ONE, factor) for factor in factors))
        return facts.simplify(is_positive if sign > 0 else negate(is_positive))
    if choice := _only_choice(facts, difference):
        term, is_least, cases = choice
        tests = [AtMost(ZERO, case) for case in cases]
        if isinstance(term, Extremum):
            # min(a, b) >= 0 is a >= 0 and b >= 0
            return facts.simplify((All if is_least else Any)(*tests))
        if (split := _by_branch(facts, term.args[0], *tests)) is not None:
            return split
    return AtMost(*_sides(add(scale(core, sign), number(offset))))


def _size_factors(facts: "Facts", expression: Expr) -> list[Expr]:
    """Returns the factors of a product in which none is negative."""
    factors = as_product(expression)[1]
    is_product = factors.total() > 1 and facts.is_defined(expression)
    return list(factors) if is_product and all(facts.lowest(x) >= 0 for x in factors) else []


def _equal(facts: "Facts", left: Expr, right: Expr) -> Expr:
    difference = collect(facts, subtract(left, right))
    low, high = facts.lowest(difference), facts.highest(difference)
    if low > 0 or high < 0 or low == high:
        return truth(low == high == 0)
    content, factors = as_product(difference)
    # f * x == 0 is x == 0, where f is not 0
    vanishing = Counter(factor for factor in factors if facts.lowest(factor) <= 0)
    if not vanishing:
        return FALSE
    if len(vanishing) > 1 and facts.is_defined(difference):
        # a * b == 0 is a == 0 or b == 0
        return facts.simplify(Any(*(Equal(factor, ZERO) for factor in vanishing)))
    factor, core, offset = primitive(product(1 if content else 0, vanishing))
    if offset % factor:
        return FALSE
    reduced = add(core, number(offset // factor))
    for solve in (_solve_remainder, _solve_blocks, _solve_choice):
        if (solved := solve(facts, reduced)) is not None:
            return solved
    right, left = _sides(reduced)
    return Equal(right, left) if left.is_Integer else Equal(left, right)


def _by_residues(facts: "Facts", comparison: Expr) -> Expr | None:
    """`(H + 3) // 4 == 2 * ((H + 7) // 8)` is `H % 8 == 0 or H % 8 >= 5`, as one period shows."""
    if len(names := names_in(comparison)) != 1 or not division_count(comparison):
        return None
    return as_residues(comparison, *facts.congruence(symbol(min(names))))


def _solve_remainder(facts: "Facts", difference: Expr) -> Expr | None:
    if (residues := _by_residues(facts, Equal(difference, ZERO))) is not None:
        return residues
    terms, constant = as_sum(difference)
    for term, coefficient in terms.items():
        is_alone = len(terms) == 1 and isinstance(term, FloorDiv) and facts.is_defined(term)
        if is_alone and not term.args[1].is_Integer and facts.divides(*term.args[::-1]):
            # x // d == k is x == k * d, where d divides x
            dividend, divisor = term.args
            return facts.simplify(Equal(scale(dividend, coefficient), scale(divisor, -constant)))
        if isinstance(term, FloorDiv) and term.args[1] == abs(coefficient):
            # d * (x // d) == x is x % d == 0
            whole = subtract(scale(term, abs(coefficient)), term.args[0])
            if difference in (whole, scale(whole, -1)):
                return facts.simplify(Equal(Mod(*term.args), ZERO))
    return None


def _solve_blocks(facts: "Facts", difference: Expr) -> Expr | None:
    """`a * b == c * d * (a // c) * (b // d)` is `a * b == 0 or (a % c == 0 and b % d == 0)`.

    The same holds if all the quotients are rounded up.
    """
    terms, constant = as_sum(difference)
    if constant or len(terms) != 2 or not facts.is_defined(difference):
        return None
    (whole, unit), (blocks, ratio) = sorted(terms.items(), key=lambda pair: abs(pair[1]))
    (content, factors), (other_content, counts) = as_product(whole), as_product(blocks)
    sizes, ratio = list(factors.elements()), -ratio * unit * other_content
    if abs(unit) * content != 1 or not 1 < ratio <= MAX_BLOCK or not _size_factors(facts, whole):
        return None
    for is_up in (False, True):
        if widths := _block_widths(facts, sizes, counts.copy(), ratio, is_up):
            exact = (Equal(Mod(*pair), ZERO) for pair in zip(sizes, widths, strict=True))
            return facts.simplify(Any(*(Equal(size, ZERO) for size in sizes), All(*exact)))
    return None


def _block_widths(
    facts: "Facts", sizes: list[Expr], counts: Counter[Expr], ratio: int, is_up: bool
) -> list[int] | None:
    """Returns the divisors that make `counts` of `sizes`, if they multiply to `ratio`."""
    widths = []
    for size in sizes:
        for width in (x for x in range(2, ratio + 1) if ratio % x == 0):
            count = facts.simplify(FloorDiv(add(size, number(is_up * (width - 1))), width))
            if counts[count] > 0:
                counts[count] -= 1
                widths.append(width)
                ratio //= width
                break
        else:
            return None
    return widths if ratio == 1 and not counts.total() else None


def _solve_choice(facts: "Facts", difference: Expr) -> Expr | None:
    if (choice := _only_choice(facts, difference)) is None:
        return None
    term, is_least, cases = choice
    if isinstance(term, Select):
        return _by_branch(facts, term.args[0], *(Equal(case, ZERO) for case in cases))
    cases = [case if is_least else scale(case, -1) for case in cases]
    # min(0, b) == 0 is b >= 0
    if ZERO in cases:
        return facts.simplify(All(*(AtMost(ZERO, case) for case in cases)))
    # min(a, b) == 0 is b == 0, where a > 0
    kept = [case for case in cases if facts.lowest(case) <= 0]
    return facts.simplify(Equal(Min(*kept), ZERO)) if 0 < len(kept) < len(cases) else None
