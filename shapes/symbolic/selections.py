"""Selections that are broadcasts, and the limit on looking at a selection case by case."""

from functools import reduce

from .nodes import ONE, Equal, Expr, Select, Unequal, memoised

MAX_TESTS = 4


@memoised
def has_many_cases(expression: Expr) -> bool:
    """Returns whether supposing each of its cases in turn would take too long."""
    if len(broadcast_sizes(expression)) > 3 or any(map(has_many_cases, expression.args)):
        return True
    return len(_tests(expression)) > MAX_TESTS


@memoised
def _tests(expression: Expr) -> frozenset[Expr]:
    own = expression.args[:1] if isinstance(expression, Select) else ()
    return frozenset(own).union(*map(_tests, expression.args))


@memoised
def broadcast_sizes(expression: Expr) -> tuple[Expr, ...]:
    """Returns the sizes of which an expression is the first that is not 1, or else the last."""
    if isinstance(expression, Select):
        condition, chosen, otherwise = expression.args
        for test, first, second in ((Equal, otherwise, chosen), (Unequal, chosen, otherwise)):
            if type(condition) is test and condition.args == (first, ONE):
                return *broadcast_sizes(first), *broadcast_sizes(second)
    return (expression,)


def first_not_one(*sizes: Expr) -> Expr:
    if len(sizes) == 2:
        return Select(Equal(sizes[0], ONE), sizes[1], sizes[0])
    return reduce(lambda rest, size: Select(Unequal(size, ONE), size, rest), reversed(sizes))
