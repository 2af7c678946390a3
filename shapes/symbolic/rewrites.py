"""The rewrites of sizes, one function a kind of node. Each comment states an identity."""

from collections import Counter
from math import gcd
from typing import TYPE_CHECKING

from .nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Equal,
    Expr,
    Extremum,
    FloorDiv,
    Max,
    Min,
    Mod,
    Select,
    names_in,
    negate,
    number,
)
from .periods import as_quotient, division_count
from .pieces import as_clamp, choice_count, in_one_variable
from .polynomials import (
    Sum,
    add,
    as_product,
    as_sum,
    cancel,
    exact_quotient,
    expand,
    multiply,
    primitive,
    product,
    scale,
    subtract,
    weight,
)
from .selections import broadcast_sizes, first_not_one, has_many_cases

if TYPE_CHECKING:
    from .facts import Facts


def rewrite(expression: Expr, facts: "Facts") -> Expr:
    """Simplifies the operands, then the node itself."""
    if not expression.args:
        return expression
    if isinstance(expression, Select):
        return _as_one_clamp(facts, _selection(facts, expression))
    operands = [facts.simplify(operand) for operand in expression.args]
    if isinstance(expression, FloorDiv):
        return _in_one_step(facts, _quotient(facts, *operands))
    if isinstance(expression, Mod):
        return _remainder(facts, *operands)
    if isinstance(expression, Extremum):
        return _as_one_clamp(facts, _extremum(facts, type(expression)(*operands)))
    if expression.is_Add:
        return _as_one_clamp(facts, _in_one_step(facts, collect(facts, add(*operands))))
    return _product(facts, multiply(*operands) if expression.is_Mul else operands[0] ** operands[1])


def _in_one_step(facts: "Facts", expression: Expr) -> Expr:
    """`H + (4 - H % 4) % 4` is `4 * ((H + 3) // 4)`, as one period of it shows."""
    if division_count(expression) < 2 or len(names_in(expression)) != 1:
        return expression
    quotient = as_quotient(expression)
    return expression if quotient is None else facts.simplify(quotient)


def _as_one_clamp(facts: "Facts", expression: Expr) -> Expr:
    """`max(0, max(0, H - 1) - min(1, H))` is `max(0, H - 2)`, as its knots show."""
    if choice_count(expression) < 2 or (found := in_one_variable(expression)) is None:
        return expression
    variable, formula = found
    domain = facts.bounds.of(variable)
    if choice_count(formula) < 2 or domain.low > domain.high or not facts.is_defined(variable):
        return expression
    clamp = as_clamp(formula, variable, domain)
    return expression if clamp is None or weight(clamp) >= weight(expression) else clamp


def collect(facts: "Facts", expression: Expr) -> Expr:
    """Returns a sum of simplified terms, with as few of them as can be found."""
    terms = as_sum(expression).terms
    for term, coefficient in terms.items():
        if not isinstance(term, Mod | Extremum):
            continue
        rest = subtract(expression, scale(term, coefficient))
        if not names_in(term) & names_in(rest):
            continue
        if isinstance(term, Extremum):
            # y + max(a, b) == max(y + a, y + b)
            merged = _distributed(term, coefficient, rest)
            if weight(merged) < weight(expression):
                return facts.simplify(merged)
        elif term.args[1].is_Integer:
            # x % d == x - d * (x // d)
            whole = scale(_quotient(facts, *term.args), term.args[1].p)
            merged = add(rest, scale(subtract(term.args[0], whole), coefficient))
            if len(as_sum(merged).terms) < len(terms):
                return facts.simplify(merged)
    expanded = expand(expression)
    is_shorter = (len(as_sum(expanded).terms), weight(expanded)) <= (len(terms), weight(expression))
    return expanded if is_shorter else expression


def _distributed(extremum: Expr, coefficient: int, rest: Expr) -> Expr:
    """Returns `rest + coefficient * extremum` as one extremum."""
    kind = Min if isinstance(extremum, Min) == (coefficient > 0) else Max
    return kind(*(add(rest, scale(case, coefficient)) for case in extremum.args))


def _product(facts: "Facts", expression: Expr) -> Expr:
    content, factors = as_product(expression)
    for factor in factors:
        if isinstance(factor, FloorDiv) and facts.divides(factor.args[1], factor.args[0]):
            # (x // d) * d == x, where d divides x
            rest = exact_quotient(product(content, factors - Counter([factor])), factor.args[1])
            if rest is not None:
                return _product(facts, multiply(rest, factor.args[0]))
            dividend, divisor = factor.args
            if divisor.is_Integer and factors[factor] == 1 and (g := gcd(content, divisor.p)) > 1:
                # g * (x // (g * d)) == x // d, where g * d divides x
                rest = product(content // g, factors - Counter([factor]))
                return _product(facts, multiply(rest, FloorDiv(dividend, divisor.p // g)))
    return product(content, factors)


def _split(dividend: Expr, divisor: int) -> tuple[Expr, Expr]:
    """Returns `(whole, rest)` for `whole * divisor + rest`, with a constant in [0, divisor)."""
    terms, constant = as_sum(dividend)
    whole = {term: times // divisor for term, times in terms.items() if times % divisor == 0}
    rest = {term: times for term, times in terms.items() if times % divisor}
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
    if max(terms.values()) < 0:
        # -x // d == -((x + d - 1) // d)
        mirrored = subtract(number(divisor - 1), dividend)
        return scale(_quotient(facts, mirrored, number(divisor)), -1)
    if (common := gcd(divisor, *terms.values())) > 1:
        # (g * x + c) // (g * d) == (x + c // g) // d
        smaller = Sum({term: times // common for term, times in terms.items()}, constant // common)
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
    common, smaller, smaller_divisor = cancel(dividend, divisor)
    if common is not ONE:
        return _quotient(facts, smaller, smaller_divisor)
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
    if divisor.is_Integer and divisor.p > 0:
        # (w * d + r) % d == r % d
        dividend = _split(dividend, divisor.p)[1]
        if (residue := facts.residue(dividend, divisor.p)) is not None:
            return number(residue)
        for term, coefficient in as_sum(dividend).terms.items():
            if isinstance(term, Mod) and exact_quotient(term.args[1], divisor) is not None:
                # (x % (k * d) + y) % d == (x + y) % d
                whole = scale(subtract(term.args[0], term), coefficient)
                return _remainder(facts, add(dividend, whole), divisor)
    # (g * x) % (g * d) == g * (x % d)
    common, smaller, smaller_divisor = cancel(dividend, divisor)
    if common is not ONE:
        return multiply(common, facts.simplify(Mod(smaller, smaller_divisor)))
    return Mod(dividend, divisor)


def _extremum(facts: "Facts", expression: Expr) -> Expr:
    if not isinstance(expression, Extremum):
        return expression
    for operand in expression.args:
        factor, core, offset = primitive(operand)
        if isinstance(core, Extremum):
            # max(a, max(b, c) + k) == max(a, b + k, c + k)
            inner = _distributed(core, factor, number(offset))
            if type(inner) is type(expression):
                others = (other for other in expression.args if other is not operand)
                return _extremum(facts, type(expression)(inner, *others))
    # min(a, b) == a where a <= b
    sign = 1 if isinstance(expression, Min) else -1
    kept = list(expression.args)
    for operand in expression.args:
        margins = (scale(subtract(operand, other), sign) for other in kept if other is not operand)
        if any(facts.lowest(margin) >= 0 for margin in margins):
            kept.remove(operand)
    return type(expression)(*kept)


def _selection(facts: "Facts", selection: Expr) -> Expr:
    if len(sizes := broadcast_sizes(selection)) > 2 and all(map(facts.is_defined, sizes)):
        return _broadcast(facts, sizes)
    condition, (chosen, otherwise) = facts.simplify(selection.args[0]), selection.args[1:]
    if condition is TRUE or condition is FALSE:
        return facts.simplify(chosen if condition is TRUE else otherwise)
    if has_many_cases(selection):
        return Select(condition, facts.simplify(chosen), facts.simplify(otherwise))
    inside, outside = facts.supposing(condition), facts.supposing(negate(condition))
    # A branch that equals the other one where it is not taken serves for both.
    for branch, other, elsewhere in ((otherwise, chosen, inside), (chosen, otherwise, outside)):
        if facts.is_defined(branch) and elsewhere.are_equal(branch, other):
            return facts.simplify(branch)
    return Select(condition, inside.simplify(chosen), outside.simplify(otherwise))


def _broadcast(facts: "Facts", given: tuple[Expr, ...]) -> Expr:
    """Returns one flat chain. Nested as they are stated, the sizes would double at each step."""
    sizes: list[Expr] = []
    # The first that is not 1 is the same without any 1 or repeat, and ends at one that cannot be 1.
    for size in dict.fromkeys(x for part in given for x in broadcast_sizes(facts.simplify(part))):
        sizes += [] if size is ONE else [size]
        if is_final := facts.are_unequal(size, 1):
            break
    *earlier, last = sizes or [ONE]
    if len(earlier) < 2:
        return facts.simplify(first_not_one(*earlier, last))
    if is_final:
        # (a if a != 1 else b) == b, where a == 1 or a == b
        cases = [facts.simplify(Equal(first_not_one(*earlier), size)) for size in (ONE, last)]
        if TRUE in cases or facts.has_one_of(cases):
            return last
    return first_not_one(*sizes)
