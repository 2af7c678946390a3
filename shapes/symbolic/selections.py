"""The rewrites of selections, and the limit on looking at them case by case."""

from functools import reduce
from typing import TYPE_CHECKING

from .nodes import FALSE, ONE, TRUE, Equal, Expr, Select, Unequal, memoised, negate

if TYPE_CHECKING:
    from .facts import Facts

MAX_TESTS = 4


def rewrite(selection: Expr, facts: "Facts") -> Expr:
    if len(sizes := _broadcast_sizes(selection)) > 2 and all(map(facts.is_defined, sizes)):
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


@memoised
def has_many_cases(expression: Expr) -> bool:
    """Returns whether supposing each of its cases in turn would take too long."""
    if len(_broadcast_sizes(expression)) > 3 or any(map(has_many_cases, expression.args)):
        return True
    return len(_tests(expression)) > MAX_TESTS


@memoised
def _tests(expression: Expr) -> frozenset[Expr]:
    own = expression.args[:1] if isinstance(expression, Select) else ()
    return frozenset(own).union(*map(_tests, expression.args))


def _broadcast(facts: "Facts", given: tuple[Expr, ...]) -> Expr:
    """Returns one flat chain. Nested as they are stated, the sizes would double at each step."""
    sizes: list[Expr] = []
    # The first that is not 1 is the same without any 1 or repeat, and ends at one that cannot be 1.
    for size in dict.fromkeys(x for part in given for x in _broadcast_sizes(facts.simplify(part))):
        sizes += [] if size is ONE else [size]
        if is_final := facts.are_unequal(size, 1):
            break
    *earlier, last = sizes or [ONE]
    if len(earlier) < 2:
        return facts.simplify(_first_not_one(*earlier, last))
    if is_final:
        # (a if a != 1 else b) == b, where a == 1 or a == b
        cases = [facts.simplify(Equal(_first_not_one(*earlier), size)) for size in (ONE, last)]
        if TRUE in cases or facts.has_one_of(cases):
            return last
    return _first_not_one(*sizes)


@memoised
def _broadcast_sizes(expression: Expr) -> tuple[Expr, ...]:
    """Returns the sizes of which an expression is the first that is not 1, or else the last."""
    if isinstance(expression, Select):
        condition, chosen, otherwise = expression.args
        for test, first, second in ((Equal, otherwise, chosen), (Unequal, chosen, otherwise)):
            if type(condition) is test and condition.args == (first, ONE):
                return *_broadcast_sizes(first), *_broadcast_sizes(second)
    return (expression,)


def _first_not_one(*sizes: Expr) -> Expr:
    if len(sizes) == 2:
        return Select(Equal(sizes[0], ONE), sizes[1], sizes[0])
    return reduce(lambda rest, size: Select(Unequal(size, ONE), size, rest), reversed(sizes))
