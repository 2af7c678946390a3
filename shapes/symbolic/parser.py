"""Sizes from text. The grammar is Python's, on integers; nothing is ever evaluated as code."""

import re
from collections.abc import Callable, Iterator
from itertools import count

import sympy

from ..errors import ShapeError
from ..limits import MAX_CONSTANT_BITS, MAX_EXPONENT, MAX_NESTING, MAX_TEXT_LENGTH
from . import nodes
from .nodes import Expr
from .polynomials import add, multiply

_TOKEN = re.compile(r"[0-9][0-9_]*|[^\W\d]\w*|\*\*|//|[=!<>]=|\S")
_KEYWORDS = {"if", "else", "and", "or", "not"}
_ANONYMOUS = ("?", "_", "None", "none", "null")
"""Each of these is a size of its own, wherever it stands."""
_FUNCTIONS = {"min": nodes.Min, "max": nodes.Max}
_CONSTANTS = {"True": nodes.TRUE, "False": nodes.FALSE}

_SIGNS = {"+": nodes.ONE, "-": nodes.number(-1)}
_DIVISIONS = {"//": nodes.FloorDiv, "%": nodes.Mod}
_COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "==": nodes.Equal,
    "!=": nodes.Unequal,
    "<": nodes.Less,
    "<=": nodes.AtMost,
    ">": lambda left, right: nodes.Less(right, left),
    ">=": lambda left, right: nodes.AtMost(right, left),
}

_anonymous = (f"_{serial}" for serial in count(1))


def parse_size(text: str) -> Expr:
    """Parses a size such as `(H + 3) // 4`. A `?` or a `None` is a new anonymous symbol."""
    parser = _Parser(text, _anonymous)
    return parser.finish(parser.integer(parser.expression()))


def parse_condition(text: str) -> Expr:
    """Parses a condition such as `H % 2 == 0 and W >= 1`."""
    parser = _Parser(text, _anonymous)
    return parser.finish(parser.condition(parser.expression()))


def parse_sizes(text: str, anonymous: Iterator[str] | None = None) -> tuple[Expr, ...]:
    """Parses sizes with commas between them. `anonymous` supplies a name for each `?`."""
    parser = _Parser(text, anonymous or _anonymous)
    return tuple(parser.finish(parser.listed(until="")))


class _Parser:
    """Recursive descent, from the loosest operator to the tightest."""

    def __init__(self, text: str, anonymous: Iterator[str]) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            raise ShapeError(f"a size has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}")
        self.text, self.anonymous = text, anonymous
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        self.depth = 0

    def error(self, problem: str) -> ShapeError:
        shown = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return ShapeError(f"cannot read {shown!r}: {problem}")

    def unexpected(self, wanted: str) -> ShapeError:
        found = self.tokens[-1]
        hint = " (sizes are integers: divide with //)" if found in ("/", ".") else ""
        return self.error(f"expected {wanted}, found {repr(found) if found else 'the end'}{hint}")

    def take(self, token: str) -> bool:
        return self.tokens[-1] == token and bool(self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(repr(token))

    def finish(self, result: Expr) -> Expr:
        if self.tokens[-1]:
            raise self.unexpected("an operator")
        return result

    def integer(self, expression: Expr) -> Expr:
        if nodes.is_condition(expression):
            raise self.error(f"`{expression}` is a condition, where a size is needed")
        return expression

    def condition(self, expression: Expr) -> Expr:
        if not nodes.is_condition(expression):
            raise self.error(f"`{expression}` is a size, where a condition is needed")
        return expression

    def nested(self, parse: Callable[[], Expr]) -> Expr:
        self.descend()
        result = parse()
        self.depth -= 1
        return result

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"it is nested more than {MAX_NESTING} deep")

    def listed(self, until: str) -> list[Expr]:
        entries = []
        while self.tokens[-1] != until:
            entries.append(self.integer(self.expression()))
            if not self.take(","):
                break
        return entries

    def expression(self) -> Expr:
        first = self.either()
        if not self.take("if"):
            return first
        condition = self.condition(self.either())
        self.expect("else")
        otherwise = self.integer(self.nested(self.expression))
        return nodes.Select(condition, self.integer(first), otherwise)

    def either(self) -> Expr:
        cases = [[self.comparison()]]
        while self.tokens[-1] in ("and", "or"):
            if self.tokens.pop() == "or":
                cases.append([])
            cases[-1].append(self.comparison())
        if len(cases) == len(cases[0]) == 1:
            return cases[0][0]
        return nodes.Any(*(nodes.All(*map(self.condition, case)) for case in cases))

    def comparison(self) -> Expr:
        if self.take("not"):
            return nodes.negate(self.condition(self.nested(self.comparison)))
        left, links = self.sum(), []
        while self.tokens[-1] in _COMPARISONS:
            compare, right = _COMPARISONS[self.tokens.pop()], self.integer(self.sum())
            links.append(compare(self.integer(left), right))
            left = right
        return nodes.All(*links) if links else left

    def sum(self) -> Expr:
        terms = [self.term()]
        while self.tokens[-1] in _SIGNS:
            sign = _SIGNS[self.tokens.pop()]
            terms.append(self.integer(self.term(sign)))
        return add(*map(self.integer, terms)) if len(terms) > 1 else terms[0]

    def term(self, *outer: Expr) -> Expr:
        # Factors are multiplied all at once: pair by pair, SymPy would multiply out 2*(a + 1)*b.
        factors, depth = self.factors(), self.depth
        while self.tokens[-1] in ("*", *_DIVISIONS):
            if self.take("*"):
                factors += self.factors()
            else:
                self.descend()
                divide = _DIVISIONS[self.tokens.pop()]
                operands = map(self.product, (factors, self.factors()))
                factors = [divide(*map(self.integer, operands))]
        self.depth = depth
        return self.product([*outer, *factors])

    def product(self, factors: list[Expr]) -> Expr:
        if len(factors) == 1:
            return factors[0]
        return self.bounded(multiply(*map(self.integer, factors)))

    def factors(self) -> list[Expr]:
        """Parses a power, after the signs in front of it."""
        signs = []
        while self.tokens[-1] in _SIGNS:
            signs.append(_SIGNS[self.tokens.pop()])
        return [*signs, self.power()]

    def power(self) -> Expr:
        base = self.atom()
        if not self.take("**"):
            return base
        power = self.nested(lambda: self.product(self.factors()))
        if not power.is_Integer or not 0 <= power.p <= MAX_EXPONENT:
            raise self.error(f"an exponent must be a number from 0 to {MAX_EXPONENT}")
        result = self.bounded(self.integer(base) ** power)
        if _degree(result) > MAX_EXPONENT:
            raise self.error(f"its exponents multiply to more than {MAX_EXPONENT}")
        return result

    def bounded(self, expression: Expr) -> Expr:
        coefficients = (term.as_coeff_Mul()[0].p for term in sympy.Add.make_args(expression))
        if any(number.bit_length() > MAX_CONSTANT_BITS for number in coefficients):
            raise self.error(f"a number has more than {MAX_CONSTANT_BITS} bits")
        return expression

    def atom(self) -> Expr:
        if self.take("("):
            inner = self.nested(self.expression)
            self.expect(")")
            return inner
        if any(map(self.take, _ANONYMOUS)):
            return nodes.symbol(next(self.anonymous))
        token = self.tokens[-1]
        if re.fullmatch(r"[0-9]+(_[0-9]+)*", token):
            if len(token) > MAX_CONSTANT_BITS // 3:
                raise self.error(f"a number has more than {MAX_CONSTANT_BITS} bits")
            return nodes.number(int(self.tokens.pop()))
        if not token.isidentifier() or token in _KEYWORDS:
            raise self.unexpected("a number or a name")
        self.tokens.pop()
        if not self.take("("):
            return _CONSTANTS.get(token, nodes.symbol(token))
        if token.lower() not in _FUNCTIONS:
            raise self.error(f"unknown function {token!r}; there are min and max")
        operands = self.nested(lambda: self.listed(until=")"))
        if not operands:
            raise self.unexpected("a number or a name")
        self.expect(")")
        return _FUNCTIONS[token.lower()](*operands)


@nodes.memoised
def _degree(expression: Expr) -> int:
    inner = max(map(_degree, expression.args), default=1)
    return int(inner * expression.exp.p) if expression.is_Pow else inner
