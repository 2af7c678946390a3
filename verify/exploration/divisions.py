"""One spelling for each division. Two authors rarely agree, and Z3 finds the difference hard."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import ZERO, All, Any, Equal, Expr, FloorDiv, Mod, Unequal, memoised
from ...shapes.symbolic.polynomials import (
    add,
    as_sum,
    cancel,
    exact_quotient,
    multiply,
    primitive,
    scale,
    subtract,
)


@memoised
def in_lowest_terms(expression: Expr) -> Expr:
    """Returns an expression that equals this one wherever this one is defined."""
    operands = tuple(map(in_lowest_terms, expression.args))
    if not isinstance(expression, nodes.Division) or operands[1].is_Integer:
        return expression if operands == expression.args else expression.func(*operands)
    # divmod(g * x, g * d) == (x // d, g * (x % d)), for g = -1 too
    common, dividend, divisor = cancel(*operands)
    factor, _, offset = primitive(divisor)
    if (factor or offset) < 0:
        common, dividend, divisor = (scale(part, -1) for part in (common, dividend, divisor))
    # divmod(w * d + x, d) == (w + x // d, x % d)
    whole = ZERO
    for term, coefficient in as_sum(dividend).terms.items():
        if (times := exact_quotient(part := scale(term, coefficient), divisor)) is not None:
            whole, dividend = add(whole, times), subtract(dividend, part)
    rest = ZERO if dividend == ZERO else expression.func(dividend, divisor)
    return add(whole, rest) if isinstance(expression, FloorDiv) else multiply(common, rest)


def congruences(conditions: Sequence[Expr]) -> Iterator[Expr]:
    """Equal operands give equal results. Z3 sees only `q * b + r`, from which that is hard."""
    found = (node.args for condition in conditions for node, _ in nodes.divisions(condition))
    for one, other in combinations(dict.fromkeys(found), 2):
        same = (Equal(divide(*one), divide(*other)) for divide in (FloorDiv, Mod))
        yield Any(*map(Unequal, one, other), All(*same))
