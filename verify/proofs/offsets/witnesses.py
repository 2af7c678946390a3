"""Guessing the iteration of a store that writes a given element.

Each coordinate is read as mixed-radix digits, which are loop variables, or quotients and
remainders of them. A dividend is then put together again, and read as digits in its turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations

from ....codegen.rewriting import parts, replacing
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import ONE, ZERO, All, AtMost, Equal, Expr, FloorDiv, Less, names_in
from ....shapes.symbolic.polynomials import add, multiply, scale, subtract
from .layouts import by_variables, divide, expanded, typical, weight

Equation = tuple[Expr, Expr]
"""An expression in the loop variables, and the value that is wanted of it."""

_MOST_ORDERS = 6
_MOST_DIGITS_PERMUTED = 4


def witnesses(
    equations: Sequence[Equation], conditions: Sequence[Expr], variables: frozenset[str]
) -> Iterator[Expr]:
    """Yields conditions without the variables. Each says that some values meet `conditions`."""
    for order in range(_MOST_ORDERS):
        inverse = _Inverse(variables, order)
        inverse.solve(equations)
        inverse.solve([x.args for x in conditions if isinstance(x, Equal)])
        yield inverse.applied(conditions)


@dataclass
class _Inverse:
    variables: frozenset[str]
    order: int
    """Which permutation of the digits to take. The first has the largest coefficient first."""
    wanted: dict[Expr, Expr] = field(default_factory=dict)
    """The value of each variable, quotient or remainder that has been solved for."""
    quotients: dict[tuple[Expr, Expr], Expr] = field(default_factory=dict)
    rebuilt: set[Expr] = field(default_factory=set)

    def solve(self, equations: Sequence[Equation]) -> None:
        for equation in sorted(equations, key=lambda pair: len(self._digits(pair[0]))):
            self._read_digits(*equation)
        while waiting := self._dividends():
            # An outer one comes first, since it may ask for a quotient of an inner one.
            dividend = max(waiting, key=lambda expression: len(parts(expression)))
            self.rebuilt.add(dividend)
            self._read_digits(dividend, self._rebuild(dividend))

    def _dividends(self) -> list[Expr]:
        divisions = (atom for atom in self.wanted if isinstance(atom, nodes.Division))
        return [atom.args[0] for atom in divisions if atom.args[0] not in self.rebuilt]

    def _known(self, expression: Expr) -> Expr:
        return replacing(self.wanted)(expression)

    def _digits(self, expression: Expr) -> dict[Expr, Expr]:
        """Returns the coefficient of each part that is still to be solved for, and of 1."""
        expression = self._unclamped(expression)
        found: dict[Expr, Expr] = {}
        for atom, times in by_variables(expression, names_in(expression) - self.variables).items():
            if atom in self.wanted or not names_in(self._known(atom)) & self.variables:
                atom, times = ONE, multiply(self._known(atom), times)
            found[atom] = add(found.get(atom, ZERO), times)
        return found

    def _unclamped(self, expression: Expr) -> Expr:
        """Returns an expression with each minimum, maximum or choice as its first moving case."""
        if expression.is_Add or expression.is_Mul:
            return expression.func(*map(self._unclamped, expression.args))
        if isinstance(expression, nodes.Extremum | nodes.Select):
            cases = expression.args[isinstance(expression, nodes.Select) :]
            moving = (case for case in cases if names_in(self._known(case)) & self.variables)
            return self._unclamped(first) if (first := next(moving, None)) else expression
        return expression

    def _read_digits(self, expression: Expr, value: Expr) -> None:
        digits = self._digits(expression)
        rest = subtract(value, digits.pop(ONE, ZERO))
        atoms = [x for x in digits if x.is_Symbol or isinstance(x, nodes.Division)]
        atoms.sort(key=lambda atom: (-weight(digits[atom]), str(atom)))
        if 1 < len(atoms) <= _MOST_DIGITS_PERMUTED:
            orders = sorted(permutations(atoms), key=lambda order: order[-1] != atoms[-1])
            atoms = list(orders[self.order % len(orders)])
        sign = -1 if atoms and typical(digits[atoms[-1]]) < 0 else 1
        rest = scale(rest, sign)
        for atom in atoms:
            step = scale(digits[atom], sign)
            direction = -1 if typical(step) < 0 else 1
            self.wanted[atom] = scale(FloorDiv(expanded(rest), scale(step, direction)), direction)
            rest = subtract(rest, multiply(self.wanted[atom], step))

    def _rebuild(self, dividend: Expr) -> Expr:
        """Returns the sum of what its quotients and remainders ask for, coarsest first."""
        own = [x for x in self.wanted if isinstance(x, nodes.Division) and x.args[0] == dividend]
        divisors = sorted({x.args[1] for x in own}, key=lambda x: (-weight(self._known(x)), str(x)))
        is_whole = any(isinstance(division, FloorDiv) for division in own)
        total = ZERO if is_whole else self._digits(dividend).get(ONE, ZERO)
        for written in divisors:
            divisor, whole = self._known(written), self.wanted.get(FloorDiv(dividend, written))
            if whole is not None and written == divisors[0]:
                self.quotients[dividend, written] = whole
            total = add(total, multiply(whole or ZERO, divisor))
            if (rest := self.wanted.get(nodes.Mod(dividend, written))) is not None:
                # What is there already need not be a multiple of this divisor.
                if (spare := divide(total, divisor)[1]) is not ZERO:
                    rest = subtract(rest, spare)
                    rest = subtract(rest, multiply(FloorDiv(rest, divisor), divisor))
                total = add(total, rest)
        return total

    def applied(self, conditions: Sequence[Expr]) -> Expr:
        """A division that is given its value here comes with the bounds that make it right."""
        zeros = dict.fromkeys(self.variables, ZERO)
        found = {
            variable: nodes.substitute(self._known(self.wanted.get(variable, ZERO)), zeros)
            for variable in map(nodes.symbol, self.variables)
        }
        bounds: list[Expr] = []

        def apply(expression: Expr) -> Expr:
            if expression not in found and names_in(expression) & self.variables:
                operands = [apply(operand) for operand in expression.args]
                if isinstance(expression, nodes.Division) and not operands[1].is_Integer:
                    whole = self.quotients.get(expression.args, divide(*operands)[0])
                    whole = nodes.substitute(whole, zeros)
                    rest = expanded(subtract(operands[0], multiply(whole, operands[1])))
                    bounds.extend([AtMost(0, rest), Less(rest, operands[1])])
                    found[expression] = whole if isinstance(expression, FloorDiv) else rest
                else:
                    found[expression] = expanded(expression.func(*operands))
            return found.get(expression, expression)

        applied = [apply(condition) for condition in conditions]
        return All(*bounds, *applied)
